// TRSM and TRMM on the CPU, with a triangle that fits in the L2 cache.
//
// Both sides reduce to X = alpha X T or X = alpha X T^-1, where X is B, or B's transpose from the
// left. X is packed as GEMM's A, and T as its B. A micro-panel of X is also a column-major array,
// so GEMM's micro-kernel updates each of its tiles from the others in place. Only the triangle that
// a tile has on T's diagonal needs a separate kernel. No block is ever inverted.
#ifndef INLAYI_CPU_KERNELS_TRIANGULAR_H
#define INLAYI_CPU_KERNELS_TRIANGULAR_H

#include "../../runtime/type/move.h"
#include "../../runtime/type/transpose.h"
#include "../common/halves.h"
#include "builtin.h"
#include "element.h"

enum { INLAYI_TRIANGULAR_PANELS = 4 }; // micro-panels of X that are packed at a time

// T, packed. Each group of `nr` columns holds its scales and factors for the triangle kernel, and
// then a micro-panel of its rows outside that triangle.
typedef struct inlayi_packed_triangle {
    const inlayi_cpu_kernel *kernel;
    int64_t order, size;
    bool forward, solves;
    char *blocks;
    int64_t factor_pitch; // the bytes of the scales, and of each column of factors
    int64_t factor_bytes, block_bytes, bytes;
} inlayi_packed_triangle;

static inline inlayi_packed_triangle inlayi_packed_triangle_for(const inlayi_cpu_kernel *kernel,
                                                                const inlayi_triangular *t) {
    inlayi_packed_triangle packed = INLAYI_ZERO;
    packed.kernel = kernel;
    packed.order = inlayi_triangular_order(t);
    packed.size = inlay_type_size(t->type);
    packed.forward = inlayi_triangular_is_forward(t);
    packed.solves = t->solves;
    packed.factor_pitch = INLAYI_WIDEST_TILE * inlayi_type_alignment(t->type);
    packed.factor_bytes = (1 + kernel->nr) * packed.factor_pitch;
    packed.block_bytes = inlayi_round_up(
        packed.factor_bytes + packed.order * kernel->nr * packed.size, INLAYI_WIDEST_VECTOR);
    packed.bytes = inlayi_divide_up(packed.order, kernel->nr) * packed.block_bytes;
    return packed;
}

static inline int64_t inlayi_triangular_workspace(const inlayi_cpu_kernel *kernel,
                                                  const inlayi_triangular *t) {
    const inlayi_packed_triangle packed = inlayi_packed_triangle_for(kernel, t);
    return packed.bytes + INLAYI_TRIANGULAR_PANELS * kernel->mr * packed.order * packed.size;
}

// The rows that some columns of T have outside their own triangle.
static inline inlayi_row_range inlayi_rows_off_diagonal(const inlayi_packed_triangle *packed,
                                                        int64_t first, int64_t columns) {
    const inlayi_row_range rows = {packed->forward ? 0 : first + columns,
                                   packed->forward ? first : packed->order};
    return rows;
}

// An extreme pivot's reciprocal would overflow or underflow, so the pivot and its column of X are
// both scaled first. A power of two changes no digit.
static inline double inlayi_pivot_scale(inlay_scalar pivot) {
    const double size = __builtin_fabs(pivot.real) + __builtin_fabs(pivot.imaginary);
    return size < 0x1p-64 ? 0x1p64 : size > 0x1p64 ? 0x1p-64 : 1;
}

// `corner` is where the triangle starts among T's columns.
static inline void inlayi_pack_factors(const inlayi_triangular *t,
                                       const inlayi_packed_triangle *packed, inlayi_lines corner,
                                       int64_t columns, char *to) {
    const int64_t pitch = packed->factor_pitch;
    const inlay_type real = inlay_real_type(t->type);
    const double sign = t->solves ? -1 : 1;
    if (!packed->forward) {
        corner = inlayi_lines_from(corner, columns - 1, columns - 1);
        corner.line_step = -corner.line_step;
        corner.depth_step = -corner.depth_step;
    }
    for (int64_t j = 0; j < columns; j++) {
        for (int64_t p = 0; p <= j; p++) {
            inlay_scalar factor = {1, 0};
            if (p < j || !t->unit_diagonal)
                factor = inlayi_element_at(t->type, inlayi_lines_from(corner, j, p).first, 0);
            if (t->transpose == INLAY_CONJUGATE_TRANSPOSE)
                factor.imaginary = -factor.imaginary;
            if (p < j) {
                factor.real *= sign;
                factor.imaginary *= sign;
            } else if (t->solves) {
                const inlay_scalar scale = {inlayi_pivot_scale(factor), 0};
                const inlay_scalar pivot = {scale.real * factor.real,
                                            scale.real * factor.imaginary};
                inlayi_set_element(real, to, j, scale);
                factor = inlayi_reciprocal(pivot);
            }
            inlayi_set_element(t->type, to + (1 + j) * pitch, p, factor);
        }
    }
}

static inline void inlayi_pack_triangle(const inlayi_triangular *t,
                                        const inlayi_packed_triangle *packed) {
    const int64_t nr = packed->kernel->nr;
    const inlayi_lines lines =
        inlayi_lines_of(t->a, packed->size, t->lda,
                        (t->side == INLAY_LEFT) == (t->transpose == INLAY_NO_TRANSPOSE));
    char *block = packed->blocks;
    for (int64_t j = 0; j < packed->order; j += nr, block += packed->block_bytes) {
        const int64_t columns = inlayi_min(nr, packed->order - j);
        const inlayi_row_range rows = inlayi_rows_off_diagonal(packed, j, columns);
        const inlayi_run run = {0, 0, (int32_t)(rows.end - rows.start), 0};
        const inlayi_selection depth = {&run, 1, run.length};
        inlayi_pack_factors(t, packed, inlayi_lines_from(lines, j, j), columns, block);
        if (run.length > 0)
            (void)inlayi_pack_edge(inlayi_lines_from(lines, j, rows.start), columns, 1, depth,
                                   block + packed->factor_bytes);
    }
}

// The whole operation on some micro-panels of X. Each micro-panel of T is applied to all of them in
// turn, so it stays in the L1 cache, and the substitution for one overlaps the product for the
// next.
static inline void inlayi_triangular_micro_panels(const inlayi_packed_triangle *packed,
                                                  const inlayi_update *update, char *first,
                                                  int64_t count) {
    const inlayi_cpu_kernel *kernel = packed->kernel;
    const int64_t nr = kernel->nr, pitch = kernel->mr * packed->size;
    const int64_t blocks = inlayi_divide_up(packed->order, nr);
    inlayi_tile tile;
    tile.pitch = tile.column_bytes = tile.a_step = pitch;
    tile.stride = tile.c_ahead = 0;
    for (int64_t step = 0; step < blocks; step++) {
        const int64_t index = packed->forward == packed->solves ? step : blocks - 1 - step;
        const int64_t j = index * nr, columns = inlayi_min(nr, packed->order - j);
        const inlayi_row_range rows = inlayi_rows_off_diagonal(packed, j, columns);
        const char *block = packed->blocks + index * packed->block_bytes;
        inlayi_micro_triangle triangle = {NULL,
                                          packed->forward ? pitch : -pitch,
                                          columns,
                                          block + packed->factor_pitch,
                                          block,
                                          packed->solves,
                                          update->is_complex};
        inlayi_micro_kernel *multiply = kernel->micro.packed;
        tile.b = tile.ahead = block + packed->factor_bytes;
        tile.depth = rows.end - rows.start;
        if (columns < nr) {
            const inlayi_lines edge = inlayi_micro_panel_at(tile.b, packed->size, columns);
            inlayi_find_columns(&edge, columns, update->is_complex, &tile);
            multiply = kernel->micro.strided[kernel->micro.height - 1];
        }
        for (int64_t i = 0; i < count; i++) {
            char *x = first + i * packed->order * pitch;
            triangle.x = x + (packed->forward ? j : j + columns - 1) * pitch;
            tile.a = x + rows.start * pitch;
            tile.c = x + j * pitch;
            if (!packed->solves)
                kernel->micro.triangle(&triangle);
            multiply(&tile, update);
            if (packed->solves)
                kernel->micro.triangle(&triangle);
        }
    }
}

// Copies `rows` rows of X, from `first` on, between B and one micro-panel.
static inline void inlayi_copy_micro_panel(const inlayi_triangular *t, int64_t mr, int64_t first,
                                           int64_t rows, char *x, bool packs) {
    const int64_t size = inlay_type_size(t->type), pitch = t->ldb * size;
    char *b = (char *)t->b + first * (t->side == INLAY_LEFT ? pitch : size);
    char *to = packs ? x : b;
    const char *from = packs ? b : x;
    const int64_t to_pitch = packs ? mr * size : pitch, from_pitch = packs ? pitch : mr * size;
    if (t->side == INLAY_LEFT) {
        inlayi_transpose_block(size, to, to_pitch, from, from_pitch, packs ? t->m : rows,
                               packs ? rows : t->m);
    } else {
        const inlayi_run_pairs runs = {to,   from, to_pitch, from_pitch,
                                       NULL, NULL, t->n,     rows * size};
        inlayi_move_runs(&runs, false);
    }
}

// Floating-point traps must be off: spare rows of zeros may meet an infinity.
static inline void inlayi_builtin_triangular(const inlayi_cpu_kernel *kernel,
                                             const inlayi_triangular *t, char *workspace) {
    const inlay_scalar minus_one = {-1, 0};
    const bool left = t->side == INLAY_LEFT;
    inlayi_packed_triangle packed = inlayi_packed_triangle_for(kernel, t);
    packed.blocks = workspace;
    inlayi_pack_triangle(t, &packed);

    inlay_product product = INLAYI_ZERO;
    product.type = t->type;
    product.transpose_b = t->transpose;
    product.alpha = t->solves ? minus_one : t->alpha;
    const inlayi_update update = inlayi_update_for(&product, t->alpha);
    const inlayi_run run = {0, 0, (int32_t)packed.order, 0};
    const inlayi_selection depth = {&run, 1, packed.order};
    const inlayi_lines lines = inlayi_lines_of(t->b, packed.size, t->ldb, !left);
    const int64_t mr = kernel->mr, bytes = mr * packed.order * packed.size;
    const int64_t count = left ? t->n : t->m;
    char *x = workspace + packed.bytes;
    inlayi_poll_counter counter = inlayi_poll_counter_for(kernel, t->poller);
    for (int64_t first = 0; first < count; first += INLAYI_TRIANGULAR_PANELS * mr) {
        const int64_t rows = inlayi_min(INLAYI_TRIANGULAR_PANELS * mr, count - first);
        const int64_t whole = inlayi_quotient(rows, mr);
        if (whole > 0)
            inlayi_pack_micro_panels(inlayi_lines_from(lines, first, 0), mr, whole, depth, x);
        if (whole * mr < rows) {
            memset(x + whole * bytes, 0, (size_t)bytes);
            inlayi_copy_micro_panel(t, mr, first + whole * mr, rows - whole * mr, x + whole * bytes,
                                    true);
        }
        inlayi_triangular_micro_panels(&packed, &update, x, inlayi_divide_up(rows, mr));
        for (int64_t i = 0; i * mr < rows; i++)
            inlayi_copy_micro_panel(t, mr, first + i * mr, inlayi_min(mr, rows - i * mr),
                                    x + i * bytes, false);
        inlayi_count_work(&counter, rows * packed.order * packed.order * packed.size / 8);
    }
}

#endif
