// Keeping a GPU's finished tasks for as long as a loss would need them, within a budget. The
// records are in data/journal.h.
#ifndef INLAYI_TASK_LOG_H
#define INLAYI_TASK_LOG_H

#include "datum.h"

// Small tasks would take long to fill the budget, and as long to replay.
enum { INLAYI_LOG_LENGTH = 8192 };

static inline void inlayi_journal_open(inlay_context *context) {
    const inlayi_machine *machine = &context->machine;
    context->journal.memory = &context->scratch;
    context->journal.crew = &context->crew;
    context->journal.budget =
        machine->options.recovery_memory
            ? machine->options.recovery_memory
            : machine->devices[INLAYI_CPU]->info.memory / 8 / machine->sharers[INLAYI_CPU];
}

// The program's own array on the GPU could not be given back after a loss.
static inline bool inlayi_is_worth_logging(const inlayi_use *use) {
    return inlayi_writes(use->mode) && use->copy->block;
}

static inline void inlayi_step_discard(inlayi_step *step) {
    inlayi_list unneeded = INLAYI_ZERO;
    inlayi_list_append(&unneeded, &step->link);
    inlayi_steps_spend(&unneeded);
}

// A step that holds what a task has just read. NULL if it needs none, or there is no memory.
static inline inlayi_step *inlayi_step_begin(inlayi_log *log, const inlayi_node *node) {
    bool wanted = false, complete = true;
    for (int i = 0; i < node->use_count; i++)
        wanted |= inlayi_is_worth_logging(&node->uses[i]);
    size_t size = sizeof(inlayi_step) + (size_t)node->use_count * sizeof(inlayi_effect);
    inlayi_step *step = wanted ? (inlayi_step *)calloc(1, size) : NULL;
    if (!step)
        return NULL;
    step->log = log;
    step->bytes = (int64_t)(size + sizeof *node + node->capacity);
    step->effect_count = node->use_count;
    step->effects = (inlayi_effect *)(void *)(step + 1);
    inlayi_journal_charge(log->journal, step->bytes);
    for (int i = 0; i < node->use_count; i++) {
        inlayi_array *array = &node->uses[i].datum->array;
        inlayi_effect *effect = &step->effects[i];
        effect->type = array->type;
        effect->rows = array->rows;
        effect->columns = array->columns;
        if (inlayi_reads(node->uses[i].mode) && !node->task.not_repeatable) {
            effect->before = inlayi_array_value(log->journal, array);
            complete &= effect->before != NULL;
        }
    }
    if (!complete)
        inlayi_step_discard(step);
    return complete ? step : NULL;
}

// Makes the step the source of what its task wrote. It then owns the task's record.
static inline void inlayi_step_end(inlayi_step *step, inlayi_node *node) {
    for (int i = 0; i < node->use_count; i++) {
        inlayi_array *array = &node->uses[i].datum->array;
        if (!inlayi_is_worth_logging(&node->uses[i]))
            continue;
        array->latest = step->effects[i].after = inlayi_value_make(step->log->journal, array);
        if (!array->latest)
            continue;
        array->latest->step = step;
        array->latest->position = i;
        step->needed++;
    }
    if (step->needed == 0) {
        inlayi_step_discard(step);
        return;
    }
    step->task = node;
    node->task.logged = true;
    inlayi_list_append(&step->log->steps, &step->link);
    step->log->length++;
}

// For a task that has run on the GPU, and still holds its copies.
static inline void inlayi_commit_writes(inlay_context *context, inlayi_gpu *gpu,
                                        inlayi_node *node) {
    inlayi_step *step =
        context->machine.options.no_recovery ? NULL : inlayi_step_begin(&gpu->log, node);
    for (int i = 0; i < node->use_count; i++)
        if (inlayi_writes(node->uses[i].mode))
            inlayi_copy_written(node->uses[i].copy);
    if (step)
        inlayi_step_end(step, node);
}

// Ready when a node may write the homes of its data.
static inline bool inlayi_vacate_homes(const inlayi_node *node) {
    for (int i = 0; i < node->use_count; i++) {
        inlayi_array *array = &node->uses[i].datum->array;
        if (!inlayi_writes(node->uses[i].mode))
            continue;
        if (!inlayi_array_can_vacate(array))
            return false;
        inlayi_array_vacate(array);
    }
    return true;
}

// What was saved of the homes that copies are travelling to goes when they arrive.
static inline bool inlayi_journal_is_full(const inlay_context *context) {
    int64_t excess = context->journal.bytes - context->journal.budget;
    for (int device = 1; excess > 0 && device < context->machine.device_count; device++)
        excess -= inlayi_lane_load(&context->gpus[device].cache.down);
    return excess > 0 || context->journal.cramped;
}

// A checkpoint holds back a GPU's tasks until all that its log could make is at home.
static inline void inlayi_checkpoints_begin(inlay_context *context) {
    inlayi_journal *journal = &context->journal;
    bool full = inlayi_journal_is_full(context);
    journal->cramped = false;
    for (int device = 1; device < context->machine.device_count; device++) {
        inlayi_gpu *gpu = &context->gpus[device];
        if (gpu->checkpointing || gpu->lost || gpu->log.length < (full ? 1 : INLAYI_LOG_LENGTH))
            continue;
        gpu->checkpointing = true;
        journal->checkpoints++;
    }
}

// Returns whether the checkpoint has ended. A running task may be writing a dirty copy.
static inline bool inlayi_checkpoint_advance(inlayi_gpu *gpu) {
    if (gpu->landed != gpu->launched || inlayi_lane_is_busy(&gpu->cache.down))
        return false;
    for (inlayi_link *link = gpu->cache.copies.first; link; link = link->next) {
        inlayi_copy *copy = INLAYI_OWNER(inlayi_copy, recency, link);
        if (inlayi_array_dirty(copy->array) == copy && copy->array->latest)
            inlayi_array_fetch(copy->array);
    }
    gpu->checkpointing = inlayi_lane_is_busy(&gpu->cache.down);
    return !gpu->checkpointing;
}

// Recycles the tasks and the stand-ins that the logs have let go of.
static inline void inlayi_journal_sweep(inlay_context *context) {
    inlayi_journal *journal = &context->journal;
    while (journal->spent_steps.first) {
        inlayi_step *step = INLAYI_OWNER(inlayi_step, link, inlayi_list_pop(&journal->spent_steps));
        if (step->task)
            inlayi_list_append(&context->spare_nodes, &((inlayi_node *)step->task)->link);
        free(step);
    }
    while (journal->spent_values.first) {
        inlayi_value *value =
            INLAYI_OWNER(inlayi_value, link, inlayi_list_pop(&journal->spent_values));
        inlayi_retire(context, INLAYI_OWNER(inlayi_datum, array, value->stand_in));
        free(value);
    }
}

#endif
