// The grids in use. Nobody says when one ends, and its number is then reused, so each is tied to
// its communicator: MPI calls back when BLACS frees that, and when the program finalises.
#ifndef INLAY_PBLAS_GRIDS_H
#define INLAY_PBLAS_GRIDS_H

#include "tools/pblas/blacs.h"
#include "tools/pblas/routines.h"

// Comes before the rest, once.
void grids_start(void);

// These two are collective over the grid, and thread-safe.
void grids_run(const blacs_grid *shape, operation *call);

// Each value becomes the least of all the ranks'.
void grids_find_least(const blacs_grid *shape, const char *name, int64_t *values, int count);

#endif
