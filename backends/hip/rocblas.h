// Finding a rocBLAS that suits the runtime and the device.
#ifndef INLAYI_HIP_ROCBLAS_H
#define INLAYI_HIP_ROCBLAS_H

#include <dirent.h>

#include "discovery.h"

// The rocBLAS of another ROCm would bring a second runtime with it. Of several that suit, the one
// beside the runtime is of the same release.
static inline inlay_status inlayi_hip_find_blas(const inlay_device *device, inlayi_search *search,
                                                void **library) {
    static const struct {
        int major;
        const char *name;
    } releases[] = {{7, "librocblas.so.5"},
                    {6, "librocblas.so.4"},
                    {5, "librocblas.so.3"},
                    {5, "librocblas.so.0"}};
    const inlayi_cuda_hip_driver *driver = inlayi_cuda_hip_driver_of(device);
    char names[48] = "", missing[96] = "";
    for (int i = 0; i < INLAYI_LENGTH(releases); i++) {
        if (releases[i].major != inlayi_hip_major(driver))
            continue;
        *library = inlayi_search_next_to(search, driver->path, releases[i].name);
        if (!*library)
            *library = inlayi_search_for(search, releases[i].name, inlayi_rocm_toolkit());
        if (*library)
            return inlay_ok();
        inlayi_append(names, sizeof names, "%s%s", names[0] ? " or " : "", releases[i].name);
    }
    inlayi_append(missing, sizeof missing, "no rocBLAS (%s, for HIP %s)", names,
                  driver->version_text);
    return inlayi_search_failure(
        search, missing, "install it beside the runtime, or name its folder in LD_LIBRARY_PATH");
}

// Whether a name starts with the processor, or with its family, as in "gfx11-generic".
static inline bool inlayi_tensile_is_for(const char *name, const char *processor) {
    size_t length = strcspn(name, "-.");
    return length > 0 && strncmp(name, processor, length) == 0 &&
           (processor[length] == '\0' || strstr(name, "-generic"));
}

// An index is TensileLibrary, TensileLibrary_PROCESSOR or TensileLibrary_lazy_PROCESSOR, and then
// .dat or .yaml. It may be compressed.
static inline bool inlayi_tensile_is_index(const char *name, const char *processor) {
    static const char *const stems[] = {"TensileLibrary_", "TensileLibrary_lazy_"};
    bool ours = strncmp(name, "TensileLibrary.", strlen("TensileLibrary.")) == 0;
    for (int i = 0; !ours && i < INLAYI_LENGTH(stems); i++)
        ours = strncmp(name, stems[i], strlen(stems[i])) == 0 &&
               inlayi_tensile_is_for(name + strlen(stems[i]), processor);
    return ours && (strstr(name, ".dat") || strstr(name, ".yaml"));
}

// Also looks in a folder that is named after the processor, as later releases do.
// NOLINTNEXTLINE(misc-no-recursion): one level
static inline bool inlayi_tensile_has_index(const char *path, const char *processor, bool top) {
    DIR *folder = opendir(path);
    bool found = false;
    if (!folder)
        return false;
    for (const struct dirent *file = readdir(folder); file && !found; file = readdir(folder)) {
        found = inlayi_tensile_is_index(file->d_name, processor);
        if (top && inlayi_tensile_is_for(file->d_name, processor))
            found =
                inlayi_tensile_has_index(inlayi_path_in(path, file->d_name).text, processor, false);
    }
    (void)closedir(folder);
    return found;
}

// rocBLAS aborts the process unless it finds an index of kernels for the processor. Distributions
// keep those elsewhere, so where the usual folder cannot be read, rocBLAS is trusted.
static inline inlay_status inlayi_hip_check_blas(const inlay_device *device) {
    char usual[INLAYI_MAX_PATH] = "";
    (void)inlayi_path_beside(inlayi_cuda_hip_blas_of(device)->path, "rocblas/library", usual);
    const char *named = getenv("ROCBLAS_TENSILE_LIBPATH"), *path = named ? named : usual;
    if ((!named && access(usual, R_OK) != 0) ||
        inlayi_tensile_has_index(path, device->info.architecture, true))
        return inlay_ok();
    return inlay_error(INLAY_UNSUPPORTED, "rocBLAS has no kernels for %s in %s: %s",
                       device->info.architecture, path,
                       named ? "correct or unset ROCBLAS_TENSILE_LIBPATH" : "install one that has");
}

#endif
