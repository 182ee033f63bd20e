// A pipe can be read only once, so the context keeps its contents between the call that reads the
// shape and the call that reads the elements.
#ifndef INLAYI_FILE_HELD_PIPES_H
#define INLAYI_FILE_HELD_PIPES_H

#include "../context/context.h"
#include "input.h"

typedef struct inlayi_held_pipe {
    struct inlayi_held_pipe *next;
    inlayi_input input;
    char path[INLAYI_MAX_PATH];
} inlayi_held_pipe;

typedef struct inlayi_held_pipes {
    inlayi_attachment attachment;
    inlayi_held_pipe *first;
} inlayi_held_pipes;

static inline inlayi_held_pipes *inlayi_held_pipes_of(const inlay_context *context) {
    return (inlayi_held_pipes *)inlayi_attached(context, INLAYI_HELD_PIPES);
}

static inline void inlayi_held_pipes_close(inlay_context *context) {
    inlayi_held_pipes *pipes = inlayi_held_pipes_of(context);
    for (inlayi_held_pipe *held = pipes->first, *next = NULL; held; held = next) {
        next = held->next;
        inlayi_input_close(&held->input);
        free(held);
    }
    free(pipes);
}

// As inlayi_input_open, but if the context holds a pipe with this path, the caller takes it
// over.
static inline inlay_status inlayi_input_take(inlay_context *context, const char *path,
                                             inlayi_input *input) {
    inlayi_held_pipes *pipes = inlayi_held_pipes_of(context);
    for (inlayi_held_pipe **link = pipes ? &pipes->first : NULL; link && *link;
         link = &(*link)->next) {
        inlayi_held_pipe *held = *link;
        if (strcmp(held->path, path) == 0) {
            *input = held->input;
            input->file.name = path;
            *link = held->next;
            free(held);
            return inlay_ok();
        }
    }
    return inlayi_input_open(&context->transport, path, input);
}

// If the open input is a pipe, the context takes it over from the caller. Collective.
static inline inlay_status inlayi_input_hold(inlay_context *context, inlayi_input *input) {
    static const inlayi_attachment_ops ops = {inlayi_held_pipes_close, NULL, NULL, NULL, NULL};
    if (input->kind != INLAYI_PIPED_INPUT || !input->file.name)
        return inlay_ok();
    inlayi_held_pipes *pipes =
        (inlayi_held_pipes *)inlayi_attach_once(context, INLAYI_HELD_PIPES, sizeof *pipes, &ops);
    inlayi_held_pipe *held = pipes ? INLAYI_NEW(inlayi_held_pipe, 1) : NULL;
    const inlay_status status =
        inlayi_agree(&context->transport, held ? inlay_ok() : inlayi_no_memory("holding a pipe"));
    if (!held || status.code != INLAY_OK) {
        free(held);
        return status;
    }
    (void)inlayi_path_set(held->path, 0, input->file.name);
    held->input = *input;
    held->input.file.name = held->path;
    held->input.header.layout.encoding.large = held->input.header.market.large = INLAYI_ROUND_LARGE;
    held->next = pipes->first;
    pipes->first = held;
    input->file.name = NULL;
    return status;
}

#endif
