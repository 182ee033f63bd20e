// Storage orders. A row-major matrix is the transpose of a column-major one, on the transposed
// grid. Each routine makes that change at its entry, and the layers below see only column-major
// matrices.
#ifndef INLAYI_MATRIX_STORAGE_H
#define INLAYI_MATRIX_STORAGE_H

#include <inlay/matrix.h>

// Conjugation without transposition, which BLAS lacks. It arises from the conjugate transpose of a
// row-major matrix.
#define INLAYI_CONJUGATE ((inlay_transpose)3)

static inline bool inlayi_is_row_major(const inlay_matrix *matrix) {
    return matrix->storage == INLAY_ROW_MAJOR;
}

// The column-major matrix that the arrays hold.
static inline inlay_matrix inlayi_as_stored(const inlay_matrix *matrix) {
    inlay_matrix stored = *matrix;
    if (!inlayi_is_row_major(matrix))
        return stored;
    stored.storage = INLAY_COLUMN_MAJOR;
    stored.rows = matrix->columns;
    stored.columns = matrix->rows;
    stored.block_rows = matrix->block_columns;
    stored.block_columns = matrix->block_rows;
    stored.grid_rows = matrix->grid_columns;
    stored.grid_columns = matrix->grid_rows;
    stored.first_block_rows = matrix->first_block_columns;
    stored.first_block_columns = matrix->first_block_rows;
    stored.source_row = matrix->source_column;
    stored.source_column = matrix->source_row;
    stored.column_major = !matrix->column_major;
    return stored;
}

// Whether the operation exchanges rows and columns.
static inline bool inlayi_swaps(inlay_transpose op) {
    return op == INLAY_TRANSPOSE || op == INLAY_CONJUGATE_TRANSPOSE;
}

// The op that gives the same result when applied to the transposed matrix.
static inline inlay_transpose inlayi_op_of_transpose(inlay_transpose op, inlay_type type) {
    if (!inlayi_swaps(op))
        return op == INLAYI_CONJUGATE ? INLAY_CONJUGATE_TRANSPOSE : INLAY_TRANSPOSE;
    const bool conjugates = op == INLAY_CONJUGATE_TRANSPOSE && inlay_type_is_complex(type);
    return conjugates ? INLAYI_CONJUGATE : INLAY_NO_TRANSPOSE;
}

// Rewrites an input and its op in column-major form, for an output that is rewritten likewise.
static inline void inlayi_input_as_stored(inlay_matrix *input, inlay_transpose *op,
                                          const inlay_matrix *output) {
    if (input->storage != output->storage)
        *op = inlayi_op_of_transpose(*op, input->type);
    *input = inlayi_as_stored(input);
}

#endif
