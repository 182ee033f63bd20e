// The routines of libinlay_pblas.so, linked before ScaLAPACK. Arguments: `--gpus=BACKEND` where
// that is simulated, and `--threads` for MPI_THREAD_MULTIPLE in place of plain MPI_Init.
#define _DEFAULT_SOURCE
#include <math.h>
#include <sys/mman.h>

#include "tests/tools/pblas/argument_cases.h"
#include "tests/tools/pblas/gpu_cases.h"
#include "tests/tools/pblas/process_cases.h"
#include "tests/tools/pblas/routine_cases.h"

int omp_get_thread_num(void); // not every compiler's folder has omp.h

static bool thread_multiple;

static int random_size(void) {
    return random_between(&random_numbers, 0, 30) ? random_between(&random_numbers, 1, 45) : 0;
}

// Three grids are alive at a time, and each new one takes the number of one that has ended.
static void random_problems_agree_with_the_reference(void **state) {
    (void)state;
    inlay_pblas_statistics before = statistics();
    grid grids[] = {random_grid(), random_grid(), random_grid()};
    int faults = 0;
    for (int round = 0; round < 300; round++) {
        grid *on = &grids[random_between(&random_numbers, 0, COUNT(grids) - 1)];
        if (round % 25 == 24) {
            grid_exit(on);
            *on = random_grid();
        }
        int m = random_size(), n = random_size(), k = random_size();
        faults += faults_of_a_problem(on, m, n, k, &random_numbers);
    }
    for (int i = 0; i < COUNT(grids); i++)
        grid_exit(&grids[i]);
    inlay_pblas_statistics after = statistics();
    assert_no_faults(faults);
    assert_true(sum_over_ranks(after.direct_calls - before.direct_calls) > 50);
    assert_true(sum_over_ranks(after.task_calls - before.task_calls) > 50);
    assert_int_equal(sum_over_ranks(after.gpu_tasks - before.gpu_tasks) > 50, gpu_backend != NULL);
}

static void nan_that_is_not_needed_stays_out(void **state) {
    (void)state;
    grid on = grid_of_all();
    int faults = 0;
    for (int round = 0; round < 32; round++) {
        problem p = cube(&on, round & 1 ? LARGE : SMALL);
        if (round & 2)
            p.alpha = 0, p.operands[A].poisoned = p.operands[B].poisoned = true;
        if (round & 4 || !(round & 2))
            p.beta = 0, p.operands[C].poisoned = true;
        problem_fill(&p);
        problem_run(&p);
        faults += problem_faults(&p);
        problem_free(&p);
    }
    grid_exit(&on);
    assert_no_faults(faults);
}

// Each rank's scalars apply to its own part of C, whichever algorithm the shape calls for.
static void the_ranks_scalars_may_differ(void **state) {
    (void)state;
    const int shapes[][3] = {{SMALL, SMALL, SMALL}, {2, 2, 100}, {30, 1, 30},
                             {LARGE, LARGE, LARGE}, {7, 7, 110}, {100, 2, 100},
                             {2, 100, 100}};
    grid on = grid_of_all();
    int faults = 0;
    for (int round = 0; round < 12 * COUNT(shapes); round++) {
        const int *shape = shapes[round % COUNT(shapes)];
        problem p = problem_make(&on, shape[0], shape[1], shape[2], &random_numbers);
        p.alpha = 1 + (rank + round) % 3;
        p.beta = (rank + round / 3) % 3;
        problem_run(&p);
        faults += problem_faults(&p);
        problem_free(&p);
    }
    grid_exit(&on);
    assert_no_faults(faults);
}

// A and B are spread over all ranks. The first has all of C, and the others pass none.
static void a_rank_that_passes_no_c_takes_part(void **state) {
    (void)state;
    enum { MOST = 100 };
    static double ones[MOST * MOST], c[MOST * MOST];
    for (int i = 0; i < COUNT(ones); i++)
        ones[i] = 1;
    grid on = grid_from(0, 1, ranks);
    int faults = 0;
    for (int round = 0; round < 6; round++) {
        const int n = round % 2 ? LARGE : 2, k = MOST, one = 1;
        const int of_inputs[] = {1, on.context, MOST, MOST, 1, 1, 0, 0, MOST};
        const int of_c[] = {1, on.context, n, n, n, n, 0, 0, n};
        const double alpha = round >= 4, beta = 1;
        memcpy(c, ones, sizeof c);
        inlay_pdgemm_("N", "N", &n, &n, &k, &alpha, ones, &one, &one, of_inputs, ones, &one, &one,
                      of_inputs, &beta, rank || round < 2 ? NULL : c, &one, &one, of_c);
        for (int i = 0; rank == 0 && i < n * n; i++)
            faults += c[i] != alpha * k + 1;
    }
    grid_exit(&on);
    assert_no_faults(faults);
}

// The first rank has all of A and B, and the others pass none. C is spread over all of them.
static void alpha_may_be_zero_on_some_ranks(void **state) {
    (void)state;
    enum { MOST = 100 };
    static double ones[MOST * MOST], c[MOST * MOST];
    for (int i = 0; i < COUNT(ones); i++)
        ones[i] = 1;
    const int shapes[][2] = {{SMALL, SMALL}, {2, MOST}, {LARGE, LARGE}, {8, MOST}, {MOST, 2}};
    const double alphas[] = {3, 0, -INFINITY};
    grid on = grid_from(0, 1, ranks);
    int faults = 0;
    for (int round = 0; round < COUNT(shapes) * COUNT(alphas) * 2; round++) {
        const int n = shapes[round % COUNT(shapes)][0], k = shapes[round % COUNT(shapes)][1];
        const int one = 1, of_inputs[] = {1, on.context, MOST, MOST, MOST, MOST, 0, 0, MOST};
        const int of_c[] = {1, on.context, n, n, 1, 1, 0, 0, n};
        const int owned = n * ((n - rank + ranks - 1) / ranks);
        const double alpha = rank ? 0 : alphas[round % COUNT(alphas)], beta = 1 + round % 2;
        const double *input = alpha == 0 ? NULL : ones;
        memcpy(c, ones, sizeof c);
        inlay_pdgemm_("N", "N", &n, &n, &k, &alpha, input, &one, &one, of_inputs, input, &one, &one,
                      of_inputs, &beta, c, &one, &one, of_c);
        for (int i = 0; i < COUNT(c); i++)
            faults += c[i] != (i < owned ? alpha * k + beta : 1);
    }
    grid_exit(&on);
    assert_no_faults(faults);
}

// The terms have both signs and a positive sum, and the zeros' signs differ too.
static void special_values_do_not_depend_on_the_path(void **state) {
    (void)state;
    enum { DEEP = 1000 };
    static double a[SMALL * DEEP], b[SMALL * DEEP], c[SMALL * SMALL];
    grid on = grid_from(0, 1, ranks);
    int faults = 0;
    for (int round = 0; round < 8; round++) {
        const int n = round & 1 ? SMALL : 2, k = DEEP, one = 1, cancels = round & 2;
        const int of_a[] = {1, on.context, k, n, 1, round & 4 ? n : 1, 0, 0, k};
        const int of_c[] = {1, on.context, n, n, 1, 1, 0, 0, n};
        const double alpha = cancels ? -1 : INFINITY, beta = 0;
        for (int i = 0; i < COUNT(a); i++)
            a[i] = i % k < k / 2 ? -1 : cancels ? 1 : 2, b[i] = 1;
        inlay_pdgemm_("T", "N", &n, &n, &k, &alpha, a, &one, &one, of_a, b, &one, &one, of_a, &beta,
                      c, &one, &one, of_c);
        for (int i = 0; i < n * ((n - rank + ranks - 1) / ranks); i++)
            faults += c[i] != (cancels ? 0 : INFINITY) || signbit(c[i]);
    }
    grid_exit(&on);
    assert_no_faults(faults);
}

static void large_and_tiny_calls_alternate(void **state) {
    (void)state;
    inlay_pblas_statistics before = statistics();
    grid on = grid_of_all();
    int faults = 0;
    for (int round = 0; round < 10; round++)
        faults += faults_of_a_cube(&on, LARGE + 4 * round) + faults_of_a_cube(&on, 1 + round % 3);
    grid_exit(&on);
    assert_no_faults(faults);
    assert_int_equal(statistics().direct_calls - before.direct_calls, 10);
    assert_int_equal(statistics().task_calls - before.task_calls, 10);
}

// Unlike malloc, this gives the same address again, with other pages behind it.
static void *map_at(void *address, size_t bytes) {
    void *mapped = mmap(address, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);
    assert_true(mapped != MAP_FAILED);
    return mapped;
}

static void nothing_is_remembered_by_its_address(void **state) {
    (void)state;
    grid on = grid_of_all();
    int faults = 0;
    for (int size = SMALL; size <= LARGE; size += LARGE - SMALL) {
        problem p = cube(&on, size);
        operand *a = &p.operands[A];
        free(a->local);
        a->local = a->passed = map_at(NULL, bytes_of(&p, A));
        for (int round = 0; round < 3; round++, a->seed++) {
            if (round == 2)
                map_at(a->local, bytes_of(&p, A));
            problem_fill(&p);
            problem_run(&p);
            faults += problem_faults(&p);
        }
        munmap(a->local, bytes_of(&p, A));
        a->local = NULL;
        problem_free(&p);
    }
    grid_exit(&on);
    assert_no_faults(faults);
}

static void a_reused_number_is_a_new_grid(void **state) {
    (void)state;
    grid row = grid_from(0, 1, ranks);
    int faults = faults_of_a_cube(&row, SMALL) + faults_of_a_cube(&row, LARGE);
    grid_exit(&row);
    int backwards[MAX_RANKS];
    for (int i = 0; i < ranks; i++)
        backwards[i] = ranks - 1 - i;
    grid column = grid_map(ranks, 1, backwards);
    faults += faults_of_a_cube(&column, SMALL) + faults_of_a_cube(&column, LARGE);
    grid_exit(&column);
    assert_int_equal(column.context, row.context);
    assert_no_faults(faults);
}

// As blacs_exit makes them do, when they know the grids by different numbers.
static void ranks_may_leave_their_grids_in_any_order(void **state) {
    (void)state;
    const grid grids[] = {grid_of_all(), grid_from(0, 1, ranks)};
    int faults = faults_of_a_cube(&grids[0], LARGE) + faults_of_a_cube(&grids[1], LARGE);
    grid_exit(&grids[rank % 2]);
    grid_exit(&grids[1 - rank % 2]);
    assert_no_faults(faults);
}

static void any_thread_of_an_openmp_region_may_call(void **state) {
    (void)state;
    grid on = grid_of_all();
    int faults = 0, calls = 0;
#pragma omp parallel num_threads(2) reduction(+ : faults, calls)
    for (int round = 0; round < 4; round++) {
        if (omp_get_thread_num() != (round + rank) % 2) {
            faults += faults_of_a_cube(&on, LARGE) + faults_of_a_cube(&on, SMALL);
            calls++;
        }
#pragma omp barrier
    }
    grid_exit(&on);
    assert_no_faults(faults);
    assert_int_equal(calls, 4);
}

// Below MPI_THREAD_MULTIPLE, each has a grid of this rank alone.
static void two_threads_call_at_once_on_different_grids(void **state) {
    (void)state;
    grid grids[2];
    for (int i = 0; i < 2 * (thread_multiple ? 1 : ranks); i++) {
        grid made = thread_multiple ? grid_of_all() : grid_from(i / 2, 1, 1);
        if (made.context >= 0)
            grids[i % 2] = made;
    }
    uint64_t seed = random_bits(&random_numbers);
    int faults = 0, threads = 0;
#pragma omp parallel num_threads(2) reduction(+ : faults, threads)
    {
        int me = omp_get_thread_num();
        random_state random = {seed + (uint64_t)me};
        for (int round = 0; round < 12; round++)
            faults += faults_of_a_problem(&grids[me], LARGE, round % 3 ? LARGE : 2, LARGE, &random);
        threads++;
    }
    grid_exit(&grids[0]);
    grid_exit(&grids[1]);
    assert_no_faults(faults);
    assert_int_equal(threads, 2);
}

static _Atomic int reductions;

int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
    reductions++;
    return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}

static int reductions_in_a_large_call(const grid *on) {
    problem p = cube(on, LARGE);
    reductions = 0;
    problem_run(&p);
    const int count = reductions;
    assert_no_faults(problem_faults(&p));
    problem_free(&p);
    return count;
}

// Each costs a network's latency. Between the two calls the context serves another grid.
static void a_grid_takes_the_context_again_with_few_reductions(void **state) {
    (void)state;
    grid all = grid_of_all(), first = grid_from(0, 1, 1);
    (void)reductions_in_a_large_call(&all);
    assert_no_faults(faults_of_a_cube(&first, LARGE));
    assert_int_equal(reductions_in_a_large_call(&all), thread_multiple ? 3 : 1);
    grid_exit(&first);
    grid_exit(&all);
}

// Whether it grows in most batches of 500 calls, or by much after the first.
static bool heap_grows(problem *problems, int count, int batches) {
    int64_t settled = 0;
    int growing = 0;
    for (int batch = 0; batch < batches; batch++) {
        int64_t before = heap_in_use();
        for (int round = 0; round < 500; round++)
            problem_run(&problems[round % count]);
        growing += heap_in_use() > before;
        settled = batch == 0 ? heap_in_use() : settled;
    }
    int64_t growth = heap_in_use() - settled;
    print_message("the heap grew in %d batches, by %lld bytes\n", growing, (long long)growth);
    return growing > batches / 2 || growth > 256 << 10;
}

// A sanitizer has a heap of its own, and finds leaks itself.
static void ten_thousand_calls_do_not_grow_the_heap(void **state) {
    (void)state;
    grid on = grid_of_all();
    problem problems[10];
    for (int i = 0; i < COUNT(problems); i++) {
        problems[i] = cube(&on, i ? i : LARGE);
        problems[i].beta = 0;
    }
    // A leak shows in every trial, even in a table that doubles, since each is longer than all
    // before. MPI's lists grow only when a rank gets further ahead than ever, which cannot go on.
    bool grows = true;
    for (int batches = heap_in_use() > 0 ? 20 : 1; grows && batches <= 160; batches *= 2)
        grows = sum_over_ranks(heap_grows(problems, COUNT(problems), batches)) > 0;
    int faults = 0;
    for (int i = 0; i < COUNT(problems); i++) {
        faults += problem_faults(&problems[i]);
        problem_free(&problems[i]);
    }
    grid_exit(&on);
    assert_no_faults(faults + grows);
}

// The last case. The simulated drivers and LeakSanitizer then see what MPI_Finalize leaves.
static void a_grid_may_stay_until_mpi_ends(void **state) {
    (void)state;
    const grid grids[] = {grid_of_all(), grid_from(ranks - 1, 1, 1)};
    assert_no_faults(faults_of_a_cube(&grids[0], LARGE) + faults_of_a_cube(&grids[1], LARGE));
}

int main(int argc, char **argv) {
    const struct CMUnitTest first[] = {
        cmocka_unit_test(small_calls_load_no_driver),
        cmocka_unit_test(random_problems_agree_with_the_reference),
        cmocka_unit_test(every_routine_agrees_with_the_reference),
        cmocka_unit_test(beta_may_differ_between_ranks),
        cmocka_unit_test(small_calls_end_whatever_the_ranks_alphas),
        cmocka_unit_test(a_sum_in_one_layout_takes_any_alphas),
        cmocka_unit_test(potrf_gives_every_rank_the_first_bad_minor),
        cmocka_unit_test(gemr2d_copies_between_any_grids),
        cmocka_unit_test(gemr2d_has_a_form_for_c_and_one_for_integers),
        cmocka_unit_test(gemr2d_takes_a_leading_dimension_of_zero),
        cmocka_unit_test(an_input_may_overlap_the_output),
        cmocka_unit_test(nan_that_is_not_needed_stays_out),
        cmocka_unit_test(the_ranks_scalars_may_differ),
        cmocka_unit_test(a_rank_that_passes_no_c_takes_part),
        cmocka_unit_test(alpha_may_be_zero_on_some_ranks),
        cmocka_unit_test(special_values_do_not_depend_on_the_path),
        cmocka_unit_test(large_and_tiny_calls_alternate),
        cmocka_unit_test(nothing_is_remembered_by_its_address),
        cmocka_unit_test(a_reused_number_is_a_new_grid),
        cmocka_unit_test(ranks_may_leave_their_grids_in_any_order),
        cmocka_unit_test(any_thread_of_an_openmp_region_may_call),
        cmocka_unit_test(a_grid_takes_the_context_again_with_few_reductions),
        cmocka_unit_test(two_threads_call_at_once_on_different_grids),
    };
    const struct CMUnitTest on_cpus[] = {
        cmocka_unit_test(bad_arguments_are_reported_as_pblas_does),
        cmocka_unit_test(potrf_refuses_arguments_that_differ_between_ranks),
        cmocka_unit_test(an_idle_grid_costs_kilobytes),
        cmocka_unit_test(a_forked_child_may_use_a_grid_of_one_rank),
        cmocka_unit_test(ten_thousand_calls_do_not_grow_the_heap),
        cmocka_unit_test(a_grid_may_stay_until_mpi_ends),
    };
    const struct CMUnitTest on_gpus[] = {
        cmocka_unit_test(operands_may_be_in_device_memory),
        cmocka_unit_test(the_unused_triangle_is_never_touched),
        cmocka_unit_test(disjoint_grids_work_at_once_on_different_gpus),
        cmocka_unit_test(trimming_or_leaving_the_grid_gives_device_memory_back),
        cmocka_unit_test(a_grid_may_stay_until_mpi_ends),
    };
    const struct CMUnitTest huge[] = {cmocka_unit_test(a_part_may_be_over_two_gibibytes)};
    for (int i = 1; i < argc; i++) {
        thread_multiple |= strcmp(argv[i], "--threads") == 0;
        if (strncmp(argv[i], "--gpus=", 7) == 0)
            gpu_backend = argv[i] + 7;
    }
    setenv("INLAY_DIRECT_LIMIT", "4K", 1);
    setenv("INLAY_PLACEMENT", "gpu", 1);
    setenv("INLAY_BACKENDS", gpu_backend ? gpu_backend : "cpu", 1);
    const char *seed = getenv("INLAY_TEST_SEED");
    random_numbers.value = seed ? strtoull(seed, NULL, 10) : 1;

    int level = MPI_THREAD_MULTIPLE;
    if (thread_multiple)
        MPI_Init_thread(NULL, NULL, level, &level);
    else
        MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (level != MPI_THREAD_MULTIPLE || ranks < 2 || ranks > MAX_RANKS)
        MPI_Abort(MPI_COMM_WORLD, 2);
    int failed = cmocka_run_group_tests(first, NULL, NULL);
    if (getenv("INLAY_TEST_HUGE"))
        failed += cmocka_run_group_tests(huge, NULL, NULL);
    failed += gpu_backend ? cmocka_run_group_tests(on_gpus, NULL, NULL)
                          : cmocka_run_group_tests(on_cpus, NULL, NULL);
    MPI_Finalize();
    return failed;
}
