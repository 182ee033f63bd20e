// Dense distributed matrices in files of either format. A call that is not marked as local is
// collective, gives every rank the same status, and requires that no task or message is in flight.
#ifndef INLAYI_FILE_MATRIX_FILE_H
#define INLAYI_FILE_MATRIX_FILE_H

#include "../io/output.h"
#include "../node/memory.h"
#include "input.h"
#include "market.h"

// Local. Refuses an open file that could not be a dense matrix.
static inline inlay_status inlayi_input_can_be_dense(const inlayi_input *input) {
    const inlayi_market_header *market = &input->header.market;
    return input->header.is_market
               ? inlayi_at_line(input->file.name, market->lines, inlayi_market_check_dense(market))
               : inlay_ok();
}

// Opens the next of a program's inputs, after the `count` in `inputs`. A pipe that is named twice
// is read once. Close the input even after a failure.
static inline inlay_status inlayi_input_open_next(const inlayi_transport *transport,
                                                  const char *path, bool must_be_dense,
                                                  inlayi_input *inputs, int count) {
    inlayi_input *next = &inputs[count];
    const inlayi_input *same = inputs;
    while (same < next && strcmp(same->file.name, path) != 0)
        same++;
    INLAY_TRY(same < next ? inlayi_input_duplicate(transport, same, next)
                          : inlayi_input_open(transport, path, next));
    return must_be_dense ? inlayi_input_can_be_dense(next) : inlay_ok();
}

// Local. Checks that the inputs can be read as `*type`. If that is untyped, it first becomes the
// type that NumPy would promote theirs to, but double in place of an integer type, and float in
// place of float16.
static inline inlay_status inlayi_inputs_type(const inlayi_input *inputs, int count,
                                              inlay_type *type) {
    bool all_integers = true, wide = false, any_complex = false;
    for (int i = 0; i < count; i++) {
        const inlayi_encoding encoding = inputs[i].header.layout.encoding;
        const bool integer = inlayi_encoding_is_integer(encoding);
        all_integers &= integer;
        wide |= encoding.part_bytes > (integer ? 2 : 4);
        any_complex |= encoding.kind == INLAYI_NUMBER_COMPLEX;
    }
    if (!*type && any_complex)
        *type = wide ? INLAY_COMPLEX_DOUBLE : INLAY_COMPLEX_FLOAT;
    else if (!*type)
        *type = wide || all_integers ? INLAY_DOUBLE : INLAY_FLOAT;
    for (int i = 0; i < count; i++)
        INLAY_TRY(
            inlayi_decode_check(inputs[i].header.layout.encoding, *type, inputs[i].file.name));
    return inlay_ok();
}

// Refuses a matrix that no layout could fit in the job's memory, as `type`. A few lines of a
// coordinate file can claim any size.
static inline inlay_status inlayi_input_fits_memory(const inlayi_transport *transport,
                                                    const inlayi_input *input, inlay_type type) {
    const inlayi_dense_layout *layout = &input->header.layout;
    int64_t needed = INT64_MAX;
    int64_t memory =
        inlayi_min(inlayi_node_memory("").total / transport->node_size, inlayi_host_memory());
    INLAY_TRY(inlayi_reduce(transport, INLAYI_SUM_INT64, &memory, 1));
    if (inlayi_multiply(layout->rows * layout->columns, inlay_type_size(type), &needed) &&
        needed <= memory)
        return inlay_ok();
    inlay_status refusal =
        inlay_error(INLAY_OUT_OF_MEMORY,
                    "out of memory: %" PRId64 " x %" PRId64
                    " elements of %s take %s as a dense matrix, but the ranks have %s in all",
                    layout->rows, layout->columns, inlay_type_name(type), inlayi_bytes(needed).text,
                    inlayi_bytes(memory).text);
    if (input->header.is_market)
        return inlayi_at_line(input->file.name, input->header.market.lines, refusal);
    return inlay_error(refusal.code, "%s: %s", input->file.name, refusal.message);
}

// Local. The peak memory that reading the file into `matrix` allocates on this rank.
static inline int64_t inlayi_input_workspace(const inlayi_input *input, const inlay_matrix *matrix,
                                             int rank) {
    return INLAYI_FILE_WORKSPACE + inlayi_market_bitmap_bytes(&input->header.market, matrix, rank);
}

// Local. Checks the file against the matrix, and orients a vector as a row if the matrix is one.
static inline inlay_status inlayi_input_matches(const inlayi_transport *transport, const char *name,
                                                const inlay_matrix *matrix,
                                                inlayi_dense_layout *layout) {
    if (layout->dimensions == 1 && matrix->rows == 1 && matrix->columns == layout->rows) {
        layout->columns = layout->rows;
        layout->rows = 1;
    }
    if (matrix->rows != layout->rows || matrix->columns != layout->columns)
        return inlay_error(INLAY_INVALID,
                           "%s is %" PRId64 " x %" PRId64 ", but the matrix is %" PRId64
                           " x %" PRId64,
                           name, layout->rows, layout->columns, matrix->rows, matrix->columns);
    INLAY_TRY(inlayi_decode_check(layout->encoding, matrix->type, name));
    return inlayi_matrix_check(matrix, "the matrix", transport->rank, transport->size);
}

// Fills a matrix of the file's shape, converting the numbers to its type.
static inline inlay_status inlayi_input_read(const inlayi_transport *transport,
                                             const inlayi_input *input,
                                             const inlay_matrix *matrix) {
    const inlayi_file *file = &input->file;
    inlayi_dense_layout layout = input->header.layout;
    INLAY_TRY(
        inlayi_agree(transport, inlayi_input_matches(transport, file->name, matrix, &layout)));
    if (input->header.is_market)
        return inlayi_market_read(transport, file, &input->header.market, matrix,
                                  INLAYI_MARKET_CHUNK, NULL);
    return inlayi_dense_transfer(transport, file, &layout, matrix, INLAYI_FROM_FILE,
                                 INLAYI_SLAB_BYTES);
}

static inline bool inlayi_input_holds_integers(const inlayi_input *input) {
    inlayi_market_field field = input->header.market.field;
    return input->header.is_market
               ? field == INLAYI_MARKET_INTEGER || field == INLAYI_MARKET_PATTERN
               : inlayi_encoding_is_integer(input->header.layout.encoding);
}

// Local. Sets how later reads treat integers beyond 2^53. No effect unless the file holds integers.
static inline void inlayi_input_treat_large(inlayi_input *input, inlayi_large_integers large) {
    if (inlayi_input_holds_integers(input))
        input->header.layout.encoding.large = input->header.market.large = large;
}

// Reads the file into a temporary matrix of doubles, to find errors that only the sums of repeated
// entries show.
static inline inlay_status inlayi_input_try_sums(const inlayi_transport *transport,
                                                 const inlayi_input *input) {
    inlay_matrix sums = INLAYI_ZERO;
    sums.type = INLAY_DOUBLE;
    sums.rows = input->header.layout.rows;
    sums.columns = input->header.layout.columns;
    sums.grid_rows = sums.rows > sums.columns ? transport->size : 1;
    sums.grid_columns = transport->size / sums.grid_rows;
    const int64_t count =
        inlay_local_rows(&sums, transport->rank) * inlay_local_columns(&sums, transport->rank);
    if (count <= inlayi_host_available() / transport->node_size / (int64_t)sizeof(double))
        sums.local = INLAYI_NEW(double, count);
    inlay_status status = inlayi_agree(
        transport, sums.local ? inlay_ok() : inlayi_no_memory("the sums of repeated integers"));
    if (status.code == INLAY_OK)
        status = inlayi_input_read(transport, input, &sums);
    free(sums.local);
    return status;
}

// Refuses a file in which an integer, or a sum of repeated entries, exceeds 2^53. Reads the whole
// file if its type allows either.
static inline inlay_status inlayi_input_fits_double(const inlayi_transport *transport,
                                                    inlayi_input input) {
    const inlayi_file_header *header = &input.header;
    double unused = 0, magnitudes = 0;
    inlay_matrix nowhere = INLAYI_ZERO;
    nowhere.local = &unused;
    nowhere.type = INLAY_DOUBLE;
    inlayi_input_treat_large(&input, INLAYI_REFUSE_LARGE);
    if (header->is_market && header->market.field == INLAYI_MARKET_INTEGER) {
        INLAY_TRY(inlayi_market_read(transport, &input.file, &header->market, &nowhere,
                                     INLAYI_MARKET_CHUNK, &magnitudes));
        return header->market.coordinate && magnitudes >= INLAYI_EXACT_LIMIT
                   ? inlayi_input_try_sums(transport, &input)
                   : inlay_ok();
    }
    if (inlayi_encoding_is_integer(header->layout.encoding) &&
        header->layout.encoding.part_bytes == 8)
        return inlayi_dense_scan(transport, &input.file, &header->layout);
    return inlay_ok();
}

// The shape and order of a .npy output. Matrix Market has no such options.
typedef struct inlayi_npy_form {
    int dimensions; // 2; or 1 for one row or column, or 0 for one element
    bool fortran_order;
} inlayi_npy_form;

// The layout and the header of a file that is to be written.
typedef struct inlayi_output_header {
    inlayi_dense_layout layout;
    char header[(int)INLAYI_NPY_WRITTEN_HEADER + INLAYI_MARKET_WRITTEN_HEADER];
} inlayi_output_header;

static inline bool inlayi_has_suffix(const char *path, const char *wanted) {
    const char *dot = strrchr(path, '.'), *end = path + strlen(path);
    inlayi_word suffix = {dot ? dot : end, end};
    return inlayi_word_is(suffix, wanted);
}

// Refuses other formats' suffixes: a .npy file with such a name would fail only later, in another
// program.
static inline inlay_status inlayi_refuse_other_formats(const char *path) {
    static const char *const others[] = {".npz", ".gz",  ".bz2", ".xz", ".zip", ".csv",
                                         ".tsv", ".txt", ".mat", ".h5", ".hdf5"};
    if (strcmp(path, "-") == 0)
        return inlay_error(INLAY_INVALID,
                           "cannot write to -; name a file, or /dev/stdout for standard output");
    for (int i = 0; i < INLAYI_LENGTH(others); i++)
        if (inlayi_has_suffix(path, others[i]))
            return inlay_error(INLAY_INVALID, "cannot write %s: the formats are .npy and .mtx",
                               path);
    return inlay_ok();
}

// A sparse matrix has only one format.
static inline inlay_status inlayi_refuse_sparse_name(const char *path) {
    if (inlayi_has_suffix(path, ".npy"))
        return inlay_error(INLAY_INVALID, "cannot write %s: the format of a sparse matrix is .mtx",
                           path);
    return inlayi_refuse_other_formats(path);
}

static inline inlay_status inlayi_begin_writing(const inlayi_transport *transport, const char *path,
                                                const inlay_matrix *matrix, inlayi_npy_form form,
                                                inlayi_output_header *head, inlayi_output *output) {
    inlayi_dense_layout *layout = &head->layout;
    int64_t bytes = 0;
    if (!inlay_type_letter(matrix->type))
        return inlay_error(INLAY_UNSUPPORTED, "cannot write %s: the matrix is of type %s", path,
                           inlay_type_name(matrix->type));
    INLAY_TRY(inlayi_refuse_other_formats(path));
    layout->rows = matrix->rows;
    layout->columns = matrix->columns;
    layout->dimensions = form.dimensions;
    layout->encoding = inlayi_native_encoding(matrix->type);
    layout->encoding.decimal = inlayi_has_suffix(path, ".mtx") || inlayi_has_suffix(path, ".mm");
    layout->fortran_order = form.fortran_order || layout->encoding.decimal;
    if (!inlayi_multiply(matrix->rows, matrix->columns, &bytes) ||
        !inlayi_multiply(bytes, inlayi_encoding_size(layout->encoding), &bytes) ||
        bytes > INT64_MAX - (int64_t)sizeof head->header)
        return inlay_error(INLAY_INVALID, "cannot write %s: its size overflows 64 bits", path);
    layout->offset = layout->encoding.decimal ? inlayi_market_format(layout, head->header)
                                              : inlayi_npy_format(layout, head->header);
    return inlayi_output_open(transport, path, layout->offset + bytes, output);
}

// Whether a matrix of this type and shape could be written to `path` now, or for NULL, a sparse
// one. It leaves nothing behind. `output` is as for inlayi_write.
static inline inlay_status inlayi_can_write(const inlayi_transport *transport, const char *path,
                                            const inlay_matrix *matrix, inlayi_output *output) {
    const inlayi_npy_form form = {2, false};
    inlayi_output_header head = INLAYI_ZERO;
    if (!matrix)
        INLAY_TRY(inlayi_refuse_sparse_name(path));
    INLAY_TRY(matrix ? inlayi_begin_writing(transport, path, matrix, form, &head, output)
                     : inlayi_output_open(transport, path, 1, output));
    inlayi_output_discard(output);
    return inlay_ok();
}

// A file's header is written last, so that a killed job's temporary file cannot be mistaken for a
// matrix.
static inline inlay_status inlayi_write_contents(const inlayi_transport *transport,
                                                 const inlay_matrix *matrix,
                                                 const inlayi_output_header *head,
                                                 const inlayi_output *output) {
    const inlayi_file *file = &output->file;
    const inlayi_dense_layout *layout = &head->layout;
    bool root = transport->rank == 0;
    if (output->plan.kind == INLAYI_OUTPUT_STREAM) {
        INLAY_TRY(inlayi_broadcast_status(
            transport, root ? inlayi_stream_write(file, head->header, layout->offset) : inlay_ok(),
            NULL, 0));
        return inlayi_dense_transfer(transport, file, layout, matrix, INLAYI_TO_STREAM,
                                     INLAYI_SLAB_BYTES);
    }
    INLAY_TRY(
        inlayi_dense_transfer(transport, file, layout, matrix, INLAYI_TO_FILE, INLAYI_SLAB_BYTES));
    return inlayi_broadcast_status(
        transport, root ? inlayi_file_write(file, head->header, layout->offset, 0) : inlay_ok(),
        NULL, 0);
}

// The file appears whole or not at all, and may replace one that is open for reading. `output` is
// working storage, which the caller provides so that a signal handler can abandon it.
static inline inlay_status inlayi_write(const inlayi_transport *transport, const char *path,
                                        const inlay_matrix *matrix, inlayi_npy_form form,
                                        inlayi_output *output) {
    inlayi_output_header head = INLAYI_ZERO;
    INLAY_TRY(inlayi_agree(
        transport, inlayi_matrix_check(matrix, "the matrix", transport->rank, transport->size)));
    INLAY_TRY(inlayi_begin_writing(transport, path, matrix, form, &head, output));
    inlay_status status = inlayi_write_contents(transport, matrix, &head, output);
    if (status.code == INLAY_OK)
        return inlayi_output_commit(transport, output);
    inlayi_output_discard(output);
    return status;
}

#endif
