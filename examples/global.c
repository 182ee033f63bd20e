// Each rank puts 50 numbers into every other element on the next rank, which makes no call for it.
//
//     mpicc -O2 -Iinclude examples/global.c -o global && mpirun -n 3 ./global
#include <inlay/inlay_mpi.h>

#include <stdio.h>

static inlay_status pass_on(inlay_context *context, const double *row, const double **received) {
    inlay_global array;
    INLAY_TRY(inlay_global_allocate(context, 100 * sizeof(double), &array));

    inlay_transfer_desc desc = {.elements = 50};
    INLAY_TRY(inlay_datatype_strided(2, 1, inlay_datatype_basic(INLAY_DOUBLE), &desc.to_type));
    int next = (inlay_rank(context) + 1) % inlay_rank_count(context);
    INLAY_TRY(inlay_put(context, inlay_global_at(array, next, 0), row, &desc, NULL));
    inlay_datatype_destroy(desc.to_type);

    INLAY_TRY(inlay_global_barrier(context));
    inlay_global_info mine; // mine.address now holds the previous rank's row
    INLAY_TRY(inlay_global_query(context, array, &mine));
    *received = mine.address;
    return inlay_ok();
}

static inlay_status run(void) {
    inlay_context *context = NULL;
    INLAY_TRY(inlay_open_mpi(MPI_COMM_WORLD, NULL, &context));
    const int rank = inlay_rank(context), ranks = inlay_rank_count(context);
    const int previous = (rank + ranks - 1) % ranks;

    double row[50];
    const double *received = NULL;
    for (int i = 0; i < 50; i++)
        row[i] = 100 * rank + 2 * i;
    INLAY_TRY(pass_on(context, row, &received));
    for (int i = 0; i < 100; i++)
        if (received[i] != (i % 2 == 0 ? 100 * previous + i : 0))
            return inlay_error(INLAY_FAILED, "element %d is wrong on rank %d", i, rank);

    INLAY_TRY(inlay_close(context)); // frees the allocation, once all have checked
    if (rank == 0)
        printf("the rows are right on %d ranks\n", ranks);
    return inlay_ok();
}

int main(int argc, char **argv) {
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    inlay_status status = run();
    if (status.code != INLAY_OK) {
        fprintf(stderr, "global: %s\n", status.message);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    return MPI_Finalize();
}
