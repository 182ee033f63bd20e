// Choosing, for one product, the sizes of its blocks and which operands are worth packing.
#ifndef INLAYI_CPU_KERNELS_BLOCKING_H
#define INLAYI_CPU_KERNELS_BLOCKING_H

#include <inlay/device.h>

#include "kernels.h"
#include "operand.h"

typedef struct inlayi_blocking {
    int64_t band; // rows that are finished before the next band is begun
    int64_t mc, nc, kc;
    inlayi_reading reading[2]; // of A and of B
    int64_t a_bytes, bytes;    // of workspace: the room for A comes first, then that for B
} inlayi_blocking;

// Splits `total` evenly into the fewest blocks of at most `limit`, so that the last is not tiny.
static inline int64_t inlayi_even_block(int64_t total, int64_t limit, int64_t unit) {
    if (total <= limit)
        return total;
    return inlayi_round_up(inlayi_divide_up(total, inlayi_divide_up(total, limit)), unit);
}

// Whether `lines` x `depth` elements stay in or near the L1 cache, whatever their layout. A complex
// element is used for twice as long, so packing pays off sooner.
static inline bool inlayi_fits_near_l1(inlay_type type, int64_t lines, int64_t depth) {
    const int64_t most = inlay_type_is_complex(type) ? 28 * INLAYI_KIB : 56 * INLAYI_KIB;
    return lines < most && depth < most && lines * depth * inlay_type_size(type) <= most;
}

// Whether A is tall, comes from memory, and is used only a few times.
static inline bool inlayi_is_thin_product(const inlayi_cpu_kernel *kernel, const inlay_product *p) {
    return p->transpose_a == INLAY_NO_TRANSPOSE && p->m >= 8 * kernel->mr &&
           p->n <= 4 * kernel->nr && !inlayi_fits_near_l1(p->type, p->m, p->k);
}

// Packing costs a pass over an operand, which only its reuse repays. The kernel loads vectors down
// the columns of A, so those must be contiguous; it takes B an element at a time.
static inline inlayi_reading inlayi_reading_of_a(const inlayi_cpu_kernel *kernel,
                                                 const inlay_product *p) {
    if (p->transpose_a != INLAY_NO_TRANSPOSE)
        return INLAYI_PACK_BLOCKS;
    if (inlayi_fits_near_l1(p->type, p->m, p->k))
        return p->n <= 16 * kernel->nr ? INLAYI_READ_IN_PLACE : INLAYI_PACK_BLOCKS;
    if (p->n <= kernel->nr)
        return INLAYI_READ_IN_PLACE;
    // Columns that share the sets of a cache would evict each other before their second use.
    const bool conflict = p->lda * inlay_type_size(p->type) % 4096 == 0;
    return inlayi_is_thin_product(kernel, p) && !conflict ? INLAYI_STREAM : INLAYI_PACK_BLOCKS;
}

static inline void inlayi_choose_reading(const inlayi_cpu_kernel *kernel, const inlay_product *p,
                                         const bool packed[2], inlayi_reading reading[2]) {
    reading[0] = packed[0] ? INLAYI_COMES_PACKED : inlayi_reading_of_a(kernel, p);
    const bool b =
        (inlayi_reads_in_place(reading[0]) || p->m <= kernel->mc) &&
        (p->transpose_b == INLAY_NO_TRANSPOSE || inlayi_fits_near_l1(p->type, p->n, p->k));
    reading[1] = packed[1] ? INLAYI_COMES_PACKED : b ? INLAYI_READ_IN_PLACE : INLAYI_PACK_BLOCKS;
}

// A thin product reads the long columns of A 8 at a time, which the hardware prefetcher follows
// best, or more where the passes over C cost more. A block of A with few rows is made deeper, so
// that an unpacked B is read in longer runs. The depth decides the rounding, so it never depends on
// a leading dimension, which may differ between replicas.
static inline int64_t inlayi_deepest_block(const inlayi_cpu_kernel *kernel, const inlay_product *p,
                                           const inlayi_reading reading[2]) {
    if (reading[0] != INLAYI_COMES_PACKED && inlayi_is_thin_product(kernel, p))
        return p->n <= kernel->nr ? 8 : p->n <= 2 * kernel->nr ? 16 : 32;
    if (p->k <= kernel->kc || p->m >= kernel->mc || reading[1] != INLAYI_READ_IN_PLACE)
        return kernel->kc;
    return kernel->kc * (kernel->mc / inlayi_round_up(p->m, kernel->mr));
}

// `packed` tells whether A, and B, is a packed panel.
static inline inlayi_blocking inlayi_blocking_for(const inlayi_cpu_kernel *kernel,
                                                  const inlay_product *product,
                                                  const bool packed[2]) {
    const int64_t size = inlay_type_size(kernel->type), m = product->m, k = product->k;
    inlayi_blocking blocks;
    inlayi_choose_reading(kernel, product, packed, blocks.reading);
    // A thin product keeps a band of C in the L2 cache, beside two blocks of an A that streams.
    const int64_t tiles = blocks.reading[0] == INLAYI_STREAM ? 64 : 512;
    const bool banded =
        inlayi_reads_in_place(blocks.reading[0]) && inlayi_is_thin_product(kernel, product);
    blocks.band = banded ? inlayi_even_block(m, tiles * kernel->mr, kernel->mr) : m;
    blocks.kc = inlayi_even_block(k, inlayi_deepest_block(kernel, product, blocks.reading), 1);
    // A shallow block is taller, so that C is written in longer runs.
    blocks.mc =
        m <= kernel->mc
            ? m
            : inlayi_even_block(blocks.band,
                                kernel->mc * inlayi_max(1, inlayi_quotient(kernel->kc, blocks.kc)),
                                kernel->mr);
    blocks.nc = inlayi_even_block(product->n, kernel->nc, kernel->nr);
    // An infinite alpha must multiply the whole sum at once: partial sums of both signs would add
    // up to NaN.
    if (!inlayi_scalar_is_finite(product->alpha) && blocks.kc < k) {
        blocks.kc = inlayi_min(k, INT32_MAX);
        blocks.mc = kernel->mr;
        blocks.nc = kernel->nr;
    }
    int64_t a_lines = blocks.reading[0] == INLAYI_PACK_BLOCKS ? blocks.mc : 0;
    int64_t b_lines = blocks.reading[1] == INLAYI_PACK_BLOCKS ? blocks.nc : 0;
    blocks.a_bytes =
        inlayi_round_up((a_lines * size + INLAYI_WIDEST_VECTOR) * blocks.kc, INLAYI_WIDEST_VECTOR);
    blocks.bytes = blocks.a_bytes + b_lines * blocks.kc * size;
    return blocks;
}

#endif
