// The choice between the CPU and the GPUs, with times that the test makes up.
#include "runtime/dist/call_history.h"
#include "tests/support/test.h"

typedef struct job {
    inlayi_call_history history;
    inlayi_call_estimate call;
    double actual[2]; // seconds on the CPU, and on the GPUs
    double seconds;
    int on_gpus; // calls
} job;

static job job_of(double cpu, double gpu, double start_up) {
    return (job){.call = {true, 1e9, 1e7, {cpu, gpu}, gpu, start_up, 1}, .actual = {cpu, gpu}};
}

static void run(job *j, int calls) {
    j->seconds = j->on_gpus = 0;
    for (int i = 0; i < calls; i++) {
        bool on_gpus = inlayi_gpus_are_faster(&j->history, &j->call);
        j->seconds += j->actual[on_gpus] + (on_gpus ? j->call.start_up : 0);
        j->call.start_up = on_gpus ? 0 : j->call.start_up;
        j->on_gpus += on_gpus;
        inlayi_record_time(&j->history, &j->call, on_gpus, j->actual[on_gpus]);
    }
}

static void a_gpu_is_started_only_once_it_would_have_repaid_that(void **state) {
    (void)state;
    job large = job_of(10, 1, 0.5), medium = job_of(0.011, 0.001, 0.505),
        small = job_of(1e-5, 1e-4, 0.5);
    run(&large, 1);
    run(&medium, 60);
    run(&small, 1000000);
    assert_int_equal(large.on_gpus, 1);
    assert_int_equal(medium.on_gpus, 10);
    assert_int_equal(small.on_gpus, 0);
}

static void wrong_nominal_rates_cost_a_long_job_under_a_twentieth(void **state) {
    (void)state;
    const double actual[][2] = {{1, 1.1}, {1, 3}, {1, 10}, {3, 1}, {10, 0.5}, {0.2, 0.5}};
    for (int i = 0; i < 2 * COUNT(actual); i++) {
        job j = job_of(i % 2 ? 1 : 0.6, i % 2 ? 0.6 : 1, 0);
        const double cpu = j.actual[0] = actual[i / 2][0], gpu = j.actual[1] = actual[i / 2][1];
        run(&j, 5000);
        assert_in_range(j.seconds / (cpu < gpu ? cpu : gpu), 4999, 5250);
    }
}

// As in the rank-64 updates of an LU, where the link decides. The nominal one makes the GPU look a
// little faster than the CPU, slower, and far slower.
static void a_gpu_that_is_underrated_is_started_for_a_trial(void **state) {
    (void)state;
    const double nominal[] = {0.00999, 0.015, 0.1};
    for (int i = 0; i < COUNT(nominal); i++) {
        job j = job_of(0.01, nominal[i], 0.5);
        j.call.best_case = j.actual[true] = 0.003;
        run(&j, 5000);
        run(&j, 1000);
        assert_in_range(j.on_gpus, 980, 1000);
    }
}

static void a_trial_that_fails_costs_under_a_twentieth_wherever_the_job_ends(void **state) {
    (void)state;
    job j = job_of(0.01, 0.015, 0.5);
    j.actual[true] = 0.05;
    double seconds = 0;
    for (int calls = 1; calls <= 20000; calls++) {
        run(&j, 1);
        seconds += j.seconds;
        assert_true(seconds < 1.05 * 0.01 * calls);
    }
    assert_true(j.call.start_up == 0);
}

static void a_gpu_that_cannot_win_is_never_started(void **state) {
    (void)state;
    job j = job_of(0.01, 0.1, 0.5);
    j.call.best_case = 0.011;
    run(&j, 20000);
    assert_int_equal(j.on_gpus, 0);
}

// A rank that loses its core measures milliseconds for a call of microseconds.
static void stalls_do_not_send_a_tiny_call_to_a_gpu(void **state) {
    (void)state;
    for (int started = 0; started < 2; started++) {
        job j = job_of(5e-6, 1e-4, started ? 0 : 0.005);
        j.actual[false] = 0.01;
        run(&j, 1000);
        assert_int_equal(j.on_gpus, 0);
    }
}

static void a_gpu_that_is_no_longer_contended_is_used_again(void **state) {
    (void)state;
    job j = job_of(1, 0.2, 0);
    j.actual[true] = 3;
    run(&j, 1000);
    assert_in_range(j.on_gpus, 2, 20);
    j.actual[true] = 0.2;
    run(&j, 1000);
    assert_in_range(j.on_gpus, 850, 1000);
}

// A trial on one rank delays them all.
static void trials_are_rarer_on_many_ranks(void **state) {
    (void)state;
    job j = job_of(1, 0.2, 0);
    j.actual[true] = 3;
    j.call.ranks = 64;
    run(&j, 1000);
    assert_int_equal(j.on_gpus, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gpu_is_started_only_once_it_would_have_repaid_that),
        cmocka_unit_test(wrong_nominal_rates_cost_a_long_job_under_a_twentieth),
        cmocka_unit_test(a_gpu_that_is_underrated_is_started_for_a_trial),
        cmocka_unit_test(a_trial_that_fails_costs_under_a_twentieth_wherever_the_job_ends),
        cmocka_unit_test(a_gpu_that_cannot_win_is_never_started),
        cmocka_unit_test(stalls_do_not_send_a_tiny_call_to_a_gpu),
        cmocka_unit_test(a_gpu_that_is_no_longer_contended_is_used_again),
        cmocka_unit_test(trials_are_rarer_on_many_ranks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
