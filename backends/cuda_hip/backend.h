// Opening and closing a backend.
#ifndef INLAYI_CUDA_HIP_BACKEND_H
#define INLAYI_CUDA_HIP_BACKEND_H

#include <inlay/backend.h>

#include "../jit/program.h"
#include "discovery.h"
#include "module.h"
#include "tile_ops.h"

static inline void inlayi_cuda_hip_fill_ops(inlayi_cuda_hip_driver *driver) {
    inlay_device_ops *ops = &driver->ops;
    ops->allocate = inlayi_cuda_hip_allocate;
    ops->deallocate = inlayi_cuda_hip_deallocate;
    ops->available = inlayi_cuda_hip_available;
    ops->locate = driver->vendor->locate;
    ops->call = inlayi_cuda_hip_call;
    ops->stream_create = inlayi_cuda_hip_stream_create;
    ops->stream_destroy = inlayi_cuda_hip_stream_destroy;
    ops->stream_wait = inlayi_cuda_hip_stream_wait;
    ops->stream_after = inlayi_cuda_hip_stream_after;
    ops->stream_native = inlayi_cuda_hip_stream_native;
    ops->event_create = inlayi_cuda_hip_event_create;
    ops->event_destroy = inlayi_cuda_hip_event_destroy;
    ops->event_record = inlayi_cuda_hip_event_record;
    ops->event_test = inlayi_cuda_hip_event_test;
    ops->event_wait = inlayi_cuda_hip_event_wait;
    ops->event_seconds = inlayi_cuda_hip_event_seconds;
    ops->copy = inlayi_cuda_hip_copy;
    ops->gemm_kernel = inlayi_cuda_hip_gemm_kernel;
    ops->gemm = inlayi_cuda_hip_gemm;
    ops->native = inlayi_cuda_hip_native;
    ops->stream_wrap = inlayi_cuda_hip_stream_wrap;
    ops->module_load = inlayi_cuda_hip_module_load;
    ops->module_unload = inlayi_cuda_hip_module_unload;
    ops->module_function = inlayi_cuda_hip_module_function;
    ops->function_launch = inlayi_cuda_hip_function_launch;
    ops->host_register = driver->vendor->host_register;
    ops->host_unregister = inlayi_cuda_hip_host_unregister;
    ops->host_range = driver->vendor->host_range;
}

static inline void inlayi_cuda_hip_close(inlay_discovery *found) {
    inlayi_cuda_hip_driver *driver = (inlayi_cuda_hip_driver *)found->state;
    for (int i = 0; i < found->device_count; i++) {
        inlayi_device_close_attachments(&found->devices[i]);
        if (driver->vendor->release)
            driver->vendor->release(&found->devices[i]);
    }
    pthread_mutex_destroy(&driver->lock);
    free(driver->gpus);
    free(driver);
    free(found->devices);
}

// Whatever the outcome, `found` can be closed.
static inline inlay_status inlayi_cuda_hip_discover(inlayi_cuda_hip_driver *driver,
                                                    inlayi_search *search, inlay_discovery *found) {
    int count = 0;
    INLAY_TRY(inlayi_cuda_hip_load(driver, search));
    INLAY_TRY(inlayi_cuda_hip_count(driver, &count));
    found->library = driver->path;
    found->driver_version = driver->version_text;
    found->devices = INLAYI_NEW(inlay_device, count);
    driver->gpus = INLAYI_NEW(inlayi_cuda_hip_gpu, count);
    if (!found->devices || !driver->gpus)
        return inlayi_no_memory("the list of GPUs");
    inlayi_cuda_hip_fill_ops(driver);
    for (int i = 0; i < count; i++) {
        driver->gpus[i].driver = driver;
        driver->gpus[i].ordinal = i;
        found->devices[i].ops = &driver->ops;
        found->devices[i].state = &driver->gpus[i];
        found->devices[i].internal.check_product = inlayi_gpu_product_check;
        (void)inlayi_device_attach(&found->devices[i], INLAYI_TILE_OPS, inlayi_cuda_hip_tile_ops(),
                                   NULL);
        found->devices[i].internal.gemm_search = driver->gpus[i].blas.search.log;
        found->devices[i].internal.mpi_names = &driver->vendor->mpi_names;
        found->devices[i].internal.copies_from = inlayi_cuda_hip_copies_from;
        found->device_count++;
        INLAY_TRY(inlayi_cuda_hip_describe(&found->devices[i]));
    }
    return inlay_ok();
}

// `bytes` is the size of the vendor's state, which starts with an inlayi_cuda_hip_driver.
static inline inlay_status inlayi_cuda_hip_open(const inlayi_cuda_hip_vendor *vendor, size_t bytes,
                                                inlay_discovery *found) {
    inlayi_cuda_hip_driver *driver = (inlayi_cuda_hip_driver *)calloc(1, bytes);
    if (!driver)
        return inlayi_no_memory("a backend");
    driver->vendor = vendor;
    pthread_mutex_init(&driver->lock, NULL);
    inlayi_search search = INLAYI_ZERO;
    inlay_discovery discovery = INLAYI_ZERO;
    discovery.state = driver;
    inlayi_traps traps = inlayi_suspend_traps();
    inlay_status status = inlayi_cuda_hip_discover(driver, &search, &discovery);
    inlayi_resume_traps(&traps);
    if (status.code == INLAY_OK)
        *found = discovery;
    else
        inlayi_cuda_hip_close(&discovery);
    inlayi_append(found->searched, sizeof found->searched, "%s", search.log);
    return status;
}

#endif
