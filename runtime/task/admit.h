// Making nodes, and admitting them to the window in order.
#ifndef INLAYI_TASK_ADMIT_H
#define INLAYI_TASK_ADMIT_H

#include "class.h"
#include "drive.h"

// A blank node with room for so many uses, control dependencies and bytes of arguments.
static inline inlay_status inlayi_node_make(inlay_context *context, inlayi_node_kind kind,
                                            size_t uses, size_t edges, size_t argument_bytes,
                                            inlayi_node **made) {
    size_t uses_at = (argument_bytes + 15) / 16 * 16;
    size_t edges_at = uses_at + uses * sizeof(inlayi_use);
    size_t buffers_at = edges_at + edges * sizeof(inlayi_edge);
    size_t indices_at = buffers_at + uses * sizeof(inlay_buffer);
    size_t size = indices_at + (uses + 1) * sizeof(int);

    if (!context->spare_nodes.last) {
        inlayi_node *fresh = INLAYI_NEW(inlayi_node, 1);
        if (!fresh)
            return inlayi_no_memory("a task");
        fresh->next_record = context->node_records;
        context->node_records = fresh;
        inlayi_list_append(&context->spare_nodes, &fresh->link);
    }
    inlayi_node *node = INLAYI_OWNER(inlayi_node, link, context->spare_nodes.last);
    if (!node->storage || size > node->capacity) {
        if (!INLAYI_RESIZE(char, &node->storage, size))
            return inlayi_no_memory("the arguments of a task");
        node->capacity = size;
    }
    inlayi_list_remove(&context->spare_nodes, &node->link);
    node->kind = kind;
    node->priority = node->use_count = node->edge_count = 0;
    node->cancelled = false;
    node->followers = NULL;
    node->uses = (inlayi_use *)(void *)(node->storage + uses_at);
    node->edges = (inlayi_edge *)(void *)(node->storage + edges_at);
    if (kind == INLAYI_TASK) {
        memset(&node->task, 0, offsetof(inlayi_task_part, task_class));
        node->task.arguments = node->storage;
        node->task.buffers = (inlay_buffer *)(void *)(node->storage + buffers_at);
        node->task.buffer_uses = (int *)(void *)(node->storage + indices_at);
    } else if (kind == INLAYI_HOLD) {
        node->hold.granted = false;
    } else {
        memset(&node->message, 0, sizeof node->message);
    }
    *made = node;
    return inlay_ok();
}

// For a node that will not be admitted after all.
static inline void inlayi_node_discard(inlay_context *context, inlayi_node *node) {
    inlayi_list_append(&context->spare_nodes, &node->link);
}

// The caller fills in the arguments and the accesses.
static inline inlay_status inlayi_task_make(inlay_context *context, inlayi_class *task_class,
                                            size_t accesses, size_t edges, size_t argument_bytes,
                                            inlayi_node **made) {
    if (context->started_workers < context->machine.threads)
        INLAY_TRY(inlayi_workers_start(context));
    INLAY_TRY(inlayi_node_make(context, INLAYI_TASK, accesses, edges, argument_bytes, made));
    (*made)->task.task_class = task_class;
    return inlay_ok();
}

// `datum` may be NULL.
static inline inlay_status inlayi_message_make(inlay_context *context, inlayi_node_kind kind,
                                               inlayi_route route, inlayi_datum *datum,
                                               size_t edges, inlayi_node **made) {
    INLAY_TRY(inlayi_node_make(context, kind, 1, edges, 0, made));
    (*made)->message.ticket = INLAYI_TICKET_NODE;
    (*made)->message.offer.request.route = route;
    if (datum)
        inlayi_node_use(*made, datum, kind == INLAYI_SEND ? INLAY_READ : INLAY_WRITE);
    return inlay_ok();
}

// What is in the window may be waiting for a release that only the submitter can make.
static inline bool inlayi_window_has_room(const inlay_context *context, const void *unused) {
    (void)unused;
    return context->graph.in_flight < context->machine.options.window || context->acquired.first;
}

// A submitter that has had to work makes room for several nodes, if that takes no waiting.
static inline bool inlayi_window_is_eased(const inlay_context *context, const void *unused) {
    const inlayi_graph *graph = &context->graph;
    int64_t window = context->machine.options.window;
    return inlayi_window_has_room(context, unused) &&
           (graph->in_flight < window - window / 64 || graph->ready == 0 || graph->caller_feeds);
}

// Works until the window has room, and puts the node in the graph. From then on it may end at any
// moment, so use the reference.
static inline inlayi_reference inlayi_admit(inlay_context *context, inlayi_node *node) {
    inlayi_graph *graph = &context->graph;
    if (node->kind == INLAYI_TASK)
        inlayi_sift_candidates(context, node);
    if (context->spreads.first)
        inlayi_spread_fill(context, node);
    inlayi_lock(&graph->lock);
    if (!inlayi_window_has_room(context, NULL)) {
        inlayi_unlock(&graph->lock);
        inlayi_drive(context, inlayi_window_is_eased, NULL);
        inlayi_lock(&graph->lock);
    }
    inlayi_link_node(&context->workers[0], node);
    inlayi_reference reference = {node, node->serial};
    if (!context->spare_nodes.first)
        context->spare_nodes = inlayi_list_take(&graph->spare_nodes);
    inlayi_wake(graph);
    inlayi_unlock(&graph->lock);
    context->activity++;
    inlayi_progress(context);
    return reference;
}

// Sends or receives a datum.
static inline inlay_status inlayi_transfer(inlay_context *context, inlayi_node_kind kind,
                                           inlayi_route route, inlayi_datum *datum) {
    inlayi_node *node = NULL;
    INLAY_TRY(inlayi_message_make(context, kind, route, datum, 0, &node));
    inlayi_admit(context, node);
    return inlay_ok();
}

static inline bool inlayi_backlog_fits(const inlay_context *context, const void *bytes) {
    return context->retiring_bytes <= *(const int64_t *)bytes || context->acquired.first;
}

// Works until no more than `bytes` of scratch memory wait for their last use. The window counts
// nodes; this is what keeps a submitter from running ahead by gigabytes.
static inline void inlayi_limit_backlog(inlay_context *context, int64_t bytes) {
    if (!inlayi_backlog_fits(context, &bytes))
        inlayi_drive(context, inlayi_backlog_fits, &bytes);
}

static inline bool inlayi_is_drained(const inlay_context *context, const void *unused) {
    (void)unused;
    return context->graph.in_flight == 0 && context->retiring == 0 && context->recoveries == 0;
}

// Works until all that this rank has admitted is complete. Nothing may be acquired.
static inline void inlayi_drain(inlay_context *context) {
    (void)inlayi_drive_through(context, inlayi_is_drained, NULL); // the wait reports it
}

#endif
