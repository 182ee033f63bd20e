// Laplace's equation by Jacobi's method, on a GPU if there is one. The kernel has two indices, a
// reduction, and a helper and a macro that it shares with the rest of the program.
//
//     cc -O2 -Iinclude examples/jacobi.c -pthread -ldl -lm && ./a.out
#include <inlay/inlay.h>

#include <math.h>
#include <stdio.h>

// clang-format off
#define CELL(i, j) ((i) + 1 + (nx + 2) * ((j) + 1))

INLAY_HELPERS(stencils,
    static const double weight = 0.25;
    static inline double mean(const double *u, int64_t row) {
        return weight * (u[-1] + u[1] + u[-row] + u[row]);
    }
);

INLAY_KERNEL(jacobi, (INLAY_FOR(i, nx), INLAY_FOR(j, ny), INLAY_IN(double, u),
                      INLAY_OUT(double, next), INLAY_MAX(double, change),
                      INLAY_USING(stencils), INLAY_USING_MACRO(CELL(i, j))), {
    next[CELL(i, j)] = mean(&u[CELL(i, j)], nx + 2);
    *change = fabs(next[CELL(i, j)] - u[CELL(i, j)]);
});

// One macro can define a kernel for any type.
#define CLEAR(T) INLAY_KERNEL(clear_##T, (INLAY_FOR(i, n), INLAY_OUT(T, x)), { x[i] = 0; })
CLEAR(double);
// clang-format on

enum { nx = 6, ny = 4, CELLS = (nx + 2) * (ny + 2) };

typedef struct state {
    double u[2][CELLS], change;
} state;

static inlay_status copy(inlay_stream stream, void *to, const void *from, int64_t bytes) {
    INLAY_TRY(inlay_copy(stream, &(inlay_copy_desc){to, from, bytes, .count = 1}));
    return inlay_stream_wait(stream);
}

// Sweeps there and back until nothing changes. `s` is in the device's memory.
static inlay_status solve(inlay_stream stream, state *host, state *s) {
    INLAY_TRY(copy(stream, s, host, sizeof *s));
    do {
        INLAY_TRY(INLAY_LAUNCH(stream, jacobi, nx, ny, s->u[0], s->u[1], &s->change));
        INLAY_TRY(INLAY_LAUNCH(stream, clear_double, 1, &s->change)); // a reduction starts from it
        INLAY_TRY(INLAY_LAUNCH(stream, jacobi, nx, ny, s->u[1], s->u[0], &s->change));
        INLAY_TRY(copy(stream, &host->change, &s->change, sizeof s->change));
    } while (host->change > 1e-9);
    return copy(stream, host, s, sizeof *s);
}

static inlay_status run(void) {
    static state host;
    inlay_context *context = NULL;
    inlay_stream stream;
    void *there = NULL;
    INLAY_TRY(inlay_open(NULL, &context));
    inlay_device *device = inlay_device_at(context, inlay_device_count(context) - 1);
    INLAY_TRY(inlay_stream_create(device, &stream));
    INLAY_TRY(inlay_allocate(device, INLAY_MEMORY_DEVICE, sizeof host, &there));

    // The boundary holds i + j, and so must the solution.
    for (int j = -1; j <= ny; j++)
        for (int i = -1; i <= nx; i++)
            if (i < 0 || j < 0 || i == nx || j == ny)
                host.u[0][CELL(i, j)] = host.u[1][CELL(i, j)] = i + j;
    INLAY_TRY(solve(stream, &host, there));
    for (int j = 0; j < ny; j++)
        for (int i = 0; i < nx; i++)
            if (!(fabs(host.u[0][CELL(i, j)] - (i + j)) < 1e-6))
                return inlay_error(INLAY_FAILED, "cell (%d, %d) is wrong", i, j);

    printf("jacobi is right on %s\n", device->info.backend);
    INLAY_TRY(inlay_free(device, INLAY_MEMORY_DEVICE, there));
    INLAY_TRY(inlay_stream_destroy(stream));
    return inlay_close(context);
}

int main(void) {
    inlay_status status = run();
    if (status.code != INLAY_OK)
        fprintf(stderr, "jacobi: %s\n", status.message);
    return status.code != INLAY_OK;
}
