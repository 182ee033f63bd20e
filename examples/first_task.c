// A first task. It doubles an array on a GPU if there is one, else on the CPU, and logs which.
//
//     cc -O2 -Iinclude examples/first_task.c -pthread -ldl -lm && ./a.out
#include <inlay/inlay.h>
#include <stdio.h>

INLAY_KERNEL(on_gpu, (INLAY_FOR(i, n), INLAY_INOUT(float, x)), { x[i] *= 2; });

static inlay_status on_cpu(const inlay_job *job) {
    float *x = job->buffers[0].address;
    for (int64_t i = 0; i < job->buffers[0].rows; i++)
        x[i] *= 2;
    return inlay_ok();
}

static inlay_status twice(void *x, int64_t n) {
    inlay_context *context = NULL;
    INLAY_TRY(inlay_open(&(inlay_options){.placement = INLAY_PLACE_GPU, .log = true}, &context));

    inlay_data_desc array = {.address = x, .type = INLAY_FLOAT, .rows = n, .columns = 1};
    inlay_access use = {.mode = INLAY_READ_WRITE};
    INLAY_TRY(inlay_register(context, &array, &use.data));

    inlay_incarnation bodies[] = {{.backend = "cpu", .body = on_cpu}, {.kernel = &on_gpu}};
    INLAY_VALUES(on_gpu) values = {.n = n};
    inlay_task_desc task = {
        .accesses = &use, .access_count = 1, .arguments = &values, .argument_bytes = sizeof values};
    INLAY_TRY(inlay_define(context, &(inlay_class_desc){"twice", bodies, 2}, &task.task_class));
    INLAY_TRY(inlay_submit(context, &task, NULL));
    return inlay_close(context); // waits, as inlay_wait does, so `x` now holds the result
}

int main(void) {
    float x[] = {1, 2, 3};
    inlay_status status = twice(x, 3);
    if (status.code != INLAY_OK)
        fprintf(stderr, "first_task: %s\n", status.message);
    return status.code != INLAY_OK || x[0] != 2 || x[1] != 4 || x[2] != 6;
}
