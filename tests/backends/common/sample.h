// A source that uses all of the dialect, in float or in double.
#ifndef INLAY_TESTS_BACKENDS_COMMON_SAMPLE_H
#define INLAY_TESTS_BACKENDS_COMMON_SAMPLE_H

#include "backends/jit/dialect.h"
#include "backends/jit/program.h"

// clang-format off

// Expressions in x, which is 0.625, that mean the same on the host and on a device. F gives a
// function the suffix of x's type. The argument of acosh must be above 1, and the others' below.
#define SAMPLE_ONE(name) SAMPLE(F(name)(x + (sizeof #name == 6 && #name[1] == 'c')))
#define SAMPLE_TWO(name) SAMPLE(F(name)(x + 2, x))
#define SAMPLE_EXPRESSIONS \
    INLAYI_DIALECT_MATH(SAMPLE_ONE, SAMPLE_TWO) \
    SAMPLE(F(sqrt)(2)) SAMPLE(F(pow)(x, 3)) SAMPLE(F(fma)(x, 2, 1)) SAMPLE(F(ldexp)(x, 3)) \
    SAMPLE(F(scalbn)(x, -2)) SAMPLE(F(nearbyint)(x)) SAMPLE(F(lround)(-x)) \
    SAMPLE(F(lrint)(x)) SAMPLE(F(llround)(x)) SAMPLE(F(llrint)(x)) \
    SAMPLE(F(frexp)(x * 20, &exponent)) SAMPLE(exponent) \
    SAMPLE(F(modf)(x - 3, &whole)) SAMPLE(whole) \
    SAMPLE(abs(-exponent) - 9) SAMPLE(labs(INT64_MIN + exponent) - INT64_MAX) \
    SAMPLE(!isnan(x * NAN)) SAMPLE(!isinf(x * INFINITY)) SAMPLE(!isfinite(x)) SAMPLE(!signbit(-x)) \
    SAMPLE(x * FLT_EPSILON) SAMPLE(x * FLT_MAX) SAMPLE(4 * x * FLT_MIN) SAMPLE(x * (float)M_PI) \
    SAMPLE(UINT64_MAX >> 60) SAMPLE(INT64_C(1) << 40) SAMPLE((int8_t)(x * 400 - 255)) \
    SAMPLE(F(ldexp)(1, exponent)) SAMPLE(F(scalbln)(x, 2L)) SAMPLE(!isnan(F(nan)(""))) \
    SAMPLE(F(remquo)(x * 9, -1, &exponent)) SAMPLE(exponent % 8) \
    SAMPLE(sizeof(F(rint)(x)) == 4 || F(ldexp)((float)x, 200) < INFINITY) \
    SAMPLE(fpclassify(x) + 5 * fpclassify(x * 0) + 25 * fpclassify(x * INFINITY) + !isnormal(x)) \
    SAMPLE(fpclassify((float)x * FLT_MIN) == FP_SUBNORMAL) \
    SAMPLE(isless(x, x) + 2 * islessequal(x, x) + 4 * isgreater(x, -x) + 8 * isgreaterequal(-x, x)) \
    SAMPLE(islessgreater(x, -x) + 2 * islessgreater(x, NAN) + 4 * isunordered(NAN, x)) \
    SAMPLE(M_PI_2 + M_PI_4 + M_1_PI + M_2_PI + M_2_SQRTPI + M_SQRT1_2 + M_LN10 + M_LOG2E + M_LOG10E) \
    SAMPLE(DBL_DIG + FLT_DIG + DBL_MANT_DIG + FLT_MANT_DIG + FLT_MIN_EXP + DBL_MAX_10_EXP + CHAR_BIT) \
    SAMPLE((LONG_MAX >> 60) + (ULLONG_MAX >> 59) + SHRT_MIN + (INT_FAST16_MAX >> 58) + UINT8_C(2)) \
    SAMPLE(sizeof(int_fast32_t) + 10 * sizeof(uint_least16_t) + 100 * sizeof(intmax_t)) \
    SAMPLE((uint16_t)-exponent) SAMPLE(INT32_MIN) SAMPLE(sizeof(size_t) + sizeof(bool))

#define SAMPLE(...) "*math++ = (real)(" #__VA_ARGS__ ");\n"

// Each of the 2 x 3 x 2 groups of 8 x 4 x 8 items updates every total with its items' numbers.
__extension__ static const char sample_body[] = INLAYI_CODE(
    enum { ITEMS = 256 };
    typedef struct { int32_t low, high; } range;
    static const real weights[] = {1, 2, 4};
    static const real ceiling = INFINITY;
    static const range limits = {-1000, 1000};

    // The vendors' languages have these names too.
    static inline int min(int a, int b) { return a < b ? a : b; }
    static inline int max(int a, int b) { return a > b ? a : b; }
    static inline int clamp(int x, const range *r) { return max(r->low, min(x, r->high)); }
    static inline real dot(const real *restrict x, int i) { return x[i]; }

    static inline range between(int private, int new) { return (range){.low = private, .high = new}; }

    static inline void update(int32_t *words, int64_t *longs, real *reals, int value) {
        const int64_t wide = value * (INT64_C(1) << 32);
        inlay_atomic_add(words, value);
        inlayi_atomic_min(words + 1, value);
        inlayi_atomic_max(&words[2], value);
        inlay_atomic_add(longs, wide);
        inlayi_atomic_min(longs + 1, wide);
        inlayi_atomic_max(longs + 2, wide);
        inlay_atomic_add(reals, value);
        inlayi_atomic_min(reals + 1, value == 7 ? NAN : value);
        inlayi_atomic_max(reals + 2, F(fmin)(value * dot(weights, value & 1), ceiling));
        inlay_atomic_add(reals + 3, NAN);
    }

    INLAYI_ENTRY void totals(INLAYI_GLOBAL int32_t *words, INLAYI_GLOBAL int64_t *longs,
                             INLAYI_GLOBAL real *reals) {
        INLAYI_LOCAL real shared[ITEMS];
        const int local =
            INLAYI_ITEM(0) + INLAYI_ITEMS(0) * (INLAYI_ITEM(1) + INLAYI_ITEMS(1) * INLAYI_ITEM(2));
        const int64_t group = INLAYI_GROUP(0) +
                              INLAYI_GROUPS(0) * (INLAYI_GROUP(1) + INLAYI_GROUPS(1) * INLAYI_GROUP(2));
        const int64_t half = INLAYI_GROUPS(2) * INLAYI_ITEMS(2) * 100;
        const range bounds = between(limits.low, limits.high);
        shared[local] = group * ITEMS + local - half;
        INLAYI_BARRIER();
        update(words, longs, reals, clamp((int)dot(shared, ITEMS - 1 - local), &bounds));
    })
    "INLAYI_ENTRY void functions(INLAYI_GLOBAL real *math) {\n"
    "real x = *math, whole = 0; int exponent = 0;\n" SAMPLE_EXPRESSIONS "}\n";

#undef SAMPLE

// clang-format on

static inline inlayi_source sample_source(const char *entry, bool fp64) {
    static const char *const parts[][2] = {
        {"typedef float real;\n#define F(name) name##f\n", sample_body},
        {"typedef double real;\n#define F(name) name\n", sample_body}};
    return (inlayi_source){.name = entry, .parts = parts[fp64], .part_count = 2};
}

#endif
