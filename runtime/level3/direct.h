// Small calls of level 3 on the calling thread, with no context and no tasks.
#ifndef INLAYI_LEVEL3_DIRECT_H
#define INLAYI_LEVEL3_DIRECT_H

#include "../blas/gemm_direct.h"
#include "../small/level3.h"
#include "run.h"

static inline inlay_status inlayi_operate_directly(inlayi_engine *engine,
                                                   const inlayi_operation *op,
                                                   inlayi_tile_handle *const tiles[3]) {
    inlayi_direct_engine *direct = (inlayi_direct_engine *)engine;
    const inlay_poller none = {NULL, NULL};
    const inlay_buffer *const buffers[] = {inlayi_direct_buffer(tiles[INLAYI_A]),
                                           inlayi_direct_buffer(tiles[INLAYI_B]),
                                           inlayi_direct_buffer(tiles[INLAYI_C])};
    if (op->kind != INLAYI_OP_GEADD) // flush as before a GEMM
        INLAY_TRY(inlayi_direct_flush(direct));
    return inlayi_run_operation(direct->stream, op, buffers, none);
}

static inline inlay_status inlayi_level3_in_steps(inlayi_direct_gemm *gemm,
                                                  inlayi_mpi_channel *channel, int rank,
                                                  inlay_stream cpu, const inlayi_level3_call *call,
                                                  int64_t *minor) {
    inlayi_routine *routine = &gemm->routine;
    inlayi_direct_engine *direct = &gemm->engine;
    routine->plan = inlayi_plan_level3(call, inlayi_any_core());
    routine->gemm_plans = &gemm->plans;
    routine->is_small = true;
    const inlayi_tile_limits whole = {routine->plan.block, 1, INT64_MAX};
    routine->tiling[0] = routine->tiling[1] = whole;
    const inlay_matrix *const matrices[] = {&call->a, &call->b, &call->c};
    inlayi_direct_engine_prepare(direct, channel, rank, cpu, matrices, 2 * INLAYI_MIB);
    INLAY_TRY(inlayi_level3_run(routine, &direct->engine, inlayi_operate_directly, call));
    *minor = routine->minor;
    return inlayi_direct_flush(direct);
}

static inline inlay_status inlayi_level3_at_once(inlayi_direct_gemm *gemm, inlayi_small_call small,
                                                 const inlayi_level3_call *call, int64_t *minor) {
    bool done = false;
    INLAY_TRY(inlayi_try_small_level3(&small, call, minor, &done));
    inlayi_free_scratch(&small);
    return done ? inlay_ok()
                : inlayi_level3_in_steps(gemm, small.channel, small.rank, small.cpu, call, minor);
}

// For a routine with a side, and an alpha that is not finite. That must scale whole sums, and must
// not change the messages, since other ranks may have another. `small` has no scratch memory yet.
static inline inlay_status inlayi_level3_with_alpha_last(inlayi_direct_gemm *gemm,
                                                         inlayi_small_call small,
                                                         const inlayi_level3_call *call) {
    const inlay_matrix c = inlayi_as_stored(&call->c);
    const int64_t m = inlay_local_rows(&c, small.rank), n = inlay_local_columns(&c, small.rank);
    const bool in_place = call->kind > INLAYI_HEMM;
    inlayi_small_call owner = small;
    inlayi_level3_call plain = *call;
    plain.alpha = inlayi_real_scalar(1);
    plain.beta = inlayi_real_scalar(0);
    if (!in_place) {
        char *sums = NULL;
        INLAY_TRY(inlayi_take_scratch(&owner, m * n * inlay_type_size(c.type), &sums));
        plain.c.local = sums;
        plain.c.ld = 0;
    }
    int64_t unused = 0;
    INLAY_TRY(inlayi_level3_at_once(gemm, small, &plain, &unused));
    const inlayi_sum scaled = {c.type,
                               INLAY_NO_TRANSPOSE,
                               m,
                               n,
                               in_place ? plain.beta : call->alpha,
                               in_place ? call->alpha : call->beta,
                               plain.c.local,
                               c.local,
                               m,
                               c.ld ? c.ld : m};
    INLAY_TRY(inlayi_tile_add(small.cpu, &scaled, NULL));
    inlayi_free_scratch(&owner);
    return inlay_ok();
}

// As inlayi_gemm_direct. The messages depend on the scalars only by whether alpha is 0. `minor` may
// be NULL. For Cholesky, the channel's communicator must hold exactly the ranks of the grid.
INLAYI_TOOL_API inlay_status inlayi_level3_direct(inlayi_direct_gemm *gemm,
                                                  inlayi_mpi_channel *channel, int rank,
                                                  inlay_stream cpu, const inlayi_level3_call *call,
                                                  int64_t *minor) {
    int64_t own = 0;
    if (minor)
        *minor = 0;
    if (!inlayi_level3_changes_c(call))
        return inlay_ok();
    inlayi_pool *pool = &gemm->engine.pool;
    const inlayi_small_call small = inlayi_begin_small_call(channel, rank, cpu, call->c.type, pool);
    if (inlayi_scalar_is_finite(call->alpha) || !inlayi_has_side(call->kind))
        INLAY_TRY(inlayi_level3_at_once(gemm, small, call, &own));
    else
        INLAY_TRY(inlayi_level3_with_alpha_last(gemm, small, call));
    inlayi_pool_trim(pool, 16 * INLAYI_MIB);
    if (call->kind != INLAYI_POTRF)
        return inlay_ok();
    int64_t least = own > 0 ? own : INT64_MAX;
    if (inlayi_grid_size(&call->c) > 1)
        INLAY_TRY(INLAYI_MPI(MPI_Allreduce, MPI_IN_PLACE, &least, 1, MPI_INT64_T, MPI_MIN,
                             channel->communicator));
    if (minor && least < INT64_MAX)
        *minor = least;
    return inlay_ok();
}

#endif
