// The collectives of exchange plans. With one rank there may be no MPI, and none of these calls it.
#ifndef INLAYI_COMM_MPI_EXCHANGE_H
#define INLAYI_COMM_MPI_EXCHANGE_H

#include "mpi_transport.h"

// Starts an in-place all-reduce with MPI_MIN.
static inline int inlayi_mpi_iallreduce_min(const inlayi_transport *transport,
                                            inlayi_mpi_calls *calls, int64_t *values, int count) {
    return MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_INT64_T, MPI_MIN,
                          inlayi_mpi_ranks(transport), &calls->requests[calls->count++]);
}

// The other ranks of one side of a plan, and where their entries are in its buffer.
typedef struct inlayi_neighbours {
    int count;
    int *ranks, *entries, *starts;
} inlayi_neighbours;

// Duplicates the communicator, to isolate the channel's messages. Collective.
static inline inlay_status inlayi_mpi_channel_open(const inlayi_transport *transport,
                                                   inlayi_mpi_channel *channel) {
    INLAY_TRY(INLAYI_MPI(MPI_Comm_dup, inlayi_mpi_ranks(transport), &channel->communicator));
    channel->owns_communicator = true;
    return inlay_ok();
}

// For inlayi_mpi_channel_alltoall. Collective.
static inline inlay_status inlayi_mpi_channel_open_graph(const inlayi_transport *transport,
                                                         inlayi_mpi_channel *channel,
                                                         const inlayi_neighbours *to,
                                                         const inlayi_neighbours *from) {
    INLAY_TRY(INLAYI_MPI(MPI_Dist_graph_create_adjacent, inlayi_mpi_ranks(transport), from->count,
                         from->ranks, from->entries, to->count, to->ranks, to->entries,
                         MPI_INFO_NULL, 0, &channel->communicator));
    channel->owns_communicator = true;
    return INLAYI_MPI(MPI_Comm_set_errhandler, channel->communicator, MPI_ERRORS_RETURN);
}

static inline int inlayi_mpi_channel_alltoall(inlayi_mpi_channel *channel, MPI_Datatype entry,
                                              const void *out, const inlayi_neighbours *to,
                                              void *in, const inlayi_neighbours *from) {
    return MPI_Ineighbor_alltoallv(out, to->entries, to->starts, entry, in, from->entries,
                                   from->starts, entry, channel->communicator,
                                   &channel->calls.requests[channel->calls.count++]);
}

#endif
