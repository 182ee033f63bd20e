// inlay_write_sparse. All lines have the same length, so each rank can compute its file offset.
#ifndef INLAYI_SPARSE_WRITE_H
#define INLAYI_SPARSE_WRITE_H

#include "read.h"

// The lines that a rank formats for each write, and that a worker formats at a time.
enum { INLAYI_LINES_A_ROUND = 1 << 16, INLAYI_LINE_SLICE = 1 << 9 };

typedef struct inlayi_sparse_writer {
    const inlayi_sparse_matrix *matrix;
    inlayi_encoding encoding;
    int widths[2]; // digits in a row index and in a column index
    int64_t line_bytes;
    char header[INLAYI_MARKET_WRITTEN_HEADER];
    int64_t header_bytes;
    int64_t first; // the local entry whose line begins the text
    char *text;
} inlayi_sparse_writer;

static inline int inlayi_digits_of(int64_t number) {
    return number < 10 ? 1 : 1 + inlayi_digits_of(number / 10);
}

// Prints a 1-based index, right-aligned and followed by a blank. Returns the end.
static inline char *inlayi_print_index(int64_t index, int width, char *to) {
    int64_t left = index + 1;
    for (int at = width - 1; at >= 0; at--, left /= 10)
        to[at] = (char)(left > 0 ? '0' + left % 10 : ' ');
    to[width] = ' ';
    return to + width + 1;
}

static inline int64_t inlayi_row_of_entry(const inlayi_csr *local, int64_t entry) {
    int64_t row = 0;
    for (int64_t count = local->rows.indices.count; count > 1; count -= count / 2)
        row += local->starts[row + count / 2] <= entry ? count / 2 : 0;
    return row;
}

static inline void inlayi_print_lines_slice(void *argument, inlayi_loop_slice slice) {
    const inlayi_sparse_writer *writer = (const inlayi_sparse_writer *)argument;
    const inlayi_csr *local = &writer->matrix->local;
    const int64_t size = inlay_type_size(writer->matrix->type);
    int64_t row = inlayi_row_of_entry(local, writer->first + slice.begin);
    char *to = writer->text + slice.begin * writer->line_bytes;
    for (int64_t at = writer->first + slice.begin; at < writer->first + slice.end; at++) {
        while (local->starts[row + 1] <= at)
            row++;
        to = inlayi_print_index(inlay_index_at(local->rows.indices, row), writer->widths[0], to);
        to = inlayi_print_index(inlay_index_at(local->columns.indices, local->indices[at]),
                                writer->widths[1], to);
        inlayi_encode_decimal(writer->encoding, (const char *)local->values + at * size, 1, to);
        to += inlayi_encoding_size(writer->encoding);
    }
}

// Formats one round of lines, starting at local entry `first`, and returns their size in bytes.
static inline int64_t inlayi_print_lines(const inlayi_sparse_call *call,
                                         inlayi_sparse_writer *writer, int64_t first) {
    const int64_t count = inlayi_min(INLAYI_LINES_A_ROUND, writer->matrix->local.entries - first);
    writer->first = first;
    inlayi_for_slices(call, count, INLAYI_LINE_SLICE, inlayi_print_lines_slice, writer);
    return count * writer->line_bytes;
}

// The header is written last, so that a killed job's temporary file cannot be mistaken for a
// matrix.
static inline inlay_status inlayi_write_lines(inlayi_sparse_call *call,
                                              inlayi_sparse_writer *writer,
                                              const inlayi_file *file) {
    const int64_t entries = writer->matrix->local.entries;
    int64_t before = 0, total = 0;
    inlay_status status = inlay_ok();
    INLAY_TRY(inlayi_exclusive_scan(call, entries, &before, &total));
    for (int64_t at = 0; at < entries && status.code == INLAY_OK; at += INLAYI_LINES_A_ROUND)
        status = inlayi_file_write(file, writer->text, inlayi_print_lines(call, writer, at),
                                   writer->header_bytes + (before + at) * writer->line_bytes);
    INLAY_TRY(inlayi_agree(call->transport, status));
    if (call->transport->rank == 0)
        status = inlayi_file_write(file, writer->header, writer->header_bytes, 0);
    return inlayi_broadcast_status(call->transport, status, NULL, 0);
}

// Only rank 0 has the stream open, and the other ranks send it their lines in turn.
static inline inlay_status inlayi_stream_lines(inlayi_sparse_call *call,
                                               inlayi_sparse_writer *writer,
                                               const inlayi_file *file) {
    const inlayi_transport *transport = call->transport;
    const bool root = transport->rank == 0;
    INLAY_TRY(inlayi_broadcast_status(
        transport,
        root ? inlayi_stream_write(file, writer->header, writer->header_bytes) : inlay_ok(), NULL,
        0));
    for (int rank = 0; rank < transport->size; rank++) {
        int64_t entries = writer->matrix->local.entries;
        INLAY_TRY(inlayi_broadcast(transport, &entries, sizeof entries, rank));
        for (int64_t at = 0; at < entries; at += INLAYI_LINES_A_ROUND) {
            const int64_t bytes =
                inlayi_min(INLAYI_LINES_A_ROUND, entries - at) * writer->line_bytes;
            const inlayi_peer_buffer out = {0, writer->text,
                                            rank > 0 && rank == transport->rank ? bytes : 0};
            const inlayi_peer_buffer in = {rank, writer->text, rank > 0 && root ? bytes : 0};
            if (rank == transport->rank)
                (void)inlayi_print_lines(call, writer, at);
            INLAY_TRY(inlayi_sendrecv(transport, out, in));
            INLAY_TRY(inlayi_broadcast_status(
                transport, root ? inlayi_stream_write(file, writer->text, bytes) : inlay_ok(), NULL,
                0));
        }
    }
    return inlay_ok();
}

static inline inlay_status inlayi_write_entries(inlayi_sparse_call *call, const char *path,
                                                const inlayi_sparse_matrix *matrix,
                                                inlayi_output *output) {
    inlayi_sparse_writer writer = INLAYI_ZERO;
    writer.encoding = inlayi_native_encoding(matrix->type);
    writer.encoding.decimal = true;
    writer.matrix = matrix;
    writer.widths[0] = inlayi_digits_of(matrix->rows.extent);
    writer.widths[1] = inlayi_digits_of(matrix->columns.extent);
    writer.line_bytes =
        writer.widths[0] + writer.widths[1] + 2 + inlayi_encoding_size(writer.encoding);
    writer.header_bytes = snprintf(writer.header, sizeof writer.header,
                                   "%%%%MatrixMarket matrix coordinate %s general\n%" PRId64
                                   " %" PRId64 " %" PRId64 "\n",
                                   inlay_type_is_complex(matrix->type) ? "complex" : "real",
                                   matrix->rows.extent, matrix->columns.extent, matrix->entries);
    writer.text = INLAYI_SCRATCH(
        call, char, inlayi_min(INLAYI_LINES_A_ROUND, matrix->entries) * writer.line_bytes);
    INLAY_TRY(inlayi_sparse_agree(call, inlay_ok()));
    INLAY_TRY(inlayi_output_open(
        call->transport, path, writer.header_bytes + matrix->entries * writer.line_bytes, output));
    const inlay_status status = output->plan.kind == INLAYI_OUTPUT_STREAM
                                    ? inlayi_stream_lines(call, &writer, &output->file)
                                    : inlayi_write_lines(call, &writer, &output->file);
    if (status.code == INLAY_OK)
        return inlayi_output_commit(call->transport, output);
    inlayi_output_discard(output);
    return status;
}

static inline inlay_status inlayi_check_sparse_output(inlay_context *context, const char *path,
                                                      const inlay_sparse *handle,
                                                      inlayi_sparse_matrix **matrix) {
    INLAY_TRY(inlayi_check_path(context, path));
    INLAY_TRY(inlayi_sparse_argument(context, handle, "matrix", INLAYI_READS_WHOLE, matrix));
    if (inlayi_max((*matrix)->rows.extent, (*matrix)->columns.extent) >= INT64_C(1) << 53)
        return inlay_error(INLAY_UNSUPPORTED, "cannot write %s: a file's sizes are below 2^53",
                           path);
    return inlayi_refuse_sparse_name(path);
}

// `output` is as for inlayi_write.
INLAYI_TOOL_API inlay_status inlayi_write_sparse(inlay_context *context, const char *path,
                                                 inlay_sparse matrix, inlayi_output *output) {
    inlayi_sparse_call call;
    inlayi_sparse_matrix *found = NULL;
    INLAY_TRY(inlayi_sparse_enter(&call, context, "inlay_write_sparse"));
    inlay_status status =
        inlayi_sparse_wait(&call, inlayi_check_sparse_output(context, path, &matrix, &found));
    const inlayi_traps traps = inlayi_suspend_traps();
    inlayi_set_default_fp_mode();
    if (status.code == INLAY_OK)
        status = inlayi_write_entries(&call, path, found, output);
    inlayi_resume_traps(&traps);
    return inlayi_sparse_leave(&call, status);
}

INLAY_API inlay_status inlay_write_sparse(inlay_context *context, const char *path,
                                          inlay_sparse matrix) {
    inlayi_output output = INLAYI_ZERO;
    return inlayi_write_sparse(context, path, matrix, &output);
}

#endif
