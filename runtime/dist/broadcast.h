// Broadcasts a panel of A or B to the ranks that need it. Each piece goes down a tree from its
// owner. Panels keep their operand's orientation, and the product does the transposing. Where every
// rank runs the same CPU kernel, a panel that has one owner is packed there, once, for all its
// products.
#ifndef INLAYI_DIST_BROADCAST_H
#define INLAYI_DIST_BROADCAST_H

#include "views.h"

// Whether the piece is a rectangle of its owner's array.
static inline bool inlayi_piece_is_rectangle(const inlayi_panel_piece *piece) {
    return piece->sides[0].count == 1 && piece->sides[1].count == 1;
}

// Makes a tile of this rank's own piece: a view of its array if possible, or else a copy.
static inline inlay_status inlayi_extract_piece(inlayi_panel_transfer *transfer,
                                                const inlayi_panel_piece *piece, bool travels,
                                                inlayi_tile_handle **handle) {
    inlayi_engine *engine = transfer->engine;
    const bool pinned = engine->pinned[transfer->operand];
    const bool plain = !transfer->packing.width && !inlayi_conjugates_pieces(transfer);
    const bool rectangle = plain && inlayi_piece_is_rectangle(piece);
    const bool contiguous = piece->sides[1].length == 1 ||
                            piece->sides[0].length ==
                                inlayi_matrix_ld(engine->matrices[transfer->operand], engine->rank);
    if (rectangle && (!travels || (contiguous && !engine->on_device[transfer->operand] && !pinned)))
        return inlayi_view_rectangle(transfer, piece->sides, handle);
    INLAY_TRY(inlayi_allocate_piece(transfer, piece, handle));
    if (plain && inlayi_gpus_reach_piece(transfer, piece)) // local products need it on the GPU
        return inlayi_move_through_views(transfer, inlayi_move_of(transfer, piece->sides), *handle);
    return inlayi_copy_piece(transfer, piece, inlayi_in_tile(*handle, INLAYI_IN_PIECE),
                             inlayi_in_array(transfer->operand, 0, 0), true);
}

// This rank's part in broadcasting a piece. The piece is left in `*handle`, unless this rank owns
// it and has sent it to nobody. The caller releases `*handle`, even on failure.
static inline inlay_status inlayi_broadcast_piece(inlayi_panel_transfer *transfer,
                                                  const inlayi_panel_piece *piece,
                                                  inlayi_tile_handle **handle) {
    int rank = transfer->engine->rank;
    if (!piece->mine && piece->owner != rank) // another replica serves that team
        return inlay_ok();
    inlayi_tree_links links =
        inlayi_tree_links_of(&piece->workers, piece->owner, rank, transfer->panels);
    if (piece->owner == rank && links.child_count > 0)
        INLAY_TRY(inlayi_extract_piece(transfer, piece, true, handle));
    return inlayi_tree_broadcast(transfer, piece, &links, piece->key, handle);
}

static inline inlayi_location inlayi_location_of_piece(const inlayi_panel_transfer *transfer,
                                                       inlayi_tile_handle *handle) {
    return handle ? inlayi_in_tile(handle, INLAYI_IN_PIECE)
                  : inlayi_in_array(transfer->operand, 0, 0);
}

// Broadcasts a piece, and puts it into this rank's panel. Its tile may itself become the panel.
static inline inlay_status inlayi_fetch_piece(inlayi_panel_transfer *transfer,
                                              const inlayi_panel_piece *piece,
                                              inlayi_tile_handle **handle) {
    inlayi_engine *engine = transfer->engine;
    INLAY_TRY(inlayi_broadcast_piece(transfer, piece, handle));
    if (!piece->mine)
        return inlay_ok();
    if (!inlayi_piece_is_whole(transfer, piece)) {
        const bool first = !transfer->panel;
        // Avoid downloading a panel that a GPU is assembling just to add this piece.
        if (!*handle && engine->uses_gpus && !engine->on_device[transfer->operand])
            INLAY_TRY(inlayi_extract_piece(transfer, piece, false, handle));
        if (first)
            INLAY_TRY(engine->ops->scratch(engine, transfer->operand, false, transfer->shape,
                                           &transfer->panel));
        return inlayi_copy_piece(transfer, piece, inlayi_in_tile(transfer->panel, INLAYI_IN_PANEL),
                                 inlayi_location_of_piece(transfer, *handle), first);
    }
    if (!*handle || (piece->owner == engine->rank && inlayi_piece_is_rectangle(piece) &&
                     engine->on_device[transfer->operand] && !inlayi_conjugates_pieces(transfer)))
        return inlayi_extract_piece(transfer, piece, false, &transfer->panel);
    transfer->panel = *handle;
    return inlay_ok();
}

// This rank's part in broadcasting a panel. Its own panel, if it needs one, is left in `*panel`,
// even on failure.
static inline inlay_status inlayi_fetch_panel(inlayi_panel_transfer *transfer,
                                              const inlayi_part parts[3],
                                              inlayi_tile_handle **panel) {
    transfer->panel = NULL;
    inlay_status status = inlayi_visit_pieces(transfer, parts, inlayi_fetch_piece);
    *panel = transfer->panel;
    return inlayi_pass_on(&status);
}

#endif
