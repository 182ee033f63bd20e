// Facts about number types.
#ifndef INLAYI_TYPE_TYPE_H
#define INLAYI_TYPE_TYPE_H

#include <inlay/type.h>

#include "../os/base.h"

// The alignment that arithmetic on an element needs.
static inline int64_t inlayi_type_alignment(inlay_type type) {
    return inlay_type_size(inlay_real_type(type));
}

static inline bool inlayi_type_is_fp64(inlay_type type) {
    return type == INLAY_DOUBLE || type == INLAY_COMPLEX_DOUBLE;
}

// Bytes from the first element of a column-major array to the end of its last; false on overflow.
static inline bool inlayi_span(inlay_type type, int64_t rows, int64_t columns, int64_t ld,
                               int64_t *bytes) {
    int64_t before_last = 0;
    *bytes = 0;
    if (rows == 0 || columns == 0)
        return true;
    return inlayi_multiply(ld, columns - 1, &before_last) && before_last <= INT64_MAX - rows &&
           inlayi_multiply(before_last + rows, inlay_type_size(type), bytes);
}

// Tests on bits are not folded away under -ffast-math, and raise no trap on a NaN.
static inline uint64_t inlayi_bits_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline bool inlayi_is_zero(double value) {
    return inlayi_bits_of(value) << 1 == 0;
}

static inline bool inlayi_is_finite(double value) {
    return (inlayi_bits_of(value) >> 52 & 0x7ff) != 0x7ff;
}

static inline bool inlayi_is_nan(double value) {
    return inlayi_bits_of(value) << 1 > UINT64_C(0x7ff) << 53;
}

static inline bool inlayi_scalar_is_zero(inlay_scalar scalar) {
    return inlayi_is_zero(scalar.real) && inlayi_is_zero(scalar.imaginary);
}

static inline bool inlayi_scalar_is_one(inlay_scalar scalar) {
    return inlayi_bits_of(scalar.real) == inlayi_bits_of(1.0) && inlayi_is_zero(scalar.imaginary);
}

static inline bool inlayi_scalar_is_finite(inlay_scalar scalar) {
    return inlayi_is_finite(scalar.real) && inlayi_is_finite(scalar.imaginary);
}

// Element `at` of an array of a type that BLAS has.
static inline inlay_scalar inlayi_element_at(inlay_type type, const void *array, int64_t at) {
    const int count = inlay_type_is_complex(type) ? 2 : 1;
    double parts[2] = {0, 0};
    for (int part = 0; part < count; part++)
        parts[part] = inlayi_type_is_fp64(type) ? ((const double *)array)[at * count + part]
                                                : ((const float *)array)[at * count + part];
    const inlay_scalar value = {parts[0], parts[1]};
    return value;
}

static inline void inlayi_set_element(inlay_type type, void *array, int64_t at,
                                      inlay_scalar value) {
    const int count = inlay_type_is_complex(type) ? 2 : 1;
    const double parts[2] = {value.real, value.imaginary};
    for (int part = 0; part < count; part++) {
        if (inlayi_type_is_fp64(type))
            ((double *)array)[at * count + part] = parts[part];
        else
            ((float *)array)[at * count + part] = (float)parts[part];
    }
}

// A scalar as a BLAS takes it. Those of GPUs align a complex number to its whole size.
typedef union __attribute__((aligned(16))) inlayi_blas_scalar {
    double fp64[2];
    float fp32[2];
} inlayi_blas_scalar;

static inline inlayi_blas_scalar inlayi_blas_scalar_of(inlay_type type, inlay_scalar value) {
    inlayi_blas_scalar scalar = {{value.real, value.imaginary}};
    if (!inlayi_type_is_fp64(type)) {
        scalar.fp32[0] = (float)value.real;
        scalar.fp32[1] = (float)value.imaginary;
    }
    return scalar;
}

#endif
