// The backend's state, and how a driver call is made: in the device's primary context, with its
// result turned into a status.
#ifndef INLAYI_CUDA_DRIVER_H
#define INLAYI_CUDA_DRIVER_H

#include <pthread.h>

#include <inlay/device.h>

#include "../../runtime/os/traps.h"

#include "abi.h"

// cuBLAS, which takes long to load and so waits for the first GEMM.
typedef struct inlayi_cublas {
    bool tried;
    inlay_status status;
    const char *path;
    inlayi_cublas_api api;
} inlayi_cublas;

typedef struct inlayi_cuda_gpu inlayi_cuda_gpu;

typedef struct inlayi_cuda_driver {
    inlayi_cuda_api api;
    const char *path;
    int version; // 12040 for CUDA 12.4
    char version_text[16];
    inlay_device_ops ops;
    inlayi_cuda_gpu *gpus;
    pthread_mutex_t lock; // for what is set up at first use: the contexts and cuBLAS
    inlayi_cublas cublas;
} inlayi_cuda_driver;

struct inlayi_cuda_gpu {
    inlayi_cuda_driver *driver;
    int ordinal;
    inlayi_cu_device handle;
    int max_pitch;
    inlayi_cu_context context; // NULL until first used: it costs time and device memory
};

static inline inlayi_cuda_gpu *inlayi_cuda_gpu_of(const inlay_device *device) {
    return (inlayi_cuda_gpu *)device->state;
}

static inline const inlayi_cuda_api *inlayi_cuda_api_of(const inlay_device *device) {
    return &inlayi_cuda_gpu_of(device)->driver->api;
}

static inline const char *inlayi_cuda_error_text(const inlayi_cuda_api *api,
                                                 inlayi_cu_result result) {
    const char *text = NULL; // stays unset for a code that the driver does not know
    (void)api->call_cuGetErrorString(result, &text);
    return text ? text : "no description";
}

#define INLAYI_CUDA_CASE(name, value) case INLAYI_##name:

__attribute__((cold)) static inline inlay_status
inlayi_cuda_failure(const inlay_device *device, const char *call, inlayi_cu_result result) {
    inlay_code code = INLAY_FAILED;
    const char *advice = "";
    switch (result) {
        INLAYI_CUDA_STICKY_ERRORS(INLAYI_CUDA_CASE)
        code = INLAY_DEVICE_LOST;
        advice = "; the device is lost until the process restarts";
        break;
    case INLAYI_CUDA_ERROR_INVALID_VALUE:
    case INLAYI_CUDA_ERROR_INVALID_HANDLE:
    case INLAYI_CUDA_ERROR_NOT_READY:
        code = INLAY_INVALID;
        break;
    case INLAYI_CUDA_ERROR_OUT_OF_MEMORY:
        code = INLAY_OUT_OF_MEMORY;
        advice = "; nvidia-smi shows what holds the device's memory";
        break;
    case INLAYI_CUDA_ERROR_DEVICE_UNAVAILABLE:
        code = INLAY_NO_DEVICE;
        advice = "; another process may hold the device in exclusive mode: see nvidia-smi";
        break;
    case INLAYI_CUDA_ERROR_NOT_SUPPORTED:
        code = INLAY_UNSUPPORTED;
        break;
    default:
        break;
    }
    return inlay_error(code, "cuda device %d (%s): %s failed with error %d (%s)%s",
                       inlayi_cuda_gpu_of(device)->ordinal, device->info.name, call, result,
                       inlayi_cuda_error_text(inlayi_cuda_api_of(device), result), advice);
}

static inline inlay_status inlayi_cuda_status(const inlay_device *device, const char *call,
                                              inlayi_cu_result result) {
    return result == INLAYI_CUDA_SUCCESS ? inlay_ok() : inlayi_cuda_failure(device, call, result);
}

// Calls the driver, and gives a status.
#define INLAYI_CUDA(device, symbol, ...)                                                           \
    inlayi_cuda_status(device, #symbol, inlayi_cuda_api_of(device)->call_##symbol(__VA_ARGS__))

// The primary context is shared with the application and with MPI, so it is never reset.
static inline inlay_status inlayi_cuda_retain(const inlay_device *device) {
    inlayi_cuda_gpu *gpu = inlayi_cuda_gpu_of(device);
    inlay_status status = inlay_ok();
    pthread_mutex_lock(&gpu->driver->lock);
    if (!gpu->context) {
        inlayi_cu_context context = NULL;
        inlayi_traps traps = inlayi_suspend_traps();
        status = INLAYI_CUDA(device, cuDevicePrimaryCtxRetain, &context, gpu->handle);
        inlayi_resume_traps(&traps);
        if (status.code == INLAY_OK)
            __atomic_store_n(&gpu->context, context, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&gpu->driver->lock);
    return status;
}

// Makes the device current on this thread, until inlayi_cuda_leave.
static inline inlay_status inlayi_cuda_enter(const inlay_device *device) {
    inlayi_cuda_gpu *gpu = inlayi_cuda_gpu_of(device);
    if (!__atomic_load_n(&gpu->context, __ATOMIC_ACQUIRE))
        INLAY_TRY(inlayi_cuda_retain(device));
    return INLAYI_CUDA(device, cuCtxPushCurrent_v2, gpu->context);
}

// Restores the application's context. Passes on `status`, the outcome of the work in between.
static inline inlay_status inlayi_cuda_leave(const inlay_device *device, inlay_status status) {
    inlayi_cu_context popped = NULL;
    inlayi_cu_result result = inlayi_cuda_api_of(device)->call_cuCtxPopCurrent_v2(&popped);
    return status.code != INLAY_OK ? status
                                   : inlayi_cuda_status(device, "cuCtxPopCurrent_v2", result);
}

static inline inlay_status inlayi_cuda_call(inlay_device *device, inlay_status (*function)(void *),
                                            void *argument) {
    INLAY_TRY(inlayi_cuda_enter(device));
    return inlayi_cuda_leave(device, function(argument));
}

#endif
