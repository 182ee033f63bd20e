// The stall timeout. The census cannot end a wait that some rank never joins, so a rank that has
// been idle for half the timeout calls the roll. If after the other half no rank has answered that
// it is working, it tells them all what each waits for, and they give up on the transport.
#ifndef INLAYI_TASK_STALL_H
#define INLAYI_TASK_STALL_H

#include "exchange.h"

// The oldest node waits for nothing on this rank, so it is what the rest wait for.
static inline inlayi_wait_text inlayi_describe_wait(inlay_context *context) {
    inlayi_wait_text wait = INLAYI_ZERO;
    const inlayi_node *oldest = NULL;
    const inlayi_datum *held = INLAYI_OWNER(inlayi_datum, link, context->acquired.first);
    inlayi_lock(&context->graph.lock);
    for (const inlayi_node *node = context->node_records; node; node = node->next_record)
        if (node->serial && node->kind != INLAYI_HOLD && (!oldest || node->serial < oldest->serial))
            oldest = node;
    if (oldest && oldest->kind != INLAYI_TASK)
        inlayi_append(wait.text, sizeof wait.text, "%s", inlayi_describe_message(oldest).text);
    else if (oldest && oldest->task.number)
        inlayi_append(wait.text, sizeof wait.text, "%stask %" PRId64 " of class '%.100s'",
                      oldest->task.local ? "local " : "", oldest->task.number,
                      oldest->task.task_class->name);
    else if (oldest)
        inlayi_append(wait.text, sizeof wait.text, "a task of class '%.100s'",
                      oldest->task.task_class->name);
    else if (context->guest.blocked)
        inlayi_append(wait.text, sizeof wait.text, "the messages of an exchange plan");
    else if (!held)
        inlayi_append(wait.text, sizeof wait.text, "the other ranks to %s",
                      context->transcript.held_back ? "submit as much" : "finish");
    inlayi_unlock(&context->graph.lock);
    if (held)
        inlayi_append(wait.text, sizeof wait.text, "%sthe release of datum '%s'",
                      wait.text[0] ? ", or for " : "", held->array.name);
    return wait;
}

// Without memory it is not sent, and this rank counts as silent.
static inline inlay_status inlayi_notify(inlay_context *context, int peer, inlayi_notice_kind kind,
                                         const char *text) {
    inlayi_notice *notice = inlayi_can_call(context, 1) ? INLAYI_NEW(inlayi_notice, 1) : NULL;
    if (!notice)
        return inlay_ok();
    notice->ticket = INLAYI_TICKET_NOTICE;
    notice->source = -1;
    notice->body.kind = kind;
    inlayi_append(notice->body.text, sizeof notice->body.text, "%s", text);
    inlayi_envelope envelope = {peer, INLAYI_REQUEST_TAG, (int64_t)sizeof notice->body};
    context->watch.balance++;
    context->watch.calls++;
    return context->transport.ops->send(context->transport.state, &envelope, &notice->body,
                                        &notice->ticket);
}

static inline inlay_status inlayi_notify_all(inlay_context *context, inlayi_notice_kind kind,
                                             const char *text) {
    for (int peer = 0; peer < context->transport.size; peer++)
        if (peer != context->transport.rank)
            INLAY_TRY(inlayi_notify(context, peer, kind, text));
    return inlay_ok();
}

// Adds the ranks that did not answer, or those that did. Neighbours that say the same go together.
static inline void inlayi_list_answers(const inlay_context *context, bool silent,
                                       inlay_status *stall) {
    const inlayi_wait_text *answers = context->watch.answers;
    for (int first = 0, last = 0; answers && first < context->transport.size; first = ++last) {
        const char *text = answers[first].text;
        while (last + 1 < context->transport.size && strcmp(answers[last + 1].text, text) == 0)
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

// A message cannot hold the answers of many ranks, and a call with a task that hangs never returns.
static inline void inlayi_print_stall(inlay_context *context) {
    if (!context->watch.reported)
        (void)fprintf(stderr, "inlay: rank %d: stalled for %g s, waiting for %s\n",
                      context->transport.rank, context->machine.options.stall_timeout,
                      inlayi_describe_wait(context).text);
    context->watch.reported = true;
}

static inline inlay_status inlayi_declare_stall(inlay_context *context) {
    inlay_status stall = inlay_error(
        INLAY_FAILED,
        "no rank has done anything for %g s (INLAY_STALL_TIMEOUT), so the context can only be "
        "closed",
        context->machine.options.stall_timeout);
    if (context->watch.answers)
        context->watch.answers[context->transport.rank] = inlayi_describe_wait(context);
    inlayi_list_answers(context, true, &stall);
    inlayi_list_answers(context, false, &stall);
    INLAY_TRY(inlayi_notify_all(context, INLAYI_STALLED, stall.message));
    return stall;
}

static inline inlay_status inlayi_read_notice(inlay_context *context, const inlayi_notice *notice) {
    inlayi_watch *watch = &context->watch;
    bool working = watch->looked - watch->worked < context->machine.options.stall_timeout / 2;
    switch (notice->body.kind) {
    case INLAYI_ROLL_CALL:
        return inlayi_notify(context, notice->source, working ? INLAYI_WORKING : INLAYI_WAITING,
                             inlayi_describe_wait(context).text);
    case INLAYI_WORKING:
        watch->heard = watch->looked;
        return inlay_ok();
    case INLAYI_WAITING:
        if (watch->answers)
            memcpy(&watch->answers[notice->source], notice->body.text, sizeof *watch->answers - 1);
        return inlay_ok();
    default:
        if (!working)
            inlayi_print_stall(context);
        return inlay_error(INLAY_FAILED, "%s", notice->body.text);
    }
}

static inline inlay_status inlayi_read_notices(inlay_context *context) {
    bool moved = false;
    // While the exchange is busy it looks for messages itself.
    inlay_status status =
        inlayi_exchange_is_busy(context) ? inlay_ok() : inlayi_exchange_step(context, &moved);
    while (context->watch.inbox.first) {
        inlayi_notice *notice =
            INLAYI_OWNER(inlayi_notice, link, inlayi_list_pop(&context->watch.inbox));
        if (status.code == INLAY_OK)
            status = inlayi_read_notice(context, notice);
        free(notice);
    }
    return status;
}

static inline inlay_status inlayi_watch_step(inlay_context *context) {
    inlayi_watch *watch = &context->watch;
    double half = context->machine.options.stall_timeout / 2;
    bool connected = context->transport.size > 1 && context->exchange.breakdown.code == INLAY_OK;
    if (connected)
        INLAY_TRY(inlayi_read_notices(context));
    if (watch->looked - (watch->worked > watch->heard ? watch->worked : watch->heard) < half) {
        watch->called = 0;
        watch->reported = false;
    } else if (watch->called <= 0) {
        watch->called = watch->looked;
        free(watch->answers);
        watch->answers = INLAYI_NEW(inlayi_wait_text, context->transport.size);
        return connected ? inlayi_notify_all(context, INLAYI_ROLL_CALL, "") : inlay_ok();
    } else if (watch->looked - watch->called >= half) {
        inlayi_print_stall(context);
        return connected ? inlayi_declare_stall(context) : inlay_ok();
    }
    return inlay_ok();
}

// Never blocks. For a context that has a timeout.
static inline void inlayi_watch_for_stall(inlay_context *context) {
    inlayi_watch *watch = &context->watch;
    double now = inlayi_now();
    if (now - watch->looked < 1e-3)
        return;
    inlayi_lock(&context->graph.lock);
    uint64_t activity = inlayi_activity(context);
    inlayi_unlock(&context->graph.lock);
    watch->looked = now;
    watch->worked = activity == watch->activity ? watch->worked : now;
    watch->activity = activity;
    inlayi_check_transport(context, inlayi_watch_step(context));
}

#endif
