// A transfer queue copies arrays one way between the host and a GPU, in order, on its own stream.
// It cuts them into chunks, chooses a path for each, and completes them as they arrive.
#ifndef INLAYI_MEMORY_TRANSFER_QUEUE_H
#define INLAYI_MEMORY_TRANSFER_QUEUE_H

#include "safe_download.h"

// `timeline` may be NULL. On failure, close the queue.
static inline inlay_status inlayi_transfers_open(inlayi_transfer_queue *transfers,
                                                 inlay_device *device, inlayi_direction direction,
                                                 inlayi_memory *memory, inlayi_timeline *timeline,
                                                 int track) {
    transfers->memory = memory;
    transfers->direction = direction;
    transfers->timeline = timeline;
    transfers->track = track;
    INLAY_TRY(device->internal.copy_stream_create
                  ? device->internal.copy_stream_create(device, direction == INLAYI_TO_HOME,
                                                        &transfers->stream)
                  : inlay_stream_create(device, &transfers->stream));
    for (int i = 0; i < INLAYI_CHUNKS_IN_FLIGHT; i++)
        INLAY_TRY(inlay_event_create(device, &transfers->chunks[i].done));
    return inlayi_staging_take_for(device, INLAYI_STAGING_BYTES, true, &transfers->staging);
}

// Forgets any copies under way. Errors are ignored: they mean that the device is already lost.
static inline void inlayi_transfers_close(inlayi_transfer_queue *transfers) {
    inlayi_transfer_queue closed = INLAYI_ZERO;
    inlay_device *device = transfers->stream.device;
    (void)inlay_stream_destroy(transfers->stream);
    for (int i = 0; i < INLAYI_CHUNKS_IN_FLIGHT; i++) {
        (void)inlay_event_destroy(transfers->chunks[i].done);
        inlayi_staging_give(&transfers->chunks[i].whole);
    }
    inlayi_staging_give(&transfers->staging);
    if (device)
        inlayi_staging_trim(device, 0);
    closed.bytes = transfers->bytes;
    *transfers = closed;
}

static inline bool inlayi_transfers_is_busy(const inlayi_transfer_queue *transfers) {
    return transfers->queue.first || transfers->started != transfers->completed;
}

// The total size of the copies that have chunks in flight.
static inline int64_t inlayi_transfers_bytes_in_flight(const inlayi_transfer_queue *transfers) {
    const inlayi_copy *previous = NULL;
    int64_t bytes = 0;
    for (unsigned next = transfers->completed; next != transfers->started; next++) {
        const inlayi_copy *copy = transfers->chunks[next % INLAYI_CHUNKS_IN_FLIGHT].copy;
        bytes += copy == previous ? 0 : inlayi_array_bytes(copy->array);
        previous = copy;
    }
    return bytes;
}

static inline void inlayi_transfers_enqueue(inlayi_transfer_queue *transfers, inlayi_copy *copy) {
    copy->moving = true;
    inlayi_list_append(&transfers->queue, &copy->queue);
}

// Chooses the path for the next bytes of the chunk's copy, and starts the transfer unless it must
// wait for staging space.
static inline inlay_status inlayi_transfer_chunk_start(inlayi_transfer_queue *transfers,
                                                       inlayi_transfer_chunk *chunk) {
    inlayi_registrations *registrations = &transfers->memory->registrations;
    inlay_device *device = transfers->stream.device;
    inlayi_array *array = chunk->copy->array;
    int64_t left = inlayi_array_bytes(array) - chunk->offset;
    const bool may_go_directly = !array->masked && (transfers->direction == INLAYI_FROM_HOME ||
                                                    !(array->keeps_home || array->adds_to_home));
    if (chunk->copy->peer)
        return inlayi_transfer_chunk_start_from_peer(transfers, chunk);
    if (chunk->offset == 0 && inlayi_home_is_direct(device, array) && may_go_directly)
        return inlayi_transfer_chunk_extend(transfers, chunk, left);
    if (may_go_directly && left > 0 && registrations->count > 0) {
        inlayi_register_up_to(registrations, device, inlayi_home_address(array, chunk->offset));
        inlayi_host_segment segment =
            inlayi_segment_at(registrations, device, array, chunk->offset);
        if (segment.registered)
            return inlayi_transfer_chunk_start_registered(transfers, chunk);
        left = segment.end - chunk->offset;
    }
    if (chunk->offset == 0 && left == inlayi_array_bytes(array))
        inlayi_transfers_stage_whole(transfers, chunk, array);
    if (transfers->awaits_room)
        return inlay_ok();
    const int64_t limit = inlayi_transfer_chunk_limit(transfers);
    const bool takes_all = chunk->whole.address || left <= limit + limit / 2; // no tiny last chunk
    return inlayi_transfer_chunk_start_staged(transfers, chunk, takes_all ? left : limit);
}

// Starts the next chunk of the first copy in the queue.
static inline inlay_status inlayi_transfers_start(inlayi_transfer_queue *transfers) {
    inlayi_transfer_chunk *chunk = &transfers->chunks[transfers->started % INLAYI_CHUNKS_IN_FLIGHT];
    chunk->copy = INLAYI_OWNER(inlayi_copy, queue, transfers->queue.first);
    chunk->offset = transfers->offset;
    chunk->bytes = chunk->unloaded = 0;
    chunk->staged = NULL;
    chunk->repeated = false;
    chunk->asked_at = transfers->timeline ? inlayi_now() : 0;
    INLAY_TRY(inlayi_transfer_chunk_start(transfers, chunk));
    if (transfers->awaits_room)
        return inlay_ok();
    chunk->staging_end = transfers->staging_taken;
    INLAY_TRY(inlay_event_record(chunk->done, transfers->stream));

    transfers->started++;
    transfers->offset =
        (chunk->offset + chunk->bytes) % inlayi_max(1, inlayi_array_bytes(chunk->copy->array));
    if (transfers->offset == 0)
        inlayi_list_pop(&transfers->queue);
    return inlay_ok();
}

// The GPU may be lost between two chunks, so the home's snapshot is saved before the first chunk is
// written. For the last chunk, the copy's own lineage is dropped first, which may free that
// snapshot.
static inline void inlayi_transfer_chunk_unload(const inlayi_transfer_queue *transfers,
                                                const inlayi_transfer_chunk *chunk, bool last) {
    inlayi_array *array = chunk->copy->array;
    if (last)
        inlayi_value_drop_derivation(array->latest);
    if (chunk->staged) {
        inlayi_home_will_change(array);
        inlayi_transfer_chunk_stage(transfers, chunk);
    }
    if (last) {
        array->home_version = chunk->copy->version;
        if (array->adds_to_home) // the copy lacks the home's old values
            chunk->copy->version = 0;
        array->adds_to_home = false;
        inlayi_array_arrived(array);
    }
}

static inline void inlayi_transfer_chunk_trace(const inlayi_transfer_queue *transfers,
                                               const inlayi_transfer_chunk *chunk) {
    inlayi_trace_span *span = inlayi_add_trace_span(transfers->timeline, false, INLAYI_SPAN_COPY,
                                                    chunk->copy->array->name);
    if (!span)
        return;
    span->bytes = chunk->bytes;
    inlayi_put_on_stream(transfers->timeline, span, transfers->track, chunk->asked_at);
}

static inline void inlayi_transfers_complete(inlayi_transfer_queue *transfers,
                                             inlayi_transfer_chunk *chunk) {
    bool last = chunk->offset + chunk->bytes == inlayi_array_bytes(chunk->copy->array);
    if (transfers->timeline)
        inlayi_transfer_chunk_trace(transfers, chunk);
    transfers->completed++;
    transfers->bytes += chunk->bytes;
    chunk->copy->moving = !last;
    if (transfers->direction == INLAYI_TO_HOME)
        inlayi_transfer_chunk_unload(transfers, chunk, last);
    transfers->whole_bytes -= chunk->whole.address ? inlayi_array_bytes(chunk->copy->array) : 0;
    inlayi_staging_give(&chunk->whole);
    transfers->staging_freed = chunk->staging_end;
    if (transfers->completed == transfers->started)
        transfers->staging_taken = transfers->staging_freed = 0;
    transfers->awaits_room = false;
}

// After a GPU is lost, finishes the downloads that have begun to write their homes. The host can do
// that from the staged data.
static inline void inlayi_transfers_finish_unloading(inlayi_transfer_queue *transfers) {
    while (transfers->completed != transfers->started) {
        inlayi_transfer_chunk *chunk =
            &transfers->chunks[transfers->completed % INLAYI_CHUNKS_IN_FLIGHT];
        if (chunk->unloaded == 0 && !chunk->repeated)
            return;
        if (chunk->repeated) // the second download must end before the host writes the home
            (void)inlay_stream_wait(transfers->stream);
        inlayi_transfers_complete(transfers, chunk);
    }
}

static inline bool inlayi_transfer_chunk_is_long_to_stage(const inlayi_transfer_chunk *chunk) {
    return chunk->staged && chunk->bytes > INLAYI_MIB;
}

// Starts chunks, and stops after one that needed slow host work: staging or registration.
static inline inlay_status inlayi_transfers_fill(inlayi_transfer_queue *transfers, bool *moved) {
    const int64_t registered = transfers->memory->registrations.bytes;
    while (transfers->queue.first && !transfers->awaits_room &&
           transfers->started - transfers->completed < INLAYI_CHUNKS_IN_FLIGHT) {
        const inlayi_transfer_chunk *chunk =
            &transfers->chunks[transfers->started % INLAYI_CHUNKS_IN_FLIGHT];
        INLAY_TRY(inlayi_transfers_start(transfers));
        *moved |= !transfers->awaits_room;
        if (registered != transfers->memory->registrations.bytes ||
            (transfers->direction == INLAYI_FROM_HOME &&
             inlayi_transfer_chunk_is_long_to_stage(chunk)))
            break;
    }
    return inlay_ok();
}

// Never blocks, and stages at most one large chunk, since the GPU and the other queue need the host
// too. Sets `moved` if anything happened.
static inline inlay_status inlayi_transfers_advance(inlayi_transfer_queue *transfers, bool *moved) {
    const bool down = transfers->direction == INLAYI_TO_HOME;
    if (down) { // so that the link is busy while the host empties a chunk
        INLAY_TRY(inlayi_transfers_repeat(transfers, moved));
        INLAY_TRY(inlayi_transfers_fill(transfers, moved));
    }
    while (transfers->completed != transfers->started) {
        inlayi_transfer_chunk *chunk =
            &transfers->chunks[transfers->completed % INLAYI_CHUNKS_IN_FLIGHT];
        bool complete = chunk->unloaded > 0;
        if (inlayi_transfer_chunk_awaits_repeat(chunk))
            break;
        if (*moved && inlayi_transfer_chunk_is_sliced(chunk)) // newly ready work goes first
            break;
        if (!complete)
            INLAY_TRY(inlay_event_test(chunk->done, &complete));
        *moved |= complete;
        if (!complete || inlayi_transfer_chunk_unload_slice(transfers, chunk))
            break;
        if (chunk->repeated)
            chunk->staged = NULL; // the host has nothing to copy
        inlayi_transfers_complete(transfers, chunk);
        if (down && inlayi_transfer_chunk_is_long_to_stage(chunk))
            break;
    }
    return inlayi_transfers_fill(transfers, moved);
}

#endif
