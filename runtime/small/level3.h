// Level 3 and Cholesky for calls of a few microseconds, which ScaLAPACK's own routines make by the
// thousand. Most fetch their operands in one round of messages, and call one kernel. Calls with few
// right-hand sides use this path at any size. Routines with a `side` argument are written for the
// left side.
#ifndef INLAYI_SMALL_LEVEL3_H
#define INLAYI_SMALL_LEVEL3_H

#include "../planner/level3_call.h"
#include "products.h"

enum {
    INLAYI_SMALL_ORDER = 256,  // largest triangle that is replicated on the ranks that use it
    INLAYI_SMALL_FACTOR = 128, // largest matrix that is factored on one rank
    INLAYI_THIN_BLOCK = 64,    // order of the diagonal blocks, in a solve of few columns
    INLAYI_LEAST_COLUMNS = 16  // fewest columns that are worth sending to another rank
};

static inline inlay_status inlayi_small_geadd(inlayi_small_call *small,
                                              const inlayi_level3_call *call, const inlayi_view *a,
                                              const inlayi_view *c) {
    if (inlayi_scalar_is_one(call->alpha) && inlayi_scalar_is_zero(call->beta))
        return inlayi_copy_view(small, a, c);
    inlayi_view x = *c;
    INLAY_TRY(inlayi_fetch_view(small, a, &x));
    return inlayi_add_arrays(small, call->alpha, &x.array, call->beta, &c->array);
}

// Fetches `a` as the left factor of `c`, and its (conjugate) transpose as the right. If some ranks
// receive all of one factor, the other is derived from it without messages.
static inline inlay_status inlayi_fetch_both_factors(inlayi_small_call *small,
                                                     inlay_transpose mirror, const inlayi_view *a,
                                                     const inlayi_view *c, inlayi_view factors[2]) {
    const int first = c->axes[0].first < c->axes[0].extent; // the side that may be one block
    inlayi_view_transfer transfers[2];
    inlayi_view source = *a;
    int begun = 0;
    for (int side = 0; side < 2; side++)
        inlayi_lay_out_factor(c, side, a->axes[1].extent, &factors[side]);
    inlayi_transpose_view(&source, first ? mirror : INLAY_NO_TRANSPOSE);
    INLAY_TRY(inlayi_begin_fetch(small, &source, &factors[first], &transfers[begun++]));
    if (c->axes[first].first >= c->axes[first].extent) {
        INLAY_TRY(inlayi_finish_transfers(small, transfers, 1));
        source = factors[first];
        begun = 0;
    }
    inlayi_transpose_view(&source, mirror);
    INLAY_TRY(inlayi_begin_fetch(small, &source, &factors[!first], &transfers[begun++]));
    return inlayi_finish_transfers(small, transfers, begun);
}

// c = alpha a b' + alpha' b a' + beta c, or with no `b`, alpha a a' + beta c.
static inline inlay_status inlayi_small_rank_update(inlayi_small_call *small,
                                                    const inlayi_level3_call *call,
                                                    const inlayi_view *a, const inlayi_view *b,
                                                    const inlayi_view *c) {
    const inlay_transpose mirror = inlayi_mirror_of(call);
    const inlay_scalar one = {1, 0};
    inlay_scalar alpha = call->alpha;
    inlayi_view of_a[2], of_b[2];
    INLAY_TRY(inlayi_fetch_both_factors(small, mirror, a, c, of_a));
    if (b)
        INLAY_TRY(inlayi_fetch_both_factors(small, mirror, b, c, of_b));
    const inlayi_mask mask = inlayi_stored_mask(c);
    INLAY_TRY(inlayi_multiply_arrays(small, alpha, &of_a[0].array, &(b ? of_b : of_a)[1].array,
                                     call->beta, &c->array, &mask));
    if (!b)
        return inlay_ok();
    if (mirror == INLAY_CONJUGATE_TRANSPOSE)
        alpha.imaginary = -alpha.imaginary;
    return inlayi_multiply_arrays(small, alpha, &of_b[0].array, &of_a[1].array, one, &c->array,
                                  &mask);
}

// The unstored triangle of a symmetric or Hermitian matrix, without the diagonal.
static inline inlayi_view inlayi_mirrored_triangle(const inlayi_level3_call *call, inlayi_view a) {
    a.diagonal = INLAYI_WITHOUT_DIAGONAL;
    inlayi_transpose_view(&a, inlayi_mirror_of(call));
    return a;
}

// Stationary-A SYMM, for a b with few columns.
static inline inlay_status inlayi_thin_symm(inlayi_small_call *small,
                                            const inlayi_level3_call *call, const inlayi_view *a,
                                            const inlayi_view *b, const inlayi_view *c) {
    const inlay_scalar one = {1, 0}, *beta = inlayi_scalar_is_zero(call->beta) ? NULL : &call->beta;
    const inlayi_view image = inlayi_mirrored_triangle(call, *a);
    INLAY_TRY(inlayi_multiply_stationary_a(small, call->alpha, a, b, beta, c));
    return inlayi_multiply_stationary_a(small, call->alpha, &image, b, &one, c);
}

// Assembles the left factor from a's stored triangle and its (conjugate) transpose.
static inline inlay_status inlayi_small_symm(inlayi_small_call *small,
                                             const inlayi_level3_call *call, const inlayi_view *a,
                                             const inlayi_view *b, const inlayi_view *c) {
    const inlayi_view image = inlayi_mirrored_triangle(call, *a);
    inlayi_view_transfer transfers[3];
    inlayi_view left, right;
    inlayi_lay_out_factor(c, 0, a->axes[0].extent, &left);
    inlayi_lay_out_factor(c, 1, a->axes[0].extent, &right);
    INLAY_TRY(inlayi_allocate_array(small, &left.array));
    INLAY_TRY(inlayi_begin_copy(small, a, &left, &transfers[0]));
    INLAY_TRY(inlayi_begin_copy(small, &image, &left, &transfers[1]));
    INLAY_TRY(inlayi_begin_fetch(small, b, &right, &transfers[2]));
    INLAY_TRY(inlayi_finish_transfers(small, transfers, 3));
    if (a->diagonal == INLAYI_REAL_DIAGONAL && !inlayi_array_is_empty(&left.array)) {
        const inlayi_index_map rows = inlayi_index_map_of_side(&left, 0);
        const int64_t part = left.array.size / 2;
        for (int64_t i = 0; i < left.array.shape[0]; i++)
            memset(inlayi_array_at(&left.array, i, inlayi_mapped_index(&rows, i)) + part, 0,
                   (size_t)part);
    }
    return inlayi_multiply_arrays(small, call->alpha, &left.array, &right.array, call->beta,
                                  &c->array, NULL);
}

// TRSM or TRMM, with the triangle replicated on ranks that hold whole columns of b.
static inline inlay_status inlayi_apply_whole_triangle(inlayi_small_call *small,
                                                       const inlayi_level3_call *call,
                                                       inlay_scalar alpha, const inlayi_view *a,
                                                       const inlayi_view *b) {
    const int64_t order = a->axes[0].extent;
    const bool visits = 4 * b->axes[1].extent <= order && inlayi_holders_of(a) == 1 &&
                        inlayi_rank_of_corner(a) != inlayi_rank_of_corner(b);
    const bool moves = visits || b->axes[0].first < order;
    inlayi_view_transfer transfers[2];
    inlayi_view x = *b;
    if (visits) { // send a thin b to the triangle's owner
        inlayi_lay_out_factor(a, 0, b->axes[1].extent, &x);
    } else if (moves) {
        const int64_t ranks = inlayi_min(inlayi_grid_size(b->grid), INLAYI_SMALL_HOLDERS);
        const int64_t block = inlayi_divide_up(b->axes[1].extent, ranks);
        inlayi_distribute_columns(&x, inlayi_max(INLAYI_LEAST_COLUMNS, block),
                                  inlayi_slot_of_element(b, 0, 0));
    }
    inlayi_view triangle = x;
    inlayi_replicate_side(&triangle, 0, order);
    inlayi_replicate_side(&triangle, 1, order);
    INLAY_TRY(inlayi_begin_fetch(small, a, &triangle, &transfers[0]));
    if (moves)
        INLAY_TRY(inlayi_begin_fetch(small, b, &x, &transfers[1]));
    INLAY_TRY(inlayi_finish_transfers(small, transfers, 1 + moves));
    const bool right = x.array.transposed;
    const inlayi_triangular t = {small->type,
                                 call->kind == INLAYI_TRSM,
                                 call->side,
                                 call->triangle,
                                 call->transpose,
                                 call->unit_diagonal,
                                 x.array.shape[right],
                                 x.array.shape[!right],
                                 alpha,
                                 triangle.array.address,
                                 x.array.address,
                                 triangle.array.ld,
                                 x.array.ld,
                                 {NULL, NULL}};
    if (!inlayi_array_is_empty(&x.array))
        INLAY_TRY(inlayi_tile_triangular(small->cpu, &t));
    return moves ? inlayi_copy_view(small, &x, b) : inlay_ok();
}

// The index at which to split a triangle: a block boundary, so that diagonal blocks need not be
// gathered, unless the blocks are tiny.
static inline int64_t inlayi_split_point(const inlayi_axis *axis) {
    const int64_t blocks = inlayi_block_count(*axis);
    return blocks > 1 && axis->block >= 16 ? inlayi_block_start(*axis, blocks / 2)
                                           : inlayi_round_up(axis->extent / 2, 16);
}

// Recursive TRSM, for a b so thin that only a's diagonal blocks are worth sending.
static inline inlay_status inlayi_thin_trsm(inlayi_small_call *small,
                                            const inlayi_level3_call *call, inlay_scalar alpha,
                                            const inlayi_view *a, const inlayi_view *b) {
    const inlay_scalar one = {1, 0}, minus_one = {-1, 0};
    const int64_t order = a->axes[0].extent;
    inlayi_free_scratch(small);
    const bool gathers = inlayi_holders_of(a) > 1 && a->axes[0].block >= INLAYI_THIN_BLOCK / 2;
    if (order <=
        inlayi_max(gathers ? INLAYI_THIN_BLOCK / 2 : INLAYI_THIN_BLOCK, 2 * b->axes[1].extent))
        return inlayi_apply_whole_triangle(small, call, alpha, a, b);
    const int64_t edges[] = {0, inlayi_split_point(&a->axes[0]), order};
    inlayi_view blocks[] = {*a, *a}, rows[] = {*b, *b}, between = *a;
    for (int i = 0; i < 2; i++) {
        const int half = a->lower ? i : !i;
        inlayi_cut_view(&blocks[i], 0, edges[half], edges[half + 1]);
        inlayi_cut_view(&blocks[i], 1, edges[half], edges[half + 1]);
        inlayi_cut_view(&rows[i], 0, edges[half], edges[half + 1]);
        inlayi_cut_view(&between, !i, edges[half], edges[half + 1]);
    }
    between.triangular = false;
    INLAY_TRY(inlayi_thin_trsm(small, call, alpha, &blocks[0], &rows[0]));
    INLAY_TRY(inlayi_multiply_stationary_a(small, minus_one, &between, &rows[0], &alpha, &rows[1]));
    return inlayi_thin_trsm(small, call, one, &blocks[1], &rows[1]);
}

// `*minor` is set on the one rank that factors the matrix.
static inline inlay_status inlayi_small_potrf(inlayi_small_call *small, const inlayi_view *a,
                                              int64_t *minor) {
    inlayi_view whole = *a;
    // Inside the stored triangle.
    const int64_t n = a->axes[0].extent, near = n / 4, far = n - 1 - near;
    inlayi_distribute_columns(
        &whole, n, inlayi_slot_of_element(a, a->lower ? far : near, a->lower ? near : far));
    INLAY_TRY(inlayi_fetch_view(small, a, &whole));
    const inlayi_cholesky_tile tile = {small->type,          inlayi_stored_triangle(a),
                                       whole.array.shape[1], whole.array.address,
                                       whole.array.ld,       {NULL, NULL}};
    if (!inlayi_array_is_empty(&whole.array))
        INLAY_TRY(inlayi_tile_potrf(small->cpu, &tile, minor));
    return inlayi_copy_view(small, &whole, a);
}

// Whether to keep the triangle stationary, sending b to it and reducing the partial sums.
static inline bool inlayi_triangle_is_stationary(const inlayi_level3_call *call,
                                                 const inlayi_view *a, const inlayi_view *b) {
    const int64_t order = a->axes[0].extent, n = b->axes[1].extent;
    // Replicas would add their sums in different orders.
    if (a->axes[0].copies * a->axes[1].copies > 1 || b->axes[0].copies * b->axes[1].copies > 1)
        return false;
    if (inlayi_holders_of(a) == 1)
        return order > INLAYI_SMALL_ORDER && inlayi_level3_is_thin(call);
    if (call->kind != INLAYI_TRMM)
        return 4 * n <= order;
    return 2 * n <= order ||
           (order <= INLAYI_SMALL_ORDER && b->axes[0].first < order && a->axes[1].first >= order);
}

// Makes views of those of c, a and b that the routine has, with the options applied and as if A
// were on the left. Returns false if an operand rules out the small path.
static inline bool inlayi_view_operands(const inlayi_level3_call *call, int rank,
                                        inlayi_view views[3]) {
    const inlay_matrix *const matrices[] = {&call->c, &call->a, &call->b};
    const bool only_adds = call->kind == INLAYI_GEADD; // GEADD broadcasts nothing
    const unsigned triangle = !inlayi_updates_triangle(call->kind) && call->kind != INLAYI_POTRF;
    const inlayi_diagonal_rule diagonal =
        call->unit_diagonal ? INLAYI_ONES_DIAGONAL : inlayi_diagonal_of(call);
    for (unsigned i = 0; i <= (unsigned)inlayi_input_count(call->kind); i++) {
        inlayi_view_matrix(matrices[i], rank, &views[i]);
        if (inlayi_is_row_major(matrices[i]) ||
            (!only_adds && inlayi_holders_of(&views[i]) > INLAYI_SMALL_HOLDERS))
            return false;
        if (i == triangle && !only_adds)
            inlayi_keep_triangle(&views[i], call->triangle, diagonal);
        if (i > 0)
            inlayi_transpose_view(&views[i], call->transpose);
        if (call->side == INLAY_RIGHT)
            inlayi_transpose_view(&views[i], INLAY_TRANSPOSE);
    }
    return true;
}

static inline inlay_status inlayi_try_small_triangular(inlayi_small_call *small,
                                                       const inlayi_level3_call *call,
                                                       const inlayi_view *a, const inlayi_view *b,
                                                       bool *done) {
    const bool stays = inlayi_triangle_is_stationary(call, a, b);
    *done = stays || a->axes[0].extent <= INLAYI_SMALL_ORDER;
    if (!*done)
        return inlay_ok();
    if (!stays)
        return inlayi_apply_whole_triangle(small, call, call->alpha, a, b);
    return call->kind == INLAYI_TRSM
               ? inlayi_thin_trsm(small, call, call->alpha, a, b)
               : inlayi_multiply_stationary_a(small, call->alpha, a, b, NULL, b);
}

// Sets `*done`, identically on all ranks, unless the call needs the general algorithm. In a routine
// with a side, alpha must be finite.
static inline inlay_status inlayi_try_small_level3(inlayi_small_call *small,
                                                   const inlayi_level3_call *call, int64_t *minor,
                                                   bool *done) {
    const int64_t depth = inlayi_level3_depth(call);
    inlayi_view views[3];
    const inlayi_view *c = &views[0], *a = &views[1];
    const inlayi_view *b = inlayi_input_count(call->kind) == 2 ? &views[2] : NULL;
    *done = inlayi_level3_adds(call) && call->workspace == 0 &&
            (inlayi_level3_is_small(call) || inlayi_level3_is_thin(call)) &&
            inlayi_view_operands(call, small->rank, views);
    if (!*done)
        return inlay_ok();
    switch (call->kind) {
    case INLAYI_GEADD:
        return inlayi_small_geadd(small, call, a, c);
    case INLAYI_POTRF:
        *done = depth <= INLAYI_SMALL_FACTOR || inlayi_holders_of(c) == 1;
        return *done ? inlayi_small_potrf(small, c, minor) : inlay_ok();
    case INLAYI_SYMM:
    case INLAYI_HEMM:
        if (inlayi_triangle_is_stationary(call, a, c))
            return inlayi_thin_symm(small, call, a, &views[2], c);
        *done = depth <= INLAYI_SMALL_ORDER;
        return *done ? inlayi_small_symm(small, call, a, &views[2], c) : inlay_ok();
    case INLAYI_TRMM:
    case INLAYI_TRSM:
        return inlayi_try_small_triangular(small, call, a, c, done);
    default: // with a large K, the inputs should be stationary
        *done = depth <= inlayi_max(INLAYI_SMALL_ORDER, 2 * call->c.rows);
        return *done ? inlayi_small_rank_update(small, call, a, b, c) : inlay_ok();
    }
}

#endif
