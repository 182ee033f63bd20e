// A simulated Level Zero driver, which the real loader takes through ZE_ENABLE_ALT_DRIVERS.
//
// It obeys ZE_AFFINITY_MASK (whole devices only) and ZE_FLAT_DEVICE_HIERARCHY, and has these
// settings beside those of probe.h:
//
//   INLAY_SIM_FP64            0: the devices lack it, and refuse a module that uses it
//   INLAY_SIM_ZE_CLOCK_BITS   fewer than 32 give a clock that also runs while the device is idle
//   INLAY_SIM_ZE_API          the minor version (default 4). From 7, lists may be in order, which
//                             an older loader lets through only with ZE_ENABLE_VALIDATION_LAYER=0.
//   INLAY_SIM_TILES           so many of the devices make one card (default 1)
//   INLAY_SIM_MAX_ALLOCATION  bytes in one allocation of any kind (default 4G)
//   INLAY_SIM_TAKEN           bytes of each device that another process holds (default 0)
//   INLAY_SIM_ZE_RECENT       1: as Intel's from 26.01, it tells its free memory, and maps all of a
//                             region in ordinary host memory
//   INLAY_SIM_ZE_MAPS         0: it lacks the extension that maps the program's host memory
//
// As in Intel's, memory serves every context, though only its own may free it.
#ifndef INLAY_TESTS_DRIVERS_ZE_DRIVER_H
#define INLAY_TESTS_DRIVERS_ZE_DRIVER_H

#include <level_zero/ze_api.h>

#include "tests/drivers/core/core.h"

enum {
    SIM_ZE_COPY_GROUP, // of engines. It comes first, which nothing forbids.
    SIM_ZE_COMPUTE_GROUP,
    SIM_ZE_COPY_ENGINES = 2,
    SIM_ZE_MOST_ITEMS = 512,
    SIM_ZE_CLOCK_HERTZ = 19200000,
    SIM_ZE_CLOCK_BITS = 32
};

static inline int sim_ze_clock_bits(void) {
    return (int)sim_setting("INLAY_SIM_ZE_CLOCK_BITS", SIM_ZE_CLOCK_BITS);
}

// The loader's validation never looks at these.
#define SIM_ZE_STYPE(pointer, type)                                                                \
    SIM_REQUIRE((pointer)->stype == ZE_STRUCTURE_TYPE_##type && !(pointer)->pNext,                 \
                "the stype is not " #type ", or pNext is not NULL")

// Counts a call on the device, and returns if that is lost.
#define SIM_ZE_USE(device)                                                                         \
    if (!sim_use(device))                                                                          \
    return ZE_RESULT_ERROR_DEVICE_LOST

// device.c

int sim_ze_api(void); // the minor version
bool sim_ze_has_fp64(void);
size_t sim_ze_max_allocation(void);
sim_device *sim_ze_device(ze_device_handle_t handle);

// context.c. Every handle but a driver's or a device's starts with an object.

typedef struct sim_ze_object {
    struct sim_ze_object *next, *owner;
    const char *kind;
} sim_ze_object;

// Zeroed. It must be destroyed before its owner, which is NULL for a context.
void *sim_ze_create(const char *kind, size_t size, void *owner);
void *sim_ze_live(void *handle, const char *kind); // a misuse unless it is one
void sim_ze_destroy(void *object);
void sim_ze_require_context(const void *object, const void *other); // that they have the same one

// event.c

void sim_ze_await(const void *list, sim_queue *queue, uint32_t count, ze_event_handle_t *events);
void sim_ze_signal(const void *list, sim_queue *queue, ze_event_handle_t event); // NULL is fine

// list.c

typedef struct sim_ze_list {
    sim_ze_object object;
    sim_device *device;
    bool computes;
    sim_queue *queues[3]; // commands take them in turn, so that only barriers and events order them
    int queue_count, current;
} sim_ze_list;

// The queue for the next command, which waits for the events.
sim_queue *sim_ze_next_queue(sim_ze_list *list, uint32_t count, ze_event_handle_t *events);

#endif
