// The barrier that ends an acquire or an unregister of shared data. What one rank waits for there
// may need tasks and messages of any other, which are served only inside a call. So no rank may
// return, and perhaps block in MPI, until all have what they need.
#ifndef INLAYI_CONTEXT_DATUM_BARRIER_H
#define INLAYI_CONTEXT_DATUM_BARRIER_H

#include "holders.h"
#include "shared_data.h"

static inline bool inlayi_barrier_round_is_over(const inlay_context *context, const void *user) {
    (void)user;
    return context->barrier[0].node->serial != context->barrier[0].serial &&
           context->barrier[1].node->serial != context->barrier[1].serial;
}

// A dissemination barrier. Its messages bypass the window, which may be waiting for ranks that have
// left.
static inline inlay_status inlayi_datum_barrier(inlay_context *context, const inlay_data *data) {
    const int rank = context->transport.rank, size = context->transport.size;
    inlayi_user_datum *user = inlayi_user_datum_of(data);
    inlayi_route route = inlayi_program_route(&context->remote, 0, ~user->sharing.identity);
    for (int64_t distance = 1; distance < size; distance *= 2) {
        for (int sends = 0; sends < 2; sends++) {
            inlayi_node *node = NULL;
            route.peer = (rank + (sends ? distance : size - distance)) % size;
            INLAY_TRY(inlayi_message_make(&context->remote, sends ? INLAYI_SEND : INLAYI_RECEIVE,
                                          route, NULL, 0, &node));
            context->barrier[sends] = inlayi_sched_add(&context->sched, node);
        }
        inlayi_note_activity(&context->remote);
        context->barrier_nodes += 2;
        inlay_status status =
            inlayi_await_datum(context, data, inlayi_barrier_round_is_over, &user);
        context->barrier_nodes -= 2;
        INLAY_TRY(status);
    }
    return inlay_ok();
}

// As inlayi_await_datum, after the call has been recorded. If a task that spans ranks has used the
// datum since the last wait, it then works until each rank's condition holds or never can.
static inline inlay_status inlayi_await_datum_on_all(inlay_context *context, const inlay_data *data,
                                                     inlayi_condition condition,
                                                     inlayi_user_datum **user) {
    inlay_status status = inlayi_await_datum(context, data, condition, user);
    if (inlayi_data_fault(context, data) || !inlayi_is_in_use(&context->remote, &(*user)->sharing))
        return inlayi_pass_on(&status);
    inlay_status met = inlayi_datum_barrier(context, data);
    return status.code == INLAY_OK ? met : status;
}

#endif
