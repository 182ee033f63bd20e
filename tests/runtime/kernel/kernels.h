// Kernels that several tests share, written as a user would write them.
#ifndef INLAY_TESTS_RUNTIME_KERNEL_KERNELS_H
#define INLAY_TESTS_RUNTIME_KERNEL_KERNELS_H

#include "runtime/kernel/expand.h"

#include <math.h>

// clang-format off

// It reads x again after it has written y, so a compiler that took them for distinct would show.
INLAY_KERNEL(axpy_twice, (INLAY_FOR(i, n), INLAY_VALUE(float, a), INLAY_IN(float, x),
                          INLAY_INOUT(float, y)), {
    y[i] += a * x[i];
    y[i] += a * x[i];
});

#define GHOSTS INT64_C(1)
#define CELL(i, j, k) ((i) + GHOSTS + (nx + 2 * GHOSTS) * ((j) + GHOSTS + (ny + 2 * GHOSTS) * ((k) + GHOSTS)))

INLAY_HELPERS(physics,
    typedef struct material { bool conducts; double rate; int8_t bias; } material;
    enum { NEIGHBOURS = 6 };
    static const double weights[2] = {-NEIGHBOURS, 1};
);

INLAY_HELPERS(diffusion,
    static inline double laplacian(const double *u, int64_t row, int64_t plane) {
        return weights[0] * u[0] +
               weights[1] * (u[-1] + u[1] + u[-row] + u[row] + u[-plane] + u[plane]);
    }
);

INLAY_KERNEL(heat, (INLAY_FOR(i, nx), INLAY_FOR(j, ny), INLAY_FOR(k, nz), INLAY_VALUE(material, m),
                    INLAY_IN(double, u), INLAY_OUT(double, next), INLAY_MAX(double, change),
                    INLAY_USING(physics), INLAY_USING(diffusion), INLAY_USING_MACRO(CELL(i, j, k))), {
    int64_t at = CELL(i, j, k), row = CELL(0, 1, 0) - CELL(0, 0, 0);
    double rate = m.conducts ? m.rate : 0;
    double step = rate * laplacian(&u[at], row, CELL(0, 0, 1) - CELL(0, 0, 0)) + m.bias;
    next[at] = u[at] + step;
    *change = fabs(step);
});

#define STATISTICS(type)                                                                           \
    INLAY_IN(type, type##_x), INLAY_SUM(type, type##_sum), INLAY_MIN(type, type##_min),            \
    INLAY_MAX(type, type##_max)

INLAY_KERNEL(statistics, (INLAY_FOR(i, n), STATISTICS(int32_t), STATISTICS(int64_t),
                          STATISTICS(float)), {
    *int32_t_sum = *int32_t_min = *int32_t_max = int32_t_x[i];
    *int64_t_sum = *int64_t_min = *int64_t_max = int64_t_x[i];
    *float_sum = *float_min = *float_max = float_x[i];
});

INLAY_KERNEL(double_statistics, (INLAY_FOR(i, n), STATISTICS(double)), {
    *double_sum = *double_min = *double_max = double_x[i];
});

// Only a CPU can run it, since it does not list the macro that it uses.
#define UNLISTED_FACTOR 3
INLAY_KERNEL(triple, (INLAY_FOR(i, n), INLAY_INOUT(float, x)), {
    x[i] *= UNLISTED_FACTOR;
});

// clang-format on

#endif
