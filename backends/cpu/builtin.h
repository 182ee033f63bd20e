// Inlay's own GEMM for one core: the cache-blocking loops around the micro-kernel. The order of
// every sum depends only on the kernel and on k, so a result repeats bit for bit.
#ifndef INLAYI_CPU_BUILTIN_H
#define INLAYI_CPU_BUILTIN_H

#include <inlay/device.h>

#include "kernels.h"
#include "operand.h"

static inline inlayi_update inlayi_update_for(const inlay_product *product, inlay_scalar beta) {
    inlayi_update update;
    update.alpha = product->alpha;
    update.beta = beta;
    update.is_complex = inlayi_type_is_complex(product->type);
    update.conjugate_a = product->transpose_a == INLAY_CONJUGATE_TRANSPOSE;
    update.conjugate_b = product->transpose_b == INLAY_CONJUGATE_TRANSPOSE;
    update.reads_c = !inlayi_scalar_is_zero(beta);
    update.complex_alpha = !inlayi_is_zero(product->alpha.imaginary);
    update.complex_beta = !inlayi_is_zero(beta.imaginary);
    return update;
}

// A tile that C's edge cuts short goes through a whole one, and so is rounded like any other.
static inline void inlayi_edge_kernel(const inlayi_cpu_kernel *kernel, int64_t m, int64_t n,
                                      int64_t depth, const char *a, const char *b,
                                      const inlayi_update *update, const inlayi_tile *part) {
    char room[INLAYI_TILE_BYTES] __attribute__((aligned(64)));
    const int64_t size = inlay_type_size(kernel->type);
    const inlayi_tile whole = {room, kernel->mr * size, part->ahead, part->stride};
    if (update->reads_c) {
        memset(room, 0, (size_t)(kernel->nr * whole.pitch));
        for (int64_t j = 0; j < n; j++)
            memcpy(room + j * whole.pitch, part->c + j * part->pitch, (size_t)(m * size));
    }
    kernel->multiply(depth, a, b, update, &whole);
    for (int64_t j = 0; j < n; j++)
        memcpy(part->c + j * part->pitch, room + j * whole.pitch, (size_t)(m * size));
}

// Updates C from a block of A and some slivers of B, from its line `first` up to `end`.
static inline void inlayi_macro_kernel(const inlayi_cpu_kernel *kernel, const inlayi_slivers *a,
                                       const inlayi_slivers *b, int64_t first, int64_t end,
                                       const inlayi_update *update, char *c, int64_t pitch) {
    const int64_t size = inlay_type_size(kernel->type), mr = kernel->mr, nr = kernel->nr;
    const int64_t m = a->count, depth = a->depth;
    // Each tile fetches a share of B's next sliver into the second cache.
    inlayi_tile tile = {c, pitch, NULL, inlayi_min(4 * nr * size / inlayi_divide_up(m, mr), 64)};
    for (int64_t j = first; j < end; j += nr) {
        const int64_t columns = inlayi_min(nr, end - j);
        const char *right = columns == nr ? b->whole + j * b->line_step : b->edge;
        tile.ahead = j + 2 * nr <= b->count ? right + nr * b->line_step : right;
        for (int64_t i = 0; i < m; i += mr, tile.ahead += depth / 4 * tile.stride) {
            const int64_t rows = inlayi_min(mr, m - i);
            const char *left = rows == mr ? a->whole + i * a->line_step : a->edge;
            tile.c = c + i * size + j * pitch;
            if (rows == mr && columns == nr)
                kernel->multiply(depth, left, right, update, &tile);
            else
                inlayi_edge_kernel(kernel, rows, columns, depth, left, right, update, &tile);
        }
    }
}

// Splits `total` evenly into the fewest blocks of at most `limit`, so that the last is no sliver.
static inline int64_t inlayi_even_block(int64_t total, int64_t limit, int64_t unit) {
    return inlayi_round_up(inlayi_divide_up(total, inlayi_divide_up(total, limit)), unit);
}

// The block sizes for one product, and the workspace that they need.
typedef struct inlayi_blocking {
    int64_t mc, nc, kc;
    int64_t a_bytes, bytes; // the room for A comes first, then that for B
} inlayi_blocking;

static inline inlayi_blocking inlayi_blocking_for(const inlayi_cpu_kernel *kernel,
                                                  const inlay_product *product,
                                                  const bool packed[2]) {
    int64_t size = inlay_type_size(kernel->type);
    inlayi_blocking blocks;
    blocks.mc = inlayi_even_block(product->m, kernel->mc, kernel->mr);
    blocks.nc = inlayi_even_block(product->n, kernel->nc, kernel->nr);
    blocks.kc = inlayi_even_block(product->k, kernel->kc, 1);
    blocks.a_bytes = (packed[0] ? kernel->mr : blocks.mc) * blocks.kc * size;
    blocks.bytes = blocks.a_bytes + (packed[1] ? kernel->nr : blocks.nc) * blocks.kc * size;
    return blocks;
}

// Calls the poller after each millisecond of work. Work is counted, in flops of double precision,
// and not timed.
typedef struct inlayi_pacer {
    inlay_poller poller;
    int64_t period, done;
} inlayi_pacer;

// About what a core computes while it fetches a byte from memory.
enum { INLAYI_FLOPS_PER_BYTE = 8 };

static inline void inlayi_pace(inlayi_pacer *pacer, int64_t flops) {
    pacer->done += flops;
    if (pacer->done >= pacer->period) {
        pacer->done %= pacer->period;
        if (pacer->poller.poll)
            pacer->poller.poll(pacer->poller.argument);
    }
}

// The macro-kernel, in slices of columns that are each well under a period long.
static inline void inlayi_paced_kernel(const inlayi_cpu_kernel *kernel, inlayi_pacer *pacer,
                                       const inlayi_slivers *a, const inlayi_slivers *b,
                                       const inlayi_update *update, char *c, int64_t pitch) {
    int64_t size = inlay_type_size(kernel->type);
    int64_t term_flops = update->is_complex ? size / 2 : size / 4; // 1, 2, 4, 8 for s, d, c, z
    int64_t column_flops = inlayi_round_up(a->count, kernel->mr) *
                           inlayi_max(a->depth * term_flops, size * INLAYI_FLOPS_PER_BYTE);
    int64_t slice =
        inlayi_round_up(pacer->period / 4 / inlayi_max(column_flops, 1) + 1, kernel->nr);
    for (int64_t j = 0; j < b->count; j += slice) {
        int64_t columns = inlayi_min(slice, b->count - j);
        inlayi_macro_kernel(kernel, a, b, j, j + columns, update, c, pitch);
        inlayi_pace(pacer, columns * column_flops);
    }
}

static inline inlayi_slivers inlayi_paced_block(inlayi_pacer *pacer,
                                                const inlayi_cpu_operand *operand, int64_t line,
                                                int64_t count, int64_t start, int64_t depth) {
    if (!operand->packed)
        inlayi_pace(pacer, count * depth * operand->lines.size * INLAYI_FLOPS_PER_BYTE);
    return inlayi_take_block(operand, line, count, start, depth);
}

// m, n, k and alpha are not zero. `packed` tells whether A, and B, is a packed panel. `workspace`
// holds inlayi_blocking_for().bytes.
static inline void inlayi_builtin_gemm(const inlayi_cpu_kernel *kernel,
                                       const inlay_product *product, const bool packed[2],
                                       void *workspace) {
    const inlay_scalar one = {1, 0};
    const inlayi_blocking blocks = inlayi_blocking_for(kernel, product, packed);
    const int64_t size = inlay_type_size(product->type), pitch = product->ldc * size;
    const inlayi_cpu_operand a = {
        inlayi_lines_of(product->a, size, product->lda, product->transpose_a == INLAY_NO_TRANSPOSE),
        packed[0], kernel->mr, product->k, (char *)workspace};
    const inlayi_cpu_operand b = {
        inlayi_lines_of(product->b, size, product->ldb, product->transpose_b != INLAY_NO_TRANSPOSE),
        packed[1], kernel->nr, product->k, (char *)workspace + blocks.a_bytes};
    inlayi_pacer pacer = {product->poller, inlayi_isa_gflops(kernel->isa) * INT64_C(1000000), 0};
    for (int64_t j = 0; j < product->n; j += blocks.nc) {
        for (int64_t p = 0; p < product->k; p += blocks.kc) {
            int64_t depth = inlayi_min(blocks.kc, product->k - p);
            inlayi_update update = inlayi_update_for(product, p == 0 ? product->beta : one);
            inlayi_slivers right =
                inlayi_paced_block(&pacer, &b, j, inlayi_min(blocks.nc, product->n - j), p, depth);
            for (int64_t i = 0; i < product->m; i += blocks.mc) {
                inlayi_slivers left = inlayi_paced_block(
                    &pacer, &a, i, inlayi_min(blocks.mc, product->m - i), p, depth);
                inlayi_paced_kernel(kernel, &pacer, &left, &right, &update,
                                    (char *)product->c + i * size + j * pitch, pitch);
            }
        }
    }
}

#endif
