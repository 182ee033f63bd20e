// Serving the GPUs, and going on without one that fails.
#ifndef INLAYI_TASK_LOSS_H
#define INLAYI_TASK_LOSS_H

#include "gpu.h"
#include "replay.h"

// What becomes of a task that was running when its GPU was lost. It may have been the cause, so it
// gets no other GPU.
static inline inlayi_outcome inlayi_judge_interrupted(inlay_context *context, int device,
                                                      const inlayi_launch *slot) {
    inlayi_task_part *task = &slot->node->task;
    const inlay_status *why = &context->gpus[device].health;
    if (slot->outcome == INLAYI_NOT_DONE)
        return INLAYI_NOT_DONE;
    if (slot->outcome == INLAYI_TRY_AGAIN) // it declined, and so put nothing on the stream
        return INLAYI_TRY_AGAIN;
    const char *obstacle = context->machine.options.no_recovery ? "recovery is off"
                           : task->not_repeatable               ? "the task is not repeatable"
                           : !(task->candidates & task->task_class->on_cpu)
                               ? "a task that was running is retried only on the CPU"
                               : NULL;
    if (obstacle) {
        char name[sizeof slot->node->uses->datum->array.name + 32] = "";
        for (int i = 0; i < slot->node->use_count && !name[0]; i++)
            if (inlayi_writes(slot->node->uses[i].mode))
                inlayi_append(name, sizeof name, "; '%s' is undefined",
                              slot->node->uses[i].datum->array.name);
        inlay_status failure = inlay_error(why->code, "%s (%s%s)", why->message, obstacle, name);
        inlayi_report_body(context, slot->node, device, &failure);
        return INLAYI_NOT_DONE;
    }
    inlayi_drop_for_task(context, task, task->candidate, INLAYI_DEVICE_FAILED, *why);
    task->candidates &= task->task_class->on_cpu;
    return INLAYI_TRY_AGAIN;
}

// Takes a GPU out of use for good, and begins to make again what only it had.
static inline void inlayi_gpu_lose(inlay_context *context, int device, inlay_status why) {
    inlayi_gpu *gpu = &context->gpus[device];
    if (device == INLAYI_CPU || gpu->health.code != INLAY_OK)
        return;
    gpu->health = why;
    gpu->opened = gpu->lost = gpu->replay.under_way = context->gpu_lost = true;
    gpu->checkpointing = false;
    context->recoveries++;
    if (context->machine.options.no_recovery)
        inlayi_replay_obstruct(&gpu->replay, "", "recovery is off", "");

    for (unsigned next = gpu->landed; next != gpu->placed; next++)
        if (inlayi_gpu_slot(gpu, next)->node)
            inlayi_let_go_of_copies(inlayi_gpu_slot(gpu, next)->node);
    for (inlayi_link *link = gpu->cache.residents.first; link; link = link->next) {
        inlayi_array *array = INLAYI_OWNER(inlayi_copy, recency, link)->array;
        INLAYI_OWNER(inlayi_datum, array, array)->lost_in = context->epoch;
        inlayi_replay_give_up(&gpu->replay, array);
    }
    inlayi_cache_strand(&gpu->cache);
    inlayi_gpu_close(gpu);

    for (unsigned next = gpu->landed; next != gpu->placed; next++) {
        inlayi_launch *slot = inlayi_gpu_slot(gpu, next);
        bool started = next - gpu->landed < gpu->launched - gpu->landed;
        if (slot->node)
            inlayi_gpu_conclude(
                context, slot,
                started ? inlayi_judge_interrupted(context, device, slot) : INLAYI_TRY_AGAIN, -1);
    }
    gpu->landed = gpu->launched = gpu->housed = gpu->placed;
}

// For when the GPUs are idle. A loss that only a CPU task or a typed copy has met is on record as a
// failure, but its GPU still counts as working.
static inline void inlayi_gpus_check(inlay_context *context) {
    inlayi_lock(&context->graph.lock);
    bool suspect = context->graph.failure.code == INLAY_DEVICE_LOST;
    inlayi_unlock(&context->graph.lock);
    for (int device = 1; suspect && device < context->machine.device_count; device++) {
        inlay_status status = inlayi_gpu_open(context, device);
        if (status.code == INLAY_OK)
            status = inlay_stream_wait(context->gpus[device].stream);
        if (status.code == INLAY_DEVICE_LOST)
            inlayi_gpu_lose(context, device, status);
    }
}

// Never blocks. Returns whether anything happened.
static inline bool inlayi_gpus_advance(inlay_context *context) {
    bool moved = false;
    if (context->machine.device_count == 1)
        return false;
    inlayi_checkpoints_begin(context);
    for (int device = 1; device < context->machine.device_count; device++) {
        inlayi_gpu *gpu = &context->gpus[device];
        if (gpu->replay.under_way)
            moved |= inlayi_replay_advance(context, gpu);
        if (!inlayi_gpu_is_busy(gpu))
            continue;
        inlay_status status = inlayi_gpu_step(context, gpu, &moved);
        if (status.code != INLAY_OK) {
            inlayi_gpu_lose(context, device, status);
            moved = true;
        }
    }
    inlayi_journal_sweep(context);
    return moved;
}

#endif
