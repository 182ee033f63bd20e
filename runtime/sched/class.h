// Task classes: which incarnations fit which of this rank's devices, and which fit one task.
#ifndef INLAYI_SCHED_CLASS_H
#define INLAYI_SCHED_CLASS_H

#include "../kernel/list.h"
#include "../os/library.h"
#include "gpu.h"

static inline void inlayi_class_free(inlayi_class *task_class) {
    for (int i = 0; i < task_class->library_count; i++)
        dlclose(task_class->libraries[i]);
    while (task_class->drops) {
        inlayi_drop_entry *entry = task_class->drops;
        task_class->drops = entry->next;
        free(entry);
    }
    free(task_class->candidates);
    free(task_class->libraries);
    free(task_class->kernels);
    free(task_class->name);
    free(task_class);
}

static inline inlay_status inlayi_check_needs(inlayi_sched *sched,
                                              const inlay_incarnation *incarnation, int device) {
    inlay_device *candidate = sched->machine->devices[device];
    inlay_gemm_kernel kernel;
    if (incarnation->needs_fp64 && !candidate->info.fp64)
        return inlay_error(INLAY_UNSUPPORTED, "%s has no fp64", candidate->info.name);
    if (incarnation->needs_gemm != INLAY_UNTYPED)
        INLAY_TRY(inlay_device_gemm_kernel(candidate, incarnation->needs_gemm, &kernel));
    if (incarnation->kernel)
        INLAY_TRY(inlay_kernel_prepare(candidate, incarnation->kernel));
    return device == INLAYI_CPU ? inlay_ok() : inlayi_gpu_open(sched, device);
}

// Whether the incarnation could run on any device of the backend.
static inline inlay_status inlayi_check_backend(const inlayi_sched *sched, inlayi_class *task_class,
                                                const inlay_incarnation *incarnation,
                                                const inlay_backend_info *backend) {
    bool in_use = false;
    for (int device = 0; device < sched->machine->device_count; device++)
        in_use |= strcmp(sched->machine->devices[device]->info.backend, backend->name) == 0;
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

static inline inlay_status inlayi_add_candidates(inlayi_sched *sched, inlayi_class *task_class,
                                                 const inlay_incarnation *incarnation,
                                                 const char *backend) {
    for (int device = 0; device < sched->machine->device_count; device++) {
        if (strcmp(sched->machine->devices[device]->info.backend, backend) != 0)
            continue;
        inlay_status fit = inlayi_check_needs(sched, incarnation, device);
        if (fit.code == INLAY_DEVICE_LOST)
            inlayi_gpu_fail(sched, device, fit);
        if (fit.code != INLAY_OK) {
            inlayi_log_drop(sched, task_class, backend, INLAYI_UNFIT, fit.message);
            continue;
        }
        int index = task_class->candidate_count;
        if ((unsigned)index >= INLAYI_MAX_BODIES)
            return inlay_error(INLAY_UNSUPPORTED,
                               "class '%s' has more than %d pairs of an incarnation and a device",
                               task_class->name, INLAYI_MAX_BODIES);
        if (!INLAYI_RESIZE(inlayi_bound_body, &task_class->candidates, index + 1))
            return inlayi_no_memory("a task class");
        inlayi_bound_body *candidate = &task_class->candidates[task_class->candidate_count++];
        memset(candidate, 0, sizeof *candidate);
        candidate->body = incarnation->body;
        candidate->user = incarnation->user;
        if (incarnation->needs_library && task_class->libraries) // opened just before
            candidate->library = task_class->libraries[task_class->library_count - 1];
        candidate->kernel = incarnation->kernel;
        candidate->accepts = incarnation->accepts;
        candidate->device = device;
        task_class->has_predicate |= incarnation->accepts != NULL;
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

// Absent backends are listed too, so any other name is a typo that would leave a GPU idle.
static inline inlay_status inlayi_check_backend_name(const inlayi_sched *sched,
                                                     const inlayi_class *task_class,
                                                     const char *name) {
    char names[256] = "";
    if (!name)
        return inlay_ok();
    for (int i = 0; i < sched->machine->backend_count; i++) {
        if (strcmp(name, sched->machine->backends[i].name) == 0)
            return inlay_ok();
        inlayi_append(names, sizeof names, " %s,", sched->machine->backends[i].name);
    }
    return inlay_error(
        INLAY_INVALID,
        "class '%s' has an incarnation for \"%.100s\", but no backend has that name; "
        "use%s or NULL for all",
        task_class->name, name, names);
}

static inline inlay_status inlayi_add_incarnation(inlayi_sched *sched, inlayi_class *task_class,
                                                  const inlay_incarnation *incarnation) {
    INLAY_TRY(inlayi_check_backend_name(sched, task_class, incarnation->backend));
    if (incarnation->kernel)
        INLAY_TRY(inlayi_add_kernel(task_class, incarnation));
    for (int i = 0; i < sched->machine->backend_count; i++) {
        const inlay_backend_info *backend = &sched->machine->backends[i];
        if (incarnation->backend && strcmp(incarnation->backend, backend->name) != 0)
            continue;
        inlay_status fit = inlayi_check_backend(sched, task_class, incarnation, backend);
        if (fit.code == INLAY_OK)
            INLAY_TRY(inlayi_add_candidates(sched, task_class, incarnation, backend->name));
        else
            inlayi_log_drop(sched, task_class, backend->name, INLAYI_UNFIT, fit.message);
    }
    return inlay_ok();
}

// It may find that a GPU is lost; see inlayi_gpu_fail.
static inline inlay_status inlayi_class_make(inlayi_sched *sched, const inlay_class_desc *desc,
                                             bool internal, inlayi_class **made) {
    if (!desc->name || !desc->name[0])
        return inlay_error(INLAY_INVALID, "a task class needs a name");
    if (desc->incarnation_count < 1 || !desc->incarnations)
        return inlay_error(INLAY_INVALID, "class '%s' has no incarnations", desc->name);
    inlayi_class *task_class = INLAYI_NEW(inlayi_class, 1);
    if (!task_class)
        return inlayi_no_memory("a task class");
    task_class->name = inlayi_strdup(desc->name);
    task_class->identity = inlayi_hash_text(desc->name);

    inlay_status status = task_class->name ? inlay_ok() : inlayi_no_memory("a task class");
    for (int i = 0; i < desc->incarnation_count && status.code == INLAY_OK; i++)
        status = inlayi_add_incarnation(sched, task_class, &desc->incarnations[i]);
    if (status.code != INLAY_OK) {
        inlayi_forget_drops(&sched->drops, task_class);
        inlayi_class_free(task_class);
        return status;
    }
    task_class->next = sched->classes[internal];
    *made = sched->classes[internal] = task_class;
    return status;
}

// Finds an internal class, or makes it on first use. Its incarnation is for the CPU or for all
// backends.
static inline inlay_status inlayi_internal_class(inlayi_sched *sched, const char *name,
                                                 const inlay_incarnation *incarnation,
                                                 bool uncounted, inlayi_class **found) {
    const bool cpu_only = incarnation->backend != NULL;
    for (inlayi_class *task_class = sched->classes[true]; task_class;
         task_class = task_class->next) {
        if (strcmp(task_class->name, name) == 0 && task_class->cpu_only == cpu_only) {
            *found = task_class;
            return inlay_ok();
        }
    }
    inlay_class_desc desc = {name, incarnation, 1};
    INLAY_TRY(inlayi_class_make(sched, &desc, true, found));
    (*found)->cpu_only = cpu_only;
    (*found)->uncounted = uncounted;
    if (uncounted) // the absent backends are logged already
        inlayi_forget_drops(&sched->drops, *found);
    return inlay_ok();
}

// Logs that a call which makes no tasks has skipped a backend. The call is listed as a class,
// `name`.
static inline void inlayi_log_call_drop(inlayi_sched *sched, const char *name, const char *backend,
                                        const char *reason) {
    inlayi_class *call = sched->classes[true];
    while (call && strcmp(call->name, name) != 0)
        call = call->next;
    if (!call) {
        call = INLAYI_NEW(inlayi_class, 1);
        if (!call || (call->name = inlayi_strdup(name)) == NULL) {
            free(call);
            return;
        }
        call->next = sched->classes[true];
        sched->classes[true] = call;
    }
    inlayi_log_drop(sched, call, backend, INLAYI_UNFIT, reason);
}

// The set of GPUs that could run a task of the class now.
static inline uint64_t inlayi_working_gpus(const inlayi_sched *sched,
                                           const inlayi_class *task_class) {
    uint64_t gpus = 0;
    for (uint64_t left = task_class->on_gpus; left; left &= left - 1)
        if (sched->gpus[inlayi_first_device(task_class, left)].health.code == INLAY_OK)
            gpus |= inlayi_bit(inlayi_first_device(task_class, left));
    return gpus;
}

static inline const inlayi_array *inlayi_untyped_use(const inlayi_task *task) {
    for (int i = 0; i < task->node.use_count; i++)
        if (task->node.uses[i].datum->array.type == INLAY_UNTYPED)
            return &task->node.uses[i].datum->array;
    return NULL;
}

// Drops the candidates that cannot run this particular task.
static inline void inlayi_drop_unfit_candidates(inlayi_sched *sched, inlayi_task *task) {
    const inlayi_array *untyped = task->task_class->on_gpus ? inlayi_untyped_use(task) : NULL;
    for (int i = 0; i < task->task_class->candidate_count; i++) {
        const inlayi_bound_body *candidate = &task->task_class->candidates[i];
        const inlay_device_info *info = &sched->machine->devices[candidate->device]->info;
        bool on_gpu = candidate->device != INLAYI_CPU;
        const inlayi_gpu *gpu = &sched->gpus[candidate->device];
        int64_t needed = on_gpu ? inlayi_working_set(gpu, task) : 0, limit = gpu->cache.pool.limit;
        if (task->barred & inlayi_bit(candidate->device))
            task->candidates &= ~inlayi_bit(i);
        else if (candidate->accepts && !candidate->accepts(task->arguments, info))
            inlayi_drop_for_task(sched, task, i, INLAYI_REJECTED,
                                 inlay_error(INLAY_UNSUPPORTED, "its predicate rejected the task"));
        else if (on_gpu && untyped)
            inlayi_drop_for_task(sched, task, i, INLAYI_UNMOVABLE,
                                 inlay_error(INLAY_UNSUPPORTED,
                                             "datum '%s' has no type, so it cannot move",
                                             untyped->name));
        else if (on_gpu && needed > limit)
            inlayi_drop_for_task(sched, task, i, INLAYI_TOO_LARGE,
                                 inlay_error(INLAY_OUT_OF_MEMORY,
                                             "out of device memory: the task needs %s, and %s has "
                                             "%s for tasks",
                                             inlayi_bytes(needed).text, info->name,
                                             inlayi_bytes(limit).text));
    }
    inlayi_node_set_prefetchable(&task->node, inlayi_gpu_candidates(task) != 0);
}

static inline void inlayi_filter_candidates(inlayi_sched *sched, inlayi_task *task) {
    const inlayi_class *task_class = task->task_class;
    task->candidates = task_class->on_cpu | task_class->on_gpus;
    if (task_class->on_gpus || task_class->has_predicate || task->barred)
        inlayi_drop_unfit_candidates(sched, task);
}

#endif
