// Suspending the application's floating-point traps around vendor libraries, which compute on
// padding and pass the traps on to the threads that they start.
#ifndef INLAYI_OS_TRAPS_H
#define INLAYI_OS_TRAPS_H

#include "base.h"

#ifdef __x86_64__

// What feholdexcept and fesetenv do, but without libm, so that plain `mpicc app.c` links.
typedef struct inlayi_traps {
    uint32_t x87[7], sse;
} inlayi_traps;

static inline inlayi_traps inlayi_suspend_traps(void) {
    inlayi_traps saved;
    // Storing the x87 environment also masks its exceptions.
    __asm__ volatile("fnstenv %0; stmxcsr %1" : "=m"(saved.x87), "=m"(saved.sse) : : "memory");
    uint32_t masked = saved.sse | 0x1f80;
    __asm__ volatile("ldmxcsr %0" : : "m"(masked) : "memory");
    return saved;
}

static inline void inlayi_resume_traps(const inlayi_traps *saved) {
    __asm__ volatile("fnclex; fldenv %0; ldmxcsr %1"
                     :
                     : "m"(saved->x87), "m"(saved->sse)
                     : "memory");
}

#else

#include <fenv.h>

typedef fenv_t inlayi_traps;

static inline inlayi_traps inlayi_suspend_traps(void) {
    inlayi_traps saved;
    (void)feholdexcept(&saved);
    return saved;
}

static inline void inlayi_resume_traps(const inlayi_traps *saved) {
    (void)fesetenv(saved);
}

#endif

#endif
