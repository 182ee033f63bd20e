// The routines of level3.h on simulated GPUs: with arrays in their memory, with too little of that,
// and with a GPU that is lost.
#define _POSIX_C_SOURCE 200809L
#include "tests/runtime/blas/level3_stability.h"
#include "tests/runtime/memory/losable_gpus.h"
#include "tests/support/guarded_square.h"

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

TEST(an_infinite_alpha_scales_whole_sums) {
    inlay_context *context = losable_open((inlay_options){0}, 1);
    for (int r = 0; r < POTRF; r++) {
        level3_problem p = with_infinite_alpha(plain_level3((routine)r, INLAY_DOUBLE, 40, 20, 5));
        p.workspace = 1 << 16;
        solve_level3(context, p);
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

// On one rank, its blocks are then smaller than the unit of its tiles.
TEST(cholesky_in_blocks_of_the_default_size) {
    inlay_context *context = losable_open((inlay_options){0}, 1);
    solve_level3(context, plain_level3(POTRF, INLAY_DOUBLE, 270, 0, 8));
    losable_close(context);
}

// In blocks of 16, and in a layout that a guarded square can have. `variant` picks the options.
static level3_problem guardable_level3(routine r, int64_t m, int64_t n, int variant) {
    const bool by_rows = variant / 2 % 2;
    level3_problem p =
        plain_level3(r, is_hermitian(r) ? INLAY_COMPLEX_FLOAT : INLAY_DOUBLE, m, n, 1);
    inlay_matrix *square = &square_of(&p)->matrix;
    square->storage = by_rows ? INLAY_ROW_MAJOR : INLAY_COLUMN_MAJOR;
    square->grid_rows = by_rows ? world_size() : 1;
    square->grid_columns = by_rows ? 1 : world_size();
    p.triangle = (inlay_triangle)(variant % 2);
    p.unit_diagonal = (r == TRMM || r == TRSM) && variant % 3 == 0;
    p.workspace = 1 << 16;
    return p;
}

// Runs a problem that has been created, with its square in that memory.
static void run_guarded(inlay_context *context, level3_problem *p, inlay_memory kind) {
    inlay_matrix *matrix = &square_of(p)->matrix;
    const inlay_matrix plain = *matrix;
    guarded_square square = {matrix->rows,
                             inlay_type_size(matrix->type),
                             world_rank(),
                             world_size(),
                             (p->triangle == INLAY_LOWER) != (matrix->storage == INLAY_ROW_MAJOR),
                             p->unit_diagonal,
                             kind == INLAY_MEMORY_HOST ? NULL : inlay_device_at(context, 1),
                             .kind = kind};
    guard_square(&square, losable.driver, plain.local);
    matrix->local = square.local;
    matrix->ld = square.ld;
    run_level3(context, p);
    unguard_square(&square, plain.local);
    *matrix = plain;
}

// With two GPUs, the tiles of an array on one also go to the other and back.
TEST(the_unused_triangle_is_never_touched) {
    static const inlay_memory kinds[] = {INLAY_MEMORY_HOST, INLAY_MEMORY_PINNED,
                                         INLAY_MEMORY_MANAGED, INLAY_MEMORY_DEVICE};
    for (int mixed = 0; mixed < 2; mixed++) {
        inlay_context *context = losable_open_mixed((inlay_options){0}, 2, mixed);
        for (int i = 0; i < ROUTINES * COUNT(kinds); i++) {
            if (i % ROUTINES == GEADD)
                continue;
            level3_problem p =
                guardable_level3((routine)(i % ROUTINES), 40, 20, i / ROUTINES + i % ROUTINES);
            create_level3(&p);
            run_guarded(context, &p, kinds[i / ROUTINES]);
            assert_level3_solved(&p);
            destroy_level3(&p);
        }
        losable_close(context);
    }
}

// Loses the last rank's GPU ever later, until the call ends first. Returns how many tasks ran
// again.
static int64_t sweep_losses(level3_problem p, int gpus, int stride, bool guarded) {
    int64_t replayed = 0;
    create_level3(&p);
    for (int64_t after = stride / 2, lost = 1; lost; after += stride) {
        // A small pool is quick to make.
        inlay_context *context = losable_open((inlay_options){.device_memory = 1 << 17}, gpus);
        define(context, "set up", NULL, do_nothing); // which takes many calls, and loses nothing
        if (p.c.bytes)
            memcpy(p.c.matrix.local, p.c.original, p.c.bytes);
        const bool loses = world_rank() == last_rank();
        const int64_t fatal_call = losable.driver->counters(0).calls + after;
        if (loses)
            losable_lose_after(0, after);
        if (guarded)
            run_guarded(context, &p, INLAY_MEMORY_HOST);
        else
            run_level3(context, &p);
        assert_level3_solved(&p);
        lost = sum_over_ranks(loses && losable.driver->counters(0).calls > fatal_call);
        replayed += sum_over_ranks(statistics_of(context).tasks_replayed);
        losable_close(context);
    }
    destroy_level3(&p);
    return replayed;
}

// One rank of the CUDA run loses its GPU at every call of the driver. Elsewhere that would take
// long, and needs INLAY_TEST_ROUNDS=1.
static int stride_of_losses(void) {
#ifndef __SANITIZE_ADDRESS__
    if (world_size() == 1 && strcmp(gpu_backend(), "cuda") == 0)
        return 1;
#endif
    return rounds_or(world_size() > 1 ? 67 : 23);
}

// Each problem has two steps along the diagonal, and Cholesky three, for its look-ahead.
TEST(a_lost_gpu_is_recovered_through_the_log) {
    int64_t replayed = 0;
    for (int r = 0; r < ROUTINES; r++) {
        const level3_problem p = guardable_level3((routine)r, r == POTRF ? 34 : 18, 4, r);
        const int gpus = r == HEMM || r == HERK || r == TRMM ? 2 : 1;
        replayed += sweep_losses(p, gpus, stride_of_losses(), r != GEADD);
    }
    for (int i = 0; i < 2; i++)
        replayed += sweep_losses(random_level3(next_seed(), 36, 20), 1,
                                 rounds_or(world_size() > 1 ? 197 : 59), false);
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
        cmocka_unit_test(an_infinite_alpha_scales_whole_sums),
        cmocka_unit_test(ill_conditioned_problems_have_small_backward_errors),
        cmocka_unit_test(matrices_that_do_not_fit_the_gpu),
        cmocka_unit_test(cholesky_moves_each_tile_up_once_and_down_once),
        cmocka_unit_test(cholesky_in_blocks_of_the_default_size),
        cmocka_unit_test(the_unused_triangle_is_never_touched),
        cmocka_unit_test(a_lost_gpu_is_recovered_through_the_log),
        cmocka_unit_test(an_array_that_is_lost_with_its_gpu_is_an_error_on_every_rank),
        cmocka_unit_test(a_backend_that_has_only_gemm_does_the_products),
    };
    setenv("INLAY_SIM_FILL_PINNED", "0", 1);
    return run_runtime_tests(argc, argv, tests, COUNT(tests));
}
