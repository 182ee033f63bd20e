// The rest of BLAS's level 3, and Cholesky, over all the ranks and devices of a context. See
// docs/level3.md.
//
// What gemm.h says of its calls holds for these: they are collective and complete on return, each
// matrix has its own layout and may be in a GPU's memory, and `stream` and `workspace` are as for
// GEMM. A call's matrices share one type: float, double or their complex forms. The result shares
// no byte with an input.
//
// As in BLAS, only the named triangle of a symmetric, Hermitian or triangular matrix counts, and
// the other is never read or written. The imaginary parts of a Hermitian diagonal are taken as
// zero. beta = 0 never reads C, and with alpha = 0 the inputs need no arrays.
#ifndef INLAY_LEVEL3_H
#define INLAY_LEVEL3_H

#include "context.h"
#include "matrix.h"

// C = alpha A B + beta C, or alpha B A + beta C if A is on the right.
typedef struct inlay_symm_desc {
    inlay_side side;
    inlay_triangle triangle; // of A
    inlay_scalar alpha, beta;
    inlay_matrix a, b, c;
    inlay_stream stream;
    int64_t workspace;
} inlay_symm_desc;

// A is symmetric, or Hermitian.
INLAY_API inlay_status inlay_symm(inlay_context *context, const inlay_symm_desc *desc);
INLAY_API inlay_status inlay_hemm(inlay_context *context, const inlay_symm_desc *desc);

// C = alpha op(A) op(A)' + beta C, on one triangle of C.
typedef struct inlay_syrk_desc {
    inlay_triangle triangle; // of C
    inlay_transpose transpose;
    inlay_scalar alpha, beta;
    inlay_matrix a, c;
    inlay_stream stream;
    int64_t workspace;
} inlay_syrk_desc;

// For syrk ' is the transpose. For herk it is the conjugate transpose, and the scalars are real.
// With complex matrices, op is either that or nothing.
INLAY_API inlay_status inlay_syrk(inlay_context *context, const inlay_syrk_desc *desc);
INLAY_API inlay_status inlay_herk(inlay_context *context, const inlay_syrk_desc *desc);

// C = alpha op(A) op(B)' + alpha' op(B) op(A)' + beta C, on one triangle of C.
typedef struct inlay_syr2k_desc {
    inlay_triangle triangle; // of C
    inlay_transpose transpose;
    inlay_scalar alpha, beta;
    inlay_matrix a, b, c;
    inlay_stream stream;
    int64_t workspace;
} inlay_syr2k_desc;

// ' and op are as for syrk and herk. For her2k, beta is real.
INLAY_API inlay_status inlay_syr2k(inlay_context *context, const inlay_syr2k_desc *desc);
INLAY_API inlay_status inlay_her2k(inlay_context *context, const inlay_syr2k_desc *desc);

// B is overwritten, and A is triangular.
typedef struct inlay_triangular_desc {
    inlay_side side;
    inlay_triangle triangle; // of A, before op
    inlay_transpose transpose;
    bool unit_diagonal; // A's is taken as ones
    inlay_scalar alpha;
    inlay_matrix a, b;
    inlay_stream stream;
    int64_t workspace;
} inlay_triangular_desc;

// B = alpha op(A) B, or alpha B op(A) if A is on the right.
INLAY_API inlay_status inlay_trmm(inlay_context *context, const inlay_triangular_desc *desc);

// B becomes the X for which op(A) X = alpha B, or X op(A) = alpha B if A is on the right. As in
// BLAS, a zero on A's diagonal is no error: it gives infinities or NaN.
INLAY_API inlay_status inlay_trsm(inlay_context *context, const inlay_triangular_desc *desc);

// C = alpha op(A) + beta C.
typedef struct inlay_geadd_desc {
    inlay_transpose transpose;
    inlay_scalar alpha, beta;
    inlay_matrix a, c;
    inlay_stream stream;
    int64_t workspace;
} inlay_geadd_desc;

INLAY_API inlay_status inlay_geadd(inlay_context *context, const inlay_geadd_desc *desc);

// Cholesky: A = L L^H, or U^H U. The factor overwrites that triangle of A.
typedef struct inlay_potrf_desc {
    inlay_triangle triangle;
    inlay_matrix a;
    inlay_stream stream;
    int64_t workspace;
} inlay_potrf_desc;

// If A is not positive definite the call fails with INLAY_FAILED, and `*minor` is the order, from
// 1, of the first leading minor that is not positive. The factor of the minor before that one is
// then in place, and the rest of the triangle is undefined. In all other cases `*minor` is 0. It
// may be NULL.
INLAY_API inlay_status inlay_potrf(inlay_context *context, const inlay_potrf_desc *desc,
                                   int64_t *minor);

#endif
