// The transport over MPI.
#ifndef INLAYI_COMM_MPI_TRANSPORT_H
#define INLAYI_COMM_MPI_TRANSPORT_H

#include <mpi.h>

#include "mpi_channel.h"
#include "transport.h"

typedef struct inlayi_mpi {
    MPI_Comm all, node;
    inlayi_mpi_channel channel; // on `all`, for when nothing else is in flight
    MPI_Message probed;
    // Parallel arrays. The first `count` requests are pending, and `done` tickets await collection.
    MPI_Request *requests;
    void **tickets, **done_tickets;
    int *indices;
    int count, done, capacity;
    // See inlayi_mpi_at_shutdown. While `stop` is set, MPI_COMM_SELF has the attribute `key`.
    void (*stop)(void *);
    void *stop_argument;
    int key;
} inlayi_mpi;

static inline MPI_Comm inlayi_mpi_ranks(const inlayi_transport *transport) {
    return ((const inlayi_mpi *)transport->state)->all;
}

static inline bool inlayi_mpi_make_room(void *state, int64_t calls) {
    inlayi_mpi *mpi = (inlayi_mpi *)state;
    if (calls <= mpi->capacity - mpi->count)
        return true;
    int64_t capacity = 2 * (mpi->count + calls);
    if (capacity > INT32_MAX || !INLAYI_RESIZE(MPI_Request, &mpi->requests, capacity) ||
        !INLAYI_RESIZE(void *, &mpi->tickets, capacity) ||
        !INLAYI_RESIZE(void *, &mpi->done_tickets, capacity) ||
        !INLAYI_RESIZE(int, &mpi->indices, capacity))
        return false;
    mpi->capacity = (int)capacity;
    return true;
}

// Makes room for one more request, at `requests[count]`.
static inline inlay_status inlayi_mpi_reserve(inlayi_mpi *mpi, void *ticket) {
    if (!inlayi_mpi_make_room(mpi, 1))
        return inlayi_no_memory("MPI requests");
    mpi->requests[mpi->count] = MPI_REQUEST_NULL;
    mpi->tickets[mpi->count] = ticket;
    return inlay_ok();
}

static inline inlay_status inlayi_mpi_send(void *state, const inlayi_envelope *envelope,
                                           const void *data, void *ticket) {
    inlayi_mpi *mpi = (inlayi_mpi *)state;
    INLAY_TRY(inlayi_mpi_reserve(mpi, ticket));
    return INLAYI_MPI(MPI_Isend, data, (int)envelope->bytes, MPI_BYTE, envelope->peer,
                      envelope->tag, mpi->all, &mpi->requests[mpi->count++]);
}

static inline inlay_status inlayi_mpi_probe(void *state, bool *found, inlayi_envelope *envelope) {
    inlayi_mpi *mpi = (inlayi_mpi *)state;
    MPI_Status status;
    int flag = 0, bytes = 0;
    // A probe that finds nothing makes progress before it returns, so the second sees what has just
    // arrived. That matters when the next chance comes only after a long task.
    for (int attempt = 0; attempt < 2 && !flag; attempt++)
        INLAY_TRY(INLAYI_MPI(MPI_Improbe, MPI_ANY_SOURCE, MPI_ANY_TAG, mpi->all, &flag,
                             &mpi->probed, &status));
    if (flag) {
        INLAY_TRY(INLAYI_MPI(MPI_Get_count, &status, MPI_BYTE, &bytes));
        envelope->peer = status.MPI_SOURCE;
        envelope->tag = status.MPI_TAG;
        envelope->bytes = bytes;
    }
    *found = flag;
    return inlay_ok();
}

static inline inlay_status inlayi_mpi_receive(void *state, const inlayi_envelope *envelope,
                                              void *data, void *ticket) {
    inlayi_mpi *mpi = (inlayi_mpi *)state;
    INLAY_TRY(inlayi_mpi_reserve(mpi, ticket));
    return INLAYI_MPI(MPI_Imrecv, data, (int)envelope->bytes, MPI_BYTE, &mpi->probed,
                      &mpi->requests[mpi->count++]);
}

static inline inlay_status inlayi_mpi_sum(void *state, uint64_t *values, int count, void *ticket) {
    inlayi_mpi *mpi = (inlayi_mpi *)state;
    INLAY_TRY(inlayi_mpi_reserve(mpi, ticket));
    return INLAYI_MPI(MPI_Iallreduce, MPI_IN_PLACE, values, count, MPI_UINT64_T, MPI_SUM, mpi->all,
                      &mpi->requests[mpi->count++]);
}

static inline inlay_status inlayi_mpi_completed(void *state, void **ticket) {
    inlayi_mpi *mpi = (inlayi_mpi *)state;
    if (mpi->done == 0 && mpi->count > 0) {
        int finished = 0, kept = 0;
        INLAY_TRY(INLAYI_MPI(MPI_Testsome, mpi->count, mpi->requests, &finished, mpi->indices,
                             inlayi_mpi_no_statuses()));
        for (int i = 0; i < mpi->count; i++) {
            if (mpi->requests[i] == MPI_REQUEST_NULL) {
                mpi->done_tickets[mpi->done++] = mpi->tickets[i];
            } else {
                mpi->requests[kept] = mpi->requests[i];
                mpi->tickets[kept++] = mpi->tickets[i];
            }
        }
        mpi->count = kept;
    }
    *ticket = mpi->done ? mpi->done_tickets[--mpi->done] : NULL;
    return inlay_ok();
}

static inline inlay_status inlayi_mpi_reduce(void *state, inlayi_reduction reduction, void *values,
                                             int count) {
    MPI_Datatype type = reduction == INLAYI_SUM_DOUBLE ? MPI_DOUBLE : MPI_INT64_T;
    MPI_Op op = MPI_SUM;
    if (reduction == INLAYI_MIN_INT64)
        op = MPI_MIN;
    if (reduction == INLAYI_MAX_INT64)
        op = MPI_MAX;
    return INLAYI_MPI(MPI_Allreduce, MPI_IN_PLACE, values, count, type, op,
                      ((inlayi_mpi *)state)->all);
}

static inline inlay_status inlayi_mpi_broadcast(void *state, void *data, int bytes, int root) {
    return INLAYI_MPI(MPI_Bcast, data, bytes, MPI_BYTE, root, ((inlayi_mpi *)state)->all);
}

static inline inlay_status inlayi_mpi_node_gather(void *state, const void *mine, int bytes,
                                                  void *all) {
    return INLAYI_MPI(MPI_Allgather, mine, bytes, MPI_BYTE, all, bytes, MPI_BYTE,
                      ((inlayi_mpi *)state)->node);
}

// The MPI type of a fixed-size record. It starts zeroed.
typedef struct inlayi_mpi_record {
    bool made;
    MPI_Datatype type;
} inlayi_mpi_record;

static inline inlay_status inlayi_mpi_record_make(inlayi_mpi_record *record, int bytes) {
    INLAY_TRY(INLAYI_MPI(MPI_Type_contiguous, bytes, MPI_BYTE, &record->type));
    record->made = true;
    return INLAYI_MPI(MPI_Type_commit, &record->type);
}

static inline void inlayi_mpi_record_free(inlayi_mpi_record *record) {
    if (record->made && inlayi_mpi_is_running(NULL))
        MPI_Type_free(&record->type);
}

static inline inlay_status inlayi_mpi_alltoall_counts(void *state, const int *sent, int *expected) {
    return INLAYI_MPI(MPI_Alltoall, sent, 1, MPI_INT, expected, 1, MPI_INT,
                      ((inlayi_mpi *)state)->all);
}

static inline inlay_status inlayi_mpi_alltoall_records(void *state, int record_bytes,
                                                       const inlayi_alltoall_buffer *out,
                                                       const inlayi_alltoall_buffer *in) {
    inlayi_mpi_record record = INLAYI_ZERO;
    inlay_status status = inlayi_mpi_record_make(&record, record_bytes);
    if (status.code == INLAY_OK)
        status = INLAYI_MPI(MPI_Alltoallv, out->records, out->counts, out->starts, record.type,
                            in->records, in->counts, in->starts, record.type,
                            ((inlayi_mpi *)state)->all);
    inlayi_mpi_record_free(&record);
    return status;
}

static inline inlay_status inlayi_mpi_sendrecv(void *state, inlayi_peer_buffer out,
                                               inlayi_peer_buffer in) {
    inlayi_mpi_channel *channel = &((inlayi_mpi *)state)->channel;
    INLAY_TRY(inlayi_mpi_channel_send(channel, out.peer, out.data, out.bytes));
    INLAY_TRY(inlayi_mpi_channel_receive(channel, in.peer, in.data, in.bytes));
    return inlayi_mpi_status("MPI_Waitall", inlayi_mpi_calls_wait(&channel->calls));
}

// Converting a handle while MPI is not running would end the process.
static inline MPI_Comm inlayi_mpi_from_fortran(MPI_Fint communicator) {
    return inlayi_mpi_is_running(NULL) ? MPI_Comm_f2c(communicator) : MPI_COMM_NULL;
}

static inline int inlayi_mpi_shuts_down(MPI_Comm self, int key, void *state, void *unused) {
    inlayi_mpi *mpi = (inlayi_mpi *)state;
    (void)self, (void)key, (void)unused;
    if (mpi->stop)
        mpi->stop(mpi->stop_argument);
    mpi->stop = NULL;
    return MPI_SUCCESS;
}

// MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF.
static inline inlay_status inlayi_mpi_at_shutdown(void *state, void (*stop)(void *),
                                                  void *argument) {
    inlayi_mpi *mpi = (inlayi_mpi *)state;
    if (!mpi->stop) {
        INLAY_TRY(INLAYI_MPI(MPI_Comm_create_keyval, MPI_COMM_NULL_COPY_FN, inlayi_mpi_shuts_down,
                             &mpi->key, NULL));
        INLAY_TRY(INLAYI_MPI(MPI_Comm_set_attr, MPI_COMM_SELF, mpi->key, mpi));
    }
    mpi->stop = stop;
    mpi->stop_argument = argument;
    return inlay_ok();
}

// A communicator with unfinished requests is not freed, since a later one could get their messages.
static inline void inlayi_mpi_disconnect(inlayi_mpi *mpi) {
    if (mpi->stop) {
        mpi->stop = NULL;
        MPI_Comm_delete_attr(MPI_COMM_SELF, mpi->key);
        MPI_Comm_free_keyval(&mpi->key);
    }
    if (inlayi_mpi_is_running(mpi) && mpi->node != MPI_COMM_NULL)
        MPI_Comm_free(&mpi->node);
    if (inlayi_mpi_is_running(mpi) && mpi->all != MPI_COMM_NULL &&
        mpi->count + mpi->channel.calls.count == 0)
        MPI_Comm_free(&mpi->all);
    inlayi_mpi_channel_close(&mpi->channel);
    free(mpi->requests);
    free(mpi->tickets);
    free(mpi->done_tickets);
    free(mpi->indices);
}

static inline void inlayi_mpi_close(void *state) {
    inlayi_mpi_disconnect((inlayi_mpi *)state);
    free(state);
}

static inline inlay_status inlayi_mpi_connect(MPI_Comm communicator, inlayi_mpi *mpi,
                                              inlayi_transport *transport) {
    int level = MPI_THREAD_SINGLE;
    INLAY_TRY(INLAYI_MPI(MPI_Comm_dup, communicator, &mpi->all));
    INLAY_TRY(INLAYI_MPI(MPI_Comm_set_errhandler, mpi->all, MPI_ERRORS_RETURN));
    INLAY_TRY(INLAYI_MPI(MPI_Comm_rank, mpi->all, &transport->rank));
    INLAY_TRY(INLAYI_MPI(MPI_Comm_size, mpi->all, &transport->size));
    INLAY_TRY(INLAYI_MPI(MPI_Comm_split_type, mpi->all, MPI_COMM_TYPE_SHARED, transport->rank,
                         MPI_INFO_NULL, &mpi->node));
    INLAY_TRY(INLAYI_MPI(MPI_Comm_rank, mpi->node, &transport->node_rank));
    INLAY_TRY(INLAYI_MPI(MPI_Comm_size, mpi->node, &transport->node_size));
    INLAY_TRY(inlayi_mpi_max_tag(&transport->max_tag));
    INLAY_TRY(INLAYI_MPI(MPI_Query_thread, &level));
    transport->max_bytes = mpi->channel.max_bytes = INLAYI_GIB;
    mpi->channel.communicator = mpi->all;
    mpi->channel.tag = transport->max_tag;
    transport->any_thread = transport->size == 1 || level >= MPI_THREAD_SERIALIZED;
    transport->concurrent = transport->size > 1 && level == MPI_THREAD_MULTIPLE;
    return inlay_ok();
}

static inline inlay_status inlayi_mpi_open(MPI_Comm communicator, inlayi_transport *transport) {
    static const inlayi_transport_ops ops = {
        inlayi_mpi_send,        inlayi_mpi_probe,           inlayi_mpi_receive,
        inlayi_mpi_sum,         inlayi_mpi_completed,       inlayi_mpi_reduce,
        inlayi_mpi_broadcast,   inlayi_mpi_node_gather,     inlayi_mpi_is_running,
        inlayi_mpi_close,       inlayi_mpi_reaches_gpu,     inlayi_mpi_make_room,
        inlayi_mpi_at_shutdown, inlayi_mpi_alltoall_counts, inlayi_mpi_alltoall_records,
        inlayi_mpi_sendrecv};
    int inter = 0;
    if (!inlayi_mpi_is_running(NULL))
        return inlay_error(INLAY_INVALID, "MPI is not running: call inlay_open_mpi between "
                                          "MPI_Init and MPI_Finalize, or use inlay_open");
    if (communicator == MPI_COMM_NULL)
        return inlay_error(INLAY_INVALID, "the communicator is MPI_COMM_NULL");
    INLAY_TRY(INLAYI_MPI(MPI_Comm_test_inter, communicator, &inter));
    if (inter)
        return inlay_error(INLAY_INVALID, "the communicator is an intercommunicator; merge it "
                                          "with MPI_Intercomm_merge");
    // A rank without memory must still connect, to tell the others.
    inlayi_mpi mpi = INLAYI_ZERO, *kept = INLAYI_NEW(inlayi_mpi, 1);
    inlayi_transport opened = INLAYI_ZERO;
    mpi.all = mpi.node = MPI_COMM_NULL;
    opened.ops = &ops;
    opened.state = &mpi;
    inlay_status status = inlayi_mpi_connect(communicator, &mpi, &opened);
    if (status.code == INLAY_OK)
        status = inlayi_agree(&opened, kept && inlayi_mpi_make_room(&mpi, 8) &&
                                               inlayi_mpi_calls_reserve(&mpi.channel.calls, 1)
                                           ? inlay_ok()
                                           : inlayi_no_memory("the MPI transport"));
    if (status.code != INLAY_OK || !kept) {
        inlayi_mpi_disconnect(&mpi);
        free(kept);
        return status;
    }
    *kept = mpi;
    *transport = opened;
    transport->state = kept;
    return status;
}

#endif
