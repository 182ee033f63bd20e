// The planner and the schedule, which are pure, at sizes that no test could run.
#include "tests/runtime/blas/dry_run.h"
#include "tests/runtime/blas/products.h"

static const inlay_resources one_core = {.threads = 1, .kernel_depth = 256};

static void the_block_size_changes_neither_products_nor_messages(void **state) {
    (void)state;
    for (int64_t block = 1; block <= 512; block *= 2) {
        inlay_gemm_desc desc = product(4096, 4096, 4096, block, 1, 2);
        inlayi_plan plan = inlayi_plan_gemm(&desc, &one_core);
        dry_run job = dry_run_job(&desc, &plan, 2);
        int64_t steps = plan.partitions[INLAYI_K].rounds;
        assert_in_range(steps, 8, 16);
        assert_int_equal(job.products, 2 * steps);
        assert_int_equal(job.messages_sent, steps);
        assert_int_equal(job.bytes_sent, 4096 * 4096 * 8);
    }
}

static void the_largest_matrix_stays_in_place(void **state) {
    (void)state;
    const struct {
        inlay_gemm_desc desc;
        inlay_algorithm best;
    } cases[] = {
        {product(16384, 16384, 16384, 64, 4, 4), INLAY_KEEP_C},
        {product(16384, 16384, 128, 64, 4, 4), INLAY_KEEP_C},
        {product(16384, 128, 16384, 64, 4, 4), INLAY_KEEP_A},
        {product(128, 16384, 16384, 64, 4, 4), INLAY_KEEP_B},
        {transposing_a(product(512, 512, 1 << 20, 64, 4, 4)), INLAY_SPLIT_K},
    };
    for (int i = 0; i < COUNT(cases); i++) {
        inlayi_plan best = inlayi_plan_gemm(&cases[i].desc, &one_core);
        int64_t bytes = dry_run_job(&cases[i].desc, &best, 16).bytes_sent;
        assert_int_equal(best.algorithm, cases[i].best);
        for (inlay_algorithm other = INLAY_KEEP_C; other <= INLAY_SPLIT_K; other++) {
            inlayi_plan plan = inlayi_plan_by(&cases[i].desc, &one_core, other);
            assert_true(bytes <= dry_run_job(&cases[i].desc, &plan, 16).bytes_sent);
        }
    }
}

static void a_tall_product_on_a_column_of_ranks_moves_only_c(void **state) {
    (void)state;
    inlay_gemm_desc desc = transposing_a(product(512, 512, 131072, 64, 2, 1));
    inlayi_plan plan = inlayi_plan_gemm(&desc, &one_core);
    assert_int_equal(dry_run_job(&desc, &plan, 2).bytes_sent, 512 * 512 * 8);
}

// Splitting K would send as much, but in pieces that have to be joined.
static void a_tall_product_on_a_row_of_ranks_sends_whole_panels(void **state) {
    (void)state;
    inlay_gemm_desc desc = transposing_a(product(512, 512, 131072, 64, 1, 2));
    inlayi_plan plan = inlayi_plan_gemm(&desc, &one_core);
    assert_int_equal(plan.algorithm, INLAY_KEEP_A);
    assert_true(inlayi_can_pack(&plan, &plan.operands[INLAYI_B]));
}

static void steps_add_no_pass_over_c(void **state) {
    const int64_t pass = one_core.kernel_depth;
    (void)state;
    for (int64_t k = 1; k < 12 * pass; k += 7) {
        inlay_gemm_desc desc = product(500, 500, k, 64, 1, 1);
        int64_t step = inlayi_plan_gemm(&desc, &one_core).partitions[INLAYI_K].size;
        assert_int_equal(k / step * inlayi_divide_up(step, pass) + inlayi_divide_up(k % step, pass),
                         inlayi_divide_up(k, pass));
    }
}

// The most that any rank sends, or receives.
static int64_t busiest_bytes(const inlay_gemm_desc *desc, const inlayi_plan *plan) {
    int64_t most = 0;
    for (int rank = 0; rank < inlayi_grid_size(&desc->c); rank++) {
        dry_run alone = dry_run_rank(*desc, plan, rank);
        int64_t bytes[2] = {0, 0};
        for (int64_t i = 0; i < alone.message_count; i++)
            bytes[alone.messages[i].sent] += alone.messages[i].bytes;
        most = inlayi_max(most, inlayi_max(bytes[0], bytes[1]));
        free(alone.messages);
    }
    return most;
}

// With a GPU the products take next to no time, so the busiest rank's bytes decide.
static void few_owners_are_not_made_to_feed_every_rank(void **state) {
    (void)state;
    const inlay_resources gpu = {0, 8, 1, 16 * INLAYI_GIB, 256, 0, 0, 0};
    const inlay_gemm_desc cases[] = {
        product(512, 1000, 2048, 1024, 12, 20), product(128, 64, 1000, 256, 12, 20),
        product(1000, 128, 128, 128, 1, 16), transposing_a(product(1000, 256, 64, 256, 16, 16))};
    for (int i = 0; i < COUNT(cases); i++) {
        inlayi_plan best = inlayi_plan_gemm(&cases[i], &gpu);
        int64_t bytes = busiest_bytes(&cases[i], &best);
        for (inlay_algorithm other = INLAY_KEEP_C; other <= INLAY_SPLIT_K; other++) {
            inlayi_plan plan = inlayi_plan_by(&cases[i], &gpu, other);
            assert_in_range(bytes, 0, 2 * busiest_bytes(&cases[i], &plan));
        }
    }
}

// Each row of ranks gets its panels of A from a column, and no one rank may pass them all on.
static void trees_from_outside_a_team_load_different_ranks(void **state) {
    (void)state;
    inlay_gemm_desc desc = product(512, 2048, 12000, 64, 8, 8);
    inlayi_plan plan = inlayi_plan_by(&desc, &one_core, INLAY_KEEP_B);
    assert_in_range(busiest_bytes(&desc, &plan), 1,
                    5 * dry_run_job(&desc, &plan, 64).bytes_sent / 64 / 2);
}

// Trees three levels deep, which the tests on real ranks cannot afford.
static void any_job_is_complete_and_as_estimated(void **state) {
    (void)state;
    random_state random = {3};
    for (int round = 0; round < 120; round++) {
        int p = random_between(&random, 1, 6), q = random_between(&random, 1, 30 / p);
        inlay_gemm_desc desc =
            product(random_between(&random, 1, 3000), random_between(&random, 1, 3000),
                    random_between(&random, 1, 3000), random_between(&random, 16, 128), p, q);
        if (round % 3 == 0)
            desc = transposing_a(desc);
        disturb(&random, &desc.a);
        disturb(&random, &desc.b);
        disturb(&random, &desc.c);
        desc.algorithm = (inlay_algorithm)(round % 5);
        desc.workspace = round % 2 ? 0 : INLAYI_MIB << random_between(&random, 1, 4);
        inlayi_plan plan = inlayi_plan_gemm(&desc, &one_core);
        dry_run job = dry_run_job(&desc, &plan, p * q);
        inlayi_plan_cost cost = inlayi_estimate_plan_cost(&plan, &one_core, 4000);
        assert_true(job.peak <= plan.workspace && plan.workspace <= plan.limit);
        if (!(cost.bytes >= 0.95 * (double)job.bytes_sent &&
              cost.bytes <= 1.05 * (double)job.bytes_sent) ||
            !(cost.messages >= 0.4 * (double)job.messages_sent &&
              cost.messages <= 2.5 * (double)job.messages_sent))
            fail_msg("round %d: %g bytes in %g messages were estimated, but %lld in %lld sent",
                     round, cost.bytes, cost.messages, (long long)job.bytes_sent,
                     (long long)job.messages_sent);
    }
}

// A rank's work is the same in each of these jobs.
static void a_ranks_schedule_follows_its_own_share(void **state) {
    (void)state;
    for (int side = 16; side <= 256; side *= 4) {
        const inlay_gemm_desc jobs[] = {
            product(INT64_C(1024) * side, INT64_C(1024) * side, 4096, 256, side, side),
            transposing_a(product(256, 256, INT64_C(8192) * side * side, 256, side * side, 1))};
        for (int i = 0; i < COUNT(jobs); i++) {
            inlayi_plan plan = inlayi_plan_gemm(&jobs[i], &one_core);
            for (int rank = 0; rank < side * side; rank = 3 * rank + 1) {
                dry_run alone = dry_run_rank(jobs[i], &plan, rank);
                assert_in_range(alone.products, 1, 16);
                assert_in_range(alone.message_count, 1, 2 * 16 * (1 + INLAYI_TREE_FANOUT));
                assert_in_range(alone.calls, 1, 200);
                free(alone.messages);
            }
        }
    }
}

static void every_shape_keeps_within_workspace_and_gpu_memory(void **state) {
    (void)state;
    random_state random = {11};
    for (int round = 0; round < 2000; round++) {
        int64_t size[3];
        for (int i = 0; i < 3; i++)
            size[i] = random_between(&random, 1, 1 << random_between(&random, 0, 28));
        int side = 1 << random_between(&random, 0, 9);
        inlay_gemm_desc desc = product(size[0], size[1], size[2], random_between(&random, 1, 512),
                                       side, random_between(&random, (side + 3) / 4, side));
        if (round % 3 == 0)
            desc = transposing_a(desc);
        desc.a.type = desc.b.type = desc.c.type = round % 7 ? INLAY_DOUBLE : INLAY_COMPLEX_DOUBLE;
        desc.algorithm = (inlay_algorithm)(round % 5);
        desc.workspace = round % 11 > 5 ? 0 : INLAYI_KIB << random_between(&random, 6, 20);
        inlay_resources resources = {0,
                                     random_between(&random, 1, 128),
                                     INT64_C(1) * (round % 2) * random_between(&random, 1, 4),
                                     INLAYI_MIB << random_between(&random, 0, 16),
                                     round % 3 ? 256 : random_between(&random, 8, 1024),
                                     0,
                                     0,
                                     0};
        inlayi_plan plan = inlayi_plan_gemm(&desc, &resources);
        for (int i = INLAYI_M; i <= INLAYI_K; i++) {
            const inlayi_partition *partition = &plan.partitions[i];
            assert_true(partition->rounds / partition->classes_per_rank * partition->sweep *
                            partition->size >=
                        inlayi_largest_share(partition->classes));
        }
        assert_true(plan.workspace <= plan.limit);
        assert_int_equal(plan.gpus, resources.gpus);
        assert_true(!plan.gpus || (inlayi_device_need(&plan) <= resources.device_memory &&
                                   inlayi_task_bytes(&plan) <= resources.device_memory));
    }
}

static void each_of_several_workers_gets_tiles(void **state) {
    (void)state;
    inlay_gemm_desc desc = product(4096, 4096, 4096, 256, 1, 1);
    for (int threads = 2; threads <= 128; threads++) {
        inlayi_plan plan =
            inlayi_plan_gemm(&desc, &(inlay_resources){.threads = threads, .kernel_depth = 384});
        assert_true(plan.partitions[INLAYI_M].sweep * plan.partitions[INLAYI_N].sweep >=
                    INT64_C(2) * threads);
    }
}

static void the_busiest_rank_decides_whether_a_product_is_small(void **state) {
    (void)state;
    const struct {
        inlay_gemm_desc desc;
        bool small;
    } cases[] = {
        {product(256, 256, 256, 64, 1, 1), true},
        {product(400, 400, 400, 64, 1, 1), false},
        {product(1000, 1000, 1000, 32, 8, 8), true},
        {product(1000, 1000, 1000, 1000, 8, 8), false}, // all on one rank
        {transposing_a(product(16, 16, 1 << 20, 64, 64, 1)), true},
        {transposing_a(product(16, 16, 1 << 20, 64, 8, 8)), false}, // on one column of them
        {product(20000, 20000, 0, 64, 32, 32), true},
    };
    for (int i = 0; i < COUNT(cases); i++)
        assert_int_equal(inlayi_gemm_is_small(&cases[i].desc), cases[i].small);
}

// One rank copies nothing, and each of two holds only the half of A that it receives.
static void aligned_operands_are_used_in_place(void **state) {
    (void)state;
    inlay_gemm_desc alone = transposing_a(product(3000, 3000, 3000, 7, 1, 1));
    inlayi_plan plan = inlayi_plan_gemm(&alone, &one_core);
    assert_int_equal(dry_run_job(&alone, &plan, 1).peak, 0);
    inlay_gemm_desc halves = product(3000, 3000, 1024, 0, 1, 2);
    plan = inlayi_plan_by(&halves, &one_core, INLAY_KEEP_C);
    assert_int_equal(dry_run_job(&halves, &plan, 2).peak, 3000 * 512 * 8);
}

static void a_plan_is_reused_only_for_its_own_arguments(void **state) {
    (void)state;
    static inlayi_plan_cache cache;
    const int lists[][2] = {{1, 0}, {1, 0}, {0, 1}};
    inlay_gemm_desc desc = product(300, 300, 300, 32, 1, 2);
    const inlayi_plan *plans[COUNT(lists)];
    for (int i = 0; i < COUNT(lists); i++) {
        desc.a.ranks = lists[i];
        plans[i] = inlayi_plan_cached(&cache, &desc, &one_core);
        assert_ptr_equal(plans[i]->operands[INLAYI_A].ranks, lists[i]);
    }
    assert_true(plans[0] == plans[1] && plans[1] != plans[2]);
    desc.alpha.real = 0;
    assert_int_equal(inlayi_plan_cached(&cache, &desc, &one_core)->partitions[INLAYI_K].rounds, 0);
}

static void a_program_can_plan_for_ranks_that_it_lacks(void **state) {
    (void)state;
    inlay_gemm_desc desc = product(4096, 4096, 4096, 256, 8, 8);
    inlay_gemm_plan plan = {0};
    desc.algorithm = INLAY_KEEP_C;
    assert_ok(inlay_plan_gemm(&desc, &(inlay_resources){.ranks = 64, .gpus = 1}, &plan));
    assert_true(plan.algorithm == INLAY_KEEP_C && plan.on_gpus);
    assert_true(plan.grid[0] == 8 && plan.grid[1] == 8 && plan.grid[2] == 1);
    assert_int_equal(plan.resources.device_memory, 16 * INLAYI_GIB);
    assert_int_equal(plan.matrix_memory, 3 * 512 * 512 * 8);
    assert_int_equal((int64_t)(plan.bytes + 0.5), 2 * 7 * 512 * 512 * 8);
    assert_int_equal((int64_t)(plan.lower_bound + 0.5), 3 * (1024 * 1024 - 512 * 512) * 8);

    assert_fails(inlay_plan_gemm(&desc, NULL, &plan), INLAY_INVALID, "needs 64 ranks");
    assert_fails(inlay_plan_gemm(&desc, &(inlay_resources){.gpus = -1}, &plan), INLAY_INVALID,
                 "negative");
    assert_fails(inlay_plan_gemm(NULL, NULL, &plan), INLAY_INVALID, "'desc' is null");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_block_size_changes_neither_products_nor_messages),
        cmocka_unit_test(the_largest_matrix_stays_in_place),
        cmocka_unit_test(a_tall_product_on_a_column_of_ranks_moves_only_c),
        cmocka_unit_test(a_tall_product_on_a_row_of_ranks_sends_whole_panels),
        cmocka_unit_test(steps_add_no_pass_over_c),
        cmocka_unit_test(few_owners_are_not_made_to_feed_every_rank),
        cmocka_unit_test(trees_from_outside_a_team_load_different_ranks),
        cmocka_unit_test(any_job_is_complete_and_as_estimated),
        cmocka_unit_test(a_ranks_schedule_follows_its_own_share),
        cmocka_unit_test(every_shape_keeps_within_workspace_and_gpu_memory),
        cmocka_unit_test(each_of_several_workers_gets_tiles),
        cmocka_unit_test(the_busiest_rank_decides_whether_a_product_is_small),
        cmocka_unit_test(aligned_operands_are_used_in_place),
        cmocka_unit_test(a_program_can_plan_for_ranks_that_it_lacks),
        cmocka_unit_test(a_plan_is_reused_only_for_its_own_arguments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
