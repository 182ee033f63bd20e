// GEMM when a GPU is lost in the middle of it. Run with --gpus under each simulated driver.
#define _POSIX_C_SOURCE 200809L
#include "tests/runtime/blas/layouts.h"
#include "tests/runtime/blas/losses.h"

#include <pthread.h>

// The pool is small, so there are several sweeps, and tiles are evicted between their updates.
TEST(beta_applies_once_in_every_algorithm) {
    const double betas[] = {0, 1, -2};
    for (int i = 0; i < COUNT(betas); i++) {
        int64_t replayed = 0;
        for (int algorithm = INLAY_KEEP_C; algorithm <= INLAY_SPLIT_K; algorithm++) {
            problem p = small_problem(130, 70 * world_size(), 130, betas[i]);
            loss how = {
                {.device_memory = 128 << 10}, 1 + i % 2, i % world_size(), algorithm + i, false};
            p.algorithm = (inlay_algorithm)algorithm;
            replayed += sweep_losses(p, how, 41, assert_solved_again);
        }
        assert_true(replayed > 0);
    }
}

TEST(any_layouts) {
    for (int i = 0; i < 8; i++) {
        uint64_t seed = next_seed();
        random_state random = {seed};
        problem p = small_problem(0, 0, 0, random_between(&random, -1, 1));
        const contents old = p.c.contents;
        p.a = random_operand(&random, INLAY_DOUBLE, 50, 60);
        p.b = random_operand(&random, INLAY_DOUBLE, 60, 70);
        p.c = random_operand(&random, INLAY_DOUBLE, 50, 70);
        p.a.seed = 3 * seed;
        p.b.seed = 3 * seed + 1;
        p.c.seed = 3 * seed + 2;
        p.c.contents = old;
        p.algorithm = (inlay_algorithm)random_between(&random, 0, INLAY_SPLIT_K);
        sweep_losses(p, (loss){{0}, 1, i % world_size(), i, false}, 29, assert_solved_again);
    }
}

// Sums that are made again on the CPU round differently.
TEST(replicas_keep_the_same_bits) {
    for (int algorithm = INLAY_KEEP_C; algorithm <= INLAY_SPLIT_K; algorithm++) {
        problem p = small_problem(40, 16 * world_size(), 50, 0.3);
        p.a.contents = p.b.contents = p.c.contents = REALS;
        p.c.matrix.source_column = INLAY_REPLICATED;
        p.algorithm = (inlay_algorithm)algorithm;
        sweep_losses(p, (loss){{0}, 1, algorithm % world_size(), algorithm, false}, 5,
                     has_equal_replicas);
    }
}

// The blocks differ, so a piece is several rectangles of its array. The GPU gathers those of A and
// B, and writes those of C. One rank alone has no pieces.
TEST(pieces_of_pinned_arrays_survive_a_loss) {
    if (world_size() == 1)
        return;
    for (int algorithm = INLAY_KEEP_A; algorithm <= INLAY_SPLIT_K; algorithm++) {
        problem p = small_problem(40, 40 * world_size(), 40 * world_size(), 0);
        p.algorithm = (inlay_algorithm)algorithm;
        p.a.matrix.block_columns = 12;
        p.c.matrix.block_columns = 20;
        assert_true(sweep_losses(p, (loss){{0}, 1, last_rank(), 0, PINS_C | PINS_INPUTS}, 7,
                                 assert_solved_again) > 0);
    }
}

// Each rank's C is one tile, of several chunks.
TEST(a_download_that_is_cut_off_corrupts_nothing) {
    for (int variant = 0; variant < 3; variant++) {
        problem p = small_problem(600, 660 * world_size(), 1, variant > 0);
        p.algorithm = INLAY_KEEP_C;
        assert_true(sweep_losses(p, (loss){{0}, 1, last_rank(), 0, variant == 2 ? PINS_C : 0}, 1,
                                 assert_solved_again) > 0);
    }
}

// The pool holds only some of C. The host adds each tile in slices, and serves the GPU between
// them.
TEST(a_tile_that_is_partly_added_is_finished) {
    problem p = small_problem(4096, 700, 1, -2);
    if (world_size() == 1)
        assert_true(sweep_losses(p,
                                 (loss){{.threads = 1, .device_memory = 18 << 20}, 1, 0, 0, false},
                                 1, assert_solved_again) > 0);
}

TEST(without_recovery_a_loss_fails_on_all_ranks) {
    problem p = small_problem(64, 64, 64, 1);
    int failures = 0;
    create_problem(&p);
    loss how = {{.no_recovery = true}, 1, last_rank(), 0, false};
    for (outcome result = {.lost = 1}; result.lost; how.after += 2) {
        result = multiply_and_lose(&p, how);
        if (result.status.code == INLAY_OK)
            assert_solved(&p, 0);
        else
            assert_fails(result.status, INLAY_DEVICE_LOST, "recovery is off");
        failures += result.status.code != INLAY_OK;
    }
    assert_true(failures > 0);
    destroy_problem(&p);
}

TEST(a_c_on_the_lost_gpu_fails_on_all_ranks) {
    for (int algorithm = INLAY_KEEP_C; algorithm <= INLAY_KEEP_A; algorithm++) {
        for (int64_t after = 0, lost = 1; lost; after += 3 + after / 3) {
            inlay_context *context = losable_open((inlay_options){0}, 1);
            inlay_device *gpu = inlay_device_at(context, 1);
            problem p = small_problem(32, 16 * world_size(), 48, 1);
            p.algorithm = (inlay_algorithm)algorithm;
            create_problem(&p);
            move_operand(&p.c, gpu, true);
            if (world_rank() == last_rank())
                losable_lose_after(0, after);
            inlay_status status = multiply(context, &p);
            lost = sum_over_ranks(device_statistics_of(context, 1).lost);
            assert_int_equal(status.code, lost ? INLAY_DEVICE_LOST : INLAY_OK);
            (void)inlay_free(gpu, INLAY_MEMORY_DEVICE, p.c.matrix.local);
            p.c.matrix.local = NULL;
            destroy_problem(&p);
            losable_close(context);
        }
    }
}

// The last rank's C is in the first sweeps alone. In the others its GPU reads its A for its peers.
TEST(a_c_that_was_complete_before_its_gpu_was_lost_fails_too) {
    for (int64_t after = 0, lost = world_size() > 1; lost; after += 30 + after / 2) {
        inlay_context *context =
            losable_open((inlay_options){.device_memory = 128 << 10, .window = 1}, 1);
        inlay_device *gpu = inlay_device_at(context, 1);
        problem p = small_problem(64, 400 * last_rank() + 4, 16 * world_size(), 1);
        p.b.matrix.block_columns = p.c.matrix.block_columns = 400;
        p.algorithm = INLAY_KEEP_C;
        create_problem(&p);
        move_operand(&p.c, gpu, true);
        void *a = p.a.matrix.local;
        assert_ok(inlay_allocate(gpu, INLAY_MEMORY_PINNED, (int64_t)p.a.bytes, &p.a.matrix.local));
        memcpy(p.a.matrix.local, a, p.a.bytes);
        if (world_rank() == last_rank())
            losable_lose_after(0, after);
        inlay_status status = multiply(context, &p);
        lost = sum_over_ranks(device_statistics_of(context, 1).lost);
        assert_int_equal(status.code, lost ? INLAY_DEVICE_LOST : INLAY_OK);
        (void)inlay_free(gpu, INLAY_MEMORY_DEVICE, p.c.matrix.local);
        (void)inlay_free(gpu, INLAY_MEMORY_PINNED, p.a.matrix.local);
        p.c.matrix.local = NULL;
        p.a.matrix.local = a;
        destroy_problem(&p);
        losable_close(context);
    }
}

// It has over 32 MiB, and tunes its plan, so its sweeps are not those of the idle ranks.
TEST(a_rank_that_works_alone_restarts_among_idle_ones) {
    if (world_size() == 1)
        return;
    problem p = small_problem(2101, 2003, 2, 1);
    p.a.matrix.grid_columns = p.b.matrix.grid_columns = p.c.matrix.grid_columns = 1;
    loss how = {{.device_memory = 20 << 20}, 1, 0, 50, false};
    create_problem(&p);
    for (outcome result = {.replayed = 0}; result.replayed == 0; how.after += how.after / 2) {
        result = multiply_and_lose(&p, how);
        assert_ok(result.status);
        assert_true(result.lost);
    }
    assert_solved(&p, 0);
    destroy_problem(&p);
}

static void *multiply_elsewhere(void *context) {
    solve_exactly(context, small_problem(32, 32, 6000, 1));
    return NULL;
}

TEST(a_restart_is_no_failure_for_another_thread) {
    for (int64_t after = 0, lost = world_size() == 1; lost; after += 5 + after / 3) {
        pthread_t thread;
        inlay_context *context = losable_open((inlay_options){.device_memory = 1 << 20}, 1);
        define(context, "set up", NULL, do_nothing);
        submit(context, define(context, "earlier", "cpu", do_nothing));
        losable_lose_after(0, after);
        assert_int_equal(pthread_create(&thread, NULL, multiply_elsewhere, context), 0);
        pthread_join(thread, NULL);
        assert_ok(inlay_wait(context));
        lost = device_statistics_of(context, 1).lost && after < 100;
        losable_close(context);
    }
}

// With alpha = 0, A and B are not read, so they do not count.
TEST(a_c_on_a_gpu_is_scaled_there) {
    inlay_context *context = losable_open_mixed((inlay_options){0}, 1, true);
    problem p = small_problem(8, 16 * world_size(), 64, -2);
    p.alpha.real = 0;
    create_problem(&p);
    move_operand(&p.c, inlay_device_at(context, 1), true);
    assert_ok(multiply(context, &p));
    assert_int_equal(gpu_statistics_of(context).bytes_from_device, 0);
    move_operand(&p.c, inlay_device_at(context, 1), false);
    assert_solved(&p, 0);
    destroy_problem(&p);
    losable_close(context);
}

TEST(small_products_start_no_gpu) {
    inlay_context *context = losable_open_mixed((inlay_options){0}, 1, true);
    const sim_counters before = losable.driver->counters(0);
    for (int i = 0; i < 3; i++)
        solve_exactly(context, small_problem(8, 8, 8, 1));
    if (strcmp(gpu_backend(), "ze") != 0) // which needs a context to tell where an address is
        assert_int_equal(losable.driver->counters(0).contexts, before.contexts);
    assert_int_equal(losable.driver->counters(0).allocations, before.allocations);
    losable_close(context);
}

// A is on one GPU, and B and C on the other, which does the products.
static inlay_status multiply_across_gpus(inlay_context *context, problem *p, int64_t lose_after) {
    operand *operands[] = {&p->a, &p->b, &p->c};
    for (int i = 0; i < COUNT(operands); i++)
        move_operand(operands[i], inlay_device_at(context, 1 + (i > 0)), true);
    losable_lose_after(0, lose_after);
    inlay_status status = multiply(context, p);

    (void)inlay_free(inlay_device_at(context, 1), INLAY_MEMORY_DEVICE, p->a.matrix.local);
    p->a.matrix.local = memcpy(malloc(p->a.bytes), p->a.original, p->a.bytes);
    for (int i = 1; i < COUNT(operands); i++)
        move_operand(operands[i], inlay_device_at(context, 2), false);
    return status;
}

TEST(gpus_copy_to_each_other_and_never_from_one_that_is_lost) {
    for (int64_t after = 0, lost = 1; lost; after += 1 + after / 8) {
        inlay_context *context = losable_open((inlay_options){0}, 2);
        problem p = small_problem(32, 16 * world_size(), 16 * world_size(), 1);
        p.algorithm = INLAY_KEEP_C;
        create_problem(&p);
        define(context, "set up", NULL, do_nothing);
        inlay_status status = multiply_across_gpus(context, &p, world_rank() ? INT64_MAX : after);
        lost = sum_over_ranks(device_statistics_of(context, 1).lost);
        if (status.code == INLAY_OK)
            assert_solved(&p, 0);
        else
            assert_true(lost && status.code == INLAY_DEVICE_LOST);
        if (!lost)
            assert_int_equal(gpu_statistics_of(context).bytes_from_device,
                             statistics_of(context).bytes_sent ? p.a.bytes : 0);
        assert_int_equal(losable.driver->counters(1).relayed_copies, 0);
        destroy_problem(&p);
        losable_close(context);
    }
}

// Level Zero makes more calls, and its simulated products are slow. Its tiles travel in the twenty
// or so calls after the first loss that has a task replayed.
static int stride_of_losses(int64_t after, int64_t replayed) {
    if (strcmp(gpu_backend(), "ze") == 0)
        return replayed > 0 ? 3 : 20;
    return after < 20 ? 4 : 1;
}

// C has four tiles of several chunks, and A is larger, so both GPUs take part. The one that has C
// stays, and the other's tiles go back to it directly or through the host.
TEST(a_c_on_another_gpu_survives_a_transfer_that_is_cut_off) {
    for (int peers = 0; world_size() == 1 && peers < 2; peers++) {
        int64_t replayed = 0;
        problem p = small_problem(4096, 390, 391, -2);
        create_problem(&p);
        setenv("INLAY_SIM_PEERS", peers ? "1" : "0", 1);
        for (int64_t after = 0, lost = 1; lost; after += stride_of_losses(after, replayed)) {
            inlay_context *context = losable_open((inlay_options){0}, 2);
            move_operand(&p.c, inlay_device_at(context, 1), true);
            define(context, "set up", NULL, do_nothing);
            losable_lose_after(1, after);
            assert_ok(multiply(context, &p));
            move_operand(&p.c, inlay_device_at(context, 1), false);
            assert_solved_again(&p);
            lost = device_statistics_of(context, 2).lost;
            replayed += statistics_of(context).tasks_replayed;
            losable_close(context);
        }
        assert_true(replayed > 0);
        destroy_problem(&p);
    }
    unsetenv("INLAY_SIM_PEERS");
}

// Its pages may have gone with the GPU, so nothing is made from it again.
TEST(a_managed_operand_fails_the_call_on_all_ranks_if_a_result_is_lost) {
    for (int which = 0; which < 2; which++) {
        int failures = 0;
        problem p = small_problem(32, 16 * world_size(), 16 * world_size(), 1);
        operand *x = which ? &p.c : &p.a;
        create_problem(&p);
        void *array = x->matrix.local;
        for (int64_t after = 0, lost = 1; lost; after += world_size() == 1 ? 1 : 2 + after / 8) {
            inlay_context *context = losable_open((inlay_options){0}, 1);
            inlay_device *gpu = inlay_device_at(context, 1);
            assert_ok(
                inlay_allocate(gpu, INLAY_MEMORY_MANAGED, (int64_t)x->bytes, &x->matrix.local));
            memcpy(x->matrix.local, x->original, x->bytes);
            memcpy(p.c.matrix.local, p.c.original, p.c.bytes);
            define(context, "set up", NULL, do_nothing);
            if (world_rank() == last_rank())
                losable_lose_after(0, after);
            inlay_status status = multiply(context, &p);
            lost = sum_over_ranks(device_statistics_of(context, 1).lost);
            if (status.code == INLAY_OK)
                assert_solved(&p, 0);
            else
                assert_fails(status, INLAY_DEVICE_LOST, "managed memory");
            assert_int_equal(statistics_of(context).tasks_replayed, 0);
            failures += status.code != INLAY_OK;
            (void)inlay_free(gpu, INLAY_MEMORY_MANAGED, x->matrix.local);
            losable_close(context);
        }
        assert_true(failures > 0);
        x->matrix.local = array;
        destroy_problem(&p);
    }
}

TEST(c_comes_home_once) {
    inlay_context *context = losable_open((inlay_options){0}, 1);
    problem p = small_problem(32, 16 * world_size(), 6000, 1);
    p.algorithm = INLAY_KEEP_C;
    p.workspace = 256 << 10;
    solve_exactly(context, p);
    assert_int_equal(gpu_statistics_of(context).bytes_from_device, sizeof(double) * 32 * 16);
    losable_close(context);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(beta_applies_once_in_every_algorithm),
        cmocka_unit_test(any_layouts),
        cmocka_unit_test(replicas_keep_the_same_bits),
        cmocka_unit_test(a_download_that_is_cut_off_corrupts_nothing),
        cmocka_unit_test(pieces_of_pinned_arrays_survive_a_loss),
        cmocka_unit_test(a_tile_that_is_partly_added_is_finished),
        cmocka_unit_test(without_recovery_a_loss_fails_on_all_ranks),
        cmocka_unit_test(a_c_on_the_lost_gpu_fails_on_all_ranks),
        cmocka_unit_test(a_c_that_was_complete_before_its_gpu_was_lost_fails_too),
        cmocka_unit_test(a_rank_that_works_alone_restarts_among_idle_ones),
        cmocka_unit_test(a_restart_is_no_failure_for_another_thread),
        cmocka_unit_test(a_c_on_a_gpu_is_scaled_there),
        cmocka_unit_test(small_products_start_no_gpu),
        cmocka_unit_test(gpus_copy_to_each_other_and_never_from_one_that_is_lost),
        cmocka_unit_test(a_c_on_another_gpu_survives_a_transfer_that_is_cut_off),
        cmocka_unit_test(a_managed_operand_fails_the_call_on_all_ranks_if_a_result_is_lost),
        cmocka_unit_test(c_comes_home_once),
    };
    setenv("INLAY_SIM_FILL_PINNED", "0", 1);
    return run_runtime_tests(argc, argv, tests, COUNT(tests));
}
