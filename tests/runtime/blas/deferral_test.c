// A rank that defers steps and backs its C up, so that C comes home under products.
// tests/tools/gpu_job_model_test.sh has its speed.
#define _POSIX_C_SOURCE 200809L
#include "tests/runtime/blas/problem.h"
#include "tests/runtime/blas/timings.h"
#include "tests/runtime/memory/losable_gpus.h"

// A rank has just over 32 MiB, two tiles, and 18 steps, of which the last two are ragged.
enum { M = 2051, N = 3, K = 4201, PRODUCTS = 2 * 18 };

// By its timings, C takes `share` of the products' time to come home.
static inlay_context *open_timed(double share) {
    inlay_context *context =
        losable_open((inlay_options){.host_registration = INLAY_REGISTER_NEVER}, 1);
    assert_true(set_timings(context, 1e-12, share * K * 1e-9 / sizeof(double), 1e-9));
    return context;
}

static problem deep_problem(bool transposed) {
    problem p = plain_problem(INLAY_DOUBLE, M, (int64_t)N * world_size(), K, N);
    p.algorithm = INLAY_KEEP_C;
    operand *inputs[] = {&p.a, &p.b};
    for (int i = 0; transposed && i < COUNT(inputs); i++) {
        const int64_t rows = inputs[i]->matrix.rows;
        inputs[i]->matrix.rows = inputs[i]->matrix.columns;
        inputs[i]->matrix.columns = rows;
        p.transpose_a = p.transpose_b = INLAY_TRANSPOSE;
    }
    return p;
}

TEST(ranks_defer_as_many_steps_as_hide_their_own_c) {
    for (int transposed = 0; transposed < 2; transposed++) {
        const int deferred = world_rank() == 0 ? 7 : 17;
        inlay_context *context = open_timed(world_rank() == 0 ? 0.4 : 5);
        solve_exactly(context, deep_problem(transposed));
        assert_int_equal(gpu_statistics_of(context).tasks, PRODUCTS - 2 * (deferred - 1));
        assert_int_equal(gpu_statistics_of(context).bytes_from_device, sizeof(double) * M * N);
        losable_close(context);
    }
}

TEST(the_plan_counts_the_deferred_panels) {
    inlay_context *context = open_timed(5);
    const inlay_resources resources = inlay_get_resources(context);
    problem p = deep_problem(false);
    create_problem(&p);
    const inlay_gemm_desc desc = desc_of(&p);
    inlay_gemm_plan plan = {0};
    assert_ok(inlay_plan_gemm(&desc, &resources, &plan));
    assert_ok(multiply(context, &p));
    assert_in_range(gpu_statistics_of(context).peak_memory, sizeof(double) * M * K * 9 / 10,
                    plan.device_memory);
    destroy_problem(&p);
    losable_close(context);
}

TEST(a_pinned_c_comes_home_once_however_slow_the_host_is) {
    problem p = deep_problem(false);
    create_problem(&p);
    void *ordinary = p.c.matrix.local;
    for (int slow = 0; slow < 2; slow++) {
        inlay_context *context = open_timed(slow ? 5 : 0.1);
        inlay_device *gpu = inlay_device_at(context, 1);
        assert_ok(inlay_allocate(gpu, INLAY_MEMORY_PINNED, (int64_t)p.c.bytes, &p.c.matrix.local));
        memcpy(p.c.matrix.local, p.c.original, p.c.bytes);
        assert_ok(multiply(context, &p));
        assert_solved(&p, 0);
        assert_int_equal(gpu_statistics_of(context).bytes_from_device, sizeof(double) * M * N);
        assert_ok(inlay_free(gpu, INLAY_MEMORY_PINNED, p.c.matrix.local));
        losable_close(context);
    }
    p.c.matrix.local = ordinary;
    destroy_problem(&p);
}

TEST(a_gpu_that_waits_for_the_network_defers_nothing) {
    inlay_context *context = open_timed(5);
    assert_true(set_timings(context, 1e-12, 1e-9, 1e-12));
    solve_exactly(context, deep_problem(false));
    assert_int_equal(gpu_statistics_of(context).tasks, PRODUCTS);
    losable_close(context);
}

TEST(a_restart_defers_the_same_steps) {
    problem p = deep_problem(false);
    create_problem(&p);
    for (int64_t after = 30, lost = 1; lost; after += after / 2) {
        inlay_context *context = open_timed(0.5);
        define(context, "set up", NULL, do_nothing);
        if (world_rank() == 0)
            losable_lose_after(0, after);
        assert_ok(multiply(context, &p));
        assert_solved_again(&p);
        lost = sum_over_ranks(device_statistics_of(context, 1).lost);
        losable_close(context);
    }
    destroy_problem(&p);
}

// By its timings the GPU waits for the network, so it defers nothing, and a core copies 1 GB/s.
static inlay_context *open_waiting(double link) {
    inlay_context *context = open_timed(5);
    assert_true(set_timings(context, link, 1e-9, 1e-12));
    return context;
}

// With every array pinned the host is idle, and has time for backups.
static void pin_arrays(problem *p, inlay_context *context, void *ordinary[3]) {
    operand *operands[] = {&p->a, &p->b, &p->c};
    for (int i = 0; i < COUNT(operands); i++)
        ordinary[i] = pin_operand(operands[i], inlay_device_at(context, 1));
}

static void unpin_arrays(problem *p, inlay_context *context, void *ordinary[3]) {
    operand *operands[] = {&p->a, &p->b, &p->c};
    for (int i = 0; i < COUNT(operands); i++)
        unpin_operand(operands[i], inlay_device_at(context, 1), ordinary[i]);
}

// A tile that is to have a backup is given its old values, whether or not that is ready in time.
TEST(a_c_is_backed_up_only_if_the_host_is_slower_than_the_link) {
    problem p = deep_problem(false);
    int64_t uploaded[2];
    void *ordinary[3];
    create_problem(&p);
    for (int slow = 0; slow < 2; slow++) {
        inlay_context *context = open_waiting(slow ? 1e-12 : 1e-9);
        pin_arrays(&p, context, ordinary);
        assert_ok(multiply(context, &p));
        assert_solved_again(&p);
        uploaded[slow] = gpu_statistics_of(context).bytes_to_device;
        assert_int_equal(gpu_statistics_of(context).bytes_from_device -
                             statistics_of(context).bytes_sent,
                         sizeof(double) * M * N);
        unpin_arrays(&p, context, ordinary);
        losable_close(context);
    }
    assert_int_equal(uploaded[1] - uploaded[0], sizeof(double) * M * N);
    destroy_problem(&p);
}

// Rank 0's GPU is lost ever earlier among its last calls, until four runs have had to make a tile
// again. A tile whose download was cut off can be remade only from its backup.
TEST(a_rank_that_backs_up_survives_a_loss_as_c_comes_home) {
    problem p = deep_problem(false);
    void *ordinary[3];
    int64_t calls = 0;
    create_problem(&p);
    for (int64_t run = 0, redone = 0; redone < 4; run++) {
        assert_true(4 * run <= calls);
        inlay_context *context = open_waiting(1e-12);
        pin_arrays(&p, context, ordinary);
        define(context, "set up", NULL, do_nothing);
        const int64_t before = losable.driver->counters(0).calls;
        if (world_rank() == 0)
            losable_lose_after(0, run > 0 ? calls - 4 * run : INT32_MAX);
        assert_ok(multiply(context, &p));
        if (run == 0)
            calls = losable.driver->counters(0).calls - before;
        assert_solved_again(&p);
        redone += sum_over_ranks(device_statistics_of(context, 0).tasks) > 0;
        unpin_arrays(&p, context, ordinary);
        losable_close(context);
    }
    destroy_problem(&p);
}

#if defined(__SANITIZE_ADDRESS__)
enum { STRIDE = 4 }; // each run takes long
#else
enum { STRIDE = 1 };
#endif

// A rank's C has 3 MiB in four tiles, each of which lies across all of its registered parts.
enum { TALL = 16001, WIDE = 25, TILES = 4, STALL = 600 };

typedef struct tall_case {
    bool pinned;        // by the program; otherwise the call registers C
    bool in_time;       // the GPU stalls until every backup is made
    int64_t lost_after; // calls of the driver, on rank 0; or 0
    int64_t lost_at;    // a byte of rank 0's C, as the GPU writes it; or 0
    inlay_options options;
    bool two_gpus;
} tall_case;

typedef struct tall_run {
    sim_counters before, after;
    inlay_statistics statistics;
    inlay_device_statistics gpu;
} tall_run;

// The tests share it, since its first check takes as long as several runs.
static problem tall;

static problem *tall_problem(void) {
    if (tall.c.bytes == 0) {
        tall = plain_problem(INLAY_DOUBLE, TALL, (int64_t)WIDE * world_size(), 520, 5);
        tall.algorithm = INLAY_KEEP_C;
        tall.beta.real = -3;
        create_problem(&tall);
    }
    return &tall;
}

// By its timings, the rank waits for the network for longer than it takes to stage A, B and C.
static tall_run solve_tall(tall_case how) {
    problem *p = tall_problem();
    inlay_context *context = losable_open(how.options, 1 + how.two_gpus);
    inlay_device *gpu = inlay_device_at(context, 1);
    assert_true(set_timings(context, 1e-13, 1e-11, 1e-13));
    set_registering(context, 1e-12);
    define(context, "set up", NULL, do_nothing);
    void *ordinary = pin_operand(&p->c, how.pinned ? gpu : NULL);
    tall_run run = {.before = losable.driver->counters(0)};
    losable.driver->stall(0, how.in_time ? STALL : 0);
    if (world_rank() == 0 && how.lost_after)
        losable_lose_after(0, how.lost_after);
    if (world_rank() == 0 && how.lost_at)
        losable.driver->lose_in_download(0, (char *)p->c.matrix.local + how.lost_at);
    assert_ok(multiply(context, p));
    run.after = losable.driver->counters(0);
    run.statistics = statistics_of(context);
    run.gpu = device_statistics_of(context, 1);
    assert_solved_again(p);
    unpin_operand(&p->c, gpu, ordinary);
    int64_t available = 0;
    if (inlay_available_memory(gpu, &available).code == INLAY_OK) // a lost GPU can release nothing
        assert_int_equal(run.after.registered, 0);
    losable_close(context);
    return run;
}

// Without backups, recovery lets the GPU write C only in a second download.
TEST(the_gpu_writes_a_c_that_the_call_has_registered_and_backed_up) {
    const tall_run run = solve_tall((tall_case){.in_time = true});
    assert_in_range(run.statistics.bytes_registered, 2 << 20, tall.c.bytes);
    assert_true(run.after.registrations - run.before.registrations > 1);
    assert_int_equal(run.after.registered_bytes_copied - run.before.registered_bytes_copied,
                     2 * run.statistics.bytes_registered); // up and down
    assert_int_equal(run.gpu.bytes_from_device, tall.c.bytes);
    assert_int_equal(run.after.launches - run.before.launches, TILES);
}

// Rank 0 loses its GPU in each tile in turn, in an ever later column. The GPU has then overwritten
// a part of that tile, whose old values are only in the backup.
TEST(a_tile_that_is_half_written_is_restored_from_its_backup) {
    for (int64_t i = 0; i < TILES; i += STRIDE) {
        const int64_t row = (2 * i + 1) * TALL / TILES / 2, column = 3 + 4 * i;
        const tall_case how = {
            .pinned = i == 1, .in_time = true, .lost_at = 8 * (row + column * TALL)};
        assert_int_equal(solve_tall(how).gpu.lost, world_rank() == 0);
    }
}

// The losses are spread over the call, and meet backups that are complete, partial or not begun.
TEST(a_rank_that_registers_and_backs_up_survives_a_loss_anywhere) {
    const tall_run whole = solve_tall((tall_case){0});
    for (int64_t i = 1; i < 6; i += STRIDE)
        solve_tall((tall_case){.lost_after = (whole.after.calls - whole.before.calls) * i / 6});
}

// The old values go up in vain, and the host adds them to the staged tiles.
TEST(a_backed_up_tile_is_staged_if_the_gpu_has_no_compiler) {
    hide_compiler(true);
    const tall_run run = solve_tall((tall_case){.in_time = true});
    assert_true(run.statistics.bytes_registered > 0);
    assert_int_equal(run.after.registered_bytes_copied - run.before.registered_bytes_copied,
                     run.statistics.bytes_registered);
    assert_int_equal(run.gpu.bytes_from_device, tall.c.bytes);
    assert_int_equal(run.after.launches, run.before.launches);
    for (int64_t early = 10; early < 50; early += 20 * (int64_t)STRIDE)
        solve_tall((tall_case){.pinned = true,
                               .in_time = true,
                               .lost_after = run.after.calls - run.before.calls - early});
    hide_compiler(false);
}

// A sum for each tile shows that its first product did not wait for the old values. With recovery,
// the GPU that writes C is making its second download.
TEST(a_c_that_is_copied_directly_gets_its_old_values_late) {
    const tall_case pinned = {.pinned = true, .options.no_recovery = true};
    tall_case registered = {.options.host_registration = INLAY_REGISTER_ALWAYS};
    for (int recovers = 0; recovers < 2; recovers++) {
        const tall_run run = solve_tall(recovers ? registered : pinned);
        assert_int_equal(run.after.launches - run.before.launches, TILES);
    }
    registered.lost_at = 8 * (TALL / 3 + 9 * (int64_t)TALL);
    assert_int_equal(solve_tall(registered).gpu.lost, world_rank() == 0);
    registered.two_gpus = true;
    solve_tall(registered);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_defer_as_many_steps_as_hide_their_own_c),
        cmocka_unit_test(the_plan_counts_the_deferred_panels),
        cmocka_unit_test(a_pinned_c_comes_home_once_however_slow_the_host_is),
        cmocka_unit_test(a_gpu_that_waits_for_the_network_defers_nothing),
        cmocka_unit_test(a_restart_defers_the_same_steps),
        cmocka_unit_test(a_c_is_backed_up_only_if_the_host_is_slower_than_the_link),
        cmocka_unit_test(a_rank_that_backs_up_survives_a_loss_as_c_comes_home),
        cmocka_unit_test(the_gpu_writes_a_c_that_the_call_has_registered_and_backed_up),
        cmocka_unit_test(a_tile_that_is_half_written_is_restored_from_its_backup),
        cmocka_unit_test(a_rank_that_registers_and_backs_up_survives_a_loss_anywhere),
        cmocka_unit_test(a_backed_up_tile_is_staged_if_the_gpu_has_no_compiler),
        cmocka_unit_test(a_c_that_is_copied_directly_gets_its_old_values_late),
    };
    setenv("INLAY_SIM_FILL_PINNED", "0", 1);
    setenv("INLAY_SIM_KILOHERTZ", "40000000", 1); // a slower GPU would need no deep step
    const int status = run_runtime_tests(argc, argv, tests, COUNT(tests));
    destroy_problem(&tall);
    return status;
}
