// The ranks broadcast their rows of op(B) in turn, and each keeps the rows that its part of op(A)
// needs. This uses neither the library's products nor its exchange plans.
#include "tools/cli/check/sparse_check.h"

#include <math.h>

#include "tools/cli/check/accuracy.h"
#include "tools/cli/check/exact.h"
#include "tools/cli/check/long_sum.h"

typedef struct entry {
    int64_t row, column;
    inlay_scalar value;
} entry;

// The rows of op(B) that a rank needs: for each local column of op(A), where its entries begin.
typedef struct needed_rows {
    int64_t *starts, count, capacity;
    entry *entries;
    int64_t next; // the first local column whose row may be incomplete
} needed_rows;

enum { BATCH = 1 << 14 }; // entries in a broadcast

static inlay_indices listed_rows(const matrix_rows *rows) {
    return rows->starts ? rows->local_rows : rows->owned_rows;
}

static int64_t row_length(const matrix_rows *rows, int64_t row) {
    return rows->starts ? rows->starts[row + 1] - rows->starts[row] : rows->columns;
}

int64_t count_entries(const matrix_rows *rows) {
    return rows->starts ? rows->starts[rows->local_rows.count]
                        : rows->owned_rows.count * rows->columns;
}

inlay_scalar value_of_entry(const matrix_rows *rows, int64_t at) {
    return inlayi_element_at(rows->type, rows->values, at);
}

static int64_t column_at(const matrix_rows *rows, int64_t row, int64_t k) {
    return rows->starts ? inlay_index_at(rows->local_columns, rows->indices[rows->starts[row] + k])
                        : k;
}

static entry entry_at(const matrix_rows *rows, int64_t row, int64_t k) {
    const int64_t at = rows->starts ? rows->starts[row] + k : row + k * rows->owned_rows.count;
    return (entry){inlay_index_at(listed_rows(rows), row), column_at(rows, row, k),
                   value_of_entry(rows, at)};
}

// The entries come in order of row.
static inlay_status keep_needed(inlay_indices wanted, const entry *batch, int64_t count,
                                needed_rows *needed) {
    if (needed->count + count > needed->capacity) {
        needed->capacity = 2 * (needed->count + count);
        entry *entries = realloc(needed->entries, (size_t)needed->capacity * sizeof *entries);
        if (!entries)
            return out_of_memory("the check");
        needed->entries = entries;
    }
    for (const entry *at = batch; at < batch + count; at++) {
        while (needed->next < wanted.count && inlay_index_at(wanted, needed->next) < at->row)
            needed->starts[++needed->next] = needed->count;
        if (needed->next < wanted.count && inlay_index_at(wanted, needed->next) == at->row)
            needed->entries[needed->count++] = *at;
    }
    return inlay_ok();
}

static inlay_status gather_needed(const inlayi_transport *ranks, const sparse_check *check,
                                  needed_rows *needed) {
    static entry batch[BATCH];
    const inlay_indices wanted = check->a.local_columns;
    int64_t row = 0, k = 0;
    for (int root = 0; root < ranks->size; root++) {
        int64_t left = count_entries(&check->b);
        INLAY_TRY(inlayi_broadcast(ranks, &left, sizeof left, root));
        for (; left > 0; left -= BATCH) {
            const int64_t count = min64(left, BATCH);
            for (int64_t i = 0; root == ranks->rank && i < count; i++) {
                for (; k == row_length(&check->b, row); k = 0)
                    row++;
                batch[i] = entry_at(&check->b, row, k++);
            }
            INLAY_TRY(inlayi_broadcast(ranks, batch, (int)count * (int)sizeof *batch, root));
            INLAY_TRY(inlayi_agree(ranks, keep_needed(wanted, batch, count, needed)));
        }
    }
    while (needed->next < wanted.count)
        needed->starts[++needed->next] = needed->count;
    return inlay_ok();
}

// The position of a column in a row of C, or -1.
static int64_t find_column(const matrix_rows *c, int64_t row, int64_t column) {
    int64_t low = 0, count = row_length(c, row);
    if (!c->starts || count == 0)
        return count ? column : -1;
    for (; count > 1; count -= count / 2)
        low += column_at(c, row, low + count / 2) <= column ? count / 2 : 0;
    return column_at(c, row, low) == column ? low : -1;
}

// It starts zeroed.
typedef struct sum {
    long_sum real, imaginary;
    long double size;  // the sum of the terms' magnitudes
    long double peak;  // the largest partial sum
    long double least; // the smallest term that is not zero, or 0
    int64_t terms;
} sum;

// What the entries so far have shown.
typedef struct findings {
    check_result result;
    accuracy accuracy;
    long double least; // the smallest term that is not zero, over its entry's size, or 0
    entry noisiest;
    sum expected; // for that entry
} findings;

static long double size_of(inlay_scalar number) {
    return fabsl(number.real) + fabsl(number.imaginary);
}

static long double lesser_unless_zero(long double a, long double b) {
    return a == 0 || (b != 0 && b < a) ? b : a;
}

static long double distance(const sum *sum, inlay_scalar number) {
    return long_sum_distance(&sum->real, number.real) +
           long_sum_distance(&sum->imaginary, number.imaginary);
}

static void add_product(inlay_scalar a, inlay_scalar b, sum *to) {
    const long double size = size_of(a) * size_of(b);
    long_sum_add(&to->real, a.real, b.real);
    long_sum_add(&to->real, -a.imaginary, b.imaginary);
    long_sum_add(&to->imaginary, a.real, b.imaginary);
    long_sum_add(&to->imaginary, a.imaginary, b.real);
    const long double partial = fabsl(to->real.high) + fabsl(to->imaginary.high);
    to->size += size;
    to->peak = partial > to->peak ? partial : to->peak;
    to->least = lesser_unless_zero(to->least, size);
    to->terms++;
}

static sum scaled(inlay_scalar factor, const sum *terms) {
    const long double size = size_of(factor);
    sum result = {
        .size = size * terms->size, size * terms->peak, size * terms->least, terms->terms};
    long_sum_add_scaled(&result.real, factor.real, &terms->real);
    long_sum_add_scaled(&result.real, -factor.imaginary, &terms->imaginary);
    long_sum_add_scaled(&result.imaginary, factor.real, &terms->imaginary);
    long_sum_add_scaled(&result.imaginary, factor.imaginary, &terms->real);
    return result;
}

// With no `bound`, the check is inconclusive.
static inlay_status describe(const sparse_check *check, entry found, const sum *expected,
                             const long double *bound) {
    inlay_status status =
        inlay_error(INLAY_FAILED, "the check %s: C[%" PRId64 ", %" PRId64 "] is ",
                    bound ? "failed" : "is inconclusive", found.row, found.column);
    char *text = status.message;
    check_append_number(&status, check->c.type, found.value.real, found.value.imaginary);
    if (!isfinite(expected->size)) {
        append_text(text, sizeof status.message, ", and its inputs hold a NaN or an infinity");
        return status;
    }
    append_text(text, sizeof status.message, ", but should be ");
    if (bound)
        append_text(text, sizeof status.message, "within %.2Lg of ", *bound);
    check_append_number(&status, check->c.type, expected->real.high + expected->real.low,
                        expected->imaginary.high + expected->imaginary.low);
    if (!bound)
        accuracy_append_advice(&status, check->c.type, expected->size);
    return status;
}

// The usual bound is that of errors that mostly cancel, each a rounding of a partial sum. The worst
// one is the textbook's. A failure outranks a doubt. `product` is the magnitude without beta C.
static inlay_status judge(const sparse_check *check, entry found, const sum *expected,
                          long double product, findings *findings) {
    const inlay_type type = check->c.type;
    const bool exact = check->inputs == INTEGER_INPUTS;
    if (exact && expected->size > INLAYI_EXACT_LIMIT)
        return exact_refusal(found.row, found.column);
    const long double terms = expected->terms * (inlay_type_is_complex(type) ? 2.0L : 1);
    const long double underflow = 4 * least_normal(type) * fmaxl(1, size_of(check->alpha));
    const long double unit = 1.01L * unit_roundoff(type), size = expected->size + underflow;
    const long double sums = fminl(terms, 256 + 4 * sqrtl(terms)) * (expected->peak + underflow);
    const long double usual = exact ? 0.5L : unit * (SCALAR_ROUNDINGS * size + sums);
    const long double error = isfinite(size) ? distance(expected, found.value) : INFINITY;
    const double ratio = isfinite(error) ? (double)(error / usual) : INFINITY;
    const bool doubtful =
        !exact && isfinite(error) && error <= unit * (SCALAR_ROUNDINGS + terms) * size;
    check_result *result = &findings->result;
    result->error_over_bound = fmax(result->error_over_bound, ratio);
    if (ratio > 1 && (result->verdict.code == INLAY_OK || (result->inconclusive && !doubtful))) {
        result->inconclusive = doubtful;
        result->verdict = describe(check, found, expected, doubtful ? NULL : &usual);
    }
    const long double value = distance(expected, (inlay_scalar){0});
    findings->least = lesser_unless_zero(findings->least, expected->least / size);
    if (accuracy_add(&findings->accuracy, type, (entry_accuracy){value, error, product, size})) {
        findings->noisiest = found;
        findings->expected = *expected;
    }
    return inlay_ok();
}

static void note_missing(int64_t row, int64_t column, check_result *result) {
    *result = (check_result){inlay_error(INLAY_FAILED,
                                         "the check failed: C[%" PRId64 ", %" PRId64 "] is missing",
                                         row, column),
                             false, INFINITY};
}

// Adds up the terms of a local row of op(A). `c_row` is the matching local row of C, or -1.
static void sum_row(const sparse_check *check, const needed_rows *needed, int64_t row,
                    int64_t c_row, sum *sums, check_result *result) {
    const matrix_rows *a = &check->a;
    for (int32_t at = a->starts[row]; at < a->starts[row + 1]; at++)
        for (int64_t k = needed->starts[a->indices[at]]; k < needed->starts[a->indices[at] + 1];
             k++) {
            const entry *b = &needed->entries[k];
            const int64_t place = c_row < 0 ? -1 : find_column(&check->c, c_row, b->column);
            if (place < 0)
                note_missing(inlay_index_at(a->local_rows, row), b->column, result);
            else
                add_product(value_of_entry(a, at), b->value, &sums[place]);
        }
}

// Either matrix may leave its empty rows out. `sums` has room for the longest row, and is zero.
static inlay_status check_rows(const sparse_check *check, const needed_rows *needed, sum *sums,
                               findings *findings) {
    const inlay_indices of_a = listed_rows(&check->a), of_c = listed_rows(&check->c);
    for (int64_t i = 0, j = 0; i < of_a.count || j < of_c.count;) {
        const int64_t in_a = i < of_a.count ? inlay_index_at(of_a, i) : INT64_MAX;
        const int64_t in_c = j < of_c.count ? inlay_index_at(of_c, j) : INT64_MAX;
        if (in_a <= in_c && !inlayi_scalar_is_zero(check->alpha))
            sum_row(check, needed, i, in_a == in_c ? j : -1, sums, &findings->result);
        for (int64_t k = 0; in_c <= in_a && k < row_length(&check->c, j); k++) {
            sum expected = scaled(check->alpha, &sums[k]);
            const long double product = distance(&expected, (inlay_scalar){0});
            if (!inlayi_scalar_is_zero(check->beta))
                add_product(check->beta, entry_at(&check->first_c, j, k).value, &expected);
            INLAY_TRY(judge(check, entry_at(&check->c, j, k), &expected, product, findings));
            sums[k] = (sum){0};
        }
        i += in_a <= in_c;
        j += in_c <= in_a;
    }
    return inlay_ok();
}

static int severity(const check_result *result) {
    return result->verdict.code == INLAY_OK ? 0 : result->inconclusive ? 1 : 2;
}

// Keeps the first of the worst verdicts.
static void merge(const findings *more, findings *all) {
    const double most = fmax(all->result.error_over_bound, more->result.error_over_bound);
    if (severity(&more->result) > severity(&all->result))
        all->result = more->result;
    all->result.error_over_bound = most;
    all->least = lesser_unless_zero(all->least, more->least);
    all->accuracy.signal = fmaxl(all->accuracy.signal, more->accuracy.signal);
    all->accuracy.product = fmaxl(all->accuracy.product, more->accuracy.product);
    if (more->accuracy.noise > all->accuracy.noise) {
        all->accuracy.noise = more->accuracy.noise;
        all->noisiest = more->noisiest;
        all->expected = more->expected;
    }
}

// Gives every rank the verdict on the findings of all.
static inlay_status conclude(const inlayi_transport *ranks, const sparse_check *check,
                             const findings *mine, check_result *result) {
    findings all = {.result.verdict = inlay_ok()};
    for (int root = 0; root < ranks->size; root++) {
        findings more = *mine;
        INLAY_TRY(inlayi_broadcast(ranks, &more, sizeof more, root));
        merge(&more, &all);
    }
    // An exact zero has no digits to lose, so the errors need only be too small to hide a term.
    if (all.accuracy.signal == 0)
        all.accuracy.signal = all.accuracy.product = all.least;
    *result = all.result;
    if (result->verdict.code == INLAY_OK &&
        accuracy_is_too_coarse(&all.accuracy, check->c.type, ranks->size)) {
        result->inconclusive = true;
        result->verdict = describe(check, all.noisiest, &all.expected, NULL);
    }
    // Ranks on different processors might round differently.
    return inlayi_broadcast(ranks, result, sizeof *result, 0);
}

inlay_status check_sparse(const inlayi_transport *ranks, const sparse_check *check,
                          check_result *result) {
    int64_t longest = 0;
    findings mine = {.result.verdict = inlay_ok()};
    *result = (check_result){.verdict = inlay_ok()};
    if (check->c.columns == 0)
        return inlay_ok();
    for (int64_t row = 0; row < listed_rows(&check->c).count; row++)
        longest = max64(longest, row_length(&check->c, row));
    sum *sums = calloc(longest + 1, sizeof(sum));
    needed_rows needed = {.starts = calloc(check->a.local_columns.count + 1, sizeof(int64_t))};
    const bool has_room = sums && needed.starts;
    inlay_status status = inlayi_agree(ranks, has_room ? inlay_ok() : out_of_memory("the check"));
    if (has_room && status.code == INLAY_OK)
        status = gather_needed(ranks, check, &needed);
    if (has_room && status.code == INLAY_OK)
        status = inlayi_agree_verbatim(ranks, check_rows(check, &needed, sums, &mine));
    free(sums);
    free(needed.starts);
    free(needed.entries);
    return status.code == INLAY_OK ? conclude(ranks, check, &mine, result) : status;
}
