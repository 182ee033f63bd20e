// Going through the pieces that concern this rank.
//
// A *piece* is what one owner has of one panel or tile. Usually a panel is one piece. A rank finds
// the pieces of its own panel, and those of its own array, from its own indices alone. It visits
// them by owner and then by team, as every rank does.
#ifndef INLAYI_GEMM_PIECES_H
#define INLAYI_GEMM_PIECES_H

#include "engine.h"
#include "plan.h"

typedef struct inlayi_gemm_piece {
    inlayi_selection sides[2]; // its rows and its columns
    int home_slot, owner;
    inlayi_team workers;
    bool mine; // this rank is one of the workers
    uint64_t key;
} inlayi_gemm_piece;

// What it takes to move one operand.
typedef struct inlayi_courier {
    inlayi_engine *engine;
    const inlayi_plan *plan;
    int operand;
    int home_slot, work_slot; // this rank's; -1 if it has none
    inlayi_split owners[2];   // of this rank's panel, by side
    inlayi_split users[2];    // of this rank's array
    inlayi_cut_part split_for[2];
    inlayi_packing packing;
    uint64_t panels; // that all ranks have seen; names their messages

    // The panel in hand.
    int64_t shape[2]; // of this rank's; 0 x 0 if it has none
    inlayi_sheet *panel;
} inlayi_courier;

typedef inlay_status (*inlayi_piece_visitor)(inlayi_courier *, const inlayi_gemm_piece *);

// Keeps the memory of an earlier use. The first time it starts zeroed.
static inline void inlayi_courier_begin(inlayi_courier *courier, inlayi_engine *engine,
                                        const inlayi_plan *plan, int operand) {
    courier->engine = engine;
    courier->plan = plan;
    courier->operand = operand;
    courier->home_slot = inlayi_slot_of(engine->matrices[operand], engine->rank);
    courier->work_slot = inlayi_slot_of(engine->matrices[plan->anchor], engine->rank);
    courier->split_for[0].way = courier->split_for[1].way = -1;
    courier->packing.width = 0;
    courier->panels = 0;
}

static inline void inlayi_courier_close(inlayi_courier *courier) {
    for (int side = 0; side < 2; side++) {
        free(courier->owners[side].runs);
        free(courier->users[side].runs);
    }
}

static inline inlay_status inlayi_split_side(inlayi_courier *courier, int side,
                                             inlayi_cut_part part) {
    const inlayi_operand *operand = &courier->plan->operands[courier->operand];
    const inlayi_cut *cut = &courier->plan->cuts[operand->dimension[side]];
    inlayi_axis home = operand->home[side];
    if (courier->split_for[side].way == part.way && courier->split_for[side].start == part.start)
        return inlay_ok();
    courier->owners[side].count = courier->users[side].count = 0;
    if ((courier->work_slot >= 0 &&
         !inlayi_split_part(&courier->owners[side], cut, part,
                            inlayi_turn_in_slot(cut, courier->work_slot), home)) ||
        (courier->home_slot >= 0 &&
         !inlayi_split_share(&courier->users[side], cut, part, home,
                             inlayi_axis_position(home, courier->home_slot))))
        return inlayi_no_memory("the indices of a panel");
    courier->split_for[side] = part;
    return inlay_ok();
}

// The state of one visit.
typedef struct inlayi_tour {
    inlayi_courier *courier;
    inlayi_piece_visitor visit;
    inlayi_turns in_depth;
    int turns[2], positions[2]; // this rank's, where it has a panel and an array; else -1
} inlayi_tour;

static inline inlay_status inlayi_visit_piece(const inlayi_tour *tour, inlayi_gemm_piece *piece,
                                              const int positions[2], const int turns[2]) {
    inlayi_courier *courier = tour->courier;
    const inlayi_operand *operand = &courier->plan->operands[courier->operand];
    piece->workers = inlayi_workers_of(courier->plan, operand, turns, tour->in_depth);
    piece->home_slot = inlayi_home_slot(operand, positions, &piece->workers);
    piece->owner = inlayi_rank_in_slot(operand->ranks, piece->home_slot);
    piece->mine = turns[0] == tour->turns[0] && turns[1] == tour->turns[1];
    piece->key = inlayi_hash(inlayi_hash(0, 4 * courier->panels + (uint64_t)courier->operand),
                             (uint64_t)piece->home_slot << 32 | (uint64_t)piece->workers.base);
    return tour->visit(courier, piece);
}

typedef enum inlayi_leg { INLAYI_EARLIER_OWNERS, INLAYI_OWN_ARRAY, INLAYI_LATER_OWNERS } inlayi_leg;

static inline inlay_status inlayi_visit_leg(const inlayi_tour *tour, inlayi_leg leg) {
    const bool own = leg == INLAYI_OWN_ARRAY;
    const inlayi_split *splits = own ? tour->courier->users : tour->courier->owners;
    const int64_t me = (int64_t)tour->positions[0] * INT_MAX + tour->positions[1];
    inlayi_gemm_piece piece;
    for (int64_t i = 0; i < splits[0].count; i += piece.sides[0].count) {
        piece.sides[0] = inlayi_selection_at(&splits[0], i);
        for (int64_t j = 0; j < splits[1].count; j += piece.sides[1].count) {
            piece.sides[1] = inlayi_selection_at(&splits[1], j);
            const int peers[] = {splits[0].runs[i].peer, splits[1].runs[j].peer};
            int64_t owner = (int64_t)peers[0] * INT_MAX + peers[1];
            if (own)
                INLAY_TRY(inlayi_visit_piece(tour, &piece, tour->positions, peers));
            else if (leg == INLAYI_EARLIER_OWNERS ? owner < me : owner > me)
                INLAY_TRY(inlayi_visit_piece(tour, &piece, peers, tour->turns));
        }
    }
    return inlay_ok();
}

// `parts` has one for each dimension. That in the operand's depth tells which ranks take part.
static inline inlay_status inlayi_visit_pieces(inlayi_courier *courier,
                                               const inlayi_cut_part parts[3],
                                               inlayi_piece_visitor visit) {
    const inlayi_plan *plan = courier->plan;
    const inlayi_operand *operand = &plan->operands[courier->operand];
    const inlayi_cut *depth = &plan->cuts[operand->depth];
    inlayi_tour tour = {
        courier, visit, inlayi_turns_with(depth, parts[operand->depth]), {-1, -1}, {-1, -1}};
    int turn = courier->work_slot < 0 ? -1 : inlayi_turn_in_slot(depth, courier->work_slot);
    bool works = turn >= tour.in_depth.first && turn < tour.in_depth.first + tour.in_depth.count;
    if (courier->operand != INLAYI_C && inlayi_is_replicated_in_depth(plan, operand)) {
        tour.in_depth.first = turn;
        tour.in_depth.count = works;
    }
    courier->panels++;
    for (int side = 0; side < 2; side++) {
        const inlayi_cut *cut = &plan->cuts[operand->dimension[side]];
        inlayi_cut_part part = parts[operand->dimension[side]];
        INLAY_TRY(inlayi_split_side(courier, side, part));
        if (works)
            tour.turns[side] = inlayi_turn_in_slot(cut, courier->work_slot);
        if (courier->home_slot >= 0)
            tour.positions[side] = inlayi_axis_position(operand->home[side], courier->home_slot);
        courier->shape[side] = works ? inlayi_part_length(cut, tour.turns[side], part) : 0;
    }
    for (int leg = INLAYI_EARLIER_OWNERS; tour.in_depth.count > 0 && leg <= INLAYI_LATER_OWNERS;
         leg++)
        if (works || leg == INLAYI_OWN_ARRAY)
            INLAY_TRY(inlayi_visit_leg(&tour, (inlayi_leg)leg));
    return inlay_ok();
}

// For a piece that this rank works on.
static inline bool inlayi_piece_is_whole(const inlayi_courier *courier,
                                         const inlayi_gemm_piece *piece) {
    return piece->sides[0].length == courier->shape[0] &&
           piece->sides[1].length == courier->shape[1];
}

static inline inlay_status inlayi_room_for(inlayi_courier *courier, const inlayi_gemm_piece *piece,
                                           inlayi_sheet **sheet) {
    const int64_t shape[] = {piece->sides[0].length, piece->sides[1].length};
    return courier->engine->ops->scratch(courier->engine, courier->operand, shape, sheet);
}

// A plain copy of the piece, until the caller says otherwise.
static inline inlayi_move inlayi_move_of(const inlayi_courier *courier,
                                         const inlayi_gemm_piece *piece) {
    inlayi_move move = INLAYI_ZERO;
    move.type = courier->engine->matrices[courier->operand]->type;
    move.rows = piece->sides[0];
    move.columns = piece->sides[1];
    return move;
}

static inline inlay_status inlayi_copy_piece(inlayi_courier *courier,
                                             const inlayi_gemm_piece *piece, inlayi_site to,
                                             inlayi_site from) {
    inlayi_move move = inlayi_move_of(courier, piece);
    return courier->engine->ops->move(courier->engine, &move, &to, &from);
}

// This rank's part in a broadcast. The root has `*sheet`, and the others get one to release.
static inline inlay_status inlayi_pass_down(inlayi_courier *courier, const inlayi_gemm_piece *piece,
                                            const inlayi_branch *branch, uint64_t key,
                                            inlayi_sheet **sheet) {
    inlayi_engine *engine = courier->engine;
    if (branch->parent >= 0) {
        INLAY_TRY(inlayi_room_for(courier, piece, sheet));
        INLAY_TRY(engine->ops->receive(engine, branch->parent, key, *sheet));
    }
    for (int i = 0; i < branch->child_count; i++)
        INLAY_TRY(engine->ops->send(engine, branch->children[i], key, *sheet));
    return inlay_ok();
}

#endif
