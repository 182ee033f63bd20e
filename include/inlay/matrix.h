// Dense matrices. An inlay_matrix describes the program's own arrays, on one rank or distributed
// 2-D block-cyclically as in ScaLAPACK. It owns no memory, so nothing need be freed. These calls
// need no context, do not communicate, and are thread-safe.
#ifndef INLAY_MATRIX_H
#define INLAY_MATRIX_H

#include <stdbool.h>

#include "type.h"

// As a `source_row`, this means that every row of the grid has a copy of all the matrix's rows. As
// a `source_column`, it means the same for columns.
enum { INLAY_REPLICATED = -1 };

// The order of the elements in a rank's array: Fortran's, or that of C and NumPy.
typedef enum inlay_storage { INLAY_COLUMN_MAJOR = 0, INLAY_ROW_MAJOR } inlay_storage;

// The ranks form a grid. Block (i, j) of the matrix lies at row (source_row + i) % grid_rows and
// column (source_column + j) % grid_columns of that grid. Each rank keeps its blocks together in
// one array, and ranks outside the grid own nothing.
//
// All fields except `local` and `ld` must be the same on every rank.
typedef struct inlay_matrix {
    inlay_type type;
    int64_t rows, columns;
    void *local;                       // this rank's array; may be NULL if it owns nothing
    int64_t ld;                        // elements between its columns, or rows; default: no gaps
    int64_t block_rows, block_columns; // default: one block for each row or column of the grid
    int grid_rows, grid_columns;       // default 1

    int64_t first_block_rows, first_block_columns; // default: as the other blocks
    int source_row, source_column;                 // where the first block lies

    // Position (p, q) of the grid has the number p * grid_columns + q, or p + q * grid_rows if
    // `column_major` is set. That number is its rank, unless `ranks` lists a distinct rank for each
    // number. The list is not copied. These two fields order the grid, and `storage` orders the
    // arrays.
    bool column_major;
    const int *ranks;

    inlay_storage storage; // the matrices of a call may differ in it
} inlay_matrix;

// The number of rows and columns in a rank's array, as ScaLAPACK's numroc gives.
INLAY_API int64_t inlay_local_rows(const inlay_matrix *matrix, int rank);
INLAY_API int64_t inlay_local_columns(const inlay_matrix *matrix, int rank);

// The position in the whole matrix of a row or column of a rank's array. All count from 0.
INLAY_API int64_t inlay_global_row(const inlay_matrix *matrix, int rank, int64_t local_row);
INLAY_API int64_t inlay_global_column(const inlay_matrix *matrix, int rank, int64_t local_column);

// Describes the `rows` x `columns` elements that start at (`row`, `column`) as a matrix of their
// own, which uses the same arrays. `rank` is the rank whose array `matrix->local` is. `part` may be
// `matrix`.
INLAY_API inlay_status inlay_submatrix(const inlay_matrix *matrix, int rank, int64_t row,
                                       int64_t column, int64_t rows, int64_t columns,
                                       inlay_matrix *part);

#endif
