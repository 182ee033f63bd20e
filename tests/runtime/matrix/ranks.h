// For tests that need the ranks of MPI_COMM_WORLD, but not the task runtime.
#ifndef INLAY_TESTS_RUNTIME_MATRIX_RANKS_H
#define INLAY_TESTS_RUNTIME_MATRIX_RANKS_H

#include <unistd.h>

#include "runtime/comm/mpi_transport.h"
#include "runtime/matrix/distribution.h"
#include "tests/support/test.h"

static inlayi_transport world;

// The whole of `main`. Only the first rank reports, and a failure on any of them ends the job.
static inline int run_on_ranks(const char *name, const struct CMUnitTest *tests, int count) {
    alarm(240); // a hang is a failure
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    MPI_Init(NULL, NULL);
    if (inlayi_mpi_open(MPI_COMM_WORLD, &world).code != INLAY_OK)
        return 1;
    if (world.size > 1)
        setenv("CMOCKA_TEST_ABORT", "1", 1);
    if (world.rank > 0) {
        cmocka_set_message_output(CM_OUTPUT_TAP); // the one format that keeps to stdout
        if (!freopen("/dev/null", "w", stdout))
            return 1;
    }
    int failures = _cmocka_run_group_tests(name, tests, (size_t)count, NULL, NULL);
    world.ops->close(world.state);
    MPI_Finalize();
    return failures != 0;
}

static inline void barrier(void) {
    MPI_Barrier(MPI_COMM_WORLD);
}

// The most nearly square grid of all the ranks.
static inline inlay_matrix on_all_ranks(inlay_type type, int64_t rows, int64_t columns,
                                        int64_t block) {
    int grid[2] = {0, 0};
    MPI_Dims_create(world.size, 2, grid);
    return (inlay_matrix){
        type, rows, columns, NULL, 0, block, block, .grid_rows = grid[0], .grid_columns = grid[1]};
}

// Gives the matrix a zeroed array, which the caller frees, with `padding` unused rows.
static inline inlay_matrix with_array(inlay_matrix matrix, int64_t padding) {
    matrix.ld = inlayi_max(1, inlay_local_rows(&matrix, world.rank)) + padding;
    matrix.local = INLAYI_NEW(char, inlay_type_size(matrix.type) * matrix.ld *
                                        inlay_local_columns(&matrix, world.rank));
    assert_non_null(matrix.local);
    return matrix;
}

// A real matrix keeps only the real part.
static inline void set_local(const inlay_matrix *matrix, int64_t i, int64_t j, inlay_scalar value) {
    int parts = inlay_type_is_complex(matrix->type) ? 2 : 1;
    for (int part = 0; part < parts; part++) {
        int64_t at = (i + j * matrix->ld) * parts + part;
        double number = part ? value.imaginary : value.real;
        if (inlayi_type_is_fp64(matrix->type))
            ((double *)matrix->local)[at] = number;
        else
            ((float *)matrix->local)[at] = (float)number;
    }
}

typedef inlay_scalar entry_function(const void *argument, int64_t row, int64_t column);

static inline void fill(const inlay_matrix *matrix, entry_function *entry, const void *argument) {
    int64_t rows = inlay_local_rows(matrix, world.rank);
    for (int64_t j = 0; j < inlay_local_columns(matrix, world.rank); j++) {
        int64_t column = inlay_global_column(matrix, world.rank, j);
        for (int64_t i = 0; i < rows; i++)
            set_local(matrix, i, j,
                      entry(argument, inlay_global_row(matrix, world.rank, i), column));
    }
}

#endif
