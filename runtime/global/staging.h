// A local buffer that is not contiguous, or is on a GPU, is packed into a staging buffer on the
// host. Few MPIs can reach a GPU in one-sided operations, and none packs faster.
#ifndef INLAYI_GLOBAL_STAGING_H
#define INLAYI_GLOBAL_STAGING_H

#include "../copy/typed_copy.h"
#include "state.h"

static inline bool inlayi_gpu_owns(inlay_device *device, const void *address) {
    inlay_memory kind = inlay_locate(device, address);
    return kind == INLAY_MEMORY_DEVICE || kind == INLAY_MEMORY_MANAGED;
}

// The GPU that owns an address, or NULL for host memory. Several GPUs may claim managed memory, so
// the likeliest are asked first.
static inline inlay_device *inlayi_gpu_owning(const inlay_context *context, const void *address,
                                              inlay_device *likeliest) {
    const inlayi_machine *machine = &context->machine;
    if (likeliest && inlayi_gpu_owns(likeliest, address))
        return likeliest;
    for (int i = 1; i < machine->device_count; i++)
        if (inlayi_gpu_owns(machine->devices[i], address))
            return machine->devices[i];
    for (int i = 1; i < machine->backend_count; i++) {
        const inlay_discovery *found = &machine->backends[i].found;
        for (int j = 0; j < found->device_count; j++)
            if (inlayi_gpu_owns(&found->devices[j], address))
                return &found->devices[j];
    }
    return NULL;
}

static inline inlay_status inlayi_own_stream_for(inlayi_globals *globals, inlay_device *gpu,
                                                 inlay_stream *stream) {
    int64_t i = 0;
    while (i < globals->stream_count && globals->streams[i].device != gpu)
        i++;
    if (i == globals->stream_count) {
        if (!INLAYI_RESIZE(inlay_stream, &globals->streams, i + 1))
            return inlayi_no_memory("a stream");
        INLAY_TRY(inlay_stream_create(gpu, &globals->streams[i]));
        globals->stream_count++;
    }
    *stream = globals->streams[i];
    return inlay_ok();
}

static inline const inlayi_layout *inlayi_local_side(const inlayi_rma_request *request) {
    return request->kind == INLAYI_RMA_GET ? &request->sides.to : &request->sides.from;
}

// Finds the stream and the event for a buffer on `gpu`.
static inline inlay_status inlayi_stage_for_gpu(inlayi_globals *globals,
                                                inlayi_rma_request *request, inlay_device *gpu,
                                                inlay_stream stream) {
    if (request->copied.device != gpu) {
        const inlay_event none = INLAYI_ZERO;
        (void)inlay_event_destroy(request->copied);
        request->copied = none;
        INLAY_TRY(inlay_event_create(gpu, &request->copied));
    }
    request->stream = stream;
    return stream.device ? inlay_ok() : inlayi_own_stream_for(globals, gpu, &request->stream);
}

// Packs the user's buffer into the staging buffer or, for a get, unpacks it. On a GPU the event
// `copied` tells when that is complete.
static inline inlay_status inlayi_stage_copy(inlayi_rma_request *request) {
    const inlayi_layout *local = inlayi_local_side(request);
    char *staged = request->staging.address;
    inlay_stream stream = request->stream;
    inlayi_layout packed;
    inlayi_layout_of_run(&packed, local->size);
    INLAY_TRY(request->kind == INLAYI_RMA_GET
                  ? inlayi_layout_copy_on(stream, request->buffer, local, staged, &packed)
                  : inlayi_layout_copy_on(stream, staged, &packed, request->buffer, local));
    return stream.device ? inlay_event_record(request->copied, stream) : inlay_ok();
}

// The address of the local side's packed bytes.
static inline char *inlayi_packed_side(const inlayi_rma_request *request) {
    return request->staging.address ? request->staging.address
                                    : request->buffer + inlayi_local_side(request)->offset;
}

#endif
