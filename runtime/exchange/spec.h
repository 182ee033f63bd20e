// The indices that a plan is to be built from. It needs no MPI.
#ifndef INLAYI_EXCHANGE_SPEC_H
#define INLAYI_EXCHANGE_SPEC_H

#include <inlay/exchange.h>

#include "directory.h"

// What the ranks must agree on.
typedef struct inlayi_exchange_format {
    inlay_type type;
    int64_t entry_bytes;
    int fields;
    inlay_exchange_method method;
    bool is_halo;
} inlayi_exchange_format;

// What a plan is built from. The last three fields describe a halo's grid, and are otherwise zero.
typedef struct inlayi_exchange_spec {
    inlayi_exchange_format format;
    inlay_stream stream;
    inlayi_index_ranges ranges;
    int64_t directory_runs; // the ranges that were published on this rank, once they are matched
    int dimensions;
    int64_t extents[3];
    int periodic; // a bit for each dimension
} inlayi_exchange_spec;

static inline inlay_status inlayi_spec_add_indices(inlayi_exchange_spec *spec, int side,
                                                   const inlay_indices *indices) {
    const char *name = side == INLAYI_OWNED ? "owned" : "needed";
    const int64_t *list = indices->list;
    int64_t bytes = 0;
    if (!inlayi_multiply(indices->count, spec->format.entry_bytes, &bytes))
        return inlay_error(INLAY_INVALID, "%s.count is %" PRId64 ", which %s", name, indices->count,
                           indices->count < 0 ? "is negative" : "overflows in bytes");
    for (int64_t at = 0; at < indices->count;) {
        inlayi_index_range run = {
            list ? list[at] : indices->first, list ? 1 : indices->count, {at, at}, at, side, 0, 0};
        if (run.index < 0 || run.index > INLAYI_MAX_INDEX - run.count)
            return inlay_error(INLAY_INVALID,
                               "the %s indices from %" PRId64 ", at position %" PRId64
                               ", are negative or reach 2^62",
                               name, run.index, at);
        while (list && at + run.count < indices->count &&
               run.index + run.count < INLAYI_MAX_INDEX &&
               list[at + run.count] == run.index + run.count)
            run.count++;
        inlayi_index_ranges_add(&spec->ranges, &run);
        at += run.count;
    }
    return inlay_ok();
}

// Replaces the ranges with their matches, as inlayi_directory_resolve does. The status is
// INLAY_INVALID only for an index with two owners or none. Collective.
static inline inlay_status inlayi_spec_match(const inlayi_transport *transport,
                                             inlayi_exchange_spec *spec, bool skips_unowned) {
    inlayi_index_fault fault;
    INLAY_TRY(inlayi_directory_resolve(transport, &spec->ranges, skips_unowned, &fault,
                                       &spec->directory_runs));
    if (fault.index == INT64_MAX)
        return inlay_ok();
    char what[100] = "";
    int64_t rest = fault.index;
    if (spec->dimensions == 0)
        inlayi_append(what, sizeof what, "index %" PRId64, fault.index);
    for (int d = 0; d < spec->dimensions; rest /= spec->extents[d++])
        inlayi_append(what, sizeof what, "%s%" PRId64 "%s", d ? ", " : "cell (",
                      rest % spec->extents[d], d + 1 == spec->dimensions ? ")" : "");
    if (fault.ranks[1] < 0)
        return inlay_error(INLAY_INVALID, "%s is needed by rank %" PRId64 ", but no rank owns it",
                           what, fault.ranks[0]);
    return inlay_error(INLAY_INVALID, "%s is owned twice: by rank %" PRId64 " and by rank %" PRId64,
                       what, inlayi_min(fault.ranks[0], fault.ranks[1]),
                       inlayi_max(fault.ranks[0], fault.ranks[1]));
}

#endif
