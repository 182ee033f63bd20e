// How long tasks take on each device, learnt from those that have run, and each device's load.
// All of it needs the graph's lock.
#ifndef INLAYI_TASK_COST_H
#define INLAYI_TASK_COST_H

#include "state.h"

// The first run of a body pays for loading libraries and kernels, so it is not believed.
static inline bool inlayi_is_measured(const inlayi_bound_body *candidate) {
    return candidate->samples > 1;
}

// With neither a measurement nor flops to go by this is 0, so that every device gets its try.
static inline double inlayi_duration(const inlay_context *context, const inlayi_task_part *task,
                                     int index) {
    const inlayi_bound_body *candidate = &task->task_class->candidates[index];
    double gflops = context->machine.devices[candidate->device]->info.gflops;
    if (inlayi_is_measured(candidate))
        return (task->work > 0 ? task->work : 1) * candidate->seconds / candidate->work;
    return gflops > 0 ? task->work / (1e9 * gflops) : 0;
}

// Sums rather than averages rates, so that a short task, which is mostly overhead, counts little.
static inline void inlayi_learn(inlayi_task_part *task, double seconds) {
    inlayi_bound_body *candidate = &task->task_class->candidates[task->candidate];
    if (!inlayi_is_measured(candidate) && ++candidate->samples == 1)
        return;
    candidate->seconds = 0.75 * candidate->seconds + seconds;
    candidate->work = 0.75 * candidate->work + (task->work > 0 ? task->work : 1);
}

static inline int inlayi_chosen_device(const inlayi_task_part *task) {
    return task->task_class->candidates[task->candidate].device;
}

static inline void inlayi_load_add(inlayi_load *load, double seconds) {
    load->tasks++;
    load->seconds += seconds;
}

static inline void inlayi_unplace(inlayi_graph *graph, inlayi_task_part *task) {
    if (!task->placed)
        return;
    inlayi_load *load = &graph->load[inlayi_chosen_device(task)];
    load->seconds = --load->tasks ? load->seconds - task->seconds : 0;
    task->placed = false;
}

#endif
