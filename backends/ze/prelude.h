// Makes a compiler of OpenCL C 2.0, in which plain pointers are generic, accept the dialect.
#ifndef INLAYI_ZE_PRELUDE_H
#define INLAYI_ZE_PRELUDE_H

#include "../jit/dialect.h"

// clang-format off

// The parentheses keep the macro for the double form from expanding.
#define INLAYI_IN_FLOAT_1(name) "#define " #name "f(x) (" #name ")((float)(x))\n"
#define INLAYI_IN_FLOAT_2(name) "#define " #name "f(x, y) (" #name ")((float)(x), (float)(y))\n"

#define INLAYI_RELEASE_VECTORS(type) \
    INLAYI_RELEASE(type##2) INLAYI_RELEASE(type##3) INLAYI_RELEASE(type##4) \
    INLAYI_RELEASE(type##8) INLAYI_RELEASE(type##16)

static inline const char *inlayi_ze_prelude(void) {
    return __extension__
        "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n"
        "#pragma OPENCL EXTENSION __cl_clang_bitfields : enable\n"
        "#ifdef cl_khr_fp64\n#define INLAYI_WIDE double\n#else\n#define INLAYI_WIDE float\n#endif\n"
        INLAYI_DIALECT_TYPES
        INLAYI_DEFINE(INLAYI_ENTRY, __kernel)
        // Items that run together share one register file, and the compiler may pick 32 and spill.
        INLAYI_DEFINE(INLAYI_MANY_REGISTERS, __attribute__((intel_reqd_sub_group_size(16))))
        INLAYI_DEFINE(INLAYI_GLOBAL, __global)
        INLAYI_DEFINE(INLAYI_LOCAL, __local)
        INLAYI_CODE(
            static inline void inlayi_barrier(void) {
                barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
            })
        INLAYI_DEFINE(INLAYI_BARRIER, inlayi_barrier)
        INLAYI_DEFINE_CALL(INLAYI_GROUP, (d), ((int64_t)get_group_id(d)))
        INLAYI_DEFINE_CALL(INLAYI_GROUPS, (d), ((int64_t)get_num_groups(d)))
        INLAYI_DEFINE_CALL(INLAYI_ITEM, (d), ((int)get_local_id(d)))
        INLAYI_DEFINE_CALL(INLAYI_ITEMS, (d), ((int)get_local_size(d)))

        INLAYI_DEFINE(INLAYI_OVERLOAD, static inline __attribute__((overloadable)))
        INLAYI_DIALECT_ATOMICS
        INLAYI_CODE(
            INLAYI_OVERLOAD uint inlayi_compare_swap(__global uint *p, uint old, uint next) {
                return atomic_cmpxchg(p, old, next);
            }
            INLAYI_OVERLOAD ulong inlayi_compare_swap(__global ulong *p, ulong old, ulong next) {
                return atom_cmpxchg(p, old, next);
            }
            INLAYI_OVERLOAD void inlay_atomic_add(__global int *p, int x) { atomic_add(p, x); }
            INLAYI_OVERLOAD void inlay_atomic_add(__global long *p, long x) { atom_add(p, x); }
            INLAYI_ATOMIC(inlay_atomic_add, float, uint, old.number + value)
            INLAYI_ATOMIC_BOUNDS(int, uint)
            INLAYI_ATOMIC_BOUNDS(long, ulong)
            INLAYI_ATOMIC_BOUNDS(float, uint))

        // Not every consumer of SPIR-V has the built-in forms that take a generic pointer.
        INLAYI_DEFINE(frexp, inlayi_frexp)
        INLAYI_DEFINE(modf, inlayi_modf)
        INLAYI_DEFINE_CALL(INLAYI_SPLITTERS, (type, frexp_name, modf_name, remquo_name),
            static inline type frexp_name(type x, int *exponent) {
                *exponent = x != 0 && isfinite(x) ? ilogb(x) + 1 : 0;
                return ldexp(x, -*exponent);
            }
            static inline type modf_name(type x, type *whole) {
                *whole = trunc(x);
                return copysign(isinf(x) ? 0 : x - *whole, x);
            }
            static inline type remquo_name(type x, type y, int *quotient) {
                type near = fmod(x, 8 * y), rest = remainder(x, y);
                *quotient = isnan(rest) ? 0 : (int)rint(near / y - rest / y);
                return rest;
            })
        INLAYI_DEFINE(remquo, inlayi_remquo)
        INLAYI_CODE(
            INLAYI_SPLITTERS(float, frexpf, modff, remquof)
            INLAYI_SPLITTERS(INLAYI_WIDE, frexp, modf, remquo)
            static inline void *inlayi_memcpy(void *to, const void *from, size_t bytes) {
                for (size_t i = 0; i < bytes; i++) ((char *)to)[i] = ((const char *)from)[i];
                return to;
            }
            static inline void *inlayi_memset(void *to, int byte, size_t bytes) {
                for (size_t i = 0; i < bytes; i++) ((char *)to)[i] = byte;
                return to;
            }
            // OpenCL's abs is unsigned. This one keeps its argument's type, as in CUDA and HIP.
            INLAYI_OVERLOAD int inlayi_abs(int x) { return abs(x); }
            INLAYI_OVERLOAD long inlayi_abs(long x) { return abs(x); }
            INLAYI_OVERLOAD float inlayi_abs(float x) { return fabs(x); })
        INLAYI_DEFINE(memcpy, inlayi_memcpy)
        INLAYI_DEFINE(memset, inlayi_memset)
        INLAYI_DEFINE(abs, inlayi_abs)
        INLAYI_DEFINE_CALL(labs, (x), abs((long)(x)))
        INLAYI_DEFINE(llabs, labs)

        "#ifdef cl_khr_fp64\n"
        INLAYI_CODE(
            INLAYI_OVERLOAD double inlayi_abs(double x) { return fabs(x); }
            INLAYI_ATOMIC(inlay_atomic_add, double, ulong, old.number + value)
            INLAYI_ATOMIC_BOUNDS(double, ulong))
        "#endif\n"

        // Adding 0 drops the address space from the type.
        INLAYI_DEFINE_CALL(INLAYI_OPERANDS, (p, x),
            (__global __typeof__(*(p) + 0) *)(p), (__typeof__(*(p) + 0))(x))
        INLAYI_DEFINE_CALL(inlay_atomic_add, (p, x), inlay_atomic_add(INLAYI_OPERANDS(p, x)))
        INLAYI_DEFINE_CALL(inlayi_atomic_min, (p, x), inlayi_atomic_min(INLAYI_OPERANDS(p, x)))
        INLAYI_DEFINE_CALL(inlayi_atomic_max, (p, x), inlayi_atomic_max(INLAYI_OPERANDS(p, x)))

        INLAYI_DIALECT_WIDE_MATH
        INLAYI_DIALECT_MATH(INLAYI_IN_FLOAT_1, INLAYI_IN_FLOAT_2)
        INLAYI_DEFINE_CALL(fmaf, (x, y, z), (fma)((float)(x), (float)(y), (float)(z)))
        INLAYI_DEFINE_CALL(ldexpf, (x, n), (ldexp)((float)(x), (int)(n)))

        INLAYI_RELEASE(global) INLAYI_RELEASE(local) INLAYI_RELEASE(constant)
        INLAYI_RELEASE(private) INLAYI_RELEASE(generic) INLAYI_RELEASE(kernel) INLAYI_RELEASE(half)
        INLAYI_RELEASE(pipe) INLAYI_RELEASE(read_only) INLAYI_RELEASE(write_only)
        INLAYI_RELEASE(read_write) INLAYI_RELEASE(vec_step) INLAYI_RELEASE(min) INLAYI_RELEASE(max)
        INLAYI_RELEASE(clamp) INLAYI_RELEASE(mix) INLAYI_RELEASE(step) INLAYI_RELEASE(smoothstep)
        INLAYI_RELEASE(sign) INLAYI_RELEASE(dot) INLAYI_RELEASE(cross) INLAYI_RELEASE(length)
        INLAYI_RELEASE(distance) INLAYI_RELEASE(normalize) INLAYI_RELEASE(degrees)
        INLAYI_RELEASE(radians) INLAYI_RELEASE(rotate) INLAYI_RELEASE(select)
        INLAYI_RELEASE(bitselect) INLAYI_RELEASE(shuffle) INLAYI_RELEASE(popcount)
        INLAYI_RELEASE(clz) INLAYI_RELEASE(ctz) INLAYI_RELEASE(mad) INLAYI_RELEASE(mad24)
        INLAYI_RELEASE(mul24) INLAYI_RELEASE(mul_hi) INLAYI_RELEASE(mad_hi) INLAYI_RELEASE(hadd)
        INLAYI_RELEASE(rhadd) INLAYI_RELEASE(abs_diff) INLAYI_RELEASE(add_sat)
        INLAYI_RELEASE(sub_sat) INLAYI_RELEASE(mad_sat) INLAYI_RELEASE(upsample)
        INLAYI_RELEASE(rsqrt) INLAYI_RELEASE(fract) INLAYI_RELEASE(pown) INLAYI_RELEASE(powr)
        INLAYI_RELEASE(rootn) INLAYI_RELEASE(maxmag) INLAYI_RELEASE(minmag) INLAYI_RELEASE(sinpi)
        INLAYI_RELEASE(cospi) INLAYI_RELEASE(tanpi) INLAYI_RELEASE(sincos) INLAYI_RELEASE(isequal)
        INLAYI_RELEASE(any) INLAYI_RELEASE(all) INLAYI_RELEASE(barrier) INLAYI_RELEASE(prefetch)
        INLAYI_RELEASE_VECTORS(char) INLAYI_RELEASE_VECTORS(uchar) INLAYI_RELEASE_VECTORS(short)
        INLAYI_RELEASE_VECTORS(ushort) INLAYI_RELEASE_VECTORS(int) INLAYI_RELEASE_VECTORS(uint)
        INLAYI_RELEASE_VECTORS(long) INLAYI_RELEASE_VECTORS(ulong) INLAYI_RELEASE_VECTORS(float)
        INLAYI_RELEASE_VECTORS(double);
}

// clang-format on

#endif
