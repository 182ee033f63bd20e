// The heat equation on a periodic 3-D grid, on any number of ranks, and on a GPU if there is one.
// The inside of each rank's box is updated while its halo travels.
//
//     mpicc -O2 -Iinclude examples/heat3d.c -o heat3d -lm && mpirun -n 8 ./heat3d
#include <inlay/inlay_mpi.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { NX = 24, NY = 20, NZ = 16, STEPS = 10 };
static const double rate = 0.125, turn = 6.283185307179586;

// Updates either the cells that touch a ghost, or the others.
// clang-format off
INLAY_KERNEL(diffuse, (INLAY_FOR(i, nx), INLAY_FOR(j, ny), INLAY_FOR(k, nz), INLAY_VALUE(bool, rim),
                       INLAY_VALUE(double, r), INLAY_IN(double, u), INLAY_OUT(double, next)), {
    const int64_t row = nx + 2, plane = row * (ny + 2), at = i + 1 + row * (j + 1) + plane * (k + 1);
    if (rim == (i == 0 || j == 0 || k == 0 || i == nx - 1 || j == ny - 1 || k == nz - 1))
        next[at] = u[at] + r * (u[at - 1] + u[at + 1] + u[at - row] + u[at + row] +
                                u[at - plane] + u[at + plane] - 6 * u[at]);
});
// clang-format on

// The solution at a place in a field, or NaN for a ghost. It is one wave, which only fades.
static double exact(const inlay_halo_desc *box, int64_t at, int steps) {
    double phase = 1, fading = 1;
    for (int d = 0; d < 3; at /= box->size[d++] + 2) {
        int64_t cell = at % (box->size[d] + 2) - 1;
        if (cell < 0 || cell == box->size[d])
            return NAN;
        phase += turn * (double)(box->first[d] + cell) / (double)box->extents[d];
        fading += 2 * rate * (cos(turn / (double)box->extents[d]) - 1);
    }
    return pow(fading, steps) * sin(phase);
}

// `host` holds this rank's field, before and after.
static inlay_status solve(inlay_context *context, inlay_halo_desc box, void *host, int64_t bytes) {
    inlay_device *device = inlay_device_at(context, inlay_device_count(context) - 1);
    const int64_t *n = box.size;
    inlay_exchange halo;
    void *fields[2];
    INLAY_TRY(inlay_stream_create(device, &box.stream));
    INLAY_TRY(inlay_halo_create(context, &box, &halo));
    for (int i = 0; i < 2; i++)
        INLAY_TRY(inlay_allocate(device, INLAY_MEMORY_DEVICE, bytes, &fields[i]));
    INLAY_TRY(inlay_copy(box.stream, &(inlay_copy_desc){fields[0], host, bytes, .count = 1}));

    for (int step = 0; step < STEPS; step++) {
        void *u = fields[step % 2], *next = fields[1 - step % 2];
        INLAY_TRY(inlay_halo_begin(context, halo, &u, 1));
        INLAY_TRY(INLAY_LAUNCH(box.stream, diffuse, n[0], n[1], n[2], false, rate, u, next));
        INLAY_TRY(inlay_exchange_end(context, halo));
        INLAY_TRY(INLAY_LAUNCH(box.stream, diffuse, n[0], n[1], n[2], true, rate, u, next));
    }

    INLAY_TRY(
        inlay_copy(box.stream, &(inlay_copy_desc){host, fields[STEPS % 2], bytes, .count = 1}));
    INLAY_TRY(inlay_stream_destroy(box.stream));
    for (int i = 0; i < 2; i++)
        INLAY_TRY(inlay_free(device, INLAY_MEMORY_DEVICE, fields[i]));
    return inlay_exchange_destroy(context, halo);
}

static inlay_status run(void) {
    static double u[(NX + 2) * (NY + 2) * (NZ + 2)];
    inlay_context *context = NULL;
    inlay_halo_desc box = {.dimensions = 3,
                           .extents = {NX, NY, NZ},
                           .periodic = {true, true, true},
                           .type = INLAY_DOUBLE,
                           .ghosts = {1, 1, 1}};
    INLAY_TRY(inlay_open_mpi(MPI_COMM_WORLD, NULL, &context));
    INLAY_TRY(inlay_halo_divide(&box, inlay_rank(context), inlay_rank_count(context)));
    const int64_t cells = (box.size[0] + 2) * (box.size[1] + 2) * (box.size[2] + 2);

    for (int64_t at = 0; at < cells; at++)
        u[at] = exact(&box, at, 0);
    INLAY_TRY(solve(context, box, u, cells * (int64_t)sizeof *u));
    for (int64_t at = 0; at < cells; at++) {
        double expected = exact(&box, at, STEPS);
        if (!isnan(expected) && !(fabs(u[at] - expected) < 1e-12))
            return inlay_error(INLAY_FAILED, "a cell is %.15g, not %.15g", u[at], expected);
    }

    INLAY_TRY(inlay_wait(context)); // so that all have checked
    if (inlay_rank(context) == 0)
        printf("heat3d is right on %d ranks\n", inlay_rank_count(context));
    return inlay_close(context);
}

int main(int argc, char **argv) {
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    inlay_status status = run();
    if (status.code != INLAY_OK) {
        fprintf(stderr, "heat3d: %s\n", status.message);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    return MPI_Finalize();
}
