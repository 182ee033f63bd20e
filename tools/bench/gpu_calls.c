// What the device layer adds to a copy and to a launch, beside the same calls of CUDA's driver. The
// sides take turns, each with a batch of small operations and one wait. Their effect is checked.
//
// Exits with 1 if there is no NVIDIA GPU or anything fails.
#include <inlay/inlay.h>

enum { ITEMS = 256, BATCH = 200, ROUNDS = 15 };

INLAY_KERNEL(count_up, (INLAY_FOR(i, n), INLAY_INOUT(int, x)), { x[i]++; });

typedef struct driver {
    int (*copy)(uint64_t to, uint64_t from, size_t bytes, void *stream);
    int (*launch)(void *function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                  unsigned shared, void *stream, void **arguments, void **extra);
} driver;

typedef struct bench {
    driver cuda;
    inlay_stream stream;
    inlay_function function;
    void *pinned, *x;
} bench;

static inlay_status driver_status(int code) {
    return code ? inlay_error(INLAY_FAILED, "the driver gave code %d", code) : inlay_ok();
}

// Each side copies its own half, so that the check sees both.
static inlay_status copy_by_driver(void *argument) {
    const bench *b = argument;
    void *stream = inlay_stream_native(b->stream);
    int code = 0;
    for (int i = 0; i < BATCH && !code; i++)
        code = b->cuda.copy((uintptr_t)b->x, (uintptr_t)b->pinned, ITEMS / 2 * sizeof(int), stream);
    return driver_status(code);
}

static inlay_status copy_by_inlay(const bench *b) {
    const int64_t half = ITEMS / 2 * sizeof(int);
    const inlay_copy_desc copy = {(char *)b->x + half, (char *)b->pinned + half, half, .count = 1};
    for (int i = 0; i < BATCH; i++)
        INLAY_TRY(inlay_copy(b->stream, &copy));
    return inlay_ok();
}

static inlay_status launch_by_driver(void *argument) {
    bench *b = argument;
    int64_t items = ITEMS;
    void *stream = inlay_stream_native(b->stream), *arguments[] = {&items, &b->x};
    int code = 0;
    for (int i = 0; i < BATCH && !code; i++)
        code = b->cuda.launch(b->function.state, 1, 1, 1, ITEMS, 1, 1, 0, stream, arguments, NULL);
    return driver_status(code);
}

static inlay_status launch_function(const bench *b) {
    const int64_t items = ITEMS;
    const inlay_grid grid = {{1, 1, 1}, {ITEMS, 1, 1}};
    const inlay_argument arguments[] = {{&items, sizeof items}, {&b->x, sizeof b->x}};
    for (int i = 0; i < BATCH; i++)
        INLAY_TRY(inlay_function_launch(b->stream, b->function, &grid, arguments, 2));
    return inlay_ok();
}

static inlay_status launch_kernel(const bench *b) {
    for (int i = 0; i < BATCH; i++)
        INLAY_TRY(INLAY_LAUNCH(b->stream, count_up, ITEMS, b->x));
    return inlay_ok();
}

// The least time of each side.
static inlay_status compare(bench *b, const char *name, inlay_status (*theirs)(void *),
                            inlay_status (*ours)(const bench *)) {
    double least[2] = {1e9, 1e9};
    for (int turn = 0; turn < 2 * ROUNDS; turn++) {
        double start = inlayi_now();
        INLAY_TRY(turn % 2 ? ours(b) : inlay_device_call(b->stream.device, theirs, b));
        INLAY_TRY(inlay_stream_wait(b->stream));
        double seconds = (inlayi_now() - start) / BATCH;
        least[turn % 2] = seconds < least[turn % 2] ? seconds : least[turn % 2];
    }
    printf("%-14s%-22s%.2f us: %.3f of the driver's own call (target: at most 1.05)\n", "call",
           name, 1e6 * least[1], least[1] / least[0]);
    return inlay_ok();
}

static inlay_status measure(bench *b) {
    int *host = b->pinned;
    for (int i = 0; i < ITEMS; i++)
        host[i] = i;
    INLAY_TRY(compare(b, "inlay_copy", copy_by_driver, copy_by_inlay));
    INLAY_TRY(compare(b, "inlay_function_launch", launch_by_driver, launch_function));
    INLAY_TRY(compare(b, "INLAY_LAUNCH", launch_by_driver, launch_kernel));
    INLAY_TRY(
        inlay_copy(b->stream, &(inlay_copy_desc){host, b->x, ITEMS * sizeof(int), .count = 1}));
    INLAY_TRY(inlay_stream_wait(b->stream));
    for (int i = 0; i < ITEMS; i++)
        if (host[i] != i + 4 * ROUNDS * BATCH)
            return inlay_error(INLAY_FAILED, "x[%d] is %d", i, host[i]);
    return inlay_ok();
}

static inlay_status run(inlay_context **context) {
    static const char *const name = "libcuda.so.1";
    static const inlayi_symbol symbols[] = {{"cuMemcpyAsync", offsetof(driver, copy), true},
                                            {"cuLaunchKernel", offsetof(driver, launch), true}};
    bench b = {0};
    void *library = NULL;
    INLAY_TRY(inlay_open(&(inlay_options){.backends = "cuda", .max_gpus = 1}, context));
    inlay_device *gpu = inlay_device_at(*context, 1);
    INLAY_TRY(inlayi_library_open(&name, 1, &library));
    INLAY_TRY(inlayi_library_bind(library, name, symbols, INLAYI_LENGTH(symbols), &b.cuda));
    INLAY_TRY(inlayi_kernel_function(gpu, &count_up, &b.function));
    INLAY_TRY(inlay_stream_create(gpu, &b.stream));
    INLAY_TRY(inlay_allocate(gpu, INLAY_MEMORY_PINNED, ITEMS * sizeof(int), &b.pinned));
    INLAY_TRY(inlay_allocate(gpu, INLAY_MEMORY_DEVICE, ITEMS * sizeof(int), &b.x));
    inlay_status status = measure(&b);
    (void)inlay_stream_destroy(b.stream);
    (void)inlay_free(gpu, INLAY_MEMORY_PINNED, b.pinned);
    (void)inlay_free(gpu, INLAY_MEMORY_DEVICE, b.x);
    return status;
}

int main(void) {
    inlay_context *context = NULL;
    inlay_status status = run(&context);
    if (status.code != INLAY_OK)
        fprintf(stderr, "gpu_calls: %s\n", status.message);
    (void)inlay_close(context);
    return status.code != INLAY_OK;
}
