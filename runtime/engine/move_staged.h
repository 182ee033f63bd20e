// A move to or from a user's GPU array, done by a CPU worker. It is used if the GPU has no compiler
// or no free memory, or if the result must match the host's bit for bit.
#ifndef INLAYI_ENGINE_MOVE_STAGED_H
#define INLAYI_ENGINE_MOVE_STAGED_H

#include "../../backends/common/staging.h"
#include "move_gpu.h"

typedef struct inlayi_device_move {
    inlay_stream stream;
    inlayi_move move;
    bool to_device;
} inlayi_device_move;

static inline inlay_status inlayi_copy_and_wait(inlay_stream stream, const inlay_copy_desc *copy) {
    INLAY_TRY(inlay_copy(stream, copy));
    return inlay_stream_wait(stream);
}

// Moves the selected elements of some adjacent columns of the array, through the host buffer
// `room`. `down` are the runs in each column. `packed` counts the selected columns before these.
static inline inlay_status inlayi_stage_columns(const inlayi_device_move *staging,
                                                inlayi_selection down, inlayi_run columns,
                                                int64_t packed, int64_t top, int64_t height,
                                                char *room) {
    inlayi_move move = staging->move;
    inlayi_move_end *array = staging->to_device ? &move.to : &move.from;
    inlayi_move_end *handle = staging->to_device ? &move.from : &move.to;
    bool transposed = move.transpose != INLAY_NO_TRANSPOSE;
    int64_t size = inlay_type_size(move.type),
            left = inlayi_run_start(&columns, array->indexing, 0);
    char *remote = inlayi_corner_of(array, top, left, size);
    inlay_copy_desc download = {room,           remote,        height * size,
                                columns.length, height * size, array->ld * size};
    inlay_copy_desc upload = {remote,           room,         height * size, columns.length,
                              array->ld * size, height * size};
    INLAY_TRY(inlayi_copy_and_wait(staging->stream, &download));

    int64_t across = inlayi_run_start(&columns, handle->indexing, packed);
    inlayi_run all = {0, 0, columns.length, 0};
    inlayi_selection these = {&all, 1, columns.length};
    handle->address =
        inlayi_corner_of(handle, transposed ? across : 0, transposed ? 0 : across, size);
    array->address = room;
    array->ld = height;
    move.rows = transposed && staging->to_device ? these : down;
    move.columns = transposed && staging->to_device ? down : these;
    inlayi_move_elements(&move);
    return staging->to_device ? inlayi_copy_and_wait(staging->stream, &upload) : inlay_ok();
}

// Stages contiguous ranges of columns on the host, a few at a time. Elements between the runs are
// written back unchanged, so two of these moves must not write one array at once.
static inline inlay_status inlayi_stage_through_host(const inlayi_device_move *staging) {
    const inlayi_move *move = &staging->move;
    bool swapped = staging->to_device && move->transpose != INLAY_NO_TRANSPOSE;
    inlayi_selection down = swapped ? move->columns : move->rows,
                     across = swapped ? move->rows : move->columns;
    inlayi_indexing indexing = staging->to_device ? move->to.indexing : move->from.indexing;
    const inlayi_run *last = &down.runs[down.count - 1];
    int64_t top = inlayi_run_start(down.runs, indexing, 0), size = inlay_type_size(move->type);
    int64_t height = inlayi_run_start(last, indexing, 0) + last->length - top;
    int64_t width =
        inlayi_max(1, inlayi_min(across.length, INLAYI_MIB / inlayi_max(1, height * size)));
    inlayi_staging room = INLAYI_ZERO;
    INLAY_TRY(inlayi_staging_take(staging->stream.device, height * width * size, &room));
    inlayi_run *shifted = INLAYI_NEW(inlayi_run, down.count);
    inlay_status status = shifted ? inlay_ok() : inlayi_no_memory("staging an array on a GPU");
    for (int64_t i = 0; shifted && i < down.count; i++) {
        shifted[i] = down.runs[i];
        if (indexing == INLAYI_IN_ARRAY)
            shifted[i].local -= top;
        else
            shifted[i].panel -= (int32_t)top;
    }
    down.runs = shifted;
    for (int64_t j = 0, packed = 0; j < across.count; packed += across.runs[j++].length) {
        const inlayi_run *run = &across.runs[j];
        for (int64_t done = 0; status.code == INLAY_OK && done < run->length; done += width) {
            inlayi_run some = {run->local + done, (int32_t)(run->panel + done),
                               (int32_t)inlayi_min(width, run->length - done), 0};
            status =
                inlayi_stage_columns(staging, down, some, packed + done, top, height, room.address);
        }
    }
    free(shifted);
    inlayi_staging_give(&room);
    return status;
}

// One end is the array on the GPU, indexed as an array or as a panel. The other is in host memory.
static inline inlay_status inlayi_move_with_device(const inlayi_move *move, inlay_device *device,
                                                   bool to_device) {
    const int64_t worth_a_copy = 16 * INLAYI_KIB;
    int64_t bytes = move->rows.length * move->columns.length * inlay_type_size(move->type);
    bool by_rectangles =
        inlayi_move_is_rectangles(move) &&
        (move->rows.count == 1 || bytes / move->rows.count / move->columns.count >= worth_a_copy);
    inlayi_device_move staging = {{NULL, NULL}, *move, to_device};
    INLAY_TRY(inlay_stream_create(device, &staging.stream));
    inlay_status status = by_rectangles ? inlayi_copy_rectangles(staging.stream, move)
                                        : inlayi_stage_through_host(&staging);
    inlay_status ended = inlay_stream_destroy(staging.stream);
    return status.code != INLAY_OK ? status : ended;
}

#endif
