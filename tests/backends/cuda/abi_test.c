// Needs the include folder of a CUDA 13 toolkit, but none of its libraries and no driver.

// Makes cuda.h declare each symbol under its own name, in place of macros for the newest ones. A
// missing _v2 then shows as a wrong signature.
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>

#include <cublas_v2.h>

#include "backends/cuda/abi.h"

#define VENDOR(cuda, hip) cuda
#define OWN(LIST) INLAYI_CUDA_##LIST
#define OWN_STRUCTS ALIAS(inlayi_cu_copy_2d, , CUDA_MEMCPY2D)
#define BLAS_SYMBOLS INLAYI_CUBLAS_SYMBOLS
#include "tests/backends/cuda_hip/abi.h"

static void structs_match(void **state) {
    (void)state;
    CHECK_STRUCT(inlayi_cu_copy_2d, INLAYI_CU_COPY_2D_FIELDS, CUDA_MEMCPY2D);
}

int main(void) {
    const struct CMUnitTest tests[] = {COMMON_ABI_TESTS, cmocka_unit_test(structs_match)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
