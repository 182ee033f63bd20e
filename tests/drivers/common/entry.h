// How a simulated image offers a kernel to the driver: as a sim_entry named sim_entry_KERNEL. This
// text is also compiled into each image, as C++ and with no other header.
#ifndef INLAY_TESTS_DRIVERS_COMMON_ENTRY_H
#define INLAY_TESTS_DRIVERS_COMMON_ENTRY_H

enum { SIM_MAX_ITEMS = 1024, SIM_STACK_BYTES = (128 << 10) + 320 }; // off the cache's stride

typedef struct sim_parameter {
    unsigned bytes, alignment, is_pointer;
} sim_parameter;

typedef struct sim_run {
    unsigned groups[3], items[3];
    unsigned seed; // of the order of groups and items
    void **arguments;
    char *stacks; // one for each item
} sim_run;

typedef struct sim_entry {
    const char *(*run)(const sim_run *run); // NULL, or what the kernel did wrong
    const sim_parameter *parameters;
    unsigned parameter_count;
    unsigned most_items; // from __launch_bounds__
} sim_entry;

#endif
