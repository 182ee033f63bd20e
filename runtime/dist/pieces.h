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
    int owner_slot, work_slot; // this rank's; -1 if it has none
    inlayi_run_list owners[2]; // of this rank's panel, by side
    inlayi_run_list users[2];  // of this rank's array, by side
    inlayi_part listed_for[2];
    inlayi_packing packing;
    uint64_t panels; // visited so far, the same on every rank; part of the message keys

    // The current panel.
    int64_t shape[2]; // of this rank's panel; 0 x 0 if it has none
    inlayi_tile_handle *panel;
} inlayi_panel_transfer;

typedef inlay_status (*inlayi_piece_visitor)(inlayi_panel_transfer *, const inlayi_panel_piece *);

// `transfer` starts zeroed. If it has been used before, its buffers are reused.
static inline void inlayi_panel_transfer_begin(inlayi_panel_transfer *transfer,
                                               inlayi_engine *engine, const inlayi_plan *plan,
                                               int operand) {
    transfer->engine = engine;
    transfer->plan = plan;
    transfer->operand = operand;
    transfer->owner_slot = inlayi_slot_of(engine->matrices[operand], engine->rank);
    transfer->work_slot = inlayi_work_slot(plan, engine->matrices[plan->anchor], engine->rank);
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

static inline inlay_status inlayi_list_runs(inlayi_panel_transfer *transfer, int side,
                                            inlayi_part part) {
    const inlayi_operand *operand = &transfer->plan->operands[transfer->operand];
    const inlayi_partition *partition = &transfer->plan->partitions[operand->dimension[side]];
    inlayi_axis owners = operand->axes[side];
    if (transfer->listed_for[side].local_class == part.local_class &&
        transfer->listed_for[side].start == part.start)
        return inlay_ok();
    transfer->owners[side].count = transfer->users[side].count = 0;
    if ((transfer->work_slot >= 0 &&
         !inlayi_runs_by_owner(&transfer->owners[side], partition, part,
                               inlayi_coord_of_slot(&partition->axis, transfer->work_slot),
                               owners)) ||
        (transfer->owner_slot >= 0 &&
         !inlayi_runs_by_user(&transfer->users[side], partition, part, owners,
                              inlayi_axis_position(owners, transfer->owner_slot))))
        return inlayi_no_memory("the indices of a panel");
    transfer->listed_for[side] = part;
    return inlay_ok();
}

// The state of the iteration over one panel's pieces.
typedef struct inlayi_piece_visit {
    inlayi_panel_transfer *transfer;
    inlayi_piece_visitor visit;
    inlayi_coord_range in_depth;
    int coords[2], positions[2]; // this rank's in the work and owner grids, or -1
} inlayi_piece_visit;

static inline inlay_status inlayi_visit_piece(const inlayi_piece_visit *visit_state,
                                              inlayi_panel_piece *piece, const int positions[2],
                                              const int coords[2]) {
    inlayi_panel_transfer *transfer = visit_state->transfer;
    const inlayi_operand *operand = &transfer->plan->operands[transfer->operand];
    piece->workers = inlayi_workers_of(transfer->plan, operand, coords, visit_state->in_depth);
    piece->owner_slot = inlayi_owner_slot(operand, positions, &piece->workers);
    piece->owner = inlayi_rank_in_slot(operand->ranks, piece->owner_slot);
    piece->mine = coords[0] == visit_state->coords[0] && coords[1] == visit_state->coords[1];
    piece->key = inlayi_hash(inlayi_hash(0, 4 * transfer->panels + (uint64_t)transfer->operand),
                             (uint64_t)piece->owner_slot << 32 | (uint64_t)piece->workers.base);
    return visit_state->visit(transfer, piece);
}

typedef enum inlayi_visit_phase {
    INLAYI_EARLIER_OWNERS,
    INLAYI_OWN_ARRAY,
    INLAYI_LATER_OWNERS
} inlayi_visit_phase;

static inline inlay_status inlayi_visit_in_phase(const inlayi_piece_visit *visit_state,
                                                 inlayi_visit_phase phase) {
    const bool own = phase == INLAYI_OWN_ARRAY;
    const inlayi_run_list *lists =
        own ? visit_state->transfer->users : visit_state->transfer->owners;
    const int64_t me = (int64_t)visit_state->positions[0] * INT_MAX + visit_state->positions[1];
    inlayi_panel_piece piece;
    for (int64_t i = 0; i < lists[0].count; i += piece.sides[0].count) {
        piece.sides[0] = inlayi_selection_at(&lists[0], i);
        for (int64_t j = 0; j < lists[1].count; j += piece.sides[1].count) {
            piece.sides[1] = inlayi_selection_at(&lists[1], j);
            const int peers[] = {lists[0].runs[i].peer, lists[1].runs[j].peer};
            int64_t owner = (int64_t)peers[0] * INT_MAX + peers[1];
            if (own)
                INLAY_TRY(inlayi_visit_piece(visit_state, &piece, visit_state->positions, peers));
            else if (phase == INLAYI_EARLIER_OWNERS ? owner < me : owner > me)
                INLAY_TRY(inlayi_visit_piece(visit_state, &piece, peers, visit_state->coords));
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
    const inlayi_partition *depth = &plan->partitions[operand->depth];
    inlayi_piece_visit visit_state = {
        transfer, visit, inlayi_coords_with_part(depth, parts[operand->depth]), {-1, -1}, {-1, -1}};
    int coord =
        transfer->work_slot < 0 ? -1 : inlayi_coord_of_slot(&depth->axis, transfer->work_slot);
    bool works = coord >= visit_state.in_depth.first &&
                 coord < visit_state.in_depth.first + visit_state.in_depth.count;
    if (transfer->operand != INLAYI_C && inlayi_is_replicated_in_depth(plan, operand)) {
        visit_state.in_depth.first = coord;
        visit_state.in_depth.count = works;
    }
    transfer->panels++;
    for (int side = 0; side < 2; side++) {
        const inlayi_partition *partition = &plan->partitions[operand->dimension[side]];
        inlayi_part part = parts[operand->dimension[side]];
        INLAY_TRY(inlayi_list_runs(transfer, side, part));
        if (works)
            visit_state.coords[side] = inlayi_coord_of_slot(&partition->axis, transfer->work_slot);
        if (transfer->owner_slot >= 0)
            visit_state.positions[side] =
                inlayi_axis_position(operand->axes[side], transfer->owner_slot);
        transfer->shape[side] =
            works ? inlayi_part_length(partition, visit_state.coords[side], part) : 0;
    }
    for (int phase = INLAYI_EARLIER_OWNERS;
         visit_state.in_depth.count > 0 && phase <= INLAYI_LATER_OWNERS; phase++)
        if (works || phase == INLAYI_OWN_ARRAY)
            INLAY_TRY(inlayi_visit_in_phase(&visit_state, (inlayi_visit_phase)phase));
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

// Describes a plain copy of the piece. The caller may add a transpose, a beta or packing.
static inline inlayi_move inlayi_move_of(const inlayi_panel_transfer *transfer,
                                         const inlayi_panel_piece *piece) {
    inlayi_move move = INLAYI_ZERO;
    move.type = transfer->engine->matrices[transfer->operand]->type;
    move.rows = piece->sides[0];
    move.columns = piece->sides[1];
    return move;
}

static inline inlay_status inlayi_copy_piece(inlayi_panel_transfer *transfer,
                                             const inlayi_panel_piece *piece, inlayi_location to,
                                             inlayi_location from, bool first) {
    inlayi_move move = inlayi_move_of(transfer, piece);
    move.first = first;
    move.conjugates = !from.handle && inlayi_conjugates_pieces(transfer);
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
    const inlayi_panel_piece piece = {
        {{&runs[0], 1, shape[0]}, {&runs[1], 1, shape[1]}}, 0, 0, INLAYI_ZERO, false, 0};
    inlayi_move move = inlayi_move_of(transfer, &piece);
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
