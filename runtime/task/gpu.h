// Feeding a GPU. Its tasks get memory in the order in which they were placed, so the oldest can
// always run, and the copies for later ones travel while it does.
#ifndef INLAYI_TASK_GPU_H
#define INLAYI_TASK_GPU_H

#include "housing.h"
#include "log.h"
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
    gpu->log.journal = &context->journal;
    gpu->cache.up.timeline = gpu->cache.down.timeline = context->graph.timeline;
    gpu->cache.up.track = inlayi_stream_track(device, INLAYI_UPLOAD_STREAM);
    gpu->cache.down.track = inlayi_stream_track(device, INLAYI_DOWNLOAD_STREAM);
    INLAY_TRY(inlay_stream_create(gpu->device, &gpu->stream));
    for (int i = 0; i < INLAYI_GPU_DEPTH; i++) {
        INLAY_TRY(inlay_event_create(gpu->device, &gpu->ring[i].start));
        INLAY_TRY(inlay_event_create(gpu->device, &gpu->ring[i].end));
    }
    INLAY_TRY(inlay_available_memory(gpu->device, &available));
    return inlayi_cache_open(&gpu->cache, gpu->device,
                             inlayi_gpu_memory_limit(context, device, available), &context->crew);
}

// May be called twice.
static inline void inlayi_gpu_close(inlayi_gpu *gpu) {
    (void)inlay_stream_destroy(gpu->stream);
    gpu->stream.device = NULL;
    for (int i = 0; i < INLAYI_GPU_DEPTH; i++) {
        (void)inlay_event_destroy(gpu->ring[i].start);
        (void)inlay_event_destroy(gpu->ring[i].end);
        gpu->ring[i].start.device = gpu->ring[i].end.device = NULL;
    }
    inlayi_cache_close(&gpu->cache);
}

// Sets the GPU up the first time that a class could use it, and says whether it is usable.
static inline inlay_status inlayi_gpu_open(inlay_context *context, int device) {
    inlayi_gpu *gpu = &context->gpus[device];
    if (!gpu->opened) {
        gpu->opened = true;
        gpu->health = inlayi_gpu_set_up(context, device);
        gpu->lost = gpu->health.code == INLAY_DEVICE_LOST;
        if (gpu->health.code != INLAY_OK)
            inlayi_gpu_close(gpu);
    }
    return gpu->health;
}

static inline bool inlayi_gpu_is_busy(const inlayi_gpu *gpu) {
    return gpu->placed != gpu->landed || gpu->checkpointing || inlayi_cache_is_busy(&gpu->cache);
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

// Takes the task out of its slot, which then passes through the rest of the ring empty.
static inline void inlayi_gpu_conclude(inlay_context *context, inlayi_launch *slot,
                                       inlayi_outcome outcome, double seconds) {
    inlayi_let_go_of_copies(slot->node);
    int device = inlayi_chosen_device(&slot->node->task);
    inlayi_lock(&context->graph.lock);
    context->graph.busy_seconds[device] += seconds > 0 ? seconds : 0;
    if (context->graph.timeline && seconds >= 0)
        inlayi_trace_on_gpu(&context->graph, slot->node, device, slot->launched_at);
    inlayi_conclude(&context->workers[0], slot->node, outcome, seconds);
    inlayi_wake(&context->graph);
    inlayi_unlock(&context->graph.lock);
    slot->node = NULL;
}

// Finds memory for the next task; sets `housed` when that is settled either way. If it does not
// fit on an otherwise idle GPU the pool is fragmented, so it is emptied and grown in one piece.
static inline inlay_status inlayi_gpu_house(inlay_context *context, inlayi_gpu *gpu, bool *housed) {
    inlayi_launch *slot = inlayi_gpu_slot(gpu, gpu->housed);
    inlayi_node *node = slot->node;
    inlay_status status = inlay_ok();
    bool last_try = gpu->compacting;
    if (!node) {
        gpu->compacting = false;
        *housed = true;
        return status;
    }
    if (last_try) {
        if (!inlayi_cache_clear(&gpu->cache))
            return status;
        gpu->compacting = false;
        inlayi_pool_trim(&gpu->cache.pool, 0);
        status = inlayi_pool_grow(&gpu->cache.pool, inlayi_working_set(gpu, node));
    }
    // A device may limit the size of one allocation, and yet hold the data in several.
    if (status.code == INLAY_OK || status.code == INLAY_OUT_OF_MEMORY)
        status = inlayi_reserve(context, gpu, node);
    if (status.code != INLAY_OUT_OF_MEMORY) {
        *housed = status.code == INLAY_OK;
        return status;
    }
    if (last_try) {
        inlayi_drop_for_task(context, &node->task, node->task.candidate, INLAYI_TOO_LARGE, status);
        inlayi_gpu_conclude(context, slot, INLAYI_TRY_AGAIN, -1);
        *housed = true;
    } else if (gpu->landed == gpu->housed && !inlayi_cache_is_busy(&gpu->cache)) {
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
    slot->outcome = INLAYI_DONE;
    slot->launched_at = context->graph.timeline ? inlayi_now() : 0;

    inlay_poller none = INLAYI_ZERO;
    inlayi_body_call call = {node, inlayi_job_for(node, gpu->stream, none)};
    inlay_status status = inlay_device_call(gpu->device, inlayi_call_body, &call);
    if (status.code == INLAY_DEVICE_LOST)
        return status;
    // Whatever the body said, it may have put work on the stream, so its copies stay until `end`.
    // This comes before the verdict, since a library may call a lost GPU by another name.
    INLAY_TRY(inlay_event_record(slot->end, gpu->stream));
    slot->outcome = inlayi_judge(context, node, &status);
    return inlay_ok();
}

static inline inlay_status inlayi_gpu_land(inlay_context *context, inlayi_gpu *gpu, bool *landed) {
    inlayi_launch *slot = inlayi_gpu_slot(gpu, gpu->landed);
    double seconds = 0;
    *landed = true;
    if (slot->node)
        INLAY_TRY(inlay_event_test(slot->end, landed));
    if (!slot->node || !*landed)
        return inlay_ok();
    INLAY_TRY(inlay_event_seconds(slot->start, slot->end, &seconds));
    if (slot->outcome == INLAYI_DONE)
        inlayi_commit_writes(context, gpu, slot->node);
    // A task that failed may have left anything in its copies.
    for (int i = 0; slot->outcome == INLAYI_NOT_DONE && i < slot->node->use_count; i++)
        if (inlayi_writes(slot->node->uses[i].mode))
            inlayi_array_forget(&slot->node->uses[i].datum->array);
    inlayi_gpu_conclude(context, slot, slot->outcome, seconds);
    return inlay_ok();
}

static inline bool inlayi_is_marooned(const inlayi_node *node) {
    for (int i = 0; i < node->use_count; i++)
        if (inlayi_array_is_stranded(&node->uses[i].datum->array))
            return true;
    return false;
}

// Tasks that wait for a replay leave the ring, where they would stand in its way. One whose homes
// are being read stays until that is over.
static inline void inlayi_gpu_eject_marooned(inlay_context *context, inlayi_gpu *gpu, bool *moved) {
    for (unsigned next = gpu->launched; next != gpu->placed; next++) {
        inlayi_launch *slot = inlayi_gpu_slot(gpu, next);
        bool leaves = slot->node && inlayi_is_marooned(slot->node);
        for (int i = 0; leaves && i < slot->node->use_count; i++)
            leaves = !slot->node->uses[i].copy || !slot->node->uses[i].copy->moving;
        if (leaves)
            inlayi_gpu_conclude(context, slot, INLAYI_TRY_AGAIN, -1);
        *moved |= leaves;
    }
}

static inline inlay_status inlayi_gpu_step(inlay_context *context, inlayi_gpu *gpu, bool *moved) {
    unsigned before = gpu->housed + gpu->launched + gpu->landed;
    for (bool landed = true; landed && gpu->landed != gpu->launched; gpu->landed += landed)
        INLAY_TRY(inlayi_gpu_land(context, gpu, &landed));
    if (context->recoveries > 0)
        inlayi_gpu_eject_marooned(context, gpu, moved);
    if (gpu->checkpointing)
        *moved |= inlayi_checkpoint_advance(gpu);
    for (bool housed = true; housed && gpu->housed != gpu->placed; gpu->housed += housed) {
        housed = false;
        INLAY_TRY(inlayi_gpu_house(context, gpu, &housed));
    }
    for (unsigned next = gpu->launched; next != gpu->housed; next++)
        if (inlayi_gpu_prepare(inlayi_gpu_slot(gpu, next)->node) && next == gpu->launched &&
            !gpu->checkpointing)
            INLAY_TRY(inlayi_gpu_launch(context, gpu));
    if (before != gpu->housed + gpu->launched + gpu->landed)
        *moved = context->replan = true;
    INLAY_TRY(inlayi_lane_advance(&gpu->cache.up, moved));
    return inlayi_lane_advance(&gpu->cache.down, moved);
}

#endif
