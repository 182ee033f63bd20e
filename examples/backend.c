// A backend registered from outside, with nothing but the public headers. Its device is a toy: the
// memory comes from the C library, and all work is done at once. Inlay's tasks treat it as a GPU.
//
//     cc -O2 -Iinclude examples/backend.c -pthread -ldl -lm && ./a.out
#include <inlay/inlay.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// NOLINTBEGIN(misc-unused-parameters): a device this simple ignores most of what it is told.
#pragma GCC diagnostic ignored "-Wunused-parameter"

enum { MEMORY = 64 << 20, ALIGNMENT = 256 };

static inlay_status allocate(inlay_device *device, inlay_memory kind, int64_t bytes, void **made) {
    size_t rounded = ((size_t)bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    *made = bytes > 0 ? aligned_alloc(ALIGNMENT, rounded) : NULL;
    return *made || bytes == 0 ? inlay_ok() : inlay_error(INLAY_OUT_OF_MEMORY, "the toy is full");
}

static inlay_status deallocate(inlay_device *device, inlay_memory kind, void *address) {
    free(address);
    return inlay_ok();
}

static inlay_status available(inlay_device *device, int64_t *bytes) {
    *bytes = MEMORY;
    return inlay_ok();
}

static inlay_memory locate(inlay_device *device, const void *address) {
    return INLAY_MEMORY_HOST;
}

static inlay_status call(inlay_device *device, inlay_status (*function)(void *), void *argument) {
    return function(argument);
}

static inlay_status copy(inlay_stream stream, const inlay_copy_desc *runs) {
    for (int64_t i = 0; i < runs->count; i++)
        memcpy((char *)runs->to + i * runs->to_pitch,
               (const char *)runs->from + i * runs->from_pitch, (size_t)runs->bytes);
    return inlay_ok();
}

// Nothing is ever pending, so a stream needs no state, and an event is only a time.
static inlay_status stream_create(inlay_device *device, inlay_stream *stream) {
    *stream = (inlay_stream){device, NULL};
    return inlay_ok();
}

static inlay_status stream_is_done(inlay_stream stream) {
    return inlay_ok();
}

static inlay_status stream_after(inlay_stream stream, inlay_event event) {
    return inlay_ok();
}

static void *stream_native(inlay_stream stream) {
    return NULL;
}

static inlay_status event_create(inlay_device *device, inlay_event *event) {
    *event = (inlay_event){device, calloc(1, sizeof(struct timespec))};
    return event->state ? inlay_ok() : inlay_error(INLAY_OUT_OF_MEMORY, "no memory for an event");
}

static inlay_status event_destroy(inlay_event event) {
    free(event.state);
    return inlay_ok();
}

static inlay_status event_record(inlay_event event, inlay_stream stream) {
    timespec_get(event.state, TIME_UTC);
    return inlay_ok();
}

static inlay_status event_test(inlay_event event, bool *complete) {
    *complete = true;
    return inlay_ok();
}

static inlay_status event_wait(inlay_event event) {
    return inlay_ok();
}

static inlay_status event_seconds(inlay_event start, inlay_event end, double *seconds) {
    const struct timespec *from = start.state, *to = end.state;
    *seconds = (double)(to->tv_sec - from->tv_sec) + 1e-9 * (double)(to->tv_nsec - from->tv_nsec);
    return inlay_ok();
}

// inlay_gemm then passes the device over, and gives this as the reason.
static inlay_status gemm_kernel(inlay_device *device, inlay_type type, inlay_gemm_kernel *kernel) {
    return inlay_error(INLAY_UNSUPPORTED, "the toy has no GEMM");
}

static inlay_status gemm(inlay_stream stream, const inlay_product *product) {
    return gemm_kernel(stream.device, product->type, NULL);
}

static const inlay_device_ops ops = {
    .allocate = allocate,
    .deallocate = deallocate,
    .available = available,
    .locate = locate,
    .call = call,
    .copy = copy,
    .stream_create = stream_create,
    .stream_destroy = stream_is_done,
    .stream_wait = stream_is_done,
    .stream_after = stream_after,
    .stream_native = stream_native,
    .event_create = event_create,
    .event_destroy = event_destroy,
    .event_record = event_record,
    .event_test = event_test,
    .event_wait = event_wait,
    .event_seconds = event_seconds,
    .gemm_kernel = gemm_kernel,
    .gemm = gemm,
};

static inlay_status open_toy(void *user, const inlay_options *options, inlay_discovery *found) {
    found->devices = calloc(1, sizeof *found->devices);
    if (!found->devices)
        return inlay_error(INLAY_OUT_OF_MEMORY, "no memory for the toy");
    found->device_count = 1;
    found->devices->ops = &ops;
    found->devices->info = (inlay_device_info){
        .name = "Toy", .numa_node = -1, .memory = MEMORY, .fp64 = true, .gflops = 1};
    return inlay_ok();
}

static void close_toy(inlay_discovery *found) {
    free(found->devices);
}

// NOLINTEND(misc-unused-parameters)

// The buffer is the toy's copy. Inlay brings the result home.
static inlay_status square_on_toy(const inlay_job *job) {
    double *x = job->buffers[0].address;
    for (int64_t i = 0; i < job->buffers[0].rows; i++)
        x[i] *= x[i];
    return inlay_ok();
}

static inlay_status run(void) {
    inlay_backend toy = {"toy", open_toy, close_toy, NULL};
    inlay_options options = {.backends = "toy", .extra_backends = &toy, .extra_backend_count = 1};
    inlay_context *context = NULL;
    INLAY_TRY(inlay_open(&options, &context));

    double x[] = {1, 2, 3};
    inlay_data_desc vector = {.address = x, .type = INLAY_DOUBLE, .rows = 3, .columns = 1};
    inlay_class_desc square = {"square", &(inlay_incarnation){"toy", .body = square_on_toy}, 1};
    inlay_access access = {.mode = INLAY_READ_WRITE};
    inlay_task_desc task = {.accesses = &access, .access_count = 1};
    INLAY_TRY(inlay_register(context, &vector, &access.data));
    INLAY_TRY(inlay_define(context, &square, &task.task_class));
    INLAY_TRY(inlay_submit(context, &task, NULL));
    INLAY_TRY(inlay_wait(context));

    inlay_device_statistics done;
    INLAY_TRY(inlay_get_device_statistics(context, 1, &done));
    if (x[0] != 1 || x[1] != 4 || x[2] != 9)
        return inlay_error(INLAY_FAILED, "the squares are %g, %g and %g", x[0], x[1], x[2]);
    printf("the squares are right; %d bytes went to the toy, and %d came back\n",
           (int)done.bytes_to_device, (int)done.bytes_from_device);
    return inlay_close(context);
}

int main(void) {
    inlay_status status = run();
    if (status.code != INLAY_OK)
        fprintf(stderr, "backend: %s\n", status.message);
    return status.code != INLAY_OK;
}
