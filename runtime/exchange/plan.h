// The state of an exchange plan, and the steps of a run: posting its messages, and unpacking the
// received data.
#ifndef INLAYI_EXCHANGE_PLAN_H
#define INLAYI_EXCHANGE_PLAN_H

#include "../comm/mpi_allreduce.h"
#include "../context/wait.h"
#include "pack_gpu.h"

typedef enum inlayi_run_phase {
    INLAYI_RUN_NONE,
    INLAYI_RUN_IN_FLIGHT,
    INLAYI_RUN_UNPACKING, // on a GPU
    INLAYI_RUN_ARRIVED
} inlayi_run_phase;

typedef struct inlayi_exchange_plan {
    uint64_t serial; // the same on every rank
    inlayi_exchange_format format;
    inlayi_side sides[INLAYI_SIDES];
    inlayi_mpi_channel channels[INLAYI_SIDES]; // by direction
    int64_t begun[INLAYI_SIDES];               // runs begun, by direction
    bool uses_collective;                      // a neighbourhood collective, on more than one rank
    inlayi_mpi_record entry;                   // the MPI datatype of one entry, for the collective
    inlayi_gpu_packer packer;
    inlay_device *buffer_device;
    bool staged; // the buffers are in host memory, pinned for that GPU
    int64_t directory_runs;

    // The plan of inlay_allreduce has no entries. A run of it combines this record.
    inlayi_mpi_reducer reducer;
    inlayi_reduced_record reduced;

    // The run in flight.
    inlayi_run_phase phase;
    int from; // the side that sends
    inlayi_pack_op unpack_op;
    void **arrays[INLAYI_SIDES]; // an address for each field
    double count_at; // time at which polling next compares run counts with the other ranks, or 0
    inlay_status outcome;
} inlayi_exchange_plan;

static inline bool inlayi_exchange_plan_is_on_gpu(const inlayi_exchange_plan *plan) {
    return plan->packer.caller.device != NULL;
}

// Whether MPI reads or writes the batch in the array itself. An export's contributions may overlap,
// and must be unpacked in order.
static inline bool inlayi_needs_no_packing(const inlayi_exchange_plan *plan,
                                           const inlayi_batch *batch, int which, bool sends) {
    return batch->whole && (sends || which == INLAYI_NEEDED) && !plan->uses_collective &&
           !inlayi_exchange_plan_is_on_gpu(plan);
}

static inline int inlayi_batch_messages(const inlayi_exchange_plan *plan, const inlayi_batch *batch,
                                        int64_t *bytes) {
    *bytes = batch->alone ? batch->bytes : batch->bytes * plan->format.fields;
    return batch->alone ? plan->format.fields : 1;
}

// Packs or unpacks a batch between its side's array and the buffer or, for a local batch, the other
// side's array.
static inline void inlayi_exchange_plan_move(const inlayi_exchange_plan *plan, int which,
                                             const inlayi_batch *batch, inlayi_pack_op op) {
    const inlayi_side *side = &plan->sides[which];
    for (int field = 0; field < plan->format.fields; field++)
        inlayi_batch_move(side, batch, op, plan->format.type, (char *)plan->arrays[which][field],
                          batch->local ? (char *)plan->arrays[!which][field]
                                       : side->buffer + batch->start + field * batch->bytes);
}

static inline int inlayi_post_batch(inlayi_exchange_plan *plan, int which,
                                    const inlayi_batch *batch, bool sends, bool in_place) {
    const inlayi_side *side = &plan->sides[which];
    inlayi_mpi_channel *channel = &plan->channels[sends ? which : !which];
    int64_t bytes = 0;
    int code = MPI_SUCCESS, messages = inlayi_batch_messages(plan, batch, &bytes);
    for (int i = 0; i < messages && code == MPI_SUCCESS; i++) {
        char *data = in_place ? (char *)plan->arrays[which][i] + side->moves[batch->first_move].here
                              : side->buffer + batch->start + i * bytes;
        code = inlayi_mpi_channel_post(channel, sends, batch->rank, data, bytes);
    }
    return code;
}

// Posts one side's sends or receives. Each batch is sent as soon as it is packed.
static inline int inlayi_post_side(inlayi_exchange_plan *plan, int which, bool sends, bool dummy) {
    const inlayi_side *side = &plan->sides[which];
    int code = MPI_SUCCESS;
    for (int64_t i = 0; i < side->batch_count && code == MPI_SUCCESS; i++) {
        const inlayi_batch *batch = &side->batches[i];
        bool in_place = !dummy && inlayi_needs_no_packing(plan, batch, which, sends);
        if (batch->local)
            continue;
        if (sends && !in_place && !dummy && !inlayi_exchange_plan_is_on_gpu(plan))
            inlayi_exchange_plan_move(plan, which, batch, INLAYI_PACK);
        if (!plan->uses_collective)
            code = inlayi_post_batch(plan, which, batch, sends, in_place);
    }
    return code;
}

// Starts a run's messages, and gives MPI's code. A `dummy` run sends and receives as usual, but
// does not touch the user's arrays.
static inline int inlayi_exchange_plan_post(inlayi_exchange_plan *plan, int from, bool dummy) {
    const inlayi_side *out = &plan->sides[from], *in = &plan->sides[!from];
    if (plan->reducer.made)
        return inlayi_mpi_channel_allreduce(&plan->channels[from], &plan->reducer, &plan->reduced,
                                            1);
    int code = inlayi_post_side(plan, !from, false, dummy);
    if (code == MPI_SUCCESS)
        code = inlayi_post_side(plan, from, true, dummy);
    if (code == MPI_SUCCESS && plan->uses_collective)
        code = inlayi_mpi_channel_alltoall(&plan->channels[from], plan->entry.type, out->buffer,
                                           &out->neighbours, in->buffer, &in->neighbours);
    return code;
}

// An import's entries do not overlap, so those from this rank are copied `early`, while the
// messages are in flight.
static inline void inlayi_unpack_on_host(const inlayi_exchange_plan *plan, bool early) {
    const int which = !plan->from;
    const inlayi_side *side = &plan->sides[which];
    for (int64_t i = 0; i < side->batch_count; i++) {
        const inlayi_batch *batch = &side->batches[i];
        if (early == (batch->local && which == INLAYI_NEEDED) &&
            (batch->local || !inlayi_needs_no_packing(plan, batch, which, false)))
            inlayi_exchange_plan_move(plan, which, batch, plan->unpack_op);
    }
}

static inline inlay_status inlayi_exchange_plan_launch(const inlayi_exchange_plan *plan, int which,
                                                       inlayi_pack_op op) {
    return inlayi_gpu_packer_run(&plan->packer, which, plan->sides[which].buffer, op,
                                 plan->format.fields, plan->arrays[which], plan->arrays[!which]);
}

// After an MPI error, the context makes no more MPI calls.
static inline void inlayi_check_mpi(inlay_context *context, const char *what, int code) {
    if (code != MPI_SUCCESS)
        inlayi_check_transport(&context->remote, inlayi_mpi_status(what, code));
}

// Tests the messages of a run in flight, without blocking. Returns whether they are complete.
static inline bool inlayi_exchange_plan_advance(inlay_context *context,
                                                inlayi_exchange_plan *plan) {
    inlayi_mpi_calls *calls = &plan->channels[plan->from].calls;
    if (!inlayi_is_broken(&context->remote))
        inlayi_check_mpi(context, "MPI_Testall", inlayi_mpi_calls_test(calls));
    if (inlayi_is_broken(&context->remote))
        plan->outcome = context->remote.broken;
    else if (calls->count > 0)
        return false;
    plan->phase = INLAYI_RUN_ARRIVED;
    if (plan->outcome.code == INLAY_OK && inlayi_exchange_plan_is_on_gpu(plan)) {
        plan->phase = INLAYI_RUN_UNPACKING;
        plan->outcome = inlayi_exchange_plan_launch(plan, !plan->from, plan->unpack_op);
    } else if (plan->outcome.code == INLAY_OK) {
        inlayi_unpack_on_host(plan, false);
    }
    return true;
}

// Every rank must have begun the same runs as this one, as is true after a collective wait. `plan`
// may be NULL.
static inline void inlayi_exchange_plan_free(const inlay_context *context,
                                             inlayi_exchange_plan *plan) {
    if (!plan)
        return;
    if (plan->phase == INLAYI_RUN_IN_FLIGHT && !inlayi_is_broken(&context->remote))
        (void)inlayi_mpi_calls_wait(&plan->channels[plan->from].calls);
    // After an MPI error, pending requests may still use the buffers.
    const bool in_use = plan->channels[0].calls.count > 0 || plan->channels[1].calls.count > 0;
    inlayi_gpu_packer_close(&plan->packer);
    inlayi_mpi_record_free(&plan->entry);
    inlayi_mpi_reducer_close(&plan->reducer);
    for (int which = 0; which < INLAYI_SIDES; which++) {
        inlayi_mpi_channel_close(&plan->channels[which]);
        if (plan->staged && !in_use)
            inlayi_staging_give(&plan->sides[which].staging);
        else if (plan->buffer_device && !in_use)
            (void)inlay_free(plan->buffer_device, INLAY_MEMORY_DEVICE, plan->sides[which].buffer);
        inlayi_side_free(&plan->sides[which]);
        free(plan->arrays[which]);
    }
    if (!in_use || !plan->reducer.made)
        free(plan);
}

#endif
