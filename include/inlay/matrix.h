// Matrices: a description of the program's own arrays, on one rank or 2-D block-cyclic as in
// ScaLAPACK. Nothing is copied or owned. These calls are pure, and thread-safe.
#ifndef INLAY_MATRIX_H
#define INLAY_MATRIX_H

#include <stdbool.h>

#include "type.h"

// As a `source_row`: every row of the grid has all the rows. Likewise for columns.
enum { INLAY_REPLICATED = -1 };

// The order of the elements in a rank's array: Fortran's, or that of C and NumPy.
typedef enum inlay_storage { INLAY_COLUMN_MAJOR = 0, INLAY_ROW_MAJOR } inlay_storage;

// Block (i, j) lies at row (source_row + i) % grid_rows and column (source_column + j) %
// grid_columns of the grid. Ranks outside the grid own nothing. Each rank keeps its blocks together
// in one array. All but `local` and `ld` are the same on every rank.
typedef struct inlay_matrix {
    inlay_type type;
    int64_t rows, columns;
    void *local;                       // this rank's array; may be NULL if it owns nothing
    int64_t ld;                        // elements between its columns, or rows; default: no gaps
    int64_t block_rows, block_columns; // default: one block for each row or column of the grid
    int grid_rows, grid_columns;       // default 1

    int64_t first_block_rows, first_block_columns; // default: as the other blocks
    int source_row, source_column;                 // where the first block lies

    // Position (p, q) of the grid has the number p * grid_columns + q, or p + q * grid_rows if it
    // is `column_major`. That is its rank, unless `ranks` lists a different rank for each number.
    // This is about the grid alone: the order of the arrays is `storage`.
    bool column_major;
    const int *ranks;

    inlay_storage storage; // the matrices of a call may differ in it
} inlay_matrix;

// The shape of a rank's array.
INLAY_API int64_t inlay_local_rows(const inlay_matrix *matrix, int rank);
INLAY_API int64_t inlay_local_columns(const inlay_matrix *matrix, int rank);

// Where a row or column of a rank's array lies in the whole matrix. All count from 0.
INLAY_API int64_t inlay_global_row(const inlay_matrix *matrix, int rank, int64_t local_row);
INLAY_API int64_t inlay_global_column(const inlay_matrix *matrix, int rank, int64_t local_column);

// Describes the `rows` x `columns` elements from (`row`, `column`) on as a matrix of their own, in
// the same arrays. `rank` is the one whose array `matrix` has. `part` may be `matrix`.
INLAY_API inlay_status inlay_submatrix(const inlay_matrix *matrix, int rank, int64_t row,
                                       int64_t column, int64_t rows, int64_t columns,
                                       inlay_matrix *part);

#endif
