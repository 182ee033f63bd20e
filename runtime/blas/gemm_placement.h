// Chooses the devices for this rank's products in a GEMM. The choice uses timings, so nothing
// visible to other ranks may depend on it.
#ifndef INLAYI_BLAS_GEMM_PLACEMENT_H
#define INLAYI_BLAS_GEMM_PLACEMENT_H

#include "../dist/call_history.h"
#include "../engine/task_engine.h"
#include "../planner/gemm_size.h"

typedef struct inlayi_gemm_placement {
    inlayi_call_history *history; // NULL if timings played no part in the choice
    inlayi_call_estimate estimate;
    bool on_gpus;
} inlayi_gemm_placement;

// The GPU that holds C, or else the GPUs that hold A and B. Empty if most of this rank's data is on
// the host.
static inline uint64_t inlayi_gpus_with_operands(const inlayi_task_engine *task_engine,
                                                 const inlay_gemm_desc *desc) {
    const inlayi_engine *engine = &task_engine->engine;
    double surplus = 0;
    uint64_t gpus = 0;
    for (int i = inlayi_gemm_adds(desc) ? INLAYI_A : INLAYI_C; i <= INLAYI_C; i++) {
        double elements = (double)inlay_local_rows(engine->matrices[i], engine->rank) *
                          (double)inlay_local_columns(engine->matrices[i], engine->rank);
        surplus += engine->on_device[i] ? elements : -elements;
        if (engine->on_device[i])
            gpus = inlayi_bit(task_engine->devices[i]) | (i == INLAYI_C ? 0 : gpus);
    }

    return surplus >= 0 ? gpus : 0;
}

// Estimates a GPU's start-up time from the time of device discovery, which is shorter but is the
// only measurement available beforehand. The driver's context and the BLAS dominate; the rest takes
// a few milliseconds.
static inline double inlayi_start_up_seconds(const inlay_context *context, int device) {
    const inlayi_gpu *gpu = &context->sched.gpus[device];
    const bool loaded = __atomic_load_n(&gpu->device->internal.gemm_loaded, __ATOMIC_RELAXED);
    const double whole = 3 * context->machine.discovery_seconds,
                 rest = whole / 30 < 5e-3 ? whole / 30 : 5e-3;
    return gpu->opened ? 0 : loaded ? rest : whole;
}

// In flops per second. For the CPU, the rate of one core.
static inline double inlayi_nominal_rate(const inlay_device *device, bool fp64) {
    const double single =
        device->internal.fp32_gflops > 0 ? device->internal.fp32_gflops : 2 * device->info.gflops;
    const double gflops = fp64 ? device->info.gflops : single;
    return gflops > 0 ? 1e9 * gflops : 1e12;
}

static inline inlayi_call_estimate inlayi_estimate_gemm(const inlayi_task_engine *task_engine,
                                                        const inlayi_plan *plan,
                                                        const inlay_gemm_desc *desc,
                                                        uint64_t gpus) {
    const double link_rate = 12e9, fastest_link = 450e9; // PCIe 3, and NVLink-C2C
    const double latencies[] = {5e-6, 100e-6}, least_tile = 128 * 128;
    const inlayi_machine *machine = &task_engine->context->machine;
    double extents[3];
    for (int i = INLAYI_M; i <= INLAYI_K; i++)
        extents[i] = (double)inlayi_largest_share(plan->partitions[i].axis);
    const double area = extents[INLAYI_M] * extents[INLAYI_N],
                 k = inlayi_gemm_adds(desc) ? extents[INLAYI_K] : 0;
    inlayi_call_estimate call = INLAYI_ZERO;
    call.fp64 = inlayi_type_is_fp64(desc->c.type);
    call.flops = (inlay_type_is_complex(desc->c.type) ? 8 : 2) * area * (k + 1);
    call.bytes = (double)plan->element * (k * (extents[INLAYI_M] + extents[INLAYI_N]) +
                                          area * (2 - inlayi_scalar_is_zero(desc->beta)));
    call.ranks = task_engine->context->transport.size;

    double rate = 0, links = 0;
    for (; gpus; gpus &= gpus - 1) {
        const int device = __builtin_ctzll(gpus);
        rate += inlayi_nominal_rate(machine->devices[device], call.fp64) / machine->sharers[device];
        links += link_rate / machine->sharers[device];
        call.start_up += inlayi_start_up_seconds(task_engine->context, device);
    }
    const double workers =
        (double)inlayi_max(1, inlayi_min(machine->threads, (int64_t)(area / least_tile)));
    const double computing = call.flops / rate, moving = call.bytes / links;
    call.seconds[false] =
        latencies[false] +
        call.flops / workers / inlayi_nominal_rate(machine->devices[INLAYI_CPU], call.fp64);
    call.seconds[true] = latencies[true] + (computing > moving ? computing : moving);
    const double least_moving = moving * link_rate / fastest_link;
    call.best_case = latencies[true] + (computing > least_moving ? computing : least_moving);
    return call;
}

// Returns the set of GPUs for the products, which is empty for the CPU. It starts none of them.
static inline uint64_t inlayi_place_gemm(inlayi_gemm_placement *placement,
                                         inlayi_call_history *history,
                                         const inlayi_task_engine *task_engine,
                                         const inlayi_plan *plan, const inlay_gemm_desc *desc) {
    const inlay_context *context = task_engine->context;
    uint64_t gpus = 0;
    for (int device = 1; device < context->machine.device_count; device++)
        if (context->sched.gpus[device].health.code == INLAY_OK)
            gpus |= inlayi_bit(device);
    const uint64_t with_operands = gpus ? inlayi_gpus_with_operands(task_engine, desc) : 0;
    if (with_operands)
        return with_operands;
    if (!gpus || context->machine.options.placement == INLAY_PLACE_GPU)
        return gpus;
    placement->history = history;
    placement->estimate = inlayi_estimate_gemm(task_engine, plan, desc, gpus);
    return inlayi_gpus_are_faster(history, &placement->estimate) ? gpus : 0;
}

#endif
