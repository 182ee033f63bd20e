// NVIDIA GPUs, through the driver API and cuBLAS, both loaded at run time.
#ifndef INLAYI_CUDA_BACKEND_H
#define INLAYI_CUDA_BACKEND_H

#include <inlay/backend.h>

#include "discovery.h"
#include "gemm.h"

static inline void inlayi_cuda_fill_ops(inlay_device_ops *ops) {
    ops->allocate = inlayi_cuda_allocate;
    ops->deallocate = inlayi_cuda_deallocate;
    ops->available = inlayi_cuda_available;
    ops->locate = inlayi_cuda_locate;
    ops->call = inlayi_cuda_call;
    ops->stream_create = inlayi_cuda_stream_create;
    ops->stream_destroy = inlayi_cuda_stream_destroy;
    ops->stream_wait = inlayi_cuda_stream_wait;
    ops->stream_after = inlayi_cuda_stream_after;
    ops->stream_native = inlayi_cuda_stream_native;
    ops->event_create = inlayi_cuda_event_create;
    ops->event_destroy = inlayi_cuda_event_destroy;
    ops->event_record = inlayi_cuda_event_record;
    ops->event_test = inlayi_cuda_event_test;
    ops->event_wait = inlayi_cuda_event_wait;
    ops->event_seconds = inlayi_cuda_event_seconds;
    ops->copy = inlayi_cuda_copy;
    ops->gemm_kernel = inlayi_cuda_gemm_kernel;
    ops->gemm = inlayi_cuda_gemm;
}

static inline void inlayi_cuda_close(inlay_discovery *found) {
    inlayi_cuda_driver *driver = (inlayi_cuda_driver *)found->state;
    for (int i = 0; i < found->device_count; i++)
        if (driver->gpus[i].context)
            (void)driver->api.call_cuDevicePrimaryCtxRelease_v2(driver->gpus[i].handle);
    pthread_mutex_destroy(&driver->lock);
    free(driver->gpus);
    free(driver);
    free(found->devices);
}

// Whatever the outcome, `found` can be closed.
static inline inlay_status inlayi_cuda_discover(inlayi_cuda_driver *driver,
                                                inlay_discovery *found) {
    int count = 0;
    INLAY_TRY(inlayi_cuda_load(driver));
    INLAY_TRY(inlayi_cuda_count(driver, &count));
    found->library = driver->path;
    found->driver_version = driver->version_text;
    found->devices = INLAYI_NEW(inlay_device, count);
    driver->gpus = INLAYI_NEW(inlayi_cuda_gpu, count);
    if (!found->devices || !driver->gpus)
        return inlayi_no_memory("the CUDA devices");
    found->device_count = count;
    inlayi_cuda_fill_ops(&driver->ops);
    for (int i = 0; i < count; i++) {
        driver->gpus[i].driver = driver;
        driver->gpus[i].ordinal = i;
        found->devices[i].ops = &driver->ops;
        found->devices[i].state = &driver->gpus[i];
        INLAY_TRY(inlayi_cuda_describe(&found->devices[i]));
    }
    return inlay_ok();
}

static inline inlay_status inlayi_cuda_open(void *user, const inlay_options *options,
                                            inlay_discovery *found) {
    (void)user;
    (void)options;
    inlayi_cuda_driver *driver = INLAYI_NEW(inlayi_cuda_driver, 1);
    if (!driver)
        return inlayi_no_memory("the CUDA backend");
    pthread_mutex_init(&driver->lock, NULL);
    inlay_discovery discovery = INLAYI_ZERO;
    discovery.state = driver;
    inlayi_traps traps = inlayi_suspend_traps();
    inlay_status status = inlayi_cuda_discover(driver, &discovery);
    inlayi_resume_traps(&traps);
    if (status.code == INLAY_OK)
        *found = discovery;
    else
        inlayi_cuda_close(&discovery);
    return status;
}

static inline inlay_backend inlayi_cuda_backend(void) {
    inlay_backend backend = {"cuda", inlayi_cuda_open, inlayi_cuda_close, NULL};
    return backend;
}

#endif
