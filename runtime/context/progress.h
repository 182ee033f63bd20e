// The progress loop: what the calling thread does whenever it has to wait. It serves GPUs and
// messages, and runs tasks. During a call, a dedicated progress thread would only compete with the
// workers for their cores.
#ifndef INLAYI_CONTEXT_PROGRESS_H
#define INLAYI_CONTEXT_PROGRESS_H

#include "../recovery/checkpoint.h"
#include "../recovery/loss.h"
#include "../remote/stall.h"
#include "../remote/termination.h"
#include "../sched/caller.h"
#include "queue.h"

// A failure means that the GPU is lost.
static inline inlay_status inlayi_serve_gpu(inlay_context *context, int device, bool *moved) {
    inlayi_sched *sched = &context->sched;
    inlayi_gpu *gpu = &sched->gpus[device];
    for (;;) {
        inlayi_queue_entry *done = NULL;
        INLAY_TRY(inlayi_gpu_poll(sched, gpu, &done, moved));
        if (!done)
            break;
        inlayi_commit_and_log(&context->recovery, device, done);
        inlayi_gpu_retire(sched, gpu, done);
    }
    *moved |= inlayi_checkpoint_advance(gpu);
    return inlayi_gpu_feed(sched, gpu, moved);
}

static inline bool inlayi_serve_gpus(inlay_context *context) {
    bool moved = false;
    if (context->machine.device_count == 1)
        return false;
    inlayi_checkpoints_begin(&context->recovery);
    for (int device = 1; device < context->machine.device_count; device++) {
        moved |= inlayi_replay_advance(&context->recovery, device);
        if (!inlayi_gpu_is_busy(&context->sched.gpus[device]))
            continue;
        inlay_status status = inlayi_serve_gpu(context, device, &moved);
        if (status.code != INLAY_OK) {
            inlayi_gpu_lose(&context->recovery, device, status);
            moved = true;
        }
    }
    inlayi_log_collect(&context->recovery);
    return moved;
}

// Hands each ready node that workers cannot serve to the subsystem that can.
static inline bool inlayi_take_ready_nodes(inlay_context *context) {
    inlayi_list nodes = INLAYI_ZERO;
    bool moved = inlayi_read_inbox(&context->sched, &nodes);
    while (nodes.first) {
        inlayi_node *node = inlayi_node_pop(&nodes);
        if (node->kind == INLAYI_ACQUISITION)
            inlayi_list_append(&context->acquiring, &node->link);
        else
            inlayi_message_ready(&context->remote, node);
    }
    return moved;
}

typedef struct inlayi_acquisition {
    inlayi_node node;
    bool granted;
} inlayi_acquisition;

// Grants the acquisitions whose arrays are current.
static inline bool inlayi_grant_acquisitions(inlay_context *context) {
    bool moved = false;
    for (inlayi_list list = inlayi_list_take(&context->acquiring); list.first;) {
        inlayi_node *node = inlayi_node_pop(&list);
        if (inlayi_array_restore(inlayi_node_array(node, 0)) && inlayi_save_snapshots(node)) {
            inlayi_trace_start(&context->graph, node);
            moved = ((inlayi_acquisition *)node)->granted = true;
        } else {
            inlayi_list_append(&context->acquiring, &node->link);
        }
    }
    return moved;
}

// Joins a round of termination detection, together with the layers that attach.
static inline void inlayi_join_round(inlay_context *context, bool finished, bool closing) {
    for (int layer = 0; context->transport.size > 1 && layer < INLAYI_LAYERS; layer++) {
        const inlayi_layer_messages *messages = inlayi_layer_ops(context, layer)->messages;
        if (messages)
            messages->join_round(context);
    }
    inlayi_round_join(&context->remote, finished, closing);
}

// Acts on a round that has just closed.
static inline void inlayi_end_round(inlay_context *context) {
    inlayi_round_result result = inlayi_round_read(&context->remote);
    bool stuck = result == INLAYI_ALL_STUCK;
    for (int layer = 0; result != INLAYI_SOME_ARE_ACTIVE && layer < INLAYI_LAYERS; layer++) {
        const inlayi_attachment_ops *ops = inlayi_layer_ops(context, layer);
        if (ops->messages && ops->messages->resolve(context, result == INLAYI_ALL_FINISHED))
            stuck = false;
    }
    if (stuck)
        inlayi_break_deadlock(&context->remote);
}

static inline inlayi_wait_reason inlayi_why_waiting(const inlay_context *context) {
    const inlayi_user_datum *held = inlayi_acquired_at(context->acquired.first);
    inlayi_wait_reason reason = {NULL, held ? held->datum.array.name : NULL};
    if (context->blocked_in)
        reason.blocked_on = context->blocked_in->description;
    else if (context->is_far_ahead)
        reason.blocked_on = "the other ranks to submit as much";
    return reason;
}

static inline bool inlayi_progress_once(inlay_context *context) {
    inlayi_remote *remote = &context->remote;
    bool in_round = remote->round.open;
    bool moved = inlayi_take_ready_nodes(context);
    moved |= inlayi_sched_advance(&context->sched);
    moved |= inlayi_messages_start(remote);
    moved |= inlayi_grant_acquisitions(context);
    moved |= inlayi_free_unused_data(&context->graph);
    moved |= inlayi_advance_queue(context);
    moved |= inlayi_serve_gpus(context);
    moved |= inlayi_messages_advance(remote);
    moved |= context->blocked_in && context->blocked_in->advance(context);
    if (in_round && !remote->round.open && !inlayi_is_broken(remote))
        inlayi_end_round(context);
    if (inlayi_has_page_to_compare(remote) && !context->ending_wait)
        inlayi_join_round(context, false, false);
    if (remote->watch.timeout > 0) {
        inlayi_wait_reason reason = inlayi_why_waiting(context);
        inlayi_watch_for_stall(remote, &reason, !context->progress_thread.is_working);
    }
    return moved;
}

// False only if inlayi_progress_once would find nothing to do. This check costs far less. On a rank
// with no GPU, data is always in host memory, so only a message can have to wait.
static inline bool inlayi_may_progress(const inlay_context *context) {
    const inlayi_remote *remote = &context->remote;
    return inlayi_inbox_is_pending(&context->sched) || inlayi_has_unused_data(&context->graph) ||
           context->graph.queued.first || context->machine.device_count > 1 ||
           context->blocked_in || remote->watch.timeout > 0 ||
           (context->transport.size > 1 &&
            (remote->messages.fetching.first || inlayi_messages_is_busy(remote) ||
             inlayi_call_log_has_page(&remote->calls)));
}

// Does what can be done without blocking or running a CPU task. Returns whether there was any.
static inline bool inlayi_progress(inlay_context *context) {
    // One step often enables the next, and the next chance may come only after a long task.
    int steps = 0;
    while (steps < 8 && inlayi_may_progress(context) && inlayi_progress_once(context))
        steps++;
    return steps > 0;
}

static inline void inlayi_poll(void *context) {
    inlayi_progress((inlay_context *)context);
}

// Whether each poll may advance MPI transfers that this rank cannot observe. Sleeping between polls
// would then slow every step.
static inline bool inlayi_polls_may_move_data(const inlay_context *context) {
    for (int layer = 0; layer < INLAYI_LAYERS; layer++) {
        const inlayi_attachment_ops *ops = inlayi_layer_ops(context, layer);
        if (ops->needs_polling && ops->needs_polling(context))
            return true;
    }
    return context->blocked_in != NULL;
}

// What to wait for. It may read the calling thread's state; the workers keep running meanwhile.
typedef bool (*inlayi_condition)(const inlay_context *context, const void *argument);

typedef struct inlayi_progress_wait {
    inlayi_caller_wait wait;
    const inlay_context *context;
    inlayi_condition condition;
    const void *argument;
} inlayi_progress_wait;

static inline bool inlayi_condition_holds(const inlayi_caller_wait *wait) {
    const inlayi_progress_wait *whole = (const inlayi_progress_wait *)wait;
    return whole->condition(whole->context, whole->argument);
}

static inline bool inlayi_caller_is_free(const inlayi_caller_wait *wait) {
    return !inlayi_may_progress(((const inlayi_progress_wait *)wait)->context) &&
           !inlayi_condition_holds(wait);
}

static inline bool inlayi_queue_is_unblocked(const inlayi_caller_wait *wait) {
    return inlayi_can_dequeue(((const inlayi_progress_wait *)wait)->context);
}

static inline inlayi_progress_wait
inlayi_progress_wait_for(inlay_context *context, inlayi_condition condition, const void *argument) {
    const inlayi_progress_wait whole = {{inlayi_condition_holds,
                                         inlayi_caller_is_free,
                                         inlayi_queue_is_unblocked,
                                         {inlayi_poll, context},
                                         false,
                                         false},
                                        context,
                                        condition,
                                        argument};
    return whole;
}

// False if there is none.
static inline bool inlayi_do_idle_work(inlay_context *context) {
    bool worked = inlayi_register_ahead(&context->memory.registrations);
    for (int layer = 0; !worked && layer < INLAYI_LAYERS; layer++) {
        const inlayi_attachment_ops *ops = inlayi_layer_ops(context, layer);
        worked = ops->work_while_idle && ops->work_while_idle(context);
    }
    return worked;
}

// Works until the condition holds. False if it never will, because an acquisition prevents it; or
// if this rank has had nothing to do for `timeout` seconds, unless that is 0.
static inline bool inlayi_progress_for(inlay_context *context, inlayi_condition condition,
                                       const void *argument, double timeout) {
    const double delay = 0.02; // before a blocked rank joins a round
    inlayi_remote *remote = &context->remote;
    inlayi_progress_wait whole = inlayi_progress_wait_for(context, condition, argument);
    double idle_since = 0, stuck_since = 0, looked_at = 0;
    for (;;) {
        bool moved = inlayi_progress(context);
        bool feeding = whole.wait.feeding = inlayi_gpus_are_busy(&context->sched);
        bool talking =
            inlayi_messages_is_busy(remote) || context->blocked_in || context->is_far_ahead;
        whole.wait.may_sleep = !moved && !feeding && !talking && remote->watch.timeout <= 0;

        inlayi_caller_result result = inlayi_caller_work(&context->sched, &whole.wait);
        if (result == INLAYI_WAIT_IS_OVER)
            return true;
        if (moved || result == INLAYI_MADE_PROGRESS ||
            ((feeding || talking) && inlayi_do_idle_work(context))) {
            idle_since = stuck_since = 0;
            continue;
        }
        bool working = feeding || result == INLAYI_WORKERS_ARE_BUSY;
        if (!working && !talking)
            return false;

        inlayi_poll_soon(remote);
        double now = inlayi_modelled_now(context->memory.copy_threads.model);
        context->seconds_waiting += idle_since > 0 && !working ? now - looked_at : 0;
        looked_at = now;
        idle_since = idle_since > 0 ? idle_since : now;
        stuck_since = stuck_since > 0 && !working ? stuck_since : now;
        if (timeout > 0 && now - stuck_since > timeout)
            return false;
        if (now - stuck_since > delay && !remote->round.open)
            inlayi_join_round(context, false, false);
        inlayi_modelled_pause(context->memory.copy_threads.model,
                              feeding || inlayi_polls_may_move_data(context) ? 0
                                                                             : now - idle_since);
    }
}

static inline bool inlayi_progress_until(inlay_context *context, inlayi_condition condition,
                                         const void *argument) {
    return inlayi_progress_for(context, condition, argument, 0);
}

// A clock that stands still while this rank only waits for others.
static inline double inlayi_working_time(const inlay_context *context) {
    return inlayi_now() - context->seconds_waiting;
}

// For a condition that no acquisition can prevent. If it can never hold, that is a bug in Inlay,
// and is reported as an error.
static inline inlay_status
inlayi_progress_or_fail(inlay_context *context, inlayi_condition condition, const void *argument) {
    if (inlayi_progress_until(context, condition, argument))
        return inlay_ok();
    inlay_status stuck = inlay_error(INLAY_FAILED, "work is left that can never run, which is a "
                                                   "fault in Inlay; the results are undefined");
    inlayi_report(&context->errors, INLAYI_ERROR_DEADLOCK, stuck);
    return stuck;
}

// As inlayi_progress_until, for a layer that waits for messages of its own, which its `advance`
// serves meanwhile.
static inline void inlayi_progress_in_layer(inlay_context *context, inlayi_layer layer,
                                            inlayi_condition condition, const void *argument) {
    context->blocked_in = inlayi_layer_ops(context, layer)->messages;
    inlayi_progress_until(context, condition, argument);
    context->blocked_in = NULL;
}

#endif
