// The Cholesky factorisation of one tile, by recursive halving.
#ifndef INLAYI_CPU_KERNELS_CHOLESKY_H
#define INLAYI_CPU_KERNELS_CHOLESKY_H

#include "../../runtime/os/traps.h"
#include "../../runtime/type/micro_panels.h"
#include "../common/halves.h"
#include "element.h"

enum { INLAYI_CHOLESKY_LEAF = 12 };

// Tests the bits, so that a NaN fails under -ffast-math too.
static inline bool inlayi_is_positive(double value) {
    return inlayi_bits_of(value) - 1 < UINT64_C(0x7ff) << 52;
}

// Column by column, in double precision. The upper triangle of A is the lower one of A^T, whose
// factor is U^T, so nothing is conjugated. Gives the first minor that is not positive, or 0.
static inline int64_t inlayi_cholesky_leaf(const inlayi_cholesky_tile *tile) {
    const inlay_type type = tile->type;
    const bool is_complex = inlay_type_is_complex(type);
    const inlayi_lines rows =
        inlayi_lines_of(tile->a, inlay_type_size(type), tile->lda, tile->triangle == INLAY_LOWER);
    inlay_scalar l[INLAYI_CHOLESKY_LEAF][INLAYI_CHOLESKY_LEAF];
    for (int64_t j = 0; j < tile->n; j++) {
        double scale = 0;
        for (int64_t i = j; i < tile->n; i++) {
            char *element = (char *)tile->a + i * rows.line_step + j * rows.depth_step;
            inlay_scalar rest = inlayi_element_at(type, element, 0);
            for (int64_t p = 0; p < j; p++)
                rest.real -= l[i][p].real * l[j][p].real;
            for (int64_t p = 0; is_complex && p < j; p++) {
                rest.real -= l[i][p].imaginary * l[j][p].imaginary;
                rest.imaginary -=
                    l[i][p].imaginary * l[j][p].real - l[i][p].real * l[j][p].imaginary;
            }
            if (i > j) {
                rest.real *= scale;
                rest.imaginary *= scale;
            } else if (inlayi_is_positive(rest.real)) {
                rest.real = inlayi_square_root(rest.real);
                rest.imaginary = 0;
                scale = 1 / rest.real;
            } else {
                inlayi_set_element(type, element, 0, rest);
                return j + 1;
            }
            l[i][j] = rest;
            inlayi_set_element(type, element, 0, rest);
        }
    }
    return 0;
}

// With the first block on the diagonal factored, finishes its columns and updates the second.
static inline inlay_status inlayi_cholesky_update(inlay_stream stream,
                                                  const inlayi_cholesky_tile *first,
                                                  const inlayi_cholesky_tile *second) {
    const bool lower = first->triangle == INLAY_LOWER;
    const int64_t half = first->n, rest = second->n, lda = first->lda;
    const inlay_transpose adjoint = INLAY_CONJUGATE_TRANSPOSE, plain = INLAY_NO_TRANSPOSE;
    char *panel = (char *)first->a +
                  inlayi_element_offset(first->type, lower ? half : 0, lower ? 0 : half, lda);
    const inlayi_triangular solve = {first->type,
                                     true,
                                     lower ? INLAY_RIGHT : INLAY_LEFT,
                                     first->triangle,
                                     adjoint,
                                     false,
                                     lower ? rest : half,
                                     lower ? half : rest,
                                     {1, 0},
                                     first->a,
                                     panel,
                                     lda,
                                     lda,
                                     first->poller};
    const inlay_product update = {first->type,
                                  lower ? plain : adjoint,
                                  lower ? adjoint : plain,
                                  rest,
                                  rest,
                                  half,
                                  {-1, 0},
                                  {1, 0},
                                  panel,
                                  panel,
                                  second->a,
                                  lda,
                                  lda,
                                  lda,
                                  first->poller};
    const inlayi_mask mask = {first->triangle, INLAYI_WITH_DIAGONAL, INLAYI_ZERO, INLAYI_ZERO};
    INLAY_TRY(inlayi_tile_triangular(stream, &solve));
    return inlayi_tile_gemmt(stream, &update, &mask, NULL);
}

static inline inlay_status inlayi_cpu_potrf(inlay_stream stream, const inlayi_cholesky_tile *tile,
                                            int64_t *minor) {
    if (tile->n <= INLAYI_CHOLESKY_LEAF) {
        inlayi_traps traps = inlayi_suspend_traps();
        *minor = inlayi_cholesky_leaf(tile);
        inlayi_resume_traps(&traps);
        return inlay_ok();
    }
    inlayi_cholesky_tile first = *tile, second = *tile;
    first.n = inlayi_first_half(tile->n, INLAYI_CHOLESKY_LEAF);
    second.n = tile->n - first.n;
    second.a = (char *)tile->a + inlayi_element_offset(tile->type, first.n, first.n, tile->lda);
    INLAY_TRY(inlayi_cpu_potrf(stream, &first, minor));
    if (*minor != 0)
        return inlay_ok();
    INLAY_TRY(inlayi_cholesky_update(stream, &first, &second));
    INLAY_TRY(inlayi_cpu_potrf(stream, &second, minor));
    if (*minor != 0)
        *minor += first.n;
    return inlay_ok();
}

#endif
