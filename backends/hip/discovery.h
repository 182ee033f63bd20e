// Finding the runtime and its devices.
#ifndef INLAYI_HIP_DISCOVERY_H
#define INLAYI_HIP_DISCOVERY_H

#include "../cuda_hip/discovery.h"
#include "../jit/program.h"
#include "compiler.h"
#include "driver.h"

static inline bool inlayi_hip_is_in_rocm_path(const char *name) {
    const char *root = getenv("ROCM_PATH");
    char path[INLAYI_MAX_PATH] = "";
    if (root && *root)
        inlayi_append(path, sizeof path, "%s/lib/%s", root, name);
    return access(path, F_OK) == 0;
}

// Prefers the version that the application has loaded, as two runtimes would not know each other's
// memory; else that in ROCM_PATH; else the newest. The unversioned name finds an unknown version,
// so that the error can name it.
static inline inlay_status inlayi_hip_find(inlayi_search *search, void **library) {
    static const char *const names[] = {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5",
                                        "libamdhip64.so"};
    enum { KNOWN = 3 };
    const char *chosen = NULL;
    for (int i = 0; !chosen && i < KNOWN; i++)
        chosen = dlopen(names[i], RTLD_LAZY | INLAYI_RTLD_NOLOAD) ? names[i] : NULL;
    for (int i = 0; !chosen && i < KNOWN; i++)
        chosen = inlayi_hip_is_in_rocm_path(names[i]) ? names[i] : NULL;
    for (int i = 0; i < INLAYI_LENGTH(names); i++) {
        if (chosen && chosen != names[i])
            continue;
        *library = inlayi_search_for(search, names[i], inlayi_rocm_toolkit());
        if (*library)
            return inlay_ok();
    }
    return inlayi_search_failure(search, "no HIP runtime (libamdhip64.so.7, .6 or .5)",
                                 "install ROCm, or name its folder in ROCM_PATH");
}

static inline inlay_status inlayi_hip_check_version(inlayi_cuda_hip_driver *driver) {
    inlayi_append(driver->version_text, sizeof driver->version_text, "%d.%d",
                  inlayi_hip_major(driver), driver->version % INLAYI_HIP_MAJOR / INLAYI_HIP_MINOR);
    if (driver->version < INLAYI_HIP_OLDEST)
        return inlay_error(INLAY_NO_LIBRARY,
                           "the HIP runtime %s is too old, at version %s: install ROCm 5.2 or "
                           "later, and name it in ROCM_PATH",
                           driver->path, driver->version_text);
    if (inlayi_hip_major(driver) > INLAYI_HIP_NEWEST_MAJOR)
        return inlay_error(INLAY_NO_LIBRARY,
                           "the HIP runtime %s is too new, at version %s, and its ABI is unknown: "
                           "update Inlay, or name ROCm 5, 6 or 7 in ROCM_PATH",
                           driver->path, driver->version_text);
    return inlay_ok();
}

static inline inlay_status inlayi_hip_bind(inlayi_cuda_hip_driver *common, void *library) {
#define INLAYI_HIP_PROPERTIES(symbol, bytes, offset)                                               \
    { {#symbol, 0, true}, offset }
    static const inlayi_symbol symbols[] = {INLAYI_HIP_SYMBOLS(INLAYI_HIP_SYMBOL)};
    static const struct {
        inlayi_symbol symbol;
        size_t architecture_offset;
    } layouts[] = {INLAYI_HIP_5_PROPERTIES(INLAYI_HIP_PROPERTIES),
                   INLAYI_HIP_6_PROPERTIES(INLAYI_HIP_PROPERTIES)};
#undef INLAYI_HIP_PROPERTIES
    inlayi_hip_driver *driver = (inlayi_hip_driver *)common;
    int layout = inlayi_hip_major(common) >= 6;
    driver->architecture_offset = layouts[layout].architecture_offset;
    INLAY_TRY(inlayi_cuda_hip_bind(library, symbols, &driver->api, sizeof driver->api));
    return inlayi_cuda_hip_bind(library, &layouts[layout].symbol, &driver->properties,
                                sizeof driver->properties);
}

// The runtime obeys CUDA's variable too, unless its own is set.
static inline inlay_status inlayi_hip_reason(const inlayi_cuda_hip_driver *driver,
                                             inlayi_cuda_hip_result result) {
    const char *const hiding[] = {
        "ROCR_VISIBLE_DEVICES",
        getenv("HIP_VISIBLE_DEVICES") ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES", NULL};
    if (result == INLAYI_hipErrorInsufficientDriver)
        return inlay_error(INLAY_NO_DEVICE,
                           "the amdgpu kernel driver is too old for HIP %s: update it, or name an "
                           "older ROCm in ROCM_PATH",
                           driver->version_text);
    INLAY_TRY(inlayi_device_file_check("/dev/kfd"));
    INLAY_TRY(inlayi_render_nodes_check("0x1002"));
    return inlayi_cuda_hip_no_device(driver, result, "/dev/kfd", hiding);
}

// In rocminfo's format. The bytes are sixteen hexadecimal digits, but every card that has no serial
// number says "XX", and must be told from the others by its PCI address.
static inline void inlayi_hip_format_uuid(const inlayi_cuda_hip_uuid *uuid,
                                          inlay_device_info *info) {
    char digits[sizeof uuid->bytes + 1] = "";
    memcpy(digits, uuid->bytes, sizeof uuid->bytes);
    if (strspn(digits, "0123456789abcdefABCDEF") == sizeof uuid->bytes)
        inlayi_append(info->uuid, sizeof info->uuid, "GPU-%s", digits);
}

// HIP does not say how much slower double is. It is fast on the gfx9 accelerators, from gfx906.
static inline int inlayi_hip_fp64_slowdown(const char *architecture) {
    static const char *const fast[] = {"gfx906", "gfx908", "gfx90a", "gfx94", "gfx95"};
    for (int i = 0; i < INLAYI_LENGTH(fast); i++)
        if (strncmp(architecture, fast[i], strlen(fast[i])) == 0)
            return 2;
    return 32;
}

static inline inlay_status inlayi_hip_describe(inlay_device *device) {
    inlayi_cuda_hip_gpu *gpu = inlayi_cuda_hip_gpu_of(device);
    const inlayi_hip_driver *driver = (const inlayi_hip_driver *)gpu->driver;
    inlay_device_info *info = &device->info;
    uint64_t properties[INLAYI_HIP_PROPERTIES_ROOM / sizeof(uint64_t)] = INLAYI_ZERO;
    inlayi_cuda_hip_uuid uuid = INLAYI_ZERO;
    int current = 0;
    INLAY_TRY(INLAYI_CUDA_HIP_INVOKE(device, driver->properties, properties, gpu->ordinal));
    INLAY_TRY(INLAYI_CUDA_HIP(device, device_uuid, &uuid, gpu->handle));
    INLAY_TRY(INLAYI_HIP(device, pci_address, info->pci_address, (int)sizeof info->pci_address - 1,
                         gpu->ordinal));
    INLAY_TRY(INLAYI_HIP(device, get_device, &current));
    memcpy(gpu->architecture, (const char *)properties + driver->architecture_offset,
           sizeof gpu->architecture - 1);
    // Drops the feature flags after the colon.
    inlayi_append(info->architecture, sizeof info->architecture, "%.*s",
                  (int)strcspn(gpu->architecture, ":"), gpu->architecture);
    if (!info->name[0]) // the name comes from a table of libdrm's, which may lack the card
        inlayi_append(info->name, sizeof info->name, "AMD %s", info->architecture);
    // Before ROCm 6.2, the attribute does not report this APU as integrated.
    device->internal.integrated |= strstr(info->name, "MI300A") != NULL;
    inlayi_hip_format_uuid(&uuid, info);
    inlayi_cuda_hip_set_rates(device, inlayi_hip_fp64_slowdown(gpu->architecture));
    // Every thread starts on device 0, and HIP cannot tell that from an explicit choice.
    info->current = current != 0 && current == gpu->ordinal;
    return inlayi_programs_open(device,
                                inlayi_hiprtc_compiler(inlayi_hip_major(gpu->driver),
                                                       gpu->driver->path, gpu->architecture));
}

#endif
