// The nominal machine that the planner compares plans on. Its rates are round figures, or the
// GPUs' own specification. They are never timings, so every rank and every run makes the same plan.
#ifndef INLAYI_PLANNER_GEMM_RATES_H
#define INLAYI_PLANNER_GEMM_RATES_H

#include <inlay/gemm.h>

#include "../os/base.h"
#include "../type/type.h"

// In bytes per second.
typedef struct inlayi_rates {
    double copy;    // of one core, or one GPU
    double upload;  // from the host to one GPU
    double network; // of a rank, each way
    double message_seconds;
} inlayi_rates;

// A GPU has a network port to itself, where a CPU rank shares one. Its messages cost more, since
// each is packed by a kernel and awaited by an event.
static inline const inlayi_rates *inlayi_nominal_rates(bool on_gpus) {
    static const inlayi_rates cpu = {10e9, 0, 5e9, 2e-6}, gpu = {1e12, 50e9, 25e9, 10e-6};
    return on_gpus ? &gpu : &cpu;
}

static inline int64_t inlayi_gpu_gflops(const inlay_resources *resources, bool fp64) {
    const int64_t doubles = resources->gpu_gflops > 0 ? resources->gpu_gflops : 40000;
    if (fp64)
        return doubles;
    return resources->gpu_gflops_fp32 > 0 ? resources->gpu_gflops_fp32
                                          : 2 * inlayi_min(doubles, INT64_MAX / 2);
}

// The rate of one core or one GPU, in multiply-adds of `type` per second.
static inline double inlayi_multiply_rate(const inlay_resources *resources, inlay_type type,
                                          bool on_gpus) {
    const bool fp64 = inlayi_type_is_fp64(type);
    const int64_t gflops = on_gpus ? inlayi_gpu_gflops(resources, fp64) : fp64 ? 50 : 100;
    return 1e9 * (double)gflops / (inlay_type_is_complex(type) ? 8 : 2);
}

#endif
