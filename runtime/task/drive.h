// What the calling thread does whenever it has to wait: it serves GPUs and messages, and runs
// tasks. There is no other thread for that, which would only fight the workers for their cores.
#ifndef INLAYI_TASK_DRIVE_H
#define INLAYI_TASK_DRIVE_H

#include "census.h"
#include "datum.h"
#include "placement.h"
#include "stall.h"

static inline bool inlayi_read_mail(inlay_context *context) {
    inlayi_graph *graph = &context->graph;
    if (!__atomic_load_n(&graph->has_mail, __ATOMIC_RELAXED))
        return false;
    inlayi_lock(&graph->lock);
    inlayi_list nodes = inlayi_list_take(&graph->inbox), data = inlayi_list_take(&graph->drained);
    __atomic_store_n(&graph->has_mail, false, __ATOMIC_RELAXED);
    inlayi_unlock(&graph->lock);
    while (data.first)
        inlayi_list_append(&context->withdrawing, inlayi_list_pop(&data));
    while (nodes.first) {
        inlayi_node *node = inlayi_node_pop(&nodes);
        if (node->kind == INLAYI_TASK)
            inlayi_offer_task(context, node);
        else
            inlayi_list_append(&context->homing, &node->link);
    }
    return true;
}

// Ready when the node can use the homes of its data, or the program its own array.
static inline bool inlayi_bring_home(const inlayi_node *node) {
    if (node->kind == INLAYI_HOLD)
        return inlayi_array_restore(&node->uses[0].datum->array);
    bool ready = true;
    for (int i = 0; i < node->use_count; i++) {
        inlayi_array *array = &node->uses[i].datum->array;
        if (!(inlayi_reads(node->uses[i].mode) ? inlayi_array_fetch(array)
                                               : inlayi_array_discard(array)))
            ready = false;
    }
    return ready;
}

static inline void inlayi_end_hold(inlay_context *context, inlayi_node *node, bool failed) {
    inlayi_copy *resident = node->uses[0].datum->array.resident;
    if (node->uses[0].datum->spread && inlayi_writes(node->uses[0].mode))
        inlayi_spread_move(context, node->uses[0].datum->spread, true);
    if (resident && inlayi_writes(node->uses[0].mode))
        inlayi_copy_written(resident);
    inlayi_finish(context, node, failed);
}

static inline void inlayi_start_at_home(inlay_context *context, inlayi_node *node) {
    if (context->graph.timeline && node->kind != INLAYI_TASK)
        inlayi_trace_start(&context->graph, node);
    if (node->kind == INLAYI_TASK) {
        inlayi_lock(&context->graph.lock);
        inlayi_enqueue(&context->workers[0], node);
        inlayi_wake(&context->graph);
        inlayi_unlock(&context->graph.lock);
    } else if (node->kind != INLAYI_HOLD) {
        inlayi_message_start(context, node);
    } else {
        node->hold.granted = true;
    }
}

static inline bool inlayi_start_homed(inlay_context *context) {
    bool moved = false;
    uint64_t oldest_receive = 0;
    for (inlayi_list list = inlayi_list_take(&context->homing); list.first;) {
        inlayi_node *node = inlayi_node_pop(&list);
        bool ready = inlayi_direct_source(context, node) ||
                     (inlayi_bring_home(node) && inlayi_vacate_homes(node));
        if (ready && !inlayi_lacks_tag(context, node, &oldest_receive)) {
            inlayi_start_at_home(context, node);
            moved = true;
        } else {
            inlayi_list_append(&context->homing, &node->link);
        }
    }
    return moved;
}

static inline bool inlayi_progress_once(inlay_context *context) {
    bool counting = context->census.open;
    bool moved = inlayi_read_mail(context);
    moved |= context->unplaced && inlayi_place(context);
    moved |= inlayi_start_homed(context);
    moved |= inlayi_withdraw_data(context);
    moved |= inlayi_gpus_advance(context);
    moved |= inlayi_exchange_advance(context);
    moved |= context->guest.blocked && context->guest.ops->advance(context);
    if (counting && !context->census.open)
        inlayi_census_read(context);
    inlayi_census_offer_page(context);
    if (context->machine.options.stall_timeout > 0)
        inlayi_watch_for_stall(context);
    return moved;
}

// False only if inlayi_progress_once would find nothing to do. It costs far less.
static inline bool inlayi_may_have_chores(const inlay_context *context) {
    return __atomic_load_n(&context->graph.has_mail, __ATOMIC_RELAXED) ||
           context->machine.device_count > 1 || context->homing.first ||
           context->withdrawing.first || inlayi_exchange_is_busy(context) ||
           context->guest.blocked || inlayi_transcript_has_page(&context->transcript) ||
           context->machine.options.stall_timeout > 0;
}

// Does what can be done without blocking or running a CPU task. Returns whether there was any.
static inline bool inlayi_progress(inlay_context *context) {
    // One step often enables the next, and the next chance may come only after a long task.
    int rounds = 0;
    while (rounds < 8 && inlayi_may_have_chores(context) && inlayi_progress_once(context))
        rounds++;
    return rounds > 0;
}

static inline void inlayi_poll(void *context) {
    inlayi_progress((inlay_context *)context);
}

// Whether MPI may be moving data at each poll, of which this rank sees nothing. A nap would then
// slow every step.
static inline bool inlayi_polls_may_move_data(const inlay_context *context) {
    return context->guest.blocked || (context->globals && context->globals->served > 0);
}

// What to drive until. It is asked with the graph's lock held.
typedef bool (*inlayi_goal)(const inlay_context *context, const void *argument);

// Needs the lock, and a ready task. Runs it, and more for as long as there is nothing else to do.
static inline void inlayi_run_some(inlay_context *context, inlayi_goal reached,
                                   const void *argument) {
    inlay_poller poller = {inlayi_poll, context};
    double start = inlayi_now();
    do {
        context->graph.run_by_caller++;
        inlayi_run_one(&context->workers[0], poller);
    } while (context->graph.ready > 0 && !inlayi_may_have_chores(context) &&
             !reached(context, argument));
    context->graph.busy_seconds[INLAYI_CPU] += inlayi_now() - start;
}

// Returns false if the goal can never be reached, because an acquisition stands in its way.
static inline bool inlayi_drive(inlay_context *context, inlayi_goal reached, const void *argument) {
    const double patience = 0.02; // before a blocked rank answers a census
    inlayi_graph *graph = &context->graph;
    double idle_since = 0, stuck_since = 0;
    for (;;) {
        bool moved = inlayi_progress(context);
        bool feeding = inlayi_gpus_are_busy(context);
        bool talking = inlayi_exchange_is_busy(context) || context->guest.blocked ||
                       context->transcript.held_back;
        bool polling = feeding || talking || context->machine.options.stall_timeout > 0;
        inlayi_lock(&graph->lock);
        bool done = reached(context, argument);
        bool computing = graph->ready > 0 || graph->running > 0;
        moved |= graph->has_mail || (context->unplaced && context->planned_at != graph->finished);
        graph->caller_feeds = feeding && context->machine.threads > 1;
        if (!done && graph->ready > 0 && !graph->caller_feeds) {
            inlayi_run_some(context, reached, argument);
            moved = true;
        } else if (!done && !moved && computing && !polling) {
            inlayi_caller_idle(graph);
            moved = true;
        } else if (done) {
            inlayi_wake(graph);
        }
        inlayi_unlock(&graph->lock);

        if (done)
            return true;
        if (moved) {
            idle_since = stuck_since = 0;
            continue;
        }
        if (!feeding && !talking && !computing)
            return false;
        context->exchange.rests_until = 0;
        double now = inlayi_now();
        idle_since = idle_since > 0 ? idle_since : now;
        stuck_since = stuck_since > 0 && !computing && !feeding ? stuck_since : now;
        if (now - stuck_since > patience && !context->census.open)
            inlayi_census_answer(context, false, false);
        inlayi_pause(feeding || inlayi_polls_may_move_data(context) ? 0 : now - idle_since);
    }
}

// For a goal that no acquisition can stand in the way of, so that only a fault of Inlay's could.
// That must not pass for success.
static inline inlay_status inlayi_drive_through(inlay_context *context, inlayi_goal reached,
                                                const void *argument) {
    if (inlayi_drive(context, reached, argument))
        return inlay_ok();
    inlay_status stuck = inlay_error(INLAY_FAILED, "work is left that can never run, which is a "
                                                   "fault in Inlay; the results are undefined");
    inlayi_report(context, INLAYI_BLAME_DEADLOCK, stuck);
    return stuck;
}

#endif
