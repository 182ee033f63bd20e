// cuBLASXt, NVIDIA's GEMM on host memory, from the cuBLAS that Inlay has loaded.
#ifndef TOOLS_BENCH_GPU_XT_H
#define TOOLS_BENCH_GPU_XT_H

#include <inlay/inlay.h>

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

static inlay_status xt_status(const char *call, int code) {
    return code ? inlay_error(INLAY_FAILED, "cuBLASXt's %s failed with code %d", call, code)
                : inlay_ok();
}

#define XT_TRY(call, ...) INLAY_TRY(xt_status(#call, peer->call(__VA_ARGS__)))

// `peer` starts zeroed. Close it even on failure.
static inlay_status xt_open(inlay_device *gpu, xt *peer) {
    static const inlayi_symbol symbols[] = {
        {"cublasXtCreate", offsetof(xt, create), true},
        {"cublasXtDestroy", offsetof(xt, destroy), true},
        {"cublasXtDeviceSelect", offsetof(xt, select), true},
        {"cublasXtSetBlockDim", offsetof(xt, set_block), true},
        {"cublasXtSetPinningMemMode", offsetof(xt, set_pinning), true},
        {"cublasXtDgemm", offsetof(xt, dgemm), true}};
    inlay_gemm_kernel blas = {0};
    inlay_native native = {0};
    void *library = NULL;
    INLAY_TRY(inlay_device_gemm_kernel(gpu, INLAY_DOUBLE, &blas));
    INLAY_TRY(inlay_device_native(gpu, &native));
    if (blas.reason)
        return inlay_error(INLAY_NO_LIBRARY, "%s", blas.reason);
    INLAY_TRY(inlayi_library_open(&blas.name, 1, &library));
    INLAY_TRY(inlayi_library_bind(library, blas.name, symbols, INLAYI_LENGTH(symbols), peer));
    XT_TRY(create, &peer->handle);
    XT_TRY(select, peer->handle, 1, &native.ordinal);
    return inlay_ok();
}

static void xt_close(const xt *peer) {
    if (peer->handle)
        (void)peer->destroy(peer->handle);
}

// With `pins`, each call pins the arrays that are not.
static inlay_status xt_tune(const xt *peer, int block, bool pins) {
    XT_TRY(set_block, peer->handle, block);
    XT_TRY(set_pinning, peer->handle, pins);
    return inlay_ok();
}

// C = A B, for `arrays` A, B and C.
static inlay_status xt_multiply(const xt *peer, size_t n, void *const *arrays) {
    const double one = 1, zero = 0;
    XT_TRY(dgemm, peer->handle, 0, 0, n, n, n, &one, arrays[0], n, arrays[1], n, &zero, arrays[2],
           n);
    return inlay_ok();
}

#endif
