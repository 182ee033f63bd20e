// All-reduce: combining a few numbers over all the ranks, as a solver does for a dot product or a
// norm. Include inlay_mpi.h for this call. Any thread may make it, as context.h describes.
// docs/kernels.md is the manual.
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

    // For arrays in a GPU's device, managed or pinned memory, this is a stream of that GPU. The
    // arrays are read and written after the work that is on it. It may differ between ranks.
    inlay_stream stream;
} inlay_allreduce_desc;

// Sets each element of `to` to the combination of that element of `from` over all ranks. The result
// is complete on return, and nothing is kept. The same ranks and inputs give the same bits, on
// every rank. Each array that is not in ordinary host memory costs one wait for the stream.
//
// Collective. The first call on a context begins with an inlay_wait. If one rank's call is refused,
// or the ranks disagree, all get the same status and nothing is written. If a rank leaves the call
// out, the others fail once that rank blocks in a call on the context.
INLAY_API inlay_status inlay_allreduce(inlay_context *context, const inlay_allreduce_desc *desc);

#endif
