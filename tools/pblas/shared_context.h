// The single context that runs the large calls of all grids, one call at a time. Every failure ends
// the job.
#ifndef INLAY_PBLAS_SHARED_CONTEXT_H
#define INLAY_PBLAS_SHARED_CONTEXT_H

#include "tools/common.h"

// A grid's state. The owner sets the first two members, and zeroes the rest. It must not move, and
// is for one thread at a time.
typedef struct context_user {
    MPI_Comm communicator;
    int size;

    inlayi_connection *connection; // closed while the grid is idle, if too many others are open
    int64_t process;               // users.process when this was counted as a user, or 0
    int64_t generation;            // of the context that it last used
    bool all_are_ready;            // the owner may set it for one call; see shared_context_is_ready
} context_user;

// Whether this rank could take the context with no message. If all ranks of the grid are found to
// be ready, shared_context_take spares them two reductions.
bool shared_context_is_ready(const context_user *user);

// Collective over the grid, whose ranks must all be in the call already: a rank that held the
// context while waiting for a late rank could deadlock with it. Blocks while the context serves
// another grid.
inlay_context *shared_context_take(context_user *user, const char *name, bool log);

// Call after the call's last wait. Adds the devices' statistics to the report.
void shared_context_give_back(context_user *user, bool log);

// Call when a grid ends. The last grid closes the context. Not collective.
void shared_context_leave(context_user *user);

// Does nothing during a call. Thread-safe.
void shared_context_trim(void);

// Call in a forked child, which has none of the workers, and so opens its own context.
void shared_context_forget(void);

#endif
