// What `inlay devices` learns of a rank's devices by trying them. It does not touch other ranks'
// GPUs: initialising a GPU takes memory on it, and in exclusive mode locks its owner out.
#ifndef INLAY_CLI_DEVICES_INVENTORY_H
#define INLAY_CLI_DEVICES_INVENTORY_H

#include "tools/cli/devices/layout.h"

typedef struct gemm_choice {
    const char *kernel;  // "builtin" or a library's path; NULL if there is none
    inlay_status reason; // why no library is used
} gemm_choice;

typedef struct examined {
    inlay_device *device;
    inlay_status health; // why it cannot be used; the other members are then zeroed
    gemm_choice sgemm, dgemm;
    inlay_compiler_info compiler; // zeroed for the CPU, or if `no_compiler` is set
    inlay_status no_compiler;
    char searched[2 * 4096]; // a line for each path tried for a BLAS or a compiler
    probe_figure figures[PROBE_KINDS];
    inlay_status probe_reasons[PROBE_KINDS];
} examined;

typedef struct inventory {
    inlay_context *context;
    bool probed;
    examined *devices; // in the order of inlay_device_at
} inventory;

// The caller frees `inventory->devices`. A failing device is recorded, and does not fail this call.
inlay_status inventory_take(inlay_context *context, bool probe, inventory *inventory);

// NULL for a GPU that this rank does not use.
const examined *inventory_find(const inventory *inventory, const inlay_device *device);

// The first device that cannot be used or that failed a probe, with the reason.
inlay_status inventory_first_failure(const inventory *inventory);

void inventory_rank_info(const inventory *inventory, rank_info *rank_info);

#endif
