// cuBLAS or rocBLAS, simulated. It finds the core in the simulated driver.
#include "tests/drivers/cuda_hip/api.h"

#ifdef __HIP_PLATFORM_AMD__
#include "tests/drivers/hip/rocblas.h"
#else
#include <cublas_v2.h>

#include "tests/drivers/cuda/xt.h"
#endif

typedef EITHER(cublasStatus_t, rocblas_status) blas_status;
typedef EITHER(cublasHandle_t, rocblas_handle) blas_handle;
typedef EITHER(cublasOperation_t, rocblas_operation) blas_operation;
typedef EITHER(cublasFillMode_t, rocblas_fill) blas_fill;
typedef EITHER(cublasSideMode_t, rocblas_side) blas_side;
typedef EITHER(cublasDiagType_t, rocblas_diagonal) blas_diagonal;

#define BLAS_SUCCESS EITHER(CUBLAS_STATUS_SUCCESS, rocblas_status_success)
#define BLAS_INVALID EITHER(CUBLAS_STATUS_INVALID_VALUE, rocblas_status_invalid_size)

typedef struct blas {
    sim_device *device;
    api_stream stream;
} blas;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)

static blas *in_context(blas_handle handle) {
    sim_cuda_hip_current(((blas *)handle)->device);
    return (blas *)handle;
}

static blas_status create(blas_handle *handle) {
    SIM_CALL_AS(EITHER("cublasCreate_v2", "rocblas_create_handle"));
    sim_device *device = sim_cuda_hip_current(NULL);
    if (!sim_use(device) ||
        (device->most_handles && device->live[SIM_HANDLES] >= device->most_handles))
        return EITHER(CUBLAS_STATUS_NOT_INITIALIZED, rocblas_status_internal_error);
    blas *created = sim_zeroed(sizeof *created);
    created->device = device;
    device->live[SIM_HANDLES]++;
    device->counters.blas_changes++;
    *handle = (blas_handle)created;
    return BLAS_SUCCESS;
}

SIM_HIDEABLE("blas", EITHER(cublasCreate_v2, rocblas_create_handle), create);

blas_status EITHER(cublasDestroy_v2, rocblas_destroy_handle)(blas_handle handle) {
    SIM_CALL();
    sim_device *device = in_context(handle)->device;
    device->live[SIM_HANDLES]--;
    device->counters.blas_changes++;
    free(handle);
    return BLAS_SUCCESS;
}

blas_status EITHER(cublasSetStream_v2, rocblas_set_stream)(blas_handle handle, api_stream stream) {
    SIM_CALL();
    blas *self = in_context(handle);
    sim_cuda_hip_current(sim_queue_device(sim_cuda_hip_queue(stream)));
    SIM_REQUIRE(!self->stream || self->stream == stream,
                "two streams would share the handle's workspace");
    self->stream = stream;
    return BLAS_SUCCESS;
}

static inlay_scalar scalar_at(inlay_type type, const void *address) {
    SIM_REQUIRE((uintptr_t)address % (size_t)inlay_type_size(type) == 0, "a scalar is misaligned");
    const double *fp64 = address;
    const float *fp32 = address;
    bool two_parts = inlay_type_is_complex(type);
    if (inlayi_type_is_fp64(type))
        return (inlay_scalar){fp64[0], two_parts ? fp64[1] : 0};
    return (inlay_scalar){fp32[0], two_parts ? fp32[1] : 0};
}

static inlay_transpose transpose_of(blas_operation operation) {
    if (operation == EITHER(CUBLAS_OP_N, rocblas_operation_none))
        return INLAY_NO_TRANSPOSE;
    if (operation == EITHER(CUBLAS_OP_T, rocblas_operation_transpose))
        return INLAY_TRANSPOSE;
    SIM_REQUIRE(operation == EITHER(CUBLAS_OP_C, rocblas_operation_conjugate_transpose),
                "%d is not an operation", (int)operation);
    return INLAY_CONJUGATE_TRANSPOSE;
}

// `rows_a` and `rows_b` are those of the arrays.
static blas_status check_call(blas_handle handle, const inlay_product *p, int64_t rows_a,
                              int64_t rows_b, sim_queue **queue) {
    *queue = sim_cuda_hip_queue(in_context(handle)->stream);
    if (!sim_use(sim_queue_device(*queue)))
        return EITHER(CUBLAS_STATUS_EXECUTION_FAILED, rocblas_status_internal_error);
    if (p->m < 0 || p->n < 0 || p->k < 0 || p->lda < inlayi_max(rows_a, 1) ||
        p->ldb < inlayi_max(rows_b, 1) || p->ldc < inlayi_max(p->m, 1))
        return BLAS_INVALID;
    return BLAS_SUCCESS;
}

static blas_status submit(blas_handle handle, void (*routine)(sim_queue *, const inlay_product *),
                          const inlay_product *p, int64_t rows_a, int64_t rows_b) {
    sim_queue *queue = NULL;
    const blas_status status = check_call(handle, p, rows_a, rows_b, &queue);
    if (status == BLAS_SUCCESS)
        routine(queue, p);
    return status;
}

static blas_status gemm(blas_handle handle, const inlay_product *p) {
    return submit(handle, sim_gemm, p, p->transpose_a == INLAY_NO_TRANSPOSE ? p->m : p->k,
                  p->transpose_b == INLAY_NO_TRANSPOSE ? p->k : p->n);
}

static blas_status geam(blas_handle handle, const inlay_product *p) {
    SIM_REQUIRE(p->transpose_a == INLAY_NO_TRANSPOSE && p->transpose_b == INLAY_NO_TRANSPOSE,
                "transposes are not simulated");
    if ((p->c == p->a && p->ldc != p->lda) || (p->c == p->b && p->ldc != p->ldb))
        return BLAS_INVALID;
    return submit(handle, sim_add, p, p->m, p->m);
}

// The arguments of either routine.
#define ARGUMENTS(type, k)                                                                         \
    (&(inlay_product){type, transpose_of(op_a), transpose_of(op_b), m, n, k,                       \
                      scalar_at(type, alpha), scalar_at(type, beta), a, b, c, lda, ldb, ldc,       \
                      .poller = {0}})

#define ROUTINES(upper, lower, T, type)                                                            \
    blas_status EITHER(cublas##upper##gemm_v2, rocblas_##lower##gemm)(                             \
        blas_handle handle, blas_operation op_a, blas_operation op_b, int m, int n, int k,         \
        const T *alpha, const T *a, int lda, const T *b, int ldb, const T *beta, T *c, int ldc) {  \
        SIM_CALL();                                                                                \
        return gemm(handle, ARGUMENTS(type, k));                                                   \
    }                                                                                              \
    blas_status EITHER(cublas##upper##geam, rocblas_##lower##geam)(                                \
        blas_handle handle, blas_operation op_a, blas_operation op_b, int m, int n,                \
        const T *alpha, const T *a, int lda, const T *beta, const T *b, int ldb, T *c, int ldc) {  \
        SIM_CALL();                                                                                \
        return geam(handle, ARGUMENTS(type, 0));                                                   \
    }

ROUTINES(S, s, float, INLAY_FLOAT)
ROUTINES(D, d, double, INLAY_DOUBLE)
ROUTINES(C, c, EITHER(cuComplex, rocblas_float_complex), INLAY_COMPLEX_FLOAT)
ROUTINES(Z, z, EITHER(cuDoubleComplex, rocblas_double_complex), INLAY_COMPLEX_DOUBLE)

static inlay_triangle triangle_of(blas_fill fill) {
    if (fill == EITHER(CUBLAS_FILL_MODE_LOWER, rocblas_fill_lower))
        return INLAY_LOWER;
    SIM_REQUIRE(fill == EITHER(CUBLAS_FILL_MODE_UPPER, rocblas_fill_upper), "%d is not a triangle",
                (int)fill);
    return INLAY_UPPER;
}

// `p` has the routine's one operation in `transpose_a`, and the only transpose that the routine
// takes in `transpose_b`.
static blas_status rank_update(blas_handle handle, blas_fill fill, inlay_product p) {
    const bool plain = p.transpose_a == INLAY_NO_TRANSPOSE;
    const inlayi_mask mask = {.triangle = triangle_of(fill),
                              .diagonal = p.transpose_b == INLAY_TRANSPOSE ? INLAYI_WITH_DIAGONAL
                                                                           : INLAYI_REAL_DIAGONAL};
    sim_queue *queue = NULL;
    if (!plain && p.transpose_a != p.transpose_b)
        return BLAS_INVALID;
    if (!plain)
        p.transpose_b = INLAY_NO_TRANSPOSE;
    const blas_status status = check_call(handle, &p, plain ? p.n : p.k, plain ? p.n : p.k, &queue);
    if (status == BLAS_SUCCESS)
        sim_rank_update(queue, &p, &mask);
    return status;
}

#define RANK_UPDATE(upper, lower, name, T, type, Beta, beta_type, transpose)                       \
    blas_status EITHER(cublas##upper##name, rocblas_##lower##name)(                                \
        blas_handle handle, blas_fill fill, blas_operation op, int n, int k, const T *alpha,       \
        const T *a, int lda, const T *b, int ldb, const Beta *beta, T *c, int ldc) {               \
        SIM_CALL();                                                                                \
        return rank_update(handle, fill,                                                           \
                           (inlay_product){type, transpose_of(op), transpose, n, n, k,             \
                                           scalar_at(type, alpha), scalar_at(beta_type, beta), a,  \
                                           b, c, lda, ldb, ldc, .poller = {0}});                   \
    }
#define SYRKX(upper, lower, T, type)                                                               \
    RANK_UPDATE(upper, lower, syrkx, T, type, T, type, INLAY_TRANSPOSE)
#define HERKX(upper, lower, T, type, Real)                                                         \
    RANK_UPDATE(upper, lower, herkx, T, type, Real, inlay_real_type(type),                         \
                INLAY_CONJUGATE_TRANSPOSE)

SYRKX(S, s, float, INLAY_FLOAT)
SYRKX(D, d, double, INLAY_DOUBLE)
SYRKX(C, c, EITHER(cuComplex, rocblas_float_complex), INLAY_COMPLEX_FLOAT)
SYRKX(Z, z, EITHER(cuDoubleComplex, rocblas_double_complex), INLAY_COMPLEX_DOUBLE)
HERKX(C, c, EITHER(cuComplex, rocblas_float_complex), INLAY_COMPLEX_FLOAT, float)
HERKX(Z, z, EITHER(cuDoubleComplex, rocblas_double_complex), INLAY_COMPLEX_DOUBLE, double)

static inlay_side side_of(blas_side side) {
    if (side == EITHER(CUBLAS_SIDE_LEFT, rocblas_side_left))
        return INLAY_LEFT;
    SIM_REQUIRE(side == EITHER(CUBLAS_SIDE_RIGHT, rocblas_side_right), "%d is not a side",
                (int)side);
    return INLAY_RIGHT;
}

static bool is_unit(blas_diagonal diagonal) {
    const bool unit = diagonal == EITHER(CUBLAS_DIAG_UNIT, rocblas_diagonal_unit);
    SIM_REQUIRE(unit || diagonal == EITHER(CUBLAS_DIAG_NON_UNIT, rocblas_diagonal_non_unit),
                "%d is not a diagonal", (int)diagonal);
    return unit;
}

static blas_status triangular(blas_handle handle, const inlayi_triangular *t) {
    const inlay_product shape = {.m = t->m, .n = t->n, .lda = t->lda, .ldb = t->ldb, .ldc = t->ldb};
    const int64_t order = t->side == INLAY_LEFT ? t->m : t->n;
    SIM_REQUIRE(!t->solves || order <= EITHER(INT32_MAX, 32),
                "rocBLAS may invert blocks in a solve of order %d, which is not simulated",
                (int)order);
    sim_queue *queue = NULL;
    const blas_status status = check_call(handle, &shape, order, t->m, &queue);
    if (status == BLAS_SUCCESS)
        sim_triangular(queue, t);
    return status;
}

#define TRIANGULAR_PARAMETERS(T)                                                                   \
    blas_handle handle, blas_side side, blas_fill fill, blas_operation op, blas_diagonal diagonal, \
        int m, int n, const T *alpha, const T *a, int lda
#define TRIANGULAR_ARGUMENTS(type, solves, b)                                                      \
    (&(inlayi_triangular){type, solves, side_of(side), triangle_of(fill), transpose_of(op),        \
                          is_unit(diagonal), m, n, scalar_at(type, alpha), a, b, lda, ldb,         \
                          .poller = {0}})

#define IN_PLACE(name, T, type, solves)                                                            \
    blas_status name(TRIANGULAR_PARAMETERS(T), T *b, int ldb) {                                    \
        SIM_CALL();                                                                                \
        return triangular(handle, TRIANGULAR_ARGUMENTS(type, solves, b));                          \
    }

#if defined(__HIP_PLATFORM_AMD__) && HIP_VERSION_MAJOR < 6
#define TRMM(name, T, type) IN_PLACE(name, T, type, false)
#else
// The label keeps it apart from the declaration in a header of ROCm 5.
#define TRMM(name, T, type)                                                                        \
    blas_status simulated_##name(TRIANGULAR_PARAMETERS(T), const T *b, int ldb, T *c,              \
                                 int ldc) __asm__(#name);                                          \
    blas_status simulated_##name(TRIANGULAR_PARAMETERS(T), const T *b, int ldb, T *c, int ldc) {   \
        SIM_CALL_AS(#name);                                                                        \
        SIM_REQUIRE(c == b && ldc == ldb, "only TRMM in place is simulated");                      \
        return triangular(handle, TRIANGULAR_ARGUMENTS(type, false, c));                           \
    }
#endif

#define TRIANGULAR(trsm, trmm, T, type) IN_PLACE(trsm, T, type, true) TRMM(trmm, T, type)
#define TRIANGULARS(upper, lower, T, type)                                                         \
    TRIANGULAR(EITHER(cublas##upper##trsm_v2, rocblas_##lower##trsm),                              \
               EITHER(cublas##upper##trmm_v2, rocblas_##lower##trmm), T, type)

TRIANGULARS(S, s, float, INLAY_FLOAT)
TRIANGULARS(D, d, double, INLAY_DOUBLE)
TRIANGULARS(C, c, EITHER(cuComplex, rocblas_float_complex), INLAY_COMPLEX_FLOAT)
TRIANGULARS(Z, z, EITHER(cuDoubleComplex, rocblas_double_complex), INLAY_COMPLEX_DOUBLE)

// NOLINTEND(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)
