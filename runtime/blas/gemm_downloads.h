// Overlaps C's download with computation in a distributed GEMM, where every tile of C needs the
// last panels. A rank defers steps (gemm_schedule.h), and backs up C's old values in advance
// (engine/backups.h). It also spreads the uploads of those values over the steps. None of this
// changes a message, so the ranks need not agree.
#ifndef INLAYI_BLAS_GEMM_DOWNLOADS_H
#define INLAYI_BLAS_GEMM_DOWNLOADS_H

#include "../engine/task_engine.h"
#include "gemm_registration.h"

static inline int64_t inlayi_own_tiles(const inlayi_gemm_schedule *schedule) {
    int64_t tiles = 1;
    for (int side = INLAYI_M; side <= INLAYI_N; side++) {
        const inlayi_partition *partition = &schedule->plan->partitions[side];
        const int coord = schedule->output.transfer.coords[side];
        tiles *= inlayi_divide_up(inlayi_axis_share(partition->classes, coord), partition->size);
    }
    return inlayi_max(1, tiles);
}

// The host memory that deferred panels and backups may take.
static inline int64_t inlayi_host_room(const inlayi_plan *plan, const inlay_resources *resources) {
    const int64_t host_memory = resources->host_memory ? resources->host_memory : INT64_MAX;
    return inlayi_min(inlayi_pool_limit(plan), host_memory) / 4 * 3 - plan->workspace;
}

// The most steps that a rank defers. The bound ignores timings, so that `inlay plan` can count the
// memory. It covers 1.5 times one core's copy of C at nominal rates. Deferred panels must fit the
// GPU beside those in flight. They must fit the host too, though their host buffers are touched
// only if the GPU is lost.
static inline int64_t inlayi_most_deferred(const inlayi_plan *plan,
                                           const inlay_resources *resources) {
    const inlayi_partition *k = &plan->partitions[INLAYI_K];
    if (plan->gpus != 1 || !plan->operands[INLAYI_C].stays || !inlayi_c_comes_last(plan) ||
        inlayi_sweep_tiles(plan) == 1)
        return 0;
    const double depth = 1.5 * (double)plan->element / inlayi_nominal_rates(false)->copy *
                         inlayi_multiply_rate(resources, plan->type, true);
    const int64_t on_gpu = resources->device_memory / 4 * 3 - inlayi_device_bytes(plan);
    const int64_t fit = (inlayi_min(on_gpu, inlayi_host_room(plan, resources)) - plan->workspace) /
                        inlayi_step_bytes(plan);
    const int64_t steps = inlayi_min(inlayi_min(fit, k->rounds - 1), (int64_t)depth / k->size);
    return steps > 1 ? steps : 0;
}

// The same bound for backups, in bytes. They get the host memory that deferred panels leave.
static inline int64_t inlayi_most_backed_up(const inlayi_plan *plan,
                                            const inlay_resources *resources) {
    if (plan->gpus != 1 || !plan->operands[INLAYI_C].stays || !inlayi_c_comes_last(plan))
        return 0;
    const int64_t room = inlayi_host_room(plan, resources) -
                         inlayi_most_deferred(plan, resources) * inlayi_step_bytes(plan);
    return inlayi_max(0, inlayi_min(room, inlayi_block_bytes(plan)));
}

// The products of each tile, if so many steps are joined into one.
static inline int64_t inlayi_steps_left(const inlayi_plan *plan, int64_t deferred) {
    return plan->partitions[INLAYI_K].rounds - inlayi_max(0, deferred - 1);
}

// The bytes of C's old values that a GPU may hold beside its tiles: those that two steps upload,
// but no more than its queued products use.
static inline int64_t inlayi_most_old_values(const inlayi_plan *plan, int64_t deferred) {
    const int64_t steps = inlayi_steps_left(plan, deferred), tile = inlayi_tile_bytes(plan);
    if (plan->gpus == 0 || !plan->operands[INLAYI_C].stays || steps < 2)
        return 0;
    const int64_t tiles = inlayi_resident_bytes(plan) / tile;
    const int64_t held = inlayi_max(4, 2 * inlayi_divide_up(tiles, inlayi_max(1, steps - 2)));
    return inlayi_min(inlayi_min(held, tiles), INLAYI_GPU_DEPTH) * tile;
}

// The rank's resources, less the memory that others have allocated since the ranks exchanged them.
static inline inlay_resources inlayi_own_resources(const inlay_context *context,
                                                   const inlayi_gpu *gpu) {
    inlay_resources own = context->resources;
    own.device_memory = inlayi_min(own.device_memory, gpu->cache.pool.limit);
    own.host_memory = 1 + inlayi_modelled_available(inlayi_host_model_of(gpu->device)) / 2 /
                              context->transport.node_size;
    return own;
}

// Backups pay if the deferred step is too short to overlap C's staging, and the host has idle time
// before the last panels. C must then be registered for the GPU to write, which also takes time.
static inline bool inlayi_backups_pay(const inlayi_plan *plan, const inlayi_rank_costs *costs,
                                      int64_t most_deferred) {
    const inlayi_operand_costs *c = &costs->operands[INLAYI_C];
    const double steps = (double)plan->partitions[INLAYI_K].rounds,
                 staging = c->bytes * costs->staging,
                 receiving = costs->products * inlayi_receiving_seconds(plan) / costs->multiply_add;
    const double inputs = inlayi_exposed_staging(costs) + costs->products - staging;
    const double idle =
        inlayi_later(costs->products, receiving) - inputs - c->bytes * c->registering;
    const bool hidden = costs->products - receiving > 1.5 * staging &&
                        costs->products * (double)most_deferred > staging * steps;
    return c->kept && !c->direct && inlayi_may_stage_or_go_directly(c) && !hidden && steps > 2 &&
           (idle < staging ? idle : staging) * (1 - 1.5 * costs->link / costs->staging) >
               c->bytes * c->releasing;
}

// Sizes the deferred step to last as long as C's download. That step needs the last panels, so a
// network-bound GPU gains nothing from it. A pageable C that gets backups is marked in `costs` for
// registration.
static inline void inlayi_overlap_downloads(inlayi_task_engine *task_engine,
                                            inlayi_gemm_schedule *schedule,
                                            inlayi_rank_costs *costs) {
    const inlayi_plan *plan = schedule->plan;
    inlayi_operand_costs *c = &costs->operands[INLAYI_C];
    if (!costs->timings || costs->gpus > 1 || !c->comes_last)
        return;
    const inlay_resources own = inlayi_own_resources(task_engine->context, costs->gpu);
    const int64_t steps = plan->partitions[INLAYI_K].rounds, tiles = inlayi_own_tiles(schedule);
    const int64_t most =
        inlayi_receiving_seconds(plan) > costs->multiply_add ? 0 : inlayi_most_deferred(plan, &own);
    if (inlayi_backups_pay(plan, costs, most))
        inlayi_backups_open(&task_engine->backups, task_engine->context, tiles,
                            inlayi_tile_bytes(plan), inlayi_most_backed_up(plan, &own));
    const double staged = c->direct ? 0 : 1 - (double)task_engine->backups.capacity / (double)tiles;
    const double share =
        c->bytes / costs->products *
        inlayi_later(staged * costs->staging, (double)inlayi_downloads_of(c) * costs->link);
    const double wanted = share * (double)steps + 0.5;
    schedule->deferred_steps = wanted < 2 ? 0 : wanted < (double)most ? (int64_t)wanted : most;
    task_engine->deferred = schedule->deferred_steps * inlayi_step_bytes(plan);
    c->direct |= task_engine->backups.capacity > 0;
}

// For a plan that is not tuned, after inlayi_overlap_downloads. The tiles that have backups get
// their old values after their first product. So do those of a C that is copied directly, if the
// call is long enough to have been timed, and no tile would be evicted for them.
static inline void inlayi_spread_old_values(inlayi_task_engine *task_engine,
                                            const inlayi_gemm_schedule *schedule,
                                            const inlayi_rank_costs *costs) {
    const inlayi_plan *plan = schedule->plan;
    const int64_t steps = inlayi_steps_left(plan, schedule->deferred_steps);
    if (!costs->timings || !inlayi_uploads_c(&costs->operands[INLAYI_C]) || steps < 2)
        return;
    inlayi_spread spread = {task_engine->backups.capacity, steps, task_engine->backups.count};
    const int64_t held = inlayi_device_bytes(plan) + task_engine->deferred +
                         inlayi_most_old_values(plan, schedule->deferred_steps);
    if (spread.tiles == 0 && held <= costs->gpu->cache.pool.limit / 8 * 7) {
        spread.tiles = inlayi_sweep_tiles(plan);
        task_engine->adds_output_late = true;
    }
    task_engine->spread = spread;
}

#endif
