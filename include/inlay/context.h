// Contexts. A context holds all of Inlay's state: its devices, worker threads, data and tasks. A
// process may have several, and a context that was opened in one source file works in any other.
//
// Any thread may call a context. Calls on one context take a lock, and so run one at a time. A
// task's body may not call its own context, except for the queries at the end of this header.
//
// A context belongs to the process that opened it. In a forked child, every call on the context or
// its GPUs that returns a status is refused, including inlay_close, and the parent is not
// disturbed. The child may open a context of its own.
#ifndef INLAY_CONTEXT_H
#define INLAY_CONTEXT_H

#include "backend.h"
#include "device.h"
#include "options.h"
#include "status.h"
#include "version.h"

typedef struct inlay_context inlay_context;

// Starts the GPU drivers that must start before MPI_Init, so call it before that. With some
// releases of Cray MPICH, HIP otherwise finds no device. It obeys INLAY_BACKENDS, and a failure
// shows when a context opens. Returns the seconds that it took, for the option `driver_seconds`.
// There is nothing to close. Thread-safe.
INLAY_API double inlay_start_drivers(void);

// Finds the devices and opens a context of one rank. The caller closes it with inlay_close.
// `options` may be NULL, and is not kept. The worker threads start when they are first needed.
INLAY_API inlay_status inlay_open(const inlay_options *options, inlay_context **context);

#ifdef INLAYI_DECLARE_ONLY
static inline inlay_status inlayi_checked_open(const inlay_options *options,
                                               inlay_context **context) {
    INLAY_TRY(inlayi_check_version());
    return inlay_open(options, context);
}
#define inlay_open inlayi_checked_open
#endif

// Waits as inlay_wait does, frees the context and all its handles, and returns the wait's status.
// Collective. A NULL context is allowed.
//
// The context is freed even if the wait fails. It is kept only if the call itself is refused,
// because it comes from a task or from a thread that may not make it.
INLAY_API inlay_status inlay_close(inlay_context *context);

// Runs tasks until those of every rank are complete. Every registered array is then up to date, and
// the program may read or change it, because Inlay keeps no other copy. Collective.
//
// All ranks get the same status. It is the first failure since the last wait, on the lowest rank
// that had one. Tasks that depended on a failed task were cancelled, and the others ran. Data that
// a failed or cancelled task would have written is undefined.
//
// The wait also fails if a call was refused on only some ranks, if the ranks wait for each other in
// a cycle, or if they made different calls, in which case it shows the first difference. Shared
// data that was written on a rank other than its owner since the last wait may then be undefined
// too.
//
// After a failure the context can still be used, unless MPI failed or the stall timeout ran out.
INLAY_API inlay_status inlay_wait(inlay_context *context);

// Frees the unused memory in this rank's pools. Without this call, a wait keeps for reuse up to 256
// MiB in each pool, and more in the pool of a large GPU and in that of pinned memory: see
// docs/gemm.md.
INLAY_API inlay_status inlay_trim(inlay_context *context);

// Finds the best device for this rank's own kernels on numbers of `type`. That is the fastest of
// its GPUs that can compile and run them, or else the CPU. The context owns the device.
// inlay_get_drop says why a GPU was passed over.
INLAY_API inlay_status inlay_best_device(inlay_context *context, inlay_type type,
                                         inlay_device **device);

// Creates a stream as inlay_stream_create does, and the caller destroys it in the same way. On the
// CPU, the context's idle workers share the stream's launches and fills. These are still complete
// when their calls return, and a reduction has the same bits with any number of workers. Any thread
// may launch on it, even from a task.
INLAY_API inlay_status inlay_parallel_stream_create(inlay_context *context, inlay_device *device,
                                                    inlay_stream *stream);

// Creates such a stream on the best device. The context owns it: inlay_close waits for its work and
// destroys it.
INLAY_API inlay_status inlay_best_stream(inlay_context *context, inlay_type type,
                                         inlay_stream *stream);

// Allocates `count` elements in the memory of the stream's device, and puts a fill with zeros on
// the stream. The context owns them, and inlay_close frees them. By then the work that uses them
// must be complete, or be on a stream from inlay_best_stream.
INLAY_API inlay_status inlay_workspace(inlay_context *context, inlay_stream stream, int64_t count,
                                       inlay_type type, void **array);

// The queries below take no lock. Any thread may call them at any time, even from a task. What they
// return belongs to the context, and is valid until it closes.

// This process's rank in the context, and the number of ranks.
INLAY_API int inlay_rank(const inlay_context *context);
INLAY_API int inlay_rank_count(const inlay_context *context);

// The number of worker threads on this rank, counting the calling thread.
INLAY_API int inlay_thread_count(const inlay_context *context);

// Whether this rank's workers may run on a core, as the operating system numbers them.
INLAY_API bool inlay_has_core(const inlay_context *context, int core);

// This rank's options, with the environment's variables filled in. A field that nothing set may
// still be zero, which stands for its default.
INLAY_API const inlay_options *inlay_get_options(const inlay_context *context);

// Every backend, whether or not it is available, with the CPU first. An index that is out of range
// gives NULL.
INLAY_API int inlay_backend_count(const inlay_context *context);
INLAY_API const inlay_backend_info *inlay_backend_at(const inlay_context *context, int index);

// The devices that run this rank's tasks, with the CPU first. An index that is out of range gives
// NULL.
INLAY_API int inlay_device_count(const inlay_context *context);
INLAY_API inlay_device *inlay_device_at(const inlay_context *context, int index);

// How many ranks on this node use the device at that index, this one included; 0 if the index is
// out of range. For a GPU it counts the context's ranks, and for the CPU all of the job's.
INLAY_API int inlay_device_sharers(const inlay_context *context, int index);

// A number that is equal on the ranks of a node if they see the same GPU. It comes from the UUID,
// else the PCI address. Only if the driver gives neither does it depend on the rank's index for it.
INLAY_API uint64_t inlay_device_identity(const inlay_device_info *info);

#endif
