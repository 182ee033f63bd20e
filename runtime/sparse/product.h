// inlay_sparse_product and its update, by Gustavson's algorithm. Each row of C is summed in a dense
// array, in the order of A's columns, so its bits do not depend on the ranks or workers.
#ifndef INLAYI_SPARSE_PRODUCT_H
#define INLAYI_SPARSE_PRODUCT_H

#include "forms.h"
#include "product_pattern.h"

typedef struct inlayi_row_sums {
    const inlayi_csr *a, *b;
    const inlayi_sparse_matrix *c;
    const void *fetched; // values of B
    void *sums; // a dense accumulator over C's local columns for each worker; zero between rows
} inlayi_row_sums;

// NOLINTBEGIN(bugprone-macro-parentheses,misc-redundant-expression): a type, and a constant
#define INLAYI_PRODUCT_ROWS(name, real, parts)                                                     \
    static inline void name(void *argument, inlayi_loop_slice slice) {                             \
        const inlayi_row_sums *job = (const inlayi_row_sums *)argument;                            \
        const inlayi_csr a = *job->a, c = job->c->local;                                           \
        const int32_t *bounds = job->c->product.bounds, *indices = job->c->product.indices;        \
        const bool scattered = job->c->product.is_scattered;                                       \
        const int64_t own = job->b->entries;                                                       \
        const real *const values[] = {(const real *)job->b->values, (const real *)job->fetched};   \
        real *sums = (real *)job->sums + parts * c.columns.indices.count * slice.member;           \
        for (int64_t row = slice.begin; row < slice.end; row++) {                                  \
            for (int64_t at = a.starts[row]; at < a.starts[row + 1]; at++) {                       \
                const int32_t *bound = bounds + 2 * (int64_t)a.indices[at];                        \
                const real *factor = (const real *)a.values + parts * at;                          \
                const real re = factor[0], im = factor[parts - 1];                                 \
                const bool fetched = bound[0] >= own;                                              \
                const real *b = values[fetched] + parts * (bound[0] - (fetched ? own : 0));        \
                if (scattered) {                                                                   \
                    const int64_t k = inlayi_prefetch_b(&a, &job->c->product, at);                 \
                    __builtin_prefetch(values[k >= own] + parts * (k >= own ? k - own : k));       \
                }                                                                                  \
                for (int64_t k = bound[0], end = bound[1]; k < end; k++, b += parts) {             \
                    real *sum = sums + parts * (int64_t)indices[k];                                \
                    if (parts == 2)                                                                \
                        sum[parts - 1] += re * b[parts - 1] + im * b[0];                           \
                    sum[0] += parts == 2 ? re * b[0] - im * b[parts - 1] : re * b[0];              \
                }                                                                                  \
            }                                                                                      \
            for (int64_t at = c.starts[row], end = c.starts[row + 1]; at < end; at++)              \
                for (int part = 0; part < parts; part++) {                                         \
                    real *sum = sums + parts * (int64_t)c.indices[at] + part;                      \
                    if (scattered)                                                                 \
                        __builtin_prefetch(                                                        \
                            sums + parts * (int64_t)c.indices[inlayi_min(at + INLAYI_MISSES_AHEAD, \
                                                                         c.entries - 1)],          \
                            1);                                                                    \
                    ((real *)c.values)[parts * at + part] = *sum;                                  \
                    *sum = 0;                                                                      \
                }                                                                                  \
        }                                                                                          \
    }

INLAYI_PRODUCT_ROWS(inlayi_sum_rows_s, float, 1)
INLAYI_PRODUCT_ROWS(inlayi_sum_rows_d, double, 1)
INLAYI_PRODUCT_ROWS(inlayi_sum_rows_c, float, 2)
INLAYI_PRODUCT_ROWS(inlayi_sum_rows_z, double, 2)
// NOLINTEND(bugprone-macro-parentheses,misc-redundant-expression)

// Collective.
static inline inlay_status inlayi_product_values(inlayi_sparse_call *call,
                                                 const inlayi_sparse_matrix *a,
                                                 const inlayi_sparse_matrix *b,
                                                 const inlayi_sparse_matrix *c) {
    static void (*const sum_rows[])(void *, inlayi_loop_slice) = {
        inlayi_sum_rows_s, inlayi_sum_rows_d, inlayi_sum_rows_c, inlayi_sum_rows_z};
    const inlayi_machine *machine = &call->context->machine;
    const int64_t size = inlay_type_size(c->type);
    const int64_t sums = c->local.columns.indices.count * call->team.size;
    inlayi_row_sums job = {&a->local, &b->local, c, b->local.values,
                           inlayi_take_array(call, &call->scratch, sums, size)};
    INLAY_TRY(inlayi_route_move(call, &c->product.fetch, &job.fetched, size));
    inlayi_gather_items(call, job.sums, NULL, NULL, sums, size);
    inlayi_for_slices(call, a->local.rows.indices.count, INLAYI_ROW_SLICE,
                      sum_rows[c->type - INLAY_FLOAT], &job);
    for (int gpu = 1; gpu < machine->device_count; gpu++)
        inlayi_log_call_drop(&call->context->sched, "sparse product",
                             machine->devices[gpu]->info.backend,
                             "a product of two sparse matrices runs on the CPU's workers");
    return inlay_ok();
}

typedef struct inlayi_pattern_hash {
    const inlayi_csr *local;
    uint64_t sum; // atomic; sum of the slices' hashes
} inlayi_pattern_hash;

// Entries are hashed independently and summed, which is much faster than a chained hash.
static inline void inlayi_hash_pattern_slice(void *argument, inlayi_loop_slice slice) {
    inlayi_pattern_hash *job = (inlayi_pattern_hash *)argument;
    const int32_t *starts = job->local->starts, *indices = job->local->indices;
    uint64_t sum = 0;
    for (int64_t row = slice.begin; row < slice.end; row++)
        for (int64_t at = starts[row]; at < starts[row + 1]; at++)
            sum += inlayi_hash(0, (uint64_t)row << 32 | (uint64_t)indices[at]);
    __atomic_fetch_add(&job->sum, sum, __ATOMIC_RELAXED);
}

static inline uint64_t inlayi_hash_indices(uint64_t hash, inlay_indices indices) {
    hash = inlayi_hash(inlayi_hash(hash, (uint64_t)indices.count), (uint64_t)indices.first);
    for (int64_t i = 0; indices.list && i < indices.count; i++)
        hash += inlayi_hash(inlayi_hash(0, (uint64_t)i), (uint64_t)indices.list[i]);
    return hash;
}

// A hash of this rank's part of the pattern and layout.
static inline uint64_t inlayi_signature_of(const inlayi_sparse_call *call,
                                           inlayi_sparse_matrix *matrix) {
    const inlayi_csr *local = &matrix->local;
    inlayi_pattern_hash job = {local, 0};
    if (matrix->signature)
        return matrix->signature;
    inlayi_for_slices(call, local->rows.indices.count, INLAYI_ROW_SLICE, inlayi_hash_pattern_slice,
                      &job);
    uint64_t hash = inlayi_hash(job.sum, matrix->type);
    hash =
        inlayi_hash_indices(inlayi_hash(hash, (uint64_t)matrix->rows.extent), local->rows.indices);
    hash = inlayi_hash_indices(inlayi_hash(hash, (uint64_t)matrix->columns.extent),
                               local->columns.indices);
    hash = inlayi_hash_indices(hash, matrix->rows.owned.indices);
    return matrix->signature = inlayi_hash_indices(hash, matrix->columns.owned.indices) | 1;
}

// The checked arguments of a product.
typedef struct inlayi_factors {
    inlayi_sparse_matrix *matrices[2];
    inlay_transpose ops[2];
    uint64_t signature;
} inlayi_factors;

static inline inlay_status inlayi_check_factors(const inlayi_sparse_call *call,
                                                const inlay_sparse_product_desc *desc,
                                                inlayi_factors *factors) {
    inlay_context *context = call->context;
    inlayi_sparse_matrix **matrices = factors->matrices;
    int64_t shapes[2][2];
    if (!desc)
        return inlayi_null_argument("desc");
    INLAY_TRY(inlayi_check_op(context, "transpose_a", factors->ops[0] = desc->transpose_a));
    INLAY_TRY(inlayi_check_op(context, "transpose_b", factors->ops[1] = desc->transpose_b));
    INLAY_TRY(inlayi_sparse_argument(context, &desc->a, "a", INLAYI_READS_WHOLE, &matrices[0]));
    INLAY_TRY(inlayi_sparse_argument(context, &desc->b, "b", INLAYI_READS_WHOLE, &matrices[1]));
    for (int i = 0; i < 2; i++) {
        shapes[i][factors->ops[i] != INLAY_NO_TRANSPOSE] = matrices[i]->rows.extent;
        shapes[i][factors->ops[i] == INLAY_NO_TRANSPOSE] = matrices[i]->columns.extent;
        factors->signature = inlayi_hash(inlayi_hash(factors->signature, factors->ops[i]),
                                         inlayi_signature_of(call, matrices[i]));
    }
    factors->signature |= 1;
    if (matrices[0]->type != matrices[1]->type)
        return inlay_error(INLAY_INVALID, "A is of %s, but B of %s",
                           inlay_type_name(matrices[0]->type), inlay_type_name(matrices[1]->type));
    if (shapes[0][1] != shapes[1][0])
        return inlay_error(INLAY_INVALID,
                           "the shapes do not match: op(A) is %" PRId64 " x %" PRId64
                           " and op(B) is %" PRId64 " x %" PRId64,
                           shapes[0][0], shapes[0][1], shapes[1][0], shapes[1][1]);
    return inlay_ok();
}

// The caller owns the transposes until C exists, and then C does.
static inline inlay_status inlayi_make_product(inlayi_sparse_call *call, inlayi_factors factors,
                                               inlayi_sparse_matrix *transposes[2],
                                               inlayi_sparse_matrix **c) {
    for (int i = 0; i < 2; i++) {
        if (factors.ops[i] == INLAY_NO_TRANSPOSE)
            continue;
        INLAY_TRY(
            inlayi_transpose_sparse(call, factors.matrices[i], factors.ops[i], &transposes[i]));
        factors.matrices[i] = transposes[i];
    }
    const inlayi_sparse_matrix *a = factors.matrices[0], *b = factors.matrices[1];
    INLAY_TRY(inlayi_sparse_derive(call, a, &a->rows, &b->columns, c));
    for (int i = 0; i < 2; i++) {
        (*c)->product.transposes[i] = transposes[i];
        transposes[i] = NULL;
    }
    (*c)->product.signature = factors.signature;
    INLAY_TRY(inlayi_product_pattern(call, a, b, *c));
    return inlayi_product_values(call, a, b, *c);
}

INLAY_API inlay_status inlay_sparse_product(inlay_context *context,
                                            const inlay_sparse_product_desc *desc,
                                            inlay_sparse *c) {
    inlayi_sparse_call call;
    inlayi_factors factors = INLAYI_ZERO;
    inlayi_sparse_matrix *made = NULL, *transposes[] = {NULL, NULL};
    inlayi_may_write(c);
    INLAY_TRY(inlayi_sparse_enter(&call, context, __func__));
    inlay_status status = inlayi_sparse_wait(&call, c ? inlayi_check_factors(&call, desc, &factors)
                                                      : inlayi_null_argument("c"));
    if (status.code == INLAY_OK)
        status = inlayi_make_product(&call, factors, transposes, &made);
    inlayi_sparse_free(transposes[0]);
    inlayi_sparse_free(transposes[1]);
    return inlayi_sparse_leave(&call, inlayi_sparse_publish(&call, status, made, c));
}

static inline inlay_status inlayi_check_update(const inlayi_sparse_call *call,
                                               const inlay_sparse_product_desc *desc,
                                               const inlay_sparse *handle, inlayi_factors *factors,
                                               inlayi_sparse_matrix **c) {
    INLAY_TRY(inlayi_check_factors(call, desc, factors));
    INLAY_TRY(inlayi_sparse_argument(call->context, handle, "c", INLAYI_CHANGES, c));
    if (!(*c)->product.signature)
        return inlay_error(INLAY_INVALID, "C was not made by inlay_sparse_product");
    if ((*c)->product.signature != factors->signature)
        return inlay_error(INLAY_INVALID, "the transposes, layouts or patterns are not those that "
                                          "made C; make another with inlay_sparse_product");
    if (*c == factors->matrices[0] || *c == factors->matrices[1])
        return inlay_error(INLAY_INVALID, "C is also A or B");
    return inlayi_await_gpu(*c);
}

static inline inlay_status inlayi_update_product(inlayi_sparse_call *call,
                                                 const inlay_sparse_product_desc *desc,
                                                 const inlay_sparse *handle) {
    inlayi_factors factors = INLAYI_ZERO;
    inlayi_sparse_matrix *c = NULL;
    INLAY_TRY(inlayi_sparse_wait(call, inlayi_check_update(call, desc, handle, &factors, &c)));
    for (int i = 0; i < 2; i++) {
        inlayi_sparse_matrix *transpose = c->product.transposes[i];
        if (!transpose)
            continue;
        INLAY_TRY(inlayi_assemble_values(call, transpose, factors.matrices[i]->local.values));
        if (factors.ops[i] == INLAY_CONJUGATE_TRANSPOSE)
            inlayi_conjugate_values(c->type, transpose->local.values, transpose->local.entries);
        factors.matrices[i] = transpose;
    }
    INLAY_TRY(inlayi_product_values(call, factors.matrices[0], factors.matrices[1], c));
    return inlayi_sparse_agree(call, inlayi_refresh_forms(call, c));
}

INLAY_API inlay_status inlay_sparse_product_update(inlay_context *context,
                                                   const inlay_sparse_product_desc *desc,
                                                   inlay_sparse c) {
    inlayi_sparse_call call;
    INLAY_TRY(inlayi_sparse_enter(&call, context, __func__));
    return inlayi_sparse_leave(&call, inlayi_update_product(&call, desc, &c));
}

#endif
