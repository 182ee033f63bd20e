// GEMM and the other tile operations, by Inlay's own kernels. They are shipped as SPIR-V, and so
// need no compiler.
#ifndef INLAYI_ZE_BLAS_H
#define INLAYI_ZE_BLAS_H

#include "../jit/own_tile_ops.h"
#include "spirv.h"

static inline inlay_status inlayi_ze_gemm_kernel(inlay_device *device, inlay_type type,
                                                 inlay_gemm_kernel *kernel) {
    INLAY_TRY(inlayi_own_gemm_ready(device, type, inlayi_gemm_spirv()));
    kernel->name = "builtin";
    kernel->reason = "oneMKL has no C entry that takes Level Zero's handles";
    return inlay_ok();
}

static inline inlay_status inlayi_ze_gemm(inlay_stream stream, const inlay_product *product) {
    return inlayi_own_gemm(stream, product, inlayi_gemm_spirv());
}

static inline inlay_status inlayi_ze_gemmt(inlay_stream stream, const inlay_product *product,
                                           const inlayi_mask *mask, const bool packed[2]) {
    (void)packed;
    return inlayi_own_gemmt(stream, product, mask);
}

static inline const inlayi_gpu_tile_ops *inlayi_ze_tile_ops(void) {
    static const inlayi_gpu_tile_ops ops = {
        {inlayi_own_add, inlayi_ze_gemmt, inlayi_own_triangular, NULL}, inlayi_tile_spirv};
    return &ops;
}

#endif
