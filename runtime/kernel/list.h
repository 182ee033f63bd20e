// The table of a kernel's parameters, helpers and macros that INLAY_KERNEL defines, and its checks.
#ifndef INLAYI_KERNEL_LIST_H
#define INLAYI_KERNEL_LIST_H

#include <inlay/kernel.h>

#include "../os/base.h"

enum {
    INLAYI_MAX_LISTED = 32,
    INLAYI_MAX_REDUCTIONS = 16, // each takes 2 KiB of a GPU's local memory
    INLAYI_MAX_WORDS = 64       // of eight bytes, in all of a kernel's parameters
};

// Bits, so that a set of roles is a mask.
enum {
    INLAYI_EXTENT = 1 << 0,
    INLAYI_VALUE = 1 << 1,
    INLAYI_LD = 1 << 2,
    INLAYI_IN = 1 << 3,
    INLAYI_OUT = 1 << 4,
    INLAYI_INOUT = 1 << 5,
    INLAYI_SUM = 1 << 6,
    INLAYI_MIN = 1 << 7,
    INLAYI_MAX = 1 << 8,
    INLAYI_HELPERS = 1 << 9,
    INLAYI_MACRO = 1 << 10,

    INLAYI_BUFFERS = INLAYI_IN | INLAYI_OUT | INLAYI_INOUT,
    INLAYI_REDUCTIONS = INLAYI_SUM | INLAYI_MIN | INLAYI_MAX,
    INLAYI_POINTERS = INLAYI_BUFFERS | INLAYI_REDUCTIONS,
    INLAYI_PARAMETERS = INLAYI_EXTENT | INLAYI_VALUE | INLAYI_LD | INLAYI_POINTERS
};

typedef struct inlayi_listed {
    int role;
    const char *name;
    const char *text; // an extent's index, a block's declarations, or what a macro stands for

    // Of a value, or of the elements that a pointer points to.
    const char *type;
    inlay_type number; // INLAY_UNTYPED unless it is a real number of one of Inlay's types
    size_t bytes, alignment;
} inlayi_listed;

// NOLINTBEGIN(bugprone-macro-parentheses): `listed` is a declarator
#define INLAYI_FOR_LISTED(listed, kernel, roles)                                                   \
    for (const inlayi_listed *listed = (kernel)->internal.list;                                    \
         (listed) < (kernel)->internal.list + (kernel)->internal.count; (listed)++)                \
        if ((listed)->role & (roles))
// NOLINTEND(bugprone-macro-parentheses)

static inline int inlayi_count_listed(const inlay_kernel *kernel, int roles) {
    int count = 0;
    INLAYI_FOR_LISTED (listed, kernel, roles)
        count++;
    return count;
}

static inline size_t inlayi_argument_bytes(const inlayi_listed *parameter) {
    return parameter->role & INLAYI_POINTERS ? sizeof(void *) : parameter->bytes;
}

static inline int inlayi_argument_words(const inlayi_listed *parameter) {
    return (int)inlayi_divide_up((int64_t)inlayi_argument_bytes(parameter), 8);
}

static inline void *inlayi_pointer_in(const inlay_argument *argument) {
    void *pointer;
    // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): inlayi_make_call has checked it
    memcpy(&pointer, argument->value, sizeof pointer);
    return pointer;
}

static inline bool inlayi_has_ld(const inlay_kernel *kernel, const inlayi_listed *buffer) {
    return buffer + 1 < kernel->internal.list + kernel->internal.count &&
           buffer[1].role == INLAYI_LD;
}

// The limits hold on the CPU too, so that a kernel which runs there is not refused elsewhere.
static inline inlay_status inlayi_check_list(const inlay_kernel *kernel) {
    int words = 0;
    if (!kernel || !kernel->internal.list)
        return inlay_error(INLAY_INVALID, "the kernel is %s",
                           kernel ? "not one that INLAY_KERNEL defined" : "null");
    INLAYI_FOR_LISTED (parameter, kernel, INLAYI_PARAMETERS) {
        words += inlayi_argument_words(parameter);
        if (parameter->role == INLAYI_LD &&
            (parameter == kernel->internal.list || !(parameter[-1].role & INLAYI_BUFFERS)))
            return inlay_error(INLAY_INVALID, "in kernel '%s', INLAY_LD(%s) must follow its buffer",
                               kernel->name, parameter->name);
    }
    if (words > INLAYI_MAX_WORDS)
        return inlay_error(INLAY_UNSUPPORTED,
                           "the parameters of kernel '%s' take %d bytes, over the limit of %d; put "
                           "large values in a buffer",
                           kernel->name, 8 * words, 8 * INLAYI_MAX_WORDS);
    if (inlayi_count_listed(kernel, INLAYI_REDUCTIONS) > INLAYI_MAX_REDUCTIONS)
        return inlay_error(INLAY_UNSUPPORTED, "kernel '%s' has more than %d reductions",
                           kernel->name, INLAYI_MAX_REDUCTIONS);
    return inlay_ok();
}

#endif
