// Task classes: which incarnations fit which of this rank's devices.
#ifndef INLAYI_TASK_CLASS_H
#define INLAYI_TASK_CLASS_H

#include "../os/library.h"
#include "loss.h"

static inline void inlayi_class_free(inlayi_class *task_class) {
    for (int i = 0; i < task_class->library_count; i++)
        dlclose(task_class->libraries[i]);
    free(task_class->libraries);
    free(task_class->kernels);
    free(task_class->name);
    free(task_class);
}

static inline inlay_status inlayi_check_needs(inlay_context *context,
                                              const inlay_incarnation *incarnation, int device) {
    inlay_device *candidate = context->machine.devices[device];
    inlay_gemm_kernel kernel;
    if (incarnation->needs_fp64 && !candidate->info.fp64)
        return inlay_error(INLAY_UNSUPPORTED, "%s has no fp64", candidate->info.name);
    if (incarnation->needs_gemm != INLAY_UNTYPED)
        INLAY_TRY(inlay_device_gemm_kernel(candidate, incarnation->needs_gemm, &kernel));
    if (incarnation->kernel)
        INLAY_TRY(inlay_kernel_prepare(candidate, incarnation->kernel));
    return device == INLAYI_CPU ? inlay_ok() : inlayi_gpu_open(context, device);
}

// Whether the incarnation could run on any device of the backend.
static inline inlay_status inlayi_check_backend(const inlay_context *context,
                                                inlayi_class *task_class,
                                                const inlay_incarnation *incarnation,
                                                const inlay_backend_info *backend) {
    bool in_use = false;
    for (int device = 0; device < context->machine.device_count; device++)
        in_use |= strcmp(context->machine.devices[device]->info.backend, backend->name) == 0;
    if (!incarnation->body && !incarnation->kernel)
        return inlay_error(INLAY_INVALID, "the body is null");
    if (backend->status.code != INLAY_OK)
        return backend->status;
    if (!in_use)
        return inlay_error(INLAY_NO_DEVICE, "none of its devices was chosen for this rank");
    if (!incarnation->needs_library)
        return inlay_ok();
    if (!INLAYI_RESIZE(void *, &task_class->libraries, task_class->library_count + 1))
        return inlayi_no_memory("a list of libraries");
    inlay_status status = inlayi_library_open(&incarnation->needs_library, 1,
                                              &task_class->libraries[task_class->library_count]);
    if (status.code != INLAY_OK)
        return inlay_error(status.code, "needs the library %s: %s", incarnation->needs_library,
                           status.message);
    task_class->library_count++;
    return status;
}

static inline inlay_status inlayi_add_candidates(inlay_context *context, inlayi_class *task_class,
                                                 const inlay_incarnation *incarnation,
                                                 const char *backend) {
    for (int device = 0; device < context->machine.device_count; device++) {
        if (strcmp(context->machine.devices[device]->info.backend, backend) != 0)
            continue;
        inlay_status fit = inlayi_check_needs(context, incarnation, device);
        if (fit.code == INLAY_DEVICE_LOST)
            inlayi_gpu_lose(context, device, fit);
        if (fit.code != INLAY_OK) {
            inlayi_drop_for_class(context, task_class, backend, fit.message);
            continue;
        }
        int index = task_class->candidate_count++;
        if (index == INLAYI_MAX_BODIES)
            return inlay_error(INLAY_UNSUPPORTED,
                               "class '%s' has more than %d pairs of an incarnation and a device",
                               task_class->name, INLAYI_MAX_BODIES);
        task_class->candidates[index].body = incarnation->body;
        task_class->candidates[index].user = incarnation->user;
        if (incarnation->needs_library && task_class->libraries) // opened just before
            task_class->candidates[index].library =
                task_class->libraries[task_class->library_count - 1];
        task_class->candidates[index].kernel = incarnation->kernel;
        task_class->candidates[index].accepts = incarnation->accepts;
        task_class->candidates[index].device = device;
        *(device == INLAYI_CPU ? &task_class->on_cpu : &task_class->on_gpus) |= inlayi_bit(index);
    }
    return inlay_ok();
}

static inline inlay_status inlayi_add_kernel(inlayi_class *task_class,
                                             const inlay_incarnation *incarnation) {
    if (incarnation->body)
        return inlay_error(INLAY_INVALID, "an incarnation of class '%s' has a body and a kernel",
                           task_class->name);
    INLAY_TRY(inlayi_check_list(incarnation->kernel));
    if (!INLAYI_RESIZE(void *, &task_class->kernels, task_class->kernel_count + 1))
        return inlayi_no_memory("a list of kernels");
    task_class->kernels[task_class->kernel_count++] = incarnation->kernel;
    return inlay_ok();
}

// Absent backends are listed too, so any other name is a slip that would leave a GPU idle.
static inline inlay_status inlayi_check_backend_name(const inlay_context *context,
                                                     const inlayi_class *task_class,
                                                     const char *name) {
    char names[256] = "";
    if (!name)
        return inlay_ok();
    for (int i = 0; i < context->machine.backend_count; i++) {
        if (strcmp(name, context->machine.backends[i].name) == 0)
            return inlay_ok();
        inlayi_append(names, sizeof names, " %s,", context->machine.backends[i].name);
    }
    return inlay_error(
        INLAY_INVALID,
        "class '%s' has an incarnation for \"%.100s\", but no backend has that name; "
        "use%s or NULL for all",
        task_class->name, name, names);
}

static inline inlay_status inlayi_add_incarnation(inlay_context *context, inlayi_class *task_class,
                                                  const inlay_incarnation *incarnation) {
    INLAY_TRY(inlayi_check_backend_name(context, task_class, incarnation->backend));
    if (incarnation->kernel)
        INLAY_TRY(inlayi_add_kernel(task_class, incarnation));
    for (int i = 0; i < context->machine.backend_count; i++) {
        const inlay_backend_info *backend = &context->machine.backends[i];
        if (incarnation->backend && strcmp(incarnation->backend, backend->name) != 0)
            continue;
        inlay_status fit = inlayi_check_backend(context, task_class, incarnation, backend);
        if (fit.code == INLAY_OK)
            INLAY_TRY(inlayi_add_candidates(context, task_class, incarnation, backend->name));
        else
            inlayi_drop_for_class(context, task_class, backend->name, fit.message);
    }
    return inlay_ok();
}

// Forgets the drops of a class that is about to be freed.
static inline void inlayi_unlog_class(inlayi_graph *graph, const inlayi_class *task_class) {
    int kept = 0;
    inlayi_lock(&graph->lock);
    for (int i = 0; i < graph->drop_count; i++) {
        if (graph->drops[i].task_class != task_class) {
            graph->drops[kept++] = graph->drops[i];
        } else {
            free(graph->drops[i].backend);
            free(graph->drops[i].reason);
        }
    }
    graph->drop_count = kept;
    inlayi_unlock(&graph->lock);
}

static inline inlay_status inlayi_class_make(inlay_context *context, const inlay_class_desc *desc,
                                             inlayi_class **made) {
    if (!desc->name || !desc->name[0])
        return inlay_error(INLAY_INVALID, "a task class needs a name");
    if (desc->incarnation_count < 1 || !desc->incarnations)
        return inlay_error(INLAY_INVALID, "class '%s' has no incarnations", desc->name);
    inlayi_class *task_class = INLAYI_NEW(inlayi_class, 1);
    if (!task_class)
        return inlayi_no_memory("a task class");
    task_class->name = inlayi_duplicate(desc->name);
    task_class->identity = inlayi_hash_text(desc->name);

    inlay_status status = task_class->name ? inlay_ok() : inlayi_no_memory("a task class");
    for (int i = 0; i < desc->incarnation_count && status.code == INLAY_OK; i++)
        status = inlayi_add_incarnation(context, task_class, &desc->incarnations[i]);
    if (status.code != INLAY_OK) {
        inlayi_unlog_class(&context->graph, task_class);
        inlayi_class_free(task_class);
        return status;
    }
    task_class->next = context->classes;
    *made = context->classes = task_class;
    return status;
}

// One of the library's own classes, which is made when it is first needed.
static inline inlay_status inlayi_internal_class(inlay_context *context, const char *name,
                                                 const inlay_incarnation *incarnation,
                                                 inlayi_class **found) {
    for (inlayi_class *task_class = context->classes; task_class; task_class = task_class->next) {
        if (task_class->internal && strcmp(task_class->name, name) == 0) {
            *found = task_class;
            return inlay_ok();
        }
    }
    inlay_class_desc desc = {name, incarnation, 1};
    INLAY_TRY(inlayi_class_make(context, &desc, found));
    (*found)->internal = true;
    return inlay_ok();
}

static inline bool inlayi_has_working_gpu(const inlay_context *context,
                                          const inlayi_class *task_class) {
    for (uint64_t left = task_class->on_gpus; left; left &= left - 1)
        if (context->gpus[task_class->candidates[__builtin_ctzll(left)].device].health.code ==
            INLAY_OK)
            return true;
    return false;
}

static inline const inlayi_array *inlayi_untyped_use(const inlayi_node *node) {
    for (int i = 0; i < node->use_count; i++)
        if (node->uses[i].datum->array.type == INLAY_UNTYPED)
            return &node->uses[i].datum->array;
    return NULL;
}

// Drops the candidates that cannot run this particular task.
static inline void inlayi_sift_candidates(inlay_context *context, inlayi_node *node) {
    inlayi_task_part *task = &node->task;
    const inlayi_array *untyped = task->task_class->on_gpus ? inlayi_untyped_use(node) : NULL;
    task->candidates = task->task_class->on_cpu | task->task_class->on_gpus;
    for (int i = 0; i < task->task_class->candidate_count; i++) {
        const inlayi_bound_body *candidate = &task->task_class->candidates[i];
        const inlay_device_info *info = &context->machine.devices[candidate->device]->info;
        bool on_gpu = candidate->device != INLAYI_CPU;
        const inlayi_gpu *gpu = &context->gpus[candidate->device];
        int64_t needed = on_gpu ? inlayi_working_set(gpu, node) : 0, limit = gpu->cache.pool.limit;
        if (candidate->accepts && !candidate->accepts(task->arguments, info))
            inlayi_drop_for_task(context, task, i, INLAYI_REJECTED,
                                 inlay_error(INLAY_UNSUPPORTED, "its predicate rejected the task"));
        else if (on_gpu && untyped)
            inlayi_drop_for_task(context, task, i, INLAYI_UNMOVABLE,
                                 inlay_error(INLAY_UNSUPPORTED,
                                             "datum '%s' has no type, so it cannot move",
                                             untyped->name));
        else if (on_gpu && needed > limit)
            inlayi_drop_for_task(context, task, i, INLAYI_TOO_LARGE,
                                 inlay_error(INLAY_OUT_OF_MEMORY,
                                             "out of device memory: the task needs %s, and %s has "
                                             "%s for tasks",
                                             inlayi_bytes(needed).text, info->name,
                                             inlayi_bytes(limit).text));
    }
}

#endif
