// Devices: memory, streams, events, copies and GEMM, the same on a CPU and on every GPU.
//
// This layer works without tasks and starts no thread. Calls on a device are thread-safe; a stream
// or an event is used by one thread at a time. Work put on a stream runs in order, and is complete
// once the stream, or an event recorded after it, has been waited for. On the CPU it is complete
// when the call returns. No call changes the application's current device or context.
#ifndef INLAY_DEVICE_H
#define INLAY_DEVICE_H

#include <stdbool.h>
#include <stdint.h>

#include "status.h"
#include "type.h"

typedef struct inlay_device inlay_device;

typedef struct inlay_device_info {
    const char *backend; // "cpu", "cuda", ...
    int index;           // among the devices that its backend found
    char name[128];
    char uuid[48];        // empty if unknown
    char pci_address[16]; // as "0000:3b:00.0"; empty if unknown
    int numa_node;        // -1 if unknown
    int64_t memory;       // bytes in all
    bool fp64;
    bool managed_memory;
    bool current;  // the application was using this device when the context opened
    double gflops; // rough GEMM rate (of one core, for the CPU): placement's first guess
} inlay_device_info;

typedef enum inlay_memory {
    INLAY_MEMORY_HOST = 0, // ordinary memory, as from malloc
    INLAY_MEMORY_DEVICE,   // the host may not touch it, unless the device is the CPU
    INLAY_MEMORY_PINNED,   // host memory that the device copies to and from without blocking
    INLAY_MEMORY_MANAGED   // both may touch it
} inlay_memory;

// Handles are plain values; a zeroed one is "none". `state` belongs to the backend.
typedef struct inlay_stream {
    inlay_device *device;
    void *state;
} inlay_stream;

typedef struct inlay_event {
    inlay_device *device;
    void *state;
} inlay_event;

// `count` runs of `bytes` bytes, a pitch apart. With a count of 1 the pitches are ignored.
typedef struct inlay_copy_desc {
    void *to;
    const void *from;
    int64_t bytes, count;
    int64_t to_pitch, from_pitch;
} inlay_copy_desc;

// Lets long work on the calling thread keep messages and devices moving. Zeroed: nothing to call.
typedef struct inlay_poller {
    void (*poll)(void *argument);
    void *argument;
} inlay_poller;

// C = alpha op(A) op(B) + beta C on column-major arrays in one device's memory, with the meaning
// that BLAS gives it: beta = 0 never reads C, and alpha = 0 or k = 0 never reads A or B.
typedef struct inlay_product {
    inlay_type type;
    inlay_transpose transpose_a, transpose_b;
    int64_t m, n, k;
    inlay_scalar alpha, beta;
    const void *a, *b;
    void *c;
    int64_t lda, ldb, ldc;
    inlay_poller poller; // Inlay's own CPU kernel calls it about once a millisecond
} inlay_product;

// Which GEMM a device uses. The device owns the strings.
typedef struct inlay_gemm_kernel {
    const char *name;   // "builtin", or the path of a library
    const char *reason; // why no library is used; NULL if one is
} inlay_gemm_kernel;

// What a backend implements, one entry for each call below. Fill it in by name: later releases
// add optional entries at the end.
typedef struct inlay_device_ops {
    inlay_status (*allocate)(inlay_device *, inlay_memory, int64_t bytes, void **address);
    inlay_status (*deallocate)(inlay_device *, inlay_memory, void *address);
    inlay_status (*available)(inlay_device *, int64_t *bytes);
    inlay_memory (*locate)(inlay_device *, const void *address);
    inlay_status (*call)(inlay_device *, inlay_status (*function)(void *), void *argument);
    inlay_status (*stream_create)(inlay_device *, inlay_stream *);
    inlay_status (*stream_destroy)(inlay_stream);
    inlay_status (*stream_wait)(inlay_stream);
    inlay_status (*stream_after)(inlay_stream, inlay_event);
    void *(*stream_native)(inlay_stream);
    inlay_status (*event_create)(inlay_device *, inlay_event *);
    inlay_status (*event_destroy)(inlay_event);
    inlay_status (*event_record)(inlay_event, inlay_stream);
    inlay_status (*event_test)(inlay_event, bool *complete);
    inlay_status (*event_wait)(inlay_event);
    inlay_status (*event_seconds)(inlay_event start, inlay_event end, double *seconds);
    inlay_status (*copy)(inlay_stream, const inlay_copy_desc *);
    inlay_status (*gemm_kernel)(inlay_device *, inlay_type, inlay_gemm_kernel *);
    inlay_status (*gemm)(inlay_stream, const inlay_product *);
} inlay_device_ops;

// Owned by its context, and valid until that closes. Applications read `info` only.
struct inlay_device {
    inlay_device_info info;
    const inlay_device_ops *ops;
    void *state;
};

// Gives device, pinned or managed memory, aligned to 256 bytes; 0 bytes gives NULL. The caller
// frees it, with the same kind, before the context closes.
INLAY_API inlay_status inlay_allocate(inlay_device *device, inlay_memory kind, int64_t bytes,
                                      void **address) {
    return device->ops->allocate(device, kind, bytes, address);
}

// Work that uses the memory must be complete. May wait for the whole device. NULL is fine.
INLAY_API inlay_status inlay_free(inlay_device *device, inlay_memory kind, void *address) {
    return device->ops->deallocate(device, kind, address);
}

// Bytes that could be allocated now. For the CPU this respects the cgroup's limit.
INLAY_API inlay_status inlay_available(inlay_device *device, int64_t *bytes) {
    return device->ops->available(device, bytes);
}

// What `address` is to the device's backend; INLAY_MEMORY_HOST for memory that it does not know.
INLAY_API inlay_memory inlay_locate(inlay_device *device, const void *address) {
    return device->ops->locate(device, address);
}

// Calls `function` with the device current on this thread, as vendor libraries expect, and then
// restores what was current. Returns the function's status.
INLAY_API inlay_status inlay_device_call(inlay_device *device, inlay_status (*function)(void *),
                                         void *argument) {
    return device->ops->call(device, function, argument);
}

// The caller destroys the stream before the context closes.
INLAY_API inlay_status inlay_stream_create(inlay_device *device, inlay_stream *stream) {
    return device->ops->stream_create(device, stream);
}

// Waits for the stream's work first. The handle is gone even on failure. "None" is fine.
INLAY_API inlay_status inlay_stream_destroy(inlay_stream stream) {
    return stream.device ? stream.device->ops->stream_destroy(stream) : inlay_ok();
}

// Blocks until the stream's work is complete.
INLAY_API inlay_status inlay_stream_wait(inlay_stream stream) {
    return stream.device->ops->stream_wait(stream);
}

// Holds back later work on the stream until the latest recording of `event`, an event of the same
// device, is complete. Does not block.
INLAY_API inlay_status inlay_stream_after(inlay_stream stream, inlay_event event) {
    return stream.device->ops->stream_after(stream, event);
}

// The vendor's own handle, still owned by the stream; NULL on the CPU.
INLAY_API void *inlay_stream_native(inlay_stream stream) {
    return stream.device->ops->stream_native(stream);
}

// A new event reads as complete. The caller destroys it before the context closes.
INLAY_API inlay_status inlay_event_create(inlay_device *device, inlay_event *event) {
    return device->ops->event_create(device, event);
}

// The handle is gone even on failure. "None" is fine.
INLAY_API inlay_status inlay_event_destroy(inlay_event event) {
    return event.device ? event.device->ops->event_destroy(event) : inlay_ok();
}

// Makes the event stand for all the work now on `stream`, a stream of the same device.
INLAY_API inlay_status inlay_event_record(inlay_event event, inlay_stream stream) {
    return event.device->ops->event_record(event, stream);
}

// Never blocks.
INLAY_API inlay_status inlay_event_test(inlay_event event, bool *complete) {
    return event.device->ops->event_test(event, complete);
}

// Blocks until the event is complete.
INLAY_API inlay_status inlay_event_wait(inlay_event event) {
    return event.device->ops->event_wait(event);
}

// The time between two recorded and complete events of one device.
INLAY_API inlay_status inlay_event_seconds(inlay_event start, inlay_event end, double *seconds) {
    return start.device->ops->event_seconds(start, end, seconds);
}

// Copies between any of host memory and this device's memory. The two sides must not overlap, and
// must stay valid until the copy is complete. With ordinary host memory the call may block.
INLAY_API inlay_status inlay_copy(inlay_stream stream, const inlay_copy_desc *copy) {
    return stream.device->ops->copy(stream, copy);
}

// Finds the device's GEMM for a type, loading a library if need be. A failure says why it has none.
// Whatever it names, the CPU uses its own kernel for sizes that a BLAS's 32 bits cannot hold.
INLAY_API inlay_status inlay_device_gemm_kernel(inlay_device *device, inlay_type type,
                                                inlay_gemm_kernel *kernel) {
    return device->ops->gemm_kernel(device, type, kernel);
}

// Puts one product on the stream. On the CPU it runs on the calling thread alone. After
// INLAY_INVALID, INLAY_UNSUPPORTED or INLAY_OUT_OF_MEMORY, C is as it was.
INLAY_API inlay_status inlay_device_gemm(inlay_stream stream, const inlay_product *product) {
    return stream.device->ops->gemm(stream, product);
}

#endif
