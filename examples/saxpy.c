// y = a x + y on a GPU if there is one, and on the CPU if not. The same binary does both.
//
//     cc -O2 -Iinclude examples/saxpy.c -pthread -ldl -lm && ./a.out
#include <inlay/inlay.h>

#include <stdio.h>

// clang-format off
INLAY_KERNEL(saxpy, (INLAY_FOR(i, n), INLAY_VALUE(float, a),
                     INLAY_IN(float, x), INLAY_INOUT(float, y)), {
    y[i] += a * x[i];
});
// clang-format on

enum { N = 100000 };
static float x[N], y[N];

static inlay_status copy(inlay_stream stream, void *to, const void *from) {
    inlay_copy_desc whole = {.to = to, .from = from, .bytes = sizeof x, .count = 1};
    return inlay_copy(stream, &whole);
}

static inlay_status compute(inlay_context *context, inlay_device *device) {
    inlay_stream stream;
    void *device_x, *device_y;
    INLAY_TRY(inlay_parallel_stream_create(context, device, &stream));
    INLAY_TRY(inlay_allocate(device, INLAY_MEMORY_DEVICE, sizeof x, &device_x));
    INLAY_TRY(inlay_allocate(device, INLAY_MEMORY_DEVICE, sizeof y, &device_y));

    INLAY_TRY(copy(stream, device_x, x));
    INLAY_TRY(copy(stream, device_y, y));
    INLAY_TRY(INLAY_LAUNCH(stream, saxpy, N, 2, device_x, device_y));
    INLAY_TRY(copy(stream, y, device_y));
    INLAY_TRY(inlay_stream_wait(stream));

    INLAY_TRY(inlay_free(device, INLAY_MEMORY_DEVICE, device_x));
    INLAY_TRY(inlay_free(device, INLAY_MEMORY_DEVICE, device_y));
    return inlay_stream_destroy(stream);
}

static inlay_status run(void) {
    inlay_context *context = NULL;
    inlay_device *device = NULL;
    INLAY_TRY(inlay_open(NULL, &context));
    INLAY_TRY(inlay_best_device(context, INLAY_FLOAT, &device));

    for (int i = 0; i < N; i++)
        x[i] = y[i] = (float)i;
    INLAY_TRY(compute(context, device));
    for (int i = 0; i < N; i++)
        if (y[i] != (float)(3 * i))
            return inlay_error(INLAY_FAILED, "y[%d] is %g, not %d", i, y[i], 3 * i);

    printf("saxpy is right on %s: %s\n", device->info.backend, device->info.name);
    return inlay_close(context);
}

int main(void) {
    inlay_status status = run();
    if (status.code != INLAY_OK)
        fprintf(stderr, "saxpy: %s\n", status.message);
    return status.code != INLAY_OK;
}
