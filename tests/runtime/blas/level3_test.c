// The routines of level3.h on CPUs, on any number of ranks.
#include "tests/runtime/blas/level3_problem.h"

#include <float.h>

// One worker has one tile and packs its panels; several cut the arrays.
TEST(every_option_size_and_layout) {
    for (int threads = 1; threads <= 2; threads++) {
        inlay_context *context = open_cpu((inlay_options){.threads = threads});
        for (int i = 0; i < rounds_or(world_size() > 2 ? 80 : 400); i++)
            solve_level3(context, next_level3());
        assert_ok(inlay_close(context));
    }
}

// Long ones go in strips, and inner products are summed over the ranks.
TEST(thin_matrices) {
    inlay_context *context = open_cpu((inlay_options){0});
    for (int i = 0; i < rounds_or(40); i++) {
        const uint64_t seed = next_seed();
        level3_problem p = random_level3(seed, 1, 1);
        const bool tall = p.side == INLAY_RIGHT;
        p.minor = 0;
        give_shapes(&p, tall ? 1500 : 18, tall ? 18 : 1500);
        solve_level3(context, p);
    }
    level3_problem p = plain_level3(POTRF, INLAY_COMPLEX_DOUBLE, 230, 0, 0);
    p.workspace = 1 << 16;
    solve_level3(context, p);
    assert_ok(inlay_close(context));
}

TEST(blocks_of_the_default_size) {
    inlay_context *context = open_cpu((inlay_options){0});
    for (int r = 0; r < ROUTINES; r += 1 + (r <= HER2K))
        solve_level3(context, plain_level3((routine)r, INLAY_DOUBLE, 270, 60, 8));
    assert_ok(inlay_close(context));
}

// For a result in double precision that is not replicated. Collective.
static dense gather_result(const operand *x) {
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

static dense magnitudes(dense x) {
    const dense result = zeros(x.rows, x.columns);
    for (int64_t i = 0; i < x.rows * x.columns; i++)
        result.values[i] = cabs(x.values[i]);
    return result;
}

// Each element of b - op(a) x, or of b - x op(a), is within rounding of that of |op(a)| |x|. That
// holds for substitution whatever the condition, and not for a product with an inverse.
static void assert_backward_stable(const level3_problem *p, dense a, dense x, dense b) {
    const dense bound = zeros(b.rows, b.columns), abs_a = magnitudes(a), abs_x = magnitudes(x);
    add_from_side(p, bound, 1, abs_a, abs_x);
    add_from_side(p, b, -1, a, x);
    for (int64_t i = 0; i < b.rows * b.columns; i++)
        assert_true(cabs(b.values[i]) <= 4 * (double)a.rows * DBL_EPSILON * creal(bound.values[i]));
    const dense used[] = {bound, abs_a, abs_x, a, x, b};
    for (int i = 0; i < COUNT(used); i++)
        free(used[i].values);
}

static dense copy_of(dense x) {
    const dense copy = zeros(x.rows, x.columns);
    memcpy(copy.values, x.values, (size_t)(x.rows * x.columns) * sizeof *x.values);
    return copy;
}

// The condition number of a random triangle grows exponentially with its order. The right-hand
// sides come from a solution of ordinary size, which is the hard case.
TEST(solves_with_ill_conditioned_triangles_are_backward_stable) {
    inlay_context *context = open_cpu((inlay_options){0});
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
    assert_ok(inlay_close(context));
}

// The factor is graded, so the matrix has a condition number of about 1e14.
TEST(cholesky_is_backward_stable) {
    inlay_context *context = open_cpu((inlay_options){0});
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
    assert_ok(inlay_close(context));
}

// `change` spoils the problem after its arrays have been made. The call must then leave them alone.
#define assert_refused(r, type, change, ...)                                                       \
    do {                                                                                           \
        level3_problem made = plain_level3(r, type, 12, 9, 2);                                     \
        create_level3(&made);                                                                      \
        level3_problem p = made;                                                                   \
        change;                                                                                    \
        assert_fails(call_level3(context, &p, NULL), __VA_ARGS__);                                 \
        assert_unchanged(&made.c);                                                                 \
        destroy_level3(&made);                                                                     \
    } while (0)

TEST(bad_arguments_are_refused_on_every_rank) {
    inlay_context *context = open_cpu((inlay_options){0});
    const inlay_type d = INLAY_DOUBLE, z = INLAY_COMPLEX_DOUBLE;
    const inlay_code invalid = INLAY_INVALID;
    assert_refused(SYMM, d, p.side = INLAY_RIGHT, invalid, "symm: the shapes do not match",
                   "A is 12 x 12, but should be 9 x 9");
    assert_refused(SYR2K, d, p.b.matrix.columns--, invalid, "B is 12 x 8, but should be 12 x 9");
    assert_refused(GEADD, d, p.transpose = INLAY_TRANSPOSE, invalid, "should be 9 x 12");
    assert_refused(POTRF, d, p.c.matrix.columns--, invalid, "A is 12 x 11, but must be square");
    assert_refused(TRSM, d, p.side = (inlay_side)2, invalid, "the side is 2");
    assert_refused(TRMM, d, p.triangle = (inlay_triangle)'U', invalid, "the triangle is 85");
    assert_refused(TRSM, d, p.a.matrix.type = INLAY_FLOAT, invalid, "but B has type double");
    assert_refused(POTRF, d, p.c.matrix.type = INLAY_INT64, invalid, "A has type int64");
    assert_refused(SYRK, d, p.alpha.imaginary = 1, invalid, "alpha has an imaginary part");
    assert_refused(HERK, z, p.alpha.imaginary = 1, invalid, "alpha", "would not be Hermitian");
    assert_refused(HER2K, z, p.beta.imaginary = 1, invalid, "beta", "would not be Hermitian");
    assert_refused(HERK, z, p.transpose = INLAY_TRANSPOSE, invalid, "INLAY_CONJUGATE_TRANSPOSE");
    assert_refused(SYRK, z, p.transpose = INLAY_CONJUGATE_TRANSPOSE, invalid, "INLAY_TRANSPOSE");
    assert_refused(TRSM, d, p.workspace = 100, invalid, "the workspace is 100 bytes");
    assert_refused(TRSM, d, p.c.matrix.local = p.a.matrix.local, invalid, "B overlaps A");
    assert_refused(HEMM, z,
                   p.b.matrix.local = world_rank() == last_rank() ? NULL : p.b.matrix.local,
                   invalid, "B has no array");
    if (world_size() > 1) {
        assert_refused(TRSM, d, p.unit_diagonal = world_rank() == 1, INLAY_MISMATCH,
                       "unit_diagonal");
        assert_refused(SYRK, d, p.beta.real = world_rank(), INLAY_MISMATCH, "beta");
    }
    assert_fails(inlay_trsm(context, NULL), invalid, "desc");
    assert_fails(inlay_potrf(NULL, NULL, NULL), invalid, "inlay_potrf", "null context");
    solve_level3(context, plain_level3(POTRF, d, 12, 0, 2));
    assert_ok(inlay_close(context));
}

TEST(inputs_need_no_arrays_if_alpha_is_zero) {
    inlay_context *context = open_cpu((inlay_options){0});
    for (int r = 0; r < POTRF; r++) {
        level3_problem p = plain_level3((routine)r, INLAY_FLOAT, 12, 9, 2);
        p.alpha.real = 0;
        create_level3(&p);
        level3_problem bare = p;
        bare.a.matrix.local = bare.b.matrix.local = NULL;
        run_level3(context, &bare);
        assert_level3_solved(&p);
        destroy_level3(&p);
    }
    assert_ok(inlay_close(context));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_option_size_and_layout),
        cmocka_unit_test(thin_matrices),
        cmocka_unit_test(blocks_of_the_default_size),
        cmocka_unit_test(solves_with_ill_conditioned_triangles_are_backward_stable),
        cmocka_unit_test(cholesky_is_backward_stable),
        cmocka_unit_test(bad_arguments_are_refused_on_every_rank),
        cmocka_unit_test(inputs_need_no_arrays_if_alpha_is_zero),
    };
    return run_runtime_tests(argc, argv, tests, COUNT(tests));
}
