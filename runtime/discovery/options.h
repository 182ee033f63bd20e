// Turns the caller's options and the environment into checked options that own their memory.
#ifndef INLAYI_DISCOVERY_OPTIONS_H
#define INLAYI_DISCOVERY_OPTIONS_H

#include <inlay/backend.h>

#include "../os/parse.h"
#include "../type/type.h"

enum { INLAYI_DEFAULT_WINDOW = 4096 };

// How messages name the settings that are both a variable and an option, and are checked again
// later.
#define INLAYI_BACKENDS_SETTING "INLAY_BACKENDS (the option backends)"
#define INLAYI_GPUS_SETTING "INLAY_GPUS (the option gpus)"

static inline inlay_status inlayi_bad_option(const char *name, int64_t value, const char *allowed) {
    return inlay_error(INLAY_INVALID, "the option %s is %" PRId64 ", but must be %s", name, value,
                       allowed);
}

static inline inlay_status inlayi_options_check(const inlay_options *options) {
    const char *natural = "positive, or 0 for the default";
    if (options->threads < 0 || options->threads > INLAY_MAX_THREADS)
        return inlayi_bad_option("threads", options->threads, "1 to 1024, or 0 for the default");
    if (options->max_threads < 0)
        return inlayi_bad_option("max_threads", options->max_threads, natural);
    if (options->max_gpus < INLAY_NO_GPUS)
        return inlayi_bad_option("max_gpus", options->max_gpus,
                                 "positive, INLAY_NO_GPUS, or 0 for the default");
    if (options->device_memory < 0)
        return inlayi_bad_option("device_memory", options->device_memory, natural);
    if (options->recovery_memory < 0)
        return inlayi_bad_option("recovery_memory", options->recovery_memory, natural);
    if (options->window < 0)
        return inlayi_bad_option("window", options->window, natural);
    if (!inlayi_is_finite(options->stall_timeout) || options->stall_timeout < 0)
        return inlay_error(INLAY_INVALID, "the option stall_timeout is %g, but must be %s",
                           options->stall_timeout, natural);
    if (!inlayi_is_finite(options->driver_seconds) || options->driver_seconds < 0)
        return inlay_error(INLAY_INVALID, "the option driver_seconds is %g, but must be %s",
                           options->driver_seconds, natural);
    if (options->placement != INLAY_PLACE_AUTO && options->placement != INLAY_PLACE_GPU)
        return inlayi_bad_option("placement", options->placement,
                                 "INLAY_PLACE_AUTO or INLAY_PLACE_GPU");
    if ((unsigned)options->host_registration > INLAY_REGISTER_ALWAYS)
        return inlayi_bad_option(
            "host_registration", options->host_registration,
            "INLAY_REGISTER_AUTO, INLAY_REGISTER_NEVER or INLAY_REGISTER_ALWAYS");
    if (options->extra_backend_count < 0 ||
        (options->extra_backend_count > 0 && !options->extra_backends))
        return inlayi_bad_option("extra_backend_count", options->extra_backend_count,
                                 "the length of extra_backends");
    return inlay_ok();
}

static inline const char *inlayi_text_or_variable(const char *text, const char *name) {
    return text && *text ? text : inlayi_variable(name);
}

// Leaves `*size` unchanged if it is already set.
static inline inlay_status inlayi_read_size(const char *name, int64_t *size) {
    const char *text = inlayi_variable(name);
    if (text && !*size && (!inlayi_parse_size(text, size) || *size == 0))
        return inlayi_bad_setting(name, text,
                                  "a positive whole number of bytes, or one with K, M or G");
    return inlay_ok();
}

// Gives 0 or 1, or -1 if the variable is unset or an option overrides it.
static inline inlay_status inlayi_read_switch(const char *name, bool overridden, int64_t *value) {
    const char *text = inlayi_variable(name);
    *value = -1;
    if (text && !overridden && !inlayi_parse_count(text, 0, 1, value))
        return inlayi_bad_setting(name, text, "0 or 1");
    return inlay_ok();
}

static inline inlay_status inlayi_options_read_environment(inlay_options *options) {
    options->backends = inlayi_text_or_variable(options->backends, "INLAY_BACKENDS");
    options->gpus = inlayi_text_or_variable(options->gpus, "INLAY_GPUS");
    options->blas = inlayi_text_or_variable(options->blas, "INLAY_BLAS");
    options->trace = inlayi_text_or_variable(options->trace, "INLAY_TRACE");
    options->graph = inlayi_text_or_variable(options->graph, "INLAY_GRAPH");
    options->kernel_cache = inlayi_text_or_variable(options->kernel_cache, "INLAY_KERNEL_CACHE");

    int64_t number = 0;
    const char *text = inlayi_variable("INLAY_THREADS");
    if (text && !options->threads) {
        if (!inlayi_parse_count(text, 1, INLAY_MAX_THREADS, &number))
            return inlayi_bad_setting("INLAY_THREADS", text, "a whole number from 1 to 1024");
        options->threads = (int)number;
    }
    INLAY_TRY(inlayi_read_size("INLAY_DEVICE_MEMORY", &options->device_memory));
    INLAY_TRY(inlayi_read_size("INLAY_RECOVERY_MEMORY", &options->recovery_memory));
    INLAY_TRY(inlayi_read_switch("INLAY_RECOVERY", options->no_recovery, &number));
    options->no_recovery |= number == 0;
    text = inlayi_variable("INLAY_STALL_TIMEOUT");
    if (text && inlayi_is_zero(options->stall_timeout) &&
        !inlayi_parse_decimal(text, &options->stall_timeout))
        return inlayi_bad_setting("INLAY_STALL_TIMEOUT", text, "seconds, such as 600 or 0.5");
    text = inlayi_variable("INLAY_PLACEMENT");
    if (text && !options->placement && strcmp(text, "auto") != 0) {
        if (strcmp(text, "gpu") != 0)
            return inlayi_bad_setting("INLAY_PLACEMENT", text, "auto or gpu");
        options->placement = INLAY_PLACE_GPU;
    }
    INLAY_TRY(inlayi_read_switch(
        "INLAY_GPU_AWARE_MPI", options->no_gpu_aware_mpi || options->force_gpu_aware_mpi, &number));
    options->no_gpu_aware_mpi |= number == 0;
    options->force_gpu_aware_mpi |= number == 1;
    text = inlayi_variable("INLAY_HOST_REGISTRATION");
    if (text && !options->host_registration && strcmp(text, "auto") != 0) {
        if (!inlayi_parse_count(text, 0, 1, &number))
            return inlayi_bad_setting("INLAY_HOST_REGISTRATION", text, "auto, 0 or 1");
        options->host_registration = number ? INLAY_REGISTER_ALWAYS : INLAY_REGISTER_NEVER;
    }
    INLAY_TRY(inlayi_read_switch("INLAY_LOG", options->log, &number));
    options->log |= number == 1;
    return inlay_ok();
}

typedef struct inlayi_gpu_list {
    int indices[INLAY_MAX_GPUS];
    int count;
} inlayi_gpu_list;

// NULL is the empty list.
static inline inlay_status inlayi_parse_gpus(const char *text, inlayi_gpu_list *gpus) {
    inlayi_gpu_list list = INLAYI_ZERO;
    for (const char *item = text; item; item = inlayi_next_item(item)) {
        int64_t index = 0;
        const char *end = inlayi_scan_count(item, &index);
        bool valid = end && (!*end || *end == ',') && index <= INT32_MAX;
        for (int i = 0; i < list.count; i++)
            valid = valid && list.indices[i] != index;
        if (!valid || list.count == INLAY_MAX_GPUS)
            return inlayi_bad_setting(INLAYI_GPUS_SETTING, text,
                                      "a list of at most 16 different numbers, such as \"0,2\"");
        list.indices[list.count++] = (int)index;
    }
    *gpus = list;
    return inlay_ok();
}

static inline void inlayi_options_free(inlay_options *options) {
    free((void *)options->backends);
    free((void *)options->gpus);
    free((void *)options->blas);
    free((void *)options->kernel_cache);
    free((void *)options->trace);
    free((void *)options->graph);
    free((void *)options->extra_backends);
}

static inline inlay_status inlayi_options_copy(const inlay_options *from, inlay_options *to) {
    inlay_options copy = *from;
    inlay_backend *extra = INLAYI_NEW(inlay_backend, from->extra_backend_count);
    for (int i = 0; extra && i < from->extra_backend_count; i++)
        extra[i] = from->extra_backends[i];
    copy.extra_backends = extra;
    const char **texts[] = {&copy.backends,     &copy.gpus,  &copy.blas,
                            &copy.kernel_cache, &copy.trace, &copy.graph};
    bool copied = extra != NULL;
    for (int i = 0; i < INLAYI_LENGTH(texts); i++) {
        if (*texts[i]) {
            *texts[i] = inlayi_strdup(*texts[i]);
            copied &= *texts[i] != NULL;
        }
    }
    if (!copied) {
        inlayi_options_free(&copy);
        return inlayi_no_memory("the options");
    }
    *to = copy;
    return inlay_ok();
}

// The user's own folder for compiled kernels, written to `path`, or "off" if there is no home.
static inline const char *inlayi_default_kernel_cache(char *path, size_t size) {
    const char *caches = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (caches && *caches == '/')
        (void)snprintf(path, size, "%s/inlay/kernels", caches);
    else if (home && *home == '/')
        (void)snprintf(path, size, "%s/.cache/inlay/kernels", home);
    else
        return "off";
    return path;
}

// `given` may be NULL. The caller frees the result. Backend names, GPU numbers and the BLAS are
// checked against what exists when the backends open.
INLAYI_TOOL_API inlay_status inlayi_options_resolve(const inlay_options *given,
                                                    inlay_options *resolved) {
    inlay_options options = INLAYI_ZERO;
    inlayi_gpu_list gpus;
    char cache[INLAYI_MAX_PATH];
    if (given)
        options = *given;
    INLAY_TRY(inlayi_options_check(&options));
    INLAY_TRY(inlayi_options_read_environment(&options));
    INLAY_TRY(inlayi_parse_gpus(options.gpus, &gpus));
    if (!options.blas)
        options.blas = "auto";
    if (!options.kernel_cache)
        options.kernel_cache = inlayi_default_kernel_cache(cache, sizeof cache);
    if (*options.kernel_cache != '/' && strcmp(options.kernel_cache, "off") != 0)
        return inlayi_bad_setting("INLAY_KERNEL_CACHE (the option kernel_cache)",
                                  options.kernel_cache, "an absolute path, or \"off\"");
    if (!options.window)
        options.window = INLAYI_DEFAULT_WINDOW;
    return inlayi_options_copy(&options, resolved);
}

#endif
