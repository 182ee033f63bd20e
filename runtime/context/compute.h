// For a program that launches its own kernels: its device, and a stream that uses all of that.
#ifndef INLAYI_CONTEXT_COMPUTE_H
#define INLAYI_CONTEXT_COMPUTE_H

#include "../kernel/fill.h"
#include "../sched/caller.h"
#include "call.h"

// Why a GPU cannot run kernels on numbers of that type.
static inline inlay_status inlayi_check_computes(inlay_device *gpu, inlay_type type) {
    inlay_function function;
    if (inlayi_type_is_fp64(type) && !gpu->info.fp64)
        return inlay_error(INLAY_UNSUPPORTED, "%s has no fp64", gpu->info.name);
    INLAY_TRY(inlayi_loss_check(gpu));
    return inlayi_fill_function(gpu, &function);
}

static inline inlay_status inlayi_best_device(inlay_context *context, inlay_type type,
                                              inlay_device **best) {
    const inlayi_machine *machine = &context->machine;
    inlay_device *found = NULL;
    if (!best)
        return inlayi_null_argument("device");
    for (int index = 1; index < machine->device_count; index++) {
        inlay_device *gpu = machine->devices[index];
        if (found && gpu->info.gflops <= found->info.gflops)
            continue;
        const inlay_status fit = inlayi_check_computes(gpu, type);
        if (fit.code == INLAY_OK)
            found = gpu;
        else
            inlayi_log_call_drop(&context->sched, "best device", gpu->info.backend, fit.message);
    }
    *best = found ? found : machine->devices[INLAYI_CPU];
    return inlay_ok();
}

INLAY_API inlay_status inlay_best_device(inlay_context *context, inlay_type type,
                                         inlay_device **device) {
    inlayi_may_write(device);
    INLAY_TRY(inlayi_enter(context, __func__));
    inlay_status status = inlayi_best_device(context, type, device);
    inlayi_leave(context);
    return status;
}

static inline inlay_status inlayi_parallel_stream(inlay_context *context, inlay_device *device,
                                                  inlay_stream *stream) {
    if (!device || !stream)
        return inlayi_null_argument(device ? "stream" : "device");
    if (!inlayi_is_cpu(device))
        return inlay_stream_create(device, stream);
    if (device != context->machine.devices[INLAYI_CPU])
        return inlay_error(INLAY_INVALID, "the device is the CPU of another context");
    INLAY_TRY(inlayi_workers_start(&context->sched));
    INLAY_TRY(inlay_stream_create(device, stream));
    *inlayi_team_of(*stream) = inlayi_team_of_workers(&context->sched);
    return inlay_ok();
}

INLAY_API inlay_status inlay_parallel_stream_create(inlay_context *context, inlay_device *device,
                                                    inlay_stream *stream) {
    inlayi_may_write(stream);
    INLAY_TRY(inlayi_enter(context, __func__));
    inlay_status status = inlayi_parallel_stream(context, device, stream);
    inlayi_leave(context);
    return status;
}

#endif
