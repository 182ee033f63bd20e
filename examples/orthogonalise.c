// Cholesky QR: makes the columns of X orthonormal, in place, in a GPU's memory if there is one.
//
//     cc -O2 -Iinclude examples/orthogonalise.c -pthread -ldl -lm && ./a.out
#include <inlay/inlay.h>
#include <math.h>
#include <stdio.h>

enum { M = 2000, N = 24 };
static double host[M][N], gram[N][N];

// G = X' X = R' R, and then X = X inverse(R). Only the upper triangle of G is used.
static inlay_status orthogonalise(void) {
    inlay_context *context = NULL;
    inlay_device *device = NULL;
    inlay_stream stream = {0};
    inlay_matrix x = {INLAY_DOUBLE, M, N, .storage = INLAY_ROW_MAJOR};
    const inlay_matrix g = {INLAY_DOUBLE, N, N, .local = gram, .storage = INLAY_ROW_MAJOR};
    INLAY_TRY(inlay_open(NULL, &context));
    INLAY_TRY(inlay_best_device(context, INLAY_DOUBLE, &device));
    INLAY_TRY(inlay_stream_create(device, &stream));
    INLAY_TRY(inlay_allocate(device, INLAY_MEMORY_DEVICE, sizeof host, &x.local));
    INLAY_TRY(inlay_copy(stream, &(inlay_copy_desc){x.local, host, sizeof host, .count = 1}));
    INLAY_TRY(inlay_stream_wait(stream));
    inlay_syrk_desc product = {INLAY_UPPER, INLAY_TRANSPOSE, .alpha.real = 1, .a = x, .c = g};
    inlay_triangular_desc solve = {INLAY_RIGHT, INLAY_UPPER, .alpha.real = 1, .a = g, .b = x};
    INLAY_TRY(inlay_syrk(context, &product));
    INLAY_TRY(inlay_potrf(context, &(inlay_potrf_desc){INLAY_UPPER, .a = g}, NULL));
    INLAY_TRY(inlay_trsm(context, &solve));
    INLAY_TRY(inlay_copy(stream, &(inlay_copy_desc){host, x.local, sizeof host, .count = 1}));
    INLAY_TRY(inlay_stream_destroy(stream)); // which waits for the copy
    INLAY_TRY(inlay_free(device, INLAY_MEMORY_DEVICE, x.local));
    printf("orthogonalised on %s\n", device->info.backend);
    return inlay_close(context);
}

int main(void) {
    for (int i = 0; i < M * N; i++)
        host[i / N][i % N] = 1 + sin((double)i * i);
    const inlay_status status = orthogonalise();
    if (status.code != INLAY_OK)
        fprintf(stderr, "%s\n", status.message);
    return status.code != INLAY_OK;
}
