// Task classes and tasks, as the scheduler sees them.
#ifndef INLAYI_SCHED_TASK_H
#define INLAYI_SCHED_TASK_H

#include "../discovery/counts.h"
#include "../graph/node.h"
#include "../os/fp_mode.h"

enum {
    INLAYI_MAX_BODIES = 64,
    INLAYI_TASK_SIZES = 16 // size classes, each eight times the last
};

// A decaying average of the time that tasks of one size class took.
typedef struct inlayi_speed {
    double seconds, work;
    double age; // the seconds that such tasks have since run elsewhere
    int samples;
} inlayi_speed;

// A candidate: an incarnation on a device that it fits.
typedef struct inlayi_bound_body {
    inlay_body body;
    void *user, *library;
    const inlay_kernel *kernel; // in place of the body
    bool (*accepts)(const void *arguments, const inlay_device_info *device);
    int device;
    inlayi_speed speeds[INLAYI_TASK_SIZES]; // owned by the calling thread
} inlayi_bound_body;

// Why an incarnation was dropped. The drop log has one entry for each class, backend and cause.
typedef enum inlayi_cause {
    INLAYI_UNFIT, // applies to the whole class; one entry for each reason
    INLAYI_REJECTED,
    INLAYI_UNMOVABLE,
    INLAYI_TOO_LARGE,
    INLAYI_DECLINED,
    INLAYI_DEVICE_FAILED
} inlayi_cause;

typedef struct inlayi_drop_entry {
    const char *task_class, *backend; // owned by the class and the machine
    inlayi_cause cause;
    const char *reason; // follows the entry in memory
    int64_t tasks;
    struct inlayi_drop_entry *next; // of its class
} inlayi_drop_entry;

typedef struct inlayi_class {
    char *name;
    uint64_t identity; // the same on every rank
    bool cpu_only;     // distinguishes internal classes of the same name
    bool uncounted;    // it only moves data, so the statistics leave it out
    inlayi_bound_body *candidates;
    int candidate_count;
    uint64_t on_cpu, on_gpus; // sets of candidates
    bool has_predicate;       // some candidate has `accepts`
    inlayi_drop_entry *drops; // oldest first; under the lock of the drop log
    void **libraries;
    int library_count;
    const inlay_kernel **kernels; // of all its incarnations
    int kernel_count;
    struct inlayi_class *next;
} inlayi_class;

typedef struct inlayi_task {
    inlayi_node node;

    uint64_t candidates; // bit set of the class's candidates that are left to try
    int candidate;       // the one chosen
    int buffer_count;
    bool local;
    bool placed;   // it counts in a device's load
    bool cpu_last; // a body has declined, or it is confined
    bool not_repeatable;
    uint64_t barred; // the set of GPUs that it may not use
    int *replaying;  // counts the unfinished tasks of its replay; NULL on its first run
    double work, seconds;
    inlay_status *drops; // why candidates were dropped for this task, or NULL

    // The fields above start zeroed.
    inlayi_class *task_class;
    int worker;             // the worker that ran it last
    double start, took;     // of that run; set only if it is placed or traced
    inlayi_fp_mode fp_mode; // of the thread that submitted it
    void *arguments;
    inlay_buffer *buffers;
    inlayi_use **buffer_uses;
} inlayi_task;

// The node must be a task, or NULL.
static inline inlayi_task *inlayi_task_of(const inlayi_node *node) {
    return (inlayi_task *)node;
}

// Gives a task its next buffer.
static inline void inlayi_task_access(inlayi_task *task, inlayi_datum *datum, inlay_mode mode) {
    task->buffer_uses[task->buffer_count++] = inlayi_node_use(&task->node, datum, mode);
}

// Restricts a task to the set `gpus`, with the CPU as a fallback.
static inline void inlayi_task_confine(inlayi_task *task, uint64_t gpus) {
    task->barred = ~(gpus | inlayi_bit(INLAYI_CPU));
    task->cpu_last = true;
}

static inline uint64_t inlayi_gpu_candidates(const inlayi_task *task) {
    return task->candidates & task->task_class->on_gpus;
}

static inline uint64_t inlayi_cpu_candidates(const inlayi_task *task) {
    return task->candidates & task->task_class->on_cpu;
}

// The device of the first candidate in a set.
static inline int inlayi_first_device(const inlayi_class *task_class, uint64_t candidates) {
    return task_class->candidates[__builtin_ctzll(candidates)].device;
}

static inline int inlayi_chosen_device(const inlayi_task *task) {
    return task->task_class->candidates[task->candidate].device;
}

// A task, a message, a call or a wait, in words for an error.
typedef struct inlayi_description {
    char text[360];
} inlayi_description;

static inline inlayi_description inlayi_describe_task(const inlayi_task *task) {
    inlayi_description result = INLAYI_ZERO;
    char which[40] = "a task";
    if (task->node.number)
        (void)snprintf(which, sizeof which, "%stask %" PRId64, task->local ? "local " : "",
                       task->node.number);
    inlayi_append(result.text, sizeof result.text, "%s of class '%.100s'", which,
                  task->task_class->name);
    return result;
}

#endif
