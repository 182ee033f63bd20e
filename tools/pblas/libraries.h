// The shared libraries that the process has loaded.
#ifndef INLAY_PBLAS_LIBRARIES_H
#define INLAY_PBLAS_LIBRARIES_H

#include <stdbool.h>
#include <stdint.h>

typedef struct library {
    char path[4096];
    const char *name; // the path's last component
} library;

// Returns false if `index` is past the last library.
bool library_at(int index, library *found);

// Looks up `symbol` in a loaded library and its dependencies; NULL if it is absent. A null path
// means the process's global scope.
void *library_symbol(const char *path, const char *symbol);

// A counter that grows whenever a library is loaded. Cheap enough to read on every call.
uint64_t libraries_loaded(void);

#endif
