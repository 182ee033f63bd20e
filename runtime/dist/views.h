// Views of a piece in its owner's array. A GPU copies a rectangle of a pinned array several times
// as fast as a core would, so a piece that is a few rectangles there goes through views of them.
#ifndef INLAYI_DIST_VIEWS_H
#define INLAYI_DIST_VIEWS_H

#include "pieces.h"

// Each side is one run.
static inline inlay_status inlayi_view_rectangle(inlayi_panel_transfer *transfer,
                                                 const inlayi_selection sides[2],
                                                 inlayi_tile_handle **handle) {
    const int64_t shape[] = {sides[0].length, sides[1].length};
    inlayi_location corner =
        inlayi_in_array(transfer->operand, sides[0].runs->local, sides[1].runs->local);
    return transfer->engine->ops->view(transfer->engine, &corner, shape, handle);
}

// Joins the runs from `*next` on that are adjacent in the array. The result's `panel` is its offset
// in the piece, which is where `before` ends.
static inline inlayi_run inlayi_join_runs(inlayi_selection side, int64_t *next, inlayi_run before) {
    inlayi_run joined = {side.runs[*next].local, before.panel + before.length, 0, 0};
    while (*next < side.count && side.runs[*next].local == joined.local + joined.length)
        joined.length += side.runs[(*next)++].length;
    return joined;
}

static inline bool inlayi_gpus_reach_piece(const inlayi_panel_transfer *transfer,
                                           const inlayi_panel_piece *piece) {
    const int most_runs = 4; // per side, after joining
    bool few = transfer->engine->pinned[transfer->operand];
    for (int side = 0; few && side < 2; side++) {
        inlayi_run joined = INLAYI_ZERO;
        int64_t next = 0;
        for (int i = 0; i < most_runs && next < piece->sides[side].count; i++)
            joined = inlayi_join_runs(piece->sides[side], &next, joined);
        few = next == piece->sides[side].count;
    }
    return few;
}

// Performs the part of a move that lies in one rectangle of the array.
static inline inlay_status inlayi_move_rectangle(inlayi_panel_transfer *transfer, inlayi_move move,
                                                 const inlayi_run runs[2],
                                                 inlayi_tile_handle *tile) {
    inlayi_engine *engine = transfer->engine;
    const inlayi_selection sides[] = {{&runs[0], 1, runs[0].length}, {&runs[1], 1, runs[1].length}};
    const bool whole = runs[0].length == move.rows.length && runs[1].length == move.columns.length,
               stores = transfer->operand == INLAYI_C;
    inlayi_tile_handle *view = NULL;
    INLAY_TRY(inlayi_view_rectangle(transfer, sides, &view));
    const inlayi_location ends[] = {inlayi_in_tile(tile, whole ? INLAYI_IN_PIECE : INLAYI_IN_PANEL),
                                    inlayi_in_tile(view, INLAYI_IN_PIECE)};
    move.rows = sides[0];
    move.columns = sides[1];
    move.first = stores || runs[0].panel + runs[1].panel == 0;
    inlay_status status = engine->ops->move(engine, &move, &ends[stores], &ends[!stores]);
    inlayi_release_tile(engine, &view);
    return inlayi_pass_on(&status);
}

// Moves a piece that GPUs can copy directly: from an input's array to `tile`, or from `tile` to C's
// array.
static inline inlay_status inlayi_move_through_views(inlayi_panel_transfer *transfer,
                                                     inlayi_move move, inlayi_tile_handle *tile) {
    const inlayi_run none = INLAYI_ZERO;
    inlayi_run runs[] = {none, none};
    for (int64_t j = 0; j < move.columns.count; runs[0] = none) {
        runs[1] = inlayi_join_runs(move.columns, &j, runs[1]);
        for (int64_t i = 0; i < move.rows.count;) {
            runs[0] = inlayi_join_runs(move.rows, &i, runs[0]);
            INLAY_TRY(inlayi_move_rectangle(transfer, move, runs, tile));
        }
    }
    return inlay_ok();
}

#endif
