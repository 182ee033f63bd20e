// A text file that all ranks append to, between a fixed head and tail. It is complete after each
// addition, so it needs no closing collective, and a job that is killed leaves it readable.
#ifndef INLAYI_TRACE_TRACE_FILE_H
#define INLAYI_TRACE_TRACE_FILE_H

#include "../comm/transport.h"
#include "../os/path.h"
#include "writer.h"

extern int inlayi_ftruncate(int descriptor, int64_t bytes) __asm__("ftruncate");

enum { INLAYI_LOCK_OR_FAIL = 6 }; // LOCK_EX | LOCK_NB

// Zeroed is "none".
typedef struct inlayi_trace_file {
    char path[INLAYI_MAX_PATH];
    inlayi_file file;
    const char *tail;
    int64_t end; // where the tail begins
} inlayi_trace_file;

// The path itself if `number` is 1, or else with the number before its extension.
static inline bool inlayi_number_path(const char *path, int number, char *numbered) {
    const char *dot = strrchr(path, '.');
    char suffix[16] = "";
    if (!dot || strchr(dot, '/'))
        dot = path + strlen(path);
    if (number > 1)
        inlayi_append(suffix, sizeof suffix, "-%d", number);
    errno = ENAMETOOLONG;
    return snprintf(numbered, INLAYI_MAX_PATH, "%.*s%s%s", (int)(dot - path), path, suffix, dot) <
           INLAYI_MAX_PATH;
}

static inline inlay_status inlayi_trace_file_join(inlayi_trace_file *trace, int flags) {
    struct stat facts;
    if (inlayi_path_descriptor(trace->path) >= 0)
        return inlay_error(INLAY_INVALID,
                           "%s is a stream, not a regular file that each wait can rewrite; name a "
                           "file",
                           trace->path);
    if (stat(trace->path, &facts) == 0 && !S_ISREG(facts.st_mode))
        return inlay_error(INLAY_INVALID, "%s is not a regular file", trace->path);
    trace->file.descriptor = open(trace->path, flags | O_WRONLY | INLAYI_O_CLOEXEC, 0666);
    if (trace->file.descriptor < 0)
        return inlayi_file_error("write", trace->path);
    trace->file.name = trace->path;
    return inlay_ok();
}

// For rank 0. Also removes whatever follows the tail.
static inline inlay_status inlayi_trace_file_write_tail(const inlayi_trace_file *trace) {
    int64_t bytes = (int64_t)strlen(trace->tail);
    INLAY_TRY(inlayi_file_write(&trace->file, trace->tail, bytes, trace->end));
    if (inlayi_ftruncate(trace->file.descriptor, trace->end + bytes) != 0)
        return inlayi_file_error("write", trace->path);
    return inlay_ok();
}

// For rank 0. It takes the first name that no other context has locked.
static inline inlay_status inlayi_trace_file_create(inlayi_trace_file *trace, const char *path,
                                                    const char *head) {
    for (int number = 1; !trace->file.name; number++) {
        if (!inlayi_number_path(path, number, trace->path))
            return inlayi_file_error("write", path);
        INLAY_TRY(inlayi_trace_file_join(trace, O_CREAT));
        if (inlayi_flock(trace->file.descriptor, INLAYI_LOCK_OR_FAIL) != 0 && errno == EAGAIN)
            (void)inlayi_file_close(&trace->file);
    }
    INLAY_TRY(inlayi_file_write(&trace->file, head, trace->end, 0));
    return inlayi_trace_file_write_tail(trace);
}

// Collective. Only rank 0's `path` counts; if that is NULL, the file stays "none". Close it even
// after a failure.
static inline inlay_status inlayi_trace_file_open(const inlayi_transport *transport,
                                                  const char *path, const char *head,
                                                  const char *tail, inlayi_trace_file *trace) {
    bool creates = transport->rank == 0 && path;
    trace->tail = tail;
    trace->end = (int64_t)strlen(head);
    INLAY_TRY(inlayi_agree(transport,
                           creates ? inlayi_trace_file_create(trace, path, head) : inlay_ok()));
    INLAY_TRY(inlayi_broadcast(transport, trace->path, (int)sizeof trace->path, 0));
    bool joins = transport->rank > 0 && *trace->path;
    return inlayi_agree(transport, joins ? inlayi_trace_file_join(trace, 0) : inlay_ok());
}

typedef void inlayi_printer(inlayi_trace_writer *writer);

// Collective. Each rank prints twice, first to measure. `sizes` has room for one number for each
// rank. After a failure the file is as it was.
static inline inlay_status inlayi_trace_file_add(const inlayi_transport *transport,
                                                 inlayi_trace_file *trace,
                                                 inlayi_trace_writer *writer, int64_t *sizes,
                                                 inlayi_printer *print) {
    int64_t end = trace->end;
    if (!trace->file.name)
        return inlay_ok();
    writer->file.name = NULL;
    writer->offset = writer->used = 0;
    writer->status.code = INLAY_OK;
    print(writer);
    memset(sizes, 0, (size_t)transport->size * sizeof *sizes);
    sizes[transport->rank] = writer->offset + writer->used;
    INLAY_TRY(inlayi_reduce(transport, INLAYI_SUM_INT64, sizes, transport->size));
    for (int rank = 0; rank < transport->size; end += sizes[rank++])
        if (rank == transport->rank)
            writer->offset = end;
    if (end == trace->end)
        return inlay_ok();

    writer->file = trace->file;
    writer->used = 0;
    print(writer);
    if (transport->rank == transport->size - 1)
        inlayi_print(writer, "%s", trace->tail);
    inlayi_trace_writer_flush(writer);
    // Another node's cache must not write the old tail over the next addition.
    if (transport->node_size < transport->size && inlayi_fsync(writer->file.descriptor) != 0)
        writer->status = inlayi_file_error("write", trace->path);
    inlay_status status = inlayi_agree(transport, writer->status);
    if (status.code == INLAY_OK)
        trace->end = end;
    else if (transport->rank == 0)
        (void)inlayi_trace_file_write_tail(trace);
    return status;
}

#endif
