// Block-cyclic layouts: which rank owns what, and the checks of a description.
#ifndef INLAYI_MATRIX_DISTRIBUTION_H
#define INLAYI_MATRIX_DISTRIBUTION_H

#include <limits.h>

#include <inlay/matrix.h>

#include "../type/type.h"
#include "axis.h"
#include "storage.h"

static inline inlayi_axis inlayi_row_axis(const inlay_matrix *matrix) {
    inlayi_axis axis = inlayi_make_axis(matrix->rows, matrix->block_rows, matrix->first_block_rows,
                                        matrix->grid_rows, matrix->source_row);
    if (!matrix->column_major && matrix->grid_columns > 1)
        axis.slot_step = matrix->grid_columns;
    return axis;
}

static inline inlayi_axis inlayi_column_axis(const inlay_matrix *matrix) {
    inlayi_axis axis =
        inlayi_make_axis(matrix->columns, matrix->block_columns, matrix->first_block_columns,
                         matrix->grid_columns, matrix->source_column);
    if (matrix->column_major && matrix->grid_rows > 1)
        axis.slot_step = matrix->grid_rows;
    return axis;
}

static inline int64_t inlayi_grid_size(const inlay_matrix *matrix) {
    return inlayi_max(1, matrix->grid_rows) * inlayi_max(1, matrix->grid_columns);
}

static inline int inlayi_rank_in_slot(const int *ranks, int slot) {
    return ranks ? ranks[slot] : slot;
}

// -1 for a rank outside the grid.
static inline int inlayi_slot_of(const inlay_matrix *matrix, int rank) {
    int64_t size = inlayi_grid_size(matrix);
    for (int slot = 0; matrix->ranks && slot < size; slot++)
        if (matrix->ranks[slot] == rank)
            return slot;
    return !matrix->ranks && rank >= 0 && rank < size ? rank : -1;
}

// Whether each slot of the two grids has the same rank.
static inline bool inlayi_same_slots(const inlay_matrix *a, const inlay_matrix *b) {
    int64_t size = inlayi_grid_size(a);
    if (size != inlayi_grid_size(b))
        return false;
    for (int slot = 0; a->ranks != b->ranks && slot < size; slot++)
        if (inlayi_rank_in_slot(a->ranks, slot) != inlayi_rank_in_slot(b->ranks, slot))
            return false;
    return true;
}

// The position that owns a whole axis, or -1. Avoids inlayi_make_axis, which is too slow for the
// smallest calls.
static inline int inlayi_sole_position(int64_t extent, int64_t block, int64_t first, int positions,
                                       int source) {
    if (positions <= 1)
        return 0;
    return source >= 0 && extent <= inlayi_max(1, first > 0 ? first : block) ? source : -1;
}

// The rank that owns the whole matrix, or -1.
static inline int inlayi_sole_owner(const inlay_matrix *m) {
    const int row = inlayi_sole_position(m->rows, m->block_rows, m->first_block_rows, m->grid_rows,
                                         m->source_row);
    const int column = inlayi_sole_position(m->columns, m->block_columns, m->first_block_columns,
                                            m->grid_columns, m->source_column);
    if (row < 0 || column < 0)
        return -1;
    return inlayi_rank_in_slot(m->ranks, m->column_major
                                             ? row + column * (int)inlayi_max(1, m->grid_rows)
                                             : column + row * (int)inlayi_max(1, m->grid_columns));
}

// How many of the indices below `global` a rank owns.
static inline int64_t inlayi_owned_below(const inlay_matrix *matrix, inlayi_axis axis, int rank,
                                         int64_t global) {
    int slot = inlayi_slot_of(matrix, rank);
    return slot < 0 ? 0 : inlayi_axis_below(axis, inlayi_axis_position(axis, slot), global);
}

static inline int64_t inlayi_rank_global(const inlay_matrix *matrix, inlayi_axis axis, int rank,
                                         int64_t local) {
    int slot = (int)inlayi_max(0, inlayi_slot_of(matrix, rank));
    return inlayi_axis_global(axis, inlayi_axis_position(axis, slot), local);
}

static inline uint64_t inlayi_axis_signature(inlayi_axis axis) {
    uint64_t hash = inlayi_hash(inlayi_hash(0, (uint64_t)axis.extent), (uint64_t)axis.block);
    hash = inlayi_hash(hash, (uint64_t)axis.first);
    hash = inlayi_hash(hash, (uint64_t)axis.positions << 32 | (uint64_t)axis.source);
    return inlayi_hash(hash, (uint64_t)axis.copies << 32 | (uint64_t)axis.slot_step);
}

// A hash of every field that determines where an element is stored.
static inline uint64_t inlayi_layout_signature(const inlay_matrix *matrix) {
    uint64_t hash = inlayi_hash(inlayi_hash(0, inlayi_axis_signature(inlayi_row_axis(matrix))),
                                inlayi_axis_signature(inlayi_column_axis(matrix)));
    for (int slot = 0; matrix->ranks && slot < inlayi_grid_size(matrix); slot++)
        hash = inlayi_hash(hash, (uint64_t)matrix->ranks[slot]);
    return hash + (uint64_t)matrix->storage;
}

// The lines of a rank's array are its columns or, if it is row-major, its rows.
static inline int64_t inlayi_line_length(const inlay_matrix *matrix, int rank) {
    return (inlayi_is_row_major(matrix) ? inlay_local_columns : inlay_local_rows)(matrix, rank);
}

static inline int64_t inlayi_line_count(const inlay_matrix *matrix, int rank) {
    return (inlayi_is_row_major(matrix) ? inlay_local_rows : inlay_local_columns)(matrix, rank);
}

static inline int64_t inlayi_matrix_ld(const inlay_matrix *matrix, int rank) {
    return matrix->ld ? matrix->ld : inlayi_max(1, inlayi_line_length(matrix, rank));
}

static inline int64_t inlayi_array_index(const inlay_matrix *matrix, int64_t ld, int64_t local_row,
                                         int64_t local_column) {
    return inlayi_is_row_major(matrix) ? local_column + local_row * ld
                                       : local_row + local_column * ld;
}

static inline inlay_status inlayi_ranks_check(const inlay_matrix *matrix, const char *name,
                                              int ranks) {
    bool *taken = INLAYI_NEW(bool, ranks);
    inlay_status status = taken ? inlay_ok() : inlayi_no_memory("a list of ranks");
    for (int slot = 0; status.code == INLAY_OK && slot < inlayi_grid_size(matrix); slot++) {
        int rank = matrix->ranks[slot];
        if (rank < 0 || rank >= ranks)
            status = inlay_error(INLAY_INVALID,
                                 "the grid of %s lists rank %d, but the ranks are 0 to %d", name,
                                 rank, ranks - 1);
        else if (taken[rank])
            status = inlay_error(INLAY_INVALID, "the grid of %s lists rank %d twice", name, rank);
        else
            taken[rank] = true;
    }
    free(taken);
    return status;
}

// Checks the layout for `ranks` ranks (INT_MAX if unknown). Reads only the fields that are the same
// on every rank.
static inline inlay_status inlayi_layout_check(const inlay_matrix *matrix, const char *name,
                                               int ranks) {
    int grid_rows = (int)inlayi_max(1, matrix->grid_rows);
    int grid_columns = (int)inlayi_max(1, matrix->grid_columns);
    int64_t bytes;
    if (matrix->rows < 0 || matrix->columns < 0)
        return inlay_error(INLAY_INVALID, "%s has a negative size, %" PRId64 " x %" PRId64, name,
                           matrix->rows, matrix->columns);
    if (matrix->block_rows < 0 || matrix->block_columns < 0)
        return inlay_error(INLAY_INVALID, "%s has a negative block size, %" PRId64 " x %" PRId64,
                           name, matrix->block_rows, matrix->block_columns);
    if (matrix->first_block_rows < 0 || matrix->first_block_columns < 0)
        return inlay_error(INLAY_INVALID, "%s has a negative first block, %" PRId64 " x %" PRId64,
                           name, matrix->first_block_rows, matrix->first_block_columns);
    if (matrix->grid_rows < 0 || matrix->grid_columns < 0)
        return inlay_error(INLAY_INVALID, "%s has a negative grid, %d x %d", name,
                           matrix->grid_rows, matrix->grid_columns);
    if (inlayi_grid_size(matrix) > ranks)
        return inlay_error(INLAY_INVALID,
                           "the %d x %d grid of %s needs %" PRId64 " ranks, but the context has %d",
                           grid_rows, grid_columns, name, inlayi_grid_size(matrix), ranks);
    if (matrix->source_row < INLAY_REPLICATED || matrix->source_row >= grid_rows ||
        matrix->source_column < INLAY_REPLICATED || matrix->source_column >= grid_columns)
        return inlay_error(INLAY_INVALID, "%s has its source at (%d, %d), outside its %d x %d grid",
                           name, matrix->source_row, matrix->source_column, grid_rows,
                           grid_columns);
    if ((unsigned)matrix->storage > INLAY_ROW_MAJOR)
        return inlay_error(INLAY_INVALID, "%s has storage = %d; use inlay_storage", name,
                           (int)matrix->storage);
    if (!inlayi_span(matrix->type, matrix->rows, matrix->columns, matrix->rows, &bytes))
        return inlay_error(INLAY_INVALID,
                           "%s is too large: %" PRId64 " x %" PRId64 " overflows a 64-bit size",
                           name, matrix->rows, matrix->columns);
    return matrix->ranks && ranks < INT_MAX ? inlayi_ranks_check(matrix, name, ranks) : inlay_ok();
}

// Checks `ld` against this rank's share of a valid layout. The array itself may be NULL.
static inline inlay_status inlayi_ld_check(const inlay_matrix *matrix, const char *name, int rank) {
    const int64_t length = inlayi_line_length(matrix, rank);
    int64_t bytes;
    if (length == 0 || inlayi_line_count(matrix, rank) == 0)
        return inlay_ok();
    if (inlayi_matrix_ld(matrix, rank) < length)
        return inlay_error(INLAY_INVALID,
                           "%s has ld = %" PRId64 ", less than its %" PRId64 " local %s", name,
                           matrix->ld, length, inlayi_is_row_major(matrix) ? "columns" : "rows");
    if (!inlayi_span(matrix->type, length, inlayi_line_count(matrix, rank),
                     inlayi_matrix_ld(matrix, rank), &bytes))
        return inlay_error(INLAY_INVALID, "%s has ld = %" PRId64 ", which overflows a 64-bit size",
                           name, matrix->ld);
    return inlay_ok();
}

// Checks the layout, and this rank's array.
static inline inlay_status inlayi_matrix_check(const inlay_matrix *matrix, const char *name,
                                               int rank, int ranks) {
    INLAY_TRY(inlayi_layout_check(matrix, name, ranks));
    INLAY_TRY(inlayi_ld_check(matrix, name, rank));
    int64_t rows = inlay_local_rows(matrix, rank), columns = inlay_local_columns(matrix, rank);
    if (rows > 0 && columns > 0 && !matrix->local)
        return inlay_error(INLAY_INVALID,
                           "%s has no array for its %" PRId64 " x %" PRId64 " local elements", name,
                           rows, columns);
    return inlay_ok();
}

// The distribution parameters of the axis from index `start` on.
static inline void inlayi_axis_from(inlayi_axis axis, int64_t start, int64_t *block, int64_t *first,
                                    int *source) {
    *block = axis.block;
    *first = inlayi_axis_run(axis, start);
    if (axis.positions > 1)
        *source = inlayi_axis_owner(axis, start);
}

// The arguments must have been checked.
static inline inlay_matrix inlayi_submatrix(const inlay_matrix *matrix, int rank, int64_t row,
                                            int64_t column, int64_t rows, int64_t columns) {
    inlayi_axis down = inlayi_row_axis(matrix), across = inlayi_column_axis(matrix);
    inlay_matrix part = *matrix;
    part.rows = rows;
    part.columns = columns;
    part.ld = inlayi_matrix_ld(matrix, rank);
    inlayi_axis_from(down, row, &part.block_rows, &part.first_block_rows, &part.source_row);
    inlayi_axis_from(across, column, &part.block_columns, &part.first_block_columns,
                     &part.source_column);
    if (row == 0 && column == 0)
        return part;
    int64_t top = inlayi_owned_below(matrix, down, rank, row);
    int64_t left = inlayi_owned_below(matrix, across, rank, column);
    bool any = inlayi_owned_below(matrix, down, rank, row + rows) > top &&
               inlayi_owned_below(matrix, across, rank, column + columns) > left;
    if (any && matrix->local)
        part.local = (char *)matrix->local +
                     inlayi_array_index(matrix, part.ld, top, left) * inlay_type_size(part.type);
    return part;
}

#endif
