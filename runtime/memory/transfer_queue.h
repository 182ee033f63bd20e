// A transfer queue copies arrays one way between the host and a GPU, in order, on its own stream.
// A driver may block on pageable memory, so that goes chunk by chunk through a circular staging
// buffer of pinned memory: the host fills or empties one chunk while the others are in flight.
// Pinned memory travels directly, and so do the parts of an array that registration.h has pinned.
// An array with a mask is always staged, so that the host can skip what lies outside that.
//
// A GPU may be lost in the middle of a download, and recovery may need what the home held before.
// Saving that first would double the host's work, so such a download is staged whole, and written
// to the home only once all of it has arrived. The host does that in slices, and serves the GPU
// between them. If the link is much faster than the host, the GPU can write the home instead, with
// a second download. The host then copies the staged one only if that is cut off.
#ifndef INLAYI_MEMORY_TRANSFER_QUEUE_H
#define INLAYI_MEMORY_TRANSFER_QUEUE_H

#include "../trace/timeline.h"
#include "masked_copy.h"
#include "memory.h"
#include "staging.h"

enum {
    INLAYI_CHUNKS_IN_FLIGHT = 8,
    INLAYI_STAGING_BYTES = 16 << 20,
    INLAYI_WHOLE_STAGING_BYTES = 512 << 20
};

typedef struct inlayi_transfer_chunk {
    inlayi_copy *copy;
    int64_t offset, bytes;
    char *staged;         // NULL if it goes straight to or from the home
    inlayi_staging whole; // the buffer that `staged` is, if the copy is staged whole
    int64_t unloaded;     // bytes of a download that earlier slices have written to the home
    bool repeated;        // the staged download has arrived, and a second has been started
    int64_t staging_end;  // the queue's `staging_taken` after this chunk took its room
    inlay_event done;
    double asked_at; // for the timeline
} inlayi_transfer_chunk;

typedef struct inlayi_transfer_queue {
    inlayi_direction direction;
    inlay_stream stream;
    inlayi_memory *memory;
    inlayi_timeline *timeline; // or NULL
    int track;
    inlayi_staging staging;               // circular
    int64_t staging_taken, staging_freed; // bytes, since the queue was last idle
    int64_t whole_bytes;                  // of the copies that are being staged whole
    bool awaits_room;
    inlayi_list queue; // copies that have chunks left to start
    int64_t offset;    // how far the first of them has come
    inlayi_transfer_chunk chunks[INLAYI_CHUNKS_IN_FLIGHT];
    unsigned started, completed; // chunks, ever
    int64_t bytes;               // carried, ever
} inlayi_transfer_queue;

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
    return inlayi_staging_take(device, INLAYI_STAGING_BYTES, &transfers->staging);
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

// Whether a GPU can copy all of the home at once, and without blocking. Notes if it is managed.
static inline bool inlayi_home_is_direct(inlay_device *device, inlayi_array *array) {
    int64_t span = 0;
    if (!inlayi_span(array->type, array->rows, array->columns, array->ld, &span) || span == 0)
        return false;
    inlay_memory kind = inlay_locate(device, array->home);
    array->managed |= kind == INLAY_MEMORY_MANAGED;
    if (kind != INLAY_MEMORY_PINNED)
        return false;
    inlay_host_range range = INLAYI_ZERO;
    if (device->ops->host_range)
        range = device->ops->host_range(device, array->home);
    if (range.bytes > 0) // the program may have registered the array in pieces
        return span <= range.start + range.bytes - array->home;
    return inlay_locate(device, array->home + span - 1) == kind;
}

// The shape of the next chunk, which is at most `most` bytes. If either side is strided, it is
// whole columns or part of one.
static inline inlay_copy_desc inlayi_transfer_chunk_shape(int64_t offset, int64_t most,
                                                          int64_t column, bool strided) {
    inlay_copy_desc desc = INLAYI_ZERO;
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): an array that is strided is not empty
    desc.bytes = strided ? inlayi_min(most, column - offset % column) : most;
    desc.count = strided && desc.bytes == column ? most / column : 1;
    return desc;
}

// The largest chunk of a staged copy. Each chunk costs the host some calls of the driver, and only
// a long copy, or one among others, repays the late start of a large one.
static inline int64_t inlayi_transfer_chunk_limit(const inlayi_transfer_queue *transfers,
                                                  const inlayi_copy *copy) {
    const bool is_long = inlayi_array_bytes(copy->array) >= 16 * INLAYI_MIB || copy->queue.next ||
                         (transfers->offset == 0 && transfers->started != transfers->completed);
    return (is_long ? 5 : 2) * INLAYI_MIB;
}

// NULL until earlier chunks have completed.
static inline char *inlayi_transfers_take_staging(inlayi_transfer_queue *transfers, int64_t bytes) {
    int64_t start = inlayi_round_up(transfers->staging_taken, 256);
    if (start % INLAYI_STAGING_BYTES + bytes > INLAYI_STAGING_BYTES)
        start = inlayi_round_up(start, INLAYI_STAGING_BYTES);
    transfers->awaits_room = start + bytes - transfers->staging_freed > INLAYI_STAGING_BYTES;
    if (transfers->awaits_room)
        return NULL;
    transfers->staging_taken = start + bytes;
    return transfers->staging.address + start % INLAYI_STAGING_BYTES;
}

// Takes a block for a download that is to be staged whole. If there is none it waits for one, or
// with nothing in flight to free one, goes chunk by chunk.
static inline void inlayi_transfers_stage_whole(inlayi_transfer_queue *transfers,
                                                inlayi_transfer_chunk *chunk,
                                                const inlayi_array *array) {
    int64_t bytes = inlayi_array_bytes(array);
    if (transfers->direction != INLAYI_TO_HOME ||
        !(array->keeps_home || inlayi_array_snapshot(array)) ||
        (bytes <= inlayi_transfer_chunk_limit(transfers, chunk->copy) && !array->downloads_twice) ||
        bytes > INLAYI_WHOLE_STAGING_BYTES)
        return;
    // Pinning is slow, and the host empties only one at a time.
    if (array->downloads_twice && transfers->started == transfers->completed)
        inlayi_staging_reserve(
            transfers->stream.device,
            inlayi_min(3 * inlayi_pool_footprint(bytes), INLAYI_WHOLE_STAGING_BYTES));
    if (transfers->started - transfers->completed >= 3)
        transfers->awaits_room = true;
    else if (transfers->whole_bytes + bytes <= INLAYI_WHOLE_STAGING_BYTES &&
             inlayi_staging_take(transfers->stream.device, bytes, &chunk->whole).code == INLAY_OK)
        transfers->whole_bytes += bytes;
    else
        transfers->awaits_room = transfers->started != transfers->completed;
}

static inline void inlayi_home_will_change(inlayi_array *array) {
    inlayi_snapshot_copy_on_write(array);
    array->home_version = 0;
}

// Fills or empties the chunk's part of a staging buffer.
static inline void inlayi_transfer_chunk_stage(const inlayi_transfer_queue *transfers,
                                               const inlayi_transfer_chunk *chunk) {
    inlayi_home_copy_threaded(&transfers->memory->copy_threads, chunk->copy->array,
                              transfers->direction, chunk->offset + chunk->unloaded,
                              chunk->bytes - chunk->unloaded, chunk->staged + chunk->unloaded);
}

// Whether the copy is the program's own array, of which only a triangle may be touched.
static inline bool inlayi_copy_is_masked(const inlayi_copy *copy) {
    return copy->array->masked && !copy->block;
}

// Puts a copy of that shape on the stream, of the array's bytes from `offset` on.
static inline inlay_status inlayi_transfer_chunk_send(const inlayi_transfer_queue *transfers,
                                                      const inlayi_copy *copy, int64_t offset,
                                                      inlay_copy_desc desc, char *host,
                                                      int64_t host_pitch) {
    const bool up = transfers->direction == INLAYI_FROM_HOME;
    const int64_t size = inlay_type_size(copy->array->type), device_pitch = copy->ld * size;
    const int64_t column = inlayi_max(1, copy->array->rows * size);
    char *device = copy->address + offset / column * device_pitch + offset % column;
    desc.to = up ? device : host;
    desc.from = up ? host : device;
    desc.to_pitch = up ? device_pitch : host_pitch;
    desc.from_pitch = up ? host_pitch : device_pitch;
    if (size == 0 || !inlayi_copy_is_masked(copy))
        return inlay_copy(transfers->stream, &desc);
    const inlayi_mask mask =
        inlayi_mask_from(copy->array->mask, offset % column / size, offset / column);
    return inlayi_copy_masked(transfers->stream, &desc, size, &mask);
}

// Lengthens a chunk that goes straight to or from the home, up to `end`. All that lies in one
// pinned allocation or registration.
static inline inlay_status inlayi_transfer_chunk_extend(const inlayi_transfer_queue *transfers,
                                                        inlayi_transfer_chunk *chunk, int64_t end) {
    inlayi_array *array = chunk->copy->array;
    const int64_t size = inlay_type_size(array->type);
    const bool strided = array->ld != array->rows || chunk->copy->ld != array->rows;
    if (transfers->direction == INLAYI_TO_HOME)
        inlayi_home_will_change(array);
    for (int64_t offset = chunk->offset + chunk->bytes; offset < end;
         offset = chunk->offset + chunk->bytes) {
        inlay_copy_desc desc =
            inlayi_transfer_chunk_shape(offset, end - offset, array->rows * size, strided);
        INLAY_TRY(inlayi_transfer_chunk_send(transfers, chunk->copy, offset, desc,
                                             inlayi_home_address(array, offset), array->ld * size));
        chunk->bytes += desc.bytes * desc.count;
    }
    return inlay_ok();
}

// The chunk takes all the registered parts that follow each other. A driver refuses a copy that
// spans two.
static inline inlay_status
inlayi_transfer_chunk_start_registered(const inlayi_transfer_queue *transfers,
                                       inlayi_transfer_chunk *chunk) {
    for (;;) {
        inlayi_host_segment segment =
            inlayi_segment_at(&transfers->memory->registrations, transfers->stream.device,
                              chunk->copy->array, chunk->offset + chunk->bytes);
        if (!segment.registered)
            return inlay_ok();
        INLAY_TRY(inlayi_transfer_chunk_extend(transfers, chunk, segment.end));
    }
}

// Starts a chunk of at most `most` bytes through a staging buffer, unless it must wait for room.
static inline inlay_status inlayi_transfer_chunk_start_staged(inlayi_transfer_queue *transfers,
                                                              inlayi_transfer_chunk *chunk,
                                                              int64_t most) {
    const inlayi_array *array = chunk->copy->array;
    const int64_t column = inlayi_max(1, array->rows * inlay_type_size(array->type));
    const bool strided =
        chunk->copy->ld != inlayi_max(1, array->rows) || inlayi_copy_is_masked(chunk->copy);
    inlay_copy_desc desc = inlayi_transfer_chunk_shape(chunk->offset, most, column, strided);
    chunk->bytes = desc.bytes * desc.count;
    chunk->staged = chunk->whole.address ? chunk->whole.address
                                         : inlayi_transfers_take_staging(transfers, chunk->bytes);
    if (transfers->awaits_room)
        return inlay_ok();
    if (transfers->direction == INLAYI_FROM_HOME)
        inlayi_transfer_chunk_stage(transfers, chunk);
    chunk->asked_at = transfers->timeline ? inlayi_now() : 0;
    return inlayi_transfer_chunk_send(transfers, chunk->copy, chunk->offset, desc, chunk->staged,
                                      column);
}

static inline inlay_status
inlayi_transfer_chunk_start_from_peer(const inlayi_transfer_queue *transfers,
                                      inlayi_transfer_chunk *chunk) {
    const inlayi_copy *copy = chunk->copy;
    const int64_t size = inlay_type_size(copy->array->type);
    const inlay_copy_desc desc = {
        copy->address,        copy->peer_address, copy->array->rows * size,
        copy->array->columns, copy->ld * size,    copy->peer_ld * size};
    chunk->bytes = inlayi_array_bytes(copy->array);
    return inlay_copy(transfers->stream, &desc);
}

// Chooses how the next bytes of the chunk's copy travel, and starts them unless it must wait for
// room.
static inline inlay_status inlayi_transfer_chunk_start(inlayi_transfer_queue *transfers,
                                                       inlayi_transfer_chunk *chunk) {
    inlayi_registrations *registrations = &transfers->memory->registrations;
    inlay_device *device = transfers->stream.device;
    inlayi_array *array = chunk->copy->array;
    int64_t left = inlayi_array_bytes(array) - chunk->offset;
    const bool may_go_directly =
        !array->masked && (transfers->direction == INLAYI_FROM_HOME || !array->keeps_home);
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
    return inlayi_transfer_chunk_start_staged(
        transfers, chunk,
        chunk->whole.address
            ? left
            : inlayi_min(left, inlayi_transfer_chunk_limit(transfers, chunk->copy)));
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

// The GPU may be lost between two chunks, so the home's snapshot is saved before the first is
// written. With the last, the copy's own lineage is dropped first, which may free that snapshot.
static inline void inlayi_transfer_chunk_unload(const inlayi_transfer_queue *transfers,
                                                const inlayi_transfer_chunk *chunk, bool last) {
    inlayi_array *array = chunk->copy->array;
    if (last)
        inlayi_value_drop_step(array->latest);
    if (chunk->staged) {
        inlayi_home_will_change(array);
        inlayi_transfer_chunk_stage(transfers, chunk);
    }
    if (last) {
        array->home_version = chunk->copy->version;
        if (array->adds_to_home) // the copy lacks what the home had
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

// A logged task's result is not sliced, since the log must see either all of it or none.
static inline bool inlayi_transfer_chunk_is_sliced(const inlayi_transfer_chunk *chunk) {
    const inlayi_array *array = chunk->copy->array;
    return chunk->whole.address && array->keeps_home && !array->downloads_twice;
}

// For a download that has arrived. Writes a slice of it to the home, unless that would be the last.
static inline bool inlayi_transfer_chunk_unload_slice(const inlayi_transfer_queue *transfers,
                                                      inlayi_transfer_chunk *chunk) {
    inlayi_copy_threads *threads = &transfers->memory->copy_threads;
    inlayi_array *array = chunk->copy->array;
    const int64_t slice = inlayi_min(threads->count, 8) * INLAYI_MIB;
    if (!inlayi_transfer_chunk_is_sliced(chunk) ||
        chunk->bytes - chunk->unloaded <= slice + slice / 4)
        return false;
    inlayi_home_will_change(array);
    inlayi_home_copy_threaded(threads, array, INLAYI_TO_HOME, chunk->unloaded, slice,
                              chunk->staged + chunk->unloaded);
    chunk->unloaded += slice;
    return true;
}

// For a download that has arrived whole: makes it again, straight to the home. The host writes what
// is not pinned of that.
static inline inlay_status inlayi_transfer_chunk_repeat(inlayi_transfer_queue *transfers,
                                                        inlayi_transfer_chunk *chunk) {
    inlay_device *device = transfers->stream.device;
    inlayi_array *array = chunk->copy->array;
    inlayi_transfer_chunk again = *chunk;
    const inlayi_host_segment all = {chunk->bytes, true};
    const bool pinned = inlayi_home_is_direct(device, array);
    chunk->repeated = true;
    inlayi_home_will_change(array);
    for (again.bytes = 0; again.bytes < chunk->bytes;) {
        const inlayi_host_segment segment =
            pinned
                ? all
                : inlayi_segment_at(&transfers->memory->registrations, device, array, again.bytes);
        if (segment.registered) {
            transfers->bytes += segment.end - again.bytes;
            INLAY_TRY(inlayi_transfer_chunk_extend(transfers, &again, segment.end));
        } else {
            inlayi_home_copy_threaded(&transfers->memory->copy_threads, array, INLAYI_TO_HOME,
                                      again.bytes, segment.end - again.bytes,
                                      chunk->staged + again.bytes);
        }
        again.bytes = segment.end;
    }
    return inlay_event_record(chunk->done, transfers->stream);
}

// For a GPU that is lost. A download that is partly in its home needs only the host to finish.
static inline void inlayi_transfers_finish_unloading(inlayi_transfer_queue *transfers) {
    inlayi_transfer_chunk *chunk =
        &transfers->chunks[transfers->completed % INLAYI_CHUNKS_IN_FLIGHT];
    if (transfers->completed == transfers->started || !(chunk->unloaded > 0 || chunk->repeated))
        return;
    if (chunk->repeated) // which must not write the home after the host has
        (void)inlay_stream_wait(transfers->stream);
    inlayi_transfers_complete(transfers, chunk);
}

static inline bool inlayi_transfer_chunk_is_long_to_stage(const inlayi_transfer_chunk *chunk) {
    return chunk->staged && chunk->bytes > INLAYI_MIB;
}

// Starts chunks, until one has taken the host long.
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
    if (down) // so that the link is busy while the host empties a chunk
        INLAY_TRY(inlayi_transfers_fill(transfers, moved));
    while (transfers->completed != transfers->started) {
        inlayi_transfer_chunk *chunk =
            &transfers->chunks[transfers->completed % INLAYI_CHUNKS_IN_FLIGHT];
        bool complete = chunk->unloaded > 0;
        if (*moved && inlayi_transfer_chunk_is_sliced(chunk)) // what that enables comes first
            break;
        if (!complete)
            INLAY_TRY(inlay_event_test(chunk->done, &complete));
        *moved |= complete;
        if (!complete || inlayi_transfer_chunk_unload_slice(transfers, chunk))
            break;
        if (chunk->repeated) {
            chunk->staged = NULL; // the host has nothing to copy
        } else if (chunk->whole.address && chunk->copy->array->downloads_twice) {
            INLAY_TRY(inlayi_transfer_chunk_repeat(transfers, chunk));
            break;
        }
        inlayi_transfers_complete(transfers, chunk);
        if (down && inlayi_transfer_chunk_is_long_to_stage(chunk))
            break;
    }
    return inlayi_transfers_fill(transfers, moved);
}

#endif
