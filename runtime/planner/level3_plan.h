// The sizes that all ranks must agree on in a routine of level 3. As GEMM's plan, they are a pure
// function of the global arguments and the resources.
#ifndef INLAYI_PLANNER_LEVEL3_PLAN_H
#define INLAYI_PLANNER_LEVEL3_PLAN_H

#include "gemm_planner.h"
#include "level3_call.h"

// Half of the limit is for the panels of a GEMM or a copy, and half for the routine's temporaries.
typedef struct inlayi_level3_plan {
    inlay_resources resources;
    int64_t limit;     // bytes of memory that a rank may use in all
    int64_t in_flight; // scratch bytes beyond which look-ahead gains nothing
    int64_t block;     // the order of the diagonal blocks, and so the depth of the products
    int64_t lines;     // the most rows or columns, of that depth, in a rank's share of a temporary
    bool one_tile;     // no rank needs to tile its arrays
} inlayi_level3_plan;

// Work on a diagonal block is slower than a product, and in Cholesky one core does it while the
// others wait. So a small matrix gets blocks below the kernels' best size. So does a call with few
// right-hand sides, which would not repay gathering a large block.
static inline int64_t inlayi_fastest_block(const inlayi_level3_call *call,
                                           const inlay_resources *resources) {
    const int64_t order = inlayi_level3_depth(call);
    const bool factors = call->kind == INLAYI_POTRF;
    if (resources->gpus > 0)
        return inlayi_max(256, inlayi_min(order / (factors ? 80 : 16) / 256 * 256, 1024));
    const int64_t width = inlayi_min(call->c.rows, call->c.columns);
    const int64_t most = inlayi_min(order / (factors ? 14 : 10), width);
    return inlayi_max(128, inlayi_min(most / 64 * 64, resources->kernel_depth));
}

static inline inlayi_level3_plan inlayi_plan_level3(const inlayi_level3_call *call,
                                                    const inlay_resources *resources) {
    const int64_t element = inlay_type_size(call->c.type);
    inlayi_level3_plan plan = {*resources, call->workspace, 0, 0, 0, false};
    if (plan.limit == 0)
        plan.limit = inlayi_max(
            inlayi_max(256 * INLAYI_MIB, (int64_t)inlayi_fullest_share(&call->c) * element / 4),
            inlayi_gpu_workspace(resources));
    const int64_t room =
        resources->gpus > 0 ? inlayi_min(plan.limit, resources->device_memory) : plan.limit;
    plan.block = inlayi_fastest_block(call, resources);
    while (plan.block > INLAYI_STEP_UNIT && plan.block * plan.block * element > room / 32)
        plan.block /= 2;
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): the type has been checked
    plan.lines = plan.limit / 5 / (plan.block * element);
    const int64_t sides = inlayi_largest_share(inlayi_row_axis(&call->c)) +
                          inlayi_largest_share(inlayi_column_axis(&call->c));
    plan.in_flight = plan.limit - plan.limit / 8;
    if (resources->gpus == 0)
        plan.in_flight = inlayi_min(plan.in_flight, 3 * resources->kernel_depth * sides * element);
    plan.one_tile = resources->threads == 1 && resources->gpus == 0 &&
                    inlayi_max(call->c.rows, call->c.columns) <= INT32_MAX;
    return plan;
}

// The order of Cholesky's next diagonal block, for a trailing matrix of `order`. A core factors the
// block while a GPU updates the trailing matrix, so blocks are halved as that shrinks. With several
// ranks they are not, since more steps would cost more messages.
static inline int64_t inlayi_cholesky_block(const inlayi_level3_plan *plan, int64_t order) {
    int64_t block = plan->block;
    const bool lone_gpu_rank = plan->resources.gpus > 0 && plan->resources.ranks == 1;
    while (lone_gpu_rank && block >= 256 && order < 32 * block)
        block /= 2;
    return inlayi_min(block, order);
}

// Plans one of the routine's GEMMs, and completes `desc`. Most are thin updates of a large,
// stationary C; only the others are worth a search. A `triangular` C can be computed in one GEMM
// only if stationary, so it stays unless that is clearly slower.
static inline inlayi_plan inlayi_plan_gemm_step(const inlayi_level3_plan *routine,
                                                inlayi_plan_cache *cache, inlay_gemm_desc *desc,
                                                bool triangular) {
    const int64_t m = desc->c.rows, n = desc->c.columns, k = inlayi_inner_size(desc);
    const bool larger_input = k > 2 * inlayi_min(m, n) && k * inlayi_max(m, n) > 1 << 14;
    const bool more_ranks = inlayi_grid_size(&desc->a) > inlayi_grid_size(&desc->c);
    inlay_resources resources = routine->resources;
    resources.threads = 1; // the result's tiles provide the parallelism
    desc->workspace = routine->limit / 2;
    desc->algorithm = INLAY_KEEP_C;
    const inlayi_plan keep_c =
        cache ? *inlayi_plan_cached(cache, desc, &resources) : inlayi_plan_gemm(desc, &resources);
    if ((!larger_input && !more_ranks) || inlayi_inputs_stay(&keep_c))
        return keep_c;
    desc->algorithm = INLAY_CHOOSE_ALGORITHM;
    const inlayi_plan best = cache ? *inlayi_plan_cached(cache, desc, &routine->resources)
                                   : inlayi_plan_gemm(desc, &routine->resources);
    if (best.algorithm == INLAY_KEEP_C ||
        (triangular && inlayi_plan_estimate(&best, &resources).seconds >
                           0.85 * inlayi_plan_estimate(&keep_c, &resources).seconds))
        return keep_c;
    return best;
}

// For a step with no messages, whose operands are all tiled already. Cutting at the plan's tile
// boundaries too would make up to four times as many tasks.
static inline void inlayi_leave_uncut(inlayi_plan *plan) {
    if (!inlayi_plan_is_local(plan))
        return;
    for (int i = INLAYI_M; i <= INLAYI_N; i++)
        inlayi_partition_into(&plan->partitions[i], 1, 1, 1);
}

// The longest range of an axis that gives no rank more than `lines` indices, wherever it starts.
static inline int64_t inlayi_strip_length(inlayi_axis axis, int64_t lines) {
    if (inlayi_largest_share(axis) <= lines)
        return axis.extent;
    const int64_t blocks = (lines - inlayi_max(0, axis.first - axis.block)) / axis.block;
    return inlayi_max(lines, blocks * axis.block * axis.positions);
}

#endif
