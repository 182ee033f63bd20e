// What the `inlay` program and the drop-in share: the library, and a few things that C lacks.
#ifndef INLAY_TOOLS_COMMON_H
#define INLAY_TOOLS_COMMON_H

#include "runtime/tools.h"

#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))

enum { CPU_INDEX = 0 }; // among the backends, and among a context's devices

static inline bool is_fp64(inlay_type type) {
    return inlay_real_type(type) == INLAY_DOUBLE;
}

static inline int64_t min64(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b) {
    return a > b ? a : b;
}

// Adds to the string in `text`, cutting what does not fit.
__attribute__((format(printf, 3, 4))) static inline void append_text(char *text, size_t size,
                                                                     const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text + strlen(text), size - strlen(text), format, arguments);
    va_end(arguments);
}

static inline inlay_status out_of_memory(const char *purpose) {
    return inlay_error(INLAY_OUT_OF_MEMORY, "out of host memory for %s", purpose);
}

// The tools always give both sides of a grid.
static inline int64_t grid_size(const inlay_matrix *matrix) {
    return (int64_t)matrix->grid_rows * matrix->grid_columns;
}

#endif
