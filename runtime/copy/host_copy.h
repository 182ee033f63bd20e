// A staged copy of a rank's whole array in GPU memory, for files and the drop-in's small calls.
#ifndef INLAYI_COPY_HOST_COPY_H
#define INLAYI_COPY_HOST_COPY_H

#include "../../backends/common/staging.h"
#include "../matrix/distribution.h"
#include "../memory/masked_copy.h"

// A zeroed one is "none".
typedef struct inlayi_host_copy {
    inlayi_staging staging;
    inlay_copy_desc download;
    int64_t size; // of an element
} inlayi_host_copy;

// Points `matrix` to a buffer from the staging pool of `device`, whose elements are not set.
static inline inlay_status inlayi_host_copy_open(inlay_device *device, inlay_matrix *matrix,
                                                 int rank, inlayi_host_copy *copy) {
    const int64_t size = inlay_type_size(matrix->type), lines = inlayi_line_count(matrix, rank);
    const int64_t length = inlayi_line_length(matrix, rank);
    INLAY_TRY(inlayi_staging_take(device, lines * length * size, &copy->staging));
    const inlay_copy_desc download = {copy->staging.address, matrix->local,
                                      length * size,         lines,
                                      length * size,         inlayi_matrix_ld(matrix, rank) * size};
    copy->download = download;
    copy->size = size;
    matrix->local = download.to;
    matrix->ld = length;
    return inlay_ok();
}

// Fills the copy, or if it `uploads` the program's array, where `mask` says. With no mask it moves
// all. It destroys the stream, and so waits for it.
static inline inlay_status inlayi_host_copy_move(const inlayi_host_copy *copy, bool uploads,
                                                 const inlayi_mask *mask, inlay_stream stream) {
    const inlay_copy_desc *down = &copy->download;
    const inlay_copy_desc up = {(void *)down->from, down->to,         down->bytes,
                                down->count,        down->from_pitch, down->to_pitch};
    const inlay_status copied = inlayi_copy_masked(stream, uploads ? &up : down, copy->size, mask);
    const inlay_status waited = inlay_stream_destroy(stream);
    return copied.code != INLAY_OK ? copied : waited;
}

// It becomes none, and none is fine.
static inline void inlayi_host_copy_close(inlayi_host_copy *copy) {
    if (!copy->staging.address)
        return;
    inlayi_staging_give(&copy->staging);
    inlayi_staging_free_excess(copy->staging.owner->pool.device);
}

#endif
