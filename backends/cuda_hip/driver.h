// The state of a backend, what its vendor supplies, and how a call is made: with the device
// current, and with its result turned into a status.
#ifndef INLAYI_CUDA_HIP_DRIVER_H
#define INLAYI_CUDA_HIP_DRIVER_H

#include <pthread.h>

#include <inlay/device.h>

#include "../../runtime/os/traps.h"
#include "../common/arguments.h"
#include "../common/search.h"
#include "../common/tile_ops.h"
#include "abi.h"

typedef struct inlayi_cuda_hip_driver inlayi_cuda_hip_driver;

// Each device has its own BLAS, since the release that suits one card may have dropped another.
// Loading is slow, so it is deferred until the first GEMM.
typedef struct inlayi_cuda_hip_blas {
    const inlay_status *status; // NULL until tried, then `&loaded` or `&refused`
    inlay_status loaded, refused;
    bool has_started; // atomic: a handle has been made
    inlayi_search search;
    const char *path;
    inlayi_cuda_hip_blas_api api;
} inlayi_cuda_hip_blas;

typedef struct inlayi_cuda_hip_gpu {
    inlayi_cuda_hip_driver *driver;
    int ordinal;
    inlayi_cuda_hip_device handle;
    int max_pitch;
    char architecture[256];      // as the vendor's compiler names it
    void *context;               // NULL until first used, and for a vendor that has none
    uint64_t peers_tried, peers; // by ordinal: peer access was requested, and is enabled
    inlayi_cuda_hip_blas blas;
} inlayi_cuda_hip_gpu;

// What a result means. A list of them ends with INLAY_OK.
typedef struct inlayi_cuda_hip_error {
    int result;
    inlay_code code;
    const char *advice; // or NULL
} inlayi_cuda_hip_error;

// Where CUDA and HIP differ. The calls marked "current" are made with the device current.
typedef struct inlayi_cuda_hip_vendor {
    const char *backend, *stack, *blas, *monitor; // as "hip", "ROCm", "rocBLAS", "rocm-smi"
    const inlayi_symbol *symbols, *blas_symbols;  // one for each member of the two tables
    const inlayi_cuda_hip_error *errors;          // beyond those that both have
    const inlayi_cuda_hip_error *blas_errors;
    inlayi_cuda_hip_blas_operation transposes[INLAY_CONJUGATE_TRANSPOSE + 1];
    inlayi_cuda_hip_blas_fill triangles[INLAY_UPPER + 1];
    inlayi_cuda_hip_blas_side sides[INLAY_RIGHT + 1];
    inlayi_cuda_hip_blas_diagonal diagonals[2]; // stored, and unit
    int64_t largest_solve;                      // the largest order that TRSM is given
    inlayi_cuda_hip_attribute max_pitch, kilohertz, units, concurrent_managed_access, integrated;
    unsigned pinned_flags;
    inlayi_launch_limits limits;

    inlay_status (*find)(inlayi_search *, void **library);
    inlay_status (*check_version)(inlayi_cuda_hip_driver *);       // also sets `version_text`
    inlay_status (*bind)(inlayi_cuda_hip_driver *, void *library); // the vendor-specific calls
    inlay_status (*reason)(const inlayi_cuda_hip_driver *, inlayi_cuda_hip_result); // why no device
    inlay_status (*describe)(inlay_device *); // its identity, speed, `current` and compiler
    void (*release)(inlay_device *);          // optional: undoes the set-up by `enter`
    inlay_status (*enter)(const inlay_device *, int *previous);
    inlay_status (*leave)(const inlay_device *, int previous);
    const char *(*error_text)(const inlayi_cuda_hip_driver *,
                              inlayi_cuda_hip_result); // or gives NULL
    void (*clear_error)(const inlayi_cuda_hip_driver *,
                        inlayi_cuda_hip_result); // optional: after a failure
    inlay_memory (*locate)(inlay_device *, const void *address);
    inlay_host_range (*host_range)(inlay_device *, const void *address);
    inlay_status (*host_register)(inlay_device *, inlay_host_range);
    inlayi_cuda_hip_result (*enable_peer)(const inlay_device *,
                                          const inlayi_cuda_hip_gpu *);           // current
    inlay_status (*copy)(inlay_stream, void *to, const void *from, size_t bytes); // current
    inlay_status (*copy_2d)(inlay_stream, const inlay_copy_desc *);               // current
    inlay_status (*check_stream)(const inlay_device *, inlayi_cuda_hip_stream);   // current
    inlay_status (*check_image)(const inlay_device *, const void *image, size_t bytes);
    inlay_status (*load_module)(const inlay_device *, const void *image,
                                inlayi_cuda_hip_module *); // current
    inlay_status (*find_blas)(const inlay_device *, inlayi_search *, void **library);
    inlay_status (*check_blas)(const inlay_device *); // optional
    inlayi_mpi_names mpi_names;
} inlayi_cuda_hip_vendor;

// The first member of each vendor's own state.
struct inlayi_cuda_hip_driver {
    const inlayi_cuda_hip_vendor *vendor;
    inlayi_cuda_hip_api api;
    const char *path;
    int version; // as the vendor counts it
    char version_text[16];
    inlay_device_ops ops;
    inlayi_cuda_hip_gpu *gpus;

    pthread_mutex_t lock; // for what is set up at first use: contexts and the BLAS
};

static inline inlayi_cuda_hip_gpu *inlayi_cuda_hip_gpu_of(const inlay_device *device) {
    return (inlayi_cuda_hip_gpu *)device->state;
}

static inline inlayi_cuda_hip_driver *inlayi_cuda_hip_driver_of(const inlay_device *device) {
    return inlayi_cuda_hip_gpu_of(device)->driver;
}

static inline inlayi_cuda_hip_blas *inlayi_cuda_hip_blas_of(const inlay_device *device) {
    return &inlayi_cuda_hip_gpu_of(device)->blas;
}

static inline const inlayi_cuda_hip_vendor *inlayi_cuda_hip_vendor_of(const inlay_device *device) {
    return inlayi_cuda_hip_driver_of(device)->vendor;
}

// The kind that the device memory of GPU `owner` has, as seen from `device`.
static inline inlay_memory inlayi_cuda_hip_memory_of(const inlay_device *device, int owner) {
    return owner == inlayi_cuda_hip_gpu_of(device)->ordinal ? INLAY_MEMORY_DEVICE
                                                            : INLAY_MEMORY_OTHER_DEVICE;
}

// The start of a message about the device.
typedef struct inlayi_cuda_hip_label {
    char text[160];
} inlayi_cuda_hip_label;

static inline inlayi_cuda_hip_label inlayi_cuda_hip_name(const inlay_device *device) {
    inlayi_cuda_hip_label label = INLAYI_ZERO;
    inlayi_append(label.text, sizeof label.text, "%s device %d (%s)",
                  inlayi_cuda_hip_vendor_of(device)->backend,
                  inlayi_cuda_hip_gpu_of(device)->ordinal, device->info.name);
    return label;
}

// Whether a call succeeded. Every result goes through here, so that the application never sees one
// of Inlay's failures as its own last error.
static inline bool inlayi_cuda_hip_succeeded(const inlayi_cuda_hip_driver *driver,
                                             inlayi_cuda_hip_result result) {
    if (result != INLAYI_CUDA_HIP_SUCCESS && driver->vendor->clear_error)
        driver->vendor->clear_error(driver, result);
    return result == INLAYI_CUDA_HIP_SUCCESS;
}

// NULL if the list does not have it.
static inline const inlayi_cuda_hip_error *
inlayi_cuda_hip_look_up(const inlayi_cuda_hip_error *errors, int result) {
    for (; errors->code != INLAY_OK; errors++)
        if (errors->result == result)
            return errors;
    return NULL;
}

__attribute__((cold)) static inline inlay_status
inlayi_cuda_hip_failure(const inlay_device *device, const char *call,
                        inlayi_cuda_hip_result result) {
    static const inlayi_cuda_hip_error shared[] = {
        {INLAYI_CUDA_HIP_INVALID_VALUE, INLAY_INVALID, NULL},
        {INLAYI_CUDA_HIP_OUT_OF_MEMORY, INLAY_OUT_OF_MEMORY, NULL},
        {INLAYI_CUDA_HIP_INVALID_IMAGE, INLAY_INVALID, NULL},
        {INLAYI_CUDA_HIP_NO_BINARY, INLAY_INVALID, NULL},
        {INLAYI_CUDA_HIP_ECC_FAULT, INLAY_DEVICE_LOST, NULL},
        {INLAYI_CUDA_HIP_INVALID_CODE, INLAY_INVALID, NULL},
        {INLAYI_CUDA_HIP_INVALID_SOURCE, INLAY_INVALID, NULL},
        {INLAYI_CUDA_HIP_INVALID_HANDLE, INLAY_INVALID, NULL},
        {INLAYI_CUDA_HIP_NOT_FOUND, INLAY_INVALID, NULL},
        {INLAYI_CUDA_HIP_NOT_READY, INLAY_INVALID, NULL},
        {INLAYI_CUDA_HIP_ILLEGAL_ADDRESS, INLAY_DEVICE_LOST, NULL},
        {INLAYI_CUDA_HIP_NO_RESOURCES, INLAY_UNSUPPORTED, "use fewer items in a group"},
        {INLAYI_CUDA_HIP_TIMEOUT, INLAY_DEVICE_LOST, NULL},
        {INLAYI_CUDA_HIP_ASSERT, INLAY_DEVICE_LOST, NULL},
        {INLAYI_CUDA_HIP_LAUNCH_FAILED, INLAY_DEVICE_LOST, NULL},
        {INLAYI_CUDA_HIP_NOT_SUPPORTED, INLAY_UNSUPPORTED, NULL},
        {0, INLAY_OK, NULL}};
    const inlayi_cuda_hip_driver *driver = inlayi_cuda_hip_driver_of(device);
    const inlayi_cuda_hip_error *own = inlayi_cuda_hip_look_up(driver->vendor->errors, result);
    const inlayi_cuda_hip_error *error = own ? own : inlayi_cuda_hip_look_up(shared, result);
    const char *text = driver->vendor->error_text(driver, result);
    inlay_status status = inlay_error(
        error ? error->code : INLAY_FAILED, "%s: %s failed with error %d (%s)",
        inlayi_cuda_hip_name(device).text, call, result, text ? text : "no description");
    if (error && error->advice)
        inlayi_append(status.message, sizeof status.message, "; %s", error->advice);
    if (status.code == INLAY_DEVICE_LOST)
        inlayi_append(status.message, sizeof status.message,
                      "; the device is lost until the process restarts");
    if (status.code == INLAY_OUT_OF_MEMORY)
        inlayi_append(status.message, sizeof status.message,
                      "; %s shows what holds the device's memory", driver->vendor->monitor);
    return status;
}

static inline inlay_status inlayi_cuda_hip_status(const inlay_device *device, const char *call,
                                                  inlayi_cuda_hip_result result) {
    return inlayi_cuda_hip_succeeded(inlayi_cuda_hip_driver_of(device), result)
               ? inlay_ok()
               : inlayi_cuda_hip_failure(device, call, result);
}

// Makes a call of any of the tables, and gives a status.
#define INLAYI_CUDA_HIP_INVOKE(device, member, ...)                                                \
    inlayi_cuda_hip_status(device, (member).symbol, (member).call(__VA_ARGS__))

// The same for a member of inlayi_cuda_hip_api.
#define INLAYI_CUDA_HIP(device, member, ...)                                                       \
    INLAYI_CUDA_HIP_INVOKE(device, inlayi_cuda_hip_driver_of(device)->api.member, __VA_ARGS__)

// The thread state that is saved on entering a device.
typedef struct inlayi_cuda_hip_scope {
    int previous;
    inlayi_traps traps;
} inlayi_cuda_hip_scope;

// Makes the device current on this thread, until inlayi_cuda_hip_leave. Traps are off meanwhile, as
// almost any call may be the one at which the vendor starts threads or compiles.
static inline inlay_status inlayi_cuda_hip_enter(const inlay_device *device,
                                                 inlayi_cuda_hip_scope *scope) {
    scope->traps = inlayi_suspend_traps();
    inlay_status status = inlayi_cuda_hip_vendor_of(device)->enter(device, &scope->previous);
    if (status.code != INLAY_OK)
        inlayi_resume_traps(&scope->traps);
    return status;
}

// Restores what the application had. Passes on `status`, the outcome of the work in between.
static inline inlay_status inlayi_cuda_hip_leave(const inlay_device *device,
                                                 const inlayi_cuda_hip_scope *scope,
                                                 inlay_status status) {
    inlay_status left = inlayi_cuda_hip_vendor_of(device)->leave(device, scope->previous);
    inlayi_resume_traps(&scope->traps);
    return status.code != INLAY_OK ? status : left;
}

// Evaluates `work`, a status, with the device current, and returns it from the enclosing function.
#define INLAYI_CUDA_HIP_RETURN(device, work)                                                       \
    inlayi_cuda_hip_scope inlayi_scope;                                                            \
    INLAY_TRY(inlayi_cuda_hip_enter(device, &inlayi_scope));                                       \
    return inlayi_cuda_hip_leave(device, &inlayi_scope, work)

// The function is the application's, and so runs under the application's traps.
static inline inlay_status inlayi_cuda_hip_call(inlay_device *device,
                                                inlay_status (*function)(void *), void *argument) {
    inlayi_cuda_hip_scope scope;
    INLAY_TRY(inlayi_cuda_hip_enter(device, &scope));
    inlayi_resume_traps(&scope.traps);
    inlay_status status = function(argument);
    scope.traps = inlayi_suspend_traps();
    return inlayi_cuda_hip_leave(device, &scope, status);
}

static inline inlay_status inlayi_cuda_hip_native(inlay_device *device, inlay_native *native) {
    const inlayi_cuda_hip_gpu *gpu = inlayi_cuda_hip_gpu_of(device);
    inlayi_cuda_hip_scope scope;
    INLAY_TRY(inlayi_cuda_hip_enter(device, &scope));
    INLAY_TRY(inlayi_cuda_hip_leave(device, &scope, inlay_ok()));
    inlay_native handles = {gpu->ordinal, NULL, NULL, gpu->context};
    *native = handles;
    return inlay_ok();
}

#endif
