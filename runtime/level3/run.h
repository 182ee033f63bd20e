// Dispatches a call of level 3 to its algorithm, on either engine.
#ifndef INLAYI_LEVEL3_RUN_H
#define INLAYI_LEVEL3_RUN_H

#include "algorithms.h"

// An alpha that is not finite is applied last, since steps of both signs would add up to NaN.
static inline inlay_status inlayi_run_strip(inlayi_routine *routine, const inlayi_level3_call *call,
                                            inlayi_slice a, inlayi_slice b, inlayi_slice c) {
    const bool finite = inlayi_scalar_is_finite(call->alpha);
    const inlay_scalar alpha = finite ? call->alpha : inlayi_real_scalar(1);
    if (call->kind == INLAYI_TRSM || call->kind == INLAYI_TRMM) {
        INLAY_TRY((call->kind == INLAYI_TRSM ? inlayi_trsm : inlayi_trmm)(routine, alpha, a, c));
        return finite ? inlay_ok() : inlayi_enqueue_local_sum(routine, NULL, call->alpha, c);
    }
    inlayi_slice sum = c;
    if (!finite)
        INLAY_TRY(inlayi_make_temporary(routine, c, inlayi_stored_matrix(c), &sum));
    INLAY_TRY(inlayi_symm(routine, inlayi_mirror_of(call), alpha, a, b,
                          finite ? call->beta : inlayi_real_scalar(0), sum));
    return finite ? inlay_ok() : inlayi_add_whole_sum(routine, call->alpha, sum, call->beta, c);
}

// SYMM, HEMM, TRMM and TRSM. The result's columns are independent, so they are processed in strips
// whose temporaries fit in the workspace.
static inline inlay_status inlayi_run_from_the_left(inlayi_routine *routine,
                                                    const inlayi_level3_call *call, inlayi_slice a,
                                                    inlayi_slice b, inlayi_slice c) {
    const inlay_transpose turn = call->side == INLAY_RIGHT ? INLAY_TRANSPOSE : INLAY_NO_TRANSPOSE;
    a = inlayi_triangle_of(a, call->triangle, inlayi_diagonal_of(call));
    a = inlayi_apply_op(turn, inlayi_apply_op(call->transpose, a));
    b = inlayi_apply_op(turn, b);
    c = inlayi_apply_op(turn, c);
    const int64_t n = inlayi_width(c);
    int64_t width = inlayi_strip_width(routine, c);
    if (call->kind <= INLAYI_HEMM && !inlayi_scalar_is_finite(call->alpha))
        width = inlayi_min(width, inlayi_whole_strip_width(routine, c));
    for (int64_t j = 0; j < n; j += width) {
        const inlayi_range columns = inlayi_range_from(j, width, n);
        INLAY_TRY(inlayi_run_strip(routine, call, a, inlayi_columns_of(b, columns),
                                   inlayi_columns_of(c, columns)));
    }
    return inlay_ok();
}

static inline inlay_status inlayi_run_algorithm(inlayi_routine *routine,
                                                const inlayi_level3_call *call, inlayi_slice a,
                                                inlayi_slice b, inlayi_slice c) {
    const inlayi_scalars scalars = {call->alpha, call->beta};
    const inlay_transpose op = call->transpose, mirror = inlayi_mirror_of(call);
    if (inlayi_updates_triangle(call->kind) || call->kind == INLAYI_POTRF)
        c = inlayi_triangle_of(c, call->triangle, inlayi_diagonal_of(call));
    if (!inlayi_level3_adds(call))
        return inlayi_enqueue_local_sum(routine, NULL, call->beta, c);
    switch (call->kind) {
    case INLAYI_SYRK:
    case INLAYI_HERK:
        a = inlayi_apply_op(op, a);
        return inlayi_gemmt(routine, call->alpha, a, inlayi_apply_op(mirror, a), call->beta, c);
    case INLAYI_SYR2K:
    case INLAYI_HER2K:
        return inlayi_syr2k(routine, mirror, call->alpha, inlayi_apply_op(op, a),
                            inlayi_apply_op(op, b), call->beta, c);
    case INLAYI_GEADD:
        return inlayi_enqueue_sum(routine, &scalars, inlayi_apply_op(op, a), c);
    case INLAYI_POTRF:
        return inlayi_potrf(routine, inlayi_is_lower(c) ? c : inlayi_transposed(c));
    default:
        return inlayi_run_from_the_left(routine, call, a, b, c);
    }
}

// Enqueues a call that changes its result. The routine's plan and tilings must be set.
static inline inlay_status inlayi_level3_run(inlayi_routine *routine, inlayi_engine *engine,
                                             inlayi_operator operate,
                                             const inlayi_level3_call *call) {
    const inlay_matrix *given[] = {&call->a, &call->b, &call->c};
    inlayi_slice slices[3];
    for (int i = INLAYI_A; i <= INLAYI_C; i++) {
        const inlay_matrix stored = inlayi_as_stored(given[i]);
        INLAY_TRY(inlayi_tiled_open(&routine->operands[i], engine, &stored, i, routine->tiling[0]));
        engine->matrices[i] = &routine->operands[i].matrix;
        slices[i] = inlayi_slice_of(&routine->operands[i]);
        slices[i].transposed = inlayi_is_row_major(given[i]);
    }
    routine->minor = 0;
    inlayi_tiled_engine_begin(&routine->engine, engine, operate);
    inlay_status status =
        inlayi_run_algorithm(routine, call, slices[INLAYI_A], slices[INLAYI_B], slices[INLAYI_C]);
    inlayi_release_temporaries(routine, 0);
    inlayi_tiled_close(&routine->operands[INLAYI_C]);
    return inlayi_pass_on(&status);
}

#endif
