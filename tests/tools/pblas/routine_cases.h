// The cases for the routines other than p?gemm.
#ifndef INLAY_TESTS_PBLAS_ROUTINE_CASES_H
#define INLAY_TESTS_PBLAS_ROUTINE_CASES_H

#include "tests/tools/pblas/argument_cases.h"

// Collective over all ranks.
static bool took_both_paths(inlay_pblas_statistics before) {
    const inlay_pblas_statistics after = statistics();
    const int64_t direct = sum_over_ranks(after.direct_calls - before.direct_calls);
    return sum_over_ranks(after.task_calls - before.task_calls) > 0 && direct > 0;
}

// Frees the problem.
static int faults_of_a_run(problem p) {
    const int faults = p.on.context < 0 ? 0 : (problem_run(&p) != 0) + problem_faults(&p);
    problem_free(&p);
    return faults;
}

// A large call in every other round. Sizes of 0 and 1 are common.
static int size_for(int round, int large) {
    return round % 2 ? random_between(&random_numbers, large, large + 20)
                     : random_between(&random_numbers, 0, round % 4 ? 3 : 15);
}

// What a routine must not read or write is NaN.
static void every_routine_agrees_with_the_reference(void **state) {
    (void)state;
    for (routine r = SYMM; r < GEMR2D; r++) {
        const inlay_pblas_statistics before = statistics();
        const grid grids[] = {grid_of_all(), random_grid()};
        const int large = r >= GEADD && r != POTRF ? LARGE_COPY : LARGE;
        int faults = 0;
        for (int round = 0; round < 24; round++) {
            const int m = size_for(round, large), n = size_for(round, large);
            const int k = size_for(round, large);
            problem p = problem_of(r, &grids[round / 4 % 2], m, n, k, &random_numbers);
            if (round % 7 == 6 && r != POTRF)
                p.alpha = 0, p.operands[A].passed = p.operands[B].passed = NULL;
            if (round % 5 == 4 && r != POTRF && (p.alpha == 0 || (r != TRMM && r != TRSM)))
                p.beta = 0, p.operands[C].poisoned = true;
            problem_fill(&p);
            faults += faults_of_a_run(p);
        }
        grid_exit(&grids[0]);
        grid_exit(&grids[1]);
        assert_no_faults(faults);
        assert_true(took_both_paths(before));
    }
}

// With an alpha of 0, a rank whose beta is 1 has nothing to do, but the others wait for it.
static void beta_may_differ_between_ranks(void **state) {
    (void)state;
    static const routine routines[] = {SYMM, SYRK, SYR2K, GEADD};
    const grid on = grid_of_all();
    int faults = 0;
    for (int round = 0; round < 4 * COUNT(routines); round++) {
        const routine r = routines[round / 4];
        const int n = round % 2 == 0 ? SMALL : r == GEADD ? LARGE_COPY : LARGE;
        problem p = problem_of(r, &on, n, n, n, &random_numbers);
        p.alpha = round / 2 % 2;
        p.beta = (rank + round) % 3;
        faults += faults_of_a_run(p);
    }
    grid_exit(&on);
    assert_no_faults(faults);
}

// The results are undefined, but a later call must not receive a message that is left over.
static void small_calls_end_whatever_the_ranks_alphas(void **state) {
    (void)state;
    static const double alphas[][2] = {{2, 0}, {0, 2}, {2, INFINITY}, {NAN, 0}};
    static const int sizes[][3] = {{SMALL, SMALL, SMALL}, {24, 2, 3}, {2, 24, 3}};
    const grid on = grid_of_all();
    int faults = 0;
    for (routine r = SYMM; r < POTRF; r++) {
        for (int round = 0; round < COUNT(alphas) * COUNT(sizes); round++) {
            const int *size = sizes[round % COUNT(sizes)];
            problem p = problem_of(r, &on, size[0], size[1], size[2], &random_numbers);
            p.alpha = alphas[round / COUNT(sizes)][rank % 2];
            if (p.alpha == 0)
                p.operands[A].passed = p.operands[B].passed = NULL;
            problem_run(&p);
            faults += p.alpha == 0 ? problem_faults(&p) : 0;
            problem_free(&p);
        }
        faults += faults_of_a_cube(&on, SMALL);
    }
    grid_exit(&on);
    assert_no_faults(faults);
}

// ScaLAPACK runs it, since no data travels.
static void a_sum_in_one_layout_takes_any_alphas(void **state) {
    (void)state;
    const grid on = grid_from(0, 1, ranks);
    int faults = 0;
    for (int round = 0; round < 4; round++) {
        const int n = round % 2 ? LARGE_COPY : SMALL;
        problem p = problem_of(GEADD, &on, n, n, n, &random_numbers);
        problem_deal_columns(&p, A);
        problem_deal_columns(&p, C);
        p.transposes[A] = 'N';
        p.alpha = rank % 2;
        p.beta = round < 2 ? 1 : 2;
        problem_fill(&p);
        faults += faults_of_a_run(p);
    }
    grid_exit(&on);
    assert_no_faults(faults);
}

static void potrf_gives_every_rank_the_first_bad_minor(void **state) {
    (void)state;
    grid on = grid_of_all();
    int faults = 0;
    for (int round = 0; round < 12; round++) {
        const int n = round % 2 ? LARGE + round : SMALL;
        problem p = problem_of(POTRF, &on, n, n, n, &random_numbers);
        p.bad_pivot = round < 2 ? n : random_between(&random_numbers, 1, n);
        problem_fill(&p);
        faults += problem_run(&p) != p.bad_pivot;
        problem_free(&p);
    }
    grid_exit(&on);
    assert_no_faults(faults);
}

static void potrf_refuses_arguments_that_differ_between_ranks(void **state) {
    (void)state;
    grid on = grid_of_all();
    problem p = problem_of(POTRF, &on, SMALL, SMALL, SMALL, &random_numbers);
    p.n -= rank == 1;
    const int info = problem_run(&p);
    p.n = SMALL;
    p.uplo = rank ? 'U' : 'L';
    assert_no_faults((info != -2) + (problem_run(&p) != -1));
    problem_free(&p);
    grid_exit(&on);
}

// The two grids may overlap, be disjoint, or leave ranks out.
static void gemr2d_copies_between_any_grids(void **state) {
    (void)state;
    const inlay_pblas_statistics before = statistics();
    int faults = 0;
    for (int pair = 0; pair < 8; pair++) {
        const grid all = pair % 2 ? grid_of_all() : grid_from(0, ranks, 1);
        const grid from = pair < 2 ? grid_from(ranks - 1, 1, 1) : random_grid();
        const grid to = pair < 2 ? grid_from(0, 1, pair ? ranks : 1) : random_grid();
        for (int round = 0; round < 6; round++) {
            const int m = size_for(round, LARGE_COPY), n = size_for(round, LARGE_COPY);
            problem p = problem_between(&all, &from, &to, m, n, &random_numbers);
            if (from.context < 0) // nothing but the context is read
                memset(&p.operands[A].descriptor[2], 0xee, 7 * sizeof(int));
            if (to.context < 0)
                p.operands[C].passed = NULL;
            faults += faults_of_a_run(p);
        }
        grid_exit(&all);
        grid_exit(&from);
        grid_exit(&to);
    }
    assert_no_faults(faults);
    assert_true(took_both_paths(before));
}

// The last rank gathers a row that is dealt out to all.
static void gemr2d_has_a_form_for_c_and_one_for_integers(void **state) {
    (void)state;
    const grid all = grid_from(0, 1, ranks), last = grid_from(ranks - 1, 1, 1);
    const int of_a[] = {1, all.context, 1, ranks, 1, 1, 0, 0, 1};
    const int of_b[] = {1, last.context, 2, MAX_RANKS + 1, 5, 5, 0, 0, 2};
    int a = 100 + rank, b[MAX_RANKS + 1][2] = {{0}}, faults = 0;
    inlay_Cpigemr2d(1, ranks, &a, 1, 1, of_a, b[0], 2, 2, of_b, all.context);
    for (int j = 0; j <= MAX_RANKS; j++)
        faults += b[j][0] != 0 || b[j][1] != (last.context >= 0 && j && j <= ranks ? 99 + j : 0);
    grid_exit(&all);
    grid_exit(&last);
    assert_no_faults(faults);
}

// Unlike PBLAS, ScaLAPACK's p?gemr2d takes an LLD of 0 from a rank that has no rows.
static void gemr2d_takes_a_leading_dimension_of_zero(void **state) {
    (void)state;
    static double a[LARGE_COPY * LARGE_COPY], b[LARGE_COPY * LARGE_COPY];
    const grid on = grid_from(0, ranks, 1);
    int faults = 0;
    for (int round = 0; round < 2; round++) {
        const int n = round ? LARGE_COPY : SMALL, last = ranks - 1;
        const int of_a[] = {1, on.context, n, n, n, n, 0, 0, rank == 0 ? n : 0};
        const int of_b[] = {1, on.context, n, n, n, n, last, 0, rank == last ? n : 0};
        for (int i = 0; i < n * n; i++)
            a[i] = rank == 0 ? i : -2, b[i] = -1;
        inlay_Cpdgemr2d(n, n - 1, a, 1, 2, of_a, b, 1, 2, of_b, on.context);
        for (int i = 0; i < n * n; i++)
            faults += b[i] != (rank == last && i >= n ? i : -1);
    }
    grid_exit(&on);
    assert_no_faults(faults);
}

// The first rank's matrix goes to the last, as one piece, and then comes back transposed.
static void a_part_may_be_over_two_gibibytes(void **state) {
    (void)state;
    const grid all = grid_from(0, 1, ranks), first = grid_from(0, 1, 1);
    const int n = 16500, one = 1, of_a[] = {1, first.context, n, n, n, n, 0, 0, n};
    const int of_b[] = {1, all.context, n, n, n, n, 0, ranks - 1, n};
    const int of_c[] = {1, all.context, n, n, n, n, 0, 0, n};
    const double alpha = 1, beta = 0;
    const int64_t count = rank == 0 || rank == ranks - 1 ? (int64_t)n * n : 0;
    double *x = malloc((size_t)(count + 1) * sizeof *x);
    int64_t faults = 0;
    assert_non_null(x);
    for (int64_t i = 0; i < count; i++)
        x[i] = rank == 0 ? (double)i : -1;
    inlay_pdgemr2d_(&n, &n, x, &one, &one, of_a, x, &one, &one, of_b, &all.context);
    inlay_pdtran_(&n, &n, &alpha, x, &one, &one, of_b, &beta, x, &one, &one, of_c);
    for (int64_t i = 0; i < count; i++) {
        const int64_t expected = rank == 0 ? i % n * n + i / n : i;
        faults += x[i] != (double)expected;
    }
    free(x);
    grid_exit(&all);
    grid_exit(&first);
    assert_no_faults(faults);
}

// Element (i, j) is 1000 i + j. It is transposed in place, and then dealt out in another way.
static void an_input_may_overlap_the_output(void **state) {
    (void)state;
    static double x[2 * LARGE_COPY * 2 * LARGE_COPY];
    const grid on = grid_from(0, 1, ranks);
    int faults = 0;
    for (int round = 0; round < 2; round++) {
        const int share = round ? LARGE_COPY / ranks + 1 : 2, n = share * ranks, one = 1;
        const int cyclic[] = {1, on.context, n, n, 1, 1, 0, 0, n};
        const int blocked[] = {1, on.context, n, n, n, share, 0, 0, n};
        const double alpha = 1, beta = 0;
        for (int i = 0; i < n * share; i++) {
            const int column = i / n * ranks + rank;
            x[i] = 1000 * (i % n) + column;
        }
        inlay_pdtran_(&n, &n, &alpha, x, &one, &one, cyclic, &beta, x, &one, &one, cyclic);
        inlay_pdgemr2d_(&n, &n, x, &one, &one, cyclic, x, &one, &one, blocked, &on.context);
        for (int i = 0; i < n * share; i++) {
            const int column = rank * share + i / n;
            faults += x[i] != 1000 * column + i % n;
        }
    }
    grid_exit(&on);
    assert_no_faults(faults);
}

#endif
