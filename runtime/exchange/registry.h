// The registry of a context's exchange plans, and their part in termination detection.
//
// In each round of termination detection the ranks compare how many runs they have begun on each
// plan. The counts are wrong if all ranks are blocked and none waits for a run that all have begun,
// or if all have finished with different counts. The ranks that are behind then make dummy runs
// until the counts are equal, and the runs that were waiting end with an error. So nothing has to
// be cancelled, which MPI cannot do for a collective.
#ifndef INLAYI_EXCHANGE_REGISTRY_H
#define INLAYI_EXCHANGE_REGISTRY_H

#include "plan.h"

// The counts of one direction of one plan. Each member is reduced with MPI_MIN.
typedef struct inlayi_run_count {
    int64_t fewest;     // runs begun, times the number of ranks, plus the rank
    int64_t minus_most; // runs begun, negated
    int64_t awaited;    // the run that the rank is blocked on
    int64_t in_wait;    // as `fewest`, of the ranks that are in a wait and so begin no more
} inlayi_run_count;

enum { INLAYI_RUN_COUNT_NUMBERS = sizeof(inlayi_run_count) / sizeof(int64_t) };

typedef struct inlayi_plan_registry {
    inlayi_attachment attachment;
    inlayi_list plans; // the same on every rank
    int count;
    uint64_t made;
    inlayi_exchange_plan *awaited;
    inlayi_exchange_plan *reducing; // the one of inlay_allreduce, or NULL
    inlayi_run_count *run_counts;   // two for each plan
    inlayi_mpi_calls counting;
    bool polled_count; // the last count was started by inlay_exchange_arrived, and is unread
} inlayi_plan_registry;

static inline inlayi_plan_registry *inlayi_plan_registry_of(const inlay_context *context) {
    return (inlayi_plan_registry *)inlayi_attached(context, INLAYI_EXCHANGE_PLANS);
}

static inline inlayi_exchange_plan *inlayi_exchange_plan_at(inlayi_link *link) {
    return INLAYI_OWNER(inlayi_exchange_plan, link, link);
}

static inline bool inlayi_plan_registry_advance(inlay_context *context) {
    inlayi_exchange_plan *plan = inlayi_plan_registry_of(context)->awaited;
    return plan->phase == INLAYI_RUN_IN_FLIGHT && inlayi_exchange_plan_advance(context, plan);
}

// Every rank has started the last count already, since it came before a round of termination
// detection that has ended.
static inline bool inlayi_plan_registry_finish_count(inlay_context *context) {
    if (!inlayi_is_broken(&context->remote))
        inlayi_check_mpi(context, "MPI_Waitall",
                         inlayi_mpi_calls_wait(&inlayi_plan_registry_of(context)->counting));
    return !inlayi_is_broken(&context->remote);
}

static inline void inlayi_plan_registry_start_count(inlay_context *context) {
    const inlayi_transport *transport = &context->transport;
    inlayi_plan_registry *registry = inlayi_plan_registry_of(context);
    inlayi_run_count *run_count = registry->run_counts;
    if (registry->count == 0 || !inlayi_plan_registry_finish_count(context))
        return;
    registry->polled_count = false;
    for (inlayi_link *link = registry->plans.first; link; link = link->next) {
        const inlayi_exchange_plan *plan = inlayi_exchange_plan_at(link);
        for (int from = 0; from < INLAYI_SIDES; from++, run_count++) {
            run_count->fewest = plan->begun[from] * transport->size + transport->rank;
            run_count->in_wait = context->ending_wait ? run_count->fewest : INT64_MAX;
            run_count->minus_most = -plan->begun[from];
            run_count->awaited =
                plan == registry->awaited && plan->from == from ? plan->begun[from] : INT64_MAX;
        }
    }
    inlayi_check_mpi(
        context, "MPI_Iallreduce",
        inlayi_mpi_start_least(transport, &registry->counting, &registry->run_counts->fewest,
                               INLAYI_SIDES * (int)INLAYI_RUN_COUNT_NUMBERS * registry->count));
}

// `behind` is a member of inlayi_run_count that names a rank.
static inline inlay_status inlayi_runs_differ(const inlay_context *context,
                                              const inlayi_exchange_plan *plan, int from,
                                              int64_t behind, int64_t most) {
    if (plan->reducer.made)
        return inlay_error(INLAY_MISMATCH,
                           "rank %" PRId64 " has called inlay_allreduce %" PRId64
                           " times, and another rank %" PRId64,
                           behind % context->transport.size, behind / context->transport.size,
                           most);
    return inlay_error(
        INLAY_MISMATCH,
        "rank %" PRId64 " has begun %" PRId64 " %s on exchange plan %" PRIu64 ", and another rank "
        "%" PRId64 ": its begin was refused, or the ranks do not make the same begins between "
        "waits",
        behind % context->transport.size, behind / context->transport.size,
        from == INLAYI_OWNED ? "imports" : "exports", plan->serial, most);
}

// Fails the runs in flight that a rank went into a wait without beginning.
static inline void inlayi_plan_registry_fail_unmatched(const inlay_context *context) {
    const inlayi_plan_registry *registry = inlayi_plan_registry_of(context);
    const inlayi_run_count *run_counts = registry->run_counts;
    for (inlayi_link *link = registry->plans.first; link;
         link = link->next, run_counts += INLAYI_SIDES) {
        inlayi_exchange_plan *plan = inlayi_exchange_plan_at(link);
        int64_t in_wait = run_counts[plan->from].in_wait, begun = plan->begun[plan->from];
        if (plan->phase == INLAYI_RUN_IN_FLIGHT && in_wait / context->transport.size < begun)
            plan->outcome = inlayi_runs_differ(context, plan, plan->from, in_wait, begun);
    }
}

// For a rank that has long polled a run. It joins rounds to learn the others' counts, but as an
// active rank: it is not blocked, and may yet begin what they wait for.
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
        code = inlayi_exchange_plan_post(plan, from, true);
        if (code == MPI_SUCCESS)
            code = inlayi_mpi_calls_wait(&plan->channels[from].calls);
    }
    inlayi_check_mpi(context, "a blank exchange", code);
}

// Counting again also keeps a dummy message from reaching a rank that does not expect one yet.
static inline void inlayi_plan_registry_catch_up(inlay_context *context) {
    const inlayi_plan_registry *registry = inlayi_plan_registry_of(context);
    const inlayi_run_count *run_count = registry->run_counts;
    inlayi_plan_registry_start_count(context);
    if (!inlayi_plan_registry_finish_count(context))
        return;
    for (inlayi_link *link = registry->plans.first; link; link = link->next)
        for (int from = 0; from < INLAYI_SIDES; from++)
            inlayi_exchange_plan_catch_up(context, inlayi_exchange_plan_at(link), from,
                                          run_count++);
}

static inline bool inlayi_plan_registry_settle(inlay_context *context, bool finished) {
    const inlayi_plan_registry *registry = inlayi_plan_registry_of(context);
    bool blocked = false, equal = true;
    if (!inlayi_plan_registry_finish_count(context))
        return false;
    for (int i = 0; i < INLAYI_SIDES * registry->count; i++) {
        const inlayi_run_count *run_count = &registry->run_counts[i];
        const int64_t fewest = run_count->fewest / context->transport.size;
        if (run_count->awaited <= fewest)
            return true;
        blocked |= run_count->awaited < INT64_MAX;
        equal &= fewest == -run_count->minus_most;
    }
    if (!equal && (blocked || finished))
        inlayi_plan_registry_catch_up(context);
    return false;
}

static inline void inlayi_plan_registry_close(inlay_context *context) {
    inlayi_plan_registry *registry = inlayi_plan_registry_of(context);
    while (registry->plans.first)
        inlayi_exchange_plan_free(context,
                                  inlayi_exchange_plan_at(inlayi_list_pop(&registry->plans)));
    if (registry->counting.count == 0) // else MPI, which has failed, may still write them
        free(registry->run_counts);
    free(registry->counting.requests);
    free(registry);
}

// Makes room for one more plan. No count may be under way, as none is after a wait.
static inline inlay_status inlayi_plan_registry_reserve(inlay_context *context) {
    static const inlayi_layer_messages messages = {
        "the messages of an exchange plan", inlayi_plan_registry_advance,
        inlayi_plan_registry_start_count, inlayi_plan_registry_settle};
    static const inlayi_attachment_ops ops = {inlayi_plan_registry_close, NULL, NULL, &messages};
    inlayi_plan_registry *registry = inlayi_plan_registry_of(context);
    if (!registry && (registry = INLAYI_NEW(inlayi_plan_registry, 1)))
        inlayi_attach(context, INLAYI_EXCHANGE_PLANS, &registry->attachment, &ops);
    return registry && inlayi_mpi_calls_reserve(&registry->counting, 1) &&
                   INLAYI_RESIZE(inlayi_run_count, &registry->run_counts,
                                 INLAYI_SIDES * (registry->count + 1))
               ? inlay_ok()
               : inlayi_no_memory("an exchange plan");
}

// After inlayi_plan_registry_reserve. The context then owns the plan.
static inline void inlayi_plan_registry_add(const inlay_context *context,
                                            inlayi_exchange_plan *plan) {
    inlayi_plan_registry *registry = inlayi_plan_registry_of(context);
    plan->serial = ++registry->made;
    inlayi_list_append(&registry->plans, &plan->link);
    registry->count++;
}

// Every rank removes the same plans, after a wait. NULL is fine.
static inline void inlayi_plan_registry_remove(const inlay_context *context,
                                               inlayi_exchange_plan *plan) {
    if (!plan)
        return;
    inlayi_list_remove(&inlayi_plan_registry_of(context)->plans, &plan->link);
    inlayi_plan_registry_of(context)->count--;
    inlayi_exchange_plan_free(context, plan);
}

// NULL if the handle is not one of the context's plans.
static inline inlayi_exchange_plan *inlayi_plan_registry_find(const inlay_context *context,
                                                              const inlay_exchange *handle) {
    if (handle->internal.context != context->identity || !inlayi_plan_registry_of(context))
        return NULL;
    inlayi_link *link = inlayi_plan_registry_of(context)->plans.first;
    while (link && inlayi_exchange_plan_at(link)->serial != handle->internal.serial)
        link = link->next;
    return inlayi_exchange_plan_at(link);
}

static inline inlay_status inlayi_no_such_plan(const inlay_context *context,
                                               const inlay_exchange *handle) {
    const char *fault = inlayi_handle_fault(context, &handle->internal);
    return inlay_error(INLAY_INVALID, "the exchange plan %s",
                       fault ? fault : "is stale: it has been destroyed");
}

#endif
