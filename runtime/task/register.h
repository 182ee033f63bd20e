// inlay_register, inlay_unregister and inlay_flush.
#ifndef INLAYI_TASK_REGISTER_H
#define INLAYI_TASK_REGISTER_H

#include "../context/progress_thread.h"
#include "acquire.h"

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

// The extent of the program's own array; empty if the array is on another rank, or has no size.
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

// A datum over an array in the memory of one of this rank's devices. See inlayi_datum_make.
static inline inlay_status inlayi_datum_make_on(inlay_context *context, int device,
                                                inlayi_array array, size_t record_bytes,
                                                inlayi_datum **made) {
    if (device == INLAYI_CPU)
        return inlayi_datum_make(&context->graph, array, record_bytes, made);
    INLAY_TRY(inlayi_gpu_open(&context->sched, device));
    return inlayi_resident_make(&context->graph, &context->sched.gpus[device].cache, array,
                                record_bytes, made);
}

static inline void inlayi_share(inlay_context *context, inlayi_user_datum *user, int owner) {
    const inlayi_array *array = &user->datum.array;
    uint64_t kind = inlayi_hash(inlayi_hash(0, array->type), (uint64_t)owner), shape = 0;
    inlayi_record_hashed(context, kind, "registered '%s' as %t on rank %d", array->name,
                         array->type, owner);
    if (array->type != INLAY_UNTYPED) {
        shape = inlayi_hash(inlayi_hash(0, (uint64_t)array->rows), (uint64_t)array->columns);
        inlayi_record_hashed(context, shape, ", %d x %d", "", array->rows, array->columns);
    }
    inlayi_datum_set_shared(&user->datum);
    inlayi_sharing_open(&context->remote, &user->sharing, inlayi_hash(kind, shape), owner);
}

static inline inlay_status inlayi_add_user_datum(inlay_context *context,
                                                 const inlay_data_desc *desc, inlay_data *data) {
    if (!desc || !data)
        return inlayi_null_argument(desc ? "data" : "desc");
    if (!desc->local)
        inlayi_count_user_datum(&context->remote);
    inlay_data_desc dense = *desc;
    inlayi_layout layout;
    INLAY_TRY(inlayi_packed_describe(&dense, &layout));
    desc = &dense;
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
    const inlayi_region region = inlayi_region_of(extent, gaps ? &layout : NULL, array.name);
    INLAY_TRY(inlayi_check_overlap(&context->regions, &region));

    inlayi_datum *datum = NULL;
    inlayi_packed *packed = NULL;
    int device = here && inlayi_array_bytes(&array) > 0
                     ? inlayi_index_of_device(context, desc->device)
                     : INLAYI_CPU;
    inlay_status status =
        gaps ? inlayi_packed_make(context, device, desc->datatype, &layout, &array, &packed)
             : inlay_ok();
    if (status.code == INLAY_OK)
        status = inlayi_datum_make_on(context, device, array, sizeof(inlayi_user_datum), &datum);
    if (status.code != INLAY_OK) {
        inlayi_packed_free(context, packed);
        return inlay_error(status.code, "datum '%s' is refused: %s", array.name, status.message);
    }
    inlayi_user_datum *user = (inlayi_user_datum *)datum;
    inlayi_user_datum_open(context, user, extent, packed);
    if (!desc->local)
        inlayi_share(context, user, desc->owner);
    data->internal = inlayi_handle_for(context, datum, datum->serial);
    return inlay_ok();
}

static inline bool inlayi_is_unused(const inlay_context *context, const void *user) {
    return inlayi_is_writable(context, user) &&
           ((const inlayi_user_datum *)user)->datum.replicas == 0;
}

static inline bool inlayi_is_at_rest(const inlay_context *context, const void *array) {
    (void)context;
    return !inlayi_array_is_moving((const inlayi_array *)array);
}

static inline bool inlayi_is_freed(const inlay_context *context, const void *datum) {
    (void)context;
    return !((const inlayi_datum *)datum)->retired;
}

static inline inlay_status inlayi_remove_user_datum(inlay_context *context,
                                                    const inlay_data *data) {
    inlayi_user_datum *user = NULL;
    INLAY_TRY(inlayi_await_datum(context, data, inlayi_is_released, &user));
    inlayi_flush(context, user);
    if (inlayi_is_in_use(&context->remote, &user->sharing))
        inlayi_record_hashed(context, user->sharing.identity, "unregistered '%s' (shared datum %d)",
                             user->datum.array.name, user->sharing.number, 0);
    INLAY_TRY(inlayi_await_datum_on_all(context, data, inlayi_is_unused, &user));
    inlayi_datum *datum = &user->datum;
    while (!inlayi_array_restore(&datum->array)) // its GPU may be lost during the transfer
        INLAY_TRY(inlayi_progress_or_fail(context, inlayi_is_at_rest, &datum->array));
    inlayi_packed_write_back(context, user->packed);
    // Once a wait has reported the loss, unregistering the lost datum is not an error.
    inlay_status status = datum->array.resident_lost                ? inlayi_check_not_lost(datum)
                          : inlayi_array_is_poisoned(&datum->array) ? inlayi_undefined(datum)
                                                                    : inlay_ok();
    inlayi_retire(&context->graph, datum);
    inlayi_progress_until(context, inlayi_is_freed, datum);
    inlayi_user_datum_close(context, user); // only another registration would reuse the record
    return status.code == INLAY_OK ? inlayi_take_missed_failure(context) : status;
}

static inline inlay_status inlayi_flush_handle(inlay_context *context, const inlay_data *data) {
    inlayi_user_datum *user = NULL;
    INLAY_TRY(inlayi_find_datum(context, data, &user));
    INLAY_TRY(inlayi_need_progress_thread(context));
    inlayi_flush(context, user);
    return inlay_ok();
}

INLAY_API inlay_status inlay_register(inlay_context *context, const inlay_data_desc *desc,
                                      inlay_data *data) {
    inlayi_may_write(data);
    INLAYI_CALL(context, inlayi_add_user_datum(context, desc, data));
}

INLAY_API inlay_status inlay_unregister(inlay_context *context, inlay_data data) {
    INLAYI_CALL(context, inlayi_remove_user_datum(context, &data));
}

INLAY_API inlay_status inlay_flush(inlay_context *context, inlay_data data) {
    INLAYI_CALL(context, inlayi_flush_handle(context, &data));
}

#endif
