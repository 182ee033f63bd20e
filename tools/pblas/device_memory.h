// Operands in a GPU's memory. Only a runtime that the process has loaded can own any, so nothing
// is loaded or asked in a process that has none.
#ifndef INLAY_PBLAS_DEVICE_MEMORY_H
#define INLAY_PBLAS_DEVICE_MEMORY_H

#include "tools/pblas/routines.h"

// This rank's part of a matrix.
typedef struct device_operand {
    inlay_device *device;    // NULL if the host may touch it, and then the rest is unset
    inlay_copy_desc to_host; // `to` is NULL unless it has been copied
    int64_t size;            // of an element
    const inlayi_mask *mask; // of the triangle that is copied, or NULL
    inlayi_mask mask_room;
    inlayi_staging staging;
} device_operand;

typedef struct device_operands {
    device_operand parts[3]; // of A, B and C
} device_operands;

// Comes before the rest, once. The built-in backends and the options are kept.
void device_memory_start(const inlay_backend *backends, const inlay_options *options);

// Whether any operand that the call will touch is in device memory. The rest need that it is.
bool device_memory_find(const operation *call, int rank, device_operands *operands);

// Waits for the default stream of each device that holds one. Copies to the host those that are on
// no device of `context`, which may be NULL, or all if `copies_all`, and points `desc` to the
// copies. The copy of C is filled only if `reads_c`.
inlay_status device_memory_fetch(device_operands *operands, const inlay_context *context,
                                 bool copies_all, bool reads_c, inlay_gemm_desc *desc);

// Copies C back, and gives back the copies' memory.
inlay_status device_memory_return(device_operands *operands);

// Frees the memory for copies that no call is using. Thread-safe.
void device_memory_trim(void);

// In a forked child.
void device_memory_forked(void);

// Lets go of the devices. No call may be running.
void device_memory_stop(void);

#endif
