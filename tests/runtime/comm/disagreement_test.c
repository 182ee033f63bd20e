// Programs whose ranks do not agree. Each must end in the same error on all ranks, never in a hang.
// Run on 2 and 3 ranks, and on 2 over TCP.
#define _POSIX_C_SOURCE 200809L
#include "tests/support/fixture.h"
#include "tests/support/steady_clock.h"

#include <unistd.h>

enum { LENGTH = 10000 }; // too long for MPI to send without a receiver

typedef struct test_state {
    inlay_context *context;
    inlay_class update, other;
    inlay_data first, last, mine; // owned by rank 0, by the last rank, and local
    bool odd;                     // this is the rank that diverges
    double x[LENGTH], y[LENGTH], z[LENGTH];
} test_state;

static void set_up(test_state *s, int window, int odd_rank) {
    assert_true(world_size() > 1);
    s->context = open_cpu((inlay_options){.window = window});
    s->update = define(s->context, "update", "cpu", increment);
    s->other = define(s->context, "other", "cpu", increment);
    s->first = shared_vector(s->context, "first", s->x, LENGTH, 0);
    s->last = shared_vector(s->context, "last", s->y, LENGTH, last_rank());
    s->mine = local_vector(s->context, "mine", s->z, LENGTH);
    s->odd = world_rank() == odd_rank;
}

// Once the ranks have diverged, any call may say so. The wait must.
static void update_on(test_state *s, inlay_class task_class, inlay_data data, int rank) {
    (void)try_submit(s->context, task_class, USES({data, INLAY_READ_WRITE}), ON(rank));
}

static void go_round(test_state *s, inlay_data data) {
    for (int i = 0; i < 2 * world_size(); i++)
        update_on(s, s->update, data, i % world_size());
}

// The error says what the rank that diverged did, and what the others did.
static void assert_shown(const char *message, int odd_rank, const char *odd, const char *usual) {
    const char *second = strstr(message, "; but rank ");
    char first[INLAY_MESSAGE_SIZE], rank[32];
    assert_says(message, "The first difference: rank 0 ", "; but rank ");
    snprintf(first, sizeof first, "%.*s;", (int)(second - message), message);
    snprintf(rank, sizeof rank, "; but rank %d ", odd_rank ? odd_rank : 1);
    assert_says(first, odd_rank ? usual : odd);
    assert_says(second, rank, odd_rank ? odd : usual);
}

// Tries the mistake on the first rank and on the last, and then that the context still works.
static void assert_caught(void (*mistake)(test_state *), inlay_code code, const char *word,
                          const char *usual) {
    static test_state s;
    for (int window = 0; window <= 1; window++)
        for (int odd_rank = 0; odd_rank < world_size(); odd_rank += last_rank()) {
            set_up(&s, window, odd_rank);
            mistake(&s);
            inlay_status status = agreed(inlay_wait(s.context));
            assert_fails(status, code, word);
            if (usual)
                assert_shown(status.message, odd_rank, word, usual);
            s.x[LENGTH - 1] = 0;
            go_round(&s, s.first);
            assert_ok(inlay_close(s.context));
            assert_equal(s.x[LENGTH - 1], world_rank() == 0 ? 2 * world_size() : 0);
        }
}

#define CASE(name, ...)                                                                            \
    static void make_##name(test_state *s);                                                        \
    TEST(name) {                                                                                   \
        assert_caught(make_##name, __VA_ARGS__);                                                   \
    }                                                                                              \
    static void make_##name(test_state *s)
#define MISTAKE(name, code, word) CASE(name, code, word, NULL)
#define DIFFERENCE(name, odd, usual) CASE(name, INLAY_MISMATCH, odd, usual)

MISTAKE(a_shared_task_refused_on_one_rank, INLAY_INVALID, "rank") {
    update_on(s, s->update, s->odd ? (inlay_data){0} : s->first, last_rank());
    go_round(s, s->first);
}

MISTAKE(a_local_task_refused_on_one_rank, INLAY_INVALID, "rank") {
    if (s->odd)
        assert_fails(try_submit(s->context, s->update, .access_count = -1, LOCALLY), INLAY_INVALID,
                     "");
    go_round(s, s->first);
}

DIFFERENCE(one_task_more, "of class 'update' for rank 0, updating 'first'", "began a wait") {
    go_round(s, s->first);
    if (s->odd)
        update_on(s, s->update, s->first, 0);
}

DIFFERENCE(no_tasks_at_all, "began a wait", "submitted task 1 of class 'update'") {
    if (!s->odd)
        go_round(s, s->first);
}

// No message would reveal this one.
DIFFERENCE(another_class, "task 1 of class 'other'", "task 1 of class 'update'") {
    update_on(s, s->odd ? s->other : s->update, s->first, 0);
}

DIFFERENCE(another_datum, "updating 'last' (shared datum 2)", "updating 'first' (shared datum 1)") {
    go_round(s, s->odd ? s->last : s->first);
}

DIFFERENCE(another_mode, "writing 'first'", "updating 'first'") {
    (void)try_submit(s->context, s->update,
                     USES({s->first, s->odd ? INLAY_WRITE : INLAY_READ_WRITE}), ON(last_rank()));
}

MISTAKE(another_rank, INLAY_MISMATCH, "for rank 0,") {
    update_on(s, s->update, s->first, s->odd ? 0 : last_rank());
    go_round(s, s->first);
}

DIFFERENCE(another_order, "task 1 of class 'update' for rank 0, updating 'last'",
           "updating 'first'") {
    go_round(s, s->odd ? s->last : s->first);
    go_round(s, s->odd ? s->first : s->last);
}

DIFFERENCE(another_size, "registered 'ragged' as double on rank 0, 5000 x 1", "10000 x 1") {
    static double x[LENGTH];
    go_round(s, shared_vector(s->context, "ragged", x, s->odd ? LENGTH / 2 : LENGTH, 0));
}

// No task moves these two, and a message would find the same number of bytes.
DIFFERENCE(another_shape, "2 x 3", "3 x 2") {
    static double x[6];
    inlay_data_desc desc = {"tile", x, INLAY_DOUBLE, s->odd ? 2 : 3, .columns = s->odd ? 3 : 2};
    assert_ok(inlay_register(s->context, &desc, &(inlay_data){0}));
}

DIFFERENCE(another_type, "'tile' as int64", "'tile' as double") {
    static double x;
    inlay_data_desc desc = {"tile", &x, s->odd ? INLAY_INT64 : INLAY_DOUBLE, 1, .columns = 1};
    assert_ok(inlay_register(s->context, &desc, &(inlay_data){0}));
}

MISTAKE(another_shape_since_before_the_last_wait, INLAY_MISMATCH,
        "registered that data differently") {
    static double x[6];
    inlay_data data;
    inlay_data_desc desc = {"tile", x, INLAY_DOUBLE, s->odd ? 2 : 3, .columns = s->odd ? 3 : 2};
    assert_ok(inlay_register(s->context, &desc, &data));
    assert_fails(inlay_wait(s->context), INLAY_MISMATCH, "2 x 3");
    go_round(s, data);
}

DIFFERENCE(one_access_more_of_many,
           "for rank 0, ..., reading 'first' (shared datum 1), reading 'first' (shared datum 1), "
           "writing 'last'",
           "task 1 of class") {
    inlay_access accesses[50];
    for (int i = 0; i < COUNT(accesses); i++)
        accesses[i] = (inlay_access){s->first, INLAY_READ};
    accesses[49] = (inlay_access){s->last, INLAY_WRITE};
    submit(s->context, define(s->context, "look", "cpu", do_nothing), .accesses = accesses,
           .access_count = 49 + s->odd, ON(0));
    go_round(s, s->first);
}

// All the tasks are one rank's, so nothing but the call log holds the others back. Its pages end at
// multiples of 8192 entries; the registrations take four, and each task here three.
TEST(the_first_difference_is_found_anywhere_in_a_long_program) {
    static const int places[] = {1, 2730, 5460, 90000};
    static test_state s;
    for (int i = 0; i < COUNT(places); i++) {
        char usual[64];
        set_up(&s, 0, i % 2 ? 0 : last_rank());
        inlay_class look = define(s.context, "look", "cpu", do_nothing);
        for (int task = 1; task <= places[i] + 40000; task++)
            (void)try_submit(
                s.context, look,
                USES({s.first, INLAY_READ},
                     {s.first, s.odd && task >= places[i] ? INLAY_COMMUTE : INLAY_READ}));
        inlay_status status = agreed(inlay_close(s.context));
        snprintf(usual, sizeof usual, "submitted task %d of class 'look'", places[i]);
        assert_shown(status.message, i % 2 ? 0 : last_rank(), "commuting on 'first'", usual);
    }
}

TEST(a_collective_call_shows_the_argument_that_differs) {
    static test_state s;
    set_up(&s, 0, last_rank());
    inlay_matrix empty = {.type = INLAY_DOUBLE};
    inlay_gemm_desc gemm = {.alpha = {s.odd ? 0.25 : 2}, .a = empty, .b = empty, .c = empty};
    inlay_status status = agreed(inlay_gemm(s.context, &gemm));
    assert_shown(status.message, last_rank(), "alpha 0.25", "alpha 2");
    assert_ok(inlay_close(s.context));
}

MISTAKE(acquiring_what_will_never_come, INLAY_MISMATCH, "") {
    if (s->odd) {
        inlay_data own = world_rank() == 0 ? s->first : s->last;
        update_on(s, s->update, own, last_rank() - world_rank());
        assert_int_not_equal(inlay_acquire(s->context, own, INLAY_READ).code, INLAY_OK);
    }
}

static inlay_message with_neighbour(const test_state *s, int step) {
    return (inlay_message){.peer = (world_rank() + world_size() + step) % world_size(),
                           .data = s->mine};
}

static void send_next(const test_state *s) {
    inlay_message message = with_neighbour(s, 1);
    (void)inlay_send(s->context, &message, NULL);
}

static void receive_previous(const test_state *s) {
    inlay_message message = with_neighbour(s, -1);
    (void)inlay_receive(s->context, &message, NULL);
}

MISTAKE(a_send_with_no_receive, INLAY_MISMATCH, "") {
    if (s->odd)
        send_next(s);
}

MISTAKE(a_signal_with_no_receive, INLAY_MISMATCH, "") {
    inlay_message signal = {.peer = with_neighbour(s, 1).peer};
    if (s->odd)
        assert_ok(inlay_send(s->context, &signal, NULL));
}

MISTAKE(a_receive_with_no_send, INLAY_MISMATCH, "") {
    if (s->odd)
        receive_previous(s);
}

// Each rank's send reads what its receive writes.
MISTAKE(a_circle_of_waits, INLAY_MISMATCH, "") {
    receive_previous(s);
    send_next(s);
}

TEST(one_rank_closes_while_the_others_wait) {
    static test_state s;
    for (int tasks = 0; tasks <= 1; tasks++) {
        set_up(&s, 0, last_rank());
        if (s.odd) {
            assert_fails(inlay_close(s.context), INLAY_MISMATCH, "");
            continue;
        }
        if (tasks)
            go_round(&s, s.first);
        assert_fails(inlay_wait(s.context), INLAY_MISMATCH, "");
        (void)inlay_close(s.context);
    }
}

static inlay_status sleep_then_increment(const inlay_job *job) {
    pause_for(INT64_C(300) * MILLISECOND);
    return increment(job);
}

// From outside, a rank that is slow looks much like one that is stuck.
TEST(a_slow_task_or_a_late_rank_is_no_disagreement) {
    static test_state s;
    set_up(&s, 1, last_rank());
    if (s.odd)
        pause_for(INT64_C(300) * MILLISECOND);
    go_round(&s, s.first);
    update_on(&s, define(s.context, "slow", "cpu", sleep_then_increment), s.first, last_rank());
    go_round(&s, s.first);
    assert_ok(inlay_close(s.context));
    assert_equal(s.x[0], world_rank() == 0 ? 4 * world_size() + 1 : 0);
}

// No message would reveal this one either.
DIFFERENCE(another_control_dependency, "after task 2", "after task 1") {
    inlay_task tasks[] = {submit(s->context, s->update, USES({s->first, INLAY_READ_WRITE})),
                          submit(s->context, s->update, USES({s->first, INLAY_READ_WRITE}))};
    submit(s->context, s->update, USES({s->first, INLAY_READ_WRITE}), AFTER(tasks[s->odd]));
}

TEST(a_refusal_poisons_neither_earlier_results_nor_later_data) {
    static test_state s;
    static double late[LENGTH];
    set_up(&s, 0, last_rank());
    update_on(&s, s.update, s.first, last_rank());
    update_on(&s, s.update, s.odd ? (inlay_data){0} : s.last, last_rank());
    inlay_data data = shared_vector(s.context, "late", late, LENGTH, 0);
    assert_fails(agreed(inlay_wait(s.context)), INLAY_INVALID, "none");
    assert_equal(s.x[0], world_rank() == 0);
    go_round(&s, data);
    assert_ok(inlay_close(s.context));
    assert_equal(late[0], world_rank() == 0 ? 2 * world_size() : 0);
}

// sum_over_ranks blocks in MPI, where Inlay sends nothing.
TEST(acquire_and_unregister_leave_nothing_for_other_ranks_to_wait_for) {
    static test_state s;
    atomic_int runs = 0;
    counter reader = {&runs};
    set_up(&s, 0, last_rank());
    update_on(&s, s.update, s.first, last_rank());
    assert_ok(inlay_acquire(s.context, s.first, INLAY_READ));
    assert_int_equal(sum_over_ranks((int64_t)s.x[0]), 1);
    assert_ok(inlay_release(s.context, s.first));

    submit(s.context, define(s.context, "read", "cpu", count_run), USES({s.first, INLAY_READ}),
           WITH(reader), ON(last_rank()));
    update_on(&s, s.update, s.first, 0);
    update_on(&s, s.update, s.first, last_rank());
    assert_ok(inlay_flush(s.context, s.first));
    assert_ok(inlay_unregister(s.context, s.first));
    assert_int_equal(sum_over_ranks(runs), 1);
    assert_int_equal(sum_over_ranks((int64_t)s.x[0]), 3);
    assert_ok(inlay_close(s.context));
}

static inlay_status nap(const inlay_job *job) {
    (void)job;
    pause_steadily(INT64_C(10) * MILLISECOND);
    return inlay_ok();
}

// The others wait for longer than the timeout, for a rank that has no message in flight.
TEST(a_rank_that_is_working_is_no_stall) {
    steady_clock_start(INT64_C(20) * MILLISECOND);
    inlay_context *context = open_cpu((inlay_options){.stall_timeout = 1});
    inlay_class slow = define(context, "slow", "cpu", nap);
    for (int i = 0; i < 150 && world_rank() == 0; i++)
        submit(context, slow, LOCALLY);
    assert_ok(inlay_wait(context));
    assert_ok(inlay_close(context));
    steady_clock_stop();
}

void __lsan_disable(void) __attribute__((weak));

// The last rank stays in sum_over_ranks until the others' waits have returned. It has no timeout of
// its own. This case comes last, since what MPI may still touch is never freed.
TEST(a_stall_names_the_absent_rank_and_what_the_others_wait_for) {
    double x = 0;
    char absent[64], receive[64], printed[256] = "";
    if (__lsan_disable)
        __lsan_disable();
    assert_int_equal(setenv("INLAY_STALL_TIMEOUT", "soon", 1), 0);
    assert_fails(world_open(NULL, &(inlay_context *){0}), INLAY_INVALID, "INLAY_STALL_TIMEOUT",
                 "soon");
    assert_int_equal(setenv("INLAY_STALL_TIMEOUT", world_rank() == 0 ? "0.75" : "0", 1), 0);
    steady_clock_start(INT64_C(20) * MILLISECOND); // so that every other rank answers in time
    inlay_context *context = open_cpu((inlay_options){0});
    inlay_message message = {.peer = last_rank(), .data = local_vector(context, "halo", &x, 1)};
    snprintf(absent, sizeof absent, "rank %d does not answer", last_rank());
    snprintf(receive, sizeof receive, "the receive of datum 'halo' from rank %d", last_rank());

    if (world_rank() == 0)
        assert_ok(inlay_receive(context, &message, NULL));
    if (world_rank() == last_rank()) {
        steady_clock_stop();
        sum_over_ranks(0);
    }
    FILE *log = tmpfile();
    int saved = dup(STDERR_FILENO);
    assert_true(log && saved >= 0 && dup2(fileno(log), STDERR_FILENO) >= 0);
    inlay_status status = inlay_wait(context);
    dup2(saved, STDERR_FILENO);
    if (world_rank() < last_rank()) {
        steady_clock_stop();
        sum_over_ranks(0);
    }

    assert_fails(status, INLAY_FAILED, "0.75 s", absent, "rank 0 waits for", receive,
                 world_size() > 2 ? "the other ranks to finish" : "");
    rewind(log);
    if (world_rank() == 0)
        assert_says(fgets(printed, sizeof printed, log) ? printed : "", "rank 0: stalled", receive);
    fclose(log);
    assert_fails(inlay_close(context), INLAY_FAILED, absent);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shared_task_refused_on_one_rank),
        cmocka_unit_test(a_local_task_refused_on_one_rank),
        cmocka_unit_test(one_task_more),
        cmocka_unit_test(no_tasks_at_all),
        cmocka_unit_test(another_class),
        cmocka_unit_test(another_datum),
        cmocka_unit_test(another_mode),
        cmocka_unit_test(another_rank),
        cmocka_unit_test(another_order),
        cmocka_unit_test(another_size),
        cmocka_unit_test(another_shape),
        cmocka_unit_test(another_type),
        cmocka_unit_test(another_shape_since_before_the_last_wait),
        cmocka_unit_test(one_access_more_of_many),
        cmocka_unit_test(the_first_difference_is_found_anywhere_in_a_long_program),
        cmocka_unit_test(a_collective_call_shows_the_argument_that_differs),
        cmocka_unit_test(acquiring_what_will_never_come),
        cmocka_unit_test(a_send_with_no_receive),
        cmocka_unit_test(a_signal_with_no_receive),
        cmocka_unit_test(a_receive_with_no_send),
        cmocka_unit_test(a_circle_of_waits),
        cmocka_unit_test(one_rank_closes_while_the_others_wait),
        cmocka_unit_test(a_slow_task_or_a_late_rank_is_no_disagreement),
        cmocka_unit_test(another_control_dependency),
        cmocka_unit_test(a_refusal_poisons_neither_earlier_results_nor_later_data),
        cmocka_unit_test(acquire_and_unregister_leave_nothing_for_other_ranks_to_wait_for),
        cmocka_unit_test(a_rank_that_is_working_is_no_stall),
        cmocka_unit_test(a_stall_names_the_absent_rank_and_what_the_others_wait_for),
    };
    return run_runtime_tests(argc, argv, tests, COUNT(tests));
}
