// What an application that uses Level Zero itself holds, on the first GPU of the simulated driver.
#ifndef INLAY_TESTS_BACKENDS_ZE_APPLICATION_H
#define INLAY_TESTS_BACKENDS_ZE_APPLICATION_H

#include <level_zero/ze_api.h>

#include <stdlib.h>

typedef struct application {
    ze_driver_handle_t driver;
    ze_device_handle_t device;
    ze_context_handle_t context;
    ze_command_list_handle_t list; // immediate, and out of order
} application;

// Not an assertion of cmocka's, which would carry on with the next case in a child process.
static inline void must(ze_result_t result) {
    if (result != ZE_RESULT_SUCCESS)
        abort();
}

static inline application application_start(void) {
    application a = {0};
    ze_device_handle_t devices[2]; // the first is no GPU
    must(zeInit(0));
    must(zeDriverGet(&(uint32_t){1}, &a.driver));
    must(zeDeviceGet(a.driver, &(uint32_t){2}, devices));
    a.device = devices[1];
    must(zeContextCreate(a.driver, &(ze_context_desc_t){.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC},
                         &a.context));
    const ze_command_queue_desc_t queue = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                           .ordinal = 1,
                                           .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
    must(zeCommandListCreateImmediate(a.context, a.device, &queue, &a.list));
    return a;
}

static inline void *application_allocate(const application *a, size_t bytes) {
    const ze_device_mem_alloc_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    void *memory = NULL;
    must(zeMemAllocDevice(a->context, &desc, bytes, 8, a->device, &memory));
    return memory;
}

// With no event and no barrier.
static inline void application_copy(void *list, void *to, const void *from, size_t bytes) {
    must(zeCommandListAppendMemoryCopy(list, to, from, bytes, NULL, 0, NULL));
}

static inline void application_stop(const application *a) {
    must(zeCommandListDestroy(a->list));
    must(zeContextDestroy(a->context));
}

#endif
