// Running an incarnation, which is a body or a kernel, and checking a task against its kernels.
#ifndef INLAYI_SCHED_BODY_H
#define INLAYI_SCHED_BODY_H

#include "../kernel/job.h"
#include "drops.h"

// Builds a task's job, with buffers that point to its copies on a GPU, or to host memory.
static inline inlay_job inlayi_job_for(inlayi_task *task, bool on_gpu, inlay_stream stream,
                                       inlay_poller poller) {
    for (int i = 0; i < task->buffer_count; i++) {
        const inlayi_array *array = &task->buffer_uses[i]->datum->array;
        const inlayi_copy *copy = on_gpu ? task->buffer_uses[i]->copy : NULL;
        task->buffers[i].address = copy ? copy->address : array->home;
        task->buffers[i].rows = array->rows;
        task->buffers[i].columns = array->columns;
        task->buffers[i].ld = copy ? copy->ld : array->ld;
    }
    const inlayi_bound_body *chosen = &task->task_class->candidates[task->candidate];
    inlay_job job = {stream, task->buffers, task->buffer_count, task->arguments,
                     poller, chosen->user,  chosen->library};
    return job;
}

// Leaves the thread in the floating-point mode of the task, or in whichever the body has set.
static inline inlay_status inlayi_run_body(const inlayi_task *task, const inlay_job *job) {
    const inlayi_bound_body *chosen = &task->task_class->candidates[task->candidate];
    inlayi_set_fp_mode(task->fp_mode);
    if (!chosen->kernel)
        return chosen->body(job);
    inlay_type types[INLAYI_MAX_LISTED] = INLAYI_ZERO;
    for (int i = 0; i < task->buffer_count; i++)
        types[i] = task->buffer_uses[i]->datum->array.type;
    return inlayi_run_kernel_job(chosen->kernel, job, types);
}

// Records a body's failure, or that it declined.
static inline inlayi_outcome inlayi_outcome_of(inlayi_sched *sched, inlayi_task *task,
                                               const inlay_status *status) {
    if (status->code == INLAY_OK)
        return INLAYI_DONE;
    if (status->code != INLAY_DECLINED) {
        inlayi_report_body(sched, task, inlayi_chosen_device(task), status);
        return INLAYI_NOT_DONE;
    }
    inlayi_drop_for_task(sched, task, task->candidate, INLAYI_DECLINED,
                         inlay_error(INLAY_DECLINED, "the body declined%s%s",
                                     status->message[0] ? ": " : "", status->message));
    return INLAYI_TRY_AGAIN;
}

// Dropped kernels count too, so that every machine and every rank refuses the same tasks.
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
