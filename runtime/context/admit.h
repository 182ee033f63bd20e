// Admitting nodes to the graph in order, and the limits that keep a submitter from running ahead:
// the window of nodes, the backlog of scratch memory, and the lead over other ranks.
//
// A submitter at a limit works until it is below the limit again. But that may depend on a rank
// which is blocked outside Inlay, in a barrier that this one has yet to reach. So after a second
// with nothing to do it goes on past the limit, and its nodes wait in the queue of queue.h.
#ifndef INLAYI_CONTEXT_ADMIT_H
#define INLAYI_CONTEXT_ADMIT_H

#include "progress.h"
#include "user_data.h"

// The submissions that may be made past a limit.
enum { INLAYI_MAX_QUEUED = 1 << 20 };

// In entries of the call log. A rank cannot drop entries that a slower rank has yet to match.
static inline int64_t inlayi_max_lead(const inlay_context *context) {
    return 16 * inlayi_max(context->graph.window, INLAYI_DEFAULT_WINDOW);
}

static inline bool inlayi_is_not_far_ahead(const inlay_context *context, const void *unused) {
    const inlayi_call_log *log = &context->remote.calls;
    (void)unused;
    return log->count - log->agreed < inlayi_max_lead(context) || log->stopped ||
           inlayi_limits_are_lifted(context) || inlayi_is_broken(&context->remote);
}

// `limit` points to an inlayi_limit.
static inline bool inlayi_may_queue(const inlay_context *context, const void *limit) {
    const inlayi_call_log *log = &context->remote.calls;
    const inlayi_node *first = INLAYI_OWNER(inlayi_node, link, context->graph.queued.first);
    if (*(const inlayi_limit *)limit == INLAYI_GRAPH_LIMIT)
        return !first || log->submissions - first->submission < INLAYI_MAX_QUEUED;
    return inlayi_is_not_far_ahead(context, NULL) ||
           inlayi_submissions_ahead(log) < (uint64_t)(INLAYI_MAX_QUEUED + inlayi_max_lead(context));
}

// This prints unasked, since the job may be hanging for good.
static inline void inlayi_wait_to_queue(inlay_context *context, inlayi_limit limit) {
    const double long_wait = 5;
    if (inlayi_progress_for(context, inlayi_may_queue, &limit, long_wait))
        return;
    inlayi_wait_reason reason = inlayi_why_waiting(context);
    (void)fprintf(
        stderr,
        "inlay: rank %d: a submit has waited %g s for %s. It has queued %d tasks, which is the "
        "limit, and other ranks serve it only inside Inlay's calls. If they are in a "
        "blocking MPI call, call inlay_wait before that\n",
        context->transport.rank, long_wait, inlayi_describe_wait(&context->remote, &reason).text,
        INLAYI_MAX_QUEUED);
    inlayi_progress_until(context, inlayi_may_queue, &limit);
}

// A positive counter that changes whenever there is progress towards clearing the limit.
static inline uint64_t inlayi_limit_progress(const inlay_context *context, inlayi_limit limit) {
    return 1 + (limit == INLAYI_GRAPH_LIMIT ? context->graph.entered
                                            : (uint64_t)context->remote.calls.agreed);
}

// Works until the submitter is `within` a limit; false if it gives up. After that it does not wait
// again until there has been progress.
static inline bool inlayi_throttle(inlay_context *context, inlayi_limit limit,
                                   inlayi_condition within) {
    const double patience = 1;
    if (!inlayi_may_queue(context, &limit))
        inlayi_wait_to_queue(context, limit);
    if (context->stalled_at[limit] == inlayi_limit_progress(context, limit))
        return false;
    if (inlayi_progress_for(context, within, NULL, patience))
        return true;
    context->stalled_at[limit] = inlayi_limit_progress(context, limit);
    return false;
}

static inline void inlayi_limit_lead(inlay_context *context) {
    context->is_far_ahead = true;
    inlayi_progress(context);
    inlayi_throttle(context, INLAYI_LEAD_LIMIT, inlayi_is_not_far_ahead);
    context->is_far_ahead = false;
}

// A throttled submitter goes on working until several nodes fit, if that takes no waiting.
static inline bool inlayi_window_has_room(const inlay_context *context, const void *unused) {
    const inlayi_graph *graph = &context->graph;
    (void)unused;
    return !graph->queued.first && graph->in_flight < graph->window &&
           (graph->in_flight < graph->window - graph->window / 64 ||
            !context->sched.has_ready_tasks || context->sched.caller_feeds);
}

// Whether the node may enter the window now. Otherwise it must be queued.
static inline bool inlayi_may_enter(inlay_context *context, const inlayi_node *node) {
    const inlayi_graph *graph = &context->graph;
    if (node->kind == INLAYI_ACQUISITION) // its dependencies have finished already
        return true;
    return !graph->queued.first && !inlayi_node_lacks_memory(graph, node) &&
           (inlayi_sched_has_room(&context->sched, graph->window) ||
            inlayi_limits_are_lifted(context));
}

// Puts the node in the graph. From then on it may end at any moment, so use the reference.
static inline inlayi_reference inlayi_admit(inlay_context *context, inlayi_node *node) {
    if (node->kind == INLAYI_TASK) {
        inlayi_filter_candidates(&context->sched, inlayi_task_of(node));
    } else if (node->kind == INLAYI_ACQUISITION) {
        ((inlayi_acquisition *)node)->granted = false;
        context->acquisitions++;
    }
    if (context->packed_count > 0)
        inlayi_packed_fill(context, node);
    const bool lifted = inlayi_limits_are_lifted(context);
    const bool enters =
        inlayi_may_enter(context, node) ||
        (!lifted && inlayi_throttle(context, INLAYI_GRAPH_LIMIT, inlayi_window_has_room) &&
         inlayi_may_enter(context, node));
    const inlayi_reference admitted =
        enters
            ? inlayi_sched_add(&context->sched, node)
            : inlayi_sched_queue(&context->sched, node, context->remote.calls.submissions, lifted);
    inlayi_note_activity(&context->remote);
    inlayi_progress(context);
    return admitted;
}

static inline bool inlayi_replica_fits(const inlay_context *context, const void *unused) {
    (void)unused;
    return !context->graph.queued.first && (context->graph.retiring_bytes <= INLAYI_MAX_BACKLOG ||
                                            inlayi_limits_are_lifted(context));
}

// Works until the backlog has room for a new replica. False if the replica must be allocated later.
static inline bool inlayi_await_room_for_replica(inlay_context *context) {
    return inlayi_replica_fits(context, NULL) ||
           (!inlayi_limits_are_lifted(context) &&
            inlayi_throttle(context, INLAYI_GRAPH_LIMIT, inlayi_replica_fits));
}

static inline bool inlayi_backlog_fits(const inlay_context *context, const void *bytes) {
    return context->graph.retiring_bytes <= *(const int64_t *)bytes;
}

// For use inside a collective call, where every rank makes progress. Works until at most `bytes` of
// scratch memory await their last use.
static inline void inlayi_limit_backlog(inlay_context *context, int64_t bytes) {
    if (!inlayi_backlog_fits(context, &bytes))
        inlayi_progress_until(context, inlayi_backlog_fits, &bytes);
}

// Sends or receives a datum.
static inline inlay_status inlayi_transfer(inlay_context *context, inlayi_node_kind kind,
                                           inlayi_route route, inlayi_datum *datum) {
    inlayi_node *node = NULL;
    INLAY_TRY(inlayi_message_make(&context->remote, kind, route, datum, 0, &node));
    inlayi_node_set_anonymous(node);
    inlayi_admit(context, node);
    return inlay_ok();
}

static inline bool inlayi_is_drained(const inlay_context *context, const void *unused) {
    (void)unused;
    return context->graph.in_flight == 0 && !context->graph.queued.first &&
           context->graph.retiring == 0 && context->sched.recovering == 0;
}

// Works until all that this rank has admitted is complete. Nothing may be acquired.
static inline void inlayi_drain(inlay_context *context) {
    (void)inlayi_progress_or_fail(context, inlayi_is_drained, NULL); // the wait reports it
}

#endif
