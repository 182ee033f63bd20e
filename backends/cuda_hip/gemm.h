// GEMM through the vendor's BLAS, or else through Inlay's own kernel.
#ifndef INLAYI_CUDA_HIP_GEMM_H
#define INLAYI_CUDA_HIP_GEMM_H

#include <limits.h>

#include "../jit/gemm.h"
#include "memory.h"
#include "stream.h"

static inline inlay_status inlayi_cuda_hip_blas_load(const inlay_device *device) {
    const inlayi_cuda_hip_vendor *vendor = inlayi_cuda_hip_vendor_of(device);
    inlayi_cuda_hip_blas *blas = inlayi_cuda_hip_blas_of(device);
    void *library = NULL;
    INLAY_TRY(vendor->find_blas(device, &blas->search, &library));
    blas->path = inlayi_library_file(library);
    inlay_status status =
        inlayi_cuda_hip_bind(library, vendor->blas_symbols, &blas->api, sizeof blas->api);
    if (status.code != INLAY_OK)
        inlayi_append(status.message, sizeof status.message, ": reinstall %s", vendor->blas);
    return status.code == INLAY_OK && vendor->check_blas ? vendor->check_blas(device) : status;
}

// Whether the device has the vendor's BLAS, which the first call loads. The device owns the status.
static inline const inlay_status *inlayi_cuda_hip_blas_status(const inlay_device *device) {
    inlayi_cuda_hip_blas *blas = inlayi_cuda_hip_blas_of(device);
    // Also acquires `api`.
    const inlay_status *status = __atomic_load_n(&blas->status, __ATOMIC_ACQUIRE);
    if (status)
        return status;
    pthread_mutex_lock(&inlayi_cuda_hip_driver_of(device)->lock);
    if (!blas->status) {
        inlayi_traps traps = inlayi_suspend_traps();
        blas->loaded = inlayi_cuda_hip_blas_load(device);
        inlayi_resume_traps(&traps);
        __atomic_store_n(&blas->status, &blas->loaded, __ATOMIC_RELEASE);
    }
    status = blas->status;
    pthread_mutex_unlock(&inlayi_cuda_hip_driver_of(device)->lock);
    return status;
}

// Disables the vendor's BLAS on the device for good. The first reason is kept, since other threads
// may be reading it.
static inline void inlayi_cuda_hip_blas_disable(const inlay_device *device, const char *reason) {
    inlayi_cuda_hip_blas *blas = inlayi_cuda_hip_blas_of(device);
    pthread_mutex_lock(&inlayi_cuda_hip_driver_of(device)->lock);
    if (blas->status != &blas->refused) {
        blas->refused = inlay_error(INLAY_UNSUPPORTED, "%s", reason);
        __atomic_store_n(&blas->status, &blas->refused, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&inlayi_cuda_hip_driver_of(device)->lock);
}

static inline inlay_status inlayi_cuda_hip_gemm_kernel(inlay_device *device, inlay_type type,
                                                       inlay_gemm_kernel *kernel) {
    INLAY_TRY(inlayi_gemm_type_check(type));
    const inlay_status *blas = inlayi_cuda_hip_blas_status(device);
    inlay_gemm_kernel chosen = {inlayi_cuda_hip_blas_of(device)->path, NULL};
    if (blas->code != INLAY_OK) {
        inlay_status own = inlayi_own_gemm_ready(device, type, NULL);
        if (own.code != INLAY_OK)
            return inlay_error(own.code == INLAY_NO_LIBRARY ? blas->code : own.code,
                               "%s; and Inlay's own GEMM cannot stand in: %s", blas->message,
                               own.message);
        chosen.name = "builtin";
        chosen.reason = blas->message;
    }
    *kernel = chosen;
    return inlay_ok();
}

__attribute__((cold)) static inline inlay_status
inlayi_cuda_hip_blas_failure(inlay_stream stream, const char *call,
                             inlayi_cuda_hip_blas_result result) {
    const inlay_device *device = stream.device;
    const inlayi_cuda_hip_driver *driver = inlayi_cuda_hip_driver_of(device);
    // A BLAS has no status for a lost device, so ask the driver.
    inlay_status probe =
        INLAYI_CUDA_HIP(device, stream_query, inlayi_cuda_hip_stream_native(stream));
    if (probe.code == INLAY_DEVICE_LOST)
        return probe;
    const inlayi_cuda_hip_error *error =
        inlayi_cuda_hip_look_up(driver->vendor->blas_errors, result);
    inlay_status status = inlay_error(
        error ? error->code : INLAY_FAILED, "%s: %s of %s failed with status %d",
        inlayi_cuda_hip_name(device).text, call, inlayi_cuda_hip_blas_of(device)->path, result);
    if (status.code == INLAY_OUT_OF_MEMORY) {
        int64_t available = 0;
        INLAY_TRY(inlayi_cuda_hip_free_bytes(device, &available));
        inlayi_append(status.message, sizeof status.message,
                      ": its workspace does not fit in the %s available; lower INLAY_DEVICE_MEMORY",
                      inlayi_bytes(available).text);
    } else if (status.code == INLAY_UNSUPPORTED) {
        inlayi_append(status.message, sizeof status.message, ": use a %s that supports this device",
                      driver->vendor->blas);
    }
    return status;
}

// A BLAS also returns 0 for success, and after a failure may have set the driver's last error.
static inline inlay_status inlayi_cuda_hip_blas_outcome(inlay_stream stream, const char *call,
                                                        inlayi_cuda_hip_blas_result result) {
    return inlayi_cuda_hip_succeeded(inlayi_cuda_hip_driver_of(stream.device), result)
               ? inlay_ok()
               : inlayi_cuda_hip_blas_failure(stream, call, result);
}

// Calls a member of inlayi_cuda_hip_blas_api, and gives a status.
#define INLAYI_CUDA_HIP_BLAS(stream, member, ...)                                                  \
    inlayi_cuda_hip_blas_outcome(                                                                  \
        stream, inlayi_cuda_hip_blas_of((stream).device)->api.member.symbol,                       \
        inlayi_cuda_hip_blas_of((stream).device)->api.member.call(__VA_ARGS__))

// Gives the stream its BLAS handle. INLAY_DECLINED if the BLAS will never start on this device. If
// it has started for another stream, what it lacks is taken to be memory.
static inline inlay_status inlayi_cuda_hip_blas_attach(inlay_stream stream) {
    inlayi_cuda_hip_queue *queue = inlayi_cuda_hip_queue_of(stream);
    bool *has_started = &inlayi_cuda_hip_blas_of(stream.device)->has_started;
    inlayi_cuda_hip_blas_handle handle = NULL;
    INLAYI_COUNT_WAIT(stream.device, device);
    inlay_status status = INLAYI_CUDA_HIP_BLAS(stream, create, &handle);
    if (status.code == INLAY_UNSUPPORTED || status.code == INLAY_FAILED)
        status.code =
            __atomic_load_n(has_started, __ATOMIC_RELAXED) ? INLAY_OUT_OF_MEMORY : INLAY_DECLINED;
    if (status.code == INLAY_DECLINED)
        inlayi_cuda_hip_blas_disable(stream.device, status.message);
    INLAY_TRY(status);
    __atomic_store_n(has_started, true, __ATOMIC_RELAXED);
    status = INLAYI_CUDA_HIP_BLAS(stream, set_stream, handle, queue->handle);
    if (status.code == INLAY_OK) {
        queue->blas = handle;
    } else {
        INLAYI_COUNT_WAIT(stream.device, device);
        (void)inlayi_cuda_hip_blas_of(stream.device)->api.destroy.call(handle);
    }
    return status;
}

static inline inlay_status inlayi_cuda_hip_enqueue_product(inlay_stream stream,
                                                           const inlay_product *p) {
    const inlayi_cuda_hip_queue *queue = inlayi_cuda_hip_queue_of(stream);
    const inlayi_cuda_hip_blas_operation *transposes =
        inlayi_cuda_hip_vendor_of(stream.device)->transposes;
    inlayi_blas_scalar alpha = inlayi_blas_scalar_of(p->type, p->alpha);
    inlayi_blas_scalar beta = inlayi_blas_scalar_of(p->type, p->beta);
    int form = (int)p->type - INLAY_FLOAT, m = (int)p->m, n = (int)p->n, ldc = (int)p->ldc;
    if (inlayi_product_only_scales(p)) {
        // cuBLAS does not promise that GEMM with alpha = 0 ignores A and B. In both libraries GEAM
        // works in place and ignores an operand whose factor is zero: C = beta C + 0 C.
        inlayi_blas_scalar zero = {{0, 0}};
        // A real beta scales the parts as reals, or 0 times an infinite part would be NaN.
        if (inlay_type_is_complex(p->type) && inlayi_is_zero(p->beta.imaginary) &&
            ldc <= INT_MAX / 2) {
            form = (int)inlay_real_type(p->type) - INLAY_FLOAT;
            m *= 2;
            ldc *= 2;
        }
        inlayi_cuda_hip_blas_operation plain = transposes[INLAY_NO_TRANSPOSE];
        return INLAYI_CUDA_HIP_BLAS(stream, geam[form], queue->blas, plain, plain, m, n, &beta,
                                    p->c, ldc, &zero, p->c, ldc, p->c, ldc);
    }
    return INLAYI_CUDA_HIP_BLAS(stream, gemm[form], queue->blas, transposes[p->transpose_a],
                                transposes[p->transpose_b], m, n, (int)p->k, &alpha, p->a,
                                (int)p->lda, p->b, (int)p->ldb, &beta, p->c, ldc);
}

static inline inlay_status inlayi_cuda_hip_blas_limits_check(const char *blas,
                                                             const inlay_product *p) {
    bool only_scales = inlayi_product_only_scales(p);
    int64_t largest = inlayi_max(p->n, p->ldc);
    if (!only_scales)
        largest = inlayi_max(inlayi_max(largest, p->k), inlayi_max(p->lda, p->ldb));
    if (largest > INT_MAX)
        return inlay_error(INLAY_UNSUPPORTED,
                           "a size or leading dimension of %" PRId64
                           " is past %s's limit of %d; split the product",
                           largest, blas, INT_MAX);
    // C and Fortran align a complex number only as its parts, but a kernel would fault on that.
    uintptr_t addresses = (uintptr_t)p->c | (only_scales ? 0 : (uintptr_t)p->a | (uintptr_t)p->b);
    if (addresses & (uintptr_t)(inlay_type_size(p->type) - 1))
        return inlay_error(INLAY_UNSUPPORTED, "%s needs %s arrays aligned to %" PRId64 " bytes",
                           blas, inlay_type_name(p->type), inlay_type_size(p->type));
    return inlay_ok();
}

static inline inlay_status inlayi_cuda_hip_start_blas(inlay_stream stream) {
    INLAYI_CUDA_HIP_RETURN(stream.device, inlayi_cuda_hip_blas_attach(stream));
}

// Finds whether the BLAS serves the stream. It is started, and its limits are checked on a product
// of the same arrays, before anything is written.
static inline inlay_status inlayi_cuda_hip_uses_blas(inlay_stream stream, const inlay_product *p,
                                                     bool *uses) {
    *uses = false;
    if (inlayi_cuda_hip_blas_status(stream.device)->code != INLAY_OK)
        return inlay_ok();
    INLAY_TRY(inlayi_cuda_hip_blas_limits_check(inlayi_cuda_hip_vendor_of(stream.device)->blas, p));
    inlay_status status =
        inlayi_cuda_hip_queue_of(stream)->blas ? inlay_ok() : inlayi_cuda_hip_start_blas(stream);
    *uses = status.code == INLAY_OK;
    return *uses || status.code == INLAY_DECLINED ? inlay_ok() : status;
}

static inline inlay_status inlayi_cuda_hip_gemm(inlay_stream stream, const inlay_product *p) {
    inlay_gemm_kernel kernel = INLAYI_ZERO;
    bool uses_blas = false;
    if (p->m == 0 || p->n == 0 || (inlayi_product_only_scales(p) && inlayi_scalar_is_one(p->beta)))
        return inlay_ok();
    INLAY_TRY(inlayi_cuda_hip_uses_blas(stream, p, &uses_blas));
    if (!uses_blas) {
        // Its error gives both reasons.
        INLAY_TRY(inlayi_cuda_hip_gemm_kernel(stream.device, p->type, &kernel));
        return inlayi_own_gemm(stream, p, NULL);
    }
    INLAYI_CUDA_HIP_RETURN(stream.device, inlayi_cuda_hip_enqueue_product(stream, p));
}

#endif
