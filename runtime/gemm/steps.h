// The order in which K is summed, and its division into steps. Pure, and the same on every rank.
//
// A sum may be taken in any order, so blocks of K that have the same owner in A and the same owner
// in B are taken together. That is what merges small blocks into large panels: however fine the
// distribution, a step's panel comes from one place, in one message.
#ifndef INLAYI_GEMM_STEPS_H
#define INLAYI_GEMM_STEPS_H

#include "plan.h"

// Indices of K that lie in one block of A and one block of B.
typedef struct inlayi_span_of_k {
    int64_t start, length;
    int64_t owners; // its position in A and its position in B, as one number
} inlayi_span_of_k;

typedef struct inlayi_steps {
    const inlayi_plan *plan;
    int64_t read; // how much of K has gone into batches

    // K is sorted a batch at a time, so that memory does not grow with it.
    inlayi_span_of_k *batch;
    int capacity, count, next;
    int64_t class_left; // indices in the batch that have the owners of `batch[next]`

    // The current step.
    inlayi_span_of_k *spans;
    int span_count;
    int64_t width;
} inlayi_steps;

static inline void inlayi_steps_close(inlayi_steps *steps) {
    free(steps->batch);
    free(steps->spans);
}

// On failure, close it.
static inline inlay_status inlayi_steps_open(inlayi_steps *steps, const inlayi_plan *plan) {
    inlayi_axis a = plan->operands[INLAYI_A].inner, b = plan->operands[INLAYI_B].inner;
    steps->plan = plan;
    steps->capacity = (int)inlayi_min(
        inlayi_min(a.extent / a.block, 32768) + inlayi_min(b.extent / b.block, 32768) + 1, 65536);
    steps->batch = INLAYI_NEW(inlayi_span_of_k, steps->capacity);
    steps->spans = INLAYI_NEW(inlayi_span_of_k, inlayi_min(plan->depth, steps->capacity));
    return steps->batch && steps->spans ? inlay_ok() : inlayi_no_memory("the steps of a GEMM");
}

static inline void inlayi_steps_rewind(inlayi_steps *steps) {
    steps->read = steps->class_left = 0;
    steps->count = steps->next = 0;
}

static inline int inlayi_compare_spans(const void *left, const void *right) {
    const inlayi_span_of_k *a = (const inlayi_span_of_k *)left;
    const inlayi_span_of_k *b = (const inlayi_span_of_k *)right;
    if (a->owners != b->owners)
        return a->owners < b->owners ? -1 : 1;
    return (a->start > b->start) - (a->start < b->start);
}

static inline void inlayi_read_batch(inlayi_steps *steps) {
    inlayi_axis a = steps->plan->operands[INLAYI_A].inner;
    inlayi_axis b = steps->plan->operands[INLAYI_B].inner;
    steps->count = steps->next = 0;
    while (steps->count < steps->capacity && steps->read < a.extent) {
        inlayi_span_of_k *span = &steps->batch[steps->count++];
        span->start = steps->read;
        span->length = inlayi_min(inlayi_axis_run(a, span->start), inlayi_axis_run(b, span->start));
        span->owners = (int64_t)inlayi_axis_owner(a, span->start) * b.positions +
                       inlayi_axis_owner(b, span->start);
        steps->read += span->length;
    }
    qsort(steps->batch, (size_t)steps->count, sizeof *steps->batch, inlayi_compare_spans);
}

static inline int64_t inlayi_class_width(const inlayi_steps *steps) {
    int64_t width = 0;
    for (int i = steps->next;
         i < steps->count && steps->batch[i].owners == steps->batch[steps->next].owners; i++)
        width += steps->batch[i].length;
    return width;
}

// Moves `width` indices of the current class from the batch to the step.
static inline void inlayi_take_indices(inlayi_steps *steps, int64_t width) {
    steps->width += width;
    steps->class_left -= width;
    while (width > 0) {
        inlayi_span_of_k *from = &steps->batch[steps->next];
        inlayi_span_of_k *to = &steps->spans[steps->span_count++];
        *to = *from;
        to->length = inlayi_min(from->length, width);
        from->start += to->length;
        from->length -= to->length;
        width -= to->length;
        steps->next += from->length == 0;
    }
}

// Moves on to the next step; false when K is used up.
static inline bool inlayi_next_step(inlayi_steps *steps) {
    // A product thinner than this wastes more than it costs to join the panels of several owners.
    const int64_t thin = 96, depth = steps->plan->depth;
    steps->width = steps->span_count = 0;
    if (steps->next == steps->count)
        inlayi_read_batch(steps);
    while (steps->next < steps->count) {
        if (steps->class_left == 0)
            steps->class_left = inlayi_class_width(steps);
        int64_t left = steps->class_left;
        if (steps->width > 0 && (left >= thin || steps->width + left > depth))
            break;
        int64_t parts = inlayi_max(1, inlayi_divide_up(left, depth));
        int64_t even = inlayi_round_up(inlayi_divide_up(left, parts), 8);
        inlayi_take_indices(steps, inlayi_min(inlayi_min(even, depth), left));
        if (left >= thin || steps->class_left > 0)
            break;
    }
    return steps->width > 0;
}

#endif
