// Error handling. Inlay never exits or aborts: a call that can fail returns a status, which holds a
// code and a message. Everything here is thread-safe.
#ifndef INLAY_STATUS_H
#define INLAY_STATUS_H

#include <stdarg.h>
#include <stdio.h>

#include "linkage.h"

typedef enum inlay_code {
    INLAY_OK = 0,
    INLAY_INVALID,       // a bad argument, setting or input file
    INLAY_NO_LIBRARY,    // a library is absent, too old or incomplete
    INLAY_NO_DEVICE,     // the library is there, but finds no usable device
    INLAY_UNSUPPORTED,   // past a stated limit, or beyond what the device can do
    INLAY_OUT_OF_MEMORY, // the message gives the bytes wanted and the bytes available
    INLAY_DEVICE_LOST,   // the device is unusable for the rest of the process
    INLAY_DECLINED,      // from a task's body: run the task's next incarnation instead
    INLAY_MISMATCH,      // the ranks disagree about what to do
    INLAY_FAILED         // any other failure of a body, a vendor call, MPI or the system
} inlay_code;

enum { INLAY_MESSAGE_SIZE = 1020 };

// A status owns no memory, so it may be copied, kept or ignored, and is never freed.
typedef struct inlay_status {
    inlay_code code;
    char message[INLAY_MESSAGE_SIZE]; // the cause; empty on success
} inlay_status;

// Returns the status of success.
INLAY_INLINE inlay_status inlay_ok(void) {
    inlay_status status;
    status.code = INLAY_OK;
    status.message[0] = '\0';
    return status;
}

// Returns a status whose message is formatted as by printf. A message that is too long is cut.
INLAY_INLINE __attribute__((format(printf, 2, 3), cold)) inlay_status
inlay_error(inlay_code code, const char *format, ...) {
    inlay_status status;
    va_list arguments;
    va_start(arguments, format);
    status.code = code;
    (void)vsnprintf(status.message, sizeof status.message, format, arguments);
    va_end(arguments);
    return status;
}

// Compilers do not look inside variadic functions, and would take an error for a success. They
// would then warn of the outputs that it leaves unset.
__attribute__((always_inline)) static inline inlay_status inlayi_with_code(inlay_code code,
                                                                           inlay_status status) {
    status.code = code;
    return status;
}
#define inlay_error(code, ...) inlayi_with_code(code, inlay_error(INLAY_FAILED, __VA_ARGS__))

// Evaluates `call`, and if it fails, returns its status from the calling function. That function
// must return inlay_status. Nothing is cleaned up.
#define INLAY_TRY(call)                                                                            \
    do {                                                                                           \
        inlay_status inlayi_tried = (call);                                                        \
        if (inlayi_tried.code != INLAY_OK)                                                         \
            return inlayi_tried;                                                                   \
    } while (0)

#endif
