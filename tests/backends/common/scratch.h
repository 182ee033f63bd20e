// A folder of its own for each case. Needs GNU declarations.
#ifndef INLAY_TESTS_BACKENDS_COMMON_SCRATCH_H
#define INLAY_TESTS_BACKENDS_COMMON_SCRATCH_H

#include <dirent.h>
#include <ftw.h>

#include "runtime/os/file.h"
#include "tests/support/test.h"

#define SCRATCH_CASE(name) cmocka_unit_test_setup_teardown(name, make_scratch, remove_scratch)

static char scratch[1024];

typedef struct path {
    char text[2048];
} path;

static inline path in_scratch(const char *name) {
    path result;
    snprintf(result.text, sizeof result.text, "%s/%s", scratch, name);
    return result;
}

static inline int make_scratch(void **state) {
    (void)state;
    const char *parent = getenv("TMPDIR");
    snprintf(scratch, sizeof scratch, "%s/case.XXXXXX", parent ? parent : "/tmp");
    return !mkdtemp(scratch);
}

static inline int remove_one(const char *name, const struct stat *facts, int kind, struct FTW *at) {
    (void)facts, (void)kind, (void)at;
    return remove(name);
}

static inline int remove_scratch(void **state) {
    (void)state;
    return nftw(scratch, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

// 0 for a folder that does not exist. `last`, unless NULL, gets the path of one of them.
static inline int count_files(const char *folder, path *last) {
    int count = 0;
    DIR *listing = opendir(folder);
    for (const struct dirent *file; listing && (file = readdir(listing));) {
        if (strcmp(file->d_name, ".") == 0 || strcmp(file->d_name, "..") == 0)
            continue;
        count++;
        if (last)
            snprintf(last->text, sizeof last->text, "%.1500s/%s", folder, file->d_name);
    }
    if (listing)
        closedir(listing);
    return count;
}

static inline struct stat facts_of(const char *name) {
    struct stat facts = {0};
    assert_int_equal(stat(name, &facts), 0);
    return facts;
}

// Writes over part of a file, which it makes if need be.
static inline void put_bytes(const char *name, int64_t offset, const void *data, size_t bytes) {
    inlayi_file file = {name, open(name, O_WRONLY | O_CREAT, 0600), false};
    assert_ok(inlayi_file_write(&file, data, (int64_t)bytes, offset));
    assert_true(inlayi_file_close(&file));
}

// A whole file with a zero after it, which the caller frees.
static inline char *contents_of(const char *name, int64_t *bytes) {
    inlayi_file file = {0};
    assert_ok(inlayi_file_open(name, &file, bytes));
    char *contents = INLAYI_NEW(char, *bytes + 1);
    assert_ok(inlayi_file_read(&file, contents, *bytes, 0));
    assert_true(inlayi_file_close(&file));
    return contents;
}

#endif
