// Searching an array for infinities and NaNs. It tests bit patterns, so -ffast-math has no effect.
#ifndef INLAYI_TYPE_FINITE_H
#define INLAYI_TYPE_FINITE_H

#include "type.h"

// Defines a test of whether any real in a column has (bits & mask) == wanted.
#define INLAYI_FIND_BITS(name, word)                                                               \
    static inline bool name(const char *column, int64_t reals, word mask, word wanted) {           \
        typedef word vector __attribute__((vector_size(16)));                                      \
        const int64_t width = sizeof(vector) / sizeof(word);                                       \
        vector found = {0}, bits = {0};                                                            \
        word any = 0, one = 0;                                                                     \
        int64_t i = 0;                                                                             \
        /* The top bit of ~x & (x - 1) says that x is 0, and SSE2 cannot compare 64 bits. */       \
        for (; i + width <= reals; i += width) {                                                   \
            memcpy(&bits, column + i * sizeof(word), sizeof bits);                                 \
            bits = (bits & mask) ^ wanted;                                                         \
            found |= ~bits & (bits - 1);                                                           \
        }                                                                                          \
        for (int64_t lane = 0; lane < width; lane++)                                               \
            any |= found[lane] >> (8 * sizeof(word) - 1);                                          \
        for (; i < reals; i++) {                                                                   \
            memcpy(&one, column + i * sizeof(word), sizeof one);                                   \
            any |= (one & mask) == wanted;                                                         \
        }                                                                                          \
        return any != 0;                                                                           \
    }

// NOLINTBEGIN(bugprone-macro-parentheses): `word` is a type
INLAYI_FIND_BITS(inlayi_find_32_bits, uint32_t)
INLAYI_FIND_BITS(inlayi_find_64_bits, uint64_t)
// NOLINTEND(bugprone-macro-parentheses)

// For a column-major array of one of BLAS's types.
static inline bool inlayi_all_finite(inlay_type type, const void *array, int64_t rows,
                                     int64_t columns, int64_t ld) {
    const uint64_t fp64 = UINT64_C(0x7ff) << 52;
    const uint32_t fp32 = UINT32_C(0xff) << 23;
    const int64_t reals = inlay_type_is_complex(type) ? 2 * rows : rows;
    for (int64_t j = 0; j < columns; j++) {
        const char *column = (const char *)array + j * ld * inlay_type_size(type);
        if (inlayi_type_is_fp64(type) ? inlayi_find_64_bits(column, reals, fp64, fp64)
                                      : inlayi_find_32_bits(column, reals, fp32, fp32))
            return false;
    }
    return true;
}

#endif
