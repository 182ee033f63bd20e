// Lineage: how the data that only a GPU has was computed from data in host memory. The recovery log
// is built of these records. They are in this layer because every download releases some of them.
//
// A *value* is one version of an array, and a *derivation* is a finished task's reads and writes. A
// value that has no snapshot in host memory keeps alive the derivation that made it, which keeps
// alive the values that it read. An array keeps alive the value of its dirty copy. So a log holds
// only what a loss would need now, and downloading the dirty copies empties it. Only the calling
// thread uses any of this.
#ifndef INLAYI_MEMORY_LINEAGE_H
#define INLAYI_MEMORY_LINEAGE_H

#include "copy_threads.h"

// What the logs of all of a rank's GPUs share.
typedef struct inlayi_lineage {
    inlayi_pool *memory;
    inlayi_copy_threads *threads;
    int64_t budget, bytes, peak;
    bool over_budget;                                  // a snapshot is waiting for room
    inlayi_list released_derivations, released_values; // for recovery to free
} inlayi_lineage;

// One GPU's derivations, in the order in which they ran.
typedef struct inlayi_log {
    inlayi_lineage *lineage;
    inlayi_list derivations;
    int length;
} inlayi_log;

typedef struct inlayi_value {
    inlayi_lineage *lineage;
    int references;
    inlayi_array place;                   // the home is NULL unless it has a snapshot
    inlayi_array *host;                   // the array whose home the snapshot shares, or NULL
    inlayi_block *block;                  // the snapshot's own memory, once it is copied
    struct inlayi_derivation *derivation; // its producer, until it has a snapshot
    int position;                         // among that derivation's effects
    inlayi_array *replayed;               // the scratch array that holds it in a replay, or NULL
    inlayi_link link;                     // in `released_values`
} inlayi_value;

// What a derivation did to one array.
typedef struct inlayi_effect {
    inlayi_value *before; // NULL if it was not read
    inlayi_value *after;  // NULL if it was not written, or is not needed; not a reference
    inlay_type type;
    int64_t rows, columns;
} inlayi_effect;

typedef struct inlayi_derivation {
    inlayi_log *log;
    int64_t bytes; // memory held by the derivation and its task
    int effect_count, needed;
    inlayi_effect *effects;
    inlayi_link link; // in the log, or in `released_derivations`
} inlayi_derivation;

static inline void inlayi_lineage_charge(inlayi_lineage *lineage, int64_t bytes) {
    lineage->bytes += bytes;
    lineage->peak = inlayi_max(lineage->peak, lineage->bytes);
}

// A value with no snapshot and no derivation. NULL if there is no memory.
static inline inlayi_value *inlayi_value_make(inlayi_lineage *lineage, const inlayi_array *array) {
    inlayi_value *value = INLAYI_NEW(inlayi_value, 1);
    if (!value)
        return NULL;
    value->lineage = lineage;
    value->references = 1;
    value->place =
        inlayi_array_of(array->name, array->type, array->rows, array->columns, NULL, array->rows);
    if (array->masked)
        inlayi_array_confine(&value->place, array->mask);
    inlayi_lineage_charge(lineage, (int64_t)sizeof *value);
    return value;
}

// Detaches a value from its derivation. If no other value needs the derivation, that moves to
// `unneeded`.
static inline void inlayi_value_detach(inlayi_value *value, inlayi_list *unneeded) {
    inlayi_derivation *derivation = value->derivation;
    if (!derivation)
        return;
    value->derivation = NULL;
    derivation->effects[value->position].after = NULL;
    if (--derivation->needed > 0)
        return;
    inlayi_list_remove(&derivation->log->derivations, &derivation->link);
    derivation->log->length--;
    inlayi_list_append(unneeded, &derivation->link);
}

static inline void inlayi_value_drop(inlayi_value *value, inlayi_list *unneeded) {
    if (!value || --value->references > 0)
        return;
    inlayi_lineage *lineage = value->lineage;
    inlayi_value_detach(value, unneeded);
    if (value->host)
        inlayi_array_set_snapshot(value->host, NULL);
    lineage->bytes -= (int64_t)sizeof *value + (value->block ? value->block->bytes : 0);
    inlayi_pool_give(lineage->memory, value->block);
    if (value->replayed)
        inlayi_list_append(&lineage->released_values, &value->link);
    else
        free(value);
}

// Releases the derivations, and everything that only they referenced. Iterative, since chains are
// too long for recursion.
static inline void inlayi_derivations_release(inlayi_list *unneeded) {
    while (unneeded->first) {
        inlayi_derivation *derivation =
            INLAYI_OWNER(inlayi_derivation, link, inlayi_list_pop(unneeded));
        for (int i = 0; i < derivation->effect_count; i++)
            inlayi_value_drop(derivation->effects[i].before, unneeded);
        derivation->log->lineage->bytes -= derivation->bytes;
        inlayi_list_append(&derivation->log->lineage->released_derivations, &derivation->link);
    }
}

// For a value that has a snapshot now, or is about to. NULL is fine.
static inline void inlayi_value_drop_derivation(inlayi_value *value) {
    inlayi_list unneeded = INLAYI_ZERO;
    if (value)
        inlayi_value_detach(value, &unneeded);
    inlayi_derivations_release(&unneeded);
}

// Call when the dirty copy no longer holds the value that the log would recompute.
static inline void inlayi_array_drop_lineage(inlayi_array *array) {
    inlayi_list unneeded = INLAYI_ZERO;
    inlayi_value_drop(array->latest, &unneeded);
    array->latest = NULL;
    inlayi_derivations_release(&unneeded);
}

// `derivation` starts zeroed. `bytes` is the memory that keeping it costs.
static inline void inlayi_derivation_open(inlayi_derivation *derivation, inlayi_log *log,
                                          inlayi_effect *effects, int64_t bytes) {
    derivation->log = log;
    derivation->bytes = bytes;
    derivation->effects = effects;
    inlayi_lineage_charge(log->lineage, bytes);
}

static inline void inlayi_derivation_add_array(inlayi_derivation *derivation,
                                               const inlayi_array *array) {
    const inlayi_effect effect = {NULL, NULL, array->type, array->rows, array->columns};
    derivation->effects[derivation->effect_count++] = effect;
}

// Records that the derivation produced the array's dirty copy. If allocation fails, the copy is not
// recoverable.
static inline void inlayi_derivation_write(inlayi_derivation *derivation, int position,
                                           inlayi_array *array) {
    array->latest = derivation->effects[position].after =
        inlayi_value_make(derivation->log->lineage, array);
    if (!array->latest)
        return;
    array->latest->derivation = derivation;
    array->latest->position = position;
    derivation->needed++;
}

// Adds the derivation to its log. If no value needs the derivation, releases it instead and returns
// false.
static inline bool inlayi_derivation_commit(inlayi_derivation *derivation) {
    inlayi_list unneeded = INLAYI_ZERO;
    bool needed = derivation->needed > 0;
    inlayi_list_append(needed ? &derivation->log->derivations : &unneeded, &derivation->link);
    derivation->log->length += needed;
    inlayi_derivations_release(&unneeded);
    return needed;
}

// Takes a derivation out of its log, though values may still need it.
static inline void inlayi_derivation_remove(inlayi_derivation *derivation) {
    for (int i = 0; i < derivation->effect_count; i++)
        inlayi_value_drop_derivation(derivation->effects[i].after);
}

// `scratch` may be NULL. Recovery frees it once the value is released.
static inline void inlayi_value_set_replayed(inlayi_value *value, inlayi_array *scratch) {
    value->replayed = scratch;
}

// These two give NULL if there is none left. The caller frees the record.
static inline inlayi_derivation *inlayi_lineage_pop_derivation(inlayi_lineage *lineage) {
    return INLAYI_OWNER(inlayi_derivation, link, inlayi_list_pop(&lineage->released_derivations));
}

static inline inlayi_value *inlayi_lineage_pop_value(inlayi_lineage *lineage) {
    return INLAYI_OWNER(inlayi_value, link, inlayi_list_pop(&lineage->released_values));
}

static inline void inlayi_lineage_set_budget(inlayi_lineage *lineage, int64_t bytes) {
    lineage->budget = bytes;
}

// Whether a snapshot has waited for room since the last call.
static inline bool inlayi_lineage_wants_room(inlayi_lineage *lineage) {
    bool wanted = lineage->over_budget;
    lineage->over_budget = false;
    return wanted;
}

#endif
