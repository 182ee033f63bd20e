// NVIDIA's own forms of the routines of gpu_routines.h, called through none of Inlay's code.
#ifndef INLAY_TOOLS_BENCH_GPU_ROUTINES_NVIDIA_H
#define INLAY_TOOLS_BENCH_GPU_ROUTINES_NVIDIA_H

#include "tools/bench/gpu_cublas.h"
#include "tools/bench/gpu_routines.h"

// It starts zeroed, and is given the first three members. A routine that is absent stays NULL.
typedef struct nvidia {
    inlay_stream stream;
    void *const *arrays;
    int n;
    routine routine; // that nvidia_run calls

    cublas blas;
    int (*symm)(void *handle, int side, int fill, int m, int n, const double *alpha,
                const double *a, int lda, const double *b, int ldb, const double *beta, double *c,
                int ldc);
    int (*syrk)(void *handle, int fill, int op, int n, int k, const double *alpha, const double *a,
                int lda, const double *beta, double *c, int ldc);
    int (*syr2k)(void *handle, int fill, int op, int n, int k, const double *alpha, const double *a,
                 int lda, const double *b, int ldb, const double *beta, double *c, int ldc);
    int (*trmm)(void *handle, int side, int fill, int op, int diagonal, int m, int n,
                const double *alpha, const double *a, int lda, const double *b, int ldb, double *c,
                int ldc);
    int (*trsm)(void *handle, int side, int fill, int op, int diagonal, int m, int n,
                const double *alpha, const double *a, int lda, double *b, int ldb);
    int (*geam)(void *handle, int op_a, int op_b, int m, int n, const double *alpha,
                const double *a, int lda, const double *beta, const double *b, int ldb, double *c,
                int ldc);

    int (*create)(void **solver);
    int (*destroy)(void *solver);
    int (*set_stream)(void *solver, void *stream);
    int (*potrf_size)(void *solver, int fill, int n, double *a, int lda, int *count);
    int (*potrf)(void *solver, int fill, int n, double *a, int lda, double *work, int count,
                 int *info);
    void *solver, *work; // the factorisation's `info` follows the workspace
    int work_count;
} nvidia;

static bool nvidia_has(const nvidia *peer, routine r) {
    const bool found[] = {peer->symm, peer->syrk, peer->syr2k, peer->trmm,
                          peer->trsm, peer->geam, peer->work};
    return found[r];
}

// This and the next two are for inlay_device_call.
static inlay_status nvidia_run(void *argument) {
    enum { LEFT = 0, LOWER = 0, PLAIN = 0, NON_UNIT = 0 };
    const nvidia *peer = argument;
    const double one = 1, *a = peer->arrays[A], *b = peer->arrays[B];
    double *c = peer->arrays[C], *work = peer->work;
    void *handle = peer->blas.handle;
    const int n = peer->n;
    if (peer->routine == SYMM)
        CUBLAS_TRY(symm, handle, LEFT, LOWER, n, n, &one, a, n, b, n, &one, c, n);
    else if (peer->routine == SYRK)
        CUBLAS_TRY(syrk, handle, LOWER, PLAIN, n, n, &one, a, n, &one, c, n);
    else if (peer->routine == SYR2K)
        CUBLAS_TRY(syr2k, handle, LOWER, PLAIN, n, n, &one, a, n, b, n, &one, c, n);
    else if (peer->routine == TRMM)
        CUBLAS_TRY(trmm, handle, LEFT, LOWER, PLAIN, NON_UNIT, n, n, &one, a, n, c, n, c, n);
    else if (peer->routine == TRSM)
        CUBLAS_TRY(trsm, handle, LEFT, LOWER, PLAIN, NON_UNIT, n, n, &one, a, n, c, n);
    else if (peer->routine == GEADD)
        CUBLAS_TRY(geam, handle, PLAIN, PLAIN, n, n, &one, a, n, &one, c, n, c, n);
    else
        CUBLAS_TRY(potrf, peer->solver, LOWER, n, c, n, work, peer->work_count,
                   (int *)(work + peer->work_count));
    return inlay_ok();
}

static inlay_status cusolver_open(void *argument) {
    nvidia *peer = argument;
    CUBLAS_TRY(create, &peer->solver);
    CUBLAS_TRY(set_stream, peer->solver, peer->blas.stream);
    CUBLAS_TRY(potrf_size, peer->solver, 0, peer->n, peer->arrays[C], peer->n, &peer->work_count);
    return inlay_ok();
}

static inlay_status cusolver_close(void *argument) {
    const nvidia *peer = argument;
    return cublas_status("destroy", peer->destroy(peer->solver));
}

// cuSOLVER is looked for beside cuBLAS, since it must be of the same toolkit.
static inlay_status cusolver_load(nvidia *peer) {
    static const inlayi_symbol symbols[] = {
        {"cusolverDnCreate", offsetof(nvidia, create), true},
        {"cusolverDnDestroy", offsetof(nvidia, destroy), true},
        {"cusolverDnSetStream", offsetof(nvidia, set_stream), true},
        {"cusolverDnDpotrf_bufferSize", offsetof(nvidia, potrf_size), true},
        {"cusolverDnDpotrf", offsetof(nvidia, potrf), true}};
    inlay_device *gpu = peer->stream.device;
    inlay_gemm_kernel blas = {0};
    INLAY_TRY(inlay_device_gemm_kernel(gpu, INLAY_DOUBLE, &blas));
    const char *slash = strrchr(blas.name, '/');
    char paths[2][4096];
    for (int i = 0; i < 2; i++)
        snprintf(paths[i], sizeof paths[i], "%.*slibcusolver.so.%d",
                 slash ? (int)(slash + 1 - blas.name) : 0, blas.name, 12 - i);
    void *library = NULL;
    INLAY_TRY(inlayi_library_open((const char *[]){paths[0], paths[1]}, 2, &library));
    INLAY_TRY(inlayi_library_bind(library, "cuSOLVER", symbols, INLAYI_LENGTH(symbols), peer));
    INLAY_TRY(inlay_device_call(gpu, cusolver_open, peer));
    return inlay_allocate(gpu, INLAY_MEMORY_DEVICE, 8 * ((int64_t)peer->work_count + 1),
                          &peer->work);
}

// A library that is absent is no failure. Close `peer` even on failure.
static inlay_status nvidia_load(nvidia *peer) {
    static const inlayi_symbol symbols[] = {{"cublasDsymm_v2", offsetof(nvidia, symm), false},
                                            {"cublasDsyrk_v2", offsetof(nvidia, syrk), false},
                                            {"cublasDsyr2k_v2", offsetof(nvidia, syr2k), false},
                                            {"cublasDtrmm_v2", offsetof(nvidia, trmm), false},
                                            {"cublasDtrsm_v2", offsetof(nvidia, trsm), false},
                                            {"cublasDgeam", offsetof(nvidia, geam), false}};
    inlay_device *gpu = peer->stream.device;
    if (strcmp(gpu->info.backend, "cuda") != 0)
        return inlay_ok();
    peer->blas.stream = inlay_stream_native(peer->stream);
    inlay_status status = cublas_load(gpu, &peer->blas);
    if (status.code == INLAY_OK)
        status = cublas_bind(gpu, symbols, INLAYI_LENGTH(symbols), peer);
    if (status.code == INLAY_OK)
        status = cusolver_load(peer);
    return status.code == INLAY_NO_LIBRARY ? inlay_ok() : status;
}

static void nvidia_close(nvidia *peer) {
    inlay_device *gpu = peer->stream.device;
    if (peer->solver)
        (void)inlay_device_call(gpu, cusolver_close, peer);
    if (peer->work)
        (void)inlay_free(gpu, INLAY_MEMORY_DEVICE, peer->work);
    if (peer->blas.handle)
        (void)inlay_device_call(gpu, cublas_close, &peer->blas);
}

#endif
