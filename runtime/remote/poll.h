// Polling the transport: taking in what has arrived, and acting on the calls that have finished.
#ifndef INLAYI_REMOTE_POLL_H
#define INLAYI_REMOTE_POLL_H

#include "message.h"

static inline inlay_status inlayi_accept_in_sink(inlayi_remote *remote,
                                                 const inlayi_envelope *envelope) {
    inlayi_probe *sink = &remote->messages.sink;
    remote->messages.lost_request |= envelope->bytes == sizeof(inlayi_request);
    sink->ticket = INLAYI_TICKET_SINK;
    remote->messages.sink_is_busy = true;
    remote->messages.calls++;
    return remote->transport->ops->receive(remote->transport->state, envelope, &sink->body,
                                           &sink->ticket);
}

static inline inlay_status inlayi_accept_request(inlayi_remote *remote,
                                                 const inlayi_envelope *envelope) {
    inlayi_unmatched *entry = inlayi_can_call(remote, 1) ? INLAYI_NEW(inlayi_unmatched, 1) : NULL;
    if (!entry)
        return inlayi_accept_in_sink(remote, envelope);
    entry->ticket = INLAYI_TICKET_UNMATCHED;
    entry->source = envelope->peer;
    remote->messages.calls++;
    return remote->transport->ops->receive(remote->transport->state, envelope, &entry->request,
                                           &entry->ticket);
}

// Stall probes are no sign of progress, so they are counted separately.
static inline inlay_status inlayi_accept_probe(inlayi_remote *remote,
                                               const inlayi_envelope *envelope) {
    inlayi_probe *probe = inlayi_can_call(remote, 1) ? INLAYI_NEW(inlayi_probe, 1) : NULL;
    remote->watch.balance--;
    if (!probe)
        return inlayi_accept_in_sink(remote, envelope);
    probe->ticket = INLAYI_TICKET_PROBE;
    probe->source = envelope->peer;
    remote->watch.calls++;
    return remote->transport->ops->receive(remote->transport->state, envelope, &probe->body,
                                           &probe->ticket);
}

static inline inlay_status inlayi_accept(inlayi_remote *remote, const inlayi_envelope *envelope) {
    inlayi_messages *messages = &remote->messages;
    if (envelope->tag == INLAYI_REQUEST_TAG && envelope->bytes == sizeof(inlayi_probe_body))
        return inlayi_accept_probe(remote, envelope);
    remote->activity++;
    messages->balance--;
    if (envelope->tag == INLAYI_REQUEST_TAG && envelope->bytes == sizeof(inlayi_request))
        return inlayi_accept_request(remote, envelope);

    const int answer = (envelope->tag - 1) / inlayi_data_tags(remote);
    const int tag = envelope->tag - answer * inlayi_data_tags(remote);
    const bool cancels = answer == INLAYI_CANCELLED;
    bool known = tag != INLAYI_REQUEST_TAG && tag <= messages->tag_count;
    inlayi_message *message = known ? messages->awaited[tag] : NULL;
    if (!message || (message->expected == 0 && !message->confirms_on))
        return inlay_error(INLAY_FAILED,
                           "rank %d sent a message that was not asked for; build every rank with "
                           "the same version of Inlay",
                           envelope->peer);
    message->confirms_on = answer == INLAYI_UNCONFIRMED_DATA ? tag : 0;
    int64_t offset = inlayi_max(1, message->header.request.bytes) - message->expected;
    inlayi_envelope part = *envelope;
    part.bytes = cancels ? 0 : inlayi_min(message->expected, remote->transport->max_bytes);
    if (cancels)
        inlayi_node_cancel(&message->node);
    if (offset == 0 && message->header.request.bytes > 0 && !message->node.cancelled)
        inlayi_try_direct_receive(remote, message);
    message->expected = cancels ? 0 : message->expected - part.bytes;
    return inlayi_post_part(remote, message, &part, offset);
}

static inline inlay_status inlayi_call_completed(inlayi_remote *remote, inlayi_ticket *ticket) {
    if (*ticket == INLAYI_TICKET_ROUND) {
        remote->round.open = false;
        return inlay_ok();
    }
    if (*ticket == INLAYI_TICKET_PROBE) {
        inlayi_probe *probe = INLAYI_OWNER(inlayi_probe, ticket, ticket);
        remote->watch.calls--;
        if (probe->source < 0)
            free(probe);
        else
            inlayi_list_append(&remote->watch.inbox, &probe->link);
        return inlay_ok();
    }
    remote->activity++;
    remote->messages.calls--;
    if (*ticket == INLAYI_TICKET_SINK) {
        remote->messages.sink_is_busy = false;
        return inlay_ok();
    }
    if (*ticket == INLAYI_TICKET_UNMATCHED) {
        inlayi_unmatched *entry = INLAYI_OWNER(inlayi_unmatched, ticket, ticket);
        entry->request.route.peer = entry->source;
        return inlayi_match(remote, entry);
    }
    inlayi_message *message = INLAYI_OWNER(inlayi_message, ticket, ticket);
    if (--message->calls > 0 || message->expected > 0)
        return inlay_ok();
    if (!message->confirms_on)
        inlayi_message_end(remote, message);
    else if (message->node.kind == INLAYI_SEND)
        return inlayi_confirm(remote, message);
    return inlay_ok();
}

static inline inlay_status inlayi_messages_poll_once(inlayi_remote *remote, bool *moved) {
    const inlayi_transport *transport = remote->transport;
    for (bool found = true; found && !remote->messages.sink_is_busy; *moved |= found) {
        inlayi_envelope envelope;
        INLAY_TRY(transport->ops->probe(transport->state, &found, &envelope));
        if (found)
            INLAY_TRY(inlayi_accept(remote, &envelope));
    }
    for (;;) {
        void *ticket = NULL;
        INLAY_TRY(transport->ops->completed(transport->state, &ticket));
        if (!ticket)
            return inlay_ok();
        *moved = true;
        INLAY_TRY(inlayi_call_completed(remote, (inlayi_ticket *)ticket));
    }
}

static inline bool inlayi_messages_is_busy(const inlayi_remote *remote) {
    return remote->messages.started.first || remote->messages.calls || remote->round.open;
}

// Never blocks. Returns whether anything happened. A poll costs more than a small task, so after an
// empty poll the next is put off briefly, unless a message starts or the rank runs out of work.
static inline bool inlayi_messages_advance(inlayi_remote *remote) {
    const double rest = 20e-6;
    inlayi_messages *messages = &remote->messages;
    const inlayi_host_model *model = remote->sched->graph->memory->copy_threads.model;
    bool moved = false;
    if (!inlayi_messages_is_busy(remote) ||
        (messages->next_poll > 0 && inlayi_modelled_now(model) < messages->next_poll))
        return false;
    inlayi_check_transport(remote, inlayi_messages_poll_once(remote, &moved));
    messages->next_poll = moved ? 0 : inlayi_modelled_now(model) + rest;
    return moved;
}

// The rank has run out of work, so the next poll should not be put off.
static inline void inlayi_poll_soon(inlayi_remote *remote) {
    remote->messages.next_poll = 0;
}

// `remote` starts zeroed. Returns false if memory is short, and must be closed even then.
static inline bool inlayi_remote_open(inlayi_remote *remote, const inlayi_transport *transport,
                                      inlayi_sched *sched) {
    remote->transport = transport;
    remote->sched = sched;
    remote->messages.unmatched = INLAYI_NEW(inlayi_unmatched *, INLAYI_MATCH_BUCKETS);
    remote->messages.latest = INLAYI_NEW(inlayi_message *, INLAYI_MATCH_BUCKETS);
    inlayi_query_gpu_aware_mpi(transport, sched->machine);
    inlayi_remote_begin_epoch(remote);
    return remote->messages.unmatched && remote->messages.latest;
}

// Nothing may be in flight.
static inline void inlayi_remote_close(inlayi_remote *remote) {
    if (remote->messages.unmatched)
        inlayi_messages_abort(remote);
    free(remote->messages.unmatched);
    free(remote->messages.latest);
    free(remote->messages.awaited);
    inlayi_call_log_clear(&remote->calls, false);
    free(remote->watch.answers);
    while (remote->watch.inbox.first)
        free(INLAYI_OWNER(inlayi_probe, link, inlayi_list_pop(&remote->watch.inbox)));
}

#endif
