// Which of the GPUs that a rank found it may use: its input to the GPU assignment.
#ifndef INLAYI_DISCOVERY_VISIBLE_GPUS_H
#define INLAYI_DISCOVERY_VISIBLE_GPUS_H

#include "gpu_assignment.h"
#include "options.h"

// GPUs are counted from 0 over every backend after the CPU's. NULL past the last.
static inline inlay_device *inlayi_gpu_at(const inlay_backend_info *backends, int count,
                                          int index) {
    for (int i = 1; i < count; i++) {
        if (index < backends[i].found.device_count)
            return &backends[i].found.devices[index];
        index -= backends[i].found.device_count;
    }
    return NULL;
}

// The UUID comes first, as the partitions of one card share a PCI address.
INLAY_API uint64_t inlay_device_identity(const inlay_device_info *info) {
    const char *label = info->uuid[0] ? info->uuid : info->pci_address;
    uint64_t identity = *label ? 0 : 1 + (uint64_t)info->index;
    for (const char *c = *label ? label : info->backend; *c; c++)
        identity = inlayi_hash(inlayi_hash(identity, 0), (uint64_t)*c);
    return identity;
}

static inline void inlayi_visible_gpus_add(inlayi_visible_gpus *list, const inlay_device *gpu,
                                           int index) {
    if (list->candidate_count == INLAYI_MAX_CANDIDATES)
        return;
    inlayi_candidate *candidate = &list->candidates[list->candidate_count++];
    candidate->identity = inlay_device_identity(&gpu->info);
    candidate->index = index;
}

// The GPUs that the options name, else the application's current ones, else all. `list` starts
// zeroed.
static inline inlay_status inlayi_visible_gpus_fill(const inlay_options *options,
                                                    const inlay_backend_info *backends, int count,
                                                    inlayi_visible_gpus *list) {
    int found = 0;
    for (const inlay_device *gpu; (gpu = inlayi_gpu_at(backends, count, found)) != NULL; found++) {
        list->found += inlay_device_identity(&gpu->info); // independent of their order
        list->confined |= gpu->internal.confined;
    }
    if (options->max_gpus == INLAY_NO_GPUS)
        return inlay_ok();
    list->limit = (int)(options->max_gpus ? inlayi_min(options->max_gpus, INLAY_MAX_GPUS)
                                          : (int64_t)INLAY_MAX_GPUS);

    inlayi_gpu_list named = INLAYI_ZERO;
    INLAY_TRY(inlayi_parse_gpus(options->gpus, &named));
    for (int i = 0; i < named.count; i++) {
        const inlay_device *gpu = inlayi_gpu_at(backends, count, named.indices[i]);
        if (!gpu)
            return inlay_error(INLAY_INVALID,
                               "%s names GPU %d, but GPUs count from 0 and this rank found %d",
                               INLAYI_GPUS_SETTING, named.indices[i], found);
        inlayi_visible_gpus_add(list, gpu, named.indices[i]);
    }
    for (int i = 0; named.count == 0 && i < found; i++)
        if (inlayi_gpu_at(backends, count, i)->info.current)
            inlayi_visible_gpus_add(list, inlayi_gpu_at(backends, count, i), i);
    list->first_is_current =
        named.count == 0 && list->candidate_count == 1 && list->candidates[0].index == 0;
    if (list->first_is_current) // the node's ranks decide together whether that counts
        list->candidate_count = 0;
    list->fixed = list->candidate_count > 0;
    for (int i = 0; !list->fixed && i < found; i++)
        inlayi_visible_gpus_add(list, inlayi_gpu_at(backends, count, i), i);
    return inlay_ok();
}

#endif
