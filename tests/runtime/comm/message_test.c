// Data between ranks: explicit messages, and those that shared tasks imply.
// Run on 2 and 3 ranks, and on 2 over TCP; also with --gpus under the simulated driver.
#include "tests/support/fixture.h"
#include "tests/support/steady_clock.h"

#include <malloc.h>

static int next_rank(void) {
    return (world_rank() + 1) % world_size();
}

static int previous_rank(void) {
    return (world_rank() + last_rank()) % world_size();
}

// One message from rank `from` to rank `to`, which every rank may call in one common order.
static inlay_task pass(inlay_context *context, int from, int to, inlay_message message) {
    inlay_task task = {0};
    assert_int_not_equal(from, to); // the test was started on too few ranks
    message.peer = world_rank() == from ? to : from;
    if (world_rank() == from)
        assert_ok(inlay_send(context, &message, &task));
    if (world_rank() == to)
        assert_ok(inlay_receive(context, &message, &task));
    return task;
}

// The sizes lie on both sides of MPI's limits for eager messages.
TEST(a_vector_goes_round_a_ring_and_is_doubled_on_each_gpu) {
    static const int64_t lengths[] = {1, 500, 9000, 700000};
    for (int window = 0; window <= 1; window++)
        for (int i = 0; i < COUNT(lengths); i++) {
            double *x = calloc((size_t)lengths[i], sizeof *x);
            assert_non_null(x);
            for (int e = 0; e < lengths[i] && world_rank() == 0; e++)
                x[e] = e + 1;
            inlay_context *context = open_gpu((inlay_options){.window = window});
            inlay_class twice = define(context, "twice", gpu_backend(), double_it);
            inlay_data data = local_vector(context, "x", x, lengths[i]);
            for (int rank = 0; rank < world_size(); rank++) {
                if (rank == world_rank())
                    submit(context, twice, USES({data, INLAY_READ_WRITE}), LOCALLY);
                pass(context, rank, (rank + 1) % world_size(), (inlay_message){.data = data});
            }
            assert_ok(inlay_wait(context));
            assert_int_equal(statistics_of(context).messages_sent, 1);
            assert_int_equal(statistics_of(context).bytes_sent, lengths[i] * 8);
            int doublings = world_rank() == 0 ? world_size() : world_rank() + 1;
            for (int e = 0; e < lengths[i]; e++)
                assert_equal(x[e], (double)(e + 1) * (1 << doublings));
            assert_ok(inlay_close(context));
            free(x);
        }
}

// The names differ only in bits that a tag would drop. The second round reuses them.
TEST(messages_are_matched_by_name_and_not_by_order) {
    enum { NAMES = 5 };
    static const inlay_message names[NAMES] = {{.key = 0},
                                               {.key = UINT64_C(1) << 63},
                                               {.operation = UINT32_C(1) << 31},
                                               {.key = UINT64_MAX, .operation = UINT32_MAX},
                                               {.key = UINT64_C(1) << 32}};
    double out[NAMES], in[NAMES];
    inlay_context *context = open_cpu((inlay_options){0});
    inlay_data outs[NAMES], ins[NAMES];
    for (int i = 0; i < NAMES; i++) {
        outs[i] = local_vector(context, "out", &out[i], 1);
        ins[i] = local_vector(context, "in", &in[i], 1);
    }
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < NAMES; i++) {
            inlay_message send = names[i], receive = names[NAMES - 1 - i];
            out[i] = 100 * round + 10 * world_rank() + i;
            send.peer = next_rank();
            send.data = outs[i];
            assert_ok(inlay_send(context, &send, NULL));
            receive.peer = previous_rank();
            receive.data = ins[NAMES - 1 - i];
            assert_ok(inlay_receive(context, &receive, NULL));
        }
        assert_ok(inlay_wait(context));
        for (int i = 0; i < NAMES; i++)
            assert_equal(in[i], 100 * round + 10 * previous_rank() + i);
    }
    assert_ok(inlay_close(context));
}

TEST(the_two_ends_may_have_different_layouts) {
    double x[20];
    inlay_data data;
    inlay_data_desc desc = {"x", x, INLAY_DOUBLE, 3, 4, 5, .local = true};
    if (world_rank() != 0)
        desc = (inlay_data_desc){"x", x, INLAY_DOUBLE, 6, 2, 10, .local = true};
    for (int e = 0; e < COUNT(x); e++)
        x[e] = world_rank() == 0 ? e : -1;
    inlay_context *context = open_cpu((inlay_options){0});
    assert_ok(inlay_register(context, &desc, &data));
    pass(context, 0, 1, (inlay_message){.data = data});
    assert_ok(inlay_close(context));
    const double expected[] = {0,  1,  2,  5,  6,  7,  -1, -1, -1, -1,
                               10, 11, 12, 15, 16, 17, -1, -1, -1, -1};
    for (int e = 0; e < COUNT(x) && world_rank() == 1; e++)
        assert_equal(x[e], expected[e]);
}

TEST(ends_that_differ_in_size_or_type_fail_the_wait) {
    static const struct {
        inlay_type type;
        int64_t length;
    } receivers[] = {{INLAY_DOUBLE, 999}, {INLAY_DOUBLE, 1001}, {INLAY_INT64, 1000}};
    static double x[1002];
    inlay_context *context = open_cpu((inlay_options){0});
    for (int i = 0; i < COUNT(receivers); i++) {
        inlay_data data;
        inlay_data_desc desc = {"panel", x, INLAY_DOUBLE, 1000, 1, .local = true};
        if (world_rank() == 1) {
            desc.type = receivers[i].type;
            desc.rows = receivers[i].length;
        }
        x[desc.rows] = -1;
        assert_ok(inlay_register(context, &desc, &data));
        pass(context, 0, 1, (inlay_message){.data = data});
        assert_fails(agreed(inlay_wait(context)), INLAY_MISMATCH, "panel");
        assert_equal(x[desc.rows], -1);
        x[desc.rows] = 0;
        assert_ok(inlay_unregister(context, data));
    }
    assert_ok(inlay_close(context));
}

TEST(a_failed_sender_cancels_its_receiver_with_or_without_data) {
    atomic_int runs = 0;
    counter count = {&runs};
    double x = 0;
    inlay_task failed = {0};
    inlay_context *context = open_cpu((inlay_options){0});
    inlay_class consume = define(context, "consume", "cpu", count_run);
    inlay_data data = local_vector(context, "x", &x, 1);
    if (world_rank() == 1)
        failed = submit(context, define(context, "produce", "cpu", fail_loudly),
                        USES({data, INLAY_WRITE}), LOCALLY);
    pass(context, 1, 0, (inlay_message){.key = 1, .data = data});
    inlay_task signal = pass(context, 1, 0, (inlay_message){.key = 2, AFTER(failed)});
    inlay_task sound = pass(context, 1, 0, (inlay_message){.key = 3});
    if (world_rank() == 0) {
        submit(context, consume, USES({data, INLAY_READ}), WITH(count), LOCALLY);
        submit(context, consume, AFTER(signal), WITH(count), LOCALLY);
        submit(context, consume, AFTER(sound), WITH(count), LOCALLY);
    }
    assert_fails(agreed(inlay_close(context)), INLAY_FAILED, "produce", "rank 1");
    assert_int_equal(runs, world_rank() == 0);
}

TEST(an_untyped_datum_that_must_move_is_refused_by_name) {
    int table = 0;
    inlay_data shared, local;
    inlay_context *context = open_cpu((inlay_options){0});
    inlay_class nothing = define(context, "nothing", "cpu", do_nothing);
    assert_ok(inlay_register(context, &(inlay_data_desc){"mesh", .address = &table}, &shared));
    assert_ok(inlay_register(context, &(inlay_data_desc){"halo", &table, .local = true}, &local));
    for (inlay_mode mode = INLAY_READ; mode <= INLAY_READ_WRITE; mode++)
        assert_fails(try_submit(context, nothing, USES({shared, mode}), ON(1)), INLAY_INVALID,
                     "mesh", "type");
    inlay_message message = {.peer = next_rank(), .data = local};
    assert_fails(inlay_send(context, &message, NULL), INLAY_INVALID, "halo", "type");
    assert_fails(inlay_receive(context, &message, NULL), INLAY_INVALID, "halo", "type");
    assert_ok(inlay_wait(context));
    assert_int_equal(statistics_of(context).messages_sent, 0);
    assert_int_equal(device_statistics_of(context, 0).tasks, 0);
    assert_ok(inlay_close(context));
}

static void read_everywhere(inlay_context *context, inlay_class look, inlay_data data) {
    for (int i = 0; i < 3 * world_size(); i++)
        submit(context, look, USES({data, INLAY_READ}), ON(i % world_size()));
}

// The messages that all ranks have sent since the last call.
static int64_t new_messages(inlay_context *context, int64_t *seen) {
    assert_ok(inlay_wait(context));
    int64_t before = *seen;
    *seen = sum_over_ranks(statistics_of(context).messages_sent);
    return *seen - before;
}

TEST(a_version_goes_to_a_rank_once) {
    double x[4] = {0};
    int64_t seen = 0, others = world_size() - 1;
    inlay_context *context = open_cpu((inlay_options){0});
    inlay_class look = define(context, "look", "cpu", do_nothing);
    inlay_class update = define(context, "update", "cpu", increment);
    inlay_data data = shared_vector(context, "x", x, COUNT(x), 0);

    read_everywhere(context, look, data);
    assert_int_equal(new_messages(context, &seen), others);

    read_everywhere(context, look, data);
    submit(context, update, USES({data, INLAY_READ_WRITE}));
    read_everywhere(context, look, data);
    assert_int_equal(new_messages(context, &seen), 2 * others);

    read_everywhere(context, look, data);
    assert_ok(inlay_flush(context, data));
    read_everywhere(context, look, data);
    assert_int_equal(new_messages(context, &seen), 2 * others);

    for (int i = 0; i < 5; i++)
        submit(context, update, USES({data, INLAY_READ_WRITE}), ON(1));
    assert_int_equal(new_messages(context, &seen), 2); // there and back

    submit(context, look, USES({data, INLAY_WRITE}), ON(1));
    assert_int_equal(new_messages(context, &seen), 1); // only back
    assert_ok(inlay_close(context));
}

static inlay_status note_heap(const inlay_job *job) {
    size_t *peak = *(size_t *const *)job->arguments, used = mallinfo2().uordblks;
    *peak = used > *peak ? used : *peak;
    return inlay_ok();
}

// The receiver is first busy with a thousand tasks that poll for messages between them. If nothing
// held the sender back, its 40 MB would pile up in the receiver's heap. (A sanitizer has a heap of
// its own, so under one only the result is checked.)
TEST(a_sender_far_ahead_does_not_grow_its_receiver) {
    enum { MESSAGES = 20000, LENGTH = 256 };
    double x[LENGTH] = {0};
    // A receiver that had waited a second would queue its receives past the window.
    steady_clock_start(MILLISECOND);
    size_t before = mallinfo2().uordblks, peak = before, *address = &peak;
    inlay_context *context = open_cpu((inlay_options){.window = 16});
    inlay_class measure = define(context, "measure", "cpu", note_heap);
    inlay_class update = define(context, "update", "cpu", increment);
    inlay_data data = local_vector(context, "x", x, LENGTH);
    for (int i = 0; i < 1000 && world_rank() == 1; i++) {
        pause_for(MILLISECOND / 5);
        submit(context, measure, WITH(address), LOCALLY);
    }
    for (int i = 0; i < MESSAGES; i++) {
        if (world_rank() == 0)
            submit(context, update, USES({data, INLAY_READ_WRITE}), LOCALLY);
        pass(context, 0, 1, (inlay_message){.key = (uint64_t)i, .data = data});
        if (world_rank() == 1 && i % 500 == 0)
            submit(context, measure, WITH(address), LOCALLY);
    }
    assert_ok(inlay_close(context));
    steady_clock_stop();
    assert_equal(x[LENGTH - 1], world_rank() <= 1 ? MESSAGES : 0);
    assert_in_range(peak - before, 0, 8 << 20);
}

// Flow control must not let the messages that were sent first shut out the one that is wanted.
TEST(the_last_of_many_messages_may_be_received_first) {
    enum { MESSAGES = 3000 };
    inlay_task previous = {0};
    inlay_context *context = open_cpu((inlay_options){0});
    for (int i = 0; i < MESSAGES; i++) {
        if (world_rank() == 0)
            pass(context, 0, 1, (inlay_message){.key = (uint64_t)i});
        else
            previous = pass(context, 0, 1,
                            (inlay_message){.key = (uint64_t)(MESSAGES - 1 - i), AFTER(previous)});
    }
    assert_ok(inlay_close(context));
}

TEST(many_long_messages_arrive_whole_within_the_limits_of_mpi) {
    enum { MESSAGES = 40, LENGTH = 1000 };
    static double x[MESSAGES][LENGTH];
    inlay_data data[MESSAGES];
    inlay_context *context = NULL;
    assert_ok(world_open_within(9, 777, &context));
    for (int i = 0; i < MESSAGES; i++) {
        for (int e = 0; e < LENGTH; e++)
            x[i][e] = world_rank() == 0 ? i * LENGTH + e : -1;
        data[i] = local_vector(context, "x", x[i], LENGTH);
    }
    // The first receive is ready last, and the other sends wait for it: they must leave it a tag.
    inlay_task first = {0};
    assert_ok(inlay_acquire(context, data[0], INLAY_WRITE));
    for (int i = 0; i < MESSAGES; i++) {
        inlay_message message = {.key = (uint64_t)i, .data = data[i], AFTER(first)};
        inlay_task task = pass(context, 0, 1, message);
        first = i == 0 && world_rank() == 0 ? task : first;
    }
    assert_ok(inlay_release(context, data[0]));
    assert_ok(inlay_wait(context));
    assert_true(world_rank() != 1 || statistics_of(context).peak_in_flight > 3);
    assert_ok(inlay_close(context));
    for (int i = 0; i < MESSAGES * LENGTH && world_rank() == 1; i++)
        assert_equal(x[i / LENGTH][i % LENGTH], i);
}

static double late_arrival[100000];

static inlay_status poll_until_it_arrives(const inlay_job *job) {
    for (int64_t end = now() + INT64_C(20) * SECOND; now() < end; pause_for(MILLISECOND)) {
        job->poller.poll(job->poller.argument);
        if (late_arrival[COUNT(late_arrival) - 1] == 1)
            return inlay_ok();
    }
    return inlay_error(INLAY_FAILED, "nothing arrived while the task ran");
}

static inlay_status increment_slowly(const inlay_job *job) {
    pause_for(INT64_C(50) * MILLISECOND);
    return increment(job);
}

// The receiver has one thread, and that is inside a task.
TEST(a_message_arrives_while_its_receiver_computes) {
    inlay_context *context = open_cpu((inlay_options){0});
    inlay_data data = local_vector(context, "late", late_arrival, COUNT(late_arrival));
    if (world_rank() == 0)
        submit(context, define(context, "produce", "cpu", increment_slowly),
               USES({data, INLAY_READ_WRITE}), LOCALLY);
    pass(context, 0, 1, (inlay_message){.data = data});
    if (world_rank() == 1)
        submit(context, define(context, "compute", "cpu", poll_until_it_arrives), LOCALLY);
    assert_ok(inlay_close(context));
}

// The first message is ready last, at one end and then at the other. As in MPI, none overtakes it.
TEST(messages_of_one_name_are_matched_in_order) {
    enum { MESSAGES = 3 };
    for (int slow_rank = 0; slow_rank < 2; slow_rank++) {
        double x[MESSAGES] = {0};
        inlay_task last = {0};
        inlay_context *context = open_cpu((inlay_options){.threads = 2});
        for (int i = 0; i < MESSAGES; i++) {
            x[i] = world_rank() == 0 ? 10 * (i + 1) : 0;
            inlay_data data = local_vector(context, "x", &x[i], 1);
            if (i == 0 && world_rank() == slow_rank)
                submit(context, define(context, "slow", "cpu", increment_slowly),
                       USES({data, INLAY_READ_WRITE}), LOCALLY);
            // The other end takes them one at a time, and so never sees two at once.
            last =
                pass(context, 0, 1,
                     (inlay_message){
                         .data = data, .after = &last, .after_count = world_rank() != slow_rank});
        }
        assert_ok(inlay_close(context));
        for (int i = 0; world_rank() == 1 && i < MESSAGES; i++)
            assert_equal(x[i], 10 * (i + 1) + (i == 0 && slow_rank == 0));
    }
}

// Both directions have the same names, and many of each are in flight.
TEST(a_name_may_be_used_at_every_step) {
    enum { STEPS = 200, SLOTS = 7 };
    for (int window = 0; window <= 2; window += 2) {
        double out[STEPS], in[STEPS];
        inlay_context *context = open_cpu((inlay_options){.window = window});
        for (int i = 0; i < STEPS; i++) {
            out[i] = i;
            inlay_data mine = local_vector(context, "out", &out[i], 1);
            inlay_data theirs = local_vector(context, "in", &in[i], 1);
            for (int from = 0; from < 2; from++)
                pass(context, from, 1 - from,
                     (inlay_message){.key = i % SLOTS,
                                     .data = world_rank() == from ? mine : theirs});
        }
        assert_ok(inlay_close(context));
        for (int i = 0; world_rank() < 2 && i < STEPS; i++)
            assert_equal(in[i], i);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_vector_goes_round_a_ring_and_is_doubled_on_each_gpu),
        cmocka_unit_test(messages_are_matched_by_name_and_not_by_order),
        cmocka_unit_test(messages_of_one_name_are_matched_in_order),
        cmocka_unit_test(a_name_may_be_used_at_every_step),
        cmocka_unit_test(the_two_ends_may_have_different_layouts),
        cmocka_unit_test(ends_that_differ_in_size_or_type_fail_the_wait),
        cmocka_unit_test(a_failed_sender_cancels_its_receiver_with_or_without_data),
        cmocka_unit_test(an_untyped_datum_that_must_move_is_refused_by_name),
        cmocka_unit_test(a_version_goes_to_a_rank_once),
        cmocka_unit_test(a_sender_far_ahead_does_not_grow_its_receiver),
        cmocka_unit_test(the_last_of_many_messages_may_be_received_first),
        cmocka_unit_test(many_long_messages_arrive_whole_within_the_limits_of_mpi),
        cmocka_unit_test(a_message_arrives_while_its_receiver_computes),
    };
    return run_runtime_tests(argc, argv, tests, COUNT(tests));
}
