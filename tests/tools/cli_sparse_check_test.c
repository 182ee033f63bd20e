// The check of `inlay spmm` must find each way in which a result can be wrong.
#include <math.h>

#include "tests/support/test.h"
#include "tools/cli/check/sparse_check.h"
#include "tools/cli/product/problem.h"

static matrix_rows two_by_two(const int32_t *starts, const int32_t *indices, const double *values) {
    const inlay_indices both = {.count = 2};
    return (matrix_rows){INLAY_DOUBLE, 2,    2,      starts[2], both,  both,
                         both,         both, starts, indices,   values};
}

// Of C = A A, where A has the rows (1, 2) and (0, 3).
static check_result check_square(matrix_rows c) {
    const inlayi_transport alone = inlayi_one_rank();
    const matrix_rows a =
        two_by_two((int32_t[]){0, 2, 3}, (int32_t[]){0, 1, 1}, (double[]){1, 2, 3});
    check_result result;
    assert_ok(check_sparse(&alone, &(sparse_check){{1, 0}, .a = a, .b = a, .c = c}, &result));
    return result;
}

static void only_the_right_product_passes(void **state) {
    (void)state;
    const int32_t starts[] = {0, 2, 3}, indices[] = {0, 1, 1};
    assert_ok(check_square(two_by_two(starts, indices, (double[]){1, 8, 9})).verdict);
    assert_fails(check_square(two_by_two(starts, indices, (double[]){1, 8 + 1e-12, 9})).verdict,
                 INLAY_FAILED, "failed: C[0, 1] is 8.000", "of 8");
    assert_fails(check_square(two_by_two(starts, indices, (double[]){1, 8, NAN})).verdict,
                 INLAY_FAILED, "failed: C[1, 1] is nan");
    assert_fails(check_square(two_by_two((int32_t[]){0, 1, 2}, indices, (double[]){1, 9})).verdict,
                 INLAY_FAILED, "C[0, 1] is missing");
    assert_fails(check_square(two_by_two((int32_t[]){0, 2, 4}, (int32_t[]){0, 1, 0, 1},
                                         (double[]){1, 8, 1e-300, 9}))
                     .verdict,
                 INLAY_FAILED, "failed: C[1, 0]");
}

static void a_gpu_suits_much_work_for_each_byte(void **state) {
    (void)state;
    problem large = {.m = 1000000,
                     .n = 1,
                     .k = 1000000,
                     .entries = {100000000},
                     .gemm.c = {.type = INLAY_DOUBLE, .grid_rows = 1, .grid_columns = 1}};
    assert_false(problem_suits_gpu(&large, 0, 8));
    assert_true(problem_suits_gpu(&large, 100, 8));
    large.n = 64;
    assert_true(problem_suits_gpu(&large, 0, 8));
    large.entries[0] = large.m;
    assert_false(problem_suits_gpu(&large, 0, 8));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_the_right_product_passes),
                                       cmocka_unit_test(a_gpu_suits_much_work_for_each_byte)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
