// Packing: copying part of an operand into the order in which the micro-kernel reads it.
//
// An operand is a set of lines (rows of op(A), columns of op(B)) that run along k, its depth.
// Packed, it is a row of slivers, each `width` lines interleaved. The last sliver is filled with
// copies of the last line: zeros would meet an infinity in the other operand and raise a trap.
#ifndef INLAYI_CPU_PACK_H
#define INLAYI_CPU_PACK_H

#include "../../runtime/os/base.h"

// All in bytes. One of the two steps equals `size`.
typedef struct inlayi_lines {
    const char *first;
    int64_t size;
    int64_t line_step, depth_step;
} inlayi_lines;

static inline inlayi_lines inlayi_lines_from(inlayi_lines lines, int64_t line, int64_t depth) {
    lines.first += line * lines.line_step + depth * lines.depth_step;
    return lines;
}

static inline int64_t inlayi_packed_bytes(int64_t size, int64_t width, int64_t count,
                                          int64_t depth) {
    return inlayi_round_up(count, width) * depth * size;
}

// Whole slivers of lines that lie side by side. Several steps in depth are taken together, so that
// both the reads and the writes come in runs.
static inline void inlayi_pack_adjacent(inlayi_lines lines, int64_t width, int64_t slivers,
                                        int64_t depth, char *packed) {
    enum { STEPS = 8 };
    int64_t bytes = width * lines.size;
    for (int64_t start = 0; start < depth; start += STEPS) {
        int64_t steps = inlayi_min(STEPS, depth - start);
        int64_t ahead = start + steps + STEPS <= depth ? STEPS * lines.depth_step : 0;
        for (int64_t s = 0; s < slivers; s++) {
            const char *from = lines.first + s * bytes + start * lines.depth_step;
            char *to = packed + (s * depth + start) * bytes;
            for (int64_t p = 0; p < steps; p++, from += lines.depth_step, to += bytes) {
                __builtin_prefetch(from + ahead, 0, 2);
                for (int64_t i = 0; i < bytes - 16; i += 16)
                    memcpy(to + i, from + i, 16);
                memcpy(to + bytes - 16, from + bytes - 16, 16);
            }
        }
    }
}

typedef uint32_t inlayi_four __attribute__((vector_size(16), aligned(4), may_alias));
typedef uint64_t inlayi_two __attribute__((vector_size(16), aligned(4), may_alias));

static inline void inlayi_store_two_by_two(inlayi_two x, inlayi_two y, char *to, int64_t pitch) {
    inlayi_two low = {x[0], y[0]}, high = {x[1], y[1]};
    *(inlayi_two *)to = low;
    *(inlayi_two *)(to + pitch) = high;
}

// Transposes a square, 16 bytes on a side, of elements of `size` bytes.
__attribute__((always_inline)) static inline void
inlayi_transpose_square(int64_t size, const char *from, int64_t from_pitch, char *to,
                        int64_t to_pitch) {
    if (size == 16) {
        memcpy(to, from, 16);
    } else if (size == 8) {
        inlayi_store_two_by_two(*(const inlayi_two *)from, *(const inlayi_two *)(from + from_pitch),
                                to, to_pitch);
    } else {
        inlayi_four w = *(const inlayi_four *)from, x = *(const inlayi_four *)(from + from_pitch);
        inlayi_four y = *(const inlayi_four *)(from + 2 * from_pitch);
        inlayi_four z = *(const inlayi_four *)(from + 3 * from_pitch);
        inlayi_four wx_low = {w[0], x[0], w[1], x[1]}, wx_high = {w[2], x[2], w[3], x[3]};
        inlayi_four yz_low = {y[0], z[0], y[1], z[1]}, yz_high = {y[2], z[2], y[3], z[3]};
        inlayi_store_two_by_two((inlayi_two)wx_low, (inlayi_two)yz_low, to, to_pitch);
        inlayi_store_two_by_two((inlayi_two)wx_high, (inlayi_two)yz_high, to + 2 * to_pitch,
                                to_pitch);
    }
}

// Whole slivers of lines that are each contiguous, and at least a square deep. Where squares do
// not divide a sliver, the last ones overlap their neighbours. Inlined to make `size` a constant.
__attribute__((always_inline)) static inline void
inlayi_pack_contiguous(inlayi_lines lines, int64_t size, int64_t width, int64_t slivers,
                       int64_t depth, char *packed) {
    int64_t side = 16 / size, bytes = width * size, step = lines.line_step;
    for (int64_t s = 0; s < slivers; s++) {
        int64_t ahead = s + 1 < slivers ? width * step : 0;
        for (int64_t i = 0; i < width; i += side) {
            int64_t line = inlayi_min(i, width - side);
            const char *from = lines.first + (s * width + line) * step;
            char *to = packed + s * depth * bytes + line * size;
            for (int64_t p = 0; p < depth - side; p += side) {
                // A cache line lasts four squares, so they take turns to fetch the next sliver's.
                __builtin_prefetch(from + ahead + (p / side & (side - 1)) * step + p * size, 0, 2);
                inlayi_transpose_square(size, from + p * size, step, to + p * bytes, bytes);
            }
            inlayi_transpose_square(size, from + (depth - side) * size, step,
                                    to + (depth - side) * bytes, bytes);
        }
    }
}

// Any lines, an element at a time.
__attribute__((always_inline)) static inline void inlayi_pack_elements(inlayi_lines lines,
                                                                       int64_t size, int64_t width,
                                                                       int64_t count, int64_t depth,
                                                                       char *packed) {
    for (int64_t first = 0; first < count; first += width)
        for (int64_t p = 0; p < depth; p++)
            for (int64_t i = first; i < first + width; i++, packed += size)
                memcpy(packed, inlayi_lines_from(lines, inlayi_min(i, count - 1), p).first,
                       (size_t)size);
}

__attribute__((always_inline)) static inline void inlayi_pack_sized(inlayi_lines lines,
                                                                    int64_t size, int64_t width,
                                                                    int64_t count, int64_t depth,
                                                                    char *packed) {
    int64_t slivers = depth * size < 16 ? 0 : count / width, done = slivers * width;
    if (lines.line_step == size)
        inlayi_pack_adjacent(lines, width, slivers, depth, packed);
    else
        inlayi_pack_contiguous(lines, size, width, slivers, depth, packed);
    if (done < count)
        inlayi_pack_elements(inlayi_lines_from(lines, done, 0), size, width, count - done, depth,
                             packed + done * depth * size);
}

// Packs `count` lines into inlayi_packed_bytes() bytes. `width` is mr for A and nr for B, and
// spans at least 16 bytes.
static inline void inlayi_pack(inlayi_lines lines, int64_t width, int64_t count, int64_t depth,
                               char *packed) {
    if (lines.size == 4)
        inlayi_pack_sized(lines, 4, width, count, depth, packed);
    else if (lines.size == 8)
        inlayi_pack_sized(lines, 8, width, count, depth, packed);
    else
        inlayi_pack_sized(lines, 16, width, count, depth, packed);
}

#endif
