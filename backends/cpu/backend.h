// The CPU backend: the host as one device, which is always there.
#ifndef INLAYI_CPU_BACKEND_H
#define INLAYI_CPU_BACKEND_H

#include <inlay/backend.h>

#include "../cpu_kernels/add.h"
#include "../cpu_kernels/builtin.h"
#include "../cpu_kernels/cholesky.h"
#include "../cpu_kernels/scale.h"
#include "../cpu_kernels/triangular.h"
#include "blas_choice.h"
#include "special_values.h"
#include "stream.h"

typedef struct inlayi_cpu {
    inlay_device device;
    inlay_device_ops ops;
    inlayi_isa isa;
    inlayi_blas_choice choice;
} inlayi_cpu;

// NULL if the BLAS is to be called.
static inline const char *inlayi_why_builtin(inlayi_cpu *cpu, inlay_type type) {
    return inlayi_why_no_blas(&cpu->choice, inlayi_cpu_kernel_find(cpu->isa, type)->leads);
}

static inline inlay_status inlayi_cpu_gemm_kernel(inlay_device *device, inlay_type type,
                                                  inlay_gemm_kernel *kernel) {
    inlayi_cpu *cpu = (inlayi_cpu *)device->state;
    INLAY_TRY(inlayi_gemm_type_check(type));
    kernel->reason = inlayi_why_builtin(cpu, type);
    kernel->name = kernel->reason ? "builtin" : cpu->choice.blas.path;
    return inlay_ok();
}

static inline void inlayi_cpu_micro_panel_widths(inlay_device *device, inlay_type type,
                                                 int64_t widths[2]) {
    inlayi_cpu *cpu = (inlayi_cpu *)device->state;
    const inlayi_cpu_kernel *kernel = inlayi_cpu_kernel_find(cpu->isa, type);
    if (inlayi_why_builtin(cpu, type)) {
        widths[0] = kernel->mr;
        widths[1] = kernel->nr;
    }
}

static inline const inlayi_cpu_kernel *inlayi_cpu_kernel_of(inlay_stream stream, inlay_type type) {
    return inlayi_cpu_kernel_find(((inlayi_cpu *)stream.device->state)->isa, type);
}

// `mask` may be NULL.
static inline inlay_status inlayi_cpu_builtin_gemm(inlay_stream stream,
                                                   const inlay_product *product,
                                                   const inlayi_mask *mask, const bool packed[2]) {
    const inlayi_cpu_kernel *kernel = inlayi_cpu_kernel_of(stream, product->type);
    char *workspace = NULL;
    const inlayi_blocking blocks = inlayi_blocking_for(kernel, product, packed);
    INLAY_TRY(inlayi_cpu_workspace(stream, blocks.bytes, &workspace));
    inlayi_traps traps = inlayi_suspend_traps(); // as for a BLAS, so both behave alike
    inlayi_builtin_gemm(kernel, product, &blocks, mask, workspace);
    inlayi_resume_traps(&traps);
    if (mask)
        inlayi_set_diagonal(product->type, mask, product->c, product->m, product->n, product->ldc);
    return inlay_ok();
}

static inline inlay_status inlayi_cpu_packed_gemm(inlay_stream stream, const inlay_product *product,
                                                  const bool packed[2]) {
    return inlayi_cpu_builtin_gemm(stream, product, NULL, packed);
}

static inline inlay_status inlayi_cpu_plain_gemm(inlay_stream stream, const inlay_product *product,
                                                 const inlayi_mask *mask) {
    static const bool plain[] = {false, false};
    return inlayi_cpu_builtin_gemm(stream, product, mask, plain);
}

static inline inlay_status inlayi_cpu_gemm(inlay_stream stream, const inlay_product *product) {
    inlayi_cpu *cpu = (inlayi_cpu *)stream.device->state;
    if (product->m == 0 || product->n == 0)
        return inlay_ok();
    if (inlayi_product_only_scales(product)) {
        inlayi_cpu_scale(product);
        return inlay_ok();
    }
    if (!inlayi_blas_fits(product) || inlayi_why_builtin(cpu, product->type) ||
        !inlayi_blas_matches_builtin(product))
        return inlayi_cpu_plain_gemm(stream, product, NULL);
    inlayi_blas_gemm(&cpu->choice.blas, product);
    inlayi_clear_negative_zeros(&cpu->choice.blas, product);
    return inlay_ok();
}

// The largest block on the diagonal for the built-in kernels. The portable ones are far slower than
// a library, which should then get nearly all of the work.
static inline int64_t inlayi_cpu_leaf_order(inlay_stream stream, inlay_type type) {
    const inlayi_cpu_kernel *kernel = inlayi_cpu_kernel_of(stream, type);
    return kernel->isa == INLAYI_ISA_PORTABLE ? 48 : 288;
}

static inline inlay_status inlayi_cpu_gemmt(inlay_stream stream, const inlay_product *product,
                                            const inlayi_mask *mask, const bool packed[2]) {
    inlayi_gemmt_halves halves = {stream, inlayi_cpu_plain_gemm,
                                  inlayi_cpu_leaf_order(stream, product->type), false};
    if (packed[0] || packed[1] || product->n <= halves.leaf_columns ||
        inlayi_why_builtin((inlayi_cpu *)stream.device->state, product->type))
        return inlayi_cpu_builtin_gemm(stream, product, mask, packed);
    return inlayi_gemmt_by_halves(&halves, product, mask);
}

static inline inlay_status inlayi_cpu_triangular_leaf(inlay_stream stream,
                                                      const inlayi_triangular *t) {
    const inlayi_cpu_kernel *kernel = inlayi_cpu_kernel_of(stream, t->type);
    char *workspace = NULL;
    INLAY_TRY(inlayi_cpu_workspace(stream, inlayi_triangular_workspace(kernel, t), &workspace));
    inlayi_traps traps = inlayi_suspend_traps();
    inlayi_builtin_triangular(kernel, t, workspace);
    inlayi_resume_traps(&traps);
    return inlay_ok();
}

static inline inlay_status inlayi_cpu_triangular(inlay_stream stream, const inlayi_triangular *t) {
    return inlayi_triangular_by_halves(stream, t, inlayi_cpu_triangular_leaf,
                                       inlayi_cpu_leaf_order(stream, t->type));
}

static inline void inlayi_cpu_fill_ops(inlay_device_ops *ops) {
    ops->allocate = inlayi_cpu_allocate;
    ops->deallocate = inlayi_cpu_deallocate;
    ops->available = inlayi_cpu_available;
    ops->locate = inlayi_cpu_locate;
    ops->call = inlayi_plain_call;
    ops->stream_create = inlayi_cpu_stream_create;
    ops->stream_destroy = inlayi_cpu_stream_destroy;
    ops->stream_wait = inlayi_cpu_stream_wait;
    ops->stream_after = inlayi_cpu_stream_after;
    ops->stream_native = inlayi_cpu_stream_native;
    ops->event_create = inlayi_cpu_event_create;
    ops->event_destroy = inlayi_cpu_event_destroy;
    ops->event_record = inlayi_cpu_event_record;
    ops->event_test = inlayi_cpu_event_test;
    ops->event_wait = inlayi_cpu_event_wait;
    ops->event_seconds = inlayi_cpu_event_seconds;
    ops->copy = inlayi_cpu_copy;
    ops->gemm_kernel = inlayi_cpu_gemm_kernel;
    ops->gemm = inlayi_cpu_gemm;
}

static inline inlay_status inlayi_cpu_open(void *user, const inlay_options *options,
                                           inlay_discovery *found) {
    static const inlayi_tile_ops tile_ops = {inlayi_cpu_add, inlayi_cpu_gemmt,
                                             inlayi_cpu_triangular, inlayi_cpu_potrf};
    (void)user;
    inlayi_cpu *cpu = INLAYI_NEW(inlayi_cpu, 1);
    if (!cpu)
        return inlayi_no_memory("the CPU backend");
    cpu->isa = inlayi_processor_isa();
    inlay_status status = inlayi_blas_choice_open(&cpu->choice, options->blas);
    if (status.code != INLAY_OK) {
        free(cpu);
        return status;
    }
    inlayi_cpu_fill_ops(&cpu->ops);
    cpu->device.ops = &cpu->ops;
    cpu->device.state = cpu;
    cpu->device.internal.gemm_search = cpu->choice.search.log;
    cpu->device.internal.synchronous = true;
    cpu->device.internal.check_product = inlayi_any_product_check;
    cpu->device.internal.micro_panel_widths = inlayi_cpu_micro_panel_widths;
    cpu->device.internal.packed_gemm = inlayi_cpu_packed_gemm;
    (void)inlayi_device_attach(&cpu->device, INLAYI_TILE_OPS, &tile_ops, NULL);
    // Host BLAS libraries block K as Inlay's own kernel does, since they target the same caches.
    cpu->device.internal.gemm_depth = inlayi_cpu_kernel_find(cpu->isa, INLAY_DOUBLE)->kc;

    inlay_device_info *info = &cpu->device.info;
    inlayi_processor_name(info->name, sizeof info->name);
    info->numa_node = -1;
    info->memory = inlayi_host_memory();
    info->fp64 = true;
    info->managed_memory = true;
    info->gflops = inlayi_isa_gflops(cpu->isa);

    found->devices = &cpu->device;
    found->device_count = 1;
    found->state = cpu;
    return inlay_ok();
}

static inline void inlayi_cpu_close(inlay_discovery *found) {
    inlayi_cpu *cpu = (inlayi_cpu *)found->state;
    inlayi_blas_choice_close(&cpu->choice);
    free(cpu);
}

static inline inlay_backend inlayi_cpu_backend(void) {
    inlay_backend backend = {"cpu", inlayi_cpu_open, inlayi_cpu_close, NULL};
    return backend;
}

#endif
