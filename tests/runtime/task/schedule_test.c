// When tasks run, and on which threads. Run on one rank; needs no MPI.
#include "tests/support/fixture.h"

#include <dirent.h>
#include <time.h>

enum { WORKERS = 4 };

typedef struct entry {
    int *log, *length;
    int value;
} entry;

static inlay_status append(const inlay_job *job) {
    const entry *e = job->arguments;
    e->log[(*e->length)++] = e->value;
    return inlay_ok();
}

TEST(ready_tasks_run_by_priority) {
    static const int priorities[] = {0, 7, -3, INT32_MAX, 2, INT32_MIN, 5, 1};
    int log[COUNT(priorities)], length = 0;
    double gate = 0;
    inlay_context *context = open_cpu((inlay_options){0});
    inlay_class note = define(context, "note", "cpu", append);
    inlay_data data = shared_vector(context, "gate", &gate, 1, 0);
    assert_ok(inlay_acquire(context, data, INLAY_WRITE));
    for (int i = 0; i < COUNT(priorities); i++) {
        entry e = {log, &length, priorities[i]};
        submit(context, note, USES({data, INLAY_READ}), WITH(e), .priority = priorities[i]);
    }
    assert_ok(inlay_release(context, data));
    assert_ok(inlay_close(context));
    assert_int_equal(length, COUNT(priorities));
    for (int i = 1; i < length; i++)
        assert_true(log[i - 1] > log[i]);
}

// Succeeds only if WORKERS of these run at once.
static inlay_status meet(const inlay_job *job) {
    atomic_int *arrived = ((const counter *)job->arguments)->runs;
    atomic_fetch_add(arrived, 1);
    return await(arrived, WORKERS) ? inlay_ok() : inlay_error(INLAY_FAILED, "nobody else came");
}

// One worker makes all the readers ready, so the others have to take them from it.
TEST(readers_spread_over_all_workers) {
    double x = 0;
    inlay_context *context = open_cpu((inlay_options){.threads = WORKERS});
    inlay_class write = define(context, "write", "cpu", increment);
    inlay_class read = define(context, "read", "cpu", meet);
    inlay_data data = shared_vector(context, "x", &x, 1, 0);
    for (int round = 0; round < 20; round++) {
        atomic_int arrived = 0;
        counter meeting = {&arrived};
        submit(context, write, USES({data, INLAY_READ_WRITE}));
        for (int i = 0; i < WORKERS; i++)
            submit(context, read, USES({data, INLAY_READ}), WITH(meeting));
        assert_ok(inlay_wait(context));
        assert_int_equal(arrived, WORKERS);
    }
    assert_ok(inlay_close(context));
}

TEST(workers_run_a_chain_while_the_program_is_elsewhere) {
    atomic_int runs = 0;
    counter count = {&runs};
    inlay_task previous = {0};
    inlay_context *context = open_cpu((inlay_options){.threads = 2});
    inlay_class link = define(context, "link", "cpu", count_run);
    for (int i = 0; i < 100; i++)
        previous = submit(context, link, WITH(count), AFTER(previous));
    assert_true(await(&runs, 100));
    assert_ok(inlay_close(context));
}

static int threads_in_process(void) {
    int count = 0;
    DIR *folder = opendir("/proc/self/task");
    assert_non_null(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

TEST(no_thread_starts_before_it_is_needed) {
    int before = threads_in_process();
    inlay_context *idle = open_cpu((inlay_options){.threads = WORKERS, .backends = "cpu"});
    inlay_context *single = open_cpu((inlay_options){.threads = 1, .backends = "cpu"});
    submit(single, define(single, "nothing", "cpu", do_nothing));
    assert_ok(inlay_wait(single));
    assert_true(threads_in_process() <= before);
    submit(idle, define(idle, "nothing", "cpu", do_nothing));
    assert_true(threads_in_process() > before);
    assert_ok(inlay_close(single));
    assert_ok(inlay_close(idle));
}

static inlay_status increment_alone(const inlay_job *job) {
    atomic_int *inside = ((const counter *)job->arguments)->runs;
    if (atomic_fetch_add(inside, 1) != 0)
        return inlay_error(INLAY_FAILED, "two updates ran at once");
    pause_for(MILLISECOND / 20);
    atomic_fetch_sub(inside, 1);
    return increment(job);
}

// Each names two data, in either order, which invites a deadlock.
TEST(commutative_updates_run_one_at_a_time) {
    atomic_int inside = 0;
    counter guard = {&inside};
    double x[3] = {0};
    inlay_data data[3];
    inlay_context *context = open_cpu((inlay_options){.threads = WORKERS});
    inlay_class update = define(context, "update", "cpu", increment_alone);
    for (int i = 0; i < 3; i++)
        data[i] = shared_vector(context, "x", &x[i], 1, 0);
    // Any two of these have a datum in common.
    for (int i = 0; i < 300; i++)
        submit(context, update, WITH(guard),
               USES({data[i % 3], INLAY_COMMUTE}, {data[(i + 1 + i % 2) % 3], INLAY_COMMUTE}));
    assert_ok(inlay_close(context));
    for (int i = 0; i < 3; i++)
        assert_equal(x[i], 100);
}

TEST(a_commutative_update_overtakes_one_that_is_held_back) {
    double sum = 0, gate = 0, done = 0;
    inlay_context *context = open_cpu((inlay_options){0});
    inlay_class update = define(context, "update", "cpu", increment);
    inlay_data total = shared_vector(context, "sum", &sum, 1, 0);
    inlay_data held = shared_vector(context, "gate", &gate, 1, 0);
    inlay_data marker = shared_vector(context, "done", &done, 1, 0);
    assert_ok(inlay_acquire(context, held, INLAY_WRITE));
    submit(context, update, USES({total, INLAY_COMMUTE}, {held, INLAY_READ}));
    submit(context, update, USES({total, INLAY_COMMUTE}, {marker, INLAY_READ_WRITE}));
    assert_ok(inlay_unregister(context, marker));
    assert_equal(sum, 1);
    assert_ok(inlay_release(context, held));
    assert_ok(inlay_close(context));
    assert_equal(sum, 2);
}

TEST(a_full_window_makes_the_submitter_work) {
    static const int windows[][2] = {{1, 1}, {2, 2}, {7, 7}, {0, 4096}}; // asked for, and meant
    for (int w = 0; w < COUNT(windows); w++) {
        atomic_int runs = 0;
        counter count = {&runs};
        int window = windows[w][1];
        inlay_context *context = open_cpu((inlay_options){.window = windows[w][0]});
        inlay_class tick = define(context, "tick", "cpu", count_run);
        for (int submitted = 1; submitted <= window + 100; submitted++) {
            submit(context, tick, WITH(count));
            assert_true(submitted - runs <= window);
        }
        assert_ok(inlay_wait(context));
        assert_int_equal(runs, window + 100);
        assert_int_equal(device_statistics_of(context, 0).tasks, window + 100);
        assert_in_range(statistics_of(context).peak_in_flight, 1, window);
        assert_ok(inlay_close(context));
    }
}

// The argument is a run of bytes, each of which holds the run's length.
static inlay_status check_argument(const inlay_job *job) {
    const unsigned char *bytes = job->arguments;
    bool intact = bytes[0] != 0 && (uintptr_t)bytes % _Alignof(max_align_t) == 0;
    for (int i = 0; i < bytes[0]; i++)
        intact &= bytes[i] == bytes[0];
    return intact ? inlay_ok() : inlay_error(INLAY_FAILED, "the argument is damaged");
}

TEST(descriptions_and_arguments_are_copied) {
    char name[] = "checker", backend[] = "cpu";
    unsigned char bytes[255];
    inlay_context *context = open_cpu((inlay_options){0});
    inlay_class check = define(context, name, backend, check_argument);
    name[0] = backend[0] = '?';
    for (size_t length = 1; length <= sizeof bytes; length++) {
        memset(bytes, (int)length, length);
        submit(context, check, .arguments = bytes, .argument_bytes = length);
        memset(bytes, 0, length);
    }
    assert_ok(inlay_wait(context));
    submit(context, check, WITH(bytes));
    assert_fails(inlay_close(context), INLAY_FAILED, "checker", "damaged");
}

// The old task's slot has been reused, by a task that cannot run yet.
TEST(a_task_that_ended_long_ago_holds_nothing_back) {
    double gate = 0, x = 0;
    inlay_context *context = open_cpu((inlay_options){.window = 2});
    inlay_class update = define(context, "update", "cpu", increment);
    inlay_data held = shared_vector(context, "gate", &gate, 1, 0);
    inlay_data data = shared_vector(context, "x", &x, 1, 0);
    inlay_task old = submit(context, update, USES({data, INLAY_READ_WRITE}));
    assert_ok(inlay_wait(context));
    assert_ok(inlay_acquire(context, held, INLAY_READ));
    for (int i = 0; i < 10; i++)
        submit(context, update, USES({held, INLAY_READ_WRITE}));
    submit(context, update, USES({data, INLAY_READ_WRITE}), AFTER(old, {.rank = 0}, old));
    assert_ok(inlay_unregister(context, data));
    assert_equal(x, 2);
    assert_ok(inlay_release(context, held));
    assert_ok(inlay_close(context));
}

enum { ROUNDS = 20, TASKS_IN_ROUND = 25 };

typedef struct submitter {
    pthread_t thread;
    inlay_context *context;
    inlay_class update;
    inlay_data common;
    inlay_status status;
    double own;
} submitter;

static inlay_status submit_rounds(submitter *s) {
    inlay_data_desc desc = {
        .name = "own", .address = &s->own, .type = INLAY_DOUBLE, .rows = 1, .columns = 1};
    for (int round = 1; round <= ROUNDS; round++) {
        inlay_data own;
        INLAY_TRY(inlay_register(s->context, &desc, &own));
        for (int i = 0; i < TASKS_IN_ROUND; i++) {
            INLAY_TRY(try_submit(s->context, s->update, USES({own, INLAY_READ_WRITE})));
            INLAY_TRY(try_submit(s->context, s->update, USES({s->common, INLAY_COMMUTE})));
        }
        if (round % 4 == 0)
            INLAY_TRY(inlay_wait(s->context));
        INLAY_TRY(inlay_unregister(s->context, own));
        if (s->own != round * TASKS_IN_ROUND)
            return inlay_error(INLAY_FAILED, "round %d left %g", round, s->own);
    }
    return inlay_ok();
}

static void *submitter_main(void *argument) {
    submitter *s = argument;
    s->status = submit_rounds(s);
    return NULL;
}

TEST(several_threads_of_the_program_submit) {
    for (int workers = 1; workers <= 3; workers += 2) {
        double total = 0;
        submitter submitters[4];
        inlay_context *context = open_cpu((inlay_options){.threads = workers, .window = 8});
        inlay_class update = define(context, "update", "cpu", increment);
        inlay_data common = shared_vector(context, "total", &total, 1, 0);
        for (submitter *s = submitters; s < submitters + COUNT(submitters); s++) {
            *s = (submitter){.context = context, .update = update, .common = common};
            assert_int_equal(pthread_create(&s->thread, NULL, submitter_main, s), 0);
        }
        for (int i = 0; i < COUNT(submitters); i++)
            pthread_join(submitters[i].thread, NULL);
        for (int i = 0; i < COUNT(submitters); i++)
            assert_ok(submitters[i].status);
        assert_ok(inlay_close(context));
        assert_equal(total, COUNT(submitters) * ROUNDS * TASKS_IN_ROUND);
    }
}

// Three workers that spun would use at least the whole pause in processor time.
TEST(an_idle_context_uses_no_processor) {
    inlay_context *context = open_cpu((inlay_options){.threads = WORKERS});
    submit(context, define(context, "nothing", "cpu", do_nothing));
    assert_ok(inlay_wait(context));
    clock_t before = clock();
    pause_for(SECOND / 4);
    assert_in_range(clock() - before, 0, CLOCKS_PER_SEC / 40);
    assert_ok(inlay_close(context));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ready_tasks_run_by_priority),
        cmocka_unit_test(readers_spread_over_all_workers),
        cmocka_unit_test(workers_run_a_chain_while_the_program_is_elsewhere),
        cmocka_unit_test(no_thread_starts_before_it_is_needed),
        cmocka_unit_test(commutative_updates_run_one_at_a_time),
        cmocka_unit_test(a_commutative_update_overtakes_one_that_is_held_back),
        cmocka_unit_test(a_full_window_makes_the_submitter_work),
        cmocka_unit_test(descriptions_and_arguments_are_copied),
        cmocka_unit_test(a_task_that_ended_long_ago_holds_nothing_back),
        cmocka_unit_test(several_threads_of_the_program_submit),
        cmocka_unit_test(an_idle_context_uses_no_processor),
    };
    return run_runtime_tests(argc, argv, tests, COUNT(tests));
}
