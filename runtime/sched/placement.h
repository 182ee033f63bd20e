// Choosing a device for tasks that a GPU could run, by estimated finish time.
//
// The choice is made late. All ready tasks are assigned tentatively, in order, but only those whose
// device has room now are handed over; the rest are assigned again when a task ends. So a wrong
// first guess of a device's speed costs a task or two.
#ifndef INLAYI_SCHED_PLACEMENT_H
#define INLAYI_SCHED_PLACEMENT_H

#include "gpu.h"

// The time to move a task's inputs to a device, through host memory where necessary.
static inline double inlayi_transfer_seconds(const inlayi_sched *sched, const inlayi_task *task,
                                             int device) {
    const double bytes_per_second = 10e9, launch_seconds = 10e-6;
    const inlayi_cache *cache = device == INLAYI_CPU ? NULL : &sched->gpus[device].cache;
    double bytes = 0;
    for (int i = 0; i < task->node.use_count; i++) {
        const inlayi_array *array = &task->node.uses[i].datum->array;
        if (!inlayi_reads(task->node.uses[i].mode) ||
            (cache && inlayi_cache_has_current(cache, array)))
            continue;
        int hops = (cache != NULL) + (inlayi_array_dirty(array) != NULL);
        bytes += hops * (double)inlayi_array_bytes(array);
    }
    return bytes / bytes_per_second + (cache ? launch_seconds : 0);
}

// The calling thread leaves the CPU's tasks to the other workers while it feeds a GPU.
static inline int inlayi_cpu_workers(const inlayi_sched *sched) {
    int threads = sched->machine->threads;
    return threads > 1 && inlayi_gpus_are_busy(sched) ? threads - 1 : threads;
}

typedef struct inlayi_estimate {
    int candidate;                  // -1 for none
    double duration, alone, finish; // run time; plus transfers; plus the device's backlog
} inlayi_estimate;

static inline inlayi_estimate inlayi_estimate_on(const inlayi_sched *sched, const inlayi_task *task,
                                                 int candidate, const inlayi_load *loads) {
    int device = task->task_class->candidates[candidate].device;
    int workers = device == INLAYI_CPU ? inlayi_cpu_workers(sched) : 1;
    // A task that only moves data goes where that data is.
    bool waits = loads[device].tasks >= workers && !task->task_class->uncounted;
    double queue = waits ? loads[device].seconds / workers : 0;
    double transfer = inlayi_transfer_seconds(sched, task, device);
    double duration = inlayi_duration(sched, task, candidate);
    inlayi_estimate estimate = {candidate, duration, transfer + duration,
                                (queue > transfer ? queue : transfer) + duration};
    return estimate;
}

static inline bool inlayi_cpu_wins(const inlayi_sched *sched, const inlayi_task *task,
                                   const inlayi_estimate *cpu, const inlayi_estimate *gpu) {
    if (sched->machine->options.placement == INLAY_PLACE_GPU || task->cpu_last)
        return false;
    // Feeding a GPU takes a core, so one that is slower than a core only does harm.
    if (gpu->duration > cpu->duration)
        return true;
    // With a single thread, a long CPU task would starve the GPU.
    if (sched->machine->threads == 1 && cpu->duration > 1e-3)
        return cpu->alone < gpu->alone;
    return cpu->finish < gpu->finish;
}

// Each device is judged by its first remaining candidate. The task must have a GPU candidate.
static inline inlayi_estimate
inlayi_choose_device(const inlayi_sched *sched, const inlayi_task *task, const inlayi_load *loads) {
    inlayi_estimate cpu = {-1, 0, 0, 0}, gpu = cpu;
    uint64_t seen = 0;
    for (uint64_t left = task->candidates; left; left &= left - 1) {
        int candidate = __builtin_ctzll(left);
        int device = task->task_class->candidates[candidate].device;
        if (seen & inlayi_bit(device))
            continue;
        seen |= inlayi_bit(device);
        inlayi_estimate estimate = inlayi_estimate_on(sched, task, candidate, loads);
        if (device == INLAYI_CPU)
            cpu = estimate;
        else if (gpu.candidate < 0 || estimate.finish < gpu.finish)
            gpu = estimate;
    }
    return cpu.candidate >= 0 && inlayi_cpu_wins(sched, task, &cpu, &gpu) ? cpu : gpu;
}

static inline bool inlayi_has_room(const inlayi_sched *sched, const inlayi_task *task,
                                   int candidate) {
    int device = task->task_class->candidates[candidate].device;
    if (device == INLAYI_CPU) // the CPU's tasks may be waiting for a replay
        return task->replaying || sched->load[INLAYI_CPU].tasks < 2 * inlayi_cpu_workers(sched);
    const inlayi_gpu *gpu = &sched->gpus[device];
    const bool sure =
        gpu->cache.pool.planned || inlayi_is_measured(inlayi_speed_for(task, candidate));
    return gpu->placed - gpu->completed < (sure ? inlayi_queue_depth(gpu->deep) : 2);
}

static inline void inlayi_hand_over(inlayi_sched *sched, inlayi_task *task,
                                    const inlayi_estimate *choice) {
    task->candidate = choice->candidate;
    task->seconds = choice->duration;
    task->placed = true;
    int device = inlayi_chosen_device(task);
    inlayi_load_add(&sched->load[device], choice->duration);
    if (device == INLAYI_CPU) {
        inlayi_list_append(&sched->fetching, &task->node.link);
        return;
    }
    for (int i = 0; i < task->node.use_count; i++)
        inlayi_use_set_copy(&task->node.uses[i], NULL);
    inlayi_queue_entry_at(&sched->gpus[device], sched->gpus[device].placed++)->task = task;
}

// Queues a ready task for placement, or for the CPU if no working GPU can run it.
static inline void inlayi_offer_task(inlayi_sched *sched, inlayi_task *task) {
    for (uint64_t left = inlayi_gpu_candidates(task); left; left &= left - 1) {
        const inlayi_gpu *gpu = &sched->gpus[inlayi_first_device(task->task_class, left)];
        if (gpu->health.code != INLAY_OK)
            inlayi_drop_for_task(sched, task, __builtin_ctzll(left), INLAYI_DEVICE_FAILED,
                                 gpu->health);
    }
    if (!inlayi_gpu_candidates(task))
        inlayi_list_append(&sched->fetching, &task->node.link);
    else if (sched->recovering > 0 && inlayi_awaits_recovery(task))
        inlayi_list_append(&sched->blocked, &task->node.link);
    else
        inlayi_heap_push(&sched->unplaced, &task->node);
    sched->replan = true;
}

// After a GPU is lost, the tasks that wait for placement must drop it.
static inline void inlayi_offer_again(inlayi_sched *sched) {
    inlayi_node *unplaced = sched->unplaced;
    sched->unplaced = NULL;
    while (unplaced)
        inlayi_offer_task(sched, inlayi_task_of(inlayi_heap_pop(&unplaced)));
}

// Returns whether any task was handed over.
static inline bool inlayi_place(inlayi_sched *sched) {
    inlayi_graph *graph = sched->graph;
    inlayi_list deferred = INLAYI_ZERO;
    inlayi_load loads[INLAYI_MAX_DEVICES];
    bool moved = false;
    if (sched->gpu_lost)
        inlayi_offer_again(sched);
    sched->gpu_lost = false;

    bool changed = sched->replan || sched->planned_at != graph->finished;
    sched->replan = false;
    sched->planned_at = graph->finished;
    memcpy(loads, sched->load, sizeof loads);
    // Looking further ahead than this costs more than it finds.
    for (int lookahead = changed ? 32 : 0; lookahead > 0 && sched->unplaced;) {
        inlayi_task *task = inlayi_task_of(inlayi_heap_pop(&sched->unplaced));
        inlayi_estimate choice = inlayi_choose_device(sched, task, loads);
        inlayi_load_add(&loads[task->task_class->candidates[choice.candidate].device],
                        choice.duration);
        if (inlayi_has_room(sched, task, choice.candidate)) {
            inlayi_hand_over(sched, task, &choice);
            moved = true;
        } else {
            inlayi_list_append(&deferred, &task->node.link);
            lookahead--;
        }
    }
    while (deferred.first)
        inlayi_heap_push(&sched->unplaced, inlayi_node_pop(&deferred));
    return moved;
}

// The GPU that the next reader of a datum could run on, if there is exactly one; else NULL. The
// caller has a use of the datum, which keeps that reader waiting.
static inline inlayi_gpu *inlayi_next_gpu(inlayi_sched *sched, inlayi_datum *datum) {
    uint64_t devices = 0;
    const inlayi_use *next = inlayi_next_use(datum);
    if (next && next->node->kind == INLAYI_TASK && inlayi_reads(next->mode)) {
        const inlayi_task *task = inlayi_task_of(next->node);
        for (uint64_t left = inlayi_gpu_candidates(task); left; left &= left - 1)
            devices |= inlayi_bit(inlayi_first_device(task->task_class, left));
    }
    return __builtin_popcountll(devices) == 1 ? &sched->gpus[__builtin_ctzll(devices)] : NULL;
}

#endif
