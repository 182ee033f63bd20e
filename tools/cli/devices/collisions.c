#include "tools/cli/devices/collisions.h"

#define WARN(found, ...)                                                                           \
    append_text((found)->warnings[(found)->warning_count++], sizeof *(found)->warnings, __VA_ARGS__)

static bool is_within(const core_set *part, const core_set *whole) {
    return cores_in_common(part, whole) == cores_count(part);
}

static core_set cores_in_use(const node *node) {
    core_set all = {0};
    for (int i = 0; i < node->rank_count; i++)
        cores_unite(&all, &node->rank_infos[i].cores);
    return all;
}

// The number of workers that are bound within `cores`.
static int workers_within(const node *node, const core_set *cores) {
    int workers = 0;
    for (int i = 0; i < node->rank_count; i++)
        workers += is_within(&node->rank_infos[i].cores, cores) ? node->rank_infos[i].workers : 0;
    return workers;
}

static bool is_crowded(const node *node, const core_set *cores) {
    return workers_within(node, cores) > cores_count(cores);
}

// Tries each rank's cores, and then all of them together, for masks that overlap only in part.
static void check_workers(const node *node, collisions *found) {
    core_set crowded = {0}, all = cores_in_use(node);
    for (int i = 0; i < node->rank_count; i++)
        if (is_crowded(node, &node->rank_infos[i].cores))
            cores_unite(&crowded, &node->rank_infos[i].cores);
    if (cores_count(&crowded) == 0 && is_crowded(node, &all))
        crowded = all;
    number_list ranks = {0}, cores = cores_list(&crowded);
    for (int i = 0; i < node->rank_count; i++)
        if (is_within(&node->rank_infos[i].cores, &crowded))
            number_list_add(&ranks, node->rank_infos[i].rank);
    if (ranks.count > 0)
        WARN(found,
             "more workers than cores: %d, of rank%s %s, run on core%s %s; give each rank cores of "
             "its own, or use fewer ranks or a lower INLAY_THREADS",
             workers_within(node, &crowded), plural(ranks.count), ranks.text, plural(cores.count),
             cores.text);
}

// Sharing alone does no harm: unbound ranks share every core, and divide the workers between them.
static void check_cores(const node *node, collisions *found) {
    core_set all = cores_in_use(node);
    number_list ranks = {0};
    int node_cores = 0;
    for (int i = 0; i < node->rank_count; i++) {
        bool shares = false;
        for (int j = 0; j < node->rank_count && !shares; j++)
            shares = j != i &&
                     cores_in_common(&node->rank_infos[i].cores, &node->rank_infos[j].cores) > 0;
        if (shares)
            number_list_add(&ranks, node->rank_infos[i].rank);
        node_cores = (int)max64(node_cores, node->rank_infos[i].node_cores);
    }
    int spare = node_cores - cores_count(&all);
    if (ranks.count > 0 && spare > 0)
        WARN(found,
             "ranks %s share cores while %d of the node's %d %s free; check the launcher's binding",
             ranks.text, spare, node_cores, spare == 1 ? "is" : "are");
}

// NULL if the rank does not see the GPU.
static const seen_device *find_gpu(const rank_info *rank_info, uint64_t identity) {
    for (int i = 1; i < rank_info->device_count; i++)
        if (rank_info->devices[i].identity == identity)
            return &rank_info->devices[i];
    return NULL;
}

int count_users(const node *node, uint64_t identity) {
    int users = 0;
    for (int i = 0; i < node->rank_count; i++) {
        const seen_device *gpu = find_gpu(&node->rank_infos[i], identity);
        users += gpu && gpu->used;
    }
    return users;
}

typedef struct gpu_list {
    char text[512];
    int count;
} gpu_list;

// Lists once each GPU whose number of users is in the range, under its label on the first rank that
// sees it.
static gpu_list list_gpus(const node *node, int least_users, int most_users) {
    gpu_list list = {0};
    for (const rank_info *rank_info = node->rank_infos;
         rank_info < node->rank_infos + node->rank_count; rank_info++) {
        for (const seen_device *gpu = rank_info->devices + 1;
             gpu < rank_info->devices + rank_info->device_count; gpu++) {
            const struct rank_info *first = node->rank_infos;
            while (!find_gpu(first, gpu->identity))
                first++;
            int users = first == rank_info ? count_users(node, gpu->identity) : -1;
            if (users < least_users || users > most_users)
                continue;
            append_text(list.text, sizeof list.text, "%s%s", list.count++ ? ", " : "",
                        gpu->label.text);
            if (*gpu->pci_address)
                append_text(list.text, sizeof list.text, " (%s)", gpu->pci_address);
        }
    }
    return list;
}

static void check_gpus(const node *node, collisions *found) {
    gpu_list idle = list_gpus(node, 0, 0), shared = list_gpus(node, 2, node->rank_count);
    number_list ranks = {0};
    if (idle.count == 0)
        return;
    for (const rank_info *rank_info = node->rank_infos;
         rank_info < node->rank_infos + node->rank_count; rank_info++) {
        bool shares = false;
        for (int i = 1; i < rank_info->device_count; i++)
            shares |=
                rank_info->devices[i].used && count_users(node, rank_info->devices[i].identity) > 1;
        if (shares)
            number_list_add(&ranks, rank_info->rank);
    }
    if (shared.count > 0)
        WARN(found, "ranks %s share %s while another GPU is free", ranks.text, shared.text);
    WARN(found, "%s %s left idle; check INLAY_GPUS, and which GPUs the launcher shows each rank",
         idle.text, idle.count == 1 ? "is" : "are");
}

static void check_device_failures(const node *node, collisions *found) {
    const rank_info *first = NULL;
    number_list others = {0};
    for (const rank_info *rank_info = node->rank_infos;
         rank_info < node->rank_infos + node->rank_count; rank_info++) {
        if (*rank_info->trouble && first)
            number_list_add(&others, rank_info->rank);
        else if (*rank_info->trouble)
            first = rank_info;
    }
    if (others.count > 0)
        WARN(found, "on rank %d, %s; a device fails on rank%s %s too", first->rank, first->trouble,
             plural(others.count), others.text);
    else if (first)
        WARN(found, "on rank %d, %s", first->rank, first->trouble);
}

collisions find_collisions(const node *node) {
    collisions found = {0};
    check_workers(node, &found);
    check_cores(node, &found);
    check_gpus(node, &found);
    check_device_failures(node, &found);
    return found;
}
