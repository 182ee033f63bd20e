// NVIDIA's GEMMs, from the cuBLAS that Inlay has loaded but through none of Inlay's code: cuBLAS's
// own on device memory, and cuBLASXt's on host memory.
#ifndef TOOLS_BENCH_GPU_CUBLAS_H
#define TOOLS_BENCH_GPU_CUBLAS_H

#include <inlay/inlay.h>

#include "runtime/os/library.h"

typedef struct cublas {
    int (*create)(void **handle);
    int (*destroy)(void *handle);
    int (*set_stream)(void *handle, void *stream);
    int (*dgemm)(void *handle, int op_a, int op_b, int m, int n, int k, const double *alpha,
                 const double *a, int lda, const double *b, int ldb, const double *beta, double *c,
                 int ldc);
    void *handle, *stream;
    inlay_product product; // for cublas_multiply, with alpha = 1 and beta = 0
} cublas;

typedef struct xt {
    int (*create)(void **handle);
    int (*destroy)(void *handle);
    int (*select)(void *handle, int count, int *ordinals);
    int (*set_block)(void *handle, int side);
    int (*set_pinning)(void *handle, int enabled);
    int (*dgemm)(void *handle, int op_a, int op_b, size_t m, size_t n, size_t k,
                 const double *alpha, const double *a, size_t lda, const double *b, size_t ldb,
                 const double *beta, double *c, size_t ldc);
    void *handle;
} xt;

static inlay_status cublas_status(const char *call, int code) {
    return code ? inlay_error(INLAY_FAILED, "cuBLAS's %s failed with code %d", call, code)
                : inlay_ok();
}

#define CUBLAS_TRY(call, ...) INLAY_TRY(cublas_status(#call, peer->call(__VA_ARGS__)))

static inlay_status cublas_bind(inlay_device *gpu, const inlayi_symbol *symbols, int count,
                                void *table) {
    inlay_gemm_kernel blas = {0};
    void *library = NULL;
    INLAY_TRY(inlay_device_gemm_kernel(gpu, INLAY_DOUBLE, &blas));
    if (blas.reason)
        return inlay_error(INLAY_NO_LIBRARY, "%s", blas.reason);
    INLAY_TRY(inlayi_library_open(&blas.name, 1, &library));
    return inlayi_library_bind(library, blas.name, symbols, count, table);
}

// This and the next two are for inlay_device_call.
static inlay_status cublas_open(void *argument) {
    cublas *peer = argument;
    CUBLAS_TRY(create, &peer->handle);
    CUBLAS_TRY(set_stream, peer->handle, peer->stream);
    return inlay_ok();
}

static inline inlay_status cublas_multiply(void *argument) {
    const cublas *peer = argument;
    const double one = 1, zero = 0;
    const inlay_product *p = &peer->product;
    CUBLAS_TRY(dgemm, peer->handle, p->transpose_a != INLAY_NO_TRANSPOSE, 0, (int)p->m, (int)p->n,
               (int)p->k, &one, p->a, (int)p->lda, p->b, (int)p->ldb, &zero, p->c, (int)p->ldc);
    return inlay_ok();
}

static inlay_status cublas_close(void *argument) {
    const cublas *peer = argument;
    return cublas_status("destroy", peer->handle ? peer->destroy(peer->handle) : 0);
}

// `peer` starts with its stream. Close it even on failure.
static inlay_status cublas_load(inlay_device *gpu, cublas *peer) {
    static const inlayi_symbol symbols[] = {
        {"cublasCreate_v2", offsetof(cublas, create), true},
        {"cublasDestroy_v2", offsetof(cublas, destroy), true},
        {"cublasSetStream_v2", offsetof(cublas, set_stream), true},
        {"cublasDgemm_v2", offsetof(cublas, dgemm), true}};
    INLAY_TRY(cublas_bind(gpu, symbols, INLAYI_LENGTH(symbols), peer));
    return inlay_device_call(gpu, cublas_open, peer);
}

// `peer` starts zeroed. Close it even on failure.
static inline inlay_status xt_open(inlay_device *gpu, xt *peer) {
    static const inlayi_symbol symbols[] = {
        {"cublasXtCreate", offsetof(xt, create), true},
        {"cublasXtDestroy", offsetof(xt, destroy), true},
        {"cublasXtDeviceSelect", offsetof(xt, select), true},
        {"cublasXtSetBlockDim", offsetof(xt, set_block), true},
        {"cublasXtSetPinningMemMode", offsetof(xt, set_pinning), true},
        {"cublasXtDgemm", offsetof(xt, dgemm), true}};
    inlay_native native = {0};
    INLAY_TRY(inlay_device_native(gpu, &native));
    INLAY_TRY(cublas_bind(gpu, symbols, INLAYI_LENGTH(symbols), peer));
    CUBLAS_TRY(create, &peer->handle);
    CUBLAS_TRY(select, peer->handle, 1, &native.ordinal);
    return inlay_ok();
}

static inline void xt_close(const xt *peer) {
    if (peer->handle)
        (void)peer->destroy(peer->handle);
}

// With `pins`, each call pins the arrays that are not.
static inline inlay_status xt_tune(const xt *peer, int block, bool pins) {
    CUBLAS_TRY(set_block, peer->handle, block);
    CUBLAS_TRY(set_pinning, peer->handle, pins);
    return inlay_ok();
}

// For real doubles, with B not transposed.
static inline inlay_status xt_multiply(const xt *peer, const inlay_product *p) {
    CUBLAS_TRY(dgemm, peer->handle, p->transpose_a != INLAY_NO_TRANSPOSE, 0, (size_t)p->m,
               (size_t)p->n, (size_t)p->k, &p->alpha.real, p->a, (size_t)p->lda, p->b,
               (size_t)p->ldb, &p->beta.real, p->c, (size_t)p->ldc);
    return inlay_ok();
}

#endif
