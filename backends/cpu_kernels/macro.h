// The macro-kernel: looping over the tiles of a block of C, each with the micro-kernel that suits
// it.
#ifndef INLAYI_CPU_KERNELS_MACRO_H
#define INLAYI_CPU_KERNELS_MACRO_H

#include "../common/mask.h"
#include "kernels.h"
#include "operand.h"

// A tile that is shorter than a vector is computed in a temporary of full height, so that it is
// rounded like the others.
static inline void inlayi_short_tile(const inlayi_cpu_kernel *kernel, const inlayi_tile *part,
                                     const inlayi_update *update) {
    char room[INLAYI_WIDEST_TILE][INLAYI_WIDEST_VECTOR] __attribute__((aligned(64)));
    inlayi_tile tile = *part;
    tile.c = room[0];
    tile.pitch = INLAYI_WIDEST_VECTOR;
    for (int64_t j = 0; update->reads_c && j < part->columns; j++) {
        memset(room[j], 0, sizeof room[j]);
        inlayi_copy_element(room[j], part->c + j * part->pitch, part->column_bytes);
    }
    kernel->micro.strided[0](&tile, update);
    for (int64_t j = 0; j < part->columns; j++)
        inlayi_copy_element(part->c + j * part->pitch, room[j], part->column_bytes);
}

static inline void inlayi_strided_tile(const inlayi_cpu_kernel *kernel, const inlayi_tile *tile,
                                       int64_t rows, int64_t vector, const inlayi_update *update) {
    if (rows >= vector)
        kernel->micro.strided[(rows > vector) + (rows > 2 * vector)](tile, update);
    else
        inlayi_short_tile(kernel, tile, update);
}

// For a few columns, the rows that lie in the mask in some of them, in all of them, and in each.
typedef struct inlayi_masked_columns {
    inlayi_row_range some, all, of[INLAYI_WIDEST_TILE];
} inlayi_masked_columns;

static inline void inlayi_find_masked_rows(const inlayi_mask *mask, int64_t rows, int64_t first,
                                           int64_t columns, inlayi_masked_columns *masked) {
    inlayi_rows_of_columns(mask, rows, first, first + columns, &masked->some, &masked->all);
    const bool crossed =
        masked->some.start < masked->some.end && masked->all.end - masked->all.start < rows;
    for (int64_t j = 0; crossed && j < columns; j++)
        masked->of[j] = inlayi_masked_rows(mask, rows, first + j);
}

// `top` is the tile's first row, and `kept` has the masked rows of each column. Only those rows are
// read and written, through a temporary.
static inline void inlayi_masked_tile(const inlayi_cpu_kernel *kernel, const inlayi_tile *part,
                                      int64_t top, int64_t rows, bool whole,
                                      const inlayi_row_range *kept, const inlayi_update *update) {
    char room[INLAYI_WIDEST_TILE][3 * INLAYI_WIDEST_VECTOR] __attribute__((aligned(64)));
    const int64_t size = inlay_type_size(kernel->type);
    int64_t starts[INLAYI_WIDEST_TILE], bytes[INLAYI_WIDEST_TILE];
    inlayi_tile tile = *part;
    tile.c = (char *)room;
    tile.pitch = sizeof room[0];
    for (int64_t j = 0; j < part->columns; j++) {
        starts[j] = inlayi_max(kept[j].start - top, 0) * size;
        bytes[j] = inlayi_min(kept[j].end - top, rows) * size - starts[j];
        memset(room[j], 0, sizeof room[j]);
        if (update->reads_c && bytes[j] > 0)
            memcpy(room[j] + starts[j], part->c + j * part->pitch + starts[j], (size_t)bytes[j]);
    }
    if (whole)
        kernel->micro.packed(&tile, update);
    else
        inlayi_strided_tile(kernel, &tile, rows, inlayi_vector_length(kernel), update);
    for (int64_t j = 0; j < part->columns; j++)
        if (bytes[j] > 0)
            memcpy(part->c + j * part->pitch + starts[j], room[j] + starts[j], (size_t)bytes[j]);
}

static inline void inlayi_find_columns(const inlayi_lines *b, int64_t columns, bool is_complex,
                                       inlayi_tile *tile) {
    tile->columns = columns;
    tile->b_step = b->depth_step;
    for (int64_t j = 0; j < INLAYI_WIDEST_TILE; j++)
        tile->b_offsets[j] =
            is_complex ? inlayi_min(j / 2, columns - 1) * b->line_step + j % 2 * (b->size >> 1)
                       : inlayi_min(j, columns - 1) * b->line_step;
}

// A shallow tile finishes before its part of C could arrive from memory, so it prefetches C for a
// later tile.
enum { INLAYI_SHALLOW_DEPTH = 64 };

static inline int64_t inlayi_bytes_ahead_in_c(int64_t depth) {
    return depth <= INLAYI_SHALLOW_DEPTH ? 384 : 0;
}

// Prefetches the tile's rows of the next block of A. Each pass over this block, for `nr` of B's
// columns, takes a share, so that memory is busy throughout. Always inlined: gcc drops a call to a
// function that only prefetches.
__attribute__((always_inline)) static inline void
inlayi_fetch_next_block(const inlayi_tile *tile, int64_t column, int64_t columns, int64_t nr) {
    const int64_t pass = inlayi_quotient(column, nr), passes = inlayi_divide_up(columns, nr);
    for (int64_t line = 0; line < tile->column_bytes; line += 64)
        for (int64_t p = tile->depth + pass; p < 2 * tile->depth; p += passes)
            __builtin_prefetch(inlayi_bytes_on(tile->a, p * tile->a_step + line), 0, 2);
}

// Where A is read in place, the second-last tile is one vector shorter if that gives the last tile
// two.
static inline int64_t inlayi_rows_of_tile(int64_t remaining, int64_t mr, int64_t vector,
                                          bool in_place) {
    if (remaining <= mr)
        return remaining;
    return in_place && remaining <= mr + vector ? mr - vector : mr;
}

// Finds the micro-panel that starts at `line`, and returns the lines that contain it: the body or
// the edge.
static inline const inlayi_lines *inlayi_find_micro_panel(const inlayi_micro_panels *panels,
                                                          int64_t line, const char **first) {
    const inlayi_lines *lines = line < panels->whole ? &panels->body : &panels->edge;
    *first = lines->first + (line < panels->whole ? line * panels->offset : 0);
    return lines;
}

// Goes down a column of whole, packed tiles, and returns their rows. A shallow tile is so quick
// that the branches of the general loop would add a tenth to it.
static inline int64_t inlayi_whole_tiles(const inlayi_cpu_kernel *kernel,
                                         const inlayi_micro_panels *a, const inlayi_update *update,
                                         char *c, inlayi_tile *tile) {
    inlayi_micro_kernel *const multiply = kernel->micro.packed;
    const int64_t mr = kernel->mr, rows = a->whole, a_bytes = mr * a->offset;
    const int64_t c_bytes = mr * a->body.size, ahead = tile->depth / 4 * tile->stride;
    tile->a = a->body.first;
    tile->c = c;
    for (int64_t i = 0; i < rows;
         i += mr, tile->a += a_bytes, tile->c += c_bytes, tile->ahead += ahead)
        multiply(tile, update);
    return rows;
}

// As inlayi_whole_tiles, for an unpacked A and one or two real columns, on which the other kernels
// would waste most of their work. The rows that it leaves are none, or at least a vector.
static inline int64_t inlayi_narrow_tiles(const inlayi_cpu_kernel *kernel,
                                          const inlayi_micro_panels *a, const inlayi_update *update,
                                          char *c, inlayi_tile *tile) {
    const int64_t vector = inlayi_vector_length(kernel), rows = 4 * vector, size = a->body.size;
    int64_t i = 0;
    tile->a_step = a->body.depth_step;
    tile->column_bytes = rows * size;
    for (; i + rows == a->count || i + rows + vector <= a->count; i += rows) {
        tile->a = a->body.first + i * size;
        tile->c = c + i * size;
        kernel->micro.narrow(tile, update);
    }
    return i;
}

// Whether the mask leaves out some elements of the tile's rows. `mask` may be NULL.
static inline bool inlayi_crosses_mask(const inlayi_mask *mask, const inlayi_masked_columns *masked,
                                       int64_t top, int64_t rows) {
    return mask && (top < masked->all.start || top + rows > masked->all.end);
}

// Updates C from a block of A and some micro-panels of B, from its line `first` up to `end`.
// `mask` is the block's, or NULL.
static inline void inlayi_macro_kernel(const inlayi_cpu_kernel *kernel,
                                       const inlayi_micro_panels *a, const inlayi_micro_panels *b,
                                       int64_t first, int64_t end, const inlayi_update *update,
                                       char *c, int64_t pitch, const inlayi_mask *mask) {
    const int64_t size = a->body.size, mr = kernel->mr, nr = kernel->nr;
    const int64_t m = a->count, vector = inlayi_vector_length(kernel);
    const bool packed = !a->in_place && !b->in_place;
    inlayi_masked_columns masked;
    masked.some.start = masked.all.start = 0;
    masked.some.end = masked.all.end = m;
    inlayi_tile tile;
    tile.depth = a->depth;
    tile.pitch = pitch;
    tile.c_ahead = inlayi_bytes_ahead_in_c(a->depth);
    // Each tile prefetches a share of B's next micro-panel into the L2 cache.
    tile.stride =
        packed ? inlayi_min(inlayi_quotient(4 * nr * size, inlayi_divide_up(m, mr)), 64) : 0;
    for (int64_t j = first; j < end; j += nr) {
        const inlayi_lines *right = inlayi_find_micro_panel(b, j, &tile.b);
        if (j == first || end - j < nr)
            inlayi_find_columns(right, inlayi_min(nr, end - j), update->is_complex, &tile);
        tile.ahead = j + 2 * nr <= b->count ? tile.b + nr * b->offset : tile.b;
        if (mask)
            inlayi_find_masked_rows(mask, m, j, tile.columns, &masked);
        int64_t i = 0;
        if (packed && !mask && tile.columns == nr)
            i = inlayi_whole_tiles(kernel, a, update, c + j * pitch, &tile);
        else if (a->in_place && !mask && b->count << update->is_complex <= 2)
            i = inlayi_narrow_tiles(kernel, a, update, c + j * pitch, &tile);
        for (int64_t rows; i < masked.some.end;
             i += rows, tile.ahead += tile.depth / 4 * tile.stride) {
            rows = inlayi_rows_of_tile(m - i, mr, vector, a->in_place);
            if (i + rows <= masked.some.start)
                continue;
            tile.a_step = inlayi_find_micro_panel(a, i, &tile.a)->depth_step;
            tile.c = c + i * size + j * pitch;
            tile.column_bytes = rows * size;
            if (a->streams)
                inlayi_fetch_next_block(&tile, j, b->count, nr);
            const bool whole = packed && rows == mr && tile.columns == nr;
            if (inlayi_crosses_mask(mask, &masked, i, rows))
                inlayi_masked_tile(kernel, &tile, i, rows, whole, masked.of, update);
            else if (whole)
                kernel->micro.packed(&tile, update);
            else
                inlayi_strided_tile(kernel, &tile, rows, vector, update);
        }
    }
}

#endif
