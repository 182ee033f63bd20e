// Feeding a GPU. Its tasks get memory in the order in which they were placed, so the oldest can
// always run, and the copies for later ones are transferred while it runs. Nothing here blocks.
#ifndef INLAYI_SCHED_GPU_QUEUE_H
#define INLAYI_SCHED_GPU_QUEUE_H

#include "body.h"
#include "gpu.h"

// Reserves memory for the next task; sets `settled` when that is decided either way. If it does not
// fit on an otherwise idle GPU the pool is fragmented, so it is emptied and grown in one piece.
static inline inlay_status inlayi_gpu_reserve_next(inlayi_sched *sched, inlayi_gpu *gpu,
                                                   bool *settled) {
    inlayi_queue_entry *entry = inlayi_queue_entry_at(gpu, gpu->reserved);
    inlayi_task *task = entry->task;
    inlay_status status = inlay_ok();
    bool last_try = gpu->compacting;
    if (!task) {
        gpu->compacting = false;
        *settled = true;
        return status;
    }
    if (last_try) {
        if (!inlayi_cache_clear(&gpu->cache))
            return status;
        gpu->compacting = false;
        inlayi_pool_trim(&gpu->cache.pool, 0);
        status = inlayi_pool_grow(&gpu->cache.pool, inlayi_working_set(gpu, task));
    }
    // A device may limit the size of one allocation, and yet hold the data in several.
    if (status.code == INLAY_OK || status.code == INLAY_OUT_OF_MEMORY)
        status = inlayi_reserve(gpu, task);
    if (status.code != INLAY_OUT_OF_MEMORY) {
        *settled = status.code == INLAY_OK;
        return status;
    }
    if (last_try) {
        inlayi_drop_for_task(sched, task, task->candidate, INLAYI_TOO_LARGE, status);
        inlayi_gpu_end_attempt(sched, entry, INLAYI_TRY_AGAIN, -1);
        *settled = true;
    } else if (gpu->completed == gpu->reserved && !inlayi_cache_is_busy(&gpu->cache)) {
        gpu->compacting = true;
    }
    return inlay_ok();
}

// Starts the transfers for a task's reserved copies. True once all are ready, or if `task` is NULL.
static inline bool inlayi_gpu_prepare(const inlayi_task *task) {
    bool ready = true;
    for (int i = 0; task && i < task->node.use_count; i++) {
        const inlayi_use *use = &task->node.uses[i];
        if (!inlayi_copy_prepare(use->copy, inlayi_reads(use->mode)) ||
            (inlayi_writes(use->mode) && !inlayi_copy_take_over(use->copy)))
            ready = false;
    }
    return ready;
}

typedef struct inlayi_body_call {
    const inlayi_task *task;
    inlay_job job;
} inlayi_body_call;

static inline inlay_status inlayi_call_body(void *argument) {
    const inlayi_body_call *call = (const inlayi_body_call *)argument;
    inlayi_fp_mode own = inlayi_get_fp_mode();
    inlay_status status = inlayi_run_body(call->task, &call->job);
    inlayi_set_fp_mode(own);
    return inlayi_pass_on(&status);
}

static inline inlay_status inlayi_gpu_launch(inlayi_sched *sched, inlayi_gpu *gpu) {
    inlayi_queue_entry *entry = inlayi_queue_entry_at(gpu, gpu->launched);
    inlayi_task *task = entry->task;
    if (task && inlayi_node_is_cancelled(&task->node))
        inlayi_gpu_end_attempt(sched, entry, INLAYI_NOT_DONE, -1);
    if (!task || !entry->task) {
        gpu->launched++;
        return inlay_ok();
    }
    // The queued tasks are all ready, so none depends on another.
    const inlay_stream stream = *inlayi_gpu_stream(gpu, gpu->launched % (1 + gpu->side_count));
    INLAY_TRY(inlay_event_record(entry->start, stream));
    gpu->launched++;
    entry->outcome = INLAYI_DONE;
    entry->launched_at = sched->graph->timeline || gpu->side_count ? inlayi_now() : 0;

    inlay_poller none = INLAYI_ZERO;
    inlayi_body_call call = {task, inlayi_job_for(task, true, stream, none)};
    inlay_status status = inlay_device_call(gpu->device, inlayi_call_body, &call);
    if (status.code == INLAY_DEVICE_LOST)
        return status;
    // Whatever the body returned, it may have put work on the stream, so its copies stay until
    // `end`. This comes before the outcome, since a library may report a lost GPU as another error.
    INLAY_TRY(inlay_event_record(entry->end, stream));
    entry->outcome = inlayi_outcome_of(sched, task, &status);
    return inlay_ok();
}

// Finds the oldest launched task if the GPU has completed it; else NULL. The caller then calls
// inlayi_gpu_commit and inlayi_gpu_retire, and may log the task before or after the commit.
static inline inlay_status inlayi_gpu_poll(inlayi_sched *sched, inlayi_gpu *gpu,
                                           inlayi_queue_entry **done, bool *moved) {
    *done = NULL;
    for (; gpu->completed != gpu->launched; gpu->completed++) {
        inlayi_queue_entry *entry = inlayi_queue_entry_at(gpu, gpu->completed);
        bool complete = true;
        if (entry->task)
            INLAY_TRY(inlay_event_test(entry->end, &complete));
        if (!complete)
            break;
        *moved = sched->replan = true;
        if (entry->task) {
            *done = entry;
            return inlay_event_seconds(entry->start, entry->end, &entry->seconds);
        }
    }
    return inlay_ok();
}

// Makes the copies that a completed task wrote current. A failed task leaves them undefined.
static inline void inlayi_gpu_commit(const inlayi_queue_entry *entry) {
    const inlayi_node *node = &entry->task->node;
    for (int i = 0; i < node->use_count; i++) {
        if (inlayi_writes(node->uses[i].mode) && entry->outcome == INLAYI_DONE)
            inlayi_copy_written(entry->task->node.uses[i].copy);
        else if (inlayi_writes(node->uses[i].mode) && entry->outcome == INLAYI_NOT_DONE)
            inlayi_array_drop_lineage(inlayi_node_array(node, i));
    }
}

static inline void inlayi_gpu_retire(inlayi_sched *sched, inlayi_gpu *gpu,
                                     inlayi_queue_entry *entry) {
    inlayi_gpu_end_attempt(sched, entry, entry->outcome, entry->seconds);
    gpu->completed++;
}

// Tasks that wait for a replay leave the queue, where they would block it. A task whose data is
// being uploaded stays until the upload ends.
static inline void inlayi_gpu_eject_blocked(inlayi_sched *sched, inlayi_gpu *gpu, bool *moved) {
    for (unsigned next = gpu->launched; next != gpu->placed; next++) {
        inlayi_queue_entry *entry = inlayi_queue_entry_at(gpu, next);
        bool leaves = entry->task && inlayi_awaits_recovery(entry->task);
        for (int i = 0; leaves && i < entry->task->node.use_count; i++)
            leaves = !entry->task->node.uses[i].copy || !entry->task->node.uses[i].copy->moving;
        if (leaves)
            inlayi_gpu_end_attempt(sched, entry, INLAYI_TRY_AGAIN, -1);
        *moved |= leaves;
    }
}

// A tile's next update is not ready until this one is complete, so with few tiles the queue is too
// short to keep the link busy. This starts an upload for such an update, if that evicts nothing.
static inline bool inlayi_gpu_prefetch(const inlayi_sched *sched, inlayi_gpu *gpu) {
    inlayi_array *array = NULL;
    inlayi_copy *copy = NULL;
    if (sched->unplaced || gpu->reserved != gpu->placed || gpu->cache.up.queue.first)
        return false;
    for (unsigned next = gpu->completed; !array && next != gpu->reserved; next++)
        if (inlayi_queue_entry_at(gpu, next)->task)
            array =
                inlayi_missing_input(gpu, inlayi_successor(inlayi_queue_entry_at(gpu, next)->task));
    if (!array || inlayi_cache_add(&gpu->cache, array, false, &copy).code != INLAY_OK)
        return false;
    inlayi_copy_prepare(copy, true);
    inlayi_copy_release(copy);
    return true;
}

// Reserves memory, starts transfers and launches tasks, as far as each can go now.
static inline inlay_status inlayi_gpu_feed(inlayi_sched *sched, inlayi_gpu *gpu, bool *moved) {
    unsigned before = gpu->reserved + gpu->launched;
    if (sched->recovering > 0)
        inlayi_gpu_eject_blocked(sched, gpu, moved);
    for (bool settled = true; settled && gpu->reserved != gpu->placed; gpu->reserved += settled) {
        settled = false;
        INLAY_TRY(inlayi_gpu_reserve_next(sched, gpu, &settled));
    }
    for (unsigned next = gpu->launched; next != gpu->reserved; next++)
        if (inlayi_gpu_prepare(inlayi_queue_entry_at(gpu, next)->task) && next == gpu->launched &&
            !gpu->paused)
            INLAY_TRY(inlayi_gpu_launch(sched, gpu));
    if (before != gpu->reserved + gpu->launched)
        *moved = sched->replan = true;
    *moved = *moved || inlayi_gpu_prefetch(sched, gpu); // tasks that are now ready come first
    INLAY_TRY(inlayi_transfers_advance(&gpu->cache.up, moved));
    return inlayi_transfers_advance(&gpu->cache.down, moved);
}

#endif
