// The MPI library: its errors, whether it is running, and what it can do. That is asked at run
// time, since the library that is loaded need not be the one that was built against.
#ifndef INLAYI_COMM_MPI_LIBRARY_H
#define INLAYI_COMM_MPI_LIBRARY_H

#include <dlfcn.h>
#include <mpi.h>

#include <inlay/device.h>

#include "../os/parse.h"

static inline inlay_status inlayi_mpi_status(const char *call, int code) {
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    if (code == MPI_SUCCESS)
        return inlay_ok();
    MPI_Error_string(code, text, &length);
    return inlay_error(INLAY_FAILED, "%s failed with code %d: %.400s", call, code, text);
}

#define INLAYI_MPI(call, ...) inlayi_mpi_status(#call, call(__VA_ARGS__))

// MPICH's MPI_STATUSES_IGNORE is a small integer. Unless it is hidden, gcc warns that it is an
// array of size 0.
static inline MPI_Status *inlayi_mpi_no_statuses(void) {
    MPI_Status *volatile none = MPI_STATUSES_IGNORE;
    return none;
}

static inline inlay_status inlayi_mpi_max_tag(int *tag) {
    int *limit = NULL, found = 0;
    INLAY_TRY(INLAYI_MPI(MPI_Comm_get_attr, MPI_COMM_WORLD, MPI_TAG_UB, &limit, &found));
    *tag = found ? *limit : 32767; // the least that MPI promises
    return inlay_ok();
}

static inline bool inlayi_mpi_has_ended(void) {
    int ended = 0;
    MPI_Finalized(&ended);
    return ended;
}

// A non-null `state` implies that MPI was started, which saves a query in every public call.
static inline bool inlayi_mpi_is_running(void *state) {
    int started = state != NULL;
    if (!started)
        MPI_Initialized(&started);
    return started && !inlayi_mpi_has_ended();
}

static inline bool inlayi_mpi_version_has(const char *words) {
    char version[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int length = 0;
    return MPI_Get_library_version(version, &length) == MPI_SUCCESS && strstr(version, words);
}

static inline bool inlayi_is_loaded(const char *library) {
    void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    if (handle)
        dlclose(handle);
    return handle != NULL;
}

static inline bool inlayi_ucx_is_loaded(void) {
    return inlayi_is_loaded("libucp.so.0");
}

// UCX_TLS lists the transports to use or, after a '^', those not to.
static inline bool inlayi_ucx_reaches_gpu(const inlayi_mpi_names *names) {
    const char *list = inlayi_variable("UCX_TLS");
    bool excludes = list && *list == '^', listed = !list || inlayi_has_item(list, "all");
    for (int i = 0; list && i < INLAYI_LENGTH(names->ucx_transports); i++)
        listed |= inlayi_has_item(list + excludes, names->ucx_transports[i]);
    return listed != excludes && inlayi_is_loaded(names->ucx_module);
}

// A message that MPICH 4.3 sends through its GPU pipeline can only be received into GPU memory, but
// in Inlay each end chooses its memory independently.
static inline bool inlayi_mpich_pipelines(void) {
    const char *setting = inlayi_variable("MPIR_CVAR_CH4_OFI_ENABLE_GPU_PIPELINE");
    return setting && !inlayi_has_item("0,no,NO,false,FALSE,off,OFF", setting);
}

// Copies the address of a function of the process, or NULL, into a function pointer.
static inline void inlayi_find_function(const char *name, void *pointer) {
    void *symbol = name ? dlsym(NULL, name) : NULL; // RTLD_DEFAULT, which strict C11 hides
    memcpy(pointer, &symbol, sizeof symbol);
}

// MPICH's general query takes precedence: Cray MPICH 8 has no other, and MPICH 3.4's per-vendor
// query fails an assertion. For an unknown GPU type it returns an error without calling a handler.
static inline bool inlayi_mpi_reaches_gpu(const inlayi_mpi_names *names) {
    int (*ask_by_type)(int, int *) = NULL, yes = 0;
    inlayi_find_function("MPIX_GPU_query_support", &ask_by_type);
    if (ask_by_type)
        return ask_by_type(names->mpich_type, &yes) == MPI_SUCCESS && yes &&
               !inlayi_mpich_pipelines();
    for (int i = 0; !yes && i < INLAYI_LENGTH(names->queries); i++) {
        int (*ask)(void) = NULL;
        inlayi_find_function(names->queries[i], &ask);
        yes = ask && ask() == 1;
    }
    // Before version 5, Open MPI's answer tells how it was built, whatever its UCX can do.
    if (yes && names->ucx_module && inlayi_ucx_is_loaded() &&
        (inlayi_mpi_version_has("Open MPI v3.") || inlayi_mpi_version_has("Open MPI v4.")))
        return inlayi_ucx_reaches_gpu(names);
    return yes;
}

// MPICH over UCX, which it may have built in, reports a get from a derived datatype as complete
// before the data has come. Over libfabric it does not.
static inline bool inlayi_mpi_ends_scattered_gets_early(void) {
    return inlayi_mpi_version_has("ch4:ucx") ||
           (!inlayi_mpi_version_has("Open MPI") && !inlayi_mpi_version_has("ch4:ofi") &&
            inlayi_ucx_is_loaded());
}

#endif
