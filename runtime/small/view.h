// Views of distributed matrices for small calls. A view may be transposed, conjugated or cut at no
// cost, so each algorithm is written for one side and one triangle.
#ifndef INLAYI_SMALL_VIEW_H
#define INLAYI_SMALL_VIEW_H

#include "../../backends/common/mask.h"
#include "../matrix/distribution.h"

// A rank's local array. `shape` is after any transpose, and `ld` refers to the storage.
typedef struct inlayi_view_array {
    char *address;
    int64_t shape[2], ld, size; // `size` is bytes per element
    bool transposed, conjugated;
} inlayi_view_array;

// Unlike a matrix's axis, a view's axis spans all positions of its side of the grid. A replicated
// axis is a single block, held by `copies` positions starting at its source.
typedef struct inlayi_view {
    inlayi_axis axes[2];
    const inlay_matrix *grid; // gives the ranks
    int slot;                 // this rank's slot, or -1
    int coords[2];            // this rank's coordinates: 0 for any replica, and -1 outside the grid
    inlayi_view_array array;
    bool triangular, lower;
    inlayi_diagonal_rule diagonal;
} inlayi_view;

static inline char *inlayi_array_at(const inlayi_view_array *array, int64_t row, int64_t column) {
    const int64_t index = array->transposed ? column + row * array->ld : row + column * array->ld;
    return array->address + index * array->size;
}

// Restricts the array to rows [start, end) or, with `side` 1, to those columns.
static inline void inlayi_cut_array(inlayi_view_array *array, int side, int64_t start,
                                    int64_t end) {
    if (start < end && array->shape[!side] > 0)
        array->address = inlayi_array_at(array, side ? 0 : start, side ? start : 0);
    array->shape[side] = end - start;
}

static inline bool inlayi_array_is_empty(const inlayi_view_array *array) {
    return array->shape[0] == 0 || array->shape[1] == 0;
}

// How many positions have a part of the axis.
static inline int inlayi_holder_count(const inlayi_axis *axis) {
    if (axis->first >= axis->extent)
        return axis->copies;
    return (int)inlayi_min(axis->positions, inlayi_block_count(*axis));
}

// How many ranks have a part of the view.
static inline int inlayi_holders_of(const inlayi_view *view) {
    return inlayi_holder_count(&view->axes[0]) * inlayi_holder_count(&view->axes[1]);
}

// Slot offset of a grid coordinate, which must be less than `positions`.
static inline int inlayi_offset_of_coord(const inlayi_axis *axis, int coord) {
    const int position = axis->source + coord;
    return (position < axis->positions ? position : position - axis->positions) * axis->slot_step;
}

// How many of the indices below `global` this rank has.
static inline int64_t inlayi_held_below(const inlayi_view *view, int side, int64_t global) {
    const inlayi_axis *axis = &view->axes[side];
    const int coord = view->coords[side];
    if (coord < 0 || global <= axis->first)
        return coord == 0 ? global : 0;
    return inlayi_axis_below(*axis, inlayi_position_of_coord(*axis, coord), global);
}

// Recomputes this rank's coordinate and local extent after an axis has changed.
static inline void inlayi_find_share(inlayi_view *view, int side) {
    const inlayi_axis *axis = &view->axes[side];
    const int coord = view->slot < 0 ? -1 : inlayi_coord_of_slot(axis, view->slot);
    view->coords[side] = coord > 0 && coord < axis->copies ? 0 : coord;
    view->array.shape[side] = inlayi_held_below(view, side, axis->extent);
}

// For a column-major matrix, which must outlive the view.
static inline void inlayi_view_matrix(const inlay_matrix *matrix, int rank, inlayi_view *view) {
    view->axes[0] = inlayi_row_axis(matrix);
    view->axes[1] = inlayi_column_axis(matrix);
    view->grid = matrix;
    view->slot = inlayi_slot_of(matrix, rank);
    for (int side = 0; side < 2; side++) {
        view->axes[side].positions *= view->axes[side].copies;
        inlayi_find_share(view, side);
    }
    view->array.address = (char *)matrix->local;
    view->array.ld = matrix->ld ? matrix->ld : inlayi_max(1, view->array.shape[0]);
    view->array.size = inlay_type_size(matrix->type);
    view->array.transposed = view->array.conjugated = false;
    view->triangular = view->lower = false;
    view->diagonal = INLAYI_WITH_DIAGONAL;
}

static inline void inlayi_keep_triangle(inlayi_view *view, inlay_triangle triangle,
                                        inlayi_diagonal_rule diagonal) {
    view->triangular = true;
    view->lower = triangle == INLAY_LOWER;
    view->diagonal = diagonal;
}

static inline void inlayi_transpose_view(inlayi_view *view, inlay_transpose op) {
    if (op == INLAY_NO_TRANSPOSE)
        return;
    const inlayi_axis rows = view->axes[0];
    const int coord = view->coords[0];
    const int64_t height = view->array.shape[0];
    view->axes[0] = view->axes[1];
    view->axes[1] = rows;
    view->coords[0] = view->coords[1];
    view->coords[1] = coord;
    view->array.shape[0] = view->array.shape[1];
    view->array.shape[1] = height;
    view->array.transposed = !view->array.transposed;
    view->lower = !view->lower;
    if (op == INLAY_CONJUGATE_TRANSPOSE && inlay_type_is_complex(view->grid->type))
        view->array.conjugated = !view->array.conjugated;
}

// Restricts the view to a non-empty range of rows or columns. A triangle needs the same range on
// both sides.
static inline void inlayi_cut_view(inlayi_view *view, int side, int64_t start, int64_t end) {
    inlayi_axis *axis = &view->axes[side];
    inlayi_cut_array(&view->array, side, inlayi_held_below(view, side, start),
                     inlayi_held_below(view, side, end));
    const int64_t first = inlayi_min(inlayi_axis_run(*axis, start), end - start);
    axis->source = inlayi_axis_owner(*axis, start);
    axis->first = first;
    axis->extent = end - start;
    inlayi_find_share(view, side);
}

// Resizes a side to `extent`, and replicates it on every position that holds part of it now. The
// view's array is invalid until a new one is assigned.
static inline void inlayi_replicate_side(inlayi_view *view, int side, int64_t extent) {
    inlayi_axis *axis = &view->axes[side];
    axis->copies = inlayi_holder_count(axis);
    axis->extent = axis->block = axis->first = extent;
    inlayi_find_share(view, side);
}

// The slot that owns an element, or that holds its first replica.
static inline int inlayi_slot_of_element(const inlayi_view *view, int64_t row, int64_t column) {
    return inlayi_axis_owner(view->axes[0], row) * view->axes[0].slot_step +
           inlayi_axis_owner(view->axes[1], column) * view->axes[1].slot_step;
}

static inline int inlayi_rank_of_corner(const inlayi_view *view) {
    return inlayi_rank_in_slot(view->grid->ranks, inlayi_slot_of_element(view, 0, 0));
}

// Distributes whole columns, in blocks of `block`, cyclically over all slots, starting at `source`.
static inline void inlayi_distribute_columns(inlayi_view *view, int64_t block, int source) {
    const int slots = (int)inlayi_grid_size(view->grid);
    view->axes[0] = inlayi_make_axis(view->axes[0].extent, 0, 0, 1, 0);
    view->axes[1] = inlayi_make_axis(view->axes[1].extent, block, 0, slots, source);
    inlayi_find_share(view, 0);
    inlayi_find_share(view, 1);
}

static inline inlayi_index_map inlayi_index_map_of_side(const inlayi_view *view, int side) {
    const inlayi_axis *axis = &view->axes[side];
    const int coord = view->coords[side];
    const inlayi_index_map map = {
        inlayi_block_start(*axis, coord), axis->block, coord == 0 ? axis->block - axis->first : 0,
        axis->first < axis->extent ? (axis->positions - 1) * axis->block : 0};
    return map;
}

// The view's triangle, in storage order.
static inline inlay_triangle inlayi_stored_triangle(const inlayi_view *view) {
    return view->lower != view->array.transposed ? INLAY_LOWER : INLAY_UPPER;
}

// The mask of that triangle in this rank's array.
static inline inlayi_mask inlayi_stored_mask(const inlayi_view *view) {
    const inlayi_mask mask = {inlayi_stored_triangle(view), view->diagonal,
                              inlayi_index_map_of_side(view, view->array.transposed),
                              inlayi_index_map_of_side(view, !view->array.transposed)};
    return mask;
}

#endif
