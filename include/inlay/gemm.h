// GEMM over all the ranks and devices of a context.
#ifndef INLAY_GEMM_H
#define INLAY_GEMM_H

#include "context.h"
#include "matrix.h"

// C = alpha op(A) op(B) + beta C. The three share one type (float, double or their complex forms),
// and each has its own block sizes and grid. A and B may be the same array; C overlaps neither.
// The arrays are in host, pinned or managed memory; device memory is refused.
typedef struct inlay_gemm_desc {
    inlay_transpose transpose_a, transpose_b;
    inlay_scalar alpha, beta;
    inlay_matrix a, b, c;
} inlay_gemm_desc;

// As in BLAS, beta = 0 never reads C, and alpha = 0 or an inner size of 0 only scales C.
//
// Collective. It waits for earlier tasks first; when it returns, C is complete on every rank and
// Inlay keeps no reference to the arrays. Every rank gets the same status. A refused call leaves C
// as it was; after any other failure C is undefined. On CPUs, the same inputs, layout and settings
// give the same bits.
INLAY_API inlay_status inlay_gemm(inlay_context *context, const inlay_gemm_desc *desc);

#endif
