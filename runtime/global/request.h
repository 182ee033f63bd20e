// From what the program asks for to a passage: every check, and then the start.
#ifndef INLAYI_GLOBAL_REQUEST_H
#define INLAYI_GLOBAL_REQUEST_H

#include "passage.h"

typedef struct inlayi_transfer_request {
    const char *call;
    inlayi_verb verb;
    inlay_accumulation operation;
    inlay_global remote;
    char *buffer;
    const inlay_transfer_desc *desc;
    inlay_transfer *handle;
} inlayi_transfer_request;

static inline inlay_status inlayi_check_inside(const inlayi_transfer_request *request,
                                               const inlayi_layout *remote, int64_t bytes) {
    int64_t offset = request->remote.offset;
    if (offset >= -remote->low && offset <= bytes - remote->high)
        return inlay_ok();
    return inlay_error(INLAY_INVALID,
                       "%s: the span is outside the window: it runs from %" PRId64 " to %" PRId64
                       " bytes after the pointer, whose offset is %" PRId64 ", and rank %d's part "
                       "has %" PRId64 " bytes",
                       request->call, remote->low, remote->high, offset, request->remote.rank,
                       bytes);
}

static inline inlay_status inlayi_check_accumulation(const inlayi_transfer_request *request,
                                                     const inlayi_typed_transfer *sides) {
    const char *const names[] = {"sum", "product", "minimum", "maximum"};
    inlay_accumulation operation = request->operation;
    bool is_complex = inlayi_type_is_complex(sides->element);
    if ((unsigned)operation > INLAY_ACCUMULATE_REPLACE)
        return inlay_error(INLAY_INVALID, "%s: %d is not an inlay_accumulation", request->call,
                           (int)operation);
    if (operation != INLAY_ACCUMULATE_REPLACE &&
        (sides->element == INLAY_BYTE || (is_complex && operation >= INLAY_ACCUMULATE_MIN)))
        return inlay_error(INLAY_INVALID, "%s: the type %s has no %s; give a real number type",
                           request->call, inlay_type_name(sides->element), names[operation]);
    int64_t alignment = inlayi_type_alignment(sides->element);
    uint64_t places = (uint64_t)request->remote.offset + (uint64_t)sides->to.offset;
    for (int d = 0; d < sides->to.depth; d++)
        places |= (uint64_t)sides->to.loops[d].stride;
    if (places & (uint64_t)(alignment - 1))
        return inlay_error(INLAY_INVALID,
                           "%s: the destination's elements are not aligned; their offsets must be "
                           "multiples of %" PRId64 " bytes",
                           request->call, alignment);
    return inlay_ok();
}

static inline inlay_datatype inlayi_type_or_plain(inlay_datatype type, inlay_datatype other) {
    return type.internal || !other.internal ? type : inlay_datatype_basic(other.internal->element);
}

// Checks the two sides, and describes them in the passage.
static inline inlay_status inlayi_passage_describe(const inlay_context *context,
                                                   const inlayi_transfer_request *request,
                                                   inlayi_window *window, inlayi_passage *passage) {
    const inlay_transfer_desc *desc = request->desc;
    inlayi_rma *rma = &passage->rma;
    bool accumulates = request->verb == INLAYI_RMA_ACCUMULATE;
    passage->to_type = inlayi_datatype_retain(inlayi_type_or_plain(desc->to_type, desc->from_type));
    passage->from_type =
        inlayi_datatype_retain(inlayi_type_or_plain(desc->from_type, desc->to_type));
    INLAY_TRY(inlayi_transfer_check(request->call, desc->elements, passage->to_type,
                                    passage->from_type, &passage->sides));
    if (accumulates)
        INLAY_TRY(inlayi_check_accumulation(request, &passage->sides));

    // Only an accumulate can be tested for arrival.
    bool replaces = request->verb == INLAYI_RMA_PUT && request->handle && !window->shared;
    passage->verb = replaces ? INLAYI_RMA_ACCUMULATE : request->verb;
    passage->buffer = request->buffer;
    rma->window = window;
    rma->rank = request->remote.rank;
    rma->offset = request->remote.offset;
    rma->layout = request->verb == INLAYI_RMA_GET ? &passage->sides.from : &passage->sides.to;
    rma->element = accumulates ? passage->sides.element : INLAY_BYTE;
    rma->element_bytes = (int)inlay_type_size(rma->element);
    rma->operation = accumulates ? request->operation : INLAY_ACCUMULATE_REPLACE;
    rma->max_bytes = inlayi_max(context->transport.max_bytes / 16, 1) * 16;
    if (rma->layout->size == 0)
        return inlay_ok();
    if (!request->buffer)
        return inlay_error(INLAY_INVALID, "%s: the local buffer is NULL", request->call);
    return inlayi_check_inside(request, rma->layout, window->parts[rma->rank].bytes);
}

// Finds out where the buffer is, and gets what it takes to move it.
static inline inlay_status inlayi_passage_equip(inlay_context *context,
                                                const inlayi_transfer_request *request,
                                                inlayi_passage *passage) {
    inlayi_globals *globals = inlayi_globals_of(context);
    const inlayi_layout *local = inlayi_local_side(passage);
    inlay_stream stream = request->desc->stream;
    inlay_device *gpu = NULL;
    if (globals->has_gpus && !request->desc->on_host)
        gpu = inlayi_gpu_owning(context, passage->buffer + local->low, stream.device);
    if (gpu && stream.device && stream.device != gpu)
        return inlay_error(INLAY_INVALID,
                           "%s: the local buffer is on %s device %d, and the stream is another "
                           "device's",
                           request->call, gpu->info.backend, gpu->info.index);
    if (gpu)
        INLAY_TRY(inlayi_stage_for_gpu(globals, passage, gpu, stream));
    else if (stream.device)
        INLAY_TRY(inlay_stream_wait(stream));
    if (!gpu && local->depth > 0 && !inlayi_direct_address(passage))
        passage->dock = &globals->host;
    if (passage->dock)
        INLAY_TRY(inlayi_pool_take(&passage->dock->pool, local->size, &passage->block));
    if (request->handle && passage->rma.window->parts[passage->rma.rank].flushes == 0)
        return inlayi_window_greet(passage->rma.window, passage->rma.rank);
    return inlay_ok();
}

// After a refusal, which has changed nothing, the passage is the caller's to end.
static inline inlay_status inlayi_passage_prepare(inlay_context *context,
                                                  const inlayi_transfer_request *request,
                                                  inlayi_passage **made) {
    inlayi_allocation *allocation = NULL;
    INLAY_TRY(inlayi_check_global_call(context, request->call));
    if (!request->desc)
        return inlayi_null_argument("desc");
    INLAY_TRY(inlayi_find_allocation(context, request->call, request->remote, &allocation));
    inlayi_passage *passage = *made = inlayi_passage_take(inlayi_globals_of(context));
    if (!passage)
        return inlayi_no_memory("a transfer");
    INLAY_TRY(inlayi_passage_describe(context, request, &allocation->window, passage));
    if (passage->sides.to.size > 0)
        INLAY_TRY(inlayi_passage_equip(context, request, passage));
    if (passage->block)
        allocation->bytes_staged += passage->sides.to.size;
    return inlay_ok();
}

// Moves what lies in shared memory and needs no staging, from layout to layout.
static inline bool inlayi_passage_copy_directly(const inlayi_passage *passage) {
    const inlayi_typed_transfer *sides = &passage->sides;
    char *direct = passage->block ? NULL : inlayi_direct_address(passage);
    if (!direct)
        return false;
    if (passage->verb == INLAYI_RMA_GET)
        inlayi_layout_copy(passage->buffer, &sides->to, direct, &sides->from);
    else
        inlayi_layout_copy(direct, &sides->to, passage->buffer, &sides->from);
    __sync_synchronize();
    return true;
}

static inline inlay_status inlayi_passage_launch(inlay_context *context, inlayi_passage *passage,
                                                 inlay_transfer *handle) {
    if (handle)
        handle->internal = inlayi_handle_for(context, passage, passage->serial);
    if (passage->sides.to.size == 0 || inlayi_passage_copy_directly(passage)) {
        inlayi_passage_end(inlayi_globals_of(context), passage);
        return inlay_ok();
    }
    inlay_status status = inlayi_passage_start(passage);
    if (status.code != INLAY_OK)
        return inlayi_passage_fail(context, passage, &status);
    // A get from shared memory has nothing to wait for before the GPU's copy.
    if (handle && !(passage->stage == INLAYI_FETCHING && passage->rma.pending == 0))
        return inlay_ok();
    return inlayi_passage_advance(context, passage, INLAY_COMPLETE_REMOTE, !handle);
}

// The whole of a call that transfers. A status is copied only if it is a failure.
static inline inlay_status inlayi_request_transfer(inlay_context *context,
                                                   const inlayi_transfer_request *request) {
    INLAY_TRY(inlayi_enter(context, request->call));
    inlayi_passage *passage = NULL;
    inlay_status refusal = inlayi_passage_prepare(context, request, &passage);
    if (refusal.code != INLAY_OK) {
        if (passage)
            inlayi_passage_end(inlayi_globals_of(context), passage);
        inlayi_leave_with(context, &refusal);
        return refusal;
    }
    inlay_status status = inlayi_passage_launch(context, passage, request->handle);
    inlayi_leave(context);
    return inlayi_pass_on(&status);
}

#endif
