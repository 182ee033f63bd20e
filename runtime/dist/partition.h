// The partition of one dimension of a product: among the ranks, and into parts on each rank.
#ifndef INLAYI_DIST_PARTITION_H
#define INLAYI_DIST_PARTITION_H

#include "../matrix/axis.h"

// Blocks of indices are assigned cyclically to *index classes*. The rank at grid coordinate c has
// the classes c, c + positions, and so on. With enough classes, each has a single owner in every
// matrix. This merges small blocks into large panels: however fine the distribution, a part of a
// class comes from one rank in one message. K may be regrouped like this too, since a sum may be
// taken in any order.
typedef struct inlayi_partition {
    inlayi_axis axis;    // the distribution over the ranks
    inlayi_axis classes; // the same blocks, distributed over all the classes, with source 0
    int64_t classes_per_rank;
    int64_t size;  // the most indices in a part
    int64_t sweep; // parts of a class that are processed together, in one round
    int64_t rounds;
    int64_t last_size; // of the last part, if that is longer than `size`; only where one rank works
} inlayi_partition;

// Names a part on every rank at once: the indices of that rank's `local_class`, from `start` on.
typedef struct inlayi_part {
    int64_t local_class, start;
} inlayi_part;

static inline inlayi_partition inlayi_partition_of(inlayi_axis axis, int64_t classes_per_rank) {
    inlayi_partition partition = {axis, axis, classes_per_rank, 1, 1, 0, 0};
    partition.classes.positions *= (int)classes_per_rank;
    partition.classes.source = 0;
    return partition;
}

// Splits the longest class into about `rounds` times `sweep` equal parts. Their size is rounded up
// to `unit`, to suit the kernels.
static inline void inlayi_partition_into(inlayi_partition *partition, int64_t rounds, int64_t sweep,
                                         int64_t unit) {
    int64_t longest = inlayi_largest_share(partition->classes);
    int64_t size = inlayi_round_up(inlayi_divide_up(longest, rounds * sweep), unit);
    partition->size = inlayi_max(1, inlayi_min(longest, size));
    partition->sweep = inlayi_max(1, inlayi_min(sweep, inlayi_divide_up(longest, partition->size)));
    partition->rounds =
        inlayi_divide_up(longest, partition->sweep * partition->size) * partition->classes_per_rank;
}

// Splits a single class into about `thin` equal parts, and a final part no shorter than those or
// than `last`. Each part is one round.
static inline void inlayi_partition_with_last(inlayi_partition *partition, int64_t thin,
                                              int64_t last, int64_t unit) {
    const int64_t extent = partition->axis.extent;
    const int64_t size = inlayi_min((extent - last) / thin, extent / (thin + 1)) / unit * unit;
    partition->size = size > 0 ? size : extent;
    partition->sweep = 1;
    partition->rounds = size > 0 ? thin + 1 : 1;
    partition->last_size = extent - thin * size;
}

// The length of the next part of a class that has `left` indices left.
static inline int64_t inlayi_length_from(const inlayi_partition *partition, int64_t left) {
    return inlayi_max(0, left <= partition->last_size ? left : inlayi_min(partition->size, left));
}

// Successive rounds use different classes, so that the sending is spread over their owners.
static inline inlayi_part inlayi_part_at(const inlayi_partition *partition, int64_t round,
                                         int64_t index) {
    int64_t cycle = inlayi_quotient(round, partition->classes_per_rank);
    inlayi_part part = {round - cycle * partition->classes_per_rank,
                        (cycle * partition->sweep + index) * partition->size};
    return part;
}

static inline int inlayi_index_class_of(const inlayi_partition *partition, int coord,
                                        inlayi_part part) {
    return coord + partition->axis.positions * (int)part.local_class;
}

static inline int64_t inlayi_part_length(const inlayi_partition *partition, int coord,
                                         inlayi_part part) {
    int64_t left =
        inlayi_axis_share(partition->classes, inlayi_index_class_of(partition, coord, part)) -
        part.start;
    return inlayi_length_from(partition, left);
}

// Slot offset of this grid coordinate.
static inline int inlayi_slot_offset(const inlayi_partition *partition, int coord) {
    return inlayi_position_of_coord(partition->axis, coord) * partition->axis.slot_step;
}

typedef struct inlayi_coord_range {
    int first, count;
} inlayi_coord_range;

// The grid coordinates at which a part is not empty.
static inline inlayi_coord_range inlayi_coords_with_part(const inlayi_partition *partition,
                                                         inlayi_part part) {
    int end = 1, limit = partition->axis.positions;
    if (inlayi_part_length(partition, limit - 1, part) > 0)
        end = limit;
    while (end < limit) {
        int middle = end + (limit - end) / 2;
        if (inlayi_part_length(partition, middle, part) > 0)
            end = middle + 1;
        else
            limit = middle;
    }
    int first = inlayi_part_length(partition, 0, part) == 0;
    inlayi_coord_range coords = {first, end - first};
    return coords;
}

// Whether each class has a single owner in the distribution `owners`.
static inline bool inlayi_classes_have_one_owner(const inlayi_partition *partition,
                                                 inlayi_axis owners) {
    return owners.positions == 1 || owners.first == owners.extent ||
           (inlayi_same_blocks(partition->classes, owners) &&
            (partition->classes.positions % owners.positions == 0 ||
             partition->classes.positions >= inlayi_block_count(owners)));
}

// Whether each class is exactly one owner's share of the distribution `owners`.
static inline bool inlayi_classes_match_owners(const inlayi_partition *partition,
                                               inlayi_axis owners) {
    return partition->classes.positions == owners.positions &&
           (owners.positions == 1 || inlayi_same_blocks(partition->classes, owners));
}

#endif
