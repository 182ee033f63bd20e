// Finding the driver, its devices and cuBLAS. Nothing here creates a context.
#ifndef INLAYI_CUDA_DISCOVERY_H
#define INLAYI_CUDA_DISCOVERY_H

#include "../cuda_hip/discovery.h"
#include "../jit/program.h"
#include "compiler.h"
#include "driver.h"

static inline inlay_status inlayi_cuda_find(inlayi_search *search, void **library) {
    *library = inlayi_search_path(search, "libcuda.so.1"); // a toolkit has only the stub
    return *library ? inlay_ok()
                    : inlayi_search_failure(search, "no NVIDIA driver (libcuda.so.1)",
                                            "install it, or name its folder in LD_LIBRARY_PATH");
}

enum { INLAYI_CUDA_GPU_FILES = 64 };

// A job's cgroup leaves nvidiactl open, and denies the file of each GPU that the job was not given.
static inline inlay_status inlayi_cuda_gpu_files_check(void) {
    inlay_status status = inlay_ok();
    for (int minor = 0; minor < INLAYI_CUDA_GPU_FILES; minor++) {
        char path[32] = "";
        inlayi_append(path, sizeof path, "/dev/nvidia%d", minor);
        if (inlayi_device_file_error(path) == 0)
            return inlay_ok();
        if (status.code == INLAY_OK)
            status = inlayi_device_file_check(path);
    }
    return status;
}

// Whether the cgroup denies access to some GPU, as under Slurm's --gpus-per-task. CUDA's IPC cannot
// open such a GPU's memory, though it can for a GPU that is only left out of CUDA_VISIBLE_DEVICES.
static inline bool inlayi_cuda_forbids_some_gpu(void) {
    for (int minor = 0; minor < INLAYI_CUDA_GPU_FILES; minor++) {
        char path[32] = "";
        inlayi_append(path, sizeof path, "/dev/nvidia%d", minor);
        if (inlayi_device_file_error(path) == EPERM)
            return true;
    }
    return false;
}

static inline inlay_status inlayi_cuda_reason(const inlayi_cuda_hip_driver *driver,
                                              inlayi_cuda_hip_result result) {
    static const char *const hiding[] = {"CUDA_VISIBLE_DEVICES", NULL};
    if (result == INLAYI_CUDA_ERROR_STUB_LIBRARY)
        return inlay_error(INLAY_NO_LIBRARY,
                           "found the CUDA toolkit's stub, not a driver: take its folder out of "
                           "LD_LIBRARY_PATH, or install the NVIDIA driver");
    if (result == INLAYI_CUDA_ERROR_SYSTEM_DRIVER_MISMATCH)
        return inlay_error(INLAY_NO_DEVICE,
                           "the driver's library and its kernel module are of different versions: "
                           "reboot if the driver was just updated");
    if (result == INLAYI_CUDA_ERROR_SYSTEM_NOT_READY)
        return inlay_error(INLAY_NO_DEVICE,
                           "the GPUs' NVLink fabric is not ready: start nvidia-fabricmanager, of "
                           "the driver's version");
    if (result == INLAYI_CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE)
        return inlay_error(INLAY_NO_DEVICE,
                           "this GPU cannot use a forward-compatibility library: take the compat "
                           "folder off the loader's path, or update the kernel module to match it");
    INLAY_TRY(inlayi_device_file_check("/dev/nvidiactl"));
    INLAY_TRY(inlayi_device_file_check("/dev/nvidia-uvm"));
    INLAY_TRY(inlayi_cuda_gpu_files_check());
    if (result == INLAYI_CUDA_ERROR_UNKNOWN)
        return inlay_error(INLAY_NO_DEVICE,
                           "the driver fails to start, often for want of a working nvidia_uvm: "
                           "load or reload that module, and pass /dev/nvidia-uvm to any container");
    return inlayi_cuda_hip_no_device(driver, result, "/dev/nvidiactl", hiding);
}

static inline inlay_status inlayi_cuda_check_version(inlayi_cuda_hip_driver *driver) {
    inlayi_append(driver->version_text, sizeof driver->version_text, "%d.%d",
                  driver->version / 1000, driver->version % 1000 / 10);
    if (driver->version < INLAYI_CUDA_OLDEST_DRIVER)
        return inlay_error(INLAY_NO_LIBRARY,
                           "the NVIDIA driver %s is too old, as it offers CUDA %s: update it to "
                           "one that offers %d.%d or later",
                           driver->path, driver->version_text, INLAYI_CUDA_OLDEST_DRIVER / 1000,
                           INLAYI_CUDA_OLDEST_DRIVER % 1000 / 10);
    return inlay_ok();
}

static inline inlay_status inlayi_cuda_bind(inlayi_cuda_hip_driver *driver, void *library) {
    static const inlayi_symbol symbols[] = {INLAYI_CUDA_SYMBOLS(INLAYI_CUDA_SYMBOL)};
    return inlayi_cuda_hip_bind(library, symbols, &((inlayi_cuda_driver *)driver)->api,
                                sizeof(inlayi_cuda_api));
}

// In nvidia-smi's format.
static inline void inlayi_cuda_format_uuid(const inlayi_cuda_hip_uuid *uuid,
                                           inlay_device_info *info) {
    inlayi_append(info->uuid, sizeof info->uuid, "GPU");
    for (int i = 0; i < INLAYI_LENGTH(uuid->bytes); i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        inlayi_append(info->uuid, sizeof info->uuid, "%s%02x", starts_group ? "-" : "",
                      (unsigned char)uuid->bytes[i]);
    }
}

static inline inlay_status inlayi_cuda_describe(inlay_device *device) {
    inlayi_cuda_hip_gpu *gpu = inlayi_cuda_hip_gpu_of(device);
    inlay_device_info *info = &device->info;
    inlayi_cuda_hip_uuid uuid = INLAYI_ZERO;
    INLAY_TRY(INLAYI_CUDA_HIP(device, device_uuid, &uuid, gpu->handle));
    inlayi_cuda_format_uuid(&uuid, info);
    inlayi_append(
        info->pci_address, sizeof info->pci_address, "%04x:%02x:%02x.0",
        (unsigned)inlayi_cuda_hip_attribute_or(gpu, INLAYI_CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, 0),
        (unsigned)inlayi_cuda_hip_attribute_or(gpu, INLAYI_CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, 0),
        (unsigned)inlayi_cuda_hip_attribute_or(gpu, INLAYI_CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, 0));
    const int major =
        inlayi_cuda_hip_attribute_or(gpu, INLAYI_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0);
    // The ratio leaves out the tensor cores, on which Hopper multiplies doubles as fast as floats.
    const bool hopper = major == 9;
    const int ratio = inlayi_cuda_hip_attribute_or(
        gpu, INLAYI_CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, 32);
    inlayi_cuda_hip_set_rates(device, hopper && ratio == 2 ? 1 : ratio);

    inlayi_cuda_hip_device current = 0; // the call fails if the application has no context
    info->current =
        inlayi_cuda_api_of(device)->get_device.call(&current) == INLAYI_CUDA_HIP_SUCCESS &&
        current == gpu->handle;
    device->internal.confined = inlayi_cuda_forbids_some_gpu();

    int minor =
        inlayi_cuda_hip_attribute_or(gpu, INLAYI_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0);
    inlayi_append(gpu->architecture, sizeof gpu->architecture, "sm_%d%d", major, minor);
    inlayi_append(info->architecture, sizeof info->architecture, "%s", gpu->architecture);
    return inlayi_programs_open(device, inlayi_nvrtc_compiler(gpu->driver->version, major, minor));
}

// A driver runs the libraries of its own major version and of older ones, never of newer ones. And
// cuBLAS 12 dropped the cards before sm_50, and 13 those before sm_75.
static inline int inlayi_cuda_newest_blas(const inlay_device *device) {
    long card = strtol(device->info.architecture + strlen("sm_"), NULL, 10);
    int newest = inlayi_cuda_hip_driver_of(device)->version / 1000;
    return (int)inlayi_min(newest, card < 50 ? 11 : card < 75 ? 12 : newest);
}

static inline inlay_status inlayi_cuda_find_blas(const inlay_device *device, inlayi_search *search,
                                                 void **library) {
    char name[32], missing[128] = "";
    int newest = inlayi_cuda_newest_blas(device);
    for (int major = newest; major >= INLAYI_CUDA_OLDEST_DRIVER / 1000; major--) {
        (void)snprintf(name, sizeof name, "libcublas.so.%d", major);
        *library = inlayi_search_for(search, name, inlayi_cuda_toolkit());
        if (*library)
            return inlay_ok();
    }
    inlayi_append(missing, sizeof missing,
                  "no cuBLAS (libcublas.so.%d or older, for %s and this driver)", newest,
                  device->info.architecture);
    return inlayi_search_failure(
        search, missing,
        "install it, and name its folder in LD_LIBRARY_PATH or its toolkit in CUDA_HOME");
}

#endif
