// Getting tiles of C that were computed away from their owners home: the reverse of panel.h. Each
// piece is summed up a tree to its owner, in a fixed order, so that a run repeats bit for bit.
#ifndef INLAYI_GEMM_SUM_H
#define INLAYI_GEMM_SUM_H

#include "pieces.h"

// A courier whose `panel` is this rank's tile, which it does not own.
typedef struct inlayi_summer {
    inlayi_courier courier;
    inlay_scalar beta;
} inlayi_summer;

static inline inlay_status inlayi_add_piece(inlayi_courier *courier, const inlayi_gemm_piece *piece,
                                            inlayi_sheet *sum, inlayi_sheet *term) {
    const inlayi_run all[] = {{0, 0, (int32_t)piece->sides[0].length, 0},
                              {0, 0, (int32_t)piece->sides[1].length, 0}};
    inlayi_site to = inlayi_in_sheet(sum, INLAYI_IN_PIECE),
                from = inlayi_in_sheet(term, INLAYI_IN_PIECE);
    inlayi_move move = inlayi_move_of(courier, piece);
    move.beta.real = 1;
    move.rows.runs = &all[0];
    move.columns.runs = &all[1];
    move.rows.count = move.columns.count = 1;
    return courier->engine->ops->move(courier->engine, &move, &to, &from);
}

// Leaves in `*sum` this rank's term and those of the ranks below it, and sends that on.
static inline inlay_status inlayi_pass_up(inlayi_courier *courier, const inlayi_gemm_piece *piece,
                                          const inlayi_branch *branch, inlayi_sheet **sum) {
    inlayi_engine *engine = courier->engine;
    if (piece->mine && inlayi_piece_is_whole(courier, piece)) {
        *sum = courier->panel;
    } else if (piece->mine) {
        INLAY_TRY(inlayi_room_for(courier, piece, sum));
        INLAY_TRY(inlayi_copy_piece(courier, piece, inlayi_in_sheet(*sum, INLAYI_IN_PIECE),
                                    inlayi_in_sheet(courier->panel, INLAYI_IN_PANEL)));
    }
    for (int i = branch->child_count - 1; i >= 0; i--) {
        inlayi_sheet *term = NULL;
        INLAY_TRY(inlayi_room_for(courier, piece, &term));
        inlay_status status = engine->ops->receive(engine, branch->children[i], piece->key, term);
        if (status.code == INLAY_OK && *sum)
            status = inlayi_add_piece(courier, piece, *sum, term);
        if (*sum)
            inlayi_release_sheet(engine, &term);
        else
            *sum = term;
        INLAY_TRY(status);
    }
    return branch->parent < 0 ? inlay_ok()
                              : engine->ops->send(engine, branch->parent, piece->key, *sum);
}

static inline void inlayi_release_sum(inlayi_courier *courier, inlayi_sheet **sum) {
    if (*sum == courier->panel)
        *sum = NULL;
    inlayi_release_sheet(courier->engine, sum);
}

// The caller releases `*sum`, even on failure.
static inline inlay_status inlayi_sum_into_c(inlayi_summer *summer, const inlayi_gemm_piece *piece,
                                             inlayi_sheet **sum) {
    inlayi_courier *courier = &summer->courier;
    int rank = courier->engine->rank;
    if (piece->mine || piece->owner == rank) {
        inlayi_branch branch = inlayi_branch_of(&piece->workers, piece->owner, rank);
        INLAY_TRY(inlayi_pass_up(courier, piece, &branch, sum));
    }
    inlayi_team replicas = inlayi_replicas_of(&courier->plan->operands[INLAYI_C], piece->home_slot);
    if (inlayi_member_of(&replicas, rank) < 0)
        return inlay_ok();
    if (piece->owner != rank)
        inlayi_release_sum(courier, sum);
    inlayi_branch branch = inlayi_branch_of(&replicas, piece->owner, rank);
    INLAY_TRY(inlayi_pass_down(courier, piece, &branch, ~piece->key, sum));

    inlayi_site to = inlayi_in_array(INLAYI_C, 0, 0), from = inlayi_in_sheet(*sum, INLAYI_IN_PIECE);
    inlayi_move move = inlayi_move_of(courier, piece);
    move.beta = summer->beta;
    return courier->engine->ops->move(courier->engine, &move, &to, &from);
}

static inline inlay_status inlayi_sum_piece(inlayi_courier *courier,
                                            const inlayi_gemm_piece *piece) {
    inlayi_sheet *sum = NULL;
    inlay_status status = inlayi_sum_into_c((inlayi_summer *)courier, piece, &sum);
    inlayi_release_sum(courier, &sum);
    return inlayi_pass_on(&status);
}

// Does this rank's part. `tile` is its own term, or NULL if it has none, and may be overwritten.
static inline inlay_status inlayi_sum_tile(inlayi_summer *summer, const inlayi_cut_part parts[3],
                                           inlayi_sheet *tile) {
    summer->courier.panel = tile;
    return inlayi_visit_pieces(&summer->courier, parts, inlayi_sum_piece);
}

#endif
