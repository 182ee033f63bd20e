// A route records the destination rank of each item of an array, and can then send any number of
// arrays. Items arrive sorted by source rank, and in their original order within each rank.
#ifndef INLAYI_CSR_ROUTE_H
#define INLAYI_CSR_ROUTE_H

#include "arrays.h"

// The analyser cannot see that a failed allocation ends the call at the next agreement.
// NOLINTBEGIN(clang-analyzer-core.NullDereference,clang-analyzer-core.NonNullParamChecker)

typedef struct inlayi_item_route {
    int64_t leaving, staying, arriving; // item counts; `arriving` includes `staying`
    // The positions of the outgoing items, sorted by rank, followed by those that stay. NULL if the
    // received array equals the given one.
    int32_t *order;
    inlayi_alltoall_buffer out, in; // only counts and starts, in which this rank's count is 0
} inlayi_item_route;

static inline inlay_status inlayi_route_order(inlayi_sparse_call *call, inlayi_arena *arena,
                                              const int *ranks, const int32_t *positions,
                                              inlayi_item_route *route) {
    const int rank = call->transport->rank, size = call->transport->size;
    const int64_t count = route->leaving + route->staying;
    int64_t leaving = 0;
    for (int peer = 0; peer < size; peer++) {
        route->out.starts[peer] = (int)(peer == rank ? route->leaving : leaving);
        route->in.starts[peer] = (int)route->arriving;
        leaving += route->out.counts[peer];
        route->arriving += peer == rank ? route->staying : route->in.counts[peer];
    }
    INLAY_TRY(inlayi_check_local_count(route->arriving, "entries"));
    if (!positions && route->leaving == 0 && route->arriving == route->staying)
        return inlay_ok();
    route->order = INLAYI_TAKE(call, arena, int32_t, count);
    int *next = INLAYI_SCRATCH(call, int, size);
    if (!next)
        return call->fault;
    memcpy(next, route->out.starts, (size_t)size * sizeof *next);
    for (int64_t i = 0; i < count; i++)
        route->order[next[ranks ? ranks[i] : rank]++] = positions ? positions[i] : (int32_t)i;
    return inlay_ok();
}

// Item i is at positions[i], or at i if `positions` is NULL. It goes to ranks[i], or stays if
// `ranks` is NULL. `count` is below 2^31. Collective.
static inline inlay_status inlayi_route_make(inlayi_sparse_call *call, inlayi_arena *arena,
                                             const int *ranks, const int32_t *positions,
                                             int64_t count, inlayi_item_route *route) {
    const int64_t size = call->transport->size;
    int *numbers = INLAYI_TAKE_ZEROED(call, arena, int, 4 * size);
    INLAY_TRY(inlayi_sparse_agree(call, inlay_ok()));
    const inlayi_item_route made = {0,
                                    0,
                                    0,
                                    NULL,
                                    {NULL, numbers, numbers + size},
                                    {NULL, numbers + 2 * size, numbers + 3 * size}};
    *route = made;
    for (int64_t i = 0; ranks && i < count; i++)
        if (ranks[i] != call->transport->rank) {
            route->out.counts[ranks[i]]++;
            route->leaving++;
        }
    route->staying = count - route->leaving;
    if (size > 1)
        INLAY_TRY(call->transport->ops->alltoall_counts(call->transport->state, route->out.counts,
                                                        route->in.counts));
    return inlayi_sparse_agree(call, inlayi_route_order(call, arena, ranks, positions, route));
}

// Replaces `*items` with the received array, which is scratch, and frees the old one if that was
// scratch. The array stays if nothing moves. A null array stands for zeros. Collective.
static inline inlay_status inlayi_route_move(inlayi_sparse_call *call,
                                             const inlayi_item_route *route, const void **items,
                                             int64_t size) {
    inlayi_alltoall_buffer out = route->out, in = route->in;
    out.records = inlayi_take_array(call, &call->scratch, route->leaving, size);
    in.records = inlayi_take_array(call, &call->scratch, route->order ? route->arriving : 0, size);
    INLAY_TRY(inlayi_sparse_agree(call, inlay_ok()));
    if (route->order) {
        inlayi_gather_items(call, out.records, *items, route->order, route->leaving, size);
        inlayi_gather_items(call, (char *)in.records + in.starts[call->transport->rank] * size,
                            *items, route->order + route->leaving, route->staying, size);
    }
    if (call->transport->size > 1)
        INLAY_TRY(
            call->transport->ops->alltoall_records(call->transport->state, (int)size, &out, &in));
    inlayi_arena_drop(&call->scratch, out.records);
    if (route->order) {
        inlayi_arena_drop(&call->scratch, *items);
        *items = in.records;
    }
    return inlay_ok();
}

static inline inlay_status inlayi_route_move_indices(inlayi_sparse_call *call,
                                                     const inlayi_item_route *route,
                                                     const int64_t **indices) {
    const void *items = *indices;
    INLAY_TRY(inlayi_route_move(call, route, &items, sizeof **indices));
    *indices = (const int64_t *)items;
    return inlay_ok();
}

// Sends one number back for each received item. `answers` gets them at the items' original
// positions. Collective.
static inline inlay_status inlayi_route_answer(inlayi_sparse_call *call,
                                               const inlayi_item_route *route,
                                               const int64_t *numbers, int64_t *answers) {
    inlayi_alltoall_buffer out = route->in, in = route->out;
    int64_t *returned = INLAYI_SCRATCH(call, int64_t, route->leaving);
    INLAY_TRY(inlayi_sparse_agree(call, inlay_ok()));
    out.records = (void *)numbers; // only read
    in.records = returned;
    if (call->transport->size > 1)
        INLAY_TRY(call->transport->ops->alltoall_records(call->transport->state, sizeof *numbers,
                                                         &out, &in));
    const int64_t *own = numbers + route->in.starts[call->transport->rank];
    for (int64_t i = 0; i < route->leaving + route->staying; i++)
        answers[route->order ? route->order[i] : i] =
            i < route->leaving ? returned[i] : own[i - route->leaving];
    return inlay_ok();
}

// NOLINTEND(clang-analyzer-core.NullDereference,clang-analyzer-core.NonNullParamChecker)

#endif
