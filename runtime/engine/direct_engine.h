// The engine for small problems, which runs each step of a schedule at once, on the calling
// thread. It needs no context, and no rank waits for another unless it needs its data.
#ifndef INLAYI_ENGINE_DIRECT_ENGINE_H
#define INLAYI_ENGINE_DIRECT_ENGINE_H

#include "../../backends/common/pool.h"
#include "../comm/mpi_channel.h"
#include "../dist/engine.h"
#include "../dist/plan.h"

// The header of a tile, at the start of its pool block.
typedef struct inlayi_direct_tile {
    inlay_buffer buffer;
    inlayi_block *block;
    bool sent;
    struct inlayi_direct_tile *next; // among those that wait for a flush
} inlayi_direct_tile;

// Zero-initialize. Its pool is reused from one call to the next.
typedef struct inlayi_direct_engine {
    inlayi_engine engine;
    inlayi_mpi_channel *channel;
    inlay_stream stream;
    inlayi_pool pool;
    int64_t budget, held;
    inlayi_direct_tile *released_tiles; // released, and perhaps still being sent
} inlayi_direct_engine;

static inline void inlayi_direct_free(inlayi_direct_engine *direct, inlayi_direct_tile *handle) {
    direct->held -= handle->block->bytes;
    inlayi_pool_give(&direct->pool, handle->block);
}

static inline inlay_status inlayi_direct_flush(inlayi_direct_engine *direct) {
    int code = inlayi_mpi_calls_wait(&direct->channel->calls);
    if (code != MPI_SUCCESS)
        return inlayi_mpi_status("MPI_Waitall", code);
    while (direct->released_tiles) {
        inlayi_direct_tile *handle = direct->released_tiles;
        direct->released_tiles = handle->next;
        inlayi_direct_free(direct, handle);
    }
    return inlay_ok();
}

static inline inlay_status inlayi_direct_make(inlayi_direct_engine *direct, const int64_t shape[2],
                                              int64_t bytes, inlayi_tile_handle **made) {
    const int64_t header = inlayi_round_up(sizeof(inlayi_direct_tile), 64);
    inlayi_block *block = NULL;
    if (bytes > 0 && direct->held + bytes > direct->budget)
        INLAY_TRY(inlayi_direct_flush(direct));
    INLAY_TRY(inlayi_pool_take(&direct->pool, header + bytes, &block));
    inlayi_direct_tile handle = {
        {block->address + header, shape[0], shape[1], shape[0]}, block, false, NULL};
    direct->held += block->bytes;
    *made = (inlayi_tile_handle *)memcpy(block->address, &handle, sizeof handle);
    return inlay_ok();
}

// NULL is fine.
static inline inlay_buffer *inlayi_direct_buffer(inlayi_tile_handle *handle) {
    return (inlay_buffer *)handle;
}

static inline inlay_status inlayi_direct_scratch(inlayi_engine *engine, int operand, bool is_piece,
                                                 const int64_t shape[2],
                                                 inlayi_tile_handle **made) {
    (void)is_piece;
    int64_t bytes = shape[0] * shape[1] * inlay_type_size(engine->matrices[operand]->type);
    return inlayi_direct_make((inlayi_direct_engine *)engine, shape, bytes, made);
}

static inline inlay_status inlayi_direct_view(inlayi_engine *engine, const inlayi_location *corner,
                                              const int64_t shape[2], inlayi_tile_handle **made) {
    inlayi_move_end located = inlayi_locate_in_array(engine, corner);
    INLAY_TRY(inlayi_direct_make((inlayi_direct_engine *)engine, shape, 0, made));
    inlayi_direct_buffer(*made)->address = located.address;
    inlayi_direct_buffer(*made)->ld = located.ld;
    return inlay_ok();
}

static inline void inlayi_direct_release(inlayi_engine *engine, inlayi_tile_handle *released) {
    inlayi_direct_engine *direct = (inlayi_direct_engine *)engine;
    inlayi_direct_tile *handle = (inlayi_direct_tile *)released;
    if (handle->sent) {
        handle->next = direct->released_tiles;
        direct->released_tiles = handle;
    } else {
        inlayi_direct_free(direct, handle);
    }
}

static inline inlayi_move_end inlayi_direct_locate(const inlayi_engine *engine,
                                                   const inlayi_location *location) {
    const inlay_buffer *buffer = inlayi_direct_buffer(location->handle);
    if (!buffer)
        return inlayi_locate_in_array(engine, location);
    inlayi_move_end located = {location->indexing, (char *)buffer->address, buffer->ld};
    return located;
}

static inline inlay_status inlayi_direct_move(inlayi_engine *engine, inlayi_move *move,
                                              const inlayi_location *to,
                                              const inlayi_location *from) {
    move->to = inlayi_direct_locate(engine, to);
    move->from = inlayi_direct_locate(engine, from);
    inlayi_move_elements(move);
    return inlay_ok();
}

static inline inlay_status inlayi_direct_multiply(inlayi_engine *engine,
                                                  const inlayi_tile_product *update,
                                                  inlayi_tile_handle *c, inlayi_tile_handle *a,
                                                  inlayi_tile_handle *b) {
    inlay_stream stream = ((inlayi_direct_engine *)engine)->stream;
    // On a network a large send progresses only while the sender is in MPI, so complete the sends
    // before computing.
    INLAY_TRY(inlayi_direct_flush((inlayi_direct_engine *)engine));
    inlay_product product = inlayi_product_on(update, inlayi_direct_buffer(c),
                                              inlayi_direct_buffer(a), inlayi_direct_buffer(b));
    return stream.device->ops->gemm(stream, &product);
}

static inline int64_t inlayi_direct_bytes(const inlayi_engine *engine, inlayi_tile_handle *handle) {
    const inlay_buffer *buffer = inlayi_direct_buffer(handle);
    return buffer->rows * buffer->columns * inlay_type_size(engine->matrices[INLAYI_C]->type);
}

// The channel keeps messages in order, so they need no keys.
static inline inlay_status inlayi_direct_send(inlayi_engine *engine, inlayi_tile_route route,
                                              inlayi_tile_handle *handle) {
    ((inlayi_direct_tile *)handle)->sent = true;
    return inlayi_mpi_channel_send(((inlayi_direct_engine *)engine)->channel, route.peer,
                                   (char *)inlayi_direct_buffer(handle)->address,
                                   inlayi_direct_bytes(engine, handle));
}

static inline inlay_status inlayi_direct_receive(inlayi_engine *engine, inlayi_tile_route route,
                                                 inlayi_tile_handle *handle) {
    return inlayi_mpi_channel_receive(((inlayi_direct_engine *)engine)->channel, route.peer,
                                      (char *)inlayi_direct_buffer(handle)->address,
                                      inlayi_direct_bytes(engine, handle));
}

// Prepares the engine for one call. `cpu` is a stream of the same CPU device each time. Tiles that
// are still being sent may hold `budget` bytes.
static inline void inlayi_direct_engine_prepare(inlayi_direct_engine *direct,
                                                inlayi_mpi_channel *channel, int rank,
                                                inlay_stream cpu,
                                                const inlay_matrix *const matrices[3],
                                                int64_t budget) {
    static const inlayi_engine_ops ops = {
        inlayi_direct_scratch,  inlayi_direct_view, inlayi_direct_release, inlayi_direct_move,
        inlayi_direct_multiply, inlayi_direct_send, inlayi_direct_receive, NULL};
    inlayi_engine engine = {&ops, rank, {matrices[0], matrices[1], matrices[2]}, {false}, {false},
                            1,    false};
    direct->engine = engine;
    direct->channel = channel;
    direct->stream = cpu;
    direct->pool.device = cpu.device;
    direct->pool.limit = INT64_MAX;
    direct->budget = budget;
}

// The same, for one plan.
static inline void inlayi_direct_engine_begin(inlayi_direct_engine *direct,
                                              inlayi_mpi_channel *channel, int rank,
                                              inlay_stream cpu, const inlay_gemm_desc *desc,
                                              const inlayi_plan *plan) {
    const inlay_matrix *const matrices[] = {&desc->a, &desc->b, &desc->c};
    inlayi_direct_engine_prepare(
        direct, channel, rank, cpu, matrices,
        inlayi_max(plan->workspace, inlayi_min(plan->limit / 2, 2 * INLAYI_MIB)));
}

#endif
