// The affinity masks of all of a job's ranks on this node, whether or not they use Inlay. A
// launcher starts them from one process, each perhaps through a wrapper script, and /proc shows
// that tree.
#ifndef INLAYI_NODE_SIBLINGS_H
#define INLAYI_NODE_SIBLINGS_H

#include <dirent.h>

#include "cores.h"

typedef struct inlayi_process_status {
    int64_t parent; // 0 if unknown
    char name[16];
    inlayi_cores cores;
} inlayi_process_status;

static inline inlayi_process_status inlayi_process_status_of(const char *root, int64_t process) {
    inlayi_process_status status = INLAYI_ZERO;
    char line[INLAYI_MAX_PATH];
    (void)snprintf(line, sizeof line, "proc/%" PRId64 "/status", process);
    FILE *file = inlayi_sysfs_open(root, line);
    while (file && inlayi_read_line(file, line, (int)sizeof line)) {
        char *value = line;
        const char *key = inlayi_next_field(&value, '\t');
        if (strcmp(key, "Name:") == 0)
            inlayi_append(status.name, sizeof status.name, "%s", value);
        else if (strcmp(key, "PPid:") == 0)
            (void)inlayi_scan_count(value, &status.parent);
        else if (strcmp(key, "Cpus_allowed_list:") == 0)
            status.cores = inlayi_cores_parse(value);
    }
    if (file)
        (void)fclose(file);
    return status;
}

// Counts the children of `parent` that have this name, or any if it is NULL. `masks` receives the
// masks of the first `room` children.
static inline int inlayi_child_masks(const char *root, int64_t parent, const char *name,
                                     inlayi_cores *masks, int room) {
    char folder[INLAYI_MAX_PATH], list[300], word[24];
    int count = 0;
    (void)snprintf(folder, sizeof folder, "%s/proc/%" PRId64 "/task", root, parent);
    DIR *threads = opendir(folder);
    for (const struct dirent *thread; threads && (thread = readdir(threads));) {
        (void)snprintf(list, sizeof list, "%s/children", thread->d_name);
        FILE *file = thread->d_name[0] == '.' ? NULL : inlayi_sysfs_open(folder, list);
        for (int64_t id = 0; file && count <= room && fscanf(file, "%23s", word) == 1 &&
                             inlayi_scan_count(word, &id);) {
            const inlayi_process_status child = inlayi_process_status_of(root, id);
            if (name && strcmp(child.name, name) != 0)
                continue;
            if (count < room)
                masks[count] = child.cores;
            count++;
        }
        if (file)
            (void)fclose(file);
    }
    if (threads)
        (void)closedir(threads);
    return count;
}

// Fills in the masks of the node's `count` ranks, of which `process` is one and has the cores
// `mine`. False if /proc does not show exactly `count` ranks, or if the launcher's child is not
// bound as its rank is, in which case the other children's masks are unreliable too.
static inline bool inlayi_sibling_masks(const char *root, int64_t process, const inlayi_cores *mine,
                                        inlayi_cores *masks, int count) {
    const int most_wrappers = 4;
    for (int depth = 0; depth <= most_wrappers; depth++) {
        const inlayi_process_status branch = inlayi_process_status_of(root, process);
        if (branch.parent <= 0 || memcmp(&branch.cores, mine, sizeof *mine) != 0)
            return false;
        // By name first: mpirun has other children, which start the other nodes.
        if (inlayi_child_masks(root, branch.parent, branch.name, masks, count) == count ||
            inlayi_child_masks(root, branch.parent, NULL, masks, count) == count)
            return true;
        process = branch.parent;
    }
    return false;
}

#endif
