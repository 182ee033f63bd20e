// GEMM against its definition, on seeded random problems.
// Run on 1, 2, 3 and 4 ranks; also with --gpus under the simulated driver, with two devices.
#include "tests/runtime/blas/layouts.h"

static void solve_small_problems(inlay_context *context, int count) {
    for (int i = 0; i < count; i++) {
        uint64_t seed = next_seed();
        random_state random = {~seed};
        int64_t m = small_size(&random), n = small_size(&random), k = small_size(&random);
        solve_exactly(context, with_random_storage(random_problem(seed, m, n, k), seed));
    }
}

// One long side at a time, then two: several tiles and panels, for little arithmetic.
static void solve_long_problems(inlay_context *context) {
    static const int shapes[][3] = {{9, 13, 2900}, {4700, 5, 11}, {6, 4300, 10}, {2500, 2, 530}};
    for (int i = 0; i < COUNT(shapes); i++) {
        uint64_t seed = next_seed() * 7; // which leaps through the transposes
        int64_t more = (int64_t)(seed % 97);
        problem p = random_problem(seed, shapes[i][0] + more % 5, shapes[i][1] + more % 3,
                                   shapes[i][2] + more % 11);
        p.alpha.real = 2;
        p.a.contents = p.b.contents = INTEGERS;
        solve_exactly(context, with_random_storage(p, seed));
    }
}

// Closes the context, and gives what this rank's GPUs did.
static inlay_device_statistics solve_problems(inlay_context *context, int small_count) {
    solve_small_problems(context, small_count);
    solve_long_problems(context);
    inlay_device_statistics gpus = gpu_statistics_of(context);
    assert_ok(inlay_close(context));
    return gpus;
}

TEST(on_one_worker) {
    solve_problems(open_cpu((inlay_options){0}), 4 * VARIANTS);
}

TEST(on_several_workers_with_the_built_in_kernel) {
    solve_problems(open_cpu((inlay_options){.threads = 3, .blas = "builtin"}), VARIANTS);
}

TEST(with_a_window_of_one) {
    solve_problems(open_cpu((inlay_options){.threads = 2, .window = 1}), VARIANTS);
}

TEST(on_gpus) {
    inlay_options options = {.placement = INLAY_PLACE_GPU};
    assert_true(sum_over_ranks(solve_problems(open_gpu(options), VARIANTS).tasks) > 0);
}

TEST(on_gpus_with_little_memory) {
    inlay_options options = {.placement = INLAY_PLACE_GPU, .device_memory = 1 << 20, .max_gpus = 1};
    inlay_context *context = open_gpu(options);
    // Each rank's part of C is larger than its device, and all of it is computed there.
    solve_exactly(context, plain_problem(INLAY_DOUBLE, 700, INT64_C(256) * world_size(), 3, 32));
    assert_int_equal(device_statistics_of(context, 0).tasks, 0);
    assert_in_range(solve_problems(context, VARIANTS).peak_memory, 1, options.device_memory);
}

// Each rank chooses for itself where each of its arrays is.
TEST(on_arrays_in_device_memory) {
    inlay_context *context = open_gpu((inlay_options){.threads = 2});
    for (int round = 0; round < 2 * VARIANTS; round++) {
        uint64_t seed = next_seed();
        random_state all = {~seed}, mine = {seed + 1000U * (uint64_t)world_rank()};
        int64_t m = small_size(&all), n = small_size(&all), k = round % 8 ? small_size(&all) : 900;
        problem p = with_random_storage(random_problem(seed, m, n, k), seed);
        operand *operands[] = {&p.a, &p.b, &p.c};
        inlay_device *devices[COUNT(operands)];
        create_problem(&p);
        for (int i = 0; i < COUNT(operands); i++) {
            devices[i] = random_memory(&mine, context);
            move_operand(operands[i], devices[i], true);
        }
        assert_ok(multiply(context, &p));
        for (int i = 0; i < COUNT(operands); i++)
            move_operand(operands[i], devices[i], false);
        assert_solved(&p, 0);
        destroy_problem(&p);
    }
    assert_ok(inlay_close(context));
}

TEST(on_ranks_that_differ) {
    inlay_options options = {.threads = 1 + world_rank() % 3, .window = 3 * world_rank()};
    solve_problems(world_rank() == 0 ? open_gpu(options) : open_cpu(options), VARIANTS);
}

TEST(a_gpu_that_cannot_do_the_type_leaves_it_to_the_cpu) {
    fake_gpu gpu = {.no_fp64 = true};
    inlay_context *context = open_fake((inlay_options){.placement = INLAY_PLACE_GPU}, &gpu);
    solve_exactly(context, plain_problem(INLAY_DOUBLE, 40, 40, 40, 8));
    assert_int_equal(gpu_statistics_of(context).tasks, 0);
    assert_true(statistics_of(context).drop_count > 0);
    solve_exactly(context, plain_problem(INLAY_FLOAT, 40, 40, 40, 8));
    assert_true(sum_over_ranks(gpu_statistics_of(context).tasks) > 0);
    assert_ok(inlay_close(context));
}

TEST(a_and_b_may_be_one_array) {
    inlay_context *context = open_gpu((inlay_options){.threads = 2});
    for (uint64_t seed = 0; seed < VARIANTS; seed++) {
        problem p = random_problem(seed, 37, 37, 37);
        p.b = p.a;
        solve_exactly(context, p);
    }
    assert_ok(inlay_close(context));
}

TEST(what_blas_does_not_read_may_be_nan) {
    static const struct {
        int k;
        double alpha, beta;
    } cases[] = {{20, 2, 0}, {20, 0, 3}, {20, 0, 1},  {20, 0, 0},
                 {0, 2, 3},  {0, 2, 0},  {1700, 1, 0}};
    inlay_context *contexts[] = {open_cpu((inlay_options){0}),
                                 open_gpu((inlay_options){.placement = INLAY_PLACE_GPU})};
    for (int c = 0; c < COUNT(contexts); c++) {
        for (int i = 0; i < COUNT(cases) * COUNT(types); i++) {
            problem p = plain_problem(types[i % 4], 11, 19, cases[i / 4].k, 4);
            p.alpha.real = cases[i / 4].alpha;
            p.beta.real = cases[i / 4].beta;
            p.a.contents = p.b.contents = p.alpha.real == 0 ? NANS : INTEGERS;
            p.c.contents = p.beta.real == 0 ? NANS : INTEGERS;
            solve_exactly(contexts[c], p);
        }
        assert_ok(inlay_close(contexts[c]));
    }
}

// A different rank is late each time, so that messages arrive in different orders.
TEST(a_run_on_cpus_repeats_bit_for_bit) {
    problem runs[3 * INLAY_SPLIT_K];
    for (int i = 0; i < COUNT(runs); i++) {
        runs[i] = plain_problem(INLAY_DOUBLE, 40, 70, 1300, 16);
        runs[i].a.contents = runs[i].b.contents = runs[i].c.contents = REALS;
        runs[i].algorithm = (inlay_algorithm)(INLAY_KEEP_C + i / 3);
        create_problem(&runs[i]);
        inlay_context *context = open_cpu((inlay_options){.threads = 3});
        pause_for(world_rank() == i % world_size() ? 10 * MILLISECOND : 0);
        assert_ok(multiply(context, &runs[i]));
        assert_ok(inlay_close(context));
        assert_memory_equal(runs[i].c.matrix.local, runs[i - i % 3].c.matrix.local,
                            runs[i].c.bytes);
        if (i % 3 == 0)
            assert_solved(&runs[i], 1e-11);
    }
    for (int i = 0; i < COUNT(runs); i++)
        destroy_problem(&runs[i]);
}

// Unmerged, these blocks would make eight million products.
TEST(small_blocks_are_merged) {
    inlay_context *context = open_cpu((inlay_options){0});
    problem p = plain_problem(INLAY_DOUBLE, 200, 200, 200, 1);
    p.c.matrix.grid_rows = world_size() == 4 ? 2 : 1;
    p.c.matrix.grid_columns = world_size() / p.c.matrix.grid_rows;
    share_grid(&p.a, &p.c, true);
    share_grid(&p.b, &p.c, true);
    solve_exactly(context, p);
    assert_in_range(device_statistics_of(context, 0).tasks, 1, 16);
    assert_in_range(statistics_of(context).messages_sent, world_size() > 1, 8 * world_size());
    assert_ok(inlay_close(context));
}

// With only one order, nothing is conjugated apart from a product, so nothing need be copied.
TEST(row_major_matrices_cost_what_their_transposes_do) {
    const inlay_matrix whole = {INLAY_COMPLEX_DOUBLE, .block_rows = 64,
                                .block_columns = 32,  .grid_rows = 2,
                                .grid_columns = 3,    .storage = INLAY_ROW_MAJOR};
    const inlay_matrix turned = {INLAY_COMPLEX_DOUBLE, .block_rows = 32,  .block_columns = 64,
                                 .grid_rows = 3,       .grid_columns = 2, .column_major = true};
    inlay_gemm_desc by_rows = {
        INLAY_CONJUGATE_TRANSPOSE, .alpha = {1, 0}, .a = whole, .b = whole, .c = whole,
        .algorithm = INLAY_KEEP_A};
    inlay_gemm_desc by_columns = {.transpose_b = INLAY_CONJUGATE_TRANSPOSE,
                                  .alpha = {1, 0},
                                  .a = turned,
                                  .b = turned,
                                  .c = turned,
                                  .algorithm = INLAY_KEEP_B};
    by_rows.a.columns = by_rows.c.rows = by_columns.b.rows = by_columns.c.columns = 900;
    by_rows.b.columns = by_rows.c.columns = by_columns.a.rows = by_columns.c.rows = 300;
    by_rows.a.rows = by_rows.b.rows = by_columns.a.columns = by_columns.b.columns = 700;
    inlay_gemm_plan plan, expected;
    assert_ok(inlay_plan_gemm(&by_rows, &(inlay_resources){.ranks = 6}, &plan));
    assert_ok(inlay_plan_gemm(&by_columns, &(inlay_resources){.ranks = 6}, &expected));
    assert_int_equal(plan.algorithm, INLAY_KEEP_A);
    assert_memory_equal(plan.grid, ((int[]){3, 1, 2}), sizeof plan.grid);
    assert_int_equal(plan.host_memory, expected.host_memory);
    assert_equal(plan.bytes, expected.bytes);
}

TEST(row_major_arrays_are_checked_in_their_own_order) {
    inlay_context *context = open_cpu((inlay_options){0});
    double x[2][8] = {{1, 2, 3}, {4, 5, 6}};
    const inlay_matrix left = {INLAY_DOUBLE, 2, 3, x, .ld = 8, .storage = INLAY_ROW_MAJOR};
    inlay_redistribute_desc desc = {.from = left, .to = left};
    desc.to.local = &x[0][2];
    assert_fails(inlay_redistribute(context, &desc), INLAY_INVALID, "overlaps");
    desc.to.local = &x[0][3];
    assert_ok(inlay_redistribute(context, &desc));
    assert_equal(x[1][5], world_rank() == 0 ? 6 : 0);
    desc.to.ld = 2;
    assert_fails(inlay_redistribute(context, &desc), INLAY_INVALID, "3 local columns");
    desc.to.storage = (inlay_storage)2;
    assert_fails(inlay_redistribute(context, &desc), INLAY_INVALID, "inlay_storage");
    desc.to.ld = 8;
    desc.to.storage = world_rank() == 0 ? INLAY_ROW_MAJOR : INLAY_COLUMN_MAJOR;
    if (world_size() > 1)
        assert_fails(inlay_redistribute(context, &desc), INLAY_MISMATCH, "storage");
    assert_ok(inlay_close(context));
}

static void check_redistributed(const operand *from, const operand *to, inlay_transpose transpose) {
    share rows = my_share(to, 0), columns = my_share(to, 1);
    for (int64_t j = columns.begin; j < columns.end; j++)
        for (int64_t i = rows.begin; i < rows.end; i++) {
            double complex got =
                load(to->matrix.type, to->matrix.local, index_in(to, rows, columns, i, j));
            double complex expected = transpose ? entry(from, columns.global[j], rows.global[i])
                                                : entry(from, rows.global[i], columns.global[j]);
            assert_true(got ==
                        (transpose == INLAY_CONJUGATE_TRANSPOSE ? conj(expected) : expected));
        }
    assert_rest_unchanged(to);
    assert_unchanged(from);
    free(rows.global);
    free(columns.global);
}

TEST(redistribution_copies_between_any_layouts_and_memories) {
    inlay_context *context =
        open_gpu((inlay_options){.threads = 2, .window = 1 + 9 * world_rank()});
    for (int round = 0; round < 4 * VARIANTS; round++) {
        uint64_t seed = next_seed();
        random_state all = {seed}, mine = {seed + 1000U * (uint64_t)world_rank()};
        inlay_transpose transpose = (inlay_transpose)(seed / 4 % 3);
        int64_t m = small_size(&all) * (round % 9 ? 1 : 7), n = small_size(&all);
        problem p = {
            .a = random_operand(&all, types[seed % 4], transpose ? n : m, transpose ? m : n),
            .c = random_operand(&all, types[seed % 4], m, n)};
        if (round % 2)
            share_grid(&p.a, &p.c, round % 3 == 0);
        p.a.contents = INTEGERS;
        p.c.contents = NANS;
        p = with_random_storage(p, seed);
        create_problem(&p);
        inlay_device *devices[] = {random_memory(&mine, context), random_memory(&mine, context)};
        move_operand(&p.a, devices[0], true);
        move_operand(&p.c, devices[1], true);
        inlay_redistribute_desc desc = {transpose, matrix_of(&p.a), matrix_of(&p.c),
                                        .workspace = random_between(&all, 0, 1) << 16};
        assert_ok(agreed(inlay_redistribute(context, &desc)));
        move_operand(&p.a, devices[0], false);
        move_operand(&p.c, devices[1], false);
        check_redistributed(&p.a, &p.c, transpose);
        destroy_problem(&p);
    }
    assert_ok(inlay_close(context));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(on_one_worker),
        cmocka_unit_test(on_several_workers_with_the_built_in_kernel),
        cmocka_unit_test(with_a_window_of_one),
        cmocka_unit_test(on_gpus),
        cmocka_unit_test(on_gpus_with_little_memory),
        cmocka_unit_test(on_arrays_in_device_memory),
        cmocka_unit_test(on_ranks_that_differ),
        cmocka_unit_test(a_gpu_that_cannot_do_the_type_leaves_it_to_the_cpu),
        cmocka_unit_test(a_and_b_may_be_one_array),
        cmocka_unit_test(what_blas_does_not_read_may_be_nan),
        cmocka_unit_test(a_run_on_cpus_repeats_bit_for_bit),
        cmocka_unit_test(small_blocks_are_merged),
        cmocka_unit_test(row_major_matrices_cost_what_their_transposes_do),
        cmocka_unit_test(row_major_arrays_are_checked_in_their_own_order),
        cmocka_unit_test(redistribution_copies_between_any_layouts_and_memories),
    };
    return run_runtime_tests(argc, argv, tests, COUNT(tests));
}
