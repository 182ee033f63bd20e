// How near GEMM comes to the bound of gpu_bound.h, in modelled time. The library is the real one,
// and the driver the simulated CUDA of tests/drivers/core/model.c, which runs nothing. So matrices
// of any size cost no memory, and every run gives the same figures.
//
//     tests/drivers/simulate cuda --time modelled --profile pcie4 -- gpu_model [SHAPE [CORES]]
//
// SHAPE is as in gpu_bound.h: N, tall or rank-k. By default it runs four sizes and both
// shapes, on 1 and on 16 cores. A share is the bound over the time of the second of two calls of
// inlay_gemm, with every product on the GPU. Exits with 1 if anything fails, and 2 on bad usage. A
// target that is missed is no failure. With INLAY_BACKENDS=hip it runs on the simulated HIP.
#define _DEFAULT_SOURCE
#include "tools/bench/modelled_rank.h"

enum { A, B, C, MATRICES };

static const char *const shapes[] = {"4096", "8192", "16384", "32768", "tall", "rank-k"};

// A context and the operands of one shape.
typedef struct fixture {
    const gemm_shape *shape;
    inlay_context *context;
    inlay_device *gpu;
    inlay_memory memory;
    void *arrays[MATRICES];
} fixture;

static inlay_matrix matrix_of(const fixture *f, int operand) {
    return operand_of(f->shape, operand, INLAY_DOUBLE, f->arrays[operand]);
}

static int64_t bytes_of(const fixture *f, int operand) {
    inlay_matrix matrix = matrix_of(f, operand);
    return matrix.rows * matrix.columns * (int64_t)sizeof(double);
}

// Close it even on failure. A `pool` of 0 is the default.
static inlay_status fixture_open(fixture *f, int cores, int64_t pool) {
    inlay_options options = {.backends = getenv("INLAY_BACKENDS") ? NULL : "cuda",
                             .threads = cores,
                             .max_gpus = 1,
                             .device_memory = pool,
                             .placement = INLAY_PLACE_GPU};
    INLAY_TRY(inlay_open(&options, &f->context));
    f->gpu = inlay_device_at(f->context, 1);
    return begin_model(f->context);
}

static void fixture_close(fixture *f) {
    for (int i = A; i < MATRICES; i++)
        free_array(f->gpu, f->memory, bytes_of(f, i), f->arrays[i]);
    (void)inlay_close(f->context);
}

// Asks the model, since the operands may not fit the card.
static inlay_status time_blas(const gemm_shape *s, double *seconds) {
    fixture f = {.shape = s};
    inlay_status status = fixture_open(&f, 1, 0);
    if (status.code == INLAY_OK)
        *seconds = driver->dgemm_seconds(s->m, s->n, s->k);
    fixture_close(&f);
    return status;
}

static inlay_status time_gemm(fixture *f, double beta, outcome *taken) {
    for (int i = A; i < MATRICES; i++)
        INLAY_TRY(allocate_array(f->gpu, f->memory, bytes_of(f, i), &f->arrays[i]));
    inlay_gemm_desc gemm = {.transpose_a =
                                f->shape->transposes_a ? INLAY_TRANSPOSE : INLAY_NO_TRANSPOSE,
                            .alpha = {1, 0},
                            .beta = {beta, 0},
                            .a = matrix_of(f, A),
                            .b = matrix_of(f, B),
                            .c = matrix_of(f, C)};
    return time_second_call(f->context, &gemm, taken);
}

// Nothing is computed, so this stands in for a check of the result, and of the bound. One call of
// the BLAS leaves multiprocessors idle in its last wave, so the limit here is the card's peak.
static inlay_status check_work(const workload *w, const outcome *taken) {
    const double multiply_adds = (double)(w->m * w->n * w->k);
    const bound least = bound_of(machine, w, 2 * multiply_adds / machine->fp64_rate);
    if (!(taken->multiply_adds >= multiply_adds && taken->uploaded >= least.uploaded &&
          taken->downloaded >= 8.0 * (double)(w->m * w->n)))
        return inlay_error(INLAY_FAILED, "the GPU was not given all the work");
    if (!(taken->seconds >= least.seconds))
        return inlay_error(INLAY_FAILED, "the call took %g s, less than the limit of %g s",
                           taken->seconds, least.seconds);
    return inlay_ok();
}

static inlay_status run_case(const gemm_shape *s, workload w, bool quarter, double blas,
                             tally *total) {
    fixture f = {.shape = s, .memory = w.pinned ? INLAY_MEMORY_PINNED : INLAY_MEMORY_HOST};
    outcome taken = {0};
    int64_t pool = quarter ? (bytes_of(&f, A) + bytes_of(&f, B) + bytes_of(&f, C)) / 4 : 0;
    inlay_status status = fixture_open(&f, w.cores, pool);
    if (status.code == INLAY_OK) {
        w.pool = quarter ? inlayi_min(pool, f.gpu->info.memory) : f.gpu->info.memory;
        status = time_gemm(&f, w.reads_c, &taken);
    }
    fixture_close(&f);
    INLAY_TRY(status);
    bound least = bound_of(machine, &w, blas);
    INLAY_TRY(check_work(&w, &taken));
    double share = least.seconds / taken.seconds;
    double target = target_share(&w, quarter);
    printf(MODEL_ROW "%12.2f%12.2f  %-9s%6.3f%7.2f %s\n", s->name, quarter ? "quarter" : "default",
           w.pinned ? "pinned" : "ordinary", w.cores, w.reads_c, 1e3 * taken.seconds,
           1e3 * least.seconds, least.cause, share, target, share >= target ? "met" : "MISSED");
    *total = (tally){total->cases + 1, total->met + (share >= target), fmin(total->least, share)};
    return inlay_ok();
}

// Not one of the cases: tools/gpu-check prints it beside its measurement.
static inlay_status run_on_device(const gemm_shape *s, int cores) {
    fixture f = {.shape = s, .memory = INLAY_MEMORY_DEVICE};
    outcome taken = {0};
    if (bytes_of(&f, A) + bytes_of(&f, B) + bytes_of(&f, C) > machine->memory / 5 * 4)
        return inlay_ok();
    inlay_status status = fixture_open(&f, cores, 0);
    if (status.code == INLAY_OK)
        status = time_gemm(&f, 0, &taken);
    fixture_close(&f);
    INLAY_TRY(status);
    printf(MODEL_ROW "%12.2f\n", s->name, "default", "device", cores, 0, 1e3 * taken.seconds);
    return inlay_ok();
}

// `cores` is 0 for both 1 and 16.
static inlay_status run_shape(const gemm_shape *s, int cores, tally *total) {
    double blas = 0;
    INLAY_TRY(time_blas(s, &blas));
    if (total->cases == 0)
        printf("Modelled, not measured: doubles on %s, with %s registration.\n"
               "%-8s%-9s%-10s%5s%5s%12s%12s  %-9s%6s%7s\n",
               machine->name, machine->registration, "shape", "pool", "memory", "cores", "beta",
               "ms", "bound, ms", "set by", "share", "target");
    for (int i = 0; i < 16; i++) {
        const bool reads_c = i & 1, many = i & 2, ordinary = i & 4, quarter = i & 8;
        workload w = {s->m, s->n, s->k, !ordinary, reads_c, cores ? cores : many ? 16 : 1, 0};
        if (!(cores && many))
            INLAY_TRY(run_case(s, w, quarter, blas, total));
    }
    return cores ? run_on_device(s, cores) : inlay_ok();
}

int main(int argc, char **argv) {
    gemm_shape chosen = {0};
    int64_t cores = 0;
    if (argc > 3 || (argc > 1 && !parse_gemm_shape(argv[1], &chosen)) ||
        (argc > 2 && !inlayi_parse_count(argv[2], 1, INLAY_MAX_THREADS, &cores))) {
        fprintf(stderr, "usage: %s [SHAPE [CORES]]\n" GEMM_SHAPES "\n", argv[0]);
        return 2;
    }
    tally total = {0, 0, 1};
    for (int i = 0; i < (argc > 1 ? 1 : INLAYI_LENGTH(shapes)); i++) {
        if (argc == 1)
            (void)parse_gemm_shape(shapes[i], &chosen);
        inlay_status status = run_shape(&chosen, (int)cores, &total);
        if (status.code != INLAY_OK) {
            fprintf(stderr, "%s: %s\n", argv[0], status.message);
            return 1;
        }
    }
    printf("%d of %d targets are met, and the least share is %.2f.\n", total.met, total.cases,
           total.least);
    return 0;
}
