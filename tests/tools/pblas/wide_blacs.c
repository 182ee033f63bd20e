// As much of a BLACS with 64-bit integers as caller.c needs: one grid, a row of all the ranks.
#include <mpi.h>
#include <stdint.h>

enum { ROW = 5 };

void blacs_pinfo_(int64_t *rank, int64_t *ranks) {
    int value;
    MPI_Comm_rank(MPI_COMM_WORLD, &value);
    *rank = value;
    MPI_Comm_size(MPI_COMM_WORLD, &value);
    *ranks = value;
}

void blacs_get_(const int64_t *context, const int64_t *what, int64_t *value) {
    if (*what != 0 && (*what != 10 || *context != ROW))
        MPI_Abort(MPI_COMM_WORLD, 3);
    *value = MPI_Comm_c2f(MPI_COMM_WORLD);
}

void blacs_gridinit_(int64_t *context, const char *order, const int64_t *rows,
                     const int64_t *columns) {
    (void)order, (void)rows, (void)columns;
    *context = ROW;
}

void blacs_gridinfo_(const int64_t *context, int64_t *rows, int64_t *columns, int64_t *row,
                     int64_t *column) {
    *rows = *columns = *row = *column = -1;
    if (*context == ROW) {
        *rows = 1, *row = 0;
        blacs_pinfo_(column, columns);
    }
}
