// Backends find devices. The built-in ones and an application's own are written the same way.
#ifndef INLAY_BACKEND_H
#define INLAY_BACKEND_H

#include "device.h"
#include "options.h"

// What a backend found. The backend owns all of it, until its `close`.
typedef struct inlay_discovery {
    inlay_device *devices;
    int device_count;
    const char *library;        // the path of the vendor's library, or NULL
    const char *driver_version; // or NULL
    void *state;

    // A line for each library that was looked for, with the outcome. Kept even if `open` fails.
    char searched[2048];
} inlay_discovery;

// Copied when a context opens; `name` and `user` must outlive the context.
typedef struct inlay_backend {
    const char *name;

    // Finds at least one device, or says why there is none and leaves nothing to close. It should
    // be cheap: a device is set up when first used. `found` starts zeroed, as the devices must.
    // `options` has the environment folded in, and is valid during the call. Inlay fills in each
    // device's `info.backend` and `info.index`.
    inlay_status (*open)(void *user, const inlay_options *options, inlay_discovery *found);
    void (*close)(inlay_discovery *found);
    void *user;
} inlay_backend;

// How a backend fared when the context opened. The context owns it.
typedef struct inlay_backend_info {
    const char *name;
    inlay_status status;   // INLAY_OK if it is available, else the reason
    inlay_discovery found; // zeroed, but for `searched`, if it is not available
} inlay_backend_info;

#endif
