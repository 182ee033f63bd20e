// Backups of the old values of an output's tiles, which the calling thread makes while it is idle.
//
// A restart needs the old values, so the host normally stages a tile's download and then copies it
// to the user's array. In a distributed GEMM all that copying follows the last panels. A backup
// costs as much, but can be made in advance, and the GPU then writes the array directly. A tile
// whose backup is not ready in time is staged.
#ifndef INLAYI_ENGINE_BACKUPS_H
#define INLAYI_ENGINE_BACKUPS_H

#include "../context/context.h"

typedef struct inlayi_backup {
    inlayi_array home; // only its place, shape and mask
    inlayi_datum *tile;
    uint64_t serial; // of `tile`, whose record is reused after its download
    inlayi_kept_writes *writes;
    char *values;
    int64_t saved; // bytes
} inlayi_backup;

// Zero-initialize.
typedef struct inlayi_backups {
    inlayi_attachment attachment;
    inlay_context *context;
    char *memory;
    inlayi_backup *tiles;
    int64_t capacity, tile_bytes;
    int64_t count; // tiles added so far; negative while skipping those without a backup
    int64_t next;  // the next tile to save
} inlayi_backups;

// Saves one slice of a tile. While CPU tasks exist they may write the tile's home, so saving waits
// unless a GPU holds the tile's sum.
static inline bool inlayi_backups_advance(inlay_context *context) {
    inlayi_backups *backups = (inlayi_backups *)inlayi_attached(context, INLAYI_BACKUPS);
    if (backups->next >= backups->count)
        return false;
    inlayi_backup *backup = &backups->tiles[backups->next];
    inlayi_array *array = &backup->tile->array;
    const inlayi_copy *sum = inlayi_array_dirty(array);
    if (backup->tile->serial == backup->serial && !sum && context->sched.cpu_tasks > 0)
        return false;
    if (backup->tile->serial != backup->serial || array->home_version != 1 ||
        (sum && sum->moving)) {
        backups->next++;
        return true;
    }
    const int64_t bytes = inlayi_array_bytes(array), slices = 32, least = 16 << 10;
    const int64_t slice =
        inlayi_min(inlayi_round_up(1 + bytes / slices, least), bytes - backup->saved);
    inlayi_home_copy_threaded(&context->memory.copy_threads, array, INLAYI_FROM_HOME, backup->saved,
                              slice, backup->values + backup->saved);
    backup->saved += slice;
    if (backup->saved == bytes) {
        inlayi_array_release_home(array);
        backups->next++;
    }
    return true;
}

// Reserves backups for the last of `tiles` tiles, as many as fit in `room` bytes; none if
// allocation fails.
static inline void inlayi_backups_open(inlayi_backups *backups, inlay_context *context,
                                       int64_t tiles, int64_t tile_bytes, int64_t room) {
    const int64_t count = inlayi_min(tiles, room / tile_bytes);
    void *memory = NULL;
    backups->context = context;
    backups->tiles = count > 0 ? INLAYI_NEW(inlayi_backup, count) : NULL;
    if (!backups->tiles || inlay_allocate(context->machine.devices[INLAYI_CPU], INLAY_MEMORY_DEVICE,
                                          count * tile_bytes, &memory)
                                   .code != INLAY_OK)
        return;
    backups->memory = (char *)memory;
    backups->capacity = count;
    backups->tile_bytes = tile_bytes;
    backups->count = count - tiles;
    static const inlayi_attachment_ops ops = {NULL, NULL, NULL, inlayi_backups_advance, NULL};
    inlayi_attach(context, INLAYI_BACKUPS, &backups->attachment, &ops);
}

// Call for each tile of the output, as it is created.
static inline void inlayi_backups_add(inlayi_backups *backups, inlayi_datum *tile) {
    if (backups->count == backups->capacity || backups->count++ < 0)
        return;
    const inlayi_backup backup = {inlayi_array_alias(&tile->array),
                                  tile,
                                  tile->serial,
                                  tile->kept_writes,
                                  backups->memory + (backups->count - 1) * backups->tile_bytes,
                                  0};
    backups->tiles[backups->count - 1] = backup;
}

// Restores the tiles whose downloads were interrupted, so that a restart recomputes them. Call with
// no work in flight.
static inline void inlayi_backups_close(inlayi_backups *backups) {
    const inlayi_backups closed = INLAYI_ZERO;
    for (int64_t i = 0; i < backups->count; i++) {
        const inlayi_backup *backup = &backups->tiles[i];
        if (!backup->writes->damaged || backup->saved < inlayi_array_bytes(&backup->home))
            continue;
        inlayi_home_copy_threaded(&backups->context->memory.copy_threads, &backup->home,
                                  INLAYI_TO_HOME, 0, backup->saved, backup->values);
        backup->writes->damaged = false;
    }
    if (backups->memory) {
        inlayi_detach(backups->context, INLAYI_BACKUPS);
        (void)inlay_free(backups->context->machine.devices[INLAYI_CPU], INLAY_MEMORY_DEVICE,
                         backups->memory);
    }
    free(backups->tiles);
    *backups = closed;
}

#endif
