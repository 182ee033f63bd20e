// The backend's state, its contexts, and how a result becomes a status.
#ifndef INLAYI_ZE_DRIVER_H
#define INLAYI_ZE_DRIVER_H

#include <pthread.h>

#include <inlay/device.h>

#include "../../runtime/os/timer.h"
#include "../../runtime/os/traps.h"
#include "../common/arguments.h"

#include "abi.h"

// One loader may offer several drivers: Intel has another for its older GPUs.
typedef struct inlayi_ze_driver {
    inlayi_ze_driver_handle handle;
    inlayi_ze_version version;
    inlayi_ze_context context; // of all its GPUs; NULL until first used
    bool context_is_known;     // atomic: the application has the context's handle
} inlayi_ze_driver;

enum { INLAYI_ZE_MOST_DRIVERS = 16, INLAYI_ZE_MOST_TILES = 8 };

// A GPU as its driver lists it, and its sub-devices.
typedef struct inlayi_ze_card {
    inlayi_ze_device_handle handle, tiles[INLAYI_ZE_MOST_TILES];
    uint32_t tile_count;
} inlayi_ze_card;

typedef struct inlayi_ze_engine {
    uint32_t group, index;
} inlayi_ze_engine;

typedef struct inlayi_ze_gpu inlayi_ze_gpu;

typedef struct inlayi_ze_loader {
    inlayi_ze_api api;
    const char *path;
    char version_text[96];
    inlay_device_ops ops;
    inlayi_ze_driver drivers[INLAYI_ZE_MOST_DRIVERS];
    inlayi_ze_gpu *gpus;
    int driver_count, gpu_count;
    bool context_is_borrowed;
    bool keeps_cards_whole; // the application has named devices as the driver lists them
    pthread_mutex_t lock;   // for making contexts
} inlayi_ze_loader;

struct inlayi_ze_gpu {
    inlayi_ze_loader *loader;
    inlayi_ze_driver *driver;
    inlayi_ze_device_handle handle; // the card's, or one of its tiles
    inlayi_ze_card card;
    int ordinal;
    inlayi_ze_device_properties properties;
    inlayi_launch_limits limits;
    inlayi_ze_engine compute, upload, download; // may be the same engine

    pthread_mutex_t lock; // for the rest, and for each module's list of functions
    int64_t allocated;    // device and managed bytes
    struct inlayi_ze_batch *batches;
    struct inlayi_ze_mark *spare_marks, *retired_marks;
    inlayi_timer clock_watch; // see clock.h
};

static inline inlayi_ze_gpu *inlayi_ze_gpu_of(const inlay_device *device) {
    return (inlayi_ze_gpu *)device->state;
}

static inline const inlayi_ze_api *inlayi_ze_api_of(const inlay_device *device) {
    return &inlayi_ze_gpu_of(device)->loader->api;
}

#define INLAYI_ZE_RESULT_NAME(name, value)                                                         \
    case INLAYI_##name:                                                                            \
        return #name;

static inline const char *inlayi_ze_result_name(inlayi_ze_result result) {
    switch (result) {
        INLAYI_ZE_RESULTS(INLAYI_ZE_RESULT_NAME)
    default:
        return "see ze_result_t";
    }
}

__attribute__((cold)) static inline inlay_status
inlayi_ze_failure(const inlay_device *device, const char *call, inlayi_ze_result result) {
    inlay_code code = INLAY_FAILED;
    const char *advice = "";
    switch (result) {
    case INLAYI_ZE_RESULT_ERROR_DEVICE_LOST:
    case INLAYI_ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET:
        code = INLAY_DEVICE_LOST;
        advice = "; the device is lost until the process restarts";
        break;
    case INLAYI_ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY:
    case INLAYI_ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY:
    case INLAYI_ZE_RESULT_ERROR_UNSUPPORTED_SIZE:
        code = INLAY_OUT_OF_MEMORY;
        break;
    case INLAYI_ZE_RESULT_ERROR_UNSUPPORTED_FEATURE:
        code = INLAY_UNSUPPORTED;
        break;
    case INLAYI_ZE_RESULT_NOT_READY:
    case INLAYI_ZE_RESULT_ERROR_INVALID_ARGUMENT:
    case INLAYI_ZE_RESULT_ERROR_MODULE_BUILD_FAILURE:
    case INLAYI_ZE_RESULT_ERROR_MODULE_LINK_FAILURE:
    case INLAYI_ZE_RESULT_ERROR_INVALID_NATIVE_BINARY:
    case INLAYI_ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED:
    case INLAYI_ZE_RESULT_ERROR_INVALID_KERNEL_NAME:
    case INLAYI_ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION:
    case INLAYI_ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE:
        code = INLAY_INVALID;
        break;
    default:
        break;
    }
    return inlay_error(code, "ze device %d (%s): %s failed with error %#x (%s)%s",
                       inlayi_ze_gpu_of(device)->ordinal, device->info.name, call, (unsigned)result,
                       inlayi_ze_result_name(result), advice);
}

static inline inlay_status inlayi_ze_status(const inlay_device *device, const char *call,
                                            inlayi_ze_result result) {
    return result == INLAYI_ZE_RESULT_SUCCESS ? inlay_ok()
                                              : inlayi_ze_failure(device, call, result);
}

// Calls the loader, and gives a status.
#define INLAYI_ZE(device, symbol, ...)                                                             \
    inlayi_ze_status(device, #symbol, inlayi_ze_api_of(device)->call_##symbol(__VA_ARGS__))

// Declares a struct that is zero except for its `stype`, which drivers and layers need not check.
#define INLAYI_ZE_DECLARE(type, name, structure_type)                                              \
    type name = INLAYI_ZERO;                                                                       \
    (name).stype = INLAYI_ZE_STRUCTURE_TYPE_##structure_type

static inline inlay_status inlayi_ze_context_of(const inlay_device *device,
                                                inlayi_ze_context *context) {
    inlayi_ze_gpu *gpu = inlayi_ze_gpu_of(device);
    inlay_status status = inlay_ok();
    pthread_mutex_lock(&gpu->loader->lock);
    *context = gpu->driver->context;
    if (!*context) {
        INLAYI_ZE_DECLARE(inlayi_ze_context_desc, desc, CONTEXT_DESC);
        inlayi_traps traps = inlayi_suspend_traps();
        status = INLAYI_ZE(device, zeContextCreate, gpu->driver->handle, &desc, context);
        inlayi_resume_traps(&traps);
        if (status.code == INLAY_OK)
            gpu->driver->context = *context;
    }
    pthread_mutex_unlock(&gpu->loader->lock);
    return status;
}

static inline inlay_status inlayi_ze_native(inlay_device *device, inlay_native *native) {
    const inlayi_ze_gpu *gpu = inlayi_ze_gpu_of(device);
    inlayi_ze_context context = NULL;
    INLAY_TRY(inlayi_ze_context_of(device, &context));
    __atomic_store_n(&gpu->driver->context_is_known, true, __ATOMIC_RELAXED);
    native->ordinal = gpu->ordinal;
    native->driver = gpu->driver->handle;
    native->device = gpu->handle;
    native->context = context;
    return inlay_ok();
}

#endif
