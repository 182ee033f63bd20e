// The CPU's streams and events. Work is done by the time its call returns, so a stream is only a
// workspace, and an event only a time.
#ifndef INLAYI_CPU_STREAM_H
#define INLAYI_CPU_STREAM_H

#include "../common/arguments.h"
#include "../common/team.h"
#include "memory.h"

typedef struct inlayi_cpu_stream {
    inlayi_thread_team team; // runs its launches in parallel; see inlayi_team_of
    void *workspace;
    int64_t bytes;
} inlayi_cpu_stream;

typedef struct inlayi_cpu_event {
    bool recorded;
    double time;
} inlayi_cpu_event;

static inline inlay_status inlayi_cpu_stream_create(inlay_device *device, inlay_stream *stream) {
    inlay_stream created = {device, INLAYI_NEW(inlayi_cpu_stream, 1)};
    if (!created.state)
        return inlayi_no_memory("a stream");
    *stream = created;
    return inlay_ok();
}

static inline inlay_status inlayi_cpu_stream_destroy(inlay_stream stream) {
    inlayi_cpu_free(((inlayi_cpu_stream *)stream.state)->workspace);
    free(stream.state);
    return inlay_ok();
}

// Returns at least `bytes` bytes of workspace, which the stream owns.
static inline inlay_status inlayi_cpu_workspace(inlay_stream stream, int64_t bytes,
                                                char **workspace) {
    inlayi_cpu_stream *state = (inlayi_cpu_stream *)stream.state;
    if (bytes > state->bytes) {
        // Whole huge pages also make a packed block fill the cache's sets evenly.
        if (bytes > INLAYI_HUGE_PAGE / 8)
            bytes = inlayi_round_up(bytes, INLAYI_HUGE_PAGE);
        void *larger = NULL;
        INLAY_TRY(inlayi_cpu_allocate(stream.device, INLAY_MEMORY_DEVICE, bytes, &larger));
        inlayi_cpu_free(state->workspace);
        state->workspace = larger;
        state->bytes = bytes;
    }
    *workspace = (char *)state->workspace;
    return inlay_ok();
}

static inline inlay_status inlayi_cpu_stream_wait(inlay_stream stream) {
    (void)stream;
    return inlay_ok();
}

static inline inlay_status inlayi_cpu_stream_after(inlay_stream stream, inlay_event event) {
    (void)stream;
    (void)event;
    return inlay_ok();
}

static inline void *inlayi_cpu_stream_native(inlay_stream stream) {
    (void)stream;
    return NULL;
}

static inline inlay_status inlayi_cpu_copy(inlay_stream stream, const inlay_copy_desc *copy) {
    (void)stream;
    INLAY_TRY(inlayi_copy_check(copy));
    inlayi_copy_on_host(copy);
    return inlay_ok();
}

static inline inlay_status inlayi_cpu_event_create(inlay_device *device, inlay_event *event) {
    inlay_event created = {device, INLAYI_NEW(inlayi_cpu_event, 1)};
    if (!created.state)
        return inlayi_no_memory("an event");
    *event = created;
    return inlay_ok();
}

static inline inlay_status inlayi_cpu_event_destroy(inlay_event event) {
    free(event.state);
    return inlay_ok();
}

static inline inlay_status inlayi_cpu_event_record(inlay_event event, inlay_stream stream) {
    inlayi_cpu_event *state = (inlayi_cpu_event *)event.state;
    (void)stream;
    state->recorded = true;
    state->time = inlayi_now();
    return inlay_ok();
}

static inline inlay_status inlayi_cpu_event_test(inlay_event event, bool *complete) {
    (void)event;
    *complete = true;
    return inlay_ok();
}

static inline inlay_status inlayi_cpu_event_wait(inlay_event event) {
    (void)event;
    return inlay_ok();
}

static inline inlay_status inlayi_cpu_event_seconds(inlay_event start, inlay_event end,
                                                    double *seconds) {
    const inlayi_cpu_event *first = (const inlayi_cpu_event *)start.state;
    const inlayi_cpu_event *last = (const inlayi_cpu_event *)end.state;
    if (!first->recorded || !last->recorded)
        return inlay_error(INLAY_INVALID, "the %s event was never recorded",
                           first->recorded ? "end" : "start");
    *seconds = last->time - first->time;
    return inlay_ok();
}

#endif
