// What the cases share. INLAY_DIRECT_LIMIT lies between SMALL and LARGE cubed, and below
// LARGE_COPY squared.
#ifndef INLAY_TESTS_PBLAS_FIXTURE_H
#define INLAY_TESTS_PBLAS_FIXTURE_H

#include <mpi.h>
#include <stdlib.h>

#include <inlay/pblas.h>

#include "tests/tools/pblas/problem.h"

enum { SMALL = 9, LARGE = 24, LARGE_COPY = 70, MAX_RANKS = 16 };

static int rank, ranks;
static const char *gpu_backend; // NULL unless GPUs are simulated
static random_state random_numbers;

// Collective, so that the ranks fail together.
#define assert_no_faults(faults) assert_int_equal(sum_over_ranks(faults), 0)

static inline int64_t sum_over_ranks(int64_t value) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    return value;
}

static inline inlay_pblas_statistics statistics(void) {
    inlay_pblas_statistics now;
    inlay_pblas_get_statistics(&now);
    return now;
}

// Of the ranks from `first` on.
static inline grid grid_from(int first, int rows, int columns) {
    int map[MAX_RANKS];
    for (int i = 0; i < rows * columns; i++)
        map[i] = first + i;
    return grid_map(rows, columns, map);
}

static inline grid grid_of_all(void) {
    return ranks % 2 ? grid_from(0, 1, ranks) : grid_from(0, 2, ranks / 2);
}

// Of any shape, on any of the ranks, in any order.
static inline grid random_grid(void) {
    int map[MAX_RANKS] = {0};
    for (int i = 0; i < ranks; i++) {
        int other = random_between(&random_numbers, 0, i);
        map[i] = map[other];
        map[other] = i;
    }
    int rows = random_between(&random_numbers, 1, ranks), columns = ranks / rows;
    if (random_between(&random_numbers, 0, 2) == 0)
        columns = random_between(&random_numbers, 1, columns);
    return grid_map(rows, columns, map);
}

// A cube that is sure to need a product.
static inline problem cube(const grid *on, int size) {
    problem p = problem_make(on, size, size, size, &random_numbers);
    p.alpha = 2;
    return p;
}

static inline int faults_of_a_cube(const grid *on, int size) {
    problem p = cube(on, size);
    int faults = 0;
    if (on->context >= 0) {
        problem_run(&p);
        faults = problem_faults(&p);
    }
    problem_free(&p);
    return faults;
}

#endif
