// Times the routines of level3.h on matrices that are on one GPU, beside cuBLAS and cuSOLVER. Each
// figure is the median of three runs after one that is not timed, and each result is checked.
//
//     gpu_routines [N [TABLE]]
//
// N is halved until the matrices fit easily; the default is 16384. With gpu_routines_model's TABLE
// it also prints the rate that the model predicts. Exits with 1 if there is no GPU with fp64 or
// anything fails, 2 on bad usage.
#include <math.h>

#include "tools/bench/gpu_routines_nvidia.h"

typedef struct bench {
    inlay_context *context;
    inlay_device *gpu;
    inlay_stream stream;
    int64_t n;
    double *host;
    void *device[MATRICES];
    nvidia peer;
    const char *predictions; // a path, or NULL
} bench;

// A is symmetric, and near enough to the identity to be positive definite.
static double entry(const bench *b, int matrix, int64_t i, int64_t j) {
    const int64_t at = matrix == A && i < j ? j + i * b->n : i + j * b->n;
    const double value = (double)(inlayi_hash((uint64_t)matrix, (uint64_t)at) >> 11) * 0x1p-52 - 1;
    return matrix == A ? (i == j) + 0.25 * value / sqrt((double)b->n) : value;
}

// The matrix that C is a copy of before a call.
static int start_of(routine r) {
    return r == POTRF ? A : B;
}

// Term l of the sum that defines an entry. The result is in `b->host`.
static double term_of(const bench *b, routine r, int64_t i, int64_t j, int64_t l) {
    const double *c = b->host;
    if (r == POTRF)
        return l <= j ? c[i + l * b->n] * c[j + l * b->n] : 0;
    if (r == GEADD || ((r == TRMM || r == TRSM) && l > i))
        return l == 0 ? entry(b, A, i, j) : 0;
    if (r == SYRK || r == SYR2K)
        return entry(b, A, i, l) * entry(b, r == SYRK ? A : B, j, l) +
               (r == SYR2K ? entry(b, B, i, l) * entry(b, A, j, l) : 0);
    return entry(b, A, i, l) * (r == TRSM ? c[l + j * b->n] : entry(b, B, l, j));
}

// Checks scattered entries of the lower triangle: a solve and a factorisation by their residuals.
static inlay_status check(const bench *b, routine r) {
    const int64_t n = b->n;
    const bool inverse = r == TRSM || r == POTRF;
    for (uint64_t sample = 0; sample < 64; sample++) {
        const int64_t at = (int64_t)(inlayi_hash(7, sample) % (uint64_t)(n * n));
        const int64_t i = inlayi_max(at % n, at / n), j = inlayi_min(at % n, at / n);
        const double old = entry(b, start_of(r), i, j), wanted = inverse ? old : b->host[i + j * n];
        double sum = inverse || r == TRMM ? 0 : old, size = fabs(sum);
        for (int64_t l = 0; l < n; l++) {
            const double term = term_of(b, r, i, j, l);
            sum += term;
            size += fabs(term);
        }
        if (!(fabs(wanted - sum) <= 8 * sqrt((double)n) * 0x1p-53 * size))
            return inlay_error(INLAY_FAILED, "%s is off by %g at (%" PRId64 ", %" PRId64 ")",
                               routine_names[r], wanted - sum, i, j);
    }
    return inlay_ok();
}

static inlay_status copy_matrix(const bench *b, void *to, const void *from) {
    INLAY_TRY(inlay_copy(b->stream, &(inlay_copy_desc){to, from, 8 * b->n * b->n, .count = 1}));
    return inlay_stream_wait(b->stream);
}

static inlay_status measure(bench *b, routine r, bool by_nvidia, double *median) {
    double seconds[4];
    b->peer.routine = r;
    for (int run = 0; run < INLAYI_LENGTH(seconds); run++) {
        INLAY_TRY(copy_matrix(b, b->device[C], b->device[start_of(r)]));
        const double start = inlayi_now();
        INLAY_TRY(by_nvidia ? inlay_device_call(b->gpu, nvidia_run, &b->peer)
                            : call_routine(b->context, r, b->n, b->device));
        INLAY_TRY(inlay_stream_wait(b->stream));
        seconds[run] = inlayi_now() - start;
    }
    *median = fmax(fmin(seconds[1], seconds[2]), fmin(fmax(seconds[1], seconds[2]), seconds[3]));
    INLAY_TRY(copy_matrix(b, b->host, b->device[C]));
    return check(b, r);
}

static void print_prediction(const bench *b, routine r) {
    char start[32], line[256];
    const int length = snprintf(start, sizeof start, ROUTINE_ROW, routine_names[r], "device");
    FILE *table = b->predictions ? fopen(b->predictions, "r") : NULL;
    while (table && fgets(line, sizeof line, table))
        if (strncmp(line, start, (size_t)length) == 0)
            printf(", modelled %.0f", 1e-6 * flops_of(r, b->n) / strtod(line + length, NULL));
    if (table)
        (void)fclose(table);
}

static inlay_status time_routine(bench *b, routine r) {
    const char *vendor = r == POTRF ? "cuSOLVER" : "cuBLAS";
    double seconds = 0, theirs = 0;
    inlay_device_statistics before = {0}, after = {0};
    INLAY_TRY(inlay_get_device_statistics(b->context, 0, &before));
    INLAY_TRY(measure(b, r, false, &seconds));
    INLAY_TRY(inlay_get_device_statistics(b->context, 0, &after));
    if (nvidia_has(&b->peer, r))
        INLAY_TRY(measure(b, r, true, &theirs));
    printf("inlay_%-8s%-22s%.0f GFLOP/s at N = %" PRId64, routine_names[r], "on the device",
           1e-9 * flops_of(r, b->n) / seconds, b->n);
    print_prediction(b, r);
    if (theirs > 0)
        printf(": %.2f of %s (target 0.85: %s)", theirs / seconds, vendor,
               theirs / seconds >= 0.85 ? "met" : "MISSED");
    else if (strcmp(b->gpu->info.backend, "cuda") == 0)
        printf("; %s's was not found", vendor);
    printf("%s\n", r != POTRF && after.tasks > before.tasks ? "; some of it ran on the CPU" : "");
    return inlay_ok();
}

static inlay_status make_matrices(bench *b) {
    int64_t available = 0;
    INLAY_TRY(inlay_available_memory(b->gpu, &available));
    available = inlayi_min(available, inlayi_host_available());
    while (b->n > 1 && MATRICES * b->n * b->n * 8 > available / 2) {
        b->n /= 2;
        b->predictions = NULL; // they are for the other size
    }
    b->host = INLAYI_NEW(double, b->n * b->n);
    if (!b->host)
        return inlayi_no_memory("a matrix");
    for (int matrix = A; matrix < MATRICES; matrix++)
        INLAY_TRY(inlay_allocate(b->gpu, INLAY_MEMORY_DEVICE, 8 * b->n * b->n, &b->device[matrix]));
    for (int matrix = A; matrix <= B; matrix++) {
        for (int64_t j = 0; j < b->n; j++)
            for (int64_t i = 0; i < b->n; i++)
                b->host[i + j * b->n] = entry(b, matrix, i, j);
        INLAY_TRY(copy_matrix(b, b->device[matrix], b->host));
    }
    return inlay_ok();
}

static inlay_status run(bench *b) {
    INLAY_TRY(
        inlay_open(&(inlay_options){.max_gpus = 1, .placement = INLAY_PLACE_GPU}, &b->context));
    b->gpu = inlay_device_at(b->context, 1);
    if (!b->gpu || !b->gpu->info.fp64)
        return inlay_error(INLAY_NO_DEVICE, "there is no GPU with fp64; see `inlay devices`");
    INLAY_TRY(inlay_stream_create(b->gpu, &b->stream));
    INLAY_TRY(make_matrices(b));
    b->peer = (nvidia){.stream = b->stream, .arrays = b->device, .n = (int)b->n};
    INLAY_TRY(nvidia_load(&b->peer));
    for (int r = 0; r < ROUTINES; r++)
        INLAY_TRY(time_routine(b, (routine)r));
    return inlay_ok();
}

int main(int argc, char **argv) {
    bench b = {.n = 16384, .predictions = argc > 2 ? argv[2] : NULL};
    if (argc > 3 || (argc > 1 && !inlayi_parse_count(argv[1], 1, 1 << 20, &b.n))) {
        fprintf(stderr, "usage: %s [N [TABLE]], with N from 1 to %d\n", argv[0], 1 << 20);
        return 2;
    }
    (void)setvbuf(stdout, NULL, _IOLBF, 0); // a time limit may end it
    const inlay_status status = run(&b);
    if (status.code != INLAY_OK)
        fprintf(stderr, "%s: %s\n", argv[0], status.message);
    if (b.stream.device) {
        nvidia_close(&b.peer);
        (void)inlay_stream_destroy(b.stream);
        for (int matrix = A; matrix < MATRICES; matrix++)
            (void)inlay_free(b.gpu, INLAY_MEMORY_DEVICE, b.device[matrix]);
    }
    free(b.host);
    (void)inlay_close(b.context);
    return status.code != INLAY_OK;
}
