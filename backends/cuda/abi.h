// The part of the CUDA driver API and of cuBLAS that Inlay calls, declared here so that no toolkit
// is needed to build. Everything is in lists, which tests/backends/cuda/abi_test.c holds against
// the real headers. Vendor names are only ever pasted or quoted: cuda.h makes macros of many.
#ifndef INLAYI_CUDA_ABI_H
#define INLAYI_CUDA_ABI_H

#include "../../runtime/os/library.h"

// clang-format off

// X(our name, its definition, the vendor's name)
#define INLAYI_CUDA_TYPES(X) \
    X(inlayi_cu_result, int, CUresult) \
    X(inlayi_cu_device, int, CUdevice) \
    X(inlayi_cu_device_attribute, int, CUdevice_attribute) \
    X(inlayi_cu_pointer_attribute, int, CUpointer_attribute) \
    X(inlayi_cu_memory_type, int, CUmemorytype) \
    X(inlayi_cu_address, unsigned long long, CUdeviceptr) \
    X(inlayi_cu_array, struct inlayi_cu_opaque_array *, CUarray) \
    X(inlayi_cu_context, struct inlayi_cu_opaque_context *, CUcontext) \
    X(inlayi_cu_stream, struct inlayi_cu_opaque_stream *, CUstream) \
    X(inlayi_cu_event, struct inlayi_cu_opaque_event *, CUevent) \
    X(inlayi_cublas_result, int, cublasStatus_t) \
    X(inlayi_cublas_operation, int, cublasOperation_t) \
    X(inlayi_cublas_handle, struct inlayi_cublas_opaque_handle *, cublasHandle_t)

// X(type, the vendor's name for the field, array bounds)
#define INLAYI_CU_UUID_FIELDS(X) X(char, bytes, [16])
#define INLAYI_CU_COPY_2D_FIELDS(X) \
    X(size_t, srcXInBytes, ) \
    X(size_t, srcY, ) \
    X(inlayi_cu_memory_type, srcMemoryType, ) \
    X(const void *, srcHost, ) \
    X(inlayi_cu_address, srcDevice, ) \
    X(inlayi_cu_array, srcArray, ) \
    X(size_t, srcPitch, ) \
    X(size_t, dstXInBytes, ) \
    X(size_t, dstY, ) \
    X(inlayi_cu_memory_type, dstMemoryType, ) \
    X(void *, dstHost, ) \
    X(inlayi_cu_address, dstDevice, ) \
    X(inlayi_cu_array, dstArray, ) \
    X(size_t, dstPitch, ) \
    X(size_t, WidthInBytes, ) \
    X(size_t, Height, )

// X(our name, its fields, the vendor's name)
#define INLAYI_CUDA_STRUCTS(X) \
    X(inlayi_cu_uuid, INLAYI_CU_UUID_FIELDS, CUuuid) \
    X(inlayi_cu_copy_2d, INLAYI_CU_COPY_2D_FIELDS, CUDA_MEMCPY2D)

// X(the vendor's name, value), declared with INLAYI_ in front. After any of these errors the
// driver refuses all further work on the device.
#define INLAYI_CUDA_STICKY_ERRORS(X) \
    X(CUDA_ERROR_ECC_UNCORRECTABLE, 214) \
    X(CUDA_ERROR_CONTAINED, 226) \
    X(CUDA_ERROR_ILLEGAL_ADDRESS, 700) \
    X(CUDA_ERROR_LAUNCH_TIMEOUT, 702) \
    X(CUDA_ERROR_ASSERT, 710) \
    X(CUDA_ERROR_HARDWARE_STACK_ERROR, 714) \
    X(CUDA_ERROR_ILLEGAL_INSTRUCTION, 715) \
    X(CUDA_ERROR_MISALIGNED_ADDRESS, 716) \
    X(CUDA_ERROR_INVALID_ADDRESS_SPACE, 717) \
    X(CUDA_ERROR_INVALID_PC, 718) \
    X(CUDA_ERROR_LAUNCH_FAILED, 719) \
    X(CUDA_ERROR_TENSOR_MEMORY_LEAK, 721) \
    X(CUDA_ERROR_MPS_CLIENT_TERMINATED, 810) \
    X(CUDA_ERROR_EXTERNAL_DEVICE, 911)

#define INLAYI_CUDA_CONSTANTS(X) \
    INLAYI_CUDA_STICKY_ERRORS(X) \
    X(CUDA_SUCCESS, 0) \
    X(CUDA_ERROR_INVALID_VALUE, 1) \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2) \
    X(CUDA_ERROR_STUB_LIBRARY, 34) \
    X(CUDA_ERROR_DEVICE_UNAVAILABLE, 46) \
    X(CUDA_ERROR_NO_DEVICE, 100) \
    X(CUDA_ERROR_INVALID_HANDLE, 400) \
    X(CUDA_ERROR_NOT_READY, 600) \
    X(CUDA_ERROR_NOT_SUPPORTED, 801) \
    X(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803) \
    X(CU_DEVICE_ATTRIBUTE_MAX_PITCH, 11) \
    X(CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 13) \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16) \
    X(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, 33) \
    X(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, 34) \
    X(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, 50) \
    X(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, 87) \
    X(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 89) \
    X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2) \
    X(CU_POINTER_ATTRIBUTE_IS_MANAGED, 8) \
    X(CU_MEMORYTYPE_HOST, 1) \
    X(CU_MEMORYTYPE_DEVICE, 2) \
    X(CU_MEMORYTYPE_UNIFIED, 4) \
    X(CU_MEMHOSTALLOC_PORTABLE, 1) \
    X(CU_MEM_ATTACH_GLOBAL, 1) \
    X(CU_STREAM_NON_BLOCKING, 1) \
    X(CU_EVENT_BLOCKING_SYNC, 1) \
    X(CUBLAS_STATUS_SUCCESS, 0) \
    X(CUBLAS_STATUS_ALLOC_FAILED, 3) \
    X(CUBLAS_STATUS_ARCH_MISMATCH, 8) \
    X(CUBLAS_STATUS_NOT_SUPPORTED, 15) \
    X(CUBLAS_OP_N, 0) \
    X(CUBLAS_OP_T, 1) \
    X(CUBLAS_OP_C, 2)

// The oldest driver with all the symbols below: cuDeviceGetUuid_v2, which tells MIG instances
// apart, came with CUDA 11.4.
enum { INLAYI_CUDA_OLDEST_DRIVER = 11040 };

// X(symbol, parameters). The suffixes are exact: without its _v2 a call is the 32-bit one, and a
// newer suffix would shut out older drivers. The version comes first, so that it is bound even in
// a driver too old to have the rest.
#define INLAYI_CUDA_DRIVER_SYMBOLS(X) \
    X(cuDriverGetVersion, (int *)) \
    X(cuInit, (unsigned)) \
    X(cuGetErrorString, (inlayi_cu_result, const char **)) \
    X(cuDeviceGetCount, (int *)) \
    X(cuDeviceGet, (inlayi_cu_device *, int)) \
    X(cuDeviceGetName, (char *, int, inlayi_cu_device)) \
    X(cuDeviceGetUuid_v2, (inlayi_cu_uuid *, inlayi_cu_device)) \
    X(cuDeviceGetAttribute, (int *, inlayi_cu_device_attribute, inlayi_cu_device)) \
    X(cuDeviceTotalMem_v2, (size_t *, inlayi_cu_device)) \
    X(cuDevicePrimaryCtxRetain, (inlayi_cu_context *, inlayi_cu_device)) \
    X(cuDevicePrimaryCtxRelease_v2, (inlayi_cu_device)) \
    X(cuCtxPushCurrent_v2, (inlayi_cu_context)) \
    X(cuCtxPopCurrent_v2, (inlayi_cu_context *)) \
    X(cuCtxGetDevice, (inlayi_cu_device *)) \
    X(cuMemGetInfo_v2, (size_t *, size_t *)) \
    X(cuMemAlloc_v2, (inlayi_cu_address *, size_t)) \
    X(cuMemAllocManaged, (inlayi_cu_address *, size_t, unsigned)) \
    X(cuMemFree_v2, (inlayi_cu_address)) \
    X(cuMemHostAlloc, (void **, size_t, unsigned)) \
    X(cuMemFreeHost, (void *)) \
    X(cuPointerGetAttributes, \
      (unsigned, inlayi_cu_pointer_attribute *, void **, inlayi_cu_address)) \
    X(cuMemcpyAsync, (inlayi_cu_address, inlayi_cu_address, size_t, inlayi_cu_stream)) \
    X(cuMemcpy2DAsync_v2, (const inlayi_cu_copy_2d *, inlayi_cu_stream)) \
    X(cuStreamCreate, (inlayi_cu_stream *, unsigned)) \
    X(cuStreamDestroy_v2, (inlayi_cu_stream)) \
    X(cuStreamQuery, (inlayi_cu_stream)) \
    X(cuStreamSynchronize, (inlayi_cu_stream)) \
    X(cuStreamWaitEvent, (inlayi_cu_stream, inlayi_cu_event, unsigned)) \
    X(cuEventCreate, (inlayi_cu_event *, unsigned)) \
    X(cuEventDestroy_v2, (inlayi_cu_event)) \
    X(cuEventRecord, (inlayi_cu_event, inlayi_cu_stream)) \
    X(cuEventQuery, (inlayi_cu_event)) \
    X(cuEventSynchronize, (inlayi_cu_event)) \
    X(cuEventElapsedTime, (float *, inlayi_cu_event, inlayi_cu_event))

// Modules and wrapped streams also need cuStreamGetCtx, cuModuleLoadDataEx (with the options
// CU_JIT_ERROR_LOG_BUFFER and CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES), cuModuleUnload,
// cuModuleGetFunction and cuLaunchKernel (with kernelParams), and the attributes
// CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR.

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of declarations.

// The four number types differ only in what their pointers point to. `T` turns the vendor's name
// for the element into a type; Inlay makes them all void, and so calls the four alike.
#define INLAYI_CUBLAS_GEMM(element) \
    (inlayi_cublas_handle, inlayi_cublas_operation, inlayi_cublas_operation, int, int, int, \
     const element *, const element *, int, const element *, int, const element *, element *, int)
#define INLAYI_CUBLAS_GEAM(element) \
    (inlayi_cublas_handle, inlayi_cublas_operation, inlayi_cublas_operation, int, int, \
     const element *, const element *, int, const element *, const element *, int, element *, int)

#define INLAYI_CUBLAS_SYMBOLS(X, T) \
    X(cublasCreate_v2, (inlayi_cublas_handle *)) \
    X(cublasDestroy_v2, (inlayi_cublas_handle)) \
    X(cublasSetStream_v2, (inlayi_cublas_handle, inlayi_cu_stream)) \
    X(cublasSgemm_v2, INLAYI_CUBLAS_GEMM(T(float))) \
    X(cublasDgemm_v2, INLAYI_CUBLAS_GEMM(T(double))) \
    X(cublasCgemm_v2, INLAYI_CUBLAS_GEMM(T(cuComplex))) \
    X(cublasZgemm_v2, INLAYI_CUBLAS_GEMM(T(cuDoubleComplex))) \
    X(cublasSgeam, INLAYI_CUBLAS_GEAM(T(float))) \
    X(cublasDgeam, INLAYI_CUBLAS_GEAM(T(double))) \
    X(cublasCgeam, INLAYI_CUBLAS_GEAM(T(cuComplex))) \
    X(cublasZgeam, INLAYI_CUBLAS_GEAM(T(cuDoubleComplex)))

#define INLAYI_CUDA_TYPE(name, definition, vendor) typedef definition name;
#define INLAYI_CUDA_FIELD(type, name, bounds) type name bounds;
#define INLAYI_CUDA_STRUCT(name, FIELDS, vendor) \
    typedef struct name { FIELDS(INLAYI_CUDA_FIELD) } name;
#define INLAYI_CUDA_CONSTANT(name, value) INLAYI_##name = value,
#define INLAYI_CUDA_POINTER(symbol, parameters) inlayi_cu_result (*call_##symbol) parameters;
#define INLAYI_CUBLAS_POINTER(symbol, parameters) inlayi_cublas_result (*call_##symbol) parameters;
#define INLAYI_CUBLAS_VOID(element) void
// NOLINTEND(bugprone-macro-parentheses)

INLAYI_CUDA_TYPES(INLAYI_CUDA_TYPE)
INLAYI_CUDA_STRUCTS(INLAYI_CUDA_STRUCT)
enum { INLAYI_CUDA_CONSTANTS(INLAYI_CUDA_CONSTANT) };

typedef struct inlayi_cuda_api {
    INLAYI_CUDA_DRIVER_SYMBOLS(INLAYI_CUDA_POINTER)
} inlayi_cuda_api;

typedef struct inlayi_cublas_api {
    INLAYI_CUBLAS_SYMBOLS(INLAYI_CUBLAS_POINTER, INLAYI_CUBLAS_VOID)
} inlayi_cublas_api;

#define INLAYI_CUDA_SYMBOL(symbol, parameters) \
    {#symbol, offsetof(inlayi_cuda_api, call_##symbol), true},
#define INLAYI_CUBLAS_SYMBOL(symbol, parameters) \
    {#symbol, offsetof(inlayi_cublas_api, call_##symbol), true},

// clang-format on

static inline inlay_status inlayi_cuda_bind(void *library, const char *path, inlayi_cuda_api *api) {
    static const inlayi_symbol symbols[] = {INLAYI_CUDA_DRIVER_SYMBOLS(INLAYI_CUDA_SYMBOL)};
    return inlayi_library_bind(library, path, symbols, INLAYI_LENGTH(symbols), api);
}

static inline inlay_status inlayi_cublas_bind(void *library, const char *path,
                                              inlayi_cublas_api *api) {
    static const inlayi_symbol symbols[] = {
        INLAYI_CUBLAS_SYMBOLS(INLAYI_CUBLAS_SYMBOL, INLAYI_CUBLAS_VOID)};
    return inlayi_library_bind(library, path, symbols, INLAYI_LENGTH(symbols), api);
}

#endif
