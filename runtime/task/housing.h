// Finding room on a GPU for a task's data: all of it or none, at the expense of the copies that
// the queued tasks need last.
#ifndef INLAYI_TASK_HOUSING_H
#define INLAYI_TASK_HOUSING_H

#include "graph.h"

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

// Needs the lock. The serial number of the task that may next read the copy; UINT64_MAX for none.
static inline uint64_t inlayi_next_need(const inlayi_copy *copy) {
    const inlayi_datum *datum = INLAYI_OWNER(inlayi_datum, array, copy->array);
    const inlayi_use *use = INLAYI_OWNER(inlayi_use, forecast, datum->forecast.first);
    return use && inlayi_reads(use->mode) && copy->version == copy->array->version
               ? use->node->serial
               : UINT64_MAX;
}

// The least recently used copy that no queued task needs, or else the one that is needed last.
// With enough work ahead it is better to wait than to take that: finished tasks free their inputs.
static inline inlayi_copy *inlayi_choose_victim(inlay_context *context, const inlayi_gpu *gpu) {
    inlayi_copy *victim = NULL;
    uint64_t latest = 0;
    inlayi_lock(&context->graph.lock);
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
    inlayi_unlock(&context->graph.lock);
    return latest < UINT64_MAX && gpu->housed - gpu->landed >= 2 ? NULL : victim;
}

// False if no copy can go yet.
static inline bool inlayi_make_room(inlay_context *context, inlayi_gpu *gpu) {
    inlayi_copy *victim = inlayi_choose_victim(context, gpu);
    bool evicted = victim && inlayi_copy_evict(victim);
    gpu->cache.evictions += evicted;
    return evicted;
}

static inline void inlayi_let_go_of_copies(inlayi_node *node) {
    for (int i = 0; i < node->use_count; i++) {
        if (node->uses[i].copy)
            inlayi_copy_let_go(node->uses[i].copy);
        node->uses[i].copy = NULL;
    }
}

// Holds a copy of each of the task's data. INLAY_OUT_OF_MEMORY means "not now": other tasks may let
// go, or a copy on its way home may arrive. After any failure the task holds nothing.
static inline inlay_status inlayi_reserve(inlay_context *context, inlayi_gpu *gpu,
                                          inlayi_node *node) {
    inlay_status status = inlay_ok();
    // Those that are there come first, so that they are not evicted for the others.
    for (int i = 0; i < node->use_count; i++)
        node->uses[i].copy = inlayi_cache_hold(&gpu->cache, &node->uses[i].datum->array);
    for (int i = 0; i < node->use_count && status.code == INLAY_OK; i++) {
        inlayi_use *use = &node->uses[i];
        while (!use->copy) {
            status = inlayi_cache_add(&gpu->cache, &use->datum->array, &use->copy);
            if (status.code != INLAY_OUT_OF_MEMORY || !inlayi_make_room(context, gpu))
                break;
        }
    }
    if (status.code != INLAY_OK)
        inlayi_let_go_of_copies(node);
    return status;
}

#endif
