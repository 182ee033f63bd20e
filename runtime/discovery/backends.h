// The built-in backends: the one place above them that names a vendor.
#ifndef INLAYI_DISCOVERY_BACKENDS_H
#define INLAYI_DISCOVERY_BACKENDS_H

#include <inlay/backend.h>

#include "../../backends/cpu/backend.h"
#include "../../backends/cuda/backend.h"
#include "../../backends/ze/backend.h"

enum { INLAYI_BUILTIN_BACKENDS = 4 };

static inline inlay_status inlayi_absent_open(void *name, const inlay_options *options,
                                              inlay_discovery *found) {
    (void)options;
    (void)found;
    return inlay_error(INLAY_UNSUPPORTED, "this version of Inlay has no %s backend",
                       (const char *)name);
}

// Keeps a name reserved and reported. It never opens, so it has nothing to close.
static inline inlay_backend inlayi_absent_backend(const char *name) {
    inlay_backend backend = INLAYI_ZERO;
    backend.name = name;
    backend.open = inlayi_absent_open;
    backend.user = (void *)name;
    return backend;
}

static inline void inlayi_builtin_backends(inlay_backend backends[INLAYI_BUILTIN_BACKENDS]) {
    backends[0] = inlayi_cpu_backend();
    backends[1] = inlayi_cuda_backend();
    backends[2] = inlayi_absent_backend("hip");
    backends[3] = inlayi_ze_backend();
}

#endif
