// Devices, memory, streams, events and launches. A stream is a queue, and an event an event.
#include "tests/drivers/cuda_hip/api.h"

typedef EITHER(CUdeviceptr, hipDeviceptr_t) api_address;
typedef EITHER(CUevent, hipEvent_t) api_event;
typedef EITHER(CUmodule, hipModule_t) api_module;
typedef EITHER(CUfunction, hipFunction_t) api_function;

#define CALL(cuda, hip) api_result EITHER(cuda, hip)
#define EVENT(event) ((sim_event *)(event))
#define EVENT_CALL(event) CONTEXT_CALL(sim_event_device(EVENT(event)))

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, performance-no-int-to-ptr)

static bool is_default(api_stream stream) {
    return (uintptr_t)stream <= (uintptr_t)EITHER(CU_STREAM_PER_THREAD, hipStreamPerThread);
}

// The work that was waited for may have trapped.
static api_result end_wait(const sim_device *device, bool complete) {
    return sim_cuda_hip_end(device->lost ? API_LOST : complete ? API_SUCCESS : API_NOT_READY);
}

sim_queue *sim_cuda_hip_queue(api_stream stream) {
    return is_default(stream) ? sim_default_queue(sim_cuda_hip_current(NULL)) : (sim_queue *)stream;
}

CALL(cuDeviceGetCount, hipGetDeviceCount)(int *count) {
    DRIVER_CALL();
    *count = sim_device_count();
    SUCCEED();
}

CALL(cuDeviceGet, hipDeviceGet)(int *handle, int ordinal) {
    DEVICE_CALL(ordinal);
    *handle = ordinal;
    SUCCEED();
}

CALL(cuDeviceGetName, hipDeviceGetName)(char *name, int size, int ordinal) {
    DEVICE_CALL(ordinal);
    snprintf(name, (size_t)size, "simulated %s",
             EITHER("CUDA GPU", sim_setting("INLAY_SIM_INTEGRATED", 0) ? "MI300A" : "HIP GPU"));
    SUCCEED();
}

// AMD's are 16 hexadecimal digits, as text.
CALL(cuDeviceGetUuid_v2, hipDeviceGetUuid)(EITHER(CUuuid, hipUUID) * uuid, int ordinal) {
    DEVICE_CALL(ordinal);
    memset(uuid->bytes, EITHER(0xc0, 'a'), sizeof uuid->bytes);
    uuid->bytes[sizeof uuid->bytes - 1] =
        EITHER((char)device->physical, "0123456789abcdef"[device->physical]);
    SUCCEED();
}

CALL(cuDeviceTotalMem_v2, hipDeviceTotalMem)(size_t *bytes, int ordinal) {
    DEVICE_CALL(ordinal);
    *bytes = (size_t)device->capacity;
    SUCCEED();
}

CALL(cuDeviceCanAccessPeer, hipDeviceCanAccessPeer)(int *can, int ordinal, int peer) {
    DEVICE_CALL(ordinal);
    *can = ordinal != peer && sim_device_at(peer) && sim_setting("INLAY_SIM_PEERS", 1);
    SUCCEED();
}

CALL(cuCtxEnablePeerAccess, hipDeviceEnablePeerAccess)
(EITHER(CUcontext, int) which, unsigned flags) {
    CONTEXT_CALL(NULL);
    const sim_device *peer = EITHER((sim_device *)which, sim_device_at(which));
    SIM_REQUIRE(peer && peer != device && flags == 0 && sim_setting("INLAY_SIM_PEERS", 1),
                "that is no peer which the device can reach");
    const bool was_on = device->peers >> peer->physical & 1;
    device->peers |= 1U << peer->physical;
    return sim_cuda_hip_end(
        was_on ? EITHER(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, hipErrorPeerAccessAlreadyEnabled)
               : API_SUCCESS);
}

CALL(cuCtxSynchronize, hipDeviceSynchronize)(void) {
    CONTEXT_CALL(NULL);
    sim_finish_all(device);
    return end_wait(device, true);
}

CALL(cuMemGetInfo_v2, hipMemGetInfo)(size_t *unused, size_t *total) {
    CONTEXT_CALL(NULL);
    *unused = (size_t)(device->capacity - device->counters.memory);
    *total = (size_t)device->capacity;
    SUCCEED();
}

// `address` points to a pointer or to a CUdeviceptr.
static api_result allocate(sim_device *device, inlay_memory kind, size_t bytes, void *address) {
    void *memory = bytes ? sim_allocate(device, kind, bytes) : NULL;
    if (!memory && bytes)
        return sim_cuda_hip_end(EITHER(CUDA_ERROR_OUT_OF_MEMORY, hipErrorOutOfMemory));
    memcpy(address, &memory, sizeof memory);
    return sim_cuda_hip_end(memory ? API_SUCCESS : EITHER(API_INVALID_VALUE, API_SUCCESS));
}

CALL(cuMemAlloc_v2, hipMalloc)(api_address *address, size_t bytes) {
    CONTEXT_CALL(NULL);
    return allocate(device, INLAY_MEMORY_DEVICE, bytes, address);
}

CALL(cuMemAllocManaged, hipMallocManaged)(api_address *address, size_t bytes, unsigned flags) {
    CONTEXT_CALL(NULL);
    SIM_REQUIRE(flags == EITHER(CU_MEM_ATTACH_GLOBAL, hipMemAttachGlobal),
                "only memory that is attached globally is simulated");
    SIM_REQUIRE(sim_setting("INLAY_SIM_MANAGED", 1), "the device has no managed memory");
    SIM_REQUIRE(bytes <= (size_t)(device->capacity - device->counters.memory),
                "more managed memory than is free can hang a GPU");
    return allocate(device, INLAY_MEMORY_MANAGED, bytes, address);
}

CALL(cuMemHostAlloc, hipHostMalloc)(void **address, size_t bytes, unsigned flags) {
    CONTEXT_CALL(NULL);
    // Given other flags, HIP makes memory coherent only when asked to.
    SIM_REQUIRE(
        flags == EITHER(CU_MEMHOSTALLOC_PORTABLE, (hipHostMallocPortable | hipHostMallocCoherent)),
        "the pinned memory is not portable, or the GPU could keep writes to it in its cache");
    return allocate(device, INLAY_MEMORY_PINNED, bytes, address);
}

CALL(cuMemFree_v2, hipFree)(api_address address) {
    CONTEXT_CALL(NULL);
    sim_free(device, (void *)address, false);
    SUCCEED();
}

CALL(cuMemFreeHost, hipHostFree)(void *address) {
    CONTEXT_CALL(NULL);
    sim_free(device, address, true);
    SUCCEED();
}

CALL(cuMemHostRegister_v2, hipHostRegister)(void *address, size_t bytes, unsigned flags) {
    static const api_result results[] = {
        [SIM_ALREADY_REGISTERED] =
            EITHER(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, hipErrorHostMemoryAlreadyRegistered),
        [SIM_NOT_WRITABLE] = API_INVALID_VALUE,
        [SIM_CANNOT_LOCK] = EITHER(CUDA_ERROR_OUT_OF_MEMORY, API_INVALID_VALUE)};
    CONTEXT_CALL(NULL);
    SIM_REQUIRE(flags == EITHER(CU_MEMHOSTREGISTER_PORTABLE, hipHostRegisterPortable),
                "the registration is not portable");
    sim_registered outcome = sim_register(device, address, bytes);
    SIM_REQUIRE(outcome != SIM_ALREADY_REGISTERED || EITHER(true, false),
                "%p overlaps a registration, which HIP accepts and then confuses with it", address);
    return sim_cuda_hip_end(results[outcome]);
}

CALL(cuMemHostUnregister, hipHostUnregister)(void *address) {
    CONTEXT_CALL(NULL);
    sim_unregister(device, address);
    SUCCEED();
}

CALL(cuStreamCreate, hipStreamCreateWithFlags)(api_stream *stream, unsigned flags) {
    CONTEXT_CALL(NULL);
    SIM_REQUIRE(flags == EITHER(CU_STREAM_NON_BLOCKING, hipStreamNonBlocking),
                "the stream would wait for the default stream");
    *stream = (api_stream)sim_queue_create(device);
    SUCCEED();
}

CALL(cuStreamDestroy_v2, hipStreamDestroy)(api_stream stream) {
    STREAM_CALL(stream);
    SIM_REQUIRE(!is_default(stream), "the default stream cannot be destroyed");
    sim_queue_destroy(sim_cuda_hip_queue(stream));
    SUCCEED();
}

CALL(cuStreamQuery, hipStreamQuery)(api_stream stream) {
    STREAM_CALL(stream);
    return end_wait(device, sim_queue_poll(sim_cuda_hip_queue(stream)));
}

CALL(cuStreamSynchronize, hipStreamSynchronize)(api_stream stream) {
    STREAM_CALL(stream);
    device->counters.stream_waits++;
    sim_queue_finish(sim_cuda_hip_queue(stream));
    return end_wait(device, true);
}

CALL(cuStreamWaitEvent, hipStreamWaitEvent)(api_stream stream, api_event event, unsigned flags) {
    STREAM_CALL(stream);
    sim_cuda_hip_current(sim_event_device(EVENT(event)));
    if (flags != 0)
        return sim_cuda_hip_end(API_INVALID_VALUE);
    sim_queue_after(sim_cuda_hip_queue(stream), EVENT(event));
    SUCCEED();
}

CALL(cuEventCreate, hipEventCreateWithFlags)(api_event *event, unsigned flags) {
    CONTEXT_CALL(NULL);
    SIM_REQUIRE(flags <= EITHER(CU_EVENT_BLOCKING_SYNC, hipEventBlockingSync),
                "only events with timing are simulated");
    *event = (api_event)sim_event_create(device);
    SUCCEED();
}

CALL(cuEventDestroy_v2, hipEventDestroy)(api_event event) {
    EVENT_CALL(event);
    sim_event_destroy(EVENT(event));
    SUCCEED();
}

CALL(cuEventRecord, hipEventRecord)(api_event event, api_stream stream) {
    EVENT_CALL(event);
    sim_cuda_hip_current(sim_queue_device(sim_cuda_hip_queue(stream)));
    sim_event_record(EVENT(event), sim_cuda_hip_queue(stream));
    SUCCEED();
}

CALL(cuEventQuery, hipEventQuery)(api_event event) {
    EVENT_CALL(event);
    return end_wait(device, sim_event_poll(EVENT(event)));
}

CALL(cuEventSynchronize, hipEventSynchronize)(api_event event) {
    EVENT_CALL(event);
    device->counters.event_waits++;
    sim_event_finish(EVENT(event));
    return end_wait(device, true);
}

CALL(cuEventElapsedTime, hipEventElapsedTime)(float *elapsed, api_event start, api_event end) {
    EVENT_CALL(start);
    sim_cuda_hip_current(sim_event_device(EVENT(end)));
    double first = 0, last = 0;
    if (!sim_event_recorded(EVENT(start)) || !sim_event_recorded(EVENT(end)))
        return sim_cuda_hip_end(EITHER(CUDA_ERROR_INVALID_HANDLE, hipErrorInvalidHandle));
    if (!sim_event_time(EVENT(start), &first) || !sim_event_time(EVENT(end), &last))
        return sim_cuda_hip_end(API_NOT_READY);
    *elapsed = (float)(1e3 * (last - first));
    SUCCEED();
}

api_result sim_cuda_hip_outcome(sim_outcome outcome) {
    static const api_result results[] = {
        [SIM_BAD_IMAGE] = EITHER(CUDA_ERROR_INVALID_IMAGE, hipErrorInvalidImage),
        [SIM_WRONG_ARCHITECTURE] = EITHER(CUDA_ERROR_NO_BINARY_FOR_GPU, hipErrorNoBinaryForGpu),
        [SIM_NO_SUCH_ENTRY] = EITHER(CUDA_ERROR_NOT_FOUND, hipErrorNotFound),
        [SIM_BAD_LAUNCH] = API_INVALID_VALUE,
        // HIP gives the code of a fault, though the device is unharmed.
        [SIM_PAST_LAUNCH_BOUNDS] = EITHER(API_INVALID_VALUE, hipErrorLaunchFailure),
        [SIM_CANNOT_RUN] = EITHER(CUDA_ERROR_NOT_SUPPORTED, hipErrorNotSupported),
    };
    return sim_cuda_hip_end(results[outcome]);
}

CALL(cuModuleUnload, hipModuleUnload)(api_module module) {
    CONTEXT_CALL(sim_module_device((sim_module *)module));
    sim_module_unload((sim_module *)module);
    SUCCEED();
}

CALL(cuModuleGetFunction, hipModuleGetFunction)
(api_function *function, api_module module, const char *name) {
    CONTEXT_CALL(sim_module_device((sim_module *)module));
    return sim_cuda_hip_outcome(
        sim_module_function((sim_module *)module, name, (sim_function **)function));
}

// CUDA limits the groups, and HIP all the items along each axis.
static bool grid_fits(const sim_call *call) {
    for (int d = 0; d < 3; d++)
        if (EITHER(call->groups[d] > (d ? UINT16_MAX : INT32_MAX) || call->items[2] > 64,
                   (uint64_t)call->groups[d] * call->items[d] > UINT32_MAX))
            return false;
    return true;
}

CALL(cuLaunchKernel, hipModuleLaunchKernel)
(api_function function, unsigned groups_x, unsigned groups_y, unsigned groups_z, unsigned items_x,
 unsigned items_y, unsigned items_z, unsigned shared_bytes, api_stream stream, void **arguments,
 void **extra) {
    STREAM_CALL(stream);
    sim_call call = {.groups = {groups_x, groups_y, groups_z},
                     .items = {items_x, items_y, items_z},
                     .arguments = arguments};
    sim_cuda_hip_current(sim_function_device((sim_function *)function));
    SIM_REQUIRE(shared_bytes == 0, "dynamic shared memory is not simulated");
    if (!grid_fits(&call))
        return sim_cuda_hip_end(EITHER(API_INVALID_VALUE, hipErrorInvalidConfiguration));
    sim_call_unpack(&call, extra,
                    EITHER(CU_LAUNCH_PARAM_BUFFER_POINTER, HIP_LAUNCH_PARAM_BUFFER_POINTER),
                    EITHER(CU_LAUNCH_PARAM_BUFFER_SIZE, HIP_LAUNCH_PARAM_BUFFER_SIZE),
                    EITHER(CU_LAUNCH_PARAM_END, HIP_LAUNCH_PARAM_END));
    return sim_cuda_hip_outcome(
        sim_function_launch(sim_cuda_hip_queue(stream), (sim_function *)function, &call));
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name, performance-no-int-to-ptr)
