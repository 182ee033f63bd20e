// Built once for each version of HIP's headers. Needs rocBLAS's too, but no library.
#include <hip/hip_runtime_api.h>
#include <hip/hip_version.h>

#include <rocblas/rocblas.h>

#include "backends/hip/abi.h"

// Before ROCm 6, TRMM took what TRSM takes, and today's form had another name.
#if ROCBLAS_VERSION_MAJOR < 4
_Static_assert(__builtin_types_compatible_p(__typeof__(rocblas_ztrmm), __typeof__(rocblas_ztrsm)),
               "the old TRMM's parameters are the first of the new one's");
#define rocblas_strmm rocblas_strmm_outofplace
#define rocblas_dtrmm rocblas_dtrmm_outofplace
#define rocblas_ctrmm rocblas_ctrmm_outofplace
#define rocblas_ztrmm rocblas_ztrmm_outofplace
#endif

#define VENDOR(cuda, hip) hip
#define OWN(LIST) INLAYI_HIP_##LIST
#define OWN_STRUCTS ALIAS(inlayi_hip_pointer, , hipPointerAttribute_t)
#define BLAS_SYMBOLS INLAYI_ROCBLAS_SYMBOLS
#include "tests/backends/cuda_hip/abi.h"

static void structs_match(void **state) {
    (void)state;
    CHECK_STRUCT(inlayi_hip_pointer, INLAYI_HIP_POINTER_FIELDS, hipPointerAttribute_t);
}

#define QUOTE(name) #name
#define EXPANDED(name) QUOTE(name)

static void properties_match(void **state) {
    (void)state;
#define CHECK_PROPERTIES(symbol, bytes, offset)                                                    \
    assert_string_equal(#symbol, EXPANDED(hipGetDeviceProperties));                                \
    expect(SAME_TYPE(hipError_t(hipDeviceProp_t *, int), __typeof__(symbol)), #symbol);            \
    assert_int_equal(bytes, sizeof(hipDeviceProp_t));                                              \
    assert_int_equal(offset, offsetof(hipDeviceProp_t, gcnArchName));
#if HIP_VERSION_MAJOR >= 6
    INLAYI_HIP_6_PROPERTIES(CHECK_PROPERTIES)
#else
    INLAYI_HIP_5_PROPERTIES(CHECK_PROPERTIES)
#endif
    assert_int_equal(sizeof(((hipDeviceProp_t *)NULL)->gcnArchName), 256);
    assert_true(sizeof(hipDeviceProp_t) <= INLAYI_HIP_PROPERTIES_ROOM);
}

static void versions_are_counted_alike(void **state) {
    (void)state;
    assert_int_equal(HIP_VERSION / INLAYI_HIP_MAJOR, HIP_VERSION_MAJOR);
    assert_int_equal(HIP_VERSION % INLAYI_HIP_MAJOR / INLAYI_HIP_MINOR, HIP_VERSION_MINOR);
    assert_in_range(HIP_VERSION, INLAYI_HIP_OLDEST,
                    (INLAYI_HIP_NEWEST_MAJOR + 1) * INLAYI_HIP_MAJOR - 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {COMMON_ABI_TESTS, cmocka_unit_test(structs_match),
                                       cmocka_unit_test(properties_match),
                                       cmocka_unit_test(versions_are_counted_alike)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
