// Shared data: turning the same submissions on every rank into each rank's own messages.
//
// Every rank tracks which rank holds the current version of a datum, so both ends of a transfer
// decide on it alone. Away from its owner, each version gets a fresh replica, which can arrive
// while the last is still being read. A message's route is the hash of the program so far, so
// ranks whose programs differ exchange nothing but results from before they differed.
#ifndef INLAYI_TASK_SHARED_H
#define INLAYI_TASK_SHARED_H

#include "admit.h"
#include "note.h"

// For a message that belongs to what was noted last.
static inline inlayi_route inlayi_program_route(const inlay_context *context, int peer,
                                                uint64_t key) {
    inlayi_route route = {context->program | inlayi_bit(63), key, peer};
    return route;
}

static inline bool inlayi_is_owner(const inlay_context *context, const inlayi_datum *datum) {
    return !datum->shared || datum->sharing.owner == context->transport.rank;
}

static inline size_t inlayi_rank_words(const inlay_context *context) {
    return (size_t)inlayi_divide_up(context->transport.size, 64);
}

static inline void inlayi_mark_away(inlay_context *context, inlayi_datum *datum) {
    if (!datum->sharing.away)
        inlayi_list_append(&context->away, &datum->sharing.link);
    datum->sharing.away = true;
}

// The record that stands for the datum on this rank.
static inline inlay_status inlayi_stand_in(inlay_context *context, inlayi_datum *datum,
                                           inlayi_datum **record) {
    const inlayi_array *array = &datum->array;
    if (inlayi_is_owner(context, datum)) {
        *record = datum;
        return inlay_ok();
    }
    if (!datum->sharing.replica) {
        inlayi_mark_away(context, datum);
        inlayi_limit_backlog(context, 256 * INLAYI_MIB);
        INLAY_TRY(inlayi_scratch_make(context, array->name, array->type, array->rows,
                                      array->columns, &datum->sharing.replica));
        datum->sharing.replica->sharing.original = datum;
        datum->sharing.replicas++;
    }
    *record = datum->sharing.replica;
    return inlay_ok();
}

// Does this rank's part, if it has one, in getting the current version to rank `to`.
static inline inlay_status inlayi_bring(inlay_context *context, inlayi_datum *datum, int to) {
    inlayi_sharing *sharing = &datum->sharing;
    int rank = context->transport.rank;
    if (to == sharing->holder)
        return inlay_ok();
    inlayi_mark_away(context, datum);
    inlayi_datum *record = NULL;
    inlayi_route route =
        inlayi_program_route(context, rank == to ? sharing->holder : to, sharing->identity);
    if (to == sharing->owner)
        route.operation = sharing->made_at | inlayi_bit(63);

    if (rank == sharing->holder) {
        if (!sharing->sent)
            sharing->sent = INLAYI_NEW(uint64_t, inlayi_rank_words(context));
        if (!sharing->sent)
            return inlayi_no_memory("a list of ranks");
        if (sharing->sent[to / 64] & inlayi_bit(to % 64))
            return inlay_ok();
        sharing->sent[to / 64] |= inlayi_bit(to % 64);
        INLAY_TRY(inlayi_stand_in(context, datum, &record));
        inlayi_node *send = NULL;
        INLAY_TRY(inlayi_message_make(context, INLAYI_SEND, route, record, 0, &send));
        inlayi_reference admitted = inlayi_admit(context, send);
        if (to == sharing->owner)
            sharing->homeward = admitted;
        return inlay_ok();
    }
    bool missing = rank == sharing->owner ? sharing->home_is_stale : !sharing->replica;
    if (rank != to || !missing)
        return inlay_ok();
    INLAY_TRY(inlayi_stand_in(context, datum, &record));
    inlay_status status = inlayi_transfer(context, INLAYI_RECEIVE, route, record);
    if (status.code == INLAY_OK)
        sharing->home_is_stale = false;
    else if (record != datum) // the new replica will stay empty
        inlayi_array_set_spoiled(&record->array, true);
    return status;
}

// From now on only `holder` has the current version.
static inline void inlayi_hand_to(inlay_context *context, inlayi_datum *datum, int holder) {
    inlayi_sharing *sharing = &datum->sharing;
    sharing->holder = holder;
    sharing->made_at = context->program;
    sharing->home_is_stale = holder != sharing->owner;
    if (holder != sharing->owner)
        inlayi_mark_away(context, datum);
    if (sharing->sent)
        memset(sharing->sent, 0, inlayi_rank_words(context) * sizeof *sharing->sent);
    if (holder != context->transport.rank) {
        inlayi_retire(context, sharing->replica);
        sharing->replica = NULL;
    }
}

static inline bool inlayi_has_no_uses(const inlay_context *context, const void *datum) {
    (void)context;
    return ((const inlayi_datum *)datum)->granted == 0;
}

// Sends the datum home, and forgets its replicas. A failure is left for the wait to report.
static inline void inlayi_flush(inlay_context *context, inlayi_datum *datum) {
    inlayi_sharing *sharing = &datum->sharing;
    if (!sharing->away)
        return;
    inlayi_note_as(context, sharing->identity, "flushed or unregistered '%s' (shared datum %d)",
                   datum->array.name, sharing->number, 0);
    inlay_status status = inlayi_bring(context, datum, sharing->owner);
    if (status.code != INLAY_OK)
        inlayi_report(context, INLAYI_BLAME_FAILURE, status);
    if (status.code != INLAY_OK && inlayi_is_owner(context, datum)) {
        inlayi_drive(context, inlayi_has_no_uses, datum); // an earlier writer would clear the mark
        inlayi_array_set_spoiled(&datum->array, true);
    }
    inlayi_hand_to(context, datum, sharing->owner);
    inlayi_list_remove(&context->away, &sharing->link);
    sharing->away = false;
}

#endif
