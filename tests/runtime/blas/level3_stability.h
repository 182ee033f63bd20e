// Ill-conditioned problems for the solve and for Cholesky, which are judged by their backward
// error.
#ifndef INLAY_TESTS_RUNTIME_BLAS_LEVEL3_STABILITY_H
#define INLAY_TESTS_RUNTIME_BLAS_LEVEL3_STABILITY_H

#include <float.h>

#include "tests/runtime/blas/level3_problem.h"

// For a result in double precision that is not replicated. Collective.
static inline dense gather_result(const operand *x) {
    const dense whole = zeros(x->matrix.rows, x->matrix.columns);
    share rows = my_share(x, 0), columns = my_share(x, 1);
    for (int64_t j = columns.begin; j < columns.end; j++)
        for (int64_t i = rows.begin; i < rows.end; i++)
            *at(whole, rows.global[i], columns.global[j]) =
                load(x->matrix.type, x->matrix.local, index_in(x, rows, columns, i, j));
    const size_t bytes = (size_t)(whole.rows * whole.columns) * sizeof *whole.values;
    int64_t *bits = memcpy(malloc(bytes), whole.values, bytes);
    world_sum(bits, (int)(bytes / sizeof *bits));
    memcpy(whole.values, bits, bytes);
    free(bits);
    free(rows.global);
    free(columns.global);
    return whole;
}

static inline dense magnitudes(dense x) {
    const dense result = zeros(x.rows, x.columns);
    for (int64_t i = 0; i < x.rows * x.columns; i++)
        result.values[i] = cabs(x.values[i]);
    return result;
}

// Each element of b - op(a) x, or of b - x op(a), is within rounding of that of |op(a)| |x|. That
// holds for substitution whatever the condition, and not for a product with an inverse.
static inline void assert_backward_stable(const level3_problem *p, dense a, dense x, dense b) {
    const dense bound = zeros(b.rows, b.columns), abs_a = magnitudes(a), abs_x = magnitudes(x);
    add_from_side(p, bound, 1, abs_a, abs_x);
    add_from_side(p, b, -1, a, x);
    for (int64_t i = 0; i < b.rows * b.columns; i++)
        assert_true(cabs(b.values[i]) <= 4 * (double)a.rows * DBL_EPSILON * creal(bound.values[i]));
    const dense used[] = {bound, abs_a, abs_x, a, x, b};
    for (int i = 0; i < COUNT(used); i++)
        free(used[i].values);
}

static inline dense copy_of(dense x) {
    const dense copy = zeros(x.rows, x.columns);
    memcpy(copy.values, x.values, (size_t)(x.rows * x.columns) * sizeof *x.values);
    return copy;
}

// The condition number of a random triangle grows exponentially with its order. The right-hand
// sides come from a solution of ordinary size, which is the hard case.
static inline void assert_solves_are_stable(inlay_context *context) {
    for (int i = 0; i < 12; i++) {
        level3_problem p = plain_level3(TRSM, types[1 + i % 2 * 2], 0, 0, 5);
        p.side = (inlay_side)(i / 2 % 2);
        p.triangle = (inlay_triangle)(i / 4 % 2);
        p.transpose = (inlay_transpose)(i % 3);
        p.alpha.real = 1;
        p.workspace = i < 8 ? 1 << 17 : 0;
        p.a.contents = p.c.contents = REALS;
        give_shapes(&p, p.side ? 9 : 140, p.side ? 140 : 9);
        const dense a = dense_of(&p.a), x = dense_of(&p.c), b = zeros(x.rows, x.columns);
        give_structure(&p, a);
        for (int64_t j = 0; j < a.rows; j++)
            *at(a, j, j) *= 0.07;
        add_from_side(&p, b, 1, a, x);
        free(x.values);
        create_from(&p.a, copy_of(a));
        create_from(&p.c, copy_of(b));
        run_level3(context, &p);
        assert_backward_stable(&p, a, gather_result(&p.c), b);
        destroy_level3(&p);
    }
}

// The factor is graded, so the matrix has a condition number of about 1e14.
static inline void assert_cholesky_is_stable(inlay_context *context) {
    level3_problem p = plain_level3(POTRF, INLAY_COMPLEX_DOUBLE, 90, 0, 7);
    p.workspace = 1 << 17;
    p.c.contents = REALS;
    const dense root = dense_of(&p.c), a = zeros(90, 90);
    for (int64_t j = 0; j < 90; j++)
        for (int64_t i = 0; i < 90; i++)
            *at(root, i, j) *= pow(0.88, (double)j);
    add_product(a, 1, INLAY_NO_TRANSPOSE, root, INLAY_CONJUGATE_TRANSPOSE, root);
    free(root.values);
    create_from(&p.c, copy_of(a));
    run_level3(context, &p);
    const dense l = gather_result(&p.c);
    for (int64_t j = 0; j < 90; j++)
        memset(at(l, 0, j), 0, (size_t)j * sizeof *l.values);
    p.side = INLAY_RIGHT;
    p.transpose = INLAY_CONJUGATE_TRANSPOSE;
    assert_backward_stable(&p, l, copy_of(l), a);
    destroy_level3(&p);
}

#endif
