// Arithmetic on single numbers, for the little work that is not done by a kernel.
#ifndef INLAYI_CPU_KERNELS_ELEMENT_H
#define INLAYI_CPU_KERNELS_ELEMENT_H

#include "../../runtime/type/type.h"

// By Smith's rule, in which no square can overflow.
static inline inlay_scalar inlayi_reciprocal(inlay_scalar z) {
    inlay_scalar result = {1 / z.real, 0};
    if (inlayi_is_zero(z.imaginary))
        return result;
    const bool flat = __builtin_fabs(z.real) >= __builtin_fabs(z.imaginary);
    const double larger = flat ? z.real : z.imaginary, smaller = flat ? z.imaginary : z.real;
    const double ratio = smaller / larger, scale = 1 / (larger + smaller * ratio);
    result.real = flat ? scale : ratio * scale;
    result.imaginary = flat ? -ratio * scale : -scale;
    return result;
}

// Without libm, so that plain `mpicc app.c` links.
static inline double inlayi_square_root(double x) {
#ifdef __x86_64__
    __asm__("sqrtsd %0, %0" : "+x"(x));
    return x;
#else
    return __builtin_sqrt(x);
#endif
}

#endif
