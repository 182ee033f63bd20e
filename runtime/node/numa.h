// Where devices and cores sit among the NUMA nodes.
#ifndef INLAYI_NODE_NUMA_H
#define INLAYI_NODE_NUMA_H

#include "cores.h"

// Farther than any distance that the firmware can state.
enum { INLAYI_UNKNOWN_DISTANCE = 256 };

// The node of the PCI device at an address such as "0000:3B:00.0", or -1.
static inline int inlayi_pci_numa_node(const char *root, const char *address) {
    char name[96] = "";
    inlayi_append(name, sizeof name, "sys/bus/pci/devices/%.32s/numa_node", address);
    for (char *c = name; *c; c++)
        if (*c >= 'A' && *c <= 'F')
            *c = (char)(*c - 'A' + 'a');
    return (int)inlayi_sysfs_number(root, name, -1);
}

// The distance from `node` to the nearest of `cores`.
static inline int inlayi_numa_distance(const char *root, int node, const inlayi_cores *cores) {
    char name[64], row[4096];
    (void)snprintf(name, sizeof name, "sys/devices/system/node/node%d/distance", node);
    inlayi_sysfs_read(root, name, row, sizeof row);

    // The row has an entry for each node that is online, and their numbers may have gaps.
    const inlayi_cores online = inlayi_cores_read(root, "sys/devices/system/node/online");
    const char *entry = row;
    int64_t nearest = INLAYI_UNKNOWN_DISTANCE;
    for (int other = 0; other < INLAY_MAX_CORES; other++) {
        if (!inlayi_cores_has(&online, other))
            continue;
        int64_t distance = 0;
        entry = inlayi_scan_count(entry + strspn(entry, " "), &distance);
        if (!entry)
            break;
        if (distance >= nearest)
            continue;
        (void)snprintf(name, sizeof name, "sys/devices/system/node/node%d/cpulist", other);
        const inlayi_cores its_cores = inlayi_cores_read(root, name);
        if (inlayi_cores_overlap(&its_cores, cores))
            nearest = distance;
    }
    return (int)nearest;
}

#endif
