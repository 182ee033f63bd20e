// Iterates over the pieces that this rank sends or receives.
//
// A *piece* is the part of one panel or tile that one rank owns. Usually a panel is a single piece.
// A rank needs only its own indices to find the pieces of its panel and of its array. All ranks
// visit pieces in the same order: by owner, and then by team.
#ifndef INLAYI_DIST_PIECES_H
#define INLAYI_DIST_PIECES_H

#include "engine.h"
#include "plan.h"

typedef struct inlayi_panel_piece {
    inlayi_selection sides[2]; // its rows and its columns
    int owner_slot, owner;
    inlayi_team workers;
    bool mine; // this rank is one of the workers
    uint64_t key;
} inlayi_panel_piece;

// This rank's state for broadcasting the panels of one operand, or reducing its tiles.
typedef struct inlayi_panel_transfer {
    inlayi_engine *engine;
    const inlayi_plan *plan;
    int operand;
    int coords[3];             // this rank's in the work grid; -1 if it does no products
    int positions[2];          // this rank's in the operand's grid; -1 if it is outside
    inlayi_run_list owners[2]; // of this rank's panel, by side
    inlayi_run_list users[2];  // of this rank's array, by side
    inlayi_part listed_for[2];
    inlayi_packing packing;
    uint64_t panels; // visited so far, the same on every rank; part of the message keys

    // The current panel.
    inlayi_coord_range in_depth; // the ranks that work on it
    bool works;                  // this rank is among them
    int64_t shape[2];            // of this rank's panel; 0 x 0 if it has none
    inlayi_tile_handle *panel;
} inlayi_panel_transfer;

// `*tile` starts as NULL. A tile that is left there is released, even on failure, unless it is the
// transfer's panel.
typedef inlay_status (*inlayi_piece_visitor)(inlayi_panel_transfer *, const inlayi_panel_piece *,
                                             inlayi_tile_handle **tile);

// `transfer` starts zeroed. If it has been used before, its buffers are reused.
static inline void inlayi_panel_transfer_begin(inlayi_panel_transfer *transfer,
                                               inlayi_engine *engine, const inlayi_plan *plan,
                                               int operand) {
    const int slot = inlayi_slot_of(engine->matrices[operand], engine->rank);
    const int work_slot = inlayi_work_slot(plan, engine->matrices[plan->anchor], engine->rank);
    transfer->engine = engine;
    transfer->plan = plan;
    transfer->operand = operand;
    for (int i = INLAYI_M; i <= INLAYI_K; i++)
        transfer->coords[i] =
            work_slot < 0 ? -1 : inlayi_coord_of_slot(&plan->partitions[i].axis, work_slot);
    for (int side = 0; side < 2; side++)
        transfer->positions[side] =
            slot < 0 ? -1 : inlayi_axis_position(plan->operands[operand].axes[side], slot);
    transfer->listed_for[0].local_class = transfer->listed_for[1].local_class = -1;
    transfer->packing.width = 0;
    transfer->panels = 0;
}

static inline void inlayi_panel_transfer_close(inlayi_panel_transfer *transfer) {
    for (int side = 0; side < 2; side++) {
        free(transfer->owners[side].runs);
        free(transfer->users[side].runs);
    }
}

static inline int64_t inlayi_own_length(const inlayi_panel_transfer *transfer, int dimension,
                                        inlayi_part part) {
    const int coord = transfer->coords[dimension];
    return coord < 0 ? 0 : inlayi_part_length(&transfer->plan->partitions[dimension], coord, part);
}

static inline inlay_status inlayi_list_runs(inlayi_panel_transfer *transfer, int side,
                                            inlayi_part part) {
    const inlayi_operand *operand = &transfer->plan->operands[transfer->operand];
    const inlayi_partition *partition = &transfer->plan->partitions[operand->dimension[side]];
    const int coord = transfer->coords[operand->dimension[side]],
              position = transfer->positions[side];
    inlayi_axis owners = operand->axes[side];
    if (transfer->listed_for[side].local_class == part.local_class &&
        transfer->listed_for[side].start == part.start)
        return inlay_ok();
    transfer->owners[side].count = transfer->users[side].count = 0;
    if ((coord >= 0 &&
         !inlayi_runs_by_owner(&transfer->owners[side], partition, part, coord, owners)) ||
        (position >= 0 &&
         !inlayi_runs_by_user(&transfer->users[side], partition, part, owners, position)))
        return inlayi_no_memory("the indices of a panel");
    transfer->listed_for[side] = part;
    return inlay_ok();
}

static inline void inlayi_release_piece(inlayi_panel_transfer *transfer,
                                        inlayi_tile_handle **tile) {
    if (*tile == transfer->panel)
        *tile = NULL;
    inlayi_release_tile(transfer->engine, tile);
}

static inline inlay_status inlayi_visit_piece(inlayi_panel_transfer *transfer,
                                              inlayi_piece_visitor visit, inlayi_panel_piece *piece,
                                              const int positions[2], const int coords[2]) {
    const inlayi_operand *operand = &transfer->plan->operands[transfer->operand];
    piece->workers = inlayi_workers_of(transfer->plan, operand, coords, transfer->in_depth);
    piece->owner_slot = inlayi_owner_slot(operand, positions, &piece->workers);
    piece->owner = inlayi_rank_in_slot(operand->ranks, piece->owner_slot);
    piece->mine = transfer->works && coords[0] == transfer->coords[operand->dimension[0]] &&
                  coords[1] == transfer->coords[operand->dimension[1]];
    piece->key = inlayi_hash(inlayi_hash(0, 4 * transfer->panels + (uint64_t)transfer->operand),
                             (uint64_t)piece->owner_slot << 32 | (uint64_t)piece->workers.base);
    inlayi_tile_handle *tile = NULL;
    const inlay_status status = visit(transfer, piece, &tile);
    inlayi_release_piece(transfer, &tile);
    return inlayi_pass_on(&status);
}

typedef enum inlayi_visit_phase {
    INLAYI_EARLIER_OWNERS,
    INLAYI_OWN_ARRAY,
    INLAYI_LATER_OWNERS
} inlayi_visit_phase;

static inline inlay_status inlayi_visit_in_phase(inlayi_panel_transfer *transfer,
                                                 inlayi_piece_visitor visit,
                                                 inlayi_visit_phase phase) {
    const bool own = phase == INLAYI_OWN_ARRAY;
    const inlayi_run_list *lists = own ? transfer->users : transfer->owners;
    const int *dimension = transfer->plan->operands[transfer->operand].dimension;
    const int coords[] = {transfer->coords[dimension[0]], transfer->coords[dimension[1]]};
    const int64_t me = (int64_t)transfer->positions[0] * INT_MAX + transfer->positions[1];
    inlayi_panel_piece piece;
    for (int64_t i = 0; i < lists[0].count; i += piece.sides[0].count) {
        piece.sides[0] = inlayi_selection_at(&lists[0], i);
        for (int64_t j = 0; j < lists[1].count; j += piece.sides[1].count) {
            piece.sides[1] = inlayi_selection_at(&lists[1], j);
            const int peers[] = {lists[0].runs[i].peer, lists[1].runs[j].peer};
            int64_t owner = (int64_t)peers[0] * INT_MAX + peers[1];
            if (own)
                INLAY_TRY(inlayi_visit_piece(transfer, visit, &piece, transfer->positions, peers));
            else if (phase == INLAYI_EARLIER_OWNERS ? owner < me : owner > me)
                INLAY_TRY(inlayi_visit_piece(transfer, visit, &piece, peers, coords));
        }
    }
    return inlay_ok();
}

// `parts` has an entry for each dimension. The entry along the operand's depth selects the ranks
// that participate.
static inline inlay_status inlayi_visit_pieces(inlayi_panel_transfer *transfer,
                                               const inlayi_part parts[3],
                                               inlayi_piece_visitor visit) {
    const inlayi_plan *plan = transfer->plan;
    const inlayi_operand *operand = &plan->operands[transfer->operand];
    const int coord = transfer->coords[operand->depth];
    inlayi_coord_range *in_depth = &transfer->in_depth;
    *in_depth = inlayi_coords_with_part(&plan->partitions[operand->depth], parts[operand->depth]);
    transfer->works = coord >= in_depth->first && coord < in_depth->first + in_depth->count;
    if (transfer->operand != INLAYI_C && inlayi_is_replicated_in_depth(plan, operand)) {
        in_depth->first = coord;
        in_depth->count = transfer->works;
    }
    transfer->panels++;
    for (int side = 0; side < 2; side++) {
        const int along = operand->dimension[side];
        INLAY_TRY(inlayi_list_runs(transfer, side, parts[along]));
        transfer->shape[side] =
            transfer->works ? inlayi_own_length(transfer, along, parts[along]) : 0;
    }
    for (int phase = INLAYI_EARLIER_OWNERS; in_depth->count > 0 && phase <= INLAYI_LATER_OWNERS;
         phase++)
        if (transfer->works || phase == INLAYI_OWN_ARRAY)
            INLAY_TRY(inlayi_visit_in_phase(transfer, visit, (inlayi_visit_phase)phase));
    return inlay_ok();
}

// For a piece that this rank works on.
static inline bool inlayi_piece_is_whole(const inlayi_panel_transfer *transfer,
                                         const inlayi_panel_piece *piece) {
    return piece->sides[0].length == transfer->shape[0] &&
           piece->sides[1].length == transfer->shape[1];
}

static inline inlay_status inlayi_allocate_piece(inlayi_panel_transfer *transfer,
                                                 const inlayi_panel_piece *piece,
                                                 inlayi_tile_handle **handle) {
    const int64_t shape[] = {piece->sides[0].length, piece->sides[1].length};
    return transfer->engine->ops->scratch(transfer->engine, transfer->operand, true, shape, handle);
}

static inline bool inlayi_conjugates_pieces(const inlayi_panel_transfer *transfer) {
    return transfer->plan->operands[transfer->operand].conjugated;
}

// Describes a plain copy of these rows and columns. The caller may add a transpose, a beta or
// packing.
static inline inlayi_move inlayi_move_of(const inlayi_panel_transfer *transfer,
                                         const inlayi_selection sides[2]) {
    inlayi_move move = INLAYI_ZERO;
    move.type = transfer->engine->matrices[transfer->operand]->type;
    move.rows = sides[0];
    move.columns = sides[1];
    return move;
}

// A piece is packed and conjugated as it leaves its array.
static inline inlay_status inlayi_copy_piece(inlayi_panel_transfer *transfer,
                                             const inlayi_panel_piece *piece, inlayi_location to,
                                             inlayi_location from, bool first) {
    inlayi_move move = inlayi_move_of(transfer, piece->sides);
    move.first = first;
    if (!from.handle) {
        move.packing = transfer->packing;
        move.conjugates = inlayi_conjugates_pieces(transfer);
    }
    return transfer->engine->ops->move(transfer->engine, &move, &to, &from);
}

// Copies or packs all of the tile `from`, which has `shape`, into `*to` from `corner` on. If `*to`
// is NULL it is made first, with the shape `whole`; the caller releases it, even on failure.
static inline inlay_status inlayi_copy_into_tile(inlayi_panel_transfer *transfer,
                                                 inlayi_packing packing, inlayi_tile_handle *from,
                                                 const int64_t shape[2], inlayi_tile_handle **to,
                                                 const int64_t whole[2], const int64_t corner[2]) {
    inlayi_engine *engine = transfer->engine;
    const inlayi_run runs[] = {{0, (int32_t)corner[0], (int32_t)shape[0], 0},
                               {0, (int32_t)corner[1], (int32_t)shape[1], 0}};
    const inlayi_selection sides[] = {{&runs[0], 1, shape[0]}, {&runs[1], 1, shape[1]}};
    inlayi_move move = inlayi_move_of(transfer, sides);
    move.packing = packing;
    move.first = !*to;
    if (move.first)
        INLAY_TRY(engine->ops->scratch(engine, transfer->operand, false, whole, to));
    const inlayi_location ends[] = {inlayi_in_tile(*to, INLAYI_IN_PANEL),
                                    inlayi_in_tile(from, INLAYI_IN_PIECE)};
    return engine->ops->move(engine, &move, &ends[0], &ends[1]);
}

// This rank's part in a broadcast. The root passes the tile in `*handle`. The other ranks get a new
// tile there, which they must release.
static inline inlay_status inlayi_tree_broadcast(inlayi_panel_transfer *transfer,
                                                 const inlayi_panel_piece *piece,
                                                 const inlayi_tree_links *links, uint64_t key,
                                                 inlayi_tile_handle **handle) {
    inlayi_engine *engine = transfer->engine;
    // C goes through the host: if a GPU were lost when only some replicas had the sum, it could not
    // be recomputed bit for bit.
    inlayi_tile_route route = {links->parent, key, transfer->operand == INLAYI_C};
    if (links->parent >= 0) {
        INLAY_TRY(inlayi_allocate_piece(transfer, piece, handle));
        INLAY_TRY(engine->ops->receive(engine, route, *handle));
    }
    for (int i = 0; i < links->child_count; i++) {
        route.peer = links->children[i];
        INLAY_TRY(engine->ops->send(engine, route, *handle));
    }
    return inlay_ok();
}

#endif
