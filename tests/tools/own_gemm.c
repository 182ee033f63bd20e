// The conformance suite's GEMM cases, on Inlay's own GPU kernel even where there is a vendor's
// BLAS. tools/gpu-check builds it, and names the backend.
#define _DEFAULT_SOURCE

#include <inlay/inlay.h>

#include "tests/conformance/gemm_cases.h"

static inlay_status multiply(void *user, inlay_stream on, const inlay_product *product) {
    (void)user;
    return inlayi_own_gemm(on, product, NULL);
}

int main(int argc, char **argv) {
#define ON_DEVICE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest cases[] = {ON_DEVICE(multiplies_with_every_transpose),
                                       ON_DEVICE(multiplies_every_shape),
                                       ON_DEVICE(zeros_mean_what_they_do_in_blas),
                                       ON_DEVICE(scaling_needs_no_a_or_b),
                                       ON_DEVICE(managed_memory_is_multiplied_or_refused),
                                       ON_DEVICE(doubles_are_multiplied_or_refused),
                                       ON_DEVICE(bad_products_are_refused)};
    inlay_context *context = NULL;
    inlay_status status = argc == 2 ? inlay_open(&(inlay_options){.backends = argv[1]}, &context)
                                    : inlay_error(INLAY_INVALID, "name one backend");
    if (!context) {
        print_error("%s\n", status.message);
        return 1;
    }
    int failures = inlay_device_count(context) < 2;
    for (int i = 1; (device = inlay_device_at(context, i)); i++) {
        const inlay_custom_gemm own = {"builtin", multiply, NULL};
        for (inlay_type type = INLAY_FLOAT; type <= INLAY_COMPLEX_DOUBLE; type++)
            failures += inlay_device_set_gemm(device, type, &own).code != INLAY_OK;
        failures += cmocka_run_group_tests_name(device->info.name, cases, NULL, NULL);
    }
    return inlay_close(context).code != INLAY_OK || failures > 0;
}
