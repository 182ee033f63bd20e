// The largest elements decide nearly every case. Otherwise the bound is computed, as a GEMM of the
// absolute values. Its partial sums only grow, so a computed entry strictly below or above 2^53 is
// truly so. An entry computed as exactly 2^53 may have been rounded down, and is recomputed in long
// double.
#define _POSIX_C_SOURCE 200809L
#include "tools/cli/check/exact.h"

#include <math.h>

#include "tools/cli/check/matvec.h"

// How many doubles this rank's array has. The program's arrays have no padding.
static int64_t local_parts(const inlay_matrix *matrix, int rank) {
    return inlay_local_rows(matrix, rank) * inlay_local_columns(matrix, rank) *
           inlay_type_size(matrix->type) / (int64_t)sizeof(double);
}

static int64_t largest_part(const inlay_matrix *matrix, int rank) {
    const double *parts = matrix->local;
    double largest = 0;
    for (int64_t i = 0, count = local_parts(matrix, rank); i < count; i++)
        if (fabs(parts[i]) > largest)
            largest = fabs(parts[i]);
    return (int64_t)largest;
}

bool exact_is_clear(const inlay_gemm_desc *gemm, int64_t terms, const int64_t largest[3]) {
    return fabsl(gemm->alpha.real) * terms * largest[0] * largest[1] +
               fabsl(gemm->beta.real) * largest[2] <=
           INLAYI_EXACT_LIMIT;
}

static inlay_status is_clearly_exact(const inlayi_transport *ranks, const problem *problem,
                                     bool *clearly) {
    const inlay_gemm_desc *gemm = &problem->gemm;
    int64_t largest[] = {largest_part(&gemm->a, ranks->rank), largest_part(&gemm->b, ranks->rank),
                         gemm->beta.real != 0 ? largest_part(&gemm->c, ranks->rank) : 0};
    INLAY_TRY(inlayi_reduce(ranks, INLAYI_MAX_INT64, largest, LENGTH(largest)));
    *clearly = exact_is_clear(gemm, problem->k, largest);
    return inlay_ok();
}

static void drop_signs(const inlay_matrix *matrix, int rank) {
    double *parts = matrix->local;
    for (int64_t i = 0, count = local_parts(matrix, rank); i < count; i++)
        parts[i] = fabs(parts[i]);
}

// Overwrites the arrays. Uses its own context, to stay out of the statistics and the trace.
static inlay_status multiply_sizes(session apart, const inlay_options *options,
                                   inlay_gemm_desc gemm) {
    drop_signs(&gemm.a, apart.ranks.rank);
    drop_signs(&gemm.b, apart.ranks.rank);
    drop_signs(&gemm.c, apart.ranks.rank);
    gemm.alpha.real = fabs(gemm.alpha.real);
    gemm.beta.real = fabs(gemm.beta.real);
    (void)unsetenv("INLAY_TRACE");
    (void)unsetenv("INLAY_GRAPH");
    INLAY_TRY(session_open(&apart, options));
    inlay_status status = inlay_gemm(apart.context, &gemm), closed = session_close(&apart);
    return status.code != INLAY_OK ? status : closed;
}

inlay_status exact_refusal(int64_t row, int64_t column) {
    return inlay_error(INLAY_INVALID,
                       "the product of these integers might be rounded: at C[%" PRId64 ", %" PRId64
                       "], |alpha| |A| |B| + |beta| |C| passes 2^53; give --type d if rounding is "
                       "wanted",
                       row, column);
}

// Refuses a computed bound above 2^53, and marks the columns that hold exactly 2^53.
static inlay_status scan_bound(const inlayi_transport *ranks, const inlay_matrix *bound,
                               int64_t *marks) {
    int rank = ranks->rank;
    int64_t rows = inlay_local_rows(bound, rank), first = INT64_MAX;
    int64_t parts = inlay_type_is_complex(bound->type) ? 2 : 1;
    for (int64_t j = 0; j < inlay_local_columns(bound, rank); j++) {
        int64_t column = inlay_global_column(bound, rank, j);
        for (int64_t i = 0; i < rows && first == INT64_MAX; i++) {
            double entry = ((const double *)bound->local)[(j * rows + i) * parts];
            marks[column] |= entry == INLAYI_EXACT_LIMIT;
            if (!(entry <= INLAYI_EXACT_LIMIT))
                first = column * bound->rows + inlay_global_row(bound, rank, i);
        }
    }
    INLAY_TRY(inlayi_reduce(ranks, INLAYI_MIN_INT64, &first, 1));
    if (first != INT64_MAX)
        return exact_refusal(first % bound->rows, first / bound->rows);
    for (int64_t j = 0; j < bound->columns; j += INT32_MAX)
        INLAY_TRY(inlayi_reduce(ranks, INLAYI_MAX_INT64, marks + j,
                                (int)min64(bound->columns - j, INT32_MAX)));
    return inlay_ok();
}

static linear_map map_of(const inlay_matrix *matrix, inlay_transpose op) {
    return (linear_map){.matrix = matrix, .transposed = op != INLAY_NO_TRANSPOSE};
}

// `vectors` has N + K + 2 M elements, of which the first N are zero.
static inlay_status redo_column(const inlayi_transport *ranks, const problem *problem,
                                int64_t column, wide *vectors) {
    const inlay_gemm_desc *gemm = &problem->gemm;
    wide *x = vectors, *inner = x + problem->n, *ab = inner + problem->k, *c = ab + problem->m;
    x[column] = (wide){.real = 1, .size = 1};
    INLAY_TRY(matvec(ranks, map_of(&gemm->b, gemm->transpose_b), x, inner));
    INLAY_TRY(matvec(ranks, map_of(&gemm->a, gemm->transpose_a), inner, ab));
    INLAY_TRY(matvec(ranks, map_of(&gemm->c, INLAY_NO_TRANSPOSE), x, c));
    x[column] = (wide){0};
    for (int64_t i = 0; i < problem->m; i++) {
        long double added = gemm->beta.real != 0 ? fabs(gemm->beta.real) * c[i].size : 0;
        if (fabs(gemm->alpha.real) * ab[i].size + added > INLAYI_EXACT_LIMIT)
            return exact_refusal(i, column);
    }
    return inlay_ok();
}

static inlay_status compute_bound(const session *session, const inlay_options *options,
                                  problem *problem, int64_t *marks, wide *vectors) {
    const inlayi_transport *ranks = &session->ranks;
    INLAY_TRY(multiply_sizes(*session, options, problem->gemm));
    INLAY_TRY(scan_bound(ranks, &problem->gemm.c, marks));
    INLAY_TRY(problem_fill(problem, ranks));
    for (int64_t j = 0; j < problem->n; j++)
        if (marks[j])
            INLAY_TRY(redo_column(ranks, problem, j, vectors));
    return inlay_ok();
}

inlay_status exact_confirm(const session *session, const inlay_options *options, problem *problem) {
    bool clearly = problem->m == 0 || problem->n == 0;
    if (!clearly)
        INLAY_TRY(is_clearly_exact(&session->ranks, problem, &clearly));
    if (clearly)
        return inlay_ok();
    int64_t *marks = calloc(problem->n, sizeof(int64_t));
    wide *vectors = calloc(problem->n + problem->k + 2 * problem->m, sizeof(wide));
    inlay_status status = inlayi_agree(
        &session->ranks, marks && vectors ? inlay_ok() : out_of_memory("the integers' bound"));
    if (marks && vectors && status.code == INLAY_OK)
        status = compute_bound(session, options, problem, marks, vectors);
    free(marks);
    free(vectors);
    return status;
}
