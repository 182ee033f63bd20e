// One run of the program: its ranks, and its Inlay context.
#ifndef INLAY_CLI_SESSION_H
#define INLAY_CLI_SESSION_H

#include "tools/common.h"

typedef struct session {
    inlayi_transport ranks; // for the program's own messages; it exists before the context does
    inlay_context *context;
    bool started_mpi;
    double driver_seconds; // spent in starting drivers before MPI
} session;

// Starts MPI if a launcher started several ranks. Whatever the status, `ranks.rank` is then set,
// and the caller ends the session.
inlay_status session_start(session *session);
void session_end(session *session);

// These two are collective. `options` may be NULL.
inlay_status session_open(session *session, const inlay_options *options);
inlay_status session_close(session *session);

#endif
