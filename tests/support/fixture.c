#define _POSIX_C_SOURCE 200809L
#include "tests/support/fixture.h"

#include <unistd.h>

static char backends[64], first_gpu_backend[16]; // empty without --gpus

int run_runtime_tests(int argc, char **argv, const struct CMUnitTest *tests, int count) {
    for (int i = 1; i < argc; i++)
        if (sscanf(argv[i], "--gpus=%15[^,]", first_gpu_backend) == 1)
            snprintf(backends, sizeof backends, "cpu,%s", argv[i] + strlen("--gpus="));
        else
            cmocka_set_test_filter(argv[i]);
    alarm(240); // a hang is a failure
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    world_start();
    // A rank that went on to the next test would leave the others waiting in this one.
    if (world_size() > 1)
        setenv("CMOCKA_TEST_ABORT", "1", 1);
    if (world_rank() > 0) {
        cmocka_set_message_output(CM_OUTPUT_TAP); // the one format that keeps to stdout
        if (!freopen("/dev/null", "w", stdout))
            return 1;
    }
    int failures = _cmocka_run_group_tests(argv[0], tests, (size_t)count, NULL, NULL);
    world_stop();
    return failures != 0;
}

static inlay_context *open_context(inlay_options options) {
    inlay_context *context = NULL;
    if (options.threads == 0)
        options.threads = 1;
    assert_ok(world_open(&options, &context));
    assert_int_equal(inlay_rank(context), world_rank());
    assert_int_equal(inlay_rank_count(context), world_size());
    assert_int_equal(inlay_thread_count(context), options.threads);
    return context;
}

inlay_context *open_cpu(inlay_options options) {
    options.max_gpus = INLAY_NO_GPUS;
    inlay_context *context = open_context(options);
    assert_int_equal(inlay_device_count(context), 1);
    return context;
}

inlay_context *open_fake(inlay_options options, fake_gpu *gpu) {
    inlay_backend backend = fake_backend(gpu);
    options.backends = "cpu,fake";
    options.extra_backends = &backend;
    options.extra_backend_count = 1;
    inlay_context *context = open_context(options);
    assert_int_equal(inlay_device_count(context), 2);
    gpu->cpu = inlay_device_at(context, 0);
    return context;
}

inlay_context *open_gpu(inlay_options options) {
    static fake_gpu gpu;
    if (!backends[0]) {
        gpu = (fake_gpu){0};
        return open_fake(options, &gpu);
    }
    options.backends = backends;
    inlay_context *context = open_context(options);
    assert_true(inlay_device_count(context) > 1);
    return context;
}

const char *gpu_backend(void) {
    return backends[0] ? first_gpu_backend : "fake";
}

inlay_class define(inlay_context *context, const char *name, const char *backend, inlay_body body) {
    inlay_class task_class;
    inlay_class_desc desc = {name, INCARNATIONS({.backend = backend, .body = body})};
    assert_ok(inlay_define(context, &desc, &task_class));
    return task_class;
}

static inlay_data register_doubles(inlay_context *context, inlay_data_desc desc) {
    inlay_data data;
    desc.type = INLAY_DOUBLE;
    assert_ok(inlay_register(context, &desc, &data));
    return data;
}

inlay_data shared_vector(inlay_context *context, const char *name, double *address, int64_t length,
                         int owner) {
    return register_doubles(
        context,
        (inlay_data_desc){
            .name = name, .address = address, .rows = length, .columns = 1, .owner = owner});
}

inlay_data local_vector(inlay_context *context, const char *name, double *address, int64_t length) {
    return register_doubles(
        context,
        (inlay_data_desc){
            .name = name, .address = address, .rows = length, .columns = 1, .local = true});
}

inlay_task submit_at(inlay_context *context, const inlay_task_desc *desc, const char *file,
                     int line) {
    inlay_task task;
    assert_fails_at(inlay_submit(context, desc, &task), "submit", INLAY_OK, NULL, file, line);
    return task;
}

inlay_status do_nothing(const inlay_job *job) {
    (void)job;
    return inlay_ok();
}

inlay_status double_it(const inlay_job *job) {
    const inlay_buffer *x = &job->buffers[0];
    return inlay_device_gemm(job->stream, &(inlay_product){.type = INLAY_DOUBLE,
                                                           .m = x->rows,
                                                           .n = x->columns,
                                                           .beta = {2, 0},
                                                           .c = x->address,
                                                           .lda = x->ld,
                                                           .ldb = 1,
                                                           .ldc = x->ld});
}

inlay_status copy_over(const inlay_job *job) {
    const inlay_buffer *from = &job->buffers[0], *to = &job->buffers[1];
    const int64_t size = sizeof(double);
    return inlay_copy(job->stream, &(inlay_copy_desc){to->address, from->address, to->rows * size,
                                                      to->columns, to->ld * size, from->ld * size});
}

inlay_status fail_loudly(const inlay_job *job) {
    (void)job;
    return inlay_error(INLAY_FAILED, "the pivot is zero");
}

inlay_status increment(const inlay_job *job) {
    double *x = job->buffers[0].address;
    for (int64_t i = 0; i < job->buffers[0].rows; i++)
        x[i] += 1;
    return inlay_ok();
}

inlay_status count_run(const inlay_job *job) {
    atomic_fetch_add(((const counter *)job->arguments)->runs, 1);
    return inlay_ok();
}

bool await(atomic_int *value, int target) {
    int64_t deadline = now() + INT64_C(30) * SECOND;
    while (atomic_load(value) < target && now() < deadline)
        pause_for(MILLISECOND / 10);
    return atomic_load(value) >= target;
}

inlay_statistics statistics_of(inlay_context *context) {
    inlay_statistics statistics;
    assert_ok(inlay_get_statistics(context, &statistics));
    return statistics;
}

inlay_device_statistics device_statistics_of(inlay_context *context, int device) {
    inlay_device_statistics statistics;
    assert_ok(inlay_get_device_statistics(context, device, &statistics));
    return statistics;
}

inlay_device_statistics gpu_statistics_of(inlay_context *context) {
    inlay_device_statistics sum = {0};
    for (int device = 1; device < inlay_device_count(context); device++) {
        inlay_device_statistics one = device_statistics_of(context, device);
        sum.tasks += one.tasks;
        sum.bytes_to_device += one.bytes_to_device;
        sum.bytes_from_device += one.bytes_from_device;
        sum.evictions += one.evictions;
        sum.peak_memory += one.peak_memory;
        sum.lost |= one.lost;
    }
    return sum;
}

const char *drop_reasons(inlay_context *context, const char *task_class, const char *backend) {
    static char reasons[INLAY_MESSAGE_SIZE];
    reasons[0] = '\0';
    for (int i = 0; i < statistics_of(context).drop_count; i++) {
        inlay_drop drop;
        size_t used = strlen(reasons);
        assert_ok(inlay_get_drop(context, i, &drop));
        if (strcmp(drop.task_class, task_class) == 0 && strcmp(drop.backend, backend) == 0)
            (void)snprintf(reasons + used, sizeof reasons - used, "%s", drop.reason);
    }
    return reasons;
}

int64_t sum_over_ranks(int64_t value) {
    world_sum(&value, 1);
    return value;
}

inlay_status agreed(inlay_status status) {
    inlay_status first = status;
    world_broadcast(&first, (int)sizeof first);
    assert_string_equal(status.message, first.message);
    assert_int_equal(status.code, first.code);
    return status;
}

void assert_equal_at(double actual, double expected, const char *file, int line) {
    if (actual == expected)
        return;
    print_error("got %.17g, not %.17g\n", actual, expected);
    _fail(file, line);
}
