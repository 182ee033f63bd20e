#include "tests/support/heap.h"

#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <sys/mman.h>

static _Atomic int64_t asked, first_failing, last_failing, in_use, peak;

int64_t heap_fail_at(int64_t number, bool lasting) {
    first_failing = number;
    last_failing = number && lasting ? INT64_MAX : number;
    return atomic_exchange(&asked, 0);
}

int64_t heap_bytes(void) {
    return atomic_load(&in_use);
}

int64_t heap_peak(void) {
    return atomic_exchange(&peak, heap_bytes());
}

static bool fails(void) {
    int64_t number = atomic_fetch_add(&asked, 1) + 1;
    return number >= first_failing && number <= last_failing;
}

static void add(int64_t bytes) {
    int64_t total = atomic_fetch_add(&in_use, bytes) + bytes, seen = atomic_load(&peak);
    while (total > seen && !atomic_compare_exchange_weak(&peak, &seen, total))
        continue;
}

static void *counted(void *block) {
    add((int64_t)malloc_usable_size(block));
    return block;
}

void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t bytes);
void *__real_realloc(void *block, size_t bytes);
int __real_posix_memalign(void **block, size_t alignment, size_t bytes);
void __real_free(void *block);
void *__real_mmap(void *address, size_t bytes, int protection, int flags, int file, off_t offset);
int __real_munmap(void *address, size_t bytes);

void *__wrap_malloc(size_t bytes) {
    return fails() ? NULL : counted(__real_malloc(bytes));
}

void *__wrap_calloc(size_t count, size_t bytes) {
    return fails() ? NULL : counted(__real_calloc(count, bytes));
}

void *__wrap_realloc(void *block, size_t bytes) {
    int64_t before = (int64_t)malloc_usable_size(block);
    void *moved = fails() ? NULL : __real_realloc(block, bytes);
    in_use -= moved ? before : 0;
    return counted(moved);
}

int __wrap_posix_memalign(void **block, size_t alignment, size_t bytes) {
    int error = fails() ? ENOMEM : __real_posix_memalign(block, alignment, bytes);
    if (!error)
        counted(*block);
    return error;
}

void __wrap_free(void *block) {
    in_use -= (int64_t)malloc_usable_size(block);
    __real_free(block);
}

// The pools' slabs come from here.
void *__wrap_mmap(void *address, size_t bytes, int protection, int flags, int file, off_t offset) {
    void *mapped =
        fails() ? MAP_FAILED : __real_mmap(address, bytes, protection, flags, file, offset);
    add(mapped == MAP_FAILED ? 0 : (int64_t)bytes);
    return mapped;
}

int __wrap_munmap(void *address, size_t bytes) {
    in_use -= (int64_t)bytes;
    return __real_munmap(address, bytes);
}
