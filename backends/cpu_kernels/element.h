// Single elements of any of the four types, for the little work that is not done by a kernel.
#ifndef INLAYI_CPU_KERNELS_ELEMENT_H
#define INLAYI_CPU_KERNELS_ELEMENT_H

#include "../../runtime/type/type.h"

static inline inlay_scalar inlayi_element_at(inlay_type type, const char *address) {
    const double *fp64 = (const double *)address;
    const float *fp32 = (const float *)address;
    inlay_scalar value = {inlayi_type_is_fp64(type) ? fp64[0] : fp32[0], 0};
    if (inlayi_type_is_complex(type))
        value.imaginary = inlayi_type_is_fp64(type) ? fp64[1] : fp32[1];
    return value;
}

static inline void inlayi_set_element(inlay_type type, char *address, inlay_scalar value) {
    if (inlayi_type_is_fp64(type))
        ((double *)address)[0] = value.real;
    else
        ((float *)address)[0] = (float)value.real;
    if (type == INLAY_COMPLEX_DOUBLE)
        ((double *)address)[1] = value.imaginary;
    else if (type == INLAY_COMPLEX_FLOAT)
        ((float *)address)[1] = (float)value.imaginary;
}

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
