// Device, pinned and managed memory.
#ifndef INLAYI_CUDA_MEMORY_H
#define INLAYI_CUDA_MEMORY_H

#include "../../runtime/os/memory.h"
#include "driver.h"

static inline inlayi_cu_address inlayi_cuda_address(const void *pointer) {
    return (inlayi_cu_address)(uintptr_t)pointer;
}

// The device must be current.
static inline inlay_status inlayi_cuda_free_bytes(const inlay_device *device, int64_t *bytes) {
    size_t unused = 0, total = 0;
    INLAY_TRY(INLAYI_CUDA(device, cuMemGetInfo_v2, &unused, &total));
    *bytes = (int64_t)unused;
    return inlay_ok();
}

static inline inlay_status inlayi_cuda_available(inlay_device *device, int64_t *bytes) {
    INLAY_TRY(inlayi_cuda_enter(device));
    return inlayi_cuda_leave(device, inlayi_cuda_free_bytes(device, bytes));
}

static inline inlay_status inlayi_cuda_exhausted(const inlay_device *device, const char *kind,
                                                 int64_t wanted, int64_t available) {
    return inlay_error(INLAY_OUT_OF_MEMORY,
                       "cuda device %d (%s): out of %s memory: %s wanted, %s available",
                       inlayi_cuda_gpu_of(device)->ordinal, device->info.name, kind,
                       inlayi_bytes(wanted).text, inlayi_bytes(available).text);
}

static inline inlay_status inlayi_cuda_allocate_device(const inlay_device *device, int64_t bytes,
                                                       void **address) {
    inlayi_cu_address given = 0;
    inlay_status status = INLAYI_CUDA(device, cuMemAlloc_v2, &given, (size_t)bytes);
    if (status.code == INLAY_OUT_OF_MEMORY) {
        int64_t available = 0;
        INLAY_TRY(inlayi_cuda_free_bytes(device, &available));
        return inlayi_cuda_exhausted(device, "device", bytes, available);
    }
    memcpy(address, &given, sizeof *address);
    return status;
}

// The driver would grant more than is free, but paging it can hang the GPU.
static inline inlay_status inlayi_cuda_allocate_managed(const inlay_device *device, int64_t bytes,
                                                        void **address) {
    if (!device->info.managed_memory)
        return inlay_error(INLAY_UNSUPPORTED,
                           "cuda device %d (%s) cannot share managed memory with the host while it "
                           "works; use pinned or device memory",
                           inlayi_cuda_gpu_of(device)->ordinal, device->info.name);
    int64_t available = 0;
    INLAY_TRY(inlayi_cuda_free_bytes(device, &available));
    if (bytes > available)
        return inlayi_cuda_exhausted(device, "managed", bytes, available);
    inlayi_cu_address given = 0;
    inlay_status status =
        INLAYI_CUDA(device, cuMemAllocManaged, &given, (size_t)bytes, INLAYI_CU_MEM_ATTACH_GLOBAL);
    if (status.code == INLAY_OUT_OF_MEMORY)
        return inlayi_cuda_exhausted(device, "managed", bytes, available);
    memcpy(address, &given, sizeof *address);
    return status;
}

// Pinning touches every page, and past the cgroup's limit that kills the process. Asking for the
// limit reads several files, so small requests go unchecked.
static inline inlay_status inlayi_cuda_allocate_pinned(const inlay_device *device, int64_t bytes,
                                                       void **address) {
    if (bytes < INLAYI_MIB || bytes <= inlayi_host_available()) {
        inlay_status status = INLAYI_CUDA(device, cuMemHostAlloc, address, (size_t)bytes,
                                          INLAYI_CU_MEMHOSTALLOC_PORTABLE);
        if (status.code != INLAY_OUT_OF_MEMORY)
            return status;
    }
    return inlayi_cuda_exhausted(device, "pinned host", bytes, inlayi_host_available());
}

static inline inlay_status inlayi_cuda_allocate(inlay_device *device, inlay_memory kind,
                                                int64_t bytes, void **address) {
    if (kind != INLAY_MEMORY_DEVICE && kind != INLAY_MEMORY_PINNED && kind != INLAY_MEMORY_MANAGED)
        return inlay_error(INLAY_INVALID,
                           "cannot allocate memory of kind %d: ask for device, pinned or managed",
                           (int)kind);
    if (bytes < 0)
        return inlay_error(INLAY_INVALID, "cannot allocate a negative size, %" PRId64 " bytes",
                           bytes);
    void *given = NULL;
    if (bytes > 0) {
        inlay_status (*allocate)(const inlay_device *, int64_t, void **) =
            inlayi_cuda_allocate_device;
        if (kind == INLAY_MEMORY_PINNED)
            allocate = inlayi_cuda_allocate_pinned;
        else if (kind == INLAY_MEMORY_MANAGED)
            allocate = inlayi_cuda_allocate_managed;
        INLAY_TRY(inlayi_cuda_enter(device));
        INLAY_TRY(inlayi_cuda_leave(device, allocate(device, bytes, &given)));
    }
    *address = given;
    return inlay_ok();
}

static inline inlay_status inlayi_cuda_deallocate(inlay_device *device, inlay_memory kind,
                                                  void *address) {
    if (!address)
        return inlay_ok();
    INLAY_TRY(inlayi_cuda_enter(device));
    return inlayi_cuda_leave(device,
                             kind == INLAY_MEMORY_PINNED
                                 ? INLAYI_CUDA(device, cuMemFreeHost, address)
                                 : INLAYI_CUDA(device, cuMemFree_v2, inlayi_cuda_address(address)));
}

// Unlike cuPointerGetAttribute, the plural call needs no context, so none is made for a program
// that only has ordinary memory. For such memory it answers with zeros.
static inline inlay_memory inlayi_cuda_locate(inlay_device *device, const void *address) {
    inlayi_cu_pointer_attribute questions[] = {INLAYI_CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                               INLAYI_CU_POINTER_ATTRIBUTE_IS_MANAGED};
    inlayi_cu_memory_type type = 0;
    unsigned managed = 0;
    void *answers[] = {&type, &managed};
    if (inlayi_cuda_api_of(device)->call_cuPointerGetAttributes(
            2, questions, answers, inlayi_cuda_address(address)) != INLAYI_CUDA_SUCCESS)
        return INLAY_MEMORY_HOST;
    if (managed) // its type reads as "device"
        return INLAY_MEMORY_MANAGED;
    if (type == INLAYI_CU_MEMORYTYPE_DEVICE)
        return INLAY_MEMORY_DEVICE;
    return type == INLAYI_CU_MEMORYTYPE_HOST ? INLAY_MEMORY_PINNED : INLAY_MEMORY_HOST;
}

#endif
