// Makes a host BLAS give the same special values as the built-in kernel: see inlay_product.
#ifndef INLAYI_CPU_SPECIAL_VALUES_H
#define INLAYI_CPU_SPECIAL_VALUES_H

#include "../../runtime/type/finite.h"
#include "blas.h"

// `rows` and `columns` are those of op(X).
static inline bool inlayi_operand_is_finite(inlay_type type, const void *array,
                                            inlay_transpose transpose, int64_t rows,
                                            int64_t columns, int64_t ld) {
    const bool plain = transpose == INLAY_NO_TRANSPOSE;
    return inlayi_all_finite(type, array, plain ? rows : columns, plain ? columns : rows, ld);
}

// Libraries differ on scalars that are not finite. With complex numbers they also differ on such
// data, according to where they multiply by an imaginary part of zero.
static inline bool inlayi_blas_matches_builtin(const inlay_product *p) {
    if (!inlayi_scalar_is_finite(p->alpha) || !inlayi_scalar_is_finite(p->beta))
        return false;
    return !inlay_type_is_complex(p->type) ||
           (inlayi_operand_is_finite(p->type, p->a, p->transpose_a, p->m, p->k, p->lda) &&
            inlayi_operand_is_finite(p->type, p->b, p->transpose_b, p->k, p->n, p->ldb) &&
            (inlayi_scalar_is_zero(p->beta) ||
             inlayi_operand_is_finite(p->type, p->c, INLAY_NO_TRANSPOSE, p->m, p->n, p->ldc)));
}

// After a call of the BLAS, adds +0 to the columns of C that hold a -0.
static inline void inlayi_clear_negative_zeros(const inlayi_blas *blas, const inlay_product *p) {
    // OpenBLAS and BLIS start each sum from +0, so with a positive alpha they leave no -0 in C.
    if ((blas->openblas_config || blas->blis_runtime) && !inlay_type_is_complex(p->type) &&
        p->alpha.real > 0 && inlayi_scalar_is_one(p->beta))
        return;
    const volatile float zero = 0; // volatile, or -ffast-math would drop the addition
    const int64_t reals = p->m * (1 + inlay_type_is_complex(p->type));
    for (int64_t j = 0; j < p->n; j++) {
        char *column = (char *)p->c + j * p->ldc * inlay_type_size(p->type);
        if (!inlayi_type_is_fp64(p->type)) {
            if (inlayi_find_32_bits(column, reals, UINT32_MAX, UINT32_C(1) << 31))
                for (int64_t i = 0; i < reals; i++)
                    ((float *)column)[i] += zero;
        } else if (inlayi_find_64_bits(column, reals, UINT64_MAX, UINT64_C(1) << 63)) {
            for (int64_t i = 0; i < reals; i++)
                ((double *)column)[i] += zero;
        }
    }
}

#endif
