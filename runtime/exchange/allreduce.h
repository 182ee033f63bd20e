// inlay_allreduce. The first record is reduced as a run of a dedicated exchange plan, so a rank
// that skips the call is detected as for any other run. After that, all ranks are known to be in
// the same call.
#ifndef INLAYI_EXCHANGE_ALLREDUCE_H
#define INLAYI_EXCHANGE_ALLREDUCE_H

#include "build.h"

enum { INLAYI_RECORDS_AT_ONCE = 8192 };

// One rank's call. `numbers` holds its contribution, and then the result.
typedef struct inlayi_allreduce_call {
    inlay_allreduce_desc desc;
    int64_t bytes;
    inlayi_staging numbers;
    inlayi_reduced_record *records; // for the numbers beyond the first record
} inlayi_allreduce_call;

// Copies between the call's buffer and the user's `array`, which is either `to` or `from`.
static inline inlay_status inlayi_allreduce_copy(const inlayi_allreduce_call *call, void *to,
                                                 const void *from, const void *array) {
    const inlay_copy_desc copy = {to, from, call->bytes, 1, 0, 0};
    if (!inlayi_goes_by_stream(call->desc.stream, array)) {
        // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): the buffer has been taken
        memcpy(to, from, (size_t)call->bytes);
        return inlay_ok();
    }
    INLAY_TRY(inlay_copy(call->desc.stream, &copy));
    return inlay_stream_wait(call->desc.stream);
}

// Does everything that can fail on a single rank, before any communication.
static inline inlay_status inlayi_allreduce_open(const inlay_context *context,
                                                 const inlay_allreduce_desc *desc,
                                                 inlayi_allreduce_call *call) {
    if (!desc)
        return inlayi_null_argument("desc");
    call->desc = *desc;
    if (inlay_type_size(desc->type) <= 1)
        return inlay_error(INLAY_INVALID, "a reduction needs a number type other than byte");
    if ((unsigned)desc->reduction > INLAY_REDUCE_MAX)
        return inlay_error(INLAY_INVALID, "%d is not an inlay_reduction", (int)desc->reduction);
    if (desc->reduction != INLAY_REDUCE_SUM && inlay_type_is_complex(desc->type))
        return inlay_error(INLAY_INVALID, "complex numbers have no minimum or maximum");
    if (!inlayi_multiply(desc->count, inlay_type_size(desc->type), &call->bytes))
        return inlay_error(INLAY_INVALID, "'count' is %" PRId64 ", which %s", desc->count,
                           desc->count < 0 ? "is negative" : "overflows in bytes");
    if (call->bytes == 0)
        return inlay_ok();
    INLAY_TRY(inlayi_check_reachable(context, desc->stream, "from", desc->from));
    INLAY_TRY(inlayi_check_reachable(context, desc->stream, "to", desc->to));
    if (call->bytes > INLAYI_RECORD_BYTES &&
        !INLAYI_RESIZE(inlayi_reduced_record, &call->records,
                       inlayi_min(call->bytes / INLAYI_RECORD_BYTES, INLAYI_RECORDS_AT_ONCE)))
        return inlayi_no_memory("a reduction");
    INLAY_TRY(inlayi_staging_take(inlayi_is_gpu_stream(desc->stream)
                                      ? desc->stream.device
                                      : context->machine.devices[INLAYI_CPU],
                                  call->bytes, &call->numbers));
    return inlayi_allreduce_copy(call, call->numbers.address, desc->from, desc->from);
}

// Fills records with the numbers from byte `at` on, and returns the number of records.
static inline int inlayi_records_pack(const inlayi_allreduce_call *call, int64_t at,
                                      inlayi_reduced_record *records, int most) {
    int count = 0;
    do {
        inlayi_reduced_record *record = &records[count++];
        memset(record, 0, sizeof *record);
        record->bytes = call->bytes;
        record->type = (int16_t)inlay_real_type(call->desc.type);
        record->reduction = (int16_t)call->desc.reduction;
        if (call->numbers.address)
            memcpy(&record->numbers, call->numbers.address + at,
                   (size_t)inlayi_min(INLAYI_RECORD_BYTES, call->bytes - at));
        at += INLAYI_RECORD_BYTES;
    } while (count < most && at < call->bytes);
    return count;
}

static inline void inlayi_records_unpack(const inlayi_allreduce_call *call, int64_t at,
                                         const inlayi_reduced_record *records, int count) {
    for (int i = 0; i < count && at < call->bytes; i++, at += INLAYI_RECORD_BYTES)
        // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): null only with no bytes
        memcpy(call->numbers.address + at, &records[i].numbers,
               (size_t)inlayi_min(INLAYI_RECORD_BYTES, call->bytes - at));
}

static inline inlay_status inlayi_reducing_plan_open(inlay_context *context,
                                                     inlayi_exchange_plan *plan) {
    if (!plan || !inlayi_mpi_calls_reserve(&plan->channels[INLAYI_OWNED].calls, 1))
        return inlayi_no_memory("a reduction");
    INLAY_TRY(inlayi_plan_registry_reserve(context));
    return inlayi_mpi_reducer_open(&plan->reducer);
}

// The context's plan for reductions, or NULL before the first has made it.
static inline inlayi_exchange_plan *inlayi_reducing_plan_if_any(const inlay_context *context) {
    const inlayi_plan_registry *registry = inlayi_plan_registry_of(context);
    return registry ? registry->reducing : NULL;
}

// Gets the context's plan for reductions. The first call creates it, and is collective.
static inline inlay_status inlayi_reducing_plan(inlay_context *context,
                                                inlayi_exchange_plan **found) {
    const inlayi_transport *transport = &context->transport;
    if ((*found = inlayi_reducing_plan_if_any(context)) != NULL)
        return inlay_ok();
    inlayi_record_call(context, "inlay_allreduce");
    INLAY_TRY(inlayi_collective_wait(context, inlay_ok()));
    inlayi_exchange_plan *plan = INLAYI_NEW(inlayi_exchange_plan, 1);
    inlay_status status = inlayi_agree(transport, inlayi_reducing_plan_open(context, plan));
    if (plan && status.code == INLAY_OK)
        status = inlayi_agree(transport,
                              inlayi_mpi_channel_open(transport, &plan->channels[INLAYI_OWNED]));
    if (!plan || status.code != INLAY_OK) {
        inlayi_exchange_plan_free(context, plan);
        return status;
    }
    inlayi_plan_registry_add(context, plan);
    *found = inlayi_plan_registry_of(context)->reducing = plan;
    return status;
}

static inline inlay_status inlayi_allreduce_rest(inlay_context *context, inlayi_exchange_plan *plan,
                                                 const inlayi_allreduce_call *call) {
    inlayi_mpi_channel *channel = &plan->channels[INLAYI_OWNED];
    for (int64_t at = INLAYI_RECORD_BYTES; at < call->bytes;) {
        const int count = inlayi_records_pack(call, at, call->records, INLAYI_RECORDS_AT_ONCE);
        const int code =
            inlayi_mpi_channel_allreduce(channel, &plan->reducer, call->records, count);
        inlayi_check_mpi(context, "MPI_Iallreduce",
                         code == MPI_SUCCESS ? inlayi_mpi_calls_wait(&channel->calls) : code);
        if (inlayi_is_broken(&context->remote))
            return context->remote.broken;
        inlayi_records_unpack(call, at, call->records, count);
        at += (int64_t)count * INLAYI_RECORD_BYTES;
    }
    return inlay_ok();
}

// `opened` is this rank's status so far.
static inline inlay_status inlayi_allreduce_over_ranks(inlay_context *context,
                                                       const inlayi_allreduce_call *call,
                                                       const inlay_status *opened) {
    inlayi_exchange_plan *plan = NULL;
    if (inlayi_is_broken(&context->remote))
        return context->remote.broken;
    const inlay_status found = inlayi_reducing_plan(context, &plan);
    if (!plan)
        return found;
    (void)inlayi_records_pack(call, 0, &plan->reduced, 1);
    plan->reduced.failed = opened->code != INLAY_OK;
    inlayi_exchange_start(context, plan, INLAYI_OWNED, INLAYI_REPLACE);
    INLAY_TRY(inlayi_run_finish(context, plan));
    if (!plan->reduced.failed) {
        inlayi_records_unpack(call, 0, &plan->reduced, 1);
        return inlayi_allreduce_rest(context, plan, call);
    }
    INLAY_TRY(
        inlayi_mpi_channel_agree(&context->transport, &plan->channels[INLAYI_OWNED], *opened));
    if (call->bytes < 0)
        return inlay_error(INLAY_MISMATCH,
                           "the ranks disagree on the 'a', 'transpose' or 'vectors' of a product");
    return inlay_error(INLAY_MISMATCH,
                       "the ranks disagree on the 'count', 'type' or 'reduction' of a reduction");
}

// As inlayi_agree, but needs no collective wait first. It is an empty reduction whose negative size
// encodes `key`, which must be the same on every rank. The plan for reductions must exist, as it
// does once any sparse product with vectors has been prepared.
static inline inlay_status inlayi_agree_in_run(inlay_context *context, const inlay_status *mine,
                                               uint64_t key) {
    inlayi_allreduce_call nothing = INLAYI_ZERO;
    nothing.bytes = -1 - (int64_t)(key >> 1);
    return inlayi_allreduce_over_ranks(context, &nothing, mine);
}

INLAY_API inlay_status inlay_allreduce(inlay_context *context, const inlay_allreduce_desc *desc) {
    inlayi_allreduce_call call = INLAYI_ZERO;
    INLAY_TRY(inlayi_enter(context, __func__));
    if (context->transport.size > 1 && !inlayi_reducing_plan_if_any(context)) {
        inlayi_leave(context);
        INLAY_TRY(inlayi_enter_to_wait(context, __func__));
    }
    inlay_status status = inlayi_allreduce_open(context, desc, &call);
    if (context->transport.size > 1)
        status = inlayi_allreduce_over_ranks(context, &call, &status);
    if (status.code == INLAY_OK && call.numbers.address)
        status = inlayi_allreduce_copy(&call, call.desc.to, call.numbers.address, call.desc.to);
    inlayi_staging_give(&call.numbers);
    free(call.records);
    inlayi_leave(context);
    return inlayi_pass_on(&status);
}

#endif
