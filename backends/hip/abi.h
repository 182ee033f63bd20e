// The part of HIP and of rocBLAS that Inlay calls, beyond what backends/cuda_hip/abi.h declares.
// It is the same in ROCm 5, 6 and 7, but for the properties of a device.
#ifndef INLAYI_HIP_ABI_H
#define INLAYI_HIP_ABI_H

#include "../cuda_hip/abi.h"

// clang-format off

// X(our name, its definition, the vendor's name)
#define INLAYI_HIP_TYPES(X) \
    X(inlayi_hip_copy_kind, int, hipMemcpyKind) \
    X(inlayi_hip_pointer_attribute, int, hipPointer_attribute)

// X(type, the vendor's name for the field, array bounds). The first field, which Inlay does not
// read, was renamed and renumbered in 6, where the old "device" is "host".
#define INLAYI_HIP_POINTER_FIELDS(X) \
    X(int, device, ) \
    X(void *, devicePointer, ) \
    X(void *, hostPointer, ) \
    X(int, isManaged, ) \
    X(unsigned, allocationFlags, )

// X(the vendor's name, value), declared with INLAYI_ in front.
#define INLAYI_HIP_CONSTANTS(X) \
    X(hipErrorInvalidConfiguration, 9) \
    X(hipErrorInvalidPitchValue, 12) \
    X(hipErrorInsufficientDriver, 35) \
    X(hipErrorSharedObjectInitFailed, 303) \
    X(hipDeviceAttributeClockRate, 5) \
    X(hipDeviceAttributeConcurrentManagedAccess, 9) \
    X(hipDeviceAttributeIntegrated, 16) \
    X(hipDeviceAttributeMaxPitch, 58) \
    X(hipDeviceAttributeMultiprocessorCount, 63) \
    X(hipHostMallocCoherent, 0x40000000) \
    X(hipMemcpyDefault, 4) \
    X(HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11) \
    X(rocblas_status_not_implemented, 2) \
    X(rocblas_status_memory_error, 5) \
    X(rocblas_operation_none, 111) \
    X(rocblas_operation_transpose, 112) \
    X(rocblas_operation_conjugate_transpose, 113) \
    X(rocblas_fill_upper, 121) \
    X(rocblas_fill_lower, 122) \
    X(rocblas_diagonal_non_unit, 131) \
    X(rocblas_diagonal_unit, 132) \
    X(rocblas_side_left, 141) \
    X(rocblas_side_right, 142)

// Versions count as major * 10^7 + minor * 10^5 + patch. hipDeviceGetUuid came with 5.2.
enum { INLAYI_HIP_MAJOR = 10000000, INLAYI_HIP_MINOR = 100000 };
enum { INLAYI_HIP_OLDEST = 50200000, INLAYI_HIP_NEWEST_MAJOR = 7 };

// X(member of inlayi_cuda_hip_api, symbol). The version comes first, so that it is bound even in a
// runtime too old to have the rest.
#define INLAYI_HIP_COMMON_SYMBOLS(X) \
    X(version, hipRuntimeGetVersion) \
    X(init, hipInit) \
    X(device_count, hipGetDeviceCount) \
    X(device_get, hipDeviceGet) \
    X(device_name, hipDeviceGetName) \
    X(device_uuid, hipDeviceGetUuid) \
    X(device_attribute, hipDeviceGetAttribute) \
    X(device_memory, hipDeviceTotalMem) \
    X(can_access_peer, hipDeviceCanAccessPeer) \
    X(memory_info, hipMemGetInfo) \
    X(allocate, hipMalloc) \
    X(allocate_managed, hipMallocManaged) \
    X(deallocate, hipFree) \
    X(allocate_pinned, hipHostMalloc) \
    X(deallocate_pinned, hipHostFree) \
    X(host_register, hipHostRegister) \
    X(host_unregister, hipHostUnregister) \
    X(stream_create, hipStreamCreateWithFlags) \
    X(stream_destroy, hipStreamDestroy) \
    X(stream_query, hipStreamQuery) \
    X(stream_wait, hipStreamSynchronize) \
    X(stream_after, hipStreamWaitEvent) \
    X(event_create, hipEventCreateWithFlags) \
    X(event_destroy, hipEventDestroy) \
    X(event_record, hipEventRecord) \
    X(event_query, hipEventQuery) \
    X(event_wait, hipEventSynchronize) \
    X(event_milliseconds, hipEventElapsedTime) \
    X(module_unload, hipModuleUnload) \
    X(module_function, hipModuleGetFunction) \
    X(launch, hipModuleLaunchKernel)

// X(member of inlayi_hip_api, symbol, result, parameters)
#define INLAYI_HIP_SYMBOLS(X) \
    X(error_text, hipGetErrorString, const char *, (inlayi_cuda_hip_result)) \
    X(peek_error, hipPeekAtLastError, inlayi_cuda_hip_result, (void)) \
    X(take_error, hipGetLastError, inlayi_cuda_hip_result, (void)) \
    X(get_device, hipGetDevice, inlayi_cuda_hip_result, (int *)) \
    X(set_device, hipSetDevice, inlayi_cuda_hip_result, (int)) \
    X(enable_peer, hipDeviceEnablePeerAccess, inlayi_cuda_hip_result, (int, unsigned)) \
    X(pci_address, hipDeviceGetPCIBusId, inlayi_cuda_hip_result, (char *, int, int)) \
    X(locate, hipPointerGetAttributes, inlayi_cuda_hip_result, \
      (inlayi_hip_pointer *, const void *)) \
    X(pointer_attributes, hipDrvPointerGetAttributes, inlayi_cuda_hip_result, \
      (unsigned, inlayi_hip_pointer_attribute *, void **, inlayi_cuda_hip_address)) \
    X(address_range, hipMemGetAddressRange, inlayi_cuda_hip_result, \
      (inlayi_cuda_hip_address *, size_t *, inlayi_cuda_hip_address)) \
    X(copy, hipMemcpyAsync, inlayi_cuda_hip_result, \
      (void *, const void *, size_t, inlayi_hip_copy_kind, inlayi_cuda_hip_stream)) \
    X(copy_2d, hipMemcpy2DAsync, inlayi_cuda_hip_result, \
      (void *, size_t, const void *, size_t, size_t, size_t, inlayi_hip_copy_kind, \
       inlayi_cuda_hip_stream)) \
    X(stream_device, hipGetStreamDeviceId, int, (inlayi_cuda_hip_stream)) \
    X(module_load, hipModuleLoadData, inlayi_cuda_hip_result, \
      (inlayi_cuda_hip_module *, const void *))

// Of hipDeviceProp_t, Inlay reads gcnArchName alone. Version 6 changed the layout, and gave the
// call for the new one a new symbol. X(symbol, the struct's size, the offset of gcnArchName)
#define INLAYI_HIP_5_PROPERTIES(X) X(hipGetDeviceProperties, 792, 396)
#define INLAYI_HIP_6_PROPERTIES(X) X(hipGetDevicePropertiesR0600, 1472, 1160)
enum { INLAYI_HIP_PROPERTIES_ROOM = 4096 };

// X(member of inlayi_cuda_hip_blas_api, symbol, the vendor's name for the element). Before ROCm 6,
// TRMM works in place and lacks the last two parameters. Inlay passes B there, and C's calling
// convention lets the older routine ignore them.
#define INLAYI_ROCBLAS_SYMBOLS(X) \
    X(create, rocblas_create_handle, void) \
    X(destroy, rocblas_destroy_handle, void) \
    X(set_stream, rocblas_set_stream, void) \
    X(gemm[0], rocblas_sgemm, float) \
    X(gemm[1], rocblas_dgemm, double) \
    X(gemm[2], rocblas_cgemm, rocblas_float_complex) \
    X(gemm[3], rocblas_zgemm, rocblas_double_complex) \
    X(geam[0], rocblas_sgeam, float) \
    X(geam[1], rocblas_dgeam, double) \
    X(geam[2], rocblas_cgeam, rocblas_float_complex) \
    X(geam[3], rocblas_zgeam, rocblas_double_complex) \
    X(syrkx[0], rocblas_ssyrkx, float) \
    X(syrkx[1], rocblas_dsyrkx, double) \
    X(syrkx[2], rocblas_csyrkx, rocblas_float_complex) \
    X(syrkx[3], rocblas_zsyrkx, rocblas_double_complex) \
    X(herkx[0], rocblas_cherkx, rocblas_float_complex) \
    X(herkx[1], rocblas_zherkx, rocblas_double_complex) \
    X(trsm[0], rocblas_strsm, float) \
    X(trsm[1], rocblas_dtrsm, double) \
    X(trsm[2], rocblas_ctrsm, rocblas_float_complex) \
    X(trsm[3], rocblas_ztrsm, rocblas_double_complex) \
    X(trmm[0], rocblas_strmm, float) \
    X(trmm[1], rocblas_dtrmm, double) \
    X(trmm[2], rocblas_ctrmm, rocblas_float_complex) \
    X(trmm[3], rocblas_ztrmm, rocblas_double_complex)

// rocBLAS's TRSM substitutes up to this order, in every release since ROCm 5.2. Above it, it
// multiplies by inverses of blocks of the diagonal, which is not backward stable.
enum { INLAYI_ROCBLAS_STABLE_SOLVE = 32 };

INLAYI_HIP_TYPES(INLAYI_ABI_TYPE)
enum { INLAYI_HIP_CONSTANTS(INLAYI_ABI_CONSTANT) };

typedef struct inlayi_hip_pointer {
    int type;
    INLAYI_HIP_POINTER_FIELDS(INLAYI_ABI_FIELD)
} inlayi_hip_pointer;

typedef struct inlayi_hip_api {
    INLAYI_HIP_SYMBOLS(INLAYI_CUDA_HIP_MEMBER)
} inlayi_hip_api;

#define INLAYI_HIP_SYMBOL(member, symbol, ...) {#symbol, offsetof(inlayi_hip_api, member), true},

// clang-format on

#endif
