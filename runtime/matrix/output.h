// An output file that all ranks write, and that appears whole or not at all: they write a temporary
// file beside it, which rank 0 then renames.
#ifndef INLAYI_MATRIX_OUTPUT_H
#define INLAYI_MATRIX_OUTPUT_H

#include "../os/file.h"
#include "../os/libc.h"
#include "collective.h"

typedef struct inlayi_output {
    inlayi_file file;
    char draft[INLAYI_MAX_PATH];  // what the ranks write
    char target[INLAYI_MAX_PATH]; // on rank 0, the draft's final name; empty if written in place
    int mode;                     // the permissions of the file that it replaces, or -1
} inlayi_output;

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

// Follows symbolic links, so that the rename replaces the file and not a link to it.
static inline bool inlayi_path_follow(const char *path, char *followed) {
    enum { MAX_LINKS = 40 };
    char link[INLAYI_MAX_PATH];
    bool fits = inlayi_path_set(followed, 0, path);
    for (int i = 0; fits && i < MAX_LINKS; i++) {
        ssize_t length = inlayi_readlink(followed, link, sizeof link - 1);
        if (length < 0)
            break;
        link[length] = '\0';
        fits =
            inlayi_path_set(followed, *link == '/' ? 0 : inlayi_path_folder_length(followed), link);
    }
    return fits;
}

// Makes the draft, with room for `bytes` where the file system can reserve it.
static inline inlay_status inlayi_output_create(inlayi_output *output, const char *path,
                                                int64_t bytes) {
    char target[INLAYI_MAX_PATH], leaf[32];
    uint64_t unique = inlayi_hash((uint64_t)getpid(), (uint64_t)(inlayi_now() * 1e9));
    (void)snprintf(leaf, sizeof leaf, ".inlay-%016" PRIx64, unique);
    if (!inlayi_path_follow(path, target) || !inlayi_path_set(output->draft, 0, target) ||
        !inlayi_path_set(output->draft, inlayi_path_folder_length(target), leaf))
        return inlayi_file_error("write", path);
    int descriptor = open(output->draft, O_WRONLY | O_CREAT | O_EXCL | INLAYI_O_CLOEXEC,
                          output->mode < 0 ? 0666 : 0600);
    if (descriptor < 0)
        return inlayi_file_error("write", path);
    (void)inlayi_path_set(output->target, 0, target);
    inlay_status status = inlay_ok();
    if (inlayi_fallocate(descriptor, 0, 0, bytes) != 0 &&
        (errno == ENOSPC || errno == EDQUOT || errno == EFBIG))
        status = inlay_error(INLAY_FAILED, "cannot write %s to %s: %s", inlayi_bytes(bytes).text,
                             path, strerror(errno));
    (void)close(descriptor);
    return status;
}

// Rank 0 decides what the ranks will write.
static inline inlay_status inlayi_output_choose(inlayi_output *output, const char *path,
                                                int64_t bytes) {
    struct stat facts;
    if (!*path)
        return inlay_error(INLAY_INVALID, "the name of the output file is empty");
    if (stat(path, &facts) != 0)
        return errno == ENOENT ? inlayi_output_create(output, path, bytes)
                               : inlayi_file_error("write", path);
    // A rename would put a regular file where the null device was.
    if (S_ISCHR(facts.st_mode))
        return inlayi_path_set(output->draft, 0, path) ? inlay_ok()
                                                       : inlayi_file_error("write", path);
    if (!S_ISREG(facts.st_mode))
        return inlay_error(INLAY_INVALID, "cannot write %s: it is %s, not a regular file", path,
                           S_ISDIR(facts.st_mode) ? "a directory" : "a pipe or a device");
    if (access(path, W_OK) != 0)
        return inlayi_file_error("write", path);
    output->mode = (int)(facts.st_mode & 0777);
    return inlayi_output_create(output, path, bytes);
}

static inline inlay_status inlayi_output_join(inlayi_output *output, const char *path, int rank) {
    int descriptor = open(output->draft, O_WRONLY | O_NOCTTY | INLAYI_O_CLOEXEC);
    if (descriptor < 0 && errno == ENOENT && rank != 0)
        return inlay_error(INLAY_INVALID, "cannot write %s: all ranks must share its folder", path);
    if (descriptor < 0)
        return inlayi_file_error("write", path);
    output->file.name = path;
    output->file.descriptor = descriptor;
    if (lseek(descriptor, 0, SEEK_CUR) < 0)
        return inlay_error(INLAY_INVALID, "cannot write %s: it is a device that cannot seek", path);
    return inlay_ok();
}

// Leaves things as they were before the output was opened.
static inline void inlayi_output_discard(inlayi_output *output) {
    (void)inlayi_file_close(&output->file);
    if (*output->target)
        (void)unlink(output->draft);
}

// Opens `output->file` on every rank for a file of `bytes`. Collective. After success, every rank
// commits or every rank discards. `path` must outlive the output.
static inline inlay_status inlayi_output_open(const inlayi_transport *transport, const char *path,
                                              int64_t bytes, inlayi_output *output) {
    memset(output, 0, sizeof *output);
    output->mode = -1;
    inlay_status status = inlayi_ask_root(
        transport, transport->rank == 0 ? inlayi_output_choose(output, path, bytes) : inlay_ok(),
        output->draft, (int)sizeof output->draft);
    if (status.code == INLAY_OK)
        status = inlayi_agree(transport, inlayi_output_join(output, path, transport->rank));
    if (status.code != INLAY_OK)
        inlayi_output_discard(output);
    return status;
}

// A network file system may report a full disk only now. Devices have nothing to flush.
static inline inlay_status inlayi_output_flush(inlayi_output *output) {
    const char *path = output->file.name;
    if (output->mode >= 0)
        (void)inlayi_fchmod(output->file.descriptor, (mode_t)output->mode);
    if ((inlayi_fsync(output->file.descriptor) != 0 && errno != EINVAL) ||
        !inlayi_file_close(&output->file))
        return inlayi_file_error("write", path);
    return inlay_ok();
}

// Gives the file its name, or discards it if any rank's writes were lost. Collective.
static inline inlay_status inlayi_output_commit(const inlayi_transport *transport,
                                                inlayi_output *output) {
    const char *path = output->file.name;
    inlay_status status = inlayi_agree(transport, inlayi_output_flush(output));
    if (status.code == INLAY_OK && *output->target && rename(output->draft, output->target) != 0)
        status = inlayi_file_error("write", path);
    if (status.code != INLAY_OK)
        inlayi_output_discard(output);
    return inlayi_ask_root(transport, status, NULL, 0);
}

#endif
