// Contexts, what they own, and memory.
#include "tests/drivers/ze/driver.h"

typedef struct allocation {
    sim_ze_object object;
    char *address;
    size_t bytes;
    sim_device *device;
    ze_device_handle_t handle; // NULL for the host's
    ze_memory_type_t type;
} allocation;

// The extension that maps host memory, which is newer than the headers that this is built with.
enum { SYSTEM_MEMORY_DESC = 0x20037, HOST_IMPORTED = 4 };
typedef struct system_memory_desc {
    ze_base_desc_t base;
    void *start;
    uint64_t bytes;
} system_memory_desc;

static const char *const ALLOCATION = "allocation";
static sim_ze_object *objects;

void *sim_ze_create(const char *kind, size_t size, void *owner) {
    sim_ze_object *object = sim_zeroed(size);
    *object = (sim_ze_object){objects, owner, kind};
    return objects = object;
}

void *sim_ze_live(void *handle, const char *kind) {
    sim_ze_object *object = objects;
    while (object && object != handle)
        object = object->next;
    SIM_REQUIRE(object && strcmp(object->kind, kind) == 0, "%p is not a live %s", handle, kind);
    return object;
}

void sim_ze_destroy(void *object) {
    const sim_ze_object *dying = object;
    for (sim_ze_object **link = &objects; *link;) {
        SIM_REQUIRE((*link)->owner != dying, "leak: the %s still has a live %s", dying->kind,
                    (*link)->kind);
        if (*link == dying)
            *link = dying->next;
        else
            link = &(*link)->next;
    }
    free(object);
}

static const sim_ze_object *context_of(const sim_ze_object *object) {
    return object->owner ? context_of(object->owner) : object;
}

void sim_ze_require_context(const void *object, const void *other) {
    SIM_REQUIRE(context_of(object) == context_of(other), "wrong context: the %s belongs to another",
                ((const sim_ze_object *)other)->kind);
}

static allocation *allocation_at(const void *address) {
    for (sim_ze_object *object = objects; object; object = object->next) {
        allocation *a = (allocation *)object;
        if (object->kind == ALLOCATION && (uintptr_t)address - (uintptr_t)a->address < a->bytes)
            return a;
    }
    return NULL;
}

static allocation *allocation_in(ze_context_handle_t context, const void *address) {
    const sim_ze_object *owner = sim_ze_live(context, "context");
    allocation *a = allocation_at(address);
    return a && a->object.owner == owner ? a : NULL;
}

ze_result_t zeContextCreate(ze_driver_handle_t hDriver, const ze_context_desc_t *desc,
                            ze_context_handle_t *phContext) {
    SIM_CALL();
    (void)hDriver;
    SIM_ZE_STYPE(desc, CONTEXT_DESC);
    for (int i = 0; i < sim_device_count(); i++)
        sim_retain(sim_device_at(i));
    *phContext = sim_ze_create("context", sizeof(sim_ze_object), NULL);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeContextDestroy(ze_context_handle_t hContext) {
    SIM_CALL();
    sim_ze_destroy(sim_ze_live(hContext, "context"));
    for (int i = 0; i < sim_device_count(); i++)
        sim_release(sim_device_at(i));
    return ZE_RESULT_SUCCESS;
}

static ze_result_t allocate(ze_context_handle_t context, ze_memory_type_t type, size_t bytes,
                            size_t alignment, ze_device_handle_t handle, void **address) {
    static const inlay_memory kinds[] = {[ZE_MEMORY_TYPE_HOST] = INLAY_MEMORY_PINNED,
                                         [ZE_MEMORY_TYPE_DEVICE] = INLAY_MEMORY_DEVICE,
                                         [ZE_MEMORY_TYPE_SHARED] = INLAY_MEMORY_MANAGED};
    sim_device *device = handle ? sim_ze_device(handle) : sim_device_at(0);
    sim_ze_live(context, "context");
    if (handle)
        SIM_ZE_USE(device);
    if (bytes == 0 || bytes > sim_ze_max_allocation())
        return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
    if (alignment > 256)
        return ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT;
    char *memory = sim_allocate(device, kinds[type], bytes);
    if (!memory)
        return handle ? ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY : ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    allocation *a = sim_ze_create(ALLOCATION, sizeof *a, context);
    *a = (allocation){a->object, memory, bytes, device, handle, type};
    *address = memory;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeMemAllocDevice(ze_context_handle_t hContext,
                             const ze_device_mem_alloc_desc_t *device_desc, size_t size,
                             size_t alignment, ze_device_handle_t hDevice, void **pptr) {
    SIM_CALL();
    SIM_ZE_STYPE(device_desc, DEVICE_MEM_ALLOC_DESC);
    return allocate(hContext, ZE_MEMORY_TYPE_DEVICE, size, alignment, hDevice, pptr);
}

static ze_result_t map(ze_context_handle_t context, const system_memory_desc *pages, size_t bytes,
                       void **address) {
    sim_device *device = sim_device_at(0);
    sim_ze_live(context, "context");
    SIM_REQUIRE(sim_setting("INLAY_SIM_ZE_MAPS", 1) &&
                    (int)pages->base.stype == SYSTEM_MEMORY_DESC && pages->bytes == bytes,
                "the driver has no such extension, or the two sizes differ");
    sim_registered outcome = sim_register(device, pages->start, bytes);
    SIM_REQUIRE(outcome != SIM_ALREADY_REGISTERED,
                "%p overlaps a mapping, and releasing one would break the other", pages->start);
    if (outcome != SIM_REGISTERED)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    allocation *a = sim_ze_create(ALLOCATION, sizeof *a, context);
    *a =
        (allocation){a->object, pages->start, bytes, device, NULL, (ze_memory_type_t)HOST_IMPORTED};
    *address = pages->start;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeMemAllocHost(ze_context_handle_t hContext, const ze_host_mem_alloc_desc_t *host_desc,
                           size_t size, size_t alignment, void **pptr) {
    SIM_CALL();
    if (host_desc->stype == ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC && host_desc->pNext)
        return map(hContext, host_desc->pNext, size, pptr);
    SIM_ZE_STYPE(host_desc, HOST_MEM_ALLOC_DESC);
    return allocate(hContext, ZE_MEMORY_TYPE_HOST, size, alignment, NULL, pptr);
}

ze_result_t zeMemAllocShared(ze_context_handle_t hContext,
                             const ze_device_mem_alloc_desc_t *device_desc,
                             const ze_host_mem_alloc_desc_t *host_desc, size_t size,
                             size_t alignment, ze_device_handle_t hDevice, void **pptr) {
    SIM_CALL();
    SIM_ZE_STYPE(device_desc, DEVICE_MEM_ALLOC_DESC);
    SIM_ZE_STYPE(host_desc, HOST_MEM_ALLOC_DESC);
    return allocate(hContext, ZE_MEMORY_TYPE_SHARED, size, alignment, hDevice, pptr);
}

// Only now does it show that another process holds some of the memory.
ze_result_t zeContextMakeMemoryResident(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                                        void *ptr, size_t size) {
    SIM_CALL();
    sim_device *device = sim_ze_device(hDevice);
    const allocation *a = allocation_in(hContext, ptr);
    if (!a || size > (size_t)(a->address + a->bytes - (char *)ptr))
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    SIM_ZE_USE(device);
    bool fits = device->counters.memory + sim_setting("INLAY_SIM_TAKEN", 0) <= device->capacity;
    return fits ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
}

ze_result_t zeMemFree(ze_context_handle_t hContext, void *ptr) {
    SIM_CALL();
    allocation *a = allocation_in(hContext, ptr);
    SIM_REQUIRE(a, "%p is not a live allocation of the context", ptr);
    if ((int)a->type == HOST_IMPORTED)
        sim_unregister(a->device, ptr);
    else
        sim_free(a->device, ptr, a->type == ZE_MEMORY_TYPE_HOST);
    sim_ze_destroy(a);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeMemGetAddressRange(ze_context_handle_t hContext, const void *ptr, void **pBase,
                                 size_t *pSize) {
    SIM_CALL();
    sim_ze_live(hContext, "context");
    const allocation *a = allocation_at(ptr);
    if (!a)
        return ZE_RESULT_ERROR_UNKNOWN;
    if (pBase)
        *pBase = a->address;
    if (pSize)
        *pSize = a->bytes;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeMemGetAllocProperties(ze_context_handle_t hContext, const void *ptr,
                                    ze_memory_allocation_properties_t *p,
                                    ze_device_handle_t *phDevice) {
    SIM_CALL();
    SIM_ZE_STYPE(p, MEMORY_ALLOCATION_PROPERTIES);
    sim_ze_live(hContext, "context");
    const allocation *a = allocation_at(ptr);
    p->type = a ? a->type : ZE_MEMORY_TYPE_UNKNOWN;
    if (a && phDevice)
        *phDevice = a->handle;
    return ZE_RESULT_SUCCESS;
}
