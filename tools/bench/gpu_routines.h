// The routines of level3.h that the GPU benchmarks time, on square matrices of doubles. Each is for
// the lower triangle, from the left and with no transpose, and every scalar is 1.
#ifndef INLAY_TOOLS_BENCH_GPU_ROUTINES_H
#define INLAY_TOOLS_BENCH_GPU_ROUTINES_H

#include "runtime/tools.h"

typedef enum routine { SYMM, SYRK, SYR2K, TRMM, TRSM, GEADD, POTRF } routine;
enum { ROUTINES = POTRF + 1 };
enum { A, B, C, MATRICES }; // C is always the result

static const char *const routine_names[] = {"symm", "syrk",  "syr2k", "trmm",
                                            "trsm", "geadd", "potrf"};

// How a row of gpu_routines_model's table starts: routine and memory.
#define ROUTINE_ROW "%-9s%-10s"

static inline double flops_of(routine r, int64_t n) {
    const double side = (double)n;
    const double per_element[] = {2 * side, side, 2 * side, side, side, 1, side / 3};
    return per_element[r] * side * side;
}

static inline inlay_status call_routine(inlay_context *context, routine r, int64_t n,
                                        void *const arrays[MATRICES]) {
    const inlay_scalar one = {1, 0};
    const inlay_matrix a = {INLAY_DOUBLE, n, n, .local = arrays[A]};
    const inlay_matrix b = {INLAY_DOUBLE, n, n, .local = arrays[B]};
    const inlay_matrix c = {INLAY_DOUBLE, n, n, .local = arrays[C]};
    switch (r) {
    case SYMM:
        return inlay_symm(context,
                          &(inlay_symm_desc){.alpha = one, .beta = one, .a = a, .b = b, .c = c});
    case SYRK:
        return inlay_syrk(context, &(inlay_syrk_desc){.alpha = one, .beta = one, .a = a, .c = c});
    case SYR2K:
        return inlay_syr2k(context,
                           &(inlay_syr2k_desc){.alpha = one, .beta = one, .a = a, .b = b, .c = c});
    case TRMM:
        return inlay_trmm(context, &(inlay_triangular_desc){.alpha = one, .a = a, .b = c});
    case TRSM:
        return inlay_trsm(context, &(inlay_triangular_desc){.alpha = one, .a = a, .b = c});
    case GEADD:
        return inlay_geadd(context, &(inlay_geadd_desc){.alpha = one, .beta = one, .a = a, .c = c});
    default:
        return inlay_potrf(context, &(inlay_potrf_desc){.a = c}, NULL);
    }
}

#endif
