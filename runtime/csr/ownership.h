// Which rank owns each row, or each column, of a matrix.
#ifndef INLAYI_CSR_OWNERSHIP_H
#define INLAYI_CSR_OWNERSHIP_H

#include "local_map.h"

typedef struct inlayi_ownership {
    int64_t extent;
    bool even;              // owners can be computed, without a look-up
    inlayi_local_map owned; // by this rank
} inlayi_ownership;

INLAY_API inlay_indices inlay_even_indices(int64_t extent, int rank, int ranks) {
    inlay_indices part = {0, NULL, 0};
    if (extent <= 0 || rank < 0 || rank >= ranks)
        return part;
    const int64_t block = (extent - 1) / ranks + 1;
    part.first = rank > (extent - 1) / block ? extent : rank * block;
    part.count = inlayi_min(block, extent - part.first);
    return part;
}

// `given` is the layout's field `name`, and `unit` is "rows" or "columns".
static inline inlay_status inlayi_ownership_make(inlayi_sparse_call *call, inlayi_arena *arena,
                                                 int64_t extent, const inlay_indices *given,
                                                 const char *name, const char *unit,
                                                 inlayi_ownership *made) {
    const inlay_indices owned =
        given ? *given : inlay_even_indices(extent, call->transport->rank, call->transport->size);
    made->extent = extent;
    made->even = !given;
    if (owned.count < 0)
        return inlay_error(INLAY_INVALID, "the count of %s is negative", name);
    if (owned.list) {
        INLAY_TRY(inlayi_check_local_count(owned.count, "listed indices"));
        INLAY_TRY(inlayi_check_indices(call, name, owned.list, owned.count, extent, unit));
    } else if (owned.count > 0 && (owned.first < 0 || owned.first > extent - owned.count)) {
        return inlay_error(INLAY_INVALID,
                           "%s has %" PRId64 " indices from %" PRId64
                           ", which is out of range for %" PRId64 " %s",
                           name, owned.count, owned.first, extent, unit);
    }
    return inlayi_map_of_list(call, arena, owned.count ? owned : inlay_even_indices(0, 0, 0), name,
                              &made->owned);
}

// Adds this rank's indices, which must be valid, to an exchange spec.
static inline void inlayi_spec_set_indices(inlayi_exchange_spec *spec, inlay_indices owned,
                                           inlay_indices needed) {
    if (inlayi_spec_add_indices(spec, INLAYI_OWNED, &owned).code != INLAY_OK ||
        inlayi_spec_add_indices(spec, INLAYI_NEEDED, &needed).code != INLAY_OK)
        spec->ranges.short_of_memory = true; // their bytes overflow
}

// Asks the directory for the owner of each needed index, which also detects an index with two
// owners. `what` names the indices in an error. If `what` is NULL, the owners have been checked
// before, and an index without an owner is assigned to this rank. Collective.
static inline inlay_status inlayi_look_up_owners(const inlayi_sparse_call *call,
                                                 const inlayi_ownership *ownership,
                                                 const char *what, inlay_indices needed,
                                                 int *owners) {
    inlayi_exchange_spec spec = INLAYI_ZERO;
    spec.format.entry_bytes = 1;
    inlayi_spec_set_indices(&spec, ownership->owned.indices, needed);
    inlay_status status = inlayi_spec_match(call->transport, &spec, !what);
    for (int64_t i = 0; !what && i < needed.count; i++)
        owners[i] = call->transport->rank;
    if (status.code == INLAY_INVALID && what)
        status = inlay_error(INLAY_INVALID, "of %s, %s", what, status.message);
    for (int64_t i = 0; status.code == INLAY_OK && owners && i < spec.ranges.count; i++) {
        const inlayi_index_range *match = &spec.ranges.items[i];
        for (int64_t k = 0; match->side == INLAYI_NEEDED && k < match->count; k++)
            owners[match->at[INLAYI_NEEDED] + k] = match->rank;
    }
    free(spec.ranges.items);
    return status;
}

// Collective.
static inline inlay_status inlayi_check_single_owners(const inlayi_sparse_call *call,
                                                      const inlayi_ownership *ownership,
                                                      const char *what) {
    const inlay_indices none = INLAYI_ZERO;
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a failure ends the call on all
    return ownership->even || call->transport->size == 1
               ? inlay_ok()
               : inlayi_look_up_owners(call, ownership, what, none, NULL);
}

typedef struct inlayi_owner_search {
    inlayi_index_array indices;
    int *owners;
    int64_t block;             // block size of the even distribution; other distributions use:
    inlayi_local_map distinct; // the distinct values of `indices`
    int *distinct_owners;
} inlayi_owner_search;

static inline void inlayi_owners_slice(void *argument, inlayi_loop_slice slice) {
    const inlayi_owner_search job = *(const inlayi_owner_search *)argument;
    for (int64_t i = slice.begin; i < slice.end; i++)
        job.owners[i] = job.distinct_owners
                            ? job.distinct_owners[inlayi_map_find(&job.distinct,
                                                                  inlayi_index_in(job.indices, i))]
                            : (int)inlayi_quotient(inlayi_index_in(job.indices, i), job.block);
}

// Finds the owner of each index; the indices must be valid. `*owners` is a scratch array, or NULL
// if this rank evidently owns them all. `what` is as for inlayi_look_up_owners. Collective.
static inline inlay_status inlayi_find_owners(inlayi_sparse_call *call,
                                              const inlayi_ownership *ownership, const char *what,
                                              inlayi_index_array indices, int64_t count,
                                              int **owners) {
    if (ownership->even && call->transport->size == 1)
        count = 0;
    const inlayi_extremes given = inlayi_extremes_of(call, indices, count);
    const inlayi_local_map *owned = &ownership->owned;
    inlayi_owner_search job = INLAYI_ZERO;
    inlay_status status = inlay_ok();
    if (!owned->indices.list && inlayi_map_find(owned, given.low) >= 0 &&
        inlayi_map_find(owned, given.high) >= 0)
        count = 0;
    job.indices = indices;
    job.owners = *owners = count > 0 ? INLAYI_SCRATCH(call, int, count) : NULL;
    job.block = inlay_even_indices(ownership->extent, 0, call->transport->size).count;
    if (!ownership->even) {
        status = inlayi_map_of_distinct(call, &call->scratch, indices, count, &job.distinct);
        job.distinct_owners = INLAYI_SCRATCH(call, int, job.distinct.indices.count);
    }
    INLAY_TRY(inlayi_sparse_agree(call, status));
    if (!ownership->even)
        INLAY_TRY(inlayi_look_up_owners(call, ownership, what, job.distinct.indices,
                                        job.distinct_owners));
    inlayi_for_slices(call, count, INLAYI_ENTRY_SLICE, inlayi_owners_slice, &job);
    return inlay_ok();
}

#endif
