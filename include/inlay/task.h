// Tasks. docs/tasks.md is the manual.
//
// Submit tasks in program order, each with a list of the data that it reads and writes. The result
// is that of running them one after another. A task belongs to a *class*, which has one or more
// implementations, called *incarnations*. Each is a kernel or a C function, called a *body*.
//
// Worker threads run CPU tasks in the background. GPUs and messages are served during calls on the
// context, and under MPI_THREAD_MULTIPLE also between calls. Any thread may make these calls, as
// context.h describes, but a body may not.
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

// What a body is given. Inlay owns it, and it is valid until the body returns.
typedef struct inlay_job {
    inlay_stream stream;         // a GPU body puts its work here and returns without waiting
    const inlay_buffer *buffers; // one for each access, in order
    int buffer_count;
    const void *arguments; // the task's own copy, aligned as by malloc
    inlay_poller poller;   // if `poll` is set, a long body should call it often, on this thread
    void *user;            // the incarnation's `user`
    void *library;         // the handle of its `needs_library`, for dlsym, or NULL
} inlay_job;

// A body runs on a host thread, with its device current, and in the floating-point mode in which
// its task was submitted. On the CPU, the task is complete when the body returns. On a GPU, it is
// complete when the work that the body put on the stream is.
//
// To pass the task to the next incarnation, return INLAY_DECLINED before writing anything. Any
// other error fails the task.
typedef inlay_status (*inlay_body)(const inlay_job *job);

// One implementation of a class. It is *dropped* on a device where it cannot run, and
// inlay_get_drop gives the reason.
typedef struct inlay_incarnation {
    const char *backend; // such as "cuda", which need not be available; NULL for all backends
    inlay_body body;
    bool needs_fp64;           // the device must have double precision
    inlay_type needs_gemm;     // the device must have a GEMM of this type
    const char *needs_library; // dlopen must find it; it stays loaded until the context closes

    // Optional. It is called as each task is submitted, and false drops the incarnation for that
    // task.
    bool (*accepts)(const void *arguments, const inlay_device_info *device);

    // A kernel, in place of a body. It is compiled for each device when the class is defined, and
    // dropped where that fails. A task's `arguments` are an INLAY_VALUES(kernel), and its accesses
    // are the kernel's buffers and reductions, in order. A task whose types, modes or shapes do not
    // fit the kernel is refused. Inlay does not check that the indices stay inside the data.
    const inlay_kernel *kernel;

    void *user; // passed to the body, which may run on several threads at once
} inlay_incarnation;

// Each device uses the first incarnation that can run on it, and a task goes to the device where it
// is estimated to finish first. If that incarnation is dropped or declines, the next is tried, with
// the CPU's last. If none is left, the task fails. A class may have at most 64 usable pairs of an
// incarnation and a device.
typedef struct inlay_class_desc {
    const char *name;
    const inlay_incarnation *incarnations;
    int incarnation_count;
} inlay_class_desc;

// A handle to a class. Zeroed, it is "none". It is valid until its context closes.
typedef struct inlay_class {
    inlayi_handle internal;
} inlay_class;

// Defines a class, which the context owns. `desc` is copied. The call is not collective: the ranks
// match their classes by name.
INLAY_API inlay_status inlay_define(inlay_context *context, const inlay_class_desc *desc,
                                    inlay_class *task_class);

// A handle to a task or a message, for use in `after`. Zeroed, it is "none". It is never freed, and
// stays valid after the task ends.
typedef struct inlay_task {
    inlayi_handle internal;
    int rank;       // where it runs
    bool local;     // it was submitted on that rank alone
    int64_t number; // as in errors; shared and local tasks each count from 1 after a wait
} inlay_task;

typedef struct inlay_access {
    inlay_data data;
    inlay_mode mode;
} inlay_access;

// The rank on which a task runs. The first two make a *shared* task: every rank submits it, in the
// same order, on shared data, and Inlay moves that data between ranks.
typedef enum inlay_where {
    INLAY_ON_OWNER = 0, // the owner of the first written datum, else of the first, else rank 0
    INLAY_ON_RANK,      // the rank named in `rank`
    INLAY_LOCAL         // this rank alone submits and runs it, on local data
} inlay_where;

typedef struct inlay_task_desc {
    inlay_class task_class;
    const inlay_access *accesses; // a datum may be named more than once
    int access_count;
    const void *arguments; // copied, and given to the body as `job->arguments`
    size_t argument_bytes;

    // Control dependencies: tasks that must complete first, whatever data they use. Handles that
    // are "none" are skipped. A shared task may follow shared tasks on any rank, and a local task
    // may follow any task that runs on this rank.
    const inlay_task *after;
    int after_count;

    int priority; // among ready tasks, higher runs sooner
    double flops; // the task's work, for placement; default: the same for the whole class
    inlay_where where;
    int rank;

    // After a GPU is lost, a task that ran there may be run again on copies of the same data. Set
    // this if that would do harm or give another result, and the wait will fail instead.
    bool not_repeatable;
} inlay_task_desc;

// Submits a task, and normally returns before it runs. The task is complete, and any failure is
// reported, at the next inlay_wait. Nothing that `desc` points to is kept. `task` may be NULL.
//
// If too many tasks are in flight, or this rank is far ahead of another, the call first works on
// earlier tasks. If that makes no progress for a second, it queues the task and returns. See
// docs/tasks.md, "How far a rank runs ahead".
INLAY_API inlay_status inlay_submit(inlay_context *context, const inlay_task_desc *desc,
                                    inlay_task *task);

#endif
