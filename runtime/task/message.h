// Moving data between ranks.
//
// A receive that is ready sends a request: its route, its size and type, and a tag that is free on
// its rank. The send answers on that tag. So no data is sent before there is room for it, and a
// peer's unanswered requests, which are its credit, never outnumber its window. Data goes as plain
// bytes, in parts if it is long. A cancelled send answers with poison: one empty message.
#ifndef INLAYI_TASK_MESSAGE_H
#define INLAYI_TASK_MESSAGE_H

#include "direct.h"

enum { INLAYI_REQUEST_TAG = 0, INLAYI_OFFER_BUCKETS = 4096 };

// Where the offer with this route is, or would go.
static inline inlayi_offer **inlayi_offer_place(inlayi_exchange *exchange,
                                                const inlayi_route *route) {
    uint64_t hash = inlayi_hash(inlayi_hash(route->operation, route->key), (uint64_t)route->peer);
    inlayi_offer **place = &exchange->offers[hash % INLAYI_OFFER_BUCKETS];
    while (*place && memcmp(&(*place)->request.route, route, sizeof *route) != 0)
        place = &(*place)->next;
    return place;
}

// NULL for a message that carries only the ordering.
static inline inlayi_array *inlayi_message_array(const inlayi_node *node) {
    return node->use_count ? &node->uses[0].datum->array : NULL;
}

typedef struct inlayi_message_text {
    char text[200];
} inlayi_message_text;

static inline inlayi_message_text inlayi_describe_message(const inlayi_node *node) {
    inlayi_message_text result = INLAYI_ZERO;
    const inlayi_array *array = inlayi_message_array(node);
    const inlayi_route *route = &node->message.offer.request.route;
    bool sends = node->kind == INLAYI_SEND;
    inlayi_append(result.text, sizeof result.text, "the %s of %s%s%s %s rank %" PRId64,
                  sends ? "send" : "receive", array ? "datum '" : "a control dependency",
                  array ? array->name : "", array ? "'" : "", sends ? "to" : "from", route->peer);
    if (route->operation <= UINT32_MAX)
        inlayi_append(result.text, sizeof result.text, " (operation %" PRIu64 ", key %" PRIu64 ")",
                      route->operation, route->key);
    return result;
}

static inline void inlayi_message_fail(inlay_context *context, inlayi_node *node,
                                       inlay_status why) {
    node->cancelled = true;
    inlayi_report(
        context, INLAYI_BLAME_FAILURE,
        inlay_error(why.code, "%s failed: %s", inlayi_describe_message(node).text, why.message));
}

// Beyond the calls that are booked, and those of the census and the sink.
static inline bool inlayi_can_call(const inlay_context *context, int64_t calls) {
    return context->transport.ops->reserve(context->transport.state,
                                           context->exchange.booked + 2 + calls);
}

// A request, and the parts of the data.
static inline int64_t inlayi_most_calls(const inlay_context *context, const inlayi_node *node) {
    return 2 + node->message.offer.request.bytes / context->transport.max_bytes;
}

static inline void inlayi_message_end(inlay_context *context, inlayi_node *node) {
    inlayi_message_part *message = &node->message;
    if (message->lender) {
        inlay_status status = inlayi_end_loan(node);
        if (status.code != INLAY_OK)
            inlayi_message_fail(context, node, status);
    } else if (node->kind == INLAYI_RECEIVE && message->packed && !node->cancelled) {
        inlayi_array_shuttle(inlayi_message_array(node), INLAYI_TO_HOME, 0,
                             message->offer.request.bytes, message->payload);
    }
    if (node->kind == INLAYI_RECEIVE && message->offer.request.tag != INLAYI_REQUEST_TAG) {
        context->exchange.awaited[message->offer.request.tag] = NULL;
        context->exchange.tags_used--;
    }
    context->exchange.booked -= inlayi_most_calls(context, node);
    inlayi_pool_give(&context->scratch, message->packed);
    inlayi_list_remove(&context->exchange.nodes, &node->link);
    inlayi_finish(context, node, node->cancelled);
}

// Derived datatypes make no progress while the sender computes, so strided data is packed.
static inline inlay_status inlayi_find_payload(inlay_context *context, inlayi_node *node) {
    inlayi_message_part *message = &node->message;
    const inlayi_array *array = inlayi_message_array(node);
    int64_t bytes = message->offer.request.bytes;
    inlayi_copy *source = inlayi_direct_source(context, node);
    if (bytes == 0 || !array) {
        message->payload = &message->token;
    } else if (source) {
        inlayi_lend_copy(message, source);
    } else if (inlayi_array_is_contiguous(array)) {
        message->payload = array->home;
    } else {
        INLAY_TRY(inlayi_pool_take(&context->scratch, bytes, &message->packed));
        message->payload = message->packed->address;
        if (node->kind == INLAYI_SEND)
            inlayi_array_shuttle(array, INLAYI_FROM_HOME, 0, bytes, message->payload);
    }
    return inlay_ok();
}

static inline inlay_status inlayi_transmit(inlay_context *context, inlayi_node *node, int tag,
                                           const void *data, int64_t bytes) {
    inlayi_envelope envelope = {(int)node->message.offer.request.route.peer, tag, bytes};
    context->exchange.balance++;
    context->exchange.calls++;
    node->message.calls++;
    return context->transport.ops->send(context->transport.state, &envelope, data,
                                        &node->message.ticket);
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

static inline inlay_status inlayi_answer(inlay_context *context, inlayi_node *node,
                                         const inlayi_request *request) {
    inlayi_message_part *message = &node->message;
    inlay_status status = inlayi_check_request(&message->offer.request, request);
    // A datum that was left on its GPU may have been lost since.
    if (node->use_count && inlayi_array_is_stranded(inlayi_message_array(node)))
        node->cancelled = true;
    if (status.code == INLAY_OK && !inlayi_node_is_cancelled(node))
        status = inlayi_find_payload(context, node);
    if (status.code != INLAY_OK)
        inlayi_message_fail(context, node, status);
    if (node->cancelled)
        return inlayi_transmit(context, node, request->tag, &message->token, 0);

    context->exchange.messages_sent += node->use_count;
    context->exchange.bytes_sent += request->bytes;
    int64_t bytes = inlayi_max(1, request->bytes), part = context->transport.max_bytes;
    for (int64_t sent = 0; sent < bytes; sent += part) {
        inlayi_envelope envelope = {(int)request->route.peer, request->tag,
                                    inlayi_min(part, bytes - sent)};
        context->exchange.balance++;
        INLAY_TRY(inlayi_post_part(context, node, &envelope, sent));
    }
    return inlay_ok();
}

// Pairs a ready send with its request, or keeps whichever came first.
static inline inlay_status inlayi_match(inlay_context *context, inlayi_offer *offer) {
    inlayi_offer **place = inlayi_offer_place(&context->exchange, &offer->request.route);
    inlayi_offer *other = *place;
    if (other && (other->send != NULL) != (offer->send != NULL)) {
        inlayi_offer *request = offer->send ? other : offer;
        inlayi_node *send = offer->send ? offer->send : other->send;
        *place = other->next;
        inlay_status status = inlayi_answer(context, send, &request->request);
        free(request);
        return status;
    }
    if (other)
        inlayi_report(context, INLAYI_BLAME_FAILURE,
                      inlay_error(INLAY_INVALID,
                                  "two messages to rank %" PRId64 " have operation %" PRIu64
                                  " and key %" PRIu64 "; these must be unique between two waits",
                                  offer->request.route.peer, offer->request.route.operation,
                                  offer->request.route.key));
    offer->next = other;
    *place = offer;
    return inlay_ok();
}

// Whether a node that is ready must wait for a tag. The last one is kept for the oldest receive,
// which all the others may depend on. `oldest` starts as 0, and saves looking for that again.
static inline bool inlayi_lacks_tag(inlay_context *context, const inlayi_node *node,
                                    uint64_t *oldest) {
    int left = context->transport.max_tag - context->exchange.tags_used;
    if (node->kind != INLAYI_RECEIVE || left != 1)
        return node->kind == INLAYI_RECEIVE && left == 0;
    if (!*oldest) {
        *oldest = node->serial;
        inlayi_lock(&context->graph.lock);
        for (const inlayi_node *other = context->node_records; other; other = other->next_record)
            if (other->serial && other->serial < *oldest && other->kind == INLAYI_RECEIVE)
                *oldest = other->serial;
        inlayi_unlock(&context->graph.lock);
    }
    return node->serial != *oldest;
}

static inline inlay_status inlayi_claim_tag(inlay_context *context, inlayi_node *node) {
    inlayi_exchange *exchange = &context->exchange;
    // Half the tags are kept free where that is possible, so that the search is short.
    int wanted =
        (int)inlayi_min(4 * (exchange->tags_used + INT64_C(8)), context->transport.max_tag);
    if (2 * exchange->tags_used >= exchange->tag_count && wanted > exchange->tag_count) {
        if (!INLAYI_RESIZE(inlayi_node *, &exchange->awaited, wanted + INT64_C(1)))
            return inlayi_no_memory("message tags");
        while (exchange->tag_count < wanted)
            exchange->awaited[++exchange->tag_count] = NULL;
    }
    do
        exchange->last_tag = exchange->last_tag % exchange->tag_count + 1;
    while (exchange->awaited[exchange->last_tag]);
    exchange->awaited[exchange->last_tag] = node;
    exchange->tags_used++;
    node->message.offer.request.tag = exchange->last_tag;
    return inlay_ok();
}

// A cancelled receive still asks, or its sender would never finish.
static inline inlay_status inlayi_ask(inlay_context *context, inlayi_node *node) {
    inlayi_request *request = &node->message.offer.request;
    inlay_status status = inlayi_find_payload(context, node);
    if (status.code == INLAY_OK)
        status = inlayi_claim_tag(context, node);
    if (status.code != INLAY_OK) {
        inlayi_message_fail(context, node, status);
        inlayi_message_end(context, node);
        return inlay_ok();
    }
    node->message.expected = inlayi_max(1, request->bytes);
    return inlayi_transmit(context, node, INLAYI_REQUEST_TAG, request, sizeof *request);
}

// Cancels every message, now and until the wait ends. Only for when none is travelling.
static inline void inlayi_exchange_abort(inlay_context *context) {
    inlayi_exchange *exchange = &context->exchange;
    exchange->aborted = true;
    for (int i = 0; i < INLAYI_OFFER_BUCKETS; i++) {
        while (exchange->offers[i]) {
            inlayi_offer *offer = exchange->offers[i];
            exchange->offers[i] = offer->next;
            if (!offer->send)
                free(offer);
        }
    }
    while (exchange->nodes.first) {
        inlayi_node *node = INLAYI_OWNER(inlayi_node, link, exchange->nodes.first);
        node->cancelled = true;
        inlayi_message_end(context, node);
    }
}

// After its own call has failed, the transport cannot be trusted to tell the other ranks.
static inline void inlayi_check_transport(inlay_context *context, inlay_status status) {
    if (status.code == INLAY_OK)
        return;
    context->exchange.breakdown = status;
    context->exchange.dangling |=
        context->exchange.calls || context->watch.calls || context->census.open;
    context->exchange.calls = 0;
    context->census.open = false;
    inlayi_exchange_abort(context);
}

// For a send or receive whose turn has come, and whose datum is at home or can leave directly.
static inline void inlayi_message_start(inlay_context *context, inlayi_node *node) {
    const inlayi_array *array = inlayi_message_array(node);
    inlayi_offer *offer = &node->message.offer;
    offer->request.bytes = array ? inlayi_array_bytes(array) : 0;
    offer->request.type = (int32_t)(array ? array->type : INLAY_UNTYPED);
    offer->send = node;
    context->exchange.rests_until = 0;
    inlayi_list_append(&context->exchange.nodes, &node->link);
    node->cancelled = inlayi_node_is_cancelled(node) || context->exchange.aborted;
    context->exchange.booked += inlayi_most_calls(context, node);
    bool can_call = !context->exchange.aborted && inlayi_can_call(context, 0);
    if (!can_call && !context->exchange.aborted) // the census will free its peer
        inlayi_message_fail(context, node, inlayi_no_memory("MPI requests"));
    if (!can_call)
        inlayi_message_end(context, node);
    else if (node->kind == INLAYI_SEND)
        inlayi_check_transport(context, inlayi_match(context, offer));
    else
        inlayi_check_transport(context, inlayi_ask(context, node));
}

#endif
