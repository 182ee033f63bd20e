// Checks the arguments of a put, get or accumulate, and starts its request.
#ifndef INLAYI_GLOBAL_SUBMIT_H
#define INLAYI_GLOBAL_SUBMIT_H

#include "request.h"

typedef struct inlayi_rma_arguments {
    const char *call;
    inlayi_rma_kind kind;
    inlay_accumulation operation;
    inlay_global remote;
    char *buffer;
    const inlay_transfer_desc *desc;
    inlay_transfer *handle;
} inlayi_rma_arguments;

static inline inlay_status inlayi_check_inside(const inlayi_rma_arguments *arguments,
                                               const inlayi_layout *remote, int64_t bytes) {
    int64_t offset = arguments->remote.offset;
    if (offset >= -remote->low && offset <= bytes - remote->high)
        return inlay_ok();
    return inlay_error(INLAY_INVALID,
                       "%s: the span is outside the window: it runs from %" PRId64 " to %" PRId64
                       " bytes after the pointer, whose offset is %" PRId64 ", and rank %d's part "
                       "has %" PRId64 " bytes",
                       arguments->call, remote->low, remote->high, offset, arguments->remote.rank,
                       bytes);
}

static inline inlay_status inlayi_check_accumulation(const inlayi_rma_arguments *arguments,
                                                     const inlayi_typed_transfer *sides) {
    const char *const names[] = {"sum", "product", "minimum", "maximum"};
    inlay_accumulation operation = arguments->operation;
    bool is_complex = inlay_type_is_complex(sides->element);
    if ((unsigned)operation > INLAY_ACCUMULATE_REPLACE)
        return inlay_error(INLAY_INVALID, "%s: %d is not an inlay_accumulation", arguments->call,
                           (int)operation);
    if (operation != INLAY_ACCUMULATE_REPLACE &&
        (sides->element == INLAY_BYTE || (is_complex && operation >= INLAY_ACCUMULATE_MIN)))
        return inlay_error(INLAY_INVALID, "%s: the type %s has no %s; give a real number type",
                           arguments->call, inlay_type_name(sides->element), names[operation]);
    int64_t alignment = inlayi_type_alignment(sides->element);
    uint64_t places = (uint64_t)arguments->remote.offset + (uint64_t)sides->to.offset;
    for (int d = 0; d < sides->to.depth; d++)
        places |= (uint64_t)sides->to.loops[d].stride;
    if (places & (uint64_t)(alignment - 1))
        return inlay_error(INLAY_INVALID,
                           "%s: the destination's elements are not aligned; their offsets must be "
                           "multiples of %" PRId64 " bytes",
                           arguments->call, alignment);
    return inlay_ok();
}

static inline inlay_datatype inlayi_type_or_plain(inlay_datatype type, inlay_datatype other) {
    return type.internal || !other.internal ? type : inlay_datatype_basic(other.internal->element);
}

// Checks the two sides, and describes them in the request.
static inline inlay_status inlayi_rma_request_describe(const inlay_context *context,
                                                       const inlayi_rma_arguments *arguments,
                                                       inlayi_window *window,
                                                       inlayi_rma_request *request) {
    const inlay_transfer_desc *desc = arguments->desc;
    inlayi_rma *rma = &request->rma;
    bool accumulates = arguments->kind == INLAYI_RMA_ACCUMULATE;
    request->to_type = inlayi_datatype_retain(inlayi_type_or_plain(desc->to_type, desc->from_type));
    request->from_type =
        inlayi_datatype_retain(inlayi_type_or_plain(desc->from_type, desc->to_type));
    INLAY_TRY(inlayi_transfer_check(arguments->call, desc->elements, request->to_type,
                                    request->from_type, &request->sides));
    if (accumulates)
        INLAY_TRY(inlayi_check_accumulation(arguments, &request->sides));

    // Only an accumulate can be tested for remote completion.
    bool replaces = arguments->kind == INLAYI_RMA_PUT && arguments->handle && !window->shared;
    request->kind = replaces ? INLAYI_RMA_ACCUMULATE : arguments->kind;
    request->buffer = arguments->buffer;
    rma->window = window;
    rma->rank = arguments->remote.rank;
    rma->offset = arguments->remote.offset;
    rma->layout = arguments->kind == INLAYI_RMA_GET ? &request->sides.from : &request->sides.to;
    rma->element = accumulates ? request->sides.element : INLAY_BYTE;
    rma->element_bytes = (int)inlay_type_size(rma->element);
    rma->operation = accumulates ? arguments->operation : INLAY_ACCUMULATE_REPLACE;
    rma->max_bytes = inlayi_max(context->transport.max_bytes / 16, 1) * 16;
    if (rma->layout->size == 0)
        return inlay_ok();
    if (!arguments->buffer)
        return inlay_error(INLAY_INVALID, "%s: the local buffer is NULL", arguments->call);
    return inlayi_check_inside(arguments, rma->layout, window->parts[rma->rank].bytes);
}

// Whether the target is this rank, and the local buffer may overlap the target bytes.
static inline bool inlayi_rma_sides_may_overlap(const inlay_context *context,
                                                const inlayi_rma_request *request) {
    const inlayi_rma *rma = &request->rma;
    return rma->rank == context->transport.rank &&
           inlayi_layouts_may_overlap(rma->window->parts[rma->rank].address + rma->offset,
                                      rma->layout, request->buffer, inlayi_local_side(request));
}

// Locates the local buffer, and takes a staging buffer if one is needed.
static inline inlay_status inlayi_rma_request_get_staging(inlay_context *context,
                                                          const inlayi_rma_arguments *arguments,
                                                          inlayi_rma_request *request) {
    inlayi_globals *globals = inlayi_globals_of(context);
    const inlayi_layout *local = inlayi_local_side(request);
    inlay_stream stream = arguments->desc->stream;
    inlay_device *gpu = NULL;
    if (globals->has_gpus && !arguments->desc->on_host)
        gpu = inlayi_gpu_owning(context, request->buffer + local->low, stream.device);
    if (gpu && stream.device && stream.device != gpu)
        return inlay_error(INLAY_INVALID,
                           "%s: the local buffer is on %s device %d, and the stream is another "
                           "device's",
                           arguments->call, gpu->info.backend, gpu->info.index);
    if (gpu)
        INLAY_TRY(inlayi_stage_for_gpu(globals, request, gpu, stream));
    else if (stream.device)
        INLAY_TRY(inlay_stream_wait(stream));
    if (gpu || (local->depth > 0 && !inlayi_direct_address(request)) ||
        inlayi_rma_sides_may_overlap(context, request))
        INLAY_TRY(inlayi_staging_take(gpu ? gpu : globals->cpu, local->size, &request->staging));
    if (arguments->handle && request->rma.window->parts[request->rma.rank].flushes == 0)
        return inlayi_window_warm_up(request->rma.window, request->rma.rank);
    return inlay_ok();
}

// On failure nothing has been transferred, and the caller ends the request.
static inline inlay_status inlayi_rma_request_prepare(inlay_context *context,
                                                      const inlayi_rma_arguments *arguments,
                                                      inlayi_rma_request **made) {
    inlayi_allocation *allocation = NULL;
    INLAY_TRY(inlayi_check_global_call(context, arguments->call));
    if (!arguments->desc)
        return inlayi_null_argument("desc");
    INLAY_TRY(inlayi_find_allocation(context, arguments->call, arguments->remote, &allocation));
    inlayi_rma_request *request = *made = inlayi_rma_request_take(inlayi_globals_of(context));
    if (!request)
        return inlayi_no_memory("a transfer");
    INLAY_TRY(inlayi_rma_request_describe(context, arguments, &allocation->window, request));
    if (request->sides.to.size > 0)
        INLAY_TRY(inlayi_rma_request_get_staging(context, arguments, request));
    if (request->staging.address)
        allocation->bytes_staged += request->sides.to.size;
    return inlay_ok();
}

// Copies directly between the layouts, if the target is in shared memory and needs no staging.
static inline bool inlayi_rma_request_copy_directly(const inlayi_rma_request *request) {
    const inlayi_typed_transfer *sides = &request->sides;
    char *direct = request->staging.address ? NULL : inlayi_direct_address(request);
    if (!direct)
        return false;
    if (request->kind == INLAYI_RMA_GET)
        inlayi_layout_copy(request->buffer, &sides->to, direct, &sides->from);
    else
        inlayi_layout_copy(direct, &sides->to, request->buffer, &sides->from);
    __sync_synchronize();
    return true;
}

static inline inlay_status inlayi_rma_request_launch(inlay_context *context,
                                                     inlayi_rma_request *request,
                                                     inlay_transfer *handle) {
    if (handle)
        handle->internal = inlayi_handle_for(context, request, request->serial);
    if (request->sides.to.size == 0 || inlayi_rma_request_copy_directly(request)) {
        inlayi_rma_request_end(inlayi_globals_of(context), request);
        return inlay_ok();
    }
    inlay_status status = inlayi_rma_request_start(request);
    if (status.code != INLAY_OK)
        return inlayi_rma_request_fail(context, request, &status);
    // A get from shared memory can start its copy to the GPU at once.
    if (handle && !(request->stage == INLAYI_FETCHING && request->rma.pending == 0))
        return inlay_ok();
    return inlayi_rma_request_advance(context, request, INLAY_COMPLETE_REMOTE, !handle);
}

// The general path of put, get and accumulate. A status is copied only if it is a failure.
static inline inlay_status inlayi_rma_submit(inlay_context *context,
                                             const inlayi_rma_arguments *arguments) {
    INLAY_TRY(inlayi_enter(context, arguments->call));
    inlayi_rma_request *request = NULL;
    inlay_status refusal = inlayi_rma_request_prepare(context, arguments, &request);
    if (refusal.code != INLAY_OK) {
        if (request)
            inlayi_rma_request_end(inlayi_globals_of(context), request);
        inlayi_leave_with(context, &refusal);
        return refusal;
    }
    inlay_status status = inlayi_rma_request_launch(context, request, arguments->handle);
    inlayi_leave(context);
    return inlayi_pass_on(&status);
}

#endif
