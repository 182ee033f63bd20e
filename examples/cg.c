// Solves A x = b by conjugate gradients, on any number of ranks, each with its GPU or else all its
// cores. A is symmetric and positive definite, from a Matrix Market coordinate file, and b is ones.
//
//     mpicc -O2 -Iinclude examples/cg.c -o cg && mpirun -n 3 ./cg A.mtx
#include <inlay/inlay_mpi.h>

// clang-format off
INLAY_KERNEL(update, (INLAY_FOR(i, n), INLAY_VALUE(double, alpha), INLAY_VALUE(double, beta),
                      INLAY_IN(double, w), INLAY_INOUT(double, p), INLAY_INOUT(double, s),
                      INLAY_INOUT(double, x), INLAY_INOUT(double, r)), {
    x[i] += alpha * (p[i] = r[i] + beta * p[i]);
    r[i] -= alpha * (s[i] = w[i] + beta * s[i]);
});
INLAY_KERNEL(dots, (INLAY_FOR(i, n), INLAY_IN(double, r), INLAY_IN(double, w),
                    INLAY_SUM(double, rr), INLAY_SUM(double, rw)), {
    *rr += r[i] * r[i];
    *rw += r[i] * w[i];
});
// clang-format on

// This is the form of Chronopoulos and Gear, which takes both dot products at once. So on a GPU an
// iteration waits twice: once in the product, and once for the sums.
static inlay_status solve(inlay_context *context, inlay_stream stream, inlay_sparse a, int64_t n,
                          double *x) {
    double *r = x + n, *w = r + n, *p = w + n, *s = p + n, *sums = s + n;
    double all[2] = {0}, alpha = 1, last = 0, first = 0;
    inlay_multiply_desc product = {a, .alpha = {1, 0}, .x = {r, n, 0}, .y = {w, n, 0}};
    inlay_allreduce_desc sum = {sums, all, 2, INLAY_DOUBLE, .stream = stream};
    INLAY_TRY(inlay_fill(stream, x, 5 * n, INLAY_DOUBLE, NULL));
    INLAY_TRY(inlay_fill(stream, r, n, INLAY_DOUBLE, &(double){1}));
    for (int step = 0; step < 100000; step++) {
        INLAY_TRY(inlay_sparse_multiply(context, &product));
        INLAY_TRY(inlay_fill(stream, sums, 2, INLAY_DOUBLE, NULL));
        INLAY_TRY(INLAY_LAUNCH(stream, dots, n, r, w, sums, sums + 1));
        INLAY_TRY(inlay_allreduce(context, &sum));
        first = step ? first : all[0];
        if (all[0] <= 1e-20 * first) {
            inlay_waits waits = inlay_device_waits(stream.device);
            if (inlay_rank(context) == 0)
                printf("converged on %s in %d steps, with %" PRId64 " waits\n",
                       stream.device->info.backend, step,
                       waits.event + waits.stream + waits.device);
            return inlay_ok();
        }
        double beta = step ? all[0] / last : 0;
        alpha = all[0] / (all[1] - beta * all[0] / alpha);
        last = all[0];
        if (!(alpha > 0))
            break;
        INLAY_TRY(INLAY_LAUNCH(stream, update, n, alpha, beta, w, p, s, x, r));
    }
    return inlay_error(INLAY_FAILED, "no convergence: is the matrix positive definite?");
}

static inlay_status run(const char *path) {
    inlay_context *context = NULL;
    inlay_device *device = NULL;
    inlay_sparse_layout layout = {.type = INLAY_DOUBLE};
    inlay_sparse a;
    inlay_sparse_info info;
    void *vectors = NULL;
    INLAY_TRY(inlay_open_mpi(MPI_COMM_WORLD, NULL, &context));
    INLAY_TRY(inlay_best_device(context, INLAY_DOUBLE, &device));
    INLAY_TRY(inlay_parallel_stream_create(context, device, &layout.stream));
    INLAY_TRY(inlay_read_sparse(context, path, &layout, &a));
    INLAY_TRY(inlay_sparse_query(context, a, &info));
    const int64_t n = info.owned_rows.count;
    INLAY_TRY(inlay_allocate(device, INLAY_MEMORY_DEVICE, (5 * n + 2) * 8, &vectors));
    INLAY_TRY(solve(context, layout.stream, a, n, vectors));
    INLAY_TRY(inlay_stream_destroy(layout.stream));
    INLAY_TRY(inlay_free(device, INLAY_MEMORY_DEVICE, vectors));
    return inlay_close(context);
}

int main(int argc, char **argv) {
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &(int){0});
    inlay_status status = argc == 2 ? run(argv[1]) : inlay_error(INLAY_INVALID, "give A's file");
    if (status.code != INLAY_OK) {
        fprintf(stderr, "cg: %s\n", status.message);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    return MPI_Finalize();
}
