// The contract of <inlay/device.h>, held against every device of every built-in backend that is
// available. Each argument names a backend that must be: run it with `cpu`, and with `cuda` under
// `tests/drivers/simulate cuda --devices 2`. Uses threads. Without cmocka, add
// -Itests/conformance/standalone.
#define _DEFAULT_SOURCE

#include "runtime/discovery/backends.h"
#include "tests/conformance/gemm_cases.h"
#include "tests/conformance/memory_cases.h"
#include "tests/conformance/stream_cases.h"

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

static int check_device(void) {
    const struct CMUnitTest cases[] = {
        CASE(describes_itself),
        CASE(memory_is_aligned_and_located),
        CASE(no_bytes_give_null),
        CASE(bad_allocations_are_refused),
        CASE(out_of_memory_gives_both_figures),
        CASE(copies_join_every_kind_of_memory),
        CASE(a_pitch_may_pass_32_bits),
        CASE(bad_copies_are_refused),
        CASE(none_may_be_destroyed),
        CASE(streams_have_native_handles),
        CASE(a_new_event_is_complete),
        CASE(waiting_for_an_event_completes_the_work),
        CASE(polling_alone_completes_the_work),
        CASE(destroying_a_stream_completes_the_work),
        CASE(an_event_orders_two_streams),
        CASE(events_measure_time),
        CASE(a_call_returns_its_status),
        CASE(threads_share_a_device),
        CASE(names_its_gemm),
        CASE(multiplies_with_every_transpose),
        CASE(multiplies_every_shape),
        CASE(zeros_mean_what_they_do_in_blas),
        CASE(scaling_needs_no_a_or_b),
        CASE(multiplies_in_managed_memory),
        CASE(bad_products_are_refused),
    };
    print_message("%s device %d: %s\n", device->info.backend, device->info.index,
                  device->info.name);
    return cmocka_run_group_tests_name(device->info.name, cases, NULL, NULL);
}

// Adds to `failures`. False if the backend is not available.
static bool check_backend(const inlay_backend *backend, int *failures) {
    inlay_discovery found = {0};
    inlay_status status = backend->open(backend->user, &(inlay_options){0}, &found);
    if (status.code != INLAY_OK) {
        print_message("%s is not available: %s\n", backend->name, status.message);
        return false;
    }
    for (int i = 0; i < found.device_count; i++) {
        device = &found.devices[i];
        device->info.backend = backend->name;
        device->info.index = i;
        *failures += check_device();
    }
    bool any = found.device_count > 0;
    backend->close(&found);
    return any;
}

int main(int argc, char **argv) {
    inlay_backend backends[INLAYI_BUILTIN_BACKENDS];
    bool checked[INLAYI_BUILTIN_BACKENDS];
    int failures = 0;
    inlayi_builtin_backends(backends);
    for (int b = 0; b < COUNT(backends); b++)
        checked[b] = check_backend(&backends[b], &failures);
    for (int i = 1; i < argc; i++) {
        bool met = false;
        for (int b = 0; b < COUNT(backends); b++)
            met |= checked[b] && strcmp(argv[i], backends[b].name) == 0;
        if (!met)
            print_error("the backend %s is required, but has no device\n", argv[i]);
        failures += !met;
    }
    return failures > 0;
}
