// How ranks learn that all have finished, or that none ever will.
//
// A census is one non-blocking sum over all ranks. A rank answers when it has finished and is in a
// wait, or when it has been blocked on other ranks for a while. If all have finished, the wait is
// over, and the same sum says whether it failed. If none has done anything since the previous
// census and no message is travelling, nothing can ever happen again (Mattern's four-counter
// argument), so every rank cancels its messages. That one rule turns a refusal on one rank,
// differing programs and circular waits from hangs into errors.
//
// A rank with a full page in its transcript answers at once, and the sum compares that page too.
#ifndef INLAYI_TASK_CENSUS_H
#define INLAYI_TASK_CENSUS_H

#include "exchange.h"

// For a rank with no census open, which has nothing to run or has been active since its last
// answer.
static inline void inlayi_census_answer(inlay_context *context, bool finished, bool closing) {
    inlayi_census *census = &context->census;
    inlayi_lock(&context->graph.lock);
    uint64_t activity = inlayi_activity(context);
    census->sums[INLAYI_FAILING] = context->graph.failure.code != INLAY_OK;
    inlayi_unlock(&context->graph.lock);
    census->sums[INLAYI_UNFINISHED] = !finished;
    census->sums[INLAYI_ACTIVE] = activity != census->activity;
    census->sums[INLAYI_UNDER_WAY] =
        (uint64_t)(context->exchange.balance + context->exchange.calls);
    census->sums[INLAYI_CLOSING] = closing;
    census->sums[INLAYI_PROGRAM] = context->program;
    census->sums[INLAYI_REFUSALS] = context->refusals;
    census->sums[INLAYI_PAGE] = census->page = inlayi_transcript_page_hash(&context->transcript);
    census->sums[INLAYI_UNCOMPARABLE] = !census->page && !finished && !context->transcript.stopped;
    census->sums[INLAYI_NOTICES] = (uint64_t)(context->watch.balance + context->watch.calls);
    census->activity = activity;
    census->own_activity = context->activity;
    census->ticket = INLAYI_TICKET_CENSUS;
    if (context->transport.size == 1)
        return;
    census->open = true;
    context->exchange.rests_until = 0;
    if (context->guest.ops)
        context->guest.ops->answer(context);
    inlayi_check_transport(context,
                           context->transport.ops->sum(context->transport.state, census->sums,
                                                       INLAYI_CENSUS_COLUMNS, &census->ticket));
}

static inline void inlayi_census_offer_page(inlay_context *context) {
    const inlayi_census *census = &context->census;
    if (inlayi_transcript_has_page(&context->transcript) && !census->open && !census->final &&
        census->own_activity != context->activity && context->exchange.breakdown.code == INLAY_OK)
        inlayi_census_answer(context, false, false);
}

// Whether every rank gave the same hash as this one.
static inline bool inlayi_census_agrees(const inlay_context *context, int column, uint64_t mine) {
    return context->census.sums[column] == mine * (uint64_t)context->transport.size;
}

// Either outcome lets a rank that is far ahead go on.
static inline void inlayi_census_compare_page(inlay_context *context) {
    const inlayi_census *census = &context->census;
    if (census->sums[INLAYI_UNCOMPARABLE] || !census->sums[INLAYI_PAGE])
        return;
    if (inlayi_census_agrees(context, INLAYI_PAGE, census->page))
        inlayi_transcript_agree(&context->transcript);
    else
        context->transcript.stopped = true;
    context->activity++;
}

// Acts on a census that has just closed.
static inline void inlayi_census_read(inlay_context *context) {
    const uint64_t *sums = context->census.sums;
    bool finished = !sums[INLAYI_UNFINISHED];
    if (context->exchange.breakdown.code != INLAY_OK)
        return;
    inlayi_census_compare_page(context);
    if (!finished && (sums[INLAYI_ACTIVE] || sums[INLAYI_UNDER_WAY]))
        return;
    if ((context->guest.ops && context->guest.ops->settle(context, finished)) || finished)
        return;
    const inlayi_node *oldest = INLAYI_OWNER(inlayi_node, link, context->exchange.nodes.first);
    if (context->exchange.lost_request)
        inlayi_report(context, INLAYI_BLAME_FAILURE,
                      inlayi_no_memory("a request from another rank"));
    context->exchange.lost_request = false;
    if (oldest)
        inlayi_report(context, INLAYI_BLAME_DEADLOCK,
                      inlay_error(INLAY_MISMATCH,
                                  "the ranks wait for each other: %s is not matched, or is matched "
                                  "out of order",
                                  inlayi_describe_message(oldest).text));
    inlayi_exchange_abort(context);
}

#endif
