// C = A B on a program's own block-cyclic arrays, on any number of ranks and whatever GPUs exist.
//
//     mpicc -O2 -Iinclude examples/gemm.c -o gemm && mpirun -n 4 ./gemm
#include <inlay/inlay_mpi.h>

#include <stdio.h>
#include <stdlib.h>

enum { M = 700, N = 500, K = 300, BLOCK = 64 };

// Whole numbers, so that the product is exact in any order of summation.
static double a_entry(int64_t i, int64_t k) {
    return (double)(i + k);
}

static double b_entry(int64_t k, int64_t j) {
    return (double)(k - j);
}

// The sum over k of (i + k) (k - j).
static double c_entry(int64_t i, int64_t j) {
    const int64_t sum = K * (K - 1) / 2, sum_of_squares = sum * (2 * K - 1) / 3;
    return (double)(sum_of_squares + (i - j) * sum - i * j * K);
}

// A matrix describes an array of the program's: this rank's blocks, packed column by column.
static inlay_matrix allocate(int64_t rows, int64_t columns, const int grid[2], int rank) {
    inlay_matrix matrix = {.type = INLAY_DOUBLE,
                           .rows = rows,
                           .columns = columns,
                           .block_rows = BLOCK,
                           .block_columns = BLOCK,
                           .grid_rows = grid[0],
                           .grid_columns = grid[1]};
    matrix.ld = inlay_local_rows(&matrix, rank);
    int64_t count = matrix.ld * inlay_local_columns(&matrix, rank);
    matrix.local = calloc((size_t)count + 1, sizeof(double)); // a rank may own nothing
    if (!matrix.local) {
        perror("calloc");
        MPI_Abort(MPI_COMM_WORLD, 1);
        exit(1);
    }
    return matrix;
}

static void fill(const inlay_matrix *matrix, int rank, double (*entry)(int64_t, int64_t)) {
    double *local = matrix->local;
    for (int64_t j = 0; j < inlay_local_columns(matrix, rank); j++)
        for (int64_t i = 0; i < inlay_local_rows(matrix, rank); i++)
            local[i + j * matrix->ld] =
                entry(inlay_global_row(matrix, rank, i), inlay_global_column(matrix, rank, j));
}

static int count_wrong(const inlay_matrix *c, int rank) {
    const double *local = c->local;
    int wrong = 0;
    for (int64_t j = 0; j < inlay_local_columns(c, rank); j++)
        for (int64_t i = 0; i < inlay_local_rows(c, rank); i++)
            wrong += local[i + j * c->ld] !=
                     c_entry(inlay_global_row(c, rank, i), inlay_global_column(c, rank, j));
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return wrong;
}

// Every rank gets the same status from each of these calls.
static inlay_status multiply(inlay_matrix a, inlay_matrix b, inlay_matrix c) {
    inlay_context *context = NULL;
    INLAY_TRY(inlay_open_mpi(MPI_COMM_WORLD, NULL, &context));
    inlay_gemm_desc gemm = {.alpha = {.real = 1}, .a = a, .b = b, .c = c};
    inlay_status status = inlay_gemm(context, &gemm);
    inlay_status closed = inlay_close(context);
    return status.code != INLAY_OK ? status : closed;
}

int main(int argc, char **argv) {
    int level, rank, ranks, grid[2] = {0, 0};
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Dims_create(ranks, 2, grid);

    inlay_matrix a = allocate(M, K, grid, rank);
    inlay_matrix b = allocate(K, N, grid, rank);
    inlay_matrix c = allocate(M, N, grid, rank);
    fill(&a, rank, a_entry);
    fill(&b, rank, b_entry);

    inlay_status status = multiply(a, b, c);
    int wrong = count_wrong(&c, rank);
    if (rank == 0 && status.code != INLAY_OK)
        fprintf(stderr, "%s\n", status.message);
    else if (rank == 0)
        printf("%d x %d product on a %d x %d grid: %d wrong entries\n", M, N, grid[0], grid[1],
               wrong);

    free(a.local);
    free(b.local);
    free(c.local);
    MPI_Finalize();
    return status.code != INLAY_OK || wrong > 0;
}
