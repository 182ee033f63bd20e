// State shared by the steps of a collective call on sparse matrices: ranks, workers and scratch
// memory.
#ifndef INLAYI_CSR_CALL_H
#define INLAYI_CSR_CALL_H

#include <inlay/sparse.h>

#include "../context/wait.h"
#include "../exchange/spec.h"

// Arrays in one device's memory that are freed together. Zero it, then set `device`.
typedef struct inlayi_arena {
    inlay_device *device;
    void **arrays;
    int count;
} inlayi_arena;

// The arena's record of an array, or NULL if the arena does not own it.
static inline void **inlayi_arena_find(const inlayi_arena *arena, const void *array) {
    for (int i = 0; array && i < arena->count; i++)
        if (arena->arrays[i] == array)
            return &arena->arrays[i];
    return NULL;
}

// Frees one array early. Does nothing if the arena does not own it.
static inline void inlayi_arena_drop(inlayi_arena *arena, const void *array) {
    void **found = inlayi_arena_find(arena, array);
    if (found) {
        (void)inlay_free(arena->device, INLAY_MEMORY_DEVICE, *found);
        *found = arena->arrays[--arena->count];
    }
}

static inline void inlayi_arena_clear(inlayi_arena *arena) {
    while (arena->count > 0)
        (void)inlay_free(arena->device, INLAY_MEMORY_DEVICE, arena->arrays[--arena->count]);
    free(arena->arrays);
    arena->arrays = NULL;
}

typedef struct inlayi_sparse_call {
    inlay_context *context;
    const inlayi_transport *transport;
    inlayi_thread_team team;
    inlayi_arena scratch; // freed when the call ends
    inlay_status fault;   // the first allocation that failed on this rank
} inlayi_sparse_call;

static inline inlayi_arena inlayi_host_arena(const inlay_context *context) {
    const inlayi_arena arena = {context->machine.devices[INLAYI_CPU], NULL, 0};
    return arena;
}

static inline void inlayi_sparse_call_open(inlayi_sparse_call *call, inlay_context *context) {
    call->context = context;
    call->transport = &context->transport;
    call->team = inlayi_team_of_workers(&context->sched);
    call->scratch = inlayi_host_arena(context);
    call->fault.code = INLAY_OK;
}

// After success the caller ends the call, with inlayi_sparse_leave.
static inline inlay_status inlayi_sparse_enter(inlayi_sparse_call *call, inlay_context *context,
                                               const char *name) {
    INLAY_TRY(inlayi_enter_collective(context, name));
    inlayi_sparse_call_open(call, context);
    return inlay_ok();
}

// The collective wait that starts a call. `checked` is the result of this rank's argument checks.
static inline inlay_status inlayi_sparse_wait(inlayi_sparse_call *call, inlay_status checked) {
    if (checked.code == INLAY_OK)
        checked = inlayi_workers_start(&call->context->sched);
    INLAY_TRY(inlayi_collective_wait(call->context, checked));
    return checked;
}

static inline inlay_status inlayi_sparse_leave(inlayi_sparse_call *call, inlay_status status) {
    inlayi_arena_clear(&call->scratch);
    return inlayi_leave_returning(call->context, status);
}

// Allocates `count` uninitialised objects. After one failure it returns NULL for the rest of the
// call, so a step can allocate all its arrays and test only the last.
#define INLAYI_TAKE(call, arena, type, count)                                                      \
    ((type *)inlayi_take_array(call, arena, count, (int64_t)sizeof(type)))
#define INLAYI_SCRATCH(call, type, count) INLAYI_TAKE(call, &(call)->scratch, type, count)

static inline void *inlayi_take_array(inlayi_sparse_call *call, inlayi_arena *arena, int64_t count,
                                      int64_t size) {
    void *array = NULL;
    int64_t bytes = 0;
    if (call->fault.code != INLAY_OK)
        return NULL;
    if (inlayi_multiply(inlayi_max(count, 1), size, &bytes) &&
        INLAYI_RESIZE(void *, &arena->arrays, arena->count + 1))
        call->fault = inlay_allocate(arena->device, INLAY_MEMORY_DEVICE, bytes, &array);
    else
        call->fault = inlayi_no_memory("a sparse matrix");
    if (call->fault.code != INLAY_OK)
        return NULL;
    return arena->arrays[arena->count++] = array;
}

// Moves a scratch array to another arena. On failure it returns NULL, like INLAYI_TAKE.
static inline void *inlayi_keep_scratch(inlayi_sparse_call *call, inlayi_arena *arena,
                                        void *array) {
    if (call->fault.code == INLAY_OK && !INLAYI_RESIZE(void *, &arena->arrays, arena->count + 1))
        call->fault = inlayi_no_memory("a sparse matrix");
    void **found = inlayi_arena_find(&call->scratch, array);
    if (call->fault.code != INLAY_OK || !found)
        return NULL;
    *found = call->scratch.arrays[--call->scratch.count];
    return arena->arrays[arena->count++] = array;
}

// As INLAYI_TAKE, but zeroed. The arena must be in host memory.
#define INLAYI_TAKE_ZEROED(call, arena, type, count)                                               \
    ((type *)inlayi_take_zeroed(call, arena, count, (int64_t)sizeof(type)))

static inline void *inlayi_take_zeroed(inlayi_sparse_call *call, inlayi_arena *arena, int64_t count,
                                       int64_t size) {
    void *array = inlayi_take_array(call, arena, count, size);
    return array ? memset(array, 0, (size_t)(count * size)) : NULL;
}

// Agrees on the status of a step that may have failed on some ranks only. Collective.
static inline inlay_status inlayi_sparse_agree(const inlayi_sparse_call *call, inlay_status mine) {
    const inlay_status *own = mine.code == INLAY_OK ? &call->fault : &mine;
    INLAY_TRY(inlayi_agree(call->transport, inlayi_pass_on(own)));
    return inlayi_pass_on(own);
}

// Local indices have 32 bits.
static inline inlay_status inlayi_check_local_count(int64_t count, const char *what) {
    if (count < INT32_MAX)
        return inlay_ok();
    return inlay_error(
        INLAY_UNSUPPORTED,
        "a rank would hold %" PRId64 " %s, and the limit is 2^31 - 2; use more ranks", count, what);
}

// One worker's part, [begin, end), of a parallel loop.
typedef struct inlayi_loop_slice {
    int64_t begin, end;
    int member;
} inlayi_loop_slice;

typedef struct inlayi_sliced_loop {
    void (*body)(void *argument, inlayi_loop_slice);
    void *argument;
    int64_t count, length;
} inlayi_sliced_loop;

// Slice lengths for loops over entries and for loops over rows.
enum { INLAYI_ENTRY_SLICE = 1 << 15, INLAYI_ROW_SLICE = 1 << 9 };

static inline void inlayi_run_slice(void *argument, int64_t part, int member) {
    const inlayi_sliced_loop *loop = (const inlayi_sliced_loop *)argument;
    const inlayi_loop_slice slice = {part * loop->length,
                                     inlayi_min(loop->count, (part + 1) * loop->length), member};
    loop->body(loop->argument, slice);
}

static inline void inlayi_for_slices(const inlayi_sparse_call *call, int64_t count, int64_t length,
                                     void (*body)(void *, inlayi_loop_slice), void *argument) {
    inlayi_sliced_loop loop = {body, argument, count, length};
    inlayi_team_run(&call->team, inlayi_run_slice, &loop, inlayi_divide_up(count, length));
}

#endif
