// Reductions and atomic adds. The numbers are small integers, so every sum is exact in any order.
#ifndef INLAY_TESTS_RUNTIME_KERNEL_REDUCTION_CASES_H
#define INLAY_TESTS_RUNTIME_KERNEL_REDUCTION_CASES_H

#include "tests/runtime/kernel/launch_cases.h"

#include <pthread.h>

typedef struct summary {
    int64_t int64s[3];
    double doubles[3];
    int32_t int32s[3];
    float floats[3];
} summary;

static const int64_t beyond_32_bits = INT64_C(1) << 33;

static inline summary summary_of(double sum, double low, double high) {
    summary made = {{0}, {sum, low, high}, {0}, {(float)sum, (float)low, (float)high}};
    for (int i = 0; i < 3; i++) {
        made.int32s[i] = isfinite(made.doubles[i]) ? (int32_t)made.doubles[i] : 0;
        made.int64s[i] = made.int32s[i] * beyond_32_bits;
    }
    return made;
}

// The sum, minimum and maximum of `x` in every type, combined with `start`.
static inline summary summarise(const double *x, int64_t n, summary start) {
    int32_t *int32s = borrow(INLAY_MEMORY_HOST, 4 * n);
    int64_t *int64s = borrow(INLAY_MEMORY_HOST, 8 * n);
    float *floats = borrow(INLAY_MEMORY_HOST, 4 * n);
    for (int64_t i = 0; i < n; i++) {
        int32s[i] = isfinite(x[i]) ? (int32_t)x[i] : 0;
        int64s[i] = int32s[i] * beyond_32_bits;
        floats[i] = (float)x[i];
    }
    summary *s = to_device(&start, sizeof start);
    assert_ok(INLAY_LAUNCH(stream, statistics, n, to_device(int32s, 4 * n), s->int32s,
                           s->int32s + 1, s->int32s + 2, to_device(int64s, 8 * n), s->int64s,
                           s->int64s + 1, s->int64s + 2, to_device(floats, 4 * n), s->floats,
                           s->floats + 1, s->floats + 2));
    if (device->info.fp64)
        assert_ok(INLAY_LAUNCH(stream, double_statistics, n, to_device(x, 8 * n), s->doubles,
                               s->doubles + 1, s->doubles + 2));
    summary result = *(summary *)download(s, sizeof *s);
    give_back();
    for (int i = 0; i < 3 && !device->info.fp64; i++)
        result.doubles[i] = result.floats[i];
    return result;
}

static inline void assert_summary(summary actual, double sum, double low, double high) {
    summary expected = summary_of(sum, low, high);
    for (int i = 0; i < 3; i++)
        assert_true(
            actual.int32s[i] == expected.int32s[i] && actual.int64s[i] == expected.int64s[i] &&
            actual.floats[i] == expected.floats[i] && actual.doubles[i] == expected.doubles[i]);
}

// All on one side of zero, so that a zero taken for "no contribution" would show.
CASE(reductions_are_right_for_any_length) {
    static double x[3001];
    const int lengths[] = {1, 2, 37, 256, 257, COUNT(x)};
    for (int round = 0; round < COUNT(lengths); round++) {
        random_state random = {(uint64_t)round};
        double sum = 5, low = 9999, high = -9999;
        for (int i = 0; i < lengths[round]; i++) {
            x[i] = (round % 2 ? -1 : 1) * random_between(&random, 3, 5000);
            sum += x[i];
            low = fmin(low, x[i]);
            high = fmax(high, x[i]);
        }
        assert_summary(summarise(x, lengths[round], summary_of(5, 9999, -9999)), sum, low, high);
    }
}

CASE(a_reduction_keeps_what_its_result_held) {
    const double x[] = {4, 6};
    assert_summary(summarise(x, 0, summary_of(1, 2, 3)), 1, 2, 3);
    assert_summary(summarise(x, 2, summary_of(1, 2, 9)), 11, 2, 9);
}

static inline void assert_all_nan(summary result) {
    for (int i = 0; i < 3; i++)
        assert_true(isnan(result.floats[i]) && isnan(result.doubles[i]));
}

CASE(a_nan_anywhere_gives_nan) {
    double x[600] = {0};
    const int places[] = {0, 300, COUNT(x) - 1};
    assert_all_nan(summarise(x, COUNT(x), summary_of(NAN, NAN, NAN)));
    for (int i = 0; i < COUNT(places); i++) {
        x[places[i]] = NAN;
        assert_all_nan(summarise(x, COUNT(x), summary_of(0, 1, -1)));
        x[places[i]] = 0;
    }
}

CASE(infinities_are_ordinary_values) {
    const double x[] = {INFINITY, INFINITY, INFINITY};
    summary result = summarise(x, COUNT(x), summary_of(0, INFINITY, -INFINITY));
    for (int i = 0; i < 3; i++)
        assert_true(result.floats[i] == INFINITY && result.doubles[i] == INFINITY);
}

// clang-format off
INLAY_KERNEL(histogram, (INLAY_FOR(i, n), INLAY_INOUT(int32_t, counts), INLAY_INOUT(int64_t, large),
                         INLAY_INOUT(float, halves)), {
    inlay_atomic_add(&counts[i % 3], 1);
    inlay_atomic_add(large + i % 3, -(INT64_C(1) << 33));
    inlay_atomic_add(&halves[i % 3], 0.5f);
});

// The product of a CSR matrix with x, and of its transpose with x, and x'Ax.
INLAY_KERNEL(spmv, (INLAY_FOR(row, rows), INLAY_IN(int64_t, starts), INLAY_IN(int32_t, columns),
                    INLAY_IN(double, values), INLAY_IN(double, x), INLAY_OUT(double, y),
                    INLAY_INOUT(double, transposed), INLAY_SUM(double, energy)), {
    double sum = 0;
    for (int64_t at = starts[row]; at < starts[row + 1]; at++) {
        sum += values[at] * x[columns[at]];
        inlay_atomic_add(&transposed[columns[at]], values[at] * x[row]);
    }
    y[row] = sum;
    *energy = x[row] * sum;
});
// clang-format on

enum { ITEMS_A_BIN = 2000 };

typedef struct adder {
    pthread_t thread;
    inlay_stream on;
    summary *bins;
    int launches;
    inlay_status status;
} adder;

static inline void *add_to_bins(void *argument) {
    adder *self = argument;
    for (int i = 0; i < self->launches && self->status.code == INLAY_OK; i++)
        self->status = INLAY_LAUNCH(self->on, histogram, INT64_C(3) * ITEMS_A_BIN,
                                    self->bins->int32s, self->bins->int64s, self->bins->floats);
    return NULL;
}

// A GPU's items contend with each other, so there one stream is enough.
CASE(atomic_adds_lose_nothing) {
    summary *bins = to_device(&(summary){0}, sizeof *bins);
    int threads = device_is_host() ? 2 : 1, launches = device_is_host() ? 100 : 2;
    adder adders[] = {{.on = stream, .bins = bins, .launches = launches},
                      {.on = other_stream, .bins = bins, .launches = launches}};
    for (int i = 0; i < threads; i++)
        assert_int_equal(pthread_create(&adders[i].thread, NULL, add_to_bins, &adders[i]), 0);
    for (int i = 0; i < threads; i++) {
        assert_int_equal(pthread_join(adders[i].thread, NULL), 0);
        assert_ok(adders[i].status);
    }
    const summary *got = download(bins, sizeof *bins);
    int count = threads * launches * ITEMS_A_BIN;
    for (int i = 0; i < 3; i++)
        assert_true(got->int32s[i] == count && got->int64s[i] == -count * beyond_32_bits &&
                    got->floats[i] == (float)count / 2);
}

CASE(multiplies_a_sparse_matrix) {
    enum { ROWS = 500, MOST = 9 };
    static struct sparse {
        int64_t starts[ROWS + 1];
        int32_t columns[ROWS * MOST];
        double values[ROWS * MOST], x[ROWS], y[ROWS], transposed[ROWS], energy;
    } given, expected;
    random_state random = {7};
    if (!can_run_in_double(&spmv))
        return;
    for (int row = 0; row < ROWS; row++) {
        given.x[row] = random_between(&random, -9, 9);
        given.starts[row + 1] = given.starts[row] + random_between(&random, 0, MOST);
    }
    for (int at = 0; at < ROWS * MOST; at++) {
        given.columns[at] = random_between(&random, 0, ROWS - 1);
        given.values[at] = random_between(&random, -9, 9);
    }
    expected = given;
    for (int row = 0; row < ROWS; row++)
        for (int64_t at = given.starts[row]; at < given.starts[row + 1]; at++) {
            expected.y[row] += given.values[at] * given.x[given.columns[at]];
            expected.transposed[given.columns[at]] += given.values[at] * given.x[row];
            expected.energy += given.x[row] * given.values[at] * given.x[given.columns[at]];
        }
    struct sparse *a = to_device(&given, sizeof given);
    assert_ok(INLAY_LAUNCH(stream, spmv, ROWS, a->starts, a->columns, a->values, a->x, a->y,
                           a->transposed, &a->energy));
    const struct sparse *got = download(a, sizeof *a);
    for (int row = 0; row < ROWS; row++)
        assert_true(got->y[row] == expected.y[row] &&
                    got->transposed[row] == expected.transposed[row]);
    assert_true(got->energy == expected.energy);
}

// These sums do round, so their bits show the order in which they were added.
CASE(every_loop_of_the_cpu_sums_in_the_same_order) {
    static double x[10007];
    random_state random = {1};
    for (int i = 0; i < COUNT(x); i++)
        x[i] = random_real(&random);
    double first[3] = {0};
    assert_ok(INLAY_LAUNCH(stream, double_statistics, COUNT(x), x, first, first + 1, first + 2));
    for (inlayi_loop loop = INLAYI_LOOP_PLAIN; loop <= inlayi_widest_loop(); loop++) {
        const int64_t extents[] = {COUNT(x), 1, 1};
        double results[3] = {0}, *pointers[] = {x, results, results + 1, results + 2};
        inlay_argument arguments[5] = {{extents, sizeof *extents}};
        for (int i = 0; i < 4; i++)
            arguments[1 + i] = (inlay_argument){&pointers[i], sizeof(double *)};
        inlayi_walk walk = inlayi_walk_over(&double_statistics, extents, loop, (inlay_poller){0});
        double_statistics.internal.run_on_cpu(&walk, arguments);
        assert_memory_equal(results, first, sizeof first);
    }
}

#endif
