// Devices: memory, streams, events, copies and GEMM, with the same calls on the CPU and on every
// GPU. Get a device from inlay_device_at or inlay_best_device. These calls do not involve tasks or
// the worker threads. docs/devices.md is the manual.
//
// Work that is put on a stream runs in order. It is complete once you have waited for the stream,
// or for an event that was recorded after it. On the CPU it is complete when the call returns.
//
// Calls on a device are thread-safe, but only one thread at a time may use a given stream or event.
// No call changes the application's current device or context.
#ifndef INLAY_DEVICE_H
#define INLAY_DEVICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "status.h"
#include "type.h"

typedef struct inlay_device inlay_device;

typedef struct inlay_device_info {
    const char *backend; // "cpu", "cuda", ...
    int index;           // among the devices that its backend found
    char name[128];
    char architecture[32]; // what its modules are built for: "sm_90", "gfx90a", "spirv64" or empty
    char uuid[48];         // empty if unknown
    char pci_address[16];  // as "0000:3b:00.0"; empty if unknown
    int numa_node;         // -1 if unknown
    int64_t memory;        // bytes in all
    bool fp64;
    bool managed_memory;
    bool current;  // the application was using this device when the context opened
    double gflops; // rough GEMM rate (of one core, for the CPU); placement starts from it
} inlay_device_info;

typedef enum inlay_memory {
    INLAY_MEMORY_HOST = 0,    // ordinary memory, as from malloc
    INLAY_MEMORY_DEVICE,      // the host may not touch it, unless the device is the CPU
    INLAY_MEMORY_PINNED,      // host memory that the device copies to and from without blocking
    INLAY_MEMORY_MANAGED,     // both may touch it, though not always at once: see docs/devices.md
    INLAY_MEMORY_OTHER_DEVICE // only from inlay_locate: another device of the backend owns it
} inlay_memory;

// Streams and events are handles, which are passed by value. A zeroed one is "none". `state`
// belongs to the backend.
typedef struct inlay_stream {
    inlay_device *device;
    void *state;
} inlay_stream;

typedef struct inlay_event {
    inlay_device *device;
    void *state;
} inlay_event;

// See module.h for these four.
typedef struct inlay_module {
    inlay_device *device;
    void *state;
} inlay_module;

typedef struct inlay_function {
    inlay_device *device;
    void *state;
} inlay_function;

typedef struct inlay_grid {
    int64_t groups[3]; // blocks, to CUDA and HIP
    int items[3];      // in each group
} inlay_grid;

// One argument of a kernel. For a buffer, `value` points to the pointer.
typedef struct inlay_argument {
    const void *value;
    size_t bytes;
} inlay_argument;

// The vendor's own handles for a device. The device still owns them. docs/devices.md gives their
// types.
typedef struct inlay_native {
    int ordinal;
    void *driver, *device, *context;
} inlay_native;

// A 2-D copy: `count` contiguous runs of `bytes` bytes each. A pitch is the distance in bytes from
// the start of one run to the next, and is ignored if the count is 1. For a plain copy, leave out
// the count and both pitches.
typedef struct inlay_copy_desc {
    void *to;
    const void *from;
    int64_t bytes, count;
    int64_t to_pitch, from_pitch;
} inlay_copy_desc;

// A range of host memory. Zeroed, it is empty.
typedef struct inlay_host_range {
    char *start;
    int64_t bytes;
} inlay_host_range;

// A callback through which long work on the calling thread lets Inlay serve messages and GPUs. If
// it is zeroed, there is nothing to call.
typedef struct inlay_poller {
    void (*poll)(void *argument);
    void *argument;
} inlay_poller;

// C = alpha op(A) op(B) + beta C on column-major arrays in one device's memory, with the meaning
// that BLAS gives it: beta = 0 never reads C, and alpha = 0 or k = 0 never reads A or B. C
// overlaps neither. NaN, infinities and zeros follow the rules in docs/gemm.md, "Special values".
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
    const char *name;   // "builtin", the path of a library, or a custom GEMM's name
    const char *reason; // why no library is used; NULL if one is
} inlay_gemm_kernel;

// An application's own GEMM. See inlay_device_set_gemm.
typedef struct inlay_custom_gemm {
    const char *name;
    inlay_status (*multiply)(void *user, inlay_stream stream, const inlay_product *product);
    void *user;
} inlay_custom_gemm;

// Counts of the calls in which a host thread may block for a device, whether or not it did. See
// inlay_device_waits.
typedef struct inlay_waits {
    // Calls at which a driver may wait for all of the device's streams: allocating and freeing
    // memory, releasing registered host memory, loading and unloading a module, and starting and
    // ending the vendor's BLAS.
    int64_t device;
    int64_t stream; // waiting for a stream, which destroying it does too
    int64_t event;
} inlay_waits;

// What a backend implements, one entry for each call below and in module.h. Fill it in by name:
// later releases add optional entries at the end.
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
    inlay_status (*gemm)(inlay_stream, const inlay_product *); // is given only valid products

    // Optional. The four for modules come together or not at all.
    inlay_status (*native)(inlay_device *, inlay_native *);
    inlay_status (*stream_wrap)(inlay_device *, void *native, inlay_stream *);
    inlay_status (*module_load)(inlay_device *, const void *image, size_t bytes, inlay_module *);
    inlay_status (*module_unload)(inlay_module);
    inlay_status (*module_function)(inlay_module, const char *name, inlay_function *);
    inlay_status (*function_launch)(inlay_stream, inlay_function, const inlay_grid *,
                                    const inlay_argument *, int argument_count);

    // Optional, and all three or none. With them inlay_gemm pins parts of its operands until it
    // returns; see docs/gemm.md, "Arrays in host memory". Any thread may call them.
    //
    // Pins whole pages for all of the backend's devices. It fails, and changes nothing, if some are
    // pinned already or cannot be.
    inlay_status (*host_register)(inlay_device *, inlay_host_range);
    // Undoes that, when no work uses the pages. It may wait for the whole device.
    inlay_status (*host_unregister)(inlay_device *, void *start);
    // The pinned allocation or registration, whoever made it, that holds an address. One side of a
    // copy never spans its ends.
    inlay_host_range (*host_range)(inlay_device *, const void *address);
} inlay_device_ops;

// Internal. What MPI libraries call a vendor's memory.
typedef struct inlayi_mpi_names {
    int mpich_type;         // for MPIX_GPU_query_support
    const char *queries[2]; // functions that return 1 if it is supported
    const char *ucx_module; // the library that UCX needs for it; NULL if that need not be asked
    const char *ucx_transports[2]; // its names in UCX_TLS
} inlayi_mpi_names;

// Internal. What a layer above keeps for a device; see backends/common/attachments.h.
typedef enum inlayi_device_layer {
    INLAYI_TILE_OPS,
    INLAYI_PROGRAMS,
    INLAYI_HOST_MODEL,
    INLAYI_TYPED_COPIES,
    INLAYI_STAGING, // closed last, since the others may use it
    INLAYI_DEVICE_LAYERS
} inlayi_device_layer;

typedef struct inlayi_device_hooks {
    void (*trim)(inlay_device *);  // frees what is kept only for reuse; may be NULL
    void (*close)(inlay_device *); // frees it all
} inlayi_device_hooks;

typedef struct inlayi_device_attachment {
    const void *state;                // atomic; NULL until the layer attaches
    const inlayi_device_hooks *hooks; // atomic; NULL if whoever attached it owns it
} inlayi_device_attachment;

// Owned by its context, and valid until that closes. Applications read `info` only.
struct inlay_device {
    inlay_device_info info;
    const inlay_device_ops *ops;
    void *state;

    // Internal. An application's backend leaves it zeroed.
    struct {
        int64_t gemm_depth;      // how much of K its GEMM takes in one pass over C; 0 if unknown
        const char *gemm_search; // a line for each path at which a BLAS was looked for
        inlay_status (*check_product)(inlay_device *, const inlay_product *);
        // The CPU's: the widths for A and B, unless a library is its GEMM, and its own kernel on
        // operands that may be packed panels. See runtime/type/micro_panels.h.
        void (*micro_panel_widths)(inlay_device *, inlay_type, int64_t widths[2]);
        inlay_status (*packed_gemm)(inlay_stream, const inlay_product *, const bool packed[2]);
        inlay_custom_gemm gemms[INLAY_COMPLEX_DOUBLE - INLAY_FLOAT + 1];
        const inlayi_mpi_names *mpi_names; // for asking MPI about its memory, or NULL
        bool mpi_reaches;                  // what MPI said when the context opened
        bool confined;      // this process is forbidden other GPUs of its kind, and so their memory
        bool integrated;    // its memory is the host's
        bool gemm_loaded;   // atomic: inlay_device_gemm_kernel has succeeded, for some type
        double fp32_gflops; // as `info.gflops`, if it is not about twice that
        int multiprocessors; // or compute units, or Xe cores; 0 if unknown
        // Optional. A stream for nothing but copies and events, that may have an engine of its own.
        inlay_status (*copy_stream_create)(inlay_device *, bool downloads, inlay_stream *);
        // Optional. Whether its copies read the memory of `peer`, another GPU that is in use,
        // without going through the host. It sets that up if need be.
        bool (*copies_from)(inlay_device *, inlay_device *peer);
        bool synchronous;      // its work is complete when a call returns, so nothing waits for it
        const bool *in_parent; // false in a forked child; NULL if that makes no difference
        inlay_waits waits;     // atomic
        inlayi_device_attachment attachments[INLAYI_DEVICE_LAYERS];
    } internal;
};

// `kind` is a member of inlay_waits. A backend counts the waits that no call here stands for.
#define INLAYI_COUNT_WAIT(of, kind) inlayi_count_wait(of, &(of)->internal.waits.kind)

// NOLINTNEXTLINE(readability-non-const-parameter): the builtin writes it
static inline void inlayi_count_wait(const inlay_device *device, int64_t *counter) {
    if (!device->internal.synchronous)
        __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
}

// Returns the device's counts since its context opened, which cover Inlay's own calls and those
// that the application makes through Inlay. Subtract two readings to see what a piece of code does.
// The CPU's counts are zero. Testing an event and inlay_stream_after are not counted, nor is a copy
// that blocks because one side is ordinary host memory.
INLAY_INLINE inlay_waits inlay_device_waits(const inlay_device *device) {
    const inlay_waits *counted = &device->internal.waits;
    inlay_waits waits = {__atomic_load_n(&counted->device, __ATOMIC_RELAXED),
                         __atomic_load_n(&counted->stream, __ATOMIC_RELAXED),
                         __atomic_load_n(&counted->event, __ATOMIC_RELAXED)};
    return waits;
}

static inline bool inlayi_is_inherited(const inlay_device *device) {
    return device && device->internal.in_parent && !*device->internal.in_parent;
}

// NULL is fine.
static inline inlay_status inlayi_check_device(const inlay_device *device) {
    if (device && inlayi_is_inherited(device))
        return inlay_error(INLAY_INVALID, "a forked child cannot use its parent's %s device",
                           device->info.backend);
    return inlay_ok();
}

static inline inlay_status inlayi_check_handles(const inlay_device *first,
                                                const inlay_device *second) {
    if (!first || !second)
        return inlay_error(INLAY_INVALID, "a stream or an event is none (a zeroed handle)");
    return first == second
               ? inlayi_check_device(first)
               : inlay_error(INLAY_INVALID, "the two handles belong to different devices");
}

static inline inlay_status inlayi_device_lacks(const inlay_device *device, const char *what) {
    return inlay_error(INLAY_UNSUPPORTED, "the %s backend has no %s", device->info.backend, what);
}

// Gets the vendor's handles for a GPU, and sets it up first if need be. It fails on the CPU.
INLAY_INLINE inlay_status inlay_device_native(inlay_device *device, inlay_native *native) {
    INLAY_TRY(inlayi_check_device(device));
    return device->ops->native ? device->ops->native(device, native)
                               : inlayi_device_lacks(device, "native handles");
}

// Allocates device, pinned or managed memory, aligned to 256 bytes. A size of 0 gives NULL. The
// caller frees it with inlay_free and the same `kind`, before the context closes.
//
// You need not allocate through Inlay: every call also accepts memory from the vendor's own
// allocator.
INLAY_INLINE inlay_status inlay_allocate(inlay_device *device, inlay_memory kind, int64_t bytes,
                                         void **address) {
    INLAY_TRY(inlayi_check_device(device));
    if (bytes > 0)
        INLAYI_COUNT_WAIT(device, device);
    return device->ops->allocate(device, kind, bytes, address);
}

// Frees memory from inlay_allocate. Work that uses it must be complete. The call may wait for the
// whole device. NULL is allowed.
INLAY_INLINE inlay_status inlay_free(inlay_device *device, inlay_memory kind, void *address) {
    INLAY_TRY(inlayi_check_device(device));
    if (address)
        INLAYI_COUNT_WAIT(device, device);
    return device->ops->deallocate(device, kind, address);
}

// Gets the number of bytes that could be allocated now. For the CPU, this respects the cgroup's
// limit.
INLAY_INLINE inlay_status inlay_available_memory(inlay_device *device, int64_t *bytes) {
    INLAY_TRY(inlayi_check_device(device));
    return device->ops->available(device, bytes);
}

// Pages that a call has registered may be released at any moment, so a call on another context must
// not take them for pinned. Contexts share no state, and know them by their shape: they start at an
// odd multiple of the unit, and have two units more than a whole number of MiB. A program's own
// registration hardly ever has that shape, and is then only staged.
enum { INLAYI_REGISTRATION_UNIT = 64 << 10 };

static inline bool inlayi_is_temporary_registration(inlay_host_range range) {
    const int64_t unit = INLAYI_REGISTRATION_UNIT;
    return (uintptr_t)range.start % (uintptr_t)(2 * unit) == (uintptr_t)unit &&
           range.bytes % (1 << 20) == 2 * unit;
}

// Returns the kind of memory that `address` is, as the device sees it. The answer is
// INLAY_MEMORY_HOST for memory that the device's backend does not know, such as another vendor's,
// and for memory that inlay_gemm has pinned for the length of a call. On the CPU it is always
// INLAY_MEMORY_HOST.
INLAY_INLINE inlay_memory inlay_locate(inlay_device *device, const void *address) {
    if (inlayi_is_inherited(device))
        return INLAY_MEMORY_HOST;
    inlay_memory kind = device->ops->locate(device, address);
    if (kind != INLAY_MEMORY_PINNED || !device->ops->host_range)
        return kind;
    inlay_host_range range = device->ops->host_range(device, address);
    if (range.bytes == 0) // it may have been released just now
        return device->ops->locate(device, address);
    return inlayi_is_temporary_registration(range) ? INLAY_MEMORY_HOST : kind;
}

// Calls `function` with the device current on this thread, as vendor libraries expect, and then
// restores what was current. Returns the function's status.
INLAY_INLINE inlay_status inlay_device_call(inlay_device *device, inlay_status (*function)(void *),
                                            void *argument) {
    INLAY_TRY(inlayi_check_device(device));
    return device->ops->call(device, function, argument);
}

// Creates a stream, which the caller destroys before the context closes.
INLAY_INLINE inlay_status inlay_stream_create(inlay_device *device, inlay_stream *stream) {
    INLAY_TRY(inlayi_check_device(device));
    return device->ops->stream_create(device, stream);
}

// Makes a handle for one of the application's own streams, so that Inlay's work is ordered with the
// application's. The native stream must outlive the handle. Destroy the handle with
// inlay_stream_destroy, which leaves the native stream alive.
INLAY_INLINE inlay_status inlay_stream_wrap(inlay_device *device, void *native,
                                            inlay_stream *stream) {
    INLAY_TRY(inlayi_check_device(device));
    return device->ops->stream_wrap ? device->ops->stream_wrap(device, native, stream)
                                    : inlayi_device_lacks(device, "native streams");
}

// Waits for the stream's work, and destroys it. The handle is invalid afterwards, even on failure.
// "None" is allowed.
INLAY_INLINE inlay_status inlay_stream_destroy(inlay_stream stream) {
    INLAY_TRY(inlayi_check_device(stream.device));
    if (!stream.device)
        return inlay_ok();
    INLAYI_COUNT_WAIT(stream.device, stream);
    return stream.device->ops->stream_destroy(stream);
}

// Blocks until the stream's work is complete.
INLAY_INLINE inlay_status inlay_stream_wait(inlay_stream stream) {
    INLAY_TRY(inlayi_check_handles(stream.device, stream.device));
    INLAYI_COUNT_WAIT(stream.device, stream);
    return stream.device->ops->stream_wait(stream);
}

// Makes later work on the stream wait until the latest recording of `event` is complete. The event
// must belong to the same device. The call itself does not block.
INLAY_INLINE inlay_status inlay_stream_after(inlay_stream stream, inlay_event event) {
    INLAY_TRY(inlayi_check_handles(stream.device, event.device));
    return stream.device->ops->stream_after(stream, event);
}

// Returns the vendor's handle, which the stream still owns, or NULL on the CPU.
INLAY_INLINE void *inlay_stream_native(inlay_stream stream) {
    return stream.device ? stream.device->ops->stream_native(stream) : NULL;
}

// Creates an event, which the caller destroys before the context closes. It counts as complete
// until it is first recorded.
INLAY_INLINE inlay_status inlay_event_create(inlay_device *device, inlay_event *event) {
    INLAY_TRY(inlayi_check_device(device));
    return device->ops->event_create(device, event);
}

// Destroys an event. The handle is invalid afterwards, even on failure. "None" is allowed.
INLAY_INLINE inlay_status inlay_event_destroy(inlay_event event) {
    INLAY_TRY(inlayi_check_device(event.device));
    return event.device ? event.device->ops->event_destroy(event) : inlay_ok();
}

// Records the event on a stream of the same device. It will be complete when the work that is now
// on the stream is.
INLAY_INLINE inlay_status inlay_event_record(inlay_event event, inlay_stream stream) {
    INLAY_TRY(inlayi_check_handles(event.device, stream.device));
    return event.device->ops->event_record(event, stream);
}

// Tells whether the event is complete, without blocking.
INLAY_INLINE inlay_status inlay_event_test(inlay_event event, bool *complete) {
    INLAY_TRY(inlayi_check_handles(event.device, event.device));
    return event.device->ops->event_test(event, complete);
}

// Blocks until the event is complete.
INLAY_INLINE inlay_status inlay_event_wait(inlay_event event) {
    INLAY_TRY(inlayi_check_handles(event.device, event.device));
    INLAYI_COUNT_WAIT(event.device, event);
    return event.device->ops->event_wait(event);
}

// Gets the time between two events of one device, which must both be recorded and complete.
INLAY_INLINE inlay_status inlay_event_seconds(inlay_event start, inlay_event end, double *seconds) {
    INLAY_TRY(inlayi_check_handles(start.device, end.device));
    return start.device->ops->event_seconds(start, end, seconds);
}

// Puts a copy on the stream. Each side may be in host memory or this device's memory, and must stay
// valid until the copy is complete. Sides that overlap are refused. If one side is ordinary host
// memory, the call may block.
INLAY_INLINE inlay_status inlay_copy(inlay_stream stream, const inlay_copy_desc *copy) {
    INLAY_TRY(inlayi_check_handles(stream.device, stream.device));
    if (!copy || copy->count || copy->to_pitch || copy->from_pitch)
        return stream.device->ops->copy(stream, copy);
    inlay_copy_desc one_run = *copy;
    one_run.count = 1;
    return stream.device->ops->copy(stream, &one_run);
}

static inline bool inlayi_is_gemm_type(inlay_type type) {
    return type >= INLAY_FLOAT && type <= INLAY_COMPLEX_DOUBLE;
}

// Zeroed if there is none.
static inline inlay_custom_gemm inlayi_custom_gemm(const inlay_device *device, inlay_type type) {
    const inlay_custom_gemm none = {NULL, NULL, NULL};
    return inlayi_is_gemm_type(type) ? device->internal.gemms[type - INLAY_FLOAT] : none;
}

// Replaces the device's GEMM for one type with the application's own, or restores it if `gemm` is
// NULL. `gemm` is copied, but its `name` and `user` must stay valid while it is in use. This call
// is not thread-safe, so make it before the context has any tasks or GEMMs of that type.
//
// `multiply` is given only valid products, and is called on any thread, with the device current. To
// leave a product to the device's own GEMM, it returns INLAY_DECLINED before writing anything.
INLAY_INLINE inlay_status inlay_device_set_gemm(inlay_device *device, inlay_type type,
                                                const inlay_custom_gemm *gemm) {
    const inlay_custom_gemm none = {NULL, NULL, NULL};
    if (!inlayi_is_gemm_type(type))
        return inlay_error(INLAY_INVALID, "a GEMM's type is float, double or their complex forms");
    if (gemm && !(gemm->name && gemm->multiply))
        return inlay_error(INLAY_INVALID, "a custom GEMM needs a name and a function");
    device->internal.gemms[type - INLAY_FLOAT] = gemm ? *gemm : none;
    return inlay_ok();
}

// Finds the device's GEMM for a type, and loads a library if need be. A failure says why there is
// none. Even if a library is named, the CPU uses Inlay's kernel for sizes that overflow a BLAS's
// 32-bit integers, and for special values on which libraries differ.
INLAY_INLINE inlay_status inlay_device_gemm_kernel(inlay_device *device, inlay_type type,
                                                   inlay_gemm_kernel *kernel) {
    INLAY_TRY(inlayi_check_device(device));
    inlay_custom_gemm custom = inlayi_custom_gemm(device, type);
    if (custom.multiply) {
        kernel->name = custom.name;
        kernel->reason = NULL;
    } else {
        INLAY_TRY(device->ops->gemm_kernel(device, type, kernel));
    }
    __atomic_store_n(&device->internal.gemm_loaded, true, __ATOMIC_RELAXED);
    return inlay_ok();
}

// A scalar as a product of that type sees it. In single precision it may become 0 or infinite.
static inline inlay_scalar inlayi_scalar_in(inlay_type type, inlay_scalar scalar) {
    if (type == INLAY_FLOAT || type == INLAY_COMPLEX_FLOAT) {
        // Through memory, since gcc 12 drops the two conversions once it has vectorised them.
        const volatile float real = (float)scalar.real, imaginary = (float)scalar.imaginary;
        scalar.real = real;
        scalar.imaginary = imaginary;
    }
    return scalar;
}

typedef struct inlayi_custom_call {
    inlay_custom_gemm gemm;
    inlay_stream stream;
    const inlay_product *product;
} inlayi_custom_call;

static inline inlay_status inlayi_call_custom_gemm(void *argument) {
    const inlayi_custom_call *call = (const inlayi_custom_call *)argument;
    return call->gemm.multiply(call->gemm.user, call->stream, call->product);
}

// Puts one product on the stream. Its arrays must stay valid until it is complete. On the CPU it
// runs on the calling thread alone. A GPU refuses ordinary host memory and another GPU's memory,
// but the CPU cannot check its pointers. After INLAY_INVALID, INLAY_UNSUPPORTED or
// INLAY_OUT_OF_MEMORY, C is unchanged.
INLAY_INLINE inlay_status inlay_device_gemm(inlay_stream stream, const inlay_product *product) {
    INLAY_TRY(inlayi_check_handles(stream.device, stream.device));
    if (stream.device->internal.check_product)
        INLAY_TRY(stream.device->internal.check_product(stream.device, product));
    if (!product)
        return inlay_error(INLAY_INVALID, "gemm: the product is NULL");
    inlay_product rounded = *product;
    rounded.alpha = inlayi_scalar_in(product->type, product->alpha);
    rounded.beta = inlayi_scalar_in(product->type, product->beta);
    inlayi_custom_call call = {inlayi_custom_gemm(stream.device, product->type), stream, &rounded};
    if (call.gemm.multiply) {
        inlay_status status = inlay_device_call(stream.device, inlayi_call_custom_gemm, &call);
        if (status.code != INLAY_DECLINED)
            return status;
    }
    return stream.device->ops->gemm(stream, &rounded);
}

#endif
