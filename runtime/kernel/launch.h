// The calls of <inlay/kernel.h>.
#ifndef INLAYI_KERNEL_LAUNCH_H
#define INLAYI_KERNEL_LAUNCH_H

#include <inlay/module.h>

#include "../../backends/common/arguments.h"
#include "../../backends/jit/source_fixes.h"
#include "expand.h"
#include "function_cache.h"
#include "parallel.h"
#include "source.h"

// Leaves room for an index to stride past its extent.
#define INLAYI_MAX_ITEMS (INT64_C(1) << 62)

enum {
    INLAYI_MAX_GROUPS = 65535,     // the least that a vendor allows along any axis
    INLAYI_REDUCING_GROUPS = 1024, // enough to fill a GPU; each ends with an atomic update
    INLAYI_DEEPEST_GROUP = 64      // items along the third axis
};

static inline bool inlayi_mentions(const char *text, const char *word) {
    for (const char *at = text; (at = strstr(at, word)) != NULL; at++)
        if ((at == text || inlayi_word_length(at - 1) == 0) &&
            inlayi_word_length(at) == strlen(word))
            return true;
    return false;
}

// Whether the word occurs in the kernel's body, helpers or macros.
static inline bool inlayi_kernel_mentions(const inlay_kernel *kernel, const char *word) {
    INLAYI_FOR_LISTED (listed, kernel, ~0)
        if (inlayi_mentions(listed->text, word))
            return true;
    return inlayi_mentions(kernel->internal.body, word);
}

static inline bool inlayi_needs_fp64(const inlay_kernel *kernel) {
    INLAYI_FOR_LISTED (listed, kernel, ~0)
        if (listed->number == INLAY_DOUBLE)
            return true;
    return inlayi_kernel_mentions(kernel, "double");
}

static inline inlay_status inlayi_kernel_build(inlay_device *device, const inlay_kernel *kernel,
                                               inlay_function *function) {
    if (!device->info.fp64 && inlayi_needs_fp64(kernel))
        return inlay_error(INLAY_UNSUPPORTED, "kernel '%s' uses double, and %s has no fp64",
                           kernel->name, device->info.name);
    if (!inlayi_programs_of(device))
        return inlay_error(INLAY_UNSUPPORTED,
                           "the %s backend has no compiler for kernel '%s'; give it a body or a "
                           "prebuilt module",
                           device->info.backend, kernel->name);
    char *text = inlayi_kernel_source(kernel);
    if (!text)
        return inlayi_no_memory("a kernel's source");
    const char *part = text;
    inlayi_source source = {kernel->internal.entry, &part, 1, NULL, 0};
    inlay_status status = inlayi_program_function(device, &source, function);
    free(text);
    if (status.code == INLAY_OK) {
        inlayi_remember_function(device, kernel, *function);
        return status;
    }
    // The advice is for a compiler's errors, not a driver's. It comes first, as a long log is cut.
    return inlay_error(status.code, "kernel '%s' does not build%s: %s", kernel->name,
                       status.code == INLAY_INVALID && strstr(status.message, " cannot compile ")
                           ? " (a GPU knows only the helpers and macros that it lists with "
                             "INLAY_USING and INLAY_USING_MACRO)"
                           : "",
                       status.message);
}

static inline inlay_status inlayi_kernel_function(inlay_device *device, const inlay_kernel *kernel,
                                                  inlay_function *function) {
    const inlay_function *known = inlayi_known_function(device, kernel);
    if (!known)
        return inlayi_kernel_build(device, kernel, function);
    *function = *known;
    return inlay_ok();
}

INLAY_API inlay_status inlay_kernel_prepare(inlay_device *device, const inlay_kernel *kernel) {
    inlay_function function;
    if (!device)
        return inlay_error(INLAY_INVALID, "the device is null");
    INLAY_TRY(inlayi_check_device(device));
    INLAY_TRY(inlayi_check_list(kernel));
    return inlayi_is_cpu(device) ? inlay_ok() : inlayi_kernel_function(device, kernel, &function);
}

// A launch whose arguments match its kernel.
typedef struct inlayi_kernel_call {
    const inlay_kernel *kernel;
    const inlay_argument *arguments;
    int64_t extents[3], items;
} inlayi_kernel_call;

// Adds one of the kernel's extents to the call.
static inline inlay_status inlayi_take_extent(inlayi_kernel_call *call, int axis, const char *name,
                                              const void *value) {
    memcpy(&call->extents[axis], value, sizeof call->extents[axis]);
    if (call->extents[axis] < 0)
        return inlay_error(INLAY_INVALID, "extent '%s' of kernel '%s' is %" PRId64, name,
                           call->kernel->name, call->extents[axis]);
    if (!inlayi_multiply(call->items, call->extents[axis], &call->items))
        call->items = INT64_MAX;
    return inlay_ok();
}

static inline inlay_status inlayi_make_call(const inlay_kernel *kernel,
                                            const inlay_argument *arguments,
                                            inlayi_kernel_call *made) {
    inlayi_kernel_call call = {kernel, arguments, {1, 1, 1}, 1};
    int axis = 0;
    INLAYI_FOR_LISTED (parameter, kernel, INLAYI_PARAMETERS) {
        const inlay_argument *argument = arguments++;
        if (!argument->value || argument->bytes != inlayi_argument_bytes(parameter))
            return inlay_error(INLAY_INVALID,
                               "parameter '%s' of kernel '%s' is %s%s, of %zu bytes, but its "
                               "argument has %zu",
                               parameter->name, kernel->name,
                               parameter->role & INLAYI_POINTERS ? "a pointer to " : "",
                               parameter->type, inlayi_argument_bytes(parameter),
                               argument->value ? argument->bytes : 0);
        if (parameter->role == INLAYI_EXTENT)
            INLAY_TRY(inlayi_take_extent(&call, axis++, parameter->name, argument->value));
    }
    if (call.items > INLAYI_MAX_ITEMS)
        return inlay_error(INLAY_UNSUPPORTED, "the range of kernel '%s' has more than 2^62 items",
                           kernel->name);
    *made = call;
    return inlay_ok();
}

// Atomics on pinned memory are not atomic across PCIe, and some drivers abort the process on them.
static inline const char *inlayi_gpu_pointer_fault(const inlay_kernel *kernel, int role,
                                                   inlay_memory kind) {
    if (kind == INLAY_MEMORY_PINNED && role != INLAYI_IN &&
        ((role & INLAYI_REDUCTIONS) || inlayi_kernel_mentions(kernel, "inlay_atomic_add")))
        return "is pinned memory, which a GPU cannot update atomically, as a reduction or "
               "inlay_atomic_add does; use device or managed memory";
    return inlayi_memory_fault(kind);
}

// A null buffer is let through: it is what an empty allocation gives, and may never be touched.
static inline inlay_status inlayi_check_pointers(inlay_device *device,
                                                 const inlayi_kernel_call *call) {
    const inlay_argument *next = call->arguments;
    bool on_cpu = inlayi_is_cpu(device);
    INLAYI_FOR_LISTED (parameter, call->kernel, INLAYI_PARAMETERS) {
        const inlay_argument *argument = next++;
        if (!(parameter->role & INLAYI_POINTERS))
            continue;
        const void *pointer = inlayi_pointer_in(argument);
        const char *fault = NULL;
        if (!pointer && (parameter->role & INLAYI_REDUCTIONS))
            fault = "is null";
        else if ((uintptr_t)pointer & (parameter->alignment - 1))
            fault = "is not aligned for its type";
        else if (pointer && !on_cpu)
            fault = inlayi_gpu_pointer_fault(call->kernel, parameter->role,
                                             inlay_locate(device, pointer));
        if (fault) {
            INLAY_TRY(inlayi_loss_check(device));
            return inlay_error(INLAY_INVALID, "argument '%s' of kernel '%s' %s", parameter->name,
                               call->kernel->name, fault);
        }
    }
    return inlay_ok();
}

// Whether a pointer that is written through equals another.
static inline bool inlayi_is_in_place(const inlayi_kernel_call *call) {
    const inlay_argument *next = call->arguments;
    const void *seen[INLAYI_MAX_LISTED];
    int roles[INLAYI_MAX_LISTED], count = 0;
    INLAYI_FOR_LISTED (parameter, call->kernel, INLAYI_PARAMETERS) {
        const inlay_argument *argument = next++;
        if (!(parameter->role & INLAYI_POINTERS))
            continue;
        seen[count] = inlayi_pointer_in(argument);
        roles[count] = parameter->role;
        for (int i = 0; i < count; i++)
            if (seen[i] == seen[count] && (roles[i] | roles[count]) != INLAYI_IN)
                return true;
        count++;
    }
    return false;
}

static inline inlay_grid inlayi_grid_for(const inlayi_kernel_call *call) {
    inlay_grid grid;
    int items_left = INLAYI_GROUP_ITEMS;
    int64_t groups_left = inlayi_count_listed(call->kernel, INLAYI_REDUCTIONS) > 0
                              ? INLAYI_REDUCING_GROUPS
                              : INLAYI_MAX_GROUPS;
    for (int axis = 0; axis < 3; axis++) {
        int64_t most = axis == 2 ? inlayi_min(items_left, INLAYI_DEEPEST_GROUP) : items_left;
        int items = 1;
        while (items < most && items < call->extents[axis])
            items *= 2;
        grid.items[axis] = items;
        grid.groups[axis] = inlayi_min(inlayi_divide_up(call->extents[axis], items), groups_left);
        items_left /= items;
        groups_left /= grid.groups[axis];
    }
    return grid;
}

// Eight bytes of an argument, with zeros past its end.
static inline uint64_t inlayi_word_at(const inlay_argument *argument, size_t offset) {
    const char *bytes = (const char *)argument->value + offset;
    uint64_t word = 0;
    if (argument->bytes - offset >= sizeof word)
        memcpy(&word, bytes, sizeof word);
    else
        memcpy(&word, bytes, argument->bytes - offset);
    return word;
}

static inline inlay_status inlayi_run_on_gpu(inlay_stream stream, const inlayi_kernel_call *call) {
    inlay_function function = INLAYI_ZERO;
    INLAY_TRY(inlayi_kernel_function(stream.device, call->kernel, &function));
    if (call->items == 0)
        return inlay_ok();

    uint64_t words[INLAYI_MAX_WORDS];
    inlay_argument arguments[INLAYI_MAX_WORDS];
    const inlay_argument *next = call->arguments;
    int count = 0;
    INLAYI_FOR_LISTED (parameter, call->kernel, INLAYI_PARAMETERS) {
        for (size_t done = 0; done < next->bytes; done += sizeof words[0], count++) {
            words[count] = inlayi_word_at(next, done);
            arguments[count].value = &words[count];
            arguments[count].bytes = sizeof words[0];
        }
        next++;
    }
    inlay_grid grid = inlayi_grid_for(call);
    return inlay_function_launch(stream, function, &grid, arguments, count);
}

static inline inlay_status inlayi_run_call(inlay_stream stream, const inlayi_kernel_call *call,
                                           inlay_poller poller) {
    if (!inlayi_is_cpu(stream.device))
        return inlayi_run_on_gpu(stream, call);
    if (call->items > 0) {
        inlayi_loop loop = inlayi_is_in_place(call) ? INLAYI_LOOP_PLAIN : inlayi_widest_loop();
        inlayi_walk walk = inlayi_walk_over(call->kernel, call->extents, loop, poller);
        if (inlayi_team_of(stream)->run)
            return inlayi_run_on_team(inlayi_team_of(stream), call->kernel, call->arguments, &walk);
        call->kernel->internal.run_on_cpu(&walk, call->arguments);
    }
    return inlay_ok();
}

INLAY_API inlay_status inlay_launch(inlay_stream stream, const inlay_kernel *kernel,
                                    const inlay_argument *arguments, int argument_count) {
    inlayi_kernel_call call = INLAYI_ZERO;
    inlay_poller none = INLAYI_ZERO;
    if (!stream.device)
        return inlay_error(INLAY_INVALID, "the stream is none");
    INLAY_TRY(inlayi_check_device(stream.device));
    INLAY_TRY(inlayi_check_list(kernel));
    int count = inlayi_count_listed(kernel, INLAYI_PARAMETERS);
    if (!arguments || argument_count != count)
        return inlay_error(INLAY_INVALID, "kernel '%s' takes %d arguments, but is given %d",
                           kernel->name, count, arguments ? argument_count : 0);
    INLAY_TRY(inlayi_make_call(kernel, arguments, &call));
    if (call.items > 0)
        INLAY_TRY(inlayi_check_pointers(stream.device, &call));
    return inlayi_run_call(stream, &call, none);
}

#endif
