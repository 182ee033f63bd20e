// The CPU's memory. Every kind is ordinary host memory.
#ifndef INLAYI_CPU_MEMORY_H
#define INLAYI_CPU_MEMORY_H

#include <inlay/device.h>

#include "../../runtime/node/memory.h"
#include "../../runtime/os/libc.h"
#include "../common/arguments.h"

#define INLAYI_HUGE_PAGE (2 * INLAYI_MIB)

static inline inlay_status inlayi_cpu_out_of_memory(int64_t wanted, int64_t available) {
    return inlay_error(INLAY_OUT_OF_MEMORY, "out of host memory: %s wanted, %s available",
                       inlayi_bytes(wanted).text, inlayi_bytes(available).text);
}

// The header just before each allocation.
typedef struct inlayi_cpu_origin {
    char *start;
    size_t bytes; // from `start`
    bool mapped;  // or else it came from malloc
} inlayi_cpu_origin;

static inline void *inlayi_cpu_add_header(char *start, size_t offset, size_t bytes, bool mapped) {
    inlayi_cpu_origin origin = {start, bytes, mapped};
    memcpy(start + offset - sizeof origin, &origin, sizeof origin);
    return start + offset;
}

static inline void *inlayi_cpu_allocate_small(int64_t bytes) {
    const size_t alignment = 256;
    void *start = NULL;
    if (inlayi_posix_memalign(&start, alignment, alignment + (size_t)bytes))
        return NULL;
    return inlayi_cpu_add_header((char *)start, alignment, alignment + (size_t)bytes, false);
}

// Uses mmap, since malloc keeps freed pages and their madvise settings: a pool that replaces its
// slabs would then hold far more than its limit.
static inline void *inlayi_cpu_allocate_large(int64_t bytes) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), huge = INLAYI_HUGE_PAGE;
    size_t kept = page + (size_t)inlayi_round_up(bytes, (int64_t)page);
    char *region = (char *)inlayi_mmap(NULL, kept + huge, INLAYI_PROT_READ_WRITE,
                                       INLAYI_MAP_PRIVATE_ANONYMOUS, -1, 0);
    if ((intptr_t)region == -1)
        return NULL;
    size_t before = (huge - ((uintptr_t)region + page) % huge) % huge;
    char *start = region + before;
    if (before > 0)
        (void)inlayi_munmap(region, before);
    (void)inlayi_munmap(start + kept, huge - before);
    (void)inlayi_madvise(start, kept, INLAYI_MADV_HUGEPAGE);
    return inlayi_cpu_add_header(start, page, kept, true);
}

// Releases a block's whole pages first, since malloc would keep them too. Mapping each such block
// instead would soon reach the kernel's limit on a process's mappings.
static inline void inlayi_cpu_free_small(char *start, size_t bytes) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), before = -(uintptr_t)start % page;
    if (bytes >= before + 128 * INLAYI_KIB)
        (void)inlayi_madvise(start + before, (bytes - before) / page * page, INLAYI_MADV_DONTNEED);
    free(start);
}

// `address` may be NULL.
static inline void inlayi_cpu_free(void *address) {
    inlayi_cpu_origin origin = {NULL, 0, false};
    if (address)
        memcpy(&origin, (char *)address - sizeof origin, sizeof origin);
    if (origin.mapped)
        (void)inlayi_munmap(origin.start, origin.bytes);
    else
        inlayi_cpu_free_small(origin.start, origin.bytes);
}

static inline inlay_status inlayi_cpu_allocate(inlay_device *device, inlay_memory kind,
                                               int64_t bytes, void **address) {
    (void)device;
    INLAY_TRY(inlayi_allocation_check(kind, bytes));
    // malloc overcommits, and the process is killed when it touches the pages. The query reads
    // several files, so small requests go unchecked.
    bool large = bytes >= INLAYI_HUGE_PAGE;
    int64_t available = large ? inlayi_host_available() : bytes;
    if (bytes > available)
        return inlayi_cpu_out_of_memory(bytes, available);
    void *memory = NULL;
    if (bytes > 0)
        memory = large ? inlayi_cpu_allocate_large(bytes) : inlayi_cpu_allocate_small(bytes);
    if (bytes > 0 && !memory)
        return inlayi_cpu_out_of_memory(bytes, inlayi_host_available());
    *address = memory;
    return inlay_ok();
}

static inline inlay_status inlayi_cpu_deallocate(inlay_device *device, inlay_memory kind,
                                                 void *address) {
    (void)device;
    (void)kind;
    inlayi_cpu_free(address);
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
