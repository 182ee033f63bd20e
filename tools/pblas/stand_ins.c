#include "tools/pblas/stand_ins.h"

#include "tools/pblas/report.h"

// Gives the matrix a new array, with a copy of its own elements or else with NaN.
static void *replace_array(inlay_matrix *matrix, bool copies, int rank, const char *name) {
    const int64_t size = inlay_type_size(matrix->type),
                  bytes = inlay_local_rows(matrix, rank) * size;
    const int64_t columns = inlay_local_columns(matrix, rank);
    char *array = malloc((size_t)inlayi_max(bytes * columns, 1));
    if (!array)
        report_fatal("%s: %s", name, inlayi_no_memory("a stand-in for a matrix").message);
    if (!copies)
        memset(array, 0xff, (size_t)(bytes * columns));
    for (int64_t j = 0; copies && j < columns; j++)
        memcpy(array + j * bytes, (char *)matrix->local + j * matrix->ld * size, (size_t)bytes);
    matrix->ld = 0;
    return matrix->local = array;
}

void stand_in_for_missing(operation *call, const inlayi_scalars *own, int rank, stand_ins *arrays) {
    inlay_gemm_desc *desc = &call->desc;
    const bool lacks_inputs = inlayi_scalar_is_zero(own->alpha) && inlayi_gemm_adds(desc);
    if (lacks_inputs) {
        arrays->a = replace_array(&desc->a, false, rank, call->name);
        arrays->b = replace_array(&desc->b, false, rank, call->name);
    }
    if (!desc->c.local && inlayi_scalar_is_one(own->beta) &&
        (lacks_inputs || !inlayi_gemm_adds(desc)))
        arrays->c = replace_array(&desc->c, false, rank, call->name);
}

static inline bool overlaps_output(const inlay_matrix *input, const operation *call, int rank) {
    return input->local && inlayi_overlaps(input, &call->desc.c, rank);
}

bool has_overlap(const operation *call, int rank) {
    return overlaps_output(&call->desc.a, call, rank) || overlaps_output(&call->desc.b, call, rank);
}

void stand_in_for_overlapping(operation *call, int rank, stand_ins *arrays) {
    if (overlaps_output(&call->desc.a, call, rank))
        arrays->a = replace_array(&call->desc.a, true, rank, call->name);
    if (overlaps_output(&call->desc.b, call, rank))
        arrays->b = replace_array(&call->desc.b, true, rank, call->name);
}

void stand_ins_free(const stand_ins *arrays) {
    free(arrays->a);
    free(arrays->b);
    free(arrays->c);
}
