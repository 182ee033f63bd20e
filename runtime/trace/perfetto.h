// A timeline in the Trace Event Format, which Perfetto reads. A rank is a process, and a track a
// thread. Every event starts with its comma.
#ifndef INLAYI_TRACE_PERFETTO_H
#define INLAYI_TRACE_PERFETTO_H

#include "scribe.h"

#define INLAYI_PERFETTO_HEAD                                                                       \
    "{\"traceEvents\": [\n{\"ph\": \"M\", \"name\": \"process_name\", \"pid\": 1, \"args\": "      \
    "{\"name\": \"rank 0\"}}"
#define INLAYI_PERFETTO_TAIL "\n]}\n"

static inline int64_t inlayi_nanoseconds(const inlayi_scribe *scribe, double time) {
    return inlayi_max(0, (int64_t)((time - scribe->origin) * 1e9));
}

// Perfetto keeps the number 0 for itself.
static inline void inlayi_begin_event(inlayi_scribe *scribe, char phase, int track) {
    inlayi_print(scribe, ",\n{\"ph\": \"%c\", \"pid\": %d, \"tid\": %d", phase, scribe->rank + 1,
                 track + 1);
}

static inline void inlayi_print_time(inlayi_scribe *scribe, const char *key, int64_t nanoseconds) {
    inlayi_print(scribe, ", \"%s\": %" PRId64 ".%03d", key, nanoseconds / 1000,
                 (int)(nanoseconds % 1000));
}

// `kind` is "process" or "thread".
static inline void inlayi_name_track(inlayi_scribe *scribe, const char *kind, int track,
                                     const char *name, int number, const char *after) {
    inlayi_begin_event(scribe, 'M', track);
    inlayi_print(scribe, ", \"name\": \"%s_name\", \"args\": {\"name\": \"", kind);
    inlayi_print_name(scribe, name, false);
    inlayi_print(scribe, " %d%s\"}}", number, after);
}

static inline void inlayi_print_slice(inlayi_scribe *scribe, const inlayi_stint *stint) {
    int64_t start = inlayi_nanoseconds(scribe, stint->start);
    inlayi_begin_event(scribe, 'X', stint->track);
    inlayi_print_time(scribe, "ts", start);
    inlayi_print_time(scribe, "dur", inlayi_nanoseconds(scribe, stint->end) - start);
    inlayi_print(scribe, ", \"cat\": \"%s\", \"name\": \"", inlayi_stint_kind_name(stint));
    inlayi_print_title(scribe, stint, false);
    inlayi_print(scribe, "\", \"args\": {\"%s\": %" PRId64,
                 stint->kind == INLAYI_STINT_TASK ? "number" : "bytes",
                 stint->kind == INLAYI_STINT_TASK ? stint->number : stint->bytes);
    if (inlayi_stint_is_message(stint))
        inlayi_print(scribe, ", \"peer\": %" PRId64, stint->number);
    inlayi_print(scribe, "%s}}", stint->failed ? ", \"failed\": true" : "");
}

// An end of an arrow belongs to the slice around its time. A receive may begin before its send, so
// an arrow arrives in it at the last moment.
static inline void inlayi_print_arrow_end(inlayi_scribe *scribe, const inlayi_stint *stint,
                                          bool arrives, uint64_t identity, bool between_ranks) {
    int64_t time = inlayi_nanoseconds(scribe, stint->start);
    if (arrives && between_ranks)
        time = inlayi_max(time, inlayi_nanoseconds(scribe, stint->end) - 1);
    inlayi_begin_event(scribe, arrives ? 'f' : 's', stint->track);
    inlayi_print_time(scribe, "ts", time);
    inlayi_print(scribe, ", \"cat\": \"flow\", \"name\": \"%s\", \"id\": \"0x%" PRIx64 "\"%s}",
                 between_ranks ? "message" : "dependency", identity,
                 arrives ? ", \"bp\": \"e\"" : "");
}

static inline void inlayi_print_perfetto(inlayi_scribe *scribe) {
    const inlayi_timeline *timeline = scribe->timeline;
    const inlayi_stint *nodes = (const inlayi_stint *)timeline->nodes.items;
    uint64_t seed = inlayi_hash(inlayi_hash(0, (uint64_t)scribe->rank), timeline->earlier_nodes);
    for (int row = 0; row < timeline->rows.count; row++)
        inlayi_name_track(scribe, "thread", INLAYI_FIRST_ROW + row, "in flight", row, "");
    for (int i = 0; i < timeline->others.count; i++)
        inlayi_print_slice(scribe, INLAYI_RECORD(inlayi_stint, timeline->others, i));
    for (int i = 0; i < timeline->nodes.count; i++) {
        inlayi_print_slice(scribe, &nodes[i]);
        if (inlayi_stint_is_message(&nodes[i]))
            inlayi_print_arrow_end(scribe, &nodes[i], nodes[i].kind == INLAYI_STINT_RECEIVE,
                                   nodes[i].message, true);
    }
    for (int i = 0; i < timeline->arrows.count; i++) {
        const inlayi_arrow *arrow = INLAYI_RECORD(inlayi_arrow, timeline->arrows, i);
        uint64_t identity = inlayi_hash(seed, (uint64_t)i);
        inlayi_print_arrow_end(scribe, &nodes[arrow->earlier], false, identity, false);
        inlayi_print_arrow_end(scribe, &nodes[arrow->later], true, identity, false);
    }
    if (!timeline->missed)
        return;
    inlayi_begin_event(scribe, 'i', 0);
    inlayi_print_time(scribe, "ts", inlayi_nanoseconds(scribe, timeline->full_at));
    inlayi_print(scribe, ", \"s\": \"p\", \"name\": \"" INLAYI_TRACE_IS_FULL "\"}");
}

#endif
