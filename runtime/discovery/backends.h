// The built-in backends: the one place above them that names a vendor.
#ifndef INLAYI_DISCOVERY_BACKENDS_H
#define INLAYI_DISCOVERY_BACKENDS_H

#include <inlay/backend.h>

#include "../../backends/cpu/backend.h"
#include "../../backends/cuda/backend.h"
#include "../../backends/hip/backend.h"
#include "../../backends/ze/backend.h"
#include "../os/parse.h"
#include "counts.h"

INLAYI_TOOL_API void inlayi_builtin_backends(inlay_backend backends[INLAYI_BUILTIN_BACKENDS]) {
    backends[0] = inlayi_cpu_backend();
    backends[1] = inlayi_cuda_backend();
    backends[2] = inlayi_hip_backend();
    backends[3] = inlayi_ze_backend();
}

// The backend that knows the device memory of a loaded library, by its file's name; else 0.
INLAYI_TOOL_API int inlayi_backend_of_runtime(const char *file) {
    static const char *const runtimes[INLAYI_BUILTIN_BACKENDS] = {NULL, "libcuda.so", "libamdhip64",
                                                                  "libze_loader"};
    for (int i = 1; i < INLAYI_BUILTIN_BACKENDS; i++)
        if (strstr(file, runtimes[i]))
            return i;
    return 0;
}

// The driver stays started after its backend closes.
INLAY_API double inlay_start_drivers(void) {
    const double start = inlayi_now();
    const inlay_backend hip = inlayi_hip_backend();
    const inlay_options options = INLAYI_ZERO;
    const char *wanted = inlayi_variable("INLAY_BACKENDS");
    inlay_discovery found = INLAYI_ZERO;
    if ((!wanted || inlayi_has_item(wanted, hip.name)) &&
        hip.open(hip.user, &options, &found).code == INLAY_OK)
        hip.close(&found);
    return inlayi_now() - start;
}

// How much of K this processor's GEMM takes in one pass over C.
static inline int64_t inlayi_host_kernel_depth(void) {
    return inlayi_cpu_kernel_find(inlayi_processor_isa(), INLAY_DOUBLE)->kc;
}

#endif
