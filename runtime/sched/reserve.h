// Reserving device memory for a task's data: all of it or none, by evicting the copies that the
// queued tasks need last.
#ifndef INLAYI_SCHED_RESERVE_H
#define INLAYI_SCHED_RESERVE_H

#include "sched.h"

// The bytes of a GPU's pool that a task needs at once.
static inline int64_t inlayi_working_set(const inlayi_gpu *gpu, const inlayi_task *task) {
    int64_t total = 0;
    for (int i = 0; i < task->node.use_count; i++) {
        const inlayi_array *array = &task->node.uses[i].datum->array;
        if (!array->resident || array->resident->cache != &gpu->cache)
            total +=
                inlayi_min(inlayi_pool_footprint(inlayi_array_bytes(array)), INT64_MAX - total);
    }
    return total;
}

// The least recently used copy that no queued task needs, or else the one that is needed last. With
// enough work queued, waiting is better than evicting a needed copy, since finished tasks free
// their inputs.
static inline inlayi_copy *inlayi_choose_victim(const inlayi_gpu *gpu) {
    const unsigned ahead = gpu->reserved - gpu->completed;
    inlayi_copy *victim = NULL;
    uint64_t latest = 0;
    // A planned pool waits rather than evicts: it also needs the copies whose tasks are yet to be
    // submitted.
    if (gpu->cache.pool.planned && (ahead > 0 || inlayi_transfers_is_busy(&gpu->cache.down)))
        return NULL;
    for (inlayi_link *link = gpu->cache.copies.first; link && latest < UINT64_MAX;
         link = link->next) {
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): an evicted copy has left the list
        inlayi_copy *copy = INLAYI_OWNER(inlayi_copy, recency, link);
        uint64_t need = copy->users > 0 ? 0 : inlayi_next_need(copy);
        if (need > latest) {
            latest = need;
            victim = copy;
        }
    }
    return latest < UINT64_MAX && ahead >= 2 ? NULL : victim;
}

static inline void inlayi_release_copies(inlayi_task *task) {
    for (int i = 0; i < task->node.use_count; i++) {
        if (task->node.uses[i].copy)
            inlayi_copy_release(task->node.uses[i].copy);
        inlayi_use_set_copy(&task->node.uses[i], NULL);
    }
}

static inline bool inlayi_gpu_would_idle(const inlayi_gpu *gpu) {
    return gpu->reserved - gpu->completed < 2 && !inlayi_transfers_is_busy(&gpu->cache.down);
}

// Holds a copy of each of the task's data. INLAY_OUT_OF_MEMORY means "not now": other tasks may
// release theirs, or a download may complete. After any failure the task holds nothing.
static inline inlay_status inlayi_reserve(inlayi_gpu *gpu, inlayi_task *task) {
    const inlayi_node *node = &task->node;
    inlay_status status = inlay_ok();
    // Hold the copies that are present first, so that they are not evicted for the missing ones.
    for (int i = 0; i < node->use_count; i++)
        inlayi_use_set_copy(&node->uses[i],
                            inlayi_cache_hold(&gpu->cache, inlayi_node_array(node, i)));
    for (int i = 0; i < node->use_count && status.code == INLAY_OK; i++) {
        while (!node->uses[i].copy) {
            inlayi_copy *made = NULL;
            status = inlayi_cache_add(&gpu->cache, inlayi_node_array(node, i),
                                      i == (gpu->cache.pool.inputs_last ? 1 : 0), &made);
            inlayi_use_set_copy(&node->uses[i], made);
            if (status.code == INLAY_OUT_OF_MEMORY && inlayi_gpu_would_idle(gpu) &&
                inlayi_pool_exceed_plan(&gpu->cache.pool,
                                        inlayi_array_bytes(inlayi_node_array(node, i))))
                continue;
            inlayi_copy *victim =
                status.code == INLAY_OUT_OF_MEMORY ? inlayi_choose_victim(gpu) : NULL;
            if (!victim || !inlayi_copy_displace(victim))
                break;
        }
    }
    if (status.code != INLAY_OK)
        inlayi_release_copies(task);
    return status;
}

// The task that waits for one of this task's outputs, if it is of the same class; else NULL. It
// cannot run before this one has ended.
static inline const inlayi_node *inlayi_successor(const inlayi_task *task) {
    for (int i = 0; i < task->node.use_count; i++) {
        inlayi_datum *datum = task->node.uses[i].datum;
        if (task->node.uses[i].mode != INLAY_WRITE && task->node.uses[i].mode != INLAY_READ_WRITE)
            continue;
        const inlayi_use *next = inlayi_next_use(datum);
        if (next && next->node->kind == INLAYI_TASK &&
            inlayi_task_of(next->node)->task_class == task->task_class)
            return next->node;
    }
    return NULL;
}

// An input of the node that is in host memory, will not be written again, and is not on the GPU;
// else NULL.
static inline inlayi_array *inlayi_missing_input(const inlayi_gpu *gpu, const inlayi_node *node) {
    for (int i = 0; node && i < node->use_count; i++) {
        inlayi_datum *datum = node->uses[i].datum;
        if (node->uses[i].mode != INLAY_READ || inlayi_cache_find(&gpu->cache, &datum->array))
            continue;
        if (inlayi_has_last_uses(datum) && !inlayi_array_is_poisoned(&datum->array) &&
            !inlayi_array_dirty(&datum->array))
            return &datum->array;
    }
    return NULL;
}

#endif
