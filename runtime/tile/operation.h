// A common descriptor for all tile operations, so that one code path cuts, submits and runs them.
#ifndef INLAYI_TILE_OPERATION_H
#define INLAYI_TILE_OPERATION_H

#include "../../backends/common/tile_ops.h"
#include "../dist/engine.h"
#include "../dist/plan.h"

// C is M x N.
typedef enum inlayi_operation_kind {
    INLAYI_OP_GEMM,  // C = alpha op(A) op(B) + beta C
    INLAYI_OP_GEADD, // C = alpha op(A) + beta C
    INLAYI_OP_TRMM,  // C = alpha op(A) C, or from the right; A is K x K
    INLAYI_OP_TRSM,  // as TRMM, with inverse(op(A))
    INLAYI_OP_POTRF, // C becomes its Cholesky factor
    INLAYI_OPERATION_KINDS
} inlayi_operation_kind;

typedef struct inlayi_operation {
    inlayi_operation_kind kind;
    inlay_type type;
    int64_t extents[3];    // M, N and K
    int64_t corners[3][2]; // of A, B and C, in their tiles
    inlay_transpose transposes[2];
    bool packed[2];
    inlay_scalar alpha, beta;
    bool masked; // only a triangle of C is updated
    inlayi_mask mask;
    bool first; // C's tile is uninitialised

    inlay_side side;
    inlay_triangle triangle;
    bool unit_diagonal;

    // The first POTRF that fails sets `*minor` to `rows_before` plus the order of its failing
    // minor.
    int64_t *minor;
    int64_t rows_before;
} inlayi_operation;

// Runs or submits an operation on the tiles of A, B and C. Unused tiles are NULL.
typedef inlay_status (*inlayi_operator)(inlayi_engine *, const inlayi_operation *,
                                        inlayi_tile_handle *const tiles[3]);

// The dimension (M, N or K) that a stored operand's rows or columns run along.
static inline int inlayi_dimension_of(const inlayi_operation *op, int operand, int side) {
    if (operand == INLAYI_C)
        return side;
    side ^= op->transposes[operand] != INLAY_NO_TRANSPOSE;
    if (op->kind == INLAYI_OP_GEMM)
        return side == operand ? side : (int)INLAYI_K;
    return op->kind == INLAYI_OP_GEADD ? side : (int)INLAYI_K;
}

static inline double inlayi_operation_flops(const inlayi_operation *op) {
    const double terms = (double)op->extents[INLAYI_M] * (double)op->extents[INLAYI_N] *
                         (double)inlayi_max(1, op->extents[INLAYI_K]);
    const bool rectangle = op->kind <= INLAYI_OP_GEADD && !op->masked;
    const double flops = op->kind == INLAYI_OP_POTRF ? terms / 3 : rectangle ? 2 * terms : terms;
    return inlay_type_is_complex(op->type) ? 4 * flops : flops;
}

static inline inlay_status inlayi_run_potrf(inlay_stream stream, const inlayi_operation *op,
                                            const inlay_buffer *c, inlay_poller poller) {
    const inlayi_cholesky_tile tile = {op->type,   op->triangle, op->extents[INLAYI_M],
                                       c->address, c->ld,        poller};
    int64_t minor = 0;
    INLAY_TRY(inlayi_tile_potrf(stream, &tile, &minor));
    if (minor > 0 && *op->minor == 0)
        *op->minor = op->rows_before + minor;
    return inlay_ok();
}

// `tiles` are those of A, B and C, or NULL.
static inline inlay_status inlayi_run_operation(inlay_stream stream, const inlayi_operation *op,
                                                const inlay_buffer *const tiles[3],
                                                inlay_poller poller) {
    const int64_t m = op->extents[INLAYI_M], n = op->extents[INLAYI_N];
    const inlayi_mask *mask = op->masked ? &op->mask : NULL;
    inlay_buffer parts[3];
    for (int i = INLAYI_A; i <= INLAYI_C; i++) {
        parts[i] = *tiles[tiles[i] ? i : (int)INLAYI_C];
        parts[i].address =
            (char *)parts[i].address +
            (op->corners[i][0] + op->corners[i][1] * parts[i].ld) * inlay_type_size(op->type);
    }
    const inlay_buffer *a = &parts[INLAYI_A], *b = &parts[INLAYI_B], *c = &parts[INLAYI_C];
    if (op->kind == INLAYI_OP_GEMM) {
        const inlay_product product = {op->type,
                                       op->transposes[INLAYI_A],
                                       op->transposes[INLAYI_B],
                                       m,
                                       n,
                                       op->extents[INLAYI_K],
                                       op->alpha,
                                       op->beta,
                                       a->address,
                                       b->address,
                                       c->address,
                                       a->ld,
                                       b->ld,
                                       c->ld,
                                       poller};
        if (mask)
            return inlayi_tile_gemmt(stream, &product, mask, op->packed);
        if (op->packed[INLAYI_A] || op->packed[INLAYI_B])
            return stream.device->internal.packed_gemm(stream, &product, op->packed);
        return inlay_device_gemm(stream, &product);
    }
    if (op->kind == INLAYI_OP_GEADD) {
        const inlayi_sum sum = {op->type,   op->transposes[INLAYI_A],
                                m,          n,
                                op->alpha,  op->beta,
                                a->address, c->address,
                                a->ld,      c->ld};
        return inlayi_tile_add(stream, &sum, mask);
    }
    if (op->kind == INLAYI_OP_POTRF)
        return inlayi_run_potrf(stream, op, c, poller);
    const inlayi_triangular triangular = {op->type,
                                          op->kind == INLAYI_OP_TRSM,
                                          op->side,
                                          op->triangle,
                                          op->transposes[INLAYI_A],
                                          op->unit_diagonal,
                                          m,
                                          n,
                                          op->alpha,
                                          a->address,
                                          c->address,
                                          a->ld,
                                          c->ld,
                                          poller};
    return inlayi_tile_triangular(stream, &triangular);
}

#endif
