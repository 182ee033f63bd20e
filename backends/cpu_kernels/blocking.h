// Choosing, for one product, the sizes of its blocks and which operands are worth packing.
#ifndef INLAYI_CPU_KERNELS_BLOCKING_H
#define INLAYI_CPU_KERNELS_BLOCKING_H

#include <inlay/device.h>

#include "kernels.h"
#include "operand.h"

typedef struct inlayi_blocking {
    int64_t band; // of rows, which is finished before the next is begun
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

// Whether so many elements stay in or near the L1 cache, wherever they lie. A complex one is used
// for twice as long, which repays packing sooner.
static inline bool inlayi_are_few(inlay_type type, int64_t lines, int64_t depth) {
    const int64_t most = inlayi_type_is_complex(type) ? 28 * INLAYI_KIB : 56 * INLAYI_KIB;
    return lines < most && depth < most && lines * depth * inlay_type_size(type) <= most;
}

// Packing costs a pass over an operand, which only its reuse repays. The kernel loads vectors down
// the columns of A, so those must be contiguous; it takes B an element at a time.
static inline void inlayi_choose_reading(const inlayi_cpu_kernel *kernel, const inlay_product *p,
                                         const bool packed[2], inlayi_reading reading[2]) {
    bool a =
        !packed[0] && p->transpose_a == INLAY_NO_TRANSPOSE &&
        (p->n <= kernel->nr || (p->n <= 16 * kernel->nr && inlayi_are_few(p->type, p->m, p->k)));
    bool b = (a || p->m <= kernel->mc) &&
             (p->transpose_b == INLAY_NO_TRANSPOSE || inlayi_are_few(p->type, p->n, p->k));
    reading[0] = packed[0] ? INLAYI_COMES_PACKED : a ? INLAYI_READ_IN_PLACE : INLAYI_PACK_BLOCKS;
    reading[1] = packed[1] ? INLAYI_COMES_PACKED : b ? INLAYI_READ_IN_PLACE : INLAYI_PACK_BLOCKS;
}

// `packed` tells whether A, and B, is a packed panel.
static inline inlayi_blocking inlayi_blocking_for(const inlayi_cpu_kernel *kernel,
                                                  const inlay_product *product,
                                                  const bool packed[2]) {
    const int64_t size = inlay_type_size(kernel->type), m = product->m, k = product->k;
    inlayi_blocking blocks;
    inlayi_choose_reading(kernel, product, packed, blocks.reading);
    // Long columns of an A that is used once are read 16 at a time, which is as many streams as the
    // hardware prefetcher follows, into a band of C that stays in the L2 cache.
    bool streams = blocks.reading[0] == INLAYI_READ_IN_PLACE && m >= 8 * kernel->mr &&
                   !inlayi_are_few(product->type, m, k);
    blocks.band = streams ? inlayi_even_block(m, 128 * kernel->mr, kernel->mr) : m;
    blocks.kc = inlayi_even_block(k, streams ? 16 : kernel->kc, 1);
    // A shallow block is taller, so that C is written in longer runs.
    blocks.mc =
        m <= kernel->mc
            ? m
            : inlayi_even_block(blocks.band,
                                kernel->mc * inlayi_max(1, inlayi_quotient(kernel->kc, blocks.kc)),
                                kernel->mr);
    blocks.nc = inlayi_even_block(product->n, kernel->nc, kernel->nr);
    // An infinite alpha must meet the whole sum: parts of both signs would add up to NaN.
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
