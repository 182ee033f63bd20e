#include "tools/cli/devices/inventory.h"

#include <sys/utsname.h>

#include "tools/common.h"

static gemm_choice choose_gemm(inlay_device *device, inlay_type type) {
    inlay_gemm_kernel kernel = {0};
    inlay_status status = inlay_device_gemm_kernel(device, type, &kernel);
    if (status.code != INLAY_OK)
        return (gemm_choice){NULL, status};
    return (gemm_choice){kernel.name, kernel.reason
                                          ? inlay_error(INLAY_NO_LIBRARY, "%s", kernel.reason)
                                          : inlay_ok()};
}

// A driver lists a GPU that another process holds exclusively, and fails only on first use.
static inlay_status set_up(inlay_device *device, int64_t *available) {
    inlay_stream stream = {0};
    INLAY_TRY(inlay_stream_create(device, &stream));
    INLAY_TRY(inlay_stream_destroy(stream));
    return inlay_available_memory(device, available);
}

static void examine(const inlay_context *context, int index, bool probe, examined *found) {
    inlay_device *device = found->device = inlay_device_at(context, index);
    int64_t available = 0, on_host = 0;
    found->health = set_up(device, &available);
    if (found->health.code != INLAY_OK)
        return;
    if (index != CPU_INDEX)
        found->no_compiler = inlay_device_compiler(device, &found->compiler);

    (void)inlay_available_memory(inlay_device_at(context, CPU_INDEX), &on_host);
    int64_t room = min64(available / 2 / inlay_device_sharers(context, index),
                         on_host / 4 / inlay_device_sharers(context, CPU_INDEX));
    for (probe_kind kind = 0; probe && kind < PROBE_KINDS; kind++)
        found->figures[kind] = probe_run(device, kind, room, &found->probe_reasons[kind]);

    // After the probe, which may have found that the BLAS does not start.
    found->sgemm = choose_gemm(device, INLAY_FLOAT);
    found->dgemm = choose_gemm(device, INLAY_DOUBLE);
    inlay_device_searches(device, found->searched, sizeof found->searched);
}

inlay_status inventory_take(inlay_context *context, bool probe, inventory *inventory) {
    *inventory =
        (struct inventory){context, probe, calloc(inlay_device_count(context), sizeof(examined))};
    if (!inventory->devices)
        return out_of_memory("the list of devices");
    for (int i = 0; i < inlay_device_count(context); i++)
        examine(context, i, probe, &inventory->devices[i]);
    return inlay_ok();
}

const examined *inventory_find(const inventory *inventory, const inlay_device *device) {
    for (int i = 0; i < inlay_device_count(inventory->context); i++)
        if (inventory->devices[i].device == device)
            return &inventory->devices[i];
    return NULL;
}

inlay_status inventory_first_failure(const inventory *inventory) {
    for (int i = 0; i < inlay_device_count(inventory->context); i++) {
        const examined *found = &inventory->devices[i];
        device_label label = label_device(&found->device->info);
        if (found->health.code != INLAY_OK)
            return inlay_error(INLAY_FAILED, "%s cannot be used: %s", label.text,
                               found->health.message);
        for (probe_kind kind = 0; kind < PROBE_KINDS; kind++)
            if (found->figures[kind].verdict == PROBE_FAILED)
                return inlay_error(INLAY_FAILED, "%s failed the %s probe: %s", label.text,
                                   probe_labels[kind].name, found->probe_reasons[kind].message);
    }
    return inlay_ok();
}

static void add_device(const inventory *inventory, const inlay_device *device,
                       rank_info *rank_info) {
    const examined *found = inventory_find(inventory, device);
    seen_device *seen = &rank_info->devices[rank_info->device_count++];
    seen->identity = inlay_device_identity(&device->info);
    seen->label = label_device(&device->info);
    memcpy(seen->pci_address, device->info.pci_address, sizeof seen->pci_address);
    seen->used = found != NULL;
    if (found)
        memcpy(seen->figures, found->figures, sizeof seen->figures);
}

void inventory_rank_info(const inventory *inventory, rank_info *rank_info) {
    const inlay_context *context = inventory->context;
    struct utsname system = {0};
    (void)uname(&system);
    memset(rank_info, 0, sizeof *rank_info);
    rank_info->rank = inlay_rank(inventory->context);
    append_text(rank_info->host, sizeof rank_info->host, "%s", system.nodename);
    rank_info->workers = inlay_thread_count(context);
    rank_info->cores = cores_of(context);
    rank_info->node_cores = inlayi_unbound_cores("", (int)max64(sysconf(_SC_NPROCESSORS_ONLN), 1));
    append_text(rank_info->trouble, sizeof rank_info->trouble, "%s",
                inventory_first_failure(inventory).message);
    for (int i = 0; i < inlay_device_count(context); i++)
        add_device(inventory, inlay_device_at(context, i), rank_info);
    for (int i = 1; i < inlay_backend_count(context); i++) {
        const inlay_discovery *found = &inlay_backend_at(context, i)->found;
        for (int j = 0; j < found->device_count && rank_info->device_count < MOST_SEEN; j++)
            if (!inventory_find(inventory, &found->devices[j]))
                add_device(inventory, &found->devices[j], rank_info);
    }
}
