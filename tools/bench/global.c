// Times contiguous put and get against the MPI calls that do the same, from the first rank to the
// last. They take turns within one run, and every result is checked.
//
//     mpirun -n 2 --bind-to core [--mca osc pt2pt --mca btl tcp,self] global [ROUNDS]
//
// Exits with 1 if a result is wrong, 2 on bad usage.
#include <inlay/inlay_mpi.h>

enum { MAX_ROUNDS = 99, LARGEST = 16 << 20 };

typedef enum operation { PUT, GET, PUT_AND_WAIT, GET_AND_WAIT, OPERATIONS } operation;

typedef struct bench {
    inlay_context *context;
    inlay_global remote;
    MPI_Win window; // MPI's own
    char *local;
} bench;

static void require(inlay_status status) {
    if (status.code == INLAY_OK)
        return;
    fprintf(stderr, "global: %s\n", status.message);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void run_mpi(const bench *b, operation operation, int bytes, int repeats) {
    const int rank = b->remote.rank;
    MPI_Request request;
    for (int i = 0; i < repeats; i++) {
        if (operation == PUT)
            MPI_Put(b->local, bytes, MPI_BYTE, rank, 0, bytes, MPI_BYTE, b->window);
        else if (operation == GET)
            MPI_Get(b->local, bytes, MPI_BYTE, rank, 0, bytes, MPI_BYTE, b->window);
        else if (operation == PUT_AND_WAIT)
            MPI_Rput(b->local, bytes, MPI_BYTE, rank, 0, bytes, MPI_BYTE, b->window, &request);
        else
            MPI_Rget(b->local, bytes, MPI_BYTE, rank, 0, bytes, MPI_BYTE, b->window, &request);
        if (operation >= PUT_AND_WAIT)
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        if (operation != GET_AND_WAIT)
            MPI_Win_flush(rank, b->window);
    }
}

static inlay_status run_inlay(const bench *b, operation operation, int bytes, int repeats) {
    const inlay_transfer_desc desc = {bytes, inlay_datatype_basic(INLAY_BYTE), .on_host = true};
    inlay_transfer transfer = {0}, *handle = operation >= PUT_AND_WAIT ? &transfer : NULL;
    for (int i = 0; i < repeats; i++) {
        if (operation == PUT || operation == PUT_AND_WAIT)
            INLAY_TRY(inlay_put(b->context, b->remote, b->local, &desc, handle));
        else
            INLAY_TRY(inlay_get(b->context, b->local, b->remote, &desc, handle));
        if (handle)
            INLAY_TRY(inlay_transfer_wait(b->context, transfer, INLAY_COMPLETE_REMOTE));
    }
    return inlay_ok();
}

static double seconds_each(const bench *b, bool inlay, operation operation, int bytes,
                           int repeats) {
    double start = MPI_Wtime();
    if (inlay)
        require(run_inlay(b, operation, bytes, repeats));
    else
        run_mpi(b, operation, bytes, repeats);
    return (MPI_Wtime() - start) / repeats;
}

// Sends `value` and fetches it back, and times the half that is asked for.
static double round_trip(const bench *b, bool inlay, operation timed, int bytes, int repeats,
                         char value) {
    bool puts = timed == PUT || timed == PUT_AND_WAIT;
    memset(b->local, value, (size_t)bytes);
    double out = seconds_each(b, inlay, puts ? timed : PUT, bytes, puts ? repeats : 1);
    memset(b->local, 0, (size_t)bytes);
    double back = seconds_each(b, inlay, puts ? GET : timed, bytes, puts ? 1 : repeats);
    for (int i = 0; i < bytes; i++)
        if (b->local[i] != value)
            require(inlay_error(INLAY_FAILED, "byte %d of %d came back wrong", i, bytes));
    return puts ? out : back;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void compare(const bench *b, operation operation, int bytes, int rounds) {
    const char *const names[] = {"put", "get", "put, wait", "get, wait"};
    double times[2][MAX_ROUNDS], ratios[MAX_ROUNDS];
    int repeats = 1;
    while (repeats * round_trip(b, false, operation, bytes, repeats, 1) < 0.005)
        repeats *= 2;
    for (int round = 0; round < rounds; round++) {
        for (int turn = round; turn < round + 2; turn++)
            times[turn % 2][round] =
                round_trip(b, turn % 2, operation, bytes, repeats, (char)(2 + round));
        ratios[round] = times[1][round] / times[0][round];
    }
    qsort(times[0], (size_t)rounds, sizeof(double), ascending);
    qsort(times[1], (size_t)rounds, sizeof(double), ascending);
    qsort(ratios, (size_t)rounds, sizeof(double), ascending);
    printf("%-10s %9d %12.3f %12.3f %7.2f   %.2f to %.2f\n", names[operation], bytes,
           1e6 * times[0][rounds / 2], 1e6 * times[1][rounds / 2], ratios[rounds / 2],
           ratios[rounds / 4], ratios[rounds - 1 - rounds / 4]);
}

int main(int argc, char **argv) {
    const int sizes[] = {8, 512, 4096, 65536, 1 << 20, LARGEST};
    char *end = NULL, *base = NULL;
    long rounds = argc > 1 ? strtol(argv[1], &end, 10) : 15;
    if (argc > 2 || (end && *end) || rounds < 1 || rounds > MAX_ROUNDS) {
        fprintf(stderr, "usage: global [ROUNDS, from 1 to %d]\n", MAX_ROUNDS);
        return 2;
    }
    bench b = {.local = aligned_alloc(4096, LARGEST)};
    inlay_global_info info = {0};
    MPI_Init(&argc, &argv);
    require(b.local ? inlay_ok() : inlayi_no_memory("the buffer"));
    require(inlay_open_mpi(MPI_COMM_WORLD, NULL, &b.context));
    require(inlay_global_allocate(b.context, LARGEST, &b.remote));
    require(inlay_global_query(b.context, b.remote, &info));
    b.remote.rank = inlay_rank_count(b.context) - 1;
    MPI_Win_allocate(LARGEST, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &b.window);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, b.window);
    memset(base, 0, LARGEST);
    MPI_Barrier(MPI_COMM_WORLD);

    if (inlay_rank(b.context) == 0) {
        printf("%s; medians of %ld rounds\n%-10s %9s %12s %12s %7s   %s\n",
               info.shared ? "in shared memory" : "through MPI", rounds, "", "bytes", "MPI (us)",
               "Inlay (us)", "ratio", "quartiles");
        for (int operation = 0; operation < OPERATIONS; operation++)
            for (int i = 0; i < INLAYI_LENGTH(sizes); i++)
                compare(&b, operation, sizes[i], (int)rounds);
    }
    MPI_Barrier(MPI_COMM_WORLD); // where the others serve both alike
    MPI_Win_unlock_all(b.window);
    MPI_Win_free(&b.window);
    require(inlay_close(b.context));
    free(b.local);
    MPI_Finalize();
    return 0;
}
