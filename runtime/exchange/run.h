// The calls of <inlay/exchange.h> that run a plan.
#ifndef INLAYI_EXCHANGE_RUN_H
#define INLAYI_EXCHANGE_RUN_H

#include "registry.h"

typedef struct inlayi_run_request {
    int from;
    inlay_combine combine;
    void *const *arrays[INLAYI_SIDES];
    int fields;
} inlayi_run_request;

// Returns why the plan cannot use an array, or NULL if it can.
static inline const char *inlayi_entries_fault(const inlay_context *context,
                                               const inlayi_exchange_plan *plan,
                                               const void *array) {
    const int64_t alignment = inlayi_type_alignment(plan->format.type);
    if (!array)
        return "is null";
    if (((uintptr_t)array & (uintptr_t)(alignment - 1)) != 0)
        return "is not aligned for its type";
    if (inlayi_exchange_plan_is_on_gpu(plan))
        return inlayi_memory_fault(inlay_locate(plan->packer.caller.device, array));
    return inlayi_is_device_memory(context, array)
               ? "is in a GPU's memory, but the plan was made without a stream of that GPU"
               : NULL;
}

// The plan must not be a halo, so that it has one array on each side.
static inline bool inlayi_run_arrays_overlap(const inlayi_exchange_plan *plan,
                                             const inlayi_run_request *run) {
    const inlayi_side *owned = &plan->sides[INLAYI_OWNED], *needed = &plan->sides[INLAYI_NEEDED];
    const void *first = run->arrays[INLAYI_OWNED][0], *second = run->arrays[INLAYI_NEEDED][0];
    const int64_t distance = (int64_t)((uintptr_t)second - (uintptr_t)first);
    return first && second && owned->batch_count > 0 && needed->batch_count > 0 &&
           (distance == 0 ||
            (distance < owned->high - needed->low && distance > owned->low - needed->high));
}

static inline inlay_status inlayi_check_run(const inlay_context *context,
                                            const inlayi_exchange_plan *plan,
                                            const inlayi_run_request *run) {
    if (plan->phase != INLAYI_RUN_NONE)
        return inlay_error(INLAY_INVALID, "the exchange plan has a run in flight; end that first");
    if (run->fields != plan->format.fields)
        return inlay_error(INLAY_INVALID, "the exchange plan has %d fields, but is given %d",
                           plan->format.fields, run->fields);
    if (!run->arrays[0])
        return inlayi_null_argument("fields");
    if (run->combine != INLAY_INSERT && run->combine != INLAY_ADD)
        return inlay_error(INLAY_INVALID, "%d is neither INLAY_INSERT nor INLAY_ADD",
                           (int)run->combine);
    if (run->combine == INLAY_ADD && inlayi_exchange_plan_is_on_gpu(plan) && !plan->packer.can_add)
        return inlay_error(INLAY_UNSUPPORTED, "%s has no fp64, and so cannot add %s entries",
                           plan->packer.caller.device->info.name,
                           inlay_type_name(plan->format.type));
    const bool is_halo = run->arrays[INLAYI_OWNED] == run->arrays[INLAYI_NEEDED];
    if (is_halo && !plan->format.is_halo)
        return inlay_error(INLAY_INVALID,
                           "the exchange plan is not a halo; run it with inlay_import_begin");
    if (!plan->format.is_halo && inlayi_run_arrays_overlap(plan, run))
        return inlay_error(
            INLAY_INVALID,
            "'owned' and 'needed' are the same array, or overlap; to keep both in one, give the "
            "address of the first needed entry as 'needed'");
    for (int which = 0, checked = 0; which < INLAYI_SIDES && !(is_halo && checked); which++)
        for (int i = 0; i < run->fields && plan->sides[which].batch_count > 0; i++, checked++) {
            const char *fault = inlayi_entries_fault(context, plan, run->arrays[which][i]);
            if (fault && is_halo)
                return inlay_error(INLAY_INVALID, "field %d of the halo %s", i, fault);
            if (fault)
                return inlay_error(INLAY_INVALID, "the array '%s' of the exchange %s",
                                   which == INLAYI_OWNED ? "owned" : "needed", fault);
        }
    return inlay_ok();
}

// Starts the messages of a run whose arrays are set and, on a GPU, packed.
static inline void inlayi_exchange_start(inlay_context *context, inlayi_exchange_plan *plan,
                                         int from, inlayi_pack_op unpack_op) {
    plan->phase = INLAYI_RUN_IN_FLIGHT;
    plan->from = from;
    plan->unpack_op = unpack_op;
    plan->outcome.code = INLAY_OK;
    plan->count_at = 0;
    inlayi_check_mpi(context, "starting an exchange",
                     inlayi_plan_registry_post(context, plan, from, false));
    if (!inlayi_exchange_plan_is_on_gpu(plan))
        inlayi_unpack_on_host(plan, true);
}

// The run must have been checked.
static inline inlay_status inlayi_exchange_begin(inlay_context *context, inlayi_exchange_plan *plan,
                                                 const inlayi_run_request *run) {
    if (inlayi_is_broken(&context->remote))
        return context->remote.broken;
    for (int which = 0; which < INLAYI_SIDES; which++)
        for (int i = 0; i < run->fields; i++)
            plan->arrays[which][i] = run->arrays[which][i];
    if (inlayi_exchange_plan_is_on_gpu(plan)) {
        // MPI is not stream-aware, so wait for the packing. Even with nothing to pack, the wait
        // orders the later unpacking after the user's work.
        INLAY_TRY(inlayi_exchange_plan_launch(plan, run->from, INLAYI_PACK));
        INLAY_TRY(inlay_event_wait(plan->packer.done));
    }
    inlayi_exchange_start(context, plan, run->from,
                          run->combine == INLAY_ADD ? INLAYI_ACCUMULATE : INLAYI_REPLACE);
    return inlay_ok();
}

static inline inlay_status inlayi_run_begin(inlay_context *context, const inlay_exchange *handle,
                                            const inlayi_run_request *run) {
    inlayi_exchange_plan *plan = NULL;
    INLAY_TRY(inlayi_exchange_plan_find(context, handle, &plan));
    if (!inlayi_is_broken(&context->remote))
        INLAY_TRY(inlayi_check_run(context, plan, run));
    return inlayi_exchange_begin(context, plan, run);
}

// Copying a status takes as long as sending a short message, so a success is not copied.
static inline inlay_status inlayi_begin_call(inlay_context *context, const char *call,
                                             const inlay_exchange *handle,
                                             const inlayi_run_request *run) {
    INLAY_TRY(inlayi_enter(context, call));
    inlay_status status = inlayi_run_begin(context, handle, run);
    inlayi_leave_with(context, &status);
    return inlayi_pass_on(&status);
}

INLAY_API inlay_status inlay_import_begin(inlay_context *context, inlay_exchange plan,
                                          const void *owned, void *needed) {
    void *const source = (void *)owned; // only read
    const inlayi_run_request run = {INLAYI_OWNED, INLAY_INSERT, {&source, &needed}, 1};
    return inlayi_begin_call(context, __func__, &plan, &run);
}

INLAY_API inlay_status inlay_export_begin(inlay_context *context, inlay_exchange plan,
                                          const void *needed, void *owned, inlay_combine combine) {
    void *const source = (void *)needed; // only read
    const inlayi_run_request run = {INLAYI_NEEDED, combine, {&owned, &source}, 1};
    return inlayi_begin_call(context, __func__, &plan, &run);
}

// Periodically checks whether some rank will never begin the run.
static inline void inlayi_run_check_for_mismatch(inlay_context *context,
                                                 inlayi_exchange_plan *plan) {
    const double interval = 0.02, now = inlayi_now();
    if (now < plan->count_at)
        return;
    if (plan->count_at > 0)
        inlayi_plan_registry_poll_counts(context);
    plan->count_at = now + interval;
}

static inline inlay_status inlayi_run_poll(inlay_context *context, inlayi_exchange_plan *plan,
                                           bool *arrived) {
    inlayi_progress(context);
    if (plan->phase == INLAYI_RUN_IN_FLIGHT)
        inlayi_exchange_plan_advance(context, plan);
    if (plan->phase == INLAYI_RUN_IN_FLIGHT)
        inlayi_run_check_for_mismatch(context, plan);
    *arrived = plan->phase == INLAYI_RUN_ARRIVED && plan->outcome.code == INLAY_OK;
    if (plan->outcome.code != INLAY_OK)
        return plan->outcome;
    return plan->phase == INLAYI_RUN_UNPACKING ? inlay_event_test(plan->packer.done, arrived)
                                               : inlay_ok();
}

// Finds a plan that has a run in flight.
static inline inlay_status inlayi_run_find(const inlay_context *context,
                                           const inlay_exchange *handle,
                                           inlayi_exchange_plan **found) {
    INLAY_TRY(inlayi_exchange_plan_find(context, handle, found));
    if ((*found)->phase == INLAYI_RUN_NONE)
        return inlay_error(INLAY_INVALID, "the exchange plan has no run in flight");
    return inlay_ok();
}

static inline inlay_status inlayi_run_test(inlay_context *context, const inlay_exchange *handle,
                                           bool *arrived) {
    inlayi_exchange_plan *plan = NULL;
    INLAY_TRY(inlayi_run_find(context, handle, &plan));
    return arrived ? inlayi_run_poll(context, plan, arrived) : inlayi_null_argument("arrived");
}

// An error here is not reported to the next wait, since the ranks need not poll equally often.
INLAY_API inlay_status inlay_exchange_arrived(inlay_context *context, inlay_exchange plan,
                                              bool *arrived) {
    inlayi_may_write(arrived);
    INLAY_TRY(inlayi_enter(context, __func__));
    inlay_status status = inlayi_run_test(context, &plan, arrived);
    inlayi_leave(context);
    return inlayi_pass_on(&status);
}

static inline bool inlayi_run_messages_are_done(const inlay_context *context, const void *plan) {
    (void)context;
    return ((const inlayi_exchange_plan *)plan)->phase != INLAYI_RUN_IN_FLIGHT;
}

// With no tasks in flight, this first busy-polls for a short time, as MPI_Wait would.
static inline void inlayi_run_await_messages(inlay_context *context, inlayi_exchange_plan *plan) {
    const double tight = 0.005;
    double deadline = 0;
    if (inlayi_exchange_plan_advance(context, plan))
        return;
    for (bool spins = context->graph.in_flight == 0; spins; spins = inlayi_now() < deadline) {
        for (int poll = 0; poll < 64; poll++)
            if (inlayi_exchange_plan_advance(context, plan))
                return;
        deadline = deadline > 0 ? deadline : inlayi_now() + tight;
    }
    inlayi_plan_registry_of(context)->awaited = plan;
    inlayi_progress_in_layer(context, INLAYI_EXCHANGE_PLANS, inlayi_run_messages_are_done, plan);
    inlayi_plan_registry_of(context)->awaited = NULL;
}

static inline inlay_status inlayi_run_finish(inlay_context *context, inlayi_exchange_plan *plan) {
    if (plan->phase == INLAYI_RUN_IN_FLIGHT)
        inlayi_run_await_messages(context, plan);
    const bool waits = plan->phase == INLAYI_RUN_UNPACKING && !plan->packer.in_order;
    if (waits && plan->outcome.code == INLAY_OK)
        plan->outcome = inlay_event_wait(plan->packer.done);
    else if (waits) // some fields may have been launched
        (void)inlay_stream_wait(plan->packer.own);
    plan->phase = INLAYI_RUN_NONE;
    if (plan->outcome.code == INLAY_OK)
        return inlay_ok();
    if (plan->outcome.code != INLAY_MISMATCH)
        inlayi_report(&context->errors, INLAYI_ERROR_FAILURE, plan->outcome);
    return plan->outcome;
}

static inline inlay_status inlayi_run_end(inlay_context *context, const inlay_exchange *handle) {
    inlayi_exchange_plan *plan = NULL;
    INLAY_TRY(inlayi_run_find(context, handle, &plan));
    return inlayi_run_finish(context, plan);
}

// A failure here is not recorded as a refusal: it may result from another rank's refusal, which it
// must not mask at the next wait.
INLAY_API inlay_status inlay_exchange_end(inlay_context *context, inlay_exchange plan) {
    INLAY_TRY(inlayi_enter(context, __func__));
    inlay_status status = inlayi_run_end(context, &plan);
    inlayi_leave(context);
    return inlayi_pass_on(&status);
}

#endif
