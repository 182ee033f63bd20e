// The wait: bringing everything home, and agreeing with the other ranks on how it went.
#ifndef INLAYI_TASK_WAIT_H
#define INLAYI_TASK_WAIT_H

#include "data_api.h"

static inline void inlayi_trim(inlay_context *context, int64_t keep) {
    inlayi_pool_trim(&context->scratch, keep);
    for (int device = 1; device < context->machine.device_count; device++)
        inlayi_pool_trim(&context->gpus[device].cache.pool, keep);
}

static inline bool inlayi_gpus_are_idle(const inlay_context *context, const void *unused) {
    return !inlayi_gpus_are_busy(context) && inlayi_is_drained(context, unused);
}

static inline bool inlayi_census_is_closed(const inlay_context *context, const void *unused) {
    (void)unused;
    return !context->census.open;
}

// Finishes this rank's work, and leaves the program's arrays as the only copies.
static inline void inlayi_settle(inlay_context *context) {
    while (context->acquired.first) {
        inlayi_datum *datum = INLAYI_OWNER(inlayi_datum, link, context->acquired.first);
        inlayi_report(context, INLAYI_BLAME_FAILURE,
                      inlay_error(INLAY_INVALID,
                                  "datum '%s' was still acquired at a wait, and has been released",
                                  datum->array.name));
        inlayi_let_go(context, datum);
    }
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
}

// Answers censuses until one finds that every rank has finished.
static inline void inlayi_await_ranks(inlay_context *context, bool closing) {
    inlayi_drive(context, inlayi_census_is_closed, NULL);
    while (context->exchange.breakdown.code == INLAY_OK) {
        inlayi_census_answer(context, true, closing);
        inlayi_drive(context, inlayi_census_is_closed, NULL);
        if (context->census.sums[INLAYI_UNFINISHED] == 0)
            return;
    }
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
        inlayi_report(context, INLAYI_BLAME_DIVERGENCE,
                      inlay_error(INLAY_MISMATCH,
                                  "the ranks ran different programs: each must make the same calls "
                                  "on shared data and tasks, and give GEMM the same global "
                                  "arguments, in the same order"));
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
    graph->failed_words = 0;
    graph->first_serial = graph->admitted + 1;
    inlayi_unlock(&graph->lock);
    context->exchange.aborted = context->exchange.breakdown.code != INLAY_OK;
    context->submitted[0] = context->submitted[1] = 0;
    context->refusal.code = INLAY_OK;
    context->refusals = context->registrations = 0;
    context->program = inlayi_hash(0, ++context->epoch);
}

static inline inlay_status inlayi_wait(inlay_context *context, bool closing) {
    inlayi_settle(context);
    inlayi_await_ranks(context, closing);
    inlay_status status = inlayi_verdict(context, closing);
    inlayi_begin_epoch(context, status.code != INLAY_OK);
    inlayi_trim(context, 256 * INLAYI_MIB);
    return status;
}

#endif
