#include "tools/pblas/device_memory.h"

#include "tools/pblas/libraries.h"
#include "tools/pblas/library_calls.h"
#include "tools/pblas/report.h"

enum { A, B, C, OPERANDS };

typedef struct runtime {
    bool tried;
    bool usable; // Atomic. `found` is set before it.
    inlay_discovery found;
} runtime;

static struct {
    const inlay_backend *backends;
    const inlay_options *options;
    uint64_t libraries_seen; // Atomic. The runtimes are set before it.
    bool any_usable;         // Atomic.
    pthread_mutex_t lock;    // held while looking for runtimes
    double seconds;          // spent under the lock
    runtime runtimes[INLAYI_BUILTIN_BACKENDS];
} process = {.lock = PTHREAD_MUTEX_INITIALIZER};

void device_memory_start(const inlay_backend *backends, const inlay_options *options) {
    process.backends = backends;
    process.options = options;
}

// A runtime that does not open has no device, and so no memory.
static void open_loaded_runtimes(uint64_t libraries) {
    pthread_mutex_lock(&process.lock);
    const double start = inlayi_now();
    library each;
    for (int i = 0; library_at(i, &each); i++) {
        int index = inlayi_backend_of_runtime(each.name);
        runtime *gpus = &process.runtimes[index];
        if (index == CPU_INDEX || gpus->tried)
            continue;
        gpus->tried = true;
        if (inlayi_backend_open(&process.backends[index], process.options, &gpus->found).code ==
            INLAY_OK) {
            __atomic_store_n(&gpus->usable, true, __ATOMIC_RELEASE);
            __atomic_store_n(&process.any_usable, true, __ATOMIC_RELEASE);
        }
    }
    process.seconds += inlayi_now() - start;
    __atomic_store_n(&process.libraries_seen, libraries, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&process.lock);
}

double device_memory_discovery_time(void) {
    pthread_mutex_lock(&process.lock);
    const double seconds = process.seconds;
    pthread_mutex_unlock(&process.lock);
    return seconds;
}

static inlay_device *owner_among(const inlay_discovery *found, const void *address) {
    for (int i = 0; i < found->device_count; i++) {
        inlay_memory kind = inlay_locate(&found->devices[i], address);
        if (kind != INLAY_MEMORY_OTHER_DEVICE)
            return kind == INLAY_MEMORY_DEVICE ? &found->devices[i] : NULL;
    }
    return NULL;
}

static inlay_device *owner_of(const void *address) {
    inlay_device *owner = NULL;
    for (int i = 0; !owner && i < INLAYI_BUILTIN_BACKENDS; i++)
        if (__atomic_load_n(&process.runtimes[i].usable, __ATOMIC_ACQUIRE))
            owner = owner_among(&process.runtimes[i].found, address);
    return owner;
}

bool device_memory_find(const operation *call, int rank, device_operands *operands) {
    uint64_t libraries = libraries_loaded();
    if (libraries != __atomic_load_n(&process.libraries_seen, __ATOMIC_ACQUIRE))
        open_loaded_runtimes(libraries);

    if (!__atomic_load_n(&process.any_usable, __ATOMIC_ACQUIRE))
        return false;
    const inlay_matrix *matrices[OPERANDS] = {&call->desc.a, &call->desc.b, &call->desc.c};
    bool any = false;
    operands->rank = rank;
    for (int i = 0; i < OPERANDS; i++) {
        const inlay_matrix *matrix = matrices[i];
        inlay_device *owner = matrix->local ? owner_of(matrix->local) : NULL;
        operands->parts[i].device = NULL;
        if (!owner || inlay_local_rows(matrix, rank) == 0 || inlay_local_columns(matrix, rank) == 0)
            continue;
        device_operand *part = &operands->parts[i];
        *part = (device_operand){.device = owner};
        part->mask = library_mask_of(call, matrix, rank, &part->mask_room);
        any = true;
    }
    return any;
}

// On a device without a default stream, wrapping fails and a new stream is used.
static inlay_status default_stream(inlay_device *device, inlay_stream *stream) {
    inlay_status wrapped = inlay_stream_wrap(device, NULL, stream);
    return wrapped.code == INLAY_INVALID ? inlay_stream_create(device, stream) : wrapped;
}

static bool reaches(const inlay_context *context, const void *address) {
    for (int i = 1; context && i < inlay_device_count(context); i++)
        if (inlay_locate(inlay_device_at(context, i), address) == INLAY_MEMORY_DEVICE)
            return true;
    return false;
}

inlay_status device_memory_fetch(device_operands *operands, const inlay_context *context,
                                 bool copies_all, bool reads_c, inlay_gemm_desc *desc) {
    inlay_matrix *matrices[OPERANDS] = {&desc->a, &desc->b, &desc->c};
    for (int i = 0; i < OPERANDS; i++) {
        device_operand *part = &operands->parts[i];
        inlay_device *device = part->device;
        if (!device)
            continue;
        part->copied = copies_all || !reaches(context, matrices[i]->local);
        if (part->copied && context && !copies_all)
            report_note("operands on %s device %d went through the host, because it is not one "
                        "of this rank's GPUs; see INLAY_GPUS",
                        device->info.backend, device->info.index);
        if (part->copied)
            INLAY_TRY(inlayi_host_copy_open(device, matrices[i], operands->rank, &part->copy));
        inlay_stream stream = {0};
        INLAY_TRY(default_stream(device, &stream));
        INLAY_TRY(part->copied && (i != C || reads_c)
                      ? inlayi_host_copy_move(&part->copy, false, part->mask, stream)
                      : inlay_stream_destroy(stream));
    }
    return inlay_ok();
}

inlay_status device_memory_return(device_operands *operands) {
    const device_operand *c = &operands->parts[C];
    if (c->device && c->copied) {
        inlay_stream stream = {0};
        INLAY_TRY(default_stream(c->device, &stream));
        INLAY_TRY(inlayi_host_copy_move(&c->copy, true, c->mask, stream));
    }
    for (int i = 0; i < OPERANDS; i++)
        if (operands->parts[i].device)
            inlayi_host_copy_close(&operands->parts[i].copy);
    return inlay_ok();
}

void device_memory_trim(void) {
    for (int i = 0; i < INLAYI_BUILTIN_BACKENDS; i++) {
        const runtime *gpus = &process.runtimes[i];
        const bool usable = __atomic_load_n(&gpus->usable, __ATOMIC_ACQUIRE);
        for (int j = 0; usable && j < gpus->found.device_count; j++)
            inlayi_device_trim(&gpus->found.devices[j]);
    }
}

void device_memory_forked(void) {
    pthread_mutex_init(&process.lock, NULL);
}

void device_memory_stop(void) {
    for (int i = 0; i < INLAYI_BUILTIN_BACKENDS; i++)
        if (process.runtimes[i].usable)
            process.backends[i].close(&process.runtimes[i].found);
    memset(process.runtimes, 0, sizeof process.runtimes);
    process.libraries_seen = 0;
    process.any_usable = false;
}
