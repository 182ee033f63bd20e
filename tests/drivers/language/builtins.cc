// What NVRTC and hiprtc both give a source without any header, besides that in items.cc.
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types

// C's functions in both precisions, and C++'s overload for float.
#define SIM_MATH(Result, name, parameters, arguments)                                              \
    extern "C" Result(double) name parameters(double);                                             \
    extern "C" Result(float) name##f parameters(float);                                            \
    inline Result(float) name parameters(float) {                                                  \
        return name##f arguments;                                                                  \
    }
#define SIM_SAME(T) T
#define SIM_INT(T) int
#define SIM_LONG(T) long
#define SIM_LONG_LONG(T) long long
#define SIM_X(T) (T x)
#define SIM_XY(T) (T x, T y)
#define SIM_XYZ(T) (T x, T y, T z)
#define SIM_X_INT(T) (T x, int y)
#define SIM_X_LONG(T) (T x, long y)
#define SIM_X_TO_INT(T) (T x, int *y)
#define SIM_X_TO_SAME(T) (T x, T * y)
#define SIM_XY_TO_INT(T) (T x, T y, int *z)
#define SIM_UNARY(name) SIM_MATH(SIM_SAME, name, SIM_X, (x))
#define SIM_BINARY(name) SIM_MATH(SIM_SAME, name, SIM_XY, (x, y))

// clang-format off
SIM_UNARY(acos) SIM_UNARY(acosh) SIM_UNARY(asin) SIM_UNARY(asinh) SIM_UNARY(atan) SIM_UNARY(atanh)
SIM_UNARY(cbrt) SIM_UNARY(ceil) SIM_UNARY(cos) SIM_UNARY(cosh) SIM_UNARY(erf) SIM_UNARY(erfc)
SIM_UNARY(exp) SIM_UNARY(exp2) SIM_UNARY(exp10) SIM_UNARY(expm1) SIM_UNARY(fabs) SIM_UNARY(floor)
SIM_UNARY(lgamma) SIM_UNARY(log) SIM_UNARY(log10) SIM_UNARY(log1p) SIM_UNARY(log2) SIM_UNARY(logb)
SIM_UNARY(nearbyint) SIM_UNARY(rint) SIM_UNARY(round) SIM_UNARY(sin) SIM_UNARY(sinh) SIM_UNARY(sqrt)
SIM_UNARY(tan) SIM_UNARY(tanh) SIM_UNARY(tgamma) SIM_UNARY(trunc)
SIM_BINARY(atan2) SIM_BINARY(copysign) SIM_BINARY(fdim) SIM_BINARY(fmax) SIM_BINARY(fmin)
SIM_BINARY(fmod) SIM_BINARY(hypot) SIM_BINARY(nextafter) SIM_BINARY(pow) SIM_BINARY(remainder)
SIM_MATH(SIM_SAME, fma, SIM_XYZ, (x, y, z))
SIM_MATH(SIM_SAME, ldexp, SIM_X_INT, (x, y))
SIM_MATH(SIM_SAME, scalbn, SIM_X_INT, (x, y))
SIM_MATH(SIM_SAME, scalbln, SIM_X_LONG, (x, y))
SIM_MATH(SIM_SAME, frexp, SIM_X_TO_INT, (x, y))
SIM_MATH(SIM_SAME, modf, SIM_X_TO_SAME, (x, y))
SIM_MATH(SIM_SAME, remquo, SIM_XY_TO_INT, (x, y, z))
SIM_MATH(SIM_INT, ilogb, SIM_X, (x))
SIM_MATH(SIM_LONG, lrint, SIM_X, (x))
SIM_MATH(SIM_LONG, lround, SIM_X, (x))
SIM_MATH(SIM_LONG_LONG, llrint, SIM_X, (x))
SIM_MATH(SIM_LONG_LONG, llround, SIM_X, (x))

extern "C" int abs(int);
extern "C" long labs(long);
extern "C" long long llabs(long long);
inline long abs(long x) { return labs(x); }
inline long long abs(long long x) { return llabs(x); }
inline float abs(float x) { return fabsf(x); }
inline double abs(double x) { return fabs(x); }
extern "C" void *memcpy(void *, const void *, size_t);
extern "C" void *memset(void *, int, size_t);

template <class T> bool isnan(T x) { return __builtin_isnan(x); }
template <class T> bool isinf(T x) { return __builtin_isinf(x); }
template <class T> bool isfinite(T x) { return __builtin_isfinite(x); }
template <class T> bool signbit(T x) { return __builtin_signbit(x); }

#define SIM_CAST(To, name, From) inline To name(From x) { return __builtin_bit_cast(To, x); }
SIM_CAST(float, __int_as_float, int) SIM_CAST(float, __uint_as_float, unsigned)
SIM_CAST(int, __float_as_int, float) SIM_CAST(unsigned, __float_as_uint, float)
SIM_CAST(double, __longlong_as_double, long long) SIM_CAST(long long, __double_as_longlong, double)

// One item runs at a time, so plain arithmetic is atomic. Only the vendors' own overloads exist.
#define SIM_ATOMIC(T, name, updated) inline T name(T *p, T x) { T old = *p; *p = updated; return old; }
#define SIM_ATOMIC_ADD(T) SIM_ATOMIC(T, atomicAdd, old + x)
#define SIM_ATOMIC_ORDER(T) \
    SIM_ATOMIC(T, atomicMin, x < old ? x : old) SIM_ATOMIC(T, atomicMax, x > old ? x : old)
#define SIM_ATOMIC_INTEGER(T) \
    SIM_ATOMIC_ADD(T) SIM_ATOMIC_ORDER(T) SIM_ATOMIC(T, atomicExch, x) \
    inline T atomicCAS(T *p, T expected, T x) { return *p == expected ? atomicExch(p, x) : *p; }
SIM_ATOMIC_INTEGER(int) SIM_ATOMIC_INTEGER(unsigned) SIM_ATOMIC_INTEGER(unsigned long long)
SIM_ATOMIC_ADD(float) SIM_ATOMIC_ADD(double) SIM_ATOMIC_ORDER(long long)

inline void __threadfence() {}
// clang-format on

// NOLINTEND(bugprone-macro-parentheses)
