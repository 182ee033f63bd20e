// The calls of cuBLASXt that tools/gpu-check makes. The product is a plain loop on the host.
#ifndef INLAY_TESTS_DRIVERS_CUDA_XT_H
#define INLAY_TESTS_DRIVERS_CUDA_XT_H

#include <cublasXt.h>

#include "tests/drivers/core/core.h"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

struct cublasXtContext {
    sim_device *device;
};

cublasStatus_t cublasXtCreate(cublasXtHandle_t *handle) {
    *handle = sim_zeroed(sizeof **handle);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasXtDestroy(cublasXtHandle_t handle) {
    free(handle);
    return CUBLAS_STATUS_SUCCESS;
}

// NOLINTNEXTLINE(readability-non-const-parameter): as declared
cublasStatus_t cublasXtDeviceSelect(cublasXtHandle_t handle, int count, int ordinals[]) {
    handle->device = count == 1 ? sim_device_at(ordinals[0]) : NULL;
    return handle->device ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasXtSetBlockDim(cublasXtHandle_t handle, int side) {
    return handle && side > 0 ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasXtSetPinningMemMode(cublasXtHandle_t handle, cublasXtPinnedMemMode_t mode) {
    return handle && mode <= CUBLASXT_PINNING_ENABLED ? CUBLAS_STATUS_SUCCESS
                                                      : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasXtDgemm(cublasXtHandle_t handle, cublasOperation_t op_a,
                             cublasOperation_t op_b, size_t m, size_t n, size_t k,
                             const double *alpha, const double *a, size_t lda, const double *b,
                             size_t ldb, const double *beta, double *c, size_t ldc) {
    SIM_CALL();
    SIM_REQUIRE(op_b == CUBLAS_OP_N, "that is not simulated");
    if (!handle->device)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    for (size_t j = 0; j < n; j++) {
        for (size_t i = 0; i < m; i++)
            c[i + j * ldc] = *beta == 0 ? 0 : *beta * c[i + j * ldc];
        for (size_t l = 0; l < k; l++)
            for (size_t i = 0; i < m; i++)
                c[i + j * ldc] +=
                    *alpha * a[op_a == CUBLAS_OP_N ? i + l * lda : l + i * lda] * b[l + j * ldb];
    }
    return CUBLAS_STATUS_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

#endif
