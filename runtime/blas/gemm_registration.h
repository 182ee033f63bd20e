// Chooses the GEMM operands that GPUs copy without staging, and registers those that are not
// pinned. The choice affects only this rank, so the ranks need not agree.
#ifndef INLAYI_BLAS_GEMM_REGISTRATION_H
#define INLAYI_BLAS_GEMM_REGISTRATION_H

#include "gemm_rank_costs.h"

// Whether GPUs would copy whole panels directly from or to the array, once pinned. Registration
// seldom pays if panels are not rectangles of the array, or if C is not stationary.
static inline bool inlayi_gpus_copy_array(const inlayi_plan *plan, int index) {
    const inlayi_operand *operand = &plan->operands[index];
    bool rectangles = index != INLAYI_C && !operand->conjugated;
    for (int side = 0; side < 2; side++)
        rectangles =
            rectangles && inlayi_classes_match_owners(&plan->partitions[operand->dimension[side]],
                                                      operand->axes[side]);
    return operand->stays || rectangles;
}

// Whether the array can be registered. It must be contiguous, since gaps between its columns do not
// belong to the operand. If A and B overlap, only A is registered, and only if B is never passed to
// MPI.
static inline bool inlayi_may_register(const inlayi_gemm_schedule *schedule,
                                       const inlayi_rank_costs *costs, int operand) {
    const inlayi_operand *operands = schedule->plan->operands;
    const inlayi_array array = inlayi_local_array(schedule, operand);
    const bool shared =
        operand != INLAYI_C &&
        inlayi_overlaps(&schedule->desc->a, &schedule->desc->b, schedule->engine->rank);
    return inlayi_gpus_copy_array(schedule->plan, operand) && inlayi_array_bytes(&array) > 0 &&
           costs->operands[operand].memory == INLAY_MEMORY_HOST &&
           inlayi_array_is_contiguous(&array) &&
           (!shared || (operand == INLAYI_A && operands[INLAYI_B].stays));
}

static inline inlay_host_range inlayi_local_range(const inlayi_gemm_schedule *schedule,
                                                  int operand) {
    const inlayi_array array = inlayi_local_array(schedule, operand);
    const inlay_host_range range = {array.home, inlayi_array_bytes(&array)};
    return range;
}

// How many times the host copies an operand if it is staged.
static inline double inlayi_stagings(const inlayi_rank_costs *costs, int index) {
    const inlayi_operand_costs *operand = &costs->operands[index];
    if (operand->memory == INLAY_MEMORY_DEVICE)
        return 0;
    return index == INLAYI_C ? 1 : (double)operand->uploads;
}

// The seconds by which the host's copies would outlast the GPUs' products.
static inline double inlayi_exposed_staging(const inlayi_rank_costs *costs) {
    double seconds = -costs->products;
    for (int i = INLAYI_A; i <= INLAYI_C; i++) {
        const inlayi_operand_costs *operand = &costs->operands[i];
        seconds += operand->bytes * (operand->direct ? operand->registering
                                                     : costs->staging * inlayi_stagings(costs, i));
    }
    return seconds;
}

// Fills in the cost of registering an operand, unless registration fails.
static inline void inlayi_time_operand(inlay_context *context, const inlayi_gemm_schedule *schedule,
                                       inlayi_rank_costs *costs, int operand) {
    inlayi_timing *registering = &costs->timings->registering[operand];
    double *releasing = &costs->timings->releasing[operand];
    if (inlayi_timing_is_due(registering, costs->gpu)) {
        inlay_status status = inlayi_time_registering(registering, releasing, costs->gpu,
                                                      inlayi_local_range(schedule, operand));
        if (status.code != INLAY_OK)
            inlayi_note_refusal(&context->memory.registrations, status);
    }
    costs->operands[operand].registering = registering->cost;
    costs->operands[operand].releasing = *releasing;
}

// Unregistering cannot overlap computation. So staging that is fully overlapped beats even a faster
// registration.
static inline bool inlayi_registering_pays(const inlayi_rank_costs *costs, int index) {
    const inlayi_operand_costs *operand = &costs->operands[index];
    return (operand->comes_last ||
            inlayi_exposed_staging(costs) > operand->releasing * operand->bytes) &&
           operand->registering + operand->releasing <
               costs->staging * inlayi_stagings(costs, index);
}

// For a C whose old values a restart needs. The first products would wait for C's registration and
// upload. A C whose download follows the last panels is downloaded only once.
static inline bool inlayi_downloading_twice_pays(const inlayi_rank_costs *costs) {
    const inlayi_operand_costs *c = &costs->operands[INLAYI_C];
    const double hidden = // seconds per byte
        inlayi_later(0, costs->staging - inlayi_exposed_staging(costs) / c->bytes);
    return !c->comes_last && inlayi_later(costs->link, c->registering) + c->releasing +
                                     inlayi_later(0, 2 * costs->link - hidden) <
                                 costs->staging - hidden;
}

// Marks in `costs` the operands that are not to be staged.
static inline void inlayi_choose_direct_operands(inlay_context *context,
                                                 const inlayi_gemm_schedule *schedule,
                                                 inlayi_rank_costs *costs) {
    const inlay_host_registration setting = context->machine.options.host_registration;
    for (int i = INLAYI_A; costs->gpu && i <= INLAYI_C; i++) {
        inlayi_operand_costs *operand = &costs->operands[i];
        const bool may =
            costs->gpu->device->ops->host_register && inlayi_may_register(schedule, costs, i);
        if (may && setting == INLAY_REGISTER_AUTO && costs->timings)
            inlayi_time_operand(context, schedule, costs, i);
        if (may && setting == INLAY_REGISTER_ALWAYS)
            operand->direct = true;
        else if (costs->timings && inlayi_may_stage_or_go_directly(operand))
            operand->direct = operand->kept ? inlayi_downloading_twice_pays(costs)
                                            : inlayi_registering_pays(costs, i);
    }
}

// The host cannot poll the GPU while it registers a part, so parts should be small. But each part
// costs two driver calls, and an extra copy for each tile that straddles it.
static inline int64_t inlayi_registered_part_bytes(const inlayi_rank_costs *costs, int operand,
                                                   int64_t bytes) {
    const double rate = costs->operands[operand].registering;
    const int64_t part = rate > 0 ? (int64_t)(costs->part_seconds / rate) : 32 * INLAYI_MIB;
    return inlayi_min(inlayi_max(bytes / 256, part), costs->streams ? bytes : bytes / 4);
}

// Queues the marked operands for registration, which lasts until inlayi_registrations_end.
static inline void inlayi_register_operands(inlay_context *context,
                                            const inlayi_gemm_schedule *schedule,
                                            const inlayi_rank_costs *costs) {
    for (int i = INLAYI_A; i <= INLAYI_C; i++) {
        if (!inlayi_gets_registered(&costs->operands[i]))
            continue;
        const inlay_host_range range = inlayi_local_range(schedule, i);
        const int64_t part = inlayi_registered_part_bytes(costs, i, range.bytes);
        inlayi_registrations_add(&context->memory.registrations, costs->gpu->device,
                                 inlayi_registration_of(range, part));
    }
}

#endif
