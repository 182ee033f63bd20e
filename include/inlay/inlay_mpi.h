// Include this header to use Inlay on several ranks, and build with mpicc. It has all of inlay.h,
// and adds the calls that need MPI.
#ifndef INLAY_INLAY_MPI_H
#define INLAY_INLAY_MPI_H

#include <mpi.h>

#include "allreduce.h"
#include "exchange.h"
#include "global.h"
#include "halo.h"
#include "inlay.h"
#include "sparse.h"

// Opens a context on the ranks of an intracommunicator, and is otherwise like inlay_open. Inlay
// works on its own duplicate of the communicator. Collective, and every rank gets the same status.
// The ranks may have different options and devices.
//
// Initialise MPI first, at any thread level, and finalise it after inlay_close. Below
// MPI_THREAD_SERIALIZED, only the thread that opened the context may call it. Messages move between
// Inlay's calls only under MPI_THREAD_MULTIPLE: see docs/tasks.md.
//
// A call that is marked "collective" blocks until the other ranks have made it. Submitting a task
// is not such a call. A killed process ends the job, as in any MPI program.
INLAY_API inlay_status inlay_open_mpi(MPI_Comm communicator, const inlay_options *options,
                                      inlay_context **context);

// Does the same for a Fortran communicator. The module in inlay.f90 calls it.
INLAY_API inlay_status inlay_open_mpi_fortran(MPI_Fint communicator, const inlay_options *options,
                                              inlay_context **context);

// Makes a committed MPI datatype with the elements and bounds of one item of `type`. The caller
// frees it with MPI_Type_free, and may destroy `type` first. This calls MPI, so MPI's thread level
// applies.
INLAY_API inlay_status inlay_datatype_to_mpi(inlay_datatype type, MPI_Datatype *made);

#ifdef INLAYI_DECLARE_ONLY
static inline inlay_status inlayi_checked_open_mpi(MPI_Comm communicator,
                                                   const inlay_options *options,
                                                   inlay_context **context) {
    INLAY_TRY(inlayi_check_version());
    return inlay_open_mpi(communicator, options, context);
}
#define inlay_open_mpi inlayi_checked_open_mpi

static inline inlay_status inlayi_checked_open_mpi_fortran(MPI_Fint communicator,
                                                           const inlay_options *options,
                                                           inlay_context **context) {
    INLAY_TRY(inlayi_check_version());
    return inlay_open_mpi_fortran(communicator, options, context);
}
#define inlay_open_mpi_fortran inlayi_checked_open_mpi_fortran
#else
#include "../../runtime/comm/mpi_datatype.h"
#include "../../runtime/comm/mpi_transport.h"
#include "../../runtime/exchange/api.h"
#include "../../runtime/global/api.h"
#include "../../runtime/sparse/api.h"
#include "../../runtime/sparse/redistribute.h"

INLAY_API inlay_status inlay_open_mpi(MPI_Comm communicator, const inlay_options *options,
                                      inlay_context **context) {
    inlayi_may_write(context);
    inlayi_transport transport;
    INLAY_TRY(inlayi_mpi_open(communicator, &transport));
    return inlayi_open(&transport, options, context);
}

INLAY_API inlay_status inlay_open_mpi_fortran(MPI_Fint communicator, const inlay_options *options,
                                              inlay_context **context) {
    inlayi_may_write(context);
    return inlay_open_mpi(inlayi_mpi_from_fortran(communicator), options, context);
}

INLAY_API inlay_status inlay_datatype_to_mpi(inlay_datatype type, MPI_Datatype *made) {
    inlayi_may_write(made);
    return inlayi_datatype_to_mpi(type, made);
}
#endif

#endif
