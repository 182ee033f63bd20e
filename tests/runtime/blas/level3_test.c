// The routines of level3.h on CPUs, on any number of ranks.
#include "tests/runtime/blas/level3_stability.h"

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

TEST(an_infinite_alpha_scales_whole_sums) {
    inlay_context *context = open_cpu((inlay_options){.threads = 2});
    for (int i = 0; i < rounds_or(world_size() > 2 ? 20 : 80); i++)
        solve_level3(context, with_infinite_alpha(next_level3()));
    for (int r = 0; r < POTRF; r++) {
        level3_problem p = with_infinite_alpha(plain_level3((routine)r, INLAY_DOUBLE, 140, 60, 8));
        p.workspace = 1 << 16;
        solve_level3(context, p);
    }
    assert_ok(inlay_close(context));
}

TEST(ill_conditioned_problems_have_small_backward_errors) {
    inlay_context *context = open_cpu((inlay_options){0});
    assert_solves_are_stable(context);
    assert_cholesky_is_stable(context);
    assert_ok(inlay_close(context));
}

// `change` breaks the problem after its arrays have been made. The call must then leave them alone.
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
        cmocka_unit_test(an_infinite_alpha_scales_whole_sums),
        cmocka_unit_test(ill_conditioned_problems_have_small_backward_errors),
        cmocka_unit_test(bad_arguments_are_refused_on_every_rank),
        cmocka_unit_test(inputs_need_no_arrays_if_alpha_is_zero),
    };
    return run_runtime_tests(argc, argv, tests, COUNT(tests));
}
