// The part of Level Zero that Inlay calls, declared here so that no SDK is needed to build.
// Everything is in lists, which tests/backends/ze/abi_test.c checks against the real headers.
#ifndef INLAYI_ZE_ABI_H
#define INLAYI_ZE_ABI_H

#include "../common/abi.h"

// clang-format off

// X(our name, its definition, the vendor's name)
#define INLAYI_ZE_TYPES(X) \
    X(inlayi_ze_result, int, ze_result_t) \
    X(inlayi_ze_stype, int, ze_structure_type_t) \
    X(inlayi_ze_version, int, ze_api_version_t) \
    X(inlayi_ze_device_type, int, ze_device_type_t) \
    X(inlayi_ze_memory_type, int, ze_memory_type_t) \
    X(inlayi_ze_queue_mode, int, ze_command_queue_mode_t) \
    X(inlayi_ze_queue_priority, int, ze_command_queue_priority_t) \
    X(inlayi_ze_module_format, int, ze_module_format_t) \
    X(inlayi_ze_constants, const struct inlayi_ze_opaque_constants *, \
      const ze_module_constants_t *) \
    X(inlayi_ze_driver_handle, struct inlayi_ze_opaque_driver *, ze_driver_handle_t) \
    X(inlayi_ze_device_handle, struct inlayi_ze_opaque_device *, ze_device_handle_t) \
    X(inlayi_ze_context, struct inlayi_ze_opaque_context *, ze_context_handle_t) \
    X(inlayi_ze_list, struct inlayi_ze_opaque_list *, ze_command_list_handle_t) \
    X(inlayi_ze_pool, struct inlayi_ze_opaque_pool *, ze_event_pool_handle_t) \
    X(inlayi_ze_event_handle, struct inlayi_ze_opaque_event *, ze_event_handle_t) \
    X(inlayi_ze_module_handle, struct inlayi_ze_opaque_module *, ze_module_handle_t) \
    X(inlayi_ze_log, struct inlayi_ze_opaque_log *, ze_module_build_log_handle_t) \
    X(inlayi_ze_kernel, struct inlayi_ze_opaque_kernel *, ze_kernel_handle_t)

// X(type, the vendor's name for the field, array bounds). A struct that Inlay fills in starts with
// INLAYI_ZE_IN, and one that the driver fills in with INLAYI_ZE_OUT.
#define INLAYI_ZE_IN(X) X(inlayi_ze_stype, stype, ) X(const void *, pNext, )
#define INLAYI_ZE_OUT(X) X(inlayi_ze_stype, stype, ) X(void *, pNext, )
#define INLAYI_ZE_UUID(X) X(uint8_t, id, [16])
#define INLAYI_ZE_KERNEL_UUID(X) X(uint8_t, kid, [16]) X(uint8_t, mid, [16])
#define INLAYI_ZE_FLAGS_DESC(X) INLAYI_ZE_IN(X) X(uint32_t, flags, )
#define INLAYI_ZE_DRIVER_PROPERTIES(X) INLAYI_ZE_OUT(X) \
    X(inlayi_ze_driver_uuid, uuid, ) X(uint32_t, driverVersion, )
#define INLAYI_ZE_EXTENSION(X) X(char, name, [256]) X(uint32_t, version, )
#define INLAYI_ZE_DEVICE_PROPERTIES(X) INLAYI_ZE_OUT(X) \
    X(inlayi_ze_device_type, type, ) X(uint32_t, vendorId, ) X(uint32_t, deviceId, ) \
    X(uint32_t, flags, ) X(uint32_t, subdeviceId, ) X(uint32_t, coreClockRate, ) \
    X(uint64_t, maxMemAllocSize, ) X(uint32_t, maxHardwareContexts, ) \
    X(uint32_t, maxCommandQueuePriority, ) X(uint32_t, numThreadsPerEU, ) \
    X(uint32_t, physicalEUSimdWidth, ) X(uint32_t, numEUsPerSubslice, ) \
    X(uint32_t, numSubslicesPerSlice, ) X(uint32_t, numSlices, ) X(uint64_t, timerResolution, ) \
    X(uint32_t, timestampValidBits, ) X(uint32_t, kernelTimestampValidBits, ) \
    X(inlayi_ze_device_uuid, uuid, ) X(char, name, [256])
#define INLAYI_ZE_COMPUTE_PROPERTIES(X) INLAYI_ZE_OUT(X) \
    X(uint32_t, maxTotalGroupSize, ) \
    X(uint32_t, maxGroupSizeX, ) X(uint32_t, maxGroupSizeY, ) X(uint32_t, maxGroupSizeZ, ) \
    X(uint32_t, maxGroupCountX, ) X(uint32_t, maxGroupCountY, ) X(uint32_t, maxGroupCountZ, ) \
    X(uint32_t, maxSharedLocalMemory, ) X(uint32_t, numSubGroupSizes, ) \
    X(uint32_t, subGroupSizes, [8])
#define INLAYI_ZE_MODULE_PROPERTIES(X) INLAYI_ZE_OUT(X) \
    X(uint32_t, spirvVersionSupported, ) X(uint32_t, flags, ) X(uint32_t, fp16flags, ) \
    X(uint32_t, fp32flags, ) X(uint32_t, fp64flags, ) X(uint32_t, maxArgumentsSize, ) \
    X(uint32_t, printfBufferSize, ) X(inlayi_ze_native_uuid, nativeKernelSupported, )
#define INLAYI_ZE_MEMORY_PROPERTIES(X) INLAYI_ZE_OUT(X) \
    X(uint32_t, flags, ) X(uint32_t, maxClockRate, ) X(uint32_t, maxBusWidth, ) \
    X(uint64_t, totalSize, ) X(char, name, [256])
#define INLAYI_ZE_ACCESS_PROPERTIES(X) INLAYI_ZE_OUT(X) \
    X(uint32_t, hostAllocCapabilities, ) X(uint32_t, deviceAllocCapabilities, ) \
    X(uint32_t, sharedSingleDeviceAllocCapabilities, ) \
    X(uint32_t, sharedCrossDeviceAllocCapabilities, ) X(uint32_t, sharedSystemAllocCapabilities, )
#define INLAYI_ZE_GROUP_PROPERTIES(X) INLAYI_ZE_OUT(X) \
    X(uint32_t, flags, ) X(size_t, maxMemoryFillPatternSize, ) X(uint32_t, numQueues, )
#define INLAYI_ZE_PCI_ADDRESS(X) \
    X(uint32_t, domain, ) X(uint32_t, bus, ) X(uint32_t, device, ) X(uint32_t, function, )
#define INLAYI_ZE_PCI_SPEED(X) \
    X(int32_t, genVersion, ) X(int32_t, width, ) X(int64_t, maxBandwidth, )
#define INLAYI_ZE_PCI_PROPERTIES(X) INLAYI_ZE_OUT(X) \
    X(inlayi_ze_pci_address, address, ) X(inlayi_ze_pci_speed, maxSpeed, )
#define INLAYI_ZE_DEVICE_MEMORY_DESC(X) INLAYI_ZE_FLAGS_DESC(X) X(uint32_t, ordinal, )
#define INLAYI_ZE_ALLOCATION_PROPERTIES(X) INLAYI_ZE_OUT(X) \
    X(inlayi_ze_memory_type, type, ) X(uint64_t, id, ) X(uint64_t, pageSize, )
#define INLAYI_ZE_QUEUE_DESC(X) INLAYI_ZE_IN(X) \
    X(uint32_t, ordinal, ) X(uint32_t, index, ) X(uint32_t, flags, ) \
    X(inlayi_ze_queue_mode, mode, ) X(inlayi_ze_queue_priority, priority, )
#define INLAYI_ZE_POOL_DESC(X) INLAYI_ZE_FLAGS_DESC(X) X(uint32_t, count, )
#define INLAYI_ZE_EVENT_DESC(X) INLAYI_ZE_IN(X) \
    X(uint32_t, index, ) X(uint32_t, signal, ) X(uint32_t, wait, )
#define INLAYI_ZE_REGION(X) \
    X(uint32_t, originX, ) X(uint32_t, originY, ) X(uint32_t, originZ, ) \
    X(uint32_t, width, ) X(uint32_t, height, ) X(uint32_t, depth, )
#define INLAYI_ZE_MODULE_DESC(X) INLAYI_ZE_IN(X) \
    X(inlayi_ze_module_format, format, ) X(size_t, inputSize, ) X(const uint8_t *, pInputModule, ) \
    X(const char *, pBuildFlags, ) X(inlayi_ze_constants, pConstants, )
#define INLAYI_ZE_KERNEL_DESC(X) INLAYI_ZE_FLAGS_DESC(X) X(const char *, pKernelName, )
#define INLAYI_ZE_KERNEL_PROPERTIES(X) INLAYI_ZE_OUT(X) \
    X(uint32_t, numKernelArgs, ) X(uint32_t, requiredGroupSizeX, ) \
    X(uint32_t, requiredGroupSizeY, ) X(uint32_t, requiredGroupSizeZ, ) \
    X(uint32_t, requiredNumSubGroups, ) X(uint32_t, requiredSubgroupSize, ) \
    X(uint32_t, maxSubgroupSize, ) X(uint32_t, maxNumSubgroups, ) X(uint32_t, localMemSize, ) \
    X(uint32_t, privateMemSize, ) X(uint32_t, spillMemSize, ) X(inlayi_ze_kernel_uuid, uuid, )
#define INLAYI_ZE_GROUP_COUNT(X) \
    X(uint32_t, groupCountX, ) X(uint32_t, groupCountY, ) X(uint32_t, groupCountZ, )

// X(our name, its fields, the vendor's name)
#define INLAYI_ZE_STRUCTS(X) \
    X(inlayi_ze_driver_uuid, INLAYI_ZE_UUID, ze_driver_uuid_t) \
    X(inlayi_ze_device_uuid, INLAYI_ZE_UUID, ze_device_uuid_t) \
    X(inlayi_ze_native_uuid, INLAYI_ZE_UUID, ze_native_kernel_uuid_t) \
    X(inlayi_ze_kernel_uuid, INLAYI_ZE_KERNEL_UUID, ze_kernel_uuid_t) \
    X(inlayi_ze_driver_properties, INLAYI_ZE_DRIVER_PROPERTIES, ze_driver_properties_t) \
    X(inlayi_ze_extension, INLAYI_ZE_EXTENSION, ze_driver_extension_properties_t) \
    X(inlayi_ze_device_properties, INLAYI_ZE_DEVICE_PROPERTIES, ze_device_properties_t) \
    X(inlayi_ze_compute_properties, INLAYI_ZE_COMPUTE_PROPERTIES, ze_device_compute_properties_t) \
    X(inlayi_ze_module_properties, INLAYI_ZE_MODULE_PROPERTIES, ze_device_module_properties_t) \
    X(inlayi_ze_memory_properties, INLAYI_ZE_MEMORY_PROPERTIES, ze_device_memory_properties_t) \
    X(inlayi_ze_access_properties, INLAYI_ZE_ACCESS_PROPERTIES, \
      ze_device_memory_access_properties_t) \
    X(inlayi_ze_group_properties, INLAYI_ZE_GROUP_PROPERTIES, ze_command_queue_group_properties_t) \
    X(inlayi_ze_pci_address, INLAYI_ZE_PCI_ADDRESS, ze_pci_address_ext_t) \
    X(inlayi_ze_pci_speed, INLAYI_ZE_PCI_SPEED, ze_pci_speed_ext_t) \
    X(inlayi_ze_pci_properties, INLAYI_ZE_PCI_PROPERTIES, ze_pci_ext_properties_t) \
    X(inlayi_ze_context_desc, INLAYI_ZE_FLAGS_DESC, ze_context_desc_t) \
    X(inlayi_ze_host_memory_desc, INLAYI_ZE_FLAGS_DESC, ze_host_mem_alloc_desc_t) \
    X(inlayi_ze_device_memory_desc, INLAYI_ZE_DEVICE_MEMORY_DESC, ze_device_mem_alloc_desc_t) \
    X(inlayi_ze_allocation_properties, INLAYI_ZE_ALLOCATION_PROPERTIES, \
      ze_memory_allocation_properties_t) \
    X(inlayi_ze_queue_desc, INLAYI_ZE_QUEUE_DESC, ze_command_queue_desc_t) \
    X(inlayi_ze_pool_desc, INLAYI_ZE_POOL_DESC, ze_event_pool_desc_t) \
    X(inlayi_ze_event_desc, INLAYI_ZE_EVENT_DESC, ze_event_desc_t) \
    X(inlayi_ze_region, INLAYI_ZE_REGION, ze_copy_region_t) \
    X(inlayi_ze_module_desc, INLAYI_ZE_MODULE_DESC, ze_module_desc_t) \
    X(inlayi_ze_kernel_desc, INLAYI_ZE_KERNEL_DESC, ze_kernel_desc_t) \
    X(inlayi_ze_kernel_properties, INLAYI_ZE_KERNEL_PROPERTIES, ze_kernel_properties_t) \
    X(inlayi_ze_group_count, INLAYI_ZE_GROUP_COUNT, ze_group_count_t)

// X(the vendor's name, value), declared with INLAYI_ in front. The loader has no call that names a
// result.
#define INLAYI_ZE_RESULTS(X) \
    X(ZE_RESULT_SUCCESS, 0) \
    X(ZE_RESULT_NOT_READY, 1) \
    X(ZE_RESULT_ERROR_DEVICE_LOST, 0x70000001) \
    X(ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, 0x70000002) \
    X(ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, 0x70000003) \
    X(ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, 0x70000004) \
    X(ZE_RESULT_ERROR_MODULE_LINK_FAILURE, 0x70000005) \
    X(ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET, 0x70000006) \
    X(ZE_RESULT_ERROR_UNINITIALIZED, 0x78000001) \
    X(ZE_RESULT_ERROR_UNSUPPORTED_VERSION, 0x78000002) \
    X(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, 0x78000003) \
    X(ZE_RESULT_ERROR_INVALID_ARGUMENT, 0x78000004) \
    X(ZE_RESULT_ERROR_UNSUPPORTED_SIZE, 0x78000009) \
    X(ZE_RESULT_ERROR_INVALID_ENUMERATION, 0x7800000c) \
    X(ZE_RESULT_ERROR_INVALID_NATIVE_BINARY, 0x7800000f) \
    X(ZE_RESULT_ERROR_INVALID_KERNEL_NAME, 0x78000011) \
    X(ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION, 0x78000013) \
    X(ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE, 0x78000016) \
    X(ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED, 0x78000018)

#define INLAYI_ZE_CONSTANTS(X) \
    INLAYI_ZE_RESULTS(X) \
    X(ZE_API_VERSION_1_2, 0x10002) \
    X(ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES, 0x1) \
    X(ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES, 0x4) \
    X(ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES, 0x5) \
    X(ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES, 0x6) \
    X(ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES, 0x7) \
    X(ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES, 0x8) \
    X(ZE_STRUCTURE_TYPE_CONTEXT_DESC, 0xd) \
    X(ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, 0xe) \
    X(ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, 0x10) \
    X(ZE_STRUCTURE_TYPE_EVENT_DESC, 0x11) \
    X(ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, 0x15) \
    X(ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, 0x16) \
    X(ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES, 0x17) \
    X(ZE_STRUCTURE_TYPE_MODULE_DESC, 0x1b) \
    X(ZE_STRUCTURE_TYPE_KERNEL_DESC, 0x1d) \
    X(ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES, 0x1e) \
    X(ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES, 0x10008) \
    X(ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2, 0x20006) \
    X(ZE_DEVICE_TYPE_GPU, 1) \
    X(ZE_DEVICE_PROPERTY_FLAG_INTEGRATED, 1) \
    X(ZE_DEVICE_MODULE_FLAG_FP64, 2) \
    X(ZE_MEMORY_ACCESS_CAP_FLAG_RW, 1) \
    X(ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE, 1) \
    X(ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY, 2) \
    X(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS, 2) \
    X(ZE_EVENT_POOL_FLAG_HOST_VISIBLE, 1) \
    X(ZE_EVENT_SCOPE_FLAG_HOST, 4) \
    X(ZE_MEMORY_TYPE_UNKNOWN, 0) \
    X(ZE_MEMORY_TYPE_DEVICE, 2) \
    X(ZE_MEMORY_TYPE_SHARED, 3) \
    X(ZE_MODULE_FORMAT_IL_SPIRV, 0) \
    X(ZE_MODULE_FORMAT_NATIVE, 1) \
    X(ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST, 1) \
    X(ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE, 2)

// The event that a command signals, and those that it waits for.
#define INLAYI_ZE_EVENTS inlayi_ze_event_handle, uint32_t, inlayi_ze_event_handle *

// X(symbol, parameters). All return an inlayi_ze_result.
#define INLAYI_ZE_SYMBOLS(X) \
    X(zeInit, (uint32_t)) \
    X(zeDriverGet, (uint32_t *, inlayi_ze_driver_handle *)) \
    X(zeDriverGetApiVersion, (inlayi_ze_driver_handle, inlayi_ze_version *)) \
    X(zeDriverGetProperties, (inlayi_ze_driver_handle, inlayi_ze_driver_properties *)) \
    X(zeDriverGetExtensionProperties, \
      (inlayi_ze_driver_handle, uint32_t *, inlayi_ze_extension *)) \
    X(zeDeviceGet, (inlayi_ze_driver_handle, uint32_t *, inlayi_ze_device_handle *)) \
    X(zeDeviceGetSubDevices, (inlayi_ze_device_handle, uint32_t *, inlayi_ze_device_handle *)) \
    X(zeDeviceGetProperties, (inlayi_ze_device_handle, inlayi_ze_device_properties *)) \
    X(zeDeviceGetComputeProperties, (inlayi_ze_device_handle, inlayi_ze_compute_properties *)) \
    X(zeDeviceGetModuleProperties, (inlayi_ze_device_handle, inlayi_ze_module_properties *)) \
    X(zeDeviceGetMemoryProperties, \
      (inlayi_ze_device_handle, uint32_t *, inlayi_ze_memory_properties *)) \
    X(zeDeviceGetMemoryAccessProperties, (inlayi_ze_device_handle, inlayi_ze_access_properties *)) \
    X(zeDeviceCanAccessPeer, (inlayi_ze_device_handle, inlayi_ze_device_handle, uint8_t *)) \
    X(zeDeviceGetCommandQueueGroupProperties, \
      (inlayi_ze_device_handle, uint32_t *, inlayi_ze_group_properties *)) \
    X(zeContextCreate, \
      (inlayi_ze_driver_handle, const inlayi_ze_context_desc *, inlayi_ze_context *)) \
    X(zeContextDestroy, (inlayi_ze_context)) \
    X(zeContextMakeMemoryResident, (inlayi_ze_context, inlayi_ze_device_handle, void *, size_t)) \
    X(zeMemAllocDevice, (inlayi_ze_context, const inlayi_ze_device_memory_desc *, size_t, size_t, \
                         inlayi_ze_device_handle, void **)) \
    X(zeMemAllocHost, \
      (inlayi_ze_context, const inlayi_ze_host_memory_desc *, size_t, size_t, void **)) \
    X(zeMemAllocShared, (inlayi_ze_context, const inlayi_ze_device_memory_desc *, \
                         const inlayi_ze_host_memory_desc *, size_t, size_t, \
                         inlayi_ze_device_handle, void **)) \
    X(zeMemFree, (inlayi_ze_context, void *)) \
    X(zeMemGetAddressRange, (inlayi_ze_context, const void *, void **, size_t *)) \
    X(zeMemGetAllocProperties, (inlayi_ze_context, const void *, \
                                inlayi_ze_allocation_properties *, inlayi_ze_device_handle *)) \
    X(zeCommandListCreateImmediate, (inlayi_ze_context, inlayi_ze_device_handle, \
                                     const inlayi_ze_queue_desc *, inlayi_ze_list *)) \
    X(zeCommandListDestroy, (inlayi_ze_list)) \
    X(zeCommandListAppendBarrier, (inlayi_ze_list, INLAYI_ZE_EVENTS)) \
    X(zeCommandListAppendWriteGlobalTimestamp, (inlayi_ze_list, uint64_t *, INLAYI_ZE_EVENTS)) \
    X(zeCommandListAppendMemoryCopy, \
      (inlayi_ze_list, void *, const void *, size_t, INLAYI_ZE_EVENTS)) \
    X(zeCommandListAppendMemoryCopyRegion, \
      (inlayi_ze_list, void *, const inlayi_ze_region *, uint32_t, uint32_t, const void *, \
       const inlayi_ze_region *, uint32_t, uint32_t, INLAYI_ZE_EVENTS)) \
    X(zeCommandListAppendLaunchKernel, \
      (inlayi_ze_list, inlayi_ze_kernel, const inlayi_ze_group_count *, INLAYI_ZE_EVENTS)) \
    X(zeEventPoolCreate, (inlayi_ze_context, const inlayi_ze_pool_desc *, uint32_t, \
                          inlayi_ze_device_handle *, inlayi_ze_pool *)) \
    X(zeEventPoolDestroy, (inlayi_ze_pool)) \
    X(zeEventCreate, (inlayi_ze_pool, const inlayi_ze_event_desc *, inlayi_ze_event_handle *)) \
    X(zeEventDestroy, (inlayi_ze_event_handle)) \
    X(zeEventQueryStatus, (inlayi_ze_event_handle)) \
    X(zeEventHostSynchronize, (inlayi_ze_event_handle, uint64_t)) \
    X(zeEventHostReset, (inlayi_ze_event_handle)) \
    X(zeModuleCreate, (inlayi_ze_context, inlayi_ze_device_handle, const inlayi_ze_module_desc *, \
                       inlayi_ze_module_handle *, inlayi_ze_log *)) \
    X(zeModuleDestroy, (inlayi_ze_module_handle)) \
    X(zeModuleBuildLogGetString, (inlayi_ze_log, size_t *, char *)) \
    X(zeModuleBuildLogDestroy, (inlayi_ze_log)) \
    X(zeKernelCreate, \
      (inlayi_ze_module_handle, const inlayi_ze_kernel_desc *, inlayi_ze_kernel *)) \
    X(zeKernelDestroy, (inlayi_ze_kernel)) \
    X(zeKernelGetProperties, (inlayi_ze_kernel, inlayi_ze_kernel_properties *)) \
    X(zeKernelSetIndirectAccess, (inlayi_ze_kernel, uint32_t)) \
    X(zeKernelSetGroupSize, (inlayi_ze_kernel, uint32_t, uint32_t, uint32_t)) \
    X(zeKernelSetArgumentValue, (inlayi_ze_kernel, uint32_t, size_t, const void *))

// From API 1.3. A loader may lack it.
#define INLAYI_ZE_OPTIONAL_SYMBOLS(X) \
    X(zeDevicePciGetPropertiesExt, (inlayi_ze_device_handle, inlayi_ze_pci_properties *))

// From API 1.7 and 1.10, so that older headers lack them too.
#define INLAYI_ZE_RECENT_CONSTANTS(X) \
    X(ZE_API_VERSION_1_7, 0x10007) \
    X(ZE_COMMAND_QUEUE_FLAG_IN_ORDER, 2) \
    X(ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC, 0x20021) \
    X(ZE_INIT_DRIVER_TYPE_FLAG_GPU, 1)
#define INLAYI_ZE_RECENT_STRUCTS(X) \
    X(inlayi_ze_init_desc, INLAYI_ZE_FLAGS_DESC, ze_init_driver_type_desc_t)
#define INLAYI_ZE_RECENT_SYMBOLS(X) \
    X(zeInitDrivers, (uint32_t *, inlayi_ze_driver_handle *, inlayi_ze_init_desc *))

// Extensions that only the newest headers and drivers have.
#define INLAYI_ZE_USABLE_MEMORY(X) INLAYI_ZE_OUT(X) X(uint64_t, currUsableMemSize, )
#define INLAYI_ZE_SYSTEM_MEMORY(X) INLAYI_ZE_IN(X) X(void *, pSystemMemory, ) X(uint64_t, size, )
#define INLAYI_ZE_NEWEST_CONSTANTS(X) \
    X(ZE_STRUCTURE_TYPE_EXTERNAL_MEMMAP_SYSMEM_EXT_DESC, 0x20037) \
    X(ZE_STRUCTURE_TYPE_DEVICE_USABLEMEM_SIZE_EXT_PROPERTIES, 0x20041)
#define INLAYI_ZE_NEWEST_STRUCTS(X) \
    X(inlayi_ze_system_memory_desc, INLAYI_ZE_SYSTEM_MEMORY, \
      ze_external_memmap_sysmem_ext_desc_t) \
    X(inlayi_ze_usable_memory, INLAYI_ZE_USABLE_MEMORY, ze_device_usablemem_size_ext_properties_t)

// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are parts of a declaration.
#define INLAYI_ZE_POINTER(symbol, parameters) inlayi_ze_result (*call_##symbol) parameters;
#define INLAYI_ZE_REQUIRED(symbol, parameters) \
    {#symbol, offsetof(inlayi_ze_api, call_##symbol), true},
#define INLAYI_ZE_OPTIONAL(symbol, parameters) \
    {#symbol, offsetof(inlayi_ze_api, call_##symbol), false},

INLAYI_ZE_TYPES(INLAYI_ABI_TYPE)
INLAYI_ZE_STRUCTS(INLAYI_ABI_STRUCT)
INLAYI_ZE_RECENT_STRUCTS(INLAYI_ABI_STRUCT)
INLAYI_ZE_NEWEST_STRUCTS(INLAYI_ABI_STRUCT)
enum {
    INLAYI_ZE_CONSTANTS(INLAYI_ABI_CONSTANT)
    INLAYI_ZE_RECENT_CONSTANTS(INLAYI_ABI_CONSTANT)
    INLAYI_ZE_NEWEST_CONSTANTS(INLAYI_ABI_CONSTANT)
};

typedef struct inlayi_ze_api {
    INLAYI_ZE_SYMBOLS(INLAYI_ZE_POINTER)
    INLAYI_ZE_OPTIONAL_SYMBOLS(INLAYI_ZE_POINTER)
    INLAYI_ZE_RECENT_SYMBOLS(INLAYI_ZE_POINTER)
} inlayi_ze_api;

static inline inlay_status inlayi_ze_bind(void *library, const char *path, inlayi_ze_api *api) {
    static const inlayi_symbol symbols[] = {
        INLAYI_ZE_SYMBOLS(INLAYI_ZE_REQUIRED)
        INLAYI_ZE_OPTIONAL_SYMBOLS(INLAYI_ZE_OPTIONAL)
        INLAYI_ZE_RECENT_SYMBOLS(INLAYI_ZE_OPTIONAL)
    };
    return inlayi_library_bind(library, path, symbols, INLAYI_LENGTH(symbols), api);
}

// clang-format on

#endif
