// A piece is the intersection of one rank's share of a view with one rank's share of another view.
// These functions find the pieces, and copy them between arrays and messages.
#ifndef INLAYI_SMALL_PIECE_H
#define INLAYI_SMALL_PIECE_H

#include "../type/add.h"
#include "../type/move.h"
#include "../type/transpose.h"
#include "call.h"

// Consecutive indices that lie in one block of each of two axes.
typedef struct inlayi_common_run {
    int64_t global, length;
    int64_t starts[2];              // in this rank's array, and in the other view's
    struct inlayi_common_run *next; // next run with the same owner on the other axis
} inlayi_common_run;

typedef struct inlayi_run_chain {
    inlayi_common_run *first, *last;
    int64_t length;
} inlayi_run_chain;

// This rank's indices along one side, grouped by the coordinate that owns them in the other view.
typedef struct inlayi_run_chains {
    inlayi_run_chain *of;
    int count;
} inlayi_run_chains;

static inline void inlayi_append_run(inlayi_run_chain *chain, inlayi_common_run *run) {
    *(chain->first ? &chain->last->next : &chain->first) = run;
    chain->last = run;
    chain->length += run->length;
}

static inline void inlayi_walk_blocks(const inlayi_axis *own, int coord, const inlayi_axis *other,
                                      inlayi_run_chain *chains, inlayi_common_run *run) {
    int64_t local = 0;
    for (int64_t block = coord, global; (global = inlayi_block_start(*own, block)) < own->extent;
         block += own->positions) {
        const int64_t end = inlayi_min(inlayi_block_start(*own, block + 1), own->extent);
        for (; global < end; global += run->length, local += run->length, run++) {
            const int64_t theirs = inlayi_block_of(*other, global);
            const int64_t rounds = inlayi_quotient(theirs, other->positions);
            const int64_t peer = theirs - rounds * other->positions;
            const int64_t before =
                peer ? rounds * other->block : inlayi_block_start(*other, rounds);
            run->global = global;
            run->length = inlayi_min(end, inlayi_block_start(*other, theirs + 1)) - global;
            run->starts[0] = local;
            run->starts[1] = before + global - inlayi_block_start(*other, theirs);
            run->next = NULL;
            inlayi_append_run(&chains[peer], run);
        }
    }
}

// This rank must own part of `view`. Identically distributed axes give one run, unless a triangle
// needs the `global` index of each block.
static inline inlay_status inlayi_chain_runs(inlayi_small_call *small, const inlayi_view *view,
                                             int side, const inlayi_axis *other, bool triangular,
                                             inlayi_run_chains *chains) {
    const inlayi_axis *own = &view->axes[side];
    const int64_t share = view->array.shape[side];
    const bool alike =
        inlayi_same_blocks(*own, *other) &&
        (own->first >= own->extent || (!triangular && own->positions == other->positions));
    const int64_t most =
        alike ? 1 : inlayi_min(share, inlayi_block_count(*own) + inlayi_block_count(*other));
    char *room = NULL;
    chains->count = other->first < other->extent ? inlayi_holder_count(other) : 1;
    const int64_t heads = chains->count * (int64_t)sizeof(inlayi_run_chain);
    INLAY_TRY(inlayi_take_scratch(small, heads + most * (int64_t)sizeof(inlayi_common_run), &room));
    chains->of = (inlayi_run_chain *)memset(room, 0, (size_t)heads);
    inlayi_common_run *runs = (inlayi_common_run *)(chains->of + chains->count);
    if (alike) {
        const inlayi_common_run all = {0, share, {0, 0}, NULL};
        *runs = all;
        inlayi_append_run(&chains->of[view->coords[side]], runs);
    } else {
        inlayi_walk_blocks(own, view->coords[side], other, chains->of, runs);
    }
    return inlay_ok();
}

// One end of a copy: either an array, indexed by each run's `starts[start]`, or a message.
typedef struct inlayi_piece_end {
    const inlayi_view_array *array;
    int start;
    char *message;
} inlayi_piece_end;

// The source is not transposed. A message is a sequence of column-major blocks, omitting blocks
// outside the triangle.
typedef struct inlayi_piece_copy {
    const inlayi_view *source; // gives the type and the triangle
    inlayi_piece_end from, to;
    bool conjugates;
    const inlay_scalar *beta; // if not NULL, to = from + beta to, with no transpose
} inlayi_piece_copy;

// Columns copied at a time: few enough to transpose in cache, and to keep a triangle's padding in a
// message small.
enum { INLAYI_PIECE_COLUMNS = 16 };

// `to` and `from` have the same shape.
static inline void inlayi_copy_local_block(const inlayi_piece_copy *copy,
                                           const inlayi_view_array *to,
                                           const inlayi_view_array *from, int64_t top,
                                           int64_t bottom, int64_t left, int64_t right) {
    const int64_t size = from->size, rows = bottom - top, columns = right - left;
    if (rows <= 0)
        return;
    const inlayi_run_pairs lines = {inlayi_array_at(to, top, left),
                                    from->address + (top + left * from->ld) * size,
                                    to->ld * size,
                                    from->ld * size,
                                    NULL,
                                    NULL,
                                    columns,
                                    rows * size};
    if (lines.to == lines.from) // writing back a block that was fetched in place
        return;
    if (to->transposed)
        inlayi_transpose_block(size, lines.to, lines.to_pitch, lines.from, lines.from_pitch, rows,
                               columns);
    else if (!copy->beta)
        inlayi_move_runs(&lines, false);
    else
        for (int64_t j = 0; j < columns; j++)
            inlayi_add_scaled(copy->source->grid->type, lines.to + j * lines.to_pitch,
                              lines.from + j * lines.from_pitch, lines.bytes, *copy->beta);
    for (int64_t line = 0; copy->conjugates && line < (to->transposed ? rows : columns); line++)
        inlayi_conjugate_run(size, lines.to + line * lines.to_pitch,
                             to->transposed ? columns : rows);
}

// In the block's first column, a lower triangle starts at row `edge`, and an upper one ends before
// it.
static inline void inlayi_copy_within_triangle(const inlayi_piece_copy *copy,
                                               const inlayi_view_array *to,
                                               const inlayi_view_array *from, int64_t edge) {
    const int64_t rows = from->shape[0], columns = from->shape[1];
    const bool lower = copy->source->lower;
    const int64_t full = inlayi_max(0, inlayi_min(lower ? edge + columns - 1 : edge, rows));
    inlayi_copy_local_block(copy, to, from, lower ? full : 0, lower ? rows : full, 0, columns);
    for (int64_t j = 0; full != (lower ? 0 : rows) && j < columns; j++)
        inlayi_copy_local_block(copy, to, from, lower ? inlayi_max(0, edge + j) : full,
                                lower ? full : inlayi_min(edge + j, rows), j, j + 1);
}

static inline inlayi_view_array inlayi_block_at(const inlayi_piece_end *end, int64_t size,
                                                int64_t sent, const int64_t rows[2],
                                                const int64_t columns[2], int64_t height,
                                                int64_t width) {
    inlayi_view_array block = {NULL, {height, width}, height, size, false, false};
    if (end->array) {
        block.address = inlayi_array_at(end->array, rows[end->start], columns[end->start]);
        block.ld = end->array->ld;
        block.transposed = end->array->transposed;
    } else {
        block.address = end->message + sent;
    }
    return block;
}

// The address of a piece in this rank's array, if it already has its message's layout. Otherwise
// NULL.
static inline char *inlayi_piece_as_message(const inlayi_view *source,
                                            const inlayi_view_array *array,
                                            const inlayi_run_chain *down,
                                            const inlayi_run_chain *across) {
    const bool one_block = down->first == down->last && across->first == across->last;
    if (source->triangular || array->transposed || !one_block || down->length != array->ld)
        return NULL;
    return inlayi_array_at(array, 0, across->first->starts[0]);
}

// Returns the size of the piece's message in bytes. If neither end is an array, nothing is copied.
static inline int64_t inlayi_copy_common_piece(const inlayi_piece_copy *copy,
                                               const inlayi_run_chain *down,
                                               const inlayi_run_chain *across) {
    const inlayi_view *source = copy->source;
    const int64_t size = source->array.size;
    const bool counts = !copy->from.array && !copy->to.array;
    if (counts && !source->triangular)
        return down->length * across->length * size;
    int64_t bytes = 0;
    for (const inlayi_common_run *c = across->first; c; c = c->next) {
        for (int64_t j = 0; j < c->length; j += INLAYI_PIECE_COLUMNS) {
            const int64_t width = inlayi_min(INLAYI_PIECE_COLUMNS, c->length - j);
            const int64_t columns[] = {c->starts[0] + j, c->starts[1] + j};
            for (const inlayi_common_run *r = down->first; r; r = r->next) {
                const int64_t edge = c->global + j - r->global +
                                     (source->lower != inlayi_reads_diagonal(source->diagonal));
                int64_t top = 0, bottom = r->length;
                if (source->triangular && source->lower)
                    top = inlayi_max(0, edge);
                else if (source->triangular)
                    bottom = inlayi_min(bottom, edge + width - 1);
                if (top >= bottom)
                    continue;
                const int64_t rows[] = {r->starts[0] + top, r->starts[1] + top}, sent = bytes;
                bytes += (bottom - top) * width * size;
                if (counts)
                    continue;
                const inlayi_view_array from = inlayi_block_at(&copy->from, size, sent, rows,
                                                               columns, bottom - top, width),
                                        to = inlayi_block_at(&copy->to, size, sent, rows, columns,
                                                             bottom - top, width);
                if (source->triangular)
                    inlayi_copy_within_triangle(copy, &to, &from, edge - top);
                else
                    inlayi_copy_local_block(copy, &to, &from, 0, bottom, 0, width);
            }
        }
    }
    return bytes;
}

#endif
