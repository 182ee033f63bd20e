// The routines that Inlay takes from cuBLAS, but not from rocBLAS.
#ifndef INLAYI_CUDA_CUBLAS_H
#define INLAYI_CUDA_CUBLAS_H

#include "../cuda_hip/gemm.h"
#include "abi.h"

// TRMM has an output of its own, which may be B.
static inline inlay_status inlayi_cuda_triangular(inlay_stream stream, const inlayi_triangular *t) {
    const inlayi_cuda_hip_vendor *vendor = inlayi_cuda_hip_vendor_of(stream.device);
    inlayi_cuda_hip_blas_handle handle = inlayi_cuda_hip_queue_of(stream)->blas;
    const inlayi_cuda_hip_scalar alpha = inlayi_cuda_hip_scalar_of(t->type, t->alpha);
    const inlayi_cuda_hip_blas_side side =
        t->side == INLAY_LEFT ? INLAYI_CUBLAS_SIDE_LEFT : INLAYI_CUBLAS_SIDE_RIGHT;
    const inlayi_cuda_hip_blas_diagonal diagonal =
        t->unit_diagonal ? INLAYI_CUBLAS_DIAG_UNIT : INLAYI_CUBLAS_DIAG_NON_UNIT;
    const inlayi_cuda_hip_blas_fill fill = vendor->triangles[t->triangle];
    const inlayi_cuda_hip_blas_operation transpose = vendor->transposes[t->transpose];
    const int form = (int)t->type - INLAY_FLOAT, m = (int)t->m, n = (int)t->n;
    if (t->solves)
        return INLAYI_CUDA_HIP_BLAS(stream, trsm[form], handle, side, fill, transpose, diagonal, m,
                                    n, &alpha, t->a, (int)t->lda, t->b, (int)t->ldb);
    return INLAYI_CUDA_HIP_BLAS(stream, trmm[form], handle, side, fill, transpose, diagonal, m, n,
                                &alpha, t->a, (int)t->lda, t->b, (int)t->ldb, t->b, (int)t->ldb);
}

#endif
