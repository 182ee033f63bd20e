// An index of the address ranges of registered arrays, for finding overlaps.
//
// Extents are kept in a treap, by address. The tiles of a matrix interleave, so their spans alone
// would prune little: each subtree also knows which phases (addresses modulo the pitch, which are
// rows) it covers. A search among the tiles of a grid then takes O(log n).
#ifndef INLAYI_MEMORY_ADDRESS_TREE_H
#define INLAYI_MEMORY_ADDRESS_TREE_H

#include "../type/rectangle.h"

// Bounds on a set of addresses.
typedef struct inlayi_bounds {
    uintptr_t start, end;
    uintptr_t pitch;                  // 0 if there is no common one
    uintptr_t first_phase, end_phase; // end_phase exceeds the pitch if a run wraps around
} inlayi_bounds;

// `count` runs of `bytes` each, `pitch` apart, with bytes <= pitch. A count of 0 is empty.
typedef struct inlayi_extent {
    uintptr_t start, bytes, count, pitch;
    inlayi_bounds subtree;
    struct inlayi_extent *below, *above;
} inlayi_extent;

static inline inlayi_bounds inlayi_bounds_of(const inlayi_extent *extent, uintptr_t pitch) {
    bool periodic = pitch && (extent->count == 1 || extent->pitch % pitch == 0);
    uintptr_t phase = periodic ? extent->start % pitch : 0;
    inlayi_bounds bounds = {extent->start,
                            extent->start + (extent->count - 1) * extent->pitch + extent->bytes,
                            periodic ? pitch : 0, phase, phase + extent->bytes};
    return bounds;
}

static inline bool inlayi_bounds_may_meet(const inlayi_bounds *a, const inlayi_extent *extent) {
    inlayi_bounds b = inlayi_bounds_of(extent, a->pitch);
    if (a->start >= b.end || b.start >= a->end)
        return false;
    return !b.pitch || (a->first_phase < b.end_phase && b.first_phase < a->end_phase) ||
           a->first_phase + b.pitch < b.end_phase || b.first_phase + b.pitch < a->end_phase;
}

static inline bool inlayi_extent_meets_run(const inlayi_extent *extent, uintptr_t start,
                                           uintptr_t bytes) {
    uintptr_t first_end = extent->start + extent->bytes;
    uintptr_t next = start < first_end ? 0 : (start - first_end) / extent->pitch + 1;
    return next < extent->count && extent->start + next * extent->pitch < start + bytes;
}

// Whether the two, which are not empty, share a byte.
static inline bool inlayi_extents_meet(const inlayi_extent *a, const inlayi_extent *b) {
    const inlayi_rectangle x = {a->start, a->bytes, a->pitch, a->count};
    const inlayi_rectangle y = {b->start, b->bytes, b->pitch, b->count};
    return inlayi_rectangles_overlap(&x, &y);
}

// The exact overlap test, for an extent that its bounds did not rule out.
typedef bool (*inlayi_collides)(const inlayi_extent *known, void *argument);

// An extent in the tree that may overlap `extent` and passes `collides`; or NULL.
static inline const inlayi_extent *inlayi_extents_find(const inlayi_extent *tree,
                                                       const inlayi_extent *extent,
                                                       inlayi_collides collides, void *argument) {
    if (!tree || !inlayi_bounds_may_meet(&tree->subtree, extent))
        return NULL;
    inlayi_bounds own = inlayi_bounds_of(tree, tree->pitch);
    if (inlayi_bounds_may_meet(&own, extent) && collides(tree, argument))
        return tree;
    const inlayi_extent *found = inlayi_extents_find(tree->below, extent, collides, argument);
    return found ? found : inlayi_extents_find(tree->above, extent, collides, argument);
}

static inline void inlayi_bounds_widen(inlayi_bounds *bounds, const inlayi_extent *tree) {
    if (!tree)
        return;
    const inlayi_bounds *other = &tree->subtree;
    if (other->start < bounds->start)
        bounds->start = other->start;
    if (other->end > bounds->end)
        bounds->end = other->end;
    if (other->pitch != bounds->pitch)
        bounds->pitch = 0;
    if (other->first_phase < bounds->first_phase)
        bounds->first_phase = other->first_phase;
    if (other->end_phase > bounds->end_phase)
        bounds->end_phase = other->end_phase;
}

static inline inlayi_extent *inlayi_extents_join(inlayi_extent *below, inlayi_extent *root,
                                                 inlayi_extent *above) {
    root->below = below;
    root->above = above;
    root->subtree = inlayi_bounds_of(root, root->pitch);
    inlayi_bounds_widen(&root->subtree, below);
    inlayi_bounds_widen(&root->subtree, above);
    return root;
}

static inline bool inlayi_extent_precedes(const inlayi_extent *a, const inlayi_extent *b) {
    return a->start != b->start ? a->start < b->start : (uintptr_t)a < (uintptr_t)b;
}

static inline bool inlayi_has_higher_priority(const inlayi_extent *a, const inlayi_extent *b) {
    return inlayi_hash(0, (uintptr_t)a) > inlayi_hash(0, (uintptr_t)b);
}

// These three return the new tree.
static inline inlayi_extent *inlayi_extents_add(inlayi_extent *tree, inlayi_extent *extent) {
    if (!tree)
        return inlayi_extents_join(NULL, extent, NULL);
    if (inlayi_extent_precedes(extent, tree)) {
        inlayi_extent *child = inlayi_extents_add(tree->below, extent);
        return inlayi_has_higher_priority(child, tree)
                   ? inlayi_extents_join(child->below, child,
                                         inlayi_extents_join(child->above, tree, tree->above))
                   : inlayi_extents_join(child, tree, tree->above);
    }
    inlayi_extent *child = inlayi_extents_add(tree->above, extent);
    return inlayi_has_higher_priority(child, tree)
               ? inlayi_extents_join(inlayi_extents_join(tree->below, tree, child->below), child,
                                     child->above)
               : inlayi_extents_join(tree->below, tree, child);
}

static inline inlayi_extent *inlayi_extents_merge(inlayi_extent *below, inlayi_extent *above) {
    if (!below || !above)
        return below ? below : above;
    return inlayi_has_higher_priority(below, above)
               ? inlayi_extents_join(below->below, below, inlayi_extents_merge(below->above, above))
               : inlayi_extents_join(inlayi_extents_merge(below, above->below), above,
                                     above->above);
}

static inline inlayi_extent *inlayi_extents_remove(inlayi_extent *tree,
                                                   const inlayi_extent *extent) {
    if (!tree || tree == extent)
        return tree ? inlayi_extents_merge(tree->below, tree->above) : NULL;
    return inlayi_extent_precedes(extent, tree)
               ? inlayi_extents_join(inlayi_extents_remove(tree->below, extent), tree, tree->above)
               : inlayi_extents_join(tree->below, tree, inlayi_extents_remove(tree->above, extent));
}

#endif
