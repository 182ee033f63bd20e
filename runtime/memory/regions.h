// The memory of the registered arrays, and whether a new one shares a byte with any.
//
// Arrays are kept in a tree by address, which decides the usual cases in O(log n): separate arrays,
// and the tiles of a matrix. Arrays that interleave in any other way would have to be compared pair
// by pair, so those move to a bitmap, against which a new one is tested in one pass over its own
// runs.
#ifndef INLAYI_MEMORY_REGIONS_H
#define INLAYI_MEMORY_REGIONS_H

#include "../os/list.h"
#include "../type/overlap.h"
#include "address_tree.h"
#include "byte_set.h"

// A registered array. A zeroed region is empty.
typedef struct inlayi_region {
    inlayi_extent extent;
    const inlayi_layout *layout; // NULL if the extent is exact
    const char *name;
    int comparisons; // those that needed a run-by-run test
    bool in_bitmap;
    struct inlayi_region *next; // in the list of regions moving to the bitmap
} inlayi_region;

// Zero-initialize. An empty set owns no memory.
typedef struct inlayi_region_set {
    inlayi_extent *trees[2]; // by `in_bitmap`
    inlayi_byte_set bitmap;
} inlayi_region_set;

// The bounding extent of a layout with depth > 0 and no repeated byte, whose first run is at
// `first`.
static inline inlayi_extent inlayi_extent_around(const char *first, const inlayi_layout *layout) {
    const inlayi_loop_level *outer = &layout->loops[layout->depth - 1];
    int64_t span = layout->high - layout->low, child = span - inlayi_loop_span(outer);
    bool apart = !outer->table && inlayi_loop_gap(outer) >= child;
    inlayi_extent extent = INLAYI_ZERO;
    extent.start = (uintptr_t)first + (uintptr_t)(layout->low - layout->offset);
    extent.bytes = (uintptr_t)(apart ? child : span);
    extent.count = (uintptr_t)(apart ? outer->count : 1);
    extent.pitch = (uintptr_t)(apart ? inlayi_loop_gap(outer) : span);
    return extent;
}

// `layout` may be NULL. It and `name` must outlive the region.
static inline inlayi_region inlayi_region_of(inlayi_extent extent, const inlayi_layout *layout,
                                             const char *name) {
    bool exact = !layout || layout->depth == 0 || (layout->depth == 1 && !layout->loops[0].table);
    inlayi_region region = {extent, exact ? NULL : layout, name, 0, false, NULL};
    return region;
}

// A pass over a region's runs. It applies `operation` to `bitmap` or, if that is NULL, tests the
// runs for overlap with `other`.
typedef struct inlayi_region_pass {
    inlayi_byte_set *bitmap;
    inlayi_byte_operation operation;
    const inlayi_extent *other;

    uintptr_t origin; // of the layout's offsets
    bool stopped;
    inlayi_extent last; // the run at which the pass stopped
} inlayi_region_pass;

static inline void inlayi_pass_run(inlayi_region_pass *pass, uintptr_t start, uintptr_t bytes) {
    pass->stopped = pass->bitmap
                        ? inlayi_byte_set_apply(pass->bitmap, pass->operation, start, bytes)
                        : inlayi_extent_meets_run(pass->other, start, bytes);
    pass->last.start = start;
    pass->last.bytes = pass->last.pitch = bytes;
}

static inline void inlayi_pass_row(void *argument, const inlayi_row *row) {
    inlayi_region_pass *pass = (inlayi_region_pass *)argument;
    for (int64_t i = 0; i < row->count && !pass->stopped; i++)
        inlayi_pass_run(pass, pass->origin + (uintptr_t)inlayi_row_offset(row, i),
                        (uintptr_t)inlayi_row_bytes(row, i));
}

static inline inlayi_region_pass inlayi_pass_over(const inlayi_region *region,
                                                  inlayi_byte_set *bitmap,
                                                  inlayi_byte_operation operation,
                                                  const inlayi_extent *other) {
    const inlayi_extent *extent = &region->extent;
    inlayi_region_pass pass = {bitmap, operation, other, 0, false, INLAYI_ZERO};
    inlayi_visitor visitor = {inlayi_pass_row, &pass};
    pass.last.count = 1;
    if (region->layout) {
        pass.origin = extent->start - (uintptr_t)region->layout->low;
        inlayi_visit_layout(region->layout, 0, region->layout->size, visitor);
    }
    for (uintptr_t i = 0; !region->layout && i < extent->count && !pass.stopped; i++)
        inlayi_pass_run(&pass, extent->start + i * extent->pitch, extent->bytes);
    return pass;
}

static inline bool inlayi_region_meets(const inlayi_region *region, const inlayi_extent *exact) {
    return inlayi_extents_meet(&region->extent, exact) &&
           (!region->layout || inlayi_pass_over(region, NULL, INLAYI_BYTES_FIND, exact).stopped);
}

// `region` must stay where it is until it is removed.
static inline void inlayi_region_set_add(inlayi_region_set *set, inlayi_region *region) {
    inlayi_extent **tree = &set->trees[region->in_bitmap];
    if (region->extent.count)
        *tree = inlayi_extents_add(*tree, &region->extent);
}

static inline void inlayi_region_set_remove(inlayi_region_set *set, const inlayi_region *region) {
    inlayi_extent **tree = &set->trees[region->in_bitmap];
    if (region->extent.count)
        *tree = inlayi_extents_remove(*tree, &region->extent);
    if (region->in_bitmap)
        inlayi_pass_over(region, &set->bitmap, INLAYI_BYTES_REMOVE, NULL);
}

// False, with nothing changed, if there is no memory.
static inline bool inlayi_move_to_bitmap(inlayi_region_set *set, inlayi_region *region) {
    if (inlayi_pass_over(region, &set->bitmap, INLAYI_BYTES_ADD, NULL).stopped) {
        inlayi_pass_over(region, &set->bitmap, INLAYI_BYTES_REMOVE, NULL);
        return false;
    }
    set->trees[false] = inlayi_extents_remove(set->trees[false], &region->extent);
    region->in_bitmap = true;
    inlayi_region_set_add(set, region);
    return true;
}

typedef struct inlayi_overlap_search {
    const inlayi_region *fresh;
    int comparisons;
    inlayi_region *moving;
} inlayi_overlap_search;

static inline inlayi_region *inlayi_region_at(const inlayi_extent *extent) {
    return INLAYI_OWNER(inlayi_region, extent, (void *)extent);
}

// The inlayi_collides of a search. It defers an array to the bitmap if both arrays are irregular,
// or if either has used up its quota of comparisons that the tree could not rule out.
static inline bool inlayi_compare_or_defer(const inlayi_extent *extent, void *argument) {
    const int share = 16;
    inlayi_overlap_search *search = (inlayi_overlap_search *)argument;
    inlayi_region *known = inlayi_region_at(extent);
    const inlayi_region *fresh = search->fresh;
    bool alike = !known->layout && !fresh->layout &&
                 (extent->pitch == fresh->extent.pitch || fresh->extent.count == 1);
    if (!alike && ((known->layout && fresh->layout) || ++known->comparisons > share ||
                   ++search->comparisons > share)) {
        known->next = search->moving;
        search->moving = known;
        return false;
    }
    return known->layout ? inlayi_region_meets(known, &fresh->extent)
                         : inlayi_region_meets(fresh, extent);
}

// Two more inlayi_collides, for the tree of the regions in the bitmap.
static inline bool inlayi_any_extent(const inlayi_extent *extent, void *unused) {
    (void)extent, (void)unused;
    return true;
}

static inline bool inlayi_meets_run(const inlayi_extent *extent, void *run) {
    return inlayi_region_meets(inlayi_region_at(extent), (const inlayi_extent *)run);
}

static inline inlay_status inlayi_check_overlap(inlayi_region_set *set,
                                                const inlayi_region *fresh) {
    inlayi_overlap_search search = {fresh, 0, NULL};
    if (!fresh->extent.count)
        return inlay_ok();
    const inlayi_extent *known =
        inlayi_extents_find(set->trees[false], &fresh->extent, inlayi_compare_or_defer, &search);
    for (; !known && search.moving; search.moving = search.moving->next)
        if (!inlayi_move_to_bitmap(set, search.moving))
            return inlayi_no_memory("checking a datum for overlap");
    if (!known && inlayi_extents_find(set->trees[true], &fresh->extent, inlayi_any_extent, NULL)) {
        inlayi_region_pass pass = inlayi_pass_over(fresh, &set->bitmap, INLAYI_BYTES_FIND, NULL);
        if (pass.stopped)
            known = inlayi_extents_find(set->trees[true], &pass.last, inlayi_meets_run, &pass.last);
    }
    if (!known)
        return inlay_ok();
    return inlay_error(INLAY_INVALID,
                       "datum '%s' is refused: it overlaps datum '%s'; unregister that first, or "
                       "give the tasks its handle",
                       fresh->name, inlayi_region_at(known)->name);
}

#endif
