// Global memory: host memory that any rank can read and update without a matching call by its
// owner. Include inlay_mpi.h, and open the context with inlay_open_mpi. docs/global-memory.md is
// the manual.
//
// A *transfer* is a put, a get or an accumulate. Pending transfers happen in any order. While one
// is writing a byte, no other transfer, load or store may touch that byte. The exception is that
// accumulates with the same operation and number type may overlap, and update each element
// atomically.
//
// On some networks, a transfer completes only while the target rank is inside MPI. A transfer that
// fails, or that is refused on only some ranks, also fails the next wait.
//
// Any thread may make these calls, as context.h describes, but a task's body may not. Below
// MPI_THREAD_SERIALIZED only the thread that opened the context may, even on one rank.
#ifndef INLAY_GLOBAL_H
#define INLAY_GLOBAL_H

#include "data.h"
#include "datatype.h"

// A global pointer, which means the same on every rank. Zeroed, it is "none". You may change `rank`
// and `offset` freely. It is refused after its memory has been freed, and by any other context.
typedef struct inlay_global {
    uint64_t allocation;
    int64_t offset; // bytes from the start of the rank's part
    int rank;
} inlay_global;

enum { INLAY_MAX_GLOBAL_ALLOCATIONS = 1024 }; // in a context, at one time

// Makes an allocation, in which each rank has a *part* of the size that it asks for. The part is
// zeroed and aligned to 64 bytes, and `*mine` points to its start. The context owns the memory.
// Collective. It begins with an inlay_wait, and every rank gets the same status.
INLAY_API inlay_status inlay_global_allocate(inlay_context *context, int64_t bytes,
                                             inlay_global *mine);

// Frees the whole allocation that `pointer` points into. Collective. It begins with an
// inlay_global_barrier, and frees nothing if that fails. inlay_close completes all transfers, and
// then frees every allocation that is left.
INLAY_API inlay_status inlay_global_free(inlay_context *context, inlay_global pointer);

// The pointer to `offset` in the part of `rank`, in the same allocation. Thread-safe.
INLAY_API inlay_global inlay_global_at(inlay_global pointer, int rank, int64_t offset);

typedef struct inlay_global_info {
    int64_t bytes;        // the size of the part on the pointer's rank
    void *address;        // what it points to, if that is in this rank's own part; else NULL
    bool shared;          // put and get are copies in shared memory, and need no MPI
    int64_t bytes_staged; // how much of this rank's transfers went through a staging buffer
} inlay_global_info;

INLAY_API inlay_status inlay_global_query(inlay_context *context, inlay_global pointer,
                                          inlay_global_info *info);

// Completes this rank's transfers, and orders its own loads and stores with other ranks' transfers.
// It is not collective. Call it between storing to your part and telling another rank, and between
// hearing of another rank's transfer and loading from your part.
INLAY_API inlay_status inlay_global_sync(inlay_context *context);

// Completes all earlier transfers, tasks, loads and stores, on every rank, before any later ones
// begin. Collective. It includes an inlay_wait, and returns that status.
INLAY_API inlay_status inlay_global_barrier(inlay_context *context);

// The local buffer may be in host, device or managed memory, and may overlap the remote side, as in
// memmove.
//
// A transfer is refused, with nothing written, if inlay_copy_typed would refuse it, or if the
// remote side, from its lowest byte to its highest, is not inside that rank's part. The pointer
// itself need not be inside.
typedef struct inlay_transfer_desc {
    int64_t elements;

    // One of these may be "none", which means contiguous elements of the other's number type. They
    // may be destroyed at any time after the call.
    inlay_datatype to_type, from_type;

    // Promises that the local buffer is host memory, which saves asking the GPUs' drivers.
    bool on_host;

    // The transfer follows the work that is on this stream. If it is "none", the program's work on
    // the buffer must already be complete. A GPU's buffer is copied on the stream, which must then
    // belong to that GPU and outlive the transfer. For a host buffer, the call waits for the
    // stream.
    inlay_stream stream;
} inlay_transfer_desc;

// A handle to a pending transfer. It need not be kept or freed: the transfer ends when it is found
// to be remotely complete, or at a sync or a barrier. A handle that has ended, or is zeroed, reads
// as complete.
typedef struct inlay_transfer {
    inlayi_handle internal;
} inlay_transfer;

typedef enum inlay_completion {
    INLAY_COMPLETE_REMOTE = 0, // the data can be read where it was sent
    INLAY_COMPLETE_LOCAL       // the source may be changed; for a get, the same as remote
} inlay_completion;

typedef enum inlay_accumulation {
    INLAY_ACCUMULATE_SUM = 0, // these four are not for bytes
    INLAY_ACCUMULATE_PRODUCT,
    INLAY_ACCUMULATE_MIN, // nor these two for complex numbers
    INLAY_ACCUMULATE_MAX,
    INLAY_ACCUMULATE_REPLACE
} inlay_accumulation;

// If `handle` is NULL, these three calls return when the transfer is remotely complete. Otherwise
// they only start it, and the program must leave the local buffer alone until it is locally
// complete. `desc` is not kept.
INLAY_API inlay_status inlay_put(inlay_context *context, inlay_global to, const void *from,
                                 const inlay_transfer_desc *desc, inlay_transfer *handle);
INLAY_API inlay_status inlay_get(inlay_context *context, void *to, inlay_global from,
                                 const inlay_transfer_desc *desc, inlay_transfer *handle);

// Combines the local elements with the remote ones, which must be aligned for their type.
INLAY_API inlay_status inlay_accumulate(inlay_context *context, inlay_accumulation operation,
                                        inlay_global to, const void *from,
                                        const inlay_transfer_desc *desc, inlay_transfer *handle);

// Makes progress on this one transfer, and never waits for a rank or a GPU. To learn whether a put
// or an accumulate has arrived, it must read the data back, so prefer inlay_transfer_wait where
// blocking does no harm.
INLAY_API inlay_status inlay_transfer_test(inlay_context *context, inlay_transfer handle,
                                           inlay_completion completion, bool *complete);

// Blocks until the transfer is complete. If it has failed, every wait and test on it returns the
// error.
INLAY_API inlay_status inlay_transfer_wait(inlay_context *context, inlay_transfer handle,
                                           inlay_completion completion);

#endif
