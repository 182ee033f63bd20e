// Conformance: GEMM. The entries are small integers, so that every device must give exact results.
#ifndef INLAY_TESTS_CONFORMANCE_GEMM_CASES_H
#define INLAY_TESTS_CONFORMANCE_GEMM_CASES_H

#include <complex.h>
#include <math.h>

#include "tests/conformance/fixture.h"
#include "tests/drivers/probe.h"

static const sim_probe *simulator; // NULL for a real device

static const inlay_type gemm_types[] = {INLAY_FLOAT, INLAY_COMPLEX_FLOAT, INLAY_DOUBLE,
                                        INLAY_COMPLEX_DOUBLE};

static int gemm_type_count(void) {
    return device->info.fp64 ? 4 : 2;
}

// A column-major array on the host, with rows to spare, and a column to spare after it.
typedef struct array {
    inlay_type type;
    int64_t ld, count, bytes;
    void *entries;
} array;

static double part_at(const array *x, int64_t i) {
    return inlayi_type_is_fp64(x->type) ? ((double *)x->entries)[i] : ((float *)x->entries)[i];
}

static double complex entry_at(const array *x, inlay_transpose transpose, int64_t i, int64_t j) {
    int64_t at = transpose == INLAY_NO_TRANSPOSE ? i + j * x->ld : j + i * x->ld;
    if (!inlay_type_is_complex(x->type))
        return part_at(x, at);
    double complex entry = part_at(x, 2 * at) + part_at(x, 2 * at + 1) * I;
    return transpose == INLAY_CONJUGATE_TRANSPOSE ? conj(entry) : entry;
}

// op(X) is `rows` by `columns`, and full of NaNs if `unread`.
static array make_array(inlay_type type, inlay_transpose transpose, int64_t rows, int64_t columns,
                        bool unread, random_state *random) {
    bool plain = transpose == INLAY_NO_TRANSPOSE;
    int64_t used_rows = plain ? rows : columns, used_columns = plain ? columns : rows;
    int64_t parts = inlay_type_is_complex(type) ? 2 : 1;
    array x = {.type = type, .ld = used_rows + random_between(random, 1, 3)};
    x.count = x.ld * (used_columns + 1);
    x.bytes = x.count * inlay_type_size(type);
    x.entries = borrow(INLAY_MEMORY_HOST, x.bytes);
    for (int64_t i = 0; i < x.count * parts; i++) {
        bool used = i / parts % x.ld < used_rows && i / parts / x.ld < used_columns;
        double value = used && unread ? (double)NAN : random_between(random, -3, 3);
        if (inlayi_type_is_fp64(type))
            ((double *)x.entries)[i] = value;
        else
            ((float *)x.entries)[i] = (float)value;
    }
    return x;
}

static double complex expected_entry(const inlay_product *p, const array *a, const array *b,
                                     const array *c, int64_t i, int64_t j) {
    double complex alpha = p->alpha.real + p->alpha.imaginary * I, sum = 0;
    double complex beta = p->beta.real + p->beta.imaginary * I;
    double complex old = entry_at(c, INLAY_NO_TRANSPOSE, i, j);
    if (i >= p->m || j >= p->n)
        return old;
    for (int64_t l = 0; alpha != 0 && l < p->k; l++)
        sum += entry_at(a, p->transpose_a, i, l) * entry_at(b, p->transpose_b, l, j);
    return alpha * sum + (beta != 0 ? beta * old : 0);
}

// Supplies the arrays, in memory of the given kind. What BLAS must not read is NaN.
static void check_product(inlay_product p, inlay_memory kind) {
    random_state random = {(uint64_t)(p.m + 100 * p.n + 10000 * p.k)};
    if (!inlay_type_is_complex(p.type))
        p.alpha.imaginary = p.beta.imaginary = 0;
    bool no_alpha = inlayi_scalar_is_zero(p.alpha), no_beta = inlayi_scalar_is_zero(p.beta);
    array a = make_array(p.type, p.transpose_a, p.m, p.k, no_alpha, &random);
    array b = make_array(p.type, p.transpose_b, p.k, p.n, no_alpha, &random);
    array c = make_array(p.type, INLAY_NO_TRANSPOSE, p.m, p.n, no_beta, &random), result = c;
    p.a = upload(kind, a.entries, a.bytes);
    p.b = upload(kind, b.entries, b.bytes);
    p.c = upload(kind, c.entries, c.bytes);
    p.lda = a.ld;
    p.ldb = b.ld;
    p.ldc = c.ld;
    assert_ok(inlay_device_gemm(stream, &p));
    result.entries = download(p.c, c.bytes);
    for (int64_t at = 0; at < c.count; at++) {
        int64_t i = at % c.ld, j = at / c.ld;
        if (entry_at(&result, INLAY_NO_TRANSPOSE, i, j) != expected_entry(&p, &a, &b, &c, i, j))
            fail_msg(
                "%s, transposes %d and %d, %d x %d x %d, alpha %g, beta %g: C(%d, %d) is wrong",
                inlay_type_name(p.type), (int)p.transpose_a, (int)p.transpose_b, (int)p.m, (int)p.n,
                (int)p.k, p.alpha.real, p.beta.real, (int)i, (int)j);
    }
    give_back();
}

static void check_each_type(inlay_product p, inlay_memory kind) {
    for (int t = 0; t < gemm_type_count(); t++) {
        p.type = gemm_types[t];
        check_product(p, kind);
    }
}

static inlay_product plain_product(int64_t m, int64_t n, int64_t k) {
    return (inlay_product){.m = m, .n = n, .k = k, .alpha = {2, -1}, .beta = {-3, 2}};
}

static void names_its_gemm(void **state) {
    (void)state;
    inlay_gemm_kernel kernel = {0};
    assert_fails(inlay_device_gemm_kernel(device, INLAY_INT32, &kernel), INLAY_INVALID, "int32");
    for (int t = 0; t < gemm_type_count(); t++) {
        assert_ok(inlay_device_gemm_kernel(device, gemm_types[t], &kernel));
        assert_true(kernel.name &&
                    (strcmp(kernel.name, "builtin") == 0) == (kernel.reason != NULL));
    }
    if (!simulator)
        return;
    // The driver saw the GEMM that was named.
    const char *hidden = getenv("INLAY_SIM_HIDE");
    bool builtin = kernel.reason != NULL;
    assert_true(builtin ==
                (strcmp(device->info.backend, "ze") == 0 || (hidden && strstr(hidden, "blas"))));
    sim_counters before = simulator->counters(device->info.index);
    check_each_type(plain_product(2, 2, 2), INLAY_MEMORY_DEVICE);
    sim_counters after = simulator->counters(device->info.index);
    assert_true((after.launches > before.launches) == builtin);
    assert_true((after.gemms > before.gemms) == !builtin);
}

static void multiplies_with_every_transpose(void **state) {
    (void)state;
    inlay_product p = plain_product(37, 21, 13);
    for (p.transpose_a = 0; p.transpose_a <= INLAY_CONJUGATE_TRANSPOSE; p.transpose_a++)
        for (p.transpose_b = 0; p.transpose_b <= INLAY_CONJUGATE_TRANSPOSE; p.transpose_b++)
            check_each_type(p, INLAY_MEMORY_DEVICE);
}

static void multiplies_every_shape(void **state) {
    (void)state;
    const int shapes[][3] = {{1, 1, 1}, {1, 40, 7}, {40, 1, 7},  {9, 9, 1},    {0, 5, 5},
                             {5, 0, 5}, {0, 0, 0},  {3, 2, 700}, {130, 67, 33}};
    for (int i = 0; i < COUNT(shapes); i++)
        check_each_type(plain_product(shapes[i][0], shapes[i][1], shapes[i][2]),
                        INLAY_MEMORY_DEVICE);
}

static void zeros_mean_what_they_do_in_blas(void **state) {
    (void)state;
    const inlay_scalar scalars[] = {{0, 0}, {1, 0}, {0, 1}, {-2, 3}};
    for (int k = 0; k <= 6; k += 6)
        for (int alpha = 0; alpha < COUNT(scalars); alpha++)
            for (int beta = 0; beta < COUNT(scalars); beta++)
                check_each_type(
                    (inlay_product){
                        .m = 11, .n = 5, .k = k, .alpha = scalars[alpha], .beta = scalars[beta]},
                    INLAY_MEMORY_DEVICE);
}

static void scaling_needs_no_a_or_b(void **state) {
    (void)state;
    static const float before[] = {1, -2};
    inlay_product p = {
        .type = INLAY_FLOAT, .m = 2, .n = 1, .k = 1, .beta = {2, 0}, .lda = 2, .ldb = 1, .ldc = 2};
    p.c = upload(INLAY_MEMORY_DEVICE, before, sizeof before);
    assert_ok(inlay_device_gemm(stream, &p));
    p.alpha.real = 1;
    p.beta.real = 3;
    p.k = p.ldb = 0;
    assert_ok(inlay_device_gemm(stream, &p));
    const float *after = download(p.c, sizeof before);
    assert_true(after[0] == 6 && after[1] == -12);
}

static void managed_memory_is_multiplied_or_refused(void **state) {
    void *address = state;
    if (device->info.managed_memory)
        check_each_type(plain_product(20, 30, 10), INLAY_MEMORY_MANAGED);
    else
        assert_fails(inlay_allocate(device, INLAY_MEMORY_MANAGED, 8, &address), INLAY_UNSUPPORTED,
                     "managed");
    assert_true(address == state);
}

static void doubles_are_multiplied_or_refused(void **state) {
    (void)state;
    static const double before[] = {0x1p40 + 1, 3, 0};
    double *x = upload(INLAY_MEMORY_DEVICE, before, sizeof before);
    inlay_product p = {INLAY_DOUBLE, .m = 1,     .n = 1,   .k = 1,   .alpha = {1, 0}, .a = x,
                       .b = x + 1,   .c = x + 2, .lda = 1, .ldb = 1, .ldc = 1};
    inlay_gemm_kernel kernel = {0};
    if (device->info.fp64) {
        assert_ok(inlay_device_gemm(stream, &p));
    } else {
        assert_fails(inlay_device_gemm(stream, &p), INLAY_UNSUPPORTED, "fp64");
        assert_fails(inlay_device_gemm_kernel(device, INLAY_COMPLEX_DOUBLE, &kernel),
                     INLAY_UNSUPPORTED, "fp64");
    }
    assert_true(*(double *)download(p.c, sizeof *x) == (device->info.fp64 ? 0x3p40 + 3 : 0));
}

static void bad_products_are_refused(void **state) {
    (void)state;
    float *memory = borrow(INLAY_MEMORY_DEVICE, 256);
    const inlay_product good = {.type = INLAY_FLOAT,
                                .m = 4,
                                .n = 4,
                                .k = 4,
                                .alpha = {1, 0},
                                .a = memory,
                                .b = memory,
                                .c = memory + 16,
                                .lda = 4,
                                .ldb = 4,
                                .ldc = 4};
    inlay_product bad[] = {good, good, good, good, good};
    const char *causes[] = {"negative", "ldb", "NULL", "imaginary", "byte"};
    bad[0].n = -1;
    bad[1].ldb = 3;
    bad[2].a = NULL;
    bad[3].beta.imaginary = 1;
    bad[4].type = INLAY_BYTE;
    for (int i = 0; i < COUNT(bad); i++)
        assert_fails(inlay_device_gemm(stream, &bad[i]), INLAY_INVALID, causes[i]);
}

#endif
