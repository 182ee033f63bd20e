// For a program that launches its own kernels: choosing a device, a stream that uses the whole
// device, and memory on it.
#ifndef INLAYI_TASK_COMPUTE_H
#define INLAYI_TASK_COMPUTE_H

#include "../context/call.h"
#include "../kernel/fill.h"
#include "../sched/caller.h"

// Fails, with the reason, if a GPU cannot run kernels on numbers of that type.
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
    return inlayi_leave_returning(context, inlayi_best_device(context, type, device));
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
    return inlayi_leave_returning(context, inlayi_parallel_stream(context, device, stream));
}

// The streams and arrays that a context owns for the program. An item has one or the other.
typedef struct inlayi_workspace {
    inlay_device *device;
    inlay_stream stream;
    void *array;
} inlayi_workspace;

typedef struct inlayi_workspaces {
    inlayi_attachment attachment;
    inlayi_workspace *items;
    int64_t count;
} inlayi_workspaces;

// The streams go first, since their work may use the arrays.
static inline void inlayi_workspaces_close(inlay_context *context) {
    inlayi_workspaces *all = (inlayi_workspaces *)inlayi_attached(context, INLAYI_WORKSPACES);
    for (int64_t i = 0; i < all->count; i++)
        (void)inlay_stream_destroy(all->items[i].stream);
    for (int64_t i = 0; i < all->count; i++)
        (void)inlay_free(all->items[i].device, INLAY_MEMORY_DEVICE, all->items[i].array);
    free(all->items);
    free(all);
}

// An empty item, or NULL if memory is short.
static inline inlayi_workspace *inlayi_workspace_add(inlay_context *context, inlay_device *device) {
    static const inlayi_attachment_ops ops = {inlayi_workspaces_close, NULL, NULL, NULL, NULL};
    inlayi_workspaces *all =
        (inlayi_workspaces *)inlayi_attach_once(context, INLAYI_WORKSPACES, sizeof *all, &ops);
    if (!all || !INLAYI_RESIZE(inlayi_workspace, &all->items, all->count + 1))
        return NULL;
    inlayi_workspace *item = &all->items[all->count++];
    memset(item, 0, sizeof *item);
    item->device = device;
    return item;
}

static inline inlay_status inlayi_best_stream(inlay_context *context, inlay_type type,
                                              inlay_stream *stream) {
    inlay_device *device = NULL;
    INLAY_TRY(inlayi_best_device(context, type, &device));
    inlayi_workspace *item = inlayi_workspace_add(context, device);
    if (!item)
        return inlayi_no_memory("a stream");
    INLAY_TRY(inlayi_parallel_stream(context, device, stream));
    item->stream = *stream;
    return inlay_ok();
}

INLAY_API inlay_status inlay_best_stream(inlay_context *context, inlay_type type,
                                         inlay_stream *stream) {
    inlayi_may_write(stream);
    INLAY_TRY(inlayi_enter(context, __func__));
    return inlayi_leave_returning(context, inlayi_best_stream(context, type, stream));
}

static inline inlay_status inlayi_workspace_make(inlay_context *context, inlay_stream stream,
                                                 int64_t count, inlay_type type, void **array) {
    int64_t bytes = 0;
    if (!array)
        return inlayi_null_argument("array");
    if (!stream.device || inlayi_index_of_device(context, stream.device) < 0)
        return inlay_error(INLAY_INVALID, "the stream is not on a device of this context");
    if (inlay_type_size(type) == 0 || !inlayi_multiply(count, inlay_type_size(type), &bytes))
        return inlay_error(INLAY_INVALID, "a workspace cannot have %" PRId64 " elements of %s",
                           count, inlay_type_name(type));
    inlayi_workspace *item = inlayi_workspace_add(context, stream.device);
    if (!item)
        return inlayi_no_memory("a workspace");
    INLAY_TRY(inlay_allocate(stream.device, INLAY_MEMORY_DEVICE, bytes, &item->array));
    INLAY_TRY(inlay_fill(stream, item->array, count, type, NULL));
    *array = item->array;
    return inlay_ok();
}

INLAY_API inlay_status inlay_workspace(inlay_context *context, inlay_stream stream, int64_t count,
                                       inlay_type type, void **array) {
    inlayi_may_write(array);
    INLAY_TRY(inlayi_enter(context, __func__));
    return inlayi_leave_returning(context,
                                  inlayi_workspace_make(context, stream, count, type, array));
}

#endif
