// rocBLAS's own header, or else as much of it as the simulated one needs: Debian 12 has none.
#ifndef INLAY_TESTS_DRIVERS_HIP_ROCBLAS_H
#define INLAY_TESTS_DRIVERS_HIP_ROCBLAS_H

#if __has_include(<rocblas/rocblas.h>)
#include <rocblas/rocblas.h>
#else
typedef struct rocblas_opaque_handle *rocblas_handle;
typedef struct rocblas_opaque_float_complex rocblas_float_complex;
typedef struct rocblas_opaque_double_complex rocblas_double_complex;

typedef enum rocblas_status {
    rocblas_status_success = 0,
    rocblas_status_invalid_size = 4,
    rocblas_status_internal_error = 6
} rocblas_status;

typedef enum rocblas_operation {
    rocblas_operation_none = 111,
    rocblas_operation_transpose,
    rocblas_operation_conjugate_transpose
} rocblas_operation;

typedef enum rocblas_fill { rocblas_fill_upper = 121, rocblas_fill_lower } rocblas_fill;
typedef enum rocblas_side { rocblas_side_left = 141, rocblas_side_right } rocblas_side;

typedef enum rocblas_diagonal {
    rocblas_diagonal_non_unit = 131,
    rocblas_diagonal_unit
} rocblas_diagonal;

rocblas_status rocblas_create_handle(rocblas_handle *handle);
#endif

#endif
