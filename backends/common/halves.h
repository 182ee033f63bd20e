// Tile operations by recursive halving: off-diagonal blocks go to the device's GEMM, and small
// diagonal blocks to the backend's *leaf* function.
#ifndef INLAYI_COMMON_HALVES_H
#define INLAYI_COMMON_HALVES_H

#include "arguments.h"
#include "tile_ops.h"

static inline int64_t inlayi_first_half(int64_t order, int64_t leaf_order) {
    return inlayi_divide_up(inlayi_divide_up(order, leaf_order), 2) * leaf_order;
}

static inline int64_t inlayi_element_offset(inlay_type type, int64_t row, int64_t column,
                                            int64_t ld) {
    return (row + column * ld) * inlay_type_size(type);
}

static inline int64_t inlayi_triangular_order(const inlayi_triangular *t) {
    return t->side == INLAY_LEFT ? t->m : t->n;
}

// Whether each row of the result, or from the right each column, depends on the earlier ones, and
// not on the later.
static inline bool inlayi_triangular_is_forward(const inlayi_triangular *t) {
    const bool lower = (t->triangle == INLAY_LOWER) == (t->transpose == INLAY_NO_TRANSPOSE);
    return lower == (t->side == INLAY_LEFT);
}

// The same operation, restricted to one diagonal block of A.
static inline inlayi_triangular inlayi_triangular_part(inlayi_triangular t, int64_t first,
                                                       int64_t order) {
    const bool left = t.side == INLAY_LEFT;
    t.a = (const char *)t.a + inlayi_element_offset(t.type, first, first, t.lda);
    t.b = (char *)t.b + inlayi_element_offset(t.type, left ? first : 0, left ? 0 : first, t.ldb);
    *(left ? &t.m : &t.n) = order;
    return t;
}

// The GEMM that adds the contribution of the `source` part of B to the `target` part, when A is
// split at `half`.
static inline inlay_product inlayi_triangular_update(const inlayi_triangular *t, int64_t half,
                                                     const inlayi_triangular *source,
                                                     const inlayi_triangular *target) {
    const inlay_scalar one = {1, 0}, minus_one = {-1, 0};
    const bool left = t->side == INLAY_LEFT, lower = t->triangle == INLAY_LOWER;
    const void *block = (const char *)t->a +
                        inlayi_element_offset(t->type, lower ? half : 0, lower ? 0 : half, t->lda);
    const inlay_product product = {t->type,
                                   left ? t->transpose : INLAY_NO_TRANSPOSE,
                                   left ? INLAY_NO_TRANSPOSE : t->transpose,
                                   target->m,
                                   target->n,
                                   inlayi_triangular_order(source),
                                   t->solves ? minus_one : t->alpha,
                                   t->solves ? t->alpha : one,
                                   left ? block : source->b,
                                   left ? source->b : block,
                                   target->b,
                                   left ? t->lda : t->ldb,
                                   left ? t->ldb : t->lda,
                                   t->ldb,
                                   t->poller};
    return product;
}

typedef inlay_status inlayi_triangular_leaf(inlay_stream, const inlayi_triangular *);

static inline inlay_status inlayi_triangular_by_halves(inlay_stream stream,
                                                       const inlayi_triangular *t,
                                                       inlayi_triangular_leaf *leaf,
                                                       int64_t leaf_order) {
    const int64_t order = inlayi_triangular_order(t);
    if (order <= leaf_order)
        return leaf(stream, t);
    const int64_t half = inlayi_first_half(order, leaf_order);
    const bool forward = inlayi_triangular_is_forward(t);
    inlayi_triangular parts[] = {inlayi_triangular_part(*t, 0, half),
                                 inlayi_triangular_part(*t, half, order - half)};
    inlayi_triangular *source = &parts[!forward], *target = &parts[forward];
    const inlay_product update = inlayi_triangular_update(t, half, source, target);
    if (t->solves) { // the update applies alpha
        target->alpha.real = 1;
        target->alpha.imaginary = 0;
    }
    // A solve needs the source's new values, and a product its old ones.
    INLAY_TRY(inlayi_triangular_by_halves(stream, t->solves ? source : target, leaf, leaf_order));
    INLAY_TRY(inlayi_after_writing(inlay_device_gemm(stream, &update)));
    return inlayi_after_writing(
        inlayi_triangular_by_halves(stream, t->solves ? target : source, leaf, leaf_order));
}

// The product restricted to some rows and columns of C.
static inline inlay_product inlayi_product_part(inlay_product p, inlayi_row_range rows,
                                                int64_t first, int64_t end) {
    const int64_t size = inlay_type_size(p.type);
    p.a = (const char *)p.a + rows.start * (p.transpose_a == INLAY_NO_TRANSPOSE ? 1 : p.lda) * size;
    p.b = (const char *)p.b + first * (p.transpose_b == INLAY_NO_TRANSPOSE ? p.ldb : 1) * size;
    p.c = (char *)p.c + inlayi_element_offset(p.type, rows.start, first, p.ldc);
    p.m = rows.end - rows.start;
    p.n = end - first;
    return p;
}

typedef inlay_status inlayi_gemmt_leaf(inlay_stream, const inlay_product *, const inlayi_mask *);

typedef struct inlayi_gemmt_halves {
    inlay_stream stream;
    inlayi_gemmt_leaf *leaf;
    int64_t leaf_columns;
    bool written;
} inlayi_gemmt_halves;

// A GEMM if `mask` is NULL.
static inline inlay_status inlayi_gemmt_piece(inlayi_gemmt_halves *halves, inlay_product product,
                                              const inlayi_mask *mask) {
    if (product.m <= 0 || product.n <= 0)
        return inlay_ok();
    const bool written = halves->written;
    halves->written = true;
    inlay_status status = mask ? halves->leaf(halves->stream, &product, mask)
                               : inlay_device_gemm(halves->stream, &product);
    return written ? inlayi_after_writing(status) : status;
}

// The diagonal crosses all rows and columns that a leaf is given, so without gaps it is a square.
static inline inlay_status inlayi_gemmt_by_halves(inlayi_gemmt_halves *halves,
                                                  const inlay_product *p, const inlayi_mask *mask) {
    const bool lower = mask->triangle == INLAY_LOWER;
    const inlayi_row_range every = {0, p->m};
    const int64_t first =
        inlayi_indices_before(&mask->columns, p->n, inlayi_mapped_index(&mask->rows, 0));
    const int64_t end =
        inlayi_indices_before(&mask->columns, p->n, inlayi_mapped_index(&mask->rows, p->m - 1) + 1);
    INLAY_TRY(inlayi_gemmt_piece(
        halves, inlayi_product_part(*p, every, lower ? 0 : end, lower ? first : p->n), NULL));
    if (first == end)
        return inlay_ok();

    inlayi_row_range some, all;
    inlayi_rows_of_columns(mask, p->m, first, end, &some, &all);
    INLAY_TRY(inlayi_gemmt_piece(halves, inlayi_product_part(*p, all, first, end), NULL));
    const inlayi_row_range crossed = {lower ? some.start : all.end, lower ? all.start : some.end};
    const int64_t half = inlayi_first_half(end - first, halves->leaf_columns);
    const int64_t cuts[] = {first, inlayi_min(first + half, end), end};
    for (int i = 0; i < 2 && cuts[i] < end && crossed.start < crossed.end; i++) {
        const inlay_product part = inlayi_product_part(*p, crossed, cuts[i], cuts[i + 1]);
        const inlayi_mask moved = inlayi_mask_from(*mask, crossed.start, cuts[i]);
        INLAY_TRY(cuts[1] == end ? inlayi_gemmt_piece(halves, part, &moved)
                                 : inlayi_gemmt_by_halves(halves, &part, &moved));
    }
    return inlay_ok();
}

#endif
