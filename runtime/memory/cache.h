// The copies on one GPU, and keeping them coherent with their homes. Nothing here blocks. A
// function described as "ready when" starts the work needed, and is polled until it returns true.
#ifndef INLAYI_MEMORY_CACHE_H
#define INLAYI_MEMORY_CACHE_H

#include "transfer_queue.h"

typedef struct inlayi_cache {
    inlayi_pool pool;
    inlayi_transfer_queue up, down;
    inlayi_list copies;    // least recently used first
    inlayi_list residents; // the `touched` ones come last
    inlayi_list lost;
    int64_t evictions;
    int pins;                           // copies that MPI or a peer is using
    int64_t bytes_sent, bytes_received; // directly, by GPU-aware MPI
} inlayi_cache;

// `index` is that of the device on this rank, and `timeline` may be NULL. On failure, close the
// cache.
static inline inlay_status inlayi_cache_open(inlayi_cache *cache, inlay_device *device, int index,
                                             int64_t limit, inlayi_memory *memory,
                                             inlayi_timeline *timeline) {
    cache->pool.device = device;
    cache->pool.limit = limit;
    INLAY_TRY(inlayi_transfers_open(&cache->up, device, INLAYI_FROM_HOME, memory, timeline,
                                    inlayi_stream_track(index, INLAYI_UPLOAD_STREAM)));
    return inlayi_transfers_open(&cache->down, device, INLAYI_TO_HOME, memory, timeline,
                                 inlayi_stream_track(index, INLAYI_DOWNLOAD_STREAM));
}

static inline bool inlayi_cache_is_busy(const inlayi_cache *cache) {
    return inlayi_transfers_is_busy(&cache->up) || inlayi_transfers_is_busy(&cache->down);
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

static inline inlayi_list *inlayi_list_of_copy(const inlayi_copy *copy) {
    return copy->block ? &copy->cache->copies : &copy->cache->residents;
}

// Creates a copy in `block`, or a resident copy if `block` is NULL.
static inline inlay_status inlayi_copy_make(inlayi_cache *cache, inlayi_array *array,
                                            inlayi_block *block, inlayi_copy **made) {
    inlayi_copy *copy = INLAYI_NEW(inlayi_copy, 1);
    if (!copy) {
        inlayi_pool_give(&cache->pool, block);
        return inlayi_no_memory("the record of a device copy");
    }
    copy->array = array;
    copy->cache = cache;
    copy->block = block;
    copy->address = block ? block->address : NULL;
    copy->ld = inlayi_max(1, array->rows);
    copy->sibling = array->copies;
    *made = array->copies = copy;
    inlayi_list_append(inlayi_list_of_copy(copy), &copy->recency);
    return inlay_ok();
}

static inline void inlayi_copy_unlink(inlayi_copy *copy) {
    inlayi_copy **place = &copy->array->copies;
    while (*place != copy)
        place = &(*place)->sibling;
    *place = copy->sibling;
    if (copy->array->resident == copy)
        copy->array->resident = NULL;
    inlayi_list_remove(inlayi_list_of_copy(copy), &copy->recency);
    inlayi_pool_give(&copy->cache->pool, copy->block);
}

static inline void inlayi_copy_drop(inlayi_copy *copy) {
    inlayi_copy_unlink(copy);
    free(copy);
}

// Makes the copy the most recently used. NULL is fine.
static inline void inlayi_copy_touch(inlayi_copy *copy) {
    if (!copy)
        return;
    copy->touched = true;
    inlayi_list_remove(inlayi_list_of_copy(copy), &copy->recency);
    inlayi_list_append(inlayi_list_of_copy(copy), &copy->recency);
}

// Ready when the home is current.
static inline bool inlayi_array_fetch(inlayi_array *array) {
    inlayi_copy *dirty = inlayi_array_dirty(array);
    if (dirty && !dirty->moving) {
        inlayi_copy_touch(array->resident);
        inlayi_transfers_enqueue(&dirty->cache->down, dirty);
    }
    return !dirty;
}

// For an array about to be overwritten: ready when no device will write its home any more.
static inline bool inlayi_array_discard(inlayi_array *array) {
    inlayi_copy *dirty = inlayi_array_dirty(array);
    if (dirty && dirty->moving)
        return false;
    inlayi_copy_touch(array->resident);
    inlayi_array_drop_lineage(array);
    inlayi_array_set_dirty(array, NULL);
    return true;
}

static inline bool inlayi_copies_from(inlay_device *device, inlay_device *peer) {
    return device->internal.copies_from && device->internal.copies_from(device, peer);
}

// Starts a peer-to-peer transfer into a held copy from the GPU that has the dirty copy, if
// possible.
static inline bool inlayi_copy_from_peer(inlayi_copy *copy) {
    inlayi_copy *source = inlayi_array_dirty(copy->array);
    if (!copy->array->skips_home || copy->array->adds_to_home || !source || source == copy ||
        source->moving || !inlayi_copies_from(copy->cache->pool.device, source->cache->pool.device))
        return false;
    source->users++;
    source->cache->pins++;
    copy->peer = source->cache;
    copy->peer_address = source->address;
    copy->peer_ld = source->ld;
    return true;
}

// A GPU may not notice that its peer was lost during a transfer. The data is then discarded, and
// the retry goes through the home, where recovery takes over.
static inline void inlayi_copy_leave_peer(inlayi_copy *copy) {
    inlayi_copy *source = inlayi_cache_find(copy->peer, copy->array);
    bool unused = false;
    if (!source || inlay_event_test(copy->peer->down.chunks[0].done, &unused).code != INLAY_OK) {
        copy->version = 0;
        copy->array->skips_home = false;
    }
    if (source)
        source->users--;
    copy->peer->pins--;
    copy->peer = NULL;
}

// Ready when a task may use a held copy; `reads` says whether it needs the current contents.
static inline bool inlayi_copy_prepare(inlayi_copy *copy, bool reads) {
    inlayi_array *array = copy->array;
    if (copy->moving)
        return false;
    if (copy->peer)
        inlayi_copy_leave_peer(copy);
    if (!reads || (array->adds_to_home && !inlayi_array_dirty(array)))
        return inlayi_array_discard(array);
    if (copy->version == array->version)
        return true;
    if (inlayi_copy_from_peer(copy) || inlayi_array_fetch(array)) {
        copy->version = array->version;
        inlayi_transfers_enqueue(&copy->cache->up, copy);
    }
    return false;
}

// For a prepared copy that a task will write: ready when no other GPU can write the home. A copy
// that was filled from a peer becomes the dirty copy, since a download from that peer could
// otherwise finish after the task, and be mistaken for its result.
static inline bool inlayi_copy_take_over(inlayi_copy *copy) {
    const inlayi_copy *dirty = inlayi_array_dirty(copy->array);
    if (!dirty || dirty == copy)
        return true;
    if (!dirty->moving)
        inlayi_array_set_dirty(copy->array, copy);
    return !dirty->moving;
}

// Ready when the program's own array is current.
static inline bool inlayi_array_restore(inlayi_array *array) {
    return array->resident ? inlayi_copy_prepare(array->resident, true) : inlayi_array_fetch(array);
}

// For an array that no task uses: ready when it has no copies. `keep` says if the contents matter.
static inline bool inlayi_array_drop_copies(inlayi_array *array, bool keep) {
    if ((keep && !inlayi_array_restore(array)) || !inlayi_array_discard(array))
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

// The same, to make room for another.
static inline bool inlayi_copy_displace(inlayi_copy *copy) {
    inlayi_cache *cache = copy->cache;
    bool evicted = inlayi_copy_evict(copy);
    cache->evictions += evicted;
    return evicted;
}

// Ready when every copy that has no users is gone.
static inline bool inlayi_cache_clear(inlayi_cache *cache) {
    bool ready = cache->pins == 0;
    for (inlayi_link *link = cache->copies.first; link;) {
        inlayi_copy *copy = INLAYI_OWNER(inlayi_copy, recency, link);
        link = link->next;
        if (copy->users == 0 && !inlayi_copy_evict(copy))
            ready = false;
    }
    return ready;
}

// The array's copy, which is not evicted until it is released; NULL if it has none here.
static inline inlayi_copy *inlayi_cache_hold(const inlayi_cache *cache, const inlayi_array *array) {
    inlayi_copy *copy = inlayi_cache_find(cache, array);
    if (copy)
        copy->users++;
    return copy;
}

// Makes and holds an empty copy, if there is room. See inlayi_pool_take_for for `long_lived`.
static inline inlay_status inlayi_cache_add(inlayi_cache *cache, inlayi_array *array,
                                            bool long_lived, inlayi_copy **held) {
    inlayi_block *block = NULL;
    inlay_status status =
        inlayi_pool_take_for(&cache->pool, inlayi_array_bytes(array), long_lived, &block);
    if (status.code == INLAY_OUT_OF_MEMORY)
        inlayi_pool_shrink(&cache->pool, inlayi_array_bytes(array));
    INLAY_TRY(status);
    INLAY_TRY(inlayi_copy_make(cache, array, block, held));
    (*held)->users++;
    return status;
}

// A copy that was never filled is freed with its last user.
static inline void inlayi_copy_release(inlayi_copy *copy) {
    if (copy->peer && copy->users == 1)
        inlayi_copy_leave_peer(copy);
    if (--copy->users == 0 && copy->version == 0)
        inlayi_copy_drop(copy);
    else
        inlayi_copy_touch(copy);
}

// The copy was written, and the array's version is about to be raised.
static inline void inlayi_copy_written(inlayi_copy *copy) {
    inlayi_copy_touch(copy->array->resident);
    copy->version = copy->array->version + 1;
    inlayi_array_drop_lineage(copy->array);
    inlayi_array_set_dirty(copy->array, copy);
}

// Adopts the program's array on this GPU as the resident copy, and the only current one.
static inline inlay_status inlayi_cache_adopt(inlayi_cache *cache, inlayi_array *array,
                                              void *address, int64_t ld) {
    INLAY_TRY(inlayi_copy_make(cache, array, NULL, &array->resident));
    array->resident->address = (char *)address;
    array->resident->ld = ld;
    inlayi_copy_written(array->resident);
    array->version++;
    return inlay_ok();
}

// Call when no task runs. Ready when the resident copies are current and their homes are marked
// stale, since the program may now change the copies.
static inline bool inlayi_cache_return_residents(inlayi_cache *cache) {
    inlayi_link *first = NULL;
    bool ready = true;
    for (inlayi_link *link = cache->residents.last;
         link && INLAYI_OWNER(inlayi_copy, recency, link)->touched; link = link->previous)
        first = link;
    // Touching moves a copy to the end of the list, so the walk stops at the original end.
    for (inlayi_link *link = first, *last = cache->residents.last, *next; link; link = next) {
        next = link == last ? NULL : link->next;
        ready &= inlayi_array_restore(INLAYI_OWNER(inlayi_copy, recency, link)->array);
    }
    for (inlayi_link *link = cache->residents.last;
         ready && link && INLAYI_OWNER(inlayi_copy, recency, link)->touched;
         link = link->previous) {
        inlayi_copy *copy = INLAYI_OWNER(inlayi_copy, recency, link);
        copy->version = ++copy->array->version;
        copy->touched = false;
        inlayi_array_drop_lineage(copy->array);
        inlayi_array_set_dirty(copy->array, copy);
    }
    return ready;
}

static inline bool inlayi_array_awaits_recovery(const inlayi_array *array) {
    const inlayi_copy *dirty = inlayi_array_dirty(array);
    return dirty && dirty->lost;
}

static inline bool inlayi_array_is_moving(const inlayi_array *array) {
    const inlayi_copy *copy = array->copies;
    while (copy && !copy->moving)
        copy = copy->sibling;
    return copy || inlayi_array_awaits_recovery(array);
}

// Call before a lost GPU's cache closes. It keeps the records of the dirty copies, so that their
// arrays' users wait for a replay.
static inline void inlayi_cache_mark_lost(inlayi_cache *cache) {
    inlayi_transfers_finish_unloading(&cache->down);
    for (inlayi_link *link = cache->residents.first; link; link = link->next)
        INLAYI_OWNER(inlayi_copy, recency, link)->array->resident_lost = true;
    for (inlayi_link *link = cache->copies.first; link;) {
        inlayi_copy *copy = INLAYI_OWNER(inlayi_copy, recency, link);
        link = link->next;
        if (inlayi_array_dirty(copy->array) != copy)
            continue;
        inlayi_copy_unlink(copy);
        copy->lost = copy->moving = true;
        inlayi_list_append(&cache->lost, &copy->recency);
    }
}

// Ends the wait for a lost copy, once its array has been recomputed in the home or abandoned.
static inline void inlayi_copy_recovered(inlayi_copy *copy) {
    inlayi_array_arrived(copy->array);
    inlayi_list_remove(&copy->cache->lost, &copy->recency);
    free(copy);
}

static inline void inlayi_cache_trim(inlayi_cache *cache, int64_t keep) {
    if (cache->pins == 0)
        inlayi_pool_trim(&cache->pool, keep);
}

// Frees all but the lost copies, without moving data.
static inline void inlayi_cache_close(inlayi_cache *cache) {
    inlayi_transfers_close(&cache->up);
    inlayi_transfers_close(&cache->down);
    inlayi_link *links[] = {cache->copies.first, cache->residents.first};
    for (int i = 0; i < INLAYI_LENGTH(links); i++) {
        while (links[i]) {
            inlayi_copy *copy = INLAYI_OWNER(inlayi_copy, recency, links[i]);
            links[i] = links[i]->next;
            if (inlayi_array_dirty(copy->array) == copy)
                inlayi_array_set_dirty(copy->array, NULL);
            inlayi_copy_drop(copy);
        }
    }
    inlayi_cache_trim(cache, 0);
}

// While MPI uses any of the cache's memory, none is given back to the driver, even after a loss.
static inline void inlayi_cache_pin(inlayi_cache *cache) {
    cache->pins++;
}

static inline void inlayi_cache_unpin(inlayi_cache *cache, int64_t sent, int64_t received) {
    cache->pins--;
    cache->bytes_sent += sent;
    cache->bytes_received += received;
}

#endif
