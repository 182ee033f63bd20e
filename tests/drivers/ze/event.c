// Events. One stays signalled until it is reset, and a command reads it only when it runs. So it is
// a misuse to signal one twice, or to reset or destroy one that a command has yet to use.
#include "tests/drivers/ze/driver.h"

struct _ze_event_pool_handle_t {
    sim_ze_object object;
    sim_device *device;
    bool host_visible;
    uint32_t count;
    bool taken[];
};

typedef struct waiter {
    struct waiter *next;
    sim_event *passed;
} waiter;

struct _ze_event_handle_t {
    sim_ze_object object;
    ze_event_pool_handle_t pool;
    ze_event_desc_t desc;
    sim_event *signal; // NULL until a command is to signal it
    waiter *waiters;
};

ze_result_t zeEventPoolCreate(ze_context_handle_t hContext, const ze_event_pool_desc_t *desc,
                              uint32_t numDevices, ze_device_handle_t *phDevices,
                              ze_event_pool_handle_t *phEventPool) {
    SIM_CALL();
    SIM_ZE_STYPE(desc, EVENT_POOL_DESC);
    SIM_REQUIRE(numDevices == 1, "only a pool of one device is simulated");
    SIM_ZE_USE(sim_ze_device(*phDevices));
    ze_event_pool_handle_t pool =
        sim_ze_create("event pool", sizeof *pool + desc->count, sim_ze_live(hContext, "context"));
    pool->device = sim_ze_device(*phDevices);
    pool->host_visible = desc->flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE;
    pool->count = desc->count;
    *phEventPool = pool;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventPoolDestroy(ze_event_pool_handle_t hEventPool) {
    SIM_CALL();
    sim_ze_destroy(sim_ze_live(hEventPool, "event pool"));
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventCreate(ze_event_pool_handle_t hEventPool, const ze_event_desc_t *desc,
                          ze_event_handle_t *phEvent) {
    SIM_CALL();
    SIM_ZE_STYPE(desc, EVENT_DESC);
    ze_event_pool_handle_t pool = sim_ze_live(hEventPool, "event pool");
    SIM_REQUIRE(desc->index < pool->count && !pool->taken[desc->index],
                "the index %u is taken, or past the pool", desc->index);
    pool->taken[desc->index] = true;
    ze_event_handle_t event = *phEvent = sim_ze_create("event", sizeof *event, pool);
    event->pool = pool;
    event->desc = *desc;
    return ZE_RESULT_SUCCESS;
}

static void forget(sim_event *point, const char *unless_reached) {
    double seconds = 0;
    SIM_REQUIRE(sim_event_time(point, &seconds), "%s", unless_reached);
    sim_event_destroy(point);
}

static void reset(ze_event_handle_t event) {
    if (event->signal)
        forget(event->signal, "a command has yet to signal the event");
    event->signal = NULL;
    for (waiter *w = NULL; (w = event->waiters); free(w)) {
        forget(w->passed, "a command still waits for the event");
        event->waiters = w->next;
    }
}

ze_result_t zeEventDestroy(ze_event_handle_t hEvent) {
    SIM_CALL();
    reset(sim_ze_live(hEvent, "event"));
    hEvent->pool->taken[hEvent->desc.index] = false;
    sim_ze_destroy(hEvent);
    return ZE_RESULT_SUCCESS;
}

static sim_device *seen_by_host(ze_event_handle_t event) {
    sim_ze_live(event, "event");
    SIM_REQUIRE(event->pool->host_visible, "the event's pool is not visible to the host");
    SIM_REQUIRE(event->desc.signal & ZE_EVENT_SCOPE_FLAG_HOST,
                "the event's scope leaves the work's results in the device's caches");
    return event->pool->device;
}

ze_result_t zeEventHostReset(ze_event_handle_t hEvent) {
    SIM_CALL();
    seen_by_host(hEvent);
    reset(hEvent);
    return ZE_RESULT_SUCCESS;
}

// The work that has just run may have lost the device.
static ze_result_t completed(ze_event_handle_t event) {
    return event->pool->device->lost ? ZE_RESULT_ERROR_DEVICE_LOST : ZE_RESULT_SUCCESS;
}

static ze_result_t poll(ze_event_handle_t event) {
    return event->signal && sim_event_poll(event->signal) ? completed(event) : ZE_RESULT_NOT_READY;
}

ze_result_t zeEventQueryStatus(ze_event_handle_t hEvent) {
    SIM_CALL();
    SIM_ZE_USE(seen_by_host(hEvent));
    return poll(hEvent);
}

ze_result_t zeEventHostSynchronize(ze_event_handle_t hEvent, uint64_t timeout) {
    SIM_CALL();
    SIM_ZE_USE(seen_by_host(hEvent));
    if (timeout != UINT64_MAX)
        return poll(hEvent);
    SIM_REQUIRE(hEvent->signal, "hang: no command will signal the event");
    hEvent->pool->device->counters.event_waits++;
    sim_event_finish(hEvent->signal);
    return completed(hEvent);
}

static sim_event *record(const void *list, sim_queue *queue, ze_event_handle_t event) {
    sim_ze_require_context(list, event);
    SIM_REQUIRE(event->pool->device == sim_queue_device(queue),
                "the event's pool is not visible to the list's device");
    sim_event *point = sim_event_create(event->pool->device);
    sim_event_record(point, queue);
    return point;
}

void sim_ze_await(const void *list, sim_queue *queue, uint32_t count, ze_event_handle_t *events) {
    for (uint32_t i = 0; i < count; i++) {
        ze_event_handle_t event = sim_ze_live(events[i], "event");
        SIM_REQUIRE(event->signal, "hang: no command will signal the event");
        sim_queue_after(queue, event->signal);
        waiter *w = sim_zeroed(sizeof *w);
        *w = (waiter){event->waiters, record(list, queue, event)};
        event->waiters = w;
    }
}

void sim_ze_signal(const void *list, sim_queue *queue, ze_event_handle_t event) {
    if (!event)
        return;
    sim_ze_live(event, "event");
    SIM_REQUIRE(!event->signal, "the event was not reset, so it would read as complete at once");
    event->signal = record(list, queue, event);
}
