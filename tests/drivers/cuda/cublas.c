// libcublas.so.13, simulated. It finds the core in the simulated libcuda.so.1.
#include "tests/drivers/cuda/face.h"

#include <cublas_v2.h>

struct cublasContext {
    sim_device *device;
    sim_queue *queue;
};

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle) {
    SIM_CALL();
    sim_device *device = sim_cuda_context(NULL);
    if (!sim_use(device))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    *handle = sim_zeroed(sizeof **handle);
    (*handle)->device = device;
    device->live[SIM_HANDLES]++;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
    SIM_CALL();
    sim_cuda_context(handle->device)->live[SIM_HANDLES]--;
    free(handle);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
    SIM_CALL();
    sim_cuda_context(handle->device);
    sim_cuda_context(sim_queue_device((sim_queue *)stream));
    SIM_REQUIRE(!handle->queue || handle->queue == (sim_queue *)stream,
                "two streams would share the handle's workspace");
    handle->queue = (sim_queue *)stream;
    return CUBLAS_STATUS_SUCCESS;
}

static inlay_scalar scalar_at(inlay_type type, const void *address) {
    SIM_REQUIRE((uintptr_t)address % (size_t)inlay_type_size(type) == 0, "a scalar is misaligned");
    const double *fp64 = address;
    const float *fp32 = address;
    bool two_parts = inlayi_type_is_complex(type);
    if (inlayi_type_is_fp64(type))
        return (inlay_scalar){fp64[0], two_parts ? fp64[1] : 0};
    return (inlay_scalar){fp32[0], two_parts ? fp32[1] : 0};
}

static inlay_transpose transpose_of(cublasOperation_t operation) {
    if (operation == CUBLAS_OP_N)
        return INLAY_NO_TRANSPOSE;
    SIM_REQUIRE(operation == CUBLAS_OP_T || operation == CUBLAS_OP_C, "%d is not an operation",
                (int)operation);
    return operation == CUBLAS_OP_T ? INLAY_TRANSPOSE : INLAY_CONJUGATE_TRANSPOSE;
}

static cublasStatus_t check(cublasHandle_t handle, const inlay_product *p, int64_t rows_a,
                            int64_t rows_b) {
    sim_cuda_context(handle->device);
    if (!sim_use(sim_queue_device(handle->queue)))
        return CUBLAS_STATUS_EXECUTION_FAILED;
    bool valid = p->m >= 0 && p->n >= 0 && p->k >= 0 && p->lda >= inlayi_max(rows_a, 1) &&
                 p->ldb >= inlayi_max(rows_b, 1) && p->ldc >= inlayi_max(p->m, 1);
    return valid ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

static cublasStatus_t gemm(cublasHandle_t handle, const inlay_product *p) {
    cublasStatus_t status = check(handle, p, p->transpose_a == INLAY_NO_TRANSPOSE ? p->m : p->k,
                                  p->transpose_b == INLAY_NO_TRANSPOSE ? p->k : p->n);
    if (status == CUBLAS_STATUS_SUCCESS)
        sim_gemm(handle->queue, p);
    return status;
}

static cublasStatus_t geam(cublasHandle_t handle, const inlay_product *p) {
    SIM_REQUIRE(p->transpose_a == INLAY_NO_TRANSPOSE && p->transpose_b == INLAY_NO_TRANSPOSE,
                "transposes are not simulated");
    if ((p->c == p->a && p->ldc != p->lda) || (p->c == p->b && p->ldc != p->ldb))
        return CUBLAS_STATUS_INVALID_VALUE;
    cublasStatus_t status = check(handle, p, p->m, p->m);
    if (status == CUBLAS_STATUS_SUCCESS)
        sim_add(handle->queue, p);
    return status;
}

// The arguments of either routine.
#define ARGUMENTS(type, k)                                                                         \
    (inlay_product) {                                                                              \
        type, transpose_of(op_a), transpose_of(op_b), m, n, k, scalar_at(type, alpha),             \
            scalar_at(type, beta), a, b, c, lda, ldb, ldc, .poller = {                             \
                0                                                                                  \
            }                                                                                      \
    }

#define ROUTINES(letter, T, type)                                                                  \
    cublasStatus_t cublas##letter##gemm_v2(cublasHandle_t handle, cublasOperation_t op_a,          \
                                           cublasOperation_t op_b, int m, int n, int k,            \
                                           const T *alpha, const T *a, int lda, const T *b,        \
                                           int ldb, const T *beta, T *c, int ldc) {                \
        SIM_CALL();                                                                                \
        return gemm(handle, &ARGUMENTS(type, k));                                                  \
    }                                                                                              \
    cublasStatus_t cublas##letter##geam(                                                           \
        cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n,       \
        const T *alpha, const T *a, int lda, const T *beta, const T *b, int ldb, T *c, int ldc) {  \
        SIM_CALL();                                                                                \
        return geam(handle, &ARGUMENTS(type, 0));                                                  \
    }

ROUTINES(S, float, INLAY_FLOAT)
ROUTINES(D, double, INLAY_DOUBLE)
ROUTINES(C, cuComplex, INLAY_COMPLEX_FLOAT)
ROUTINES(Z, cuDoubleComplex, INLAY_COMPLEX_DOUBLE)

// NOLINTEND(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)
