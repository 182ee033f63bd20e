// A compiler whose image is its input, and a device that keeps the images it loads. Both count.
#ifndef INLAY_TESTS_BACKENDS_COMMON_MOCK_H
#define INLAY_TESTS_BACKENDS_COMMON_MOCK_H

#include "backends/jit/program.h"
#include "runtime/type/type.h"
#include "tests/support/test.h"

static struct {
    int searches, compilations, loads, modules;
    int refusals;       // the device refuses so many more images,
    inlay_code refusal; // with this
    void (*while_compiling)(void);
} mock;

static inline inlay_status mock_search(inlayi_compiler *compiler) {
    mock.searches++;
    return compiler->path.text[0] ? inlay_ok() : inlay_error(INLAY_NO_LIBRARY, "install the mock");
}

static inline inlay_status mock_compile(const inlayi_compiler *compiler, const char *text,
                                        inlayi_image *image) {
    (void)compiler;
    mock.compilations++;
    if (mock.while_compiling)
        mock.while_compiling();
    if (strstr(text, "wrong"))
        return inlayi_log_status("k:1: error: it is wrong\n");
    *image = (inlayi_image){inlayi_strdup(text), strlen(text)};
    return inlay_ok();
}

static inline inlayi_compiler mock_compiler(void) {
    return (inlayi_compiler){.name = "mock",
                             .prelude = "prelude\n",
                             .load = mock_search,
                             .compile = mock_compile,
                             .architecture = "paper",
                             .path = {"/proc/self/exe"}};
}

static inline inlay_status mock_load(inlay_device *device, const void *image, size_t bytes,
                                     inlay_module *module) {
    mock.loads++;
    if (mock.refusals > 0) {
        mock.refusals--;
        return inlay_error(mock.refusal, "the driver refuses it");
    }
    mock.modules++;
    *module = (inlay_module){device, strndup(image, bytes)};
    return inlay_ok();
}

static inline inlay_status mock_unload(inlay_module module) {
    mock.modules--;
    free(module.state);
    return inlay_ok();
}

// A function is the last place where the image has its name.
static inline inlay_status mock_function(inlay_module module, const char *name,
                                         inlay_function *function) {
    char *place = NULL;
    for (char *at = module.state; (at = strstr(at, name)); at++)
        place = at;
    *function = (inlay_function){module.device, place};
    return place ? inlay_ok() : inlay_error(INLAY_INVALID, "the module has no %s", name);
}

// `cache` may be NULL. The caller ends it with inlayi_programs_close.
static inline inlay_device mock_device(inlayi_compiler compiler, const char *cache) {
    static const inlay_device_ops ops = {
        .module_load = mock_load, .module_unload = mock_unload, .module_function = mock_function};
    inlay_device device = {.info = {.backend = "mock"}, .ops = &ops};
    assert_ok(inlayi_programs_open(&device, compiler));
    inlayi_programs_cache_in(&device, cache);
    return device;
}

// Success means that the function is there, in an image that ends as `text` does.
static inline inlay_status mock_run(inlay_device *device, const char *name, const char *text) {
    inlayi_source source = {.name = name, .parts = &text, .part_count = 1};
    inlay_function function = {0};
    INLAY_TRY(inlayi_program_function(device, &source, &function));
    const char *wanted = strstr(text, name);
    if (!wanted || !function.state || strncmp(function.state, wanted, strlen(wanted)) != 0)
        return inlay_error(INLAY_MISMATCH, "%s is not the code of \"%s\"", name, text);
    return inlay_ok();
}

#endif
