// A thread that calls a function now and then.
#ifndef INLAYI_OS_TIMER_H
#define INLAYI_OS_TIMER_H

#include <semaphore.h>

#include "sync.h"

extern int inlayi_sem_timedwait(sem_t *semaphore,
                                const struct timespec *until) __asm__("sem_timedwait");

// It starts zeroed, and must stay where it is.
typedef struct inlayi_timer {
    double (*tick)(void *argument); // returns the seconds until its next call
    void *argument;
    double delay; // before the next
    bool started;
    bool stopping; // atomic
    sem_t wake_up;
    pthread_t thread;
} inlayi_timer;

// For a timer that has nothing to do until it is woken.
#define INLAYI_LONGEST_DELAY 1e6

static inline void *inlayi_timer_main(void *argument) {
    inlayi_timer *timer = (inlayi_timer *)argument;
    for (;;) {
        struct timespec until = INLAYI_ZERO;
        (void)timespec_get(&until, TIME_UTC);
        const double delay =
            timer->delay < INLAYI_LONGEST_DELAY ? timer->delay : INLAYI_LONGEST_DELAY;
        const int64_t nanoseconds = until.tv_nsec + (int64_t)(1e9 * delay);
        until.tv_sec += nanoseconds / 1000000000;
        until.tv_nsec = nanoseconds % 1000000000;
        (void)inlayi_sem_timedwait(&timer->wake_up, &until);
        if (__atomic_load_n(&timer->stopping, __ATOMIC_RELAXED))
            return NULL;
        timer->delay = timer->tick(timer->argument);
    }
}

// The first call of `tick` comes after `delay` seconds.
static inline inlay_status inlayi_timer_start(inlayi_timer *timer, double (*tick)(void *),
                                              void *argument, double delay) {
    timer->tick = tick;
    timer->argument = argument;
    timer->delay = delay;
    sem_init(&timer->wake_up, 0, 0);
    const int error = pthread_create(&timer->thread, NULL, inlayi_timer_main, timer);
    timer->started = error == 0;
    return error ? inlay_error(INLAY_FAILED, "pthread_create failed with code %d", error)
                 : inlay_ok();
}

// Has `tick` called now.
static inline void inlayi_timer_wake(inlayi_timer *timer) {
    sem_post(&timer->wake_up);
}

// Waits for a call of `tick` that has begun.
static inline void inlayi_timer_close(inlayi_timer *timer) {
    if (!timer->started)
        return;
    __atomic_store_n(&timer->stopping, true, __ATOMIC_RELAXED);
    sem_post(&timer->wake_up);
    pthread_join(timer->thread, NULL);
    sem_destroy(&timer->wake_up);
}

#endif
