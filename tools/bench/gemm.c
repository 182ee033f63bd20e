// Times a distributed dgemm against its ceiling: the same flops as one local OpenBLAS call on each
// rank at once, with no communication. They take turns within one run, and every result is checked.
//
//     mpirun -n 2 --bind-to core gemm [N [ROUNDS [BLOCK...]]]
//
// Needs libopenblas.so.0 at run time. Exits with 1 if a result is wrong, 2 on bad usage.
#include <inlay/inlay_mpi.h>

#include "runtime/os/library.h"

enum { MAX_ROUNDS = 99, MAX_BLOCKS = 16, MAX_N = 1 << 15 };

typedef struct openblas {
    void (*dgemm)(const char *, const char *, const int *, const int *, const int *, const double *,
                  const double *, const int *, const double *, const int *, const double *,
                  double *, const int *, size_t, size_t);
    int (*get_num_threads)(void);
    const char *(*get_config)(void);
} openblas;

typedef struct bench {
    inlay_context *context;
    openblas blas;
    int rank, ranks, n, rounds, block_count;
    int blocks[MAX_BLOCKS];
    double *a, *b, *c; // each has room for a whole matrix
} bench;

static inlay_status load_openblas(openblas *blas) {
    static const char *const name = "libopenblas.so.0";
    static const inlayi_symbol symbols[] = {
        {"dgemm_", offsetof(openblas, dgemm), true},
        {"openblas_get_num_threads", offsetof(openblas, get_num_threads), true},
        {"openblas_get_config", offsetof(openblas, get_config), true},
    };
    void *handle = NULL;
    INLAY_TRY(inlayi_library_open(&name, 1, &handle));
    return inlayi_library_bind(handle, name, symbols, INLAYI_LENGTH(symbols), blas);
}

// Halves of small integers keep every sum exact.
static double entry(uint64_t matrix, int64_t row, int64_t column) {
    return (double)(inlayi_hash(matrix << 32 | (uint64_t)row, (uint64_t)column << 33) % 8) - 3.5;
}

static void fill(const inlay_matrix *matrix, int rank, uint64_t which) {
    int64_t rows = inlay_local_rows(matrix, rank), columns = inlay_local_columns(matrix, rank);
    for (int64_t i = 0; i < rows; i += matrix->block_rows) {
        int64_t first = inlay_global_row(matrix, rank, i);
        for (int64_t j = 0; j < columns; j++) {
            int64_t column = inlay_global_column(matrix, rank, j);
            for (int64_t r = 0; r < matrix->block_rows && i + r < rows; r++)
                ((double *)matrix->local)[i + r + j * rows] = entry(which, first + r, column);
        }
    }
}

// Recomputes entries that are spread over all parts of this rank's C.
static inlay_status check(const inlay_matrix *c, int rank) {
    int64_t rows = inlay_local_rows(c, rank), columns = inlay_local_columns(c, rank);
    for (uint64_t sample = 0; rows > 0 && columns > 0 && sample < 512; sample++) {
        int64_t i = (int64_t)(inlayi_hash(1, sample) % (uint64_t)rows);
        int64_t j = (int64_t)(inlayi_hash(2, sample << 8) % (uint64_t)columns);
        int64_t row = inlay_global_row(c, rank, i), column = inlay_global_column(c, rank, j);
        double sum = entry('C', row, column);
        for (int64_t k = 0; k < c->rows; k++)
            sum += entry('A', row, k) * entry('B', k, column);
        if (((const double *)c->local)[i + j * rows] != sum)
            return inlay_error(INLAY_FAILED, "C(%" PRId64 ", %" PRId64 ") is wrong", row, column);
    }
    return inlay_ok();
}

static inlay_matrix square(const bench *s, double *array, int block, int grid_rows) {
    return (inlay_matrix){.type = INLAY_DOUBLE,
                          .rows = s->n,
                          .columns = s->n,
                          .local = array,
                          .block_rows = block,
                          .block_columns = block,
                          .grid_rows = grid_rows,
                          .grid_columns = s->ranks / grid_rows};
}

static double start_clock(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Wtime();
}

static double slowest_since(double start) {
    double seconds = MPI_Wtime() - start;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
}

// Each rank has all of A, and its own columns of B and C.
static inlay_status time_ceiling(const bench *s, double *seconds) {
    int share = (s->n + s->ranks - 1) / s->ranks;
    inlay_matrix a = square(s, s->a, s->n, 1), b = square(s, s->b, share, 1), c = b;
    int columns = (int)inlay_local_columns(&b, s->rank);
    const double one = 1;
    c.local = s->c;
    fill(&a, 0, 'A');
    fill(&b, s->rank, 'B');
    fill(&c, s->rank, 'C');
    double start = start_clock();
    s->blas.dgemm("N", "N", &s->n, &columns, &s->n, &one, s->a, &s->n, s->b, &s->n, &one, s->c,
                  &s->n, 1, 1);
    *seconds = slowest_since(start);
    return check(&c, s->rank);
}

static inlay_status time_inlay(const bench *s, int block, int grid_rows, double *seconds) {
    inlay_gemm_desc gemm = {.alpha = {1, 0},
                            .beta = {1, 0},
                            .a = square(s, s->a, block, grid_rows),
                            .b = square(s, s->b, block, grid_rows),
                            .c = square(s, s->c, block, grid_rows)};
    fill(&gemm.a, s->rank, 'A');
    fill(&gemm.b, s->rank, 'B');
    fill(&gemm.c, s->rank, 'C');
    double start = start_clock();
    INLAY_TRY(inlay_gemm(s->context, &gemm));
    *seconds = slowest_since(start);
    return check(&gemm.c, s->rank);
}

static int compare(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double sorted_median(double *values, int count) {
    qsort(values, (size_t)count, sizeof *values, compare);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

// Each round times the ceiling between the two grids, so that a ratio is of neighbours in time.
static inlay_status race(const bench *s, int block) {
    double seconds[3][MAX_ROUNDS], ratios[2][MAX_ROUNDS];
    for (int round = 0; round < s->rounds; round++) {
        INLAY_TRY(time_inlay(s, block, 1, &seconds[0][round]));
        INLAY_TRY(time_ceiling(s, &seconds[2][round]));
        INLAY_TRY(time_inlay(s, block, s->ranks, &seconds[1][round]));
        for (int grid = 0; grid < 2; grid++)
            ratios[grid][round] = seconds[2][round] / seconds[grid][round];
    }
    double gigaflop = 2e-9 * s->n * s->n * s->n;
    for (int grid = 0; s->rank == 0 && grid < 2; grid++) {
        double ratio = sorted_median(ratios[grid], s->rounds);
        printf("%5d  %2d x %-2d %8.1f %8.1f %7.3f  %.3f to %.3f\n", block, grid ? s->ranks : 1,
               grid ? 1 : s->ranks, gigaflop / sorted_median(seconds[grid], s->rounds),
               gigaflop / sorted_median(seconds[2], s->rounds), ratio, ratios[grid][0],
               ratios[grid][s->rounds - 1]);
    }
    (void)fflush(stdout);
    return inlay_ok();
}

static inlay_status run(bench *s) {
    inlay_gemm_kernel kernel = {0};
    double untimed = 0;
    if (!s->a || !s->b || !s->c)
        return inlayi_no_memory("the matrices");
    INLAY_TRY(load_openblas(&s->blas));
    if (s->blas.get_num_threads() != 1)
        return inlay_error(INLAY_INVALID, "OpenBLAS is threaded; bind each rank to one core");
    INLAY_TRY(inlay_open_mpi(
        MPI_COMM_WORLD, &(inlay_options){.threads = 1, .max_gpus = INLAY_NO_GPUS}, &s->context));
    INLAY_TRY(inlay_device_gemm_kernel(inlay_device_at(s->context, 0), INLAY_DOUBLE, &kernel));
    if (s->rank == 0)
        printf("dgemm, N = %d, %d ranks of one core of %s; medians of %d rounds, in GFLOP/s\n"
               "Inlay's kernel: %s\nceiling: %s\nblock   grid      Inlay  ceiling   ratio  range\n",
               s->n, s->ranks, inlay_device_at(s->context, 0)->info.name, s->rounds, kernel.name,
               s->blas.get_config());
    INLAY_TRY(time_ceiling(s, &untimed));
    INLAY_TRY(time_inlay(s, s->blocks[0], 1, &untimed));
    for (int i = 0; i < s->block_count; i++)
        INLAY_TRY(race(s, s->blocks[i]));
    return inlay_close(s->context);
}

static bool parse(const char *text, int most, int *value) {
    char *end = NULL;
    long parsed = strtol(text, &end, 10);
    *value = (int)parsed;
    return *end == '\0' && parsed >= 1 && parsed <= most;
}

int main(int argc, char **argv) {
    bench s = {.n = 4096, .rounds = 5, .block_count = 5, .blocks = {32, 64, 128, 256, 512}};
    bool usable = (argc < 2 || parse(argv[1], MAX_N, &s.n)) &&
                  (argc < 3 || parse(argv[2], MAX_ROUNDS, &s.rounds)) && argc - 3 <= MAX_BLOCKS;
    for (int i = 3; usable && i < argc; i++) {
        usable = parse(argv[i], MAX_N, &s.blocks[i - 3]);
        s.block_count = i - 2;
    }
    if (!usable) {
        (void)fputs("usage: mpirun -n RANKS --bind-to core gemm [N [ROUNDS [BLOCK...]]]\n", stderr);
        return 2;
    }

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &s.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &s.ranks);
    s.a = INLAYI_NEW(double, (size_t)s.n *(size_t)s.n);
    s.b = INLAYI_NEW(double, (size_t)s.n *(size_t)s.n);
    s.c = INLAYI_NEW(double, (size_t)s.n *(size_t)s.n);
    inlay_status status = run(&s);
    if (status.code != INLAY_OK) {
        (void)fprintf(stderr, "gemm: %s\n", status.message);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    free(s.a);
    free(s.b);
    free(s.c);
    MPI_Finalize();
    return 0;
}
