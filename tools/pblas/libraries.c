#define _GNU_SOURCE
#include "tools/pblas/libraries.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

typedef struct search {
    int skip;
    library *found;
} search;

// Only copies the path: the loader holds a lock here, under which dlopen could deadlock.
static int take_path(struct dl_phdr_info *info, size_t size, void *argument) {
    search *wanted = argument;
    (void)size;
    if (wanted->skip-- > 0)
        return 0;
    snprintf(wanted->found->path, sizeof wanted->found->path, "%s", info->dlpi_name);
    return 1;
}

bool library_at(int index, library *found) {
    search wanted = {index, found};
    if (!dl_iterate_phdr(take_path, &wanted))
        return false;
    const char *slash = strrchr(found->path, '/');
    found->name = slash ? slash + 1 : found->path;
    return true;
}

void *library_symbol(const char *path, const char *symbol) {
    void *handle = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!handle)
        return NULL;
    void *address = dlsym(handle, symbol);
    dlclose(handle);
    return address;
}

static int take_count(struct dl_phdr_info *info, size_t size, void *count) {
    (void)size;
    *(uint64_t *)count = info->dlpi_adds;
    return 1;
}

uint64_t libraries_loaded(void) {
    uint64_t count = 0;
    dl_iterate_phdr(take_count, &count);
    return count;
}
