// An array, and its copies in the memory of GPUs.
//
// The *home* is the array's place in host memory, usually the program's own buffer. It is current
// unless `dirty` names the one device copy that is newer. A device copy is current if it has the
// array's version. Only the calling thread touches copies; workers use the home, raise the
// version, and read the atomic fields.
//
// An array that the program keeps on a GPU is a *resident* copy, which is never evicted. Its home
// is then a host buffer of Inlay's, used only when the data must leave that GPU.
#ifndef INLAYI_MEMORY_ARRAY_H
#define INLAYI_MEMORY_ARRAY_H

#include "../../backends/common/mask.h"
#include "../../backends/common/pool.h"
#include "../os/traps.h"
#include "../type/add.h"

typedef struct inlayi_array {
    char name[48];
    struct inlayi_copy *copies;
    struct inlayi_copy *resident; // one of the copies, or NULL
    bool resident_lost;           // the resident copy was lost with its GPU, since the last wait
    bool managed;                 // a GPU has found the home to be in managed memory

    // For a routine that restarts after a loss, in place of a log. See recovery/restart.h.
    uint64_t home_version; // the version in the home; 0 while a download is overwriting it
    bool keeps_home;       // an interrupted download must leave the home unchanged
    bool downloads_twice;  // to meet `keeps_home`; see safe_download.h

    bool skips_home; // peer-to-peer copies are allowed; a log could not replay them

    // See inlayi_array_add_to_home.
    bool adds_to_home;
    inlay_scalar home_factor;

    // See inlayi_array_confine.
    bool masked;
    inlayi_mask mask;

    struct inlayi_value *latest; // the dirty copy's value, or NULL; see lineage.h

    // The fields that every task reads come last, next to a datum's own fields.
    inlay_type type;
    bool poisoned; // atomic: its writer failed, or the dirty copy was lost
    int64_t rows, columns, ld;
    char *home;
    uint64_t version;              // from 1
    struct inlayi_copy *dirty;     // atomic
    struct inlayi_value *snapshot; // atomic: the home's value, while a log needs it
} inlayi_array;

typedef struct inlayi_copy {
    inlayi_array *array;
    struct inlayi_cache *cache;
    inlayi_block *block; // NULL for a resident copy
    char *address;
    int64_t ld;       // a copy in a block is contiguous
    uint64_t version; // of its contents, or of those being transferred
    int users;
    bool moving;
    bool touched;              // of a resident copy: its array may have changed since the last wait
    bool lost;                 // its GPU is lost; it counts as moving until a replay recomputes it
    struct inlayi_cache *peer; // source of a peer copy, or NULL; see inlayi_copy_from_peer
    const char *peer_address;
    int64_t peer_ld;
    struct inlayi_copy *sibling; // the array's next copy
    inlayi_link recency;         // in one of its cache's lists
    inlayi_link queue;           // in a transfer queue
} inlayi_copy;

static inline inlayi_array inlayi_array_of(const char *name, inlay_type type, int64_t rows,
                                           int64_t columns, void *home, int64_t ld) {
    inlayi_array array = INLAYI_ZERO;
    for (size_t i = 0; i + 1 < sizeof array.name && name[i]; i++)
        array.name[i] = name[i];
    array.type = type;
    array.rows = rows;
    array.columns = columns;
    array.home = (char *)home;
    array.ld = inlayi_max(1, ld);
    array.version = array.home_version = 1;
    return array;
}

// A new array that has the same elements in the same home, and no copies.
static inline inlayi_array inlayi_array_alias(const inlayi_array *array) {
    inlayi_array alias = inlayi_array_of(array->name, array->type, array->rows, array->columns,
                                         array->home, array->ld);
    alias.masked = array->masked;
    alias.mask = array->mask;
    return alias;
}

// For an array that nothing has used yet.
static inline void inlayi_array_set_home(inlayi_array *array, void *home) {
    array->home = (char *)home;
}

static inline int64_t inlayi_array_bytes(const inlayi_array *array) {
    return array->rows * array->columns * inlay_type_size(array->type);
}

static inline bool inlayi_array_is_contiguous(const inlayi_array *array) {
    return array->ld == array->rows || array->columns <= 1;
}

// The acquire pairs with inlayi_array_set_dirty: a reader of NULL sees what was written home.
static inline inlayi_copy *inlayi_array_dirty(const inlayi_array *array) {
    return __atomic_load_n(&array->dirty, __ATOMIC_ACQUIRE);
}

static inline void inlayi_array_set_dirty(inlayi_array *array, inlayi_copy *copy) {
    __atomic_store_n(&array->dirty, copy, __ATOMIC_RELEASE);
}

// A worker that reads NULL may write the home.
static inline struct inlayi_value *inlayi_array_snapshot(const inlayi_array *array) {
    return __atomic_load_n(&array->snapshot, __ATOMIC_ACQUIRE);
}

static inline void inlayi_array_set_snapshot(inlayi_array *array, struct inlayi_value *value) {
    __atomic_store_n(&array->snapshot, value, __ATOMIC_RELEASE);
}

static inline bool inlayi_array_is_poisoned(const inlayi_array *array) {
    return __atomic_load_n(&array->poisoned, __ATOMIC_RELAXED);
}

static inline void inlayi_array_set_poisoned(inlayi_array *array, bool poisoned) {
    __atomic_store_n(&array->poisoned, poisoned, __ATOMIC_RELAXED);
}

// A wait has reported the failure, so the array may be used again.
static inline void inlayi_array_clear_failure(inlayi_array *array) {
    inlayi_array_set_poisoned(array, false);
    array->resident_lost = false;
}

// Call when a write has ended, on any device.
static inline void inlayi_array_next_version(inlayi_array *array, bool failed) {
    array->version++;
    if (!failed && !inlayi_array_dirty(array)) {
        array->home_version = array->version;
        array->adds_to_home = false;
    }
    inlayi_array_set_poisoned(array, failed);
}

static inline void inlayi_array_skip_home(inlayi_array *array) {
    array->skips_home = true;
}

static inline void inlayi_array_keep_home(inlayi_array *array, bool downloads_twice) {
    array->keeps_home = true;
    array->downloads_twice = downloads_twice;
}

// Call once the home's contents are backed up: downloads may then overwrite them.
static inline void inlayi_array_release_home(inlayi_array *array) {
    array->keeps_home = array->downloads_twice = false;
}

// Call before a series of accumulating writes. If a GPU runs the first, the home's values are not
// uploaded, and the GPU must store only its own term. The first download then adds `factor` times
// the home to the sum.
static inline void inlayi_array_add_to_home(inlayi_array *array, inlay_scalar factor) {
    array->adds_to_home = true;
    array->home_factor = factor;
}

// Call when the GPU has added the home's values itself, so that it may write the home directly.
static inline void inlayi_array_has_added_home(inlayi_array *array, bool may_download_twice) {
    array->adds_to_home = false;
    array->downloads_twice = array->keeps_home && may_download_twice;
}

// Only the elements in `mask` belong to the array. The others are never read or written in its home
// or its resident copy, and are undefined in other copies.
static inline void inlayi_array_confine(inlayi_array *array, inlayi_mask mask) {
    const int64_t shortest = mask.triangle == INLAY_LOWER ? array->columns - 1 : 0;
    const inlayi_row_range rows = inlayi_masked_rows(&mask, array->rows, shortest);
    array->masked = rows.end - rows.start < array->rows;
    array->mask = mask;
}

// The address in the home of byte `offset` of the packed array, which is not empty.
static inline char *inlayi_home_address(const inlayi_array *array, int64_t offset) {
    int64_t size = inlay_type_size(array->type), column = inlayi_max(1, array->rows * size);
    return array->home + offset / column * array->ld * size + offset % column;
}

// The inverse: how many of the array's bytes lie below `address`, which is not below its home.
static inline int64_t inlayi_home_offset(const inlayi_array *array, const char *address) {
    int64_t size = inlay_type_size(array->type), column = array->rows * size;
    int64_t pitch = inlayi_max(1, inlayi_array_is_contiguous(array) ? column : array->ld * size);
    int64_t distance = (int64_t)((uintptr_t)address - (uintptr_t)array->home);
    return inlayi_min(distance / pitch * column + inlayi_min(distance % pitch, column),
                      inlayi_array_bytes(array));
}

typedef enum inlayi_direction { INLAYI_FROM_HOME, INLAYI_TO_HOME } inlayi_direction;

// This replaces GPU arithmetic, so floating-point traps are suspended.
static inline void inlayi_add_run_to_home(const inlayi_array *array, char *home, const char *sum,
                                          int64_t bytes) {
    const inlayi_traps traps = inlayi_suspend_traps();
    inlayi_add_scaled(array->type, home, sum, bytes, array->home_factor);
    inlayi_resume_traps(&traps);
}

// The bytes of column `j`, counted from its top, that lie in the mask and in [`offset`, `end`) of
// the packed array. Columns are `run` bytes long.
static inline inlayi_row_range inlayi_bytes_of_column(const inlayi_array *array, int64_t j,
                                                      int64_t run, int64_t offset, int64_t end) {
    inlayi_row_range part = {inlayi_max(offset - j * run, 0), inlayi_min(end - j * run, run)};
    if (array->masked) {
        const inlayi_row_range rows = inlayi_masked_rows(&array->mask, array->rows, j);
        part.start = inlayi_max(part.start, rows.start * inlay_type_size(array->type));
        part.end = inlayi_min(part.end, rows.end * inlay_type_size(array->type));
    }
    return part;
}

// How many bytes inlayi_home_copy moves.
static inline int64_t inlayi_home_copy_bytes(const inlayi_array *array, int64_t offset,
                                             int64_t bytes) {
    if (!array->masked)
        return bytes;
    const int64_t run = array->rows * inlay_type_size(array->type);
    int64_t moved = 0;
    for (int64_t j = offset / inlayi_max(1, run); j * run < offset + bytes; j++) {
        const inlayi_row_range part = inlayi_bytes_of_column(array, j, run, offset, offset + bytes);
        moved += inlayi_max(0, part.end - part.start);
    }
    return moved;
}

// Copies between the home and `buffer`, which holds `bytes` of the packed array from `offset` on.
// Elements outside the mask are skipped.
static inline void inlayi_home_copy(const inlayi_array *array, inlayi_direction direction,
                                    int64_t offset, int64_t bytes, char *buffer) {
    const int64_t size = inlay_type_size(array->type), end = offset + bytes;
    const bool one_run = inlayi_array_is_contiguous(array) && !array->masked;
    const int64_t run = inlayi_max(1, one_run ? end : array->rows * size);
    for (int64_t j = offset / run; j * run < end; j++) {
        const inlayi_row_range part = inlayi_bytes_of_column(array, j, run, offset, end);
        const int64_t length = part.end - part.start;
        if (length <= 0)
            continue;
        char *home = array->home + j * array->ld * size + part.start;
        char *packed = buffer + (j * run + part.start - offset);
        if (direction == INLAYI_TO_HOME && array->adds_to_home)
            inlayi_add_run_to_home(array, home, packed, length);
        else if (direction == INLAYI_TO_HOME)
            memcpy(home, packed, (size_t)length);
        else
            memcpy(packed, home, (size_t)length);
    }
}

#endif
