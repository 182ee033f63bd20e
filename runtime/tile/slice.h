// Slices: the parts of tiled matrices that a routine's steps work on. A slice may be seen
// transposed or conjugated, so that an algorithm is written for one side only. It owns nothing.
#ifndef INLAYI_TILE_SLICE_H
#define INLAYI_TILE_SLICE_H

#include "../matrix/triangle.h"
#include "tiled_matrix.h"

// Global indices.
typedef struct inlayi_range {
    int64_t start, length;
} inlayi_range;

// The members describe the stored matrix. The functions take rows, columns and triangles after any
// transpose.
typedef struct inlayi_slice {
    inlayi_tiled_matrix *tiled;
    inlayi_range ranges[2];
    bool transposed, conjugated;

    // A square slice may be restricted to one triangle.
    bool triangular;
    inlay_triangle triangle;
    inlayi_diagonal_rule diagonal;
} inlayi_slice;

static inline inlayi_range inlayi_range_of(int64_t start, int64_t end) {
    const inlayi_range range = {start, end - start};
    return range;
}

static inline int64_t inlayi_end_of(inlayi_range range) {
    return range.start + range.length;
}

// At most `length` of the indices from `start` to `end`.
static inline inlayi_range inlayi_range_from(int64_t start, int64_t length, int64_t end) {
    return inlayi_range_of(start, inlayi_min(start + length, end));
}

static inline inlayi_slice inlayi_slice_of(inlayi_tiled_matrix *tiled) {
    inlayi_slice slice = INLAYI_ZERO;
    slice.tiled = tiled;
    slice.ranges[0].length = tiled->matrix.rows;
    slice.ranges[1].length = tiled->matrix.columns;
    return slice;
}

static inline int64_t inlayi_height(inlayi_slice slice) {
    return slice.ranges[slice.transposed].length;
}

static inline int64_t inlayi_width(inlayi_slice slice) {
    return slice.ranges[!slice.transposed].length;
}

static inline bool inlayi_slice_is_empty(inlayi_slice slice) {
    return slice.ranges[0].length == 0 || slice.ranges[1].length == 0;
}

static inline bool inlayi_same_elements(inlayi_slice x, inlayi_slice y) {
    return x.tiled == y.tiled && memcmp(x.ranges, y.ranges, sizeof x.ranges) == 0;
}

static inline inlayi_slice inlayi_apply_op(inlay_transpose op, inlayi_slice slice) {
    slice.transposed ^= op != INLAY_NO_TRANSPOSE;
    slice.conjugated ^=
        op == INLAY_CONJUGATE_TRANSPOSE && inlay_type_is_complex(slice.tiled->matrix.type);
    return slice;
}

static inline inlayi_slice inlayi_transposed(inlayi_slice slice) {
    return inlayi_apply_op(INLAY_TRANSPOSE, slice);
}

// The op that turns the stored matrix into the slice.
static inline inlay_transpose inlayi_op_of(inlayi_slice slice) {
    if (!slice.transposed)
        return slice.conjugated ? INLAYI_CONJUGATE : INLAY_NO_TRANSPOSE;
    return slice.conjugated ? INLAY_CONJUGATE_TRANSPOSE : INLAY_TRANSPOSE;
}

static inline inlayi_slice inlayi_triangle_of(inlayi_slice slice, inlay_triangle triangle,
                                              inlayi_diagonal_rule diagonal) {
    slice.triangular = true;
    slice.triangle = (triangle == INLAY_LOWER) != slice.transposed ? INLAY_LOWER : INLAY_UPPER;
    slice.diagonal = diagonal;
    return slice;
}

static inline bool inlayi_is_lower(inlayi_slice slice) {
    return (slice.triangle == INLAY_LOWER) != slice.transposed;
}

// Drops the restriction to one triangle.
static inline inlayi_slice inlayi_square_of(inlayi_slice slice) {
    slice.triangular = false;
    return slice;
}

// A subslice of a triangular slice must be either a diagonal block or wholly inside the triangle.
static inline inlayi_slice inlayi_subslice(inlayi_slice slice, inlayi_range rows,
                                           inlayi_range columns) {
    const inlayi_range seen[] = {rows, columns};
    for (int i = 0; i < 2; i++) {
        slice.ranges[i].start += seen[i ^ slice.transposed].start;
        slice.ranges[i].length = seen[i ^ slice.transposed].length;
    }
    slice.triangular &= rows.start == columns.start;
    return slice;
}

static inline inlayi_slice inlayi_rows_of(inlayi_slice slice, inlayi_range rows) {
    return inlayi_subslice(slice, rows, inlayi_range_of(0, inlayi_width(slice)));
}

static inline inlayi_slice inlayi_columns_of(inlayi_slice slice, inlayi_range columns) {
    return inlayi_subslice(slice, inlayi_range_of(0, inlayi_height(slice)), columns);
}

// The rows of a triangular slice's block column, without its diagonal block.
static inline inlayi_range inlayi_off_diagonal(inlayi_slice slice, inlayi_range block) {
    return inlayi_is_lower(slice) ? inlayi_range_of(inlayi_end_of(block), inlayi_height(slice))
                                  : inlayi_range_of(0, block.start);
}

// The submatrix that a non-empty slice covers, in storage order.
static inline inlay_matrix inlayi_stored_matrix(inlayi_slice slice) {
    return inlayi_submatrix(&slice.tiled->matrix, slice.tiled->engine->rank, slice.ranges[0].start,
                            slice.ranges[1].start, slice.ranges[0].length, slice.ranges[1].length);
}

static inline inlayi_axis inlayi_axis_along(const inlay_matrix *matrix, int side) {
    return side ? inlayi_column_axis(matrix) : inlayi_row_axis(matrix);
}

// This rank's share of the stored slice.
static inline inlayi_tile_window inlayi_share_of(inlayi_slice slice) {
    const inlay_matrix *whole = &slice.tiled->matrix;
    const int slot = inlayi_slot_of(whole, slice.tiled->engine->rank);
    inlayi_tile_window share = {slice.tiled, NULL, {0, 0}, {0, 0}};
    for (int i = 0; slot >= 0 && i < 2; i++) {
        const inlayi_axis axis = inlayi_axis_along(whole, i);
        const int position = inlayi_axis_position(axis, slot);
        share.corner[i] = inlayi_axis_below(axis, position, slice.ranges[i].start);
        share.shape[i] =
            inlayi_axis_below(axis, position, inlayi_end_of(slice.ranges[i])) - share.corner[i];
    }
    return share;
}

// The mask of a triangular slice, within this rank's share.
static inline inlayi_mask inlayi_mask_of(inlayi_slice slice) {
    const inlay_matrix stored = inlayi_stored_matrix(slice);
    return inlayi_triangle_mask(&stored, slice.tiled->engine->rank, slice.triangle, slice.diagonal);
}

#endif
