// The program's own BLACS, whichever that is, and the integers that it was built with.
#ifndef INLAY_PBLAS_BLACS_H
#define INLAY_PBLAS_BLACS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct blacs_grid {
    int64_t context;
    int rows, columns; // -1 if this process has no such grid
    int row, column;
} blacs_grid;

// Comes before the rest, once.
void blacs_find(void);

// An element of an array of the program's integers, which have 32 or 64 bits.
int64_t blacs_integer(const void *array, int index);

// The first `count` of them.
void blacs_integers(const void *array, int count, int64_t *values);

blacs_grid blacs_grid_of(int64_t context);

// The Fortran handle of a communicator with just the grid's ranks. It is freed with the grid.
int blacs_communicator(const blacs_grid *grid);

// Reports a bad argument through PBLAS's handlers, which end the job unless the program has
// replaced them. `info` is PBLAS's code.
void blacs_refuse(const blacs_grid *grid, const char *routine, int info, const char *fault);

#endif
