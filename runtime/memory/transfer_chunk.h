// The ways to transfer one chunk of an array between host and GPU, and the state of its transfer
// queue.
//
// A driver may block on pageable memory, so such memory goes through a circular staging buffer of
// pinned memory: the host fills or empties one chunk while the others are in flight. Pinned memory
// is copied directly, and so are the parts of an array that registration.h has pinned. An array
// with a mask is always staged, so that the host can skip the elements outside it.
#ifndef INLAYI_MEMORY_TRANSFER_CHUNK_H
#define INLAYI_MEMORY_TRANSFER_CHUNK_H

#include "../../backends/common/staging.h"
#include "../trace/timeline.h"
#include "masked_copy.h"
#include "memory.h"

enum {
    INLAYI_CHUNKS_IN_FLIGHT = 8,
    INLAYI_STAGING_BYTES = 16 << 20,
    INLAYI_LONG_CHUNK = 5 << 20,
    INLAYI_WHOLE_STAGING_BYTES = 512 << 20
};

typedef struct inlayi_transfer_chunk {
    inlayi_copy *copy;
    int64_t offset, bytes;
    char *staged;         // NULL if it goes straight to or from the home
    inlayi_staging whole; // the buffer behind `staged`, if the copy is staged whole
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
    int64_t offset;    // bytes of the first copy already started
    inlayi_transfer_chunk chunks[INLAYI_CHUNKS_IN_FLIGHT];
    unsigned started, completed; // running counts of chunks
    int64_t bytes;               // total transferred
} inlayi_transfer_queue;

// Whether a GPU can copy the whole home in one asynchronous transfer. Sets `array->managed` if it
// is managed memory.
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
        return span <= range.start + range.bytes - array->home &&
               !inlayi_is_temporary_registration(range); // by a concurrent call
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

// The largest chunk of a staged copy. Each chunk costs driver calls, but an idle link would wait
// while a large one is staged.
static inline int64_t inlayi_transfer_chunk_limit(const inlayi_transfer_queue *transfers) {
    const bool idle = transfers->offset == 0 && transfers->started == transfers->completed;
    return idle ? 2 * INLAYI_MIB : (int64_t)INLAYI_LONG_CHUNK;
}

// Takes space in the circular buffer; NULL if earlier chunks must complete first.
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

// Enqueues a copy of shape `desc`, for the array's bytes from `offset` on.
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

// Extends a direct chunk up to `end`. The new bytes must lie in one pinned allocation or
// registration.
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

// The chunk covers all consecutive registered parts, with separate copies, since a driver refuses a
// copy that spans two.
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

#endif
