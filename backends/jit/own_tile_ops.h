// Inlay's own tile operations for GPUs, as a backend calls them.
#ifndef INLAYI_JIT_OWN_TILE_OPS_H
#define INLAYI_JIT_OWN_TILE_OPS_H

#include "../common/halves.h"
#include "gemm.h"
#include "tile_kernels.h"

// What a backend that uses these attaches as INLAYI_TILE_OPS.
typedef struct inlayi_gpu_tile_ops {
    inlayi_tile_ops ops;
    const inlayi_shipped_images *(*shipped)(void); // NULL if the source is to be compiled
} inlayi_gpu_tile_ops;

static inline const inlayi_shipped_images *inlayi_shipped_tile_ops(const inlay_device *device) {
    const inlayi_gpu_tile_ops *ops = (const inlayi_gpu_tile_ops *)inlayi_tile_ops_of(device);
    return ops->shipped ? ops->shipped() : NULL;
}

// The entries share a module, so once one has been found the others will be. `addresses` are those
// of the arrays, or'ed. If the kernels are unavailable, this returns INLAY_UNSUPPORTED, so that the
// CPU takes over.
static inline inlay_status inlayi_own_tile_function(inlay_device *device, inlay_type type,
                                                    uintptr_t addresses, const char *entry,
                                                    inlay_function *function) {
    const inlayi_shipped_images *shipped = inlayi_shipped_tile_ops(device);
    const inlayi_tile_source text = inlayi_tile_source_of(type, shipped != NULL);
    const inlayi_source source = {entry, text.parts, INLAYI_GPU_TILE_PARTS, NULL, 0};
    INLAY_TRY(inlayi_own_alignment_check(type, addresses));
    return inlayi_fail_as(INLAY_UNSUPPORTED,
                          inlayi_own_function(device, type, source, shipped, function));
}

static inline inlayi_gpu_mask inlayi_gpu_mask_of(const inlayi_mask *mask) {
    inlayi_gpu_mask narrow = INLAYI_ZERO;
    if (!mask)
        return narrow;
    narrow.side = mask->triangle == INLAY_LOWER ? 1 : -1;
    narrow.diagonal = (int32_t)mask->diagonal;
    for (int i = 0; i < 2; i++) {
        const inlayi_index_map *map = i ? &mask->columns : &mask->rows;
        const inlayi_gpu_index_map same = {(int32_t)map->first, (int32_t)map->block,
                                           (int32_t)map->phase, (int32_t)map->gap};
        *(i ? &narrow.columns : &narrow.rows) = same;
    }
    return narrow;
}

// Each group loops over squares, so there may be fewer groups than squares.
static inline inlay_status inlayi_launch_on_squares(inlay_stream stream, inlay_function function,
                                                    int64_t squares,
                                                    const inlay_argument *arguments, int count) {
    const inlay_grid grid = {{inlayi_min(squares, INLAYI_GPU_GEMM_GROUPS), 1, 1},
                             {INLAYI_GPU_TILE_ITEMS, 1, 1}};
    return inlay_function_launch(stream, function, &grid, arguments, count);
}

static inline inlay_status inlayi_own_add(inlay_stream stream, const inlayi_sum *sum,
                                          const inlayi_mask *mask) {
    const inlay_type type = sum->type;
    const void *a = inlayi_scalar_is_zero(sum->alpha) ? sum->c : sum->a; // a driver may look at it
    inlay_function function = INLAYI_ZERO;
    INLAY_TRY(inlayi_own_tile_function(stream.device, type, (uintptr_t)a | (uintptr_t)sum->c,
                                       "inlay_add", &function));
    const int32_t transpose = (int32_t)sum->transpose;
    const inlayi_real scalars[] = {
        inlayi_real_of(type, sum->alpha.real), inlayi_real_of(type, sum->alpha.imaginary),
        inlayi_real_of(type, sum->beta.real), inlayi_real_of(type, sum->beta.imaginary)};
    const size_t real = (size_t)inlayi_type_alignment(type);
    const inlayi_gpu_mask kept = inlayi_gpu_mask_of(mask);
    const inlay_argument arguments[] = {
        {&transpose, 4},     {&sum->m, 8}, {&sum->n, 8},   {&scalars[0], real},
        {&scalars[1], real}, {&a, 8},      {&sum->lda, 8}, {&scalars[2], real},
        {&scalars[3], real}, {&sum->c, 8}, {&sum->ldc, 8}, {&kept, sizeof kept}};
    return inlayi_launch_on_squares(stream, function,
                                    inlayi_divide_up(sum->m, INLAYI_GPU_TILE_SIDE) *
                                        inlayi_divide_up(sum->n, INLAYI_GPU_TILE_SIDE),
                                    arguments, INLAYI_LENGTH(arguments));
}

static inline inlay_status inlayi_own_gemmt_function(inlay_device *device, const inlay_product *p,
                                                     inlay_function *function) {
    return inlayi_own_tile_function(device, p->type,
                                    (uintptr_t)p->a | (uintptr_t)p->b | (uintptr_t)p->c,
                                    "inlay_gemmt", function);
}

static inline inlay_status inlayi_own_gemmt(inlay_stream stream, const inlay_product *p,
                                            const inlayi_mask *mask) {
    const inlayi_gpu_mask kept = inlayi_gpu_mask_of(mask);
    const inlay_argument last = {&kept, sizeof kept};
    const bool small = inlayi_shipped_tile_ops(stream.device) != NULL;
    inlay_function function = INLAYI_ZERO;
    INLAY_TRY(inlayi_own_gemmt_function(stream.device, p, &function));
    return inlayi_own_gemm_launch(stream, function, inlayi_gpu_gemm_of(p->type, small), p, &last,
                                  INLAYI_GPU_GEMM_GROUPS);
}

// The order is at most INLAYI_GPU_TILE_SIDE. See the kernel for X and T.
static inline inlay_status inlayi_own_triangular_leaf(inlay_stream stream,
                                                      const inlayi_triangular *t) {
    inlay_function function = INLAYI_ZERO;
    INLAY_TRY(inlayi_own_tile_function(stream.device, t->type, (uintptr_t)t->a | (uintptr_t)t->b,
                                       "inlay_triangular", &function));
    const bool left = t->side == INLAY_LEFT, forward = inlayi_triangular_is_forward(t);
    const bool transposed = left == (t->transpose == INLAY_NO_TRANSPOSE);
    const int64_t order = inlayi_triangular_order(t), rows = left ? t->n : t->m;
    const int64_t sign = forward ? 1 : -1;
    const inlayi_triangular first = inlayi_triangular_part(*t, forward ? 0 : order - 1, 1);
    const int64_t steps[] = {sign * (transposed ? t->lda : 1), sign * (transposed ? 1 : t->lda),
                             left ? t->ldb : 1, sign * (left ? 1 : t->ldb)};
    const int32_t options[] = {t->solves, t->unit_diagonal,
                               t->transpose == INLAY_CONJUGATE_TRANSPOSE, (int32_t)order};
    const inlayi_real alpha[] = {inlayi_real_of(t->type, t->alpha.real),
                                 inlayi_real_of(t->type, t->alpha.imaginary)};
    const size_t real = (size_t)inlayi_type_alignment(t->type);
    const inlay_argument arguments[] = {
        {&options[0], 4},  {&options[1], 4},  {&options[2], 4}, {&options[3], 4}, {&rows, 8},
        {&alpha[0], real}, {&alpha[1], real}, {&first.a, 8},    {&steps[0], 8},   {&steps[1], 8},
        {&first.b, 8},     {&steps[2], 8},    {&steps[3], 8}};
    return inlayi_launch_on_squares(stream, function, inlayi_divide_up(rows, INLAYI_GPU_TILE_SIDE),
                                    arguments, INLAYI_LENGTH(arguments));
}

static inline inlay_status inlayi_own_triangular(inlay_stream stream, const inlayi_triangular *t) {
    inlay_gemm_kernel kernel = INLAYI_ZERO;
    if (inlayi_triangular_order(t) > INLAYI_GPU_TILE_SIDE) // load GEMM before anything is written
        INLAY_TRY(inlayi_fail_as(INLAY_UNSUPPORTED,
                                 inlay_device_gemm_kernel(stream.device, t->type, &kernel)));
    return inlayi_triangular_by_halves(stream, t, inlayi_own_triangular_leaf, INLAYI_GPU_TILE_SIDE);
}

#endif
