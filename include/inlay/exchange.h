// Exchange plans, which move array entries between the ranks that own them and the ranks that need
// them. Include inlay_mpi.h for these calls. docs/exchange.md is the manual.
//
// A plan is built once from global indices, and can then be run any number of times, on any arrays.
// A *run* is a begin, any number of calls to inlay_exchange_arrived, and an end. A plan has at most
// one run in flight, but several plans may run at once, alongside the context's tasks. Runs are not
// ordered with tasks, so acquire an array first if it is registered.
//
// Any thread may make these calls, as context.h describes.
#ifndef INLAY_EXCHANGE_H
#define INLAY_EXCHANGE_H

#include "context.h"
#include "data.h"

// A handle to a plan. Zeroed, it is "none". It is refused after the plan has been destroyed, and by
// any other context.
typedef struct inlay_exchange {
    inlayi_handle internal;
} inlay_exchange;

// How a plan uses MPI. Both methods give the same bits.
typedef enum inlay_exchange_method {
    INLAY_POINT_TO_POINT = 0,
    INLAY_NEIGHBOUR_ALL_TO_ALL
} inlay_exchange_method;

// A list or a range of global indices. Position i of the matching array holds the entry with the
// i-th index. Indices are any numbers from 0 to 2^62 - 1, in any order.
typedef struct inlay_indices {
    int64_t count;
    const int64_t *list; // or NULL for the range first, first + 1, ...
    int64_t first;
} inlay_indices;

typedef struct inlay_exchange_desc {
    inlay_indices owned;  // an index may appear only once, over all ranks
    inlay_indices needed; // may repeat; each must have an owner, which may be this rank

    // The same on every rank.
    inlay_type type;
    int width; // elements in an entry. Default: 1.
    inlay_exchange_method method;

    // For arrays in a GPU's device, managed or pinned memory, this is a stream of that GPU, which
    // must outlive the last begin. For host arrays it is "none" or the CPU's. It may differ between
    // ranks.
    inlay_stream stream;
} inlay_exchange_desc;

// Builds a plan, which the context owns. The lists of indices are not kept.
//
// Collective, and every rank gets the same status. It begins with an inlay_wait, and returns any
// failure of that. If some index has two owners or none, the error names the lowest such index.
INLAY_API inlay_status inlay_exchange_create(inlay_context *context,
                                             const inlay_exchange_desc *desc, inlay_exchange *plan);

// Destroys a plan, as inlay_close does to all that are left. Collective. It begins with an
// inlay_wait, and keeps the plan if that fails.
//
// A run that is in flight is abandoned. Its arrays must still be valid, and what it would have
// written is undefined.
INLAY_API inlay_status inlay_exchange_destroy(inlay_context *context, inlay_exchange plan);

// Begins an *import*, which sets each needed entry to its owner's value. The rules that follow
// apply to every kind of begin.
//
// Between two waits, every rank must make the same begins on a plan. A begin does not wait for
// other ranks, but on a GPU it waits for the work on the plan's stream.
//
// Until the run has arrived, do not write the entries that it reads, or touch those that it writes.
// Two arrays that overlap are refused. An array with no entries to send or receive may be NULL.
//
// If one rank's begin is refused or left out, the ends that depend on it fail once that rank blocks
// in a call on the context. The next wait then reports the cause on every rank. The plans stay
// usable.
INLAY_API inlay_status inlay_import_begin(inlay_context *context, inlay_exchange plan,
                                          const void *owned, void *needed);

typedef enum inlay_combine {
    INLAY_INSERT = 0, // the last contribution replaces the entry
    INLAY_ADD         // the contributions are added to the entry one by one; integers wrap
} inlay_combine;

// Begins an *export*, in which each needed entry contributes to its owner's. Contributions are
// applied in order of rank and then of position, so the result has the same bits every time, on any
// device.
INLAY_API inlay_status inlay_export_begin(inlay_context *context, inlay_exchange plan,
                                          const void *needed, void *owned, inlay_combine combine);

// Makes progress on the run and on the context's tasks, without blocking. `*arrived` becomes true
// once the run has finished with the arrays, and the host and every stream can read the results.
//
// It fails if another rank enters a wait without beginning the run. The run must still be ended,
// even after a failure.
INLAY_API inlay_status inlay_exchange_arrived(inlay_context *context, inlay_exchange plan,
                                              bool *arrived);

// Works on tasks until the run has arrived, which may need every rank to have begun it. The run is
// then over, whatever the status. After a failure, what it would have written is undefined. After a
// stall timeout its messages cannot be cancelled, so its arrays must stay valid until MPI_Finalize.
INLAY_API inlay_status inlay_exchange_end(inlay_context *context, inlay_exchange plan);

// What a plan does on this rank.
typedef struct inlay_exchange_info {
    int sources, destinations;          // how many other ranks, in an import; an export swaps them
    int64_t bytes_received, bytes_sent; // in an import; the plan has buffers for both
    bool staged;                        // a GPU's entries pass through pinned memory
    int64_t directory_runs;             // ranges of indices that it held while the plan was built
} inlay_exchange_info;

INLAY_API inlay_status inlay_exchange_query(inlay_context *context, inlay_exchange plan,
                                            inlay_exchange_info *info);

#endif
