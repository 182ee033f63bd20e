// The state of a sparse matrix, and a context's table of them.
#ifndef INLAYI_CSR_MATRIX_H
#define INLAYI_CSR_MATRIX_H

#include "../os/handle_table.h"
#include "ownership.h"
#include "route.h"

// One rank's entries, as inlay_sparse_info describes them. Every local column has an entry.
typedef struct inlayi_csr {
    inlayi_local_map rows, columns;
    int64_t entries;
    int32_t *starts, *indices;
    void *values;
} inlayi_csr;

// Triplets grouped by local row. A key is (local column << 32 | triplet position), and keys ascend
// within each row.
typedef struct inlayi_groups {
    int32_t *starts;
    uint64_t *keys;
} inlayi_groups;

// The mapping from triplets to entries, kept for refilling with new values.
typedef struct inlayi_assembly {
    inlayi_arena arena;
    inlayi_item_route route;
    inlayi_groups groups; // of the received triplets; zeroed if the matrix has none to refill from
} inlayi_assembly;

// The arrays that a kernel reads. Row i is element rows[i] of y, or element i if that is NULL.
typedef struct inlayi_block_arrays {
    int32_t *rows, *starts, *indices;
    void *values;
} inlayi_block_arrays;

// Part of op(A): either the entries that need no communication, or the ghost entries.
typedef struct inlayi_sparse_block {
    int64_t row_count, entries;
    inlayi_block_arrays host, gpu;
    int32_t *sources; // each value's entry in the matrix; NULL if the block aliases the matrix

    // On a GPU; see multiply_gpu.h.
    int32_t *tasks, *long_rows;
    int64_t task_count, long_row_count;
} inlayi_sparse_block;

// The matrix, arranged for products with one op.
typedef struct inlayi_form {
    bool ready;
    inlayi_arena host, gpu;
    inlayi_sparse_block own, ghost;
} inlayi_form;

// Buffers and exchange plan for products with a given number of vectors.
typedef struct inlayi_vector_plan {
    int vectors; // 0 if it is unused
    uint64_t prepared_at;
    struct inlayi_exchange_plan *exchange; // NULL on one rank
    inlayi_arena arena;
    char *ghosts;
    void *partial_sums; // of the pieces of long rows; GPU only
    void *whole_sums;   // op(A) x, from the first product whose alpha is not finite
} inlayi_vector_plan;

enum { INLAYI_VECTOR_PLANS = 4 };

typedef struct inlayi_sparse_matrix inlayi_sparse_matrix;

// The symbolic structure of C = A B, kept for updating its values. A and B stand for op(A) and
// op(B).
typedef struct inlayi_product_structure {
    uint64_t signature;                  // hash of the arguments; 0 if the matrix is not a product
    inlayi_sparse_matrix *transposes[2]; // owned; NULL for an untransposed operand
    inlayi_item_route fetch;             // of the entries of B that other ranks need
    // For each local column of A, the begin and end of that row of B. They index this rank's
    // entries of B, followed by the fetched ones.
    int32_t *bounds;
    int32_t *indices;  // of all those entries, as local columns of C
    bool is_scattered; // the result of inlayi_are_scattered for A
} inlayi_product_structure;

// Links a redistributed copy to its original. That is on the plan's needed side if it is
// overlapping, and otherwise on the owned side.
typedef struct inlayi_sparse_link {
    struct inlayi_exchange_plan *plan; // NULL if the matrix is not a copy
    uint64_t original;                 // the original's serial
} inlayi_sparse_link;

// An import or export that writes a matrix.
typedef struct inlayi_sparse_run {
    struct inlayi_exchange_plan *plan; // NULL if there is none
    inlayi_sparse_matrix *from;
    bool arrived;
} inlayi_sparse_run;

struct inlayi_sparse_matrix {
    uint64_t serial; // the same on every rank
    inlayi_arena arena;
    inlay_type type;
    bool overlapping;
    inlayi_ownership rows, columns;
    int64_t entries; // of all ranks
    inlayi_csr local;
    uint64_t signature; // of the pattern and layout; 0 until it is needed

    inlayi_assembly assembly;
    inlayi_product_structure product;
    inlayi_sparse_link link;
    inlayi_sparse_run incoming;
    int outgoing; // number of runs in flight that read the matrix

    // For products with vectors.
    inlay_stream stream; // a GPU's, or none
    inlay_event used;    // recorded after the latest work on `stream`
    inlay_function kernels[2];
    inlay_indices ghosts; // the local columns that other ranks own
    inlayi_form forms[INLAY_CONJUGATE_TRANSPOSE + 1];
    inlayi_vector_plan plans[INLAYI_VECTOR_PLANS];
    uint64_t preparations;
};

typedef struct inlayi_sparse_registry {
    inlayi_attachment attachment;
    inlayi_handle_table matrices;
} inlayi_sparse_registry;

static inline inlayi_sparse_registry *inlayi_sparse_registry_of(const inlay_context *context) {
    return (inlayi_sparse_registry *)inlayi_attached(context, INLAYI_SPARSE_MATRICES);
}

// Waits until the GPU has finished with the matrix's arrays, including those on the host.
static inline inlay_status inlayi_await_gpu(const inlayi_sparse_matrix *matrix) {
    return matrix->used.device ? inlay_event_wait(matrix->used) : inlay_ok();
}

static inline void inlayi_form_clear(inlayi_form *form) {
    inlayi_arena_clear(&form->host);
    inlayi_arena_clear(&form->gpu);
    memset(form, 0, sizeof *form);
}

// Does not free the matrix's exchange plans, which the context owns. `matrix` may be NULL.
static inline void inlayi_sparse_free(inlayi_sparse_matrix *matrix) {
    if (!matrix)
        return;
    (void)inlayi_await_gpu(matrix);
    (void)inlay_event_destroy(matrix->used);
    for (int i = 0; i < INLAYI_LENGTH(matrix->forms); i++)
        inlayi_form_clear(&matrix->forms[i]);
    for (int i = 0; i < INLAYI_VECTOR_PLANS; i++)
        inlayi_arena_clear(&matrix->plans[i].arena);
    for (int i = 0; i < INLAYI_LENGTH(matrix->product.transposes); i++)
        inlayi_sparse_free(matrix->product.transposes[i]);
    inlayi_arena_clear(&matrix->assembly.arena);
    inlayi_arena_clear(&matrix->arena);
    free(matrix);
}

// The exchange plans are already closed, so no run uses the values. After an MPI error a run still
// might, so the matrices are not freed.
static inline void inlayi_sparse_registry_close(inlay_context *context) {
    inlayi_sparse_registry *registry = inlayi_sparse_registry_of(context);
    for (int64_t i = 0; i < registry->matrices.count && !inlayi_is_broken(&context->remote); i++)
        inlayi_sparse_free((inlayi_sparse_matrix *)registry->matrices.entries[i].object);
    free(registry->matrices.entries);
    free(registry);
}

// `name` is the argument's name in errors.
static inline inlay_status inlayi_sparse_lookup(const inlay_context *context,
                                                const inlay_sparse *handle, const char *name,
                                                inlayi_sparse_matrix **found) {
    const inlayi_sparse_registry *registry = inlayi_sparse_registry_of(context);
    const char *fault = inlayi_handle_fault(context, &handle->internal);
    *found = NULL;
    if (registry && !fault)
        *found =
            (inlayi_sparse_matrix *)inlayi_table_find(&registry->matrices, handle->internal.serial);
    if (*found)
        return inlay_ok();
    return inlay_error(INLAY_INVALID, "the sparse matrix '%s' %s", name,
                       fault ? fault : "is stale: it has been destroyed");
}

// What a call does with a matrix.
typedef enum inlayi_sparse_use {
    INLAYI_READS_LOCALLY,
    INLAYI_READS_WHOLE, // undefined for an overlapping matrix
    INLAYI_CHANGES
} inlayi_sparse_use;

// Looks up a matrix, and checks that `use` is allowed.
static inline inlay_status inlayi_sparse_find(const inlay_context *context,
                                              const inlay_sparse *handle, const char *name,
                                              inlayi_sparse_use use, inlayi_sparse_matrix **found) {
    inlayi_sparse_matrix *matrix = NULL;
    INLAY_TRY(inlayi_sparse_lookup(context, handle, name, &matrix));
    if (use == INLAYI_CHANGES ? matrix->incoming.plan || matrix->outgoing > 0
                              : matrix->incoming.plan && !matrix->incoming.arrived)
        return inlay_error(
            INLAY_INVALID,
            "the sparse matrix '%s' has an import or export in flight; end that first", name);
    if (use == INLAYI_READS_WHOLE && matrix->overlapping)
        return inlay_error(INLAY_INVALID,
                           "the sparse matrix '%s' is overlapping; export it first, with "
                           "inlay_sparse_redistribute",
                           name);
    *found = matrix;
    return inlay_ok();
}

// As inlayi_sparse_find, in a collective call, where all ranks must pass the same matrix.
static inline inlay_status inlayi_sparse_argument(inlay_context *context,
                                                  const inlay_sparse *handle, const char *name,
                                                  inlayi_sparse_use use,
                                                  inlayi_sparse_matrix **found) {
    inlayi_record_integer(context, name, (int64_t)handle->internal.serial);
    return inlayi_sparse_find(context, handle, name, use, found);
}

static inline inlay_status inlayi_check_op(inlay_context *context, const char *name,
                                           inlay_transpose op) {
    inlayi_record_integer(context, name, op);
    return (unsigned)op <= INLAY_CONJUGATE_TRANSPOSE
               ? inlay_ok()
               : inlay_error(INLAY_INVALID, "'%s' is %d, which is no inlay_transpose", name,
                             (int)op);
}

// Records what the ranks must agree on.
static inline void inlayi_record_sparse_layout(inlay_context *context,
                                               const inlay_sparse_layout *layout) {
    inlayi_record_type(context, "type", layout->type);
    inlayi_record_integer(context, "rows", layout->rows);
    inlayi_record_integer(context, "columns", layout->columns);
    inlayi_record_integer(context, "owned_rows set", layout->owned_rows != NULL);
    inlayi_record_integer(context, "owned_columns set", layout->owned_columns != NULL);
    inlayi_record_integer(context, "overlapping", layout->overlapping);
}

static inline inlay_status inlayi_check_sparse_stream(inlay_stream stream, inlay_type type) {
    if (!inlayi_is_gpu_stream(stream))
        return inlay_ok();
    INLAY_TRY(inlayi_check_device(stream.device));
    if (inlayi_type_is_fp64(type) && !stream.device->info.fp64)
        return inlay_error(INLAY_UNSUPPORTED, "%s has no fp64; choose with inlay_best_device",
                           stream.device->info.name);
    return inlay_ok();
}

static inline inlay_status inlayi_check_sparse_layout(const inlay_sparse_layout *layout) {
    if (!inlay_type_letter(layout->type))
        return inlay_error(INLAY_INVALID,
                           "a sparse matrix is of float, double or their complex forms, not %s",
                           inlay_type_name(layout->type));
    if (inlayi_min(layout->rows, layout->columns) < 0 ||
        inlayi_max(layout->rows, layout->columns) > INLAYI_MAX_INDEX)
        return inlay_error(INLAY_INVALID,
                           "the matrix is %" PRId64 " x %" PRId64
                           ", but its sizes must be from 0 to 2^62",
                           layout->rows, layout->columns);
    return inlayi_check_sparse_stream(layout->stream, layout->type);
}

// Makes a matrix with row and column owners, but no entries. Even after a failure, the caller must
// pass it to inlayi_sparse_publish, or free it. Local.
static inline inlay_status inlayi_sparse_new(inlayi_sparse_call *call, inlay_sparse_layout layout,
                                             inlayi_sparse_matrix **made) {
    static const inlayi_attachment_ops ops = {inlayi_sparse_registry_close, NULL, NULL, NULL, NULL};
    INLAY_TRY(inlayi_check_sparse_layout(&layout));
    inlayi_sparse_registry *registry = (inlayi_sparse_registry *)inlayi_attach_once(
        call->context, INLAYI_SPARSE_MATRICES, sizeof *registry, &ops);
    inlayi_sparse_matrix *matrix = *made = INLAYI_NEW(inlayi_sparse_matrix, 1);
    if (!registry || !matrix || !inlayi_table_reserve(&registry->matrices))
        return inlayi_no_memory("a sparse matrix");
    matrix->arena = matrix->assembly.arena = inlayi_host_arena(call->context);
    matrix->type = layout.type;
    matrix->overlapping = layout.overlapping;
    if (inlayi_is_gpu_stream(layout.stream))
        matrix->stream = layout.stream;
    INLAY_TRY(inlayi_ownership_make(call, &matrix->arena, layout.rows, layout.owned_rows,
                                    "owned_rows", "rows", &matrix->rows));
    if (layout.owned_columns || layout.rows != layout.columns || layout.overlapping)
        return inlayi_ownership_make(call, &matrix->arena, layout.columns, layout.owned_columns,
                                     "owned_columns", "columns", &matrix->columns);
    matrix->columns = matrix->rows;
    return inlay_ok();
}

// As inlayi_sparse_new, for a user's layout, which is checked across all ranks. Collective.
static inline inlay_status inlayi_sparse_open(inlayi_sparse_call *call,
                                              const inlay_sparse_layout *layout,
                                              inlayi_sparse_matrix **made) {
    INLAY_TRY(inlayi_sparse_agree(call, inlayi_sparse_new(call, *layout, made)));
    if (!layout->overlapping)
        INLAY_TRY(inlayi_check_single_owners(call, &(*made)->rows, "the rows"));
    return layout->owned_columns
               ? inlayi_check_single_owners(call, &(*made)->columns, "the columns")
               : inlay_ok();
}

// As inlayi_sparse_new, with the row and column owners of existing matrices. Collective.
static inline inlay_status inlayi_sparse_derive(inlayi_sparse_call *call,
                                                const inlayi_sparse_matrix *like,
                                                const inlayi_ownership *rows,
                                                const inlayi_ownership *columns,
                                                inlayi_sparse_matrix **made) {
    const inlay_sparse_layout layout = {like->type,
                                        rows->extent,
                                        columns->extent,
                                        rows->even ? NULL : &rows->owned.indices,
                                        &columns->owned.indices,
                                        false,
                                        like->stream};
    INLAY_TRY(inlayi_sparse_agree(call, inlayi_sparse_new(call, layout, made)));
    (*made)->columns.even = columns->even;
    return inlay_ok();
}

// Registers the matrix with the context if `status` is a success, and otherwise frees it. `status`
// must be the same on every rank. Collective.
static inline inlay_status inlayi_sparse_publish(const inlayi_sparse_call *call,
                                                 inlay_status status, inlayi_sparse_matrix *matrix,
                                                 inlay_sparse *handle) {
    inlayi_sparse_registry *registry = inlayi_sparse_registry_of(call->context);
    if (status.code == INLAY_OK) {
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a failure ends the call on all
        matrix->entries = matrix->local.entries;
        status = inlayi_reduce(call->transport, INLAYI_SUM_INT64, &matrix->entries, 1);
    }
    if (status.code != INLAY_OK) {
        inlayi_sparse_free(matrix);
        return status;
    }
    matrix->serial = inlayi_table_add(&registry->matrices, matrix);
    handle->internal = inlayi_handle_for(call->context, NULL, matrix->serial);
    return status;
}

#endif
