// Converts a matrix between .npy and Matrix Market, with no rank holding the whole.
//
//     mpicc -O2 -Iinclude examples/files.c -o convert && mpirun -n 3 ./convert A.mtx A.npy
#include <inlay/inlay_mpi.h>

#include <stdio.h>
#include <stdlib.h>

static inlay_status convert(inlay_context *context, const char *from, const char *to) {
    inlay_matrix a = {.grid_columns = inlay_rank_count(context), .block_columns = 64};
    INLAY_TRY(inlay_read_shape(context, from, &a));
    int rank = inlay_rank(context);
    int64_t elements = inlay_local_rows(&a, rank) * inlay_local_columns(&a, rank);
    a.local = malloc((size_t)(elements * inlay_type_size(a.type))); // if null, all ranks are told
    inlay_status status = inlay_read_matrix(context, from, &a);
    if (status.code == INLAY_OK)
        status = inlay_write_matrix(context, to, &a);
    free(a.local);
    return status;
}

static inlay_status run(int argc, char **argv) {
    inlay_context *context = NULL;
    if (argc != 3)
        return inlay_error(INLAY_INVALID, "give the file to read, and the one to write");
    INLAY_TRY(inlay_open_mpi(MPI_COMM_WORLD, NULL, &context));
    inlay_status status = convert(context, argv[1], argv[2]);
    inlay_status closed = inlay_close(context);
    return status.code != INLAY_OK ? status : closed;
}

int main(int argc, char **argv) {
    int level, rank;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    inlay_status status = run(argc, argv);
    if (rank == 0)
        puts(status.code == INLAY_OK ? "converted" : status.message);
    MPI_Finalize();
    return status.code != INLAY_OK;
}
