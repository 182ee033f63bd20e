// Locking and waiting.
#ifndef INLAYI_OS_SYNC_H
#define INLAYI_OS_SYNC_H

#include <pthread.h>
#include <sched.h>

#include "libc.h"

extern int inlayi_nanosleep(const struct timespec *time,
                            struct timespec *left) __asm__("nanosleep");

enum { INLAYI_CACHE_LINE = 64 };

// Tells the processor that this thread is spinning.
static inline void inlayi_relax(void) {
#if defined(__x86_64__)
    __asm__ __volatile__("pause");
#elif defined(__aarch64__)
    __asm__ __volatile__("yield");
#endif
}

// Spins before it sleeps: the sections it guards are far shorter than a trip through the kernel.
// Each attempt takes the lock's cache line from its holder, so they are spaced out.
static inline void inlayi_lock(pthread_mutex_t *mutex) {
    for (int attempt = 0; attempt < 128; attempt++) {
        if (pthread_mutex_trylock(mutex) == 0)
            return;
        for (int i = 0; i < 4; i++)
            inlayi_relax();
    }
    pthread_mutex_lock(mutex);
}

static inline void inlayi_unlock(pthread_mutex_t *mutex) {
    pthread_mutex_unlock(mutex);
}

// About what it takes to put a thread to sleep and wake it.
#define INLAYI_WAKE_SECONDS 50e-6

// The state of a spin-wait. It starts zeroed.
typedef struct inlayi_spin {
    unsigned iterations;
    double end;
} inlayi_spin;

// One iteration of a spin-wait. False once it has lasted so long that sleeping would have been no
// worse. It yields periodically, in case the awaited thread needs this core.
static inline bool inlayi_spin_on(inlayi_spin *spin) {
    if (++spin->iterations % 64 != 0) {
        inlayi_relax();
        return true;
    }
    sched_yield();
    double now = inlayi_now();
    spin->end = spin->end > 0 ? spin->end : now + INLAYI_WAKE_SECONDS;
    return now < spin->end;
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

// A lock for sections of a few instructions. It starts zeroed, and needs no closing.
typedef struct inlayi_spinlock {
    bool held;
    bool unshared; // set before use if no two threads can meet at it, which saves the atomic
} inlayi_spinlock;

static inline bool inlayi_spin_try_lock(inlayi_spinlock *lock) {
    return lock->unshared || !__atomic_exchange_n(&lock->held, true, __ATOMIC_ACQUIRE);
}

// A holder that takes long has been descheduled. Yielding does not help it if its priority is
// lower, so this sleeps.
__attribute__((cold)) static inline void inlayi_await_spinlock(inlayi_spinlock *lock) {
    inlayi_spin spin = INLAYI_ZERO;
    while (__atomic_load_n(&lock->held, __ATOMIC_RELAXED) || !inlayi_spin_try_lock(lock))
        if (!inlayi_spin_on(&spin))
            inlayi_pause(0.01);
}

static inline void inlayi_spin_lock(inlayi_spinlock *lock) {
    if (!inlayi_spin_try_lock(lock))
        inlayi_await_spinlock(lock);
}

static inline void inlayi_spin_unlock(inlayi_spinlock *lock) {
    __atomic_store_n(&lock->held, false, __ATOMIC_RELEASE);
}

// The parts of a job that threads share. Claiming a part acquires what was written before they were
// offered, and finishing it releases what it wrote. It starts zeroed.
typedef struct inlayi_shared_parts {
    int64_t unclaimed, unfinished; // atomic
} inlayi_shared_parts;

// Once all earlier parts are finished. It is ordered with inlayi_parts_are_left, so a thread that
// is going to sleep either sees the parts or is seen.
static inline void inlayi_offer_parts(inlayi_shared_parts *parts, int64_t count) {
    __atomic_store_n(&parts->unfinished, count, __ATOMIC_RELAXED);
    __atomic_store_n(&parts->unclaimed, count, __ATOMIC_SEQ_CST);
}

static inline bool inlayi_parts_are_left(const inlayi_shared_parts *parts) {
    return __atomic_load_n(&parts->unclaimed, __ATOMIC_SEQ_CST) > 0;
}

// Returns how many were left with this one, or 0 if there was none.
static inline int64_t inlayi_claim_part(inlayi_shared_parts *parts) {
    int64_t left = __atomic_load_n(&parts->unclaimed, __ATOMIC_RELAXED);
    while (left > 0 && !__atomic_compare_exchange_n(&parts->unclaimed, &left, left - 1, true,
                                                    __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
        continue;
    return left;
}

static inline void inlayi_finish_part(inlayi_shared_parts *parts) {
    __atomic_fetch_sub(&parts->unfinished, 1, __ATOMIC_RELEASE);
}

static inline bool inlayi_parts_are_finished(const inlayi_shared_parts *parts) {
    return __atomic_load_n(&parts->unfinished, __ATOMIC_ACQUIRE) == 0;
}

#endif
