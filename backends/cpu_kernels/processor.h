// What the processor is and which vector instructions it has.
#ifndef INLAYI_CPU_KERNELS_PROCESSOR_H
#define INLAYI_CPU_KERNELS_PROCESSOR_H

#include "../../runtime/os/base.h"

// A processor that has one of these has those before it too.
typedef enum inlayi_isa { INLAYI_ISA_PORTABLE, INLAYI_ISA_AVX2, INLAYI_ISA_AVX512 } inlayi_isa;

// A core's rough GEMM rate in double precision.
static inline int inlayi_isa_gflops(inlayi_isa isa) {
    static const int gflops[] = {12, 40, 70};
    return gflops[isa];
}

#ifdef __x86_64__

// The builtins also check that the operating system saves the wide registers.
static inline inlayi_isa inlayi_processor_isa(void) {
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return INLAYI_ISA_PORTABLE;
    return __builtin_cpu_supports("avx512f") ? INLAYI_ISA_AVX512 : INLAYI_ISA_AVX2;
}

// Asks the processor, because some kernels take 10 ms to open /proc/cpuinfo.
static inline void inlayi_processor_name(char *name, size_t size) {
    uint32_t words[13] = INLAYI_ZERO;
    uint32_t leaf = 0x80000002U;
    for (int i = 0; i < 12; i += 4, leaf++)
        __asm__("cpuid"
                : "=a"(words[i]), "=b"(words[i + 1]), "=c"(words[i + 2]), "=d"(words[i + 3])
                : "a"(leaf), "c"(0));
    const char *brand = (const char *)words + strspn((const char *)words, " ");
    int length = (int)strlen(brand);
    while (length > 0 && brand[length - 1] == ' ')
        length--;
    (void)snprintf(name, size, "%.*s", length, brand);
}

#else

static inline inlayi_isa inlayi_processor_isa(void) {
    return INLAYI_ISA_PORTABLE;
}

static inline void inlayi_processor_name(char *name, size_t size) {
    (void)snprintf(name, size, "host processor");
}

#endif

#endif
