// The micro-kernel: one tile of C, summed in registers. It is written once, on the compiler's
// vector extensions, for every vector width and both precisions.
//
// Complex numbers go through the same loop, as pairs of reals. A complex column of B is then two
// real columns, whose sums a*re(b) and a*im(b) are combined, and conjugated, only when the tile is
// stored. So packing does no arithmetic, and a packed panel suits any alpha and conjugation.
#ifndef INLAYI_CPU_MICRO_H
#define INLAYI_CPU_MICRO_H

#include "../../runtime/type/type.h"

// How a sum goes into C. The flags are worked out once, from bits, so -ffast-math cannot bend them.
typedef struct inlayi_update {
    inlay_scalar alpha, beta;
    bool is_complex, conjugate_a, conjugate_b;
    bool reads_c, complex_alpha, complex_beta;
} inlayi_update;

// A whole tile of C, and memory that later tiles will need.
typedef struct inlayi_tile {
    char *c;
    int64_t pitch; // between its columns, in bytes
    const char *ahead;
    int64_t stride; // by which `ahead` moves on in four steps of depth
} inlayi_tile;

// Multiplies two packed slivers into a tile. Its first steps fetch the tile, and the rest what lies
// ahead: many requests at once would stall it.
typedef void inlayi_micro_kernel(int64_t depth, const void *packed_a, const void *packed_b,
                                 const inlayi_update *update, const inlayi_tile *tile);

// In strict C, GCC fuses a multiply and an add only if asked; and the sums stay in registers only
// if the loops over them are unrolled.
#ifdef __clang__
#define INLAYI_FUSING
#define INLAYI_UNROLL _Pragma("unroll")
#else
#define INLAYI_FUSING __attribute__((optimize("fp-contract=fast")))
#define INLAYI_UNROLL _Pragma("GCC unroll 8")
#endif

#define INLAYI_MULTIPLY_ADD(sum, x, y) ((sum) += (x) * (y))

// Initialisers for vectors of real and imaginary parts. Compilers make one shuffle of a swap.
#define INLAYI_REPEAT_2(x, y) x, y
#define INLAYI_REPEAT_4(x, y) x, y, x, y
#define INLAYI_REPEAT_8(x, y) INLAYI_REPEAT_4(x, y), INLAYI_REPEAT_4(x, y)
#define INLAYI_REPEAT_16(x, y) INLAYI_REPEAT_8(x, y), INLAYI_REPEAT_8(x, y)
#define INLAYI_SWAP_2(v, i) (v)[(i) + 1], (v)[i]
#define INLAYI_SWAP_4(v, i) INLAYI_SWAP_2(v, i), INLAYI_SWAP_2(v, (i) + 2)
#define INLAYI_SWAP_8(v, i) INLAYI_SWAP_4(v, i), INLAYI_SWAP_4(v, (i) + 4)
#define INLAYI_SWAP_16(v, i) INLAYI_SWAP_8(v, i), INLAYI_SWAP_8(v, (i) + 8)

#define INLAYI_PAIRS(lanes, x, y)                                                                  \
    { INLAYI_REPEAT_##lanes((scalar)(x), (scalar)(y)) }
#define INLAYI_SPLAT(lanes, x) INLAYI_PAIRS(lanes, x, x)
#define INLAYI_SWAPPED(lanes, v)                                                                   \
    { INLAYI_SWAP_##lanes(v, 0) }

// One step in depth: a column of A times a row of B.
#define INLAYI_MICRO_STEP(multiply_add, lanes, height, width)                                      \
    INLAYI_UNROLL for (int j = 0; j < (width); j++) {                                              \
        const vector factor = INLAYI_SPLAT(lanes, b[j]);                                           \
        INLAYI_UNROLL for (int i = 0; i < (height); i++) {                                         \
            multiply_add(sum[j][i], a[i], factor);                                                 \
        }                                                                                          \
    }                                                                                              \
    a += (height);                                                                                 \
    b += (width);

#define INLAYI_MICRO_FOUR_STEPS(multiply_add, lanes, height, width)                                \
    INLAYI_UNROLL for (int step = 0; step < 4; step++) {                                           \
        INLAYI_MICRO_STEP(multiply_add, lanes, height, width)                                      \
    }

#define INLAYI_MICRO_STORE_REAL(multiply_add, height, width)                                       \
    INLAYI_UNROLL for (int j = 0; j < (width); j++) {                                              \
        vector *column = (vector *)(c + j * pitch);                                                \
        INLAYI_UNROLL for (int i = 0; i < (height); i++) {                                         \
            vector result = total[j][i] * alpha;                                                   \
            if (reads_c)                                                                           \
                multiply_add(result, column[i], beta);                                             \
            column[i] = result;                                                                    \
        }                                                                                          \
    }

// An imaginary part of zero is skipped, not multiplied: it would turn an infinity into a NaN.
#define INLAYI_MICRO_STORE_COMPLEX(multiply_add, lanes, height, width)                             \
    const int sign_a = update->conjugate_a ? -1 : 1, sign_b = update->conjugate_b ? -1 : 1;        \
    const vector straight = INLAYI_PAIRS(lanes, 1, sign_a);                                        \
    const vector crossed = INLAYI_PAIRS(lanes, -sign_a * sign_b, sign_b);                          \
    const vector alpha_i = INLAYI_PAIRS(lanes, -update->alpha.imaginary, update->alpha.imaginary); \
    const vector beta_i = INLAYI_PAIRS(lanes, -update->beta.imaginary, update->beta.imaginary);    \
    INLAYI_UNROLL for (int j = 0; j < (width); j += 2) {                                           \
        vector *column = (vector *)(c + j / 2 * pitch);                                            \
        INLAYI_UNROLL for (int i = 0; i < (height); i++) {                                         \
            const vector by_imaginary = INLAYI_SWAPPED(lanes, total[j + 1][i]);                    \
            vector product = total[j][i] * straight;                                               \
            multiply_add(product, by_imaginary, crossed);                                          \
            vector result = product * alpha;                                                       \
            if (update->complex_alpha) {                                                           \
                const vector swapped = INLAYI_SWAPPED(lanes, product);                             \
                multiply_add(result, swapped, alpha_i);                                            \
            }                                                                                      \
            if (reads_c)                                                                           \
                multiply_add(result, column[i], beta);                                             \
            if (update->complex_beta) {                                                            \
                const vector old = column[i], swapped = INLAYI_SWAPPED(lanes, old);                \
                multiply_add(result, swapped, beta_i);                                             \
            }                                                                                      \
            column[i] = result;                                                                    \
        }                                                                                          \
    }

// Defines a micro-kernel whose tile is `height` vectors of `lanes` reals by `width` real columns.
// `multiply_add` is a macro like INLAYI_MULTIPLY_ADD. The pieces above use this function's names.
// The totals are forced through memory, or GCC spills sums in the loops to suit what follows them.
#define INLAYI_MICRO_KERNEL(name, precision, multiply_add, lanes, height, width)                   \
    INLAYI_FUSING static inline void name(int64_t depth, const void *packed_a,                     \
                                          const void *packed_b, const inlayi_update *update,       \
                                          const inlayi_tile *tile) {                               \
        typedef precision scalar;                                                                  \
        typedef scalar vector                                                                      \
            __attribute__((vector_size((lanes) * sizeof(scalar)), aligned(4), may_alias));         \
        const vector *a = (const vector *)packed_a;                                                \
        const scalar *b = (const scalar *)packed_b;                                                \
        char *const c = tile->c;                                                                   \
        const int64_t pitch = tile->pitch, stride = tile->stride;                                  \
        const vector zero = {0};                                                                   \
        vector sum[width][height];                                                                 \
        INLAYI_UNROLL for (int j = 0; j < (width); j++) {                                          \
            INLAYI_UNROLL for (int i = 0; i < (height); i++) {                                     \
                sum[j][i] = zero;                                                                  \
            }                                                                                      \
        }                                                                                          \
        for (int64_t column = 0; column < (width) >> update->is_complex && depth >= 4;             \
             column++, depth -= 4) {                                                               \
            INLAYI_UNROLL for (size_t line = 0; line < (height) * sizeof zero; line += 64) {       \
                __builtin_prefetch(c + column * pitch + line, 1);                                  \
            }                                                                                      \
            __builtin_prefetch(c + column * pitch + (height) * sizeof zero - 1, 1);                \
            INLAYI_MICRO_FOUR_STEPS(multiply_add, lanes, height, width)                            \
        }                                                                                          \
        for (const char *ahead = tile->ahead; depth >= 4; depth -= 4, ahead += stride) {           \
            __builtin_prefetch(ahead, 0, 2);                                                       \
            INLAYI_MICRO_FOUR_STEPS(multiply_add, lanes, height, width)                            \
        }                                                                                          \
        for (; depth > 0; depth--) {                                                               \
            INLAYI_MICRO_STEP(multiply_add, lanes, height, width)                                  \
        }                                                                                          \
        vector total[width][height];                                                               \
        INLAYI_UNROLL for (int j = 0; j < (width); j++) {                                          \
            INLAYI_UNROLL for (int i = 0; i < (height); i++) {                                     \
                total[j][i] = sum[j][i];                                                           \
            }                                                                                      \
        }                                                                                          \
        __asm__("" : "+m"(total));                                                                 \
        const vector alpha = INLAYI_SPLAT(lanes, update->alpha.real);                              \
        const vector beta = INLAYI_SPLAT(lanes, update->beta.real);                                \
        const bool reads_c = update->reads_c;                                                      \
        if (update->is_complex) {                                                                  \
            INLAYI_MICRO_STORE_COMPLEX(multiply_add, lanes, height, width)                         \
        } else {                                                                                   \
            INLAYI_MICRO_STORE_REAL(multiply_add, height, width)                                   \
        }                                                                                          \
    }

#endif
