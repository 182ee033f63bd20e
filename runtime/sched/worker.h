// Running tasks on the CPU. Each worker has a priority queue, fed by the tasks that it finishes,
// which keeps data in its cache. It steals when that is empty, or when another queue has a higher
// priority.
#ifndef INLAYI_SCHED_WORKER_H
#define INLAYI_SCHED_WORKER_H

#include "body.h"
#include "dispatch.h"
#include "parallel_loop.h"

INLAYI_HOT inlayi_outcome inlayi_attempt(inlayi_worker *worker, inlayi_task *task,
                                         inlay_poller poller) {
    uint64_t left = inlayi_cpu_candidates(task);
    if (inlayi_node_is_cancelled(&task->node))
        return INLAYI_NOT_DONE;
    if (!left) {
        inlayi_report_no_incarnation(worker->sched, task);
        return INLAYI_NOT_DONE;
    }
    task->candidate = __builtin_ctzll(left);
    inlay_job job = inlayi_job_for(task, false, worker->stream, poller);
    inlay_status status = inlayi_run_body(task, &job);
    return inlayi_outcome_of(worker->sched, task, &status);
}

// Whether the calling thread has more to do for a finished task than to reuse its record.
static inline bool inlayi_needs_accounting(const inlayi_graph *graph, const inlayi_task *task) {
    return task->node.cancelled || task->placed || task->replaying || task->drops ||
           graph->timeline;
}

// Needs the worker's lock. Adds one attempt to its report. `done` is the task, if it is not in
// `for_inbox` or a queue.
static inline void inlayi_report_attempt(inlayi_worker *worker, bool is_caller, inlayi_task *done,
                                         int64_t queued, inlayi_list *for_inbox) {
    inlayi_sched *sched = worker->sched;
    inlayi_worker_report *report = &worker->report;
    if (is_caller) { // the calling thread needs no report of its own work
        if (done)
            inlayi_graph_remove(sched->graph, &done->node);
        sched->cpu_tasks += queued - 1;
        inlayi_list_splice(&sched->inbox, for_inbox);
        return;
    }
    if (!report->filled)
        inlayi_set_add(&sched->with_reports, worker->index);
    if (for_inbox->first)
        __atomic_store_n(&sched->inbox_pending, true, __ATOMIC_RELEASE);
    if (done)
        inlayi_list_append(&report->done, &done->node.link);
    report->filled = true;
    report->done_count += done != NULL;
    report->cpu_tasks += queued - 1;
    inlayi_list_splice(&report->for_inbox, for_inbox);
}

// Ends an attempt at a task, and returns the worker's next task, or NULL. The next task is chosen
// in the same critical section that pushes the successors, so no thief can take the best of them.
INLAYI_HOT inlayi_task *inlayi_end_attempt(inlayi_worker *worker, bool is_caller, inlayi_task *task,
                                           inlayi_outcome outcome) {
    inlayi_sched *sched = worker->sched;
    inlayi_graph *graph = sched->graph;
    inlayi_list ready = INLAYI_ZERO, for_inbox = INLAYI_ZERO;
    inlayi_node *successor = NULL;
    int64_t queued = 0;
    // Count the task before anything can see its results.
    if (outcome == INLAYI_DONE && !task->task_class->uncounted)
        __atomic_store_n(&worker->tasks_run, worker->tasks_run + 1, __ATOMIC_RELAXED);
    if (outcome == INLAYI_DONE)
        inlayi_add_to_total(&worker->work_done, task->work);
    if (outcome == INLAYI_TRY_AGAIN)
        inlayi_list_append(&ready, &task->node.link);
    else
        inlayi_graph_finish(graph, &task->node, outcome == INLAYI_NOT_DONE, &ready);
    bool done = outcome != INLAYI_TRY_AGAIN && !inlayi_needs_accounting(graph, task);
    if (outcome != INLAYI_TRY_AGAIN && !done)
        inlayi_list_append(&for_inbox, &task->node.link);

    inlayi_spin_lock(&worker->lock);
    while (ready.first) {
        inlayi_node *node = inlayi_node_pop(&ready);
        if (inlayi_needs_caller(sched, node)) {
            inlayi_list_append(&for_inbox, &node->link);
        } else if (queued++ == 0) {
            successor = node;
        } else {
            inlayi_queue_push(&worker->ready, node);
        }
    }
    inlayi_report_attempt(worker, is_caller, done ? task : NULL, queued, &for_inbox);
    inlayi_task *next = inlayi_task_of(inlayi_queue_push_pop(&worker->ready, successor));
    inlayi_unlock_queue(worker);
    return next;
}

// Runs `*task` or a more urgent one, and replaces it with the next in the worker's queue, or NULL.
// Returns the seconds that it took. The calling thread times all its tasks at once, and gets 0:
// reading the clock costs as much as the rest of an empty task.
INLAYI_HOT double inlayi_run_one(inlayi_worker *worker, bool is_caller, inlayi_task **task,
                                 inlay_poller poller) {
    inlayi_task *chosen =
        worker->sched->graph->has_workers ? inlayi_prefer_urgent(worker, *task) : *task;
    bool timed = !is_caller || chosen->placed || worker->sched->graph->timeline;
    double start = timed ? inlayi_now() : 0;
    inlayi_outcome outcome = inlayi_attempt(worker, chosen, poller);
    if (timed) {
        chosen->worker = worker->index;
        chosen->start = start;
        chosen->took = inlayi_now() - start;
    }
    double seconds = is_caller ? 0 : chosen->took;
    if (!is_caller)
        inlayi_add_to_total(&worker->busy_seconds, seconds);
    *task = inlayi_end_attempt(worker, is_caller, chosen, outcome);
    return seconds;
}

// While the calling thread is busy with the graph too, each task moves part of the graph between
// their caches, and a very short task is done sooner if it is left to that thread. So a worker
// earns credit for what its tasks take beyond that cost, and yields when it has none left.
static inline bool inlayi_should_yield(inlayi_worker *worker, double seconds) {
    const double cost_of_sharing = 0.5e-6;
    double credit = worker->credit + seconds - cost_of_sharing;
    worker->credit = credit < 0 ? 0 : credit < INLAYI_WAKE_SECONDS ? credit : INLAYI_WAKE_SECONDS;
    if (credit >= 0)
        return false;
    uint64_t before = worker->caller_activity;
    worker->caller_activity = __atomic_load_n(&worker->sched->caller_activity, __ATOMIC_RELAXED);
    return worker->caller_activity != before;
}

// Runs tasks for as long as it finds any, or until it should yield. Returns whether it is to search
// for more, rather than sleep.
static inline bool inlayi_work(inlayi_worker *worker, inlayi_task *task) {
    inlayi_sched *sched = worker->sched;
    const inlay_poller none = INLAYI_ZERO;
    bool yields = false;
    while (task && !yields) {
        yields = inlayi_should_yield(worker, inlayi_run_one(worker, false, &task, none));
        inlayi_wake_caller(sched);
        if (!task && !yields)
            task = inlayi_find_task(worker);
    }
    // It counts as searching while it yields, so that no other worker is woken in its place.
    bool searches = inlayi_begin_search(sched, sched->most_searching);
    if (task)
        inlayi_enqueue(worker, task);
    for (inlayi_spin spin = INLAYI_ZERO; searches && yields && inlayi_spin_on(&spin);)
        continue;
    return searches;
}

// Spins briefly for a task, and ends the worker's search. A worker that finds a task wakes two more
// if tasks are left, so all are awake after a few rounds.
static inline inlayi_task *inlayi_search_for_task(inlayi_worker *worker) {
    inlayi_sched *sched = worker->sched;
    inlayi_spin spin = INLAYI_ZERO;
    inlayi_task *task = inlayi_find_task(worker);
    while (!task && inlayi_spin_on(&spin)) {
        if (inlayi_help_with_loop(sched, worker->index))
            spin.end = 0; // the next loop may follow at once
        task = inlayi_find_task(worker);
    }
    inlayi_end_search(sched);
    for (int i = 0; task && i < 2; i++)
        inlayi_wake_worker(sched, sched->most_searching);
    return task;
}

static inline void *inlayi_worker_main(void *argument) {
    inlayi_worker *worker = (inlayi_worker *)argument;
    inlayi_machine_bind_worker(worker->sched->machine);
    pthread_setspecific(worker->sched->inside, worker);
    while (inlayi_worker_sleep(worker)) {
        inlayi_task *task = inlayi_search_for_task(worker);
        while (task && inlayi_work(worker, task))
            task = inlayi_search_for_task(worker);
    }
    return NULL;
}

// Starts the workers that have not started yet.
static inline inlay_status inlayi_workers_start(inlayi_sched *sched) {
    while (sched->started_workers < sched->machine->threads) {
        inlayi_worker *worker = &sched->workers[sched->started_workers];
        if (!worker->stream.device)
            INLAY_TRY(inlay_stream_create(sched->machine->devices[INLAYI_CPU], &worker->stream));
        int error = worker == sched->workers
                        ? 0
                        : pthread_create(&worker->thread, NULL, inlayi_worker_main, worker);
        if (error)
            return inlay_error(INLAY_FAILED,
                               "pthread_create failed with code %d for worker %d of %d; ask for "
                               "fewer with INLAY_THREADS",
                               error, sched->started_workers + 1, sched->machine->threads);
        sched->started_workers++;
    }
    return inlay_ok();
}

static inline void inlayi_workers_stop(inlayi_sched *sched) {
    __atomic_store_n(&sched->stopping, true, __ATOMIC_RELAXED);
    for (int i = 1; i < sched->started_workers; i++)
        sem_post(&sched->workers[i].wake_up);
    for (int i = 1; i < sched->started_workers; i++)
        pthread_join(sched->workers[i].thread, NULL);
    for (int i = 0; i < sched->machine->threads; i++) {
        (void)inlay_stream_destroy(sched->workers[i].stream);
        sem_destroy(&sched->workers[i].wake_up);
    }
}

#endif
