// A context's global-memory state. Only the calling thread uses it, except for the table of
// allocations, which the fast path of put and get reads without the caller lock.
#ifndef INLAYI_GLOBAL_STATE_H
#define INLAYI_GLOBAL_STATE_H

#include "../comm/mpi_rma.h"
#include "../context/wait.h"
#include "../type/transfer.h"

typedef struct inlayi_allocation {
    uint64_t name; // the same on every rank; its index is name % table size
    inlayi_window window;
    int64_t bytes_staged;
} inlayi_allocation;

// A put or an accumulate passes through the first four stages, and a get through the next two.
typedef enum inlayi_rma_request_stage {
    INLAYI_PACKING, // a GPU is copying to the staging buffer
    INLAYI_SENDING,
    INLAYI_SENT, // complete locally, but perhaps not remotely
    INLAYI_READING_BACK,
    INLAYI_FETCHING,
    INLAYI_UNPACKING, // a GPU is copying from the staging buffer
    INLAYI_ARRIVED
} inlayi_rma_request_stage;

// A one-sided request. The records of those that succeed are reused.
typedef struct inlayi_rma_request {
    uint64_t serial; // 0 once it has ended
    inlayi_link link;
    inlayi_rma_request_stage stage;
    inlayi_rma_kind kind;
    inlay_status *failure;

    char *buffer;
    inlay_datatype to_type, from_type; // retained
    inlayi_typed_transfer sides;
    inlayi_rma rma;
    uint64_t flushes; // the target's flush count when this was sent

    inlayi_staging staging; // also used to read back; empty if the buffer is used directly
    inlay_stream stream;    // "none" unless the buffer is a GPU's
    inlay_event copied;
} inlayi_rma_request;

typedef struct inlayi_globals {
    inlayi_attachment attachment;
    bool any_thread, has_gpus;
    bool sharing_is_known, can_share;
    uint64_t serials;
    inlayi_list pending, spare, failed; // requests
    inlay_device *cpu;
    inlay_stream *streams; // for copying each GPU's buffers when the program gives none
    int64_t stream_count;
    int unshared; // number of allocations that other ranks reach only while this one polls MPI
    int indices_used;
    inlayi_allocation *allocations[INLAY_MAX_GLOBAL_ALLOCATIONS]; // atomic
} inlayi_globals;

// NULL until the first allocation. The acquire loads pair with the release stores that publish
// these pointers.
static inline inlayi_globals *inlayi_globals_of(const inlay_context *context) {
    return (inlayi_globals *)inlayi_attached(context, INLAYI_GLOBAL_MEMORY);
}

static inline inlayi_allocation *inlayi_allocation_named(const inlayi_globals *globals,
                                                         uint64_t name) {
    inlayi_allocation *allocation =
        globals ? __atomic_load_n(&globals->allocations[name % INLAY_MAX_GLOBAL_ALLOCATIONS],
                                  __ATOMIC_ACQUIRE)
                : NULL;
    return allocation && allocation->name == name ? allocation : NULL;
}

// Whether this thread may use global memory now.
static inline inlay_status inlayi_check_global_call(const inlay_context *context,
                                                    const char *call) {
    const inlayi_globals *globals = inlayi_globals_of(context);
    if (inlayi_is_broken(&context->remote))
        return context->remote.broken;
    if (!context->transport.ops || context->transport.size > 1)
        return inlay_ok(); // inlayi_enter has checked the rest
    if (inlayi_mpi_has_ended())
        return inlay_error(INLAY_INVALID,
                           "%s: MPI has been finalised; close the context before MPI_Finalize",
                           call);
    if (!pthread_equal(pthread_self(), context->opener) &&
        !(globals ? globals->any_thread : inlayi_mpi_allows_any_thread()))
        return inlay_error(INLAY_INVALID,
                           "%s: this thread may not call MPI; use the one that opened the context, "
                           "or ask MPI_Init_thread for MPI_THREAD_SERIALIZED",
                           call);
    return inlay_ok();
}

static inline inlay_status inlayi_find_allocation(const inlay_context *context, const char *call,
                                                  inlay_global pointer, inlayi_allocation **found) {
    *found = inlayi_allocation_named(inlayi_globals_of(context), pointer.allocation);
    if (!*found)
        return inlay_error(INLAY_INVALID, "%s: the global pointer %s", call,
                           pointer.allocation
                               ? "is into memory that has been freed, or another context's"
                               : "is none (zeroed); start from inlay_global_allocate");
    if (pointer.rank < 0 || pointer.rank >= context->transport.size)
        return inlay_error(INLAY_INVALID,
                           "%s: the global pointer names rank %d, and the ranks are 0 to %d", call,
                           pointer.rank, context->transport.size - 1);
    return inlay_ok();
}

#endif
