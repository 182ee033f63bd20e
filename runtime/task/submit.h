// The calls of <inlay/task.h> and <inlay/message.h>.
#ifndef INLAYI_TASK_SUBMIT_H
#define INLAYI_TASK_SUBMIT_H

#include <inlay/message.h>

#include "../context/call.h"
#include "../context/progress_thread.h"
#include "../context/shared_data.h"

static inline inlay_status inlayi_define(inlay_context *context, const inlay_class_desc *desc,
                                         inlay_class *handle) {
    inlayi_class *task_class = NULL;
    if (!desc || !handle)
        return inlayi_null_argument(desc ? "task_class" : "desc");
    inlay_status status = inlayi_class_make(&context->sched, desc, false, &task_class);
    inlayi_handle_losses(&context->recovery);
    if (status.code == INLAY_OK)
        handle->internal = inlayi_handle_for(context, task_class, 0);
    return status;
}

// As inlayi_define, for an internal class, which is made on first use. An `uncounted` class only
// moves data, so its tasks are left out of the statistics.
static inline inlay_status inlayi_define_internal(inlay_context *context, const char *name,
                                                  const inlay_incarnation *incarnation,
                                                  bool uncounted, inlayi_class **found) {
    inlay_status status =
        inlayi_internal_class(&context->sched, name, incarnation, uncounted, found);
    inlayi_handle_losses(&context->recovery);
    return inlayi_pass_on(&status);
}

static inline bool inlayi_is_none(const inlayi_handle *handle) {
    return handle->context == 0;
}

static inline inlayi_reference inlayi_reference_of(const inlay_task *task) {
    inlayi_reference reference = {(inlayi_node *)task->internal.record, task->internal.serial};
    return reference;
}

static inline void inlayi_fill_task_handle(const inlay_context *context, inlayi_reference reference,
                                           int rank, bool local, int64_t number, inlay_task *task) {
    if (!task)
        return;
    task->internal = inlayi_handle_for(context, reference.node, reference.serial);
    task->rank = rank;
    task->local = local;
    task->number = number;
}

static inline inlay_status inlayi_check_after(const inlay_context *context, const inlay_task *after,
                                              int count, bool local) {
    if (count < 0 || (count > 0 && !after))
        return inlay_error(INLAY_INVALID, "after_count is %d%s", count,
                           after ? "" : ", and after is null");
    for (int i = 0; i < count; i++) {
        if (inlayi_is_none(&after[i].internal))
            continue;
        const char *fault = inlayi_handle_fault(context, &after[i].internal);
        if (!fault && local && after[i].rank != context->transport.rank)
            fault = "runs on another rank, which a local task cannot wait for";
        if (!fault && !local && after[i].local)
            fault = "is local, so other ranks do not know it";
        if (fault)
            return inlay_error(INLAY_INVALID, "the task in after[%d] %s", i, fault);
    }
    return inlay_ok();
}

static inline inlay_status inlayi_check_accesses(const inlay_context *context,
                                                 const inlay_task_desc *desc) {
    if (desc->access_count < 0 || (desc->access_count > 0 && !desc->accesses))
        return inlay_error(INLAY_INVALID, "access_count is %d%s", desc->access_count,
                           desc->accesses ? "" : ", and accesses is null");
    for (int i = 0; i < desc->access_count; i++) {
        const inlay_access *access = &desc->accesses[i];
        const char *fault = inlayi_data_fault(context, &access->data);
        if (fault)
            return inlay_error(INLAY_INVALID, "the datum of access %d %s", i, fault);
        inlayi_user_datum *user = inlayi_user_datum_of(&access->data);
        inlayi_clear_reported_poison(context, user);
        INLAY_TRY(inlayi_check_not_lost(&user->datum));
        if (!inlayi_is_mode(access->mode))
            return inlay_error(INLAY_INVALID, "datum '%s' has mode %d, which is not an inlay_mode",
                               user->datum.array.name, (int)access->mode);
        if (user->datum.shared == (desc->where == INLAY_LOCAL))
            return inlay_error(INLAY_INVALID, "datum '%s' is %s", user->datum.array.name,
                               user->datum.shared
                                   ? "shared, but the task is local"
                                   : "local, but the task is shared; set INLAY_LOCAL");
    }
    return inlay_ok();
}

static inline int inlayi_rank_for(const inlay_context *context, const inlay_task_desc *desc) {
    if (desc->where != INLAY_ON_OWNER)
        return desc->where == INLAY_LOCAL ? context->transport.rank : desc->rank;
    if (context->transport.size == 1) // saves a cache miss on each datum
        return 0;
    for (int i = 0; i < desc->access_count; i++)
        if (inlayi_writes(desc->accesses[i].mode))
            return inlayi_user_datum_of(&desc->accesses[i].data)->sharing.owner;
    return desc->access_count ? inlayi_user_datum_of(&desc->accesses[0].data)->sharing.owner : 0;
}

static inline inlay_status inlayi_check_movable(const inlay_context *context,
                                                const inlay_task_desc *desc) {
    const inlayi_class *task_class = (const inlayi_class *)desc->task_class.internal.record;
    for (int i = 0; i < desc->access_count; i++) {
        const inlayi_user_datum *user = inlayi_user_datum_of(&desc->accesses[i].data);
        if (user->datum.array.type != INLAY_UNTYPED)
            continue;
        int rank = inlayi_rank_for(context, desc);
        if (user->datum.shared && user->sharing.owner != rank)
            return inlay_error(INLAY_INVALID,
                               "datum '%s' has no type, so it cannot move from rank %d to rank %d",
                               user->datum.array.name, user->sharing.owner, rank);
        if (rank == context->transport.rank && task_class->on_gpus && !task_class->on_cpu)
            return inlay_error(INLAY_INVALID, "datum '%s' has no type, so it cannot move to a GPU",
                               user->datum.array.name);
    }
    return inlay_ok();
}

static inline inlay_status inlayi_check_task(const inlay_context *context,
                                             const inlay_task_desc *desc) {
    if (desc->where != INLAY_ON_OWNER && desc->where != INLAY_ON_RANK && desc->where != INLAY_LOCAL)
        return inlay_error(INLAY_INVALID, "where is %d, which is not an inlay_where",
                           (int)desc->where);
    if (desc->where != INLAY_ON_RANK && desc->rank != 0)
        return inlay_error(INLAY_INVALID, "rank is %d, but where is not INLAY_ON_RANK", desc->rank);
    if (desc->rank < 0 || desc->rank >= context->transport.size)
        return inlay_error(INLAY_INVALID, "it names rank %d, but the ranks are 0 to %d", desc->rank,
                           context->transport.size - 1);
    if (desc->argument_bytes > 0 && !desc->arguments)
        return inlayi_null_argument("arguments");
    if (desc->argument_bytes > INT32_MAX)
        return inlay_error(INLAY_INVALID, "argument_bytes is %zu, over the limit of 2 GiB",
                           desc->argument_bytes);
    if (!inlayi_is_finite(desc->flops) || desc->flops < 0)
        return inlay_error(INLAY_INVALID, "flops is %g", desc->flops);
    INLAY_TRY(inlayi_check_accesses(context, desc));
    INLAY_TRY(inlayi_check_kernels(desc));
    INLAY_TRY(
        inlayi_check_after(context, desc->after, desc->after_count, desc->where == INLAY_LOCAL));
    return inlayi_check_movable(context, desc);
}

static inline void inlayi_record_task(inlay_context *context, const inlay_task_desc *desc, int rank,
                                      int64_t number) {
    const inlayi_class *task_class = (const inlayi_class *)desc->task_class.internal.record;
    inlayi_record_hashed(context, task_class->identity + (uint64_t)rank,
                         "submitted task %d of class '%s' for rank %d", task_class->name, number,
                         rank);
    for (int i = 0; i < desc->access_count; i++) {
        inlayi_user_datum *user = inlayi_user_datum_of(&desc->accesses[i].data);
        inlayi_record_access(context, ", %m '%s' (shared datum %d)", user, desc->accesses[i].mode);
        inlayi_mark_used(&context->remote, &user->sharing);
    }
    for (int i = 0; i < desc->after_count; i++)
        if (!inlayi_is_none(&desc->after[i].internal))
            inlayi_record_integer(context, "after task", desc->after[i].number);
}

// Does this rank's part in ordering a task on `rank` after `after[index]`. Between ranks that takes
// a message with no data. `node` is the task, if it runs here.
static inline inlay_status inlayi_order_after(inlay_context *context, const inlay_task *after,
                                              int index, int rank, inlayi_node *node) {
    const inlay_task *earlier = &after[index];
    bool ran_here = earlier->rank == context->transport.rank;
    if (inlayi_is_none(&earlier->internal) || (!ran_here && !node))
        return inlay_ok();
    if (ran_here && node) {
        inlayi_node_follow(node, inlayi_reference_of(earlier));
        return inlay_ok();
    }
    inlayi_node *message = NULL;
    inlayi_route route =
        inlayi_program_route(&context->remote, node ? earlier->rank : rank, (uint64_t)index);
    INLAY_TRY(inlayi_message_make(&context->remote, node ? INLAYI_RECEIVE : INLAYI_SEND, route,
                                  NULL, 1, &message));
    if (ran_here)
        inlayi_node_follow(message, inlayi_reference_of(earlier));
    inlayi_reference admitted = inlayi_admit(context, message);
    if (node)
        inlayi_node_follow(node, admitted);
    return inlay_ok();
}

// Submits the messages that a task needs, and connects `node`, the task if it runs here.
static inline inlay_status inlayi_connect(inlay_context *context, const inlay_task_desc *desc,
                                          int rank, bool spans_ranks, inlayi_node *node) {
    for (int i = 0; spans_ranks && i < desc->access_count; i++)
        if (inlayi_reads(desc->accesses[i].mode))
            INLAY_TRY(inlayi_transfer_to_rank(context,
                                              inlayi_user_datum_of(&desc->accesses[i].data), rank));
    for (int i = 0; i < desc->after_count; i++)
        INLAY_TRY(inlayi_order_after(context, desc->after, i, rank, node));
    for (int i = 0; node && i < desc->access_count; i++) {
        inlayi_user_datum *user = inlayi_user_datum_of(&desc->accesses[i].data);
        inlayi_datum *local = &user->datum;
        if (spans_ranks)
            INLAY_TRY(inlayi_local_datum(context, user, &local));
        inlayi_task_access(inlayi_task_of(node), local, desc->accesses[i].mode);
    }
    return inlay_ok();
}

static inline inlay_status inlayi_not_submitted(const inlayi_class *task_class, bool local,
                                                int64_t number, const inlay_status *why) {
    return inlay_error(why->code, "%stask %" PRId64 " of class '%s' could not be submitted: %s",
                       local ? "local " : "", number, task_class->name, why->message);
}

static inline inlay_status inlayi_submit(inlay_context *context, const inlay_task_desc *desc,
                                         inlay_task *task) {
    if (!desc)
        return inlayi_null_argument("desc");
    const char *fault = inlayi_handle_fault(context, &desc->task_class.internal);
    if (fault)
        return inlay_error(INLAY_INVALID, "the task's class %s", fault);
    inlayi_class *task_class = (inlayi_class *)desc->task_class.internal.record;
    bool local = desc->where == INLAY_LOCAL;
    // Each step has its own status, since assigning to one would copy it.
    inlay_status checked = inlayi_check_task(context, desc);
    if (checked.code != INLAY_OK)
        return inlay_error(checked.code, "a task of class '%s' is refused: %s", task_class->name,
                           checked.message);

    if (!inlayi_note_submitter(context))
        return inlayi_no_memory("thread-local storage");
    INLAY_TRY(inlayi_need_progress_thread(context));
    int rank = inlayi_rank_for(context, desc);
    int64_t number = context->submitted[local] + 1;
    inlayi_node *node = NULL;
    if (rank == context->transport.rank) {
        inlayi_task *made_task = NULL;
        inlay_status made = inlayi_task_make(&context->sched, task_class, desc, number, &made_task);
        if (made.code != INLAY_OK)
            return inlayi_not_submitted(task_class, local, number, &made);
        node = &made_task->node;
    }
    inlayi_count_task(context, local);
    bool spans_ranks = !local && context->transport.size > 1;
    if (spans_ranks)
        inlayi_record_task(context, desc, rank, number);
    inlay_status connected = inlayi_connect(context, desc, rank, spans_ranks, node);
    if (connected.code != INLAY_OK) {
        // Some of its messages may have been admitted, so it is too late to refuse the task.
        inlay_status status = inlayi_not_submitted(task_class, local, number, &connected);
        inlayi_report(&context->errors, INLAYI_ERROR_FAILURE, status);
        if (spans_ranks) // or other ranks would be sent data that the task did not update
            inlayi_record_hashed(context, 0, "could not submit task %d", "", number, 0);
        if (node)
            inlayi_node_recycle(&context->graph, node);
        return status;
    }

    inlayi_reference reference = INLAYI_ZERO;
    if (node && !task)
        inlayi_node_set_anonymous(node);
    if (node)
        reference = inlayi_admit(context, node);
    for (int i = 0; spans_ranks && i < desc->access_count; i++)
        if (inlayi_writes(desc->accesses[i].mode))
            inlayi_set_holder(&context->remote,
                              &inlayi_user_datum_of(&desc->accesses[i].data)->sharing, rank);
    inlayi_fill_task_handle(context, reference, rank, local, number, task);
    return inlay_ok();
}

static inline inlay_status inlayi_submit_message(inlay_context *context, inlayi_node_kind kind,
                                                 const inlay_message *message, inlay_task *task) {
    const inlayi_transport *transport = &context->transport;
    inlayi_user_datum *user = NULL;
    if (!message)
        return inlayi_null_argument("message");
    if (!inlayi_is_none(&message->data.internal))
        INLAY_TRY(inlayi_find_datum(context, &message->data, &user));
    if (user && (user->datum.shared || user->datum.array.type == INLAY_UNTYPED))
        return inlay_error(INLAY_INVALID, "datum '%s' %s", user->datum.array.name,
                           user->datum.shared ? "is shared, and a message carries only local data"
                                              : "has no type, so it cannot move");
    if (user)
        INLAY_TRY(inlayi_check_not_lost(&user->datum));
    if (message->peer < 0 || message->peer >= transport->size || message->peer == transport->rank)
        return inlay_error(INLAY_INVALID, "peer %d is not another rank: this is rank %d of %d",
                           message->peer, transport->rank, transport->size);
    INLAY_TRY(inlayi_check_after(context, message->after, message->after_count, true));
    if (!inlayi_note_submitter(context))
        return inlayi_no_memory("thread-local storage");
    INLAY_TRY(inlayi_need_progress_thread(context));

    inlayi_count_submission(&context->remote);
    inlayi_route route = {message->operation, message->key, message->peer};
    inlayi_node *node = NULL;
    INLAY_TRY(inlayi_message_make(&context->remote, kind, route, user ? &user->datum : NULL,
                                  (size_t)message->after_count + 1, &node));
    inlayi_message_keep_order(&context->remote, node);
    for (int i = 0; i < message->after_count; i++)
        if (!inlayi_is_none(&message->after[i].internal))
            inlayi_node_follow(node, inlayi_reference_of(&message->after[i]));
    inlayi_fill_task_handle(context, inlayi_admit(context, node), transport->rank, true, 0, task);
    return inlay_ok();
}

INLAY_API inlay_status inlay_define(inlay_context *context, const inlay_class_desc *desc,
                                    inlay_class *task_class) {
    inlayi_may_write(task_class);
    INLAYI_CALL(context, inlayi_define(context, desc, task_class));
}

INLAY_API inlay_status inlay_submit(inlay_context *context, const inlay_task_desc *desc,
                                    inlay_task *task) {
    inlayi_may_write(task);
    INLAYI_CALL(context, inlayi_submit(context, desc, task));
}

INLAY_API inlay_status inlay_send(inlay_context *context, const inlay_message *message,
                                  inlay_task *task) {
    inlayi_may_write(task);
    INLAYI_CALL(context, inlayi_submit_message(context, INLAYI_SEND, message, task));
}

INLAY_API inlay_status inlay_receive(inlay_context *context, const inlay_message *message,
                                     inlay_task *task) {
    inlayi_may_write(task);
    INLAYI_CALL(context, inlayi_submit_message(context, INLAYI_RECEIVE, message, task));
}

#endif
