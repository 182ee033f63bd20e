// Finding a rocBLAS that suits the runtime and the device.
#ifndef INLAYI_HIP_ROCBLAS_H
#define INLAYI_HIP_ROCBLAS_H

#include <dirent.h>

#include "discovery.h"

// The rocBLAS of another ROCm would bring a second runtime with it. Of several that suit, the one
// beside the runtime is of the same release.
static inline inlay_status inlayi_hip_find_blas(const inlayi_twin_driver *driver, void **library) {
    static const struct {
        int major;
        const char *name;
    } releases[] = {{7, "librocblas.so.5"},
                    {6, "librocblas.so.4"},
                    {5, "librocblas.so.3"},
                    {5, "librocblas.so.0"}};
    inlayi_search search = INLAYI_ZERO;
    char names[48] = "", missing[96] = "";
    for (int i = 0; i < INLAYI_LENGTH(releases); i++) {
        if (releases[i].major != inlayi_hip_major(driver))
            continue;
        *library = inlayi_search_next_to(&search, driver->path, releases[i].name);
        if (!*library)
            *library = inlayi_search_for(&search, releases[i].name, inlayi_rocm_toolkit());
        if (*library)
            return inlay_ok();
        inlayi_append(names, sizeof names, "%s%s", names[0] ? " or " : "", releases[i].name);
    }
    inlayi_append(missing, sizeof missing, "no rocBLAS (%s, for HIP %s)", names,
                  driver->version_text);
    return inlayi_search_failure(
        &search, missing, "install it beside the runtime, or name its folder in LD_LIBRARY_PATH");
}

// rocBLAS aborts the process on a processor for which it has no kernels. They are files named after
// their processors. Where the folder is not found, or is laid out otherwise, rocBLAS is trusted.
static inline inlay_status inlayi_hip_check_blas(const inlay_device *device) {
    const inlayi_twin_gpu *gpu = inlayi_twin_gpu_of(device);
    const char *library = gpu->driver->blas_path, *slash = strrchr(library, '/');
    char usual[INLAYI_PATH_SIZE] = "";
    inlayi_append(usual, sizeof usual, "%.*srocblas/library",
                  slash ? (int)(slash + 1 - library) : 0, library);
    const char *named = getenv("ROCBLAS_TENSILE_LIBPATH"), *path = named ? named : usual;
    DIR *folder = opendir(path);
    if (!folder)
        return inlay_ok();
    bool any = false, ours = false;
    for (const struct dirent *file = readdir(folder); file && !ours; file = readdir(folder)) {
        any = any || strstr(file->d_name, "gfx");
        ours = inlayi_hip_names_processor(gpu, file->d_name, strlen(file->d_name));
    }
    (void)closedir(folder);
    if (any && !ours)
        return inlay_error(INLAY_UNSUPPORTED,
                           "rocBLAS has no kernels for %.*s in %s: install one that has",
                           (int)inlayi_hip_processor_length(gpu), gpu->architecture, path);
    return inlay_ok();
}

#endif
