// The table in which the layers above the device interface keep their state for a device. Only the
// layer that owns an entry knows its type.
#ifndef INLAYI_COMMON_ATTACHMENTS_H
#define INLAYI_COMMON_ATTACHMENTS_H

#include <inlay/device.h>

#include "../../runtime/node/host_model.h"

// Any thread may call. The acquire pairs with inlayi_device_attach.
static inline void *inlayi_device_attached(const inlay_device *device, inlayi_device_layer layer) {
    return (void *)__atomic_load_n(&device->internal.attachments[layer].state, __ATOMIC_ACQUIRE);
}

// Any thread may call. False if the layer already has a state, which stays.
static inline bool inlayi_device_attach(inlay_device *device, inlayi_device_layer layer,
                                        const void *state, const inlayi_device_hooks *hooks) {
    inlayi_device_attachment *entry = &device->internal.attachments[layer];
    const void *none = NULL;
    __atomic_store_n(&entry->hooks, hooks, __ATOMIC_RELAXED);
    return __atomic_compare_exchange_n(&entry->state, &none, state, false, __ATOMIC_ACQ_REL,
                                       __ATOMIC_ACQUIRE);
}

// No other thread may be using the device.
static inline void inlayi_device_detach(inlay_device *device, inlayi_device_layer layer) {
    device->internal.attachments[layer].state = NULL;
}

// NULL if the layer is not attached, or has none.
static inline const inlayi_device_hooks *inlayi_device_hooks_of(const inlay_device *device,
                                                                int layer) {
    return inlayi_device_attached(device, (inlayi_device_layer)layer)
               ? __atomic_load_n(&device->internal.attachments[layer].hooks, __ATOMIC_RELAXED)
               : NULL;
}

// Frees what a device keeps for reuse. Any thread may call.
static inline void inlayi_device_trim(inlay_device *device) {
    for (int layer = 0; layer < INLAYI_DEVICE_LAYERS; layer++)
        if (inlayi_device_hooks_of(device, layer) && inlayi_device_hooks_of(device, layer)->trim)
            inlayi_device_hooks_of(device, layer)->trim(device);
}

// Call it once the device's streams are gone, and while its backend is open. A second call does
// nothing.
static inline void inlayi_device_close_attachments(inlay_device *device) {
    for (int layer = 0; layer < INLAYI_DEVICE_LAYERS; layer++)
        if (inlayi_device_hooks_of(device, layer)) {
            inlayi_device_hooks_of(device, layer)->close(device);
            inlayi_device_detach(device, (inlayi_device_layer)layer);
        }
}

// NULL, except in a benchmark.
static inline const inlayi_host_model *inlayi_host_model_of(const inlay_device *device) {
    return (const inlayi_host_model *)inlayi_device_attached(device, INLAYI_HOST_MODEL);
}

#endif
