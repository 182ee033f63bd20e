// Data whose datatype leaves gaps. The runtime knows only a packed stand-in, in the same memory as
// the program's array. That is filled at the first use after the program has had the array, and is
// written back, if a task wrote it, whenever the program gets the array again.
#ifndef INLAYI_TASK_SPREAD_H
#define INLAYI_TASK_SPREAD_H

#include "../copy/typed.h"
#include "graph.h"

typedef struct inlayi_spread {
    inlayi_link link; // in the context's list, once it has a datum
    inlayi_datum *datum;
    inlay_datatype type; // retained, for the layout's sake
    inlayi_layout layout;
    char *address;
    int device;
    void *packed;
    bool filled;  // since the last wait
    bool changed; // a node that writes it was admitted after it was last written back
} inlayi_spread;

// Gives the description as if the elements adjoined from the first on, and their real layout. That
// has no depth if they do adjoin, or if there is no datatype.
static inline inlay_status inlayi_spread_describe(inlay_data_desc *desc, inlayi_layout *layout) {
    char datum[64] = "";
    int64_t elements = 0;
    inlayi_layout_of_run(layout, 0);
    if (!desc->datatype.internal)
        return inlay_ok();
    inlay_type element = desc->datatype.internal->element;
    inlayi_append(datum, sizeof datum, "datum '%.47s'", desc->name ? desc->name : "unnamed");
    if (desc->type != INLAY_UNTYPED && desc->type != element)
        return inlay_error(INLAY_INVALID, "%s is refused: its type is %s, but its datatype's is %s",
                           datum, inlay_type_name(desc->type), inlay_type_name(element));
    if (desc->ld != 0 && desc->ld != desc->rows)
        return inlay_error(INLAY_INVALID, "%s is refused: it has both a datatype and an ld", datum);
    (void)inlayi_multiply(desc->rows, desc->columns, &elements); // a bad size is refused later
    INLAY_TRY(inlayi_layout_of_elements(datum, "array", desc->datatype, elements, true, layout));
    desc->type = element;
    desc->address = desc->address ? (char *)desc->address + layout->offset : NULL;
    return inlay_ok();
}

// Points the array, which is as inlayi_spread_describe left it, at a new stand-in.
static inline inlay_status inlayi_spread_make(inlay_context *context, int device,
                                              inlay_datatype type, const inlayi_layout *layout,
                                              inlayi_array *array, inlayi_spread **made) {
    void *packed = NULL;
    inlay_device *memory = context->machine.devices[device];
    INLAY_TRY(inlay_allocate(memory, INLAY_MEMORY_DEVICE, layout->size, &packed));
    inlayi_spread *spread = INLAYI_NEW(inlayi_spread, 1);
    if (!spread) {
        (void)inlay_free(memory, INLAY_MEMORY_DEVICE, packed);
        return inlayi_no_memory("the record of a datum");
    }
    spread->type = inlayi_datatype_retain(type);
    inlayi_layout_assign(&spread->layout, layout);
    spread->address = array->home - layout->offset;
    spread->device = device;
    spread->packed = packed;
    array->home = (char *)packed;
    *made = spread;
    return inlay_ok();
}

// These two take a null `spread` too.
static inline void inlayi_spread_attach(inlay_context *context, inlayi_spread *spread,
                                        inlayi_datum *datum) {
    if (!spread)
        return;
    spread->datum = datum;
    datum->spread = spread;
    inlayi_list_append(&context->spreads, &spread->link);
}

static inline void inlayi_spread_free(inlay_context *context, inlayi_spread *spread) {
    if (!spread)
        return;
    if (spread->datum)
        inlayi_list_remove(&context->spreads, &spread->link);
    if (spread->device != INLAYI_CPU || !context->exchange.dangling)
        (void)inlay_free(context->machine.devices[spread->device], INLAY_MEMORY_DEVICE,
                         spread->packed);
    inlay_datatype_destroy(spread->type);
    free(spread);
}

// On a GPU it takes the stream of uploads, so as not to wait for tasks. A failure spoils the datum.
static inline void inlayi_spread_move(inlay_context *context, const inlayi_spread *spread,
                                      bool packs) {
    inlayi_array *array = &spread->datum->array;
    const inlayi_gpu *gpu = &context->gpus[spread->device];
    inlay_stream stream = gpu->cache.up.stream; // none for the CPU
    inlayi_layout run;
    inlayi_layout_of_run(&run, spread->layout.size);
    if (gpu->lost) // the datum has been reported as lost with it
        return;
    inlay_status status =
        packs
            ? inlayi_layout_copy_on(stream, spread->packed, &run, spread->address, &spread->layout)
            : inlayi_layout_copy_on(stream, spread->address, &spread->layout, spread->packed, &run);
    if (status.code == INLAY_OK && stream.device)
        status = inlay_stream_wait(stream);
    if (status.code == INLAY_OK)
        return;
    inlayi_array_set_spoiled(array, true);
    inlayi_report(context, INLAYI_BLAME_FAILURE,
                  inlay_error(status.code, "datum '%s' could not be %s: %s", array->name,
                              packs ? "packed" : "unpacked", status.message));
}

// Before a node is admitted. An acquisition that writes fills the stand-in when it ends.
static inline void inlayi_spread_fill(inlay_context *context, const inlayi_node *node) {
    for (int i = 0; i < node->use_count; i++) {
        inlayi_spread *spread = node->uses[i].datum->spread;
        inlay_mode mode = node->uses[i].mode;
        bool holds = node->kind == INLAYI_HOLD;
        if (!spread || (holds && !inlayi_writes(mode)))
            continue;
        if (!spread->filled && !holds && inlayi_reads(mode))
            inlayi_spread_move(context, spread, true);
        spread->filled = true;
        spread->changed |= !holds && inlayi_writes(mode);
    }
}

// For a datum whose stand-in is current, and that nothing is writing.
static inline void inlayi_spread_write_back(inlay_context *context, const inlayi_datum *datum) {
    inlayi_spread *spread = datum->spread;
    if (!spread || !spread->changed)
        return;
    spread->changed = false;
    if (!inlayi_array_spoiled(&datum->array))
        inlayi_spread_move(context, spread, false);
}

// For when all data is at home.
static inline void inlayi_spreads_hand_back(inlay_context *context) {
    for (inlayi_link *link = context->spreads.first; link; link = link->next) {
        inlayi_spread *spread = INLAYI_OWNER(inlayi_spread, link, link);
        inlayi_spread_write_back(context, spread->datum);
        spread->filled = false;
    }
}

#endif
