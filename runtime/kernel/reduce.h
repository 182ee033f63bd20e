// Reductions and atomic updates on the CPU, for each number type. The role is a constant wherever
// these are called, so the choice between sum, minimum and maximum costs nothing.
#ifndef INLAYI_KERNEL_REDUCE_H
#define INLAYI_KERNEL_REDUCE_H

#include "list.h"

// A reduction has this many running totals, which successive items take in turn. So its loop
// vectorises with no sum reordered, and the order does not depend on the width of the vectors.
enum { INLAYI_LANES = 256 };

#define INLAYI_ALWAYS_INLINE __attribute__((always_inline, unused)) static inline

// INLAYI_TYPED(function, pointer) is the function for the type pointed to. INLAYI_NUMBER(type) is
// the inlay_type that a C type is, as a constant.
#ifdef __cplusplus
#define INLAYI_FOR_TYPE(function, type) function
#define INLAYI_TYPED(function, pointer) function
#define INLAYI_NUMBER(type) inlayi_number(static_cast<type const *>(nullptr))
extern "C++" {
static constexpr inlay_type inlayi_number(const void *) {
    return INLAY_UNTYPED;
}
#define INLAYI_NAME_NUMBER(type, number)                                                           \
    __attribute__((unused)) static constexpr inlay_type inlayi_number(const type *) {              \
        return number;                                                                             \
    }
#else
#define INLAYI_FOR_TYPE(function, type) function##_##type
// clang-format off
#define INLAYI_TYPED(function, pointer)                                                            \
    _Generic(pointer, int32_t *: function##_int32_t, int64_t *: function##_int64_t,                \
                      float *: function##_float, double *: function##_double)
#define INLAYI_NUMBER(type)                                                                        \
    _Generic((type const *)0, const int32_t *: INLAY_INT32, const int64_t *: INLAY_INT64,          \
             const float *: INLAY_FLOAT, const double *: INLAY_DOUBLE, default: INLAY_UNTYPED)
// clang-format on
#define INLAYI_NAME_NUMBER(type, number)
#endif

// NOLINTBEGIN(bugprone-macro-parentheses,misc-redundant-expression,readability-non-const-parameter)

// Integers are summed as `wrapping`, so that only the final sum has to fit.
#define INLAYI_REDUCERS(type, number, wrapping, lowest, highest, b_is_nan)                         \
    INLAYI_NAME_NUMBER(type, number)                                                               \
    INLAYI_ALWAYS_INLINE void INLAYI_FOR_TYPE(inlayi_reset, type)(int role, type *total) {         \
        *total = role == INLAYI_SUM ? 0 : role == INLAYI_MIN ? (highest) : (lowest);               \
    }                                                                                              \
    INLAYI_ALWAYS_INLINE void INLAYI_FOR_TYPE(inlayi_combine, type)(int role, type *total,         \
                                                                    type b) {                      \
        type a = *total;                                                                           \
        if (role == INLAYI_SUM)                                                                    \
            *total = (type)((wrapping)a + (wrapping)b);                                            \
        else                                                                                       \
            *total = ((role == INLAYI_MIN ? b < a : b > a) | (b_is_nan)) ? b : a;                  \
    }                                                                                              \
    static inline void INLAYI_FOR_TYPE(inlayi_combine_atomically, type)(int role, type *total,     \
                                                                        type b) {                  \
        type seen, wanted;                                                                         \
        __atomic_load(total, &seen, __ATOMIC_RELAXED);                                             \
        do {                                                                                       \
            wanted = seen;                                                                         \
            INLAYI_FOR_TYPE(inlayi_combine, type)(role, &wanted, b);                               \
        } while (!__atomic_compare_exchange(total, &seen, &wanted, true, __ATOMIC_RELAXED,         \
                                            __ATOMIC_RELAXED));                                    \
    }                                                                                              \
    static inline void INLAYI_FOR_TYPE(inlayi_combine_lanes, type)(int role, type *total,          \
                                                                   type *lanes, int64_t count) {   \
        while (count > 1) {                                                                        \
            int64_t half = count / 2;                                                              \
            count -= half;                                                                         \
            for (int64_t i = 0; i < half; i++)                                                     \
                INLAYI_FOR_TYPE(inlayi_combine, type)(role, &lanes[i], lanes[count + i]);          \
        }                                                                                          \
        INLAYI_FOR_TYPE(inlayi_combine_atomically, type)(role, total, lanes[0]);                   \
    }

// Under -ffast-math the compiler may take any use of an infinity for an error.
#if __FINITE_MATH_ONLY__
#define INLAYI_HIGHEST_FLOAT __FLT_MAX__
#define INLAYI_HIGHEST_DOUBLE __DBL_MAX__
#else
#define INLAYI_HIGHEST_FLOAT __builtin_huge_valf()
#define INLAYI_HIGHEST_DOUBLE __builtin_huge_val()
#endif

INLAYI_REDUCERS(int32_t, INLAY_INT32, uint32_t, INT32_MIN, INT32_MAX, false)
INLAYI_REDUCERS(int64_t, INLAY_INT64, uint64_t, INT64_MIN, INT64_MAX, false)
INLAYI_REDUCERS(float, INLAY_FLOAT, float, -INLAYI_HIGHEST_FLOAT, INLAYI_HIGHEST_FLOAT, b != b)
INLAYI_REDUCERS(double, INLAY_DOUBLE, double, -INLAYI_HIGHEST_DOUBLE, INLAYI_HIGHEST_DOUBLE, b != b)

// NOLINTEND(bugprone-macro-parentheses,misc-redundant-expression,readability-non-const-parameter)

#ifdef __cplusplus
}
#endif

#define INLAYI_ATOMIC_ADD(pointer, value)                                                          \
    INLAYI_TYPED(inlayi_combine_atomically, pointer)(INLAYI_SUM, pointer, value)

#endif
