// Whether a layout overlaps itself, or may overlap another. A run's offset is a sum of one term
// from each loop, so the order of the loops is irrelevant, and most cases are decided without
// listing the runs.
#ifndef INLAYI_TYPE_OVERLAP_H
#define INLAYI_TYPE_OVERLAP_H

#include "rectangle.h"
#include "walk.h"

enum { INLAYI_MAX_SORTED_RUNS = 1 << 22 };

typedef enum inlayi_overlap {
    INLAYI_DISJOINT,
    INLAYI_OVERLAPPING,
    INLAYI_TOO_INTERLEAVED, // more than INLAYI_MAX_SORTED_RUNS would have to be sorted
    INLAYI_NO_ROOM_TO_SORT
} inlayi_overlap;

// The least and the greatest distance, in bytes, between two children of a loop.
static inline int64_t inlayi_loop_gap(const inlayi_loop_level *loop) {
    return inlayi_magnitude(loop->stride) * (loop->table ? loop->table->gap : 1);
}

static inline int64_t inlayi_loop_span(const inlayi_loop_level *loop) {
    return inlayi_magnitude(loop->stride) *
           (loop->table ? loop->table->highest - loop->table->lowest : loop->count - 1);
}

// Repeatedly drops the children of each loop that are too far apart to overlap.
static inline void inlayi_keep_interleaved(inlayi_layout *layout) {
    int64_t span = layout->high - layout->low, steps_left = INLAYI_MAX_SORTED_RUNS;
    for (int d = layout->depth - 1; d >= 0 && steps_left-- > 0; d--) {
        inlayi_loop_level *loop = &layout->loops[d];
        int64_t rest = span - inlayi_loop_span(loop);
        int64_t near = inlayi_divide_up(rest, inlayi_loop_gap(loop));
        if (near >= loop->count || (loop->table && near > 1))
            continue;
        loop->count = near;
        span = near > 1 ? rest + inlayi_loop_span(loop) : rest;
        if (near == 1)
            *loop = layout->loops[--layout->depth];
        d = layout->depth;
    }
    layout->size = layout->run;
    for (int d = 0; d < layout->depth; d++) {
        layout->loops[d].bytes = layout->size;
        layout->size *= layout->loops[d].count;
    }
    layout->high = layout->low + span;
}

static inline void inlayi_list_row(void *argument, const inlayi_row *row) {
    inlayi_interval **next = (inlayi_interval **)argument;
    for (int64_t i = 0; i < row->count; i++, ++*next) {
        (*next)->first = inlayi_row_offset(row, i);
        (*next)->last = (*next)->first + inlayi_row_bytes(row, i) - 1;
    }
}

// Decides by listing the layout's runs, and sorting them. The layout has a loop.
static inline inlayi_overlap inlayi_overlap_of_runs(const inlayi_layout *layout) {
    int64_t most = layout->size / layout->run;
    if (most > INLAYI_MAX_SORTED_RUNS)
        return INLAYI_TOO_INTERLEAVED;
    const inlayi_loop_level *inner = layout->loops;
    if (inner->table && inner->stride == layout->run)
        most = most / inner->count * inner->table->blocks;
    inlayi_interval *runs = INLAYI_NEW(inlayi_interval, most), *end = runs;
    if (!runs)
        return INLAYI_NO_ROOM_TO_SORT;
    inlayi_visitor visitor = {inlayi_list_row, &end};
    inlayi_visit_layout(layout, 0, layout->size, visitor);
    const int64_t gap = inlayi_least_gap(runs, end - runs);
    free(runs);
    return gap > 0 ? INLAYI_DISJOINT : INLAYI_OVERLAPPING;
}

static inline inlayi_overlap inlayi_layout_overlap(const inlayi_layout *layout) {
    for (int d = 0; d < layout->depth; d++)
        if (inlayi_loop_gap(&layout->loops[d]) < layout->run)
            return INLAYI_OVERLAPPING;
    inlayi_layout rest;
    inlayi_layout_assign(&rest, layout);
    inlayi_keep_interleaved(&rest);
    if (rest.depth == 0)
        return INLAYI_DISJOINT;
    return rest.size > rest.high - rest.low ? INLAYI_OVERLAPPING : inlayi_overlap_of_runs(&rest);
}

// A 2-D cover of the layout. Its pitch is the GCD of the strides of loop `first` and the loops
// outside it; the inner loops count as one run.
static inline inlayi_rectangle inlayi_layout_cover(const void *address, const inlayi_layout *layout,
                                                   int first) {
    const int64_t span = layout->high - layout->low;
    int64_t run = span, pitch = 0;
    for (int d = first; d < layout->depth; d++) {
        run -= inlayi_loop_span(&layout->loops[d]);
        for (int64_t other = inlayi_magnitude(layout->loops[d].stride); other > 0;) {
            const int64_t rest = pitch % other;
            pitch = other;
            other = rest;
        }
    }
    if (pitch <= run)
        run = pitch = span;
    const inlayi_rectangle cover = {(uintptr_t)address + (uint64_t)layout->low, (uint64_t)run,
                                    (uint64_t)pitch,
                                    (uint64_t)((span - run) / inlayi_max(1, pitch) + 1)};
    return cover;
}

// Conservative: false only if the layouts, which must not be empty, share no byte. It lists no
// runs, and is exact for separate arrays, for two 2-D layouts, and for the opposite faces of a box.
static inline bool inlayi_layouts_may_overlap(const void *x, const inlayi_layout *x_layout,
                                              const void *y, const inlayi_layout *y_layout) {
    const int64_t distance = (int64_t)((uintptr_t)y - (uintptr_t)x);
    if (distance >= x_layout->high - y_layout->low || distance <= x_layout->low - y_layout->high)
        return false;
    for (int i = 0; i <= x_layout->depth; i++) {
        const inlayi_rectangle x_cover = inlayi_layout_cover(x, x_layout, i);
        for (int j = 0; j <= y_layout->depth; j++) {
            const inlayi_rectangle y_cover = inlayi_layout_cover(y, y_layout, j);
            if (!inlayi_rectangles_overlap(&x_cover, &y_cover))
                return false;
        }
    }
    return true;
}

#endif
