// Reduces tiles of C that were computed away from their owners: the reverse of broadcast.h. Each
// piece is summed up a tree to its owner, in a fixed order, so that a run repeats bit for bit.
#ifndef INLAYI_DIST_REDUCTION_H
#define INLAYI_DIST_REDUCTION_H

#include "views.h"

// `transfer.panel` is this rank's partial tile, which the caller keeps. The terms are not yet
// scaled: the owner applies its alpha to their sum, once.
typedef struct inlayi_tile_reduction {
    inlayi_panel_transfer transfer;
    inlay_scalar alpha, beta;
} inlayi_tile_reduction;

static inline inlay_status inlayi_add_piece(inlayi_panel_transfer *transfer,
                                            const inlayi_panel_piece *piece,
                                            inlayi_tile_handle *sum, inlayi_tile_handle *term) {
    const inlayi_run all[] = {{0, 0, (int32_t)piece->sides[0].length, 0},
                              {0, 0, (int32_t)piece->sides[1].length, 0}};
    const inlayi_selection sides[] = {{&all[0], 1, piece->sides[0].length},
                                      {&all[1], 1, piece->sides[1].length}};
    inlayi_location to = inlayi_in_tile(sum, INLAYI_IN_PIECE),
                    from = inlayi_in_tile(term, INLAYI_IN_PIECE);
    inlayi_move move = inlayi_move_of(transfer, sides);
    move.beta.real = 1;
    return transfer->engine->ops->move(transfer->engine, &move, &to, &from);
}

// Adds this rank's term and its children's into `*sum`, and sends that to the parent.
static inline inlay_status inlayi_tree_reduce(inlayi_panel_transfer *transfer,
                                              const inlayi_panel_piece *piece,
                                              const inlayi_tree_links *links,
                                              inlayi_tile_handle **sum) {
    inlayi_engine *engine = transfer->engine;
    if (piece->mine && inlayi_piece_is_whole(transfer, piece)) {
        *sum = transfer->panel;
    } else if (piece->mine) {
        INLAY_TRY(inlayi_allocate_piece(transfer, piece, sum));
        INLAY_TRY(inlayi_copy_piece(transfer, piece, inlayi_in_tile(*sum, INLAYI_IN_PIECE),
                                    inlayi_in_tile(transfer->panel, INLAYI_IN_PANEL), true));
    }
    // A single term for a host array needs no GPU work, so it is received on the host.
    const bool for_host = !*sum && links->child_count == 1 && !engine->on_device[INLAYI_C];
    for (int i = links->child_count - 1; i >= 0; i--) {
        const inlayi_tile_route from_child = {links->children[i], piece->key, for_host};
        inlayi_tile_handle *term = NULL;
        INLAY_TRY(inlayi_allocate_piece(transfer, piece, &term));
        inlay_status status = engine->ops->receive(engine, from_child, term);
        if (status.code == INLAY_OK && *sum)
            status = inlayi_add_piece(transfer, piece, *sum, term);
        if (*sum)
            inlayi_release_tile(engine, &term);
        else
            *sum = term;
        INLAY_TRY(status);
    }
    const inlayi_tile_route to_parent = {links->parent, piece->key, false};
    return links->parent < 0 ? inlay_ok() : engine->ops->send(engine, to_parent, *sum);
}

static inline inlay_status inlayi_reduce_piece(inlayi_panel_transfer *transfer,
                                               const inlayi_panel_piece *piece,
                                               inlayi_tile_handle **sum) {
    const inlayi_tile_reduction *reduction = (const inlayi_tile_reduction *)transfer;
    int rank = transfer->engine->rank;
    if (piece->mine || piece->owner == rank) {
        inlayi_tree_links links = inlayi_tree_links_of(&piece->workers, piece->owner, rank, 0);
        INLAY_TRY(inlayi_tree_reduce(transfer, piece, &links, sum));
    }
    inlayi_team replicas =
        inlayi_replicas_of(&transfer->plan->operands[INLAYI_C], piece->owner_slot);
    if (inlayi_member_of(&replicas, rank) < 0)
        return inlay_ok();
    if (piece->owner != rank)
        inlayi_release_piece(transfer, sum);
    inlayi_tree_links links = inlayi_tree_links_of(&replicas, piece->owner, rank, 0);
    INLAY_TRY(inlayi_tree_broadcast(transfer, piece, &links, ~piece->key, sum));

    if (inlayi_scalar_is_zero(reduction->alpha) && inlayi_scalar_is_one(reduction->beta))
        return inlay_ok();
    inlayi_location to = inlayi_in_array(INLAYI_C, 0, 0),
                    from = inlayi_in_tile(*sum, INLAYI_IN_PIECE);
    inlayi_move move = inlayi_move_of(transfer, piece->sides);
    move.scales = !inlayi_scalar_is_one(reduction->alpha);
    move.alpha = reduction->alpha;
    move.beta = reduction->beta;
    move.on_host = replicas.coords.count > 1 && !inlayi_move_only_copies(&move);
    if (inlayi_scalar_is_zero(move.beta) && replicas.coords.count == 1 &&
        inlayi_gpus_reach_piece(transfer, piece))
        return inlayi_move_through_views(transfer, move, *sum);
    return transfer->engine->ops->move(transfer->engine, &move, &to, &from);
}

// This rank's part in reducing a tile. `tile` is its own term, or NULL if it has none, and may be
// overwritten.
static inline inlay_status inlayi_reduce_tile(inlayi_tile_reduction *reduction,
                                              const inlayi_part parts[3],
                                              inlayi_tile_handle *tile) {
    reduction->transfer.panel = tile;
    return inlayi_visit_pieces(&reduction->transfer, parts, inlayi_reduce_piece);
}

#endif
