// One form for the arguments of every routine of level3.h, and how much work a call is.
#ifndef INLAYI_PLANNER_LEVEL3_CALL_H
#define INLAYI_PLANNER_LEVEL3_CALL_H

#include <inlay/level3.h>

#include "../matrix/storage.h"
#include "../matrix/triangle.h"
#include "gemm_size.h"

typedef enum inlayi_level3_kind {
    INLAYI_SYMM,
    INLAYI_HEMM,
    INLAYI_SYRK,
    INLAYI_HERK,
    INLAYI_SYR2K,
    INLAYI_HER2K,
    INLAYI_TRMM,
    INLAYI_TRSM,
    INLAYI_GEADD,
    INLAYI_POTRF
} inlayi_level3_kind;

// `c` is always the result, so it is B of trmm and trsm, and A of potrf. Arguments that a routine
// lacks are zero.
typedef struct inlayi_level3_call {
    inlayi_level3_kind kind;
    inlay_side side;
    inlay_triangle triangle;
    inlay_transpose transpose;
    bool unit_diagonal;
    inlay_scalar alpha, beta;
    inlay_matrix a, b, c;
    inlay_stream stream;
    int64_t workspace;
} inlayi_level3_call;

static inline bool inlayi_updates_triangle(inlayi_level3_kind kind) {
    return kind >= INLAYI_SYRK && kind <= INLAYI_HER2K;
}

static inline bool inlayi_has_side(inlayi_level3_kind kind) {
    return kind <= INLAYI_HEMM || kind == INLAYI_TRMM || kind == INLAYI_TRSM;
}

static inline bool inlayi_is_hermitian(inlayi_level3_kind kind) {
    return kind == INLAYI_HEMM || kind == INLAYI_HERK || kind == INLAYI_HER2K ||
           kind == INLAYI_POTRF;
}

static inline inlay_transpose inlayi_mirror_of(const inlayi_level3_call *call) {
    return inlayi_is_hermitian(call->kind) && inlay_type_is_complex(call->c.type)
               ? INLAY_CONJUGATE_TRANSPOSE
               : INLAY_TRANSPOSE;
}

static inline inlayi_diagonal_rule inlayi_diagonal_of(const inlayi_level3_call *call) {
    if (inlayi_mirror_of(call) == INLAY_CONJUGATE_TRANSPOSE)
        return INLAYI_REAL_DIAGONAL;
    return call->unit_diagonal ? INLAYI_WITHOUT_DIAGONAL : INLAYI_WITH_DIAGONAL;
}

// Whether the call uses only a triangle of `operand`, which is a member of `call`. If so, `*mask`
// selects that triangle in the rank's local array.
static inline bool inlayi_operand_mask(const inlayi_level3_call *call, const inlay_matrix *operand,
                                       int rank, inlayi_mask *mask) {
    const bool of_result = inlayi_updates_triangle(call->kind) || call->kind == INLAYI_POTRF;
    if (call->kind == INLAYI_GEADD || operand != (of_result ? &call->c : &call->a) ||
        !operand->local)
        return false;
    const inlay_matrix stored = inlayi_as_stored(operand);
    const bool lower = (call->triangle == INLAY_LOWER) != inlayi_is_row_major(operand);
    *mask = inlayi_triangle_mask(&stored, rank, lower ? INLAY_LOWER : INLAY_UPPER,
                                 inlayi_diagonal_of(call));
    return true;
}

// 0 for none, 1 for `a`, and 2 for `a` and `b`.
static inline int inlayi_input_count(inlayi_level3_kind kind) {
    if (kind == INLAYI_POTRF)
        return 0;
    return kind <= INLAYI_HEMM || kind == INLAYI_SYR2K || kind == INLAYI_HER2K ? 2 : 1;
}

// The length of the longest inner product.
static inline int64_t inlayi_level3_depth(const inlayi_level3_call *call) {
    if (inlayi_updates_triangle(call->kind))
        return call->transpose == INLAY_NO_TRANSPOSE ? call->a.columns : call->a.rows;
    if (call->kind == INLAYI_GEADD)
        return 1;
    return call->side == INLAY_LEFT ? call->c.rows : call->c.columns;
}

// Whether the call does more than scale its result.
static inline bool inlayi_level3_adds(const inlayi_level3_call *call) {
    return call->kind == INLAYI_POTRF ||
           (!inlayi_scalar_is_zero(call->alpha) && inlayi_level3_depth(call) > 0);
}

static inline bool inlayi_level3_changes_c(const inlayi_level3_call *call) {
    return call->c.rows > 0 && call->c.columns > 0 &&
           (!inlayi_scalar_is_one(call->beta) || inlayi_level3_adds(call));
}

// Multiply-adds for each element of `c`, on average.
static inline double inlayi_level3_terms(const inlayi_level3_call *call) {
    static const int sixths[] = {6, 6, 3, 3, 6, 6, 3, 3, 0, 1};
    return inlayi_level3_adds(call) ? (double)inlayi_level3_depth(call) * sixths[call->kind] / 6
                                    : 0;
}

// As inlayi_gemm_is_small. The result is the same on all ranks.
static inline bool inlayi_level3_is_small(const inlayi_level3_call *call) {
    if ((call->c.rows | call->c.columns | inlayi_level3_depth(call)) < 128)
        return true;
    const double c = inlayi_fullest_share(&call->c);
    const int inputs = inlayi_level3_adds(call) ? inlayi_input_count(call->kind) : 0;
    const double elements = c + (inputs > 0 ? inlayi_fullest_share(&call->a) : 0) +
                            (inputs > 1 ? inlayi_fullest_share(&call->b) : 0);
    return c * inlayi_level3_terms(call) * (inlay_type_is_complex(call->c.type) ? 4 : 1) +
               16 * elements <=
           3e7;
}

// Whether it is a sum of two matrices in one layout, which needs no messages.
static inline bool inlayi_level3_is_local(const inlayi_level3_call *call) {
    return call->kind == INLAYI_GEADD && call->transpose == INLAY_NO_TRANSPOSE &&
           inlayi_layout_signature(&call->a) == inlayi_layout_signature(&call->c);
}

// Whether it has so few right-hand sides that its steps are short, however large A is.
static inline bool inlayi_level3_is_thin(const inlayi_level3_call *call) {
    const int64_t width = call->side == INLAY_LEFT ? call->c.columns : call->c.rows;
    return inlayi_has_side(call->kind) && width <= 128 && 4 * width <= inlayi_level3_depth(call);
}

#endif
