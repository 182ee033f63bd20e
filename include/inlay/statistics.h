// Statistics: what has run where on this rank since the context opened, and the reason for every
// fallback. The figures are final after a wait. docs/tracing.md is the manual.
//
// The calls are not collective, and copy their results into the caller's structs. Any thread may
// make them, as context.h describes, but a task's body may not.
#ifndef INLAY_STATISTICS_H
#define INLAY_STATISTICS_H

#include "context.h"

typedef struct inlay_device_statistics {
    int64_t tasks;       // bodies that ran to completion; GEMM counts its tile products
    double busy_seconds; // in tasks, not copies; for the CPU, summed over its workers
    int64_t bytes_to_device, bytes_from_device;
    int64_t evictions;       // copies removed from its memory pool to make room
    int64_t peak_memory;     // the largest size of the device's pool
    bool lost;               // it failed, and is used no more; see docs/recovery.md
    const char *loss_reason; // NULL unless it is lost. The context owns it, until it closes.
    int64_t pool_shrinks;    // times that the driver refused memory which the pool's limit allowed

    // GPU-aware MPI: whether it is in use for this device, and the tasks' data that went between
    // its memory and other ranks without passing through the host's.
    bool mpi_reaches;
    int64_t bytes_sent_directly, bytes_received_directly;
} inlay_device_statistics;

typedef struct inlay_statistics {
    int64_t messages_sent, bytes_sent; // data only, not the protocol's own messages
    int64_t peak_in_flight;            // the most tasks and messages that were in the window
    int drop_count;                    // see inlay_get_drop
    int64_t tasks_replayed;            // run again, because their results were lost with a GPU
    int64_t checkpoints;     // times that a GPU's results were downloaded to empty its log
    int64_t peak_log_memory; // the most host memory that the logs kept

    // Host memory that GEMMs have pinned for the length of a call, and the times that an operand
    // was staged because it could not be.
    int64_t bytes_registered, registrations_refused;
    const char *refusal_reason; // the latest, or NULL. The context owns it, until its next GEMM.
} inlay_statistics;

// A *drop* records that an incarnation of a class could not run on a backend, and why. The context
// owns the strings, which are valid until it closes.
typedef struct inlay_drop {
    const char *task_class, *backend, *reason;
    int64_t tasks; // how many it was dropped for; 0 if it was dropped for the whole class
} inlay_drop;

INLAY_API inlay_status inlay_get_statistics(inlay_context *context, inlay_statistics *statistics);

// `device` is an index for inlay_device_at.
INLAY_API inlay_status inlay_get_device_statistics(inlay_context *context, int device,
                                                   inlay_device_statistics *statistics);

// `index` must be below `drop_count`. Drops of the same kind are counted together, under the reason
// for the first.
INLAY_API inlay_status inlay_get_drop(inlay_context *context, int index, inlay_drop *drop);

// Returns the sum of the `flops` of the tasks that this rank has completed, including GEMM's.
// Unlike the calls above it does not take the context's lock, so another thread can use it to show
// the progress of a long call.
INLAY_API double inlay_flops_done(inlay_context *context);

#endif
