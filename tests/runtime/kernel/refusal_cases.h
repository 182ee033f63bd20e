// Launches that are refused, and kernels that a device cannot run.
#ifndef INLAY_TESTS_RUNTIME_KERNEL_REFUSAL_CASES_H
#define INLAY_TESTS_RUNTIME_KERNEL_REFUSAL_CASES_H

#include "tests/runtime/kernel/launch_cases.h"
#include "tests/runtime/kernel/reduction_cases.h"

CASE(bad_arguments_are_refused_by_name) {
    int64_t n = 4;
    double wide = 2;
    float *x = ramp(4), host[4] = {0};
    inlay_argument arguments[] = {
        {&n, sizeof n}, {&wide, sizeof wide}, {&x, sizeof x}, {&x, sizeof x}};
    assert_fails(inlay_launch(stream, &axpy_twice, arguments, 3), INLAY_INVALID, "'axpy_twice'",
                 "takes 4", "given 3");
    assert_fails(inlay_launch(stream, &axpy_twice, NULL, 4), INLAY_INVALID, "given 0");
    assert_fails(inlay_launch(stream, &axpy_twice, arguments, 4), INLAY_INVALID, "'a'", "float",
                 "has 8");
    assert_fails(inlay_launch(stream, NULL, arguments, 4), INLAY_INVALID, "kernel is null");
    assert_fails(INLAY_LAUNCH((inlay_stream){0}, axpy_twice, 4, 2, x, x), INLAY_INVALID, "stream");
    assert_fails(INLAY_LAUNCH(stream, axpy_twice, -1, 2, x, x), INLAY_INVALID, "'n'", "-1");
    assert_fails(INLAY_LAUNCH(stream, axpy_twice, 1, 2, (void *)((char *)x + 1), x), INLAY_INVALID,
                 "'x'", "aligned");
    assert_fails(INLAY_LAUNCH(stream, visit, 1, 1, 1, (void *)x, NULL), INLAY_INVALID, "'prints'",
                 "null");
    assert_fails(INLAY_LAUNCH(stream, visit, INT64_MAX / 4, 9, 9, NULL, NULL), INLAY_UNSUPPORTED,
                 "2^62");
    if (!device_is_host())
        assert_fails(INLAY_LAUNCH(stream, axpy_twice, 4, 2, host, x), INLAY_INVALID, "'x'",
                     "inlay_allocate");
    assert_true(((float *)download(x, sizeof host))[3] == 3);
}

// clang-format off
INLAY_HELPERS(counting, static inline void count_one(int32_t *bin) { inlay_atomic_add(bin, 1); });
INLAY_KERNEL(count_all, (INLAY_FOR(i, n), INLAY_OUT(int32_t, bin), INLAY_USING(counting)), {
    count_one(bin);
});
// clang-format on

CASE(a_gpu_refuses_atomics_on_pinned_memory) {
    void *pinned = upload(INLAY_MEMORY_PINNED, borrow(INLAY_MEMORY_HOST, 64), 64), *own = ramp(16);
    if (device_is_host()) {
        assert_ok(INLAY_LAUNCH(stream, count_all, 3, pinned));
        assert_int_equal(*(int32_t *)download(pinned, 64), 3);
        return;
    }
    assert_fails(INLAY_LAUNCH(stream, visit, 1, 1, 1, own, pinned), INLAY_INVALID, "'prints'",
                 "pinned");
    assert_fails(INLAY_LAUNCH(stream, histogram, 1, own, own, pinned), INLAY_INVALID, "'halves'",
                 "pinned");
    assert_fails(INLAY_LAUNCH(stream, count_all, 1, pinned), INLAY_INVALID, "'bin'", "pinned");
    assert_ok(INLAY_LAUNCH(stream, axpy_twice, 4, 1, own, pinned));
    assert_true(((float *)download(pinned, 64))[3] == 6);
}

static inline inlay_memory is_anothers(inlay_device *asked, const void *address) {
    (void)asked;
    (void)address;
    return INLAY_MEMORY_OTHER_DEVICE;
}

CASE(another_gpus_memory_is_refused) {
    inlay_device_ops ops = *device->ops;
    inlay_device gpu = *device;
    float *x = ramp(1);
    ops.locate = is_anothers;
    gpu.ops = &ops;
    gpu.info.backend = "gpu";
    assert_fails(INLAY_LAUNCH(((inlay_stream){&gpu, stream.state}), axpy_twice, 1, 2, x, x),
                 INLAY_INVALID, "'x'", "another GPU");
}

static inline inlay_status succeed(inlayi_compiler *compiler) {
    compiler->prelude = "";
    return inlay_ok();
}

static inline inlay_status give_no_code(const inlayi_compiler *compiler, const char *text,
                                        inlayi_image *image) {
    (void)compiler;
    (void)text;
    *image = (inlayi_image){0};
    return inlay_ok();
}

CASE(a_drivers_refusal_gets_no_advice_on_helpers) {
    inlay_device gpu = {.info = {.backend = "gpu"}};
    assert_ok(inlayi_programs_open(
        &gpu, (inlayi_compiler){.name = "idle", .load = succeed, .compile = give_no_code}));
    inlay_status status = inlay_kernel_prepare(&gpu, &axpy_twice);
    inlayi_programs_close(&gpu);
    assert_fails(status, INLAY_INVALID, "does not build: the module's image is empty");
}

// clang-format off
typedef struct table { int64_t entries[64]; } table;
INLAY_KERNEL(oversized, (INLAY_FOR(i, n), INLAY_VALUE(table, t)), {});
INLAY_KERNEL(stray_ld, (INLAY_FOR(i, n), INLAY_LD(lda), INLAY_IN(float, a)), {});
INLAY_KERNEL(hidden_double, (INLAY_FOR(i, n), INLAY_OUT(float, x), INLAY_USING(physics)), {});
INLAY_KERNEL(redoubled, (INLAY_FOR(i, n), INLAY_OUT(float, doubles)), { doubles[i] = 2; });
// clang-format on

CASE(a_bad_list_is_refused_on_every_device) {
    assert_fails(inlay_kernel_prepare(device, &oversized), INLAY_UNSUPPORTED, "520 bytes", "512");
    assert_fails(INLAY_LAUNCH(stream, stray_ld, 1, 1, NULL), INLAY_INVALID, "INLAY_LD(lda)");
    assert_fails(inlay_kernel_prepare(device, &(inlay_kernel){0}), INLAY_INVALID, "INLAY_KERNEL");
    assert_fails(inlay_kernel_prepare(NULL, &axpy_twice), INLAY_INVALID, "device");
}

CASE(a_compile_error_gives_the_log) {
    float *x = ramp(2);
    if (device_is_host()) {
        assert_ok(INLAY_LAUNCH(stream, triple, 2, x));
        assert_true(x[1] == 3);
        return;
    }
    assert_fails(inlay_kernel_prepare(device, &triple), INLAY_INVALID, "'triple'", "error",
                 "UNLISTED_FACTOR", "INLAY_USING_MACRO");
    assert_fails(INLAY_LAUNCH(stream, triple, 2, x), INLAY_INVALID, "UNLISTED_FACTOR");
    assert_ok(inlay_kernel_prepare(device, &axpy_twice));
}

CASE(double_needs_fp64_and_any_kernel_a_compiler) {
    inlay_device lacking = {.info = {.backend = "custom", .name = "Frugal 3000"}};
    assert_fails(inlay_kernel_prepare(&lacking, &double_statistics), INLAY_UNSUPPORTED,
                 "uses double", "Frugal 3000 has no fp64");
    assert_fails(inlay_kernel_prepare(&lacking, &hidden_double), INLAY_UNSUPPORTED, "no fp64");
    assert_fails(inlay_kernel_prepare(&lacking, &redoubled), INLAY_UNSUPPORTED, "custom",
                 "no compiler");
}

#endif
