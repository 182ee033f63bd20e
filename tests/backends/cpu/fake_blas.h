// How a test steers and watches a fake BLAS, whose fake_blas_state() returns one of these.
#ifndef INLAY_TESTS_BACKENDS_CPU_FAKE_BLAS_H
#define INLAY_TESTS_BACKENDS_CPU_FAKE_BLAS_H

#include <stdbool.h>

typedef struct fake_blas {
    const char *config, *core; // as OpenBLAS reports them
    int parallel;              // 0 sequential, 1 POSIX threads, 2 OpenMP
    int threads;               // the process-wide count
    bool wide_integers, keeps_nans;

    int calls;
    int threads_used;          // by the last call
    int (*next_threads)(void); // how many a call from this thread would use
} fake_blas;

#endif
