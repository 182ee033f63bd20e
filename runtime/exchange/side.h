// One side of a plan: what it exchanges with each rank, as 2-D copies between its array and its
// buffer.
#ifndef INLAYI_EXCHANGE_SIDE_H
#define INLAYI_EXCHANGE_SIDE_H

#include <inlay/exchange.h>

#include "../../backends/common/staging.h"
#include "../comm/mpi_exchange.h"
#include "../type/type.h"
#include "spec.h"

// A match of INLAYI_LONG_MATCH bytes is faster to send as its own message than to pack. The lower
// INLAYI_LONG_EDGE applies to the two edges that the ranks exchange when a periodic dimension has
// two ranks: from that size on they need two messages anyway.
enum { INLAYI_LONG_MATCH = 8 * 1024, INLAYI_LONG_EDGE = 2000 };

// `count` runs; the other members are in bytes. `here` is an offset in this side's array. `there`
// is an offset in the batch or, if the peer is this rank, in the other side's array.
typedef struct inlayi_side_move {
    int64_t here, there, bytes, count;
    int64_t here_pitch, there_pitch;
} inlayi_side_move;

// Matches with one peer that are sent together. The buffer holds the batch's fields one after
// another.
typedef struct inlayi_batch {
    int rank;
    bool local;           // the peer is this rank, so the buffer is not used
    bool alone;           // a single long match; each field is its own message
    bool whole;           // each message is one run of the array, so it need not be packed
    int64_t start, bytes; // offset in the buffer; size of one field
    int64_t first_move, move_count;
} inlayi_batch;

typedef struct inlayi_side {
    inlayi_batch *batches; // in order of rank
    inlayi_side_move *moves;
    int64_t batch_count, move_count;
    int64_t moved_bytes, buffer_bytes; // `buffer_bytes` excludes local batches
    int64_t low, high;                 // the accessed bytes of the array lie in [low, high)
    char *buffer;
    inlayi_staging staging; // the buffer, if it is pinned
    inlayi_neighbours neighbours;
} inlayi_side;

static inline void inlayi_side_add_run(inlayi_side *side, inlayi_batch *batch,
                                       inlayi_side_move run) {
    if (run.bytes == 0)
        return;
    inlayi_side_move *last = &side->moves[side->move_count - (batch->move_count > 0)];
    bool alike = batch->move_count > 0 && last->bytes == run.bytes;
    if (alike && last->count == 1) {
        last->here_pitch = run.here - last->here;
        last->there_pitch = run.there - last->there;
    }
    if (alike && run.here == last->here + last->count * last->here_pitch &&
        run.there == last->there + last->count * last->there_pitch) {
        last->count++;
    } else {
        side->moves[side->move_count++] = run;
        batch->move_count++;
    }
}

static inline int inlayi_by_place_in_array(const void *first, const void *second) {
    const inlayi_side_move *a = (const inlayi_side_move *)first,
                           *b = (const inlayi_side_move *)second;
    return a->here != b->here ? inlayi_compare_numbers(a->here, b->here)
                              : inlayi_compare_numbers(a->there, b->there);
}

// The minimum length, in entries, of a match that gets its own message. It applies to the peer of
// the first of `count` matches.
static inline int64_t inlayi_long_match(const inlayi_index_range *matches, int64_t count,
                                        const inlayi_exchange_format *format) {
    const int64_t edge = inlayi_divide_up(INLAYI_LONG_EDGE, format->entry_bytes);
    int64_t edges = 0;
    for (int64_t i = 0; i < count && matches[i].rank == matches->rank; i++)
        edges += matches[i].count >= edge;
    return format->is_halo && format->fields == 1 && edges == 2
               ? edge
               : inlayi_divide_up(INLAYI_LONG_MATCH, format->entry_bytes);
}

// Makes a batch from a prefix of the `count` matches, and returns that prefix's length. Both ranks
// must make the same batches, so this depends only on the matches and the format.
static inline int64_t inlayi_side_add_batch(inlayi_side *side, const inlayi_index_range *matches,
                                            int64_t count, int64_t long_match,
                                            const inlayi_exchange_format *format, int rank) {
    inlayi_batch *batch = &side->batches[side->batch_count++];
    inlayi_side_move run = {0, 0, 0, 1, 0, 0};
    int64_t taken = 0;
    batch->rank = matches->rank;
    batch->local = matches->rank == rank;
    batch->alone = matches->count >= long_match;
    batch->first_move = side->move_count;
    do {
        const inlayi_index_range *match = &matches[taken++];
        inlayi_side_move next = {match->at[match->side] * format->entry_bytes,
                                 batch->local ? match->at[!match->side] * format->entry_bytes
                                              : batch->bytes,
                                 match->count * format->entry_bytes,
                                 1,
                                 0,
                                 0};
        batch->bytes += batch->local ? 0 : next.bytes;
        side->moved_bytes += next.bytes * format->fields;
        if (next.here == run.here + run.bytes && next.there == run.there + run.bytes) {
            run.bytes += next.bytes;
        } else {
            inlayi_side_add_run(side, batch, run);
            run = next;
        }
    } while (taken < count && matches[taken].rank == batch->rank && !batch->alone &&
             matches[taken].count < long_match);
    inlayi_side_add_run(side, batch, run);
    // Sort a halo's moves by address, since the two ends of a plane's rows share cache lines. Other
    // plans guarantee the order of their entries.
    if (format->is_halo)
        qsort(side->moves + batch->first_move, (size_t)batch->move_count, sizeof *side->moves,
              inlayi_by_place_in_array);
    batch->whole = batch->move_count == 1 && side->moves[batch->first_move].count == 1 &&
                   (batch->alone || format->fields == 1);
    batch->start = side->buffer_bytes;
    side->buffer_bytes += batch->bytes * format->fields;
    return taken;
}

// The counts are valid only if they fit an int. That is checked for the neighbourhood collective,
// which uses them.
static inline bool inlayi_side_list_neighbours(inlayi_side *side,
                                               const inlayi_exchange_format *format) {
    inlayi_neighbours *all = &side->neighbours;
    all->ranks = INLAYI_NEW(int, 3 * side->batch_count);
    if (!all->ranks)
        return false;
    all->entries = all->ranks + side->batch_count;
    all->starts = all->entries + side->batch_count;
    for (const inlayi_batch *batch = side->batches; batch < side->batches + side->batch_count;
         batch++) {
        if (batch->local)
            continue;
        if (all->count == 0 || all->ranks[all->count - 1] != batch->rank) {
            all->ranks[all->count] = batch->rank;
            all->starts[all->count++] = (int)(batch->start / format->entry_bytes);
        }
        int64_t end = (batch->start + batch->bytes * format->fields) / format->entry_bytes;
        all->entries[all->count - 1] = (int)(end - all->starts[all->count - 1]);
    }
    return true;
}

// Builds a side from its matches, in the directory's order. The caller allocates the buffer.
static inline inlay_status inlayi_side_build(inlayi_side *side, const inlayi_index_range *matches,
                                             int64_t count, const inlayi_exchange_format *format,
                                             int rank) {
    int64_t room = INT64_MAX / format->entry_bytes / format->fields, batches = 0, long_match = 0;
    for (int64_t i = 0; i < count; i++) {
        if ((room -= matches[i].count) < 0)
            return inlay_error(INLAY_UNSUPPORTED, "the bytes that a rank exchanges overflow");
        const int64_t at = matches[i].at[matches[i].side] * format->entry_bytes;
        side->low = i == 0 ? at : inlayi_min(side->low, at);
        side->high = inlayi_max(side->high, at + matches[i].count * format->entry_bytes);
        const bool new_rank = i == 0 || matches[i].rank != matches[i - 1].rank;
        if (new_rank)
            long_match = inlayi_long_match(matches + i, count - i, format);
        batches += new_rank || matches[i].count >= long_match || matches[i - 1].count >= long_match;
    }
    side->batches = INLAYI_NEW(inlayi_batch, batches);
    side->moves = INLAYI_NEW(inlayi_side_move, count);
    if (!side->batches || !side->moves)
        return inlayi_no_memory("an exchange plan");
    for (int64_t done = 0; done < count;) {
        if (done == 0 || matches[done].rank != matches[done - 1].rank)
            long_match = inlayi_long_match(matches + done, count - done, format);
        done += inlayi_side_add_batch(side, matches + done, count - done, long_match, format, rank);
    }
    (void)INLAYI_RESIZE(inlayi_side_move, &side->moves, side->move_count); // only shrinks
    return inlayi_side_list_neighbours(side, format) ? inlay_ok()
                                                     : inlayi_no_memory("an exchange plan");
}

static inline void inlayi_side_free(inlayi_side *side) {
    free(side->batches);
    free(side->moves);
    free(side->neighbours.ranks);
}

#endif
