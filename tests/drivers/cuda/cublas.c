// libcublas.so.13, simulated. It finds the core in the simulated libcuda.so.1.
#include "tests/drivers/common/blas.h"
#include "tests/drivers/cuda/face.h"

#include <cublas_v2.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)

static const cublasStatus_t statuses[] = {[SIM_BLAS_LOST] = CUBLAS_STATUS_EXECUTION_FAILED,
                                          [SIM_BLAS_INVALID] = CUBLAS_STATUS_INVALID_VALUE};

static sim_blas *in_context(cublasHandle_t handle) {
    sim_cuda_context(((sim_blas *)handle)->device);
    return (sim_blas *)handle;
}

static cublasStatus_t create(cublasHandle_t *handle) {
    SIM_CALL_AS("cublasCreate_v2");
    sim_device *device = sim_cuda_context(NULL);
    if (!sim_use(device))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    *handle = (cublasHandle_t)sim_blas_create(device);
    return CUBLAS_STATUS_SUCCESS;
}

SIM_HIDEABLE("blas", cublasCreate_v2, create);

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
    SIM_CALL();
    sim_blas_destroy(in_context(handle));
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
    SIM_CALL();
    sim_blas_set_queue(in_context(handle), sim_cuda_queue(stream));
    return CUBLAS_STATUS_SUCCESS;
}

static inlay_transpose transpose_of(cublasOperation_t operation) {
    return sim_blas_transpose((int)operation, CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C);
}

#define ROUTINES(letter, T, type)                                                                  \
    cublasStatus_t cublas##letter##gemm_v2(cublasHandle_t handle, cublasOperation_t op_a,          \
                                           cublasOperation_t op_b, int m, int n, int k,            \
                                           const T *alpha, const T *a, int lda, const T *b,        \
                                           int ldb, const T *beta, T *c, int ldc) {                \
        SIM_CALL();                                                                                \
        return statuses[sim_blas_gemm(in_context(handle), SIM_BLAS_ARGUMENTS(type, k))];           \
    }                                                                                              \
    cublasStatus_t cublas##letter##geam(                                                           \
        cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n,       \
        const T *alpha, const T *a, int lda, const T *beta, const T *b, int ldb, T *c, int ldc) {  \
        SIM_CALL();                                                                                \
        return statuses[sim_blas_geam(in_context(handle), SIM_BLAS_ARGUMENTS(type, 0))];           \
    }

ROUTINES(S, float, INLAY_FLOAT)
ROUTINES(D, double, INLAY_DOUBLE)
ROUTINES(C, cuComplex, INLAY_COMPLEX_FLOAT)
ROUTINES(Z, cuDoubleComplex, INLAY_COMPLEX_DOUBLE)

// NOLINTEND(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)
