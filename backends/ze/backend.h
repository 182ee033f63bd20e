// Intel GPUs, through the Level Zero loader, which is loaded at run time.
#ifndef INLAYI_ZE_BACKEND_H
#define INLAYI_ZE_BACKEND_H

#include <inlay/backend.h>

#include "blas.h"
#include "compiler.h"
#include "copy.h"
#include "discovery.h"
#include "event.h"
#include "memory.h"
#include "module.h"
#include "properties.h"
#include "registration.h"

static inline void inlayi_ze_fill_ops(inlayi_ze_loader *loader) {
    inlay_device_ops *ops = &loader->ops;
    ops->allocate = inlayi_ze_allocate;
    ops->deallocate = inlayi_ze_deallocate;
    ops->available = inlayi_ze_available;
    ops->locate = inlayi_ze_locate;
    ops->call = inlayi_plain_call;
    ops->stream_create = inlayi_ze_stream_create;
    ops->stream_destroy = inlayi_ze_stream_destroy;
    ops->stream_wait = inlayi_ze_stream_wait;
    ops->stream_after = inlayi_ze_stream_after;
    ops->stream_native = inlayi_ze_stream_native;
    ops->event_create = inlayi_ze_event_create;
    ops->event_destroy = inlayi_ze_event_destroy;
    ops->event_record = inlayi_ze_event_record;
    ops->event_test = inlayi_ze_event_test;
    ops->event_wait = inlayi_ze_event_wait;
    ops->event_seconds = inlayi_ze_event_seconds;
    ops->copy = inlayi_ze_copy;
    ops->gemm_kernel = inlayi_ze_gemm_kernel;
    ops->gemm = inlayi_ze_gemm;
    ops->native = inlayi_ze_native;
    ops->stream_wrap = inlayi_ze_stream_wrap;
    ops->module_load = inlayi_ze_module_load;
    ops->module_unload = inlayi_ze_module_unload;
    ops->module_function = inlayi_ze_module_function;
    ops->function_launch = inlayi_ze_function_launch;
    if (!inlayi_ze_can_register(loader))
        return;
    ops->host_register = inlayi_ze_host_register;
    ops->host_unregister = inlayi_ze_host_unregister;
    ops->host_range = inlayi_ze_host_range;
}

static inline void inlayi_ze_close(inlay_discovery *found) {
    inlayi_ze_loader *loader = (inlayi_ze_loader *)found->state;
    for (int i = 0; i < found->device_count; i++) {
        inlayi_device_close_attachments(&found->devices[i]);
        inlayi_ze_marks_close(&loader->gpus[i]);
        pthread_mutex_destroy(&loader->gpus[i].lock);
    }
    for (int i = 0; i < loader->driver_count; i++)
        if (loader->drivers[i].context && !loader->context_is_borrowed)
            (void)loader->api.call_zeContextDestroy(loader->drivers[i].context);
    pthread_mutex_destroy(&loader->lock);
    free(loader->gpus);
    free(loader);
    free(found->devices);
}

// A context works only with the devices of its own driver, and cannot be asked which that is.
static inline inlay_status inlayi_ze_borrow_context(inlayi_ze_loader *loader, void *context) {
    if (loader->driver_count > 1)
        return inlay_error(INLAY_UNSUPPORTED,
                           "native_context is set, but %d Level Zero drivers have GPUs: name the "
                           "context's own in ZE_ENABLE_ALT_DRIVERS",
                           loader->driver_count);
    loader->drivers[0].context = (inlayi_ze_context)context;
    loader->drivers[0].context_is_known = loader->context_is_borrowed = true;
    return inlay_ok();
}

// Whatever the outcome, `found` can be closed.
static inline inlay_status inlayi_ze_discover(inlayi_ze_loader *loader,
                                              inlayi_ze_diagnosis *diagnosis, void *native_context,
                                              inlay_discovery *found) {
    static const inlayi_mpi_names mpi_names = {
        1, {"MPIX_Query_ze_support", NULL}, NULL, {NULL, NULL}};
    INLAY_TRY(inlayi_ze_find_gpus(loader, diagnosis));
    if (native_context)
        INLAY_TRY(inlayi_ze_borrow_context(loader, native_context));
    found->library = loader->path;
    found->driver_version = loader->version_text;
    found->devices = INLAYI_NEW(inlay_device, loader->gpu_count);
    if (!found->devices)
        return inlayi_no_memory("the Level Zero devices");
    inlayi_ze_fill_ops(loader);
    while (found->device_count < loader->gpu_count) {
        inlayi_ze_gpu *gpu = &loader->gpus[found->device_count];
        inlay_device *device = &found->devices[found->device_count++];
        pthread_mutex_init(&gpu->lock, NULL);
        device->ops = &loader->ops;
        device->state = gpu;
        device->internal.check_product = inlayi_gpu_product_check;
        (void)inlayi_device_attach(device, INLAYI_TILE_OPS, inlayi_ze_tile_ops(), NULL);
        device->internal.mpi_names = &mpi_names;
        device->internal.copy_stream_create = inlayi_ze_copy_stream_create;
        device->internal.copies_from = inlayi_ze_copies_from;
        INLAY_TRY(inlayi_ze_describe(device));
        INLAY_TRY(inlayi_programs_open(device, inlayi_ocloc_compiler(device->info.fp64)));
    }
    return inlay_ok();
}

static inline inlay_status inlayi_ze_open(void *user, const inlay_options *options,
                                          inlay_discovery *found) {
    (void)user;
    inlayi_ze_loader *loader = INLAYI_NEW(inlayi_ze_loader, 1);
    if (!loader)
        return inlayi_no_memory("the Level Zero backend");
    pthread_mutex_init(&loader->lock, NULL);
    loader->keeps_cards_whole = options->native_context || options->gpus;
    inlayi_ze_diagnosis diagnosis = INLAYI_ZERO;
    inlay_discovery discovery = INLAYI_ZERO;
    discovery.state = loader;
    inlayi_traps traps = inlayi_suspend_traps();
    inlay_status status =
        inlayi_ze_discover(loader, &diagnosis, options->native_context, &discovery);
    inlayi_resume_traps(&traps);
    if (status.code == INLAY_OK)
        *found = discovery;
    else
        inlayi_ze_close(&discovery);
    inlayi_append(found->searched, sizeof found->searched, "%s", diagnosis.search.log);
    return status;
}

static inline inlay_backend inlayi_ze_backend(void) {
    inlay_backend backend = {"ze", inlayi_ze_open, inlayi_ze_close, NULL};
    return backend;
}

#endif
