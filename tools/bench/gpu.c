// Times one GPU: its copies, its own dgemm on operands that are already there, and inlay_gemm on
// operands in host memory, as a share of that ceiling. Each figure is the median of three runs
// after one that is not timed, and each product is checked.
//
//     gpu [N]      default: 16384, halved until the matrices fit easily
//
// Exits with 1 if there is no GPU or anything fails, 2 on bad usage.
#include <math.h>

#include <inlay/inlay.h>

#include "runtime/os/memory.h"

typedef struct bench {
    inlay_context *context;
    inlay_device *gpu;
    inlay_stream stream;
    int64_t n;
    double *host, *pinned, *device; // each holds A, B and C in turn
    double *operands;               // one of the three
} bench;

static int64_t matrix_bytes(const bench *b) {
    return b->n * b->n * (int64_t)sizeof(double);
}

static double *matrix(const bench *b, double *operands, char name) {
    return operands + (name - 'A') * b->n * b->n;
}

static inlay_status copy_matrix(const bench *b, double *to, double *from, char name) {
    inlay_copy_desc copy = {matrix(b, to, name), matrix(b, from, name), matrix_bytes(b), 1, 0, 0};
    INLAY_TRY(inlay_copy(b->stream, &copy));
    return inlay_stream_wait(b->stream);
}

static inlay_status upload(const bench *b) {
    return copy_matrix(b, b->device, b->operands, 'A');
}

static inlay_status download(const bench *b) {
    return copy_matrix(b, b->operands, b->device, 'A');
}

static inlay_status multiply_on_device(const bench *b) {
    int64_t n = b->n;
    inlay_product product = {.type = INLAY_DOUBLE,
                             .m = n,
                             .n = n,
                             .k = n,
                             .alpha = {1, 0},
                             .a = matrix(b, b->device, 'A'),
                             .b = matrix(b, b->device, 'B'),
                             .c = matrix(b, b->device, 'C'),
                             .lda = n,
                             .ldb = n,
                             .ldc = n};
    INLAY_TRY(inlay_device_gemm(b->stream, &product));
    return inlay_stream_wait(b->stream);
}

static inlay_matrix describe(const bench *b, char name) {
    return (inlay_matrix){INLAY_DOUBLE, b->n, b->n, .local = matrix(b, b->operands, name)};
}

static inlay_status multiply_from_host(const bench *b) {
    inlay_gemm_desc gemm = {
        .alpha = {1, 0}, .a = describe(b, 'A'), .b = describe(b, 'B'), .c = describe(b, 'C')};
    return inlay_gemm(b->context, &gemm);
}

static inlay_status measure(const bench *b, inlay_status (*action)(const bench *), double *median) {
    double seconds[3];
    INLAY_TRY(action(b));
    for (int run = 0; run < 3; run++) {
        double start = inlayi_now();
        INLAY_TRY(action(b));
        seconds[run] = inlayi_now() - start;
    }
    *median = fmax(fmin(seconds[0], seconds[1]), fmin(fmax(seconds[0], seconds[1]), seconds[2]));
    return inlay_ok();
}

// Checks scattered entries of C, and then spoils it all, so that the next product must make its
// own.
static inlay_status check_and_spoil(const bench *b, double *operands) {
    const double *left = matrix(b, operands, 'A'), *right = matrix(b, operands, 'B');
    double *c = matrix(b, operands, 'C');
    int64_t n = b->n;
    for (uint64_t sample = 0; sample < 256; sample++) {
        int64_t at = (int64_t)(inlayi_hash(1, sample) % (uint64_t)(n * n)), i = at % n, j = at / n;
        double sum = 0, size = 0;
        for (int64_t l = 0; l < n; l++) {
            sum += left[i + l * n] * right[l + j * n];
            size += fabs(left[i + l * n] * right[l + j * n]);
        }
        if (!(fabs(c[at] - sum) <= (double)n * 0x1p-52 * size))
            return inlay_error(INLAY_FAILED, "C(%" PRId64 ", %" PRId64 ") is %g, not %g", i, j,
                               c[at], sum);
    }
    memset(c, 0xff, (size_t)matrix_bytes(b));
    return inlay_ok();
}

static inlay_status allocate(bench *b) {
    void *pinned = NULL, *device = NULL;
    int64_t bytes = 3 * matrix_bytes(b);
    INLAY_TRY(inlay_allocate(b->gpu, INLAY_MEMORY_DEVICE, bytes, &device));
    b->device = device;
    INLAY_TRY(inlay_allocate(b->gpu, INLAY_MEMORY_PINNED, bytes, &pinned));
    b->pinned = pinned;
    b->host = malloc((size_t)bytes);
    if (!b->host)
        return inlayi_no_memory("the matrices");
    for (int64_t i = 0; i < 2 * b->n * b->n; i++)
        b->host[i] = (double)(inlayi_hash(0, (uint64_t)i) >> 11) * 0x1p-52 - 1;
    memset(matrix(b, b->host, 'C'), 0xff, (size_t)matrix_bytes(b));
    memcpy(b->pinned, b->host, (size_t)bytes);
    return inlay_ok();
}

static void print_label(const char *what, const char *memory) {
    printf("%-14s%-22s", what, memory);
}

static inlay_status time_copies(bench *b, double *operands, const char *memory) {
    double up = 0, down = 0, gigabytes = 1e-9 * (double)matrix_bytes(b);
    b->operands = operands;
    INLAY_TRY(measure(b, upload, &up));
    INLAY_TRY(measure(b, download, &down));
    print_label("copy", memory);
    printf("%.1f GB/s to the GPU, %.1f GB/s back\n", gigabytes / up, gigabytes / down);
    return inlay_ok();
}

static double gflops(const bench *b, double seconds) {
    return 2e-9 * pow((double)b->n, 3) / seconds;
}

static inlay_status time_ceiling(const bench *b, double *seconds) {
    INLAY_TRY(copy_matrix(b, b->device, b->pinned, 'A'));
    INLAY_TRY(copy_matrix(b, b->device, b->pinned, 'B'));
    INLAY_TRY(measure(b, multiply_on_device, seconds));
    INLAY_TRY(copy_matrix(b, b->pinned, b->device, 'C'));
    INLAY_TRY(check_and_spoil(b, b->pinned));
    print_label("dgemm", "device memory");
    printf("%.0f GFLOP/s at N = %" PRId64 ": the ceiling\n", gflops(b, *seconds), b->n);
    return inlay_ok();
}

static inlay_status time_gemm(bench *b, double *operands, const char *memory, double ceiling) {
    double seconds = 0;
    inlay_device_statistics cpu = {0};
    b->operands = operands;
    INLAY_TRY(measure(b, multiply_from_host, &seconds));
    INLAY_TRY(check_and_spoil(b, operands));
    INLAY_TRY(inlay_get_device_statistics(b->context, 0, &cpu));
    if (cpu.tasks > 0)
        return inlay_error(INLAY_FAILED, "%" PRId64 " tasks fell back to the CPU", cpu.tasks);
    print_label("inlay_gemm", memory);
    printf("%.0f GFLOP/s: %.2f of the ceiling\n", gflops(b, seconds), ceiling / seconds);
    return inlay_ok();
}

static inlay_status choose_size(bench *b) {
    int64_t available = 0;
    INLAY_TRY(inlay_available(b->gpu, &available));
    available = inlayi_min(available, inlayi_host_available() / 2);
    for (b->n = 16384; b->n > 1 && 3 * matrix_bytes(b) > available / 2;)
        b->n /= 2;
    return inlay_ok();
}

static inlay_status run(bench *b) {
    double ceiling = 0;
    INLAY_TRY(
        inlay_open(&(inlay_options){.max_gpus = 1, .placement = INLAY_PLACE_GPU}, &b->context));
    b->gpu = inlay_device_at(b->context, 1);
    if (!b->gpu)
        return inlay_error(INLAY_NO_DEVICE, "there is no GPU; `inlay devices` says why");
    print_label("timed on", b->gpu->info.backend);
    printf("%s\n", b->gpu->info.name);
    if (b->n == 0)
        INLAY_TRY(choose_size(b));
    INLAY_TRY(inlay_stream_create(b->gpu, &b->stream));
    INLAY_TRY(allocate(b));
    INLAY_TRY(time_copies(b, b->pinned, "pinned memory"));
    INLAY_TRY(time_copies(b, b->host, "ordinary memory"));
    INLAY_TRY(time_ceiling(b, &ceiling));
    INLAY_TRY(inlay_free(b->gpu, INLAY_MEMORY_DEVICE, b->device)); // the tasks may use it all
    b->device = NULL;
    INLAY_TRY(time_gemm(b, b->pinned, "pinned memory", ceiling));
    return time_gemm(b, b->host, "ordinary memory", ceiling);
}

int main(int argc, char **argv) {
    bench b = {0};
    if (argc > 2 || (argc == 2 && !inlayi_parse_count(argv[1], 1, 1 << 20, &b.n))) {
        fprintf(stderr, "usage: %s [N], with N from 1 to %d\n", argv[0], 1 << 20);
        return 2;
    }
    inlay_status status = run(&b);
    if (status.code != INLAY_OK)
        fprintf(stderr, "%s: %s\n", argv[0], status.message);
    if (b.gpu) {
        (void)inlay_stream_destroy(b.stream);
        (void)inlay_free(b.gpu, INLAY_MEMORY_DEVICE, b.device);
        (void)inlay_free(b.gpu, INLAY_MEMORY_PINNED, b.pinned);
    }
    (void)inlay_close(b.context);
    free(b.host);
    return status.code != INLAY_OK;
}
