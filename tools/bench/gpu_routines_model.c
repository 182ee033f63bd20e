// The routines of level3.h on one GPU, in modelled time; gpu_model.c says what that is.
//
//     tests/drivers/simulate cuda --time modelled --profile pcie5 -- gpu_routines_model [N]
//
// Each runs on matrices of order N, by default 16384, that are on the GPU, and Cholesky also from
// host memory. A share is the routine's rate over that of the BLAS's GEMM of that order. The bytes
// that cross the link are in units of one matrix. Exits with 1 if anything fails, and 2 on bad
// usage.
#define _DEFAULT_SOURCE
#include "tools/bench/modelled_rank.h"

#include "tools/bench/gpu_routines.h"

static inlay_status time_routine(inlay_context *context, routine r, int64_t n, void *const *arrays,
                                 const char *memory) {
    INLAY_TRY(call_routine(context, r, n, arrays));
    const outcome before = so_far();
    INLAY_TRY(call_routine(context, r, n, arrays));
    const outcome after = so_far();
    const double seconds = after.seconds - before.seconds, bytes = 8.0 * (double)(n * n);
    const double least = flops_of(r, n) / (2 * pow((double)n, 3)) * driver->dgemm_seconds(n, n, n);
    // Nothing is computed, so this stands in for a check of the result.
    if (!(after.computing - before.computing >= 0.9 * least))
        return inlay_error(INLAY_FAILED, "the GPU was not given all the work of %s",
                           routine_names[r]);
    printf(ROUTINE_ROW "%10.2f%8.3f%8.3f%8.3f\n", routine_names[r], memory, 1e3 * seconds,
           least / seconds, (after.uploaded - before.uploaded) / bytes,
           (after.downloaded - before.downloaded) / bytes);
    return inlay_ok();
}

static inlay_status time_in(inlay_context *context, int64_t n, inlay_memory memory,
                            const char *name) {
    inlay_device *gpu = inlay_device_at(context, 1);
    void *arrays[MATRICES] = {NULL};
    inlay_status status = inlay_ok();
    for (int i = A; i < MATRICES && status.code == INLAY_OK; i++)
        status = allocate_array(gpu, memory, 8 * n * n, &arrays[i]);
    const int end = n < 2048 ? POTRF : ROUTINES; // much of a small Cholesky is the CPU's
    for (int r = memory == INLAY_MEMORY_DEVICE ? 0 : POTRF; r < end; r++)
        if (status.code == INLAY_OK && r != GEADD) // whose rate is not one of flops
            status = time_routine(context, (routine)r, n, arrays, name);
    for (int i = A; i < MATRICES; i++)
        free_array(gpu, memory, 8 * n * n, arrays[i]);
    return status;
}

static inlay_status run(inlay_context *context, int64_t n) {
    INLAY_TRY(begin_model(context));
    printf("Modelled, not measured: doubles on %s, N = %" PRId64 ".\n%-9s%-10s%10s%8s%8s%8s\n",
           machine->name, n, "routine", "memory", "ms", "share", "up", "down");
    INLAY_TRY(time_in(context, n, INLAY_MEMORY_DEVICE, "device"));
    INLAY_TRY(time_in(context, n, INLAY_MEMORY_PINNED, "pinned"));
    return time_in(context, n, INLAY_MEMORY_HOST, "ordinary");
}

int main(int argc, char **argv) {
    int64_t n = 16384;
    if (argc > 2 || (argc > 1 && !inlayi_parse_count(argv[1], 128, 1 << 16, &n))) {
        fprintf(stderr, "usage: %s [N], with N from 128 to %d\n", argv[0], 1 << 16);
        return 2;
    }
    // The log's budget would follow the memory of this machine, not that of the modelled one.
    const inlay_options options = {.backends = getenv("INLAY_BACKENDS") ? NULL : "cuda",
                                   .threads = 1,
                                   .max_gpus = 1,
                                   .placement = INLAY_PLACE_GPU,
                                   .recovery_memory = 64 * INLAYI_GIB};
    inlay_context *context = NULL;
    inlay_status status = inlay_open(&options, &context);
    if (status.code == INLAY_OK)
        status = run(context, n);
    if (status.code != INLAY_OK)
        fprintf(stderr, "%s: %s\n", argv[0], status.message);
    (void)inlay_close(context);
    return status.code != INLAY_OK;
}
