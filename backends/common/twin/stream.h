// Streams, events and copies.
#ifndef INLAYI_TWIN_STREAM_H
#define INLAYI_TWIN_STREAM_H

#include "driver.h"

typedef struct inlayi_twin_queue {
    inlayi_twin_stream handle;
    bool wrapped;                 // the handle is the application's
    inlayi_twin_blas_handle blas; // made by the first GEMM. Its workspace cannot serve two streams.
} inlayi_twin_queue;

static inline inlayi_twin_queue *inlayi_twin_queue_of(inlay_stream stream) {
    return (inlayi_twin_queue *)stream.state;
}

static inline void *inlayi_twin_stream_native(inlay_stream stream) {
    return inlayi_twin_queue_of(stream)->handle;
}

// Non-blocking, so that the application's default stream and Inlay's never wait for each other.
static inline inlay_status inlayi_twin_queue_open(inlay_device *device, inlayi_twin_queue *queue) {
    INLAYI_TWIN_RETURN(
        device, queue->wrapped ? inlayi_twin_vendor_of(device)->check_stream(device, queue->handle)
                               : INLAYI_TWIN(device, stream_create, &queue->handle,
                                             INLAYI_TWIN_STREAM_NON_BLOCKING));
}

static inline inlay_status inlayi_twin_stream_open(inlay_device *device, bool wrapped, void *native,
                                                   inlay_stream *stream) {
    inlayi_twin_queue *queue = INLAYI_NEW(inlayi_twin_queue, 1);
    if (!queue)
        return inlayi_no_memory("a stream");
    queue->handle = native;
    queue->wrapped = wrapped;
    inlay_status status = inlayi_twin_queue_open(device, queue);
    if (status.code != INLAY_OK) {
        free(queue);
        return status;
    }
    stream->device = device;
    stream->state = queue;
    return status;
}

static inline inlay_status inlayi_twin_stream_create(inlay_device *device, inlay_stream *stream) {
    return inlayi_twin_stream_open(device, false, NULL, stream);
}

// NULL is the default stream of whichever device is current, as this one is in every call.
static inline inlay_status inlayi_twin_stream_wrap(inlay_device *device, void *native,
                                                   inlay_stream *stream) {
    return inlayi_twin_stream_open(device, true, native, stream);
}

static inline inlay_status inlayi_twin_queue_close(inlay_device *device,
                                                   const inlayi_twin_queue *queue) {
    inlay_status waited = INLAYI_TWIN(device, stream_wait, queue->handle);
    if (queue->blas) { // fails only on a lost device, which the calls around it report
        INLAYI_COUNT_WAIT(device, device);
        (void)inlayi_twin_blas_of(device)->api.destroy.call(queue->blas);
    }
    inlay_status destroyed =
        queue->wrapped ? inlay_ok() : INLAYI_TWIN(device, stream_destroy, queue->handle);
    return waited.code != INLAY_OK ? waited : destroyed;
}

static inline inlay_status inlayi_twin_stream_destroy(inlay_stream stream) {
    inlayi_twin_queue queue = *inlayi_twin_queue_of(stream);
    free(stream.state);
    INLAYI_TWIN_RETURN(stream.device, inlayi_twin_queue_close(stream.device, &queue));
}

// The whole body of an operation that is one call.
#define INLAYI_TWIN_FORWARD(device, member, ...)                                                   \
    INLAYI_TWIN_RETURN(device, INLAYI_TWIN(device, member, __VA_ARGS__))

static inline inlay_status inlayi_twin_stream_wait(inlay_stream stream) {
    INLAYI_TWIN_FORWARD(stream.device, stream_wait, inlayi_twin_stream_native(stream));
}

static inline inlay_status inlayi_twin_stream_after(inlay_stream stream, inlay_event event) {
    INLAYI_TWIN_FORWARD(stream.device, stream_after, inlayi_twin_stream_native(stream), event.state,
                        0);
}

// A thread that waits for the event sleeps, and leaves its core to the workers.
static inline inlay_status inlayi_twin_event_open(inlay_device *device, inlayi_twin_event *handle) {
    INLAYI_TWIN_FORWARD(device, event_create, handle, INLAYI_TWIN_EVENT_BLOCKING_SYNC);
}

static inline inlay_status inlayi_twin_event_create(inlay_device *device, inlay_event *event) {
    inlay_event created = {device, NULL};
    INLAY_TRY(inlayi_twin_event_open(device, &created.state));
    *event = created;
    return inlay_ok();
}

static inline inlay_status inlayi_twin_event_destroy(inlay_event event) {
    INLAYI_TWIN_FORWARD(event.device, event_destroy, event.state);
}

static inline inlay_status inlayi_twin_event_record(inlay_event event, inlay_stream stream) {
    INLAYI_TWIN_FORWARD(event.device, event_record, event.state, inlayi_twin_stream_native(stream));
}

static inline inlay_status inlayi_twin_event_poll(inlay_event event, bool *complete) {
    const inlayi_twin_driver *driver = inlayi_twin_driver_of(event.device);
    inlayi_twin_result result = driver->api.event_query.call(event.state);
    bool succeeded = inlayi_twin_succeeded(driver, result);
    if (!succeeded && result != INLAYI_TWIN_NOT_READY)
        return inlayi_twin_failure(event.device, driver->api.event_query.symbol, result);
    *complete = succeeded;
    return inlay_ok();
}

static inline inlay_status inlayi_twin_event_test(inlay_event event, bool *complete) {
    INLAYI_TWIN_RETURN(event.device, inlayi_twin_event_poll(event, complete));
}

static inline inlay_status inlayi_twin_event_wait(inlay_event event) {
    INLAYI_TWIN_FORWARD(event.device, event_wait, event.state);
}

static inline inlay_status inlayi_twin_event_milliseconds(inlay_event start, inlay_event end,
                                                          float *milliseconds) {
    INLAYI_TWIN_FORWARD(start.device, event_milliseconds, milliseconds, start.state, end.state);
}

static inline inlay_status inlayi_twin_event_seconds(inlay_event start, inlay_event end,
                                                     double *seconds) {
    float milliseconds = 0;
    INLAY_TRY(inlayi_twin_event_milliseconds(start, end, &milliseconds));
    *seconds = 1e-3 * (double)milliseconds;
    return inlay_ok();
}

// Addresses are unified, so the driver works out which memory each side is in.
static inline inlay_status inlayi_twin_enqueue_copy(inlay_stream stream,
                                                    const inlay_copy_desc *copy) {
    const inlayi_twin_vendor *vendor = inlayi_twin_vendor_of(stream.device);
    int64_t bytes = copy->bytes, count = copy->count;
    if (copy->to_pitch == bytes && copy->from_pitch == bytes) {
        bytes *= count;
        count = 1;
    }
    if (count > 1 && inlayi_max(copy->to_pitch, copy->from_pitch) <=
                         inlayi_twin_gpu_of(stream.device)->max_pitch) {
        // Within a device, the driver may refuse a pitch that it did not choose itself.
        inlay_status status = vendor->copy_2d(stream, copy);
        if (status.code != INLAY_INVALID)
            return status;
    }
    for (int64_t run = 0; run < count; run++)
        INLAY_TRY(vendor->copy(stream, (char *)copy->to + run * copy->to_pitch,
                               (const char *)copy->from + run * copy->from_pitch, (size_t)bytes));
    return inlay_ok();
}

static inline inlay_status inlayi_twin_copy(inlay_stream stream, const inlay_copy_desc *copy) {
    INLAY_TRY(inlayi_copy_check(copy));
    if (copy->bytes == 0 || copy->count == 0)
        return inlay_ok();
    INLAYI_TWIN_RETURN(stream.device, inlayi_twin_enqueue_copy(stream, copy));
}

#endif
