// NVRTC's interface, which hiprtc repeats under another prefix.
#ifndef INLAYI_JIT_RTC_H
#define INLAYI_JIT_RTC_H

#include "compiler.h"

typedef int inlayi_rtc_result; // 0 is success
typedef struct inlayi_rtc_opaque_program *inlayi_rtc_program;
typedef const char *const *inlayi_rtc_strings;

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of declarations.

// X(result, the symbol after its prefix, parameters). The two calls that fetch the image are named
// for its kind, as in nvrtcGetCUBINSize and hiprtcGetCode.
#define INLAYI_RTC_SYMBOLS(X) \
    X(const char *, GetErrorString, (inlayi_rtc_result)) \
    X(inlayi_rtc_result, CreateProgram, (inlayi_rtc_program *, const char *, const char *, int, \
                                         inlayi_rtc_strings, inlayi_rtc_strings)) \
    X(inlayi_rtc_result, DestroyProgram, (inlayi_rtc_program *)) \
    X(inlayi_rtc_result, CompileProgram, (inlayi_rtc_program, int, inlayi_rtc_strings)) \
    X(inlayi_rtc_result, GetProgramLogSize, (inlayi_rtc_program, size_t *)) \
    X(inlayi_rtc_result, GetProgramLog, (inlayi_rtc_program, char *))
#define INLAYI_RTC_IMAGE_SYMBOLS(X, kind) \
    X(inlayi_rtc_result, Get##kind##Size, (inlayi_rtc_program, size_t *)) \
    X(inlayi_rtc_result, Get##kind, (inlayi_rtc_program, char *))

#define INLAYI_RTC_POINTER(result, symbol, parameters) result (*call_##symbol) parameters;

typedef struct inlayi_rtc_api {
    INLAYI_RTC_SYMBOLS(INLAYI_RTC_POINTER)
    INLAYI_RTC_IMAGE_SYMBOLS(INLAYI_RTC_POINTER, Image)
} inlayi_rtc_api;

// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

// `symbols` names the members in their order.
static inline inlay_status inlayi_rtc_bind(void *library, const char *const *symbols,
                                           inlayi_rtc_api *api) {
    for (size_t offset = 0; offset < sizeof *api; offset += sizeof(void *)) {
        inlayi_symbol symbol = {*symbols++, offset, true};
        INLAY_TRY(inlayi_library_bind(library, inlayi_library_file(library), &symbol, 1, api));
    }
    return inlay_ok();
}

// A log or an image, with a zero after it. Empty if there is none, or no memory for it.
static inline inlayi_image
inlayi_rtc_fetch(inlayi_rtc_program program,
                 inlayi_rtc_result (*measure)(inlayi_rtc_program, size_t *),
                 inlayi_rtc_result (*fetch)(inlayi_rtc_program, char *)) {
    inlayi_image fetched = INLAYI_ZERO, none = INLAYI_ZERO;
    if (measure(program, &fetched.bytes) != 0 || fetched.bytes == 0)
        return none;
    fetched.data = INLAYI_NEW(char, fetched.bytes + 1);
    if (fetched.data && fetch(program, (char *)fetched.data) == 0)
        return fetched;
    free(fetched.data);
    return none;
}

static inline inlay_status inlayi_rtc_compile(const inlayi_compiler *compiler,
                                              const inlayi_rtc_api *api, const char *text,
                                              inlayi_image *image) {
    inlayi_rtc_program program = NULL;
    inlayi_option_list options;
    inlayi_option_list_of(compiler, &options);
    inlayi_rtc_result result = api->call_CreateProgram(&program, text, "prelude", 0, NULL, NULL);
    if (result != 0)
        return inlay_error(INLAY_FAILED, "%s", api->call_GetErrorString(result));
    inlay_status status = inlay_ok();
    result = api->call_CompileProgram(program, options.count, options.words);
    if (result == 0) {
        *image = inlayi_rtc_fetch(program, api->call_GetImageSize, api->call_GetImage);
        if (!image->data)
            status = inlay_error(INLAY_FAILED, "it gave no code");
    } else {
        inlayi_image log =
            inlayi_rtc_fetch(program, api->call_GetProgramLogSize, api->call_GetProgramLog);
        status = log.data && *(const char *)log.data
                     ? inlayi_log_status((const char *)log.data)
                     : inlay_error(INLAY_FAILED, "%s", api->call_GetErrorString(result));
        free(log.data);
    }
    (void)api->call_DestroyProgram(&program);
    return status;
}

#endif
