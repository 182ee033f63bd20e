// Makes a compiler of OpenCL C 2.0, in which plain pointers are generic, accept the dialect.
#ifndef INLAYI_ZE_PRELUDE_H
#define INLAYI_ZE_PRELUDE_H

#include "../common/dialect.h"

// clang-format off

// The parentheses keep the macro for the double form from expanding.
#define INLAYI_IN_FLOAT_1(name) "#define " #name "f(x) (" #name ")((float)(x))\n"
#define INLAYI_IN_FLOAT_2(name) "#define " #name "f(x, y) (" #name ")((float)(x), (float)(y))\n"

static inline const char *inlayi_ze_prelude(void) {
    return __extension__
        "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n"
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
        INLAYI_DEFINE_CALL(INLAYI_SPLITTERS, (type, frexp_name, modf_name),
            static inline type frexp_name(type x, int *exponent) {
                *exponent = x != 0 && isfinite(x) ? ilogb(x) + 1 : 0;
                return ldexp(x, -*exponent);
            }
            static inline type modf_name(type x, type *whole) {
                *whole = trunc(x);
                return copysign(isinf(x) ? 0 : x - *whole, x);
            })
        INLAYI_CODE(INLAYI_SPLITTERS(float, frexpf, modff))

        "#ifdef cl_khr_fp64\n"
        INLAYI_CODE(
            INLAYI_SPLITTERS(double, frexp, modf)
            INLAYI_ATOMIC(inlay_atomic_add, double, ulong, old.number + value)
            INLAYI_ATOMIC_BOUNDS(double, ulong))
        INLAYI_DIALECT_DOUBLE_MATH
        "#endif\n"

        // Adding 0 drops the address space from the type.
        INLAYI_DEFINE_CALL(INLAYI_OPERANDS, (p, x),
            (__global __typeof__(*(p) + 0) *)(p), (__typeof__(*(p) + 0))(x))
        INLAYI_DEFINE_CALL(inlay_atomic_add, (p, x), inlay_atomic_add(INLAYI_OPERANDS(p, x)))
        INLAYI_DEFINE_CALL(inlayi_atomic_min, (p, x), inlayi_atomic_min(INLAYI_OPERANDS(p, x)))
        INLAYI_DEFINE_CALL(inlayi_atomic_max, (p, x), inlayi_atomic_max(INLAYI_OPERANDS(p, x)))

        INLAYI_DIALECT_MATH(INLAYI_IN_FLOAT_1, INLAYI_IN_FLOAT_2)
        INLAYI_DEFINE_CALL(fmaf, (x, y, z), (fma)((float)(x), (float)(y), (float)(z)))
        INLAYI_DEFINE_CALL(ldexpf, (x, n), ldexp((float)(x), (int)(n)))
        INLAYI_DEFINE_CALL(ilogbf, (x), ilogb((float)(x)))
        INLAYI_DEFINE_CALL(lround, (x), ((long)round(x)))
        INLAYI_DEFINE_CALL(lroundf, (x), ((long)roundf(x)))
        INLAYI_DEFINE_CALL(lrint, (x), ((long)rint(x)))
        INLAYI_DEFINE_CALL(lrintf, (x), ((long)rintf(x)))
        INLAYI_DEFINE(llround, lround)
        INLAYI_DEFINE(llroundf, lroundf)
        INLAYI_DEFINE(llrint, lrint)
        INLAYI_DEFINE(llrintf, lrintf)
        INLAYI_DEFINE(nearbyint, rint)
        INLAYI_DEFINE(nearbyintf, rintf)
        INLAYI_DEFINE(scalbn, ldexp)
        INLAYI_DEFINE(scalbnf, ldexpf)
        // OpenCL's abs is unsigned.
        INLAYI_DEFINE_CALL(abs, (x), ((int)(abs)((int)(x))))
        INLAYI_DEFINE_CALL(labs, (x), ((long)(abs)((long)(x))))
        INLAYI_DEFINE(llabs, labs)

        INLAYI_RELEASE(global) INLAYI_RELEASE(local) INLAYI_RELEASE(constant)
        INLAYI_RELEASE(private) INLAYI_RELEASE(generic) INLAYI_RELEASE(kernel) INLAYI_RELEASE(half)
        INLAYI_RELEASE(pipe) INLAYI_RELEASE(min) INLAYI_RELEASE(max) INLAYI_RELEASE(clamp)
        INLAYI_RELEASE(mix) INLAYI_RELEASE(step) INLAYI_RELEASE(smoothstep) INLAYI_RELEASE(sign)
        INLAYI_RELEASE(dot) INLAYI_RELEASE(cross) INLAYI_RELEASE(length) INLAYI_RELEASE(distance)
        INLAYI_RELEASE(normalize) INLAYI_RELEASE(degrees) INLAYI_RELEASE(radians)
        INLAYI_RELEASE(rotate) INLAYI_RELEASE(select) INLAYI_RELEASE(popcount) INLAYI_RELEASE(mad)
        INLAYI_RELEASE(rsqrt) INLAYI_RELEASE(fract) INLAYI_RELEASE(any) INLAYI_RELEASE(all)
        INLAYI_RELEASE(barrier);
}

// clang-format on

#endif
