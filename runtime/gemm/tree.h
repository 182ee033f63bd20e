// The ranks that take part in one broadcast or one sum, and the tree that joins them.
#ifndef INLAYI_GEMM_TREE_H
#define INLAYI_GEMM_TREE_H

#include "../matrix/distribution.h"
#include "cut.h"

// A rank that is inside a long product passes nothing on, so trees are shallow. The copies that one
// rank sends of a panel take far less time than the panel's products.
enum { INLAYI_BRANCHES = 4 };

// Some successive turns along one line of a grid.
typedef struct inlayi_team {
    const int *ranks; // of the grid's slots, or NULL
    int base;         // the slot of the line's position 0
    inlayi_axis line;
    inlayi_turns turns;
} inlayi_team;

static inline int inlayi_member_slot(const inlayi_team *team, int member) {
    return team->base +
           inlayi_position_in_turn(team->line, team->turns.first + member) * team->line.slot_step;
}

static inline int inlayi_member_rank(const inlayi_team *team, int member) {
    return inlayi_rank_in_slot(team->ranks, inlayi_member_slot(team, member));
}

// -1 for a rank that is no member.
static inline int inlayi_member_of(const inlayi_team *team, int rank) {
    for (int member = 0; team->ranks && member < team->turns.count; member++)
        if (inlayi_member_rank(team, member) == rank)
            return member;
    int offset = rank - team->base, position = (int)inlayi_quotient(offset, team->line.slot_step);
    if (team->ranks || offset < 0 || offset != position * team->line.slot_step ||
        position >= team->line.positions)
        return -1;
    int member = inlayi_axis_turn(team->line, position) - team->turns.first;
    return member >= 0 && member < team->turns.count ? member : -1;
}

// One rank's neighbours in a tree. Messages are in one order on all ranks if each goes from parent
// to first child on the way down, and from last child to parent on the way up.
typedef struct inlayi_branch {
    int parent; // -1 for the root
    int children[INLAYI_BRANCHES], child_count;
} inlayi_branch;

// `root` need not be in the team, and `rank` is it or a member. Members are numbered from the root,
// so that trees with different roots load different ranks.
static inline inlayi_branch inlayi_branch_of(const inlayi_team *team, int root, int rank) {
    int count = team->turns.count, start = inlayi_member_of(team, root), outside = start < 0;
    if (outside) // the roots of one team are often a column of a grid, and alike modulo its size
        start = (int)(inlayi_hash(0, (uint64_t)root) % (uint64_t)count);
    int64_t vertex =
        rank == root
            ? 0
            : outside + inlayi_remainder(inlayi_member_of(team, rank) - start + count, count);
    int64_t above = (vertex - 1) / INLAYI_BRANCHES, below = vertex * INLAYI_BRANCHES + 1;
    inlayi_branch branch = {-1, {0}, 0};
    if (vertex > 0)
        branch.parent =
            above == 0
                ? root
                : inlayi_member_rank(team, (int)inlayi_remainder(start + above - outside, count));
    for (; branch.child_count < INLAYI_BRANCHES && below < count + outside; below++)
        branch.children[branch.child_count++] =
            inlayi_member_rank(team, (int)inlayi_remainder(start + below - outside, count));
    return branch;
}

#endif
