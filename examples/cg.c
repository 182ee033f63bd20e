// Solves A x = b by conjugate gradients, on any number of ranks, each with its GPU or else all its
// cores. A is symmetric and positive definite, from a Matrix Market coordinate file, and b is ones.
// In this form, Chronopoulos and Gear's, an iteration takes both dot products at once.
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

static inlay_status solve(const char *path) {
    inlay_context *context;
    inlay_sparse_layout layout = {.type = INLAY_DOUBLE};
    inlay_sparse a;
    inlay_sparse_info info;
    void *vectors;
    INLAY_TRY(inlay_open_mpi(MPI_COMM_WORLD, NULL, &context));
    INLAY_TRY(inlay_best_stream(context, INLAY_DOUBLE, &layout.stream));
    INLAY_TRY(inlay_read_sparse(context, path, &layout, &a));
    INLAY_TRY(inlay_sparse_query(context, a, &info));
    const int64_t n = info.owned_rows.count;
    INLAY_TRY(inlay_workspace(context, layout.stream, 5 * n + 2, INLAY_DOUBLE, &vectors));
    double *x = vectors, *r = x + n, *w = r + n, *p = w + n, *s = p + n, *sums = s + n;
    double all[2], alpha = 1, last = 0;
    inlay_multiply_desc product = {a, .alpha = {1, 0}, .x = {r, n, 0}, .y = {w, n, 0},
                                   .neighbours_only = true};
    inlay_allreduce_desc sum = {sums, all, 2, INLAY_DOUBLE, .stream = layout.stream};
    INLAY_TRY(inlay_fill(layout.stream, r, n, INLAY_DOUBLE, &(double){1}));
    for (int step = 0; step < 100000 && alpha > 0; step++) {
        INLAY_TRY(inlay_sparse_multiply(context, &product));
        INLAY_TRY(inlay_fill(layout.stream, sums, 2, INLAY_DOUBLE, NULL));
        INLAY_TRY(INLAY_LAUNCH(layout.stream, dots, n, r, w, sums, sums + 1));
        INLAY_TRY(inlay_allreduce(context, &sum));
        if (all[0] <= 1e-20 * (double)info.rows) {
            inlay_waits waits = inlay_device_waits(layout.stream.device);
            if (inlay_rank(context) == 0)
                printf("converged on %s in %d steps, with %" PRId64 " waits\n",
                       layout.stream.device->info.backend, step,
                       waits.event + waits.stream + waits.device);
            return inlay_close(context);
        }
        const double beta = step ? all[0] / last : 0;
        alpha = all[0] / (all[1] - beta * all[0] / alpha);
        last = all[0];
        INLAY_TRY(INLAY_LAUNCH(layout.stream, update, n, alpha, beta, w, p, s, x, r));
    }
    return inlay_error(INLAY_FAILED, "no convergence: is the matrix positive definite?");
}

int main(int argc, char **argv) {
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &(int){0});
    inlay_status status = argc == 2 ? solve(argv[1]) : inlay_error(INLAY_INVALID, "give A's file");
    if (status.code != INLAY_OK) {
        fprintf(stderr, "cg: %s\n", status.message);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    return MPI_Finalize();
}
