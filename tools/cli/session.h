// One run of the program: its ranks, and its Inlay context.
#ifndef INLAY_CLI_SESSION_H
#define INLAY_CLI_SESSION_H

#include <inlay/inlay.h>

#include "runtime/comm/transport.h"

typedef struct session {
    inlayi_transport ranks; // for the program's own messages; it exists before the context does
    inlay_context *context;
    bool started_mpi;
} session;

// Starts MPI if a launcher started several ranks. Whatever the status, `ranks.rank` is then set,
// and the caller ends the session.
inlay_status session_start(session *session);
void session_end(session *session);

// These three are collective. They are the only calls that need the whole runtime, and having them
// in one file compiles it once.
inlay_status session_open(session *session, const inlay_options *options);
inlay_status session_gemm(session *session, const inlay_gemm_desc *gemm);
inlay_status session_close(session *session);

// The one that session_gemm runs; INLAY_CHOOSE_ALGORITHM if C does not change.
inlay_algorithm session_algorithm(const session *session, const inlay_gemm_desc *gemm);

// How much of K this processor's GEMM takes in one pass over C. It needs no context.
int64_t session_kernel_depth(void);

#endif
