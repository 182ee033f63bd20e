// Getting a block of A or B into slivers, unless it has come that way.
#ifndef INLAYI_CPU_OPERAND_H
#define INLAYI_CPU_OPERAND_H

#include "../../runtime/type/slivers.h"

typedef struct inlayi_cpu_operand {
    inlayi_lines lines; // of a packed panel, only `first` and `size`
    bool packed;
    int64_t width, depth;
    char *room; // for a block; if it is packed, for one sliver
} inlayi_cpu_operand;

// `count` lines: whole slivers, and then perhaps one at the edge.
typedef struct inlayi_slivers {
    const char *whole, *edge;
    int64_t line_step; // a sliver's first line, times this, is its offset in bytes
    int64_t count, depth;
} inlayi_slivers;

// Fills the sliver up with copies of the last line: zeros would meet an infinity in the other
// operand and raise a trap.
static inline void inlayi_pack_edge(inlayi_lines lines, int64_t width, int64_t count,
                                    inlayi_selection depth, char *packed) {
    for (int64_t i = 0; i < width; i++)
        inlayi_pack_line(inlayi_lines_from(lines, inlayi_min(i, count - 1), 0), width, depth,
                         packed + i * lines.size);
}

// `count` lines from `line`, which starts a sliver, and `depth` of each from `start` on. The block
// is valid until the next.
static inline inlayi_slivers inlayi_take_block(const inlayi_cpu_operand *operand, int64_t line,
                                               int64_t count, int64_t start, int64_t depth) {
    const int64_t size = operand->lines.size, width = operand->width;
    const int64_t left_over = count % width, whole = count - left_over;
    const inlayi_run run = {start, 0, (int32_t)depth, 0};
    const inlayi_selection steps = {&run, 1, depth};
    inlayi_slivers block = {operand->room, operand->room, depth * size, count, depth};
    inlayi_lines rest = operand->lines;
    char *edge = operand->room;
    if (operand->packed) {
        block.line_step = operand->depth * size;
        const char *first = operand->lines.first + line * block.line_step;
        block.whole = first + (whole ? start * width * size : 0);
        rest = inlayi_lines_of(first + whole * block.line_step, size, left_over, true);
    } else {
        if (whole > 0)
            inlayi_pack_slivers(inlayi_lines_from(rest, line, 0), width, whole / width, steps,
                                operand->room);
        rest = inlayi_lines_from(rest, left_over ? line + whole : 0, 0);
        block.edge = edge += whole * block.line_step;
    }
    if (left_over > 0)
        inlayi_pack_edge(rest, width, left_over, steps, edge);
    return block;
}

#endif
