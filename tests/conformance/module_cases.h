// Conformance: compiled source, modules and launches. One text and one shape of group serve every
// case, since some drivers compile anew for each.
#ifndef INLAY_TESTS_CONFORMANCE_MODULE_CASES_H
#define INLAY_TESTS_CONFORMANCE_MODULE_CASES_H

#include "backends/jit/program.h"
#include "tests/conformance/fixture.h"

// Each item writes what the opposite item of its group worked out. The arguments need padding.
static const char *const mirror_text =
    "INLAYI_ENTRY void mirror(int8_t small, INLAYI_GLOBAL int64_t *out, float factor,\n"
    "                         int64_t large, INLAYI_GLOBAL int32_t *count) {\n"
    "    INLAYI_LOCAL int64_t places[256];\n"
    "    int items = INLAYI_ITEMS(0) * INLAYI_ITEMS(1) * INLAYI_ITEMS(2);\n"
    "    int item = INLAYI_ITEM(0) +\n"
    "               INLAYI_ITEMS(0) * (INLAYI_ITEM(1) + INLAYI_ITEMS(1) * INLAYI_ITEM(2));\n"
    "    int64_t group = INLAYI_GROUP(0) +\n"
    "        INLAYI_GROUPS(0) * (INLAYI_GROUP(1) + INLAYI_GROUPS(1) * INLAYI_GROUP(2));\n"
    "    places[item] = (int64_t)factor * (group * items + item) + small + large;\n"
    "    INLAYI_BARRIER();\n"
    "    out[group * items + item] = places[items - 1 - item];\n"
    "    if (count) inlay_atomic_add(count, 1);\n"
    "}\n";

enum { MIRROR_GROUPS = 3 * 5 * 2, MIRROR_ITEMS = 16 * 2 * 8 };
static const inlay_grid mirror_grid = {{3, 5, 2}, {16, 2, 8}};

static inlay_status compile_entry(const char *name, const char *text, inlay_function *function) {
    return inlayi_program_function(device, &(inlayi_source){name, &text, 1, NULL, 0}, function);
}

// The arguments are overwritten as soon as the call returns.
static inlay_status launch_mirror(inlay_function function, const inlay_grid *grid, int64_t *out,
                                  int32_t *count) {
    static struct {
        int8_t small;
        float factor;
        int64_t large, *out;
        int32_t *count;
    } v;
    v = (__typeof__(v)){.small = -7, .factor = 3, .large = INT64_C(1) << 40};
    v.out = out;
    v.count = count;
    const inlay_argument arguments[] = {{&v.small, sizeof v.small},
                                        {&v.out, sizeof v.out},
                                        {&v.factor, sizeof v.factor},
                                        {&v.large, sizeof v.large},
                                        {&v.count, sizeof v.count}};
    inlay_status status =
        inlay_function_launch(stream, function, grid, arguments, COUNT(arguments));
    memset(&v, 0, sizeof v);
    return status;
}

static void check_mirror(inlay_function function, inlay_memory kind) {
    enum { ALL = MIRROR_GROUPS * MIRROR_ITEMS, BYTES = (ALL + 2) * sizeof(int64_t) };
    static const int32_t hundred = 100;
    int64_t *out = upload(kind, borrow(INLAY_MEMORY_HOST, BYTES), BYTES);
    int32_t *count = upload(INLAY_MEMORY_DEVICE, &hundred, sizeof hundred);
    assert_ok(launch_mirror(function, &mirror_grid, out + 1, count));
    assert_ok(launch_mirror(function, &mirror_grid, out + 1, NULL));
    const int64_t *result = download(out, BYTES);
    assert_true(result[0] == 0 && result[ALL + 1] == 0);
    for (int64_t i = 0; i < ALL; i++)
        assert_int_equal(result[1 + i], 3 * (i ^ (MIRROR_ITEMS - 1)) - 7 + (INT64_C(1) << 40));
    assert_int_equal(*(int32_t *)download(count, sizeof *count), hundred + ALL);
    give_back();
}

static void the_host_has_no_modules(void **state) {
    (void)state;
    inlay_module module = {0};
    inlay_function function = {0};
    assert_fails(inlay_module_load(device, "image", 5, &module), INLAY_UNSUPPORTED, "modules");
    assert_fails(compile_entry("mirror", mirror_text, &function), INLAY_UNSUPPORTED, "compiler");
}

static inlay_status compiler_status(void) {
    return inlay_device_compiler(device, &(inlay_compiler_info){0});
}

static void source_is_refused_with_the_reason(void **state) {
    (void)state;
    inlay_status reason = compiler_status();
    inlay_function function = {0};
    assert_fails(compile_entry("mirror", mirror_text, &function), reason.code, reason.message);
    assert_true(!function.device);
}

static void source_is_compiled_once_and_runs(void **state) {
    (void)state;
    inlay_function function = {0}, again = {0};
    assert_ok(compile_entry("mirror", mirror_text, &function));
    assert_ok(compile_entry("mirror", mirror_text, &again));
    assert_true(function.device == device && function.state == again.state);
    check_mirror(function, INLAY_MEMORY_DEVICE);
    if (device->info.managed_memory)
        check_mirror(function, INLAY_MEMORY_MANAGED);
}

static void a_compile_error_gives_the_log(void **state) {
    (void)state;
    inlay_function function = {0};
    assert_fails(
        compile_entry("broken", "INLAYI_ENTRY void broken(int n) { n = misspelt; }", &function),
        INLAY_INVALID, "broken", "misspelt");
    assert_true(!function.device);
}

// What an application would have built beforehand.
static inlayi_image build_mirror(void) {
    inlayi_builder *builder = &inlayi_programs_of(device)->builder;
    inlayi_image image = {0};
    const char *input = NULL;
    assert_ok(compiler_status());
    char *key = inlayi_image_key(&builder->compiler, "mirror", mirror_text, &input);
    assert_true(key != NULL);
    assert_ok(builder->compiler.compile(&builder->compiler, input, &image));
    free(key);
    return image;
}

static void a_module_outlives_its_image(void **state) {
    (void)state;
    inlayi_image image = build_mirror();
    inlay_module module = {0};
    inlay_function function = {0};
    assert_ok(inlay_module_load(device, image.data, image.bytes, &module));
    memset(image.data, 0, image.bytes);
    assert_fails(inlay_module_function(module, "absent", &function), INLAY_INVALID, "absent");
    assert_true(!function.device);
    assert_ok(inlay_module_function(module, "mirror", &function));
    check_mirror(function, INLAY_MEMORY_DEVICE);
    assert_ok(inlay_module_unload(module));
    free(image.data);
}

static void bad_images_are_refused(void **state) {
    (void)state;
    inlay_module module = {0};
    void *noise = borrow_random(INLAY_MEMORY_HOST, 256, 3);
    assert_fails(inlay_module_load(device, noise, 256, &module), INLAY_INVALID, "");
    assert_fails(inlay_module_load(device, noise, 0, &module), INLAY_INVALID, "empty");
    assert_true(!module.device);
    assert_ok(inlay_module_unload(module));
}

static void bad_launches_are_refused(void **state) {
    (void)state;
    inlay_function function = {0};
    inlay_grid empty = mirror_grid, crowded = mirror_grid, vast = mirror_grid;
    empty.groups[1] = 0;
    crowded.items[0] = 1024;
    vast.groups[0] = (INT64_C(1) << 32) + 1;
    assert_fails(launch_mirror(function, &mirror_grid, NULL, NULL), INLAY_INVALID, "function");
    assert_ok(compile_entry("mirror", mirror_text, &function));
    assert_fails(launch_mirror(function, &empty, NULL, NULL), INLAY_INVALID, "");
    assert_fails(launch_mirror(function, &crowded, NULL, NULL), INLAY_UNSUPPORTED, "items");
    assert_fails(launch_mirror(function, &vast, NULL, NULL), INLAY_UNSUPPORTED, "");
    check_mirror(function, INLAY_MEMORY_DEVICE);
}

#endif
