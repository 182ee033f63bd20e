// An application that already uses CUDA lends Inlay its stream and its device memory, and finds its
// current context as it left it. It loads the driver itself here, so as to build with no SDK.
//
//     cc -O2 -Iinclude examples/interop.c -pthread -ldl -lm && ./a.out
#include <inlay/inlay.h>

#include <dlfcn.h>
#include <stdio.h>

// clang-format off
INLAY_KERNEL(scale, (INLAY_FOR(i, n), INLAY_VALUE(float, factor), INLAY_INOUT(float, x)), {
    x[i] *= factor;
});
// clang-format on

enum { N = 10000 };
static float host[N];

// Inlay's part. First a kernel, in order with the application's own work on its stream.
static inlay_status launch_on(inlay_device *gpu, void *native_stream, float *x) {
    inlay_stream stream;
    INLAY_TRY(inlay_stream_wrap(gpu, native_stream, &stream));
    INLAY_TRY(INLAY_LAUNCH(stream, scale, N, 2, x));
    return inlay_stream_destroy(stream); // waits, and leaves the application's stream alive
}

// Then a task on the same array, which it uses in place.
static inlay_status submit_on(inlay_context *context, inlay_device *gpu, void *x) {
    inlay_data_desc array = {
        .address = x, .type = INLAY_FLOAT, .rows = N, .columns = 1, .device = gpu};
    inlay_class_desc scaling = {"scale", &(inlay_incarnation){.kernel = &scale}, 1};
    INLAY_VALUES(scale) values = {.n = N, .factor = 3};
    inlay_access access = {.mode = INLAY_READ_WRITE};
    inlay_task_desc task = {.accesses = &access,
                            .access_count = 1,
                            .arguments = &values,
                            .argument_bytes = sizeof values};
    INLAY_TRY(inlay_register(context, &array, &access.data));
    INLAY_TRY(inlay_define(context, &scaling, &task.task_class));
    INLAY_TRY(inlay_submit(context, &task, NULL));
    return inlay_wait(context);
}

static inlay_status scale_by_six(void *native_stream, float *x) {
    inlay_context *context = NULL;
    INLAY_TRY(inlay_open(&(inlay_options){.backends = "cuda"}, &context));
    inlay_device *gpu = inlay_device_at(context, 1); // the application's current one
    if (!gpu->info.current)
        return inlay_error(INLAY_INVALID, "INLAY_GPUS names another GPU than the application's");
    INLAY_TRY(launch_on(gpu, native_stream, x));
    INLAY_TRY(submit_on(context, gpu, x));
    return inlay_close(context);
}

// The application's part. With the SDK, <cuda.h> would stand in place of these declarations.
#define DRIVER_CALLS(X)                                                                            \
    X(cuInit, unsigned)                                                                            \
    X(cuDeviceGetCount, int *)                                                                     \
    X(cuDeviceGet, int *, int)                                                                     \
    X(cuDevicePrimaryCtxRetain, void **, int)                                                      \
    X(cuDevicePrimaryCtxRelease_v2, int)                                                           \
    X(cuCtxPushCurrent_v2, void *)                                                                 \
    X(cuCtxPopCurrent_v2, void **)                                                                 \
    X(cuCtxGetCurrent, void **)                                                                    \
    X(cuStreamCreate, void **, unsigned)                                                           \
    X(cuStreamSynchronize, void *)                                                                 \
    X(cuStreamDestroy_v2, void *)                                                                  \
    X(cuMemAlloc_v2, void **, size_t)                                                              \
    X(cuMemFree_v2, void *)                                                                        \
    X(cuMemcpyAsync, void *, void *, size_t, void *)
#define DECLARE(name, ...) static int (*(name))(__VA_ARGS__);
#define LOAD(name, ...) *(void **)&(name) = dlsym(driver, #name);
DRIVER_CALLS(DECLARE)

#define CU(name, ...)                                                                              \
    INLAY_TRY((name) && (name)(__VA_ARGS__) == 0 ? inlay_ok()                                      \
                                                 : inlay_error(INLAY_FAILED, #name " failed"))

static inlay_status find_last_gpu(int *device) {
    int count = 0;
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver)
        return inlay_error(INLAY_NO_LIBRARY, "%s", dlerror());
    DRIVER_CALLS(LOAD)
    CU(cuInit, 0);
    CU(cuDeviceGetCount, &count);
    CU(cuDeviceGet, device, count - 1);
    return inlay_ok();
}

static inlay_status run(int device) {
    void *context = NULL, *current = NULL, *stream = NULL, *x = NULL;
    for (int i = 0; i < N; i++)
        host[i] = (float)i;
    CU(cuDevicePrimaryCtxRetain, &context, device);
    CU(cuCtxPushCurrent_v2, context);
    CU(cuStreamCreate, &stream, 1); // CU_STREAM_NON_BLOCKING
    CU(cuMemAlloc_v2, &x, sizeof host);
    CU(cuMemcpyAsync, x, host, sizeof host, stream);

    INLAY_TRY(scale_by_six(stream, x));

    CU(cuCtxGetCurrent, &current);
    if (current != context)
        return inlay_error(INLAY_FAILED, "the current context has changed");
    CU(cuMemcpyAsync, host, x, sizeof host, stream);
    CU(cuStreamSynchronize, stream);
    for (int i = 0; i < N; i++)
        if (host[i] != (float)(6 * i))
            return inlay_error(INLAY_FAILED, "x[%d] is %g, not %d", i, host[i], 6 * i);
    CU(cuMemFree_v2, x);
    CU(cuStreamDestroy_v2, stream);
    CU(cuCtxPopCurrent_v2, &current);
    CU(cuDevicePrimaryCtxRelease_v2, device);
    printf("the array is right, on the application's GPU %d\n", device);
    return inlay_ok();
}

int main(void) {
    int device = 0;
    inlay_status status = find_last_gpu(&device);
    if (status.code != INLAY_OK) {
        printf("nothing to show without an NVIDIA GPU: %s\n", status.message);
        return 0;
    }
    status = run(device);
    if (status.code != INLAY_OK)
        fprintf(stderr, "interop: %s\n", status.message);
    return status.code != INLAY_OK;
}
