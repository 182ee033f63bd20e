// The shapes of the calls, for the summary. A factorisation has thousands, so those whose sizes lie
// between the same powers of four are counted together.
#ifndef INLAY_PBLAS_SHAPES_H
#define INLAY_PBLAS_SHAPES_H

#include "tools/pblas/blacs.h"
#include "tools/pblas/routines.h"

typedef struct shape {
    routine_id id;
    inlay_type type;
    char options[5];
    int grid[2];
    bool as_tasks;
    int64_t least[3], most[3]; // of the routine's sizes
    int64_t calls;
    double seconds, work; // in flops, or in bytes for a copy
} shape;

// Starts zeroed.
typedef struct shape_table {
    shape shapes[512];
    int count;
    shape rest; // what did not fit
} shape_table;

void shapes_add(shape_table *table, const operation *call, const blacs_grid *grid, double seconds);

// Adds a line to `text` for each of the shapes that took longest, and one for the rest.
void shapes_describe(shape_table *table, const char *prefix, char *text, size_t size);

#endif
