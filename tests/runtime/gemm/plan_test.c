// The planner and the steps of K, which are pure, at sizes that no test could run.
#define INLAY_API // most of what <inlay/gemm.h> declares is not defined here
#include "runtime/gemm/steps.h"
#include "tests/support/test.h"

static inlay_matrix matrix(int64_t rows, int64_t columns, int64_t block, int p, int q) {
    return (inlay_matrix){INLAY_DOUBLE, rows,           columns,          NULL, 0, block,
                          block,        .grid_rows = p, .grid_columns = q};
}

static inlay_gemm_desc product(int64_t m, int64_t n, int64_t k, int64_t block, int p, int q) {
    return (inlay_gemm_desc){.a = matrix(m, k, block, p, q),
                             .b = matrix(k, n, block, p, q),
                             .c = matrix(m, n, block, p, q)};
}

static const inlayi_resources one_core = {.threads = 1, .kernel_depth = 256};

// Checks that the steps take each index of K once, and returns how many there are.
static int count_steps(const inlayi_plan *plan) {
    int64_t k = plan->operands[INLAYI_A].inner.extent, total = 0;
    bool *seen = test_calloc((size_t)k + 1, sizeof *seen);
    inlayi_steps steps = {0};
    int count = 0;
    assert_ok(inlayi_steps_open(&steps, plan));
    for (; inlayi_next_step(&steps); count++) {
        int64_t width = 0;
        for (int i = 0; i < steps.span_count; i++)
            for (int64_t j = 0; j < steps.spans[i].length; j++, width++) {
                assert_true(steps.spans[i].start + j < k && !seen[steps.spans[i].start + j]);
                seen[steps.spans[i].start + j] = true;
            }
        assert_int_equal(width, steps.width);
        assert_true(width <= plan->depth);
        total += width;
    }
    assert_int_equal(total, k);
    inlayi_steps_close(&steps);
    test_free(seen);
    return count;
}

static void steps_take_every_index_once(void **state) {
    (void)state;
    random_state random = {7};
    for (int round = 0; round < 400; round++) {
        // The longest have more blocks than one batch holds.
        int64_t k = random_between(&random, 0, round % 50 ? 3000 : 300000);
        inlay_gemm_desc desc =
            product(50, 60, k, round % 50 ? random_between(&random, 1, 200) : 1,
                    random_between(&random, 1, 9), random_between(&random, 1, 9));
        desc.b.block_rows = random_between(&random, 1, 200);
        inlayi_plan plan = inlayi_plan_gemm(&desc, &one_core);
        assert_true((count_steps(&plan) > 0) == (k > 0));
    }
}

static void the_block_size_changes_neither_tiles_nor_steps(void **state) {
    (void)state;
    for (int64_t block = 1; block <= 512; block *= 2) {
        inlay_gemm_desc desc = product(4096, 4096, 4096, block, 1, 2);
        inlayi_plan plan = inlayi_plan_gemm(&desc, &one_core);
        assert_true(plan.operands[INLAYI_A].tile >= 1024 && plan.operands[INLAYI_B].tile >= 1024);
        assert_true(plan.depth >= 256);
        assert_int_equal(count_steps(&plan), 4096 / plan.depth);
    }
}

static void every_shape_keeps_within_workspace_and_gpu_memory(void **state) {
    (void)state;
    random_state random = {11};
    for (int round = 0; round < 5000; round++) {
        int64_t size[3];
        for (int i = 0; i < 3; i++)
            size[i] = random_between(&random, 1, 1 << random_between(&random, 0, 24));
        int side = 1 << random_between(&random, 0, 9);
        inlay_gemm_desc desc = product(size[0], size[1], size[2], random_between(&random, 1, 512),
                                       side, random_between(&random, (side + 3) / 4, side));
        if (round % 3 == 0) {
            desc.transpose_a = INLAY_TRANSPOSE;
            desc.a.rows = size[2];
            desc.a.columns = size[0];
        }
        inlayi_resources resources = {random_between(&random, 1, 128), round % 2,
                                      INLAYI_MIB << random_between(&random, 1, 16),
                                      round % 5 ? 256 : 384};
        inlayi_plan plan = inlayi_plan_gemm(&desc, &resources);
        const inlayi_operand *a = &plan.operands[INLAYI_A], *b = &plan.operands[INLAYI_B];
        assert_true(a->tiles * a->tile >= inlay_local_rows(&desc.c, 0));
        assert_true(b->tiles * b->tile >= inlay_local_columns(&desc.c, 0));
        assert_true(INLAYI_STEPS_IN_FLIGHT * plan.step_bytes <= inlayi_workspace_limit(&desc));
        int64_t task_bytes = 8 * (a->tile * b->tile + plan.depth * (a->tile + b->tile));
        assert_true(!resources.gpus || 3 * task_bytes <= resources.gpu_memory);
    }
}

static void each_of_several_workers_gets_tiles(void **state) {
    (void)state;
    inlay_gemm_desc desc = product(4096, 4096, 4096, 256, 1, 1);
    for (int64_t threads = 2; threads <= 128; threads++) {
        inlayi_plan plan =
            inlayi_plan_gemm(&desc, &(inlayi_resources){.threads = threads, .kernel_depth = 384});
        assert_true(plan.operands[INLAYI_A].sweep * plan.operands[INLAYI_B].sweep >= 2 * threads);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_take_every_index_once),
        cmocka_unit_test(the_block_size_changes_neither_tiles_nor_steps),
        cmocka_unit_test(every_shape_keeps_within_workspace_and_gpu_memory),
        cmocka_unit_test(each_of_several_workers_gets_tiles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
