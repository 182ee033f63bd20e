// Modules: kernels that were built beforehand with a vendor's tools. A module is a cubin, fatbin or
// PTX for CUDA, a code object for HIP, or SPIR-V for Level Zero. A device's `info.architecture`
// tells which build to load. The CPU cannot load modules. These calls are thread-safe.
#ifndef INLAY_MODULE_H
#define INLAY_MODULE_H

#include "device.h"

// Loads a module, which the caller unloads before the context closes. The image is not kept, and
// PTX need not end in a zero byte. A failure quotes the driver's log.
INLAY_INLINE inlay_status inlay_module_load(inlay_device *device, const void *image, size_t bytes,
                                            inlay_module *module) {
    INLAY_TRY(inlayi_check_device(device));
    if (!image || bytes == 0)
        return inlay_error(INLAY_INVALID, "the module's image is empty");
    if (!device->ops->module_load)
        return inlayi_device_lacks(device, "modules");
    INLAYI_COUNT_WAIT(device, device);
    return device->ops->module_load(device, image, bytes, module);
}

// Unloads a module, whose launches must be complete. The handle is invalid afterwards, even on
// failure. "None" is allowed.
INLAY_INLINE inlay_status inlay_module_unload(inlay_module module) {
    INLAY_TRY(inlayi_check_device(module.device));
    if (!module.device)
        return inlay_ok();
    INLAYI_COUNT_WAIT(module.device, device);
    return module.device->ops->module_unload(module);
}

// Finds a function by name. The module owns it, so it is valid until that is unloaded.
INLAY_INLINE inlay_status inlay_module_function(inlay_module module, const char *name,
                                                inlay_function *function) {
    INLAY_TRY(inlayi_check_device(module.device));
    if (!module.device || !name)
        return inlay_error(INLAY_INVALID, "the %s is none", name ? "module" : "function's name");
    return module.device->ops->module_function(module, name, function);
}

// Puts a launch on a stream of the function's device. It is complete when the stream's work is.
// Every extent of the grid must be at least 1.
//
// The arguments are copied, and must be those that the function declares. Pointers are not checked.
// There is no dynamic shared memory, so the function must declare the size of any that it uses.
INLAY_INLINE inlay_status inlay_function_launch(inlay_stream stream, inlay_function function,
                                                const inlay_grid *grid,
                                                const inlay_argument *arguments,
                                                int argument_count) {
    INLAY_TRY(inlayi_check_device(stream.device));
    if (!function.device || function.device != stream.device)
        return inlay_error(INLAY_INVALID, "the function is not one of the stream's device");
    return stream.device->ops->function_launch(stream, function, grid, arguments, argument_count);
}

#endif
