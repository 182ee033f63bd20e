// Getting one panel to the ranks that need it. Each rank submits only its own part.
//
// A panel is made of pieces, one from each rank that has some of it. Usually there is one piece,
// and it is the panel; if that lies whole in this rank's array, it is used where it is. Panels keep
// their operand's orientation, and the product does the transposing.
#ifndef INLAYI_GEMM_PANEL_H
#define INLAYI_GEMM_PANEL_H

#include "../task/shared.h"
#include "runs.h"

// The arguments of a copying task. The runs of rows, then those of columns, follow them.
typedef struct inlayi_gather {
    inlayi_framed from; // with no address, it is the task's second buffer
    inlayi_frame to;
    int row_runs, column_runs;
    int64_t element;
} inlayi_gather;

static inline inlay_status inlayi_gather_body(const inlay_job *job) {
    const inlayi_gather *gather = (const inlayi_gather *)job->arguments;
    inlayi_run *runs = (inlayi_run *)(gather + 1);
    inlayi_selection rows = {runs, gather->row_runs, 0};
    inlayi_selection columns = {runs + gather->row_runs, gather->column_runs, 0};
    inlayi_framed to = {gather->to, (char *)job->buffers[0].address, job->buffers[0].ld};
    inlayi_framed from = gather->from;
    if (!from.address) {
        from.address = (char *)job->buffers[1].address;
        from.ld = job->buffers[1].ld;
    }
    inlayi_copy_runs(to, from, &rows, &columns, gather->element);
    return inlay_ok();
}

// What it takes to submit the panels of one operand.
typedef struct inlayi_feeder {
    inlay_context *context;
    const char *name;
    const inlay_matrix *matrix;
    const inlayi_operand *operand, *opposite;
    inlayi_class *gather_class;
    inlayi_selection outer, inner; // of the piece in hand

    // The panel in hand.
    const inlayi_steps *steps;
    int64_t tile;
    int64_t opposite_tile; // the first of the sweep; a rank that lacks it needs no panels
    uint64_t key;
    int target;          // this rank's position along C's axis, or -1 if it needs no panel
    inlayi_datum *panel; // what it has of it so far
} inlayi_feeder;

static inline const inlayi_selection *inlayi_piece_rows(const inlayi_feeder *feeder) {
    return feeder->operand->outer_is_rows ? &feeder->outer : &feeder->inner;
}

static inline const inlayi_selection *inlayi_piece_columns(const inlayi_feeder *feeder) {
    return feeder->operand->outer_is_rows ? &feeder->inner : &feeder->outer;
}

static inline inlay_status inlayi_feeder_scratch(inlayi_feeder *feeder, int64_t outer,
                                                 int64_t inner, inlayi_datum **made) {
    bool by_rows = feeder->operand->outer_is_rows;
    return inlayi_scratch_make(feeder->context, feeder->name, feeder->matrix->type,
                               by_rows ? outer : inner, by_rows ? inner : outer, made);
}

// Submits a copy of the piece in hand, from `piece`, or with none from this rank's array. Nothing
// writes that during the call, so it needs no datum.
static inline inlay_status inlayi_submit_gather(inlayi_feeder *feeder, inlayi_datum *to,
                                                inlayi_frame frame, inlayi_datum *piece) {
    const inlayi_selection *rows = inlayi_piece_rows(feeder),
                           *columns = inlayi_piece_columns(feeder);
    size_t row_bytes = (size_t)rows->count * sizeof(inlayi_run);
    size_t column_bytes = (size_t)columns->count * sizeof(inlayi_run);
    inlayi_node *node = NULL;
    INLAY_TRY(inlayi_task_make(feeder->context, feeder->gather_class, 2, 0,
                               sizeof(inlayi_gather) + row_bytes + column_bytes, &node));
    inlayi_gather *gather = (inlayi_gather *)node->task.arguments;
    gather->from.frame = piece ? INLAYI_IN_PIECE : INLAYI_IN_ARRAY;
    gather->from.address = piece ? NULL : (char *)feeder->matrix->local;
    gather->from.ld = inlayi_matrix_ld(feeder->matrix, feeder->context->transport.rank);
    gather->to = frame;
    gather->row_runs = rows->count;
    gather->column_runs = columns->count;
    gather->element = inlay_type_size(feeder->matrix->type);
    memcpy(gather + 1, rows->runs, row_bytes);
    memcpy((char *)(gather + 1) + row_bytes, columns->runs, column_bytes);
    inlayi_task_access(node, to, INLAY_COMMUTE);
    if (piece)
        inlayi_task_access(node, piece, INLAY_READ);
    node->priority = 1; // other ranks may be waiting for it
    inlayi_admit(feeder->context, node);
    return inlay_ok();
}

// A datum for this rank's piece: a view of its array where that will do, or else a packed copy.
static inline inlay_status inlayi_cut_piece(inlayi_feeder *feeder, bool travels,
                                            inlayi_datum **piece) {
    const inlayi_selection *rows = inlayi_piece_rows(feeder),
                           *columns = inlayi_piece_columns(feeder);
    int64_t ld = inlayi_matrix_ld(feeder->matrix, feeder->context->transport.rank);
    int64_t offset = rows->runs[0].local + columns->runs[0].local * ld;
    inlayi_array view = inlayi_array_of(
        feeder->name, feeder->matrix->type, rows->length, columns->length,
        (char *)feeder->matrix->local + offset * inlay_type_size(feeder->matrix->type), ld);
    if (rows->count == 1 && columns->count == 1 && (!travels || inlayi_array_is_contiguous(&view)))
        return inlayi_datum_make(feeder->context, view, piece);
    INLAY_TRY(inlayi_feeder_scratch(feeder, feeder->outer.length, feeder->inner.length, piece));
    return inlayi_submit_gather(feeder, *piece, INLAYI_IN_PIECE, NULL);
}

// Whether the piece in hand, one for this rank, is the whole panel.
static inline bool inlayi_piece_is_panel(const inlayi_feeder *feeder) {
    return feeder->inner.length == feeder->steps->width &&
           feeder->outer.length ==
               inlayi_tile_length(feeder->operand, feeder->target, feeder->tile);
}

// Puts the piece in hand into this rank's panel. With no `piece` it is taken from the array. If the
// panel takes the datum over, `piece` is cleared.
static inline inlay_status inlayi_keep_piece(inlayi_feeder *feeder, inlayi_datum **piece) {
    if (inlayi_piece_is_panel(feeder)) {
        feeder->panel = *piece;
        *piece = NULL;
        return feeder->panel ? inlay_ok() : inlayi_cut_piece(feeder, false, &feeder->panel);
    }
    if (!feeder->panel)
        INLAY_TRY(inlayi_feeder_scratch(
            feeder, inlayi_tile_length(feeder->operand, feeder->target, feeder->tile),
            feeder->steps->width, &feeder->panel));
    return inlayi_submit_gather(feeder, feeder->panel, INLAYI_IN_PANEL, *piece);
}

// Hands this rank's piece to all the ranks at one position of C's axis. The caller retires `piece`.
static inline inlay_status inlayi_share_piece(inlayi_feeder *feeder, int target,
                                              inlayi_datum **piece) {
    inlay_context *context = feeder->context;
    inlayi_axis along = feeder->operand->target, across = feeder->opposite->target;
    for (int position = 0; position < across.positions; position++) {
        int peer = target * along.slot_step + position * across.slot_step;
        if (peer == context->transport.rank ||
            inlayi_tile_length(feeder->opposite, position, feeder->opposite_tile) <= 0)
            continue;
        if (!*piece)
            INLAY_TRY(inlayi_cut_piece(feeder, true, piece));
        INLAY_TRY(inlayi_transfer(context, INLAYI_SEND,
                                  inlayi_program_route(context, peer, feeder->key), *piece));
    }
    return target == feeder->target ? inlayi_keep_piece(feeder, piece) : inlay_ok();
}

// The caller retires `piece`.
static inline inlay_status inlayi_receive_piece(inlayi_feeder *feeder, int source,
                                                inlayi_datum **piece) {
    INLAY_TRY(inlayi_feeder_scratch(feeder, feeder->outer.length, feeder->inner.length, piece));
    INLAY_TRY(inlayi_transfer(feeder->context, INLAYI_RECEIVE,
                              inlayi_program_route(feeder->context, source, feeder->key), *piece));
    return inlayi_keep_piece(feeder, piece);
}

// Does this rank's part for the pieces that one rank of the operand's grid has.
static inline inlay_status inlayi_move_pieces(inlayi_feeder *feeder, int outer, int inner) {
    const inlayi_operand *operand = feeder->operand;
    int source = outer * operand->outer.slot_step + inner * operand->inner.slot_step;
    bool mine = source == feeder->context->transport.rank;
    int first = mine ? 0 : feeder->target, last = mine ? operand->target.positions - 1 : first;
    for (int target = first; target >= 0 && target <= last; target++) {
        inlayi_select_outer(operand, outer, target, feeder->tile, &feeder->outer);
        if (feeder->outer.length == 0)
            continue;
        inlayi_datum *piece = NULL;
        inlay_status status = mine ? inlayi_share_piece(feeder, target, &piece)
                                   : inlayi_receive_piece(feeder, source, &piece);
        inlayi_retire(feeder->context, piece);
        INLAY_TRY(status);
    }
    return inlay_ok();
}

// Submits this rank's part in the panel in hand, and leaves in `feeder->panel` its own, if it needs
// one, even on failure. All ranks go through sources and then receivers in the same order, so a
// window of any size cannot deadlock.
static inline inlay_status inlayi_submit_panel(inlayi_feeder *feeder) {
    const inlayi_operand *operand = feeder->operand;
    feeder->panel = NULL;
    for (int inner = 0; inner < operand->inner.positions; inner++) {
        inlayi_select_inner(operand, inner, feeder->steps, &feeder->inner);
        for (int outer = 0; feeder->inner.length > 0 && outer < operand->outer.positions; outer++)
            INLAY_TRY(inlayi_move_pieces(feeder, outer, inner));
    }
    return inlay_ok();
}

#endif
