// Kernels as the incarnations of tasks. With --gpus the tasks must run there, and else on the CPU.
#include "tests/support/fixture.h"

#include "tests/runtime/kernel/kernels.h"
#include "tests/runtime/kernel/solver_cases.h"

static bool has_gpus(void) {
    return strcmp(gpu_backend(), "fake") != 0;
}

static inlay_context *open_preferring_gpus(void) {
    return open_gpu((inlay_options){.threads = 2, .placement = INLAY_PLACE_GPU});
}

static inlay_class class_of(inlay_context *context, const inlay_kernel *kernel) {
    inlay_class made;
    inlay_class_desc desc = {kernel->name, INCARNATIONS({.kernel = kernel})};
    assert_ok(inlay_define(context, &desc, &made));
    return made;
}

static inlay_data data_of(inlay_context *context, inlay_data_desc desc) {
    inlay_data data;
    assert_ok(inlay_register(context, &desc, &data));
    return data;
}

static void assert_ran(inlay_context *context, bool on_gpus, int tasks) {
    assert_int_equal(sum_over_ranks(gpu_statistics_of(context).tasks), on_gpus ? tasks : 0);
    assert_int_equal(sum_over_ranks(device_statistics_of(context, 0).tasks), on_gpus ? 0 : tasks);
}

static inlay_status launch_from_a_body(const inlay_job *job) {
    const INLAY_VALUES(axpy_twice) *values = job->arguments;
    return INLAY_LAUNCH(job->stream, axpy_twice, values->n, values->a, job->buffers[0].address,
                        job->buffers[1].address);
}

TEST(a_kernel_is_an_incarnation_or_is_launched_by_one) {
    enum { N = 777 };
    float x[N], y[N];
    for (int i = 0; i < N; i++)
        x[i] = y[i] = (float)i;
    inlay_context *context = open_preferring_gpus();
    inlay_class kernel = class_of(context, &axpy_twice);
    inlay_class body = define(context, "body", has_gpus() ? NULL : "cpu", launch_from_a_body);
    inlay_data xs =
        data_of(context, (inlay_data_desc){"x", x, INLAY_FLOAT, .rows = N, .columns = 1});
    inlay_data ys =
        data_of(context, (inlay_data_desc){"y", y, INLAY_FLOAT, .rows = N, .columns = 1});
    INLAY_VALUES(axpy_twice) values = {.n = N, .a = 2}, none = {.n = 0, .a = 9};

    submit(context, kernel, USES({xs, INLAY_READ}, {ys, INLAY_READ_WRITE}), WITH(values),
           ON(last_rank()));
    submit(context, body, USES({xs, INLAY_READ}, {ys, INLAY_READ_WRITE}), WITH(values));
    submit(context, kernel, USES({ys, INLAY_READ}, {ys, INLAY_READ_WRITE}), WITH(values));
    submit(context, kernel, USES({xs, INLAY_READ}, {ys, INLAY_READ_WRITE}), WITH(none));
    assert_ok(inlay_wait(context));
    for (int i = 0; i < N && world_rank() == 0; i++)
        assert_equal(y[i], 81 * i);
    assert_ran(context, has_gpus(), 4);
    if (!has_gpus())
        assert_says(drop_reasons(context, "axpy_twice", "fake"), "has no compiler");
    assert_ok(inlay_close(context));
}

// clang-format off
INLAY_HELPERS(pairs, typedef struct pair { float real, imaginary; } pair;);

// The values are in an order that needs padding.
INLAY_KERNEL(transpose, (INLAY_VALUE(int8_t, sign), INLAY_FOR(i, m), INLAY_VALUE(float, shift),
                         INLAY_FOR(j, n), INLAY_IN(pair, a), INLAY_LD(lda), INLAY_OUT(float, b),
                         INLAY_LD(ldb), INLAY_SUM(int64_t, total), INLAY_MAX(float, largest),
                         INLAY_USING(pairs)), {
    pair z = a[i + lda * j];
    b[2 * j + ldb * i] = z.real + shift;
    b[2 * j + 1 + ldb * i] = (float)sign * z.imaginary;
    *total = (int64_t)z.real;
    *largest = z.imaginary;
});
// clang-format on

enum { ROWS = 5, COLUMNS = 3, LDA = 8, LDB = 4, TILES = 6 };

TEST(tiles_with_gaps_reduce_into_commuting_data) {
    pair a[TILES][COLUMNS][LDA], b[TILES][ROWS][LDB];
    int64_t total = 1000, expected = total;
    float largest = 0;
    inlay_context *context = open_preferring_gpus();
    inlay_class task_class = class_of(context, &transpose);
    inlay_data sum =
        data_of(context, (inlay_data_desc){"sum", &total, INLAY_INT64, .rows = 1, .columns = 1});
    inlay_data max =
        data_of(context, (inlay_data_desc){"max", &largest, INLAY_FLOAT, .rows = 1, .columns = 1});
    INLAY_VALUES(transpose) values = {.sign = -1, .m = ROWS, .shift = 0.5f, .n = COLUMNS};
    memset(b, 0, sizeof b);
    for (int tile = 0; tile < TILES; tile++) {
        for (int at = 0; at < COLUMNS * LDA; at++) {
            a[tile][at / LDA][at % LDA] = (pair){(float)(at + tile), (float)(at * tile)};
            expected += at % LDA < ROWS ? at + tile : 0;
        }
        inlay_data_desc from = {"a", a[tile], INLAY_COMPLEX_FLOAT, ROWS, COLUMNS, .ld = LDA};
        inlay_data_desc to = {"b", b[tile], INLAY_COMPLEX_FLOAT, COLUMNS, ROWS, .ld = LDB};
        submit(context, task_class, WITH(values), ON(tile % world_size()),
               USES({data_of(context, from), INLAY_READ}, {data_of(context, to), INLAY_WRITE},
                    {sum, INLAY_COMMUTE}, {max, INLAY_COMMUTE}));
    }
    assert_ok(inlay_wait(context));
    assert_ran(context, has_gpus(), TILES);
    assert_ok(inlay_close(context));
    if (world_rank() > 0)
        return;
    assert_int_equal(total, expected);
    assert_equal(largest, a[TILES - 1][COLUMNS - 1][ROWS - 1].imaginary);
    for (int at = 0; at < TILES * ROWS * LDB; at++) {
        int tile = at / LDB / ROWS, i = at / LDB % ROWS, j = at % LDB;
        assert_equal(b[tile][i][j].real, j < COLUMNS ? a[tile][j][i].real + 0.5 : 0);
        assert_equal(b[tile][i][j].imaginary, j < COLUMNS ? -a[tile][j][i].imaginary : 0);
    }
}

TEST(a_compile_error_leaves_the_class_to_the_cpu) {
    float x[] = {1, 2};
    inlay_context *context = open_preferring_gpus();
    inlay_data xs =
        data_of(context, (inlay_data_desc){"x", x, INLAY_FLOAT, .rows = 2, .columns = 1});
    INLAY_VALUES(triple) values = {2};
    submit(context, class_of(context, &triple), USES({xs, INLAY_READ_WRITE}), WITH(values));
    assert_ok(inlay_wait(context));
    assert_equal(x[1], world_rank() == 0 ? 6 : 2);
    assert_ran(context, false, 1);
    assert_says(drop_reasons(context, "triple", gpu_backend()), "'triple'",
                has_gpus() ? "UNLISTED_FACTOR" : "no compiler");
    assert_ok(inlay_close(context));
}

TEST(a_device_without_fp64_drops_a_double_kernel) {
    fake_gpu gpu = {.no_fp64 = true};
    inlay_context *context = open_fake((inlay_options){0}, &gpu);
    class_of(context, &heat);
    assert_says(drop_reasons(context, "heat", "fake"), "uses double", "no fp64");
    assert_ok(inlay_close(context));
}

// Ranks must have the same refusals, or the wait that closes the context would fail.
TEST(a_task_that_does_not_fit_its_kernel_is_refused) {
    double room[4][12] = {{0}};
    inlay_context *context = open_cpu((inlay_options){0});
    inlay_class axpy = class_of(context, &axpy_twice), flip = class_of(context, &transpose);
    inlay_data x =
        data_of(context, (inlay_data_desc){"x", room[0], INLAY_FLOAT, .rows = 3, .columns = 1});
    inlay_data wide =
        data_of(context, (inlay_data_desc){"wide", room[1], INLAY_INT64, .rows = 2, .columns = 1});
    inlay_data gappy =
        data_of(context, (inlay_data_desc){"gappy", room[2], INLAY_FLOAT, 2, 2, .ld = 4});
    inlay_data opaque = data_of(context, (inlay_data_desc){.name = "opaque", .address = room[3]});
    const inlay_access read = {x, INLAY_READ}, update = {x, INLAY_READ_WRITE};
    INLAY_VALUES(axpy_twice) values = {3, 2}, negative = {-3, 2};
    INLAY_VALUES(transpose) others = {0};

#define assert_refused(call, ...) assert_fails(call, INLAY_INVALID, "refused", __VA_ARGS__)
    assert_refused(try_submit(context, axpy, USES(read), WITH(values)), "has 2", "count is 1");
    assert_refused(try_submit(context, axpy, USES(read, update), WITH(values.a)),
                   "INLAY_VALUES(axpy_twice)", "is 4");
    assert_refused(try_submit(context, axpy, USES(read, update), WITH(negative)), "'n'", "-3");
    assert_refused(try_submit(context, axpy, USES(read, read), WITH(values)), "'y'", "is updated");
    assert_refused(try_submit(context, axpy, USES(read, {x, INLAY_WRITE}), WITH(values)), "'y'");
    assert_refused(try_submit(context, axpy, USES({x, INLAY_WRITE}, update), WITH(values)),
                   "is read");
    assert_refused(try_submit(context, axpy, USES({wide, INLAY_READ}, update), WITH(values)),
                   "'wide'", "'x' (float)", "another type");
    assert_refused(try_submit(context, axpy, USES({gappy, INLAY_READ}, update), WITH(values)),
                   "'gappy'", "INLAY_LD");
    assert_refused(try_submit(context, axpy, USES({opaque, INLAY_READ}, update), WITH(values)),
                   "'opaque'", "has a type");
    const inlay_access two = {wide, INLAY_COMMUTE}, tile = {gappy, INLAY_READ};
    assert_refused(try_submit(context, flip, USES(read, update, two, update), WITH(others)),
                   "(pair)", "do not divide");
    assert_refused(try_submit(context, flip, USES(tile, read, two, update), WITH(others)), "'b'",
                   "is written");
    assert_refused(try_submit(context, flip, USES(tile, update, two, update), WITH(others)),
                   "'total'", "one element");

    inlay_class_desc both = {"both", INCARNATIONS({.body = do_nothing, .kernel = &triple})};
    assert_fails(inlay_define(context, &both, &axpy), INLAY_INVALID, "a body and a kernel");
    assert_ok(inlay_close(context));
}

static void count_poll(void *polls) {
    ++*(int *)polls;
}

TEST(a_long_kernel_lets_the_runtime_poll) {
    static float x[3 * INLAYI_ITEMS_BETWEEN_POLLS];
    const int64_t extents[] = {COUNT(x), 1, 1};
    float *pointer = x;
    int polls = 0;
    inlayi_walk walk =
        inlayi_walk_over(&triple, extents, INLAYI_LOOP_PLAIN, (inlay_poller){count_poll, &polls});
    triple.internal.run_on_cpu(
        &walk, (inlay_argument[]){{extents, sizeof *extents}, {&pointer, sizeof pointer}});
    assert_int_equal(polls, 3);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kernel_is_an_incarnation_or_is_launched_by_one),
        cmocka_unit_test(tiles_with_gaps_reduce_into_commuting_data),
        cmocka_unit_test(a_compile_error_leaves_the_class_to_the_cpu),
        cmocka_unit_test(a_device_without_fp64_drops_a_double_kernel),
        cmocka_unit_test(a_task_that_does_not_fit_its_kernel_is_refused),
        cmocka_unit_test(a_long_kernel_lets_the_runtime_poll),
        cmocka_unit_test(the_context_owns_a_best_stream_and_its_workspaces),
        cmocka_unit_test(a_parallel_stream_visits_each_item_once),
        cmocka_unit_test(a_parallel_reduction_has_the_same_bits_on_any_workers),
        cmocka_unit_test(workers_share_a_launch_in_its_rounding_mode),
        cmocka_unit_test(tasks_may_launch_on_parallel_streams),
        cmocka_unit_test(the_best_device_can_run_kernels_and_any_can_fill),
    };
    return run_runtime_tests(argc, argv, tests, COUNT(tests));
}
