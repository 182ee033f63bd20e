// Running an incarnation, which is a body or a kernel, and checking a task against its kernels.
#ifndef INLAYI_TASK_BODY_H
#define INLAYI_TASK_BODY_H

#include "../kernel/job.h"
#include "state.h"

static inline inlay_status inlayi_run_body(const inlayi_node *node, const inlay_job *job) {
    const inlayi_task_part *task = &node->task;
    const inlayi_bound_body *chosen = &task->task_class->candidates[task->candidate];
    if (!chosen->kernel)
        return chosen->body(job);
    inlay_type types[INLAYI_MAX_LISTED] = INLAYI_ZERO;
    for (int i = 0; i < task->buffer_count; i++)
        types[i] = node->uses[task->buffer_uses[i]].datum->array.type;
    return inlayi_run_kernel_job(chosen->kernel, job, types);
}

// Dropped kernels count too, so that a task is refused on any machine and by every rank.
static inline inlay_status inlayi_check_kernels(const inlay_task_desc *desc) {
    const inlayi_class *task_class = (const inlayi_class *)desc->task_class.internal.record;
    if (task_class->kernel_count == 0)
        return inlay_ok();
    inlayi_kernel_datum data[INLAYI_MAX_LISTED] = INLAYI_ZERO;
    for (int i = 0; i < desc->access_count && i < INLAYI_MAX_LISTED; i++) {
        const inlay_access *access = &desc->accesses[i];
        const inlayi_array *array = &((const inlayi_datum *)access->data.internal.record)->array;
        inlayi_kernel_datum datum = {array->name, array->type,    access->mode,
                                     array->rows, array->columns, array->ld};
        data[i] = datum;
    }
    for (int i = 0; i < task_class->kernel_count; i++)
        INLAY_TRY(inlayi_check_kernel_task(task_class->kernels[i], desc, data));
    return inlay_ok();
}

#endif
