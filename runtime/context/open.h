// Opening and closing a context.
#ifndef INLAYI_CONTEXT_OPEN_H
#define INLAYI_CONTEXT_OPEN_H

#include "statistics.h"
#include "wait.h"

// Frees what inlayi_context_make made, and all that has been added since, except for memory that a
// failed MPI may yet touch.
static inline void inlayi_context_free(inlay_context *context) {
    inlayi_timer_close(&context->progress_thread.timer);
    for (int layer = 0; layer < INLAYI_LAYERS; layer++) {
        if (context->attachments[layer])
            context->attachments[layer]->ops->close(context);
        context->attachments[layer] = NULL;
    }
    inlayi_remote_close(&context->remote);
    inlayi_sched_close(&context->sched);
    while (context->data.first)
        inlayi_user_datum_close(context,
                                INLAYI_OWNER(inlayi_user_datum, link, context->data.first));
    inlayi_graph_close(&context->graph);
    inlayi_errors_close(&context->errors);
    inlayi_memory_close(&context->memory);
    inlayi_trace_outputs_close(context->trace_outputs);
    pthread_mutex_destroy(&context->caller_lock);
    pthread_key_delete(context->inside);
    pthread_key_delete(context->past.marks);
    if (!context->memory.in_use)
        free(context);
}

static inline inlay_status inlayi_context_make(const inlayi_transport *transport,
                                               const inlayi_machine *machine,
                                               inlay_context **made) {
    inlay_context *context = INLAYI_NEW(inlay_context, 1);
    if (!context)
        return inlayi_no_memory("a context");
    int error = pthread_key_create(&context->inside, NULL);
    if (!error && (error = pthread_key_create(&context->past.marks, NULL)) != 0)
        pthread_key_delete(context->inside);
    if (error) {
        free(context);
        return inlay_error(INLAY_FAILED,
                           "pthread_key_create failed with code %d; close some contexts", error);
    }
    pthread_mutex_init(&context->caller_lock, NULL);
    context->opener = pthread_self();
    // The time distinguishes it from an earlier context at the same address.
    context->identity = inlayi_hash((uintptr_t)context, (uint64_t)(inlayi_now() * 1e9)) | 1;
    context->transport = *transport;
    context->machine = *machine;

    inlayi_memory_open(&context->memory, machine->devices[INLAYI_CPU], machine->threads,
                       &context->machine.cores);
    inlayi_errors_open(&context->errors);
    inlayi_graph_open(&context->graph, &context->memory, machine->options.window, machine->threads);
    bool opened = inlayi_sched_open(&context->sched, &context->graph, &context->machine,
                                    &context->errors, context->inside);
    inlayi_recovery_open(&context->recovery, &context->sched);
    opened &= inlayi_remote_open(&context->remote, &context->transport, &context->sched);
    if (!opened) {
        inlayi_context_free(context);
        return inlayi_no_memory("a context");
    }
    *made = context;
    return inlay_ok();
}

// Collective.
static inline inlay_status inlayi_start_tracing(inlay_context *context) {
    const inlayi_machine *machine = &context->machine;
    INLAY_TRY(inlayi_trace_outputs_open(&context->transport, &machine->options, machine->devices,
                                        machine->device_count, &context->trace_outputs));
    inlayi_graph_trace(&context->graph, &context->trace_outputs->timeline);
    return inlay_ok();
}

// Finds the extremes over all ranks. Plans depend on those, never on this rank's own figures.
static inline inlay_status inlayi_compare_ranks(inlay_context *context) {
    const inlayi_machine *machine = &context->machine;
    int64_t memory = INT64_MAX, fp64 = INT64_MAX, fp32 = INT64_MAX;
    for (int device = 1; device < machine->device_count; device++) {
        const inlay_device *gpu = machine->devices[device];
        memory = inlayi_min(memory, inlayi_gpu_memory_limit(machine, device, gpu->info.memory));
        fp64 = inlayi_min(fp64, (int64_t)gpu->info.gflops / machine->sharers[device]);
        fp32 = inlayi_min(fp32, (int64_t)gpu->internal.fp32_gflops / machine->sharers[device]);
    }
    double timeout = machine->options.stall_timeout;
    int64_t most[] = {
        machine->threads, machine->device_count - 1, -memory,
        machine->devices[INLAYI_CPU]->internal.gemm_depth,
        // Non-negative doubles order like their bits.
        (int64_t)inlayi_bits_of(timeout > 0 ? timeout : 0),
        context->transport.rank == 0 && (machine->options.trace || machine->options.graph),
        -(machine->devices[INLAYI_CPU]->info.memory / machine->sharers[INLAYI_CPU]), -fp64, -fp32};
    INLAY_TRY(inlayi_reduce(&context->transport, INLAYI_MAX_INT64, most, INLAYI_LENGTH(most)));
    const inlay_resources resources = {context->transport.size,
                                       (int)most[0],
                                       (int)most[1],
                                       most[1] ? -most[2] : 0,
                                       most[3],
                                       -most[6],
                                       most[1] ? -most[7] : 0,
                                       most[1] ? -most[8] : 0};
    context->resources = resources;
    memcpy(&timeout, &most[4], sizeof timeout);
    inlayi_set_stall_timeout(&context->remote, timeout);
    return most[5] && !context->trace_outputs ? inlayi_start_tracing(context) : inlay_ok();
}

static inline inlay_status inlayi_open_on(const inlayi_transport *transport,
                                          const inlayi_machine *machine, inlay_context **opened) {
    inlay_context *context = NULL;
    inlay_status status =
        inlayi_agree(transport, opened ? inlayi_context_make(transport, machine, &context)
                                       : inlayi_null_argument("context"));
    if (!context)
        return status;
    if (status.code == INLAY_OK)
        status = inlayi_compare_ranks(context);
    if (status.code == INLAY_OK)
        *opened = context;
    else
        inlayi_context_free(context);
    return status;
}

static inline void inlayi_transport_close(const inlayi_transport *transport) {
    if (transport->ops)
        transport->ops->close(transport->state);
}

// Takes over the transport, even on failure.
INLAYI_TOOL_API inlay_status inlayi_open(const inlayi_transport *transport,
                                         const inlay_options *options, inlay_context **context) {
    inlayi_machine machine = INLAYI_ZERO;
    inlay_status status = inlayi_machine_open(options, transport, &machine);
    if (status.code == INLAY_OK) {
        status = inlayi_open_on(transport, &machine, context);
        if (status.code != INLAY_OK)
            inlayi_machine_close(&machine);
    }
    if (status.code != INLAY_OK)
        inlayi_transport_close(transport);
    return status;
}

INLAY_API inlay_status inlay_open(const inlay_options *options, inlay_context **context) {
    inlayi_may_write(context);
    inlayi_transport transport = inlayi_one_rank();
    return inlayi_open(&transport, options, context);
}

// Frees a context with nothing in flight. It waits for no other rank.
INLAYI_TOOL_API void inlayi_dispose(inlay_context *context) {
    inlayi_machine machine = context->machine;
    inlayi_transport transport = context->transport;
    inlayi_context_free(context);
    inlayi_machine_close(&machine);
    inlayi_transport_close(&transport);
}

INLAY_API inlay_status inlay_close(inlay_context *context) {
    if (!context)
        return inlay_ok();
    INLAY_TRY(inlayi_enter(context, __func__));
    for (int layer = 0; layer < INLAYI_LAYERS; layer++) {
        const inlayi_attachment_ops *ops = inlayi_layer_ops(context, layer);
        if (ops->finish)
            ops->finish(context);
    }
    inlay_status status = inlayi_program_wait(context, true);
    // Keep waiting until all ranks close, so that those which go on learn that this one is closing.
    while (!inlayi_all_are_closing(&context->remote) && !inlayi_is_broken(&context->remote))
        (void)inlayi_wait(context, true);
    if (context->machine.options.log)
        inlayi_print_summary(context);
    inlayi_leave(context);
    inlayi_dispose(context);
    return status;
}

// For benchmarks in modelled time, on a context with nothing in flight. `model` must outlive it.
INLAYI_TOOL_API void inlayi_set_host_model(inlay_context *context, const inlayi_host_model *model) {
    inlayi_machine_set_host_model(&context->machine, model);
    inlayi_memory_set_host_model(&context->memory, model);
}

#endif
