// Parallel streams, and the choice of a device.
#ifndef INLAY_TESTS_RUNTIME_KERNEL_SOLVER_CASES_H
#define INLAY_TESTS_RUNTIME_KERNEL_SOLVER_CASES_H

#include <fenv.h>

#include "tests/runtime/kernel/kernels.h"
#include "tests/support/fixture.h"

static atomic_int met;

// The first and the last item wait for each other, which only two threads can do.
static inline bool meets(int64_t i, int64_t n) {
    if (i != 0 && i != n - 1)
        return true;
    met++;
    return await(&met, 2) && fegetround() == FE_UPWARD;
}

// clang-format off
INLAY_KERNEL(visit, (INLAY_FOR(i, nx), INLAY_FOR(j, ny), INLAY_FOR(k, nz), INLAY_INOUT(int32_t, visits),
                     INLAY_SUM(int64_t, items), INLAY_MAX(int32_t, last), INLAY_MIN(float, first)), {
    const int64_t at = i + nx * (j + ny * k);
    visits[at]++;
    *items = 1;
    *last = (int32_t)at;
    *first = (float)(at + 3);
});

INLAY_KERNEL(meet, (INLAY_FOR(i, n), INLAY_SUM(int32_t, failures)), { *failures = !meets(i, n); });
// clang-format on

static inline inlay_stream parallel_stream(inlay_context *context) {
    inlay_stream stream;
    assert_ok(inlay_parallel_stream_create(context, inlay_device_at(context, 0), &stream));
    return stream;
}

static inline bool visits_once(inlay_stream stream, int64_t nx, int64_t ny, int64_t nz) {
    const int64_t n = nx * ny * nz;
    int32_t *visits = malloc((size_t)(n + 1) * sizeof *visits), last = -1;
    int64_t items = 5;
    float first = 9;
    bool right =
        inlay_fill(stream, visits, n + 1, INLAY_INT32, &last).code == INLAY_OK &&
        INLAY_LAUNCH(stream, visit, nx, ny, nz, visits, &items, &last, &first).code == INLAY_OK;
    for (int64_t i = 0; right && i <= n; i++)
        right = visits[i] == (i < n ? 0 : -1);
    free(visits);
    return right && items == n + 5 && last == n - 1 && first == (n ? 3.0f : 9.0f);
}

// ASan shows that the context frees them.
TEST(the_context_owns_a_best_stream_and_its_workspaces) {
    inlay_context *context = open_cpu((inlay_options){.threads = 2});
    inlay_stream stream;
    void *array = NULL;
    assert_ok(inlay_best_stream(context, INLAY_DOUBLE, &stream));
    assert_true(visits_once(stream, 300, 5, 9));
    assert_ok(inlay_workspace(context, stream, 0, INLAY_DOUBLE, &array));
    assert_ok(inlay_workspace(context, stream, 999, INLAY_DOUBLE, &array));
    for (int i = 0; i < 999; i++)
        assert_equal(((const double *)array)[i], 0);
    assert_fails(inlay_workspace(context, stream, -1, INLAY_DOUBLE, &array), INLAY_INVALID,
                 "-1 elements");
    assert_fails(inlay_workspace(context, (inlay_stream){0}, 1, INLAY_DOUBLE, &array),
                 INLAY_INVALID, "stream");
    assert_ok(inlay_close(context));
}

TEST(a_parallel_stream_visits_each_item_once) {
    static const int64_t shapes[][3] = {{0, 4, 4},   {1, 1, 1},    {257, 1, 1}, {200001, 1, 1},
                                        {1, 1, 999}, {7, 131, 13}, {300, 5, 9}, {5000, 3, 1}};
    inlay_context *context = open_cpu((inlay_options){.threads = 3});
    const inlay_stream stream = parallel_stream(context);
    for (int i = 0; i < COUNT(shapes); i++)
        assert_true(visits_once(stream, shapes[i][0], shapes[i][1], shapes[i][2]));
    assert_ok(inlay_stream_destroy(stream));
    assert_ok(inlay_close(context));
}

TEST(a_parallel_reduction_has_the_same_bits_on_any_workers) {
    static double x[100003];
    double first = 0, plain = 0;
    random_state random = {17};
    for (int i = 0; i < COUNT(x); i++)
        plain += x[i] = random_real(&random);
    for (int threads = 1; threads <= 5; threads += 2) {
        inlay_context *context = open_cpu((inlay_options){.threads = threads});
        const inlay_stream stream = parallel_stream(context);
        for (int run = 0; run < 3; run++) {
            double sum = 0, least = 0, most = 0;
            assert_ok(INLAY_LAUNCH(stream, double_statistics, COUNT(x), x, &sum, &least, &most));
            first = threads == 1 && run == 0 ? sum : first;
            assert_equal(sum, first);
            assert_true(fabs(sum - plain) < 1e-9 && least < -0.99 && most > 0.99);
        }
        assert_ok(inlay_stream_destroy(stream));
        assert_ok(inlay_close(context));
    }
}

TEST(workers_share_a_launch_in_its_rounding_mode) {
    inlay_context *context = open_cpu((inlay_options){.threads = 2});
    const inlay_stream stream = parallel_stream(context);
    int32_t failures = 0;
    met = 0;
    fesetround(FE_UPWARD);
    const inlay_status status = INLAY_LAUNCH(stream, meet, 5000, &failures);
    fesetround(FE_TONEAREST);
    assert_ok(status);
    assert_int_equal(failures, 0);
    assert_ok(inlay_stream_destroy(stream));
    assert_ok(inlay_close(context));
}

static inline inlay_status visit_in_a_task(const inlay_job *job) {
    return visits_once(*(const inlay_stream *)job->arguments, 30000, 1, 1)
               ? inlay_ok()
               : inlay_error(INLAY_FAILED, "the visits are wrong");
}

TEST(tasks_may_launch_on_parallel_streams) {
    inlay_context *context = open_cpu((inlay_options){.threads = 3});
    const inlay_class launcher = define(context, "launcher", "cpu", visit_in_a_task);
    inlay_stream streams[8];
    for (int i = 0; i < COUNT(streams); i++) {
        streams[i] = parallel_stream(context);
        submit(context, launcher, WITH(streams[i]), LOCALLY);
    }
    assert_ok(inlay_wait(context));
    for (int i = 0; i < COUNT(streams); i++)
        assert_ok(inlay_stream_destroy(streams[i]));
    assert_ok(inlay_close(context));
}

// The fake GPU has no compiler.
TEST(the_best_device_can_run_kernels_and_any_can_fill) {
    const bool fake = strcmp(gpu_backend(), "fake") == 0;
    inlay_context *context = open_gpu((inlay_options){0});
    inlay_device *best = NULL, *gpu = inlay_device_at(context, 1);
    inlay_stream stream;
    float result[37], value = 3;
    void *array = NULL;
    assert_ok(inlay_best_device(context, INLAY_FLOAT, &best));
    assert_int_equal(best == inlay_device_at(context, 0), fake);
    if (fake)
        assert_says(drop_reasons(context, "best device", "fake"), "no compiler");
    assert_ok(inlay_parallel_stream_create(context, gpu, &stream));
    assert_ok(inlay_allocate(gpu, INLAY_MEMORY_DEVICE, sizeof result, &array));
    assert_ok(inlay_fill(stream, array, COUNT(result), INLAY_FLOAT, &value));
    assert_ok(inlay_copy(stream, &(inlay_copy_desc){result, array, sizeof result, .count = 1}));
    assert_ok(inlay_stream_destroy(stream));
    for (int i = 0; i < COUNT(result); i++)
        assert_equal(result[i], value);
    assert_ok(inlay_free(gpu, INLAY_MEMORY_DEVICE, array));
    assert_ok(inlay_close(context));

    fake_gpu single = {.no_fp64 = true};
    context = open_fake((inlay_options){0}, &single);
    assert_ok(inlay_best_device(context, INLAY_COMPLEX_DOUBLE, &best));
    assert_says(drop_reasons(context, "best device", "fake"), "no fp64");
    assert_ok(inlay_close(context));
}

#endif
