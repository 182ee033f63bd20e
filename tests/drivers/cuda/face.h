// What the parts of the simulated CUDA stack share.
#ifndef INLAY_TESTS_DRIVERS_CUDA_FACE_H
#define INLAY_TESTS_DRIVERS_CUDA_FACE_H

// Makes cuda.h declare each symbol under its own name, in place of macros for the newest ones.
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>

#include "tests/drivers/core/core.h"

// The device of this thread's context. It is a misuse to have none, or, unless `owner` is NULL, to
// have another's than the owner of what the call is about.
sim_device *sim_cuda_context(const sim_device *owner);

// The default stream is that of the current context.
sim_queue *sim_cuda_queue(CUstream stream);

enum { SIM_CUDA_ARCHITECTURE = 90 };

extern bool sim_cuda_initialised;

// The three ways to start a call: after cuInit, about a device, and in the context of `owner`.
#define DRIVER_CALL()                                                                              \
    SIM_CALL();                                                                                    \
    SIM_REQUIRE(sim_cuda_initialised, "cuInit has not succeeded")

#define DEVICE_CALL(ordinal)                                                                       \
    DRIVER_CALL();                                                                                 \
    sim_device *device = sim_device_at(ordinal);                                                   \
    if (!device)                                                                                   \
    return CUDA_ERROR_INVALID_DEVICE

#define CONTEXT_CALL(owner)                                                                        \
    DRIVER_CALL();                                                                                 \
    sim_device *device = sim_cuda_context(owner);                                                  \
    if (!sim_use(device))                                                                          \
    return CUDA_ERROR_ILLEGAL_ADDRESS

#define EVENT(event) ((sim_event *)(event))
#define STREAM_CALL(stream) CONTEXT_CALL(sim_queue_device(sim_cuda_queue(stream)))
#define EVENT_CALL(event) CONTEXT_CALL(sim_event_device(EVENT(event)))

#endif
