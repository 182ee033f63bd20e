// What a test can ask of a simulated driver that is loaded in its process.
//
// The settings are environment variables, read when the driver is first called:
//
//   INLAY_SIM_DEVICES         how many devices (default 1)
//   INLAY_SIM_MEMORY          bytes on each, or with K, M or G (default 1G, or the profile's)
//   INLAY_SIM_LOSE_AFTER      each device is lost after so many calls on it (default never)
//   INLAY_SIM_TRAPS           1: a CUDA or HIP kernel's stray access loses the device
//   INLAY_SIM_SEED            decides how long polled work takes, and the order of a kernel's items
//   INLAY_SIM_MAX_PITCH       the largest pitch of a 2-D copy (default 2^31 - 1)
//   INLAY_SIM_DRIVER_VERSION  as the vendor counts it, such as 12040
//   INLAY_SIM_FAIL            CALL=CODE: that call always returns that error, as in cuInit=803
//   INLAY_SIM_FILL_PINNED     0: new pinned memory is not filled with NaNs, which takes time
//   INLAY_SIM_COMPUTE_MODE    as CUDA and HIP number it: 2 is prohibited, 3 exclusive (default 0)
//   INLAY_SIM_KILOHERTZ       the clock that CUDA's devices report (default 1000000)
//   INLAY_SIM_OVERLAP         1: CUDA's and HIP's events read the host's clock, at once if their
//                             stream is idle, so that the times of work on several streams overlap
//   INLAY_SIM_PEERS           0: the devices cannot reach each other's memory
//   INLAY_SIM_MANAGED         0: the devices have no managed memory
//   INLAY_SIM_INTEGRATED      1: the devices' memory is the host's, which their figures ignore
//   INLAY_SIM_BEFORE_MPI      1: HIP finds no device if it starts after MPI, as on some Crays
//   INLAY_SIM_FIRST_SM        what the first CUDA device says it is, such as 70; it stays sm_90
//   INLAY_SIM_HIDE            "blas", "compiler" or both: that library lacks a symbol
//   INLAY_SIM_MODEL           1: CUDA and HIP run no work, and keep the time of core/model.c
//   INLAY_SIM_PROFILE         the machine that is modelled: a name in core/profiles.c (default
//                             pcie5), or a path with a slash to a file as in core/profile_file.h
//   INLAY_SIM_REGISTRATION    "fast" (default) or "slow": how it registers host memory
//   INLAY_SIM_COMPILERS       "real": the real NVRTC or hiprtc must accept each source too
//
// ze/driver.h lists those of Level Zero alone.
//
// A misuse prints "simulated driver: ..." and ends the process with SIM_MISUSE_STATUS.
#ifndef INLAY_TESTS_DRIVERS_PROBE_H
#define INLAY_TESTS_DRIVERS_PROBE_H

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIM_MISUSE_STATUS = 70 };

// Of one device, since the process started. Work is counted when it is submitted.
typedef struct sim_counters {
    int64_t calls;    // those that count towards INLAY_SIM_LOSE_AFTER
    int64_t contexts; // times that its context was created
    int64_t copies, bytes_to_device, bytes_from_device;
    int64_t pageable_copies;     // with ordinary host memory, for which a real driver may block
    int64_t relayed_copies;      // from another device, through the host for lack of peer access
    int64_t copy_engine_copies;  // Level Zero's, on a list that runs no kernels
    int64_t gemms;               // by the vendor's BLAS
    int64_t multiply_adds;       // in those
    int64_t gemm_stream_changes; // those not on the last one's stream; on Level Zero, any launches
    int64_t other_blas_calls;    // of SYRKX, HERKX, TRSM and TRMM
    int64_t launches;            // of kernels from modules
    int64_t modules;             // times that one was loaded
    int64_t synchronisations;    // of the whole device
    int64_t allocations, frees;  // of any kind. A real driver may synchronise on a free.
    int64_t memory, peak_memory; // device and managed bytes
    int64_t unloads;             // of modules
    int64_t blas_changes;        // handles made and destroyed, which allocates and frees
    int64_t stream_waits, event_waits; // Level Zero waits only for events
    int64_t registrations, registered; // of host memory: how many were made, and the bytes now
    int64_t registered_bytes_copied;
    int64_t queues; // that exist now. A stream has one, or on Level Zero several.
} sim_counters;

typedef enum sim_engine { SIM_COMPUTE, SIM_UPLOAD, SIM_DOWNLOAD } sim_engine;
enum { SIM_ENGINES = SIM_DOWNLOAD + 1 };

// Modelled seconds since the process started, and those that a device's engines have been given.
typedef struct sim_times {
    double now, busy[SIM_ENGINES];
} sim_times;

// A modelled machine. Rates are in bytes or flops a second.
typedef struct sim_profile {
    const char *name, *registration;
    int64_t memory;
    int multiprocessors;
    double fp64_rate, fp32_rate;
    double memory_rate;                 // of the device's memory: reads and writes together
    double upload_rate, download_rate;  // with pinned memory
    double pageable_rate;               // of a copy that the driver stages, while the host waits
    double register_rate, release_rate; // of host memory, one call at a time
    double core_rate, socket_rate;      // of a copy in host memory: by one core, and by any number
} sim_profile;

// `device` counts the visible devices from 0.
typedef struct sim_probe {
    sim_counters (*counters)(int device);
    void (*lose)(int device);
    // Loses it after so many more calls. One that is lost and no longer open works again till then.
    // The random choices start again, so that the runs of a sweep make the same calls up to the
    // loss.
    void (*lose_after)(int device, int64_t calls);
    // Loses it in the middle of the next copy to that host address. The bytes before it arrive.
    void (*lose_in_download)(int device, const void *address);
    // None of its events completes during the next so many polls, which leaves the host idle.
    void (*stall)(int device, int64_t polls);
    // The driver's call of that number, counted from the next as 1, gives the vendor's `code`; 0
    // for none. Returns how many were made since this was last called. A driver refuses to give
    // something back only when its device is lost, so at such a call the first device is instead.
    int64_t (*fail_call)(int64_t number, int code);
    // Where the host finds the contents of any memory, as a GPU-aware MPI does.
    void *(*reach)(const void *address, size_t bytes, bool written);
    // Puts one that works in its place. Nothing may be open on it.
    void (*replace)(int device);
    // It is a misuse for any of those bytes to be registered, now or later: they are a neighbour's,
    // or MPI has been given them. NULL forgets them all.
    void (*protect)(const void *address, size_t bytes);
    // Registering fails if more than so many bytes would be locked. At first that is INT64_MAX.
    void (*limit_locking)(int64_t bytes);
    // The device's BLAS fails to start while it has so many handles. 0 is for no limit.
    void (*limit_blas_handles)(int device, int64_t count);

    // The program needs no real data. Unless it has said so, the modelled driver refuses it memory.
    // NULL without INLAY_SIM_MODEL.
    const sim_profile *(*accept_model)(void);
    // With INLAY_SIM_MODEL. The host says that it has worked for so long, or that it has nothing to
    // do until some work that it has polled for is complete.
    sim_times (*times)(int device);
    void (*spend)(double seconds);
    void (*idle)(void);
    double (*dgemm_seconds)(int64_t m, int64_t n, int64_t k); // of one call of the BLAS
    bool (*poll)(double time); // whether that has come, for work that is not the driver's
} sim_probe;

// NULL unless `library` is loaded and is a simulated driver. Pass a backend's `found.library`, or
// a name such as "libcuda.so.1".
static inline const sim_probe *sim_probe_of(const char *library) {
    if (library && strstr(library, "libze_loader")) // which is real
        library = "libze_simulated.so.1";
    void *handle = library ? dlopen(library, RTLD_NOW | RTLD_NOLOAD) : NULL;
    if (!handle)
        return NULL;
    const sim_probe *probe = (const sim_probe *)dlsym(handle, "inlay_sim_probe");
    dlclose(handle);
    return probe;
}

// The real NVRTC, or else hiprtc, even beside a simulated one, whose name always has a version.
// NULL if it is not installed.
static inline void *sim_real_compiler(bool cuda) {
    const char *root = getenv(cuda ? "CUDA_HOME" : "ROCM_PATH");
    const char *usual = cuda ? "/usr/local/cuda" : "/opt/rocm";
    const char *names[] = {cuda ? "libnvrtc.so" : "libhiprtc.so", cuda ? NULL : "libamdhip64.so",
                           NULL};
    void *library = NULL;
    for (const char **name = names; !library && *name; name++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/%s/%s", root ? root : usual, cuda ? "lib64" : "lib", *name);
        library = dlopen(path, RTLD_NOW);
        library = library ? library : dlopen(*name, RTLD_NOW);
    }
    return library;
}

#endif
