// inlay_acquire and inlay_release: the program's own access to a datum, between tasks.
#ifndef INLAYI_TASK_ACQUIRE_H
#define INLAYI_TASK_ACQUIRE_H

#include "../context/datum_barrier.h"

static inline bool inlayi_is_released(const inlay_context *context, const void *user) {
    (void)context;
    return !((const inlayi_user_datum *)user)->acquired;
}

static inline bool inlayi_is_writable(const inlay_context *context, const void *user) {
    return inlayi_is_released(context, user) && inlayi_has_no_uses(context, user);
}

static inline bool inlayi_is_readable(const inlay_context *context, const void *user) {
    return inlayi_is_released(context, user) &&
           inlayi_would_grant(&((const inlayi_user_datum *)user)->datum, INLAY_READ);
}

static inline bool inlayi_is_granted(const inlay_context *context, const void *acquisition) {
    (void)context;
    return ((const inlayi_acquisition *)acquisition)->granted;
}

static inline inlay_status inlayi_undefined(const inlayi_datum *datum) {
    return inlay_error(INLAY_FAILED,
                       "datum '%s' is undefined, because a task that it depends on failed; "
                       "inlay_wait gives the cause",
                       datum->array.name);
}

// Runs on the owner, once no earlier task conflicts with the acquisition.
static inline inlay_status inlayi_acquire_here(inlay_context *context, inlayi_user_datum *user,
                                               inlay_mode mode) {
    const inlayi_node_size size = {sizeof(inlayi_acquisition), 1, 0, 0};
    inlayi_node *node = NULL;
    INLAY_TRY(inlayi_node_make(&context->graph, INLAYI_ACQUISITION, &size, &node));
    inlayi_node_use(node, &user->datum, mode == INLAY_READ ? INLAY_READ : INLAY_READ_WRITE);
    inlayi_admit(context, node);
    INLAY_TRY(inlayi_progress_or_fail(context, inlayi_is_granted, node));
    inlayi_packed_write_back(context, user->packed);
    inlay_status status = inlayi_check_not_lost(&user->datum);
    if (status.code == INLAY_OK && inlayi_reads(mode) && inlayi_node_is_cancelled(node))
        status = inlayi_undefined(&user->datum);
    if (status.code == INLAY_OK)
        inlayi_add_holder(context, user, node);
    else
        inlayi_end_acquisition(context, user, node, true);
    return status;
}

static inline inlay_status inlayi_acquire(inlay_context *context, const inlay_data *data,
                                          inlay_mode mode) {
    inlayi_user_datum *user = NULL;
    INLAY_TRY(inlayi_await_datum(context, data, inlayi_is_released, &user));
    INLAY_TRY(inlayi_check_not_lost(&user->datum));
    if (!inlayi_is_mode(mode))
        return inlay_error(INLAY_INVALID, "datum '%s' cannot be acquired with mode %d",
                           user->datum.array.name, (int)mode);
    if (inlayi_reads(mode))
        INLAY_TRY(inlayi_take_missed_failure(context));
    if (user->datum.shared) {
        inlayi_record_access(context, "acquired, for %m, '%s' (shared datum %d)", user, mode);
        if (inlayi_reads(mode))
            INLAY_TRY(inlayi_transfer_to_rank(context, user, user->sharing.owner));
        if (inlayi_writes(mode))
            inlayi_set_holder(&context->remote, &user->sharing, user->sharing.owner);
    }
    const bool owns = inlayi_is_owner(context, user);
    const inlayi_condition may_touch = mode == INLAY_READ ? inlayi_is_readable : inlayi_is_writable;
    INLAY_TRY(
        inlayi_await_datum_on_all(context, data, owns ? may_touch : inlayi_is_released, &user));
    if (owns)
        return inlayi_acquire_here(context, user, mode);
    inlayi_add_holder(context, user, NULL);
    return inlay_ok();
}

static inline inlay_status inlayi_release(inlay_context *context, const inlay_data *data) {
    inlayi_user_datum *user = NULL;
    INLAY_TRY(inlayi_find_datum(context, data, &user));
    if (!user->acquired)
        return inlay_error(INLAY_INVALID, "datum '%s' is not acquired", user->datum.array.name);
    inlayi_release_datum(context, user);
    inlayi_progress(context);
    return inlay_ok();
}

INLAY_API inlay_status inlay_acquire(inlay_context *context, inlay_data data, inlay_mode mode) {
    INLAYI_CALL(context, inlayi_acquire(context, &data, mode));
}

INLAY_API inlay_status inlay_release(inlay_context *context, inlay_data data) {
    INLAYI_CALL(context, inlayi_release(context, &data));
}

#endif
