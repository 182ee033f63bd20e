// From the triplets of a file to the entries of a matrix. The triplets go to their rows' owners,
// and their arrays then become the matrix's. Repeats are summed by the rules of a dense matrix.
#ifndef INLAYI_SPARSE_FILE_ENTRIES_H
#define INLAYI_SPARSE_FILE_ENTRIES_H

#include "../csr/assembly.h"
#include "../csr/in_place.h"
#include "../file/api.h"

// The arrays are scratch.
typedef struct inlayi_file_triplets {
    int64_t count;
    inlayi_index_array rows, columns;
    const void *values;
    const void *is_mirror_image; // array of bool; NULL for a general matrix
} inlayi_file_triplets;

// Collective.
static inline inlay_status inlayi_send_to_owners(inlayi_sparse_call *call,
                                                 const inlayi_input *input,
                                                 const inlayi_sparse_matrix *matrix,
                                                 inlayi_file_triplets *triplets) {
    inlayi_item_route route;
    INLAY_TRY(inlayi_route_to_owners(call, &call->scratch, &matrix->rows, "the rows",
                                     triplets->rows, triplets->count, &route));
    INLAY_TRY(inlayi_route_move(call, &route, &triplets->rows.items, triplets->rows.size));
    INLAY_TRY(inlayi_route_move(call, &route, &triplets->columns.items, triplets->columns.size));
    INLAY_TRY(inlayi_route_move(call, &route, &triplets->values, inlay_type_size(matrix->type)));
    if (input->header.market.symmetry != INLAYI_GENERAL)
        INLAY_TRY(inlayi_route_move(call, &route, &triplets->is_mirror_image, sizeof(bool)));
    inlayi_arena_drop(&call->scratch, route.order);
    triplets->count = route.arriving;
    return inlay_ok();
}

typedef struct inlayi_file_rows {
    const inlayi_input *input;
    inlayi_sparse_matrix *matrix;
    inlayi_file_triplets given;
    inlayi_local_triplets local; // each column is stored as 2 * column + is_mirror_image
    int32_t *starts;             // of each row's triplets

    inlayi_spinlock lock;
    int64_t faulty_row; // the first row with an error, or INT64_MAX
    inlay_status fault;
} inlayi_file_rows;

static inline void inlayi_localise_file_slice(void *argument, inlayi_loop_slice slice) {
    const inlayi_file_rows *job = (const inlayi_file_rows *)argument;
    const inlayi_file_triplets given = job->given;
    const inlayi_local_triplets local = job->local;
    const inlayi_local_map rows = job->matrix->local.rows, columns = job->matrix->local.columns;
    const bool *is_mirror_image = (const bool *)given.is_mirror_image;
    for (int64_t i = slice.begin; i < slice.end; i++) {
        local.rows[i] = (int32_t)inlayi_map_find(&rows, inlayi_index_in(given.rows, i));
        local.columns[i] =
            2 * (uint32_t)inlayi_map_find(&columns, inlayi_index_in(given.columns, i)) +
            (is_mirror_image && is_mirror_image[i]);
    }
}

static inline void inlayi_note_faulty_row(inlayi_file_rows *job, int64_t row, inlay_status fault) {
    inlayi_spin_lock(&job->lock);
    if (row < job->faulty_row) {
        job->faulty_row = row;
        job->fault = inlay_error(fault.code, "%s: %s", job->input->file.name, fault.message);
    }
    inlayi_spin_unlock(&job->lock);
}

// Adds the duplicate triplet `at` to `entry`. `before` is the encoded column of the previous
// triplet.
static inline void inlayi_add_repeat(inlayi_file_rows *job, int64_t row, int64_t entry,
                                     uint32_t before, int64_t at) {
    const inlayi_sparse_matrix *matrix = job->matrix;
    const inlay_scalar value = inlayi_element_at(matrix->type, job->local.values, at);
    const double parts[2] = {value.real, value.imaginary};
    const char *cause = job->local.columns[at] != before
                            ? INLAYI_IN_BOTH_TRIANGLES
                            : inlayi_market_add(&job->input->header.market, matrix->type,
                                                job->local.values, entry, parts);
    if (cause)
        inlayi_note_faulty_row(
            job, row,
            inlayi_market_entry_fault(inlay_index_at(matrix->local.rows.indices, row),
                                      inlay_index_at(matrix->local.columns.indices, before / 2),
                                      cause));
}

// Merges a slice's triplets into entries, packed from the slice's first triplet on, and records the
// row lengths.
INLAYI_HOT void inlayi_merge_rows_sized(inlayi_file_rows *job, inlayi_loop_slice slice,
                                        int64_t size) {
    const inlayi_local_triplets all = job->local;
    int64_t entry = job->starts[slice.begin];
    for (int64_t row = slice.begin; row < slice.end; row++) {
        const int64_t begin = job->starts[row], end = job->starts[row + 1], first = entry;
        uint32_t before = UINT32_MAX;
        if (!inlayi_sort_by_column(all, begin, end, size))
            inlayi_note_faulty_row(job, row, inlayi_no_memory("sorting a row"));
        for (int64_t at = begin; at < end; at++) {
            const uint32_t column = all.columns[at];
            if (column / 2 == before / 2) {
                inlayi_add_repeat(job, row, entry - 1, before, at);
            } else {
                memmove(all.values + entry * size, all.values + at * size, (size_t)size);
                all.columns[entry++] = column / 2;
            }
            before = column;
        }
        job->matrix->local.starts[row + 1] = (int32_t)(entry - first);
    }
}

static inline void inlayi_merge_rows_slice(void *argument, inlayi_loop_slice slice) {
    inlayi_file_rows *job = (inlayi_file_rows *)argument;
    INLAYI_WITH_VALUE_SIZE(job->local.size, inlayi_merge_rows_sized, job, slice);
}

// Moves a scratch array to the matrix, closing the gaps that merged duplicates left after each
// slice. If the gaps are over an eighth of the array, the matrix gets a smaller copy.
static inline void *inlayi_close_gaps(inlayi_sparse_call *call, const inlayi_file_rows *job,
                                      void *items, int64_t size) {
    const inlayi_csr *local = &job->matrix->local;
    const int64_t rows = local->rows.indices.count;
    void *kept = local->entries < job->local.count - job->local.count / 8
                     ? inlayi_take_array(call, &job->matrix->arena, local->entries, size)
                     : inlayi_keep_scratch(call, &job->matrix->arena, items);
    for (int64_t row = 0; kept && row < rows; row += INLAYI_ROW_SLICE) {
        const int64_t start = local->starts[row];
        const int64_t count = local->starts[inlayi_min(row + INLAYI_ROW_SLICE, rows)] - start;
        if (kept != items || start != job->starts[row])
            memmove((char *)kept + start * size, (char *)items + job->starts[row] * size,
                    (size_t)(count * size));
    }
    inlayi_arena_drop(&call->scratch, items);
    return kept;
}

// Storage for 32-bit local indices. The given array is reused if it is 32-bit.
static inline void *inlayi_room_for_local(inlayi_sparse_call *call, inlayi_index_array given,
                                          int64_t count) {
    return given.size == sizeof(int32_t) ? (void *)given.items
                                         : INLAYI_SCRATCH(call, int32_t, count);
}

// Sorts and merges the received triplets into the matrix's entries. Local.
static inline inlay_status inlayi_sort_file_triplets(inlayi_sparse_call *call,
                                                     inlayi_file_rows *job) {
    const inlayi_file_triplets *given = &job->given;
    inlayi_csr *local = &job->matrix->local;
    INLAY_TRY(inlayi_map_triplets(call, job->matrix, given->rows, given->columns, given->count));
    const int64_t rows = local->rows.indices.count;
    const inlayi_local_triplets all = {
        given->count, inlay_type_size(job->matrix->type),
        (int32_t *)inlayi_room_for_local(call, given->rows, given->count),
        (uint32_t *)inlayi_room_for_local(call, given->columns, given->count),
        (char *)given->values};
    job->local = all;
    if ((job->starts = INLAYI_TAKE_ZEROED(call, &call->scratch, int32_t, rows + 2)) == NULL)
        return call->fault;
    inlayi_for_slices(call, all.count, INLAYI_ENTRY_SLICE, inlayi_localise_file_slice, job);
    if (given->rows.items != all.rows) {
        inlayi_arena_drop(&call->scratch, given->rows.items);
        inlayi_arena_drop(&call->scratch, given->columns.items);
    }
    inlayi_arena_drop(&call->scratch, given->is_mirror_image);
    INLAY_TRY(inlayi_sort_by_row(call, all, job->starts, rows));
    inlayi_arena_drop(&call->scratch, all.rows);
    if ((local->starts = INLAYI_TAKE(call, &job->matrix->arena, int32_t, rows + 1)) == NULL)
        return call->fault;
    inlayi_for_slices(call, rows, INLAYI_ROW_SLICE, inlayi_merge_rows_slice, job);
    INLAY_TRY(job->fault);
    local->entries = inlayi_sum_lengths(local->starts, rows);
    local->indices = (int32_t *)inlayi_close_gaps(call, job, all.columns, sizeof *all.columns);
    local->values = inlayi_close_gaps(call, job, all.values, all.size);
    return inlayi_pass_on(&call->fault);
}

// Gives a new matrix its entries. Collective.
static inline inlay_status inlayi_take_file_triplets(inlayi_sparse_call *call,
                                                     const inlayi_input *input,
                                                     inlayi_sparse_matrix *matrix,
                                                     inlayi_file_triplets triplets) {
    inlayi_file_rows job = INLAYI_ZERO;
    job.input = input;
    job.matrix = matrix;
    job.given = triplets;
    job.faulty_row = INT64_MAX;
    INLAY_TRY(inlayi_send_to_owners(call, input, matrix, &job.given));
    return inlayi_agree_verbatim(call->transport, inlayi_sort_file_triplets(call, &job));
}

#endif
