// Ranges of consecutive global indices at consecutive local positions, and their all-to-all.
#ifndef INLAYI_EXCHANGE_INDEX_RANGE_H
#define INLAYI_EXCHANGE_INDEX_RANGE_H

#include <limits.h>

#include "../comm/transport.h"

// A plan's two sides. A direction is named by the side that sends, so an import is INLAYI_OWNED.
enum { INLAYI_OWNED, INLAYI_NEEDED, INLAYI_SIDES };

#define INLAYI_MAX_INDEX (INT64_C(1) << 62)

typedef struct inlayi_index_range {
    int64_t index, count;
    int64_t at[INLAYI_SIDES]; // local positions; only at[side] is valid until it is matched
    int64_t order;            // of its first entry, among those that its rank needs
    int side;
    int rank;        // the rank that listed it; once it is matched, the peer
    int destination; // the rank that it is sent to next
} inlayi_index_range;

// A zeroed list is empty. A failed allocation is recorded, and reported when the list is next sent.
typedef struct inlayi_index_ranges {
    inlayi_index_range *items;
    int64_t count, capacity;
    bool short_of_memory;
} inlayi_index_ranges;

static inline void inlayi_index_ranges_add(inlayi_index_ranges *list,
                                           const inlayi_index_range *range) {
    if (!list->short_of_memory &&
        INLAYI_GROW(inlayi_index_range, &list->items, list->count, &list->capacity))
        list->items[list->count++] = *range;
    else
        list->short_of_memory = true;
}

static inline void inlayi_index_ranges_replace(inlayi_index_ranges *list,
                                               const inlayi_index_ranges *with) {
    free(list->items);
    *list = *with;
}

static inline void inlayi_index_ranges_sort(inlayi_index_ranges *list,
                                            int (*compare)(const void *, const void *)) {
    if (list->count > 1)
        qsort(list->items, (size_t)list->count, sizeof *list->items, compare);
}

// Works out the starts from the counts, and makes room for the records.
static inline inlay_status inlayi_alltoall_buffer_allocate(inlayi_alltoall_buffer *sorted,
                                                           int ranks, int64_t *total) {
    *total = 0;
    for (int rank = 0; rank < ranks; rank++) {
        sorted->starts[rank] = (int)*total;
        *total += sorted->counts[rank];
        if (*total > INT_MAX)
            return inlay_error(INLAY_UNSUPPORTED, "a rank would hold 2^31 runs of indices or more; "
                                                  "use more ranks");
    }
    sorted->records = INLAYI_NEW(inlayi_index_range, *total);
    return sorted->records ? inlay_ok() : inlayi_no_memory("runs of indices");
}

// `in->counts` is used as scratch.
static inline inlay_status inlayi_sort_by_destination(const inlayi_index_ranges *list, int ranks,
                                                      inlayi_alltoall_buffer *out,
                                                      const inlayi_alltoall_buffer *in) {
    int64_t total = 0;
    if (list->short_of_memory || !out->counts)
        return inlayi_no_memory("runs of indices");
    if (list->count > INT_MAX)
        return inlay_error(INLAY_UNSUPPORTED, "a rank has 2^31 runs of indices or more");
    for (int64_t i = 0; i < list->count; i++)
        out->counts[list->items[i].destination]++;
    INLAY_TRY(inlayi_alltoall_buffer_allocate(out, ranks, &total));
    for (int64_t i = 0; i < list->count; i++) {
        int to = list->items[i].destination;
        ((inlayi_index_range *)out->records)[out->starts[to] + in->counts[to]++] = list->items[i];
    }
    return inlay_ok();
}

static inline inlay_status inlayi_send_sorted(const inlayi_transport *transport,
                                              inlayi_index_ranges *list,
                                              inlayi_alltoall_buffer *out,
                                              inlayi_alltoall_buffer *in) {
    inlayi_index_ranges none = INLAYI_ZERO;
    int64_t total = 0;
    INLAY_TRY(inlayi_agree(transport, inlayi_sort_by_destination(list, transport->size, out, in)));
    inlayi_index_ranges_replace(list, &none);
    INLAY_TRY(transport->ops->alltoall_counts(transport->state, out->counts, in->counts));
    inlay_status room = inlayi_alltoall_buffer_allocate(in, transport->size, &total);
    list->items = (inlayi_index_range *)in->records;
    INLAY_TRY(inlayi_agree(transport, room));
    list->count = list->capacity = list->items ? total : 0;
    return transport->ops->alltoall_records(transport->state, (int)sizeof(inlayi_index_range), out,
                                            in);
}

// Sends each range to its destination, and replaces the list with the ranges received. Collective.
static inline inlay_status inlayi_index_ranges_send(const inlayi_transport *transport,
                                                    inlayi_index_ranges *list) {
    const size_t ranks = (size_t)transport->size;
    if (ranks == 1)
        return list->short_of_memory ? inlayi_no_memory("runs of indices") : inlay_ok();
    int *numbers = INLAYI_NEW(int, 4 * ranks);
    inlayi_alltoall_buffer out = INLAYI_ZERO, in = INLAYI_ZERO;
    if (numbers) {
        out.counts = numbers;
        out.starts = numbers + ranks;
        in.counts = numbers + 2 * ranks;
        in.starts = numbers + 3 * ranks;
    }
    inlay_status status = inlayi_send_sorted(transport, list, &out, &in);
    free(out.records);
    free(numbers);
    return status;
}

#endif
