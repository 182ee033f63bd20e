// How one dimension of a product is shared among ranks, and cut into parts on each.
#ifndef INLAYI_GEMM_CUT_H
#define INLAYI_GEMM_CUT_H

#include "../matrix/axis.h"

// The indices are dealt in blocks to *lanes*. The rank whose turn is t has the lanes t,
// t + positions, and so on: its `ways`. With enough lanes each has one owner in every matrix, and
// that is what merges small blocks into large panels: however fine the distribution, a part comes
// from one place, in one message. A sum may be taken in any order, so that is true of K too.
typedef struct inlayi_cut {
    inlayi_axis axis;  // of the ranks
    inlayi_axis lanes; // the same blocks, with `ways` times the positions and source 0
    int64_t ways;
    int64_t size;  // the most indices in a part
    int64_t sweep; // parts of a lane that are worked on together, in one round
    int64_t rounds;
} inlayi_cut;

// On each rank, the indices of one of its lanes from `start` on.
typedef struct inlayi_cut_part {
    int64_t way, start;
} inlayi_cut_part;

static inline inlayi_cut inlayi_cut_of(inlayi_axis axis, int64_t ways) {
    inlayi_cut cut = {axis, axis, ways, 1, 1, 0};
    cut.lanes.positions *= (int)ways;
    cut.lanes.source = 0;
    return cut;
}

// Cuts the longest lane into about `rounds` times `sweep` equal parts, of a size that suits every
// kernel.
static inline void inlayi_cut_into(inlayi_cut *cut, int64_t rounds, int64_t sweep, int64_t unit) {
    int64_t longest = inlayi_largest_share(cut->lanes);
    int64_t size = inlayi_round_up(inlayi_divide_up(longest, rounds * sweep), unit);
    cut->size = inlayi_max(1, inlayi_min(longest, size));
    cut->sweep = inlayi_max(1, inlayi_min(sweep, inlayi_divide_up(longest, cut->size)));
    cut->rounds = inlayi_divide_up(longest, cut->sweep * cut->size) * cut->ways;
}

// Successive rounds take different lanes, so that their owners take turns to send.
static inline inlayi_cut_part inlayi_part_at(const inlayi_cut *cut, int64_t round, int64_t index) {
    int64_t lap = inlayi_quotient(round, cut->ways);
    inlayi_cut_part part = {round - lap * cut->ways, (lap * cut->sweep + index) * cut->size};
    return part;
}

static inline int inlayi_lane_of(const inlayi_cut *cut, int turn, inlayi_cut_part part) {
    return turn + cut->axis.positions * (int)part.way;
}

static inline int64_t inlayi_part_length(const inlayi_cut *cut, int turn, inlayi_cut_part part) {
    int64_t left = inlayi_axis_share(cut->lanes, inlayi_lane_of(cut, turn, part)) - part.start;
    return inlayi_max(0, inlayi_min(cut->size, left));
}

static inline int inlayi_turn_in_slot(const inlayi_cut *cut, int slot) {
    return inlayi_axis_turn(cut->axis, inlayi_axis_position(cut->axis, slot));
}

// What a turn adds to the number of a slot.
static inline int inlayi_slot_for_turn(const inlayi_cut *cut, int turn) {
    return inlayi_position_in_turn(cut->axis, turn) * cut->axis.slot_step;
}

typedef struct inlayi_turns {
    int first, count;
} inlayi_turns;

// Those that have any of a part.
static inline inlayi_turns inlayi_turns_with(const inlayi_cut *cut, inlayi_cut_part part) {
    int end = 1, limit = cut->axis.positions;
    if (inlayi_part_length(cut, limit - 1, part) > 0)
        end = limit;
    while (end < limit) {
        int middle = end + (limit - end) / 2;
        if (inlayi_part_length(cut, middle, part) > 0)
            end = middle + 1;
        else
            limit = middle;
    }
    int first = inlayi_part_length(cut, 0, part) == 0;
    inlayi_turns turns = {first, end - first};
    return turns;
}

// Whether each lane lies with one position of `home`.
static inline bool inlayi_lanes_follow(const inlayi_cut *cut, inlayi_axis home) {
    return home.positions == 1 || home.first == home.extent ||
           (inlayi_same_blocks(cut->lanes, home) &&
            (cut->lanes.positions % home.positions == 0 ||
             cut->lanes.positions >= inlayi_block_count(home)));
}

// Whether each lane is all that one position of `home` has.
static inline bool inlayi_lanes_match(const inlayi_cut *cut, inlayi_axis home) {
    return cut->lanes.positions == home.positions &&
           (home.positions == 1 || inlayi_same_blocks(cut->lanes, home));
}

#endif
