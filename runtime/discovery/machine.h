// What a context finds when it opens: its options, its backends, and this rank's share of the
// node's cores and GPUs.
#ifndef INLAYI_DISCOVERY_MACHINE_H
#define INLAYI_DISCOVERY_MACHINE_H

#include "../../backends/common/attachments.h"
#include "../comm/transport.h"
#include "../node/memory.h"
#include "../node/siblings.h"
#include "../os/fork.h"
#include "backends.h"
#include "node.h"
#include "probe.h"
#include "visible_gpus.h"

// Holds no pointer into itself, so it may be moved.
typedef struct inlayi_machine {
    inlay_options options;        // checked, with the environment and the defaults folded in
    inlay_backend_info *backends; // the CPU first
    int backend_count;
    inlay_device *devices[1 + INLAY_MAX_GPUS]; // those that run this rank's tasks, the CPU first
    int device_count;

    // The ranks on this node that use each device, this one included. For a GPU, those of the
    // communicator; for the CPU, all of the job's.
    int sharers[1 + INLAY_MAX_GPUS];
    double discovery_seconds; // what loading the drivers and finding the devices took
    bool gpus_are_isolated;   // a rank on this node may be denied another rank's GPU

    int threads;                // workers, the calling thread among them
    inlayi_cores cores;         // where they may run
    inlayi_local_rank place;    // among all of the job's ranks on this node
    inlay_backend *definitions; // of `backends`, in the same order
    inlayi_fork_mark fork_mark;
} inlayi_machine;

// Acts on every device that was found, since a program may use those that run no task.
static inline void inlayi_machine_for_devices(const inlayi_machine *machine,
                                              void (*action)(inlay_device *)) {
    for (int b = 0; b < machine->backend_count; b++)
        for (int d = 0; d < machine->backends[b].found.device_count; d++)
            action(&machine->backends[b].found.devices[d]);
}

static inline void inlayi_machine_set_host_model(inlayi_machine *machine,
                                                 const inlayi_host_model *model) {
    for (int device = 0; device < machine->device_count; device++)
        (void)inlayi_device_attach(machine->devices[device], INLAYI_HOST_MODEL, model, NULL);
}

static inline void inlayi_machine_close(inlayi_machine *machine) {
    inlayi_machine_for_devices(machine, inlayi_device_close_attachments);
    inlayi_backends_close(machine->definitions, machine->backend_count, machine->backends);
    free(machine->backends);
    free(machine->definitions);
    inlayi_options_free(&machine->options);
    inlayi_fork_mark_close(&machine->fork_mark);
    memset(machine, 0, sizeof *machine);
}

// A new thread inherits its creator's affinity, which OpenMP may have narrowed to one core. If the
// system refuses, the worker is slower but still correct.
static inline void inlayi_machine_bind_worker(const inlayi_machine *machine) {
    (void)inlayi_sched_setaffinity(0, sizeof machine->cores, &machine->cores);
}

static inline inlay_status inlayi_machine_configure(inlayi_machine *machine,
                                                    const inlay_options *given) {
    INLAY_TRY(inlayi_options_resolve(given, &machine->options));
    const inlay_options *options = &machine->options;
    int64_t count = (int64_t)INLAYI_BUILTIN_BACKENDS + options->extra_backend_count;
    machine->definitions = INLAYI_NEW(inlay_backend, count);
    machine->backends = INLAYI_NEW(inlay_backend_info, count);
    if (!machine->definitions || !machine->backends || !inlayi_fork_mark_open(&machine->fork_mark))
        return inlayi_no_memory("the list of backends");
    inlayi_builtin_backends(machine->definitions);
    machine->backend_count = INLAYI_BUILTIN_BACKENDS;
    for (int i = 0; i < options->extra_backend_count; i++) {
        INLAY_TRY(inlayi_check_extra_backend(&options->extra_backends[i], i, machine->definitions,
                                             machine->backend_count));
        machine->definitions[machine->backend_count++] = options->extra_backends[i];
    }
    return inlay_ok();
}

// Returns `bytes` from each rank on the node; the caller frees them. Collective. If `*status` is or
// becomes a failure on any rank, every rank gets that failure and NULL.
static inline void *inlayi_node_exchange(const inlayi_transport *transport, const void *mine,
                                         size_t bytes, inlay_status *status) {
    void *all = NULL;
    if (status->code == INLAY_OK) {
        all = inlayi_allocate_zeroed((size_t)transport->node_size, bytes);
        if (!all)
            *status = inlayi_no_memory("the list of ranks on this node");
    }
    *status = inlayi_agree(transport, *status);
    if (all && status->code == INLAY_OK)
        *status = inlayi_agree(transport, inlayi_node_gather(transport, mine, (int)bytes, all));
    if (status->code == INLAY_OK)
        return all;
    free(all);
    return NULL;
}

// Ranks outside the communicator cannot be asked for their masks, so those come from the system.
static inline inlay_status inlayi_machine_count_workers(inlayi_machine *machine,
                                                        const inlayi_neighbour *neighbours,
                                                        int count) {
    inlayi_core_limits limits = INLAYI_ZERO;
    limits.node_ranks = machine->place.size;
    limits.quota = inlayi_core_quota("");
    limits.rank_threads = inlayi_launcher_thread_limit();
    inlayi_cores *masks = INLAYI_NEW(inlayi_cores, limits.node_ranks);
    if (!masks)
        return inlayi_no_memory("the list of ranks on this node");
    if (limits.node_ranks > count &&
        inlayi_sibling_masks("", getpid(), &machine->cores, masks, limits.node_ranks))
        count = limits.node_ranks;
    else
        for (int i = 0; i < count; i++)
            masks[i] = neighbours[i].cores;
    if (limits.node_ranks > count)
        limits.unbound_cores = inlayi_unbound_cores("", inlayi_online_cores());
    machine->threads = machine->options.threads = inlayi_worker_count(
        &machine->options, inlayi_core_share(&machine->cores, masks, count, &limits));
    free(masks);
    return inlay_ok();
}

static inline inlay_status inlayi_machine_share_cores(inlayi_machine *machine,
                                                      const inlayi_transport *transport,
                                                      inlay_status status) {
    inlayi_neighbour mine = {inlayi_process_cores(), inlayi_launcher_local_rank()};
    void *all = inlayi_node_exchange(transport, &mine, sizeof mine, &status);
    if (!all)
        return status;
    const inlayi_neighbour *neighbours = (const inlayi_neighbour *)all;
    machine->cores = mine.cores;
    machine->place = inlayi_place_on_node(neighbours, transport->node_size, transport->node_rank);
    status = inlayi_machine_count_workers(machine, neighbours, transport->node_size);
    free(all);
    return inlayi_agree(transport, status);
}

static inline inlay_device *inlayi_machine_gpu(const inlayi_machine *machine, int index) {
    return inlayi_gpu_at(machine->backends, machine->backend_count, index);
}

static inline inlay_status inlayi_machine_find_devices(inlayi_machine *machine,
                                                       inlayi_visible_gpus *list) {
    INLAY_TRY(inlayi_backends_open(machine->definitions, machine->backend_count, &machine->options,
                                   machine->backends));
    for (int b = 1; *machine->fork_mark.in_parent && b < machine->backend_count;
         b++) // the CPU works in a child
        for (int d = 0; d < machine->backends[b].found.device_count; d++)
            machine->backends[b].found.devices[d].internal.in_parent = machine->fork_mark.in_parent;
    machine->devices[0] = machine->backends[0].found.devices;
    machine->sharers[0] = machine->place.size;
    machine->device_count = 1;

    INLAY_TRY(inlayi_visible_gpus_fill(&machine->options, machine->backends, machine->backend_count,
                                       list));
    list->local_rank = machine->place.rank;
    for (int i = 0; !list->fixed && i < list->candidate_count; i++) {
        int node = inlayi_machine_gpu(machine, list->candidates[i].index)->info.numa_node;
        list->candidates[i].distance = inlayi_numa_distance("", node, &machine->cores);
    }
    return inlay_ok();
}

// Assigns GPUs to `mine`, given the lists of the communicator's `count` ranks on this node.
static inline inlay_status inlayi_machine_assign_gpus(const inlayi_machine *machine,
                                                      inlayi_visible_gpus *lists, int count,
                                                      inlayi_visible_gpus *mine) {
    inlayi_visible_gpus *assumed = NULL;
    if (!inlayi_current_gpu_is_a_default(lists, count, machine->place.size)) {
        inlayi_keep_to_current_gpu(mine);
        for (int i = 0; i < count; i++)
            inlayi_keep_to_current_gpu(&lists[i]);
    }
    if (machine->place.size > count) {
        count = machine->place.size;
        lists = assumed = INLAYI_NEW(inlayi_visible_gpus, count);
        if (!assumed)
            return inlayi_no_memory("the list of ranks on this node");
        inlayi_assume_visible_gpus(mine, assumed, count);
    }
    inlayi_assign_gpus(lists, count);
    *mine = lists[machine->place.rank];
    free(assumed);
    return inlay_ok();
}

static inline inlay_status inlayi_machine_share_gpus(inlayi_machine *machine,
                                                     const inlayi_transport *transport) {
    inlayi_visible_gpus mine = INLAYI_ZERO;
    const double start = inlayi_now();
    inlay_status status = inlayi_machine_find_devices(machine, &mine);
    machine->discovery_seconds = machine->options.driver_seconds + (inlayi_now() - start);
    void *all = inlayi_node_exchange(transport, &mine, sizeof mine, &status);
    if (!all)
        return status;
    status = inlayi_machine_assign_gpus(machine, (inlayi_visible_gpus *)all, transport->node_size,
                                        &mine);
    free(all);

    // An assignment from assumed lists is a guess, so the sharers are counted from what each rank
    // took.
    all = inlayi_node_exchange(transport, &mine, sizeof mine, &status);
    if (!all)
        return status;
    // The context may later be connected to the ranks that are now outside its communicator.
    machine->gpus_are_isolated =
        (mine.confined && machine->place.size > transport->node_size) ||
        inlayi_gpus_are_isolated((const inlayi_visible_gpus *)all, transport->node_size);
    for (int i = 0; i < mine.taken_count; i++) {
        const inlayi_candidate *gpu = &mine.candidates[mine.taken[i]];
        machine->devices[machine->device_count] = inlayi_machine_gpu(machine, gpu->index);
        machine->sharers[machine->device_count++] = inlayi_count_holders(
            (const inlayi_visible_gpus *)all, transport->node_size, gpu->identity);
    }
    free(all);
    return inlay_ok();
}

static inline void inlayi_query_gpu_aware_mpi(const inlayi_transport *transport,
                                              const inlayi_machine *machine) {
    const inlayi_transport_ops *ops = transport->ops;
    if (!ops || machine->options.no_gpu_aware_mpi)
        return;
    for (int i = 1; i < machine->backend_count; i++) {
        const inlay_discovery *found = &machine->backends[i].found;
        for (int j = 0; j < found->device_count; j++) {
            inlay_device *device = &found->devices[j];
            const inlayi_mpi_names *names = device->internal.mpi_names;
            device->internal.mpi_reaches =
                names && (machine->options.force_gpu_aware_mpi ||
                          (!machine->gpus_are_isolated && ops->reaches(names)));
        }
    }
}

// This rank's part of the `available` bytes of one of its GPUs. A node's integrated GPUs together
// take at most half of the host's memory, which must also hold the arrays that they copy.
static inline int64_t inlayi_machine_gpu_share(const inlayi_machine *machine, int device,
                                               int64_t available) {
    int64_t share = available / 10 * 9 / machine->sharers[device];
    int integrated = 0;
    for (int i = 1; i < machine->device_count; i++)
        integrated += machine->devices[i]->internal.integrated;
    if (integrated == 0 || !machine->devices[device]->internal.integrated)
        return share;
    return inlayi_min(share, inlayi_host_available() / 2 / machine->place.size / integrated);
}

// `options` may be NULL. Collective: all ranks get the same status, and after a failure there is
// nothing to close.
static inline inlay_status inlayi_machine_open(const inlay_options *options,
                                               const inlayi_transport *transport,
                                               inlayi_machine *machine) {
    inlayi_machine opened = INLAYI_ZERO;
    inlay_status status = inlayi_machine_configure(&opened, options);
    status = inlayi_machine_share_cores(&opened, transport, status);
    if (status.code == INLAY_OK)
        status = inlayi_machine_share_gpus(&opened, transport);
    if (status.code == INLAY_OK)
        *machine = opened;
    else
        inlayi_machine_close(&opened);
    return status;
}

#endif
