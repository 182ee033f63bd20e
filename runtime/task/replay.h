// Making again what was lost with a GPU.
//
// The log's tasks go back into the graph, oldest first and a few at a time, on scratch data that
// stand in for the values. So they run on any device that is left, beside other work, and are
// logged in their turn. They read nothing but the log, and so wait for no other node and no other
// rank. Meanwhile the lost copies are stranded: to their users they seem to be on their way home.
#ifndef INLAYI_TASK_REPLAY_H
#define INLAYI_TASK_REPLAY_H

#include "drops.h"
#include "log.h"

// Keeps the first reason why something cannot be made again.
static inline void inlayi_replay_obstruct(inlayi_replay *replay, const char *before,
                                          const char *name, const char *after) {
    if (!replay->obstacle[0])
        inlayi_append(replay->obstacle, sizeof replay->obstacle, "%s%s%s", before, name, after);
}

static inline void inlayi_replay_obstruct_task(inlayi_replay *replay, const inlayi_node *node,
                                               const char *why) {
    inlayi_replay_obstruct(replay, "", inlayi_describe_task(node).text, why);
}

static inline void inlayi_replay_give_up(inlayi_replay *replay, inlayi_array *array) {
    char name[sizeof array->name + 2] = "";
    inlayi_array_set_spoiled(array, true);
    replay->casualties++;
    inlayi_append(name, sizeof name, "'%s'", array->name);
    if (!strstr(replay->names, name) && replay->named++ < 4)
        inlayi_append(replay->names, sizeof replay->names, "%s%s", replay->names[0] ? ", " : "",
                      name);
}

// NULL if there is no memory.
static inline inlayi_array *inlayi_stand_in_make(inlay_context *context, inlayi_replay *replay,
                                                 const inlayi_effect *effect) {
    const inlayi_value *value = effect->before ? effect->before : effect->after;
    inlayi_datum *datum = NULL;
    inlay_status status = inlayi_scratch_make(context, value ? value->place.name : "unneeded",
                                              effect->type, effect->rows, effect->columns, &datum);
    if (status.code != INLAY_OK)
        inlayi_replay_obstruct(replay, "there is ", status.message, "");
    return datum ? &datum->array : NULL;
}

// Sees to it that what a step read has a stand-in, if it can. A safe value that is to be updated
// gets a new one: another GPU's replay may be reading the old, and be waiting for this one to end.
static inline bool inlayi_replay_load(inlay_context *context, inlayi_replay *replay,
                                      const inlayi_effect *effect, bool updates) {
    inlayi_value *value = effect->before;
    if (!value || (value->stand_in && !(updates && value->place.home)))
        return true;
    if (!value->place.home) {
        inlayi_replay_obstruct(replay, "there is no safe copy of '", value->place.name, "'");
        return false;
    }
    if (value->stand_in)
        inlayi_retire(context, INLAYI_OWNER(inlayi_datum, array, value->stand_in));
    value->stand_in = inlayi_stand_in_make(context, replay, effect);
    if (value->stand_in)
        inlayi_array_shuttle(&value->place, INLAYI_FROM_HOME, 0, inlayi_array_bytes(&value->place),
                             value->stand_in->home);
    return value->stand_in != NULL;
}

static inline bool inlayi_replay_can_run(inlay_context *context, inlayi_replay *replay,
                                         const inlayi_node *node) {
    bool has_device = false;
    for (uint64_t left = node->task.candidates; left; left &= left - 1) {
        int device = node->task.task_class->candidates[__builtin_ctzll(left)].device;
        has_device |= context->gpus[device].health.code == INLAY_OK;
    }
    if (node->task.not_repeatable)
        inlayi_replay_obstruct_task(replay, node, " is not repeatable");
    else if (!has_device)
        inlayi_replay_obstruct_task(replay, node, " has no other device to run on");
    return has_device && !node->task.not_repeatable;
}

// Points the step's task at stand-ins. An update takes over that of the value which it replaces.
// On failure the task's uses end at `use_count`.
static inline bool inlayi_replay_connect(inlay_context *context, inlayi_replay *replay,
                                         const inlayi_step *step, inlayi_node *node) {
    node->use_count = 0;
    if (!inlayi_replay_can_run(context, replay, node))
        return false;
    for (; node->use_count < step->effect_count; node->use_count++) {
        const inlayi_effect *effect = &step->effects[node->use_count];
        inlayi_use *use = &node->uses[node->use_count];
        if (!inlayi_replay_load(context, replay, effect, inlayi_writes(use->mode)))
            return false;
        inlayi_array *array = effect->before ? effect->before->stand_in
                                             : inlayi_stand_in_make(context, replay, effect);
        if (!array)
            return false;
        if (effect->before && inlayi_writes(use->mode))
            effect->before->stand_in = NULL;
        use->datum = INLAYI_OWNER(inlayi_datum, array, array);
        if (use->mode == INLAY_COMMUTE) // others may have read the values in between
            use->mode = INLAY_READ_WRITE;
    }
    return true;
}

static inline void inlayi_replay_submit(inlay_context *context, inlayi_replay *replay,
                                        inlayi_node *node) {
    node->priority = INT64_MAX; // tasks that wait for it must not keep it from placement
    node->edge_count = 0;
    node->followers = NULL;
    node->task.drops = NULL;
    node->task.logged = false;
    node->task.replay = replay;
    inlayi_lock(&context->graph.lock);
    replay->running++;
    inlayi_link_node(&context->workers[0], node);
    inlayi_wake(&context->graph);
    inlayi_unlock(&context->graph.lock);
}

// Takes the oldest step out of the log. If it cannot run, its results get no stand-ins.
static inline void inlayi_replay_step(inlay_context *context, inlayi_gpu *gpu) {
    inlayi_step *step = INLAYI_OWNER(inlayi_step, link, gpu->log.steps.first);
    inlayi_node *node = (inlayi_node *)step->task;
    inlayi_list unneeded = INLAYI_ZERO;
    bool runs = inlayi_replay_connect(context, &gpu->replay, step, node);
    if (runs) {
        step->task = NULL;
        inlayi_replay_submit(context, &gpu->replay, node);
    }
    // The record may have finished by now, but only this thread could reuse it.
    for (int i = 0; i < node->use_count; i++) {
        inlayi_datum *datum = node->uses[i].datum;
        if (runs && step->effects[i].after)
            step->effects[i].after->stand_in = &datum->array;
        else if (inlayi_writes(node->uses[i].mode))
            inlayi_retire(context, datum);
    }
    for (int i = 0; i < step->effect_count; i++)
        if (step->effects[i].after)
            inlayi_value_detach(step->effects[i].after, &unneeded);
    inlayi_steps_spend(&unneeded);
}

// For when the replay has run: ready when the stranded copy's array is at home, or given up.
static inline bool inlayi_replay_deliver(inlayi_replay *replay, inlayi_copy *copy) {
    inlayi_array *array = copy->array, *made = array->latest ? array->latest->stand_in : NULL;
    if (made && !inlayi_array_fetch(made))
        return false;
    if (made && !inlayi_array_spoiled(made)) {
        inlayi_array_vacate(array);
        inlayi_array_shuttle(array, INLAYI_TO_HOME, 0, inlayi_array_bytes(array), made->home);
    } else {
        inlayi_replay_give_up(replay, array);
        inlayi_array_forget(array);
    }
    inlayi_array_arrived(array);
    inlayi_list_remove(&copy->cache->stranded, &copy->recency);
    free(copy);
    return true;
}

static inline void inlayi_replay_end(inlay_context *context, inlayi_gpu *gpu) {
    const inlayi_replay *replay = &gpu->replay;
    bool one = replay->casualties == 1;
    gpu->replay.under_way = false;
    context->recoveries--;
    if (replay->casualties > 0)
        inlayi_report(context, INLAYI_BLAME_FAILURE,
                      inlay_error(gpu->health.code, "%s %s%s %s GPU%s%s: %s",
                                  one ? "datum" : "data", replay->names,
                                  replay->named > 4 ? " and others" : "",
                                  one ? "was lost with its" : "were lost with their",
                                  replay->obstacle[0] ? ", and " : "", replay->obstacle,
                                  gpu->health.message));
}

static inline int inlayi_replay_running(inlay_context *context, const inlayi_replay *replay) {
    inlayi_lock(&context->graph.lock);
    int running = replay->running;
    inlayi_unlock(&context->graph.lock);
    return running;
}

// Never blocks. Returns whether anything happened.
static inline bool inlayi_replay_advance(inlay_context *context, inlayi_gpu *gpu) {
    // Each task that is let in takes memory for its results.
    int most = 2 * context->machine.threads + INLAYI_GPU_DEPTH;
    bool moved = false;
    for (; gpu->log.length > 0 && inlayi_replay_running(context, &gpu->replay) < most; moved = true)
        inlayi_replay_step(context, gpu);
    if (gpu->log.length > 0 || inlayi_replay_running(context, &gpu->replay) > 0)
        return moved;
    for (inlayi_link *link = gpu->cache.stranded.first; link;) {
        inlayi_copy *copy = INLAYI_OWNER(inlayi_copy, recency, link);
        link = link->next;
        moved |= inlayi_replay_deliver(&gpu->replay, copy);
    }
    if (gpu->cache.stranded.first)
        return moved;
    inlayi_replay_end(context, gpu);
    inlayi_lock(&context->graph.lock);
    while (context->marooned.first)
        inlayi_post_to_caller(&context->graph, &context->graph.inbox,
                              inlayi_list_pop(&context->marooned));
    inlayi_unlock(&context->graph.lock);
    return true;
}

#endif
