// Where a GEMM's panels and partial sums go on ranks with GPUs, with a GPU-aware MPI and without.
// Run on several ranks, with --gpus.
#define _POSIX_C_SOURCE 200809L
#include "tests/runtime/blas/losses.h"
#include "tests/support/gpu_aware_mpi.h"

enum { M = 70, N = 60, K = 90 };

// Blocks that do not line up, so that panels come in pieces of many runs.
static problem misaligned_problem(inlay_algorithm algorithm, double beta) {
    problem p = small_problem(M, N, K, beta);
    p.algorithm = algorithm;
    p.a.matrix.block_columns = 3;
    p.b.matrix.grid_rows = world_size();
    p.b.matrix.grid_columns = 1;
    p.b.matrix.block_rows = 2;
    p.c.padding = 1;
    return p;
}

static inlay_context *open_aware(bool aware, bool places_itself) {
    inlay_context *context =
        losable_open_mixed((inlay_options){.force_gpu_aware_mpi = aware}, 1, places_itself);
    gpu_aware_mpi = (gpu_aware_mpi_state){.driver = losable.driver};
    return context;
}

static void solve_on(inlay_context *context, inlay_device *gpu, problem p) {
    operand *operands[] = {&p.a, &p.b, &p.c};
    create_problem(&p);
    for (int i = 0; i < COUNT(operands); i++)
        move_operand(operands[i], gpu, true);
    assert_ok(multiply(context, &p));
    for (int i = 0; i < COUNT(operands); i++)
        move_operand(operands[i], gpu, false);
    assert_solved(&p, 0);
    destroy_problem(&p);
}

// Only index tables go up, and they are far smaller than a share of an operand.
TEST(resident_operands_never_visit_the_host_under_a_gpu_aware_mpi) {
    for (int algorithm = INLAY_KEEP_C; algorithm <= INLAY_SPLIT_K; algorithm++) {
        inlay_context *context = open_aware(true, true);
        solve_on(context, inlay_device_at(context, 1),
                 misaligned_problem((inlay_algorithm)algorithm, -1));
        assert_int_equal(device_statistics_of(context, 0).tasks, 0);
        assert_int_equal(gpu_statistics_of(context).bytes_from_device, 0);
        assert_int_equal(gpu_aware_mpi.sent, statistics_of(context).bytes_sent);
        assert_int_equal(sum_over_ranks(gpu_aware_mpi.received),
                         sum_over_ranks(gpu_aware_mpi.sent));
        assert_string_equal(drop_reasons(context, "move", gpu_backend()), "");
        losable_close(context);
    }
}

static struct {
    inlay_device *gpu;
    int64_t bytes;
} pinned;

static void count_if_pinned(const void *buffer, int bytes) {
    pinned.bytes += inlay_locate(pinned.gpu, buffer) == INLAY_MEMORY_PINNED ? bytes : 0;
}

TEST(otherwise_mpi_is_given_the_pinned_memory_that_the_gpu_copies) {
    for (int algorithm = INLAY_KEEP_C; algorithm <= INLAY_SPLIT_K; algorithm++) {
        inlay_context *context = open_aware(false, true);
        pinned.gpu = inlay_device_at(context, 1);
        pinned.bytes = 0;
        gpu_aware_mpi.on_host_message = count_if_pinned;
        solve_on(context, pinned.gpu, misaligned_problem((inlay_algorithm)algorithm, 1));
        gpu_aware_mpi.on_host_message = NULL;
        const int64_t sent = statistics_of(context).bytes_sent;
        assert_int_equal(device_statistics_of(context, 0).tasks, 0);
        assert_int_equal(gpu_aware_mpi.sent, 0);
        assert_int_equal(sum_over_ranks(pinned.bytes), 2 * sum_over_ranks(sent));
        assert_in_range(gpu_statistics_of(context).bytes_from_device, 0, sent);
        losable_close(context);
    }
}

TEST(partial_sums_of_host_operands_come_home_once) {
    for (int algorithm = INLAY_KEEP_A; algorithm <= INLAY_SPLIT_K; algorithm++) {
        inlay_context *context = open_aware(true, false);
        solve_on(context, NULL, misaligned_problem((inlay_algorithm)algorithm, 1));
        assert_in_range(sum_over_ranks(gpu_statistics_of(context).bytes_from_device), 1,
                        sizeof(double) * M * N);
        losable_close(context);
    }
}

TEST(several_gpus_receive_directly_if_they_can_copy_to_each_other) {
    for (int peers = 0; peers < 2; peers++) {
        setenv("INLAY_SIM_PEERS", peers ? "1" : "0", 1);
        inlay_context *context = losable_open((inlay_options){.force_gpu_aware_mpi = true}, 2);
        gpu_aware_mpi = (gpu_aware_mpi_state){.driver = losable.driver};
        solve_on(context, NULL, misaligned_problem(INLAY_KEEP_C, 1));
        assert_int_equal(sum_over_ranks(gpu_aware_mpi.received),
                         peers * sum_over_ranks(statistics_of(context).bytes_sent));
        for (int gpu = 0; gpu < 2; gpu++)
            assert_int_equal(losable.driver->counters(gpu).relayed_copies, 0);
        losable_close(context);
    }
    unsetenv("INLAY_SIM_PEERS");
}

// On a row of ranks, a panel of A is a rectangle of its owner's array. B is not sent.
static problem padded_problem(void) {
    problem p = plain_problem(INLAY_DOUBLE, M, N, INT64_C(300) * world_size(), 300);
    p.algorithm = INLAY_KEEP_C;
    p.a.padding = 1;
    p.b.matrix.block_columns = p.c.matrix.block_columns = 16;
    return p;
}

TEST(no_core_gathers_the_panels_of_a_pinned_array) {
    for (int aware = 0; aware < 2; aware++) {
        inlay_context *context = open_aware(aware, false);
        problem p = padded_problem();
        create_problem(&p);
        void *a = pin_operand(&p.a, inlay_device_at(context, 1));
        assert_ok(multiply(context, &p));
        unpin_operand(&p.a, inlay_device_at(context, 1), a);
        assert_solved(&p, 0);
        assert_true(statistics_of(context).bytes_sent > 0);
        assert_int_equal(gpu_aware_mpi.sent, aware ? statistics_of(context).bytes_sent : 0);
        destroy_problem(&p);
        losable_close(context);
    }
    sweep_losses(padded_problem(), (loss){.gpus = 1, .pins = PINS_INPUTS}, 7, assert_solved_again);
}

// CUDA may refuse a 2-D copy within a GPU, unless its pitches are aligned.
TEST(a_panel_with_an_odd_pitch_is_not_copied_column_by_column) {
    inlay_context *context = open_aware(true, true);
    const int64_t before = losable.driver->counters(0).copies;
    solve_on(context, inlay_device_at(context, 1), padded_problem());
    assert_in_range(losable.driver->counters(0).copies - before, 1, 100);
    losable_close(context);
}

TEST(a_redistribution_transposes_on_the_gpu) {
    inlay_context *context = open_aware(true, true);
    inlay_device *gpu = inlay_device_at(context, 1);
    problem p = plain_problem(INLAY_COMPLEX_DOUBLE, M, M, M, 3);
    create_problem(&p);
    move_operand(&p.a, gpu, true);
    move_operand(&p.c, gpu, true);
    assert_ok(inlay_redistribute(context, &(inlay_redistribute_desc){INLAY_CONJUGATE_TRANSPOSE,
                                                                     .from = matrix_of(&p.a),
                                                                     .to = matrix_of(&p.c)}));
    assert_int_equal(gpu_statistics_of(context).bytes_from_device, 0);
    assert_int_equal(gpu_aware_mpi.sent, statistics_of(context).bytes_sent);
    move_operand(&p.a, gpu, false);
    move_operand(&p.c, gpu, false);
    share columns = my_share(&p.c, 1);
    for (int64_t j = 0; j < columns.count; j++)
        for (int64_t i = 0; i < M; i++)
            assert_true(load(INLAY_COMPLEX_DOUBLE, p.c.matrix.local, i + j * M) ==
                        conj(entry(&p.a, columns.global[j], i)));
    free(columns.global);
    destroy_problem(&p);
    losable_close(context);
}

// MPI reports success, and the receiver has NaNs.
TEST(what_left_a_gpu_as_it_was_lost_is_not_used) {
    problem p = misaligned_problem(INLAY_KEEP_A, -2);
    create_problem(&p);
    int64_t send = 0;
    for (int64_t lost = 1; lost;
         lost = sum_over_ranks(world_rank() == 0 && gpu_aware_mpi.fatal_send == 0)) {
        inlay_context *context = open_aware(true, false);
        gpu_aware_mpi.fatal_send = world_rank() == 0 ? ++send : 0;
        memcpy(p.c.matrix.local, p.c.original, p.c.bytes);
        assert_ok(multiply(context, &p));
        assert_solved(&p, 0);
        if (world_rank() == 0)
            assert_int_equal(device_statistics_of(context, 1).lost, gpu_aware_mpi.fatal_send == 0);
        losable_close(context);
    }
    assert_true(sum_over_ranks(send) > 1);
    destroy_problem(&p);
}

TEST(a_loss_at_any_point_is_recovered_under_a_gpu_aware_mpi) {
    int64_t replayed = 0;
    for (int algorithm = INLAY_KEEP_C; algorithm <= INLAY_KEEP_A; algorithm++) {
        const loss how = {{.force_gpu_aware_mpi = true}, 1, algorithm % world_size(), 0, false};
        problem p = misaligned_problem((inlay_algorithm)algorithm, 0.3);
        p.a.contents = p.b.contents = p.c.contents = REALS;
        p.c.matrix.source_column = INLAY_REPLICATED;
        p.c.padding = 0;
        replayed += sweep_losses(p, how, 7, has_equal_replicas);
    }
    assert_true(replayed > 0);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(resident_operands_never_visit_the_host_under_a_gpu_aware_mpi),
        cmocka_unit_test(otherwise_mpi_is_given_the_pinned_memory_that_the_gpu_copies),
        cmocka_unit_test(partial_sums_of_host_operands_come_home_once),
        cmocka_unit_test(several_gpus_receive_directly_if_they_can_copy_to_each_other),
        cmocka_unit_test(no_core_gathers_the_panels_of_a_pinned_array),
        cmocka_unit_test(a_panel_with_an_odd_pitch_is_not_copied_column_by_column),
        cmocka_unit_test(a_redistribution_transposes_on_the_gpu),
        cmocka_unit_test(what_left_a_gpu_as_it_was_lost_is_not_used),
        cmocka_unit_test(a_loss_at_any_point_is_recovered_under_a_gpu_aware_mpi),
    };
    setenv("INLAY_SIM_FILL_PINNED", "0", 1);
    return run_runtime_tests(argc, argv, tests, COUNT(tests));
}
