// The plan of a GEMM: a pure function of its global arguments and of what the ranks told each other
// at open, so all ranks make the same one without a word.
//
// C stays where it is. Each rank cuts its share into tiles, whatever the block size, and updates
// them in steps along K, each step with one panel of op(A) for each row of tiles and one of op(B)
// for each column. Where memory is short the tiles are taken in several sweeps.
#ifndef INLAYI_GEMM_PLAN_H
#define INLAYI_GEMM_PLAN_H

#include <inlay/gemm.h>

#include "../matrix/distribution.h"

enum { INLAYI_A, INLAYI_B }; // index the operands, and the sides of C that they face

// A step's panels are requested two steps before their products.
enum { INLAYI_STEPS_IN_FLIGHT = 3 };

// A or B, seen so that one piece of code serves both, transposed or not.
typedef struct inlayi_operand {
    inlayi_axis outer;  // along M for A, along N for B
    inlayi_axis inner;  // along K
    inlayi_axis target; // the axis of C that `outer` must be matched to
    bool outer_is_rows;
    int64_t tile;  // along `target`, in local indices
    int64_t tiles; // in the largest share
    int64_t sweep; // tiles in one sweep
} inlayi_operand;

typedef struct inlayi_plan {
    inlayi_operand operands[2];
    int64_t depth;      // the most of K in one step
    int64_t step_bytes; // workspace for one step
} inlayi_plan;

typedef struct inlayi_resources {
    int64_t threads, gpus; // the most that any rank has
    int64_t gpu_memory;    // the least that any GPU has
    int64_t kernel_depth;  // the most of K that any CPU takes in one pass over C
} inlayi_resources;

static inline inlayi_operand inlayi_operand_of(const inlay_matrix *matrix, bool outer_is_rows,
                                               inlayi_axis target) {
    inlayi_operand operand = INLAYI_ZERO;
    operand.outer = outer_is_rows ? inlayi_row_axis(matrix) : inlayi_column_axis(matrix);
    operand.inner = outer_is_rows ? inlayi_column_axis(matrix) : inlayi_row_axis(matrix);
    operand.target = target;
    operand.outer_is_rows = outer_is_rows;
    return operand;
}

// Whether each position of the target needs exactly what one position of the operand has.
static inline bool inlayi_is_aligned(const inlayi_operand *operand) {
    return operand->outer.positions == operand->target.positions &&
           operand->outer.block == operand->target.block;
}

// Cuts the largest share into about `count` equal tiles, in multiples that suit every kernel.
static inline void inlayi_cut_into(inlayi_operand *operand, int64_t count) {
    int64_t share = inlayi_max(1, inlayi_axis_share(operand->target, 0));
    int64_t tile = inlayi_divide_up(share, count);
    operand->tile = inlayi_min(share, inlayi_round_up(tile, tile > 256 ? 48 : 16));
    operand->sweep = operand->tiles = inlayi_divide_up(share, operand->tile);
}

static inline void inlayi_cut_to(inlayi_operand *operand, int64_t largest) {
    inlayi_cut_into(
        operand, inlayi_divide_up(inlayi_max(1, inlayi_axis_share(operand->target, 0)), largest));
}

static inline inlayi_operand *inlayi_longer_tile(inlayi_plan *plan) {
    inlayi_operand *a = &plan->operands[INLAYI_A], *b = &plan->operands[INLAYI_B];
    return a->tile > b->tile ? a : b;
}

static inline int64_t inlayi_task_bytes(const inlayi_plan *plan, int64_t element) {
    int64_t m = plan->operands[INLAYI_A].tile, n = plan->operands[INLAYI_B].tile;
    return element * (m * n + plan->depth * (m + n));
}

// Large tiles spend the least on packing and on tasks; there must be enough for every worker.
static inline void inlayi_choose_tiles(inlayi_plan *plan, const inlayi_resources *resources,
                                       int64_t element) {
    inlayi_operand *a = &plan->operands[INLAYI_A], *b = &plan->operands[INLAYI_B];
    bool gpus = resources->gpus > 0;
    int64_t wanted = gpus ? 4 * resources->gpus : 2 * resources->threads;
    int64_t smallest = gpus ? 1024 : 128;
    inlayi_cut_to(a, 4096);
    inlayi_cut_to(b, 4096);
    plan->depth =
        inlayi_min(gpus ? 2048 : 2 * resources->kernel_depth, inlayi_max(1, a->inner.extent));
    while ((gpus || resources->threads > 1) && a->tiles * b->tiles < wanted &&
           inlayi_longer_tile(plan)->tile >= 2 * smallest)
        inlayi_cut_into(inlayi_longer_tile(plan), 2 * inlayi_longer_tile(plan)->tiles);

    // Room for three tasks lets a GPU load one and store one while it runs one. If that cannot be
    // had with useful tiles, tasks that do not fit fall to the CPU.
    while (gpus && 3 * inlayi_task_bytes(plan, element) > resources->gpu_memory) {
        inlayi_operand *longer = inlayi_longer_tile(plan);
        if (inlayi_max(longer->tile, plan->depth) <= 128)
            break;
        if (plan->depth >= longer->tile)
            plan->depth = inlayi_divide_up(plan->depth, 2);
        else
            inlayi_cut_into(longer, 2 * longer->tiles);
    }
}

// The larger of 64 MiB and a quarter of a rank's share of the three matrices.
static inline int64_t inlayi_workspace_limit(const inlay_gemm_desc *desc) {
    const inlay_matrix *matrices[] = {&desc->a, &desc->b, &desc->c};
    int64_t limit = 0;
    for (int i = 0; i < INLAYI_LENGTH(matrices); i++)
        limit += inlay_local_rows(matrices[i], 0) * inlay_local_columns(matrices[i], 0) *
                 inlay_type_size(desc->c.type) / 4;
    return inlayi_max(limit, 64 * INLAYI_MIB);
}

// Workspace for one index of K.
static inline int64_t inlayi_slice_bytes(const inlayi_plan *plan, int64_t element) {
    int64_t elements = 0;
    for (int side = INLAYI_A; side <= INLAYI_B; side++) {
        const inlayi_operand *operand = &plan->operands[side];
        int64_t panels = operand->sweep * operand->tile;
        if (!inlayi_is_aligned(operand)) // the panels, the pieces received, and the pieces sent
            elements += 2 * panels + inlayi_divide_up(panels, operand->outer.positions) *
                                         operand->target.positions;
        else if (operand->inner.positions > 1 || plan->operands[!side].inner.positions > 1 ||
                 plan->operands[!side].target.positions > 1)
            elements += panels;
    }
    return elements * element;
}

// Halves the longer side of a sweep; false if it is one tile already.
static inline bool inlayi_shrink_sweep(inlayi_plan *plan) {
    inlayi_operand *a = &plan->operands[INLAYI_A], *b = &plan->operands[INLAYI_B];
    inlayi_operand *longer =
        b->sweep == 1 || (a->sweep > 1 && a->sweep * a->tile > b->sweep * b->tile) ? a : b;
    if (longer->sweep == 1)
        return false;
    longer->sweep = inlayi_divide_up(longer->sweep, 2);
    return true;
}

// The arguments have been checked.
static inline inlayi_plan inlayi_plan_gemm(const inlay_gemm_desc *desc,
                                           const inlayi_resources *resources) {
    int64_t element = inlay_type_size(desc->c.type);
    inlayi_plan plan = INLAYI_ZERO;
    inlayi_operand *a = &plan.operands[INLAYI_A], *b = &plan.operands[INLAYI_B];
    *a = inlayi_operand_of(&desc->a, desc->transpose_a == INLAY_NO_TRANSPOSE,
                           inlayi_row_axis(&desc->c));
    *b = inlayi_operand_of(&desc->b, desc->transpose_b != INLAY_NO_TRANSPOSE,
                           inlayi_column_axis(&desc->c));
    inlayi_choose_tiles(&plan, resources, element);
    if (resources->gpus > 0 && inlayi_task_bytes(&plan, element) > resources->gpu_memory) {
        inlayi_resources cpus = *resources; // the smallest tiles would only slow the CPUs down
        cpus.gpus = 0;
        return inlayi_plan_gemm(desc, &cpus);
    }

    // A sweep's part of C should stay on the GPUs while the panels stream past it.
    while (resources->gpus > 0 &&
           a->sweep * a->tile * b->sweep * b->tile * element / resources->gpus >
               resources->gpu_memory / 2)
        if (!inlayi_shrink_sweep(&plan))
            break;

    // Thinner steps cost little down to the kernels' own depth; more sweeps send panels again.
    int64_t budget = inlayi_workspace_limit(desc) / INLAYI_STEPS_IN_FLIGHT;
    while (inlayi_slice_bytes(&plan, element) > budget / plan.depth) {
        if (plan.depth <= resources->kernel_depth && inlayi_shrink_sweep(&plan))
            continue;
        if (plan.depth <= 32)
            break;
        plan.depth = inlayi_round_up(inlayi_divide_up(plan.depth, 2), 16);
    }
    plan.step_bytes = plan.depth * inlayi_slice_bytes(&plan, element);
    return plan;
}

// Tiles that suit the GPUs of other ranks may be too few for the workers of a rank that has none.
// It cuts them into patches of these sizes, which no other rank needs to know.
static inline void inlayi_plan_patches(const inlayi_plan *plan, int64_t threads, int64_t patch[2]) {
    int64_t count = plan->operands[INLAYI_A].sweep * plan->operands[INLAYI_B].sweep;
    patch[INLAYI_A] = plan->operands[INLAYI_A].tile;
    patch[INLAYI_B] = plan->operands[INLAYI_B].tile;
    for (; threads > 1 && count < 2 * threads; count *= 2) {
        int64_t *longer = &patch[patch[INLAYI_A] > patch[INLAYI_B] ? INLAYI_A : INLAYI_B];
        if (*longer < 256)
            break;
        *longer = inlayi_round_up(inlayi_divide_up(*longer, 2), 16);
    }
}

#endif
