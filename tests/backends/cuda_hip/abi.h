// Checks the CUDA or HIP backend's declarations against the real headers, through the lists that
// make them. The file that includes this has included those headers and the backend's abi.h, and
// has defined:
//
//   VENDOR(cuda, hip)   picks its own of two names
//   OWN(LIST)           its own list, such as INLAYI_CUDA_##LIST
//   OWN_STRUCTS         typedefs that give our structs' names the vendor's types
//   BLAS_SYMBOLS        the list for its BLAS
#ifndef INLAY_TESTS_BACKENDS_CUDA_HIP_ABI_H
#define INLAY_TESTS_BACKENDS_CUDA_HIP_ABI_H

#include "backends/cuda_hip/abi.h"
#include "tests/backends/abi.h"

// NOLINTBEGIN(bugprone-macro-parentheses, bugprone-sizeof-expression)

#define COMMON_ALIAS(name, definition, cuda, hip) ALIAS(name, , VENDOR(cuda, hip))
#define USE_VENDOR_TYPES INLAYI_CUDA_HIP_TYPES(COMMON_ALIAS) OWN(TYPES)(ALIAS) OWN_STRUCTS

static void constants_match(void **state) {
    (void)state;
#define CHECK_COMMON_CONSTANT(name, value, cuda, hip)                                              \
    expect((int)INLAYI_##name == (int)VENDOR(cuda, hip), #name);
    INLAYI_CUDA_HIP_CONSTANTS(CHECK_COMMON_CONSTANT)
    OWN(CONSTANTS)(CHECK_CONSTANT)
}

static void types_match(void **state) {
    (void)state;
#define CHECK_COMMON_TYPE(name, definition, cuda, hip) CHECK_TYPE(name, , VENDOR(cuda, hip))
    INLAYI_CUDA_HIP_TYPES(CHECK_COMMON_TYPE)
    OWN(TYPES)(CHECK_TYPE)
}

#define CHECK_STRUCT(name, FIELDS, vendor)                                                         \
    do {                                                                                           \
        typedef name own;                                                                          \
        USE_VENDOR_TYPES                                                                           \
        CHECK_FIELDS(own, FIELDS, vendor)                                                          \
    } while (0)

#define CHECK_MEMBER(table, member, symbol)                                                        \
    expect(SAME_TYPE(__typeof__(*((table *)NULL)->member.call), __typeof__(symbol)), #symbol);

static void signatures_match(void **state) {
    (void)state;
    USE_VENDOR_TYPES
    typedef struct {
        INLAYI_CUDA_HIP_CALLS(INLAYI_CUDA_HIP_CALL)
    } table;
#define CHECK_COMMON_SYMBOL(member, symbol) CHECK_MEMBER(table, member, symbol)
#define CHECK_SYMBOL(member, symbol, result, parameters)                                           \
    expect(SAME_TYPE(result parameters, __typeof__(symbol)), #symbol);
    OWN(COMMON_SYMBOLS)(CHECK_COMMON_SYMBOL) OWN(SYMBOLS)(CHECK_SYMBOL)
}

#define DOUBLE_COMPLEX VENDOR(cuDoubleComplex, rocblas_double_complex)

static void blas_signatures_match(void **state) {
    (void)state;
    USE_VENDOR_TYPES
#define CHECK_BLAS_SYMBOL(member, symbol, element)                                                 \
    {                                                                                              \
        typedef __typeof__(_Generic((element *)NULL, DOUBLE_COMPLEX * : 0.0,                       \
                                    default : 0.0F)) real;                                         \
        typedef struct {                                                                           \
            INLAYI_CUDA_HIP_BLAS_CALLS(INLAYI_CUDA_HIP_BLAS_CALL, element, real)                   \
        } table;                                                                                   \
        CHECK_MEMBER(table, member, symbol)                                                        \
    }
    BLAS_SYMBOLS(CHECK_BLAS_SYMBOL)
}

// A member that no symbol fills would be called through NULL.
static void expect_filled(const inlayi_symbol *symbols, int count, size_t bytes) {
    size_t member = 2 * sizeof(void *);
    assert_int_equal(count, bytes / member);
    for (int i = 0; i < count; i++)
        expect(symbols[i].offset == (size_t)i * member, symbols[i].name);
}

static void every_member_has_a_symbol(void **state) {
    (void)state;
    const inlayi_symbol shared[] = {OWN(COMMON_SYMBOLS)(INLAYI_CUDA_HIP_SYMBOL)};
    const inlayi_symbol blas[] = {BLAS_SYMBOLS(INLAYI_CUDA_HIP_BLAS_SYMBOL)};
    expect_filled(shared, COUNT(shared), sizeof(inlayi_cuda_hip_api));
    expect_filled(blas, COUNT(blas), sizeof(inlayi_cuda_hip_blas_api));
}

// NOLINTEND(bugprone-macro-parentheses, bugprone-sizeof-expression)

#define COMMON_ABI_TESTS                                                                           \
    cmocka_unit_test(constants_match), cmocka_unit_test(types_match),                              \
        cmocka_unit_test(signatures_match), cmocka_unit_test(blas_signatures_match),               \
        cmocka_unit_test(every_member_has_a_symbol)

#endif
