// Matching the indices of a part with those of the arrays that hold them, along one dimension.
#ifndef INLAYI_GEMM_RUNS_H
#define INLAYI_GEMM_RUNS_H

#include "../type/slivers.h"
#include "cut.h"

// Runs, in order of peer and then of index.
typedef struct inlayi_split {
    inlayi_run *runs;
    int64_t count, capacity;
    bool unsorted, incomplete;
} inlayi_split;

static inline void inlayi_split_add(inlayi_split *split, int peer, int64_t local, int64_t panel,
                                    int64_t length) {
    inlayi_run *last = split->count ? &split->runs[split->count - 1] : NULL;
    if (last && last->peer == peer && last->local + last->length == local &&
        last->panel + last->length == panel) {
        last->length += (int32_t)length;
        return;
    }
    split->unsorted |= last && last->peer > peer;
    if (split->count == split->capacity) {
        split->incomplete |= !INLAYI_RESIZE(inlayi_run, &split->runs, 2 * split->capacity + 16);
        if (split->incomplete)
            return;
        split->capacity = 2 * split->capacity + 16;
    }
    inlayi_run run = {local, (int32_t)panel, (int32_t)length, peer};
    split->runs[split->count++] = run;
}

static inline int inlayi_compare_runs(const void *left, const void *right) {
    const inlayi_run *a = (const inlayi_run *)left, *b = (const inlayi_run *)right;
    return a->peer != b->peer ? (a->peer > b->peer) - (a->peer < b->peer)
                              : (a->panel > b->panel) - (a->panel < b->panel);
}

// False if memory ran out.
static inline bool inlayi_split_finish(inlayi_split *split) {
    bool complete = !split->incomplete;
    if (split->unsorted)
        qsort(split->runs, (size_t)split->count, sizeof *split->runs, inlayi_compare_runs);
    split->unsorted = split->incomplete = false;
    return complete;
}

// The runs of one peer, from `start` on. None at the end.
static inline inlayi_selection inlayi_selection_at(const inlayi_split *split, int64_t start) {
    inlayi_selection selection = {start < split->count ? &split->runs[start] : NULL, 0, 0};
    for (int64_t i = start; i < split->count && split->runs[i].peer == split->runs[start].peer;
         i++) {
        selection.count++;
        selection.length += split->runs[i].length;
    }
    return selection;
}

// Who has the indices of a turn's part.
static inline bool inlayi_split_part(inlayi_split *split, const inlayi_cut *cut,
                                     inlayi_cut_part part, int turn, inlayi_axis home) {
    int lane = inlayi_lane_of(cut, turn, part);
    int64_t length = inlayi_part_length(cut, turn, part);
    split->count = 0;
    if (length > 0 && inlayi_lanes_match(cut, home)) {
        inlayi_split_add(split, inlayi_position_in_turn(home, lane), part.start, 0, length);
        return inlayi_split_finish(split);
    }
    for (int64_t done = 0, run; done < length; done += run) {
        int64_t global = inlayi_axis_global(cut->lanes, lane, part.start + done);
        run = inlayi_min(length - done, inlayi_axis_run(home, global));
        if (cut->lanes.positions > 1)
            run = inlayi_min(run, inlayi_axis_run(cut->lanes, global));
        inlayi_split_add(split, inlayi_axis_owner(home, global), inlayi_axis_local(home, global),
                         done, run);
    }
    return inlayi_split_finish(split);
}

// Global indices from before the part's first in any lane to after its last.
static inline void inlayi_part_bounds(const inlayi_cut *cut, inlayi_cut_part part, int64_t *begin,
                                      int64_t *end) {
    inlayi_axis lanes = cut->lanes;
    int64_t blocks = inlayi_block_count(lanes);
    *begin = lanes.extent;
    *end = 0;
    for (int lane = 0; lane < inlayi_min(2, lanes.positions); lane++) { // the others follow lane 1
        int64_t stop = inlayi_min(part.start + cut->size, inlayi_axis_share(lanes, lane));
        if (stop <= part.start)
            continue;
        int64_t last = inlayi_axis_global(lanes, lane, stop - 1);
        int64_t after = inlayi_block_of(lanes, last) + lanes.positions - 1;
        *begin = inlayi_min(*begin, inlayi_axis_global(lanes, lane, part.start));
        if (lane == 0)
            *end = last + 1;
        else
            *end =
                after < blocks ? inlayi_max(*end, inlayi_block_start(lanes, after)) : lanes.extent;
    }
}

// Which turns have, in their parts, the indices of one position of a matrix.
static inline bool inlayi_split_share(inlayi_split *split, const inlayi_cut *cut,
                                      inlayi_cut_part part, inlayi_axis home, int position) {
    const int turns = cut->axis.positions, first_lane = inlayi_lane_of(cut, 0, part);
    int64_t begin = 0, end = 0;
    split->count = 0;
    if (inlayi_lanes_match(cut, home)) {
        int lane = inlayi_axis_turn(home, position);
        int turn = lane - first_lane;
        int64_t length = turn >= 0 && turn < turns ? inlayi_part_length(cut, turn, part) : 0;
        if (length > 0)
            inlayi_split_add(split, turn, part.start, 0, length);
        return inlayi_split_finish(split);
    }
    inlayi_part_bounds(cut, part, &begin, &end);
    end = inlayi_axis_below(home, position, end);
    for (int64_t local = inlayi_axis_below(home, position, begin), run; local < end; local += run) {
        int64_t global = inlayi_axis_global(home, position, local);
        int lane = inlayi_axis_owner(cut->lanes, global);
        run = inlayi_axis_run(home, global);
        if (cut->lanes.positions > 1)
            run = inlayi_min(run, inlayi_axis_run(cut->lanes, global));
        int64_t panel = inlayi_axis_below(cut->lanes, lane, global) - part.start;
        int64_t from = inlayi_max(panel, 0), to = inlayi_min(panel + run, cut->size);
        if (lane >= first_lane && lane < first_lane + turns && from < to)
            inlayi_split_add(split, lane - first_lane, local + from - panel, from, to - from);
    }
    return inlayi_split_finish(split);
}

#endif
