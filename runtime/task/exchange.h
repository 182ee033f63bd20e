// Polling the transport: taking in what has arrived, and acting on the calls that have finished.
#ifndef INLAYI_TASK_EXCHANGE_H
#define INLAYI_TASK_EXCHANGE_H

#include "message.h"

static inline inlay_status inlayi_accept_in_sink(inlay_context *context,
                                                 const inlayi_envelope *envelope) {
    inlayi_notice *sink = &context->exchange.sink;
    context->exchange.lost_request |= envelope->bytes == sizeof(inlayi_request);
    sink->ticket = INLAYI_TICKET_SINK;
    context->exchange.sink_is_busy = true;
    context->exchange.calls++;
    return context->transport.ops->receive(context->transport.state, envelope, &sink->body,
                                           &sink->ticket);
}

static inline inlay_status inlayi_accept_request(inlay_context *context,
                                                 const inlayi_envelope *envelope) {
    inlayi_offer *offer = inlayi_can_call(context, 1) ? INLAYI_NEW(inlayi_offer, 1) : NULL;
    if (!offer)
        return inlayi_accept_in_sink(context, envelope);
    offer->ticket = INLAYI_TICKET_OFFER;
    offer->source = envelope->peer;
    context->exchange.calls++;
    return context->transport.ops->receive(context->transport.state, envelope, &offer->request,
                                           &offer->ticket);
}

// Notices are no sign of progress, so they are counted apart.
static inline inlay_status inlayi_accept_notice(inlay_context *context,
                                                const inlayi_envelope *envelope) {
    inlayi_notice *notice = inlayi_can_call(context, 1) ? INLAYI_NEW(inlayi_notice, 1) : NULL;
    context->watch.balance--;
    if (!notice)
        return inlayi_accept_in_sink(context, envelope);
    notice->ticket = INLAYI_TICKET_NOTICE;
    notice->source = envelope->peer;
    context->watch.calls++;
    return context->transport.ops->receive(context->transport.state, envelope, &notice->body,
                                           &notice->ticket);
}

static inline inlay_status inlayi_accept(inlay_context *context, const inlayi_envelope *envelope) {
    inlayi_exchange *exchange = &context->exchange;
    if (envelope->tag == INLAYI_REQUEST_TAG && envelope->bytes == sizeof(inlayi_notice_body))
        return inlayi_accept_notice(context, envelope);
    context->activity++;
    exchange->balance--;
    if (envelope->tag == INLAYI_REQUEST_TAG && envelope->bytes == sizeof(inlayi_request))
        return inlayi_accept_request(context, envelope);

    bool known = envelope->tag != INLAYI_REQUEST_TAG && envelope->tag <= exchange->tag_count;
    inlayi_node *node = known ? exchange->awaited[envelope->tag] : NULL;
    if (!node || envelope->bytes > node->message.expected)
        return inlay_error(INLAY_FAILED,
                           "rank %d sent a message that was not asked for; build every rank with "
                           "the same version of Inlay",
                           envelope->peer);
    inlayi_message_part *message = &node->message;
    int64_t offset = inlayi_max(1, message->offer.request.bytes) - message->expected;
    node->cancelled |= envelope->bytes == 0;
    if (offset == 0 && message->offer.request.bytes > 0 && !node->cancelled)
        inlayi_land_directly(context, node);
    message->expected = envelope->bytes ? message->expected - envelope->bytes : 0;
    return inlayi_post_part(context, node, envelope, offset);
}

static inline inlay_status inlayi_redeem(inlay_context *context, inlayi_ticket *ticket) {
    if (*ticket == INLAYI_TICKET_CENSUS) {
        context->census.open = false;
        return inlay_ok();
    }
    if (*ticket == INLAYI_TICKET_NOTICE) {
        inlayi_notice *notice = INLAYI_OWNER(inlayi_notice, ticket, ticket);
        context->watch.calls--;
        if (notice->source < 0)
            free(notice);
        else
            inlayi_list_append(&context->watch.inbox, &notice->link);
        return inlay_ok();
    }
    context->activity++;
    context->exchange.calls--;
    if (*ticket == INLAYI_TICKET_SINK) {
        context->exchange.sink_is_busy = false;
        return inlay_ok();
    }
    if (*ticket == INLAYI_TICKET_OFFER) {
        inlayi_offer *offer = INLAYI_OWNER(inlayi_offer, ticket, ticket);
        offer->request.route.peer = offer->source;
        return inlayi_match(context, offer);
    }
    inlayi_node *node = INLAYI_OWNER(inlayi_node, message.ticket, ticket);
    if (--node->message.calls == 0 && node->message.expected == 0)
        inlayi_message_end(context, node);
    return inlay_ok();
}

static inline inlay_status inlayi_exchange_step(inlay_context *context, bool *moved) {
    const inlayi_transport *transport = &context->transport;
    for (bool found = true; found && !context->exchange.sink_is_busy; *moved |= found) {
        inlayi_envelope envelope;
        INLAY_TRY(transport->ops->probe(transport->state, &found, &envelope));
        if (found)
            INLAY_TRY(inlayi_accept(context, &envelope));
    }
    for (;;) {
        void *ticket = NULL;
        INLAY_TRY(transport->ops->completed(transport->state, &ticket));
        if (!ticket)
            return inlay_ok();
        *moved = true;
        INLAY_TRY(inlayi_redeem(context, (inlayi_ticket *)ticket));
    }
}

static inline bool inlayi_exchange_is_busy(const inlay_context *context) {
    return context->exchange.nodes.first || context->exchange.calls || context->census.open;
}

// Never blocks. Returns whether anything happened. Looking costs more than a small task, so after
// finding nothing it rests for a moment, unless a message starts or the rank runs out of work.
static inline bool inlayi_exchange_advance(inlay_context *context) {
    const double rest = 20e-6;
    inlayi_exchange *exchange = &context->exchange;
    bool moved = false;
    if (!inlayi_exchange_is_busy(context) ||
        (exchange->rests_until > 0 && inlayi_now() < exchange->rests_until))
        return false;
    inlayi_check_transport(context, inlayi_exchange_step(context, &moved));
    exchange->rests_until = moved ? 0 : inlayi_now() + rest;
    return moved;
}

#endif
