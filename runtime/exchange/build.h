// Building a plan from the ranges that its ranks own and need.
#ifndef INLAYI_EXCHANGE_BUILD_H
#define INLAYI_EXCHANGE_BUILD_H

#include "../copy/typed_copy.h"
#include "run.h"
#include "spec.h"

// A `width` or `fields` of 0 is the default.
static inline inlay_status inlayi_make_exchange_format(inlay_type type, int width, int fields,
                                                       inlay_exchange_method method,
                                                       inlayi_exchange_format *format) {
    if (inlay_type_size(type) == 0)
        return inlay_error(INLAY_INVALID, "an exchange plan needs a number type");
    if (width < 0 || fields < 0)
        return inlay_error(INLAY_INVALID, "'%s' is negative", width < 0 ? "width" : "fields");
    if (method != INLAY_POINT_TO_POINT && method != INLAY_NEIGHBOUR_ALL_TO_ALL)
        return inlay_error(INLAY_INVALID, "%d is not an inlay_exchange_method", (int)method);
    format->type = type;
    format->entry_bytes = inlay_type_size(type) * (width ? width : 1);
    format->fields = fields ? fields : 1;
    format->method = method;
    return format->entry_bytes <= INLAYI_GIB
               ? inlay_ok()
               : inlay_error(INLAY_UNSUPPORTED, "an entry has more than 1 GiB; lower 'width'");
}

static inline inlay_status inlayi_compare_exchange_specs(const inlayi_transport *transport,
                                                         const inlayi_exchange_spec *mine) {
    static const char *const names[] = {"type",    "width",   "fields",  "method",  "dimensions",
                                        "extents", "extents", "extents", "periodic"};
    enum { INLAYI_TERMS = INLAYI_LENGTH(names) };
    int64_t least[2 * INLAYI_TERMS] = {
        mine->format.type,   mine->format.entry_bytes, mine->format.fields,
        mine->format.method, mine->dimensions,         mine->extents[0],
        mine->extents[1],    mine->extents[2],         mine->periodic};
    for (int i = 0; i < INLAYI_TERMS; i++)
        least[INLAYI_TERMS + i] = -least[i];
    INLAY_TRY(inlayi_reduce(transport, INLAYI_MIN_INT64, least, 2 * INLAYI_TERMS));
    for (int i = 0; i < INLAYI_TERMS; i++)
        if (least[i] != -least[INLAYI_TERMS + i])
            return inlay_error(INLAY_MISMATCH, "the ranks disagree on an exchange plan's '%s'",
                               names[i]);
    return inlay_ok();
}

// MPI's non-blocking collectives may not take a GPU's memory even where its messages do.
static inline inlay_status inlayi_exchange_plan_allocate(const inlay_context *context,
                                                         inlayi_exchange_plan *plan) {
    inlay_device *gpu = plan->packer.caller.device;
    int64_t calls = 1;
    plan->buffer_device = gpu ? gpu : context->machine.devices[INLAYI_CPU];
    plan->staged = gpu && (plan->uses_collective || !inlayi_mpi_reaches(&context->machine, gpu));
    for (int which = 0; which < INLAYI_SIDES; which++) {
        inlayi_side *side = &plan->sides[which];
        void *buffer = NULL;
        if (plan->uses_collective && side->buffer_bytes / plan->format.entry_bytes > INT_MAX)
            return inlay_error(INLAY_UNSUPPORTED, "a neighbour all-to-all takes under 2^31 entries "
                                                  "a rank; use INLAY_POINT_TO_POINT");
        INLAY_TRY(plan->staged
                      ? inlayi_staging_take_for(gpu, side->buffer_bytes, true, &side->staging)
                      : inlay_allocate(plan->buffer_device, INLAY_MEMORY_DEVICE, side->buffer_bytes,
                                       &buffer));
        side->buffer = plan->staged ? side->staging.address : (char *)buffer;
        for (int64_t i = 0, bytes = 0; i < side->batch_count; i++) {
            int messages = inlayi_batch_messages(plan, &side->batches[i], &bytes);
            calls += messages * inlayi_part_count(&plan->channels[which], bytes);
        }
    }
    for (int which = 0; which < INLAYI_SIDES; which++) {
        plan->arrays[which] = INLAYI_NEW(void *, plan->format.fields);
        if (!plan->arrays[which] || !inlayi_mpi_calls_reserve(&plan->channels[which].calls, calls))
            return inlayi_no_memory("an exchange plan");
    }
    return inlay_ok();
}

// The local part of building a plan. The ranges of `spec` must already be matched.
static inline inlay_status inlayi_exchange_plan_prepare(inlay_context *context,
                                                        const inlayi_exchange_spec *spec,
                                                        inlayi_exchange_plan *plan) {
    const inlayi_transport *transport = &context->transport;
    const inlayi_index_ranges *matches = &spec->ranges;
    int64_t given = 0;
    if (!plan)
        return inlayi_no_memory("an exchange plan");
    plan->format = spec->format;
    plan->uses_collective =
        transport->size > 1 && plan->format.method == INLAY_NEIGHBOUR_ALL_TO_ALL;
    for (int from = 0; from < INLAYI_SIDES; from++) {
        plan->channels[from].max_bytes = transport->size > 1 ? transport->max_bytes : INT64_MAX;
        plan->channels[from].split_bytes = INT64_C(2) * INLAYI_EAGER_BYTES;
    }
    if (inlayi_is_gpu_stream(spec->stream))
        plan->packer.caller = spec->stream;
    while (given < matches->count && matches->items[given].side == INLAYI_OWNED)
        given++;
    INLAY_TRY(inlayi_plan_registry_reserve(context));
    INLAY_TRY(inlayi_side_build(&plan->sides[INLAYI_OWNED], matches->items, given, &plan->format,
                                transport->rank));
    INLAY_TRY(inlayi_side_build(&plan->sides[INLAYI_NEEDED],
                                given ? matches->items + given : matches->items,
                                matches->count - given, &plan->format, transport->rank));
    INLAY_TRY(inlayi_exchange_plan_allocate(context, plan));
    return inlayi_exchange_plan_is_on_gpu(plan)
               ? inlayi_gpu_packer_open(&plan->packer, plan->sides, &plan->format)
               : inlay_ok();
}

// A neighbourhood collective has no tag, so it needs a communicator for each direction.
static inline inlay_status inlayi_exchange_plan_connect(const inlay_context *context,
                                                        inlayi_exchange_plan *plan) {
    const inlayi_transport *transport = &context->transport;
    if (transport->size == 1)
        return inlay_ok();
    if (!plan->uses_collective) {
        INLAY_TRY(inlayi_plan_registry_connect(context));
        for (int from = 0; from < INLAYI_SIDES; from++)
            plan->channels[from].communicator =
                inlayi_plan_registry_of(context)->shared.communicator;
        return inlay_ok();
    }
    INLAY_TRY(inlayi_agree(transport,
                           inlayi_mpi_record_make(&plan->entry, (int)plan->format.entry_bytes)));
    for (int from = 0; from < INLAYI_SIDES; from++)
        INLAY_TRY(
            inlayi_agree(transport, inlayi_mpi_channel_open_graph(transport, &plan->channels[from],
                                                                  &plan->sides[from].neighbours,
                                                                  &plan->sides[!from].neighbours)));
    return inlay_ok();
}

// Collective, and must follow a collective wait. The caller frees the ranges of `spec`.
static inline inlay_status inlayi_exchange_plan_make(inlay_context *context,
                                                     inlayi_exchange_spec *spec,
                                                     inlayi_exchange_plan **made) {
    const inlayi_transport *transport = &context->transport;
    INLAY_TRY(inlayi_compare_exchange_specs(transport, spec));
    INLAY_TRY(inlayi_spec_match(transport, spec, false));

    inlayi_exchange_plan *plan = INLAYI_NEW(inlayi_exchange_plan, 1);
    inlay_status status =
        inlayi_agree(transport, inlayi_exchange_plan_prepare(context, spec, plan));
    if (plan && status.code == INLAY_OK)
        status = inlayi_exchange_plan_connect(context, plan);
    if (!plan || status.code != INLAY_OK) {
        inlayi_exchange_plan_free(context, plan);
        return status;
    }
    plan->directory_runs = spec->directory_runs;
    inlayi_plan_registry_add(context, plan);
    *made = plan;
    return status;
}

// The rest of a collective call that has filled in `spec`, with the status `described`. It frees
// the ranges of `spec`, and leaves the call.
static inline inlay_status inlayi_exchange_plan_build(inlay_context *context,
                                                      inlay_status described,
                                                      inlayi_exchange_spec *spec,
                                                      inlay_exchange *handle) {
    inlayi_exchange_plan *plan = NULL;
    if (described.code == INLAY_OK && !handle)
        described = inlayi_null_argument("plan");
    inlay_status status = inlayi_collective_wait(context, described);
    if (status.code == INLAY_OK)
        status = described.code == INLAY_OK ? inlayi_exchange_plan_make(context, spec, &plan)
                                            : described;
    if (plan)
        handle->internal = inlayi_handle_for(context, NULL, plan->serial);
    free(spec->ranges.items);
    return inlayi_leave_returning(context, status);
}

#endif
