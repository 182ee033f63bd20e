// Modules, from SPIR-V or a native binary, and launches of their kernels.
#ifndef INLAYI_ZE_MODULE_H
#define INLAYI_ZE_MODULE_H

#include "stream.h"

typedef struct inlayi_ze_function {
    struct inlayi_ze_function *next;
    char *name;
    inlayi_ze_kernel kernel;
    uint32_t argument_count;
    pthread_mutex_t lock; // a kernel holds its arguments from their setting until the launch
} inlayi_ze_function;

typedef struct inlayi_ze_module {
    inlayi_ze_module_handle handle;
    inlayi_ze_function *functions;
} inlayi_ze_module;

static inline bool inlayi_is_spirv(const void *image, size_t bytes) {
    const uint32_t magic = 0x07230203;
    return bytes >= sizeof magic && memcmp(image, &magic, sizeof magic) == 0;
}

// Intel's driver gives the whole log or none of it.
static inline void inlayi_ze_append_log(const inlayi_ze_api *api, inlayi_ze_log log,
                                        inlay_status *status) {
    size_t size = 0;
    (void)api->call_zeModuleBuildLogGetString(log, &size, NULL);
    char *text = INLAYI_NEW(char, size + 1);
    if (text && api->call_zeModuleBuildLogGetString(log, &size, text) == INLAYI_ZE_RESULT_SUCCESS &&
        text[0])
        inlayi_append(status->message, sizeof status->message, ": %s", text);
    free(text);
}

static inline inlay_status inlayi_ze_build(const inlay_device *device, const void *image,
                                           size_t bytes, inlayi_ze_module_handle *handle) {
    const inlayi_ze_api *api = inlayi_ze_api_of(device);
    inlayi_ze_context context = NULL;
    inlayi_ze_log log = NULL;
    INLAY_TRY(inlayi_ze_context_of(device, &context));
    INLAYI_ZE_DECLARE(inlayi_ze_module_desc, desc, MODULE_DESC);
    bool spirv = inlayi_is_spirv(image, bytes);
    desc.format = spirv ? INLAYI_ZE_MODULE_FORMAT_IL_SPIRV : INLAYI_ZE_MODULE_FORMAT_NATIVE;
    desc.inputSize = bytes;
    desc.pInputModule = (const uint8_t *)image;
    // Otherwise offsets into a buffer may be cut to 32 bits.
    desc.pBuildFlags = spirv ? "-ze-opt-greater-than-4GB-buffer-required" : "";
    inlayi_traps traps = inlayi_suspend_traps();
    inlay_status status = INLAYI_ZE(device, zeModuleCreate, context,
                                    inlayi_ze_gpu_of(device)->handle, &desc, handle, &log);
    inlayi_resume_traps(&traps);
    if (status.code == INLAY_INVALID && !spirv)
        inlayi_append(status.message, sizeof status.message,
                      "; the image is not SPIR-V, so it must be a binary for this very GPU");
    if (log && status.code != INLAY_OK)
        inlayi_ze_append_log(api, log, &status);
    if (log)
        (void)api->call_zeModuleBuildLogDestroy(log);
    return status;
}

static inline inlay_status inlayi_ze_module_load(inlay_device *device, const void *image,
                                                 size_t bytes, inlay_module *module) {
    inlayi_ze_module *state = INLAYI_NEW(inlayi_ze_module, 1);
    if (!state)
        return inlayi_no_memory("a module");
    inlay_status status = inlayi_ze_build(device, image, bytes, &state->handle);
    if (status.code != INLAY_OK) {
        free(state);
        return status;
    }
    module->device = device;
    module->state = state;
    return status;
}

static inline void inlayi_ze_function_destroy(const inlay_device *device,
                                              inlayi_ze_function *function) {
    if (function->kernel) // fails only on a lost device
        (void)inlayi_ze_api_of(device)->call_zeKernelDestroy(function->kernel);
    pthread_mutex_destroy(&function->lock);
    free(function->name);
    free(function);
}

static inline inlay_status inlayi_ze_module_unload(inlay_module module) {
    inlayi_ze_module state = *(inlayi_ze_module *)module.state;
    free(module.state);
    while (state.functions) {
        inlayi_ze_function *function = state.functions;
        state.functions = function->next;
        inlayi_ze_function_destroy(module.device, function);
    }
    return INLAYI_ZE(module.device, zeModuleDestroy, state.handle);
}

static inline inlay_status inlayi_ze_function_fill(inlay_module module, const char *name,
                                                   inlayi_ze_function *function) {
    const inlay_device *device = module.device;
    INLAYI_ZE_DECLARE(inlayi_ze_kernel_desc, desc, KERNEL_DESC);
    INLAYI_ZE_DECLARE(inlayi_ze_kernel_properties, properties, KERNEL_PROPERTIES);
    desc.pKernelName = function->name = inlayi_strdup(name);
    if (!function->name)
        return inlayi_no_memory("a function");
    inlayi_ze_result result = inlayi_ze_api_of(device)->call_zeKernelCreate(
        ((inlayi_ze_module *)module.state)->handle, &desc, &function->kernel);
    if (result == INLAYI_ZE_RESULT_ERROR_INVALID_KERNEL_NAME)
        return inlay_error(INLAY_INVALID, "the module has no function named '%s'", name);
    INLAY_TRY(inlayi_ze_status(device, "zeKernelCreate", result));
    INLAY_TRY(INLAYI_ZE(device, zeKernelGetProperties, function->kernel, &properties));
    function->argument_count = properties.numKernelArgs;
    // Without these flags, only the allocations that the arguments name are sure to be resident.
    // The flag for managed memory is left out, since each launch would then migrate all of it away
    // from the host's threads.
    return INLAYI_ZE(device, zeKernelSetIndirectAccess, function->kernel,
                     INLAYI_ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST |
                         INLAYI_ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE);
}

// Needs the GPU's lock.
static inline inlay_status inlayi_ze_function_find(inlay_module module, const char *name,
                                                   inlayi_ze_function **found) {
    inlayi_ze_function **link = &((inlayi_ze_module *)module.state)->functions;
    while (*link && strcmp((*link)->name, name) != 0)
        link = &(*link)->next;
    if (!*link) {
        inlayi_ze_function *function = INLAYI_NEW(inlayi_ze_function, 1);
        if (!function)
            return inlayi_no_memory("a function");
        pthread_mutex_init(&function->lock, NULL);
        inlay_status status = inlayi_ze_function_fill(module, name, function);
        if (status.code != INLAY_OK) {
            inlayi_ze_function_destroy(module.device, function);
            return status;
        }
        *link = function;
    }
    *found = *link;
    return inlay_ok();
}

static inline inlay_status inlayi_ze_module_function(inlay_module module, const char *name,
                                                     inlay_function *function) {
    inlayi_ze_gpu *gpu = inlayi_ze_gpu_of(module.device);
    inlayi_ze_function *found = NULL;
    pthread_mutex_lock(&gpu->lock);
    inlay_status status = inlayi_ze_function_find(module, name, &found);
    pthread_mutex_unlock(&gpu->lock);
    if (status.code == INLAY_OK) {
        function->device = module.device;
        function->state = found;
    }
    return status;
}

// Older Intel drivers accept a null buffer only as a NULL value, which also passes a zero scalar.
static inline inlay_status inlayi_ze_set_argument(const inlay_device *device,
                                                  const inlayi_ze_function *function,
                                                  uint32_t index, const inlay_argument *argument) {
    const void *none = NULL;
    bool zero = argument->bytes == sizeof none && memcmp(argument->value, &none, sizeof none) == 0;
    inlay_status status = INLAYI_ZE(device, zeKernelSetArgumentValue, function->kernel, index,
                                    argument->bytes, zero ? NULL : argument->value);
    if (status.code != INLAY_OK)
        inlayi_append(status.message, sizeof status.message, ", for argument %u of '%s'",
                      (unsigned)index, function->name);
    return status;
}

// Needs the function's lock.
static inline inlay_status inlayi_ze_append_launch(inlay_stream stream,
                                                   const inlayi_ze_function *function,
                                                   const inlay_grid *grid,
                                                   const inlay_argument *arguments) {
    const inlay_device *device = stream.device;
    const inlayi_ze_group_count groups = {(uint32_t)grid->groups[0], (uint32_t)grid->groups[1],
                                          (uint32_t)grid->groups[2]};
    INLAY_TRY(INLAYI_ZE(device, zeKernelSetGroupSize, function->kernel, (uint32_t)grid->items[0],
                        (uint32_t)grid->items[1], (uint32_t)grid->items[2]));
    for (uint32_t i = 0; i < function->argument_count; i++)
        INLAY_TRY(inlayi_ze_set_argument(device, function, i, &arguments[i]));
    INLAY_TRY(inlayi_ze_begin(stream));
    INLAY_TRY(INLAYI_ZE(device, zeCommandListAppendLaunchKernel, inlayi_ze_stream_of(stream)->list,
                        function->kernel, &groups, NULL, 0, NULL));
    return inlayi_ze_end(stream);
}

static inline inlay_status inlayi_ze_function_launch(inlay_stream stream, inlay_function function,
                                                     const inlay_grid *grid,
                                                     const inlay_argument *arguments,
                                                     int argument_count) {
    inlayi_ze_function *state = (inlayi_ze_function *)function.state;
    INLAY_TRY(inlayi_launch_check(grid, arguments, argument_count,
                                  &inlayi_ze_gpu_of(stream.device)->limits));
    // An argument that was left out would keep its value from the last launch.
    if ((uint32_t)argument_count != state->argument_count)
        return inlay_error(INLAY_INVALID, "launch: '%s' takes %u arguments, not %d", state->name,
                           (unsigned)state->argument_count, argument_count);
    pthread_mutex_lock(&state->lock);
    inlayi_traps traps = inlayi_suspend_traps();
    inlay_status status = inlayi_ze_append_launch(stream, state, grid, arguments);
    inlayi_resume_traps(&traps);
    pthread_mutex_unlock(&state->lock);
    return status;
}

#endif
