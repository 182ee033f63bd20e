// Waiting for what other threads of the program have acquired. A call keeps its turn from start to
// end, but another thread needs a turn to release, so these calls give way between their attempts.
#ifndef INLAYI_TASK_HOLDERS_H
#define INLAYI_TASK_HOLDERS_H

#include "drive.h"

extern int inlayi_pthread_getcpuclockid(pthread_t thread,
                                        int *clock) __asm__("pthread_getcpuclockid");

// A thread is known by its clock, which unlike a pthread_t can be asked about after it has ended.
static inline int inlayi_this_thread(void) {
    int clock = 0;
    (void)inlayi_pthread_getcpuclockid(pthread_self(), &clock);
    return clock;
}

static inline bool inlayi_thread_lives(int thread) {
    struct timespec time;
    return inlayi_clock_gettime(thread, &time) == 0;
}

static inline void inlayi_add_holder(inlay_context *context, inlayi_datum *datum) {
    const inlayi_datum *first = INLAYI_OWNER(inlayi_datum, link, context->acquired.first);
    datum->acquired = true;
    datum->thread = inlayi_this_thread();
    datum->stuck_at = 0;
    context->several_holders =
        first && (context->several_holders || first->thread != datum->thread);
    inlayi_list_append(&context->acquired, &datum->link);
}

// Whether a living thread other than this has something acquired, and is not stuck as of
// `activity`.
static inline bool inlayi_another_holds(const inlay_context *context, uint64_t activity) {
    for (inlayi_link *link = context->acquired.first; link;
         link = context->several_holders ? link->next : NULL) {
        const inlayi_datum *datum = INLAYI_OWNER(inlayi_datum, link, link);
        if (datum->thread != inlayi_this_thread() && datum->stuck_at != activity &&
            inlayi_thread_lives(datum->thread))
            return true;
    }
    return false;
}

static inline void inlayi_mark_stuck(inlay_context *context, uint64_t activity) {
    int thread = inlayi_this_thread();
    for (inlayi_link *link = context->acquired.first; link; link = link->next)
        if (INLAYI_OWNER(inlayi_datum, link, link)->thread == thread)
            INLAYI_OWNER(inlayi_datum, link, link)->stuck_at = activity;
}

// Other calls run meanwhile, so anything may have changed afterwards. Until something happens on
// this rank, they take it that this thread will release nothing: that is how a circle is found.
static inline void inlayi_give_way(inlay_context *context, uint64_t activity, double since) {
    inlayi_mark_stuck(context, activity);
    pthread_mutex_unlock(&context->turn);
    inlayi_pause(inlayi_now() - since);
    pthread_mutex_lock(&context->turn);
    inlayi_mark_stuck(context, 0);
}

typedef struct inlayi_errand {
    inlayi_goal goal;
    const void *argument;
    bool reached;      // when the goal was last asked,
    uint64_t activity; // at this moment
    double since;      // of the first giving way
} inlayi_errand;

static inline bool inlayi_errand_pauses(const inlay_context *context, const void *argument) {
    inlayi_errand *errand = *(inlayi_errand *const *)argument;
    errand->reached = errand->goal(context, errand->argument);
    errand->activity = inlayi_activity(context);
    return errand->reached ||
           (context->graph.ready == 0 && inlayi_another_holds(context, errand->activity));
}

// Drives until the goal is `reached`, or gives way once. False if it can never be reached.
static inline bool inlayi_run_errand(inlay_context *context, inlayi_errand *errand) {
    if (!inlayi_drive(context, inlayi_errand_pauses, &errand))
        return false;
    if (!errand->reached) {
        errand->since = errand->since > 0 ? errand->since : inlayi_now();
        inlayi_give_way(context, errand->activity, errand->since);
    }
    return true;
}

#endif
