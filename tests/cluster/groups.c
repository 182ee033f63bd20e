// The even and the odd ranks each open a context of their own, and multiply at the same time. Every
// rank then prints its workers and GPUs, for slurm_test.sh.
#include <inlay/inlay_mpi.h>

#include <stdio.h>

enum { N = 96, BLOCK = 16 };

static inlay_status multiply_ones(inlay_context *context) {
    static double ones[N * N], product[N * N];
    inlay_matrix a = {.type = INLAY_DOUBLE,
                      .rows = N,
                      .columns = N,
                      .block_rows = BLOCK,
                      .block_columns = BLOCK,
                      .grid_rows = 1,
                      .grid_columns = inlay_rank_count(context),
                      .local = ones,
                      .ld = N};
    inlay_matrix c = a;
    c.local = product;
    const int64_t count = N * inlay_local_columns(&a, inlay_rank(context));
    for (int64_t i = 0; i < count; i++)
        ones[i] = 1;
    INLAY_TRY(
        inlay_gemm(context, &(inlay_gemm_desc){.alpha = {.real = 1}, .a = a, .b = a, .c = c}));
    for (int64_t i = 0; i < count; i++)
        if (product[i] != N)
            return inlay_error(INLAY_FAILED, "the product holds %g", product[i]);
    return inlay_ok();
}

static inlay_status run(MPI_Comm group, int rank) {
    inlay_context *context = NULL;
    INLAY_TRY(inlay_open_mpi(group, NULL, &context));
    INLAY_TRY(multiply_ones(context));
    printf("rank %d: %d workers", rank, inlay_thread_count(context));
    for (int device = 1; device < inlay_device_count(context); device++) {
        inlay_device_statistics done;
        INLAY_TRY(inlay_get_device_statistics(context, device, &done));
        if (done.tasks > 0)
            printf(", %s", inlay_device_at(context, device)->info.pci_address);
    }
    printf("\n");
    return inlay_close(context);
}

int main(int argc, char **argv) {
    int level, rank;
    MPI_Comm group;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &group);
    inlay_status status = run(group, rank);
    if (status.code != INLAY_OK) {
        fprintf(stderr, "rank %d: %s\n", rank, status.message);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    MPI_Comm_free(&group);
    MPI_Finalize();
    return 0;
}
