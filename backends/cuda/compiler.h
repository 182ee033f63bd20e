// Compiling the dialect with NVRTC.
#ifndef INLAYI_CUDA_COMPILER_H
#define INLAYI_CUDA_COMPILER_H

#include "../jit/dialect.h"
#include "../jit/rtc.h"
#include "../jit/source_fixes.h"

// clang-format off

// As INLAYI_RTC_SYMBOLS, for the queries of NVRTC's version and architectures.
#define INLAYI_NVRTC_QUERIES(X) \
    X(inlayi_rtc_result, Version, (int *, int *)) \
    X(inlayi_rtc_result, GetNumSupportedArchs, (int *)) \
    X(inlayi_rtc_result, GetSupportedArchs, (int *))

typedef struct inlayi_nvrtc_queries {
    INLAYI_NVRTC_QUERIES(INLAYI_RTC_POINTER)
} inlayi_nvrtc_queries;

#define INLAYI_NVRTC_NAME(result, symbol, parameters) "nvrtc" #symbol,
#define INLAYI_NVRTC_QUERY(result, symbol, parameters) \
    {"nvrtc" #symbol, offsetof(inlayi_nvrtc_queries, call_##symbol), true},

static inline inlay_status inlayi_nvrtc_bind(const inlayi_compiler *compiler, inlayi_rtc_api *api) {
    static const char *const cubin[] = {
        INLAYI_RTC_SYMBOLS(INLAYI_NVRTC_NAME) INLAYI_RTC_IMAGE_SYMBOLS(INLAYI_NVRTC_NAME, CUBIN)};
    static const char *const ptx[] = {
        INLAYI_RTC_SYMBOLS(INLAYI_NVRTC_NAME) INLAYI_RTC_IMAGE_SYMBOLS(INLAYI_NVRTC_NAME, PTX)};
    return inlayi_rtc_bind(compiler->library, strstr(compiler->options, "=sm_") ? cubin : ptx, api);
}

// clang-format on

// The newest architecture that the library knows and the device runs, such as 86; 0 if none.
static inline int inlayi_nvrtc_nearest(const inlayi_nvrtc_queries *queries, int device) {
    int known[256] = {0}, count = 0, nearest = 0;
    if (queries->call_GetNumSupportedArchs(&count) != 0 || count > INLAYI_LENGTH(known) ||
        queries->call_GetSupportedArchs(known) != 0)
        return 0;
    for (int i = 0; i < count; i++)
        if (known[i] <= device && known[i] > nearest)
            nearest = known[i];
    return nearest;
}

// A cubin loads in any driver of its major version, while PTX must not be newer than the driver.
// So PTX is only for a card that is newer than NVRTC, whose driver is then newer too.
static inline inlay_status inlayi_nvrtc_adopt(inlayi_compiler *compiler, void *library) {
    static const inlayi_symbol symbols[] = {INLAYI_NVRTC_QUERIES(INLAYI_NVRTC_QUERY)};
    const char *path = inlayi_library_file(library);
    inlayi_nvrtc_queries queries;
    inlayi_rtc_api api;
    int major = 0, minor = 0;
    INLAY_TRY(inlayi_library_bind(library, path, symbols, INLAYI_LENGTH(symbols), &queries));
    (void)queries.call_Version(&major, &minor);
    int device = (int)strtol(compiler->architecture + strlen("sm_"), NULL, 10);
    int nearest = inlayi_nvrtc_nearest(&queries, device);
    if (nearest == 0)
        return inlay_error(INLAY_NO_LIBRARY,
                           "%s is NVRTC %d.%d, which no longer compiles for %s: install an older "
                           "one, and name its toolkit in CUDA_HOME",
                           path, major, minor, compiler->architecture);

    // NVRTC opens this by its bare name, which fails unless the toolkit is on the loader's path.
    char builtins[64];
    (void)snprintf(builtins, sizeof builtins, "libnvrtc-builtins.so.%d.%d", major, minor);
    (void)inlayi_search_next_to(&compiler->search, path, builtins);

    compiler->library = library;
    inlayi_append(compiler->path.text, sizeof compiler->path.text, "%s", path);
    (void)snprintf(compiler->version, sizeof compiler->version, "%d.%d", major, minor);
    // From 12.9 NVRTC keeps a cache of its own, through the driver. C++20 has designators.
    (void)snprintf(compiler->options, sizeof compiler->options,
                   "--gpu-architecture=%s_%d\n--device-as-default-execution-space\n--std=c++%d\n"
                   "--disable-warnings\n%s",
                   nearest == device ? "sm" : "compute", nearest, major >= 12 ? 20 : 17,
                   major * 100 + minor >= 1209 ? "--no-cache\n" : "");
    return inlayi_nvrtc_bind(compiler, &api);
}

static inline const inlayi_toolkit *inlayi_cuda_toolkit(void) {
    static const inlayi_toolkit toolkit = {{"CUDA_HOME", "CUDA_PATH"}, "/usr/local/cuda", "lib64"};
    return &toolkit;
}

// A driver loads the code of its own major version and of older ones, never of newer ones.
static inline inlay_status inlayi_nvrtc_load(inlayi_compiler *compiler) {
    inlay_status unfit = inlay_ok();
    int newest = compiler->driver_version / 1000;
    char name[80];
    for (int major = newest; major >= 11; major--) {
        (void)snprintf(name, sizeof name, "libnvrtc.so.%d%s", major, major == 11 ? ".2" : "");
        void *library = inlayi_search_for(&compiler->search, name, inlayi_cuda_toolkit());
        if (library && (unfit = inlayi_nvrtc_adopt(compiler, library)).code == INLAY_OK)
            return unfit;
    }
    if (unfit.code != INLAY_OK)
        return unfit;
    (void)snprintf(name, sizeof name, "found no NVRTC of CUDA %d or older, as the driver needs",
                   newest);
    return inlayi_search_failure(&compiler->search, name,
                                 "install the CUDA toolkit or its cuda-nvrtc package, and name "
                                 "it in CUDA_HOME or libnvrtc's folder in LD_LIBRARY_PATH");
}

static inline inlay_status inlayi_nvrtc_compile(const inlayi_compiler *compiler, const char *text,
                                                inlayi_image *image) {
    inlayi_rtc_api api;
    INLAY_TRY(inlayi_nvrtc_bind(compiler, &api));
    return inlayi_rtc_compile(compiler, &api, text, image);
}

// `driver_version` is 12040 for CUDA 12.4. `major` and `minor` are the compute capability.
static inline inlayi_compiler inlayi_nvrtc_compiler(int driver_version, int major, int minor) {
    inlayi_compiler compiler = INLAYI_ZERO;
    compiler.name = "NVRTC";
    // A compiler option puts file-scope declarations on the device.
    compiler.prelude = __extension__ INLAYI_DIALECT_IN_CXX;
    compiler.epilogue = INLAYI_EPILOGUE_IN_CXX;
    compiler.fix_source = inlayi_unwrap_literals;
    compiler.load = inlayi_nvrtc_load;
    compiler.compile = inlayi_nvrtc_compile;
    compiler.driver_version = driver_version;
    (void)snprintf(compiler.architecture, sizeof compiler.architecture, "sm_%d%d", major, minor);
    return compiler;
}

#endif
