// C = beta C: all that is left of a product when alpha or k is zero.
#ifndef INLAYI_CPU_KERNELS_SCALE_H
#define INLAYI_CPU_KERNELS_SCALE_H

#include <inlay/device.h>

#include "../../runtime/type/type.h"

// The sums start from +0, as those of a product do.
#define INLAYI_SCALE_FUNCTION(name, precision)                                                     \
    static inline void name(void *column, int64_t reals, inlay_scalar beta) {                      \
        typedef precision scalar;                                                                  \
        scalar *x = (scalar *)column, re = (scalar)beta.real, im = (scalar)beta.imaginary;         \
        if (inlayi_is_zero(beta.imaginary)) {                                                      \
            for (int64_t i = 0; i < reals; i++)                                                    \
                x[i] = 0 + x[i] * re;                                                              \
            return;                                                                                \
        }                                                                                          \
        for (int64_t i = 0; i < reals; i += 2) {                                                   \
            scalar first = x[i];                                                                   \
            x[i] = 0 + first * re - x[i + 1] * im;                                                 \
            x[i + 1] = 0 + first * im + x[i + 1] * re;                                             \
        }                                                                                          \
    }

INLAYI_SCALE_FUNCTION(inlayi_scale_floats, float)
INLAYI_SCALE_FUNCTION(inlayi_scale_doubles, double)

static inline void inlayi_cpu_scale(const inlay_product *product) {
    int64_t size = inlay_type_size(product->type);
    int64_t reals = product->m * (inlay_type_is_complex(product->type) ? 2 : 1);
    if (inlayi_scalar_is_one(product->beta))
        return;
    for (int64_t j = 0; j < product->n; j++) {
        char *column = (char *)product->c + j * product->ldc * size;
        if (inlayi_scalar_is_zero(product->beta))
            memset(column, 0, (size_t)(product->m * size));
        else if (inlayi_type_is_fp64(product->type))
            inlayi_scale_doubles(column, reals, product->beta);
        else
            inlayi_scale_floats(column, reals, product->beta);
    }
}

#endif
