// The wait: returning all data to the program's arrays, and agreeing on the result with the other
// ranks.
#ifndef INLAYI_CONTEXT_WAIT_H
#define INLAYI_CONTEXT_WAIT_H

#include "holders.h"
#include "progress_thread.h"
#include "shared_data.h"

static inline void inlayi_trim(inlay_context *context, int64_t keep) {
    inlayi_memory_trim(&context->memory, keep);
    inlayi_machine_for_devices(&context->machine, inlayi_staging_free_excess);
    for (int device = 1; device < context->machine.device_count; device++) {
        inlayi_cache *cache = &context->sched.gpus[device].cache;
        inlayi_cache_trim(cache, keep > 0 ? inlayi_gpu_pool_kept(&cache->pool) : 0);
        if (keep == 0)
            inlayi_gpu_close_side_streams(&context->sched.gpus[device]);
    }
}

static inline bool inlayi_gpus_are_idle(const inlay_context *context, const void *unused) {
    return !inlayi_gpus_are_busy(&context->sched) && inlayi_is_drained(context, unused);
}

static inline bool inlayi_round_is_closed(const inlay_context *context, const void *unused) {
    (void)unused;
    return !context->remote.round.open;
}

// Releases the data that this thread, or with `all` any thread, has acquired, and reports an error.
static inline void inlayi_force_release(inlay_context *context, bool all) {
    for (inlayi_link *link = context->acquired.first; link;) {
        inlayi_user_datum *user = inlayi_acquired_at(link);
        link = link->next;
        if (!all && user->thread != inlayi_this_thread())
            continue;
        inlayi_report(&context->errors, INLAYI_ERROR_FAILURE,
                      inlay_error(INLAY_INVALID,
                                  "datum '%s' was still acquired at a wait, and has been released",
                                  user->datum.array.name));
        inlayi_release_datum(context, user);
    }
}

static inline bool inlayi_has_nothing_to_run(const inlay_context *context, const void *unused) {
    (void)unused;
    return !context->sched.has_ready_tasks;
}

// inlayi_enter for a call that will wait. It first lets other threads release what they have
// acquired, which the wait would otherwise release by force.
static inline inlay_status inlayi_enter_to_wait(inlay_context *context, const char *call) {
    const uint64_t stuck_or_not = UINT64_MAX;
    INLAY_TRY(inlayi_enter(context, call));
    if (!inlayi_another_holds(context, stuck_or_not))
        return inlay_ok();
    inlayi_force_release(context, false);
    for (double since = inlayi_now(); inlayi_another_holds(context, stuck_or_not);) {
        inlayi_progress_until(context, inlayi_has_nothing_to_run, NULL);
        inlayi_yield_to_holders(context, 0, since);
    }
    return inlay_ok();
}

// Finishes this rank's work, and leaves the program's arrays as the only copies.
static inline void inlayi_finish_local_work(inlay_context *context) {
    inlayi_force_release(context, true);
    inlayi_record_hashed(context, UINT64_MAX, "began a wait", "", 0, 0);
    while (context->remote.away.first)
        inlayi_flush(context,
                     INLAYI_OWNER(inlayi_user_datum, sharing.link, context->remote.away.first));
    inlayi_drain(context);
    for (bool clear = false; !clear;) {
        clear = true;
        for (int device = 1; device < context->machine.device_count; device++) {
            inlayi_cache *cache = &context->sched.gpus[device].cache;
            clear &= inlayi_cache_clear(cache) && inlayi_cache_return_residents(cache);
        }
        inlayi_progress_until(context, inlayi_gpus_are_idle, NULL);
    }
    inlayi_packed_write_back_all(context);
    inlayi_find_hidden_losses(&context->recovery);
    if (context->sched.recovering > 0)
        inlayi_drain(context);
}

// Joins rounds until one finds that every rank has finished. With a stall timeout it takes two in a
// row, since the first may hold the contribution of a rank that has since given up.
static inline void inlayi_await_ranks(inlay_context *context, bool closing) {
    const inlayi_remote *remote = &context->remote;
    int needed = remote->watch.timeout > 0 ? 2 : 1;
    context->ending_wait = true;
    inlayi_progress_until(context, inlayi_round_is_closed, NULL);
    for (int found = 0; found < needed && !inlayi_is_broken(remote);) {
        inlayi_join_round(context, true, closing);
        inlayi_progress_until(context, inlayi_round_is_closed, NULL);
        found = inlayi_all_have_finished(remote) ? found + 1 : 0;
    }
    context->ending_wait = false;
}

static inline bool inlayi_has_lost_a_gpu(const inlay_context *context) {
    for (int device = 1; device < context->machine.device_count; device++)
        if (context->sched.gpus[device].lost)
            return true;
    return false;
}

// Clears the failure state, so that the context can be used again.
static inline void inlayi_begin_epoch(inlay_context *context, const inlay_status *status) {
    inlayi_note_wait(context, status);
    // A loss also marks data that no call has named.
    if (status->code != INLAY_OK && inlayi_has_lost_a_gpu(context))
        inlayi_graph_clear_failures(&context->graph);
    inlayi_graph_begin_epoch(&context->graph);
    inlayi_errors_clear(&context->errors);
    inlayi_remote_begin_epoch(&context->remote);
    memset(context->stalled_at, 0, sizeof context->stalled_at);
    context->submitted[0] = context->submitted[1] = 0;
}

static inline inlay_status inlayi_wait(inlay_context *context, bool closing) {
    inlayi_finish_local_work(context);
    inlayi_await_ranks(context, closing);
    inlay_status status = inlayi_wait_status(&context->remote, closing);
    inlayi_begin_epoch(context, &status);
    if (context->trace_outputs && !inlayi_is_broken(&context->remote)) {
        inlay_status traced = inlayi_trace_outputs_update(
            context->trace_outputs, &context->transport, context->graph.admitted);
        status = status.code == INLAY_OK ? traced : status;
    }
    inlayi_trim(context, INLAYI_POOL_KEPT);
    return status;
}

// The wait that the program asks for. It also reports a failure that went to another thread's wait.
static inline inlay_status inlayi_program_wait(inlay_context *context, bool closing) {
    inlay_status missed = inlayi_take_missed_failure(context);
    inlay_status status = inlayi_wait(context, closing);
    return inlayi_pass_on(missed.code == INLAY_OK ? &status : &missed);
}

// Begins a collective call. Its wait fails on every rank if one of them is in another call.
static inline inlay_status inlayi_enter_collective(inlay_context *context, const char *call) {
    INLAY_TRY(inlayi_enter_to_wait(context, call));
    inlayi_record_call(context, call);
    return inlay_ok();
}

// The wait of a collective call. It also fails on every rank if `status` is an error on any.
static inline inlay_status inlayi_collective_wait(inlay_context *context, inlay_status status) {
    if (status.code != INLAY_OK)
        inlayi_report(&context->errors, INLAYI_ERROR_FAILURE, status);
    return inlayi_wait(context, false);
}

INLAY_API inlay_status inlay_wait(inlay_context *context) {
    INLAY_TRY(inlayi_enter_to_wait(context, __func__));
    inlay_status status = inlayi_program_wait(context, false);
    inlayi_leave(context);
    return status;
}

INLAY_API inlay_status inlay_trim(inlay_context *context) {
    INLAY_TRY(inlayi_enter(context, __func__));
    inlayi_trim(context, 0);
    inlayi_machine_for_devices(&context->machine, inlayi_device_trim);
    inlayi_leave(context);
    return inlay_ok();
}

#endif
