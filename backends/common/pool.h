// A bounded pool of one device's memory, which grows in slabs on demand. Allocating from a driver
// is slow and freeing may wait for the whole device; fresh host memory costs a page fault per page.
#ifndef INLAYI_COMMON_POOL_H
#define INLAYI_COMMON_POOL_H

#include <inlay/device.h>

#include "../../runtime/os/list.h"

typedef struct inlayi_block {
    char *address;
    int64_t bytes;
    bool free;
    struct inlayi_block *below, *above; // its neighbours in the slab
    inlayi_link link;                   // among the free blocks
} inlayi_block;

typedef struct inlayi_pool {
    inlay_device *device;
    int64_t limit, size, peak;
    int64_t shortfall; // bytes of the limit that the device could not supply
    int64_t shrinks;   // times that `shortfall` grew
    int64_t planned;   // see inlayi_pool_plan
    bool inputs_last;  // in the planned pool, a task's large first input outlives its output
    inlayi_list free_blocks;
    bool pinned; // it holds host memory that is pinned for the device, not the device's own
} inlayi_pool;

enum { INLAYI_LEAST_SLAB = 4 << 20 };  // unless the limit leaves less room
enum { INLAYI_POOL_KEPT = 256 << 20 }; // bytes that a wait keeps

static inline inlay_memory inlayi_pool_kind(const inlayi_pool *pool) {
    return pool->pinned ? INLAY_MEMORY_PINNED : INLAY_MEMORY_DEVICE;
}

// The bytes of a GPU's pool that a wait keeps. Freeing synchronizes the whole GPU, so it cannot
// overlap computation.
static inline int64_t inlayi_gpu_pool_kept(const inlayi_pool *pool) {
    return inlayi_max(INLAYI_POOL_KEPT, pool->limit / 32);
}

// The pool bytes that a request occupies.
static inline int64_t inlayi_pool_footprint(int64_t bytes) {
    enum { alignment = 256 };
    return inlayi_round_up(inlayi_max(1, inlayi_min(bytes, INT64_MAX - alignment)), alignment);
}

static inline void inlayi_pool_list(inlayi_pool *pool, inlayi_block *block) {
    block->free = true;
    inlayi_list_append(&pool->free_blocks, &block->link);
}

static inline int64_t inlayi_pool_room(const inlayi_pool *pool) {
    const int64_t most = pool->limit - pool->shortfall;
    return (pool->planned ? inlayi_min(pool->planned, most) : most) - pool->size;
}

// Adds a slab of exactly `bytes`.
static inline inlay_status inlayi_pool_grow(inlayi_pool *pool, int64_t bytes) {
    if (bytes > inlayi_pool_room(pool))
        return inlay_error(INLAY_OUT_OF_MEMORY, "%s are needed, and the pool has room for %s",
                           inlayi_bytes(bytes).text, inlayi_bytes(inlayi_pool_room(pool)).text);
    inlayi_block *slab = INLAYI_NEW(inlayi_block, 1);
    if (!slab)
        return inlayi_no_memory("a memory pool");
    void *address = NULL;
    inlay_status status = inlay_allocate(pool->device, inlayi_pool_kind(pool), bytes, &address);
    if (status.code != INLAY_OK) {
        free(slab);
        return status;
    }
    slab->address = (char *)address;
    slab->bytes = bytes;
    inlayi_pool_list(pool, slab);
    pool->size += bytes;
    pool->peak = inlayi_max(pool->peak, pool->size);
    return status;
}

static inline inlayi_block *inlayi_pool_best_fit(inlayi_pool *pool, int64_t bytes) {
    inlayi_block *best = NULL;
    for (inlayi_link *link = pool->free_blocks.first; link; link = link->next) {
        inlayi_block *block = INLAYI_OWNER(inlayi_block, link, link);
        if (block->bytes == bytes)
            return block;
        if (block->bytes > bytes && (!best || block->bytes < best->bytes))
            best = block;
    }
    return best;
}

// Grows by a quarter, in a multiple of `bytes`, since more blocks of that size will follow. A
// planned pool grows in two slabs, of which a wait keeps the first.
static inline inlay_status inlayi_pool_grow_for(inlayi_pool *pool, int64_t bytes) {
    int64_t ample =
        inlayi_min(inlayi_max(pool->size / 4, INLAYI_LEAST_SLAB), inlayi_pool_room(pool));
    ample = ample / bytes * bytes;
    const int64_t kept = inlayi_gpu_pool_kept(pool);
    if (pool->planned)
        ample = inlayi_min(inlayi_pool_room(pool), pool->size || bytes > kept ? INT64_MAX : kept);
    if (ample > bytes) {
        inlay_status status = inlayi_pool_grow(pool, ample);
        if (status.code != INLAY_OUT_OF_MEMORY)
            return status;
    }
    return inlayi_pool_grow(pool, bytes);
}

// Splits a free block, and returns the upper part. If no record can be allocated, returns the whole
// block.
static inline inlayi_block *inlayi_pool_split(inlayi_pool *pool, inlayi_block *block,
                                              int64_t lower_bytes) {
    inlayi_block *upper =
        lower_bytes > 0 && lower_bytes < block->bytes ? INLAYI_NEW(inlayi_block, 1) : NULL;
    if (!upper)
        return block;
    upper->address = block->address + lower_bytes;
    upper->bytes = block->bytes - lower_bytes;
    upper->below = block;
    upper->above = block->above;
    if (upper->above)
        upper->above->below = upper;
    block->above = upper;
    block->bytes = lower_bytes;
    inlayi_pool_list(pool, upper);
    return upper;
}

// Takes the start of a free block, or its end.
static inline inlayi_block *inlayi_pool_cut(inlayi_pool *pool, inlayi_block *block, int64_t bytes,
                                            bool end) {
    const int64_t alignment = inlayi_pool_footprint(1); // a slab's end may be unaligned
    inlayi_block *upper = inlayi_pool_split(
        pool, block, end ? (block->bytes - bytes) / alignment * alignment : bytes);
    block = end ? upper : block;
    inlayi_list_remove(&pool->free_blocks, &block->link);
    block->free = false;
    return block;
}

static inline inlay_status inlayi_pool_take(inlayi_pool *pool, int64_t bytes,
                                            inlayi_block **taken) {
    bytes = inlayi_pool_footprint(bytes);
    inlayi_block *block = inlayi_pool_best_fit(pool, bytes);
    if (!block) {
        INLAY_TRY(inlayi_pool_grow_for(pool, bytes));
        block = INLAYI_OWNER(inlayi_block, link, pool->free_blocks.last);
    }
    *taken = inlayi_pool_cut(pool, block, bytes, false);
    return inlay_ok();
}

static inline int64_t inlayi_pool_slab_bytes(const inlayi_block *block) {
    int64_t bytes = 0;
    while (block->below)
        block = block->below;
    for (; block; block = block->above)
        bytes += block->bytes;
    return bytes;
}

// As inlayi_pool_take, but never from a much larger slab, which a trim could then not free.
static inline inlay_status inlayi_pool_take_lasting(inlayi_pool *pool, int64_t bytes,
                                                    inlayi_block **taken) {
    bytes = inlayi_pool_footprint(bytes);
    inlayi_link *link = pool->free_blocks.first;
    for (; link; link = link->next) {
        const inlayi_block *block = INLAYI_OWNER(inlayi_block, link, link);
        if (block->bytes >= bytes && inlayi_pool_slab_bytes(block) / 2 <= bytes)
            break;
    }
    if (!link) {
        INLAY_TRY(inlayi_pool_grow(pool, bytes));
        link = pool->free_blocks.last;
    }
    *taken = inlayi_pool_cut(pool, INLAYI_OWNER(inlayi_block, link, link), bytes, false);
    return inlay_ok();
}

// Whether a plan needs all of the pool.
static inline bool inlayi_pool_is_tight(const inlayi_pool *pool) {
    return pool->planned > 0 && pool->planned >= pool->limit;
}

// In a planned pool, long-lived blocks would fragment the holes that short-lived ones leave, so the
// two kinds are taken from opposite ends. If the long-lived blocks are large, the short-lived ones
// take the smallest hole.
static inline bool inlayi_pool_prefers(const inlayi_pool *pool, const inlayi_block *hole,
                                       const inlayi_block *other, bool long_lived) {
    if (!long_lived && pool->inputs_last)
        return hole->bytes < other->bytes;
    return ((uintptr_t)hole->address < (uintptr_t)other->address) == long_lived;
}

// As inlayi_pool_take, but a planned pool places the block by its lifetime.
static inline inlay_status inlayi_pool_take_for(inlayi_pool *pool, int64_t bytes, bool long_lived,
                                                inlayi_block **taken) {
    inlayi_block *found = NULL;
    bytes = inlayi_pool_footprint(bytes);
    for (inlayi_link *link = pool->planned ? pool->free_blocks.first : NULL; link;
         link = link->next) {
        inlayi_block *block = INLAYI_OWNER(inlayi_block, link, link);
        if (block->bytes >= bytes &&
            (!found || inlayi_pool_prefers(pool, block, found, long_lived)))
            found = block;
    }
    if (!found)
        return inlayi_pool_take(pool, bytes, taken);
    *taken = inlayi_pool_cut(pool, found, bytes, !long_lived);
    return inlay_ok();
}

// The same, but the pool grows past `limit` only by as much as the block needs.
static inline inlay_status inlayi_pool_take_within(inlayi_pool *pool, int64_t bytes, int64_t limit,
                                                   inlayi_block **taken) {
    int64_t own_limit = pool->limit;
    pool->limit =
        inlayi_min(own_limit, inlayi_max(limit, pool->size + inlayi_pool_footprint(bytes)));
    inlay_status status = inlayi_pool_take(pool, bytes, taken);
    pool->limit = own_limit;
    return inlayi_pass_on(&status);
}

// Call when the device refuses `bytes` that the limit allows, for example because another process
// took the memory. The pool then requests less until it is trimmed.
static inline void inlayi_pool_shrink(inlayi_pool *pool, int64_t bytes) {
    int64_t excess = inlayi_pool_room(pool) - inlayi_pool_footprint(bytes);
    if (excess < 0)
        return;
    pool->shortfall += excess + 1;
    pool->shrinks++;
}

static inline void inlayi_pool_absorb_above(inlayi_pool *pool, inlayi_block *block) {
    inlayi_block *above = block->above;
    inlayi_list_remove(&pool->free_blocks, &above->link);
    block->bytes += above->bytes;
    block->above = above->above;
    if (block->above)
        block->above->below = block;
    free(above);
}

// NULL is fine.
static inline void inlayi_pool_give(inlayi_pool *pool, inlayi_block *block) {
    if (!block)
        return;
    inlayi_pool_list(pool, block);
    if (block->above && block->above->free)
        inlayi_pool_absorb_above(pool, block);
    if (block->below && block->below->free)
        inlayi_pool_absorb_above(pool, block->below);
}

// Returns empty slabs to the device until the pool is no larger than `keep`, except slabs of
// `spared` bytes.
static inline void inlayi_pool_free_slabs(inlayi_pool *pool, int64_t keep, int64_t spared) {
    for (inlayi_link *link = pool->free_blocks.first; link && pool->size > keep;) {
        inlayi_block *block = INLAYI_OWNER(inlayi_block, link, link);
        link = link->next;
        if (block->below || block->above || block->bytes == spared)
            continue;
        // Freeing fails only on a lost device, whose memory is gone anyway.
        (void)inlay_free(pool->device, inlayi_pool_kind(pool), block->address);
        inlayi_list_remove(&pool->free_blocks, &block->link);
        pool->size -= block->bytes;
        free(block);
    }
}

// Returns empty slabs to the device until the pool is no larger than `keep`.
static inline void inlayi_pool_trim(inlayi_pool *pool, int64_t keep) {
    pool->shortfall = 0;
    inlayi_pool_free_slabs(pool, keep, keep); // spares a planned pool's first slab
    inlayi_pool_free_slabs(pool, keep, 0);
}

// Fixes an empty pool's size at `bytes`, in as few slabs as possible. 0 cancels the plan.
static inline void inlayi_pool_plan(inlayi_pool *pool, int64_t bytes, bool inputs_last) {
    pool->inputs_last = inputs_last;
    pool->planned = bytes;
    if (bytes > 0 && !inlayi_pool_best_fit(pool, inlayi_min(bytes, inlayi_gpu_pool_kept(pool))))
        inlayi_pool_trim(pool, 0);
    for (int slab = 0; slab < 2 && inlayi_pool_is_tight(pool); slab++) // fixes both ends
        (void)inlayi_pool_grow_for(pool, inlayi_pool_footprint(1));
}

// Raises the planned size for a block that does not fit. False if the planned size is not the
// constraint.
static inline bool inlayi_pool_exceed_plan(inlayi_pool *pool, int64_t bytes) {
    if (pool->planned == 0 || pool->planned >= pool->limit - pool->shortfall)
        return false;
    pool->planned += inlayi_max(pool->planned / 8, inlayi_pool_footprint(bytes));
    return true;
}

#endif
