// Compiles CUDA or HIP source with the host's C++ compiler, into an image that common/module.c
// runs.
#ifndef INLAY_TESTS_DRIVERS_COMMON_COMPILER_H
#define INLAY_TESTS_DRIVERS_COMMON_COMPILER_H

#include "tests/drivers/core/core.h"

// From malloc, with a zero after its `size` bytes. Zeroed: none.
typedef struct sim_text {
    char *bytes;
    size_t size;
} sim_text;

__attribute__((format(printf, 2, 3))) void sim_text_add(sim_text *text, const char *format, ...);

// `source` has the vendor's macros before it. The caller frees both outputs. Images are kept in
// INLAY_SIM_CACHE, by their source.
bool sim_compile(const char *source, sim_text *image, sim_text *log);

// Changes whenever the same source would give another image.
uint64_t sim_compiler_stamp(void);

#endif
