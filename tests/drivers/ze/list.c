// Immediate command lists, barriers, copies and timestamps.
#include "runtime/os/libc.h"
#include "tests/drivers/ze/driver.h"

enum { IN_ORDER = 2 }; // newer than the oldest headers that this is built with

ze_result_t zeCommandListCreateImmediate(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                                         const ze_command_queue_desc_t *altdesc,
                                         ze_command_list_handle_t *phCommandList) {
    SIM_CALL();
    SIM_ZE_STYPE(altdesc, COMMAND_QUEUE_DESC);
    bool in_order = altdesc->flags & IN_ORDER;
    SIM_REQUIRE(!in_order || sim_ze_api() >= 7, "a driver of API 1.%d ignores the in-order flag",
                sim_ze_api());
    SIM_REQUIRE(altdesc->mode == ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
                "only an asynchronous list is simulated");
    if (altdesc->ordinal > SIM_ZE_COMPUTE_GROUP ||
        altdesc->index >= (altdesc->ordinal == SIM_ZE_COPY_GROUP ? SIM_ZE_COPY_ENGINES : 1))
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    SIM_ZE_USE(sim_ze_device(hDevice));
    sim_careless_arithmetic();
    sim_ze_list *list = sim_ze_create("list", sizeof *list, sim_ze_live(hContext, "context"));
    list->device = sim_ze_device(hDevice);
    list->computes = altdesc->ordinal == SIM_ZE_COMPUTE_GROUP;
    list->queue_count = in_order ? 1 : INLAYI_LENGTH(list->queues);
    for (int i = 0; i < list->queue_count; i++)
        list->queues[i] = sim_queue_create(list->device);
    *phCommandList = (ze_command_list_handle_t)list;
    return ZE_RESULT_SUCCESS;
}

// Makes `later` wait for what is now on `earlier`.
static void order(sim_queue *earlier, sim_queue *later) {
    sim_event *point = sim_event_create(sim_queue_device(earlier));
    sim_event_record(point, earlier);
    sim_queue_after(later, point);
    sim_event_destroy(point);
}

ze_result_t zeCommandListDestroy(ze_command_list_handle_t hCommandList) {
    SIM_CALL();
    sim_ze_list *list = sim_ze_live(hCommandList, "list");
    for (int i = 0; i < list->queue_count; i++)
        SIM_REQUIRE(!sim_queue_has_work(list->queues[i]), "the list has unfinished work");
    for (int i = 0; i < list->queue_count; i++)
        sim_queue_finish(list->queues[i]);
    for (int i = 0; i < list->queue_count; i++)
        sim_queue_destroy(list->queues[i]);
    sim_ze_destroy(list);
    return ZE_RESULT_SUCCESS;
}

// Backwards, since a barrier finishes the queues forwards.
sim_queue *sim_ze_next_queue(sim_ze_list *list, uint32_t count, ze_event_handle_t *events) {
    list->current = (list->current + list->queue_count - 1) % list->queue_count;
    sim_ze_await(list, list->queues[list->current], count, events);
    return list->queues[list->current];
}

// With events to wait for, it need not wait for earlier commands.
ze_result_t zeCommandListAppendBarrier(ze_command_list_handle_t hCommandList,
                                       ze_event_handle_t hSignalEvent, uint32_t numWaitEvents,
                                       ze_event_handle_t *phWaitEvents) {
    SIM_CALL();
    sim_ze_list *list = sim_ze_live(hCommandList, "list");
    SIM_ZE_USE(list->device);
    sim_ze_await(list, list->queues[0], numWaitEvents, phWaitEvents);
    for (int i = 1; numWaitEvents == 0 && i < list->queue_count; i++)
        order(list->queues[i], list->queues[0]);
    for (int i = 1; i < list->queue_count; i++)
        order(list->queues[0], list->queues[i]);
    sim_ze_signal(list, list->queues[0], hSignalEvent);
    if (numWaitEvents == 0)
        list->current = 0;
    return ZE_RESULT_SUCCESS;
}

// The clock wraps almost at once, and the bits past the valid ones are noise.
static void write_timestamp(const sim_work *work) {
    const sim_device *device = work->state;
    const int bits = sim_ze_clock_bits();
    const double seconds = bits < SIM_ZE_CLOCK_BITS ? inlayi_now() : device->busy_seconds;
    const uint64_t ticks =
        ((uint64_t)(seconds * SIM_ZE_CLOCK_HERTZ) - 101) & (inlayi_bit(bits) - 1);
    *(uint64_t *)work->contents[0] = (uint64_t)sim_random(INT32_MAX) << bits | ticks;
}

ze_result_t zeCommandListAppendWriteGlobalTimestamp(ze_command_list_handle_t hCommandList,
                                                    uint64_t *dstptr,
                                                    ze_event_handle_t hSignalEvent,
                                                    uint32_t numWaitEvents,
                                                    ze_event_handle_t *phWaitEvents) {
    SIM_CALL();
    sim_ze_list *list = sim_ze_live(hCommandList, "list");
    SIM_ZE_USE(list->device);
    SIM_REQUIRE(sim_locate(dstptr) != INLAY_MEMORY_HOST && (uintptr_t)dstptr % 8 == 0,
                "the device cannot write a timestamp to %p", (void *)dstptr);
    sim_queue *queue = sim_ze_next_queue(list, numWaitEvents, phWaitEvents);
    sim_submit(queue, &(sim_work){.run = write_timestamp,
                                  .state = list->device,
                                  .region_count = 1,
                                  .regions = {{(uintptr_t)dstptr, 8, 1, 8, true}}});
    sim_ze_signal(list, queue, hSignalEvent);
    return ZE_RESULT_SUCCESS;
}

static sim_region side(const void *start, size_t bytes, size_t count, size_t pitch) {
    return (sim_region){(uintptr_t)start, bytes, count, pitch, false};
}

ze_result_t zeCommandListAppendMemoryCopy(ze_command_list_handle_t hCommandList, void *dstptr,
                                          const void *srcptr, size_t size,
                                          ze_event_handle_t hSignalEvent, uint32_t numWaitEvents,
                                          ze_event_handle_t *phWaitEvents) {
    SIM_CALL();
    sim_ze_list *list = sim_ze_live(hCommandList, "list");
    SIM_ZE_USE(list->device);
    sim_queue *queue = sim_ze_next_queue(list, numWaitEvents, phWaitEvents);
    sim_copy(queue, side(dstptr, size, 1, size), side(srcptr, size, 1, size));
    list->device->counters.copy_engine_copies += !list->computes;
    sim_ze_signal(list, queue, hSignalEvent);
    return ZE_RESULT_SUCCESS;
}

static sim_region region_side(const sim_ze_list *list, const char *base, const ze_copy_region_t *r,
                              size_t pitch) {
    SIM_REQUIRE(r->depth <= 1 && r->originZ == 0, "only a 2-D region is simulated");
    SIM_REQUIRE(r->width > 0 && r->height > 0 && (size_t)r->originX + r->width <= pitch,
                "the region is empty, or wider than its pitch");
    SIM_REQUIRE(((size_t)r->originY + r->height) * pitch <= UINT32_MAX,
                "offsets in the region pass 32 bits");
    SIM_REQUIRE(list->computes || pitch < 1 << 18, "a copy engine's pitch passes 18 bits");
    SIM_REQUIRE(sim_setting("INLAY_SIM_ZE_RECENT", 0) || sim_locate(base) != INLAY_MEMORY_HOST ||
                    r->height == 1 || r->width == pitch,
                "page fault: only width * height bytes of ordinary host memory are mapped");
    return side(base + r->originX + r->originY * pitch, r->width, r->height, pitch);
}

ze_result_t zeCommandListAppendMemoryCopyRegion(
    ze_command_list_handle_t hCommandList, void *dstptr, const ze_copy_region_t *dstRegion,
    uint32_t dstPitch, uint32_t dstSlicePitch, const void *srcptr,
    const ze_copy_region_t *srcRegion, uint32_t srcPitch, uint32_t srcSlicePitch,
    ze_event_handle_t hSignalEvent, uint32_t numWaitEvents, ze_event_handle_t *phWaitEvents) {
    SIM_CALL();
    (void)dstSlicePitch;
    (void)srcSlicePitch;
    sim_ze_list *list = sim_ze_live(hCommandList, "list");
    SIM_ZE_USE(list->device);
    SIM_REQUIRE(dstRegion->width == srcRegion->width && dstRegion->height == srcRegion->height,
                "the regions differ in size");
    sim_queue *queue = sim_ze_next_queue(list, numWaitEvents, phWaitEvents);
    sim_copy(queue, region_side(list, dstptr, dstRegion, dstPitch),
             region_side(list, srcptr, srcRegion, srcPitch));
    list->device->counters.copy_engine_copies += !list->computes;
    sim_ze_signal(list, queue, hSignalEvent);
    return ZE_RESULT_SUCCESS;
}
