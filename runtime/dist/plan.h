// The plan of a distributed product or redistribution. It is a pure function of the global
// arguments and of what the ranks exchanged at open, so all ranks compute the same plan without
// communication.
//
// Every algorithm maps the M x N x K iteration space onto a 3-D grid of ranks. A matrix spans two
// of the dimensions. Ranks along the third need the same panel of A or B, or add to the same tile
// of C. A stationary algorithm uses one matrix's own grid, with one rank along the third dimension.
#ifndef INLAYI_DIST_PLAN_H
#define INLAYI_DIST_PLAN_H

#include <inlay/gemm.h>

#include "../matrix/storage.h"
#include "tree.h"

// A and M have the same index, as do B and N. An operand's `depth` is the dimension that it lacks.
enum { INLAYI_A, INLAYI_B, INLAYI_C };
enum { INLAYI_M, INLAYI_N, INLAYI_K };

typedef struct inlayi_operand {
    inlayi_axis axes[2]; // the distribution of its rows and of its columns
    int dimension[2];    // M, N or K, for its rows and its columns
    int depth;
    const int *ranks;
    bool same_slots; // its grid has the same ranks as the anchor's, in the same order
    bool stays;      // it is stationary: each rank works on its own share, and no other needs it
    bool conjugated; // done as pieces leave the array, so it is never used in place
} inlayi_operand;

typedef struct inlayi_plan {
    inlay_algorithm algorithm;
    inlay_type type; // only of a product
    int64_t element;
    inlayi_operand operands[3];
    int anchor;     // the operand whose grid's ranks do the work
    int idle_slots; // unused slots at the end of the anchor's grid
    inlayi_partition partitions[3];
    int64_t gpus;       // the number that the tiles were sized for
    bool network_bound; // the GPUs would wait for their panels
    int64_t workspace;  // bytes of scratch that a rank may hold at once
    int64_t limit;      // bytes of memory that a rank may use in all

    // These are 0 unless a rank has tuned the plan for itself.
    int64_t held_columns; // see planner/gemm_order.h
    int64_t pool;         // bytes of device memory that it uses
    bool adds_c_last;     // C's old values are uploaded with a tile's last product, not its first
} inlayi_plan;

// The limit that was asked for, or else the default for the plan's operands.
static inline int64_t inlayi_workspace_limit(const inlayi_plan *plan, int64_t asked) {
    int64_t quarter = 0;
    for (int i = INLAYI_A; i <= INLAYI_C; i++)
        if (plan->operands[i].axes[0].extent > 0)
            quarter += inlayi_largest_share(plan->operands[i].axes[0]) *
                       inlayi_largest_share(plan->operands[i].axes[1]) * plan->element / 4;
    return asked ? asked : inlayi_max(quarter, 64 * INLAYI_MIB);
}

// The rest of the limit is for bookkeeping, and for the pages that MPI touches: a few MiB.
static inline int64_t inlayi_pool_limit(const inlayi_plan *plan) {
    return plan->limit - inlayi_max(plan->limit / 16, inlayi_min(plan->limit / 8, 4 << 20));
}

static inline const inlay_matrix *inlayi_matrix_in(const inlay_gemm_desc *desc, int operand) {
    if (operand == INLAYI_C)
        return &desc->c;
    return operand == INLAYI_A ? &desc->a : &desc->b;
}

// The rank's slot in the anchor's grid, or -1 if it does no products. A 3-D grid may leave the last
// few slots out.
static inline int inlayi_work_slot(const inlayi_plan *plan, const inlay_matrix *anchor, int rank) {
    int slot = inlayi_slot_of(anchor, rank);
    return slot < inlayi_grid_size(anchor) - plan->idle_slots ? slot : -1;
}

static inline inlayi_operand inlayi_operand_of(const inlay_matrix *matrix, int rows, int columns,
                                               inlay_transpose transpose) {
    bool plain = !inlayi_swaps(transpose);
    inlayi_operand operand = INLAYI_ZERO;
    operand.axes[0] = inlayi_row_axis(matrix);
    operand.axes[1] = inlayi_column_axis(matrix);
    operand.dimension[0] = plain ? rows : columns;
    operand.dimension[1] = plain ? columns : rows;
    operand.depth = INLAYI_M + INLAYI_N + INLAYI_K - rows - columns;
    operand.ranks = matrix->ranks;
    operand.conjugated = transpose == INLAYI_CONJUGATE;
    return operand;
}

// The op that remains to be applied to a fetched piece. Fetching applies a plain conjugation.
static inline inlay_transpose inlayi_op_after_fetch(inlay_transpose op) {
    return inlayi_swaps(op) ? op : INLAY_NO_TRANSPOSE;
}

// For a dimension that the operand has.
static inline inlayi_axis inlayi_operand_axis(const inlayi_operand *operand, int dimension) {
    return operand->axes[operand->dimension[1] == dimension];
}

static inline int inlayi_replica_count(const inlayi_operand *operand) {
    return operand->axes[0].copies * operand->axes[1].copies;
}

// The slots that have the same elements as `slot`, where the operand is replicated.
static inline inlayi_team inlayi_replicas_of(const inlayi_operand *operand, int slot) {
    const inlayi_axis *axes = operand->axes;
    inlayi_team team = {
        operand->ranks, slot, axes[0], {0, inlayi_replica_count(operand)}, INLAYI_TREE_FANOUT};
    for (int side = 0; side < 2; side++)
        team.base -= slot / axes[side].slot_step % axes[side].copies * axes[side].slot_step;
    team.line.positions = team.coords.count;
    team.line.source = 0;
    team.line.slot_step =
        axes[0].copies > 1 && axes[1].copies > 1 ? 1 : axes[axes[1].copies > 1].slot_step;
    return team;
}

// Whether an input is replicated along its depth, so that each rank along it has a replica. False
// if the plan has idle ranks, whose replicas would be unused.
static inline bool inlayi_is_replicated_in_depth(const inlayi_plan *plan,
                                                 const inlayi_operand *operand) {
    inlayi_axis depth = plan->partitions[operand->depth].axis;
    for (int side = 0; operand->same_slots && plan->idle_slots == 0 && side < 2; side++)
        if (operand->axes[side].copies > 1 && operand->axes[side].copies == depth.positions &&
            operand->axes[side].slot_step == depth.slot_step)
            return true;
    return false;
}

// The ranks that work on the given coordinates of the operand's rows and columns.
static inline inlayi_team inlayi_workers_of(const inlayi_plan *plan, const inlayi_operand *operand,
                                            const int coords[2], inlayi_coord_range in_depth) {
    inlayi_team team = {plan->operands[plan->anchor].ranks, 0,
                        plan->partitions[operand->depth].axis, in_depth,
                        plan->gpus ? INLAYI_GPU_TREE_FANOUT : INLAYI_TREE_FANOUT};
    for (int side = 0; side < 2; side++)
        team.base += inlayi_slot_offset(&plan->partitions[operand->dimension[side]], coords[side]);
    return team;
}

// The slot at these positions of the operand's grid. Among replicas, the one in the team's grid
// line.
static inline int inlayi_owner_slot(const inlayi_operand *operand, const int positions[2],
                                    const inlayi_team *workers) {
    int slot = 0, near = inlayi_member_slot(workers, 0);
    for (int side = 0; side < 2; side++) {
        const inlayi_axis *owners = &operand->axes[side];
        int replica = owners->copies > 1 ? near / owners->slot_step % owners->copies : 0;
        slot += (positions[side] + replica) * owners->slot_step;
    }
    return slot;
}

static inline bool inlayi_stays(const inlayi_plan *plan, const inlayi_operand *operand) {
    bool stays = operand->same_slots && plan->partitions[operand->depth].axis.positions == 1 &&
                 inlayi_replica_count(operand) == 1 && !operand->conjugated;
    for (int side = 0; side < 2; side++) {
        const inlayi_partition *partition = &plan->partitions[operand->dimension[side]];
        inlayi_axis owners = operand->axes[side];
        stays = stays && partition->classes_per_rank == 1 &&
                inlayi_classes_match_owners(partition, owners) &&
                partition->axis.source == owners.source &&
                (owners.positions == 1 || partition->axis.slot_step == owners.slot_step);
    }
    return stays;
}

static inline bool inlayi_inputs_stay(const inlayi_plan *plan) {
    return plan->operands[INLAYI_A].stays && plan->operands[INLAYI_B].stays;
}

static inline bool inlayi_plan_is_local(const inlayi_plan *plan) {
    return inlayi_inputs_stay(plan) && plan->operands[INLAYI_C].stays;
}

static inline int64_t inlayi_sweep_count(const inlayi_plan *plan) {
    return plan->partitions[INLAYI_M].rounds * plan->partitions[INLAYI_N].rounds;
}

static inline int64_t inlayi_sweep_tiles(const inlayi_plan *plan) {
    return plan->partitions[INLAYI_M].sweep * plan->partitions[INLAYI_N].sweep;
}

// Whether each panel of the operand has one owner.
static inline bool inlayi_panels_have_one_owner(const inlayi_plan *plan,
                                                const inlayi_operand *operand) {
    return inlayi_classes_have_one_owner(&plan->partitions[operand->dimension[0]],
                                         operand->axes[0]) &&
           inlayi_classes_have_one_owner(&plan->partitions[operand->dimension[1]],
                                         operand->axes[1]);
}

// A stationary operand has no workspace to be packed into.
static inline bool inlayi_can_pack(const inlayi_plan *plan, const inlayi_operand *operand) {
    return !operand->stays && inlayi_panels_have_one_owner(plan, operand);
}

#endif
