// Let E = C - (alpha op(A) op(B) + beta C0) be the error. For a random x, E x costs four
// matrix-vector products, and a wrong entry makes its row stand out in it. But any sound limit on E
// x is a sum of N rounding bounds, wide enough to hide a wrong entry in float. So E x only picks
// the suspect. That row of E is then computed outright, as a unit vector times E, and each entry is
// checked against its own bound. So a wrong entry is found once it exceeds its own bound and the
// rounding noise of the other rows.
//
// Columns are searched first, then rows. The second x is weighted by the sizes of the columns, so
// that an entry in both a tiny row and a tiny column is not masked.
//
// The textbook bound, K u times the sum of the terms' sizes, exceeds the entries themselves in a
// long sum of mixed signs. But each addition errs by u times a partial sum, and those errors mostly
// cancel, so the bound here follows the largest partial sum. An error above it that rounding could
// still explain is inconclusive, and so is a result that cancellation has left without digits.
#include "tools/cli/check/check.h"

#include <fenv.h>
#include <float.h>
#include <math.h>

#include "tools/cli/check/accuracy.h"
#include "tools/cli/check/matvec.h"
#include "tools/cli/product/random.h"

typedef enum dimension { ROWS, COLUMNS } dimension;

typedef struct checker {
    const inlayi_transport *ranks;
    const inlay_gemm_desc *gemm;
    const inlay_matrix *first_c;
    int64_t length[2]; // the number of rows and of columns of C
    long double tiny;  // the least normal number; underflow loses at most `tiny` roundoffs
    long double unit;  // the unit roundoff
    long double terms; // the number of real products summed in an entry
    bool exact;
    wide *x, *inner, *term, *found, *expected;
} checker;

// What the entries examined so far have shown.
typedef struct findings {
    accuracy accuracy;
    inlay_status noisiest; // describes the entry with the largest noise
} findings;

enum {
    OUTER_VECTORS = 4,
    KERNEL_DEPTH = 256 // about how many terms a kernel adds in sequence; all may round one way
};

// Similar terms round the same way, so their errors may reach this fraction of an entry.
static const long double BIAS = 0x1p-12L;

// Values below this fraction of their terms may be swamped by the check's own rounding.
static const long double FAINT = 0x1p-30L;

static dimension other(dimension dimension) {
    return dimension == ROWS ? COLUMNS : ROWS;
}

static int64_t inner_length(const inlay_gemm_desc *gemm) {
    return gemm->transpose_a == INLAY_NO_TRANSPOSE ? gemm->a.columns : gemm->a.rows;
}

static long double size_of(inlay_scalar scalar) {
    return fabsl(scalar.real) + fabsl(scalar.imaginary);
}

static void add_scaled(inlay_scalar scalar, const wide *terms, wide *sums, int64_t length) {
    for (int64_t i = 0; i < length; i++) {
        sums[i].real += scalar.real * terms[i].real - scalar.imaginary * terms[i].imaginary;
        sums[i].imaginary += scalar.real * terms[i].imaginary + scalar.imaginary * terms[i].real;
        sums[i].size += size_of(scalar) * terms[i].size;
        sums[i].peak += size_of(scalar) * terms[i].peak;
    }
}

// op(matrix), or its plain transpose for a result that runs along the columns.
static linear_map map_of(const inlay_matrix *matrix, inlay_transpose op, dimension result,
                         long double padding) {
    return (linear_map){matrix, (op != INLAY_NO_TRANSPOSE) != (result == COLUMNS),
                        op == INLAY_CONJUGATE_TRANSPOSE, padding};
}

// Each operation of the product may underflow, and alpha may then magnify the loss. This counts as
// part of every entry's size.
static long double underflow_size(const checker *checker) {
    return 4 * checker->tiny * fmaxl(1, size_of(checker->gemm->alpha));
}

// Multiplies both the computed and the expected C by x, giving one element for each row or column.
// Unless alpha is 0, it leaves op(A) op(B) x in `term`.
static inlay_status evaluate(const checker *checker, dimension result) {
    const inlayi_transport *ranks = checker->ranks;
    const inlay_gemm_desc *gemm = checker->gemm;
    int64_t length = checker->length[result];

    long double underflow = 0;
    for (int64_t i = 0; i < checker->length[other(result)]; i++)
        underflow += underflow_size(checker) * checker->x[i].size;
    for (int64_t i = 0; i < length; i++)
        checker->expected[i] = (wide){.size = underflow};

    if (!inlayi_scalar_is_zero(gemm->beta)) {
        INLAY_TRY(matvec(ranks, map_of(checker->first_c, INLAY_NO_TRANSPOSE, result, 0), checker->x,
                         checker->term));
        add_scaled(gemm->beta, checker->term, checker->expected, length);
    }
    if (!inlayi_scalar_is_zero(gemm->alpha)) {
        // A kernel may scale one factor by alpha first, and the other magnifies that underflow.
        long double padding = 4 * checker->tiny / size_of(gemm->alpha);
        linear_map a = map_of(&gemm->a, gemm->transpose_a, result, padding);
        linear_map b = map_of(&gemm->b, gemm->transpose_b, result, padding);
        INLAY_TRY(matvec(ranks, result == ROWS ? b : a, checker->x, checker->inner));
        INLAY_TRY(matvec(ranks, result == ROWS ? a : b, checker->inner, checker->term));
        add_scaled(gemm->alpha, checker->term, checker->expected, length);
    }
    return matvec(ranks, map_of(&gemm->c, INLAY_NO_TRANSPOSE, result, 0), checker->x,
                  checker->found);
}

// The functions that take an index refer to that element of the latest evaluation.
typedef long double measure(const checker *checker, int64_t index);

static long double size_at(const checker *checker, int64_t index) {
    return checker->expected[index].size;
}

static long double value_at(const checker *checker, int64_t index) {
    return fabsl(checker->expected[index].real) + fabsl(checker->expected[index].imaginary);
}

// Infinite if anything is not finite.
static long double error_at(const checker *checker, int64_t index) {
    wide found = checker->found[index], expected = checker->expected[index];
    long double error =
        fabsl(found.real - expected.real) + fabsl(found.imaginary - expected.imaginary);
    return isnan(error) ? INFINITY : error;
}

// The error bound for `of_peak` roundings of the largest partial sum, and `of_value` roundings of
// the entry.
static long double rounding_at(const checker *checker, int64_t index, long double of_peak,
                               long double of_value) {
    wide entry = checker->expected[index];
    if (checker->exact)
        return 0.5L;
    long double sums = of_peak * entry.peak + of_value * value_at(checker, index) +
                       checker->terms * underflow_size(checker);
    // No order of summation exceeds the textbook bound. A hundredth covers the check's own errors.
    return 1.01L * checker->unit *
           (SCALAR_ROUNDINGS * entry.size + fminl(sums, checker->terms * entry.size));
}

static long double usual_bound(const checker *checker, int64_t index) {
    long double terms = checker->terms;
    return rounding_at(checker, index, fminl(terms, KERNEL_DEPTH + 4 * sqrtl(terms)),
                       fminl(terms, BIAS / checker->unit));
}

// The bound if every addition rounds the same way. The sum of a range of terms may reach twice the
// peak.
static long double worst_bound(const checker *checker, int64_t index) {
    return rounding_at(checker, index, fminl(2 * checker->terms, COARSE / checker->unit), 0);
}

static long double error_over(const checker *checker, measure *scale, int64_t index) {
    long double ratio = error_at(checker, index) / scale(checker, index);
    return isnan(ratio) ? INFINITY : ratio;
}

static inlay_status find_worst(const checker *checker, dimension dimension, measure *scale,
                               int64_t *worst) {
    long double largest = 0;
    *worst = 0;
    for (int64_t i = 0; i < checker->length[dimension]; i++) {
        long double ratio = error_over(checker, scale, i);
        if (ratio > largest) {
            largest = ratio;
            *worst = i;
        }
    }
    // Ranks on different processors might round differently.
    return inlayi_broadcast(checker->ranks, worst, sizeof *worst, 0);
}

// Picks the row or column that is likeliest to hold a wrong entry. If `weighted`, the latest
// evaluation has the sizes of the other dimension's lines.
static inlay_status find_suspect(const checker *checker, dimension dimension, bool weighted,
                                 int64_t *suspect) {
    for (int64_t i = 0; i < checker->length[other(dimension)]; i++) {
        // Weights stay away from 0, which would hide a line, and differ, so that two errors do not
        // cancel.
        long double value = random_at(inlayi_hash(0, dimension), i);
        value += value < 0 ? -1 : 1;
        if (weighted && isfinite(checker->expected[i].size))
            value /= checker->expected[i].size;
        checker->x[i] = (wide){.real = value, .size = fabsl(value)};
    }
    INLAY_TRY(evaluate(checker, dimension));
    return find_worst(checker, dimension, size_at, suspect);
}

void check_append_number(inlay_status *status, inlay_type type, long double real,
                         long double imaginary) {
    int digits = is_fp64(type) ? DBL_DECIMAL_DIG : FLT_DECIMAL_DIG;
    append_text(status->message, sizeof status->message, "%.*Lg", digits, real);
    if (inlay_type_is_complex(type))
        append_text(status->message, sizeof status->message, "%+.*Lgi", digits, imaginary);
}

// One row or column of C.
typedef struct line {
    dimension dimension;
    int64_t index;
} line;

static inlay_status describe(const checker *checker, line line, int64_t index, bool inconclusive) {
    wide found = checker->found[index], expected = checker->expected[index];
    inlay_type type = checker->gemm->c.type;
    inlay_status status = inlay_error(INLAY_FAILED, "the check %s: C[%" PRId64 ", %" PRId64 "] is ",
                                      inconclusive ? "is inconclusive" : "failed",
                                      line.dimension == ROWS ? line.index : index,
                                      line.dimension == ROWS ? index : line.index);
    char *text = status.message;
    if (isfinite(found.size))
        check_append_number(&status, type, found.real, found.imaginary);
    else
        append_text(text, sizeof status.message, "NaN or infinite");
    if (!isfinite(expected.size)) {
        append_text(text, sizeof status.message, ", and its inputs hold a NaN or an infinity");
        return status;
    }
    append_text(text, sizeof status.message, ", but should be ");
    if (!inconclusive && !checker->exact)
        append_text(text, sizeof status.message, "within %.2Lg of ", usual_bound(checker, index));
    check_append_number(&status, type, expected.real, expected.imaginary);
    if (inconclusive)
        accuracy_append_advice(&status, type, expected.size);
    return status;
}

// Computes a line explicitly, and updates `findings`.
static inlay_status recompute(const checker *checker, line line, findings *findings) {
    for (int64_t i = 0; i < checker->length[line.dimension]; i++)
        checker->x[i] = i == line.index ? (wide){.real = 1, .size = 1} : (wide){0};
    INLAY_TRY(evaluate(checker, other(line.dimension)));
    int64_t noisiest = -1;
    for (int64_t i = 0; i < checker->length[other(line.dimension)]; i++) {
        long double product = fabsl(checker->term[i].real) + fabsl(checker->term[i].imaginary);
        entry_accuracy entry = {value_at(checker, i), error_at(checker, i),
                                size_of(checker->gemm->alpha) * product, size_at(checker, i)};
        if (accuracy_add(&findings->accuracy, checker->gemm->c.type, entry))
            noisiest = i;
    }
    if (noisiest >= 0)
        findings->noisiest = describe(checker, line, noisiest, true);
    return inlay_ok();
}

// Checks every entry of a line against its bound. A failure overrides an inconclusive result.
static inlay_status examine(const checker *checker, line line, findings *findings,
                            check_result *result) {
    int64_t worst = 0, wrong = 0;
    INLAY_TRY(recompute(checker, line, findings));
    INLAY_TRY(find_worst(checker, other(line.dimension), usual_bound, &worst));
    INLAY_TRY(find_worst(checker, other(line.dimension), worst_bound, &wrong));
    double ratio = (double)error_over(checker, usual_bound, worst);
    bool failed =
        error_over(checker, worst_bound, wrong) > 1 && error_over(checker, usual_bound, wrong) > 1;
    result->error_over_bound = fmax(result->error_over_bound, ratio);
    if (ratio > 1 && (result->verdict.code == INLAY_OK || (failed && result->inconclusive))) {
        result->inconclusive = !failed;
        result->verdict = describe(checker, line, failed ? wrong : worst, !failed);
    }
    return inlay_ok();
}

// Recomputes the lines rounding up and then down, which brackets the true sums despite any
// cancellation.
static inlay_status enclose(const checker *checker, const line lines[2], findings *findings) {
    int mode = fegetround();
    inlay_status status = inlay_ok();
    for (int i = 0; i < 4 && status.code == INLAY_OK; i++) {
        fesetround(i < 2 ? FE_UPWARD : FE_DOWNWARD);
        status = recompute(checker, lines[i % 2], findings);
    }
    fesetround(mode);
    return status;
}

static inlay_status search(const checker *checker, check_result *result) {
    line lines[2] = {{COLUMNS, 0}, {ROWS, 0}};
    findings findings = {0};
    INLAY_TRY(find_suspect(checker, COLUMNS, false, &lines[0].index));
    INLAY_TRY(find_suspect(checker, ROWS, true, &lines[1].index));
    INLAY_TRY(examine(checker, lines[0], &findings, result));
    INLAY_TRY(examine(checker, lines[1], &findings, result));
    bool faint = findings.accuracy.signal < FAINT;
    INLAY_TRY(inlayi_broadcast(checker->ranks, &faint, sizeof faint, 0));
    if (faint)
        INLAY_TRY(enclose(checker, lines, &findings));
    if (result->verdict.code == INLAY_OK &&
        accuracy_is_too_coarse(&findings.accuracy, checker->gemm->c.type,
                               checker->terms / KERNEL_DEPTH)) {
        result->inconclusive = true;
        result->verdict = findings.noisiest;
    }
    return inlayi_broadcast(checker->ranks, result, sizeof *result, 0);
}

int64_t check_workspace(const inlay_gemm_desc *gemm) {
    int64_t outer = max64(gemm->c.rows, gemm->c.columns), inner = inner_length(gemm);
    if (gemm->c.rows == 0 || gemm->c.columns == 0)
        return 0;
    if (max64(outer, inner) > INT64_MAX / (OUTER_VECTORS + 1) / (int64_t)sizeof(wide))
        return INT64_MAX;
    return (OUTER_VECTORS * outer + inner) * (int64_t)sizeof(wide);
}

inlay_status check_gemm(const inlayi_transport *ranks, const inlay_gemm_desc *gemm,
                        const inlay_matrix *first_c, check_inputs inputs, check_result *result) {
    *result = (check_result){.verdict = inlay_ok()};
    int64_t bytes = check_workspace(gemm), outer = max64(gemm->c.rows, gemm->c.columns);
    if (bytes == 0)
        return inlay_ok();
    int64_t parts = inlay_type_is_complex(gemm->c.type) ? 2 : 1;
    wide *vectors = calloc(1, (size_t)bytes);
    inlay_status status = inlayi_agree(ranks, vectors ? inlay_ok() : out_of_memory("the check"));
    if (vectors && status.code == INLAY_OK)
        status = search(&(checker){.ranks = ranks,
                                   .gemm = gemm,
                                   .first_c = first_c,
                                   .length = {gemm->c.rows, gemm->c.columns},
                                   .tiny = least_normal(gemm->c.type),
                                   .unit = unit_roundoff(gemm->c.type),
                                   .terms = (long double)(parts * inner_length(gemm)),
                                   .exact = inputs == INTEGER_INPUTS,
                                   .x = vectors,
                                   .term = vectors + outer,
                                   .found = vectors + 2 * outer,
                                   .expected = vectors + 3 * outer,
                                   .inner = vectors + OUTER_VECTORS * outer},
                        result);
    free(vectors);
    return status;
}
