// Loading shared libraries and their symbols at run time, for every backend.
#ifndef INLAYI_OS_LIBRARY_H
#define INLAYI_OS_LIBRARY_H

#include <dlfcn.h>

#include "libc.h"

// The start of the loader's `struct link_map`.
typedef struct inlayi_link_map {
    uintptr_t base;
    const char *file;
} inlayi_link_map;

enum { INLAYI_RTLD_DI_LINKMAP = 2 };

extern int inlayi_dlinfo(void *handle, int request, void *answer) __asm__("dlinfo");

// One member of a struct of function pointers.
typedef struct inlayi_symbol {
    const char *name;
    size_t offset;
    bool required;
} inlayi_symbol;

// Opens the first of `names` that loads; a failure lists each with the loader's reason. The library
// is never unmapped, because vendor libraries leave threads and exit handlers behind.
static inline inlay_status inlayi_library_open(const char *const *names, int count, void **handle) {
    inlay_status status = inlay_error(INLAY_NO_LIBRARY, "tried");
    for (int i = 0; i < count; i++) {
        void *opened = dlopen(names[i], RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
        if (opened) {
            *handle = opened;
            return inlay_ok();
        }
        const char *reason = dlerror();
        inlayi_append(status.message, sizeof status.message, "%s %s", i ? ";" : "",
                      reason ? reason : names[i]);
    }
    return status;
}

// The file that defines `address`. The string lives as long as the library.
static inline const char *inlayi_library_path(const void *address) {
    inlayi_dl_info info = INLAYI_ZERO;
    return inlayi_dladdr(address, &info) && info.file ? info.file : "an unknown library";
}

// The file behind a handle from dlopen. The string lives as long as the library.
static inline const char *inlayi_library_file(void *handle) {
    inlayi_link_map *map = NULL;
    return inlayi_dlinfo(handle, INLAYI_RTLD_DI_LINKMAP, &map) == 0 && map->file[0]
               ? map->file
               : "an unknown library";
}

// Fills the function pointers of `table`. An optional one that is absent becomes NULL.
static inline inlay_status inlayi_library_bind(void *handle, const char *library,
                                               const inlayi_symbol *symbols, int count,
                                               void *table) {
    for (int i = 0; i < count; i++) {
        void *address = dlsym(handle, symbols[i].name);
        if (!address && symbols[i].required)
            return inlay_error(INLAY_NO_LIBRARY, "%s lacks the symbol %s", library,
                               symbols[i].name);
        memcpy((char *)table + symbols[i].offset, &address, sizeof address);
    }
    return inlay_ok();
}

#endif
