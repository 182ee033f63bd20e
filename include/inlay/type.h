// Number types, and the options of BLAS routines.
#ifndef INLAY_TYPE_H
#define INLAY_TYPE_H

#include <stdbool.h>
#include <stdint.h>

#include "status.h"

typedef enum inlay_type {
    INLAY_UNTYPED = 0, // contents unknown to Inlay, which therefore never moves them
    INLAY_BYTE,
    INLAY_INT32,
    INLAY_INT64,
    INLAY_FLOAT,
    INLAY_DOUBLE,
    INLAY_COMPLEX_FLOAT, // real part, then imaginary part, as in C, C++ and Fortran
    INLAY_COMPLEX_DOUBLE
} inlay_type;

// Bytes in one element; 0 for INLAY_UNTYPED and for a value that is not a type. Thread-safe.
INLAY_INLINE int64_t inlay_type_size(inlay_type type) {
    static const int sizes[] = {0, 1, 4, 8, 4, 8, 8, 16};
    return (unsigned)type <= INLAY_COMPLEX_DOUBLE ? sizes[type] : 0;
}

// A name for messages, such as "complex float". The string is a literal. Thread-safe.
INLAY_INLINE const char *inlay_type_name(inlay_type type) {
    static const char *const names[] = {"untyped", "byte",   "int32",         "int64",
                                        "float",   "double", "complex float", "complex double"};
    return names[(unsigned)type <= INLAY_COMPLEX_DOUBLE ? type : INLAY_UNTYPED];
}

// The letter that BLAS gives the type: s, d, c or z, or 0 if it has none. Thread-safe.
INLAY_INLINE char inlay_type_letter(inlay_type type) {
    return (char)(type >= INLAY_FLOAT && type <= INLAY_COMPLEX_DOUBLE ? "sdcz"[type - INLAY_FLOAT]
                                                                      : 0);
}

// Thread-safe.
INLAY_INLINE bool inlay_type_is_complex(inlay_type type) {
    return type == INLAY_COMPLEX_FLOAT || type == INLAY_COMPLEX_DOUBLE;
}

// The type of each part of a complex number. Any other type is returned unchanged. Thread-safe.
INLAY_INLINE inlay_type inlay_real_type(inlay_type type) {
    if (type == INLAY_COMPLEX_FLOAT)
        return INLAY_FLOAT;
    return type == INLAY_COMPLEX_DOUBLE ? INLAY_DOUBLE : type;
}

typedef enum inlay_transpose {
    INLAY_NO_TRANSPOSE = 0,
    INLAY_TRANSPOSE,
    INLAY_CONJUGATE_TRANSPOSE
} inlay_transpose;

// The side from which a symmetric or triangular matrix multiplies.
typedef enum inlay_side { INLAY_LEFT = 0, INLAY_RIGHT } inlay_side;

// The triangle in which such a matrix is stored. The other is never read or written.
typedef enum inlay_triangle { INLAY_LOWER = 0, INLAY_UPPER } inlay_triangle;

// An alpha or beta of any type. For real types `imaginary` must be zero.
typedef struct inlay_scalar {
    double real, imaginary;
} inlay_scalar;

#endif
