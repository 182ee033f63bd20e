// Opens a list of backends, so that each ends as available or with the reason why it is not.
#ifndef INLAYI_DISCOVERY_PROBE_H
#define INLAYI_DISCOVERY_PROBE_H

#include "../../backends/common/arguments.h"
#include "../../backends/jit/program.h"
#include "../node/numa.h"
#include "options.h"

// An application's backend, to be listed after the `count` in `earlier`.
static inline inlay_status inlayi_check_extra_backend(const inlay_backend *backend, int index,
                                                      const inlay_backend *earlier, int count) {
    const char *name = backend->name;
    const char *legal = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    if (!name || !*name || name[strspn(name, legal)])
        return inlay_error(INLAY_INVALID,
                           "extra_backends[%d] needs a name of letters, digits, '_' and '-'",
                           index);
    if (!backend->open || !backend->close)
        return inlay_error(INLAY_INVALID, "extra_backends[%d], \"%s\", has no %s function", index,
                           name, backend->open ? "close" : "open");
    for (int i = 0; i < count; i++)
        if (strcmp(earlier[i].name, name) == 0)
            return inlay_error(INLAY_INVALID,
                               "extra_backends[%d] is named \"%s\", as another backend already is",
                               index, name);
    return inlay_ok();
}

static inline inlay_status inlayi_check_backend_names(const char *wanted,
                                                      const inlay_backend *backends, int count) {
    for (const char *item = wanted; item; item = inlayi_next_item(item)) {
        bool known = false;
        for (int i = 0; i < count; i++)
            known = known || inlayi_item_is(item, backends[i].name);
        if (known)
            continue;
        char allowed[512] = "a comma-separated list of names from";
        for (int i = 0; i < count; i++)
            inlayi_append(allowed, sizeof allowed, "%s %s", i ? "," : ":", backends[i].name);
        return inlayi_bad_setting(INLAYI_BACKENDS_SETTING, wanted, allowed);
    }
    return inlay_ok();
}

// The name of an operation that the table lacks, or NULL.
static inline const char *inlayi_missing_operation(const inlay_device_ops *ops) {
#define INLAYI_REQUIRE(operation)                                                                  \
    if (!ops->operation)                                                                           \
    return #operation
    INLAYI_REQUIRE(allocate);
    INLAYI_REQUIRE(deallocate);
    INLAYI_REQUIRE(available);
    INLAYI_REQUIRE(locate);
    INLAYI_REQUIRE(call);
    INLAYI_REQUIRE(stream_create);
    INLAYI_REQUIRE(stream_destroy);
    INLAYI_REQUIRE(stream_wait);
    INLAYI_REQUIRE(stream_after);
    INLAYI_REQUIRE(stream_native);
    INLAYI_REQUIRE(event_create);
    INLAYI_REQUIRE(event_destroy);
    INLAYI_REQUIRE(event_record);
    INLAYI_REQUIRE(event_test);
    INLAYI_REQUIRE(event_wait);
    INLAYI_REQUIRE(event_seconds);
    INLAYI_REQUIRE(copy);
    INLAYI_REQUIRE(gemm_kernel);
    INLAYI_REQUIRE(gemm);
    if (!ops->module_load)
        return NULL;
    INLAYI_REQUIRE(module_unload);
    INLAYI_REQUIRE(module_function);
    INLAYI_REQUIRE(function_launch);
#undef INLAYI_REQUIRE
    return NULL;
}

// Checks what a backend found, and fills in what is left to Inlay.
static inline inlay_status inlayi_adopt_devices(const char *backend, const inlay_options *options,
                                                inlay_discovery *found) {
    const char *cache = options->kernel_cache;
    if (found->device_count < 1 || !found->devices)
        return inlay_error(INLAY_NO_DEVICE, "the backend %s opened, but gave no device", backend);
    for (int i = 0; i < found->device_count; i++) {
        inlay_device *device = &found->devices[i];
        const char *missing = device->ops ? inlayi_missing_operation(device->ops) : "ops";
        if (missing)
            return inlay_error(INLAY_INVALID, "device %d of the backend %s leaves `%s` null", i,
                               backend, missing);
        device->info.backend = backend;
        device->info.index = i;
        if (!device->internal.check_product)
            device->internal.check_product = inlayi_any_product_check;
        inlayi_programs_cache_in(device, cache && *cache == '/' ? cache : NULL);
        if (device->info.numa_node < 0 && device->info.pci_address[0])
            device->info.numa_node = inlayi_pci_numa_node("", device->info.pci_address);
    }
    return inlay_ok();
}

INLAYI_TOOL_API inlay_status inlayi_backend_open(const inlay_backend *backend,
                                                 const inlay_options *options,
                                                 inlay_discovery *result) {
    inlay_discovery found = INLAYI_ZERO;
    inlay_status status = backend->open(backend->user, options, &found);
    memcpy(result->searched, found.searched, sizeof found.searched - 1);
    if (status.code != INLAY_OK)
        return status;
    status = inlayi_adopt_devices(backend->name, options, &found);
    if (status.code == INLAY_OK)
        *result = found;
    else
        backend->close(&found);
    return status;
}

static inline inlay_status inlayi_check_wanted(const char *name, const char *wanted) {
    if (!wanted || inlayi_has_item(wanted, name))
        return inlay_ok();
    return inlay_error(INLAY_UNSUPPORTED, "left out of %s, which is \"%s\"",
                       INLAYI_BACKENDS_SETTING, wanted);
}

// The status that a context would give a backend other than the CPU's. It leaves nothing open.
INLAYI_TOOL_API inlay_status inlayi_backend_try(const inlay_backend *backend,
                                                const inlay_options *options) {
    inlay_discovery found = INLAYI_ZERO;
    INLAY_TRY(inlayi_check_wanted(backend->name, options->backends));
    INLAY_TRY(inlayi_backend_open(backend, options, &found));
    backend->close(&found);
    return inlay_ok();
}

// Fills in `infos`, which start zeroed. The first backend is the CPU's. Fails if that one, or one
// asked for by name, is unavailable; the caller closes the backends either way.
static inline inlay_status inlayi_backends_open(const inlay_backend *backends, int count,
                                                const inlay_options *options,
                                                inlay_backend_info *infos) {
    const char *wanted = options->backends;
    INLAY_TRY(inlayi_check_backend_names(wanted, backends, count));
    for (int i = 0; i < count; i++) {
        inlay_backend_info *info = &infos[i];
        info->name = backends[i].name;
        info->status = i > 0 ? inlayi_check_wanted(info->name, wanted) : inlay_ok();
        if (info->status.code != INLAY_OK)
            continue;
        info->status = inlayi_backend_open(&backends[i], options, &info->found);
        if (info->status.code != INLAY_OK && i == 0)
            return info->status;
        if (info->status.code != INLAY_OK && wanted)
            return inlay_error(info->status.code, "%s asks for %s, which is unavailable: %s",
                               INLAYI_BACKENDS_SETTING, info->name, info->status.message);
    }
    return inlay_ok();
}

static inline void inlayi_backends_close(const inlay_backend *backends, int count,
                                         inlay_backend_info *infos) {
    for (int i = count - 1; i >= 0; i--)
        if (infos[i].found.devices)
            backends[i].close(&infos[i].found);
}

#endif
