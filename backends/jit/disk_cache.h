// Compiled images on disk, shared by any number of processes and nodes.
//
// An entry is a file named by the hash of its key. It holds the whole key and a checksum, and is
// renamed into place, so a reader gets the right image or none. Nothing is locked. No failure here
// is an error: it only costs a compilation.
#ifndef INLAYI_JIT_DISK_CACHE_H
#define INLAYI_JIT_DISK_CACHE_H

#include <sys/resource.h>

#include "../../runtime/os/sync.h"
#include "compiler.h"

extern int inlayi_gethostname(char *name, size_t size) __asm__("gethostname");

typedef struct inlayi_disk_cache {
    const char *folder; // NULL: there is no cache
    int64_t capacity;   // in bytes; past it, the oldest files are deleted
    double max_wait;    // the most seconds to wait for another process's compilation
} inlayi_disk_cache;

static inline inlayi_disk_cache inlayi_disk_cache_at(const char *folder) {
    inlayi_disk_cache cache = {folder, 64 * INLAYI_MIB, 20};
    return cache;
}

// The key and the image follow.
typedef struct inlayi_entry_header {
    uint64_t checksum; // of the image
    uint64_t key_bytes, image_bytes;
} inlayi_entry_header;

#define INLAYI_ENTRY_PREFIX "inlay-kernel-"

static inline inlayi_path inlayi_entry_path_of(const inlayi_disk_cache *cache, const char *key,
                                               const char *suffix) {
    inlayi_path path = INLAYI_ZERO;
    inlayi_append(path.text, sizeof path.text, "%s/" INLAYI_ENTRY_PREFIX "%016" PRIx64 "%s",
                  cache->folder, inlayi_hash_text(key), suffix);
    return path;
}

// The path of a helper file beside an entry. It is private to this node or, given `unique`, to this
// call.
static inline inlayi_path inlayi_entry_companion(const inlayi_disk_cache *cache, const char *key,
                                                 const char *kind, uint64_t unique) {
    char node[256] = "", suffix[32];
    (void)inlayi_gethostname(node, sizeof node - 1);
    (void)snprintf(suffix, sizeof suffix, ".%016" PRIx64 ".%s",
                   inlayi_hash(inlayi_hash_text(node), unique), kind);
    return inlayi_entry_path_of(cache, key, suffix);
}

static inline uint64_t inlayi_checksum(const void *data, size_t bytes) {
    uint64_t sum = 0;
    for (size_t i = 0; i < bytes; i++)
        sum = inlayi_hash(sum, ((const unsigned char *)data)[i]);
    return sum;
}

// Whoever can write an entry chooses the code that this process runs.
static inline bool inlayi_is_private(const struct stat *facts) {
    return facts->st_uid == geteuid() && !(facts->st_mode & (S_IWGRP | S_IWOTH));
}

// Makes the folder and those above it, but never a home folder that is absent, as on some compute
// nodes. Leaves `path` as it was.
static inline bool inlayi_make_folder(char *path) {
    const char *home = getenv("HOME");
    if (home && strcmp(path, home) == 0)
        return access(path, F_OK) == 0;
    if (mkdir(path, 0700) == 0 || errno == EEXIST)
        return true;
    char *slash = strrchr(path, '/');
    if (errno != ENOENT || !slash || slash == path)
        return false;
    *slash = '\0';
    bool made = inlayi_make_folder(path);
    *slash = '/';
    return made && (mkdir(path, 0700) == 0 || errno == EEXIST);
}

// Makes the folder if need be, or says why it cannot be used.
static inline inlay_status inlayi_disk_cache_prepare(const inlayi_disk_cache *cache) {
    inlayi_path path = INLAYI_ZERO;
    struct stat facts;
    if (!cache->folder)
        return inlay_error(INLAY_UNSUPPORTED, "INLAY_KERNEL_CACHE is off, or HOME is not set");
    if (strlen(cache->folder) > sizeof path.text - 128)
        return inlay_error(INLAY_INVALID, "the path %.200s... is too long", cache->folder);
    inlayi_append(path.text, sizeof path.text, "%s", cache->folder);
    if (!inlayi_make_folder(path.text) || stat(path.text, &facts) != 0)
        return inlayi_file_error("make", cache->folder);
    if (!S_ISDIR(facts.st_mode) || !inlayi_is_private(&facts))
        return inlay_error(INLAY_INVALID,
                           "%s is not a folder that only this user can write to; name one in "
                           "INLAY_KERNEL_CACHE",
                           cache->folder);
    return inlay_ok();
}

// Moves the image in `entry`, a whole file, to the front and returns its size. 0 if the entry is
// corrupt or has another key.
static inline size_t inlayi_entry_unpack(char *entry, size_t bytes, const char *key) {
    inlayi_entry_header header;
    size_t key_bytes = strlen(key), start = sizeof header + key_bytes;
    if (bytes <= start)
        return 0;
    memcpy(&header, entry, sizeof header);
    if (header.key_bytes != key_bytes || header.image_bytes != bytes - start ||
        memcmp(entry + sizeof header, key, key_bytes) != 0 ||
        header.checksum != inlayi_checksum(entry + start, bytes - start))
        return 0;
    memmove(entry, entry + start, bytes - start);
    return bytes - start;
}

static inline bool inlayi_disk_cache_read(const inlayi_disk_cache *cache, const char *key,
                                          inlayi_image *image) {
    inlayi_path path = inlayi_entry_path_of(cache, key, "");
    inlayi_file file = INLAYI_ZERO;
    struct stat facts;
    int64_t bytes = 0;
    if (inlayi_file_open(path.text, &file, &bytes).code != INLAY_OK)
        return false;
    bool trusted = fstat(file.descriptor, &facts) == 0 && inlayi_is_private(&facts);
    char *entry = trusted && bytes <= cache->capacity ? INLAYI_NEW(char, bytes) : NULL;
    bool read = entry && inlayi_file_read(&file, entry, bytes, 0).code == INLAY_OK;
    size_t image_bytes = read ? inlayi_entry_unpack(entry, (size_t)bytes, key) : 0;
    (void)inlayi_file_close(&file);
    if (image_bytes == 0) {
        free(entry);
        return false;
    }
    image->data = entry;
    image->bytes = image_bytes;
    return true;
}

// Lets one process of a node compile while the others wait. True if this process is to compile, and
// it then calls inlayi_disk_cache_release. False once the other process's claim has ended, whether
// or not it succeeded. Claims are per node because NFS may take a minute to show one node what
// another has written.
static inline bool inlayi_disk_cache_claim(const inlayi_disk_cache *cache, const char *key) {
    inlayi_path path = inlayi_entry_companion(cache, key, "claim", 0);
    int descriptor = open(path.text, O_WRONLY | O_CREAT | O_EXCL | INLAYI_O_CLOEXEC, 0600);
    if (descriptor >= 0) {
        (void)close(descriptor);
        return true;
    }
    const struct timespec nap = {0, 10000000};
    struct stat facts;
    for (double start = inlayi_now(); stat(path.text, &facts) == 0;) {
        // The claim's holder may have been killed. The file's age is not enough, since the server's
        // clock may be wrong.
        if (inlayi_now() - start > cache->max_wait ||
            difftime(time(NULL), facts.st_mtime) > cache->max_wait)
            return true;
        (void)inlayi_nanosleep(&nap, NULL);
    }
    return false;
}

static inline void inlayi_disk_cache_release(const inlayi_disk_cache *cache, const char *key) {
    (void)unlink(inlayi_entry_companion(cache, key, "claim", 0).text);
}

// Removes the cache's own files that were written before `*cut`. Returns the bytes in the rest, and
// moves `*cut` to just past the middle of their times.
static inline int64_t inlayi_disk_cache_sweep(const inlayi_disk_cache *cache, int64_t *cut) {
    int64_t kept = 0, earliest = INT64_MAX, latest = INT64_MIN;
    DIR *folder = opendir(cache->folder);
    for (const struct dirent *file; folder && (file = readdir(folder));) {
        const inlayi_path path = inlayi_path_in(cache->folder, file->d_name);
        struct stat facts;
        if (strncmp(file->d_name, INLAYI_ENTRY_PREFIX, strlen(INLAYI_ENTRY_PREFIX)) != 0 ||
            stat(path.text, &facts) != 0)
            continue;
        if (facts.st_mtime < *cut) {
            (void)unlink(path.text);
        } else {
            kept += facts.st_size;
            earliest = inlayi_min(earliest, facts.st_mtime);
            latest = inlayi_max(latest, facts.st_mtime);
        }
    }
    if (folder)
        (void)closedir(folder);
    *cut = earliest / 2 + latest / 2 + 2;
    return kept;
}

// Frees room for `bytes` with a wide margin, so that trimming is seldom needed.
static inline void inlayi_disk_cache_trim(const inlayi_disk_cache *cache, int64_t bytes) {
    int64_t cut = INT64_MIN;
    while (inlayi_disk_cache_sweep(cache, &cut) > cache->capacity - bytes)
        continue;
}

static inline inlay_status inlayi_entry_write(const inlayi_file *file, const char *key,
                                              inlayi_image image) {
    inlayi_entry_header header = {inlayi_checksum(image.data, image.bytes), strlen(key),
                                  image.bytes};
    INLAY_TRY(inlayi_file_write(file, &header, sizeof header, 0));
    INLAY_TRY(inlayi_file_write(file, key, (int64_t)header.key_bytes, sizeof header));
    return inlayi_file_write(file, image.data, (int64_t)image.bytes,
                             (int64_t)(sizeof header + header.key_bytes));
}

// Adds or replaces an entry, or says why not and leaves nothing behind.
static inline inlay_status inlayi_disk_cache_write(const inlayi_disk_cache *cache, const char *key,
                                                   inlayi_image image) {
    int64_t bytes = (int64_t)(sizeof(inlayi_entry_header) + strlen(key) + image.bytes);
    // Writing past the limit of `ulimit -f` raises a signal that ends the process.
    struct rlimit limit;
    if (bytes > cache->capacity ||
        (getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)bytes > limit.rlim_cur))
        return inlay_error(INLAY_UNSUPPORTED, "an entry of %s is too large for %s",
                           inlayi_bytes(bytes).text, cache->folder);
    inlayi_disk_cache_trim(cache, bytes);
    uint64_t unique = inlayi_hash((uint64_t)getpid(), (uint64_t)(inlayi_now() * 1e9));
    inlayi_path temporary = inlayi_entry_companion(cache, key, "draft", unique);
    inlayi_file file = {cache->folder,
                        open(temporary.text, O_WRONLY | O_CREAT | O_EXCL | INLAYI_O_CLOEXEC, 0600),
                        false};
    if (file.descriptor < 0)
        return inlayi_file_error("write", cache->folder);
    inlay_status status = inlayi_entry_write(&file, key, image);
    // NFS reports a full disk only when the file is closed.
    bool closed = inlayi_file_close(&file);
    if (status.code == INLAY_OK &&
        (!closed || rename(temporary.text, inlayi_entry_path_of(cache, key, "").text) != 0))
        status = inlayi_file_error("write", cache->folder);
    if (status.code != INLAY_OK)
        (void)unlink(temporary.text);
    return status;
}

#endif
