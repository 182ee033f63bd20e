// Running another program, in a private folder of temporary files.
#ifndef INLAYI_OS_CHILD_H
#define INLAYI_OS_CHILD_H

#include <dirent.h>
#include <spawn.h>
#include <sys/wait.h>

#include "path.h"

extern char **inlayi_environ __asm__("environ");
extern char *inlayi_mkdtemp(char *pattern) __asm__("mkdtemp");

typedef struct inlayi_path {
    char text[INLAYI_MAX_PATH];
} inlayi_path;

static inline inlayi_path inlayi_path_in(const char *folder, const char *name) {
    inlayi_path path = INLAYI_ZERO;
    inlayi_append(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}

// Looks in a list of folders like PATH, which may be NULL, but not in the relative ones. Adds a
// line to `log` for each.
static inline bool inlayi_find_program(const char *name, const char *folders, inlayi_path *path,
                                       char *log, size_t size) {
    for (const char *at = folders; at && *at; at += strspn(at, ":")) {
        int length = (int)strcspn(at, ":");
        struct stat facts;
        path->text[0] = '\0';
        inlayi_append(path->text, sizeof path->text, "%.*s/%s", length, at, name);
        bool found = *at == '/' && stat(path->text, &facts) == 0 && S_ISREG(facts.st_mode) &&
                     access(path->text, X_OK) == 0;
        inlayi_append(log, size, "%s: %s\n", path->text,
                      found        ? "found"
                      : *at == '/' ? "not found"
                                   : "passed over");
        if (found)
            return true;
        at += length;
    }
    return false;
}

static inline inlay_status inlayi_temporary_make(inlayi_path *folder) {
    const char *parent = inlayi_temporary_folder();
    *folder = inlayi_path_in(parent, "inlay-XXXXXX");
    if (!inlayi_mkdtemp(folder->text))
        return inlay_error(INLAY_FAILED, "cannot make a folder in %s: %s; name another in TMPDIR",
                           parent, strerror(errno));
    return inlay_ok();
}

static inline void inlayi_temporary_remove(const char *folder) {
    DIR *listing = opendir(folder);
    for (const struct dirent *file; listing && (file = readdir(listing));)
        (void)unlink(inlayi_path_in(folder, file->d_name).text);
    if (listing)
        (void)closedir(listing);
    (void)rmdir(folder);
}

// The environment without LD_PRELOAD: a sanitizer or a profiler is meant for the application. The
// caller frees the array.
static inline char **inlayi_child_environment(void) {
    size_t count = 0, kept = 0;
    while (inlayi_environ && inlayi_environ[count])
        count++;
    char **variables = INLAYI_NEW(char *, count + 1);
    for (size_t i = 0; variables && i < count; i++)
        if (strncmp(inlayi_environ[i], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
            variables[kept++] = inlayi_environ[i];
    return variables;
}

// Runs `command`, a path and its arguments and NULL, to its end. What it prints goes to the file
// `log`. `*ending` is waitpid's status, or 0 if the application ignores or reaps its children.
static inline inlay_status inlayi_child_run(const char *const *command, const char *log,
                                            int *ending) {
    posix_spawn_file_actions_t actions;
    pid_t child = 0;
    char **variables = inlayi_child_environment();
    int error = ENOMEM;
    if (variables && posix_spawn_file_actions_init(&actions) == 0) {
        if (posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY, 0) == 0 &&
            posix_spawn_file_actions_addopen(&actions, 1, log, O_WRONLY | O_CREAT, 0600) == 0 &&
            posix_spawn_file_actions_adddup2(&actions, 1, 2) == 0)
            error =
                posix_spawn(&child, *command, &actions, NULL, (char *const *)command, variables);
        (void)posix_spawn_file_actions_destroy(&actions);
    }
    free(variables);
    if (error != 0)
        return inlay_error(error == ENOMEM ? INLAY_OUT_OF_MEMORY : INLAY_FAILED,
                           "cannot run %s: %s", *command, strerror(error));
    *ending = 0;
    while (waitpid(child, ending, 0) < 0 && errno == EINTR)
        continue;
    return inlay_ok();
}

#endif
