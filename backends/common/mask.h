// Masks: the elements of a tile that lie in one triangle of its matrix. In a tile of a block-cyclic
// matrix they form a staircase.
#ifndef INLAYI_COMMON_MASK_H
#define INLAYI_COMMON_MASK_H

#include "../../runtime/type/type.h"

// Where a tile's rows, or its columns, lie in the matrix. Index i is at
// first + i + max(0, phase + i) / block * gap. With no gap, `block` and `phase` are ignored.
typedef struct inlayi_index_map {
    int64_t first;
    int64_t block, phase; // the first block has `block - phase` indices; `phase` may be negative
    int64_t gap;          // indices that other ranks have between two blocks
} inlayi_index_map;

typedef enum inlayi_diagonal_rule {
    INLAYI_WITH_DIAGONAL = 0,
    INLAYI_WITHOUT_DIAGONAL,
    INLAYI_REAL_DIAGONAL, // the diagonal's imaginary parts become zero
    INLAYI_ONES_DIAGONAL  // the diagonal is 1, and is never read; only for the sum of tiles
} inlayi_diagonal_rule;

typedef struct inlayi_mask {
    inlay_triangle triangle;
    inlayi_diagonal_rule diagonal;
    inlayi_index_map rows, columns;
} inlayi_mask;

typedef struct inlayi_row_range {
    int64_t start, end;
} inlayi_row_range;

static inline bool inlayi_reads_diagonal(inlayi_diagonal_rule rule) {
    return rule == INLAYI_WITH_DIAGONAL || rule == INLAYI_REAL_DIAGONAL;
}

static inline int64_t inlayi_mapped_index(const inlayi_index_map *p, int64_t index) {
    const int64_t blocks = p->gap ? inlayi_quotient(inlayi_max(0, p->phase + index), p->block) : 0;
    return p->first + index + blocks * p->gap;
}

// How many of the first `count` indices lie before a global index.
static inline int64_t inlayi_indices_before(const inlayi_index_map *p, int64_t count,
                                            int64_t global) {
    int64_t before = global - p->first;
    if (p->gap && before > 0 && before + p->phase > 0) {
        const int64_t period = p->block + p->gap, from_block = before + p->phase;
        const int64_t periods = inlayi_quotient(from_block, period);
        before =
            periods * p->block + inlayi_min(from_block - periods * period, p->block) - p->phase;
    }
    return inlayi_max(0, inlayi_min(before, count));
}

static inline inlayi_index_map inlayi_index_map_from(inlayi_index_map p, int64_t index) {
    p.first = inlayi_mapped_index(&p, index);
    p.phase += index;
    if (p.gap && p.phase > 0)
        p.phase = inlayi_remainder(p.phase, p.block);
    return p;
}

// The mask of the part of the tile that starts at (row, column).
static inline inlayi_mask inlayi_mask_from(inlayi_mask mask, int64_t row, int64_t column) {
    mask.rows = inlayi_index_map_from(mask.rows, row);
    mask.columns = inlayi_index_map_from(mask.columns, column);
    return mask;
}

// The range of a column's `rows` rows that lies in the triangle, with or without the diagonal.
static inline inlayi_row_range inlayi_triangle_rows(const inlayi_mask *mask, int64_t rows,
                                                    int64_t column, bool with_diagonal) {
    const bool lower = mask->triangle == INLAY_LOWER;
    const int64_t edge = inlayi_indices_before(
        &mask->rows, rows, inlayi_mapped_index(&mask->columns, column) + (lower != with_diagonal));
    const inlayi_row_range range = {lower ? edge : 0, lower ? rows : edge};
    return range;
}

// The rows that are computed in a column.
static inline inlayi_row_range inlayi_masked_rows(const inlayi_mask *mask, int64_t rows,
                                                  int64_t column) {
    return inlayi_triangle_rows(mask, rows, column, inlayi_reads_diagonal(mask->diagonal));
}

// The row at which a column meets the diagonal, or -1.
static inline int64_t inlayi_diagonal_row(const inlayi_mask *mask, int64_t rows, int64_t column) {
    const int64_t global = inlayi_mapped_index(&mask->columns, column);
    const int64_t row = inlayi_indices_before(&mask->rows, rows, global);
    return row < rows && inlayi_mapped_index(&mask->rows, row) == global ? row : -1;
}

// Gives the diagonal of an m x n tile the zeros and ones that the mask's rule asks for.
static inline void inlayi_set_diagonal(inlay_type type, const inlayi_mask *mask, void *c, int64_t m,
                                       int64_t n, int64_t ldc) {
    const int64_t part = inlayi_type_alignment(type);
    const bool ones = mask->diagonal == INLAYI_ONES_DIAGONAL;
    const bool real =
        inlay_type_is_complex(type) && (ones || mask->diagonal == INLAYI_REAL_DIAGONAL);
    for (int64_t j = 0; (ones || real) && j < n; j++) {
        const int64_t i = inlayi_diagonal_row(mask, m, j);
        if (i < 0)
            continue;
        char *element = (char *)c + (i + j * ldc) * inlay_type_size(type);
        if (real)
            memset(element + part, 0, (size_t)part);
        if (ones && inlayi_type_is_fp64(type))
            *(double *)element = 1;
        else if (ones)
            *(float *)element = 1;
    }
}

// For a range of columns, finds the rows in which some of them lie in the triangle, and the rows in
// which all do. The diagonal counts only for `some`.
static inline void inlayi_rows_of_columns(const inlayi_mask *mask, int64_t rows, int64_t first,
                                          int64_t end, inlayi_row_range *some,
                                          inlayi_row_range *all) {
    const bool lower = mask->triangle == INLAY_LOWER;
    *some = inlayi_triangle_rows(mask, rows, lower ? first : end - 1, true);
    *all = inlayi_triangle_rows(mask, rows, lower ? end - 1 : first, false);
}

#endif
