// The records of the graph: nodes, data, and a node's uses of data. Records are recycled, and never
// freed before the context closes, so a serial number tells a stale handle from a live one.
//
// A layer above that needs more fields makes one of these the first member of its own record.
#ifndef INLAYI_GRAPH_NODE_H
#define INLAYI_GRAPH_NODE_H

#include <inlay/task.h>

#include "../memory/array.h"
#include "../os/sync.h"

// How many writes to a datum have reached its owner's array. Set when the datum is freed.
typedef struct inlayi_kept_writes {
    int64_t kept;
    bool damaged; // a download was cut off, so the array holds no version at all
} inlayi_kept_writes;

// Uses of a datum are granted in submission order; successive reads or commutative updates are
// granted together. Fields marked "locked" are under the datum's lock, and the rest belong to the
// calling thread. The fields that every task reads come first, so that they fill few cache lines.
typedef struct inlayi_datum {
    inlayi_array array;
    uint64_t serial;         // 0 while the record is spare
    inlayi_list waiting;     // locked: uses not yet granted
    int granted;             // locked
    inlay_mode granted_mode; // locked
    inlayi_spinlock lock;
    bool updating;   // locked: a commutative update is under way
    bool retired;    // locked: to be freed after its last use
    bool registered; // by the program, which has its memory back as soon as it is freed
    bool shared;     // every rank has registered it
    bool on_gpu;     // the program's array is the resident copy, and the home is owned here
    int last_use;    // index of its use in the last node that named it

    inlayi_list upcoming;            // locked: the unfinished uses by nodes that are `prefetchable`
    inlayi_list parked;              // locked: nodes that wait for a commutative update to end
    inlayi_block *scratch;           // the home, if it comes from a pool
    inlayi_pool *pool;               // the pool that `scratch` came from
    struct inlayi_datum *original;   // for a replica of another rank's datum; else NULL
    int replicas;                    // how many replicas of this datum are not yet freed
    inlayi_kept_writes *kept_writes; // added to when it is freed; or NULL
    uint64_t last_access;            // see inlayi_add_trace_access

    inlayi_link link; // in the graph's `spare_data` or `withdrawing`
    struct inlayi_datum *next_unused, *next_record;
} inlayi_datum;

// An acquisition is the program's own access to a datum.
typedef enum inlayi_node_kind {
    INLAYI_TASK,
    INLAYI_SEND,
    INLAYI_RECEIVE,
    INLAYI_ACQUISITION,
    INLAYI_NODE_KINDS
} inlayi_node_kind;

typedef struct inlayi_node {
    inlayi_node_kind kind;
    inlayi_spinlock lock;
    bool finished; // atomic, and set under the lock unless it is anonymous

    // These start zeroed.
    uint64_t serial;   // order of admission, or 0; only the calling thread writes it
    int64_t priority;  // user priorities fit in an int
    bool cancelled;    // it or something that it depends on failed; atomic until it is ready
    bool prefetchable; // a GPU could run it, so eviction should keep its data
    bool retained;     // the record is not recycled when the node finishes
    bool anonymous;    // nothing refers to it, so its failure need not be remembered
    int use_count, edge_count, update_count;
    struct inlayi_edge *followers; // locked, until it has finished

    int blockers;            // atomic; see inlayi_graph_link
    struct inlayi_use *uses; // one for each distinct datum
    struct inlayi_edge *edges;
    inlayi_datum **updates; // the data of its commutative uses, by address

    inlayi_link link;                    // in whichever list it waits in
    struct inlayi_node *child, *sibling; // in a heap

    // Valid while the node is queued outside the window.
    uint64_t submission;    // number of the submission that made it
    bool may_await_release; // it was submitted while something was acquired

    // For traces and errors.
    const char *name; // a task's class; else NULL
    int64_t number;   // as in a task's inlay_task, or 0; a message's peer
    uint64_t message; // a message's ID, the same at both ends

    // Backs the arrays above, and is kept across reuse, so steady submission allocates nothing.
    char *storage;
    size_t capacity;
    struct inlayi_node *next_record;
} inlayi_node;

// A reference to a node, valid while the node has this serial number.
typedef struct inlayi_reference {
    inlayi_node *node;
    uint64_t serial;
} inlayi_reference;

typedef struct inlayi_use {
    inlayi_node *node;
    inlayi_datum *datum;
    inlay_mode mode;
    inlayi_link link; // among the datum's waiting uses
    inlayi_link upcoming;
    inlayi_copy *copy; // held while its task is on a GPU
} inlayi_use;

// A control dependency. It is stored in the later node and chained on the earlier one.
typedef struct inlayi_edge {
    inlayi_reference earlier;
    inlayi_node *later;
    struct inlayi_edge *next;
} inlayi_edge;

static inline bool inlayi_reads(inlay_mode mode) {
    return mode != INLAY_WRITE;
}

static inline bool inlayi_writes(inlay_mode mode) {
    return mode != INLAY_READ;
}

static inline inlayi_node *inlayi_node_pop(inlayi_list *list) {
    return INLAYI_OWNER(inlayi_node, link, inlayi_list_pop(list));
}

static inline inlayi_array *inlayi_node_array(const inlayi_node *node, int use) {
    return &node->uses[use].datum->array;
}

// The datum that contains `array`.
static inline inlayi_datum *inlayi_datum_of_array(inlayi_array *array) {
    return INLAYI_OWNER(inlayi_datum, array, array);
}

// Adds a use, or widens an earlier one of the same datum. One node is given all
// its uses before the next gets any.
static inline inlayi_use *inlayi_node_use(inlayi_node *node, inlayi_datum *datum, inlay_mode mode) {
    int known = datum->last_use;
    if (known < node->use_count && node->uses[known].datum == datum) {
        if (node->uses[known].mode != mode)
            node->uses[known].mode = INLAY_READ_WRITE;
        return &node->uses[known];
    }
    if (known != node->use_count) // workers read this cache line
        datum->last_use = node->use_count;
    inlayi_use *use = &node->uses[node->use_count++];
    use->node = node;
    use->datum = datum;
    use->mode = mode;
    node->update_count += mode == INLAY_COMMUTE;
    return use;
}

static inline void inlayi_node_follow(inlayi_node *node, inlayi_reference earlier) {
    inlayi_edge *edge = &node->edges[node->edge_count++];
    edge->earlier = earlier;
    edge->later = node;
}

// Among ready nodes, higher runs sooner. Call before the node is admitted.
static inline void inlayi_node_set_priority(inlayi_node *node, int64_t priority) {
    node->priority = priority;
}

// Call before the node is admitted.
static inline void inlayi_node_set_prefetchable(inlayi_node *node, bool prefetchable) {
    node->prefetchable = prefetchable;
}

static inline void inlayi_node_label(inlayi_node *node, const char *name, int64_t number,
                                     uint64_t message) {
    node->name = name;
    node->number = number;
    node->message = message;
}

// For a node that has not finished. Atomic, since several of its predecessors may fail at once.
static inline void inlayi_node_cancel(inlayi_node *node) {
    __atomic_store_n(&node->cancelled, true, __ATOMIC_RELAXED);
}

// For a node whose uses are granted. Cancels it if it would read a poisoned datum.
static inline bool inlayi_node_is_cancelled(inlayi_node *node) {
    for (const inlayi_use *use = node->uses, *end = use + node->use_count; use < end; use++)
        if (inlayi_array_is_poisoned(&use->datum->array) && inlayi_reads(use->mode))
            node->cancelled = true;
    return node->cancelled;
}

// Records the copy that a use holds on its task's GPU, or NULL.
static inline void inlayi_use_set_copy(inlayi_use *use, inlayi_copy *copy) {
    use->copy = copy;
}

#endif
