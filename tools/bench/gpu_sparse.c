// Times y = A x on one GPU, for the matrices of sparse.c, and on NVIDIA's beside the faster of
// cuSPARSE's two algorithms for CSR. Each figure is the best of a few batches, and is checked.
//
//     gpu_sparse [SIDE]       matrices of SIDE^3 rows; the default is 160
//
// It needs MPI's header, but starts no MPI. Exits with 1 if anything fails, 2 on bad usage.
#include "runtime/tools.h"
#include "tools/bench/sparse_problem.h"

enum { BATCH = 10, ROUNDS = 4 };
enum { STARTS, INDICES, VALUES, X, Y, BUFFER, ARRAYS };
enum { INDEX_32 = 2, REAL_64 = 1, CSR_ALGORITHM_1 = 2, CSR_ALGORITHM_2 = 3 }; // cuSPARSE's

typedef int cusparse_product(void *handle, int op, const void *alpha, void *a, void *x,
                             const void *beta, void *y, int type, int algorithm, void *last);

typedef struct cusparse {
    int (*create)(void **handle);
    int (*destroy)(void *handle);
    int (*set_stream)(void *handle, void *stream);
    int (*create_csr)(void **a, int64_t rows, int64_t columns, int64_t entries, void *starts,
                      void *indices, void *values, int start_type, int index_type, int base,
                      int type);
    int (*create_vector)(void **x, int64_t size, void *values, int type);
    int (*destroy_matrix)(void *a);
    int (*destroy_vector)(void *x);
    cusparse_product *buffer_size, *preprocess, *multiply;
    void *handle, *a, *x, *y;
    int algorithm;
    size_t buffer_bytes;
} cusparse;

typedef struct bench {
    inlay_context *context;
    inlay_stream stream;
    sparse_problem problem;
    inlay_sparse matrix;
    inlay_sparse_info info;
    void *arrays[ARRAYS];
    cusparse peer;
} bench;

#define CUSPARSE_TRY(call, ...)                                                                    \
    do {                                                                                           \
        const int code = peer->call(__VA_ARGS__);                                                  \
        if (code)                                                                                  \
            return inlay_error(INLAY_FAILED, "cuSPARSE's " #call " failed with code %d", code);    \
    } while (0)
#define CUSPARSE_PRODUCT(call, last)                                                               \
    CUSPARSE_TRY(call, peer->handle, 0, &(double){1}, peer->a, peer->x, &(double){0}, peer->y,     \
                 REAL_64, peer->algorithm, last)

static inlay_status cusparse_load(inlay_device *gpu, cusparse *peer) {
    static const inlayi_symbol symbols[] = {
        {"cusparseCreate", offsetof(cusparse, create), true},
        {"cusparseDestroy", offsetof(cusparse, destroy), true},
        {"cusparseSetStream", offsetof(cusparse, set_stream), true},
        {"cusparseCreateCsr", offsetof(cusparse, create_csr), true},
        {"cusparseCreateDnVec", offsetof(cusparse, create_vector), true},
        {"cusparseDestroySpMat", offsetof(cusparse, destroy_matrix), true},
        {"cusparseDestroyDnVec", offsetof(cusparse, destroy_vector), true},
        {"cusparseSpMV_bufferSize", offsetof(cusparse, buffer_size), true},
        {"cusparseSpMV_preprocess", offsetof(cusparse, preprocess), false}, // from CUDA 12.4
        {"cusparseSpMV", offsetof(cusparse, multiply), true}};
    inlay_gemm_kernel blas = {0};
    char beside_blas[INLAYI_MAX_PATH] = "";
    const char *const names[] = {beside_blas, "libcusparse.so.12"};
    void *library = NULL;
    if (strcmp(gpu->info.backend, "cuda") != 0)
        return inlay_error(INLAY_NO_LIBRARY, "it is only for NVIDIA's GPUs");
    INLAY_TRY(inlay_device_gemm_kernel(gpu, INLAY_DOUBLE, &blas));
    inlayi_append(beside_blas, sizeof beside_blas, "%.*s%s",
                  (int)inlayi_path_folder_length(blas.name), blas.name, names[1]);
    INLAY_TRY(inlayi_library_open(names, INLAYI_LENGTH(names), &library));
    return inlayi_library_bind(library, names[1], symbols, INLAYI_LENGTH(symbols), peer);
}

// This and the next three are for inlay_device_call.
static inlay_status cusparse_open(void *argument) {
    bench *b = argument;
    cusparse *peer = &b->peer;
    const int64_t n = b->info.rows;
    CUSPARSE_TRY(create, &peer->handle);
    CUSPARSE_TRY(set_stream, peer->handle, inlay_stream_native(b->stream));
    CUSPARSE_TRY(create_csr, &peer->a, n, n, b->info.entries, b->arrays[STARTS], b->arrays[INDICES],
                 b->arrays[VALUES], INDEX_32, INDEX_32, 0, REAL_64);
    CUSPARSE_TRY(create_vector, &peer->x, n, b->arrays[X], REAL_64);
    CUSPARSE_TRY(create_vector, &peer->y, n, b->arrays[Y], REAL_64);
    CUSPARSE_PRODUCT(buffer_size, &peer->buffer_bytes);
    return inlay_ok();
}

static inlay_status cusparse_preprocess(void *argument) {
    const bench *b = argument;
    const cusparse *peer = &b->peer;
    if (peer->preprocess)
        CUSPARSE_PRODUCT(preprocess, b->arrays[BUFFER]);
    return inlay_ok();
}

static inlay_status cusparse_multiply(void *argument) {
    const bench *b = argument;
    const cusparse *peer = &b->peer;
    for (int i = 0; i < BATCH; i++)
        CUSPARSE_PRODUCT(multiply, b->arrays[BUFFER]);
    return inlay_ok();
}

static inlay_status cusparse_close(void *argument) {
    const cusparse *peer = argument;
    CUSPARSE_TRY(destroy_matrix, peer->a);
    CUSPARSE_TRY(destroy_vector, peer->x);
    CUSPARSE_TRY(destroy_vector, peer->y);
    CUSPARSE_TRY(destroy, peer->handle);
    return inlay_ok();
}

static inlay_status multiply_by_peer(bench *b) {
    return inlay_device_call(b->stream.device, cusparse_multiply, b);
}

static inlay_status multiply_by_inlay(bench *b) {
    const inlay_multiply_desc product = {b->matrix, .alpha = {1, 0},
                                         .x = {b->arrays[X], b->info.rows, 0},
                                         .y = {b->arrays[Y], b->info.rows, 0}};
    for (int i = 0; i < BATCH; i++)
        INLAY_TRY(inlay_sparse_multiply(b->context, &product));
    return inlay_ok();
}

static inlay_status copy(const bench *b, void *to, const void *from, int64_t bytes) {
    INLAY_TRY(inlay_copy(b->stream, &(inlay_copy_desc){to, from, bytes, .count = 1}));
    return inlay_stream_wait(b->stream);
}

// A null `from` leaves it as it is.
static inlay_status put(bench *b, int array, const void *from, int64_t bytes) {
    INLAY_TRY(inlay_free(b->stream.device, INLAY_MEMORY_DEVICE, b->arrays[array]));
    b->arrays[array] = NULL;
    INLAY_TRY(inlay_allocate(b->stream.device, INLAY_MEMORY_DEVICE, bytes, &b->arrays[array]));
    return from ? copy(b, b->arrays[array], from, bytes) : inlay_ok();
}

// Lowers `seconds` to the time of one product, if that is less.
static inlay_status measure(bench *b, inlay_status (*multiply)(bench *), double *seconds) {
    const sparse_problem *p = &b->problem;
    INLAY_TRY(inlay_fill(b->stream, b->arrays[Y], p->size, INLAY_DOUBLE, &(double){NAN}));
    for (int round = 0; round < ROUNDS; round++) {
        const double start = inlayi_now();
        INLAY_TRY(multiply(b));
        INLAY_TRY(inlay_stream_wait(b->stream));
        *seconds = fmin(*seconds, (inlayi_now() - start) / BATCH);
    }
    INLAY_TRY(copy(b, p->y, b->arrays[Y], 8 * p->size));
    for (int64_t i = 0; i < p->count; i++)
        p->y[p->rows[i]] -= p->values[i] * p->x[p->columns[i]];
    for (int64_t i = 0; i < p->size; i++)
        if (p->y[i] != 0)
            return inlay_error(INLAY_FAILED, "y[%" PRId64 "] is off by %g", i, p->y[i]);
    return inlay_ok();
}

// Every column has an entry, so the matrix's local indices are its global ones.
static inlay_status measure_peer(bench *b, double *seconds) {
    inlay_device *gpu = b->stream.device;
    INLAY_TRY(put(b, STARTS, b->info.starts, 4 * (b->info.rows + 1)));
    INLAY_TRY(put(b, INDICES, b->info.indices, 4 * b->info.entries));
    INLAY_TRY(put(b, VALUES, b->info.values, 8 * b->info.entries));
    for (int algorithm = CSR_ALGORITHM_1; algorithm <= CSR_ALGORITHM_2; algorithm++) {
        b->peer.algorithm = algorithm;
        INLAY_TRY(inlay_device_call(gpu, cusparse_open, b));
        INLAY_TRY(put(b, BUFFER, NULL, (int64_t)b->peer.buffer_bytes));
        INLAY_TRY(inlay_device_call(gpu, cusparse_preprocess, b));
        INLAY_TRY(measure(b, multiply_by_peer, seconds));
        INLAY_TRY(inlay_device_call(gpu, cusparse_close, &b->peer));
    }
    return inlay_ok();
}

static inlay_status compare(bench *b) {
    const sparse_problem *p = &b->problem;
    double own = INFINITY, peer = INFINITY;
    INLAY_TRY(inlay_sparse_assemble(
        b->context, &(inlay_sparse_layout){INLAY_DOUBLE, p->size, p->size, .stream = b->stream},
        &(inlay_triplets){p->count, p->rows, p->columns, p->values}, &b->matrix));
    INLAY_TRY(inlay_sparse_query(b->context, b->matrix, &b->info));
    INLAY_TRY(put(b, X, p->x, 8 * p->size));
    INLAY_TRY(put(b, Y, NULL, 8 * p->size));
    INLAY_TRY(measure(b, multiply_by_inlay, &own));
    const inlay_status loaded = cusparse_load(b->stream.device, &b->peer);
    if (loaded.code == INLAY_OK)
        INLAY_TRY(measure_peer(b, &peer));
    printf("%-14s%-22s%.3f ms, %.0f GB/s", "sparse A x", matrix_names[p->kind], 1e3 * own,
           1e-9 * product_bytes(&b->info) / own);
    if (loaded.code == INLAY_OK)
        printf(": %.2f of cuSPARSE (target 0.9: %s)\n", peer / own,
               peer / own >= 0.9 ? "met" : "MISSED");
    else
        printf("; no cuSPARSE: %s\n", loaded.message);
    return inlay_sparse_destroy(b->context, b->matrix);
}

static inlay_status run(bench *b, int64_t side) {
    INLAY_TRY(inlay_open(&(inlay_options){.max_gpus = 1}, &b->context));
    if (inlay_device_count(b->context) < 2)
        return inlay_error(INLAY_NO_DEVICE, "there is no GPU; `inlay devices` says why");
    INLAY_TRY(inlay_stream_create(inlay_device_at(b->context, 1), &b->stream));
    inlay_status status = inlay_ok();
    for (matrix_kind kind = LAPLACIAN; kind < MATRIX_KINDS && status.code == INLAY_OK; kind++) {
        b->problem = (sparse_problem){0};
        status = make_sparse_problem(b->context, kind, side, &b->problem);
        if (status.code == INLAY_OK)
            status = compare(b);
        free_sparse_problem(&b->problem);
    }
    (void)inlay_stream_destroy(b->stream);
    for (int array = 0; array < ARRAYS; array++)
        (void)inlay_free(b->stream.device, INLAY_MEMORY_DEVICE, b->arrays[array]);
    return status;
}

int main(int argc, char **argv) {
    bench b = {0};
    int64_t side = 160;
    if (argc > 2 || (argc > 1 && !inlayi_parse_count(argv[1], 2, 500, &side))) {
        fprintf(stderr, "usage: %s [SIDE], with SIDE from 2 to 500\n", argv[0]);
        return 2;
    }
    const inlay_status status = run(&b, side);
    if (status.code != INLAY_OK)
        fprintf(stderr, "%s: %s\n", argv[0], status.message);
    (void)inlay_close(b.context);
    return status.code != INLAY_OK;
}
