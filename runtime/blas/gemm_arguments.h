// A GEMM's arguments: checking them, recording them for the ranks to compare, and restating them
// for column-major storage.
#ifndef INLAYI_BLAS_GEMM_ARGUMENTS_H
#define INLAYI_BLAS_GEMM_ARGUMENTS_H

#include "../dist/arguments.h"
#include "../dist/plan.h"
#include "../planner/gemm_size.h"

static inline const char *inlayi_operand_name(int operand) {
    static const char *const names[] = {"A", "B", "C"};
    return names[operand];
}

// Checks only the arguments that are the same on all ranks.
static inline inlay_status inlayi_check_gemm(const inlay_gemm_desc *desc, int ranks) {
    const inlay_matrix *a = &desc->a, *b = &desc->b, *c = &desc->c;
    for (int i = INLAYI_C; i >= INLAYI_A; i--) {
        const inlay_matrix *matrix = inlayi_matrix_in(desc, i);
        if (!inlay_type_letter(matrix->type))
            return inlay_error(
                INLAY_INVALID,
                "%s has type %s, but GEMM takes float, double and their complex forms",
                inlayi_operand_name(i), inlay_type_name(matrix->type));
        if (matrix->type != c->type)
            return inlay_error(INLAY_INVALID, "%s has type %s, but C has type %s",
                               inlayi_operand_name(i), inlay_type_name(matrix->type),
                               inlay_type_name(c->type));
        INLAY_TRY(inlayi_layout_check(matrix, inlayi_operand_name(i), ranks));
    }
    INLAY_TRY(inlayi_check_transpose(desc->transpose_a));
    INLAY_TRY(inlayi_check_transpose(desc->transpose_b));
    INLAY_TRY(inlayi_check_workspace(desc->workspace));
    if ((unsigned)desc->algorithm > INLAY_SPLIT_K)
        return inlay_error(INLAY_INVALID, "the algorithm is %d; use inlay_algorithm",
                           (int)desc->algorithm);
    bool real_alpha = inlayi_is_zero(desc->alpha.imaginary);
    if (!inlay_type_is_complex(c->type) && !(real_alpha && inlayi_is_zero(desc->beta.imaginary)))
        return inlay_error(INLAY_INVALID, "%s has an imaginary part, but the matrices are %s",
                           real_alpha ? "beta" : "alpha", inlay_type_name(c->type));

    bool plain_b = desc->transpose_b == INLAY_NO_TRANSPOSE;
    int64_t m = desc->transpose_a == INLAY_NO_TRANSPOSE ? a->rows : a->columns,
            k_of_a = inlayi_inner_size(desc);
    int64_t k_of_b = plain_b ? b->rows : b->columns, n = plain_b ? b->columns : b->rows;
    if (m != c->rows || n != c->columns || k_of_a != k_of_b)
        return inlay_error(INLAY_INVALID,
                           "the shapes do not match: op(A) is %" PRId64 " x %" PRId64
                           ", op(B) is %" PRId64 " x %" PRId64 " and C is %" PRId64 " x %" PRId64,
                           m, k_of_a, k_of_b, n, c->rows, c->columns);
    return inlay_ok();
}

static inline inlay_status inlayi_find_gemm_arrays(const inlay_context *context,
                                                   const inlay_gemm_desc *desc, int devices[3]) {
    INLAY_TRY(inlayi_find_array(context, &desc->c, "C", &devices[INLAYI_C]));
    for (int i = INLAYI_A; inlayi_gemm_adds(desc) && i <= INLAYI_B; i++) {
        const char *name = inlayi_operand_name(i);
        INLAY_TRY(inlayi_find_array(context, inlayi_matrix_in(desc, i), name, &devices[i]));
        if (inlayi_overlaps(inlayi_matrix_in(desc, i), &desc->c, context->transport.rank))
            return inlay_error(INLAY_INVALID, "C overlaps %s", name);
    }
    return inlay_ok();
}

static inline void inlayi_record_gemm(inlay_context *context, const inlay_gemm_desc *desc) {
    inlayi_record_call(context, "inlay_gemm");
    inlayi_record_type(context, "type", desc->c.type);
    inlayi_record_integer(context, "transpose_a", desc->transpose_a);
    inlayi_record_integer(context, "transpose_b", desc->transpose_b);
    inlayi_record_real(context, "alpha", desc->alpha.real);
    inlayi_record_real(context, "beta", desc->beta.real);
    if (inlay_type_is_complex(desc->c.type)) {
        inlayi_record_real(context, "alpha.imaginary", desc->alpha.imaginary);
        inlayi_record_real(context, "beta.imaginary", desc->beta.imaginary);
    }
    inlayi_record_integer(context, "algorithm", desc->algorithm);
    inlayi_record_integer(context, "workspace", desc->workspace);
    for (int i = INLAYI_A; i <= INLAYI_C; i++)
        inlayi_record_layout(context, inlayi_operand_name(i), inlayi_matrix_in(desc, i));
}

static inline inlay_algorithm inlayi_with_inputs_exchanged(inlay_algorithm algorithm) {
    if (algorithm == INLAY_KEEP_A)
        return INLAY_KEEP_B;
    return algorithm == INLAY_KEEP_B ? INLAY_KEEP_A : algorithm;
}

// The same product, on the matrices as they are stored. A row-major C holds op(B)^T op(A)^T, so A
// and B then change places.
static inline inlay_gemm_desc inlayi_gemm_as_stored(const inlay_gemm_desc *given) {
    inlay_gemm_desc desc = *given;
    if (inlayi_is_row_major(&given->c)) {
        desc.a = given->b;
        desc.b = given->a;
        desc.transpose_a = given->transpose_b;
        desc.transpose_b = given->transpose_a;
        desc.algorithm = inlayi_with_inputs_exchanged(given->algorithm);
    }
    inlayi_input_as_stored(&desc.a, &desc.transpose_a, &given->c);
    inlayi_input_as_stored(&desc.b, &desc.transpose_b, &given->c);
    desc.c = inlayi_as_stored(&given->c);
    return desc;
}

#endif
