// Plans for ranks that have GPUs.
#include "tests/runtime/blas/dry_run.h"
#include "tests/runtime/blas/products.h"

#if defined(__SANITIZE_ADDRESS__)
enum { STRIDE = 7 }; // each plan takes long
#else
enum { STRIDE = 1 };
#endif

static inlay_resources gpu_ranks(int ranks, int64_t device_memory) {
    return (inlay_resources){ranks, 16, 1, device_memory, 256, 0, 0, 0};
}

static inlay_gemm_desc square_on(int64_t size, int ranks) {
    int rows = 1;
    for (int i = 1; i * i <= ranks; i++)
        rows = ranks % i ? rows : i;
    return product(size, size, size, 256, rows, ranks / rows);
}

typedef struct figures {
    double bytes, over_bound, seconds; // of a rank
} figures;

static figures figures_of(inlay_gemm_desc desc, const inlay_resources *resources,
                          inlay_algorithm algorithm) {
    desc.algorithm = algorithm;
    inlayi_plan plan = inlayi_plan_gemm(&desc, resources);
    double bytes = inlayi_estimate_plan_cost(&plan, resources, 256).bytes / resources->ranks;
    assert_int_equal(plan.gpus, 1);
    return (figures){bytes, bytes / inlayi_least_sent(&desc, resources->ranks),
                     inlayi_plan_estimate(&plan, resources).seconds};
}

// A plan that is far from the bound must be faster than one that is near it, unless that one does
// not fit. Returns whether it fits.
static bool check_faster_than_near_bound(const inlay_gemm_desc *desc,
                                         const inlay_resources *resources, double seconds) {
    const inlayi_plan_choice choice = inlayi_plan_near_bound(desc, resources);
    assert_true(choice.has_near_bound);
    const inlayi_plan *near = &choice.near_bound;
    assert_true(inlayi_estimate_plan_cost(near, resources, 2000).bytes / resources->ranks <=
                1.31 * inlayi_least_sent(desc, resources->ranks));
    // The planner leaves an eighth of the memory to fragmentation and bookkeeping.
    const bool fits = near->workspace <= resources->device_memory / 8 * 7 &&
                      inlayi_device_need(near) <= resources->device_memory / 8 * 7;
    if (fits && !(choice.near_bound_seconds >= 0.97 * seconds))
        fail_msg("N = %lld on %d ranks with %lld bytes: a plan near the bound takes %g as long",
                 (long long)desc->c.rows, resources->ranks, (long long)resources->device_memory,
                 choice.near_bound_seconds / seconds);
    return fits;
}

// Whether the ranks can make a grid that is nearly a cube, and each holds its block of C there.
static bool can_make_a_cube(int64_t size, const inlay_resources *resources) {
    double side = (double)size / inlayi_root(resources->ranks, 3);
    return resources->ranks >= 200 && 10 * 8 * side * side <= (double)resources->device_memory;
}

// Returns whether the chosen plan is within 1.3 times the bound.
static bool check_square(int64_t size, const inlay_resources *resources) {
    const inlay_gemm_desc desc = square_on(size, resources->ranks);
    const figures chosen = figures_of(desc, resources, INLAY_CHOOSE_ALGORITHM);
    if (chosen.over_bound <= 1.3)
        return true;
    for (inlay_algorithm each = INLAY_KEEP_C; each <= INLAY_SPLIT_K; each++) {
        figures other = figures_of(desc, resources, each);
        assert_true(other.seconds >= chosen.seconds || other.bytes > 0.95 * chosen.bytes);
    }
    if (resources->ranks == 3) // no plan from a 1 x 3 grid sends under 1.5 times the bound
        return false;
    const bool fits = check_faster_than_near_bound(&desc, resources, chosen.seconds);
    // Apart from the planner's model: a plan may send more only while its products hide most of
    // that, at 40 Tflop/s and 25 GB/s. Below these sizes the messages' latency decides.
    double computing = 2.0 * (double)size * (double)size * (double)size / resources->ranks / 40e12;
    bool waits = chosen.bytes / 25e9 > 2 * computing && size >= 65536;
    if (can_make_a_cube(size, resources) && (waits || !fits))
        fail_msg("N = %lld on %d ranks with %lld bytes sends %g times the bound", (long long)size,
                 resources->ranks, (long long)resources->device_memory, chosen.over_bound);
    return false;
}

static void square_products_send_near_the_bound_or_are_faster_for_sending_more(void **state) {
    (void)state;
    random_state random = {5};
    int cases = 0, near = 0;
    for (int ranks = 65536; ranks >= 2;
         ranks -= STRIDE * (1 + ranks / random_between(&random, 16, 64))) {
        for (int i = 0; i < 4; i++, cases++) {
            int64_t size = random_between(&random, 8192, 8192 << random_between(&random, 1, 6));
            inlay_resources resources =
                gpu_ranks(ranks, random_between(&random, 1, 140) * INLAYI_GIB);
            near += check_square(size, &resources);
        }
    }
    assert_in_range(near, cases * 2 / 3, cases);
}

static void every_count_of_a_few_ranks_is_near_the_bound_or_faster(void **state) {
    (void)state;
    for (int ranks = 2; ranks < 200; ranks += STRIDE) {
        const inlay_resources resources = gpu_ranks(ranks, 70 * INLAYI_GIB);
        for (int64_t size = 16384; size <= 131072; size *= 2)
            check_square(size, &resources);
    }
}

static void usual_jobs_that_wait_for_the_network_are_near_the_bound(void **state) {
    (void)state;
    const int counts[] = {2, 4, 6, 12, 24, 32, 64, 96, 128, 256, 1021, 4096, 27648, 65521, 65536};
    for (int i = 0; i < COUNT(counts); i++) {
        inlay_resources resources = gpu_ranks(counts[i], 70 * INLAYI_GIB);
        assert_true(check_square(counts[i] < 1000 ? 20000 : 131072, &resources));
    }
}

static void products_that_hide_their_panels_keep_c(void **state) {
    (void)state;
    for (int side = 2; side <= 64; side *= 2) {
        inlay_gemm_desc desc = square_on(INT64_C(32768) * side, side * side);
        inlay_resources resources = gpu_ranks(side * side, 70 * INLAYI_GIB);
        assert_int_equal(inlayi_plan_gemm(&desc, &resources).algorithm, INLAY_KEEP_C);
    }
}

// Keeping A would send as much, and leave the host the sums of C.
static void c_stays_unless_moving_it_clearly_gains(void **state) {
    (void)state;
    for (int64_t gflops = 1000; gflops < 200000; gflops += gflops / 2) {
        inlay_resources resources = gpu_ranks(4, 36 * INLAYI_GIB);
        resources.gpu_gflops = gflops;
        for (int64_t size = 16384; size <= 65536; size *= 2) {
            const inlay_gemm_desc desc = square_on(size, 4);
            assert_int_equal(inlayi_plan_gemm(&desc, &resources).algorithm, INLAY_KEEP_C);
        }
    }
}

// A desktop card is fast only in float.
static void each_precision_has_its_own_rate(void **state) {
    (void)state;
    inlay_resources resources = gpu_ranks(64, 20 * INLAYI_GIB);
    inlay_gemm_desc desc = square_on(32768, 64);
    resources.gpu_gflops = 1290;
    resources.gpu_gflops_fp32 = 82580;
    assert_int_equal(inlayi_plan_gemm(&desc, &resources).algorithm, INLAY_KEEP_C);
    desc.a.type = desc.b.type = desc.c.type = INLAY_FLOAT;
    assert_int_equal(inlayi_plan_gemm(&desc, &resources).algorithm, INLAY_SPLIT_K);
}

static void the_default_workspace_follows_the_gpus_and_spares_the_host(void **state) {
    (void)state;
    const int64_t gib = INLAYI_GIB;
    const struct {
        int gpus;
        int64_t device, host, asked, limit;
    } cases[] = {
        {0, 0, 512 * gib, 0, 64 * INLAYI_MIB}, {1, 70 * gib, 0, 0, 70 * gib},
        {2, 10 * gib, 512 * gib, 0, 20 * gib}, {2, 70 * gib, 64 * gib, 0, 16 * gib},
        {1, 70 * gib, 512 * gib, gib, gib},    {1, INLAYI_MIB, gib, 0, 64 * INLAYI_MIB},
    };
    for (int i = 0; i < COUNT(cases); i++) {
        inlay_gemm_desc desc = square_on(131072, 4096);
        inlay_resources resources = {4096, 1, cases[i].gpus, cases[i].device, 256, cases[i].host,
                                     0,    0};
        desc.workspace = cases[i].asked;
        inlayi_plan plan = inlayi_plan_gemm(&desc, &resources);
        assert_int_equal(plan.limit, cases[i].limit);
        assert_in_range(plan.workspace, 1, plan.limit);
    }
}

static inlayi_plan split_by(const inlay_gemm_desc *desc, const inlay_resources *resources,
                            inlayi_split_kind kind) {
    inlayi_plan_choice choice = inlayi_plan_choice_for(desc);
    inlayi_try_splits(&choice, desc, resources, kind, resources->ranks);
    return choice.fastest;
}

static void a_nested_grid_uses_what_each_rank_owns(void **state) {
    (void)state;
    const inlay_resources resources = gpu_ranks(16, 16 * INLAYI_GIB);
    for (int i = 0; i < 8; i++) {
        inlay_gemm_desc desc = product(4096, 4096, 4096, 64, 4, 4);
        desc.a.column_major = desc.b.column_major = desc.c.column_major = i & 1;
        desc.a.source_row = desc.c.source_row = i / 2;
        inlayi_plan plan = split_by(&desc, &resources, INLAYI_SPLIT_NESTED);
        // A rank works on 8 shares, and owns 2 of them and sometimes half of a third.
        assert_in_range(dry_run_job(&desc, &plan, 16).bytes_sent, 1, INT64_C(6) * 4096 * 4096 * 8);
    }
}

// A job is as slow as its busiest link, and many of split-k's panels come from outside their teams.
static void all_ranks_forward_about_as_much(void **state) {
    (void)state;
    const struct {
        int side;
        int64_t size;
    } jobs[] = {{4, 32768}, {6, 49152}, {8, 65536}, {8, 98304}};
    for (int i = 0; i < COUNT(jobs); i++) {
        const int ranks = jobs[i].side * jobs[i].side;
        const inlay_resources resources = gpu_ranks(ranks, 70 * INLAYI_GIB);
        const inlay_gemm_desc desc = square_on(jobs[i].size, ranks);
        const inlayi_plan plan = split_by(&desc, &resources, INLAYI_SPLIT_NESTED);
        const int64_t mean = dry_run_job(&desc, &plan, ranks).bytes_sent / ranks;
        for (int rank = 0; rank < ranks; rank++) {
            const dry_run run = dry_run_rank(desc, &plan, rank);
            free(run.messages);
            assert_in_range(run.bytes_sent, 1, mean + mean / 5);
        }
    }
}

static void any_split_is_complete_and_as_estimated(void **state) {
    (void)state;
    random_state random = {7};
    int with_idle = 0;
    for (int round = 0; round < 300; round++) {
        int p = random_between(&random, 1, 12), q = random_between(&random, 1, 48 / p);
        inlay_gemm_desc desc =
            product(random_between(&random, 1, 3000), random_between(&random, 1, 3000),
                    random_between(&random, 1, 3000), random_between(&random, 16, 128), p, q);
        if (round % 3 == 0)
            desc = transposing_a(desc);
        disturb(&random, &desc.a);
        disturb(&random, &desc.b);
        disturb(&random, &desc.c);
        inlay_resources resources = gpu_ranks(p * q, INLAYI_MIB << random_between(&random, 2, 8));
        inlayi_plan plan =
            split_by(&desc, &resources, round % 2 ? INLAYI_SPLIT_CUBE : INLAYI_SPLIT_NESTED);
        dry_run job = dry_run_job(&desc, &plan, p * q);
        double bytes = inlayi_estimate_plan_cost(&plan, &resources, 2000).bytes;
        with_idle += plan.idle_slots > 0;
        assert_true(job.peak <= plan.workspace && plan.workspace <= plan.limit);
        assert_true(bytes >= 0.93 * (double)job.bytes_sent &&
                    bytes <= 1.07 * (double)job.bytes_sent);
    }
    assert_in_range(with_idle, 30, 150);
}

// A's last rows of ranks do no products, and each of their ranks has a replica of its rows.
static void an_idle_rank_still_sends_its_replica(void **state) {
    (void)state;
    inlay_gemm_desc desc = product(3200, 2400, 3000, 32, 13, 3);
    desc.a.source_column = INLAY_REPLICATED;
    inlay_resources resources = gpu_ranks(39, INLAYI_GIB);
    inlayi_plan plan = split_by(&desc, &resources, INLAYI_SPLIT_CUBE);
    assert_true(plan.idle_slots > 0 && plan.partitions[INLAYI_N].axis.positions == 3);
    dry_run_job(&desc, &plan, 39);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(square_products_send_near_the_bound_or_are_faster_for_sending_more),
        cmocka_unit_test(every_count_of_a_few_ranks_is_near_the_bound_or_faster),
        cmocka_unit_test(usual_jobs_that_wait_for_the_network_are_near_the_bound),
        cmocka_unit_test(products_that_hide_their_panels_keep_c),
        cmocka_unit_test(c_stays_unless_moving_it_clearly_gains),
        cmocka_unit_test(each_precision_has_its_own_rate),
        cmocka_unit_test(the_default_workspace_follows_the_gpus_and_spares_the_host),
        cmocka_unit_test(a_nested_grid_uses_what_each_rank_owns),
        cmocka_unit_test(all_ranks_forward_about_as_much),
        cmocka_unit_test(any_split_is_complete_and_as_estimated),
        cmocka_unit_test(an_idle_rank_still_sends_its_replica),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
