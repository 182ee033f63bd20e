// Task data with a datatype, on a GPU that is lost.
#include "tests/runtime/type/model.h"

// The device is lost at each of its calls in turn. An array on the host is made again; one on the
// device cannot be, and the wait names it.
TEST(data_with_gaps_survive_a_lost_gpu) {
    inlay_datatype type =
        MADE(inlay_datatype_indexed, 3, NULL, INT64S(4, 0, 1), inlay_datatype_basic(INLAY_DOUBLE));
    int64_t replayed = 0;
    for (int64_t call = 1, lost = 1; lost; call++) {
        fake_gpu gpu = {.lose_after = call};
        inlay_context *context = open_fake((inlay_options){.placement = INLAY_PLACE_GPU}, &gpu);
        inlay_class twice = define(context, "twice", NULL, double_it);
        double x[] = {1, 2, 3, 4, 5, 6};
        inlay_data data =
            registered(context, (inlay_data_desc){.address = x, .datatype = type, .rows = 3});
        for (int i = 0; i < 3; i++)
            submit(context, twice, USES({data, INLAY_READ_WRITE}));
        assert_ok(inlay_wait(context));
        assert_memory_equal(x, DOUBLES(8, 16, 3, 4, 40, 6), sizeof x);
        replayed += statistics_of(context).tasks_replayed;
        lost = gpu.calls >= call;
        assert_ok(inlay_close(context));
    }
    assert_true(replayed > 0);

    for (int64_t call = 1, lost = 1; lost; call++) {
        fake_gpu gpu = {0};
        inlay_context *context = open_fake((inlay_options){.placement = INLAY_PLACE_GPU}, &gpu);
        inlay_device *device = inlay_device_at(context, 1);
        inlay_class twice = define(context, "twice", NULL, double_it);
        double *x = NULL; // the fake device's memory is the host's
        assert_ok(inlay_allocate(device, INLAY_MEMORY_DEVICE, 48, (void **)&x));
        memcpy(x, DOUBLES(1, 2, 3, 4, 5, 6), 48);
        inlay_data data = registered(
            context, (inlay_data_desc){"x", x, .datatype = type, .rows = 3, .device = device});
        gpu.lose_after = gpu.calls + call;
        (void)try_submit(context, twice, USES({data, INLAY_READ_WRITE}));
        inlay_status status = inlay_wait(context);
        lost = gpu.calls >= gpu.lose_after;
        if (status.code == INLAY_OK)
            assert_memory_equal(x, DOUBLES(2, 4, 3, 4, 10, 6), 48);
        else
            assert_fails(status, INLAY_DEVICE_LOST, "'x'");
        assert_true(lost || status.code == INLAY_OK);
        assert_true(status.code == INLAY_OK || gpu_statistics_of(context).lost);
        (void)inlay_unregister(context, data);
        (void)inlay_free(device, INLAY_MEMORY_DEVICE, x);
        (void)inlay_close(context);
        assert_int_equal(gpu.objects, 0);
    }
    inlay_datatype_destroy(type);
}
