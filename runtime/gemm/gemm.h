// The call of <inlay/gemm.h>: checking its arguments on every rank before any touches C.
#ifndef INLAYI_GEMM_GEMM_H
#define INLAYI_GEMM_GEMM_H

#include "../task/wait.h"
#include "sweep.h"

// For a matrix that this rank has some of. Parts of one array may interleave, so with different
// leading dimensions only a common start counts.
static inline bool inlayi_overlaps(const inlay_matrix *matrix, const inlay_matrix *c, int rank) {
    if (inlay_local_rows(c, rank) == 0 || inlay_local_columns(c, rank) == 0)
        return false;
    bool c_first = (uintptr_t)c->local < (uintptr_t)matrix->local;
    const inlay_matrix *first = c_first ? c : matrix, *second = c_first ? matrix : c;
    int64_t ld = inlayi_matrix_ld(first, rank);
    int64_t offset = (int64_t)((uintptr_t)second->local - (uintptr_t)first->local) /
                     inlayi_max(1, inlay_type_size(c->type));
    if (ld != inlayi_matrix_ld(second, rank))
        return offset == 0;
    int64_t row = offset % ld, columns_left = inlay_local_columns(first, rank) - offset / ld;
    return (columns_left > 0 && row < inlay_local_rows(first, rank)) ||
           (columns_left > 1 && inlay_local_rows(second, rank) > ld - row);
}

static inline inlay_status inlayi_check_operand(const inlay_context *context,
                                                const inlay_matrix *matrix, const char *name,
                                                const inlay_matrix *c) {
    int rank = context->transport.rank;
    if (!inlayi_type_letter(matrix->type))
        return inlay_error(INLAY_INVALID,
                           "%s has type %s, but GEMM takes float, double and their complex forms",
                           name, inlay_type_name(matrix->type));
    if (matrix->type != c->type)
        return inlay_error(INLAY_INVALID, "%s has type %s, but C has type %s", name,
                           inlay_type_name(matrix->type), inlay_type_name(c->type));
    INLAY_TRY(inlayi_matrix_check(matrix, name, rank, context->transport.size));
    if (inlay_local_rows(matrix, rank) == 0 || inlay_local_columns(matrix, rank) == 0)
        return inlay_ok();
    if (inlayi_is_device_memory(context, matrix->local))
        return inlay_error(INLAY_UNSUPPORTED,
                           "%s is in device memory; pass host, pinned or managed memory", name);
    if (matrix != c && inlayi_overlaps(matrix, c, rank))
        return inlay_error(INLAY_INVALID, "C overlaps %s", name);
    return inlay_ok();
}

static inline inlay_status inlayi_check_gemm(const inlay_context *context,
                                             const inlay_gemm_desc *desc) {
    const inlay_matrix *a = &desc->a, *b = &desc->b, *c = &desc->c;
    INLAY_TRY(inlayi_check_operand(context, c, "C", c));
    INLAY_TRY(inlayi_check_operand(context, a, "A", c));
    INLAY_TRY(inlayi_check_operand(context, b, "B", c));
    if ((unsigned)desc->transpose_a > INLAY_CONJUGATE_TRANSPOSE ||
        (unsigned)desc->transpose_b > INLAY_CONJUGATE_TRANSPOSE)
        return inlay_error(INLAY_INVALID, "the transposes are %d and %d; use inlay_transpose",
                           (int)desc->transpose_a, (int)desc->transpose_b);
    bool real_alpha = inlayi_is_zero(desc->alpha.imaginary);
    if (!inlayi_type_is_complex(c->type) && !(real_alpha && inlayi_is_zero(desc->beta.imaginary)))
        return inlay_error(INLAY_INVALID, "%s has an imaginary part, but the matrices are %s",
                           real_alpha ? "beta" : "alpha", inlay_type_name(c->type));

    bool plain_a = desc->transpose_a == INLAY_NO_TRANSPOSE;
    bool plain_b = desc->transpose_b == INLAY_NO_TRANSPOSE;
    int64_t m = plain_a ? a->rows : a->columns, k_of_a = plain_a ? a->columns : a->rows;
    int64_t k_of_b = plain_b ? b->rows : b->columns, n = plain_b ? b->columns : b->rows;
    if (m != c->rows || n != c->columns || k_of_a != k_of_b)
        return inlay_error(INLAY_INVALID,
                           "the shapes do not match: op(A) is %" PRId64 " x %" PRId64
                           ", op(B) is %" PRId64 " x %" PRId64 " and C is %" PRId64 " x %" PRId64,
                           m, k_of_a, k_of_b, n, c->rows, c->columns);
    return inlay_ok();
}

// Notes the arguments that must be the same on every rank.
static inline void inlayi_note_gemm(inlay_context *context, const inlay_gemm_desc *desc) {
    const inlay_matrix *matrices[] = {&desc->a, &desc->b, &desc->c};
    const double scalars[] = {desc->alpha.real, desc->alpha.imaginary, desc->beta.real,
                              desc->beta.imaginary};
    inlayi_note(context, desc->c.type);
    inlayi_note(context, desc->transpose_a);
    inlayi_note(context, desc->transpose_b);
    for (int i = 0; i < INLAYI_LENGTH(scalars); i++)
        inlayi_note(context, inlayi_is_zero(scalars[i]) ? 0 : inlayi_bits_of(scalars[i]));
    for (int i = 0; i < 2 * INLAYI_LENGTH(matrices); i++) {
        inlayi_axis axis =
            i % 2 ? inlayi_row_axis(matrices[i / 2]) : inlayi_column_axis(matrices[i / 2]);
        inlayi_note(context, (uint64_t)axis.extent);
        inlayi_note(context, (uint64_t)axis.block);
        inlayi_note(context, (uint64_t)axis.positions);
    }
}

static inline bool inlayi_gemm_changes_c(const inlay_gemm_desc *desc) {
    bool adds = !inlayi_scalar_is_zero(desc->alpha) && desc->a.rows > 0 && desc->a.columns > 0;
    bool scales = inlayi_bits_of(desc->beta.real) != inlayi_bits_of(1.0) ||
                  !inlayi_is_zero(desc->beta.imaginary);
    return desc->c.rows > 0 && desc->c.columns > 0 && (adds || scales);
}

static inline inlay_status inlayi_prepare_gemm(inlay_context *context, const inlay_gemm_desc *desc,
                                               inlayi_sweeper *sweeper) {
    if (!desc)
        return inlayi_null_argument("desc");
    INLAY_TRY(inlayi_check_gemm(context, desc));
    inlayi_note_gemm(context, desc);
    return inlayi_gemm_changes_c(desc) ? inlayi_sweeper_open(sweeper, context, desc) : inlay_ok();
}

// A wait that fails on every rank if `status` has failed on any.
static inline inlay_status inlayi_wait_after(inlay_context *context, inlay_status status) {
    if (status.code != INLAY_OK)
        inlayi_report(context, INLAYI_BLAME_FAILURE,
                      inlay_error(status.code, "GEMM: %s", status.message));
    return inlayi_wait(context, false);
}

INLAY_API inlay_status inlay_gemm(inlay_context *context, const inlay_gemm_desc *desc) {
    INLAY_TRY(inlayi_enter(context, __func__));
    inlayi_sweeper sweeper = INLAYI_ZERO;
    inlay_status status = inlayi_wait_after(context, inlayi_prepare_gemm(context, desc, &sweeper));
    if (status.code == INLAY_OK && sweeper.context)
        status = inlayi_wait_after(context, inlayi_submit_sweeps(&sweeper));
    inlayi_sweeper_close(&sweeper);
    inlayi_leave(context);
    return status;
}

#endif
