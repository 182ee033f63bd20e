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

// Whole slivers of lines that lie side by side. A sliver is at least 16 bytes wide.
static inline void inlayi_pack_adjacent(inlayi_lines lines, int64_t width, int64_t slivers,
                                        int64_t depth, char *packed) {
    int64_t bytes = width * lines.size;
    for (int64_t p = 0; p < depth; p++) {
        const char *from = lines.first + p * lines.depth_step;
        char *to = packed + p * bytes;
        for (int64_t s = 0; s < slivers; s++, from += bytes, to += depth * bytes) {
            for (int64_t i = 0; i < bytes - 16; i += 16)
                memcpy(to + i, from + i, 16);
            memcpy(to + bytes - 16, from + bytes - 16, 16);
        }
    }
}

// Any lines, an element at a time. Inlined so that `size` is a constant.
__attribute__((always_inline)) static inline void inlayi_pack_elements(inlayi_lines lines,
                                                                       size_t size, int64_t width,
                                                                       int64_t count, int64_t depth,
                                                                       char *packed) {
    int64_t bytes = width * (int64_t)size;
    for (int64_t line = 0; line < inlayi_round_up(count, width); line++) {
        const char *from = lines.first + inlayi_min(line, count - 1) * lines.line_step;
        char *to = packed + line / width * depth * bytes + line % width * (int64_t)size;
        for (int64_t p = 0; p < depth; p++)
            memcpy(to + p * bytes, from + p * lines.depth_step, size);
    }
}

// Packs `count` lines into inlayi_packed_bytes() bytes. `width` is mr for A and nr for B.
static inline void inlayi_pack(inlayi_lines lines, int64_t width, int64_t count, int64_t depth,
                               char *packed) {
    if (lines.line_step == lines.size) {
        int64_t whole = count / width * width;
        inlayi_pack_adjacent(lines, width, count / width, depth, packed);
        lines = inlayi_lines_from(lines, whole, 0);
        packed += whole * depth * lines.size;
        count -= whole;
    }
    if (lines.size == 4)
        inlayi_pack_elements(lines, 4, width, count, depth, packed);
    else if (lines.size == 8)
        inlayi_pack_elements(lines, 8, width, count, depth, packed);
    else
        inlayi_pack_elements(lines, 16, width, count, depth, packed);
}

#endif
