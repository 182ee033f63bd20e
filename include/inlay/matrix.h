// Matrices: a description of the program's own arrays, on one rank or 2-D block-cyclic as in
// ScaLAPACK. Nothing is copied or owned. These calls are pure, and thread-safe.
#ifndef INLAY_MATRIX_H
#define INLAY_MATRIX_H

#include "type.h"

// Block (i, j) lies at row i % grid_rows and column j % grid_columns of the grid, whose position
// (p, q) is rank p * grid_columns + q. Ranks beyond the grid own nothing. Each rank keeps its
// blocks together in one column-major array. All but `local` and `ld` are the same on every rank.
typedef struct inlay_matrix {
    inlay_type type;
    int64_t rows, columns;
    void *local;                       // this rank's array; may be NULL if it owns nothing
    int64_t ld;                        // elements between its columns; default: its local rows
    int64_t block_rows, block_columns; // default: one block for each row or column of the grid
    int grid_rows, grid_columns;       // default 1
} inlay_matrix;

// The shape of a rank's array.
INLAY_API int64_t inlay_local_rows(const inlay_matrix *matrix, int rank);
INLAY_API int64_t inlay_local_columns(const inlay_matrix *matrix, int rank);

// Where a row or column of a rank's array lies in the whole matrix. All count from 0.
INLAY_API int64_t inlay_global_row(const inlay_matrix *matrix, int rank, int64_t local_row);
INLAY_API int64_t inlay_global_column(const inlay_matrix *matrix, int rank, int64_t local_column);

#endif
