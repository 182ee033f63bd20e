#include "tools/pblas/stand_ins.h"

#include "tools/pblas/library_calls.h"
#include "tools/pblas/report.h"

// Gives an operand a new array, filled with the elements that the call uses if `copies`, and
// otherwise with NaN.
static void *replace_array(const operation *call, inlay_matrix *matrix, bool copies, int rank) {
    const int64_t size = inlay_type_size(matrix->type), rows = inlay_local_rows(matrix, rank);
    const int64_t columns = inlay_local_columns(matrix, rank), bytes = rows * columns * size;
    char *array = malloc((size_t)max64(bytes, 1));
    if (!array)
        report_fatal("%s: %s", call->name, out_of_memory("a stand-in for a matrix").message);
    if (!copies)
        memset(array, 0xff, (size_t)bytes);
    inlayi_mask room;
    const inlayi_mask *mask = library_mask_of(call, matrix, rank, &room);
    for (int64_t j = 0; copies && j < columns; j++) {
        const inlayi_row_range used =
            mask ? inlayi_masked_rows(mask, rows, j) : (inlayi_row_range){0, rows};
        memcpy(array + (used.start + j * rows) * size,
               (char *)matrix->local + (used.start + j * matrix->ld) * size,
               (size_t)((used.end - used.start) * size));
    }
    matrix->ld = 0;
    return matrix->local = array;
}

void stand_in_for_missing(operation *call, const inlayi_scalars *own, int rank, stand_ins *arrays) {
    inlay_gemm_desc *desc = &call->desc;
    const bool lacks_inputs = inlayi_scalar_is_zero(own->alpha) && adds(call);
    if (lacks_inputs) {
        arrays->a = replace_array(call, &desc->a, false, rank);
        arrays->b = replace_array(call, &desc->b, false, rank);
    }
    if (!desc->c.local && inlayi_scalar_is_one(own->beta) && (lacks_inputs || !adds(call)))
        arrays->c = replace_array(call, &desc->c, false, rank);
}

stand_ins stand_in_for_all(operation *call, int rank) {
    inlay_gemm_desc *desc = &call->desc;
    return (stand_ins){replace_array(call, &desc->a, false, rank),
                       routines[call->id].inputs[1][0] ? replace_array(call, &desc->b, false, rank)
                                                       : NULL,
                       replace_array(call, &desc->c, false, rank)};
}

static inline bool overlaps_output(const inlay_matrix *input, const operation *call, int rank) {
    return input->local && inlayi_overlaps(input, &call->desc.c, rank);
}

bool has_overlap(const operation *call, int rank) {
    return overlaps_output(&call->desc.a, call, rank) || overlaps_output(&call->desc.b, call, rank);
}

void stand_in_for_overlapping(operation *call, int rank, stand_ins *arrays) {
    if (overlaps_output(&call->desc.a, call, rank))
        arrays->a = replace_array(call, &call->desc.a, true, rank);
    if (overlaps_output(&call->desc.b, call, rank))
        arrays->b = replace_array(call, &call->desc.b, true, rank);
}

void stand_ins_free(const stand_ins *arrays) {
    free(arrays->a);
    free(arrays->b);
    free(arrays->c);
}
