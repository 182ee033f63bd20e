// Block-cyclic arithmetic, against dealing out the indices one by one. Needs nothing to run.
#include "runtime/matrix/distribution.h"
#include "tests/support/test.h"

static void check_axis(int64_t extent, int64_t block, int positions) {
    inlayi_axis axis = inlayi_make_axis(extent, block, positions, 1);
    int64_t dealt[8] = {0}, in_block = 0;
    int owner = 0;
    for (int64_t global = 0; global < extent; global++) {
        assert_int_equal(inlayi_axis_owner(axis, global), owner);
        assert_int_equal(inlayi_axis_local(axis, global), dealt[owner]);
        assert_int_equal(inlayi_axis_global(axis, owner, dealt[owner]), global);
        int64_t left = extent - global;
        assert_int_equal(inlayi_axis_run(axis, global),
                         positions == 1 ? left : inlayi_min(block - in_block, left));
        dealt[owner]++;
        if (++in_block == block) {
            in_block = 0;
            owner = (owner + 1) % positions;
        }
    }
    for (int position = 0; position < positions; position++)
        assert_int_equal(inlayi_axis_share(axis, position), dealt[position]);
}

static void an_axis_deals_blocks_in_turn(void **state) {
    (void)state;
    for (int64_t extent = 0; extent <= 40; extent++)
        for (int64_t block = 1; block <= 42; block++)
            for (int positions = 1; positions <= 7; positions++)
                check_axis(extent, block, positions);
}

static void ranks_fill_the_grid_by_rows(void **state) {
    (void)state;
    const inlay_matrix matrix = {INLAY_DOUBLE, 7, 10, NULL, 0, 2, 3, 2, 3};
    const int64_t rows[] = {4, 4, 4, 3, 3, 3, 0}, columns[] = {4, 3, 3, 4, 3, 3, 0};
    for (int rank = 0; rank < COUNT(rows); rank++) {
        assert_int_equal(inlay_local_rows(&matrix, rank), rows[rank]);
        assert_int_equal(inlay_local_columns(&matrix, rank), columns[rank]);
    }
    assert_int_equal(inlay_global_row(&matrix, 3, 2), 6);
    assert_int_equal(inlay_global_column(&matrix, 3, 3), 9);
    assert_int_equal(inlay_global_column(&matrix, 5, 1), 7);
}

static void zero_fields_have_defaults(void **state) {
    (void)state;
    inlay_matrix matrix = {.type = INLAY_FLOAT, .rows = 10, .columns = 5};
    assert_int_equal(inlay_local_rows(&matrix, 0), 10);
    assert_int_equal(inlay_local_columns(&matrix, 1), 0);
    assert_int_equal(inlayi_matrix_ld(&matrix, 0), 10);
    matrix.grid_rows = 3;
    assert_int_equal(inlay_local_rows(&matrix, 1), 4);
    assert_int_equal(inlay_local_rows(&matrix, 2), 2);
    assert_int_equal(inlay_global_row(&matrix, 2, 0), 8);
}

static void indices_pass_32_bits(void **state) {
    (void)state;
    const int64_t half = INT64_C(1) << 40;
    inlay_matrix matrix = {INLAY_FLOAT, 2 * half + 5, 1, NULL, 0, 256, INT64_MAX, 2, 2};
    assert_int_equal(inlay_local_rows(&matrix, 0), half + 5);
    assert_int_equal(inlay_local_rows(&matrix, 2), half);
    assert_int_equal(inlay_global_row(&matrix, 2, half - 1), 2 * half - 1);
    assert_int_equal(inlay_local_columns(&matrix, 0), 1);
    assert_int_equal(inlay_local_columns(&matrix, 1), 0);
}

static void bad_layouts_are_refused_by_name(void **state) {
    (void)state;
    double array[16];
    const struct {
        inlay_matrix matrix;
        const char *cause;
    } cases[] = {
        {{INLAY_DOUBLE, -1, 4, array, 0, 0, 0, 0, 0}, "negative size"},
        {{INLAY_DOUBLE, 4, 4, array, 0, -2, 0, 0, 0}, "negative block"},
        {{INLAY_DOUBLE, 4, 4, array, 0, 0, 0, 1, -1}, "negative grid"},
        {{INLAY_DOUBLE, 4, 4, array, 0, 0, 0, 2, 3}, "needs 6 ranks"},
        {{INLAY_DOUBLE, INT32_MAX, INT32_MAX, array, 0, 0, 0, 0, 0}, "overflows"},
        {{INLAY_DOUBLE, 4, 4, array, 3, 0, 0, 0, 0}, "ld = 3"},
        {{INLAY_DOUBLE, 4, 4, array, INT64_MAX, 0, 0, 0, 0}, "overflows"},
        {{INLAY_DOUBLE, 4, 4, NULL, 0, 0, 0, 0, 0}, "no array"},
    };
    for (int i = 0; i < COUNT(cases); i++)
        assert_fails(inlayi_matrix_check(&cases[i].matrix, "Left", 0, 3), INLAY_INVALID, "Left",
                     cases[i].cause);
    // A rank that owns nothing needs no array.
    assert_ok(inlayi_matrix_check(&cases[COUNT(cases) - 1].matrix, "Left", 1, 3));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_axis_deals_blocks_in_turn),
        cmocka_unit_test(ranks_fill_the_grid_by_rows),
        cmocka_unit_test(zero_fields_have_defaults),
        cmocka_unit_test(indices_pass_32_bits),
        cmocka_unit_test(bad_layouts_are_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
