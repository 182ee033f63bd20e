// Products with vectors, in every memory.
#ifndef INLAY_TESTS_RUNTIME_SPARSE_MULTIPLY_CASES_H
#define INLAY_TESTS_RUNTIME_SPARSE_MULTIPLY_CASES_H

#include "tests/runtime/sparse/making_cases.h"

static inline inlay_scalar scalar_of(double complex number) {
    return (inlay_scalar){creal(number), cimag(number)};
}

// Vector v has small numbers from seed + v, or else NaN. So has a gap of one after each.
static inline void *some_vectors(inlay_type type, inlay_indices owned, int count, uint64_t seed,
                                 bool defined) {
    void *values = keep_values(type, count * (owned.count + 1));
    for (int64_t v = 0; v < count; v++)
        for (int64_t i = 0; i <= owned.count; i++)
            set_value(type, values, v * (owned.count + 1) + i,
                      defined && i < owned.count
                          ? small_number(type, seed + (uint64_t)v, inlay_index_at(owned, i))
                          : NAN);
    return values;
}

// As docs/gemm.md defines it for special values.
static inline double complex scaled(double complex factor, double complex x) {
    const double a = creal(factor), b = cimag(factor), c = creal(x), d = cimag(x);
    return b == 0 ? CMPLX(a * c, a * d) : CMPLX(a * c - b * d, a * d + b * c);
}

static inline bool is_same(double a, double b) {
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

static inline void check_multiply(const place *at, inlay_sparse matrix, reference given,
                                  inlay_transpose op, int count, double complex alpha,
                                  double complex beta) {
    enum { X = 100, Y = 200 };
    const reference whole = with_op(given, op);
    const inlay_sparse_info info = info_of(matrix);
    const inlay_indices of_x = op ? info.owned_rows : info.owned_columns;
    const inlay_indices of_y = op ? info.owned_columns : info.owned_rows;
    const size_t size = (size_t)(count * inlay_type_size(info.type));
    const size_t y_bytes = (size_t)(of_y.count + 1) * size;
    void *x = put(at, some_vectors(info.type, of_x, count, X, alpha != 0),
                  (size_t)(of_x.count + 1) * size);
    void *y = put(at, some_vectors(info.type, of_y, count, Y, beta != 0), y_bytes);
    void *result = keep(y_bytes, 1);
    assert_ok(inlay_sparse_multiply(context, &(inlay_multiply_desc){matrix,
                                                                    op,
                                                                    count,
                                                                    scalar_of(alpha),
                                                                    scalar_of(beta),
                                                                    {x, of_x.count, of_x.count + 1},
                                                                    {y, of_y.count, of_y.count + 1},
                                                                    .neighbours_only = count > 1}));
    if (at->stream.device)
        assert_ok(inlay_stream_wait(at->stream));
    peek(at, result, y, y_bytes);
    for (int64_t v = 0; v < count; v++) {
        for (int64_t i = 0; i < of_y.count; i++) {
            const int64_t row = inlay_index_at(of_y, i);
            double complex sum = 0;
            for (const entry *a = row_of(&whole, row);
                 a < whole.entries + whole.count && a->row == row; a++)
                sum += a->value * small_number(info.type, X + (uint64_t)v, a->column);
            const double complex found = value_at(info.type, result, v * (of_y.count + 1) + i);
            const double complex expected =
                CMPLX(0, 0) + scaled(alpha, sum) +
                scaled(beta, small_number(info.type, Y + (uint64_t)v, row));
            assert_true(is_same(creal(found), creal(expected)));
            assert_true(!is_complex(info.type) || is_same(cimag(found), cimag(expected)));
        }
        assert_true(isnan(creal(value_at(info.type, result, (v + 1) * (of_y.count + 1) - 1))));
    }
    drop(at, x);
    drop(at, y);
}

// Neighbouring ranks use different memories.
TEST(products_with_vectors_are_exact) {
    for (int i = 0; i < COUNT(shapes) * 2; i++) {
        const place *at = &places[(i + rank) % place_count];
        const inlay_type type = type_for(i + i / 4);
        const reference whole = random_reference(type, shapes[i / 2], (uint64_t)i);
        const inlay_sparse matrix =
            assembled(&whole, layout_for(&whole, whole.rows >= HUGE ? AT_RANDOM : i % SHARINGS,
                                         whole.columns >= HUGE ? AT_RANDOM : i / 2 % SHARINGS, at));
        const double complex alpha = is_complex(type) ? CMPLX(2, -1) : 2;
        for (int op = 0; op < 3; op++)
            check_multiply(at, matrix, whole, op, 1 + i % 2 * 2, alpha, (i + op) % 2 ? 0 : -alpha);
        const reference other = with_other_values(whole, 99);
        const inlay_triplets triplets = my_triplets(&other);
        refill_from(at, matrix, triplets.count, triplets.values);
        check_multiply(at, matrix, other, i % 3, 1 + i % 2 * 2, 1, 1);
        end_case();
    }
}

TEST(a_matrix_takes_any_numbers_of_vectors_and_zero_scalars) {
    const place *at = &places[place_count - 1];
    const reference whole = random_reference(INLAY_FLOAT, shapes[4], 1);
    const inlay_sparse matrix = assembled(&whole, layout_for(&whole, EVENLY, EVENLY, at));
    for (int i = 0; i < 8; i++)
        check_multiply(at, matrix, whole, i % 2, 1 + i % 6, i < 4 ? 0 : 1, i / 2 % 2 * 3);
    end_case();
}

// Some rows are empty, some sums cancel, and others have parts of both signs on different ranks.
TEST(alpha_meets_the_whole_sum_and_a_zero_is_positive) {
    for (int i = 0; i < 4; i++) {
        const place *at = &places[(i + rank) % place_count];
        const reference whole = random_reference(type_for(i), shapes[4], (uint64_t)i);
        const inlay_sparse matrix = assembled(&whole, layout_for(&whole, i % 2, EVENLY, at));
        double complex alphas[] = {-1, INFINITY, -INFINITY};
        if (is_complex(whole.type))
            alphas[2] = CMPLX(1, -INFINITY);
        for (int k = 0; k < 2 * COUNT(alphas); k++)
            check_multiply(at, matrix, whole, k % 2, 1 + i / 2, alphas[k / 2],
                           (i + k / 2) % 2 ? -2 : 0);
        check_multiply(at, matrix, whole, i % 2, 1 + i / 2, INFINITY, INFINITY);
        end_case();
    }
}

// Several workers' parts, and a rank that leaves its empty rows out.
TEST(large_products_are_exact) {
    const shape large[] = {{9000, 9000, 70000, true, true}, {(1 << 20) + 9, 50, 300, false, false}};
    for (int i = 0; i < COUNT(large) && !has_gpus() && ranks <= 3; i++) {
        const reference whole = random_reference(INLAY_DOUBLE, large[i], 5);
        const inlay_sparse matrix =
            assembled(&whole, layout_for(&whole, i ? ALL_ON_THE_LAST : EVENLY, EVENLY, places));
        assert_is(matrix, whole);
        check_multiply(places, matrix, whole, INLAY_NO_TRANSPOSE, 1, 1, 0);
        check_multiply(places, matrix, whole, INLAY_TRANSPOSE, 1, 1, 0);
        end_case();
    }
}

TEST(a_product_makes_one_event_wait_in_every_memory) {
    for (const place *at = places + 1; at < places + place_count; at++) {
        const reference whole = random_reference(INLAY_FLOAT, shapes[4], 1);
        const inlay_sparse matrix = assembled(&whole, layout_for(&whole, EVENLY, EVENLY, at));
        const int64_t n = info_of(matrix).owned_rows.count;
        float *both = put(at, KEEP(float, 2 * n), (size_t)(2 * n) * sizeof(float));
        for (int op = 0; op < 2; op++) {
            const inlay_multiply_desc desc = {matrix, op, .alpha = {1, 0}, .x = {both, n, 0},
                                              .y = {both + n, n, 0}};
            assert_ok(inlay_sparse_prepare(context, &desc));
            const inlay_waits before = inlay_device_waits(at->stream.device);
            assert_ok(inlay_sparse_multiply(context, &desc));
            assert_ok(inlay_sparse_multiply(context, &desc));
            const inlay_waits after = inlay_device_waits(at->stream.device);
            assert_true(after.device == before.device && after.stream == before.stream);
            assert_int_equal(after.event - before.event, ranks > 1 ? 2 : 0);
        }
        end_case();
        drop(at, both);
    }
}

TEST(a_prepared_matrix_moves_between_streams_and_the_cpu) {
    const reference whole = random_reference(INLAY_DOUBLE, shapes[4], 1);
    const inlay_sparse matrix = assembled(&whole, layout_for(&whole, EVENLY, EVENLY, places));
    inlay_stream cpu = {0};
    assert_ok(inlay_stream_create(inlay_device_at(context, 0), &cpu));
    // Each rank starts from another place, and each visits the CPU.
    for (int turn = 0; turn <= place_count; turn++) {
        const place *at = &places[(turn + rank) % place_count];
        assert_ok(inlay_sparse_set_stream(context, matrix, at->stream.device ? at->stream : cpu));
        check_multiply(at, matrix, whole, INLAY_NO_TRANSPOSE, 1, 1, 0);
    }
    assert_ok(inlay_sparse_set_stream(context, matrix, (inlay_stream){0}));
    assert_ok(inlay_stream_destroy(cpu));
    check_multiply(places, matrix, whole, INLAY_TRANSPOSE, 1, 1, 0);
    assert_fails(agreed(inlay_sparse_set_stream(context, (inlay_sparse){0}, (inlay_stream){0})),
                 INLAY_INVALID, "none");
    end_case();
}

#endif
