// How a GPU compiles the kernels of kernel.h, for a program that reports on its machine as `inlay
// devices` does. docs/devices.md says where the compilers are looked for.
#ifndef INLAY_COMPILER_H
#define INLAY_COMPILER_H

#include "device.h"

// The device owns the strings, which are valid until its context closes.
typedef struct inlay_compiler_info {
    const char *name, *version; // "NVRTC" and "13.0"; the version may be empty
    const char *library, *architecture;
    const char *cache;         // the folder that keeps compiled kernels, or NULL
    inlay_status cache_status; // why there is no cache, or why the last entry was not stored
} inlay_compiler_info;

// Loads the compiler and makes the cache's folder, but compiles nothing. A failure says why the
// device has no compiler; the CPU needs none, and has none. `info` is then unchanged. Thread-safe.
INLAY_API inlay_status inlay_device_compiler(inlay_device *device, inlay_compiler_info *info);

// Writes a line for each path at which the device has so far looked for a BLAS or a compiler, and
// cuts what does not fit in `size` bytes. A null device gives no lines. No other thread may be
// using the device.
INLAY_API void inlay_device_searches(const inlay_device *device, char *text, size_t size);

#endif
