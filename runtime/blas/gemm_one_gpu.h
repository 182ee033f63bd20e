// Runs a GEMM as a single product if all three matrices are on one GPU. There is no transfer to
// overlap, and each tile would leave part of the GPU idle at its end.
#ifndef INLAYI_BLAS_GEMM_ONE_GPU_H
#define INLAYI_BLAS_GEMM_ONE_GPU_H

#include "../context/wait.h"
#include "../planner/gemm_planner.h"

// `devices` says where this rank's arrays are.
static inline bool inlayi_is_all_on_one_gpu(const inlayi_plan *plan, const int devices[3]) {
    return inlayi_plan_is_local(plan) && devices[INLAYI_C] != INLAYI_CPU &&
           devices[INLAYI_A] == devices[INLAYI_C] && devices[INLAYI_B] == devices[INLAYI_C];
}

static inline inlay_product inlayi_whole_product(const inlay_gemm_desc *desc, int rank) {
    inlay_product product = INLAYI_ZERO;
    product.type = desc->c.type;
    product.transpose_a = desc->transpose_a;
    product.transpose_b = desc->transpose_b;
    product.m = desc->c.rows;
    product.n = desc->c.columns;
    product.k = inlayi_inner_size(desc);
    product.alpha = desc->alpha;
    product.beta = desc->beta;
    product.a = desc->a.local;
    product.b = desc->b.local;
    product.c = desc->c.local;
    product.lda = inlayi_matrix_ld(&desc->a, rank);
    product.ldb = inlayi_matrix_ld(&desc->b, rank);
    product.ldc = inlayi_matrix_ld(&desc->c, rank);
    return product;
}

static inline void inlayi_trace_whole(inlayi_timeline *timeline, const inlay_product *product,
                                      int device, double start) {
    const char name[] = {inlay_type_letter(product->type), 'g', 'e', 'm', 'm', '\0'};
    inlayi_trace_span *span =
        timeline ? inlayi_add_trace_span(timeline, false, INLAYI_SPAN_TASK, name) : NULL;
    if (span)
        inlayi_put_on_stream(timeline, span, inlayi_stream_track(device, INLAYI_TASK_STREAM),
                             start);
}

// Call with no work in flight. Returns INLAY_DECLINED, with C unchanged, if the GPU cannot run the
// product: the task engine then falls back, and records the reason.
static inline inlay_status inlayi_multiply_on_one_gpu(inlay_context *context,
                                                      const inlay_gemm_desc *desc, int device) {
    inlayi_gpu *gpu = &context->sched.gpus[device];
    inlay_product product = inlayi_whole_product(desc, context->transport.rank);
    inlay_gemm_kernel kernel;
    if (inlayi_gpu_open(&context->sched, device).code != INLAY_OK ||
        (inlayi_type_is_fp64(product.type) && !gpu->device->info.fp64) ||
        inlay_device_gemm_kernel(gpu->device, product.type, &kernel).code != INLAY_OK)
        return inlay_error(INLAY_DECLINED, "the GPU has no GEMM");
    double start = inlayi_now();
    inlay_status status = inlay_device_gemm(gpu->stream, &product);
    inlay_status waited = inlay_stream_wait(gpu->stream);
    if (waited.code != INLAY_OK || status.code == INLAY_DEVICE_LOST) {
        status = status.code == INLAY_DEVICE_LOST ? status : waited;
        inlayi_gpu_lose(&context->recovery, device, status);
        return inlay_error(status.code, "%s (C was on that GPU, and is undefined)", status.message);
    }
    inlayi_trace_whole(context->graph.timeline, &product, device, start);
    if (status.code == INLAY_UNSUPPORTED || status.code == INLAY_OUT_OF_MEMORY)
        status.code = INLAY_DECLINED;
    inlayi_sched_count_run(&context->sched, device, status.code == INLAY_OK, inlayi_now() - start);
    return status;
}

#endif
