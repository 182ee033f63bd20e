// Running tasks on the CPU. Each worker has a heap of its own, fed by the tasks that it finishes,
// which keeps data in its cache. It steals when another's first task is more urgent than its own.
#ifndef INLAYI_TASK_WORKER_H
#define INLAYI_TASK_WORKER_H

#include "body.h"
#include "cost.h"
#include "drops.h"

// Shows a task's body the copies that it holds on a GPU, or else the homes.
static inline inlay_job inlayi_job_for(inlayi_node *node, inlay_stream stream,
                                       inlay_poller poller) {
    inlayi_task_part *task = &node->task;
    for (int i = 0; i < task->buffer_count; i++) {
        const inlayi_use *use = &node->uses[task->buffer_uses[i]];
        const inlayi_array *array = &use->datum->array;
        task->buffers[i].address = use->copy ? use->copy->address : array->home;
        task->buffers[i].rows = array->rows;
        task->buffers[i].columns = array->columns;
        task->buffers[i].ld = use->copy ? use->copy->ld : array->ld;
    }
    const inlayi_bound_body *chosen = &task->task_class->candidates[task->candidate];
    inlay_job job = {stream, task->buffers, task->buffer_count, task->arguments,
                     poller, chosen->user,  chosen->library};
    return job;
}

static inline inlayi_outcome inlayi_judge(inlay_context *context, inlayi_node *node,
                                          const inlay_status *status) {
    if (status->code == INLAY_OK)
        return INLAYI_DONE;
    if (status->code != INLAY_DECLINED) {
        inlayi_report_body(context, node, inlayi_chosen_device(&node->task), status);
        return INLAYI_NOT_DONE;
    }
    inlayi_drop_for_task(context, &node->task, node->task.candidate, INLAYI_DECLINED,
                         inlay_error(INLAY_DECLINED, "the body declined%s%s",
                                     status->message[0] ? ": " : "", status->message));
    return INLAYI_TRY_AGAIN;
}

// Needs the lock. Ends an attempt on any device. `seconds` is negative if it was not timed.
static inline void inlayi_conclude(inlayi_worker *worker, inlayi_node *node, inlayi_outcome outcome,
                                   double seconds) {
    inlayi_graph *graph = &worker->context->graph;
    inlayi_task_part *task = &node->task;
    inlayi_unplace(graph, task);
    if (outcome == INLAYI_DONE && !task->task_class->uncounted)
        graph->tasks_run[inlayi_chosen_device(task)]++;
    graph->work_done += outcome == INLAYI_DONE ? task->work : 0;
    if (outcome == INLAYI_DONE && seconds >= 0)
        inlayi_learn(task, seconds);
    if (outcome != INLAYI_TRY_AGAIN)
        inlayi_finish_locked(worker, node, outcome == INLAYI_NOT_DONE);
    else if (inlayi_needs_caller(node))
        inlayi_post_to_caller(graph, &graph->inbox, &node->link);
    else
        inlayi_enqueue(worker, node);
}

static inline inlayi_outcome inlayi_attempt(inlayi_worker *worker, inlayi_node *node,
                                            inlay_poller poller) {
    inlayi_task_part *task = &node->task;
    uint64_t left = task->candidates & task->task_class->on_cpu;
    if (inlayi_node_is_cancelled(node))
        return INLAYI_NOT_DONE;
    if (!left) {
        inlayi_report_no_incarnation(worker->context, node);
        return INLAYI_NOT_DONE;
    }
    task->candidate = __builtin_ctzll(left);
    inlay_job job = inlayi_job_for(node, worker->stream, poller);
    inlay_status status = inlayi_run_body(node, &job);
    return inlayi_judge(worker->context, node, &status);
}

// Needs the lock, and a ready task.
static inline inlayi_node *inlayi_take(inlayi_worker *worker) {
    inlay_context *context = worker->context;
    int count = context->machine.threads, self = (int)(worker - context->workers);
    inlayi_queue *source = &worker->ready;
    const inlayi_node *best = inlayi_queue_first(source);
    for (int step = 1; step < count; step++) {
        inlayi_worker *other = &context->workers[self + step - (self + step < count ? 0 : count)];
        const inlayi_node *first = inlayi_queue_first(&other->ready);
        if (first && (!best || first->priority > best->priority)) {
            source = &other->ready;
            best = first;
        }
    }
    __atomic_store_n(&context->graph.ready, context->graph.ready - 1, __ATOMIC_RELAXED);
    return inlayi_queue_pop(source);
}

// Needs the lock, and a ready task. Lets go of the lock while the task runs. Returns the seconds
// that it took, or -1 if nobody needs them: the clock costs as much as the rest of an empty task.
static inline double inlayi_run_one(inlayi_worker *worker, inlay_poller poller) {
    inlayi_graph *graph = &worker->context->graph;
    inlayi_node *node = inlayi_take(worker);
    graph->running++;
    inlayi_wake(graph);
    inlayi_unlock(&graph->lock);

    bool placed = node->task.placed, timed = placed || worker->crowded || graph->timeline;
    double start = timed ? inlayi_now() : 0;
    inlayi_outcome outcome = inlayi_attempt(worker, node, poller);
    double seconds = timed ? inlayi_now() - start : -1;

    inlayi_lock(&graph->lock);
    graph->running--;
    if (graph->timeline)
        inlayi_trace_on_worker(worker, node, start, seconds);
    inlayi_conclude(worker, node, outcome, placed ? seconds : -1);
    return seconds;
}

// Needs the lock, and a ready task. Runs it on a worker other than the calling thread.
//
// While that thread is busy with the graph too, each task moves the graph between their caches, and
// a very short one is done sooner if it is left to that thread. So a worker keeps account of what
// its tasks took beyond that cost, and stands aside for a moment whenever the account is empty.
// Returns false then.
static inline bool inlayi_help(inlayi_worker *worker) {
    const double cost_of_sharing = 0.5e-6;
    inlayi_graph *graph = &worker->context->graph;
    inlay_poller none = INLAYI_ZERO;
    uint64_t before = graph->admitted + graph->run_by_caller;
    double seconds = inlayi_run_one(worker, none);
    worker->crowded = graph->admitted + graph->run_by_caller != before && !graph->caller_feeds &&
                      graph->in_flight <= worker->context->machine.options.window;
    if (seconds < 0)
        return true;
    double credit = worker->credit + seconds - cost_of_sharing;
    worker->credit = credit < 0 ? 0 : credit < INLAYI_WAKE_SECONDS ? credit : INLAYI_WAKE_SECONDS;
    return credit >= 0 || !worker->crowded;
}

// The same, for as long as there are tasks. The clock is read for the spell, not for each of them.
static inline void inlayi_work(inlayi_worker *worker) {
    inlayi_graph *graph = &worker->context->graph;
    double start = inlayi_now();
    bool helps = true;
    while (helps && graph->ready > 0)
        helps = inlayi_help(worker);
    graph->busy_seconds[INLAYI_CPU] += inlayi_now() - start;
    if (helps)
        return;
    inlayi_wake(graph);
    inlayi_unlock(&graph->lock);
    for (inlayi_spin spin = INLAYI_ZERO; inlayi_spin_on(&spin);)
        continue;
    inlayi_lock(&graph->lock);
}

// Needs the lock. Watches for work for a moment, then sleeps.
static inline void inlayi_worker_idle(inlayi_graph *graph) {
    inlayi_spin spin = INLAYI_ZERO;
    inlayi_wake(graph);
    for (bool watching = true; watching && graph->ready == 0;) {
        inlayi_unlock(&graph->lock);
        do
            watching = inlayi_spin_on(&spin);
        while (watching && __atomic_load_n(&graph->ready, __ATOMIC_RELAXED) == 0);
        inlayi_lock(&graph->lock);
    }
    while (graph->ready == 0 && !graph->stopping) {
        graph->sleeping_workers++;
        pthread_cond_wait(&graph->wake_worker, &graph->lock);
        graph->sleeping_workers--;
    }
}

// Needs the lock. The same for the calling thread, until a worker has done something.
static inline void inlayi_caller_idle(inlayi_graph *graph) {
    inlayi_spin spin = INLAYI_ZERO;
    __atomic_store_n(&graph->caller_sleeps, true, __ATOMIC_RELAXED);
    inlayi_unlock(&graph->lock);
    while (__atomic_load_n(&graph->caller_sleeps, __ATOMIC_RELAXED) && inlayi_spin_on(&spin))
        continue;
    inlayi_lock(&graph->lock);
    while (graph->caller_sleeps)
        pthread_cond_wait(&graph->wake_caller, &graph->lock);
}

static inline void *inlayi_worker_main(void *argument) {
    inlayi_worker *worker = (inlayi_worker *)argument;
    inlayi_graph *graph = &worker->context->graph;
    inlayi_machine_bind_worker(&worker->context->machine);
    pthread_setspecific(worker->context->inside, worker);
    inlayi_lock(&graph->lock);
    while (!graph->stopping) {
        if (graph->ready > 0)
            inlayi_work(worker);
        else
            inlayi_worker_idle(graph);
    }
    inlayi_unlock(&graph->lock);
    return NULL;
}

// Starts the workers that have not started yet.
static inline inlay_status inlayi_workers_start(inlay_context *context) {
    while (context->started_workers < context->machine.threads) {
        inlayi_worker *worker = &context->workers[context->started_workers];
        if (!worker->stream.device)
            INLAY_TRY(inlay_stream_create(context->machine.devices[INLAYI_CPU], &worker->stream));
        int error = worker == context->workers
                        ? 0
                        : pthread_create(&worker->thread, NULL, inlayi_worker_main, worker);
        if (error)
            return inlay_error(INLAY_FAILED,
                               "pthread_create failed with code %d for worker %d of %d; ask for "
                               "fewer with INLAY_THREADS",
                               error, context->started_workers + 1, context->machine.threads);
        context->started_workers++;
    }
    return inlay_ok();
}

static inline void inlayi_workers_stop(inlay_context *context) {
    inlayi_lock(&context->graph.lock);
    context->graph.stopping = true;
    pthread_cond_broadcast(&context->graph.wake_worker);
    inlayi_unlock(&context->graph.lock);
    for (int i = 1; i < context->started_workers; i++)
        pthread_join(context->workers[i].thread, NULL);
    for (int i = 0; i < context->machine.threads; i++)
        (void)inlay_stream_destroy(context->workers[i].stream);
}

#endif
