// A channel carries messages that both ranks know of, in order. Exchange plans, files and the
// drop-in's small calls use one. Tasks cannot, since their messages become ready in any order:
// those go through transport.h, where a receive first asks for its data, which takes longer.
//
// The calls that start or test messages return MPI's error code, since copying a status would take
// longer than the call itself. One thread at a time uses a channel.
#ifndef INLAYI_COMM_MPI_CHANNEL_H
#define INLAYI_COMM_MPI_CHANNEL_H

#include <limits.h>

#include "mpi_library.h"

// Requests that are tested and waited for together.
typedef struct inlayi_mpi_calls {
    MPI_Request *requests;
    int count, capacity;
} inlayi_mpi_calls;

// Makes room for `more` requests.
static inline bool inlayi_mpi_calls_reserve(inlayi_mpi_calls *calls, int64_t more) {
    const int64_t capacity = 2 * (int64_t)calls->count + more;
    if (more <= calls->capacity - calls->count)
        return true;
    if (capacity > INT_MAX || !INLAYI_RESIZE(MPI_Request, &calls->requests, capacity))
        return false;
    calls->capacity = (int)capacity;
    return true;
}

static inline int inlayi_mpi_calls_test(inlayi_mpi_calls *calls) {
    int done = 1;
    int code = calls->count
                   ? MPI_Testall(calls->count, calls->requests, &done, inlayi_mpi_no_statuses())
                   : MPI_SUCCESS;
    if (done || code != MPI_SUCCESS)
        calls->count = 0;
    return code;
}

static inline int inlayi_mpi_calls_wait(inlayi_mpi_calls *calls) {
    int count = calls->count;
    calls->count = 0;
    return count ? MPI_Waitall(count, calls->requests, inlayi_mpi_no_statuses()) : MPI_SUCCESS;
}

// MPI sends a short message at once, and a longer one after a handshake, which costs more than a
// few short ones. This is just under the lowest of the usual eager limits, Open MPI's within a
// node.
enum { INLAYI_EAGER_BYTES = 4000 };

// It starts zeroed. Set the two sizes before opening it.
typedef struct inlayi_mpi_channel {
    int64_t max_bytes;   // in one MPI message
    int64_t split_bytes; // a message up to this size goes in short parts
    MPI_Comm communicator;
    int tag;
    bool owns_communicator;
    inlayi_mpi_calls calls;
} inlayi_mpi_channel;

// The size of the parts in which a message travels.
static inline int64_t inlayi_part_bytes(const inlayi_mpi_channel *channel, int64_t bytes) {
    return inlayi_min(bytes <= channel->split_bytes ? (int64_t)INLAYI_EAGER_BYTES : INT64_MAX,
                      channel->max_bytes);
}

static inline int64_t inlayi_part_count(const inlayi_mpi_channel *channel, int64_t bytes) {
    return inlayi_divide_up(bytes, inlayi_part_bytes(channel, bytes));
}

// Opens a zeroed channel on the program's own communicator of `size` ranks, since MPICH allows only
// about 2000 duplicates. It uses the highest tag, which is above all those of the BLACS. Within a
// node, messages are split because Open MPI's rendezvous needs a system call, which takes longer
// than five eager messages. Collective.
static inline inlay_status inlayi_mpi_channel_borrow(MPI_Comm communicator, int size,
                                                     inlayi_mpi_channel *channel) {
    MPI_Comm node = MPI_COMM_NULL;
    int neighbours = 0;
    INLAY_TRY(INLAYI_MPI(MPI_Comm_split_type, communicator, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL,
                         &node));
    MPI_Comm_size(node, &neighbours);
    MPI_Comm_free(&node);
    channel->max_bytes = INLAYI_GIB;
    channel->split_bytes = neighbours == size ? 5 * INLAYI_EAGER_BYTES : 0;
    channel->communicator = communicator;
    return inlayi_mpi_max_tag(&channel->tag);
}

// The channel's calls must be complete.
static inline void inlayi_mpi_channel_close(inlayi_mpi_channel *channel) {
    if (channel->owns_communicator && inlayi_mpi_is_running(NULL))
        MPI_Comm_free(&channel->communicator);
    free(channel->calls.requests);
}

// Starts a send or a receive. `calls` must have room for its parts. These are not persistent
// requests, which would miss Open MPI's fast path for short messages.
static inline int inlayi_mpi_channel_post(inlayi_mpi_channel *channel, bool sends, int peer,
                                          char *data, int64_t bytes) {
    const int64_t part = inlayi_part_bytes(channel, bytes);
    int code = MPI_SUCCESS;
    for (int64_t done = 0; done < bytes && code == MPI_SUCCESS; done += part) {
        MPI_Request *request = &channel->calls.requests[channel->calls.count++];
        const int count = (int)inlayi_min(bytes - done, part), tag = channel->tag;
        code = sends ? MPI_Isend(data + done, count, MPI_BYTE, peer, tag, channel->communicator,
                                 request)
                     : MPI_Irecv(data + done, count, MPI_BYTE, peer, tag, channel->communicator,
                                 request);
    }
    return code;
}

// Starts a send, which is complete once the channel's calls are.
static inline inlay_status inlayi_mpi_channel_send(inlayi_mpi_channel *channel, int peer,
                                                   char *data, int64_t bytes) {
    if (!inlayi_mpi_calls_reserve(&channel->calls, inlayi_part_count(channel, bytes)))
        return inlayi_no_memory("MPI requests");
    return inlayi_mpi_status("MPI_Isend",
                             inlayi_mpi_channel_post(channel, true, peer, data, bytes));
}

// Blocks until the peer's next message has arrived. For ranks that have not compared their sizes.
static inline inlay_status inlayi_mpi_channel_receive(const inlayi_mpi_channel *channel, int peer,
                                                      char *data, int64_t bytes) {
    const int64_t part = inlayi_part_bytes(channel, bytes);
    for (int64_t done = 0; done < bytes; done += part) {
        MPI_Status status;
        int expected = (int)inlayi_min(bytes - done, part), count = 0, kind = MPI_SUCCESS;
        int code = MPI_Recv(data + done, expected, MPI_BYTE, peer, channel->tag,
                            channel->communicator, &status);
        if (code != MPI_SUCCESS)
            MPI_Error_class(code, &kind);
        if (kind != MPI_SUCCESS && kind != MPI_ERR_TRUNCATE)
            return inlayi_mpi_status("MPI_Recv", code);
        MPI_Get_count(&status, MPI_BYTE, &count);
        if (kind == MPI_ERR_TRUNCATE || count != expected)
            return inlay_error(INLAY_MISMATCH,
                               "rank %d did not send the %d bytes expected; every rank must make "
                               "the same calls, with the same sizes and layouts",
                               peer, expected);
    }
    return inlay_ok();
}

#endif
