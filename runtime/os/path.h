// Paths of up to INLAYI_MAX_PATH bytes, and where their symbolic links lead.
#ifndef INLAYI_OS_PATH_H
#define INLAYI_OS_PATH_H

#include "file.h"
#include "parse.h"

// Replaces what follows the first `keep` bytes of `path`. False, with errno set, if it is too long.
static inline bool inlayi_path_set(char *path, size_t keep, const char *tail) {
    size_t size = strlen(tail) + 1;
    if (keep + size > INLAYI_MAX_PATH) {
        errno = ENAMETOOLONG;
        return false;
    }
    memcpy(path + keep, tail, size);
    return true;
}

static inline size_t inlayi_path_folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash - path) + 1 : 0;
}

// The path of `leaf` in the folder that holds `path`.
static inline bool inlayi_path_beside(const char *path, const char *leaf, char *beside) {
    return inlayi_path_set(beside, 0, path) &&
           inlayi_path_set(beside, inlayi_path_folder_length(beside), leaf);
}

static inline const char *inlayi_temporary_folder(void) {
    const char *folder = inlayi_variable("TMPDIR");
    return folder ? folder : "/tmp";
}

static inline bool inlayi_same_file(const struct stat *one, const struct stat *other) {
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

// N if the path is /proc/PID/fd/N, however its folder is spelled; else -1.
static inline int inlayi_path_proc_descriptor(const char *path) {
    char folder[INLAYI_MAX_PATH];
    struct stat facts, proc;
    int64_t number = 0;
    bool found =
        inlayi_parse_count(path + inlayi_path_folder_length(path), 0, INT32_MAX, &number) &&
        inlayi_path_beside(path, "../fd", folder) && stat(folder, &facts) == 0 &&
        stat("/proc/self/fd", &proc) == 0 && facts.st_dev == proc.st_dev;
    return found ? (int)number : -1;
}

// Follows symbolic links, but not a descriptor's link in /proc: a path that names a stream does not
// name the file behind it.
static inline bool inlayi_path_follow(const char *path, char *followed) {
    enum { MAX_LINKS = 40 };
    char link[INLAYI_MAX_PATH];
    bool fits = inlayi_path_set(followed, 0, path);
    for (int i = 0; fits && i < MAX_LINKS && inlayi_path_proc_descriptor(followed) < 0; i++) {
        ssize_t length = inlayi_readlink(followed, link, sizeof link - 1);
        if (length < 0)
            break;
        link[length] = '\0';
        fits =
            inlayi_path_set(followed, *link == '/' ? 0 : inlayi_path_folder_length(followed), link);
    }
    return fits;
}

// The descriptor that a path such as /dev/stdout or /dev/fd/3 leads to, open or not; else -1.
static inline int inlayi_path_descriptor(const char *path) {
    char followed[INLAYI_MAX_PATH];
    return inlayi_path_follow(path, followed) ? inlayi_path_proc_descriptor(followed) : -1;
}

#endif
