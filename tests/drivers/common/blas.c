#include "tests/drivers/common/blas.h"

sim_blas *sim_blas_create(sim_device *device) {
    sim_blas *blas = sim_zeroed(sizeof *blas);
    blas->device = device;
    device->live[SIM_HANDLES]++;
    return blas;
}

void sim_blas_destroy(sim_blas *blas) {
    blas->device->live[SIM_HANDLES]--;
    free(blas);
}

void sim_blas_set_queue(sim_blas *blas, sim_queue *queue) {
    SIM_REQUIRE(sim_queue_device(queue) == blas->device, "the stream is another device's");
    SIM_REQUIRE(!blas->queue || blas->queue == queue,
                "two streams would share the handle's workspace");
    blas->queue = queue;
}

inlay_scalar sim_blas_scalar(inlay_type type, const void *address) {
    SIM_REQUIRE((uintptr_t)address % (size_t)inlay_type_size(type) == 0, "a scalar is misaligned");
    const double *fp64 = address;
    const float *fp32 = address;
    bool two_parts = inlayi_type_is_complex(type);
    if (inlayi_type_is_fp64(type))
        return (inlay_scalar){fp64[0], two_parts ? fp64[1] : 0};
    return (inlay_scalar){fp32[0], two_parts ? fp32[1] : 0};
}

inlay_transpose sim_blas_transpose(int operation, int none, int transpose, int conjugate) {
    if (operation == none)
        return INLAY_NO_TRANSPOSE;
    SIM_REQUIRE(operation == transpose || operation == conjugate, "%d is not an operation",
                operation);
    return operation == transpose ? INLAY_TRANSPOSE : INLAY_CONJUGATE_TRANSPOSE;
}

static sim_blas_outcome submit(sim_blas *blas, void (*routine)(sim_queue *, const inlay_product *),
                               const inlay_product *p, int64_t rows_a, int64_t rows_b) {
    if (!sim_use(blas->device))
        return SIM_BLAS_LOST;
    if (p->m < 0 || p->n < 0 || p->k < 0 || p->lda < inlayi_max(rows_a, 1) ||
        p->ldb < inlayi_max(rows_b, 1) || p->ldc < inlayi_max(p->m, 1))
        return SIM_BLAS_INVALID;
    sim_queue *queue = blas->queue ? blas->queue : sim_default_queue(blas->device);
    sim_queue_device(queue);
    routine(queue, p);
    return SIM_BLAS_DONE;
}

sim_blas_outcome sim_blas_gemm(sim_blas *blas, const inlay_product *p) {
    return submit(blas, sim_gemm, p, p->transpose_a == INLAY_NO_TRANSPOSE ? p->m : p->k,
                  p->transpose_b == INLAY_NO_TRANSPOSE ? p->k : p->n);
}

sim_blas_outcome sim_blas_geam(sim_blas *blas, const inlay_product *p) {
    SIM_REQUIRE(p->transpose_a == INLAY_NO_TRANSPOSE && p->transpose_b == INLAY_NO_TRANSPOSE,
                "transposes are not simulated");
    if ((p->c == p->a && p->ldc != p->lda) || (p->c == p->b && p->ldc != p->ldb))
        return SIM_BLAS_INVALID;
    return submit(blas, sim_add, p, p->m, p->m);
}
