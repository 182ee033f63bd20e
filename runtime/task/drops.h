// Dropped incarnations: the context's log of them, and the reasons that a task fails with when it
// has none left. These take the graph's lock.
#ifndef INLAYI_TASK_DROPS_H
#define INLAYI_TASK_DROPS_H

#include "graph.h"

static inline inlayi_drop_entry *inlayi_drop_entry_for(inlayi_graph *graph,
                                                       const inlayi_class *task_class,
                                                       const char *backend, inlayi_cause cause,
                                                       const char *reason) {
    for (int i = 0; i < graph->drop_count; i++) {
        inlayi_drop_entry *entry = &graph->drops[i];
        if (entry->task_class == task_class && entry->cause == cause &&
            strcmp(entry->backend, backend) == 0 &&
            (cause != INLAYI_UNFIT || strcmp(entry->reason, reason) == 0))
            return entry;
    }
    inlayi_drop_entry entry = {task_class, cause, inlayi_duplicate(backend),
                               inlayi_duplicate(reason), 0};
    if (!entry.backend || !entry.reason ||
        !INLAYI_RESIZE(inlayi_drop_entry, &graph->drops, graph->drop_count + 1)) {
        free(entry.backend);
        free(entry.reason);
        return NULL;
    }
    graph->drops[graph->drop_count] = entry;
    return &graph->drops[graph->drop_count++];
}

static inline void inlayi_log_drop(inlay_context *context, const inlayi_class *task_class,
                                   const char *backend, inlayi_cause cause, const char *reason) {
    inlayi_lock(&context->graph.lock);
    inlayi_drop_entry *entry =
        inlayi_drop_entry_for(&context->graph, task_class, backend, cause, reason);
    if (entry && cause != INLAYI_UNFIT)
        entry->tasks++;
    inlayi_unlock(&context->graph.lock);
}

// Adds to a list of reasons, once, and briefly enough that the others still fit in a message.
static inline void inlayi_add_reason(char *reasons, const char *backend, const char *reason) {
    char item[320] = "";
    inlayi_append(item, sizeof item, "; %s: %s", backend, reason);
    if (!strstr(reasons, item))
        inlayi_append(reasons, INLAY_MESSAGE_SIZE, "%s", item);
}

static inline void inlayi_drop_for_class(inlay_context *context, inlayi_class *task_class,
                                         const char *backend, const char *reason) {
    inlayi_add_reason(task_class->drops, backend, reason);
    inlayi_log_drop(context, task_class, backend, INLAYI_UNFIT, reason);
}

// `why.code` becomes the task's, should it fail for want of an incarnation.
static inline void inlayi_drop_for_task(inlay_context *context, inlayi_task_part *task,
                                        int candidate, inlayi_cause cause, inlay_status why) {
    int device = task->task_class->candidates[candidate].device;
    const char *backend = context->machine.devices[device]->info.backend;
    task->candidates &= ~inlayi_bit(candidate);
    task->declined |= cause == INLAYI_DECLINED;
    inlayi_log_drop(context, task->task_class, backend, cause, why.message);
    if (!task->drops)
        task->drops = INLAYI_NEW(inlay_status, 1);
    if (!task->drops)
        return;
    inlayi_add_reason(task->drops->message, backend, why.message);
    if (cause == INLAYI_TOO_LARGE || cause == INLAYI_DEVICE_FAILED)
        task->drops->code = why.code;
}

typedef struct inlayi_task_text {
    char text[160];
} inlayi_task_text;

static inline inlayi_task_text inlayi_describe_task(const inlayi_node *node) {
    inlayi_task_text result = INLAYI_ZERO;
    char task[40] = "a task";
    if (node->task.number)
        (void)snprintf(task, sizeof task, "%stask %" PRId64, node->task.local ? "local " : "",
                       node->task.number);
    inlayi_append(result.text, sizeof result.text, "%s of class '%.100s'", task,
                  node->task.task_class->name);
    return result;
}

static inline void inlayi_report_task(inlay_context *context, const inlayi_node *node,
                                      inlay_code code, const char *what, const char *why) {
    inlayi_report(context, INLAYI_BLAME_FAILURE,
                  inlay_error(code, "%s %s%s", inlayi_describe_task(node).text, what, why));
}

static inline void inlayi_report_body(inlay_context *context, const inlayi_node *node, int device,
                                      const inlay_status *failure) {
    const inlay_device_info *info = &context->machine.devices[device]->info;
    char what[96] = "";
    inlayi_append(what, sizeof what, "failed on %s device %d", info->backend, info->index);
    // A backend's own message starts with the device.
    const char *named = what + strlen("failed on ");
    if (strncmp(failure->message, named, strlen(named)) == 0)
        what[strlen("failed on ")] = '\0';
    else
        inlayi_append(what, sizeof what, ": ");
    inlayi_report_task(context, node, failure->code, what, failure->message);
}

static inline void inlayi_report_no_incarnation(inlay_context *context, const inlayi_node *node) {
    const inlay_status *drops = node->task.drops;
    char why[INLAY_MESSAGE_SIZE] = "";
    inlayi_append(why, sizeof why, "%s%s", drops ? drops->message : "",
                  node->task.task_class->drops);
    inlayi_report_task(context, node, drops && drops->code ? drops->code : INLAY_UNSUPPORTED,
                       "has no incarnation that can run", why);
}

#endif
