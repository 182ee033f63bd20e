// The CPU's memory. Every kind is ordinary host memory.
#ifndef INLAYI_CPU_MEMORY_H
#define INLAYI_CPU_MEMORY_H

#include <inlay/device.h>

#include "../../runtime/os/libc.h"
#include "../../runtime/os/memory.h"
#include "../common/arguments.h"

#define INLAYI_HUGE_PAGE (2 * INLAYI_MIB)

static inline inlay_status inlayi_cpu_out_of_memory(int64_t wanted, int64_t available) {
    return inlay_error(INLAY_OUT_OF_MEMORY, "out of host memory: %s wanted, %s available",
                       inlayi_bytes(wanted).text, inlayi_bytes(available).text);
}

static inline inlay_status inlayi_cpu_allocate(inlay_device *device, inlay_memory kind,
                                               int64_t bytes, void **address) {
    (void)device;
    INLAY_TRY(inlayi_allocation_check(kind, bytes));
    // malloc promises more than there is, and the process is killed when it touches the pages.
    // Asking reads several files, so small requests go unchecked.
    bool large = bytes >= INLAYI_HUGE_PAGE;
    int64_t available = large ? inlayi_host_available() : bytes;
    if (bytes > available)
        return inlayi_cpu_out_of_memory(bytes, available);
    void *memory = NULL;
    if (bytes > 0 && inlayi_posix_memalign(&memory, large ? INLAYI_HUGE_PAGE : 256, (size_t)bytes))
        return inlayi_cpu_out_of_memory(bytes, inlayi_host_available());
    if (large)
        (void)inlayi_madvise(memory, (size_t)bytes, INLAYI_MADV_HUGEPAGE);
    *address = memory;
    return inlay_ok();
}

static inline inlay_status inlayi_cpu_deallocate(inlay_device *device, inlay_memory kind,
                                                 void *address) {
    (void)device;
    (void)kind;
    free(address);
    return inlay_ok();
}

static inline inlay_status inlayi_cpu_available(inlay_device *device, int64_t *bytes) {
    (void)device;
    *bytes = inlayi_host_available();
    return inlay_ok();
}

static inline inlay_memory inlayi_cpu_locate(inlay_device *device, const void *address) {
    (void)device;
    (void)address;
    return INLAY_MEMORY_HOST;
}

#endif
