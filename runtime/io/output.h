// An output file that all ranks write, and that appears whole or not at all: they write a temporary
// file beside it, which rank 0 then renames.
//
// On one node, where the file system allows, the temporary file has no name until it is complete,
// so not even a killed job leaves it behind. The ranks reach it through rank 0's descriptor in
// /proc. Otherwise it is a draft (draft.h).
//
// A stream, such as /dev/stdout, is never replaced: rank 0 alone writes to it, in order.
#ifndef INLAYI_IO_OUTPUT_H
#define INLAYI_IO_OUTPUT_H

#include "../os/stream.h"
#include "collective.h"
#include "draft.h"

extern int inlayi_linkat(int from_folder, const char *from, int to_folder, const char *to,
                         int flags) __asm__("linkat");

enum { INLAYI_AT_FDCWD = -100, INLAYI_AT_SYMLINK_FOLLOW = 0x400 };

// O_TMPFILE differs between architectures. Without it, opening a folder for writing simply fails.
#ifdef __O_TMPFILE
enum { INLAYI_O_TMPFILE = __O_TMPFILE };
#else
enum { INLAYI_O_TMPFILE = 0 };
#endif

typedef enum inlayi_output_kind {
    INLAYI_OUTPUT_FILE,
    INLAYI_OUTPUT_DEVICE, // `temporary` is the output itself
    INLAYI_OUTPUT_STREAM  // open on rank 0 only
} inlayi_output_kind;

// Chosen by rank 0, and broadcast.
typedef struct inlayi_output_plan {
    char temporary[INLAYI_MAX_PATH];
    inlayi_output_kind kind;
    int mode; // the permissions of the file that it replaces, or -1
} inlayi_output_plan;

typedef struct inlayi_output {
    inlayi_file file;
    inlayi_output_plan plan;
    char target[INLAYI_MAX_PATH]; // on rank 0, the final name
    int held;                     // on rank 0, the temporary file, locked until its rename; else -1
    bool unnamed;
    bool has_temporary; // a file named `plan.temporary` may exist, and is ours to remove
} inlayi_output;

// Async-signal-safe. Any rank may remove the temporary file, since a launcher may kill the others.
static inline void inlayi_output_abandon(const inlayi_output *output) {
    if (__atomic_load_n(&output->has_temporary, __ATOMIC_ACQUIRE))
        (void)unlink(output->plan.temporary);
}

// Follows symbolic links, so that the rename replaces the file and not a link to it.
static inline inlay_status inlayi_output_name_temporary(inlayi_output *output, const char *path) {
    if (!inlayi_path_follow(path, output->target) ||
        !inlayi_path_beside(output->target, inlayi_draft_new_name().text, output->plan.temporary))
        return inlayi_file_error("write", path);
    inlayi_drafts_remove_stale(output->target, inlayi_draft_random());
    return inlay_ok();
}

// Rank 0 decides what the ranks will write.
static inline inlay_status inlayi_output_choose(inlayi_output *output, const char *path) {
    struct stat facts;
    output->plan.mode = -1;
    if (!*path)
        return inlay_error(INLAY_INVALID, "the name of the output file is empty");
    int descriptor = inlayi_path_descriptor(path);
    if (descriptor >= 0) {
        output->plan.kind = INLAYI_OUTPUT_STREAM;
        return inlayi_stream_open(path, descriptor, &output->file);
    }
    if (stat(path, &facts) != 0)
        return errno == ENOENT ? inlayi_output_name_temporary(output, path)
                               : inlayi_file_error("write", path);
    // Write to a device in place: a rename would replace /dev/null with a regular file.
    if (S_ISCHR(facts.st_mode)) {
        output->plan.kind = INLAYI_OUTPUT_DEVICE;
        return inlayi_path_set(output->plan.temporary, 0, path) ? inlay_ok()
                                                                : inlayi_file_error("write", path);
    }
    if (!S_ISREG(facts.st_mode))
        return inlay_error(INLAY_INVALID, "cannot write %s: it is %s, not a regular file", path,
                           S_ISDIR(facts.st_mode) ? "a directory" : "a pipe or a device");
    if (access(path, W_OK) != 0)
        return inlayi_file_error("write", path);
    output->plan.mode = (int)(facts.st_mode & 0777);
    return inlayi_output_name_temporary(output, path);
}

static inline mode_t inlayi_output_first_mode(const inlayi_output *output) {
    return output->plan.mode < 0 ? 0666 : 0600;
}

// The path in /proc of an open file, with its identity: a process in another container might find a
// different file at that path.
typedef struct inlayi_proc_link {
    char path[64];
    struct stat facts;
} inlayi_proc_link;

static inline inlayi_proc_link inlayi_proc_link_of(int descriptor) {
    inlayi_proc_link found = INLAYI_ZERO;
    if (descriptor >= 0 && fstat(descriptor, &found.facts) == 0)
        inlayi_append(found.path, sizeof found.path, "/proc/%ld/fd/%d", (long)getpid(), descriptor);
    return found;
}

static inline void inlayi_output_close(inlayi_output *output) {
    (void)inlayi_file_close(&output->file);
    if (output->held >= 0)
        (void)close(output->held);
    output->held = -1;
}

// Opens an unnamed temporary file on every rank, or on none.
static inline inlay_status inlayi_output_try_unnamed(const inlayi_transport *transport,
                                                     const char *path, inlayi_output *output) {
    char folder[INLAYI_MAX_PATH];
    struct stat facts;
    if (transport->rank == 0 && inlayi_path_beside(output->plan.temporary, ".", folder))
        output->held = open(folder, O_WRONLY | INLAYI_O_TMPFILE | INLAYI_O_CLOEXEC,
                            inlayi_output_first_mode(output));
    inlayi_proc_link temporary = inlayi_proc_link_of(output->held);
    INLAY_TRY(inlayi_broadcast(transport, &temporary, (int)sizeof temporary, 0));
    if (transport->node_size == transport->size && stat(temporary.path, &facts) == 0 &&
        inlayi_same_file(&facts, &temporary.facts)) {
        output->file.descriptor = open(temporary.path, O_WRONLY | INLAYI_O_CLOEXEC);
        output->file.name = output->file.descriptor < 0 ? NULL : path;
    }
    int64_t opened = output->file.name != NULL;
    INLAY_TRY(inlayi_reduce(transport, INLAYI_MIN_INT64, &opened, 1));
    output->unnamed = opened;
    if (!opened)
        inlayi_output_close(output);
    return inlay_ok();
}

// Opens the named temporary file, or the device.
static inline inlay_status inlayi_output_join(inlayi_output *output, const char *path, int rank) {
    const char *temporary = output->plan.temporary;
    int descriptor = -1;
    if (rank != 0 || output->plan.kind == INLAYI_OUTPUT_DEVICE)
        descriptor = open(temporary, O_WRONLY | O_NOCTTY | INLAYI_O_CLOEXEC);
    else if ((output->held = inlayi_draft_create(temporary, inlayi_output_first_mode(output))) >= 0)
        descriptor = fcntl(output->held, INLAYI_F_DUPFD_CLOEXEC, 0);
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

// Detects a full disk early, if the file system can preallocate.
static inline inlay_status inlayi_output_reserve(const inlayi_output *output, int64_t bytes) {
    if (inlayi_fallocate(output->file.descriptor, 0, 0, bytes) != 0 &&
        (errno == ENOSPC || errno == EDQUOT || errno == EFBIG))
        return inlay_error(INLAY_FAILED, "cannot write %s to %s: %s", inlayi_bytes(bytes).text,
                           output->file.name, strerror(errno));
    return inlay_ok();
}

static inline inlay_status inlayi_output_begin(const inlayi_transport *transport, const char *path,
                                               int64_t bytes, inlayi_output *output) {
    bool root = transport->rank == 0;
    INLAY_TRY(inlayi_broadcast_status(transport,
                                      root ? inlayi_output_choose(output, path) : inlay_ok(),
                                      &output->plan, (int)sizeof output->plan));
    if (output->plan.kind == INLAYI_OUTPUT_STREAM)
        return inlay_ok();
    if (output->plan.kind == INLAYI_OUTPUT_FILE) {
        __atomic_store_n(&output->has_temporary, true, __ATOMIC_RELEASE);
        INLAY_TRY(inlayi_output_try_unnamed(transport, path, output));
    }
    if (!output->file.name) {
        INLAY_TRY(inlayi_broadcast_status(
            transport, root ? inlayi_output_join(output, path, 0) : inlay_ok(), NULL, 0));
        INLAY_TRY(inlayi_agree(
            transport, root ? inlay_ok() : inlayi_output_join(output, path, transport->rank)));
    }
    return inlayi_broadcast_status(
        transport, root ? inlayi_output_reserve(output, bytes) : inlay_ok(), NULL, 0);
}

// Removes all traces of the output, unless it has been committed.
static inline void inlayi_output_discard(inlayi_output *output) {
    inlayi_output_close(output);
    inlayi_output_abandon(output);
    __atomic_store_n(&output->has_temporary, false, __ATOMIC_RELEASE);
}

// Opens `output->file` for a file of `bytes`. Collective. After success, every rank
// commits or every rank discards. `path` must outlive the output.
static inline inlay_status inlayi_output_open(const inlayi_transport *transport, const char *path,
                                              int64_t bytes, inlayi_output *output) {
    memset(output, 0, sizeof *output);
    output->held = -1;
    inlay_status status = inlayi_output_begin(transport, path, bytes, output);
    if (status.code != INLAY_OK)
        inlayi_output_discard(output);
    return status;
}

// A network file system may not report a full disk until the flush. Devices and pipes have nothing
// to flush.
static inline inlay_status inlayi_output_flush(inlayi_output *output) {
    const char *path = output->file.name;
    if (!path)
        return inlay_ok();
    if (output->plan.mode >= 0)
        (void)inlayi_fchmod(output->file.descriptor, (mode_t)output->plan.mode);
    if ((inlayi_fsync(output->file.descriptor) != 0 && errno != EINVAL) ||
        !inlayi_file_close(&output->file))
        return inlayi_file_error("write", path);
    return inlay_ok();
}

// A link cannot replace a file, so an unnamed file is first linked and then renamed.
static inline inlay_status inlayi_output_publish(const inlayi_output *output, const char *path) {
    const char *temporary = output->plan.temporary;
    if (output->unnamed) {
        inlayi_draft_lock(output->held);
        if (inlayi_linkat(INLAYI_AT_FDCWD, inlayi_proc_link_of(output->held).path, INLAYI_AT_FDCWD,
                          temporary, INLAYI_AT_SYMLINK_FOLLOW) != 0)
            return inlayi_file_error("write", path);
    }
    return rename(temporary, output->target) == 0 ? inlay_ok() : inlayi_file_error("write", path);
}

// Gives the file its name, or discards it if any rank's writes were lost. Collective.
static inline inlay_status inlayi_output_commit(const inlayi_transport *transport,
                                                inlayi_output *output) {
    const char *path = output->file.name;
    inlay_status status = inlayi_agree(transport, inlayi_output_flush(output));
    if (status.code == INLAY_OK && transport->rank == 0 && output->plan.kind == INLAYI_OUTPUT_FILE)
        status = inlayi_output_publish(output, path);
    status = inlayi_broadcast_status(transport, status, NULL, 0);
    inlayi_output_discard(output);
    return status;
}

#endif
