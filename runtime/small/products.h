// The two ways in which a small call multiplies: its result stays where it is, or its large input
// does.
#ifndef INLAYI_SMALL_PRODUCTS_H
#define INLAYI_SMALL_PRODUCTS_H

#include "../../backends/common/tile_ops.h"
#include "transfer.h"

// The operation that makes an array's storage into what is seen, for a result like `c`. BLAS
// conjugates only what it transposes, and no routine needs more.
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

// The layout of the factor of `c` that has its rows or, with `side` 1, its columns.
static inline void inlayi_lay_out_factor(const inlayi_view *c, int side, int64_t depth,
                                         inlayi_view *factor) {
    *factor = *c;
    factor->triangular = false;
    inlayi_replicate_side(factor, !side, depth);
}

// c = alpha a b + beta c, where `c` stays. Each rank may have its own scalars.
static inline inlay_status inlayi_multiply_at_c(inlayi_small_call *small, inlay_scalar alpha,
                                                const inlayi_view *a, const inlayi_view *b,
                                                inlay_scalar beta, const inlayi_view *c) {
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

// So many stored columns of a triangle are multiplied together.
enum { INLAYI_TRIANGLE_STRIP = 32 };

// w += alpha a x, where `a` is a block of this rank's array whose stored rows and columns start at
// `corner`.
static inline inlay_status inlayi_add_block_product(const inlayi_small_call *small,
                                                    inlay_scalar alpha, const inlayi_view_array *a,
                                                    const int64_t corner[2], inlayi_view_array x,
                                                    inlayi_view_array w) {
    const inlay_scalar one = {1, 0};
    const int64_t row = corner[a->transposed], column = corner[!a->transposed];
    if (inlayi_array_is_empty(a))
        return inlay_ok();
    inlayi_cut_array(&w, 0, row, row + a->shape[0]);
    inlayi_cut_array(&x, 0, column, column + a->shape[1]);
    return inlayi_multiply_arrays(small, alpha, a, &x, one, &w, NULL);
}

// Points `block` to a copy of itself, with zeros outside the mask.
static inline inlay_status inlayi_pad_block(inlayi_small_call *small, const inlayi_mask *mask,
                                            inlayi_view_array *block) {
    const inlayi_view_array given = *block;
    const int64_t rows = given.shape[given.transposed], size = given.size;
    const bool fp64 = inlayi_type_is_fp64(small->type);
    INLAY_TRY(inlayi_allocate_array(small, block));
    memset(block->address, 0, (size_t)(given.shape[0] * given.shape[1] * size));
    for (int64_t j = 0; j < given.shape[!given.transposed]; j++) {
        const inlayi_row_range kept = inlayi_masked_rows(mask, rows, j);
        const int64_t unit =
            mask->diagonal == INLAYI_ONES_DIAGONAL ? inlayi_diagonal_row(mask, rows, j) : -1;
        char *column = block->address + j * rows * size;
        memcpy(column + kept.start * size, given.address + (kept.start + j * given.ld) * size,
               (size_t)((kept.end - kept.start) * size));
        if (unit >= 0 && fp64)
            *(double *)(column + unit * size) = 1;
        else if (unit >= 0)
            *(float *)(column + unit * size) = 1;
    }
    return inlay_ok();
}

// w = alpha a x, where `a` is this rank's part of a triangle. As in PBLAS, the blocks that the
// diagonal crosses are padded with zeros.
static inline inlay_status inlayi_multiply_triangle(inlayi_small_call *small, inlay_scalar alpha,
                                                    const inlayi_view *a,
                                                    const inlayi_view_array *x,
                                                    const inlayi_view_array *w) {
    const inlayi_mask mask =
        inlayi_stored_mask(a, a->without_diagonal ? INLAYI_ONES_DIAGONAL : INLAYI_WITH_DIAGONAL);
    const int down = a->array.transposed;
    const int64_t rows = a->array.shape[down], columns = a->array.shape[!down];
    memset(w->address, 0, (size_t)(w->shape[0] * w->shape[1] * w->size));
    for (int64_t j = 0; j < columns; j += INLAYI_TRIANGLE_STRIP) {
        const int64_t end = inlayi_min(j + INLAYI_TRIANGLE_STRIP, columns);
        inlayi_row_range crossed, full;
        inlayi_rows_of_columns(&mask, rows, j, end, &crossed, &full);
        if (mask.triangle == INLAY_LOWER)
            crossed.end = full.start;
        else
            crossed.start = full.end;
        for (int pads = 0; pads < 2; pads++) {
            const inlayi_row_range range = pads ? crossed : full;
            const int64_t corner[] = {range.start, j};
            const inlayi_mask of_block = inlayi_mask_from(mask, range.start, j);
            inlayi_view_array block = a->array;
            inlayi_cut_array(&block, !down, j, end);
            inlayi_cut_array(&block, down, range.start, range.end);
            if (pads && range.start < range.end)
                INLAY_TRY(inlayi_pad_block(small, &of_block, &block));
            INLAY_TRY(inlayi_add_block_product(small, alpha, &block, corner, *x, *w));
        }
    }
    return inlay_ok();
}

// c = alpha a b + beta c, where `a` stays, has no replicas, and may be triangular. `b` may be `c`,
// and with no beta `c` is not read.
static inline inlay_status inlayi_multiply_at_a(inlayi_small_call *small, inlay_scalar alpha,
                                                const inlayi_view *a, const inlayi_view *b,
                                                const inlay_scalar *beta, const inlayi_view *c) {
    const inlay_scalar zero = {0, 0};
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
        INLAY_TRY(a->triangular ? inlayi_multiply_triangle(small, alpha, a, &x.array, &w.array)
                                : inlayi_multiply_arrays(small, alpha, &a->array, &x.array, zero,
                                                         &w.array, NULL));
    }
    return inlayi_reduce_view(small, &w, beta, c);
}

#endif
