// The cases for simulated GPUs, of which there is one for each rank.
#ifndef INLAY_TESTS_PBLAS_GPU_CASES_H
#define INLAY_TESTS_PBLAS_GPU_CASES_H

#include <ctype.h>

#include "tests/drivers/probe.h"
#include "tests/support/guarded_square.h"
#include "tests/tools/pblas/fixture.h"

// NULL until the driver is loaded.
static const sim_probe *driver(void) {
    const char *const names[] = {"libcuda.so.1", "libamdhip64.so.5", "libamdhip64.so.6",
                                 "libamdhip64.so.7", "libze_simulated.so.1"};
    const sim_probe *probe = NULL;
    for (int i = 0; !probe && i < COUNT(names); i++)
        probe = sim_probe_of(names[i]);
    return probe;
}

// The first case, since a driver stays loaded.
static void small_calls_load_no_driver(void **state) {
    (void)state;
    grid on = grid_of_all();
    assert_no_faults(faults_of_a_cube(&on, SMALL));
    assert_null(driver());
    grid_exit(&on);
}

static size_t bytes_of(const problem *p, int which) {
    return p->operands[which].elements * (size_t)inlay_type_size(p->type);
}

// The uploads are left unfinished on the default stream, and the downloads use another. Level Zero
// has no default stream, so there they are finished first.
static int faults_on_device(problem *p, inlay_device *gpu, int moved) {
    inlay_stream before = {0}, after = {0};
    void *pinned[3] = {NULL};
    const bool has_default = strcmp(gpu_backend, "ze") != 0;
    assert_ok(has_default ? inlay_stream_wrap(gpu, NULL, &before)
                          : inlay_stream_create(gpu, &before));
    assert_ok(inlay_stream_create(gpu, &after));
    for (int i = A; i <= C; i++) {
        operand *matrix = &p->operands[i];
        int64_t bytes = (int64_t)bytes_of(p, i);
        if (!(moved >> i & 1))
            continue;
        assert_ok(inlay_allocate(gpu, INLAY_MEMORY_PINNED, bytes, &pinned[i]));
        assert_ok(inlay_allocate(gpu, INLAY_MEMORY_DEVICE, bytes, &matrix->passed));
        memcpy(pinned[i], matrix->local, (size_t)bytes);
    }
    for (int i = A; i <= C; i++)
        if (pinned[i])
            assert_ok(inlay_copy(before, &(inlay_copy_desc){p->operands[i].passed, pinned[i],
                                                            (int64_t)bytes_of(p, i), .count = 1}));
    if (!has_default)
        assert_ok(inlay_stream_wait(before));
    problem_run(p);
    assert_ok(inlay_stream_destroy(before)); // a rank that owns none of them has not waited
    for (int i = A; i <= C; i++) {
        operand *matrix = &p->operands[i];
        if (!pinned[i])
            continue;
        assert_ok(inlay_copy(after, &(inlay_copy_desc){matrix->local, matrix->passed,
                                                       (int64_t)bytes_of(p, i), .count = 1}));
        assert_ok(inlay_stream_wait(after));
        assert_ok(inlay_free(gpu, INLAY_MEMORY_DEVICE, matrix->passed));
        assert_ok(inlay_free(gpu, INLAY_MEMORY_PINNED, pinned[i]));
    }
    assert_ok(inlay_stream_destroy(after));
    return problem_faults(p);
}

// All GPUs of the node, as the program sees them. The caller closes `*application`.
static const inlay_discovery *open_gpus(inlay_context **application) {
    assert_ok(inlay_open(&(inlay_options){.backends = gpu_backend}, application));
    const inlay_discovery *found = NULL;
    for (int i = 0; !found || !found->devices; i++)
        found = &inlay_backend_at(*application, i + 1)->found;
    return found;
}

// Each rank has other operands on a device, which is not always the one that it was assigned.
static void operands_may_be_in_device_memory(void **state) {
    (void)state;
    inlay_context *application = NULL;
    const inlay_discovery *found = open_gpus(&application);
    grid on = grid_of_all();
    int faults = 0;
    for (int round = 0; round < 32 + 4 * ROUTINES; round++) {
        const routine r = round < 32 ? GEMM : (routine)((round - 32) / 4);
        const int large = r >= GEADD && r != POTRF ? LARGE_COPY : LARGE;
        const int size = round % 2 ? large : SMALL;
        problem p = problem_of(r, &on, size, size, size, &random_numbers);
        inlay_device *gpu = &found->devices[(rank + round / 16) % found->device_count];
        const int moved = r == GEMM ? (round / 2 + 3 * rank) % 8 : 7 - (round / 2 + rank) % 2 * 3;
        faults += faults_on_device(&p, gpu, moved);
        problem_free(&p);
    }
    grid_exit(&on);
    assert_ok(inlay_close(application));
    assert_no_faults(faults);
}

// `square` says where the operand with a triangle is to be.
static int faults_with_a_guard(routine r, const grid *on, int n, guarded_square square) {
    problem p = problem_of(r, on, n, n, n, &random_numbers);
    const int which = r == POTRF || (r >= SYRK && r <= HER2K) ? C : A;
    operand *x = &p.operands[which];
    problem_deal_columns(&p, which);
    square.order = n;
    square.size = inlay_type_size(p.type);
    square.lower = toupper(p.uplo) == 'L';
    square.unit_diagonal = (r == TRMM || r == TRSM) && toupper(p.diag) == 'U';
    guard_square(&square, driver(), x->local);
    x->passed = square.local;
    x->descriptor[8] = (int)square.ld;
    int faults = problem_run(&p) != 0;
    unguard_square(&square, x->local);
    faults += problem_faults(&p);
    problem_free(&p);
    return faults;
}

// A lower triangle of ones multiplies its own first column, so the drop-in must copy it first.
static int faults_with_an_overlap(const grid *on, guarded_square square) {
    const int n = SMALL, one = 1;
    const double alpha = 1;
    double x[SMALL * SMALL];
    for (int i = 0; i < COUNT(x); i++)
        x[i] = 1;
    square.order = n;
    square.size = sizeof *x;
    square.lower = true;
    guard_square(&square, driver(), x);
    const int of_x[] = {1, on->context, n, n, 1, 1, 0, 0, (int)square.ld};
    inlay_pdtrmm_("L", "L", "N", "N", &n, &one, &alpha, square.local, &one, &one, of_x,
                  square.local, &one, &one, of_x);
    unguard_square(&square, x);
    int faults = 0;
    for (int i = 0; i < n; i++)
        faults += x[i] != (rank == 0 ? i + 1 : 1);
    return faults;
}

// On the host and on two GPUs, of which at most one is the rank's own.
static void the_unused_triangle_is_never_touched(void **state) {
    (void)state;
    inlay_context *application = NULL;
    const inlay_discovery *found = open_gpus(&application);
    const grid on = grid_from(0, 1, ranks);
    int faults = 0;
    for (int place = 0; place < 3; place++) {
        const guarded_square square = {.rank = rank,
                                       .ranks = ranks,
                                       .gpu = place < 2 ? &found->devices[place] : NULL,
                                       .kind = INLAY_MEMORY_DEVICE};
        for (routine r = SYMM; r <= POTRF; r = r == TRSM ? POTRF : r + 1)
            faults += faults_with_a_guard(r, &on, SMALL, square) +
                      faults_with_a_guard(r, &on, LARGE, square);
        faults += faults_with_an_overlap(&on, square);
    }
    grid_exit(&on);
    assert_ok(inlay_close(application));
    assert_no_faults(faults);
}

// A bit for each device that has multiplied since `before`, which is then brought up to date.
static int64_t devices_used(int64_t *before) {
    int64_t used = 0;
    for (int device = 0; device < ranks; device++) {
        int64_t gemms = driver()->counters(device).gemms + driver()->counters(device).launches;
        used |= (int64_t)(gemms > before[device]) << device;
        before[device] = gemms;
    }
    return used;
}

static void disjoint_grids_work_at_once_on_different_gpus(void **state) {
    (void)state;
    int half = ranks / 2, faults = 0;
    const grid halves[] = {grid_from(0, half, 1), grid_from(half, 1, ranks - half)};
    int64_t gemms[MAX_RANKS] = {0}, used[2] = {0, 0};
    devices_used(gemms);
    for (int round = 0; round < 6; round++)
        faults += faults_of_a_cube(&halves[round % 2], LARGE);
    used[rank >= half] = devices_used(gemms);
    MPI_Allreduce(MPI_IN_PLACE, used, 2, MPI_INT64_T, MPI_BOR, MPI_COMM_WORLD);
    grid_exit(&halves[rank >= half]);
    assert_no_faults(faults);
    assert_true(used[0] && used[1] && !(used[0] & used[1]));
}

static int64_t device_memory_of_all(void) {
    int64_t bytes = 0;
    for (int device = 0; device < ranks; device++)
        bytes += driver()->counters(device).memory;
    return sum_over_ranks(bytes);
}

static void trimming_or_leaving_the_grid_gives_device_memory_back(void **state) {
    (void)state;
    grid on = grid_of_all();
    assert_no_faults(faults_of_a_cube(&on, LARGE) + faults_of_a_cube(&on, SMALL));
    assert_true(device_memory_of_all() > 0);
    inlay_pblas_trim();
    assert_int_equal(device_memory_of_all(), 0);
    assert_no_faults(faults_of_a_cube(&on, LARGE) + faults_of_a_cube(&on, SMALL));
    grid_exit(&on);
    assert_int_equal(device_memory_of_all(), 0);
}

#endif
