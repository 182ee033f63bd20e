// One context that serves several sets of ranks in turn. Its workers, pools and devices stay, and
// what belongs to a set of ranks is kept in a connection while the context works with another.
//
// The context has no data or tasks between two connections, and one thread at a time uses it.
#ifndef INLAYI_CONTEXT_CONNECTION_H
#define INLAYI_CONTEXT_CONNECTION_H

#include "../remote/switch.h"
#include "open.h"

typedef struct inlayi_connection {
    inlayi_transport transport;
    inlayi_remote_history history;
    inlayi_trace_outputs *trace_outputs; // or NULL
    inlay_resources resources;           // these two are what the ranks last agreed on
    double stall_timeout;
} inlayi_connection;

// Takes over the transport, if it succeeds.
INLAYI_TOOL_API inlay_status inlayi_connection_make(const inlayi_transport *transport,
                                                    inlayi_connection **made) {
    *made = INLAYI_NEW(inlayi_connection, 1);
    if (!*made)
        return inlayi_no_memory("a connection");
    (*made)->transport = *transport;
    // MPI is called by the thread that calls the drop-in and by no other, just as in ScaLAPACK.
    (*made)->transport.any_thread = true;
    return inlay_ok();
}

// No context may be connected to it. Waits for no other rank. `connection` may be NULL.
INLAYI_TOOL_API void inlayi_connection_close(inlayi_connection *connection) {
    if (!connection)
        return;
    inlayi_trace_outputs_close(connection->trace_outputs);
    inlayi_transport_close(&connection->transport);
    free(connection);
}

INLAYI_TOOL_API bool inlayi_connection_is_traced(const inlayi_connection *connection) {
    return connection->trace_outputs != NULL;
}

// Moves the context's ranks into `connection`, and leaves the context with a single rank. For a
// context that has just been opened on the connection's transport, or is connected to it and has
// ended a wait.
INLAYI_TOOL_API void inlayi_disconnect(inlay_context *context, inlayi_connection *connection) {
    connection->history = inlayi_remote_suspend(&context->remote);
    connection->trace_outputs = context->trace_outputs;
    connection->resources = context->resources;
    connection->stall_timeout = context->remote.watch.timeout;
    context->transport = inlayi_one_rank();
    context->trace_outputs = NULL;
    inlayi_graph_trace(&context->graph, NULL);
}

// For a context that has been disconnected. Collective over the connection's ranks, unless
// `unchanged` says that each has the context that it last had in this connection.
INLAYI_TOOL_API inlay_status inlayi_reconnect(inlay_context *context, inlayi_connection *connection,
                                              bool unchanged) {
    const inlayi_machine *machine = &context->machine;
    context->transport = connection->transport;
    context->trace_outputs = connection->trace_outputs;
    inlayi_remote_resume(&context->remote, &connection->history);
    if (context->trace_outputs) {
        inlayi_trace_outputs_resume(context->trace_outputs, machine->threads, machine->devices,
                                    machine->device_count, context->graph.admitted);
        inlayi_graph_trace(&context->graph, &context->trace_outputs->timeline);
    }
    context->resources = connection->resources;
    inlayi_set_stall_timeout(&context->remote, connection->stall_timeout);
    return unchanged ? inlay_ok() : inlayi_compare_ranks(context);
}

#endif
