// Choosing a device for tasks that a GPU could run, by estimated finish time.
//
// The choice is made late. Ready tasks are dealt out on paper, in order, and only those whose
// device has room now are handed over; the rest are dealt again when a task ends. So a wrong first
// guess of a device's speed costs a task or two.
#ifndef INLAYI_TASK_PLACEMENT_H
#define INLAYI_TASK_PLACEMENT_H

#include "loss.h"

// The time to move what a task reads to a device, through the home where it must.
static inline double inlayi_transfer_seconds(const inlay_context *context, const inlayi_node *node,
                                             int device) {
    const double bytes_per_second = 10e9, launch_seconds = 10e-6;
    const inlayi_cache *cache = device == INLAYI_CPU ? NULL : &context->gpus[device].cache;
    double bytes = 0;
    for (int i = 0; i < node->use_count; i++) {
        const inlayi_array *array = &node->uses[i].datum->array;
        if (!inlayi_reads(node->uses[i].mode) || (cache && inlayi_cache_has_current(cache, array)))
            continue;
        int hops = (cache != NULL) + (inlayi_array_dirty(array) != NULL);
        bytes += hops * (double)inlayi_array_bytes(array);
    }
    return bytes / bytes_per_second + (cache ? launch_seconds : 0);
}

// The calling thread leaves the CPU's tasks to the other workers while it feeds a GPU.
static inline int inlayi_cpu_lanes(const inlay_context *context) {
    int threads = context->machine.threads;
    return threads > 1 && inlayi_gpus_are_busy(context) ? threads - 1 : threads;
}

typedef struct inlayi_bid {
    int candidate;                  // -1 for no bid
    double duration, alone, finish; // the body; with its transfers; behind the device's load too
} inlayi_bid;

static inline inlayi_bid inlayi_bid_for(const inlay_context *context, const inlayi_node *node,
                                        int candidate, const inlayi_load *loads) {
    int device = node->task.task_class->candidates[candidate].device;
    int lanes = device == INLAYI_CPU ? inlayi_cpu_lanes(context) : 1;
    double queue = loads[device].tasks < lanes ? 0 : loads[device].seconds / lanes;
    double transfer = inlayi_transfer_seconds(context, node, device);
    double duration = inlayi_duration(context, &node->task, candidate);
    inlayi_bid bid = {candidate, duration, transfer + duration,
                      (queue > transfer ? queue : transfer) + duration};
    return bid;
}

static inline bool inlayi_cpu_wins(const inlay_context *context, const inlayi_task_part *task,
                                   const inlayi_bid *cpu, const inlayi_bid *gpu) {
    if (context->machine.options.placement == INLAY_PLACE_GPU || task->declined)
        return false;
    // Feeding a GPU takes a core, so one that is slower than a core only does harm.
    if (gpu->duration > cpu->duration)
        return true;
    // A lone thread in a long task would starve the GPU.
    if (context->machine.threads == 1 && cpu->duration > 1e-3)
        return cpu->alone < gpu->alone;
    return cpu->finish < gpu->finish;
}

// Each device bids with its first candidate that is left. The task has one on some GPU.
static inline inlayi_bid inlayi_best_bid(const inlay_context *context, const inlayi_node *node,
                                         const inlayi_load *loads) {
    inlayi_bid cpu = {-1, 0, 0, 0}, gpu = cpu;
    uint64_t heard = 0;
    for (uint64_t left = node->task.candidates; left; left &= left - 1) {
        int candidate = __builtin_ctzll(left);
        int device = node->task.task_class->candidates[candidate].device;
        if (heard & inlayi_bit(device))
            continue;
        heard |= inlayi_bit(device);
        inlayi_bid bid = inlayi_bid_for(context, node, candidate, loads);
        if (device == INLAYI_CPU)
            cpu = bid;
        else if (gpu.candidate < 0 || bid.finish < gpu.finish)
            gpu = bid;
    }
    return cpu.candidate >= 0 && inlayi_cpu_wins(context, &node->task, &cpu, &gpu) ? cpu : gpu;
}

static inline bool inlayi_has_room(const inlay_context *context, const inlayi_task_part *task,
                                   int candidate) {
    int device = task->task_class->candidates[candidate].device;
    if (device == INLAYI_CPU) // the tasks that fill it may be waiting for a replay
        return task->replay ||
               context->graph.load[INLAYI_CPU].tasks < 2 * inlayi_cpu_lanes(context);
    const inlayi_gpu *gpu = &context->gpus[device];
    return gpu->placed - gpu->landed <
           (inlayi_is_measured(inlayi_speed_for(task, candidate)) ? (unsigned)INLAYI_GPU_DEPTH : 2);
}

// Needs the lock.
static inline void inlayi_hand_over(inlay_context *context, inlayi_node *node,
                                    const inlayi_bid *bid) {
    node->task.candidate = bid->candidate;
    node->task.seconds = bid->duration;
    node->task.placed = true;
    int device = inlayi_chosen_device(&node->task);
    inlayi_load_add(&context->graph.load[device], bid->duration);
    if (device == INLAYI_CPU)
        inlayi_list_append(&context->homing, &node->link);
    else
        inlayi_gpu_slot(&context->gpus[device], context->gpus[device].placed++)->node = node;
}

// Queues a ready task for placement, or for the CPU if no working GPU is left to it.
static inline void inlayi_offer_task(inlay_context *context, inlayi_node *node) {
    inlayi_task_part *task = &node->task;
    for (uint64_t left = task->candidates & task->task_class->on_gpus; left; left &= left - 1) {
        int candidate = __builtin_ctzll(left);
        const inlayi_gpu *gpu = &context->gpus[task->task_class->candidates[candidate].device];
        if (gpu->health.code != INLAY_OK)
            inlayi_drop_for_task(context, task, candidate, INLAYI_DEVICE_FAILED, gpu->health);
    }
    if (!(task->candidates & task->task_class->on_gpus))
        inlayi_list_append(&context->homing, &node->link);
    else if (context->recoveries > 0 && inlayi_is_marooned(node))
        inlayi_list_append(&context->marooned, &node->link);
    else
        inlayi_heap_push(&context->unplaced, node);
    context->replan = true;
}

// After a GPU is lost, the tasks that wait for placement must drop it.
static inline void inlayi_offer_again(inlay_context *context) {
    inlayi_node *unplaced = context->unplaced;
    context->unplaced = NULL;
    while (unplaced)
        inlayi_offer_task(context, inlayi_heap_pop(&unplaced));
}

// Returns whether any task was handed over.
static inline bool inlayi_place(inlay_context *context) {
    inlayi_graph *graph = &context->graph;
    inlayi_list deferred = INLAYI_ZERO;
    inlayi_load loads[INLAYI_MAX_DEVICES];
    bool moved = false;
    if (context->gpu_lost)
        inlayi_offer_again(context);
    context->gpu_lost = false;

    inlayi_lock(&graph->lock);
    bool changed = context->replan || context->planned_at != graph->finished;
    context->replan = false;
    context->planned_at = graph->finished;
    memcpy(loads, graph->load, sizeof loads);
    // Looking further ahead than this costs more than it finds.
    for (int patience = changed ? 32 : 0; patience > 0 && context->unplaced;) {
        inlayi_node *node = inlayi_heap_pop(&context->unplaced);
        inlayi_bid bid = inlayi_best_bid(context, node, loads);
        const inlayi_bound_body *candidate = &node->task.task_class->candidates[bid.candidate];
        inlayi_load_add(&loads[candidate->device], bid.duration);
        if (inlayi_has_room(context, &node->task, bid.candidate)) {
            inlayi_hand_over(context, node, &bid);
            moved = true;
        } else {
            inlayi_list_append(&deferred, &node->link);
            patience--;
        }
    }
    inlayi_unlock(&graph->lock);
    while (deferred.first)
        inlayi_heap_push(&context->unplaced, inlayi_node_pop(&deferred));
    return moved;
}

#endif
