// The micro-kernels of each instruction set, and the block sizes that go with them.
#ifndef INLAYI_CPU_KERNELS_KERNELS_H
#define INLAYI_CPU_KERNELS_KERNELS_H

#include "micro_triangle.h"
#include "processor.h"

// The kernels of one instruction set and precision, and a list of them for inlayi_micro_kernels.
// clang-format off
#define INLAYI_KERNELS(target, name, precision, multiply_add, lanes, height, width)                \
    target INLAYI_PACKED_KERNEL(name, precision, multiply_add, lanes, height, width)               \
    target INLAYI_TRIANGLE_KERNEL(name##_triangle, precision, multiply_add, lanes, height)         \
    target INLAYI_STRIDED_KERNEL(name##_narrow, precision, multiply_add, lanes, 4, 2)              \
    target INLAYI_STRIDED_KERNEL(name##_1, precision, multiply_add, lanes, 1, width)               \
    target INLAYI_STRIDED_KERNEL(name##_2, precision, multiply_add, lanes, 2, width)
#define INLAYI_KERNELS_2(target, name, precision, multiply_add, lanes, width)                      \
    INLAYI_KERNELS(target, name, precision, multiply_add, lanes, 2, width)
#define INLAYI_KERNELS_3(target, name, precision, multiply_add, lanes, width)                      \
    INLAYI_KERNELS(target, name, precision, multiply_add, lanes, 3, width)                         \
    target INLAYI_STRIDED_KERNEL(name##_3, precision, multiply_add, lanes, 3, width)
#define INLAYI_LIST_2(name) {2, name, {name##_1, name##_2, NULL}, name##_narrow, name##_triangle}
#define INLAYI_LIST_3(name) {3, name, {name##_1, name##_2, name##_3}, name##_narrow, name##_triangle}
// clang-format on

typedef struct inlayi_micro_kernels {
    int64_t height;
    inlayi_micro_kernel *packed, *strided[3]; // by their height, from 1
    inlayi_micro_kernel *narrow;              // strided, of four vectors by two real columns
    inlayi_triangle_kernel *triangle;
} inlayi_micro_kernels;

// Sizes are in elements. A micro-panel of B, kc x nr, meets each micro-panel of A, mr x kc, of a
// block, mc x kc, that stays in the L2 cache; a panel of B is kc x nc.
typedef struct inlayi_cpu_kernel {
    inlayi_isa isa;
    inlay_type type;
    inlayi_micro_kernels micro;
    int64_t mr, nr;
    int64_t mc, nc, kc; // mc is a multiple of mr, and nc of nr
    bool leads;         // measured faster than OpenBLAS plus the scan for special values
} inlayi_cpu_kernel;

// In elements.
static inline int64_t inlayi_vector_length(const inlayi_cpu_kernel *kernel) {
    return inlayi_quotient(kernel->mr, kernel->micro.height);
}

// nvcc does not know the unrolling pragma, but hands it on to the host compiler.
#ifdef __NVCC_DIAG_PRAGMA_SUPPORT__
#pragma nv_diagnostic push
#pragma nv_diag_suppress 1675
#endif

INLAYI_KERNELS_2(, inlayi_portable_float, float, INLAYI_MULTIPLY_ADD, 4, 4)
INLAYI_KERNELS_2(, inlayi_portable_double, double, INLAYI_MULTIPLY_ADD, 2, 4)

#ifdef __x86_64__

// Naming the instruction keeps each sum in one register. Left to choose among its three forms, GCC
// moves the sums about and spills them.
#define INLAYI_FMA(instruction, sum, x, y)                                                         \
    __asm__(instruction " {%2, %1, %0|%0, %1, %2}" : "+v"(sum) : "v"(x), "v"(y))
#define INLAYI_FMA_FLOAT(sum, x, y) INLAYI_FMA("vfmadd231ps", sum, x, y)
#define INLAYI_FMA_DOUBLE(sum, x, y) INLAYI_FMA("vfmadd231pd", sum, x, y)

// Keeps a register live until a step is over. Otherwise GCC would move the last sums into it, and
// back.
#define INLAYI_FMA_FLOAT_HOLD(x, last_sum) __asm__ volatile("" : : "v"(x), "v"(last_sum))
#define INLAYI_FMA_DOUBLE_HOLD INLAYI_FMA_FLOAT_HOLD

#define INLAYI_FOR_AVX2 __attribute__((target("avx2,fma")))
#define INLAYI_FOR_AVX512 __attribute__((target("avx512f")))

INLAYI_KERNELS_2(INLAYI_FOR_AVX2, inlayi_avx2_float, float, INLAYI_FMA_FLOAT, 8, 6)
INLAYI_KERNELS_2(INLAYI_FOR_AVX2, inlayi_avx2_double, double, INLAYI_FMA_DOUBLE, 4, 6)
INLAYI_KERNELS_3(INLAYI_FOR_AVX512, inlayi_avx512_float, float, INLAYI_FMA_FLOAT, 16, 8)
INLAYI_KERNELS_3(INLAYI_FOR_AVX512, inlayi_avx512_double, double, INLAYI_FMA_DOUBLE, 8, 8)

#endif

#ifdef __NVCC_DIAG_PRAGMA_SUPPORT__
#pragma nv_diagnostic pop
#endif

// NULL if the type is not one of BLAS, or the instruction set is another architecture's.
static inline const inlayi_cpu_kernel *inlayi_cpu_kernel_find(inlayi_isa isa, inlay_type type) {
    // clang-format off
    static const inlayi_cpu_kernel kernels[] = {
        //                                                                                 mr  nr   mc    nc   kc  leads
        {INLAYI_ISA_PORTABLE, INLAY_FLOAT,          INLAYI_LIST_2(inlayi_portable_float),   8, 4, 128, 2048, 384, false},
        {INLAYI_ISA_PORTABLE, INLAY_DOUBLE,         INLAYI_LIST_2(inlayi_portable_double),  4, 4,  96, 2048, 256, false},
        {INLAYI_ISA_PORTABLE, INLAY_COMPLEX_FLOAT,  INLAYI_LIST_2(inlayi_portable_float),   4, 2,  96, 2048, 256, false},
        {INLAYI_ISA_PORTABLE, INLAY_COMPLEX_DOUBLE, INLAYI_LIST_2(inlayi_portable_double),  2, 2,  48, 1024, 256, false},
#ifdef __x86_64__
        {INLAYI_ISA_AVX2,     INLAY_FLOAT,          INLAYI_LIST_2(inlayi_avx2_float),      16, 6, 192, 2052, 256, true},
        {INLAYI_ISA_AVX2,     INLAY_DOUBLE,         INLAYI_LIST_2(inlayi_avx2_double),      8, 6,  96, 2052, 256, true},
        {INLAYI_ISA_AVX2,     INLAY_COMPLEX_FLOAT,  INLAYI_LIST_2(inlayi_avx2_float),       8, 3,  96, 2052, 256, true},
        {INLAYI_ISA_AVX2,     INLAY_COMPLEX_DOUBLE, INLAYI_LIST_2(inlayi_avx2_double),      4, 3,  48, 1026, 256, true},
        {INLAYI_ISA_AVX512,   INLAY_FLOAT,          INLAYI_LIST_3(inlayi_avx512_float),    48, 8, 384, 2048, 384, true},
        {INLAYI_ISA_AVX512,   INLAY_DOUBLE,         INLAYI_LIST_3(inlayi_avx512_double),   24, 8, 192, 2048, 384, true},
        {INLAYI_ISA_AVX512,   INLAY_COMPLEX_FLOAT,  INLAYI_LIST_3(inlayi_avx512_float),    24, 4, 192, 2048, 384, true},
        {INLAYI_ISA_AVX512,   INLAY_COMPLEX_DOUBLE, INLAYI_LIST_3(inlayi_avx512_double),   12, 4,  96, 1024, 384, true},
#endif
    };
    // clang-format on
    for (int i = 0; i < INLAYI_LENGTH(kernels); i++)
        if (kernels[i].isa == isa && kernels[i].type == type)
            return &kernels[i];
    return NULL;
}

#endif
