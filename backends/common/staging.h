// The staging allocator: host memory for data on its way to or from a device. Each device has one
// pool, since one vendor's pinned memory is pageable to another. The CPU's pool is not pinned.
// Pinning is far slower than copying, and a free may wait for the whole device, so memory is
// reused.
//
// All functions are thread-safe.
#ifndef INLAYI_COMMON_STAGING_H
#define INLAYI_COMMON_STAGING_H

#include "../../runtime/os/sync.h"
#include "attachments.h"
#include "pool.h"

// Past this size, a pool frees its empty slabs at a wait and before it grows.
enum { INLAYI_STAGING_KEPT = 544 << 20 };

typedef struct inlayi_staging_pool {
    inlayi_spinlock lock;
    inlayi_pool pool;
} inlayi_staging_pool;

// A staging buffer. Zeroed, it holds none.
typedef struct inlayi_staging {
    char *address;
    inlayi_block *block;
    inlayi_staging_pool *owner;
} inlayi_staging;

static inline inlayi_staging_pool *inlayi_staging_pool_if_any(const inlay_device *device) {
    return (inlayi_staging_pool *)inlayi_device_attached(device, INLAYI_STAGING);
}

// Frees empty slabs until the device's pool is no larger than `keep`.
static inline void inlayi_staging_trim(inlay_device *device, int64_t keep) {
    inlayi_staging_pool *owner = inlayi_staging_pool_if_any(device);
    if (!owner)
        return;
    inlayi_spin_lock(&owner->lock);
    inlayi_pool_trim(&owner->pool, keep);
    inlayi_spin_unlock(&owner->lock);
}

static inline void inlayi_staging_free_excess(inlay_device *device) {
    inlayi_staging_trim(device, INLAYI_STAGING_KEPT);
}

static inline void inlayi_staging_free_unused(inlay_device *device) {
    inlayi_staging_trim(device, 0);
}

// A buffer that was not given back stays allocated.
static inline void inlayi_staging_close(inlay_device *device) {
    inlayi_staging_free_unused(device);
    free(inlayi_staging_pool_if_any(device));
}

// Made at first use, so that an application's backend has one too. NULL if memory is short.
static inline inlayi_staging_pool *inlayi_staging_pool_of(inlay_device *device) {
    static const inlayi_device_hooks hooks = {inlayi_staging_free_unused, inlayi_staging_close};
    inlayi_staging_pool *made = inlayi_staging_pool_if_any(device);
    if (made || !(made = INLAYI_NEW(inlayi_staging_pool, 1)))
        return made;
    made->pool.device = device;
    made->pool.limit = INT64_MAX;
    made->pool.pinned = true;
    if (!inlayi_device_attach(device, INLAYI_STAGING, made, &hooks))
        free(made);
    return inlayi_staging_pool_if_any(device);
}

// A `lasting` buffer is one that outlives the call.
static inline inlay_status inlayi_staging_take_for(inlay_device *device, int64_t bytes,
                                                   bool lasting, inlayi_staging *taken) {
    inlayi_staging_pool *owner = inlayi_staging_pool_of(device);
    inlayi_block *block = NULL;
    if (!owner)
        return inlayi_no_memory("a staging buffer");
    inlayi_spin_lock(&owner->lock);
    if (lasting || !inlayi_pool_best_fit(&owner->pool, inlayi_pool_footprint(bytes)))
        inlayi_pool_trim(&owner->pool, INLAYI_STAGING_KEPT - bytes);
    inlay_status status = lasting ? inlayi_pool_take_lasting(&owner->pool, bytes, &block)
                                  : inlayi_pool_take(&owner->pool, bytes, &block);
    inlayi_spin_unlock(&owner->lock);
    const inlayi_staging staging = {block ? block->address : NULL, block, owner};
    *taken = staging;
    return inlayi_pass_on(&status);
}

static inline inlay_status inlayi_staging_take(inlay_device *device, int64_t bytes,
                                               inlayi_staging *taken) {
    return inlayi_staging_take_for(device, bytes, false, taken);
}

// Returns the buffer, if any, to its pool and clears `staging`. No work may still be using it.
static inline void inlayi_staging_give(inlayi_staging *staging) {
    if (!staging->address)
        return;
    inlayi_spin_lock(&staging->owner->lock);
    inlayi_pool_give(&staging->owner->pool, staging->block);
    inlayi_spin_unlock(&staging->owner->lock);
    staging->address = NULL;
}

// Tries to pin `bytes` now, rather than piece by piece in later calls.
static inline void inlayi_staging_reserve(inlay_device *device, int64_t bytes) {
    inlayi_staging room = INLAYI_ZERO;
    (void)inlayi_staging_take(device, bytes, &room);
    inlayi_staging_give(&room);
}

#endif
