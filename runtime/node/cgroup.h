// The limits that control groups, version 1 or 2, put on this process. A limit may sit on any
// ancestor of its own group: Slurm puts it on the job or the step, and the process in a task below.
#ifndef INLAYI_NODE_CGROUP_H
#define INLAYI_NODE_CGROUP_H

#include "sysfs.h"

typedef struct inlayi_cgroup {
    char folder[INLAYI_MAX_PATH];
    size_t mount_length; // of the part of `folder` that is the mount point
    bool v2;
} inlayi_cgroup;

// Cuts the text up to `separator` off the front of `*rest`. Past the end it gives "".
static inline char *inlayi_next_field(char **rest, char separator) {
    char *start = *rest, *end = strchr(start, separator);
    *rest = end ? end + 1 : start + strlen(start);
    if (end)
        *end = '\0';
    return start;
}

static inline bool inlayi_read_line(FILE *file, char *line, int size) {
    if (!fgets(line, size, file))
        return false;
    line[strcspn(line, "\n")] = '\0';
    return true;
}

// The mount table writes spaces and backslashes as \ooo.
static inline char *inlayi_unescape_mount(char *path) {
    char *to = path;
    for (const char *from = path; *from; from++) {
        if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to++ = (char)((from[1] - '0') * 64 + (from[2] - '0') * 8 + (from[3] - '0'));
            from += 3;
        } else {
            *to++ = *from;
        }
    }
    *to = '\0';
    return path;
}

// This process's group within the controller's hierarchy. Where both versions are mounted, a
// controller that version 1 lists belongs to it.
static inline bool inlayi_cgroup_name(const char *root, const char *controller,
                                      char name[INLAYI_MAX_PATH], bool *v2) {
    FILE *file = inlayi_sysfs_open(root, "proc/self/cgroup");
    if (!file)
        return false;
    bool found = false;
    char line[INLAYI_MAX_PATH];
    while ((!found || *v2) && inlayi_read_line(file, line, (int)sizeof line)) {
        char *rest = line; // id:controllers:name
        (void)inlayi_next_field(&rest, ':');
        const char *controllers = inlayi_next_field(&rest, ':');
        if (*rest == '/' && (!*controllers || inlayi_has_item(controllers, controller))) {
            memcpy(name, rest, strlen(rest) + 1);
            *v2 = !*controllers;
            found = true;
        }
    }
    (void)fclose(file);
    return found;
}

// Sets the group's folder, if this line of the mount table shows it. The line reads
// "id parent device subtree point options... - type source controllers".
static inline bool inlayi_cgroup_in_mount(const char *root, const char *controller,
                                          const char *name, char *line, inlayi_cgroup *group) {
    char *tail = strstr(line, group->v2 ? " - cgroup2 " : " - cgroup ");
    if (!tail || (!group->v2 && !inlayi_has_item(strrchr(tail, ' ') + 1, controller)))
        return false;
    for (int skipped = 0; skipped < 3; skipped++)
        (void)inlayi_next_field(&line, ' ');
    const char *subtree = inlayi_unescape_mount(inlayi_next_field(&line, ' '));
    const char *point = inlayi_unescape_mount(inlayi_next_field(&line, ' '));

    // A container mounts only its own part of the hierarchy.
    size_t hidden = strcmp(subtree, "/") == 0 ? 0 : strlen(subtree);
    if (strncmp(name, subtree, hidden) != 0 || (name[hidden] && name[hidden] != '/'))
        return false;
    const char *below = strcmp(name + hidden, "/") == 0 ? "" : name + hidden;
    int length = snprintf(group->folder, sizeof group->folder, "%s%s%s", root, point, below);
    group->mount_length = strlen(root) + strlen(point);
    return length > 0 && length < (int)sizeof group->folder;
}

static inline bool inlayi_cgroup_find(const char *root, const char *controller,
                                      inlayi_cgroup *group) {
    char name[INLAYI_MAX_PATH], line[INLAYI_MAX_PATH];
    if (!inlayi_cgroup_name(root, controller, name, &group->v2))
        return false;
    FILE *file = inlayi_sysfs_open(root, "proc/self/mountinfo");
    if (!file)
        return false;
    bool found = false;
    while (!found && inlayi_read_line(file, line, (int)sizeof line))
        found = inlayi_cgroup_in_mount(root, controller, name, line, group);
    (void)fclose(file);
    return found;
}

// Moves to the parent. False at the top.
static inline bool inlayi_cgroup_up(inlayi_cgroup *group) {
    char *slash = strrchr(group->folder + group->mount_length, '/');
    if (slash)
        *slash = '\0';
    return slash != NULL;
}

// These read one group alone, and give INT64_MAX where it has no limit.
static inline int64_t inlayi_cgroup_memory_limit(const inlayi_cgroup *group) {
    return inlayi_sysfs_number(group->folder, group->v2 ? "memory.max" : "memory.limit_in_bytes",
                               INT64_MAX);
}

// The quota of processor time, rounded up to whole cores.
static inline int64_t inlayi_cgroup_core_limit(const inlayi_cgroup *group) {
    int64_t quota = 0, period = 0;
    if (group->v2) {
        char text[64]; // "quota period"
        inlayi_sysfs_read(group->folder, "cpu.max", text, sizeof text);
        const char *end = inlayi_scan_count(text, &quota);
        if (end && *end == ' ')
            (void)inlayi_scan_count(end + 1, &period);
    } else {
        quota = inlayi_sysfs_number(group->folder, "cpu.cfs_quota_us", 0);
        period = quota ? inlayi_sysfs_number(group->folder, "cpu.cfs_period_us", 0) : 0;
    }
    return quota && period ? inlayi_divide_up(quota, period) : INT64_MAX;
}

// Bytes charged to the group, less the page cache, which the kernel drops before it kills. The
// file lists are counted and not "cache", as that includes shared memory, which cannot be dropped.
static inline int64_t inlayi_cgroup_memory_used(const inlayi_cgroup *group) {
    bool v2 = group->v2;
    char table[4096];
    inlayi_sysfs_read(group->folder, "memory.stat", table, sizeof table);
    int64_t used =
        inlayi_sysfs_number(group->folder, v2 ? "memory.current" : "memory.usage_in_bytes", 0);
    int64_t active = inlayi_sysfs_field(table, v2 ? "active_file" : "total_active_file", 0);
    int64_t inactive = inlayi_sysfs_field(table, v2 ? "inactive_file" : "total_inactive_file", 0);
    return inlayi_max(inlayi_max(used - active, 0) - inactive, 0);
}

#endif
