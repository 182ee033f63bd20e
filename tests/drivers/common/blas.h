// GEMM and GEAM, as cuBLAS and rocBLAS both have them.
#ifndef INLAY_TESTS_DRIVERS_COMMON_BLAS_H
#define INLAY_TESTS_DRIVERS_COMMON_BLAS_H

#include "tests/drivers/core/core.h"

// The library's handle.
typedef struct sim_blas {
    sim_device *device;
    sim_queue *queue; // NULL until it is set
} sim_blas;

sim_blas *sim_blas_create(sim_device *device);
void sim_blas_destroy(sim_blas *blas);
void sim_blas_set_queue(sim_blas *blas, sim_queue *queue);

// Each face has a table of its own codes for these.
typedef enum sim_blas_outcome { SIM_BLAS_DONE, SIM_BLAS_LOST, SIM_BLAS_INVALID } sim_blas_outcome;

sim_blas_outcome sim_blas_gemm(sim_blas *blas, const inlay_product *product);
sim_blas_outcome sim_blas_geam(sim_blas *blas, const inlay_product *sum);

inlay_scalar sim_blas_scalar(inlay_type type, const void *address);
inlay_transpose sim_blas_transpose(int operation, int none, int transpose, int conjugate);

// The arguments of either routine, from parameters of the usual names and the face's transpose_of.
#define SIM_BLAS_ARGUMENTS(type, k)                                                                \
    (&(inlay_product){type, transpose_of(op_a), transpose_of(op_b), m, n, k,                       \
                      sim_blas_scalar(type, alpha), sim_blas_scalar(type, beta), a, b, c, lda,     \
                      ldb, ldc, .poller = {0}})

#endif
