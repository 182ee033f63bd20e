// Loops over plain arrays: sort, minimum and maximum, prefix sum, and gather.
#ifndef INLAYI_CSR_ARRAYS_H
#define INLAYI_CSR_ARRAYS_H

#include "../type/transpose.h"
#include "call.h"

// The prefetch distance, in items, of loops with random accesses.
enum { INLAYI_MISSES_AHEAD = 32 };

// Calls a function with the value size as a constant last argument.
#define INLAYI_WITH_VALUE_SIZE(size, function, ...)                                                \
    ((size) == 4   ? function(__VA_ARGS__, 4)                                                      \
     : (size) == 8 ? function(__VA_ARGS__, 8)                                                      \
                   : function(__VA_ARGS__, 16))

// An array of global indices. Indices read from a file are 32-bit if they fit.
typedef struct inlayi_index_array {
    const void *items;
    int64_t size;
} inlayi_index_array;

static inline inlayi_index_array inlayi_wide_indices(const int64_t *indices) {
    const inlayi_index_array array = {indices, sizeof *indices};
    return array;
}

INLAYI_HOT int64_t inlayi_index_in(inlayi_index_array array, int64_t at) {
    return array.size == sizeof(int32_t) ? ((const int32_t *)array.items)[at]
                                         : ((const int64_t *)array.items)[at];
}

// A quicksort, since qsort spends most of its time on calls. Most arrays are rows of a few keys.
static inline void inlayi_sort_keys(uint64_t *keys, int64_t count) {
    while (count > 32) {
        const uint64_t pivot = keys[inlayi_hash(*keys, (uint64_t)count) % (uint64_t)(count - 1)];
        int64_t low = -1, high = count;
        for (;;) {
            while (keys[++low] < pivot)
                continue;
            while (keys[--high] > pivot)
                continue;
            if (low >= high)
                break;
            const uint64_t key = keys[low];
            keys[low] = keys[high];
            keys[high] = key;
        }
        const int64_t left = high + 1, right = count - left;
        inlayi_sort_keys(left < right ? keys : keys + left, inlayi_min(left, right));
        keys += left < right ? left : 0;
        count = inlayi_max(left, right);
    }
    for (int64_t i = 1; i < count; i++) {
        const uint64_t key = keys[i];
        int64_t at = i;
        for (; at > 0 && keys[at - 1] > key; at--)
            keys[at] = keys[at - 1];
        keys[at] = key;
    }
}

typedef struct inlayi_extremes {
    inlayi_index_array numbers;
    int64_t low, high; // INT64_MAX and -1 if there are none
    inlayi_spinlock lock;
} inlayi_extremes;

static inline void inlayi_extremes_slice(void *argument, inlayi_loop_slice slice) {
    inlayi_extremes *all = (inlayi_extremes *)argument;
    const inlayi_index_array numbers = all->numbers;
    int64_t low = INT64_MAX, high = -1;
    for (int64_t i = slice.begin; i < slice.end; i++) {
        low = inlayi_min(low, inlayi_index_in(numbers, i));
        high = inlayi_max(high, inlayi_index_in(numbers, i));
    }
    inlayi_spin_lock(&all->lock);
    all->low = inlayi_min(all->low, low);
    all->high = inlayi_max(all->high, high);
    inlayi_spin_unlock(&all->lock);
}

static inline inlayi_extremes inlayi_extremes_of(const inlayi_sparse_call *call,
                                                 inlayi_index_array numbers, int64_t count) {
    inlayi_extremes found = {numbers, INT64_MAX, -1, INLAYI_ZERO};
    inlayi_for_slices(call, count, INLAYI_ENTRY_SLICE, inlayi_extremes_slice, &found);
    return found;
}

// Reports the first index outside [0, extent). `name` is the array's name in the message.
static inline inlay_status inlayi_check_indices(const inlayi_sparse_call *call, const char *name,
                                                const int64_t *indices, int64_t count,
                                                int64_t extent, const char *unit) {
    if (count > 0 && !indices)
        return inlayi_null_argument(name);
    if (count > 0 && inlayi_is_device_memory(call->context, indices))
        return inlay_error(INLAY_INVALID, "'%s' is in a GPU's memory; keep indices on the host",
                           name);
    const inlayi_extremes found = inlayi_extremes_of(call, inlayi_wide_indices(indices), count);
    for (int64_t i = 0; i < count && (found.low < 0 || found.high >= extent); i++)
        if (indices[i] < 0 || indices[i] >= extent)
            return inlay_error(INLAY_INVALID,
                               "%s[%" PRId64 "] is %" PRId64 ", which is out of range for %" PRId64
                               " %s",
                               name, i, indices[i], extent, unit);
    return inlay_ok();
}

// Estimates from a sample whether the indices lack locality, that is, few are soon followed by a
// nearby one. Prefetching helps such matrices, but would only slow down a mesh's matrix.
static inline bool inlayi_are_scattered(const int32_t *indices, int64_t count) {
    enum { INLAYI_SAMPLES = 64, INLAYI_SOON = 256 };
    int alone = 0;
    for (int64_t sample = 0; sample < INLAYI_SAMPLES && count > INLAYI_ENTRY_SLICE; sample++) {
        const int32_t *first = indices + (count - INLAYI_SOON) / INLAYI_SAMPLES * sample;
        bool is_alone = true;
        for (int i = 1; i < INLAYI_SOON; i++)
            is_alone &= abs(first[i] - *first) > 8;
        alone += is_alone;
    }
    return alone > INLAYI_SAMPLES / 2;
}

// Prefix sum: turns the row lengths in starts[1..rows] into row starts, and returns the total. The
// starts are valid only if the total fits in 32 bits.
static inline int64_t inlayi_sum_lengths(int32_t *starts, int64_t rows) {
    int64_t total = starts[0] = 0;
    for (int64_t row = 1; row <= rows; row++) {
        total += starts[row];
        starts[row] = (int32_t)total;
    }
    return total;
}

typedef struct inlayi_gathering {
    char *to;
    const char *from;
    const int32_t *sources;
    int64_t size;
} inlayi_gathering;

INLAYI_HOT void inlayi_gather_sized(inlayi_gathering job, inlayi_loop_slice slice, int64_t size) {
    for (int64_t i = slice.begin; i < slice.end; i++)
        memcpy(job.to + i * size, job.from + job.sources[i] * size, (size_t)size);
}

static inline void inlayi_gather_slice(void *argument, inlayi_loop_slice slice) {
    const inlayi_gathering job = *(const inlayi_gathering *)argument;
    const size_t bytes = (size_t)((slice.end - slice.begin) * job.size);
    if (!job.from)
        memset(job.to + slice.begin * job.size, 0, bytes);
    else if (!job.sources)
        memcpy(job.to + slice.begin * job.size, job.from + slice.begin * job.size, bytes);
    else if (job.size == 1)
        inlayi_gather_sized(job, slice, 1);
    else
        INLAYI_WITH_VALUE_SIZE(job.size, inlayi_gather_sized, job, slice);
}

// to[i] = from[sources[i]], for items of 1, 4, 8 or 16 bytes. With no sources it is a plain copy,
// and a null `from` stands for zeros.
static inline void inlayi_gather_items(const inlayi_sparse_call *call, void *to, const void *from,
                                       const int32_t *sources, int64_t count, int64_t size) {
    inlayi_gathering job = {(char *)to, (const char *)from, sources, size};
    if (to != from || sources)
        inlayi_for_slices(call, count, INLAYI_ENTRY_SLICE, inlayi_gather_slice, &job);
}

static inline void inlayi_conjugate_values(inlay_type type, void *values, int64_t count) {
    if (inlay_type_is_complex(type))
        inlayi_conjugate_run(inlay_type_size(type), (char *)values, count);
}

#endif
