// Conformance: the vendor's handles, and an application's own streams and GEMM.
#ifndef INLAY_TESTS_CONFORMANCE_INTEROP_CASES_H
#define INLAY_TESTS_CONFORMANCE_INTEROP_CASES_H

#include "tests/conformance/gemm_cases.h"
#include "tests/conformance/stream_cases.h"

static void a_gpu_has_native_handles(void **state) {
    (void)state;
    inlay_native first = {-1, &first, &first, &first}, second = {-2, NULL, NULL, NULL};
    if (device_is_host()) {
        assert_fails(inlay_device_native(device, &first), INLAY_UNSUPPORTED, "cpu", "native");
        assert_int_equal(first.ordinal, -1);
        return;
    }
    assert_ok(inlay_device_native(device, &first));
    assert_ok(inlay_device_native(device, &second));
    assert_true(first.ordinal >= 0 && first.ordinal == second.ordinal);
    assert_true(first.driver == second.driver && first.device == second.device &&
                first.context == second.context);
}

// The data passes from the stream to its wrapper and back, with no event between them.
static void a_wrapped_stream_is_the_same_stream(void **state) {
    (void)state;
    inlay_stream wrapper = {0};
    if (device_is_host()) {
        assert_fails(inlay_stream_wrap(device, state, &wrapper), INLAY_UNSUPPORTED, "cpu");
        return;
    }
    relay r = borrow_relay(2);
    void *second_middle = borrow(INLAY_MEMORY_DEVICE, LONG_COPY);
    assert_ok(copy_bytes(stream, r.middle, r.source, LONG_COPY));
    assert_ok(inlay_stream_wrap(device, inlay_stream_native(stream), &wrapper));
    assert_ok(copy_bytes(wrapper, second_middle, r.middle, LONG_COPY));
    assert_true(inlay_stream_native(wrapper) == inlay_stream_native(stream));
    assert_ok(copy_bytes(stream, r.target, second_middle, LONG_COPY));
    assert_ok(inlay_stream_wait(wrapper));
    assert_memory_equal(r.target, r.source, LONG_COPY);
    assert_ok(inlay_stream_destroy(wrapper));
    check_product((inlay_product){INLAY_FLOAT, .m = 3, .n = 2, .k = 4, .alpha = {1, 0}},
                  INLAY_MEMORY_DEVICE);
}

static void a_gpu_multiplies_only_what_it_can_reach(void **state) {
    (void)state;
    if (device_is_host())
        return;
    float *x = upload(INLAY_MEMORY_DEVICE, (float[]){3, 5, 7}, 3 * sizeof *x), host = 0;
    const inlay_product good = {INLAY_FLOAT,     .m = 1,   .n = 1,     .k = 1,
                                .alpha = {1, 0}, .a = x,   .b = x + 1, .c = x + 2,
                                .lda = 1,        .ldb = 1, .ldc = 1};
    inlay_product bad[] = {good, good, good};
    const char *names[] = {"`a`", "`b`", "`c`"};
    bad[0].a = bad[1].b = bad[2].c = &host;
    for (int i = 0; i < COUNT(bad); i++)
        assert_fails(inlay_device_gemm(stream, &bad[i]), INLAY_INVALID, names[i], "inlay_allocate");
    if (neighbour) {
        void *theirs = NULL;
        assert_ok(inlay_allocate(neighbour, INLAY_MEMORY_DEVICE, 64, &theirs));
        assert_int_equal(inlay_locate(device, theirs), INLAY_MEMORY_OTHER_DEVICE);
        bad[0].a = bad[1].b = bad[2].c = theirs;
        for (int i = 0; i < COUNT(bad); i++)
            assert_fails(inlay_device_gemm(stream, &bad[i]), INLAY_INVALID, names[i],
                         "another GPU");
        assert_ok(inlay_free(neighbour, INLAY_MEMORY_DEVICE, theirs));
    }
    assert_true(*(float *)download(good.c, sizeof *x) == 7);
}

// Copies B to C in place of multiplying, unless it is to give another answer.
static inlay_status copy_instead(void *answer, inlay_stream on, const inlay_product *p) {
    inlay_code code = *(inlay_code *)answer;
    return code == INLAY_OK ? copy_bytes(on, p->c, p->b, sizeof(float))
                            : inlay_error(code, "from the custom GEMM");
}

// C, which starts as 7, after the product of 3 and 5.
static float three_times_five(inlay_code expected) {
    static const float operands[] = {3, 5, 7};
    float *x = upload(INLAY_MEMORY_DEVICE, operands, sizeof operands);
    inlay_product p = {INLAY_FLOAT, .m = 1,     .n = 1,   .k = 1,   .alpha = {1, 0}, .a = x,
                       .b = x + 1,  .c = x + 2, .lda = 1, .ldb = 1, .ldc = 1};
    assert_int_equal(inlay_device_gemm(stream, &p).code, expected);
    return *(float *)download(p.c, sizeof(float));
}

static void a_custom_gemm_comes_first(void **state) {
    (void)state;
    static inlay_code answer;
    inlay_gemm_kernel kernel = {0};
    answer = INLAY_OK;
    assert_ok(inlay_device_set_gemm(device, INLAY_FLOAT,
                                    &(inlay_custom_gemm){"mine", copy_instead, &answer}));
    assert_true(three_times_five(INLAY_OK) == 5);
    answer = INLAY_DECLINED;
    assert_true(three_times_five(INLAY_OK) == 15);
    answer = INLAY_FAILED;
    assert_true(three_times_five(INLAY_FAILED) == 7);
    assert_fails(inlay_device_gemm(stream, &(inlay_product){INLAY_FLOAT, .m = -4}), INLAY_INVALID,
                 "negative");
    assert_fails(inlay_device_gemm(
                     stream, &(inlay_product){INLAY_FLOAT, .m = 1, .n = 1, .lda = 1, .ldc = 1}),
                 INLAY_INVALID, "`c` is NULL");
    assert_ok(inlay_device_gemm_kernel(device, INLAY_FLOAT, &kernel));
    assert_true(strcmp(kernel.name, "mine") == 0 && !kernel.reason);
    assert_ok(inlay_device_gemm_kernel(device, INLAY_COMPLEX_FLOAT, &kernel));
    assert_true(strcmp(kernel.name, "mine") != 0);
    assert_ok(inlay_device_set_gemm(device, INLAY_FLOAT, NULL));
    assert_true(three_times_five(INLAY_OK) == 15);
}

static void bad_custom_gemms_are_refused(void **state) {
    const inlay_custom_gemm good = {"mine", copy_instead, state};
    const inlay_custom_gemm bad[] = {{NULL, copy_instead, state}, {"mine", NULL, state}};
    assert_fails(inlay_device_set_gemm(device, INLAY_INT32, &good), INLAY_INVALID, "type");
    for (int i = 0; i < COUNT(bad); i++)
        assert_fails(inlay_device_set_gemm(device, INLAY_FLOAT, &bad[i]), INLAY_INVALID, "needs");
    assert_true(three_times_five(INLAY_OK) == 15);
}

#endif
