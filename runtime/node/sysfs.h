// Numbers from the kernel's small text files, under /sys and /proc.
//
// Where a function here or above takes a `root`, that is the folder that holds sys and proc: ""
// for the real ones.
#ifndef INLAYI_NODE_SYSFS_H
#define INLAYI_NODE_SYSFS_H

#include "../os/parse.h"

// Opens `folder`/`name` for reading, or gives NULL.
static inline FILE *inlayi_sysfs_open(const char *folder, const char *name) {
    char path[INLAYI_MAX_PATH];
    int length = snprintf(path, sizeof path, "%s/%s", folder, name);
    return length > 0 && length < (int)sizeof path ? fopen(path, "re") : NULL;
}

// Reads as much of a file as fits. An absent one reads as empty.
static inline void inlayi_sysfs_read(const char *folder, const char *name, char *text,
                                     size_t size) {
    FILE *file = inlayi_sysfs_open(folder, name);
    text[file ? fread(text, 1, size - 1, file) : 0] = '\0';
    if (file)
        (void)fclose(file);
}

// The number that a file starts with. An absent file, "max" and "-1" all give `otherwise`.
static inline int64_t inlayi_sysfs_number(const char *folder, const char *name, int64_t otherwise) {
    char text[32];
    inlayi_sysfs_read(folder, name, text, sizeof text);
    int64_t number = 0;
    return inlayi_scan_count(text, &number) ? number : otherwise;
}

// The number on the line of `table` whose first word is `key`.
static inline int64_t inlayi_sysfs_field(const char *table, const char *key, int64_t otherwise) {
    for (const char *at = strstr(table, key); at; at = strstr(at + 1, key)) {
        const char *end = at + strlen(key);
        int64_t number = 0;
        if ((at == table || at[-1] == '\n') && *end == ' ' &&
            inlayi_scan_count(end + strspn(end, " "), &number))
            return number;
    }
    return otherwise;
}

#endif
