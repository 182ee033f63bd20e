// The distributed directory, which matches the ranges that ranks need with those that they own.
//
// The indices are cut into chunks, and each chunk is hashed to a rank. That rank learns who owns
// and who needs its chunks, and sends each match to both. So its load is proportional to the mean
// share of a rank, however sparse or clustered the indices are. Nothing is kept afterwards.
#ifndef INLAYI_EXCHANGE_DIRECTORY_H
#define INLAYI_EXCHANGE_DIRECTORY_H

#include "index_range.h"

// Enough to even out the hash, and few enough that a block of indices goes to a handful of ranks.
enum { INLAYI_CHUNKS_A_RANK = 16 };

// The lowest index that has two owners, or is needed and has none.
typedef struct inlayi_index_fault {
    int64_t index;    // INT64_MAX if all is well
    int64_t ranks[2]; // the two owners; or a rank that needs the index, and -1
} inlayi_index_fault;

static inline void inlayi_note_fault(inlayi_index_fault *fault, int64_t index, int first,
                                     int second) {
    inlayi_index_fault found = {index, {first, second}};
    if (index < fault->index)
        *fault = found;
}

// Removes the first `count` entries from a range, and returns them.
static inline inlayi_index_range inlayi_index_range_take(inlayi_index_range *range, int64_t count) {
    inlayi_index_range head = *range;
    head.count = inlayi_min(count, range->count);
    range->count -= head.count;
    range->index += head.count;
    range->at[range->side] += head.count;
    range->order += head.count;
    return head;
}

static inline inlay_status inlayi_directory_publish(const inlayi_transport *transport,
                                                    inlayi_index_ranges *list, bool skips_unowned) {
    inlayi_index_ranges published = INLAYI_ZERO;
    int64_t share = 0;
    for (int64_t i = 0; i < list->count; i++)
        share += list->items[i].side == INLAYI_OWNED ? list->items[i].count : 0;
    share = inlayi_divide_up(share, transport->size);
    INLAY_TRY(inlayi_reduce(transport, INLAYI_SUM_INT64, &share, 1));
    const int64_t chunk = share / INLAYI_CHUNKS_A_RANK + 1;

    published.short_of_memory = list->short_of_memory;
    for (int64_t i = 0; i < list->count; i++) {
        inlayi_index_range rest = list->items[i];
        // A needed range may be huge. If it is longer than all the owned indices together, this
        // prefix already contains a fault.
        if (!skips_unowned && share < INT64_MAX / transport->size)
            rest.count = inlayi_min(rest.count, share * transport->size + 1);
        while (rest.count > 0) {
            inlayi_index_range part = inlayi_index_range_take(&rest, chunk - rest.index % chunk);
            part.rank = transport->rank;
            part.destination =
                (int)(inlayi_hash(0, (uint64_t)(part.index / chunk)) % (uint64_t)transport->size);
            inlayi_index_ranges_add(&published, &part);
        }
    }
    inlayi_index_ranges_replace(list, &published);
    return inlayi_index_ranges_send(transport, list);
}

static inline int inlayi_by_side_and_index(const void *first, const void *second) {
    const inlayi_index_range *a = (const inlayi_index_range *)first,
                             *b = (const inlayi_index_range *)second;
    if (a->side != b->side)
        return a->side - b->side;
    return a->index != b->index ? inlayi_compare_numbers(a->index, b->index) : a->rank - b->rank;
}

// `owned` is the first owned range that does not end before `need` begins. With no `fault`, an
// index that has no owner is skipped.
static inline void inlayi_match_need(inlayi_index_range need, const inlayi_index_range *owned,
                                     const inlayi_index_range *end, inlayi_index_ranges *matches,
                                     inlayi_index_fault *fault) {
    for (; need.count > 0; owned++) {
        if (!fault && owned < end && owned->index > need.index)
            (void)inlayi_index_range_take(&need, owned->index - need.index);
        if (owned == end || owned->index > need.index || need.count == 0) {
            if (fault)
                inlayi_note_fault(fault, need.index, need.rank, -1);
            return;
        }
        int64_t skipped = need.index - owned->index;
        if (skipped >=
            owned->count) // nested in the previous range, which is already recorded as a fault
            continue;
        inlayi_index_range match = inlayi_index_range_take(&need, owned->count - skipped);
        match.at[INLAYI_OWNED] = owned->at[INLAYI_OWNED] + skipped;
        match.destination = need.rank;
        match.rank = owned->rank;
        inlayi_index_ranges_add(matches, &match);
        match.side = INLAYI_OWNED;
        match.destination = owned->rank;
        match.rank = need.rank;
        inlayi_index_ranges_add(matches, &match);
    }
}

// Replaces the ranges that were published here with the matches, one for each side.
static inline void inlayi_directory_match(inlayi_index_ranges *list, bool skips_unowned,
                                          inlayi_index_fault *fault) {
    inlayi_index_ranges matches = INLAYI_ZERO;
    const inlayi_index_range *items = list->items;
    int64_t owners = 0, first = 0;
    inlayi_index_ranges_sort(list, inlayi_by_side_and_index);
    for (; owners < list->count && items[owners].side == INLAYI_OWNED; owners++)
        if (owners > 0 && items[owners].index < items[owners - 1].index + items[owners - 1].count)
            inlayi_note_fault(fault, items[owners].index, items[owners - 1].rank,
                              items[owners].rank);
    for (int64_t need = owners; need < list->count; need++) {
        while (first < owners && items[first].index + items[first].count <= items[need].index)
            first++;
        inlayi_match_need(items[need], items + first, items + owners, &matches,
                          skips_unowned ? NULL : fault);
    }
    inlayi_index_ranges_replace(list, &matches);
}

static inline int inlayi_by_side_rank_and_order(const void *first, const void *second) {
    const inlayi_index_range *a = (const inlayi_index_range *)first,
                             *b = (const inlayi_index_range *)second;
    if (a->side != b->side)
        return a->side - b->side;
    return a->rank != b->rank ? a->rank - b->rank : inlayi_compare_numbers(a->order, b->order);
}

// Joins the matches that follow each other in both arrays, such as those that a chunk boundary
// split.
static inline void inlayi_join_matches(inlayi_index_ranges *list) {
    int64_t kept = 0;
    inlayi_index_ranges_sort(list, inlayi_by_side_rank_and_order);
    for (int64_t i = 0; i < list->count; i++) {
        inlayi_index_range *last = &list->items[kept ? kept - 1 : 0], *next = &list->items[i];
        if (kept && last->side == next->side && last->rank == next->rank &&
            last->at[INLAYI_OWNED] + last->count == next->at[INLAYI_OWNED] &&
            last->at[INLAYI_NEEDED] + last->count == next->at[INLAYI_NEEDED])
            last->count += next->count;
        else
            list->items[kept++] = *next;
    }
    list->count = kept;
}

// Replaces this rank's ranges with its matches, sorted by side and then by peer. Both ranks of a
// pair get the same matches in the same order. If there is a fault, every rank gets the fault
// instead. With `skips_unowned`, a needed index without an owner is skipped. `*held` is the number
// of ranges published on this rank. Collective.
static inline inlay_status inlayi_directory_resolve(const inlayi_transport *transport,
                                                    inlayi_index_ranges *list, bool skips_unowned,
                                                    inlayi_index_fault *fault, int64_t *held) {
    inlayi_index_fault mine = {INT64_MAX, {-1, -1}};
    *fault = mine;
    INLAY_TRY(inlayi_directory_publish(transport, list, skips_unowned));
    *held = list->count;
    inlayi_directory_match(list, skips_unowned, &mine);
    fault->index = mine.index;
    INLAY_TRY(inlayi_reduce(transport, INLAYI_MIN_INT64, &fault->index, 1));
    if (fault->index == INT64_MAX) {
        INLAY_TRY(inlayi_index_ranges_send(transport, list));
        inlayi_join_matches(list);
        return inlay_ok();
    }
    if (fault->index == mine.index)
        *fault = mine;
    return inlayi_reduce(transport, INLAYI_MAX_INT64, fault->ranks, INLAYI_LENGTH(fault->ranks));
}

#endif
