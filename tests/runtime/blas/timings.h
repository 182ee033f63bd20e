// Makes a rank see a chosen machine: its timings, and whether it has a compiler.
#ifndef INLAY_TESTS_RUNTIME_BLAS_TIMINGS_H
#define INLAY_TESTS_RUNTIME_BLAS_TIMINGS_H

#include <inlay/context.h>

// In seconds for each byte or each multiply-add of doubles. Small products count as running side
// by side. False if there is no memory.
bool set_timings(inlay_context *context, double link, double staging, double multiply_add);

// The same for registering C, after set_timings. A and B are too slow to register.
void set_registering(inlay_context *context, double registering);

// Hides the simulated compiler, and the kernels on disk, from the contexts that open meanwhile.
void hide_compiler(bool hidden);

#endif
