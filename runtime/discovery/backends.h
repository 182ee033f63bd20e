// The built-in backends: the one place above them that names a vendor.
#ifndef INLAYI_DISCOVERY_BACKENDS_H
#define INLAYI_DISCOVERY_BACKENDS_H

#include <inlay/backend.h>

#include "../../backends/cpu/backend.h"
#include "../../backends/cuda/backend.h"
#include "../../backends/hip/backend.h"
#include "../../backends/ze/backend.h"

enum { INLAYI_BUILTIN_BACKENDS = 4 };

static inline void inlayi_builtin_backends(inlay_backend backends[INLAYI_BUILTIN_BACKENDS]) {
    backends[0] = inlayi_cpu_backend();
    backends[1] = inlayi_cuda_backend();
    backends[2] = inlayi_hip_backend();
    backends[3] = inlayi_ze_backend();
}

#endif
