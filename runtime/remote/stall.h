// The stall probe, for INLAY_STALL_TIMEOUT. Termination detection cannot end a wait that some rank
// never joins, so a rank that has been idle for half the timeout queries the others. If after the
// other half none has answered that it is working, it broadcasts what each rank waits for, and they
// stop using the transport.
#ifndef INLAYI_REMOTE_STALL_H
#define INLAYI_REMOTE_STALL_H

#include "poll.h"

// What the calling thread waits for, apart from the nodes of the graph. Either may be NULL.
typedef struct inlayi_wait_reason {
    const char *blocked_on;
    const char *acquired; // the name of a datum
} inlayi_wait_reason;

// The oldest node waits for nothing on this rank, so it is the one to report.
static inline inlayi_description inlayi_describe_wait(const inlayi_remote *remote,
                                                      const inlayi_wait_reason *reason) {
    inlayi_description wait = INLAYI_ZERO;
    const inlayi_node *oldest =
        inlayi_graph_oldest(remote->sched->graph, ~inlayi_bit(INLAYI_ACQUISITION)).node;
    if (oldest && oldest->kind == INLAYI_TASK)
        wait = inlayi_describe_task(inlayi_task_of(oldest));
    else if (oldest)
        wait = inlayi_describe_message(inlayi_message_of(oldest));
    else if (reason->blocked_on || !reason->acquired)
        inlayi_append(wait.text, sizeof wait.text, "%s",
                      reason->blocked_on ? reason->blocked_on : "the other ranks to finish");
    if (reason->acquired)
        inlayi_append(wait.text, sizeof wait.text, "%sthe release of datum '%s'",
                      wait.text[0] ? ", or for " : "", reason->acquired);
    return wait;
}

// If memory is short the probe is not sent, and this rank counts as silent.
static inline inlay_status inlayi_send_probe(inlayi_remote *remote, int peer,
                                             inlayi_probe_kind kind, const char *text) {
    inlayi_probe *probe = inlayi_can_call(remote, 1) ? INLAYI_NEW(inlayi_probe, 1) : NULL;
    if (!probe)
        return inlay_ok();
    probe->ticket = INLAYI_TICKET_PROBE;
    probe->source = -1;
    probe->body.kind = kind;
    inlayi_append(probe->body.text, sizeof probe->body.text, "%s", text);
    inlayi_envelope envelope = {peer, INLAYI_REQUEST_TAG, (int64_t)sizeof probe->body};
    remote->watch.balance++;
    remote->watch.calls++;
    return remote->transport->ops->send(remote->transport->state, &envelope, &probe->body,
                                        &probe->ticket);
}

static inline inlay_status inlayi_send_probe_all(inlayi_remote *remote, inlayi_probe_kind kind,
                                                 const char *text) {
    for (int peer = 0; peer < remote->transport->size; peer++)
        if (peer != remote->transport->rank)
            INLAY_TRY(inlayi_send_probe(remote, peer, kind, text));
    return inlay_ok();
}

// Appends the ranks that did not answer, or those that did. Consecutive ranks with the same answer
// are grouped.
static inline void inlayi_list_answers(const inlayi_remote *remote, bool silent,
                                       inlay_status *stall) {
    const inlayi_description *answers = remote->watch.answers;
    for (int first = 0, last = 0; answers && first < remote->transport->size; first = ++last) {
        const char *text = answers[first].text;
        while (last + 1 < remote->transport->size && strcmp(answers[last + 1].text, text) == 0)
            last++;
        if (silent != !text[0])
            continue;
        inlayi_append(stall->message, sizeof stall->message, "; %s %d",
                      first < last ? "each rank from" : "rank", first);
        if (first < last)
            inlayi_append(stall->message, sizeof stall->message, " to %d", last);
        inlayi_append(stall->message, sizeof stall->message, " %s%s",
                      silent ? "does not answer, so it is outside Inlay's calls or in a long task"
                             : "waits for ",
                      text);
    }
}

// Each rank prints its own state, since a status cannot hold the answers of many ranks, and a call
// with a hung task never returns.
static inline void inlayi_print_stall(inlayi_remote *remote, const inlayi_wait_reason *reason) {
    if (!remote->watch.reported)
        (void)fprintf(stderr, "inlay: rank %d: stalled for %g s, waiting for %s\n",
                      remote->transport->rank, remote->watch.timeout,
                      inlayi_describe_wait(remote, reason).text);
    remote->watch.reported = true;
}

static inline inlay_status inlayi_declare_stall(inlayi_remote *remote,
                                                const inlayi_wait_reason *reason) {
    inlay_status stall = inlay_error(
        INLAY_FAILED,
        "no rank has done anything for %g s (INLAY_STALL_TIMEOUT), so the context can only be "
        "closed",
        remote->watch.timeout);
    if (remote->watch.answers)
        remote->watch.answers[remote->transport->rank] = inlayi_describe_wait(remote, reason);
    inlayi_list_answers(remote, true, &stall);
    inlayi_list_answers(remote, false, &stall);
    INLAY_TRY(inlayi_send_probe_all(remote, INLAYI_PROBE_STALLED, stall.message));
    return stall;
}

static inline bool inlayi_has_worked_lately(const inlayi_stall_watch *watch) {
    return watch->looked - watch->worked < watch->timeout / 2;
}

static inline inlay_status inlayi_read_probe(inlayi_remote *remote,
                                             const inlayi_wait_reason *reason,
                                             const inlayi_probe *probe) {
    inlayi_stall_watch *watch = &remote->watch;
    bool working = inlayi_has_worked_lately(watch);
    switch (probe->body.kind) {
    case INLAYI_PROBE_QUERY:
        return inlayi_send_probe(remote, probe->source,
                                 working ? INLAYI_PROBE_WORKING : INLAYI_PROBE_WAITING,
                                 inlayi_describe_wait(remote, reason).text);
    case INLAYI_PROBE_WORKING:
        watch->heard = watch->looked;
        return inlay_ok();
    case INLAYI_PROBE_WAITING:
        if (watch->answers)
            memcpy(&watch->answers[probe->source], probe->body.text, sizeof *watch->answers - 1);
        return inlay_ok();
    default:
        if (!working)
            inlayi_print_stall(remote, reason);
        return inlay_error(INLAY_FAILED, "%s", probe->body.text);
    }
}

static inline inlay_status inlayi_read_probes(inlayi_remote *remote,
                                              const inlayi_wait_reason *reason) {
    bool moved = false;
    // While there are messages, the progress loop polls anyway.
    inlay_status status =
        inlayi_messages_is_busy(remote) ? inlay_ok() : inlayi_messages_poll_once(remote, &moved);
    while (remote->watch.inbox.first) {
        inlayi_probe *probe =
            INLAYI_OWNER(inlayi_probe, link, inlayi_list_pop(&remote->watch.inbox));
        if (status.code == INLAY_OK)
            status = inlayi_read_probe(remote, reason, probe);
        free(probe);
    }
    return status;
}

static inline inlay_status inlayi_watch_once(inlayi_remote *remote,
                                             const inlayi_wait_reason *reason) {
    inlayi_stall_watch *watch = &remote->watch;
    double half = remote->watch.timeout / 2;
    bool connected = remote->transport->size > 1 && !inlayi_is_broken(remote);
    if (connected)
        INLAY_TRY(inlayi_read_probes(remote, reason));
    if (watch->looked - (watch->worked > watch->heard ? watch->worked : watch->heard) < half) {
        watch->queried = 0;
        watch->reported = false;
    } else if (watch->queried <= 0) {
        watch->queried = watch->looked;
        free(watch->answers);
        watch->answers = INLAYI_NEW(inlayi_description, remote->transport->size);
        return connected ? inlayi_send_probe_all(remote, INLAYI_PROBE_QUERY, "") : inlay_ok();
    } else if (watch->looked - watch->queried >= half) {
        inlayi_print_stall(remote, reason);
        return connected ? inlayi_declare_stall(remote, reason) : inlay_ok();
    }
    return inlay_ok();
}

static inline void inlayi_set_stall_timeout(inlayi_remote *remote, double seconds) {
    remote->watch.timeout = seconds;
}

// Never blocks. The context must have a timeout. Between calls the program is not waiting, so the
// rank only answers queries, and only while it has work.
static inline void inlayi_watch_for_stall(inlayi_remote *remote, const inlayi_wait_reason *reason,
                                          bool in_call) {
    inlayi_stall_watch *watch = &remote->watch;
    double now = inlayi_now();
    if (now - watch->looked < 1e-3)
        return;
    uint64_t activity = inlayi_activity(remote);
    watch->looked = now;
    watch->worked = activity == watch->activity ? watch->worked : now;
    watch->activity = activity;
    if (in_call || inlayi_has_worked_lately(watch))
        inlayi_check_transport(remote, inlayi_watch_once(remote, reason));
}

#endif
