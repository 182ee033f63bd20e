// Temporary arrays that replace operands which the library cannot use as they are.
#ifndef INLAY_PBLAS_STAND_INS_H
#define INLAY_PBLAS_STAND_INS_H

#include "tools/pblas/routines.h"

// Starts zeroed.
typedef struct stand_ins {
    void *a, *b, *c; // NULL where there is none
} stand_ins;

// For p?gemm. A rank need not pass arrays that its own scalars make unnecessary, but other ranks'
// scalars may need them. Such arrays are replaced with NaNs.
void stand_in_for_missing(operation *call, const inlayi_scalars *own, int rank, stand_ins *arrays);

// Replaces the output too with NaNs, for a call that has inputs and is run only for its messages.
stand_ins stand_in_for_all(operation *call, int rank);

// Whether the output shares a byte with an input.
bool has_overlap(const operation *call, int rank);

// Copies the inputs that overlap the output; they must be in host memory. ScaLAPACK's p?gemr2d and
// p?geadd work in place, and a triangle's unused half may hold the output.
void stand_in_for_overlapping(operation *call, int rank, stand_ins *arrays);

void stand_ins_free(const stand_ins *arrays);

#endif
