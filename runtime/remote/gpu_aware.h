// GPU-aware MPI: messages that go straight from or to a GPU's memory.
//
// The recovery log cannot replay these after the GPU is lost: received data has no snapshot, and a
// send would need its receiver to ask again. So while recovery is on, they are used only for arrays
// that live on the GPU and are lost with it anyway, and for routines that restart, whose messages
// are *repeatable*. A copy is pinned only while its data is in transit, never while a peer is
// awaited, since the peer may be waiting for a task that needs the room.
#ifndef INLAYI_REMOTE_GPU_AWARE_H
#define INLAYI_REMOTE_GPU_AWARE_H

#include "remote.h"

// Whether MPI may be given addresses in the memory of `device`, any of the context's. NULL is the
// CPU. MPI knows nothing of streams: work on that memory must be complete first.
static inline bool inlayi_mpi_reaches(const inlayi_machine *machine, const inlay_device *device) {
    return !device || device == machine->devices[INLAYI_CPU] || device->internal.mpi_reaches;
}

// NULL for a message that carries only the ordering.
static inline inlayi_array *inlayi_message_array(const inlayi_message *message) {
    return message->node.use_count ? inlayi_node_array(&message->node, 0) : NULL;
}

// For a new message.
static inline void inlayi_message_set_path(inlayi_message *message, inlayi_message_path path,
                                           inlayi_gpu *reader) {
    message->path = path;
    message->reader = reader;
}

static inline bool inlayi_may_use_pool(const inlayi_remote *remote, const inlayi_message *message) {
    return message->path == INLAYI_REPEATABLE ||
           (message->path == INLAYI_ANY_SAFE_PATH && remote->sched->machine->options.no_recovery);
}

static inline bool inlayi_can_travel_directly(const inlayi_remote *remote,
                                              const inlayi_message *message,
                                              const inlayi_copy *copy) {
    const inlayi_machine *machine = remote->sched->machine;
    const inlayi_array *array = copy->array;
    return inlayi_mpi_reaches(machine, copy->cache->pool.device) && !copy->lost &&
           (!copy->block || inlayi_may_use_pool(remote, message)) &&
           (copy->ld == array->rows || array->columns == 1) && inlayi_array_bytes(array) > 0;
}

// The GPU copy that a send can use directly, so that its datum need not be downloaded; or NULL.
static inline inlayi_copy *inlayi_direct_source(const inlayi_remote *remote,
                                                const inlayi_message *message) {
    const inlayi_array *array =
        message->node.kind == INLAYI_SEND ? inlayi_message_array(message) : NULL;
    inlayi_copy *dirty = array ? inlayi_array_dirty(array) : NULL;
    return dirty && inlayi_can_travel_directly(remote, message, dirty) ? dirty : NULL;
}

// Uses a copy, which the message already holds, as its payload.
static inline void inlayi_pin_payload(inlayi_message *message, inlayi_copy *held) {
    message->gpu = INLAYI_OWNER(inlayi_gpu, cache, held->cache);
    message->copy = held;
    message->payload = held->address;
    inlayi_cache_pin(held->cache);
}

static inline void inlayi_hold_payload(inlayi_message *message, const inlayi_copy *copy) {
    inlayi_pin_payload(message, inlayi_cache_hold(copy->cache, copy->array));
}

// For a receive whose data begins to arrive. It uses only free device memory, and evicts nothing.
static inline void inlayi_try_direct_receive(inlayi_remote *remote, inlayi_message *message) {
    const inlayi_machine *machine = remote->sched->machine;
    inlayi_array *array = inlayi_node_array(&message->node, 0);
    if (array->resident) {
        if (inlayi_can_travel_directly(remote, message, array->resident) &&
            !array->resident->moving)
            inlayi_hold_payload(message, array->resident);
        return;
    }
    if (!inlayi_may_use_pool(remote, message))
        return;
    inlayi_gpu *gpu = message->reader ? message->reader
                                      : inlayi_next_gpu(remote->sched, message->node.uses[0].datum);
    if (!gpu || gpu->health.code != INLAY_OK || gpu->compacting ||
        !inlayi_mpi_reaches(machine, gpu->device))
        return;
    inlayi_copy *copy = inlayi_cache_find(&gpu->cache, array);
    if (copy && !copy->moving)
        inlayi_hold_payload(message, copy);
    else if (!copy && inlayi_cache_add(&gpu->cache, array, false, &copy).code == INLAY_OK)
        inlayi_pin_payload(message, copy);
}

// Fails if the GPU was lost meanwhile, and its copy with it.
static inline inlay_status inlayi_unpin_payload(inlayi_message *message) {
    inlayi_gpu *gpu = message->gpu;
    bool sends = message->node.kind == INLAYI_SEND, done = !gpu->lost && !message->node.cancelled;
    int64_t bytes = done ? message->header.request.bytes : 0;
    inlayi_cache_unpin(&gpu->cache, sends ? bytes : 0, sends ? 0 : bytes);
    if (gpu->lost)
        return gpu->health;
    if (done && !sends)
        inlayi_copy_written(message->copy);
    inlayi_copy_release(message->copy);
    return inlay_ok();
}

// Checks the GPU after a direct send, since MPI may not notice that the GPU was lost meanwhile.
static inline inlay_status inlayi_check_sender(const inlayi_message *message) {
    bool unused = false;
    return message->gpu->lost ? message->gpu->health
                              : inlay_event_test(message->gpu->entries[0].end, &unused);
}

typedef struct inlayi_posting {
    const inlayi_transport *transport;
    const inlayi_envelope *envelope;
    char *data;
    inlayi_message *message;
    bool made;
    inlay_status status;
} inlayi_posting;

static inline inlay_status inlayi_make_posting(void *argument) {
    inlayi_posting *posting = (inlayi_posting *)argument;
    const inlayi_transport *transport = posting->transport;
    void *ticket = &posting->message->ticket;
    posting->made = true;
    posting->status =
        posting->message->node.kind == INLAYI_SEND
            ? transport->ops->send(transport->state, posting->envelope, posting->data, ticket)
            : transport->ops->receive(transport->state, posting->envelope, posting->data, ticket);
    return inlay_ok();
}

// Sends or receives a part of a message's data. MPI expects the device that has it to be current.
static inline inlay_status inlayi_post_part(inlayi_remote *remote, inlayi_message *message,
                                            const inlayi_envelope *envelope, int64_t offset) {
    inlayi_posting posting;
    posting.transport = remote->transport;
    posting.envelope = envelope;
    posting.data = message->payload + offset;
    posting.message = message;
    posting.made = false;
    remote->messages.calls++;
    message->calls++;
    if (message->gpu)
        (void)inlay_device_call(message->gpu->device, inlayi_make_posting, &posting);
    if (!posting.made)
        inlayi_make_posting(&posting);
    return posting.status;
}

#endif
