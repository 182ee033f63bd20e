// What every public call does: take its turn, check its handles, and account for a refusal.
#ifndef INLAYI_TASK_CALL_H
#define INLAYI_TASK_CALL_H

#include "exchange.h"

static inline inlay_status inlayi_enter(inlay_context *context, const char *call) {
    if (!context)
        return inlay_error(INLAY_INVALID, "%s was given a null context", call);
    if (pthread_getspecific(context->inside))
        return inlay_error(INLAY_INVALID, "%s was called from inside a task of the same context",
                           call);
    if (!context->transport.any_thread && !pthread_equal(pthread_self(), context->opener))
        return inlay_error(INLAY_INVALID,
                           "%s was called from a thread that may not call MPI; call it from the "
                           "thread that opened the context, or ask MPI_Init_thread for "
                           "MPI_THREAD_SERIALIZED",
                           call);
    if (pthread_setspecific(context->inside, context) != 0)
        return inlayi_no_memory("thread-local storage");
    pthread_mutex_lock(&context->turn);
    context->activity++;
    if (context->transport.size > 1 && context->exchange.breakdown.code == INLAY_OK &&
        !context->transport.ops->is_running(context->transport.state))
        inlayi_check_transport(context, inlay_error(INLAY_INVALID,
                                                    "MPI has been finalised; close the context "
                                                    "before MPI_Finalize"));
    return inlay_ok();
}

static inline void inlayi_leave(inlay_context *context) {
    pthread_mutex_unlock(&context->turn);
    pthread_setspecific(context->inside, NULL);
}

// Leaves a call that other ranks may depend on. Unless all of them are refused at the same point
// of the program, the next wait fails with this refusal.
static inline void inlayi_leave_with(inlay_context *context, const inlay_status *status) {
    // After an abort, a refusal is more likely an effect than the cause.
    if (status->code != INLAY_OK && !context->exchange.aborted) {
        if (context->refusal.code == INLAY_OK)
            context->refusal = *status;
        context->refusals = inlayi_hash(context->refusals ^ context->program, status->code);
    }
    inlayi_leave(context);
}

// The body of a public call whose work is `expression`.
#define INLAYI_CALL(context, expression)                                                           \
    INLAY_TRY(inlayi_enter(context, __func__));                                                    \
    inlay_status inlayi_result = (expression);                                                     \
    inlayi_leave_with(context, &inlayi_result);                                                    \
    return inlayi_pass_on(&inlayi_result)

static inline inlayi_handle inlayi_handle_for(const inlay_context *context, void *record,
                                              uint64_t serial) {
    inlayi_handle handle = {context->identity, serial, record};
    return handle;
}

// What is wrong with a handle, or NULL. The record of a handle that passes may be read.
static inline const char *inlayi_handle_fault(const inlay_context *context,
                                              const inlayi_handle *handle) {
    if (handle->context == context->identity)
        return NULL;
    return handle->context ? "belongs to another context" : "is none (a zeroed handle)";
}

static inline const char *inlayi_data_fault(const inlay_context *context, const inlay_data *data) {
    const char *fault = inlayi_handle_fault(context, &data->internal);
    if (!fault && ((const inlayi_datum *)data->internal.record)->serial != data->internal.serial)
        return "is stale: it has been unregistered";
    return fault;
}

// For a handle that has no fault.
static inline inlayi_datum *inlayi_datum_of(const inlay_data *data) {
    return (inlayi_datum *)data->internal.record;
}

static inline inlay_status inlayi_null_argument(const char *name) {
    return inlay_error(INLAY_INVALID, "the argument '%s' is null", name);
}

// Whether any backend knows `address` as memory that the host cannot touch.
static inline bool inlayi_is_device_memory(const inlay_context *context, const void *address) {
    for (int i = 1; address && i < context->machine.backend_count; i++) {
        const inlay_discovery *found = &context->machine.backends[i].found;
        for (int j = 0; j < found->device_count; j++)
            if (inlay_locate(&found->devices[j], address) == INLAY_MEMORY_DEVICE)
                return true;
    }
    return false;
}

#endif
