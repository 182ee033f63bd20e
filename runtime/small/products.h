// The two multiplication algorithms of small calls: stationary C and stationary A.
#ifndef INLAYI_SMALL_PRODUCTS_H
#define INLAYI_SMALL_PRODUCTS_H

#include "../../backends/common/halves.h"
#include "../type/finite.h"
#include "transfer.h"

// The BLAS op that turns the stored array into its view, relative to how the result `c` is stored.
// BLAS conjugates only when it transposes, which is all that the routines need.
static inline inlay_transpose inlayi_op_for(const inlayi_view_array *array,
                                            const inlayi_view_array *c) {
    if (array->transposed == c->transposed)
        return INLAY_NO_TRANSPOSE;
    return array->conjugated ? INLAY_CONJUGATE_TRANSPOSE : INLAY_TRANSPOSE;
}

// c = alpha a b + beta c on this rank. `mask` may be NULL.
static inline inlay_status inlayi_multiply_arrays(const inlayi_small_call *small,
                                                  inlay_scalar alpha, const inlayi_view_array *a,
                                                  const inlayi_view_array *b, inlay_scalar beta,
                                                  const inlayi_view_array *c,
                                                  const inlayi_mask *mask) {
    const inlayi_view_array *left = c->transposed ? b : a, *right = c->transposed ? a : b;
    const inlay_product product = {small->type,
                                   inlayi_op_for(left, c),
                                   inlayi_op_for(right, c),
                                   c->shape[c->transposed],
                                   c->shape[!c->transposed],
                                   a->shape[1],
                                   alpha,
                                   beta,
                                   left->address,
                                   right->address,
                                   c->address,
                                   left->ld,
                                   right->ld,
                                   c->ld,
                                   {NULL, NULL}};
    if (inlayi_array_is_empty(c))
        return inlay_ok();
    if (mask)
        return inlayi_tile_gemmt(small->cpu, &product, mask, NULL);
    return small->cpu.device->ops->gemm(small->cpu, &product);
}

// c = alpha a + beta c on this rank.
static inline inlay_status inlayi_add_arrays(const inlayi_small_call *small, inlay_scalar alpha,
                                             const inlayi_view_array *a, inlay_scalar beta,
                                             const inlayi_view_array *c) {
    const int64_t m = c->shape[c->transposed], n = c->shape[!c->transposed];
    const inlayi_sum sum = {small->type, inlayi_op_for(a, c), m,          n,     alpha,
                            beta,        a->address,          c->address, a->ld, c->ld};
    return inlayi_tile_add(small->cpu, &sum, NULL);
}

// Lays out the factor that is aligned with the rows of `c` or, with `side` 1, with its columns.
static inline void inlayi_lay_out_factor(const inlayi_view *c, int side, int64_t depth,
                                         inlayi_view *factor) {
    *factor = *c;
    factor->triangular = false;
    inlayi_replicate_side(factor, !side, depth);
}

// c = alpha a b + beta c, with `c` stationary. The scalars may differ between ranks.
static inline inlay_status inlayi_multiply_stationary_c(inlayi_small_call *small,
                                                        inlay_scalar alpha, const inlayi_view *a,
                                                        const inlayi_view *b, inlay_scalar beta,
                                                        const inlayi_view *c) {
    inlayi_view_transfer transfers[2];
    inlayi_view factors[2];
    for (int side = 0; side < 2; side++) {
        inlayi_lay_out_factor(c, side, a->axes[1].extent, &factors[side]);
        INLAY_TRY(inlayi_begin_fetch(small, side ? b : a, &factors[side], &transfers[side]));
    }
    INLAY_TRY(inlayi_finish_transfers(small, transfers, 2));
    return inlayi_multiply_arrays(small, alpha, &factors[0].array, &factors[1].array, beta,
                                  &c->array, NULL);
}

// The most stored columns of a triangle that one product takes across the diagonal.
enum { INLAYI_TRIANGLE_STRIP = 32 };

// w += alpha a x, where `a` is this rank's part of a triangle.
typedef struct inlayi_triangle_product {
    inlay_scalar alpha;
    inlayi_view_array a, x, w;
    inlayi_mask mask; // of `a` as it is stored
    int64_t strip;
} inlayi_triangle_product;

// Replaces `block` with a scratch copy that has zeros outside the mask.
static inline inlay_status inlayi_pad_block(inlayi_small_call *small, const inlayi_mask *mask,
                                            inlayi_view_array *block) {
    const inlayi_view_array given = *block;
    const int64_t rows = given.shape[given.transposed], size = given.size;
    const int64_t columns = given.shape[!given.transposed];
    INLAY_TRY(inlayi_allocate_array(small, block));
    memset(block->address, 0, (size_t)(rows * columns * size));
    for (int64_t j = 0; j < columns; j++) {
        const inlayi_row_range kept = inlayi_masked_rows(mask, rows, j);
        char *column = block->address + j * rows * size;
        memcpy(column + kept.start * size, given.address + (kept.start + j * given.ld) * size,
               (size_t)((kept.end - kept.start) * size));
    }
    inlayi_set_diagonal(small->type, mask, block->address, rows, columns, rows);
    return inlay_ok();
}

// Adds the product of a's block at stored `rows` and columns [first, end).
static inline inlay_status inlayi_add_block_product(inlayi_small_call *small,
                                                    const inlayi_triangle_product *p,
                                                    inlayi_row_range rows, int64_t first,
                                                    int64_t end, bool pads) {
    const inlay_scalar one = {1, 0};
    const int down = p->a.transposed;
    inlayi_view_array a = p->a, x = p->x, w = p->w;
    if (rows.start >= rows.end)
        return inlay_ok();
    inlayi_cut_array(&a, !down, first, end);
    inlayi_cut_array(&a, down, rows.start, rows.end);
    inlayi_cut_array(down ? &w : &x, 0, first, end);
    inlayi_cut_array(down ? &x : &w, 0, rows.start, rows.end);
    if (pads) {
        const inlayi_mask mask = inlayi_mask_from(p->mask, rows.start, first);
        INLAY_TRY(inlayi_pad_block(small, &mask, &a));
    }
    return inlayi_multiply_arrays(small, p->alpha, &a, &x, one, &w, NULL);
}

// As inlayi_add_block_product, but recursively, for the part of the block inside the triangle.
static inline inlay_status inlayi_add_triangle_product(inlayi_small_call *small,
                                                       const inlayi_triangle_product *p,
                                                       inlayi_row_range rows, int64_t first,
                                                       int64_t end) {
    const bool lower = p->mask.triangle == INLAY_LOWER;
    inlayi_row_range some, all;
    inlayi_rows_of_columns(&p->mask, p->a.shape[p->a.transposed], first, end, &some, &all);
    const inlayi_row_range crossed = {lower ? some.start : all.end, lower ? all.start : some.end},
                           full = {lower ? all.start : rows.start, lower ? rows.end : all.end};
    INLAY_TRY(inlayi_add_block_product(small, p, full, first, end, false));
    if (end - first == 1 && p->mask.diagonal == INLAYI_WITHOUT_DIAGONAL)
        return inlay_ok(); // only padding is left
    if (end - first <= p->strip || crossed.start >= crossed.end)
        return inlayi_add_block_product(small, p, crossed, first, end, true);
    const int64_t middle = first + inlayi_first_half(end - first, p->strip);
    INLAY_TRY(inlayi_add_triangle_product(small, p, crossed, first, middle));
    return inlayi_add_triangle_product(small, p, crossed, middle, end);
}

// w = alpha a x on this rank, where `a` may be a triangle. Diagonal blocks are padded with zeros,
// which must not multiply an infinity or a NaN, so 1 x 1 blocks are used if x is not finite.
static inline inlay_status inlayi_multiply_share(inlayi_small_call *small, inlay_scalar alpha,
                                                 const inlayi_view *a, const inlayi_view_array *x,
                                                 const inlayi_view_array *w) {
    const inlay_scalar zero = {0, 0};
    if (!a->triangular)
        return inlayi_multiply_arrays(small, alpha, &a->array, x, zero, w, NULL);
    const bool finite = inlayi_all_finite(small->type, x->address, x->shape[x->transposed],
                                          x->shape[!x->transposed], x->ld);
    const inlayi_triangle_product p = {
        alpha, a->array, *x, *w, inlayi_stored_mask(a), finite ? INLAYI_TRIANGLE_STRIP : 1};
    const inlayi_row_range rows = {0, p.a.shape[p.a.transposed]};
    memset(w->address, 0, (size_t)(w->shape[0] * w->shape[1] * w->size));
    return inlayi_add_triangle_product(small, &p, rows, 0, p.a.shape[!p.a.transposed]);
}

// As inlayi_multiply_share, but avoids packing `a`. The kernel reads an operand in place only if it
// is not transposed, so this computes the transpose of w if `a` and `w` are stored differently.
static inline inlay_status inlayi_multiply_in_place(inlayi_small_call *small, inlay_scalar alpha,
                                                    inlayi_view a, inlayi_view_array x,
                                                    const inlayi_view_array *w) {
    const inlay_scalar zero = {0, 0}, one = {1, 0};
    if (a.array.transposed == w->transposed)
        return inlayi_multiply_share(small, alpha, &a, &x, w);
    inlayi_view_array turned = *w;
    turned.transposed = !w->transposed;
    turned.conjugated = x.conjugated = a.array.conjugated;
    a.array.conjugated = false;
    INLAY_TRY(inlayi_allocate_array(small, &turned));
    INLAY_TRY(inlayi_multiply_share(small, one, &a, &x, &turned));
    return inlayi_add_arrays(small, alpha, &turned, zero, w);
}

// c = alpha a b + beta c, where `a` is stationary, not replicated, and may be triangular. `b` has
// the storage order of `c`, and may alias it. If `beta` is NULL, `c` is not read.
static inline inlay_status
inlayi_multiply_stationary_a(inlayi_small_call *small, inlay_scalar alpha, const inlayi_view *a,
                             const inlayi_view *b, const inlay_scalar *beta, const inlayi_view *c) {
    const int64_t n = c->axes[1].extent;
    inlayi_view x, w;
    inlayi_lay_out_factor(a, 1, n, &x);
    inlayi_transpose_view(&x, INLAY_TRANSPOSE);
    INLAY_TRY(inlayi_fetch_view(small, b, &x));
    inlayi_lay_out_factor(a, 0, n, &w);
    w.array.transposed = c->array.transposed;
    w.array.conjugated = false;
    if (!inlayi_array_is_empty(&w.array)) {
        INLAY_TRY(inlayi_allocate_array(small, &w.array));
        INLAY_TRY(inlayi_multiply_in_place(small, alpha, *a, x.array, &w.array));
    }
    return inlayi_reduce_view(small, &w, beta, c);
}

#endif
