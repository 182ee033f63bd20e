// A rank's place on its node, and its share of the cores. Pure functions of what the ranks of a
// communicator tell each other.
#ifndef INLAYI_DISCOVERY_NODE_H
#define INLAYI_DISCOVERY_NODE_H

#include <inlay/options.h>

#include "../node/cores.h"
#include "../node/launcher.h"

typedef struct inlayi_neighbour {
    inlayi_cores cores;
    inlayi_local_rank launcher;
} inlayi_neighbour;

// The place of neighbour `me` among all of the job's ranks on the node, some of which may be
// outside the communicator. The launcher is trusted only if it gives each neighbour a different
// rank: under an unknown launcher, they all inherit the same variables from a batch script.
static inline inlayi_local_rank inlayi_place_on_node(const inlayi_neighbour *neighbours, int count,
                                                     int me) {
    const inlayi_local_rank in_communicator = {me, count};
    inlayi_local_rank place = {neighbours[me].launcher.rank, count};
    for (int i = 0; i < count; i++) {
        const inlayi_local_rank *told = &neighbours[i].launcher;
        if (told->rank < 0)
            return in_communicator;
        for (int j = 0; j < i; j++)
            if (neighbours[j].launcher.rank == told->rank)
                return in_communicator;
        place.size = (int)inlayi_max(place.size, inlayi_max(told->size, told->rank + 1));
    }
    return place;
}

// What bounds the workers, apart from the masks.
typedef struct inlayi_core_limits {
    int node_ranks;       // the job's ranks on this node, neighbours included
    int unbound_cores;    // the cores that those ranks have in total
    int64_t quota;        // cores' worth of time for all the ranks on the node, or INT64_MAX
    int64_t rank_threads; // what the job asks of each rank, or INT64_MAX
} inlayi_core_limits;

// How many ranks with unknown masks are assumed to share each of this rank's cores. A launcher
// binds all ranks alike, so if masks of this size clearly cannot be disjoint, they are shared. All
// the other ranks may then be on these cores, as when a node's ranks fill one socket.
static inline int inlayi_unseen_sharers(const inlayi_cores *mine, int count,
                                        const inlayi_core_limits *limits) {
    int64_t wanted = (int64_t)inlayi_cores_count(mine) * limits->node_ranks;
    return 2 * wanted >= 3 * (int64_t)limits->unbound_cores ? limits->node_ranks - count : 0;
}

// Each core is divided equally among the ranks that may run on it. The masks of `count` of the
// node's ranks are known, `mine` among them.
static inline int inlayi_core_share(const inlayi_cores *mine, const inlayi_cores *masks, int count,
                                    const inlayi_core_limits *limits) {
    const int64_t whole = INT64_C(1) << 40; // fixed point, rounded up so that thirds add up to one
    const int unseen = inlayi_unseen_sharers(mine, count, limits);
    int64_t share = 0;
    for (int core = 0; core < INLAY_MAX_CORES; core++) {
        if (!inlayi_cores_has(mine, core))
            continue;
        int users = unseen;
        for (int i = 0; i < count; i++)
            users += inlayi_cores_has(&masks[i], core);
        share += inlayi_divide_up(whole, inlayi_max(users, 1));
    }
    int64_t cores = inlayi_min(share / whole, limits->quota / limits->node_ranks);
    return (int)inlayi_max(inlayi_min(cores, limits->rank_threads), 1);
}

static inline int inlayi_worker_count(const inlay_options *options, int core_share) {
    int64_t workers =
        inlayi_min(options->threads ? options->threads : core_share, INLAY_MAX_THREADS);
    return (int)(options->max_threads ? inlayi_min(workers, options->max_threads) : workers);
}

#endif
