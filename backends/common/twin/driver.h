// The state of a backend, what its vendor supplies, and how a call is made: with the device
// current, and with its result turned into a status.
#ifndef INLAYI_TWIN_DRIVER_H
#define INLAYI_TWIN_DRIVER_H

#include <pthread.h>

#include <inlay/device.h>

#include "../../../runtime/os/traps.h"
#include "../arguments.h"
#include "../search.h"
#include "abi.h"

typedef struct inlayi_twin_driver inlayi_twin_driver;

// Each device has its own, as the release that suits one card may have dropped another. It takes
// long to load, and so waits for the first GEMM.
typedef struct inlayi_twin_blas {
    const inlay_status *status; // whether it serves the device: NULL until tried, then one of these
    inlay_status loaded, refused;
    inlayi_search search;
    const char *path;
    inlayi_twin_blas_api api;
} inlayi_twin_blas;

typedef struct inlayi_twin_gpu {
    inlayi_twin_driver *driver;
    int ordinal;
    inlayi_twin_device handle;
    int max_pitch;
    char architecture[256]; // as the vendor's compiler names it
    void *context;          // NULL until first used, and for a vendor that has none
    inlayi_twin_blas blas;
} inlayi_twin_gpu;

// What a result means. A list of them ends with INLAY_OK.
typedef struct inlayi_twin_error {
    int result;
    inlay_code code;
    const char *advice; // or NULL
} inlayi_twin_error;

// Where the twins differ. The calls marked "current" are made with the device current.
typedef struct inlayi_twin_vendor {
    const char *backend, *stack, *blas, *monitor; // as "hip", "ROCm", "rocBLAS", "rocm-smi"
    const inlayi_symbol *symbols, *blas_symbols;  // one for each member of the two tables
    const inlayi_twin_error *errors;              // beyond those that both have
    const inlayi_twin_error *blas_errors;
    inlayi_twin_blas_operation transposes[INLAY_CONJUGATE_TRANSPOSE + 1];
    inlayi_twin_attribute max_pitch, kilohertz, units, concurrent_managed_access;
    inlayi_launch_limits limits;

    inlay_status (*find)(inlayi_search *, void **library);
    inlay_status (*check_version)(inlayi_twin_driver *);       // and spells it
    inlay_status (*bind)(inlayi_twin_driver *, void *library); // the calls that it alone has
    inlay_status (*reason)(const inlayi_twin_driver *, inlayi_twin_result); // why no device
    inlay_status (*describe)(inlay_device *); // its identity, speed, `current` and compiler
    void (*release)(inlay_device *);          // optional: undoes the set-up by `enter`
    inlay_status (*enter)(const inlay_device *, int *previous);
    inlay_status (*leave)(const inlay_device *, int previous);
    const char *(*error_text)(const inlayi_twin_driver *, inlayi_twin_result); // or gives NULL
    void (*forget)(const inlayi_twin_driver *, inlayi_twin_result); // optional: after a failure
    inlay_memory (*locate)(inlay_device *, const void *address);
    inlay_status (*copy)(inlay_stream, void *to, const void *from, size_t bytes); // current
    inlay_status (*copy_2d)(inlay_stream, const inlay_copy_desc *);               // current
    inlay_status (*check_stream)(const inlay_device *, inlayi_twin_stream);       // current
    inlay_status (*check_image)(const inlay_device *, const void *image, size_t bytes);
    inlay_status (*load_module)(const inlay_device *, const void *image,
                                inlayi_twin_module *); // current
    inlay_status (*find_blas)(const inlay_device *, inlayi_search *, void **library);
    inlay_status (*check_blas)(const inlay_device *); // optional
    const char *mpi_queries[2];                       // as in inlay_device
} inlayi_twin_vendor;

// The first member of each vendor's own state.
struct inlayi_twin_driver {
    const inlayi_twin_vendor *vendor;
    inlayi_twin_api api;
    const char *path;
    int version; // as the vendor counts it
    char version_text[16];
    inlay_device_ops ops;
    inlayi_twin_gpu *gpus;

    pthread_mutex_t lock; // for what is set up at first use: contexts and the BLAS
};

static inline inlayi_twin_gpu *inlayi_twin_gpu_of(const inlay_device *device) {
    return (inlayi_twin_gpu *)device->state;
}

static inline inlayi_twin_driver *inlayi_twin_driver_of(const inlay_device *device) {
    return inlayi_twin_gpu_of(device)->driver;
}

static inline inlayi_twin_blas *inlayi_twin_blas_of(const inlay_device *device) {
    return &inlayi_twin_gpu_of(device)->blas;
}

static inline const inlayi_twin_vendor *inlayi_twin_vendor_of(const inlay_device *device) {
    return inlayi_twin_driver_of(device)->vendor;
}

// What the device memory of the GPU with that ordinal is to `device`.
static inline inlay_memory inlayi_twin_memory_of(const inlay_device *device, int owner) {
    return owner == inlayi_twin_gpu_of(device)->ordinal ? INLAY_MEMORY_DEVICE
                                                        : INLAY_MEMORY_OTHER_DEVICE;
}

// The start of a message about the device.
typedef struct inlayi_twin_label {
    char text[160];
} inlayi_twin_label;

static inline inlayi_twin_label inlayi_twin_name(const inlay_device *device) {
    inlayi_twin_label label = INLAYI_ZERO;
    inlayi_append(label.text, sizeof label.text, "%s device %d (%s)",
                  inlayi_twin_vendor_of(device)->backend, inlayi_twin_gpu_of(device)->ordinal,
                  device->info.name);
    return label;
}

static inline const char *inlayi_twin_error_text(const inlayi_twin_driver *driver,
                                                 inlayi_twin_result result) {
    const char *text = driver->vendor->error_text(driver, result);
    return text ? text : "no description";
}

// Whether a call succeeded. Every result goes through here, so that the application never finds a
// failure of Inlay's as its own last error.
static inline bool inlayi_twin_succeeded(const inlayi_twin_driver *driver,
                                         inlayi_twin_result result) {
    if (result != INLAYI_TWIN_SUCCESS && driver->vendor->forget)
        driver->vendor->forget(driver, result);
    return result == INLAYI_TWIN_SUCCESS;
}

// NULL if the list does not have it.
static inline const inlayi_twin_error *inlayi_twin_look_up(const inlayi_twin_error *errors,
                                                           int result) {
    for (; errors->code != INLAY_OK; errors++)
        if (errors->result == result)
            return errors;
    return NULL;
}

__attribute__((cold)) static inline inlay_status
inlayi_twin_failure(const inlay_device *device, const char *call, inlayi_twin_result result) {
    static const inlayi_twin_error shared[] = {
        {INLAYI_TWIN_INVALID_VALUE, INLAY_INVALID, NULL},
        {INLAYI_TWIN_OUT_OF_MEMORY, INLAY_OUT_OF_MEMORY, NULL},
        {INLAYI_TWIN_INVALID_IMAGE, INLAY_INVALID, NULL},
        {INLAYI_TWIN_NO_BINARY, INLAY_INVALID, NULL},
        {INLAYI_TWIN_ECC_FAULT, INLAY_DEVICE_LOST, NULL},
        {INLAYI_TWIN_INVALID_CODE, INLAY_INVALID, NULL},
        {INLAYI_TWIN_INVALID_SOURCE, INLAY_INVALID, NULL},
        {INLAYI_TWIN_INVALID_HANDLE, INLAY_INVALID, NULL},
        {INLAYI_TWIN_NOT_FOUND, INLAY_INVALID, NULL},
        {INLAYI_TWIN_NOT_READY, INLAY_INVALID, NULL},
        {INLAYI_TWIN_ILLEGAL_ADDRESS, INLAY_DEVICE_LOST, NULL},
        {INLAYI_TWIN_NO_RESOURCES, INLAY_UNSUPPORTED, "use fewer items in a group"},
        {INLAYI_TWIN_TIMEOUT, INLAY_DEVICE_LOST, NULL},
        {INLAYI_TWIN_ASSERT, INLAY_DEVICE_LOST, NULL},
        {INLAYI_TWIN_LAUNCH_FAILED, INLAY_DEVICE_LOST, NULL},
        {INLAYI_TWIN_NOT_SUPPORTED, INLAY_UNSUPPORTED, NULL},
        {0, INLAY_OK, NULL}};
    const inlayi_twin_driver *driver = inlayi_twin_driver_of(device);
    const inlayi_twin_error *own = inlayi_twin_look_up(driver->vendor->errors, result);
    const inlayi_twin_error *error = own ? own : inlayi_twin_look_up(shared, result);
    inlay_status status = inlay_error(
        error ? error->code : INLAY_FAILED, "%s: %s failed with error %d (%s)",
        inlayi_twin_name(device).text, call, result, inlayi_twin_error_text(driver, result));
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

static inline inlay_status inlayi_twin_status(const inlay_device *device, const char *call,
                                              inlayi_twin_result result) {
    return inlayi_twin_succeeded(inlayi_twin_driver_of(device), result)
               ? inlay_ok()
               : inlayi_twin_failure(device, call, result);
}

// Makes a call of any of the tables, and gives a status.
#define INLAYI_TWIN_INVOKE(device, member, ...)                                                    \
    inlayi_twin_status(device, (member).symbol, (member).call(__VA_ARGS__))

// The same for a member of inlayi_twin_api.
#define INLAYI_TWIN(device, member, ...)                                                           \
    INLAYI_TWIN_INVOKE(device, inlayi_twin_driver_of(device)->api.member, __VA_ARGS__)

// What a thread had before it entered a device.
typedef struct inlayi_twin_scope {
    int previous;
    inlayi_traps traps;
} inlayi_twin_scope;

// Makes the device current on this thread, until inlayi_twin_leave. Traps are off meanwhile, as
// almost any call may be the one at which the vendor starts threads or compiles.
static inline inlay_status inlayi_twin_enter(const inlay_device *device, inlayi_twin_scope *scope) {
    scope->traps = inlayi_suspend_traps();
    inlay_status status = inlayi_twin_vendor_of(device)->enter(device, &scope->previous);
    if (status.code != INLAY_OK)
        inlayi_resume_traps(&scope->traps);
    return status;
}

// Restores what the application had. Passes on `status`, the outcome of the work in between.
static inline inlay_status inlayi_twin_leave(const inlay_device *device,
                                             const inlayi_twin_scope *scope, inlay_status status) {
    inlay_status left = inlayi_twin_vendor_of(device)->leave(device, scope->previous);
    inlayi_resume_traps(&scope->traps);
    return status.code != INLAY_OK ? status : left;
}

// Ends a function with `work`, a status that is worked out with the device current.
#define INLAYI_TWIN_RETURN(device, work)                                                           \
    inlayi_twin_scope inlayi_scope;                                                                \
    INLAY_TRY(inlayi_twin_enter(device, &inlayi_scope));                                           \
    return inlayi_twin_leave(device, &inlayi_scope, work)

// The function is the application's, and so runs under the application's traps.
static inline inlay_status inlayi_twin_call(inlay_device *device, inlay_status (*function)(void *),
                                            void *argument) {
    inlayi_twin_scope scope;
    INLAY_TRY(inlayi_twin_enter(device, &scope));
    inlayi_resume_traps(&scope.traps);
    inlay_status status = function(argument);
    scope.traps = inlayi_suspend_traps();
    return inlayi_twin_leave(device, &scope, status);
}

static inline inlay_status inlayi_twin_native(inlay_device *device, inlay_native *native) {
    const inlayi_twin_gpu *gpu = inlayi_twin_gpu_of(device);
    inlayi_twin_scope scope;
    INLAY_TRY(inlayi_twin_enter(device, &scope));
    INLAY_TRY(inlayi_twin_leave(device, &scope, inlay_ok()));
    inlay_native handles = {gpu->ordinal, NULL, NULL, gpu->context};
    *native = handles;
    return inlay_ok();
}

#endif
