// A launch that a team of threads shares. The range is cut into parts by its size alone, and their
// reductions are combined in a fixed order, so the result does not depend on the team.
#ifndef INLAYI_KERNEL_PARALLEL_H
#define INLAYI_KERNEL_PARALLEL_H

#include "../../backends/common/team.h"
#include "walk.h"

// The cost of an item is unknown. So a larger range gets both more and longer parts, which suits
// many threads as well as a cheap body.
static inline int64_t inlayi_part_items(int64_t items) {
    int64_t length = INLAYI_LANES;
    while (length / 64 < items / length || items / length > 4096)
        length *= 2;
    return length;
}

typedef struct inlayi_parallel_launch {
    const inlay_kernel *kernel;
    const inlay_argument *arguments;
    inlayi_walk whole;
    int64_t part_items, parts;
    int64_t *totals; // for each reduction, an array with an element of its type for each part
} inlayi_parallel_launch;

// NOLINTBEGIN(bugprone-macro-parentheses): `type` is one
#define INLAYI_TOTALS_AS(type)                                                                     \
    if (count == 0)                                                                                \
        INLAYI_FOR_TYPE(inlayi_reset, type)(reduction->role, (type *)result);                      \
    else                                                                                           \
        INLAYI_FOR_TYPE(inlayi_combine_lanes, type)                                                \
    (reduction->role, (type *)result, (type *)totals, count);                                      \
    return
// NOLINTEND(bugprone-macro-parentheses)

// Combines `count` totals into the result. If `count` is 0, sets the result to the reduction's
// identity.
static inline void inlayi_combine_totals(const inlayi_listed *reduction, void *result, void *totals,
                                         int64_t count) {
    switch (reduction->number) {
    case INLAY_INT32:
        INLAYI_TOTALS_AS(int32_t);
    case INLAY_INT64:
        INLAYI_TOTALS_AS(int64_t);
    case INLAY_FLOAT:
        INLAYI_TOTALS_AS(float);
    default:
        INLAYI_TOTALS_AS(double);
    }
}

static inline void inlayi_launch_part(void *argument, int64_t part, int member) {
    const inlayi_parallel_launch *launch = (const inlayi_parallel_launch *)argument;
    inlay_argument arguments[INLAYI_MAX_LISTED];
    void *totals[INLAYI_MAX_REDUCTIONS];
    int count = 0, reductions = 0;
    (void)member;
    INLAYI_FOR_LISTED (parameter, launch->kernel, INLAYI_PARAMETERS) {
        arguments[count] = launch->arguments[count];
        if (parameter->role & INLAYI_REDUCTIONS) {
            totals[reductions] = (char *)(launch->totals + reductions * launch->parts) +
                                 part * (int64_t)parameter->bytes;
            inlayi_combine_totals(parameter, totals[reductions], NULL, 0);
            arguments[count].value = &totals[reductions++];
        }
        count++;
    }
    const inlayi_walk walk =
        inlayi_walk_part(launch->whole, part * launch->part_items, launch->part_items);
    launch->kernel->internal.run_on_cpu(&walk, arguments);
}

static inline inlay_status inlayi_run_on_team(const inlayi_thread_team *team,
                                              const inlay_kernel *kernel,
                                              const inlay_argument *arguments,
                                              const inlayi_walk *whole) {
    const int64_t part_items = inlayi_part_items(whole->left);
    const int64_t parts = inlayi_divide_up(whole->left, part_items);
    int64_t *totals = INLAYI_NEW(int64_t, parts * inlayi_count_listed(kernel, INLAYI_REDUCTIONS));
    inlayi_parallel_launch launch = {kernel, arguments, *whole, part_items, parts, totals};
    if (!totals)
        return inlayi_no_memory("the partial results of a launch");
    inlayi_team_run(team, inlayi_launch_part, &launch, parts);
    INLAYI_FOR_LISTED (parameter, kernel, INLAYI_PARAMETERS) {
        const inlay_argument *argument = arguments++;
        if (!(parameter->role & INLAYI_REDUCTIONS))
            continue;
        inlayi_combine_totals(parameter, inlayi_pointer_in(argument), totals, parts);
        totals += parts;
    }
    free(launch.totals);
    return inlay_ok();
}

#endif
