// Programs whose ranks do not agree. Each must end in the same error on all ranks, never in a hang.
// Run on 2 and 3 ranks, and on 2 over TCP.
#include "tests/support/fixture.h"

enum { LENGTH = 10000 }; // too long for MPI to send without a receiver

typedef struct scene {
    inlay_context *context;
    inlay_class update, other;
    inlay_data first, last, mine; // owned by rank 0, by the last rank, and local
    bool odd;                     // this is the rank that goes astray
    double x[LENGTH], y[LENGTH], z[LENGTH];
} scene;

static void set_up(scene *s, int window, int odd_rank) {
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
static void update_on(scene *s, inlay_class task_class, inlay_data data, int rank) {
    (void)try_submit(s->context, task_class, USES({data, INLAY_READ_WRITE}), ON(rank));
}

static void go_round(scene *s, inlay_data data) {
    for (int i = 0; i < 2 * world_size(); i++)
        update_on(s, s->update, data, i % world_size());
}

// Tries the mistake with either end of the ranks astray, and then that the context still works.
static void assert_caught(void (*mistake)(scene *), inlay_code code, const char *word) {
    static scene s;
    for (int window = 0; window <= 1; window++)
        for (int odd_rank = 0; odd_rank < world_size(); odd_rank += last_rank()) {
            set_up(&s, window, odd_rank);
            mistake(&s);
            assert_fails(agreed(inlay_wait(s.context)), code, word);
            s.x[LENGTH - 1] = 0;
            go_round(&s, s.first);
            assert_ok(inlay_close(s.context));
            assert_equal(s.x[LENGTH - 1], world_rank() == 0 ? 2 * world_size() : 0);
        }
}

#define MISTAKE(name, code, word)                                                                  \
    static void make_##name(scene *s);                                                             \
    TEST(name) {                                                                                   \
        assert_caught(make_##name, code, word);                                                    \
    }                                                                                              \
    static void make_##name(scene *s)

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

MISTAKE(one_task_more, INLAY_MISMATCH, "") {
    go_round(s, s->first);
    if (s->odd)
        update_on(s, s->update, s->first, 0);
}

MISTAKE(no_tasks_at_all, INLAY_MISMATCH, "") {
    if (!s->odd)
        go_round(s, s->first);
}

// No message would reveal this one.
MISTAKE(another_class, INLAY_MISMATCH, "") {
    update_on(s, s->odd ? s->other : s->update, s->first, 0);
}

MISTAKE(another_datum, INLAY_MISMATCH, "") {
    go_round(s, s->odd ? s->last : s->first);
}

MISTAKE(another_mode, INLAY_MISMATCH, "") {
    (void)try_submit(s->context, s->update,
                     USES({s->first, s->odd ? INLAY_WRITE : INLAY_READ_WRITE}), ON(last_rank()));
}

MISTAKE(another_rank, INLAY_MISMATCH, "") {
    update_on(s, s->update, s->first, s->odd ? 0 : last_rank());
    go_round(s, s->first);
}

MISTAKE(another_order, INLAY_MISMATCH, "") {
    go_round(s, s->odd ? s->last : s->first);
    go_round(s, s->odd ? s->first : s->last);
}

MISTAKE(another_size, INLAY_MISMATCH, "") {
    static double x[LENGTH];
    go_round(s, shared_vector(s->context, "ragged", x, s->odd ? LENGTH / 2 : LENGTH, 0));
}

MISTAKE(acquiring_what_will_never_come, INLAY_MISMATCH, "") {
    if (s->odd) {
        inlay_data own = world_rank() == 0 ? s->first : s->last;
        update_on(s, s->update, own, last_rank() - world_rank());
        assert_int_not_equal(inlay_acquire(s->context, own, INLAY_READ).code, INLAY_OK);
    }
}

static inlay_message with_neighbour(const scene *s, int step) {
    return (inlay_message){.peer = (world_rank() + world_size() + step) % world_size(),
                           .data = s->mine};
}

static void send_next(const scene *s) {
    inlay_message message = with_neighbour(s, 1);
    (void)inlay_send(s->context, &message, NULL);
}

static void receive_previous(const scene *s) {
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
    static scene s;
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
    static scene s;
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
MISTAKE(another_control_dependency, INLAY_MISMATCH, "") {
    inlay_task tasks[] = {submit(s->context, s->update, USES({s->first, INLAY_READ_WRITE})),
                          submit(s->context, s->update, USES({s->first, INLAY_READ_WRITE}))};
    submit(s->context, s->update, USES({s->first, INLAY_READ_WRITE}), AFTER(tasks[s->odd]));
}

TEST(a_refusal_spoils_neither_earlier_results_nor_later_data) {
    static scene s;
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
    static scene s;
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
        cmocka_unit_test(acquiring_what_will_never_come),
        cmocka_unit_test(a_send_with_no_receive),
        cmocka_unit_test(a_signal_with_no_receive),
        cmocka_unit_test(a_receive_with_no_send),
        cmocka_unit_test(a_circle_of_waits),
        cmocka_unit_test(one_rank_closes_while_the_others_wait),
        cmocka_unit_test(a_slow_task_or_a_late_rank_is_no_disagreement),
        cmocka_unit_test(another_control_dependency),
        cmocka_unit_test(a_refusal_spoils_neither_earlier_results_nor_later_data),
        cmocka_unit_test(acquire_and_unregister_leave_nothing_for_other_ranks_to_wait_for),
    };
    return run_runtime_tests(argc, argv, tests, COUNT(tests));
}
