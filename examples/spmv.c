// x = A x, a few times, for a sparse matrix whose rows are spread over any number of ranks. Each
// rank multiplies by its own part of x while the rest travels. It runs in device memory and then in
// managed memory, on a GPU if there is one, and checks the result and the number of waits.
//
//     mpicc -O2 -Iinclude examples/spmv.c -o spmv && mpirun -n 3 ./spmv
#include <inlay/inlay_mpi.h>

#include <stdio.h>

enum { N = 1000, ROW = 4, ITERATIONS = 4 };

// clang-format off
INLAY_KERNEL(multiply, (INLAY_FOR(i, rows), INLAY_IN(int64_t, starts), INLAY_IN(int64_t, columns),
                        INLAY_IN(double, values), INLAY_IN(double, x), INLAY_VALUE(bool, adds),
                        INLAY_INOUT(double, y)), {
    double sum = adds ? y[i] : 0;
    for (int64_t at = starts[i]; at < starts[i + 1]; at++)
        sum += values[at] * x[columns[at]];
    y[i] = sum;
});
// clang-format on

// The k-th entry of row i. Whole numbers keep every sum exact.
static int64_t column_of(int64_t i, int64_t k) {
    return (i + k * (k + i % 7) * (k == 3 ? i : 1)) % N;
}

static double value_of(int64_t i, int64_t k) {
    return (double)((i + 2 * k) % 5 - 2);
}

static double exact(int64_t i, int iterations) {
    double sum = iterations == 0 ? (double)(i % 11 - 5) : 0;
    for (int64_t k = 0; k < ROW && iterations > 0; k++)
        sum += value_of(i, k) * exact(column_of(i, k), iterations - 1);
    return sum;
}

typedef struct csr {
    int64_t starts[N + 1], columns[N * ROW];
    double values[N * ROW];
} csr;

// A rank's rows, in two parts: the columns whose x it owns, and those whose x it imports.
typedef struct share {
    csr own, other;
    double x[2][N], ghosts[N];
} share;

// Lists the imported columns in `needed`, and returns how many there are.
static int64_t assemble(share *mine, int64_t first, int64_t rows, int64_t *needed) {
    int64_t count = 0, place[N] = {0}; // in `needed`, from 1
    for (int64_t i = 0; i < rows; i++) {
        mine->x[0][i] = exact(first + i, 0);
        mine->own.starts[i + 1] = mine->own.starts[i];
        mine->other.starts[i + 1] = mine->other.starts[i];
        for (int64_t k = 0; k < ROW; k++) {
            int64_t column = column_of(first + i, k);
            bool owned = column >= first && column < first + rows;
            if (!owned && !place[column]) {
                needed[count++] = column;
                place[column] = count;
            }
            csr *part = owned ? &mine->own : &mine->other;
            part->columns[part->starts[i + 1]] = owned ? column - first : place[column] - 1;
            part->values[part->starts[i + 1]++] = value_of(first + i, k);
        }
    }
    return count;
}

static inlay_status iterate(inlay_context *context, inlay_exchange plan, inlay_stream stream,
                            int64_t rows, share *s, int iteration) {
    double *x = s->x[iteration % 2], *y = s->x[1 - iteration % 2];
    INLAY_TRY(inlay_import_begin(context, plan, x, s->ghosts));
    INLAY_TRY(INLAY_LAUNCH(stream, multiply, rows, s->own.starts, s->own.columns, s->own.values, x,
                           false, y));
    for (bool arrived = false; !arrived;) // the host could do other work here
        INLAY_TRY(inlay_exchange_arrived(context, plan, &arrived));
    INLAY_TRY(INLAY_LAUNCH(stream, multiply, rows, s->other.starts, s->other.columns,
                           s->other.values, s->ghosts, true, y));
    return inlay_exchange_end(context, plan);
}

static inlay_status solve(inlay_context *context, inlay_exchange plan, inlay_stream stream,
                          inlay_indices rows, const share *mine, inlay_memory kind) {
    static share result;
    inlay_device *device = stream.device;
    void *there = NULL;
    INLAY_TRY(inlay_allocate(device, kind, sizeof *mine, &there));
    INLAY_TRY(inlay_copy(stream, &(inlay_copy_desc){there, mine, sizeof *mine, .count = 1}));

    const inlay_waits before = inlay_device_waits(device);
    for (int iteration = 0; iteration < ITERATIONS; iteration++)
        INLAY_TRY(iterate(context, plan, stream, rows.count, there, iteration));
    const inlay_waits after = inlay_device_waits(device);
    const int64_t each = device == inlay_device_at(context, 0) ? 0 : 2; // the CPU needs none
    if (after.device != before.device || after.stream != before.stream ||
        after.event != before.event + each * ITERATIONS)
        return inlay_error(INLAY_FAILED, "the waits are not just %d for events", (int)each);

    INLAY_TRY(inlay_copy(stream, &(inlay_copy_desc){&result, there, sizeof result, .count = 1}));
    INLAY_TRY(inlay_stream_wait(stream));
    for (int64_t i = 0; i < rows.count; i++)
        if (result.x[ITERATIONS % 2][i] != exact(rows.first + i, ITERATIONS))
            return inlay_error(INLAY_FAILED, "x[%d] is wrong", (int)(rows.first + i));
    INLAY_TRY(inlay_wait(context)); // so that all have checked
    if (inlay_rank(context) == 0)
        printf("spmv is right in %s memory on %s, with %d event waits an iteration\n",
               kind == INLAY_MEMORY_DEVICE ? "device" : "managed", device->info.backend, (int)each);
    return inlay_free(device, kind, there);
}

static inlay_status run(void) {
    static share mine;
    static int64_t needed[N];
    inlay_context *context = NULL;
    inlay_exchange plan;
    INLAY_TRY(inlay_open_mpi(MPI_COMM_WORLD, NULL, &context));
    inlay_device *device = inlay_device_at(context, inlay_device_count(context) - 1);
    const int64_t rank = inlay_rank(context), ranks = inlay_rank_count(context);
    const int64_t first = N * rank / ranks, rows = N * (rank + 1) / ranks - first;

    inlay_exchange_desc desc = {.owned = {.count = rows, .first = first},
                                .needed = {assemble(&mine, first, rows, needed), needed, 0},
                                .type = INLAY_DOUBLE};
    INLAY_TRY(inlay_kernel_prepare(device, &multiply)); // loading it may wait for the whole device
    INLAY_TRY(inlay_stream_create(device, &desc.stream));
    INLAY_TRY(inlay_exchange_create(context, &desc, &plan));
    INLAY_TRY(solve(context, plan, desc.stream, desc.owned, &mine, INLAY_MEMORY_DEVICE));
    INLAY_TRY(solve(context, plan, desc.stream, desc.owned, &mine,
                    device->info.managed_memory ? INLAY_MEMORY_MANAGED : INLAY_MEMORY_DEVICE));
    INLAY_TRY(inlay_stream_destroy(desc.stream));
    return inlay_close(context);
}

int main(int argc, char **argv) {
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    inlay_status status = run();
    if (status.code != INLAY_OK) {
        fprintf(stderr, "spmv: %s\n", status.message);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    return MPI_Finalize();
}
