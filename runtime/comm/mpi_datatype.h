// Layouts as MPI datatypes.
#ifndef INLAYI_COMM_MPI_DATATYPE_H
#define INLAYI_COMM_MPI_DATATYPE_H

#include <limits.h>
#include <mpi.h>

#include "../type/datatype.h"

static inline MPI_Datatype inlayi_mpi_element(inlay_type element) {
    const MPI_Datatype types[] = {
        MPI_DATATYPE_NULL, MPI_BYTE,   MPI_INT32_T,         MPI_INT64_T,
        MPI_FLOAT,         MPI_DOUBLE, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX};
    return types[element];
}

// Each step replaces `type`, which is its own, and does nothing once one has failed.
typedef struct inlayi_mpi_draft {
    MPI_Datatype type;
    int error;
} inlayi_mpi_draft;

static inline void inlayi_mpi_draft_take(inlayi_mpi_draft *draft, int error,
                                         const MPI_Datatype *next) {
    if (draft->type != MPI_DATATYPE_NULL)
        MPI_Type_free(&draft->type);
    draft->error = error;
    draft->type = error == MPI_SUCCESS ? *next : MPI_DATATYPE_NULL;
}

static inline void inlayi_mpi_draft_resize(inlayi_mpi_draft *draft, int64_t lower_bound,
                                           int64_t extent) {
    MPI_Datatype next = MPI_DATATYPE_NULL;
    if (draft->error == MPI_SUCCESS)
        inlayi_mpi_draft_take(
            draft, MPI_Type_create_resized(draft->type, lower_bound, extent, &next), &next);
}

static inline inlayi_mpi_draft inlayi_mpi_draft_of(MPI_Datatype type) {
    inlayi_mpi_draft draft = {MPI_DATATYPE_NULL, MPI_SUCCESS};
    draft.error = MPI_Type_contiguous(1, type, &draft.type);
    return draft;
}

// MPI counts in an int, so more than that are whole groups and then the rest.
static inline void inlayi_mpi_draft_repeat(inlayi_mpi_draft *draft, int64_t count, int64_t stride) {
    const int64_t group = INT64_C(1) << 30;
    MPI_Datatype next = MPI_DATATYPE_NULL;
    if (draft->error != MPI_SUCCESS)
        return;
    if (count <= INT_MAX) {
        // Open MPI's vectors take a stride of -1 byte for "the extent".
        inlayi_mpi_draft_resize(draft, 0, stride);
        if (draft->error == MPI_SUCCESS)
            inlayi_mpi_draft_take(draft, MPI_Type_contiguous((int)count, draft->type, &next),
                                  &next);
        return;
    }
    int64_t groups = (count - 1) / group;
    inlayi_mpi_draft rest = inlayi_mpi_draft_of(draft->type);
    inlayi_mpi_draft_repeat(&rest, count - groups * group, stride);
    inlayi_mpi_draft_repeat(draft, group, stride);
    inlayi_mpi_draft_repeat(draft, groups, group * stride);
    int ones[] = {1, 1}, error = draft->error != MPI_SUCCESS ? draft->error : rest.error;
    MPI_Aint offsets[] = {0, groups * group * stride};
    MPI_Datatype parts[] = {draft->type, rest.type};
    if (error == MPI_SUCCESS)
        error = MPI_Type_create_struct(2, ones, offsets, parts, &next);
    inlayi_mpi_draft_take(draft, error, &next);
    if (rest.error == MPI_SUCCESS)
        MPI_Type_free(&rest.type);
}

// A block that is too long for an int is listed as several.
static inline void inlayi_mpi_draft_index(inlayi_mpi_draft *draft, const inlayi_loop_level *loop) {
    const inlayi_table *table = loop->table;
    int64_t most = table->blocks + loop->count / INT_MAX, count = 0;
    MPI_Datatype next = MPI_DATATYPE_NULL;
    inlayi_mpi_draft_resize(draft, 0, loop->stride);
    if (draft->error != MPI_SUCCESS)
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
        error = MPI_Type_create_hindexed((int)count, lengths, offsets, draft->type, &next);
    inlayi_mpi_draft_take(draft, error, &next);
    free(lengths);
    free(offsets);
}

// One item of the result is the whole layout, with these bounds. It is committed, and the caller
// frees it.
static inline inlay_status inlayi_layout_to_mpi(const inlayi_layout *layout, inlay_type element,
                                                int64_t lower_bound, int64_t extent,
                                                MPI_Datatype *made) {
    int64_t size = inlayi_max(inlay_type_size(element), 1);
    inlayi_mpi_draft draft = inlayi_mpi_draft_of(inlayi_mpi_element(element));
    inlayi_mpi_draft_repeat(&draft, layout->run / size, size);
    for (int d = 0; d < layout->depth; d++) {
        if (layout->loops[d].table)
            inlayi_mpi_draft_index(&draft, &layout->loops[d]);
        else
            inlayi_mpi_draft_repeat(&draft, layout->loops[d].count, layout->loops[d].stride);
    }
    int one = 1;
    MPI_Aint offset = layout->offset;
    MPI_Datatype next = MPI_DATATYPE_NULL;
    if (offset != 0 && draft.error == MPI_SUCCESS)
        inlayi_mpi_draft_take(&draft, MPI_Type_create_hindexed(1, &one, &offset, draft.type, &next),
                              &next);
    inlayi_mpi_draft_resize(&draft, lower_bound, extent);
    if (draft.error == MPI_SUCCESS && (draft.error = MPI_Type_commit(&draft.type)) != MPI_SUCCESS)
        MPI_Type_free(&draft.type);
    if (draft.error == MPI_ERR_NO_MEM)
        return inlayi_no_memory("an MPI datatype");
    if (draft.error == MPI_ERR_COUNT)
        return inlay_error(INLAY_UNSUPPORTED,
                           "MPI cannot describe an indexed datatype of 2^31 blocks; split it");
    if (draft.error != MPI_SUCCESS)
        return inlay_error(INLAY_FAILED, "MPI could not make a datatype: error %d", draft.error);
    *made = draft.type;
    return inlay_ok();
}

static inline inlay_status inlayi_datatype_to_mpi(inlay_datatype type, MPI_Datatype *made) {
    int started = 0, ended = 0;
    const inlayi_datatype *record = type.internal;
    if (!record || !made)
        return inlay_error(INLAY_INVALID, "cannot convert a datatype: %s",
                           made ? "it is none" : "`made` is NULL");
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    if (!started || ended)
        return inlay_error(INLAY_INVALID,
                           "convert a datatype after MPI_Init and before MPI_Finalize");
    return inlayi_layout_to_mpi(&record->layout, record->element, record->lower_bound,
                                record->extent, made);
}

#endif
