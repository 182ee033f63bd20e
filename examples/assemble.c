// Assembles a 1-D convection-diffusion-reaction matrix from its elements, takes its diagonal, and
// solves A x = b by Jacobi's iteration on each rank's best device. b is A times ones.
//
//     mpicc -O2 -Iinclude examples/assemble.c -o assemble && mpirun -n 3 ./assemble
#include <inlay/inlay_mpi.h>

enum { N = 100 };

// clang-format off
INLAY_KERNEL(relax, (INLAY_FOR(i, n), INLAY_IN(double, b), INLAY_IN(double, ax),
                     INLAY_IN(double, diagonal), INLAY_INOUT(double, x),
                     INLAY_MAX(double, error)), {
    x[i] += (b[i] - ax[i]) / diagonal[i];
    *error = x[i] > 1 ? x[i] - 1 : 1 - x[i];
});
// clang-format on

// The ranks take the elements in turn, whoever owns their rows. Element e joins rows e and e + 1.
static inlay_status assemble(inlay_context *context, inlay_stream stream, inlay_sparse *a) {
    static const double element[2][2] = {{2, -0.5}, {-1.5, 3}};
    int64_t rows[4 * N], columns[4 * N], count = 0;
    double values[4 * N];
    for (int64_t e = inlay_rank(context); e < N - 1; e += inlay_rank_count(context))
        for (int i = 0; i < 2; i++)
            for (int j = 0; j < 2; j++, count++) {
                rows[count] = e + i;
                columns[count] = e + j;
                values[count] = element[i][j];
            }
    inlay_sparse_layout layout = {.type = INLAY_DOUBLE, .rows = N, .columns = N, .stream = stream};
    inlay_triplets triplets = {.count = count, .rows = rows, .columns = columns, .values = values};
    return inlay_sparse_assemble(context, &layout, &triplets, a);
}

static void take_diagonal(inlay_sparse_info info, double *diagonal) {
    const double *values = info.values;
    for (int64_t i = 0; i < info.local_rows.count; i++) {
        const int64_t row = inlay_index_at(info.local_rows, i);
        for (int32_t e = info.starts[i]; e < info.starts[i + 1]; e++)
            if (inlay_index_at(info.local_columns, info.indices[e]) == row)
                diagonal[i] = values[e];
    }
}

// `x` has room for four vectors and one number.
static inlay_status solve(inlay_context *context, inlay_stream stream, inlay_sparse a, int64_t n,
                          const double *host_diagonal, double *x) {
    double *b = x + n, *ax = b + n, *diagonal = ax + n, *error = diagonal + n, worst = 1;
    inlay_multiply_desc product = {
        .a = a, .alpha = {.real = 1}, .x = {.local = x, .rows = n}, .y = {.local = b, .rows = n}};
    inlay_allreduce_desc largest = {.from = error,
                                    .to = &worst,
                                    .count = 1,
                                    .type = INLAY_DOUBLE,
                                    .reduction = INLAY_REDUCE_MAX,
                                    .stream = stream};
    inlay_copy_desc upload = {.to = diagonal, .from = host_diagonal, .bytes = n * 8};
    INLAY_TRY(inlay_copy(stream, &upload));
    INLAY_TRY(inlay_fill(stream, x, n, INLAY_DOUBLE, &(double){1}));
    INLAY_TRY(inlay_sparse_multiply(context, &product));
    INLAY_TRY(inlay_fill(stream, x, n, INLAY_DOUBLE, NULL));
    product.y.local = ax;
    for (int step = 0; step < 50 && worst > 1e-9; step++) {
        INLAY_TRY(inlay_sparse_multiply(context, &product));
        INLAY_TRY(inlay_fill(stream, error, 1, INLAY_DOUBLE, NULL));
        INLAY_TRY(INLAY_LAUNCH(stream, relax, n, b, ax, diagonal, x, error));
        INLAY_TRY(inlay_allreduce(context, &largest));
    }
    return worst <= 1e-9 ? inlay_ok() : inlay_error(INLAY_FAILED, "the error is %g", worst);
}

static inlay_status run(void) {
    inlay_context *context = NULL;
    inlay_stream stream;
    inlay_sparse a;
    inlay_sparse_info info;
    double diagonal[N] = {0};
    void *vectors = NULL;
    INLAY_TRY(inlay_open_mpi(MPI_COMM_WORLD, NULL, &context));
    INLAY_TRY(inlay_best_stream(context, INLAY_DOUBLE, &stream));
    INLAY_TRY(assemble(context, stream, &a));
    INLAY_TRY(inlay_sparse_query(context, a, &info));
    take_diagonal(info, diagonal);
    const int64_t n = info.owned_rows.count;
    INLAY_TRY(inlay_workspace(context, stream, 4 * n + 1, INLAY_DOUBLE, &vectors));
    INLAY_TRY(solve(context, stream, a, n, diagonal, vectors));
    if (inlay_rank(context) == 0)
        printf("the solution is right on %s\n", stream.device->info.backend);
    return inlay_close(context);
}

int main(int argc, char **argv) {
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &(int){0});
    inlay_status status = run();
    if (status.code != INLAY_OK) {
        fprintf(stderr, "assemble: %s\n", status.message);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    return MPI_Finalize();
}
