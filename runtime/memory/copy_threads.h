// Threads that share the calling thread's large copies in host memory. One core copies at a fifth
// of the rate of a GPU's link, so alone it could not stage ordinary memory fast enough.
//
// A copy is complete when the call returns. These threads are separate from the workers, which may
// all be in long tasks. They start with the first large copy, and sleep between bursts.
#ifndef INLAYI_MEMORY_COPY_THREADS_H
#define INLAYI_MEMORY_COPY_THREADS_H

#include "../node/cores.h"
#include "../node/host_model.h"
#include "array.h"

// A dozen cores saturate a socket's memory bandwidth.
enum {
    INLAYI_MAX_COPY_THREADS = 12,
    INLAYI_COPY_JOB_CHUNK = 64 << 10,
    INLAYI_LEAST_THREADED_COPY = 256 << 10
};

// The arguments of inlayi_home_copy.
typedef struct inlayi_copy_job {
    const inlayi_array *array;
    inlayi_direction direction;
    int64_t offset, bytes;
    char *buffer;
} inlayi_copy_job;

typedef struct inlayi_copy_threads {
    int count; // including the calling thread
    const inlayi_cores *cores;
    const inlayi_host_model *model; // or NULL
    pthread_t helpers[INLAYI_MAX_COPY_THREADS - 1];
    int started;
    pthread_mutex_t lock; // only for sleeping
    pthread_cond_t wake;
    bool stopping; // guarded by `lock`

    inlayi_copy_job job; // may be read by a thread that has claimed a chunk of it
    inlayi_shared_parts chunks;
} inlayi_copy_threads;

// `threads` starts zeroed. `cores` must outlive it.
static inline void inlayi_copy_threads_open(inlayi_copy_threads *threads, int count,
                                            const inlayi_cores *cores) {
    threads->count = (int)inlayi_min(count, INLAYI_MAX_COPY_THREADS);
    threads->cores = cores;
    pthread_mutex_init(&threads->lock, NULL);
    pthread_cond_init(&threads->wake, NULL);
}

static inline void inlayi_copy_threads_close(inlayi_copy_threads *threads) {
    inlayi_lock(&threads->lock);
    threads->stopping = true;
    pthread_cond_broadcast(&threads->wake);
    inlayi_unlock(&threads->lock);
    for (int i = 0; i < threads->started; i++)
        pthread_join(threads->helpers[i], NULL);
    pthread_cond_destroy(&threads->wake);
    pthread_mutex_destroy(&threads->lock);
}

static inline void inlayi_copy_threads_work(inlayi_copy_threads *threads) {
    for (int64_t left; (left = inlayi_claim_part(&threads->chunks)) > 0;) {
        const inlayi_copy_job *job = &threads->job;
        int64_t start =
            (inlayi_divide_up(job->bytes, INLAYI_COPY_JOB_CHUNK) - left) * INLAYI_COPY_JOB_CHUNK;
        inlayi_home_copy(job->array, job->direction, job->offset + start,
                         inlayi_min(INLAYI_COPY_JOB_CHUNK, job->bytes - start),
                         job->buffer + start);
        inlayi_finish_part(&threads->chunks);
    }
}

// Returns false at close. Spins before sleeping, since the jobs of one transfer arrive faster than
// a thread wakes.
static inline bool inlayi_copy_threads_await_job(inlayi_copy_threads *threads) {
    for (double end = inlayi_now() + 200e-6; inlayi_now() < end; sched_yield())
        if (inlayi_parts_are_left(&threads->chunks))
            return true;
    inlayi_lock(&threads->lock);
    if (!inlayi_parts_are_left(&threads->chunks) && !threads->stopping)
        pthread_cond_wait(&threads->wake, &threads->lock);
    bool stopping = threads->stopping;
    inlayi_unlock(&threads->lock);
    return !stopping;
}

static inline void *inlayi_copy_threads_main(void *argument) {
    inlayi_copy_threads *threads = (inlayi_copy_threads *)argument;
    // OpenMP may have bound the thread that started this one to a single core.
    (void)inlayi_sched_setaffinity(0, sizeof *threads->cores, threads->cores);
    while (inlayi_copy_threads_await_job(threads))
        inlayi_copy_threads_work(threads);
    return NULL;
}

// If the system refuses a thread, those that have started do the work.
static inline void inlayi_copy_threads_wake(inlayi_copy_threads *threads) {
    while (threads->started + 1 < threads->count) {
        if (pthread_create(&threads->helpers[threads->started], NULL, inlayi_copy_threads_main,
                           threads) == 0)
            threads->started++;
        else
            threads->count = threads->started + 1;
    }
    inlayi_lock(&threads->lock);
    pthread_cond_broadcast(&threads->wake);
    inlayi_unlock(&threads->lock);
}

// As inlayi_home_copy, for the calling thread.
static inline void inlayi_home_copy_threaded(inlayi_copy_threads *threads,
                                             const inlayi_array *array, inlayi_direction direction,
                                             int64_t offset, int64_t bytes, char *buffer) {
    const int count = bytes < INLAYI_LEAST_THREADED_COPY ? 1 : threads->count;
    if (threads->model && threads->model->copy) {
        threads->model->copy(inlayi_home_copy_bytes(array, offset, bytes), count);
        return;
    }
    if (count == 1) {
        inlayi_home_copy(array, direction, offset, bytes, buffer);
        return;
    }
    const inlayi_copy_job job = {array, direction, offset, bytes, buffer};
    threads->job = job;
    inlayi_offer_parts(&threads->chunks, inlayi_divide_up(bytes, INLAYI_COPY_JOB_CHUNK));
    inlayi_copy_threads_wake(threads);
    inlayi_copy_threads_work(threads);
    while (!inlayi_parts_are_finished(&threads->chunks))
        sched_yield();
}

#endif
