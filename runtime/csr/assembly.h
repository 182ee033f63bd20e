// Assembling triplets into CSR entries. Each triplet is sent to the owner of its row and sorted by
// column within that row. Duplicates are summed.
#ifndef INLAYI_CSR_ASSEMBLY_H
#define INLAYI_CSR_ASSEMBLY_H

#include "matrix.h"

static inline int32_t inlayi_key_column(uint64_t key) {
    return (int32_t)(key >> 32);
}

static inline int32_t inlayi_key_triplet(uint64_t key) {
    return (int32_t)(uint32_t)key;
}

// Whether the key at `at` is the first for its entry, in the row that starts at `start`.
static inline bool inlayi_starts_entry(const uint64_t *keys, int64_t start, int64_t at) {
    return at == start || inlayi_key_column(keys[at]) != inlayi_key_column(keys[at - 1]);
}

typedef struct inlayi_grouping {
    inlay_triplets triplets;
    inlayi_local_map rows, columns;
    bool is_shared;   // several workers run, so the cursors are updated atomically
    int32_t *cursors; // for each row
    uint64_t *keys;   // NULL while the rows are only counted
    // If the triplets' row array is scratch, the counting pass overwrites it with (local row << 32
    // | local column). The column array can then be freed before the keys take memory.
    uint64_t *packed;
} inlayi_grouping;

// An atomic update waits for earlier stores, so triplets are processed in batches whose cache
// misses overlap.
enum { INLAYI_GROUPING_BATCH = 256 };

// Returns (local row << 32 | local column). The column is 0 if this pass does not need it.
INLAYI_HOT uint64_t inlayi_localise(const inlayi_grouping *job, int64_t at) {
    if (job->packed && job->keys)
        return job->packed[at];
    uint64_t local = (uint64_t)inlayi_map_find(&job->rows, job->triplets.rows[at]) << 32;
    if (job->packed || job->keys)
        local |= (uint64_t)inlayi_map_find(&job->columns, job->triplets.columns[at]);
    if (job->packed)
        job->packed[at] = local;
    return local;
}

static inline void inlayi_group_slice(void *argument, inlayi_loop_slice slice) {
    const inlayi_grouping job = *(const inlayi_grouping *)argument;
    uint64_t local[INLAYI_GROUPING_BATCH];
    int32_t places[INLAYI_GROUPING_BATCH];
    for (int64_t first = slice.begin; first < slice.end; first += INLAYI_GROUPING_BATCH) {
        const int64_t count = inlayi_min(INLAYI_GROUPING_BATCH, slice.end - first);
        for (int64_t i = 0; i < count; i++) {
            local[i] = inlayi_localise(&job, first + i);
            __builtin_prefetch(&job.cursors[local[i] >> 32], 1);
        }
        // Consecutive triplets of the same row share one cursor update.
        for (int32_t i = 0, end = 0; i < count;) {
            int32_t *cursor = &job.cursors[local[i] >> 32];
            while (end < count && local[end] >> 32 == local[i] >> 32)
                end++;
            int32_t place = job.is_shared ? __atomic_add_fetch(cursor, end - i, __ATOMIC_RELAXED)
                                          : (*cursor += end - i);
            for (place -= end - i; i < end; i++)
                places[i] = place++;
        }
        for (int64_t i = 0; job.keys && i < count; i++)
            job.keys[places[i]] = local[i] << 32 | (uint64_t)(first + i);
    }
}

static inline void inlayi_sort_rows_slice(void *argument, inlayi_loop_slice slice) {
    const inlayi_groups *groups = (const inlayi_groups *)argument;
    for (int64_t row = slice.begin; row < slice.end; row++)
        inlayi_sort_keys(groups->keys + groups->starts[row],
                         groups->starts[row + 1] - groups->starts[row]);
}

// An unstable counting sort by row, followed by a sort of each row. The maps must contain all the
// indices. Frees the triplets' index arrays if they are scratch.
static inline inlay_status inlayi_group_by_row(inlayi_sparse_call *call, inlayi_arena *arena,
                                               const inlay_triplets *triplets,
                                               const inlayi_local_map *rows,
                                               const inlayi_local_map *columns,
                                               inlayi_groups *groups) {
    const int64_t row_count = rows->indices.count;
    groups->starts = INLAYI_TAKE_ZEROED(call, arena, int32_t, row_count + 2);
    groups->keys = INLAYI_TAKE(call, arena, uint64_t, triplets->count);
    if (!groups->keys)
        return call->fault;
    // Row i's cursor is starts[i + 1], so that it finishes at the start of row i + 1.
    void **scratch = inlayi_arena_find(&call->scratch, triplets->rows);
    inlayi_grouping job = {*triplets,
                           *rows,
                           *columns,
                           call->team.size > 1,
                           groups->starts + 2,
                           NULL,
                           scratch ? (uint64_t *)*scratch : NULL};
    inlayi_for_slices(call, triplets->count, INLAYI_ENTRY_SLICE, inlayi_group_slice, &job);
    if (job.packed)
        inlayi_arena_drop(&call->scratch, triplets->columns);
    (void)inlayi_sum_lengths(groups->starts + 1, row_count);
    job.cursors = groups->starts + 1;
    job.keys = groups->keys;
    inlayi_for_slices(call, triplets->count, INLAYI_ENTRY_SLICE, inlayi_group_slice, &job);
    inlayi_arena_drop(&call->scratch, job.packed ? triplets->rows : triplets->columns);
    inlayi_for_slices(call, row_count, INLAYI_ROW_SLICE, inlayi_sort_rows_slice, groups);
    return inlay_ok();
}

// Counts each row's entries or, once `indices` is allocated, fills in their columns.
static inline void inlayi_list_entries_slice(void *argument, inlayi_loop_slice slice) {
    const inlayi_sparse_matrix *matrix = (const inlayi_sparse_matrix *)argument;
    const inlayi_groups groups = matrix->assembly.groups;
    int32_t *starts = matrix->local.starts, *indices = matrix->local.indices;
    for (int64_t row = slice.begin; row < slice.end; row++) {
        const int64_t start = groups.starts[row], end = groups.starts[row + 1];
        int32_t entry = indices ? starts[row] : 0;
        for (int64_t at = start; at < end; at++) {
            entry += inlayi_starts_entry(groups.keys, start, at);
            if (indices)
                indices[entry - 1] = inlayi_key_column(groups.keys[at]);
        }
        if (!indices)
            starts[row + 1] = entry;
    }
}

typedef struct inlayi_summing {
    const inlayi_sparse_matrix *matrix;
    const void *values; // of the triplets that arrived
} inlayi_summing;

// NOLINTBEGIN(bugprone-macro-parentheses): `real` is a type
#define INLAYI_SUM_TRIPLETS(name, real, parts)                                                     \
    static inline void name(void *argument, inlayi_loop_slice slice) {                             \
        const inlayi_summing *job = (const inlayi_summing *)argument;                              \
        const inlayi_groups groups = job->matrix->assembly.groups;                                 \
        const int32_t *starts = job->matrix->local.starts;                                         \
        const real *values = (const real *)job->values;                                            \
        real *sums = (real *)job->matrix->local.values;                                            \
        int64_t entry = starts[slice.begin], at = groups.starts[slice.begin];                      \
        if (starts[slice.end] - entry == groups.starts[slice.end] - at) /* nothing repeats */      \
            for (; at < groups.starts[slice.end]; at++, entry++)                                   \
                memcpy(sums + parts * entry,                                                       \
                       values + parts * (int64_t)inlayi_key_triplet(groups.keys[at]),              \
                       parts * sizeof(real));                                                      \
        for (int64_t row = slice.begin; row < slice.end; row++)                                    \
            for (; at < groups.starts[row + 1]; at++) {                                            \
                const bool first = inlayi_starts_entry(groups.keys, groups.starts[row], at);       \
                const real *from = values + parts * (int64_t)inlayi_key_triplet(groups.keys[at]);  \
                real *to = sums + parts * ((entry += first) - 1);                                  \
                for (int part = 0; part < parts; part++)                                           \
                    to[part] = first ? from[part] : to[part] + from[part];                         \
            }                                                                                      \
    }

INLAYI_SUM_TRIPLETS(inlayi_sum_triplets_s, float, 1)
INLAYI_SUM_TRIPLETS(inlayi_sum_triplets_d, double, 1)
INLAYI_SUM_TRIPLETS(inlayi_sum_triplets_c, float, 2)
INLAYI_SUM_TRIPLETS(inlayi_sum_triplets_z, double, 2)
// NOLINTEND(bugprone-macro-parentheses)

// Sets the matrix's values, given one value for each triplet that this rank supplied. Frees
// `values` if it is scratch. Collective.
static inline inlay_status
inlayi_assemble_values(inlayi_sparse_call *call, inlayi_sparse_matrix *matrix, const void *values) {
    static void (*const sum[])(void *, inlayi_loop_slice) = {
        inlayi_sum_triplets_s, inlayi_sum_triplets_d, inlayi_sum_triplets_c, inlayi_sum_triplets_z};
    const int64_t size = inlay_type_size(matrix->type);
    inlayi_csr *local = &matrix->local;
    inlayi_summing job = {matrix, values};
    if (!local->values)
        local->values = inlayi_take_array(call, &matrix->arena, local->entries, size);
    INLAY_TRY(inlayi_route_move(call, &matrix->assembly.route, &job.values, size));
    if (job.values)
        inlayi_for_slices(call, local->rows.indices.count, INLAYI_ROW_SLICE,
                          sum[matrix->type - INLAY_FLOAT], &job);
    else
        inlayi_gather_items(call, local->values, NULL, NULL, local->entries, size);
    inlayi_arena_drop(&call->scratch, job.values);
    return inlay_ok();
}

// Whether a rank omits its empty rows, to keep its memory proportional to its entries.
static inline bool inlayi_is_hypersparse(inlay_indices rows, int64_t entries) {
    return !rows.list && rows.count > 1 << 20 &&
           (rows.count / 8 > entries || rows.count >= INT32_MAX);
}

// Numbers the local rows and columns, from the indices of the triplets that have arrived. Local.
static inline inlay_status inlayi_map_triplets(inlayi_sparse_call *call,
                                               inlayi_sparse_matrix *matrix,
                                               inlayi_index_array rows, inlayi_index_array columns,
                                               int64_t count) {
    inlayi_csr *local = &matrix->local;
    local->rows = matrix->rows.owned;
    if (inlayi_is_hypersparse(local->rows.indices, count))
        INLAY_TRY(inlayi_map_of_distinct(call, &matrix->arena, rows, count, &local->rows));
    return inlayi_map_of_distinct(call, &matrix->arena, columns, count, &local->columns);
}

// Groups the triplets that have arrived into entries, and frees their indices if those are
// scratch. Local.
static inline inlay_status inlayi_pattern_of_triplets(inlayi_sparse_call *call,
                                                      inlayi_sparse_matrix *matrix,
                                                      const inlay_triplets *arrived) {
    inlayi_csr *local = &matrix->local;
    INLAY_TRY(inlayi_map_triplets(call, matrix, inlayi_wide_indices(arrived->rows),
                                  inlayi_wide_indices(arrived->columns), arrived->count));
    INLAY_TRY(inlayi_group_by_row(call, &matrix->assembly.arena, arrived, &local->rows,
                                  &local->columns, &matrix->assembly.groups));
    const int64_t rows = local->rows.indices.count;
    if ((local->starts = INLAYI_TAKE(call, &matrix->arena, int32_t, rows + 1)) == NULL)
        return call->fault;
    inlayi_for_slices(call, rows, INLAYI_ROW_SLICE, inlayi_list_entries_slice, matrix);
    local->entries = inlayi_sum_lengths(local->starts, rows);
    return inlay_ok();
}

// Makes the route of `count` items to the owners of their rows. With no `ownership` all stay on
// this rank. `what` names the rows in an error. Collective.
static inline inlay_status inlayi_route_to_owners(inlayi_sparse_call *call, inlayi_arena *arena,
                                                  const inlayi_ownership *ownership,
                                                  const char *what, inlayi_index_array rows,
                                                  int64_t count, inlayi_item_route *route) {
    int *owners = NULL;
    if (ownership)
        INLAY_TRY(inlayi_find_owners(call, ownership, what, rows, count, &owners));
    INLAY_TRY(inlayi_route_make(call, arena, owners, NULL, count, route));
    inlayi_arena_drop(&call->scratch, owners);
    return inlay_ok();
}

// Assembles a new matrix from fewer than 2^31 valid triplets, and frees their arrays if those are
// scratch. `ownership` and `what` are as for inlayi_route_to_owners. Collective.
static inline inlay_status inlayi_assemble(inlayi_sparse_call *call, inlayi_sparse_matrix *matrix,
                                           inlay_triplets triplets,
                                           const inlayi_ownership *ownership, const char *what) {
    inlayi_item_route *route = &matrix->assembly.route;
    inlayi_csr *local = &matrix->local;
    INLAY_TRY(inlayi_route_to_owners(call, &matrix->assembly.arena, ownership, what,
                                     inlayi_wide_indices(triplets.rows), triplets.count, route));
    INLAY_TRY(inlayi_route_move_indices(call, route, &triplets.rows));
    INLAY_TRY(inlayi_route_move_indices(call, route, &triplets.columns));
    triplets.count = route->arriving;
    INLAY_TRY(inlayi_sparse_agree(call, inlayi_pattern_of_triplets(call, matrix, &triplets)));
    INLAY_TRY(inlayi_assemble_values(call, matrix, triplets.values));
    // The column indices come last, so that the values' old array has been freed.
    if ((local->indices = INLAYI_TAKE(call, &matrix->arena, int32_t, local->entries)) != NULL)
        inlayi_for_slices(call, local->rows.indices.count, INLAYI_ROW_SLICE,
                          inlayi_list_entries_slice, matrix);
    return inlayi_sparse_agree(call, inlay_ok());
}

// Frees the assembly state of a matrix whose triplets did not come from the user.
static inline void inlayi_clear_assembly(inlayi_sparse_matrix *matrix) {
    const inlayi_groups none = INLAYI_ZERO;
    inlayi_arena_clear(&matrix->assembly.arena);
    matrix->assembly.groups = none;
}

typedef struct inlayi_expansion {
    const inlayi_csr *local;
    int64_t *rows, *columns;
} inlayi_expansion;

static inline void inlayi_expand_slice(void *argument, inlayi_loop_slice slice) {
    const inlayi_expansion job = *(const inlayi_expansion *)argument;
    const inlayi_csr local = *job.local;
    for (int64_t row = slice.begin; row < slice.end; row++)
        for (int64_t at = local.starts[row]; at < local.starts[row + 1]; at++) {
            job.rows[at] = inlay_index_at(local.rows.indices, row);
            job.columns[at] = inlay_index_at(local.columns.indices, local.indices[at]);
        }
}

// Expands the entries to triplets, with scratch index arrays and the matrix's own values. Returns
// false if out of memory.
static inline bool inlayi_triplets_of(inlayi_sparse_call *call, const inlayi_csr *local,
                                      inlay_triplets *triplets) {
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a failure ends the call on all
    inlayi_expansion job = {local, INLAYI_SCRATCH(call, int64_t, local->entries),
                            INLAYI_SCRATCH(call, int64_t, local->entries)};
    const inlay_triplets made = {local->entries, job.rows, job.columns, local->values};
    *triplets = made;
    if (job.columns)
        inlayi_for_slices(call, local->rows.indices.count, INLAYI_ROW_SLICE, inlayi_expand_slice,
                          &job);
    return job.columns != NULL;
}

// Makes the transpose, which can be refilled with the values of `matrix`. The caller publishes or
// frees it, as after inlayi_sparse_new. Collective.
static inline inlay_status inlayi_transpose_sparse(inlayi_sparse_call *call,
                                                   const inlayi_sparse_matrix *matrix,
                                                   inlay_transpose op,
                                                   inlayi_sparse_matrix **made) {
    const bool swaps = op != INLAY_NO_TRANSPOSE;
    inlay_triplets entries;
    (void)inlayi_triplets_of(call, &matrix->local, &entries);
    const inlay_triplets swapped = {entries.count, entries.columns, entries.rows, entries.values};
    INLAY_TRY(inlayi_sparse_derive(call, matrix, swaps ? &matrix->columns : &matrix->rows,
                                   swaps ? &matrix->rows : &matrix->columns, made));
    INLAY_TRY(
        inlayi_assemble(call, *made, swaps ? swapped : entries, &(*made)->rows, "the columns"));
    if (op == INLAY_CONJUGATE_TRANSPOSE)
        inlayi_conjugate_values(matrix->type, (*made)->local.values, (*made)->local.entries);
    return inlay_ok();
}

#endif
