// The tile operations, through the vendor's BLAS as far as it has them. Inlay's own kernels do the
// rest, and leave what lies off the diagonal to the vendor's GEMM.
#ifndef INLAYI_CUDA_HIP_TILE_OPS_H
#define INLAYI_CUDA_HIP_TILE_OPS_H

#include "../jit/own_tile_ops.h"
#include "gemm.h"

// A staircase is halved down to this many columns, which still give Inlay's own kernel 64 groups.
enum { INLAYI_CUDA_HIP_GEMMT_LEAF = 1024 };

// The transpose that one of the operands has, if the other has none.
static inline inlay_transpose inlayi_sole_transpose(const inlay_product *p) {
    if (p->transpose_a == INLAY_NO_TRANSPOSE)
        return p->transpose_b;
    return p->transpose_b == INLAY_NO_TRANSPOSE ? p->transpose_a : INLAY_NO_TRANSPOSE;
}

// Whether SYRKX or HERKX can compute the diagonal block. Only HERKX makes the diagonal real.
static inline bool inlayi_is_rank_update(const inlay_product *p, const inlayi_mask *mask) {
    const inlay_transpose transpose = inlayi_sole_transpose(p);
    if (mask->rows.gap || mask->columns.gap || mask->diagonal == INLAYI_WITHOUT_DIAGONAL ||
        transpose == INLAY_NO_TRANSPOSE)
        return false;
    return !inlay_type_is_complex(p->type) ||
           (transpose == INLAY_CONJUGATE_TRANSPOSE) == (mask->diagonal == INLAYI_REAL_DIAGONAL);
}

// HERKX takes a real beta, which is the first half of a complex one.
static inline inlay_status inlayi_cuda_hip_enqueue_rank_update(inlay_stream stream,
                                                               const inlay_product *p,
                                                               inlay_triangle triangle) {
    const inlayi_cuda_hip_vendor *vendor = inlayi_cuda_hip_vendor_of(stream.device);
    inlayi_cuda_hip_blas_handle handle = inlayi_cuda_hip_queue_of(stream)->blas;
    const inlayi_blas_scalar alpha = inlayi_blas_scalar_of(p->type, p->alpha);
    const inlayi_blas_scalar beta = inlayi_blas_scalar_of(p->type, p->beta);
    const inlayi_cuda_hip_blas_fill fill = vendor->triangles[triangle];
    const int n = (int)p->n, k = (int)p->k, lda = (int)p->lda, ldb = (int)p->ldb, ldc = (int)p->ldc;
    if (inlay_type_is_complex(p->type) && inlayi_sole_transpose(p) == INLAY_CONJUGATE_TRANSPOSE)
        return INLAYI_CUDA_HIP_BLAS(stream, herkx[p->type - INLAY_COMPLEX_FLOAT], handle, fill,
                                    vendor->transposes[p->transpose_a], n, k, &alpha, p->a, lda,
                                    p->b, ldb, &beta, p->c, ldc);
    return INLAYI_CUDA_HIP_BLAS(
        stream, syrkx[p->type - INLAY_FLOAT], handle, fill,
        vendor->transposes[p->transpose_a ? INLAY_TRANSPOSE : INLAY_NO_TRANSPOSE], n, k, &alpha,
        p->a, lda, p->b, ldb, &beta, p->c, ldc);
}

static inline inlay_status inlayi_cuda_hip_rank_update(inlay_stream stream, const inlay_product *p,
                                                       const inlayi_mask *mask) {
    INLAYI_CUDA_HIP_RETURN(stream.device,
                           inlayi_cuda_hip_enqueue_rank_update(stream, p, mask->triangle));
}

static inline inlay_status inlayi_cuda_hip_gemmt(inlay_stream stream, const inlay_product *p,
                                                 const inlayi_mask *mask, const bool packed[2]) {
    (void)packed;
    bool uses_blas = false;
    INLAY_TRY(inlayi_cuda_hip_uses_blas(stream, p, &uses_blas));
    if (!uses_blas)
        return inlayi_own_gemmt(stream, p, mask);
    inlayi_gemmt_halves halves = {stream, inlayi_cuda_hip_rank_update, p->n, false};
    if (!inlayi_is_rank_update(p, mask)) {
        inlay_function function = INLAYI_ZERO;
        INLAY_TRY(inlayi_own_gemmt_function(stream.device, p, &function));
        halves.leaf = inlayi_own_gemmt;
        halves.leaf_columns = INLAYI_CUDA_HIP_GEMMT_LEAF;
    }
    return inlayi_gemmt_by_halves(&halves, p, mask);
}

// The vendors' TRMM has a separate output, which may be B itself.
static inline inlay_status inlayi_cuda_hip_enqueue_triangular(inlay_stream stream,
                                                              const inlayi_triangular *t) {
    const inlayi_cuda_hip_vendor *vendor = inlayi_cuda_hip_vendor_of(stream.device);
    inlayi_cuda_hip_blas_handle handle = inlayi_cuda_hip_queue_of(stream)->blas;
    const inlayi_blas_scalar alpha = inlayi_blas_scalar_of(t->type, t->alpha);
    const inlayi_cuda_hip_blas_side side = vendor->sides[t->side];
    const inlayi_cuda_hip_blas_diagonal diagonal = vendor->diagonals[t->unit_diagonal];
    const inlayi_cuda_hip_blas_fill fill = vendor->triangles[t->triangle];
    const inlayi_cuda_hip_blas_operation transpose = vendor->transposes[t->transpose];
    const int form = (int)t->type - INLAY_FLOAT, m = (int)t->m, n = (int)t->n;
    if (t->solves)
        return INLAYI_CUDA_HIP_BLAS(stream, trsm[form], handle, side, fill, transpose, diagonal, m,
                                    n, &alpha, t->a, (int)t->lda, t->b, (int)t->ldb);
    return INLAYI_CUDA_HIP_BLAS(stream, trmm[form], handle, side, fill, transpose, diagonal, m, n,
                                &alpha, t->a, (int)t->lda, t->b, (int)t->ldb, t->b, (int)t->ldb);
}

static inline inlay_status inlayi_cuda_hip_blas_triangular(inlay_stream stream,
                                                           const inlayi_triangular *t) {
    INLAYI_CUDA_HIP_RETURN(stream.device, inlayi_cuda_hip_enqueue_triangular(stream, t));
}

static inline inlay_status inlayi_cuda_hip_triangular(inlay_stream stream,
                                                      const inlayi_triangular *t) {
    const inlayi_cuda_hip_vendor *vendor = inlayi_cuda_hip_vendor_of(stream.device);
    const inlay_product alike = {t->type,  t->transpose, INLAY_NO_TRANSPOSE,
                                 t->m,     t->n,         inlayi_triangular_order(t),
                                 t->alpha, t->alpha,     t->a,
                                 t->b,     t->b,         t->lda,
                                 t->ldb,   t->ldb,       t->poller};
    bool uses_blas = false;
    INLAY_TRY(inlayi_cuda_hip_uses_blas(stream, &alike, &uses_blas));
    if (!uses_blas)
        return inlayi_own_triangular(stream, t);
    return inlayi_triangular_by_halves(stream, t, inlayi_cuda_hip_blas_triangular,
                                       t->solves ? vendor->largest_solve : INT32_MAX);
}

static inline const inlayi_gpu_tile_ops *inlayi_cuda_hip_tile_ops(void) {
    static const inlayi_gpu_tile_ops ops = {
        {inlayi_own_add, inlayi_cuda_hip_gemmt, inlayi_cuda_hip_triangular, NULL}, NULL};
    return &ops;
}

#endif
