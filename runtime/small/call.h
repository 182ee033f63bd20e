// The state of a small call: its MPI channel, its CPU stream, and scratch memory that is freed all
// at once.
#ifndef INLAYI_SMALL_CALL_H
#define INLAYI_SMALL_CALL_H

#include "../../backends/common/pool.h"
#include "../comm/mpi_channel.h"
#include "view.h"

// Header at the start of each pool block that holds scratch memory.
typedef struct inlayi_scratch_chunk {
    inlayi_block *block;
    struct inlayi_scratch_chunk *before;
} inlayi_scratch_chunk;

typedef struct inlayi_small_call {
    inlayi_mpi_channel *channel;
    int rank;
    inlay_stream cpu;
    inlay_type type;

    inlayi_pool *pool;
    inlayi_scratch_chunk *chunk; // the newest chunk, or NULL
    char *unused;
    int64_t room;
} inlayi_small_call;

// `pool` starts zeroed, and must always be used with the same CPU device.
static inline inlayi_small_call inlayi_begin_small_call(inlayi_mpi_channel *channel, int rank,
                                                        inlay_stream cpu, inlay_type type,
                                                        inlayi_pool *pool) {
    const inlayi_small_call small = {channel, rank, cpu, type, pool, NULL, NULL, 0};
    pool->device = cpu.device;
    pool->limit = INT64_MAX;
    return small;
}

enum { INLAYI_SCRATCH_ALIGNMENT = 64, INLAYI_LEAST_CHUNK = 256 << 10 };

static inline inlay_status inlayi_add_chunk(inlayi_small_call *small, int64_t bytes) {
    inlayi_block *block = NULL;
    small->room = inlayi_max(bytes, INLAYI_LEAST_CHUNK);
    INLAY_TRY(inlayi_pool_take(small->pool, INLAYI_SCRATCH_ALIGNMENT + small->room, &block));
    const inlayi_scratch_chunk chunk = {block, small->chunk};
    small->chunk = (inlayi_scratch_chunk *)memcpy(block->address, &chunk, sizeof chunk);
    small->unused = block->address + INLAYI_SCRATCH_ALIGNMENT;
    return inlay_ok();
}

static inline inlay_status inlayi_take_scratch(inlayi_small_call *small, int64_t bytes,
                                               char **taken) {
    bytes = (bytes / INLAYI_SCRATCH_ALIGNMENT + 1) * INLAYI_SCRATCH_ALIGNMENT;
    if (bytes > small->room)
        INLAY_TRY(inlayi_add_chunk(small, bytes));
    *taken = small->unused;
    small->unused += bytes;
    small->room -= bytes;
    return inlay_ok();
}

// No send from the scratch memory may be in flight.
static inline void inlayi_free_scratch(inlayi_small_call *small) {
    while (small->chunk) {
        inlayi_block *block = small->chunk->block;
        small->chunk = small->chunk->before;
        inlayi_pool_give(small->pool, block);
    }
    small->room = 0;
}

// Allocates scratch storage for an array whose shape is set.
static inline inlay_status inlayi_allocate_array(inlayi_small_call *small,
                                                 inlayi_view_array *array) {
    array->ld = inlayi_max(1, array->shape[array->transposed]);
    return inlayi_take_scratch(small, array->shape[0] * array->shape[1] * array->size,
                               &array->address);
}

#endif
