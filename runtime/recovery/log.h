// The recovery log: a GPU's finished tasks, kept for as long as a loss would need them. Its records
// of data are those of memory/lineage.h.
#ifndef INLAYI_RECOVERY_LOG_H
#define INLAYI_RECOVERY_LOG_H

#include "../sched/gpu_queue.h"

// The state of recomputing what was lost with one GPU. See replay.h.
typedef struct inlayi_replay {
    bool under_way;
    int running;  // replayed tasks in the graph
    int given_up; // data that could not be recomputed
    int named;    // distinct names among those data
    char names[224], obstacle[200];
} inlayi_replay;

// Must not move once opened. Only the calling thread uses it.
typedef struct inlayi_recovery {
    inlayi_sched *sched;
    inlayi_lineage *lineage;
    bool restartable;   // the routine that is running restarts after a loss, so nothing is logged
    bool unsafe_inputs; // the routine cannot restart, since its inputs may be lost with a GPU
    int64_t checkpoints;
    inlayi_log logs[INLAYI_MAX_DEVICES]; // by device index, as is `replays`
    inlayi_replay replays[INLAYI_MAX_DEVICES];
} inlayi_recovery;

// Followed in memory by the derivation's effects, and then by one datum pointer for each effect,
// which a replay uses.
typedef struct inlayi_log_entry {
    inlayi_derivation derivation;
    inlayi_task *task; // the entry owns this task's record; or NULL
} inlayi_log_entry;

static inline inlayi_log_entry *inlayi_log_entry_of(inlayi_derivation *derivation) {
    return (inlayi_log_entry *)derivation;
}

// `recovery` starts zeroed, and needs no closing: a wait empties the logs.
static inline void inlayi_recovery_open(inlayi_recovery *recovery, inlayi_sched *sched) {
    const inlayi_machine *machine = sched->machine;
    recovery->sched = sched;
    recovery->lineage = &sched->graph->memory->lineage;
    inlayi_lineage_set_budget(recovery->lineage, machine->options.recovery_memory
                                                     ? machine->options.recovery_memory
                                                     : machine->devices[INLAYI_CPU]->info.memory /
                                                           8 / machine->sharers[INLAYI_CPU]);
    const inlayi_log empty = {recovery->lineage, INLAYI_ZERO, 0};
    for (int device = 0; device < INLAYI_MAX_DEVICES; device++)
        recovery->logs[device] = empty;
}

// A GPU-resident user array cannot be restored after a loss, so writes to it are not logged.
static inline bool inlayi_is_worth_logging(const inlayi_task *task, int use) {
    return inlayi_writes(task->node.uses[use].mode) && task->node.uses[use].copy->block;
}

// An entry that holds what a task has just read. NULL if the task needs no entry, or there is no
// memory.
static inline inlayi_log_entry *inlayi_log_reads(inlayi_log *log, const inlayi_task *task) {
    const inlayi_node *node = &task->node;
    bool wanted = false, complete = true;
    for (int i = 0; i < node->use_count; i++)
        wanted |= inlayi_is_worth_logging(task, i);
    size_t size = sizeof(inlayi_log_entry) +
                  (size_t)node->use_count * (sizeof(inlayi_effect) + sizeof(inlayi_datum *));
    inlayi_log_entry *entry = wanted ? (inlayi_log_entry *)calloc(1, size) : NULL;
    if (!entry)
        return NULL;
    inlayi_derivation_open(&entry->derivation, log, (inlayi_effect *)(void *)(entry + 1),
                           (int64_t)(size + sizeof *task + node->capacity));
    for (int i = 0; i < node->use_count; i++) {
        inlayi_derivation_add_array(&entry->derivation, inlayi_node_array(node, i));
        if (inlayi_reads(node->uses[i].mode) && !task->not_repeatable)
            complete &= inlayi_derivation_read(&entry->derivation, i, inlayi_node_array(node, i));
    }
    if (!complete)
        (void)inlayi_derivation_commit(&entry->derivation); // nothing needs it, so it is released
    return complete ? entry : NULL;
}

// Makes the entry the source of what its task wrote.
static inline void inlayi_log_writes(inlayi_log_entry *entry, inlayi_task *task) {
    for (int i = 0; i < task->node.use_count; i++)
        if (inlayi_is_worth_logging(task, i))
            inlayi_derivation_write(&entry->derivation, i, inlayi_node_array(&task->node, i));
    if (inlayi_derivation_commit(&entry->derivation)) {
        entry->task = task;
        inlayi_node_retain(&task->node);
    }
}

// Commits the writes of a task that a GPU has completed, and logs it.
static inline void inlayi_commit_and_log(inlayi_recovery *recovery, int device,
                                         const inlayi_queue_entry *done) {
    bool logs = done->outcome == INLAYI_DONE && !recovery->restartable &&
                !recovery->sched->machine->options.no_recovery;
    inlayi_log_entry *entry = logs ? inlayi_log_reads(&recovery->logs[device], done->task) : NULL;
    inlayi_gpu_commit(done);
    if (entry)
        inlayi_log_writes(entry, done->task);
}

// Frees the entries and the scratch data that the logs need no more.
static inline void inlayi_log_collect(inlayi_recovery *recovery) {
    inlayi_graph *graph = recovery->sched->graph;
    for (inlayi_derivation *derivation;
         (derivation = inlayi_lineage_pop_derivation(recovery->lineage)) != NULL;) {
        if (inlayi_log_entry_of(derivation)->task)
            inlayi_node_recycle(graph, &inlayi_log_entry_of(derivation)->task->node);
        free(derivation);
    }
    for (inlayi_value *value; (value = inlayi_lineage_pop_value(recovery->lineage)) != NULL;) {
        inlayi_retire(graph, inlayi_datum_of_array(value->replayed));
        free(value);
    }
}

#endif
