// Layouts as MPI datatypes.
#ifndef INLAYI_COMM_MPI_DATATYPE_H
#define INLAYI_COMM_MPI_DATATYPE_H

#include <limits.h>

#include "../type/datatype.h"
#include "mpi_library.h"

static inline MPI_Datatype inlayi_mpi_element(inlay_type element) {
    const MPI_Datatype types[] = {
        MPI_DATATYPE_NULL, MPI_BYTE,   MPI_INT32_T,         MPI_INT64_T,
        MPI_FLOAT,         MPI_DOUBLE, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX};
    return types[element];
}

// Each step frees and replaces `type`, which the builder owns. After a failure the steps do
// nothing.
typedef struct inlayi_mpi_type_builder {
    MPI_Datatype type;
    int error;
} inlayi_mpi_type_builder;

static inline void inlayi_mpi_type_builder_take(inlayi_mpi_type_builder *builder, int error,
                                                const MPI_Datatype *next) {
    if (builder->type != MPI_DATATYPE_NULL)
        MPI_Type_free(&builder->type);
    builder->error = error;
    builder->type = error == MPI_SUCCESS ? *next : MPI_DATATYPE_NULL;
}

static inline void inlayi_mpi_type_builder_resize(inlayi_mpi_type_builder *builder,
                                                  int64_t lower_bound, int64_t extent) {
    MPI_Datatype next = MPI_DATATYPE_NULL;
    if (builder->error == MPI_SUCCESS)
        inlayi_mpi_type_builder_take(
            builder, MPI_Type_create_resized(builder->type, lower_bound, extent, &next), &next);
}

static inline inlayi_mpi_type_builder inlayi_mpi_type_builder_of(MPI_Datatype type) {
    inlayi_mpi_type_builder builder = {MPI_DATATYPE_NULL, MPI_SUCCESS};
    builder.error = MPI_Type_contiguous(1, type, &builder.type);
    return builder;
}

// MPI counts are ints, so a larger count is split into whole groups and a remainder.
static inline void inlayi_mpi_type_builder_repeat(inlayi_mpi_type_builder *builder, int64_t count,
                                                  int64_t stride) {
    const int64_t group = INT64_C(1) << 30;
    MPI_Datatype next = MPI_DATATYPE_NULL;
    if (builder->error != MPI_SUCCESS)
        return;
    if (count <= INT_MAX) {
        // Open MPI's vectors take a stride of -1 byte for "the extent".
        inlayi_mpi_type_builder_resize(builder, 0, stride);
        if (builder->error == MPI_SUCCESS)
            inlayi_mpi_type_builder_take(
                builder, MPI_Type_contiguous((int)count, builder->type, &next), &next);
        return;
    }
    int64_t groups = (count - 1) / group;
    inlayi_mpi_type_builder rest = inlayi_mpi_type_builder_of(builder->type);
    inlayi_mpi_type_builder_repeat(&rest, count - groups * group, stride);
    inlayi_mpi_type_builder_repeat(builder, group, stride);
    inlayi_mpi_type_builder_repeat(builder, groups, group * stride);
    int ones[] = {1, 1}, error = builder->error != MPI_SUCCESS ? builder->error : rest.error;
    MPI_Aint offsets[] = {0, groups * group * stride};
    MPI_Datatype parts[] = {builder->type, rest.type};
    if (error == MPI_SUCCESS)
        error = MPI_Type_create_struct(2, ones, offsets, parts, &next);
    inlayi_mpi_type_builder_take(builder, error, &next);
    if (rest.error == MPI_SUCCESS)
        MPI_Type_free(&rest.type);
}

// A block that is too long for an int is listed as several.
static inline void inlayi_mpi_type_builder_index(inlayi_mpi_type_builder *builder,
                                                 const inlayi_loop_level *loop) {
    const inlayi_table *table = loop->table;
    int64_t most = table->blocks + loop->count / INT_MAX, count = 0;
    MPI_Datatype next = MPI_DATATYPE_NULL;
    inlayi_mpi_type_builder_resize(builder, 0, loop->stride);
    if (builder->error != MPI_SUCCESS)
        return;
    int *lengths = most <= INT_MAX ? INLAYI_NEW(int, most) : NULL;
    MPI_Aint *offsets = lengths ? INLAYI_NEW(MPI_Aint, most) : NULL;
    int error = most > INT_MAX ? MPI_ERR_COUNT : MPI_ERR_NO_MEM;
    for (int64_t b = 0; offsets && b < table->blocks; b++)
        for (int64_t done = 0; done < inlayi_table_length(table, b); done += INT_MAX) {
            lengths[count] = (int)inlayi_min(inlayi_table_length(table, b) - done, INT_MAX);
            offsets[count++] = (table->places[b] + done) * loop->stride;
        }
    if (offsets)
        error = MPI_Type_create_hindexed((int)count, lengths, offsets, builder->type, &next);
    inlayi_mpi_type_builder_take(builder, error, &next);
    free(lengths);
    free(offsets);
}

// One item of the result is the whole layout, with these bounds. It is committed, and the caller
// frees it.
static inline inlay_status inlayi_layout_to_mpi(const inlayi_layout *layout, inlay_type element,
                                                int64_t lower_bound, int64_t extent,
                                                MPI_Datatype *made) {
    int64_t size = inlayi_max(inlay_type_size(element), 1);
    inlayi_mpi_type_builder builder = inlayi_mpi_type_builder_of(inlayi_mpi_element(element));
    inlayi_mpi_type_builder_repeat(&builder, layout->run / size, size);
    for (int d = 0; d < layout->depth; d++) {
        if (layout->loops[d].table)
            inlayi_mpi_type_builder_index(&builder, &layout->loops[d]);
        else
            inlayi_mpi_type_builder_repeat(&builder, layout->loops[d].count,
                                           layout->loops[d].stride);
    }
    int one = 1;
    MPI_Aint offset = layout->offset;
    MPI_Datatype next = MPI_DATATYPE_NULL;
    if (offset != 0 && builder.error == MPI_SUCCESS)
        inlayi_mpi_type_builder_take(
            &builder, MPI_Type_create_hindexed(1, &one, &offset, builder.type, &next), &next);
    inlayi_mpi_type_builder_resize(&builder, lower_bound, extent);
    if (builder.error == MPI_SUCCESS &&
        (builder.error = MPI_Type_commit(&builder.type)) != MPI_SUCCESS)
        MPI_Type_free(&builder.type);
    if (builder.error == MPI_ERR_NO_MEM)
        return inlayi_no_memory("an MPI datatype");
    if (builder.error == MPI_ERR_COUNT)
        return inlay_error(INLAY_UNSUPPORTED,
                           "MPI cannot describe an indexed datatype of 2^31 blocks; split it");
    if (builder.error != MPI_SUCCESS)
        return inlay_error(INLAY_FAILED, "MPI could not make a datatype: error %d", builder.error);
    *made = builder.type;
    return inlay_ok();
}

static inline inlay_status inlayi_datatype_to_mpi(inlay_datatype type, MPI_Datatype *made) {
    const inlayi_datatype *record = type.internal;
    if (!record || !made)
        return inlay_error(INLAY_INVALID, "cannot convert a datatype: %s",
                           made ? "it is none" : "`made` is NULL");
    if (!inlayi_mpi_is_running(NULL))
        return inlay_error(INLAY_INVALID,
                           "convert a datatype after MPI_Init and before MPI_Finalize");
    return inlayi_layout_to_mpi(&record->layout, record->element, record->lower_bound,
                                record->extent, made);
}

#endif
