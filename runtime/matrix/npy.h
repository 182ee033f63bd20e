// Distributed matrices in NumPy .npy files. Every call but the close is collective, gives every
// rank the same status, and is for when no task or message is in flight. All ranks must see the
// same file system.
#ifndef INLAYI_MATRIX_NPY_H
#define INLAYI_MATRIX_NPY_H

#include "dense_file.h"
#include "npy_header.h"
#include "output.h"

// A file that is open for reading. Zeroed is "none".
typedef struct inlayi_npy {
    inlayi_file file;
    inlayi_dense_layout layout;
} inlayi_npy;

static inline void inlayi_npy_close(inlayi_npy *npy) {
    (void)inlayi_file_close(&npy->file);
}

static inline inlay_status inlayi_npy_read_header(inlayi_npy *npy, int64_t file_bytes) {
    int64_t bytes = inlayi_min(file_bytes, INLAYI_NPY_MAX_HEADER);
    char *start = INLAYI_NEW(char, bytes);
    if (!start)
        return inlayi_no_memory("the header of a file");
    inlay_status status = inlayi_file_read(&npy->file, start, bytes, 0);
    if (status.code == INLAY_OK)
        status = inlayi_npy_parse(npy->file.name, start, file_bytes, &npy->layout);
    free(start);
    return status;
}

// Opens a file and learns its layout. The caller closes it, and keeps `path` alive until then.
static inline inlay_status inlayi_npy_open(const inlayi_transport *transport, const char *path,
                                           inlayi_npy *npy) {
    inlayi_npy opened = INLAYI_ZERO;
    int64_t bytes = 0;
    inlay_status status = inlayi_agree(transport, inlayi_file_open(path, &opened.file, &bytes));
    if (status.code == INLAY_OK)
        status = inlayi_ask_root(
            transport, transport->rank == 0 ? inlayi_npy_read_header(&opened, bytes) : inlay_ok(),
            &opened.layout, (int)sizeof opened.layout);
    if (status.code == INLAY_OK)
        *npy = opened;
    else
        inlayi_npy_close(&opened);
    return status;
}

static inline inlay_status inlayi_npy_fits(const inlayi_transport *transport, const inlayi_npy *npy,
                                           const inlay_matrix *matrix) {
    const inlayi_dense_layout *layout = &npy->layout;
    if (matrix->rows != layout->rows || matrix->columns != layout->columns)
        return inlay_error(
            INLAY_INVALID,
            "%s is %" PRId64 " x %" PRId64 ", but the matrix is %" PRId64 " x %" PRId64,
            npy->file.name, layout->rows, layout->columns, matrix->rows, matrix->columns);
    INLAY_TRY(inlayi_decode_check(layout->encoding, matrix->type, npy->file.name));
    return inlayi_matrix_check(matrix, "the matrix", transport->rank, transport->size);
}

// Fills a matrix of the file's shape, converting the numbers to its type.
static inline inlay_status inlayi_npy_read(const inlayi_transport *transport, const inlayi_npy *npy,
                                           const inlay_matrix *matrix) {
    INLAY_TRY(inlayi_agree(transport, inlayi_npy_fits(transport, npy, matrix)));
    return inlayi_dense_transfer(transport, &npy->file, &npy->layout, matrix, INLAYI_FROM_FILE,
                                 INLAYI_SLAB_BYTES);
}

static inline inlay_status inlayi_npy_create(const inlayi_transport *transport, const char *path,
                                             const inlay_matrix *matrix, inlayi_output *output) {
    int64_t bytes = 0;
    if (!inlayi_type_letter(matrix->type))
        return inlay_error(INLAY_UNSUPPORTED, "cannot write %s: the matrix is of type %s", path,
                           inlay_type_name(matrix->type));
    if (!inlayi_span(matrix->type, matrix->rows, matrix->columns, matrix->rows, &bytes) ||
        bytes > INT64_MAX - INLAYI_NPY_WRITTEN_HEADER)
        return inlay_error(INLAY_INVALID, "cannot write %s: its size overflows 64 bits", path);
    return inlayi_output_open(transport, path, INLAYI_NPY_WRITTEN_HEADER + bytes, output);
}

// Whether a matrix of this type and shape could be written to `path` now. It leaves nothing behind,
// so a job that is killed before it writes leaves nothing either.
static inline inlay_status inlayi_npy_can_write(const inlayi_transport *transport, const char *path,
                                                const inlay_matrix *matrix) {
    inlayi_output output = INLAYI_ZERO;
    INLAY_TRY(inlayi_npy_create(transport, path, matrix, &output));
    inlayi_output_discard(&output);
    return inlay_ok();
}

// The file appears whole or not at all. It may replace one that is open for reading.
static inline inlay_status inlayi_npy_write(const inlayi_transport *transport, const char *path,
                                            const inlay_matrix *matrix, bool fortran_order) {
    const inlayi_dense_layout layout = {matrix->rows, matrix->columns,
                                        inlayi_native_encoding(matrix->type), fortran_order,
                                        INLAYI_NPY_WRITTEN_HEADER};
    inlayi_output output = INLAYI_ZERO;
    INLAY_TRY(inlayi_agree(
        transport, inlayi_matrix_check(matrix, "the matrix", transport->rank, transport->size)));
    INLAY_TRY(inlayi_npy_create(transport, path, matrix, &output));

    inlay_status status = inlayi_dense_transfer(transport, &output.file, &layout, matrix,
                                                INLAYI_TO_FILE, INLAYI_SLAB_BYTES);
    // The header goes last, so that the draft of a killed job cannot be taken for a matrix.
    if (status.code == INLAY_OK && transport->rank == 0) {
        char header[INLAYI_NPY_WRITTEN_HEADER];
        inlayi_npy_format(&layout, header);
        status = inlayi_file_write(&output.file, header, sizeof header, 0);
    }
    status = inlayi_ask_root(transport, status, NULL, 0);
    if (status.code == INLAY_OK)
        return inlayi_output_commit(transport, &output);
    inlayi_output_discard(&output);
    return status;
}

#endif
