// What it takes to make again the data that only a GPU has.
//
// A value is one version of an array. It is safe while its bytes are in ordinary host memory, and
// until then it keeps alive the step that made it, which keeps alive the values that it read. An
// array keeps alive the value of its dirty copy. So a log holds only what a loss would need now,
// and bringing the dirty copies home empties it. All of this belongs to the calling thread.
#ifndef INLAYI_DATA_JOURNAL_H
#define INLAYI_DATA_JOURNAL_H

#include "crew.h"

// What the logs of all of a rank's GPUs share.
typedef struct inlayi_journal {
    inlayi_pool *memory;
    inlayi_crew *crew;
    int64_t budget, bytes, peak;
    bool cramped; // something waits for room
    int64_t checkpoints;
    inlayi_list spent_steps, spent_values; // for the task layer to free what they point to
} inlayi_journal;

// One GPU's steps, in the order in which they ran.
typedef struct inlayi_log {
    inlayi_journal *journal;
    inlayi_list steps;
    int length;
} inlayi_log;

typedef struct inlayi_value {
    inlayi_journal *journal;
    int references;
    inlayi_array place;       // its name and shape; the home is NULL unless it is safe
    inlayi_array *host;       // the array whose home that still is, or NULL
    inlayi_block *block;      // the memory, once it is the value's own
    struct inlayi_step *step; // what made it, until it is safe
    int position;             // among that step's effects
    inlayi_array *stand_in;   // where a replay has it
    inlayi_link link;         // among the spent
} inlayi_value;

// What a step did to one array.
typedef struct inlayi_effect {
    inlayi_value *before; // NULL if it was not read
    inlayi_value *after;  // NULL if it was not written, or is not needed; not a reference
    inlay_type type;
    int64_t rows, columns;
} inlayi_effect;

typedef struct inlayi_step {
    inlayi_log *log;
    void *task;
    int64_t bytes; // what it costs to keep, with its task
    int effect_count, needed;
    inlayi_effect *effects;
    inlayi_link link; // in the log, or among the spent
} inlayi_step;

static inline void inlayi_journal_charge(inlayi_journal *journal, int64_t bytes) {
    journal->bytes += bytes;
    journal->peak = inlayi_max(journal->peak, journal->bytes);
}

// A value that is not safe and that no step made. NULL if there is no memory.
static inline inlayi_value *inlayi_value_make(inlayi_journal *journal, const inlayi_array *array) {
    inlayi_value *value = INLAYI_NEW(inlayi_value, 1);
    if (!value)
        return NULL;
    value->journal = journal;
    value->references = 1;
    value->place =
        inlayi_array_of(array->name, array->type, array->rows, array->columns, NULL, array->rows);
    inlayi_journal_charge(journal, (int64_t)sizeof *value);
    return value;
}

// The array's home holds the value. Managed memory would be lost with the GPU, so it is not safe.
static inline void inlayi_value_settle(inlayi_value *value, inlayi_array *array) {
    if (array->managed)
        return;
    value->host = array;
    value->place.home = array->home;
    value->place.ld = array->ld;
    inlayi_array_set_pledge(array, value);
}

// Parts a value from its step. If that was the step's last use, it moves to `unneeded`.
static inline void inlayi_value_detach(inlayi_value *value, inlayi_list *unneeded) {
    inlayi_step *step = value->step;
    if (!step)
        return;
    value->step = NULL;
    step->effects[value->position].after = NULL;
    if (--step->needed > 0)
        return;
    inlayi_list_remove(&step->log->steps, &step->link);
    step->log->length--;
    inlayi_list_append(unneeded, &step->link);
}

static inline void inlayi_value_drop(inlayi_value *value, inlayi_list *unneeded) {
    if (!value || --value->references > 0)
        return;
    inlayi_journal *journal = value->journal;
    inlayi_value_detach(value, unneeded);
    if (value->host)
        inlayi_array_set_pledge(value->host, NULL);
    journal->bytes -= (int64_t)sizeof *value + (value->block ? value->block->bytes : 0);
    inlayi_pool_give(journal->memory, value->block);
    if (value->stand_in)
        inlayi_list_append(&journal->spent_values, &value->link);
    else
        free(value);
}

// Lets go of the steps, and of all that only they needed. A chain is too long to recurse along.
static inline void inlayi_steps_spend(inlayi_list *unneeded) {
    while (unneeded->first) {
        inlayi_step *step = INLAYI_OWNER(inlayi_step, link, inlayi_list_pop(unneeded));
        for (int i = 0; i < step->effect_count; i++)
            inlayi_value_drop(step->effects[i].before, unneeded);
        step->log->journal->bytes -= step->bytes;
        inlayi_list_append(&step->log->journal->spent_steps, &step->link);
    }
}

// The value needs its step no more.
static inline void inlayi_value_cut_loose(inlayi_value *value) {
    inlayi_list unneeded = INLAYI_ZERO;
    if (value)
        inlayi_value_detach(value, &unneeded);
    inlayi_steps_spend(&unneeded);
}

// The dirty copy no longer holds what the log would make.
static inline void inlayi_array_forget(inlayi_array *array) {
    inlayi_list unneeded = INLAYI_ZERO;
    inlayi_value_drop(array->latest, &unneeded);
    array->latest = NULL;
    inlayi_steps_spend(&unneeded);
}

// A reference to the array's current value. NULL if there is no memory.
static inline inlayi_value *inlayi_array_value(inlayi_journal *journal, inlayi_array *array) {
    bool at_home = !inlayi_array_dirty(array);
    inlayi_value *value = at_home ? inlayi_array_pledge(array) : array->latest;
    if (value) {
        value->references++;
        return value;
    }
    value = inlayi_value_make(journal, array);
    if (value && at_home)
        inlayi_value_settle(value, array);
    return value;
}

// Parts the pledged value from the home. It goes on in `block`, or with none, where it is.
static inline void inlayi_array_redeem(inlayi_array *array, inlayi_block *block) {
    inlayi_value *value = inlayi_array_pledge(array);
    value->host = NULL;
    value->block = block;
    if (block) {
        value->place.home = block->address;
        value->place.ld = inlayi_max(1, array->rows);
        inlayi_journal_charge(value->journal, block->bytes);
    }
    inlayi_array_set_pledge(array, NULL);
}

// Saves what the log needs of a home that is about to change, whatever the budget. If there is no
// memory the value stops being safe, which matters only if a loss follows.
static inline void inlayi_array_vacate(inlayi_array *array) {
    inlayi_value *value = inlayi_array_pledge(array);
    inlayi_block *block = NULL;
    if (!value)
        return;
    int64_t bytes = inlayi_array_bytes(array);
    value->place.home = NULL;
    if (inlayi_pool_take(value->journal->memory, bytes, &block).code == INLAY_OK)
        inlayi_crew_shuttle(value->journal->crew, array, INLAYI_FROM_HOME, 0, bytes,
                            block->address);
    inlayi_array_redeem(array, block);
}

// Ready when the log does not need the home, or has room for it. Until then it asks for a
// checkpoint.
static inline bool inlayi_array_can_vacate(const inlayi_array *array) {
    const inlayi_value *value = inlayi_array_pledge(array);
    if (!value || inlayi_pool_footprint(inlayi_array_bytes(array)) <=
                      value->journal->budget - value->journal->bytes)
        return true;
    value->journal->cramped = true;
    return false;
}

// The home has been given what the dirty copy held.
static inline void inlayi_array_arrived(inlayi_array *array) {
    if (array->latest)
        inlayi_value_settle(array->latest, array);
    inlayi_array_forget(array);
    inlayi_array_set_dirty(array, NULL);
}

#endif
