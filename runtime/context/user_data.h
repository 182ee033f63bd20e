// The context's registered data. If a datatype leaves gaps, tasks, copies and messages see only a
// packed buffer, in the same memory as the program's array. The buffer is packed at the first use
// after the program has had access to the array. If a task wrote it, it is unpacked whenever the
// program regains access.
#ifndef INLAYI_CONTEXT_USER_DATA_H
#define INLAYI_CONTEXT_USER_DATA_H

#include "../copy/typed_copy.h"
#include "context.h"

typedef struct inlayi_packed {
    inlayi_link link; // in the context's list, while it is `filled`
    inlayi_datum *datum;
    inlay_datatype type; // retained, since `layout` points into it
    inlayi_layout layout;
    char *address;
    int device;
    void *buffer;
    bool filled;  // since the last wait
    bool changed; // a node that writes it was admitted after it was last written back
} inlayi_packed;

// Rewrites `desc` as if the elements were contiguous from the first on, and returns their real
// layout. The layout has depth 0 if they are contiguous, or if there is no datatype.
static inline inlay_status inlayi_packed_describe(inlay_data_desc *desc, inlayi_layout *layout) {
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

// Points the array, which is as inlayi_packed_describe left it, at a new packed buffer.
static inline inlay_status inlayi_packed_make(inlay_context *context, int device,
                                              inlay_datatype type, const inlayi_layout *layout,
                                              inlayi_array *array, inlayi_packed **made) {
    void *buffer = NULL;
    inlay_device *memory = context->machine.devices[device];
    INLAY_TRY(inlay_allocate(memory, INLAY_MEMORY_DEVICE, layout->size, &buffer));
    inlayi_packed *packed = INLAYI_NEW(inlayi_packed, 1);
    if (!packed) {
        (void)inlay_free(memory, INLAY_MEMORY_DEVICE, buffer);
        return inlayi_no_memory("the record of a datum");
    }
    packed->type = inlayi_datatype_retain(type);
    inlayi_layout_assign(&packed->layout, layout);
    packed->address = array->home - layout->offset;
    packed->device = device;
    packed->buffer = buffer;
    inlayi_array_set_home(array, buffer);
    *made = packed;
    return inlay_ok();
}

// `packed` may be NULL.
static inline void inlayi_packed_free(inlay_context *context, inlayi_packed *packed) {
    if (!packed)
        return;
    context->packed_count -= packed->datum != NULL;
    if (packed->filled)
        inlayi_list_remove(&context->filled, &packed->link);
    if (packed->device != INLAYI_CPU || !context->memory.in_use)
        (void)inlay_free(context->machine.devices[packed->device], INLAY_MEMORY_DEVICE,
                         packed->buffer);
    inlay_datatype_destroy(packed->type);
    free(packed);
}

// Packs or unpacks. On a GPU it uses the upload stream, so as not to wait for tasks. A failure
// poisons the datum.
static inline void inlayi_packed_move(inlay_context *context, const inlayi_packed *packed,
                                      bool packs) {
    inlayi_array *array = &packed->datum->array;
    const inlayi_gpu *gpu = &context->sched.gpus[packed->device];
    inlay_stream stream = gpu->cache.up.stream; // none for the CPU
    inlayi_layout run;
    inlayi_layout_of_run(&run, packed->layout.size);
    if (gpu->lost) // the datum has been reported as lost with it
        return;
    inlay_status status =
        packs
            ? inlayi_layout_copy_on(stream, packed->buffer, &run, packed->address, &packed->layout)
            : inlayi_layout_copy_on(stream, packed->address, &packed->layout, packed->buffer, &run);
    if (status.code == INLAY_OK && stream.device)
        status = inlay_stream_wait(stream);
    if (status.code == INLAY_OK)
        return;
    inlayi_array_set_poisoned(array, true);
    inlayi_report(&context->errors, INLAYI_ERROR_FAILURE,
                  inlay_error(status.code, "datum '%s' could not be %s: %s", array->name,
                              packs ? "packed" : "unpacked", status.message));
}

// Before a node is admitted. An acquisition that writes fills the packed buffer when it ends.
static inline void inlayi_packed_fill(inlay_context *context, const inlayi_node *node) {
    for (int i = 0; i < node->use_count; i++) {
        const inlayi_user_datum *user = inlayi_as_user_datum(node->uses[i].datum);
        inlayi_packed *packed = user ? user->packed : NULL;
        inlay_mode mode = node->uses[i].mode;
        bool acquires = node->kind == INLAYI_ACQUISITION;
        if (!packed || (acquires && !inlayi_writes(mode)))
            continue;
        if (!packed->filled && !acquires && inlayi_reads(mode))
            inlayi_packed_move(context, packed, true);
        if (!packed->filled)
            inlayi_list_append(&context->filled, &packed->link);
        packed->filled = true;
        packed->changed |= !acquires && inlayi_writes(mode);
    }
}

// For a datum whose packed buffer is current, and that nothing is writing. `packed` may be NULL.
static inline void inlayi_packed_write_back(inlay_context *context, inlayi_packed *packed) {
    if (!packed || !packed->changed)
        return;
    packed->changed = false;
    if (!inlayi_array_is_poisoned(&packed->datum->array))
        inlayi_packed_move(context, packed, false);
}

// Call when all data is back in the program's memory.
static inline void inlayi_packed_write_back_all(inlay_context *context) {
    while (context->filled.first) {
        inlayi_packed *packed =
            INLAYI_OWNER(inlayi_packed, link, inlayi_list_pop(&context->filled));
        inlayi_packed_write_back(context, packed);
        packed->filled = false;
    }
}

// Lists a datum as registered. It takes over `packed`, which may be NULL.
static inline void inlayi_user_datum_open(inlay_context *context, inlayi_user_datum *user,
                                          inlayi_extent extent, inlayi_packed *packed) {
    user->region =
        inlayi_region_of(extent, packed ? &packed->layout : NULL, user->datum.array.name);
    inlayi_region_set_add(&context->regions, &user->region);
    inlayi_list_append(&context->data, &user->link);
    if (!packed)
        return;
    packed->datum = &user->datum;
    user->packed = packed;
    context->packed_count++;
}

static inline void inlayi_user_datum_close(inlay_context *context, inlayi_user_datum *user) {
    inlayi_list_remove(&context->data, &user->link);
    inlayi_region_set_remove(&context->regions, &user->region);
    inlayi_sharing_close(&user->sharing);
    inlayi_packed_free(context, user->packed);
}

#endif
