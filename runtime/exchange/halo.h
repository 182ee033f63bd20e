// The calls of <inlay/halo.h>. A cell's global index is its place in the whole grid, and a box is
// an index range for each of its rows, so building a halo takes time in proportion to a box's
// surface.
#ifndef INLAYI_EXCHANGE_HALO_H
#define INLAYI_EXCHANGE_HALO_H

#include <inlay/halo.h>

#include "build.h"

// A box along one dimension. Unused dimensions have one cell.
typedef struct inlayi_halo_axis {
    int64_t extent, first, size, ghosts;
    bool periodic;
} inlayi_halo_axis;

static inline inlay_status inlayi_check_grid(const inlay_halo_desc *desc) {
    int64_t cells = 1;
    if (!desc)
        return inlayi_null_argument("desc");
    if (desc->dimensions < 1 || desc->dimensions > 3)
        return inlay_error(INLAY_INVALID, "a halo's grid has 1 to 3 dimensions, not %d",
                           desc->dimensions);
    for (int d = 0; d < desc->dimensions; d++) {
        if (desc->extents[d] < 1)
            return inlay_error(INLAY_INVALID, "extents[%d] is %" PRId64 ", not 1 or more", d,
                               desc->extents[d]);
        if (!inlayi_multiply(cells, desc->extents[d], &cells) || cells >= INLAYI_MAX_INDEX)
            return inlay_error(INLAY_UNSUPPORTED, "the grid has 2^62 cells or more");
    }
    return inlay_ok();
}

static inline inlay_status inlayi_make_axes(const inlay_halo_desc *desc, int64_t entry_bytes,
                                            inlayi_halo_axis *axes) {
    int64_t bytes = entry_bytes;
    for (int d = 0; d < desc->dimensions; d++) {
        inlayi_halo_axis axis = {desc->extents[d], desc->first[d], desc->size[d], desc->ghosts[d],
                                 desc->periodic[d]};
        if (axis.first < 0 || axis.size < 0 || axis.size > axis.extent - axis.first)
            return inlay_error(INLAY_INVALID,
                               "along dimension %d the box, %" PRId64 " cells from %" PRId64
                               ", is not inside the grid of %" PRId64,
                               d, axis.size, axis.first, axis.extent);
        if (axis.ghosts < 0)
            return inlay_error(INLAY_INVALID, "ghosts[%d] is negative", d);
        if (axis.ghosts >= INLAYI_MAX_INDEX / 2 ||
            !inlayi_multiply(bytes, axis.size + 2 * axis.ghosts, &bytes))
            return inlay_error(INLAY_INVALID, "the bytes of a field, with its ghosts, overflow");
        axes[d] = axis;
    }
    return inlay_ok();
}

// The cells of a field along an axis that lie before the box (-1), in it (0) or after it (1).
static inline void inlayi_axis_range(const inlayi_halo_axis *axis, int part, int64_t range[2]) {
    const int64_t edges[] = {0, axis->ghosts, axis->ghosts + axis->size,
                             2 * axis->ghosts + axis->size};
    const int64_t origin = axis->ghosts - axis->first; // where the grid's first cell would be
    range[0] = axis->periodic ? edges[part + 1] : inlayi_max(edges[part + 1], origin);
    range[1] =
        axis->periodic ? edges[part + 2] : inlayi_min(edges[part + 2], origin + axis->extent);
}

static inline int64_t inlayi_axis_cell(const inlayi_halo_axis *axis, int64_t at) {
    int64_t cell = (axis->first - axis->ghosts + at) % axis->extent;
    return cell < 0 ? cell + axis->extent : cell;
}

// Lists one of the 27 regions of a field. Listing region by region keeps the rows evenly spaced.
static inline void inlayi_list_halo_region(inlayi_index_ranges *list, const inlayi_halo_axis *axes,
                                           const int *parts, int side, int64_t *order) {
    const inlayi_halo_axis *x = &axes[0], *y = &axes[1], *z = &axes[2];
    int64_t ranges[3][2];
    for (int d = 0; d < 3; d++) {
        inlayi_axis_range(&axes[d], parts[d], ranges[d]);
        if (ranges[d][0] >= ranges[d][1])
            return;
    }
    for (int64_t k = ranges[2][0]; k < ranges[2][1]; k++)
        for (int64_t j = ranges[1][0]; j < ranges[1][1]; j++) {
            int64_t row = (inlayi_axis_cell(z, k) * y->extent + inlayi_axis_cell(y, j)) * x->extent;
            int64_t at = (k * (y->size + 2 * y->ghosts) + j) * (x->size + 2 * x->ghosts);
            for (int64_t i = ranges[0][0]; i < ranges[0][1];) {
                int64_t cell = inlayi_axis_cell(x, i);
                int64_t count = inlayi_min(ranges[0][1] - i, x->extent - cell);
                inlayi_index_range run = {row + cell, count, {at + i, at + i}, *order, side, 0, 0};
                inlayi_index_ranges_add(list, &run);
                if (list->short_of_memory)
                    return;
                *order += count;
                i += count;
            }
        }
}

static inline inlay_status inlayi_spec_of_halo(const inlay_halo_desc *desc,
                                               inlayi_exchange_spec *spec) {
    const inlayi_halo_axis flat = {1, 0, 1, 0, false};
    inlayi_halo_axis axes[3] = {flat, flat, flat};
    int64_t order = 0;
    INLAY_TRY(inlayi_check_grid(desc));
    INLAY_TRY(inlayi_make_exchange_format(desc->type, desc->width, desc->fields, desc->method,
                                          &spec->format));
    INLAY_TRY(inlayi_make_axes(desc, spec->format.entry_bytes, axes));
    spec->format.is_halo = true;
    spec->stream = desc->stream;
    spec->dimensions = desc->dimensions;
    for (int d = 0; d < 3; d++) {
        spec->extents[d] = axes[d].extent;
        spec->periodic |= (int)axes[d].periodic << d;
    }
    const bool is_empty = !axes[0].size || !axes[1].size || !axes[2].size;
    // List the box, then its faces, edges and corners, so that the short runs share a message.
    for (int outside = 0; outside <= (desc->corners ? 3 : 1) && !is_empty; outside++)
        for (int region = 0; region < 27; region++) {
            const int parts[] = {region % 3 - 1, region / 3 % 3 - 1, region / 9 - 1};
            if (abs(parts[0]) + abs(parts[1]) + abs(parts[2]) == outside)
                inlayi_list_halo_region(&spec->ranges, axes, parts,
                                        outside ? INLAYI_NEEDED : INLAYI_OWNED, &order);
        }
    return inlay_ok();
}

INLAY_API inlay_status inlay_halo_create(inlay_context *context, const inlay_halo_desc *desc,
                                         inlay_exchange *plan) {
    inlayi_may_write(plan);
    INLAY_TRY(inlayi_enter_collective(context, __func__));
    inlayi_exchange_spec spec = INLAYI_ZERO;
    return inlayi_exchange_plan_build(context, inlayi_spec_of_halo(desc, &spec), &spec, plan);
}

INLAY_API inlay_status inlay_halo_begin(inlay_context *context, inlay_exchange plan,
                                        void *const *fields, int field_count) {
    const inlayi_run_request run = {INLAYI_OWNED, INLAY_INSERT, {fields, fields}, field_count};
    return inlayi_begin_call(context, __func__, &plan, &run);
}

// Divides the boxes' longest side by each prime factor of `ranks`, largest first. Ties go to the
// last dimension, whose faces have the longest rows.
static inline void inlayi_choose_rank_grid(const inlay_halo_desc *desc, int ranks, int *rank_grid) {
    int factors[32], count = 0;
    for (int factor = 2; ranks > 1; factor = factor > ranks / factor ? ranks : factor + 1)
        for (; ranks % factor == 0; ranks /= factor)
            factors[count++] = factor;
    while (count > 0) {
        int longest = 0;
        for (int d = 1; d < desc->dimensions; d++)
            if (desc->extents[d] / rank_grid[d] >= desc->extents[longest] / rank_grid[longest])
                longest = d;
        rank_grid[longest] *= factors[--count];
    }
}

INLAY_API inlay_status inlay_halo_divide(inlay_halo_desc *desc, int rank, int ranks) {
    inlayi_may_write(desc);
    int rank_grid[] = {1, 1, 1};
    INLAY_TRY(inlayi_check_grid(desc));
    if (rank < 0 || rank >= ranks)
        return inlay_error(INLAY_INVALID, "there is no rank %d of %d", rank, ranks);
    inlayi_choose_rank_grid(desc, ranks, rank_grid);
    for (int d = 0; d < desc->dimensions; rank /= rank_grid[d++]) {
        const int64_t least = desc->extents[d] / rank_grid[d],
                      longer = desc->extents[d] % rank_grid[d];
        const int place = rank % rank_grid[d];
        desc->first[d] = place * least + inlayi_min(place, longer);
        desc->size[d] = least + (place < longer);
    }
    return inlay_ok();
}

#endif
