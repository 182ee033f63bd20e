// Finding the loader, its drivers and their GPUs. Nothing here creates a context.
#ifndef INLAYI_ZE_DISCOVERY_H
#define INLAYI_ZE_DISCOVERY_H

#include "../../runtime/node/launcher.h"
#include "../common/no_device.h"
#include "../common/search.h"
#include "driver.h"
#include "sanitizer.h"

enum { INLAYI_ZE_OLDEST_API = INLAYI_ZE_API_VERSION_1_2 };

// What discovery has seen, for explaining why there is no GPU.
typedef struct inlayi_ze_diagnosis {
    inlayi_search search;
    const char *driver_file;   // NULL if none loads
    inlayi_ze_version too_old; // of a driver that was passed over
    const char *call;          // the last that failed, or NULL
    inlayi_ze_result result;
} inlayi_ze_diagnosis;

static inline bool inlayi_ze_succeeded(inlayi_ze_diagnosis *diagnosis, const char *call,
                                       inlayi_ze_result result) {
    if (result != INLAYI_ZE_RESULT_SUCCESS) {
        diagnosis->call = call;
        diagnosis->result = result;
    }
    return result == INLAYI_ZE_RESULT_SUCCESS;
}

#define INLAYI_ZE_ASK(diagnosis, loader, symbol, ...)                                              \
    inlayi_ze_succeeded(diagnosis, #symbol, (loader)->api.call_##symbol(__VA_ARGS__))

static inline inlay_status inlayi_ze_load(inlayi_ze_loader *loader, inlayi_search *search) {
    void *library = inlayi_search_path(search, "libze_loader.so.1");
    if (!library)
        return inlayi_search_failure(
            search, "no Level Zero loader (libze_loader.so.1)",
            "install it (libze1 or level-zero), or name its folder in LD_LIBRARY_PATH");
    loader->path = inlayi_library_file(library);
    inlay_status status = inlayi_ze_bind(library, loader->path, &loader->api);
    if (status.code != INLAY_OK)
        inlayi_append(status.message, sizeof status.message, ": reinstall the Level Zero loader");
    return status;
}

// The loader gives one error both for no driver and for a driver with no GPU, so look for the files
// that it is about to load.
static inline inlay_status inlayi_ze_find_driver_file(inlayi_ze_diagnosis *diagnosis) {
    const char *names = getenv("ZE_ENABLE_ALT_DRIVERS");
    if (!names)
        names = "libze_intel_gpu.so.1,libze_intel_gpu_legacy1.so.1";
    bool intel = strstr(names, "libze_intel");
    while (*names && !diagnosis->driver_file) {
        char name[INLAYI_MAX_PATH] = "";
        size_t length = strcspn(names, ",");
        inlayi_append(name, sizeof name, "%.*s", (int)length, names);
        void *library = length ? inlayi_search_path(&diagnosis->search, name) : NULL;
        diagnosis->driver_file = library ? inlayi_library_file(library) : NULL;
        names += length + (names[length] == ',');
    }
    return intel && diagnosis->driver_file ? inlayi_ze_driver_sanitizer_check() : inlay_ok();
}

// Returns how many drivers start. zeInitDrivers leaves out those that predate it.
static inline uint32_t inlayi_ze_start(const inlayi_ze_loader *loader,
                                       inlayi_ze_diagnosis *diagnosis,
                                       inlayi_ze_driver_handle handles[INLAYI_ZE_MOST_DRIVERS]) {
    uint32_t count = INLAYI_ZE_MOST_DRIVERS;
    INLAYI_ZE_DECLARE(inlayi_ze_init_desc, desc, INIT_DRIVER_TYPE_DESC);
    desc.flags = INLAYI_ZE_INIT_DRIVER_TYPE_FLAG_GPU;
    if (loader->api.call_zeInitDrivers &&
        loader->api.call_zeInitDrivers(&count, handles, &desc) == INLAYI_ZE_RESULT_SUCCESS && count)
        return count;
    // Initialise every kind of driver, because the first zeInit decides which kinds the whole
    // process gets.
    count = INLAYI_ZE_MOST_DRIVERS;
    bool started = INLAYI_ZE_ASK(diagnosis, loader, zeInit, 0) &&
                   INLAYI_ZE_ASK(diagnosis, loader, zeDriverGet, &count, handles);
    return started ? count : 0;
}

// Adds the card, or one of its tiles, if it is a GPU. False if memory is short.
static inline bool inlayi_ze_add_gpu(inlayi_ze_loader *loader, inlayi_ze_diagnosis *diagnosis,
                                     const inlayi_ze_card *card, inlayi_ze_device_handle handle) {
    inlayi_ze_gpu gpu = INLAYI_ZERO;
    gpu.loader = loader;
    gpu.driver = &loader->drivers[loader->driver_count];
    gpu.handle = handle;
    gpu.card = *card;
    gpu.ordinal = loader->gpu_count;
    // With this type, the timer's resolution is in cycles a second.
    gpu.properties.stype = INLAYI_ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
    if (!INLAYI_ZE_ASK(diagnosis, loader, zeDeviceGetProperties, handle, &gpu.properties) ||
        gpu.properties.type != INLAYI_ZE_DEVICE_TYPE_GPU)
        return true;
    if (!INLAYI_RESIZE(inlayi_ze_gpu, &loader->gpus, loader->gpu_count + 1))
        return false;
    loader->gpus[loader->gpu_count++] = gpu;
    return true;
}

// The driver lists cards or tiles, as ZE_FLAT_DEVICE_HIERARCHY says. Cards that the node's ranks
// would have to share are taken as their tiles instead, so nothing is counted twice.
static inline inlay_status inlayi_ze_add_gpus(inlayi_ze_loader *loader,
                                              inlayi_ze_diagnosis *diagnosis,
                                              inlayi_ze_driver *driver) {
    uint32_t count = 0;
    if (!INLAYI_ZE_ASK(diagnosis, loader, zeDeviceGet, driver->handle, &count, NULL) || count == 0)
        return inlay_ok();
    inlayi_ze_device_handle *handles = INLAYI_NEW(inlayi_ze_device_handle, count);
    bool fits = handles != NULL;
    if (fits && !INLAYI_ZE_ASK(diagnosis, loader, zeDeviceGet, driver->handle, &count, handles))
        count = 0;
    bool splits = !loader->keeps_cards_whole && inlayi_launcher_local_rank().size > (int)count;
    for (uint32_t i = 0; fits && i < count; i++) {
        inlayi_ze_card card = {handles[i], {NULL}, INLAYI_ZE_MOST_TILES};
        if (loader->api.call_zeDeviceGetSubDevices(card.handle, &card.tile_count, card.tiles) !=
            INLAYI_ZE_RESULT_SUCCESS)
            card.tile_count = 0;
        if (splits && card.tile_count > 1)
            for (uint32_t tile = 0; fits && tile < card.tile_count; tile++)
                fits = inlayi_ze_add_gpu(loader, diagnosis, &card, card.tiles[tile]);
        else
            fits = inlayi_ze_add_gpu(loader, diagnosis, &card, card.handle);
    }
    free(handles);
    return fits ? inlay_ok() : inlayi_no_memory("the Level Zero devices");
}

// Keeps the driver if it has a GPU. One that fails does not affect the others.
static inline inlay_status inlayi_ze_add_driver(inlayi_ze_loader *loader,
                                                inlayi_ze_diagnosis *diagnosis,
                                                inlayi_ze_driver_handle handle) {
    inlayi_ze_driver *driver = &loader->drivers[loader->driver_count];
    INLAYI_ZE_DECLARE(inlayi_ze_driver_properties, properties, DRIVER_PROPERTIES);
    driver->handle = handle;
    if (!INLAYI_ZE_ASK(diagnosis, loader, zeDriverGetApiVersion, handle, &driver->version) ||
        !INLAYI_ZE_ASK(diagnosis, loader, zeDriverGetProperties, handle, &properties))
        return inlay_ok();
    if (driver->version < INLAYI_ZE_OLDEST_API) {
        diagnosis->too_old = driver->version;
        return inlay_ok();
    }
    int before = loader->gpu_count;
    INLAY_TRY(inlayi_ze_add_gpus(loader, diagnosis, driver));
    uint32_t build = properties.driverVersion; // as Intel packs it
    if (loader->gpu_count > before)
        inlayi_append(loader->version_text, sizeof loader->version_text, "%s%u.%u.%u (API %d.%d)",
                      loader->driver_count++ ? ", " : "", build >> 24, build >> 16 & 0xff,
                      build & 0xffff, driver->version >> 16, driver->version & 0xffff);
    return inlay_ok();
}

static inline inlay_status inlayi_ze_why_no_gpu(const inlayi_ze_diagnosis *diagnosis) {
    const char *const masks[] = {"ZE_AFFINITY_MASK", NULL};
    if (diagnosis->too_old)
        return inlay_error(
            INLAY_NO_LIBRARY,
            "the Level Zero driver is too old: it offers API %d.%d; update it to one "
            "that offers %d.%d or later",
            diagnosis->too_old >> 16, diagnosis->too_old & 0xffff, INLAYI_ZE_OLDEST_API >> 16,
            INLAYI_ZE_OLDEST_API & 0xffff);
    if (!diagnosis->driver_file)
        return inlayi_search_failure(
            &diagnosis->search, "the Level Zero loader has no GPU driver",
            getenv("ZE_ENABLE_ALT_DRIVERS")
                ? "correct or unset ZE_ENABLE_ALT_DRIVERS"
                : "install Intel's, libze_intel_gpu.so.1 (libze-intel-gpu1 or intel-opencl-icd)");
    inlay_status status = inlay_error(INLAY_NO_DEVICE, "the Level Zero driver %s finds no GPU",
                                      diagnosis->driver_file);
    if (diagnosis->call)
        inlayi_append(status.message, sizeof status.message, " (%s failed with error %#x, %s)",
                      diagnosis->call, (unsigned)diagnosis->result,
                      inlayi_ze_result_name(diagnosis->result));
    inlay_status cause = inlayi_render_nodes_check("0x8086");
    // The loader also reports "no device" as UNINITIALIZED.
    if (cause.code == INLAY_OK &&
        (!diagnosis->call || diagnosis->result == INLAYI_ZE_RESULT_ERROR_UNINITIALIZED))
        cause = inlayi_hidden_devices_check(masks);
    inlayi_append(status.message, sizeof status.message, ": %s",
                  cause.code != INLAY_OK ? cause.message
                                         : "check that this job or container has an Intel GPU in "
                                           "/dev/dri, and that the driver is not older than it");
    return status;
}

// Fills in the loader's drivers and GPUs: at least one of each.
static inline inlay_status inlayi_ze_find_gpus(inlayi_ze_loader *loader,
                                               inlayi_ze_diagnosis *diagnosis) {
    inlayi_ze_driver_handle handles[INLAYI_ZE_MOST_DRIVERS];
    INLAY_TRY(inlayi_ze_load(loader, &diagnosis->search));
    INLAY_TRY(inlayi_ze_find_driver_file(diagnosis));
    uint32_t count = inlayi_ze_start(loader, diagnosis, handles);
    for (uint32_t i = 0; i < count; i++)
        INLAY_TRY(inlayi_ze_add_driver(loader, diagnosis, handles[i]));
    return loader->gpu_count > 0 ? inlay_ok() : inlayi_ze_why_no_gpu(diagnosis);
}

#endif
