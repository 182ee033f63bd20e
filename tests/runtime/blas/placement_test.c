// What a GEMM's choice between the CPU and a GPU depends on. Run on 1 and 4 ranks, which share the
// GPU.
#include "tests/support/fixture.h"
#include "tests/support/steady_clock.h"

enum { ORDER = 1024, PANEL = 64 };

// C += A B, with all three spread by columns. Returns whether the GPU ran it.
static bool multiplies_on_gpu(inlay_context *context, int64_t n, int64_t k) {
    static double zeros[ORDER * ORDER], result[ORDER * ORDER];
    const inlay_matrix layout = {
        INLAY_DOUBLE,   .block_rows = PANEL,          .block_columns = PANEL,
        .grid_rows = 1, .grid_columns = world_size(), .local = zeros,
        .ld = ORDER};
    inlay_gemm_desc desc = {.alpha = {1, 0}, .beta = {1, 0}, .a = layout, .b = layout, .c = layout};
    desc.a.rows = desc.b.columns = desc.c.rows = desc.c.columns = n;
    desc.a.columns = desc.b.rows = k;
    desc.c.local = result;
    const int64_t before = gpu_statistics_of(context).tasks;
    assert_ok(inlay_gemm(context, &desc));
    return gpu_statistics_of(context).tasks > before;
}

static void start_gpu(inlay_context *context) {
    submit(context, define(context, "start", "fake", do_nothing), LOCALLY);
    assert_ok(inlay_wait(context));
}

// The shrinking updates of an LU. Returns how many the GPU ran.
static int factor(inlay_context *context, int64_t order) {
    int on_gpu = 0;
    for (int64_t n = order; n > 0; n -= PANEL)
        on_gpu += multiplies_on_gpu(context, n, PANEL);
    return on_gpu;
}

TEST(a_gpu_is_divided_among_the_ranks_that_share_it) {
    inlay_context *context = open_cpu((inlay_options){0});
    fake_gpu gpu = {.gflops = 2 * inlay_device_at(context, 0)->info.gflops};
    assert_ok(inlay_close(context));
    context = open_fake((inlay_options){.threads = 1}, &gpu);
    start_gpu(context);
    assert_int_equal(multiplies_on_gpu(context, ORDER, ORDER), world_size() == 1);
    assert_ok(inlay_close(context));
}

TEST(a_gpu_that_is_slow_to_start_is_used_only_if_it_has_started) {
    fake_gpu gpu = {.gflops = 1e5, .open_delay = INT64_C(400) * MILLISECOND};
    inlay_context *context = open_fake((inlay_options){.threads = 1}, &gpu);
    assert_false(multiplies_on_gpu(context, ORDER, ORDER));
    assert_int_equal(factor(context, ORDER / 2), 0);
    start_gpu(context);
    if (world_size() == 1)
        assert_true(multiplies_on_gpu(context, ORDER, ORDER));
    assert_ok(inlay_close(context));
}

TEST(a_driver_that_the_program_has_started_still_counts_as_slow_to_start) {
    fake_gpu gpu = {.gflops = 1e5};
    inlay_context *context = open_fake((inlay_options){.driver_seconds = 10}, &gpu);
    assert_false(multiplies_on_gpu(context, ORDER, ORDER));
    assert_ok(inlay_close(context));
}

// The GPU is far slower than it claims. Each of a few kinds of call tries it twice.
TEST(an_lu_soon_leaves_a_gpu_that_is_slow) {
    fake_gpu gpu = {.gflops = 1e5, .product_delay = INT64_C(100) * MILLISECOND};
    if (world_size() > 1)
        return;
    inlay_context *context = open_fake((inlay_options){.threads = 1}, &gpu);
    start_gpu(context);
    steady_clock_start(MILLISECOND);
    int on_gpu = 0;
    for (int i = 0; i < 20; i++)
        on_gpu += factor(context, ORDER / 2);
    steady_clock_stop();
    assert_in_range(on_gpu, 1, 20); // of 160
    assert_ok(inlay_close(context));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gpu_is_divided_among_the_ranks_that_share_it),
        cmocka_unit_test(a_gpu_that_is_slow_to_start_is_used_only_if_it_has_started),
        cmocka_unit_test(a_driver_that_the_program_has_started_still_counts_as_slow_to_start),
        cmocka_unit_test(an_lu_soon_leaves_a_gpu_that_is_slow),
    };
    return run_runtime_tests(argc, argv, tests, COUNT(tests));
}
