// A block times some vectors, on a GPU.
//
// The rows are cut into tasks of about equal work, one for each group. A task's rows share the
// group's items equally, so neighbouring items read neighbouring entries. A long row is cut into
// pieces, whose sums a second kernel adds in order. Nothing is atomic, so results repeat.
#ifndef INLAYI_SPARSE_MULTIPLY_GPU_H
#define INLAYI_SPARSE_MULTIPLY_GPU_H

#include "../kernel/launch.h"
#include "multiply_cpu.h"

// The most entries in a task of several rows, and in any task.
enum { INLAYI_TASK_ENTRIES = 512, INLAYI_PIECE_ENTRIES = 2048 };

// A task is four numbers. For whole rows, the first two are the first row and the row count. For a
// piece of a long row, they are the row, the negated piece number, and the begin and end of its
// entries. A long row is three numbers: the row, and the begin and end of its pieces.
enum { INLAYI_TASK_NUMBERS = 4, INLAYI_LONG_ROW_NUMBERS = 3 };

static inline inlay_status inlayi_build_product_kernels(inlayi_sparse_matrix *matrix) {
    static const char *const entries[] = {"inlayi_multiply_tasks", "inlayi_finish_long_rows"};
    // clang-format off
    const char *parts[] = {
        inlayi_type_is_fp64(matrix->type) ? "typedef double real;\n" : "typedef float real;\n",
        inlay_type_is_complex(matrix->type) ? "enum { PARTS = 2 };\n" : "enum { PARTS = 1 };\n",
        INLAYI_ROW_KERNEL(INLAYI_CODE, inlayi_row, real, PARTS),
        "#define PARAMETERS " INLAYI_CODE(
            INLAYI_GLOBAL const int32_t *table, int64_t count, INLAYI_GLOBAL const int32_t *rows,
            INLAYI_GLOBAL const int32_t *starts, INLAYI_GLOBAL const int32_t *indices,
            INLAYI_GLOBAL const real *values, INLAYI_GLOBAL const real *x, int64_t ldx,
            INLAYI_GLOBAL real *y, int64_t ldy, int64_t vectors, INLAYI_GLOBAL real *pieces,
            real alpha_re, real alpha_im, real beta_re, real beta_im),
        INLAYI_CODE(
        INLAYI_ENTRY void inlayi_multiply_tasks(PARAMETERS) {
            INLAYI_LOCAL real tree[256 * PARTS];
            const real scalars[4] = {alpha_re, alpha_im, beta_re, beta_im};
            const int me = INLAYI_ITEM(0);
            for (int64_t task = INLAYI_GROUP(0); task < count; task += INLAYI_GROUPS(0)) {
                const int size = table[4 * task + 1];
                int shift = 8;
                while (size > 256 >> shift)
                    shift--;
                const int lane = me & ((1 << shift) - 1);
                const bool has_row = me >> shift < size;
                const int64_t row = (int64_t)table[4 * task] + (me >> shift);
                const int64_t begin = has_row ? starts[row] : table[4 * task + 2];
                int64_t end = has_row ? starts[row + 1] : table[4 * task + 3];
                end = alpha_re == 0 && alpha_im == 0 ? 0 : end;
                for (int64_t vector = 0; vector < vectors; vector++) {
                    real sum[2];
                    inlayi_row_sum(indices, values, x + PARTS * vector * ldx, begin + lane, end,
                                   1 << shift, sum);
                    for (int part = 0; part < PARTS; part++)
                        tree[256 * part + me] = sum[part];
                    for (int apart = (1 << shift) / 2; apart > 0; apart /= 2) {
                        INLAYI_BARRIER();
                        for (int part = 0; part < PARTS && lane < apart; part++)
                            tree[256 * part + me] = sum[part] += tree[256 * part + me + apart];
                    }
                    INLAYI_BARRIER();
                    if (lane == 0 && has_row)
                        inlayi_row_store(scalars, beta_re != 0 || beta_im != 0, sum,
                                         y + PARTS * (vector * ldy + (rows ? rows[row] : row)));
                    for (int part = 0; part < PARTS && me == 0 && size <= 0; part++)
                        pieces[PARTS * (-size * vectors + vector) + part] = sum[part];
                }
            }
        }),
        INLAYI_CODE(
        INLAYI_ENTRY void inlayi_finish_long_rows(PARAMETERS) {
            const real scalars[4] = {alpha_re, alpha_im, beta_re, beta_im};
            for (int64_t item = INLAYI_GROUP(0) * INLAYI_ITEMS(0) + INLAYI_ITEM(0);
                 item < count * vectors; item += INLAYI_GROUPS(0) * INLAYI_ITEMS(0)) {
                const int64_t at = item / vectors, vector = item % vectors;
                const int64_t row = table ? table[3 * at] : at;
                real sum[2] = {0, 0};
                for (int part = 0; part < PARTS; part++) {
                    if (table) {
                        for (int64_t piece = table[3 * at + 1]; piece < table[3 * at + 2]; piece++)
                            sum[part] += pieces[PARTS * (piece * vectors + vector) + part];
                    } else {
                        sum[part] = x[PARTS * (vector * ldx + row) + part];
                    }
                }
                inlayi_row_store(scalars, beta_re != 0 || beta_im != 0, sum,
                                 y + PARTS * (vector * ldy + (rows ? rows[row] : row)));
            }
        })};
    // clang-format on
    for (int i = 0; i < INLAYI_LENGTH(entries); i++) {
        const inlayi_source source = {entries[i], parts, INLAYI_LENGTH(parts), NULL, 0};
        const inlay_status status =
            inlayi_program_function(matrix->stream.device, &source, &matrix->kernels[i]);
        if (status.code != INLAY_OK)
            return inlay_error(status.code,
                               "the kernel of sparse products does not build, so choose the device "
                               "with inlay_best_device: %s",
                               status.message);
    }
    return inlay_ok();
}

// An upper bound on the pieces in any block of a matrix with `entries` entries.
static inline int64_t inlayi_most_pieces(int64_t entries) {
    return 2 * (entries / INLAYI_PIECE_ENTRIES);
}

// Counts a block's tasks and long rows, and also lists them if the arrays are not NULL.
static inline void inlayi_cut_into_tasks(inlayi_sparse_block *block, int32_t *tasks,
                                         int32_t *long_rows) {
    const int32_t *starts = block->host.starts;
    int32_t pieces = 0;
    block->task_count = block->long_row_count = 0;
    for (int32_t row = 0, size = 0; row < block->row_count; row += size) {
        const bool is_long = starts[row + 1] - starts[row] > INLAYI_PIECE_ENTRIES;
        const int32_t first_piece = pieces;
        for (size = INLAYI_GROUP_ITEMS; size > 1; size /= 2)
            if (size <= block->row_count - row &&
                starts[row + size] - starts[row] <= INLAYI_TASK_ENTRIES)
                break;
        int32_t at = starts[row];
        do {
            const int32_t end =
                is_long ? (int32_t)inlayi_min((int64_t)at + INLAYI_PIECE_ENTRIES, starts[row + 1])
                        : at;
            const int32_t task[] = {row, is_long ? -pieces++ : size, at, end};
            if (tasks)
                memcpy(tasks + INLAYI_TASK_NUMBERS * block->task_count, task, sizeof task);
            block->task_count++;
            at = end;
        } while (is_long && at < starts[row + 1]);
        const int32_t long_row[] = {row, first_piece, pieces};
        if (is_long && long_rows)
            memcpy(long_rows + INLAYI_LONG_ROW_NUMBERS * block->long_row_count, long_row,
                   sizeof long_row);
        block->long_row_count += is_long;
    }
}

static inline inlay_status inlayi_upload_array(inlay_stream stream, void *to, const void *from,
                                               int64_t bytes) {
    const inlay_copy_desc copy = {to, from, bytes, 1, 0, 0};
    return bytes > 0 ? inlay_copy(stream, &copy) : inlay_ok();
}

// Enqueues the upload of a block, except for its values. The copies read scratch arrays.
static inline inlay_status inlayi_block_upload(inlayi_sparse_call *call,
                                               const inlayi_sparse_matrix *matrix,
                                               inlayi_arena *arena, inlayi_sparse_block *block) {
    inlayi_cut_into_tasks(block, NULL, NULL);
    const int64_t counts[] = {INLAYI_TASK_NUMBERS * block->task_count,
                              INLAYI_LONG_ROW_NUMBERS * block->long_row_count, block->row_count + 1,
                              block->entries, block->row_count};
    int32_t *from[] = {INLAYI_SCRATCH(call, int32_t, counts[0]),
                       INLAYI_SCRATCH(call, int32_t, counts[1]), block->host.starts,
                       block->host.indices, block->host.rows};
    int32_t **to[] = {&block->tasks, &block->long_rows, &block->gpu.starts, &block->gpu.indices,
                      &block->gpu.rows};
    block->gpu.values =
        inlayi_take_array(call, arena, block->entries, inlay_type_size(matrix->type));
    if (!block->gpu.values)
        return call->fault;
    inlayi_cut_into_tasks(block, from[0], from[1]);
    for (int i = 0; i < INLAYI_LENGTH(from) && from[i]; i++) {
        if ((*to[i] = INLAYI_TAKE(call, arena, int32_t, counts[i])) == NULL)
            return call->fault;
        INLAY_TRY(inlayi_upload_array(matrix->stream, *to[i], from[i], counts[i] * 4));
    }
    return inlay_ok();
}

static inline inlay_status inlayi_multiply_on_gpu(const inlayi_sparse_matrix *matrix,
                                                  const inlayi_block_product *product,
                                                  void *partial_sums) {
    // Given no table of long rows, the second kernel takes each row's sum from x.
    inlayi_sparse_block identity = INLAYI_ZERO;
    identity.long_row_count = product->y.rows;
    const inlayi_sparse_block *block = product->block ? product->block : &identity;
    const inlayi_blas_scalar alpha = inlayi_blas_scalar_of(matrix->type, product->alpha);
    const inlayi_blas_scalar beta = inlayi_blas_scalar_of(matrix->type, product->beta);
    const size_t real = (size_t)inlayi_type_alignment(matrix->type);
    const int64_t groups[] = {
        block->task_count,
        inlayi_divide_up(block->long_row_count * product->vectors, INLAYI_GROUP_ITEMS)};
    for (int i = product->block ? 0 : 1; i < INLAYI_LENGTH(groups) && groups[i] > 0; i++) {
        const inlay_grid grid = {{inlayi_min(groups[i], INLAYI_MAX_GROUPS), 1, 1},
                                 {INLAYI_GROUP_ITEMS, 1, 1}};
        const inlay_argument arguments[] = {
            {i ? &block->long_rows : &block->tasks, sizeof(void *)},
            {i ? &block->long_row_count : &block->task_count, sizeof(int64_t)},
            {&block->gpu.rows, sizeof(void *)},
            {&block->gpu.starts, sizeof(void *)},
            {&block->gpu.indices, sizeof(void *)},
            {&block->gpu.values, sizeof(void *)},
            {&product->x.local, sizeof(void *)},
            {&product->x.ld, sizeof(int64_t)},
            {&product->y.local, sizeof(void *)},
            {&product->y.ld, sizeof(int64_t)},
            {&product->vectors, sizeof(int64_t)},
            {&partial_sums, sizeof(void *)},
            {&alpha, real},
            {(const char *)&alpha + real, real},
            {&beta, real},
            {(const char *)&beta + real, real}};
        INLAY_TRY(inlay_function_launch(matrix->stream, matrix->kernels[i], &grid, arguments,
                                        INLAYI_LENGTH(arguments)));
    }
    return inlay_ok();
}

#endif
