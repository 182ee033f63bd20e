// The registry of a context's exchange plans, and their part in termination detection.
//
// In each round of termination detection the ranks compare how many runs they have begun on each
// plan. The counts are wrong if all ranks are blocked and none waits for a run that all have begun,
// or if all have finished with different counts. The ranks that are behind then make dummy runs
// until the counts are equal, and the runs that were waiting end with an error. So nothing has to
// be cancelled, which MPI cannot do for a collective.
//
// A round always compares a checksum of the counts. It compares them plan by plan only after a
// round in which the checksums differed, so a wait costs the same however many plans there are.
#ifndef INLAYI_EXCHANGE_REGISTRY_H
#define INLAYI_EXCHANGE_REGISTRY_H

#include "../os/handle_table.h"
#include "plan.h"

// Run counts for one direction of one plan. Each member is reduced with MPI_MIN.
typedef struct inlayi_run_count {
    int64_t fewest;     // runs begun, times the number of ranks, plus the rank
    int64_t minus_most; // runs begun, negated
    int64_t awaited;    // the run that the rank is blocked on
    int64_t in_wait;    // as `fewest`, but only of ranks in a wait, which begin no more runs
} inlayi_run_count;

// What every round compares. Each member is reduced with MPI_MIN.
typedef struct inlayi_run_summary {
    int64_t checksum, minus_checksum;
    int64_t minus_blocked; // -1 if the rank is blocked on a run
} inlayi_run_summary;

typedef struct inlayi_plan_registry {
    inlayi_attachment attachment;
    inlayi_handle_table plans; // the same on every rank
    inlayi_exchange_plan *awaited;
    inlayi_exchange_plan *reducing; // the plan of inlay_allreduce, or NULL
    uint64_t checksum;              // the sum of inlayi_run_weight over the runs that have begun

    // Point-to-point plans share this channel's communicator, and each has a tag for each
    // direction. The transport's communicator would not do, since it receives every tag.
    inlayi_mpi_channel shared;
    int *spare_tags; // the first tags of destroyed plans, in the same order on every rank
    int64_t spare_count;

    // The latest reduction of the run counts.
    inlayi_mpi_calls counting;
    inlayi_run_summary summary;
    inlayi_run_count *run_counts; // two for each plan
    int64_t plans_counted;        // either all plans or 0
    bool polled_count;            // started by inlay_exchange_arrived, and not yet read
} inlayi_plan_registry;

static inline inlayi_plan_registry *inlayi_plan_registry_of(const inlay_context *context) {
    return (inlayi_plan_registry *)inlayi_attached(context, INLAYI_EXCHANGE_PLANS);
}

static inline inlayi_exchange_plan *inlayi_exchange_plan_at(const inlayi_plan_registry *registry,
                                                            int64_t position) {
    return (inlayi_exchange_plan *)registry->plans.entries[position].object;
}

static inline uint64_t inlayi_run_weight(const inlayi_exchange_plan *plan, int from) {
    return inlayi_hash(inlayi_hash(1, plan->serial), (uint64_t)from);
}

// Counts a run, and starts its messages as inlayi_exchange_plan_post does.
static inline int inlayi_plan_registry_post(const inlay_context *context,
                                            inlayi_exchange_plan *plan, int from, bool dummy) {
    inlayi_plan_registry_of(context)->checksum += inlayi_run_weight(plan, from);
    plan->begun[from]++;
    return inlayi_exchange_plan_post(plan, from, dummy);
}

static inline bool inlayi_run_counts_differ(const inlayi_plan_registry *registry) {
    return registry->summary.checksum != -registry->summary.minus_checksum;
}

static inline bool inlayi_plan_registry_advance(inlay_context *context) {
    inlayi_exchange_plan *plan = inlayi_plan_registry_of(context)->awaited;
    return plan->phase == INLAYI_RUN_IN_FLIGHT && inlayi_exchange_plan_advance(context, plan);
}

// Waits for the latest reduction of the counts. Every rank has started it, since it preceded a
// round of termination detection that has ended.
static inline bool inlayi_plan_registry_finish_count(inlay_context *context) {
    if (!inlayi_is_broken(&context->remote))
        inlayi_check_mpi(context, "MPI_Waitall",
                         inlayi_mpi_calls_wait(&inlayi_plan_registry_of(context)->counting));
    return !inlayi_is_broken(&context->remote);
}

static inline void inlayi_start_minimum(inlay_context *context, int64_t *numbers, size_t bytes) {
    if (bytes > 0 && !inlayi_is_broken(&context->remote))
        inlayi_check_mpi(context, "MPI_Iallreduce",
                         inlayi_mpi_iallreduce_min(&context->transport,
                                                   &inlayi_plan_registry_of(context)->counting,
                                                   numbers, (int)(bytes / sizeof *numbers)));
}

static inline void inlayi_plan_registry_start_count(inlay_context *context) {
    const inlayi_transport *transport = &context->transport;
    inlayi_plan_registry *registry = inlayi_plan_registry_of(context);
    inlayi_run_count *run_count = registry->run_counts;
    if (registry->plans.count == 0 || !inlayi_plan_registry_finish_count(context))
        return;
    registry->polled_count = false;
    registry->plans_counted = inlayi_run_counts_differ(registry) ? registry->plans.count : 0;
    for (int64_t i = 0; i < registry->plans_counted; i++) {
        const inlayi_exchange_plan *plan = inlayi_exchange_plan_at(registry, i);
        for (int from = 0; from < INLAYI_SIDES; from++, run_count++) {
            run_count->fewest = plan->begun[from] * transport->size + transport->rank;
            run_count->in_wait = context->ending_wait ? run_count->fewest : INT64_MAX;
            run_count->minus_most = -plan->begun[from];
            run_count->awaited =
                plan == registry->awaited && plan->from == from ? plan->begun[from] : INT64_MAX;
        }
    }
    const int64_t checksum = (int64_t)(registry->checksum >> 1);
    const inlayi_run_summary summary = {checksum, -checksum, registry->awaited ? -1 : 0};
    registry->summary = summary;
    inlayi_start_minimum(context, &registry->summary.checksum, sizeof summary);
    inlayi_start_minimum(context, &registry->run_counts->fewest,
                         (size_t)registry->plans_counted * INLAYI_SIDES * sizeof *run_count);
}

// `behind` is encoded like `fewest` in inlayi_run_count, so it gives both a count and a rank.
static inline inlay_status inlayi_runs_differ(const inlay_context *context,
                                              const inlayi_exchange_plan *plan, int from,
                                              int64_t behind, int64_t most) {
    if (plan->reducer.made)
        return inlay_error(
            INLAY_MISMATCH,
            "rank %" PRId64 " has called inlay_allreduce %" PRId64
            " times, and another rank %" PRId64 "; a sparse product with vectors counts as a call",
            behind % context->transport.size, behind / context->transport.size, most);
    return inlay_error(
        INLAY_MISMATCH,
        "rank %" PRId64 " has begun %" PRId64 " %s on exchange plan %" PRIu64 ", and another rank "
        "%" PRId64 ": its begin was refused, or the ranks do not make the same begins between "
        "waits",
        behind % context->transport.size, behind / context->transport.size,
        from == INLAYI_OWNED ? "imports" : "exports", plan->serial, most);
}

// Fails each run in flight that some rank had not begun when it entered a wait.
static inline void inlayi_plan_registry_fail_unmatched(const inlay_context *context) {
    const inlayi_plan_registry *registry = inlayi_plan_registry_of(context);
    const inlayi_run_count *run_counts = registry->run_counts;
    for (int64_t i = 0; i < registry->plans_counted; i++, run_counts += INLAYI_SIDES) {
        inlayi_exchange_plan *plan = inlayi_exchange_plan_at(registry, i);
        int64_t in_wait = run_counts[plan->from].in_wait, begun = plan->begun[plan->from];
        if (plan->phase == INLAYI_RUN_IN_FLIGHT && in_wait / context->transport.size < begun)
            plan->outcome = inlayi_runs_differ(context, plan, plan->from, in_wait, begun);
    }
}

// Called by a rank that has polled a run for a long time. It joins rounds of termination detection
// to learn the others' counts, but reports itself active: it is not blocked, and may still begin
// the runs that they wait for.
static inline void inlayi_plan_registry_poll_counts(inlay_context *context) {
    inlayi_plan_registry *registry = inlayi_plan_registry_of(context);
    if (context->remote.round.open || inlayi_is_broken(&context->remote))
        return;
    inlayi_check_mpi(context, "MPI_Testall", inlayi_mpi_calls_test(&registry->counting));
    if (registry->counting.count > 0 || inlayi_is_broken(&context->remote))
        return;
    if (registry->polled_count)
        inlayi_plan_registry_fail_unmatched(context);
    inlayi_note_activity(&context->remote);
    inlayi_join_round(context, false, false);
    registry->polled_count = true;
}

static inline void inlayi_exchange_plan_catch_up(inlay_context *context, inlayi_exchange_plan *plan,
                                                 int from, const inlayi_run_count *run_count) {
    const int64_t fewest = run_count->fewest / context->transport.size,
                  most = -run_count->minus_most;
    if (fewest == most || inlayi_is_broken(&context->remote))
        return;
    inlay_status failure = inlayi_runs_differ(context, plan, from, run_count->fewest, most);
    inlayi_round_report(&context->remote, INLAYI_ERROR_DIVERGENCE, failure);
    if (plan->phase == INLAYI_RUN_IN_FLIGHT || plan->phase == INLAYI_RUN_UNPACKING)
        plan->outcome = failure;
    inlayi_gpu_packer_drain(&plan->packer);
    int code = inlayi_mpi_calls_wait(&plan->channels[from].calls);
    while (code == MPI_SUCCESS && plan->begun[from] < most) {
        code = inlayi_plan_registry_post(context, plan, from, true);
        if (code == MPI_SUCCESS)
            code = inlayi_mpi_calls_wait(&plan->channels[from].calls);
    }
    inlayi_check_mpi(context, "a blank exchange", code);
}

// Makes dummy runs until the counts are equal. Reducing the counts again also keeps a dummy message
// from reaching a rank that does not expect one yet.
static inline void inlayi_plan_registry_catch_up(inlay_context *context) {
    const inlayi_plan_registry *registry = inlayi_plan_registry_of(context);
    const inlayi_run_count *run_count = registry->run_counts;
    inlayi_plan_registry_start_count(context);
    if (!inlayi_plan_registry_finish_count(context))
        return;
    for (int64_t i = 0; i < registry->plans_counted; i++)
        for (int from = 0; from < INLAYI_SIDES; from++)
            inlayi_exchange_plan_catch_up(context, inlayi_exchange_plan_at(registry, i), from,
                                          run_count++);
}

static inline bool inlayi_plan_registry_settle(inlay_context *context, bool finished) {
    const inlayi_plan_registry *registry = inlayi_plan_registry_of(context);
    if (registry->plans.count == 0 || !inlayi_plan_registry_finish_count(context))
        return false;
    const bool blocked = registry->summary.minus_blocked < 0;
    if (!inlayi_run_counts_differ(registry) || (blocked && registry->plans_counted == 0))
        return blocked; // all ranks have begun the awaited run, or the next round will decide
    for (int64_t i = 0; i < INLAYI_SIDES * registry->plans_counted; i++)
        if (registry->run_counts[i].awaited <=
            registry->run_counts[i].fewest / context->transport.size)
            return true;
    if (blocked || finished)
        inlayi_plan_registry_catch_up(context);
    return false;
}

static inline void inlayi_plan_registry_close(inlay_context *context) {
    inlayi_plan_registry *registry = inlayi_plan_registry_of(context);
    for (int64_t i = 0; i < registry->plans.count; i++)
        inlayi_exchange_plan_free(context, inlayi_exchange_plan_at(registry, i));
    inlayi_mpi_channel_close(&registry->shared);
    free(registry->spare_tags);
    free(registry->plans.entries);
    free(registry->counting.requests);
    if (registry->counting.count > 0) // MPI has failed, and may still write the counts
        return;
    free(registry->run_counts);
    free(registry);
}

// Makes room for one more plan. No reduction of the counts may be in flight, which holds after a
// wait.
static inline inlay_status inlayi_plan_registry_reserve(inlay_context *context) {
    static const inlayi_layer_messages messages = {
        "the messages of an exchange plan", inlayi_plan_registry_advance,
        inlayi_plan_registry_start_count, inlayi_plan_registry_settle};
    static const inlayi_attachment_ops ops = {inlayi_plan_registry_close, NULL, NULL, NULL,
                                              &messages};
    inlayi_plan_registry *registry = (inlayi_plan_registry *)inlayi_attach_once(
        context, INLAYI_EXCHANGE_PLANS, sizeof *registry, &ops);
    if (registry && context->transport.size > 1 &&
        INLAYI_SIDES * (registry->plans.count + 1) - 1 > context->transport.max_tag)
        return inlay_error(INLAY_UNSUPPORTED,
                           "the context has %" PRId64 " exchange plans, and MPI_TAG_UB allows no "
                           "more; destroy some plans or sparse matrices",
                           registry->plans.count);
    return registry && inlayi_mpi_calls_reserve(&registry->counting, 2) &&
                   inlayi_table_reserve(&registry->plans) &&
                   INLAYI_RESIZE(int, &registry->spare_tags, registry->plans.capacity) &&
                   INLAYI_RESIZE(inlayi_run_count, &registry->run_counts,
                                 INLAYI_SIDES * registry->plans.capacity)
               ? inlay_ok()
               : inlayi_no_memory("an exchange plan");
}

// Call inlayi_plan_registry_reserve first. The context takes ownership of the plan.
static inline void inlayi_plan_registry_add(const inlay_context *context,
                                            inlayi_exchange_plan *plan) {
    inlayi_plan_registry *registry = inlayi_plan_registry_of(context);
    const int tag = registry->spare_count > 0 ? registry->spare_tags[--registry->spare_count]
                                              : (int)(INLAYI_SIDES * registry->plans.count);
    for (int from = 0; from < INLAYI_SIDES; from++)
        plan->channels[from].tag = tag + from;
    plan->serial = inlayi_table_add(&registry->plans, plan);
}

// Opens the communicator that point-to-point plans share, unless it is open. Collective.
static inline inlay_status inlayi_plan_registry_connect(const inlay_context *context) {
    inlayi_plan_registry *registry = inlayi_plan_registry_of(context);
    inlayi_mpi_channel opened = INLAYI_ZERO;
    if (registry->shared.owns_communicator)
        return inlay_ok();
    const inlay_status status =
        inlayi_agree(&context->transport, inlayi_mpi_channel_open(&context->transport, &opened));
    if (status.code == INLAY_OK)
        registry->shared = opened;
    else
        inlayi_mpi_channel_close(&opened);
    return status;
}

// Every rank must remove the same plans, after a wait. `plan` may be NULL.
static inline void inlayi_plan_registry_remove(const inlay_context *context,
                                               inlayi_exchange_plan *plan) {
    inlayi_plan_registry *registry = inlayi_plan_registry_of(context);
    if (!plan)
        return;
    // Freeing the plan completes its receives, so none is left to take the next plan's messages.
    registry->spare_tags[registry->spare_count++] = plan->channels[0].tag;
    inlayi_table_remove(&registry->plans, plan->serial);
    inlayi_exchange_plan_free(context, plan);
}

static inline inlay_status inlayi_exchange_plan_find(const inlay_context *context,
                                                     const inlay_exchange *handle,
                                                     inlayi_exchange_plan **found) {
    const inlayi_plan_registry *registry = inlayi_plan_registry_of(context);
    const char *fault = inlayi_handle_fault(context, &handle->internal);
    *found = NULL;
    if (registry && !fault)
        *found =
            (inlayi_exchange_plan *)inlayi_table_find(&registry->plans, handle->internal.serial);
    if (*found)
        return inlay_ok();
    return inlay_error(INLAY_INVALID, "the exchange plan %s",
                       fault ? fault : "is stale: it has been destroyed");
}

#endif
