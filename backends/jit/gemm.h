// Inlay's own GEMM for GPUs, as a backend's operations call it.
#ifndef INLAYI_JIT_GEMM_H
#define INLAYI_JIT_GEMM_H

#include "../common/arguments.h"
#include "gemm_kernel.h"
#include "program.h"

// The most groups in one launch. HIP counts a launch's items in 32 bits.
enum { INLAYI_GPU_GEMM_GROUPS = 1 << 22 };

// The small kernels, built beforehand, in the order s, d, c, z. Each is a module of its own, since
// a device without fp64 refuses any module that mentions a double.
typedef struct inlayi_shipped_images {
    struct {
        const void *data;
        size_t bytes;
    } of[4];
} inlayi_shipped_images;

// `source` has the text. If `shipped` is set, its image is loaded instead.
static inline inlay_status inlayi_own_function(inlay_device *device, inlay_type type,
                                               inlayi_source source,
                                               const inlayi_shipped_images *shipped,
                                               inlay_function *function) {
    if (inlayi_type_is_fp64(type) && !device->info.fp64)
        return inlay_error(INLAY_UNSUPPORTED, "%s has no fp64, and so no GEMM in %s",
                           device->info.name, inlay_type_name(type));
    if (shipped) {
        source.image = shipped->of[type - INLAY_FLOAT].data;
        source.image_bytes = shipped->of[type - INLAY_FLOAT].bytes;
    }
    return inlayi_program_function(device, &source, function);
}

static inline inlay_status inlayi_own_gemm_function(inlay_device *device, inlay_type type,
                                                    const inlayi_shipped_images *shipped,
                                                    inlay_function *function) {
    INLAY_TRY(inlayi_gemm_type_check(type));
    const inlayi_gpu_gemm *kernel = inlayi_gpu_gemm_of(type, shipped != NULL);
    const inlayi_source source = {kernel->name, kernel->parts, INLAYI_GPU_GEMM_PARTS, NULL, 0};
    return inlayi_own_function(device, type, source, shipped, function);
}

// A GPU faults on misaligned data, which a CPU would only read slowly. `addresses` are or'ed.
static inline inlay_status inlayi_own_alignment_check(inlay_type type, uintptr_t addresses) {
    const int alignment = (int)inlayi_type_alignment(type);
    if (addresses & (uintptr_t)(alignment - 1))
        return inlay_error(INLAY_UNSUPPORTED, "a GPU needs %s arrays aligned to %d bytes",
                           inlay_type_name(type), alignment);
    return inlay_ok();
}

// Loads the kernel for a type, or says why the device cannot have it. With `shipped` NULL, the
// source is compiled.
static inline inlay_status inlayi_own_gemm_ready(inlay_device *device, inlay_type type,
                                                 const inlayi_shipped_images *shipped) {
    inlay_function function = INLAYI_ZERO;
    return inlayi_own_gemm_function(device, type, shipped, &function);
}

typedef union inlayi_real {
    double fp64;
    float fp32;
} inlayi_real;

static inline inlayi_real inlayi_real_of(inlay_type type, double value) {
    inlayi_real real = {value};
    if (!inlayi_type_is_fp64(type))
        real.fp32 = (float)value;
    return real;
}

// A group for each tile of C, in as many launches as that takes. `mask` is the last argument of a
// kernel that has one, or NULL.
static inline inlay_status inlayi_own_gemm_launch(inlay_stream stream, inlay_function function,
                                                  const inlayi_gpu_gemm *kernel,
                                                  const inlay_product *p,
                                                  const inlay_argument *mask, int64_t max_groups) {
    enum { SIDE = INLAYI_GPU_GEMM_SIDE };
    const int64_t tiles = inlayi_divide_up(p->m, (int64_t)SIDE * kernel->rows) *
                          inlayi_divide_up(p->n, (int64_t)SIDE * kernel->columns);
    const int32_t transposes[] = {(int32_t)p->transpose_a, (int32_t)p->transpose_b};
    const inlayi_real scalars[] = {
        inlayi_real_of(p->type, p->alpha.real), inlayi_real_of(p->type, p->alpha.imaginary),
        inlayi_real_of(p->type, p->beta.real), inlayi_real_of(p->type, p->beta.imaginary)};
    const size_t real = inlayi_type_is_fp64(p->type) ? sizeof(double) : sizeof(float);
    int64_t first = 0;
    const inlay_argument arguments[] = {{&first, 8},
                                        {&transposes[0], 4},
                                        {&transposes[1], 4},
                                        {&p->m, 8},
                                        {&p->n, 8},
                                        {&p->k, 8},
                                        {&scalars[0], real},
                                        {&scalars[1], real},
                                        {&p->a, 8},
                                        {&p->lda, 8},
                                        {&p->b, 8},
                                        {&p->ldb, 8},
                                        {&scalars[2], real},
                                        {&scalars[3], real},
                                        {&p->c, 8},
                                        {&p->ldc, 8},
                                        {mask ? mask->value : NULL, mask ? mask->bytes : 0}};
    for (; first < tiles; first += max_groups) {
        inlay_grid grid = {{inlayi_min(tiles - first, max_groups), 1, 1}, {SIDE * SIDE, 1, 1}};
        inlay_status status = inlay_function_launch(stream, function, &grid, arguments,
                                                    INLAYI_LENGTH(arguments) - !mask);
        INLAY_TRY(first > 0 ? inlayi_after_writing(status) : status);
    }
    return inlay_ok();
}

// Puts a valid product on the stream.
static inline inlay_status inlayi_own_gemm(inlay_stream stream, const inlay_product *product,
                                           const inlayi_shipped_images *shipped) {
    inlay_product p = *product;
    inlay_function function = INLAYI_ZERO;
    if (inlayi_product_only_scales(&p)) {
        p.k = 0;
        p.alpha.real = p.alpha.imaginary = 0;
        p.a = p.b = p.c; // never read, but a driver may look at them
    }
    if (p.m == 0 || p.n == 0 || (p.k == 0 && inlayi_scalar_is_one(p.beta)))
        return inlay_ok();
    INLAY_TRY(inlayi_own_alignment_check(p.type, (uintptr_t)p.a | (uintptr_t)p.b | (uintptr_t)p.c));
    INLAY_TRY(inlayi_own_gemm_function(stream.device, p.type, shipped, &function));
    inlayi_traps traps = inlayi_suspend_traps();
    inlay_status status =
        inlayi_own_gemm_launch(stream, function, inlayi_gpu_gemm_of(p.type, shipped != NULL), &p,
                               NULL, INLAYI_GPU_GEMM_GROUPS);
    inlayi_resume_traps(&traps);
    return status;
}

#endif
