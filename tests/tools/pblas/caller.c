// A program that knows only ScaLAPACK. It squares a matrix of each size in its arguments, on a row
// of all the ranks, and exits with 0 if the results are right. It never leaves its grid, and
// with the argument `exit` does not finalise MPI either. After the argument `overlap`, C lies in A.
// With a first argument of `apart`, each rank has a grid of its own. The argument `thin` is a
// large solve with one right-hand side, `disagree` the same with an alpha of 0 on all ranks but
// one, and `resident` the same with the triangle on a CUDA device. `infinite` is a thin product
// with an infinity, and `fork` makes a child that exits at once.
#include <dlfcn.h>
#include <math.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <inlay/pblas.h>

typedef INLAY_PBLAS_INT integer;

void blacs_pinfo_(integer *rank, integer *ranks);
void blacs_get_(const integer *context, const integer *what, integer *value);
void blacs_gridinit_(integer *context, const char *order, const integer *rows,
                     const integer *columns);
integer Csys2blacs_handle(MPI_Comm communicator) __attribute__((weak)); // wide_blacs.c has none
INLAYI_PBLAS_GEMM(pdgemm_, double);
INLAYI_PBLAS_SYMM(pdsymm_, double);
INLAYI_PBLAS_TRMM(pdtrsm_, double);

// Column j holds j + 1 in every row.
static int faults_of_a_square(integer context, integer rank, integer ranks, integer n,
                              int overlap) {
    const integer one = 1, descriptor[] = {1, context, n, n, 1, 1, 0, 0, n};
    const double alpha = 2, beta = 0;
    integer elements = n * ((n - rank + ranks - 1) / ranks);
    double *a = calloc((size_t)n * (size_t)n, sizeof *a),
           *c = calloc((size_t)n * (size_t)n, sizeof *c);
    for (integer i = 0; i < elements; i++) {
        integer column = i / n * ranks + rank;
        a[i] = (double)column + 1;
    }
    pdgemm_("N", "N", &n, &n, &n, &alpha, a, &one, &one, descriptor, a, &one, &one, descriptor,
            &beta, overlap ? a + 1 : c, &one, &one, descriptor);
    int faults = 0;
    for (integer i = 0; i < elements; i++)
        faults += c[i] != a[i] * (double)(n * (n + 1));
    free(a);
    free(c);
    return faults;
}

// Calls the CUDA driver, which the other cases must not load.
#define CUDA(name, parameters, ...)                                                                \
    do {                                                                                           \
        int(*function) parameters;                                                                 \
        *(void **)&function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), #name);                      \
        if (!function || function(__VA_ARGS__) != 0)                                               \
            abort();                                                                               \
    } while (0)

static double *copy_to_device(const double *from, size_t bytes) {
    void *context, *to;
    CUDA(cuInit, (unsigned), 0);
    CUDA(cuDevicePrimaryCtxRetain, (void **, int), &context, 0);
    CUDA(cuCtxPushCurrent_v2, (void *), context);
    CUDA(cuMemAlloc_v2, (void **, size_t), &to, bytes);
    CUDA(cuMemcpyAsync, (void *, const void *, size_t, void *), to, from, bytes, NULL);
    return to;
}

static void free_on_device(double *array) {
    void *context;
    CUDA(cuMemFree_v2, (void *), array);
    CUDA(cuCtxPopCurrent_v2, (void **), &context);
    CUDA(cuDevicePrimaryCtxRelease_v2, (int), 0);
}

// The triangle has ones on its diagonal and just below it, so the solution's signs alternate.
static int faults_of_a_thin_solve(integer context, integer rank, integer ranks, double alpha,
                                  int resident) {
    enum { N = 2200 };
    const integer one = 1, n = N, descriptor[] = {1, context, n, n, 1, 1, 0, 0, n};
    double *a = calloc((size_t)N * N, sizeof *a), b[N] = {1};
    for (integer j = rank; j < n - 1; j += ranks)
        a[j + 1 + j / ranks * n] = 1;
    double *triangle = resident ? copy_to_device(a, sizeof *a * N * N) : a;
    pdtrsm_("L", "L", "N", "U", &n, &one, &alpha, triangle, &one, &one, descriptor, b, &one, &one,
            descriptor);
    if (resident)
        free_on_device(triangle);
    int faults = 0;
    for (integer i = 0; rank == 0 && i < n; i++)
        faults += b[i] != (i % 2 ? -2 : 2);
    free(a);
    return faults;
}

// A is all ones, so the infinity reaches every element, and no NaN arises.
static int faults_of_an_infinite_product(integer context, integer rank) {
    enum { N = 300 };
    static double a[N * N];
    const integer one = 1, n = N, descriptor[] = {1, context, n, n, 1, 1, 0, 0, n};
    const double alpha = 2, beta = 0, b[N] = {[5] = INFINITY};
    double c[N];
    for (int i = 0; i < N * N; i++)
        a[i] = 1;
    pdsymm_("L", "L", &n, &one, &alpha, a, &one, &one, descriptor, b, &one, &one, descriptor, &beta,
            c, &one, &one, descriptor);
    int faults = 0;
    for (int i = 0; rank == 0 && i < N; i++)
        faults += c[i] != INFINITY;
    return faults;
}

static int faults_of_a_child(void) {
    int status = 1;
    const pid_t child = fork();
    if (child == 0)
        exit(0);
    waitpid(child, &status, 0);
    return status != 0;
}

int main(int argc, char **argv) {
    const integer zero = 0, one = 1;
    integer rank, ranks, context;
    MPI_Init(NULL, NULL);
    blacs_pinfo_(&rank, &ranks);
    blacs_get_(&zero, &zero, &context);
    const int apart = argc > 1 && strcmp(argv[1], "apart") == 0;
    if (apart) {
        context = Csys2blacs_handle(MPI_COMM_SELF);
        rank = 0;
        ranks = 1;
    }
    blacs_gridinit_(&context, "R", &one, &ranks);
    int faults = 0, overlap = 0;
    for (int i = 1 + apart; i < argc; i++) {
        if (strcmp(argv[i], "exit") == 0)
            exit(faults != 0);
        if (strcmp(argv[i], "overlap") == 0)
            overlap = 1;
        else if (strcmp(argv[i], "thin") == 0)
            faults += faults_of_a_thin_solve(context, rank, ranks, 2, 0);
        else if (strcmp(argv[i], "resident") == 0)
            faults += faults_of_a_thin_solve(context, rank, ranks, 2, 1);
        else if (strcmp(argv[i], "disagree") == 0)
            faults += faults_of_a_thin_solve(context, rank, ranks, rank ? 0 : 2, 0);
        else if (strcmp(argv[i], "infinite") == 0)
            faults += faults_of_an_infinite_product(context, rank);
        else if (strcmp(argv[i], "fork") == 0)
            faults += faults_of_a_child();
        else
            faults += faults_of_a_square(context, rank, ranks, (integer)strtol(argv[i], NULL, 10),
                                         overlap);
    }
    MPI_Finalize();
    return faults != 0;
}
