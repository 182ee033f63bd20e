// Copying, transposing, packing or adding selected elements in host memory.
#ifndef INLAYI_DIST_MOVE_H
#define INLAYI_DIST_MOVE_H

#include "../type/add.h"
#include "../type/transpose.h"
#include "../type/type.h"
#include "runs.h"

// How a buffer indexes the selected elements: as their owner's array does, as a panel does, or
// consecutively, as a piece does.
typedef enum inlayi_indexing { INLAYI_IN_ARRAY, INLAYI_IN_PANEL, INLAYI_IN_PIECE } inlayi_indexing;

typedef struct inlayi_move_end {
    inlayi_indexing indexing;
    char *address;
    int64_t ld;
} inlayi_move_end;

// How the panels of an input are packed for the CPU's kernel.
typedef struct inlayi_packing {
    int64_t width; // of a micro-panel; 0 if they are plain
    bool by_rows;  // micro-panels are groups of the operand's rows
} inlayi_packing;

// to = alpha op(from) + beta to. A move does at most one of transposing, arithmetic and packing.
// Packing takes a whole panel.
typedef struct inlayi_move {
    inlay_type type;
    inlay_transpose transpose;
    bool scales; // or else alpha is 1
    inlay_scalar alpha, beta;
    inlayi_packing packing;
    bool conjugates;                // complex numbers, in a move that only copies or packs
    bool on_host;                   // the result's bits must not depend on the rank's devices
    bool first;                     // the first write to its tile
    inlayi_selection rows, columns; // of `from`
    inlayi_move_end to, from;
} inlayi_move;

// `packed` is the length of the runs before this one.
static inline int64_t inlayi_run_start(const inlayi_run *run, inlayi_indexing indexing,
                                       int64_t packed) {
    if (indexing == INLAYI_IN_PIECE)
        return packed;
    return indexing == INLAYI_IN_ARRAY ? run->local : run->panel;
}

static inline bool inlayi_move_only_copies(const inlayi_move *move) {
    return !move->scales && inlayi_scalar_is_zero(move->beta);
}

// Prefetches the start of each next column, which the processor cannot guess.
static inline void inlayi_copy_block(char *to, int64_t to_pitch, const char *from,
                                     int64_t from_pitch, int64_t bytes, int64_t columns) {
    const int64_t fetched = from_pitch > 1024 ? inlayi_min(bytes, 512) : 0;
    for (; columns > 0; columns--, to += to_pitch, from += from_pitch) {
        for (int64_t line = 0; line < fetched; line += 64)
            __builtin_prefetch(inlayi_bytes_on(from, from_pitch + line), 0, 2);
        inlayi_copy_element(to, from, bytes);
    }
}

// Moves several columns at once, to amortize the cost of locating short runs.
static inline void inlayi_move_columns(const inlayi_move *move, char *to, const char *from,
                                       int64_t columns) {
    const int64_t size = inlay_type_size(move->type);
    const int64_t to_pitch = move->to.ld * size, from_pitch = move->from.ld * size;
    int64_t packed = 0;
    for (int64_t i = 0; i < move->rows.count; packed += move->rows.runs[i++].length) {
        const inlayi_run *run = &move->rows.runs[i];
        char *target = to + inlayi_run_start(run, move->to.indexing, packed) * size;
        const char *source = from + inlayi_run_start(run, move->from.indexing, packed) * size;
        if (inlayi_move_only_copies(move))
            inlayi_copy_block(target, to_pitch, source, from_pitch, run->length * size, columns);
        else if (move->scales)
            for (int64_t j = 0; j < columns; j++)
                inlayi_combine(move->type, target + j * to_pitch, source + j * from_pitch,
                               run->length, move->alpha, move->beta);
        else
            for (int64_t j = 0; j < columns; j++)
                inlayi_add_scaled(move->type, target + j * to_pitch, source + j * from_pitch,
                                  run->length * size, move->beta);
        for (int64_t j = 0; move->conjugates && j < columns; j++)
            inlayi_conjugate_run(size, target + j * to_pitch, run->length);
    }
}

// A few columns of `from` become rows of `to`, so that both sides use whole cache lines.
static inline void inlayi_transpose_columns(const inlayi_move *move, char *to, const char *from,
                                            int64_t columns) {
    const int64_t size = inlay_type_size(move->type);
    const bool conjugates =
        move->transpose == INLAY_CONJUGATE_TRANSPOSE && inlay_type_is_complex(move->type);
    const int64_t to_pitch = move->to.ld * size, from_pitch = move->from.ld * size;
    const int64_t most = conjugates ? 8 : INT32_MAX; // rows at a time, to stay in the cache
    int64_t packed = 0;
    for (int64_t i = 0; i < move->rows.count; packed += move->rows.runs[i++].length) {
        const inlayi_run *run = &move->rows.runs[i];
        char *target = to + inlayi_run_start(run, move->to.indexing, packed) * to_pitch;
        const char *source = from + inlayi_run_start(run, move->from.indexing, packed) * size;
        for (int64_t first = 0; first < run->length; first += most) {
            const int64_t rows = inlayi_min(most, run->length - first);
            inlayi_transpose_block(size, target + first * to_pitch, to_pitch, source + first * size,
                                   from_pitch, rows, columns);
            for (int64_t row = first; conjugates && row < first + rows; row++)
                inlayi_conjugate_run(size, target + row * to_pitch, columns);
        }
    }
}

static inline void inlayi_move_unpacked(const inlayi_move *move) {
    const bool plain = move->transpose == INLAY_NO_TRANSPOSE;
    const int64_t size = inlay_type_size(move->type), step = plain || size >= 8 ? 8 : 16;
    const int64_t from_pitch = move->from.ld * size, to_pitch = plain ? move->to.ld * size : size;
    int64_t packed = 0;
    for (int64_t j = 0; j < move->columns.count; packed += move->columns.runs[j++].length) {
        const inlayi_run *run = &move->columns.runs[j];
        char *to = move->to.address + inlayi_run_start(run, move->to.indexing, packed) * to_pitch;
        const char *from =
            move->from.address + inlayi_run_start(run, move->from.indexing, packed) * from_pitch;
        for (int64_t column = 0; column < run->length; column += step)
            (plain ? inlayi_move_columns : inlayi_transpose_columns)(
                move, to + column * to_pitch, from + column * from_pitch,
                inlayi_min(step, run->length - column));
    }
}

static inline void inlayi_move_elements(const inlayi_move *move) {
    const bool by_rows = move->packing.by_rows;
    if (move->packing.width == 0)
        inlayi_move_unpacked(move);
    else
        inlayi_pack_panel(inlayi_lines_of(move->from.address, inlay_type_size(move->type),
                                          move->from.ld, by_rows),
                          move->packing.width, by_rows ? move->rows : move->columns,
                          by_rows ? move->columns : move->rows, move->to.address);
    if (move->packing.width > 0 && move->conjugates)
        inlayi_conjugate_run(inlay_type_size(move->type), move->to.address,
                             move->rows.length * move->columns.length);
}

#endif
