// The one context that runs the large calls of every grid, a call at a time. Every failure ends the
// job.
#ifndef INLAY_PBLAS_SHARED_CONTEXT_H
#define INLAY_PBLAS_SHARED_CONTEXT_H

#include "runtime/tools.h"

// What a grid keeps. Its owner sets the first two, and the rest starts zeroed. It must stay where
// it is, and is for one thread at a time.
typedef struct context_user {
    MPI_Comm communicator;
    int size;

    inlayi_connection *connection; // closed while the grid is idle, if too many others have one
    int64_t process;               // that counts it among the context's users, or 0
} context_user;

// Collective over the grid, whose ranks must all be in the call already: one that held the context
// while it waited for a late rank could be what that rank is waiting for. Blocks while the context
// serves another grid.
inlay_context *shared_context_take(context_user *user, const char *name, bool log);

// After the call's last wait. Adds what the devices did to the report.
void shared_context_give_back(context_user *user, bool log);

// For a grid that has ended. The last one closes the context. It waits for no other rank.
void shared_context_leave(context_user *user);

// Does nothing during a call. Thread-safe.
void shared_context_trim(void);

// In a forked child, which has none of the workers, and so opens a context of its own.
void shared_context_forget(void);

#endif
