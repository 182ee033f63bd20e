// Shared data: which messages each rank needs, when all of them see the same submissions.
//
// Every rank tracks which rank holds the current version of a datum, so both ends plan a transfer
// without communicating. On other ranks than the owner, each version gets a fresh replica, which
// can arrive while the previous one is still being read. A message's route is the hash of the
// program so far, so ranks whose programs differ exchange nothing but results from before they
// differed.
#ifndef INLAYI_REMOTE_SHARED_H
#define INLAYI_REMOTE_SHARED_H

#include "remote.h"

// What every rank knows of a shared datum, and this rank's replica of it.
typedef struct inlayi_sharing {
    uint64_t identity; // the same on every rank
    int64_t number;    // for errors: shared data count from 1
    int owner;
    int holder;            // the rank that made the current version
    uint64_t made_at;      // the hash of the program when that version was made
    uint64_t used_in;      // the last epoch in which a multi-rank task named it
    bool away;             // the current version has reached a rank other than the owner
    bool home_is_stale;    // on the owner: the current version has not arrived
    inlayi_datum *replica; // on other ranks: the current version, if it is here
    uint64_t *sent;        // on the holder: a bit for each rank that was sent it
    inlayi_link link;      // among the data that are away
} inlayi_sharing;

// Refused registrations count too, so that all ranks keep numbering their data alike.
static inline void inlayi_count_user_datum(inlayi_remote *remote) {
    remote->registrations++;
}

// `description` is a hash of the datum's description, so ranks that disagree on it differ at every
// use.
static inline void inlayi_sharing_open(inlayi_remote *remote, inlayi_sharing *sharing,
                                       uint64_t description, int owner) {
    sharing->identity = inlayi_hash(inlayi_hash(description, remote->epoch), remote->registrations);
    sharing->number = ++remote->shared_data;
    sharing->owner = sharing->holder = owner;
}

static inline void inlayi_sharing_close(inlayi_sharing *sharing) {
    free(sharing->sent);
    sharing->sent = NULL;
}

static inline void inlayi_mark_used(const inlayi_remote *remote, inlayi_sharing *sharing) {
    sharing->used_in = remote->epoch;
}

// Whether a task has named the datum since the last wait. All ranks agree on that.
static inline bool inlayi_is_in_use(const inlayi_remote *remote, const inlayi_sharing *sharing) {
    return sharing->used_in == remote->epoch;
}

// For a message that belongs to the call that was recorded last.
static inline inlayi_route inlayi_program_route(const inlayi_remote *remote, int peer,
                                                uint64_t key) {
    inlayi_route route = {remote->program | inlayi_bit(63), key, peer};
    return route;
}

static inline size_t inlayi_rank_words(const inlayi_remote *remote) {
    return (size_t)inlayi_divide_up(remote->transport->size, 64);
}

static inline void inlayi_mark_away(inlayi_remote *remote, inlayi_sharing *sharing) {
    if (!sharing->away)
        inlayi_list_append(&remote->away, &sharing->link);
    sharing->away = true;
}

// For a rank that is not the owner, and has no replica of the current version.
static inline inlay_status inlayi_sharing_replicate(inlayi_remote *remote, inlayi_sharing *sharing,
                                                    inlayi_datum *datum, bool allocate_now) {
    inlayi_mark_away(remote, sharing);
    return inlayi_replica_make(remote->sched->graph, datum, allocate_now, &sharing->replica);
}

// A message that this rank must submit.
typedef struct inlayi_shared_transfer {
    bool needed;
    inlayi_node_kind kind;
    inlayi_route route;
} inlayi_shared_transfer;

// Finds this rank's part, if it has one, in getting the current version to rank `to`.
static inline inlay_status inlayi_plan_transfer(inlayi_remote *remote, inlayi_sharing *sharing,
                                                int to, inlayi_shared_transfer *transfer) {
    int rank = remote->transport->rank;
    transfer->needed = false;
    if (to == sharing->holder)
        return inlay_ok();
    inlayi_mark_away(remote, sharing);
    transfer->kind = rank == sharing->holder ? INLAYI_SEND : INLAYI_RECEIVE;
    transfer->route =
        inlayi_program_route(remote, rank == to ? sharing->holder : to, sharing->identity);
    if (to == sharing->owner)
        transfer->route.operation = sharing->made_at | inlayi_bit(63);
    if (rank != sharing->holder) {
        transfer->needed =
            rank == to && (rank == sharing->owner ? sharing->home_is_stale : !sharing->replica);
        return inlay_ok();
    }
    if (!sharing->sent)
        sharing->sent = INLAYI_NEW(uint64_t, inlayi_rank_words(remote));
    if (!sharing->sent)
        return inlayi_no_memory("a list of ranks");
    transfer->needed = !(sharing->sent[to / 64] & inlayi_bit(to % 64));
    sharing->sent[to / 64] |= inlayi_bit(to % 64);
    return inlay_ok();
}

static inline void inlayi_transfer_submitted(inlayi_sharing *sharing,
                                             const inlayi_shared_transfer *transfer) {
    if (transfer->kind == INLAYI_RECEIVE)
        sharing->home_is_stale = false;
}

// From now on only `holder` has the current version.
static inline void inlayi_set_holder(inlayi_remote *remote, inlayi_sharing *sharing, int holder) {
    sharing->holder = holder;
    sharing->made_at = remote->program;
    sharing->home_is_stale = holder != sharing->owner;
    if (holder != sharing->owner)
        inlayi_mark_away(remote, sharing);
    if (sharing->sent)
        memset(sharing->sent, 0, inlayi_rank_words(remote) * sizeof *sharing->sent);
    if (holder != remote->transport->rank) {
        inlayi_retire(remote->sched->graph, sharing->replica);
        sharing->replica = NULL;
    }
}

// For a datum that is away, and has been sent to its owner.
static inline void inlayi_mark_home(inlayi_remote *remote, inlayi_sharing *sharing) {
    inlayi_set_holder(remote, sharing, sharing->owner);
    inlayi_list_remove(&remote->away, &sharing->link);
    sharing->away = false;
}

#endif
