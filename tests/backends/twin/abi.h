// Holds a twin's declarations against the real headers, through the lists that make them. The file
// that includes this has included those headers and the backend's abi.h, and has defined:
//
//   VENDOR(cuda, hip)   picks its own of two names
//   OWN(LIST)           its own list, such as INLAYI_CUDA_##LIST
//   OWN_STRUCTS         typedefs that give our structs' names the vendor's types
//   BLAS_SYMBOLS        the list for its BLAS
#ifndef INLAY_TESTS_BACKENDS_TWIN_ABI_H
#define INLAY_TESTS_BACKENDS_TWIN_ABI_H

#include "backends/common/twin/abi.h"
#include "tests/backends/abi.h"

// NOLINTBEGIN(bugprone-macro-parentheses, bugprone-sizeof-expression)

#define TWIN_ALIAS(name, definition, cuda, hip) ALIAS(name, , VENDOR(cuda, hip))
#define USE_VENDOR_TYPES INLAYI_TWIN_TYPES(TWIN_ALIAS) OWN(TYPES)(ALIAS) OWN_STRUCTS

static void constants_match(void **state) {
    (void)state;
#define CHECK_TWIN_CONSTANT(name, value, cuda, hip)                                                \
    expect((int)INLAYI_##name == (int)VENDOR(cuda, hip), #name);
    INLAYI_TWIN_CONSTANTS(CHECK_TWIN_CONSTANT)
    OWN(CONSTANTS)(CHECK_CONSTANT)
}

static void types_match(void **state) {
    (void)state;
#define CHECK_TWIN_TYPE(name, definition, cuda, hip) CHECK_TYPE(name, , VENDOR(cuda, hip))
    INLAYI_TWIN_TYPES(CHECK_TWIN_TYPE)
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
        INLAYI_TWIN_CALLS(INLAYI_TWIN_CALL)
    } table;
#define CHECK_TWIN_SYMBOL(member, symbol) CHECK_MEMBER(table, member, symbol)
#define CHECK_SYMBOL(member, symbol, result, parameters)                                           \
    expect(SAME_TYPE(result parameters, __typeof__(symbol)), #symbol);
    OWN(TWIN_SYMBOLS)(CHECK_TWIN_SYMBOL) OWN(SYMBOLS)(CHECK_SYMBOL)
}

static void blas_signatures_match(void **state) {
    (void)state;
    USE_VENDOR_TYPES
#define CHECK_BLAS_SYMBOL(member, symbol, element)                                                 \
    {                                                                                              \
        typedef struct {                                                                           \
            INLAYI_TWIN_BLAS_CALLS(INLAYI_TWIN_BLAS_CALL, element)                                 \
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
    const inlayi_symbol shared[] = {OWN(TWIN_SYMBOLS)(INLAYI_TWIN_SYMBOL)};
    const inlayi_symbol blas[] = {BLAS_SYMBOLS(INLAYI_TWIN_BLAS_SYMBOL)};
    expect_filled(shared, COUNT(shared), sizeof(inlayi_twin_api));
    expect_filled(blas, COUNT(blas), sizeof(inlayi_twin_blas_api));
}

// NOLINTEND(bugprone-macro-parentheses, bugprone-sizeof-expression)

#define TWIN_ABI_TESTS                                                                             \
    cmocka_unit_test(constants_match), cmocka_unit_test(types_match),                              \
        cmocka_unit_test(signatures_match), cmocka_unit_test(blas_signatures_match),               \
        cmocka_unit_test(every_member_has_a_symbol)

#endif
