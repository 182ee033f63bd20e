// What the benchmarks against ScaLAPACK share: loading it, tuning it, and timing all ranks. A
// program that includes this is linked with -rdynamic.
#ifndef TOOLS_BENCH_SCALAPACK_PEER_H
#define TOOLS_BENCH_SCALAPACK_PEER_H

#include <inlay/inlay_mpi.h>

enum { MAX_ROUNDS = 999, MAX_SIDES = 8, GRIDS = 2, TUNED_PANEL = 256 };

static struct {
    const char *path;
    void (*get)(int, int, int *);
    void (*grid_init)(int *, const char *, int, int);
    int (*stock_panel)(const int *, const char *);
    const char *(*blas_config)(void); // NULL unless its BLAS is OpenBLAS
    int (*blas_threads)(void);
    bool tuned;
    int64_t panel_questions;
} peer;

// ScaLAPACK asks this for the width of its panels, which is the one way to tune it.
int pilaenv_(const int *context, const char *precision);
int pilaenv_(const int *context, const char *precision) {
    peer.panel_questions++;
    return peer.tuned ? TUNED_PANEL : peer.stock_panel(context, precision);
}

static inlay_status look_up(const char *path, const char *name, void *function) {
    void *handle = NULL;
    INLAY_TRY(inlayi_library_open(&path, 1, &handle));
    return inlayi_library_bind(handle, path, &(inlayi_symbol){name, 0, true}, 1, function);
}

static inlay_status peer_load(const char *path) {
    peer.path = path;
    if (!dlopen(path, RTLD_NOW | RTLD_GLOBAL)) // the other libraries look for its BLACS
        return inlay_error(INLAY_NO_LIBRARY, "%s", dlerror());
    INLAY_TRY(look_up(path, "Cblacs_get", (void *)&peer.get));
    INLAY_TRY(look_up(path, "Cblacs_gridinit", (void *)&peer.grid_init));
    INLAY_TRY(look_up(path, "pilaenv_", (void *)&peer.stock_panel));
    if (look_up(path, "openblas_get_num_threads", (void *)&peer.blas_threads).code == INLAY_OK)
        INLAY_TRY(look_up(path, "openblas_get_config", (void *)&peer.blas_config));
    return inlay_ok();
}

// A side is `stock`, `tuned` or the path of a library.
static bool is_peer(const char *side) {
    return strcmp(side, "stock") == 0 || strcmp(side, "tuned") == 0;
}

static inlay_status look_up_in_side(const char *side, const char *name, void *function) {
    void *theirs = NULL;
    INLAY_TRY(look_up(peer.path, name, (void *)&theirs));
    INLAY_TRY(look_up(is_peer(side) ? peer.path : side, name, function));
    if (!is_peer(side) && memcmp(function, (const void *)&theirs, sizeof theirs) == 0)
        return inlay_error(INLAY_INVALID, "%s has no %s but ScaLAPACK's", side, name);
    return inlay_ok();
}

static int peer_grid(int rows, int columns) {
    int context = 0;
    peer.get(-1, 0, &context);
    peer.grid_init(&context, "R", rows, columns);
    return context;
}

static double slowest_since(double start) {
    double seconds = MPI_Wtime() - start;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
}

// The start of the JSON object.
static void print_blas(void) {
    if (peer.blas_config)
        printf("{\"blas\": \"%s\", \"blas_threads\": %d", peer.blas_config(), peer.blas_threads());
    else
        printf("{\"blas\": null");
}

static void print_rounds(const char *before, const double *seconds, int rounds) {
    for (int round = 0; round < rounds; round++)
        printf("%s%s%.6g", round ? "" : before, round ? ", " : "[", seconds[round]);
    printf("]");
}

static inlay_type type_of_letter(char letter) {
    for (int type = INLAY_FLOAT; type <= INLAY_COMPLEX_DOUBLE; type++)
        if (letter == inlay_type_letter((inlay_type)type))
            return (inlay_type)type;
    return INLAY_UNTYPED;
}

#endif
