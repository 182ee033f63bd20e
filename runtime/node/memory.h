// How much host memory this process may have. Past a cgroup's limit malloc still succeeds, and the
// process is killed later, so large allocations ask here first.
#ifndef INLAYI_NODE_MEMORY_H
#define INLAYI_NODE_MEMORY_H

#include <unistd.h>

#include "cgroup.h"

typedef struct inlayi_memory_budget {
    int64_t total, available;
} inlayi_memory_budget;

static inline inlayi_memory_budget inlayi_node_memory(const char *root) {
    char table[256]; // both lines are among the first three
    inlayi_sysfs_read(root, "proc/meminfo", table, sizeof table);
    inlayi_memory_budget budget = INLAYI_ZERO;
    if (!inlayi_multiply(inlayi_sysfs_field(table, "MemTotal:", -1), INLAYI_KIB, &budget.total))
        budget.total = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    if (!inlayi_multiply(inlayi_sysfs_field(table, "MemAvailable:", -1), INLAYI_KIB,
                         &budget.available))
        budget.available = budget.total;
    return budget;
}

static inline inlayi_memory_budget inlayi_process_memory(const char *root) {
    const inlayi_memory_budget node = inlayi_node_memory(root);
    inlayi_memory_budget budget = node;
    inlayi_cgroup group;
    for (bool more = inlayi_cgroup_find(root, "memory", &group); more;
         more = inlayi_cgroup_up(&group)) {
        int64_t limit = inlayi_cgroup_memory_limit(&group);
        if (limit >= node.total)
            continue;
        int64_t left = inlayi_max(limit - inlayi_cgroup_memory_used(&group), 0);
        budget.total = inlayi_min(budget.total, limit);
        budget.available = inlayi_min(budget.available, left);
    }
    return budget;
}

// Bytes in all: the node's, or the tightest cgroup limit.
static inline int64_t inlayi_host_memory(void) {
    return inlayi_process_memory("").total;
}

// Bytes that could be allocated and touched now, without swapping.
static inline int64_t inlayi_host_available(void) {
    return inlayi_process_memory("").available;
}

#endif
