// What a context keeps between calls of GEMM and level 3: their plans, and how long they took.
#ifndef INLAYI_BLAS_PLAN_CACHE_H
#define INLAYI_BLAS_PLAN_CACHE_H

#include "../context/context.h"
#include "../dist/call_history.h"
#include "../planner/gemm_planner.h"

typedef struct inlayi_gemm_plans {
    inlayi_attachment attachment;
    inlay_resources resources; // of the plans in the cache
    inlayi_plan_cache cache;
    inlayi_call_history history, level3_history;
} inlayi_gemm_plans;

static inline void inlayi_gemm_plans_close(inlay_context *context) {
    free(inlayi_attached(context, INLAYI_GEMM_PLANS));
}

// Made at first use. NULL if there is no memory.
static inline inlayi_gemm_plans *inlayi_gemm_plans_of(inlay_context *context) {
    static const inlayi_attachment_ops ops = {inlayi_gemm_plans_close, NULL, NULL, NULL, NULL};
    inlayi_gemm_plans *plans =
        (inlayi_gemm_plans *)inlayi_attach_once(context, INLAYI_GEMM_PLANS, sizeof *plans, &ops);
    if (!plans)
        return NULL;
    // The resources change when the context is connected to other ranks.
    const inlay_resources *now = &context->resources, *then = &plans->resources;
    if (now->ranks != then->ranks || now->threads != then->threads || now->gpus != then->gpus ||
        now->device_memory != then->device_memory || now->kernel_depth != then->kernel_depth ||
        now->host_memory != then->host_memory || now->gpu_gflops != then->gpu_gflops ||
        now->gpu_gflops_fp32 != then->gpu_gflops_fp32)
        memset(plans->cache.signatures, 0, sizeof plans->cache.signatures);
    plans->resources = *now;
    return plans;
}

#endif
