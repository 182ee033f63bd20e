// Compiling the dialect with hiprtc.
#ifndef INLAYI_HIP_COMPILER_H
#define INLAYI_HIP_COMPILER_H

#include "../jit/dialect.h"
#include "../jit/rtc.h"

// clang-format off

#define INLAYI_HIPRTC_NAME(result, symbol, parameters) "hiprtc" #symbol,

static inline inlay_status inlayi_hiprtc_bind(void *library, inlayi_rtc_api *api) {
    static const char *const symbols[] = {
        INLAYI_RTC_SYMBOLS(INLAYI_HIPRTC_NAME) INLAYI_RTC_IMAGE_SYMBOLS(INLAYI_HIPRTC_NAME, Code)};
    return inlayi_rtc_bind(library, symbols, api);
}

// clang-format on

static inline const inlayi_toolkit *inlayi_rocm_toolkit(void) {
    static const inlayi_toolkit toolkit = {{"ROCM_PATH", "HIP_PATH"}, "/opt/rocm", "lib"};
    return &toolkit;
}

// hiprtc is inside the runtime in early ROCm 5, a library of its own in 7, and both in between.
// The runtime's own installation comes first, since its code objects are sure to load.
static inline void *inlayi_hiprtc_find(const inlayi_compiler *compiler, const char *name,
                                       inlayi_search *search) {
    void *library = inlayi_search_next_to(search, compiler->runtime_path, name);
    if (library)
        return library;
    library = compiler->runtime_path ? inlayi_search_path(search, compiler->runtime_path) : NULL;
    if (library && dlsym(library, "hiprtcCompileProgram"))
        return library;
    return inlayi_search_for(search, name, inlayi_rocm_toolkit());
}

static inline inlay_status inlayi_hiprtc_load(inlayi_compiler *compiler) {
    inlayi_rtc_api api;
    char name[32], missing[48];
    (void)snprintf(name, sizeof name, "libhiprtc.so.%d", compiler->driver_version);
    (void)snprintf(missing, sizeof missing, "found no %s", name);
    compiler->library = inlayi_hiprtc_find(compiler, name, &compiler->search);
    if (!compiler->library)
        return inlayi_search_failure(&compiler->search, missing,
                                     "install hiprtc and comgr from the runtime's ROCm release, "
                                     "and name that in ROCM_PATH");
    inlayi_append(compiler->path.text, sizeof compiler->path.text, "%s",
                  inlayi_library_file(compiler->library));
    // C converts silently in an initialiser, where C++ refuses to.
    (void)snprintf(compiler->options, sizeof compiler->options,
                   "--offload-arch=%s\n-std=c++17\n-w\n-Wno-c++11-narrowing\n",
                   compiler->architecture);
    return inlayi_hiprtc_bind(compiler->library, &api);
}

static inline inlay_status inlayi_hiprtc_compile(const inlayi_compiler *compiler, const char *text,
                                                 inlayi_image *image) {
    inlayi_rtc_api api;
    INLAY_TRY(inlayi_hiprtc_bind(compiler->library, &api));
    inlay_status status = inlayi_rtc_compile(compiler, &api, text, image);
    if (status.code == INLAY_FAILED)
        inlayi_append(
            status.message, sizeof status.message,
            ", with no log; check that TMPDIR, or else /tmp, can be written and has room");
    return status;
}

// `major` and `runtime_path` are those of libamdhip64, and the path must outlive the compiler.
// `architecture` is the whole gcnArchName, such as "gfx90a:sramecc+:xnack-".
static inline inlayi_compiler inlayi_hiprtc_compiler(int major, const char *runtime_path,
                                                     const char *architecture) {
    inlayi_compiler compiler = INLAYI_ZERO;
    compiler.name = "hiprtc";
    // The pragma puts plain functions on the device. Clang does that for constant data by default.
    compiler.prelude =
        __extension__ INLAYI_DIALECT_IN_CXX "#pragma clang force_cuda_host_device begin\n";
    compiler.epilogue = INLAYI_EPILOGUE_IN_CXX;
    compiler.variables[0] = "HIPRTC_COMPILE_OPTIONS_APPEND";
    compiler.variables[1] = "HIPRTC_LINK_OPTIONS_APPEND";
    compiler.load = inlayi_hiprtc_load;
    compiler.compile = inlayi_hiprtc_compile;
    compiler.driver_version = major;
    compiler.runtime_path = runtime_path;
    inlayi_append(compiler.architecture, sizeof compiler.architecture, "%s", architecture);
    return compiler;
}

#endif
