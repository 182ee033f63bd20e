// What a device remembers of the sources that it is given, and what a status keeps of a log.
#define _GNU_SOURCE

#include "backends/jit/source_fixes.h"
#include "tests/backends/common/mock.h"

static inlay_device device;

static int set_up(void **state) {
    (void)state;
    memset(&mock, 0, sizeof mock);
    device = mock_device(mock_compiler(), NULL);
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    inlayi_programs_close(&device);
    return mock.modules;
}

static void a_text_is_known_by_its_content(void **state) {
    (void)state;
    char text[] = "axpy 1";
    const char *parts[] = {"ax", "", "py 1"};
    inlay_function function;
    assert_int_equal(mock.searches, 0);
    assert_ok(mock_run(&device, "axpy", text));
    assert_ok(
        inlayi_program_function(&device, &(inlayi_source){"axpy", parts, 3, NULL, 0}, &function));
    assert_int_equal(mock.compilations, 1);
    text[5] = '2';
    assert_ok(mock_run(&device, "axpy", text));
    assert_ok(mock_run(&device, "axpy", "axpy 22"));
    assert_ok(mock_run(&device, "axpy", "axpy "));
    assert_int_equal(mock.compilations, 4);
    assert_int_equal(mock.searches, 1);
}

static void entries_of_one_text_share_a_module(void **state) {
    (void)state;
    assert_ok(mock_run(&device, "pack", "pack scatter"));
    assert_ok(mock_run(&device, "scatter", "pack scatter"));
    assert_fails(mock_run(&device, "gather", "pack scatter"), INLAY_INVALID, "no gather");
    assert_int_equal(mock.loads, 1);
}

static void a_failure_is_remembered(void **state) {
    (void)state;
    for (int i = 0; i < 2; i++)
        assert_fails(mock_run(&device, "axpy", "axpy wrong"), INLAY_INVALID,
                     "mock cannot compile axpy for paper:\nk:1: error: it is wrong");
    assert_int_equal(mock.compilations, 1);
    assert_ok(mock_run(&device, "axpy", "axpy right"));
}

static void a_lack_of_memory_is_not(void **state) {
    (void)state;
    mock.refusals = 1;
    mock.refusal = INLAY_OUT_OF_MEMORY;
    assert_fails(mock_run(&device, "axpy", "axpy"), INLAY_OUT_OF_MEMORY, "refuses");
    assert_ok(mock_run(&device, "axpy", "axpy"));
}

static void an_image_needs_no_compiler(void **state) {
    (void)state;
    inlayi_source source = {.name = "gemm", .image = "gemm", .image_bytes = 4};
    inlay_compiler_info info;
    inlay_function function;
    inlayi_programs_of(&device)->builder.compiler.path.text[0] = 0;
    for (int i = 0; i < 2; i++)
        assert_ok(inlayi_program_function(&device, &source, &function));
    assert_true(mock.loads == 1 && mock.searches == 0);
    assert_fails(mock_run(&device, "axpy", "axpy"), INLAY_NO_LIBRARY, "install the mock");
    assert_fails(inlay_device_compiler(&device, &info), INLAY_NO_LIBRARY, "install the mock");
    assert_int_equal(mock.searches, 1);
}

static void a_device_may_have_no_programs(void **state) {
    (void)state;
    inlay_compiler_info info;
    inlayi_programs_close(&device);
    assert_fails(mock_run(&device, "axpy", "axpy"), INLAY_UNSUPPORTED, "no compiler");
    assert_fails(inlay_device_compiler(&device, &info), INLAY_UNSUPPORTED, "no compiler");
}

static void *run_many(void *failures) {
    for (int i = 0; i < 50; i++) {
        char text[32];
        snprintf(text, sizeof text, "axpy %d", i);
        *(int *)failures += mock_run(&device, "axpy", text).code != INLAY_OK;
    }
    return NULL;
}

static void threads_compile_each_text_once(void **state) {
    (void)state;
    pthread_t threads[4];
    int failures[4] = {0};
    for (int i = 0; i < COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_many, &failures[i]), 0);
    for (int i = 0; i < COUNT(threads); i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(failures[i], 0);
    }
    assert_int_equal(mock.compilations, 50);
}

// With the lock held, as it is here, a lookup that took it would never return.
static void run_the_earlier_one(void) {
    assert_ok(mock_run(&device, "axpy", "axpy 1"));
}

static void a_compilation_holds_up_no_lookup(void **state) {
    (void)state;
    run_the_earlier_one();
    mock.while_compiling = run_the_earlier_one;
    assert_ok(mock_run(&device, "axpy", "axpy 2"));
}

static void a_log_keeps_its_first_errors(void **state) {
    (void)state;
    static char log[40000];
    for (int i = 1; i <= 9; i++)
        inlayi_append(log, sizeof log,
                      "k:1:2001: error: number %d\n%02000d%-2000s\n%2001s~~\n"
                      "prelude:7:1: note: expanded from macro\n#define X\n        ^\n\n",
                      i, 0, "culprit", "^");
    inlay_status status = inlayi_log_status(log);
    assert_fails(status, INLAY_INVALID, "\nk:1:2001: error: number 1\n0", "number 4");
    assert_true(!strstr(status.message, "note") && !strstr(status.message, "#define"));
    const char *culprit = strstr(status.message, "culprit");
    const char *source = strchr(status.message + 1, '\n'), *marks = strchr(source + 1, '\n');
    assert_int_equal(strchr(marks, '^') - marks, culprit - source);
    assert_string_equal(inlayi_log_status("x\n     ^").message, "\nx\n     ^");
}

static void expect_fixed(void (*fix_source)(char *), const char *text, const char *wanted) {
    char *copy = inlayi_strdup(text);
    fix_source(copy);
    assert_string_equal(copy, wanted ? wanted : text);
    free(copy);
}

static void source_fixes_change_only_what_they_must(void **state) {
    (void)state;
    expect_fixed(inlayi_narrow_long_long, "'\"' long long a = 1LL, long unsigned long 0xFllu+2ULL",
                 "'\"' long      a = 1L , long unsigned      0xFlu +2UL ");
    expect_fixed(inlayi_narrow_long_long, "f(long, long all, long longer) \"\\\" 1LL\" x1LL '\\",
                 NULL);
    expect_fixed(inlayi_unwrap_literals, "#define Z (c){0}\nreturn (c){f((struct d) {1})};",
                 "#define Z  c {0}\nreturn  c {f(        d  {1})};");
    expect_fixed(inlayi_unwrap_literals,
                 "#define B(x) {x}\nF(f)(void) { if (x) { EACH(i) { \"=(c){\" = (", NULL);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_text_is_known_by_its_content), CASE(entries_of_one_text_share_a_module),
        CASE(a_failure_is_remembered),        CASE(a_lack_of_memory_is_not),
        CASE(an_image_needs_no_compiler),     CASE(a_device_may_have_no_programs),
        CASE(threads_compile_each_text_once), CASE(a_compilation_holds_up_no_lookup),
        CASE(a_log_keeps_its_first_errors),   CASE(source_fixes_change_only_what_they_must),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
