// The calls of <inlay/matrix.h>.
#ifndef INLAYI_MATRIX_API_H
#define INLAYI_MATRIX_API_H

#include "distribution.h"

INLAY_API int64_t inlay_local_rows(const inlay_matrix *matrix, int rank) {
    return inlayi_owned_below(matrix, inlayi_row_axis(matrix), rank, matrix->rows);
}

INLAY_API int64_t inlay_local_columns(const inlay_matrix *matrix, int rank) {
    return inlayi_owned_below(matrix, inlayi_column_axis(matrix), rank, matrix->columns);
}

INLAY_API int64_t inlay_global_row(const inlay_matrix *matrix, int rank, int64_t local_row) {
    return inlayi_rank_global(matrix, inlayi_row_axis(matrix), rank, local_row);
}

INLAY_API int64_t inlay_global_column(const inlay_matrix *matrix, int rank, int64_t local_column) {
    return inlayi_rank_global(matrix, inlayi_column_axis(matrix), rank, local_column);
}

INLAY_API inlay_status inlay_submatrix(const inlay_matrix *matrix, int rank, int64_t row,
                                       int64_t column, int64_t rows, int64_t columns,
                                       inlay_matrix *part) {
    inlayi_may_write(part);
    if (!matrix || !part)
        return inlay_error(INLAY_INVALID, "`%s` is null", matrix ? "part" : "matrix");
    INLAY_TRY(inlayi_layout_check(matrix, "the matrix", INT_MAX));
    INLAY_TRY(inlayi_ld_check(matrix, "the matrix", rank));
    if (inlay_type_size(matrix->type) == 0)
        return inlay_error(INLAY_INVALID, "the matrix has no type");
    if (row < 0 || rows < 0 || rows > matrix->rows - row || column < 0 || columns < 0 ||
        columns > matrix->columns - column)
        return inlay_error(INLAY_INVALID,
                           "the %" PRId64 " x %" PRId64 " elements from (%" PRId64 ", %" PRId64
                           ") on are not inside a %" PRId64 " x %" PRId64 " matrix",
                           rows, columns, row, column, matrix->rows, matrix->columns);
    *part = inlayi_submatrix(matrix, rank, row, column, rows, columns);
    return inlay_ok();
}

#endif
