// Backends. A backend finds the devices of one kind, and implements inlay_device_ops for them. You
// need this header only to list the backends or to add your own, which is written in the same way
// as the built-in ones. examples/backend.c is a complete one.
#ifndef INLAY_BACKEND_H
#define INLAY_BACKEND_H

#include "device.h"
#include "options.h"

// What a backend found. The backend owns all of it, and keeps it valid until its `close` is called.
typedef struct inlay_discovery {
    inlay_device *devices;
    int device_count;
    const char *library;        // the path of the vendor's library, or NULL
    const char *driver_version; // or NULL
    void *state;                // for the backend's own use

    // A line for each library that was looked for, with the outcome. Kept even if `open` fails.
    char searched[2048];
} inlay_discovery;

// This struct is copied when a context opens, but `name` and `user` must outlive the context.
// `open` and `close` are called by the threads that open and close it.
typedef struct inlay_backend {
    const char *name;

    // Finds at least one device. Otherwise it returns the reason and leaves nothing to close. It
    // should be cheap, and leave setting a device up until its first use.
    //
    // `found` starts zeroed, and the backend must start each device zeroed too. Inlay fills in each
    // device's `info.backend` and `info.index`. `options` includes the settings from the
    // environment, and is valid only during the call.
    inlay_status (*open)(void *user, const inlay_options *options, inlay_discovery *found);
    void (*close)(inlay_discovery *found);
    void *user;
} inlay_backend;

// The outcome of opening a backend. The context owns it.
typedef struct inlay_backend_info {
    const char *name;
    inlay_status status;   // INLAY_OK if it is available, else the reason
    inlay_discovery found; // if it is not available, only `searched` is set
} inlay_backend_info;

#endif
