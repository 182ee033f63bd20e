// cuSPARSE, simulated as far as the benchmark calls it: y = A x for a CSR matrix of doubles. It
// computes on the host, through the driver's copies. Without cusparse.h the library is empty.
#include "tests/drivers/cuda_hip/api.h"

#if __has_include(<cusparse.h>)
#include <cusparse.h>

struct cusparseContext {
    cudaStream_t stream;
};

struct cusparseSpMatDescr {
    int64_t rows, columns, entries;
    void *starts, *indices, *values;
};

struct cusparseDnVecDescr {
    int64_t size;
    void *values;
};

enum { BUFFER_BYTES = 64 };

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cusparseStatus_t cusparseCreate(cusparseHandle_t *handle) {
    (void)sim_cuda_hip_current(NULL);
    *handle = sim_zeroed(sizeof **handle);
    return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseDestroy(cusparseHandle_t handle) {
    free(handle);
    return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseSetStream(cusparseHandle_t handle, cudaStream_t stream) {
    handle->stream = stream;
    return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseCreateCsr(cusparseSpMatDescr_t *matrix, int64_t rows, int64_t columns,
                                   int64_t entries, void *starts, void *indices, void *values,
                                   cusparseIndexType_t start_type, cusparseIndexType_t index_type,
                                   cusparseIndexBase_t base, cudaDataType type) {
    if (start_type != CUSPARSE_INDEX_32I || index_type != CUSPARSE_INDEX_32I ||
        base != CUSPARSE_INDEX_BASE_ZERO || type != CUDA_R_64F)
        return CUSPARSE_STATUS_NOT_SUPPORTED;
    *matrix = sim_zeroed(sizeof **matrix);
    **matrix = (struct cusparseSpMatDescr){rows, columns, entries, starts, indices, values};
    return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseCreateDnVec(cusparseDnVecDescr_t *vector, int64_t size, void *values,
                                     cudaDataType type) {
    if (type != CUDA_R_64F)
        return CUSPARSE_STATUS_NOT_SUPPORTED;
    *vector = sim_zeroed(sizeof **vector);
    **vector = (struct cusparseDnVecDescr){size, values};
    return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseDestroySpMat(cusparseConstSpMatDescr_t matrix) {
    free((void *)matrix);
    return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseDestroyDnVec(cusparseConstDnVecDescr_t vector) {
    free((void *)vector);
    return CUSPARSE_STATUS_SUCCESS;
}

#define PRODUCT                                                                                    \
    cusparseHandle_t handle, cusparseOperation_t op, const void *alpha,                            \
        cusparseConstSpMatDescr_t a, cusparseConstDnVecDescr_t x, const void *beta,                \
        cusparseDnVecDescr_t y, cudaDataType type, cusparseSpMVAlg_t algorithm
#define REQUIRE_SIMULATED()                                                                        \
    if (!handle->stream || op != CUSPARSE_OPERATION_NON_TRANSPOSE || type != CUDA_R_64F ||         \
        *(const double *)alpha != 1 || *(const double *)beta != 0 || x->size != a->columns ||      \
        y->size != a->rows ||                                                                      \
        (algorithm != CUSPARSE_SPMV_CSR_ALG1 && algorithm != CUSPARSE_SPMV_CSR_ALG2))              \
    return CUSPARSE_STATUS_NOT_SUPPORTED

cusparseStatus_t cusparseSpMV_bufferSize(PRODUCT, size_t *bytes) {
    REQUIRE_SIMULATED();
    *bytes = BUFFER_BYTES;
    return CUSPARSE_STATUS_SUCCESS;
}

static void copy(cusparseHandle_t handle, void *to, const void *from, int64_t bytes) {
    SIM_REQUIRE(!cuMemcpyAsync((uintptr_t)to, (uintptr_t)from, (size_t)bytes, handle->stream) &&
                    !cuStreamSynchronize(handle->stream),
                "a copy of cuSPARSE's failed");
}

static void *download(cusparseHandle_t handle, const void *array, int64_t bytes) {
    void *copied = sim_zeroed((size_t)bytes);
    copy(handle, copied, array, bytes);
    return copied;
}

cusparseStatus_t cusparseSpMV_preprocess(PRODUCT, void *buffer) {
    REQUIRE_SIMULATED();
    free(download(handle, buffer, BUFFER_BYTES));
    return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseSpMV(PRODUCT, void *buffer) {
    REQUIRE_SIMULATED();
    free(download(handle, buffer, BUFFER_BYTES));
    int32_t *starts = download(handle, a->starts, 4 * (a->rows + 1));
    int32_t *indices = download(handle, a->indices, 4 * a->entries);
    double *values = download(handle, a->values, 8 * a->entries);
    double *in = download(handle, x->values, 8 * x->size), *out = sim_zeroed(8 * (size_t)y->size);
    for (int64_t row = 0; row < a->rows; row++)
        for (int32_t at = starts[row]; at < starts[row + 1]; at++)
            out[row] += values[at] * in[indices[at]];
    copy(handle, y->values, out, 8 * y->size);
    free(starts);
    free(indices);
    free(values);
    free(in);
    free(out);
    return CUSPARSE_STATUS_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

#endif
