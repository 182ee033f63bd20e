// Moving the elements of a distributed matrix to and from a file that stores them all, in order.
//
// A file is a sequence of lines: columns in Fortran order, rows in C order. It is cut into slabs of
// a few megabytes, which the ranks take in turn. One rank reads or writes a slab in one system
// call, and trades the parts of it with their owners. So every byte is read or written once, and
// neither the number of calls nor the memory depends on the distribution.
#ifndef INLAYI_MATRIX_DENSE_FILE_H
#define INLAYI_MATRIX_DENSE_FILE_H

#include "../os/file.h"
#include "collective.h"
#include "distribution.h"
#include "encoding.h"

// A transfer holds three buffers of the size of a slab.
enum { INLAYI_SLAB_BYTES = 4 << 20, INLAYI_SLAB_BUFFERS = 3 };

// Where and how a file stores a matrix.
typedef struct inlayi_dense_layout {
    int64_t rows, columns;
    inlayi_encoding encoding;
    bool fortran_order;
    int64_t offset; // of the first element
    int dimensions; // 1 for a vector, which is read as one column, and 0 for a single number
} inlayi_dense_layout;

// `lines` lines from `line` on, and of each, `length` elements from `start` on.
typedef struct inlayi_slab {
    int64_t line, lines, start, length;
} inlayi_slab;

typedef struct inlayi_slab_mover {
    const inlayi_transport *transport;
    const inlayi_file *file;
    const inlayi_dense_layout *layout;
    const inlay_matrix *matrix;
    bool writing;
    inlayi_axis across, along;       // counting the lines, and the elements of a line
    int64_t size;                    // of an element in memory
    int64_t slab_lines, slab_length; // several whole lines, or part of one
    char *slab;                      // this rank's slab, in the matrix's type
    char *slab_share;                // the part of that which one rank owns
    char *own_share;                 // the part of some rank's slab which this rank owns
} inlayi_slab_mover;

// A slab beyond the end of the file has no lines.
static inline inlayi_slab inlayi_slab_at(const inlayi_slab_mover *mover, int64_t index) {
    int64_t per_line = inlayi_divide_up(mover->along.extent, mover->slab_length);
    inlayi_slab slab;
    slab.line = inlayi_min(index / per_line * mover->slab_lines, mover->across.extent);
    slab.lines = inlayi_min(mover->slab_lines, mover->across.extent - slab.line);
    slab.start = index % per_line * mover->slab_length;
    slab.length = inlayi_min(mover->slab_length, mover->along.extent - slab.start);
    return slab;
}

// What `rank` owns of a slab, which is a rectangle of its array, in local indices.
static inline inlayi_slab inlayi_slab_share(const inlayi_slab_mover *mover, inlayi_slab slab,
                                            int rank) {
    const inlay_matrix *matrix = mover->matrix;
    inlayi_slab share;
    share.line = inlayi_owned_below(matrix, mover->across, rank, slab.line);
    share.lines =
        inlayi_owned_below(matrix, mover->across, rank, slab.line + slab.lines) - share.line;
    share.start = inlayi_owned_below(matrix, mover->along, rank, slab.start);
    share.length =
        inlayi_owned_below(matrix, mover->along, rank, slab.start + slab.length) - share.start;
    return share;
}

// Copies in the direction of the transfer. The constant sizes become single moves.
static inline void inlayi_slab_copy(const inlayi_slab_mover *mover, char *nearer_file,
                                    char *nearer_matrix, int64_t bytes) {
    char *to = mover->writing ? nearer_file : nearer_matrix;
    const char *from = mover->writing ? nearer_matrix : nearer_file;
    if (bytes == 4)
        memcpy(to, from, 4);
    else if (bytes == 8)
        memcpy(to, from, 8);
    else
        memcpy(to, from, (size_t)bytes);
}

// Copies between this rank's slab and `packed`, the part of it that `owner` owns.
static inline void inlayi_slab_deal(const inlayi_slab_mover *mover, inlayi_slab slab, int owner,
                                    char *packed) {
    inlayi_axis across = mover->across, along = mover->along;
    inlayi_slab share = inlayi_slab_share(mover, slab, owner);
    int64_t first = inlayi_rank_global(mover->matrix, along, owner, share.start);
    for (int64_t i = 0; i < share.lines; i++) {
        int64_t line = inlayi_rank_global(mover->matrix, across, owner, share.line + i);
        int64_t at = (line - slab.line) * slab.length + first - slab.start;
        int64_t run = inlayi_axis_run(along, first);
        for (int64_t left = share.length; left > 0; left -= run, run = along.block) {
            run = inlayi_min(run, left);
            inlayi_slab_copy(mover, mover->slab + at * mover->size, packed, run * mover->size);
            packed += run * mover->size;
            at += run + (along.positions - 1) * along.block;
        }
    }
}

// Copies between `own_share` and the place of `share` in this rank's array.
static inline void inlayi_slab_place(const inlayi_slab_mover *mover, inlayi_slab share) {
    enum { BAND = 8 }; // rows that are transposed together, to use whole cache lines
    int64_t size = mover->size, line_bytes = share.length * size;
    int64_t pitch = inlayi_matrix_ld(mover->matrix, mover->transport->rank) * size;
    char *array = (char *)mover->matrix->local;
    if (mover->layout->fortran_order) {
        for (int64_t i = 0; i < share.lines && share.length > 0; i++)
            inlayi_slab_copy(mover, mover->own_share + i * line_bytes,
                             array + (share.line + i) * pitch + share.start * size, line_bytes);
        return;
    }
    for (int64_t band = 0; band < share.lines; band += BAND)
        for (int64_t j = 0; j < share.length; j++)
            for (int64_t i = band; i < inlayi_min(band + BAND, share.lines); i++)
                inlayi_slab_copy(mover, mover->own_share + i * line_bytes + j * size,
                                 array + (share.start + j) * pitch + (share.line + i) * size, size);
}

// Rank r holds slab `first` + r. Each trades a part of its slab with the owner `step` ranks ahead.
static inline inlay_status inlayi_slab_trade(const inlayi_slab_mover *mover, int64_t first,
                                             int step) {
    int rank = mover->transport->rank, ranks = mover->transport->size;
    int owner = (rank + step) % ranks, holder = (rank - step + ranks) % ranks;
    inlayi_slab slab = inlayi_slab_at(mover, first + rank);
    inlayi_slab theirs = inlayi_slab_share(mover, slab, owner);
    inlayi_slab mine = inlayi_slab_share(mover, inlayi_slab_at(mover, first + holder), rank);
    inlayi_parcel dealt = {owner, step == 0 ? mover->own_share : mover->slab_share,
                           theirs.lines * theirs.length * mover->size};
    inlayi_parcel placed = {holder, mover->own_share, mine.lines * mine.length * mover->size};
    if (mover->writing) {
        inlayi_slab_place(mover, mine);
        if (step > 0)
            INLAY_TRY(inlayi_swap_parcels(mover->transport, placed, dealt));
        inlayi_slab_deal(mover, slab, owner, dealt.data);
    } else {
        inlayi_slab_deal(mover, slab, owner, dealt.data);
        if (step > 0)
            INLAY_TRY(inlayi_swap_parcels(mover->transport, dealt, placed));
        inlayi_slab_place(mover, mine);
    }
    return inlay_ok();
}

// Reads or writes one slab.
static inline inlay_status inlayi_slab_access(const inlayi_slab_mover *mover, inlayi_slab slab) {
    inlayi_encoding encoding = mover->layout->encoding;
    int64_t size = inlayi_encoding_size(encoding), count = slab.lines * slab.length;
    if (count == 0)
        return inlay_ok();
    int64_t offset = mover->layout->offset + (slab.line * mover->along.extent + slab.start) * size;
    if (mover->writing && encoding.decimal)
        inlayi_encode_decimal(encoding, mover->slab, count, mover->slab_share);
    if (mover->writing)
        return inlayi_file_write(mover->file, encoding.decimal ? mover->slab_share : mover->slab,
                                 count * size, offset);
    if (inlayi_encoding_is_native(encoding, mover->matrix->type))
        return inlayi_file_read(mover->file, mover->slab, count * size, offset);
    INLAY_TRY(inlayi_file_read(mover->file, mover->slab_share, count * size, offset));
    return inlayi_decode(encoding, mover->slab_share, count, mover->matrix->type, mover->slab,
                         mover->file->name);
}

static inline inlay_status inlayi_slab_rounds(const inlayi_slab_mover *mover) {
    const inlayi_transport *transport = mover->transport;
    for (int64_t first = 0; inlayi_slab_at(mover, first).lines > 0; first += transport->size) {
        inlayi_slab slab = inlayi_slab_at(mover, first + transport->rank);
        if (!mover->writing)
            INLAY_TRY(inlayi_agree(transport, inlayi_slab_access(mover, slab)));
        for (int step = 0; step < transport->size; step++)
            INLAY_TRY(inlayi_slab_trade(mover, first, step));
        if (mover->writing)
            INLAY_TRY(inlayi_agree(transport, inlayi_slab_access(mover, slab)));
    }
    return inlay_ok();
}

typedef enum inlayi_file_direction { INLAYI_FROM_FILE, INLAYI_TO_FILE } inlayi_file_direction;

// Moves a valid matrix of the layout's shape, in slabs of at most `slab_bytes`. What is read is
// converted to the matrix's type; what is written must have its native encoding, or that in
// decimal. Collective.
static inline inlay_status
inlayi_dense_transfer(const inlayi_transport *transport, const inlayi_file *file,
                      const inlayi_dense_layout *layout, const inlay_matrix *matrix,
                      inlayi_file_direction direction, int64_t slab_bytes) {
    if (matrix->rows == 0 || matrix->columns == 0)
        return inlay_ok();
    inlayi_slab_mover mover = INLAYI_ZERO;
    mover.transport = transport;
    mover.file = file;
    mover.layout = layout;
    mover.matrix = matrix;
    mover.writing = direction == INLAYI_TO_FILE;
    mover.across = layout->fortran_order ? inlayi_column_axis(matrix) : inlayi_row_axis(matrix);
    mover.along = layout->fortran_order ? inlayi_row_axis(matrix) : inlayi_column_axis(matrix);
    mover.size = inlay_type_size(matrix->type);

    int64_t widest = inlayi_max(mover.size, inlayi_encoding_size(layout->encoding));
    int64_t capacity = inlayi_max(1, slab_bytes / inlayi_max(1, widest));
    mover.slab_length = inlayi_min(mover.along.extent, capacity);
    mover.slab_lines = inlayi_min(mover.across.extent, capacity / mover.slab_length);
    int64_t bytes = mover.slab_lines * mover.slab_length * widest;
    mover.slab = INLAYI_NEW(char, INLAYI_SLAB_BUFFERS *bytes);
    inlay_status status =
        inlayi_agree(transport, mover.slab ? inlay_ok() : inlayi_no_memory("file buffers"));
    if (mover.slab && status.code == INLAY_OK) {
        mover.slab_share = mover.slab + bytes;
        mover.own_share = mover.slab + 2 * bytes;
        status = inlayi_slab_rounds(&mover);
    }
    free(mover.slab);
    return status;
}

#endif
