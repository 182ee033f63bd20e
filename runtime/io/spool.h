// A spool is a temporary copy of an input that does not allow random access: a pipe, gzip, or
// UTF-16 text. It is an unlinked file in TMPDIR, so it cannot be left behind.
#ifndef INLAYI_IO_SPOOL_H
#define INLAYI_IO_SPOOL_H

#include <sys/statvfs.h>

#include "../os/library.h"
#include "../os/stream.h"

enum { INLAYI_SPOOL_CHUNK = 256 << 10 }; // bytes that are read at a time

// Declared as in libc.h. Also, the <iconv.h> that a program finds may belong to a library that it
// does not link.
extern void *inlayi_iconv_open(const char *to, const char *from) __asm__("iconv_open");
extern size_t inlayi_iconv(void *converter, char **from, size_t *left, char **to,
                           size_t *room) __asm__("iconv");
extern int inlayi_iconv_close(void *converter) __asm__("iconv_close");
extern int inlayi_mkostemp(char *pattern, int flags) __asm__("mkostemp");

// gzread expands gzip, and passes anything else through.
typedef struct inlayi_zlib {
    void *(*dopen)(int descriptor, const char *mode);
    int (*read)(void *source, void *data, unsigned bytes);
    const char *(*error)(void *source, int *code);
    int (*close)(void *source);
} inlayi_zlib;

// Copies an input to a spool. Zeroed is "none".
typedef struct inlayi_spooler {
    const inlayi_file *spool;
    int64_t bytes; // written so far
    bool ended;
    void *library, *source;
    inlayi_zlib zlib;
    void *from_utf16; // or NULL
    char *buffer;     // one chunk of raw input, then room for its UTF-8
    size_t held;      // bytes of an incomplete character from the last chunk
} inlayi_spooler;

static inline inlay_status inlayi_spool_error(const char *name) {
    return inlay_error(INLAY_FAILED,
                       "cannot keep a copy of %s in %s: %s; set TMPDIR to another folder", name,
                       inlayi_temporary_folder(), strerror(errno));
}

// Makes an empty spool for the input `name`.
static inline inlay_status inlayi_spool_create(const char *name, inlayi_file *spool) {
    char path[INLAYI_MAX_PATH];
    const bool named = inlayi_path_set(path, 0, inlayi_temporary_folder()) &&
                       inlayi_path_set(path, strlen(path), "/inlay-XXXXXX");
    spool->descriptor = named ? inlayi_mkostemp(path, INLAYI_O_CLOEXEC) : -1;
    if (spool->descriptor < 0)
        return inlayi_spool_error(name);
    (void)unlink(path);
    spool->name = name;
    return inlay_ok();
}

// Fails if the spool's file system cannot hold `bytes`, a lower bound on the input's size.
static inline inlay_status inlayi_spool_has_room(const inlayi_spooler *spooler, int64_t bytes) {
    struct statvfs disk;
    if (fstatvfs(spooler->spool->descriptor, &disk) != 0 || disk.f_blocks == 0)
        return inlay_ok();
    const int64_t room = spooler->bytes + (int64_t)(disk.f_bavail * disk.f_frsize);
    if (bytes <= room)
        return inlay_ok();
    return inlay_error(INLAY_FAILED,
                       "the header of %s announces at least %s, but %s has room for %s; set TMPDIR "
                       "to another folder",
                       spooler->spool->name, inlayi_bytes(bytes).text, inlayi_temporary_folder(),
                       inlayi_bytes(room).text);
}

static inline bool inlayi_is_utf16(const char *start) {
    return memcmp(start, "\xfe\xff", 2) == 0 || memcmp(start, "\xff\xfe", 2) == 0;
}

static inline inlay_status inlayi_spooler_load_zlib(inlayi_spooler *spooler) {
    static const char *const names[] = {"libz.so.1"};
    static const inlayi_symbol symbols[] = {{"gzdopen", offsetof(inlayi_zlib, dopen), true},
                                            {"gzread", offsetof(inlayi_zlib, read), true},
                                            {"gzerror", offsetof(inlayi_zlib, error), true},
                                            {"gzclose", offsetof(inlayi_zlib, close), true}};
    const inlay_status status = inlayi_library_open(names, 1, &spooler->library);
    if (status.code != INLAY_OK)
        return inlay_error(status.code, "reading %s needs zlib: %s", spooler->spool->name,
                           status.message);
    return inlayi_library_bind(spooler->library, *names, symbols, INLAYI_LENGTH(symbols),
                               &spooler->zlib);
}

// Opens the input at `spool->name`. Close the spooler even after a failure.
static inline inlay_status inlayi_spooler_open(const inlayi_file *spool, inlayi_spooler *spooler) {
    spooler->spool = spool;
    INLAY_TRY(inlayi_spooler_load_zlib(spooler));
    const int descriptor = inlayi_stream_open_input(spool->name);
    if (descriptor < 0)
        return inlayi_file_error("open", spool->name);
    spooler->source = spooler->zlib.dopen(descriptor, "r");
    if (!spooler->source)
        (void)close(descriptor);
    spooler->buffer = INLAYI_NEW(char, INT64_C(3) * INLAYI_SPOOL_CHUNK);
    return spooler->source && spooler->buffer ? inlay_ok() : inlayi_no_memory("file buffers");
}

static inline void inlayi_spooler_close(inlayi_spooler *spooler) {
    if (spooler->from_utf16)
        (void)inlayi_iconv_close(spooler->from_utf16);
    if (spooler->source)
        (void)spooler->zlib.close(spooler->source);
    if (spooler->library)
        (void)dlclose(spooler->library);
    free(spooler->buffer);
}

// Reads up to one chunk of input into the buffer. `*bytes` is the length that the buffer then
// holds.
static inline inlay_status inlayi_spooler_read(inlayi_spooler *spooler, size_t *bytes) {
    const int wanted = INLAYI_SPOOL_CHUNK - (int)spooler->held;
    const int count =
        spooler->zlib.read(spooler->source, spooler->buffer + spooler->held, (unsigned)wanted);
    int code = 0;
    const char *message = spooler->zlib.error(spooler->source, &code);
    if (code != 0) {
        const char *cause = strchr(message, ' '); // after zlib's name for the descriptor
        return inlay_error(code == -1 ? INLAY_FAILED : INLAY_INVALID, "cannot %s %s: %s",
                           code == -1 ? "read" : "decompress", spooler->spool->name,
                           cause ? cause + 1 : message);
    }
    spooler->ended = count < wanted;
    *bytes = spooler->held + (size_t)count;
    return inlay_ok();
}

// Replaces `data` and `bytes` with their UTF-8.
static inline inlay_status inlayi_spooler_convert(inlayi_spooler *spooler, char **data,
                                                  size_t *bytes) {
    char *const converted = spooler->buffer + INLAYI_SPOOL_CHUNK, *to = converted;
    size_t room = (size_t)2 * INLAYI_SPOOL_CHUNK;
    if (inlayi_iconv(spooler->from_utf16, data, bytes, &to, &room) == (size_t)-1 &&
        (errno != EINVAL || spooler->ended))
        return inlay_error(INLAY_INVALID, "%s begins as UTF-16, but has a broken character",
                           spooler->spool->name);
    spooler->held = *bytes;
    memmove(spooler->buffer, *data, spooler->held);
    *data = converted;
    *bytes = (size_t)(to - converted);
    return inlay_ok();
}

static inline inlay_status inlayi_spooler_copy_chunk(inlayi_spooler *spooler) {
    char *data = spooler->buffer;
    size_t bytes = 0;
    INLAY_TRY(inlayi_spooler_read(spooler, &bytes));
    if (spooler->bytes == 0 && bytes >= 2 && inlayi_is_utf16(data)) {
        void *opened = inlayi_iconv_open("UTF-8", "UTF-16");
        if ((intptr_t)opened == -1)
            return inlayi_file_error("convert the UTF-16 of", spooler->spool->name);
        spooler->from_utf16 = opened;
    }
    if (spooler->from_utf16)
        INLAY_TRY(inlayi_spooler_convert(spooler, &data, &bytes));
    if (!inlayi_write_all(spooler->spool->descriptor, data, (int64_t)bytes))
        return inlayi_spool_error(spooler->spool->name);
    spooler->bytes += (int64_t)bytes;
    return inlay_ok();
}

// Copies until the input ends, or the spool is longer than `limit`.
static inline inlay_status inlayi_spooler_copy(inlayi_spooler *spooler, int64_t limit) {
    while (!spooler->ended && spooler->bytes <= limit)
        INLAY_TRY(inlayi_spooler_copy_chunk(spooler));
    return inlay_ok();
}

#endif
