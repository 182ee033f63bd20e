// Recomputing what was lost with a GPU.
//
// The log's tasks go back into the graph, oldest first and a few at a time, on scratch copies of
// their data. So they run on any device that is left, beside other work, and are logged again. They
// read nothing but the log, and so wait for no other node and no other rank. Meanwhile the users of
// the lost data wait as they would for a download.
#ifndef INLAYI_RECOVERY_REPLAY_H
#define INLAYI_RECOVERY_REPLAY_H

#include "log.h"

// Records the first reason why data cannot be recomputed.
static inline void inlayi_replay_set_obstacle(inlayi_replay *replay, const char *before,
                                              const char *name, const char *after) {
    if (!replay->obstacle[0])
        inlayi_append(replay->obstacle, sizeof replay->obstacle, "%s%s%s", before, name, after);
}

static inline void inlayi_replay_give_up(inlayi_replay *replay, inlayi_array *array) {
    char name[sizeof array->name + 2] = "";
    inlayi_array_set_poisoned(array, true);
    replay->given_up++;
    inlayi_append(name, sizeof name, "'%s'", array->name);
    if (!strstr(replay->names, name) && replay->named++ < 4)
        inlayi_append(replay->names, sizeof replay->names, "%s%s", replay->names[0] ? ", " : "",
                      name);
}

// NULL if there is no memory.
static inline inlayi_array *inlayi_replay_scratch(inlayi_graph *graph, inlayi_replay *replay,
                                                  const inlayi_effect *effect) {
    const inlayi_value *value = effect->before ? effect->before : effect->after;
    inlayi_datum *datum = NULL;
    inlay_status status =
        inlayi_scratch_make(graph, value ? value->place.name : "unneeded", effect->type,
                            effect->rows, effect->columns, INT64_MAX, &datum);
    if (status.code != INLAY_OK)
        inlayi_replay_set_obstacle(replay, "there is ", status.message, "");
    return datum ? &datum->array : NULL;
}

// Makes a scratch copy of a derivation's input, if possible. A snapshot that the derivation updates
// gets a fresh copy: another GPU's replay may be reading the old copy while it waits for this
// replay to end.
static inline bool inlayi_replay_load(inlayi_graph *graph, inlayi_replay *replay,
                                      const inlayi_effect *effect, bool updates) {
    inlayi_value *value = effect->before;
    if (!value || (value->replayed && !(updates && value->place.home)))
        return true;
    if (!value->place.home) {
        inlayi_replay_set_obstacle(replay, "there is no safe copy of '", value->place.name, "'");
        return false;
    }
    inlayi_retire(graph, inlayi_datum_of_array(value->replayed));
    inlayi_value_set_replayed(value, inlayi_replay_scratch(graph, replay, effect));
    if (value->replayed)
        inlayi_home_copy(&value->place, INLAYI_FROM_HOME, 0, inlayi_array_bytes(&value->place),
                         value->replayed->home);
    return value->replayed != NULL;
}

static inline bool inlayi_replay_can_run(const inlayi_sched *sched, inlayi_replay *replay,
                                         const inlayi_task *task) {
    bool has_device = false;
    for (uint64_t left = task->candidates; left; left &= left - 1)
        has_device |=
            sched->gpus[inlayi_first_device(task->task_class, left)].health.code == INLAY_OK;
    if (task->not_repeatable || !has_device)
        inlayi_replay_set_obstacle(replay, "", inlayi_describe_task(task).text,
                                   task->not_repeatable ? " is not repeatable"
                                                        : " has no other device to run on");
    return has_device && !task->not_repeatable;
}

// Finds scratch data for a logged task, and returns the number of uses that got some. An update
// takes over the scratch copy of the value that it replaces.
static inline int inlayi_replay_find_data(inlayi_graph *graph, inlayi_replay *replay,
                                          const inlayi_log_entry *entry, inlayi_datum **data) {
    int found = 0;
    for (; found < entry->derivation.effect_count; found++) {
        const inlayi_effect *effect = &entry->derivation.effects[found];
        bool writes = inlayi_writes(entry->task->node.uses[found].mode);
        if (!inlayi_replay_load(graph, replay, effect, writes))
            break;
        data[found] =
            inlayi_datum_of_array(effect->before ? effect->before->replayed
                                                 : inlayi_replay_scratch(graph, replay, effect));
        if (!data[found])
            break;
        if (effect->before && writes)
            inlayi_value_set_replayed(effect->before, NULL);
    }
    return found;
}

// Takes the oldest entry out of a log, and runs its task again. If the task cannot run, its results
// stay lost.
static inline void inlayi_replay_oldest(inlayi_sched *sched, inlayi_replay *replay,
                                        const inlayi_log *log) {
    inlayi_derivation *derivation = INLAYI_OWNER(inlayi_derivation, link, log->derivations.first);
    inlayi_log_entry *entry = inlayi_log_entry_of(derivation);
    inlayi_task *task = entry->task;
    inlayi_datum **data = (inlayi_datum **)(void *)(derivation->effects + derivation->effect_count);
    int found = inlayi_replay_can_run(sched, replay, task)
                    ? inlayi_replay_find_data(sched->graph, replay, entry, data)
                    : 0;
    bool runs = found == derivation->effect_count;
    if (runs) {
        entry->task = NULL;
        inlayi_task_replay(sched, task, data, &replay->running);
    }
    // The task may have finished by now, but only this thread could reuse its record.
    for (int i = 0; i < found; i++) {
        if (runs && derivation->effects[i].after)
            inlayi_value_set_replayed(derivation->effects[i].after, &data[i]->array);
        else if (inlayi_writes(task->node.uses[i].mode))
            inlayi_retire(sched->graph, data[i]);
    }
    inlayi_derivation_remove(derivation);
}

// Call after the replay has run. True once the lost copy's array is back in host memory, or given
// up.
static inline bool inlayi_replay_deliver(inlayi_recovery *recovery, inlayi_replay *replay,
                                         inlayi_copy *copy) {
    inlayi_array *array = copy->array, *made = array->latest ? array->latest->replayed : NULL;
    if (made && !inlayi_array_fetch(made))
        return false;
    if (made && !inlayi_array_is_poisoned(made)) {
        inlayi_snapshot_copy_on_write(array);
        inlayi_home_copy(array, INLAYI_TO_HOME, 0, inlayi_array_bytes(array), made->home);
    } else if (recovery->restartable && !replay->obstacle[0]) {
        inlayi_array_set_poisoned(array, true);
        inlayi_ask_for_restart(recovery->sched->errors,
                               INLAYI_OWNER(inlayi_gpu, cache, copy->cache)->health);
    } else {
        inlayi_replay_give_up(replay, array);
        inlayi_array_drop_lineage(array);
    }
    inlayi_copy_recovered(copy);
    return true;
}

static inline void inlayi_replay_end(inlayi_sched *sched, inlayi_replay *replay, int device) {
    const inlay_status *why = &sched->gpus[device].health;
    bool one = replay->given_up == 1;
    replay->under_way = false;
    if (replay->given_up > 0)
        inlayi_report(sched->errors, INLAYI_ERROR_FAILURE,
                      inlay_error(why->code, "%s %s%s %s GPU%s%s: %s", one ? "datum" : "data",
                                  replay->names, replay->named > 4 ? " and others" : "",
                                  one ? "was lost with its" : "were lost with their",
                                  replay->obstacle[0] ? ", and " : "", replay->obstacle,
                                  why->message));
    inlayi_gpu_recovered(sched, device);
}

// Never blocks. Returns whether anything happened.
static inline bool inlayi_replay_advance(inlayi_recovery *recovery, int device) {
    inlayi_sched *sched = recovery->sched;
    inlayi_replay *replay = &recovery->replays[device];
    const inlayi_log *log = &recovery->logs[device];
    const inlayi_list *lost = &sched->gpus[device].cache.lost;
    // Limits the tasks in flight, since each takes memory for its results.
    int most = 2 * sched->machine->threads + INLAYI_GPU_DEPTH;
    bool moved = false;
    if (!replay->under_way)
        return false;
    for (; log->length > 0 && replay->running < most; moved = true)
        inlayi_replay_oldest(sched, replay, log);
    if (log->length > 0 || replay->running > 0)
        return moved;
    for (inlayi_link *link = lost->first; link;) {
        inlayi_copy *copy = INLAYI_OWNER(inlayi_copy, recency, link);
        link = link->next;
        moved |= inlayi_replay_deliver(recovery, replay, copy);
    }
    if (lost->first)
        return moved;
    inlayi_replay_end(sched, replay, device);
    return true;
}

#endif
