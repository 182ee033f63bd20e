// Small things that C11 and C++17 spell differently, or lack.
#ifndef INLAYI_OS_BASE_H
#define INLAYI_OS_BASE_H

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <inlay/status.h>

// The initialiser that zeroes any struct without a warning.
// clang-format off
#ifdef __cplusplus
#define INLAYI_ZERO {}
#else
#define INLAYI_ZERO {0}
#endif
// clang-format on

#define INLAYI_LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))

// `count` zeroed objects, or NULL. A count of 0 is not mistaken for a failure.
#define INLAYI_NEW(type, count) ((type *)inlayi_allocate_zeroed((size_t)(count), sizeof(type)))

// Reallocates the array at `*array` to `count` objects. On failure it is unchanged, and the result
// is false.
#define INLAYI_RESIZE(type, array, count) inlayi_resize(array, (size_t)(count), sizeof(type))

// Makes room for one more object in the array at `*items`, which holds `count` of `*capacity`. On
// failure it is unchanged, and the result is false.
#define INLAYI_GROW(type, items, count, capacity) inlayi_grow(items, count, capacity, sizeof(type))

// For a function on every task's path, where the call overhead would add a tenth to its cost.
#define INLAYI_HOT __attribute__((always_inline)) static inline

#define INLAYI_KIB INT64_C(1024)
#define INLAYI_MIB (1024 * INLAYI_KIB)
#define INLAYI_GIB (1024 * INLAYI_MIB)

enum { INLAYI_MAX_PATH = 4096 };

static inline void *inlayi_allocate_zeroed(size_t count, size_t size) {
    return calloc(count ? count : 1, size);
}

static inline bool inlayi_resize(void *array, size_t count, size_t size) {
    void *items;
    memcpy(&items, array, sizeof items);
    items = count <= PTRDIFF_MAX / size ? realloc(items, (count ? count : 1) * size) : NULL;
    if (items)
        memcpy(array, &items, sizeof items);
    return items != NULL;
}

static inline bool inlayi_grow(void *items, int64_t count, int64_t *capacity, size_t size) {
    const int64_t larger = 2 * count + 8;
    if (count == *capacity && inlayi_resize(items, (size_t)larger, size))
        *capacity = larger;
    return count < *capacity;
}

static inline int64_t inlayi_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t inlayi_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

// For the comparison functions of qsort.
static inline int inlayi_compare_numbers(int64_t a, int64_t b) {
    return (a > b) - (a < b);
}

// value / unit. A division of 64 bits takes up to 90 cycles, and a small GEMM makes hundreds.
static inline int64_t inlayi_quotient(int64_t value, int64_t unit) {
    if ((uint64_t)(value | unit) >> 32)
        return value / unit;
    if (unit & (unit - 1))
        return (uint32_t)value / (uint32_t)unit;
    return value >> __builtin_ctz((uint32_t)unit);
}

static inline int64_t inlayi_remainder(int64_t value, int64_t unit) {
    return value - inlayi_quotient(value, unit) * unit;
}

static inline int64_t inlayi_divide_up(int64_t value, int64_t unit) {
    int64_t quotient = inlayi_quotient(value, unit);
    return quotient + (quotient * unit != value);
}

static inline int64_t inlayi_round_up(int64_t value, int64_t unit) {
    return inlayi_divide_up(value, unit) * unit;
}

static inline uint64_t inlayi_bit(uint64_t index) {
    return UINT64_C(1) << index;
}

// False on overflow. Written out because nvcc's C++ front end lacks the overflow builtins.
static inline bool inlayi_multiply(int64_t a, int64_t b, int64_t *product) {
    if (a < 0 || b < 0 || ((a | b) > INT32_MAX && b != 0 && a > INT64_MAX / b))
        return false;
    *product = a * b;
    return true;
}

// Folds `value` into a running hash, with the finaliser of SplitMix64.
static inline uint64_t inlayi_hash(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) + UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ (hash >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    hash = (hash ^ (hash >> 27)) * UINT64_C(0x94d049bb133111eb);
    return hash ^ (hash >> 31);
}

static inline uint64_t inlayi_hash_text(const char *text) {
    uint64_t hash = 0;
    for (; *text; text++)
        hash = inlayi_hash(hash, (unsigned char)*text);
    return hash;
}

// A copy that the caller frees, or NULL. Strict C11 has no strdup.
static inline char *inlayi_strdup(const char *text) {
    const size_t size = strlen(text) + 1;
    char *copy = (char *)malloc(size);
    return copy ? (char *)memcpy(copy, text, size) : NULL;
}

// Adds to the string in `text`, cutting what does not fit.
__attribute__((format(printf, 3, 4))) static inline void inlayi_append(char *text, size_t size,
                                                                       const char *format, ...) {
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text + used, size - used, format, arguments);
    va_end(arguments);
}

// A size for messages: inlayi_bytes(n).text reads "33.0 GB (33000000000 bytes)".
typedef struct inlayi_bytes_text {
    char text[64];
} inlayi_bytes_text;

static inline inlayi_bytes_text inlayi_bytes(int64_t bytes) {
    inlayi_bytes_text result = INLAYI_ZERO;
    const char *prefix = "kMGTPE";
    int64_t unit = 1000;
    for (; bytes / unit >= 1000; unit *= 1000)
        prefix++;
    if (bytes < 1000)
        inlayi_append(result.text, sizeof result.text, "%" PRId64 " bytes", bytes);
    else
        inlayi_append(result.text, sizeof result.text, "%.1f %cB (%" PRId64 " bytes)",
                      (double)bytes / (double)unit, *prefix, bytes);
    return result;
}

// Like `return *status`, but does not copy the 1 KiB message of a success.
static inline inlay_status inlayi_pass_on(const inlay_status *status) {
    return status->code == INLAY_OK ? inlay_ok() : *status;
}

// For an output that a public call sets only if it succeeds. Once GCC has inlined the call, it
// cannot follow the status to the caller's test, and would warn that the output may be unset.
static inline void inlayi_may_write(void *output) {
    __asm__ volatile("" : : "r"(output) : "memory");
}

// For a failed allocation of bookkeeping, where the size would tell the user nothing.
static inline inlay_status inlayi_no_memory(const char *purpose) {
    return inlay_error(INLAY_OUT_OF_MEMORY, "out of host memory for %s", purpose);
}

#endif
