// What the process has loaded.
#ifndef INLAY_PBLAS_LIBRARIES_H
#define INLAY_PBLAS_LIBRARIES_H

#include <stdbool.h>
#include <stdint.h>

typedef struct library {
    char path[4096];
    const char *name; // the end of the path
} library;

// False past the last one.
bool library_at(int index, library *found);

// What `symbol` means to a loaded library and its dependencies, or NULL. A null path stands for
// the process's global scope.
void *library_symbol(const char *path, const char *symbol);

// Grows whenever a library is loaded. Cheap enough for every call.
uint64_t libraries_loaded(void);

#endif
