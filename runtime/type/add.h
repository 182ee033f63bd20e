// y = x + beta y and y = alpha x + beta y, on runs of floats or doubles. A complex number counts as
// two reals.
#ifndef INLAYI_TYPE_ADD_H
#define INLAYI_TYPE_ADD_H

#include "type.h"

#define INLAYI_ADD_FUNCTION(name, precision)                                                       \
    static inline void name(void *to, const void *from, int64_t reals, inlay_scalar beta) {        \
        typedef precision scalar;                                                                  \
        typedef scalar vector __attribute__((vector_size(16), aligned(4), may_alias));             \
        const int64_t width = sizeof(vector) / sizeof(scalar);                                     \
        const scalar *x = (const scalar *)from, re = (scalar)beta.real,                            \
                     im = (scalar)beta.imaginary;                                                  \
        scalar *y = (scalar *)to;                                                                  \
        int64_t i = 0;                                                                             \
        for (; !inlayi_is_zero(beta.imaginary) && i < reals; i += 2) {                             \
            scalar first = y[i];                                                                   \
            y[i] = x[i] + (first * re - y[i + 1] * im);                                            \
            y[i + 1] = x[i + 1] + (first * im + y[i + 1] * re);                                    \
        }                                                                                          \
        for (; i + width <= reals; i += width)                                                     \
            *(vector *)&y[i] = *(const vector *)&x[i] + *(vector *)&y[i] * re;                     \
        for (; i < reals; i++)                                                                     \
            y[i] = x[i] + y[i] * re;                                                               \
    }

INLAYI_ADD_FUNCTION(inlayi_add_floats, float)
INLAYI_ADD_FUNCTION(inlayi_add_doubles, double)

static inline void inlayi_add_scaled(inlay_type type, void *y, const void *x, int64_t bytes,
                                     inlay_scalar beta) {
    if (inlayi_type_is_fp64(type))
        inlayi_add_doubles(y, x, bytes / (int64_t)sizeof(double), beta);
    else
        inlayi_add_floats(y, x, bytes / (int64_t)sizeof(float), beta);
}

// sum += factor * x, for a vector of reals or of complex numbers. A factor of zero does not read x.
// An imaginary part of zero is skipped: it would turn an infinity into a NaN.
#define INLAYI_ADD_MULTIPLE(sum, factor, x)                                                        \
    if (reads[factor]) {                                                                           \
        vector term, swapped;                                                                      \
        memcpy(&term, x, sizeof term);                                                             \
        (sum) += re[factor] * term;                                                                \
        if (turns[factor]) {                                                                       \
            for (int lane = 0; lane < width; lane++)                                               \
                swapped[lane] = term[lane ^ 1];                                                    \
            (sum) += im[factor] * swapped;                                                         \
        }                                                                                          \
    }

// `bytes` is a multiple of the vector size, 16.
#define INLAYI_COMBINE_FUNCTION(name, precision)                                                   \
    static inline void name(char *to, const char *from, int64_t bytes,                             \
                            const inlay_scalar factors[2]) {                                       \
        typedef precision scalar;                                                                  \
        typedef scalar vector __attribute__((vector_size(16)));                                    \
        enum { width = sizeof(vector) / sizeof(scalar) };                                          \
        vector re[2] = {{0}, {0}}, im[2] = {{0}, {0}};                                             \
        bool reads[2], turns[2];                                                                   \
        for (int f = 0; f < 2; f++) {                                                              \
            reads[f] = !inlayi_scalar_is_zero(factors[f]);                                         \
            turns[f] = !inlayi_is_zero(factors[f].imaginary);                                      \
            for (int lane = 0; lane < width; lane++) {                                             \
                re[f][lane] = (scalar)factors[f].real;                                             \
                im[f][lane] = (scalar)(lane % 2 ? factors[f].imaginary : -factors[f].imaginary);   \
            }                                                                                      \
        }                                                                                          \
        for (int64_t i = 0; i < bytes; i += 16) {                                                  \
            vector sum = {0};                                                                      \
            INLAYI_ADD_MULTIPLE(sum, 0, from + i)                                                  \
            INLAYI_ADD_MULTIPLE(sum, 1, to + i)                                                    \
            memcpy(to + i, &sum, sizeof sum);                                                      \
        }                                                                                          \
    }

INLAYI_COMBINE_FUNCTION(inlayi_combine_floats, float)
INLAYI_COMBINE_FUNCTION(inlayi_combine_doubles, double)

// y = alpha x + beta y on `count` elements. Zeros, infinities and NaNs behave as in GEMM's final
// update of C.
static inline void inlayi_combine(inlay_type type, char *y, const char *x, int64_t count,
                                  inlay_scalar alpha, inlay_scalar beta) {
    void (*const combine)(char *, const char *, int64_t, const inlay_scalar *) =
        inlayi_type_is_fp64(type) ? inlayi_combine_doubles : inlayi_combine_floats;
    const inlay_scalar factors[] = {alpha, beta};
    const int64_t bytes = count * inlay_type_size(type), whole = bytes / 16 * 16;
    combine(y, x, whole, factors);
    if (whole == bytes)
        return;
    // Pad the last vector by repeating elements: a zero times an infinity could raise a trap.
    char last[2][16] = {{0}, {0}};
    for (int64_t i = 0; i < 16; i += 4) {
        const int64_t at = whole + inlayi_remainder(i, bytes - whole);
        if (!inlayi_scalar_is_zero(alpha))
            memcpy(last[0] + i, x + at, 4);
        if (!inlayi_scalar_is_zero(beta))
            memcpy(last[1] + i, y + at, 4);
    }
    combine(last[1], last[0], 16, factors);
    memcpy(y + whole, last[1], (size_t)(bytes - whole));
}

#endif
