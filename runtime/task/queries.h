// The calls that report what a context found when it opened.
#ifndef INLAYI_TASK_QUERIES_H
#define INLAYI_TASK_QUERIES_H

#include <inlay/version.h>

#include "../context/context.h"

INLAY_API const char *inlay_version(void) {
    return INLAY_VERSION;
}

INLAY_API inlay_resources inlay_get_resources(const inlay_context *context) {
    return context->resources;
}

INLAY_API int inlay_rank(const inlay_context *context) {
    return context->transport.rank;
}

INLAY_API int inlay_rank_count(const inlay_context *context) {
    return context->transport.size;
}

INLAY_API int inlay_thread_count(const inlay_context *context) {
    return context->machine.threads;
}

INLAY_API bool inlay_has_core(const inlay_context *context, int core) {
    return core >= 0 && core < INLAY_MAX_CORES && inlayi_cores_has(&context->machine.cores, core);
}

INLAY_API const inlay_options *inlay_get_options(const inlay_context *context) {
    return &context->machine.options;
}

INLAY_API int inlay_backend_count(const inlay_context *context) {
    return context->machine.backend_count;
}

INLAY_API const inlay_backend_info *inlay_backend_at(const inlay_context *context, int index) {
    return index >= 0 && index < inlay_backend_count(context) ? &context->machine.backends[index]
                                                              : NULL;
}

INLAY_API int inlay_device_count(const inlay_context *context) {
    return context->machine.device_count;
}

INLAY_API inlay_device *inlay_device_at(const inlay_context *context, int index) {
    return index >= 0 && index < inlay_device_count(context) ? context->machine.devices[index]
                                                             : NULL;
}

INLAY_API int inlay_device_sharers(const inlay_context *context, int index) {
    return inlay_device_at(context, index) ? context->machine.sharers[index] : 0;
}

#endif
