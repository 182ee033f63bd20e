// Modules and launches on Level Zero, with the images of kernels.cl.
#ifndef INLAY_TESTS_BACKENDS_ZE_MODULE_CASES_H
#define INLAY_TESTS_BACKENDS_ZE_MODULE_CASES_H

#include <pthread.h>

#include <inlay/module.h>

#include "tests/conformance/fixture.h"

enum { FLOAT_SPIRV, DOUBLE_SPIRV, FLOAT_BINARY };

static char **image_paths;
static const inlay_grid one_item = {{1, 1, 1}, {1, 1, 1}};

// Loads all but the last `cut` bytes.
static inlay_status load(int image, size_t cut, inlay_module *module) {
    enum { ROOM = 1 << 20 };
    char *contents = borrow(INLAY_MEMORY_HOST, ROOM);
    FILE *file = fopen(image_paths[image], "rb");
    assert_non_null(file);
    size_t bytes = fread(contents, 1, ROOM, file);
    fclose(file);
    return inlay_module_load(device, contents, bytes - cut, module);
}

static inlay_function load_scale(int image, inlay_module *module) {
    inlay_function function = {0};
    assert_ok(load(image, 0, module));
    assert_ok(inlay_module_function(*module, "scale", &function));
    return function;
}

static inlay_status scale(inlay_stream on, inlay_function function, const float *x, float factor,
                          int64_t offset, const float *addend) {
    const inlay_argument arguments[] = {{&x, 8}, {&factor, 4}, {&offset, 8}, {&addend, 8}};
    return inlay_function_launch(on, function, &one_item, arguments, COUNT(arguments));
}

static void spirv_and_binaries_run(void **state) {
    (void)state;
    static const float before[] = {1, 2};
    for (int image = FLOAT_SPIRV; image <= FLOAT_BINARY; image += FLOAT_BINARY) {
        inlay_module module = {0};
        inlay_function function = load_scale(image, &module), again = {0};
        assert_ok(inlay_module_function(module, "scale", &again));
        assert_true(again.state == function.state);
        float *x = upload(INLAY_MEMORY_DEVICE, before, sizeof before);
        assert_ok(scale(stream, function, x, 3, 0, NULL));
        assert_ok(scale(stream, function, x, 5, 1, x));
        const float *after = download(x, sizeof before);
        assert_true(after[0] == 3 && after[1] == 13);
        assert_ok(inlay_module_unload(module));
    }
}

static void bad_images_give_the_log(void **state) {
    (void)state;
    inlay_module module = {0};
    assert_fails(load(FLOAT_SPIRV, 4, &module), INLAY_INVALID, "BUILD_FAILURE", "OpFunctionEnd");
    assert_fails(inlay_module_load(device, "no", 2, &module), INLAY_INVALID, "not SPIR-V",
                 "not one of ocloc's");
    assert_null(module.device);
}

static void double_needs_fp64(void **state) {
    (void)state;
    inlay_module module = {0};
    inlay_gemm_kernel kernel = {0};
    assert_true(device->info.fp64 == !getenv("INLAY_SIM_FP64"));
    if (device->info.fp64) {
        load_scale(DOUBLE_SPIRV, &module);
        assert_ok(inlay_module_unload(module));
        return;
    }
    assert_fails(load(DOUBLE_SPIRV, 0, &module), INLAY_INVALID, "does not support double");
    assert_fails(inlay_device_gemm_kernel(device, INLAY_DOUBLE, &kernel), INLAY_UNSUPPORTED,
                 "fp64");
    assert_ok(inlay_device_gemm_kernel(device, INLAY_FLOAT, &kernel));
}

static void bad_launches_are_refused(void **state) {
    (void)state;
    inlay_module module = {0};
    inlay_function function = load_scale(FLOAT_SPIRV, &module), absent = {0};
    float *x = upload(INLAY_MEMORY_DEVICE, &(float){7}, 4);
    const inlay_argument wide[] = {{&x, 8}, {&(double){2}, 8}, {&(int64_t){0}, 8}, {&x, 8}};
    const inlay_grid crowded = {{1, 1, 1}, {32, 32, 1}}, vast = {{1 << 25, 1, 1}, {256, 1, 1}};
    assert_fails(inlay_module_function(module, "shift", &absent), INLAY_INVALID, "'shift'");
    assert_fails(inlay_function_launch(stream, function, &one_item, wide, 3), INLAY_INVALID,
                 "takes 4 arguments, not 3");
    assert_fails(inlay_function_launch(stream, function, &one_item, wide, 4), INLAY_INVALID,
                 "ARGUMENT_SIZE", "argument 1 of 'scale'");
    assert_fails(inlay_function_launch(stream, function, &crowded, wide, 4), INLAY_UNSUPPORTED,
                 "limit of 512");
    assert_fails(inlay_function_launch(stream, function, &vast, wide, 4), INLAY_UNSUPPORTED,
                 "split the launch");
    assert_true(*(float *)download(x, 4) == 7);
    assert_ok(inlay_module_unload(module));
}

typedef struct launcher {
    pthread_t thread;
    inlay_function function;
    inlay_stream stream;
    float *sum; // then the addend
    inlay_status status;
} launcher;

enum { LAUNCHES = 300 };

static void *launch_many(void *argument) {
    launcher *self = argument;
    for (int i = 0; i < LAUNCHES && self->status.code == INLAY_OK; i++)
        self->status = scale(self->stream, self->function, self->sum, 1, 0, self->sum + 1);
    return NULL;
}

static void threads_share_a_function(void **state) {
    (void)state;
    static const float before[] = {0, 1, 0, 1000};
    inlay_module module = {0};
    inlay_function function = load_scale(FLOAT_SPIRV, &module);
    float *x = upload(INLAY_MEMORY_DEVICE, before, sizeof before);
    assert_ok(inlay_stream_wait(stream));
    launcher both[] = {{.function = function, .stream = stream, .sum = x},
                       {.function = function, .stream = other_stream, .sum = x + 2}};
    for (int i = 0; i < COUNT(both); i++)
        assert_int_equal(pthread_create(&both[i].thread, NULL, launch_many, &both[i]), 0);
    for (int i = 0; i < COUNT(both); i++) {
        pthread_join(both[i].thread, NULL);
        assert_ok(both[i].status);
        assert_ok(inlay_stream_wait(both[i].stream));
    }
    const float *after = download(x, sizeof before);
    assert_true(after[0] == LAUNCHES && after[2] == 1000 * LAUNCHES);
    assert_ok(inlay_module_unload(module));
}

#endif
