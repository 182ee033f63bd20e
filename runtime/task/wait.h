// The wait: bringing everything home, and agreeing with the other ranks on how it went.
#ifndef INLAYI_TASK_WAIT_H
#define INLAYI_TASK_WAIT_H

#include "data_api.h"
#include "difference.h"
#include "trace_files.h"

static inline void inlayi_trim(inlay_context *context, int64_t keep) {
    if (!context->exchange.dangling)
        inlayi_pool_trim(&context->scratch, keep);
    for (int device = 1; device < context->machine.device_count; device++) {
        inlayi_cache *cache = &context->gpus[device].cache;
        inlayi_pool_trim(&cache->down.docks, 2 * keep); // pinning is far slower than copying
        if (cache->loans == 0)                          // a lost GPU's memory counts as free
            inlayi_pool_trim(&cache->pool, keep);
    }
}

static inline bool inlayi_gpus_are_idle(const inlay_context *context, const void *unused) {
    return !inlayi_gpus_are_busy(context) && inlayi_is_drained(context, unused);
}

static inline bool inlayi_census_is_closed(const inlay_context *context, const void *unused) {
    (void)unused;
    return !context->census.open;
}

// Of what this thread has acquired, or with `all`, any thread.
static inline void inlayi_take_back(inlay_context *context, bool all) {
    for (inlayi_link *link = context->acquired.first; link;) {
        inlayi_datum *datum = INLAYI_OWNER(inlayi_datum, link, link);
        link = link->next;
        if (!all && datum->thread != inlayi_this_thread())
            continue;
        inlayi_report(context, INLAYI_BLAME_FAILURE,
                      inlay_error(INLAY_INVALID,
                                  "datum '%s' was still acquired at a wait, and has been released",
                                  datum->array.name));
        inlayi_let_go(context, datum);
    }
}

static inline bool inlayi_has_nothing_to_run(const inlay_context *context, const void *unused) {
    (void)unused;
    return context->graph.ready == 0;
}

// inlayi_enter for a call that will wait. It first lets other threads release what they have
// acquired, which the wait would take from them.
static inline inlay_status inlayi_enter_to_wait(inlay_context *context, const char *call) {
    const uint64_t stuck_or_not = UINT64_MAX;
    INLAY_TRY(inlayi_enter(context, call));
    if (!inlayi_another_holds(context, stuck_or_not))
        return inlay_ok();
    inlayi_take_back(context, false);
    for (double since = inlayi_now(); inlayi_another_holds(context, stuck_or_not);) {
        inlayi_drive(context, inlayi_has_nothing_to_run, NULL);
        inlayi_give_way(context, 0, since);
    }
    return inlay_ok();
}

// Finishes this rank's work, and leaves the program's arrays as the only copies.
static inline void inlayi_settle(inlay_context *context) {
    inlayi_take_back(context, true);
    inlayi_note_as(context, UINT64_MAX, "began a wait", "", 0, 0);
    while (context->away.first)
        inlayi_flush(context, INLAYI_OWNER(inlayi_datum, sharing.link, context->away.first));
    inlayi_drain(context);
    for (bool clear = false; !clear;) {
        clear = true;
        for (int device = 1; device < context->machine.device_count; device++)
            clear &= inlayi_cache_clear(&context->gpus[device].cache) &&
                     inlayi_cache_hand_back(&context->gpus[device].cache);
        inlayi_drive(context, inlayi_gpus_are_idle, NULL);
    }
    inlayi_spreads_hand_back(context);
    inlayi_gpus_check(context);
    if (context->recoveries > 0)
        inlayi_drain(context);
}

// Answers censuses until one finds that every rank has finished. With a stall timeout it takes two
// in a row, since a rank that has given up leaves its answer to the first behind.
static inline void inlayi_await_ranks(inlay_context *context, bool closing) {
    const uint64_t *sums = context->census.sums;
    int needed = context->machine.options.stall_timeout > 0 ? 2 : 1;
    context->census.final = true;
    inlayi_drive(context, inlayi_census_is_closed, NULL);
    for (int found = 0; found < needed && context->exchange.breakdown.code == INLAY_OK;) {
        inlayi_census_answer(context, true, closing);
        inlayi_drive(context, inlayi_census_is_closed, NULL);
        found = sums[INLAYI_UNFINISHED] || sums[INLAYI_NOTICES] ? 0 : found + 1;
    }
    context->census.final = false;
}

static inline bool inlayi_all_are_closing(const inlay_context *context) {
    return context->census.sums[INLAYI_CLOSING] == (uint64_t)context->transport.size;
}

// Reads the last census. Only a failure needs more communication.
static inline inlay_status inlayi_verdict(inlay_context *context, bool closing) {
    const uint64_t *sums = context->census.sums;
    bool refused = !inlayi_census_agrees(context, INLAYI_REFUSALS, context->refusals);
    bool deserted = sums[INLAYI_CLOSING] && !inlayi_all_are_closing(context);
    bool diverged = !inlayi_census_agrees(context, INLAYI_PROGRAM, context->program);
    if (context->exchange.breakdown.code != INLAY_OK)
        return context->exchange.breakdown;
    if (!sums[INLAYI_FAILING] && !refused && !deserted && !diverged)
        return inlay_ok();

    if (refused && context->refusal.code != INLAY_OK)
        inlayi_report(context, INLAYI_BLAME_REFUSAL, context->refusal);
    if (deserted && closing)
        inlayi_report(context, INLAYI_BLAME_CLOSING,
                      inlay_error(INLAY_MISMATCH, "it is closing the context while others wait"));
    if (diverged)
        inlayi_report(context, INLAYI_BLAME_DIVERGENCE, inlayi_divergence(context));
    return inlayi_agree_on_first(&context->transport, &context->graph.failure,
                                 context->graph.blame);
}

// Forgets what went wrong, so that the context can be used again.
static inline void inlayi_begin_epoch(inlay_context *context, bool after_failure) {
    inlayi_graph *graph = &context->graph;
    for (inlayi_datum *datum = context->datum_records; after_failure && datum;
         datum = datum->next_record)
        inlayi_array_set_spoiled(&datum->array, false);
    inlayi_lock(&graph->lock);
    graph->failure.code = INLAY_OK;
    graph->failed.last = 0;
    inlayi_unlock(&graph->lock);
    context->exchange.aborted = context->exchange.breakdown.code != INLAY_OK;
    context->submitted[0] = context->submitted[1] = 0;
    inlayi_transcript_clear(&context->transcript, true);
    context->refusal.code = INLAY_OK;
    context->refusals = context->registrations = 0;
    context->program = inlayi_hash(0, ++context->epoch);
}

static inline inlay_status inlayi_wait(inlay_context *context, bool closing) {
    inlayi_settle(context);
    inlayi_await_ranks(context, closing);
    inlay_status status = inlayi_verdict(context, closing);
    inlayi_begin_epoch(context, status.code != INLAY_OK);
    if (context->trace_files && context->exchange.breakdown.code == INLAY_OK) {
        inlay_status traced = inlayi_trace_files_update(context);
        status = status.code == INLAY_OK ? traced : status;
    }
    inlayi_trim(context, 256 * INLAYI_MIB);
    return status;
}

// Begins a collective call. Its wait fails on every rank if one of them is in another call.
static inline inlay_status inlayi_enter_together(inlay_context *context, const char *call) {
    INLAY_TRY(inlayi_enter_to_wait(context, call));
    inlayi_note_call(context, call);
    return inlay_ok();
}

// That wait, which also fails on every rank if `status` has on any.
static inline inlay_status inlayi_meet(inlay_context *context, inlay_status status) {
    if (status.code != INLAY_OK)
        inlayi_report(context, INLAYI_BLAME_FAILURE, status);
    return inlayi_wait(context, false);
}

#endif
