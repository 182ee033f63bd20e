// Moving the elements of a distributed matrix to and from a file that stores them all, in order.
//
// A file is a sequence of lines: columns in Fortran order, rows in C order. It is cut into slabs of
// a few megabytes, which the ranks take in turn. One rank reads or writes a slab in one system
// call, and exchanges the parts of it with their owners. So every byte is read or written once, and
// neither the number of calls nor the memory depends on the distribution. For a stream or a
// spool, rank 0 takes every slab.
#ifndef INLAYI_FILE_DENSE_H
#define INLAYI_FILE_DENSE_H

#include "../io/collective.h"
#include "../matrix/distribution.h"
#include "../os/stream.h"
#include "../type/micro_panels.h"
#include "encoding.h"

// A transfer allocates three slab-sized buffers.
enum {
    INLAYI_SLAB_BYTES = 4 << 20,
    INLAYI_SLAB_BUFFERS = 3,
    INLAYI_FILE_WORKSPACE = INLAYI_SLAB_BUFFERS * INLAYI_SLAB_BYTES
};

// Where and how a file stores a matrix.
typedef struct inlayi_dense_layout {
    int64_t rows, columns;
    inlayi_encoding encoding;
    bool fortran_order;
    int64_t offset; // of the first element
    int dimensions; // 1 for a vector, which is read as one column, and 0 for a single number
} inlayi_dense_layout;

// Lines [line, line + lines), and elements [start, start + length) of each.
typedef struct inlayi_slab {
    int64_t line, lines, start, length;
} inlayi_slab;

typedef struct inlayi_slab_io {
    const inlayi_transport *transport;
    const inlayi_file *file;
    const inlayi_dense_layout *layout;
    const inlay_matrix *matrix;
    bool writing, to_stream;
    int holders;                     // the ranks that take slabs
    inlayi_axis across, along;       // the axes that index the lines, and the elements in a line
    int64_t size;                    // of an element in memory
    int64_t slab_lines, slab_length; // several whole lines, or part of one
    char *slab;                      // this rank's slab, in the matrix's type
    char *slab_share;                // the part of `slab` that one rank owns
    char *own_share;                 // the part of some rank's slab which this rank owns
} inlayi_slab_io;

// A slab beyond the end of the file has no lines.
static inline inlayi_slab inlayi_slab_at(const inlayi_slab_io *io, int64_t index) {
    int64_t per_line = inlayi_divide_up(io->along.extent, io->slab_length);
    inlayi_slab slab;
    slab.line = inlayi_min(index / per_line * io->slab_lines, io->across.extent);
    slab.lines = inlayi_min(io->slab_lines, io->across.extent - slab.line);
    slab.start = index % per_line * io->slab_length;
    slab.length = inlayi_min(io->slab_length, io->along.extent - slab.start);
    return slab;
}

// The slab that `rank` holds in the round that starts with slab `first`.
static inline inlayi_slab inlayi_slab_held(const inlayi_slab_io *io, int64_t first, int rank) {
    inlayi_slab slab = inlayi_slab_at(io, first + rank);
    if (rank >= io->holders)
        slab.lines = 0;
    return slab;
}

// The part of a slab that `rank` owns, as a rectangle of its array in local indices.
static inline inlayi_slab inlayi_slab_share(const inlayi_slab_io *io, inlayi_slab slab, int rank) {
    const inlay_matrix *matrix = io->matrix;
    inlayi_slab share;
    share.line = inlayi_owned_below(matrix, io->across, rank, slab.line);
    share.lines = inlayi_owned_below(matrix, io->across, rank, slab.line + slab.lines) - share.line;
    share.start = inlayi_owned_below(matrix, io->along, rank, slab.start);
    share.length =
        inlayi_owned_below(matrix, io->along, rank, slab.start + slab.length) - share.start;
    return share;
}

// Copies in the direction of the transfer.
static inline void inlayi_slab_copy(const inlayi_slab_io *io, char *nearer_file,
                                    char *nearer_matrix, int64_t bytes) {
    inlayi_copy_element(io->writing ? nearer_file : nearer_matrix,
                        io->writing ? nearer_matrix : nearer_file, bytes);
}

// Copies between this rank's slab and `packed`, the part of it that `owner` owns.
static inline void inlayi_slab_copy_share(const inlayi_slab_io *io, inlayi_slab slab, int owner,
                                          char *packed) {
    inlayi_axis across = io->across, along = io->along;
    inlayi_slab share = inlayi_slab_share(io, slab, owner);
    int64_t first = inlayi_rank_global(io->matrix, along, owner, share.start);
    for (int64_t i = 0; i < share.lines; i++) {
        int64_t line = inlayi_rank_global(io->matrix, across, owner, share.line + i);
        int64_t at = (line - slab.line) * slab.length + first - slab.start;
        int64_t run = inlayi_axis_run(along, first);
        for (int64_t left = share.length; left > 0; left -= run, run = along.block) {
            run = inlayi_min(run, left);
            inlayi_slab_copy(io, io->slab + at * io->size, packed, run * io->size);
            packed += run * io->size;
            at += run + (along.positions - 1) * along.block;
        }
    }
}

// Copies between `own_share` and the place of `share` in this rank's array.
static inline void inlayi_slab_copy_local(const inlayi_slab_io *io, inlayi_slab share) {
    enum { BAND = 8 }; // lines that are transposed together, to use whole cache lines
    int64_t size = io->size, line_bytes = share.length * size;
    int64_t pitch = inlayi_matrix_ld(io->matrix, io->transport->rank) * size;
    char *array = (char *)io->matrix->local;
    if (io->layout->fortran_order != inlayi_is_row_major(io->matrix)) {
        for (int64_t i = 0; i < share.lines && share.length > 0; i++)
            inlayi_slab_copy(io, io->own_share + i * line_bytes,
                             array + (share.line + i) * pitch + share.start * size, line_bytes);
        return;
    }
    for (int64_t band = 0; band < share.lines; band += BAND)
        for (int64_t j = 0; j < share.length; j++)
            for (int64_t i = band; i < inlayi_min(band + BAND, share.lines); i++)
                inlayi_slab_copy(io, io->own_share + i * line_bytes + j * size,
                                 array + (share.start + j) * pitch + (share.line + i) * size, size);
}

// Each rank exchanges a part of its slab with the owner `step` ranks ahead.
static inline inlay_status inlayi_slab_exchange(const inlayi_slab_io *io, int64_t first, int step) {
    int rank = io->transport->rank, ranks = io->transport->size;
    int owner = (rank + step) % ranks, holder = (rank - step + ranks) % ranks;
    inlayi_slab slab = inlayi_slab_held(io, first, rank);
    inlayi_slab theirs = inlayi_slab_share(io, slab, owner);
    inlayi_slab mine = inlayi_slab_share(io, inlayi_slab_held(io, first, holder), rank);
    inlayi_peer_buffer slab_part = {owner, step == 0 ? io->own_share : io->slab_share,
                                    theirs.lines * theirs.length * io->size};
    inlayi_peer_buffer local_part = {holder, io->own_share, mine.lines * mine.length * io->size};
    if (io->writing) {
        inlayi_slab_copy_local(io, mine);
        if (step > 0)
            INLAY_TRY(inlayi_sendrecv(io->transport, local_part, slab_part));
        inlayi_slab_copy_share(io, slab, owner, slab_part.data);
    } else {
        inlayi_slab_copy_share(io, slab, owner, slab_part.data);
        if (step > 0)
            INLAY_TRY(inlayi_sendrecv(io->transport, slab_part, local_part));
        inlayi_slab_copy_local(io, mine);
    }
    return inlay_ok();
}

// Reads or writes one slab.
static inline inlay_status inlayi_slab_access(const inlayi_slab_io *io, inlayi_slab slab) {
    inlayi_encoding encoding = io->layout->encoding;
    int64_t size = inlayi_encoding_size(encoding), count = slab.lines * slab.length;
    if (count == 0)
        return inlay_ok();
    int64_t offset = io->layout->offset + (slab.line * io->along.extent + slab.start) * size;
    if (io->writing && encoding.decimal)
        inlayi_encode_decimal(encoding, io->slab, count, io->slab_share);
    const char *encoded = encoding.decimal ? io->slab_share : io->slab;
    if (io->to_stream)
        return inlayi_stream_write(io->file, encoded, count * size);
    if (io->writing)
        return inlayi_file_write(io->file, encoded, count * size, offset);
    if (inlayi_encoding_is_native(encoding, io->matrix->type))
        return inlayi_file_read(io->file, io->slab, count * size, offset);
    INLAY_TRY(inlayi_file_read(io->file, io->slab_share, count * size, offset));
    return inlayi_decode(encoding, io->slab_share, count, io->matrix->type, io->slab,
                         io->file->name);
}

static inline inlay_status inlayi_slab_rounds(const inlayi_slab_io *io) {
    const inlayi_transport *transport = io->transport;
    for (int64_t first = 0; inlayi_slab_at(io, first).lines > 0; first += io->holders) {
        inlayi_slab slab = inlayi_slab_held(io, first, transport->rank);
        if (!io->writing)
            INLAY_TRY(inlayi_agree(transport, inlayi_slab_access(io, slab)));
        for (int step = 0; step < transport->size; step++)
            INLAY_TRY(inlayi_slab_exchange(io, first, step));
        if (io->writing)
            INLAY_TRY(inlayi_agree(transport, inlayi_slab_access(io, slab)));
    }
    return inlay_ok();
}

typedef enum inlayi_file_direction {
    INLAYI_FROM_FILE,
    INLAYI_TO_FILE,
    INLAYI_TO_STREAM
} inlayi_file_direction;

// Moves a valid matrix of the layout's shape, in slabs of at most `slab_bytes`. What is read is
// converted to the matrix's type; what is written must have its native encoding, or that in
// decimal. Collective.
static inline inlay_status
inlayi_dense_transfer(const inlayi_transport *transport, const inlayi_file *file,
                      const inlayi_dense_layout *layout, const inlay_matrix *matrix,
                      inlayi_file_direction direction, int64_t slab_bytes) {
    if (matrix->rows == 0 || matrix->columns == 0)
        return inlay_ok();
    inlayi_slab_io io = INLAYI_ZERO;
    io.transport = transport;
    io.file = file;
    io.layout = layout;
    io.matrix = matrix;
    io.writing = direction != INLAYI_FROM_FILE;
    io.to_stream = direction == INLAYI_TO_STREAM;
    io.holders = io.to_stream ? 1 : inlayi_file_users(transport, file);
    io.across = layout->fortran_order ? inlayi_column_axis(matrix) : inlayi_row_axis(matrix);
    io.along = layout->fortran_order ? inlayi_row_axis(matrix) : inlayi_column_axis(matrix);
    io.size = inlay_type_size(matrix->type);

    int64_t widest = inlayi_max(io.size, inlayi_encoding_size(layout->encoding));
    int64_t capacity = inlayi_max(1, slab_bytes / inlayi_max(1, widest));
    io.slab_length = inlayi_min(io.along.extent, capacity);
    io.slab_lines = inlayi_min(io.across.extent, capacity / io.slab_length);
    int64_t bytes = io.slab_lines * io.slab_length * widest;
    io.slab = INLAYI_NEW(char, INLAYI_SLAB_BUFFERS *bytes);
    inlay_status status =
        inlayi_agree(transport, io.slab ? inlay_ok() : inlayi_no_memory("file buffers"));
    if (io.slab && status.code == INLAY_OK) {
        io.slab_share = io.slab + bytes;
        io.own_share = io.slab + 2 * bytes;
        status = inlayi_slab_rounds(&io);
    }
    free(io.slab);
    return status;
}

// Checks that every number of a real file decodes as a double, and discards them. Collective.
static inline inlay_status inlayi_dense_scan(const inlayi_transport *transport,
                                             const inlayi_file *file,
                                             const inlayi_dense_layout *layout) {
    int64_t total = layout->rows * layout->columns, size = inlayi_encoding_size(layout->encoding);
    int64_t step = inlayi_min(total, INLAYI_SLAB_BYTES / (int64_t)sizeof(double));
    double *numbers = INLAYI_NEW(double, 2 * step);
    inlay_status status = numbers ? inlay_ok() : inlayi_no_memory("file buffers");
    const int readers = inlayi_file_users(transport, file);
    for (int64_t first = transport->rank < readers ? transport->rank * step : total;
         numbers && first < total && status.code == INLAY_OK; first += readers * step) {
        int64_t count = inlayi_min(step, total - first);
        char *bytes = (char *)(numbers + step);
        status = inlayi_file_read(file, bytes, count * size, layout->offset + first * size);
        if (status.code == INLAY_OK)
            status =
                inlayi_decode(layout->encoding, bytes, count, INLAY_DOUBLE, numbers, file->name);
    }
    free(numbers);
    return inlayi_agree(transport, status);
}

#endif
