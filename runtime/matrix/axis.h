// The arithmetic of one dimension of a matrix, distributed block-cyclically along one side of a
// grid.
#ifndef INLAYI_MATRIX_AXIS_H
#define INLAYI_MATRIX_AXIS_H

#include "../os/base.h"

// A *position* is a row or a column of the grid. Its *coordinate* counts from `source`, which has
// coordinate 0 and owns the first block. A *slot* is the index of a rank in the whole grid.
typedef struct inlayi_axis {
    int64_t extent, block, first; // `first` is the length of the first block
    int positions, source;
    int copies;    // number of replicas; a replicated axis has one position
    int slot_step; // slot distance between neighbours along this side of the grid
} inlayi_axis;

// 0 is the default for `block`, `first` and `positions`, and a negative `source` replicates.
static inline inlayi_axis inlayi_make_axis(int64_t extent, int64_t block, int64_t first,
                                           int positions, int source) {
    inlayi_axis axis;
    axis.extent = extent;
    axis.positions = positions > 1 && source >= 0 ? positions : 1;
    axis.copies = positions > 1 && source < 0 ? positions : 1;
    axis.source = source > 0 && source < axis.positions ? source : 0;
    axis.slot_step = 1;
    // With one position the blocks are adjacent, so they are merged into one.
    if (axis.positions == 1)
        first = block = extent;
    else if (block <= 0)
        block = inlayi_divide_up(extent, axis.positions);
    axis.block = inlayi_max(1, inlayi_min(block, extent));
    axis.first = first > 0 ? inlayi_max(1, inlayi_min(first, extent)) : axis.block;
    return axis;
}

static inline int inlayi_axis_position(inlayi_axis axis, int slot) {
    return (int)inlayi_remainder(inlayi_quotient(slot, axis.slot_step), axis.positions);
}

static inline int inlayi_axis_coord(inlayi_axis axis, int position) {
    return position - axis.source + (position < axis.source ? axis.positions : 0);
}

static inline int inlayi_coord_of_slot(const inlayi_axis *axis, int slot) {
    return axis->positions == 1 ? 0 : inlayi_axis_coord(*axis, inlayi_axis_position(*axis, slot));
}

static inline int inlayi_position_of_coord(inlayi_axis axis, int64_t coord) {
    return (int)inlayi_remainder(axis.source + coord, axis.positions);
}

static inline int64_t inlayi_block_of(inlayi_axis axis, int64_t global) {
    return global < axis.first ? 0 : 1 + inlayi_quotient(global - axis.first, axis.block);
}

static inline int64_t inlayi_block_count(inlayi_axis axis) {
    return axis.extent > 0 ? inlayi_block_of(axis, axis.extent - 1) + 1 : 0;
}

static inline int64_t inlayi_block_start(inlayi_axis axis, int64_t block) {
    return block > 0 ? axis.first + (block - 1) * axis.block : 0;
}

static inline int inlayi_axis_owner(inlayi_axis axis, int64_t global) {
    return inlayi_position_of_coord(axis, inlayi_block_of(axis, global));
}

// How many of the indices below `global` a position owns.
static inline int64_t inlayi_axis_below(inlayi_axis axis, int position, int64_t global) {
    int coord = inlayi_axis_coord(axis, position);
    if (global <= axis.first)
        return coord == 0 ? global : 0;
    int64_t block = inlayi_block_of(axis, global), rounds = inlayi_quotient(block, axis.positions);
    int64_t next = block - rounds * axis.positions, owned = (rounds + (coord < next)) * axis.block;
    if (coord == 0)
        owned += axis.first - axis.block;
    return coord == next ? owned + global - inlayi_block_start(axis, block) : owned;
}

// Shares are non-increasing from coordinate 1 on.
static inline int64_t inlayi_axis_share(inlayi_axis axis, int position) {
    return inlayi_axis_below(axis, position, axis.extent);
}

static inline int64_t inlayi_largest_share(inlayi_axis axis) {
    if (axis.extent <= axis.first)
        return axis.extent;
    return inlayi_max(inlayi_axis_share(axis, axis.source),
                      inlayi_axis_share(axis, inlayi_position_of_coord(axis, 1)));
}

static inline int64_t inlayi_axis_local(inlayi_axis axis, int64_t global) {
    return inlayi_axis_below(axis, inlayi_axis_owner(axis, global), global);
}

static inline int64_t inlayi_axis_global(inlayi_axis axis, int position, int64_t local) {
    int coord = inlayi_axis_coord(axis, position);
    if (coord == 0 && local < axis.first)
        return local;
    if (coord == 0)
        local += axis.block - axis.first;
    int64_t rounds = inlayi_quotient(local, axis.block);
    return inlayi_block_start(axis, rounds * axis.positions + coord) + local - rounds * axis.block;
}

// How many indices from `global` on lie in the same block.
static inline int64_t inlayi_axis_run(inlayi_axis axis, int64_t global) {
    int64_t run = global < axis.first
                      ? axis.first - global
                      : axis.block - inlayi_remainder(global - axis.first, axis.block);
    return inlayi_min(run, axis.extent - global);
}

// Whether two axes of equal extent have the same block boundaries.
static inline bool inlayi_same_blocks(inlayi_axis a, inlayi_axis b) {
    return a.first == b.first &&
           (a.block == b.block || inlayi_min(a.block, b.block) >= a.extent - a.first);
}

#endif
