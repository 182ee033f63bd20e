// The data that tasks use. docs/tasks.md is the manual.
//
// A *datum* is an array that the program has registered. The program still owns the array, and
// Inlay makes copies on devices and on other ranks as tasks need them. After submitting a task that
// uses a datum, the program must not touch the array until it has waited, or has acquired or
// unregistered the datum.
//
// A datum is *shared* unless it is marked local. All ranks must make the same calls on shared data,
// including the submits, in the same order. An acquire or an unregister of a shared datum may block
// until all ranks have made it. A *local* datum is known only to the rank that registered it.
//
// Any thread may make these calls, as context.h describes. Make those on shared data from one
// thread, so that they have one order.
#ifndef INLAY_DATA_H
#define INLAY_DATA_H

#include "context.h"
#include "datatype.h"
#include "type.h"

// The inside of a handle. Internal.
typedef struct inlayi_handle {
    uint64_t context, serial;
    void *record;
} inlayi_handle;

// A handle to a datum. Zeroed, it is "none". It is refused after the datum has been unregistered,
// and by any other context.
typedef struct inlay_data {
    inlayi_handle internal;
} inlay_data;

// Describes a column-major array.
typedef struct inlay_data_desc {
    const char *name; // for error messages and traces; the first 47 bytes are copied
    void *address;    // must stay valid while it is registered; used only on the owner
    inlay_type type;  // an untyped datum has no size, and only its owner's CPU can use it
    int64_t rows;
    int64_t columns; // 1 for a vector. 0 with some rows is refused, unless `ld` is given.
    int64_t ld;      // elements from one column to the next; default `rows`
    int owner;       // the rank that has the array
    bool local;      // this rank has the array, and the others know nothing of it

    // Set this if the array is in a GPU's memory, to that GPU from inlay_device_at. Tasks on that
    // GPU use the array in place. Other tasks get copies, for which Inlay reserves host memory of
    // the same size. The program's own work on the array must be complete before it submits a task.
    inlay_device *device;

    // For a non-contiguous array, this replaces `ld`, and also `type` if that is left out. It says
    // where the rows * columns elements lie, counting from `address`, and may be destroyed after
    // the call. Tasks see the elements packed, with an ld of `rows`, for which Inlay reserves
    // memory of the same size unless they are contiguous. The gaps are never touched. Only the
    // owner's layout matters.
    inlay_datatype datatype;
} inlay_data_desc;

// How a task or an acquire uses a datum.
typedef enum inlay_mode {
    INLAY_READ = 1,
    INLAY_WRITE = 2, // every element is overwritten, so the old ones are not fetched
    INLAY_READ_WRITE = 3,
    INLAY_COMMUTE = 7 // read and write; successive such updates run one at a time, in any order
} inlay_mode;

// Registers an array, without copying it. `desc` is not kept. An array that shares a byte with a
// registered one is refused, but the tiles of a matrix may interleave. All ranks must give a shared
// datum the same type, rows, columns and owner.
INLAY_API inlay_status inlay_register(inlay_context *context, const inlay_data_desc *desc,
                                      inlay_data *data);

// Runs tasks until those that use the datum on this rank are complete and the array is up to date.
// It then invalidates the handle, and the array may be freed. inlay_close does this for all data.
//
// The handle is invalidated even if the array has no valid result. The owner then gets INLAY_FAILED
// if a task that should have written the datum failed, or INLAY_DEVICE_LOST if the array has been
// lost with its GPU since the last wait.
INLAY_API inlay_status inlay_unregister(inlay_context *context, inlay_data data);

// Lets the owner use the array between tasks, as a task with `mode` would. The acquire returns when
// the earlier tasks that conflict with it are complete. Later ones wait for the release. If a task
// that should have written the datum failed, the acquire fails and nothing is held.
//
// While any datum is held, the window of tasks in flight grows as needed, so a submit never blocks.
// A call that needs a datum which another thread holds waits for its release. If the thread that
// calls inlay_wait still holds a datum, or the holder has ended, the wait releases it and fails.
INLAY_API inlay_status inlay_acquire(inlay_context *context, inlay_data data, inlay_mode mode);
INLAY_API inlay_status inlay_release(inlay_context *context, inlay_data data);

// Saves memory on other ranks. A rank normally keeps a shared datum that it was sent, until the
// datum is overwritten or until the next wait. This call has the current version sent to the owner,
// and those copies freed sooner. It returns without waiting for that.
INLAY_API inlay_status inlay_flush(inlay_context *context, inlay_data data);

#endif
