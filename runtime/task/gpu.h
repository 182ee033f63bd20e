// Feeding a GPU. Its tasks get memory in the order in which they were placed, so the oldest can
// always run, and the copies for later ones travel while it does.
#ifndef INLAYI_TASK_GPU_H
#define INLAYI_TASK_GPU_H

#include "worker.h"

static inline int64_t inlayi_gpu_memory_limit(const inlay_context *context, int device,
                                              int64_t available) {
    int64_t setting = context->machine.options.device_memory;
    return setting ? inlayi_min(setting, available)
                   : available / 10 * 9 / context->machine.sharers[device];
}

static inline inlay_status inlayi_gpu_set_up(inlay_context *context, int device) {
    inlayi_gpu *gpu = &context->gpus[device];
    int64_t available = 0;
    INLAY_TRY(inlay_stream_create(gpu->device, &gpu->stream));
    for (int i = 0; i < INLAYI_GPU_DEPTH; i++) {
        INLAY_TRY(inlay_event_create(gpu->device, &gpu->ring[i].start));
        INLAY_TRY(inlay_event_create(gpu->device, &gpu->ring[i].end));
    }
    INLAY_TRY(inlay_available(gpu->device, &available));
    return inlayi_cache_open(&gpu->cache, gpu->device,
                             inlayi_gpu_memory_limit(context, device, available));
}

// Returns an array whose only current copy went with the GPU, or NULL. May be called twice.
static inline const inlayi_array *inlayi_gpu_close(inlayi_gpu *gpu) {
    (void)inlay_stream_destroy(gpu->stream);
    gpu->stream.device = NULL;
    for (int i = 0; i < INLAYI_GPU_DEPTH; i++) {
        (void)inlay_event_destroy(gpu->ring[i].start);
        (void)inlay_event_destroy(gpu->ring[i].end);
        gpu->ring[i].start.device = gpu->ring[i].end.device = NULL;
    }
    return inlayi_cache_close(&gpu->cache);
}

// Sets the GPU up the first time that a class could use it, and says whether it is usable.
static inline inlay_status inlayi_gpu_open(inlay_context *context, int device) {
    inlayi_gpu *gpu = &context->gpus[device];
    if (!gpu->opened) {
        gpu->opened = true;
        gpu->health = inlayi_gpu_set_up(context, device);
        if (gpu->health.code != INLAY_OK)
            inlayi_gpu_close(gpu);
    }
    return gpu->health;
}

static inline bool inlayi_gpu_is_busy(const inlayi_gpu *gpu) {
    return gpu->placed != gpu->landed || inlayi_cache_is_busy(&gpu->cache);
}

static inline bool inlayi_gpus_are_busy(const inlay_context *context) {
    for (int device = 1; device < context->machine.device_count; device++)
        if (inlayi_gpu_is_busy(&context->gpus[device]))
            return true;
    return false;
}

static inline inlayi_launch *inlayi_gpu_slot(inlayi_gpu *gpu, unsigned position) {
    return &gpu->ring[position % INLAYI_GPU_DEPTH];
}

// What a task needs at once of a GPU's pool.
static inline int64_t inlayi_working_set(const inlayi_gpu *gpu, const inlayi_node *node) {
    int64_t total = 0;
    for (int i = 0; i < node->use_count; i++) {
        const inlayi_array *array = &node->uses[i].datum->array;
        if (!array->resident || array->resident->cache != &gpu->cache)
            total +=
                inlayi_min(inlayi_pool_footprint(inlayi_array_bytes(array)), INT64_MAX - total);
    }
    return total;
}

static inline void inlayi_let_go_of_copies(inlayi_node *node, bool ran) {
    for (int i = 0; i < node->use_count; i++) {
        inlayi_use *use = &node->uses[i];
        if (use->copy && ran && inlayi_writes(use->mode))
            inlayi_copy_written(use->copy);
        if (use->copy)
            inlayi_copy_let_go(use->copy);
        use->copy = NULL;
    }
}

// Takes the task out of its slot, which then passes through the rest of the ring empty.
static inline void inlayi_gpu_conclude(inlay_context *context, inlayi_launch *slot,
                                       inlayi_outcome outcome, double seconds) {
    inlayi_let_go_of_copies(slot->node, outcome == INLAYI_DONE);
    inlayi_lock(&context->graph.lock);
    inlayi_conclude(&context->workers[0], slot->node, outcome, seconds);
    inlayi_wake(&context->graph);
    inlayi_unlock(&context->graph.lock);
    slot->node = NULL;
}

static inline inlay_status inlayi_hold_copies(inlayi_gpu *gpu, inlayi_node *node) {
    for (int i = 0; i < node->use_count; i++)
        if (!node->uses[i].copy)
            INLAY_TRY(
                inlayi_cache_hold(&gpu->cache, &node->uses[i].datum->array, &node->uses[i].copy));
    return inlay_ok();
}

// Finds memory for the next task; sets `housed` when that is settled either way. If it does not
// fit on an otherwise idle GPU the pool is fragmented, so it is emptied and grown in one piece.
static inline inlay_status inlayi_gpu_house(inlay_context *context, inlayi_gpu *gpu, bool *housed) {
    inlayi_launch *slot = inlayi_gpu_slot(gpu, gpu->housed);
    inlayi_node *node = slot->node;
    inlay_status status = inlay_ok();
    bool last_try = gpu->compacting;
    if (last_try) {
        if (!inlayi_cache_clear(&gpu->cache))
            return status;
        gpu->compacting = false;
        inlayi_pool_trim(&gpu->cache.pool, 0);
        status = inlayi_pool_grow(&gpu->cache.pool, inlayi_working_set(gpu, node));
    }
    // A device may limit the size of one allocation, and yet hold the data in several.
    if (status.code == INLAY_OK || status.code == INLAY_OUT_OF_MEMORY)
        status = inlayi_hold_copies(gpu, node);
    if (status.code != INLAY_OUT_OF_MEMORY) {
        *housed = status.code == INLAY_OK;
        return status;
    }
    if (last_try) {
        inlayi_drop_for_task(context, &node->task, node->task.candidate, INLAYI_TOO_LARGE, status);
        inlayi_gpu_conclude(context, slot, INLAYI_TRY_AGAIN, -1);
        *housed = true;
    } else if (gpu->landed == gpu->housed && !inlayi_cache_is_busy(&gpu->cache)) {
        inlayi_let_go_of_copies(node, false);
        gpu->compacting = true;
    }
    return inlay_ok();
}

// Ready when all of a housed task's copies are.
static inline bool inlayi_gpu_prepare(const inlayi_node *node) {
    bool ready = true;
    for (int i = 0; node && i < node->use_count; i++)
        if (!inlayi_copy_prepare(node->uses[i].copy, inlayi_reads(node->uses[i].mode)))
            ready = false;
    return ready;
}

typedef struct inlayi_body_call {
    const inlayi_node *node;
    inlay_job job;
} inlayi_body_call;

static inline inlay_status inlayi_call_body(void *argument) {
    const inlayi_body_call *call = (const inlayi_body_call *)argument;
    return inlayi_run_body(call->node, &call->job);
}

static inline inlay_status inlayi_gpu_launch(inlay_context *context, inlayi_gpu *gpu) {
    inlayi_launch *slot = inlayi_gpu_slot(gpu, gpu->launched);
    inlayi_node *node = slot->node;
    if (node && inlayi_node_is_cancelled(node))
        inlayi_gpu_conclude(context, slot, INLAYI_NOT_DONE, -1);
    if (!slot->node) {
        gpu->launched++;
        return inlay_ok();
    }
    INLAY_TRY(inlay_event_record(slot->start, gpu->stream));
    gpu->launched++;

    inlay_poller none = INLAYI_ZERO;
    inlayi_body_call call = {node, inlayi_job_for(node, gpu->stream, none)};
    inlay_status status = inlay_device_call(gpu->device, inlayi_call_body, &call);
    if (status.code == INLAY_DEVICE_LOST)
        return status;
    // Whatever the body said, it may have put work on the stream, so its copies stay until `end`.
    slot->outcome = inlayi_judge(context, node, &status);
    return inlay_event_record(slot->end, gpu->stream);
}

static inline inlay_status inlayi_gpu_land(inlay_context *context, inlayi_gpu *gpu, bool *landed) {
    inlayi_launch *slot = inlayi_gpu_slot(gpu, gpu->landed);
    double seconds = 0;
    *landed = true;
    if (slot->node)
        INLAY_TRY(inlay_event_test(slot->end, landed));
    if (slot->node && *landed) {
        INLAY_TRY(inlay_event_seconds(slot->start, slot->end, &seconds));
        inlayi_gpu_conclude(context, slot, slot->outcome, seconds);
    }
    return inlay_ok();
}

static inline inlay_status inlayi_gpu_step(inlay_context *context, inlayi_gpu *gpu, bool *moved) {
    unsigned before = gpu->housed + gpu->launched + gpu->landed;
    for (bool landed = true; landed && gpu->landed != gpu->launched; gpu->landed += landed)
        INLAY_TRY(inlayi_gpu_land(context, gpu, &landed));
    for (bool housed = true; housed && gpu->housed != gpu->placed; gpu->housed += housed) {
        housed = false;
        INLAY_TRY(inlayi_gpu_house(context, gpu, &housed));
    }
    for (unsigned next = gpu->launched; next != gpu->housed; next++)
        if (inlayi_gpu_prepare(inlayi_gpu_slot(gpu, next)->node) && next == gpu->launched)
            INLAY_TRY(inlayi_gpu_launch(context, gpu));
    if (before != gpu->housed + gpu->launched + gpu->landed)
        *moved = context->replan = true;
    INLAY_TRY(inlayi_lane_advance(&gpu->cache.up, moved));
    return inlayi_lane_advance(&gpu->cache.down, moved);
}

// Takes a GPU out of use. Tasks that it had not started go elsewhere; those that it had fail.
static inline void inlayi_gpu_abandon(inlay_context *context, int device, inlay_status why) {
    inlayi_gpu *gpu = &context->gpus[device];
    gpu->health = why;
    context->gpu_lost = true;
    for (unsigned next = gpu->landed; next != gpu->placed; next++)
        if (inlayi_gpu_slot(gpu, next)->node)
            inlayi_let_go_of_copies(inlayi_gpu_slot(gpu, next)->node, false);
    const inlayi_array *lost = inlayi_gpu_close(gpu);

    for (unsigned next = gpu->landed; next != gpu->placed; next++) {
        inlayi_launch *slot = inlayi_gpu_slot(gpu, next);
        bool started = next - gpu->landed < gpu->launched - gpu->landed;
        if (slot->node && started)
            inlayi_report_body(context, slot->node, device, &why);
        if (slot->node)
            inlayi_gpu_conclude(context, slot, started ? INLAYI_NOT_DONE : INLAYI_TRY_AGAIN, -1);
    }
    gpu->landed = gpu->launched = gpu->housed = gpu->placed;
    if (lost)
        inlayi_report(
            context, INLAYI_BLAME_FAILURE,
            inlay_error(why.code, "datum '%s' was lost with its GPU: %s", lost->name, why.message));
}

// Never blocks. Returns whether anything happened.
static inline bool inlayi_gpus_advance(inlay_context *context) {
    bool moved = false;
    for (int device = 1; device < context->machine.device_count; device++) {
        if (!inlayi_gpu_is_busy(&context->gpus[device]))
            continue;
        inlay_status status = inlayi_gpu_step(context, &context->gpus[device], &moved);
        if (status.code != INLAY_OK) {
            inlayi_gpu_abandon(context, device, status);
            moved = true;
        }
    }
    return moved;
}

#endif
