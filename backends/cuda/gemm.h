// GEMM through cuBLAS.
#ifndef INLAYI_CUDA_GEMM_H
#define INLAYI_CUDA_GEMM_H

#include <limits.h>

#include "stream.h"

// Opens one major version from the loader's path, else from a toolkit. Adds each miss to `misses`.
static inline void *inlayi_cublas_open(int major, char *misses, size_t size) {
    const char *toolkits[] = {NULL, getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};
    for (int i = 0; i < INLAYI_LENGTH(toolkits); i++) {
        char path[4096] = "";
        const char *name = path;
        void *library = NULL;
        if (i > 0 && (!toolkits[i] || !*toolkits[i]))
            continue;
        if (i > 0)
            inlayi_append(path, sizeof path, "%s/lib64/", toolkits[i]);
        inlayi_append(path, sizeof path, "libcublas.so.%d", major);
        inlay_status status = inlayi_library_open(&name, 1, &library);
        if (status.code == INLAY_OK)
            return library;
        inlayi_append(misses, size, "; %s", status.message);
    }
    return NULL;
}

// A driver runs the libraries of its own major version and of older ones, never of newer ones.
static inline inlay_status inlayi_cublas_load(inlayi_cuda_driver *driver) {
    inlay_status missing = inlay_error(
        INLAY_NO_LIBRARY,
        "found no cuBLAS that a CUDA %s driver can run: install one, and name its folder in "
        "LD_LIBRARY_PATH or its toolkit in CUDA_HOME",
        driver->version_text);
    for (int major = driver->version / 1000; major >= INLAYI_CUDA_OLDEST_DRIVER / 1000; major--) {
        void *library = inlayi_cublas_open(major, missing.message, sizeof missing.message);
        if (library) {
            driver->cublas.path = inlayi_library_file(library);
            return inlayi_cublas_bind(library, driver->cublas.path, &driver->cublas.api);
        }
    }
    return missing;
}

static inline inlay_status inlayi_cublas_require(inlayi_cuda_driver *driver) {
    pthread_mutex_lock(&driver->lock);
    if (!driver->cublas.tried) {
        inlayi_traps traps = inlayi_suspend_traps();
        driver->cublas.status = inlayi_cublas_load(driver);
        driver->cublas.tried = true;
        inlayi_resume_traps(&traps);
    }
    pthread_mutex_unlock(&driver->lock);
    return driver->cublas.status;
}

static inline inlay_status inlayi_cuda_gemm_kernel(inlay_device *device, inlay_type type,
                                                   inlay_gemm_kernel *kernel) {
    inlayi_cuda_driver *driver = inlayi_cuda_gpu_of(device)->driver;
    INLAY_TRY(inlayi_gemm_type_check(type));
    INLAY_TRY(inlayi_cublas_require(driver));
    kernel->name = driver->cublas.path;
    kernel->reason = NULL;
    return inlay_ok();
}

static inline inlay_status inlayi_cublas_status(inlay_stream stream, const char *call,
                                                inlayi_cublas_result result) {
    const inlay_device *device = stream.device;
    if (result == INLAYI_CUBLAS_STATUS_SUCCESS)
        return inlay_ok();
    // cuBLAS has no status for a lost device, so ask the driver.
    inlay_status probe = INLAYI_CUDA(device, cuStreamQuery, inlayi_cuda_stream_handle(stream));
    if (probe.code == INLAY_DEVICE_LOST)
        return probe;
    inlay_status status =
        inlay_error(INLAY_FAILED, "cuda device %d (%s): %s of %s failed with status %d",
                    inlayi_cuda_gpu_of(device)->ordinal, device->info.name, call,
                    inlayi_cuda_gpu_of(device)->driver->cublas.path, result);
    if (result == INLAYI_CUBLAS_STATUS_ALLOC_FAILED) {
        int64_t available = 0;
        INLAY_TRY(inlayi_cuda_free_bytes(device, &available));
        status.code = INLAY_OUT_OF_MEMORY;
        inlayi_append(status.message, sizeof status.message,
                      ": its workspace does not fit in the %s available; lower INLAY_DEVICE_MEMORY",
                      inlayi_bytes(available).text);
    } else if (result == INLAYI_CUBLAS_STATUS_ARCH_MISMATCH ||
               result == INLAYI_CUBLAS_STATUS_NOT_SUPPORTED) {
        status.code = INLAY_UNSUPPORTED;
        inlayi_append(status.message, sizeof status.message,
                      ": use a cuBLAS that supports this device");
    }
    return status;
}

// Gives the stream its cuBLAS handle, if it has none yet.
static inline inlay_status inlayi_cublas_attach(inlay_stream stream) {
    inlayi_cuda_driver *driver = inlayi_cuda_gpu_of(stream.device)->driver;
    const inlayi_cublas_api *api = &driver->cublas.api;
    inlayi_cuda_stream *state = (inlayi_cuda_stream *)stream.state;
    inlayi_cublas_handle handle = NULL;
    if (state->cublas)
        return inlay_ok();
    INLAY_TRY(inlayi_cublas_require(driver));
    INLAY_TRY(inlayi_cublas_status(stream, "cublasCreate_v2", api->call_cublasCreate_v2(&handle)));
    inlayi_cublas_result result = api->call_cublasSetStream_v2(handle, state->handle);
    if (result == INLAYI_CUBLAS_STATUS_SUCCESS)
        state->cublas = handle;
    else
        (void)api->call_cublasDestroy_v2(handle);
    return inlayi_cublas_status(stream, "cublasSetStream_v2", result);
}

// A scalar of any of the four types. cuDoubleComplex is aligned to its whole size.
typedef union __attribute__((aligned(16))) inlayi_cublas_scalar {
    double fp64[2];
    float fp32[2];
} inlayi_cublas_scalar;

static inline inlayi_cublas_scalar inlayi_cublas_scalar_of(inlay_type type, inlay_scalar value) {
    inlayi_cublas_scalar scalar = {{value.real, value.imaginary}};
    if (!inlayi_type_is_fp64(type)) {
        scalar.fp32[0] = (float)value.real;
        scalar.fp32[1] = (float)value.imaginary;
    }
    return scalar;
}

static inline inlayi_cublas_operation inlayi_cublas_operation_of(inlay_transpose transpose) {
    if (transpose == INLAY_NO_TRANSPOSE)
        return INLAYI_CUBLAS_OP_N;
    return transpose == INLAY_TRANSPOSE ? INLAYI_CUBLAS_OP_T : INLAYI_CUBLAS_OP_C;
}

// The form of a cuBLAS routine for a number type.
#define INLAYI_CUBLAS_ROUTINE(api, type, name)                                                     \
    ((type) == INLAY_FLOAT           ? (api)->call_cublasS##name                                   \
     : (type) == INLAY_DOUBLE        ? (api)->call_cublasD##name                                   \
     : (type) == INLAY_COMPLEX_FLOAT ? (api)->call_cublasC##name                                   \
                                     : (api)->call_cublasZ##name)

static inline inlay_status inlayi_cuda_enqueue_product(inlay_stream stream,
                                                       const inlay_product *p) {
    INLAY_TRY(inlayi_cublas_attach(stream));
    const inlayi_cublas_api *api = &inlayi_cuda_gpu_of(stream.device)->driver->cublas.api;
    inlayi_cublas_handle handle = ((inlayi_cuda_stream *)stream.state)->cublas;
    inlayi_cublas_scalar alpha = inlayi_cublas_scalar_of(p->type, p->alpha);
    inlayi_cublas_scalar beta = inlayi_cublas_scalar_of(p->type, p->beta);
    int m = (int)p->m, n = (int)p->n, ldc = (int)p->ldc;
    if (inlayi_product_only_scales(p)) {
        // cuBLAS does not promise that GEMM with alpha = 0 ignores A and B. It does promise that
        // GEAM works in place and ignores an operand whose factor is zero: C = beta C + 0 C.
        inlayi_cublas_scalar zero = {{0, 0}};
        return inlayi_cublas_status(stream, "GEAM",
                                    INLAYI_CUBLAS_ROUTINE(api, p->type, geam)(
                                        handle, INLAYI_CUBLAS_OP_N, INLAYI_CUBLAS_OP_N, m, n, &beta,
                                        p->c, ldc, &zero, p->c, ldc, p->c, ldc));
    }
    return inlayi_cublas_status(stream, "GEMM",
                                INLAYI_CUBLAS_ROUTINE(api, p->type, gemm_v2)(
                                    handle, inlayi_cublas_operation_of(p->transpose_a),
                                    inlayi_cublas_operation_of(p->transpose_b), m, n, (int)p->k,
                                    &alpha, p->a, (int)p->lda, p->b, (int)p->ldb, &beta, p->c,
                                    ldc));
}

static inline inlay_status inlayi_cuda_gemm(inlay_stream stream, const inlay_product *p) {
    INLAY_TRY(inlayi_product_check(p));
    inlay_scalar change = {p->beta.real - 1, p->beta.imaginary};
    bool only_scales = inlayi_product_only_scales(p);
    if (p->m == 0 || p->n == 0 || (only_scales && inlayi_scalar_is_zero(change)))
        return inlay_ok();
    int64_t largest = inlayi_max(p->n, p->ldc);
    if (!only_scales)
        largest = inlayi_max(inlayi_max(largest, p->k), inlayi_max(p->lda, p->ldb));
    if (largest > INT_MAX)
        return inlay_error(INLAY_UNSUPPORTED,
                           "a size or leading dimension of %" PRId64
                           " is past cuBLAS's limit of %d; split the product",
                           largest, INT_MAX);
    // C and Fortran align a complex number only as its parts, but a kernel would fault on that.
    uintptr_t addresses = (uintptr_t)p->c | (only_scales ? 0 : (uintptr_t)p->a | (uintptr_t)p->b);
    if (addresses & (uintptr_t)(inlay_type_size(p->type) - 1))
        return inlay_error(INLAY_UNSUPPORTED, "cuBLAS needs %s arrays aligned to %" PRId64 " bytes",
                           inlay_type_name(p->type), inlay_type_size(p->type));
    INLAY_TRY(inlayi_cuda_enter(stream.device));
    inlayi_traps traps = inlayi_suspend_traps();
    inlay_status status = inlayi_cuda_enqueue_product(stream, p);
    inlayi_resume_traps(&traps);
    return inlayi_cuda_leave(stream.device, status);
}

#endif
