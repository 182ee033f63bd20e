// A buffered writer for a rank's part of a trace. With no file, it only counts the bytes.
#ifndef INLAYI_TRACE_WRITER_H
#define INLAYI_TRACE_WRITER_H

#include "../os/file.h"
#include "../os/utf8.h"
#include "timeline.h"

typedef struct inlayi_trace_writer {
    const inlayi_timeline *timeline;
    int rank;
    double origin; // the time at which the trace starts

    // For naming the tracks, which is done once.
    int workers, device_count;
    inlay_device *const *devices;
    bool tracks_are_named;

    inlayi_file file;
    inlay_status status;
    int64_t offset; // the file offset of `text`
    int used;
    char text[1 << 14];
} inlayi_trace_writer;

static inline void inlayi_trace_writer_flush(inlayi_trace_writer *writer) {
    if (writer->file.name && writer->status.code == INLAY_OK)
        writer->status =
            inlayi_file_write(&writer->file, writer->text, writer->used, writer->offset);
    writer->offset += writer->used;
    writer->used = 0;
}

// At most 1 KiB. Only integers are printed, which no locale changes.
__attribute__((format(printf, 2, 3))) static inline void inlayi_print(inlayi_trace_writer *writer,
                                                                      const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    writer->used +=
        (int)inlayi_min(vsnprintf(writer->text + writer->used, 1024, format, arguments), 1023);
    va_end(arguments);
    if (writer->used > (int)sizeof writer->text - 1024)
        inlayi_trace_writer_flush(writer);
}

// Between double quotes, for JSON or for Graphviz, which reads entities and no other escapes.
// What is not a printable character of UTF-8 becomes U+FFFD.
static inline void inlayi_print_name(inlayi_trace_writer *writer, const char *name, bool entities) {
    for (const unsigned char *at = (const unsigned char *)name; *at;) {
        int length = inlayi_utf8_length(at);
        if (*at == '\n')
            inlayi_print(writer, "\\n");
        else if (*at == '\t')
            inlayi_print(writer, entities ? "\t" : "\\t");
        else if (length == 0 || *at < ' ')
            inlayi_print(writer, "\xef\xbf\xbd");
        else if (*at == '&' && entities)
            inlayi_print(writer, "&amp;");
        else
            inlayi_print(writer, "%s%.*s", strchr("\"\\", *at) ? "\\" : "", length,
                         (const char *)at);
        at += length ? length : 1;
    }
}

static inline const char *inlayi_trace_span_kind_name(const inlayi_trace_span *span) {
    static const char *const names[] = {"task", "send", "receive", "acquire", "copy"};
    return names[span->kind];
}

static inline bool inlayi_trace_span_is_message(const inlayi_trace_span *span) {
    return span->kind == INLAYI_SPAN_SEND || span->kind == INLAYI_SPAN_RECEIVE;
}

static inline void inlayi_print_title(inlayi_trace_writer *writer, const inlayi_trace_span *span,
                                      bool entities) {
    if (span->kind != INLAYI_SPAN_TASK)
        inlayi_print(writer, "%s%s", inlayi_trace_span_kind_name(span), *span->name ? " " : "");
    inlayi_print_name(writer, span->name, entities);
}

#endif
