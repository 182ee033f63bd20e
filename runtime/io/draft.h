// Drafts: the named temporary files of outputs, and removing those that killed runs have left.
//
// A draft is named ".inlay-", 8 hexadecimal digits for the running kernel, and 8 more. Its creator
// locks it, and the lock ends with the process. On some file systems locks are local to one node,
// or absent, so there a draft must also have been idle for an hour to count as stale.
#ifndef INLAYI_IO_DRAFT_H
#define INLAYI_IO_DRAFT_H

#include <dirent.h>

#include "../node/sysfs.h"
#include "../os/libc.h"
#include "../os/path.h"

#define INLAYI_DRAFT_PREFIX ".inlay-"

enum {
    INLAYI_DRAFT_DIGITS = 16,
    INLAYI_DRAFT_IDLE_SECONDS = 3600,
    INLAYI_ENTRIES_ALWAYS_SWEPT = 2048
};
enum { INLAYI_F_OFD_SETLK = 37, INLAYI_F_OFD_SETLKW = 38 };

typedef struct inlayi_draft_name {
    char text[sizeof INLAYI_DRAFT_PREFIX + INLAYI_DRAFT_DIGITS];
} inlayi_draft_name;

// The name prefix of drafts made under the running kernel. Without a boot ID, each call invents
// one.
static inline inlayi_draft_name inlayi_draft_stem(void) {
    char boot[64];
    inlayi_draft_name name = INLAYI_ZERO;
    inlayi_sysfs_read("/proc/sys/kernel/random", "boot_id", boot, sizeof boot);
    uint64_t identity = *boot ? inlayi_hash_text(boot) : (uint64_t)(inlayi_now() * 1e9);
    inlayi_append(name.text, sizeof name.text, INLAYI_DRAFT_PREFIX "%08" PRIx32,
                  (uint32_t)identity);
    return name;
}

static inline uint32_t inlayi_draft_random(void) {
    return (uint32_t)(inlayi_hash((uint64_t)getpid(), (uint64_t)(inlayi_now() * 1e9)) >> 32);
}

static inline inlayi_draft_name inlayi_draft_new_name(void) {
    inlayi_draft_name name = inlayi_draft_stem();
    inlayi_append(name.text, sizeof name.text, "%08" PRIx32, inlayi_draft_random());
    return name;
}

static inline bool inlayi_is_draft_name(const char *leaf) {
    size_t prefix = strlen(INLAYI_DRAFT_PREFIX);
    return strncmp(leaf, INLAYI_DRAFT_PREFIX, prefix) == 0 &&
           strspn(leaf + prefix, "0123456789abcdef") == INLAYI_DRAFT_DIGITS &&
           !leaf[prefix + INLAYI_DRAFT_DIGITS];
}

static inline bool inlayi_path_names(const char *path, int descriptor) {
    struct stat named, opened;
    return stat(path, &named) == 0 && fstat(descriptor, &opened) == 0 &&
           inlayi_same_file(&named, &opened);
}

// Locks a byte past the end of the file, since SMB would refuse other ranks' writes to locked
// bytes. The lock belongs to the open file description, so it also excludes other threads. Returns
// false, with errno set, on failure.
static inline bool inlayi_draft_try_lock(int descriptor, int command) {
    struct flock lock = INLAYI_ZERO;
    lock.l_type = F_WRLCK;
    lock.l_start = INT64_MAX / 2;
    lock.l_len = 1;
    return fcntl(descriptor, command, &lock) == 0;
}

// Marks a draft as live until the descriptor is closed. Blocks only while another process is
// examining the draft.
static inline void inlayi_draft_lock(int descriptor) {
    while (!inlayi_draft_try_lock(descriptor, INLAYI_F_OFD_SETLKW) && errno == EINTR) {
    }
}

// Gives the descriptor of a new, locked draft, or -1 with errno set.
static inline int inlayi_draft_create(const char *path, mode_t mode) {
    for (;;) {
        int descriptor = open(path, O_CREAT | O_EXCL | O_WRONLY | INLAYI_O_CLOEXEC, mode);
        if (descriptor < 0)
            return -1;
        // Until the draft is locked, another process may remove it as stale.
        inlayi_draft_lock(descriptor);
        if (access(path, F_OK) == 0 || errno != ENOENT)
            return descriptor;
        (void)close(descriptor);
    }
}

// Holds the lock until the draft is removed, so that its creator cannot lock it in between.
static inline void inlayi_draft_remove_if_stale(const char *path, bool from_this_kernel) {
    char link[1];
    struct stat facts;
    if (inlayi_readlink(path, link, sizeof link) >= 0 || stat(path, &facts) != 0 ||
        !S_ISREG(facts.st_mode))
        return;
    int descriptor = open(path, O_WRONLY | O_NONBLOCK | INLAYI_O_CLOEXEC);
    if (descriptor < 0)
        return;
    bool locked = inlayi_draft_try_lock(descriptor, INLAYI_F_OFD_SETLK);
    bool live = !locked && (errno == EAGAIN || errno == EACCES);
    bool idle =
        fstat(descriptor, &facts) == 0 && time(NULL) - facts.st_mtime > INLAYI_DRAFT_IDLE_SECONDS;
    if (!live && ((locked && from_this_kernel) || idle) && inlayi_path_names(path, descriptor))
        (void)unlink(path);
    (void)close(descriptor);
}

// Removes the stale drafts in the folder that holds `path`, where permissions allow. Listing all of
// a large folder for each output would take quadratic time, so the listing stops at a point that
// `random` picks. It always covers the first few thousand entries, and entry k with a chance in
// proportion to 1 / k.
static inline void inlayi_drafts_remove_stale(const char *path, uint32_t random) {
    char draft[INLAYI_MAX_PATH];
    inlayi_draft_name stem = inlayi_draft_stem();
    DIR *folder = inlayi_path_beside(path, ".", draft) ? opendir(draft) : NULL;
    if (!folder)
        return;
    uint64_t left = ((uint64_t)INLAYI_ENTRIES_ALWAYS_SWEPT << 32) / ((uint64_t)random + 1);
    for (const struct dirent *entry; left-- > 0 && (entry = readdir(folder)) != NULL;)
        if (inlayi_is_draft_name(entry->d_name) && inlayi_path_beside(path, entry->d_name, draft))
            inlayi_draft_remove_if_stale(draft,
                                         strncmp(entry->d_name, stem.text, strlen(stem.text)) == 0);
    (void)closedir(folder);
}

#endif
