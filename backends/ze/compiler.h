// Compiling the dialect to SPIR-V with Intel's ocloc.
#ifndef INLAYI_ZE_COMPILER_H
#define INLAYI_ZE_COMPILER_H

#include "../common/compiler.h"
#include "prelude.h"
#include "sanitizer.h"

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of declarations.

// X(symbol, parameters). Files are a count and arrays of their contents, sizes and names.
#define INLAYI_OCLOC_INPUTS uint32_t, const uint8_t **, const uint64_t *, const char **
#define INLAYI_OCLOC_OUTPUTS uint32_t *, uint8_t ***, uint64_t **, char ***
#define INLAYI_OCLOC_SYMBOLS(X) \
    X(oclocInvoke, \
      (unsigned, const char **, INLAYI_OCLOC_INPUTS, INLAYI_OCLOC_INPUTS, INLAYI_OCLOC_OUTPUTS)) \
    X(oclocFreeOutput, (INLAYI_OCLOC_OUTPUTS))

#define INLAYI_OCLOC_POINTER(symbol, parameters) int (*call_##symbol) parameters;
#define INLAYI_OCLOC_SYMBOL(symbol, parameters) \
    {#symbol, offsetof(inlayi_ocloc_api, call_##symbol), true},

typedef struct inlayi_ocloc_api {
    INLAYI_OCLOC_SYMBOLS(INLAYI_OCLOC_POINTER)
} inlayi_ocloc_api;

// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

static inline inlay_status inlayi_ocloc_bind(void *library, inlayi_ocloc_api *api) {
    static const inlayi_symbol symbols[] = {INLAYI_OCLOC_SYMBOLS(INLAYI_OCLOC_SYMBOL)};
    return inlayi_library_bind(library, inlayi_library_file(library), symbols,
                               INLAYI_LENGTH(symbols), api);
}

// ocloc is told the device's features and not its name, so one older than the card will do.
static inline inlay_status inlayi_ocloc_load(inlayi_compiler *compiler) {
    inlayi_search search = INLAYI_ZERO;
    inlayi_ocloc_api api;
    INLAY_TRY(inlayi_ocloc_sanitizer_check());
    compiler->library = inlayi_search_path(&search, "libocloc.so");
    if (!compiler->library)
        return inlayi_search_failure(&search, "found no libocloc.so",
                                     "install intel-ocloc (intel-opencl-icd on Debian 12), or "
                                     "name its folder in LD_LIBRARY_PATH");
    compiler->path = inlayi_library_file(compiler->library);
    (void)snprintf(compiler->options, sizeof compiler->options,
                   "ocloc\n-q\n-spv_only\n-file\nsource.cl\n-options\n-cl-std=CL2.0 -w\n"
                   "-internal_options\n-cl-ext=+cl_khr_int64_base_atomics,%ccl_khr_fp64\n",
                   strstr(compiler->architecture, "without") ? '-' : '+');
    return inlayi_ocloc_bind(compiler->library, &api);
}

// Room for a struct sigaction, which strict C11 hides.
typedef struct inlayi_signal_action {
    uint64_t opaque[32];
} inlayi_signal_action;

enum { INLAYI_SIGILL = 4, INLAYI_SIGSEGV = 11 };

extern int inlayi_sigaction(int signal, const inlayi_signal_action *action,
                            inlayi_signal_action *previous) __asm__("sigaction");
extern void inlayi_flockfile(FILE *file) __asm__("flockfile");
extern void inlayi_funlockfile(FILE *file) __asm__("funlockfile");
extern void inlayi_fpurge(FILE *file) __asm__("__fpurge");

typedef struct inlayi_ocloc_outputs {
    uint32_t count;
    uint8_t **data;
    uint64_t *bytes;
    char **names;
} inlayi_ocloc_outputs;

// Given somewhere to put its outputs, ocloc writes no file. But it takes over two signals, which
// some releases never give back, and old ones print their command line when they fail. That line is
// dropped from stdout's buffer, whose lock also keeps any two threads from being in here at once.
static inline int inlayi_ocloc_invoke(const inlayi_ocloc_api *api, inlayi_option_list *options,
                                      const char *text, inlayi_ocloc_outputs *outputs) {
    const uint8_t *source = (const uint8_t *)text;
    const uint64_t bytes = strlen(text) + 1;
    const char *name = "source.cl";
    inlayi_signal_action illegal, fault;
    inlayi_flockfile(stdout);
    (void)fflush(stdout);
    (void)inlayi_sigaction(INLAYI_SIGILL, NULL, &illegal);
    (void)inlayi_sigaction(INLAYI_SIGSEGV, NULL, &fault);
    int result = api->call_oclocInvoke((unsigned)options->count, options->words, 1, &source, &bytes,
                                       &name, 0, NULL, NULL, NULL, &outputs->count, &outputs->data,
                                       &outputs->bytes, &outputs->names);
    (void)inlayi_sigaction(INLAYI_SIGILL, &illegal, NULL);
    (void)inlayi_sigaction(INLAYI_SIGSEGV, &fault, NULL);
    inlayi_fpurge(stdout);
    inlayi_funlockfile(stdout);
    return result;
}

// A copy of the output with that extension, with a zero after it. Empty if there is none.
static inline inlayi_image inlayi_ocloc_output(const inlayi_ocloc_outputs *outputs,
                                               const char *extension) {
    inlayi_image copy = INLAYI_ZERO;
    for (uint32_t i = 0; i < outputs->count && !copy.data; i++) {
        const char *dot = strrchr(outputs->names[i], '.');
        if (dot && strcmp(dot, extension) == 0 && outputs->bytes[i] > 0)
            copy.data = INLAYI_NEW(char, outputs->bytes[i] + 1);
        if (copy.data)
            memcpy(copy.data, outputs->data[i], copy.bytes = outputs->bytes[i]);
    }
    return copy;
}

static inline inlay_status inlayi_ocloc_compile(const inlayi_compiler *compiler, const char *text,
                                                inlayi_image *image) {
    inlayi_ocloc_api api = INLAYI_ZERO;
    inlayi_option_list options;
    inlayi_ocloc_outputs outputs = INLAYI_ZERO;
    inlay_status status = inlayi_ocloc_bind(compiler->library, &api);
    if (status.code != INLAY_OK)
        return status;
    inlayi_option_list_of(compiler, &options);
    int result = inlayi_ocloc_invoke(&api, &options, text, &outputs);
    inlayi_image output = inlayi_ocloc_output(&outputs, result == 0 ? ".spv" : ".log");
    (void)api.call_oclocFreeOutput(&outputs.count, &outputs.data, &outputs.bytes, &outputs.names);
    if (!output.data)
        return inlay_error(INLAY_FAILED, "oclocInvoke returned %d, with no code and no log",
                           result);
    if (result == 0) {
        *image = output;
        return status;
    }
    status = inlayi_log_status((const char *)output.data);
    free(output.data);
    return status;
}

static inline inlayi_compiler inlayi_ocloc_compiler(bool fp64) {
    inlayi_compiler compiler = INLAYI_ZERO;
    compiler.name = "ocloc";
    compiler.prelude = inlayi_ze_prelude();
    compiler.load = inlayi_ocloc_load;
    compiler.compile = inlayi_ocloc_compile;
    inlayi_append(compiler.architecture, sizeof compiler.architecture, "SPIR-V %s fp64",
                  fp64 ? "with" : "without");
    return compiler;
}

#endif
