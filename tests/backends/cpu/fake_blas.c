// A BLAS that computes nothing: its GEMM notes the call and zeroes C. Built as three shared
// libraries: with -DFAKE_OPENBLAS, with -DFAKE_MKL, and with neither, like the reference BLAS.
#include "fake_blas.h"

#include <stdint.h>
#include <string.h>

static _Thread_local int local_threads; // 0 leaves it to the process-wide count

static int next_threads(void);

static fake_blas state = {.config = "OpenBLAS 0.3.30 DYNAMIC_ARCH",
                          .core = "Haswell",
                          .parallel = 1,
                          .threads = 4,
                          .next_threads = next_threads};

static int next_threads(void) {
    return local_threads ? local_threads : state.threads;
}

fake_blas *fake_blas_state(void) {
    return &state;
}

#define FAKE_GEMM(name, size)                                                                      \
    void name(const char *transpose_a, const char *transpose_b, const int *m, const int *n,        \
              const int *k, const void *alpha, const void *a, const int *lda, const void *b,       \
              const int *ldb, const void *beta, void *c, const int *ldc, size_t length_a,          \
              size_t length_b) {                                                                   \
        (void)transpose_a, (void)transpose_b, (void)k, (void)alpha, (void)a, (void)lda;            \
        (void)b, (void)ldb, (void)beta, (void)length_a, (void)length_b;                            \
        state.calls++;                                                                             \
        state.threads_used = next_threads();                                                       \
        for (size_t j = 0; j < (size_t)*n && !state.keeps_nans; j++)                               \
            memset((char *)c + j * (size_t)*ldc * (size), 0, (size_t)*m * (size));                 \
    }

FAKE_GEMM(sgemm_, 4)
FAKE_GEMM(dgemm_, 8)
FAKE_GEMM(cgemm_, 8)
FAKE_GEMM(zgemm_, 16)

static int64_t integer(const int *argument) {
    int64_t value = *argument;
    if (state.wide_integers)
        memcpy(&value, argument, sizeof value);
    return value;
}

double ddot_(const int *n, const double *x, const int *incx, const double *y, const int *incy) {
    double sum = 0;
    for (int64_t i = 0; i < integer(n); i++)
        sum += x[i * integer(incx)] * y[i * integer(incy)];
    return sum;
}

#ifdef FAKE_MKL

int MKL_Set_Num_Threads_Local(int threads) {
    int before = local_threads;
    local_threads = threads;
    return before;
}

#endif

#ifdef FAKE_OPENBLAS

const char *openblas_get_config(void) {
    return state.config;
}

const char *openblas_get_corename(void) {
    return state.core;
}

int openblas_get_parallel(void) {
    return state.parallel;
}

int openblas_get_num_threads(void) {
    return state.threads;
}

// Like the real one, this is not local at all.
int openblas_set_num_threads_local(int threads) {
    int before = state.threads;
    state.threads = threads;
    return before;
}

int omp_get_max_threads(void) {
    return next_threads();
}

void omp_set_num_threads(int threads) {
    local_threads = threads;
}

#endif
