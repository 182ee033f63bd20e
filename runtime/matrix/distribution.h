// The arithmetic of block-cyclic layouts.
#ifndef INLAYI_MATRIX_DISTRIBUTION_H
#define INLAYI_MATRIX_DISTRIBUTION_H

#include <inlay/matrix.h>

#include "../type/type.h"

// One dimension of a matrix, dealt out in blocks to the positions along one side of a grid.
typedef struct inlayi_axis {
    int64_t extent, block;
    int positions;
    int rank_step; // between neighbouring positions
} inlayi_axis;

static inline inlayi_axis inlayi_make_axis(int64_t extent, int64_t block, int positions,
                                           int rank_step) {
    inlayi_axis axis;
    axis.extent = extent;
    axis.positions = positions > 1 ? positions : 1;
    axis.rank_step = rank_step > 1 ? rank_step : 1;
    // Along a side with one position the blocks adjoin, so they may as well be one.
    if (block <= 0 || axis.positions == 1)
        block = inlayi_divide_up(extent, axis.positions);
    axis.block = inlayi_max(1, inlayi_min(block, extent));
    return axis;
}

static inline inlayi_axis inlayi_row_axis(const inlay_matrix *matrix) {
    return inlayi_make_axis(matrix->rows, matrix->block_rows, matrix->grid_rows,
                            matrix->grid_columns);
}

static inline inlayi_axis inlayi_column_axis(const inlay_matrix *matrix) {
    return inlayi_make_axis(matrix->columns, matrix->block_columns, matrix->grid_columns, 1);
}

static inline int64_t inlayi_grid_size(const inlay_matrix *matrix) {
    return inlayi_max(1, matrix->grid_rows) * inlayi_max(1, matrix->grid_columns);
}

static inline bool inlayi_in_grid(const inlay_matrix *matrix, int rank) {
    return rank >= 0 && rank < inlayi_grid_size(matrix);
}

// Where a rank of the grid stands along the axis.
static inline int inlayi_axis_position(inlayi_axis axis, int rank) {
    return rank / axis.rank_step % axis.positions;
}

static inline int inlayi_axis_owner(inlayi_axis axis, int64_t global) {
    return (int)(global / axis.block % axis.positions);
}

// How many indices a position owns. Position 0 owns the most.
static inline int64_t inlayi_axis_share(inlayi_axis axis, int position) {
    int64_t whole_blocks = axis.extent / axis.block;
    int64_t share = whole_blocks / axis.positions * axis.block;
    int64_t next = whole_blocks % axis.positions;
    if (position < next)
        return share + axis.block;
    return position == next ? share + axis.extent % axis.block : share;
}

static inline int64_t inlayi_axis_local(inlayi_axis axis, int64_t global) {
    return global / axis.block / axis.positions * axis.block + global % axis.block;
}

static inline int64_t inlayi_axis_global(inlayi_axis axis, int position, int64_t local) {
    return (local / axis.block * axis.positions + position) * axis.block + local % axis.block;
}

// How many indices from `global` on lie in the same block.
static inline int64_t inlayi_axis_run(inlayi_axis axis, int64_t global) {
    return inlayi_min(axis.block - global % axis.block, axis.extent - global);
}

static inline int64_t inlayi_rank_share(const inlay_matrix *matrix, inlayi_axis axis, int rank) {
    return inlayi_in_grid(matrix, rank) ? inlayi_axis_share(axis, inlayi_axis_position(axis, rank))
                                        : 0;
}

INLAY_API int64_t inlay_local_rows(const inlay_matrix *matrix, int rank) {
    return inlayi_rank_share(matrix, inlayi_row_axis(matrix), rank);
}

INLAY_API int64_t inlay_local_columns(const inlay_matrix *matrix, int rank) {
    return inlayi_rank_share(matrix, inlayi_column_axis(matrix), rank);
}

INLAY_API int64_t inlay_global_row(const inlay_matrix *matrix, int rank, int64_t local_row) {
    inlayi_axis axis = inlayi_row_axis(matrix);
    return inlayi_axis_global(axis, inlayi_axis_position(axis, rank), local_row);
}

INLAY_API int64_t inlay_global_column(const inlay_matrix *matrix, int rank, int64_t local_column) {
    inlayi_axis axis = inlayi_column_axis(matrix);
    return inlayi_axis_global(axis, inlayi_axis_position(axis, rank), local_column);
}

static inline int64_t inlayi_matrix_ld(const inlay_matrix *matrix, int rank) {
    return matrix->ld ? matrix->ld : inlayi_max(1, inlay_local_rows(matrix, rank));
}

// Bytes from the first element of a rank's array to the end of its last; false on overflow.
static inline bool inlayi_matrix_span(const inlay_matrix *matrix, int rank, int64_t *bytes) {
    return inlayi_span(matrix->type, inlay_local_rows(matrix, rank),
                       inlay_local_columns(matrix, rank), inlayi_matrix_ld(matrix, rank), bytes);
}

// Whether the layout makes sense on `ranks` ranks. It looks at nothing that differs between ranks.
static inline inlay_status inlayi_layout_check(const inlay_matrix *matrix, const char *name,
                                               int ranks) {
    int64_t bytes;
    if (matrix->rows < 0 || matrix->columns < 0)
        return inlay_error(INLAY_INVALID, "%s has a negative size, %" PRId64 " x %" PRId64, name,
                           matrix->rows, matrix->columns);
    if (matrix->block_rows < 0 || matrix->block_columns < 0)
        return inlay_error(INLAY_INVALID, "%s has a negative block size, %" PRId64 " x %" PRId64,
                           name, matrix->block_rows, matrix->block_columns);
    if (matrix->grid_rows < 0 || matrix->grid_columns < 0)
        return inlay_error(INLAY_INVALID, "%s has a negative grid, %d x %d", name,
                           matrix->grid_rows, matrix->grid_columns);
    if (inlayi_grid_size(matrix) > ranks)
        return inlay_error(INLAY_INVALID,
                           "the %d x %d grid of %s needs %" PRId64 " ranks, but the context has %d",
                           inlayi_row_axis(matrix).positions, inlayi_column_axis(matrix).positions,
                           name, inlayi_grid_size(matrix), ranks);
    if (!inlayi_span(matrix->type, matrix->rows, matrix->columns, matrix->rows, &bytes))
        return inlay_error(INLAY_INVALID,
                           "%s is too large: %" PRId64 " x %" PRId64 " overflows a 64-bit size",
                           name, matrix->rows, matrix->columns);
    return inlay_ok();
}

// Whether the layout makes sense, and this rank's array fits it.
static inline inlay_status inlayi_matrix_check(const inlay_matrix *matrix, const char *name,
                                               int rank, int ranks) {
    INLAY_TRY(inlayi_layout_check(matrix, name, ranks));
    int64_t rows = inlay_local_rows(matrix, rank), columns = inlay_local_columns(matrix, rank);
    int64_t bytes;
    if (rows == 0 || columns == 0)
        return inlay_ok();
    if (inlayi_matrix_ld(matrix, rank) < rows)
        return inlay_error(INLAY_INVALID,
                           "%s has ld = %" PRId64 ", less than its %" PRId64 " local rows", name,
                           matrix->ld, rows);
    if (!inlayi_matrix_span(matrix, rank, &bytes))
        return inlay_error(INLAY_INVALID, "%s has ld = %" PRId64 ", which overflows a 64-bit size",
                           name, matrix->ld);
    if (!matrix->local)
        return inlay_error(INLAY_INVALID,
                           "%s has no array for its %" PRId64 " x %" PRId64 " local elements", name,
                           rows, columns);
    return inlay_ok();
}

#endif
