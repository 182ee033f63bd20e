// Conformance: the order of work, events, and threads.
#ifndef INLAY_TESTS_CONFORMANCE_STREAM_CASES_H
#define INLAY_TESTS_CONFORMANCE_STREAM_CASES_H

#include <pthread.h>

#include "tests/conformance/fixture.h"

// Long enough that a copy on hardware is still running when the next call is made.
enum { LONG_COPY = 4 << 20 };

// Memory for data to go from `source` through `middle`, on the device, to `target`.
typedef struct relay {
    void *source, *middle, *target;
} relay;

static relay borrow_relay(uint64_t seed) {
    return (relay){borrow_random(INLAY_MEMORY_PINNED, LONG_COPY, seed),
                   borrow(INLAY_MEMORY_DEVICE, LONG_COPY), borrow(INLAY_MEMORY_PINNED, LONG_COPY)};
}

static relay start_relay(inlay_stream on) {
    relay r = borrow_relay(1);
    assert_ok(copy_bytes(on, r.middle, r.source, LONG_COPY));
    assert_ok(copy_bytes(on, r.target, r.middle, LONG_COPY));
    return r;
}

static void none_may_be_destroyed(void **state) {
    (void)state;
    assert_ok(inlay_stream_destroy((inlay_stream){0}));
    assert_ok(inlay_event_destroy((inlay_event){0}));
}

static void streams_have_native_handles(void **state) {
    (void)state;
    void *first = inlay_stream_native(stream), *second = inlay_stream_native(other_stream);
    assert_true(device_is_host() ? !first && !second : first && second && first != second);
}

static void a_new_event_is_complete(void **state) {
    (void)state;
    bool complete = false;
    assert_ok(inlay_event_test(event, &complete));
    assert_true(complete);
    assert_ok(inlay_event_wait(event));
    assert_ok(inlay_stream_after(stream, event));
    assert_ok(inlay_stream_wait(stream));
}

static void waiting_for_an_event_completes_the_work(void **state) {
    (void)state;
    relay r = start_relay(stream);
    assert_ok(inlay_event_record(event, stream));
    assert_ok(inlay_event_wait(event));
    assert_memory_equal(r.target, r.source, LONG_COPY);
}

static void polling_alone_completes_the_work(void **state) {
    (void)state;
    relay r = start_relay(stream);
    assert_ok(inlay_event_record(event, stream));
    for (bool complete = false; !complete;)
        assert_ok(inlay_event_test(event, &complete));
    assert_memory_equal(r.target, r.source, LONG_COPY);
}

static void destroying_a_stream_completes_the_work(void **state) {
    (void)state;
    inlay_stream brief = {0};
    assert_ok(inlay_stream_create(device, &brief));
    relay r = start_relay(brief);
    assert_ok(inlay_stream_destroy(brief));
    assert_memory_equal(r.target, r.source, LONG_COPY);
}

// What a stream waits for is fixed by the call: the event may then be reused or destroyed.
static void an_event_orders_two_streams(void **state) {
    (void)state;
    relay r = borrow_relay(1);
    inlay_event brief = {0};
    assert_ok(inlay_event_create(device, &brief));
    assert_ok(copy_bytes(stream, r.middle, r.source, LONG_COPY));
    assert_ok(inlay_event_record(brief, stream));
    assert_ok(inlay_stream_after(other_stream, brief));
    assert_ok(inlay_event_record(brief, other_stream));
    assert_ok(inlay_event_destroy(brief));
    assert_ok(copy_bytes(other_stream, r.target, r.middle, LONG_COPY));
    assert_ok(inlay_stream_wait(other_stream));
    assert_memory_equal(r.target, r.source, LONG_COPY);
}

static void events_measure_time(void **state) {
    (void)state;
    double seconds = -1;
    assert_fails(inlay_event_seconds(event, other_event, &seconds), INLAY_INVALID, "");
    assert_true(seconds == -1);
    assert_ok(inlay_event_record(event, stream));
    start_relay(stream);
    assert_ok(inlay_event_record(other_event, stream));
    assert_ok(inlay_event_wait(other_event));
    assert_ok(inlay_event_seconds(event, other_event, &seconds));
    assert_true(seconds > 0);
}

static inlay_status decline_after_using_the_device(void *available) {
    INLAY_TRY(inlay_available_memory(device, available));
    return inlay_error(INLAY_DECLINED, "from the function");
}

static void a_call_returns_its_status(void **state) {
    (void)state;
    int64_t available = 0;
    assert_fails(inlay_device_call(device, decline_after_using_the_device, &available),
                 INLAY_DECLINED, "from the function");
    assert_true(available > 0);
}

typedef struct squarer {
    pthread_t thread;
    float value; // replaced by its square
    inlay_status status;
} squarer;

static inlay_status square_on_own_stream(float *value) {
    inlay_stream own = {0};
    void *memory = NULL;
    INLAY_TRY(inlay_stream_create(device, &own));
    INLAY_TRY(inlay_allocate(device, INLAY_MEMORY_DEVICE, 2 * sizeof *value, &memory));
    inlay_product product = {.type = INLAY_FLOAT,
                             .m = 1,
                             .n = 1,
                             .k = 1,
                             .alpha = {1, 0},
                             .a = memory,
                             .b = memory,
                             .c = (float *)memory + 1,
                             .lda = 1,
                             .ldb = 1,
                             .ldc = 1};
    INLAY_TRY(copy_bytes(own, memory, value, sizeof *value));
    INLAY_TRY(inlay_device_gemm(own, &product));
    INLAY_TRY(copy_bytes(own, value, product.c, sizeof *value));
    INLAY_TRY(inlay_stream_destroy(own));
    return inlay_free(device, INLAY_MEMORY_DEVICE, memory);
}

static void *run_squarer(void *argument) {
    squarer *self = argument;
    self->status = square_on_own_stream(&self->value);
    return NULL;
}

// Comes before any other GEMM, so that the threads also race to load the device's library.
static void threads_share_a_device(void **state) {
    (void)state;
    squarer squarers[4];
    for (int i = 0; i < COUNT(squarers); i++) {
        squarers[i].value = (float)(i + 2);
        assert_int_equal(pthread_create(&squarers[i].thread, NULL, run_squarer, &squarers[i]), 0);
    }
    for (int i = 0; i < COUNT(squarers); i++)
        pthread_join(squarers[i].thread, NULL);
    for (int i = 0; i < COUNT(squarers); i++) {
        assert_ok(squarers[i].status);
        assert_true(squarers[i].value == (float)((i + 2) * (i + 2)));
    }
}

#endif
