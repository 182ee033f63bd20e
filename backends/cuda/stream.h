// Streams, events and copies.
#ifndef INLAYI_CUDA_STREAM_H
#define INLAYI_CUDA_STREAM_H

#include "../common/arguments.h"
#include "memory.h"

typedef struct inlayi_cuda_stream {
    inlayi_cu_stream handle;
    inlayi_cublas_handle cublas; // made by the first GEMM. Its workspace cannot serve two streams.
} inlayi_cuda_stream;

static inline inlayi_cu_stream inlayi_cuda_stream_handle(inlay_stream stream) {
    return ((inlayi_cuda_stream *)stream.state)->handle;
}

static inline inlayi_cu_event inlayi_cuda_event_handle(inlay_event event) {
    return (inlayi_cu_event)event.state;
}

// The whole body of an operation that is one driver call.
#define INLAYI_CUDA_RETURN(device, symbol, ...)                                                    \
    INLAY_TRY(inlayi_cuda_enter(device));                                                          \
    return inlayi_cuda_leave(                                                                      \
        device, inlayi_cuda_status(device, #symbol,                                                \
                                   inlayi_cuda_api_of(device)->call_##symbol(__VA_ARGS__)))

// Non-blocking, so that the application's default stream and Inlay's never wait for each other.
static inline inlay_status inlayi_cuda_stream_open(inlay_device *device, inlayi_cu_stream *handle) {
    INLAYI_CUDA_RETURN(device, cuStreamCreate, handle, INLAYI_CU_STREAM_NON_BLOCKING);
}

static inline inlay_status inlayi_cuda_stream_create(inlay_device *device, inlay_stream *stream) {
    inlayi_cuda_stream *state = INLAYI_NEW(inlayi_cuda_stream, 1);
    if (!state)
        return inlayi_no_memory("a stream");
    inlay_status status = inlayi_cuda_stream_open(device, &state->handle);
    if (status.code != INLAY_OK) {
        free(state);
        return status;
    }
    stream->device = device;
    stream->state = state;
    return status;
}

static inline inlay_status inlayi_cuda_stream_destroy(inlay_stream stream) {
    inlay_device *device = stream.device;
    inlayi_cuda_stream state = *(inlayi_cuda_stream *)stream.state;
    free(stream.state);
    INLAY_TRY(inlayi_cuda_enter(device));
    inlay_status waited = INLAYI_CUDA(device, cuStreamSynchronize, state.handle);
    if (state.cublas) // fails only on a lost device, which the calls around it report
        (void)inlayi_cuda_gpu_of(device)->driver->cublas.api.call_cublasDestroy_v2(state.cublas);
    inlay_status destroyed = INLAYI_CUDA(device, cuStreamDestroy_v2, state.handle);
    return inlayi_cuda_leave(device, waited.code != INLAY_OK ? waited : destroyed);
}

static inline inlay_status inlayi_cuda_stream_wait(inlay_stream stream) {
    INLAYI_CUDA_RETURN(stream.device, cuStreamSynchronize, inlayi_cuda_stream_handle(stream));
}

static inline inlay_status inlayi_cuda_stream_after(inlay_stream stream, inlay_event event) {
    INLAYI_CUDA_RETURN(stream.device, cuStreamWaitEvent, inlayi_cuda_stream_handle(stream),
                       inlayi_cuda_event_handle(event), 0);
}

static inline void *inlayi_cuda_stream_native(inlay_stream stream) {
    return inlayi_cuda_stream_handle(stream);
}

// A thread that waits for the event sleeps, and leaves its core to the workers.
static inline inlay_status inlayi_cuda_event_open(inlay_device *device, inlayi_cu_event *handle) {
    INLAYI_CUDA_RETURN(device, cuEventCreate, handle, INLAYI_CU_EVENT_BLOCKING_SYNC);
}

static inline inlay_status inlayi_cuda_event_create(inlay_device *device, inlay_event *event) {
    inlayi_cu_event handle = NULL;
    INLAY_TRY(inlayi_cuda_event_open(device, &handle));
    event->device = device;
    event->state = handle;
    return inlay_ok();
}

static inline inlay_status inlayi_cuda_event_destroy(inlay_event event) {
    INLAYI_CUDA_RETURN(event.device, cuEventDestroy_v2, inlayi_cuda_event_handle(event));
}

static inline inlay_status inlayi_cuda_event_record(inlay_event event, inlay_stream stream) {
    INLAYI_CUDA_RETURN(event.device, cuEventRecord, inlayi_cuda_event_handle(event),
                       inlayi_cuda_stream_handle(stream));
}

static inline inlay_status inlayi_cuda_event_test(inlay_event event, bool *complete) {
    inlay_device *device = event.device;
    INLAY_TRY(inlayi_cuda_enter(device));
    inlayi_cu_result result =
        inlayi_cuda_api_of(device)->call_cuEventQuery(inlayi_cuda_event_handle(event));
    bool pending = result == INLAYI_CUDA_ERROR_NOT_READY;
    INLAY_TRY(inlayi_cuda_leave(
        device, pending ? inlay_ok() : inlayi_cuda_status(device, "cuEventQuery", result)));
    *complete = !pending;
    return inlay_ok();
}

static inline inlay_status inlayi_cuda_event_wait(inlay_event event) {
    INLAYI_CUDA_RETURN(event.device, cuEventSynchronize, inlayi_cuda_event_handle(event));
}

static inline inlay_status inlayi_cuda_event_milliseconds(inlay_event start, inlay_event end,
                                                          float *milliseconds) {
    INLAYI_CUDA_RETURN(start.device, cuEventElapsedTime, milliseconds,
                       inlayi_cuda_event_handle(start), inlayi_cuda_event_handle(end));
}

static inline inlay_status inlayi_cuda_event_seconds(inlay_event start, inlay_event end,
                                                     double *seconds) {
    float milliseconds = 0;
    INLAY_TRY(inlayi_cuda_event_milliseconds(start, end, &milliseconds));
    *seconds = 1e-3 * (double)milliseconds;
    return inlay_ok();
}

static inline inlayi_cu_result inlayi_cuda_copy_2d(const inlayi_cuda_api *api,
                                                   const inlay_copy_desc *copy,
                                                   inlayi_cu_stream stream) {
    inlayi_cu_copy_2d region = INLAYI_ZERO;
    region.srcMemoryType = region.dstMemoryType = INLAYI_CU_MEMORYTYPE_UNIFIED;
    region.srcDevice = inlayi_cuda_address(copy->from);
    region.srcPitch = (size_t)copy->from_pitch;
    region.dstDevice = inlayi_cuda_address(copy->to);
    region.dstPitch = (size_t)copy->to_pitch;
    region.WidthInBytes = (size_t)copy->bytes;
    region.Height = (size_t)copy->count;
    return api->call_cuMemcpy2DAsync_v2(&region, stream);
}

// Addresses are unified, so the driver works out which memory each side is in.
static inline inlay_status inlayi_cuda_enqueue_copy(inlay_stream stream,
                                                    const inlay_copy_desc *copy) {
    const inlay_device *device = stream.device;
    inlayi_cu_stream handle = inlayi_cuda_stream_handle(stream);
    int64_t bytes = copy->bytes, count = copy->count;
    if (copy->to_pitch == bytes && copy->from_pitch == bytes) {
        bytes *= count;
        count = 1;
    }
    if (count > 1 &&
        inlayi_max(copy->to_pitch, copy->from_pitch) <= inlayi_cuda_gpu_of(device)->max_pitch) {
        // Within a device, the driver may refuse a pitch that it did not choose itself.
        inlayi_cu_result result = inlayi_cuda_copy_2d(inlayi_cuda_api_of(device), copy, handle);
        if (result != INLAYI_CUDA_ERROR_INVALID_VALUE)
            return inlayi_cuda_status(device, "cuMemcpy2DAsync_v2", result);
    }
    for (int64_t run = 0; run < count; run++)
        INLAY_TRY(INLAYI_CUDA(
            device, cuMemcpyAsync, inlayi_cuda_address((char *)copy->to + run * copy->to_pitch),
            inlayi_cuda_address((const char *)copy->from + run * copy->from_pitch), (size_t)bytes,
            handle));
    return inlay_ok();
}

static inline inlay_status inlayi_cuda_copy(inlay_stream stream, const inlay_copy_desc *copy) {
    INLAY_TRY(inlayi_copy_check(copy));
    if (copy->bytes == 0 || copy->count == 0)
        return inlay_ok();
    INLAY_TRY(inlayi_cuda_enter(stream.device));
    return inlayi_cuda_leave(stream.device, inlayi_cuda_enqueue_copy(stream, copy));
}

#endif
