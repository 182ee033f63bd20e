// Copying one view to another in a single round of messages. Each rank sends its pieces directly to
// every rank that needs them before it receives, so several transfers can share one wait.
#ifndef INLAYI_SMALL_TRANSFER_H
#define INLAYI_SMALL_TRANSFER_H

#include "piece.h"

// The most ranks that a piece is sent to directly. A wider broadcast needs a tree.
enum { INLAYI_SMALL_HOLDERS = 64 };

// All ranks begin and finish the same transfers in the same order.
typedef struct inlayi_view_transfer {
    inlayi_view from, to; // both transposed if need be, so that `from` is in storage order
    int summed_side;      // the side whose replicas in `from` are partial sums, or -1
    const inlay_scalar *beta;
    inlayi_run_chains wanted[2]; // index runs of this rank's part of `to`
    bool receives;
} inlayi_view_transfer;

// The source replica, along one side, that sends to a destination slot. If the views share a grid,
// it is the replica in the slot's row or column.
static inline int inlayi_sending_replica(const inlayi_axis *axis, int slot) {
    const int coord = axis->copies > 1 ? inlayi_coord_of_slot(axis, slot) : 0;
    return coord < axis->copies ? coord : 0;
}

static inline bool inlayi_sends_to_slot(const inlayi_view_transfer *transfer, int slot) {
    for (int side = 0; side < 2; side++) {
        const inlayi_axis *axis = &transfer->from.axes[side];
        if (axis->copies > 1 && side != transfer->summed_side &&
            inlayi_sending_replica(axis, slot) != inlayi_coord_of_slot(axis, transfer->from.slot))
            return false;
    }
    return true;
}

// The rank that sends this rank the source's piece (i, j), or the given term of its sum.
static inline int inlayi_sender_of(const inlayi_view_transfer *transfer, int i, int j, int term) {
    int slot = 0;
    for (int side = 0; side < 2; side++) {
        const inlayi_axis *axis = &transfer->from.axes[side];
        int copy = inlayi_sending_replica(axis, transfer->to.slot);
        if (side == transfer->summed_side)
            copy = (int)inlayi_remainder(copy + term, axis->copies);
        slot += inlayi_offset_of_coord(axis, (side ? j : i) + copy);
    }
    return inlayi_rank_in_slot(transfer->from.grid->ranks, slot);
}

// Packs the piece for (i, j) of the destination once, for all its replicas.
static inline inlay_status inlayi_send_common_piece(inlayi_small_call *small,
                                                    const inlayi_view_transfer *transfer,
                                                    const inlayi_run_chains held[2], int i, int j) {
    const inlayi_view *from = &transfer->from, *to = &transfer->to;
    const inlayi_run_chain *down = &held[0].of[i], *across = &held[1].of[j];
    inlayi_piece_copy pack = {from, {&from->array, 0, NULL}, {NULL, 0, NULL}, false, NULL};
    int64_t bytes = down->length * across->length * from->array.size;
    pack.to.message = inlayi_piece_as_message(from, &from->array, down, across);
    for (int row = i; row < i + to->axes[0].copies; row++) {
        for (int column = j; column < j + to->axes[1].copies; column++) {
            const int slot = inlayi_offset_of_coord(&to->axes[0], row) +
                             inlayi_offset_of_coord(&to->axes[1], column);
            const int peer = inlayi_rank_in_slot(to->grid->ranks, slot);
            if (peer == small->rank || !inlayi_sends_to_slot(transfer, slot))
                continue;
            if (!pack.to.message) {
                INLAY_TRY(inlayi_take_scratch(small, bytes, &pack.to.message));
                bytes = inlayi_copy_common_piece(&pack, down, across);
            }
            INLAY_TRY(inlayi_mpi_channel_send(small->channel, peer, pack.to.message, bytes));
        }
    }
    return inlay_ok();
}

static inline inlay_status inlayi_send_pieces(inlayi_small_call *small,
                                              const inlayi_view_transfer *transfer) {
    const inlayi_view *from = &transfer->from;
    inlayi_run_chains held[2];
    for (int side = 0; side < 2; side++)
        INLAY_TRY(inlayi_chain_runs(small, from, side, &transfer->to.axes[side], from->triangular,
                                    &held[side]));
    for (int j = 0; j < held[1].count; j++)
        for (int i = 0; held[1].of[j].first && i < held[0].count; i++)
            if (held[0].of[i].first)
                INLAY_TRY(inlayi_send_common_piece(small, transfer, held, i, j));
    return inlay_ok();
}

static inline void inlayi_describe_transfer(const inlayi_view *from, const inlayi_view *to,
                                            inlayi_view_transfer *transfer) {
    transfer->from = *from;
    transfer->to = *to;
    transfer->summed_side = -1;
    transfer->beta = NULL;
    if (from->array.transposed) {
        inlayi_transpose_view(&transfer->from, INLAY_TRANSPOSE);
        inlayi_transpose_view(&transfer->to, INLAY_TRANSPOSE);
    }
}

static inline inlay_status inlayi_start_transfer(inlayi_small_call *small,
                                                 inlayi_view_transfer *transfer) {
    const inlayi_view *from = &transfer->from;
    if (!inlayi_array_is_empty(&from->array))
        INLAY_TRY(inlayi_send_pieces(small, transfer));
    transfer->receives = !inlayi_array_is_empty(&transfer->to.array);
    for (int side = 0; transfer->receives && side < 2; side++)
        INLAY_TRY(inlayi_chain_runs(small, &transfer->to, side, &from->axes[side], from->triangular,
                                    &transfer->wanted[side]));
    return inlay_ok();
}

// to = from, restricted to the triangle of `from` if it has one. The views may alias only element
// for element.
static inline inlay_status inlayi_begin_copy(inlayi_small_call *small, const inlayi_view *from,
                                             const inlayi_view *to,
                                             inlayi_view_transfer *transfer) {
    inlayi_describe_transfer(from, to, transfer);
    return inlayi_start_transfer(small, transfer);
}

// If all that this rank needs is a rectangle of its own source array, returns that rectangle's
// address. Otherwise NULL.
static inline char *inlayi_find_in_place(const inlayi_small_call *small,
                                         const inlayi_view_transfer *transfer) {
    const inlayi_view *from = &transfer->from;
    int64_t corner[2];
    if (inlayi_array_is_empty(&from->array))
        return NULL;
    for (int side = 0; side < 2; side++) {
        const inlayi_run_chain *own = &transfer->wanted[side].of[from->coords[side]];
        if (own->length < transfer->to.array.shape[side])
            return NULL;
        corner[side] = own->first->starts[1];
        if (own->last->starts[1] + own->last->length > corner[side] + own->length)
            return NULL;
    }
    return inlayi_sender_of(transfer, from->coords[0], from->coords[1], 0) == small->rank
               ? inlayi_array_at(&from->array, corner[0], corner[1])
               : NULL;
}

// Fetches `from` into the layout `to`, keeping its storage order. On a rank that already holds the
// elements, `to` points into the source array.
static inline inlay_status inlayi_begin_fetch(inlayi_small_call *small, const inlayi_view *from,
                                              inlayi_view *to, inlayi_view_transfer *transfer) {
    to->array.transposed = from->array.transposed;
    to->array.conjugated = from->array.conjugated;
    to->triangular = from->triangular;
    to->lower = from->lower;
    to->diagonal = from->diagonal;
    INLAY_TRY(inlayi_begin_copy(small, from, to, transfer));
    if (!transfer->receives)
        return inlay_ok();
    to->array.address = inlayi_find_in_place(small, transfer);
    to->array.ld = from->array.ld;
    transfer->receives = !to->array.address;
    if (transfer->receives)
        INLAY_TRY(inlayi_allocate_array(small, &to->array));
    transfer->to.array.address = to->array.address;
    transfer->to.array.ld = to->array.ld;
    return inlay_ok();
}

// The terms of a sum are added in a fixed order, which starts with this rank's own.
static inline inlay_status inlayi_receive_common_piece(inlayi_small_call *small,
                                                       const inlayi_view_transfer *transfer, int i,
                                                       int j) {
    static const inlay_scalar one = {1, 0};
    const inlayi_view *from = &transfer->from, *to = &transfer->to;
    const inlayi_run_chain *down = &transfer->wanted[0].of[i], *across = &transfer->wanted[1].of[j];
    const int terms = transfer->summed_side < 0 ? 1 : from->axes[transfer->summed_side].copies;
    char *message = NULL, *place = inlayi_piece_as_message(from, &to->array, down, across);
    for (int term = 0; term < terms; term++) {
        const int peer = inlayi_sender_of(transfer, i, j, term);
        inlayi_piece_copy copy = {from,
                                  {NULL, 1, NULL},
                                  {NULL, 0, NULL},
                                  from->array.conjugated != to->array.conjugated,
                                  term ? &one : transfer->beta};
        if (peer == small->rank) {
            copy.from.array = &from->array;
        } else if (place && !copy.beta && !copy.conjugates) {
            INLAY_TRY(inlayi_mpi_channel_receive(small->channel, peer, place,
                                                 down->length * across->length * to->array.size));
            continue;
        } else {
            const int64_t bytes = inlayi_copy_common_piece(&copy, down, across);
            if (!message)
                INLAY_TRY(inlayi_take_scratch(small, bytes, &message));
            INLAY_TRY(inlayi_mpi_channel_receive(small->channel, peer, message, bytes));
            copy.from.message = message;
        }
        copy.to.array = &to->array;
        (void)inlayi_copy_common_piece(&copy, down, across);
    }
    return inlay_ok();
}

// Copies the local piece first, while the others are in flight.
static inline inlay_status inlayi_receive_pieces(inlayi_small_call *small,
                                                 const inlayi_view_transfer *transfer) {
    const inlayi_run_chains *down = &transfer->wanted[0], *across = &transfer->wanted[1];
    const int top = (int)inlayi_max(0, inlayi_min(transfer->from.coords[0], down->count - 1));
    int j = (int)inlayi_max(0, inlayi_min(transfer->from.coords[1], across->count - 1));
    for (int columns = 0; columns < across->count; columns++, j = j + 1 < across->count ? j + 1 : 0)
        for (int rows = 0, i = top; across->of[j].first && rows < down->count;
             rows++, i = i + 1 < down->count ? i + 1 : 0)
            if (down->of[i].first)
                INLAY_TRY(inlayi_receive_common_piece(small, transfer, i, j));
    return inlay_ok();
}

// Also waits for this rank's sends: on a network, a long message progresses only while its sender
// is in MPI.
static inline inlay_status inlayi_finish_transfers(inlayi_small_call *small,
                                                   const inlayi_view_transfer *transfers,
                                                   int count) {
    for (int i = 0; i < count; i++)
        if (transfers[i].receives)
            INLAY_TRY(inlayi_receive_pieces(small, &transfers[i]));
    const int code = inlayi_mpi_calls_wait(&small->channel->calls);
    return code == MPI_SUCCESS ? inlay_ok() : inlayi_mpi_status("MPI_Waitall", code);
}

static inline inlay_status inlayi_copy_view(inlayi_small_call *small, const inlayi_view *from,
                                            const inlayi_view *to) {
    inlayi_view_transfer transfer;
    INLAY_TRY(inlayi_begin_copy(small, from, to, &transfer));
    return inlayi_finish_transfers(small, &transfer, 1);
}

static inline inlay_status inlayi_fetch_view(inlayi_small_call *small, const inlayi_view *from,
                                             inlayi_view *to) {
    inlayi_view_transfer transfer;
    INLAY_TRY(inlayi_begin_fetch(small, from, to, &transfer));
    return inlayi_finish_transfers(small, &transfer, 1);
}

// to = beta to + the sum of the replicas of `terms` along its columns. Both have the same storage
// order. If `beta` is NULL, `to` is not read.
static inline inlay_status inlayi_reduce_view(inlayi_small_call *small, const inlayi_view *terms,
                                              const inlay_scalar *beta, const inlayi_view *to) {
    inlayi_view_transfer transfer;
    inlayi_describe_transfer(terms, to, &transfer);
    transfer.summed_side = !terms->array.transposed;
    transfer.beta = beta;
    INLAY_TRY(inlayi_start_transfer(small, &transfer));
    return inlayi_finish_transfers(small, &transfer, 1);
}

#endif
