// The matrices of the sparse benchmarks, as triplets. Their numbers are small whole ones, so every
// result is exact.
#ifndef TOOLS_BENCH_SPARSE_PROBLEM_H
#define TOOLS_BENCH_SPARSE_PROBLEM_H

#include <inlay/inlay_mpi.h>

#include <math.h>

typedef enum matrix_kind { LAPLACIAN, POWER_LAW, MATRIX_KINDS } matrix_kind;

static const char *const matrix_names[] = {"Laplacian", "power law"};

// One rank's share. It starts zeroed.
typedef struct sparse_problem {
    matrix_kind kind;
    int64_t size, count;
    inlay_indices owned;
    int64_t *rows, *columns;
    double *values, *x, *y;
} sparse_problem;

static inline void add_triplet(sparse_problem *p, int64_t row, int64_t column, double value) {
    if (p->values) {
        p->rows[p->count] = row;
        p->columns[p->count] = column;
        p->values[p->count] = value;
    }
    p->count++;
}

// In (0, 1].
static inline double uniform(uint64_t seed, int64_t index) {
    return (double)((inlayi_hash(inlayi_hash(0, seed), (uint64_t)index) >> 11) + 1) * 0x1p-53;
}

// The Laplacian has seven points, and a rank lists its own rows in order. In the graph a rank lists
// the edges from its own vertices, as columns, so they go to any rows and may repeat. Both degrees
// follow power laws, with a mean of 4.5, and the hubs lie anywhere.
static inline void list_triplets(sparse_problem *p, int64_t side) {
    p->count = 0;
    for (int64_t i = p->owned.first; i < p->owned.first + p->owned.count; i++) {
        for (int64_t stride = side * side, d = 0; p->kind == LAPLACIAN && d < 3;
             d++, stride /= side)
            if (i / stride % side > 0)
                add_triplet(p, i, i - stride, -1);
        if (p->kind == LAPLACIAN)
            add_triplet(p, i, i, 6);
        for (int64_t stride = 1, d = 0; p->kind == LAPLACIAN && d < 3; d++, stride *= side)
            if (i / stride % side < side - 1)
                add_triplet(p, i, i + stride, -1);
        const int64_t degree = p->kind == POWER_LAW ? (int64_t)(2 * pow(uniform(0, i), -0.6)) : 0;
        for (int64_t k = 0; k < inlayi_min(degree, p->size); k++) {
            const double u = uniform((uint64_t)k + 1, i);
            const int64_t popularity = (int64_t)(u * u * u * (double)p->size);
            add_triplet(p, popularity * INT64_C(2147483647) % p->size, i, (double)(k % 3 + 1));
        }
    }
}

// It has `side` cubed rows. Free it in any case.
static inline inlay_status make_sparse_problem(const inlay_context *context, matrix_kind kind,
                                               int64_t side, sparse_problem *p) {
    p->kind = kind;
    p->size = side * side * side;
    p->owned = inlay_even_indices(p->size, inlay_rank(context), inlay_rank_count(context));
    list_triplets(p, side);
    p->rows = INLAYI_NEW(int64_t, p->count);
    p->columns = INLAYI_NEW(int64_t, p->count);
    p->values = INLAYI_NEW(double, p->count);
    p->x = INLAYI_NEW(double, p->owned.count);
    p->y = INLAYI_NEW(double, p->owned.count);
    if (!p->rows || !p->columns || !p->values || !p->x || !p->y)
        return inlayi_no_memory("the problem");
    list_triplets(p, side);
    for (int64_t i = 0; i < p->owned.count; i++)
        p->x[i] = (double)((p->owned.first + i) % 11 - 5);
    return inlay_ok();
}

// What y = A x must move: each entry and its index, and for each row its start, x and y.
static inline double product_bytes(const inlay_sparse_info *a) {
    return 12 * (double)a->entries + 20 * (double)a->rows;
}

static inline void free_sparse_problem(const sparse_problem *p) {
    free(p->rows);
    free(p->columns);
    free(p->values);
    free(p->x);
    free(p->y);
}

#endif
