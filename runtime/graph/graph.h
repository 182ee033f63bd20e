// The graph's state, and allocating and recycling node records.
//
// Two kinds of thread touch the graph. The *calling thread* is the one inside a call on the
// context; it makes all records. Workers only finish nodes, under the locks of those nodes and
// their data.
#ifndef INLAYI_GRAPH_GRAPH_H
#define INLAYI_GRAPH_GRAPH_H

#include "../memory/memory.h"
#include "../trace/timeline.h"
#include "failed_nodes.h"
#include "node.h"

// Must not move once opened.
typedef struct inlayi_graph {
    // Set at open.
    inlayi_memory *memory;
    inlayi_timeline *timeline; // NULL unless tracing is on
    int64_t window;            // the most nodes in flight
    bool has_workers;          // besides the calling thread

    char padding[INLAYI_CACHE_LINE];
    inlayi_datum *unused; // atomic: a stack of retired data with no use left
    char more_padding[INLAYI_CACHE_LINE];

    // Owned by the calling thread. A node that a worker has finished counts as in flight until
    // inlayi_graph_remove.
    uint64_t admitted, entered, finished; // total nodes linked, put in the window, and removed
    int64_t in_flight, peak_in_flight;    // in the window
    inlayi_node *node_records;
    inlayi_datum *datum_records;
    inlayi_list spare_nodes[INLAYI_NODE_KINDS], recycled_nodes[INLAYI_NODE_KINDS];
    inlayi_list spare_data[2]; // indexed by `registered`: those records are larger
    inlayi_list queued; // nodes whose dependencies are linked, but that are not yet in the window
    uint64_t data_made;
    int64_t unallocated;     // replicas that have no memory yet
    int64_t retiring;        // data that are retired and not yet freed
    int64_t retiring_bytes;  // the scratch memory that they will give back
    inlayi_list withdrawing; // unused data whose copies are being downloaded
    inlayi_failures failed;  // since the last wait
} inlayi_graph;

// `graph` starts zeroed.
static inline void inlayi_graph_open(inlayi_graph *graph, inlayi_memory *memory, int64_t window,
                                     int threads) {
    graph->memory = memory;
    graph->has_workers = threads > 1;
    graph->window = window;
}

// Call before the first node.
static inline void inlayi_graph_trace(inlayi_graph *graph, inlayi_timeline *timeline) {
    graph->timeline = timeline;
}

// What a node needs room for.
typedef struct inlayi_node_size {
    size_t record; // of the struct that starts with the node; one size for each kind
    size_t uses, edges;
    size_t extra; // bytes at the start of `storage`, aligned as by malloc
} inlayi_node_size;

// A node with no uses. The rest of a recycled record is not cleared.
INLAYI_HOT inlay_status inlayi_node_make(inlayi_graph *graph, inlayi_node_kind kind,
                                         const inlayi_node_size *size, inlayi_node **made) {
    inlayi_list *spare = &graph->spare_nodes[kind], *recycled = &graph->recycled_nodes[kind];
    size_t uses_at = (size->extra + 15) / 16 * 16;
    size_t edges_at = uses_at + size->uses * sizeof(inlayi_use);
    size_t updates_at = edges_at + size->edges * sizeof(inlayi_edge);
    size_t bytes = updates_at + size->uses * sizeof(inlayi_datum *);
    // Recently recycled records are still in the cache, so they go first. They keep their order,
    // for the prefetcher.
    if (recycled->first) {
        inlayi_list_splice(recycled, spare);
        *spare = inlayi_list_take(recycled);
    }
    if (!spare->first) {
        inlayi_node *fresh = (inlayi_node *)calloc(1, size->record);
        if (!fresh)
            return inlayi_no_memory("a task");
        fresh->kind = kind;
        fresh->lock.unshared = !graph->has_workers;
        fresh->next_record = graph->node_records;
        graph->node_records = fresh;
        inlayi_list_append(spare, &fresh->link);
    }
    inlayi_node *node = INLAYI_OWNER(inlayi_node, link, spare->first);
    if (!node->storage || bytes > node->capacity) {
        if (!INLAYI_RESIZE(char, &node->storage, bytes))
            return inlayi_no_memory("the arguments of a task");
        node->capacity = bytes;
    }
    inlayi_list_pop(spare);
    memset(&node->serial, 0, offsetof(inlayi_node, blockers) - offsetof(inlayi_node, serial));
    node->uses = (inlayi_use *)(void *)(node->storage + uses_at);
    node->edges = (inlayi_edge *)(void *)(node->storage + edges_at);
    node->updates = (inlayi_datum **)(void *)(node->storage + updates_at);
    *made = node;
    return inlay_ok();
}

// For a node that will not be admitted after all, or that was retained and has finished.
static inline void inlayi_node_recycle(inlayi_graph *graph, inlayi_node *node) {
    inlayi_list_append(&graph->recycled_nodes[node->kind], &node->link);
}

// For a node that has yet to be admitted, and that no control dependency will name.
static inline void inlayi_node_set_anonymous(inlayi_node *node) {
    node->anonymous = true;
}

// Keeps the record of a running node after it has finished.
static inline void inlayi_node_retain(inlayi_node *node) {
    node->retained = true;
}

// Makes a retained node ready to be admitted again, on other data.
static inline void inlayi_node_renew(inlayi_node *node, inlayi_datum *const *data) {
    node->edge_count = 0;
    node->followers = NULL;
    node->retained = false;
    for (int i = 0; i < node->use_count; i++) {
        node->uses[i].datum = data[i];
        if (node->uses[i].mode == INLAY_COMMUTE) // others may have read the values in between
            node->uses[i].mode = INLAY_READ_WRITE;
    }
}

// The earliest admitted unfinished node whose kind is in the bit set `kinds`, or a null reference.
// The node may finish at any moment, but only the calling thread reuses its record.
static inline inlayi_reference inlayi_graph_oldest(const inlayi_graph *graph, uint64_t kinds) {
    inlayi_reference oldest = INLAYI_ZERO;
    for (inlayi_node *node = graph->node_records; node; node = node->next_record) {
        const inlayi_reference other = {node, node->serial};
        if (other.serial && (kinds & inlayi_bit(node->kind)) &&
            (!oldest.node || other.serial < oldest.serial) &&
            !__atomic_load_n(&node->finished, __ATOMIC_RELAXED))
            oldest = other;
    }
    return oldest;
}

// Takes the first node out of the queue, for inlayi_enter_window.
static inline inlayi_node *inlayi_graph_dequeue(inlayi_graph *graph) {
    return inlayi_node_pop(&graph->queued);
}

// After a wait that has reported a failure, with nothing in flight.
static inline void inlayi_graph_clear_failures(inlayi_graph *graph) {
    for (inlayi_datum *datum = graph->datum_records; datum; datum = datum->next_record)
        inlayi_array_clear_failure(&datum->array);
}

static inline void inlayi_graph_begin_epoch(inlayi_graph *graph) {
    inlayi_failures_clear(&graph->failed);
}

// Nodes stay allocated if MPI may still access them.
static inline void inlayi_graph_close(inlayi_graph *graph) {
    inlayi_failures_clear(&graph->failed);
    while (graph->node_records && !graph->memory->in_use) {
        inlayi_node *node = graph->node_records;
        graph->node_records = node->next_record;
        free(node->storage);
        free(node);
    }
    while (graph->datum_records) {
        inlayi_datum *datum = graph->datum_records;
        graph->datum_records = datum->next_record;
        if (datum->on_gpu)
            (void)inlay_free(graph->memory->scratch.device, INLAY_MEMORY_DEVICE, datum->array.home);
        free(datum);
    }
}

#endif
