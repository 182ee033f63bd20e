// Inlay over MPI: all of inlay.h, and contexts of several ranks. Build with mpicc.
#ifndef INLAY_INLAY_MPI_H
#define INLAY_INLAY_MPI_H

#include <mpi.h>

#include "allreduce.h"
#include "exchange.h"
#include "global.h"
#include "halo.h"
#include "inlay.h"
#include "sparse.h"

// As inlay_open, over a duplicate of an intracommunicator. Collective, and every rank gets the same
// status. Ranks may differ in their options and devices. The application initialises MPI first, at
// any thread level, and finalises it after inlay_close. Below MPI_THREAD_SERIALIZED, only the
// opening thread may call on the context.
//
// A collective call blocks until the other ranks make theirs. Submitting does not. Only under
// MPI_THREAD_MULTIPLE do messages move between calls: see docs/tasks.md. A killed process ends the
// job, as with any MPI program.
INLAY_API inlay_status inlay_open_mpi(MPI_Comm communicator, const inlay_options *options,
                                      inlay_context **context);

// The same for a Fortran communicator. inlay.f90 is the module that calls it.
INLAY_API inlay_status inlay_open_mpi_fortran(MPI_Fint communicator, const inlay_options *options,
                                              inlay_context **context);

// A committed MPI datatype for one item, with the same elements and bounds. The caller frees it
// with MPI_Type_free, and may destroy `type` first. It calls MPI, so MPI's thread level applies.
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
