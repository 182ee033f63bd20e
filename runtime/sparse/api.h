// The calls of <inlay/sparse.h> that make, refill, describe and destroy a matrix. This header
// includes the definitions of the other calls, except those of redistribute.h, which need MPI.
#ifndef INLAYI_SPARSE_API_H
#define INLAYI_SPARSE_API_H

#include "multiply.h"
#include "product.h"
#include "write.h"

// Makes the program's values readable on the host, through a scratch array if need be. Local.
static inline inlay_status inlayi_values_on_host(inlayi_sparse_call *call,
                                                 const inlayi_sparse_matrix *matrix, int64_t count,
                                                 const void **values) {
    const int64_t size = inlay_type_size(matrix->type);
    if (count == 0 || !*values)
        return inlay_ok();
    INLAY_TRY(inlayi_check_reachable(call->context, matrix->stream, "values", *values));
    if (!inlayi_goes_by_stream(matrix->stream, *values))
        return inlay_ok();
    const inlay_copy_desc copy = {
        inlayi_take_array(call, &call->scratch, count, size), *values, count * size, 1, 0, 0};
    if (!copy.to)
        return call->fault;
    *values = copy.to;
    INLAY_TRY(inlay_copy(matrix->stream, &copy));
    return inlay_stream_wait(matrix->stream);
}

static inline inlay_status inlayi_check_starts(const inlay_context *context, const inlay_csr *csr,
                                               int64_t owned) {
    if (csr->rows != owned)
        return inlay_error(INLAY_INVALID,
                           "the shapes do not match: the arrays have %" PRId64
                           " rows, but the rank owns %" PRId64,
                           csr->rows, owned);
    INLAY_TRY(inlayi_check_local_count(inlayi_max(csr->rows, csr->entries), "rows or entries"));
    if (!csr->starts && csr->rows == 0 && csr->entries == 0)
        return inlay_ok();
    if (!csr->starts)
        return inlayi_null_argument("starts");
    if (inlayi_is_device_memory(context, csr->starts))
        return inlay_error(INLAY_INVALID,
                           "'starts' is in a GPU's memory; keep indices on the host");
    if (csr->starts[0] != 0 || csr->starts[csr->rows] != csr->entries)
        return inlay_error(INLAY_INVALID,
                           "'starts' runs from %" PRId64 " to %" PRId64
                           ", but must run from 0 to the %" PRId64 " entries",
                           csr->starts[0], csr->starts[csr->rows], csr->entries);
    for (int64_t row = 0; row < csr->rows; row++)
        if (csr->starts[row + 1] < csr->starts[row])
            return inlay_error(INLAY_INVALID,
                               "'starts' is not sorted: starts[%" PRId64 "] is %" PRId64
                               ", after %" PRId64,
                               row + 1, csr->starts[row + 1], csr->starts[row]);
    return inlay_ok();
}

typedef struct inlayi_csr_copy {
    const inlay_csr *from;
    inlayi_csr *to;
    bool unsorted; // atomic
} inlayi_csr_copy;

static inline void inlayi_copy_rows_slice(void *argument, inlayi_loop_slice slice) {
    inlayi_csr_copy *job = (inlayi_csr_copy *)argument;
    const inlay_csr from = *job->from;
    const inlayi_csr to = *job->to;
    bool unsorted = false;
    for (int64_t row = slice.begin; row < slice.end; row++) {
        int64_t last = -1;
        for (int64_t at = from.starts[row]; at < from.starts[row + 1]; last = from.columns[at++]) {
            to.indices[at] = (int32_t)inlayi_map_find(&to.columns, from.columns[at]);
            unsorted |= from.columns[at] <= last;
        }
        to.starts[row + 1] = (int32_t)from.starts[row + 1];
    }
    if (unsorted)
        __atomic_store_n(&job->unsorted, true, __ATOMIC_RELAXED);
}

static inline inlay_status inlayi_refuse_unsorted(const inlay_csr *csr, inlay_indices rows) {
    for (int64_t row = 0; row < csr->rows; row++)
        for (int64_t at = csr->starts[row] + 1; at < csr->starts[row + 1]; at++)
            if (csr->columns[at] <= csr->columns[at - 1])
                return inlay_error(INLAY_INVALID,
                                   "the columns of row %" PRId64 " are not sorted, or repeat: "
                                   "columns[%" PRId64 "] is %" PRId64 ", after %" PRId64
                                   "; inlay_sparse_assemble takes any order",
                                   inlay_index_at(rows, row), at, csr->columns[at],
                                   csr->columns[at - 1]);
    return inlay_ok();
}

// Local.
static inline inlay_status inlayi_copy_csr(inlayi_sparse_call *call, inlay_csr csr,
                                           inlayi_sparse_matrix *matrix) {
    inlayi_csr *local = &matrix->local;
    const int64_t size = inlay_type_size(matrix->type);
    inlayi_csr_copy job = {&csr, local, false};
    local->rows = matrix->rows.owned;
    local->entries = csr.entries;
    INLAY_TRY(inlayi_check_starts(call->context, &csr, local->rows.indices.count));
    INLAY_TRY(inlayi_check_indices(call, "columns", csr.columns, csr.entries,
                                   matrix->columns.extent, "columns"));
    INLAY_TRY(inlayi_values_on_host(call, matrix, csr.entries, &csr.values));
    INLAY_TRY(inlayi_map_of_distinct(call, &matrix->arena, inlayi_wide_indices(csr.columns),
                                     csr.entries, &local->columns));
    local->starts = INLAYI_TAKE(call, &matrix->arena, int32_t, csr.rows + 1);
    local->indices = INLAYI_TAKE(call, &matrix->arena, int32_t, csr.entries);
    if ((local->values = inlayi_take_array(call, &matrix->arena, csr.entries, size)) == NULL)
        return call->fault;
    local->starts[0] = 0;
    inlayi_for_slices(call, csr.rows, INLAYI_ROW_SLICE, inlayi_copy_rows_slice, &job);
    inlayi_gather_items(call, local->values, csr.values, NULL, csr.entries, size);
    return job.unsorted ? inlayi_refuse_unsorted(&csr, local->rows.indices) : inlay_ok();
}

// Starts a call that makes a matrix from the user's arrays. `name` is the name of the `arrays`
// argument.
static inline inlay_status inlayi_begin_sparse_create(inlayi_sparse_call *call,
                                                      const inlay_sparse_layout *layout,
                                                      const void *arrays, const char *name,
                                                      const inlay_sparse *handle,
                                                      inlayi_sparse_matrix **made) {
    if (!layout || !arrays || !handle) {
        const inlay_status null = inlayi_null_argument(!layout  ? "layout"
                                                       : arrays ? "matrix"
                                                                : name);
        INLAY_TRY(inlayi_sparse_wait(call, null));
        return null;
    }
    inlayi_record_sparse_layout(call->context, layout);
    INLAY_TRY(inlayi_sparse_wait(call, inlay_ok()));
    return inlayi_sparse_open(call, layout, made);
}

INLAY_API inlay_status inlay_sparse_from_csr(inlay_context *context,
                                             const inlay_sparse_layout *layout,
                                             const inlay_csr *csr, inlay_sparse *matrix) {
    inlayi_sparse_call call;
    inlayi_sparse_matrix *made = NULL;
    inlayi_may_write(matrix);
    INLAY_TRY(inlayi_sparse_enter(&call, context, __func__));
    inlay_status status = inlayi_begin_sparse_create(&call, layout, csr, "csr", matrix, &made);
    if (status.code == INLAY_OK)
        status = inlayi_sparse_agree(&call, inlayi_copy_csr(&call, *csr, made));
    return inlayi_sparse_leave(&call, inlayi_sparse_publish(&call, status, made, matrix));
}

// Local.
static inline inlay_status inlayi_check_triplets(inlayi_sparse_call *call,
                                                 const inlayi_sparse_matrix *matrix,
                                                 inlay_triplets *triplets) {
    const int64_t count = triplets->count;
    if (count < 0)
        return inlay_error(INLAY_INVALID, "the count of triplets is negative");
    INLAY_TRY(inlayi_check_local_count(count, "triplets"));
    INLAY_TRY(
        inlayi_check_indices(call, "rows", triplets->rows, count, matrix->rows.extent, "rows"));
    INLAY_TRY(inlayi_check_indices(call, "columns", triplets->columns, count,
                                   matrix->columns.extent, "columns"));
    for (int64_t i = 0; matrix->overlapping && i < count; i++)
        if (inlayi_map_find(&matrix->rows.owned, triplets->rows[i]) < 0)
            return inlay_error(INLAY_INVALID,
                               "rows[%" PRId64 "] is %" PRId64
                               ", which is not among this rank's in an overlapping matrix",
                               i, triplets->rows[i]);
    return inlayi_values_on_host(call, matrix, count, &triplets->values);
}

static inline inlay_status inlayi_assemble_given(inlayi_sparse_call *call, inlay_triplets triplets,
                                                 inlayi_sparse_matrix *matrix) {
    INLAY_TRY(inlayi_sparse_agree(call, inlayi_check_triplets(call, matrix, &triplets)));
    return inlayi_assemble(call, matrix, triplets, matrix->overlapping ? NULL : &matrix->rows,
                           "the rows");
}

INLAY_API inlay_status inlay_sparse_assemble(inlay_context *context,
                                             const inlay_sparse_layout *layout,
                                             const inlay_triplets *triplets, inlay_sparse *matrix) {
    inlayi_sparse_call call;
    inlayi_sparse_matrix *made = NULL;
    inlayi_may_write(matrix);
    INLAY_TRY(inlayi_sparse_enter(&call, context, __func__));
    inlay_status status =
        inlayi_begin_sparse_create(&call, layout, triplets, "triplets", matrix, &made);
    if (status.code == INLAY_OK)
        status = inlayi_assemble_given(&call, *triplets, made);
    return inlayi_sparse_leave(&call, inlayi_sparse_publish(&call, status, made, matrix));
}

static inline inlay_status inlayi_check_refill(inlayi_sparse_call *call,
                                               const inlayi_sparse_matrix *matrix, int64_t count,
                                               const void **values) {
    const inlayi_assembly *assembly = &matrix->assembly;
    const int64_t expected = assembly->groups.keys
                                 ? assembly->route.leaving + assembly->route.staying
                                 : matrix->local.entries;
    if (count != expected)
        return inlay_error(INLAY_INVALID,
                           "there are %" PRId64 " values, but this rank's %s are %" PRId64, count,
                           assembly->groups.keys ? "triplets" : "entries", expected);
    INLAY_TRY(inlayi_await_gpu(matrix));
    return inlayi_values_on_host(call, matrix, count, values);
}

static inline inlay_status inlayi_refill(inlayi_sparse_call *call, const inlay_sparse *handle,
                                         int64_t count, const void *values) {
    inlayi_sparse_matrix *matrix = NULL;
    // The values may be the results of tasks, so they are read only after the wait.
    INLAY_TRY(inlayi_sparse_wait(
        call, inlayi_sparse_argument(call->context, handle, "matrix", INLAYI_CHANGES, &matrix)));
    INLAY_TRY(inlayi_sparse_agree(call, inlayi_check_refill(call, matrix, count, &values)));
    if (matrix->assembly.groups.keys)
        INLAY_TRY(inlayi_assemble_values(call, matrix, values));
    else
        inlayi_gather_items(call, matrix->local.values, values, NULL, count,
                            inlay_type_size(matrix->type));
    return inlayi_sparse_agree(call, inlayi_refresh_forms(call, matrix));
}

INLAY_API inlay_status inlay_sparse_refill(inlay_context *context, inlay_sparse matrix,
                                           int64_t count, const void *values) {
    inlayi_sparse_call call;
    INLAY_TRY(inlayi_sparse_enter(&call, context, __func__));
    return inlayi_sparse_leave(&call, inlayi_refill(&call, &matrix, count, values));
}

static inline inlay_status inlayi_check_sparse_transpose(inlay_context *context,
                                                         const inlay_sparse *handle,
                                                         inlay_transpose op,
                                                         const inlay_sparse *made,
                                                         inlayi_sparse_matrix **found) {
    INLAY_TRY(inlayi_check_op(context, "transpose", op));
    INLAY_TRY(inlayi_sparse_argument(context, handle, "matrix", INLAYI_READS_WHOLE, found));
    return made ? inlay_ok() : inlayi_null_argument("transposed");
}

INLAY_API inlay_status inlay_sparse_transpose(inlay_context *context, inlay_sparse matrix,
                                              inlay_transpose transpose, inlay_sparse *transposed) {
    inlayi_sparse_call call;
    inlayi_sparse_matrix *found = NULL, *made = NULL;
    inlayi_may_write(transposed);
    INLAY_TRY(inlayi_sparse_enter(&call, context, __func__));
    inlay_status status = inlayi_sparse_wait(
        &call, inlayi_check_sparse_transpose(context, &matrix, transpose, transposed, &found));
    if (status.code == INLAY_OK)
        status = inlayi_transpose_sparse(&call, found, transpose, &made);
    if (made)
        inlayi_clear_assembly(made);
    return inlayi_sparse_leave(&call, inlayi_sparse_publish(&call, status, made, transposed));
}

INLAY_API inlay_status inlay_sparse_destroy(inlay_context *context, inlay_sparse matrix) {
    inlayi_sparse_call call;
    inlayi_sparse_matrix *found = NULL;
    INLAY_TRY(inlayi_sparse_enter(&call, context, __func__));
    const inlay_status status = inlayi_sparse_wait(
        &call, inlayi_sparse_argument(context, &matrix, "matrix", INLAYI_CHANGES, &found));
    if (found && status.code == INLAY_OK) {
        inlayi_clear_vector_products(context, found);
        inlayi_ghosts_close(context, found->link.plan);
        inlayi_table_remove(&inlayi_sparse_registry_of(context)->matrices, found->serial);
        inlayi_sparse_free(found);
    }
    return inlayi_sparse_leave(&call, status);
}

static inline inlay_status inlayi_sparse_query(const inlay_context *context,
                                               const inlay_sparse *handle,
                                               inlay_sparse_info *info) {
    inlayi_sparse_matrix *matrix = NULL;
    if (!info)
        return inlayi_null_argument("info");
    INLAY_TRY(inlayi_sparse_find(context, handle, "matrix", INLAYI_READS_LOCALLY, &matrix));
    const inlayi_csr *local = &matrix->local;
    const inlay_sparse_info found = {matrix->type,
                                     matrix->rows.extent,
                                     matrix->columns.extent,
                                     matrix->entries,
                                     matrix->rows.owned.indices,
                                     matrix->columns.owned.indices,
                                     local->rows.indices,
                                     local->columns.indices,
                                     local->starts,
                                     local->indices,
                                     local->values};
    *info = found;
    return inlay_ok();
}

INLAY_API inlay_status inlay_sparse_query(inlay_context *context, inlay_sparse matrix,
                                          inlay_sparse_info *info) {
    inlayi_may_write(info);
    INLAY_TRY(inlayi_enter(context, __func__));
    return inlayi_leave_returning(context, inlayi_sparse_query(context, &matrix, info));
}

#endif
