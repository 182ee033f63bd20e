// The least time that one rank's GEMM on host memory could take on a modelled machine. It knows
// nothing of Inlay's planner. It is the longest of: the BLAS on resident operands; the bytes that
// must cross the link, each way; and the least time in which the cores can stage those, or register
// and release the arrays. The shapes that are timed against it are here too.
#ifndef INLAY_TOOLS_BENCH_GPU_BOUND_H
#define INLAY_TOOLS_BENCH_GPU_BOUND_H

#include <math.h>

#include <inlay/inlay.h>

#include "runtime/os/parse.h"
#include "tests/drivers/probe.h"

typedef struct gemm_shape {
    const char *name;
    int64_t m, n, k;
    bool transposes_a;
} gemm_shape;

// `name` is N, for a square product, or tall or rank-k. With /D after those, each side is divided
// by D.
static inline bool parse_gemm_shape(const char *name, gemm_shape *s) {
    const gemm_shape named[] = {{"tall", 512, 512, 131072, true},
                                {"rank-k", 8192, 8192, 128, false}};
    int64_t n = 0, d = 1;
    for (const gemm_shape *x = named; x < named + 2; x++) {
        const size_t end = strlen(x->name);
        if (strncmp(name, x->name, end) == 0 &&
            (!name[end] || (name[end] == '/' && inlayi_parse_count(name + end + 1, 1, 128, &d)))) {
            *s = (gemm_shape){name, x->m / d, x->n / d, x->k / d, x->transposes_a};
            return true;
        }
    }
    if (!inlayi_parse_count(name, 1, 1 << 17, &n))
        return false;
    *s = (gemm_shape){name, n, n, n, false};
    return true;
}

#define GEMM_SHAPES "SHAPE is N, up to 131072, or tall[/D] or rank-k[/D], with D up to 128"

// Of A, B or C, as it is stored.
static inline inlay_matrix operand_of(const gemm_shape *s, int index, inlay_type type,
                                      void *array) {
    const int64_t sizes[][2] = {
        {s->transposes_a ? s->k : s->m, s->transposes_a ? s->m : s->k}, {s->k, s->n}, {s->m, s->n}};
    return (inlay_matrix){type, sizes[index][0], sizes[index][1], .local = array};
}

typedef struct workload {
    int64_t m, n, k; // in double
    bool pinned, reads_c;
    int cores;
    int64_t pool; // bytes of device memory
} workload;

typedef struct bound {
    double seconds;
    const char *cause;
    double uploaded; // the fewest bytes
} bound;

// How a row of gpu_model's table starts: shape, pool, memory, cores and beta.
#define MODEL_ROW "%-7s %-9s%-10s%5d%5d"

// The share of its bound that a call should reach.
static inline double target_share(const workload *w, bool quarter) {
    return !quarter && w->m == 32768 && w->k == 32768 ? 0.92 : 0.85;
}

static inline double host_copy_rate(const sim_profile *machine, int cores) {
    return fmin(cores * machine->core_rate, machine->socket_rate);
}

static inline bound longer_of(bound first, double seconds, const char *cause) {
    return seconds > first.seconds ? (bound){seconds, cause, first.uploaded} : first;
}

// The host's time for an array that crosses the link so many times.
static inline double host_seconds(const sim_profile *machine, const workload *w, double bytes,
                                  int64_t crossings) {
    double staged = (double)crossings / host_copy_rate(machine, w->cores);
    double registered = 1 / machine->register_rate + 1 / machine->release_rate;
    return w->pinned ? 0 : bytes * fmin(staged, registered);
}

// If C's old values count, a GPU that is lost in the middle of a download must not corrupt them. So
// each tile must arrive whole elsewhere first. Then the host adds it to them, which is charged as
// one copy. Or else the GPU has had them uploaded, and downloads the tile a second time.
static inline bound bound_of_transfers(const sim_profile *machine, const workload *w,
                                       int64_t uploads_of_a, int64_t uploads_of_b) {
    double a = 8.0 * (double)(w->m * w->k), b = 8.0 * (double)(w->k * w->n);
    double c = 8.0 * (double)(w->m * w->n);
    double up = a * (double)uploads_of_a + b * (double)uploads_of_b;
    double inputs =
        host_seconds(machine, w, a, uploads_of_a) + host_seconds(machine, w, b, uploads_of_b);
    bound best = {INFINITY, "", up};
    for (int twice = 0; twice <= w->reads_c; twice++) {
        double host = w->reads_c && !twice ? c / host_copy_rate(machine, w->cores)
                                           : host_seconds(machine, w, c, 1);
        bound way = {(up + twice * c) / machine->upload_rate, "upload", up};
        way = longer_of(way, (1 + twice) * c / machine->download_rate, "download");
        way = longer_of(way, inputs + host, "host");
        best = way.seconds < best.seconds ? way : best;
    }
    return best;
}

// Tries every blocking of C that fits the pool beside one column of A and one row of B. A goes up
// once for each column of blocks, and B once for each row. If A or B fits whole, it stays there
// instead, and nothing goes up twice.
static inline bound bound_of(const sim_profile *machine, const workload *w, double blas_seconds) {
    const int64_t room = w->pool / 8, shorter = w->m < w->n ? w->m : w->n;
    bound best = {INFINITY, "", INFINITY};
    if (shorter * w->k + shorter + w->k <= room)
        best = bound_of_transfers(machine, w, 1, 1);
    for (int64_t down = 1; down <= w->m; down++) {
        int64_t rows = (w->m + down - 1) / down, columns = (room - rows) / (rows + 1);
        if (columns < 1)
            continue;
        bound next = bound_of_transfers(machine, w, (w->n + columns - 1) / columns, down);
        double fewest = fmin(best.uploaded, next.uploaded);
        best = next.seconds < best.seconds ? next : best;
        best.uploaded = fewest;
    }
    return longer_of(best, blas_seconds, "BLAS");
}

#endif
