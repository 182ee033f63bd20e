// The argument checks that the routines share, and the wait that gives all ranks the same status.
#ifndef INLAYI_DIST_ARGUMENTS_H
#define INLAYI_DIST_ARGUMENTS_H

#include "../context/wait.h"
#include "../matrix/overlap.h"

// Checks a matrix whose array will be used, and finds the device that holds this rank's array.
static inline inlay_status inlayi_find_array(const inlay_context *context,
                                             const inlay_matrix *matrix, const char *name,
                                             int *device) {
    INLAY_TRY(inlayi_matrix_check(matrix, name, context->transport.rank, context->transport.size));
    *device = INLAYI_CPU;
    if (!inlayi_has_share(matrix, context->transport.rank) ||
        !inlayi_is_device_memory(context, matrix->local))
        return inlay_ok();
    for (*device = context->machine.device_count - 1; *device > INLAYI_CPU; --*device)
        if (inlay_locate(context->machine.devices[*device], matrix->local) == INLAY_MEMORY_DEVICE)
            return inlay_ok();
    return inlay_error(
        INLAY_UNSUPPORTED,
        "%s is in the memory of a GPU that does not run this rank's tasks; make that "
        "GPU current before the context opens, or choose it with INLAY_GPUS",
        name);
}

static inline inlay_status inlayi_check_transpose(inlay_transpose transpose) {
    if ((unsigned)transpose > INLAY_CONJUGATE_TRANSPOSE)
        return inlay_error(INLAY_INVALID, "a transpose is %d; use inlay_transpose", (int)transpose);
    return inlay_ok();
}

static inline inlay_status inlayi_await_stream(inlay_stream stream) {
    return stream.device ? inlay_stream_wait(stream) : inlay_ok();
}

// A wait that fails on every rank if `status` has failed on any.
static inline inlay_status inlayi_wait_after(inlay_context *context, const char *call,
                                             inlay_status status) {
    if (status.code != INLAY_OK)
        status = inlay_error(status.code, "%s: %s", call, status.message);
    return inlayi_collective_wait(context, status);
}

#endif
