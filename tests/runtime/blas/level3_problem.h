// Seeded problems for the routines of level3.h. Every rank has each matrix whole as well, and works
// out the answer from the definition. All numbers are small integers, and triangles have powers of
// two on their diagonals, so the answer is exact in every type and in any order of the sums.
#ifndef INLAY_TESTS_RUNTIME_BLAS_LEVEL3_PROBLEM_H
#define INLAY_TESTS_RUNTIME_BLAS_LEVEL3_PROBLEM_H

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, bytes) ((void)(address), (void)(bytes))
#define ASAN_UNPOISON_MEMORY_REGION ASAN_POISON_MEMORY_REGION
#endif

#include "tests/runtime/blas/layouts.h"

typedef enum routine { SYMM, HEMM, SYRK, HERK, SYR2K, HER2K, TRMM, TRSM, GEADD, POTRF } routine;
enum { ROUTINES = POTRF + 1 };

typedef struct dense {
    int64_t rows, columns;
    double complex *values;
} dense;

// `c` is the result, whatever the routine calls it. An input that it does not have is 0 x 0.
typedef struct level3_problem {
    uint64_t seed;
    routine routine;
    inlay_side side;
    inlay_triangle triangle;
    inlay_transpose transpose;
    bool unit_diagonal;
    inlay_scalar alpha, beta;
    operand a, b, c;
    int64_t workspace;
    int64_t minor;          // for POTRF: the first that is not to be positive, or 0
    bool has_special_value; // for TRMM and TRSM: one element of `c` is infinite or NaN
    dense expected;         // NaN for anything that is not finite
} level3_problem;

static inline bool is_hermitian(routine r) {
    return r == HEMM || r == HERK || r == HER2K || r == POTRF;
}

static inline bool is_rank_update(routine r) {
    return r >= SYRK && r <= HER2K;
}

static inline bool has_triangular_result(routine r) {
    return is_rank_update(r) || r == POTRF;
}

// The operand of which only one triangle counts, unless the routine is GEADD.
static inline operand *square_of(level3_problem *p) {
    return has_triangular_result(p->routine) ? &p->c : &p->a;
}

static inline double complex complex_of(inlay_scalar scalar) {
    return scalar.real + scalar.imaginary * I;
}

static inline double complex *at(dense x, int64_t i, int64_t j) {
    return &x.values[i + j * x.rows];
}

static inline dense zeros(int64_t rows, int64_t columns) {
    const dense x = {rows, columns, calloc((size_t)(rows * columns) + 1, sizeof(double complex))};
    assert_non_null(x.values);
    return x;
}

static inline dense dense_of(const operand *x) {
    const dense whole = zeros(x->matrix.rows, x->matrix.columns);
    for (int64_t j = 0; j < whole.columns; j++)
        for (int64_t i = 0; i < whole.rows; i++)
            *at(whole, i, j) = entry(x, i, j);
    return whole;
}

static inline double complex op_at(inlay_transpose op, dense x, int64_t i, int64_t j) {
    return op == INLAY_NO_TRANSPOSE ? *at(x, i, j)
           : op == INLAY_TRANSPOSE  ? *at(x, j, i)
                                    : conj(*at(x, j, i));
}

// A real alpha scales each part by itself, so an infinite one does not meet its imaginary 0.
static inline double complex scaled(double complex alpha, double complex x) {
    return cimag(alpha) == 0 ? creal(alpha) * x : alpha * x;
}

// c += alpha op(a) op(b), where alpha multiplies whole sums.
static inline void add_product(dense c, double complex alpha, inlay_transpose op_a, dense a,
                               inlay_transpose op_b, dense b) {
    const int64_t depth = op_a ? a.rows : a.columns;
    for (int64_t j = 0; depth > 0 && j < c.columns; j++) {
        const dense sums = zeros(c.rows, 1);
        for (int64_t l = 0; l < depth; l++) {
            const double complex factor = op_at(op_b, b, l, j);
            for (int64_t i = 0; i < c.rows; i++)
                sums.values[i] += op_at(op_a, a, i, l) * factor;
        }
        for (int64_t i = 0; i < c.rows; i++)
            *at(c, i, j) += scaled(alpha, sums.values[i]);
        free(sums.values);
    }
}

// c += alpha op(a) b, or alpha b op(a).
static inline void add_from_side(const level3_problem *p, dense c, double complex alpha, dense a,
                                 dense b) {
    if (p->side == INLAY_LEFT)
        add_product(c, alpha, p->transpose, a, INLAY_NO_TRANSPOSE, b);
    else
        add_product(c, alpha, INLAY_NO_TRANSPOSE, b, p->transpose, a);
}

static inline bool in_triangle(const level3_problem *p, int64_t i, int64_t j) {
    return p->triangle == INLAY_LOWER ? i >= j : i <= j;
}

// Makes a square into the symmetric, Hermitian or triangular matrix that the routine takes.
static inline void give_structure(const level3_problem *p, dense x) {
    const bool symmetric = p->routine <= HER2K, hermitian = is_hermitian(p->routine);
    for (int64_t j = 0; j < x.rows; j++) {
        for (int64_t i = 0; i < x.rows; i++)
            if (!in_triangle(p, i, j))
                *at(x, i, j) = !symmetric ? 0 : hermitian ? conj(*at(x, j, i)) : *at(x, j, i);
        const bool turns = is_complex(p->c.matrix.type) && !hermitian && j % 2;
        if (!symmetric)
            *at(x, j, j) = p->unit_diagonal ? 1 : (1 << j % 3) * (turns ? -I : 1);
        else if (hermitian)
            *at(x, j, j) = creal(*at(x, j, j));
    }
}

static inline void fill_with_nan(dense x) {
    memset(x.values, 0xff, (size_t)(x.rows * x.columns) * sizeof *x.values);
}

// Puts NaN into all of such a square that must not be read.
static inline void hide_unreferenced(const level3_problem *p, dense x) {
    for (int64_t j = 0; j < x.rows; j++) {
        for (int64_t i = 0; i < x.rows; i++)
            if (!in_triangle(p, i, j) || (i == j && p->unit_diagonal))
                memset(at(x, i, j), 0xff, sizeof *x.values);
        if (is_hermitian(p->routine))
            ((double *)at(x, j, j))[1] = NAN;
    }
}

// Makes this rank's array, and frees the whole.
static inline void create_from(operand *x, dense whole) {
    create_operand(x);
    share rows = my_share(x, 0), columns = my_share(x, 1);
    for (int64_t j = columns.begin; j < columns.end; j++)
        for (int64_t i = rows.begin; i < rows.end; i++)
            store(x->matrix.type, x->matrix.local, index_in(x, rows, columns, i, j),
                  *at(whole, rows.global[i], columns.global[j]));
    if (x->bytes)
        memcpy(x->original, x->matrix.local, x->bytes);
    free(rows.global);
    free(columns.global);
    free(whole.values);
}

// e += alpha op(x) op(y)'.
static inline void add_outer(const level3_problem *p, dense e, double complex alpha, dense x,
                             dense y) {
    const inlay_transpose mirror =
        is_hermitian(p->routine) ? INLAY_CONJUGATE_TRANSPOSE : INLAY_TRANSPOSE;
    add_product(e, alpha, p->transpose ? mirror : INLAY_NO_TRANSPOSE, x,
                p->transpose ? INLAY_NO_TRANSPOSE : mirror, y);
}

// For the routines that are inverses, `c` is made from the answer.
static inline void work_out(level3_problem *p, dense a, dense b, dense c) {
    const double complex alpha = complex_of(p->alpha), beta = complex_of(p->beta);
    const dense e = p->expected = zeros(c.rows, c.columns);
    const int64_t count = c.rows * c.columns;
    for (int64_t i = 0; i < count; i++)
        e.values[i] = (p->routine == TRSM ? 0 : beta) * c.values[i];
    if (p->routine <= HEMM || p->routine == TRMM) {
        add_from_side(p, e, alpha, a, p->routine == TRMM ? c : b);
    } else if (p->routine <= HERK) {
        add_outer(p, e, alpha, a, a);
    } else if (p->routine <= HER2K) {
        add_outer(p, e, alpha, a, b);
        add_outer(p, e, p->routine == HER2K ? conj(alpha) : alpha, b, a);
    } else if (p->routine == GEADD) {
        for (int64_t i = 0; i < count; i++)
            e.values[i] += scaled(alpha, op_at(p->transpose, a, i % c.rows, i / c.rows));
    } else {
        memcpy(e.values, c.values, (size_t)count * sizeof *c.values);
        memset(c.values, 0, (size_t)count * sizeof *c.values);
        const bool lower = p->triangle == INLAY_LOWER;
        if (p->routine == TRSM)
            add_from_side(p, c, 1, a, e);
        else
            add_product(c, 1, lower ? INLAY_NO_TRANSPOSE : INLAY_CONJUGATE_TRANSPOSE, e,
                        lower ? INLAY_CONJUGATE_TRANSPOSE : INLAY_NO_TRANSPOSE, e);
        for (int64_t i = 0; p->routine == TRSM && i < count; i++)
            e.values[i] = scaled(alpha, e.values[i]);
    }
    for (int64_t i = 0; (p->routine == HERK || p->routine == HER2K) && i < c.rows; i++)
        *at(e, i, i) = creal(*at(e, i, i));
}

// It poisons the rest of its column that the triangle leads to, or of its row, and nothing else.
static inline void add_special_value(const level3_problem *p, dense c) {
    random_state random = {p->seed + 1};
    const int64_t row = random_between(&random, 0, (int)c.rows - 1),
                  column = random_between(&random, 0, (int)c.columns - 1);
    const bool left = p->side == INLAY_LEFT;
    *at(c, row, column) = random_between(&random, 0, 1) ? INFINITY : NAN;
    for (int64_t k = 0; k < (left ? c.rows : c.columns); k++) {
        const int64_t i = left ? k : column, j = left ? row : k; // in op(A)
        if (p->transpose ? in_triangle(p, j, i) : in_triangle(p, i, j))
            *at(p->expected, left ? k : row, left ? column : k) = NAN;
    }
}

static inline bool matches(inlay_type type, double complex got, double complex expected) {
    expected = is_complex(type) ? expected : creal(expected);
    if (isnan(creal(expected)))
        return !isfinite(creal(got)) || !isfinite(cimag(got));
    return isnan(cimag(expected)) ? creal(got) == creal(expected) && !isfinite(cimag(got))
                                  : got == expected;
}

static inline void create_level3(level3_problem *p) {
    const dense a = dense_of(&p->a), b = dense_of(&p->b), c = dense_of(&p->c);
    const bool square_a = p->routine <= HEMM || p->routine == TRMM || p->routine == TRSM;
    const bool no_alpha = p->routine != POTRF && complex_of(p->alpha) == 0;
    if (square_a || has_triangular_result(p->routine))
        give_structure(p, square_a ? a : c);
    work_out(p, a, b, c);
    if (p->minor) { // its pivot becomes 0, negative or NaN
        const double complex root = *at(p->expected, p->minor - 1, p->minor - 1);
        *at(c, p->minor - 1, p->minor - 1) -= root * root + (double[]){0, 1, NAN}[p->minor % 3];
    }
    if (p->has_special_value && !no_alpha && c.rows > 0 && c.columns > 0)
        add_special_value(p, c);
    if (no_alpha) {
        fill_with_nan(a);
        fill_with_nan(b);
    }
    if (p->routine == TRMM || p->routine == TRSM ? no_alpha
                                                 : p->routine != POTRF && complex_of(p->beta) == 0)
        fill_with_nan(c);
    // As in BLAS, a call that changes nothing leaves even the diagonal's imaginary parts.
    const bool idle = is_rank_update(p->routine) && complex_of(p->beta) == 1 &&
                      (no_alpha || a.rows * a.columns == 0);
    if (square_a || (has_triangular_result(p->routine) && !idle))
        hide_unreferenced(p, square_a ? a : c);
    create_from(&p->a, a);
    create_from(&p->b, b);
    create_from(&p->c, c);
}

static inline void destroy_level3(level3_problem *p) {
    operand *operands[] = {&p->a, &p->b, &p->c};
    for (int i = 0; i < COUNT(operands); i++) {
        free(operands[i]->matrix.local);
        free(operands[i]->original);
    }
    free(p->expected.values);
}

// Compares this rank's part of the result, and checks that nothing else was written.
static inline void assert_level3_solved(const level3_problem *p) {
    const inlay_matrix *c = &p->c.matrix;
    const int64_t size = inlay_type_size(c->type);
    share rows = my_share(&p->c, 0), columns = my_share(&p->c, 1);
    for (int64_t j = columns.begin; j < columns.end; j++) {
        for (int64_t i = rows.begin; i < rows.end; i++) {
            const int64_t index = index_in(&p->c, rows, columns, i, j), row = rows.global[i],
                          column = columns.global[j];
            const double complex got = load(c->type, c->local, index),
                                 expected = *at(p->expected, row, column);
            const bool defined = !p->minor || (row < p->minor - 1 && column < p->minor - 1);
            if (has_triangular_result(p->routine) && !in_triangle(p, row, column))
                assert_memory_equal((char *)c->local + index * size,
                                    (char *)p->c.original + index * size, (size_t)size);
            else if (defined && !matches(c->type, got, expected))
                fail_msg("problem %llu, routine %d: element (%lld, %lld) is %g%+gi, not %g%+gi",
                         (unsigned long long)p->seed, (int)p->routine, (long long)row,
                         (long long)column, creal(got), cimag(got), creal(expected),
                         cimag(expected));
        }
    }
    assert_rest_unchanged(&p->c);
    assert_unchanged(&p->a);
    assert_unchanged(&p->b);
    free(rows.global);
    free(columns.global);
}

// For a result of m x n; a triangular one is m x m, and has an inner size of n.
static inline void give_shapes(level3_problem *p, int64_t m, int64_t n) {
    const routine r = p->routine;
    const int64_t order = p->side == INLAY_LEFT ? m : n;
    const bool like_c = is_rank_update(r) || r == GEADD;
    p->c.matrix.rows = m;
    p->c.matrix.columns = has_triangular_result(r) ? m : n;
    p->a.matrix.rows = r == POTRF ? 0 : !like_c ? order : p->transpose ? n : m;
    p->a.matrix.columns = r == POTRF ? 0 : !like_c ? order : p->transpose ? m : n;
    p->b.matrix.rows = r <= HEMM ? m : r == SYR2K || r == HER2K ? p->a.matrix.rows : 0;
    p->b.matrix.columns = r <= HEMM ? n : r == SYR2K || r == HER2K ? p->a.matrix.columns : 0;
}

static inline void choose_options(level3_problem *p, inlay_type type, random_state *random) {
    const routine r = p->routine;
    const bool triangular_a = r == TRMM || r == TRSM;
    p->side = (inlay_side)(random_between(random, 0, 1) && (r <= HEMM || triangular_a));
    p->triangle = (inlay_triangle)random_between(random, 0, r != GEADD);
    p->transpose = (inlay_transpose)random_between(random, 0, r <= HEMM || r == POTRF ? 0 : 2);
    if (is_rank_update(r) && is_complex(type) && p->transpose)
        p->transpose = is_hermitian(r) ? INLAY_CONJUGATE_TRANSPOSE : INLAY_TRANSPOSE;
    p->unit_diagonal = random_between(random, 0, 1) && triangular_a;
    if (r != POTRF)
        p->alpha = random_scalar(random, r == HERK ? INLAY_DOUBLE : type);
    if (r != POTRF && !triangular_a)
        p->beta = random_scalar(random, r == HERK || r == HER2K ? INLAY_DOUBLE : type);
}

// Successive seeds go through all the routines and types. The least workspace makes the blocks so
// small that these matrices have many.
static inline level3_problem random_level3(uint64_t seed, int64_t m, int64_t n) {
    random_state random = {seed};
    const inlay_type type = types[seed / ROUTINES % 4];
    level3_problem p = {.seed = seed, .routine = (routine)(seed % ROUTINES)};
    choose_options(&p, type, &random);
    operand *operands[] = {&p.c, &p.a, &p.b};
    const int likeness = random_between(&random, 0, 2);
    for (int i = 0; i < COUNT(operands); i++) {
        *operands[i] = random_operand(&random, type, 0, 0);
        operands[i]->seed = 3 * seed + (uint64_t)i;
        operands[i]->matrix.storage = (inlay_storage)(random_between(&random, 0, 3) == 0);
        if (i == 0 && likeness == 2)
            make_plain(&p.c);
        if (i > 0 && likeness > 0)
            share_grid(operands[i], &p.c, likeness == 2);
    }
    give_shapes(&p, m, n);
    p.workspace = random_between(&random, 0, 3) ? 1 << 16 : 0;
    if (p.routine == POTRF && m > 0 && random_between(&random, 0, 2) == 0)
        p.minor = random_between(&random, 1, (int)m);
    p.has_special_value = (p.routine == TRMM || p.routine == TRSM) && random_between(&random, 0, 1);
    return p;
}

// Of a small size, which may be 0.
static inline level3_problem next_level3(void) {
    const uint64_t seed = next_seed();
    random_state random = {~seed};
    const int64_t m = small_size(&random);
    return random_level3(seed, m, small_size(&random));
}

// Sums have terms of both signs, so scaling them in parts would give NaN.
static inline level3_problem with_infinite_alpha(level3_problem p) {
    if (p.routine != POTRF)
        p.alpha = (inlay_scalar){p.seed / 40 % 2 ? INFINITY : -INFINITY, 0};
    p.has_special_value = false;
    return p;
}

// Lower, from the left, and in blocks of `block` on the squarest grid.
static inline level3_problem plain_level3(routine r, inlay_type type, int64_t m, int64_t n,
                                          int64_t block) {
    const problem like = plain_problem(type, 0, 0, 0, block);
    level3_problem p = {.routine = r, .a = like.a, .b = like.b, .c = like.c};
    p.alpha.real = r == POTRF ? 0 : 2;
    p.beta.real = r == POTRF || r == TRMM || r == TRSM ? 0 : -1;
    if (world_size() % 2 == 0) {
        p.a.matrix.grid_rows = p.b.matrix.grid_rows = p.c.matrix.grid_rows = 2;
        p.a.matrix.grid_columns = p.b.matrix.grid_columns = p.c.matrix.grid_columns =
            world_size() / 2;
    }
    give_shapes(&p, m, n);
    return p;
}

static inline inlay_status call_level3(inlay_context *context, const level3_problem *p,
                                       int64_t *minor) {
    const inlay_matrix a = matrix_of(&p->a), b = matrix_of(&p->b), c = matrix_of(&p->c);
    const inlay_symm_desc symm = {p->side, p->triangle, p->alpha, p->beta,
                                  a,       b,           c,        .workspace = p->workspace};
    const inlay_syrk_desc syrk = {
        p->triangle, p->transpose, p->alpha, p->beta, a, c, .workspace = p->workspace};
    const inlay_syr2k_desc syr2k = {
        p->triangle, p->transpose, p->alpha, p->beta, a, b, c, .workspace = p->workspace};
    const inlay_triangular_desc triangular = {p->side,
                                              p->triangle,
                                              p->transpose,
                                              p->unit_diagonal,
                                              p->alpha,
                                              a,
                                              c,
                                              .workspace = p->workspace};
    const inlay_geadd_desc geadd = {
        p->transpose, p->alpha, p->beta, a, c, .workspace = p->workspace};
    const inlay_potrf_desc potrf = {p->triangle, c, .workspace = p->workspace};
    if (p->routine <= HEMM)
        return agreed((p->routine == SYMM ? inlay_symm : inlay_hemm)(context, &symm));
    if (p->routine <= HERK)
        return agreed((p->routine == SYRK ? inlay_syrk : inlay_herk)(context, &syrk));
    if (p->routine <= HER2K)
        return agreed((p->routine == SYR2K ? inlay_syr2k : inlay_her2k)(context, &syr2k));
    if (p->routine <= TRSM)
        return agreed((p->routine == TRMM ? inlay_trmm : inlay_trsm)(context, &triangular));
    return agreed(p->routine == GEADD ? inlay_geadd(context, &geadd)
                                      : inlay_potrf(context, &potrf, minor));
}

// Under AddressSanitizer, any access to this rank's part of the unused triangle is then an error.
static inline void poison_unused_triangle(level3_problem p) {
    const operand *x = square_of(&p);
    const int64_t size = inlay_type_size(x->matrix.type);
    share rows = my_share(x, 0), columns = my_share(x, 1);
    for (int64_t j = columns.begin; p.routine != GEADD && x->matrix.local && j < columns.end; j++)
        for (int64_t i = rows.begin; i < rows.end; i++)
            if (!in_triangle(&p, rows.global[i], columns.global[j]) ||
                (p.unit_diagonal && rows.global[i] == columns.global[j]))
                ASAN_POISON_MEMORY_REGION((char *)x->matrix.local +
                                              index_in(x, rows, columns, i, j) * size,
                                          (size_t)size);
    free(rows.global);
    free(columns.global);
}

// The call gives the status that the problem deserves.
static inline void run_level3(inlay_context *context, const level3_problem *p) {
    int64_t minor = -1;
    const inlay_status status = call_level3(context, p, &minor);
    if (p->minor)
        assert_fails(status, INLAY_FAILED, "not positive definite");
    else
        assert_ok(status);
    if (p->routine == POTRF)
        assert_int_equal(minor, p->minor);
}

static inline void solve_level3(inlay_context *context, level3_problem p) {
    create_level3(&p);
    poison_unused_triangle(p);
    run_level3(context, &p);
    ASAN_UNPOISON_MEMORY_REGION(square_of(&p)->matrix.local, square_of(&p)->bytes);
    assert_level3_solved(&p);
    destroy_level3(&p);
}

// INLAY_TEST_ROUNDS makes a test take more problems.
static inline int rounds_or(int usual) {
    const char *rounds = getenv("INLAY_TEST_ROUNDS");
    return rounds ? (int)strtol(rounds, NULL, 10) : usual;
}

#endif
