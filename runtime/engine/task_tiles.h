// The task engine's state, and its tiles. Each tile is a datum: scratch, or a view of a user's
// array.
#ifndef INLAYI_ENGINE_TASK_TILES_H
#define INLAYI_ENGINE_TASK_TILES_H

#include "../context/wait.h"
#include "../dist/plan.h"
#include "../task/register.h"
#include "../task/submit.h"
#include "backups.h"
#include "task_bodies.h"

// Spreads the uploads of an output's old values evenly over the steps, so that no step waits for
// the link.
typedef struct inlayi_spread {
    int64_t tiles; // in a sweep
    int64_t steps; // at least 2
    int64_t next;  // counts the tiles; negative while skipping those whose values stay on the host
} inlayi_spread;

// The product, counted from 1, that uploads the old values of the next tile; 0 if none does.
static inline int64_t inlayi_spread_next(inlayi_spread *spread) {
    const int64_t tile = spread->next++;
    if (spread->tiles == 0 || tile < 0)
        return 0;
    return 2 + (spread->steps - 2) * (tile % spread->tiles) / spread->tiles;
}

typedef struct inlayi_task_engine {
    inlayi_engine engine;
    inlay_context *context;
    const char *const *names; // of the operands' tiles
    int devices[3];           // where this rank's arrays are
    uint64_t gpus;            // the set that runs the products; if empty, the CPU does
    bool masked[3];           // only a triangle of that array may be touched
    inlayi_mask masks[3];
    inlayi_class *product_class;
    inlayi_class *move_classes[2]; // for the CPU alone, and for any device; made at first use

    // An empty view of an output on a GPU, which every move into the output writes. It serializes
    // those moves, and makes the GPU's loss fail the wait even if it occurs between two of them.
    inlayi_datum *output_token;

    int64_t budget, limit; // on scratch in use, and on the pool
    int64_t deferred;      // bytes beyond the budget, for panels that only a GPU touches
    int64_t held;          // scratch that has not been released

    // A circular buffer of the latest products, if each must wait for the one `lead` before it.
    inlayi_reference *recent;
    int64_t lead, products;

    // For a routine that may restart; see recovery/restart.h.
    inlayi_commits *commits; // or NULL
    bool keeps_output;       // a restart would need the output's old values
    bool adds_output_late;   // even if pinned, old values are uploaded after a tile's first product
    inlayi_spread spread;    // if it has no tiles, they are uploaded with the last
    inlayi_backups backups;  // of the old values
} inlayi_task_engine;

static inline inlayi_datum *inlayi_datum_in(inlayi_tile_handle *handle) {
    return (inlayi_datum *)handle;
}

// NULL unless the tile is a view of an output that a restart may revisit.
static inline inlayi_commit *inlayi_commit_of(inlayi_tile_handle *handle) {
    return INLAYI_OWNER(inlayi_commit, writes, inlayi_datum_in(handle)->kept_writes);
}

// The host pool for an operand's scratch tiles. Tiles that are copied to or from a GPU are pinned,
// so that MPI and the GPU share one buffer. Not under a recovery log, which keeps nothing in
// driver-owned memory.
static inline inlayi_pool *inlayi_pool_for_tiles(const inlayi_task_engine *task_engine,
                                                 int operand) {
    inlay_context *context = task_engine->context;
    const int own = task_engine->devices[operand];
    const int device =
        own == INLAYI_CPU && task_engine->gpus ? __builtin_ctzll(task_engine->gpus) : own;
    const inlayi_gpu *gpu = &context->sched.gpus[device];
    if (device == INLAYI_CPU || gpu->lost || context->transport.size == 1 ||
        !context->recovery.restartable ||
        (own != INLAYI_CPU && inlayi_mpi_reaches(&context->machine, gpu->device)))
        return &context->memory.scratch;
    return inlayi_pinned_scratch(&context->memory, gpu->device);
}

// The most that a call pins: its workspace, and a margin for fragmentation. With a large workspace
// only the pieces are pinned, and they reuse a smaller pool.
static inline int64_t inlayi_pinned_limit(const inlayi_task_engine *task_engine) {
    const int64_t budget = task_engine->budget;
    if (budget > INLAYI_PINNED_WORKSPACE)
        return inlayi_min(INLAYI_PINNED_WORKSPACE, task_engine->limit / 2);
    return inlayi_min(inlayi_min(budget + budget / 8, INLAYI_PINNED_WORKSPACE), task_engine->limit);
}

// While `bytes` do not fit the pool within `limit`, waits for released tiles to be freed, if there
// are any. A pinned pool allocates all its memory at once and keeps it: slabs sized for some tiles
// would not suit the next, and pinning more takes longer than waiting.
static inline void inlayi_await_room(inlay_context *context, inlayi_pool *pool, int64_t bytes,
                                     int64_t limit) {
    if (pool->pinned && !inlayi_pool_best_fit(pool, bytes) && pool->size + bytes <= limit)
        (void)inlayi_pool_grow(pool, limit - pool->size); // on failure, it grows tile by tile
    while (!inlayi_pool_best_fit(pool, bytes) && pool->size + bytes > limit) {
        if (!pool->pinned || context->graph.retiring_bytes == 0)
            inlayi_pool_trim(pool, limit - bytes); // the free memory is too fragmented
        if (pool->size + bytes <= limit || context->graph.retiring_bytes == 0)
            break;
        inlayi_limit_backlog(context, context->graph.retiring_bytes - 1);
    }
}

static inline inlay_status inlayi_task_engine_scratch(inlayi_engine *engine, int operand,
                                                      bool is_piece, const int64_t shape[2],
                                                      inlayi_tile_handle **made) {
    inlayi_task_engine *task_engine = (inlayi_task_engine *)engine;
    inlay_context *context = task_engine->context;
    inlayi_pool *pool = inlayi_pool_for_tiles(task_engine, operand);
    int64_t limit = pool->pinned ? inlayi_pinned_limit(task_engine) : task_engine->limit;
    if (pool->pinned && !is_piece &&
        (task_engine->budget > INLAYI_PINNED_WORKSPACE || task_engine->deferred > 0)) {
        pool = &context->memory.scratch;
        limit = task_engine->limit - limit;
    }
    inlay_type type = engine->matrices[operand]->type;
    int64_t bytes = inlayi_pool_footprint(shape[0] * shape[1] * inlay_type_size(type));
    inlayi_limit_backlog(context, inlayi_max(0, task_engine->budget + task_engine->deferred -
                                                    task_engine->held - bytes));
    inlayi_await_room(context, pool, bytes, limit);
    inlayi_array array =
        inlayi_array_of(task_engine->names[operand], type, shape[0], shape[1], NULL, shape[0]);
    if (context->recovery.restartable)
        inlayi_array_skip_home(&array);
    inlayi_datum *datum = NULL;
    inlay_status status = inlayi_scratch_make_in(&context->graph, pool, array, limit, &datum);
    if (status.code != INLAY_OK && pool != &context->memory.scratch)
        status =
            inlayi_scratch_make_in(&context->graph, &context->memory.scratch, array, limit, &datum);
    task_engine->held += status.code == INLAY_OK ? datum->scratch->bytes : 0;
    *made = (inlayi_tile_handle *)datum;
    return status;
}

// Gets the commit record of the output's next part, if `location` is in the output and the routine
// may restart.
static inline inlay_status inlayi_commit_for(inlayi_task_engine *task_engine,
                                             const inlayi_location *location,
                                             inlayi_commit **commit) {
    if (!task_engine->commits || location->handle || location->operand != INLAYI_C)
        return inlay_ok();
    *commit = inlayi_next_commit(task_engine->commits);
    return *commit ? inlay_ok() : inlayi_no_memory("the record of a tile");
}

static inline inlay_status inlayi_task_engine_view(inlayi_engine *engine,
                                                   const inlayi_location *corner,
                                                   const int64_t shape[2],
                                                   inlayi_tile_handle **made) {
    inlayi_task_engine *task_engine = (inlayi_task_engine *)engine;
    int device = task_engine->devices[corner->operand];
    inlayi_move_end located = inlayi_locate_in_array(engine, corner);
    inlayi_array array = inlayi_array_of(task_engine->names[corner->operand],
                                         engine->matrices[corner->operand]->type, shape[0],
                                         shape[1], located.address, located.ld);
    inlayi_commit *commit = NULL;
    inlayi_datum *datum = NULL;
    INLAY_TRY(inlayi_commit_for(task_engine, corner, &commit));
    inlay_status status = inlayi_datum_make_on(task_engine->context, device, array, 0, &datum);
    if (status.code != INLAY_OK || !datum)
        return status;
    *made = (inlayi_tile_handle *)datum;
    if (task_engine->masked[corner->operand])
        inlayi_array_confine(&datum->array, inlayi_mask_from(task_engine->masks[corner->operand],
                                                             corner->corner[0], corner->corner[1]));
    // A restart restores a GPU-resident output from its home, so that home cannot be skipped.
    if (task_engine->context->recovery.restartable &&
        (corner->operand != INLAYI_C || device == INLAYI_CPU))
        inlayi_array_skip_home(&datum->array);
    if (commit && task_engine->keeps_output)
        inlayi_array_keep_home(&datum->array,
                               engine->pinned[INLAYI_C] && !task_engine->adds_output_late);
    if (commit) {
        inlayi_count_writes(datum, &commit->writes);
        commit->reads_old_at = inlayi_spread_next(&task_engine->spread);
        inlayi_backups_add(&task_engine->backups, datum);
    }
    return inlay_ok();
}

static inline void inlayi_task_engine_release(inlayi_engine *engine, inlayi_tile_handle *handle) {
    inlayi_task_engine *task_engine = (inlayi_task_engine *)engine;
    inlayi_datum *datum = inlayi_datum_in(handle);
    task_engine->held -= datum->scratch ? datum->scratch->bytes : 0;
    inlayi_retire(&task_engine->context->graph, datum);
}

#endif
