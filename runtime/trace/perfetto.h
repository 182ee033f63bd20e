// A timeline in the Trace Event Format, which Perfetto reads. A rank is a process, and a track a
// thread. Every event starts with its comma.
#ifndef INLAYI_TRACE_PERFETTO_H
#define INLAYI_TRACE_PERFETTO_H

#include "writer.h"

#define INLAYI_PERFETTO_HEAD                                                                       \
    "{\"traceEvents\": [\n{\"ph\": \"M\", \"name\": \"process_name\", \"pid\": 1, \"args\": "      \
    "{\"name\": \"rank 0\"}}"
#define INLAYI_PERFETTO_TAIL "\n]}\n"

static inline int64_t inlayi_nanoseconds(const inlayi_trace_writer *writer, double time) {
    return inlayi_max(0, (int64_t)((time - writer->origin) * 1e9));
}

// Perfetto reserves ID 0.
static inline void inlayi_begin_event(inlayi_trace_writer *writer, char phase, int track) {
    inlayi_print(writer, ",\n{\"ph\": \"%c\", \"pid\": %d, \"tid\": %d", phase, writer->rank + 1,
                 track + 1);
}

static inline void inlayi_print_time(inlayi_trace_writer *writer, const char *key,
                                     int64_t nanoseconds) {
    inlayi_print(writer, ", \"%s\": %" PRId64 ".%03d", key, nanoseconds / 1000,
                 (int)(nanoseconds % 1000));
}

// `kind` is "process" or "thread".
static inline void inlayi_name_track(inlayi_trace_writer *writer, const char *kind, int track,
                                     const char *name, int number, const char *after) {
    inlayi_begin_event(writer, 'M', track);
    inlayi_print(writer, ", \"name\": \"%s_name\", \"args\": {\"name\": \"", kind);
    inlayi_print_name(writer, name, false);
    inlayi_print(writer, " %d%s\"}}", number, after);
}

static inline void inlayi_name_tracks(inlayi_trace_writer *writer) {
    static const char *const streams[] = {" tasks", " uploads", " downloads"};
    inlayi_name_track(writer, "process", 0, "rank", writer->rank, "");
    for (int worker = 0; worker < writer->workers; worker++)
        inlayi_name_track(writer, "thread", worker, "worker", worker, "");
    for (int device = 1; device < writer->device_count; device++) {
        const inlay_device_info *info = &writer->devices[device]->info;
        for (int stream = 0; stream < INLAYI_STREAMS; stream++)
            inlayi_name_track(writer, "thread", inlayi_stream_track(device, stream), info->backend,
                              info->index, streams[stream]);
    }
}

static inline void inlayi_print_slice(inlayi_trace_writer *writer, const inlayi_trace_span *span) {
    int64_t start = inlayi_nanoseconds(writer, span->start);
    inlayi_begin_event(writer, 'X', span->track);
    inlayi_print_time(writer, "ts", start);
    inlayi_print_time(writer, "dur", inlayi_nanoseconds(writer, span->end) - start);
    inlayi_print(writer, ", \"cat\": \"%s\", \"name\": \"", inlayi_trace_span_kind_name(span));
    inlayi_print_title(writer, span, false);
    inlayi_print(writer, "\", \"args\": {\"%s\": %" PRId64,
                 span->kind == INLAYI_SPAN_TASK ? "number" : "bytes",
                 span->kind == INLAYI_SPAN_TASK ? span->number : span->bytes);
    if (inlayi_trace_span_is_message(span))
        inlayi_print(writer, ", \"peer\": %" PRId64, span->number);
    inlayi_print(writer, "%s}}", span->failed ? ", \"failed\": true" : "");
}

// Perfetto binds a flow event to the slice that encloses its time. A receive may begin before its
// send, so the flow ends at the receive's last moment.
static inline void inlayi_print_flow_event(inlayi_trace_writer *writer,
                                           const inlayi_trace_span *span, bool arrives,
                                           uint64_t identity, bool between_ranks) {
    int64_t time = inlayi_nanoseconds(writer, span->start);
    if (arrives && between_ranks)
        time = inlayi_max(time, inlayi_nanoseconds(writer, span->end) - 1);
    inlayi_begin_event(writer, arrives ? 'f' : 's', span->track);
    inlayi_print_time(writer, "ts", time);
    inlayi_print(writer, ", \"cat\": \"flow\", \"name\": \"%s\", \"id\": \"0x%" PRIx64 "\"%s}",
                 between_ranks ? "message" : "dependency", identity,
                 arrives ? ", \"bp\": \"e\"" : "");
}

static inline void inlayi_print_perfetto(inlayi_trace_writer *writer) {
    const inlayi_timeline *timeline = writer->timeline;
    const inlayi_trace_span *nodes = (const inlayi_trace_span *)timeline->nodes.items;
    uint64_t seed = inlayi_hash(inlayi_hash(0, (uint64_t)writer->rank), timeline->earlier_nodes);
    if (!writer->tracks_are_named)
        inlayi_name_tracks(writer);
    for (int row = 0; row < timeline->rows.count; row++)
        inlayi_name_track(writer, "thread", INLAYI_FIRST_ROW + row, "in flight", row, "");
    for (int i = 0; i < timeline->others.count; i++)
        inlayi_print_slice(writer, INLAYI_RECORD(inlayi_trace_span, timeline->others, i));
    for (int i = 0; i < timeline->nodes.count; i++) {
        inlayi_print_slice(writer, &nodes[i]);
        if (inlayi_trace_span_is_message(&nodes[i]))
            inlayi_print_flow_event(writer, &nodes[i], nodes[i].kind == INLAYI_SPAN_RECEIVE,
                                    nodes[i].message, true);
    }
    for (int i = 0; i < timeline->edges.count; i++) {
        const inlayi_trace_edge *edge = INLAYI_RECORD(inlayi_trace_edge, timeline->edges, i);
        uint64_t identity = inlayi_hash(seed, (uint64_t)i);
        inlayi_print_flow_event(writer, &nodes[edge->earlier], false, identity, false);
        inlayi_print_flow_event(writer, &nodes[edge->later], true, identity, false);
    }
    if (!timeline->missed)
        return;
    inlayi_begin_event(writer, 'i', 0);
    inlayi_print_time(writer, "ts", inlayi_nanoseconds(writer, timeline->full_at));
    inlayi_print(writer, ", \"s\": \"p\", \"name\": \"" INLAYI_TRACE_IS_FULL "\"}");
}

#endif
