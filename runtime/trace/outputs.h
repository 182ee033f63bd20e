// The files of INLAY_TRACE and INLAY_GRAPH. Each wait adds the timeline to them, and empties it.
#ifndef INLAYI_TRACE_OUTPUTS_H
#define INLAYI_TRACE_OUTPUTS_H

#include "dot.h"
#include "perfetto.h"
#include "trace_file.h"

typedef struct inlayi_trace_outputs {
    inlayi_timeline timeline;
    inlayi_trace_file trace, graph;
    inlayi_trace_writer writer;
    int64_t *sizes;
} inlayi_trace_outputs;

// `outputs` may be NULL.
static inline void inlayi_trace_outputs_close(inlayi_trace_outputs *outputs) {
    if (!outputs)
        return;
    inlayi_timeline_clear(&outputs->timeline, 0);
    (void)inlayi_file_close(&outputs->trace.file);
    (void)inlayi_file_close(&outputs->graph.file);
    free(outputs->sizes);
    free(outputs);
}

static inline inlay_status inlayi_name_setting(const char *name, inlay_status status) {
    return status.code == INLAY_OK ? status
                                   : inlay_error(status.code, "%s: %s", name, status.message);
}

// Collective. `devices` must outlive the files, which the caller closes even on failure.
static inline inlay_status inlayi_trace_outputs_open(const inlayi_transport *transport,
                                                     const inlay_options *options,
                                                     inlay_device *const *devices, int device_count,
                                                     inlayi_trace_outputs **made) {
    inlayi_trace_outputs *outputs = *made = INLAYI_NEW(inlayi_trace_outputs, 1);
    if (outputs)
        outputs->sizes = INLAYI_NEW(int64_t, transport->size);
    inlay_status status = inlayi_agree(
        transport, outputs && outputs->sizes ? inlay_ok() : inlayi_no_memory("a trace"));
    if (!outputs || status.code != INLAY_OK)
        return status;
    INLAY_TRY(inlayi_name_setting(
        "INLAY_TRACE", inlayi_trace_file_open(transport, options->trace, INLAYI_PERFETTO_HEAD,
                                              INLAYI_PERFETTO_TAIL, &outputs->trace)));
    INLAY_TRY(inlayi_name_setting("INLAY_GRAPH",
                                  inlayi_trace_file_open(transport, options->graph, INLAYI_DOT_HEAD,
                                                         INLAYI_DOT_TAIL, &outputs->graph)));
    // Ranks on one node share a clock. Across nodes, the end of the collective above is the origin.
    outputs->writer.origin = inlayi_now();
    if (transport->node_size == transport->size)
        INLAY_TRY(inlayi_broadcast(transport, &outputs->writer.origin,
                                   (int)sizeof outputs->writer.origin, 0));
    outputs->writer.rank = transport->rank;
    outputs->writer.timeline = &outputs->timeline;
    outputs->writer.workers = options->threads;
    outputs->writer.devices = devices;
    outputs->writer.device_count = device_count;
    return inlay_ok();
}

// Continues the files with another context, or with one that has served other ranks meanwhile.
// `nodes` is the total number of nodes that its graph has had.
static inline void inlayi_trace_outputs_resume(inlayi_trace_outputs *outputs, int workers,
                                               inlay_device *const *devices, int device_count,
                                               uint64_t nodes) {
    outputs->writer.workers = workers;
    outputs->writer.devices = devices;
    outputs->writer.device_count = device_count;
    inlayi_timeline_clear(&outputs->timeline, nodes);
}

// Collective, with nothing in flight. `nodes` is the total number of nodes that the graph has had.
// After a failure, nothing more is added to that file.
static inline inlay_status inlayi_trace_outputs_update(inlayi_trace_outputs *outputs,
                                                       const inlayi_transport *transport,
                                                       uint64_t nodes) {
    inlayi_trace_file *targets[] = {&outputs->trace, &outputs->graph};
    inlayi_printer *printers[] = {inlayi_print_perfetto, inlayi_print_dot};
    inlay_status result = inlay_ok();
    for (int i = 0; i < INLAYI_LENGTH(targets); i++) {
        inlay_status status = inlayi_trace_file_add(transport, targets[i], &outputs->writer,
                                                    outputs->sizes, printers[i]);
        if (status.code == INLAY_OK)
            continue;
        result = inlay_error(status.code, "the work is done, but its trace ends here: %s",
                             status.message);
        (void)inlayi_file_close(&targets[i]->file);
    }
    outputs->writer.tracks_are_named = true;
    inlayi_timeline_clear(&outputs->timeline, nodes);
    return result;
}

#endif
