// The short cuts in integer arithmetic, against the plain operators.
#include "runtime/os/base.h"
#include "tests/support/test.h"

static void quotients_match_the_operators(void **state) {
    (void)state;
    for (int power = 0; power < 63; power++) {
        for (int i = 0; i < 63 * 3 * 3 * 2; i++) {
            int64_t unit = inlayi_max(1, (INT64_C(1) << power) + i % 3 - 1);
            int64_t value = ((INT64_C(1) << i / 18) + i / 3 % 3 - 1) * (i / 9 % 2 ? -1 : 1);
            assert_int_equal(inlayi_quotient(value, unit), value / unit);
            assert_int_equal(inlayi_remainder(value, unit), value % unit);
            assert_int_equal(inlayi_divide_up(value, unit), value / unit + (value % unit != 0));
        }
    }
}

static void only_a_product_that_overflows_is_refused(void **state) {
    int64_t product = 0;
    (void)state;
    assert_true(inlayi_multiply(INT32_MAX, INT32_MAX, &product));
    assert_int_equal(product, (int64_t)INT32_MAX * INT32_MAX);
    assert_true(inlayi_multiply(INT64_MAX, 1, &product));
    assert_true(inlayi_multiply(INT64_MAX, 0, &product));
    assert_false(inlayi_multiply(UINT32_MAX, UINT32_MAX, &product));
    assert_false(inlayi_multiply(2, INT64_MAX / 2 + 1, &product));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quotients_match_the_operators),
        cmocka_unit_test(only_a_product_that_overflows_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
