// Looking for a vendor's library: on the loader's path, and then where its toolkit may be.
#ifndef INLAYI_COMMON_SEARCH_H
#define INLAYI_COMMON_SEARCH_H

#include "../../runtime/os/library.h"

// A toolkit's root is in one of `variables`, or is `usual`. Zeroed: there is no toolkit.
typedef struct inlayi_toolkit {
    const char *variables[2], *usual;
    const char *libraries; // the folder under the root
} inlayi_toolkit;

// Starts zeroed, and may gather several searches.
typedef struct inlayi_search {
    char log[4096];   // a line for each path tried
    char broken[400]; // why an existing file did not load; reported in preference to misses
} inlayi_search;

static inline void *inlayi_search_path(inlayi_search *search, const char *path) {
    void *library = NULL;
    inlay_status status = inlayi_library_open(&path, 1, &library);
    if (library) {
        inlayi_append(search->log, sizeof search->log, "%s: loaded %s\n", path,
                      inlayi_library_file(library));
        return library;
    }
    const char *reason = status.message + strlen("tried ");
    size_t length = strlen(path);
    // The loader names the missing file, which may be a dependency of `path`.
    bool itself = strncmp(reason, path, length) == 0 && strncmp(reason + length, ": ", 2) == 0;
    bool absent = itself && strstr(reason, "cannot open shared object file");
    if (itself)
        reason += length + 2;
    if (!absent && !search->broken[0])
        inlayi_append(search->broken, sizeof search->broken, "%s does not load: %s", path, reason);
    inlayi_append(search->log, sizeof search->log, "%s: %s\n", path, absent ? "not found" : reason);
    return NULL;
}

// NULL if no file of that name loads.
static inline void *inlayi_search_for(inlayi_search *search, const char *name,
                                      const inlayi_toolkit *toolkit) {
    const char *const *variables = toolkit->variables;
    const char *roots[] = {variables[0] ? getenv(variables[0]) : NULL,
                           variables[1] ? getenv(variables[1]) : NULL, toolkit->usual};
    void *library = inlayi_search_path(search, name);
    for (int i = 0; !library && i < INLAYI_LENGTH(roots); i++) {
        char path[INLAYI_MAX_PATH] = "";
        if (!roots[i] || !*roots[i])
            continue;
        inlayi_append(path, sizeof path, "%s/%s/%s", roots[i], toolkit->libraries, name);
        library = inlayi_search_path(search, path);
    }
    return library;
}

// The reason, after a search that loaded nothing. The paths stay in the log.
static inline inlay_status inlayi_search_failure(const inlayi_search *search, const char *missing,
                                                 const char *remedy) {
    if (search->broken[0])
        return inlay_error(INLAY_NO_LIBRARY, "%s; repair that installation", search->broken);
    return inlay_error(INLAY_NO_LIBRARY, "%s: %s", missing, remedy);
}

#endif
