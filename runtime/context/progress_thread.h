// Progress between calls. A program may submit a send and then block in MPI, while its peer waits
// for that message. Where MPI allows a second thread, one takes the calling thread's place once the
// program has made no call for a while.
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
    whole.wait.feeding = true; // so it leaves the tasks to the other workers, if there are any
    bool moved = false;
    while (!inlayi_slice_is_over(context, &end) &&
           (inlayi_progress(context) ||
            inlayi_caller_work(&context->sched, &whole.wait) == INLAYI_MADE_PROGRESS))
        moved = true;
    return moved;
}

static inline double inlayi_progress_between_calls(void *argument) {
    const double after_work = 50e-6, after_none = 1e-3, after_a_call = 20e-3;
    inlay_context *context = (inlay_context *)argument;
    inlayi_progress_thread *thread = &context->progress_thread;
    if (!inlayi_try_to_lock_caller(context))
        return after_a_call;
    double delay = after_a_call;
    thread->is_needed = context->graph.in_flight > 0 || context->graph.queued.first;
    if (!thread->is_needed) {
        delay = INLAYI_LONGEST_DELAY;
    } else if (thread->activity == context->remote.activity &&
               context->transport.ops->is_running(context->transport.state)) {
        thread->is_working = true;
        delay = inlayi_work_for_a_slice(context) ? after_work : after_none;
        thread->is_working = false;
    }
    thread->activity = context->remote.activity;
    inlayi_unlock_caller(context);
    return delay;
}

// Before the program submits work that other ranks may come to wait for.
static inline inlay_status inlayi_need_progress_thread(inlay_context *context) {
    inlayi_progress_thread *thread = &context->progress_thread;
    if (!context->transport.concurrent || thread->is_needed)
        return inlay_ok();
    if (!thread->timer.started)
        INLAY_TRY(inlayi_timer_start(&thread->timer, inlayi_progress_between_calls, context,
                                     INLAYI_LONGEST_DELAY));
    inlayi_timer_wake(&thread->timer);
    thread->is_needed = true;
    return inlay_ok();
}

#endif
