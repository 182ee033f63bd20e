// A file of its own, since the inside of a context is hidden from one that links the library.
#undef INLAY_LINKED
#define _POSIX_C_SOURCE 200809L
#include <inlay/inlay.h>

#include "tests/runtime/blas/timings.h"

#include "runtime/blas/gemm_timing.h"

#include <math.h>

bool set_timings(inlay_context *context, double link, double staging, double multiply_add) {
    inlayi_gemm_timings *timings = inlayi_gemm_timings_of(context);
    if (!timings)
        return false;
    timings->link = link;
    timings->staging = (inlayi_timing){staging, INFINITY};
    timings->products[INLAY_DOUBLE - INLAY_FLOAT] = (inlayi_timing){multiply_add, INFINITY};
    timings->side_by_side = (inlayi_timing){1, INFINITY};
    return true;
}

void set_registering(inlay_context *context, double registering) {
    inlayi_gemm_timings *timings = inlayi_gemm_timings_of(context);
    for (int i = 0; timings && i < 3; i++)
        timings->registering[i] = (inlayi_timing){i == 2 ? registering : 1, INFINITY};
}

void hide_compiler(bool hidden) {
    static char cache[4096];
    const char *folder = getenv("INLAY_KERNEL_CACHE");
    if (hidden && folder)
        snprintf(cache, sizeof cache, "%s", folder);
    setenv("INLAY_KERNEL_CACHE", hidden ? "" : cache, 1);
    setenv("INLAY_SIM_HIDE", hidden ? "compiler" : "", 1);
}
