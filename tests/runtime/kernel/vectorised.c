// Kernels whose machine code compile_test.sh reads.
#include <inlay/inlay.h>

#include <math.h>

// clang-format off

INLAY_KERNEL(saxpy, (INLAY_FOR(i, n), INLAY_VALUE(float, a), INLAY_IN(float, x), INLAY_INOUT(float, y)), {
    y[i] += a * x[i];
});

INLAY_HELPERS(stencils,
    static inline double around(const double *u, int64_t row, int64_t plane) {
        return u[-1] + u[1] + u[-row] + u[row] + u[-plane] + u[plane];
    }
);

INLAY_KERNEL(heat, (INLAY_FOR(i, nx), INLAY_FOR(j, ny), INLAY_FOR(k, nz), INLAY_VALUE(double, rate),
                    INLAY_IN(double, u), INLAY_OUT(double, next), INLAY_USING(stencils)), {
    int64_t row = nx + 2, plane = row * (ny + 2), at = i + 1 + row * (j + 1) + plane * (k + 1);
    next[at] = u[at] + rate * (around(&u[at], row, plane) - 6 * u[at]);
});

INLAY_KERNEL(dot, (INLAY_FOR(i, n), INLAY_IN(double, x), INLAY_IN(double, y), INLAY_SUM(double, total)), {
    *total = x[i] * y[i];
});

INLAY_KERNEL(norm, (INLAY_FOR(i, n), INLAY_IN(float, x), INLAY_MAX(float, largest)), {
    *largest = fabsf(x[i]);
});

INLAY_KERNEL(least, (INLAY_FOR(i, n), INLAY_IN(int32_t, x), INLAY_MIN(int32_t, lowest)), {
    *lowest = x[i];
});

// Each item must wait for the last, so this one cannot be vectorised.
INLAY_KERNEL(serial, (INLAY_FOR(i, n), INLAY_VALUE(float, a), INLAY_INOUT(float, y)), {
    inlay_atomic_add(y, a * (float)i);
});

// clang-format on

const inlay_kernel *kernels[] = {&saxpy, &heat, &dot, &norm, &least, &serial};
