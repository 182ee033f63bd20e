// The trace and the graph of programs whose edges are known. tests/tools/cli_watch_test.py parses
// whole files.
#define _DEFAULT_SOURCE
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/support/fixture.h"

static char text[1 << 16];

// For rank 0, whose files they are. The others get nothing.
static const char *contents(const char *path) {
    FILE *file = world_rank() == 0 ? fopen(path, "r") : NULL;
    text[file ? fread(text, 1, sizeof text - 1, file) : 0] = '\0';
    if (file)
        fclose(file);
    return text;
}

static void assert_count(const char *path, const char *part, int expected) {
    int count = 0;
    for (const char *at = contents(path); (at = strstr(at, part)); at++)
        count++;
    if (world_rank() == 0 && count != expected)
        fail_msg("%s has '%s' %d times, not %d:\n%s", path, part, count, expected, text);
}

static int enter_folder(void **state __attribute__((unused))) {
    const char *folder = getenv("TEST_TMPDIR");
    return chdir(folder ? folder : "/tmp");
}

TEST(edges_are_the_dependencies_and_no_more) {
    static const inlay_mode modes[] = {INLAY_WRITE,   INLAY_READ,    INLAY_READ,
                                       INLAY_COMMUTE, INLAY_COMMUTE, INLAY_READ_WRITE};
    static const char *const edges[] = {"r0_0 -> r0_1 ", "r0_0 -> r0_2 ", "r0_1 -> r0_3 ",
                                        "r0_2 -> r0_3 ", "r0_1 -> r0_4 ", "r0_2 -> r0_4 ",
                                        "r0_3 -> r0_5 ", "r0_4 -> r0_5 "};
    double value = 0;
    inlay_context *context =
        open_cpu((inlay_options){.threads = 2, .trace = "a.json", .graph = "a.dot"});
    inlay_data x = shared_vector(context, "x", &value, 1, 0);
    inlay_class step = define(context, "step", NULL, do_nothing);
    inlay_task last = {0};
    for (int i = 0; i < COUNT(modes); i++)
        last = submit(context, step, USES({x, modes[i]}));
    submit(context, step, AFTER(last));
    assert_ok(inlay_wait(context));
    for (int i = 0; i < COUNT(edges); i++)
        assert_count("a.dot", edges[i], 1);
    assert_count("a.dot", "r0_5 -> r0_6 [label=\"\" style=dashed]", 1);

    // A wait orders all, and the files are whole after each.
    submit(context, step, USES({x, INLAY_READ}));
    assert_ok(inlay_wait(context));
    assert_count("a.dot", " -> ", COUNT(edges) + 1);
    assert_count("a.dot", "}\n", 1);
    assert_count("a.json", "\"name\": \"step\"", COUNT(modes) + 2);
    assert_count("a.json", "\"ph\": \"f\"", COUNT(edges) + 1);
    assert_count("a.json", "\n]}\n", 1);
    assert_ok(inlay_close(context));
}

TEST(names_stay_text_and_failures_show) {
    const char *name = "\"]}\\N&lt;\n\xff\t\xc3\xa9";
    double value = 0;
    inlay_context *context = open_cpu((inlay_options){.trace = "b.json", .graph = "b.dot"});
    inlay_data x = shared_vector(context, name, &value, 1, 0);
    submit(context, define(context, name, NULL, fail_loudly), USES({x, INLAY_WRITE}));
    submit(context, define(context, "next", NULL, do_nothing), USES({x, INLAY_READ}));
    assert_fails(inlay_close(context), INLAY_FAILED, "the pivot is zero");
    assert_count("b.json", "\"\\\"]}\\\\N&lt;\\n\xef\xbf\xbd\\t\xc3\xa9\"", 1);
    assert_count("b.dot", "\"\\\"]}\\\\N&amp;lt;\\n\xef\xbf\xbd\t\xc3\xa9", 2);
    assert_count("b.json", "\"failed\": true", 2);
    assert_count("b.dot", "color=red", 2);
}

TEST(only_rank_0_need_ask_and_messages_join_the_ranks) {
    double value = 0;
    inlay_context *context = open_cpu((inlay_options){.graph = world_rank() == 0 ? "c.dot" : NULL});
    inlay_data x = shared_vector(context, "x", &value, 1, 0);
    inlay_class look = define(context, "look", NULL, do_nothing);
    for (int rank = 0; rank < world_size(); rank++)
        submit(context, look, USES({x, INLAY_READ}), ON(rank));
    assert_ok(inlay_close(context));
    assert_count("c.dot", "label=\"look ", world_size());
    assert_count("c.dot", "label=\"receive x", world_size() - 1);
    assert_count("c.dot", "style=bold", world_size() - 1);
}

TEST(contexts_that_live_together_get_a_file_each) {
    inlay_context *first = open_cpu((inlay_options){.graph = "d.dot"});
    inlay_context *second = open_cpu((inlay_options){.graph = "d.dot"});
    submit(first, define(first, "first", NULL, do_nothing));
    submit(second, define(second, "second", NULL, do_nothing));
    assert_ok(inlay_close(first));
    assert_ok(inlay_close(second));
    assert_count("d.dot", "first", 1);
    assert_count("d-2.dot", "second", 1);
}

TEST(a_path_that_cannot_be_written_is_refused_at_open) {
    inlay_context *context = NULL;
    assert_fails(
        world_open(&(inlay_options){.backends = "cpu", .trace = "absent/e.json"}, &context),
        INLAY_INVALID, "INLAY_TRACE", "absent/e.json", "No such file");
    assert_fails(world_open(&(inlay_options){.backends = "cpu", .graph = "."}, &context),
                 INLAY_INVALID, "INLAY_GRAPH", "not a regular file");
}

TEST(a_full_disk_fails_one_wait_and_leaves_the_file_whole) {
    struct rlimit before, small;
    double value = 0;
    inlay_context *context = open_cpu((inlay_options){.graph = "f.dot"});
    inlay_data x = shared_vector(context, "x", &value, 1, 0);
    inlay_class add = define(context, "add", NULL, increment);
    for (int i = 0; i < 100; i++)
        submit(context, add, USES({x, INLAY_READ_WRITE}));
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &before);
    small = (struct rlimit){1000, before.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
    inlay_status status = inlay_wait(context);
    setrlimit(RLIMIT_FSIZE, &before);
    assert_fails(agreed(status), INLAY_FAILED, "the work is done", "f.dot", "too large");
    assert_equal(value, world_rank() == 0 ? 100 : 0);
    assert_string_equal(contents("f.dot"), world_rank() == 0 ? "digraph tasks {\n}\n" : "");
    assert_ok(inlay_close(context));
}

static inlay_status nap(const inlay_job *job) {
    (void)job;
    pause_for(INT64_C(20) * MILLISECOND);
    return inlay_ok();
}

TEST(busy_time_covers_every_worker_s_tasks) {
    inlay_context *context = open_cpu((inlay_options){.threads = 2});
    inlay_class napping = define(context, "nap", NULL, nap);
    assert_equal(device_statistics_of(context, 0).busy_seconds, 0);
    for (int i = 0; i < 6; i++)
        submit(context, napping, LOCALLY);
    assert_ok(inlay_wait(context));
    assert_true(device_statistics_of(context, 0).busy_seconds >= 6 * 0.02);
    assert_ok(inlay_close(context));
}

#define IN_FOLDER(test) cmocka_unit_test_setup(test, enter_folder)

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(edges_are_the_dependencies_and_no_more),
        IN_FOLDER(names_stay_text_and_failures_show),
        IN_FOLDER(only_rank_0_need_ask_and_messages_join_the_ranks),
        IN_FOLDER(contexts_that_live_together_get_a_file_each),
        IN_FOLDER(a_path_that_cannot_be_written_is_refused_at_open),
        IN_FOLDER(a_full_disk_fails_one_wait_and_leaves_the_file_whole),
        cmocka_unit_test(busy_time_covers_every_worker_s_tasks),
    };
    return run_runtime_tests(argc, argv, tests, COUNT(tests));
}
