// Splits each rank's work into tiles, sweeps and steps that fit its workers and its memories.
//
// A sweep is a block of tiles of C. It is held while the panels of A and B stream past it, in steps
// along K. A larger block fetches the panels fewer times, and deeper steps pass over it fewer
// times.
#ifndef INLAYI_PLANNER_GEMM_TILING_H
#define INLAYI_PLANNER_GEMM_TILING_H

#include "../dist/plan.h"
#include "../type/micro_panels.h"
#include "gemm_rates.h"

enum { INLAYI_LEAST_SIDE = 16, INLAYI_STEP_UNIT = 8 };

// A step's panels are requested two steps before their products. A GPU's step may be as short as
// one transfer of its panels, so panels that ranks forward are requested earlier.
static inline int64_t inlayi_steps_in_flight(const inlayi_plan *plan) {
    int team = 1;
    for (int i = INLAYI_M; i <= INLAYI_N; i++)
        team = (int)inlayi_max(team, plan->partitions[i].axis.positions);
    return plan->gpus && team > 2 ? 5 : 3;
}

// Network-bound GPUs can afford steps of half the depth, which shortens the first and last steps.
// Twice as many steps are then in flight.
static inline int64_t inlayi_step_division(const inlayi_plan *plan) {
    return plan->network_bound ? 2 : 1;
}

static inline double inlayi_busiest_share(const inlayi_plan *plan, int dimension) {
    return (double)inlayi_largest_share(plan->partitions[dimension].axis);
}

// For a plan that keeps C: the time that a GPU rank takes to receive aligned panels at the nominal
// rate, for each multiply-add that it does.
static inline double inlayi_receiving_seconds(const inlayi_plan *plan) {
    double elements = 0;
    for (int side = INLAYI_M; side <= INLAYI_N; side++)
        elements +=
            (1 - 1.0 / plan->partitions[side].axis.positions) / inlayi_busiest_share(plan, side);
    return elements * (double)plan->element / inlayi_nominal_rates(true)->network;
}

static inline int64_t inlayi_sweep_side(const inlayi_plan *plan, int dimension) {
    return plan->partitions[dimension].sweep * plan->partitions[dimension].size;
}

static inline int64_t inlayi_tile_bytes(const inlayi_plan *plan) {
    return plan->partitions[INLAYI_M].size * plan->partitions[INLAYI_N].size * plan->element;
}

static inline int64_t inlayi_block_bytes(const inlayi_plan *plan) {
    return inlayi_sweep_tiles(plan) * inlayi_tile_bytes(plan);
}

static inline int64_t inlayi_panel_bytes(const inlayi_plan *plan, int operand) {
    return inlayi_sweep_side(plan, operand) * plan->partitions[INLAYI_K].size * plan->element;
}

static inline int64_t inlayi_step_bytes(const inlayi_plan *plan) {
    return inlayi_panel_bytes(plan, INLAYI_A) + inlayi_panel_bytes(plan, INLAYI_B);
}

static inline int64_t inlayi_task_bytes(const inlayi_plan *plan) {
    int64_t m = plan->partitions[INLAYI_M].size, n = plan->partitions[INLAYI_N].size;
    return plan->element * (m * n + plan->partitions[INLAYI_K].size * (m + n));
}

// Whether a rank only ever sends what it also uses itself.
static inline bool inlayi_sends_only_own_panels(const inlayi_plan *plan,
                                                const inlayi_operand *operand) {
    bool only_own = operand->same_slots && inlayi_panels_have_one_owner(plan, operand);
    for (int side = 0; side < 2; side++) {
        inlayi_axis work = plan->partitions[operand->dimension[side]].axis,
                    owner_axis = operand->axes[side];
        only_own = only_own && (work.positions == 1 || (work.positions == owner_axis.positions &&
                                                        work.source == owner_axis.source &&
                                                        work.slot_step == owner_axis.slot_step));
    }
    return only_own;
}

// The scratch memory with which no rank waits for space. Two thirds of it is enough to run.
static inline int64_t inlayi_host_bytes(const inlayi_plan *plan) {
    const bool next_sweep = inlayi_sweep_count(plan) > 1;
    int64_t bytes = 0;
    for (int i = INLAYI_A; i <= INLAYI_B; i++) {
        const inlayi_operand *operand = &plan->operands[i];
        // Pieces that are being sent or joined take room beside the panels.
        int64_t panels = inlayi_min(inlayi_steps_in_flight(plan) * inlayi_step_division(plan),
                                    plan->partitions[INLAYI_K].rounds + next_sweep) +
                         (inlayi_sends_only_own_panels(plan, operand) ? 0 : 2);
        bytes += operand->stays ? 0 : panels * inlayi_panel_bytes(plan, i);
    }
    // One block is computed while the previous one is reduced, from local and received pieces.
    return bytes + (plan->operands[INLAYI_C].stays ? 0 : 4 * inlayi_block_bytes(plan));
}

// The bytes of a sweep's block of C on the busiest GPU.
static inline int64_t inlayi_resident_bytes(const inlayi_plan *plan) {
    return inlayi_tile_bytes(plan) * inlayi_divide_up(inlayi_sweep_tiles(plan), plan->gpus);
}

// On each GPU: its part of the block, and the panels of two steps.
static inline int64_t inlayi_device_bytes(const inlayi_plan *plan) {
    if (plan->gpus == 0)
        return 0;
    return inlayi_resident_bytes(plan) +
           inlayi_min(2, plan->partitions[INLAYI_K].rounds) * inlayi_step_bytes(plan);
}

// The least memory that keeps a GPU busy. Tiles are taken a column at a time, so only three panels
// of B are needed: one in use and two arriving.
static inline int64_t inlayi_device_need(const inlayi_plan *plan) {
    int64_t columns = plan->partitions[INLAYI_N].sweep;
    int64_t spared = inlayi_min(2, plan->partitions[INLAYI_K].rounds) * columns - 3;
    return inlayi_device_bytes(plan) -
           inlayi_max(0, spared) * (inlayi_panel_bytes(plan, INLAYI_B) / columns);
}

// A block of C is uploaded during its first step and downloaded during its last, so a step must be
// deep enough to overlap those transfers. Panels from other ranks are thinner: the first cannot
// overlap computation, and those in flight use the context's limited pinned memory.
static inline int64_t inlayi_gpu_depth(const inlayi_plan *plan) {
    // If C is reduced, that outlasts the first step, and thin panels only add messages and joins.
    const bool keeps_c = plan->operands[INLAYI_C].stays;
    const int64_t least_steps = keeps_c ? 32 : 1;
    const int64_t most_bytes = (keeps_c ? 1536 : 3072) * INLAYI_MIB / inlayi_steps_in_flight(plan);
    if (inlayi_inputs_stay(plan))
        return 8192;
    int64_t lines = 1;
    for (int i = INLAYI_A; i <= INLAYI_B; i++)
        lines += plan->operands[i].stays ? 0 : inlayi_largest_share(plan->partitions[i].axis);
    int64_t depth = inlayi_min(inlayi_largest_share(plan->partitions[INLAYI_K].axis) / least_steps,
                               most_bytes / plan->element / lines);
    depth = inlayi_max(512, inlayi_min(depth, 2048));
    return plan->network_bound ? depth / inlayi_step_division(plan) / 128 * 128 : depth;
}

// A GPU copies and multiplies fastest if a panel's columns are aligned.
static inline void inlayi_size_steps(inlayi_plan *plan, int64_t depth) {
    inlayi_partition *k = &plan->partitions[INLAYI_K];
    inlayi_partition_into(
        k, inlayi_max(1, inlayi_divide_up(inlayi_largest_share(k->classes), depth)), 1,
        plan->gpus && (depth >= 512 || depth % 128 == 0) ? 128 : (int64_t)INLAYI_STEP_UNIT);
}

// A step is two of the CPU kernel's passes over C, and the steps together take no more passes than
// one product would.
static inline void inlayi_size_cpu_steps(inlayi_plan *plan, int64_t kernel_depth) {
    inlayi_partition *k = &plan->partitions[INLAYI_K];
    int64_t depth = inlayi_max(1, inlayi_largest_share(k->classes));
    int64_t passes = inlayi_divide_up(depth, kernel_depth);
    inlayi_partition_into(k, inlayi_divide_up(passes, 2), 1,
                          inlayi_round_up(inlayi_divide_up(depth, passes), INLAYI_STEP_UNIT));
}

// A GPU's BLAS works on 128 x 128 tiles, and a partial one takes as long as a whole one.
static inline void inlayi_size_side(inlayi_plan *plan, int side, int64_t sweeps, int64_t tiles) {
    inlayi_partition *partition = &plan->partitions[side];
    int64_t size = inlayi_largest_share(partition->classes) / inlayi_max(1, sweeps * tiles);
    int64_t unit = plan->gpus ? 128 : INLAYI_WHOLE_MICRO_PANELS;
    inlayi_partition_into(partition, sweeps, tiles,
                          size > 1024 ? unit : (int64_t)INLAYI_LEAST_SIDE);
}

// Large tiles minimize packing and task overhead, but every worker needs some. With memory for
// three tasks, a GPU overlaps one upload, one product and one download.
static inline void inlayi_size_tiles(inlayi_plan *plan, const inlay_resources *resources,
                                     const int64_t sweeps[2]) {
    const int64_t largest = 4096, smallest = plan->gpus ? 1024 : 128;
    int64_t wanted =
        plan->gpus ? 4 * plan->gpus : 2 * resources->threads - (resources->threads == 1);
    inlayi_partition *partitions = plan->partitions;
    int64_t tiles[2];
    for (int i = INLAYI_M; i <= INLAYI_N; i++) {
        tiles[i] =
            inlayi_divide_up(inlayi_largest_share(partitions[i].classes), sweeps[i] * largest);
        inlayi_size_side(plan, i, sweeps[i], tiles[i]);
    }
    for (;;) {
        int longer = partitions[INLAYI_M].size > partitions[INLAYI_N].size ? INLAYI_M : INLAYI_N;
        // The last tile's download cannot overlap computation, and half of the largest tile still
        // saturates a GPU.
        const int64_t count = tiles[INLAYI_M] * tiles[INLAYI_N];
        bool few = (count < wanted && partitions[longer].size >= 2 * smallest) ||
                   (plan->gpus && plan->operands[INLAYI_C].stays && count < 2 * wanted &&
                    partitions[!longer].size == largest);
        bool large = plan->gpus && inlayi_task_bytes(plan) > resources->device_memory / 3 &&
                     partitions[longer].size > inlayi_max(partitions[INLAYI_K].size, 64);
        if (!few && !large)
            return;
        tiles[longer] *= 2;
        inlayi_size_side(plan, longer, sweeps[longer], tiles[longer]);
    }
}

// Shortens the longer side of a sweep a little; false if neither is longer than `least`.
static inline bool inlayi_shrink_sweep(const inlayi_plan *plan, int64_t sweeps[2], int64_t least) {
    int64_t excess = inlayi_sweep_side(plan, INLAYI_M) - inlayi_sweep_side(plan, INLAYI_N);
    // If the sides are equal, shrink the rows, which cost more GPU memory.
    int longer = excess > 0 || (excess == 0 && plan->gpus) ? INLAYI_M : INLAYI_N;
    if (inlayi_sweep_side(plan, longer) <= least)
        return false;
    sweeps[longer] += 1 + sweeps[longer] / 16;
    return true;
}

// Makes the steps thinner. False if they are already at `least`, to within rounding.
static inline bool inlayi_thin_steps(inlayi_plan *plan, int64_t least) {
    int64_t depth = plan->partitions[INLAYI_K].size;
    least = inlayi_round_up(least, INLAYI_STEP_UNIT);
    if (depth <= least)
        return false;
    inlayi_size_steps(plan, inlayi_max(least, depth * 3 / 4 / INLAYI_STEP_UNIT * INLAYI_STEP_UNIT));
    return plan->partitions[INLAYI_K].size < depth;
}

// Thinner steps cost little down to the kernels' own depth, and more sweeps send panels again.
static inline bool inlayi_save_host_memory(inlayi_plan *plan, const inlay_resources *resources,
                                           int64_t sweeps[2], int64_t room) {
    if (plan->network_bound) { // first reduce the steps in flight
        plan->network_bound = false;
        return true;
    }
    bool for_block = !plan->operands[INLAYI_C].stays && 8 * inlayi_block_bytes(plan) > room;
    return (!for_block && inlayi_thin_steps(plan, resources->kernel_depth)) ||
           inlayi_shrink_sweep(plan, sweeps,
                               inlayi_max(plan->partitions[INLAYI_K].size, INLAYI_LEAST_SIDE)) ||
           inlayi_thin_steps(plan, INLAYI_STEP_UNIT);
}

// A larger block of C means fewer uploads, so the block gets most of the memory.
static inline bool inlayi_save_device_memory(inlayi_plan *plan, int64_t sweeps[2], int64_t room) {
    bool for_block = inlayi_resident_bytes(plan) > room / 10 * 7;
    return (!for_block && inlayi_thin_steps(plan, INLAYI_LEAST_SIDE)) ||
           inlayi_shrink_sweep(plan, sweeps, 64) || inlayi_thin_steps(plan, INLAYI_LEAST_SIDE);
}

// Sizes the plan for `gpus` GPUs, or for the CPU if that is 0. Returns whether it fits their
// memory.
static inline bool inlayi_fit_for(inlayi_plan *plan, const inlay_resources *resources,
                                  int64_t gpus) {
    // Allow for fragmentation in the pool.
    int64_t room = inlayi_pool_limit(plan) - plan->limit / 16, memory = resources->device_memory;
    int64_t sweeps[2];
    const double rate = (double)gpus * inlayi_multiply_rate(resources, plan->type, true);
    plan->gpus = gpus;
    plan->network_bound =
        plan->operands[INLAYI_C].stays && inlayi_receiving_seconds(plan) * rate > 1.1;
    if (gpus)
        inlayi_size_steps(plan, inlayi_gpu_depth(plan));
    else
        inlayi_size_cpu_steps(plan, resources->kernel_depth);
    for (int i = INLAYI_M; i <= INLAYI_N; i++) {
        // C is reduced in several sweeps, so that each reduction overlaps the next products.
        bool streams = plan->operands[plan->anchor].depth == i && plan->algorithm != INLAY_SPLIT_K;
        int64_t side = streams ? 1024 << (gpus > 0) : 1 << 24;
        sweeps[i] = inlayi_divide_up(inlayi_largest_share(plan->partitions[i].classes), side);
    }
    for (;;) {
        inlayi_size_tiles(plan, resources, sweeps);
        plan->workspace = inlayi_host_bytes(plan);
        bool on_gpu = !gpus || inlayi_device_need(plan) <= memory - memory / 16;
        if (!on_gpu && inlayi_save_device_memory(plan, sweeps, memory))
            continue;
        if (plan->workspace <= room || !inlayi_save_host_memory(plan, resources, sweeps, room))
            return on_gpu;
    }
}

// For a plan that has its grid, and a C that is not empty.
static inline void inlayi_fit(inlayi_plan *plan, const inlay_resources *resources) {
    // If the plan does not fit the GPUs, size it for the CPUs, which tiny tiles would only slow.
    if (resources->gpus == 0 || !inlayi_fit_for(plan, resources, resources->gpus))
        inlayi_fit_for(plan, resources, 0);
}

#endif
