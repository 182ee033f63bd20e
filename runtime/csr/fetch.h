// Fetching rows of a matrix from the ranks that own them.
#ifndef INLAYI_CSR_FETCH_H
#define INLAYI_CSR_FETCH_H

#include "matrix.h"

// The arrays are scratch.
typedef struct inlayi_fetched_rows {
    inlayi_item_route entries; // routes the owners' local entries here; reused for their values
    int64_t *begins, *ends;    // range of each requested row among the received entries
    const int64_t *columns;    // of those entries, as global indices
} inlayi_fetched_rows;

// The rows that a rank has been asked for, and the entries that it sends in reply.
typedef struct inlayi_replies {
    int64_t count;
    int64_t *lengths;   // of each row
    int *ranks;         // destination of each entry
    int32_t *positions; // local position of each entry
    int64_t *columns;   // global columns, set only at those positions
} inlayi_replies;

static inline inlay_status inlayi_list_replies(inlayi_sparse_call *call, const inlayi_csr *local,
                                               const inlayi_item_route *requests,
                                               const int64_t *asked, inlayi_replies *replies) {
    if ((replies->lengths = INLAYI_SCRATCH(call, int64_t, requests->arriving)) == NULL)
        return call->fault;
    for (int64_t i = 0; i < requests->arriving; i++) {
        const int64_t row = inlayi_map_find(&local->rows, asked[i]);
        replies->lengths[i] = row < 0 ? 0 : local->starts[row + 1] - local->starts[row];
        replies->count += replies->lengths[i];
    }
    INLAY_TRY(inlayi_check_local_count(replies->count, "entries for other ranks"));
    replies->ranks = INLAYI_SCRATCH(call, int, replies->count);
    replies->positions = INLAYI_SCRATCH(call, int32_t, replies->count);
    replies->columns = INLAYI_SCRATCH(call, int64_t, replies->count > 0 ? local->entries : 0);
    if (!replies->columns)
        return call->fault;
    int rank = 0;
    for (int64_t i = 0, next = 0; i < requests->arriving; i++) {
        const int64_t row = inlayi_map_find(&local->rows, asked[i]);
        while (rank + 1 < call->transport->size && requests->in.starts[rank + 1] <= i)
            rank++;
        for (int32_t k = 0; k < replies->lengths[i]; k++, next++) {
            const int32_t at = local->starts[row] + k;
            replies->ranks[next] = rank;
            replies->positions[next] = at;
            replies->columns[at] = inlay_index_at(local->columns.indices, local->indices[at]);
        }
    }
    return inlay_ok();
}

// Fetches the patterns of the given rows, which must be valid. The route is allocated in `arena`. A
// row without an owner is empty. It may free `rows`, if that is scratch. Collective.
static inline inlay_status inlayi_fetch_rows(inlayi_sparse_call *call, inlayi_arena *arena,
                                             const inlayi_sparse_matrix *matrix,
                                             const int64_t *rows, int64_t count,
                                             inlayi_fetched_rows *fetched) {
    inlayi_item_route requests;
    inlayi_replies replies = INLAYI_ZERO;
    const int64_t *asked = rows;
    int *owners = NULL;
    fetched->begins = INLAYI_SCRATCH(call, int64_t, count);
    fetched->ends = INLAYI_SCRATCH(call, int64_t, count);
    INLAY_TRY(
        inlayi_find_owners(call, &matrix->rows, NULL, inlayi_wide_indices(rows), count, &owners));
    INLAY_TRY(inlayi_route_make(call, &call->scratch, owners, NULL, count, &requests));
    INLAY_TRY(inlayi_route_move_indices(call, &requests, &asked));
    INLAY_TRY(inlayi_sparse_agree(
        call, inlayi_list_replies(call, &matrix->local, &requests, asked, &replies)));
    INLAY_TRY(inlayi_route_answer(call, &requests, replies.lengths, fetched->ends));
    INLAY_TRY(inlayi_route_make(call, arena, replies.ranks, replies.positions, replies.count,
                                &fetched->entries));
    fetched->columns = replies.columns;
    INLAY_TRY(inlayi_route_move_indices(call, &fetched->entries, &fetched->columns));

    // Each owner's entries arrive in the order in which its rows were requested.
    int *next = requests.in.starts;
    memcpy(next, fetched->entries.in.starts, (size_t)call->transport->size * sizeof *next);
    for (int64_t i = 0; i < count; i++) {
        int *place = &next[owners ? owners[i] : call->transport->rank];
        fetched->begins[i] = *place;
        fetched->ends[i] = *place += (int)fetched->ends[i];
    }
    return inlay_ok();
}

#endif
