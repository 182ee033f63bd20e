// Teams of ranks, and their broadcast and reduction trees.
#ifndef INLAYI_DIST_TREE_H
#define INLAYI_DIST_TREE_H

#include "../matrix/distribution.h"
#include "partition.h"

// Trees are shallow, because a rank that is busy with a long product forwards nothing. Sending a
// panel several times costs far less than the panel's products. Neither holds if GPUs run the
// products.
enum { INLAYI_TREE_FANOUT = 4, INLAYI_GPU_TREE_FANOUT = 2 };

// The ranks at consecutive coordinates along one line of a grid.
typedef struct inlayi_team {
    const int *ranks; // of the grid's slots, or NULL
    int base;         // the slot of the line's position 0
    inlayi_axis line;
    inlayi_coord_range coords;
    int fanout; // of its trees
} inlayi_team;

static inline int inlayi_member_slot(const inlayi_team *team, int member) {
    return team->base +
           inlayi_position_of_coord(team->line, team->coords.first + member) * team->line.slot_step;
}

static inline int inlayi_member_rank(const inlayi_team *team, int member) {
    return inlayi_rank_in_slot(team->ranks, inlayi_member_slot(team, member));
}

// -1 for a rank outside the team.
static inline int inlayi_member_of(const inlayi_team *team, int rank) {
    for (int member = 0; team->ranks && member < team->coords.count; member++)
        if (inlayi_member_rank(team, member) == rank)
            return member;
    int offset = rank - team->base, position = (int)inlayi_quotient(offset, team->line.slot_step);
    if (team->ranks || offset < 0 || offset != position * team->line.slot_step ||
        position >= team->line.positions)
        return -1;
    int member = inlayi_axis_coord(team->line, position) - team->coords.first;
    return member >= 0 && member < team->coords.count ? member : -1;
}

// One rank's parent and children. All ranks see the messages in one global order if a broadcast
// goes from the parent to the first child, and a reduction from the last child to the parent.
typedef struct inlayi_tree_links {
    int parent; // -1 for the root
    int children[INLAYI_TREE_FANOUT], child_count;
} inlayi_tree_links;

// The first member in the tree of a root outside the team. The first members forward, so they
// change with each `turn`. A team's roots, and a root's turns, are often equal modulo its size. So
// the root is hashed, and the turns step by the golden ratio, which spreads every stride evenly.
static inline int inlayi_first_member(int count, int root, uint64_t turn) {
    const uint64_t fraction = inlayi_hash(0, (uint64_t)root) + turn * UINT64_C(0x9e3779b97f4a7c15);
    return (int)((fraction >> 32) * (uint64_t)count >> 32);
}

// `root` need not be in the team. `rank` is the root or a member. Members are numbered from the
// root, so that trees with different roots load different ranks.
static inline inlayi_tree_links inlayi_tree_links_of(const inlayi_team *team, int root, int rank,
                                                     uint64_t turn) {
    int count = team->coords.count, start = inlayi_member_of(team, root), outside = start < 0;
    if (outside)
        start = inlayi_first_member(count, root, turn);
    int64_t vertex =
        rank == root
            ? 0
            : outside + inlayi_remainder(inlayi_member_of(team, rank) - start + count, count);
    int64_t above = (vertex - 1) / team->fanout, below = vertex * team->fanout + 1;
    inlayi_tree_links links = {-1, {0}, 0};
    if (vertex > 0)
        links.parent =
            above == 0
                ? root
                : inlayi_member_rank(team, (int)inlayi_remainder(start + above - outside, count));
    for (; links.child_count < team->fanout && below < count + outside; below++)
        links.children[links.child_count++] =
            inlayi_member_rank(team, (int)inlayi_remainder(start + below - outside, count));
    return links;
}

#endif
