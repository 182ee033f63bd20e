// What one rank has done since its last wait: stints on tracks, and arrows between them.
// Only the calling thread adds to it. Past a limit, or without memory, it misses the rest.
#ifndef INLAYI_TRACE_TIMELINE_H
#define INLAYI_TRACE_TIMELINE_H

#include <inlay/options.h>
#include <inlay/task.h>

#include "../os/sync.h"

enum { INLAYI_MOST_STINTS = 1 << 20, INLAYI_MOST_ARROWS = 1 << 22, INLAYI_STINT_NAME = 48 };

// A track is a worker's number, one of a GPU's streams, or one of the rows that keep messages and
// acquisitions from overlapping.
enum { INLAYI_TASK_STREAM, INLAYI_UPLOAD_STREAM, INLAYI_DOWNLOAD_STREAM, INLAYI_STREAMS };
enum {
    INLAYI_FIRST_STREAM = INLAY_MAX_THREADS,
    INLAYI_FIRST_ROW = INLAYI_FIRST_STREAM + INLAYI_STREAMS * INLAY_MAX_GPUS
};

#define INLAYI_TRACE_IS_FULL                                                                       \
    "the trace was full, and lacks the rest of the work before the next wait"

typedef enum inlayi_stint_kind {
    INLAYI_STINT_TASK,
    INLAYI_STINT_SEND,
    INLAYI_STINT_RECEIVE,
    INLAYI_STINT_HOLD,
    INLAYI_STINT_COPY
} inlayi_stint_kind;

typedef struct inlayi_stint {
    char name[INLAYI_STINT_NAME]; // of a task's class, or of the datum
    inlayi_stint_kind kind;
    int track;
    bool failed;
    double start, end;
    int64_t number; // a task's, or the rank at a message's other end
    int64_t bytes;
    uint64_t message; // the same at both ends
} inlayi_stint;

// A node's use of a datum. Uses that the graph grants together are a group. Links count from 1.
typedef struct inlayi_touch {
    int node, previous;
    int before; // the last use in the group before
    inlay_mode mode;
} inlayi_touch;

typedef struct inlayi_arrow {
    int earlier, later;
    char datum[INLAYI_STINT_NAME]; // empty for a control dependency
} inlayi_arrow;

typedef struct inlayi_records {
    void *items;
    int count, capacity;
} inlayi_records;

// It starts zeroed.
typedef struct inlayi_timeline {
    inlayi_records nodes, others; // stints of the graph's nodes, and of work outside it
    inlayi_records touches, arrows;
    inlayi_records rows; // of bool: a stint is open there
    bool missed;
    double full_at;
    uint64_t earlier_nodes, earlier_touches; // before the last wait
    double stream_ends[INLAYI_FIRST_ROW - INLAYI_FIRST_STREAM];
} inlayi_timeline;

#define INLAYI_RECORD(type, records, index) (&((type *)(records).items)[index])
#define INLAYI_ADD_RECORD(type, timeline, records, limit)                                          \
    ((type *)inlayi_add_record(timeline, &(timeline)->records, sizeof(type), limit))

// A zeroed one. After one is missed so are all, so that the nodes' indices follow their serials.
static inline void *inlayi_add_record(inlayi_timeline *timeline, inlayi_records *records,
                                      size_t size, int limit) {
    if (!timeline->missed && records->count == records->capacity && records->count < limit) {
        int capacity = records->capacity ? 2 * records->capacity : 64;
        if (inlayi_resize((void *)&records->items, (size_t)capacity, size))
            records->capacity = capacity;
    }
    if (timeline->missed || records->count == records->capacity) {
        timeline->full_at = timeline->missed ? timeline->full_at : inlayi_now();
        timeline->missed = true;
        return NULL;
    }
    return memset((char *)records->items + size * (size_t)records->count++, 0, size);
}

// NULL if it is missed.
static inline inlayi_stint *inlayi_add_stint(inlayi_timeline *timeline, bool is_node,
                                             inlayi_stint_kind kind, const char *name) {
    inlayi_stint *stint =
        is_node ? INLAYI_ADD_RECORD(inlayi_stint, timeline, nodes, INLAYI_MOST_STINTS)
                : INLAYI_ADD_RECORD(inlayi_stint, timeline, others, INLAYI_MOST_STINTS);
    if (stint) {
        stint->kind = kind;
        inlayi_append(stint->name, sizeof stint->name, "%s", name);
    }
    return stint;
}

// The index of the node with that serial number, or -1 if it has no stint.
static inline int inlayi_node_index(const inlayi_timeline *timeline, uint64_t serial) {
    uint64_t index = serial - timeline->earlier_nodes - 1;
    return index < (uint64_t)timeline->nodes.count ? (int)index : -1;
}

// From an earlier node to the newest.
static inline void inlayi_add_arrow(inlayi_timeline *timeline, int earlier, const char *datum) {
    inlayi_arrow *arrow = INLAYI_ADD_RECORD(inlayi_arrow, timeline, arrows, INLAYI_MOST_ARROWS);
    if (!arrow)
        return;
    arrow->earlier = earlier;
    arrow->later = timeline->nodes.count - 1;
    inlayi_append(arrow->datum, sizeof arrow->datum, "%s", datum);
}

// The newest node uses a datum, which keeps `last` for this and starts it as 0. The graph stores no
// edges for data, so they are worked out here.
static inline void inlayi_add_touch(inlayi_timeline *timeline, uint64_t *last, inlay_mode mode,
                                    const char *datum) {
    inlayi_touch *touch = INLAYI_ADD_RECORD(inlayi_touch, timeline, touches, INLAYI_MOST_ARROWS);
    const inlayi_touch *all = (const inlayi_touch *)timeline->touches.items;
    if (!touch)
        return;
    touch->node = timeline->nodes.count - 1;
    touch->mode = mode;
    touch->previous =
        *last > timeline->earlier_touches ? (int)(*last - timeline->earlier_touches) : 0;
    *last = timeline->earlier_touches + (uint64_t)timeline->touches.count;
    bool joins = touch->previous && all[touch->previous - 1].mode == mode &&
                 (mode == INLAY_READ || mode == INLAY_COMMUTE);
    touch->before = joins ? all[touch->previous - 1].before : touch->previous;
    for (int at = touch->before;
         at && all[at - 1].before == all[touch->before - 1].before && !timeline->missed;
         at = all[at - 1].previous)
        inlayi_add_arrow(timeline, all[at - 1].node, datum);
}

// The host sees only when work on a stream was asked for and when it was found complete. A stream
// does one thing at a time, so the work began no earlier than the last ended.
static inline void inlayi_put_on_stream(inlayi_timeline *timeline, inlayi_stint *stint, int track,
                                        double asked) {
    double *last = &timeline->stream_ends[track - INLAYI_FIRST_STREAM];
    stint->track = track;
    stint->start = asked > *last ? asked : *last;
    stint->end = *last = inlayi_now();
}

// `device` counts the CPU as 0.
static inline int inlayi_stream_track(int device, int stream) {
    return INLAYI_FIRST_STREAM + (device - 1) * INLAYI_STREAMS + stream;
}

static inline void inlayi_open_in_row(inlayi_timeline *timeline, inlayi_stint *stint) {
    int row = 0;
    while (row < timeline->rows.count && *INLAYI_RECORD(bool, timeline->rows, row))
        row++;
    if (row == timeline->rows.count && !INLAYI_ADD_RECORD(bool, timeline, rows, INLAYI_MOST_STINTS))
        return;
    *INLAYI_RECORD(bool, timeline->rows, row) = true;
    stint->track = INLAYI_FIRST_ROW + row;
    stint->start = inlayi_now();
}

// One that never began becomes an instant.
static inline void inlayi_close_stint(inlayi_timeline *timeline, inlayi_stint *stint, bool failed) {
    stint->failed = failed;
    if (stint->track >= INLAYI_FIRST_ROW)
        *INLAYI_RECORD(bool, timeline->rows, stint->track - INLAYI_FIRST_ROW) = false;
    if (stint->end <= 0)
        stint->end = inlayi_now();
    if (stint->start <= 0)
        stint->start = stint->end;
}

// With `nodes`, the number that the graph has ever had, it is ready for the next.
static inline void inlayi_timeline_clear(inlayi_timeline *timeline, uint64_t nodes) {
    inlayi_records *lists[] = {&timeline->nodes, &timeline->others, &timeline->touches,
                               &timeline->arrows, &timeline->rows};
    timeline->earlier_nodes = nodes;
    timeline->earlier_touches += (uint64_t)timeline->touches.count;
    timeline->missed = false;
    for (int i = 0; i < INLAYI_LENGTH(lists); i++) {
        free(lists[i]->items);
        memset(lists[i], 0, sizeof *lists[i]);
    }
}

#endif
