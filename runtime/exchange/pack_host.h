// Packing and unpacking on the host.
#ifndef INLAYI_EXCHANGE_PACK_HOST_H
#define INLAYI_EXCHANGE_PACK_HOST_H

#include "../type/move.h"
#include "side.h"

// NOLINTBEGIN(bugprone-macro-parentheses): `number` is a type
#define INLAYI_ADD_AS(number)                                                                      \
    for (int64_t i = 0; i < bytes / (int64_t)sizeof(number); i++)                                  \
        ((number *)to)[i] += ((const number *)from)[i];                                            \
    return
// NOLINTEND(bugprone-macro-parentheses)

static inline void inlayi_add_run(inlay_type type, void *to, const void *from, int64_t bytes) {
    switch (inlay_real_type(type)) {
    case INLAY_DOUBLE:
        INLAYI_ADD_AS(double);
    case INLAY_FLOAT:
        INLAYI_ADD_AS(float);
    case INLAY_INT64:
        INLAYI_ADD_AS(uint64_t);
    case INLAY_INT32:
        INLAYI_ADD_AS(uint32_t);
    default:
        INLAYI_ADD_AS(uint8_t);
    }
}

typedef enum inlayi_pack_op { INLAYI_PACK, INLAYI_REPLACE, INLAYI_ACCUMULATE } inlayi_pack_op;

// Runs a batch's moves for one field, in order. Packing goes from `here` to `there`.
// NOLINTBEGIN(readability-non-const-parameter): they are written through `runs`
static inline void inlayi_batch_move(const inlayi_side *side, const inlayi_batch *batch,
                                     inlayi_pack_op op, inlay_type type, char *here, char *there) {
    const inlayi_side_move *move = side->moves + batch->first_move;
    const bool packs = op == INLAYI_PACK;
    for (const inlayi_side_move *end = move + batch->move_count; move < end; move++) {
        const inlayi_run_pairs runs = {packs ? there + move->there : here + move->here,
                                       packs ? here + move->here : there + move->there,
                                       packs ? move->there_pitch : move->here_pitch,
                                       packs ? move->here_pitch : move->there_pitch,
                                       NULL,
                                       NULL,
                                       move->count,
                                       move->bytes};
        if (op == INLAYI_ACCUMULATE)
            for (int64_t i = 0; i < runs.count; i++)
                inlayi_add_run(type, runs.to + i * runs.to_pitch, runs.from + i * runs.from_pitch,
                               runs.bytes);
        else if (runs.bytes ==
                 sizeof(double)) // the commonest size, and too short to be worth a call
            inlayi_move_runs_by(&runs, sizeof(double));
        else
            inlayi_move_runs(&runs, side->moved_bytes > INLAYI_UNCACHED_BYTES);
    }
}
// NOLINTEND(readability-non-const-parameter)

#endif
