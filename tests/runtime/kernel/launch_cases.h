// Ranges, parameters and the language of a body.
#ifndef INLAY_TESTS_RUNTIME_KERNEL_LAUNCH_CASES_H
#define INLAY_TESTS_RUNTIME_KERNEL_LAUNCH_CASES_H

#include "runtime/kernel/fill.h"
#include "runtime/kernel/launch.h"
#include "tests/conformance/fixture.h"
#include "tests/runtime/kernel/kernels.h"

#include <float.h>

#define CASE(name) static inline void name(void **state __attribute__((unused)))

static inline void *to_device(const void *contents, int64_t bytes) {
    return upload(INLAY_MEMORY_DEVICE, contents, bytes);
}

// False, having checked the refusal, on a device without fp64.
static inline bool can_run_in_double(const inlay_kernel *kernel) {
    if (!device->info.fp64)
        assert_fails(inlay_kernel_prepare(device, kernel), INLAY_UNSUPPORTED, "no fp64");
    return device->info.fp64;
}

static inline float *ramp(int count) {
    float *values = borrow(INLAY_MEMORY_HOST, count * (int64_t)sizeof *values);
    for (int i = 0; i < count; i++)
        values[i] = (float)i;
    return to_device(values, count * (int64_t)sizeof *values);
}

CASE(touches_its_range_and_no_more) {
    const int lengths[] = {0, 1, 31, 256, 257, 70001};
    for (int round = 0; round < COUNT(lengths); round++) {
        int n = lengths[round];
        float *x = ramp(n + 2), *y = ramp(n + 2);
        assert_ok(INLAY_LAUNCH(stream, axpy_twice, n, 2, x + 1, y + 1));
        const float *got = download(y, (n + 2) * (int64_t)sizeof *y);
        for (int i = 0; i < n + 2; i++)
            assert_true(got[i] == (float)(i > n ? i : 5 * i));
        give_back();
    }
    assert_ok(INLAY_LAUNCH(stream, axpy_twice, 0, 2, NULL, NULL));
}

// As if a library had been unloaded, and another had brought a kernel to the same address.
CASE(a_built_kernel_is_known_by_its_content) {
    inlayi_listed list[INLAYI_MAX_LISTED];
    inlay_kernel kernel = axpy_twice;
    kernel.internal.list =
        memcpy(list, axpy_twice.internal.list, (size_t)axpy_twice.internal.count * sizeof list[0]);
    assert_ok(inlay_kernel_prepare(device, &kernel));
    assert_true((inlayi_known_function(device, &axpy_twice) == NULL) == device_is_host());
    const char **texts[] = {&kernel.internal.entry, &kernel.internal.body, &list[0].text,
                            &list[1].name, &list[2].type};
    for (int i = 0; i < COUNT(texts); i++) {
        const char *was = *texts[i];
        *texts[i] = "other";
        assert_null(inlayi_known_function(device, &kernel));
        *texts[i] = was;
    }
    list[2].role = INLAYI_OUT;
    assert_null(inlayi_known_function(device, &kernel));
}

CASE(works_in_place) {
    enum { N = 1000 };
    float *x = ramp(N);
    assert_ok(INLAY_LAUNCH(stream, axpy_twice, N, 2, x, x));
    const float *got = download(x, N * sizeof *x);
    for (int i = 0; i < N; i++)
        assert_true(got[i] == (float)(9 * i));
}

// clang-format off
INLAY_HELPERS(mixing,
    static inline int64_t fingerprint(int64_t i, int64_t j, int64_t k) {
        return (i % 1009 + 1) * (j % 1013 + 2) * (k % 1019 + 3);
    }
);

INLAY_KERNEL(visit, (INLAY_FOR(i, nx), INLAY_FOR(j, ny), INLAY_FOR(k, nz), INLAY_SUM(int64_t, items),
                     INLAY_SUM(int64_t, prints), INLAY_USING(mixing)), {
    *items = 1;
    if ((i + j + k) % 4 == 3)
        return;
    *prints = fingerprint(i, j, k);
});
// clang-format on

// The longer ranges need more groups than a reduction is given, along each axis in turn.
CASE(visits_each_item_once_and_returns_from_one_only) {
    const int64_t ranges[][3] = {{1, 1, 1},      {5, 7, 3},      {300, 2, 2},   {3, 0, 4},
                                 {270001, 1, 1}, {1, 270001, 1}, {1, 1, 70001}, {129, 33, 35}};
    for (int round = 0; round < COUNT(ranges); round++) {
        const int64_t *n = ranges[round];
        int64_t expected[2] = {0, 0}, *sums = to_device(expected, sizeof expected);
        assert_ok(INLAY_LAUNCH(stream, visit, n[0], n[1], n[2], &sums[0], &sums[1]));
        const int64_t *got = download(sums, sizeof expected);
        for (; expected[0] < n[0] * n[1] * n[2]; expected[0]++) {
            int64_t i = expected[0] % n[0], j = expected[0] / n[0] % n[1];
            int64_t k = expected[0] / n[0] / n[1];
            expected[1] += (i + j + k) % 4 == 3 ? 0 : fingerprint(i, j, k);
        }
        assert_memory_equal(got, expected, sizeof expected);
        give_back();
    }
}

CASE(an_index_may_pass_32_bits) {
    const int64_t n = (INT64_C(1) << 32) + 5;
    int64_t zeros[2] = {0, 0}, *sums = to_device(zeros, sizeof zeros);
    assert_ok(INLAY_LAUNCH(stream, visit, n, 1, 1, &sums[0], &sums[1]));
    assert_int_equal(*(int64_t *)download(sums, sizeof zeros), n);
}

CASE(no_range_passes_the_limits_of_a_grid) {
    const int64_t extents[] = {1, 3, 100, 257, 65536, INT64_C(1) << 32, INT64_C(1) << 62};
    const int count = COUNT(extents);
    for (int at = 0; at < count * count * count; at++) {
        inlayi_kernel_call call = {.kernel = &axpy_twice,
                                   .extents = {extents[at % count], extents[at / count % count],
                                               extents[at / count / count]}};
        inlay_grid grid = inlayi_grid_for(&call);
        int items = grid.items[0] * grid.items[1] * grid.items[2];
        int64_t groups = grid.groups[0] * grid.groups[1] * grid.groups[2];
        assert_true(items >= 1 && items <= 256 && (items & (items - 1)) == 0);
        assert_true(grid.items[2] <= 64 && groups >= 1 && groups <= 65535);
    }
}

CASE(a_stencil_uses_helpers_macros_and_a_struct) {
    enum { nx = 21, ny = 6, nz = 5, CELLS = (nx + 2) * (ny + 2) * (nz + 2) };
    double u[CELLS], expected[CELLS + 1] = {0};
    random_state random = {3};
    if (!can_run_in_double(&heat))
        return;
    for (int at = 0; at < CELLS; at++)
        u[at] = random_between(&random, -99, 99);
    double *next = to_device(expected, sizeof expected);
    assert_ok(INLAY_LAUNCH(stream, heat, nx, ny, nz, (material){true, 0.125, -2},
                           to_device(u, sizeof u), next, &next[CELLS]));
    const double *got = download(next, sizeof expected);
    for (int at = 0; at < nx * ny * nz; at++) {
        int i = at % nx, j = at / nx % ny, k = at / nx / ny;
        double around = u[CELL(i - 1, j, k)] + u[CELL(i + 1, j, k)] + u[CELL(i, j - 1, k)] +
                        u[CELL(i, j + 1, k)] + u[CELL(i, j, k - 1)] + u[CELL(i, j, k + 1)];
        double step = (around - 6 * u[CELL(i, j, k)]) / 8 - 2;
        expected[CELL(i, j, k)] = u[CELL(i, j, k)] + step;
        expected[CELLS] = fmax(expected[CELLS], fabs(step));
    }
    for (int at = 0; at <= CELLS; at++)
        assert_true(got[at] == expected[at]);
}

// clang-format off
#define TEN_TIMES(...) __VA_ARGS__ __VA_ARGS__ __VA_ARGS__ __VA_ARGS__ __VA_ARGS__ \
                       __VA_ARGS__ __VA_ARGS__ __VA_ARGS__ __VA_ARGS__ __VA_ARGS__
#define WITH_MACROS_EXPANDED(...) INLAY_KERNEL(__VA_ARGS__)

// A pack: blocks of bytes, a stride apart, are gathered. It also has a text of 5000 characters.
WITH_MACROS_EXPANDED(pack, (INLAY_FOR(byte, block), INLAY_FOR(item, count), INLAY_IN(uint8_t, from),
                            INLAY_LD(stride), INLAY_OUT(uint8_t, to)), {
    int a_name_that_is_long_enough_for_the_purpose = -100;
    TEN_TIMES(TEN_TIMES(a_name_that_is_long_enough_for_the_purpose += 1;))
    to[byte + block * item] = from[byte + stride * item] + a_name_that_is_long_enough_for_the_purpose;
});

#define BIG INFINITY
#define ALL_ONES ~0ULL
#define IS_ODD(x) (isnan(x) || !isfinite(x) || signbit(x))

INLAY_HELPERS(taken_names,
    typedef struct { float x, y; } float3;
    typedef struct { unsigned low : 3, high : 29; } fields;
    static inline float3 normcdf(float x) { float3 made = {.x = x, .y = 1}; return made; }
    static inline unsigned long long hadd(unsigned long long x) { return x * 0x9E3779B97F4A7C15ULL >> 60; }
);

// The system's macros, the vendors' keywords, and text that could be taken for punctuation.
INLAY_KERNEL(language, (INLAY_FOR(i, n), INLAY_VALUE(bool, local), INLAY_VALUE(size_t, global),
                        INLAY_VALUE(int16_t, half), INLAY_IN(float, x), INLAY_OUT(int32_t, right),
                        INLAY_USING(taken_names), INLAY_USING_MACRO(BIG), INLAY_USING_MACRO(ALL_ONES),
                        INLAY_USING_MACRO(IS_ODD(x))), {
    const int max = 2, max_ = 5, read_only = 1;
    const fields packed = {5, 70000};
    float zeros[8] = {0};
    uint32_t bits[2];
    zeros[i + 1] = 1;
    memset(bits, 1, sizeof bits);
    memcpy(bits, &x[2], sizeof *bits);
    const float two = x[i + 2], pair[2] = {two, NAN};
    const bool checks[] = {
        local == true, global == SIZE_MAX - 1, half == -7, n == 1,
        !isnan(pair[0]), isnan(pair[1]) != 0, !isfinite(two * INFINITY), signbit(-two) != 0,
        (INT64_C(1) << 40) / 2 > INT32_MAX, two + FLT_EPSILON * 4 > two,
        fabsf(sqrtf(two) - 1.4142135f) < 1e-5f, fabsf(expf(two) - 7.389056f) < 1e-4f,
        fabsf(sinf(two) - 0.9092974f) < 1e-5f, fabsf(powf(two, 3) - 8) < 1e-4f,
        fmaxf(two, 3) == 3, floorf(two / 3) == 0,
        ALL_ONES >> 32 == UINT32_MAX, sizeof(long long) == 8, hadd(i + 5) == 1,
        max + 10 * max_ + read_only == 53, normcdf(two).x == 2, two < BIG, !IS_ODD(two),
        packed.low + packed.high == 70005, zeros[n] + zeros[n + 1] == 1,
        bits[0] == 0x40000000 && bits[1] == 0x01010101,
        ';' == 59, '\'' == 39, '"' == 34, sizeof "{;\"}" == 5};
    for (int check = 0; check < (int)(sizeof checks / sizeof *checks); check++)
        right[check] = checks[check];
});
// clang-format on

CASE(packs_with_a_long_body) {
    enum { BLOCK = 3, STRIDE = 7, BLOCKS = 200 };
    const unsigned char *from = borrow_random(INLAY_MEMORY_HOST, (int64_t)STRIDE * BLOCKS, 1);
    uint8_t *to = borrow(INLAY_MEMORY_DEVICE, (int64_t)BLOCK * BLOCKS);
    assert_true(strlen(pack.internal.body) > 4095);
    assert_ok(INLAY_LAUNCH(stream, pack, BLOCK, BLOCKS, to_device(from, (int64_t)STRIDE * BLOCKS),
                           STRIDE, to));
    const uint8_t *got = download(to, (int64_t)BLOCK * BLOCKS);
    for (int i = 0; i < BLOCK * BLOCKS; i++)
        assert_int_equal(got[i], from[i % BLOCK + i / BLOCK * STRIDE]);
}

CASE(c_means_the_same_everywhere) {
    int32_t zeros[30] = {0}, *right = to_device(zeros, sizeof zeros);
    assert_ok(INLAY_LAUNCH(stream, language, 1, true, SIZE_MAX - 1, -7, ramp(3), right));
    const int32_t *got = download(right, sizeof zeros);
    for (int check = 0; check < COUNT(zeros); check++)
        if (got[check] != 1)
            fail_msg("check %d gave %d", check, got[check]);
}

#endif
