// What the dialect and Inlay's own GEMM compute, on a device of the backend that is named.
#define _GNU_SOURCE

#include <float.h>
#include <limits.h>
#include <math.h>

#include "backends/ze/spirv.h"
#include "runtime/discovery/backends.h"
#include "runtime/discovery/probe.h"
#include "tests/backends/common/sample.h"
#include "tests/backends/common/scratch.h"
#include "tests/backends/cpu/reference.h"
#include "tests/conformance/fixture.h"

static const inlayi_shipped_images *shipped;

// Runs an entry of the sample on copies of `count` arrays, and copies them back.
static void run(const char *entry, bool fp64, inlay_grid grid, const inlay_argument *arrays,
                int count) {
    inlayi_source source = sample_source(entry, fp64);
    inlay_function function = {0};
    inlay_argument arguments[3];
    void *buffers[3];
    assert_ok(inlayi_program_function(device, &source, &function));
    for (int i = 0; i < count; i++) {
        buffers[i] = upload(INLAY_MEMORY_DEVICE, arrays[i].value, (int64_t)arrays[i].bytes);
        arguments[i] = (inlay_argument){&buffers[i], sizeof buffers[i]};
    }
    assert_ok(inlay_function_launch(stream, function, &grid, arguments, count));
    for (int i = 0; i < count; i++)
        assert_ok(
            copy_bytes(stream, (void *)arrays[i].value, buffers[i], (int64_t)arrays[i].bytes));
    give_back();
}

typedef union reals {
    float fp32[128];
    double fp64[128];
} reals;

static double real_at(const reals *x, bool fp64, int i) {
    return fp64 ? x->fp64[i] : x->fp32[i];
}

static void check_totals(bool fp64) {
    int32_t words[3] = {0};
    int64_t longs[3] = {0}, sum = 0, wide = INT64_C(1) << 32;
    reals x = {.fp64 = {0}};
    for (int i = 0; i < 12 * 256; i++)
        sum += inlayi_max(-1000, inlayi_min(i - 1600, 1000));
    run("totals", fp64, (inlay_grid){{2, 3, 2}, {8, 4, 8}},
        (inlay_argument[]){{words, sizeof words}, {longs, sizeof longs}, {&x, sizeof x}}, 3);
    assert_memory_equal(words, ((int32_t[]){(int32_t)sum, -1000, 1000}), sizeof words);
    assert_memory_equal(longs, ((int64_t[]){sum * wide, -1000 * wide, 1000 * wide}), sizeof longs);
    assert_true(real_at(&x, fp64, 0) == (double)sum);
    assert_true(real_at(&x, fp64, 1) == -1000 && real_at(&x, fp64, 2) == 1998);
    assert_true(isnan(real_at(&x, fp64, 3)));
}

static void check_value(const char *expression, double found, double wanted, bool fp64) {
    // OpenCL allows its functions an error of 16 units in the last place.
    if (!(fabs(found - wanted) <= 16 * (fp64 ? DBL_EPSILON : FLT_EPSILON) * fabs(wanted)))
        fail_msg("%s is %.17g, not %.17g", expression, found, wanted);
}

static void check_functions(bool fp64) {
    const double x = 0.625;
    double whole = 0;
    int exponent = 0, i = 0;
    reals math = fp64 ? (reals){.fp64 = {x}} : (reals){.fp32 = {(float)x}};
    run("functions", fp64, (inlay_grid){{1, 1, 1}, {1, 1, 1}},
        &(inlay_argument){&math, sizeof math}, 1);
#define F(name) name
#define SAMPLE(...)                                                                                \
    check_value(#__VA_ARGS__, real_at(&math, fp64, i++), (double)(__VA_ARGS__), fp64);
    SAMPLE_EXPRESSIONS // NOLINT(bugprone-sizeof-expression)
}

static void items_meet_in_local_memory_and_atomics(void **state) {
    (void)state;
    check_totals(false);
    check_totals(true);
}

static void functions_mean_what_they_do_in_c(void **state) {
    (void)state;
    check_functions(false);
    check_functions(true);
}

static int64_t bytes_of(const inlay_product *p, inlay_transpose transpose, int64_t rows,
                        int64_t columns, int64_t ld) {
    int64_t bytes = 0;
    inlayi_span(p->type, transpose ? columns : rows, transpose ? rows : columns, ld, &bytes);
    return bytes;
}

// Each array ends its allocation. `groups`, unless NULL, is the most in a launch.
static void on_device(const void *groups, const inlay_product *product) {
    inlay_product p = *product;
    inlay_function function = {0};
    int64_t c_bytes = bytes_of(&p, INLAY_NO_TRANSPOSE, p.m, p.n, p.ldc);
    p.a = upload(INLAY_MEMORY_DEVICE, p.a, bytes_of(&p, p.transpose_a, p.m, p.k, p.lda));
    p.b = upload(INLAY_MEMORY_DEVICE, p.b, bytes_of(&p, p.transpose_b, p.k, p.n, p.ldb));
    p.c = upload(INLAY_MEMORY_DEVICE, p.c, c_bytes);
    if (groups) {
        assert_ok(inlayi_own_gemm_function(device, p.type, shipped, &function));
        assert_ok(inlayi_own_gemm_launch(stream, function, inlayi_gpu_gemm_of(p.type, shipped), &p,
                                         NULL, *(const int64_t *)groups));
    } else {
        assert_ok(inlayi_own_gemm(stream, &p, shipped));
    }
    assert_ok(copy_bytes(stream, product->c, p.c, c_bytes));
    give_back();
}

static void the_gemm_crosses_tiles_and_launches(void **state) {
    (void)state;
    const int64_t groups = 3;
    for (int t = 0; t < COUNT(gemm_types); t++) {
        const inlayi_gpu_gemm *gemm = inlayi_gpu_gemm_of(gemm_types[t], shipped);
        int64_t height = (int64_t)INLAYI_GPU_GEMM_SIDE * gemm->rows;
        int64_t width = (int64_t)INLAYI_GPU_GEMM_SIDE * gemm->columns;
        check_transposes(on_device, &groups, gemm_types[t], height + 1, width + 3, 17, t);
        check_transposes(on_device, NULL, gemm_types[t], height, width, 8, t + 1);
    }
}

static void padding_never_meets_an_infinity(void **state) {
    (void)state;
    check_infinities(on_device, NULL, INLAY_FLOAT);
    check_infinities(on_device, NULL, INLAY_DOUBLE);
}

static void the_gemm_refuses_what_the_device_cannot_do(void **state) {
    (void)state;
    char *memory = borrow(INLAY_MEMORY_DEVICE, 64);
    inlay_product p = {INLAY_DOUBLE, .m = 1, .n = 1, .c = memory + 4, .lda = 1, .ldc = 1};
    inlay_device narrow = {.info = {.name = "Arc"}};
    assert_fails(inlayi_own_gemm(stream, &p, shipped), INLAY_UNSUPPORTED, "aligned to 8");
    assert_fails(inlayi_own_gemm_ready(&narrow, INLAY_COMPLEX_DOUBLE, shipped), INLAY_UNSUPPORTED,
                 "Arc has no fp64");
}

static void discovery_hands_over_the_cache(void **state) {
    (void)state;
    inlay_compiler_info info = {0};
    check_totals(false);
    assert_ok(inlay_device_compiler(device, &info));
    assert_ok(info.cache_status);
    assert_string_equal(info.cache, scratch);
    assert_true(count_files(scratch, NULL) > 0 && facts_of(info.library).st_size > 0);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        CASE(items_meet_in_local_memory_and_atomics),     CASE(functions_mean_what_they_do_in_c),
        CASE(the_gemm_crosses_tiles_and_launches),        CASE(padding_never_meets_an_infinity),
        CASE(the_gemm_refuses_what_the_device_cannot_do), CASE(discovery_hands_over_the_cache),
    };
    inlay_backend backends[INLAYI_BUILTIN_BACKENDS], *backend = NULL;
    inlay_discovery found = {0};
    inlayi_builtin_backends(backends);
    for (int i = 0; argc == 2 && i < COUNT(backends); i++)
        backend = strcmp(backends[i].name, argv[1]) == 0 ? &backends[i] : backend;
    if (!backend || make_scratch(NULL) != 0)
        return 2;
    assert_ok(inlayi_backend_open(backend, &(inlay_options){.kernel_cache = scratch}, &found));
    device = found.devices;
    shipped = strcmp(backend->name, "ze") == 0 ? inlayi_gemm_spirv() : NULL;
    int failures = cmocka_run_group_tests_name(backend->name, tests, NULL, NULL);
    backend->close(&found);
    return remove_scratch(NULL) != 0 || failures > 0;
}
