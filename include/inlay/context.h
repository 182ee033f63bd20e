// Contexts. All of Inlay's state lives in one, so several can coexist, and one that was opened in
// one source file works in another.
//
// Any thread may call on a context; the calls take turns. A task's body may not call on its own
// context, apart from the calls marked "at any time".
//
// A context belongs to the process that opened it. In a forked child every call on it or on its
// GPUs that returns a status is refused, inlay_close too, and the parent is not disturbed. The
// child may open a context of its own.
#ifndef INLAY_CONTEXT_H
#define INLAY_CONTEXT_H

#include "backend.h"
#include "device.h"
#include "options.h"
#include "status.h"
#include "version.h"

typedef struct inlay_context inlay_context;

// Finds the devices and opens a context of one rank. `options` may be NULL, and is not kept.
// Worker threads start with the first task. The caller closes the context.
INLAY_API inlay_status inlay_open(const inlay_options *options, inlay_context **context);

#ifdef INLAYI_DECLARE_ONLY
static inline inlay_status inlayi_checked_open(const inlay_options *options,
                                               inlay_context **context) {
    INLAY_TRY(inlayi_check_version());
    return inlay_open(options, context);
}
#define inlay_open inlayi_checked_open
#endif

// Waits as inlay_wait does and returns that status, then frees the context and all its handles,
// whatever the status, unless the call comes from a task or a thread that may not make it.
// Collective. NULL is fine.
INLAY_API inlay_status inlay_close(inlay_context *context);

// Works on tasks until those of every rank are complete. Every registered array is then current
// and the program's to read or change, because no other copy of it is kept. Collective.
//
// All ranks get the same status: the first failure since the last wait, on the lowest rank that had
// one. What depended on a failed task was cancelled, and the data that either would have written is
// undefined; the rest ran. The wait also fails if only some ranks had a call refused, if they wait
// for each other in a circle, or if they made different calls; it then shows the first difference.
// Shared data that was written away from its owner since the last wait may then be undefined too.
// The context stays usable, unless MPI failed or the stall timeout ran out.
INLAY_API inlay_status inlay_wait(inlay_context *context);

// Gives back the unused part of the memory pools. A wait keeps up to 256 MiB in each, for reuse,
// and more of a large GPU's pool and of pinned memory: see docs/gemm.md.
INLAY_API inlay_status inlay_trim(inlay_context *context);

// The device for this rank's own kernels on numbers of `type`: the fastest of its GPUs that can
// build and run them, or else the CPU. A GPU that cannot is logged as a drop, with the reason.
INLAY_API inlay_status inlay_best_device(inlay_context *context, inlay_type type,
                                         inlay_device **device);

// As inlay_stream_create, but on the CPU the context's idle workers share the stream's launches and
// fills. These are still complete when their calls return, and a reduction has the same bits on any
// number of workers. Any thread may launch, in a task too.
INLAY_API inlay_status inlay_parallel_stream_create(inlay_context *context, inlay_device *device,
                                                    inlay_stream *stream);

// The rest may be called at any time, from any thread.

INLAY_API int inlay_rank(const inlay_context *context);
INLAY_API int inlay_rank_count(const inlay_context *context);

// Workers on this rank, the calling thread among them.
INLAY_API int inlay_thread_count(const inlay_context *context);

// Every backend, available or not, the CPU first. NULL for an index out of range.
INLAY_API int inlay_backend_count(const inlay_context *context);
INLAY_API const inlay_backend_info *inlay_backend_at(const inlay_context *context, int index);

// The devices that run this rank's tasks, the CPU first. NULL for an index out of range.
INLAY_API int inlay_device_count(const inlay_context *context);
INLAY_API inlay_device *inlay_device_at(const inlay_context *context, int index);

#endif
