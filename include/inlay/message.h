// Messages between local tasks, for algorithms in which each rank submits only its own share of the
// work. docs/tasks.md is the manual. Any thread may make these calls, as context.h describes.
//
// A send reads its datum and a receive overwrites its datum, and both are ordered among the tasks
// like any other access. A send is matched with a receive by peer, operation and key. Messages that
// share all three go one after another, in the order of submission. If a send depends on a failed
// task, its receive is cancelled.
//
// Submit messages in an order that would not deadlock if every send and receive blocked until it
// was matched. For example, if two ranks swap data, one sends first and the other receives first. A
// rank starts only a limited number of tasks and messages at a time, in the order of submission, so
// another order may make the wait fail with INLAY_MISMATCH.
#ifndef INLAY_MESSAGE_H
#define INLAY_MESSAGE_H

#include "task.h"

typedef struct inlay_message {
    int peer;           // another rank
    uint32_t operation; // with `key`, any numbers that identify the message
    uint64_t key;
    inlay_data data;         // a local datum with a type, or "none" for an empty message
    const inlay_task *after; // control dependencies, as for a local task
    int after_count;
} inlay_message;

// These submit a message as inlay_submit does a task, and it is complete at the next wait. The two
// ends must have the same type and number of elements, but may have different layouts. `message` is
// not kept, and `task` may be NULL.
INLAY_API inlay_status inlay_send(inlay_context *context, const inlay_message *message,
                                  inlay_task *task);
INLAY_API inlay_status inlay_receive(inlay_context *context, const inlay_message *message,
                                     inlay_task *task);

#endif
