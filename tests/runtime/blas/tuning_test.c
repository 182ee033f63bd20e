// The schedule that a rank tunes for its own GPU. tests/tools/gpu_model_test.sh has its speed.
#define _POSIX_C_SOURCE 200809L
#include "runtime/planner/gemm_order.h"
#include "tests/runtime/blas/problem.h"
#include "tests/runtime/blas/timings.h"
#include "tests/runtime/memory/losable_gpus.h"

enum { MOST = 9, NEVER = INT32_MAX };

// Level Zero's products are launches of Inlay's own kernel.
static bool has_blas(void) {
    return strcmp(gpu_backend(), "ze") != 0;
}

static int64_t products_so_far(void) {
    const sim_counters counters = losable.driver->counters(0);
    return has_blas() ? counters.gemms : counters.launches;
}

static void check_order(const inlayi_plan *plan, int rows, int columns) {
    int visits[MOST][MOST] = {{0}}, uses[2][MOST] = {{0}}, in_use = 0, count = 0;
    for (inlayi_tile_order order = inlayi_tile_order_of(plan, rows, columns);
         inlayi_next_tile(&order); count++) {
        assert_in_range(order.at[0], 0, rows - 1);
        assert_in_range(order.at[1], 0, columns - 1);
        assert_int_equal(visits[order.at[0]][order.at[1]]++, 0);
        for (int i = INLAYI_A; i <= INLAYI_B; i++) {
            const int use = ++uses[i][order.at[i]];
            assert_int_equal(inlayi_opens_panel(&order, i), use == 1);
            assert_int_equal(inlayi_closes_panel(&order, i), use == order.counts[!i]);
        }
        in_use += inlayi_opens_panel(&order, INLAYI_B);
        assert_true(in_use <= inlayi_max(1, plan->held_columns));
        in_use -= inlayi_closes_panel(&order, INLAYI_B);
    }
    assert_int_equal(count, rows * columns);
}

TEST(the_order_takes_each_tile_once_and_holds_few_panels) {
    random_state random = {1};
    for (int i = 0; i < 500; i++) {
        inlayi_plan plan = {.held_columns = random_between(&random, 0, MOST + 1)};
        plan.partitions[INLAYI_M].size = random_between(&random, 1, 4);
        plan.partitions[INLAYI_N].size = random_between(&random, 1, 4);
        const int rows = random_between(&random, 0, MOST);
        check_order(&plan, rows, random_between(&random, 0, MOST));
    }
}

TEST(ready_work_grows_as_the_square_of_the_panels) {
    inlayi_plan plan = {.held_columns = MOST, .partitions = {{.size = 1}, {.size = 1}}};
    inlayi_tile_order order = inlayi_tile_order_of(&plan, MOST, MOST);
    for (int64_t count = 1; inlayi_next_tile(&order); count++) {
        const int64_t shell = inlayi_max(order.at[0], order.at[1]);
        assert_in_range(count, shell * shell + 1, (shell + 1) * (shell + 1));
    }
}

TEST(thin_steps_and_a_last_one_cover_k) {
    random_state random = {2};
    for (int i = 0; i < 2000; i++) {
        const inlay_matrix column = {.rows = random_between(&random, 1, 300), .columns = 1};
        const int64_t last = random_between(&random, 0, (int)column.rows);
        inlayi_partition k = inlayi_partition_of(inlayi_row_axis(&column), 1);
        inlayi_partition_with_last(&k, random_between(&random, 1, 20), last, 8);
        int64_t covered = 0, length = 0;
        for (int64_t step = 0; step < k.rounds; step++, covered += length) {
            const inlayi_part part = inlayi_part_at(&k, step, 0);
            assert_int_equal(part.start, covered);
            length = inlayi_part_length(&k, 0, part);
        }
        assert_int_equal(covered, column.rows);
        assert_true(length >= last && length >= k.size);
    }
}

TEST(the_old_c_stays_on_the_host) {
    for (int recovers = 0; recovers < 2; recovers++) {
        inlay_context *context = losable_open((inlay_options){.no_recovery = !recovers}, 1);
        problem p = plain_problem(INLAY_COMPLEX_FLOAT, 300, 200, 10, 16);
        p.beta = (inlay_scalar){2, -1};
        solve_exactly(context, p);
        assert_int_equal(gpu_statistics_of(context).bytes_to_device, 8 * (300 + 200) * 10);
        losable_close(context);
    }
}

// Each has just over 32 MiB, and so is tuned, for whatever rates the simulator shows.
static problem large_problem(int variant) {
    problem p = variant % 2 ? plain_problem(INLAY_DOUBLE, 2101, 2003, 17, 64)
                            : plain_problem(INLAY_COMPLEX_DOUBLE, 131, 3, 16001, 64);
    if (variant >= 2) {
        const int64_t rows = p.a.matrix.rows;
        p.a.matrix.rows = p.a.matrix.columns;
        p.a.matrix.columns = rows;
        p.transpose_a = INLAY_CONJUGATE_TRANSPOSE;
        p.beta.real = 0;
        p.c.contents = NANS;
    }
    return p;
}

TEST(a_tuned_product_is_right_and_keeps_to_its_pool) {
    for (int variant = 0; variant < 4; variant++) {
        const int64_t pool = variant % 3 ? 20 << 20 : 0;
        inlay_context *context = losable_open((inlay_options){.device_memory = pool}, 1);
        const int64_t before = products_so_far();
        solve_exactly(context, large_problem(variant));
        const inlay_device_statistics gpu = gpu_statistics_of(context);
        assert_true(products_so_far() - before > gpu.tasks); // it has been timed
        assert_int_equal(device_statistics_of(context, 0).tasks, 0);
        assert_true(pool == 0 || gpu.peak_memory <= pool);
        losable_close(context);
    }
}

static inlay_status note_stream(void *user, inlay_stream stream, const inlay_product *product) {
    void **first = user;
    (void)product;
    *first = *first ? *first : stream.state;
    return stream.state == *first ? inlay_error(INLAY_DECLINED, "the BLAS will do")
                                  : inlay_error(INLAY_FAILED, "a second stream");
}

TEST(the_applications_gemm_gets_one_stream) {
    inlay_context *context = losable_open((inlay_options){0}, 1);
    void *stream = NULL;
    assert_ok(inlay_device_set_gemm(inlay_device_at(context, 1), INLAY_COMPLEX_DOUBLE,
                                    &(inlay_custom_gemm){"own", note_stream, &stream}));
    const int64_t handles = losable.driver->counters(0).blas_changes;
    solve_exactly(context, large_problem(0));
    assert_non_null(stream);
    assert_int_equal(losable.driver->counters(0).blas_changes - handles, has_blas());
    losable_close(context);
}

static inlay_context *open_set_up(inlay_options options) {
    inlay_context *context = losable_open(options, 1);
    define(context, "set up", NULL, do_nothing);
    return context;
}

// The first losses come while the GPU is being timed.
TEST(a_tuned_product_survives_a_loss) {
    problem p = large_problem(0);
    create_problem(&p);
    for (int64_t after = 2, lost = 1; lost; after *= 3) {
        inlay_context *context = open_set_up((inlay_options){0});
        losable_lose_after(0, after);
        assert_ok(multiply(context, &p));
        assert_solved_again(&p);
        lost = device_statistics_of(context, 1).lost;
        losable_close(context);
    }
    destroy_problem(&p);
}

// Each run takes long under ASan, and with Level Zero's real kernels.
static int64_t loss_count(void) {
#if defined(__SANITIZE_ADDRESS__)
    return 2;
#else
    return has_blas() ? 6 : 2;
#endif
}

// The arrays count as registered, and products as running side by side.
static inlay_context *open_timed(inlay_options options) {
    options.host_registration = INLAY_REGISTER_ALWAYS;
    inlay_context *context = open_set_up(options);
    assert_true(set_timings(context, 1e-10, 1e-10, 1e-12));
    return context;
}

// Returns how far some of the driver's counters have moved.
static sim_counters solve_and_lose(inlay_context *context, problem *p, int64_t after) {
    const sim_counters before = losable.driver->counters(0);
    losable_lose_after(0, after);
    assert_ok(multiply(context, p));
    const sim_counters end = losable.driver->counters(0);
    assert_solved_again(p);
    return (sim_counters){.calls = end.calls - before.calls,
                          .launches = end.launches - before.launches,
                          .gemm_stream_changes =
                              end.gemm_stream_changes - before.gemm_stream_changes};
}

// C has dozens of tiles, and each is downloaded twice. The losses are spread over the call.
TEST(products_on_several_streams_survive_a_loss) {
    problem p = plain_problem(INLAY_DOUBLE, 2101, 2003, 2, 64);
    create_problem(&p);
    for (int64_t run = 0, calls = 0; run <= loss_count(); run++) {
        inlay_context *context = open_timed((inlay_options){0});
        const sim_counters made =
            solve_and_lose(context, &p, run ? calls * run / (loss_count() + 2) : NEVER);
        if (run == 0) {
            assert_in_range(gpu_statistics_of(context).tasks, 16, made.gemm_stream_changes);
            calls = made.calls;
        }
        assert_int_equal(device_statistics_of(context, 1).lost, run > 0);
        losable_close(context);
    }
    destroy_problem(&p);
}

// No product waits for an upload, so their own times add up to more than the call's.
TEST(products_that_run_side_by_side_are_busy_once) {
    problem p = plain_problem(INLAY_DOUBLE, 2101, 2003, 2, 64);
    create_problem(&p);
    setenv("INLAY_SIM_OVERLAP", "1", 1);
    inlay_context *context = open_timed((inlay_options){0});
    inlay_device *gpu = inlay_device_at(context, 1);
    move_operand(&p.a, gpu, true);
    move_operand(&p.b, gpu, true);
    p.beta.real = 0;
    assert_ok(multiply(context, &p)); // so that the next call spends no time on setting up
    const double earlier = device_statistics_of(context, 1).busy_seconds;
    const int64_t start = now();
    assert_ok(multiply(context, &p));
    const double elapsed = (double)(now() - start) / SECOND;
    const double busy = device_statistics_of(context, 1).busy_seconds - earlier;
    if (!(busy > 0 && busy <= elapsed))
        fail_msg("the GPU was busy for %g of %g seconds", busy, elapsed);
    move_operand(&p.a, gpu, false);
    move_operand(&p.b, gpu, false);
    losable_close(context);
    unsetenv("INLAY_SIM_OVERLAP");
    destroy_problem(&p);
}

static problem deep_problem(void) {
    problem p = plain_problem(INLAY_DOUBLE, 131, 2, 33001, 64);
    create_problem(&p);
    return p;
}

// The count of changes is that of handles made and of those destroyed.
TEST(side_streams_go_if_the_blas_refuses_one_and_at_a_trim) {
    problem p = deep_problem();
    for (int limit = 0; limit <= 3 * has_blas(); limit += 3) {
        inlay_context *context = open_timed((inlay_options){0});
        inlay_gemm_kernel kernel;
        const sim_counters before = losable.driver->counters(0);
        losable.driver->limit_blas_handles(0, limit);
        solve_and_lose(context, &p, NEVER);
        losable.driver->limit_blas_handles(0, 0);
        const sim_counters after = losable.driver->counters(0);
        assert_int_equal(device_statistics_of(context, 0).tasks, 0);
        assert_ok(inlay_device_gemm_kernel(inlay_device_at(context, 1), INLAY_DOUBLE, &kernel));
        assert_int_equal(strcmp(kernel.name, "builtin") != 0, has_blas());
        assert_ok(inlay_trim(context));
        const sim_counters trimmed = losable.driver->counters(0);
        assert_int_equal(after.queues > before.queues, limit == 0);
        assert_int_equal(trimmed.queues, before.queues);
        assert_int_equal(after.blas_changes - before.blas_changes,
                         has_blas() * (limit ? 3 + 2 : 8));
        assert_int_equal(trimmed.blas_changes - after.blas_changes, has_blas() * (limit ? 0 : 7));
        losable_close(context);
    }
    destroy_problem(&p);
}

// The pool is too small for one step. The first run has no recovery, and from the third on the
// losses come ever earlier, from the end of the last download on.
static void add_the_old_c_last(problem *p, bool has_kernel, int64_t losses) {
    for (int64_t run = 0, calls = 0; run < 2 + losses; run++) {
        inlay_context *context =
            open_timed((inlay_options){.device_memory = 17 << 20, .no_recovery = run == 0});
        const sim_counters made =
            solve_and_lose(context, p, run > 1 ? calls - 48 * (run - 1) / losses : NEVER);
        const inlay_device_statistics gpu = gpu_statistics_of(context);
        if (run <= 1) { // Level Zero also launches the products, and a sample on each stream
            const int64_t sums = made.launches - (has_blas() ? 0 : gpu.tasks + 8);
            assert_in_range(sums, has_kernel, has_kernel ? 2 : 0); // one for each tile
            assert_true(gpu.bytes_to_device >= (int64_t)(p->a.bytes + p->b.bytes + p->c.bytes));
            assert_int_equal(device_statistics_of(context, 0).tasks, 0);
            calls = made.calls;
        }
        losable_close(context);
    }
}

// Without a compiler the old values go up in vain, and the host adds them. Level Zero needs none.
TEST(the_old_c_is_added_last_and_once) {
    problem p = deep_problem();
    add_the_old_c_last(&p, true, loss_count());
    if (has_blas()) {
        hide_compiler(true);
        add_the_old_c_last(&p, false, loss_count() / 2);
        hide_compiler(false);
    }
    destroy_problem(&p);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_order_takes_each_tile_once_and_holds_few_panels),
        cmocka_unit_test(ready_work_grows_as_the_square_of_the_panels),
        cmocka_unit_test(thin_steps_and_a_last_one_cover_k),
        cmocka_unit_test(the_old_c_stays_on_the_host),
        cmocka_unit_test(a_tuned_product_is_right_and_keeps_to_its_pool),
        cmocka_unit_test(the_applications_gemm_gets_one_stream),
        cmocka_unit_test(a_tuned_product_survives_a_loss),
        cmocka_unit_test(products_on_several_streams_survive_a_loss),
        cmocka_unit_test(products_that_run_side_by_side_are_busy_once),
        cmocka_unit_test(side_streams_go_if_the_blas_refuses_one_and_at_a_trim),
        cmocka_unit_test(the_old_c_is_added_last_and_once),
    };
    return run_runtime_tests(argc, argv, tests, COUNT(tests));
}
