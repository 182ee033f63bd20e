// The transfers of <inlay/global.h>. It includes the definitions of that header's other calls.
#ifndef INLAYI_GLOBAL_API_H
#define INLAYI_GLOBAL_API_H

#include "allocation.h"
#include "submit.h"

// The size in bytes of a transfer that is contiguous, in host memory and clearly valid; otherwise
// 0.
__attribute__((always_inline)) static inline int64_t
inlayi_plain_size(const inlay_context *context, const inlayi_window *window, inlay_global remote,
                  const inlay_transfer_desc *desc) {
    const inlayi_globals *globals = inlayi_globals_of(context);
    const inlayi_datatype *to = desc->to_type.internal, *from = desc->from_type.internal;
    const inlay_type element = to ? to->element : from ? from->element : INLAY_UNTYPED;
    if (desc->stream.device || (globals->has_gpus && !desc->on_host) ||
        (unsigned)remote.rank >= (unsigned)context->transport.size ||
        (uint64_t)desc->elements > (uint64_t)INLAYI_MAX_OFFSET / 16 ||
        !inlayi_is_dense(to, element, desc->elements) ||
        !inlayi_is_dense(from, element, desc->elements))
        return 0;
    const int64_t size = desc->elements * inlay_type_size(element);
    if (remote.offset < 0 || remote.offset > window->parts[remote.rank].bytes - size ||
        inlayi_is_inside(context) || inlayi_has_forked(&context->machine.fork_mark) ||
        !(globals->any_thread || pthread_equal(pthread_self(), context->opener)) ||
        inlayi_mpi_has_ended())
        return 0;
    return size;
}

// The fast path, for a contiguous transfer that completes within the call. It needs no request and,
// in shared memory, no lock, which would cost more than a small copy. Returns false if the general
// path must be taken, which also reports any error.
__attribute__((always_inline)) static inline bool
inlayi_rma_fast_path(inlay_context *context, bool gets, inlay_global remote, char *buffer,
                     const inlay_transfer_desc *desc, inlay_transfer *handle) {
    inlayi_allocation *allocation =
        context ? inlayi_allocation_named(inlayi_globals_of(context), remote.allocation) : NULL;
    if (!allocation || !buffer || !desc || (handle && !allocation->window.shared))
        return false;
    inlayi_window *window = &allocation->window;
    const int64_t size = inlayi_plain_size(context, window, remote, desc);
    if (size == 0)
        return false;
    if (!window->shared) {
        const uintptr_t own = (uintptr_t)window->parts[remote.rank].address;
        if (own && inlayi_magnitude((int64_t)((uintptr_t)buffer - own) - remote.offset) < size)
            return false; // MPI does not let the sides overlap
        inlayi_lock_caller(context);
        bool moved = size <= context->transport.max_bytes && !inlayi_is_broken(&context->remote) &&
                     inlayi_rma_at_once(window, gets, remote, buffer, (int)size);
        inlayi_unlock_caller(context);
        return moved;
    }
    char *address = window->parts[remote.rank].address + remote.offset;
    memmove(gets ? buffer : address, gets ? address : buffer, (size_t)size);
    __sync_synchronize();
    if (handle)
        memset(handle, 0, sizeof *handle);
    return true;
}

INLAY_API inlay_status inlay_put(inlay_context *context, inlay_global to, const void *from,
                                 const inlay_transfer_desc *desc, inlay_transfer *handle) {
    inlayi_may_write(handle);
    if (inlayi_rma_fast_path(context, false, to, (char *)from, desc, handle))
        return inlay_ok();
    const inlayi_rma_arguments arguments = {
        __func__, INLAYI_RMA_PUT, INLAY_ACCUMULATE_REPLACE, to, (char *)from, desc, handle};
    return inlayi_rma_submit(context, &arguments);
}

INLAY_API inlay_status inlay_get(inlay_context *context, void *to, inlay_global from,
                                 const inlay_transfer_desc *desc, inlay_transfer *handle) {
    inlayi_may_write(handle);
    if (!inlayi_rma_fast_path(context, true, from, (char *)to, desc, handle)) {
        const inlayi_rma_arguments arguments = {
            __func__, INLAYI_RMA_GET, INLAY_ACCUMULATE_REPLACE, from, (char *)to, desc, handle};
        INLAY_TRY(inlayi_rma_submit(context, &arguments));
    }
    inlayi_progress_if_due(context);
    return inlay_ok();
}

INLAY_API inlay_status inlay_accumulate(inlay_context *context, inlay_accumulation operation,
                                        inlay_global to, const void *from,
                                        const inlay_transfer_desc *desc, inlay_transfer *handle) {
    inlayi_may_write(handle);
    const inlayi_rma_arguments arguments = {
        __func__, INLAYI_RMA_ACCUMULATE, operation, to, (char *)from, desc, handle};
    return inlayi_rma_submit(context, &arguments);
}

static inline inlay_status inlayi_rma_test_or_wait(inlay_context *context, const char *call,
                                                   const inlayi_handle *handle,
                                                   inlay_completion completion, bool block,
                                                   bool *complete) {
    inlayi_rma_request *request = (inlayi_rma_request *)handle->record;
    const char *fault = handle->context ? inlayi_handle_fault(context, handle) : NULL;
    if (!complete)
        return inlayi_null_argument("complete");
    if (fault)
        return inlay_error(INLAY_INVALID, "%s: the transfer %s", call, fault);
    if ((unsigned)completion > INLAY_COMPLETE_LOCAL)
        return inlay_error(INLAY_INVALID, "%s: %d is not an inlay_completion", call,
                           (int)completion);
    if (request && request->serial == handle->serial) {
        if (request->failure)
            return *request->failure;
        INLAY_TRY(inlayi_check_global_call(context, call));
        INLAY_TRY(inlayi_rma_request_advance(context, request, completion, block));
    }
    *complete = !request || request->serial != handle->serial ||
                inlayi_rma_request_has_reached(request, completion);
    return inlay_ok();
}

// A handle from the fast path is also tested without a lock.
INLAYI_HOT inlay_status inlayi_enter_and_test_or_wait(inlay_context *context, const char *call,
                                                      const inlayi_handle *handle,
                                                      inlay_completion completion, bool block,
                                                      bool *complete) {
    if (context && complete && !handle->context && (unsigned)completion <= INLAY_COMPLETE_LOCAL) {
        *complete = true;
        return inlay_ok();
    }
    INLAY_TRY(inlayi_enter(context, call));
    inlay_status status =
        inlayi_rma_test_or_wait(context, call, handle, completion, block, complete);
    inlayi_leave(context);
    return inlayi_pass_on(&status);
}

INLAY_API inlay_status inlay_transfer_test(inlay_context *context, inlay_transfer handle,
                                           inlay_completion completion, bool *complete) {
    inlayi_may_write(complete);
    return inlayi_enter_and_test_or_wait(context, __func__, &handle.internal, completion, false,
                                         complete);
}

INLAY_API inlay_status inlay_transfer_wait(inlay_context *context, inlay_transfer handle,
                                           inlay_completion completion) {
    bool complete = false;
    return inlayi_enter_and_test_or_wait(context, __func__, &handle.internal, completion, true,
                                         &complete);
}

#endif
