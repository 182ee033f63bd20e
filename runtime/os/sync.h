// Locking and waiting.
#ifndef INLAYI_OS_SYNC_H
#define INLAYI_OS_SYNC_H

#include <pthread.h>
#include <sched.h>

#include "libc.h"

extern int inlayi_nanosleep(const struct timespec *time,
                            struct timespec *left) __asm__("nanosleep");

// Spins before it sleeps: the sections it guards are far shorter than a trip through the kernel.
static inline void inlayi_lock(pthread_mutex_t *mutex) {
    for (int attempt = 0; attempt < 256; attempt++)
        if (pthread_mutex_trylock(mutex) == 0)
            return;
    pthread_mutex_lock(mutex);
}

static inline void inlayi_unlock(pthread_mutex_t *mutex) {
    pthread_mutex_unlock(mutex);
}

// One pause in a polling loop that has found nothing for `idle` seconds. A wait that has been long
// already loses little by sleeping, and leaves the core to others.
static inline void inlayi_pause(double idle) {
    if (idle < 2e-3) {
        sched_yield();
        return;
    }
    struct timespec nap = INLAYI_ZERO;
    nap.tv_nsec = idle < 0.1 ? 20000 : 500000;
    inlayi_nanosleep(&nap, NULL);
}

#endif
