// The driver, its devices, and what they say of themselves.
#include "tests/drivers/ze/driver.h"

struct _ze_device_handle_t {
    sim_device *device; // NULL if it is no GPU
    bool is_card;       // of several tiles. Its first does all the work, with the memory of all.
};

static struct _ze_driver_handle_t {
    bool started, combined;
    int tiles_on_card;
    struct _ze_device_handle_t tiles[SIM_MAX_DEVICES], cards[SIM_MAX_DEVICES], other;
    ze_device_handle_t roots[SIM_MAX_DEVICES + 1];
    uint32_t root_count;
} driver;

int sim_ze_api(void) {
    return (int)sim_setting("INLAY_SIM_ZE_API", 4);
}

bool sim_ze_has_fp64(void) {
    return sim_setting("INLAY_SIM_FP64", 1);
}

size_t sim_ze_max_allocation(void) {
    return (size_t)sim_setting("INLAY_SIM_MAX_ALLOCATION", 4 * INLAYI_GIB);
}

sim_device *sim_ze_device(ze_device_handle_t handle) {
    SIM_REQUIRE((uintptr_t)handle - (uintptr_t)&driver < sizeof driver && handle->device,
                "%p is not a GPU of this driver", (void *)handle);
    return handle->device;
}

static void start(void) {
    const char *mask = getenv("ZE_AFFINITY_MASK"), *mode = getenv("ZE_FLAT_DEVICE_HIERARCHY");
    int tiles = driver.tiles_on_card = (int)sim_setting("INLAY_SIM_TILES", 1);
    bool cards = tiles > 1 && mode && strcmp(mode, "COMPOSITE") == 0;
    driver.started = true;
    driver.combined = tiles > 1 && mode && strcmp(mode, "COMBINED") == 0;
    sim_start(mask && *mask ? mask : NULL);
    SIM_REQUIRE(tiles > 0 && !(cards && (mask || sim_device_count() % tiles)),
                "only whole cards are simulated");
    driver.roots[driver.root_count++] = &driver.other;
    for (int i = 0; i < sim_device_count(); i++) {
        driver.tiles[i].device = driver.cards[i].device = sim_device_at(i);
        driver.cards[i].is_card = true;
        if (!cards) {
            driver.roots[driver.root_count++] = &driver.tiles[i];
        } else if (i % tiles == 0) {
            sim_device_at(i)->capacity *= tiles;
            driver.roots[driver.root_count++] = &driver.cards[i];
        }
    }
}

ze_result_t zeInit(ze_init_flags_t flags) {
    SIM_CALL();
    (void)flags;
    if (!driver.started)
        start();
    return sim_device_count() > 0 ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNINITIALIZED;
}

// Level Zero's way to give a list. Returns how many entries to write.
static uint32_t offer(uint32_t *count, const void *entries, uint32_t total) {
    bool only_counts = *count == 0 || !entries;
    if (*count == 0 || *count > total)
        *count = total;
    return only_counts ? 0 : *count;
}

ze_result_t zeDriverGet(uint32_t *pCount, ze_driver_handle_t *phDrivers) {
    SIM_CALL();
    SIM_REQUIRE(driver.started, "zeInit was not called");
    if (offer(pCount, phDrivers, 1))
        *phDrivers = &driver;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDriverGetApiVersion(ze_driver_handle_t hDriver, ze_api_version_t *version) {
    SIM_CALL();
    SIM_REQUIRE(hDriver == &driver, "%p is not this driver", (void *)hDriver);
    *version = ZE_MAKE_VERSION(1, sim_ze_api());
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDriverGetProperties(ze_driver_handle_t hDriver, ze_driver_properties_t *p) {
    SIM_CALL();
    SIM_REQUIRE(hDriver == &driver, "%p is not this driver", (void *)hDriver);
    SIM_ZE_STYPE(p, DRIVER_PROPERTIES);
    p->driverVersion = 0x01030000 + 12345;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDriverGetExtensionProperties(ze_driver_handle_t hDriver, uint32_t *pCount,
                                           ze_driver_extension_properties_t *p) {
    (void)hDriver;
    static const ze_driver_extension_properties_t extensions[] = {
        {"ZE_extension_float_atomics", ZE_MAKE_VERSION(1, 0)},
        {"ZE_extension_external_memmap_sysmem", ZE_MAKE_VERSION(1, 0)}};
    for (uint32_t i = offer(pCount, p, sim_setting("INLAY_SIM_ZE_MAPS", 1) ? 2 : 1); i-- > 0;)
        p[i] = extensions[i];
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGet(ze_driver_handle_t hDriver, uint32_t *pCount,
                        ze_device_handle_t *phDevices) {
    SIM_CALL();
    for (uint32_t i = offer(pCount, phDevices, hDriver->root_count); i-- > 0;)
        phDevices[i] = hDriver->roots[i];
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetSubDevices(ze_device_handle_t hDevice, uint32_t *pCount,
                                  ze_device_handle_t *phSubdevices) {
    SIM_CALL();
    uint32_t tiles = hDevice->is_card ? (uint32_t)driver.tiles_on_card : 0;
    for (uint32_t i = offer(pCount, phSubdevices, tiles); i-- > 0;)
        phSubdevices[i] = &driver.tiles[hDevice - driver.cards + i];
    return ZE_RESULT_SUCCESS;
}

// The extension for free memory, which is newer than the headers that this is built with.
enum { USABLE_MEMORY = 0x20041 };
typedef struct usable_memory {
    ze_base_properties_t base;
    uint64_t bytes;
} usable_memory;

ze_result_t zeDeviceGetProperties(ze_device_handle_t hDevice, ze_device_properties_t *p) {
    SIM_CALL();
    bool in_hertz = p->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 && sim_ze_api() >= 2;
    usable_memory *usable = p->pNext;
    SIM_REQUIRE((in_hertz || p->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES) &&
                    (!usable || (int)usable->base.stype == USABLE_MEMORY),
                "the stype is not DEVICE_PROPERTIES, or pNext is no known extension");
    if (usable && sim_setting("INLAY_SIM_ZE_RECENT", 0)) {
        const sim_device *device = sim_ze_device(hDevice);
        usable->bytes = (uint64_t)inlayi_max(0, device->capacity - device->counters.memory -
                                                    sim_setting("INLAY_SIM_TAKEN", 0));
    }
    *p = (ze_device_properties_t){.stype = p->stype, .type = ZE_DEVICE_TYPE_VPU, .name = "No GPU"};
    if (hDevice == &driver.other)
        return ZE_RESULT_SUCCESS;
    *p = (ze_device_properties_t){
        .stype = p->stype,
        .type = ZE_DEVICE_TYPE_GPU,
        .vendorId = 0x8086,
        .deviceId = sim_ze_has_fp64() ? 0x0bd5 : 0x56a0, // a Max 1550, or an Arc A770
        .flags = (driver.combined ? ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE : 0) |
                 (sim_setting("INLAY_SIM_INTEGRATED", 0) ? ZE_DEVICE_PROPERTY_FLAG_INTEGRATED : 0),
        .coreClockRate = 1000,
        .maxMemAllocSize = sim_ze_max_allocation(),
        .physicalEUSimdWidth = 16,
        .numEUsPerSubslice = 16,
        .numSubslicesPerSlice = 4,
        .numSlices = hDevice->is_card ? (uint32_t)driver.tiles_on_card : 1,
        .timerResolution = in_hertz ? SIM_ZE_CLOCK_HERTZ : 1000000000 / SIM_ZE_CLOCK_HERTZ,
        .timestampValidBits = (uint32_t)sim_ze_clock_bits(),
        .kernelTimestampValidBits = SIM_ZE_CLOCK_BITS,
        .uuid = {{0x86, 0x80, [14] = hDevice->is_card, (uint8_t)sim_ze_device(hDevice)->physical}},
        .name = "Simulated Level Zero GPU",
    };
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetComputeProperties(ze_device_handle_t hDevice,
                                         ze_device_compute_properties_t *p) {
    SIM_CALL();
    SIM_ZE_STYPE(p, DEVICE_COMPUTE_PROPERTIES);
    sim_ze_device(hDevice);
    p->maxTotalGroupSize = p->maxGroupSizeX = p->maxGroupSizeY = p->maxGroupSizeZ =
        SIM_ZE_MOST_ITEMS;
    p->maxGroupCountX = p->maxGroupCountY = p->maxGroupCountZ = UINT32_MAX;
    p->maxSharedLocalMemory = 65536;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetModuleProperties(ze_device_handle_t hDevice,
                                        ze_device_module_properties_t *p) {
    SIM_CALL();
    SIM_ZE_STYPE(p, DEVICE_MODULE_PROPERTIES);
    sim_ze_device(hDevice);
    p->spirvVersionSupported = ZE_MAKE_VERSION(1, 2);
    p->flags =
        ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS | (sim_ze_has_fp64() ? ZE_DEVICE_MODULE_FLAG_FP64 : 0);
    p->maxArgumentsSize = 2048;
    return ZE_RESULT_SUCCESS;
}

// A card lists the memory of each tile.
ze_result_t zeDeviceGetMemoryProperties(ze_device_handle_t hDevice, uint32_t *pCount,
                                        ze_device_memory_properties_t *p) {
    SIM_CALL();
    uint32_t parts = hDevice->is_card ? (uint32_t)driver.tiles_on_card : 1;
    for (uint32_t i = offer(pCount, p, parts); i-- > 0;) {
        SIM_ZE_STYPE(&p[i], DEVICE_MEMORY_PROPERTIES);
        p[i].totalSize = (uint64_t)sim_ze_device(hDevice)->capacity / parts;
    }
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceCanAccessPeer(ze_device_handle_t hDevice, ze_device_handle_t hPeerDevice,
                                  ze_bool_t *value) {
    SIM_CALL();
    *value = sim_setting("INLAY_SIM_PEERS", 1) != 0;
    sim_ze_device(hDevice)->peers |= (unsigned)*value << sim_ze_device(hPeerDevice)->physical;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetMemoryAccessProperties(ze_device_handle_t hDevice,
                                              ze_device_memory_access_properties_t *p) {
    SIM_CALL();
    SIM_ZE_STYPE(p, DEVICE_MEMORY_ACCESS_PROPERTIES);
    sim_ze_device(hDevice);
    // As a Max 1550 answers. No card has concurrent access.
    p->hostAllocCapabilities = ZE_MEMORY_ACCESS_CAP_FLAG_RW;
    p->deviceAllocCapabilities = ZE_MEMORY_ACCESS_CAP_FLAG_RW | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC;
    p->sharedSingleDeviceAllocCapabilities =
        sim_setting("INLAY_SIM_MANAGED", 1) ? p->deviceAllocCapabilities : 0;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetCommandQueueGroupProperties(ze_device_handle_t hDevice, uint32_t *pCount,
                                                   ze_command_queue_group_properties_t *p) {
    SIM_CALL();
    sim_ze_device(hDevice);
    for (uint32_t i = offer(pCount, p, 2); i-- > 0;) {
        SIM_ZE_STYPE(&p[i], COMMAND_QUEUE_GROUP_PROPERTIES);
        p[i].flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY |
                     (i == SIM_ZE_COMPUTE_GROUP ? ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE : 0);
        p[i].numQueues = i == SIM_ZE_COPY_GROUP ? SIM_ZE_COPY_ENGINES : 1;
    }
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDevicePciGetPropertiesExt(ze_device_handle_t hDevice, ze_pci_ext_properties_t *p) {
    SIM_CALL();
    SIM_ZE_STYPE(p, PCI_EXT_PROPERTIES);
    if (sim_ze_api() < 3)
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    int card = sim_ze_device(hDevice)->physical / driver.tiles_on_card;
    p->address = (ze_pci_address_ext_t){.domain = 0x8086, .bus = 0x3a + (uint32_t)card};
    return ZE_RESULT_SUCCESS;
}
