// Each rank owns a range of a vector, and imports some entries that lie anywhere in it.
//
//     mpicc -O2 -Iinclude examples/ghosts.c -o ghosts && mpirun -n 3 ./ghosts
#include <inlay/inlay_mpi.h>

enum { OWNED = 100, GHOSTS = 3 };

static inlay_status run(void) {
    inlay_context *context = NULL;
    INLAY_TRY(inlay_open_mpi(MPI_COMM_WORLD, NULL, &context));
    const int64_t first = (int64_t)OWNED * inlay_rank(context);
    const int64_t all = (int64_t)OWNED * inlay_rank_count(context);
    double x[OWNED], ghosts[GHOSTS];
    for (int i = 0; i < OWNED; i++)
        x[i] = (double)(first + i);

    const int64_t needed[GHOSTS] = {(first + OWNED) % all, all - 1, 7};
    inlay_exchange_desc desc = {.owned = {.count = OWNED, .first = first},
                                .needed = {.count = GHOSTS, .list = needed},
                                .type = INLAY_DOUBLE};
    inlay_exchange plan;
    INLAY_TRY(inlay_exchange_create(context, &desc, &plan));

    INLAY_TRY(inlay_import_begin(context, plan, x, ghosts));
    for (bool arrived = false; !arrived;) // work that needs no ghosts goes here
        INLAY_TRY(inlay_exchange_arrived(context, plan, &arrived));
    INLAY_TRY(inlay_exchange_end(context, plan));

    for (int i = 0; i < GHOSTS; i++)
        if (ghosts[i] != (double)needed[i])
            return inlay_error(INLAY_FAILED, "ghost %d is wrong", i);
    if (inlay_rank(context) == 0)
        printf("the ghosts are right on %d ranks\n", inlay_rank_count(context));
    return inlay_close(context);
}

int main(int argc, char **argv) {
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &(int){0});
    inlay_status status = run();
    if (status.code != INLAY_OK) {
        fprintf(stderr, "ghosts: %s\n", status.message);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    return MPI_Finalize();
}
