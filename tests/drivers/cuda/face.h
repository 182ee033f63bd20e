// What the simulated CUDA driver and cuBLAS share.
#ifndef INLAY_TESTS_DRIVERS_CUDA_FACE_H
#define INLAY_TESTS_DRIVERS_CUDA_FACE_H

// Makes cuda.h declare each symbol under its own name, in place of macros for the newest ones.
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>

#include "tests/drivers/core/core.h"

// The device of this thread's context. It is a misuse to have none, or, unless `owner` is NULL, to
// have another's than the owner of what the call is about.
sim_device *sim_cuda_context(const sim_device *owner);

#endif
