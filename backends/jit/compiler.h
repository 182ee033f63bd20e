// What Inlay needs of a vendor's run-time compiler.
#ifndef INLAYI_JIT_COMPILER_H
#define INLAYI_JIT_COMPILER_H

#include "../../runtime/os/child.h"
#include "../common/search.h"

// What a driver loads. Its holder frees `data`.
typedef struct inlayi_image {
    void *data;
    size_t bytes;
} inlayi_image;

// A plain value that owns nothing. Making one loads nothing.
typedef struct inlayi_compiler {
    const char *name;
    const char *prelude, *epilogue; // around every text; the latter may be NULL
    void (*fix_source)(char *text); // rewrites from source_fixes.h, or NULL
    const char *variables[2];       // environment variables that add compiler options
    // Finds a library or a program that suits the device, and fills in the last five fields.
    inlay_status (*load)(struct inlayi_compiler *);
    // A failure's message is an excerpt of the log.
    inlay_status (*compile)(const struct inlayi_compiler *, const char *text, inlayi_image *);

    // The device, in the backend's own terms.
    int driver_version;
    const char *runtime_path;
    char architecture[256];

    void *library;
    inlayi_path path;  // of the library or the program
    char options[512]; // one on each line
    char version[32];  // empty if the library does not report it
    inlayi_search search;
} inlayi_compiler;

enum { INLAYI_MAX_COMPILER_OPTIONS = 16 };

// The options as a compiler takes them. `words` points into `text`.
typedef struct inlayi_option_list {
    char text[512];
    const char *words[INLAYI_MAX_COMPILER_OPTIONS];
    int count;
} inlayi_option_list;

static inline void inlayi_option_list_of(const inlayi_compiler *compiler,
                                         inlayi_option_list *list) {
    memcpy(list->text, compiler->options, sizeof list->text);
    list->count = 0;
    char *word = list->text;
    for (char *end; (end = strchr(word, '\n')) && list->count < INLAYI_MAX_COMPILER_OPTIONS;) {
        *end = '\0';
        list->words[list->count++] = word;
        word = end + 1;
    }
}

// The file `name` in the folder of the file `neighbour`, or NULL.
static inline void *inlayi_search_next_to(inlayi_search *search, const char *neighbour,
                                          const char *name) {
    char path[INLAYI_MAX_PATH];
    return neighbour && strchr(neighbour, '/') && inlayi_path_beside(neighbour, name, path)
               ? inlayi_search_path(search, path)
               : NULL;
}

// Adds a line of source with its line of carets, or the part around the caret: a kernel that a
// macro has quoted is one long line.
static inline void inlayi_log_excerpt(char *digest, size_t size, const char *source, int length,
                                      int column) {
    enum { BEFORE = 48, AFTER = 32 };
    int start = (int)inlayi_min(inlayi_max(column - BEFORE, 0), length);
    int shown = (int)inlayi_min(length - start, BEFORE + AFTER);
    inlayi_append(digest, size, "\n%.*s\n%*s", shown, source + start, column - start + 1, "^");
}

// The caret's column, if the line only marks the line above it; else -1.
static inline int inlayi_caret_column(const char *line, size_t length) {
    const char *caret = (const char *)memchr(line, '^', length);
    return caret && strspn(line, " \t|~^") == length ? (int)(caret - line) : -1;
}

static inline bool inlayi_is_note(const char *line, size_t length) {
    const char *found = strstr(line, "note: ");
    return found && found < line + length;
}

// Fits the start of a log, where the first errors are, into a status. Leaves out notes, which
// mostly trace the prelude's macros.
static inline inlay_status inlayi_log_status(const char *log) {
    inlay_status status = inlay_error(INLAY_INVALID, "%s", "");
    for (bool note = false; *log;) {
        size_t length = strcspn(log, "\n");
        const char *next = log + length + (log[length] != '\0');
        size_t next_length = strcspn(next, "\n");
        int column = inlayi_caret_column(next, next_length);
        if (column >= 0) {
            if (!note)
                inlayi_log_excerpt(status.message, sizeof status.message, log, (int)length, column);
            next += next_length;
        } else if (length > 0) {
            note = inlayi_is_note(log, length);
            if (!note)
                inlayi_append(status.message, sizeof status.message, "\n%.*s",
                              (int)inlayi_min((int64_t)length, 300), log);
        }
        log = next;
    }
    return status;
}

#endif
