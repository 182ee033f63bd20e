// What the CUDA backend promises beyond the conformance suite: that it is a guest in the
// application's process, and keeps within the vendor's limits. Runs under
// `tests/drivers/simulate cuda --devices 2`, and needs no CUDA header.
#include "backends/cuda/backend.h"
#include "tests/drivers/probe.h"
#include "tests/support/test.h"

static inlay_discovery found;
static const sim_probe *probe;

static inlay_discovery discover(void) {
    inlay_backend backend = inlayi_cuda_backend();
    inlay_discovery discovery = {0};
    assert_ok(backend.open(backend.user, &(inlay_options){0}, &discovery));
    assert_int_equal(discovery.device_count, 2);
    return discovery;
}

static int set_up(void **state) {
    (void)state;
    found = discover();
    probe = sim_probe_of(found.library);
    assert_non_null(probe);
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    inlayi_cuda_backend().close(&found);
    return 0;
}

// -1 if this thread has no context.
static int current_device(void) {
    inlayi_cu_device current = -1;
    (void)inlayi_cuda_api_of(found.devices)->call_cuCtxGetDevice(&current);
    return current;
}

static void nothing_is_set_up_before_it_is_needed(void **state) {
    inlay_gemm_kernel kernel = {0};
    int64_t available = 0;
    assert_int_equal(inlay_locate(&found.devices[1], state), INLAY_MEMORY_HOST);
    assert_int_equal(probe->counters(1).contexts, 0);
    assert_ok(inlay_available(&found.devices[1], &available));
    assert_ok(inlay_available(&found.devices[1], &available));
    assert_int_equal(probe->counters(1).contexts, 1);
    assert_int_equal(probe->counters(0).contexts, 0);

    assert_null(dlopen("libcublas.so.13", RTLD_NOW | RTLD_NOLOAD));
    assert_ok(inlay_device_gemm_kernel(&found.devices[1], INLAY_FLOAT, &kernel));
    assert_non_null(dlopen("libcublas.so.13", RTLD_NOW | RTLD_NOLOAD));
    assert_non_null(strstr(kernel.name, "/libcublas.so.13"));
}

static void devices_are_described(void **state) {
    (void)state;
    const inlay_device_info *info = &found.devices[1].info;
    assert_string_equal(found.driver_version, "13.0");
    assert_string_equal(info->name, "simulated CUDA GPU");
    assert_string_equal(info->uuid, "GPU-c0c0c0c0-c0c0-c0c0-c0c0-c0c0c0c0c001");
    assert_string_equal(info->pci_address, "c0da:3b:00.0");
    assert_int_equal(info->numa_node, -1);
    assert_int_equal(info->memory, INLAYI_GIB);
    assert_true(info->gflops > 511 && info->gflops < 513);
    assert_false(info->current || found.devices[0].info.current);
}

static inlay_status act_as_an_application_on_device_1(void *unused) {
    void *memory = unused;
    assert_int_equal(current_device(), 1);
    inlay_discovery second = discover();
    assert_true(second.devices[1].info.current && !second.devices[0].info.current);
    for (int i = 0; i < 2; i++) {
        inlay_device *device = &second.devices[i];
        assert_ok(inlay_allocate(device, INLAY_MEMORY_DEVICE, 8, &memory));
        assert_ok(inlay_free(device, INLAY_MEMORY_DEVICE, memory));
        assert_fails(inlay_allocate(device, INLAY_MEMORY_DEVICE, 33000000000, &memory),
                     INLAY_OUT_OF_MEMORY, "33.0 GB", "1073741824 bytes) available");
        assert_int_equal(current_device(), 1);
    }
    inlayi_cuda_backend().close(&second);
    size_t unused_bytes = 0, total = 0; // the application's context has outlived Inlay's use of it
    return INLAYI_CUDA(&found.devices[1], cuMemGetInfo_v2, &unused_bytes, &total);
}

static void the_applications_context_is_left_alone(void **state) {
    (void)state;
    assert_ok(inlay_device_call(&found.devices[1], act_as_an_application_on_device_1, NULL));
    assert_int_equal(current_device(), -1);
}

static void a_copy_is_one_call_where_it_can_be(void **state) {
    (void)state;
    inlay_device *device = found.devices;
    inlay_stream stream = {0};
    void *memory = NULL, *pinned = NULL;
    assert_ok(inlay_stream_create(device, &stream));
    assert_ok(inlay_allocate(device, INLAY_MEMORY_DEVICE, 1000, &memory));
    assert_ok(inlay_allocate(device, INLAY_MEMORY_PINNED, 1000, &pinned));
    sim_counters before = probe->counters(0);
    assert_ok(inlay_copy(stream, &(inlay_copy_desc){memory, pinned, 10, 50, 10, 20}));
    assert_ok(inlay_copy(stream, &(inlay_copy_desc){pinned, memory, 10, 30, 10, 10}));
    assert_ok(inlay_stream_destroy(stream));
    sim_counters after = probe->counters(0);
    assert_int_equal(after.copies - before.copies, 2);
    assert_int_equal(after.bytes_to_device - before.bytes_to_device, 500);
    assert_int_equal(after.bytes_from_device - before.bytes_from_device, 300);
    assert_int_equal(after.pageable_copies + after.synchronisations, 0);
    assert_int_equal(after.memory, 1000);
    assert_ok(inlay_free(device, INLAY_MEMORY_DEVICE, memory));
    assert_ok(inlay_free(device, INLAY_MEMORY_PINNED, pinned));
}

static void products_past_the_limits_of_cublas_are_refused(void **state) {
    (void)state;
    static _Alignas(16) double entries[8];
    inlay_stream stream = {0};
    inlay_product p = {.type = INLAY_COMPLEX_DOUBLE,
                       .m = 1,
                       .n = 1,
                       .k = 1,
                       .alpha = {1, 0},
                       .a = entries,
                       .b = entries + 1,
                       .c = entries + 4,
                       .lda = 1,
                       .ldb = 1,
                       .ldc = 1};
    assert_ok(inlay_stream_create(found.devices, &stream));
    assert_fails(inlay_device_gemm(stream, &p), INLAY_UNSUPPORTED, "aligned to 16");
    p.b = entries;
    p.lda = INT64_C(1) << 31;
    assert_fails(inlay_device_gemm(stream, &p), INLAY_UNSUPPORTED, "2147483648", "2147483647");
    assert_ok(inlay_stream_destroy(stream));
}

// Comes last: the device stays lost.
static void a_lost_device_does_not_harm_another(void **state) {
    (void)state;
    inlay_stream stream = {0};
    int64_t available = 0;
    assert_ok(inlay_stream_create(&found.devices[1], &stream));
    probe->lose(1);
    assert_fails(inlay_stream_wait(stream), INLAY_DEVICE_LOST, "device 1", "cuStreamSynchronize");
    assert_fails(inlay_stream_destroy(stream), INLAY_DEVICE_LOST, "700");
    assert_int_equal(current_device(), -1);
    assert_ok(inlay_available(&found.devices[0], &available));
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(nothing_is_set_up_before_it_is_needed),
        CASE(devices_are_described),
        CASE(the_applications_context_is_left_alone),
        CASE(a_copy_is_one_call_where_it_can_be),
        CASE(products_past_the_limits_of_cublas_are_refused),
        CASE(a_lost_device_does_not_harm_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
