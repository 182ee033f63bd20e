// Kernels that are written once, in an ordinary C or C++ file, and run on any device:
//
//     INLAY_KERNEL(saxpy, (INLAY_FOR(i, n), INLAY_VALUE(float, a), INLAY_IN(float, x),
//                          INLAY_INOUT(float, y)), {
//         y[i] += a * x[i];
//     });
//     ...
//     INLAY_TRY(INLAY_LAUNCH(stream, saxpy, n, 2, x, y));
//
// The CPU's version is compiled with the file. A GPU's is compiled from the kernel's text when it
// is first needed. To run one as a task, see `kernel` in task.h. docs/kernels.md is the manual.
// These calls are thread-safe.
#ifndef INLAY_KERNEL_H
#define INLAY_KERNEL_H

#include "device.h"

struct inlayi_listed;
struct inlayi_walk;

// A constant that INLAY_KERNEL defines. It belongs to no context. Applications read `name` only.
typedef struct inlay_kernel {
    const char *name;
    struct {
        const char *entry, *body;
        const struct inlayi_listed *list;
        int count;
        size_t value_bytes;
        void (*run_on_cpu)(const struct inlayi_walk *, const inlay_argument *);
    } internal;
} inlay_kernel;

// INLAY_KERNEL(name, (list), { body }); defines a `static const inlay_kernel` at file scope, in a
// source file or a header. The list holds up to 32 of the entries below, in any order.
//
// The body runs once for each *item*, that is, for each combination of the indices, and `return`
// ends one item. Items run concurrently and in any order. If one item writes an element, no other
// may touch it, unless all of them use inlay_atomic_add. Write the body in the common subset of C
// and C++. It may use <stdint.h>, <stdbool.h>, <math.h>, and what the list names.
#define INLAY_KERNEL(name, list, ...) INLAYI_KERNEL(name, list, #__VA_ARGS__, __VA_ARGS__)

// An int64_t index that runs from 0 to `extent` - 1, where `extent` is an int64_t parameter. A
// kernel has one to three indices. The first varies fastest, so it should be the one that steps
// through memory.
#define INLAY_FOR(index, extent) INLAYI_LIST_INDEX(index, extent, #index, #extent)

// A number, or a struct that holds no pointer.
#define INLAY_VALUE(type, name) INLAYI_LIST_VALUE(type, name, #type, #name)

// Buffers that the kernel only reads, only writes, or both. For work in place, two buffers may be
// the same pointer. If their pointers differ, an element that is written must not be reachable
// through both.
#define INLAY_IN(type, name) INLAYI_LIST_BUFFER(INLAYI_IN, type, const, name, #type, #name)
#define INLAY_OUT(type, name) INLAYI_LIST_BUFFER(INLAYI_OUT, type, , name, #type, #name)
#define INLAY_INOUT(type, name) INLAYI_LIST_BUFFER(INLAYI_INOUT, type, , name, #type, #name)

// The int64_t leading dimension of the buffer that comes directly before it in the list. In a task
// Inlay supplies it, because a GPU's copy of a datum may have another leading dimension than the
// array.
#define INLAY_LD(name) INLAYI_LIST_LD(name, #name)

// Reductions of int32_t, int64_t, float or double. A kernel may have up to 16. In the body, `*name`
// is the item's own contribution, which starts as the identity of the operation.
//
// The caller passes a pointer to one element, and must initialise it: the contributions are
// combined atomically with the value that it holds. A launch with no items leaves it unchanged. A
// NaN anywhere gives NaN, in a minimum or maximum too.
#define INLAY_SUM(type, name) INLAYI_LIST_REDUCTION(INLAYI_SUM, type, name, #type, #name)
#define INLAY_MIN(type, name) INLAYI_LIST_REDUCTION(INLAYI_MIN, type, name, #type, #name)
#define INLAY_MAX(type, name) INLAYI_LIST_REDUCTION(INLAYI_MAX, type, name, #type, #name)

// These entries are not parameters. They make a block of INLAY_HELPERS, or one of the program's
// macros, visible to a GPU's compiler. Name a macro as its definition does:
// INLAY_USING_MACRO(RADIUS) or INLAY_USING_MACRO(AT(i, j)). If one block uses another, list it
// after the other.
#define INLAY_USING(helpers) INLAYI_LIST_HELPERS(helpers)
#define INLAY_USING_MACRO(...) INLAYI_LIST_MACRO(#__VA_ARGS__, __VA_ARGS__)

// INLAY_HELPERS(name, declarations); declares types, `static const` data and `static inline`
// functions at file scope, for the program and for any kernel that lists INLAY_USING(name).
#define INLAY_HELPERS(name, ...) __VA_ARGS__ INLAYI_KEEP_HELPERS(name, #__VA_ARGS__)

// Adds to an int32_t, int64_t, float or double in a buffer. It is atomic among the kernels and
// threads of one device. It returns nothing, and does not order other memory accesses.
#define inlay_atomic_add(pointer, value) INLAYI_ATOMIC_ADD(pointer, value)

// The type of a task's `arguments`: a struct of the kernel's extents and values, with the names
// that they have in its list.
#define INLAY_VALUES(kernel) struct INLAYI_PASTE(inlayi_user_values_, kernel)

// Calls inlay_launch with one argument for each parameter, which the compiler checks and converts
// as it does those of a function.
#define INLAY_LAUNCH(stream, kernel, ...)                                                          \
    INLAYI_PASTE(inlayi_user_launch_, kernel)(stream, __VA_ARGS__)

// Puts a kernel on a stream. On the CPU it runs on the calling thread alone, unless the stream is
// from inlay_parallel_stream_create. The arguments are copied. A range may be empty, and may have
// up to 2^62 items.
//
// Buffers and reductions must be in memory that the device can use, and stay valid until the work
// is complete; their sizes are not checked. A GPU refuses ordinary host memory and another GPU's.
// It also refuses pinned memory for a reduction, and for any written buffer of a kernel that uses
// inlay_atomic_add. The CPU cannot check, and would crash on a GPU's memory.
INLAY_API inlay_status inlay_launch(inlay_stream stream, const inlay_kernel *kernel,
                                    const inlay_argument *arguments, int argument_count);

// Compiles a kernel for a device now, so that its first launch need not. The device keeps the
// result. A failure says why the device cannot run the kernel: it has no compiler, it lacks fp64,
// or the compiler reported errors, which the message quotes.
INLAY_API inlay_status inlay_kernel_prepare(inlay_device *device, const inlay_kernel *kernel);

// Sets `count` elements to `*value`, in order with the stream's other work. `value` is in host
// memory and is copied; NULL means zero. Like a launch's buffers, `to` must be in memory that the
// device can use, and stay valid until the work is complete. On a GPU with no compiler, the call
// waits for the stream.
INLAY_API inlay_status inlay_fill(inlay_stream stream, void *to, int64_t count, inlay_type type,
                                  const void *value);

#endif
