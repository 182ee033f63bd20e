// p?gemr2d copies between two grids, within a third. A rank may be in one of the two or in neither,
// so the ranks first tell each other the layouts. As in ScaLAPACK, a bad argument ends the job.
#ifndef INLAY_PBLAS_GEMR2D_H
#define INLAY_PBLAS_GEMR2D_H

#include "tools/pblas/arguments.h"

// As read_arguments, but collective over `grid`, which is the third. The matrices of `call` point
// into the result, which the caller frees. NULL if there is nothing to copy.
int *read_gemr2d_arguments(argument_list arguments, blacs_grid *grid, operation *call);

#endif
