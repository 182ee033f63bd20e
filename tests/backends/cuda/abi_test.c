// Holds the CUDA backend's own declarations against the real headers, through the lists that make
// them. Needs the include folder of a CUDA 13 toolkit, but none of its libraries and no driver.

// Makes cuda.h declare each symbol under its own name, in place of macros for the newest ones. A
// missing _v2 then shows as a wrong signature.
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>

#include <cublas_v2.h>

#include "backends/cuda/abi.h"
#include "tests/support/test.h"

// NOLINTBEGIN(bugprone-macro-parentheses, bugprone-sizeof-expression)

#define SAME_TYPE(a, b) __builtin_types_compatible_p(a, b)
#define SAME_LAYOUT(a, b) (sizeof(a) == sizeof(b) && _Alignof(a) == _Alignof(b))

// Within a block, makes each of our type names stand for the vendor's type. A declaration from the
// lists must then be exactly the vendor's.
#define ALIAS(name, definition, vendor) __attribute__((unused)) typedef vendor name;
#define USE_VENDOR_TYPES INLAYI_CUDA_TYPES(ALIAS) INLAYI_CUDA_STRUCTS(ALIAS)

static void expect(bool same, const char *name) {
    if (!same)
        fail_msg("%s is not as the vendor's header has it", name);
}

static void constants_match(void **state) {
    (void)state;
#define CHECK_CONSTANT(name, value) expect((int)INLAYI_##name == (int)name, #name);
    INLAYI_CUDA_CONSTANTS(CHECK_CONSTANT)
}

// The class tells integers, pointers and reals apart, which travel in different registers.
static void types_match(void **state) {
    (void)state;
#define CHECK_TYPE(name, definition, vendor)                                                       \
    expect(SAME_LAYOUT(name, vendor) &&                                                            \
               __builtin_classify_type((name)0) == __builtin_classify_type((vendor)0),             \
           #name);
    INLAYI_CUDA_TYPES(CHECK_TYPE)
}

static void structs_match(void **state) {
    (void)state;
#define CHECK_FIELD(type, name, bounds)                                                            \
    expect(offsetof(ours, name) == offsetof(theirs, name) &&                                       \
               SAME_TYPE(type bounds, __typeof__(((theirs *)NULL)->name)),                         \
           #name);
#define CHECK_STRUCT(name, FIELDS, vendor)                                                         \
    {                                                                                              \
        typedef name ours;                                                                         \
        typedef vendor theirs;                                                                     \
        INLAYI_CUDA_TYPES(ALIAS)                                                                   \
        expect(SAME_LAYOUT(ours, theirs), #name);                                                  \
        FIELDS(CHECK_FIELD)                                                                        \
    }
    INLAYI_CUDA_STRUCTS(CHECK_STRUCT)
}

static void driver_signatures_match(void **state) {
    (void)state;
    USE_VENDOR_TYPES
#define CHECK_DRIVER(symbol, parameters)                                                           \
    expect(SAME_TYPE(inlayi_cu_result parameters, __typeof__(symbol)), #symbol);
    INLAYI_CUDA_DRIVER_SYMBOLS(CHECK_DRIVER)
}

static void cublas_signatures_match(void **state) {
    (void)state;
    USE_VENDOR_TYPES
#define ELEMENT(element) element
#define CHECK_CUBLAS(symbol, parameters)                                                           \
    expect(SAME_TYPE(inlayi_cublas_result parameters, __typeof__(symbol)), #symbol);
    INLAYI_CUBLAS_SYMBOLS(CHECK_CUBLAS, ELEMENT)
}

// NOLINTEND(bugprone-macro-parentheses, bugprone-sizeof-expression)

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constants_match),         cmocka_unit_test(types_match),
        cmocka_unit_test(structs_match),           cmocka_unit_test(driver_signatures_match),
        cmocka_unit_test(cublas_signatures_match),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
