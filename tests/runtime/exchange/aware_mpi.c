#include "tests/runtime/exchange/aware_mpi.h"

#include <mpi.h>

const sim_probe *aware_of;
int aware_messages;

int MPIX_Query_cuda_support(void) {
    return aware_of != NULL;
}

static void *contents_of(const void *data, int bytes, bool written) {
    void *contents =
        aware_of && bytes ? aware_of->reach(data, (size_t)bytes, written) : (void *)data;
    aware_messages += contents != data;
    return contents;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int MPI_Isend(const void *data, int bytes, MPI_Datatype type, int to, int tag, MPI_Comm ranks,
              MPI_Request *call) {
    return PMPI_Isend(contents_of(data, bytes, false), bytes, type, to, tag, ranks, call);
}

int MPI_Irecv(void *data, int bytes, MPI_Datatype type, int from, int tag, MPI_Comm ranks,
              MPI_Request *call) {
    return PMPI_Irecv(contents_of(data, bytes, true), bytes, type, from, tag, ranks, call);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
