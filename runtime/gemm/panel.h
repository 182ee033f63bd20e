// Getting a panel of A or B to the ranks that need it. Each piece goes down a tree from its owner.
// Panels keep their operand's orientation, and the product does the transposing. Where every rank
// runs the same CPU kernel, a panel that has one owner is packed there, once, for all its products.
#ifndef INLAYI_GEMM_PANEL_H
#define INLAYI_GEMM_PANEL_H

#include "pieces.h"

// Whether the piece is a rectangle of its owner's array.
static inline bool inlayi_piece_is_solid(const inlayi_gemm_piece *piece) {
    return piece->sides[0].count == 1 && piece->sides[1].count == 1;
}

// A sheet with this rank's own piece: a view of its array where that will do, or else a copy.
static inline inlay_status inlayi_cut_piece(inlayi_courier *courier, const inlayi_gemm_piece *piece,
                                            bool travels, inlayi_sheet **sheet) {
    inlayi_engine *engine = courier->engine;
    const int64_t shape[] = {piece->sides[0].length, piece->sides[1].length};
    bool contiguous =
        shape[1] == 1 ||
        shape[0] == inlayi_matrix_ld(engine->matrices[courier->operand], engine->rank);
    if (!courier->packing.width && inlayi_piece_is_solid(piece) &&
        (!travels || (contiguous && !engine->on_device[courier->operand]))) {
        inlayi_site corner = inlayi_in_array(courier->operand, piece->sides[0].runs->local,
                                             piece->sides[1].runs->local);
        return engine->ops->view(engine, &corner, shape, sheet);
    }
    INLAY_TRY(inlayi_room_for(courier, piece, sheet));
    inlayi_site to = inlayi_in_sheet(*sheet, INLAYI_IN_PIECE),
                from = inlayi_in_array(courier->operand, 0, 0);
    inlayi_move move = inlayi_move_of(courier, piece);
    move.packing = courier->packing;
    return engine->ops->move(engine, &move, &to, &from);
}

// This rank's part in spreading a piece. It is left in `*sheet`, unless this rank owns it and has
// sent it nowhere. The caller releases that, even on failure.
static inline inlay_status
inlayi_spread_piece(inlayi_courier *courier, const inlayi_gemm_piece *piece, inlayi_sheet **sheet) {
    int rank = courier->engine->rank;
    if (!piece->mine && piece->owner != rank) // another replica serves that team
        return inlay_ok();
    inlayi_branch branch = inlayi_branch_of(&piece->workers, piece->owner, rank);
    if (piece->owner == rank && branch.child_count > 0)
        INLAY_TRY(inlayi_cut_piece(courier, piece, true, sheet));
    return inlayi_pass_down(courier, piece, &branch, piece->key, sheet);
}

static inline inlayi_site inlayi_site_of_piece(const inlayi_courier *courier, inlayi_sheet *sheet) {
    return sheet ? inlayi_in_sheet(sheet, INLAYI_IN_PIECE)
                 : inlayi_in_array(courier->operand, 0, 0);
}

// Puts a piece into this rank's panel. If the panel takes the sheet over, that is cleared.
static inline inlay_status inlayi_keep_piece(inlayi_courier *courier,
                                             const inlayi_gemm_piece *piece, inlayi_sheet **sheet) {
    inlayi_engine *engine = courier->engine;
    if (!inlayi_piece_is_whole(courier, piece)) {
        if (!courier->panel)
            INLAY_TRY(
                engine->ops->scratch(engine, courier->operand, courier->shape, &courier->panel));
        return inlayi_copy_piece(courier, piece, inlayi_in_sheet(courier->panel, INLAYI_IN_PANEL),
                                 inlayi_site_of_piece(courier, *sheet));
    }
    if (!*sheet || (piece->owner == engine->rank && inlayi_piece_is_solid(piece) &&
                    engine->on_device[courier->operand]))
        return inlayi_cut_piece(courier, piece, false, &courier->panel);
    courier->panel = *sheet;
    *sheet = NULL;
    return inlay_ok();
}

static inline inlay_status inlayi_spread_and_keep(inlayi_courier *courier,
                                                  const inlayi_gemm_piece *piece,
                                                  inlayi_sheet **sheet) {
    INLAY_TRY(inlayi_spread_piece(courier, piece, sheet));
    return piece->mine ? inlayi_keep_piece(courier, piece, sheet) : inlay_ok();
}

static inline inlay_status inlayi_fetch_piece(inlayi_courier *courier,
                                              const inlayi_gemm_piece *piece) {
    inlayi_sheet *sheet = NULL;
    inlay_status status = inlayi_spread_and_keep(courier, piece, &sheet);
    inlayi_release_sheet(courier->engine, &sheet);
    return inlayi_pass_on(&status);
}

// Does this rank's part. Its own panel, if it needs one, is left in `*panel`, even on failure.
static inline inlay_status
inlayi_fetch_panel(inlayi_courier *courier, const inlayi_cut_part parts[3], inlayi_sheet **panel) {
    courier->panel = NULL;
    inlay_status status = inlayi_visit_pieces(courier, parts, inlayi_fetch_piece);
    *panel = courier->panel;
    return inlayi_pass_on(&status);
}

#endif
