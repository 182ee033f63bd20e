// Messages, for algorithms in which each rank submits only its own share, as local tasks.
//
// A send reads its datum and a receive overwrites its datum, ordered among the tasks like any
// other access. They are matched by peer, operation and key; those that share all three go one
// after another, in order. A sender that depends on a failed task cancels its receiver. The window
// admits work in order, so any two ranks must submit their messages in an order that one sequence
// of all the messages would explain; otherwise the wait may fail with INLAY_MISMATCH.
#ifndef INLAY_MESSAGE_H
#define INLAY_MESSAGE_H

#include "task.h"

typedef struct inlay_message {
    int peer; // another rank
    uint32_t operation;
    uint64_t key;
    inlay_data data;         // local and typed, or "none" to carry only the ordering
    const inlay_task *after; // control dependencies, as for a local task
    int after_count;
} inlay_message;

// Both ends must have the same type and number of elements; the layouts may differ. These return
// as inlay_submit does, and the message is complete at the next wait. `task` may be NULL.
INLAY_API inlay_status inlay_send(inlay_context *context, const inlay_message *message,
                                  inlay_task *task);
INLAY_API inlay_status inlay_receive(inlay_context *context, const inlay_message *message,
                                     inlay_task *task);

#endif
