// A local buffer that is scattered, or is a GPU's, travels packed, through host memory of Inlay's.
// Few MPIs can reach a GPU in one-sided operations, and none packs faster.
#ifndef INLAYI_GLOBAL_STAGING_H
#define INLAYI_GLOBAL_STAGING_H

#include "../copy/typed.h"
#include "state.h"

static inline bool inlayi_gpu_owns(inlay_device *device, const void *address) {
    inlay_memory kind = inlay_locate(device, address);
    return kind == INLAY_MEMORY_DEVICE || kind == INLAY_MEMORY_MANAGED;
}

// NULL for host memory. Several GPUs may claim managed memory, so the likeliest are asked first.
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

static inline inlay_status inlayi_dock_for(inlayi_globals *globals, inlay_device *device,
                                           inlayi_dock **found) {
    inlayi_dock **link = &globals->host.next;
    while (*link && (*link)->pool.device != device)
        link = &(*link)->next;
    if (!*link && !(*link = INLAYI_NEW(inlayi_dock, 1)))
        return inlayi_no_memory("staging");
    inlayi_dock *dock = *found = *link;
    dock->pool.device = device;
    dock->pool.limit = INT64_MAX;
    dock->pool.pinned = true;
    return dock->stream.device ? inlay_ok() : inlay_stream_create(device, &dock->stream);
}

static inline void inlayi_docks_trim(inlayi_globals *globals, int64_t keep) {
    for (inlayi_dock *dock = &globals->host; dock; dock = dock->next)
        inlayi_pool_trim(&dock->pool, keep);
}

static inline void inlayi_docks_close(inlayi_globals *globals) {
    inlayi_docks_trim(globals, 0);
    while (globals->host.next) {
        inlayi_dock *dock = globals->host.next;
        globals->host.next = dock->next;
        (void)inlay_stream_destroy(dock->stream);
        free(dock);
    }
}

static inline const inlayi_layout *inlayi_local_side(const inlayi_passage *passage) {
    return passage->verb == INLAYI_RMA_GET ? &passage->sides.to : &passage->sides.from;
}

// Finds the dock, the stream and the event for a buffer on `gpu`.
static inline inlay_status inlayi_stage_for_gpu(inlayi_globals *globals, inlayi_passage *passage,
                                                inlay_device *gpu, inlay_stream stream) {
    INLAY_TRY(inlayi_dock_for(globals, gpu, &passage->dock));
    if (passage->copied.device != gpu) {
        const inlay_event none = INLAYI_ZERO;
        (void)inlay_event_destroy(passage->copied);
        passage->copied = none;
        INLAY_TRY(inlay_event_create(gpu, &passage->copied));
    }
    passage->stream = stream.device ? stream : passage->dock->stream;
    return inlay_ok();
}

// Copies the buffer to its staging, or for a get back. On a GPU that is complete with `copied`.
static inline inlay_status inlayi_stage_copy(inlayi_passage *passage) {
    const inlayi_layout *local = inlayi_local_side(passage);
    char *staged = passage->block->address;
    inlay_stream stream = passage->stream;
    inlayi_layout packed;
    inlayi_layout_of_run(&packed, local->size);
    INLAY_TRY(passage->verb == INLAYI_RMA_GET
                  ? inlayi_layout_copy_on(stream, passage->buffer, local, staged, &packed)
                  : inlayi_layout_copy_on(stream, staged, &packed, passage->buffer, local));
    return stream.device ? inlay_event_record(passage->copied, stream) : inlay_ok();
}

// Where the local side's bytes lie packed.
static inline char *inlayi_packed_side(const inlayi_passage *passage) {
    return passage->block ? passage->block->address
                          : passage->buffer + inlayi_local_side(passage)->offset;
}

#endif
