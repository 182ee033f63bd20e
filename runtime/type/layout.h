// Layouts: the normal form of every datatype and of each side of a transfer. A layout is a run of
// bytes inside a loop nest, with adjacent runs and loops merged.
#ifndef INLAYI_TYPE_LAYOUT_H
#define INLAYI_TYPE_LAYOUT_H

#include <inlay/datatype.h>

#include "table.h"

// The limit on sizes and offsets, so that the sum or difference of a few still fits in an int64_t.
#define INLAYI_MAX_OFFSET (INT64_C(1) << 60)

enum { INLAYI_MAX_LOOPS = INLAY_DATATYPE_MAX_LOOPS + 1 }; // a transfer's item count adds one

// A loop repeats its child (the next inner loop, or the run) at least twice.
typedef struct inlayi_loop_level {
    int64_t count, stride; // without a table, child i lies i * stride bytes after the first
    int64_t bytes;         // of data in one child
    inlayi_table *table;
} inlayi_loop_level;

// A layout borrows its tables from a datatype.
typedef struct inlayi_layout {
    int64_t offset, run; // offset of the first run; bytes per run
    int64_t size;        // bytes of data
    int64_t low, high;   // all data lies in [low, high)
    int depth;
    inlayi_loop_level loops[INLAYI_MAX_LOOPS]; // innermost first
} inlayi_layout;

static inline int64_t inlayi_magnitude(int64_t value) {
    return value < 0 ? -value : value;
}

// These give 0, and clear `*fits`, if a magnitude exceeds INLAYI_MAX_OFFSET.
static inline int64_t inlayi_bounded(int64_t value, bool *fits) {
    if (value >= -INLAYI_MAX_OFFSET && value <= INLAYI_MAX_OFFSET)
        return value;
    *fits = false;
    return 0;
}

static inline int64_t inlayi_bounded_product(int64_t a, int64_t b, bool *fits) {
    int64_t x = inlayi_magnitude(inlayi_bounded(a, fits));
    int64_t y = inlayi_magnitude(inlayi_bounded(b, fits));
    if (*fits && ((x | y) >> 30 == 0 || y == 0 || x <= INLAYI_MAX_OFFSET / y))
        return a * b;
    *fits = false;
    return 0;
}

static inline void inlayi_layout_of_run(inlayi_layout *layout, int64_t bytes) {
    layout->offset = layout->low = 0;
    layout->run = layout->size = layout->high = bytes;
    layout->depth = 0;
}

static inline void inlayi_layout_assign(inlayi_layout *to, const inlayi_layout *from) {
    memcpy(to, from, offsetof(inlayi_layout, loops));
    for (int d = 0; d < from->depth; d++)
        to->loops[d] = from->loops[d];
}

static inline void inlayi_layout_shift(inlayi_layout *layout, int64_t bytes, bool *fits) {
    if (layout->size == 0)
        return;
    layout->offset = inlayi_bounded(layout->offset + bytes, fits);
    layout->low = inlayi_bounded(layout->low + bytes, fits);
    layout->high = inlayi_bounded(layout->high + bytes, fits);
}

// Wraps the layout in a loop. A loop beyond INLAYI_MAX_LOOPS is counted in `depth`, but not stored.
static inline void inlayi_layout_repeat(inlayi_layout *layout, int64_t count, int64_t stride,
                                        inlayi_table *table, bool *fits) {
    if (count == 0 || layout->size == 0) {
        inlayi_layout_of_run(layout, 0);
        return;
    }
    inlayi_loop_level loop = {count, stride, layout->size, table};
    int64_t one_end = table ? inlayi_bounded_product(table->lowest, stride, fits) : 0;
    int64_t other_end = inlayi_bounded_product(table ? table->highest : count - 1, stride, fits);
    layout->low = inlayi_bounded(layout->low + inlayi_min(one_end, other_end), fits);
    layout->high = inlayi_bounded(layout->high + inlayi_max(one_end, other_end), fits);
    layout->size = inlayi_bounded_product(layout->size, count, fits);
    if (count == 1 || !*fits || layout->depth > INLAYI_MAX_LOOPS)
        return;
    inlayi_loop_level *outer = layout->depth > 0 ? &layout->loops[layout->depth - 1] : NULL;
    if (!table && !outer && stride == layout->run)
        layout->run = layout->size;
    else if (!table && outer && !outer->table && stride == outer->count * outer->stride)
        outer->count *= count;
    else if (layout->depth++ < INLAYI_MAX_LOOPS)
        layout->loops[layout->depth - 1] = loop;
}

// The outermost table, through which the others are reached; NULL if there is none.
static inline inlayi_table *inlayi_layout_table(const inlayi_layout *layout) {
    for (int d = layout->depth - 1; d >= 0; d--)
        if (layout->loops[d].table)
            return layout->loops[d].table;
    return NULL;
}

// Whether it is one run, or runs at one pitch that a 2-D copy can take.
static inline bool inlayi_layout_is_2d(const inlayi_layout *layout) {
    return layout->depth == 0 ||
           (layout->depth == 1 && !layout->loops[0].table && layout->loops[0].stride > layout->run);
}

#endif
