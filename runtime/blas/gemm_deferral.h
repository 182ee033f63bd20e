// How many steps a rank defers, so that products hide its C's way home. gemm_schedule.h says what
// that means. It changes no message, so the ranks need not agree.
#ifndef INLAYI_BLAS_GEMM_DEFERRAL_H
#define INLAYI_BLAS_GEMM_DEFERRAL_H

#include "../planner/gemm_tiling.h"
#include "gemm_rank_costs.h"

static inline int64_t inlayi_step_bytes(const inlayi_plan *plan) {
    return inlayi_panel_bytes(plan, INLAYI_A) + inlayi_panel_bytes(plan, INLAYI_B);
}

// The panels must fit the GPU beside those in flight. Their homes are touched only if it is lost,
// but must then fit the host too.
static inline int64_t inlayi_most_deferred(const inlay_context *context, const inlayi_plan *plan,
                                           const inlayi_gpu *gpu) {
    const int64_t available = inlayi_modelled_available(gpu->device->internal.host_model) / 2 /
                              context->transport.node_size;
    const int64_t on_gpu = gpu->cache.pool.limit / 4 * 3 - inlayi_device_bytes(plan),
                  on_host =
                      inlayi_min(inlayi_pool_limit(plan), available) / 4 * 3 - plan->workspace;
    return inlayi_min((inlayi_min(on_gpu, on_host) - plan->workspace) / inlayi_step_bytes(plan),
                      plan->partitions[INLAYI_K].rounds - 1);
}

// The deep step is to take as long as C does. It cannot start before the last panels are here, so
// a GPU that waits for the network gains nothing by it.
static inline int64_t inlayi_steps_to_defer(const inlay_context *context, const inlayi_plan *plan,
                                            const inlayi_rank_costs *costs) {
    const inlayi_partition *partitions = plan->partitions;
    const inlayi_operand_costs *c = &costs->operands[INLAYI_C];
    if (!costs->timings || costs->gpus > 1 || !c->comes_last || !plan->operands[INLAYI_C].stays ||
        partitions[INLAYI_M].sweep * partitions[INLAYI_N].sweep == 1 ||
        inlayi_receiving_seconds(plan) > costs->multiply_add)
        return 0;
    const bool staged = !inlayi_travels_directly(c) && costs->staging > costs->link;
    const double share = c->bytes * (staged ? costs->staging : costs->link) / costs->products;
    const int64_t steps =
        inlayi_min(inlayi_most_deferred(context, plan, costs->gpu),
                   (int64_t)((share < 1 ? share : 1) * (double)partitions[INLAYI_K].rounds + 0.5));
    return steps > 1 ? steps : 0;
}

#endif
