// Parts of libc that strict C11 hides. A header cannot ask for _GNU_SOURCE after the application
// has included a system header, so they are declared here under names of our own, bound to the
// real symbols. The constants are Linux's, on the common 64-bit architectures.
#ifndef INLAYI_OS_LIBC_H
#define INLAYI_OS_LIBC_H

#include <time.h>

#include "base.h"

enum { INLAYI_CLOCK_MONOTONIC = 1, INLAYI_RTLD_NOLOAD = 4 };
enum { INLAYI_MADV_DONTNEED = 4, INLAYI_MADV_HUGEPAGE = 14 };
enum { INLAYI_PROT_READ_WRITE = 3, INLAYI_MAP_PRIVATE_ANONYMOUS = 0x22 };

typedef struct inlayi_dl_info {
    const char *file;
    void *base;
    const char *symbol;
    void *address;
} inlayi_dl_info;

extern int inlayi_clock_gettime(int clock, struct timespec *time) __asm__("clock_gettime");
extern int inlayi_dladdr(const void *address, inlayi_dl_info *info) __asm__("dladdr");
extern int inlayi_flock(int descriptor, int operation) __asm__("flock");
extern int inlayi_madvise(void *address, size_t bytes, int advice) __asm__("madvise");
extern void *inlayi_mmap(void *address, size_t bytes, int protection, int flags, int file,
                         long offset) __asm__("mmap");
extern int inlayi_munmap(void *address, size_t bytes) __asm__("munmap");
extern int inlayi_posix_memalign(void **address, size_t alignment,
                                 size_t bytes) __asm__("posix_memalign");

// Seconds on a clock that never steps.
static inline double inlayi_now(void) {
    struct timespec time = INLAYI_ZERO;
    (void)inlayi_clock_gettime(INLAYI_CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

#endif
