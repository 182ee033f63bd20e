// A context: the state of each subsystem, and the table of the layers that attach to it. Each
// subsystem changes only its own part.
#ifndef INLAYI_CONTEXT_CONTEXT_H
#define INLAYI_CONTEXT_CONTEXT_H

#include <inlay/gemm.h>

#include "../memory/regions.h"
#include "../os/timer.h"
#include "../recovery/log.h"
#include "../remote/shared.h"
#include "../trace/outputs.h"

// For a layer with messages of its own. It takes part in termination detection, so that a rank
// which is blocked on those does not hang either.
typedef struct inlayi_layer_messages {
    const char *description;             // for the report of a stall
    bool (*advance)(inlay_context *);    // called while blocked; true if anything happened
    void (*join_round)(inlay_context *); // just before this rank joins a round
    // Called on every rank once a round has found all ranks finished, or all stuck. Returns true,
    // on every rank, if they are only waiting for this layer's messages, and those will arrive.
    bool (*resolve)(inlay_context *, bool finished);
} inlayi_layer_messages;

// All may be NULL, except that state which is still attached at close needs the first.
typedef struct inlayi_attachment_ops {
    void (*close)(inlay_context *);  // frees the state; nothing is in flight on any rank
    void (*finish)(inlay_context *); // before the wait in inlay_close
    // Whether other ranks may be accessing its memory, which progresses only while this rank polls
    // MPI.
    bool (*needs_polling)(const inlay_context *);
    // Does a little work when the calling thread would only wait for a GPU or a message. False if
    // there is none for now.
    bool (*work_while_idle)(inlay_context *);
    const inlayi_layer_messages *messages;
} inlayi_attachment_ops;

// The first member of the state that a layer above keeps in a context.
typedef struct inlayi_attachment {
    const inlayi_attachment_ops *ops;
} inlayi_attachment;

typedef enum inlayi_layer {
    INLAYI_GLOBAL_MEMORY,
    INLAYI_EXCHANGE_PLANS,
    INLAYI_SPARSE_MATRICES, // closed after the plans, whose runs may use them
    INLAYI_WORKSPACES,
    INLAYI_GEMM_PLANS,
    INLAYI_GEMM_TIMINGS,
    INLAYI_BACKUPS,
    INLAYI_HELD_PIPES,
    INLAYI_LAYERS
} inlayi_layer;

// What can hold a submitter back: the window and the backlog, or the lead over other ranks.
typedef enum inlayi_limit { INLAYI_GRAPH_LIMIT, INLAYI_LEAD_LIMIT, INLAYI_LIMITS } inlayi_limit;

// A datum that the program has registered.
typedef struct inlayi_user_datum {
    inlayi_datum datum;
    inlayi_sharing sharing;
    inlayi_region region;
    struct inlayi_packed *packed; // if its datatype leaves gaps

    bool acquired;
    inlayi_node *acquisition; // on the owner
    int thread;               // the thread that acquired it; see holders.h, also for `stuck_at`
    uint64_t stuck_at;

    uint64_t failed_waits_seen; // see past_failures.h

    inlayi_link link, acquired_link;
} inlayi_user_datum;

// See past_failures.h.
typedef struct inlayi_past_failures {
    uint64_t waits;       // waits that have failed
    uintptr_t task_waits; // failed waits at which this rank lost results
    inlay_status latest;  // the error of the latest of `task_waits`
    pthread_key_t marks;
} inlayi_past_failures;

// See progress_thread.h. The caller lock guards it.
typedef struct inlayi_progress_thread {
    inlayi_timer timer;
    bool is_needed;          // else it sleeps until it is woken
    bool is_working;         // it is acting as the calling thread
    uint64_t graph_activity; // inlayi_graph_activity at its last check
    int64_t due; // atomic: with no thread, the microsecond of the next check, or 0 for none
} inlayi_progress_thread;

struct inlay_context {
    // Set at open.
    uint64_t identity;
    inlayi_transport transport;
    inlayi_machine machine;
    inlay_resources resources;
    pthread_t opener;
    pthread_key_t inside; // set on workers

    // Whichever thread holds this is the calling thread.
    pthread_mutex_t caller_lock;
    pthread_t caller;    // atomic: the lock's holder, or 0
    int callers_waiting; // atomic: threads waiting for the lock

    // The subsystems. Each depends only on earlier ones.
    inlayi_memory memory;
    inlayi_region_set regions;
    inlayi_errors errors;
    inlayi_graph graph;
    inlayi_sched sched;
    inlayi_recovery recovery;
    inlayi_remote remote;
    inlayi_trace_outputs *trace_outputs;           // or NULL
    inlayi_attachment *attachments[INLAYI_LAYERS]; // atomic; NULL until the layer is used

    // Owned by the calling thread.
    inlayi_list data;                   // all registered data
    int64_t packed_count;               // how many of them have gaps
    inlayi_list filled;                 // packed buffers that have been used since the last wait
    inlayi_list acquired;               // acquired data
    bool several_holders;               // more than one thread holds acquired data
    int64_t acquisitions;               // nodes in flight, which do not count against the window
    uint64_t stalled_at[INLAYI_LIMITS]; // see inlayi_throttle
    inlayi_list acquiring;              // acquisitions that wait for their data
    const inlayi_layer_messages *blocked_in; // the layer messages that the rank waits for, or NULL
    bool is_far_ahead;       // waiting for the other ranks to catch up in submissions
    bool has_explained_wait; // see holders.h
    double seconds_waiting;  // time spent idle, waiting for other ranks
    bool ending_wait;        // only the wait joins rounds now
    int64_t submitted[2];    // since the last wait: the program's shared tasks, and its local ones
    inlayi_reference barrier[2]; // the receive and the send of a round; see datum_barrier.h
    int64_t barrier_nodes; // most barrier nodes in flight; they do not count against the window
    inlayi_past_failures past;
    inlayi_progress_thread progress_thread;
};

// Any thread may call. The acquire pairs with inlayi_attach.
static inline inlayi_attachment *inlayi_attached(const inlay_context *context, inlayi_layer layer) {
    return __atomic_load_n(&context->attachments[layer], __ATOMIC_ACQUIRE);
}

// The context then owns the state, and closes it.
static inline void inlayi_attach(inlay_context *context, inlayi_layer layer,
                                 inlayi_attachment *state, const inlayi_attachment_ops *ops) {
    state->ops = ops;
    __atomic_store_n(&context->attachments[layer], state, __ATOMIC_RELEASE);
}

// For state that lasts only as long as a call. The layer then owns it again.
static inline void inlayi_detach(inlay_context *context, inlayi_layer layer) {
    __atomic_store_n(&context->attachments[layer], NULL, __ATOMIC_RELEASE);
}

// The layer's state, which is attached as `bytes` of zeros at first use. NULL if memory is short.
static inline void *inlayi_attach_once(inlay_context *context, inlayi_layer layer, size_t bytes,
                                       const inlayi_attachment_ops *ops) {
    inlayi_attachment *state = inlayi_attached(context, layer);
    if (!state && (state = (inlayi_attachment *)calloc(1, bytes)) != NULL)
        inlayi_attach(context, layer, state, ops);
    return state;
}

// The layer's ops, all NULL if it is not attached.
static inline const inlayi_attachment_ops *inlayi_layer_ops(const inlay_context *context,
                                                            int layer) {
    static const inlayi_attachment_ops none = INLAYI_ZERO;
    const inlayi_attachment *state = inlayi_attached(context, (inlayi_layer)layer);
    return state ? state->ops : &none;
}

// NULL for a datum of the library's own.
static inline inlayi_user_datum *inlayi_as_user_datum(const inlayi_datum *datum) {
    return datum->registered ? (inlayi_user_datum *)datum : NULL;
}

static inline inlayi_user_datum *inlayi_acquired_at(inlayi_link *link) {
    return INLAYI_OWNER(inlayi_user_datum, acquired_link, link);
}

static inline bool inlayi_is_owner(const inlay_context *context, const inlayi_user_datum *user) {
    return context->transport.size == 1 || !user->datum.shared ||
           user->sharing.owner == context->transport.rank;
}

#endif
