// The calls of <inlay/statistics.h>, and the summary that INLAY_LOG prints.
#ifndef INLAYI_CONTEXT_STATISTICS_H
#define INLAYI_CONTEXT_STATISTICS_H

#include "call.h"

static inline inlay_device_statistics inlayi_device_statistics(inlay_context *context, int device) {
    const inlayi_gpu *gpu = &context->sched.gpus[device];
    inlay_device_statistics statistics;
    inlayi_sched_counts counts = inlayi_sched_count(&context->sched);
    statistics.tasks = counts.tasks_run[device];
    statistics.busy_seconds = counts.busy_seconds[device];
    statistics.bytes_to_device = gpu->cache.up.bytes;
    statistics.bytes_from_device = gpu->cache.down.bytes;
    statistics.evictions = gpu->cache.evictions;
    statistics.peak_memory =
        device == INLAYI_CPU ? context->memory.scratch.peak + context->memory.pinned_scratch.peak
                             : gpu->cache.pool.peak;
    statistics.lost = gpu->lost;
    statistics.loss_reason = gpu->lost ? gpu->health.message : NULL;
    statistics.pool_shrinks = gpu->cache.pool.shrinks;
    statistics.mpi_reaches = gpu->device->internal.mpi_reaches;
    statistics.bytes_sent_directly = gpu->cache.bytes_sent;
    statistics.bytes_received_directly = gpu->cache.bytes_received;
    return statistics;
}

static inline inlay_statistics inlayi_statistics(inlay_context *context) {
    inlay_statistics statistics;
    statistics.messages_sent = context->remote.messages.messages_sent;
    statistics.bytes_sent = context->remote.messages.bytes_sent;
    statistics.peak_in_flight = context->graph.peak_in_flight;
    statistics.drop_count = inlayi_read_drop(&context->sched, -1, NULL);
    statistics.tasks_replayed = context->sched.counts.tasks_replayed;
    statistics.checkpoints = context->recovery.checkpoints;
    statistics.peak_log_memory = context->memory.lineage.peak;
    const inlayi_registrations *registrations = &context->memory.registrations;
    statistics.bytes_registered = registrations->bytes;
    statistics.registrations_refused = registrations->refusals;
    statistics.refusal_reason = registrations->refusals ? registrations->refusal.message : NULL;
    return statistics;
}

INLAY_API inlay_status inlay_get_statistics(inlay_context *context, inlay_statistics *statistics) {
    inlayi_may_write(statistics);
    if (!statistics)
        return inlayi_null_argument("statistics");
    INLAY_TRY(inlayi_enter(context, __func__));
    *statistics = inlayi_statistics(context);
    inlayi_leave(context);
    return inlay_ok();
}

INLAY_API inlay_status inlay_get_device_statistics(inlay_context *context, int device,
                                                   inlay_device_statistics *statistics) {
    inlayi_may_write(statistics);
    if (!statistics)
        return inlayi_null_argument("statistics");
    INLAY_TRY(inlayi_enter(context, __func__));
    int count = context->machine.device_count;
    bool known = device >= 0 && device < count;
    if (known)
        *statistics = inlayi_device_statistics(context, device);
    inlayi_leave(context);
    return known ? inlay_ok()
                 : inlay_error(INLAY_INVALID, "there is no device %d among %d", device, count);
}

INLAY_API inlay_status inlay_get_drop(inlay_context *context, int index, inlay_drop *drop) {
    inlayi_may_write(drop);
    if (!drop)
        return inlayi_null_argument("drop");
    INLAY_TRY(inlayi_enter(context, __func__));
    int count = inlayi_read_drop(&context->sched, index, drop);
    inlayi_leave(context);
    return index >= 0 && index < count
               ? inlay_ok()
               : inlay_error(INLAY_INVALID, "there is no drop %d among %d", index, count);
}

INLAY_API double inlay_flops_done(inlay_context *context) {
    return inlayi_work_done(&context->sched);
}

// For a context with nothing in flight.
static inline void inlayi_print_summary(inlay_context *context) {
    int rank = context->transport.rank;
    const inlay_statistics total = inlayi_statistics(context);
    (void)fprintf(stderr, "inlay: rank %d: %d workers; sent %" PRId64 " messages, %s\n", rank,
                  context->machine.threads, total.messages_sent,
                  inlayi_bytes(total.bytes_sent).text);
    for (int device = 0; device < context->machine.device_count; device++) {
        const inlay_device_info *info = &context->machine.devices[device]->info;
        inlay_device_statistics statistics = inlayi_device_statistics(context, device);
        (void)fprintf(stderr, "inlay: rank %d: %s device %d (%s)%s ran %" PRId64 " tasks\n", rank,
                      info->backend, info->index, info->name,
                      statistics.lost ? ", which was lost," : "", statistics.tasks);
        if (statistics.lost)
            (void)fprintf(stderr, "inlay: rank %d: lost %s\n", rank, statistics.loss_reason);
    }
    if (total.tasks_replayed || total.checkpoints)
        (void)fprintf(stderr,
                      "inlay: rank %d: %" PRId64 " checkpoints, %" PRId64 " tasks replayed\n", rank,
                      total.checkpoints, total.tasks_replayed);
    if (total.bytes_registered)
        (void)fprintf(stderr, "inlay: rank %d: registered %s of host memory\n", rank,
                      inlayi_bytes(total.bytes_registered).text);
    if (total.registrations_refused)
        (void)fprintf(stderr,
                      "inlay: rank %d: staged %" PRId64
                      " operands that could not be registered: %s\n",
                      rank, total.registrations_refused, total.refusal_reason);
    for (int i = 0; i < total.drop_count; i++) {
        inlay_drop drop = {"", "", "", 0};
        inlayi_read_drop(&context->sched, i, &drop);
        (void)fprintf(stderr, "inlay: rank %d: class '%s' dropped %s: %s\n", rank, drop.task_class,
                      drop.backend, drop.reason);
    }
}

#endif
