// Packing, unpacking and copying between layouts, on the host.
#ifndef INLAYI_TYPE_PACK_H
#define INLAYI_TYPE_PACK_H

#include "walk.h"

// Where the runs of one side of a row are, as in inlayi_row.
typedef struct inlayi_run_places {
    char *base;
    int64_t pitch;
    const int64_t *places;
} inlayi_run_places;

// A run of between `width` and twice as many bytes is two moves that may overlap, which is much
// cheaper than a call of memcpy. A width of 0 is that call.
__attribute__((always_inline)) static inline void inlayi_move_run(char *to, const char *from,
                                                                  size_t bytes, size_t width) {
    if (width == 0) {
        memcpy(to, from, bytes);
        return;
    }
    memcpy(to, from, width);
    if (bytes != width)
        memcpy(to + bytes - width, from + bytes - width, width);
}

__attribute__((always_inline)) static inline void inlayi_move_runs_by(inlayi_run_places to,
                                                                      inlayi_run_places from,
                                                                      int64_t count, size_t bytes,
                                                                      size_t width) {
    if (from.places)
        for (int64_t i = 0; i < count; i++)
            inlayi_move_run(to.base + i * to.pitch, from.base + from.places[i] * from.pitch, bytes,
                            width);
    else if (to.places)
        for (int64_t i = 0; i < count; i++)
            inlayi_move_run(to.base + to.places[i] * to.pitch, from.base + i * from.pitch, bytes,
                            width);
    else
        for (int64_t i = 0; i < count; i++)
            inlayi_move_run(to.base + i * to.pitch, from.base + i * from.pitch, bytes, width);
}

// At most one side has places.
static inline void inlayi_move_runs(inlayi_run_places to, inlayi_run_places from, int64_t count,
                                    size_t bytes) {
    if (bytes > 128)
        inlayi_move_runs_by(to, from, count, bytes, 0);
    else if (bytes >= 64)
        inlayi_move_runs_by(to, from, count, bytes, 64);
    else if (bytes >= 32)
        inlayi_move_runs_by(to, from, count, bytes, 32);
    else if (bytes >= 16)
        inlayi_move_runs_by(to, from, count, bytes, 16);
    else if (bytes >= 8)
        inlayi_move_runs_by(to, from, count, bytes, 8);
    else if (bytes >= 4)
        inlayi_move_runs_by(to, from, count, bytes, 4);
    else if (bytes >= 2)
        inlayi_move_runs_by(to, from, count, bytes, 2);
    else
        inlayi_move_runs_by(to, from, count, 1, 1);
}

typedef struct inlayi_packer {
    char *spread, *packed;
    bool unpacks;
} inlayi_packer;

static inline void inlayi_pack_row(void *argument, const inlayi_row *row) {
    inlayi_packer *packer = (inlayi_packer *)argument;
    inlayi_run_places spread = {packer->spread + row->offset, row->pitch, row->places};
    inlayi_run_places packed = {packer->packed, row->bytes, NULL};
    packer->packed += row->count * row->bytes;
    if (packer->unpacks)
        inlayi_move_runs(spread, packed, row->count, (size_t)row->bytes);
    else
        inlayi_move_runs(packed, spread, row->count, (size_t)row->bytes);
}

// These move bytes [first, first + bytes) of the layout's data to or from the start of `packed`.
static inline void inlayi_layout_pack(void *packed, const void *from, const inlayi_layout *layout,
                                      int64_t first, int64_t bytes) {
    inlayi_packer packer = {(char *)from, (char *)packed, false};
    inlayi_visitor visitor = {inlayi_pack_row, &packer};
    inlayi_visit_layout(layout, first, bytes, visitor);
}

static inline void inlayi_layout_unpack(void *to, const inlayi_layout *layout, const void *packed,
                                        int64_t first, int64_t bytes) {
    inlayi_packer packer = {(char *)to, (char *)packed, true};
    inlayi_visitor visitor = {inlayi_pack_row, &packer};
    inlayi_visit_layout(layout, first, bytes, visitor);
}

// Describes a copy between layouts of one size as a 2-D copy, if it is one.
static inline bool inlayi_layouts_as_2d(void *to, const inlayi_layout *to_layout, const void *from,
                                        const inlayi_layout *from_layout, inlay_copy_desc *copy) {
    if (!inlayi_layout_is_2d(to_layout) || !inlayi_layout_is_2d(from_layout) ||
        (to_layout->depth && from_layout->depth && to_layout->run != from_layout->run))
        return false;
    copy->to = (char *)to + to_layout->offset;
    copy->from = (const char *)from + from_layout->offset;
    copy->bytes = inlayi_min(to_layout->run, from_layout->run);
    copy->count = to_layout->depth     ? to_layout->loops[0].count
                  : from_layout->depth ? from_layout->loops[0].count
                                       : 1;
    copy->to_pitch = to_layout->depth ? to_layout->loops[0].stride : copy->bytes;
    copy->from_pitch = from_layout->depth ? from_layout->loops[0].stride : copy->bytes;
    return true;
}

// Between layouts of one size.
static inline void inlayi_layout_copy(void *to, const inlayi_layout *to_layout, const void *from,
                                      const inlayi_layout *from_layout) {
    int64_t size = to_layout->size;
    inlay_copy_desc copy;
    if (size == 0)
        return;
    if (inlayi_layouts_as_2d(to, to_layout, from, from_layout, &copy)) {
        inlayi_run_places target = {(char *)copy.to, copy.to_pitch, NULL};
        inlayi_run_places source = {(char *)copy.from, copy.from_pitch, NULL};
        inlayi_move_runs(target, source, copy.count, (size_t)copy.bytes);
    } else if (to_layout->depth == 0) {
        inlayi_layout_pack((char *)to + to_layout->offset, from, from_layout, 0, size);
    } else if (from_layout->depth == 0) {
        inlayi_layout_unpack(to, to_layout, (const char *)from + from_layout->offset, 0, size);
    } else {
        char piece[8192]; // stays in the first cache between its two trips
        for (int64_t done = 0; done < size; done += (int64_t)sizeof piece) {
            int64_t bytes = inlayi_min(size - done, (int64_t)sizeof piece);
            inlayi_layout_pack(piece, from, from_layout, done, bytes);
            inlayi_layout_unpack(to, to_layout, piece, done, bytes);
        }
    }
}

#endif
