// Times one GPU: its copies, its GEMM on operands that are already there, Inlay's own kernel beside
// that, and inlay_gemm: on the device, and from host memory beside cuBLASXt, on one core, out of
// core, and without recovery. Each figure is the median of three runs after one that is not timed,
// and each product is checked. It is in double, or in float without fp64.
//
//     gpu [--from-host] [SHAPE [PROFILE [TABLE]]]
//
// SHAPE is as in gpu_bound.h: N, tall or rank-k. Its sides are halved until the matrices fit
// easily; the default is 32768. --from-host times only the ceiling and the products from host
// memory. With gpu_profile's PROFILE those are compared with their bound, and with gpu_model's
// TABLE, with the time that the model predicts.
//
// Exits with 1 if there is no GPU or anything fails, 2 on bad usage.
#include <math.h>

#include <inlay/inlay.h>

#include "tools/bench/gpu_cublas.h"
#include "tools/bench/gpu_expected.h"

enum { A, B, C, MATRICES };
enum { RUNS = 4 };

typedef struct bench {
    inlay_context *context;
    inlay_device *gpu;
    inlay_stream stream;
    inlay_type type;
    gemm_shape shape;
    bool only_from_host;
    // An allocation for each matrix, since some drivers give at most 4 GiB at once.
    void *host[MATRICES], *pinned[MATRICES], *device[MATRICES];
    void *const *operands; // one of those
    double beta;
    xt peer;
    cublas *vendor;
    int64_t pool;            // 0 for the default
    sim_profile profile;     // has no name if there is none
    const char *predictions; // a path, or NULL
} bench;

typedef inlay_status action(const bench *b);

static inlay_matrix describe(const bench *b, int matrix, void *array) {
    return operand_of(&b->shape, matrix, b->type, array);
}

static int64_t elements(const bench *b, int matrix) {
    const inlay_matrix stored = describe(b, matrix, NULL);
    return stored.rows * stored.columns;
}

static int64_t matrix_bytes(const bench *b, int matrix) {
    return elements(b, matrix) * inlay_type_size(b->type);
}

static int64_t all_bytes(const bench *b) {
    return matrix_bytes(b, A) + matrix_bytes(b, B) + matrix_bytes(b, C);
}

static double entry(const bench *b, const void *matrix, int64_t at) {
    return b->type == INLAY_DOUBLE ? ((const double *)matrix)[at] : ((const float *)matrix)[at];
}

static inlay_status copy_matrix(const bench *b, int matrix, void *to, const void *from) {
    INLAY_TRY(
        inlay_copy(b->stream, &(inlay_copy_desc){to, from, matrix_bytes(b, matrix), .count = 1}));
    return inlay_stream_wait(b->stream);
}

static inlay_status upload(const bench *b) {
    return copy_matrix(b, A, b->device[A], b->operands[A]);
}

static inlay_status download(const bench *b) {
    return copy_matrix(b, A, b->operands[A], b->device[A]);
}

static inlay_transpose transpose_a(const bench *b) {
    return b->shape.transposes_a ? INLAY_TRANSPOSE : INLAY_NO_TRANSPOSE;
}

static inlay_product product_of(const bench *b, void *const *operands) {
    const gemm_shape *s = &b->shape;
    return (inlay_product){.type = b->type,
                           .transpose_a = transpose_a(b),
                           .m = s->m,
                           .n = s->n,
                           .k = s->k,
                           .alpha = {1, 0},
                           .beta = {b->beta, 0},
                           .a = operands[A],
                           .b = operands[B],
                           .c = operands[C],
                           .lda = s->transposes_a ? s->k : s->m,
                           .ldb = s->k,
                           .ldc = s->m};
}

static inlay_status multiply_on_device(const bench *b) {
    inlay_product product = product_of(b, b->device);
    INLAY_TRY(inlay_device_gemm(b->stream, &product));
    return inlay_stream_wait(b->stream);
}

static inlay_status multiply_by_cublas(const bench *b) {
    INLAY_TRY(inlay_device_call(b->gpu, cublas_multiply, b->vendor));
    return inlay_stream_wait(b->stream);
}

static inlay_status multiply_with_own_kernel(const bench *b) {
    inlay_product product = product_of(b, b->device);
    INLAY_TRY(inlayi_own_gemm(b->stream, &product, NULL));
    return inlay_stream_wait(b->stream);
}

static inlay_status multiply_by_xt(const bench *b) {
    const inlay_product product = product_of(b, b->operands);
    return xt_multiply(&b->peer, &product);
}

static inlay_status multiply_by_inlay(const bench *b) {
    inlay_gemm_desc gemm = {.transpose_a = transpose_a(b),
                            .alpha = {1, 0},
                            .beta = {b->beta, 0},
                            .a = describe(b, A, b->operands[A]),
                            .b = describe(b, B, b->operands[B]),
                            .c = describe(b, C, b->operands[C])};
    return inlay_gemm(b->context, &gemm);
}

static inlay_status measure(const bench *b, action *act, double *median) {
    double seconds[RUNS - 1];
    INLAY_TRY(act(b));
    for (int run = 0; run < RUNS - 1; run++) {
        double start = inlayi_now();
        INLAY_TRY(act(b));
        seconds[run] = inlayi_now() - start;
    }
    *median = fmax(fmin(seconds[0], seconds[1]), fmin(fmax(seconds[0], seconds[1]), seconds[2]));
    return inlay_ok();
}

// Checks that scattered entries of C hold the product so many `times`, and then overwrites C, so
// that the next product cannot pass on this one's result. The bound is that of errors with random
// signs, with room to spare.
static inlay_status check_and_overwrite(const bench *b, void *const *operands, int times) {
    const int64_t m = b->shape.m, k = b->shape.k;
    double bound = 4 * sqrt((double)k) * (b->type == INLAY_DOUBLE ? 0x1p-53 : 0x1p-24);
    for (uint64_t sample = 0; sample < 256; sample++) {
        int64_t at = (int64_t)(inlayi_hash(1, sample) % (uint64_t)elements(b, C));
        const int64_t i = at % m, j = at / m;
        double sum = 0, size = 0, found = entry(b, operands[C], at);
        for (int64_t l = 0; l < k; l++) {
            const int64_t in_a = b->shape.transposes_a ? l + i * k : i + l * m;
            double term = times * entry(b, operands[A], in_a) * entry(b, operands[B], l + j * k);
            sum += term;
            size += fabs(term);
        }
        if (!(fabs(found - sum) <= bound * size))
            return inlay_error(INLAY_FAILED, "C(%" PRId64 ", %" PRId64 ") is %g, not %g", i, j,
                               found, sum);
    }
    memset(operands[C], 0xff, (size_t)matrix_bytes(b, C));
    return inlay_ok();
}

static inlay_status time_on_host(const bench *b, action *multiply, double *seconds) {
    if (b->beta != 0)
        memset(b->operands[C], 0, (size_t)matrix_bytes(b, C));
    INLAY_TRY(measure(b, multiply, seconds));
    return check_and_overwrite(b, b->operands, b->beta != 0 ? RUNS : 1);
}

static inlay_status allocate(bench *b, int matrix) {
    int64_t bytes = matrix_bytes(b, matrix);
    INLAY_TRY(inlay_allocate(b->gpu, INLAY_MEMORY_DEVICE, bytes, &b->device[matrix]));
    INLAY_TRY(inlay_allocate(b->gpu, INLAY_MEMORY_PINNED, bytes, &b->pinned[matrix]));
    void *host = b->host[matrix] = malloc((size_t)bytes);
    if (!host)
        return inlayi_no_memory("the matrices");
    for (int64_t i = 0, count = elements(b, matrix); i < count; i++) {
        uint64_t bits = inlayi_hash((uint64_t)matrix << 60, (uint64_t)i) >> 11;
        double value = matrix == C ? NAN : (double)bits * 0x1p-52 - 1;
        if (b->type == INLAY_DOUBLE)
            ((double *)host)[i] = value;
        else
            ((float *)host)[i] = (float)value;
    }
    memcpy(b->pinned[matrix], host, (size_t)bytes);
    return inlay_ok();
}

static void free_device_memory(bench *b) {
    for (int matrix = A; matrix < MATRICES; matrix++) {
        (void)inlay_free(b->gpu, INLAY_MEMORY_DEVICE, b->device[matrix]);
        b->device[matrix] = NULL;
    }
}

static void print_label(const char *what, const char *memory) {
    printf("%-14s%-22s", what, memory);
}

static inlay_status time_copies(bench *b, void *const *operands, const char *memory) {
    double up = 0, down = 0, gigabytes = 1e-9 * (double)matrix_bytes(b, A);
    b->operands = operands;
    INLAY_TRY(measure(b, upload, &up));
    INLAY_TRY(measure(b, download, &down));
    print_label("copy", memory);
    printf("%.1f GB/s to the GPU, %.1f GB/s back\n", gigabytes / up, gigabytes / down);
    return inlay_ok();
}

static double gflops(const bench *b, double seconds) {
    return 2e-9 * (double)elements(b, C) * (double)b->shape.k / seconds;
}

static const char *verdict(bool met) {
    return met ? "met" : "MISSED";
}

static workload workload_of(const bench *b) {
    return (workload){b->shape.m,
                      b->shape.n,
                      b->shape.k,
                      b->operands == b->pinned,
                      b->beta != 0,
                      inlay_thread_count(b->context),
                      b->pool ? b->pool : b->gpu->info.memory};
}

// The bound's seconds for a product from host memory; 0 if they are not known.
static double least_seconds(const bench *b, double ceiling) {
    const workload w = workload_of(b);
    return b->profile.name && b->type == INLAY_DOUBLE ? bound_of(&b->profile, &w, ceiling).seconds
                                                      : 0;
}

static void print_share(const bench *b, double seconds, double ceiling) {
    printf("%.0f GFLOP/s: %.2f of the ceiling", gflops(b, seconds), ceiling / seconds);
}

// Goes on from that, for inlay_gemm.
static void print_expected(const bench *b, double seconds, double ceiling) {
    const workload w = workload_of(b);
    const bool resident = b->operands == b->device;
    const char *host = w.pinned ? "pinned" : "ordinary";
    const double share = least_seconds(b, ceiling) / seconds, target = target_share(&w, b->pool);
    const double predicted =
        predicted_seconds(b->predictions, b->shape.name, resident ? "device" : host, &w, b->pool);
    if (resident)
        printf(" (target 0.98: %s)", verdict(ceiling / seconds >= 0.98));
    printf(" at beta = %g; %.2f ms", b->beta, 1e3 * seconds);
    if (share > 0 && predicted > 0)
        printf(", modelled %.2f ms", 1e3 * predicted);
    if (share > 0 && !resident)
        printf("; %.2f of the bound (target %.2f: %s)", share, target, verdict(share >= target));
}

static inlay_status time_on_device(const bench *b, action *multiply, double *seconds) {
    for (int matrix = A; matrix < MATRICES; matrix++)
        INLAY_TRY(copy_matrix(b, matrix, b->device[matrix], b->pinned[matrix]));
    INLAY_TRY(measure(b, multiply, seconds));
    INLAY_TRY(copy_matrix(b, C, b->pinned[C], b->device[C]));
    return check_and_overwrite(b, b->pinned, 1);
}

static bool has_nvidia_peers(const bench *b) {
    return strcmp(b->gpu->info.backend, "cuda") == 0 && b->type == INLAY_DOUBLE;
}

static inlay_status time_cublas(bench b, double *seconds) {
    cublas vendor = {.stream = inlay_stream_native(b.stream), .product = product_of(&b, b.device)};
    b.vendor = &vendor;
    inlay_status status = cublas_load(b.gpu, &vendor);
    if (status.code == INLAY_OK)
        status = time_on_device(&b, multiply_by_cublas, seconds);
    (void)inlay_device_call(b.gpu, cublas_close, &vendor);
    return status;
}

// The ceiling is cuBLAS, called directly. Elsewhere it is the GEMM that the device layer uses: the
// vendor's BLAS, if there is one.
static inlay_status time_kernels(const bench *b, double *ceiling) {
    const char *routine = b->type == INLAY_DOUBLE ? "dgemm" : "sgemm";
    inlay_gemm_kernel kernel = {0};
    double seconds = 0;
    INLAY_TRY(inlay_device_gemm_kernel(b->gpu, b->type, &kernel));
    INLAY_TRY(has_nvidia_peers(b) && !kernel.reason
                  ? time_cublas(*b, ceiling)
                  : time_on_device(b, multiply_on_device, ceiling));
    print_label(routine, kernel.reason ? "Inlay's own kernel" : "the vendor's BLAS");
    printf("%.0f GFLOP/s in %.2f ms: the ceiling\n", gflops(b, *ceiling), 1e3 * *ceiling);
    if (kernel.reason || b->only_from_host)
        return inlay_ok();
    inlay_status own = inlayi_own_gemm_ready(b->gpu, b->type, NULL);
    if (own.code != INLAY_NO_LIBRARY)
        INLAY_TRY(time_on_device(b, multiply_with_own_kernel, &seconds));
    print_label(routine, "Inlay's own kernel");
    if (own.code == INLAY_NO_LIBRARY) {
        printf("skipped: %s\n", own.message);
    } else {
        print_share(b, seconds, *ceiling);
        printf("\n");
    }
    return inlay_ok();
}

static inlay_status time_gemm(bench *b, void *const *operands, const char *memory, double ceiling,
                              double *seconds) {
    inlay_device_statistics cpu = {0};
    b->operands = operands;
    INLAY_TRY(
        (operands == b->device ? time_on_device : time_on_host)(b, multiply_by_inlay, seconds));
    INLAY_TRY(inlay_get_device_statistics(b->context, 0, &cpu));
    if (cpu.tasks > 0)
        return inlay_error(INLAY_FAILED, "%" PRId64 " tasks fell back to the CPU", cpu.tasks);
    print_label("inlay_gemm", memory);
    print_share(b, *seconds, ceiling);
    print_expected(b, *seconds, ceiling);
    printf("\n");
    return inlay_ok();
}

// One run at each setting picks the best, which is then measured as Inlay was.
static inlay_status time_xt(bench *b, const char *memory, double inlay_seconds, double ceiling) {
    double best = INFINITY;
    int best_block = 0, best_pins = 0;
    const int64_t longest = inlayi_max(b->shape.n, b->shape.k);
    const int largest = longest > 8192 ? 16384 : longest > 4096 ? 8192 : 4096;
    INLAY_TRY(multiply_by_xt(b)); // its first call also allocates
    for (int block = largest / 8; block <= largest; block *= 2) {
        for (int pins = 0; pins <= (b->operands == b->host); pins++) {
            INLAY_TRY(xt_tune(&b->peer, block, pins));
            double start = inlayi_now();
            inlay_status status = multiply_by_xt(b); // a block may be too large for the card
            double seconds = inlayi_now() - start;
            if (status.code == INLAY_OK && seconds < best) {
                best = seconds;
                best_block = block;
                best_pins = pins;
            }
        }
    }
    INLAY_TRY(xt_tune(&b->peer, best_block ? best_block : 1024, best_pins));
    INLAY_TRY(time_on_host(b, multiply_by_xt, &best));
    print_label("cuBLASXt", memory);
    printf("%.0f GFLOP/s with blocks of %d%s: Inlay is %.2f times as fast", gflops(b, best),
           best_block, best_pins ? ", pinning" : "", best / inlay_seconds);
    printf(
        " (target 1.1, or 0.92 of the bound: %s)\n",
        verdict(best / inlay_seconds >= 1.1 || least_seconds(b, ceiling) / inlay_seconds >= 0.92));
    return inlay_ok();
}

static inlay_status time_from_host(bench *b, void *const *operands, const char *memory,
                                   double ceiling) {
    double seconds = 0;
    INLAY_TRY(time_gemm(b, operands, memory, ceiling, &seconds));
    if (!has_nvidia_peers(b))
        return inlay_ok();
    b->peer = (xt){0};
    inlay_status status = xt_open(b->gpu, &b->peer);
    if (status.code == INLAY_OK)
        status = time_xt(b, memory, seconds, ceiling);
    xt_close(&b->peer);
    if (status.code != INLAY_NO_LIBRARY)
        return status;
    print_label("cuBLASXt", memory);
    printf("skipped: %s\n", status.message);
    return inlay_ok();
}

// The same GPU and matrices in a context of its own, which the caller closes.
static inlay_status reopen(const bench *b, inlay_options options, bench *other) {
    *other = *b;
    other->context = NULL;
    other->operands = b->host;
    other->pool = options.device_memory;
    options.max_gpus = 1;
    options.placement = INLAY_PLACE_GPU;
    return inlay_open(&options, &other->context);
}

static inlay_status time_on_one_core(const bench *b, double ceiling) {
    bench alone;
    double seconds = 0;
    inlay_status status = reopen(b, (inlay_options){.threads = 1}, &alone);
    if (status.code == INLAY_OK)
        status = time_gemm(&alone, b->pinned, "pinned, 1 core", ceiling, &seconds);
    if (status.code == INLAY_OK)
        status = time_gemm(&alone, b->host, "ordinary, 1 core", ceiling, &seconds);
    (void)inlay_close(alone.context);
    return status;
}

static inlay_status time_out_of_core(const bench *b, double ceiling) {
    bench tight;
    double seconds = 0;
    inlay_device_statistics gpu = {0};
    int64_t pool = all_bytes(b) / 4;
    inlay_status status = reopen(b, (inlay_options){.device_memory = pool}, &tight);
    if (status.code == INLAY_OK)
        status = time_gemm(&tight, b->pinned, "pinned, 1/4 pool", ceiling, &seconds);
    if (status.code == INLAY_OK)
        status = time_gemm(&tight, b->host, "ordinary, 1/4 pool", ceiling, &seconds);
    if (status.code == INLAY_OK)
        status = inlay_get_device_statistics(tight.context, 1, &gpu);
    if (status.code == INLAY_OK && gpu.peak_memory > pool)
        status =
            inlay_error(INLAY_FAILED, "the pool grew to %s", inlayi_bytes(gpu.peak_memory).text);
    (void)inlay_close(tight.context);
    return status;
}

// The least of three runs of each, in turn. An update of C is the more costly case, since a
// restart needs the old C until all of the new has arrived.
static inlay_status compare_recovery(bench *pair, double beta) {
    double least[2] = {INFINITY, INFINITY};
    for (int run = 0; run < 8; run++) {
        bench *b = &pair[run % 2];
        b->beta = beta;
        memset(b->host[C], 0, (size_t)matrix_bytes(b, C));
        double start = inlayi_now();
        INLAY_TRY(multiply_by_inlay(b));
        if (run >= 2)
            least[run % 2] = fmin(least[run % 2], inlayi_now() - start);
        INLAY_TRY(check_and_overwrite(b, b->host, 1));
    }
    print_label("recovery", beta == 0 ? "gemm, beta = 0" : "gemm, beta = 1");
    printf("%.3f of the time without it\n", least[0] / least[1]);
    return inlay_ok();
}

static inlay_status time_recovery(const bench *b) {
    bench pair[2] = {0};
    inlay_status status = reopen(b, (inlay_options){0}, &pair[0]);
    if (status.code == INLAY_OK)
        status = reopen(b, (inlay_options){.no_recovery = true}, &pair[1]);
    for (int beta = 0; beta < 2 && status.code == INLAY_OK; beta++)
        status = compare_recovery(pair, beta);
    (void)inlay_close(pair[0].context);
    (void)inlay_close(pair[1].context);
    return status;
}

static inlay_status choose_size(bench *b) {
    int64_t available = 0;
    INLAY_TRY(inlay_available_memory(b->gpu, &available));
    available = inlayi_min(available, inlayi_host_available() / 2);
    gemm_shape *s = &b->shape;
    // With no name, it takes no prediction that was made for another size.
    while (s->m > 1 && s->k > 1 && all_bytes(b) > available / 5 * 4)
        *s = (gemm_shape){"", s->m / 2, s->n / 2, s->k / 2, s->transposes_a};
    return inlay_ok();
}

static inlay_status run(bench *b) {
    double ceiling = 0, seconds = 0;
    INLAY_TRY(
        inlay_open(&(inlay_options){.max_gpus = 1, .placement = INLAY_PLACE_GPU}, &b->context));
    b->gpu = inlay_device_at(b->context, 1);
    if (!b->gpu)
        return inlay_error(INLAY_NO_DEVICE, "there is no GPU; `inlay devices` says why");
    b->type = b->gpu->info.fp64 ? INLAY_DOUBLE : INLAY_FLOAT;
    INLAY_TRY(choose_size(b));
    print_label("timed on", b->gpu->info.backend);
    printf("%s: %" PRId64 " x %" PRId64 " x %" PRId64 ", %s\n", b->gpu->info.name, b->shape.m,
           b->shape.n, b->shape.k, b->shape.transposes_a ? "TN" : "NN");
    INLAY_TRY(inlay_stream_create(b->gpu, &b->stream));
    for (int matrix = A; matrix < MATRICES; matrix++)
        INLAY_TRY(allocate(b, matrix));
    if (!b->only_from_host) {
        INLAY_TRY(time_copies(b, b->pinned, "pinned memory"));
        INLAY_TRY(time_copies(b, b->host, "ordinary memory"));
    }
    INLAY_TRY(time_kernels(b, &ceiling));
    if (!b->only_from_host)
        INLAY_TRY(time_gemm(b, b->device, "on the device", ceiling, &seconds));
    free_device_memory(b); // the tasks may use it all
    for (int beta = 0; beta < 2; beta++) {
        b->beta = beta;
        INLAY_TRY(time_from_host(b, b->pinned, "pinned memory", ceiling));
        INLAY_TRY(time_from_host(b, b->host, "ordinary memory", ceiling));
        INLAY_TRY(time_on_one_core(b, ceiling));
        INLAY_TRY(time_out_of_core(b, ceiling));
    }
    return b->only_from_host ? inlay_ok() : time_recovery(b);
}

int main(int argc, char **argv) {
    const char *program = argv[0];
    bench b = {.only_from_host = argc > 1 && strcmp(argv[1], "--from-host") == 0};
    argc -= b.only_from_host;
    argv += b.only_from_host;
    b.predictions = argc > 3 ? argv[3] : NULL;
    if (argc > 4 || !parse_gemm_shape(argc > 1 ? argv[1] : "32768", &b.shape)) {
        fprintf(stderr, "usage: %s [--from-host] [SHAPE [PROFILE [TABLE]]]\n" GEMM_SHAPES "\n",
                program);
        return 2;
    }
    (void)setvbuf(stdout, NULL, _IOLBF, 0); // a time limit may end it
    inlay_status status = argc > 2 ? read_profile(argv[2], &b.profile) : inlay_ok();
    if (status.code == INLAY_OK)
        status = run(&b);
    if (status.code != INLAY_OK)
        fprintf(stderr, "%s: %s\n", program, status.message);
    if (b.gpu) {
        (void)inlay_stream_destroy(b.stream);
        free_device_memory(&b);
        for (int matrix = A; matrix < MATRICES; matrix++) {
            (void)inlay_free(b.gpu, INLAY_MEMORY_PINNED, b.pinned[matrix]);
            free(b.host[matrix]);
        }
    }
    (void)inlay_close(b.context);
    return status.code != INLAY_OK;
}
