// Under MPI_THREAD_MULTIPLE, a rank serves its peers while it is blocked in MPI.
#define _DEFAULT_SOURCE
#include "tests/support/fixture.h"
#include "tests/support/steady_clock.h"

#include <mpi.h>

// Open MPI orders its threads by atomic operations, which ThreadSanitizer cannot see in a library
// that was built without it.
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the sanitizer's name
const char *__tsan_default_suppressions(void) {
    return "race:libmpi.so\nrace:libopen-pal.so\nrace:mca_*.so\n";
}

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
    steady_clock_start(INT64_C(20) * MILLISECOND);
    inlay_context *context = open_cpu((inlay_options){.stall_timeout = 1.5});
    inlay_message message = {.peer = 1 - world_rank(),
                             .data = local_vector(context, "theirs", &theirs, 1)};
    assert_ok(inlay_receive(context, &message, NULL));
    pause_steadily(INT64_C(1800) * MILLISECOND);
    sum_over_ranks(0);
    message.data = local_vector(context, "mine", &mine, 1);
    assert_ok(inlay_send(context, &message, NULL));
    assert_ok(inlay_close(context));
    steady_clock_stop();
    assert_equal(theirs, 1 - world_rank());
}

static inlay_status pause_briefly(const inlay_job *job) {
    pause_steadily(INT64_C(10) * MILLISECOND);
    return increment_first(job);
}

// Rank 1 updates `x` and sends it, and rank 0 receives it.
static inlay_data update_and_send(inlay_context *context, inlay_class update, int tasks,
                                  double *x) {
    inlay_message message = {.peer = 1 - world_rank(), .data = local_vector(context, "x", x, 1)};
    for (int i = 0; world_rank() == 1 && i < tasks; i++)
        submit(context, update, USES({message.data, INLAY_READ_WRITE}), LOCALLY);
    assert_ok((world_rank() == 1 ? inlay_send : inlay_receive)(context, &message, NULL));
    return message.data;
}

static void read_on_rank_0(inlay_context *context, inlay_data data, const double *x, double value) {
    if (world_rank() != 0)
        return;
    assert_ok(inlay_acquire(context, data, INLAY_READ));
    assert_equal(*x, value);
    assert_ok(inlay_release(context, data));
}

TEST(gpus_are_served_too) {
    double x = 1;
    inlay_context *context = open_gpu((inlay_options){0});
    inlay_class twice = define(context, "twice", gpu_backend(), double_it);
    read_on_rank_0(context, update_and_send(context, twice, 5, &x), &x, 32);
    sum_over_ranks(0);
    assert_ok(inlay_close(context));
}

TEST(a_rank_whose_tasks_finish_between_calls_is_not_stalled) {
    enum { TASKS = 180 };
    double x = 0;
    steady_clock_start(INT64_C(20) * MILLISECOND);
    inlay_context *context = open_cpu((inlay_options){.stall_timeout = 1.5});
    inlay_class slow = define(context, "slow", "cpu", pause_briefly);
    read_on_rank_0(context, update_and_send(context, slow, TASKS, &x), &x, TASKS);
    sum_over_ranks(0);
    assert_ok(inlay_close(context));
    steady_clock_stop();
}

TEST(calls_that_do_no_work_do_not_keep_the_thread_away) {
    double x = 0;
    int arrived = 0;
    MPI_Request barrier = MPI_REQUEST_NULL;
    steady_clock_start(INT64_C(20) * MILLISECOND);
    inlay_context *context = open_cpu((inlay_options){0});
    inlay_class update = define(context, "update", "cpu", increment_first);
    read_on_rank_0(context, update_and_send(context, update, 3, &x), &x, 3);
    MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
    for (const int64_t end = now() + INT64_C(2) * SECOND; !arrived;) {
        assert_true(now() < end);
        (void)statistics_of(context);
        pause_for(MILLISECOND / 10);
        MPI_Test(&barrier, &arrived, MPI_STATUS_IGNORE);
    }
    assert_ok(inlay_close(context));
    steady_clock_stop();
}

static atomic_int probes;

int MPI_Improbe(int source, int tag, MPI_Comm comm, int *flag, MPI_Message *message,
                MPI_Status *status) {
    probes++;
    return PMPI_Improbe(source, tag, comm, flag, message, status);
}

// A program may leave on an error without closing. MPI_Finalize calls the function below after
// Inlay's own, which was registered later.
static inlay_context *left_open;
static int probes_in_finalize;

static int count_probes_in_finalize(MPI_Comm self, int key, void *value, void *state) {
    (void)self, (void)key, (void)value, (void)state;
    const int before = probes;
    pause_for(INT64_C(100) * MILLISECOND);
    probes_in_finalize = probes - before;
    return MPI_SUCCESS;
}

// NULL without LeakSanitizer.
extern void ignore_leaks(void) __asm__("__lsan_disable") __attribute__((weak));
extern void report_leaks(void) __asm__("__lsan_enable") __attribute__((weak));

TEST(a_context_is_left_open_with_a_receive_in_flight) {
    int key = MPI_KEYVAL_INVALID;
    if (ignore_leaks) // MPI's own records of the context can no longer be freed
        ignore_leaks();
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, count_probes_in_finalize, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    left_open = open_cpu((inlay_options){0});
    assert_ok(inlay_receive(left_open, &(inlay_message){.peer = 1 - world_rank()}, NULL));
    if (report_leaks)
        report_leaks();
    assert_true(await(&probes, probes + 10));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_acquire_gets_a_message_from_a_rank_that_is_in_a_barrier),
        cmocka_unit_test(time_between_calls_is_neither_a_deadlock_nor_a_stall),
        cmocka_unit_test(gpus_are_served_too),
        cmocka_unit_test(a_rank_whose_tasks_finish_between_calls_is_not_stalled),
        cmocka_unit_test(calls_that_do_no_work_do_not_keep_the_thread_away),
        cmocka_unit_test(a_context_is_left_open_with_a_receive_in_flight),
    };
    int level = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    if (run_runtime_tests(argc, argv, tests, COUNT(tests)) != 0)
        return 1;
    assert_int_equal(probes_in_finalize, 0);
    if (left_open)
        assert_fails(inlay_close(left_open), INLAY_INVALID, "before MPI_Finalize");
    return 0;
}
