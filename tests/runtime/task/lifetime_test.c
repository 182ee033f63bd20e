// Overlapping arrays, threads of the program that hold data, and programs of any length.
// Run on 1 and 2 ranks.
#define _DEFAULT_SOURCE
#include "tests/support/fixture.h"
#include "tests/support/heap.h"
#include "tests/support/steady_clock.h"

#include "runtime/memory/address_tree.h"

#include <unistd.h>

static inlay_status try_register(inlay_context *context, const char *name, void *address,
                                 const int shape[3], inlay_data *data) {
    inlay_data_desc desc = {name, address, INLAY_BYTE, shape[0], shape[1], shape[2], .local = true};
    return inlay_register(context, &desc, data);
}

// A map of who has each byte says which arrays must be refused. Most share one of two pitches.
TEST(an_array_is_refused_exactly_if_it_shares_a_byte_with_another) {
    enum { BYTES = 6000, ARRAYS = 200, TRIES = 20000 };
    static char memory[BYTES];
    static int holder[BYTES];
    inlay_data data[ARRAYS + 1] = {0};
    random_state random = {5};
    int refused = 0, accepted = 0;
    inlay_context *context = open_cpu((inlay_options){0});
    for (int try = 0; try < TRIES; try++) {
        int slot = random_between(&random, 1, ARRAYS);
        if (data[slot].internal.record)
            assert_ok(inlay_unregister(context, data[slot]));
        data[slot] = (inlay_data){0};
        for (int i = 0; i < BYTES; i++)
            holder[i] *= holder[i] != slot;

        int ld = try < TRIES / 2 ? 40
                 : try % 3       ? 40 + 40 * (try % 2)
                                 : random_between(&random, 1, 90);
        int shape[] = {random_between(&random, 0, ld < 7 ? ld : 7), random_between(&random, 0, 6),
                       ld};
        int start = random_between(&random, 0, BYTES - 6 * ld);
        bool clash = false;
        for (int i = 0; i < shape[0] * shape[1]; i++)
            clash |= holder[start + i % shape[0] + i / shape[0] * ld] != 0;
        inlay_status status = try_register(context, "tile", memory + start, shape, &data[slot]);
        assert_int_equal(status.code, clash ? INLAY_INVALID : INLAY_OK);
        for (int i = 0; !clash && i < shape[0] * shape[1]; i++)
            holder[start + i % shape[0] + i / shape[0] * ld] = slot;
        refused += clash;
        accepted += !clash;
    }
    assert_true(refused > TRIES / 10 && accepted > TRIES / 10);
    assert_ok(inlay_close(context));
}

TEST(an_overlap_on_the_owner_fails_the_wait_on_all_ranks_and_names_both) {
    double x[4] = {0};
    inlay_data part;
    inlay_context *context = open_cpu((inlay_options){0});
    shared_vector(context, "whole", x, 4, 0);
    inlay_status status = inlay_register(
        context, &(inlay_data_desc){"part", (char *)x + 31, INLAY_BYTE, 1, .columns = 1}, &part);
    assert_int_equal(status.code, world_rank() == 0 ? INLAY_INVALID : INLAY_OK);
    inlay_status closed = agreed(inlay_close(context));
    assert_fails(world_size() > 1 ? closed : status, INLAY_INVALID, "'part'", "overlaps",
                 "'whole'");
}

// As inlayi_extents_find walks the tree when it finds nothing.
static int64_t visits(const inlayi_extent *tree, const inlayi_extent *extent) {
    if (!tree || !inlayi_bounds_may_meet(&tree->subtree, extent))
        return 0;
    return 1 + visits(tree->below, extent) + visits(tree->above, extent);
}

// In a tall matrix every tile's span holds all the others. The tiles come in a scattered order.
TEST(a_search_among_a_hundred_thousand_tiles_visits_a_few_dozen) {
    enum { TILES = 100000, SIDE = 16 };
    static inlayi_extent tiles[TILES];
    static const uintptr_t heights[] = {TILES, 400, 1};
    for (int shape = 0; shape < COUNT(heights) && world_size() == 1; shape++) {
        uintptr_t height = heights[shape], pitch = height * SIDE;
        inlayi_extent *tree = NULL;
        int64_t total = 0;
        for (uintptr_t i = 0; i < TILES; i++) {
            uintptr_t place = i * 7919 % TILES;
            tiles[i] =
                (inlayi_extent){1234568 + place % height * SIDE + place / height * SIDE * pitch,
                                SIDE, SIDE, .pitch = pitch};
            total += visits(tree, &tiles[i]);
            tree = inlayi_extents_add(tree, &tiles[i]);
        }
        assert_in_range(total / TILES, 1, 80);
    }
}

TEST(unregistering_finishes_the_tasks_that_are_pending_and_the_array_may_then_be_freed) {
    double sum = 0, *x = calloc(1, sizeof *x);
    assert_non_null(x);
    inlay_context *context = open_gpu((inlay_options){.threads = 2});
    inlay_class update = define(context, "update", "cpu", increment);
    inlay_data data = shared_vector(context, "x", x, 1, 0);
    for (int i = 0; i < 100; i++)
        submit(context, update, USES({data, INLAY_READ_WRITE}), ON(i % world_size()));
    submit(context, define(context, "copy", gpu_backend(), copy_over),
           USES({data, INLAY_READ}, {shared_vector(context, "sum", &sum, 1, 0), INLAY_WRITE}));
    assert_ok(inlay_unregister(context, data));
    assert_equal(*x, world_rank() == 0 ? 100 : 0);
    *x = -1;
    free(x);
    assert_ok(inlay_close(context));
    assert_equal(sum, world_rank() == 0 ? 100 : 0);
}

typedef struct actor {
    pthread_t thread;
    inlay_context *context;
    inlay_class update;
    inlay_data own, other;
    double *value;
    atomic_int *step;
    inlay_status (*act)(struct actor *);
    inlay_status status;
} actor;

static void *actor_main(void *argument) {
    actor *self = argument;
    self->status = self->act(self);
    return NULL;
}

static void start(actor *self, inlay_status (*act)(actor *)) {
    self->act = act;
    assert_int_equal(pthread_create(&self->thread, NULL, actor_main, self), 0);
}

static inlay_status join(actor *self) {
    pthread_join(self->thread, NULL);
    return self->status;
}

// It keeps the datum for longer than a rank takes to conclude that all are stuck.
static inlay_status hold_for_a_while(actor *self) {
    INLAY_TRY(inlay_acquire(self->context, self->own, INLAY_READ_WRITE));
    atomic_fetch_add(self->step, 1);
    if (!await(self->step, 2))
        return inlay_error(INLAY_FAILED, "the other thread is blocked");
    pause_for(INT64_C(80) * MILLISECOND);
    *self->value = 100;
    return inlay_release(self->context, self->own);
}

// What this thread submits overfills the window, and on two ranks has a message waiting.
TEST(calls_wait_for_what_another_thread_holds) {
    enum { WAIT, GEMM, ACQUIRE_IT, ACQUIRE_A_RESULT, UNREGISTER_A_RESULT, CALLS };
    double x = 0, y = 0, z = 0;
    inlay_context *context = open_cpu((inlay_options){.window = 2});
    inlay_class update = define(context, "update", "cpu", increment);
    inlay_class copy = define(context, "copy", "cpu", copy_over);
    inlay_data held = local_vector(context, "held", &x, 1);
    inlay_data result = local_vector(context, "result", &y, 1);
    for (int call = 0; call < CALLS; call++) {
        atomic_int step = 0;
        actor holder = {.context = context, .own = held, .value = &x, .step = &step};
        inlay_message message = {.peer = last_rank() - world_rank(), .data = result};
        start(&holder, hold_for_a_while);
        assert_true(await(&step, 1));
        for (int i = 0; i < 10; i++)
            submit(context, update, USES({held, INLAY_READ_WRITE}), LOCALLY);
        submit(context, copy, USES({held, INLAY_READ}, {result, INLAY_WRITE}), LOCALLY);
        if (world_size() > 1)
            assert_ok((world_rank() ? inlay_receive : inlay_send)(context, &message, NULL));
        step++;

        inlay_matrix one = {INLAY_DOUBLE, 1, 1, .local = &z}, none = {.type = INLAY_DOUBLE};
        inlay_gemm_desc nothing = {.a = none, .b = none, .c = one};
        nothing.a.rows = nothing.b.columns = 1;
        inlay_data wanted = call == ACQUIRE_IT ? held : result;
        assert_ok(call == WAIT                  ? inlay_wait(context)
                  : call == GEMM                ? inlay_gemm(context, &nothing)
                  : call == UNREGISTER_A_RESULT ? inlay_unregister(context, result)
                                                : inlay_acquire(context, wanted, INLAY_READ));
        assert_equal(call == ACQUIRE_IT ? x : y, 110);
        if (call == ACQUIRE_IT || call == ACQUIRE_A_RESULT)
            assert_ok(inlay_release(context, wanted));
        assert_ok(join(&holder));
        assert_ok(inlay_wait(context));
        x = y = 0;
    }
    assert_ok(inlay_close(context));
}

static inlay_status take_both(actor *self) {
    INLAY_TRY(inlay_acquire(self->context, self->own, INLAY_WRITE));
    atomic_fetch_add(self->step, 1);
    (void)await(self->step, 2);
    inlay_status status = inlay_acquire(self->context, self->other, INLAY_WRITE);
    if (status.code == INLAY_OK)
        INLAY_TRY(inlay_release(self->context, self->other));
    INLAY_TRY(inlay_release(self->context, self->own));
    return status;
}

static inlay_status take_and_end(actor *self) {
    return inlay_acquire(self->context, self->own, INLAY_WRITE);
}

TEST(threads_that_wait_for_each_other_or_for_one_that_has_ended_get_an_error) {
    double x = 0, y = 0;
    atomic_int step = 0;
    inlay_context *context = open_cpu((inlay_options){0});
    inlay_data left = local_vector(context, "left", &x, 1);
    inlay_data right = local_vector(context, "right", &y, 1);
    actor one = {.context = context, .own = left, .other = right, .step = &step};
    actor two = {.context = context, .own = right, .other = left, .step = &step};
    start(&one, take_both);
    start(&two, take_both);
    bool first_failed = join(&one).code != INLAY_OK;
    assert_int_equal(join(&two).code, first_failed ? INLAY_OK : INLAY_INVALID);
    assert_fails(first_failed ? one.status : two.status, INLAY_INVALID, "is acquired");
    assert_ok(inlay_wait(context));

    start(&one, take_and_end);
    assert_ok(join(&one));
    assert_fails(inlay_unregister(context, left), INLAY_INVALID, "'left' is acquired");
    assert_fails(inlay_wait(context), INLAY_INVALID, "'left' was still acquired");
    assert_ok(inlay_close(context));
}

enum { TURNS = 200 };

static inlay_status submit_and_update(actor *self) {
    for (int turn = 0; turn < TURNS; turn++) {
        INLAY_TRY(
            try_submit(self->context, self->update, USES({self->own, INLAY_COMMUTE}), LOCALLY));
        INLAY_TRY(inlay_acquire(self->context, self->own, INLAY_READ_WRITE));
        INLAY_TRY(
            try_submit(self->context, self->update, USES({self->own, INLAY_COMMUTE}), LOCALLY));
        *self->value += 1;
        INLAY_TRY(inlay_release(self->context, self->own));
    }
    atomic_fetch_add(self->step, 1);
    return inlay_ok();
}

TEST(threads_submit_local_tasks_and_take_turns_at_a_datum_while_another_waits) {
    double x = 0;
    atomic_int finished = 0;
    actor actors[3];
    inlay_context *context = open_cpu((inlay_options){.threads = 2, .window = 1});
    actor model = {.context = context,
                   .update = define(context, "update", "cpu", increment),
                   .own = local_vector(context, "x", &x, 1),
                   .value = &x,
                   .step = &finished};
    for (int i = 0; i < COUNT(actors); i++) {
        actors[i] = model;
        start(&actors[i], submit_and_update);
    }
    for (int i = 0; i < 20; i++, pause_for(MILLISECOND / 10))
        assert_ok(inlay_wait(context));
    for (int i = 0; i < COUNT(actors); i++)
        assert_ok(join(&actors[i]));
    assert_ok(inlay_close(context));
    assert_equal(x, 3 * TURNS * COUNT(actors));
}

// Hangs until something has been written to stderr.
static inlay_status hang(const inlay_job *job) {
    atomic_fetch_add(((const counter *)job->arguments)->runs, 1);
    for (int64_t end = now() + INT64_C(30) * SECOND; now() < end; pause_for(MILLISECOND))
        if (lseek(STDERR_FILENO, 0, SEEK_END) > 0)
            break;
    return inlay_ok();
}

TEST(on_one_rank_a_stall_is_printed_and_the_wait_goes_on) {
    if (world_size() > 1)
        return;
    atomic_int runs = 0;
    counter started = {&runs};
    char printed[256] = "";
    inlay_context *context = open_cpu((inlay_options){.threads = 2, .stall_timeout = 0.05});
    inlay_class stuck = define(context, "stuck", "cpu", hang);
    FILE *log = tmpfile();
    int saved = dup(STDERR_FILENO);
    assert_true(log && saved >= 0 && dup2(fileno(log), STDERR_FILENO) >= 0);
    submit(context, stuck, WITH(started));
    bool on_a_worker = await(&runs, 1);
    inlay_status status = inlay_close(context);
    dup2(saved, STDERR_FILENO);
    rewind(log);
    assert_true(on_a_worker && fgets(printed, sizeof printed, log));
    assert_says(printed, "stalled for 0.05 s", "task 1 of class 'stuck'");
    assert_ok(status);
    fclose(log);
}

// Every third task is cancelled, some follow one from long before, and now and then one takes its
// datum to another rank. Returns the most memory in use.
static int64_t run_long(int64_t tasks) {
    double x = 0, y = 0;
    inlay_task earlier = {0}, none = {0};
    int64_t before = heap_bytes();
    heap_peak();
    inlay_context *context = open_cpu((inlay_options){0});
    inlay_class update = define(context, "update", "cpu", increment);
    inlay_data sound = shared_vector(context, "sound", &x, 1, 0);
    inlay_data poisoned = shared_vector(context, "poisoned", &y, 1, last_rank());
    submit(context, define(context, "getrf", "cpu", fail_loudly), USES({poisoned, INLAY_WRITE}));
    for (int64_t i = 0; i < tasks; i++) {
        inlay_access access = {i % 3 ? sound : poisoned, INLAY_READ_WRITE};
        inlay_task_desc desc = {update,
                                &access,
                                1,
                                .after = i % 3000 ? &none : &earlier,
                                .after_count = 1,
                                ON(i % 3 == 0 || i % 30000 == 1 ? last_rank() : 0)};
        if (inlay_submit(context, &desc, i % 7000 ? NULL : &earlier).code != INLAY_OK)
            fail();
    }
    assert_fails(agreed(inlay_close(context)), INLAY_FAILED, "task 1 of class 'getrf'");
    assert_int_equal((int64_t)x, world_rank() == 0 ? tasks - (tasks + 2) / 3 : 0);
    assert_int_equal(heap_bytes(), before);
    return heap_peak() - before;
}

TEST(ten_million_tasks_need_the_memory_of_a_hundred_thousand) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    const int64_t many = 200000;
#else
    const int64_t many = world_size() > 1 ? 10000000 : 1000000; // where the bound is far tighter
#endif
    // How far ahead a rank gets, and so how many pages of its call log it holds, is up to chance.
    const int64_t slack = world_size() > 1 ? 5 << 20 : 0;
    // A rank that had waited a second for the other would go on past its limits.
    steady_clock_start(MILLISECOND);
    int64_t few = run_long(100000), most = run_long(many);
    steady_clock_stop();
    print_message("%lld bytes, and %lld\n", (long long)few, (long long)most);
    assert_in_range(most, 1, few + few / 100 + slack);
}

TEST(a_task_that_failed_long_ago_still_cancels_and_one_that_came_before_does_not) {
    atomic_int runs[2] = {0, 0};
    counter sound = {&runs[0]}, doomed = {&runs[1]};
    inlay_context *context = open_cpu((inlay_options){.window = 1});
    inlay_class count = define(context, "count", "cpu", count_run);
    inlay_class nothing = define(context, "nothing", "cpu", do_nothing);
    inlay_task first = submit(context, nothing, LOCALLY);
    inlay_task failed = submit(context, define(context, "getrf", "cpu", fail_loudly), LOCALLY);
    inlay_task previous = {0};
    for (int i = 0; i < 300000; i++)
        previous = submit(context, nothing, AFTER(previous), LOCALLY);
    for (int i = 0; i < 2; i++) {
        submit(context, count, AFTER(failed), WITH(doomed), LOCALLY);
        submit(context, count, AFTER(first, previous), WITH(sound), LOCALLY);
    }
    assert_fails(inlay_close(context), INLAY_FAILED, "getrf");
    assert_int_equal(runs[0], 2);
    assert_int_equal(runs[1], 0);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_array_is_refused_exactly_if_it_shares_a_byte_with_another),
        cmocka_unit_test(an_overlap_on_the_owner_fails_the_wait_on_all_ranks_and_names_both),
        cmocka_unit_test(a_search_among_a_hundred_thousand_tiles_visits_a_few_dozen),
        cmocka_unit_test(
            unregistering_finishes_the_tasks_that_are_pending_and_the_array_may_then_be_freed),
        cmocka_unit_test(calls_wait_for_what_another_thread_holds),
        cmocka_unit_test(threads_that_wait_for_each_other_or_for_one_that_has_ended_get_an_error),
        cmocka_unit_test(threads_submit_local_tasks_and_take_turns_at_a_datum_while_another_waits),
        cmocka_unit_test(on_one_rank_a_stall_is_printed_and_the_wait_goes_on),
        cmocka_unit_test(ten_million_tasks_need_the_memory_of_a_hundred_thousand),
        cmocka_unit_test(
            a_task_that_failed_long_ago_still_cancels_and_one_that_came_before_does_not),
    };
    return run_runtime_tests(argc, argv, tests, COUNT(tests));
}
