// Tasks. Submit them in program order, each naming its data and how it uses them; the result is
// that of running them one after another. CPU workers run tasks in the background. GPUs and
// messages are served during calls on the context, and under MPI_THREAD_MULTIPLE also between them.
#ifndef INLAY_TASK_H
#define INLAY_TASK_H

#include <stddef.h>

#include "data.h"
#include "device.h"
#include "kernel.h"

// A datum as a body sees it: column-major, in the memory of the device that it runs on.
typedef struct inlay_buffer {
    void *address;
    int64_t rows, columns, ld;
} inlay_buffer;

// What a body is given. It is valid during the call.
typedef struct inlay_job {
    inlay_stream stream;         // a GPU body puts its work here and returns without waiting
    const inlay_buffer *buffers; // one for each access, in order
    int buffer_count;
    const void *arguments; // the task's own copy, aligned as by malloc
    inlay_poller poller;   // if `poll` is set, a long body should call it often, on this thread
    void *user;            // the incarnation's
    void *library;         // its `needs_library`, for dlsym; NULL if it has none
} inlay_job;

// Runs on a host thread, with the device current, and in the floating-point mode that its task was
// submitted in. It returns INLAY_DECLINED, before it writes anything, to leave the task to the next
// incarnation; any other error fails the task.
typedef inlay_status (*inlay_body)(const inlay_job *job);

// One way to run a class of tasks. If it cannot run here it is dropped, and the reason is kept.
typedef struct inlay_incarnation {
    const char *backend; // one of inlay_backend_at, available or not; NULL for every backend
    inlay_body body;
    bool needs_fp64;
    inlay_type needs_gemm;     // the device must have a GEMM of this type
    const char *needs_library; // dlopen must find it; it stays loaded until the context closes

    // Asked for each task at submission; false drops the incarnation for that task.
    bool (*accepts)(const void *arguments, const inlay_device_info *device);

    // Instead of a body. It is built for each device when the class is defined, and dropped where
    // that fails. A task's `arguments` are an INLAY_VALUES(kernel), and its accesses are the
    // kernel's buffers and reductions, in order. A task whose types, modes or shapes do not fit the
    // kernel is refused; that its range stays inside the data is not checked.
    const inlay_kernel *kernel;

    void *user; // for the body, which may run on several threads at once
} inlay_incarnation;

// Each device offers the first incarnation that fits it, and the task goes where it should finish
// first. When one is dropped or declines, the next is tried, the CPU's last. With none left the
// task fails. At most 64 pairs of an incarnation and a device may fit.
typedef struct inlay_class_desc {
    const char *name;
    const inlay_incarnation *incarnations;
    int incarnation_count;
} inlay_class_desc;

// A plain value; zeroed is "none". It is valid until its context closes.
typedef struct inlay_class {
    inlayi_handle internal;
} inlay_class;

// Copies the description. It concerns this rank alone; across ranks a class is known by its name.
INLAY_API inlay_status inlay_define(inlay_context *context, const inlay_class_desc *desc,
                                    inlay_class *task_class);

// A plain value that needs no freeing and stays valid after the task ends; zeroed is "none".
typedef struct inlay_task {
    inlayi_handle internal;
    int rank;       // where it runs
    bool local;     // it was submitted on that rank alone
    int64_t number; // in errors: shared tasks, and local ones, count from 1 after each wait
} inlay_task;

typedef struct inlay_access {
    inlay_data data;
    inlay_mode mode;
} inlay_access;

// The first two are shared tasks, which every rank submits, in the same order, on shared data.
// Inlay moves that data between ranks.
typedef enum inlay_where {
    INLAY_ON_OWNER = 0, // of the first written datum, else of the first datum, else rank 0
    INLAY_ON_RANK,      // the one named in `rank`
    INLAY_LOCAL         // this rank alone submits and runs it, on local data
} inlay_where;

typedef struct inlay_task_desc {
    inlay_class task_class;
    const inlay_access *accesses; // a datum may be named more than once
    int access_count;
    const void *arguments; // copied
    size_t argument_bytes;

    // Control dependencies: tasks that must complete first. "None" is skipped. A shared task may
    // follow shared tasks of any rank, and a local task may follow any task that runs here.
    const inlay_task *after;
    int after_count;

    int priority; // among ready tasks, higher runs sooner
    double flops; // the task's work, for placement; default: the same for the whole class
    inlay_where where;
    int rank;

    // After the loss of a GPU, a task that ran there may be run again, on copies of the same data.
    // Set this if that would do harm or give another result; the wait then fails instead.
    bool not_repeatable;
} inlay_task_desc;

// Keeps nothing that `desc` points to. When the window is full, the caller works on earlier tasks
// first, as it does when it is far ahead of another rank. If that makes no progress for a second,
// the task is queued instead (see docs/tasks.md). `task` may be NULL.
// The task is complete, and its failure reported, at the next wait.
INLAY_API inlay_status inlay_submit(inlay_context *context, const inlay_task_desc *desc,
                                    inlay_task *task);

#endif
