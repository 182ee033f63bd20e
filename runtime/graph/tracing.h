// Putting the graph's nodes on the timeline. Only the calling thread calls these, and unless noted,
// the graph must have a timeline.
#ifndef INLAYI_GRAPH_TRACING_H
#define INLAYI_GRAPH_TRACING_H

#include "graph.h"

// NULL if the timeline was full.
static inline inlayi_trace_span *inlayi_node_trace(const inlayi_graph *graph,
                                                   const inlayi_node *node) {
    int index = inlayi_node_index(graph->timeline, node->serial);
    return index < 0 ? NULL : INLAYI_RECORD(inlayi_trace_span, graph->timeline->nodes, index);
}

// For a node that has just got its serial number.
__attribute__((cold)) static inline void inlayi_trace_admission(const inlayi_graph *graph,
                                                                const inlayi_node *node) {
    static const inlayi_trace_span_kind kinds[] = {INLAYI_SPAN_TASK, INLAYI_SPAN_SEND,
                                                   INLAYI_SPAN_RECEIVE, INLAYI_SPAN_HOLD};
    inlayi_timeline *timeline = graph->timeline;
    const inlayi_array *array = node->use_count ? inlayi_node_array(node, 0) : NULL;
    const char *datum = array ? array->name : "";
    inlayi_trace_span *span =
        inlayi_add_trace_span(timeline, true, kinds[node->kind], node->name ? node->name : datum);
    if (!span)
        return;
    span->bytes = array ? inlayi_array_bytes(array) : 0;
    span->number = node->number;
    span->message = node->message;
    for (const inlayi_use *use = node->uses; use < node->uses + node->use_count; use++)
        inlayi_add_trace_access(timeline, &use->datum->last_access, use->mode,
                                use->datum->array.name);
    for (int i = 0; i < node->edge_count; i++) {
        int earlier = inlayi_node_index(timeline, node->edges[i].earlier.serial);
        if (earlier >= 0)
            inlayi_add_trace_edge(timeline, earlier, "");
    }
}

// Of several attempts at a task, the last is shown.
static inline void inlayi_trace_on_worker(const inlayi_graph *graph, const inlayi_node *node,
                                          int worker, double start, double seconds) {
    inlayi_trace_span *span = inlayi_node_trace(graph, node);
    if (!span)
        return;
    span->track = worker;
    span->start = start;
    span->end = start + seconds;
}

static inline void inlayi_trace_on_gpu(const inlayi_graph *graph, const inlayi_node *node,
                                       int device, double launched) {
    inlayi_trace_span *span = inlayi_node_trace(graph, node);
    if (span)
        inlayi_put_on_stream(graph->timeline, span, inlayi_stream_track(device, INLAYI_TASK_STREAM),
                             launched);
}

// Marks the start of a message or an acquisition. The graph need not have a timeline.
static inline void inlayi_trace_start(const inlayi_graph *graph, const inlayi_node *node) {
    inlayi_trace_span *span = graph->timeline ? inlayi_node_trace(graph, node) : NULL;
    if (span)
        inlayi_open_in_row(graph->timeline, span);
}

static inline void inlayi_trace_end(const inlayi_graph *graph, const inlayi_node *node) {
    inlayi_trace_span *span = inlayi_node_trace(graph, node);
    if (span)
        inlayi_close_trace_span(graph->timeline, span, node->cancelled);
}

#endif
