// Registering a datum: checking its description, and making its record.
#ifndef INLAYI_TASK_REGISTRATION_H
#define INLAYI_TASK_REGISTRATION_H

#include "call.h"
#include "collision.h"
#include "shared.h"

// NULL is the CPU. -1 for a device that is not one of this rank's.
static inline int inlayi_index_of_device(const inlay_context *context, const inlay_device *device) {
    int index = device ? context->machine.device_count - 1 : INLAYI_CPU;
    while (device && index >= 0 && context->machine.devices[index] != device)
        index--;
    return index;
}

// What is wrong with the description of a datum, or NULL.
static inline const char *inlayi_array_fault(const inlay_context *context,
                                             const inlay_data_desc *desc, const inlayi_array *array,
                                             bool here) {
    int64_t span = 0;
    if (desc->type != INLAY_UNTYPED && inlay_type_size(desc->type) == 0)
        return "its type is not an inlay_type";
    if (desc->rows < 0 || desc->columns < 0 || desc->ld < 0)
        return "it has a negative size";
    if (desc->type != INLAY_UNTYPED && desc->rows > 0 && desc->columns == 0 && desc->ld == 0)
        return "it has no columns; give a vector 1, or an empty matrix its ld";
    if (here && array->ld < array->rows)
        return "its ld is less than its rows";
    if (!inlayi_span(array->type, array->rows, array->columns, inlayi_max(array->ld, array->rows),
                     &span))
        return "its size in bytes overflows 64 bits";
    if (here && span > 0 && !array->home)
        return "its address is null on its owner";
    int device = here ? inlayi_index_of_device(context, desc->device) : INLAYI_CPU;
    if (device < 0)
        return "its device does not run this rank's tasks; choose it with INLAY_GPUS";
    if (device == INLAYI_CPU)
        return array->type != INLAY_UNTYPED && inlayi_is_device_memory(context, array->home)
                   ? "it is in device memory, so name its device"
                   : NULL;
    if (array->type == INLAY_UNTYPED)
        return "it names a GPU, but has no type";
    switch (span > 0 ? inlay_locate(desc->device, array->home) : INLAY_MEMORY_DEVICE) {
    case INLAY_MEMORY_HOST:
        return "it names a GPU, but that does not know its address";
    case INLAY_MEMORY_OTHER_DEVICE:
        return "it names a GPU, but is in another GPU's memory";
    case INLAY_MEMORY_PINNED: // a task's atomics would fail on it
        return "it names a GPU, but is in pinned host memory; leave its device null";
    default:
        return NULL;
    }
}

// A datum for the program's array on a GPU.
static inline inlay_status inlayi_resident_make(inlay_context *context, int device,
                                                inlayi_array array, inlayi_datum **made) {
    inlay_device *cpu = context->machine.devices[INLAYI_CPU];
    void *home = NULL;
    INLAY_TRY(inlayi_gpu_open(context, device));
    INLAY_TRY(inlay_allocate(cpu, INLAY_MEMORY_DEVICE, inlayi_array_bytes(&array), &home));
    inlay_status status = inlayi_datum_make(
        context,
        inlayi_array_of(array.name, array.type, array.rows, array.columns, home, array.rows), made);
    if (status.code != INLAY_OK) {
        (void)inlay_free(cpu, INLAY_MEMORY_DEVICE, home);
        return status;
    }
    (*made)->on_gpu = true;
    status =
        inlayi_cache_adopt(&context->gpus[device].cache, &(*made)->array, array.home, array.ld);
    if (status.code != INLAY_OK)
        inlayi_retire(context, *made);
    return status;
}

// A datum that was lost with its GPU is good only for unregistering.
static inline inlay_status inlayi_check_not_lost(const inlayi_datum *datum) {
    if (datum->on_gpu && !datum->array.resident)
        return inlay_error(INLAY_DEVICE_LOST, "datum '%s' was lost with its GPU",
                           datum->array.name);
    return inlay_ok();
}

// Of the program's own array; none if that is on another rank, or has no size.
static inline inlayi_extent inlayi_extent_of(const inlayi_array *array) {
    inlayi_extent extent = INLAYI_ZERO;
    uintptr_t size = (uintptr_t)inlay_type_size(array->type);
    if (!array->home || inlayi_array_bytes(array) == 0)
        return extent;
    extent.start = (uintptr_t)array->home;
    extent.bytes = (uintptr_t)array->rows * size;
    extent.count = (uintptr_t)array->columns;
    extent.pitch =
        array->ld <= INT64_MAX / (int64_t)size ? (uintptr_t)array->ld * size : extent.bytes;
    return extent;
}

// The identity covers the description, so that ranks which disagree on that differ at every use.
static inline void inlayi_share(inlay_context *context, inlayi_datum *datum, int owner) {
    const inlayi_array *array = &datum->array;
    inlayi_sharing *sharing = &datum->sharing;
    uint64_t kind = inlayi_hash(inlayi_hash(0, array->type), (uint64_t)owner), shape = 0;
    inlayi_note_as(context, kind, "registered '%s' as %t on rank %d", array->name, array->type,
                   owner);
    if (array->type != INLAY_UNTYPED) {
        shape = inlayi_hash(inlayi_hash(0, (uint64_t)array->rows), (uint64_t)array->columns);
        inlayi_note_as(context, shape, ", %d x %d", "", array->rows, array->columns);
    }
    sharing->identity =
        inlayi_hash(inlayi_hash(inlayi_hash(kind, shape), context->epoch), context->registrations);
    sharing->number = ++context->shared_data;
    sharing->owner = sharing->holder = owner;
}

static inline void inlayi_note_access(inlay_context *context, const char *phrase,
                                      const inlayi_datum *datum, inlay_mode mode) {
    inlayi_note_as(context, datum->sharing.identity + mode, phrase, datum->array.name, mode,
                   datum->sharing.number);
}

static inline inlay_status inlayi_register(inlay_context *context, const inlay_data_desc *desc,
                                           inlay_data *data) {
    if (!desc || !data)
        return inlayi_null_argument(desc ? "data" : "desc");
    context->registrations += !desc->local;
    inlay_data_desc packed = *desc;
    inlayi_layout layout;
    INLAY_TRY(inlayi_spread_describe(&packed, &layout));
    desc = &packed;
    bool here = desc->local || desc->owner == context->transport.rank;
    inlayi_array array =
        inlayi_array_of(desc->name ? desc->name : "unnamed", desc->type, desc->rows, desc->columns,
                        here ? desc->address : NULL, desc->ld ? desc->ld : desc->rows);
    if (!desc->local && (desc->owner < 0 || desc->owner >= context->transport.size))
        return inlay_error(INLAY_INVALID, "datum '%s' has owner %d, but the ranks are 0 to %d",
                           array.name, desc->owner, context->transport.size - 1);
    const char *fault = inlayi_array_fault(context, desc, &array, here);
    if (fault)
        return inlay_error(INLAY_INVALID,
                           "datum '%s' (%" PRId64 " x %" PRId64 ", ld %" PRId64 ") is refused: %s",
                           array.name, array.rows, array.columns, array.ld, fault);

    bool gaps = here && layout.depth > 0;
    inlayi_extent extent =
        gaps ? inlayi_extent_around(array.home, &layout) : inlayi_extent_of(&array);
    INLAY_TRY(inlayi_check_overlap(context, array.name, &extent, &layout));

    inlayi_datum *datum = NULL;
    inlayi_spread *spread = NULL;
    int device = here && inlayi_array_bytes(&array) > 0
                     ? inlayi_index_of_device(context, desc->device)
                     : INLAYI_CPU;
    inlay_status status =
        gaps ? inlayi_spread_make(context, device, desc->datatype, &layout, &array, &spread)
             : inlay_ok();
    if (status.code == INLAY_OK)
        status = device == INLAYI_CPU ? inlayi_datum_make(context, array, &datum)
                                      : inlayi_resident_make(context, device, array, &datum);
    if (status.code != INLAY_OK) {
        inlayi_spread_free(context, spread);
        return inlay_error(status.code, "datum '%s' is refused: %s", array.name, status.message);
    }
    inlayi_spread_attach(context, spread, datum);
    datum->shared = !desc->local;
    datum->returned = true;
    datum->extent = extent;
    if (extent.count)
        context->extents = inlayi_extents_add(context->extents, &datum->extent);
    if (datum->shared)
        inlayi_share(context, datum, desc->owner);
    data->internal = inlayi_handle_for(context, datum, datum->serial);
    return inlay_ok();
}

#endif
