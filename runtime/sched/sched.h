// The scheduler's state. No lock is shared by all workers: each has its own, for its queue
// and its report to the calling thread.
#ifndef INLAYI_SCHED_SCHED_H
#define INLAYI_SCHED_SCHED_H

#include <semaphore.h>

#include "../../backends/common/team.h"
#include "../discovery/machine.h"
#include "../graph/datum.h"
#include "../graph/errors.h"
#include "../graph/priority_queue.h"
#include "task.h"
#include "worker_set.h"

// The usual and the maximum number of tasks queued on a GPU, so that their transfers overlap its
// work.
enum { INLAYI_GPU_DEPTH = 16, INLAYI_GPU_MAX_DEPTH = 64 };

// The most tasks that run side by side on a GPU, so that small ones fill it.
enum { INLAYI_GPU_STREAMS = 8 };

typedef struct inlayi_drop_log {
    pthread_mutex_t lock;
    inlayi_drop_entry **entries; // owned by the classes
    int count;
    int64_t capacity;
} inlayi_drop_log;

// How an attempt at a task ended.
typedef enum inlayi_outcome { INLAYI_DONE, INLAYI_NOT_DONE, INLAYI_TRY_AGAIN } inlayi_outcome;

typedef struct inlayi_queue_entry {
    inlayi_task *task; // NULL once the task has left the queue
    inlay_event start, end;
    double launched_at;
    double seconds; // between the events, once it is complete
    inlayi_outcome outcome;
} inlayi_queue_entry;

// A GPU's tasks pass in order through a circular queue: they are placed, have their memory
// reserved, are launched, and complete. Only the calling thread touches this.
typedef struct inlayi_gpu {
    inlay_device *device;
    bool opened;
    inlay_status health; // why it is out of use
    inlay_stream stream;
    inlay_stream side_streams[INLAYI_GPU_STREAMS - 1]; // made at first use
    unsigned side_count;                               // of those, how many its tasks now use
    double busy_until;                                 // see inlayi_gpu_busy_seconds
    inlayi_cache cache;
    inlayi_queue_entry entries[INLAYI_GPU_MAX_DEPTH];
    bool deep; // the queue uses all entries, not only INLAYI_GPU_DEPTH
    unsigned placed, reserved, launched, completed;
    bool compacting; // the pool is being emptied for the next task
    bool paused;     // for a checkpoint: no task is launched
    bool lost;       // it failed in use, or was found to be gone
    bool recovering; // its lost data is not yet recomputed or given up
} inlayi_gpu;

// The unfinished work that placement has given a device.
typedef struct inlayi_load {
    int tasks;
    double seconds;
} inlayi_load;

typedef struct inlayi_sched_counts {
    int64_t tasks_run[INLAYI_MAX_DEVICES], tasks_replayed;
    double busy_seconds[INLAYI_MAX_DEVICES];
} inlayi_sched_counts;

// What a worker has done since the calling thread last collected its report.
typedef struct inlayi_worker_report {
    bool filled;
    int64_t cpu_tasks; // tasks queued minus tasks run
    inlayi_list done;  // finished tasks whose records need only be reused
    int64_t done_count;
    inlayi_list for_inbox;
} inlayi_worker_report;

typedef struct inlayi_worker {
    // Often read by other workers.
    struct inlayi_sched *sched;
    int index;
    int64_t top_priority; // atomic: of the first task in `ready`, while there is one
    char padding[INLAYI_CACHE_LINE];

    inlayi_spinlock lock;
    bool has_tasks;              // locked: it is in `with_tasks`
    inlayi_queue ready;          // locked; only this worker adds to it
    inlayi_worker_report report; // locked

    // Atomic, and written only by the worker.
    double busy_seconds, work_done;
    int64_t tasks_run;

    // Private to the worker.
    inlay_stream stream;
    int watched;   // see inlayi_prefer_urgent
    double credit; // see inlayi_should_yield for these two
    uint64_t caller_activity;
    pthread_t thread;
    sem_t wake_up;
    char more_padding[INLAYI_CACHE_LINE];
} inlayi_worker;

// See parallel_loop.h.
typedef struct inlayi_shared_loop {
    inlayi_spinlock taken;
    inlayi_parallel_loop loop; // this and `fp_mode` may be read after claiming a part
    inlayi_fp_mode fp_mode;
    inlayi_shared_parts parts;
} inlayi_shared_loop;

// Must not move once opened.
typedef struct inlayi_sched {
    // Set at open.
    inlayi_graph *graph;
    const inlayi_machine *machine;
    inlayi_errors *errors;
    pthread_key_t inside;   // set on workers, so that a body's call on its context is refused
    inlayi_worker *workers; // the calling thread is the first
    inlayi_gpu *gpus;       // by device index; the CPU's entry is unused
    int most_searching;     // more searchers would take cores from workers that run tasks

    // Atomic, and seldom written while all workers are busy.
    bool caller_sleeps, stopping;
    char padding[INLAYI_CACHE_LINE];
    bool inbox_pending; // some report has nodes for the inbox
    inlayi_worker_set with_reports;
    inlayi_worker_set with_tasks; // workers whose queues are not empty
    int searching;                // see sleep.h
    inlayi_worker_set asleep;

    inlayi_drop_log drops;
    inlayi_shared_loop shared_loop;
    char more_padding[INLAYI_CACHE_LINE];

    // Owned by the calling thread.
    uint64_t caller_activity; // atomic, for workers to read
    int64_t cpu_tasks;        // queued or running, by the reports that have been collected
    bool has_ready_tasks;     // CPU tasks, as of the last inlayi_caller_work
    bool caller_feeds;        // it is feeding a GPU, and leaves CPU tasks to the other workers
    inlayi_list inbox; // ready nodes that need this thread, and finished tasks to account for
    int started_workers;
    inlayi_class *classes[2]; // the program's, and the library's own
    inlayi_node *unplaced;    // a heap of ready tasks that a GPU could run
    inlayi_list fetching;     // tasks for the CPU that wait for their data to be downloaded
    inlayi_list blocked;      // ready tasks whose data is being recovered
    int recovering;           // number of GPUs under recovery
    bool replan, gpu_lost;    // since placement last looked
    uint64_t planned_at;      // the graph's `finished` when placement last looked
    inlayi_load load[INLAYI_MAX_DEVICES];
    inlayi_sched_counts counts; // excluding the workers' own counts
} inlayi_sched;

// `sched` starts zeroed. Returns false if memory is short, and must be closed even then.
static inline bool inlayi_sched_open(inlayi_sched *sched, inlayi_graph *graph,
                                     const inlayi_machine *machine, inlayi_errors *errors,
                                     pthread_key_t inside) {
    sched->graph = graph;
    sched->machine = machine;
    sched->errors = errors;
    sched->inside = inside;
    pthread_mutex_init(&sched->drops.lock, NULL);
    sched->most_searching = (int)inlayi_max(1, inlayi_cores_count(&machine->cores) / 2);
    inlayi_set_open(&sched->with_reports, machine->threads);
    inlayi_set_open(&sched->with_tasks, machine->threads);
    inlayi_set_open(&sched->asleep, machine->threads);
    sched->workers = INLAYI_NEW(inlayi_worker, machine->threads);
    sched->gpus = INLAYI_NEW(inlayi_gpu, machine->device_count);
    for (int i = 0; sched->workers && i < machine->threads; i++) {
        sched->workers[i].sched = sched;
        sched->workers[i].lock.unshared = !graph->has_workers;
        sched->workers[i].index = sched->workers[i].watched = i;
        sem_init(&sched->workers[i].wake_up, 0, 0);
    }
    for (int device = 0; sched->gpus && device < machine->device_count; device++)
        sched->gpus[device].device = machine->devices[device];
    return sched->workers && sched->gpus;
}

static inline double inlayi_read_total(const double *total) {
    double value;
    __atomic_load(total, &value, __ATOMIC_RELAXED);
    return value;
}

// For the one thread that writes `total`.
// NOLINTNEXTLINE(readability-non-const-parameter): the builtin writes it
static inline void inlayi_add_to_total(double *total, double amount) {
    amount += *total;
    __atomic_store(total, &amount, __ATOMIC_RELAXED);
}

// For the calling thread.
static inline inlayi_sched_counts inlayi_sched_count(inlayi_sched *sched) {
    inlayi_sched_counts counts = sched->counts;
    for (int i = 0; i < sched->machine->threads; i++) {
        inlayi_worker *worker = &sched->workers[i];
        counts.tasks_run[INLAYI_CPU] += __atomic_load_n(&worker->tasks_run, __ATOMIC_RELAXED);
        counts.busy_seconds[INLAYI_CPU] += inlayi_read_total(&worker->busy_seconds);
    }
    return counts;
}

// For the calling thread. Counts tasks that a restart has run again.
static inline void inlayi_sched_count_replays(inlayi_sched *sched, int64_t tasks) {
    sched->counts.tasks_replayed += tasks;
}

// For any thread. The first worker counts the work of the GPUs too.
static inline double inlayi_work_done(inlayi_sched *sched) {
    double work = 0;
    for (int i = 0; i < sched->machine->threads; i++)
        work += inlayi_read_total(&sched->workers[i].work_done);
    return work;
}

// For the calling thread. Counts work that was put on a device other than by a worker.
static inline void inlayi_sched_count_run(inlayi_sched *sched, int device, int tasks,
                                          double seconds) {
    sched->counts.tasks_run[device] += tasks;
    sched->counts.busy_seconds[device] += seconds;
}

#endif
