// The source of Inlay's own tile operations for GPUs, in the dialect: one module for each type,
// with three entries. After a change, run tools/spirv/update.
#ifndef INLAYI_JIT_TILE_KERNELS_H
#define INLAYI_JIT_TILE_KERNELS_H

#include "gemm_kernel.h"

// A group has 256 items, and works on a square of this side.
enum { INLAYI_GPU_TILE_SIDE = 32, INLAYI_GPU_TILE_ITEMS = 256, INLAYI_GPU_TILE_PARTS = 6 };

// A matrix with a triangle is square, so its indices fit in 32 bits.
typedef struct inlayi_gpu_index_map {
    int32_t first, block, phase, gap;
} inlayi_gpu_index_map;

// The kernels' `mask`.
typedef struct inlayi_gpu_mask {
    int32_t side;     // the sign of row - column inside it; 0 for all elements
    int32_t diagonal; // an inlayi_diagonal_rule
    inlayi_gpu_index_map rows, columns;
} inlayi_gpu_mask;

typedef struct inlayi_tile_source {
    const char *parts[INLAYI_GPU_TILE_PARTS];
} inlayi_tile_source;

// clang-format off

// The arguments are those of inlayi_gpu_gemm_of.
static inline inlayi_tile_source inlayi_tile_source_of(inlay_type type, bool small) {
    static const char reals[] = INLAYI_CODE(
        static inline real re_of(number x) { return x; }
        static inline real im_of(number x) { return 0; });

    static const char complexes[] = INLAYI_CODE(
        static inline real re_of(number x) { return x.re; }
        static inline real im_of(number x) { return x.im; });

    // With these, GEMM's source gives the entry inlay_gemmt.
    static const char masks[] =
        INLAYI_DEFINE(GEMM, inlay_gemmt)
        "#define MASK_PARAMETER , mask kept\n"
        INLAYI_DEFINE_CALL(IS_OUTSIDE, (top, bottom, left, right), is_outside(kept, top, bottom, left, right))
        INLAYI_DEFINE_CALL(IS_KEPT, (i, j), (place_in(kept, i, j) != OUTSIDE))
        INLAYI_DEFINE_CALL(FINISHED, (x, i, j), finished(x, place_in(kept, i, j)))
        INLAYI_CODE(
        // A place in a mask is numbered as the rule that treats the diagonal so.
        enum { INSIDE, OUTSIDE, REAL_PART, ONE };
        typedef struct { int first, block, phase, gap; } index_map;
        typedef struct { int side, diagonal; index_map rows, columns; } mask;

        static inline int mapped(index_map map, int i) {
            const unsigned past = map.phase + i > 0 ? map.phase + i : 0;
            return map.first + i + (map.gap ? (int)(past / (unsigned)map.block) * map.gap : 0);
        }
        static inline int place_in(mask kept, int i, int j) {
            const int inwards = kept.side * (mapped(kept.rows, i) - mapped(kept.columns, j));
            return inwards > 0 || !kept.side ? INSIDE : inwards < 0 ? OUTSIDE : kept.diagonal;
        }
        static inline bool is_outside(mask kept, int top, int bottom, int left, int right) {
            return kept.side > 0 ? mapped(kept.rows, bottom) < mapped(kept.columns, left)
                                 : mapped(kept.rows, top) > mapped(kept.columns, right);
        }
        static inline number finished(number x, int where) {
            return where == REAL_PART ? number_of(re_of(x), 0) : x;
        });

    __extension__ static const char entries[] = INLAYI_CODE(
        enum { SQUARE = 32, LANES = ITEMS / SQUARE };

        INLAYI_ENTRY void inlay_add(int transpose, int64_t m, int64_t n, real alpha_re, real alpha_im,
                                    const INLAYI_GLOBAL number *a, int64_t lda, real beta_re,
                                    real beta_im, INLAYI_GLOBAL number *c, int64_t ldc, mask kept) {
            const bool reads_a = alpha_re != 0 || alpha_im != 0, reads_c = beta_re != 0 || beta_im != 0;
            const bool copies = alpha_re == 1 && alpha_im == 0 && !reads_c;
            const int64_t down = (m - 1) / SQUARE + 1, squares = down * ((n - 1) / SQUARE + 1);
            for (int64_t square = INLAYI_GROUP(0); square < squares; square += INLAYI_GROUPS(0)) {
                const int64_t i = square % down * SQUARE + INLAYI_ITEM(0) % SQUARE;
                const int64_t left = square / down * SQUARE;
                for (int64_t j = left + INLAYI_ITEM(0) / SQUARE; i < m && j < n && j < left + SQUARE;
                     j += LANES) {
                    const int where = place_in(kept, (int)i, (int)j);
                    if (where == OUTSIDE)
                        continue;
                    number result = number_of(where == ONE ? 1 : 0, 0);
                    if (reads_a && where != ONE) {
                        const number x = conjugate(a[transpose ? j + i * lda : i + j * lda],
                                                   transpose == CONJUGATE);
                        result = copies ? x : plus_multiple(result, number_of(alpha_re, alpha_im), x);
                    }
                    if (reads_c && where != ONE)
                        result = plus_multiple(result, number_of(beta_re, beta_im), c[i + j * ldc]);
                    c[i + j * ldc] = finished(result, where);
                }
            }
        }

        // By Smith's rule, in which no square can overflow.
        static inline number reciprocal(number z) {
            const real re = re_of(z), im = im_of(z);
            if (im == 0)
                return number_of(1 / re, 0);
            const bool flat = (re < 0 ? -re : re) >= (im < 0 ? -im : im);
            const real ratio = flat ? im / re : re / im;
            const real scale = 1 / (flat ? re + im * ratio : im + re * ratio);
            return flat ? number_of(scale, -ratio * scale) : number_of(ratio * scale, -scale);
        }

        // An extreme pivot's reciprocal would overflow or underflow, so the pivot and its column of
        // X are both scaled first. A power of two changes no digit.
        static inline real pivot_scale(number z) {
            const real re = re_of(z), im = im_of(z), large = 18446744073709551616.0f; // 2^64
            const real size = (re < 0 ? -re : re) + (im < 0 ? -im : im);
            return size < 1 / large ? large : size > large ? 1 / large : 1;
        }
        static inline number scaled(real scale, number z) {
            return number_of(scale * re_of(z), scale * im_of(z));
        }

        // X = alpha X T, or alpha X T^-1 by substitution, where T is upper triangular and of order at
        // most SQUARE. The steps, which may be negative, make every other case this one. A group
        // takes SQUARE rows of X into local memory, and LANES items share each.
        INLAYI_ENTRY void
        inlay_triangular(int solves, int unit, int conjugates, int order, int64_t rows, real alpha_re,
                         real alpha_im, const INLAYI_GLOBAL number *t, int64_t t_down, int64_t t_across,
                         INLAYI_GLOBAL number *x, int64_t x_down, int64_t x_across) {
            INLAYI_LOCAL number factors[SQUARE][SQUARE]; // for a solve, negated or inverted
            INLAYI_LOCAL number columns[SQUARE][SQUARE + 1];
            INLAYI_LOCAL real scales[SQUARE];
            const number zero = number_of(0, 0), alpha = number_of(alpha_re, alpha_im);
            const int row = INLAYI_ITEM(0) % SQUARE, lane = INLAYI_ITEM(0) / SQUARE;
            for (int j = lane; j < order; j += LANES) {
                if (row > j)
                    continue;
                number factor = number_of(1, 0);
                if (row < j || !unit)
                    factor = conjugate(t[row * t_down + j * t_across], conjugates != 0);
                if (row == j)
                    scales[j] = solves ? pivot_scale(factor) : 1;
                if (solves)
                    factor = row < j ? scaled(-1, factor) : reciprocal(scaled(scales[j], factor));
                factors[j][row] = factor;
            }
            // Neighbouring items load and store neighbouring addresses, whichever way those run.
            const bool by_columns = x_down == 1;
            for (int64_t top = INLAYI_GROUP(0) * SQUARE; top < rows; top += INLAYI_GROUPS(0) * SQUARE) {
                for (int slow = lane; slow < SQUARE; slow += LANES) {
                    const int i = by_columns ? row : slow, j = by_columns ? slow : row;
                    columns[j][i] = top + i < rows && j < order
                        ? plus_multiple(zero, alpha, x[(top + i) * x_down + j * x_across]) : zero;
                }
                INLAYI_BARRIER();
                // Each column is divided by its pivot only where it is used, which saves a barrier.
                for (int p = 0; p < (solves ? order - 1 : 0); p++) {
                    const number solved = plus_multiple(zero, factors[p][p], scaled(scales[p], columns[p][row]));
                    for (int j = p + 1 + lane; j < order; j += LANES)
                        columns[j][row] = plus_multiple(columns[j][row], factors[j][p], solved);
                    INLAYI_BARRIER();
                }
                for (int slow = lane; slow < SQUARE; slow += LANES) {
                    const int i = by_columns ? row : slow, j = by_columns ? slow : row;
                    if (top + i >= rows || j >= order)
                        continue;
                    number result = zero;
                    for (int p = solves ? j : 0; p <= j; p++)
                        result = plus_multiple(result, factors[j][p], scaled(scales[p], columns[p][i]));
                    x[(top + i) * x_down + j * x_across] = result;
                }
                INLAYI_BARRIER();
            }
        });

    const char *const *gemm = inlayi_gpu_gemm_of(type, small)->parts;
    const inlayi_tile_source source = {
        {gemm[0], gemm[1], inlay_type_is_complex(type) ? complexes : reals, masks, gemm[3], entries}};
    return source;
}

// clang-format on

#endif
