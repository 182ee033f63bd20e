// A text file that all ranks add to, between a head and a tail. It is complete after each addition,
// so it needs no closing collective, and a job that is killed leaves it readable.
#ifndef INLAYI_TRACE_CHRONICLE_H
#define INLAYI_TRACE_CHRONICLE_H

#include "../comm/transport.h"
#include "scribe.h"

extern int inlayi_flock(int descriptor, int operation) __asm__("flock");
extern int inlayi_ftruncate(int descriptor, int64_t bytes) __asm__("ftruncate");

enum { INLAYI_LOCK_OR_FAIL = 6 }; // LOCK_EX | LOCK_NB

// Zeroed is "none".
typedef struct inlayi_chronicle {
    char path[INLAYI_MAX_PATH];
    inlayi_file file;
    const char *tail;
    int64_t end; // where the tail begins
} inlayi_chronicle;

// The path, or from the second on with a number before its extension.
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

static inline inlay_status inlayi_chronicle_join(inlayi_chronicle *chronicle, int flags) {
    struct stat facts;
    if (stat(chronicle->path, &facts) == 0 && !S_ISREG(facts.st_mode))
        return inlay_error(INLAY_INVALID, "%s is not a regular file", chronicle->path);
    chronicle->file.descriptor = open(chronicle->path, flags | O_WRONLY | INLAYI_O_CLOEXEC, 0666);
    if (chronicle->file.descriptor < 0)
        return inlayi_file_error("write", chronicle->path);
    chronicle->file.name = chronicle->path;
    return inlay_ok();
}

// For rank 0. Also removes whatever follows the tail.
static inline inlay_status inlayi_chronicle_seal(const inlayi_chronicle *chronicle) {
    int64_t bytes = (int64_t)strlen(chronicle->tail);
    INLAY_TRY(inlayi_file_write(&chronicle->file, chronicle->tail, bytes, chronicle->end));
    if (inlayi_ftruncate(chronicle->file.descriptor, chronicle->end + bytes) != 0)
        return inlayi_file_error("write", chronicle->path);
    return inlay_ok();
}

// For rank 0. It takes the first name that no other context has locked.
static inline inlay_status inlayi_chronicle_create(inlayi_chronicle *chronicle, const char *path,
                                                   const char *head) {
    for (int number = 1; !chronicle->file.name; number++) {
        if (!inlayi_number_path(path, number, chronicle->path))
            return inlayi_file_error("write", path);
        INLAY_TRY(inlayi_chronicle_join(chronicle, O_CREAT));
        if (inlayi_flock(chronicle->file.descriptor, INLAYI_LOCK_OR_FAIL) != 0 && errno == EAGAIN)
            (void)inlayi_file_close(&chronicle->file);
    }
    INLAY_TRY(inlayi_file_write(&chronicle->file, head, chronicle->end, 0));
    return inlayi_chronicle_seal(chronicle);
}

// Collective. Only rank 0's `path` counts; if that is NULL it stays "none". Close it in any case.
static inline inlay_status inlayi_chronicle_open(const inlayi_transport *transport,
                                                 const char *path, const char *head,
                                                 const char *tail, inlayi_chronicle *chronicle) {
    bool creates = transport->rank == 0 && path;
    chronicle->tail = tail;
    chronicle->end = (int64_t)strlen(head);
    INLAY_TRY(inlayi_agree(transport,
                           creates ? inlayi_chronicle_create(chronicle, path, head) : inlay_ok()));
    INLAY_TRY(inlayi_broadcast(transport, chronicle->path, (int)sizeof chronicle->path, 0));
    bool joins = transport->rank > 0 && *chronicle->path;
    return inlayi_agree(transport, joins ? inlayi_chronicle_join(chronicle, 0) : inlay_ok());
}

typedef void inlayi_printer(inlayi_scribe *scribe, void *argument);

// Collective. Each rank prints twice, first to measure. `sizes` is room for a number a rank. After
// a failure the file is as it was.
static inline inlay_status inlayi_chronicle_add(const inlayi_transport *transport,
                                                inlayi_chronicle *chronicle, inlayi_scribe *scribe,
                                                int64_t *sizes, inlayi_printer *print,
                                                void *argument) {
    int64_t end = chronicle->end;
    if (!chronicle->file.name)
        return inlay_ok();
    scribe->file.name = NULL;
    scribe->offset = scribe->used = 0;
    scribe->status.code = INLAY_OK;
    print(scribe, argument);
    memset(sizes, 0, (size_t)transport->size * sizeof *sizes);
    sizes[transport->rank] = scribe->offset + scribe->used;
    INLAY_TRY(inlayi_reduce(transport, INLAYI_SUM_INT64, sizes, transport->size));
    for (int rank = 0; rank < transport->size; end += sizes[rank++])
        if (rank == transport->rank)
            scribe->offset = end;
    if (end == chronicle->end)
        return inlay_ok();

    scribe->file = chronicle->file;
    scribe->used = 0;
    print(scribe, argument);
    if (transport->rank == transport->size - 1)
        inlayi_print(scribe, "%s", chronicle->tail);
    inlayi_scribe_flush(scribe);
    // Another node's cache must not write the old tail over the next addition.
    if (transport->node_size < transport->size && inlayi_fsync(scribe->file.descriptor) != 0)
        scribe->status = inlayi_file_error("write", chronicle->path);
    inlay_status status = inlayi_agree(transport, scribe->status);
    if (status.code == INLAY_OK)
        chronicle->end = end;
    else if (transport->rank == 0)
        (void)inlayi_chronicle_seal(chronicle);
    return status;
}

#endif
