// Dependencies: when a node may run, and which nodes its completion releases. The functions here
// add the nodes that have become ready to the list `ready`.
//
// Each datum and each node has a lock. A thread holds one at a time, except in
// inlayi_enter_updates, which takes several in the order of their addresses.
#ifndef INLAYI_GRAPH_DEPENDENCIES_H
#define INLAYI_GRAPH_DEPENDENCIES_H

#include "tracing.h"

// For a node that has no blockers. It enters all its commutative updates or none, so that two nodes
// cannot each hold what the other needs.
static inline void inlayi_enter_updates(inlayi_node *node, inlayi_list *ready) {
    inlayi_datum **data = node->updates, *busy = NULL;
    const int count = node->update_count;
    for (int i = 0; i < count; i++) {
        inlayi_spin_lock(&data[i]->lock);
        busy = data[i]->updating ? data[i] : busy;
    }
    inlayi_list_append(busy ? &busy->parked : ready, &node->link);
    for (int i = 0; i < count; i++) {
        data[i]->updating |= !busy;
        inlayi_spin_unlock(&data[i]->lock);
    }
}

// Retries the nodes parked on a datum whose update has ended. A node that cannot enter parks on
// another datum, and retries the rest once it has run. So a few tries are enough; trying all would
// cost each task time in proportion to the window.
static inline void inlayi_unpark(inlayi_datum *datum, inlayi_list *ready) {
    for (int tries = 0; tries < 32; tries++) {
        inlayi_spin_lock(&datum->lock);
        inlayi_node *node = datum->updating ? NULL : inlayi_node_pop(&datum->parked);
        inlayi_spin_unlock(&datum->lock);
        if (!node)
            return;
        inlayi_enter_updates(node, ready);
    }
}

static inline void inlayi_leave_updates(const inlayi_node *node, inlayi_list *ready) {
    // Release all first: a parked node may need several.
    for (int i = 0; i < node->update_count; i++) {
        inlayi_spin_lock(&node->updates[i]->lock);
        node->updates[i]->updating = false;
        inlayi_spin_unlock(&node->updates[i]->lock);
    }
    for (int i = 0; i < node->update_count; i++)
        inlayi_unpark(node->updates[i], ready);
}

// For a node that has lost its last blocker. If it has updates, it goes to `updaters`, to enter
// them once no lock is held.
static inline void inlayi_sort_unblocked(inlayi_node *node, inlayi_list *ready,
                                         inlayi_list *updaters) {
    inlayi_list_append(node->update_count > 0 ? updaters : ready, &node->link);
}

// Removes `count` blockers. True if they were the last; otherwise the node may run and end at any
// moment. The holder of the last blockers skips the atomic decrement.
static inline bool inlayi_unblock(inlayi_node *node, int count) {
    return __atomic_load_n(&node->blockers, __ATOMIC_ACQUIRE) == count ||
           __atomic_sub_fetch(&node->blockers, count, __ATOMIC_ACQ_REL) == 0;
}

// Needs the datum's lock.
static inline bool inlayi_grant(inlayi_datum *datum, inlay_mode mode) {
    bool shareable = mode == INLAY_READ || mode == INLAY_COMMUTE;
    if (datum->granted > 0 && !(shareable && mode == datum->granted_mode))
        return false;
    datum->granted++;
    datum->granted_mode = mode;
    return true;
}

// Returns whether the use is granted at once.
static inline bool inlayi_add_use(inlayi_use *use) {
    inlayi_datum *datum = use->datum;
    inlayi_spin_lock(&datum->lock);
    if (use->node->prefetchable)
        inlayi_list_append(&datum->upcoming, &use->upcoming);
    bool granted = !datum->waiting.first && inlayi_grant(datum, use->mode);
    if (!granted)
        inlayi_list_append(&datum->waiting, &use->link);
    inlayi_spin_unlock(&datum->lock);
    return granted;
}

// Returns whether the earlier node has finished.
static inline bool inlayi_add_edge(const inlayi_graph *graph, inlayi_edge *edge) {
    inlayi_node *earlier = edge->earlier.node;
    if (earlier->serial != edge->earlier.serial) {
        if (inlayi_failures_have(&graph->failed, edge->earlier.serial))
            inlayi_node_cancel(edge->later);
        return true;
    }
    inlayi_spin_lock(&earlier->lock);
    bool finished = earlier->finished;
    if (!finished) {
        edge->next = earlier->followers;
        earlier->followers = edge;
    }
    inlayi_spin_unlock(&earlier->lock);
    if (finished && earlier->cancelled)
        inlayi_node_cancel(edge->later);
    return finished;
}

static inline int inlayi_compare_addresses(const void *a, const void *b) {
    uintptr_t first = (uintptr_t) * (inlayi_datum *const *)a;
    uintptr_t second = (uintptr_t) * (inlayi_datum *const *)b;
    return (first > second) - (first < second);
}

// Some of the updates that were counted may since have been widened.
static inline void inlayi_list_updates(inlayi_node *node) {
    node->update_count = 0;
    for (int i = 0; i < node->use_count; i++)
        if (node->uses[i].mode == INLAY_COMMUTE)
            node->updates[node->update_count++] = node->uses[i].datum;
    if (node->update_count > 1)
        qsort((void *)node->updates, (size_t)node->update_count, sizeof(inlayi_datum *),
              inlayi_compare_addresses);
}

// For the calling thread. Links a new node to its predecessors. Each use and each edge is a
// blocker, and so is the window if the node is `queued`. Returns whether none is left; otherwise
// the node may run and end at any moment.
INLAYI_HOT bool inlayi_graph_link(inlayi_graph *graph, inlayi_node *node, bool queued) {
    const int uses = node->use_count, edges = node->edge_count, blockers = uses + edges + queued;
    int met = 0;
    node->serial = ++graph->admitted;
    node->blockers = blockers;
    node->finished = false;
    if (graph->timeline)
        inlayi_trace_admission(graph, node);
    if (node->update_count > 0)
        inlayi_list_updates(node);
    for (int i = 0; i < uses; i++)
        met += inlayi_add_use(&node->uses[i]);
    for (int i = 0; i < edges; i++)
        met += inlayi_add_edge(graph, &node->edges[i]);
    return met == blockers || (met > 0 && inlayi_unblock(node, met));
}

// For the calling thread. Returns whether the node is ready.
static inline bool inlayi_enter_window(inlayi_graph *graph, inlayi_node *node, bool unblocked) {
    inlayi_list ready = INLAYI_ZERO;
    graph->entered++;
    graph->peak_in_flight = inlayi_max(graph->peak_in_flight, ++graph->in_flight);
    if (!unblocked || node->update_count == 0)
        return unblocked;
    inlayi_enter_updates(node, &ready);
    return ready.first != NULL;
}

// For the calling thread. Links a node that is to enter the window later.
static inline void inlayi_graph_queue(inlayi_graph *graph, inlayi_node *node, uint64_t submission,
                                      bool may_await_release) {
    (void)inlayi_graph_link(graph, node, true);
    node->submission = submission;
    node->may_await_release = may_await_release;
    inlayi_list_append(&graph->queued, &node->link);
}

// The calling thread may free the datum as soon as it is on this stack.
static inline void inlayi_mark_unused(inlayi_graph *graph, inlayi_datum *datum) {
    datum->next_unused = __atomic_load_n(&graph->unused, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(&graph->unused, &datum->next_unused, datum, true,
                                        __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        continue;
}

INLAYI_HOT void inlayi_end_use(inlayi_graph *graph, inlayi_use *use, bool failed,
                               inlayi_list *ready, inlayi_list *updaters) {
    inlayi_datum *datum = use->datum;
    inlayi_spin_lock(&datum->lock);
    if (use->node->prefetchable)
        inlayi_list_remove(&datum->upcoming, &use->upcoming);
    if (inlayi_writes(use->mode))
        inlayi_array_next_version(&datum->array, failed);
    for (bool last = --datum->granted == 0; last && datum->waiting.first;) {
        inlayi_use *next = INLAYI_OWNER(inlayi_use, link, datum->waiting.first);
        if (!inlayi_grant(datum, next->mode))
            break;
        inlayi_list_pop(&datum->waiting);
        if (inlayi_unblock(next->node, 1))
            inlayi_sort_unblocked(next->node, ready, updaters);
    }
    bool unused = datum->retired && datum->granted == 0;
    inlayi_spin_unlock(&datum->lock);
    if (unused)
        inlayi_mark_unused(graph, datum);
}

// For any thread. Ends a node. If it failed or was cancelled, what it writes is poisoned, and all
// that depends on it is cancelled. It stays in the window until inlayi_graph_remove.
INLAYI_HOT void inlayi_graph_finish(inlayi_graph *graph, inlayi_node *node, bool failed,
                                    inlayi_list *ready) {
    inlayi_list updaters = INLAYI_ZERO;
    if (node->update_count > 0)
        inlayi_leave_updates(node, ready);
    for (int i = 0; i < node->use_count; i++)
        inlayi_end_use(graph, &node->uses[i], failed, ready, &updaters);

    const bool may_be_followed = !node->anonymous;
    node->cancelled = failed;
    if (may_be_followed)
        inlayi_spin_lock(&node->lock);
    __atomic_store_n(&node->finished, true, __ATOMIC_RELAXED);
    if (may_be_followed)
        inlayi_spin_unlock(&node->lock);
    for (inlayi_edge *edge = node->followers, *next; edge; edge = next) {
        next = edge->next;
        if (failed)
            inlayi_node_cancel(edge->later);
        if (inlayi_unblock(edge->later, 1))
            inlayi_sort_unblocked(edge->later, ready, &updaters);
    }
    while (updaters.first)
        inlayi_enter_updates(inlayi_node_pop(&updaters), ready);
}

// For the calling thread. Takes a finished node out of the window.
static inline void inlayi_graph_remove(inlayi_graph *graph, inlayi_node *node) {
    if (graph->timeline)
        inlayi_trace_end(graph, node);
    if (node->cancelled)
        inlayi_failures_add(&graph->failed, node);
    node->serial = 0;
    graph->finished++;
    graph->in_flight--;
    if (!node->retained)
        inlayi_node_recycle(graph, node);
}

// As inlayi_graph_remove, for `count` tasks that did not fail and are not traced. It does not visit
// them.
static inline void inlayi_graph_remove_tasks(inlayi_graph *graph, inlayi_list *tasks,
                                             int64_t count) {
    graph->finished += (uint64_t)count;
    graph->in_flight -= count;
    inlayi_list_splice(&graph->recycled_nodes[INLAYI_TASK], tasks);
}

#endif
