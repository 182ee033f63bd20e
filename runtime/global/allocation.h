// Allocating and freeing global memory, and its sync and barrier.
#ifndef INLAYI_GLOBAL_ALLOCATION_H
#define INLAYI_GLOBAL_ALLOCATION_H

#include "../context/progress_thread.h"
#include "request.h"

static inline inlay_status inlayi_windows_sync(const inlayi_globals *globals) {
    for (int index = 0; globals && index < globals->indices_used; index++)
        if (globals->allocations[index])
            INLAY_TRY(inlayi_window_sync(&globals->allocations[index]->window));
    return inlay_ok();
}

static inline inlay_status inlayi_global_sync(inlay_context *context, const char *call) {
    INLAY_TRY(inlayi_check_global_call(context, call));
    if (!inlayi_globals_of(context))
        return inlay_ok();
    INLAY_TRY(inlayi_rma_requests_complete(context));
    INLAY_TRY(inlayi_mpi_serve(&context->transport));
    return inlayi_windows_sync(inlayi_globals_of(context));
}

static inline inlay_status inlayi_global_barrier(inlay_context *context, const char *call,
                                                 inlay_status status) {
    inlayi_globals *globals = inlayi_globals_of(context);
    bool usable = globals && inlayi_check_global_call(context, call).code == INLAY_OK;
    inlay_status synced = inlayi_global_sync(context, call);
    // Tasks may store to global memory too, so they must finish before the fence.
    inlayi_finish_local_work(context);
    if (synced.code == INLAY_OK)
        synced = inlayi_windows_sync(globals);
    status = inlayi_collective_wait(context, status.code != INLAY_OK ? status : synced);
    if (usable)
        synced = inlayi_windows_sync(globals);
    return status.code != INLAY_OK ? status : synced;
}

static inline void inlayi_allocation_free(inlayi_globals *globals, int index, bool abandon) {
    inlayi_allocation *allocation = globals->allocations[index];
    __atomic_store_n(&globals->allocations[index], (inlayi_allocation *)NULL, __ATOMIC_RELEASE);
    globals->unshared -= !allocation->window.shared;
    inlayi_window_close(&allocation->window, abandon);
    free(allocation);
}

static inline void inlayi_globals_finish(inlay_context *context) {
    inlay_status status = inlayi_global_sync(context, "inlay_close");
    if (status.code != INLAY_OK)
        inlayi_report(&context->errors, INLAYI_ERROR_FAILURE, status);
}

static inline void inlayi_globals_close(inlay_context *context) {
    inlayi_globals *globals = inlayi_globals_of(context);
    bool abandon = inlayi_check_global_call(context, "inlay_close").code != INLAY_OK;
    while (globals->pending.first) { // only if MPI could not be called
        inlayi_rma_request *request = inlayi_rma_request_of(globals->pending.first);
        if (request->stream.device)
            (void)inlay_event_wait(request->copied);
        if (request->rma.pending > 0) // MPI may still use the staging buffer
            request->staging.address = NULL;
        inlayi_rma_request_end(globals, request);
    }
    for (int index = 0; index < globals->indices_used; index++)
        if (globals->allocations[index])
            inlayi_allocation_free(globals, index, abandon);
    inlayi_rma_requests_free(&globals->spare);
    inlayi_rma_requests_free(&globals->failed);
    for (int64_t i = 0; i < globals->stream_count; i++)
        (void)inlay_stream_destroy(globals->streams[i]);
    free(globals->streams);
    free(globals);
}

static inline bool inlayi_globals_need_polling(const inlay_context *context) {
    return inlayi_globals_of(context)->unshared > 0;
}

static inline inlay_status inlayi_globals_attach(inlay_context *context) {
    static const inlayi_attachment_ops ops = {inlayi_globals_close, inlayi_globals_finish,
                                              inlayi_globals_need_polling, NULL, NULL};
    inlayi_globals *globals = INLAYI_NEW(inlayi_globals, 1);
    if (!globals)
        return inlayi_no_memory("global memory");
    globals->any_thread = inlayi_mpi_allows_any_thread();
    for (int i = 1; i < context->machine.backend_count; i++)
        globals->has_gpus |= context->machine.backends[i].found.device_count > 0;
    globals->cpu = context->machine.devices[INLAYI_CPU];
    inlayi_attach(context, INLAYI_GLOBAL_MEMORY, &globals->attachment, &ops);
    return inlay_ok();
}

// Does everything that can fail on a single rank. The index is the same on every rank.
static inline inlay_status inlayi_prepare_allocation(inlay_context *context, const char *call,
                                                     int64_t bytes, const inlay_global *mine,
                                                     int *index) {
    INLAY_TRY(inlayi_check_global_call(context, call));
    if (!mine)
        return inlayi_null_argument("mine");
    if (!context->transport.ops)
        return inlay_error(INLAY_UNSUPPORTED,
                           "%s: global memory needs MPI; open the context with inlay_open_mpi, on "
                           "MPI_COMM_SELF for one rank",
                           call);
    if (bytes < 0)
        return inlay_error(INLAY_INVALID, "%s: `bytes` is %" PRId64, call, bytes);
    if (!inlayi_globals_of(context))
        INLAY_TRY(inlayi_globals_attach(context));
    for (*index = 0; *index < INLAY_MAX_GLOBAL_ALLOCATIONS; ++*index)
        if (!inlayi_globals_of(context)->allocations[*index])
            return inlay_ok();
    return inlay_error(INLAY_UNSUPPORTED,
                       "%s: the context has %d allocations, which is the limit; free some, or "
                       "keep several arrays in one",
                       call, INLAY_MAX_GLOBAL_ALLOCATIONS);
}

static inline inlay_status inlayi_allocation_open(inlay_context *context, int64_t bytes, int index,
                                                  inlayi_allocation *allocation) {
    inlayi_globals *globals = inlayi_globals_of(context);
    if (!globals->sharing_is_known) {
        int64_t can_share = inlayi_mpi_can_share(&context->transport);
        INLAY_TRY(inlayi_reduce(&context->transport, INLAYI_MIN_INT64, &can_share, 1));
        globals->can_share = can_share;
        globals->sharing_is_known = true;
    }
    uint64_t name = inlayi_hash(context->identity, ++globals->serials) | inlayi_bit(63);
    INLAY_TRY(inlayi_broadcast(&context->transport, &name, (int)sizeof name, 0));
    allocation->name = name - name % INLAY_MAX_GLOBAL_ALLOCATIONS + (uint64_t)index;
    INLAY_TRY(
        inlayi_window_open(&context->transport, bytes, globals->can_share, &allocation->window));
    globals->unshared += !allocation->window.shared;
    globals->indices_used = (int)inlayi_max(globals->indices_used, index + 1);
    __atomic_store_n(&globals->allocations[index], allocation, __ATOMIC_RELEASE);
    return inlay_ok();
}

INLAY_API inlay_status inlay_global_allocate(inlay_context *context, int64_t bytes,
                                             inlay_global *mine) {
    inlayi_may_write(mine);
    INLAY_TRY(inlayi_enter_collective(context, __func__));
    int index = 0;
    inlayi_allocation *allocation = INLAYI_NEW(inlayi_allocation, 1);
    inlay_status ready = allocation
                             ? inlayi_prepare_allocation(context, __func__, bytes, mine, &index)
                             : inlayi_no_memory("global memory");
    inlay_status status = inlayi_collective_wait(context, ready);
    if (status.code == INLAY_OK)
        status = ready.code == INLAY_OK ? inlayi_allocation_open(context, bytes, index, allocation)
                                        : ready;
    if (status.code == INLAY_OK) {
        inlay_global start = {allocation->name, 0, context->transport.rank};
        *mine = start;
    } else {
        free(allocation);
    }
    return inlayi_leave_returning(context, status);
}

INLAY_API inlay_status inlay_global_free(inlay_context *context, inlay_global pointer) {
    INLAY_TRY(inlayi_enter_collective(context, __func__));
    inlayi_allocation *allocation = NULL;
    int index = (int)(pointer.allocation % INLAY_MAX_GLOBAL_ALLOCATIONS);
    inlayi_record_hashed(context, pointer.allocation, ", on allocation %d", "", index, 0);
    inlay_status status = inlayi_global_barrier(
        context, __func__, inlayi_find_allocation(context, __func__, pointer, &allocation));
    if (status.code == INLAY_OK)
        inlayi_allocation_free(inlayi_globals_of(context), index, false);
    return inlayi_leave_returning(context, status);
}

INLAY_API inlay_global inlay_global_at(inlay_global pointer, int rank, int64_t offset) {
    pointer.rank = rank;
    pointer.offset = offset;
    return pointer;
}

INLAY_API inlay_status inlay_global_query(inlay_context *context, inlay_global pointer,
                                          inlay_global_info *info) {
    inlayi_may_write(info);
    INLAY_TRY(inlayi_enter(context, __func__));
    inlayi_allocation *allocation = NULL;
    inlay_status status = info ? inlayi_find_allocation(context, __func__, pointer, &allocation)
                               : inlayi_null_argument("info");
    if (status.code == INLAY_OK) {
        const inlayi_window_part *part = &allocation->window.parts[pointer.rank];
        bool here = pointer.rank == context->transport.rank && pointer.offset >= 0 &&
                    pointer.offset < part->bytes;
        info->bytes = part->bytes;
        info->address = here ? part->address + pointer.offset : NULL;
        info->shared = allocation->window.shared;
        info->bytes_staged = allocation->bytes_staged;
    }
    return inlayi_leave_returning(context, status);
}

INLAY_API inlay_status inlay_global_sync(inlay_context *context) {
    INLAY_TRY(inlayi_enter(context, __func__));
    inlay_status status = inlayi_global_sync(context, __func__);
    inlayi_progress(context); // a rank that polls its own part may make no other call
    inlayi_leave(context);
    if (status.code == INLAY_OK)
        inlayi_progress_if_due(context);
    return status;
}

INLAY_API inlay_status inlay_global_barrier(inlay_context *context) {
    INLAY_TRY(inlayi_enter_collective(context, __func__));
    return inlayi_leave_returning(context, inlayi_global_barrier(context, __func__, inlay_ok()));
}

#endif
