// Which rank of a job has which cores and GPUs.
#ifndef INLAY_CLI_DEVICES_LAYOUT_H
#define INLAY_CLI_DEVICES_LAYOUT_H

#include "tools/cli/devices/cores.h"
#include "tools/cli/devices/probe.h"
#include "tools/cli/text.h"
#include "tools/common.h"

typedef struct seen_device {
    uint64_t identity;  // the same on every rank that sees this GPU
    device_label label; // local: each rank may call its own "cuda:0"
    char pci_address[16];
    bool used;
    probe_figure figures[PROBE_KINDS];
} seen_device;

enum { MOST_SEEN = 1 + 64 };

// One rank.
typedef struct rank_info {
    int rank, workers;
    char host[72];
    core_set cores;
    int node_cores;                 // how many an unbound process would have
    seen_device devices[MOST_SEEN]; // the CPU, the GPUs that it uses, and then the rest
    int device_count;
    char trouble[INLAY_MESSAGE_SIZE]; // a device of its own that does not work, and why
} rank_info;

typedef struct node {
    rank_info *rank_infos; // in order of rank
    int rank_count;
    int64_t alike; // number of further, unlisted nodes with the same layout
} node;

// Starts zeroed.
typedef struct layout {
    node *nodes;
    int node_count;
    int64_t omitted; // nodes that are neither listed nor identical to a listed one
} layout;

enum { MOST_RANKS_IN_FULL = 64, MOST_NODES_FOLDED = 8 };

// Collective. Rank 0 gets the layout, and every rank must call layout_free, even after a failure.
// With more than MOST_RANKS_IN_FULL ranks, unless `in_full` is set, identical nodes are merged,
// those with warnings come first, and at most MOST_NODES_FOLDED are listed. The cost is then
// independent of the number of nodes.
inlay_status layout_gather(const inlayi_transport *ranks, const rank_info *mine, bool in_full,
                           layout *layout);
void layout_free(layout *layout);

// A node's host name, and the number of identical nodes that it represents.
typedef struct node_name {
    char text[128];
} node_name;

node_name name_node(const node *node);

#endif
