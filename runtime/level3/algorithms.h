// The algorithms of level 3 and Cholesky, as steps on slices. Each is written for A on the left,
// and Cholesky for the lower triangle; the other cases are their transposes. A step's tasks start
// as soon as their own tiles are ready, so steps overlap.
#ifndef INLAYI_LEVEL3_ALGORITHMS_H
#define INLAYI_LEVEL3_ALGORITHMS_H

#include "blocks.h"

static inline int64_t inlayi_step_count(const inlayi_routine *routine, inlayi_slice a) {
    return inlayi_divide_up(inlayi_height(a), routine->plan.block);
}

// The rows and columns of a step's diagonal block.
static inline inlayi_range inlayi_block_of_step(const inlayi_routine *routine, inlayi_slice a,
                                                int64_t step, bool downwards) {
    const int64_t index = downwards ? step : inlayi_step_count(routine, a) - 1 - step;
    return inlayi_range_from(index * routine->plan.block, routine->plan.block, inlayi_height(a));
}

// b = alpha inverse(a) b, by substitution.
static inline inlay_status inlayi_trsm(inlayi_routine *routine, inlay_scalar alpha, inlayi_slice a,
                                       inlayi_slice b) {
    for (int64_t step = 0; step < inlayi_step_count(routine, a); step++) {
        const inlayi_range k = inlayi_block_of_step(routine, a, step, inlayi_is_lower(a)),
                           rest = inlayi_off_diagonal(a, k);
        inlayi_slice x;
        INLAY_TRY(
            inlayi_solve_row(routine, alpha, inlayi_subslice(a, k, k), inlayi_rows_of(b, k), &x));
        INLAY_TRY(inlayi_enqueue_gemm(routine, inlayi_real_scalar(-1), inlayi_subslice(a, rest, k),
                                      x, alpha, inlayi_rows_of(b, rest)));
        inlayi_release_temporaries(routine, 0);
        alpha = inlayi_real_scalar(1);
    }
    return inlay_ok();
}

// b = alpha a b. The steps run in the opposite order to TRSM's, so that each block row is read
// before it is overwritten.
static inline inlay_status inlayi_trmm(inlayi_routine *routine, inlay_scalar alpha, inlayi_slice a,
                                       inlayi_slice b) {
    for (int64_t step = 0; step < inlayi_step_count(routine, a); step++) {
        const inlayi_range k = inlayi_block_of_step(routine, a, step, !inlayi_is_lower(a)),
                           rest = inlayi_off_diagonal(a, k);
        const inlayi_slice b1 = inlayi_rows_of(b, k);
        inlayi_slice x = b1, product;
        if (rest.length > 0)
            INLAY_TRY(inlayi_broadcast_row(routine, b1, b1, &x));
        INLAY_TRY(inlayi_enqueue_gemm(routine, alpha, inlayi_subslice(a, rest, k), x,
                                      inlayi_real_scalar(1), inlayi_rows_of(b, rest)));
        INLAY_TRY(inlayi_apply_triangle(routine, INLAYI_OP_TRMM, alpha, inlayi_subslice(a, k, k), x,
                                        b1, &product));
        INLAY_TRY(inlayi_enqueue_copy(routine, product, b1));
        inlayi_release_temporaries(routine, 0);
    }
    return inlay_ok();
}

// Expands a diagonal block to both triangles, on the ranks that own part of `users`.
static inline inlay_status inlayi_mirror_block(inlayi_routine *routine, inlay_transpose mirror,
                                               inlayi_slice block, inlayi_slice users,
                                               inlayi_slice *whole) {
    inlayi_slice half;
    INLAY_TRY(inlayi_copy_triangle(routine, block, inlayi_square_for(users, inlayi_height(block)),
                                   &half));
    *whole = inlayi_square_of(half);
    inlayi_operation op = INLAYI_ZERO;
    op.kind = INLAYI_OP_GEADD;
    op.alpha.real = 1;
    op.transposes[INLAYI_A] = mirror;
    return inlayi_enqueue_local(
        routine, &op, &half,
        inlayi_triangle_of(half, inlayi_is_lower(half) ? INLAY_UPPER : INLAY_LOWER,
                           INLAYI_WITHOUT_DIAGONAL));
}

// c = alpha a b + beta c, where a's unstored triangle is the `mirror` (transpose or conjugate
// transpose) of its stored one.
static inline inlay_status inlayi_symm(inlayi_routine *routine, inlay_transpose mirror,
                                       inlay_scalar alpha, inlayi_slice a, inlayi_slice b,
                                       inlay_scalar beta, inlayi_slice c) {
    const inlayi_slice mirrored = inlayi_apply_op(mirror, a);
    const int kept = routine->temporary_count;
    for (int64_t step = 0; step < inlayi_step_count(routine, a); step++) {
        const inlayi_range k = inlayi_block_of_step(routine, a, step, true),
                           stored = inlayi_off_diagonal(a, k),
                           other = inlayi_off_diagonal(mirrored, k);
        const inlayi_slice c1 = inlayi_rows_of(c, k);
        inlayi_slice x = inlayi_rows_of(b, k), a11;
        if (k.length < inlayi_height(a))
            INLAY_TRY(inlayi_broadcast_row(routine, x, c1, &x));
        INLAY_TRY(inlayi_mirror_block(routine, mirror, inlayi_subslice(a, k, k), c1, &a11));
        INLAY_TRY(inlayi_enqueue_gemm(routine, alpha, a11, x, beta, c1));
        INLAY_TRY(inlayi_enqueue_gemm(routine, alpha, inlayi_subslice(a, stored, k), x, beta,
                                      inlayi_rows_of(c, stored)));
        INLAY_TRY(inlayi_enqueue_gemm(routine, alpha, inlayi_subslice(mirrored, other, k), x, beta,
                                      inlayi_rows_of(c, other)));
        inlayi_release_temporaries(routine, kept);
        beta = inlayi_real_scalar(1);
    }
    return inlay_ok();
}

// c = alpha sum + beta c, where `sum` is a temporary that was made like `c`. Releases it.
static inline inlay_status inlayi_add_whole_sum(inlayi_routine *routine, inlay_scalar alpha,
                                                inlayi_slice sum, inlay_scalar beta,
                                                inlayi_slice c) {
    inlayi_operation op = INLAYI_ZERO;
    op.kind = INLAYI_OP_GEADD;
    op.alpha = alpha;
    op.beta = beta;
    INLAY_TRY(inlayi_enqueue_local(routine, &op, &sum, c));
    inlayi_release_temporaries(routine, 0);
    return inlay_ok();
}

// c = alpha a b + beta c, on c's stored triangle. A small call's ranks have not compared their
// alphas, so one that is not finite must not change the GEMM's plan.
static inline inlay_status inlayi_gemmt(inlayi_routine *routine, inlay_scalar alpha, inlayi_slice a,
                                        inlayi_slice b, inlay_scalar beta, inlayi_slice c) {
    inlayi_slice sum;
    if (!routine->is_small || inlayi_scalar_is_finite(alpha))
        return inlayi_enqueue_gemm(routine, alpha, a, b, beta, c);
    INLAY_TRY(inlayi_make_temporary(routine, c, inlayi_stored_matrix(c), &sum));
    INLAY_TRY(
        inlayi_enqueue_gemm(routine, inlayi_real_scalar(1), a, b, inlayi_real_scalar(0), sum));
    return inlayi_add_whole_sum(routine, alpha, sum, beta, c);
}

// c = alpha a b' + alpha' b a' + beta c, on c's stored triangle. ' denotes the op `mirror`.
static inline inlay_status inlayi_syr2k(inlayi_routine *routine, inlay_transpose mirror,
                                        inlay_scalar alpha, inlayi_slice a, inlayi_slice b,
                                        inlay_scalar beta, inlayi_slice c) {
    INLAY_TRY(inlayi_gemmt(routine, alpha, a, inlayi_apply_op(mirror, b), beta, c));
    if (mirror == INLAY_CONJUGATE_TRANSPOSE)
        alpha.imaginary = -alpha.imaginary;
    return inlayi_gemmt(routine, alpha, b, inlayi_apply_op(mirror, a), inlayi_real_scalar(1), c);
}

// Factors `copy`, which is `block` or a copy of it. Only one rank holds it, so that ranks with
// different processors still get the same factor.
static inline inlay_status inlayi_factor_copy(inlayi_routine *routine, inlayi_slice block,
                                              inlayi_slice copy) {
    inlayi_operation op = INLAYI_ZERO;
    op.kind = INLAYI_OP_POTRF;
    op.triangle = block.triangle;
    op.minor = &routine->minor;
    op.rows_before = block.ranges[0].start;
    return inlayi_enqueue_local(routine, &op, NULL, copy);
}

// POTRF runs only on a CPU. If tiles may be on a GPU it works on a copy of the block, to avoid
// downloading the whole tile.
static inline inlay_status inlayi_factor_block(inlayi_routine *routine, inlayi_slice block,
                                               inlayi_slice *factor) {
    INLAY_TRY((routine->plan.one_tile ? inlayi_gather_triangle : inlayi_copy_triangle)(
        routine, block, inlayi_square_at_corner(block), factor));
    INLAY_TRY(inlayi_factor_copy(routine, block, *factor));
    return inlayi_store_triangle(routine, *factor, block);
}

static inline inlay_status inlayi_subtract_square(inlayi_routine *routine, inlayi_slice panel,
                                                  inlayi_slice c) {
    return inlayi_gemmt(routine, inlayi_real_scalar(-1), panel,
                        inlayi_apply_op(INLAY_CONJUGATE_TRANSPOSE, panel), inlayi_real_scalar(1),
                        c);
}

// rest -= panel panel^H, and then the first block of `rest` is factored. A copy of that block is
// updated first, so that a core factors it while the GPUs or the other cores update the rest.
static inline inlay_status inlayi_update_and_look_ahead(inlayi_routine *routine, inlayi_slice panel,
                                                        inlayi_slice rest) {
    const inlayi_range next =
        inlayi_range_of(0, inlayi_cholesky_block(&routine->plan, inlayi_height(rest)));
    const inlayi_slice block = inlayi_subslice(rest, next, next);
    inlayi_slice copy;
    INLAY_TRY(inlayi_copy_triangle(routine, block, inlayi_square_at_corner(block), &copy));
    INLAY_TRY(inlayi_subtract_square(routine, inlayi_rows_of(panel, next), copy));
    INLAY_TRY(inlayi_factor_copy(routine, block, copy));
    if (next.length < inlayi_height(rest))
        INLAY_TRY(inlayi_subtract_square(routine, panel, rest));
    return inlayi_store_triangle(routine, copy, block);
}

// panel = panel inverse(factor)^H, as the transpose of a solve from the left. `*result` is the
// broadcast panel if that fits in the workspace, and otherwise `panel`.
static inline inlay_status inlayi_solve_panel(inlayi_routine *routine, inlayi_slice factor,
                                              inlayi_slice panel, inlayi_slice *result) {
    const inlayi_slice row = inlayi_transposed(panel),
                       a = inlayi_transposed(inlayi_apply_op(INLAY_CONJUGATE_TRANSPOSE, factor));
    const int64_t n = inlayi_width(row), strip = inlayi_strip_width(routine, row);
    const int kept = routine->temporary_count;
    inlayi_slice solution = row;
    for (int64_t j = 0; j < n; j += strip) {
        inlayi_release_temporaries(routine, kept);
        INLAY_TRY(inlayi_solve_row(routine, inlayi_real_scalar(1), a,
                                   inlayi_columns_of(row, inlayi_range_from(j, strip, n)),
                                   &solution));
    }
    *result = strip < n ? panel : inlayi_transposed(solution);
    return inlay_ok();
}

// a = l l^H, right-looking. The steps continue after a minor that is not positive, because stopping
// would make all ranks wait for each diagonal block.
static inline inlay_status inlayi_potrf(inlayi_routine *routine, inlayi_slice a) {
    const bool looks_ahead = !routine->plan.one_tile;
    for (inlayi_range rest = inlayi_range_of(0, inlayi_height(a)); rest.length > 0;) {
        const inlayi_range k = {rest.start, inlayi_cholesky_block(&routine->plan, rest.length)};
        rest = inlayi_off_diagonal(a, k);
        inlayi_slice l11 = inlayi_subslice(a, k, k), l21;
        if (k.start == 0 || !looks_ahead)
            INLAY_TRY(inlayi_factor_block(routine, l11, &l11));
        if (rest.length == 0)
            break;
        INLAY_TRY(inlayi_solve_panel(routine, l11, inlayi_subslice(a, rest, k), &l21));
        INLAY_TRY((looks_ahead ? inlayi_update_and_look_ahead : inlayi_subtract_square)(
            routine, l21, inlayi_subslice(a, rest, rest)));
        inlayi_release_temporaries(routine, 0);
    }
    return inlay_ok();
}

#endif
