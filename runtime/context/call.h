// What every public call does: take the caller lock, check its handles, and record a refusal.
#ifndef INLAYI_CONTEXT_CALL_H
#define INLAYI_CONTEXT_CALL_H

#include "../copy/typed_copy.h"
#include "../remote/message.h"
#include "past_failures.h"

// For a short call that reads no more than what is set at open, and its own layer's state.
static inline void inlayi_lock_caller(inlay_context *context) {
    const bool counts = context->transport.concurrent; // the progress thread gives way to waiters
    if (counts)
        __atomic_fetch_add(&context->callers_waiting, 1, __ATOMIC_RELAXED);
    pthread_mutex_lock(&context->caller_lock);
    if (counts)
        __atomic_fetch_sub(&context->callers_waiting, 1, __ATOMIC_RELAXED);
    __atomic_store_n(&context->caller, pthread_self(), __ATOMIC_RELAXED);
}

static inline bool inlayi_try_to_lock_caller(inlay_context *context) {
    if (pthread_mutex_trylock(&context->caller_lock) != 0)
        return false;
    __atomic_store_n(&context->caller, pthread_self(), __ATOMIC_RELAXED);
    return true;
}

static inline void inlayi_unlock_caller(inlay_context *context) {
    __atomic_store_n(&context->caller, 0, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&context->caller_lock);
}

// Whether this thread is running a task of the context, or is in a call on it.
static inline bool inlayi_is_inside(const inlay_context *context) {
    return pthread_equal(__atomic_load_n(&context->caller, __ATOMIC_RELAXED), pthread_self()) ||
           (context->graph.has_workers && pthread_getspecific(context->inside) != NULL);
}

// Why this thread may not make a call, or NULL.
static inline const char *inlayi_caller_fault(const inlay_context *context) {
    if (!context)
        return "was given a null context";
    if (inlayi_has_forked(&context->machine.fork_mark))
        return "was called in a forked child, which has none of the context's threads, drivers or "
               "ranks; open a context of the child's own";
    if (inlayi_is_inside(context))
        return "was called from inside a task of the same context";
    if (!context->transport.any_thread && !pthread_equal(pthread_self(), context->opener))
        return "was called from a thread that may not call MPI; call it from the thread that "
               "opened the context, or ask MPI_Init_thread for MPI_THREAD_SERIALIZED";
    return NULL;
}

static inline inlay_status inlayi_enter(inlay_context *context, const char *call) {
    const char *fault = inlayi_caller_fault(context);
    if (fault)
        return inlay_error(INLAY_INVALID, "%s %s", call, fault);
    inlayi_lock_caller(context);
    inlayi_note_activity(&context->remote);
    if (context->transport.size > 1 && !inlayi_is_broken(&context->remote) &&
        !context->transport.ops->is_running(context->transport.state))
        inlayi_check_transport(&context->remote,
                               inlay_error(INLAY_INVALID,
                                           "MPI has been finalised; close the context "
                                           "before MPI_Finalize"));
    return inlay_ok();
}

static inline void inlayi_leave(inlay_context *context) {
    inlayi_unlock_caller(context);
}

static inline inlay_status inlayi_leave_returning(inlay_context *context, inlay_status status) {
    inlayi_leave(context);
    return status;
}

// Leaves a call that other ranks may depend on, and records a refusal.
static inline void inlayi_leave_with(inlay_context *context, const inlay_status *status) {
    if (status->code != INLAY_OK)
        inlayi_record_refusal(&context->remote, status);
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

// What is wrong with a handle, or NULL. If NULL, the handle's record may be read.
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
static inline inlayi_user_datum *inlayi_user_datum_of(const inlay_data *data) {
    return (inlayi_user_datum *)data->internal.record;
}

static inline inlay_status inlayi_find_datum(const inlay_context *context, const inlay_data *data,
                                             inlayi_user_datum **user) {
    const char *fault = inlayi_data_fault(context, data);
    if (fault)
        return inlay_error(INLAY_INVALID, "the datum %s", fault);
    *user = inlayi_user_datum_of(data);
    inlayi_clear_reported_poison(context, *user);
    return inlay_ok();
}

static inline bool inlayi_is_mode(inlay_mode mode) {
    return mode == INLAY_READ || mode == INLAY_WRITE || mode == INLAY_READ_WRITE ||
           mode == INLAY_COMMUTE;
}

static inline inlay_status inlayi_null_argument(const char *name) {
    return inlay_error(INLAY_INVALID, "the argument '%s' is null", name);
}

// NULL is the CPU. -1 for a device that is not one of this rank's.
static inline int inlayi_index_of_device(const inlay_context *context, const inlay_device *device) {
    int index = device ? context->machine.device_count - 1 : INLAYI_CPU;
    while (device && index >= 0 && context->machine.devices[index] != device)
        index--;
    return index;
}

// The GPU whose device memory, which the host cannot access, contains `address`; or NULL.
static inline inlay_device *inlayi_device_holding(const inlay_context *context,
                                                  const void *address) {
    for (int i = 1; address && i < context->machine.backend_count; i++) {
        const inlay_discovery *found = &context->machine.backends[i].found;
        for (int j = 0; j < found->device_count; j++)
            if (inlay_locate(&found->devices[j], address) == INLAY_MEMORY_DEVICE)
                return &found->devices[j];
    }
    return NULL;
}

static inline bool inlayi_is_device_memory(const inlay_context *context, const void *address) {
    return inlayi_device_holding(context, address) != NULL;
}

static inline bool inlayi_goes_by_stream(inlay_stream stream, const void *array) {
    return inlayi_is_gpu_stream(stream) && inlay_locate(stream.device, array) != INLAY_MEMORY_HOST;
}

static inline inlay_status inlayi_check_reachable(const inlay_context *context, inlay_stream stream,
                                                  const char *name, const void *array) {
    if (!array)
        return inlayi_null_argument(name);
    if (inlayi_goes_by_stream(stream, array)
            ? inlay_locate(stream.device, array) == INLAY_MEMORY_OTHER_DEVICE
            : inlayi_is_device_memory(context, array))
        return inlay_error(INLAY_INVALID,
                           "'%s' is in a GPU's memory, but the call has no stream of that GPU",
                           name);
    return inlay_ok();
}

#endif
