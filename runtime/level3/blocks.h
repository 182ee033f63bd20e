// Moving a diagonal block, or a block row, to the ranks that work on it. Each step returns a
// temporary owned by the routine, or the slice itself if nothing has to move.
#ifndef INLAYI_LEVEL3_BLOCKS_H
#define INLAYI_LEVEL3_BLOCKS_H

#include "../blas/enqueue.h"

// The distribution of the slice's rows or, with `side` 1, its columns, after any transpose.
static inline inlayi_axis inlayi_slice_axis(inlayi_slice slice, int side) {
    const inlay_matrix stored = inlayi_stored_matrix(slice);
    return inlayi_axis_along(&stored, side ^ slice.transposed);
}

// Gives a layout `extent` rows or columns, all at one grid `position`, which may be
// INLAY_REPLICATED.
static inline void inlayi_place_side(inlay_matrix *layout, int side, int64_t extent, int position) {
    *(side ? &layout->columns : &layout->rows) = extent;
    *(side ? &layout->block_columns : &layout->block_rows) = extent;
    *(side ? &layout->first_block_columns : &layout->first_block_rows) = extent;
    *(side ? &layout->source_column : &layout->source_row) = position;
}

// The layout of a square that is replicated on at least the ranks that own part of `users`.
static inline inlay_matrix inlayi_square_for(inlayi_slice users, int64_t order) {
    inlay_matrix layout = inlayi_stored_matrix(users);
    for (int side = 0; side < 2; side++) {
        const inlayi_axis axis = inlayi_axis_along(&layout, side);
        const bool one_owner = axis.first >= axis.extent && axis.copies == 1;
        inlayi_place_side(&layout, side, order, one_owner ? axis.source : (int)INLAY_REPLICATED);
    }
    return layout;
}

// Whether one rank owns both slices, so that a local GEADD can copy one to the other.
static inline bool inlayi_are_on_one_rank(inlayi_slice x, inlayi_slice y) {
    const inlay_matrix first = inlayi_stored_matrix(x), second = inlayi_stored_matrix(y);
    const int owner = inlayi_sole_owner(&first);
    return owner >= 0 && owner == inlayi_sole_owner(&second) && x.conjugated == y.conjugated;
}

// The layout of a square held entirely by the owner of the first element of `block`.
static inline inlay_matrix inlayi_square_at_corner(inlayi_slice block) {
    inlay_matrix layout = inlayi_stored_matrix(block);
    for (int side = 0; side < 2; side++)
        inlayi_place_side(&layout, side, inlayi_height(block),
                          inlayi_axis_along(&layout, side).source);
    return layout;
}

// Copies a triangle. Only full squares can be sent, and the user's other triangle must not be read,
// so a user's matrix is first copied to a temporary of the same layout.
static inline inlay_status inlayi_copy_triangle(inlayi_routine *routine, inlayi_slice from,
                                                inlay_matrix layout, inlayi_slice *copy) {
    inlayi_slice square = from;
    INLAY_TRY(inlayi_make_temporary(routine, from, layout, copy));
    copy->conjugated &= copy->transposed; // BLAS conjugates only what it transposes
    if (inlayi_are_on_one_rank(from, *copy))
        return inlayi_enqueue_local_sum(routine, &from, inlayi_real_scalar(0), *copy);
    const int kept = routine->temporary_count;
    if (from.tiled->operand != INLAYI_TEMPORARY) {
        INLAY_TRY(inlayi_make_temporary(routine, from, inlayi_stored_matrix(from), &square));
        INLAY_TRY(inlayi_enqueue_local_sum(routine, &from, inlayi_real_scalar(0), square));
    }
    INLAY_TRY(inlayi_enqueue_copy(routine, square, *copy));
    inlayi_release_temporaries(routine, kept);
    return inlay_ok();
}

// The reverse of inlayi_copy_triangle.
static inline inlay_status inlayi_store_triangle(inlayi_routine *routine, inlayi_slice from,
                                                 inlayi_slice to) {
    inlayi_slice square = from;
    if (inlayi_same_elements(from, to))
        return inlay_ok();
    if (!inlayi_are_on_one_rank(from, to)) {
        INLAY_TRY(inlayi_make_temporary(routine, to, inlayi_stored_matrix(to), &square));
        INLAY_TRY(inlayi_enqueue_copy(routine, from, square));
    }
    return inlayi_enqueue_local_sum(routine, &square, inlayi_real_scalar(0), to);
}

// Gathers a diagonal block into one tile, on the ranks of `layout`.
static inline inlay_status inlayi_gather_triangle(inlayi_routine *routine, inlayi_slice block,
                                                  inlay_matrix layout, inlayi_slice *gathered) {
    const inlay_matrix stored = inlayi_stored_matrix(block);
    const int owner = inlayi_sole_owner(&stored);
    // On a rank that owns only some blocks, a block may straddle tile boundaries.
    const bool in_one_tile = routine->plan.one_tile || block.tiled->operand != INLAYI_C ||
                             inlayi_grid_size(&stored) == 1;
    *gathered = block;
    if (owner >= 0 && owner == inlayi_sole_owner(&layout) && in_one_tile &&
        inlayi_op_of(block) != INLAYI_CONJUGATE)
        return inlay_ok();
    return inlayi_copy_triangle(routine, block, layout, gathered);
}

// Whether a block row is processed in place. If one grid row owns it the other ranks would idle,
// which is acceptable only in a small call.
static inline bool inlayi_has_whole_columns(const inlayi_routine *routine, inlayi_slice row) {
    const inlayi_axis axis = inlayi_slice_axis(row, 0);
    return axis.positions == 1 || (routine->is_small && axis.first >= axis.extent);
}

// Broadcasts a block row to every grid row of `original`, with the column distribution of
// `original`, as the products need it.
static inline inlay_status inlayi_broadcast_row(inlayi_routine *routine, inlayi_slice row,
                                                inlayi_slice original, inlayi_slice *copy) {
    inlay_matrix layout = inlayi_stored_matrix(original);
    *copy = row;
    if (inlayi_has_whole_columns(routine, original))
        return inlay_ok();
    inlayi_place_side(&layout, original.transposed, inlayi_height(original), INLAY_REPLICATED);
    INLAY_TRY(inlayi_make_temporary(routine, original, layout, copy));
    return inlayi_enqueue_copy(routine, row, *copy);
}

// A layout that spreads the whole columns of a block row over all ranks of its grid. It keeps the
// block size if the load is balanced, since each rank then receives from only one grid column.
static inline inlay_matrix inlayi_by_whole_columns(inlayi_slice row) {
    inlay_matrix layout = inlayi_stored_matrix(row);
    const int across = !row.transposed;
    inlayi_axis axis = inlayi_axis_along(&layout, across);
    axis.positions = (int)inlayi_grid_size(&layout);
    inlayi_place_side(&layout, !across, inlayi_height(row), 0);
    if (axis.copies > 1 || !inlayi_is_balanced(axis)) {
        inlayi_place_side(&layout, across, axis.extent, 0);
        layout.block_rows = layout.block_columns = 0;
        layout.first_block_rows = layout.first_block_columns = 0;
    }
    layout.grid_rows = across ? 1 : axis.positions;
    layout.grid_columns = across ? axis.positions : 1;
    return layout;
}

// Multiplies or solves a row of blocks by the triangular block `a`, from the left, and scales it.
// `row` is `original` or its broadcast, and `*result` is `original` or a temporary.
static inline inlay_status inlayi_apply_triangle(inlayi_routine *routine,
                                                 inlayi_operation_kind kind, inlay_scalar alpha,
                                                 inlayi_slice a, inlayi_slice row,
                                                 inlayi_slice original, inlayi_slice *result) {
    *result = original;
    if (!inlayi_has_whole_columns(routine, original)) {
        INLAY_TRY(
            inlayi_make_temporary(routine, original, inlayi_by_whole_columns(original), result));
        INLAY_TRY(inlayi_enqueue_copy(routine, row, *result));
    }
    inlayi_slice triangle;
    INLAY_TRY(inlayi_gather_triangle(routine, original.transposed ? inlayi_transposed(a) : a,
                                     inlayi_square_for(*result, inlayi_height(a)), &triangle));
    inlayi_operation op = INLAYI_ZERO;
    op.kind = kind;
    op.alpha = alpha;
    op.side = original.transposed ? INLAY_RIGHT : INLAY_LEFT;
    op.triangle = triangle.triangle;
    op.transposes[INLAYI_A] = inlayi_op_of(triangle);
    op.unit_diagonal = triangle.diagonal == INLAYI_WITHOUT_DIAGONAL;
    return inlayi_enqueue_local(routine, &op, &triangle, *result);
}

// Solves a block row in place. `*solution` is the broadcast result.
static inline inlay_status inlayi_solve_row(inlayi_routine *routine, inlay_scalar alpha,
                                            inlayi_slice a, inlayi_slice row,
                                            inlayi_slice *solution) {
    inlayi_slice solved;
    INLAY_TRY(inlayi_apply_triangle(routine, INLAYI_OP_TRSM, alpha, a, row, row, &solved));
    INLAY_TRY(inlayi_broadcast_row(routine, solved, row, solution));
    return inlayi_enqueue_copy(routine, *solution, row);
}

// The most columns of `slice` for which one block row fits in the workspace.
static inline int64_t inlayi_strip_width(const inlayi_routine *routine, inlayi_slice slice) {
    if (inlayi_slice_axis(slice, 0).positions == 1) // no temporary is needed
        return inlayi_width(slice);
    return inlayi_strip_length(inlayi_slice_axis(slice, 1), routine->plan.lines);
}

// The most columns of `slice` that fit in the workspace with all their rows.
static inline int64_t inlayi_whole_strip_width(const inlayi_routine *routine, inlayi_slice slice) {
    const int64_t rows = inlayi_largest_share(inlayi_slice_axis(slice, 0));
    return inlayi_strip_length(inlayi_slice_axis(slice, 1),
                               inlayi_divide_up(routine->plan.lines * routine->plan.block, rows));
}

#endif
