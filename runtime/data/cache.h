// The copies on one GPU: keeping them coherent with their homes, and evicting the least recently
// used. Nothing here blocks. A function that returns "ready" starts what is needed, and is called
// again until it says true.
#ifndef INLAYI_DATA_CACHE_H
#define INLAYI_DATA_CACHE_H

#include "lane.h"

typedef struct inlayi_cache {
    inlayi_pool pool;
    inlayi_lane up, down;
    inlayi_list copies; // least recently used first
    int64_t evictions;
} inlayi_cache;

// On failure, close the cache.
static inline inlay_status inlayi_cache_open(inlayi_cache *cache, inlay_device *device,
                                             int64_t limit) {
    cache->pool.device = device;
    cache->pool.limit = limit;
    INLAY_TRY(inlayi_lane_open(&cache->up, device, INLAYI_FROM_HOME));
    return inlayi_lane_open(&cache->down, device, INLAYI_TO_HOME);
}

static inline bool inlayi_cache_is_busy(const inlayi_cache *cache) {
    return inlayi_lane_is_busy(&cache->up) || inlayi_lane_is_busy(&cache->down);
}

static inline inlayi_copy *inlayi_cache_find(const inlayi_cache *cache, const inlayi_array *array) {
    inlayi_copy *copy = array->copies;
    while (copy && copy->cache != cache)
        copy = copy->sibling;
    return copy;
}

static inline bool inlayi_cache_has_current(const inlayi_cache *cache, const inlayi_array *array) {
    const inlayi_copy *copy = inlayi_cache_find(cache, array);
    return copy && copy->version == array->version;
}

static inline void inlayi_copy_drop(inlayi_copy *copy) {
    inlayi_copy **place = &copy->array->copies;
    while (*place != copy)
        place = &(*place)->sibling;
    *place = copy->sibling;
    inlayi_list_remove(&copy->cache->copies, &copy->recency);
    inlayi_pool_give(&copy->cache->pool, copy->block);
    free(copy);
}

// Ready when the home is current.
static inline bool inlayi_array_fetch(inlayi_array *array) {
    inlayi_copy *dirty = inlayi_array_dirty(array);
    if (dirty && !dirty->moving)
        inlayi_lane_enqueue(&dirty->cache->down, dirty);
    return !dirty;
}

// For an array about to be overwritten: ready when no device will write its home any more.
static inline bool inlayi_array_discard(inlayi_array *array) {
    inlayi_copy *dirty = inlayi_array_dirty(array);
    if (dirty && dirty->moving)
        return false;
    inlayi_array_set_dirty(array, NULL);
    return true;
}

// For an array that no task uses: ready when it has no copies. `keep` says if the contents matter.
static inline bool inlayi_array_withdraw(inlayi_array *array, bool keep) {
    if (!(keep ? inlayi_array_fetch(array) : inlayi_array_discard(array)))
        return false;
    for (inlayi_copy *copy = array->copies, *next; copy; copy = next) {
        next = copy->sibling;
        if (!copy->moving)
            inlayi_copy_drop(copy);
    }
    return !array->copies;
}

// Ready when a copy that has no users is gone.
static inline bool inlayi_copy_evict(inlayi_copy *copy) {
    if (copy->moving ||
        (inlayi_array_dirty(copy->array) == copy && !inlayi_array_fetch(copy->array)))
        return false;
    inlayi_copy_drop(copy);
    return true;
}

// Ready when every copy that has no users is gone.
static inline bool inlayi_cache_clear(inlayi_cache *cache) {
    bool ready = true;
    for (inlayi_link *link = cache->copies.first; link;) {
        inlayi_copy *copy = INLAYI_OWNER(inlayi_copy, recency, link);
        link = link->next;
        if (copy->users == 0 && !inlayi_copy_evict(copy))
            ready = false;
    }
    return ready;
}

// Evicts the least recently used copy that has no users; false if none can go yet.
static inline bool inlayi_cache_make_room(inlayi_cache *cache) {
    for (inlayi_link *link = cache->copies.first; link; link = link->next) {
        inlayi_copy *copy = INLAYI_OWNER(inlayi_copy, recency, link);
        if (copy->users > 0)
            continue;
        bool evicted = inlayi_copy_evict(copy);
        cache->evictions += evicted;
        return evicted;
    }
    return false;
}

// Finds or makes room for a copy, which then stays until it is let go. INLAY_OUT_OF_MEMORY means
// "not now": other users may let go, or a copy on its way home may arrive.
static inline inlay_status inlayi_cache_hold(inlayi_cache *cache, inlayi_array *array,
                                             inlayi_copy **held) {
    inlayi_copy *copy = inlayi_cache_find(cache, array);
    if (!copy) {
        inlayi_block *block = NULL;
        inlay_status status;
        do
            status = inlayi_pool_take(&cache->pool, inlayi_array_bytes(array), &block);
        while (status.code == INLAY_OUT_OF_MEMORY && inlayi_cache_make_room(cache));
        if (status.code != INLAY_OK)
            return status;
        copy = INLAYI_NEW(inlayi_copy, 1);
        if (!copy) {
            inlayi_pool_give(&cache->pool, block);
            return inlayi_no_memory("the record of a device copy");
        }
        copy->array = array;
        copy->cache = cache;
        copy->block = block;
        copy->sibling = array->copies;
        array->copies = copy;
        inlayi_list_append(&cache->copies, &copy->recency);
    }
    copy->users++;
    *held = copy;
    return inlay_ok();
}

static inline void inlayi_copy_let_go(inlayi_copy *copy) {
    copy->users--;
    inlayi_list_remove(&copy->cache->copies, &copy->recency);
    inlayi_list_append(&copy->cache->copies, &copy->recency);
}

// Ready when a task may use a held copy; `reads` says whether it needs the current contents.
static inline bool inlayi_copy_prepare(inlayi_copy *copy, bool reads) {
    inlayi_array *array = copy->array;
    if (copy->moving)
        return false;
    if (!reads)
        return inlayi_array_discard(array);
    if (copy->version == array->version)
        return true;
    if (inlayi_array_fetch(array)) {
        copy->version = array->version;
        inlayi_lane_enqueue(&copy->cache->up, copy);
    }
    return false;
}

// A task wrote the copy, and is about to raise the array's version.
static inline void inlayi_copy_written(inlayi_copy *copy) {
    copy->version = copy->array->version + 1;
    inlayi_array_set_dirty(copy->array, copy);
}

// Frees everything, without moving data. Arrays whose only current copy was here are spoiled, and
// one of them is returned; NULL if nothing was lost.
static inline const inlayi_array *inlayi_cache_close(inlayi_cache *cache) {
    const inlayi_array *lost = NULL;
    inlayi_lane_close(&cache->up);
    inlayi_lane_close(&cache->down);
    for (inlayi_link *link = cache->copies.first; link;) {
        inlayi_copy *copy = INLAYI_OWNER(inlayi_copy, recency, link);
        link = link->next;
        if (inlayi_array_dirty(copy->array) == copy) {
            lost = copy->array;
            inlayi_array_set_spoiled(copy->array, true);
            inlayi_array_set_dirty(copy->array, NULL);
        }
        inlayi_copy_drop(copy);
    }
    inlayi_pool_trim(&cache->pool, 0);
    return lost;
}

#endif
