// The 3-D grid of ranks for the algorithms that keep a matrix in place. gemm_split.h has that of
// split-k, and gemm_tiling.h then sizes the tiles.
#ifndef INLAYI_PLANNER_GEMM_GRIDS_H
#define INLAYI_PLANNER_GEMM_GRIDS_H

#include "../dist/plan.h"

static inline int64_t inlayi_common_divisor(int64_t a, int64_t b) {
    while (b != 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static inline int64_t inlayi_common_multiple(int64_t a, int64_t b) {
    return a / inlayi_common_divisor(a, b) * b;
}

// The distributions of a dimension in the two matrices that have it. If only one is spread over
// several ranks, it comes first.
static inline void inlayi_owner_axes(const inlayi_plan *plan, int dimension,
                                     inlayi_axis owner_axes[2]) {
    owner_axes[0] = inlayi_operand_axis(
        &plan->operands[dimension == INLAYI_K ? INLAYI_A : INLAYI_C], dimension);
    owner_axes[1] = inlayi_operand_axis(
        &plan->operands[dimension == INLAYI_M ? INLAYI_A : INLAYI_B], dimension);
    if (owner_axes[0].positions == 1) {
        inlayi_axis whole = owner_axes[0];
        owner_axes[0] = owner_axes[1];
        owner_axes[1] = whole;
    }
}

// The number of index classes for each rank that gives each class a single owner in both matrices,
// or else in the first.
static inline int64_t inlayi_classes_per_rank(inlayi_axis axis, const inlayi_axis owner_axes[2]) {
    // A product thinner than this loses more time than joining several owners' panels would.
    const int64_t thin = 96;
    if (owner_axes[0].positions == 1 || !inlayi_same_blocks(axis, owner_axes[0]))
        return 1;
    int64_t blocks = inlayi_round_up(inlayi_block_count(axis), axis.positions);
    int64_t one = inlayi_max(
        1, inlayi_min(blocks, inlayi_common_multiple(axis.positions, owner_axes[0].positions)));
    int64_t both =
        inlayi_max(1, inlayi_min(blocks, inlayi_common_multiple(one, owner_axes[1].positions)));
    if (inlayi_same_blocks(axis, owner_axes[1]) && both <= INT_MAX && axis.extent / both >= thin)
        return both / axis.positions;
    return one <= INT_MAX && axis.extent / one >= thin ? one / axis.positions : 1;
}

static inline bool inlayi_is_balanced(inlayi_axis axis) {
    int64_t even = inlayi_divide_up(axis.extent, axis.positions);
    return inlayi_largest_share(axis) <= even + even / 16;
}

// Partitions a dimension that the stationary matrix does not fix. It keeps the operands' blocks,
// unless those would balance badly.
static inline inlayi_partition inlayi_choose_partition(const inlayi_plan *plan, int dimension,
                                                       int positions, int slot_step, bool streams) {
    inlayi_axis owner_axes[2];
    inlayi_owner_axes(plan, dimension, owner_axes);
    inlayi_axis axis = owner_axes[0];
    axis.positions = positions;
    axis.source %= positions;
    axis.copies = 1;
    if (!inlayi_is_balanced(axis))
        axis = inlayi_make_axis(axis.extent, 0, 0, positions, 0);
    axis.slot_step = slot_step;
    return inlayi_partition_of(
        axis, streams && axis.extent > 0 ? inlayi_classes_per_rank(axis, owner_axes) : 1);
}

// The GPUs' capacity for panels and partial sums. Each also has a host buffer, and those must leave
// host memory for the program.
static inline int64_t inlayi_gpu_workspace(const inlay_resources *resources) {
    int64_t host = resources->host_memory ? resources->host_memory : INT64_MAX;
    return resources->gpus
               ? inlayi_min(resources->device_memory, host / 4 / resources->gpus) * resources->gpus
               : 0;
}

// A plan with only its operands and workspace limit filled in.
static inline inlayi_plan inlayi_plan_begin(const inlay_gemm_desc *desc,
                                            const inlay_resources *resources) {
    inlayi_plan plan = INLAYI_ZERO;
    plan.type = desc->c.type;
    plan.element = inlay_type_size(desc->c.type);
    plan.operands[INLAYI_A] = inlayi_operand_of(&desc->a, INLAYI_M, INLAYI_K, desc->transpose_a);
    plan.operands[INLAYI_B] = inlayi_operand_of(&desc->b, INLAYI_K, INLAYI_N, desc->transpose_b);
    plan.operands[INLAYI_C] = inlayi_operand_of(&desc->c, INLAYI_M, INLAYI_N, INLAY_NO_TRANSPOSE);

    plan.limit = inlayi_workspace_limit(&plan, desc->workspace);
    if (desc->workspace == 0)
        plan.limit = inlayi_max(plan.limit, inlayi_gpu_workspace(resources));
    return plan;
}

static inline void inlayi_anchor_at(inlayi_plan *plan, const inlay_gemm_desc *desc, int anchor) {
    plan->anchor = anchor;
    for (int i = INLAYI_A; i <= INLAYI_C; i++) {
        inlayi_operand *operand = &plan->operands[i];
        operand->same_slots =
            inlayi_same_slots(inlayi_matrix_in(desc, i), inlayi_matrix_in(desc, anchor));
        operand->stays = inlayi_stays(plan, operand);
    }
    // An infinite alpha must scale the whole sum, not each step's, so sum outside C.
    if (!inlayi_scalar_is_finite(desc->alpha))
        plan->operands[INLAYI_C].stays = false;
}

static inline void inlayi_keep_in_place(inlayi_plan *plan, const inlay_gemm_desc *desc, int kept) {
    static const inlay_algorithm algorithms[] = {INLAY_KEEP_A, INLAY_KEEP_B, INLAY_KEEP_C};
    const inlayi_operand *operand = &plan->operands[kept];
    plan->algorithm = algorithms[kept];
    for (int side = 0; side < 2; side++) {
        inlayi_axis owner_axis = operand->axes[side];
        int dimension = operand->dimension[side];
        plan->partitions[dimension] = // replicas share the work
            owner_axis.copies > 1 ? inlayi_choose_partition(plan, dimension, owner_axis.copies,
                                                            owner_axis.slot_step, false)
                                  : inlayi_partition_of(owner_axis, 1);
    }
    plan->partitions[operand->depth] = inlayi_choose_partition(plan, operand->depth, 1, 1, true);
    inlayi_anchor_at(plan, desc, kept);
}

// The plan for C = beta C. K is empty, and each rank scales its own array, even if it is a replica.
static inline void inlayi_only_scale(inlayi_plan *plan) {
    inlayi_operand *c = &plan->operands[INLAYI_C];
    plan->algorithm = INLAY_KEEP_C;
    plan->anchor = INLAYI_C;
    plan->partitions[INLAYI_M] = inlayi_partition_of(c->axes[0], 1);
    plan->partitions[INLAYI_N] = inlayi_partition_of(c->axes[1], 1);
    plan->partitions[INLAYI_K] = inlayi_partition_of(inlayi_make_axis(0, 0, 0, 1, 0), 1);
    for (int i = INLAYI_A; i <= INLAYI_C; i++)
        plan->operands[i].stays = true;
}

#endif
