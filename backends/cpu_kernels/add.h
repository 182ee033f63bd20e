// The sum of two tiles on the CPU, which also copies, scales and clears a triangle.
#ifndef INLAYI_CPU_KERNELS_ADD_H
#define INLAYI_CPU_KERNELS_ADD_H

#include "../../runtime/os/traps.h"
#include "../../runtime/type/add.h"
#include "../../runtime/type/transpose.h"
#include "../common/halves.h"

// The block of C that is transposed at a time.
enum { INLAYI_SUM_ROWS = 32, INLAYI_SUM_COLUMNS = 16 };

static inline void inlayi_sum_run(const inlayi_sum *sum, char *to, const char *from,
                                  int64_t count) {
    if (inlayi_scalar_is_one(sum->alpha) && inlayi_scalar_is_zero(sum->beta))
        memmove(to, from, (size_t)(count * inlay_type_size(sum->type)));
    else
        inlayi_combine(sum->type, to, from, count, sum->alpha, sum->beta);
}

// At most INLAYI_SUM_COLUMNS columns.
static inline void inlayi_add_rectangle(const inlayi_sum *sum, inlayi_row_range rows, int64_t first,
                                        int64_t columns) {
    const int64_t size = inlay_type_size(sum->type), pitch = sum->ldc * size;
    const bool reads_a = !inlayi_scalar_is_zero(sum->alpha);
    const char *a = (const char *)sum->a;
    char *c = (char *)sum->c + first * pitch;
    if (!reads_a || sum->transpose == INLAY_NO_TRANSPOSE) {
        for (int64_t j = 0; j < columns && rows.start < rows.end; j++) {
            char *to = c + rows.start * size + j * pitch;
            inlayi_sum_run(sum, to, reads_a ? a + (rows.start + (first + j) * sum->lda) * size : to,
                           rows.end - rows.start);
        }
        return;
    }
    char block[INLAYI_SUM_COLUMNS][INLAYI_SUM_ROWS * 16] __attribute__((aligned(16)));
    for (int64_t i = rows.start; i < rows.end; i += INLAYI_SUM_ROWS) {
        const int64_t count = inlayi_min(INLAYI_SUM_ROWS, rows.end - i);
        inlayi_transpose_block(size, (char *)block, sizeof block[0],
                               a + (first + i * sum->lda) * size, sum->lda * size, columns, count);
        for (int64_t j = 0; j < columns; j++) {
            if (sum->transpose == INLAY_CONJUGATE_TRANSPOSE && inlay_type_is_complex(sum->type))
                inlayi_conjugate_run(size, block[j], count);
            inlayi_sum_run(sum, c + i * size + j * pitch, block[j], count);
        }
    }
}

static inline inlay_status inlayi_cpu_add(inlay_stream stream, const inlayi_sum *sum,
                                          const inlayi_mask *mask) {
    (void)stream;
    inlayi_traps traps = inlayi_suspend_traps(); // the diagonal's imaginary parts may hold anything
    for (int64_t first = 0; first < sum->n; first += INLAYI_SUM_COLUMNS) {
        const int64_t end = inlayi_min(first + INLAYI_SUM_COLUMNS, sum->n);
        inlayi_row_range some, all = {0, sum->m};
        if (mask)
            inlayi_rows_of_columns(mask, sum->m, first, end, &some, &all);
        inlayi_add_rectangle(sum, all, first, end - first);
        for (int64_t j = first; mask && j < end; j++) {
            inlayi_row_range rest = inlayi_masked_rows(mask, sum->m, j);
            if (mask->triangle == INLAY_LOWER)
                rest.end = all.start;
            else
                rest.start = all.end;
            inlayi_add_rectangle(sum, rest, j, 1);
        }
    }
    if (mask)
        inlayi_set_diagonal(sum->type, mask, sum->c, sum->m, sum->n, sum->ldc);
    inlayi_resume_traps(&traps);
    return inlay_ok();
}

#endif
