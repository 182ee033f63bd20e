// Which elements of one rank's array go where in a panel, and copying them there.
#ifndef INLAYI_GEMM_RUNS_H
#define INLAYI_GEMM_RUNS_H

#include "steps.h"

// Indices that adjoin both in the array and in the panel.
typedef struct inlayi_run {
    int64_t local;
    int32_t panel, length;
} inlayi_run;

// The indices along one side of a panel that one rank has.
typedef struct inlayi_selection {
    inlayi_run *runs; // room for one for each index of the side
    int count;
    int64_t length;
} inlayi_selection;

static inline void inlayi_select(inlayi_selection *selection, int64_t local, int64_t panel,
                                 int64_t length) {
    inlayi_run *last = selection->count ? &selection->runs[selection->count - 1] : NULL;
    selection->length += length;
    if (last && last->local + last->length == local && last->panel + last->length == panel) {
        last->length += (int32_t)length;
        return;
    }
    inlayi_run run = {local, (int32_t)panel, (int32_t)length};
    selection->runs[selection->count++] = run;
}

// The length of a tile at one position of C's axis; 0 or less if it has no such tile.
static inline int64_t inlayi_tile_length(const inlayi_operand *operand, int position,
                                         int64_t tile) {
    return inlayi_min(operand->tile,
                      inlayi_axis_share(operand->target, position) - tile * operand->tile);
}

// What the operand's position `source` has of a tile at C's position `target`.
static inline void inlayi_select_outer(const inlayi_operand *operand, int source, int target,
                                       int64_t tile, inlayi_selection *selection) {
    int64_t first = tile * operand->tile, length = inlayi_tile_length(operand, target, tile);
    selection->length = selection->count = 0;
    if (inlayi_is_aligned(operand)) {
        if (source == target && length > 0)
            inlayi_select(selection, first, 0, length);
        return;
    }
    for (int64_t done = 0, run; done < length; done += run) {
        int64_t global = inlayi_axis_global(operand->target, target, first + done);
        run = inlayi_min(length - done, inlayi_min(inlayi_axis_run(operand->target, global),
                                                   inlayi_axis_run(operand->outer, global)));
        if (inlayi_axis_owner(operand->outer, global) == source)
            inlayi_select(selection, inlayi_axis_local(operand->outer, global), done, run);
    }
}

// What the operand's position `source` has of the current step.
static inline void inlayi_select_inner(const inlayi_operand *operand, int source,
                                       const inlayi_steps *steps, inlayi_selection *selection) {
    int64_t done = 0;
    selection->length = selection->count = 0;
    for (int i = 0; i < steps->span_count; done += steps->spans[i++].length)
        if (inlayi_axis_owner(operand->inner, steps->spans[i].start) == source)
            inlayi_select(selection, inlayi_axis_local(operand->inner, steps->spans[i].start), done,
                          steps->spans[i].length);
}

// Where selected elements lie: in their rank's array, in the panel, or side by side in a piece.
typedef enum inlayi_frame { INLAYI_IN_ARRAY, INLAYI_IN_PANEL, INLAYI_IN_PIECE } inlayi_frame;

typedef struct inlayi_framed {
    inlayi_frame frame;
    char *address;
    int64_t ld;
} inlayi_framed;

// `packed` is the length of the runs before this one.
static inline int64_t inlayi_run_start(const inlayi_run *run, inlayi_frame frame, int64_t packed) {
    if (frame == INLAYI_IN_PIECE)
        return packed;
    return frame == INLAYI_IN_ARRAY ? run->local : run->panel;
}

// Also fetches the start of each run that lies `ahead` bytes on, which the processor cannot guess.
static inline void inlayi_copy_column(char *to, inlayi_frame to_frame, const char *from,
                                      inlayi_frame from_frame, const inlayi_selection *rows,
                                      int64_t element, int64_t ahead) {
    int64_t packed = 0;
    for (int i = 0; i < rows->count; packed += rows->runs[i++].length) {
        const inlayi_run *run = &rows->runs[i];
        char *target = to + inlayi_run_start(run, to_frame, packed) * element;
        const char *source = from + inlayi_run_start(run, from_frame, packed) * element;
        for (int64_t line = 0; line < inlayi_min(run->length * element, 512); line += 64)
            __builtin_prefetch(source + ahead + line, 0, 2);
        // With blocks of one element, a call to memcpy would cost several times the copy.
        if (run->length * element == 8)
            memcpy(target, source, 8);
        else
            memcpy(target, source, (size_t)(run->length * element));
    }
}

static inline void inlayi_copy_runs(inlayi_framed to, inlayi_framed from,
                                    const inlayi_selection *rows, const inlayi_selection *columns,
                                    int64_t element) {
    int64_t packed = 0;
    for (int j = 0; j < columns->count; packed += columns->runs[j++].length) {
        const inlayi_run *run = &columns->runs[j];
        int64_t to_first = inlayi_run_start(run, to.frame, packed);
        int64_t from_first = inlayi_run_start(run, from.frame, packed);
        for (int64_t column = 0; column < run->length; column++)
            inlayi_copy_column(to.address + (to_first + column) * to.ld * element, to.frame,
                               from.address + (from_first + column) * from.ld * element, from.frame,
                               rows, element, column + 1 < run->length ? from.ld * element : 0);
    }
}

#endif
