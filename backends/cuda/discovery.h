// Finding the driver and its devices. Nothing here creates a context.
#ifndef INLAYI_CUDA_DISCOVERY_H
#define INLAYI_CUDA_DISCOVERY_H

#include "driver.h"

// Why the driver offers no device, given the call that said so.
static inline inlay_status inlayi_cuda_refusal(const inlayi_cuda_driver *driver, const char *call,
                                               inlayi_cu_result result) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (result == INLAYI_CUDA_ERROR_STUB_LIBRARY)
        return inlay_error(INLAY_NO_LIBRARY,
                           "%s is the CUDA toolkit's stub, not a driver (%s gave error %d): take "
                           "its folder out of LD_LIBRARY_PATH, or install the NVIDIA driver",
                           driver->path, call, result);
    inlay_status status =
        inlay_error(INLAY_NO_DEVICE, "%s of %s failed with error %d (%s): ", call, driver->path,
                    result, inlayi_cuda_error_text(&driver->api, result));
    if (result == INLAYI_CUDA_ERROR_SYSTEM_DRIVER_MISMATCH)
        inlayi_append(status.message, sizeof status.message,
                      "the library and the kernel module are of different driver versions; reboot "
                      "if the driver was just updated");
    else if (visible)
        inlayi_append(
            status.message, sizeof status.message,
            "CUDA_VISIBLE_DEVICES is \"%s\", which may hide every GPU; correct or unset it",
            visible);
    else
        inlayi_append(status.message, sizeof status.message,
                      "check with nvidia-smi that this job or container has a working GPU");
    return status;
}

static inline inlay_status inlayi_cuda_load(inlayi_cuda_driver *driver) {
    const char *name = "libcuda.so.1";
    void *library = NULL;
    inlay_status status = inlayi_library_open(&name, 1, &library);
    if (status.code != INLAY_OK)
        return inlay_error(
            INLAY_NO_LIBRARY,
            "no NVIDIA driver (%s): install it, or name its folder in LD_LIBRARY_PATH",
            status.message);
    driver->path = inlayi_library_file(library);
    status = inlayi_cuda_bind(library, driver->path, &driver->api);

    // An old driver lacks symbols too, but its age is the better reason.
    if (driver->api.call_cuDriverGetVersion) {
        inlayi_cu_result result = driver->api.call_cuDriverGetVersion(&driver->version);
        if (result == INLAYI_CUDA_ERROR_STUB_LIBRARY)
            return inlayi_cuda_refusal(driver, "cuDriverGetVersion", result);
        inlayi_append(driver->version_text, sizeof driver->version_text, "%d.%d",
                      driver->version / 1000, driver->version % 1000 / 10);
        if (driver->version < INLAYI_CUDA_OLDEST_DRIVER)
            return inlay_error(INLAY_NO_LIBRARY,
                               "the NVIDIA driver %s is too old: it offers CUDA %s; update it to "
                               "one that offers %d.%d or later",
                               driver->path, driver->version_text, INLAYI_CUDA_OLDEST_DRIVER / 1000,
                               INLAYI_CUDA_OLDEST_DRIVER % 1000 / 10);
    }
    if (status.code != INLAY_OK)
        inlayi_append(status.message, sizeof status.message, ": reinstall the NVIDIA driver");
    return status;
}

static inline inlay_status inlayi_cuda_count(const inlayi_cuda_driver *driver, int *count) {
    inlayi_cu_result result = driver->api.call_cuInit(0);
    if (result != INLAYI_CUDA_SUCCESS)
        return inlayi_cuda_refusal(driver, "cuInit", result);
    result = driver->api.call_cuDeviceGetCount(count);
    if (result == INLAYI_CUDA_SUCCESS && *count < 1)
        result = INLAYI_CUDA_ERROR_NO_DEVICE;
    if (result != INLAYI_CUDA_SUCCESS)
        return inlayi_cuda_refusal(driver, "cuDeviceGetCount", result);
    return inlay_ok();
}

// No attribute is vital, and drivers retire some: one that is not given reads as `otherwise`.
static inline int inlayi_cuda_attribute(const inlayi_cuda_gpu *gpu,
                                        inlayi_cu_device_attribute attribute, int otherwise) {
    int value = 0;
    inlayi_cu_result result =
        gpu->driver->api.call_cuDeviceGetAttribute(&value, attribute, gpu->handle);
    return result == INLAYI_CUDA_SUCCESS && value > 0 ? value : otherwise;
}

// In double. Within a factor of two, a multiprocessor does 128 multiply-adds a cycle in float.
static inline double inlayi_cuda_gflops(const inlayi_cuda_gpu *gpu) {
    double units = inlayi_cuda_attribute(gpu, INLAYI_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 1);
    double kilohertz = inlayi_cuda_attribute(gpu, INLAYI_CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1000000);
    double slowdown = inlayi_cuda_attribute(
        gpu, INLAYI_CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, 32);
    return 2 * 128 * units * kilohertz * 1e-6 / slowdown;
}

// As nvidia-smi spells it.
static inline void inlayi_cuda_spell_uuid(const inlayi_cu_uuid *uuid, inlay_device_info *info) {
    inlayi_append(info->uuid, sizeof info->uuid, "GPU");
    for (int i = 0; i < INLAYI_LENGTH(uuid->bytes); i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        inlayi_append(info->uuid, sizeof info->uuid, "%s%02x", starts_group ? "-" : "",
                      (unsigned char)uuid->bytes[i]);
    }
}

// Fills in a zeroed device whose state has its driver and ordinal.
static inline inlay_status inlayi_cuda_describe(inlay_device *device) {
    inlayi_cuda_gpu *gpu = inlayi_cuda_gpu_of(device);
    inlay_device_info *info = &device->info;
    inlayi_cu_uuid uuid = INLAYI_ZERO;
    size_t memory = 0;
    INLAY_TRY(INLAYI_CUDA(device, cuDeviceGet, &gpu->handle, gpu->ordinal));
    INLAY_TRY(
        INLAYI_CUDA(device, cuDeviceGetName, info->name, (int)sizeof info->name - 1, gpu->handle));
    INLAY_TRY(INLAYI_CUDA(device, cuDeviceGetUuid_v2, &uuid, gpu->handle));
    INLAY_TRY(INLAYI_CUDA(device, cuDeviceTotalMem_v2, &memory, gpu->handle));
    gpu->max_pitch = inlayi_cuda_attribute(gpu, INLAYI_CU_DEVICE_ATTRIBUTE_MAX_PITCH, 0);

    inlayi_cuda_spell_uuid(&uuid, info);
    inlayi_append(
        info->pci_address, sizeof info->pci_address, "%04x:%02x:%02x.0",
        (unsigned)inlayi_cuda_attribute(gpu, INLAYI_CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, 0),
        (unsigned)inlayi_cuda_attribute(gpu, INLAYI_CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, 0),
        (unsigned)inlayi_cuda_attribute(gpu, INLAYI_CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, 0));
    info->numa_node = -1; // discovery finds it from the PCI address
    info->memory = (int64_t)memory;
    info->fp64 = true;
    // Without concurrent access, a worker that touched managed memory during any kernel would
    // fault.
    info->managed_memory =
        inlayi_cuda_attribute(gpu, INLAYI_CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 0) != 0;
    info->gflops = inlayi_cuda_gflops(gpu);

    inlayi_cu_device current = 0; // the call fails if the application has no context
    info->current = gpu->driver->api.call_cuCtxGetDevice(&current) == INLAYI_CUDA_SUCCESS &&
                    current == gpu->handle;
    return inlay_ok();
}

#endif
