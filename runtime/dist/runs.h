// Intersects a part of a partition with a matrix's distribution, along one dimension. The result is
// a list of runs of consecutive indices.
#ifndef INLAYI_DIST_RUNS_H
#define INLAYI_DIST_RUNS_H

#include "../type/micro_panels.h"
#include "partition.h"

// Runs, sorted in order of peer and then of index.
typedef struct inlayi_run_list {
    inlayi_run *runs;
    int64_t count, capacity;
    bool unsorted, incomplete;
} inlayi_run_list;

static inline void inlayi_run_list_add(inlayi_run_list *list, int peer, int64_t local,
                                       int64_t panel, int64_t length) {
    inlayi_run *last = list->count ? &list->runs[list->count - 1] : NULL;
    if (list->count && last->peer == peer && last->local + last->length == local &&
        last->panel + last->length == panel) {
        last->length += (int32_t)length;
        return;
    }
    list->unsorted |= list->count && last->peer > peer;
    list->incomplete |= !INLAYI_GROW(inlayi_run, &list->runs, list->count, &list->capacity);
    if (list->incomplete)
        return;
    inlayi_run run = {local, (int32_t)panel, (int32_t)length, peer};
    list->runs[list->count++] = run;
}

static inline int inlayi_compare_runs(const void *left, const void *right) {
    const inlayi_run *a = (const inlayi_run *)left, *b = (const inlayi_run *)right;
    return a->peer != b->peer ? a->peer - b->peer : a->panel - b->panel;
}

// False if memory ran out.
static inline bool inlayi_run_list_finish(inlayi_run_list *list) {
    bool complete = !list->incomplete;
    if (list->unsorted)
        qsort(list->runs, (size_t)list->count, sizeof *list->runs, inlayi_compare_runs);
    list->unsorted = list->incomplete = false;
    return complete;
}

// The runs of one peer, from `start` on. Empty at the end of the list.
static inline inlayi_selection inlayi_selection_at(const inlayi_run_list *list, int64_t start) {
    inlayi_selection selection = {start < list->count ? &list->runs[start] : NULL, 0, 0};
    for (int64_t i = start; i < list->count && list->runs[i].peer == list->runs[start].peer; i++) {
        selection.count++;
        selection.length += list->runs[i].length;
    }
    return selection;
}

// Fills an empty list with the indices of the part at `coord`, by their position in `owners`.
static inline bool inlayi_runs_by_owner(inlayi_run_list *list, const inlayi_partition *partition,
                                        inlayi_part part, int coord, inlayi_axis owners) {
    int index_class = inlayi_index_class_of(partition, coord, part);
    int64_t length = inlayi_part_length(partition, coord, part);
    if (length > 0 && inlayi_classes_match_owners(partition, owners)) {
        inlayi_run_list_add(list, inlayi_position_of_coord(owners, index_class), part.start, 0,
                            length);
        return inlayi_run_list_finish(list);
    }
    for (int64_t done = 0, run; done < length; done += run) {
        int64_t global = inlayi_axis_global(partition->classes, index_class, part.start + done);
        run = inlayi_min(length - done, inlayi_axis_run(owners, global));
        if (partition->classes.positions > 1)
            run = inlayi_min(run, inlayi_axis_run(partition->classes, global));
        inlayi_run_list_add(list, inlayi_axis_owner(owners, global),
                            inlayi_axis_local(owners, global), done, run);
    }
    return inlayi_run_list_finish(list);
}

// A range of global indices that contains the part in every class.
static inline void inlayi_part_bounds(const inlayi_partition *partition, inlayi_part part,
                                      int64_t *begin, int64_t *end) {
    inlayi_axis classes = partition->classes;
    int64_t blocks = inlayi_block_count(classes);
    *begin = classes.extent;
    *end = 0;
    // Class 1 bounds all later ones.
    for (int index_class = 0; index_class < inlayi_min(2, classes.positions); index_class++) {
        int64_t stop =
            inlayi_min(part.start + partition->size, inlayi_axis_share(classes, index_class));
        if (stop <= part.start)
            continue;
        int64_t last = inlayi_axis_global(classes, index_class, stop - 1);
        int64_t after = inlayi_block_of(classes, last) + classes.positions - 1;
        *begin = inlayi_min(*begin, inlayi_axis_global(classes, index_class, part.start));
        if (index_class == 0)
            *end = last + 1;
        else
            *end = after < blocks ? inlayi_max(*end, inlayi_block_start(classes, after))
                                  : classes.extent;
    }
}

// Likewise with the indices that `position` owns, by the grid coordinate whose part has them.
static inline bool inlayi_runs_by_user(inlayi_run_list *list, const inlayi_partition *partition,
                                       inlayi_part part, inlayi_axis owners, int position) {
    const int coords = partition->axis.positions,
              first_class = inlayi_index_class_of(partition, 0, part);
    int64_t begin = 0, end = 0;
    if (inlayi_classes_match_owners(partition, owners)) {
        int index_class = inlayi_axis_coord(owners, position);
        int coord = index_class - first_class;
        int64_t length =
            coord >= 0 && coord < coords ? inlayi_part_length(partition, coord, part) : 0;
        if (length > 0)
            inlayi_run_list_add(list, coord, part.start, 0, length);
        return inlayi_run_list_finish(list);
    }
    inlayi_part_bounds(partition, part, &begin, &end);
    end = inlayi_axis_below(owners, position, end);
    for (int64_t local = inlayi_axis_below(owners, position, begin), run; local < end;
         local += run) {
        int64_t global = inlayi_axis_global(owners, position, local);
        int index_class = inlayi_axis_owner(partition->classes, global);
        run = inlayi_axis_run(owners, global);
        if (partition->classes.positions > 1)
            run = inlayi_min(run, inlayi_axis_run(partition->classes, global));
        int64_t panel = inlayi_axis_below(partition->classes, index_class, global) - part.start;
        int64_t from = inlayi_max(panel, 0), to = inlayi_min(panel + run, partition->size);
        if (index_class >= first_class && index_class < first_class + coords && from < to)
            inlayi_run_list_add(list, index_class - first_class, local + from - panel, from,
                                to - from);
    }
    return inlayi_run_list_finish(list);
}

#endif
