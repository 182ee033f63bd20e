// Finding the runtime and its devices.
#ifndef INLAYI_HIP_DISCOVERY_H
#define INLAYI_HIP_DISCOVERY_H

#include "../common/program.h"
#include "../common/twin/discovery.h"
#include "compiler.h"
#include "driver.h"

static inline const inlayi_toolkit *inlayi_rocm_toolkit(void) {
    static const inlayi_toolkit toolkit = {{"ROCM_PATH", "HIP_PATH"}, "/opt/rocm", "lib"};
    return &toolkit;
}

// One that the application has loaded comes first: two runtimes would not know each other's memory.
// The plain name finds a version that is not known, so that it can be refused as such.
static inline void *inlayi_hip_search(inlayi_search *search) {
    static const char *const names[] = {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5",
                                        "libamdhip64.so"};
    void *library = NULL;
    for (int i = 0; !library && i < INLAYI_LENGTH(names); i++)
        if (dlopen(names[i], RTLD_LAZY | INLAYI_RTLD_NOLOAD))
            library = inlayi_search_path(search, names[i]);
    for (int i = 0; !library && i < INLAYI_LENGTH(names); i++)
        library = inlayi_search_for(search, names[i], inlayi_rocm_toolkit());
    return library;
}

static inline inlay_status inlayi_hip_check_version(inlayi_twin_driver *driver) {
    // Even this starts the runtime. With no GPU, it still gives the version.
    (void)driver->api.version.call(&driver->version);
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

static inline inlay_status inlayi_hip_bind_own(inlayi_hip_driver *driver, void *library) {
#define INLAYI_HIP_PROPERTIES(symbol, bytes, offset)                                               \
    { {#symbol, offsetof(inlayi_hip_api, properties), true}, offset }
    static const inlayi_symbol symbols[] = {INLAYI_HIP_SYMBOLS(INLAYI_HIP_SYMBOL)};
    static const struct {
        inlayi_symbol symbol;
        size_t architecture_offset;
    } layouts[] = {INLAYI_HIP_5_PROPERTIES(INLAYI_HIP_PROPERTIES),
                   INLAYI_HIP_6_PROPERTIES(INLAYI_HIP_PROPERTIES)};
#undef INLAYI_HIP_PROPERTIES
    int layout = inlayi_hip_major(&driver->twin) >= 6;
    driver->architecture_offset = layouts[layout].architecture_offset;
    INLAY_TRY(inlayi_twin_bind(library, symbols, INLAYI_LENGTH(symbols), &driver->api));
    return inlayi_twin_bind(library, &layouts[layout].symbol, 1, &driver->api);
}

// Why the runtime offers no device. It obeys CUDA's variable too, unless its own is set.
static inline inlay_status inlayi_hip_reason(const inlayi_twin_driver *driver,
                                             inlayi_twin_result result) {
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
    return inlayi_twin_no_device(driver, "/dev/kfd", hiding);
}

static inline inlay_status inlayi_hip_find(inlayi_twin_driver *driver, inlayi_search *search,
                                           int *count) {
    static const inlayi_symbol shared[] = {INLAYI_HIP_TWIN_SYMBOLS(INLAYI_TWIN_SYMBOL)};
    void *library = inlayi_hip_search(search);
    if (!library)
        return inlayi_search_failure(search, "no HIP runtime (libamdhip64.so.7, .6 or .5)",
                                     "install ROCm, or name its folder in ROCM_PATH");
    driver->path = inlayi_library_file(library);
    inlay_status bound = inlayi_twin_bind(library, shared, INLAYI_LENGTH(shared), &driver->api);
    if (driver->api.version.call) // an old runtime lacks symbols too, but its age is the reason
        INLAY_TRY(inlayi_hip_check_version(driver));
    if (bound.code == INLAY_OK)
        bound = inlayi_hip_bind_own((inlayi_hip_driver *)driver, library);
    if (bound.code != INLAY_OK)
        return inlay_error(bound.code, "%s: reinstall ROCm", bound.message);
    inlayi_twin_refusal refusal = inlayi_twin_count(driver, count);
    if (refusal.result == INLAYI_TWIN_SUCCESS)
        return inlay_ok();
    return inlayi_twin_cite(driver, refusal, inlayi_hip_reason(driver, refusal.result));
}

// As rocminfo spells it. The bytes are sixteen hexadecimal digits, but every card that has no
// serial number says "XX", and must be told from the others by its PCI address.
static inline void inlayi_hip_spell_uuid(const inlayi_twin_uuid *uuid, inlay_device_info *info) {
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
    inlayi_twin_gpu *gpu = inlayi_twin_gpu_of(device);
    const inlayi_hip_driver *driver = (const inlayi_hip_driver *)gpu->driver;
    inlay_device_info *info = &device->info;
    uint64_t properties[INLAYI_HIP_PROPERTIES_ROOM / sizeof(uint64_t)] = INLAYI_ZERO;
    inlayi_twin_uuid uuid = INLAYI_ZERO;
    int current = 0;
    INLAY_TRY(INLAYI_HIP(device, properties, properties, gpu->ordinal));
    INLAY_TRY(INLAYI_TWIN(device, device_uuid, &uuid, gpu->handle));
    INLAY_TRY(INLAYI_HIP(device, pci_address, info->pci_address, (int)sizeof info->pci_address - 1,
                         gpu->ordinal));
    INLAY_TRY(INLAYI_HIP(device, get_device, &current));
    memcpy(gpu->architecture, (const char *)properties + driver->architecture_offset,
           sizeof gpu->architecture - 1);
    if (!info->name[0]) // the name comes from a table of libdrm's, which may lack the card
        inlayi_append(info->name, sizeof info->name, "AMD %.*s",
                      (int)inlayi_hip_processor_length(gpu), gpu->architecture);
    inlayi_hip_spell_uuid(&uuid, info);
    info->gflops = inlayi_twin_gflops(gpu, inlayi_hip_fp64_slowdown(gpu->architecture));
    // Every thread starts on device 0, and HIP cannot tell that from a choice of it.
    info->current = current != 0 && current == gpu->ordinal;
    return inlayi_programs_open(device,
                                inlayi_hiprtc_compiler(inlayi_hip_major(gpu->driver),
                                                       gpu->driver->path, gpu->architecture));
}

#endif
