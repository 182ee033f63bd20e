// The part of the CUDA driver API and of cuBLAS that Inlay calls, beyond what
// backends/cuda_hip/abi.h declares.
#ifndef INLAYI_CUDA_ABI_H
#define INLAYI_CUDA_ABI_H

#include "../cuda_hip/abi.h"

// clang-format off

// X(our name, its definition, the vendor's name)
#define INLAYI_CUDA_TYPES(X) \
    X(inlayi_cu_pointer_attribute, int, CUpointer_attribute) \
    X(inlayi_cu_memory_type, int, CUmemorytype) \
    X(inlayi_cu_jit_option, int, CUjit_option) \
    X(inlayi_cu_array, void *, CUarray) \
    X(inlayi_cu_context, void *, CUcontext)

// X(type, the vendor's name for the field, array bounds)
#define INLAYI_CU_COPY_2D_FIELDS(X) \
    X(size_t, srcXInBytes, ) \
    X(size_t, srcY, ) \
    X(inlayi_cu_memory_type, srcMemoryType, ) \
    X(const void *, srcHost, ) \
    X(inlayi_cuda_hip_address, srcDevice, ) \
    X(inlayi_cu_array, srcArray, ) \
    X(size_t, srcPitch, ) \
    X(size_t, dstXInBytes, ) \
    X(size_t, dstY, ) \
    X(inlayi_cu_memory_type, dstMemoryType, ) \
    X(void *, dstHost, ) \
    X(inlayi_cuda_hip_address, dstDevice, ) \
    X(inlayi_cu_array, dstArray, ) \
    X(size_t, dstPitch, ) \
    X(size_t, WidthInBytes, ) \
    X(size_t, Height, )

// X(the vendor's name, value), declared with INLAYI_ in front.
#define INLAYI_CUDA_CONSTANTS(X) \
    X(CUDA_ERROR_STUB_LIBRARY, 34) \
    X(CUDA_ERROR_DEVICE_UNAVAILABLE, 46) \
    X(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222) \
    X(CUDA_ERROR_CONTAINED, 226) \
    X(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, 712) \
    X(CUDA_ERROR_HARDWARE_STACK_ERROR, 714) \
    X(CUDA_ERROR_ILLEGAL_INSTRUCTION, 715) \
    X(CUDA_ERROR_MISALIGNED_ADDRESS, 716) \
    X(CUDA_ERROR_INVALID_ADDRESS_SPACE, 717) \
    X(CUDA_ERROR_INVALID_PC, 718) \
    X(CUDA_ERROR_TENSOR_MEMORY_LEAK, 721) \
    X(CUDA_ERROR_SYSTEM_NOT_READY, 802) \
    X(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803) \
    X(CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, 804) \
    X(CUDA_ERROR_MPS_CLIENT_TERMINATED, 810) \
    X(CUDA_ERROR_EXTERNAL_DEVICE, 911) \
    X(CUDA_ERROR_UNKNOWN, 999) \
    X(CU_DEVICE_ATTRIBUTE_MAX_PITCH, 11) \
    X(CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 13) \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16) \
    X(CU_DEVICE_ATTRIBUTE_INTEGRATED, 18) \
    X(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, 33) \
    X(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, 34) \
    X(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, 50) \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
    X(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, 87) \
    X(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 89) \
    X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2) \
    X(CU_POINTER_ATTRIBUTE_IS_MANAGED, 8) \
    X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9) \
    X(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11) \
    X(CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12) \
    X(CU_MEMORYTYPE_HOST, 1) \
    X(CU_MEMORYTYPE_DEVICE, 2) \
    X(CU_MEMORYTYPE_UNIFIED, 4) \
    X(CU_JIT_ERROR_LOG_BUFFER, 5) \
    X(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6) \
    X(CUBLAS_STATUS_ALLOC_FAILED, 3) \
    X(CUBLAS_STATUS_ARCH_MISMATCH, 8) \
    X(CUBLAS_STATUS_NOT_SUPPORTED, 15) \
    X(CUBLAS_OP_N, 0) \
    X(CUBLAS_OP_T, 1) \
    X(CUBLAS_OP_C, 2) \
    X(CUBLAS_FILL_MODE_LOWER, 0) \
    X(CUBLAS_FILL_MODE_UPPER, 1) \
    X(CUBLAS_SIDE_LEFT, 0) \
    X(CUBLAS_SIDE_RIGHT, 1) \
    X(CUBLAS_DIAG_NON_UNIT, 0) \
    X(CUBLAS_DIAG_UNIT, 1)

// The oldest driver with all the symbols below: cuDeviceGetUuid_v2, which tells MIG instances
// apart, came with CUDA 11.4.
enum { INLAYI_CUDA_OLDEST_DRIVER = 11040 };

// X(member of inlayi_cuda_hip_api, symbol). The suffixes are exact: without its _v2 a call is the
// 32-bit one, and a newer suffix would shut out older drivers. The version comes first, so that it
// is bound even in a driver too old to have the rest.
#define INLAYI_CUDA_COMMON_SYMBOLS(X) \
    X(version, cuDriverGetVersion) \
    X(init, cuInit) \
    X(device_count, cuDeviceGetCount) \
    X(device_get, cuDeviceGet) \
    X(device_name, cuDeviceGetName) \
    X(device_uuid, cuDeviceGetUuid_v2) \
    X(device_attribute, cuDeviceGetAttribute) \
    X(device_memory, cuDeviceTotalMem_v2) \
    X(can_access_peer, cuDeviceCanAccessPeer) \
    X(memory_info, cuMemGetInfo_v2) \
    X(allocate, cuMemAlloc_v2) \
    X(allocate_managed, cuMemAllocManaged) \
    X(deallocate, cuMemFree_v2) \
    X(allocate_pinned, cuMemHostAlloc) \
    X(deallocate_pinned, cuMemFreeHost) \
    X(host_register, cuMemHostRegister_v2) \
    X(host_unregister, cuMemHostUnregister) \
    X(stream_create, cuStreamCreate) \
    X(stream_destroy, cuStreamDestroy_v2) \
    X(stream_query, cuStreamQuery) \
    X(stream_wait, cuStreamSynchronize) \
    X(stream_after, cuStreamWaitEvent) \
    X(event_create, cuEventCreate) \
    X(event_destroy, cuEventDestroy_v2) \
    X(event_record, cuEventRecord) \
    X(event_query, cuEventQuery) \
    X(event_wait, cuEventSynchronize) \
    X(event_milliseconds, cuEventElapsedTime) \
    X(module_unload, cuModuleUnload) \
    X(module_function, cuModuleGetFunction) \
    X(launch, cuLaunchKernel)

// X(member of inlayi_cuda_api, symbol, result, parameters)
#define INLAYI_CUDA_SYMBOLS(X) \
    X(error_text, cuGetErrorString, inlayi_cuda_hip_result, \
      (inlayi_cuda_hip_result, const char **)) \
    X(retain, cuDevicePrimaryCtxRetain, inlayi_cuda_hip_result, \
      (inlayi_cu_context *, inlayi_cuda_hip_device)) \
    X(release, cuDevicePrimaryCtxRelease_v2, inlayi_cuda_hip_result, (inlayi_cuda_hip_device)) \
    X(push, cuCtxPushCurrent_v2, inlayi_cuda_hip_result, (inlayi_cu_context)) \
    X(pop, cuCtxPopCurrent_v2, inlayi_cuda_hip_result, (inlayi_cu_context *)) \
    X(get_device, cuCtxGetDevice, inlayi_cuda_hip_result, (inlayi_cuda_hip_device *)) \
    X(enable_peer, cuCtxEnablePeerAccess, inlayi_cuda_hip_result, (inlayi_cu_context, unsigned)) \
    X(locate, cuPointerGetAttributes, inlayi_cuda_hip_result, \
      (unsigned, inlayi_cu_pointer_attribute *, void **, inlayi_cuda_hip_address)) \
    X(copy, cuMemcpyAsync, inlayi_cuda_hip_result, \
      (inlayi_cuda_hip_address, inlayi_cuda_hip_address, size_t, inlayi_cuda_hip_stream)) \
    X(copy_2d, cuMemcpy2DAsync_v2, inlayi_cuda_hip_result, \
      (const inlayi_cu_copy_2d *, inlayi_cuda_hip_stream)) \
    X(stream_context, cuStreamGetCtx, inlayi_cuda_hip_result, \
      (inlayi_cuda_hip_stream, inlayi_cu_context *)) \
    X(module_load, cuModuleLoadDataEx, inlayi_cuda_hip_result, \
      (inlayi_cuda_hip_module *, const void *, unsigned, inlayi_cu_jit_option *, void **))

// X(member of inlayi_cuda_hip_blas_api, symbol, the vendor's name for the element)
#define INLAYI_CUBLAS_SYMBOLS(X) \
    X(create, cublasCreate_v2, void) \
    X(destroy, cublasDestroy_v2, void) \
    X(set_stream, cublasSetStream_v2, void) \
    X(gemm[0], cublasSgemm_v2, float) \
    X(gemm[1], cublasDgemm_v2, double) \
    X(gemm[2], cublasCgemm_v2, cuComplex) \
    X(gemm[3], cublasZgemm_v2, cuDoubleComplex) \
    X(geam[0], cublasSgeam, float) \
    X(geam[1], cublasDgeam, double) \
    X(geam[2], cublasCgeam, cuComplex) \
    X(geam[3], cublasZgeam, cuDoubleComplex) \
    X(syrkx[0], cublasSsyrkx, float) \
    X(syrkx[1], cublasDsyrkx, double) \
    X(syrkx[2], cublasCsyrkx, cuComplex) \
    X(syrkx[3], cublasZsyrkx, cuDoubleComplex) \
    X(herkx[0], cublasCherkx, cuComplex) \
    X(herkx[1], cublasZherkx, cuDoubleComplex) \
    X(trsm[0], cublasStrsm_v2, float) \
    X(trsm[1], cublasDtrsm_v2, double) \
    X(trsm[2], cublasCtrsm_v2, cuComplex) \
    X(trsm[3], cublasZtrsm_v2, cuDoubleComplex) \
    X(trmm[0], cublasStrmm_v2, float) \
    X(trmm[1], cublasDtrmm_v2, double) \
    X(trmm[2], cublasCtrmm_v2, cuComplex) \
    X(trmm[3], cublasZtrmm_v2, cuDoubleComplex)

INLAYI_CUDA_TYPES(INLAYI_ABI_TYPE)
enum { INLAYI_CUDA_CONSTANTS(INLAYI_ABI_CONSTANT) };

typedef struct inlayi_cu_copy_2d {
    INLAYI_CU_COPY_2D_FIELDS(INLAYI_ABI_FIELD)
} inlayi_cu_copy_2d;

typedef struct inlayi_cuda_api {
    INLAYI_CUDA_SYMBOLS(INLAYI_CUDA_HIP_MEMBER)
} inlayi_cuda_api;

#define INLAYI_CUDA_SYMBOL(member, symbol, ...) {#symbol, offsetof(inlayi_cuda_api, member), true},

// clang-format on

#endif
