// How ranks learn that all have finished, or that none ever will.
//
// A census is one non-blocking sum over all ranks. A rank answers when it has finished and is in a
// wait, or when it has been blocked on other ranks for a while. If all have finished, the wait is
// over, and the same sum says whether it failed. If none has done anything since the previous
// census and no message is travelling, nothing can ever happen again (Mattern's four-counter
// argument), so every rank cancels its messages. That one rule turns a refusal on one rank,
// differing programs and circular waits from hangs into errors.
#ifndef INLAYI_TASK_CENSUS_H
#define INLAYI_TASK_CENSUS_H

#include "exchange.h"

// For a rank with nothing to run, and no census open.
static inline void inlayi_census_answer(inlay_context *context, bool finished, bool closing) {
    inlayi_census *census = &context->census;
    inlayi_lock(&context->graph.lock);
    uint64_t activity = context->activity + context->graph.finished;
    census->sums[INLAYI_FAILING] = context->graph.failure.code != INLAY_OK;
    inlayi_unlock(&context->graph.lock);
    census->sums[INLAYI_UNFINISHED] = !finished;
    census->sums[INLAYI_ACTIVE] = activity != census->activity;
    census->sums[INLAYI_UNDER_WAY] =
        (uint64_t)(context->exchange.balance + context->exchange.calls);
    census->sums[INLAYI_CLOSING] = closing;
    census->sums[INLAYI_PROGRAM] = context->program;
    census->sums[INLAYI_REFUSALS] = context->refusals;
    census->activity = activity;
    census->ticket = INLAYI_TICKET_CENSUS;
    if (context->transport.size == 1)
        return;
    census->open = true;
    if (context->guest.ops)
        context->guest.ops->answer(context);
    inlayi_check_transport(context,
                           context->transport.ops->sum(context->transport.state, census->sums,
                                                       INLAYI_CENSUS_COLUMNS, &census->ticket));
}

// Acts on a census that has just closed.
static inline void inlayi_census_read(inlay_context *context) {
    const uint64_t *sums = context->census.sums;
    bool finished = !sums[INLAYI_UNFINISHED];
    if (!finished && (sums[INLAYI_ACTIVE] || sums[INLAYI_UNDER_WAY]))
        return;
    if ((context->guest.ops && context->guest.ops->settle(context, finished)) || finished)
        return;
    const inlayi_node *oldest = INLAYI_OWNER(inlayi_node, link, context->exchange.nodes.first);
    if (oldest)
        inlayi_report(context, INLAYI_BLAME_DEADLOCK,
                      inlay_error(INLAY_MISMATCH,
                                  "the ranks wait for each other: %s is not matched, or is matched "
                                  "out of order",
                                  inlayi_describe_message(oldest).text));
    inlayi_exchange_abort(context);
}

// Whether every rank gave the same hash as this one.
static inline bool inlayi_census_agrees(const inlay_context *context, int column, uint64_t mine) {
    return context->census.sums[column] == mine * (uint64_t)context->transport.size;
}

#endif
