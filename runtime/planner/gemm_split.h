// The 3-D grid of ranks for split-k, which has more than one rank along K.
#ifndef INLAYI_PLANNER_GEMM_SPLIT_H
#define INLAYI_PLANNER_GEMM_SPLIT_H

#include "gemm_grids.h"

// GPUs are mostly network-bound, so they have two kinds of grid that reduce communication.
typedef enum inlayi_split_kind {
    INLAYI_SPLIT_FOR_CPUS,
    INLAYI_SPLIT_CUBE,  // a few ranks stay idle, if the rest then make a grid nearer to a cube
    INLAYI_SPLIT_NESTED // its sides divide those of C's grid, so a rank uses much of what it owns
} inlayi_split_kind;

typedef struct inlayi_shape {
    inlayi_split_kind kind;
    int64_t sides[3];
    double cost;
} inlayi_shape;

// The cheapest shapes of one kind, in order. Their cost is too rough to tell close ones apart.
typedef struct inlayi_shape_search {
    inlayi_split_kind kind;
    int64_t extents[3];
    int64_t room;      // for a block of C, in elements
    int64_t c_grid[2]; // its positions along M and N
    inlayi_shape best[12];
    int count;
} inlayi_shape_search;

// The cost of a shape: the elements that a rank moves, plus a little for those that it multiplies,
// to penalise idle ranks. A block of C that is larger than the room takes several sweeps, each of
// which fetches A and B again. On GPUs the reduction of C weighs more, since it cannot overlap
// computation.
static inline double inlayi_split_cost(const inlayi_shape_search *search, const int64_t shape[3]) {
    const bool on_gpus = search->kind != INLAYI_SPLIT_FOR_CPUS;
    const double sum_weight = on_gpus ? 1.25 : 1;
    const double multiplications_per_move = on_gpus ? 6400 : 64; // in the same time, roughly
    double m = (double)inlayi_divide_up(search->extents[INLAYI_M], shape[INLAYI_M]);
    double n = (double)inlayi_divide_up(search->extents[INLAYI_N], shape[INLAYI_N]);
    double k = (double)inlayi_divide_up(search->extents[INLAYI_K], shape[INLAYI_K]);
    double rows = m, columns = n;
    while (rows * columns > (double)search->room)
        *(rows > columns ? &rows : &columns) *= 0.75;
    return m * n * (k / rows + k / columns + sum_weight + k / multiplications_per_move);
}

static inline void inlayi_try_shape(inlayi_shape_search *search, const int64_t sides[3]) {
    if (sides[INLAYI_K] < 2 ||
        (search->kind == INLAYI_SPLIT_NESTED && (search->c_grid[INLAYI_M] % sides[INLAYI_M] != 0 ||
                                                 search->c_grid[INLAYI_N] % sides[INLAYI_N] != 0)))
        return;
    const inlayi_shape shape = {search->kind,
                                {sides[INLAYI_M], sides[INLAYI_N], sides[INLAYI_K]},
                                inlayi_split_cost(search, sides)};
    if (search->count < INLAYI_LENGTH(search->best))
        search->count++;
    else if (shape.cost >= search->best[search->count - 1].cost)
        return;
    int at = search->count - 1;
    for (; at > 0 && shape.cost < search->best[at - 1].cost; at--)
        search->best[at] = search->best[at - 1];
    search->best[at] = shape;
}

enum { INLAYI_MAX_DIVISORS = 1600 }; // of any int

static inline int inlayi_divisors(int number, int divisors[INLAYI_MAX_DIVISORS]) {
    int count = 0;
    for (int divisor = 1; divisor <= number / divisor; divisor++) {
        if (number % divisor == 0)
            divisors[count++] = divisor;
        if (number % divisor == 0 && divisor != number / divisor)
            divisors[count++] = number / divisor;
    }
    return count;
}

// Tries every shape of exactly `ranks` ranks.
static inline void inlayi_try_shapes(inlayi_shape_search *search, int ranks) {
    int divisors[INLAYI_MAX_DIVISORS], count = inlayi_divisors(ranks, divisors);
    for (int i = 0; i < count; i++) {
        for (int j = 0, rest = ranks / divisors[i]; j < count; j++) {
            const int64_t shape[] = {divisors[i], divisors[j], rest / divisors[j]};
            if (rest % divisors[j] == 0)
                inlayi_try_shape(search, shape);
        }
    }
}

// Split-k works on the ranks of the largest of the three grids.
static inline int inlayi_split_anchor(const inlay_gemm_desc *desc) {
    int anchor = INLAYI_C;
    for (int i = INLAYI_A; i <= INLAYI_B; i++)
        if (inlayi_grid_size(inlayi_matrix_in(desc, i)) >
            inlayi_grid_size(inlayi_matrix_in(desc, anchor)))
            anchor = i;
    return anchor;
}

static inline int inlayi_split_ranks(const inlay_gemm_desc *desc) {
    return (int)inlayi_grid_size(inlayi_matrix_in(desc, inlayi_split_anchor(desc)));
}

// The cheapest shapes of this kind for `ranks` ranks. There is always one.
static inline inlayi_shape_search inlayi_search_shapes(const inlayi_plan *plan,
                                                       inlayi_split_kind kind, int ranks) {
    const inlayi_axis *c = plan->operands[INLAYI_C].axes;
    inlayi_shape_search search = {
        kind,
        {c[0].extent, c[1].extent, inlayi_operand_axis(&plan->operands[INLAYI_A], INLAYI_K).extent},
        plan->limit / inlayi_max(1, 4 * plan->element),
        {c[0].positions, c[1].positions},
        {{kind, {1, 1, 1}, 0}},
        0};
    int64_t most_idle = kind == INLAYI_SPLIT_CUBE ? inlayi_min(ranks / 5, 32) : 0;
    for (int idle = 0; idle <= most_idle; idle++)
        inlayi_try_shapes(&search, ranks - idle);
    search.count = (int)inlayi_max(1, search.count);
    return search;
}

// One coordinate of a nested grid may cover several neighbouring owners of a matrix. Their blocks
// are then merged, so that each index is assigned to a rank in the same grid line as its owner.
static inline void inlayi_follow_owners(inlayi_plan *plan, int dimension) {
    inlayi_axis owner_axes[2], work = plan->partitions[dimension].axis;
    inlayi_owner_axes(plan, dimension, owner_axes);
    const inlayi_axis owner_axis = owner_axes[0];
    int owners = work.slot_step / owner_axis.slot_step;
    if (owners < 2 || work.slot_step % owner_axis.slot_step != 0 ||
        owner_axis.positions % owners != 0 ||
        owners >= inlayi_min(owner_axis.positions, inlayi_block_count(owner_axis)))
        return;
    inlayi_axis joined = inlayi_make_axis(
        owner_axis.extent, owners * owner_axis.block,
        owner_axis.first + (owners - 1 - owner_axis.source % owners) * owner_axis.block,
        work.positions, owner_axis.source / owners % work.positions);
    joined.slot_step = work.slot_step;
    if (work.positions > 1 && inlayi_is_balanced(joined))
        plan->partitions[dimension] = inlayi_partition_of(joined, 1);
}

static inline void inlayi_split_k(inlayi_plan *plan, const inlay_gemm_desc *desc,
                                  const inlayi_shape *shape) {
    const bool nested = shape->kind == INLAYI_SPLIT_NESTED;
    const bool by_columns = nested && desc->c.column_major;
    const int fastest_first[] = {by_columns ? INLAYI_M : INLAYI_N, INLAYI_K,
                                 by_columns ? INLAYI_N : INLAYI_M};
    int slots = 1;
    for (int i = 0; i < INLAYI_LENGTH(fastest_first); i++) {
        int dimension = fastest_first[i], positions = (int)shape->sides[dimension];
        plan->partitions[dimension] =
            inlayi_choose_partition(plan, dimension, positions, slots, dimension == INLAYI_K);
        if (nested)
            inlayi_follow_owners(plan, dimension);
        slots *= positions;
    }
    plan->algorithm = INLAY_SPLIT_K;
    plan->idle_slots = inlayi_split_ranks(desc) - slots;
    inlayi_anchor_at(plan, desc, inlayi_split_anchor(desc));
}

#endif
