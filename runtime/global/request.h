// The state machine of a one-sided request.
//
// MPI reports remote completion only through a flush, which blocks until the target answers. But it
// does order an atomic read after an accumulate, without blocking. So a put that has a handle is an
// accumulate with MPI_REPLACE, and a test for remote completion reads the elements back. A wait
// just flushes.
#ifndef INLAYI_GLOBAL_REQUEST_H
#define INLAYI_GLOBAL_REQUEST_H

#include "staging.h"

static inline inlayi_rma_request *inlayi_rma_request_of(inlayi_link *link) {
    return INLAYI_OWNER(inlayi_rma_request, link, link);
}

// Takes an empty request and adds it to the pending list. NULL if out of memory.
static inline inlayi_rma_request *inlayi_rma_request_take(inlayi_globals *globals) {
    inlayi_rma_request *request = inlayi_rma_request_of(inlayi_list_pop(&globals->spare));
    if (!request && !(request = INLAYI_NEW(inlayi_rma_request, 1)))
        return NULL;
    request->serial = ++globals->serials;
    inlayi_list_append(&globals->pending, &request->link);
    return request;
}

// Nothing may be using the request's buffers.
static inline void inlayi_rma_request_end(inlayi_globals *globals, inlayi_rma_request *request) {
    inlayi_staging_give(&request->staging);
    inlay_datatype_destroy(request->to_type);
    inlay_datatype_destroy(request->from_type);
    request->to_type.internal = request->from_type.internal = NULL;
    request->stream.device = NULL;
    request->serial = request->failure ? request->serial : 0;
    inlayi_list_remove(&globals->pending, &request->link);
    inlayi_list_append(request->failure ? &globals->failed : &globals->spare, &request->link);
}

static inline void inlayi_rma_requests_free(inlayi_list *list) {
    while (list->first) {
        inlayi_rma_request *request = inlayi_rma_request_of(inlayi_list_pop(list));
        (void)inlay_event_destroy(request->copied);
        free(request->rma.requests);
        free(request->failure);
        free(request);
    }
}

// Ends a failed request, after waiting for the operations that it started. Its handle keeps the
// error.
static inline inlay_status inlayi_rma_request_fail(inlay_context *context,
                                                   inlayi_rma_request *request,
                                                   const inlay_status *cause) {
    inlay_status failure = inlay_error(cause->code, "a transfer %s rank %d failed: %.900s",
                                       request->kind == INLAYI_RMA_GET ? "from" : "to",
                                       request->rma.rank, cause->message);
    while (request->rma.pending > 0)
        (void)inlayi_rma_retire(&request->rma, true);
    (void)inlayi_window_flush(request->rma.window, request->rma.rank);
    if (request->stream.device)
        (void)inlay_stream_wait(request->stream);
    request->failure = INLAYI_NEW(inlay_status, 1);
    if (request->failure)
        *request->failure = failure;
    inlayi_rma_request_end(inlayi_globals_of(context), request);
    inlayi_report(&context->errors, INLAYI_ERROR_FAILURE, failure);
    return failure;
}

// The address of the remote layout if it can be copied without MPI, or NULL. Accumulates need MPI
// for atomicity.
static inline char *inlayi_direct_address(const inlayi_rma_request *request) {
    const inlayi_rma *rma = &request->rma;
    return rma->window->shared && request->kind != INLAYI_RMA_ACCUMULATE
               ? rma->window->parts[rma->rank].address + rma->offset
               : NULL;
}

// Starts moving the packed bytes.
static inline inlay_status inlayi_rma_request_issue(inlayi_rma_request *request) {
    inlayi_rma *rma = &request->rma;
    char *packed = inlayi_packed_side(request), *direct = inlayi_direct_address(request);
    bool gets = request->kind == INLAYI_RMA_GET;
    request->stage = gets ? INLAYI_FETCHING : direct ? INLAYI_ARRIVED : INLAYI_SENDING;
    request->flushes = rma->window->parts[rma->rank].flushes;
    if (!direct)
        return inlayi_rma_issue(rma, request->kind, packed);
    if (gets)
        inlayi_layout_pack(packed, direct, rma->layout, 0, rma->layout->size);
    else
        inlayi_layout_unpack(direct, rma->layout, packed, 0, rma->layout->size);
    __sync_synchronize();
    return inlay_ok();
}

static inline inlay_status inlayi_rma_request_start(inlayi_rma_request *request) {
    if (request->staging.address && request->kind != INLAYI_RMA_GET) {
        request->stage = INLAYI_PACKING;
        INLAY_TRY(inlayi_stage_copy(request));
        if (request->stream.device)
            return inlay_ok();
    } else if (request->stream.device) { // inlay_transfer_test may launch the unpacking
        INLAY_TRY(inlayi_layout_prepare_on(request->stream, &request->sides.to));
    }
    return inlayi_rma_request_issue(request);
}

// The step that follows a GPU's copy.
static inline inlay_status inlayi_rma_request_after_copy(inlayi_rma_request *request, bool block) {
    bool copied = true;
    INLAY_TRY(block ? inlay_event_wait(request->copied)
                    : inlay_event_test(request->copied, &copied));
    if (copied && request->stage == INLAYI_PACKING)
        return inlayi_rma_request_issue(request);
    if (copied)
        request->stage = INLAYI_ARRIVED;
    return inlay_ok();
}

// The step that follows MPI's requests.
static inline inlay_status inlayi_rma_request_after_requests(inlayi_rma_request *request,
                                                             bool block) {
    INLAY_TRY(inlayi_rma_retire(&request->rma, block));
    if (request->rma.pending > 0)
        return inlay_ok();
    if (request->stage == INLAYI_FETCHING && request->staging.address) {
        request->stage = request->stream.device ? INLAYI_UNPACKING : INLAYI_ARRIVED;
        return inlayi_stage_copy(request);
    }
    request->stage = request->stage == INLAYI_SENDING ? INLAYI_SENT : INLAYI_ARRIVED;
    return inlay_ok();
}

// The step that confirms remote completion. One flush completes everything sent before it.
static inline inlay_status inlayi_rma_request_confirm(inlayi_globals *globals,
                                                      inlayi_rma_request *request, bool block) {
    inlayi_rma *rma = &request->rma;
    request->stage = INLAYI_ARRIVED;
    if (rma->window->parts[rma->rank].flushes != request->flushes)
        return inlay_ok();
    if (block)
        return inlayi_window_flush(rma->window, rma->rank);
    request->stage = INLAYI_READING_BACK;
    if (!request->staging.address)
        INLAY_TRY(inlayi_staging_take(globals->cpu, rma->layout->size, &request->staging));
    return inlayi_rma_issue(rma, INLAYI_RMA_READ_BACK, request->staging.address);
}

static inline bool inlayi_rma_request_has_reached(const inlayi_rma_request *request,
                                                  inlay_completion completion) {
    if (request->stage == INLAYI_ARRIVED)
        return true;
    if (completion == INLAY_COMPLETE_REMOTE || request->kind == INLAYI_RMA_GET)
        return false;
    return request->stage > (request->staging.address ? INLAYI_PACKING : INLAYI_SENDING);
}

static inline inlay_status inlayi_rma_request_next(inlayi_globals *globals,
                                                   inlayi_rma_request *request, bool block) {
    if (request->stage == INLAYI_PACKING || request->stage == INLAYI_UNPACKING)
        return inlayi_rma_request_after_copy(request, block);
    if (request->stage == INLAYI_SENT)
        return inlayi_rma_request_confirm(globals, request, block);
    return inlayi_rma_request_after_requests(request, block);
}

// Advances a pending request to `completion` or, without `block`, as far as it can go. Ends the
// request if it completes remotely or fails.
static inline inlay_status inlayi_rma_request_advance(inlay_context *context,
                                                      inlayi_rma_request *request,
                                                      inlay_completion completion, bool block) {
    inlayi_globals *globals = inlayi_globals_of(context);
    while (!inlayi_rma_request_has_reached(request, completion)) {
        inlayi_rma_request_stage before = request->stage;
        inlay_status status = inlayi_rma_request_next(globals, request, block);
        if (status.code != INLAY_OK)
            return inlayi_rma_request_fail(context, request, &status);
        if (request->stage == before)
            break;
    }
    if (request->stage == INLAYI_ARRIVED)
        inlayi_rma_request_end(globals, request);
    return inlay_ok();
}

// Ends every pending request, and returns the first failure. All are sent before any is flushed.
static inline inlay_status inlayi_rma_requests_complete(inlay_context *context) {
    const inlay_completion rounds[] = {INLAY_COMPLETE_LOCAL, INLAY_COMPLETE_REMOTE};
    inlay_status first = inlay_ok();
    for (int round = 0; round < INLAYI_LENGTH(rounds); round++) {
        for (inlayi_link *link = inlayi_globals_of(context)->pending.first; link;) {
            inlayi_rma_request *request = inlayi_rma_request_of(link);
            link = link->next;
            inlay_status status = inlayi_rma_request_advance(context, request, rounds[round], true);
            if (status.code != INLAY_OK && first.code == INLAY_OK)
                first = status;
        }
    }
    return first;
}

#endif
