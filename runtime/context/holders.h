// What the program's threads have acquired, and waiting for that. A call keeps the caller lock from
// start to end, but another thread needs it to release, so these waits yield it between attempts.
#ifndef INLAYI_CONTEXT_HOLDERS_H
#define INLAYI_CONTEXT_HOLDERS_H

#include "call.h"
#include "progress.h"
#include "user_data.h"

extern int inlayi_pthread_getcpuclockid(pthread_t thread,
                                        int *clock) __asm__("pthread_getcpuclockid");

// Threads are identified by CPU clock ID, which unlike a pthread_t can be queried after the thread
// has ended.
static inline int inlayi_this_thread(void) {
    int clock = 0;
    (void)inlayi_pthread_getcpuclockid(pthread_self(), &clock);
    return clock;
}

static inline bool inlayi_thread_lives(int thread) {
    struct timespec time;
    return inlayi_clock_gettime(thread, &time) == 0;
}

// `acquisition` is NULL on a rank that does not own the datum.
static inline void inlayi_add_holder(inlay_context *context, inlayi_user_datum *user,
                                     inlayi_node *acquisition) {
    const inlayi_user_datum *first = inlayi_acquired_at(context->acquired.first);
    user->acquired = true;
    user->acquisition = acquisition;
    user->thread = inlayi_this_thread();
    user->stuck_at = 0;
    context->several_holders = first && (context->several_holders || first->thread != user->thread);
    inlayi_list_append(&context->acquired, &user->acquired_link);
}

static inline void inlayi_end_acquisition(inlay_context *context, const inlayi_user_datum *user,
                                          inlayi_node *node, bool failed) {
    bool wrote = inlayi_writes(node->uses[0].mode);
    if (wrote && user->packed)
        inlayi_packed_move(context, user->packed, true);
    if (wrote && user->datum.array.resident)
        inlayi_copy_written(user->datum.array.resident);
    context->acquisitions--;
    inlayi_finish(&context->sched, node, failed);
}

static inline void inlayi_release_datum(inlay_context *context, inlayi_user_datum *user) {
    if (user->acquisition)
        inlayi_end_acquisition(context, user, user->acquisition, false);
    inlayi_list_remove(&context->acquired, &user->acquired_link);
    user->acquisition = NULL;
    user->acquired = false;
}

// Whether another live thread holds acquired data, and is not marked as stuck at `activity`.
static inline bool inlayi_another_holds(const inlay_context *context, uint64_t activity) {
    for (inlayi_link *link = context->acquired.first; link;
         link = context->several_holders ? link->next : NULL) {
        const inlayi_user_datum *user = inlayi_acquired_at(link);
        if (user->thread != inlayi_this_thread() && user->stuck_at != activity &&
            inlayi_thread_lives(user->thread))
            return true;
    }
    return false;
}

static inline void inlayi_mark_stuck(inlay_context *context, uint64_t activity) {
    int thread = inlayi_this_thread();
    for (inlayi_link *link = context->acquired.first; link; link = link->next)
        if (inlayi_acquired_at(link)->thread == thread)
            inlayi_acquired_at(link)->stuck_at = activity;
}

// Drops the caller lock for a moment, so anything may have changed afterwards. Until something
// happens on this rank, other calls assume that this thread will release nothing, which is how a
// deadlock is detected.
static inline void inlayi_yield_to_holders(inlay_context *context, uint64_t activity,
                                           double since) {
    inlayi_mark_stuck(context, activity);
    inlayi_unlock_caller(context);
    inlayi_pause(inlayi_now() - since);
    inlayi_lock_caller(context);
    inlayi_mark_stuck(context, 0);
}

// A wait for a condition on a datum, which another thread's acquisition may hold up.
typedef struct inlayi_datum_wait {
    inlayi_condition condition;
    const void *argument;
    bool holds;        // the result of the condition's last evaluation
    uint64_t activity; // the rank's activity count at that time
} inlayi_datum_wait;

static inline bool inlayi_holds_or_must_yield(const inlay_context *context, const void *argument) {
    inlayi_datum_wait *wait = *(inlayi_datum_wait *const *)argument;
    wait->holds = wait->condition(context, wait->argument);
    wait->activity = context->remote.activity + context->graph.finished;
    return wait->holds ||
           (!context->sched.has_ready_tasks && inlayi_another_holds(context, wait->activity));
}

static inline inlay_status inlayi_blocked_by_acquisition(const inlayi_user_datum *user) {
    if (user->acquired)
        return inlay_error(INLAY_INVALID, "datum '%s' is acquired; release it first",
                           user->datum.array.name);
    return inlay_error(INLAY_INVALID,
                       "tasks on datum '%s' wait for an acquired datum; release that first",
                       user->datum.array.name);
}

// As inlayi_progress_until. Where MPI allows no progress thread, a message of the program's waits
// for its peer's next call. That may never come, so the first long wait for one says why.
static inline bool inlayi_progress_and_explain(inlay_context *context,
                                               const inlayi_user_datum *user,
                                               inlayi_datum_wait *wait) {
    const double long_wait = 10;
    const inlayi_transport *transport = &context->transport;
    if (transport->size == 1 || transport->concurrent || user->datum.shared ||
        context->has_explained_wait)
        return inlayi_progress_until(context, inlayi_holds_or_must_yield, &wait);
    if (inlayi_progress_for(context, inlayi_holds_or_must_yield, &wait, long_wait))
        return true;
    if (!inlayi_messages_is_busy(&context->remote))
        return false;
    const inlayi_wait_reason reason = inlayi_why_waiting(context);
    (void)fprintf(
        stderr,
        "inlay: rank %d: a call on datum '%s' has waited %g s for %s. Other ranks serve it "
        "only inside Inlay's calls. If they are in a blocking MPI call, call inlay_wait "
        "before that, or ask MPI_Init_thread for MPI_THREAD_MULTIPLE\n",
        transport->rank, user->datum.array.name, long_wait,
        inlayi_describe_wait(&context->remote, &reason).text);
    context->has_explained_wait = true;
    return inlayi_progress_until(context, inlayi_holds_or_must_yield, &wait);
}

// Works until a condition, which is given the inlayi_user_datum, holds. Other threads may call
// meanwhile, so the handle is checked each time.
static inline inlay_status inlayi_await_datum(inlay_context *context, const inlay_data *data,
                                              inlayi_condition condition,
                                              inlayi_user_datum **user) {
    inlayi_datum_wait wait = {condition, data->internal.record, false, 0};
    for (double since = 0;;) {
        INLAY_TRY(inlayi_find_datum(context, data, user));
        if (((*user)->acquired && (*user)->thread == inlayi_this_thread()) ||
            !inlayi_progress_and_explain(context, *user, &wait))
            return inlayi_blocked_by_acquisition(*user);
        if (wait.holds)
            return inlay_ok();
        since = since > 0 ? since : inlayi_now();
        inlayi_yield_to_holders(context, wait.activity, since);
    }
}

#endif
