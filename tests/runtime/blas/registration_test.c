// GEMM on operands that it registers with the driver. The simulated drivers end the process if a
// registration harms a neighbour; see tests/drivers/core/registration.c.
#define _DEFAULT_SOURCE

#include <pthread.h>
#include <sys/mman.h>

#include "tests/runtime/blas/problem.h"
#include "tests/runtime/memory/losable_gpus.h"

#define MIB INT64_C(1048576)
enum { PAGE = 64 << 10 };

static inlay_context *open_registering(void) {
    return losable_open((inlay_options){.host_registration = INLAY_REGISTER_ALWAYS}, 1);
}

// A and B have about 4 MiB.
static problem deep_problem(void) {
    return plain_problem(INLAY_DOUBLE, 13, 11, 45001, 11);
}

// C has.
static problem wide_problem(double beta) {
    problem p = plain_problem(INLAY_DOUBLE, 1101, 500, 2, 500);
    p.beta.real = beta;
    p.c.contents = beta == 0 ? NANS : INTEGERS;
    return p;
}

static inlay_host_range pages_inside(const operand *x) {
    char *start = (char *)x->matrix.local + -(uintptr_t)x->matrix.local % PAGE;
    return (inlay_host_range){start, ((char *)x->matrix.local + x->bytes - start) / PAGE * PAGE};
}

// Solves a problem that has been created. Returns the bytes that were registered for it.
static int64_t solve(inlay_context *context, problem *p) {
    const operand *operands[] = {&p->a, &p->b, &p->c};
    const int64_t before = statistics_of(context).bytes_registered;
    const int64_t others = losable.driver->counters(0).registered;
    for (int i = 0; i < COUNT(operands); i++) {
        if (operands[i]->bytes == 0)
            continue;
        losable.driver->protect((char *)operands[i]->matrix.local - 1, 1);
        losable.driver->protect((char *)operands[i]->matrix.local + operands[i]->bytes, 1);
    }
    if (p->c.bytes)
        memcpy(p->c.matrix.local, p->c.original, p->c.bytes);
    assert_ok(multiply(context, p));
    losable.driver->protect(NULL, 0);
    assert_int_equal(losable.driver->counters(0).registered, others);
    assert_int_equal(losable.driver->counters(0).pageable_copies, 0);
    assert_solved(p, 0);
    return statistics_of(context).bytes_registered - before;
}

static int64_t solve_once(inlay_context *context, problem p) {
    create_problem(&p);
    int64_t registered = solve(context, &p);
    destroy_problem(&p);
    return registered;
}

static void transpose(operand *x, inlay_transpose *how) {
    const int64_t rows = x->matrix.rows;
    x->matrix.rows = x->matrix.columns;
    x->matrix.columns = rows;
    *how = INLAY_TRANSPOSE;
}

// Each array has several parts, and tiles and their columns lie across the ends of those.
TEST(the_inside_of_each_operand_travels_directly) {
    inlay_context *context = open_registering();
    problem problems[] = {deep_problem(), deep_problem(), wide_problem(0)};
    transpose(&problems[1].a, &problems[1].transpose_a);
    transpose(&problems[1].b, &problems[1].transpose_b);
    for (int i = 0; i < COUNT(problems); i++) {
        const int64_t before = losable.driver->counters(0).registered_bytes_copied;
        const int64_t registered = solve_once(context, problems[i]);
        assert_true(registered > (i < 2 ? 6 : 3) * MIB);
        assert_int_equal(losable.driver->counters(0).registered_bytes_copied - before, registered);
    }
    assert_int_equal(statistics_of(context).registrations_refused, 0);
    losable_close(context);
}

TEST(an_update_without_recovery_travels_directly_both_ways) {
    inlay_context *context = losable_open(
        (inlay_options){.host_registration = INLAY_REGISTER_ALWAYS, .no_recovery = true}, 2);
    assert_true(solve_once(context, wide_problem(-1)) > 3 * MIB);
    losable_close(context);
}

TEST(an_update_with_recovery_is_downloaded_twice) {
    inlay_context *context = open_registering();
    const int64_t registered = solve_once(context, wide_problem(-1));
    assert_true(registered > 3 * MIB);
    assert_int_equal(gpu_statistics_of(context).bytes_from_device,
                     INT64_C(8) * 1101 * 500 + registered);
    losable_close(context);
}

TEST(gaps_between_columns_are_a_neighbours) {
    inlay_context *context = open_registering();
    problem p = wide_problem(0);
    p.c.padding = 1;
    assert_int_equal(solve_once(context, p), 0);
    losable_close(context);
}

TEST(one_array_may_be_both_a_and_b) {
    inlay_context *context = open_registering();
    problem p = plain_problem(INLAY_DOUBLE, 13, 13, 45001, 13);
    p.b.seed = p.a.seed;
    p.b.matrix = p.a.matrix;
    p.transpose_b = INLAY_TRANSPOSE;
    assert_in_range(solve_once(context, p), 3 * MIB, 5 * MIB);
    assert_int_equal(statistics_of(context).registrations_refused, 0);
    losable_close(context);
}

TEST(the_programs_own_registrations_stay) {
    inlay_context *context = open_registering();
    inlay_device *gpu = inlay_device_at(context, 1);
    problem p = deep_problem();
    create_problem(&p);
    const inlay_host_range inside = pages_inside(&p.a), middle = {inside.start + 2 * MIB, MIB};
    const inlay_host_range ranges[] = {inside, middle};
    for (int i = 0; i < COUNT(ranges); i++) {
        assert_ok(gpu->ops->host_register(gpu, ranges[i]));
        solve(context, &p);
        assert_int_equal(statistics_of(context).registrations_refused, i + 1);
        assert_says(statistics_of(context).refusal_reason, "pinned already");
        assert_ok(gpu->ops->host_unregister(gpu, ranges[i].start));
    }
    destroy_problem(&p);
    losable_close(context);
}

TEST(read_only_arrays_are_staged) {
    inlay_context *context = open_registering();
    problem p = deep_problem();
    create_problem(&p);
    const inlay_host_range inside = pages_inside(&p.a);
    assert_int_equal(mprotect(inside.start, (size_t)inside.bytes, PROT_READ), 0);
    assert_in_range(solve(context, &p), 2 * MIB, p.b.bytes);
    assert_int_equal(statistics_of(context).registrations_refused, 1);
    assert_int_equal(mprotect(inside.start, (size_t)inside.bytes, PROT_READ | PROT_WRITE), 0);
    destroy_problem(&p);
    losable_close(context);
}

TEST(what_cannot_be_locked_is_staged) {
    inlay_context *context = open_registering();
    for (int64_t limit = 0; limit < 6 * MIB; limit += 5 * MIB / 2) {
        const int64_t refused = statistics_of(context).registrations_refused;
        losable.driver->limit_locking(limit);
        assert_in_range(solve_once(context, deep_problem()), limit / 2, limit);
        assert_true(statistics_of(context).registrations_refused > refused);
    }
    losable.driver->limit_locking(INT64_MAX);
    losable_close(context);
}

TEST(a_setting_turns_it_off) {
    inlay_context *context = NULL;
    setenv("INLAY_HOST_REGISTRATION", "sometimes", 1);
    assert_fails(inlay_open(NULL, &context), INLAY_INVALID, "INLAY_HOST_REGISTRATION", "auto");
    for (int on = 0; on < 2; on++) {
        setenv("INLAY_HOST_REGISTRATION", on ? "1" : "0", 1);
        context = losable_open((inlay_options){0}, 1);
        const int64_t before = losable.driver->counters(0).registrations;
        solve_once(context, wide_problem(0));
        assert_int_equal(losable.driver->counters(0).registrations > before, on);
        losable_close(context);
    }
    unsetenv("INLAY_HOST_REGISTRATION");
}

TEST(a_level_zero_driver_without_the_extension_stages) {
    setenv("INLAY_SIM_ZE_MAPS", "0", 1);
    inlay_context *context = open_registering();
    assert_int_equal(solve_once(context, wide_problem(0)) == 0, strcmp(gpu_backend(), "ze") == 0);
    losable_close(context);
    unsetenv("INLAY_SIM_ZE_MAPS");
}

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { STRIDE_OF_ERRORS = 5, STRIDE_OF_LOSSES = 5 }; // each run takes long
#else
enum { STRIDE_OF_ERRORS = 3, STRIDE_OF_LOSSES = 1 };
#endif

// A call of the driver fails, ever later, until the product ends before that call. A product that
// fails makes few more calls, so its count says nothing of the next run's. Only a GPU that is gone
// may keep anything.
TEST(errors_release_everything) {
    const int invalid_value = 1;
    int failures = 0;
    problem p = wide_problem(0);
    create_problem(&p);
    for (int64_t call = 1, struck = 1; struck; call += STRIDE_OF_ERRORS) {
        inlay_context *context = losable_open(
            (inlay_options){.host_registration = INLAY_REGISTER_ALWAYS, .no_recovery = true}, 1);
        define(context, "set up", NULL, do_nothing);
        losable.driver->fail_call(call, invalid_value);
        inlay_status status = multiply(context, &p);
        struck = losable.driver->fail_call(0, 0) >= call;
        int64_t available = 0;
        if (inlay_available_memory(inlay_device_at(context, 1), &available).code == INLAY_OK)
            assert_int_equal(losable.driver->counters(0).registered, 0);
        failures += status.code != INLAY_OK && statistics_of(context).bytes_registered > 0;
        losable_close(context);
    }
    assert_true(failures > 0);
    destroy_problem(&p);
}

// C has several tiles. An update meets a loss at each call of the driver, and so between and inside
// the two downloads of each.
TEST(a_loss_corrupts_nothing) {
    for (int updates = 0; updates < 2; updates++) {
        problem p = wide_problem(-updates);
        p.b.matrix.columns = p.c.matrix.columns = updates ? 180 : 500;
        create_problem(&p);
        for (int64_t after = 0, lost = 1; lost;
             after += updates ? STRIDE_OF_LOSSES : 3 + after / 4) {
            inlay_context *context =
                losable_open((inlay_options){.host_registration = INLAY_REGISTER_ALWAYS,
                                             .device_memory = 3 * MIB},
                             2 - updates);
            define(context, "set up", NULL, do_nothing);
            losable_lose_after(0, after);
            assert_ok(multiply(context, &p));
            assert_solved_again(&p);
            lost = device_statistics_of(context, 1).lost;
            assert_true(lost || statistics_of(context).bytes_registered > MIB);
            losable_close(context);
        }
        destroy_problem(&p);
    }
}

typedef struct caller {
    inlay_context *context;
    inlay_gemm_desc desc;
    inlay_status status;
} caller;

static void *call_often(void *argument) {
    caller *c = argument;
    for (int i = 0; i < 12 && c->status.code == INLAY_OK; i++)
        c->status = inlay_gemm(c->context, &c->desc);
    return NULL;
}

// The last caller takes only a few columns of A and B, which lie inside one part of the others'.
TEST(concurrent_calls_share_their_inputs) {
    enum { CALLERS = 3, FIRST = 4000, DEPTH = 100 };
    caller callers[CALLERS];
    pthread_t threads[CALLERS];
    double results[CALLERS][13 * 11];
    problem p = deep_problem();
    p.beta.real = 0;
    transpose(&p.b, &p.transpose_b);
    create_problem(&p);
    for (int i = 0; i < CALLERS; i++) {
        callers[i] = (caller){open_registering(), desc_of(&p), inlay_ok()};
        callers[i].desc.c.local = results[i];
    }
    inlay_gemm_desc *part = &callers[CALLERS - 1].desc;
    part->a.columns = part->b.columns = DEPTH;
    part->a.local = (double *)part->a.local + (ptrdiff_t)FIRST * 13;
    part->b.local = (double *)part->b.local + (ptrdiff_t)FIRST * 11;
    for (int i = 0; i < CALLERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, call_often, &callers[i]), 0);
    for (int i = 0; i < CALLERS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(losable.driver->counters(0).registered, 0);
    assert_true(statistics_of(callers[0].context).bytes_registered +
                    statistics_of(callers[1].context).bytes_registered >
                0);
    for (int i = 0; i < CALLERS; i++) {
        assert_ok(callers[i].status);
        assert_ok(inlay_close(callers[i].context));
    }
    for (int i = 0; i < CALLERS - 1; i++) {
        memcpy(p.c.matrix.local, results[i], p.c.bytes);
        assert_solved(&p, 0);
    }
    destroy_problem(&p);
}

// What makes that safe.
TEST(another_calls_registration_is_not_taken_for_pinned) {
    inlay_context *context = losable_open((inlay_options){0}, 1);
    inlay_device *gpu = inlay_device_at(context, 1);
    problem p = deep_problem();
    create_problem(&p);
    char *start = pages_inside(&p.a).start;
    start += (uintptr_t)start / PAGE % 2 ? 0 : PAGE;
    for (int temporary = 0; temporary < 2; temporary++) {
        assert_ok(gpu->ops->host_register(
            gpu, (inlay_host_range){start, MIB + INT64_C(2) * PAGE * temporary}));
        assert_int_equal(inlay_locate(gpu, start + 8),
                         temporary ? INLAY_MEMORY_HOST : INLAY_MEMORY_PINNED);
        assert_ok(gpu->ops->host_unregister(gpu, start));
    }
    destroy_problem(&p);
    losable_close(context);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_inside_of_each_operand_travels_directly),
        cmocka_unit_test(an_update_without_recovery_travels_directly_both_ways),
        cmocka_unit_test(an_update_with_recovery_is_downloaded_twice),
        cmocka_unit_test(gaps_between_columns_are_a_neighbours),
        cmocka_unit_test(one_array_may_be_both_a_and_b),
        cmocka_unit_test(the_programs_own_registrations_stay),
        cmocka_unit_test(read_only_arrays_are_staged),
        cmocka_unit_test(what_cannot_be_locked_is_staged),
        cmocka_unit_test(a_setting_turns_it_off),
        cmocka_unit_test(a_level_zero_driver_without_the_extension_stages),
        cmocka_unit_test(errors_release_everything),
        cmocka_unit_test(a_loss_corrupts_nothing),
        cmocka_unit_test(concurrent_calls_share_their_inputs),
        cmocka_unit_test(another_calls_registration_is_not_taken_for_pinned),
    };
    return run_runtime_tests(argc, argv, tests, COUNT(tests));
}
