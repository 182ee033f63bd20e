// A context's plans, and their part in the census.
//
// With each census the ranks compare how many runs they have begun on each plan. If they are all
// stuck, and none waits for a run that all have begun, or if they have all finished with different
// counts, those that are behind make blank runs until they are level. The runs that were waiting
// then end, with an error. So nothing has to be cancelled, which MPI cannot do for a collective.
#ifndef INLAYI_EXCHANGE_ROSTER_H
#define INLAYI_EXCHANGE_ROSTER_H

#include "trade.h"

// Of one direction of one plan. Each member becomes the least over the ranks.
typedef struct inlayi_tally {
    int64_t fewest;     // runs begun, times the number of ranks, plus the rank
    int64_t minus_most; // runs begun, negated
    int64_t awaited;    // the run that the rank is blocked on
} inlayi_tally;

enum { INLAYI_TALLY_NUMBERS = sizeof(inlayi_tally) / sizeof(int64_t) };

typedef struct inlayi_roster {
    inlayi_list plans; // the same on every rank
    int count;
    uint64_t made;
    inlayi_trade *awaited;
    inlayi_tally *tallies; // two for each plan
    inlayi_mpi_calls counting;
} inlayi_roster;

static inline inlayi_roster *inlayi_roster_of(const inlay_context *context) {
    return (inlayi_roster *)context->guest.state;
}

static inline inlayi_trade *inlayi_trade_at(inlayi_link *link) {
    return INLAYI_OWNER(inlayi_trade, link, link);
}

static inline bool inlayi_roster_advance(inlay_context *context) {
    inlayi_trade *plan = inlayi_roster_of(context)->awaited;
    return plan->phase == INLAYI_RUN_TRAVELLING && inlayi_trade_advance(context, plan);
}

// Every rank has started the last count already, since it came before a census that has closed.
static inline bool inlayi_roster_finish_count(inlay_context *context) {
    if (context->exchange.breakdown.code == INLAY_OK)
        inlayi_check_mpi(context, "MPI_Waitall",
                         inlayi_mpi_calls_wait(&inlayi_roster_of(context)->counting));
    return context->exchange.breakdown.code == INLAY_OK;
}

static inline void inlayi_roster_start_count(inlay_context *context) {
    const inlayi_transport *transport = &context->transport;
    inlayi_roster *roster = inlayi_roster_of(context);
    inlayi_tally *tally = roster->tallies;
    if (roster->count == 0 || !inlayi_roster_finish_count(context))
        return;
    for (inlayi_link *link = roster->plans.first; link; link = link->next) {
        const inlayi_trade *plan = inlayi_trade_at(link);
        for (int from = 0; from < INLAYI_SIDES; from++, tally++) {
            tally->fewest = plan->begun[from] * transport->size + transport->rank;
            tally->minus_most = -plan->begun[from];
            tally->awaited =
                plan == roster->awaited && plan->from == from ? plan->begun[from] : INT64_MAX;
        }
    }
    inlayi_check_mpi(context, "MPI_Iallreduce",
                     inlayi_mpi_start_least(transport, &roster->counting, &roster->tallies->fewest,
                                            INLAYI_SIDES * INLAYI_TALLY_NUMBERS * roster->count));
}

static inline void inlayi_trade_catch_up(inlay_context *context, inlayi_trade *plan, int from,
                                         const inlayi_tally *tally) {
    const int64_t fewest = tally->fewest / context->transport.size, most = -tally->minus_most;
    if (fewest == most || context->exchange.breakdown.code != INLAY_OK)
        return;
    inlay_status failure = inlay_error(
        INLAY_MISMATCH,
        "rank %" PRId64 " has begun %" PRId64 " %s on exchange plan %" PRIu64 ", and another rank "
        "%" PRId64 ": its begin was refused, or the ranks do not make the same begins between "
        "waits",
        tally->fewest % context->transport.size, fewest,
        from == INLAYI_OWNED ? "imports" : "exports", plan->serial, most);
    inlayi_report(context, INLAYI_BLAME_DIVERGENCE, failure);
    context->census.sums[INLAYI_FAILING]++; // in case this census ends a wait
    if (plan->phase == INLAYI_RUN_TRAVELLING || plan->phase == INLAYI_RUN_LANDING)
        plan->outcome = failure;
    int code = inlayi_mpi_calls_wait(&plan->ways[from].calls);
    while (code == MPI_SUCCESS && plan->begun[from] < most) {
        code = inlayi_trade_post(plan, from, true);
        if (code == MPI_SUCCESS)
            code = inlayi_mpi_calls_wait(&plan->ways[from].calls);
    }
    inlayi_check_mpi(context, "a blank exchange", code);
}

// Counting afresh also keeps a blank message from reaching a rank that does not expect one yet.
static inline void inlayi_roster_level(inlay_context *context) {
    const inlayi_roster *roster = inlayi_roster_of(context);
    const inlayi_tally *tally = roster->tallies;
    inlayi_roster_start_count(context);
    if (!inlayi_roster_finish_count(context))
        return;
    for (inlayi_link *link = roster->plans.first; link; link = link->next)
        for (int from = 0; from < INLAYI_SIDES; from++)
            inlayi_trade_catch_up(context, inlayi_trade_at(link), from, tally++);
}

static inline bool inlayi_roster_settle(inlay_context *context, bool finished) {
    const inlayi_roster *roster = inlayi_roster_of(context);
    bool blocked = false, level = true;
    if (!inlayi_roster_finish_count(context))
        return false;
    for (int i = 0; i < INLAYI_SIDES * roster->count; i++) {
        const inlayi_tally *tally = &roster->tallies[i];
        const int64_t fewest = tally->fewest / context->transport.size;
        if (tally->awaited <= fewest)
            return true;
        blocked |= tally->awaited < INT64_MAX;
        level &= fewest == -tally->minus_most;
    }
    if (!level && (blocked || finished))
        inlayi_roster_level(context);
    return false;
}

static inline void inlayi_roster_close(inlay_context *context) {
    inlayi_roster *roster = inlayi_roster_of(context);
    while (roster->plans.first)
        inlayi_trade_free(context, inlayi_trade_at(inlayi_list_pop(&roster->plans)));
    if (roster->counting.count == 0) // else MPI, which has broken down, may yet write them
        free(roster->tallies);
    free(roster->counting.requests);
    free(roster);
}

// Makes room for one more plan. No count may be under way, as none is after a wait.
static inline inlay_status inlayi_roster_reserve(inlay_context *context) {
    static const inlayi_guest_ops ops = {inlayi_roster_advance, inlayi_roster_start_count,
                                         inlayi_roster_settle, inlayi_roster_close};
    if (!context->guest.state)
        context->guest.state = INLAYI_NEW(inlayi_roster, 1);
    inlayi_roster *roster = inlayi_roster_of(context);
    if (roster)
        context->guest.ops = &ops;
    return roster && inlayi_mpi_calls_reserve(&roster->counting, 1) &&
                   INLAYI_RESIZE(inlayi_tally, &roster->tallies, INLAYI_SIDES * (roster->count + 1))
               ? inlay_ok()
               : inlayi_no_memory("an exchange plan");
}

// NULL if the handle is not one of the context's plans.
static inline inlayi_trade *inlayi_roster_find(const inlay_context *context,
                                               const inlay_exchange *handle) {
    if (handle->internal.context != context->identity || !inlayi_roster_of(context))
        return NULL;
    inlayi_link *link = inlayi_roster_of(context)->plans.first;
    while (link && inlayi_trade_at(link)->serial != handle->internal.serial)
        link = link->next;
    return inlayi_trade_at(link);
}

static inline inlay_status inlayi_no_such_plan(const inlay_context *context,
                                               const inlay_exchange *handle) {
    const char *fault = inlayi_handle_fault(context, &handle->internal);
    return inlay_error(INLAY_INVALID, "the exchange plan %s",
                       fault ? fault : "is stale: it has been destroyed");
}

#endif
