// A rank's text on its way into a file, or with no file, only being measured.
#ifndef INLAYI_TRACE_SCRIBE_H
#define INLAYI_TRACE_SCRIBE_H

#include "../os/file.h"
#include "../os/utf8.h"
#include "timeline.h"

typedef struct inlayi_scribe {
    const inlayi_timeline *timeline;
    int rank;
    double origin; // of time

    inlayi_file file;
    inlay_status status;
    int64_t offset; // of `text`
    int used;
    char text[1 << 14];
} inlayi_scribe;

static inline void inlayi_scribe_flush(inlayi_scribe *scribe) {
    if (scribe->file.name && scribe->status.code == INLAY_OK)
        scribe->status =
            inlayi_file_write(&scribe->file, scribe->text, scribe->used, scribe->offset);
    scribe->offset += scribe->used;
    scribe->used = 0;
}

// At most 1 KiB. Only integers are printed, which no locale changes.
__attribute__((format(printf, 2, 3))) static inline void inlayi_print(inlayi_scribe *scribe,
                                                                      const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    scribe->used +=
        (int)inlayi_min(vsnprintf(scribe->text + scribe->used, 1024, format, arguments), 1023);
    va_end(arguments);
    if (scribe->used > (int)sizeof scribe->text - 1024)
        inlayi_scribe_flush(scribe);
}

// Between double quotes, for JSON or for Graphviz, which reads entities and no other escapes.
// What is not a printable character of UTF-8 becomes U+FFFD.
static inline void inlayi_print_name(inlayi_scribe *scribe, const char *name, bool entities) {
    for (const unsigned char *at = (const unsigned char *)name; *at;) {
        int length = inlayi_utf8_length(at);
        if (*at == '\n')
            inlayi_print(scribe, "\\n");
        else if (*at == '\t')
            inlayi_print(scribe, entities ? "\t" : "\\t");
        else if (length == 0 || *at < ' ')
            inlayi_print(scribe, "\xef\xbf\xbd");
        else if (*at == '&' && entities)
            inlayi_print(scribe, "&amp;");
        else
            inlayi_print(scribe, "%s%.*s", strchr("\"\\", *at) ? "\\" : "", length,
                         (const char *)at);
        at += length ? length : 1;
    }
}

static inline const char *inlayi_stint_kind_name(const inlayi_stint *stint) {
    static const char *const names[] = {"task", "send", "receive", "acquire", "copy"};
    return names[stint->kind];
}

static inline bool inlayi_stint_is_message(const inlayi_stint *stint) {
    return stint->kind == INLAYI_STINT_SEND || stint->kind == INLAYI_STINT_RECEIVE;
}

static inline void inlayi_print_title(inlayi_scribe *scribe, const inlayi_stint *stint,
                                      bool entities) {
    if (stint->kind != INLAYI_STINT_TASK)
        inlayi_print(scribe, "%s%s", inlayi_stint_kind_name(stint), *stint->name ? " " : "");
    inlayi_print_name(scribe, stint->name, entities);
}

#endif
