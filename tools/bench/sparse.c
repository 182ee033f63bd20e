// Times sparse assembly and products on the CPU, beside PETSc if that is built in. The libraries
// take turns within one run, and must all give the same vectors. PETSc runs in two ways on the
// Laplacian, and each step counts the faster.
//
//     mpicc -O2 -Iinclude -I. tools/bench/sparse.c $(pkg-config --cflags --libs petsc) -lm
//     mpirun -n 2 --bind-to core ./a.out [SIDE [ROUNDS [laplacian | graph]]]  # SIDE^3 rows
//     ./a.out FILE.mtx                                                    # for sparse_read.py
//
// Exits with 1 if a result is wrong, 2 on bad usage.
#include "tools/bench/sparse_petsc.h"

enum { MAX_ROUNDS = 99, PRODUCTS = 20, STREAM_LENGTH = 1 << 24 };

static inlay_context *context;
static inlay_sparse a, c;

static void require(inlay_status status) {
    if (status.code != INLAY_OK) {
        fprintf(stderr, "sparse: %s\n", status.message);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static inlay_multiply_desc product_of(const sparse_problem *p, inlay_sparse matrix) {
    return (inlay_multiply_desc){matrix, .alpha = {1, 0}, .x = {p->x, p->owned.count, 0},
                                 .y = {p->y, p->owned.count, 0}};
}

static void own_run(const sparse_problem *p, step what) {
    const inlay_sparse_layout layout = {INLAY_DOUBLE, p->size, .columns = p->size};
    if (what == ASSEMBLE)
        require(inlay_sparse_assemble(
            context, &layout, &(inlay_triplets){p->count, p->rows, p->columns, p->values}, &a));
    const inlay_multiply_desc product = product_of(p, a);
    const inlay_sparse_product_desc square = {.a = a, .b = a};
    require(what == ASSEMBLE   ? inlay_sparse_prepare(context, &product)
            : what == REFILL   ? inlay_sparse_refill(context, a, p->count, p->values)
            : what == MULTIPLY ? inlay_sparse_multiply(context, &product)
            : what == SQUARE   ? inlay_sparse_product(context, &square, &c)
                               : inlay_sparse_product_update(context, &square, c));
}

static inlay_sparse_info info_of_a, info_of_c;

static void own_close(const sparse_problem *p) {
    const inlay_multiply_desc product = product_of(p, c);
    require(inlay_sparse_multiply(context, &product));
    require(inlay_sparse_query(context, a, &info_of_a));
    require(inlay_sparse_query(context, c, &info_of_c));
    require(inlay_sparse_destroy(context, a));
    require(inlay_sparse_destroy(context, c));
}

// The last is only for the Laplacian.
static const contender contenders[] = {
    {NULL, own_run, own_close},
#ifdef HAS_PETSC
    {petsc_open, petsc_run, petsc_close},
    {petsc_open, petsc_run_by_rows, petsc_close},
#endif
};

static double over_ranks(double number, MPI_Op op) {
    MPI_Allreduce(MPI_IN_PLACE, &number, 1, MPI_DOUBLE, op, MPI_COMM_WORLD);
    return number;
}

// The peak of this process's memory, since the last call that started it again.
static double peak_bytes(bool restarts) {
    char line[256];
    double kibibytes = NAN;
    FILE *file = restarts ? fopen("/proc/self/clear_refs", "w") : NULL;
    if (file) {
        fputs("5", file);
        fclose(file);
    }
    file = fopen("/proc/self/status", "r");
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, "VmHWM:", 6) == 0)
            kibibytes = strtod(line + 6, NULL);
    if (file)
        fclose(file);
    return 1024 * kibibytes;
}

typedef struct cost {
    double seconds, bytes; // of the slowest rank, and the growth of all
} cost;

static cost cost_so_far(void) {
    const double bytes = peak_bytes(true);
    MPI_Barrier(MPI_COMM_WORLD);
    return (cost){MPI_Wtime(), bytes};
}

static cost cost_since(cost start) {
    const double seconds = over_ranks(MPI_Wtime() - start.seconds, MPI_MAX);
    return (cost){seconds, over_ranks(peak_bytes(false) - start.bytes, MPI_SUM)};
}

// clang-format off
INLAY_KERNEL(triad, (INLAY_FOR(i, n), INLAY_IN(double, u), INLAY_IN(double, v),
                     INLAY_OUT(double, w)), {
    w[i] = u[i] + 3 * v[i];
});
// clang-format on

// STREAM's triad on all the ranks' cores, in bytes a second.
static double memory_bandwidth(void) {
    inlay_device *cpu = inlay_device_at(context, 0);
    const int64_t n = STREAM_LENGTH / inlay_rank_count(context);
    inlay_stream stream = {0};
    void *memory = NULL;
    double least = INFINITY;
    require(inlay_parallel_stream_create(context, cpu, &stream));
    require(inlay_allocate(cpu, INLAY_MEMORY_DEVICE, 3 * n * 8, &memory));
    require(inlay_fill(stream, memory, 3 * n, INLAY_DOUBLE, &(double){1}));
    for (int run = 0; run < 10; run++) {
        const cost start = cost_so_far();
        require(
            INLAY_LAUNCH(stream, triad, n, memory, (double *)memory + n, (double *)memory + 2 * n));
        least = fmin(least, cost_since(start).seconds);
    }
    require(inlay_free(cpu, INLAY_MEMORY_DEVICE, memory));
    require(inlay_stream_destroy(stream));
    return 24.0 * STREAM_LENGTH / least;
}

// The seconds for each of many independent reads at random places in x, on one core of each rank.
// That is what the caches alone make of a larger matrix.
static double random_read_seconds(int64_t size) {
    inlay_device *cpu = inlay_device_at(context, 0);
    void *x = NULL;
    uint64_t place = 1;
    require(inlay_allocate(cpu, INLAY_MEMORY_DEVICE, 8 * size, &x));
    memset(x, 0, 8 * (size_t)size);
    const cost start = cost_so_far();
    for (int i = 0; i < STREAM_LENGTH; i++, place = place * UINT64_C(6364136223846793005) + 1)
        (void)((volatile double *)x)[(place >> 32) * (uint64_t)size >> 32];
    const double seconds = cost_since(start).seconds;
    require(inlay_free(cpu, INLAY_MEMORY_DEVICE, x));
    return seconds / STREAM_LENGTH;
}

// Touches and frees as much memory as a step may take, and returns the bytes a second. A virtual
// machine may give idle pages back to its host, and then takes far longer to touch them again.
static double touch_memory(const sparse_problem *p) {
    inlay_device *cpu = inlay_device_at(context, 0);
    const int64_t bytes = 96 * p->count;
    void *memory = NULL;
    require(inlay_allocate(cpu, INLAY_MEMORY_DEVICE, bytes, &memory));
    const cost start = cost_so_far();
    for (int64_t at = 0; at < bytes; at += 4096)
        ((volatile char *)memory)[at] = 0;
    const double seconds = cost_since(start).seconds;
    require(inlay_free(cpu, INLAY_MEMORY_DEVICE, memory));
    return (double)bytes / seconds;
}

// The first caller sets what all must have. It leaves y NaN.
static void check_y(const sparse_problem *p, uint64_t *expected) {
    uint64_t hash = 1;
    for (int64_t i = 0; i < p->owned.count; i++) {
        require(isfinite(p->y[i]) ? inlay_ok() : inlay_error(INLAY_FAILED, "y is not finite"));
        hash = inlayi_hash(hash, (uint64_t)(int64_t)p->y[i]);
        p->y[i] = NAN;
    }
    *expected = *expected ? *expected : hash;
    require(hash == *expected ? inlay_ok() : inlay_error(INLAY_FAILED, "the results differ"));
}

static void run_round(const contender *who, const sparse_problem *p, uint64_t results[2],
                      cost costs[STEPS]) {
    if (who->open)
        who->open(p);
    for (step what = ASSEMBLE; what < STEPS; what++) {
        const int repeats = what == MULTIPLY ? PRODUCTS : 1;
        if (what == MULTIPLY)
            who->run(p, what);
        else
            (void)touch_memory(p);
        const cost start = cost_so_far();
        for (int i = 0; i < repeats; i++)
            who->run(p, what);
        costs[what] = cost_since(start);
        costs[what].seconds /= repeats;
    }
    check_y(p, &results[0]);
    who->close(p);
    check_y(p, &results[1]);
}

static int ascending(const void *x, const void *y) {
    return (*(const double *)x > *(const double *)y) - (*(const double *)x < *(const double *)y);
}

static cost costs[INLAYI_LENGTH(contenders)][MAX_ROUNDS][STEPS];

static double median(int who, step what, int rounds) {
    double seconds[MAX_ROUNDS];
    for (int round = 0; round < rounds; round++)
        seconds[round] = costs[who][round][what].seconds;
    qsort(seconds, (size_t)rounds, sizeof *seconds, ascending);
    return seconds[rounds / 2];
}

static void measure(matrix_kind kind, int64_t side, int rounds) {
    static const char *const names[] = {"assemble", "refill", "y = A x", "C = A A", "C again"};
    const int count = (int)inlayi_min(INLAYI_LENGTH(contenders), kind == LAPLACIAN ? 3 : 2);
    sparse_problem p = {0};
    uint64_t results[2] = {0, 0};
    require(make_sparse_problem(context, kind, side, &p));
    const double first_touch = touch_memory(&p), second_touch = touch_memory(&p);
    for (int round = 0; round < rounds; round++)
        for (int who = 0; who < count; who++)
            run_round(&contenders[who], &p, results, costs[who][round]);
    const double bandwidth = memory_bandwidth(), random_read = random_read_seconds(p.size);
    for (step what = ASSEMBLE; what < STEPS && inlay_rank(context) == 0; what++) {
        const double entries = (double)(what < SQUARE ? info_of_a : info_of_c).entries;
        double own = median(0, what, rounds), peer = NAN;
        for (int who = 1; who < count; who++)
            peer = fmin(peer, median(who, what, rounds));
        printf("%-10s %-9s %10.0f %9.2f %9.2f %6.2f %9.2f %9.1f", matrix_names[kind], names[what],
               entries, 1e3 * own, 1e3 * peer, peer / own, 1e9 * own / entries,
               costs[0][0][what].bytes / entries);
        if (what == MULTIPLY)
            printf("   %.2f of the triad's %.1f GB/s", product_bytes(&info_of_a) / own / bandwidth,
                   1e-9 * bandwidth);
        printf("\n");
    }
    if (inlay_rank(context) == 0)
        printf("%-10s a random read of x takes %.2f ns; new memory comes at %.1f GB/s, then %.1f\n",
               matrix_names[kind], 1e9 * random_read, 1e-9 * first_touch, 1e-9 * second_touch);
    free_sparse_problem(&p);
}

static void read_file(const char *path) {
    const cost start = cost_so_far();
    require(inlay_read_sparse(context, path, NULL, &a));
    const cost total = cost_since(start);
    require(inlay_sparse_query(context, a, &info_of_a));
    double sum = 0;
    for (int32_t i = 0; i < info_of_a.starts[info_of_a.local_rows.count]; i++)
        sum += ((const double *)info_of_a.values)[i];
    sum = over_ranks(sum, MPI_SUM);
    if (inlay_rank(context) == 0)
        printf("%g %g %.17g\n", total.seconds, total.bytes, sum);
}

int main(int argc, char **argv) {
    const bool reads = argc == 2 && inlayi_has_suffix(argv[1], ".mtx");
    int64_t side = 100, rounds = 5;
    const bool wanted[] = {argc < 4 || strcmp(argv[3], "laplacian") == 0,
                           argc < 4 || strcmp(argv[3], "graph") == 0};
    if (!reads && (argc > 4 || !(wanted[LAPLACIAN] || wanted[POWER_LAW]) ||
                   (argc > 1 && !inlayi_parse_count(argv[1], 2, 500, &side)) ||
                   (argc > 2 && !inlayi_parse_count(argv[2], 1, MAX_ROUNDS, &rounds)))) {
        fprintf(stderr,
                "usage: sparse [SIDE [ROUNDS [laplacian | graph]]], from 2 to 500 and 1 to %d; "
                "or sparse FILE.mtx\n",
                MAX_ROUNDS);
        return 2;
    }
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &(int){0});
#ifdef HAS_PETSC
    PETSC_TRY(PetscInitializeNoArguments());
#endif
    require(inlay_open_mpi(MPI_COMM_WORLD, &(inlay_options){.backends = "cpu"}, &context));
    if (reads)
        read_file(argv[1]);
    else if (inlay_rank(context) == 0)
        printf("%d ranks of %d workers; medians in ms, then Inlay's time and memory for an entry\n"
               "%-20s %10s %9s %9s %6s %9s %9s\n",
               inlay_rank_count(context), inlay_thread_count(context), "", "entries", "Inlay",
               "PETSc", "ratio", "ns", "bytes");
    for (matrix_kind kind = LAPLACIAN; kind < MATRIX_KINDS && !reads; kind++)
        if (wanted[kind])
            measure(kind, side, (int)rounds);
    require(inlay_close(context));
#ifdef HAS_PETSC
    PETSC_TRY(PetscFinalize());
#endif
    return MPI_Finalize();
}
