// Calls that are refused. Every rank makes them alike, so nothing changes and the wait succeeds.
// Run on 1 and 2 ranks.
#include "tests/support/fixture.h"

#include <unistd.h>

typedef struct test_state {
    inlay_context *context;
    inlay_class update;
    inlay_data shared, local;
    double x, y;
} test_state;

static void set_up(test_state *s) {
    *s = (test_state){.context = open_cpu((inlay_options){0})};
    s->update = define(s->context, "update", "cpu", increment);
    s->shared = shared_vector(s->context, "commons", &s->x, 1, 0);
    s->local = local_vector(s->context, "private", &s->y, 1);
}

// No refused task ran, and the context and its data still work.
static void tear_down(test_state *s) {
    assert_ok(inlay_wait(s->context));
    submit(s->context, s->update, USES({s->shared, INLAY_READ_WRITE}), ON(last_rank()));
    submit(s->context, s->update, USES({s->local, INLAY_READ_WRITE}), LOCALLY);
    assert_ok(inlay_close(s->context));
    assert_equal(s->x, world_rank() == 0);
    assert_equal(s->y, 1);
}

static void assert_refused(inlay_status status, const char *table, int row) {
    if (status.code != INLAY_INVALID || !status.message[0])
        fail_msg("row %d of the %s gave code %d: %s", row, table, status.code, status.message);
}

TEST(bad_tasks) {
    test_state s;
    set_up(&s);
    inlay_access shared = {s.shared, INLAY_READ_WRITE}, local = {s.local, INLAY_READ_WRITE};
    inlay_class nothing = define(s.context, "nothing", "cpu", do_nothing);
    inlay_task local_task = submit(s.context, nothing, LOCALLY);
    const inlay_task_desc descs[] = {
        {USES(shared)},
        {s.update, .access_count = 1},
        {s.update, .accesses = &shared, .access_count = -1},
        {s.update, USES(shared, {.mode = INLAY_READ})},
        {s.update, USES({.data = s.shared})},
        {s.update, USES({s.shared, (inlay_mode)4})},
        {s.update, USES(shared), .argument_bytes = 8},
        {s.update, USES(shared), .arguments = &s, .argument_bytes = SIZE_MAX},
        {s.update, USES(shared), .after_count = 1},
        {s.update, USES(shared), .after = &local_task, .after_count = -1},
        {s.update, USES(shared), AFTER(local_task)},
        {s.update, USES(shared), .flops = -1},
        {s.update, USES(shared), .where = (inlay_where)3},
        {s.update, USES(shared), ON(-1)},
        {s.update, USES(shared), ON(world_size())},
        {s.update, USES(shared, local)},
        {s.update, USES(local, shared), LOCALLY},
    };
    for (int i = 0; i < COUNT(descs); i++) {
        inlay_task task = {.rank = -5};
        assert_refused(inlay_submit(s.context, &descs[i], &task), "tasks", i);
        assert_int_equal(task.rank, -5);
    }
    assert_fails(inlay_submit(s.context, NULL, NULL), INLAY_INVALID, "");
    tear_down(&s);
}

TEST(bad_data) {
    test_state s;
    double x[8];
    set_up(&s);
    const inlay_data_desc descs[] = {
        {"odd", x, (inlay_type)99, .rows = 1, .columns = 1},
        {"odd", x, INLAY_DOUBLE, .rows = -1, .columns = 1},
        {"odd", x, INLAY_DOUBLE, .rows = 8},
        {"odd", x, INLAY_DOUBLE, .rows = 1, .columns = -1},
        {"odd", x, INLAY_DOUBLE, .rows = 4, .columns = 2, .ld = 3, .local = true},
        {"odd", x, INLAY_DOUBLE, .rows = INT64_MAX / 4, .columns = 1},
        {"odd", x, INLAY_DOUBLE, .rows = 1, .columns = 3, .ld = INT64_MAX / 2, .local = true},
        {"odd", x, INLAY_DOUBLE, .rows = 1, .columns = 1, .owner = -1},
        {"odd", x, INLAY_DOUBLE, .rows = 1, .columns = 1, .owner = world_size()},
        {"odd", NULL, INLAY_DOUBLE, .rows = 1, .columns = 1, .local = true},
    };
    for (int i = 0; i < COUNT(descs); i++) {
        inlay_data data = {0};
        inlay_status status = inlay_register(s.context, &descs[i], &data);
        assert_refused(status, "data", i);
        assert_says(status.message, "odd");
        assert_memory_equal(&data, &(inlay_data){0}, sizeof data);
    }
    assert_fails(inlay_register(s.context, NULL, &(inlay_data){0}), INLAY_INVALID, "");
    assert_fails(inlay_acquire(s.context, s.shared, (inlay_mode)0), INLAY_INVALID, "");
    assert_fails(inlay_release(s.context, s.shared), INLAY_INVALID, "commons");
    tear_down(&s);
}

TEST(bad_classes) {
    test_state s;
    inlay_class task_class;
    inlay_incarnation many[65];
    set_up(&s);
    for (int i = 0; i < COUNT(many); i++)
        many[i] = (inlay_incarnation){.body = do_nothing};
    const inlay_class_desc descs[] = {{NULL, many, 1}, {"odd", NULL, 1}, {"odd", many, -1}};
    for (int i = 0; i < COUNT(descs); i++)
        assert_refused(inlay_define(s.context, &descs[i], &task_class), "classes", i);
    assert_fails(inlay_define(s.context, &(inlay_class_desc){"crowd", many, 65}, &task_class),
                 INLAY_UNSUPPORTED, "crowd", "64");
    inlay_class_desc misspelt = {"potrf", INCARNATIONS(many[0], {"CUDA", .body = do_nothing})};
    assert_fails(inlay_define(s.context, &misspelt, &task_class), INLAY_INVALID, "potrf", "CUDA",
                 "cpu, cuda, hip, ze,");
    assert_ok(inlay_define(s.context, &(inlay_class_desc){"crowd", many, 64}, &task_class));
    submit(s.context, task_class);
    tear_down(&s);
}

TEST(bad_messages) {
    test_state s;
    set_up(&s);
    int peer = (world_rank() + 1) % world_size();
    const inlay_message messages[] = {
        {.peer = world_rank()},           {.peer = -1},
        {.peer = world_size()},           {.peer = peer, .data = s.shared},
        {.peer = peer, .after_count = 1},
    };
    for (int i = 0; i < COUNT(messages); i++) {
        assert_refused(inlay_send(s.context, &messages[i], NULL), "sends", i);
        assert_refused(inlay_receive(s.context, &messages[i], NULL), "receives", i);
    }
    tear_down(&s);
}

static void assert_unusable(const test_state *s, inlay_data data) {
    assert_fails(try_submit(s->context, s->update, USES({data, INLAY_WRITE})), INLAY_INVALID, "");
    assert_fails(inlay_acquire(s->context, data, INLAY_READ), INLAY_INVALID, "");
    assert_fails(inlay_release(s->context, data), INLAY_INVALID, "");
    assert_fails(inlay_flush(s->context, data), INLAY_INVALID, "");
    assert_fails(inlay_unregister(s->context, data), INLAY_INVALID, "");
}

TEST(zeroed_and_stale_handles) {
    test_state s;
    double z = 0;
    set_up(&s);
    assert_unusable(&s, (inlay_data){0});
    inlay_data stale = shared_vector(s.context, "old", &z, 1, 0);
    assert_ok(inlay_unregister(s.context, stale));
    assert_unusable(&s, stale);
    shared_vector(s.context, "in the old one's place", &z, 1, 0);
    assert_unusable(&s, stale);
    tear_down(&s);
    assert_equal(z, 0);
}

TEST(handles_of_another_context_open_or_closed) {
    test_state s, other;
    set_up(&s);
    set_up(&other);
    inlay_task task = submit(other.context, define(other.context, "nothing", "cpu", do_nothing));
    for (int closed = 0; closed <= 1; closed++) {
        inlay_access access = {s.shared, INLAY_READ_WRITE};
        assert_unusable(&s, other.shared);
        assert_fails(try_submit(s.context, other.update, USES(access)), INLAY_INVALID, "");
        assert_fails(try_submit(s.context, s.update, USES(access), AFTER(task)), INLAY_INVALID, "");
        tear_down(&s);
        if (!closed) {
            tear_down(&other);
            set_up(&s); // likely at the address that the other had
        }
    }
}

static inlay_status call_own_context(const inlay_job *job) {
    const test_state *s = job->arguments;
    inlay_statistics statistics;
    inlay_code codes[] = {
        try_submit(s->context, s->update, USES({s->local, INLAY_WRITE}), LOCALLY).code,
        inlay_acquire(s->context, s->local, INLAY_READ).code,
        inlay_unregister(s->context, s->local).code,
        inlay_get_statistics(s->context, &statistics).code,
        inlay_wait(s->context).code,
        inlay_close(s->context).code,
    };
    for (int i = 0; i < COUNT(codes); i++)
        if (codes[i] != INLAY_INVALID)
            return inlay_error(INLAY_FAILED, "call %d gave code %d", i, codes[i]);
    if (inlay_rank(s->context) < 0 || inlay_device_at(s->context, 0) != job->stream.device)
        return inlay_error(INLAY_FAILED, "a call that is allowed at any time went wrong");
    return inlay_ok();
}

static inlay_status call_and_count(const inlay_job *job) {
    inlay_status status = call_own_context(job);
    atomic_fetch_add(*(atomic_int **)job->buffers[0].address, 1);
    return status;
}

// First on the calling thread, then on a worker of Inlay's own.
TEST(calls_from_inside_a_task) {
    for (int threads = 1; threads <= 2; threads++) {
        test_state s = {.context = open_cpu((inlay_options){.threads = threads})};
        atomic_int runs = 0, *address = &runs;
        inlay_data untyped;
        s.update = define(s.context, "update", "cpu", increment);
        s.local = local_vector(s.context, "private", &s.y, 1);
        assert_ok(inlay_register(s.context, &(inlay_data_desc){.address = &address, .local = true},
                                 &untyped));
        submit(s.context, define(s.context, "meddler", "cpu", call_and_count), WITH(s),
               USES({untyped, INLAY_READ}), LOCALLY);
        assert_true(threads == 1 || await(&runs, 1));
        assert_ok(inlay_close(s.context));
        assert_int_equal(runs, 1);
        assert_equal(s.y, 0);
    }
}

TEST(indices_out_of_range) {
    test_state s;
    set_up(&s);
    assert_null(inlay_device_at(s.context, -1));
    assert_null(inlay_device_at(s.context, 1));
    assert_null(inlay_backend_at(s.context, -1));
    assert_null(inlay_backend_at(s.context, inlay_backend_count(s.context)));
    for (int index = -1; index <= 1; index += 2) {
        assert_fails(inlay_get_drop(s.context, index, &(inlay_drop){0}), INLAY_INVALID, "");
        assert_fails(inlay_get_device_statistics(s.context, index, &(inlay_device_statistics){0}),
                     INLAY_INVALID, "");
    }
    tear_down(&s);
}

TEST(no_context) {
    assert_ok(inlay_close(NULL));
    assert_fails(inlay_wait(NULL), INLAY_INVALID, "");
    assert_fails(inlay_submit(NULL, &(inlay_task_desc){0}, NULL), INLAY_INVALID, "");
    assert_fails(inlay_gemm(NULL, &(inlay_gemm_desc){0}), INLAY_INVALID, "");
}

TEST(bad_options_on_one_rank_fail_the_opening_on_all) {
    inlay_context *context = NULL;
    inlay_options options = {.window = world_rank() == last_rank() ? -1 : 0};
    assert_fails(agreed(world_open(&options, &context)), INLAY_INVALID, "window");
    assert_null(context);
}

TEST(streams_and_events_that_are_none_or_of_two_devices) {
    inlay_context *context = open_gpu((inlay_options){0});
    inlay_stream stream = {0};
    inlay_event event = {0};
    assert_fails(inlay_stream_wait(stream), INLAY_INVALID, "none");
    assert_fails(inlay_event_wait(event), INLAY_INVALID, "none");
    assert_fails(inlay_device_gemm(stream, &(inlay_product){0}), INLAY_INVALID, "none");
    assert_ok(inlay_stream_create(inlay_device_at(context, 0), &stream));
    assert_ok(inlay_event_create(inlay_device_at(context, 1), &event));
    assert_fails(inlay_event_record(event, stream), INLAY_INVALID, "different devices");
    assert_ok(inlay_stream_destroy(stream));
    assert_ok(inlay_event_destroy(event));
    assert_ok(inlay_close(context));
}

TEST(queries_answer_for_what_exists_and_refuse_the_rest) {
    inlay_context *context = open_gpu((inlay_options){.window = 77});
    inlay_device *cpu = inlay_device_at(context, 0);
    int cores = 0;
    for (int core = -1; core <= INLAY_MAX_CORES; core++)
        cores += inlay_has_core(context, core);
    assert_in_range(cores, 1, sysconf(_SC_NPROCESSORS_CONF));
    assert_int_equal(inlay_get_options(context)->window, 77);
    assert_non_null(inlay_get_options(context)->blas); // a default
    assert_int_equal(inlay_device_sharers(context, 0), world_size());
    assert_int_equal(inlay_device_sharers(context, -1), 0);
    assert_int_equal(inlay_device_sharers(context, inlay_device_count(context)), 0);

    inlay_compiler_info info;
    char searched[] = "x";
    assert_fails(inlay_device_compiler(cpu, &info), INLAY_UNSUPPORTED, "no compiler");
    assert_fails(inlay_device_compiler(NULL, &info), INLAY_INVALID, "`device` is null");
    assert_fails(inlay_device_compiler(cpu, NULL), INLAY_INVALID, "`info` is null");
    inlay_device_searches(cpu, searched, 0);
    assert_string_equal(searched, "x");
    inlay_device_searches(NULL, searched, sizeof searched);
    assert_string_equal(searched, "");
    assert_ok(inlay_close(context));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_tasks),
        cmocka_unit_test(bad_data),
        cmocka_unit_test(bad_classes),
        cmocka_unit_test(bad_messages),
        cmocka_unit_test(zeroed_and_stale_handles),
        cmocka_unit_test(handles_of_another_context_open_or_closed),
        cmocka_unit_test(calls_from_inside_a_task),
        cmocka_unit_test(indices_out_of_range),
        cmocka_unit_test(no_context),
        cmocka_unit_test(bad_options_on_one_rank_fail_the_opening_on_all),
        cmocka_unit_test(streams_and_events_that_are_none_or_of_two_devices),
        cmocka_unit_test(queries_answer_for_what_exists_and_refuse_the_rest),
    };
    return run_runtime_tests(argc, argv, tests, COUNT(tests));
}
