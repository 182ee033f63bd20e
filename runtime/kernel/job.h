// A kernel as a task: its extents and values are the task's arguments, and its buffers and
// reductions are the task's data, in order.
#ifndef INLAYI_KERNEL_JOB_H
#define INLAYI_KERNEL_JOB_H

#include <inlay/task.h>

#include "../type/type.h"
#include "launch.h"

// What a kernel needs to know of one of a task's data.
typedef struct inlayi_kernel_datum {
    const char *name;
    inlay_type type;
    inlay_mode mode;
    int64_t rows, columns, ld;
} inlayi_kernel_datum;

// The arguments of a launch, with storage for the addresses and lds, which a task holds in another
// form.
typedef struct inlayi_job_arguments {
    inlay_argument all[INLAYI_MAX_LISTED];
    int64_t lds[INLAYI_MAX_LISTED];
    void *addresses[INLAYI_MAX_LISTED];
} inlayi_job_arguments;

// Points `arguments` at the members of `values`, and at its own storage for the rest.
static inline void inlayi_point_arguments(const inlay_kernel *kernel, const void *values,
                                          inlayi_job_arguments *arguments) {
    inlay_argument *argument = arguments->all;
    int64_t offset = 0;
    int buffers = 0;
    INLAYI_FOR_LISTED (parameter, kernel, INLAYI_PARAMETERS) {
        if (parameter->role & INLAYI_POINTERS) {
            argument->value = &arguments->addresses[buffers++];
        } else if (parameter->role == INLAYI_LD) {
            argument->value = &arguments->lds[buffers - 1];
        } else {
            offset = inlayi_round_up(offset, (int64_t)parameter->alignment);
            argument->value = (const char *)values + offset;
            offset += (int64_t)parameter->bytes;
        }
        argument++->bytes = inlayi_argument_bytes(parameter);
    }
}

static inline const char *inlayi_mode_fault(int role, inlay_mode mode) {
    if (role == INLAYI_IN)
        return mode == INLAY_WRITE ? "is read, but the mode is INLAY_WRITE" : NULL;
    if (role == INLAYI_OUT)
        return mode == INLAY_READ ? "is written, but the mode is INLAY_READ" : NULL;
    return mode == INLAY_READ || mode == INLAY_WRITE
               ? "is updated, so the mode must be INLAY_READ_WRITE or INLAY_COMMUTE"
               : NULL;
}

// A complex datum may be seen as pairs of reals, and any datum as elements of a type that Inlay
// does not know, if its columns hold a whole number of those.
static inline const char *inlayi_datum_fault(const inlay_kernel *kernel,
                                             const inlayi_listed *parameter,
                                             const inlayi_kernel_datum *datum) {
    int64_t size = inlay_type_size(datum->type), element = (int64_t)parameter->bytes;
    bool gaps = datum->columns > 1 && datum->ld > datum->rows;
    if (datum->type == INLAY_UNTYPED)
        return "needs a datum that has a type";
    if (parameter->number != INLAY_UNTYPED && parameter->number != inlay_real_type(datum->type))
        return "has another type";
    if (datum->rows * size % element != 0 || (gaps && datum->ld * size % element != 0))
        return "has elements that do not divide the datum's columns";
    if (parameter->role & INLAYI_REDUCTIONS) {
        if (datum->rows * datum->columns * size != element)
            return "is a reduction, which needs a datum of one element";
    } else if (gaps && !inlayi_has_ld(kernel, parameter)) {
        return "needs an INLAY_LD after it, since the datum's columns do not adjoin";
    }
    return inlayi_mode_fault(parameter->role, datum->mode);
}

// `data` describes the task's accesses, up to INLAYI_MAX_LISTED.
static inline inlay_status inlayi_check_kernel_task(const inlay_kernel *kernel,
                                                    const inlay_task_desc *desc,
                                                    const inlayi_kernel_datum *data) {
    int pointers = inlayi_count_listed(kernel, INLAYI_POINTERS);
    if (desc->access_count != pointers)
        return inlay_error(INLAY_INVALID,
                           "kernel '%s' has %d buffers and reductions, but access_count is %d",
                           kernel->name, pointers, desc->access_count);
    if (desc->argument_bytes != kernel->internal.value_bytes)
        return inlay_error(INLAY_INVALID,
                           "the arguments must be an INLAY_VALUES(%s), of %zu bytes, but "
                           "argument_bytes is %zu",
                           kernel->name, kernel->internal.value_bytes, desc->argument_bytes);
    INLAYI_FOR_LISTED (parameter, kernel, INLAYI_POINTERS) {
        const inlayi_kernel_datum *datum = data++;
        const char *fault = inlayi_datum_fault(kernel, parameter, datum);
        if (fault)
            return inlay_error(INLAY_INVALID,
                               "datum '%s' (%s, %" PRId64 " x %" PRId64
                               ") does not fit kernel '%s': parameter '%s' (%s) %s",
                               datum->name, inlay_type_name(datum->type), datum->rows,
                               datum->columns, kernel->name, parameter->name, parameter->type,
                               fault);
    }
    inlayi_job_arguments arguments = INLAYI_ZERO;
    inlayi_kernel_call call;
    inlayi_point_arguments(kernel, desc->arguments, &arguments);
    return inlayi_make_call(kernel, arguments.all, &call);
}

// `types` are those of the job's buffers, whose `ld` counts elements of the datum's type and not of
// the kernel's.
static inline inlay_status inlayi_run_kernel_job(const inlay_kernel *kernel, const inlay_job *job,
                                                 const inlay_type *types) {
    inlayi_job_arguments arguments = INLAYI_ZERO;
    inlayi_kernel_call call = INLAYI_ZERO;
    int index = 0;
    INLAYI_FOR_LISTED (parameter, kernel, INLAYI_POINTERS) {
        const inlay_buffer *buffer = &job->buffers[index];
        arguments.addresses[index] = buffer->address;
        arguments.lds[index] =
            buffer->ld * inlay_type_size(types[index]) / (int64_t)parameter->bytes;
        index++;
    }
    inlayi_point_arguments(kernel, job->arguments, &arguments);
    INLAY_TRY(inlayi_make_call(kernel, arguments.all, &call));
    return inlayi_run_call(job->stream, &call, job->poller);
}

#endif
