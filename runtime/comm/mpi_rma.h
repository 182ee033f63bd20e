// One-sided operations between local packed bytes and a layout in a window, in pieces whose counts
// fit an int.
#ifndef INLAYI_COMM_MPI_RMA_H
#define INLAYI_COMM_MPI_RMA_H

#include <inlay/global.h>

#include "mpi_datatype.h"
#include "mpi_window.h"

typedef enum inlayi_rma_kind {
    INLAYI_RMA_PUT, // has no request, so only a flush completes it
    INLAYI_RMA_GET,
    INLAYI_RMA_ACCUMULATE,
    INLAYI_RMA_READ_BACK // MPI orders it after this rank's accumulates on the same elements
} inlayi_rma_kind;

typedef struct inlayi_rma {
    inlayi_window *window;
    int rank;
    int64_t offset; // of the layout's origin, in the rank's part
    const inlayi_layout *layout;
    inlay_type element;
    int element_bytes;
    inlay_accumulation operation;
    int64_t max_bytes; // in one piece; a multiple of the element's size

    inlayi_rma_kind kind;
    char *packed; // the next piece's bytes
    MPI_Request *requests;
    int pending;
    int64_t capacity;
} inlayi_rma;

static inline inlay_status inlayi_rma_call(inlayi_rma *rma, int64_t offset, int count,
                                           int remote_count, MPI_Datatype remote) {
    const MPI_Op ops[] = {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX, MPI_REPLACE};
    MPI_Datatype element = inlayi_mpi_element(rma->element);
    MPI_Win window = rma->window->handle;
    MPI_Aint at = (MPI_Aint)(rma->window->parts[rma->rank].start + rma->offset + offset);
    if (rma->kind == INLAYI_RMA_PUT)
        return INLAYI_MPI(MPI_Put, rma->packed, count, element, rma->rank, at, remote_count, remote,
                          window);
    if (!INLAYI_GROW(MPI_Request, &rma->requests, rma->pending, &rma->capacity))
        return inlayi_no_memory("MPI requests");
    MPI_Request *request = &rma->requests[rma->pending++];
    *request = MPI_REQUEST_NULL;
    // If this MPI completes scattered gets early, use an atomic read instead.
    if (rma->kind == INLAYI_RMA_GET && (remote == element || !rma->window->ends_gets_early))
        return INLAYI_MPI(MPI_Rget, rma->packed, count, element, rma->rank, at, remote_count,
                          remote, window, request);
    if (rma->kind == INLAYI_RMA_ACCUMULATE)
        return INLAYI_MPI(MPI_Raccumulate, rma->packed, count, element, rma->rank, at, remote_count,
                          remote, ops[rma->operation], window, request);
    return INLAYI_MPI(MPI_Rget_accumulate, NULL, 0, element, rma->packed, count, element, rma->rank,
                      at, remote_count, remote, MPI_NO_OP, window, request);
}

static inline inlay_status inlayi_rma_run(inlayi_rma *rma, int64_t offset, int64_t bytes) {
    for (int64_t done = 0, piece = 0; done < bytes; done += piece, rma->packed += piece) {
        piece = inlayi_min(bytes - done, rma->max_bytes);
        int count = (int)piece / rma->element_bytes;
        INLAY_TRY(
            inlayi_rma_call(rma, offset + done, count, count, inlayi_mpi_element(rma->element)));
    }
    return inlay_ok();
}

// A displacement may not be negative, so each piece is described from the lowest byte of the whole
// layout.
static inline inlay_status inlayi_rma_scattered(inlayi_rma *rma, inlayi_layout *piece) {
    const inlayi_layout *whole = rma->layout;
    MPI_Datatype remote = MPI_DATATYPE_NULL;
    piece->offset -= whole->low;
    INLAY_TRY(inlayi_layout_to_mpi(piece, rma->element, 0, whole->high - whole->low, &remote));
    inlay_status status =
        inlayi_rma_call(rma, whole->low, (int)(piece->size / rma->element_bytes), 1, remote);
    MPI_Type_free(&remote);
    rma->packed += piece->size;
    return status;
}

// Issues the innermost `depth` loops from `offset`, with `outer` in place of the last of them.
static inline inlay_status inlayi_rma_loop(inlayi_rma *rma, int depth, int64_t offset,
                                           inlayi_loop_level outer) {
    const inlayi_layout *whole = rma->layout;
    const inlayi_table *table = outer.table;
    const int64_t most = rma->max_bytes / outer.bytes; // children in a piece
    inlayi_loop_level some = outer;
    if (outer.count <= most) {
        inlayi_layout piece;
        inlayi_layout_assign(&piece, whole);
        piece.offset = offset;
        piece.size = outer.count * outer.bytes;
        piece.depth = depth;
        piece.loops[depth - 1] = outer;
        return inlayi_rma_scattered(rma, &piece);
    }
    for (int64_t child = 0; !table && child < outer.count; child += some.count) {
        int64_t at = offset + child * outer.stride;
        some.count = inlayi_max(1, inlayi_min(most, outer.count - child));
        INLAY_TRY(most > 0    ? inlayi_rma_loop(rma, depth, at, some)
                  : depth > 1 ? inlayi_rma_loop(rma, depth - 1, at, whole->loops[depth - 2])
                              : inlayi_rma_run(rma, at, whole->run));
    }
    // Each piece is as many whole blocks as fit, or else a single block as a plain loop.
    for (int64_t block = 0; table && block < table->blocks;) {
        inlayi_table view = INLAYI_ZERO;
        view.places = table->places + block;
        view.starts = table->starts ? table->starts + block : NULL;
        some.count = 0;
        do {
            some.count += inlayi_table_length(table, block++);
            view.blocks++;
        } while (block < table->blocks && some.count + inlayi_table_length(table, block) <= most);
        some.table = view.blocks > 1 ? &view : NULL;
        INLAY_TRY(inlayi_rma_loop(
            rma, depth, some.table ? offset : offset + view.places[0] * outer.stride, some));
    }
    return inlay_ok();
}

// Does not block, once inlayi_window_warm_up has been called for the rank. Even after a failure
// requests may be pending.
static inline inlay_status inlayi_rma_issue(inlayi_rma *rma, inlayi_rma_kind kind, char *packed) {
    const inlayi_layout *layout = rma->layout;
    rma->kind = kind;
    rma->packed = packed;
    if (layout->depth == 0)
        return inlayi_rma_run(rma, layout->offset, layout->size);
    return inlayi_rma_loop(rma, layout->depth, layout->offset, layout->loops[layout->depth - 1]);
}

// A whole blocking put or get of contiguous bytes. False if MPI failed.
static inline bool inlayi_rma_at_once(const inlayi_window *window, bool gets, inlay_global remote,
                                      void *buffer, int bytes) {
    MPI_Aint at = (MPI_Aint)(window->parts[remote.rank].start + remote.offset);
    MPI_Request request = MPI_REQUEST_NULL;
    if (gets)
        return MPI_Rget(buffer, bytes, MPI_BYTE, remote.rank, at, bytes, MPI_BYTE, window->handle,
                        &request) == MPI_SUCCESS &&
               MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS;
    return MPI_Put(buffer, bytes, MPI_BYTE, remote.rank, at, bytes, MPI_BYTE, window->handle) ==
               MPI_SUCCESS &&
           MPI_Win_flush(remote.rank, window->handle) == MPI_SUCCESS;
}

// Completes requests: all of them if it may `block`, else up to the first that is not complete.
static inline inlay_status inlayi_rma_retire(inlayi_rma *rma, bool block) {
    while (rma->pending > 0) {
        MPI_Request *request = &rma->requests[rma->pending - 1];
        int complete = 1, code = block ? MPI_Wait(request, MPI_STATUS_IGNORE)
                                       : MPI_Test(request, &complete, MPI_STATUS_IGNORE);
        if (code == MPI_SUCCESS && !complete)
            break;
        rma->pending--;
        if (code != MPI_SUCCESS)
            return inlayi_mpi_status(block ? "MPI_Wait" : "MPI_Test", code);
    }
    return inlay_ok();
}

#endif
