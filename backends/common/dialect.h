// The dialect that kernels are written in: C, which a prelude makes each vendor's compiler accept.
//
//   INLAYI_ENTRY void name(INLAYI_GLOBAL double *x, int64_t n) {...}
//   INLAYI_MANY_REGISTERS                a hint, after INLAYI_ENTRY
//   INLAYI_LOCAL double tile[256];       shared by a group; only at the top scope of an entry
//   INLAYI_BARRIER();
//   INLAYI_GROUP(d), INLAYI_GROUPS(d)    int64_t; d is a literal 0, 1 or 2
//   INLAYI_ITEM(d), INLAYI_ITEMS(d)      int; a group has at most 256 items
//   INLAYI_UNROLL                        before a loop
//   inlay_atomic_add(pointer, value)     on an int32_t, int64_t, float or double in a buffer
//   inlayi_atomic_min, inlayi_atomic_max alike; these ignore a value that is NaN
//
// It has the types and limits of <stdint.h> and <float.h>, bool, size_t, restrict, and <math.h>.
// Whatever is at file scope belongs to the device, and functions take plain pointers. NVRTC and
// hiprtc read it as C++, so it keeps to what the two languages share. It has no long long, which
// OpenCL makes 128 bits wide. An entry may not have one of the names that a prelude releases.
//
// This file has the pieces of text that the preludes share.
#ifndef INLAYI_COMMON_DIALECT_H
#define INLAYI_COMMON_DIALECT_H

// clang-format off

// Quotes code as one line. Nothing in it is expanded here, whatever the application has defined.
#define INLAYI_CODE(...) #__VA_ARGS__ "\n"

// Each compiler has a different few of the standard names already.
#define INLAYI_DEFINE(name, ...) "#undef " #name "\n#define " #name " " #__VA_ARGS__ "\n"
#define INLAYI_DEFINE_CALL(name, parameters, ...) \
    "#undef " #name "\n#define " #name #parameters " " #__VA_ARGS__ "\n"

// Frees a name that C leaves to the programmer, but a vendor's language has taken.
#define INLAYI_RELEASE(name) "#undef " #name "\n#define " #name " " #name "_\n"

// No compiler here has the standard headers. A long has 64 bits in all of them.
#define INLAYI_DIALECT_TYPES \
    INLAYI_DEFINE(int8_t, signed char) \
    INLAYI_DEFINE(int16_t, short) \
    INLAYI_DEFINE(int32_t, int) \
    INLAYI_DEFINE(int64_t, long) \
    INLAYI_DEFINE(intptr_t, long) \
    INLAYI_DEFINE(ptrdiff_t, long) \
    INLAYI_DEFINE(uint8_t, unsigned char) \
    INLAYI_DEFINE(uint16_t, unsigned short) \
    INLAYI_DEFINE(uint32_t, unsigned int) \
    INLAYI_DEFINE(uint64_t, unsigned long) \
    INLAYI_DEFINE(uintptr_t, unsigned long) \
    INLAYI_DEFINE(INT8_MAX, 127) \
    INLAYI_DEFINE(INT16_MAX, 32767) \
    INLAYI_DEFINE(INT32_MAX, 2147483647) \
    INLAYI_DEFINE(INT64_MAX, 9223372036854775807L) \
    INLAYI_DEFINE(INT8_MIN, (-INT8_MAX - 1)) \
    INLAYI_DEFINE(INT16_MIN, (-INT16_MAX - 1)) \
    INLAYI_DEFINE(INT32_MIN, (-INT32_MAX - 1)) \
    INLAYI_DEFINE(INT64_MIN, (-INT64_MAX - 1)) \
    INLAYI_DEFINE(UINT8_MAX, 255) \
    INLAYI_DEFINE(UINT16_MAX, 65535) \
    INLAYI_DEFINE(UINT32_MAX, 4294967295U) \
    INLAYI_DEFINE(UINT64_MAX, 18446744073709551615UL) \
    INLAYI_DEFINE(SIZE_MAX, UINT64_MAX) \
    INLAYI_DEFINE(INT_MAX, INT32_MAX) \
    INLAYI_DEFINE(INT_MIN, INT32_MIN) \
    INLAYI_DEFINE(UINT_MAX, UINT32_MAX) \
    "#define INLAYI_JOIN(a, b) a##b\n" \
    INLAYI_DEFINE_CALL(INT32_C, (x), x) \
    INLAYI_DEFINE_CALL(INT64_C, (x), INLAYI_JOIN(x, L)) \
    INLAYI_DEFINE_CALL(UINT32_C, (x), INLAYI_JOIN(x, U)) \
    INLAYI_DEFINE_CALL(UINT64_C, (x), INLAYI_JOIN(x, UL)) \
    INLAYI_DEFINE(FLT_MIN, 1.17549435082228750797e-38f) \
    INLAYI_DEFINE(FLT_MAX, 3.40282346638528859812e+38f) \
    INLAYI_DEFINE(FLT_EPSILON, 1.1920928955078125e-7f) \
    INLAYI_DEFINE(DBL_MIN, 2.22507385850720138309e-308) \
    INLAYI_DEFINE(DBL_MAX, 1.79769313486231570815e+308) \
    INLAYI_DEFINE(DBL_EPSILON, 2.22044604925031308085e-16) \
    INLAYI_DEFINE(HUGE_VAL, ((double)INFINITY)) \
    INLAYI_DEFINE(HUGE_VALF, INFINITY) \
    INLAYI_DEFINE(M_E, 2.7182818284590452354) \
    INLAYI_DEFINE(M_LN2, 0.69314718055994530942) \
    INLAYI_DEFINE(M_PI, 3.14159265358979323846) \
    INLAYI_DEFINE(M_SQRT2, 1.41421356237309504880) \
    INLAYI_DEFINE(INLAYI_UNROLL, _Pragma("unroll"))

// In C these convert their arguments to double. In the vendors' languages they are overloaded, so
// that sqrt(2) is ambiguous and sqrt(2.0f) is less precise.
#define INLAYI_DIALECT_MATH(ONE, TWO) \
    ONE(acos) ONE(acosh) ONE(asin) ONE(asinh) ONE(atan) ONE(atanh) ONE(cbrt) ONE(ceil) ONE(cos) \
    ONE(cosh) ONE(erf) ONE(erfc) ONE(exp) ONE(exp2) ONE(expm1) ONE(fabs) ONE(floor) ONE(lgamma) \
    ONE(log) ONE(log10) ONE(log1p) ONE(log2) ONE(logb) ONE(rint) ONE(round) ONE(sin) ONE(sinh) \
    ONE(sqrt) ONE(tan) ONE(tanh) ONE(tgamma) ONE(trunc) \
    TWO(atan2) TWO(copysign) TWO(fdim) TWO(fmax) TWO(fmin) TWO(fmod) TWO(hypot) TWO(nextafter) \
    TWO(pow) TWO(remainder)

#define INLAYI_IN_DOUBLE_1(name) "#define " #name "(x) " #name "((double)(x))\n"
#define INLAYI_IN_DOUBLE_2(name) "#define " #name "(x, y) " #name "((double)(x), (double)(y))\n"
#define INLAYI_DIALECT_DOUBLE_MATH \
    INLAYI_DIALECT_MATH(INLAYI_IN_DOUBLE_1, INLAYI_IN_DOUBLE_2) \
    INLAYI_DEFINE_CALL(fma, (x, y, z), fma((double)(x), (double)(y), (double)(z)))

// Defines an atomic update that the device lacks, from the prelude's INLAYI_OVERLOAD and
// inlayi_compare_swap. It compares bits, or a NaN would never let it end.
#define INLAYI_DIALECT_ATOMICS \
    INLAYI_DEFINE_CALL(INLAYI_ATOMIC, (name, type, bits, update), \
        INLAYI_OVERLOAD void name(INLAYI_GLOBAL type *address, type value) { \
            union { type number; bits raw; } old, next; \
            old.raw = *(volatile INLAYI_GLOBAL bits *)address; \
            for (;;) { \
                next.number = update; \
                if (next.raw == old.raw) return; \
                bits seen = inlayi_compare_swap((INLAYI_GLOBAL bits *)address, old.raw, next.raw); \
                if (seen == old.raw) return; \
                old.raw = seen; \
            } \
        }) \
    INLAYI_DEFINE_CALL(INLAYI_ATOMIC_BOUNDS, (type, bits), \
        INLAYI_ATOMIC(inlayi_atomic_min, type, bits, value < old.number ? value : old.number) \
        INLAYI_ATOMIC(inlayi_atomic_max, type, bits, value > old.number ? value : old.number))

// HIP's language is CUDA's. Without a bound, HIP rations registers for groups of 1024.
#define INLAYI_DIALECT_IN_CXX \
    INLAYI_DIALECT_TYPES \
    INLAYI_DEFINE(INLAYI_ENTRY, extern "C" __global__ __launch_bounds__(256)) \
    INLAYI_DEFINE(INLAYI_MANY_REGISTERS, ) \
    INLAYI_DEFINE(INLAYI_GLOBAL, ) \
    INLAYI_DEFINE(INLAYI_LOCAL, __shared__) \
    INLAYI_DEFINE_CALL(INLAYI_BARRIER, (), __syncthreads()) \
    INLAYI_DEFINE(INLAYI_AXIS_0, x) \
    INLAYI_DEFINE(INLAYI_AXIS_1, y) \
    INLAYI_DEFINE(INLAYI_AXIS_2, z) \
    INLAYI_DEFINE_CALL(INLAYI_GROUP, (d), ((int64_t)blockIdx.INLAYI_JOIN(INLAYI_AXIS_, d))) \
    INLAYI_DEFINE_CALL(INLAYI_GROUPS, (d), ((int64_t)gridDim.INLAYI_JOIN(INLAYI_AXIS_, d))) \
    INLAYI_DEFINE_CALL(INLAYI_ITEM, (d), ((int)threadIdx.INLAYI_JOIN(INLAYI_AXIS_, d))) \
    INLAYI_DEFINE_CALL(INLAYI_ITEMS, (d), ((int)blockDim.INLAYI_JOIN(INLAYI_AXIS_, d))) \
    INLAYI_DEFINE(restrict, __restrict__) \
    INLAYI_DEFINE(_Bool, bool) \
    INLAYI_DEFINE(_Static_assert, static_assert) \
    INLAYI_DEFINE(NULL, nullptr) \
    INLAYI_DEFINE(INFINITY, (1.0f / 0.0f)) \
    INLAYI_DEFINE(NAN, (0.0f / 0.0f)) \
    INLAYI_DEFINE(INLAYI_OVERLOAD, static inline __device__) \
    INLAYI_DEFINE(inlayi_compare_swap, atomicCAS) \
    INLAYI_DIALECT_ATOMICS \
    INLAYI_CODE( \
        INLAYI_OVERLOAD void inlay_atomic_add(int *p, int value) { atomicAdd(p, value); } \
        INLAYI_OVERLOAD void inlay_atomic_add(float *p, float value) { atomicAdd(p, value); } \
        INLAYI_OVERLOAD void inlay_atomic_add(long *p, long value) { \
            atomicAdd((unsigned long long *)p, (unsigned long long)value); \
        } \
        INLAYI_ATOMIC_BOUNDS(int, unsigned) \
        INLAYI_ATOMIC_BOUNDS(float, unsigned) \
        INLAYI_ATOMIC_BOUNDS(long, unsigned long long) \
        INLAYI_ATOMIC_BOUNDS(double, unsigned long long)) \
    "#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 600 && !defined(__HIP__)\n" \
    INLAYI_CODE(INLAYI_ATOMIC(inlay_atomic_add, double, unsigned long long, old.number + value)) \
    "#else\n" \
    INLAYI_CODE( \
        INLAYI_OVERLOAD void inlay_atomic_add(double *p, double value) { atomicAdd(p, value); }) \
    "#endif\n" \
    INLAYI_DIALECT_DOUBLE_MATH \
    INLAYI_RELEASE(min) INLAYI_RELEASE(max) INLAYI_RELEASE(norm) INLAYI_RELEASE(rsqrt) \
    INLAYI_RELEASE(saturate) INLAYI_RELEASE(class) INLAYI_RELEASE(new) INLAYI_RELEASE(this)

// clang-format on

#endif
