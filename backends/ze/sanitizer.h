// Intel's libraries load their parts with RTLD_DEEPBIND, even on a machine with no GPU, and a
// sanitizer ends the process when it sees that.
#ifndef INLAYI_ZE_SANITIZER_H
#define INLAYI_ZE_SANITIZER_H

#include "../../runtime/os/library.h"

static inline bool inlayi_ze_debug_key_is_set(const char *name) {
    const char *value = getenv(name);
    return value && strcmp(value, "1") == 0;
}

// Fails if starting `library` would end the process.
static inline inlay_status inlayi_ze_sanitizer_check(const char *library) {
    void *const everywhere = NULL; // RTLD_DEFAULT
    if (!dlsym(everywhere, "__interceptor_dlopen") ||
        (inlayi_ze_debug_key_is_set("NEOReadDebugKeys") &&
         inlayi_ze_debug_key_is_set("DisableDeepBind")))
        return inlay_ok();
    return inlay_error(INLAY_UNSUPPORTED,
                       "%s uses RTLD_DEEPBIND, on which this program's sanitizer would end it: set "
                       "NEOReadDebugKeys=1 and DisableDeepBind=1",
                       library);
}

#endif
