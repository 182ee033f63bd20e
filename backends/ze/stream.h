// Streams.
//
// A stream is an immediate command list. Before API 1.7 such a list runs its commands in any order,
// so barriers go between them. A chain of events would order Inlay's commands too, but not those
// that the application appends to the same list.
#ifndef INLAYI_ZE_STREAM_H
#define INLAYI_ZE_STREAM_H

#include "../common/arguments.h"
#include "../common/staging.h"
#include "mark.h"

typedef struct inlayi_ze_stream {
    inlayi_ze_list list;
    inlayi_ze_engine engine; // only assumed, if the list is wrapped
    bool wrapped;            // the application's list, which may be in-order or not
    bool in_order;           // the driver orders its commands
    bool exposed;            // the application has the handle, and may append at any time
    inlayi_ze_mark *drained; // kept for waits, so that a wait never lacks memory
    inlayi_staging staging;  // none until a copy needs it
} inlayi_ze_stream;

static inline inlayi_ze_stream *inlayi_ze_stream_of(inlay_stream stream) {
    return (inlayi_ze_stream *)stream.state;
}

// Later commands wait for `awaited` or, if that is NULL, for all earlier commands.
static inline inlay_status inlayi_ze_barrier(inlay_stream stream, inlayi_ze_mark *signalled,
                                             inlayi_ze_mark *awaited) {
    INLAY_TRY(INLAYI_ZE(stream.device, zeCommandListAppendBarrier,
                        inlayi_ze_stream_of(stream)->list, signalled ? signalled->event : NULL,
                        awaited ? 1 : 0, awaited ? &awaited->event : NULL));
    if (signalled)
        signalled->appended = true;
    return inlay_ok();
}

// Comes before each of Inlay's operations, to order it after the application's.
static inline inlay_status inlayi_ze_begin(inlay_stream stream) {
    const inlayi_ze_stream *state = inlayi_ze_stream_of(stream);
    return state->exposed && !state->in_order ? inlayi_ze_barrier(stream, NULL, NULL) : inlay_ok();
}

// Comes after each of Inlay's operations, to order all that follows. The work is under way by now,
// so a failure must not look like a refusal.
static inline inlay_status inlayi_ze_end(inlay_stream stream) {
    return inlayi_ze_stream_of(stream)->in_order
               ? inlay_ok()
               : inlayi_after_writing(inlayi_ze_barrier(stream, NULL, NULL));
}

static inline inlay_status inlayi_ze_list_create(const inlay_device *device,
                                                 inlayi_ze_stream *state) {
    const inlayi_ze_gpu *gpu = inlayi_ze_gpu_of(device);
    inlayi_ze_context context = NULL;
    INLAY_TRY(inlayi_ze_context_of(device, &context));
    INLAYI_ZE_DECLARE(inlayi_ze_queue_desc, desc, COMMAND_QUEUE_DESC);
    desc.ordinal = state->engine.group;
    desc.index = state->engine.index;
    desc.mode = INLAYI_ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS;
    if (gpu->driver->version >= INLAYI_ZE_API_VERSION_1_7) {
        desc.flags = INLAYI_ZE_COMMAND_QUEUE_FLAG_IN_ORDER;
        inlayi_ze_result result = gpu->loader->api.call_zeCommandListCreateImmediate(
            context, gpu->handle, &desc, &state->list);
        // The validation layer of a loader that is older than its driver rejects the flag.
        state->in_order = result != INLAYI_ZE_RESULT_ERROR_INVALID_ENUMERATION;
        if (state->in_order)
            return inlayi_ze_status(device, "zeCommandListCreateImmediate", result);
        desc.flags = 0;
    }
    return INLAYI_ZE(device, zeCommandListCreateImmediate, context, gpu->handle, &desc,
                     &state->list);
}

// Wraps `list`, or makes a list on `engine` if that is NULL.
static inline inlay_status inlayi_ze_stream_open(inlay_device *device, inlayi_ze_list list,
                                                 inlayi_ze_engine engine, inlay_stream *stream) {
    inlayi_ze_stream *state = INLAYI_NEW(inlayi_ze_stream, 1);
    if (!state)
        return inlayi_no_memory("a stream");
    state->list = list;
    state->engine = engine;
    state->wrapped = state->exposed = list != NULL;
    inlayi_traps traps = inlayi_suspend_traps(); // the first list starts the driver's threads
    inlay_status status = inlayi_ze_mark_take(device, &state->drained);
    if (status.code == INLAY_OK && !list)
        status = inlayi_ze_list_create(device, state);
    inlayi_resume_traps(&traps);
    if (status.code != INLAY_OK) {
        inlayi_ze_mark_drop(device, state->drained);
        free(state);
        return status;
    }
    stream->device = device;
    stream->state = state;
    return status;
}

static inline inlay_status inlayi_ze_stream_create(inlay_device *device, inlay_stream *stream) {
    return inlayi_ze_stream_open(device, NULL, inlayi_ze_gpu_of(device)->compute, stream);
}

static inline inlay_status inlayi_ze_copy_stream_create(inlay_device *device, bool downloads,
                                                        inlay_stream *stream) {
    const inlayi_ze_gpu *gpu = inlayi_ze_gpu_of(device);
    return inlayi_ze_stream_open(device, NULL, downloads ? gpu->download : gpu->upload, stream);
}

static inline inlay_status inlayi_ze_stream_wrap(inlay_device *device, void *native,
                                                 inlay_stream *stream) {
    if (!native)
        return inlay_error(INLAY_INVALID,
                           "Level Zero has no default stream: wrap an immediate command list");
    // The driver does not check that a list and its events share a context.
    if (!__atomic_load_n(&inlayi_ze_gpu_of(device)->driver->context_is_known, __ATOMIC_RELAXED))
        return inlay_error(INLAY_INVALID,
                           "the command list is of a context that is not Inlay's: pass that one as "
                           "native_context, or make the list in inlay_device_native's");
    return inlayi_ze_stream_open(device, (inlayi_ze_list)native, inlayi_ze_gpu_of(device)->compute,
                                 stream);
}

static inline void *inlayi_ze_stream_native(inlay_stream stream) {
    inlayi_ze_stream *state = inlayi_ze_stream_of(stream);
    state->exposed = true;
    __atomic_store_n(&inlayi_ze_gpu_of(stream.device)->driver->context_is_known, true,
                     __ATOMIC_RELAXED);
    return state->list;
}

// Waits on a mark, since a call that waits for a list came only with API 1.6.
static inline inlay_status inlayi_ze_stream_wait(inlay_stream stream) {
    inlayi_ze_mark *drained = inlayi_ze_stream_of(stream)->drained;
    // A second round is needed if a failed wait left the mark in use.
    for (int rounds = drained->appended ? 2 : 1; rounds > 0; rounds--) {
        if (!drained->appended)
            INLAY_TRY(inlayi_ze_barrier(stream, drained, NULL));
        INLAY_TRY(INLAYI_ZE(stream.device, zeEventHostSynchronize, drained->event, UINT64_MAX));
        INLAY_TRY(INLAYI_ZE(stream.device, zeEventHostReset, drained->event));
        drained->appended = false;
    }
    return inlay_ok();
}

static inline inlay_status inlayi_ze_stream_destroy(inlay_stream stream) {
    inlayi_ze_stream *state = inlayi_ze_stream_of(stream);
    inlay_status waited = inlayi_ze_stream_wait(stream);
    inlay_status destroyed =
        state->wrapped ? inlay_ok() : INLAYI_ZE(stream.device, zeCommandListDestroy, state->list);
    inlayi_staging_give(&state->staging);
    inlayi_ze_mark_drop(stream.device, state->drained);
    free(state);
    return waited.code != INLAY_OK ? waited : destroyed;
}

#endif
