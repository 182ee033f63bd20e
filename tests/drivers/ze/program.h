// A SPIR-V module, and the running of its kernels on PoCL.
#ifndef INLAY_TESTS_DRIVERS_ZE_PROGRAM_H
#define INLAY_TESTS_DRIVERS_ZE_PROGRAM_H

#include "tests/drivers/core/core.h"

enum { PROGRAM_MOST_PARAMETERS = 256, PROGRAM_LARGEST_VALUE = 1024 };

typedef enum parameter_kind { PARAMETER_VALUE, PARAMETER_BUFFER, PARAMETER_LOCAL } parameter_kind;

typedef struct program_parameter {
    parameter_kind kind;
    size_t bytes; // 0 if any size may be right
} program_parameter;

typedef struct program_entry {
    struct program_entry *next;
    struct program *program;
    const char *name;
    uint32_t id, parameter_count;
    program_parameter parameters[PROGRAM_MOST_PARAMETERS];
    struct _cl_kernel *kernel; // NULL until it first runs
} program_entry;

typedef struct program {
    struct program *next;
    uint32_t *words;
    size_t bytes;
    bool uses_fp64;
    program_entry *entries;
    char *bitcode; // NULL if the module is not valid
    size_t bitcode_bytes;
    char *log;
    struct _cl_program *built; // NULL until a kernel first runs
} program;

// spirv.c. Each image is read once, and kept until the process ends.
program *program_of(const void *image, size_t bytes);

// pocl.c

typedef struct program_argument {
    size_t bytes;
    unsigned char value[PROGRAM_LARGEST_VALUE];
} program_argument;

typedef struct program_launch {
    program_entry *entry;
    size_t groups[3], items[3];
    program_argument arguments[]; // one for each parameter
} program_launch;

// A sim_kernel's `run`, with a buffer for each PARAMETER_BUFFER.
void program_run(void *launch, const sim_buffer *buffers);

#endif
