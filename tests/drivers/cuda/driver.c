// libcuda.so.1, simulated. A context is its device. The calls that HIP has too are in
// cuda_hip/calls.c.
#include <string.h>

#include "tests/drivers/cuda_hip/api.h"

enum { MAX_CONTEXT_DEPTH = 16 };

static bool initialised;
static _Thread_local sim_device *contexts[MAX_CONTEXT_DEPTH];
static _Thread_local int depth;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, performance-no-int-to-ptr)

CUresult sim_cuda_hip_ready(void) {
    SIM_REQUIRE(initialised, "cuInit has not succeeded");
    return CUDA_SUCCESS;
}

CUresult sim_cuda_hip_end(CUresult result) {
    return result;
}

sim_device *sim_cuda_hip_current(const sim_device *owner) {
    SIM_REQUIRE(depth > 0, "no context is current on this thread");
    sim_device *device = contexts[depth - 1];
    SIM_REQUIRE(device->references > 0, "the current context has been released");
    SIM_REQUIRE(!owner || owner == device, "wrong context: device %d is current, not %d",
                device->physical, owner->physical);
    return device;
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
    initialised = sim_device_count() > 0;
    return initialised ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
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

// The real NVRTC asks for a private table, to keep a cache through the driver.
CUresult cuGetExportTable(const void **table, const CUuuid *name) {
    (void)name;
    *table = NULL;
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice ordinal) {
    DEVICE_CALL(ordinal);
    int capability = device->physical
                         ? SIM_CUDA_ARCHITECTURE
                         : (int)sim_setting("INLAY_SIM_FIRST_SM", SIM_CUDA_ARCHITECTURE);
    // A modelled card describes the rates of its profile, with 128 lanes in a multiprocessor.
    const sim_profile *card = sim_modelled() ? sim_model_profile() : NULL;
    const int attributes[][2] = {
        {CU_DEVICE_ATTRIBUTE_MAX_PITCH, (int)device->max_pitch},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, card ? card->multiprocessors : 4},
        {CU_DEVICE_ATTRIBUTE_CLOCK_RATE,
         card ? (int)(card->fp32_rate / 256e3 / card->multiprocessors)
              : (int)sim_setting("INLAY_SIM_KILOHERTZ", 1000000)},
        {CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO,
         card ? (int)(card->fp32_rate / card->fp64_rate + 0.5) : 2},
        {CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, 0xc0da}, // that no real device has
        {CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, 0x3a + device->physical},
        {CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, 0},
        {CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, (int)sim_setting("INLAY_SIM_MANAGED", 1)},
        {CU_DEVICE_ATTRIBUTE_INTEGRATED, (int)sim_setting("INLAY_SIM_INTEGRATED", 0)},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, (int)sim_setting("INLAY_SIM_COMPUTE_MODE", 0)},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, capability / 10},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, capability % 10},
    };
    *value = sim_attribute(attributes, INLAYI_LENGTH(attributes), (int)attribute);
    return CUDA_SUCCESS;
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
    sim_cuda_hip_current(NULL);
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
    *ordinal = sim_device_index(contexts[depth - 1]);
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
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
            *(int *)answers[i] = kind == INLAY_MEMORY_HOST
                                     ? CU_DEVICE_INVALID
                                     : sim_device_index(sim_owner((void *)address));
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
            *(CUdeviceptr *)answers[i] = sim_extent((void *)address).start;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
            *(size_t *)answers[i] = sim_extent((void *)address).bytes;
        else
            sim_misuse("attribute %d is not simulated", (int)attributes[i]);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    STREAM_CALL(stream);
    sim_copy(sim_cuda_hip_queue(stream), (sim_region){to, bytes, 1, bytes, false},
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
    sim_copy(sim_cuda_hip_queue(stream), sides[0], sides[1]);
    return CUDA_SUCCESS;
}

// The one call that takes a stream of any context.
CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) {
    DRIVER_CALL();
    *context = (CUcontext)sim_queue_device(sim_cuda_hip_queue(stream));
    return CUDA_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name, performance-no-int-to-ptr)
