// Checks one product exactly, against sums of integers. Around and between the columns of each
// array lie signalling NaNs: they poison a result that reads them, and show where it wrote.
#ifndef INLAY_TESTS_BACKENDS_CPU_REFERENCE_H
#define INLAY_TESTS_BACKENDS_CPU_REFERENCE_H

#include <fenv.h>

#include "backends/cpu/backend.h"
#include "tests/support/test.h"

extern int enable_traps(int exceptions) __asm__("feenableexcept");

enum { GUARD = 3, TRAPS = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW };

static const inlay_type gemm_types[] = {INLAY_FLOAT, INLAY_DOUBLE, INLAY_COMPLEX_FLOAT,
                                        INLAY_COMPLEX_DOUBLE};

typedef struct gaussian {
    int64_t re, im;
} gaussian;

// Element (i, j) is at index GUARD + i + j * ld. The last one ends the allocation, for ASan to see.
typedef struct array {
    inlay_type type;
    int64_t rows, columns, ld, length;
    char *memory;
    gaussian *values; // rows x columns
} array;

static inline int64_t real_size(inlay_type type) {
    return inlayi_type_is_fp64(type) ? 8 : 4;
}

static inline char *element(const array *x, int64_t i, int64_t j) {
    return x->memory + (GUARD + i + j * x->ld) * inlay_type_size(x->type);
}

static inline void store_real(inlay_type type, char *to, double value) {
    float narrow = (float)value;
    memcpy(to, inlayi_type_is_fp64(type) ? (void *)&value : (void *)&narrow, real_size(type));
}

// Compares bits, so that a NaN fails under -ffast-math too. Either zero will do.
static inline bool holds_real(inlay_type type, const char *at, double value) {
    char wanted[8];
    store_real(type, wanted, value);
    if (inlayi_is_zero(value))
        wanted[real_size(type) - 1] = (char)(at[real_size(type) - 1] & 0x80);
    return memcmp(at, wanted, real_size(type)) == 0;
}

static inline const void *poison(inlay_type type) {
    static const uint32_t floats[] = {0x7fa00001, 0x7fa00001};
    static const uint64_t doubles[] = {0x7ff4000000000001, 0x7ff4000000000001};
    return inlayi_type_is_fp64(type) ? (const void *)doubles : (const void *)floats;
}

// With no `random`, the elements too are NaNs, and count as zeros.
static inline array array_create(inlay_type type, int64_t rows, int64_t columns,
                                 random_state *random) {
    array x = {.type = type, .rows = rows, .columns = columns, .ld = rows + GUARD};
    int64_t size = inlay_type_size(type);
    x.length = inlayi_max(x.ld * columns, GUARD);
    x.memory = malloc(x.length * size);
    x.values = INLAYI_NEW(gaussian, rows * columns);
    for (int64_t i = 0; i < x.length; i++)
        memcpy(x.memory + i * size, poison(type), size);
    for (int64_t i = 0; random && i < rows * columns; i++) {
        char *at = element(&x, i % rows, i / rows);
        x.values[i].re = random_between(random, -4, 4);
        store_real(type, at, (double)x.values[i].re);
        if (inlay_type_is_complex(type)) {
            x.values[i].im = random_between(random, -4, 4);
            store_real(type, at + size / 2, (double)x.values[i].im);
        }
    }
    return x;
}

static inline void array_destroy(array *x) {
    free(x->memory);
    free(x->values);
}

// The array X for which op(X) is rows x columns.
static inline array operand_create(inlay_type type, inlay_transpose transpose, int64_t rows,
                                   int64_t columns, random_state *random) {
    return transpose ? array_create(type, columns, rows, random)
                     : array_create(type, rows, columns, random);
}

static inline gaussian operand_value(const array *x, inlay_transpose transpose, int64_t i,
                                     int64_t j) {
    gaussian value = x->values[transpose ? j + i * x->rows : i + j * x->rows];
    return (gaussian){value.re, transpose == INLAY_CONJUGATE_TRANSPOSE ? -value.im : value.im};
}

static inline gaussian multiply_add(gaussian sum, gaussian x, gaussian y) {
    return (gaussian){sum.re + x.re * y.re - x.im * y.im, sum.im + x.re * y.im + x.im * y.re};
}

static inline gaussian expected_entry(const inlay_product *p, const array *a, const array *b,
                                      const array *c, int64_t i, int64_t j) {
    const gaussian alpha = {(int64_t)p->alpha.real, (int64_t)p->alpha.imaginary};
    const gaussian beta = {(int64_t)p->beta.real, (int64_t)p->beta.imaginary}, zero = {0, 0};
    gaussian sum = zero;
    for (int64_t l = 0; l < p->k; l++)
        sum = multiply_add(sum, operand_value(a, p->transpose_a, i, l),
                           operand_value(b, p->transpose_b, l, j));
    return multiply_add(multiply_add(zero, alpha, sum), beta, c->values[i + j * c->rows]);
}

static inline bool entry_is_right(const inlay_product *p, const array *a, const array *b,
                                  const array *c, int64_t i, int64_t j) {
    const char *at = element(c, i, j);
    if (i < 0)
        return memcmp(at, poison(p->type), inlay_type_size(p->type)) == 0;
    gaussian wanted = expected_entry(p, a, b, c, i, j);
    return holds_real(p->type, at, (double)wanted.re) &&
           (!inlay_type_is_complex(p->type) ||
            holds_real(p->type, at + real_size(p->type), (double)wanted.im));
}

typedef void multiplier(const void *with, const inlay_product *product);

// `p` gives the type, transposes, sizes and whole-number scalars. What BLAS must not read is NaN.
static inline void check_product(multiplier *multiply, const void *with, inlay_product p) {
    random_state random = {(uint64_t)(p.m + 1000 * p.n + 1000000 * p.k)};
    if (!inlay_type_is_complex(p.type))
        p.alpha.imaginary = p.beta.imaginary = 0;
    random_state *operands = inlayi_scalar_is_zero(p.alpha) ? NULL : &random;
    array a = operand_create(p.type, p.transpose_a, p.m, p.k, operands);
    array b = operand_create(p.type, p.transpose_b, p.k, p.n, operands);
    array c = array_create(p.type, p.m, p.n, inlayi_scalar_is_zero(p.beta) ? NULL : &random);
    p.a = element(&a, 0, 0);
    p.b = element(&b, 0, 0);
    p.c = element(&c, 0, 0);
    p.lda = a.ld;
    p.ldb = b.ld;
    p.ldc = c.ld;
    multiply(with, &p);
    for (int64_t j = 0; j < p.n; j++)
        for (int64_t i = -GUARD; i < p.m; i++)
            if (!entry_is_right(&p, &a, &b, &c, i, j))
                fail_msg("%cgemm %c%c of %d x %d x %d, alpha %g%+gi, beta %g%+gi: wrong at %d, %d",
                         inlay_type_letter(p.type), "NTC"[p.transpose_a], "NTC"[p.transpose_b],
                         (int)p.m, (int)p.n, (int)p.k, p.alpha.real, p.alpha.imaginary, p.beta.real,
                         p.beta.imaginary, (int)i, (int)j);
    array_destroy(&a);
    array_destroy(&b);
    array_destroy(&c);
}

// Every pair of transposes, while alpha and beta go round their cases from `turn`.
static inline void check_transposes(multiplier *multiply, const void *with, inlay_type type,
                                    int64_t m, int64_t n, int64_t k, int turn) {
    static const inlay_scalar alphas[] = {{1, 0}, {-2, 3}, {3, 0}};
    static const inlay_scalar betas[] = {{0, 0}, {1, 0}, {2, -1}, {-3, 0}, {0, 1}};
    for (int i = 0; i < 9; i++)
        check_product(multiply, with,
                      (inlay_product){.type = type,
                                      .transpose_a = (inlay_transpose)(i % 3),
                                      .transpose_b = (inlay_transpose)(i / 3),
                                      .m = m,
                                      .n = n,
                                      .k = k,
                                      .alpha = alphas[(turn + i) % COUNT(alphas)],
                                      .beta = betas[(turn + i) % COUNT(betas)]});
}

// Every entry of the true product is infinite, and none is invalid; but zero padding would meet an
// infinity. The caller has turned traps on.
static inline void check_infinities(multiplier *multiply, const void *with, inlay_type type) {
    enum { M = 7, N = 5, K = 3 };
    const uint64_t bits = 0x7ff0000000000000;
    volatile double infinity = 0;
    memcpy((void *)&infinity, &bits, sizeof bits);
    int64_t size = inlay_type_size(type);
    double a[M * K], c[M * N];
    for (int i = 0; i < M * K; i++)
        store_real(type, (char *)a + i * size, infinity);
    multiply(with, &(inlay_product){.type = type,
                                    .m = M,
                                    .n = N,
                                    .k = K,
                                    .alpha = {1, 0},
                                    .a = a,
                                    .b = a,
                                    .c = c,
                                    .lda = M,
                                    .ldb = K,
                                    .ldc = M});
    for (int i = 0; i < M * N; i++)
        assert_memory_equal((char *)c + i * size, a, size);
}

// The backend by itself, with one stream.
typedef struct host {
    inlay_discovery found;
    inlay_device *device;
    inlay_stream stream;
} host;

static inline host host_open(const char *blas) {
    host cpu = {0};
    assert_ok(inlayi_cpu_backend().open(NULL, &(inlay_options){.blas = blas}, &cpu.found));
    cpu.device = cpu.found.devices;
    if (!cpu.device)
        abort();
    assert_ok(inlay_stream_create(cpu.device, &cpu.stream));
    return cpu;
}

static inline void host_close(host *cpu) {
    assert_ok(inlay_stream_destroy(cpu->stream));
    inlayi_cpu_backend().close(&cpu->found);
}

static inline void on_host(const void *cpu, const inlay_product *product) {
    assert_ok(inlay_device_gemm(((const host *)cpu)->stream, product));
}

#endif
