// Threads that share the calling thread's large copies in host memory. One core copies at a fifth
// of the rate of a GPU's link, so alone it could not stage ordinary memory fast enough.
//
// A copy is over when the call returns, so the lanes and the log need know nothing of this. The
// helpers are not the workers, which may all be in long tasks. They start with the first large
// copy, and sleep between bursts.
#ifndef INLAYI_DATA_CREW_H
#define INLAYI_DATA_CREW_H

#include "../os/cores.h"
#include "../os/sync.h"
#include "array.h"

// A dozen cores take all the bandwidth that a socket's memory has.
enum { INLAYI_MOST_HANDS = 12, INLAYI_HANDFUL = 64 << 10, INLAYI_LEAST_SHARED = 1 << 20 };

// The arguments of inlayi_array_shuttle.
typedef struct inlayi_chore {
    const inlayi_array *array;
    inlayi_direction direction;
    int64_t offset, bytes;
    char *buffer;
} inlayi_chore;

typedef struct inlayi_crew {
    int hands; // the calling thread among them
    const inlayi_cores *cores;
    pthread_t helpers[INLAYI_MOST_HANDS - 1];
    int started;
    pthread_mutex_t lock; // only for sleeping
    pthread_cond_t wake;
    bool stopping; // locked

    inlayi_chore chore;            // may be read by whoever has claimed a handful of it
    int64_t unclaimed, unfinished; // atomic: handfuls
} inlayi_crew;

// `crew` starts zeroed. `cores` must outlive it.
static inline void inlayi_crew_open(inlayi_crew *crew, int threads, const inlayi_cores *cores) {
    crew->hands = (int)inlayi_min(threads, INLAYI_MOST_HANDS);
    crew->cores = cores;
    pthread_mutex_init(&crew->lock, NULL);
    pthread_cond_init(&crew->wake, NULL);
}

static inline void inlayi_crew_close(inlayi_crew *crew) {
    inlayi_lock(&crew->lock);
    crew->stopping = true;
    pthread_cond_broadcast(&crew->wake);
    inlayi_unlock(&crew->lock);
    for (int i = 0; i < crew->started; i++)
        pthread_join(crew->helpers[i], NULL);
    pthread_cond_destroy(&crew->wake);
    pthread_mutex_destroy(&crew->lock);
}

static inline int64_t inlayi_crew_unclaimed(const inlayi_crew *crew) {
    return __atomic_load_n(&crew->unclaimed, __ATOMIC_RELAXED);
}

// A claim acquires the chore, and its end releases the bytes that were copied.
static inline void inlayi_crew_work(inlayi_crew *crew) {
    for (int64_t left = inlayi_crew_unclaimed(crew); left > 0;) {
        if (!__atomic_compare_exchange_n(&crew->unclaimed, &left, left - 1, true, __ATOMIC_ACQUIRE,
                                         __ATOMIC_RELAXED))
            continue;
        const inlayi_chore *chore = &crew->chore;
        int64_t start = (inlayi_divide_up(chore->bytes, INLAYI_HANDFUL) - left) * INLAYI_HANDFUL;
        inlayi_array_shuttle(chore->array, chore->direction, chore->offset + start,
                             inlayi_min(INLAYI_HANDFUL, chore->bytes - start),
                             chore->buffer + start);
        __atomic_fetch_sub(&crew->unfinished, 1, __ATOMIC_RELEASE);
        left = inlayi_crew_unclaimed(crew);
    }
}

// False once the crew closes. The pieces of one copy follow each other faster than a thread wakes.
static inline bool inlayi_crew_await_chore(inlayi_crew *crew) {
    for (double end = inlayi_now() + 200e-6; inlayi_now() < end; sched_yield())
        if (inlayi_crew_unclaimed(crew) > 0)
            return true;
    inlayi_lock(&crew->lock);
    if (inlayi_crew_unclaimed(crew) == 0 && !crew->stopping)
        pthread_cond_wait(&crew->wake, &crew->lock);
    bool stopping = crew->stopping;
    inlayi_unlock(&crew->lock);
    return !stopping;
}

static inline void *inlayi_crew_main(void *argument) {
    inlayi_crew *crew = (inlayi_crew *)argument;
    // OpenMP may have bound the thread that started this one to a single core.
    (void)inlayi_sched_setaffinity(0, sizeof *crew->cores, crew->cores);
    while (inlayi_crew_await_chore(crew))
        inlayi_crew_work(crew);
    return NULL;
}

// If the system refuses a thread, those that have started do the work.
static inline void inlayi_crew_muster(inlayi_crew *crew) {
    while (crew->started + 1 < crew->hands) {
        if (pthread_create(&crew->helpers[crew->started], NULL, inlayi_crew_main, crew) == 0)
            crew->started++;
        else
            crew->hands = crew->started + 1;
    }
    inlayi_lock(&crew->lock);
    pthread_cond_broadcast(&crew->wake);
    inlayi_unlock(&crew->lock);
}

// How many threads share a copy of that size.
static inline int inlayi_crew_hands_for(const inlayi_crew *crew, int64_t bytes) {
    return bytes < INLAYI_LEAST_SHARED ? 1 : crew->hands;
}

// As inlayi_array_shuttle, for the calling thread.
static inline void inlayi_crew_shuttle(inlayi_crew *crew, const inlayi_array *array,
                                       inlayi_direction direction, int64_t offset, int64_t bytes,
                                       char *buffer) {
    if (inlayi_crew_hands_for(crew, bytes) == 1) {
        inlayi_array_shuttle(array, direction, offset, bytes, buffer);
        return;
    }
    const inlayi_chore chore = {array, direction, offset, bytes, buffer};
    int64_t handfuls = inlayi_divide_up(bytes, INLAYI_HANDFUL);
    crew->chore = chore;
    __atomic_store_n(&crew->unfinished, handfuls, __ATOMIC_RELAXED);
    __atomic_store_n(&crew->unclaimed, handfuls, __ATOMIC_RELEASE);
    inlayi_crew_muster(crew);
    inlayi_crew_work(crew);
    while (__atomic_load_n(&crew->unfinished, __ATOMIC_ACQUIRE) > 0)
        sched_yield();
}

#endif
