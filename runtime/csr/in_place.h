// In-place sort of triplets by row, for a matrix that will never be refilled from them. It needs no
// second copy, and only the row counters are accessed at random.
#ifndef INLAYI_SPARSE_IN_PLACE_H
#define INLAYI_SPARSE_IN_PLACE_H

#include "arrays.h"

// Triplets with local indices. Sorting leaves `rows` undefined.
typedef struct inlayi_local_triplets {
    int64_t count, size; // `size` is bytes per value
    int32_t *rows;
    uint32_t *columns;
    char *values;
} inlayi_local_triplets;

// Replaces each triplet's row with its position in a stable sort by row. `starts` holds row_count +
// 2 zeros on entry, and the row starts on return.
static inline void inlayi_place_by_row(inlayi_local_triplets triplets, int32_t *starts,
                                       int64_t row_count) {
    int32_t *rows = triplets.rows;
    const int64_t last = triplets.count - 1;
    for (int64_t i = 0; i <= last; i++) {
        __builtin_prefetch(starts + 2 + rows[inlayi_min(i + INLAYI_MISSES_AHEAD, last)], 1);
        starts[2 + (int64_t)rows[i]]++;
    }
    (void)inlayi_sum_lengths(starts + 1, row_count);
    for (int64_t i = 0; i <= last; i++) {
        __builtin_prefetch(starts + 1 + rows[inlayi_min(i + INLAYI_MISSES_AHEAD, last)], 1);
        rows[i] = starts[1 + rows[i]]++;
    }
}

// The permutation takes two passes: first into buckets of final positions, then within each bucket,
// in cache.
enum { INLAYI_MOST_BUCKETS = 256, INLAYI_LEAST_BUCKET = 1 << 14 };

typedef struct inlayi_placing {
    inlayi_local_triplets triplets; // `rows` holds the final positions
    int64_t room;                   // capacity of a bucket
    int64_t buckets, stripes;
    char *buffers; // for each worker, a bucket's columns and values
} inlayi_placing;

INLAYI_HOT void inlayi_swap_items(void *items, int64_t one, int64_t other, int64_t size) {
    char kept[16], *bytes = (char *)items;
    memcpy(kept, bytes + one * size, (size_t)size);
    memcpy(bytes + one * size, bytes + other * size, (size_t)size);
    memcpy(bytes + other * size, kept, (size_t)size);
}

// An American flag sort within one stripe of every bucket. A triplet stays where it is if its
// target stripe is full, which cannot happen with a single stripe.
INLAYI_HOT void inlayi_fill_buckets_sized(inlayi_placing job, int64_t stripe, int64_t size) {
    const inlayi_local_triplets all = job.triplets;
    __extension__ const unsigned __int128 inverse = UINT64_MAX / (uint64_t)job.room + 1;
    int64_t next[INLAYI_MOST_BUCKETS], ends[INLAYI_MOST_BUCKETS];
    for (int64_t bucket = 0; bucket < job.buckets; bucket++) {
        const int64_t start = bucket * job.room;
        const int64_t length = inlayi_min(job.room, all.count - start);
        next[bucket] = start + length * stripe / job.stripes;
        ends[bucket] = start + length * (stripe + 1) / job.stripes;
    }
    for (int64_t bucket = 0; bucket < job.buckets; next[bucket] = ends[bucket], bucket++)
        for (int64_t at = next[bucket], target; at < ends[bucket]; at++)
            while ((target = (int64_t)(inverse * (uint32_t)all.rows[at] >> 64)) != bucket) {
                int64_t to = next[target];
                while (to < ends[target] &&
                       (uint64_t)(all.rows[to] - target * job.room) < (uint64_t)job.room)
                    to++;
                if ((next[target] = to) == ends[target])
                    break;
                next[target]++;
                const int64_t ahead = inlayi_min(to + 16, all.count);
                __builtin_prefetch(all.rows + ahead, 1);
                __builtin_prefetch(all.columns + ahead, 1);
                __builtin_prefetch(all.values + ahead * size, 1);
                inlayi_swap_items(all.rows, at, to, sizeof *all.rows);
                inlayi_swap_items(all.columns, at, to, sizeof *all.columns);
                inlayi_swap_items(all.values, at, to, size);
            }
}

static inline void inlayi_fill_buckets(void *argument, int64_t stripe, int member) {
    const inlayi_placing *job = (const inlayi_placing *)argument;
    (void)member;
    INLAYI_WITH_VALUE_SIZE(job->triplets.size, inlayi_fill_buckets_sized, *job, stripe);
}

INLAYI_HOT void inlayi_order_bucket_sized(inlayi_placing job, inlayi_loop_slice bucket,
                                          int64_t size) {
    const inlayi_local_triplets all = job.triplets;
    const int64_t room = job.room, count = bucket.end - bucket.begin;
    char *values = job.buffers + bucket.member * room * (size + 4);
    uint32_t *columns = (uint32_t *)(void *)(values + room * size);
    for (int64_t at = bucket.begin; at < bucket.end; at++) {
        const int64_t to = all.rows[at] - bucket.begin;
        columns[to] = all.columns[at];
        memcpy(values + to * size, all.values + at * size, (size_t)size);
    }
    memcpy(all.columns + bucket.begin, columns, (size_t)count * sizeof *columns);
    memcpy(all.values + bucket.begin * size, values, (size_t)(count * size));
}

static inline void inlayi_order_bucket(void *argument, inlayi_loop_slice bucket) {
    const inlayi_placing *job = (const inlayi_placing *)argument;
    INLAYI_WITH_VALUE_SIZE(job->triplets.size, inlayi_order_bucket_sized, *job, bucket);
}

// A stable sort by row, with `starts` as for inlayi_place_by_row.
static inline inlay_status inlayi_sort_by_row(inlayi_sparse_call *call,
                                              inlayi_local_triplets triplets, int32_t *starts,
                                              int64_t row_count) {
    // Avoid a power of two, which would map the buckets' cursors to the same few cache sets.
    const int64_t room =
        inlayi_round_up(triplets.count / INLAYI_MOST_BUCKETS + 1, INLAYI_LEAST_BUCKET) + 80;
    inlayi_placing job = {triplets, room, inlayi_divide_up(triplets.count, room), call->team.size,
                          NULL};
    job.buffers = INLAYI_SCRATCH(call, char, room *(triplets.size + 4) * call->team.size);
    if (!job.buffers)
        return call->fault;
    inlayi_place_by_row(triplets, starts, row_count);
    if (job.stripes > 1)
        inlayi_team_run(&call->team, inlayi_fill_buckets, &job, job.stripes);
    job.stripes = 1;
    inlayi_fill_buckets(&job, 0, 0);
    inlayi_for_slices(call, triplets.count, room, inlayi_order_bucket, &job);
    inlayi_arena_drop(&call->scratch, job.buffers);
    return inlay_ok();
}

// A stable sort by column of triplets [begin, end). Returns false if out of memory.
INLAYI_HOT bool inlayi_sort_by_column(inlayi_local_triplets all, int64_t begin, int64_t end,
                                      int64_t size) {
    enum { INLAYI_FEW = 24, INLAYI_ON_STACK = 256 };
    const int64_t count = end - begin;
    uint32_t *columns = all.columns + begin;
    char *values = all.values + begin * size;
    uint64_t stack[3 * INLAYI_ON_STACK];
    bool sorted = true;
    for (int64_t i = 1; i < count; i++)
        sorted &= columns[i - 1] <= columns[i];
    if (sorted)
        return true;
    uint64_t *keys = count > INLAYI_ON_STACK ? INLAYI_NEW(uint64_t, 3 * count) : stack;
    if (!keys)
        return false;
    char *copies = (char *)(keys + count);
    for (int64_t i = 0; i < count; i++) {
        keys[i] = (uint64_t)columns[i] << 32 | (uint64_t)i;
        memcpy(copies + i * size, values + i * size, (size_t)size);
    }
    if (count > INLAYI_FEW)
        inlayi_sort_keys(keys, count);
    for (int64_t i = 0; i < count; i++) {
        // For a few keys, rank each by counting the smaller ones, which has no branch to
        // mispredict.
        int64_t to = count > INLAYI_FEW ? i : 0;
        for (int64_t other = 0; count <= INLAYI_FEW && other < count; other++)
            to += keys[other] < keys[i];
        columns[to] = (uint32_t)(keys[i] >> 32);
        memcpy(values + to * size, copies + (uint32_t)keys[i] * size, (size_t)size);
    }
    if (keys != stack)
        free(keys);
    return true;
}

#endif
