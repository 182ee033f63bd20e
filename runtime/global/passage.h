// A transfer's way from its start to its end.
//
// MPI's only word on arrival is the flush, which blocks until the other rank answers. What it does
// order, without blocking, is an atomic read after an accumulate. So a put that has a handle is an
// accumulate that replaces, and a test that is asked about arrival reads the elements back. A wait
// just flushes.
#ifndef INLAYI_GLOBAL_PASSAGE_H
#define INLAYI_GLOBAL_PASSAGE_H

#include "staging.h"

static inline inlayi_passage *inlayi_passage_of(inlayi_link *link) {
    return INLAYI_OWNER(inlayi_passage, link, link);
}

// A pending record that holds nothing, or NULL.
static inline inlayi_passage *inlayi_passage_take(inlayi_globals *globals) {
    inlayi_passage *passage = inlayi_passage_of(inlayi_list_pop(&globals->spare));
    if (!passage && !(passage = INLAYI_NEW(inlayi_passage, 1)))
        return NULL;
    passage->serial = ++globals->serials;
    inlayi_list_append(&globals->pending, &passage->link);
    return passage;
}

// Nothing may be using the passage's buffers.
static inline void inlayi_passage_end(inlayi_globals *globals, inlayi_passage *passage) {
    if (passage->dock)
        inlayi_pool_give(&passage->dock->pool, passage->block);
    inlay_datatype_destroy(passage->to_type);
    inlay_datatype_destroy(passage->from_type);
    passage->to_type.internal = passage->from_type.internal = NULL;
    passage->block = NULL;
    passage->dock = NULL;
    passage->stream.device = NULL;
    passage->serial = passage->failure ? passage->serial : 0;
    inlayi_list_remove(&globals->pending, &passage->link);
    inlayi_list_append(passage->failure ? &globals->failed : &globals->spare, &passage->link);
}

static inline void inlayi_passages_free(inlayi_list *list) {
    while (list->first) {
        inlayi_passage *passage = inlayi_passage_of(inlayi_list_pop(list));
        (void)inlay_event_destroy(passage->copied);
        free(passage->rma.requests);
        free(passage->failure);
        free(passage);
    }
}

// Ends a passage that has failed, once what it had started is over. Its handle keeps the reason.
static inline inlay_status inlayi_passage_fail(inlay_context *context, inlayi_passage *passage,
                                               const inlay_status *cause) {
    inlay_status failure = inlay_error(cause->code, "a transfer %s rank %d failed: %.900s",
                                       passage->verb == INLAYI_RMA_GET ? "from" : "to",
                                       passage->rma.rank, cause->message);
    while (passage->rma.pending > 0)
        (void)inlayi_rma_retire(&passage->rma, true);
    (void)inlayi_window_flush(passage->rma.window, passage->rma.rank);
    if (passage->stream.device)
        (void)inlay_stream_wait(passage->stream);
    passage->failure = INLAYI_NEW(inlay_status, 1);
    if (passage->failure)
        *passage->failure = failure;
    inlayi_passage_end(inlayi_globals_of(context), passage);
    inlayi_report(context, INLAYI_BLAME_FAILURE, failure);
    return failure;
}

// The origin of the remote layout, if it is to be copied without MPI. Only MPI is atomic.
static inline char *inlayi_direct_address(const inlayi_passage *passage) {
    const inlayi_rma *rma = &passage->rma;
    return rma->window->shared && passage->verb != INLAYI_RMA_ACCUMULATE
               ? rma->window->parts[rma->rank].address + rma->offset
               : NULL;
}

// Starts moving the packed bytes.
static inline inlay_status inlayi_passage_issue(inlayi_passage *passage) {
    inlayi_rma *rma = &passage->rma;
    char *packed = inlayi_packed_side(passage), *direct = inlayi_direct_address(passage);
    bool gets = passage->verb == INLAYI_RMA_GET;
    passage->stage = gets ? INLAYI_FETCHING : direct ? INLAYI_ARRIVED : INLAYI_SENDING;
    passage->flushes = rma->window->parts[rma->rank].flushes;
    if (!direct)
        return inlayi_rma_issue(rma, passage->verb, packed);
    if (gets)
        inlayi_layout_pack(packed, direct, rma->layout, 0, rma->layout->size);
    else
        inlayi_layout_unpack(direct, rma->layout, packed, 0, rma->layout->size);
    __sync_synchronize();
    return inlay_ok();
}

static inline inlay_status inlayi_passage_start(inlayi_passage *passage) {
    if (passage->block && passage->verb != INLAYI_RMA_GET) {
        passage->stage = INLAYI_PACKING;
        INLAY_TRY(inlayi_stage_copy(passage));
        if (passage->stream.device)
            return inlay_ok();
    } else if (passage->stream.device) { // a test may be the one to unpack it
        INLAY_TRY(inlayi_layout_prepare_on(passage->stream, &passage->sides.to));
    }
    return inlayi_passage_issue(passage);
}

// The step that follows a GPU's copy.
static inline inlay_status inlayi_passage_after_copy(inlayi_passage *passage, bool block) {
    bool copied = true;
    INLAY_TRY(block ? inlay_event_wait(passage->copied)
                    : inlay_event_test(passage->copied, &copied));
    if (copied && passage->stage == INLAYI_PACKING)
        return inlayi_passage_issue(passage);
    if (copied)
        passage->stage = INLAYI_ARRIVED;
    return inlay_ok();
}

// The step that follows MPI's requests.
static inline inlay_status inlayi_passage_after_requests(inlayi_passage *passage, bool block) {
    INLAY_TRY(inlayi_rma_retire(&passage->rma, block));
    if (passage->rma.pending > 0)
        return inlay_ok();
    if (passage->stage == INLAYI_FETCHING && passage->block) {
        passage->stage = passage->stream.device ? INLAYI_UNPACKING : INLAYI_ARRIVED;
        return inlayi_stage_copy(passage);
    }
    passage->stage = passage->stage == INLAYI_SENDING ? INLAYI_SENT : INLAYI_ARRIVED;
    return inlay_ok();
}

// The step that finds out about arrival. One flush serves all that was sent before it.
static inline inlay_status inlayi_passage_confirm(inlayi_globals *globals, inlayi_passage *passage,
                                                  bool block) {
    inlayi_rma *rma = &passage->rma;
    passage->stage = INLAYI_ARRIVED;
    if (rma->window->parts[rma->rank].flushes != passage->flushes)
        return inlay_ok();
    if (block)
        return inlayi_window_flush(rma->window, rma->rank);
    passage->stage = INLAYI_READING_BACK;
    if (!passage->block) {
        passage->dock = &globals->host;
        INLAY_TRY(inlayi_pool_take(&globals->host.pool, rma->layout->size, &passage->block));
    }
    return inlayi_rma_issue(rma, INLAYI_RMA_READ_BACK, passage->block->address);
}

static inline bool inlayi_passage_is(const inlayi_passage *passage, inlay_completion completion) {
    if (passage->stage == INLAYI_ARRIVED)
        return true;
    if (completion == INLAY_COMPLETE_REMOTE || passage->verb == INLAYI_RMA_GET)
        return false;
    return passage->stage > (passage->block ? INLAYI_PACKING : INLAYI_SENDING);
}

static inline inlay_status inlayi_passage_step(inlayi_globals *globals, inlayi_passage *passage,
                                               bool block) {
    if (passage->stage == INLAYI_PACKING || passage->stage == INLAYI_UNPACKING)
        return inlayi_passage_after_copy(passage, block);
    if (passage->stage == INLAYI_SENT)
        return inlayi_passage_confirm(globals, passage, block);
    return inlayi_passage_after_requests(passage, block);
}

// Takes a pending passage to `completion`, or as far as it goes if it may not `block`. It ends if
// it arrives or fails.
static inline inlay_status inlayi_passage_advance(inlay_context *context, inlayi_passage *passage,
                                                  inlay_completion completion, bool block) {
    inlayi_globals *globals = inlayi_globals_of(context);
    while (!inlayi_passage_is(passage, completion)) {
        inlayi_passage_stage before = passage->stage;
        inlay_status status = inlayi_passage_step(globals, passage, block);
        if (status.code != INLAY_OK)
            return inlayi_passage_fail(context, passage, &status);
        if (passage->stage == before)
            break;
    }
    if (passage->stage == INLAYI_ARRIVED)
        inlayi_passage_end(globals, passage);
    return inlay_ok();
}

// Ends every pending passage, and returns the first failure. All are sent before any is flushed.
static inline inlay_status inlayi_passages_complete(inlay_context *context) {
    const inlay_completion rounds[] = {INLAY_COMPLETE_LOCAL, INLAY_COMPLETE_REMOTE};
    inlay_status first = inlay_ok();
    for (int round = 0; round < INLAYI_LENGTH(rounds); round++) {
        for (inlayi_link *link = inlayi_globals_of(context)->pending.first; link;) {
            inlayi_passage *passage = inlayi_passage_of(link);
            link = link->next;
            inlay_status status = inlayi_passage_advance(context, passage, rounds[round], true);
            if (status.code != INLAY_OK && first.code == INLAY_OK)
                first = status;
        }
    }
    return first;
}

#endif
