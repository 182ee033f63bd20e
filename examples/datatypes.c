// One datatype, for a row of a column-major matrix, serves both a task and a copy.
//
//     cc -O2 -Iinclude examples/datatypes.c -pthread -ldl -lm && ./a.out
#include <inlay/inlay.h>

#include <stdio.h>

static double a[100 * 50], row[50];

// It sees the elements packed, and knows nothing of their layout.
static inlay_status negate(const inlay_job *job) {
    double *x = job->buffers[0].address;
    for (int64_t i = 0; i < job->buffers[0].rows; i++)
        x[i] = -x[i];
    return inlay_ok();
}

static inlay_status negate_row(inlay_datatype across) {
    inlay_context *context = NULL;
    inlay_class_desc negation = {"negate", &(inlay_incarnation){"cpu", .body = negate}, 1};
    inlay_access use = {.mode = INLAY_READ_WRITE};
    inlay_task_desc task = {.accesses = &use, .access_count = 1};
    inlay_data_desc row_2 = {.address = a + 2, .datatype = across, .rows = 50, .columns = 1};
    INLAY_TRY(inlay_open(NULL, &context));
    INLAY_TRY(inlay_register(context, &row_2, &use.data));
    INLAY_TRY(inlay_define(context, &negation, &task.task_class));
    INLAY_TRY(inlay_submit(context, &task, NULL));
    return inlay_close(context);
}

static inlay_status run(void) {
    const inlay_stream stream = {0}; // none: both sides of the copy are host memory
    for (int at = 0; at < 100 * 50; at++)
        a[at] = at;

    // Row 2 of a column-major 100 x 50 matrix, packed into `row`.
    inlay_datatype doubles = inlay_datatype_basic(INLAY_DOUBLE), across;
    INLAY_TRY(inlay_datatype_strided(100, 1, doubles, &across));
    inlay_typed_copy_desc packing = {
        .to = row, .to_type = doubles, .from = a + 2, .from_type = across, .elements = 50};
    INLAY_TRY(inlay_copy_typed(stream, &packing));

    INLAY_TRY(negate_row(across));
    inlay_datatype_destroy(across);

    for (int at = 0; at < 100 * 50; at++)
        if (at % 100 == 2 ? a[at] != -at || row[at / 100] != at : a[at] != at)
            return inlay_error(INLAY_FAILED, "element %d is wrong", at);
    printf("the row is right\n");
    return inlay_ok();
}

int main(void) {
    inlay_status status = run();
    if (status.code != INLAY_OK)
        fprintf(stderr, "datatypes: %s\n", status.message);
    return status.code != INLAY_OK;
}
