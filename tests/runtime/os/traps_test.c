// A library that runs while traps are suspended leaves no mark on the program's environment.
#include <fenv.h>

#include "runtime/os/traps.h"
#include "tests/support/test.h"

extern int enable_traps(int exceptions) __asm__("feenableexcept");

// On x86-64, long doubles go to a unit with traps and flags of its own.
static void divide_by_zero(void) {
    volatile double narrow = 0;
    volatile long double wide = 0;
    narrow = 1 / narrow;
    wide = 1 / wide;
}

static void traps_flags_and_rounding_come_back(void **state) {
    (void)state;
    for (int i = 0; i < 2; i++) {
        const int traps = i ? FE_DIVBYZERO : 0;
        fesetenv(FE_DFL_ENV);
        feraiseexcept(FE_UNDERFLOW);
        const int flags = fetestexcept(FE_ALL_EXCEPT);
        enable_traps(traps);
        inlayi_traps saved = inlayi_suspend_traps();
        divide_by_zero();
        fesetround(FE_UPWARD);
        inlayi_resume_traps(&saved);
        assert_int_equal(fetestexcept(FE_ALL_EXCEPT), flags);
        assert_int_equal(fegetround(), FE_TONEAREST);
        assert_int_equal(enable_traps(0), traps);
    }
    fesetenv(FE_DFL_ENV);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(traps_flags_and_rounding_come_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
