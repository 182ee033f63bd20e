// Sets of cores, and the set that this process may use. A "core" is what the kernel schedules on,
// so each hardware thread counts as one.
#ifndef INLAYI_NODE_CORES_H
#define INLAYI_NODE_CORES_H

#include <dlfcn.h>
#include <unistd.h>

#include <inlay/options.h>

#include "../os/libc.h"
#include "cgroup.h"

// libc's cpu_set_t stops at 1024.
typedef struct inlayi_cores {
    uint64_t words[INLAY_MAX_CORES / 64];
} inlayi_cores;

extern int inlayi_sched_getaffinity(int thread, size_t bytes,
                                    inlayi_cores *cores) __asm__("sched_getaffinity");
extern int inlayi_sched_setaffinity(int thread, size_t bytes,
                                    const inlayi_cores *cores) __asm__("sched_setaffinity");

static inline bool inlayi_cores_has(const inlayi_cores *cores, int core) {
    return (cores->words[core / 64] >> (core % 64)) & 1;
}

static inline void inlayi_cores_add(inlayi_cores *cores, int64_t first, int64_t last) {
    for (int64_t core = inlayi_max(first, 0); core <= last && core < INLAY_MAX_CORES; core++)
        cores->words[core / 64] |= UINT64_C(1) << (core % 64);
}

static inline int inlayi_cores_count(const inlayi_cores *cores) {
    int count = 0;
    for (int i = 0; i < INLAYI_LENGTH(cores->words); i++)
        count += __builtin_popcountll(cores->words[i]);
    return count;
}

static inline bool inlayi_cores_overlap(const inlayi_cores *a, const inlayi_cores *b) {
    for (int i = 0; i < INLAYI_LENGTH(a->words); i++)
        if (a->words[i] & b->words[i])
            return true;
    return false;
}

// Reads the kernel's notation, "0-3,8".
static inline inlayi_cores inlayi_cores_parse(const char *list) {
    inlayi_cores cores = INLAYI_ZERO;
    for (const char *item = list; item; item = inlayi_next_item(item)) {
        int64_t first = 0, last = 0;
        const char *end = inlayi_scan_count(item, &first);
        if (end)
            inlayi_cores_add(&cores, first,
                             *end == '-' && inlayi_scan_count(end + 1, &last) ? last : first);
    }
    return cores;
}

static inline inlayi_cores inlayi_cores_read(const char *folder, const char *name) {
    char list[4096];
    inlayi_sysfs_read(folder, name, list, sizeof list);
    return inlayi_cores_parse(list);
}

static inline int inlayi_online_cores(void) {
    return (int)inlayi_max(sysconf(_SC_NPROCESSORS_ONLN), 1);
}

// The calling thread's affinity, or every core if a sandbox forbids the query.
static inline inlayi_cores inlayi_thread_cores(void) {
    inlayi_cores cores = INLAYI_ZERO;
    if (inlayi_sched_getaffinity(0, sizeof cores, &cores) != 0)
        inlayi_cores_add(&cores, 0, inlayi_online_cores() - 1);
    return cores;
}

// Adds the cores of every place, if `library` is or holds an OpenMP runtime.
static inline void inlayi_cores_add_places(inlayi_cores *cores, void *library) {
    void *symbols[] = {dlsym(library, "omp_get_num_places"),
                       dlsym(library, "omp_get_place_num_procs"),
                       dlsym(library, "omp_get_place_proc_ids")};
    if (!symbols[0] || !symbols[1] || !symbols[2])
        return;
    struct {
        int (*places)(void);
        int (*size)(int place);
        void (*list)(int place, int *ids);
    } openmp;
    memcpy(&openmp, symbols, sizeof openmp);
    for (int place = 0; place < openmp.places(); place++) {
        int size = openmp.size(place), *ids = INLAYI_NEW(int, size);
        if (!ids)
            return;
        openmp.list(place, ids);
        for (int i = 0; i < size; i++)
            inlayi_cores_add(cores, ids[i], ids[i]);
        free(ids);
    }
}

static inline bool inlayi_openmp_may_bind(void) {
    return inlayi_variable("OMP_PROC_BIND") || inlayi_variable("OMP_PLACES") ||
           inlayi_variable("GOMP_CPU_AFFINITY") || inlayi_variable("KMP_AFFINITY");
}

// An OpenMP runtime that binds its threads narrows the main thread to one place, GNU's even before
// main. Its place list still holds the process's original cores. Querying the list initialises the
// runtime, which binds this thread, so it is queried only if the thread may have been narrowed.
static inline inlayi_cores inlayi_process_cores(void) {
    inlayi_cores cores = inlayi_thread_cores();
    if (!inlayi_openmp_may_bind() || inlayi_cores_count(&cores) >= inlayi_online_cores())
        return cores;

    // NULL is the global scope. The names find a runtime that a plug-in has loaded privately.
    const char *const names[] = {NULL, "libgomp.so.1", "libomp.so.5", "libomp.so", "libiomp5.so"};
    for (int i = 0; i < INLAYI_LENGTH(names); i++) {
        void *library = dlopen(names[i], RTLD_LAZY | INLAYI_RTLD_NOLOAD);
        if (library) {
            inlayi_cores_add_places(&cores, library);
            (void)dlclose(library);
        }
    }
    return cores;
}

// How many cores a process here has if nothing binds it: the cpuset's, else `otherwise`.
static inline int inlayi_unbound_cores(const char *root, int otherwise) {
    inlayi_cgroup group;
    for (bool more = inlayi_cgroup_find(root, "cpuset", &group); more;
         more = inlayi_cgroup_up(&group)) {
        inlayi_cores cores = inlayi_cores_read(group.folder, group.v2 ? "cpuset.cpus.effective"
                                                                      : "cpuset.effective_cpus");
        if (inlayi_cores_count(&cores) > 0)
            return inlayi_cores_count(&cores);
    }
    return otherwise;
}

// The tightest quota of processor time, in cores, or INT64_MAX.
static inline int64_t inlayi_core_quota(const char *root) {
    int64_t quota = INT64_MAX;
    inlayi_cgroup group;
    for (bool more = inlayi_cgroup_find(root, "cpu", &group); more; more = inlayi_cgroup_up(&group))
        quota = inlayi_min(quota, inlayi_cgroup_core_limit(&group));
    return quota;
}

#endif
