// Inlay's own GEMM for one core: the cache-blocking loops around the micro-kernel. The order of
// every sum depends only on the kernel and the arguments, so a result repeats bit for bit.
#ifndef INLAYI_CPU_KERNELS_BUILTIN_H
#define INLAYI_CPU_KERNELS_BUILTIN_H

#include <inlay/device.h>

#include "blocking.h"
#include "macro.h"

static inline inlayi_update inlayi_update_for(const inlay_product *product, inlay_scalar beta) {
    inlayi_update update;
    update.alpha = product->alpha;
    update.beta = beta;
    update.is_complex = inlay_type_is_complex(product->type);
    update.conjugate_a = product->transpose_a == INLAY_CONJUGATE_TRANSPOSE;
    update.conjugate_b = product->transpose_b == INLAY_CONJUGATE_TRANSPOSE;
    update.reads_c = !inlayi_scalar_is_zero(beta);
    update.complex_alpha = !inlayi_is_zero(product->alpha.imaginary);
    update.complex_beta = !inlayi_is_zero(beta.imaginary);
    return update;
}

// Calls the poller after each millisecond of work. Work is counted, in flops of double precision,
// and not timed.
typedef struct inlayi_poll_counter {
    inlay_poller poller;
    int64_t period, done;
} inlayi_poll_counter;

static inline inlayi_poll_counter inlayi_poll_counter_for(const inlayi_cpu_kernel *kernel,
                                                          inlay_poller poller) {
    const inlayi_poll_counter counter = {poller, inlayi_isa_gflops(kernel->isa) * INT64_C(1000000),
                                         0};
    return counter;
}

// About what a core computes while it fetches a byte from memory.
enum { INLAYI_FLOPS_PER_BYTE = 8 };

static inline void inlayi_count_work(inlayi_poll_counter *counter, int64_t flops) {
    counter->done += flops;
    if (counter->done >= counter->period) {
        counter->done %= counter->period;
        if (counter->poller.poll)
            counter->poller.poll(counter->poller.argument);
    }
}

// The macro-kernel, in slices of columns that each take well under the polling period.
static inline void inlayi_polling_kernel(const inlayi_cpu_kernel *kernel,
                                         inlayi_poll_counter *counter, const inlayi_micro_panels *a,
                                         const inlayi_micro_panels *b, const inlayi_update *update,
                                         char *c, int64_t pitch, const inlayi_mask *mask) {
    if (!counter->poller.poll) {
        inlayi_macro_kernel(kernel, a, b, 0, b->count, update, c, pitch, mask);
        return;
    }
    int64_t size = inlay_type_size(kernel->type);
    int64_t term_flops = update->is_complex ? size / 2 : size / 4; // 1, 2, 4, 8 for s, d, c, z
    int64_t column_flops = inlayi_round_up(a->count, kernel->mr) *
                           inlayi_max(a->depth * term_flops, size * INLAYI_FLOPS_PER_BYTE);
    int64_t slice =
        inlayi_round_up(counter->period / 4 / inlayi_max(column_flops, 1) + 1, kernel->nr);
    for (int64_t j = 0; j < b->count; j += slice) {
        int64_t columns = inlayi_min(slice, b->count - j);
        inlayi_macro_kernel(kernel, a, b, j, j + columns, update, c, pitch, mask);
        inlayi_count_work(counter, columns * column_flops);
    }
}

static inline void inlayi_polling_block(inlayi_poll_counter *counter,
                                        const inlayi_cpu_operand *operand, int64_t line,
                                        int64_t count, int64_t start, int64_t depth,
                                        inlayi_micro_panels *block) {
    if (operand->reading != INLAYI_COMES_PACKED)
        inlayi_count_work(counter, count * depth * operand->lines.size * INLAYI_FLOPS_PER_BYTE);
    inlayi_take_block(operand, line, count, start, depth, block);
}

// Whether a block of C has any element in the mask, which may be NULL. Sets the block's own mask.
static inline bool inlayi_block_is_wanted(const inlayi_mask *mask, int64_t row, int64_t rows,
                                          int64_t column, int64_t columns, inlayi_mask *of_block) {
    if (!mask)
        return true;
    inlayi_row_range some, all;
    *of_block = inlayi_mask_from(*mask, row, column);
    inlayi_rows_of_columns(of_block, rows, 0, columns, &some, &all);
    return some.start < some.end;
}

// m, n, k and alpha are not zero. `workspace` holds `blocks->bytes`. `mask` may be NULL.
static inline void inlayi_builtin_gemm(const inlayi_cpu_kernel *kernel,
                                       const inlay_product *product, const inlayi_blocking *blocks,
                                       const inlayi_mask *mask, void *workspace) {
    const inlay_scalar one = {1, 0};
    const int64_t size = inlay_type_size(product->type), pitch = product->ldc * size;
    const inlayi_cpu_operand a = {
        inlayi_lines_of(product->a, size, product->lda, product->transpose_a == INLAY_NO_TRANSPOSE),
        blocks->reading[0],
        kernel->mr,
        inlayi_vector_length(kernel),
        product->k,
        (char *)workspace};
    const inlayi_cpu_operand b = {
        inlayi_lines_of(product->b, size, product->ldb, product->transpose_b != INLAY_NO_TRANSPOSE),
        blocks->reading[1],
        kernel->nr,
        1,
        product->k,
        (char *)workspace + blocks->a_bytes};
    inlayi_poll_counter counter = inlayi_poll_counter_for(kernel, product->poller);
    inlayi_micro_panels left, right;
    inlayi_mask of_block;
    for (int64_t j = 0; j < product->n; j += blocks->nc) {
        const int64_t columns = inlayi_min(blocks->nc, product->n - j);
        for (int64_t top = 0; top < product->m; top += blocks->band) {
            const int64_t bottom = inlayi_min(top + blocks->band, product->m);
            for (int64_t p = 0; p < product->k; p += blocks->kc) {
                int64_t depth = inlayi_min(blocks->kc, product->k - p);
                inlayi_update update = inlayi_update_for(product, p == 0 ? product->beta : one);
                inlayi_polling_block(&counter, &b, j, columns, p, depth, &right);
                for (int64_t i = top; i < bottom; i += blocks->mc) {
                    const int64_t rows = inlayi_min(blocks->mc, bottom - i);
                    if (!inlayi_block_is_wanted(mask, i, rows, j, columns, &of_block))
                        continue;
                    inlayi_polling_block(&counter, &a, i, rows, p, depth, &left);
                    inlayi_polling_kernel(kernel, &counter, &left, &right, &update,
                                          (char *)product->c + i * size + j * pitch, pitch,
                                          mask ? &of_block : NULL);
                }
            }
        }
    }
}

#endif
