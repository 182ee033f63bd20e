// Snapshots: values in host memory that recovery may need. A snapshot shares the array's home
// until that is about to change, and only then is copied.
#ifndef INLAYI_MEMORY_SNAPSHOT_H
#define INLAYI_MEMORY_SNAPSHOT_H

#include "lineage.h"

// Makes the array's home the value's snapshot, unless it is managed memory, which is lost with the
// GPU.
static inline void inlayi_snapshot_attach(inlayi_value *value, inlayi_array *array) {
    if (array->managed)
        return;
    value->host = array;
    value->place.home = array->home;
    value->place.ld = array->ld;
    inlayi_array_set_snapshot(array, value);
}

// A reference to the array's current value. NULL if there is no memory.
static inline inlayi_value *inlayi_array_value(inlayi_lineage *lineage, inlayi_array *array) {
    bool at_home = !inlayi_array_dirty(array);
    inlayi_value *value = at_home ? inlayi_array_snapshot(array) : array->latest;
    if (value) {
        value->references++;
        return value;
    }
    value = inlayi_value_make(lineage, array);
    if (value && at_home)
        inlayi_snapshot_attach(value, array);
    return value;
}

// Detaches the snapshot from the home. It moves to `block`, or keeps its address if `block` is
// NULL.
static inline void inlayi_snapshot_detach(inlayi_array *array, inlayi_block *block) {
    inlayi_value *value = inlayi_array_snapshot(array);
    value->host = NULL;
    value->block = block;
    if (block) {
        value->place.home = block->address;
        value->place.ld = inlayi_max(1, array->rows);
        inlayi_lineage_charge(value->lineage, block->bytes);
    }
    inlayi_array_set_snapshot(array, NULL);
}

// Copies the snapshot out of a home that is about to change, whatever the budget. If there is no
// memory the snapshot is dropped, which matters only if a GPU is lost later.
static inline void inlayi_snapshot_copy_on_write(inlayi_array *array) {
    inlayi_value *value = inlayi_array_snapshot(array);
    inlayi_block *block = NULL;
    if (!value)
        return;
    int64_t bytes = inlayi_array_bytes(array);
    value->place.home = NULL;
    if (inlayi_pool_take(value->lineage->memory, bytes, &block).code == INLAY_OK)
        inlayi_home_copy_threaded(value->lineage->threads, array, INLAYI_FROM_HOME, 0, bytes,
                                  block->address);
    inlayi_snapshot_detach(array, block);
}

// Ready when the home has no snapshot, or the budget has room to copy it. Until then it asks for
// a checkpoint.
static inline bool inlayi_snapshot_fits(const inlayi_array *array) {
    const inlayi_value *value = inlayi_array_snapshot(array);
    if (!value || inlayi_pool_footprint(inlayi_array_bytes(array)) <=
                      value->lineage->budget - value->lineage->bytes)
        return true;
    value->lineage->over_budget = true;
    return false;
}

// Call when the home has received the dirty copy's contents.
static inline void inlayi_array_arrived(inlayi_array *array) {
    if (array->latest)
        inlayi_snapshot_attach(array->latest, array);
    inlayi_array_drop_lineage(array);
    inlayi_array_set_dirty(array, NULL);
}

// Records that a derivation reads the array's current value. False if there is no memory.
static inline bool inlayi_derivation_read(inlayi_derivation *derivation, int position,
                                          inlayi_array *array) {
    derivation->effects[position].before = inlayi_array_value(derivation->log->lineage, array);
    return derivation->effects[position].before != NULL;
}

#endif
