// inlay_read_sparse. Each rank takes an equal part of the text, and its workers parse that in
// chunks.
#ifndef INLAYI_SPARSE_READ_H
#define INLAYI_SPARSE_READ_H

#include "file_entries.h"

enum { INLAYI_SPARSE_CHUNK = 128 << 10 }; // characters

// A chunk's counts. Line numbers are relative to the chunk.
typedef struct inlayi_chunk_summary {
    int64_t lines, entries;
    int64_t first_with[2]; // as in inlayi_market_batch
} inlayi_chunk_summary;

typedef struct inlayi_sparse_reader {
    const inlayi_input *input;
    inlay_type type;
    int64_t start, end; // this rank's text
    int64_t text_bytes, record_count;
    char *texts;     // `text_bytes` for each worker
    double *records; // `record_count` for each worker
    inlayi_chunk_summary *chunks;

    bool is_narrow; // the indices have 32 bits
    void *rows, *columns, *values;
    bool *is_mirror_image;   // NULL for a general matrix
    int64_t count, capacity; // in triplets; only a bad file makes `count` exceed `capacity`
    // Atomic: chunks started, and chunks whose triplets have been given space.
    int64_t begun, placed;

    inlayi_spinlock lock;
    int64_t faulty_chunk; // atomic: the first chunk with an error, or INT64_MAX
    int64_t faulty_line;  // within that chunk; 0 if the chunk could not be read
    inlay_status fault;
} inlayi_sparse_reader;

static inline void inlayi_note_faulty_chunk(inlayi_sparse_reader *reader, int64_t chunk,
                                            int64_t line, const inlay_status *fault) {
    inlayi_spin_lock(&reader->lock);
    if (chunk < __atomic_load_n(&reader->faulty_chunk, __ATOMIC_RELAXED)) {
        __atomic_store_n(&reader->faulty_chunk, chunk, __ATOMIC_RELAXED);
        reader->faulty_line = line;
        reader->fault = *fault;
    }
    inlayi_spin_unlock(&reader->lock);
}

INLAYI_HOT void inlayi_store_triplet(const inlayi_sparse_reader *reader, int64_t at, int64_t row,
                                     int64_t column, const double *parts, bool is_mirror_image) {
    if (reader->is_mirror_image)
        reader->is_mirror_image[at] = is_mirror_image;
    if (reader->is_narrow) {
        ((int32_t *)reader->rows)[at] = (int32_t)row;
        ((int32_t *)reader->columns)[at] = (int32_t)column;
    } else {
        ((int64_t *)reader->rows)[at] = row;
        ((int64_t *)reader->columns)[at] = column;
    }
    const inlay_scalar value = {parts[0], parts[1]};
    inlayi_set_element(reader->type, reader->values, at, value);
}

// Reserves space for a chunk's triplets. Chunks do so in order, so that duplicates are summed in
// file order.
static inline int64_t inlayi_place_triplets(inlayi_sparse_reader *reader, int64_t chunk,
                                            int64_t triplets) {
    for (inlayi_spin spin = INLAYI_ZERO;
         __atomic_load_n(&reader->placed, __ATOMIC_ACQUIRE) < chunk;)
        if (!inlayi_spin_on(&spin))
            inlayi_pause(inlayi_now() - spin.end);
    const int64_t at = reader->count;
    reader->count += triplets;
    __atomic_store_n(&reader->placed, chunk + 1, __ATOMIC_RELEASE);
    return at;
}

// Converts a chunk's records to triplets, adding the mirrored entries of a file with a symmetry.
static inline void inlayi_store_records(inlayi_sparse_reader *reader, int64_t chunk,
                                        const double *records, int64_t count) {
    const inlayi_market_header *header = &reader->input->header.market;
    const int64_t stride = 1 + inlayi_market_words(header);
    const bool mirrors = header->symmetry != INLAYI_GENERAL;
    int64_t triplets = count;
    for (int64_t i = 0; mirrors && i < count; i++)
        triplets += records[i * stride + 1] != records[i * stride + 2];
    int64_t at = inlayi_place_triplets(reader, chunk, triplets);
    if (at + triplets > reader->capacity)
        return;
    for (const double *record = records; record < records + count * stride; record += stride) {
        const int64_t row = (int64_t)record[1] - 1, column = (int64_t)record[2] - 1;
        double parts[2];
        inlayi_market_value(header, record, parts);
        const char *cause = row == column ? inlayi_market_diagonal_fault(header, parts) : NULL;
        if (cause) {
            const inlay_status fault = inlayi_market_entry_fault(row, column, cause);
            inlayi_note_faulty_chunk(reader, chunk, (int64_t)record[0], &fault);
            return;
        }
        inlayi_store_triplet(reader, at++, row, column, parts, false);
        if (mirrors && row != column) {
            inlayi_market_mirror(header, parts);
            inlayi_store_triplet(reader, at++, column, row, parts, true);
        }
    }
}

// Ignores `part` and takes the next unread chunk, so that it never waits for a chunk that has not
// started.
static inline void inlayi_read_chunk(void *argument, int64_t part, int member) {
    inlayi_sparse_reader *reader = (inlayi_sparse_reader *)argument;
    part = __atomic_fetch_add(&reader->begun, 1, __ATOMIC_RELAXED);
    const inlayi_market_header *header = &reader->input->header.market;
    const int64_t position = reader->start + part * INLAYI_SPARSE_CHUNK;
    double *records = reader->records + member * reader->record_count;
    inlayi_chunk chunk = INLAYI_ZERO;
    inlayi_market_batch batch = INLAYI_ZERO;
    if (part > __atomic_load_n(&reader->faulty_chunk, __ATOMIC_RELAXED)) {
        (void)inlayi_place_triplets(reader, part, 0);
        return;
    }
    batch.fault = inlayi_chunk_read(&reader->input->file, &header->text, position,
                                    inlayi_min(INLAYI_SPARSE_CHUNK, reader->end - position),
                                    reader->texts + member * reader->text_bytes, &chunk);
    if (batch.fault.code == INLAY_OK)
        inlayi_market_batch_parse(header, reader->type, &chunk, &batch, records);
    inlayi_store_records(reader, part, records, batch.entries);
    if (batch.fault.code != INLAY_OK)
        inlayi_note_faulty_chunk(reader, part, batch.lines, &batch.fault);
    const inlayi_chunk_summary summary = {
        batch.lines, batch.entries, {batch.first_with[0], batch.first_with[1]}};
    reader->chunks[part] = summary;
}

// Sums a count over the ranks before this one, and over all. Collective.
static inline inlay_status inlayi_exclusive_scan(inlayi_sparse_call *call, int64_t mine,
                                                 int64_t *before, int64_t *total) {
    const inlayi_transport *transport = call->transport;
    int64_t *counts = INLAYI_TAKE_ZEROED(call, &call->scratch, int64_t, transport->size);
    INLAY_TRY(inlayi_sparse_agree(call, inlay_ok()));
    counts[transport->rank] = mine;
    INLAY_TRY(inlayi_reduce(transport, INLAYI_SUM_INT64, counts, transport->size));
    *total = 0;
    for (int rank = 0; rank < transport->size; *total += counts[rank++])
        if (rank == transport->rank)
            *before = *total;
    return inlay_ok();
}

// Gives every rank the file's first error, with its line number. Collective.
static inline inlay_status inlayi_check_chunks(inlayi_sparse_call *call,
                                               const inlayi_sparse_reader *reader, int64_t chunks) {
    const inlayi_market_header *header = &reader->input->header.market;
    const char *name = reader->input->file.name;
    int64_t lines = 0, entries = 0, first_with[] = {INT64_MAX, INT64_MAX};
    int64_t before = 0, all_lines = 0;
    for (int64_t i = 0; i < chunks && i < reader->faulty_chunk; i++) {
        const inlayi_chunk_summary *chunk = &reader->chunks[i];
        for (int mark = 0; mark < 2; mark++)
            if (chunk->first_with[mark])
                first_with[mark] = inlayi_min(first_with[mark], lines + chunk->first_with[mark]);
        lines += chunk->lines;
        entries += chunk->entries;
    }
    INLAY_TRY(inlayi_exclusive_scan(call, lines, &before, &all_lines));
    before += header->lines;
    INLAY_TRY(inlayi_agree_verbatim(
        call->transport,
        reader->faulty_line
            ? inlayi_at_line(name, before + lines + reader->faulty_line, reader->fault)
            : reader->fault));
    for (int mark = 0; mark < 2; mark++)
        first_with[mark] += first_with[mark] < INT64_MAX ? before : 0;
    INLAY_TRY(inlayi_reduce(call->transport, INLAYI_MIN_INT64, first_with, 2));
    INLAY_TRY(inlayi_reduce(call->transport, INLAYI_SUM_INT64, &entries, 1));
    if (inlayi_max(first_with[0], first_with[1]) < INT64_MAX)
        return inlayi_at_line(name, inlayi_max(first_with[0], first_with[1]),
                              inlayi_market_two_marks(first_with));
    if (entries != header->entries)
        return inlayi_at_line(name, header->lines + all_lines,
                              inlay_error(INLAY_INVALID,
                                          "the file ends after %" PRId64
                                          " entries, but line %" PRId64 " calls for %" PRId64,
                                          entries, header->lines, header->entries));
    return inlay_ok();
}

// Collective.
static inline inlay_status inlayi_read_triplets(inlayi_sparse_call *call, inlayi_input *input,
                                                inlay_type type, inlayi_file_triplets *triplets) {
    const inlayi_market_header *header = &input->header.market;
    const inlay_indices text = inlay_even_indices(header->text.length - header->body,
                                                  call->transport->rank, call->transport->size);
    const int64_t chunks = inlayi_divide_up(text.count, INLAYI_SPARSE_CHUNK);
    inlayi_sparse_reader reader = INLAYI_ZERO;
    reader.input = input;
    reader.type = type;
    reader.start = header->body + text.first;
    reader.end = reader.start + text.count;
    reader.text_bytes = inlayi_chunk_bytes(INLAYI_SPARSE_CHUNK);
    reader.record_count = inlayi_market_batch_doubles(INLAYI_SPARSE_CHUNK);
    reader.faulty_chunk = INT64_MAX;
    // Each number takes at least two characters. Unused pages are never touched.
    reader.capacity =
        inlayi_min(header->entries, text.count / 2 / inlayi_market_words(header) + 1) *
        (header->symmetry == INLAYI_GENERAL ? 1 : 2);
    reader.texts = INLAYI_SCRATCH(call, char, reader.text_bytes * call->team.size);
    reader.records = INLAYI_SCRATCH(call, double, reader.record_count * call->team.size);
    reader.chunks = INLAYI_SCRATCH(call, inlayi_chunk_summary, chunks);
    reader.is_narrow = inlayi_max(header->rows, header->columns) <= INT32_MAX;
    const int64_t index_size = reader.is_narrow ? sizeof(int32_t) : sizeof(int64_t);
    reader.rows = inlayi_take_array(call, &call->scratch, reader.capacity, index_size);
    reader.columns = inlayi_take_array(call, &call->scratch, reader.capacity, index_size);
    reader.values = inlayi_take_array(call, &call->scratch, reader.capacity, inlay_type_size(type));
    if (header->symmetry != INLAYI_GENERAL)
        reader.is_mirror_image = INLAYI_SCRATCH(call, bool, reader.capacity);
    INLAY_TRY(inlayi_sparse_agree(call, inlay_ok()));
    INLAY_TRY(inlayi_input_scatter(
        call->transport, input, header->text.offset + reader.start - 1,
        header->text.offset + inlayi_min(reader.end + INLAYI_MAX_LINE, header->text.length)));
    inlayi_team_run(&call->team, inlayi_read_chunk, &reader, chunks);
    inlayi_arena_drop(&call->scratch, reader.texts);
    inlayi_arena_drop(&call->scratch, reader.records);
    INLAY_TRY(inlayi_check_chunks(call, &reader, chunks));
    const inlayi_file_triplets read = {reader.count,
                                       {reader.rows, index_size},
                                       {reader.columns, index_size},
                                       reader.values,
                                       reader.is_mirror_image};
    *triplets = read;
    return inlayi_sparse_agree(call, inlayi_check_local_count(reader.count, "entries"));
}

// Completes the layout from the file's header. Local.
static inline inlay_status inlayi_layout_of_file(inlayi_input *input, inlay_sparse_layout *layout) {
    const inlayi_dense_layout *found = &input->header.layout;
    if (!input->header.is_market || !input->header.market.coordinate)
        return inlay_error(INLAY_INVALID,
                           "%s holds a dense matrix, and a sparse one needs a Matrix Market "
                           "coordinate file",
                           input->file.name);
    if (!layout->type)
        inlayi_input_treat_large(input, INLAYI_REFUSE_LARGE);
    layout->rows = layout->rows ? layout->rows : found->rows;
    layout->columns = layout->columns ? layout->columns : found->columns;
    if (layout->rows != found->rows || layout->columns != found->columns)
        return inlay_error(INLAY_INVALID,
                           "the shapes do not match: %s is %" PRId64 " x %" PRId64
                           ", but the layout is %" PRId64 " x %" PRId64,
                           input->file.name, found->rows, found->columns, layout->rows,
                           layout->columns);
    if (layout->overlapping)
        return inlay_error(INLAY_INVALID,
                           "a file cannot be read into an overlapping layout; import "
                           "it with inlay_sparse_redistribute");
    return inlayi_inputs_type(input, 1, &layout->type);
}

// Collective.
static inline inlay_status inlayi_open_as_file(inlayi_sparse_call *call, inlayi_input *input,
                                               inlay_sparse_layout layout,
                                               inlayi_sparse_matrix **made) {
    INLAY_TRY(inlayi_layout_of_file(input, &layout));
    return inlayi_sparse_open(call, &layout, made);
}

// Collective.
static inline inlay_status inlayi_read_entries(inlayi_sparse_call *call, inlayi_input *input,
                                               inlayi_sparse_matrix *matrix) {
    inlayi_file_triplets triplets = INLAYI_ZERO;
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a failure ends the call on all
    INLAY_TRY(inlayi_read_triplets(call, input, matrix->type, &triplets));
    return inlayi_take_file_triplets(call, input, matrix, triplets);
}

static inline inlay_status inlayi_read_sparse(inlayi_sparse_call *call, const char *path,
                                              const inlay_sparse_layout *layout,
                                              inlayi_input *input, inlayi_sparse_matrix **made) {
    INLAY_TRY(inlayi_input_take(call->context, path, input));
    const inlay_status suits = inlayi_open_as_file(call, input, *layout, made);
    return suits.code == INLAY_OK ? inlayi_read_entries(call, input, *made)
                                  : inlayi_keep_input(call->context, input, suits);
}

// For a file that the `inlay` program has opened.
INLAYI_TOOL_API inlay_status inlayi_input_read_sparse(inlay_context *context, inlayi_input *input,
                                                      const inlay_sparse_layout *layout,
                                                      inlay_sparse *matrix) {
    inlayi_sparse_call call;
    inlayi_sparse_matrix *made = NULL;
    INLAY_TRY(inlayi_sparse_enter(&call, context, "inlay_read_sparse"));
    inlay_status status = inlayi_sparse_wait(&call, inlay_ok());
    if (status.code == INLAY_OK)
        status = inlayi_open_as_file(&call, input, *layout, &made);
    if (status.code == INLAY_OK)
        status = inlayi_read_entries(&call, input, made);
    return inlayi_sparse_leave(&call, inlayi_sparse_publish(&call, status, made, matrix));
}

static inline inlay_status inlayi_check_path(inlay_context *context, const char *path) {
    if (!path)
        return inlayi_null_argument("path");
    inlayi_record_hashed(context, inlayi_hash_text(path), ", path %s", path, 0, 0);
    return inlay_ok();
}

INLAY_API inlay_status inlay_read_sparse(inlay_context *context, const char *path,
                                         const inlay_sparse_layout *layout, inlay_sparse *matrix) {
    const inlay_sparse_layout as_the_file = INLAYI_ZERO;
    inlayi_sparse_call call;
    inlayi_input input = INLAYI_ZERO;
    inlayi_sparse_matrix *made = NULL;
    inlayi_may_write(matrix);
    layout = layout ? layout : &as_the_file;
    INLAY_TRY(inlayi_sparse_enter(&call, context, __func__));
    inlayi_record_sparse_layout(context, layout);
    inlay_status status = inlayi_sparse_wait(&call, matrix ? inlayi_check_path(context, path)
                                                           : inlayi_null_argument("matrix"));
    const inlayi_traps traps = inlayi_suspend_traps();
    inlayi_set_default_fp_mode();
    if (status.code == INLAY_OK)
        status = inlayi_read_sparse(&call, path, layout, &input, &made);
    inlayi_resume_traps(&traps);
    inlayi_input_close(&input);
    return inlayi_sparse_leave(&call, inlayi_sparse_publish(&call, status, made, matrix));
}

#endif
