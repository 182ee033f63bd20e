// The calling thread's part in scheduling: it makes tasks, takes the ready nodes that workers
// cannot serve, and runs tasks itself whenever it would otherwise wait.
#ifndef INLAYI_SCHED_CALLER_H
#define INLAYI_SCHED_CALLER_H

#include "class.h"
#include "gpu_queue.h"
#include "placement.h"
#include "worker.h"

// Makes a task from `desc`; `number` identifies it in errors. Only the counts of accesses and
// control dependencies are read: the caller adds those. If `arguments` is null, the caller fills
// them in.
static inline inlay_status inlayi_task_make(inlayi_sched *sched, inlayi_class *task_class,
                                            const inlay_task_desc *desc, int64_t number,
                                            inlayi_task **made) {
    size_t accesses = (size_t)desc->access_count;
    size_t buffers_at = (desc->argument_bytes + 15) / 16 * 16;
    size_t uses_at = buffers_at + accesses * sizeof(inlay_buffer);
    inlayi_node_size size = {sizeof(inlayi_task), accesses, (size_t)desc->after_count,
                             uses_at + (accesses + 1) * sizeof(inlayi_use *)};
    inlayi_node *node = NULL;
    if (sched->started_workers < sched->machine->threads)
        INLAY_TRY(inlayi_workers_start(sched));
    INLAY_TRY(inlayi_node_make(sched->graph, INLAYI_TASK, &size, &node));
    inlayi_node_label(node, task_class->name, number, 0);
    inlayi_node_set_priority(node, desc->priority);

    inlayi_task *task = *made = inlayi_task_of(node);
    memset(&task->candidates, 0,
           offsetof(inlayi_task, task_class) - offsetof(inlayi_task, candidates));
    task->task_class = task_class;
    task->fp_mode = inlayi_get_fp_mode();
    task->arguments = node->storage;
    task->buffers = (inlay_buffer *)(void *)(node->storage + buffers_at);
    task->buffer_uses = (inlayi_use **)(void *)(node->storage + uses_at);
    task->work = desc->flops;
    task->not_repeatable = desc->not_repeatable;
    task->local = desc->where == INLAY_LOCAL;
    if (desc->arguments && desc->argument_bytes)
        memcpy(task->arguments, desc->arguments, desc->argument_bytes);
    return inlay_ok();
}

static inline bool inlayi_inbox_is_pending(const inlayi_sched *sched) {
    return sched->inbox.first || __atomic_load_n(&sched->inbox_pending, __ATOMIC_RELAXED);
}

// For a task in the inbox: one that is ready, or that a worker has finished.
static inline void inlayi_take_task(inlayi_sched *sched, inlayi_task *task) {
    inlayi_graph *graph = sched->graph;
    if (!task->node.finished) {
        inlayi_unplace(sched, task); // in case its body declined
        inlayi_offer_task(sched, task);
        return;
    }
    if (graph->timeline)
        inlayi_trace_on_worker(graph, &task->node, task->worker, task->start, task->took);
    inlayi_account_for_task(sched, task, task->node.cancelled ? -1 : task->took);
    inlayi_graph_remove(graph, &task->node);
}

// Handles the tasks in the inbox, and moves the other nodes to `others`. Returns whether the inbox
// held anything.
static inline bool inlayi_read_inbox(inlayi_sched *sched, inlayi_list *others) {
    if (__atomic_load_n(&sched->inbox_pending, __ATOMIC_RELAXED))
        (void)__atomic_exchange_n(&sched->inbox_pending, false, __ATOMIC_ACQUIRE);
    inlayi_collect_reports(sched);
    bool any = sched->inbox.first != NULL;
    while (sched->inbox.first) {
        inlayi_node *node = inlayi_node_pop(&sched->inbox);
        if (node->kind == INLAYI_TASK)
            inlayi_take_task(sched, inlayi_task_of(node));
        else
            inlayi_list_append(others, &node->link);
    }
    return any;
}

// Places tasks, and gives the workers those whose data is in host memory. Returns whether there
// were any.
static inline bool inlayi_sched_advance(inlayi_sched *sched) {
    bool moved = sched->unplaced && inlayi_place(sched);
    for (inlayi_list list = inlayi_list_take(&sched->fetching); list.first;) {
        inlayi_node *node = inlayi_node_pop(&list);
        if (!inlayi_prepare_homes(node)) {
            inlayi_list_append(&sched->fetching, &node->link);
            continue;
        }
        inlayi_give_to_workers(sched, inlayi_task_of(node));
        moved = true;
    }
    return moved;
}

// What the calling thread is waiting for.
typedef struct inlayi_caller_wait {
    bool (*is_over)(const struct inlayi_caller_wait *);
    bool (*may_run_more)(const struct inlayi_caller_wait *); // not over, and with no other work
    bool (*can_dequeue)(const struct inlayi_caller_wait *);
    inlay_poller poller; // for the bodies that it runs
    bool feeding;        // a GPU is busy
    bool may_sleep;      // there is nothing to poll, and the last poll found nothing
} inlayi_caller_wait;

typedef enum inlayi_caller_result {
    INLAYI_WAIT_IS_OVER,
    INLAYI_MADE_PROGRESS,
    INLAYI_WORKERS_ARE_BUSY,
    INLAYI_NO_CPU_WORK
} inlayi_caller_result;

// Runs ready tasks, starting with `task`, until the calling thread has something else to do.
static inline void inlayi_caller_run(inlayi_sched *sched, inlayi_task *task,
                                     const inlayi_caller_wait *wait) {
    inlayi_fp_mode own = inlayi_get_fp_mode();
    double start = inlayi_now();
    do {
        inlayi_count_caller_activity(sched);
        (void)inlayi_run_one(sched->workers, true, &task, wait->poller);
        if (!inlayi_set_is_empty(&sched->with_reports))
            inlayi_collect_reports(sched);
    } while (task && wait->may_run_more(wait));
    if (task)
        inlayi_enqueue(sched->workers, task);
    inlayi_set_fp_mode(own);
    sched->counts.busy_seconds[INLAYI_CPU] += inlayi_now() - start;
}

// Runs ready tasks on the calling thread, or sleeps while the workers do, unless the wait is over.
//
// Filling its report is a worker's last step for a task. So if no report has arrived since they
// were collected here, the checks in between have seen the effects of every task that `cpu_tasks`
// does not count.
static inline inlayi_caller_result inlayi_caller_work(inlayi_sched *sched,
                                                      const inlayi_caller_wait *wait) {
    inlayi_graph *graph = sched->graph;
    inlayi_collect_reports(sched);
    sched->has_ready_tasks = inlayi_has_ready_tasks(sched);
    sched->caller_feeds = wait->feeding && sched->machine->threads > 1;
    if (wait->is_over(wait))
        return INLAYI_WAIT_IS_OVER;
    if (sched->has_ready_tasks && !sched->caller_feeds) {
        inlayi_task *task = inlayi_find_task(sched->workers);
        if (!task)
            return INLAYI_WORKERS_ARE_BUSY;
        inlayi_caller_run(sched, task, wait);
        return INLAYI_MADE_PROGRESS;
    }
    if (sched->inbox.first || inlayi_has_unused_data(graph) || wait->can_dequeue(wait) ||
        (sched->unplaced && sched->planned_at != graph->finished) ||
        !inlayi_set_is_empty(&sched->with_reports))
        return INLAYI_MADE_PROGRESS;
    if (sched->cpu_tasks == 0)
        return INLAYI_NO_CPU_WORK;
    if (!wait->may_sleep)
        return INLAYI_WORKERS_ARE_BUSY;
    inlayi_caller_sleep(sched);
    return INLAYI_MADE_PROGRESS;
}

// Nothing may be in flight.
static inline void inlayi_sched_close(inlayi_sched *sched) {
    if (sched->workers)
        inlayi_workers_stop(sched);
    for (int device = 1; sched->gpus && device < sched->machine->device_count; device++)
        inlayi_gpu_close(&sched->gpus[device]);
    for (int i = 0; i < INLAYI_LENGTH(sched->classes); i++) {
        while (sched->classes[i]) {
            inlayi_class *task_class = sched->classes[i];
            sched->classes[i] = task_class->next;
            inlayi_class_free(task_class);
        }
    }
    free(sched->drops.entries);
    free(sched->gpus);
    free(sched->workers);
    pthread_mutex_destroy(&sched->drops.lock);
}

#endif
