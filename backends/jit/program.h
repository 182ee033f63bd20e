// Programs: text in the dialect, compiled for a device at first use and loaded until it closes.
#ifndef INLAYI_JIT_PROGRAM_H
#define INLAYI_JIT_PROGRAM_H

#include <inlay/compiler.h>

#include "../../runtime/os/traps.h"
#include "../common/attachments.h"
#include "builder.h"

typedef struct inlayi_source {
    const char *name;         // the entry
    const char *const *parts; // the text, joined as it is; logs count its lines from 1
    int part_count;
    const void *image; // if set, it is loaded instead
    size_t image_bytes;
} inlayi_source;

// One entry of one source, or why it is unavailable. Never changes once it is listed.
typedef struct inlayi_program {
    struct inlayi_program *next;
    char *name;
    char *content; // the text or the image
    size_t bytes;
    inlay_module module; // none if it shares an earlier program's module
    inlay_function function;
    inlay_status status;
} inlayi_program;

// An entry of a faster index to a program's function. Its creator appends the key, in the same
// allocation.
typedef struct inlayi_alias {
    struct inlayi_alias *next;
    inlay_function function;
} inlayi_alias;

enum { INLAYI_ALIAS_BUCKETS = 64 };

typedef struct inlayi_programs {
    inlayi_alias *aliases[INLAYI_ALIAS_BUCKETS]; // atomic
    inlayi_program *newest; // read without the lock, so that a compilation holds up no launch
    pthread_mutex_t lock;
    inlayi_builder builder;
} inlayi_programs;

// NULL if the device compiles no source.
static inline inlayi_programs *inlayi_programs_of(const inlay_device *device) {
    return (inlayi_programs *)inlayi_device_attached(device, INLAYI_PROGRAMS);
}

// Gives the device the cache in `folder`, which must outlive it, or none for NULL.
static inline void inlayi_programs_cache_in(inlay_device *device, const char *folder) {
    if (inlayi_programs_of(device))
        inlayi_programs_of(device)->builder.cache = inlayi_disk_cache_at(folder);
}

static inline void inlayi_program_free(inlayi_program *program) {
    (void)inlay_module_unload(program->module);
    free(program->name);
    free(program->content);
    free(program);
}

// Call it while the device can still unload modules. The programs need not have been opened.
static inline void inlayi_programs_close(inlay_device *device) {
    inlayi_programs *programs = inlayi_programs_of(device);
    if (!programs)
        return;
    for (inlayi_program *program = programs->newest, *next; program; program = next) {
        next = program->next;
        inlayi_program_free(program);
    }
    for (int bucket = 0; bucket < INLAYI_ALIAS_BUCKETS; bucket++) {
        for (inlayi_alias *alias = programs->aliases[bucket], *next; alias; alias = next) {
            next = alias->next;
            free(alias);
        }
    }
    pthread_mutex_destroy(&programs->lock);
    free(programs);
    inlayi_device_detach(device, INLAYI_PROGRAMS);
}

// For a backend's discovery. Loads nothing.
static inline inlay_status inlayi_programs_open(inlay_device *device, inlayi_compiler compiler) {
    static const inlayi_device_hooks hooks = {NULL, inlayi_programs_close};
    inlayi_programs *programs = INLAYI_NEW(inlayi_programs, 1);
    if (!programs)
        return inlayi_no_memory("a device's kernels");
    pthread_mutex_init(&programs->lock, NULL);
    programs->builder.compiler = compiler;
    (void)inlayi_device_attach(device, INLAYI_PROGRAMS, programs, &hooks);
    return inlay_ok();
}

INLAY_API inlay_status inlay_device_compiler(inlay_device *device, inlay_compiler_info *info) {
    inlayi_may_write(info);
    if (!device || !info)
        return inlay_error(INLAY_INVALID, "`%s` is null", device ? "info" : "device");
    INLAY_TRY(inlayi_check_device(device));
    inlayi_programs *programs = inlayi_programs_of(device);
    if (!programs)
        return inlayi_device_lacks(device, "compiler");
    pthread_mutex_lock(&programs->lock);
    inlayi_traps traps = inlayi_suspend_traps();
    inlay_status status = inlayi_builder_prepare(&programs->builder);
    inlayi_resume_traps(&traps);
    if (status.code == INLAY_OK) {
        info->name = programs->builder.compiler.name;
        info->version = programs->builder.compiler.version;
        info->library = programs->builder.compiler.path.text;
        info->architecture = programs->builder.compiler.architecture;
        info->cache = programs->builder.cache.folder;
        info->cache_status = programs->builder.cache_status;
    }
    pthread_mutex_unlock(&programs->lock);
    return status;
}

INLAY_API void inlay_device_searches(const inlay_device *device, char *text, size_t size) {
    const inlayi_programs *programs = device ? inlayi_programs_of(device) : NULL;
    (void)snprintf(text, size, "%s%s",
                   device && device->internal.gemm_search ? device->internal.gemm_search : "",
                   programs ? programs->builder.compiler.search.log : "");
}

// Compares contents, since a string's address may be reused once its call has returned.
static inline bool inlayi_program_holds(const inlayi_program *program,
                                        const inlayi_source *source) {
    if (source->image)
        return program->bytes == source->image_bytes &&
               memcmp(program->content, source->image, program->bytes) == 0;
    size_t done = 0;
    for (int i = 0; i < source->part_count; i++) {
        size_t length = strlen(source->parts[i]);
        if (length > program->bytes - done ||
            memcmp(program->content + done, source->parts[i], length) != 0)
            return false;
        done += length;
    }
    return done == program->bytes;
}

static inline const inlayi_program *inlayi_program_find(const inlayi_programs *programs,
                                                        const inlayi_source *source) {
    // Acquires all that was written to the programs before they were listed.
    const inlayi_program *program = __atomic_load_n(&programs->newest, __ATOMIC_ACQUIRE);
    while (program &&
           !(strcmp(program->name, source->name) == 0 && inlayi_program_holds(program, source)))
        program = program->next;
    return program;
}

// With a copy of the source, and no module yet. NULL if memory is short.
static inline inlayi_program *inlayi_program_new(const inlayi_source *source) {
    inlayi_program *program = INLAYI_NEW(inlayi_program, 1);
    if (!program)
        return NULL;
    int parts = source->image ? 0 : source->part_count;
    program->bytes = source->image ? source->image_bytes : 0;
    for (int i = 0; i < parts; i++)
        program->bytes += strlen(source->parts[i]);
    program->name = inlayi_strdup(source->name);
    program->content = INLAYI_NEW(char, program->bytes + 1);
    if (!program->name || !program->content) {
        inlayi_program_free(program);
        return NULL;
    }
    if (source->image)
        memcpy(program->content, source->image, program->bytes);
    for (int i = 0; i < parts; i++)
        inlayi_append(program->content, program->bytes + 1, "%s", source->parts[i]);
    return program;
}

static inline inlay_status inlayi_program_load(inlay_device *device, const inlayi_source *source,
                                               inlayi_program *program) {
    inlayi_programs *programs = inlayi_programs_of(device);
    const inlayi_program *holder = programs->newest;
    while (holder && !(holder->module.device && inlayi_program_holds(holder, source)))
        holder = holder->next;
    if (!holder && source->image)
        INLAY_TRY(inlay_module_load(device, source->image, source->image_bytes, &program->module));
    else if (!holder)
        INLAY_TRY(inlayi_build(&programs->builder, device, source->name, program->content,
                               &program->module));
    return inlay_module_function((holder ? holder : program)->module, source->name,
                                 &program->function);
}

// A lack of memory may be temporary, so that is the one failure that is not remembered.
static inline inlay_status inlayi_program_add(inlay_device *device, const inlayi_source *source) {
    inlayi_programs *programs = inlayi_programs_of(device);
    inlayi_program *program = inlayi_program_new(source);
    if (!program)
        return inlayi_no_memory("a kernel's source");
    inlayi_traps traps = inlayi_suspend_traps();
    inlay_status status = inlayi_program_load(device, source, program);
    inlayi_resume_traps(&traps);
    if (status.code == INLAY_OUT_OF_MEMORY) {
        inlayi_program_free(program);
        return status;
    }
    program->status = status;
    program->next = programs->newest;
    __atomic_store_n(&programs->newest, program, __ATOMIC_RELEASE);
    return inlay_ok();
}

// Compiles and loads a source once for each device, and remembers a failure too. The source is
// copied, and the device owns the function. Thread-safe, and cheap when repeated.
static inline inlay_status inlayi_program_function(inlay_device *device,
                                                   const inlayi_source *source,
                                                   inlay_function *function) {
    inlayi_programs *programs = inlayi_programs_of(device);
    const inlayi_program *program = NULL;
    if (!programs)
        return inlayi_device_lacks(device, "compiler");
    while (!(program = inlayi_program_find(programs, source))) {
        pthread_mutex_lock(&programs->lock);
        inlay_status status =
            inlayi_program_find(programs, source) ? inlay_ok() : inlayi_program_add(device, source);
        pthread_mutex_unlock(&programs->lock);
        INLAY_TRY(status);
    }
    if (program->status.code != INLAY_OK)
        return program->status;
    *function = program->function;
    return inlay_ok();
}

#endif
