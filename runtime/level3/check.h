// Checking and recording the arguments of a call of level 3.
#ifndef INLAYI_LEVEL3_CHECK_H
#define INLAYI_LEVEL3_CHECK_H

#include "../dist/arguments.h"
#include "../dist/plan.h"
#include "../planner/level3_call.h"

// The public call's name.
static inline const char *inlayi_level3_function(inlayi_level3_kind kind) {
    static const char *const names[] = {"inlay_symm",  "inlay_hemm",  "inlay_syrk", "inlay_herk",
                                        "inlay_syr2k", "inlay_her2k", "inlay_trmm", "inlay_trsm",
                                        "inlay_geadd", "inlay_potrf"};
    return names[kind];
}

// NULL for an operand that the routine does not have.
static inline const inlay_matrix *inlayi_level3_operand(const inlayi_level3_call *call, int i) {
    if (i == INLAYI_C)
        return &call->c;
    return i >= inlayi_input_count(call->kind) ? NULL : i == INLAYI_A ? &call->a : &call->b;
}

// The operand's name in the routine's descriptor.
static inline const char *inlayi_level3_operand_name(const inlayi_level3_call *call, int i) {
    static const char *const names[] = {"A", "B", "C"};
    if (i == INLAYI_C && call->kind == INLAYI_POTRF)
        return "A";
    return names[i - (i == INLAYI_C && (call->kind == INLAYI_TRMM || call->kind == INLAYI_TRSM))];
}

static inline inlay_status inlayi_check_level3_options(const inlayi_level3_call *call) {
    const bool is_complex = inlay_type_is_complex(call->c.type),
               hermitian = inlayi_is_hermitian(call->kind);
    if ((unsigned)call->side > INLAY_RIGHT)
        return inlay_error(INLAY_INVALID, "the side is %d; use inlay_side", (int)call->side);
    if ((unsigned)call->triangle > INLAY_UPPER)
        return inlay_error(INLAY_INVALID, "the triangle is %d; use inlay_triangle",
                           (int)call->triangle);
    INLAY_TRY(inlayi_check_transpose(call->transpose));
    INLAY_TRY(inlayi_check_workspace(call->workspace));
    const bool real[] = {inlayi_is_zero(call->alpha.imaginary),
                         inlayi_is_zero(call->beta.imaginary)};
    if (!is_complex && !(real[0] && real[1]))
        return inlay_error(INLAY_INVALID, "%s has an imaginary part, but the matrices are %s",
                           real[0] ? "beta" : "alpha", inlay_type_name(call->c.type));
    if (!is_complex || !inlayi_updates_triangle(call->kind))
        return inlay_ok();
    if (hermitian && (!real[1] || (!real[0] && call->kind == INLAYI_HERK)))
        return inlay_error(INLAY_INVALID, "%s has an imaginary part, so C would not be Hermitian",
                           real[1] ? "alpha" : "beta");
    if (call->transpose == (hermitian ? INLAY_TRANSPOSE : INLAY_CONJUGATE_TRANSPOSE))
        return inlay_error(INLAY_INVALID, "with complex matrices the transpose must be %s or none",
                           hermitian ? "INLAY_CONJUGATE_TRANSPOSE" : "INLAY_TRANSPOSE");
    return inlay_ok();
}

// The shape that input `i` must have to conform with the result.
static inline void inlayi_wanted_shape(const inlayi_level3_call *call, int i, int64_t shape[2]) {
    const bool swaps = call->transpose != INLAY_NO_TRANSPOSE;
    shape[swaps] = call->c.rows;
    shape[!swaps] = call->c.columns;
    if (inlayi_updates_triangle(call->kind))
        shape[!swaps] = inlayi_level3_depth(call);
    else if (call->kind != INLAYI_GEADD && i == INLAYI_A)
        shape[0] = shape[1] = inlayi_level3_depth(call);
}

// Checks only the arguments that are the same on every rank.
static inline inlay_status inlayi_check_level3(const inlayi_level3_call *call, int ranks) {
    const inlay_matrix *c = &call->c;
    const char *result = inlayi_level3_operand_name(call, INLAYI_C);
    if (!inlay_type_letter(c->type))
        return inlay_error(INLAY_INVALID,
                           "%s has type %s; use float, double or their complex forms", result,
                           inlay_type_name(c->type));
    INLAY_TRY(inlayi_layout_check(c, result, ranks));
    INLAY_TRY(inlayi_check_level3_options(call));
    if ((inlayi_updates_triangle(call->kind) || call->kind == INLAYI_POTRF) &&
        c->rows != c->columns)
        return inlay_error(INLAY_INVALID, "%s is %" PRId64 " x %" PRId64 ", but must be square",
                           result, c->rows, c->columns);
    for (int i = INLAYI_A; i < inlayi_input_count(call->kind); i++) {
        const inlay_matrix *input = inlayi_level3_operand(call, i);
        const char *name = inlayi_level3_operand_name(call, i);
        int64_t shape[2];
        if (input->type != c->type)
            return inlay_error(INLAY_INVALID, "%s has type %s, but %s has type %s", name,
                               inlay_type_name(input->type), result, inlay_type_name(c->type));
        INLAY_TRY(inlayi_layout_check(input, name, ranks));
        inlayi_wanted_shape(call, i, shape);
        if (input->rows != shape[0] || input->columns != shape[1])
            return inlay_error(
                INLAY_INVALID,
                "the shapes do not match: %s is %" PRId64 " x %" PRId64 " and %s is %" PRId64
                " x %" PRId64 ", but should be %" PRId64 " x %" PRId64,
                result, c->rows, c->columns, name, input->rows, input->columns, shape[0], shape[1]);
    }
    return inlay_ok();
}

// Checks that only the public calls make. ScaLAPACK's routines keep other data in an unused
// triangle, and its ranks need not agree on the scalars.
static inline inlay_status inlayi_check_strictly(inlay_context *context,
                                                 const inlayi_level3_call *call) {
    for (int i = INLAYI_A; inlayi_level3_adds(call) && i < inlayi_input_count(call->kind); i++)
        if (inlayi_overlaps(inlayi_level3_operand(call, i), &call->c, context->transport.rank))
            return inlay_error(INLAY_INVALID, "%s overlaps %s",
                               inlayi_level3_operand_name(call, INLAYI_C),
                               inlayi_level3_operand_name(call, i));
    inlayi_record_real(context, "alpha", call->alpha.real);
    inlayi_record_real(context, "alpha.imaginary", call->alpha.imaginary);
    inlayi_record_real(context, "beta", call->beta.real);
    inlayi_record_real(context, "beta.imaginary", call->beta.imaginary);
    return inlay_ok();
}

static inline void inlayi_record_level3(inlay_context *context, const inlayi_level3_call *call) {
    inlayi_record_call(context, inlayi_level3_function(call->kind));
    inlayi_record_type(context, "type", call->c.type);
    inlayi_record_integer(context, "side", call->side);
    inlayi_record_integer(context, "triangle", call->triangle);
    inlayi_record_integer(context, "transpose", call->transpose);
    inlayi_record_integer(context, "unit_diagonal", call->unit_diagonal);
    inlayi_record_integer(context, "workspace", call->workspace);
    for (int i = INLAYI_A; i <= INLAYI_C; i++)
        if (inlayi_level3_operand(call, i))
            inlayi_record_layout(context, inlayi_level3_operand_name(call, i),
                                 inlayi_level3_operand(call, i));
}

#endif
