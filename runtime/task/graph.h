// Dependencies: when a node may run, and what its end sets free. Every function here needs the
// graph's lock, unless it says that it takes it.
#ifndef INLAYI_TASK_GRAPH_H
#define INLAYI_TASK_GRAPH_H

#include "tracing.h"

// Takes the lock. Keeps the first failure of the lowest blame for the next wait to report.
static inline void inlayi_report(inlay_context *context, inlayi_blame blame, inlay_status failure) {
    inlayi_graph *graph = &context->graph;
    inlayi_lock(&graph->lock);
    if (graph->failure.code == INLAY_OK || blame < graph->blame) {
        graph->failure = failure;
        graph->blame = blame;
    }
    inlayi_unlock(&graph->lock);
}

// Changes whenever this rank does anything. For the calling thread.
static inline uint64_t inlayi_activity(const inlay_context *context) {
    return context->activity + context->graph.finished;
}

static inline void inlayi_post_to_caller(inlayi_graph *graph, inlayi_list *list,
                                         inlayi_link *link) {
    inlayi_list_append(list, link);
    __atomic_store_n(&graph->has_mail, true, __ATOMIC_RELAXED);
}

static inline void inlayi_enqueue(inlayi_worker *worker, inlayi_node *node) {
    inlayi_graph *graph = &worker->context->graph;
    inlayi_queue_push(&worker->ready, node);
    __atomic_store_n(&graph->ready, graph->ready + 1, __ATOMIC_RELAXED);
}

// Call before unlocking, after anything that may have made work. A woken worker wakes the next.
static inline void inlayi_wake(inlayi_graph *graph) {
    if (graph->ready > 0 && graph->sleeping_workers > 0)
        pthread_cond_signal(&graph->wake_worker);
    if (graph->caller_sleeps) {
        __atomic_store_n(&graph->caller_sleeps, false, __ATOMIC_RELAXED);
        pthread_cond_signal(&graph->wake_caller);
    }
}

static inline bool inlayi_needs_caller(inlayi_node *node) {
    if (node->kind != INLAYI_TASK)
        return true;
    if (node->task.candidates & node->task.task_class->on_gpus)
        return !inlayi_node_is_cancelled(node);
    for (int i = 0; i < node->use_count; i++) {
        const inlayi_array *array = &node->uses[i].datum->array;
        if (inlayi_array_dirty(array) ||
            (inlayi_writes(node->uses[i].mode) && inlayi_array_pledge(array)))
            return true;
    }
    return false;
}

// Sends on a node that has no blockers, to the worker that freed it if that can run it. It enters
// all its commutative updates or none, so that two nodes cannot each hold what the other needs.
static inline void inlayi_dispatch(inlayi_worker *worker, inlayi_node *node) {
    for (int i = 0; i < node->use_count; i++) {
        inlayi_datum *datum = node->uses[i].datum;
        if (node->uses[i].mode == INLAY_COMMUTE && datum->updating) {
            inlayi_list_append(&datum->parked, &node->link);
            return;
        }
    }
    for (int i = 0; i < node->use_count; i++)
        if (node->uses[i].mode == INLAY_COMMUTE)
            node->uses[i].datum->updating = true;
    inlayi_graph *graph = &worker->context->graph;
    if (inlayi_needs_caller(node))
        inlayi_post_to_caller(graph, &graph->inbox, &node->link);
    else
        inlayi_enqueue(worker, node);
}

static inline void inlayi_unblock(inlayi_worker *worker, inlayi_node *node) {
    if (--node->blockers == 0)
        inlayi_dispatch(worker, node);
}

static inline bool inlayi_grant(inlayi_datum *datum, inlay_mode mode) {
    bool shareable = mode == INLAY_READ || mode == INLAY_COMMUTE;
    if (datum->granted > 0 && !(shareable && mode == datum->granted_mode))
        return false;
    datum->granted++;
    datum->granted_mode = mode;
    return true;
}

// Tells eviction what is to come.
static inline void inlayi_forecast_task(inlayi_node *node) {
    node->task.forecast = (node->task.candidates & node->task.task_class->on_gpus) != 0;
    for (int i = 0; node->task.forecast && i < node->use_count; i++)
        inlayi_list_append(&node->uses[i].datum->forecast, &node->uses[i].forecast);
}

static inline void inlayi_end_task(inlayi_graph *graph, inlayi_node *node) {
    for (int i = 0; node->task.forecast && i < node->use_count; i++)
        inlayi_list_remove(&node->uses[i].datum->forecast, &node->uses[i].forecast);
    if (node->task.replay) {
        node->task.replay->running--;
        graph->tasks_replayed++;
        __atomic_store_n(&graph->has_mail, true, __ATOMIC_RELAXED);
    }
    if (node->task.drops)
        free(node->task.drops);
}

// Puts a new node behind all that came before it.
static inline void inlayi_link_node(inlayi_worker *worker, inlayi_node *node) {
    inlayi_graph *graph = &worker->context->graph;
    node->serial = ++graph->admitted;
    node->blockers = 1;
    if (graph->timeline)
        inlayi_trace_admission(worker->context, node);
    graph->peak_in_flight = inlayi_max(graph->peak_in_flight, ++graph->in_flight);
    if (node->kind == INLAYI_TASK)
        inlayi_forecast_task(node);
    for (int i = 0; i < node->use_count; i++) {
        inlayi_use *use = &node->uses[i];
        if (use->datum->waiting.first || !inlayi_grant(use->datum, use->mode)) {
            inlayi_list_append(&use->datum->waiting, &use->link);
            node->blockers++;
        }
    }
    for (int i = 0; i < node->edge_count; i++) {
        inlayi_edge *edge = &node->edges[i];
        if (edge->earlier.node->serial == edge->earlier.serial) {
            edge->next = edge->earlier.node->followers;
            edge->earlier.node->followers = edge;
            node->blockers++;
        } else if (inlayi_failures_have(&graph->failed, edge->earlier.serial)) {
            node->cancelled = true;
        }
    }
    inlayi_unblock(worker, node);
}

static inline void inlayi_end_use(inlayi_worker *worker, const inlayi_use *use, bool failed) {
    inlayi_datum *datum = use->datum;
    if (inlayi_writes(use->mode)) {
        datum->array.version++;
        inlayi_array_set_spoiled(&datum->array, failed);
    }
    if (use->mode == INLAY_COMMUTE) {
        datum->updating = false;
        while (!datum->updating && datum->parked.first)
            inlayi_dispatch(worker, inlayi_node_pop(&datum->parked));
    }
    if (--datum->granted > 0)
        return;
    while (datum->waiting.first) {
        inlayi_use *next = INLAYI_OWNER(inlayi_use, link, datum->waiting.first);
        if (!inlayi_grant(datum, next->mode))
            break;
        inlayi_list_pop(&datum->waiting);
        inlayi_unblock(worker, next->node);
    }
    inlayi_graph *graph = &worker->context->graph;
    if (datum->retired && datum->granted == 0)
        inlayi_post_to_caller(graph, &graph->drained, &datum->link);
}

// Ends a node. If it failed or was cancelled, so will be all that depends on it.
static inline void inlayi_finish_locked(inlayi_worker *worker, inlayi_node *node, bool failed) {
    inlayi_graph *graph = &worker->context->graph;
    if (graph->timeline)
        inlayi_trace_end(graph, node, failed);
    if (failed)
        inlayi_failures_add(&graph->failed, node->serial);
    for (int i = 0; i < node->use_count; i++)
        inlayi_end_use(worker, &node->uses[i], failed);
    for (inlayi_edge *edge = node->followers; edge; edge = edge->next) {
        edge->later->cancelled |= failed;
        inlayi_unblock(worker, edge->later);
    }
    if (node->kind == INLAYI_TASK)
        inlayi_end_task(graph, node);
    node->serial = 0;
    graph->finished++;
    graph->in_flight--;
    if (node->kind != INLAYI_TASK || !node->task.logged)
        inlayi_list_append(&graph->spare_nodes, &node->link);
}

// For the calling thread. Takes the lock.
static inline void inlayi_finish(inlay_context *context, inlayi_node *node, bool failed) {
    inlayi_lock(&context->graph.lock);
    inlayi_finish_locked(&context->workers[0], node, failed);
    inlayi_wake(&context->graph);
    inlayi_unlock(&context->graph.lock);
}

#endif
