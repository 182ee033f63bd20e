// Dropped incarnations: their log, and the error of a task that has no incarnation left. The log
// has a lock of its own.
#ifndef INLAYI_SCHED_DROPS_H
#define INLAYI_SCHED_DROPS_H

#include <inlay/statistics.h>

#include "sched.h"

// Needs the log's lock. NULL if there is no memory.
static inline inlayi_drop_entry *inlayi_drop_entry_for(inlayi_drop_log *log,
                                                       inlayi_class *task_class,
                                                       const char *backend, inlayi_cause cause,
                                                       const char *reason) {
    inlayi_drop_entry **place = &task_class->drops;
    for (; *place; place = &(*place)->next)
        if ((*place)->cause == cause && strcmp((*place)->backend, backend) == 0 &&
            (cause != INLAYI_UNFIT || strcmp((*place)->reason, reason) == 0))
            return *place;
    const bool fits = INLAYI_GROW(inlayi_drop_entry *, &log->entries, log->count, &log->capacity);
    const size_t reason_size = strlen(reason) + 1;
    inlayi_drop_entry *entry =
        fits ? (inlayi_drop_entry *)calloc(1, sizeof *entry + reason_size) : NULL;
    if (!entry)
        return NULL;
    entry->task_class = task_class->name;
    entry->cause = cause;
    entry->backend = backend;
    entry->reason = (const char *)memcpy(entry + 1, reason, reason_size);
    return *place = log->entries[log->count++] = entry;
}

// Removes the log entries of a class whose definition has just failed. They are near the end.
static inline void inlayi_forget_drops(inlayi_drop_log *log, const inlayi_class *task_class) {
    inlayi_lock(&log->lock);
    for (const inlayi_drop_entry *entry = task_class->drops; entry; entry = entry->next) {
        int index = --log->count;
        while (log->entries[index] != entry)
            index--;
        for (; index < log->count; index++)
            log->entries[index] = log->entries[index + 1];
    }
    inlayi_unlock(&log->lock);
}

static inline void inlayi_log_drop(inlayi_sched *sched, inlayi_class *task_class,
                                   const char *backend, inlayi_cause cause, const char *reason) {
    inlayi_lock(&sched->drops.lock);
    inlayi_drop_entry *entry =
        inlayi_drop_entry_for(&sched->drops, task_class, backend, cause, reason);
    if (entry && cause != INLAYI_UNFIT)
        entry->tasks++;
    inlayi_unlock(&sched->drops.lock);
}

// Returns the number of drops. Fills `drop` if `index` is one of them.
static inline int inlayi_read_drop(inlayi_sched *sched, int index, inlay_drop *drop) {
    inlayi_lock(&sched->drops.lock);
    int count = sched->drops.count;
    if (index >= 0 && index < count) {
        const inlayi_drop_entry *entry = sched->drops.entries[index];
        const inlay_drop found = {entry->task_class, entry->backend, entry->reason, entry->tasks};
        *drop = found;
    }
    inlayi_unlock(&sched->drops.lock);
    return count;
}

// Appends a reason unless it is listed already, truncated so that the others still fit in a
// message.
static inline void inlayi_add_reason(char *reasons, const char *backend, const char *reason) {
    char item[320] = "";
    inlayi_append(item, sizeof item, "; %s: %s", backend, reason);
    if (!strstr(reasons, item))
        inlayi_append(reasons, INLAY_MESSAGE_SIZE, "%s", item);
}

// `why.code` becomes the task's error code if the task is left with no incarnation.
static inline void inlayi_drop_for_task(inlayi_sched *sched, inlayi_task *task, int candidate,
                                        inlayi_cause cause, inlay_status why) {
    int device = task->task_class->candidates[candidate].device;
    const char *backend = sched->machine->devices[device]->info.backend;
    task->candidates &= ~inlayi_bit(candidate);
    task->cpu_last |= cause == INLAYI_DECLINED;
    inlayi_log_drop(sched, task->task_class, backend, cause, why.message);
    if (!task->drops)
        task->drops = INLAYI_NEW(inlay_status, 1);
    if (!task->drops)
        return;
    inlayi_add_reason(task->drops->message, backend, why.message);
    if (cause == INLAYI_TOO_LARGE || cause == INLAYI_DEVICE_FAILED)
        task->drops->code = why.code;
}

static inline void inlayi_report_task(inlayi_sched *sched, const inlayi_task *task, inlay_code code,
                                      const char *what, const char *why) {
    inlayi_report(sched->errors, INLAYI_ERROR_FAILURE,
                  inlay_error(code, "%s %s%s", inlayi_describe_task(task).text, what, why));
}

static inline void inlayi_report_body(inlayi_sched *sched, const inlayi_task *task, int device,
                                      const inlay_status *failure) {
    const inlay_device_info *info = &sched->machine->devices[device]->info;
    char what[96] = "";
    inlayi_append(what, sizeof what, "failed on %s device %d", info->backend, info->index);
    // A backend's own message starts with the device.
    const char *named = what + strlen("failed on ");
    if (strncmp(failure->message, named, strlen(named)) == 0)
        what[strlen("failed on ")] = '\0';
    else
        inlayi_append(what, sizeof what, ": ");
    inlayi_report_task(sched, task, failure->code, what, failure->message);
}

static inline void inlayi_report_no_incarnation(inlayi_sched *sched, const inlayi_task *task) {
    const inlay_status *drops = task->drops;
    char why[INLAY_MESSAGE_SIZE] = "";
    inlayi_append(why, sizeof why, "%s", drops ? drops->message : "");
    inlayi_lock(&sched->drops.lock);
    for (const inlayi_drop_entry *entry = task->task_class->drops; entry; entry = entry->next)
        if (entry->cause == INLAYI_UNFIT)
            inlayi_add_reason(why, entry->backend, entry->reason);
    inlayi_unlock(&sched->drops.lock);
    inlayi_report_task(sched, task, drops && drops->code ? drops->code : INLAY_UNSUPPORTED,
                       "has no incarnation that can run", why);
}

#endif
