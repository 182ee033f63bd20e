// Seeded random layouts and problems.
#ifndef INLAY_TESTS_RUNTIME_BLAS_LAYOUTS_H
#define INLAY_TESTS_RUNTIME_BLAS_LAYOUTS_H

#include "tests/runtime/blas/problem.h"

// INLAY_TEST_SEED chooses other problems.
static inline uint64_t next_seed(void) {
    static uint64_t problems;
    const char *first = getenv("INLAY_TEST_SEED");
    return (first ? strtoull(first, NULL, 10) : 0) + problems++;
}

static inline int64_t one_of(random_state *random, const int *choices, int count) {
    return choices[random_between(random, 0, count - 1)];
}

static inline int64_t small_size(random_state *random) {
    int choice = random_between(random, 0, 15);
    return choice < 2 ? choice : random_between(random, 2, 70);
}

static inline int random_source(random_state *random, int positions) {
    return random_between(random, 0, 5) ? random_between(random, 0, positions - 1)
                                        : INLAY_REPLICATED;
}

// Any grid that fits, so ranks may be left out, or be in it and own nothing.
static inline operand random_operand(random_state *random, inlay_type type, int64_t rows,
                                     int64_t columns) {
    static const int blocks[] = {0, 1, 2, 3, 7, 16, 32, 50, 1000}, firsts[] = {0, 0, 0, 1, 5, 40};
    operand x = {.matrix = {.type = type, .rows = rows, .columns = columns}};
    inlay_matrix *m = &x.matrix;
    m->block_rows = one_of(random, blocks, COUNT(blocks));
    m->block_columns = one_of(random, blocks, COUNT(blocks));
    m->first_block_rows = one_of(random, firsts, COUNT(firsts));
    m->first_block_columns = one_of(random, firsts, COUNT(firsts));
    m->grid_rows = random_between(random, 0, 2) ? random_between(random, 1, world_size())
                                                : 1 + (world_size() > 3);
    int most = world_size() / m->grid_rows;
    m->grid_columns = random_between(random, 0, 2) ? most : random_between(random, 1, most);
    m->source_row = random_source(random, m->grid_rows);
    m->source_column = random_source(random, m->grid_columns);
    m->column_major = random_between(random, 0, 2) == 0;
    x.listed = random_between(random, 0, 3) == 0;
    for (int i = 0; i < world_size(); i++) {
        int other = random_between(random, 0, i);
        x.ranks[i] = x.ranks[other];
        x.ranks[other] = i;
    }
    for (int i = 0, part = random_between(random, 0, 1); part && i < 4; i++)
        x.margins[i / 2][i % 2] = random_between(random, 0, 9);
    x.padding = random_between(random, 0, 1) ? random_between(random, 1, 5) : 0;
    return x;
}

// Square blocks from the first row and column on.
static inline void make_plain(operand *x) {
    x->matrix.block_columns = x->matrix.block_rows;
    x->matrix.first_block_rows = x->matrix.first_block_columns = 0;
    x->margins[0][0] = x->margins[1][0] = 0;
}

static inline void share_grid(operand *to, const operand *from, bool blocks_too) {
    inlay_matrix *m = &to->matrix;
    m->grid_rows = from->matrix.grid_rows;
    m->grid_columns = from->matrix.grid_columns;
    m->column_major = from->matrix.column_major;
    to->listed = from->listed;
    memcpy(to->ranks, from->ranks, sizeof to->ranks);
    if (m->source_row != INLAY_REPLICATED)
        m->source_row = blocks_too ? from->matrix.source_row : m->source_row % m->grid_rows;
    if (m->source_column != INLAY_REPLICATED)
        m->source_column =
            blocks_too ? from->matrix.source_column : m->source_column % m->grid_columns;
    if (blocks_too) {
        m->block_rows = from->matrix.block_rows;
        make_plain(to);
    }
}

static const inlay_type types[] = {INLAY_FLOAT, INLAY_DOUBLE, INLAY_COMPLEX_FLOAT,
                                   INLAY_COMPLEX_DOUBLE};

enum { VARIANTS = 36 }; // four types by nine transposes

static inline inlay_scalar random_scalar(random_state *random, inlay_type type) {
    static const int values[] = {0, 1, 1, 1, -1, 2, -3};
    inlay_scalar scalar = {(double)one_of(random, values, COUNT(values)), 0};
    if (is_complex(type) && random_between(random, 0, 1))
        scalar.imaginary = (double)one_of(random, values, COUNT(values));
    return scalar;
}

// Successive seeds go through all the variants. What must not be read is NaN.
static inline problem random_problem(uint64_t seed, int64_t m, int64_t n, int64_t k) {
    random_state random = {seed};
    inlay_type type = types[seed % 4];
    problem p = {.transpose_a = (inlay_transpose)(seed / 4 % 3),
                 .transpose_b = (inlay_transpose)(seed / 12 % 3)};
    p.alpha = random_scalar(&random, type);
    p.beta = random_scalar(&random, type);
    p.a = random_operand(&random, type, p.transpose_a ? k : m, p.transpose_a ? m : k);
    p.b = random_operand(&random, type, p.transpose_b ? n : k, p.transpose_b ? k : n);
    p.c = random_operand(&random, type, m, n);
    int likeness = random_between(&random, 0, 2);
    if (likeness == 2) // the usual case, which has the shortcuts
        make_plain(&p.c);
    if (likeness > 0) {
        share_grid(&p.a, &p.c, likeness == 2);
        share_grid(&p.b, &p.c, likeness == 2);
    }
    p.algorithm = (inlay_algorithm)random_between(&random, 0, INLAY_SPLIT_K);
    p.workspace = random_between(&random, 0, 1) << 16;
    p.a.seed = 3 * seed;
    p.b.seed = 3 * seed + 1;
    p.c.seed = 3 * seed + 2;
    if (p.alpha.real == 0 && p.alpha.imaginary == 0)
        p.a.contents = p.b.contents = NANS;
    if (p.beta.real == 0 && p.beta.imaginary == 0)
        p.c.contents = NANS;
    return p;
}

// Each matrix in either order.
static inline problem with_random_storage(problem p, uint64_t seed) {
    const uint64_t bits = random_bits(&(random_state){seed});
    p.a.matrix.storage = (inlay_storage)(bits & 1);
    p.b.matrix.storage = (inlay_storage)(bits >> 1 & 1);
    p.c.matrix.storage = (inlay_storage)(bits >> 2 & 1);
    return p;
}

// One of the rank's GPUs, or NULL for the host.
static inline inlay_device *random_memory(random_state *random, inlay_context *context) {
    if (random_between(random, 0, 2) == 0)
        return NULL;
    return inlay_device_at(context, random_between(random, 1, inlay_device_count(context) - 1));
}

#endif
