// Sending ready nodes to a worker or to the calling thread, and ending nodes. All but the first
// function are for the calling thread.
#ifndef INLAYI_SCHED_DISPATCH_H
#define INLAYI_SCHED_DISPATCH_H

#include "cost.h"
#include "stealing.h"

// For a ready node. Only the calling thread serves messages, GPUs, downloads and snapshots.
static inline bool inlayi_needs_caller(const inlayi_sched *sched, inlayi_node *node) {
    if (node->kind != INLAYI_TASK || inlayi_task_of(node)->placed)
        return true;
    if (sched->machine->device_count == 1)
        return false;
    if (inlayi_gpu_candidates(inlayi_task_of(node)))
        return !inlayi_node_is_cancelled(node);
    for (int i = 0; i < node->use_count; i++) {
        const inlayi_array *array = inlayi_node_array(node, i);
        if (inlayi_array_dirty(array) ||
            (inlayi_writes(node->uses[i].mode) && inlayi_array_snapshot(array)))
            return true;
    }
    return false;
}

static inline void inlayi_give_to_workers(inlayi_sched *sched, inlayi_task *task) {
    sched->cpu_tasks++;
    inlayi_enqueue(sched->workers, task);
}

static inline void inlayi_dispatch(inlayi_sched *sched, inlayi_node *node) {
    if (inlayi_needs_caller(sched, node))
        inlayi_list_append(&sched->inbox, &node->link);
    else
        inlayi_give_to_workers(sched, inlayi_task_of(node));
}

// Takes the reports of the workers that have any.
static inline void inlayi_collect_reports(inlayi_sched *sched) {
    for (int i = 0; (i = inlayi_set_find(&sched->with_reports, i + 1)) >= 0;) {
        inlayi_worker *worker = &sched->workers[i];
        const inlayi_worker_report none = INLAYI_ZERO;
        inlayi_spin_lock(&worker->lock);
        inlayi_worker_report report = worker->report;
        worker->report = none;
        (void)inlayi_set_remove(&sched->with_reports, i);
        inlayi_spin_unlock(&worker->lock);
        sched->cpu_tasks += report.cpu_tasks;
        inlayi_graph_remove_tasks(sched->graph, &report.done, report.done_count);
        inlayi_list_splice(&sched->inbox, &report.for_inbox);
    }
}

// Tells the workers that the calling thread is busy with the graph; see inlayi_should_yield. It
// does so only if it will run the tasks that they leave.
static inline void inlayi_count_caller_activity(inlayi_sched *sched) {
    const inlayi_graph *graph = sched->graph;
    if (graph->has_workers && !sched->caller_feeds && graph->in_flight <= graph->window)
        __atomic_store_n(&sched->caller_activity, sched->caller_activity + 1, __ATOMIC_RELAXED);
}

// Whether fewer than `limit` nodes are in flight.
static inline bool inlayi_sched_has_room(inlayi_sched *sched, int64_t limit) {
    if (sched->graph->in_flight >= limit)
        inlayi_collect_reports(sched); // only now does the exact count matter
    return sched->graph->in_flight < limit;
}

// Adds a node to the graph. It may finish at any moment, so use the reference.
INLAYI_HOT inlayi_reference inlayi_sched_add(inlayi_sched *sched, inlayi_node *node) {
    inlayi_graph *graph = sched->graph;
    (void)inlayi_sched_has_room(sched, graph->peak_in_flight); // so that the peak is exact
    if (inlayi_enter_window(graph, node, inlayi_graph_link(graph, node, false)))
        inlayi_dispatch(sched, node);
    inlayi_count_caller_activity(sched);
    const inlayi_reference reference = {node, node->serial};
    return reference;
}

// As inlayi_sched_add, but the node waits outside the window. See inlayi_graph_queue.
static inline inlayi_reference inlayi_sched_queue(inlayi_sched *sched, inlayi_node *node,
                                                  uint64_t submission, bool may_await_release) {
    inlayi_graph_queue(sched->graph, node, submission, may_await_release);
    inlayi_reference reference = {node, node->serial};
    return reference;
}

// Moves the first queued node into the window.
static inline void inlayi_sched_dequeue(inlayi_sched *sched, bool cancelled) {
    inlayi_node *node = inlayi_graph_dequeue(sched->graph);
    if (cancelled)
        inlayi_node_cancel(node);
    if (inlayi_enter_window(sched->graph, node, inlayi_unblock(node, 1)))
        inlayi_dispatch(sched, node);
}

// Ends a node that no worker has run.
static inline void inlayi_finish(inlayi_sched *sched, inlayi_node *node, bool failed) {
    inlayi_list ready = INLAYI_ZERO;
    inlayi_graph_finish(sched->graph, node, failed, &ready);
    inlayi_graph_remove(sched->graph, node);
    while (ready.first)
        inlayi_dispatch(sched, inlayi_node_pop(&ready));
}

// Tells placement and recovery that a task has ended, on any device. `seconds` is negative if it
// did not run to its end.
static inline void inlayi_account_for_task(inlayi_sched *sched, inlayi_task *task, double seconds) {
    if (task->placed && seconds >= 0)
        inlayi_learn(sched, task, seconds);
    inlayi_unplace(sched, task);
    free(task->drops);
    if (task->replaying) {
        sched->counts.tasks_replayed++;
        --*task->replaying;
    }
}

// Runs a finished task again, on other data, and counts it in `*running` until it ends.
static inline void inlayi_task_replay(inlayi_sched *sched, inlayi_task *task,
                                      inlayi_datum *const *data, int *running) {
    inlayi_node_renew(&task->node, data);
    inlayi_node_set_priority(&task->node,
                             INT64_MAX); // so that its dependents cannot delay its placement
    task->drops = NULL;
    task->replaying = running;
    ++*running;
    inlayi_sched_add(sched, &task->node);
}

#endif
