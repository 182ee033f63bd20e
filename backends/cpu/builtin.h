// Inlay's own GEMM for one core: the cache-blocking loops around the micro-kernel. The order of
// every sum depends only on the kernel and on k, so a result repeats bit for bit.
#ifndef INLAYI_CPU_BUILTIN_H
#define INLAYI_CPU_BUILTIN_H

#include <inlay/device.h>

#include "kernels.h"
#include "pack.h"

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
                                      const inlayi_update *update, char *c, int64_t pitch) {
    char tile[INLAYI_TILE_BYTES] __attribute__((aligned(64)));
    int64_t size = inlay_type_size(kernel->type), tile_pitch = kernel->mr * size;
    if (update->reads_c) {
        memset(tile, 0, (size_t)(kernel->nr * tile_pitch));
        for (int64_t j = 0; j < n; j++)
            memcpy(tile + j * tile_pitch, c + j * pitch, (size_t)(m * size));
    }
    kernel->multiply(depth, a, b, update, tile, tile_pitch);
    for (int64_t j = 0; j < n; j++)
        memcpy(c + j * pitch, tile + j * tile_pitch, (size_t)(m * size));
}

// Starts a tile of C on its way from memory, to arrive while its sums are formed. Forced inline,
// because GCC drops a call to a function that only prefetches.
__attribute__((always_inline)) static inline void
inlayi_prefetch_tile(const char *tile, int64_t bytes, int64_t columns, int64_t pitch) {
    for (int64_t j = 0; j < columns; j++) {
        for (int64_t i = 0; i < bytes; i += 64)
            __builtin_prefetch(tile + j * pitch + i, 1);
        __builtin_prefetch(tile + j * pitch + bytes - 1, 1);
    }
}

// Updates m x n of C from packed operands of one depth.
static inline void inlayi_macro_kernel(const inlayi_cpu_kernel *kernel, int64_t m, int64_t n,
                                       int64_t depth, const char *packed_a, const char *packed_b,
                                       const inlayi_update *update, char *c, int64_t pitch) {
    int64_t size = inlay_type_size(kernel->type), mr = kernel->mr, nr = kernel->nr;
    // Each tile fetches a share of B's next sliver into the second cache. Too many at once stall.
    int64_t sliver = nr * depth * size;
    int64_t share = inlayi_min(sliver / inlayi_divide_up(m, mr), INLAYI_KIB);
    for (int64_t j = 0; j < n; j += nr) {
        const char *b = packed_b + j * depth * size;
        const char *next = j + nr < n ? b + sliver : b;
        for (int64_t i = 0; i < m; i += mr, next += share) {
            for (int64_t offset = 0; offset < share; offset += 64)
                __builtin_prefetch(next + offset, 0, 2);
            const char *a = packed_a + i * depth * size;
            char *tile = c + i * size + j * pitch;
            int64_t rows = inlayi_min(mr, m - i), columns = inlayi_min(nr, n - j);
            inlayi_prefetch_tile(tile, rows * size, columns, pitch);
            if (rows == mr && columns == nr)
                kernel->multiply(depth, a, b, update, tile, pitch);
            else
                inlayi_edge_kernel(kernel, rows, columns, depth, a, b, update, tile, pitch);
        }
    }
}

// The rows or the columns of a column-major array.
static inline inlayi_lines inlayi_lines_of(inlay_type type, const void *array, int64_t ld,
                                           bool rows) {
    int64_t size = inlay_type_size(type);
    inlayi_lines lines = {(const char *)array, size, rows ? size : ld * size,
                          rows ? ld * size : size};
    return lines;
}

// Splits `total` evenly into the fewest blocks of at most `limit`, so that the last is no sliver.
static inline int64_t inlayi_even_block(int64_t total, int64_t limit, int64_t unit) {
    return inlayi_round_up(inlayi_divide_up(total, inlayi_divide_up(total, limit)), unit);
}

// The block sizes for one product, and the workspace that they need.
typedef struct inlayi_blocking {
    int64_t mc, nc, kc;
    int64_t a_bytes, bytes; // the packed block of A comes first, then the panel of B
} inlayi_blocking;

static inline inlayi_blocking inlayi_blocking_for(const inlayi_cpu_kernel *kernel,
                                                  const inlay_product *product) {
    int64_t size = inlay_type_size(kernel->type);
    inlayi_blocking blocks;
    blocks.mc = inlayi_even_block(product->m, kernel->mc, kernel->mr);
    blocks.nc = inlayi_even_block(product->n, kernel->nc, kernel->nr);
    blocks.kc = inlayi_even_block(product->k, kernel->kc, 1);
    blocks.a_bytes = inlayi_packed_bytes(size, kernel->mr, blocks.mc, blocks.kc);
    blocks.bytes = blocks.a_bytes + inlayi_packed_bytes(size, kernel->nr, blocks.nc, blocks.kc);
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
                                       int64_t m, int64_t n, int64_t depth, const char *packed_a,
                                       const char *packed_b, const inlayi_update *update, char *c,
                                       int64_t pitch) {
    int64_t size = inlay_type_size(kernel->type);
    int64_t term_flops = update->is_complex ? size / 2 : size / 4; // 1, 2, 4, 8 for s, d, c, z
    int64_t column_flops = inlayi_round_up(m, kernel->mr) *
                           inlayi_max(depth * term_flops, size * INLAYI_FLOPS_PER_BYTE);
    int64_t slice =
        inlayi_round_up(pacer->period / 4 / inlayi_max(column_flops, 1) + 1, kernel->nr);
    for (int64_t j = 0; j < n; j += slice) {
        int64_t columns = inlayi_min(slice, n - j);
        inlayi_macro_kernel(kernel, m, columns, depth, packed_a, packed_b + j * depth * size,
                            update, c + j * pitch, pitch);
        inlayi_pace(pacer, columns * column_flops);
    }
}

// m, n, k and alpha are not zero. `workspace` holds inlayi_blocking_for().bytes.
static inline void inlayi_builtin_gemm(const inlayi_cpu_kernel *kernel,
                                       const inlay_product *product, char *workspace) {
    const inlay_scalar one = {1, 0};
    inlayi_blocking blocks = inlayi_blocking_for(kernel, product);
    inlayi_lines a = inlayi_lines_of(product->type, product->a, product->lda,
                                     product->transpose_a == INLAY_NO_TRANSPOSE);
    inlayi_lines b = inlayi_lines_of(product->type, product->b, product->ldb,
                                     product->transpose_b != INLAY_NO_TRANSPOSE);
    int64_t size = a.size, pitch = product->ldc * size;
    char *packed_a = workspace, *packed_b = workspace + blocks.a_bytes;
    inlayi_pacer pacer = {product->poller, inlayi_isa_gflops(kernel->isa) * INT64_C(1000000), 0};
    for (int64_t j = 0; j < product->n; j += blocks.nc) {
        int64_t n = inlayi_min(blocks.nc, product->n - j);
        for (int64_t p = 0; p < product->k; p += blocks.kc) {
            int64_t depth = inlayi_min(blocks.kc, product->k - p);
            inlayi_update update = inlayi_update_for(product, p == 0 ? product->beta : one);
            inlayi_pack(inlayi_lines_from(b, j, p), kernel->nr, n, depth, packed_b);
            inlayi_pace(&pacer, n * depth * size * INLAYI_FLOPS_PER_BYTE);
            for (int64_t i = 0; i < product->m; i += blocks.mc) {
                int64_t m = inlayi_min(blocks.mc, product->m - i);
                inlayi_pack(inlayi_lines_from(a, i, p), kernel->mr, m, depth, packed_a);
                inlayi_pace(&pacer, m * depth * size * INLAYI_FLOPS_PER_BYTE);
                inlayi_paced_kernel(kernel, &pacer, m, n, depth, packed_a, packed_b, &update,
                                    (char *)product->c + i * size + j * pitch, pitch);
            }
        }
    }
}

#endif
