// A task that calls cuBLAS on Inlay's stream where it can, and runs on the CPU where it cannot. It
// is built with no CUDA SDK, and starts on a machine that has none.
//
//     cc -O2 -Iinclude examples/vendor_library.c -pthread -ldl -lm && ./a.out
#include <inlay/inlay.h>

#include <dlfcn.h>
#include <stdio.h>

enum { ROWS = 300, COLUMNS = 200 };
static double a[COLUMNS][ROWS], b[COLUMNS][ROWS];

// B = A + 2 B
static inlay_status on_cpu(const inlay_job *job) {
    const inlay_buffer *x = &job->buffers[0], *y = &job->buffers[1];
    for (int64_t j = 0; j < y->columns; j++) {
        const double *from = (double *)x->address + j * x->ld;
        double *to = (double *)y->address + j * y->ld;
        for (int64_t i = 0; i < y->rows; i++)
            to[i] = from[i] + 2 * to[i];
    }
    return inlay_ok();
}

typedef struct cublas_state {
    int (*create)(void **handle), (*destroy)(void *handle);
    int (*set_stream)(void *handle, void *stream);
    int (*geam)(void *handle, int op_a, int op_b, int m, int n, const double *alpha,
                const double *a, int lda, const double *beta, const double *b, int ldb, double *c,
                int ldc);
    void *handle; // it belongs to one GPU, and this program uses one
} cublas_state;

static inlay_status start_cublas(cublas_state *cublas, void *library) {
    *(void **)&cublas->create = dlsym(library, "cublasCreate_v2");
    *(void **)&cublas->destroy = dlsym(library, "cublasDestroy_v2");
    *(void **)&cublas->set_stream = dlsym(library, "cublasSetStream_v2");
    *(void **)&cublas->geam = dlsym(library, "cublasDgeam");
    if (!cublas->create || !cublas->destroy || !cublas->set_stream || !cublas->geam ||
        cublas->create(&cublas->handle) != 0)
        return inlay_error(INLAY_DECLINED, "cuBLAS does not start"); // the CPU takes over
    return inlay_ok();
}

static inlay_status stop_cublas(void *state) {
    const cublas_state *cublas = state;
    return cublas->destroy(cublas->handle) == 0 ? inlay_ok()
                                                : inlay_error(INLAY_FAILED, "cublasDestroy");
}

// The GPU is current, and the buffers are in its memory. Inlay does the waiting.
static inlay_status on_cuda(const inlay_job *job) {
    const inlay_buffer *x = &job->buffers[0], *y = &job->buffers[1];
    const double one = 1, two = 2;
    cublas_state *cublas = job->user;
    if (!cublas->handle)
        INLAY_TRY(start_cublas(cublas, job->library));
    int error = cublas->set_stream(cublas->handle, inlay_stream_native(job->stream));
    if (!error)
        error = cublas->geam(cublas->handle, 0, 0, (int)y->rows, (int)y->columns, &one, x->address,
                             (int)x->ld, &two, y->address, (int)y->ld, y->address, (int)y->ld);
    return error ? inlay_error(INLAY_FAILED, "cuBLAS gave status %d", error) : inlay_ok();
}

static inlay_status compute(inlay_context *context, cublas_state *cublas) {
    const inlay_incarnation ways[] = {
        {"cuda", on_cuda, .needs_library = "libcublas.so.13", .user = cublas},
        {"cuda", on_cuda, .needs_library = "libcublas.so.12", .user = cublas},
        {"cpu", .body = on_cpu}};
    inlay_access accesses[] = {{.mode = INLAY_READ}, {.mode = INLAY_READ_WRITE}};
    inlay_task_desc task = {.accesses = accesses, .access_count = 2};
    inlay_data_desc array = {.address = a, .type = INLAY_DOUBLE, .rows = ROWS, .columns = COLUMNS};
    INLAY_TRY(inlay_register(context, &array, &accesses[0].data));
    array.address = b;
    INLAY_TRY(inlay_register(context, &array, &accesses[1].data));
    INLAY_TRY(inlay_define(context, &(inlay_class_desc){"add", ways, 3}, &task.task_class));
    INLAY_TRY(inlay_submit(context, &task, NULL));
    return inlay_wait(context);
}

static inlay_status report(inlay_context *context) {
    inlay_statistics all;
    inlay_device_statistics cpu;
    INLAY_TRY(inlay_get_statistics(context, &all));
    INLAY_TRY(inlay_get_device_statistics(context, 0, &cpu));
    for (int i = 0; i < all.drop_count; i++) {
        inlay_drop drop;
        INLAY_TRY(inlay_get_drop(context, i, &drop));
        printf("not on %s: %s\n", drop.backend, drop.reason);
    }
    printf("the sum is right, and was made by %s\n", cpu.tasks > 0 ? "the CPU" : "cuBLAS");
    return inlay_ok();
}

static inlay_status run(void) {
    inlay_context *context = NULL;
    cublas_state cublas = {0};
    // A task this small would otherwise stay on the CPU.
    INLAY_TRY(inlay_open(&(inlay_options){.placement = INLAY_PLACE_GPU, .max_gpus = 1}, &context));
    for (int at = 0; at < ROWS * COLUMNS; at++) {
        a[at / ROWS][at % ROWS] = at;
        b[at / ROWS][at % ROWS] = 1;
    }
    INLAY_TRY(compute(context, &cublas));
    for (int at = 0; at < ROWS * COLUMNS; at++)
        if (b[at / ROWS][at % ROWS] != at + 2)
            return inlay_error(INLAY_FAILED, "element %d is wrong", at);
    INLAY_TRY(report(context));
    if (cublas.handle)
        INLAY_TRY(inlay_device_call(inlay_device_at(context, 1), stop_cublas, &cublas));
    return inlay_close(context);
}

int main(void) {
    inlay_status status = run();
    if (status.code != INLAY_OK)
        fprintf(stderr, "vendor_library: %s\n", status.message);
    return status.code != INLAY_OK;
}
