// Opening and closing a GPU, and taking one out of use when it fails.
#ifndef INLAYI_SCHED_GPU_H
#define INLAYI_SCHED_GPU_H

#include "dispatch.h"
#include "drops.h"
#include "reserve.h"

static inline int64_t inlayi_gpu_memory_limit(const inlayi_machine *machine, int device,
                                              int64_t available) {
    int64_t setting = machine->options.device_memory;
    return setting ? inlayi_min(setting, available)
                   : inlayi_machine_gpu_share(machine, device, available);
}

static inline inlay_status inlayi_gpu_make_events(inlayi_gpu *gpu, int count) {
    for (inlayi_queue_entry *entry = gpu->entries; entry < gpu->entries + count; entry++) {
        if (!entry->start.device)
            INLAY_TRY(inlay_event_create(gpu->device, &entry->start));
        if (!entry->end.device)
            INLAY_TRY(inlay_event_create(gpu->device, &entry->end));
    }
    return inlay_ok();
}

static inline inlay_status inlayi_gpu_set_up(inlayi_sched *sched, int device) {
    inlayi_gpu *gpu = &sched->gpus[device];
    int64_t available = 0;
    INLAY_TRY(inlay_stream_create(gpu->device, &gpu->stream));
    INLAY_TRY(inlayi_gpu_make_events(gpu, INLAYI_GPU_DEPTH));
    INLAY_TRY(inlay_available_memory(gpu->device, &available));
    return inlayi_cache_open(&gpu->cache, gpu->device, device,
                             inlayi_gpu_memory_limit(sched->machine, device, available),
                             sched->graph->memory, sched->graph->timeline);
}

// For when no task uses them. Each may hold a workspace of the BLAS.
static inline void inlayi_gpu_close_side_streams(inlayi_gpu *gpu) {
    for (int i = 0; i < INLAYI_LENGTH(gpu->side_streams); i++) {
        (void)inlay_stream_destroy(gpu->side_streams[i]);
        gpu->side_streams[i].device = NULL;
    }
}

// May be called twice.
static inline void inlayi_gpu_close(inlayi_gpu *gpu) {
    (void)inlay_stream_destroy(gpu->stream);
    gpu->stream.device = NULL;
    inlayi_gpu_close_side_streams(gpu);
    for (int i = 0; i < INLAYI_GPU_MAX_DEPTH; i++) {
        (void)inlay_event_destroy(gpu->entries[i].start);
        (void)inlay_event_destroy(gpu->entries[i].end);
        gpu->entries[i].start.device = gpu->entries[i].end.device = NULL;
    }
    inlayi_cache_close(&gpu->cache);
}

// Sets the GPU up the first time that a class could use it, and says whether it is usable.
static inline inlay_status inlayi_gpu_open(inlayi_sched *sched, int device) {
    inlayi_gpu *gpu = &sched->gpus[device];
    if (!gpu->opened) {
        gpu->opened = true;
        gpu->health = inlayi_gpu_set_up(sched, device);
        gpu->lost = gpu->health.code == INLAY_DEVICE_LOST;
        if (gpu->health.code != INLAY_OK)
            inlayi_gpu_close(gpu);
    }
    return gpu->health;
}

static inline bool inlayi_gpu_is_busy(const inlayi_gpu *gpu) {
    return gpu->placed != gpu->completed || gpu->paused || inlayi_cache_is_busy(&gpu->cache);
}

static inline bool inlayi_gpus_are_busy(const inlayi_sched *sched) {
    for (int device = 1; device < sched->machine->device_count; device++)
        if (inlayi_gpu_is_busy(&sched->gpus[device]))
            return true;
    return false;
}

static inline void inlayi_gpu_pause(inlayi_gpu *gpu, bool paused) {
    gpu->paused = paused;
}

static inline inlay_stream *inlayi_gpu_stream(inlayi_gpu *gpu, unsigned index) {
    return index == 0 ? &gpu->stream : &gpu->side_streams[index - 1];
}

// Reserves `bytes` of an idle GPU's pool for a routine that has sole use of it; 0 ends the plan.
// Its tasks take turns on so many `streams`, which exist. With memory to spare the queue is made
// deep, so that uploads can run far ahead.
static inline void inlayi_gpu_plan(inlayi_gpu *gpu, int64_t bytes, int streams, bool inputs_last) {
    gpu->side_count = (unsigned)streams - 1;
    inlayi_pool_plan(&gpu->cache.pool, bytes, inputs_last);
    gpu->deep = bytes > 0 && !inlayi_pool_is_tight(&gpu->cache.pool) &&
                inlayi_gpu_make_events(gpu, INLAYI_GPU_MAX_DEPTH).code == INLAY_OK;
}

static inline unsigned inlayi_queue_depth(bool deep) {
    return deep ? INLAYI_GPU_MAX_DEPTH : INLAYI_GPU_DEPTH;
}

static inline inlayi_queue_entry *inlayi_queue_entry_at(inlayi_gpu *gpu, unsigned position) {
    return &gpu->entries[position % inlayi_queue_depth(gpu->deep)];
}

// What a task that took `seconds` adds to the time for which its GPU was busy. Others may have run
// beside it.
static inline double inlayi_gpu_busy_seconds(inlayi_gpu *gpu, const inlayi_queue_entry *entry,
                                             double seconds) {
    if (gpu->side_count == 0)
        return seconds;
    const double from = gpu->busy_until > entry->launched_at ? gpu->busy_until : entry->launched_at;
    const double elapsed = inlayi_now() - from, added = seconds < elapsed ? seconds : elapsed;
    gpu->busy_until = from + added;
    return added;
}

// Takes the task out of its entry, which then passes through the rest of the queue empty.
static inline void inlayi_gpu_end_attempt(inlayi_sched *sched, inlayi_queue_entry *entry,
                                          inlayi_outcome outcome, double seconds) {
    inlayi_graph *graph = sched->graph;
    inlayi_task *task = entry->task;
    int device = inlayi_chosen_device(task);
    bool done = outcome == INLAYI_DONE;
    entry->task = NULL;
    inlayi_release_copies(task);
    inlayi_sched_count_run(
        sched, device, done && !task->task_class->uncounted,
        seconds > 0 ? inlayi_gpu_busy_seconds(&sched->gpus[device], entry, seconds) : 0);
    if (graph->timeline && seconds >= 0)
        inlayi_trace_on_gpu(graph, &task->node, device, entry->launched_at);
    if (outcome == INLAYI_TRY_AGAIN) {
        inlayi_unplace(sched, task);
        inlayi_dispatch(sched, &task->node);
        return;
    }
    inlayi_add_to_total(&sched->workers->work_done, done ? task->work : 0);
    inlayi_account_for_task(sched, task, done ? seconds : -1);
    inlayi_finish(sched, &task->node, !done);
}

// Takes a GPU out of use for good. recovery/loss.h must act on that before anything else runs.
static inline void inlayi_gpu_fail(inlayi_sched *sched, int device, inlay_status why) {
    inlayi_gpu *gpu = &sched->gpus[device];
    if (device == INLAYI_CPU || gpu->health.code != INLAY_OK)
        return;
    gpu->health = why;
    gpu->opened = gpu->lost = gpu->recovering = sched->gpu_lost = true;
    gpu->paused = false;
    sched->recovering++;
}

// The outcome of a task that was running when its GPU was lost. It may have caused the loss, so it
// is not retried on another GPU.
static inline inlayi_outcome inlayi_outcome_of_interrupted(inlayi_sched *sched, int device,
                                                           const inlayi_queue_entry *entry) {
    inlayi_task *task = entry->task;
    const inlay_status *why = &sched->gpus[device].health;
    if (entry->outcome == INLAYI_NOT_DONE)
        return INLAYI_NOT_DONE;
    if (entry->outcome == INLAYI_TRY_AGAIN) // it declined, and so put nothing on the stream
        return INLAYI_TRY_AGAIN;
    const char *obstacle = sched->machine->options.no_recovery ? "recovery is off"
                           : task->not_repeatable              ? "the task is not repeatable"
                           : !(task->candidates & task->task_class->on_cpu)
                               ? "a task that was running is retried only on the CPU"
                               : NULL;
    if (obstacle) {
        char name[sizeof task->node.uses->datum->array.name + 32] = "";
        for (int i = 0; i < task->node.use_count && !name[0]; i++)
            if (inlayi_writes(task->node.uses[i].mode))
                inlayi_append(name, sizeof name, "; '%s' is undefined",
                              task->node.uses[i].datum->array.name);
        inlay_status failure = inlay_error(why->code, "%s (%s%s)", why->message, obstacle, name);
        inlayi_report_body(sched, task, device, &failure);
        return INLAYI_NOT_DONE;
    }
    inlayi_drop_for_task(sched, task, task->candidate, INLAYI_DEVICE_FAILED, *why);
    task->candidates &= task->task_class->on_cpu;
    return INLAYI_TRY_AGAIN;
}

// Closes a GPU that has failed, and sends its tasks elsewhere.
static inline void inlayi_gpu_evacuate(inlayi_sched *sched, int device) {
    inlayi_gpu *gpu = &sched->gpus[device];
    for (unsigned next = gpu->completed; next != gpu->placed; next++)
        if (inlayi_queue_entry_at(gpu, next)->task)
            inlayi_release_copies(inlayi_queue_entry_at(gpu, next)->task);
    inlayi_cache_mark_lost(&gpu->cache);
    inlayi_gpu_close(gpu);
    for (unsigned next = gpu->completed; next != gpu->placed; next++) {
        inlayi_queue_entry *entry = inlayi_queue_entry_at(gpu, next);
        bool started = next - gpu->completed < gpu->launched - gpu->completed;
        if (entry->task)
            inlayi_gpu_end_attempt(sched, entry,
                                   started ? inlayi_outcome_of_interrupted(sched, device, entry)
                                           : INLAYI_TRY_AGAIN,
                                   -1);
    }
    gpu->completed = gpu->launched = gpu->reserved = gpu->placed;
}

// Releases the tasks that were blocked on recovery, once the GPU's lost data is recomputed or given
// up.
static inline void inlayi_gpu_recovered(inlayi_sched *sched, int device) {
    sched->gpus[device].recovering = false;
    sched->recovering--;
    inlayi_list_splice(&sched->inbox, &sched->blocked);
}

static inline bool inlayi_awaits_recovery(const inlayi_task *task) {
    for (int i = 0; i < task->node.use_count; i++)
        if (inlayi_array_awaits_recovery(inlayi_node_array(&task->node, i)))
            return true;
    return false;
}

#endif
