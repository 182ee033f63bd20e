// A rank's state for communicating with other ranks. Only the calling thread touches it.
#ifndef INLAYI_REMOTE_REMOTE_H
#define INLAYI_REMOTE_REMOTE_H

#include "../comm/transport.h"
#include "../sched/placement.h"
#include "call_log.h"

// What matches a send with a receive. Operations above 32 bits are the runtime's own.
typedef struct inlayi_route {
    uint64_t operation, key;
    int64_t peer;
} inlayi_route;

// What a receiver sends when it is ready. See message.h.
typedef struct inlayi_request {
    inlayi_route route;
    int64_t bytes;
    int32_t type, tag;
} inlayi_request;

// Tells what a finished transport call was for.
typedef enum inlayi_ticket {
    INLAYI_TICKET_MESSAGE,
    INLAYI_TICKET_UNMATCHED,
    INLAYI_TICKET_PROBE,
    INLAYI_TICKET_SINK,
    INLAYI_TICKET_ROUND
} inlayi_ticket;

// A ready send that waits for its request, or a peer's request that waits for its send.
typedef struct inlayi_unmatched {
    inlayi_ticket ticket;
    inlayi_request request;
    struct inlayi_message *send; // NULL for a request
    int source;                  // of a request
    struct inlayi_unmatched *next;
} inlayi_unmatched;

// Whether a message may go straight from or to a copy in a GPU's pool. See gpu_aware.h.
typedef enum inlayi_message_path {
    INLAYI_ANY_SAFE_PATH,
    INLAYI_THROUGH_HOST,
    INLAYI_REPEATABLE
} inlayi_message_path;

// A node that sends or receives.
typedef struct inlayi_message {
    inlayi_node node;
    inlayi_ticket ticket;
    inlayi_unmatched header; // for a receive, the request that it sends
    char *payload;           // the home, `packed`, `token`, or the address of `copy`
    inlayi_block *packed;    // for a strided home
    char token;              // stands for an empty payload, so that every receive expects something
    int64_t expected;        // bytes that have not begun to arrive
    int calls;               // transport calls not yet finished
    inlayi_gpu *gpu;         // the GPU whose copy is the payload, or NULL; see gpu_aware.h
    inlayi_copy *copy;
    inlayi_message_path path;
    inlayi_gpu *reader; // the GPU that will read a repeatable receive's datum, or NULL
    int confirms_on;    // the data's tag, until its confirmation has been sent or received; else 0
    bool is_latest;     // it is in the table `latest`
    struct inlayi_message *next_latest;
} inlayi_message;

typedef enum inlayi_probe_kind {
    INLAYI_PROBE_QUERY,
    INLAYI_PROBE_WORKING, // the two answers
    INLAYI_PROBE_WAITING,
    INLAYI_PROBE_STALLED // the conclusion
} inlayi_probe_kind;

// A message of the stall probe. It shares the tag of requests, and is recognised by its size.
typedef struct inlayi_probe_body {
    int32_t kind;
    char text[INLAY_MESSAGE_SIZE];
} inlayi_probe_body;

typedef struct inlayi_probe {
    inlayi_ticket ticket;
    int source; // -1 for an outgoing probe
    inlayi_link link;
    inlayi_probe_body body;
} inlayi_probe;

typedef struct inlayi_messages {
    inlayi_list fetching; // ready messages that wait for a download or a tag
    inlayi_list started;
    inlayi_unmatched **unmatched; // a hash table, by route
    inlayi_message **latest;      // by route: the program's last unfinished send and receive
    inlayi_message **awaited;     // receives, by tag
    int tag_count, tags_used, last_tag;
    int64_t balance;  // total messages sent minus messages received
    int64_t calls;    // transport calls not yet finished
    int64_t reserved; // calls that the started messages may make, for which the transport has room
    bool aborted;     // until the next wait ends, every message fails at once
    int64_t messages_sent, bytes_sent;
    double next_poll;

    // Receives a request or a probe that there is no memory for, so that its sender is not left
    // waiting for this rank.
    inlayi_probe sink;
    bool sink_is_busy;
    bool lost_request; // reported only at a deadlock, as it may belong to the next wait
} inlayi_messages;

// What each rank adds to a round of termination detection.
enum {
    INLAYI_UNFINISHED,
    INLAYI_ACTIVE,
    INLAYI_UNDER_WAY,
    INLAYI_FAILING,
    INLAYI_CLOSING,
    INLAYI_PROGRAM,
    INLAYI_REFUSALS,
    INLAYI_UNCOMPARABLE, // the call log has no full page, but may get one
    INLAYI_PAGE,
    INLAYI_PROBES,
    INLAYI_ROUND_COLUMNS
};

typedef struct inlayi_round {
    inlayi_ticket ticket;
    bool open;
    uint64_t sums[INLAYI_ROUND_COLUMNS];
    uint64_t activity, own_activity, page; // as of the last round that this rank joined
} inlayi_round;

// See stall.h.
typedef struct inlayi_stall_watch {
    double timeout;               // the longest that any rank has set, or 0
    uint64_t activity;            // the rank's activity count at the last check
    double looked, worked, heard; // times of the last check, this rank's last work, and another's
    double queried;               // when the other ranks were queried, or 0
    bool reported;                // this stall has been printed
    inlayi_description *answers;  // to that query, by rank
    inlayi_list inbox;            // probes that have arrived
    int64_t balance, calls;       // as in inlayi_messages, but for probes
} inlayi_stall_watch;

// Must not move once opened.
typedef struct inlayi_remote {
    const inlayi_transport *transport;
    inlayi_sched *sched;
    inlay_status broken; // the transport failed, and is not called again
    uint64_t activity;   // grows whenever the calling thread does anything
    inlayi_messages messages;
    inlayi_round round;
    inlayi_stall_watch watch;
    int64_t shared_data; // total shared data registered

    // Since the last wait. The hashes agree between ranks that ran the same program.
    uint64_t epoch, program, refusals;
    inlayi_call_log calls;
    uint64_t registrations; // of shared data, including refused ones
    inlay_status refusal;   // the first refusal
    inlayi_list away;       // shared data that the wait must return to their owners
} inlayi_remote;

static inline bool inlayi_is_broken(const inlayi_remote *remote) {
    return remote->broken.code != INLAY_OK;
}

// Tells termination detection and the stall probe that this rank is not stuck.
static inline void inlayi_note_activity(inlayi_remote *remote) {
    remote->activity++;
}

// Changes whenever this rank does anything, its workers included.
static inline uint64_t inlayi_activity(const inlayi_remote *remote) {
    return remote->activity + remote->sched->graph->finished;
}

static inline void inlayi_count_submission(inlayi_remote *remote) {
    remote->calls.submissions++;
}

// Adds `value` to the hash of the program, and an entry to the call log.
static inline void inlayi_remote_record(inlayi_remote *remote, uint64_t value, const char *format,
                                        const char *name, int64_t first, int64_t second) {
    inlayi_call_log *log = &remote->calls;
    remote->program = inlayi_hash(remote->program, value);
    if (remote->transport->size == 1)
        return;
    if (log->count == log->room)
        inlayi_call_log_grow(log);
    if (log->count < log->room)
        inlayi_call_log_write(log, remote->program, format, name, first, second);
}

// Records a refused call. Unless all ranks are refused at the same point of the program, the next
// wait fails with this status.
static inline void inlayi_record_refusal(inlayi_remote *remote, const inlay_status *refusal) {
    if (remote->messages.aborted) // the refusal is then more likely an effect than the cause
        return;
    if (remote->refusal.code == INLAY_OK)
        remote->refusal = *refusal;
    remote->refusals = inlayi_hash(remote->refusals ^ remote->program, refusal->code);
}

// At open, and at the end of each wait.
static inline void inlayi_remote_begin_epoch(inlayi_remote *remote) {
    remote->messages.aborted = inlayi_is_broken(remote);
    inlayi_call_log_clear(&remote->calls, true);
    remote->refusal.code = INLAY_OK;
    remote->refusals = remote->registrations = 0;
    remote->program = inlayi_hash(0, ++remote->epoch);
}

#endif
