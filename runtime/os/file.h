// Files by descriptor and offset. See libc.h for why some calls are declared here.
#ifndef INLAYI_OS_FILE_H
#define INLAYI_OS_FILE_H

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base.h"

enum { INLAYI_O_CLOEXEC = 02000000 };

extern ssize_t inlayi_pread(int descriptor, void *data, size_t bytes,
                            int64_t offset) __asm__("pread");
extern ssize_t inlayi_pwrite(int descriptor, const void *data, size_t bytes,
                             int64_t offset) __asm__("pwrite");
extern int inlayi_fallocate(int descriptor, int mode, int64_t offset,
                            int64_t bytes) __asm__("fallocate");
extern int inlayi_fchmod(int descriptor, mode_t mode) __asm__("fchmod");
extern int inlayi_fsync(int descriptor) __asm__("fsync");
extern ssize_t inlayi_readlink(const char *path, char *target, size_t size) __asm__("readlink");

typedef struct inlayi_file {
    const char *name; // for messages, and NULL if the file is not open; the caller keeps it alive
    int descriptor;
    bool only_on_rank_0; // the other ranks have only its name
} inlayi_file;

// Describes errno. A path that cannot be used is the caller's mistake; the rest is the system's.
static inline inlay_status inlayi_file_error(const char *action, const char *name) {
    int error = errno;
    bool bad_path = error == ENOENT || error == ENOTDIR || error == EISDIR || error == EACCES ||
                    error == EPERM || error == EROFS || error == ELOOP || error == ENAMETOOLONG;
    return inlay_error(bad_path ? INLAY_INVALID : INLAY_FAILED, "cannot %s %s: %s", action, name,
                       strerror(error));
}

// Opens a regular file for reading, and gives its size.
static inline inlay_status inlayi_file_open(const char *path, inlayi_file *file, int64_t *bytes) {
    struct stat facts;
    // Look first, because opening a pipe would wait for its writer.
    if (stat(path, &facts) != 0)
        return inlayi_file_error("open", path);
    if (!S_ISREG(facts.st_mode))
        return inlay_error(INLAY_INVALID, "%s is %s, not a regular file", path,
                           S_ISDIR(facts.st_mode) ? "a directory" : "a pipe or a device");
    int descriptor = open(path, O_RDONLY | INLAYI_O_CLOEXEC);
    if (descriptor < 0)
        return inlayi_file_error("open", path);
    file->name = path;
    file->descriptor = descriptor;
    *bytes = facts.st_size;
    return inlay_ok();
}

// False, with errno set, if earlier writes turn out to have failed. A file that is not open is
// fine.
static inline bool inlayi_file_close(inlayi_file *file) {
    bool closed = !file->name || file->descriptor < 0 || close(file->descriptor) == 0;
    file->name = NULL;
    return closed;
}

static inline inlay_status inlayi_file_read(const inlayi_file *file, void *data, int64_t bytes,
                                            int64_t offset) {
    for (int64_t done = 0; done < bytes;) {
        ssize_t count = inlayi_pread(file->descriptor, (char *)data + done, (size_t)(bytes - done),
                                     offset + done);
        if (count == 0)
            return inlay_error(INLAY_INVALID, "%s is truncated: it has no byte %" PRId64,
                               file->name, offset + done);
        if (count < 0 && errno != EINTR)
            return inlayi_file_error("read", file->name);
        done += inlayi_max(count, 0);
    }
    return inlay_ok();
}

static inline inlay_status inlayi_file_write(const inlayi_file *file, const void *data,
                                             int64_t bytes, int64_t offset) {
    for (int64_t done = 0; done < bytes;) {
        ssize_t count = inlayi_pwrite(file->descriptor, (const char *)data + done,
                                      (size_t)(bytes - done), offset + done);
        if (count == 0)
            errno = ENOSPC;
        if (count <= 0 && errno != EINTR)
            return inlayi_file_error("write", file->name);
        done += inlayi_max(count, 0);
    }
    return inlay_ok();
}

#endif
