// Moving data between ranks.
//
// A ready receive sends a request: its route, its size and type, and a tag that is free on its
// rank. The send answers on that tag. So no data is sent before there is room for it, and a peer's
// unanswered requests, which are its credit, never outnumber its window. Data goes as plain bytes,
// in parts if it is long. A cancelled send answers with one empty message on a tag that is paired
// with that one. The size that a probe reports for data is not used: MPICH gives 0 for what it
// pipelines from a GPU.
//
// A repeatable send that leaves from a GPU uses a third tag. Its data is valid only once an empty
// message on the first tag confirms that the GPU outlived the transfer; otherwise it is cancelled.
#ifndef INLAYI_REMOTE_MESSAGE_H
#define INLAYI_REMOTE_MESSAGE_H

#include "gpu_aware.h"

enum { INLAYI_REQUEST_TAG = 0, INLAYI_MATCH_BUCKETS = 4096 };

// What a message on each of a receive's tags means.
typedef enum inlayi_answer {
    INLAYI_DATA,
    INLAYI_CANCELLED,
    INLAYI_UNCONFIRMED_DATA,
    INLAYI_ANSWERS
} inlayi_answer;

// A receive claims a tag from 1 to this.
static inline int inlayi_data_tags(const inlayi_remote *remote) {
    return remote->transport->max_tag / INLAYI_ANSWERS;
}

static inline int inlayi_answer_tag(const inlayi_remote *remote, int tag, inlayi_answer answer) {
    return tag + (int)answer * inlayi_data_tags(remote);
}

// The node must be a send or a receive, or NULL.
static inline inlayi_message *inlayi_message_of(const inlayi_node *node) {
    return (inlayi_message *)node;
}

// The ID that links the two ends of a message in a trace.
static inline uint64_t inlayi_message_identity(const inlayi_remote *remote, bool sends,
                                               const inlayi_route *route) {
    uint64_t ends[] = {(uint64_t)remote->transport->rank, (uint64_t)route->peer};
    uint64_t hash =
        inlayi_hash(inlayi_hash(inlayi_hash(0, remote->epoch), route->operation), route->key);
    return inlayi_hash(hash, ends[sends] << 32 | ends[!sends]);
}

// A send or a receive, with room for `edges` control dependencies. `datum` may be NULL.
static inline inlay_status inlayi_message_make(inlayi_remote *remote, inlayi_node_kind kind,
                                               inlayi_route route, inlayi_datum *datum,
                                               size_t edges, inlayi_node **made) {
    inlayi_graph *graph = remote->sched->graph;
    const inlayi_node_size size = {sizeof(inlayi_message), 1, edges, 0};
    INLAY_TRY(inlayi_node_make(graph, kind, &size, made));
    inlayi_node_label(*made, NULL, route.peer,
                      graph->timeline ? inlayi_message_identity(remote, kind == INLAYI_SEND, &route)
                                      : 0);
    inlayi_message *message = inlayi_message_of(*made);
    memset(&message->ticket, 0, sizeof *message - offsetof(inlayi_message, ticket));
    message->ticket = INLAYI_TICKET_MESSAGE;
    message->header.request.route = route;
    if (datum)
        inlayi_node_use(*made, datum, kind == INLAYI_SEND ? INLAY_READ : INLAY_WRITE);
    return inlay_ok();
}

static inline uint64_t inlayi_route_bucket(const inlayi_route *route) {
    return inlayi_hash(inlayi_hash(route->operation, route->key), (uint64_t)route->peer) %
           INLAYI_MATCH_BUCKETS;
}

// Where the entry with this route is, or would go.
static inline inlayi_unmatched **inlayi_unmatched_place(inlayi_messages *messages,
                                                        const inlayi_route *route) {
    inlayi_unmatched **place = &messages->unmatched[inlayi_route_bucket(route)];
    while (*place && memcmp(&(*place)->request.route, route, sizeof *route) != 0)
        place = &(*place)->next;
    return place;
}

// Where the latest message with the same route and direction is, or would go.
static inline inlayi_message **inlayi_latest_place(inlayi_messages *messages,
                                                   const inlayi_message *message) {
    const inlayi_route *route = &message->header.request.route;
    inlayi_message **place = &messages->latest[inlayi_route_bucket(route)];
    while (*place && ((*place)->node.kind != message->node.kind ||
                      memcmp(&(*place)->header.request.route, route, sizeof *route) != 0))
        place = &(*place)->next_latest;
    return place;
}

// Makes a user message follow the previous one on its route, so that the two ends match them in
// order. It takes one control dependency, and the node must then be admitted.
static inline void inlayi_message_keep_order(inlayi_remote *remote, inlayi_node *node) {
    inlayi_message *message = inlayi_message_of(node);
    inlayi_message **place = inlayi_latest_place(&remote->messages, message), *previous = *place;
    if (previous) {
        const inlayi_reference earlier = {&previous->node, previous->node.serial};
        inlayi_node_follow(node, earlier);
        message->next_latest = previous->next_latest;
        previous->is_latest = false;
    }
    message->is_latest = true;
    *place = message;
}

static inline inlayi_description inlayi_describe_message(const inlayi_message *message) {
    inlayi_description result = INLAYI_ZERO;
    const inlayi_array *array = inlayi_message_array(message);
    const inlayi_route *route = &message->header.request.route;
    bool sends = message->node.kind == INLAYI_SEND;
    inlayi_append(result.text, sizeof result.text, "the %s of %s%s%s %s rank %" PRId64,
                  sends ? "send" : "receive", array ? "datum '" : "a control dependency",
                  array ? array->name : "", array ? "'" : "", sends ? "to" : "from", route->peer);
    if (route->operation <= UINT32_MAX)
        inlayi_append(result.text, sizeof result.text, " (operation %" PRIu64 ", key %" PRIu64 ")",
                      route->operation, route->key);
    return result;
}

static inline void inlayi_message_fail(inlayi_remote *remote, inlayi_message *message,
                                       inlay_status why) {
    inlayi_node_cancel(&message->node);
    inlayi_report(
        remote->sched->errors, INLAYI_ERROR_FAILURE,
        inlay_error(why.code, "%s failed: %s", inlayi_describe_message(message).text, why.message));
}

// Whether the transport has room for `calls` more requests, beyond those reserved and one each for
// termination detection and the sink.
static inline bool inlayi_can_call(const inlayi_remote *remote, int64_t calls) {
    return remote->transport->ops->reserve(remote->transport->state,
                                           remote->messages.reserved + 2 + calls);
}

// A request, the parts of the data, and a confirmation.
static inline int64_t inlayi_most_calls(const inlayi_remote *remote,
                                        const inlayi_message *message) {
    return 3 + message->header.request.bytes / remote->transport->max_bytes;
}

static inline void inlayi_message_lose_gpu(inlayi_remote *remote, inlayi_message *message,
                                           inlay_status why) {
    if (message->path != INLAYI_REPEATABLE || remote->sched->machine->options.no_recovery) {
        inlayi_message_fail(remote, message, why);
        return;
    }
    inlayi_node_cancel(&message->node);
    inlayi_ask_for_restart(remote->sched->errors, why);
}

static inline void inlayi_message_end(inlayi_remote *remote, inlayi_message *message) {
    if (message->gpu) {
        inlay_status status = inlayi_unpin_payload(message);
        if (status.code != INLAY_OK)
            inlayi_message_lose_gpu(remote, message, status);
    } else if (message->node.kind == INLAYI_RECEIVE && message->packed &&
               !message->node.cancelled) {
        inlayi_home_copy(inlayi_message_array(message), INLAYI_TO_HOME, 0,
                         message->header.request.bytes, message->payload);
    }
    if (message->node.kind == INLAYI_RECEIVE && message->header.request.tag != INLAYI_REQUEST_TAG) {
        remote->messages.awaited[message->header.request.tag] = NULL;
        remote->messages.tags_used--;
    }
    if (message->is_latest)
        *inlayi_latest_place(&remote->messages, message) = message->next_latest;
    remote->messages.reserved -= inlayi_most_calls(remote, message);
    inlayi_pool_give(&remote->sched->graph->memory->scratch, message->packed);
    inlayi_list_remove(&remote->messages.started, &message->node.link);
    inlayi_finish(remote->sched, &message->node, message->node.cancelled);
}

// Derived datatypes make no progress while the sender computes, so strided data is packed.
static inline inlay_status inlayi_find_payload(inlayi_remote *remote, inlayi_message *message) {
    const inlayi_array *array = inlayi_message_array(message);
    int64_t bytes = message->header.request.bytes;
    inlayi_copy *source = inlayi_direct_source(remote, message);
    if (bytes == 0 || !array) {
        message->payload = &message->token;
    } else if (!array->home) {
        return inlayi_no_memory("its data");
    } else if (source) {
        inlayi_hold_payload(message, source);
    } else if (inlayi_array_is_contiguous(array)) {
        message->payload = array->home;
    } else {
        INLAY_TRY(
            inlayi_pool_take(&remote->sched->graph->memory->scratch, bytes, &message->packed));
        message->payload = message->packed->address;
        if (message->node.kind == INLAYI_SEND)
            inlayi_home_copy(array, INLAYI_FROM_HOME, 0, bytes, message->payload);
    }
    return inlay_ok();
}

static inline inlay_status inlayi_transmit(inlayi_remote *remote, inlayi_message *message, int tag,
                                           const void *data, int64_t bytes) {
    inlayi_envelope envelope = {(int)message->header.request.route.peer, tag, bytes};
    remote->messages.balance++;
    remote->messages.calls++;
    message->calls++;
    return remote->transport->ops->send(remote->transport->state, &envelope, data,
                                        &message->ticket);
}

static inline inlay_status inlayi_check_request(const inlayi_request *mine,
                                                const inlayi_request *theirs) {
    if (mine->bytes == theirs->bytes && mine->type == theirs->type)
        return inlay_ok();
    return inlay_error(INLAY_MISMATCH,
                       "it has %" PRId64 " bytes of %s, but the receiver expects %" PRId64
                       " bytes of %s",
                       mine->bytes, inlay_type_name((inlay_type)mine->type), theirs->bytes,
                       inlay_type_name((inlay_type)theirs->type));
}

static inline inlay_status inlayi_answer_request(inlayi_remote *remote, inlayi_message *message,
                                                 const inlayi_request *request) {
    inlay_status status = inlayi_check_request(&message->header.request, request);
    // A datum that was left on its GPU may have been lost since.
    if (message->node.use_count && inlayi_array_awaits_recovery(inlayi_message_array(message)))
        inlayi_node_cancel(&message->node);
    if (status.code == INLAY_OK && !inlayi_node_is_cancelled(&message->node))
        status = inlayi_find_payload(remote, message);
    if (status.code != INLAY_OK)
        inlayi_message_fail(remote, message, status);
    if (message->node.cancelled)
        return inlayi_transmit(remote, message,
                               inlayi_answer_tag(remote, request->tag, INLAYI_CANCELLED),
                               &message->token, 0);

    remote->messages.messages_sent += message->node.use_count;
    remote->messages.bytes_sent += request->bytes;
    int64_t bytes = inlayi_max(1, request->bytes), part = remote->transport->max_bytes;
    if (message->gpu && message->path == INLAYI_REPEATABLE)
        message->confirms_on = request->tag;
    const int tag = inlayi_answer_tag(remote, request->tag,
                                      message->confirms_on ? INLAYI_UNCONFIRMED_DATA : INLAYI_DATA);
    for (int64_t sent = 0; sent < bytes; sent += part) {
        inlayi_envelope envelope = {(int)request->route.peer, tag, inlayi_min(part, bytes - sent)};
        remote->messages.balance++;
        INLAY_TRY(inlayi_post_part(remote, message, &envelope, sent));
    }
    return inlay_ok();
}

// For a send whose unconfirmed data has left.
static inline inlay_status inlayi_confirm(inlayi_remote *remote, inlayi_message *message) {
    inlay_status status = inlayi_check_sender(message);
    const int tag = inlayi_answer_tag(remote, message->confirms_on,
                                      status.code == INLAY_OK ? INLAYI_DATA : INLAYI_CANCELLED);
    if (status.code != INLAY_OK)
        inlayi_message_lose_gpu(remote, message, status);
    message->confirms_on = 0;
    return inlayi_transmit(remote, message, tag, &message->token, 0);
}

// Pairs a ready send with its request, or keeps whichever came first.
static inline inlay_status inlayi_match(inlayi_remote *remote, inlayi_unmatched *entry) {
    inlayi_unmatched **place = inlayi_unmatched_place(&remote->messages, &entry->request.route);
    inlayi_unmatched *other = *place;
    if (other && (other->send != NULL) != (entry->send != NULL)) {
        inlayi_unmatched *request = entry->send ? other : entry;
        inlayi_message *send = entry->send ? entry->send : other->send;
        *place = other->next;
        inlay_status status = inlayi_answer_request(remote, send, &request->request);
        free(request);
        return status;
    }
    if (other)
        inlayi_report(remote->sched->errors, INLAYI_ERROR_FAILURE,
                      inlay_error(INLAY_FAILED,
                                  "two messages to rank %" PRId64 " have operation %" PRIu64
                                  " and key %" PRIu64 " at once, which is a fault in Inlay",
                                  entry->request.route.peer, entry->request.route.operation,
                                  entry->request.route.key));
    entry->next = other;
    *place = entry;
    return inlay_ok();
}

// Whether a message that is ready must wait for a tag. The last free tag is kept for the oldest
// receive, which all the others may depend on. `oldest` starts as 0, and caches that receive's
// serial number.
static inline bool inlayi_lacks_tag(const inlayi_remote *remote, const inlayi_node *node,
                                    uint64_t *oldest) {
    int left = inlayi_data_tags(remote) - remote->messages.tags_used;
    if (node->kind != INLAYI_RECEIVE || left != 1)
        return node->kind == INLAYI_RECEIVE && left == 0;
    if (!*oldest)
        *oldest = inlayi_graph_oldest(remote->sched->graph, inlayi_bit(INLAYI_RECEIVE)).serial;
    return node->serial != *oldest;
}

static inline inlay_status inlayi_claim_tag(inlayi_remote *remote, inlayi_message *message) {
    inlayi_messages *messages = &remote->messages;
    // Half the tags are kept free where that is possible, so that the search is short.
    int wanted = (int)inlayi_min(4 * (messages->tags_used + INT64_C(8)), inlayi_data_tags(remote));
    if (2 * messages->tags_used >= messages->tag_count && wanted > messages->tag_count) {
        if (!INLAYI_RESIZE(inlayi_message *, &messages->awaited, wanted + INT64_C(1)))
            return inlayi_no_memory("message tags");
        while (messages->tag_count < wanted)
            messages->awaited[++messages->tag_count] = NULL;
    }
    do
        messages->last_tag = messages->last_tag % messages->tag_count + 1;
    while (messages->awaited[messages->last_tag]);
    messages->awaited[messages->last_tag] = message;
    messages->tags_used++;
    message->header.request.tag = messages->last_tag;
    return inlay_ok();
}

// A cancelled receive still sends its request, or its sender would never finish.
static inline inlay_status inlayi_send_request(inlayi_remote *remote, inlayi_message *message) {
    inlayi_request *request = &message->header.request;
    inlay_status status = inlayi_find_payload(remote, message);
    if (status.code == INLAY_OK)
        status = inlayi_claim_tag(remote, message);
    if (status.code != INLAY_OK) {
        inlayi_message_fail(remote, message, status);
        inlayi_message_end(remote, message);
        return inlay_ok();
    }
    message->expected = inlayi_max(1, request->bytes);
    return inlayi_transmit(remote, message, INLAYI_REQUEST_TAG, request, sizeof *request);
}

// Cancels every message, now and until the wait ends. No message may be in transit.
static inline void inlayi_messages_abort(inlayi_remote *remote) {
    inlayi_messages *messages = &remote->messages;
    messages->aborted = true;
    for (int i = 0; i < INLAYI_MATCH_BUCKETS; i++) {
        while (messages->unmatched[i]) {
            inlayi_unmatched *entry = messages->unmatched[i];
            messages->unmatched[i] = entry->next;
            if (!entry->send)
                free(entry);
        }
    }
    while (messages->started.first) {
        inlayi_message *message =
            inlayi_message_of(INLAYI_OWNER(inlayi_node, link, messages->started.first));
        inlayi_node_cancel(&message->node);
        inlayi_message_end(remote, message);
    }
}

// Once a transport call has failed, the transport cannot be trusted to tell the other ranks.
static inline void inlayi_check_transport(inlayi_remote *remote, inlay_status status) {
    if (status.code == INLAY_OK)
        return;
    remote->broken = status;
    if (remote->messages.calls || remote->watch.calls || remote->round.open)
        inlayi_memory_abandon(remote->sched->graph->memory);
    remote->messages.calls = 0;
    remote->round.open = false;
    inlayi_messages_abort(remote);
}

// For a send or receive whose datum is in host memory or can be sent directly from a GPU.
static inline void inlayi_message_start(inlayi_remote *remote, inlayi_message *message) {
    inlayi_messages *messages = &remote->messages;
    const inlayi_array *array = inlayi_message_array(message);
    inlayi_trace_start(remote->sched->graph, &message->node);
    message->header.request.bytes = array ? inlayi_array_bytes(array) : 0;
    message->header.request.type = (int32_t)(array ? array->type : INLAY_UNTYPED);
    message->header.send = message;
    messages->next_poll = 0;
    inlayi_list_append(&messages->started, &message->node.link);
    if (inlayi_node_is_cancelled(&message->node) || messages->aborted)
        inlayi_node_cancel(&message->node);
    messages->reserved += inlayi_most_calls(remote, message);
    bool can_call = !messages->aborted && inlayi_can_call(remote, 0);
    if (!can_call && !messages->aborted) // termination detection will unblock its peer
        inlayi_message_fail(remote, message, inlayi_no_memory("MPI requests"));
    if (!can_call)
        inlayi_message_end(remote, message);
    else if (message->node.kind == INLAYI_SEND)
        inlayi_check_transport(remote, inlayi_match(remote, &message->header));
    else
        inlayi_check_transport(remote, inlayi_send_request(remote, message));
}

// For a send or receive whose dependencies are met.
static inline void inlayi_message_ready(inlayi_remote *remote, inlayi_node *node) {
    inlayi_list_append(&remote->messages.fetching, &node->link);
}

// Starts the messages that can start. Returns whether there were any.
static inline bool inlayi_messages_start(inlayi_remote *remote) {
    bool moved = false;
    uint64_t oldest_receive = 0;
    for (inlayi_list list = inlayi_list_take(&remote->messages.fetching); list.first;) {
        inlayi_node *node = inlayi_node_pop(&list);
        bool ready =
            inlayi_direct_source(remote, inlayi_message_of(node)) || inlayi_prepare_homes(node);
        if (ready && !inlayi_lacks_tag(remote, node, &oldest_receive)) {
            inlayi_message_start(remote, inlayi_message_of(node));
            moved = true;
        } else {
            inlayi_message_ready(remote, node);
        }
    }
    return moved;
}

#endif
