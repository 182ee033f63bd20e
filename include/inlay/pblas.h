// What libinlay_pblas.so exports besides ScaLAPACK's own names. Unlike the other headers, this one
// only declares: link with -linlay_pblas and ScaLAPACK. See docs/drop-in.md.
#ifndef INLAY_PBLAS_H
#define INLAY_PBLAS_H

#include <stdint.h>

// The integer of the program's ScaLAPACK. The library finds its width out by itself.
#ifndef INLAY_PBLAS_INT
#define INLAY_PBLAS_INT int
#endif

// The arguments are ScaLAPACK's. `number` is float, double, or void for the complex types.
// NOLINTBEGIN(bugprone-macro-parentheses): `number` is a type
#define INLAYI_PBLAS_SIZES(x, y) const INLAY_PBLAS_INT *x, const INLAY_PBLAS_INT *y
#define INLAYI_PBLAS_MATRIX(number, x)                                                             \
    number *x, const INLAY_PBLAS_INT *i##x, const INLAY_PBLAS_INT *j##x,                           \
        const INLAY_PBLAS_INT *desc##x

#define INLAYI_PBLAS_GEMM(name, number)                                                            \
    void name(const char *transa, const char *transb, INLAYI_PBLAS_SIZES(m, n),                    \
              const INLAY_PBLAS_INT *k, const number *alpha, INLAYI_PBLAS_MATRIX(const number, a), \
              INLAYI_PBLAS_MATRIX(const number, b), const number *beta,                            \
              INLAYI_PBLAS_MATRIX(number, c))
#define INLAYI_PBLAS_SYMM(name, number)                                                            \
    void name(const char *side, const char *uplo, INLAYI_PBLAS_SIZES(m, n), const number *alpha,   \
              INLAYI_PBLAS_MATRIX(const number, a), INLAYI_PBLAS_MATRIX(const number, b),          \
              const number *beta, INLAYI_PBLAS_MATRIX(number, c))
#define INLAYI_PBLAS_SYRK(name, number)                                                            \
    void name(const char *uplo, const char *trans, INLAYI_PBLAS_SIZES(n, k), const number *alpha,  \
              INLAYI_PBLAS_MATRIX(const number, a), const number *beta,                            \
              INLAYI_PBLAS_MATRIX(number, c))
#define INLAYI_PBLAS_SYR2K(name, number)                                                           \
    void name(const char *uplo, const char *trans, INLAYI_PBLAS_SIZES(n, k), const number *alpha,  \
              INLAYI_PBLAS_MATRIX(const number, a), INLAYI_PBLAS_MATRIX(const number, b),          \
              const number *beta, INLAYI_PBLAS_MATRIX(number, c))
#define INLAYI_PBLAS_TRMM(name, number)                                                            \
    void name(const char *side, const char *uplo, const char *transa, const char *diag,            \
              INLAYI_PBLAS_SIZES(m, n), const number *alpha, INLAYI_PBLAS_MATRIX(const number, a), \
              INLAYI_PBLAS_MATRIX(number, b))
#define INLAYI_PBLAS_GEADD(name, number)                                                           \
    void name(const char *trans, INLAYI_PBLAS_SIZES(m, n), const number *alpha,                    \
              INLAYI_PBLAS_MATRIX(const number, a), const number *beta,                            \
              INLAYI_PBLAS_MATRIX(number, c))
#define INLAYI_PBLAS_TRAN(name, number)                                                            \
    void name(INLAYI_PBLAS_SIZES(m, n), const number *alpha, INLAYI_PBLAS_MATRIX(const number, a), \
              const number *beta, INLAYI_PBLAS_MATRIX(number, c))
#define INLAYI_PBLAS_POTRF(name, number)                                                           \
    void name(const char *uplo, const INLAY_PBLAS_INT *n, INLAYI_PBLAS_MATRIX(number, a),          \
              INLAY_PBLAS_INT *info)
#define INLAYI_PBLAS_GEMR2D(name, number)                                                          \
    void name(INLAYI_PBLAS_SIZES(m, n), INLAYI_PBLAS_MATRIX(const number, a),                      \
              INLAYI_PBLAS_MATRIX(number, b), const INLAY_PBLAS_INT *ictxt)
#define INLAYI_PBLAS_C_GEMR2D(name, number)                                                        \
    void name(INLAY_PBLAS_INT m, INLAY_PBLAS_INT n, const number *a, INLAY_PBLAS_INT ia,           \
              INLAY_PBLAS_INT ja, const INLAY_PBLAS_INT *desca, number *b, INLAY_PBLAS_INT ib,     \
              INLAY_PBLAS_INT jb, const INLAY_PBLAS_INT *descb, INLAY_PBLAS_INT ictxt)
// NOLINTEND(bugprone-macro-parentheses)

// X(signature, name, number, the type's letter, the routine), for each routine that is replaced.
// clang-format off
#define INLAYI_PBLAS_REAL(X, SIGNATURE, p, stem, ID)                                               \
    X(SIGNATURE, p##s##stem, float, S, ID) X(SIGNATURE, p##d##stem, double, D, ID)
#define INLAYI_PBLAS_COMPLEX(X, SIGNATURE, p, stem, ID)                                            \
    X(SIGNATURE, p##c##stem, void, C, ID) X(SIGNATURE, p##z##stem, void, Z, ID)
#define INLAYI_PBLAS_BOTH(...) INLAYI_PBLAS_REAL(__VA_ARGS__) INLAYI_PBLAS_COMPLEX(__VA_ARGS__)
#define INLAYI_PBLAS_ROUTINES(X)                                                                   \
    INLAYI_PBLAS_BOTH(X, GEMM, p, gemm_, GEMM)                                                     \
    INLAYI_PBLAS_BOTH(X, SYMM, p, symm_, SYMM)                                                     \
    INLAYI_PBLAS_COMPLEX(X, SYMM, p, hemm_, HEMM)                                                  \
    INLAYI_PBLAS_BOTH(X, SYRK, p, syrk_, SYRK)                                                     \
    INLAYI_PBLAS_COMPLEX(X, SYRK, p, herk_, HERK)                                                  \
    INLAYI_PBLAS_BOTH(X, SYR2K, p, syr2k_, SYR2K)                                                  \
    INLAYI_PBLAS_COMPLEX(X, SYR2K, p, her2k_, HER2K)                                               \
    INLAYI_PBLAS_BOTH(X, TRMM, p, trmm_, TRMM)                                                     \
    INLAYI_PBLAS_BOTH(X, TRMM, p, trsm_, TRSM)                                                     \
    INLAYI_PBLAS_BOTH(X, GEADD, p, geadd_, GEADD)                                                  \
    INLAYI_PBLAS_REAL(X, TRAN, p, tran_, TRAN)                                                     \
    INLAYI_PBLAS_COMPLEX(X, TRAN, p, tranu_, TRANU)                                                \
    INLAYI_PBLAS_COMPLEX(X, TRAN, p, tranc_, TRANC)                                                \
    INLAYI_PBLAS_BOTH(X, POTRF, p, potrf_, POTRF)                                                  \
    INLAYI_PBLAS_BOTH(X, GEMR2D, p, gemr2d_, GEMR2D)                                               \
    INLAYI_PBLAS_BOTH(X, C_GEMR2D, Cp, gemr2d, GEMR2D)                                             \
    X(GEMR2D, pigemr2d_, INLAY_PBLAS_INT, I, GEMR2D)                                               \
    X(C_GEMR2D, Cpigemr2d, INLAY_PBLAS_INT, I, GEMR2D)
// clang-format on

// Of this process, since it started, and of all the routines together.
typedef struct inlay_pblas_statistics {
    int64_t direct_calls, task_calls; // with valid arguments, by the path that they took
    int64_t cpu_tasks, gpu_tasks;     // the tile operations of the latter
    int64_t devices_lost;
} inlay_pblas_statistics;

#ifdef __cplusplus
extern "C" {
#endif

// Each routine also has `inlay_` before its name, as in inlay_pdtrsm_ and inlay_Cpdgemr2d, and that
// reaches Inlay whatever the link order. Collective over the BLACS grid; the output is complete
// when they return. Threads may call at once on different grids, as far as MPI's thread level
// allows.
#define INLAYI_PBLAS_DECLARE(SIGNATURE, name, number, LETTER, ID)                                  \
    INLAYI_PBLAS_##SIGNATURE(inlay_##name, number);
INLAYI_PBLAS_ROUTINES(INLAYI_PBLAS_DECLARE)

// Gives back the process's pooled memory that no call is using. Not collective. Thread-safe.
void inlay_pblas_trim(void);

// Thread-safe.
void inlay_pblas_get_statistics(inlay_pblas_statistics *statistics);

#ifdef __cplusplus
}
#endif

#endif
