// How much work a GEMM is, and the least workspace, from its arguments alone.
#ifndef INLAYI_PLANNER_GEMM_SIZE_H
#define INLAYI_PLANNER_GEMM_SIZE_H

#include <inlay/gemm.h>

#include "../matrix/distribution.h"

// One rank's scalars, where they may differ between ranks. The call's descriptor then has
// representative values, which are the same on all ranks and determine only the plan.
typedef struct inlayi_scalars {
    inlay_scalar alpha, beta;
} inlayi_scalars;

static inline int64_t inlayi_inner_size(const inlay_gemm_desc *desc) {
    return inlayi_swaps(desc->transpose_a) ? desc->a.rows : desc->a.columns;
}

static inline bool inlayi_gemm_adds(const inlay_gemm_desc *desc) {
    return !inlayi_scalar_is_zero(desc->alpha) && inlayi_inner_size(desc) > 0;
}

static inline bool inlayi_gemm_changes_c(const inlay_gemm_desc *desc) {
    return desc->c.rows > 0 && desc->c.columns > 0 &&
           (!inlayi_scalar_is_one(desc->beta) || inlayi_gemm_adds(desc));
}

static inline double inlayi_fullest_share(const inlay_matrix *matrix) {
    return (double)inlayi_largest_share(inlayi_row_axis(matrix)) *
           (double)inlayi_largest_share(inlayi_column_axis(matrix));
}

// Whether the busiest rank's work, with one of the matrices in place, takes one core less than
// about a millisecond, so that neither more workers nor a GPU would be worth starting. Its shares
// then have under two million elements, however unevenly the blocks fall.
static inline bool inlayi_gemm_is_small(const inlay_gemm_desc *desc) {
    if ((desc->c.rows | desc->c.columns | inlayi_inner_size(desc)) < 128) // even on one rank
        return true;
    bool adds = inlayi_gemm_adds(desc);
    double a = adds ? inlayi_fullest_share(&desc->a) : 0,
           b = adds ? inlayi_fullest_share(&desc->b) : 0;
    double c = inlayi_fullest_share(&desc->c), least = c * (double)inlayi_inner_size(desc);
    const double others[] = {a * (double)desc->c.columns, b * (double)desc->c.rows};
    for (int i = 0; i < INLAYI_LENGTH(others); i++)
        least = others[i] < least ? others[i] : least;
    return least * (inlay_type_is_complex(desc->c.type) ? 4 : 1) + 16 * (a + b + c) <= 3e7;
}

static inline inlay_status inlayi_check_workspace(int64_t workspace) {
    if (workspace != 0 && workspace < INLAY_MIN_WORKSPACE)
        return inlay_error(INLAY_INVALID,
                           "the workspace is %" PRId64
                           " bytes; give at least %d, or 0 for the default",
                           workspace, INLAY_MIN_WORKSPACE);
    return inlay_ok();
}

#endif
