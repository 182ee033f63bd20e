// A host BLAS: its symbols, and how to make one product run on the calling thread alone without
// changing anything that another thread could see.
#ifndef INLAYI_CPU_BLAS_H
#define INLAYI_CPU_BLAS_H

#include <inlay/device.h>

#include "../../runtime/os/library.h"
#include "../../runtime/os/traps.h"
#include "../../runtime/type/type.h"

// Fortran passes the lengths of the two strings last.
typedef void inlayi_fortran_gemm(const char *transpose_a, const char *transpose_b, const int *m,
                                 const int *n, const int *k, const void *alpha, const void *a,
                                 const int *lda, const void *b, const int *ldb, const void *beta,
                                 void *c, const int *ldc, size_t length_a, size_t length_b);

// BLIS's rntm_t, with room to spare. From 0.8 to 2.0 it starts with a word of flags, the number
// of threads, and the ways in which each of six loops is split.
typedef struct inlayi_blis_runtime {
    int64_t flags, threads, ways[6], rest[24];
} inlayi_blis_runtime;

// Each array is followed by the strides between its rows and between its columns.
typedef void inlayi_blis_gemm(int transpose_a, int transpose_b, int64_t m, int64_t n, int64_t k,
                              const void *alpha, const void *a, int64_t, int64_t, const void *b,
                              int64_t, int64_t, const void *beta, void *c, int64_t, int64_t,
                              const void *context, inlayi_blis_runtime *runtime);

// The functions of other vendors are NULL. Arrays are in the order s, d, c, z.
typedef struct inlayi_blas {
    const char *path;
    inlayi_fortran_gemm *gemm[4];
    double (*ddot)(const int *n, const double *x, const int *incx, const double *y,
                   const int *incy);

    int (*mkl_set_local_threads)(int);

    // openblas_set_num_threads_local is left out: despite its name, it sets every thread's count.
    const char *(*openblas_config)(void);
    const char *(*openblas_core)(void);
    int (*openblas_parallel)(void);
    int (*openblas_threads)(void);
    int (*openmp_threads)(void); // these two only if OpenBLAS is built on OpenMP
    void (*openmp_set_threads)(int);
    bool shares_thread_count; // the count is process-wide, so the BLAS is usable only while it is 1

    inlayi_blis_gemm *blis_gemm[4];
    void (*blis_runtime)(inlayi_blis_runtime *);
    const char *(*blis_version)(void);
    int (*blis_integer_bits)(void);
    int (*blis_core)(void);
    const char *(*blis_core_name)(int);
} inlayi_blas;

static inline inlay_status inlayi_blas_bind(void *handle, const char *name, inlayi_blas *blas) {
    static const inlayi_symbol symbols[] = {
        {"sgemm_", offsetof(inlayi_blas, gemm[0]), true},
        {"dgemm_", offsetof(inlayi_blas, gemm[1]), true},
        {"cgemm_", offsetof(inlayi_blas, gemm[2]), true},
        {"zgemm_", offsetof(inlayi_blas, gemm[3]), true},
        {"ddot_", offsetof(inlayi_blas, ddot), false},
        {"MKL_Set_Num_Threads_Local", offsetof(inlayi_blas, mkl_set_local_threads), false},
        {"openblas_get_config", offsetof(inlayi_blas, openblas_config), false},
        {"openblas_get_corename", offsetof(inlayi_blas, openblas_core), false},
        {"openblas_get_parallel", offsetof(inlayi_blas, openblas_parallel), false},
        {"openblas_get_num_threads", offsetof(inlayi_blas, openblas_threads), false},
        {"bli_sgemm_ex", offsetof(inlayi_blas, blis_gemm[0]), false},
        {"bli_dgemm_ex", offsetof(inlayi_blas, blis_gemm[1]), false},
        {"bli_cgemm_ex", offsetof(inlayi_blas, blis_gemm[2]), false},
        {"bli_zgemm_ex", offsetof(inlayi_blas, blis_gemm[3]), false},
        {"bli_rntm_init_from_global", offsetof(inlayi_blas, blis_runtime), false},
        {"bli_info_get_version_str", offsetof(inlayi_blas, blis_version), false},
        {"bli_info_get_int_type_size", offsetof(inlayi_blas, blis_integer_bits), false},
        {"bli_arch_query_id", offsetof(inlayi_blas, blis_core), false},
        {"bli_arch_string", offsetof(inlayi_blas, blis_core_name), false},
    };
    inlayi_blas bound = INLAYI_ZERO;
    INLAY_TRY(inlayi_library_bind(handle, name, symbols, INLAYI_LENGTH(symbols), &bound));
    bound.path = inlayi_library_path(dlsym(handle, "dgemm_"));
    *blas = bound;
    return inlay_ok();
}

static inline bool inlayi_blas_fits(const inlay_product *product) {
    return (product->m | product->n | product->k | product->lda | product->ldb | product->ldc) <=
           INT32_MAX;
}

static inline void inlayi_call_fortran(const inlayi_blas *blas, const inlay_product *p,
                                       const void *alpha, const void *beta) {
    static const char letters[] = "NTC";
    const int m = (int)p->m, n = (int)p->n, k = (int)p->k;
    const int lda = (int)p->lda, ldb = (int)p->ldb, ldc = (int)p->ldc;
    blas->gemm[p->type - INLAY_FLOAT](&letters[p->transpose_a], &letters[p->transpose_b], &m, &n,
                                      &k, alpha, p->a, &lda, p->b, &ldb, beta, p->c, &ldc, 1, 1);
}

static inline void inlayi_call_blis(const inlayi_blas *blas, const inlay_product *p,
                                    const void *alpha, const void *beta) {
    static const int transposes[] = {0x00, 0x08, 0x18};
    inlayi_blis_runtime runtime = INLAYI_ZERO;
    blas->blis_runtime(&runtime);
    runtime.threads = 1;
    for (int i = 0; i < INLAYI_LENGTH(runtime.ways); i++)
        runtime.ways[i] = 1;
    blas->blis_gemm[p->type - INLAY_FLOAT](transposes[p->transpose_a], transposes[p->transpose_b],
                                           p->m, p->n, p->k, alpha, p->a, 1, p->lda, p->b, 1,
                                           p->ldb, beta, p->c, 1, p->ldc, NULL, &runtime);
}

// The product must fit 32-bit integers, and m, n, k and alpha must not be zero. Floating-point
// traps are off meanwhile: a BLAS also computes on its padding, where an infinity meets a zero.
static inline void inlayi_blas_gemm(const inlayi_blas *blas, const inlay_product *product) {
    inlayi_blas_scalar alpha = inlayi_blas_scalar_of(product->type, product->alpha);
    inlayi_blas_scalar beta = inlayi_blas_scalar_of(product->type, product->beta);
    inlayi_traps traps = inlayi_suspend_traps();
    if (blas->mkl_set_local_threads) {
        int threads = blas->mkl_set_local_threads(1);
        inlayi_call_fortran(blas, product, &alpha, &beta);
        (void)blas->mkl_set_local_threads(threads);
    } else if (blas->openmp_set_threads) {
        int threads = blas->openmp_threads();
        blas->openmp_set_threads(1);
        inlayi_call_fortran(blas, product, &alpha, &beta);
        blas->openmp_set_threads(threads);
    } else if (blas->blis_runtime) {
        inlayi_call_blis(blas, product, &alpha, &beta);
    } else {
        inlayi_call_fortran(blas, product, &alpha, &beta);
    }
    inlayi_resume_traps(&traps);
}

#endif
