// A user's program, in the common subset of C and C++, that the tests build in many ways. It
// multiplies in every type and runs a kernel, with floating-point traps on, and exits 0 if the
// results are exact.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE // for feenableexcept
#endif
#include <inlay/inlay.h>

#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

// No size is a multiple of a kernel's tile, so the edges are padded.
enum { M = 67, N = 45, K = 131 };

static double a[2 * M * K], b[2 * K * N], c[2 * M * N], expected[2 * M * N];

static bool is_complex(inlay_type type) {
    return type == INLAY_COMPLEX_FLOAT || type == INLAY_COMPLEX_DOUBLE;
}

static void store(inlay_type type, void *array, int index, int real, int imaginary) {
    const double as_double[2] = {(double)real, (double)imaginary};
    const float as_float[2] = {(float)real, (float)imaginary};
    bool single = type == INLAY_FLOAT || type == INLAY_COMPLEX_FLOAT;
    size_t size = (size_t)inlay_type_size(type);
    memcpy((char *)array + size * (size_t)index,
           single ? (const void *)as_float : (const void *)as_double, size);
}

// Small integers, so that every sum is exact. Each imaginary part is 1.
static int entry(int row, int column) {
    return 2 + (row + 3 * column) % 7;
}

static inlay_matrix operand(inlay_type type, void *array, int rows, int columns) {
    inlay_matrix matrix;
    memset(&matrix, 0, sizeof matrix);
    matrix.type = type;
    matrix.rows = rows;
    matrix.columns = columns;
    matrix.local = array;
    for (int i = 0; i < rows * columns; i++)
        store(type, array, i, entry(i % rows, i / rows), 1);
    return matrix;
}

static inlay_status multiply(inlay_context *context, inlay_type type) {
    inlay_gemm_desc gemm;
    memset(&gemm, 0, sizeof gemm);
    gemm.alpha.real = 1;
    gemm.a = operand(type, a, M, K);
    gemm.b = operand(type, b, K, N);
    gemm.c = operand(type, c, M, N);
    INLAY_TRY(inlay_gemm(context, &gemm));

    for (int i = 0; i < M * N; i++) {
        int real = 0, imaginary = 0;
        for (int k = 0; k < K; k++) {
            real += entry(i % M, k) * entry(k, i / M) - (is_complex(type) ? 1 : 0);
            imaginary += entry(i % M, k) + entry(k, i / M);
        }
        store(type, expected, i, real, imaginary);
    }
    // By their bits, because -ffast-math may let a NaN compare equal.
    if (memcmp((void *)c, (void *)expected, (size_t)inlay_type_size(type) * M * N) != 0)
        return inlay_error(INLAY_FAILED, "the %s product is wrong", inlay_type_name(type));
    return inlay_ok();
}

// clang-format off
INLAY_HELPERS(folding, static inline double fold(double x, double at) { return fabs(x - at); });

INLAY_KERNEL(survey, (INLAY_FOR(i, m), INLAY_FOR(j, n), INLAY_VALUE(double, at),
                      INLAY_INOUT(double, x), INLAY_LD(ld), INLAY_INOUT(int32_t, skipped),
                      INLAY_SUM(int64_t, items), INLAY_MIN(double, least), INLAY_USING(folding)), {
    if (i == j) {
        inlay_atomic_add(skipped, 1);
        return;
    }
    *items = 1;
    *least = x[i + ld * j] = fold((double)(i + j), at);
});
// clang-format on

static inlay_status launch(inlay_context *context) {
    inlay_stream stream;
    int32_t skipped = 0;
    int64_t items = 0;
    double least = 1000;
    INLAY_TRY(inlay_stream_create(inlay_device_at(context, 0), &stream));
    INLAY_TRY(INLAY_LAUNCH(stream, survey, M, N, -2, c, M, &skipped, &items, &least));
    INLAY_TRY(inlay_stream_destroy(stream));
    if (skipped != N || items != M * N - N || (int)least != 3 || (int)c[M * N - 1] != M + N)
        return inlay_error(INLAY_FAILED, "the kernel's results are wrong");
    return inlay_ok();
}

static inlay_status run(void) {
    inlay_context *context = NULL;
    INLAY_TRY(inlay_open(NULL, &context));
    inlay_status status = launch(context);
    for (int type = INLAY_FLOAT; type <= INLAY_COMPLEX_DOUBLE && status.code == INLAY_OK; type++)
        status = multiply(context, (inlay_type)type);
    INLAY_TRY(inlay_close(context));
    return status;
}

int main(void) {
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    inlay_status status = run();
    if (status.code != INLAY_OK)
        fprintf(stderr, "%s\n", status.message);
    return status.code != INLAY_OK;
}
