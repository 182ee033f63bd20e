// The block table of an indexed datatype, which is shared with the datatypes derived from it.
#ifndef INLAYI_TYPE_TABLE_H
#define INLAYI_TYPE_TABLE_H

#include "../os/base.h"

// Datatypes are counted in the low half of `references`, and devices' uploads in the high half, so
// that a device can tell when a table will never be used again.
#define INLAYI_TABLE_USER INT64_C(1)
#define INLAYI_TABLE_UPLOAD (INT64_C(1) << 32)

// Places are in units of the stride of the loop that uses the table.
typedef struct inlayi_table {
    int64_t references;
    struct inlayi_table *inner; // the next inner table, which this one retains
    int64_t blocks;
    int64_t *places;         // of each block's first child; the first is 0
    int64_t *starts;         // prefix sums of the block lengths; NULL if all lengths are 1
    int64_t lowest, highest; // of the places of all children
    int64_t gap;             // least distance between two children; 0 if two coincide
} inlayi_table;

// `starts` follows `places`, so both are one array of this many words.
static inline int64_t inlayi_table_words(const inlayi_table *table) {
    return table->starts ? 2 * table->blocks + 1 : table->blocks;
}

static inline inlayi_table *inlayi_table_retain(inlayi_table *table, int64_t holder) {
    if (table)
        __atomic_add_fetch(&table->references, holder, __ATOMIC_RELAXED);
    return table;
}

static inline void inlayi_table_release(inlayi_table *table, int64_t holder) {
    if (!table || __atomic_sub_fetch(&table->references, holder, __ATOMIC_ACQ_REL) != 0)
        return;
    inlayi_table_release(table->inner, INLAYI_TABLE_USER);
    free(table->places);
    free(table);
}

static inline bool inlayi_table_is_abandoned(const inlayi_table *table) {
    return __atomic_load_n(&table->references, __ATOMIC_ACQUIRE) % INLAYI_TABLE_UPLOAD == 0;
}

// For a table with `starts`.
static inline int64_t inlayi_table_block_of(const inlayi_table *table, int64_t child) {
    int64_t low = 0, high = table->blocks;
    while (high - low > 1) {
        int64_t middle = low + (high - low) / 2;
        *(table->starts[middle] <= child ? &low : &high) = middle;
    }
    return low;
}

static inline int64_t inlayi_table_place(const inlayi_table *table, int64_t child) {
    if (!table->starts)
        return table->places[child];
    int64_t block = inlayi_table_block_of(table, child);
    return table->places[block] + (child - table->starts[block]);
}

static inline int64_t inlayi_table_length(const inlayi_table *table, int64_t block) {
    return table->starts ? table->starts[block + 1] - table->starts[block] : 1;
}

typedef struct inlayi_interval {
    int64_t first, last;
} inlayi_interval;

static inline int inlayi_interval_order(const void *a, const void *b) {
    return inlayi_compare_numbers(((const inlayi_interval *)a)->first,
                                  ((const inlayi_interval *)b)->first);
}

// Sorts the intervals, and returns the least distance from the end of one to the start of the next,
// or 0 if any overlap.
static inline int64_t inlayi_least_gap(inlayi_interval *intervals, int64_t count) {
    int64_t sorted = 1, gap = INT64_MAX;
    while (sorted < count && intervals[sorted - 1].first <= intervals[sorted].first)
        sorted++;
    if (sorted < count)
        qsort(intervals, (size_t)count, sizeof *intervals, inlayi_interval_order);
    for (int64_t i = 1; i < count; i++)
        gap = inlayi_min(gap, intervals[i].first - intervals[i - 1].last);
    return inlayi_max(gap, 0);
}

// Computes `lowest`, `highest` and `gap`. Returns false if out of memory.
static inline bool inlayi_table_measure(inlayi_table *table) {
    inlayi_interval *blocks = INLAYI_NEW(inlayi_interval, table->blocks);
    if (!blocks)
        return false;
    for (int64_t b = 0; b < table->blocks; b++) {
        blocks[b].first = table->places[b];
        blocks[b].last = table->places[b] + (inlayi_table_length(table, b) - 1);
        table->lowest = inlayi_min(table->lowest, blocks[b].first);
        table->highest = inlayi_max(table->highest, blocks[b].last);
    }
    table->gap = inlayi_min(inlayi_least_gap(blocks, table->blocks), table->starts ? 1 : INT64_MAX);
    free(blocks);
    return true;
}

#endif
