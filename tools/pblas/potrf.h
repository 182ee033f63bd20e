// p?potrf is ScaLAPACK's, not PBLAS's: it has other rules for its arguments, compares them between
// the ranks, and returns what it finds in INFO.
#ifndef INLAY_PBLAS_POTRF_H
#define INLAY_PBLAS_POTRF_H

#include "tools/pblas/arguments.h"

// As read_arguments, but collective. Returns INFO, which is 0 or has been reported.
int read_potrf_arguments(argument_list arguments, blacs_grid *grid, operation *call);

#endif
