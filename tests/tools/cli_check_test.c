// The verifier behind `inlay gemm --check`. Links tools/cli/check/check.c and matvec.c, and
// includes tests/runtime/matrix/ranks.h. Needs MPI: run it on 1 rank and on 4.
#define _POSIX_C_SOURCE 200809L
#include "tools/cli/check/check.h"

#include <complex.h>
#include <float.h>
#include <math.h>

#include "tests/runtime/matrix/ranks.h"
#include "tools/cli/product/random.h"

typedef enum pattern { UNIFORM, POSITIVE, CONSTANT, CANCELLING, GRADED, ZERO, NANS } pattern;

// The rows of op(A) and the columns of op(B) repeat, so that a large product costs few dot
// products.
enum { ROW_PERIOD = 13, COLUMN_PERIOD = 11 };

typedef struct example {
    inlay_type type;
    int64_t m, n, k;
    inlay_transpose op_a, op_b;
    double complex alpha, beta;
    pattern factors, first_c;
    double scale_a, scale_b; // default 1
    bool alpha_first;        // the product scales A by alpha, not the sum
    double complex products[ROW_PERIOD][COLUMN_PERIOD];
    inlay_gemm_desc gemm;
    inlay_matrix c0;
} example;

static double complex rounded(const example *e, double complex value) {
    if (!inlay_type_is_complex(e->type))
        value = creal(value);
    return inlayi_type_is_fp64(e->type) ? value : (float complex)value;
}

// `line` counts the rows of op(A) or the columns of op(B).
static double complex draw(const example *e, pattern pattern, int which, int64_t line, int64_t k) {
    uint64_t seed = inlayi_hash((uint64_t)which << 32, (uint64_t)line);
    double complex uniform = random_at(seed, 2 * k) + I * random_at(seed, 2 * k + 1);
    switch (pattern) {
    case UNIFORM:
        return uniform;
    case POSITIVE:
        return uniform + 1 + I;
    case CONSTANT:
        return 0.1 + 0.3 * I;
    case CANCELLING: // the partial sums are large and their errors biased, but the total is small
        return which == 0 || k < 3 * e->k / 4 ? 0.1 : -0.3;
    case GRADED:
        return uniform * ldexp(1, 6 * ((int)line - 6));
    case ZERO:
        return 0;
    default:
        return NAN;
    }
}

static double complex factor(const example *e, int which, int64_t line, int64_t k) {
    double scale = which == 0 ? e->scale_a : e->scale_b;
    line %= which == 0 ? ROW_PERIOD : COLUMN_PERIOD;
    return rounded(e, draw(e, e->factors, which, line, k) * (scale != 0 ? scale : 1));
}

static inlay_scalar scalar_of(double complex value) {
    return (inlay_scalar){creal(value), cimag(value)};
}

static inlay_scalar stored(const example *e, int which, bool line_is_row, inlay_transpose op,
                           int64_t row, int64_t column) {
    double complex value = factor(e, which, line_is_row ? row : column, line_is_row ? column : row);
    return scalar_of(op == INLAY_CONJUGATE_TRANSPOSE ? conj(value) : value);
}

static inlay_scalar a_entry(const void *argument, int64_t row, int64_t column) {
    const example *e = argument;
    return stored(e, 0, e->op_a == INLAY_NO_TRANSPOSE, e->op_a, row, column);
}

static inlay_scalar b_entry(const void *argument, int64_t row, int64_t column) {
    const example *e = argument;
    return stored(e, 1, e->op_b != INLAY_NO_TRANSPOSE, e->op_b, row, column);
}

static inlay_scalar c0_entry(const void *argument, int64_t row, int64_t column) {
    const example *e = argument;
    return scalar_of(rounded(e, draw(e, e->first_c, 2, row % ROW_PERIOD, column)));
}

static inlay_scalar c_entry(const void *argument, int64_t row, int64_t column) {
    const example *e = argument;
    double complex value = e->products[row % ROW_PERIOD][column % COLUMN_PERIOD];
    if (e->beta == 0)
        return scalar_of(value);
    inlay_scalar c0 = c0_entry(e, row, column);
    return scalar_of(rounded(e, value + rounded(e, e->beta * (c0.real + I * c0.imaginary))));
}

// One term after another in the working precision, which is the least accurate honest way.
static double complex dot(const example *e, int row, int column) {
    double complex sum = 0;
    for (int64_t k = 0; k < e->k && e->alpha != 0; k++) {
        double complex a = factor(e, 0, row, k);
        a = e->alpha_first ? rounded(e, e->alpha * a) : a;
        sum = rounded(e, sum + rounded(e, a * factor(e, 1, column, k)));
    }
    return e->alpha_first ? sum : rounded(e, e->alpha * sum);
}

static inlay_matrix make_matrix(const example *e, inlay_transpose op, int64_t rows, int64_t columns,
                                entry_function *entry) {
    bool as_is = op == INLAY_NO_TRANSPOSE;
    inlay_matrix matrix =
        with_array(on_all_ranks(e->type, as_is ? rows : columns, as_is ? columns : rows, 5), 1);
    fill(&matrix, entry, e);
    return matrix;
}

static void multiply(example *e) {
    e->alpha = rounded(e, e->alpha);
    e->beta = rounded(e, e->beta);
    for (int i = 0; i < ROW_PERIOD; i++)
        for (int j = 0; j < COLUMN_PERIOD; j++)
            e->products[i][j] = dot(e, i, j);
    e->gemm = (inlay_gemm_desc){e->op_a,
                                e->op_b,
                                scalar_of(e->alpha),
                                scalar_of(e->beta),
                                .a = make_matrix(e, e->op_a, e->m, e->k, a_entry),
                                .b = make_matrix(e, e->op_b, e->k, e->n, b_entry),
                                .c = make_matrix(e, INLAY_NO_TRANSPOSE, e->m, e->n, c_entry)};
    if (e->beta != 0 || e->first_c == NANS)
        e->c0 = make_matrix(e, INLAY_NO_TRANSPOSE, e->m, e->n, c0_entry);
}

static void release(example *e) {
    free(e->gemm.a.local);
    free(e->gemm.b.local);
    free(e->gemm.c.local);
    free(e->c0.local);
}

static inlay_status verdict(const example *e, check_inputs inputs) {
    check_result result;
    assert_ok(check_gemm(&world, &e->gemm, &e->c0, inputs, &result));
    assert_true(result.error_over_bound <= 1
                    ? result.verdict.code == INLAY_OK || result.inconclusive
                    : result.verdict.code != INLAY_OK);
    assert_int_equal(result.inconclusive, strstr(result.verdict.message, "inconclusive") != NULL);
    return result.verdict;
}

static void assert_passes(example e) {
    multiply(&e);
    assert_ok(verdict(&e, ANY_INPUTS));
    release(&e);
}

static void assert_does_not_fail(example e) {
    multiply(&e);
    inlay_status status = verdict(&e, ANY_INPUTS);
    if (status.code != INLAY_OK)
        assert_fails(status, INLAY_FAILED, "is inconclusive");
    release(&e);
}

static void add_to_entry(const example *e, int64_t row, int64_t column, inlay_scalar error) {
    const inlay_matrix *c = &e->gemm.c;
    inlayi_axis rows = inlayi_row_axis(c), columns = inlayi_column_axis(c);
    inlay_scalar right = c_entry(e, row, column);
    if (world.rank ==
        inlayi_axis_owner(rows, row) * c->grid_columns + inlayi_axis_owner(columns, column))
        set_local(c, inlayi_axis_local(rows, row), inlayi_axis_local(columns, column),
                  (inlay_scalar){right.real + error.real, right.imaginary + error.imaginary});
}

static void assert_caught(const example *e, check_inputs inputs, int row, int column,
                          inlay_scalar error) {
    char place[64];
    snprintf(place, sizeof place, "C[%d, %d] is", row, column);
    add_to_entry(e, row, column, error);
    assert_fails(verdict(e, inputs), INLAY_FAILED, place,
                 isfinite(error.real + error.imaginary) ? "should be" : "NaN or infinite");
    add_to_entry(e, row, column, (inlay_scalar){0, 0});
}

#define EACH_TYPE(type)                                                                            \
    for (inlay_type type = INLAY_FLOAT; (type) <= INLAY_COMPLEX_DOUBLE; (type)++)

static void one_wrong_entry_or_nan_fails_in_every_type_and_transpose(void **state) {
    (void)state;
    random_state random = {3};
    EACH_TYPE(type) {
        for (int ops = 0; ops < 9; ops++) {
            example e = {type, 23, 31, 40, ops / 3, ops % 3, .alpha = 0.7 - I, .beta = -2 + I};
            int row = random_between(&random, 0, 22), column = random_between(&random, 0, 30);
            double small = inlayi_type_is_fp64(type) ? 1e-11 : 1e-2;
            multiply(&e);
            assert_ok(verdict(&e, ANY_INPUTS));
            assert_caught(&e, ANY_INPUTS, row, column, (inlay_scalar){small, 0});
            assert_caught(&e, ANY_INPUTS, row, column, (inlay_scalar){ops % 2 ? NAN : INFINITY, 0});
            if (inlay_type_is_complex(type)) {
                assert_caught(&e, ANY_INPUTS, row, column, (inlay_scalar){0, -small});
                assert_caught(&e, ANY_INPUTS, row, column, (inlay_scalar){0, NAN});
            }
            release(&e);
        }
    }
}

// A typical entry is 21 here, and a sum of the rounding bounds along a row is 1000.
static void one_wrong_entry_fails_in_a_large_float_product(void **state) {
    (void)state;
    example e = {INLAY_FLOAT, 4096, 1024, 4096, .alpha = 1};
    multiply(&e);
    assert_caught(&e, ANY_INPUTS, 4095, 517, (inlay_scalar){0.3, 0});
    assert_caught(&e, ANY_INPUTS, 2049, 1023, (inlay_scalar){-0.03, 0});
    release(&e);
}

static void scale_products(example *e, double factor) {
    for (int i = 0; i < ROW_PERIOD; i++)
        for (int j = 0; j < COLUMN_PERIOD; j++)
            e->products[i][j] *= factor;
    fill(&e->gemm.c, c_entry, e);
}

// A typical entry is 150 here, and the textbook bound is 600.
static void a_long_float_sum_is_told_from_wrong_ones(void **state) {
    (void)state;
    example e = {INLAY_FLOAT, 3, 2, 200000, .alpha = 1};
    multiply(&e);
    assert_ok(verdict(&e, ANY_INPUTS));
    assert_caught(&e, ANY_INPUTS, 2, 1, (inlay_scalar){1, 0});
    scale_products(&e, 0);
    assert_fails(verdict(&e, ANY_INPUTS), INLAY_FAILED, "the check failed");
    release(&e);
}

static void a_missing_product_does_not_hide_behind_a_large_c(void **state) {
    (void)state;
    example e = {INLAY_FLOAT, 5, 4, 4096, .alpha = 1, .beta = 1e6, .first_c = POSITIVE};
    multiply(&e);
    assert_ok(verdict(&e, ANY_INPUTS));
    scale_products(&e, 0);
    assert_fails(verdict(&e, ANY_INPUTS), INLAY_FAILED, "should be");
    release(&e);
}

static void a_result_that_cancels_to_noise_is_inconclusive(void **state) {
    (void)state;
    example e = {INLAY_FLOAT, 3, 3, 4096, .alpha = 1, .factors = CANCELLING};
    multiply(&e);
    scale_products(&e, 0);
    assert_fails(verdict(&e, ANY_INPUTS), INLAY_FAILED, "is inconclusive", "--type d");
    release(&e);
}

static void integers_must_be_exact(void **state) {
    (void)state;
    example e = {INLAY_DOUBLE,  7, 7, 100, .alpha = 1, .factors = CONSTANT, .scale_a = 1e7,
                 .scale_b = 8e8};
    multiply(&e);
    assert_ok(verdict(&e, INTEGER_INPUTS));
    assert_caught(&e, INTEGER_INPUTS, 6, 2, (inlay_scalar){1, 0});
    release(&e);
}

static void a_wrong_entry_fails_in_a_tiny_row_and_column(void **state) {
    (void)state;
    example e = {INLAY_FLOAT, 60, 60, 100, .alpha = 1, .factors = GRADED};
    multiply(&e);
    assert_caught(&e, ANY_INPUTS, 26, 22, (inlay_scalar){c_entry(&e, 26, 22).real / 100, 0});
    release(&e);
}

static void errors_that_cancel_in_every_sum_fail(void **state) {
    (void)state;
    example e = {INLAY_DOUBLE, 20, 20, 20, .alpha = 1};
    multiply(&e);
    for (int i = 0; i < 4; i++)
        add_to_entry(&e, 3 + i / 2, 8 + i % 2, (inlay_scalar){i == 0 || i == 3 ? 1 : -1, 0});
    assert_fails(verdict(&e, ANY_INPUTS), INLAY_FAILED, "should be");
    release(&e);
}

static void a_nan_from_the_inputs_fails(void **state) {
    (void)state;
    example e = {INLAY_DOUBLE, 9, 9, 9, .alpha = 1, .beta = 1, .first_c = NANS};
    multiply(&e);
    assert_fails(verdict(&e, ANY_INPUTS), INLAY_FAILED, "its inputs hold a NaN");
    release(&e);
}

static void honest_results_pass_whatever_the_pattern(void **state) {
    (void)state;
    EACH_TYPE(type) {
        for (pattern factors = UNIFORM; factors <= ZERO; factors++)
            for (int64_t k = 1; k <= 4096; k *= 64)
                (factors == CANCELLING ? assert_does_not_fail : assert_passes)(
                    (example){type, 14, 12, k, .alpha = 1.1, .beta = k == 64 ? 0.3 : 0,
                              .factors = factors, .first_c = factors});
    }
    assert_does_not_fail((example){INLAY_FLOAT, 3, 3, 100000, .alpha = 1, .factors = CANCELLING});
}

static void honest_results_pass_at_the_ends_of_the_range(void **state) {
    (void)state;
    EACH_TYPE(type) {
        double tiny = inlayi_type_is_fp64(type) ? DBL_MIN : FLT_MIN, root = sqrt(tiny);
        const double cases[][3] = {
            // alpha, and the scales of A and B
            {1, tiny / 1000, 1},
            {1, root / 100, root / 100},
            {1, tiny, tiny},
            {1, tiny / 1000, 1 / tiny},
            {1, 1 / tiny, tiny},
            {1, 0.1 / root, 0.1 / root},
            {1 / root, root / 100, root},
            {root, root / 1000, 0.01 / tiny},
        };
        for (int i = 0; i < 2 * COUNT(cases); i++)
            // In the last two, a large factor magnifies what underflow has done to a small one.
            (i / 2 >= COUNT(cases) - 2 ? assert_does_not_fail : assert_passes)(
                (example){type, 14, 12, 50, .alpha = cases[i / 2][0], .scale_a = cases[i / 2][1],
                          .scale_b = cases[i / 2][2], .alpha_first = i % 2});
    }
}

// Each term is a few of the least subnormal number, and each entry thousands.
static void zeros_do_not_pass_for_a_long_sum_that_underflows(void **state) {
    (void)state;
    example e = {INLAY_FLOAT, 3, 2, 200000, .alpha = 1, .scale_a = 1e-22, .scale_b = 1e-22};
    multiply(&e);
    scale_products(&e, 0);
    assert_fails(verdict(&e, ANY_INPUTS), INLAY_FAILED, "should be");
    release(&e);
}

static void what_blas_does_not_read_is_ignored(void **state) {
    (void)state;
    EACH_TYPE(type) {
        assert_passes((example){type, 9, 8, 7, .alpha = 1, .beta = 0, .first_c = NANS});
        assert_passes((example){type, 9, 8, 7, .alpha = 0, .beta = 2, .factors = NANS});
        assert_passes((example){type, 9, 8, 0, .alpha = 1, .beta = 2});
        assert_passes((example){type, 0, 8, 7, .alpha = 1});
        assert_passes((example){type, 1, 1, 1, .alpha = 1});
    }
    example e = {INLAY_DOUBLE, 9, 8, 7, .alpha = 0, .beta = 0};
    multiply(&e);
    assert_caught(&e, ANY_INPUTS, 8, 7, (inlay_scalar){1e-300, 0});
    release(&e);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_wrong_entry_or_nan_fails_in_every_type_and_transpose),
        cmocka_unit_test(one_wrong_entry_fails_in_a_large_float_product),
        cmocka_unit_test(a_long_float_sum_is_told_from_wrong_ones),
        cmocka_unit_test(a_missing_product_does_not_hide_behind_a_large_c),
        cmocka_unit_test(a_result_that_cancels_to_noise_is_inconclusive),
        cmocka_unit_test(integers_must_be_exact),
        cmocka_unit_test(a_wrong_entry_fails_in_a_tiny_row_and_column),
        cmocka_unit_test(errors_that_cancel_in_every_sum_fail),
        cmocka_unit_test(a_nan_from_the_inputs_fails),
        cmocka_unit_test(honest_results_pass_whatever_the_pattern),
        cmocka_unit_test(honest_results_pass_at_the_ends_of_the_range),
        cmocka_unit_test(zeros_do_not_pass_for_a_long_sum_that_underflows),
        cmocka_unit_test(what_blas_does_not_read_is_ignored),
    };
    return run_on_ranks("check", tests, COUNT(tests));
}
