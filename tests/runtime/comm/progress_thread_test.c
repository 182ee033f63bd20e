// Under MPI_THREAD_MULTIPLE, a rank serves its peers while it is blocked in MPI.
#define _DEFAULT_SOURCE
#include "tests/support/fixture.h"

#include <mpi.h>

// Too long for MPI to send before the receiver takes it.
enum { LENGTH = 1 << 18 };

static inlay_status increment_first(const inlay_job *job) {
    ++*(double *)job->buffers[0].address;
    return inlay_ok();
}

// Rank 1 adds to what it receives, and sends it back. It does both while it is in the barrier.
static void pass_around(inlay_options options) {
    static double x[LENGTH];
    enum { TASKS = 100, ROUNDS = 3 };
    inlay_context *context = open_cpu(options);
    inlay_class update = define(context, "update", "cpu", increment_first);
    inlay_message message = {.peer = 1 - world_rank(),
                             .data = local_vector(context, "x", x, LENGTH)};
    x[0] = 0;
    for (int round = 1; round <= ROUNDS; round++) {
        assert_ok((world_rank() == 0 ? inlay_send : inlay_receive)(context, &message, NULL));
        for (int i = 0; world_rank() == 1 && i < TASKS; i++)
            submit(context, update, USES({message.data, INLAY_READ_WRITE}), LOCALLY);
        assert_ok((world_rank() == 0 ? inlay_receive : inlay_send)(context, &message, NULL));
        if (world_rank() == 0)
            assert_ok(inlay_acquire(context, message.data, INLAY_READ));
        assert_int_equal(sum_over_ranks(world_rank() == 0 ? (int64_t)x[0] : 0), round * TASKS);
        if (world_rank() == 0)
            assert_ok(inlay_release(context, message.data));
        assert_ok(inlay_wait(context));
        pause_for(INT64_C(30) * MILLISECOND); // the thread goes to sleep
    }
    assert_ok(inlay_close(context));
}

TEST(an_acquire_gets_a_message_from_a_rank_that_is_in_a_barrier) {
    pass_around((inlay_options){.threads = 1});
    pass_around((inlay_options){.threads = 2});
}

// All that the ranks have submitted is blocked, but only because they have yet to submit the rest.
TEST(time_between_calls_is_neither_a_deadlock_nor_a_stall) {
    double mine = world_rank(), theirs = -1;
    inlay_context *context = open_cpu((inlay_options){.stall_timeout = 0.5});
    inlay_message message = {.peer = 1 - world_rank(),
                             .data = local_vector(context, "theirs", &theirs, 1)};
    assert_ok(inlay_receive(context, &message, NULL));
    pause_for(INT64_C(900) * MILLISECOND);
    sum_over_ranks(0);
    message.data = local_vector(context, "mine", &mine, 1);
    assert_ok(inlay_send(context, &message, NULL));
    assert_ok(inlay_close(context));
    assert_equal(theirs, 1 - world_rank());
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_acquire_gets_a_message_from_a_rank_that_is_in_a_barrier),
        cmocka_unit_test(time_between_calls_is_neither_a_deadlock_nor_a_stall),
    };
    int level = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    return run_runtime_tests(argc, argv, tests, COUNT(tests));
}
