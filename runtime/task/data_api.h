// The calls of <inlay/data.h>.
#ifndef INLAYI_TASK_DATA_API_H
#define INLAYI_TASK_DATA_API_H

#include "holders.h"
#include "registration.h"

static inline bool inlayi_is_mode(inlay_mode mode) {
    return mode == INLAY_READ || mode == INLAY_WRITE || mode == INLAY_READ_WRITE ||
           mode == INLAY_COMMUTE;
}

static inline inlay_status inlayi_find_datum(const inlay_context *context, const inlay_data *data,
                                             inlayi_datum **datum) {
    const char *fault = inlayi_data_fault(context, data);
    if (fault)
        return inlay_error(INLAY_INVALID, "the datum %s", fault);
    *datum = inlayi_datum_of(data);
    return inlay_ok();
}

static inline inlay_status inlayi_blocked_by_hold(const inlayi_datum *datum) {
    if (datum->acquired)
        return inlay_error(INLAY_INVALID, "datum '%s' is acquired; release it first",
                           datum->array.name);
    return inlay_error(INLAY_INVALID,
                       "tasks on datum '%s' wait for an acquired datum; release that first",
                       datum->array.name);
}

// Works until a goal, which is given the datum, is reached. Other threads may call meanwhile.
static inline inlay_status inlayi_await_datum(inlay_context *context, const inlay_data *data,
                                              inlayi_goal goal, inlayi_datum **datum) {
    for (inlayi_errand errand = {goal, data->internal.record, false, 0, 0}; !errand.reached;) {
        INLAY_TRY(inlayi_find_datum(context, data, datum));
        if (((*datum)->acquired && (*datum)->thread == inlayi_this_thread()) ||
            !inlayi_run_errand(context, &errand))
            return inlayi_blocked_by_hold(*datum);
    }
    return inlay_ok();
}

static inline bool inlayi_is_unheld(const inlay_context *context, const void *datum) {
    (void)context;
    return !((const inlayi_datum *)datum)->acquired;
}

static inline bool inlayi_is_writable(const inlay_context *context, const void *datum) {
    return inlayi_is_unheld(context, datum) && inlayi_has_no_uses(context, datum);
}

static inline bool inlayi_is_readable(const inlay_context *context, const void *argument) {
    const inlayi_datum *datum = (const inlayi_datum *)argument;
    return inlayi_is_unheld(context, datum) && !datum->waiting.first &&
           (datum->granted == 0 || datum->granted_mode == INLAY_READ);
}

static inline inlay_status inlayi_undefined(const inlayi_datum *datum) {
    return inlay_error(INLAY_FAILED,
                       "datum '%s' is undefined, because a task that it depends on failed; "
                       "inlay_wait gives the cause",
                       datum->array.name);
}

static inline bool inlayi_is_unused(const inlay_context *context, const void *datum) {
    return inlayi_is_writable(context, datum) &&
           ((const inlayi_datum *)datum)->sharing.replicas == 0;
}

static inline bool inlayi_is_at_rest(const inlay_context *context, const void *array) {
    (void)context;
    return !inlayi_array_is_moving((const inlayi_array *)array);
}

static inline bool inlayi_is_freed(const inlay_context *context, const void *datum) {
    (void)context;
    return !((const inlayi_datum *)datum)->retired; // a replay may have reused the record
}

static inline inlay_status inlayi_unregister(inlay_context *context, const inlay_data *data) {
    inlayi_datum *datum = NULL;
    INLAY_TRY(inlayi_await_datum(context, data, inlayi_is_unheld, &datum));
    inlayi_flush(context, datum);
    // A rank that holds the last version sees it off, since the owner is waiting for it.
    INLAY_TRY(inlayi_await_datum(context, data, inlayi_is_unused, &datum));
    while (!inlayi_array_restore(&datum->array)) // it may yet be lost on the way
        INLAY_TRY(inlayi_drive_through(context, inlayi_is_at_rest, &datum->array));
    if (datum->extent.count)
        context->extents = inlayi_extents_remove(context->extents, &datum->extent);
    inlayi_spread_write_back(context, datum);
    // Once a wait has reported the loss, this is just how the program is rid of the datum.
    inlay_status status = datum->lost_in == context->epoch      ? inlayi_check_not_lost(datum)
                          : inlayi_array_spoiled(&datum->array) ? inlayi_undefined(datum)
                                                                : inlay_ok();
    inlayi_retire(context, datum);
    inlayi_drive(context, inlayi_is_freed, datum);
    return status;
}

static inline bool inlayi_is_granted(const inlay_context *context, const void *node) {
    (void)context;
    return ((const inlayi_node *)node)->hold.granted;
}

// For a datum that no earlier task stands in the way of.
static inline inlay_status inlayi_hold(inlay_context *context, inlayi_datum *datum,
                                       inlay_mode mode) {
    inlayi_node *node = NULL;
    INLAY_TRY(inlayi_node_make(context, INLAYI_HOLD, 1, 0, 0, &node));
    inlayi_node_use(node, datum, mode == INLAY_READ ? INLAY_READ : INLAY_READ_WRITE);
    inlayi_admit(context, node);
    INLAY_TRY(inlayi_drive_through(context, inlayi_is_granted, node));
    inlayi_spread_write_back(context, datum);
    inlay_status status = inlayi_check_not_lost(datum);
    if (status.code == INLAY_OK && inlayi_reads(mode) && inlayi_node_is_cancelled(node))
        status = inlayi_undefined(datum);
    if (status.code == INLAY_OK)
        datum->hold = node;
    else
        inlayi_end_hold(context, node, true);
    return status;
}

static inline bool inlayi_is_sent_home(const inlay_context *context, const void *datum) {
    const inlayi_reference *send = &((const inlayi_datum *)datum)->sharing.homeward;
    return inlayi_is_unheld(context, datum) && (!send->node || send->node->serial != send->serial);
}

static inline inlay_status inlayi_acquire(inlay_context *context, const inlay_data *data,
                                          inlay_mode mode) {
    inlayi_datum *datum = NULL;
    INLAY_TRY(inlayi_await_datum(context, data, inlayi_is_unheld, &datum));
    INLAY_TRY(inlayi_check_not_lost(datum));
    if (!inlayi_is_mode(mode))
        return inlay_error(INLAY_INVALID, "datum '%s' cannot be acquired with mode %d",
                           datum->array.name, (int)mode);
    if (datum->shared) {
        inlayi_note_access(context, "acquired, for %m, '%s' (shared datum %d)", datum, mode);
        if (inlayi_reads(mode))
            INLAY_TRY(inlayi_bring(context, datum, datum->sharing.owner));
        if (inlayi_writes(mode))
            inlayi_hand_to(context, datum, datum->sharing.owner);
    }
    if (inlayi_is_owner(context, datum)) {
        INLAY_TRY(inlayi_await_datum(
            context, data, mode == INLAY_READ ? inlayi_is_readable : inlayi_is_writable, &datum));
        INLAY_TRY(inlayi_hold(context, datum, mode));
    } else if (inlayi_reads(mode)) {
        // The owner waits for it, and this rank may next block outside Inlay.
        INLAY_TRY(inlayi_await_datum(context, data, inlayi_is_sent_home, &datum));
    }
    inlayi_add_holder(context, datum);
    return inlay_ok();
}

static inline void inlayi_let_go(inlay_context *context, inlayi_datum *datum) {
    if (datum->hold)
        inlayi_end_hold(context, datum->hold, false);
    inlayi_list_remove(&context->acquired, &datum->link);
    datum->hold = NULL;
    datum->acquired = false;
}

static inline inlay_status inlayi_release(inlay_context *context, const inlay_data *data) {
    inlayi_datum *datum = NULL;
    INLAY_TRY(inlayi_find_datum(context, data, &datum));
    if (!datum->acquired)
        return inlay_error(INLAY_INVALID, "datum '%s' is not acquired", datum->array.name);
    inlayi_let_go(context, datum);
    inlayi_progress(context);
    return inlay_ok();
}

static inline inlay_status inlayi_flush_handle(inlay_context *context, const inlay_data *data) {
    inlayi_datum *datum = NULL;
    INLAY_TRY(inlayi_find_datum(context, data, &datum));
    inlayi_flush(context, datum);
    return inlay_ok();
}

INLAY_API inlay_status inlay_register(inlay_context *context, const inlay_data_desc *desc,
                                      inlay_data *data) {
    INLAYI_CALL(context, inlayi_register(context, desc, data));
}

INLAY_API inlay_status inlay_unregister(inlay_context *context, inlay_data data) {
    INLAYI_CALL(context, inlayi_unregister(context, &data));
}

INLAY_API inlay_status inlay_acquire(inlay_context *context, inlay_data data, inlay_mode mode) {
    INLAYI_CALL(context, inlayi_acquire(context, &data, mode));
}

INLAY_API inlay_status inlay_release(inlay_context *context, inlay_data data) {
    INLAYI_CALL(context, inlayi_release(context, &data));
}

INLAY_API inlay_status inlay_flush(inlay_context *context, inlay_data data) {
    INLAYI_CALL(context, inlayi_flush_handle(context, &data));
}

#endif
