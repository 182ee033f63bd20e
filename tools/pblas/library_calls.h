// The library's calls for each routine, on each path.
#ifndef INLAY_PBLAS_LIBRARY_CALLS_H
#define INLAY_PBLAS_LIBRARY_CALLS_H

#include "tools/pblas/routines.h"
#include "tools/pblas/workspaces.h"

// Whether it is not worth starting workers or GPUs.
bool library_finds_small(const operation *call);

// `own` has this rank's scalars. Only for p?gemm may those of `call` differ from them.
inlay_status library_run_as_tasks(operation *call, const inlayi_scalars *own,
                                  inlay_context *context);
inlay_status library_run_direct(operation *call, const inlayi_scalars *own, const workspace *room,
                                inlayi_mpi_channel *channel, int rank);

#endif
