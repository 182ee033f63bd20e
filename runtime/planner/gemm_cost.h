// The cost model: the bytes and messages of a plan, and its time on a nominal machine.
//
// Layouts combine in too many ways for a formula. So the model samples elements, the same on every
// rank, and follows each from its owner to the ranks that use it. For aligned layouts that is
// exact.
#ifndef INLAYI_PLANNER_GEMM_COST_H
#define INLAYI_PLANNER_GEMM_COST_H

#include "gemm_grids.h"
#include "gemm_rates.h"
#include "gemm_tiling.h"

typedef struct inlayi_plan_cost {
    double bytes, messages; // sent, by all ranks together
    double seconds;
    double overlapped; // seconds of transfers that overlap GPU computation
} inlayi_plan_cost;

// How many times the operand is read: once for each sweep that uses its elements.
static inline int64_t inlayi_passes(const inlayi_plan *plan, int operand) {
    return operand == INLAYI_C ? 1 : plan->partitions[plan->operands[operand].depth].rounds;
}

static inline int64_t inlayi_sample_index(inlayi_axis axis, uint64_t seed) {
    return (int64_t)(inlayi_hash(0, seed) % (uint64_t)axis.extent);
}

// The messages that carry an element in one pass.
typedef struct inlayi_hops {
    double all, at_owner;
    double saved, from_outside; // by an owner in the team, and the elements that have none
} inlayi_hops;

// Adds the hops of one element, sampled by `seed`.
static inline void inlayi_count_hops(const inlayi_plan *plan, int index, uint64_t seed,
                                     inlayi_hops *hops) {
    const inlayi_operand *operand = &plan->operands[index];
    const inlayi_partition *depth = &plan->partitions[operand->depth];
    int positions[2], coords[2];
    for (int side = 0; side < 2; side++) {
        const inlayi_partition *partition = &plan->partitions[operand->dimension[side]];
        int64_t global = inlayi_sample_index(partition->axis, 2 * seed + (uint64_t)side);
        positions[side] = inlayi_axis_owner(operand->axes[side], global);
        coords[side] = (int)(inlayi_block_of(partition->axis, global) % partition->axis.positions);
    }
    int64_t round = (int64_t)(seed % (uint64_t)inlayi_passes(plan, index));
    inlayi_team workers = inlayi_workers_of(
        plan, operand, coords, inlayi_coords_with_part(depth, inlayi_part_at(depth, round, 0)));
    int64_t members = workers.coords.count;
    if (members == 0)
        return;
    bool apart = index != INLAYI_C && inlayi_is_replicated_in_depth(plan, operand);
    int owner =
        inlayi_rank_in_slot(operand->ranks, inlayi_owner_slot(operand, positions, &workers));
    int64_t kept = inlayi_member_of(&workers, owner) < 0 ? 0 : apart ? members : 1;
    int replicas = inlayi_replica_count(operand);
    hops->all += (double)(members - kept + (index == INLAYI_C ? replicas - 1 : 0));
    hops->saved += (double)kept;
    hops->from_outside += kept == 0;
    hops->at_owner +=
        (double)inlayi_min(members - kept, apart ? members : workers.fanout) / replicas;
}

// The number of owners in `owner_axis` of the part that contains `global`, divided by the part's
// length.
static inline double inlayi_owners_per_index(const inlayi_partition *partition,
                                             inlayi_axis owner_axis, int64_t global) {
    uint64_t seen[64] = {0}; // positions that are 4096 apart count as one
    int index_class = inlayi_axis_owner(partition->classes, global),
        owners = inlayi_classes_have_one_owner(partition, owner_axis);
    int64_t start = inlayi_axis_below(partition->classes, index_class, global) / partition->size *
                    partition->size;
    int64_t end =
        inlayi_min(start + partition->size, inlayi_axis_share(partition->classes, index_class));
    for (int64_t local = owners ? end : start; local < end && owners < owner_axis.positions;) {
        global = inlayi_axis_global(partition->classes, index_class, local);
        int bit = inlayi_axis_owner(owner_axis, global) % (64 * INLAYI_LENGTH(seen));
        owners += !(seen[bit / 64] & inlayi_bit(bit % 64));
        seen[bit / 64] |= inlayi_bit(bit % 64);
        local += inlayi_min(inlayi_axis_run(owner_axis, global),
                            inlayi_axis_run(partition->classes, global));
    }
    return owners / (double)(end - start);
}

// The number of slices into which the pieces cut one side of an operand.
static inline double inlayi_slices(const inlayi_partition *partition, inlayi_axis owner_axis,
                                   int samples) {
    double sum = 0;
    for (int sample = 0; sample < samples; sample++)
        sum += inlayi_owners_per_index(partition, owner_axis,
                                       inlayi_sample_index(owner_axis, (uint64_t)sample));
    return sum / samples * (double)owner_axis.extent;
}

// The busiest rank's multiplications, over the average of `ranks`.
static inline double inlayi_imbalance(const inlayi_plan *plan, int ranks) {
    double imbalance = ranks;
    for (int i = INLAYI_M; i <= INLAYI_K; i++)
        if (plan->partitions[i].axis.extent > 0)
            imbalance *= inlayi_busiest_share(plan, i) / (double)plan->partitions[i].axis.extent;
    return imbalance;
}

// The time that the busiest rank's workers take, with the passes over memory that a kernel makes
// for each product.
static inline double inlayi_compute_seconds(const inlayi_plan *plan,
                                            const inlay_resources *resources) {
    double m = inlayi_busiest_share(plan, INLAYI_M), n = inlayi_busiest_share(plan, INLAYI_N);
    double k = inlayi_busiest_share(plan, INLAYI_K), passes = 0;
    for (int i = INLAYI_M; i <= INLAYI_K; i++)
        passes += m * n * k / (double)plan->partitions[i].size;
    const inlayi_rates *rates = inlayi_nominal_rates(plan->gpus > 0);
    const double workers =
        (double)(plan->gpus ? plan->gpus
                            : inlayi_min(resources->threads, inlayi_sweep_tiles(plan)));
    const double multiplying =
                     m * n * k / inlayi_multiply_rate(resources, plan->type, plan->gpus > 0),
                 moving = (double)plan->element * passes / rates->copy;
    // A GPU overlaps most of the shorter with the longer.
    const double hidden = plan->gpus ? 0.85 * (moving < multiplying ? moving : multiplying) : 0;
    return (multiplying + moving - hidden) / workers;
}

// The time if a rank sent only `least_bytes`, with perfect overlap of communication and
// computation.
static inline double inlayi_least_seconds(const inlayi_plan *plan, const inlay_resources *resources,
                                          double least_bytes) {
    const double computing = inlayi_compute_seconds(plan, resources),
                 sending = least_bytes / inlayi_nominal_rates(plan->gpus > 0)->network;
    return computing > sending ? computing : sending;
}

// The local work on an operand that is not stationary, in units of one plain copy of it.
static inline double inlayi_copies_made(const inlayi_plan *plan, int index) {
    if (index == INLAYI_C) // gathered, added and stored
        return 3;
    // Gathered and joined, in short runs.
    if (!inlayi_panels_have_one_owner(plan, &plan->operands[index]))
        return 2.5;
    // Gathering may be the packing that the kernel needs anyway. The CPU kernel then prefetches B,
    // but waits for each block of A.
    return index == INLAYI_A && plan->gpus == 0 ? 1 : 0.5;
}

// The fraction of an operand's communication that cannot overlap computation. On CPUs it is all,
// since the cores do the sending. A GPU waits only for the panels of its first step, and the
// reduction of its last sweep.
static inline double inlayi_exposed_part(const inlayi_plan *plan, int index) {
    const double sweeps = (double)inlayi_sweep_count(plan);
    if (plan->gpus == 0)
        return 1;
    return 1 / (index == INLAYI_C ? sweeps : sweeps * (double)plan->partitions[INLAYI_K].rounds);
}

// Adds the cost of moving an operand. The slower of the busiest worker and the busiest owner
// determines the time: a matrix of few blocks has few owners, however many ranks work on it.
static inline void inlayi_add_operand_cost(const inlayi_plan *plan, int index, int samples,
                                           inlayi_plan_cost *cost) {
    const inlayi_rates *rates = inlayi_nominal_rates(plan->gpus > 0);
    const inlayi_operand *operand = &plan->operands[index];
    const inlayi_partition *depth = &plan->partitions[operand->depth];
    inlayi_hops hops = INLAYI_ZERO;
    double elements = 1, pieces = 1, worked = 1, owned = 1;
    for (int sample = 0; sample < samples; sample++)
        inlayi_count_hops(plan, index, (uint64_t)sample, &hops);
    for (int side = 0; side < 2; side++) {
        elements *= (double)operand->axes[side].extent;
        pieces *= inlayi_slices(&plan->partitions[operand->dimension[side]], operand->axes[side],
                                (int)inlayi_min(1 + samples / 32, 64));
        worked *= inlayi_busiest_share(plan, operand->dimension[side]);
        owned *= (double)inlayi_largest_share(operand->axes[side]);
    }
    double passes = (double)inlayi_passes(plan, index), bytes = elements * (double)plan->element;
    cost->bytes += hops.all / samples * passes * bytes;
    cost->messages += hops.all / samples * passes * pieces;

    // GPUs wait for the busiest link. Unless all workers own part of what they use, take it that
    // the busiest owns none.
    const double busiest = hops.all + (plan->gpus && hops.from_outside > 0 ? hops.saved : 0);
    double worker =
        busiest * worked / inlayi_coords_with_part(depth, inlayi_part_at(depth, 0, 0)).count;
    double owner = hops.at_owner * owned;
    double share = (worker > owner ? worker : owner) / samples / elements;
    double sending = share * (bytes / rates->network + pieces * rates->message_seconds);
    double copying = inlayi_copies_made(plan, index) * worked * (double)plan->element / rates->copy;
    double exposed = inlayi_exposed_part(plan, index);
    cost->seconds += passes * (exposed * sending + copying);
    cost->overlapped += passes * (1 - exposed) * sending;
}

// A stationary operand is uploaded again in each later pass, unless it is in GPU memory, which the
// planner cannot know.
static inline double inlayi_reload_seconds(const inlayi_plan *plan, int index) {
    const int *dimension = plan->operands[index].dimension;
    return (double)(inlayi_passes(plan, index) - 1) * inlayi_busiest_share(plan, dimension[0]) *
           inlayi_busiest_share(plan, dimension[1]) * (double)plan->element /
           (inlayi_nominal_rates(true)->upload * (double)plan->gpus);
}

// With n `samples`, the bytes of misaligned operands are off by about 1 / sqrt(n).
static inline inlayi_plan_cost
inlayi_estimate_plan_cost(const inlayi_plan *plan, const inlay_resources *resources, int samples) {
    double computing = inlayi_compute_seconds(plan, resources);
    inlayi_plan_cost cost = {0, 0, computing, 0};
    for (int i = INLAYI_A; i <= INLAYI_C; i++)
        if (!plan->operands[i].stays)
            inlayi_add_operand_cost(plan, i, samples, &cost);
        else if (plan->gpus)
            cost.overlapped += inlayi_reload_seconds(plan, i);
    if (cost.overlapped > computing)
        cost.seconds += cost.overlapped - computing;
    return cost;
}

#endif
