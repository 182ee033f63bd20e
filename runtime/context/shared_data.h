// Submitting the messages that remote/shared.h plans for a shared datum.
#ifndef INLAYI_CONTEXT_SHARED_DATA_H
#define INLAYI_CONTEXT_SHARED_DATA_H

#include "record.h"

// The datum that this rank's tasks and messages use: its own, or a replica.
static inline inlay_status inlayi_local_datum(inlay_context *context, inlayi_user_datum *user,
                                              inlayi_datum **local) {
    bool owns = inlayi_is_owner(context, user);
    if (!owns && !user->sharing.replica) {
        bool now = inlayi_await_room_for_replica(context);
        INLAY_TRY(inlayi_sharing_replicate(&context->remote, &user->sharing, &user->datum, now));
    }
    *local = owns ? &user->datum : user->sharing.replica;
    return inlay_ok();
}

// Does this rank's part, if it has one, in getting the current version to rank `to`.
static inline inlay_status inlayi_transfer_to_rank(inlay_context *context, inlayi_user_datum *user,
                                                   int to) {
    inlayi_shared_transfer transfer = INLAYI_ZERO;
    inlayi_datum *local = NULL;
    INLAY_TRY(inlayi_plan_transfer(&context->remote, &user->sharing, to, &transfer));
    if (!transfer.needed)
        return inlay_ok();
    INLAY_TRY(inlayi_local_datum(context, user, &local));
    inlay_status status = inlayi_transfer(context, transfer.kind, transfer.route, local);
    if (status.code == INLAY_OK)
        inlayi_transfer_submitted(&user->sharing, &transfer);
    else if (transfer.kind == INLAYI_RECEIVE &&
             local != &user->datum) // the new replica stays empty
        inlayi_array_set_poisoned(&local->array, true);
    return inlayi_pass_on(&status);
}

static inline bool inlayi_has_no_uses(const inlay_context *context, const void *datum) {
    (void)context;
    return inlayi_would_grant((const inlayi_datum *)datum, INLAY_WRITE);
}

// Sends the datum to its owner, and drops its replicas. A failure is left for the wait to report.
static inline void inlayi_flush(inlay_context *context, inlayi_user_datum *user) {
    inlayi_sharing *sharing = &user->sharing;
    if (!sharing->away)
        return;
    inlayi_record_hashed(context, sharing->identity,
                         "flushed or unregistered '%s' (shared datum %d)", user->datum.array.name,
                         sharing->number, 0);
    inlay_status status = inlayi_transfer_to_rank(context, user, sharing->owner);
    if (status.code != INLAY_OK)
        inlayi_report(&context->errors, INLAYI_ERROR_FAILURE, status);
    if (status.code != INLAY_OK && inlayi_is_owner(context, user)) {
        inlayi_progress_until(context, inlayi_has_no_uses,
                              &user->datum); // an earlier writer would clear the poison
        inlayi_array_set_poisoned(&user->datum.array, true);
    }
    inlayi_mark_home(&context->remote, sharing);
}

#endif
