// libcuda.so.1, simulated. A context is its device, a stream a queue, and an event an event.
#include <string.h>

#include "tests/drivers/cuda/face.h"

enum { MAX_CONTEXT_DEPTH = 16 };

bool sim_cuda_initialised;
static _Thread_local sim_device *contexts[MAX_CONTEXT_DEPTH];
static _Thread_local int depth;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, performance-no-int-to-ptr)

sim_device *sim_cuda_context(const sim_device *owner) {
    SIM_REQUIRE(depth > 0, "no context is current on this thread");
    sim_device *device = contexts[depth - 1];
    SIM_REQUIRE(device->references > 0, "the current context has been released");
    SIM_REQUIRE(!owner || owner == device, "wrong context: device %d is current, not %d",
                device->physical, owner->physical);
    return device;
}

static bool is_default(CUstream stream) {
    return !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

sim_queue *sim_cuda_queue(CUstream stream) {
    return is_default(stream) ? sim_default_queue(sim_cuda_context(NULL)) : (sim_queue *)stream;
}

CUresult cuDriverGetVersion(int *version) {
    SIM_CALL();
    *version = (int)sim_setting("INLAY_SIM_DRIVER_VERSION", 13000);
    return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) {
    SIM_CALL();
    if (flags != 0)
        return CUDA_ERROR_INVALID_VALUE;
    sim_start(getenv("CUDA_VISIBLE_DEVICES"));
    sim_cuda_initialised = sim_device_count() > 0;
    return sim_cuda_initialised ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuGetErrorString(CUresult error, const char **text) {
    switch (error) {
    case CUDA_ERROR_NO_DEVICE:
        *text = "no simulated device is visible";
        return CUDA_SUCCESS;
    case CUDA_ERROR_ILLEGAL_ADDRESS:
        *text = "a simulated fault";
        return CUDA_SUCCESS;
    default:
        *text = NULL;
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuDeviceGetCount(int *count) {
    DRIVER_CALL();
    *count = sim_device_count();
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *handle, int ordinal) {
    DEVICE_CALL(ordinal);
    *handle = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice ordinal) {
    DEVICE_CALL(ordinal);
    snprintf(name, (size_t)size, "simulated CUDA GPU");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice ordinal) {
    DEVICE_CALL(ordinal);
    memset(uuid->bytes, 0xc0, sizeof uuid->bytes);
    uuid->bytes[sizeof uuid->bytes - 1] = (char)device->physical;
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice ordinal) {
    DEVICE_CALL(ordinal);
    *bytes = (size_t)device->capacity;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice ordinal) {
    DEVICE_CALL(ordinal);
    const int attributes[][2] = {
        {CU_DEVICE_ATTRIBUTE_MAX_PITCH, (int)device->max_pitch},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 4},
        {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1000000},
        {CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, 2},
        {CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, 0xc0da}, // that no real device has
        {CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, 0x3a + device->physical},
        {CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, 0},
        {CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, (int)sim_setting("INLAY_SIM_MANAGED", 1)},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, (int)sim_setting("INLAY_SIM_COMPUTE_MODE", 0)},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, SIM_CUDA_ARCHITECTURE / 10},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, SIM_CUDA_ARCHITECTURE % 10},
    };
    for (size_t i = 0; i < sizeof attributes / sizeof *attributes; i++)
        if (attributes[i][0] == (int)attribute) {
            *value = attributes[i][1];
            return CUDA_SUCCESS;
        }
    sim_misuse("attribute %d is not simulated", (int)attribute);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice ordinal) {
    DEVICE_CALL(ordinal);
    if (device->lost)
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    sim_retain(device);
    *context = (CUcontext)device;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice ordinal) {
    DEVICE_CALL(ordinal);
    sim_release(device);
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
    DRIVER_CALL();
    SIM_REQUIRE(context, "the context is NULL");
    SIM_REQUIRE(depth < MAX_CONTEXT_DEPTH, "contexts are pushed and not popped");
    contexts[depth++] = (sim_device *)context;
    sim_cuda_context(NULL);
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context) {
    DRIVER_CALL();
    SIM_REQUIRE(depth > 0, "no context is current on this thread");
    depth--;
    if (context)
        *context = (CUcontext)contexts[depth];
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    DRIVER_CALL();
    *context = depth > 0 ? (CUcontext)contexts[depth - 1] : NULL;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *ordinal) {
    DRIVER_CALL();
    if (depth == 0)
        return CUDA_ERROR_INVALID_CONTEXT;
    *ordinal = (CUdevice)(contexts[depth - 1] - sim_device_at(0));
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
    CONTEXT_CALL(NULL);
    sim_finish_all(device);
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo_v2(size_t *unused, size_t *total) {
    CONTEXT_CALL(NULL);
    *unused = (size_t)(device->capacity - device->counters.memory);
    *total = (size_t)device->capacity;
    return CUDA_SUCCESS;
}

// `address` points to a pointer or to a CUdeviceptr.
static CUresult allocate(sim_device *device, inlay_memory kind, size_t bytes, void *address) {
    if (bytes == 0)
        return CUDA_ERROR_INVALID_VALUE;
    void *memory = sim_allocate(device, kind, bytes);
    if (!memory)
        return CUDA_ERROR_OUT_OF_MEMORY;
    memcpy(address, &memory, sizeof memory);
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes) {
    CONTEXT_CALL(NULL);
    return allocate(device, INLAY_MEMORY_DEVICE, bytes, address);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags) {
    CONTEXT_CALL(NULL);
    SIM_REQUIRE(flags == CU_MEM_ATTACH_GLOBAL, "only CU_MEM_ATTACH_GLOBAL is simulated");
    SIM_REQUIRE(bytes <= (size_t)(device->capacity - device->counters.memory),
                "more managed memory than is free can hang a GPU");
    return allocate(device, INLAY_MEMORY_MANAGED, bytes, address);
}

CUresult cuMemHostAlloc(void **address, size_t bytes, unsigned flags) {
    CONTEXT_CALL(NULL);
    SIM_REQUIRE(flags == CU_MEMHOSTALLOC_PORTABLE, "only CU_MEMHOSTALLOC_PORTABLE is simulated");
    return allocate(device, INLAY_MEMORY_PINNED, bytes, address);
}

CUresult cuMemFree_v2(CUdeviceptr address) {
    CONTEXT_CALL(NULL);
    sim_free(device, (void *)address, false);
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *address) {
    CONTEXT_CALL(NULL);
    sim_free(device, address, true);
    return CUDA_SUCCESS;
}

// NOLINTNEXTLINE(readability-non-const-parameter)
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **answers,
                                CUdeviceptr address) {
    static const unsigned types[] = {[INLAY_MEMORY_DEVICE] = CU_MEMORYTYPE_DEVICE,
                                     [INLAY_MEMORY_PINNED] = CU_MEMORYTYPE_HOST,
                                     [INLAY_MEMORY_MANAGED] = CU_MEMORYTYPE_DEVICE};
    DRIVER_CALL();
    inlay_memory kind = sim_locate((void *)address);
    for (unsigned i = 0; i < count; i++) {
        if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
            *(unsigned *)answers[i] = types[kind];
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_IS_MANAGED)
            *(unsigned *)answers[i] = kind == INLAY_MEMORY_MANAGED;
        else
            sim_misuse("attribute %d is not simulated", (int)attributes[i]);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    STREAM_CALL(stream);
    sim_copy(sim_cuda_queue(stream), (sim_region){to, bytes, 1, bytes, false},
             (sim_region){from, bytes, 1, bytes, false});
    return CUDA_SUCCESS;
}

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *copy, CUstream stream) {
    STREAM_CALL(stream);
    SIM_REQUIRE(copy->srcMemoryType == CU_MEMORYTYPE_UNIFIED &&
                    copy->dstMemoryType == CU_MEMORYTYPE_UNIFIED &&
                    !(copy->srcXInBytes | copy->srcY | copy->dstXInBytes | copy->dstY),
                "only unified addresses with no offsets are simulated");
    sim_region sides[] = {
        {copy->dstDevice, copy->WidthInBytes, copy->Height, copy->dstPitch, false},
        {copy->srcDevice, copy->WidthInBytes, copy->Height, copy->srcPitch, false}};
    // Within a device, only pitches such as cuMemAllocPitch gives are promised to work.
    bool within = sim_locate((void *)copy->dstDevice) == INLAY_MEMORY_DEVICE &&
                  sim_locate((void *)copy->srcDevice) == INLAY_MEMORY_DEVICE;
    for (int i = 0; i < 2; i++)
        if (sides[i].pitch < sides[i].bytes || sides[i].pitch > (size_t)device->max_pitch ||
            (within && sides[i].pitch % 512 != 0))
            return CUDA_ERROR_INVALID_VALUE;
    sim_copy(sim_cuda_queue(stream), sides[0], sides[1]);
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    CONTEXT_CALL(NULL);
    SIM_REQUIRE(flags == CU_STREAM_NON_BLOCKING, "the stream would wait for the default stream");
    *stream = (CUstream)sim_queue_create(device);
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy_v2(CUstream stream) {
    STREAM_CALL(stream);
    SIM_REQUIRE(!is_default(stream), "the default stream cannot be destroyed");
    sim_queue_destroy(sim_cuda_queue(stream));
    return CUDA_SUCCESS;
}

// The one call that takes a stream of any context.
CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) {
    DRIVER_CALL();
    *context = (CUcontext)sim_queue_device(sim_cuda_queue(stream));
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream stream) {
    STREAM_CALL(stream);
    return sim_queue_poll(sim_cuda_queue(stream)) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamSynchronize(CUstream stream) {
    STREAM_CALL(stream);
    sim_queue_finish(sim_cuda_queue(stream));
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    STREAM_CALL(stream);
    sim_cuda_context(sim_event_device(EVENT(event)));
    if (flags != 0)
        return CUDA_ERROR_INVALID_VALUE;
    sim_queue_after(sim_cuda_queue(stream), EVENT(event));
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    CONTEXT_CALL(NULL);
    SIM_REQUIRE(flags <= CU_EVENT_BLOCKING_SYNC, "only events with timing are simulated");
    *event = (CUevent)sim_event_create(device);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event) {
    EVENT_CALL(event);
    sim_event_destroy(EVENT(event));
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    EVENT_CALL(event);
    sim_cuda_context(sim_queue_device(sim_cuda_queue(stream)));
    sim_event_record(EVENT(event), sim_cuda_queue(stream));
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
    EVENT_CALL(event);
    return sim_event_poll(EVENT(event)) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event) {
    EVENT_CALL(event);
    sim_event_finish(EVENT(event));
    return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    EVENT_CALL(start);
    sim_cuda_context(sim_event_device(EVENT(end)));
    double first = 0, last = 0;
    if (!sim_event_recorded(EVENT(start)) || !sim_event_recorded(EVENT(end)))
        return CUDA_ERROR_INVALID_HANDLE;
    if (!sim_event_time(EVENT(start), &first) || !sim_event_time(EVENT(end), &last))
        return CUDA_ERROR_NOT_READY;
    *milliseconds = (float)(1e3 * (last - first));
    return CUDA_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name, performance-no-int-to-ptr)
