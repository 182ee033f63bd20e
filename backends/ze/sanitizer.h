// Intel's libraries load their parts with RTLD_DEEPBIND, even on a machine with no GPU, and a
// sanitizer ends the process when it sees that.
#ifndef INLAYI_ZE_SANITIZER_H
#define INLAYI_ZE_SANITIZER_H

#include "../../runtime/os/library.h"

static inline bool inlayi_sanitizer_watches_dlopen(void) {
    void *const everywhere = NULL; // RTLD_DEFAULT
    return dlsym(everywhere, "__interceptor_dlopen") != NULL;
}

static inline bool inlayi_ze_debug_key_is_set(const char *name) {
    const char *value = getenv(name);
    return value && strcmp(value, "1") == 0;
}

static inline inlay_status inlayi_ze_driver_sanitizer_check(void) {
    if (!inlayi_sanitizer_watches_dlopen() || (inlayi_ze_debug_key_is_set("NEOReadDebugKeys") &&
                                               inlayi_ze_debug_key_is_set("DisableDeepBind")))
        return inlay_ok();
    return inlay_error(INLAY_UNSUPPORTED,
                       "Intel's driver uses RTLD_DEEPBIND, on which this program's sanitizer would "
                       "end it: set NEOReadDebugKeys=1 and DisableDeepBind=1");
}

#endif
