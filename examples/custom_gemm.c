// Puts the program's own GEMM in for one device. inlay_gemm still does the tiling and the copies.
// Here it is a plain kernel; it could as well be a call to oneMKL on inlay_stream_native(stream).
//
//     cc -O2 -Iinclude examples/custom_gemm.c -pthread -ldl -lm && ./a.out
#include <inlay/inlay.h>

#include <stdatomic.h>
#include <stdio.h>

// clang-format off
INLAY_KERNEL(plain, (INLAY_FOR(i, m), INLAY_FOR(j, n), INLAY_VALUE(int64_t, k),
                     INLAY_VALUE(float, alpha), INLAY_IN(float, a), INLAY_LD(lda),
                     INLAY_IN(float, b), INLAY_LD(ldb),
                     INLAY_VALUE(float, beta), INLAY_INOUT(float, c), INLAY_LD(ldc)), {
    float sum = 0;
    for (int64_t l = 0; l < k; l++)
        sum += a[i + l * lda] * b[l + j * ldb];
    c[i + j * ldc] = alpha * sum + (beta == 0 ? 0 : beta * c[i + j * ldc]);
});
// clang-format on

// Puts one tile's product on the stream, and does not wait. Several threads may call it at once.
static inlay_status multiply(void *products, inlay_stream stream, const inlay_product *p) {
    if (p->transpose_a || p->transpose_b || p->k == 0 || p->alpha.real == 0)
        return inlay_error(INLAY_DECLINED, "left to the device's own GEMM");
    atomic_fetch_add((atomic_int *)products, 1);
    return INLAY_LAUNCH(stream, plain, p->m, p->n, p->k, (float)p->alpha.real, p->a, p->lda, p->b,
                        p->ldb, (float)p->beta.real, p->c, p->ldc);
}

enum { M = 90, N = 70, K = 50 };
static float a[K][M], b[N][K], c[N][M];

static inlay_status compute(inlay_context *context) {
    for (int k = 0; k < K; k++) {
        for (int i = 0; i < M; i++)
            a[k][i] = (float)(i + 1);
        for (int j = 0; j < N; j++)
            b[j][k] = (float)(j + k);
    }
    inlay_gemm_desc gemm = {.alpha = {.real = 1},
                            .a = {INLAY_FLOAT, M, K, .local = a},
                            .b = {INLAY_FLOAT, K, N, .local = b},
                            .c = {INLAY_FLOAT, M, N, .local = c}};
    INLAY_TRY(inlay_gemm(context, &gemm));
    for (int j = 0; j < N; j++)
        for (int i = 0; i < M; i++)
            if (2 * c[j][i] != (float)((i + 1) * K * (2 * j + K - 1)))
                return inlay_error(INLAY_FAILED, "C(%d, %d) is wrong", i, j);
    return inlay_ok();
}

static inlay_status run(void) {
    static atomic_int products;
    inlay_context *context = NULL;
    INLAY_TRY(inlay_open(&(inlay_options){.placement = INLAY_PLACE_GPU, .max_gpus = 1}, &context));
    // The GPU, or the CPU if there is none.
    inlay_device *device = inlay_device_at(context, inlay_device_count(context) - 1);
    INLAY_TRY(inlay_kernel_prepare(device, &plain));
    INLAY_TRY(inlay_device_set_gemm(device, INLAY_FLOAT,
                                    &(inlay_custom_gemm){"plain", multiply, &products}));
    INLAY_TRY(compute(context));
    if (products == 0)
        return inlay_error(INLAY_FAILED, "the program's GEMM was never called");
    printf("the product is right, and was made by the program's GEMM on %s\n",
           device->info.backend);
    return inlay_close(context);
}

int main(void) {
    inlay_status status = run();
    if (status.code != INLAY_OK)
        fprintf(stderr, "custom_gemm: %s\n", status.message);
    return status.code != INLAY_OK;
}
