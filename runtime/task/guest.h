// A layer above the tasks that passes messages of its own, as exchange plans do. It takes part in
// the census, so that a rank which is blocked on those messages is not left to hang either.
#ifndef INLAYI_TASK_GUEST_H
#define INLAYI_TASK_GUEST_H

#include <inlay/context.h>

typedef struct inlayi_guest_ops {
    // Is called while `blocked`. Never blocks, and returns whether anything happened.
    bool (*advance)(inlay_context *);

    // Is called just before this rank answers a census.
    void (*answer)(inlay_context *);

    // Is called on every rank once a census has found them all finished, or all stuck. Returns
    // true, on all of them, if they are only waiting for messages of the guest's that will arrive.
    bool (*settle)(inlay_context *, bool finished);

    void (*close)(inlay_context *);
} inlayi_guest_ops;

typedef struct inlayi_guest {
    const inlayi_guest_ops *ops; // NULL if there is none
    void *state;
    bool blocked; // the calling thread is waiting for its messages
} inlayi_guest;

#endif
