// Progress between calls. A program may submit a send and then block in MPI, while its peer waits
// for that message. Where MPI allows a second thread, a progress thread acts as the calling thread
// once the program has not driven progress for a while. Elsewhere, the calls that programs poll
// with do the same work.
#ifndef INLAYI_CONTEXT_PROGRESS_THREAD_H
#define INLAYI_CONTEXT_PROGRESS_THREAD_H

#include "call.h"
#include "progress.h"

static inline bool inlayi_slice_is_over(const inlay_context *context, const void *end) {
    (void)context;
    return inlayi_now() > *(const double *)end;
}

// Works for about a millisecond, so that the program's next call need not wait for long. Returns
// whether anything happened. Unlike a wait it never joins a round as blocked, since the program may
// yet submit more.
static inline bool inlayi_work_for_a_slice(inlay_context *context) {
    const double end = inlayi_now() + 1e-3;
    inlayi_progress_wait whole = inlayi_progress_wait_for(context, inlayi_slice_is_over, &end);
    whole.wait.feeding = true; // leaves the tasks to the other workers, if there are any
    bool moved = false;
    while (!inlayi_slice_is_over(context, &end) &&
           (inlayi_progress(context) ||
            inlayi_caller_work(&context->sched, &whole.wait) == INLAYI_MADE_PROGRESS))
        moved = true;
    return moved;
}

// Changes whenever a node is submitted or ends. Calls that only poll leave it as it is.
static inline uint64_t inlayi_graph_activity(const inlay_context *context) {
    return context->graph.admitted + context->graph.finished;
}

static inline void inlayi_set_progress_due(inlay_context *context, double time) {
    inlayi_progress_thread *thread = &context->progress_thread;
    const bool is_due = thread->is_needed && !context->transport.concurrent;
    __atomic_store_n(&thread->due, is_due ? (int64_t)(1e6 * time) : 0, __ATOMIC_RELAXED);
}

static inline double inlayi_progress_between_calls(void *argument) {
    const double after_work = 50e-6, after_none = 1e-3, after_a_call = 20e-3;
    inlay_context *context = (inlay_context *)argument;
    inlayi_progress_thread *thread = &context->progress_thread;
    // A mutex is not fair: on a busy core, this thread could keep a call out indefinitely.
    if (__atomic_load_n(&context->callers_waiting, __ATOMIC_RELAXED) > 0 ||
        !inlayi_try_to_lock_caller(context))
        return after_a_call;
    double delay = after_a_call;
    thread->is_needed =
        context->graph.in_flight > context->acquisitions || context->graph.queued.first;
    if (!thread->is_needed) {
        delay = INLAYI_LONGEST_DELAY;
    } else if (thread->graph_activity == inlayi_graph_activity(context)) {
        thread->is_working = true;
        delay = inlayi_work_for_a_slice(context) ? after_work : after_none;
        thread->is_working = false;
    }
    thread->graph_activity = inlayi_graph_activity(context);
    inlayi_set_progress_due(context, inlayi_now() + delay);
    inlayi_unlock_caller(context);
    return delay;
}

// For the end of a call that has succeeded, and that a program may repeat until a peer acts. That
// peer may be waiting for this rank's tasks or messages. The caller lock must not be held.
static inline void inlayi_progress_if_due(inlay_context *context) {
    const int64_t due = __atomic_load_n(&context->progress_thread.due, __ATOMIC_RELAXED);
    if (due && 1e6 * inlayi_now() > (double)due)
        (void)inlayi_progress_between_calls(context);
}

// For a program that finalises MPI with the context still open, as after an error.
static inline void inlayi_stop_progress_thread(void *argument) {
    inlay_context *context = (inlay_context *)argument;
    inlayi_timer_close(&context->progress_thread.timer);
    context->transport.concurrent = false;
}

// Before the program submits work that other ranks may come to wait for.
static inline inlay_status inlayi_need_progress_thread(inlay_context *context) {
    const inlayi_transport *transport = &context->transport;
    inlayi_progress_thread *thread = &context->progress_thread;
    if (thread->is_needed || transport->size == 1 || inlayi_is_broken(&context->remote))
        return inlay_ok();
    if (transport->concurrent && !thread->timer.started) {
        INLAY_TRY(
            transport->ops->at_shutdown(transport->state, inlayi_stop_progress_thread, context));
        INLAY_TRY(inlayi_timer_start(&thread->timer, inlayi_progress_between_calls, context,
                                     INLAYI_LONGEST_DELAY));
    }
    if (transport->concurrent)
        inlayi_timer_wake(&thread->timer);
    thread->is_needed = true;
    inlayi_set_progress_due(context, inlayi_now());
    return inlay_ok();
}

#endif
