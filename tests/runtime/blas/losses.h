// Running a GEMM again and again, and losing a GPU at a later point each time.
#ifndef INLAY_TESTS_RUNTIME_BLAS_LOSSES_H
#define INLAY_TESTS_RUNTIME_BLAS_LOSSES_H

#include "tests/runtime/blas/problem.h"
#include "tests/runtime/memory/losable_gpus.h"

enum { PINS_C = 1, PINS_INPUTS };

typedef struct loss {
    inlay_options options;
    int gpus, rank;
    int64_t after; // calls of the driver
    int pins;      // a set of PINS_C and PINS_INPUTS
} loss;

typedef struct outcome {
    inlay_status status;
    int64_t lost, replayed; // over all ranks
} outcome;

static outcome multiply_and_lose(problem *p, loss how) {
    inlay_context *context = losable_open(how.options, how.gpus);
    inlay_device *gpu = inlay_device_at(context, 1);
    if (p->c.matrix.local)
        memcpy(p->c.matrix.local, p->c.original, p->c.bytes);
    void *a = pin_operand(&p->a, how.pins & PINS_INPUTS ? gpu : NULL);
    void *b = pin_operand(&p->b, how.pins & PINS_INPUTS ? gpu : NULL);
    void *c = pin_operand(&p->c, how.pins & PINS_C ? gpu : NULL);
    // Setting up takes many calls, and loses nothing.
    define(context, "set up", NULL, do_nothing);
    if (world_rank() == how.rank)
        losable_lose_after(0, how.after);
    outcome result = {multiply(context, p), 0, 0};
    result.lost = sum_over_ranks(device_statistics_of(context, 1).lost);
    result.replayed = sum_over_ranks(statistics_of(context).tasks_replayed);
    assert_int_equal(statistics_of(context).checkpoints, 0);
    assert_int_equal(statistics_of(context).peak_log_memory, 0);
    unpin_operand(&p->a, gpu, a);
    unpin_operand(&p->b, gpu, b);
    unpin_operand(&p->c, gpu, c);
    losable_close(context);
    return result;
}

// Loses the GPU ever later, until the call ends first. Returns how many tasks ran again.
static int64_t sweep_losses(problem p, loss how, int stride, void (*check)(problem *)) {
    int64_t replayed = 0;
    create_problem(&p);
    for (outcome result = {.lost = 1}; result.lost;
         how.after += stride + (stride > 2 ? how.after / 3 : 0)) {
        result = multiply_and_lose(&p, how);
        assert_ok(result.status);
        check(&p);
        replayed += result.replayed;
    }
    destroy_problem(&p);
    return replayed;
}

static problem small_problem(int m, int n, int k, double beta) {
    problem p = plain_problem(INLAY_DOUBLE, m, n, k, 16);
    p.beta.real = beta;
    p.c.contents = beta == 0 ? NANS : INTEGERS;
    return p;
}

static void has_equal_replicas(problem *p) {
    uint64_t hash = 0;
    for (size_t i = 0; i < p->c.bytes; i++)
        hash = hash * 1000003 + ((const unsigned char *)p->c.matrix.local)[i];
    assert_solved(p, 1e-11);
    assert_int_equal(sum_over_ranks((int64_t)(hash >> 8)), (int64_t)(hash >> 8) * world_size());
}

#endif
