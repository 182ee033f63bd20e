// Estimates a GEMM's costs on this rank and its GPUs, from timings and the location of its arrays.
// Unlike the planner's costs, these drive only local decisions.
#ifndef INLAYI_BLAS_GEMM_RANK_COSTS_H
#define INLAYI_BLAS_GEMM_RANK_COSTS_H

#include "../dist/arguments.h"
#include "../planner/gemm_tiling.h"
#include "gemm_schedule.h"
#include "gemm_timing.h"

// A call that moves fewer bytes is too short to repay the timing.
enum { INLAYI_LEAST_TIMED_BYTES = 32 << 20 };

typedef struct inlayi_operand_costs {
    inlay_memory memory; // the kind that the GPUs read it from
    double bytes;        // this rank's working set, or its own share if not stationary
    int64_t uploads;     // times that the whole operand is uploaded
    bool kept;           // a restart needs its old values
    bool comes_last;     // see inlayi_c_comes_last
    bool direct;         // GPUs copy it without staging, since it is pinned or gets registered
    double registering, releasing; // seconds per byte; 0 unless timings decide on registration
} inlayi_operand_costs;

typedef struct inlayi_rank_costs {
    inlayi_gpu *gpu; // the first that the call uses, or NULL
    int gpus;
    inlayi_operand_costs operands[3];

    inlayi_gemm_timings *timings; // NULL if the fields below are unknown
    double link, staging;         // seconds per byte
    double multiply_add;          // seconds, at a GPU's full rate
    double products;              // seconds for all of this rank's products
    double part_seconds;          // target time for registering one part of an array
    int streams;                  // number that run a tuned plan's products concurrently
} inlayi_rank_costs;

static inline double inlayi_later(double first, double second) {
    return first > second ? first : second;
}

static inline bool inlayi_gets_registered(const inlayi_operand_costs *operand) {
    return operand->direct && operand->memory == INLAY_MEMORY_HOST;
}

// Whether timings choose between staged and direct transfers for the operand.
static inline bool inlayi_may_stage_or_go_directly(const inlayi_operand_costs *operand) {
    return operand->registering > 0 || (operand->kept && operand->memory == INLAY_MEMORY_PINNED);
}

// If C is staged, the host adds its old values, so they are not uploaded. Otherwise they are
// uploaded, and if a restart needs them the result is downloaded twice. See memory/safe_download.h.

static inline bool inlayi_uploads_c(const inlayi_operand_costs *c) {
    return c->uploads > 0 && c->direct;
}

static inline int64_t inlayi_downloads_of(const inlayi_operand_costs *c) {
    return 1 + (c->kept && c->direct);
}

// Whether every tile of C needs the last panels, so that C's download cannot overlap computation.
static inline bool inlayi_c_comes_last(const inlayi_plan *plan) {
    return !inlayi_inputs_stay(plan) && inlayi_sweep_count(plan) == 1;
}

static inline inlayi_array inlayi_local_array(const inlayi_gemm_schedule *schedule, int operand) {
    const inlay_matrix *matrix = inlayi_matrix_in(schedule->desc, operand);
    const int rank = schedule->engine->rank;
    return inlayi_array_of("", matrix->type, inlay_local_rows(matrix, rank),
                           inlay_local_columns(matrix, rank), matrix->local,
                           inlayi_matrix_ld(matrix, rank));
}

static inline inlayi_operand_costs inlayi_operand_costs_of(const inlay_context *context,
                                                           const inlayi_gemm_schedule *schedule,
                                                           inlay_device *gpu, int index) {
    const inlayi_plan *plan = schedule->plan;
    const inlayi_operand *operand = &plan->operands[index];
    const inlay_matrix *matrix = inlayi_matrix_in(schedule->desc, index);
    inlayi_operand_costs costs = INLAYI_ZERO;
    if (schedule->engine->on_device[index])
        costs.memory = INLAY_MEMORY_DEVICE;
    else if (inlayi_has_share(matrix, schedule->engine->rank))
        costs.memory = inlay_locate(gpu, matrix->local);
    costs.bytes = (double)plan->element * inlayi_busiest_share(plan, operand->dimension[0]) *
                  inlayi_busiest_share(plan, operand->dimension[1]);
    if (!operand->stays) { // the host copies only this rank's share
        const inlayi_array array = inlayi_local_array(schedule, index);
        costs.bytes = (double)inlayi_array_bytes(&array);
    }
    if (costs.memory == INLAY_MEMORY_DEVICE)
        return costs;
    const bool reads_c =
        index == INLAYI_C && operand->stays && !inlayi_scalar_is_zero(schedule->output.beta);
    costs.comes_last = index == INLAYI_C && inlayi_c_comes_last(plan);
    costs.kept = reads_c && !context->machine.options.no_recovery;
    costs.direct = costs.memory == INLAY_MEMORY_PINNED && !costs.kept;
    costs.uploads = index == INLAYI_C ? reads_c : plan->partitions[operand->depth].rounds;
    return costs;
}

// Fills in the rates, for a call that is large enough.
static inline void inlayi_time_rank(inlay_context *context, const inlayi_gemm_schedule *schedule,
                                    inlayi_rank_costs *costs) {
    const inlayi_plan *plan = schedule->plan;
    const inlay_type type = schedule->desc->c.type;
    inlayi_array largest = INLAYI_ZERO; // in host memory
    int64_t bytes = 0;
    for (int i = INLAYI_A; i <= INLAYI_C; i++) {
        const inlayi_array array = inlayi_local_array(schedule, i);
        if (schedule->engine->on_device[i] || costs->operands[i].memory == INLAY_MEMORY_MANAGED)
            continue;
        bytes += inlayi_array_bytes(&array);
        largest = inlayi_array_bytes(&array) > inlayi_array_bytes(&largest) ? array : largest;
    }
    inlayi_gemm_timings *timings =
        bytes >= INLAYI_LEAST_TIMED_BYTES ? inlayi_gemm_timings_of(context) : NULL;
    if (!timings || !inlayi_time_gpu(timings, costs->gpu, type))
        return;
    if (inlayi_timing_is_due(&timings->staging, costs->gpu))
        inlayi_time_staging(&timings->staging, costs->gpu, &largest);
    costs->timings = timings;
    costs->link = timings->link;
    costs->staging = timings->staging.cost;
    costs->multiply_add = timings->products[type - INLAY_FLOAT].cost;
    costs->products = costs->multiply_add * inlayi_busiest_share(plan, INLAYI_M) *
                      inlayi_busiest_share(plan, INLAYI_N) * inlayi_busiest_share(plan, INLAYI_K) /
                      costs->gpus;
}

// For products on the set `gpus`. Nothing is in flight.
static inline inlayi_rank_costs
inlayi_rank_costs_of(inlay_context *context, const inlayi_gemm_schedule *schedule, uint64_t gpus) {
    inlayi_rank_costs costs = INLAYI_ZERO;
    if (!gpus || schedule->plan->gpus == 0 || schedule->output.transfer.coords[INLAYI_M] < 0 ||
        !inlayi_gemm_adds(schedule->desc) ||
        context->sched.gpus[__builtin_ctzll(gpus)].health.code != INLAY_OK)
        return costs;
    costs.gpu = &context->sched.gpus[__builtin_ctzll(gpus)];
    costs.part_seconds = 2e-3;
    costs.gpus = __builtin_popcountll(gpus);
    for (int i = INLAYI_A; i <= INLAYI_C; i++)
        costs.operands[i] = inlayi_operand_costs_of(context, schedule, costs.gpu->device, i);
    inlayi_time_rank(context, schedule, &costs);
    return costs;
}

#endif
