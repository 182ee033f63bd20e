// A move between two places in a GPU's memory. A few rectangles are plain copies. Anything else is
// one launch, which looks each row and column up in an *index table*.
#ifndef INLAYI_ENGINE_MOVE_GPU_H
#define INLAYI_ENGINE_MOVE_GPU_H

#include "../../backends/jit/gemm.h"
#include "../dist/move.h"

static inline bool inlayi_move_is_rectangles(const inlayi_move *move) {
    return move->transpose == INLAY_NO_TRANSPOSE && !move->conjugates &&
           inlayi_move_only_copies(move);
}

// Within a GPU, a driver may refuse a 2-D copy whose pitches are not aligned. It then takes a call
// for each column. The `ld` of a tile is not known yet, and is 0.
static inline bool inlayi_move_has_odd_pitch(const inlayi_move *move) {
    const int64_t rows = move->rows.length, ld = inlayi_max(move->to.ld, move->from.ld);
    const bool contiguous = (ld == 0 || ld == rows) && move->to.indexing != INLAYI_IN_PANEL &&
                            move->from.indexing != INLAYI_IN_PANEL;
    return !contiguous && (rows | ld) * inlay_type_size(move->type) % 512 != 0;
}

static inline bool inlayi_move_needs_kernel(const inlayi_move *move) {
    return !inlayi_move_is_rectangles(move) || move->rows.count * move->columns.count > 8 ||
           (move->columns.length >= 256 && inlayi_move_has_odd_pitch(move));
}

static inline char *inlayi_corner_of(const inlayi_move_end *end, int64_t row, int64_t column,
                                     int64_t size) {
    return end->address + (row + column * end->ld) * size;
}

// One 2-D copy for each pair of runs. Either end may also be in host memory.
static inline inlay_status inlayi_copy_rectangles(inlay_stream stream, const inlayi_move *move) {
    const inlayi_move_end *to = &move->to, *from = &move->from;
    int64_t size = inlay_type_size(move->type), left = 0;
    for (int64_t j = 0; j < move->columns.count; left += move->columns.runs[j++].length) {
        for (int64_t i = 0, top = 0; i < move->rows.count; top += move->rows.runs[i++].length) {
            const inlayi_run *rows = &move->rows.runs[i], *columns = &move->columns.runs[j];
            inlay_copy_desc copy = {
                inlayi_corner_of(to, inlayi_run_start(rows, to->indexing, top),
                                 inlayi_run_start(columns, to->indexing, left), size),
                inlayi_corner_of(from, inlayi_run_start(rows, from->indexing, top),
                                 inlayi_run_start(columns, from->indexing, left), size),
                rows->length * size,
                columns->length,
                to->ld * size,
                from->ld * size};
            INLAY_TRY(inlay_copy(stream, &copy));
        }
    }
    return inlay_ok();
}

// The table has a pair for each selected row, and then for each column: its index in `to`, and in
// `from`.
static inline int64_t inlayi_index_table_length(const inlayi_move *move) {
    return 2 * (move->rows.length + move->columns.length);
}

static inline void inlayi_fill_index_table(const inlayi_move *move, int64_t *table) {
    const inlayi_selection sides[] = {move->rows, move->columns};
    for (int side = 0; side < 2; side++) {
        int64_t packed = 0;
        for (const inlayi_run *run = sides[side].runs; run < sides[side].runs + sides[side].count;
             packed += run++->length) {
            for (int64_t i = 0; i < run->length; i++) {
                *table++ = inlayi_run_start(run, move->to.indexing, packed) + i;
                *table++ = inlayi_run_start(run, move->from.indexing, packed) + i;
            }
        }
    }
}

// Compiles the kernel at the first call. A failure says why the device cannot have it. Copies are
// of integers, so that they keep every bit and need no fp64.
static inline inlay_status inlayi_move_kernel(inlay_device *device, const inlayi_move *move,
                                              inlay_function *function) {
    const int64_t part = inlay_type_size(move->type) / (1 + inlay_type_is_complex(move->type));
    const bool copies = inlayi_move_only_copies(move);
    if (!copies && part == 8 && !device->info.fp64)
        return inlay_error(INLAY_UNSUPPORTED, "%s has no fp64", device->info.name);
    // clang-format off
    static const char copy[] = INLAYI_CODE(
        static inline part moved(part x, part x_other, part y, part y_other, bool imaginary,
                                 bool conjugates, part alpha, part alpha_im, part beta, part beta_im) {
            return imaginary && conjugates ? x ^ ((part)1 << (8 * sizeof(part) - 1)) : x;
        });
    // A part of a scalar that is zero is skipped: it would turn an infinity into a NaN.
    static const char combine[] = INLAYI_CODE(
        static inline part plus(part sum, part re, part im, part x, part other, bool imaginary) {
            sum = re != 0 || im != 0 ? sum + re * x : sum;
            return im == 0 ? sum : imaginary ? sum + im * other : sum - im * other;
        }
        static inline part moved(part x, part x_other, part y, part y_other, bool imaginary,
                                 bool conjugates, part alpha, part alpha_im, part beta, part beta_im) {
            return plus(plus(0, alpha, alpha_im, x, x_other, imaginary), beta, beta_im, y, y_other,
                        imaginary);
        });
    static const char entry[] = INLAYI_CODE(
        INLAYI_ENTRY void inlay_move(
                INLAYI_GLOBAL const int64_t *table, int64_t rows, int64_t columns, int64_t parts,
                INLAYI_GLOBAL part *to, int64_t to_down, int64_t to_across,
                INLAYI_GLOBAL const part *from, int64_t from_across, int64_t conjugates,
                part alpha, part alpha_im, part beta, part beta_im) {
            int64_t i = INLAYI_GROUP(0) * INLAYI_ITEMS(0) + INLAYI_ITEM(0), last = parts - 1;
            bool reads = beta != 0 || beta_im != 0;
            for (int64_t j = rows + INLAYI_GROUP(1) * INLAYI_ITEMS(1) + INLAYI_ITEM(1);
                 i < rows && j < rows + columns; j += INLAYI_GROUPS(1) * INLAYI_ITEMS(1)) {
                int64_t t = (table[2 * i] * to_down + table[2 * j] * to_across) * parts;
                int64_t f = (table[2 * i + 1] + table[2 * j + 1] * from_across) * parts;
                part x = from[f], x_im = from[f + last];
                part y = reads ? to[t] : 0, y_im = reads ? to[t + last] : 0;
                to[t] = moved(x, x_im, y, y_im, false, conjugates, alpha, alpha_im, beta, beta_im);
                if (last)
                    to[t + 1] = moved(x_im, x, y_im, y, true, conjugates, alpha, alpha_im, beta, beta_im);
            }
        });
    // clang-format on
    const char *type = !copies     ? part == 8 ? "typedef double part;\n" : "typedef float part;\n"
                       : part == 8 ? "typedef uint64_t part;\n"
                       : part == 4 ? "typedef uint32_t part;\n"
                                   : "typedef uint8_t part;\n";
    const char *parts[] = {type, copies ? copy : combine, entry};
    inlayi_source source = {"inlay_move", parts, INLAYI_LENGTH(parts), NULL, 0};
    return inlayi_program_function(device, &source, function);
}

// `table` is in the GPU's memory, or NULL if the move needs no kernel.
static inline inlay_status inlayi_move_on_gpu(inlay_stream stream, const inlayi_move *move,
                                              const void *table) {
    enum { DOWN = 32, ACROSS = 8, COLUMNS_AN_ITEM = 8, MOST_GROUPS = 65535 };
    if (!table)
        return inlayi_copy_rectangles(stream, move);
    inlay_function function = INLAYI_ZERO;
    INLAY_TRY(inlayi_move_kernel(stream.device, move, &function));
    const bool plain = move->transpose == INLAY_NO_TRANSPOSE;
    const int64_t parts = 1 + inlay_type_is_complex(move->type);
    const int64_t down = plain ? 1 : move->to.ld, across = plain ? move->to.ld : 1;
    const int64_t conjugates = move->conjugates || move->transpose == INLAY_CONJUGATE_TRANSPOSE;
    const size_t part = (size_t)(inlay_type_size(move->type) / parts);
    const inlayi_real scalars[] = {
        inlayi_real_of(move->type, move->scales ? move->alpha.real : 1),
        inlayi_real_of(move->type, move->scales ? move->alpha.imaginary : 0),
        inlayi_real_of(move->type, move->beta.real),
        inlayi_real_of(move->type, move->beta.imaginary)};
    const inlay_argument arguments[] = {
        {&table, 8},         {&move->rows.length, 8},  {&move->columns.length, 8},
        {&parts, 8},         {&move->to.address, 8},   {&down, 8},
        {&across, 8},        {&move->from.address, 8}, {&move->from.ld, 8},
        {&conjugates, 8},    {&scalars[0], part},      {&scalars[1], part},
        {&scalars[2], part}, {&scalars[3], part}};
    inlay_grid grid = {
        {inlayi_divide_up(move->rows.length, DOWN),
         inlayi_min(inlayi_divide_up(move->columns.length, (int64_t)ACROSS * COLUMNS_AN_ITEM),
                    MOST_GROUPS),
         1},
        {DOWN, ACROSS, 1}};
    return inlay_function_launch(stream, function, &grid, arguments, INLAYI_LENGTH(arguments));
}

#endif
