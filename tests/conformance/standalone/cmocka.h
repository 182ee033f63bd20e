// Stands in for as much of cmocka as the conformance suite uses, on a machine that lacks it.
#ifndef INLAY_TESTS_CONFORMANCE_STANDALONE_CMOCKA_H
#define INLAY_TESTS_CONFORMANCE_STANDALONE_CMOCKA_H

#include <setjmp.h>
#include <stdio.h>

struct CMUnitTest {
    const char *name;
    void (*run)(void **state);
    int (*setup)(void **state), (*teardown)(void **state);
};

enum { OUTCOME_OK, OUTCOME_FAILED, OUTCOME_SKIPPED };

static jmp_buf case_exit;

#define print_message printf
#define print_error printf
#define skip() longjmp(case_exit, OUTCOME_SKIPPED)
#define assert_true(condition)                                                                     \
    ((condition) ? (void)0 : (printf("not true: %s\n", #condition), _fail(__FILE__, __LINE__)))
#define assert_null(pointer) assert_true((pointer) == NULL)
#define assert_int_equal(a, b) assert_true((a) == (b))
#define assert_memory_equal(a, b, size) assert_true(memcmp(a, b, size) == 0)
#define fail_msg(...) (printf(__VA_ARGS__), puts(""), _fail(__FILE__, __LINE__))
#define cmocka_unit_test_setup_teardown(run, setup, teardown)                                      \
    { #run, run, setup, teardown }
#define cmocka_run_group_tests_name(name, ...) cmocka_run_group_tests(__VA_ARGS__)
#define cmocka_run_group_tests(tests, setup, teardown)                                             \
    run_cases(tests, (int)(sizeof(tests) / sizeof *(tests)))

static inline _Noreturn void _fail(const char *file, int line) {
    printf("%s:%d: failed\n", file, line);
    longjmp(case_exit, OUTCOME_FAILED);
}

// Runs `fixture` if there is one, else `body`.
static inline int run_guarded(int (*fixture)(void **), void (*body)(void **), void **state) {
    switch (setjmp(case_exit)) {
    case OUTCOME_OK:
        if (fixture)
            return fixture(state) == 0 ? OUTCOME_OK : OUTCOME_FAILED;
        body(state);
        return OUTCOME_OK;
    case OUTCOME_SKIPPED:
        return OUTCOME_SKIPPED;
    default:
        return OUTCOME_FAILED;
    }
}

static inline int run_cases(const struct CMUnitTest *tests, int count) {
    static const char *const labels[] = {"[       OK ]", "[  FAILED  ]", "[  SKIPPED ]"};
    int failures = 0;
    for (const struct CMUnitTest *test = tests; test < tests + count; test++) {
        void *state = NULL;
        printf("[ RUN      ] %s\n", test->name);
        fflush(stdout);
        int outcome = run_guarded(test->setup, NULL, &state);
        if (outcome == OUTCOME_OK) {
            outcome = run_guarded(NULL, test->run, &state);
            if (run_guarded(test->teardown, NULL, &state) != OUTCOME_OK)
                outcome = OUTCOME_FAILED;
        }
        printf("%s %s\n", labels[outcome], test->name);
        failures += outcome == OUTCOME_FAILED;
    }
    return failures;
}

#endif
