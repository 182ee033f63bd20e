// Each source file has its own copy of Inlay's code. Contexts and handles must pass between the
// copies, from C to C++ and back.
#include "tests/headers/other_unit.h"
#include "tests/support/test.h"

static const inlay_options two_workers = {.threads = 2};

static inlay_status increment(const inlay_job *job) {
    ++*(int64_t *)job->buffers[0].address;
    return inlay_ok();
}

// A counter in a context, and the task that adds one to it.
typedef struct counter {
    int64_t value;
    inlay_access access;
    inlay_task_desc task;
} counter;

static void make_counter(inlay_context *context, counter *made) {
    *made = (counter){.access.mode = INLAY_READ_WRITE,
                      .task = {.accesses = &made->access, .access_count = 1}};
    inlay_data_desc data = {.address = &made->value, .type = INLAY_INT64, .rows = 1, .columns = 1};
    assert_ok(inlay_register(context, &data, &made->access.data));
    inlay_incarnation body = {.backend = "cpu", .body = increment};
    inlay_class_desc task_class = {"increment", &body, 1};
    assert_ok(inlay_define(context, &task_class, &made->task.task_class));
}

static void a_context_opened_in_c_is_used_and_closed_in_cpp(void **state) {
    (void)state;
    inlay_context *context = NULL;
    assert_ok(inlay_open(&two_workers, &context));
    counter count;
    make_counter(context, &count);
    for (int i = 0; i < 100; i++) {
        assert_ok(other_submit(context, &count.task));
        assert_ok(inlay_submit(context, &count.task, NULL));
    }
    assert_ok(other_close(context));
    assert_int_equal(count.value, 200);
}

static inlay_matrix two_by_two(double *array) { // NOLINT(readability-non-const-parameter)
    return (inlay_matrix){.type = INLAY_DOUBLE, .rows = 2, .columns = 2, .local = array};
}

static void a_context_opened_in_cpp_multiplies_in_both(void **state) {
    (void)state;
    inlay_context *context = NULL;
    assert_ok(other_open(&two_workers, &context));
    double a[] = {1, 2, 3, 4}, c[] = {0, 0, 0, 0};
    inlay_gemm_desc gemm = {.alpha = {1, 0},
                            .beta = {1, 0},
                            .a = two_by_two(a),
                            .b = two_by_two(a),
                            .c = two_by_two(c)};
    assert_ok(inlay_gemm(context, &gemm));
    assert_ok(other_gemm(context, &gemm));
    assert_ok(inlay_close(context));
    const double twice_the_square[] = {14, 20, 30, 44};
    assert_memory_equal(c, twice_the_square, sizeof c);
}

static void two_contexts_coexist_and_refuse_each_others_handles(void **state) {
    (void)state;
    inlay_context *ours = NULL, *theirs = NULL;
    assert_ok(inlay_open(&two_workers, &ours));
    assert_ok(other_open(&two_workers, &theirs));
    counter our_count, their_count;
    make_counter(ours, &our_count);
    make_counter(theirs, &their_count);
    for (int i = 0; i < 100; i++) {
        assert_ok(other_submit(ours, &our_count.task));
        assert_ok(inlay_submit(theirs, &their_count.task, NULL));
    }
    assert_fails(inlay_submit(ours, &their_count.task, NULL), INLAY_INVALID, "");
    assert_fails(other_submit(theirs, &our_count.task), INLAY_INVALID, "");

    assert_ok(inlay_close(ours));
    assert_ok(other_submit(theirs, &their_count.task));
    assert_ok(inlay_close(theirs));
    assert_int_equal(our_count.value, 100);
    assert_int_equal(their_count.value, 101);
}

static void a_kernel_in_a_header_works_from_both(void **state) {
    (void)state;
    inlay_context *context = NULL;
    assert_ok(inlay_open(&two_workers, &context));
    counter count;
    make_counter(context, &count);
    INLAY_VALUES(add_indices) values = {.n = 1000};
    count.task.arguments = &values;
    count.task.argument_bytes = sizeof values;
    const inlay_kernel *copies[] = {&add_indices, other_kernel()};
    for (int i = 0; i < COUNT(copies); i++) {
        inlay_class_desc desc = {"add", &(inlay_incarnation){.kernel = copies[i]}, 1};
        assert_ok(inlay_define(context, &desc, &count.task.task_class));
        assert_ok(inlay_submit(context, &count.task, NULL));
        assert_ok(other_submit(context, &count.task));
    }
    assert_ok(inlay_close(context));
    assert_int_equal(count.value, 4 * 499500);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_context_opened_in_c_is_used_and_closed_in_cpp),
        cmocka_unit_test(a_context_opened_in_cpp_multiplies_in_both),
        cmocka_unit_test(two_contexts_coexist_and_refuse_each_others_handles),
        cmocka_unit_test(a_kernel_in_a_header_works_from_both),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
