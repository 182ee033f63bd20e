// A timeline's graph, for Graphviz.
#ifndef INLAYI_TRACE_DOT_H
#define INLAYI_TRACE_DOT_H

#include "scribe.h"

#define INLAYI_DOT_HEAD "digraph tasks {\n"
#define INLAYI_DOT_TAIL "}\n"

// A receive has the name by which its send's rank knows it.
static inline void inlayi_print_vertex(inlayi_scribe *scribe, int index) {
    const inlayi_stint *stint = INLAYI_RECORD(inlayi_stint, scribe->timeline->nodes, index);
    if (stint->kind == INLAYI_STINT_RECEIVE)
        inlayi_print(scribe, "m%" PRIx64, stint->message);
    else
        inlayi_print(scribe, "r%d_%" PRIu64, scribe->rank,
                     scribe->timeline->earlier_nodes + (uint64_t)index);
}

static inline void inlayi_print_dot(inlayi_scribe *scribe) {
    const inlayi_timeline *timeline = scribe->timeline;
    for (int i = 0; i < timeline->nodes.count; i++) {
        const inlayi_stint *stint = INLAYI_RECORD(inlayi_stint, timeline->nodes, i);
        inlayi_print_vertex(scribe, i);
        inlayi_print(scribe, " [label=\"");
        inlayi_print_title(scribe, stint, true);
        if (stint->kind == INLAYI_STINT_TASK && stint->number > 0)
            inlayi_print(scribe, " %" PRId64, stint->number);
        inlayi_print(scribe, "\\nrank %d\"%s%s]\n", scribe->rank,
                     stint->kind == INLAYI_STINT_TASK ? "" : " shape=box",
                     stint->failed ? " color=red" : "");
        if (stint->kind == INLAYI_STINT_SEND) {
            inlayi_print_vertex(scribe, i);
            inlayi_print(scribe, " -> m%" PRIx64 " [style=bold]\n", stint->message);
        }
    }
    for (int i = 0; i < timeline->arrows.count; i++) {
        const inlayi_arrow *arrow = INLAYI_RECORD(inlayi_arrow, timeline->arrows, i);
        inlayi_print_vertex(scribe, arrow->earlier);
        inlayi_print(scribe, " -> ");
        inlayi_print_vertex(scribe, arrow->later);
        inlayi_print(scribe, " [label=\"");
        inlayi_print_name(scribe, arrow->datum, true);
        inlayi_print(scribe, "\"%s]\n", *arrow->datum ? "" : " style=dashed");
    }
    if (timeline->missed)
        inlayi_print(scribe, "\"rank %d: " INLAYI_TRACE_IS_FULL "\" [shape=note]\n", scribe->rank);
}

#endif
