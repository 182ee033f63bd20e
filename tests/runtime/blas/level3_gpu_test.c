// The routines of level3.h on simulated GPUs: with arrays in their memory, with too little of that,
// and with a GPU that is lost.
#define _POSIX_C_SOURCE 200809L
#include "tests/runtime/blas/level3_stability.h"
#include "tests/runtime/memory/losable_gpus.h"

TEST(arrays_on_the_host_or_on_any_gpu) {
    inlay_context *context = losable_open((inlay_options){0}, 2);
    for (int i = 0; i < rounds_or(40); i++) {
        level3_problem p = next_level3();
        random_state random = {p.seed + (uint64_t)world_rank()};
        operand *operands[] = {&p.a, &p.b, &p.c};
        inlay_device *devices[COUNT(operands)];
        create_level3(&p);
        for (int j = 0; j < COUNT(operands); j++)
            move_operand(operands[j], devices[j] = random_memory(&random, context), true);
        run_level3(context, &p);
        for (int j = 0; j < COUNT(operands); j++)
            move_operand(operands[j], devices[j], false);
        assert_level3_solved(&p);
        destroy_level3(&p);
    }
    assert_true(sum_over_ranks(gpu_statistics_of(context).tasks) > 0);
    losable_close(context);
}

TEST(ill_conditioned_problems_have_small_backward_errors) {
    inlay_context *context = losable_open((inlay_options){0}, 1);
    assert_solves_are_stable(context);
    assert_cholesky_is_stable(context);
    losable_close(context);
}

TEST(only_the_diagonal_blocks_of_cholesky_run_on_the_cpu) {
    inlay_context *context = losable_open((inlay_options){0}, 1);
    for (int r = 0; r < ROUTINES; r++) {
        level3_problem p = plain_level3((routine)r, INLAY_COMPLEX_FLOAT, 48, 40, 5);
        p.workspace = 1 << 16; // for blocks of 16
        solve_level3(context, p);
        assert_int_equal(sum_over_ranks(device_statistics_of(context, 0).tasks),
                         r == POTRF ? 3 : 0);
    }
    losable_close(context);
}

TEST(matrices_that_do_not_fit_the_gpu) {
    enum { MEMORY = 48 << 10 };
    inlay_context *context = losable_open((inlay_options){.device_memory = MEMORY}, 1);
    for (int r = 0; r < ROUTINES; r += 1 + (r <= HER2K))
        solve_level3(context, plain_level3((routine)r, INLAY_COMPLEX_DOUBLE, 100, 90, 7));
    for (int i = 0; i < rounds_or(ROUTINES); i++)
        solve_level3(context, random_level3(next_seed(), 70, 60));
    assert_true(sum_over_ranks(gpu_statistics_of(context).evictions) > 0);
    assert_in_range(gpu_statistics_of(context).peak_memory, 1, MEMORY);
    losable_close(context);
}

// Blocks and tiles are 64 x 64 here. A diagonal block also goes down and up once, to be factored.
TEST(cholesky_moves_each_tile_up_once_and_down_once) {
    enum { N = 256, SIDE = 64, BLOCKS = N / SIDE, TILES = BLOCKS * (BLOCKS + 1) / 2 };
    if (world_size() > 1)
        return;
    inlay_context *context = losable_open((inlay_options){0}, 1);
    level3_problem p = plain_level3(POTRF, INLAY_DOUBLE, N, 0, 0);
    p.workspace = 1 << 20;
    solve_level3(context, p);
    const int64_t tile = sizeof(double) * SIDE * SIDE;
    assert_in_range(gpu_statistics_of(context).bytes_to_device, 1, (TILES + BLOCKS) * tile);
    assert_in_range(gpu_statistics_of(context).bytes_from_device, 1, (TILES + BLOCKS) * tile);
    losable_close(context);
}

// Loses the last rank's GPU ever later, until the call ends first. Returns how many tasks ran
// again.
static int64_t sweep_losses(level3_problem p, int gpus, int stride) {
    int64_t replayed = 0;
    create_level3(&p);
    for (int64_t after = 0, lost = 1; lost; after += stride) {
        inlay_context *context = losable_open((inlay_options){0}, gpus);
        define(context, "set up", NULL, do_nothing); // which takes many calls, and loses nothing
        if (p.c.bytes)
            memcpy(p.c.matrix.local, p.c.original, p.c.bytes);
        if (world_rank() == last_rank())
            losable_lose_after(0, after);
        run_level3(context, &p);
        assert_level3_solved(&p);
        lost = sum_over_ranks(device_statistics_of(context, 1).lost);
        replayed += sum_over_ranks(statistics_of(context).tasks_replayed);
        losable_close(context);
    }
    destroy_level3(&p);
    return replayed;
}

// INLAY_TEST_ROUNDS=1 loses it at every call of the driver.
TEST(a_lost_gpu_is_recovered_through_the_log) {
    static const routine routines[] = {TRSM, POTRF, TRMM, HEMM, HER2K, GEADD};
    int64_t replayed = 0;
    for (int i = 0; i < COUNT(routines); i++) {
        level3_problem p = plain_level3(routines[i], INLAY_DOUBLE, 40, 20, 7);
        p.workspace = 1 << 16;
        replayed += sweep_losses(p, 1 + i % 2, rounds_or(world_size() > 1 ? 97 : 29));
    }
    for (int i = 0; i < 2; i++)
        replayed += sweep_losses(random_level3(next_seed(), 36, 20), 1,
                                 rounds_or(world_size() > 1 ? 197 : 59));
    assert_true(replayed > 0);
}

TEST(an_array_that_is_lost_with_its_gpu_is_an_error_on_every_rank) {
    for (int lost_input = 0; lost_input < 2; lost_input++) {
        inlay_context *context = losable_open((inlay_options){0}, 1);
        level3_problem p = plain_level3(TRSM, INLAY_DOUBLE, 60, 30, 7);
        operand *x = lost_input ? &p.a : &p.c;
        p.workspace = 1 << 16;
        create_level3(&p);
        move_operand(x, inlay_device_at(context, 1), true);
        define(context, "set up", NULL, do_nothing);
        if (world_rank() == last_rank())
            losable_lose_after(0, 60);
        assert_fails(call_level3(context, &p, NULL), INLAY_DEVICE_LOST, "");
        (void)inlay_free(inlay_device_at(context, 1), INLAY_MEMORY_DEVICE, x->matrix.local);
        x->matrix.local = NULL;
        destroy_level3(&p);
        solve_level3(context, plain_level3(TRSM, INLAY_DOUBLE, 20, 10, 7));
        losable_close(context);
    }
}

TEST(a_backend_that_has_only_gemm_does_the_products) {
    fake_gpu gpu = {0};
    inlay_context *context = open_fake((inlay_options){.placement = INLAY_PLACE_GPU}, &gpu);
    for (int i = 0; i < 2 * ROUTINES; i++)
        solve_level3(context, next_level3());
    assert_true(sum_over_ranks(gpu_statistics_of(context).tasks) > 0);
    assert_ok(inlay_close(context));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arrays_on_the_host_or_on_any_gpu),
        cmocka_unit_test(only_the_diagonal_blocks_of_cholesky_run_on_the_cpu),
        cmocka_unit_test(ill_conditioned_problems_have_small_backward_errors),
        cmocka_unit_test(matrices_that_do_not_fit_the_gpu),
        cmocka_unit_test(cholesky_moves_each_tile_up_once_and_down_once),
        cmocka_unit_test(a_lost_gpu_is_recovered_through_the_log),
        cmocka_unit_test(an_array_that_is_lost_with_its_gpu_is_an_error_on_every_rank),
        cmocka_unit_test(a_backend_that_has_only_gemm_does_the_products),
    };
    setenv("INLAY_SIM_FILL_PINNED", "0", 1);
    return run_runtime_tests(argc, argv, tests, COUNT(tests));
}
