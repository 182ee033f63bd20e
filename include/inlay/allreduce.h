// Combining a few numbers over all the ranks, as a solver does for a dot product or a norm.
// inlay_mpi.h defines this call, and docs/kernels.md is the manual.
#ifndef INLAY_ALLREDUCE_H
#define INLAY_ALLREDUCE_H

#include "context.h"

// Integers wrap. A NaN on any rank gives NaN, in a minimum or maximum too.
typedef enum inlay_reduction {
    INLAY_REDUCE_SUM = 0,
    INLAY_REDUCE_MIN,
    INLAY_REDUCE_MAX
} inlay_reduction;

typedef struct inlay_allreduce_desc {
    const void *from;
    void *to; // may be `from`

    // The same on every rank.
    int64_t count;
    inlay_type type; // any but INLAY_BYTE; complex numbers have only a sum
    inlay_reduction reduction;

    // A GPU's stream, for arrays in its device, managed or pinned memory. They are read and written
    // after the work that is on it. Ranks may differ.
    inlay_stream stream;
} inlay_allreduce_desc;

// Sets each element of `to` to the combination of all ranks' elements of `from`, and returns when
// that is complete. The same ranks and inputs give the same bits, on every rank. Each array that is
// not in ordinary host memory costs one wait for the stream.
//
// Collective, and the first on a context starts with an inlay_wait. If one rank's call is refused,
// or the ranks disagree, all get the same status and nothing is written. If a rank leaves the call
// out, the others fail once it is blocked in a call on the context.
INLAY_API inlay_status inlay_allreduce(inlay_context *context, const inlay_allreduce_desc *desc);

#endif
